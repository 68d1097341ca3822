//! The allocators of C, C++ and Rust. Allocation succeeds, unless no machine has that many bytes.

use super::{Arguments, EINVAL, ENOMEM, Native};
use crate::Type;
use crate::interpret::memory::{Allocator, Origin, bytes};
use crate::interpret::{Machine, Step, Value, undefined, unknown};

const MALLOC_ALIGNMENT: u64 = 16;
const NULL: Value = Value::Bits(0);

pub fn find(name: &str) -> Option<Native> {
    use Allocator::{Malloc, Rust};
    Some(match name {
        "malloc" => |machine, call| machine.heap_block(call.int(0)?, MALLOC_ALIGNMENT, Malloc),
        "aligned_alloc" | "memalign" => |machine, call| match call.int(0)? {
            alignment if alignment.is_power_of_two() => machine.heap_block(call.int(1)?, alignment, Malloc),
            _ => {
                unknown(format!("`{}` has no one result on an alignment that is no power of two", call.name))
            }
        },
        "posix_memalign" => |machine, call| {
            if !call.int(1)?.is_power_of_two() || call.int(1)? < machine.word as u64 {
                return Ok(Value::Bits(EINVAL));
            }
            match machine.heap_block(call.int(2)?, call.int(1)?, Malloc)? {
                NULL => Ok(Value::Bits(ENOMEM)),
                block => machine.store(call.value(0)?, &block, &Type::POINTER, 1).map(|()| Value::Bits(0)),
            }
        },
        "calloc" => |machine, call| {
            let is_constant = call.operands.iter().all(|operand| operand.literal().is_some());
            machine.zeroed_block(
                call.int(0)?.saturating_mul(call.int(1)?),
                MALLOC_ALIGNMENT,
                Malloc,
                is_constant,
            )
        },
        "realloc" => |machine, call| match (call.value(0)?, call.int(1)?) {
            (&NULL, size) => machine.heap_block(size, MALLOC_ALIGNMENT, Malloc),
            (old, 0) => machine.free(old, Malloc).map(|_| NULL),
            (old, size) => machine.moved_block(old, size, MALLOC_ALIGNMENT, Malloc),
        },
        "free" => |machine, call| free(machine, call, Malloc),
        _ if ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"].iter().any(|start| name.starts_with(start)) => operator,
        "__rust_alloc" => |machine, call| machine.heap_block(call.int(0)?, call.int(1)?, Rust),
        "__rust_alloc_zeroed" => {
            |machine, call| machine.zeroed_block(call.int(0)?, call.int(1)?, Rust, false)
        }
        "__rust_realloc" => |machine, call| {
            check_layout(machine, call)?;
            machine.moved_block(call.value(0)?, call.int(3)?, call.int(2)?, Rust)
        },
        "__rust_dealloc" => {
            |machine, call| check_layout(machine, call).and_then(|()| free_sized(machine, call, Rust))
        }
        "__rust_no_alloc_shim_is_unstable_v2" => |_, _| Ok(Value::Poison),
        _ => return None,
    })
}

/// C++'s `new` and `delete`. The library's forms call the plainer ones, which a program may replace.
fn operator(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (allocates, is_array) = (call.name.starts_with("_Zn"), call.name[3..].starts_with('a'));
    let plainer = if allocates { ["_Znam", "_Znwm"] } else { ["_ZdaPv", "_ZdlPv"] };
    let alignment = if call.name.contains("align_val_t") { "St11align_val_t" } else { "" };
    let mut plainer = plainer[usize::from(!is_array)..].iter();
    if let Some(own) = plainer.find_map(|name| machine.program.find(&format!("{name}{alignment}"))) {
        let last = call.values.len().saturating_sub(1 + usize::from(call.name.ends_with("nothrow_t")));
        return machine.call_symbol(own, &[call.value(0)?.clone(), call.value(last)?.clone()]);
    }
    let allocator = if is_array { Allocator::NewArray } else { Allocator::New };
    match call.int(0)? {
        size if allocates && alignment.is_empty() => machine.heap_block(size, MALLOC_ALIGNMENT, allocator),
        size if allocates => machine.heap_block(size, call.int(1)?, allocator),
        1.. if call.name.contains("Pvm") => free_sized(machine, call, allocator),
        _ => free(machine, call, allocator),
    }
}

