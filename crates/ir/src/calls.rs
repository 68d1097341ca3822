//! The call graph, in which applying a closure may call any lambda of its type.

use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use crate::{Expr, ExprKind, FunctionId, FunctionKind, Op, Program, Signature, Type};

/// Which functions each function can run.
pub struct CallGraph {
    lambdas: FxHashMap<Signature, Vec<FunctionId>>,
    /// What each body can run: the functions that it pays for.
    pub runs: Vec<Vec<FunctionId>>,
    /// Functions that can run each other have the same number.
    pub component: Vec<usize>,
}

impl CallGraph {
    /// That of a whole program.
    pub fn new(program: &Program) -> CallGraph {
        let mut graph = CallGraph { lambdas: FxHashMap::default(), runs: vec![], component: vec![] };
        for id in program.function_ids() {
            if let FunctionKind::Lambda { .. } = program[id].kind {
                graph.lambdas.entry(program[id].closure_signature()).or_default().push(id);
            }
        }
        let runs = |id: FunctionId| {
            let mut found = vec![];
            program[id].body.iter().for_each(|body| graph.collect_runs(program, body, &mut found));
            found.sort();
            found.dedup();
            found
        };
        graph.runs = program.function_ids().map(runs).collect();
        graph.component = vec![0; program.functions.len()];
        for (number, members) in components(&graph.runs).into_iter().enumerate() {
            members.into_iter().for_each(|member| graph.component[member.index()] = number);
        }
        graph
    }

    /// The lambdas whose closures have this type.
    pub fn targets(&self, closure: &Type) -> &[FunctionId] {
        match closure {
            Type::Function(signature) => self.lambdas.get(signature).map_or(&[], Vec::as_slice),
            _ => &[],
        }
    }

    /// The functions whose code gives the value or the effect of this very node.
    pub fn callees<'a>(&'a self, program: &'a Program, expr: &'a Expr) -> &'a [FunctionId] {
        match &expr.kind {
            ExprKind::Op(Op::Call(callee) | Op::CostOf(_, callee), _) => std::slice::from_ref(callee),
            ExprKind::Op(Op::Global(global), _) => std::slice::from_ref(&program[*global].initialiser),
            ExprKind::Op(Op::Construct(ctor), _) => &program[*ctor].members,
            ExprKind::Op(Op::Apply, operands) => self.targets(&operands[0].ty),
            _ => &[],
        }
    }

    fn collect_runs(&self, program: &Program, expr: &Expr, found: &mut Vec<FunctionId>) {
        match &expr.kind {
            ExprKind::Assert(_) => return,
            ExprKind::Op(Op::Global(_) | Op::CostOf(..), _) => {}
            ExprKind::Op(Op::Call(callee), _) if program[*callee].kind == FunctionKind::Member => {}
            _ => found.extend(self.callees(program, expr)),
        }
        expr.for_each_child(&mut |child| self.collect_runs(program, child, found));
    }

    /// For each function, whether it or anything that its body can reach has a node that passes `test`.
    pub fn reaches(&self, program: &Program, test: impl Fn(&Expr) -> bool) -> Vec<bool> {
        let mut callers = vec![vec![]; program.functions.len()];
        let mut pending = vec![];
        for id in program.function_ids() {
            let Some(body) = &program[id].body else { continue };
            body.walk(&mut |expr| {
                self.callees(program, expr).iter().for_each(|callee| callers[callee.index()].push(id))
            });
            pending.extend(body.contains(&test).then_some(id));
        }
        let mut reached = vec![false; program.functions.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id.index()], true) {
                pending.extend(&callers[id.index()]);
            }
        }
        reached
    }
}

/// The strongly connected components of a graph on functions, callees first, each sorted.
pub fn components(edges: &[Vec<FunctionId>]) -> Vec<Vec<FunctionId>> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<_> = edges.iter().map(|_| graph.add_node(())).collect();
    for (&from, targets) in nodes.iter().zip(edges) {
        graph.extend_with_edges(targets.iter().map(|to| (from, nodes[to.index()])));
    }
    let sorted = |component: Vec<petgraph::graph::NodeIndex>| {
        let mut members: Vec<_> = component.into_iter().map(|node| FunctionId(node.index() as u32)).collect();
        members.sort();
        members
    };
    petgraph::algo::tarjan_scc(&graph).into_iter().map(sorted).collect()
}
