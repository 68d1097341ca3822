//! A program made ready for analysis: its initialisers have run, and each event or buffer that is made only once
//! has a fixed name.

use quod_cfg::machine::{Machine, Settings, Stop, Thread, World};
use quod_ir::{
    CallGraph, Effect, Expr, ExprKind, FunctionId, Global, GlobalId, Op, Program, Startup, Type, Value,
};
use quod_report::Diagnostic;

use crate::names::{self, Name};
use crate::{first_use, refusal};

pub struct Subject {
    pub program: Program,
    pub entry: FunctionId,
    pub world: World,
    pub graph: CallGraph,
    /// By function: whether a run can get there, and whether it can call itself.
    pub reachable: Vec<bool>,
    pub recursive: Vec<bool>,
    /// By function: whether its precondition can get to a recursive function.
    pub recurses_before_entry: Vec<bool>,
    /// What to call each fixed name.
    pub labels: Vec<String>,
    pub dynamic_events: bool,
    pub dynamic_buffers: bool,
    /// There is more than one buffer.
    pub concurrent: bool,
    pub cancels: bool,
    pub has_locks: bool,
    /// The fixed ones.
    pub queues: Vec<Name>,
    dynamic_queues: bool,
    /// Why no verdict on this program could be trusted.
    pub refusal: Option<Diagnostic>,
}

pub fn settings() -> Settings {
    Settings { observe: true, observe_contracts: true, shared_identities: true, ..Settings::default() }
}

/// The instructions that a thread may take between two points at which it can be paused.
pub const FUEL: u64 = 20_000_000;

impl Subject {
    pub fn new(program: &Program, entry: FunctionId) -> Subject {
        let Startup { mut program, globals, deferred } = Startup::hoisting(program, entry);
        let mut world = World { globals: vec![None; program.globals.len()], ..World::default() };
        deferred.iter().for_each(|module| first_use::start_by_flag(&mut program, &mut world, module));
        let mut subject = Subject {
            graph: CallGraph::new(&program),
            program,
            entry,
            world,
            reachable: vec![],
            recursive: vec![],
            recurses_before_entry: vec![],
            labels: vec!["the first buffer".into()],
            dynamic_events: false,
            dynamic_buffers: false,
            concurrent: false,
            cancels: false,
            has_locks: false,
            queues: vec![],
            dynamic_queues: false,
            refusal: deferred.into_iter().find_map(|module| module.depends_on_when),
        };
        subject.initialise(globals);
        subject.reachable = subject.reach([subject.entry], true);
        quod_ir::qualify_namesakes(&mut subject.program, &subject.reachable);
        subject.fix_names();
        let has = |test: fn(Effect) -> bool| {
            subject.any(
                &subject.reachable,
                |expr| matches!(expr.kind, ExprKind::Op(Op::Effect(effect), _) if test(effect)),
            )
        };
        (
            subject.has_locks,
            subject.dynamic_queues,
            subject.dynamic_events,
            subject.dynamic_buffers,
            subject.cancels,
        ) = (
            has(|e| e == Effect::Acquire),
            has(|e| e == Effect::NewQueue),
            has(|e| e == Effect::NewEvent),
            has(|e| matches!(e, Effect::NewBuffer | Effect::NewQueue)),
            has(|e| matches!(e, Effect::Cancel(_))),
        );
        subject.concurrent |= subject.dynamic_buffers;
        let calls: Vec<_> = subject.program.function_ids().map(|id| subject.successors(id, false)).collect();
        subject.recursive = vec![false; calls.len()];
        for members in quod_ir::components(&calls) {
            let cyclic = members.len() > 1 || calls[members[0].index()].contains(&members[0]);
            members.iter().for_each(|member| subject.recursive[member.index()] = cyclic);
        }
        let recurses = |reached: Vec<bool>| reached.iter().zip(&subject.recursive).any(|(a, b)| *a && *b);
        let functions = subject.program.functions.iter();
        subject.recurses_before_entry =
            functions.map(|function| subject.reach_from(&function.requires).is_some_and(recurses)).collect();
        subject.refusal = subject.refusal.take().or_else(|| refusal::of_reachable_code(&subject));
        subject
    }

    pub fn has_dynamic_names(&self) -> bool {
        self.dynamic_events || self.dynamic_buffers
    }

    pub fn has_queues(&self) -> bool {
        self.dynamic_queues || !self.queues.is_empty()
    }

    /// What this very node calls. A global that has its value calls nothing.
    pub fn callees<'a>(&'a self, expr: &'a Expr) -> &'a [FunctionId] {
        match expr.kind {
            ExprKind::Op(Op::Global(id), _) if self.world.globals[id.index()].is_some() => &[],
            _ => self.graph.callees(&self.program, expr),
        }
    }

