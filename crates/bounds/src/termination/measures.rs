//! Guesses what might fall from call to call: the user's `decreases`, the sizes of the parameters, the
//! differences in comparisons, and the terms of templates.

use quod_ir::{Arithmetic, Comparison, Expr, ExprKind, FunctionId, Op, Type, VarId, show_expr};
use rustc_hash::FxHashMap;

use crate::exprs::{arithmetic, big, call, sum, var};
use crate::knowledge::Knowledge;
use crate::subject::Helper;

const MAX_MEASURES: usize = 16;
const MAX_MEASURE_NODES: usize = 40;

pub fn candidates(knowledge: &Knowledge, id: FunctionId) -> Vec<Expr> {
    let (subject, function) = (knowledge.subject, &knowledge.subject.program[id]);
    let params = || function.params.iter().map(|&param| var(function, param));
    let nodes: Vec<Expr> = params()
        .filter_map(|param| {
            Some(call(&subject.program, subject.helper(Helper::Size, &param.ty)?, vec![param]))
        })
        .collect();
    let numbers: Vec<Expr> = params().filter(|param| matches!(param.ty, Type::Int(_))).collect();
    let totals = [&nodes, &numbers]
        .into_iter()
        .filter(|parts| parts.len() > 1)
        .map(|parts| sum(parts.clone()))
        .collect::<Vec<_>>();
    let declared =
        function.decreases.iter().filter(|measure| is_independent(knowledge, id, measure)).cloned();
    let mut all: Vec<Expr> = declared.chain(nodes).collect();
    all.extend(quantities(knowledge, id, true).into_iter().take(MAX_MEASURES));
    all.extend(totals);
    all
}

/// The measures that a user could write, the plainest first. With `both_ways`, each difference comes with its
/// opposite.
pub fn quantities(knowledge: &Knowledge, id: FunctionId, both_ways: bool) -> Vec<Expr> {
    let (subject, function) = (knowledge.subject, &knowledge.subject.program[id]);
    let mut found = vec![];
    for param in function.params.iter().map(|&param| var(function, param)) {
        found.extend(
            subject
                .measures
                .get(&param.ty)
                .into_iter()
                .flatten()
                .map(|&measure| big(call(&subject.program, measure, vec![param.clone()]))),
        );
        found.extend(matches!(param.ty, Type::Int(_)).then(|| big(param)));
    }
    let mut known: FxHashMap<VarId, Expr> =
        function.params.iter().map(|&param| (param, var(function, param))).collect();
    let mut visit = |expr: &Expr| match &expr.kind {
        ExprKind::Let(name, value) => {
            known.extend(over_parameters(&known, value).map(|value| (*name, value)))
        }
        ExprKind::Op(Op::Compare(comparison), sides) if matches!(sides[0].ty, Type::Int(_)) => {
            let (Some(mut low), Some(mut high)) =
                (over_parameters(&known, &sides[0]), over_parameters(&known, &sides[1]))
            else {
                return;
            };
            if matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual) {
                std::mem::swap(&mut low, &mut high);
            }
            // As a term of a template, a distance from a constant says no more than the other side does.
            match [&low, &high].map(|side| matches!(side.kind, ExprKind::Literal(_))) {
                [true, _] if !both_ways => found.push(big(high.clone())),
                [_, true] if !both_ways => found.push(big(low.clone())),
                _ => found.push(difference(high.clone(), low.clone())),
            }
            found.extend(both_ways.then(|| difference(low, high)));
        }
        ExprKind::Op(Op::Arithmetic(Arithmetic::Multiply), factors)
            if matches!(factors[0].kind, ExprKind::Hole(_)) =>
        {
            found.extend(over_parameters(&known, &factors[1]));
        }
        _ => {}
    };
    function
        .body
        .iter()
        .chain(&function.requires)
        .chain(&function.ensures)
        .for_each(|expr| expr.walk(&mut visit));
    let mut seen = rustc_hash::FxHashSet::default();
    found.retain(|measure| {
        let varies = measure.contains(|expr| matches!(expr.kind, ExprKind::Var(_)));
        varies
            && is_independent(knowledge, id, measure)
            && seen.insert(show_expr(&subject.program, function, measure))
    });
    found
}

fn difference(high: Expr, low: Expr) -> Expr {
    match &low.kind {
        ExprKind::Literal(quod_ir::Literal::Int(value)) if value.is_zero() => big(high),
        _ => arithmetic(Arithmetic::Subtract, high, low),
    }
}

/// `expr` with its locals replaced, if it is small and made of arithmetic, fields and calls.
fn over_parameters(known: &FxHashMap<VarId, Expr>, expr: &Expr) -> Option<Expr> {
    let rewritten = match &expr.kind {
        ExprKind::Literal(_) => expr.clone(),
        ExprKind::Var(var) => known.get(var)?.clone(),
        ExprKind::Op(
            op @ (Op::Arithmetic(_)
            | Op::Negate
            | Op::Convert
            | Op::Math(_)
            | Op::Field(..)
            | Op::Call(_)
            | Op::Global(_)),
            operands,
        ) => {
            let operands =
                operands.iter().map(|operand| over_parameters(known, operand)).collect::<Option<_>>()?;
            Expr { kind: ExprKind::Op(*op, operands), ty: expr.ty.clone(), span: expr.span }
        }
        _ => return None,
    };
    let mut nodes = 0;
    rewritten.walk(&mut |_| nodes += 1);
    (nodes <= MAX_MEASURE_NODES).then_some(rewritten)
}

/// A measure must be a function of the arguments alone, and be defined without the functions that it measures.
fn is_independent(knowledge: &Knowledge, id: FunctionId, measure: &Expr) -> bool {
    let subject = knowledge.subject;
    let is_unusable = |callee: FunctionId| {
        let is_finished = subject.mentions[id.index()].contains(&callee) && !subject.same_group(callee, id);
        !is_finished
            || subject[callee].allocates
            || subject[callee].contract_reads
            || !knowledge.of(callee).total
    };
    !subject.reads(id, measure)
        && !measure.contains(|expr| subject.callees(id, expr).into_iter().any(is_unusable))
}
