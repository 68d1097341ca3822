//! A compound literal of C lives until its block ends, and so does a variable that a jump skips or that follows a label.
//! clang marks no lifetime for these, but describes the blocks.

use rustc_hash::FxHashSet;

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

    /// Such a variable can be reached at any use, so each starts its life unless it is alive.
    pub(super) fn unmarked_variables(&mut self) {
        let markers = self.code().filter(|(_, it)| self.calls(it, &["lifetime.start"]));
        let marked = FxHashSet::from_iter(
            markers.flat_map(|(_, it)| &it.operands).filter_map(|operand| self.before_cast(operand)),
        );
        let is_c = self.language == Language::C;
        for record in self.body.records.iter().filter(|record| is_c && record.declares) {
            if let Some(address) = &record.value
                && self.definition(address).is_some_and(|it| matches!(it.operation, Operation::Alloca { .. }))
                && let Some(variable) = address.local().filter(|it| !marked.contains(it))
                && !self.is_named(Some(variable), "vla")
                && let Some(block) = self.block_of(&record.variable)
            {
                for (at, _) in self.code().filter(|(_, it)| uses(it, variable)) {
                    self.before(at, Check::Lives(variable, true));
                }
                self.end_outside(variable, block);
            }
        }
    }

    fn block_of(&self, described: &'p Metadata) -> Option<&'p Node> {
        self.scopes_of(described).first().copied().filter(|scope| scope.kind == "DILexicalBlock")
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

    /// It starts at its first use.
    fn compound_literal(&mut self, literal: LocalId) -> Option<()> {
        let (start, first) = self.code().find(|(_, it)| uses(it, literal))?;
        let block = self.block_of(&first.location)?;
        self.before(start, Check::Lives(literal, true));
        self.end_outside(literal, block);
        Some(())
    }

    /// It has ended at each use of a pointer outside its block.
    fn end_outside(&mut self, local: LocalId, block: &'p Node) {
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
            // Inlined code is in the blocks of the place that it was inlined at, too.
            let places = self.module.chain(self.module.node(&instruction.location), "inlinedAt");
            let scopes = Vec::from_iter(places.flat_map(|place| self.module.chain(Some(place), "scope")));
            if follows_pointer && !scopes.is_empty() && !has_block(scopes) && !uses(instruction, local) {
                self.before(at, Check::Lives(local, false));
            }
        }
    }
}

fn uses(instruction: &Instruction, local: LocalId) -> bool {
    instruction.operands.iter().any(|operand| operand.local() == Some(local))
}
