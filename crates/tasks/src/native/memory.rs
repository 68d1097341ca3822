//! An object in memory, as typed cells. Bytes that no cell covers are uninitialised.

use super::code::Site;
use super::state::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Static,
    Local,
    Heap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Life {
    Live,
    /// A local whose scope ended there, and may begin again.
    OutOfScope(Site),
    Ended(Site),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub offset: u32,
    pub size: u32,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: Kind,
    pub life: Life,
    /// Where it was made.
    pub site: Site,
    /// The most that it can be.
    pub size: u32,
    /// It was made before the loop first ran, so there are few like it.
    pub is_early: bool,
    /// Only a model may free it.
    pub is_lent: bool,
    /// The bytes that a thread is in the middle of reading, and of writing.
    pub copied: [(u32, u32); 2],
    /// In order, and apart.
    pub cells: Vec<Cell>,
}

/// The low bits of a number, read as signed.
pub fn wrap(number: i64, bits: u32) -> i64 {
    if bits >= 64 { number } else { number << (64 - bits) >> (64 - bits) }
}

impl Cell {
    pub fn end(&self) -> u32 {
        self.offset + self.size
    }

    /// What it has of these bytes.
    fn part(&self, start: u32, end: u32) -> Option<Cell> {
        let (offset, end) = (start.max(self.offset), end.min(self.end()));
        let size = end.checked_sub(offset).filter(|&size| size > 0)?;
        let value = match self.value {
            whole if size == self.size => whole,
            run @ (Value::Zeros | Value::Input(..) | Value::Dropped(_)) => run,
            Value::Int(number) => Value::Int(wrap(number >> (8 * (offset - self.offset)), 8 * size)),
            _ => Value::Vague,
        };
        Some(Cell { offset, size, value })
    }
}

impl Object {
    pub fn new(kind: Kind, site: Site, size: u32) -> Object {
        Object {
            kind,
            life: Life::Live,
            site,
            size,
            is_early: false,
            is_lent: false,
            copied: [(0, 0); 2],
            cells: vec![],
        }
    }

    fn overlapping(&self, start: u32, end: u32) -> std::ops::Range<usize> {
        let first = self.cells.partition_point(|cell| cell.end() <= start);
        first..first + self.cells[first..].partition_point(|cell| cell.offset < end)
    }

    /// The cells of these bytes, cut to fit.
    pub fn slice(&self, start: u32, end: u32) -> impl Iterator<Item = Cell> {
        self.cells[self.overlapping(start, end)].iter().filter_map(move |cell| cell.part(start, end))
    }

    /// The value of these bytes. `Input` means that they all are, from one source.
    pub fn read(&self, offset: u32, size: u32) -> Value {
        let (mut number, mut covered, mut other) = (0i64, 0, None);
        for cell in self.slice(offset, offset + size) {
            match cell.value {
                Value::Zeros => {}
                value if cell.size == size => return value,
                Value::Int(part) if size <= 8 => {
                    number |= (part & ((1 << (8 * cell.size)) - 1)) << (8 * (cell.offset - offset));
                }
                dropped @ Value::Dropped(_) => other = Some(dropped),
                _ => other = other.or(Some(Value::Vague)),
            }
            covered += cell.size;
        }
        match other {
            _ if covered == 0 => Value::Undefined,
            Some(other) => other,
            None if covered < size => Value::Vague,
            None => Value::Int(wrap(number, 8 * size)),
        }
    }

    pub fn write(&mut self, mut cell: Cell) {
        if cell.size == 0 {
            return;
        }
        if cell.value == Value::Int(0) {
            cell.value = Value::Zeros;
        }
        let old = self.overlapping(cell.offset, cell.end());
        let before = self.cells[old.clone()].first().and_then(|it| it.part(0, cell.offset));
        let after = self.cells[old.clone()].last().and_then(|it| it.part(cell.end(), u32::MAX));
        let new = Some(cell).filter(|cell| cell.value != Value::Undefined);
        self.cells.splice(old.clone(), [before, new, after].into_iter().flatten());
        // Runs that touch become one, so that equal contents have equal cells.
        for at in (old.start.max(1)..self.cells.len().min(old.start + 4)).rev() {
            let (left, right) = (self.cells[at - 1], self.cells[at]);
            let is_run =
                matches!(left.value, Value::Zeros | Value::Vague | Value::Input(..) | Value::Dropped(_));
            if is_run && left.value == right.value && left.end() == right.offset {
                self.cells[at - 1].size += right.size;
                self.cells.remove(at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_behave_as_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut object, mut bytes) = (Object::new(Kind::Heap, 0, 24), [0u8; 24]);
        object.write(Cell { offset: 0, size: 24, value: Value::Zeros });
        for _ in 0..5000 {
            let [(offset, size), (from, length)] = [(); 2].map(|()| (rng.u32(..16), 1 << rng.u32(..4)));
            let number = if rng.bool() { 0 } else { wrap(rng.i64(..), 8 * size) };
            object.write(Cell { offset, size, value: Value::Int(number) });
            bytes[offset as usize..][..size as usize].copy_from_slice(&number.to_le_bytes()[..size as usize]);
            let word = i64::from_le_bytes(bytes[from as usize..][..8].try_into().unwrap());
            assert_eq!(object.read(from, length), Value::Int(wrap(word, 8 * length)));
        }
    }
}
