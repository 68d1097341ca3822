//! A compound literal of C lives until its block ends, and so does a variable that a jump skips or that follows a label.
//! clang marks no lifetime for these, but describes the blocks.

use rustc_hash::FxHashSet;

use super::{Check, Language, Planner};
use crate::op::Op;
use crate::{Instruction, LocalId, Metadata, Module, Node, Operand, Operation};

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
                && let Some(made) = self.definition(address)
                && matches!(made.operation, Operation::Alloca { .. })
                && made.operands.iter().all(|length| length.local().is_none())
                && let Some(variable) = address.local().filter(|it| !marked.contains(it))
                && let Some(&block) = self.scopes_of(&record.variable).first()
                && block.kind == "DILexicalBlock"
            {
                for (at, _) in self.code().filter(|(_, it)| uses(it, variable)) {
                    self.before(at, Check::Lives(variable, true));
                }
                self.end_outside(variable, block, &[]);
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

    /// The position that the instruction at this one may jump back to. clang writes code in the order of the source.
    fn head_of(&self, at: usize) -> Option<usize> {
        let targets = self.body.instructions[at].operation.successors()?.iter();
        targets.map(|&block| self.body.blocks[block].first.index()).find(|&head| head <= at)
    }

    /// Where the loop starts and ends, if the instruction goes back to the head of one. A `continue` that first goes
    /// to a cleanup is marked like those.
    fn loop_of(&self, at: usize) -> Option<[&'p Node; 2]> {
        let instruction = self.head_of(at).map(|_| &self.body.instructions[at])?;
        let attachment = instruction.attachments.iter().find(|it| &*it.kind == "llvm.loop")?;
        let parts = self.module.node(&attachment.node)?.operands().filter_map(|it| self.module.node(it));
        Vec::from_iter(parts.filter(|it| it.kind == "DILocation")).try_into().ok()
    }

    /// It starts at its first use. A use may be in the block of a macro, so its own is the one around all.
    fn compound_literal(&mut self, literal: LocalId) -> Option<()> {
        let users = Vec::from_iter(self.code().filter(|(_, it)| uses(it, literal)));
        let &(start, first) = users.first()?;
        let scopes = users.iter().map(|(_, it)| self.scopes_of(&it.location)).filter(|it| !it.is_empty());
        let common = scopes.reduce(|mut common, own| {
            common.retain(|&scope| own.iter().any(|&it| std::ptr::eq(it, scope)));
            common
        });
        let block = *common?.first()?;
        // A `while` or a `do` is a block too, of which only the ends are described.
        let place = self.module.node(&first.location)?;
        let around =
            self.code().skip(start).filter(|&(at, _)| self.head_of(at).is_some_and(|head| head <= start));
        let mut loops = Vec::from_iter(around.filter_map(|(at, _)| self.loop_of(at)));
        loops.retain(|&ends| is_between(self.module, place, ends) == Some(true));
        if block.kind == "DILexicalBlock" || !loops.is_empty() {
            self.before(start, Check::Lives(literal, true));
            self.end_outside(literal, block, &loops);
        }
        Some(())
    }

    /// It has ended at each use of a pointer outside its block or its `loops`, and in the next round of a loop around
    /// its block.
    fn end_outside(&mut self, local: LocalId, block: &'p Node, loops: &[[&Node; 2]]) {
        let has_block = |scopes: Vec<&Node>| scopes.into_iter().any(|scope| std::ptr::eq(scope, block));
        let inner = self.body.records.iter().filter(|record| has_block(self.scopes_of(&record.variable)));
        let inner = Vec::from_iter(inner.filter_map(|record| record.value.as_ref()?.local()));
        let is_outside = |place: &'p Node| {
            // Inlined code is in the blocks of the place that it was inlined at, too.
            let places = Vec::from_iter(self.module.chain(Some(place), "inlinedAt"));
            let (outermost, scopes) = (
                places[places.len() - 1],
                places.iter().flat_map(|&it| self.module.chain(Some(it), "scope")),
            );
            !has_block(scopes.collect())
                || loops.iter().any(|&ends| is_between(self.module, outermost, ends) == Some(false))
        };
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
            let location = |it: &'p Instruction| self.module.node(&it.location);
            let places = match (self.loop_of(at), self.head_of(at), &instruction.operation) {
                (Some([start, _]), ..) => [Some(start), None],
                // A `goto`.
                (None, Some(head), Operation::Jump(_)) => {
                    [location(instruction), self.body.instructions.raw[head..].iter().find_map(location)]
                }
                _ => [location(instruction).filter(|_| follows_pointer), None],
            };
            if places.into_iter().flatten().any(is_outside) && !uses(instruction, local) {
                self.before(at, Check::Lives(local, false));
            }
        }
    }
}

/// `None` if one of these locations has no line, or has been inlined.
fn is_between(module: &Module, place: &Node, [start, end]: [&Node; 2]) -> Option<bool> {
    let position = |it: &Node| {
        let line =
            it.number("line").filter(|&line| line > 0 && module.node(it.field("inlinedAt")).is_none())?;
        Some((line, it.number("column")?))
    };
    Some((position(start)?..=position(end)?).contains(&position(place)?))
}

fn uses(instruction: &Instruction, local: LocalId) -> bool {
    instruction.operands.iter().any(|operand| operand.local() == Some(local))
}
