//! Which calls are expanded. A recurrence is simplest with one function on each cycle, and most exact where tests such
//! as `isEmpty` stand in it.

use quod_ir::{Expr, ExprKind, FunctionId, FunctionKind, Op, Program, Type, components};

/// In nodes, with all that is expanded in it.
const SMALL: usize = 200;
/// A function on a cycle, or one that gives a closure, is worth more.
const LARGE: usize = 3000;

pub struct Inlining {
    /// Each cycle of calls has one.
    pub is_head: Vec<bool>,
    pub is_expanded: Vec<bool>,
}

impl Inlining {
    pub fn new(program: &Program) -> Inlining {
        let callees = |id: FunctionId| {
            let mut found = vec![];
            let mut note = |expr: &Expr| match expr.kind {
                ExprKind::Op(Op::Call(callee) | Op::Closure(callee), _) => found.push(callee),
                ExprKind::Op(Op::Construct(ctor), _) => found.extend(&program[ctor].members),
                _ => {}
            };
            program[id].requires.iter().chain(&program[id].body).for_each(|expr| expr.walk(&mut note));
            found
        };
        let edges: Vec<Vec<FunctionId>> = program.function_ids().map(callees).collect();
        let mut is_cyclic = vec![false; edges.len()];
        for members in components(&edges) {
            let is_cycle = members.len() > 1 || edges[members[0].index()].contains(&members[0]);
            members.iter().for_each(|id| is_cyclic[id.index()] = is_cycle);
        }
        let must_head = |id: FunctionId| {
            edges[id.index()].contains(&id)
                || is_cyclic[id.index()] && program[id].kind == FunctionKind::Memoized
        };
        let mut is_head: Vec<bool> = program.function_ids().map(must_head).collect();
        let (mut sizes, mut is_expanded) = (vec![0; edges.len()], vec![false; edges.len()]);
        for id in cut_cycles(&edges, &mut is_head) {
            let (at, inner) = (id.index(), edges[id.index()].iter().filter(|it| is_expanded[it.index()]));
            let mut size: usize = inner.map(|callee| sizes[callee.index()]).sum();
            program[id].body.iter().for_each(|body| body.walk(&mut |_| size += 1));
            let is_worth_more = is_cyclic[at] || matches!(program[id].result_type(), Type::Function(_));
            (sizes[at], is_expanded[at]) =
                (size, !is_head[at] && size <= if is_worth_more { LARGE } else { SMALL });
        }
        Inlining { is_head, is_expanded }
    }
}

/// Makes a head of the function by which each other cycle is first entered. Gives the functions, callees first.
fn cut_cycles(edges: &[Vec<FunctionId>], is_head: &mut [bool]) -> Vec<FunctionId> {
    let (mut order, mut is_seen, mut is_open) = (vec![], vec![false; edges.len()], vec![false; edges.len()]);
    let ids = || (0..edges.len() as u32).map(FunctionId);
    let mut is_called = vec![false; edges.len()];
    edges.iter().flatten().for_each(|id| is_called[id.index()] = true);
    for start in ids().filter(|id| !is_called[id.index()]).chain(ids()) {
        let mut stack = Vec::from_iter((!is_seen[start.index()]).then_some((start, 0)));
        while let Some((id, next)) = stack.pop() {
            (is_seen[id.index()], is_open[id.index()]) = (true, true);
            let Some(&callee) = edges[id.index()].get(next) else {
                is_open[id.index()] = false;
                order.push(id);
                continue;
            };
            stack.push((id, next + 1));
            is_head[callee.index()] |= is_open[callee.index()];
            stack.extend((!is_seen[callee.index()] && !is_head[callee.index()]).then_some((callee, 0)));
        }
    }
    order
}
