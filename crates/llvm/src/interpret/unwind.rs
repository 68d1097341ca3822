//! C++ exceptions, as the Itanium ABI has them.

use super::library::{Arguments, Native};
use super::memory::{Allocator, Origin};
use super::{Frame, Machine, Step, Stop, Value, undefined, unknown};
use crate::debug::demangle;
use crate::{BlockId, Instruction, Operation, Type};

/// One that has been thrown, and not yet destroyed.
#[derive(Clone)]
struct Exception {
    object: Value,
    type_info: Value,
    destructor: Value,
    /// How many handlers are running for it.
    handlers: u32,
    is_rethrown: bool,
}

#[derive(Default)]
pub struct Exceptions {
    live: Vec<Exception>,
    /// The objects of those whose handlers are running, the innermost last.
    caught: Vec<Value>,
    /// The address of each type that has a selector, which is its position from 1.
    types: Vec<u64>,
}

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "__cxa_allocate_exception" => |machine, call| machine.heap_block(call.int(0)?, 16, Allocator::Malloc),
        "__cxa_free_exception" => {
            |machine, call| machine.free(call.value(0)?, Allocator::Malloc).map(|_| Value::Poison)
        }
        "__cxa_get_exception_ptr" => |_, call| call.value(0).cloned(),
        "__cxa_throw" => throw,
        "__cxa_rethrow" => |machine, _| {
            let Some(object) = machine.library.exceptions.caught.last().cloned() else {
                return Err(Box::new(Stop::Aborted("`throw;` runs outside a handler".into())));
            };
            machine.exception(&object)?.is_rethrown = true;
            machine.raise(&object)
        },
        "__cxa_begin_catch" => |machine, call| {
            let exception = machine.exception(call.value(0)?)?;
            (exception.handlers, exception.is_rethrown) = (exception.handlers + 1, false);
            machine.library.exceptions.caught.push(call.value(0)?.clone());
            call.value(0).cloned()
        },
        "__cxa_end_catch" => end_catch,
        // The library's own exceptions are made by code that is not among the inputs.
        _ if name.starts_with("_ZSt") && name.contains("__throw_") => |machine, call| {
            let name = demangle(call.name);
            let thrown =
                name.split_once("__throw_").map_or("", |found| found.1).split('(').next().unwrap_or_default();
            let thrown = format!("`std::{}`", thrown.trim_end_matches("_fmt"));
            match machine.frames().filter_map(landing_pad).any(|(_, pad)| !pad.operands.is_empty()) {
                true => unknown(format!("catching {thrown} from the C++ library is not supported")),
                false => Err(Box::new(Stop::Aborted(format!("{thrown} is thrown, and nothing catches it")))),
            }
        },
        _ => return None,
    })
}

fn throw(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (object, type_info, destructor) =
        (call.value(0)?.clone(), call.value(1)?.clone(), call.value(2)?.clone());
    machine.library.exceptions.live.push(Exception {
        object,
        type_info,
        destructor,
        handlers: 0,
        is_rethrown: false,
    });
    machine.raise(call.value(0)?)
}

fn end_catch(machine: &mut Machine, _: &Arguments) -> Step<Value> {
    let Some(object) = machine.library.exceptions.caught.pop() else {
        return undefined("the end of a handler that has not begun");
    };
    let exception = machine.exception(&object)?;
    exception.handlers = exception.handlers.saturating_sub(1);
    if exception.handlers == 0 && !exception.is_rethrown {
        let destructor = exception.destructor.clone();
        machine.library.exceptions.live.retain(|live| live.object != object);
        if destructor != Value::Bits(0) {
            machine.call(&destructor, std::slice::from_ref(&object))?;
        }
        machine.free(&object, Allocator::Malloc)?;
    }
    Ok(Value::Poison)
}

/// Where the frame's call in progress unwinds to.
fn landing_pad<'p>(frame: &Frame<'p>) -> Option<(BlockId, &'p Instruction)> {
    let Operation::Call(call) = &frame.instruction().operation else { return None };
    let [_, block] = call.continuations?;
    let pad = frame
        .body
        .code(block)
        .iter()
        .find(|found| matches!(found.operation, Operation::LandingPad { .. }))?;
    Some((block, pad))
}

