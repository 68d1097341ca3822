//! Finds the initialisers that use a `val` or a `var` before it has its value. The JVM would give them 0 or null,
//! which `ir` has no model of.

use std::cell::LazyCell;

use quod_ir::{
    CallGraph, CtorId, Expr, ExprKind, FunctionId, FunctionKind, GlobalId, Op, Pattern, Program, Type, VarId,
};
use quod_report::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;

/// An initialiser in progress.
#[derive(Clone, Copy)]
struct Start {
    function: FunctionId,
    /// For a member: the constructor, and how many of its members have their values.
    owner: Option<(CtorId, usize)>,
}

fn starts(program: &Program, inlined: &[FunctionId]) -> Vec<Start> {
    let of_modules = inlined.iter().copied().filter(|&id| program[id].params.is_empty());
    let values = program.globals.iter().map(|global| global.initialiser).chain(of_modules);
    let mut starts: Vec<_> = values.map(|function| Start { function, owner: None }).collect();
    for (index, constructor) in program.constructors.iter().enumerate() {
        let start = |set, function| Start { function, owner: Some((CtorId(index as u32), set)) };
        starts.extend(constructor.members.iter().enumerate().map(|(set, &member)| start(set, member)));
        for &id in inlined {
            let function = &program[id];
            let Some(this) = function.params.first().map(|&this| &function[this]) else { continue };
            let is_own = this.narrowed.as_ref().is_none_or(|ctors| ctors.contains(&CtorId(index as u32)));
            if this.ty == Type::Data(constructor.data) && is_own {
                let earlier =
                    constructor.members.iter().take_while(|&&member| program[member].span < function.span);
                starts.push(start(earlier.count(), id));
            }
        }
    }
    starts
}

