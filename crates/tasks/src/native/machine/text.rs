//! Strings, and the formats of `printf`.

use quod_cfg::{FloatType, IntType, Type};

use super::{Context, Machine, Step};
use crate::native::code::Code;
use crate::native::state::{CONSTANT, Pointer, State, Value};

/// What a format makes of its arguments.
pub struct Formatted {
    pub text: Vec<u8>,
    /// What stands for any part that the text lacks.
    pub unknown: Option<Value>,
    /// The format, and the arguments of `%s`.
    pub strings: Vec<Value>,
}

impl Context<'_> {
    /// The text of a literal.
    pub fn constant_text(&self, pointer: Value) -> String {
        let bytes = string(self.code, &State::default(), pointer).ok().filter(|_| pointer.object().is_none());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
    }
}

/// The bytes before the zero, or else the first value there that is not known.
fn string(code: &Code, state: &State, pointer: Value) -> Result<Vec<u8>, Value> {
    let Value::Pointer(pointer @ Pointer { spread: 0, .. }) = pointer else { return Err(Value::Vague) };
    let object = match pointer.object & CONSTANT {
        0 => state.objects.get(pointer.object as usize).ok_or(Value::Vague)?,
        _ => &code.constants[(pointer.object - CONSTANT) as usize],
    };
    let mut bytes = vec![];
    for offset in pointer.offset as u32..object.size {
        match state.resolve(object.read(offset, 1)) {
            Value::Int(0) => return Ok(bytes),
            Value::Int(byte) => bytes.push(byte as u8),
            other => return Err(other),
        }
    }
    Err(Value::Vague)
}

/// Whether a conversion takes this type. Integers and pointers of any width are passed alike.
fn fits(modifiers: &[u8], conversion: u8, ty: Type, needs_width: bool) -> bool {
    let bits = match ty {
        Type::Int(IntType::Bits(bits @ ..=64)) => bits,
        Type::Pointer => 64,
        _ => 0,
    };
    let is_long = modifiers.iter().any(|byte| b"lLqjzt".contains(byte));
    match conversion {
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            bits == 0 && (ty == Type::Float(FloatType::F64)) != modifiers.contains(&b'L')
        }
        b's' => bits == 64,
        b'c' | b'p' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
            let wanted = if conversion == b'p' || is_long && conversion != b'c' { 64 } else { 32 };
            bits == wanted || bits > 0 && !needs_width
        }
        _ => false,
    }
}

impl Machine<'_> {
    pub(super) fn string(&self, pointer: Value) -> Result<Vec<u8>, Value> {
        string(self.code, &self.state, pointer)
    }

    pub(super) fn text(&self, pointer: Value) -> String {
        String::from_utf8_lossy(&self.string(pointer).unwrap_or_default()).into()
    }

    /// Checks the strings that a format reads. Only if the text `is_used` does the width of an integer matter.
    pub(super) fn format(&mut self, arguments: &[(Value, Type)], is_used: bool) -> Step<Formatted> {
        let mut arguments = arguments.iter().copied();
        let format = arguments.next().map_or(Value::Undefined, |it| it.0);
        let mut strings = vec![format];
        self.extent(format, 0, Value::Int(1), false)?;
        self.extent(format, 0, Value::Vague, false)?;
        let Ok(format) = self.string(format) else { return Err(self.lost("the format is not known")) };
        let (mut rest, mut text, mut unknown) = (&format[..], vec![], None);
        while let Some((&first, after)) = rest.split_first() {
            rest = after;
            if first != b'%' {
                text.push(first);
                continue;
            }
            let length = rest.iter().take_while(|byte| b"-+ #'0123456789.*hlLqjzt".contains(byte)).count();
            let (options, conversion) = (&rest[..length], rest.get(length).copied().unwrap_or(b'%'));
            rest = rest.get(length + 1..).unwrap_or_default();
            if b"n$".contains(&conversion) {
                return Err(self.lost("this format is not supported"));
            }
            let mut take = |modifiers: &[u8], letter: u8| {
                let fitting = arguments.next().filter(|it| fits(modifiers, letter, it.1, is_used));
                fitting.map(|it| it.0).ok_or_else(|| {
                    let written = String::from_utf8_lossy(&[options, &[conversion]].concat()).into_owned();
                    self.lost(format!("`%{written}` does not fit its argument"))
                })
            };
            for _ in options.iter().filter(|&&byte| byte == b'*') {
                take(b"", b'd')?;
            }
            let argument =
                if b"%m".contains(&conversion) { Value::Vague } else { take(options, conversion)? };
            let (is_plain, is_long) =
                (options.iter().all(|byte| b"ljzt".contains(byte)), !options.is_empty());
            let unsigned = |number: i64| if is_long { number as u64 } else { u64::from(number as u32) };
            // The GNU library prints `(null)`, but a compiler may turn the call into one of `puts` or `strcpy`.
            if conversion == b's' {
                self.extent(argument, 0, Value::Vague, false)?;
                strings.push(argument);
            }
            // A precision may be zero.
            if conversion == b's' && !options.contains(&b'.') {
                self.extent(argument, 0, Value::Int(1), false)?;
            }
            let piece = match (conversion, argument) {
                (b'%', _) => Ok(vec![b'%']),
                (_, Value::Dropped(_)) => Err(argument),
                _ if !is_plain || is_long && b"sc".contains(&conversion) => Err(Value::Vague),
                (b's', _) => self.string(argument),
                (b'c', Value::Int(byte)) => Ok(vec![byte as u8]),
                (b'd' | b'i', Value::Int(number)) => Ok(number.to_string().into()),
                (b'u', Value::Int(number)) => Ok(unsigned(number).to_string().into()),
                (b'x', Value::Int(number)) => Ok(format!("{:x}", unsigned(number)).into()),
                _ => Err(Value::Vague),
            };
            match piece {
                Ok(piece) => text.extend(piece),
                Err(dropped @ Value::Dropped(_)) => unknown = unknown.or(Some(dropped)),
                Err(_) => unknown = Some(Value::Vague),
            }
        }
        Ok(Formatted { text, unknown, strings })
    }
}
