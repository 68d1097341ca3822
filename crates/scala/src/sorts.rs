//! The JVM's sort compares other pairs than the library's, in another order. So the two agree only on a comparison that
//! is a strict weak order, has no effect, and does not throw on just some pairs. The library tests the first on every
//! pair. Each call gets a copy of its sort that does without the test if it must pass, or that never trusts it.

use quod_ir::{
    CallGraph, Comparison, Expr, ExprKind, Function, FunctionId, Literal, Op, Program, Type, VarId,
};
use rustc_hash::FxHashMap;

use crate::initialisation::is_eventful;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Order {
    /// It compares a key of each item, and every sort computes all the keys.
    Sure,
    /// The test itself could throw or act.
    Untestable,
}

pub fn fit_checks(program: &mut Program) {
    let is_sort = |id: FunctionId| program[id].name.contains(".sort") && program.gap_in(id).is_some();
    if !program.function_ids().any(is_sort) {
        return;
    }
    let (graph, mut copies) = (CallGraph::new(program), FxHashMap::default());
    let mut functions = program.functions.clone();
    let mut added = vec![];
    for root in functions.iter_mut().flat_map(Function::exprs_mut) {
        root.walk_mut(&mut |expr| {
            if let ExprKind::Op(Op::Call(sort), operands) = &mut expr.kind
                && is_sort(*sort)
                && let Some(order) = order_of(program, &graph, *sort, operands)
            {
                *sort = *copies.entry((*sort, order)).or_insert_with(|| {
                    added.push(fitted(program, *sort, order));
                    FunctionId((program.functions.len() + added.len() - 1) as u32)
                });
            }
        });
    }
    functions.extend(added);
    program.functions = functions;
}

fn fitted(program: &Program, sort: FunctionId, order: Order) -> Function {
    let mut copy = program[sort].clone();
    let Some(ExprKind::Block(statements)) = copy.body.as_mut().map(|body| &mut body.kind) else {
        unreachable!("it guards a gap")
    };
    let at =
        statements.iter().position(|statement| program.gap(statement).is_some()).expect("it guards a gap");
    if order == Order::Sure {
        statements.remove(at);
    } else if let ExprKind::Assert(condition) = &mut statements[at].kind
        && let ExprKind::Or(ways) = &mut condition.kind
    {
        ways[0].kind = ExprKind::Literal(Literal::Bool(false));
    }
    copy
}

/// `None` if only the test can tell.
fn order_of(program: &Program, graph: &CallGraph, sort: FunctionId, operands: &[Expr]) -> Option<Order> {
    // A sort that takes no comparison makes its own.
    let mut comparison = operands.last()?;
    program[sort].body.as_ref()?.walk(&mut |expr| {
        if let ExprKind::Op(Op::Closure(_), _) = expr.kind {
            comparison = expr;
        }
    });
    let lambdas = match &comparison.kind {
        ExprKind::Op(Op::Closure(lambda), _)
            if compares_keys(program, *lambda) && !acts(program, graph, *lambda) =>
        {
            return Some(Order::Sure);
        }
        ExprKind::Op(Op::Closure(lambda), _) => std::slice::from_ref(lambda),
        _ => graph.targets(&comparison.ty),
    };
    lambdas.iter().any(|&lambda| is_eventful(program, graph, lambda)).then_some(Order::Untestable)
}

fn acts(program: &Program, graph: &CallGraph, id: FunctionId) -> bool {
    let mut found = false;
    graph.explore(program, program[id].exprs(), |expr| {
        found |= matches!(expr.kind, ExprKind::Op(Op::SetGlobal(_) | Op::ArraySet | Op::Effect(_), _));
        !matches!(expr.kind, ExprKind::Op(Op::Global(_), _))
    });
    found
}

/// The operation that is the whole of a function, if it has no contract.
fn sole_operation(function: &Function) -> Option<(Op, &[Expr])> {
    let mut body =
        function.body.as_ref().filter(|_| function.requires.is_empty() && function.ensures.is_empty())?;
    while let ExprKind::Block(statements) = &body.kind
        && let [only] = &statements[..]
    {
        body = only;
    }
    if let ExprKind::Op(op, operands) = &body.kind { Some((*op, operands)) } else { None }
}

/// Whether it is `key(a) < key(b)` or the reverse, on integers, by the caller's `Ordering`, or by a `compare` that is one of
/// integers.
fn compares_keys(program: &Program, lambda: FunctionId) -> bool {
    let is_named = |id: FunctionId, names: &[&str]| {
        program[id].module == crate::LIBRARY.0 && names.contains(&program[id].name.as_str())
    };
    let compares_integers = |id: FunctionId| {
        matches!(sole_operation(&program[id]), Some((Op::Call(callee), keys))
            if is_named(callee, &["Ordering.ofIntegers"]) && are_keys(&program[id], keys))
    };
    match sole_operation(&program[lambda]) {
        Some((Op::Call(callee), keys)) => {
            is_named(callee, &["Ordering.lt", "Ordering.gt"]) && are_keys(&program[lambda], keys)
        }
        Some((Op::Compare(Comparison::Less | Comparison::Greater), sides)) => {
            match (&sides[0].kind, &sides[1].kind) {
                (ExprKind::Op(Op::Call(compare), keys), ExprKind::Literal(Literal::Int(zero))) => {
                    zero.is_zero() && compares_integers(*compare) && are_keys(&program[lambda], keys)
                }
                _ => matches!(sides[0].ty, Type::Int(_)) && are_keys(&program[lambda], sides),
            }
        }
        _ => false,
    }
}

/// Whether these are one function of each of the last two parameters.
fn are_keys(function: &Function, keys: &[Expr]) -> bool {
    let (&[.., a, b], [left, right]) = (&function.params[..], keys) else { return false };
    mirrors(left, right, [a, b]) || mirrors(left, right, [b, a])
}

/// Whether `right` is `left` with `b` for `a`, and `left` has no `b`.
fn mirrors(left: &Expr, right: &Expr, [a, b]: [VarId; 2]) -> bool {
    left.ty == right.ty
        && match (&left.kind, &right.kind) {
            (&ExprKind::Var(x), &ExprKind::Var(y)) => x != b && y == if x == a { b } else { x },
            (ExprKind::Literal(Literal::Int(x)), ExprKind::Literal(Literal::Int(y))) => x == y,
            (ExprKind::Op(op, xs), ExprKind::Op(other, ys)) => {
                op == other && xs.len() == ys.len() && xs.iter().zip(ys).all(|(x, y)| mirrors(x, y, [a, b]))
            }
            _ => false,
        }
}