/// `inlined` are the `@inline val`s, which are functions to `ir`, but stored like any other by the JVM.
pub fn refuse_early_uses(program: &mut Program, graph: &CallGraph, inlined: &[FunctionId]) {
    let mut refusals = vec![];
    let machine = LazyCell::new(|| program.unmetered());
    for start in starts(program, inlined) {
        let search = Search::run(program, graph, inlined, start, None);
        let Some((_, what, span)) = search.early.first() else { continue };
        if search.is_plain()
            && super::trial::reads_only_earlier_globals(program, &machine, graph, start.function)
        {
            continue;
        }
        let error = Error::unsupported(*span, format!("{what} before it is initialised"))
            .hint("the JVM would give 0 or null");
        // A cycle of objects may be harmless when it is entered at another of them.
        let breaks_cycle =
            |module: &&&str| Search::run(program, graph, inlined, start, Some(module)).early.is_empty();
        let mut entrances: Vec<String> =
            search.modules.keys().filter(breaks_cycle).map(|module| module.to_string()).collect();
        entrances.sort();
        refusals.extend(
            search
                .spoilt()
                .into_iter()
                .map(|id| (id == start.function, id, error.clone(), entrances.clone())),
        );
    }
    // The last reason stays, and a value's own early use is the best.
    refusals.sort_by_key(|&(is_own, ..)| is_own);
    for (_, id, error, mut entrances) in refusals {
        let function = &mut program[id];
        if function.unsupported.is_some() {
            entrances.retain(|module| function.attributes.supported_from.contains(module));
        }
        if entrances.is_empty() {
            super::refuse(program, id, error);
        } else {
            (function.unsupported, function.attributes.supported_from) = (Some(error.diagnostic), entrances);
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Visit {
    function: FunctionId,
    /// Its parameters that hold the object under construction.
    this: Vec<VarId>,
    /// Otherwise it ran earlier, and counts only for the closures that it may have left behind.
    runs_now: bool,
}

/// Follows calls, constructors, the initialisers of each object that is used, and the closures that can exist by then
/// and have a type that is applied.
struct Search<'p> {
    program: &'p Program,
    graph: &'p CallGraph,
    inlined: &'p [FunctionId],
    start: Start,
    /// A module that has started already.
    outer: Option<&'p str>,
    pending: Vec<Visit>,
    seen: FxHashSet<Visit>,
    callers: FxHashMap<FunctionId, Vec<FunctionId>>,
    /// Those that it starts, each with the functions that use it from outside.
    modules: FxHashMap<&'p str, Vec<FunctionId>>,
    /// The modules whose earlier statements have been searched for closures.
    looked_back: FxHashSet<&'p str>,
    closures: Vec<Visit>,
    /// Each with the function that applies it.
    applied: FxHashSet<(&'p Type, FunctionId)>,
    /// The object under construction may be in a place where it is not tracked.
    has_escaped: bool,
    /// Where an unset value is used, and how.
    early: Vec<(FunctionId, String, Span)>,
    /// The same, if the object has escaped.
    doubtful: Vec<(FunctionId, String, Span)>,
}

impl<'p> Search<'p> {
    fn run(
        program: &'p Program,
        graph: &'p CallGraph,
        inlined: &'p [FunctionId],
        start: Start,
        outer: Option<&'p str>,
    ) -> Search<'p> {
        let first = start.function;
        let (seen, callers, modules, closures, applied, early, doubtful) = Default::default();
        let pending = vec![Visit { function: first, this: program[first].params.clone(), runs_now: true }];
        let mut search = Search {
            program,
            graph,
            inlined,
            start,
            outer,
            pending,
            seen,
            callers,
            modules,
            closures,
            applied,
            looked_back: FxHashSet::default(),
            has_escaped: false,
            early,
            doubtful,
        };
        while !search.pending.is_empty() {
            while let Some(visit) = search.pending.pop() {
                if search.seen.insert(visit.clone()) {
                    search.visit(visit);
                }
            }
            search.apply_closures();
        }
        if search.has_escaped {
            search.early.append(&mut search.doubtful);
        }
        search
    }

    /// It met nothing that the interpreter initialises otherwise than the JVM: no other object, and no `@inline val`.
    fn is_plain(&self) -> bool {
        let program = self.program;
        self.modules.keys().all(|module| program.initialised_with(module).next().is_none())
            && !self.callers.keys().any(|id| self.inlined.contains(id) || is_in_singleton(program, id))
    }

    fn apply_closures(&mut self) {
        for &(ty, caller) in &self.applied {
            for closure in self.closures.iter().filter(|made| self.graph.targets(ty).contains(&made.function))
            {
                self.callers.entry(closure.function).or_default().push(caller);
                self.pending.extend((!self.seen.contains(closure)).then(|| closure.clone()));
            }
        }
    }

    fn visit(&mut self, mut visit: Visit) {
        let function = &self.program[visit.function];
        if function.body.is_none() && visit.runs_now {
            self.applied.extend(function.params.iter().map(|&param| (&function[param].ty, visit.function)));
        }
        for root in function.requires.iter().chain(&function.body) {
            root.walk(&mut |expr| match &expr.kind {
                ExprKind::Let(var, value) if self.is_this(&visit, value) => visit.this.push(*var),
                ExprKind::Match(value, cases) if self.is_this(&visit, value) => {
                    visit.this.extend(cases.iter().filter_map(|case| {
                        if let Pattern::Bind(var, _) = case.pattern { Some(var) } else { None }
                    }));
                }
                ExprKind::Op(op, args) => {
                    if visit.runs_now {
                        self.check(&visit, expr, *op, args);
                    }
                    self.follow(&visit, *op, args);
                }
                _ => {}
            });
        }
    }

    fn is_own_singleton(&self, made: CtorId) -> bool {
        self.start.owner.is_some_and(|(ctor, _)| ctor == made && self.program[ctor].singleton)
    }

    fn is_this(&self, visit: &Visit, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Var(var) => visit.this.contains(var),
            ExprKind::Op(Op::Construct(made), _) => self.is_own_singleton(*made),
            _ => false,
        }
    }

    /// Whether `value` is defined in the same place as the initialiser in progress, and no earlier.
    fn is_later(&self, value: FunctionId) -> bool {
        let (value, first) = (&self.program[value], &self.program[self.start.function]);
        value.module == first.module && value.params.len() == first.params.len() && value.span >= first.span
    }

    fn check(&mut self, visit: &Visit, expr: &Expr, op: Op, args: &[Expr]) {
        let program = self.program;
        let found = |verb: &str, name: &str| (visit.function, format!("{verb} `{name}`"), expr.span);
        let is_later_inlined = |read: FunctionId| self.inlined.contains(&read) && self.is_later(read);
        match (op, self.start.owner) {
            (Op::Global(used) | Op::SetGlobal(used), None) if self.is_later(program[used].initialiser) => {
                self.early
                    .push(found(if args.is_empty() { "reading" } else { "assigning" }, &program[used].name));
            }
            (Op::Call(read), None) if is_later_inlined(read) => {
                self.early.push(found("reading", &program[read].name))
            }
            (Op::Call(read), Some((ctor, set)))
                if program[ctor].members[set..].contains(&read) || is_later_inlined(read) =>
            {
                let uses = if self.is_this(visit, &args[0]) { &mut self.early } else { &mut self.doubtful };
                uses.push(found("reading", &program[read].name));
            }
            (
                Op::Construct(_) | Op::ArrayOf | Op::ArrayFill | Op::ArraySet | Op::SetGlobal(_) | Op::Apply,
                _,
            ) => {
                self.has_escaped |= args.iter().any(|arg| self.is_this(visit, arg));
            }
            _ => {}
        }
        let is_under_way =
            |module: &str| self.start.owner.is_none() && program[self.start.function].module == module;
        // Of a class's members, only what is done with `this` matters, which no object's initialiser is given.
        let is_class = self.start.owner.is_some_and(|(ctor, _)| !program[ctor].singleton);
        let used = program
            .module_used(expr)
            .filter(|&module| !is_class && !is_under_way(module) && Some(module) != self.outer);
        let user = &program[visit.function];
        if let Some(module) = used.filter(|&module| !user.attributes.uses_module || user.module != module) {
            let users = self.modules.entry(module).or_default();
            if users.is_empty() {
                let start =
                    |id: GlobalId| Visit { function: program[id].initialiser, this: vec![], runs_now: true };
                self.pending.extend(program.initialised_with(module).map(start));
            }
            users.push(visit.function);
        }
    }

    fn follow(&mut self, visit: &Visit, op: Op, args: &'p [Expr]) {
        let program = self.program;
        let passed = |callee: FunctionId| -> Vec<VarId> {
            let pairs = program[callee].params.iter().zip(args);
            pairs.filter(|(_, arg)| self.is_this(visit, arg)).map(|(&param, _)| param).collect()
        };
        match op {
            Op::Call(callee) => {
                let runs_now = visit.runs_now && program[callee].kind != FunctionKind::Member;
                self.enter(visit, callee, passed(callee), runs_now);
            }
            Op::Closure(lambda) => {
                let closure = Visit { function: lambda, this: passed(lambda), runs_now: true };
                // It may have been applied earlier, and have made others.
                self.pending.extend((!visit.runs_now).then(|| Visit { runs_now: false, ..closure.clone() }));
                self.closures.push(closure);
            }
            Op::Apply if visit.runs_now => _ = self.applied.insert((&args[0].ty, visit.function)),
            Op::Construct(ctor) if !self.is_own_singleton(ctor) => {
                program[ctor]
                    .members
                    .iter()
                    .for_each(|&member| self.enter(visit, member, vec![], visit.runs_now));
            }
            Op::Global(read) if may_hold_closure(&program[read].ty) => {
                self.enter(visit, program[read].initialiser, vec![], false);
                // Any earlier statement may have put a closure there.
                if self.graph.is_state(program, read) {
                    for module in [&program[self.start.function].module, &program[read].module] {
                        if !self.looked_back.insert(module) {
                            continue;
                        }
                        for earlier in program.initialised_with(module).map(|id| program[id].initialiser) {
                            if !self.is_later(earlier) {
                                self.enter(visit, earlier, vec![], false);
                            }
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn enter(&mut self, from: &Visit, function: FunctionId, this: Vec<VarId>, runs_now: bool) {
        if runs_now {
            self.callers.entry(function).or_default().push(from.function);
        }
        self.pending.push(Visit { function, this, runs_now });
    }

    /// The initialiser itself, and what is computed once on the way to an early use, and so keeps a wrong value.
    fn spoilt(&self) -> Vec<FunctionId> {
        let program = self.program;
        let mut pending: Vec<FunctionId> = self.early.iter().map(|found| found.0).collect();
        let mut on_the_way = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if on_the_way.insert(id) {
                pending.extend(self.callers.get(&id).into_iter().flatten());
                if program[id].kind == FunctionKind::Initialiser {
                    pending.extend(self.modules.get(&*program[id].module).into_iter().flatten());
                }
            }
        }
        let is_kept = |id: &FunctionId| match program[*id].kind {
            FunctionKind::Member => is_in_singleton(program, id),
            FunctionKind::Initialiser | FunctionKind::Memoized => true,
            _ => self.inlined.contains(id) && program[*id].params.is_empty(),
        };
        program
            .function_ids()
            .filter(|id| *id == self.start.function || on_the_way.contains(id) && is_kept(id))
            .collect()
    }
}

fn is_in_singleton(program: &Program, member: &FunctionId) -> bool {
    program.constructors.iter().any(|owner| owner.singleton && owner.members.contains(member))
}

/// In doubt, it may.
fn may_hold_closure(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => may_hold_closure(element),
        _ => matches!(ty, Type::Data(_) | Type::Function(_)),
    }
}
