//! Calls of a program that is only IR. No compiler reads them, so their arguments are literals.

use quod_llvm::debug::demangle;
use quod_llvm::interpret::Value;
use quod_llvm::semantics::{float, integer};
use quod_llvm::{FloatType, GlobalKind, Program, Signature, Symbol, Type};
use quod_report::Diagnostic;

/// The function, its type and its arguments.
pub fn read<'p>(program: &'p Program, call: &str) -> Result<(Symbol, &'p Signature, Vec<Value>), Diagnostic> {
    let refuse = |why: String| {
        Diagnostic::general(why).hint("a call of LLVM IR has numbers as arguments, as in `gcd(12, 18)`")
    };
    let parts = call.trim().strip_suffix(')').and_then(|call| call.split_once('('));
    let (name, arguments) = parts.ok_or_else(|| refuse(format!("`{call}` is no call")))?;
    let name = name.trim().trim_start_matches('@');
    let is_named = |symbol: &Symbol| {
        let global = program.global(*symbol);
        let is_its_path = || {
            demangle(&global.name)
                .split('(')
                .next()
                .is_some_and(|path| path == name || path.ends_with(&format!("::{name}")))
        };
        global.is_defined && global.kind == GlobalKind::Function && (*global.name == *name || is_its_path())
    };
    let function = match program.symbols().filter(is_named).collect::<Vec<_>>()[..] {
        [function] => function,
        [] => return Err(refuse(format!("no function `{name}` is defined"))),
        _ => return Err(refuse(format!("several functions are called `{name}`"))),
    };
    let module = program.module(function.module);
    let header =
        module.header(function.global).map_err(|problem| Diagnostic::general(module.describe(&problem)))?;
    let (types, words) = (
        &header.signature.parameters,
        arguments.split(',').map(str::trim).filter(|_| !arguments.trim().is_empty()),
    );
    if words.clone().count() != types.len() {
        return Err(refuse(format!("`{name}` takes {} arguments", types.len())));
    }
    let value =
        |(word, ty): (&str, &Type)| literal(word, ty).ok_or_else(|| refuse(format!("`{word}` is no `{ty}`")));
    Ok((function, &header.signature, words.zip(types).map(value).collect::<Result<_, _>>()?))
}

fn literal(word: &str, ty: &Type) -> Option<Value> {
    match (word, ty) {
        ("true" | "false", Type::Int(1)) => Some(Value::Bits((word == "true").into())),
        ("null", Type::Pointer(_)) => Some(Value::Bits(0)),
        (_, &Type::Int(width)) => {
            let number = word.parse::<i128>().ok()?;
            let fits = width >= 127 || (-1 << (width - 1)..1 << width).contains(&number);
            fits.then(|| integer::wrap(number.into(), width).into())
        }
        (_, Type::Float(FloatType::DOUBLE)) => {
            word.parse::<f64>().ok().map(|number| Value::Bits(number.to_bits()))
        }
        (_, Type::Float(FloatType::FLOAT)) => {
            word.parse::<f32>().ok().map(|number| Value::Bits(number.to_bits().into()))
        }
        _ => None,
    }
}

/// An integer is signed, as LLVM writes it.
pub fn show(value: &Value, ty: &Type) -> String {
    if let Some(count) = ty.members() {
        let members =
            (0..count).filter_map(|index| Some(show(value.member(index as usize), ty.member(index)?)));
        return format!("{{{}}}", members.collect::<Vec<_>>().join(", "));
    }
    match (value.partial(), ty) {
        (_, Type::Void) => "nothing".into(),
        (None, _) => "poison".into(),
        _ if !value.is_defined() => "undef".into(),
        (Some(partial), Type::Int(1)) => partial.bits.is_one().to_string(),
        (Some(partial), &Type::Int(width)) => integer::signed(&partial.bits, width).to_string(),
        (Some(partial), &Type::Float(format)) => float::show(format, &partial.bits),
        (Some(partial), Type::Extended) => float::show(FloatType::EXTENDED, &float::from_x87(&partial.bits)),
        (Some(partial), _) => if partial.bits.is_zero() { "null" } else { "a pointer" }.into(),
    }
}
