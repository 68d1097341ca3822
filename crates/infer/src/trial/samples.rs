//! Makes up arguments of a given size, puts them in memory, and writes them as the source would.

use fastrand::Rng;
use quod_cfg::machine::{Machine, Memory};
use quod_cfg::{FloatType, IntType, Pointer, Shape, ShapeKind, Sign, Type, Value};

/// Of a sequence in a sequence.
const MAX_INNER_LENGTH: usize = 8;

/// How the numbers of a sample go.
#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// A scalar is the size, and elements rise from 0.
    Rising,
    Falling,
    /// Every element is 0, or every one is 1.
    Level,
    /// Every number is between 0 and the size.
    Random,
    /// Numbers are tiny or at the limits of their types, and lengths are random.
    Corners,
}

pub enum Datum {
    Number(i128),
    /// The elements of a sequence, the members of a structure, or the target of a reference.
    Parts(Vec<Datum>),
}

pub struct Sampler {
    pub pattern: Pattern,
    pub size: usize,
    pub rng: Rng,
}

impl Sampler {
    /// `place` is the index in the innermost sequence, if there is one.
    pub fn make(&mut self, shape: &Shape, place: Option<usize>) -> Datum {
        let size = self.size as i128;
        match &shape.kind {
            ShapeKind::Int(_) | ShapeKind::Bool | ShapeKind::Float => {
                let range = match shape.kind {
                    ShapeKind::Int(sign) => crate::forms::Range::of((8 * shape.size as u32).min(64), sign),
                    ShapeKind::Bool => crate::forms::Range::new(0, 1),
                    _ => crate::forms::Range::new(-size, size),
                };
                let number = match (self.pattern, place) {
                    (Pattern::Random, _) => self.rng.i128(0..=size.min(range.hi)),
                    (Pattern::Corners, _) => {
                        [0, 0, 1, 1, 2, 3, 7, -1, size, range.hi, range.lo][self.rng.usize(..11)]
                    }
                    (_, None) => size,
                    (Pattern::Rising, Some(index)) => index as i128,
                    (Pattern::Falling, Some(index)) => size - 1 - index as i128,
                    (Pattern::Level, Some(_)) => size % 2,
                };
                Datum::Number(number.clamp(range.lo, range.hi))
            }
            ShapeKind::Reference(_, target) => Datum::Parts(vec![self.make(target, place)]),
            ShapeKind::Struct(_, members) => {
                Datum::Parts(members.iter().map(|member| self.make(&member.2, place)).collect())
            }
            ShapeKind::Sequence { element, is_text, counts, .. } => {
                // An array of C is told its length by another argument, which may be the size.
                let is_random = self.pattern == Pattern::Corners && (*is_text || !counts.is_empty());
                let length = if is_random { self.rng.usize(..=self.size) } else { self.size };
                let length = if place.is_some() { length.min(MAX_INNER_LENGTH) } else { length };
                let letter = |datum| match datum {
                    Datum::Number(number) if *is_text => {
                        Datum::Number(b"ab1 ,c\n<0>"[number.rem_euclid(10) as usize].into())
                    }
                    other => other,
                };
                Datum::Parts((0..length).map(|index| self.make(element, Some(index))).map(letter).collect())
            }
        }
    }
}

/// Writes a datum of a shape at an address. `None` if memory refuses.
pub fn put(machine: &Machine, memory: &mut Memory, at: Pointer, shape: &Shape, datum: &Datum) -> Option<()> {
    let word = Type::bits(machine.program.pointer_bits);
    let (parts, number) = match datum {
        Datum::Number(number) => (&[][..], *number),
        Datum::Parts(parts) => (&parts[..], 0),
    };
    let (ty, value) = match &shape.kind {
        ShapeKind::Int(_) | ShapeKind::Bool => {
            let int = IntType::Bits(8 * shape.size as u32);
            (Type::Int(int), Value::Int(int.wrap(number.into())))
        }
        ShapeKind::Float => (
            Type::Float(if shape.size == 4 { FloatType::F32 } else { FloatType::F64 }),
            Value::float(number as f64),
        ),
        ShapeKind::Struct(_, members) => {
            let mut members = members.iter().zip(parts);
            return members.try_for_each(|((_, offset, shape), part)| {
                put(machine, memory, at.plus(*offset as i64), shape, part)
            });
        }
        ShapeKind::Reference(_, target) => {
            (Type::Pointer, Value::Pointer(block(machine, memory, target, parts, 0)?))
        }
        ShapeKind::Sequence { element, is_text, pointer, counts, .. } => {
            let first = block(machine, memory, element, parts, u64::from(*is_text && counts.is_empty()))?;
            for &offset in counts {
                memory.store(machine, at.plus(offset as i64), word, &Value::int(parts.len())).ok()?;
            }
            return memory
                .store(machine, at.plus(*pointer as i64), Type::Pointer, &Value::Pointer(first))
                .ok();
        }
    };
    memory.store(machine, at, ty, &value).ok()
}

/// A new block with these elements, and so many zeros after them.
pub fn block(
    machine: &Machine,
    memory: &mut Memory,
    element: &Shape,
    parts: &[Datum],
    zeros: u64,
) -> Option<Pointer> {
    let end = element.size * parts.len() as u64;
    let first = memory.allocate(end + zeros).ok()?;
    memory.fill(machine, first.plus(end as i64), Some(0), zeros).ok()?;
    parts.iter().zip(0..).try_for_each(|(part, index)| {
        put(machine, memory, first.plus(index * element.size as i64), element, part)
    })?;
    Some(first)
}

pub fn show(shape: &Shape, datum: &Datum, is_c: bool) -> String {
    let parts = match (datum, &shape.kind) {
        (Datum::Number(number), ShapeKind::Bool) => return (*number == 1).to_string(),
        (Datum::Number(number), ShapeKind::Float) => return format!("{number}.0"),
        (Datum::Number(number), ShapeKind::Int(Sign::Unsigned)) if is_c && *number > i32::MAX.into() => {
            return format!("{number}u");
        }
        (Datum::Number(number), _) => return number.to_string(),
        (Datum::Parts(parts), _) => parts,
    };
    match &shape.kind {
        ShapeKind::Sequence { is_text: true, affixes, .. } => {
            let letters = parts.iter().filter_map(|part| {
                if let Datum::Number(byte) = part { Some(*byte as u8 as char) } else { None }
            });
            format!("{:?}{}", letters.collect::<String>(), affixes[1])
        }
        ShapeKind::Sequence { affixes, element, .. } => {
            let items: Vec<_> = parts.iter().map(|part| show(element, part, is_c)).collect();
            match &items[..] {
                _ if is_c => format!("{{{}}}", items.join(", ")),
                [first, _, _, _, ..] if items.iter().all(|item| item == first) => {
                    format!("{}[{first}; {}]", affixes[0], items.len())
                }
                _ => format!("{}[{}]", affixes[0], items.join(", ")),
            }
        }
        ShapeKind::Struct(name, members) => {
            let member = |((name, _, shape), part): (&(String, u64, Shape), _)| match (
                show(shape, part, is_c),
                name.strip_prefix("__"),
            ) {
                (value, _) if is_c => format!(".{name} = {value}"),
                (value, position) => format!("{}: {value}", position.unwrap_or(name)),
            };
            let members = members.iter().zip(parts).map(member).collect::<Vec<_>>().join(", ");
            if is_c { format!("{{{members}}}") } else { format!("{name} {{ {members} }}") }
        }
        ShapeKind::Reference(prefix, target) => format!("{prefix}{}", show(target, &parts[0], is_c)),
        _ => unreachable!("a number has no parts"),
    }
}
