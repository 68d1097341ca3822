//! Strings, and the formats of `printf`.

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

impl Machine<'_> {
    pub(super) fn string(&self, pointer: Value) -> Result<Vec<u8>, Value> {
        string(self.code, &self.state, pointer)
    }

    pub(super) fn text(&self, pointer: Value) -> String {
        String::from_utf8_lossy(&self.string(pointer).unwrap_or_default()).into()
    }

    /// Checks the strings that a format reads. Gives the text, and what stands for any part that it lacks.
    pub(super) fn format(&mut self, arguments: &[Value]) -> Step<(Vec<u8>, Option<Value>)> {
        let mut arguments = arguments.iter().copied();
        let format = arguments.next().unwrap_or_default();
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
            options.iter().filter(|&&byte| byte == b'*').for_each(|_| _ = arguments.next());
            let argument =
                if b"%m".contains(&conversion) { Value::Vague } else { arguments.next().unwrap_or_default() };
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
                (b'n' | b'$', _) => return Err(self.lost("this format is not supported")),
                (_, Value::Dropped(_)) => Err(argument),
                _ if !is_plain => Err(Value::Vague),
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
        let (text, unknown) = self.format(rest)?;
        let text = unknown.map_or(Ok(text), Err);
        let room = room.map(|room| if let Value::Int(room) = room { Some(room as u64) } else { None });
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
                extent.end = room
                    .flatten()
                    .map_or(extent.end, |room| extent.end.min(extent.start.saturating_add(room as u32)));
                self.put(super::access::Extent { is_exact: true, ..extent }, unknown);
                Ok(if self.is_proof() { self.within(Some((0, i32::MAX.into())), 32) } else { unknown })
            }
        }
    }
}
