//! A run in which the two sides differ, in words.

use super::calls::Event;
use super::compare::Trial;
use super::world::{Byte, ObjectId};
use crate::Type;
use crate::interpret::{Machine, Value};
use crate::op::Rounding;
use crate::semantics::float;
use crate::semantics::integer::signed;

const MAX_LINES: usize = 12;
const MAX_BYTES_SHOWN: usize = 24;

/// What the target does that the source cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It has undefined behaviour.
    Undefined,
    /// It returns or passes poison.
    Poison,
    /// It returns or passes undef.
    Undef,
    /// It returns or passes another value.
    Value,
    /// It leaves other memory.
    Memory,
    /// It makes another call, or none.
    Call,
    /// It ends where the source does not, or the reverse.
    Termination,
}

/// Something with a name, and its value.
#[derive(Clone, Debug)]
pub struct Line {
    /// As in `i32 %x`, `#1+8` or `@f(1)`.
    pub name: String,
    /// As a person reads it.
    pub value: String,
}

/// What one side has done.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The labels of the first blocks that it has run.
    pub path: Vec<String>,
    /// How many blocks it has run in all.
    pub blocks: u64,
    /// The first calls that it has made, each with what the callee did.
    pub calls: Vec<Line>,
    /// What is now in the memory that it has written.
    pub memory: Vec<Line>,
    /// What it does where the two differ.
    pub end: String,
}

/// A run that refutes.
#[derive(Clone, Debug)]
pub struct Witness {
    /// The kind of the difference.
    pub failure: Failure,
    /// The difference, as a sentence.
    pub what: String,
    /// The arguments.
    pub inputs: Vec<Line>,
    /// The objects, and the bytes that were read of them.
    pub memory: Vec<Line>,
    /// The source, and then the target.
    pub sides: [Trace; 2],
}

impl<'p> Machine<'p> {
    pub(super) fn show_value(&mut self, value: &Value, ty: &Type) -> String {
        match (value, value.partial(), ty) {
            (Value::Members(lanes), ..) => {
                let lane = |(lane, index)| self.show_value(lane, ty.member(index).unwrap_or(ty));
                format!("<{}>", lanes.iter().zip(0..).map(lane).collect::<Vec<_>>().join(", "))
            }
            (_, None, _) => "poison".into(),
            (_, Some(own), _) if own.undefined.count_ones() as u64 == self.layout.bits(ty) => "undef".into(),
            (_, Some(own), _) if !own.undefined.is_zero() => {
                format!("{:#X} with the bits {:#X} undef", own.bits, own.undefined)
            }
            (Value::Pointer(..), ..) => {
                let name =
                    self.identity(value).map_or("local".into(), |id| self.world().objects[id].name.clone());
                self.memory
                    .find(value)
                    .filter(|found| found.1 != 0)
                    .map_or(name.clone(), |found| format!("{name}{:+}", found.1 as i64))
            }
            (Value::Bits(0), _, Type::Pointer(_)) => "null".into(),
            (_, Some(own), &Type::Float(format)) => {
                format!("{:#X} ({})", own.bits, float::show(format, &own.bits))
            }
            (_, Some(own), Type::Int(2..)) => signed(&own.bits, self.layout.bits(ty) as u32).to_string(),
            (_, Some(own), _) => own.bits.to_string(),
        }
    }

    pub(super) fn show_call(&mut self, event: &Event<'p>) -> String {
        let arguments = event
            .arguments
            .iter()
            .zip(&event.instruction.operands)
            .map(|(value, operand)| self.show_value(value, &operand.ty));
        let sigil = if event.site.is_some() && !event.name.starts_with("0x") { "@" } else { "" };
        format!("{sigil}{}({})", event.name, arguments.collect::<Vec<_>>().join(", "))
    }

    fn show_written(&mut self) -> Vec<Line> {
        let starts = self.side().objects.iter().enumerate();
        let objects: Vec<(ObjectId, Value)> =
            starts.filter_map(|(id, start)| Some((id, start.clone()?))).collect();
        let mut lines = vec![];
        for (id, start) in objects {
            let Some((provenance, _)) = self.span(&start, 1) else { continue };
            let name = self.world().objects[id].name.clone();
            for range in self.shadow(provenance).written.clone().into_iter().take(MAX_LINES) {
                let mut byte = |at: usize| {
                    let pointer = start.offset(at as u64);
                    match self
                        .fetch(&pointer, &Type::Int(8), super::world::MOOD - 1, &[])
                        .and_then(|()| self.load(&pointer, &Type::Int(8), 1))
                    {
                        Ok(Value::Bits(bits)) => format!("{bits:02X}"),
                        Ok(Value::Poison) | Err(_) => "poison".into(),
                        Ok(_) => "undef".into(),
                    }
                };
                let mut bytes: Vec<String> = range.clone().take(MAX_BYTES_SHOWN).map(&mut byte).collect();
                bytes.extend((range.len() > MAX_BYTES_SHOWN).then(|| "...".into()));
                lines.push(Line { name: format!("{name}+{}", range.start), value: bytes.join(" ") });
            }
        }
        lines.truncate(MAX_LINES);
        lines
    }
}

