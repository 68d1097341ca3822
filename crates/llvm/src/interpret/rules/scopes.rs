//! A compound literal of C lives until its block ends. clang marks no lifetime for it, but describes the blocks.

use super::{Check, Language, Planner};
use crate::{Instruction, LocalId, Node, Operation};

impl<'p> Planner<'p> {
    pub(super) fn scopes(&mut self) {
        let is_c = self.language == Language::C;
        for (_, instruction) in self.code().take_while(|_| is_c) {
            if let Some(literal) =
                instruction.result.filter(|&it| self.is_named(Some(it), ".compoundliteral"))
            {
                self.compound_literal(literal);
            }
        }
    }

    /// The scopes around an instruction, from the innermost on.
    fn scopes_of(&self, instruction: &'p Instruction) -> Vec<&'p Node> {
        let scopes = self.module.chain(self.module.node(&instruction.location), "scope").skip(1);
        scopes.filter(|scope| scope.kind != "DILexicalBlockFile").collect()
    }

    /// It starts at its first use, and has ended at each use of a pointer outside its block.
    fn compound_literal(&mut self, literal: LocalId) -> Option<()> {
        let uses = |it: &Instruction| it.operands.iter().any(|operand| operand.local() == Some(literal));
        let (start, first) = self.code().find(|(_, it)| uses(it))?;
        let block = *self.scopes_of(first).first().filter(|scope| scope.kind == "DILexicalBlock")?;
        self.before(start, Check::Lives(literal, true));
        for (at, instruction) in self.code() {
            let follows_pointer = match instruction.operation {
                Operation::Load(_) | Operation::Store(_) => {
                    let made = instruction.operands.last().and_then(|address| self.definition(address));
                    made.is_some_and(|made| !matches!(made.operation, Operation::Alloca { .. }))
                }
                Operation::Call(_) => !self.calls(instruction, &["lifetime.", "dbg.", "stack"]),
                _ => false,
            };
            let scopes = self.scopes_of(instruction);
            if follows_pointer
                && !scopes.is_empty()
                && !scopes.iter().any(|&scope| std::ptr::eq(scope, block))
            {
                self.before(at, Check::Lives(literal, false));
            }
        }
        Some(())
    }
}
