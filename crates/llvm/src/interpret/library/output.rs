//! `printf` and its kin. What goes to standard output and standard error is kept.

use super::{Arguments, Native};
use crate::interpret::intrinsics::next_variadic;
use crate::interpret::memory::Origin;
use crate::interpret::{Machine, Step, Value, undefined, unknown};
use crate::{FloatType, Type};

/// Of each stream. More is counted, and dropped.
const KEPT_BYTES: usize = 1 << 20;

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "printf" | "fprintf" | "sprintf" | "snprintf" | "vprintf" | "vfprintf" | "vsprintf" | "vsnprintf" => {
            print
        }
        "puts" | "fputs" => |machine, call| {
            let (mut bytes, is_line) = (machine.string(call.value(0)?, u64::MAX)?, call.name == "puts");
            bytes.extend(is_line.then_some(b'\n'));
            let stream = if is_line { 0 } else { machine.stream(call.value(1)?)? };
            machine.emit(stream, &bytes);
            Ok(Value::Bits(if is_line { bytes.len() as u64 } else { 1 }))
        },
        "putchar" | "putc" | "fputc" => |machine, call| {
            let (byte, stream) = (
                call.int(0)? as u8,
                if call.name == "putchar" { 0 } else { machine.stream(call.value(1)?)? },
            );
            machine.emit(stream, &[byte]);
            Ok(Value::Bits(byte.into()))
        },
        "fwrite" => |machine, call| {
            let stream = machine.stream(call.value(3)?)?;
            machine.emit_from(stream, call.value(0)?, call.int(1)?.saturating_mul(call.int(2)?))?;
            Ok(Value::Bits(if call.int(1)? == 0 { 0 } else { call.int(2)? }))
        },
        "write" => |machine, call| match call.int(0)? {
            descriptor @ (1 | 2) => machine
                .emit_from(descriptor as usize - 1, call.value(1)?, call.int(2)?)
                .and_then(|()| call.value(2).cloned()),
            _ => unknown("writing to a file is not supported"),
        },
        "perror" => |machine, call| {
            if call.int(0)? != 0 {
                machine.string(call.value(0)?, u64::MAX)?;
            }
            unknown("the text of `perror` is not known")
        },
        "fflush" => |_, _| Ok(Value::Bits(0)),
        _ => return None,
    })
}

/// Where the arguments of a format come from.
enum Source<'a> {
    Call(&'a Arguments<'a>, usize),
    /// The address of the next, in a `va_list`.
    List(Value),
}

impl Source<'_> {
    fn next(&mut self, machine: &mut Machine, ty: Type) -> Step<Value> {
        let value = match self {
            Source::Call(call, index) => {
                let given = call.operands.get(*index).map(|operand| &operand.ty);
                if given.is_some_and(|given| {
                    given.is_floating() != ty.is_floating()
                        || machine.layout.bits(given) != machine.layout.bits(&ty)
                }) {
                    return undefined(format!(
                        "a call of `{}` with an argument that does not fit its format",
                        call.name
                    ));
                }
                *index += 1;
                call.value(*index - 1)?.clone()
            }
            Source::List(at) => {
                let value = machine.load(at, &ty, 1)?;
                *at = at.offset(machine.layout.stride(&ty).max(machine.word as u64));
                value
            }
        };
        value
            .small()
            .map_or_else(|| undefined(format!("the printing of {}", value.flaw())), |_| Ok(value.clone()))
    }

    fn bits(&mut self, machine: &mut Machine, ty: Type) -> Step<u64> {
        let value = self.next(machine, ty)?;
        // An address that is printed can be read back.
        if let Value::Pointer(_, provenance) = value {
            machine.memory.expose(provenance);
        }
        Ok(value.small().unwrap_or(0))
    }
}

