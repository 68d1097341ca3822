//! The program as the analysis sees it: with implicit preconditions written out, helper functions added, and
//! what is known of each function before any proof.

mod closures;
mod effects;
mod flow;
mod starts;
mod synthetic;

use std::ops::Index;

use quod_ir::{
    CallGraph, Comparison, CtorId, Expr, ExprKind, FunctionId, FunctionKind, Op, Pattern, Program, Type,
    VarId, components,
};
use quod_report::Sources;
use rustc_hash::{FxHashMap, FxHashSet};

pub use effects::Effects;
pub use flow::Strangers;
pub use starts::Starts;
pub use synthetic::Helper;

use crate::Options;

/// Claims that the whole program may rely on at once. Each is checked where it is made, and if one fails, the
/// analysis starts again without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// Wherever this lambda's closure is created, its precondition on what it captures holds.
    ClosureInvariant(FunctionId),
    KeepsCache(FunctionId),
}

pub struct Subject<'a> {
    pub program: Program,
    pub sources: &'a Sources,
    pub options: &'a Options,
    pub graph: CallGraph,
    pub helpers: FxHashMap<(Helper, Type), FunctionId>,
    /// The types of closures that can also come from outside.
    pub open_types: FxHashSet<Type>,
    pub strangers: Strangers,
    pub starts: FxHashMap<FunctionId, Starts>,
    effects: Vec<Effects>,
    /// What each function's body and contracts mention.
    pub mentions: Vec<Vec<FunctionId>>,
    /// The strongly connected components of `mentions`, callees first.
    pub groups: Vec<Vec<FunctionId>>,
    pub group_of: Vec<usize>,
    /// Functions that can run each other have the same number. Unlike the graph's, these count dispatchers.
    pub component: Vec<usize>,
    /// What each body runs, with closures applied through their dispatcher.
    pub runs: Vec<Vec<FunctionId>>,
    /// Some function is memoized.
    pub has_cache: bool,
    /// For each type, the user's simple measures of it, such as `size` and `height`.
    pub measures: FxHashMap<Type, Vec<FunctionId>>,
}

