//! The lives of arrays of variable length, which end where `stackrestore` goes back to an earlier `stacksave`.

use quod_cfg::{Operation, SlotId};
use quod_llvm::{self as llvm, Instruction, LocalId};
use rustc_hash::FxHashMap;

use crate::Modelled;
use crate::body::Lifter;
use crate::calls::intrinsic;

#[derive(Default)]
pub struct Scopes {
    /// The slots of the `alloca`s since the first `stacksave`, in reverse postorder.
    arrays: Vec<SlotId>,
    /// By the result of a `stacksave`, or a variable that holds it: how many of those come before it.
    marks: FxHashMap<LocalId, usize>,
}

impl Lifter<'_, '_> {
    /// Follows each saved stack through the variable in which clang keeps it.
    pub fn follow_scopes(&mut self, instruction: &Instruction, result: Option<SlotId>) {
        let Scopes { arrays, marks } = &mut self.scopes;
        let local = |at: usize| instruction.operands[at].local();
        let mark = |at| marks.get(&local(at)?).copied();
        let marked = match instruction.operation {
            llvm::Operation::Call(_)
                if intrinsic(self.module, instruction).map(llvm::intrinsic::unmangled)
                    == Some("stacksave") =>
            {
                instruction.result.zip(Some(arrays.len()))
            }
            _ if marks.is_empty() => None,
            llvm::Operation::Alloca { .. } => return arrays.extend(result),
            llvm::Operation::Store(_) => local(1).zip(mark(0)),
            llvm::Operation::Load(_) => instruction.result.zip(mark(0)),
            _ => None,
        };
        marks.extend(marked);
    }

    /// An array that the run has not made, or that has ended before, is left as it is.
    pub fn restore_stack(&mut self, saved: &llvm::Operand) -> Modelled<()> {
        let mark = saved.local().and_then(|local| self.scopes.marks.get(&local));
        let mark = mark.ok_or("a `stackrestore` whose `stacksave` is not known is not supported")?;
        for &array in &self.scopes.arrays[*mark..] {
            self.builder.emit(None, Operation::Lifetime { starts: false }, [array.into()]);
        }
        Ok(())
    }
}