fn print(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let kind = call.name.trim_start_matches('v').trim_end_matches("printf");
    let format = machine.string(call.value(kind.len())?, u64::MAX)?;
    let mut source = match call.name.starts_with('v') {
        true => Source::List(next_variadic(machine, call.value(kind.len() + 1)?)?),
        false => Source::Call(call, kind.len() + 1),
    };
    let (mut text, mut rest) = (vec![], &format[..]);
    let mut read = vec![(call.value(kind.len())?.clone(), format.len() as u64 + 1)];
    while let [first, after @ ..] = rest {
        rest = after;
        if *first == b'%' {
            text.extend(convert(machine, &mut rest, &mut source, &mut read)?)
        } else {
            text.push(*first)
        }
    }
    match kind {
        "" => machine.emit(0, &text),
        "f" => machine.emit(machine.stream(call.value(0)?)?, &text),
        _ if let Some(room) = if kind == "s" { u64::MAX } else { call.int(1)? }.checked_sub(1) => {
            let (target, bytes) = (call.value(0)?, [&text[..text.len().min(room as usize)], &[0]].concat());
            machine.write_bytes(target, &bytes)?;
            for (start, size) in &read {
                machine.check_apart(call, (target, bytes.len() as u64), (start, *size))?;
            }
        }
        _ => {}
    }
    Ok(Value::Bits(text.len() as u64))
}

fn take<'a>(rest: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| among.contains(byte)).count());
    taken
}

/// A width or a precision.
fn count(machine: &mut Machine, rest: &mut &[u8], source: &mut Source) -> Step<i64> {
    const LARGEST: i64 = 1 << 15;
    let count = match take(rest, b"*") {
        [] => take(rest, b"0123456789")
            .iter()
            .fold(0, |count: i64, digit| (10 * count + i64::from(digit - b'0')).min(LARGEST)),
        _ => (source.bits(machine, Type::Int(32))? as i32).into(),
    };
    if count.abs() < LARGEST {
        Ok(count)
    } else {
        unknown(format!("a width or a precision of {LARGEST} or more is not supported"))
    }
}