impl<'a> Subject<'a> {
    pub fn new(
        original: &Program,
        sources: &'a Sources,
        options: &'a Options,
        retracted: &FxHashSet<Claim>,
    ) -> Subject<'a> {
        let mut program = original.clone();
        synthetic::require_narrowed_types(&mut program);
        let invariants = closures::derive_preconditions(&mut program);
        let starts = starts::check_before_uses(&mut program);
        let strangers = flow::strangers(&program);
        let open_types = closures::open_types(&program);
        let helpers = synthetic::add_helpers(&mut program, options.shared_lazy_vals);
        let mut subject = Subject {
            graph: CallGraph::new(&program),
            has_cache: program.functions.iter().any(|function| function.kind == FunctionKind::Memoized),
            component: vec![],
            runs: vec![],
            program,
            sources,
            options,
            helpers,
            open_types,
            strangers,
            starts,
            effects: vec![],
            mentions: vec![],
            groups: vec![],
            group_of: vec![],
            measures: FxHashMap::default(),
        };
        subject.effects = effects::infer(&subject, retracted);
        closures::choose_invariants(&mut subject, &invariants, retracted);
        subject.mentions = subject.program.function_ids().map(|id| subject.find_mentions(id)).collect();
        subject.find_measures();
        subject.find_feeders();
        subject.groups = components(&subject.mentions);
        subject.group_of = numbered(&subject.groups);
        for id in subject.program.function_ids() {
            let calls_group = |expr: &Expr| {
                subject.callees(id, expr).into_iter().any(|callee| subject.same_group(callee, id))
            };
            subject.effects[id.index()].has_circular_contract =
                subject.program[id].ensures.iter().any(|clause| clause.contains(calls_group));
        }
        let computes = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Op(Op::Arithmetic(_) | Op::Negate | Op::Math(_) | Op::Convert, _))
                && expr.ty != Type::BIG
        };
        for group in &subject.groups {
            let may_wrap = |id: &FunctionId| {
                subject.program[*id].exprs().any(|expr| expr.contains(computes))
                    || subject.mentions[id.index()]
                        .iter()
                        .any(|other| subject.effects[other.index()].may_wrap)
            };
            let may_wrap = group.iter().any(may_wrap);
            group.iter().for_each(|id| subject.effects[id.index()].may_wrap = may_wrap);
        }
        subject.runs = subject.program.function_ids().map(|id| subject.find_runs(id)).collect();
        subject.component = numbered(&components(&subject.runs));
        subject
    }

    fn find_runs(&self, id: FunctionId) -> Vec<FunctionId> {
        let dispatcher = |callee: FunctionId| match self.program[callee].kind {
            FunctionKind::Lambda { .. } if self[id].helper.is_none() => self
                .helper(Helper::Dispatch, &Type::Function(self.program[callee].closure_signature().into())),
            _ => None,
        };
        self.graph.runs[id.index()].iter().map(|&callee| dispatcher(callee).unwrap_or(callee)).collect()
    }

    pub fn helper(&self, helper: Helper, ty: &Type) -> Option<FunctionId> {
        self.helpers.get(&(helper, ty.clone())).copied()
    }

    pub fn unchecked_starts(&self, function: FunctionId) -> &[FunctionId] {
        self.starts.get(&function).map_or(&[], |starts| &starts.unchecked)
    }

    pub fn same_group(&self, a: FunctionId, b: FunctionId) -> bool {
        self.group_of[a.index()] == self.group_of[b.index()]
    }

    /// The functions that this very node of `owner` calls. Closures are applied through their dispatcher.
    pub fn callees(&self, owner: FunctionId, expr: &Expr) -> Vec<FunctionId> {
        match &expr.kind {
            ExprKind::Op(Op::Apply, operands)
                if self.helper(Helper::Dispatch, &operands[0].ty) != Some(owner) =>
            {
                self.helper(Helper::Dispatch, &operands[0].ty).into_iter().collect()
            }
            _ => self.graph.callees(&self.program, expr).to_vec(),
        }
    }

    fn find_mentions(&self, id: FunctionId) -> Vec<FunctionId> {
        let mut found = vec![];
        let mut pending: Vec<&Expr> = self.program[id].exprs().collect();
        let mut created = FxHashSet::default();
        while let Some(expr) = pending.pop() {
            expr.walk(&mut |expr| {
                found.extend(self.callees(id, expr));
                match &expr.kind {
                    &ExprKind::Op(Op::Field(ctor, _), _) => found.extend(self.class_invariants(id, ctor)),
                    ExprKind::Match(_, cases) => cases.iter().for_each(|case| {
                        case.pattern.walk(&mut |pattern| {
                            if let Pattern::Constructor(ctor, _) = pattern {
                                found.extend(self.class_invariants(id, *ctor));
                            }
                        });
                    }),
                    &ExprKind::Op(Op::Closure(lambda), _) if created.insert(lambda) => {
                        pending.extend(self.invariant(lambda))
                    }
                    ExprKind::Op(Op::Compare(Comparison::Equal | Comparison::NotEqual), operands) => {
                        found.extend(
                            [Helper::Equal, Helper::Pairs]
                                .into_iter()
                                .filter_map(|helper| self.helper(helper, &operands[0].ty)),
                        );
                    }
                    _ => {}
                }
            });
        }
        let function = &self.program[id];
        if self[id].helper.is_none_or(|helper| helper == Helper::Dispatch) {
            found.extend(
                function.params.iter().filter_map(|&param| self.helper(Helper::Size, &function[param].ty)),
            );
        }
        found.sort();
        found.dedup();
        found
    }

    /// The assertions in a class's body, which hold of every object that `owner` can see. A class whose members
    /// make calls could show an object before they are checked.
    pub fn class_invariants(&self, owner: FunctionId, ctor: CtorId) -> impl Iterator<Item = FunctionId> {
        let members = &self.program[ctor].members;
        let is_closed = |&member: &FunctionId| {
            let escapes = |expr: &Expr| {
                matches!(
                    expr.kind,
                    ExprKind::Op(
                        Op::Call(_) | Op::Apply | Op::Closure(_) | Op::Global(_) | Op::Construct(_),
                        _
                    )
                )
            };
            !self.program[member].exprs().any(|expr| expr.contains(escapes))
        };
        let applies = self.program[owner].kind != FunctionKind::Member
            && self[owner].helper.is_none()
            && members.iter().all(is_closed);
        members.iter().copied().filter(move |&member| {
            applies && *self.program[member].result_type() == Type::Unit && self[member].unsupported.is_none()
        })
    }

    /// The part of a lambda's precondition that holds of every closure of it.
    pub fn invariant(&self, lambda: FunctionId) -> &[Expr] {
        &self.program[lambda].requires[..self[lambda].invariant_length]
    }

    /// Marks the functions with no plain contract whose result goes into a recursion. A bound on that recursion
    /// will need to know how large the result is.
    fn find_feeders(&mut self) {
        let is_silent = |id: &FunctionId| {
            let function = &self.program[*id];
            self[*id].recursive
                && self.program.is_recursive(function.result_type())
                && function.ensures.iter().all(|clause| {
                    !clause.resources().is_empty() || matches!(clause.kind, ExprKind::Literal(_))
                })
        };
        let mut pending = vec![];
        for (id, body) in
            self.program.function_ids().filter_map(|id| Some((id, self.program[id].body.as_ref()?)))
        {
            let mut bound: FxHashMap<VarId, &Expr> = FxHashMap::default();
            body.walk(&mut |expr| match &expr.kind {
                ExprKind::Let(var, value) => _ = bound.insert(*var, value),
                ExprKind::Op(Op::Call(callee), args) if self[*callee].recursive => {
                    let matched = self[*callee].scrutinised.iter().map(|&position| &args[position]);
                    let sources = matched.map(|arg| {
                        if let ExprKind::Var(var) = arg.kind {
                            bound.get(&var).copied().unwrap_or(arg)
                        } else {
                            arg
                        }
                    });
                    pending.extend(sources.flat_map(|source| self.callees(id, source)).filter(is_silent));
                }
                _ => {}
            });
        }
        let mut feeders = FxHashSet::default();
        while let Some(id) = pending.pop() {
            pending.extend(
                self.mentions[id.index()]
                    .iter()
                    .copied()
                    .filter(|other| is_silent(other) && feeders.insert(*other)),
            );
        }
        feeders.into_iter().for_each(|id| self.effects[id.index()].feeds_recursion = true);
    }

    /// A measure mentions only itself and functions that mention nothing, so anything else can wait for it.
    fn find_measures(&mut self) {
        const MAX_MEASURES_OF_A_TYPE: usize = 4;
        let mut found = FxHashSet::default();
        for id in self.program.function_ids() {
            let (function, effects) = (&self.program[id], &self[id]);
            let is_simple = self.mentions[id.index()].iter().all(|&other| {
                other == id
                    || self[other].helper == Some(Helper::Size)
                    || self.mentions[other.index()].is_empty()
            });
            if let [param] = function.params[..]
                && matches!((&function[param].ty, function.result_type()), (Type::Data(_), Type::Int(_)))
                && effects.recursive
                && is_simple
                && effects.helper.is_none()
                && function.requires.is_empty()
                && !effects.reads
            {
                let measures = self.measures.entry(function[param].ty.clone()).or_default();
                if measures.len() < MAX_MEASURES_OF_A_TYPE {
                    measures.push(id);
                    found.insert(id);
                }
            }
        }
        for id in self.program.function_ids().filter(|id| !found.contains(id)) {
            let function = &self.program[id];
            if self.effects[id.index()].recursive && self.effects[id.index()].helper.is_none() {
                let results: Vec<&Type> = match function.result_type() {
                    &Type::Data(data)
                        if !self.program[data].recursive || self.program[data].constructors.len() == 1 =>
                    {
                        self.program.field_types(data).collect()
                    }
                    _ => vec![],
                };
                let types = function
                    .params
                    .iter()
                    .chain([&function.result])
                    .map(|&var| &function[var].ty)
                    .chain(results);
                self.mentions[id.index()].extend(types.filter_map(|ty| self.measures.get(ty)).flatten());
            }
        }
    }
}

impl Index<FunctionId> for Subject<'_> {
    type Output = Effects;

    fn index(&self, id: FunctionId) -> &Effects {
        &self.effects[id.index()]
    }
}

fn numbered(components: &[Vec<FunctionId>]) -> Vec<usize> {
    let mut numbers = vec![0; components.iter().map(Vec::len).sum()];
    for (number, component) in components.iter().enumerate() {
        component.iter().for_each(|member| numbers[member.index()] = number);
    }
    numbers
}