impl Trial<'_> {
    /// Each object, and then the bytes that were read of it, at the start and after each call that wrote it.
    fn show_memory(&self) -> Vec<Line> {
        let (world, mut lines) = (self.world.borrow(), vec![]);
        let mut bytes: Vec<_> = world.bytes.iter().collect();
        bytes.sort_by_key(|one| one.0);
        for (id, object) in world.objects.iter().enumerate().filter(|one| !one.1.is_constant) {
            let access = if object.is_writable { "" } else { ", read-only" };
            if !object.is_local {
                lines.push(Line {
                    name: object.name.clone(),
                    value: format!(
                        "{} at {:#x}{access}",
                        crate::interpret::memory::bytes(object.size),
                        object.base
                    ),
                });
            }
            let own =
                &bytes[bytes.partition_point(|one| one.0.0 < id)..bytes.partition_point(|one| one.0.0 <= id)];
            for run in own.chunk_by(|a, b| a.0.1 == b.0.1 && a.0.2 + 1 == b.0.2) {
                let show = |one: &(_, &Byte)| match *one.1 {
                    Byte::Bits(bits) => Some(format!("{bits:02X}")),
                    Byte::Pointer(target, 0) => Some(format!("&{}", world.objects[target].name)),
                    Byte::Pointer(target, offset) => {
                        Some(format!("&{}+{offset}", world.objects[target].name))
                    }
                    Byte::Rest => None,
                    Byte::Undef => Some("undef".into()),
                    Byte::Poison => Some("poison".into()),
                };
                let mut shown: Vec<String> = run.iter().filter_map(show).take(MAX_BYTES_SHOWN).collect();
                shown.extend((shown.len() == MAX_BYTES_SHOWN).then(|| format!("... ({} bytes)", run.len())));
                let &(_, epoch, offset) = run[0].0;
                let when = if epoch > 1 { format!(" after call {}", epoch - 2) } else { String::new() };
                lines.push(Line { name: format!("{}+{offset}{when}", object.name), value: shown.join(" ") });
            }
        }
        if lines.len() > 2 * MAX_LINES {
            let more =
                Line { name: "...".into(), value: format!("{} more lines", lines.len() - 2 * MAX_LINES) };
            lines.splice(2 * MAX_LINES.., [more]);
        }
        lines
    }

    pub fn witness(&mut self, failure: Failure, what: String) -> Witness {
        let (header, body) =
            (self.headers[0], self.sides[0].callers.get(1).unwrap_or(&self.sides[0].frame).body);
        let input = |(index, (value, ty)): (usize, (&Value, &Type))| Line {
            name: format!("{ty} %{}", body.locals[index].name),
            value: self.sides[0].show_value(value, ty),
        };
        let mut inputs: Vec<Line> =
            self.arguments.iter().zip(&header.signature.parameters).enumerate().map(input).collect();
        let mode = self.sides[0].world().rounding.filter(|&mode| mode != Rounding::NearestEven);
        let named = Rounding::NAMED.into_iter().find(|one| Some(one.1) == mode);
        inputs.extend(named.map(|one| Line { name: "the rounding mode".into(), value: one.0.into() }));
        let sides = [0, 1].map(|side| {
            let machine = &mut self.sides[side];
            let body = machine.callers.get(1).unwrap_or(&machine.frame).body;
            let path = [crate::BlockId::new(0)].into_iter().chain(machine.side().path.clone());
            Trace {
                path: path.filter_map(|block| Some(format!("%{}", body.blocks.get(block)?.label))).collect(),
                blocks: 1 + machine.side().edges.values().map(|&count| u64::from(count)).sum::<u64>(),
                calls: self.calls[side].clone(),
                memory: machine.show_written(),
                end: self.ends[side].clone(),
            }
        });
        Witness { failure, what, inputs, memory: self.show_memory(), sides }
    }
}
