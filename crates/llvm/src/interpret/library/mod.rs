//! The functions of the C library, and of the C++ and Rust runtimes, that the interpreter runs in their place.
//!
//! Each checks its accesses as a program's own code would, and follows glibc where C leaves a choice. None reads a
//! file, the clock or the environment.

pub mod heap;
pub mod numbers;
mod output;
mod process;
pub mod strings;

use super::unwind::{self, Exceptions};
use super::{Machine, Step, Stop, Value, undefined, unknown};
use crate::{Header, Operand, Type};

const ENOMEM: u64 = 12;
const EINVAL: u64 = 22;
const EDOM: u64 = 33;
const ERANGE: u64 = 34;

/// A model of a function. Its result is cut to the type that the call expects.
pub type Native = fn(&mut Machine, &Arguments) -> Step<Value>;

/// What the library remembers between calls.
#[derive(Default)]
pub struct State {
    pub exceptions: Exceptions,
    /// The objects of standard output and standard error.
    streams: [Option<Value>; 2],
    errno: Option<Value>,
    /// The handlers of the process, and those of its thread, each with its argument.
    at_exit: [Vec<[Value; 2]>; 2],
    /// Where `strtok` goes on.
    token: Option<Value>,
}

/// One call of a model.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub name: &'a str,
    pub values: &'a [Value],
    /// Empty if the host calls.
    pub operands: &'a [Operand],
    pub result: &'a Type,
}

impl Arguments<'_> {
    #[inline]
    pub fn value(&self, index: usize) -> Step<&Value> {
        self.values
            .get(index)
            .map_or_else(|| undefined(format!("a call of `{}` with too few arguments", self.name)), Ok)
    }

    /// The bits of an integer, a float or an address.
    #[inline]
    pub fn int(&self, index: usize) -> Step<u64> {
        match self.value(index)? {
            value if let Some(bits) = value.small() => Ok(bits),
            value if value.is_defined() => {
                unknown(format!("`{}` on a value of over 64 bits is not supported", self.name))
            }
            value => undefined(format!("a call of `{}` with {}", self.name, value.flaw())),
        }
    }

    pub fn signed(&self, index: usize) -> Step<i64> {
        let unused = match self.operands.get(index) {
            Some(&Operand { ty: Type::Int(width @ ..64), .. }) => 64 - width,
            _ => 0,
        };
        Ok((self.int(index)? << unused) as i64 >> unused)
    }

    /// The result, cut to the type that the call expects.
    pub fn fitted(&self, value: Value) -> Value {
        match (value, self.result) {
            (Value::Bits(bits), &Type::Int(width @ ..64)) => Value::Bits(bits & u64::MAX >> (64 - width)),
            (value, _) => value,
        }
    }
}

pub fn find(name: &str) -> Option<Native> {
    // Rust's allocator is known by its path, which is the same in each version.
    let demangled = (name.starts_with("_R") && name.contains("__rust")).then(|| crate::debug::demangle(name));
    let name = demangled.as_deref().and_then(|path| path.strip_prefix("__rustc::")).unwrap_or(name);
    [heap::find, strings::find, numbers::find, output::find, process::find, unwind::find]
        .iter()
        .find_map(|find| find(name))
}

/// What a call means of a function with no body and no model. In Rust, one that never returns is a panic.
pub fn missing(name: &str, header: &Header) -> Stop {
    let is_library = ["core::", "alloc::", "std::panicking::"].iter().any(|start| name.starts_with(start));
    match is_library && header.attributes.has("noreturn") {
        true => Stop::Panicked(format!("in `{name}`")),
        false => Stop::Unknown(format!("`{name}` is not defined in the inputs, and quod has no model of it")),
    }
}

impl Machine<'_> {
    /// No function of `string.h` or `stdio.h` but `memmove` may write what it reads. Each range is a start and a size.
    fn check_apart(&self, call: &Arguments, written: (&Value, u64), read: (&Value, u64)) -> Step<()> {
        match (written.0.small(), read.0.small()) {
            (Some(a), Some(b))
                if self.has_source_rules
                    && a.max(b) < a.saturating_add(written.1).min(b.saturating_add(read.1)) =>
            {
                undefined(format!("a call of `{}` whose source and destination overlap", call.name))
            }
            _ => Ok(()),
        }
    }

    /// Charges for the bytes that this argument counts, unless it is a constant.
    #[inline]
    pub(super) fn charge_unless_constant(&mut self, call: &Arguments, index: usize) -> Step<()> {
        match call.operands.get(index).and_then(Operand::literal) {
            Some(bytes) => self.spend(bytes / 16),
            None => self.charge(call.int(index)?),
        }
    }
}
