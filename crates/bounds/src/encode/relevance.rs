//! Which clauses of the callees' contracts a goal is likely to need. A bound on a tree's height rarely needs
//! the lemmas on its list of elements, so those wait until the rest has been tried.

use quod_ir::{Expr, ExprKind, FunctionId, Op, Type};
use rustc_hash::FxHashSet;

use super::Encoder;
use crate::knowledge::Clause;

/// The callees of the root's callees rarely matter to its goal beyond this many.
const MAX_VOCABULARY: usize = 200;

impl Encoder<'_> {
    /// Adds to the vocabulary what `expr` can come to mention as its calls are unfolded and checked.
    pub(super) fn widen_vocabulary(&mut self, owner: FunctionId, expr: &Expr) {
        let mut vocabulary = std::mem::take(&mut self.vocabulary);
        self.collect_mentions(owner, expr, true, &mut vocabulary);
        self.vocabulary = vocabulary;
        self.relevant.clear();
    }

    fn collect_mentions(
        &self,
        owner: FunctionId,
        expr: &Expr,
        with_contracts: bool,
        found: &mut FxHashSet<FunctionId>,
    ) {
        let mut pending = std::collections::VecDeque::from([(owner, expr)]);
        while let Some((owner, expr)) = pending.pop_front().filter(|_| found.len() < MAX_VOCABULARY) {
            expr.walk(&mut |expr| {
                for callee in
                    self.subject.callees(owner, expr).into_iter().filter(|&callee| found.insert(callee))
                {
                    let function = &self.subject.program[callee];
                    let bounds = function
                        .ensures
                        .iter()
                        .filter(|clause| function.declared && !clause.resources().is_empty());
                    let contracts = function.requires.iter().chain(bounds).filter(|_| with_contracts);
                    pending.extend(function.body.iter().chain(contracts).map(|expr| (callee, expr)));
                }
            });
        }
    }

    fn is_lemma(&self, id: FunctionId) -> bool {
        *self.subject.program[id].result_type() == Type::Bool && !self.subject.program[id].ensures.is_empty()
    }

    pub(super) fn calls_lemma(&self, expr: &Expr) -> bool {
        let is_stated = |id: FunctionId| {
            self.subject.program[id].ensures.iter().any(|clause| matches!(clause.kind, ExprKind::Var(_)))
        };
        expr.contains(
            |part| matches!(part.kind, ExprKind::Op(Op::Call(id), _) if self.is_lemma(id) && is_stated(id)),
        )
    }

    /// It speaks of no recursive function but lemmas, or of one that the goal speaks of too.
    pub(super) fn is_relevant(&mut self, owner: FunctionId, clause: &Clause) -> bool {
        let key = std::sync::Arc::as_ptr(&clause.expr);
        if let Some(&known) = self.relevant.get(&key) {
            return known;
        }
        let mut mentioned = FxHashSet::default();
        self.collect_mentions(owner, &clause.expr, false, &mut mentioned);
        mentioned.retain(|&id| self.subject[id].recursive && !self.is_lemma(id));
        let relevant = mentioned.is_empty() || !mentioned.is_disjoint(&self.vocabulary);
        *self.relevant.entry(key).or_insert(relevant)
    }
}
