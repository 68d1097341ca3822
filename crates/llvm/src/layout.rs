//! The data layout: the sizes and alignments of types, as the Language Reference defines them.

use crate::{StructType, Type};

/// No type is larger, in bytes, so sums and products of two sizes can be checked cheaply.
const LARGEST: u64 = 1 << 62;

/// How a machine lays values out. Sizes and alignments are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct DataLayout {
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// The address space of an `alloca` that names none.
    pub stack_space: u32,
    /// The address space of a function that names none.
    pub program_space: u32,
    /// Each table has a width in bits and its alignment, by rising width.
    integers: Vec<(u64, u64)>,
    floats: Vec<(u64, u64)>,
    vectors: Vec<(u64, u64)>,
    pointers: Vec<PointerLayout>,
    aggregates: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct PointerLayout {
    space: u32,
    bits: u32,
    index_bits: u32,
    alignment: u64,
}

impl Default for DataLayout {
    fn default() -> DataLayout {
        DataLayout {
            big_endian: false,
            stack_space: 0,
            program_space: 0,
            integers: vec![(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)],
            floats: vec![(16, 2), (32, 4), (64, 8), (128, 16)],
            vectors: vec![(64, 8), (128, 16)],
            pointers: vec![PointerLayout { space: 0, bits: 64, index_bits: 64, alignment: 8 }],
            aggregates: 1,
        }
    }
}