/// One conversion, from after its `%`. The start and the size of a string that it reads go to `read`.
fn convert(
    machine: &mut Machine,
    rest: &mut &[u8],
    source: &mut Source,
    read: &mut Vec<(Value, u64)>,
) -> Step<Vec<u8>> {
    let (flags, width) = (take(rest, b"-+ #0"), count(machine, rest, source)?);
    let precision = (!take(rest, b".").is_empty()).then(|| count(machine, rest, source)).transpose()?;
    let (precision, length) = (precision.and_then(|count| usize::try_from(count).ok()), take(rest, b"hljzt"));
    let letter = rest.split_off_first().map_or('\0', |&byte| char::from(byte));
    let has = |flag| flags.contains(&flag);
    let sign = |is_negative| {
        [(is_negative, "-"), (has(b'+'), "+"), (has(b' '), " ")]
            .iter()
            .find(|sign| sign.0)
            .map_or("", |sign| sign.1)
    };
    let (prefix, body, takes_zeros): (&str, Vec<u8>, _) = match letter {
        '%' => return Ok(vec![b'%']),
        'c' if length.is_empty() => ("", vec![source.bits(machine, Type::Int(32))? as u8], false),
        's' if length.is_empty() => {
            let (start, most) =
                (source.next(machine, Type::POINTER)?, precision.map_or(u64::MAX, |most| most as u64));
            // With a precision of zero it must still point to an array.
            machine.memory.locate(&start, 0, 1, false)?;
            let text = machine.string(&start, most)?;
            read.push((start, most.min(text.len() as u64 + 1)));
            ("", text, false)
        }
        'p' => match source.bits(machine, Type::POINTER)? {
            0 => ("", b"(nil)".into(), false),
            address => ("0x", format!("{address:x}").into(), false),
        },
        'd' | 'i' | 'u' | 'o' | 'x' | 'X' => {
            let bits = match length {
                b"hh" => 8,
                b"h" => 16,
                b"" => 32,
                b"ll" | b"j" => 64,
                _ => 8 * machine.word as u32,
            };
            let high = source.bits(machine, Type::Int(bits.max(32)))? << (64 - bits);
            let (signed, unsigned) = (high as i64 >> (64 - bits), high >> (64 - bits));
            let (prefix, digits) = match letter {
                'd' | 'i' => (sign(signed < 0), signed.unsigned_abs().to_string()),
                'u' => ("", unsigned.to_string()),
                'o' => ("", format!("{}{unsigned:o}", if has(b'#') && unsigned != 0 { "0" } else { "" })),
                'x' => (if has(b'#') && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
                _ => (if has(b'#') && unsigned != 0 { "0X" } else { "" }, format!("{unsigned:X}")),
            };
            let digits = if unsigned == 0 && !(letter == 'o' && has(b'#')) { "" } else { &digits };
            (prefix, format!("{digits:0>0$}", precision.unwrap_or(1)).into(), precision.is_none())
        }
        'f' | 'F' | 'e' | 'E' | 'g' | 'G' if !has(b'#') => {
            let number = f64::from_bits(source.bits(machine, Type::Float(FloatType::DOUBLE))?);
            let digits = decimal(number.abs(), letter.to_ascii_lowercase(), precision.unwrap_or(6));
            let digits = if letter.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
            (sign(number.is_sign_negative()), digits.into(), number.is_finite())
        }
        _ => {
            return unknown(format!(
                "this use of the conversion `%{}` is not supported",
                letter.escape_default()
            ));
        }
    };
    let padding =
        |byte| vec![byte; (width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len())];
    machine.spend(width.unsigned_abs() / 16 + body.len() as u64 / 16)?;
    Ok(match () {
        () if has(b'-') || width < 0 => [prefix.as_bytes(), &body, &padding(b' ')].concat(),
        () if has(b'0') && takes_zeros => [prefix.as_bytes(), &padding(b'0'), &body].concat(),
        () => [&padding(b' '), prefix.as_bytes(), &body].concat(),
    })
}

/// A number that is not negative, as `%f`, `%e` or `%g` prints it.
fn decimal(number: f64, letter: char, precision: usize) -> String {
    if !number.is_finite() {
        return if number.is_nan() { "nan" } else { "inf" }.into();
    }
    let after_point = if letter == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{number:.after_point$e}");
    let (digits, exponent) = scientific.split_once('e').expect("the format has one");
    let exponent: i64 = exponent.parse().expect("it is a number");
    let trimmed = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
            .to_owned()
    };
    match letter {
        'f' => format!("{number:.precision$}"),
        'e' => format!("{digits}e{exponent:+03}"),
        _ if (-4..=after_point as i64).contains(&exponent) => {
            trimmed(&format!("{number:.0$}", (after_point as i64 - exponent) as usize))
        }
        _ => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

impl<'p> Machine<'p> {
    fn emit(&mut self, stream: usize, bytes: &[u8]) {
        let kept = &mut self.output[stream];
        kept.extend(bytes.iter().take(KEPT_BYTES - kept.len()));
    }

    fn emit_from(&mut self, stream: usize, start: &Value, size: u64) -> Step<()> {
        if size > 0 {
            self.memory.locate(start, size, 1, false)?;
        }
        // Padding may be written out, but what it holds is not known.
        let bytes =
            self.read_bytes(start, size).or_else(|_| unknown("the output has uninitialised bytes"))?.to_vec();
        self.emit(stream, &bytes);
        self.charge(size)
    }

    fn stream(&self, file: &Value) -> Step<usize> {
        if file.small().is_none_or(|address| address == 0) {
            return undefined("a write to a stream that is null or uninitialised");
        }
        let found = self.library.streams.iter().position(|known| known.as_ref() == Some(file));
        found.map_or_else(|| unknown("writing to a file is not supported"), Ok)
    }

    /// A variable that no module defines. Only the standard streams, and the flag that `std::shared_ptr` reads, have
    /// contents.
    pub(in crate::interpret) fn external_variable(&mut self, name: &'p str) -> Step<Value> {
        if name == "__libc_single_threaded" {
            let flag = self.memory.allocate(1, 1, Origin::Global(name))?;
            return self.write_bytes(&flag, &[1]).map(|()| flag);
        }
        let opaque = self.memory.allocate(0, 1, Origin::External(name))?;
        let Some(stream) = ["stdout", "stderr"].iter().position(|known| *known == name) else {
            return Ok(opaque);
        };
        let variable = self.memory.allocate(self.word as u64, 1, Origin::Global(name))?;
        self.store(&variable, &opaque, &Type::POINTER, 1)?;
        self.library.streams[stream] = Some(opaque);
        Ok(variable)
    }
}
