//! Splits postconditions into clauses that can be proved, refuted and used one at a time.

use crate::{CacheOp, CallGraph, Case, Expr, ExprKind, FunctionKind, Op, Program};

/// Splits each postcondition into conjuncts that can be proved one by one.
pub fn split_postconditions(program: &mut Program) {
    let graph = CallGraph::new(program);
    let is_memoized_call = |expr: &Expr| match &expr.kind {
        ExprKind::Op(Op::Call(callee), _) => program[*callee].kind == FunctionKind::Memoized,
        // A closure from outside may force anything.
        ExprKind::Op(Op::Apply, _) => true,
        _ => false,
    };
    let is_lookup =
        |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Cache(CacheOp::Contains(_)) | Op::CostOf(..), _));
    let readers = graph.reaches(program, is_lookup);
    let writers = writers(program, &graph, &is_memoized_call);
    let splitter = Splitter {
        reads: &|expr| {
            expr.contains(|e| is_lookup(e) || graph.callees(program, e).iter().any(|f| readers[f.index()]))
        },
        writes: &|expr| {
            attached(expr, &mut |e| {
                is_memoized_call(e) || graph.callees(program, e).iter().any(|f| writers[f.index()])
            })
        },
    };
    let split: Vec<Vec<Expr>> = program
        .functions
        .iter()
        .map(|f| f.ensures.iter().flat_map(|post| splitter.clauses(post, &mut vec![])).collect())
        .collect();
    for (function, clauses) in program.functions.iter_mut().zip(split) {
        function.ensures = clauses;
    }
}

/// Whether a node whose changes to the cache last passes `test`.
fn attached(expr: &Expr, test: &mut impl FnMut(&Expr) -> bool) -> bool {
    if matches!(expr.kind, ExprKind::Detached { .. } | ExprKind::Assert(_)) {
        return false;
    }
    let mut found = test(expr);
    expr.for_each_child(&mut |child| found = found || attached(child, test));
    found
}

fn writers(program: &Program, graph: &CallGraph, writes: &impl Fn(&Expr) -> bool) -> Vec<bool> {
    let mut writers = vec![false; program.functions.len()];
    for component in crate::components(&graph.runs) {
        let mut test = |e: &Expr| writes(e) || graph.callees(program, e).iter().any(|f| writers[f.index()]);
        if component.iter().filter_map(|&id| program[id].body.as_ref()).any(|body| attached(body, &mut test))
        {
            component.iter().for_each(|id| writers[id.index()] = true);
        }
    }
    writers
}

struct Splitter<'a> {
    reads: &'a dyn Fn(&Expr) -> bool,
    writes: &'a dyn Fn(&Expr) -> bool,
}

impl Splitter<'_> {
    /// `forcing` holds the conjuncts to the left that can change the cache, which a later conjunct must see.
    fn clauses(&self, expr: &Expr, forcing: &mut Vec<Expr>) -> Vec<Expr> {
        let rebuild = |kind, inner: &Expr| Expr { kind, ty: expr.ty.clone(), span: inner.span };
        let after = |before: &[Expr], clause: Expr| {
            rebuild(ExprKind::Block(before.iter().cloned().chain([clause.clone()]).collect()), &clause)
        };
        let clauses = match &expr.kind {
            ExprKind::And(conjuncts) => {
                return conjuncts.iter().flat_map(|c| self.clauses(c, forcing)).collect();
            }
            ExprKind::Block(statements) => {
                let (last, before) = statements.split_last().expect("blocks are not empty");
                self.clauses(last, &mut vec![]).into_iter().map(|clause| after(before, clause)).collect()
            }
            ExprKind::Match(scrutinee, cases) if cases.len() == 1 => {
                let under_case = |body: Expr| {
                    let case = Case {
                        pattern: cases[0].pattern.clone(),
                        guard: cases[0].guard.clone(),
                        body: body.clone(),
                    };
                    rebuild(ExprKind::Match(scrutinee.clone(), vec![case]), &body)
                };
                self.clauses(&cases[0].body, &mut vec![]).into_iter().map(under_case).collect()
            }
            _ => vec![expr.clone()],
        };
        let in_context = |clause: Expr| {
            if !forcing.is_empty() && (self.reads)(&clause) { after(forcing, clause) } else { clause }
        };
        let clauses = clauses.into_iter().map(in_context).collect();
        if (self.writes)(expr) {
            forcing.push(expr.clone());
        }
        clauses
    }
}