impl DataLayout {
    /// Reads the string of `target datalayout`. Fails with the part that is ill-formed.
    pub fn parse(text: &str) -> Result<DataLayout, &str> {
        let mut layout = DataLayout::default();
        text.split('-').filter(|_| !text.is_empty()).try_for_each(|part| layout.apply(part).ok_or(part))?;
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        if crate::is_among(part, "m:e m:l m:m m:o m:x m:w m:a") {
            return Some(());
        }
        let (kind, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len()));
        let number = |field: &str| field.parse::<u32>().ok().filter(|&number| number < 1 << 24);
        let mut fields = rest.split(':');
        let first = match fields.next()? {
            "" => None,
            digits => Some(number(digits)?),
        };
        let others: Vec<u32> = fields.map(number).collect::<Option<_>>()?;
        // The least alignment and the preferred one, in bits. Only the first bears on meaning.
        let alignment = |pair: &[u32]| {
            let is_valid = |bits: &u32| bits.is_power_of_two() && (8..1 << 16).contains(bits);
            (pair.len() <= 2 && pair.iter().all(is_valid) && pair.is_sorted())
                .then_some(u64::from(*pair.first()? / 8))
        };
        match (kind, first, &others[..]) {
            ("e" | "E", None, []) => self.big_endian = kind == "E",
            ("A", Some(space), []) => self.stack_space = space,
            ("P", Some(space), []) => self.program_space = space,
            ("s", ..) | ("G", Some(_), []) | ("S", Some(0), []) => {}
            ("S" | "Fi" | "Fn", Some(bits), []) => _ = alignment(&[bits])?,
            ("n", Some(1..), _) | ("ni", None, [_, ..]) if !others.contains(&0) => {}
            ("i", Some(8), [least, ..]) if *least != 8 => return None,
            ("i", Some(bits @ 1..), _) => set(&mut self.integers, bits, alignment(&others)?),
            ("f", Some(bits @ 1..), _) => set(&mut self.floats, bits, alignment(&others)?),
            ("v", Some(bits @ 1..), _) => set(&mut self.vectors, bits, alignment(&others)?),
            ("a", None | Some(0), [0]) => self.aggregates = 1,
            ("a", None | Some(0), &[0, preferred]) => self.aggregates = alignment(&[preferred]).map(|_| 1)?,
            ("a", None | Some(0), _) => self.aggregates = alignment(&others)?,
            ("p" | "pu" | "pe" | "pue" | "peu", space, &[bits @ (1..), ref rest @ ..]) if rest.len() <= 3 => {
                let index_bits =
                    Some(rest.get(2).copied().unwrap_or(bits)).filter(|index| (1..=bits).contains(index))?;
                let (space, alignment) = (space.unwrap_or(0), alignment(&rest[..rest.len().min(2)])?);
                self.pointers.retain(|known| known.space != space);
                self.pointers.push(PointerLayout { space, bits, index_bits, alignment });
                self.pointers.sort_by_key(|known| known.space);
            }
            _ => return None,
        }
        Some(())
    }

    fn pointer(&self, space: u32) -> &PointerLayout {
        self.pointers.iter().find(|known| known.space == space).unwrap_or(&self.pointers[0])
    }

    /// The width of the offsets that `getelementptr` adds in this address space.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space).index_bits
    }

    /// The bits that a value holds. Those of an aggregate include its padding.
    pub fn bits(&self, ty: &Type) -> u64 {
        match ty {
            Type::Void | Type::Metadata => 0,
            Type::Int(bits) => u64::from(*bits),
            Type::Float(float) => u64::from(float.bits()),
            Type::Extended => 80,
            Type::Pointer(space) => u64::from(self.pointer(*space).bits),
            Type::Vector(vector) => vector.length * self.bits(&vector.element),
            Type::Array(_) | Type::Struct(_) => self.store_size(ty).saturating_mul(8),
        }
    }

    /// The bytes that a load or a store touches.
    pub fn store_size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(array) => array.length * self.stride(&array.element),
            Type::Struct(structure) => structure.size,
            _ => self.bits(ty).div_ceil(8),
        }
    }

    /// The distance between two elements of an array, which LLVM calls the allocation size.
    pub fn stride(&self, ty: &Type) -> u64 {
        self.store_size(ty).next_multiple_of(self.alignment(ty))
    }

    /// The alignment that the ABI requires.
    pub fn alignment(&self, ty: &Type) -> u64 {
        let listed = |table: &[(u64, u64)]| {
            let found = table.iter().find(|row| row.0 == self.bits(ty));
            found.map_or_else(|| self.store_size(ty).next_power_of_two(), |row| row.1)
        };
        match ty {
            Type::Void | Type::Metadata => 1,
            Type::Int(bits) => {
                let wider = self.integers.iter().find(|row| row.0 >= u64::from(*bits));
                wider.or(self.integers.last()).map_or(1, |row| row.1)
            }
            Type::Float(_) | Type::Extended => listed(&self.floats),
            Type::Vector(_) => listed(&self.vectors),
            Type::Pointer(space) => self.pointer(*space).alignment,
            Type::Array(array) => self.alignment(&array.element),
            Type::Struct(structure) if structure.packed => 1,
            Type::Struct(structure) => structure.alignment.max(self.aggregates),
        }
    }

    /// Whether an array of `length` such elements has a size that is modelled.
    pub(crate) fn holds(&self, length: u64, element: &Type) -> bool {
        length.checked_mul(self.stride(element)).is_some_and(|size| size <= LARGEST)
    }

    /// Places the fields. `None` if the structure is too large.
    pub(crate) fn structure(
        &self,
        name: Option<Box<str>>,
        packed: bool,
        fields: Vec<Type>,
    ) -> Option<StructType> {
        let (mut end, mut alignment) = (0u64, 1);
        let mut place = |field: Type| {
            let own = if packed { 1 } else { self.alignment(&field) };
            let offset = end.next_multiple_of(own);
            (end, alignment) = (offset + self.stride(&field), alignment.max(own));
            (end <= LARGEST).then_some((field, offset))
        };
        let fields = fields.into_iter().map(&mut place).collect::<Option<_>>()?;
        Some(StructType { name, packed, fields, size: end.next_multiple_of(alignment), alignment })
    }
}

fn set(table: &mut Vec<(u64, u64)>, bits: u32, alignment: u64) {
    table.retain(|row| row.0 != u64::from(bits));
    table.push((bits.into(), alignment));
    table.sort_unstable();
}
