//! Prepares a program for whole runs. The entry's module is initialised first, and every other at its first use, so
//! each use is preceded by a read of a global that starts the module.

mod singletons;

use quod_report::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::modules::posted;
use crate::{
    CallGraph, CtorId, Effect, Expr, ExprKind, Function, FunctionId, FunctionKind, Global, GlobalId, Literal,
    Op, Program, Type, Value,
};
use quod_cfg::machine::{Machine, Settings, Stop, Thread, World};

/// The instructions within which a module's initialisers must end for it to be hoisted.
const TRIAL_FUEL: u64 = 20_000_000;

/// A program made ready to run from one entry: which modules are initialised before it, and which at their first use.
pub struct Startup {
    /// The program, with the starts of deferred modules written out.
    pub program: Program,
    /// To be evaluated in this order, before the entry is called.
    pub globals: Vec<GlobalId>,
    /// The modules that start at their first use.
    pub deferred: Vec<Deferred>,
}

/// A module that is initialised at its first use.
pub struct Deferred {
    /// Its initialiser is a [`FunctionKind::Start`].
    pub start: GlobalId,
    /// The module's own.
    pub globals: Vec<GlobalId>,
    /// An initialiser that has an effect outside the module, or reads state there.
    pub depends_on_when: Option<Diagnostic>,
}

impl Startup {
    /// Defers every module but the entry's. `arguments` runs just before the entry.
    pub fn deferring_all(program: &Program, entry: FunctionId, arguments: FunctionId) -> Startup {
        Startup::new(program, &[entry, arguments], false)
    }

    /// Initialises ahead of the entry's module each one for which no run could tell the difference.
    pub fn hoisting(program: &Program, entry: FunctionId) -> Startup {
        Startup::new(program, &[entry], true)
    }

    fn new(program: &Program, roots: &[FunctionId], hoists: bool) -> Startup {
        let entry = &program[roots[0]];
        let own = entry.attributes.uses_module.then_some(&entry.module);
        let mut program = program.clone();
        for function in &mut program.functions {
            if own.is_some_and(|own| function.attributes.supported_from.contains(own)) {
                function.unsupported = None;
            } else if function.unsupported.is_some() {
                function.body = None;
            }
        }
        let singletons = singletons::turn_into_modules(&mut program);
        let uses = Uses { program: &program, graph: CallGraph::new(&program), singletons: &singletons, own };
        let own_globals: Vec<_> = own.iter().flat_map(|own| program.initialised_with(own)).collect();
        let initialisers = own_globals.iter().map(|&id| program[id].initialiser);
        let used = uses.modules_from(roots.iter().copied().chain(initialisers).collect());
        let hoisted = if hoists { uses.hoistable(&used) } else { vec![] };
        let mut globals: Vec<_> =
            hoisted.iter().flat_map(|module| program.initialised_with(module)).collect();
        globals.extend(own_globals);
        let describe = |module: &&str| {
            let globals: Vec<_> = program.initialised_with(module).collect();
            let depends_on_when = globals.iter().find_map(|&id| uses.dependence_on_when(id));
            (module.to_string(), globals, depends_on_when)
        };
        let later: Vec<_> = used.iter().filter(|module| !hoisted.contains(module)).map(describe).collect();
        let mut starts = FxHashMap::default();
        let mut deferred = vec![];
        for (module, globals, depends_on_when) in later {
            let span = program[globals[0]].span;
            let read =
                |&id: &GlobalId| operation(Op::Global(id), vec![], program[id].ty.clone(), program[id].span);
            let unit = Expr { kind: ExprKind::Literal(Literal::Unit), ty: Type::Unit, span };
            let reads = ExprKind::Block(globals.iter().map(read).chain([unit]).collect());
            let body = Expr { kind: reads, ty: Type::Unit, span };
            let start = add_global(&mut program, &module, &module, FunctionKind::Start, body);
            starts.insert(module, start);
            deferred.push(Deferred { start, globals, depends_on_when });
        }
        if !starts.is_empty() {
            start_before_uses(&mut program, &singletons, &starts);
        }
        Startup { program, globals, deferred }
    }
}

struct Uses<'p> {
    program: &'p Program,
    graph: CallGraph,
    singletons: &'p FxHashMap<CtorId, String>,
    own: Option<&'p String>,
}

impl<'p> Uses<'p> {
    fn initialisers(&self, module: &str) -> Vec<FunctionId> {
        self.program.initialised_with(module).map(|id| self.program[id].initialiser).collect()
    }

