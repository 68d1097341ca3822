//! Writes the strings, collections and smart pointers of the libraries of Rust and C++ by their contents.
//!
//! Each is found by the names of its members. One that has other members in some version is written as a structure.

use super::show::{UNINITIALISED, Writer};
use super::types::SourceType;
use crate::interpret::Value;

impl<'p> Writer<'_, 'p> {
    /// Whether it is such a type. `None` if it is, and cannot be read.
    pub fn standard(&mut self, address: &Value, ty: SourceType<'p>) -> Option<bool> {
        // No structure of the user's can have such a name.
        if let Some(target) =
            ["&mut ", "&", "alloc::boxed::Box<"].iter().find_map(|start| ty.name().strip_prefix(start))
        {
            let (at, pointer) = ty.first_pointer()?;
            let start = self.pointer(&address.offset(at))?;
            let length = ty
                .fields()
                .find(|field| field.name() == "length")
                .and_then(|field| self.number(address, (field.offset(), field.base()?)));
            return self.dynamically_sized(&start, pointer.base(), length, target).map(|()| true);
        }
        if ty.name().starts_with('*') {
            self.put("a pointer");
            return Some(true);
        }
        match ty.stem() {
            _ if !ty.is_standard() => return Some(false),
            "Vec" | "String" if let (Some(start), Some(length)) = (ty.first_pointer(), ty.member("len")) => {
                let (first, count) = (self.pointer(&address.offset(start.0))?, self.number(address, length)?);
                if ty.stem() == "String" {
                    self.string(&first, count)?
                } else {
                    self.sequence(&first, ty.argument(0)?, count)
                }
            }
            "VecDeque"
                if let [Some(head), Some(length), Some(capacity)] =
                    ["head", "len", "cap"].map(|name| ty.member(name)) =>
            {
                let (first, element) =
                    (self.pointer(&address.offset(ty.first_pointer()?.0))?, ty.argument(0)?);
                let (head, count, capacity) = (
                    self.number(address, head)?,
                    self.number(address, length)?,
                    self.number(address, capacity)?,
                );
                let place =
                    |index: u64| (head.wrapping_add(index) % capacity.max(1)).wrapping_mul(element.size());
                self.list(["[", "]"], 0..count, |this, index| {
                    this.value(&first.offset(place(index)), element)
                });
            }
            "BinaryHeap" if let Some((offset, data)) = ty.member("data") => {
                self.value(&address.offset(offset), data)
            }
            "Rc" | "Arc" if let Some((at, pointer)) = ty.first_pointer() => {
                let (offset, inner) =
                    pointer.base()?.fields().last().and_then(|last| Some((last.offset(), last.base()?)))?;
                let shared = self.pointer(&address.offset(at))?;
                if ty.size() == pointer.size() {
                    self.value(&shared.offset(offset), inner);
                } else {
                    let length = ty.member("length").and_then(|length| self.number(address, length));
                    self.dynamically_sized(
                        &shared.offset(offset),
                        Some(inner),
                        length,
                        ty.name().split_once('<')?.1,
                    )?;
                }
            }
            "Cell" | "RefCell" | "UnsafeCell" | "ManuallyDrop"
                if let Some((offset, inner)) = ty.member("value") =>
            {
                self.value(&address.offset(offset), inner);
            }
            "HashMap" | "HashSet" if let Some((offset, table)) = ty.member("table") => {
                self.hash_table(&address.offset(offset), table, ty.stem() == "HashSet")?;
            }
            "BTreeMap" | "BTreeSet" if let Some((offset, root)) = ty.member("root") => {
                self.b_tree(&address.offset(offset), root, ty.stem() == "BTreeSet")?;
            }
            "vector"
                if let (Some(start), Some(end), Some(element)) =
                    (ty.member("_M_start"), ty.member("_M_finish"), ty.argument(0))
                    && start.1.tag() == "pointer_type" =>
            {
                let (first, end) =
                    (self.pointer(&address.offset(start.0))?, self.pointer(&address.offset(end.0))?);
                self.sequence(
                    &first,
                    element,
                    end.small()?.wrapping_sub(first.small()?) / element.size().max(1),
                );
            }
            "vector"
                if let (Some(start), Some(end)) = (ty.member("_M_start"), ty.member("_M_finish"))
                    && let (Some(word), Some(bit)) = (end.1.member("_M_p"), end.1.member("_M_offset")) =>
            {
                let (start, end) = (address.offset(start.0), address.offset(end.0));
                let (first, last) =
                    (self.pointer(&start.offset(word.0))?, self.pointer(&end.offset(word.0))?);
                let count = last
                    .small()?
                    .wrapping_sub(first.small()?)
                    .wrapping_mul(8)
                    .wrapping_add(self.number(&end, bit)?);
                self.list(["{", "}"], 0..count, |this, index| {
                    let bit = this.bits(&first, index, 1);
                    this.put(bit.map_or(UNINITIALISED, |bit| if bit.is_zero() { "false" } else { "true" }))
                });
            }
            "optional"
                if let (Some(is_set), Some((at, value))) =
                    (ty.member("_M_engaged"), ty.member("_M_value")) =>
            {
                match self.number(address, is_set)? {
                    0 => self.put("nullopt"),
                    _ => self.value(&address.offset(at), value),
                }
            }
            "unique_ptr"
                if let Some((at, pointer)) = ty.first_pointer().filter(|it| it.1.size() == ty.size()) =>
            {
                self.value(&address.offset(at), pointer)
            }
            "basic_string" if ty.argument(0).is_some_and(|unit| unit.size() > 1) => {
                self.put("basic_string { .. }")
            }
            "basic_string"
                if let (Some(start), Some(length)) = (ty.member("_M_p"), ty.member("_M_string_length")) =>
            {
                let (first, count) = (self.pointer(&address.offset(start.0))?, self.number(address, length)?);
                self.string(&first, count)?;
            }
            _ => return Some(false),
        }
        Some(true)
    }

    /// What a wide pointer of Rust leads to. `name` starts with that of its type.
    fn dynamically_sized(
        &mut self,
        start: &Value,
        element: Option<SourceType<'p>>,
        length: Option<u64>,
        name: &str,
    ) -> Option<()> {
        let name = name.split([',', '>', '<']).next()?;
        match (name, length) {
            ("str" | "std::path::Path" | "std::ffi::os_str::OsStr", Some(length)) => {
                self.string(start, length)?
            }
            ("core::ffi::c_str::CStr", Some(length)) => self.string(start, length.checked_sub(1)?)?,
            (_, Some(length)) if name.starts_with('[') => self.sequence(start, element?, length),
            _ => self.put(&format!("{} {{ .. }}", name.trim_start_matches('('))),
        }
        Some(())
    }

    fn entries(&mut self, entries: Vec<[Value; 2]>, [key, value]: [SourceType<'p>; 2], is_set: bool) {
        self.list(["{", "}"], entries, |this, entry| {
            this.value(&entry[0], key);
            if !is_set {
                this.put(": ");
                this.value(&entry[1], value);
            }
        });
    }

    /// A bucket is full if the top bit of its control byte is clear. The buckets lie before those bytes, last first.
    fn hash_table(&mut self, address: &Value, table: SourceType<'p>, is_set: bool) -> Option<()> {
        let (table, address) = match table.argument(0) {
            Some(_) => (table, address.clone()),
            None => table.member("table").map(|(offset, inner)| (inner, address.offset(offset)))?,
        };
        let (pair, control) = (table.argument(0)?, self.pointer(&address.offset(table.member("ctrl")?.0))?);
        let (key, value, buckets) =
            (pair.member("__0")?, pair.member("__1")?, self.number(&address, table.member("bucket_mask")?)?);
        let bytes = self.machine.read_bytes(&control, buckets.checked_add(1)?).ok()?;
        let full = (1u64..).zip(bytes).filter(|(_, byte)| **byte < 0x80);
        let entry = |(index, _): (u64, _)| {
            [key.0, value.0].map(|at| control.offset(at.wrapping_sub(index.wrapping_mul(pair.size()))))
        };
        self.entries(full.map(entry).collect(), [key.1, value.1], is_set);
        Some(())
    }

    fn b_tree(&mut self, address: &Value, root: SourceType<'p>, is_set: bool) -> Option<()> {
        let variant = self.variant(address, root.elements().next()?)?;
        let Some((at, pointer)) = variant.first_pointer() else {
            self.put("{}");
            return Some(());
        };
        let (leaf, mut entries) = (pointer.base()?, vec![]);
        let (node, height) =
            (self.pointer(&address.offset(at))?, self.number(address, variant.member("height")?)?);
        self.b_tree_node(&node, height.min(64), leaf, &mut entries)?;
        self.entries(entries, [leaf.argument(0)?, leaf.argument(1)?], is_set);
        Some(())
    }

    /// An inner node is a leaf, and then its edges.
    fn b_tree_node(
        &mut self,
        node: &Value,
        height: u64,
        leaf: SourceType<'p>,
        entries: &mut Vec<[Value; 2]>,
    ) -> Option<()> {
        const MAX_ENTRIES: usize = 10_000;
        let (count, word) = (self.number(node, leaf.member("len")?)?, leaf.member("parent")?.1.size());
        let columns = [
            (leaf.member("keys")?.0, leaf.argument(0)?.size()),
            (leaf.member("vals")?.0, leaf.argument(1)?.size()),
        ];
        for index in 0..=count {
            if entries.len() > MAX_ENTRIES {
                break;
            }
            if height > 0 {
                let child = self.pointer(&node.offset(leaf.size().wrapping_add(index.wrapping_mul(word))))?;
                self.b_tree_node(&child, height - 1, leaf, entries)?;
            }
            let place = |(start, size): (u64, u64)| node.offset(start.wrapping_add(index.wrapping_mul(size)));
            entries.extend((index < count).then(|| columns.map(place)));
        }
        Some(())
    }
}
