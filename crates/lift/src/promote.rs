//! Finds the local variables that can live in slots: scalar replacement of aggregates, with no `phi` to place.
//!
//! One qualifies if it is only loaded and stored, at known offsets, and any two accesses are alike or apart.

use std::collections::BTreeMap;

use quod_llvm::{self as llvm, BlockId, Body, Instruction, LocalId, Module, Operation};
use rustc_hash::FxHashMap;

use crate::items::constant_offset;
use crate::parts::{self, Part};

#[derive(Default)]
pub struct Promotion {
    /// For each register that points into a promoted variable: its `alloca`, and the offset.
    pub addresses: FxHashMap<LocalId, (LocalId, u64)>,
    /// By `alloca` and offset.
    pub variables: BTreeMap<LocalId, BTreeMap<u64, Part>>,
    sizes: FxHashMap<LocalId, u64>,
}

impl Promotion {
    /// `order` has each definition before its uses, but for those in a `phi`.
    pub fn of(module: &Module, body: &Body, order: &[BlockId]) -> Promotion {
        let mut promotion = Promotion::default();
        let code = || order.iter().flat_map(|&block| body.code(block));
        code().for_each(|instruction| _ = promotion.derive(module, instruction));
        for instruction in code() {
            for (position, operand) in instruction.operands.iter().enumerate() {
                if let Some((variable, offset)) = promotion.address(operand)
                    && promotion.access(module, instruction, position, variable, offset).is_none()
                {
                    promotion.variables.remove(&variable);
                }
            }
        }
        promotion.addresses.retain(|_, (variable, _)| promotion.variables.contains_key(variable));
        promotion
    }

    pub fn address(&self, operand: &llvm::Operand) -> Option<(LocalId, u64)> {
        self.addresses.get(&operand.local()?).copied()
    }

    fn derive(&mut self, module: &Module, instruction: &Instruction) -> Option<()> {
        let (result, operands) = (instruction.result?, &instruction.operands);
        let address = match &instruction.operation {
            _ if instruction.ty != llvm::Type::POINTER => return None,
            Operation::Alloca { element, .. } => {
                self.sizes.insert(result, module.layout.stride(element).checked_mul(operands[0].literal()?)?);
                self.variables.insert(result, BTreeMap::new());
                (result, 0)
            }
            Operation::Gep(gep) => {
                let (variable, offset) = self.address(&operands[0])?;
                let offset = offset.checked_add_signed(constant_offset(&gep.steps, &operands[1..])?)?;
                (offset <= self.sizes[&variable]).then_some((variable, offset))?
            }
            // Older compilers cast between typed pointers.
            Operation::Compute(llvm::op::Op::Bitcast) => self.address(&operands[0])?,
            _ => return None,
        };
        self.addresses.insert(result, address).map(drop)
    }

    /// `None` if this use of an address rules promotion out.
    fn access(
        &mut self,
        module: &Module,
        user: &Instruction,
        position: usize,
        variable: LocalId,
        offset: u64,
    ) -> Option<()> {
        let (access, ty) = match (&user.operation, position) {
            (Operation::Load(access), _) => (access, &user.ty),
            (Operation::Store(access), 1) => (access, &user.operands[0].ty),
            (Operation::Call(_), _) => {
                return crate::calls::intrinsic(module, user)?.starts_with("lifetime.").then_some(());
            }
            _ => return self.addresses.get(&user.result?).map(drop),
        };
        let known =
            self.variables.get_mut(&variable).filter(|_| !access.volatile && access.ordering.is_none())?;
        parts::of(&module.layout, ty).ok()?.into_iter().try_for_each(|part| {
            let (start, end) = (offset + part.offset?, offset + part.offset? + part.size);
            let is_free = match known.range(..end).next_back() {
                Some((&at, other)) => at + other.size <= start || at == start && other.ty == part.ty,
                None => true,
            };
            (is_free && end <= self.sizes[&variable]).then(|| _ = known.insert(start, part))
        })
    }
}
