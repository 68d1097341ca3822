//! `printf` and its kin, and the `va_list` through which a function of the program's passes its arguments on to them.

use quod_cfg::{FloatType, Type};

use super::access::Extent;
use super::text::Formatted;
use super::{Machine, Primitive, Step};
use crate::native::memory::{Cell, Kind, wrap};
use crate::native::state::{Pointer, Value};

/// The size of a `va_list` on x86-64. Only `vprintf` and its kin know what quod puts there, so `va_arg` is not followed.
pub const LIST_BYTES: i64 = 24;
/// Where in it the pointer to the arguments is. Each has a word for its value, and one for its place in [`types`].
const ARGUMENTS: u64 = 8;

fn types() -> [Type; 4] {
    [Type::bits(32), Type::bits(64), Type::Pointer, Type::Float(FloatType::F64)]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printer {
    /// With the position of the format.
    Plain(usize),
    Fprintf,
    Sprintf,
    Snprintf,
    /// libevent's, which gives 0 where there is no room.
    EvutilSnprintf,
    /// `err`, which prints and exits.
    Complain,
}

impl Printer {
    /// With whether it takes a `va_list`.
    pub fn named(name: &str) -> Option<(Printer, bool)> {
        let printer = match name.strip_prefix('v').unwrap_or(name) {
            "printf" | "warn" | "warnx" => Printer::Plain(0),
            "syslog" => Printer::Plain(1),
            "fprintf" => Printer::Fprintf,
            "sprintf" => Printer::Sprintf,
            "snprintf" => Printer::Snprintf,
            "evutil_snprintf" | "evutil_vsnprintf" => Printer::EvutilSnprintf,
            "err" | "errx" => Printer::Complain,
            _ => return None,
        };
        Some((printer, name.starts_with('v') || name == "evutil_vsnprintf"))
    }
}

impl Machine<'_> {
    /// The last arguments of the call at hand, each with its type.
    pub(super) fn typed(&self, arguments: &[Value]) -> Vec<(Value, Type)> {
        let first = self.instruction().operands.len() - arguments.len();
        arguments.iter().zip(first..).map(|(&value, at)| (value, self.operand_type(at))).collect()
    }

    /// An object with the further arguments of the call at hand. It is the first local of the callee.
    pub(super) fn list(&mut self, further: &[Value]) -> Step<Value> {
        let further = self.typed(further);
        let list = self.allocate(Kind::Local, Value::Int(16 * further.len() as i64))?;
        let object = self.state.objects.last_mut().expect("one was just made");
        for ((value, ty), offset) in further.into_iter().zip((0..).step_by(16)) {
            let value = if let Type::Float(_) = ty { Value::Vague } else { value };
            let place = types().iter().position(|&it| it == ty).map_or(-1, |at| at as i64);
            object.write(Cell { offset, size: 8, value });
            object.write(Cell { offset: offset + 8, size: 8, value: Value::Int(place) });
        }
        Ok(list)
    }

    pub(super) fn start_list(&mut self, list: Value) -> Step {
        let whole = self.extent(list, 0, Value::Int(LIST_BYTES), true)?;
        let pointer = self.extent(list, ARGUMENTS, Value::Int(8), true)?;
        let arguments = self.frame().locals.first().copied().unwrap_or_default();
        self.put(whole, Value::Vague);
        self.put(pointer, arguments);
        Ok(())
    }

    fn listed(&self, pointer: Extent) -> Step<Vec<(Value, Type)>> {
        let arguments = self.object(pointer.object).read(pointer.start, 8);
        if arguments.object().is_none() {
            return Err(self.lost("this `va_list` is used up, or was never started"));
        }
        let object = self.object(self.live(arguments)?.object);
        let typed = |offset| {
            let place = if let Value::Int(place) = object.read(offset + 8, 8) { place } else { -1 };
            (
                self.state.resolve(object.read(offset, 8)),
                types().get(place as usize).map_or(Type::Unit, |&it| it),
            )
        };
        Ok((0..object.size).step_by(16).map(typed).collect())
    }

    pub(super) fn print(&mut self, printer: Printer, arguments: &[Value], has_list: bool) -> Step<Value> {
        let mut arguments = self.typed(arguments);
        let list = arguments.pop_if(|_| has_list);
        let list = list.map(|list| self.extent(list.0, ARGUMENTS, Value::Int(8), true)).transpose()?;
        if let Some(list) = list {
            arguments.extend(self.listed(list)?);
        }
        let [a, b] = [0, 1].map(|at| arguments.get(at).map_or(Value::Undefined, |it| it.0));
        let rest = |from: usize| arguments.get(from..).unwrap_or_default();
        let result = match printer {
            Printer::Plain(format) => self.format(rest(format), false).map(|_| Value::Vague),
            Printer::Fprintf => {
                // The standard streams are vague.
                if a != Value::Vague {
                    self.extent(a, 0, Value::Vague, false)?;
                }
                self.format(rest(1), false).map(|_| Value::Vague)
            }
            Printer::EvutilSnprintf if !self.truth(b)? => Ok(Value::Int(0)),
            Printer::Sprintf => self.print_to(a, None, rest(1)),
            Printer::Snprintf | Printer::EvutilSnprintf => self.print_to(a, Some(b), rest(2)),
            Printer::Complain => {
                if b != Value::NULL {
                    self.format(rest(1), false)?;
                }
                self.primitive(Primitive::Exit, &[])
            }
        }?;
        list.into_iter().for_each(|list| self.put(list, Value::Vague));
        Ok(result)
    }

    /// The bytes that get a text, which must be apart from the strings that it is made of, each with its length.
    fn destination(&mut self, sources: &[(Value, Value)], to: Value, length: Value) -> Step<Extent> {
        // A text goes into its array, and not into the structure that starts with it.
        let to = Value::Pointer(Pointer { starts_record: false, ..self.live(to)? });
        let written = self.extent(to, 0, length, true)?;
        let within = |this: &Self, pointer, extent: Extent| {
            let end = if extent.is_exact { extent.end } else { extent.end.min(this.array(pointer).1 as u32) };
            Extent { end, ..extent }
        };
        for &(from, length) in sources {
            let read = self.extent(from, 0, length, false)?;
            if within(self, self.live(from)?, read).overlaps(within(self, self.live(to)?, written)) {
                // A precision can keep a read short of the text, but not of its own first byte.
                return Err(match read.start == written.start && from.plain() == to.plain() {
                    true => self.fail("undefined-behaviour", "a string is printed over itself", None),
                    false => self.lost("a string may be printed over itself"),
                });
            }
        }
        self.tear(sources, (to, length))?;
        self.check_guards(written)?;
        Ok(written)
    }

    /// `snprintf`, whose arguments from the format on are `rest`. With no `room` it is `sprintf`.
    fn print_to(&mut self, to: Value, room: Option<Value>, rest: &[(Value, Type)]) -> Step<Value> {
        let Formatted { text, unknown, strings } = self.format(rest, true)?;
        let length = |it| self.string(it).map_or(Value::Vague, |text| Value::Int(text.len() as i64 + 1));
        let sources: Vec<_> = strings.into_iter().map(|it| (it, length(it))).collect();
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
                let extent = self.destination(&sources, to, Value::Int(text.len() as i64))?;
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
                let length = match room.flatten() {
                    Some(room) if self.is_proof() => self.within(Some((0, room.into())), 64),
                    _ => Value::Vague,
                };
                let mut extent = self.destination(&sources, to, length)?;
                // A proof has the room in its length, and may not know where the text starts.
                if let (Some(room), false) = (room.flatten(), self.is_proof()) {
                    extent.end = extent.start + room.min((extent.end - extent.start).into()) as u32;
                }
                self.put(Extent { is_exact: true, ..extent }, unknown);
                Ok(if self.is_proof() { self.within(Some((0, i32::MAX.into())), 32) } else { unknown })
            }
        }
    }
}