    fn successors(&self, function: FunctionId, posts: bool) -> Vec<FunctionId> {
        let mut found = vec![];
        for root in self.program[function].exprs() {
            root.walk(&mut |expr| match expr.kind {
                ExprKind::Op(Op::Effect(Effect::Post(posted)), _) if posts => found.push(posted),
                _ => found.extend(self.callees(expr)),
            });
        }
        found
    }

    /// By function: whether `roots` lead to it, by calls, and by posts too if `posts`.
    pub fn reach(&self, roots: impl IntoIterator<Item = FunctionId>, posts: bool) -> Vec<bool> {
        let mut reached = vec![false; self.program.functions.len()];
        let mut pending: Vec<FunctionId> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id.index()], true) {
                pending.extend(self.successors(id, posts));
            }
        }
        reached
    }

    /// By function: whether `exprs` lead to it by calls. `None` if they call nothing.
    pub fn reach_from<'a>(&'a self, exprs: impl IntoIterator<Item = &'a Expr>) -> Option<Vec<bool>> {
        let mut called = vec![];
        exprs.into_iter().for_each(|root| root.walk(&mut |expr| called.extend(self.callees(expr))));
        (!called.is_empty()).then(|| self.reach(called, false))
    }

    pub fn walk<'a>(&'a self, functions: &[bool], visit: &mut impl FnMut(&'a Expr)) {
        let chosen = self.program.functions.iter().zip(functions).filter(|pair| *pair.1);
        chosen.flat_map(|(function, _)| function.exprs()).for_each(|root| root.walk(visit));
    }

    pub fn any(&self, functions: &[bool], test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(functions, &mut |expr| found = found || test(expr));
        found
    }

    fn new_name(&mut self, label: &str, made_by: Effect) -> Name {
        let buffer = made_by != Effect::NewEvent;
        let taken = self.labels.iter().filter(|known| known.split('#').next() == Some(label)).count();
        self.labels.push(if taken == 0 { label.into() } else { format!("{label}#{}", taken + 1) });
        self.concurrent |= buffer;
        let name = names::fixed(self.labels.len() - 1, buffer);
        self.queues.extend((made_by == Effect::NewQueue).then_some(name));
        name
    }

    /// Runs the initialisers. From the first that chooses, posts or fails, they are left to the first task.
    fn initialise(&mut self, needed: Vec<GlobalId>) {
        let program = self.program.clone();
        let machine = program.unmetered();
        let mut late = vec![];
        for id in needed {
            if self.world.globals[id.index()].is_none() && (!late.is_empty() || !self.evaluate(&machine, id))
            {
                late.push(id);
            }
        }
        if late.is_empty() {
            return;
        }
        let mut start = program[self.entry].clone();
        let call = |function: FunctionId, span| Expr {
            kind: ExprKind::Op(Op::Call(function), vec![]),
            ty: program[function].result_type().clone(),
            span,
        };
        let mut statements = vec![];
        for id in late {
            let Global { initialiser, span, .. } = program[id];
            statements.push(Expr {
                kind: ExprKind::Op(Op::SetGlobal(id), vec![call(initialiser, span)]),
                ty: Type::Unit,
                span,
            });
            self.program[id].mutable = true;
        }
        statements.push(call(self.entry, start.span));
        start.body = Some(Expr {
            kind: ExprKind::Block(statements),
            ty: start.result_type().clone(),
            span: start.span,
        });
        (start.requires, start.ensures) = (vec![], vec![]);
        self.entry = FunctionId(self.program.functions.len() as u32);
        self.program.functions.push(start);
    }

    fn evaluate(&mut self, machine: &Machine, id: GlobalId) -> bool {
        let global = &machine.program[id];
        let mut thread =
            Thread::start(machine, Settings { observe: false, ..settings() }, global.initialiser, vec![]);
        let (mut world, mut fuel) = (self.world.clone(), FUEL);
        loop {
            match thread.run(machine, &mut world, &mut fuel) {
                Stop::Returned(value, _) => {
                    world.globals[id.index()] = Some(value);
                    self.world = world;
                    return true;
                }
                Stop::Effect(Effect::CurrentBuffer, ..) => thread.resume(Value::Name(names::MAIN_BUFFER)),
                Stop::Effect(effect @ (Effect::NewEvent | Effect::NewBuffer | Effect::NewQueue), ..)
                    if self.labels.len() < 10_000 =>
                {
                    thread.resume(Value::Name(self.new_name(&global.name, effect)));
                }
                _ => return false,
            }
        }
    }

    /// The functions that run at most once: each has one caller or poster, which is such, outside its loops.
    fn run_once(&self) -> Vec<FunctionId> {
        let mut uses = vec![vec![]; self.program.functions.len()];
        for id in self.program.function_ids().filter(|id| self.reachable[id.index()]) {
            for root in self.program[id].exprs() {
                each_with_loops(root, false, &mut |expr, looping| match expr.kind {
                    ExprKind::Op(Op::Call(used) | Op::Effect(Effect::Post(used)), _) => {
                        uses[used.index()].push((!looping).then_some(id));
                    }
                    // A global that is left to the first task has its value before anything reads it.
                    ExprKind::Op(Op::Global(_), _) => {}
                    _ => self.callees(expr).iter().for_each(|used| uses[used.index()].push(None)),
                });
            }
        }
        let mut once: Vec<FunctionId> =
            uses[self.entry.index()].is_empty().then_some(self.entry).into_iter().collect();
        let mut done = 0;
        while let Some(&user) = once.get(done) {
            let mut used = self.successors(user, true);
            used.retain(|id| uses[id.index()] == [Some(user)]);
            used.sort();
            used.dedup();
            once.extend(used);
            done += 1;
        }
        once
    }

    fn fix_names(&mut self) {
        for id in self.run_once() {
            if let Some(mut body) = self.program[id].body.take() {
                self.fix_names_in(id, &mut body, None);
                self.program[id].body = Some(body);
            }
        }
    }

    fn fix_names_in(&mut self, function: FunctionId, expr: &mut Expr, label: Option<&str>) {
        match &mut expr.kind {
            ExprKind::While(..) | ExprKind::For { .. } => {}
            ExprKind::Let(var, value) => {
                let label = self.program[function][*var].name.clone();
                self.fix_names_in(function, value, Some(&label));
            }
            ExprKind::Op(op, _)
                if let Op::Effect(effect @ (Effect::NewEvent | Effect::NewBuffer | Effect::NewQueue)) =
                    *op =>
            {
                let label = label.unwrap_or(if effect == Effect::NewEvent { "event" } else { "buffer" });
                let name = self.new_name(label, effect);
                *op = Op::Global(GlobalId(self.program.globals.len() as u32));
                self.world.globals.push(Some(Value::Name(name)));
                self.program.globals.push(Global {
                    name: label.into(),
                    module: String::new(),
                    span: expr.span,
                    ty: expr.ty.clone(),
                    mutable: false,
                    initialiser: function,
                });
            }
            _ => expr.for_each_child_mut(&mut |child| self.fix_names_in(function, child, None)),
        }
    }

    pub fn show_name(&self, name: Name) -> String {
        match (names::is_dynamic(name), names::is_buffer(name)) {
            (false, _) => self.labels[names::index(name)].clone(),
            (true, false) => format!("event{}", names::index(name) + 1),
            (true, true) => format!("buffer{}", names::index(name) + 1),
        }
    }

    pub fn show_value(&self, value: &Value, ty: &Type) -> String {
        let text = quod_ir::show_typed(&self.program, &self.world.arrays, value, ty);
        // The interpreter shows a name as `#` and its number.
        let mut pieces = text.split('#');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |shown, piece| {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let name = piece[..piece.len() - rest.len()].parse().ok();
            match name.filter(|&name| names::is_dynamic(name) || names::index(name) < self.labels.len()) {
                Some(name) => shown + &self.show_name(name) + rest,
                None => shown + "#" + piece,
            }
        })
    }

    pub fn show_call(&self, call: &names::Call) -> String {
        let function = &self.program[call.function];
        let args: Vec<String> = call
            .args
            .iter()
            .zip(&function.params)
            .map(|(arg, &param)| self.show_value(arg, &function[param].ty))
            .collect();
        let shown = format!("{}({})", self.program[call.function].name, args.join(", "));
        if call.buffer == names::MAIN_BUFFER {
            shown
        } else {
            format!("{shown} in {}", self.show_name(call.buffer))
        }
    }

    pub fn place(&self, sources: &quod_report::Sources, span: quod_report::Span) -> String {
        sources.place(span, self.program[self.entry].span)
    }

    pub fn show_task(&self, task: &names::Task) -> String {
        let (call, waits) =
            (self.show_call(&task.call), task.waits.iter().map(|&event| self.show_name(event)));
        if task.waits.is_empty() {
            call
        } else {
            format!("{call} on {}", waits.collect::<Vec<_>>().join(" or "))
        }
    }
}

fn each_with_loops(expr: &Expr, looping: bool, visit: &mut impl FnMut(&Expr, bool)) {
    visit(expr, looping);
    let looping = looping || matches!(expr.kind, ExprKind::While(..) | ExprKind::For { .. });
    expr.for_each_child(&mut |child| each_with_loops(child, looping, visit));
}

/// The most values of one `nondetInt` that are tried.
pub const MAX_CHOICES: usize = 4096;

/// The values that a choice can give, up to one more than [`MAX_CHOICES`].
pub fn choices(effect: Effect, operands: &[Value]) -> Vec<Value> {
    match (effect, operands) {
        (Effect::NondetInt, [Value::Int(low), Value::Int(high)]) => {
            (0..=MAX_CHOICES).map(|step| low + step).take_while(|n| n <= high).map(Value::Int).collect()
        }
        _ => vec![Value::Bool(false), Value::Bool(true)],
    }
}
