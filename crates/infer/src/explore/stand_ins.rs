//! Where the instance of a generic function at stand-in types says more than holds of every type: a real type may be
//! empty or unsized, and may override a method that a trait of the library provides.

use quod_cfg::{FunctionId, Instruction, Op, Operation, Type};

use super::calls::Call;
use super::flow::Frame;
use super::memory::ANY_CLASS;
use super::state::{BaseId, Path, Place, Value};
use super::{Explored, Explorer};
use crate::library::fits;
use crate::{Assumption, Resource, Unknown, plain_name};

/// The library's traits with a provided method that `quod_any` does not define.
const TRAITS: &str =
    "Iterator DoubleEndedIterator Hash Hasher BuildHasher RangeBounds Read Write BufRead Seek";
/// Their methods that only unstable Rust can override, and those that `quod_any` defines.
const FINAL: &str = "try_fold try_rfold try_for_each try_find advance_by advance_back_by __* is_*_vectored
    next next_back size_hint hash hash_slice finish write build_hasher *_bound read read_vectored read_exact write_vectored
    write_all flush write_str write_char fill_buf consume seek";
/// Their methods of which an override can return nothing that the provided body cannot, and runs no closure.
const COVERED: &str =
    "by_ref nth nth_back step_by chain zip map filter filter_map enumerate peekable skip_while
    take_while map_while skip take scan flat_map flatten fuse inspect rev copied cloned cycle hash_one
    write_u* write_i* write_length_prefix contains bytes split lines rewind stream_position seek_relative";
/// The library's functions that tell an address, or a capacity, which is the greatest number if the items are empty.
const OBSERVERS: &str = "core::ptr::eq,core::ptr::addr_eq,*::addr,*::expose_provenance,*offset_from*,\
    *const * as core::cmp::*,*mut * as core::cmp::*,core::ptr::non_null::NonNull as core::cmp::*,\
    alloc::*::ptr_eq,alloc::*::capacity,alloc::*::spare_capacity_mut,alloc::*::try_reserve*";

/// Whether the name of a function, mangled or not, has a stand-in among its types.
pub fn is_at_stand_in(name: &str) -> bool {
    name.contains("quod_any") || name.contains("quod_instance_")
}

impl Explorer<'_> {
    /// Whether it is the program's own generic code, or what the library makes of its comparisons and of a function
    /// that it passes on. `Rc` and `Arc` compare addresses first at a stand-in, which is `Eq` though a type need not be.
    fn is_general(&self, frame: &Frame) -> bool {
        let name = &frame.function.name;
        is_at_stand_in(name)
            && (self.analyser.options.custom.contains(&frame.id)
                || [" as core::cmp::", "EqIdent", "core::ops::function::Fn"]
                    .iter()
                    .any(|it| plain_name(name).contains(it)))
    }

    /// Any value, if an instruction of generic code compares two addresses or makes a number of one.
    pub(super) fn observed_address(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: &mut Path,
        values: &[Value],
    ) -> Option<Value> {
        let result = instruction.results.first()?;
        let is_address = |value: &Value| matches!(value, Value::Pointer(it) if it.base != BaseId::NULL);
        let ty = frame.function[result].ty;
        let observes = match instruction.operation {
            Operation::Op(Op::Compare(_)) => values.iter().all(is_address),
            Operation::Reinterpret => {
                matches!(values, [Value::Pointer(_)])
                    && ty != Type::Pointer
                    && frame.outline.is_read[result.index()]
            }
            _ => false,
        };
        if !(observes && self.is_general(frame)) {
            return None;
        }
        if instruction.operation == Operation::Reinterpret {
            self.reinterpret(path, &values[0], ty);
        }
        Some(self.any(path, ty))
    }

    /// Whether generic code calls one of the [`OBSERVERS`], whose results are then to be forgotten.
    pub(super) fn calls_observer(&self, frame: &Frame, callee: FunctionId) -> bool {
        let name = &self.analyser.program[callee].name;
        !self.analyser.options.custom.contains(&callee) && self.is_general(frame) && {
            // A pointer may have been cast, and a collection not.
            let plain = plain_name(name);
            (is_at_stand_in(name) || !plain.starts_with("alloc::"))
                && OBSERVERS.split(',').any(|pattern| fits(pattern, &plain))
        }
    }

    /// Lets the calls that returned from `first` on give any numbers.
    pub(super) fn forget_results(&mut self, call: &mut Call, first: usize) {
        for path in &mut call.returned[first..] {
            for slot in call.instruction.results.iter() {
                let ty = call.frame.function[slot].ty;
                if ty != Type::Pointer {
                    let any = self.any(path, ty);
                    path.values.insert(Place::Slot(call.frame.depth, slot), any);
                }
            }
        }
    }

    /// Before the body of a provided method runs, does what an override may do besides.
    pub(super) fn allow_for_override<'p>(
        &mut self,
        callee: FunctionId,
        paths: impl Iterator<Item = &'p mut Path>,
    ) -> Explored {
        let name = &self.analyser.program[callee].name;
        if !is_at_stand_in(name) || self.analyser.options.custom.contains(&callee) {
            return Ok(());
        }
        let name = plain_name(name);
        let Some((of, path)) = name.split_once(" as ") else { return Ok(()) };
        let mut parts = path.rsplit("::");
        let (method, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_among = |list: &str, name| list.split_whitespace().any(|pattern| fits(pattern, name));
        let is_stand_in = of.ends_with("::quod_any::Any") && !of.starts_with('&');
        let is_librarys = path.starts_with("core::") || path.starts_with("std::");
        if !(is_stand_in && is_librarys && is_among(TRAITS, owner)) || is_among(FINAL, method) {
            return Ok(());
        } else if !is_among(COVERED, method) {
            let why = format!("`{method}` of a type parameter may never end, and the type may override it");
            return Err(Unknown::Unsupported(self.here(), why).into());
        }
        self.round.assumptions.insert(Assumption::Supplied);
        self.make_pointers();
        for path in paths {
            self.pay(path, Resource::Steps, 1.into());
            self.settle(path);
            self.clobber_all(path, ANY_CLASS);
        }
        Ok(())
    }
}
