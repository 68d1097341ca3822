//! A compound literal of C lives until its block ends. clang marks no lifetime for it, but describes the blocks.

use super::{Check, Language, Planner};
use crate::op::Op;
use crate::{Instruction, LocalId, Metadata, Node, Operand, Operation};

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

    /// The scopes around a location or a variable, from the innermost on.
    fn scopes_of(&self, described: &'p Metadata) -> Vec<&'p Node> {
        let scopes = self.module.chain(self.module.node(described), "scope").skip(1);
        scopes.filter(|scope| scope.kind != "DILexicalBlockFile").collect()
    }

    fn before_cast(&self, pointer: &Operand) -> Option<LocalId> {
        let cast = self
            .definition(pointer)
            .filter(|it| matches!(it.operation, Operation::Compute(Op::Bitcast | Op::Copy)));
        cast.map_or(pointer, |cast| &cast.operands[0]).local()
    }

    /// It starts at its first use, and has ended at each use of a pointer outside its block.
    fn compound_literal(&mut self, literal: LocalId) -> Option<()> {
        let uses = |it: &Instruction| it.operands.iter().any(|operand| operand.local() == Some(literal));
        let (start, first) = self.code().find(|(_, it)| uses(it))?;
        let block =
            *self.scopes_of(&first.location).first().filter(|scope| scope.kind == "DILexicalBlock")?;
        self.before(start, Check::Lives(literal, true));
        let has_block = |scopes: Vec<&Node>| scopes.into_iter().any(|scope| std::ptr::eq(scope, block));
        let inner = self.body.records.iter().filter(|record| has_block(self.scopes_of(&record.variable)));
        let inner = Vec::from_iter(inner.filter_map(|record| record.value.as_ref()?.local()));
        for (at, instruction) in self.code() {
            let follows_pointer = match instruction.operation {
                Operation::Load(_) | Operation::Store(_) => {
                    let made = instruction.operands.last().and_then(|address| self.definition(address));
                    made.is_some_and(|made| !matches!(made.operation, Operation::Alloca { .. }))
                }
                // The `cleanup` of a variable of the block is described as outside it.
                Operation::Call(_)
                    if self.before_cast(&instruction.operands[0]).is_some_and(|it| inner.contains(&it)) =>
                {
                    false
                }
                Operation::Call(_) => !self.calls(instruction, &["lifetime.", "dbg.", "stack"]),
                _ => false,
            };
            let scopes = self.scopes_of(&instruction.location);
            if follows_pointer && !scopes.is_empty() && !has_block(scopes) {
                self.before(at, Check::Lives(literal, false));
            }
        }
        Some(())
    }
}
