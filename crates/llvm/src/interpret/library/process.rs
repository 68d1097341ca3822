//! How a process ends, and what little it can ask of its surroundings.

use super::{Arguments, Native};
use crate::Type;
use crate::debug::demangle;
use crate::interpret::memory::Origin;
use crate::interpret::{Machine, Step, Stop, Value, unknown};

pub fn find(name: &str) -> Option<Native> {
    fn stop(stop: Stop) -> Step<Value> {
        Err(Box::new(stop))
    }
    Some(match name {
        "exit" => |machine, call| {
            while let Some([handler, argument]) = machine.library.at_exit.iter_mut().rev().find_map(Vec::pop)
            {
                machine.call(&handler, &[argument])?;
            }
            machine.run_destructors()?;
            stop(Stop::Exited(call.signed(0)? as i32))
        },
        "_exit" | "_Exit" | "quick_exit" => |_, call| stop(Stop::Exited(call.signed(0)? as i32)),
        "abort" => |machine, _| stop(machine.abort("`abort` is called")),
        "_ZSt9terminatev" => |_, _| stop(Stop::Aborted("`std::terminate` is called".into())),
        "__cxa_pure_virtual" => |_, _| stop(Stop::Undefined("a call of a pure virtual function".into())),
        "__assert_fail" => |machine, call| assertion(machine, call.value(0)?),
        "_ZSt21__glibcxx_assert_failPKciS0_S0_" => |machine, call| assertion(machine, call.value(3)?),
        _ if name.starts_with("__ubsan_handle_") => |_, call| stop(Stop::Undefined(sanitised(call)?)),
        // What a vector gives up of its elements has no value any more.
        "__sanitizer_annotate_contiguous_container" => |machine, call| {
            if let Some(size @ 1..) = call.int(2)?.checked_sub(call.int(3)?) {
                let spot = machine.memory.locate(call.value(3)?, size, 1, true)?;
                machine.fill(spot, size as usize, 0, 0);
            }
            Ok(Value::Poison)
        },
        "__errno_location" => |machine, _| machine.errno(),
        "getenv" => |machine, _| {
            if !machine.is_within("std::panic") {
                machine.assume("the environment is empty");
            }
            Ok(Value::Bits(0))
        },
        "gettid" => |_, _| Ok(Value::Bits(1)),
        // Only a hash table's seed is given, since most results do not rest on it.
        "getrandom" => |machine, call| match machine.is_within("hashmap_random_keys") {
            true => {
                machine.assume("hash tables have one fixed seed");
                machine
                    .write_bytes(call.value(0)?, &vec![0x5a; call.int(1)?.min(256) as usize])
                    .and_then(|()| call.value(1).cloned())
            }
            false => unknown("`getrandom` has no one result"),
        },
        "atexit" | "__cxa_atexit" | "__cxa_thread_atexit" | "__cxa_thread_atexit_impl" => |machine, call| {
            let argument = call.values.get(1).cloned().unwrap_or(Value::Poison);
            machine.library.at_exit[usize::from(call.name.contains("thread"))]
                .push([call.value(0)?.clone(), argument]);
            Ok(Value::Bits(0))
        },
        // `<iostream>` sets up streams that nothing can then use, since their methods have no model.
        "_ZNSt8ios_base4InitC1Ev" | "_ZNSt8ios_base4InitD1Ev" | "__cxa_guard_abort" => {
            |_, _| Ok(Value::Poison)
        }
        "__cxa_guard_acquire" => |machine, call| Ok(Value::Bits((machine.byte(call.value(0)?)? == 0).into())),
        "__cxa_guard_release" => {
            |machine, call| machine.write_bytes(call.value(0)?, &[1]).map(|()| Value::Poison)
        }
        _ => return None,
    })
}

/// What clang's sanitiser has found. A handler takes a description of the check, and then the operands.
fn sanitised(call: &Arguments) -> Step<String> {
    Ok(match call.name.trim_start_matches("__ubsan_handle_").trim_end_matches("_abort") {
        "add_overflow" | "sub_overflow" | "mul_overflow" | "negate_overflow" => {
            "a signed integer overflow".into()
        }
        "divrem_overflow" if call.int(2)? == 0 => "a division by zero".into(),
        "divrem_overflow" => "a signed integer overflow in a division".into(),
        "shift_out_of_bounds" => "a shift by too much, or of a signed number that then does not fit".into(),
        "float_cast_overflow" => "a conversion of a float that the integer type cannot hold".into(),
        "out_of_bounds" => "an index outside its array".into(),
        "invalid_builtin" => "a count of the zeros of 0".into(),
        "type_mismatch_v1" => "an access through a pointer that lacks the alignment of its type".into(),
        "nonnull_arg" | "nonnull_return_v1" => "a null pointer where a declaration rules it out".into(),
        "vla_bound_not_positive" => "an array whose length is not positive".into(),
        check => format!("a failure of the sanitiser's check `{check}`"),
    })
}

fn assertion(machine: &mut Machine, text: &Value) -> Step<Value> {
    let text = machine.string(text, u64::MAX)?;
    Err(Box::new(Stop::Aborted(format!("the assertion `{}` is false", String::from_utf8_lossy(&text)))))
}

impl Machine<'_> {
    fn assume(&mut self, assumption: &'static str) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// Whether one of the innermost calls is of a function with this in its path.
    fn is_within(&self, path: &str) -> bool {
        const DEPTH: usize = 30;
        self.backtrace()
            .take(DEPTH)
            .any(|(symbol, _)| demangle(&self.program.global(symbol).name).contains(path))
    }

    fn errno(&mut self) -> Step<Value> {
        if self.library.errno.is_none() {
            let variable = self.memory.allocate(4, 4, Origin::Global("errno"))?;
            self.write_bytes(&variable, &[0; 4])?;
            self.library.errno = Some(variable);
        }
        Ok(self.library.errno.clone().expect("it was made"))
    }

    pub(super) fn set_errno(&mut self, code: u64) -> Step<()> {
        let variable = self.errno()?;
        self.store(&variable, &Value::Bits(code), &Type::Int(32), 1)
    }

    /// Rust's runtime ends a panic by printing it and aborting, so the message is taken back from standard error.
    pub(in crate::interpret) fn abort(&mut self, cause: &str) -> Stop {
        if !self.is_within("rust_begin_unwind") && !self.is_within("resume_unwind") {
            return Stop::Aborted(cause.into());
        }
        if self
            .backtrace()
            .any(|(symbol, _)| demangle(&self.program.global(symbol).name).contains("::catch_unwind"))
        {
            return Stop::Unknown("a panic under `catch_unwind` is not supported".into());
        }
        let printed = String::from_utf8_lossy(&self.output[1]).into_owned();
        let Some(start) =
            printed.rfind("\nthread '").filter(|&start| printed[start..].contains(" panicked at "))
        else {
            return Stop::Panicked(String::new());
        };
        self.output[1] = printed[..start].into();
        let message = printed[start + 1..]
            .lines()
            .skip(1)
            .take_while(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
        Stop::Panicked(message.collect::<Vec<_>>().join("\n"))
    }
}
