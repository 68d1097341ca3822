//! The contents of an object: typed cells, which are split into bytes only where an access does not fit.

use std::collections::BTreeMap;

use quod_math::Integer;
use quod_math::dashu::integer::UBig;

use super::numbers;
use crate::{IntType, Program, Sign, Type, Value};

/// By offset. They do not overlap, and the bytes between them are undefined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cells(BTreeMap<u64, Cell>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Cell {
    size: u64,
    content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Content {
    Value(Type, Value),
    Bytes(Box<[u8]>),
    /// One byte, again and again.
    Fill(u8),
}

impl Cell {
    /// `None` for a pointer whose address cannot be told.
    fn bytes(&self, program: &Program) -> Option<Vec<u8>> {
        Some(match &self.content {
            Content::Bytes(bytes) => bytes.to_vec(),
            Content::Fill(byte) => vec![*byte; self.size as usize],
            Content::Value(ty, value) => {
                let bits = IntType::Bits(8 * self.size as u32)
                    .read(&numbers::bits(program, value, *ty)?, Sign::Unsigned);
                let mut bytes = UBig::try_from(bits).ok()?.to_le_bytes().into_vec();
                bytes.resize(self.size as usize, 0);
                if program.big_endian { bytes.into_iter().rev().collect() } else { bytes }
            }
        })
    }

    /// What is left of the cell at `start` within a range, and where. `None` if nothing defined is.
    fn clip(&self, program: &Program, start: u64, from: u64, to: u64) -> Option<(u64, Cell)> {
        let (from, to) = (from.max(start), to.min(start + self.size));
        let size = to.checked_sub(from).filter(|&size| size > 0)?;
        let content = match self.content {
            Content::Fill(byte) => Content::Fill(byte),
            _ if size == self.size => self.content.clone(),
            _ => Content::Bytes(self.bytes(program)?[(from - start) as usize..][..size as usize].into()),
        };
        Some((from, Cell { size, content }))
    }
}

impl Cells {
    pub(super) fn filled(byte: u8, size: u64) -> Cells {
        Cells((size > 0).then_some((0, Cell { size, content: Content::Fill(byte) })).into_iter().collect())
    }

    /// In short cells, since one is copied whenever a part of it is read.
    pub(super) fn of_bytes(bytes: &[u8]) -> Cells {
        const LENGTH: usize = 32;
        let cell = |chunk: &[u8]| Cell { size: chunk.len() as u64, content: Content::Bytes(chunk.into()) };
        Cells((0..).step_by(LENGTH).zip(bytes.chunks(LENGTH).map(cell)).collect())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    fn overlapping(&self, from: u64, to: u64) -> impl Iterator<Item = (&u64, &Cell)> {
        self.0.range(..to).rev().take_while(move |(start, cell)| *start + cell.size > from)
    }

    /// Those of a range, moved to offset 0.
    pub(super) fn read(&self, program: &Program, at: u64, size: u64) -> Cells {
        let clipped = self
            .overlapping(at, at + size)
            .filter_map(|(&start, cell)| cell.clip(program, start, at, at + size));
        Cells(clipped.map(|(start, cell)| (start - at, cell)).collect())
    }

    /// Replaces those of a range.
    pub(super) fn write(&mut self, program: &Program, at: u64, size: u64, cells: &Cells) {
        let starts: Vec<u64> = self.overlapping(at, at + size).map(|(&start, _)| start).collect();
        for start in starts {
            let cell = self.0.remove(&start).expect("it was just found");
            self.0.extend(cell.clip(program, start, 0, at).into_iter().chain(cell.clip(
                program,
                start,
                at + size,
                u64::MAX,
            )));
        }
        self.0.extend(cells.0.iter().map(|(start, cell)| (at + start, cell.clone())));
    }

    /// A value that is partly undefined keeps its cells, so that it can be stored again.
    pub(super) fn load(&self, program: &Program, at: u64, size: u64, ty: Type) -> Value {
        if let Some(Cell { content: Content::Value(held, value), .. }) = self.0.get(&at)
            && *held == ty
        {
            return value.clone();
        }
        let cells = self.read(program, at, size);
        let mut bytes: Vec<u8> = cells.0.values().filter_map(|cell| cell.bytes(program)).flatten().collect();
        if program.big_endian {
            bytes.reverse();
        }
        let bits = (bytes.len() as u64 == size).then(|| Integer::from(UBig::from_le_bytes(&bytes)));
        bits.and_then(|bits| numbers::from_bits(program, bits, ty))
            .unwrap_or_else(|| Value::Undefined(Some(cells.into())))
    }

    pub(super) fn store(&mut self, program: &Program, at: u64, size: u64, ty: Type, value: &Value) {
        let cell = || Cell { size, content: Content::Value(ty, value.clone()) };
        match (value, self.0.get_mut(&at)) {
            (Value::Undefined(cells), _) => {
                self.write(program, at, size, cells.as_deref().unwrap_or(&Cells::default()))
            }
            (_, Some(old)) if old.size == size => *old = cell(),
            _ => {
                self.write(program, at, size, &Cells::default());
                self.0.insert(at, cell());
            }
        }
    }
}