    /// The modules, other than the entry's, whose initialisers these functions can cause to run, in source order.
    fn modules_from(&self, mut functions: Vec<FunctionId>) -> Vec<&'p str> {
        let program = self.program;
        let mut found: FxHashSet<&str> = self.own.iter().map(|own| own.as_str()).collect();
        let mut firsts = vec![];
        while !functions.is_empty() {
            let roots = std::mem::take(&mut functions).into_iter().flat_map(|id| program[id].exprs());
            self.graph.explore(program, roots, |expr| {
                let task = posted(expr).map(|id| &program[id]).filter(|task| task.attributes.uses_module);
                let module = module_used(program, self.singletons, expr).or(task.map(|task| &*task.module));
                if let Some(module) = module.filter(|module| found.insert(module)) {
                    firsts.extend(program.initialised_with(module).next());
                    functions.extend(self.initialisers(module));
                }
                true
            });
        }
        firsts.sort();
        firsts.into_iter().map(|id| &*program[id].module).collect()
    }

    fn dependence_on_when(&self, id: GlobalId) -> Option<Diagnostic> {
        let (program, global) = (self.program, &self.program[id]);
        let mut depends = false;
        self.graph.explore(program, program[global.initialiser].exprs(), |expr| {
            depends |= match expr.kind {
                ExprKind::Op(Op::Global(other) | Op::SetGlobal(other), _) => {
                    program[other].module != global.module && self.graph.is_state(program, other)
                }
                ExprKind::Op(Op::Effect(effect), _) => !matches!(
                    effect,
                    Effect::NewEvent
                        | Effect::NewBuffer
                        | Effect::NewQueue
                        | Effect::Nondet
                        | Effect::NondetInt
                ),
                _ => false,
            };
            true
        });
        let why = "is initialised at its first use, and this depends on when that is; move it into a method";
        depends.then(|| Diagnostic::at(global.span, format!("`{}` {why}", global.module)))
    }

    /// Those that keep to themselves and surely end well, and start only such modules.
    fn hoistable(&self, modules: &[&'p str]) -> Vec<&'p str> {
        if modules.is_empty() {
            return vec![];
        }
        let machine = self.program.unmetered();
        let is_quiet = |module: &&str| {
            self.program.initialised_with(module).all(|id| self.dependence_on_when(id).is_none())
                && ends_well(self.program, &machine, module)
        };
        let quiet: Vec<&str> = modules.iter().copied().filter(is_quiet).collect();
        let starts_only_quiet = |module: &&str| {
            self.modules_from(self.initialisers(module)).iter().all(|other| quiet.contains(other))
        };
        quiet.iter().copied().filter(starts_only_quiet).collect()
    }
}

fn ends_well(program: &Program, machine: &Machine, module: &str) -> bool {
    let (mut world, mut fuel, mut names) = (World::new(machine), TRIAL_FUEL, 0);
    program.initialised_with(module).all(|id| {
        let mut thread = Thread::start(machine, Settings::default(), program[id].initialiser, vec![]);
        while world.globals[id.index()].is_none() {
            match thread.run(machine, &mut world, &mut fuel) {
                Stop::Returned(value, _) => world.globals[id.index()] = Some(value),
                Stop::Effect(Effect::NewEvent | Effect::NewBuffer | Effect::NewQueue, ..) => {
                    names += 1;
                    thread.resume(Value::Name(names));
                }
                _ => return false,
            }
        }
        true
    })
}

fn module_used<'p>(
    program: &'p Program,
    singletons: &'p FxHashMap<CtorId, String>,
    expr: &Expr,
) -> Option<&'p str> {
    match expr.kind {
        ExprKind::Op(Op::Construct(ctor), _) => singletons.get(&ctor).map(String::as_str),
        _ => program.module_used(expr),
    }
}

fn start_before_uses(
    program: &mut Program,
    singletons: &FxHashMap<CtorId, String>,
    starts: &FxHashMap<String, GlobalId>,
) {
    let precede = |expr: &mut Expr, module: &str| {
        if let Some(&start) = starts.get(module) {
            let rest = Expr {
                kind: std::mem::replace(&mut expr.kind, ExprKind::Block(vec![])),
                ty: expr.ty.clone(),
                span: expr.span,
            };
            expr.kind =
                ExprKind::Block(vec![operation(Op::Global(start), vec![], Type::Unit, expr.span), rest]);
        }
    };
    let mut tasks = FxHashSet::default();
    for root in program.functions.iter().flat_map(Function::exprs) {
        root.walk(&mut |expr| tasks.extend(posted(expr)));
    }
    for id in program.function_ids() {
        let mut function = program[id].clone();
        let (module, is_task) = (function.module.clone(), tasks.contains(&id));
        // A call has started the module already. A post has not.
        let has_started = function.attributes.uses_module && !is_task;
        for root in function.exprs_mut() {
            root.walk_mut(&mut |expr| match module_used(program, singletons, expr) {
                Some(used) if !has_started || used != module => precede(expr, used),
                _ => {}
            });
        }
        if let Some(body) = function.body.as_mut().filter(|_| is_task && function.attributes.uses_module) {
            precede(body, &module);
        }
        program[id] = function;
    }
}

fn operation(op: Op, operands: Vec<Expr>, ty: Type, span: Span) -> Expr {
    Expr { kind: ExprKind::Op(op, operands), ty, span }
}

fn add_global(program: &mut Program, name: &str, module: &str, kind: FunctionKind, value: Expr) -> GlobalId {
    let (span, ty) = (value.span, value.ty.clone());
    let mut function = Function { kind, body: Some(value), ..Function::empty(name.into(), module, span) };
    function.attributes.uses_module = true;
    function.variables[function.result.index()].ty = ty.clone();
    program.functions.push(function);
    let initialiser = FunctionId(program.functions.len() as u32 - 1);
    program.globals.push(Global {
        name: name.into(),
        module: module.into(),
        span,
        ty,
        mutable: false,
        initialiser,
    });
    GlobalId(program.globals.len() as u32 - 1)
}
