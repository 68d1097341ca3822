//! A `restrict` parameter, or a reference of Rust, promises that no byte which the call changes is reached both through
//! it and in another way. This follows the accesses of the function's own body whose address has one sure root.

use rustc_hash::FxHashMap;

use super::{Check, Language, Planner, is_sanitisers};
use crate::interpret::memory::Origin;
use crate::interpret::{Machine, Step, Value, undefined};
use crate::op::Op;
use crate::{DataLayout, LocalId, Operand, Operation};

/// A set of roots. Each of the first parameters has the bit of its position.
type Roots = u32;
const GLOBAL: Roots = 1 << 30;
const UNKNOWN: Roots = 1 << 31;

/// By address, the roots through which a call has reached a byte, and whether it has changed it.
pub type Touched = FxHashMap<u64, (Roots, bool)>;

/// A load or a store.
pub struct Touch<'p> {
    /// Where it starts.
    pub address: &'p Operand,
    /// In bytes.
    pub size: u64,
    /// Whether it is a store.
    pub writes: bool,
    /// One bit, for the parameter or the globals that its address is based on.
    pub root: Roots,
    /// Those that the function accesses through, and those that make the promise.
    used: Roots,
    exclusive: Roots,
    is_rust: bool,
}

impl Touch<'_> {
    /// Whether the two must share no byte.
    pub fn excludes(&self, other: &Touch) -> bool {
        self.root != other.root
            && (self.root | other.root) & self.exclusive != 0
            && (self.writes || other.writes)
    }
}

fn roots_of(roots: &[Roots], operand: &Operand) -> Roots {
    match &operand.value {
        crate::Value::Local(local) => roots[local.index()],
        crate::Value::Global(_) => GLOBAL,
        crate::Value::Expression(expression) => roots_of(roots, &expression.operands[0]),
        _ => UNKNOWN,
    }
}

impl<'p> Planner<'p> {
    pub(super) fn aliasing(&mut self, layout: &DataLayout) {
        let parameters = self.header.parameters.iter().zip(0..GLOBAL.ilog2());
        let promising =
            parameters.filter(|(it, _)| it.attributes.has("noalias") && !it.attributes.has("sret"));
        let mut exclusive: Roots = promising.map(|(_, position)| 1 << position).sum();
        if exclusive == 0 {
            return;
        }
        let (roots, mut accesses) = (self.roots(), vec![]);
        for (at, instruction) in self.code() {
            let (ty, address, writes) = match (&instruction.operation, &*instruction.operands) {
                (Operation::Load(_), [address]) => (&instruction.ty, address, false),
                (Operation::Store(_), [value, address]) => (&value.ty, address, true),
                // An index that is computed from a pointer makes an address that is based on it.
                (Operation::Cast(_), [pointer]) if pointer.ty.is_pointer() && !is_sanitisers(instruction) => {
                    exclusive &= !roots_of(&roots, pointer);
                    continue;
                }
                _ => continue,
            };
            let root = roots_of(&roots, address);
            if root.is_power_of_two() && root != UNKNOWN {
                accesses.push((at, address, layout.store_size(ty), writes, root));
            }
        }
        let (used, is_rust) =
            (accesses.iter().fold(0, |all, it| all | it.4), self.language == Language::Rust);
        if used & exclusive != 0 && used.count_ones() > 1 && accesses.iter().any(|access| access.3) {
            for (at, address, size, writes, root) in accesses {
                self.after(
                    at,
                    Check::Touches(Touch { address, size, writes, root, used, exclusive, is_rust }),
                );
            }
        }
    }

    /// What each register may be based on. Pointers are followed through the locals that are only loaded and stored.
    fn roots(&self) -> Vec<Roots> {
        let count = self.body.locals.len();
        let (mut roots, mut held): (Vec<Roots>, Vec<Roots>) = (vec![0; count], vec![0; count]);
        for (position, root) in roots.iter_mut().enumerate().take(self.header.parameters.len()) {
            *root = if position < GLOBAL.ilog2() as usize { 1 << position } else { UNKNOWN };
        }
        let is_variable = |operand: &Operand| {
            self.definition(operand).is_some_and(|made| matches!(made.operation, Operation::Alloca { .. }))
        };
        // clang 14 casts a variable's address only to mark its lifetime.
        let marks = |cast: Option<LocalId>| {
            let mut users = self.code().filter(|(_, it)| it.operands.iter().any(|used| used.local() == cast));
            users.all(|(_, user)| self.calls(user, &["lifetime."]))
        };
        for (_, instruction) in self.code().filter(|(_, it)| !self.calls(it, &["lifetime."])) {
            let escaping = match instruction.operation {
                Operation::Load(_) => &[],
                Operation::Store(_) => &instruction.operands[..1],
                Operation::Compute(Op::Bitcast | Op::Copy) if marks(instruction.result) => &[],
                _ => &*instruction.operands,
            };
            escaping.iter().filter_map(Operand::local).for_each(|local| held[local.index()] = UNKNOWN);
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (_, instruction) in self.code() {
                let operands = &*instruction.operands;
                let variable = operands.last().filter(|last| is_variable(last)).and_then(Operand::local);
                let more = match &instruction.operation {
                    Operation::Store(_) => roots_of(&roots, &operands[0]),
                    Operation::Gep(_) | Operation::Compute(Op::Bitcast | Op::Copy) => {
                        roots_of(&roots, &operands[0])
                    }
                    Operation::Phi(_) => operands.iter().fold(0, |all, one| all | roots_of(&roots, one)),
                    Operation::Load(_) => variable.map_or(UNKNOWN, |variable| held[variable.index()]),
                    _ => UNKNOWN,
                };
                let set = match (instruction.result, &instruction.operation, variable) {
                    (Some(result), ..) => &mut roots[result.index()],
                    (_, Operation::Store(_), Some(variable)) => &mut held[variable.index()],
                    _ => continue,
                };
                has_grown |= more & !*set != 0;
                *set |= more;
            }
        }
        roots
    }
}

impl<'p> Machine<'p> {
    pub(super) fn check_touch(&mut self, touch: &Touch<'p>) -> Step<()> {
        let Value::Pointer(address, provenance) = self.operand(touch.address)? else { return Ok(()) };
        let is_into_it = |position: u32| match position {
            _ if 1 << position == GLOBAL => self
                .memory
                .object(provenance)
                .is_some_and(|object| matches!(object.origin, Origin::Global(_))),
            _ => {
                matches!(*self.register(LocalId::from_raw(position)), Value::Pointer(_, own) if own == provenance)
            }
        };
        // Only an object that two roots lead to needs a record.
        let others = touch.used & !touch.root;
        if !(0..=others.ilog2()).any(|position| others >> position & 1 == 1 && is_into_it(position)) {
            return Ok(());
        }
        let touched = self.frame.touched.get_or_insert_default();
        for byte in address..address + touch.size {
            let (roots, is_changed) = touched.entry(byte).or_default();
            (*roots, *is_changed) = (*roots | touch.root, *is_changed || touch.writes);
            if *is_changed && roots.count_ones() > 1 && *roots & touch.exclusive != 0 {
                let position = (*roots & touch.exclusive).trailing_zeros();
                let name = self.frame.body.locals[LocalId::from_raw(position)].name.split('.').next();
                let kind = if touch.is_rust { "reference" } else { "`restrict` pointer" };
                return undefined(format!(
                    "memory that changes is reached both through the {kind} `{}` and in another way",
                    name.unwrap_or_default()
                ));
            }
        }
        Ok(())
    }
}
