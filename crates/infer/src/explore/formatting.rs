//! What formatting and printing may do to their arguments.

use quod_cfg::{SlotId, Type};

use super::Explorer;
use super::memory::ANY_CLASS;
use super::state::{Cell, Path, Pointer, Value};
use crate::summary::Root;

impl Explorer<'_> {
    /// Rust's formatting runs any code that `values` lead to. `list` is the one of them that `format_args!` has made.
    pub(super) fn format(&mut self, path: &mut Path, values: &[Value], list: Option<&Value>) {
        if self.code_behind(path, values).into_iter().any(|id| self.analyser.model(id).is_none()) {
            let listed = list.and_then(|list| self.listed_arguments(path, list));
            let others = values.iter().filter(|&value| listed.is_none() || Some(value) != list);
            others.for_each(|value| self.escape_value(path, value));
            for [argument, code] in listed.unwrap_or_default() {
                // rustc marks a shared reference so only if nothing can change behind it.
                let is_frozen = matches!(*self.roots(&code), [Root::Function(id)]
                    if self.analyser.program[id].params > 0 && self.analyser.program[id][SlotId(0)].is_noalias);
                match is_frozen {
                    true => self.escape_contents(path, &argument),
                    false => self.escape_value(path, &Value::Pointer(argument)),
                }
                self.escape_value(path, &Value::Pointer(code));
            }
        }
        self.clobber_all(path, ANY_CLASS);
    }

    /// Each reference in an array of `fmt::rt::Argument`, with the function that formats it. `None` for anything else.
    fn listed_arguments(&self, path: &Path, list: &Value) -> Option<Vec<[Pointer; 2]>> {
        let (Value::Pointer(list), word) = (list, self.size_of(Type::Pointer)) else { return None };
        let pointer = |((cell, value), index): ((Cell, &Value), i128)| match (cell, value) {
            (Cell::Bytes { offset, .. }, Value::Pointer(it)) if offset == index * word => Some(it.clone()),
            _ => None,
        };
        let words: Vec<Pointer> = path.cells(list.base).zip(0..).map(pointer).collect::<Option<_>>()?;
        let (pairs, size) = (words.as_chunks().0, self.base(list.base).extent.as_ref()?.as_constant()?);
        let has_code = |[_, code]: &[Pointer; 2]| matches!(self.roots(code), [Root::Function(_)]);
        (size == 2 * word * pairs.len() as i128 && pairs.iter().all(has_code)).then(|| pairs.to_vec())
    }

    /// C's `printf` only reads its arguments, unless the format says otherwise.
    pub(super) fn print(&mut self, path: &mut Path, values: &[Value], format: &Pointer) {
        if !self.is_plain_format(format) {
            values.iter().for_each(|value| self.escape_value(path, value));
            self.clobber_all(path, ANY_CLASS);
        }
    }

    /// Whether a format of `printf` is a constant with no `%n`, which writes, and no `%p`, which gives away an address.
    fn is_plain_format(&self, format: &Pointer) -> bool {
        let is_plain = |root: &Root| {
            let Root::Static(id) = *root else { return false };
            let object = &self.analyser.program[id];
            let converts_a_pointer = |rest: &[u8]| {
                let letter =
                    rest.iter().find(|byte| byte.is_ascii_alphabetic() && !b"hlLqjztZI".contains(byte));
                matches!(letter, Some(b'n' | b'p'))
            };
            object.is_constant
                && !object.is_external
                && !object.bytes.split(|&byte| byte == b'%').skip(1).any(converts_a_pointer)
        };
        self.roots(format).iter().all(is_plain)
    }
}