/// Rust's allocator must be told the size and the alignment that a block was made with.
fn check_layout(machine: &Machine, call: &Arguments) -> Step<()> {
    if !machine.has_source_rules {
        return Ok(());
    }
    check_size(machine.block_size(call.value(0)?, Allocator::Rust)?, call.int(1)?)?;
    match (machine.memory.find(call.value(0)?), call.int(2)?) {
        (Some((block, _)), said) if block.alignment != said => undefined(format!(
            "a release of a block with an alignment of {} as if that were {said}",
            block.alignment
        )),
        _ => Ok(()),
    }
}

fn check_size(size: u64, said: u64) -> Step<()> {
    if size == said {
        Ok(())
    } else {
        undefined(format!("a release of {} as if it were {}", bytes(size), bytes(said)))
    }
}

fn free_sized(machine: &mut Machine, call: &Arguments, allocator: Allocator) -> Step<Value> {
    check_size(machine.free(call.value(0)?, allocator)?, call.int(1)?).map(|()| Value::Poison)
}

fn free(machine: &mut Machine, call: &Arguments, allocator: Allocator) -> Step<Value> {
    if call.int(0)? != 0 {
        machine.free(call.value(0)?, allocator)?;
    }
    Ok(Value::Poison)
}

impl Machine<'_> {
    pub(in crate::interpret) fn heap_block(
        &mut self,
        size: u64,
        alignment: u64,
        allocator: Allocator,
    ) -> Step<Value> {
        if !alignment.is_power_of_two() || alignment > 1 << 32 {
            return undefined("an allocation whose alignment is no power of two");
        }
        if size >> (8 * self.word - 1) != 0 && allocator == Allocator::Malloc {
            return self.set_errno(ENOMEM).map(|()| NULL);
        }
        self.cost.alloc += 1;
        self.spend(4 + size.min(1 << 32) / 64)?;
        self.memory.allocate(size, alignment, Origin::Heap(allocator))
    }

    fn zeroed_block(
        &mut self,
        size: u64,
        alignment: u64,
        allocator: Allocator,
        is_constant: bool,
    ) -> Step<Value> {
        let block = self.heap_block(size, alignment, allocator)?;
        if let Value::Pointer(_, provenance) = block {
            self.memory.object_mut(provenance).expect("it is new").defined.fill(u8::MAX);
            self.charge(if is_constant { 0 } else { size })?;
        }
        Ok(block)
    }

    /// A vector that doubles pays for the copy in its pushes.
    fn moved_block(&mut self, old: &Value, size: u64, alignment: u64, allocator: Allocator) -> Step<Value> {
        let (old_size, new) =
            (self.block_size(old, allocator)?, self.heap_block(size, alignment, allocator)?);
        if new != NULL {
            self.copy(&new, old, old_size.min(size), false)?;
            self.free(old, allocator)?;
            self.charge(if allocator == Allocator::Rust && size >= 2 * old_size {
                0
            } else {
                old_size.min(size)
            })?;
        }
        Ok(new)
    }

    /// Fails unless the pointer is to the start of a live block of this allocator.
    fn block_size(&self, pointer: &Value, allocator: Allocator) -> Step<u64> {
        let Some((_, provenance)) = self.memory.provenance(pointer) else {
            return undefined("a release of no object");
        };
        match self.memory.find(pointer) {
            Some((object, 0)) if object.origin == Origin::Heap(allocator) => Ok(object.bytes.len() as u64),
            Some((object, 0)) if matches!(object.origin, Origin::Heap(_)) => {
                undefined(format!("a release of {} by another allocator than its own", object.describe()))
            }
            Some((object, 0)) => {
                undefined(format!("a release of {}, which is not on the heap", object.describe()))
            }
            Some((object, offset)) => {
                undefined(format!("a release at offset {} of {}", offset as i64, object.describe()))
            }
            None => undefined(format!("a release of {}", self.memory.gone(provenance))),
        }
    }

    /// Gives the size that the block had.
    pub(in crate::interpret) fn free(&mut self, pointer: &Value, allocator: Allocator) -> Step<u64> {
        let size = self.block_size(pointer, allocator)?;
        self.memory
            .provenance(pointer)
            .into_iter()
            .for_each(|(_, provenance)| self.memory.release(provenance));
        Ok(size)
    }
}
