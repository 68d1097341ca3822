//! Strings, and the formats of `printf`.

use quod_cfg::{FloatType, IntType, Type};

use super::{Context, Machine, Step};
use crate::native::code::Code;
use crate::native::memory::{Cell, wrap};
use crate::native::state::{CONSTANT, Pointer, State, Value};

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

    /// Checks the strings that a format reads. Gives the text, and what stands for any part that it lacks.
    /// The arguments are the last of the call at hand. Only if the text `is_used` does the width of an integer matter.
    pub(super) fn format(&mut self, arguments: &[Value], is_used: bool) -> Step<(Vec<u8>, Option<Value>)> {
        let first = self.instruction().operands.len() - arguments.len();
        let mut arguments = arguments.iter().copied().zip(first..);
        let format = arguments.next().unwrap_or_default().0;
        self.extent(format, 0, Value::Int(1), false)?;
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
                let fitting =
                    arguments.next().filter(|it| fits(modifiers, letter, self.operand_type(it.1), is_used));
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
            // The GNU library prints a null string, and a precision may be zero.
            if conversion == b's' && argument != Value::NULL && !options.contains(&b'.') {
                self.extent(argument, 0, Value::Int(1), false)?;
            } else if conversion == b's' && argument != Value::NULL {
                self.live(argument)?;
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
        Ok((text, unknown))
    }

    /// `snprintf`, whose arguments from the format on are `rest`. With no `room` it is `sprintf`.
    pub(super) fn print_to(&mut self, to: Value, room: Option<Value>, rest: &[Value]) -> Step<Value> {
        let (text, unknown) = self.format(rest, true)?;
        let text = unknown.map_or(Ok(text), Err);
        let room = match room {
            Some(room) if self.is_empty(to, room)? => Some(Some(0)),
            _ => room.map(|room| if let Value::Int(room) = room { Some(room as u64) } else { None }),
        };
        match (text, room) {
            (Ok(mut text), None | Some(Some(1..))) => {
                let length = text.len();
                text.truncate(room.flatten().map_or(length, |room| room as usize - 1));
                text.push(0);
                let extent = self.extent(to, 0, Value::Int(text.len() as i64), true)?;
                self.put(extent, Value::Vague);
                for (byte, offset) in text.into_iter().zip(extent.start..).filter(|_| extent.is_exact) {
                    let value = Value::Int(wrap(byte.into(), 8));
                    self.state.objects[extent.object as usize].write(Cell { offset, size: 1, value });
                }
                Ok(Value::Int(length as i64))
            }
            (Ok(text), Some(Some(0))) => Ok(Value::Int(text.len() as i64)),
            (Err(unknown), Some(Some(0))) => Ok(unknown),
            (text, _) => {
                let unknown = text.err().unwrap_or(Value::Vague);
                let length = match (room.flatten(), self.is_proof()) {
                    (Some(room), true) => self.within(Some((0, room.into())), 64),
                    _ => Value::Vague,
                };
                let mut extent = self.extent(to, 0, length, true)?;
                // A proof has the room in its length, and may not know where the text starts.
                if let (Some(room), false) = (room.flatten(), self.is_proof()) {
                    extent.end = extent.start + room.min((extent.end - extent.start).into()) as u32;
                }
                self.put(super::access::Extent { is_exact: true, ..extent }, unknown);
                Ok(if self.is_proof() { self.within(Some((0, i32::MAX.into())), 32) } else { unknown })
            }
        }
    }
}