impl<'p> Machine<'p> {
    fn exception(&mut self, object: &Value) -> Step<&mut Exception> {
        let found = self.library.exceptions.live.iter_mut().rfind(|live| live.object == *object);
        found.map_or_else(|| undefined("a use of an exception that is not in flight"), Ok)
    }

    pub(super) fn type_id(&mut self, type_info: u64) -> u64 {
        let types = &mut self.library.exceptions.types;
        let position = types.iter().position(|&known| known == type_info).unwrap_or_else(|| {
            types.push(type_info);
            types.len() - 1
        });
        position as u64 + 1
    }

    /// Looks for a handler first, so that with none the run stops where it threw.
    fn raise(&mut self, object: &Value) -> Step<Value> {
        let type_info = self.exception(object)?.type_info.clone();
        let mut pads = vec![];
        for frame in self.frames() {
            pads.extend(landing_pad(frame).map(|(_, pad)| (frame.module, pad)));
            if frame.returns_to_host {
                break;
            }
        }
        for (module, pad) in pads {
            if self.selector(module, pad, &type_info)?.is_some() {
                return self.unwind(object).map(|()| Value::Poison);
            }
        }
        let name = demangle(self.type_name(&type_info).unwrap_or("?"));
        Err(Box::new(Stop::Aborted(format!(
            "`{}` is thrown, and nothing catches it",
            name.trim_start_matches("typeinfo for ")
        ))))
    }

    /// Ends calls up to the next landing pad that wants the exception.
    pub(super) fn unwind(&mut self, object: &Value) -> Step<()> {
        let type_info = self.exception(object)?.type_info.clone();
        loop {
            if let Some((block, pad)) = landing_pad(&self.frame) {
                let is_cleanup = matches!(pad.operation, Operation::LandingPad { cleanup: true });
                if let Some(selector) =
                    self.selector(self.frame.module, pad, &type_info)?.or(is_cleanup.then_some(0))
                {
                    self.jump(block)?;
                    self.frame.next += 1;
                    self.define(pad, Value::Members([object.clone(), Value::Bits(selector)].into()));
                    return Ok(());
                }
            }
            if self.frame.returns_to_host {
                return Err(Box::new(Stop::Aborted("an exception is thrown, and nothing catches it".into())));
            }
            self.pop();
        }
    }

    /// That of the first clause that takes the exception.
    fn selector(
        &mut self,
        module: crate::ModuleId,
        pad: &'p Instruction,
        thrown: &Value,
    ) -> Step<Option<u64>> {
        for clause in &pad.operands {
            if matches!(clause.ty, Type::Array(_)) {
                return unknown("a dynamic exception specification is not supported");
            }
            let caught = self.constant_and_its_objects(module, clause)?;
            if caught == Value::Bits(0) || self.is_a(thrown.clone(), &caught)? {
                return Ok(Some(self.type_id(caught.small().unwrap_or(0))));
            }
        }
        Ok(None)
    }

    fn type_name(&self, type_info: &Value) -> Option<&'p str> {
        match self.memory.find(type_info)?.0.origin {
            Origin::Global(name) | Origin::External(name) => Some(name),
            _ => None,
        }
    }

    /// Follows single inheritance, whose `type_info` is three words, the last that of the base.
    fn is_a(&mut self, mut thrown: Value, caught: &Value) -> Step<bool> {
        loop {
            self.spend(1)?;
            let (name, words) = (
                self.type_name(&thrown).unwrap_or_default(),
                self.extent(&thrown).unwrap_or(0) / self.word as u64,
            );
            let is_root = words == 2 || name.len() == "_ZTIi".len() || name == "_ZTISt9exception";
            match words {
                _ if name.starts_with("_ZTIP") => return unknown("catching a pointer is not supported"),
                _ if thrown == *caught => return Ok(true),
                _ if is_root => return Ok(false),
                3 => thrown = self.load(&thrown.offset(2 * self.word as u64), &Type::POINTER, 1)?,
                _ => return unknown(format!("the base classes in `{}` are not known", demangle(name))),
            }
        }
    }
}
