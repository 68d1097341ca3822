//! What is printed goes nowhere, but printing still reads memory and runs formatters, either of which may fail.

use quod_cfg::{
    Base, Builder, Constant, FailureKind, FloatType, Instruction, IntType, Op, Operand, Operation, Pointer,
    StaticId, Type,
};

use super::{Native, library};

/// An argument that a format takes.
enum Wanted {
    Value(Type),
    /// A string, of which at most so many bytes are read.
    String(Limit),
}

#[derive(Clone, Copy)]
enum Limit {
    Bytes(i64),
    /// The argument before it, unless that is negative.
    Given,
}

/// Adds what a call of a function that prints does besides.
pub(super) fn add_reads(builder: &mut Builder, call: &Instruction, native: &Native) {
    let Some(callee) = call.callee() else { return };
    let (operands, one_string) = (&call.operands[..], || Some(vec![Wanted::String(Limit::Bytes(-1))]));
    let name = &*native.program[callee].name;
    if let ("fprintf", [stream, ..]) | ("fputs" | "fputc" | "putc", [_, stream]) = (name, operands) {
        let standard = ["stdout", "stderr"].map(|name| {
            let found = native.program.statics.iter().position(|it| it.name == name);
            let base = found.map_or(Base::Null, |at| Base::Static(StaticId(at as u32)));
            builder.constant(Constant::Pointer(Pointer { base, offset: 0 }))
        });
        builder.emit(
            None,
            Op::Call(library::written(native, "quod_check_stream")),
            [*stream, standard[0], standard[1]],
        );
    }
    let (wanted, arguments) = match name {
        "perror" if let [text] = *operands => {
            builder.emit(None, Op::Call(library::written(native, "quod_read_prefix")), [text]);
            return;
        }
        "std::io::stdio::_print" | "std::io::stdio::_eprint" if let Some(printer) = native.printer => {
            builder.emit(None, Op::Call(printer), operands.iter().copied());
            return;
        }
        "puts" | "fputs" => (one_string(), operands),
        name @ ("printf" | "fprintf")
            if let [format, rest @ ..] = &operands[operands.len().min(name.len() - 6)..] =>
        {
            (literal(builder, *format, native).and_then(parse), rest)
        }
        _ => return,
    };
    let Some(wanted) = wanted else {
        builder.act(Operation::Opaque("a format that is no literal, or has an unusual conversion,".into()));
        return;
    };
    for (at, wanted) in wanted.into_iter().enumerate() {
        let ty = if let Wanted::Value(ty) = wanted { ty } else { Type::Pointer };
        if arguments.get(at).is_none_or(|&argument| builder.function.type_of(argument) != ty) {
            builder.act(Operation::Fail(FailureKind::BrokenPromise));
            return;
        }
        let most = match wanted {
            Wanted::Value(_) => continue,
            Wanted::String(Limit::Bytes(most)) => builder.constant(Constant::int(IntType::I64, most)),
            Wanted::String(Limit::Given) => {
                let most = builder.slot("", Type::bits(64));
                builder.emit(most, Op::Convert, [arguments[at - 1]]);
                most.into()
            }
        };
        builder.emit(None, Op::Call(library::written(native, "quod_read_string")), [arguments[at], most]);
    }
}

fn literal<'a>(builder: &Builder, operand: Operand, native: &'a Native) -> Option<&'a [u8]> {
    let Operand::Constant(constant) = operand else { return None };
    let Constant::Pointer(pointer) = builder.function[constant] else { return None };
    let Base::Static(id) = pointer.base else { return None };
    let object = Some(&native.program.statics[id.index()]).filter(|it| it.is_constant && !it.is_external)?;
    object.bytes.get(usize::try_from(pointer.offset).ok()?..)?.split(|&byte| byte == 0).next()
}

fn parse(mut format: &[u8]) -> Option<Vec<Wanted>> {
    fn take<'a>(rest: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
        let count = rest.iter().take_while(|byte| among.contains(byte)).count();
        rest.split_off(..count).expect("they were counted")
    }
    let (mut wanted, int) = (vec![], || Wanted::Value(Type::bits(32)));
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        format = &format[start + 1..];
        take(&mut format, b"-+ #'0123456789");
        wanted.extend((!take(&mut format, b"*").is_empty()).then(int));
        let limit = match (take(&mut format, b"."), take(&mut format, b"*0123456789")) {
            ([], _) => Limit::Bytes(-1),
            (_, b"*") => (wanted.push(int()), Limit::Given).1,
            (_, []) => Limit::Bytes(0),
            (_, digits) => Limit::Bytes(str::from_utf8(digits).ok()?.parse().ok()?),
        };
        let is_long = take(&mut format, b"hljzt").iter().any(|&letter| letter != b'h');
        wanted.push(match format.split_off_first()? {
            b'%' => continue,
            b's' if !is_long => Wanted::String(limit),
            b'c' => int(),
            b'p' => Wanted::Value(Type::Pointer),
            letter if b"diuoxX".contains(letter) => Wanted::Value(Type::bits(if is_long { 64 } else { 32 })),
            letter if b"aAeEfFgG".contains(letter) => Wanted::Value(Type::Float(FloatType::F64)),
            _ => return None,
        });
    }
    Some(wanted)
}
