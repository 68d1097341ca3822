//! A program prepared for one question: its code, and what the entry can reach.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use quod_ir::{
    Arithmetic, CallGraph, Effect, Expr, ExprKind, FunctionId, FunctionKind, GlobalId, Lowering, Op, Program,
    Startup, Type,
};
use quod_report::{Diagnostic, Span};

use crate::code::{self, Code};
use crate::native::{self, Author, Native};
use crate::sequences::Sequence;
use crate::shape_counts::ShapeCounts;
use crate::state::Outcome;
use crate::{Options, Scheduler};

#[derive(Clone, Copy)]
pub enum Source<'p> {
    Tree(&'p Program),
    Native(&'p Native<'p>),
}

pub struct Model<'p> {
    pub source: Source<'p>,
    pub entry: FunctionId,
    /// Of the function that is asked about.
    pub name: &'p str,
    pub span: Span,
    pub code: Code,
    /// Those that are initialised before the entry is called.
    pub globals: Vec<GlobalId>,
    /// The parameters that the boot code draws, and the others.
    pub sequences: Vec<Sequence>,
    pub shape_counts: ShapeCounts,
    pub unroll: Option<u32>,
    pub has_tasks: bool,
    /// It has a `while`, recursion or tasks.
    pub may_run_for_ever: bool,
    /// A scheduler may have something to choose.
    pub chooses: bool,
    /// The scheduler sees which way tests go.
    pub observes: bool,
    /// It may make a continuous draw, or has a float among its inputs. All its floats are then real numbers.
    pub is_real: bool,
    /// Floats are reals or may become the chance of a `flip`, so their decimals are kept.
    pub keeps_decimals: bool,
    /// The entry's `require` changes nothing and draws nothing.
    pub has_pure_require: bool,
    /// For each function, whether its body neither assigns nor returns early.
    pub is_functional: Vec<bool>,
    /// Set once `require` has made a test that might allow an input beyond those that quod starts from.
    pub may_cut_inputs: AtomicBool,
    /// A float of the user's compiled code that may be a rounded result, where that matters.
    pub doubtful_constant: std::sync::OnceLock<String>,
}

fn operations<'p>(program: &'p Program, graph: &CallGraph, roots: Vec<&'p Expr>) -> Vec<Op> {
    let mut found = vec![];
    graph.explore(program, roots, |expr| {
        found.extend(if let ExprKind::Op(op, _) = expr.kind { Some(op) } else { None });
        true
    });
    found
}

/// An input is made without running its class's body, and its members are computed at each read. That goes unnoticed
/// only if the body rules no value out and always gives the same.
fn check_input_classes(
    program: &Program,
    graph: &CallGraph,
    shape_counts: &ShapeCounts,
) -> Result<(), Diagnostic> {
    let ctors = shape_counts.kinds.iter().flat_map(|kind| &kind.shapes).filter_map(|shape| shape.ctor);
    let has_contract = |id: FunctionId| !program[id].requires.is_empty() || !program[id].ensures.is_empty();
    for &member in ctors.flat_map(|ctor| &program[ctor].members) {
        let mut matters = has_contract(member) || graph.holds_array(program, program[member].result_type());
        graph.explore(program, program[member].exprs(), |expr| {
            matters |= match &expr.kind {
                ExprKind::Assert(_) | ExprKind::Op(Op::Throw, _) => true,
                ExprKind::Op(Op::Call(callee), _) => has_contract(*callee),
                ExprKind::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder), operands) => {
                    matches!(expr.ty, Type::Int(_)) && !matches!(operands[1].kind, ExprKind::Literal(_))
                }
                ExprKind::Op(op, _) => depends_on_when(program, op),
                _ => false,
            };
            true
        });
        if matters {
            return Err(Diagnostic::at(
                program[member].span,
                "the class of a parameter has a body that may fail, draw or read a `var`, or keeps an array",
            )
            .hint(
                "move its conditions to the entry's `require`, or build the value in a function of your own",
            ));
        }
    }
    Ok(())
}

/// Whether it matters when, or how often, an operation runs.
fn depends_on_when(program: &Program, op: &Op) -> bool {
    is_impure(op) || matches!(op, Op::Global(global) if program[*global].mutable)
}

/// Whether other threads can notice it, and so may take a step first.
pub fn is_shared(program: &Program, op: &Op) -> bool {
    match *op {
        Op::Global(global) => program[global].mutable,
        _ => matches!(op, Op::SetGlobal(_) | Op::Effect(Effect::Post(_) | Effect::Cancel(_) | Effect::Sync)),
    }
}

fn is_imperative(expr: &Expr) -> bool {
    expr.contains(|part| matches!(part.kind, ExprKind::Assign(..) | ExprKind::Return(_)))
}

fn is_impure(op: &Op) -> bool {
    matches!(op, Op::Effect(_) | Op::SetGlobal(_) | Op::ArraySet)
}

impl<'p> Model<'p> {
    /// `startup` was made from `source`.
    pub fn new(
        source: &Program,
        startup: &'p Startup,
        entry: FunctionId,
        options: &Options,
    ) -> Result<Model<'p>, Diagnostic> {
        let program = &startup.program;
        let (graph, function) = (CallGraph::new(program), &program[entry]);
        // What a `require` uses is ready before it, so that an initialiser's failure or draw rules no input out.
        let required = operations(program, &graph, function.requires.iter().collect());
        let starts = startup.deferred.iter().map(|module| module.start);
        let mut globals = startup.globals.clone();
        globals.extend(starts.filter(|&start| required.contains(&Op::Global(start))));
        let initialisers = globals.iter().flat_map(|&id| program[program[id].initialiser].exprs());
        let ops = operations(program, &graph, function.exprs().chain(initialisers).collect());
        let used: rustc_hash::FxHashSet<Op> = ops.into_iter().collect();
        let has = |test: fn(Effect) -> bool| {
            used.iter().any(|op| matches!(op, Op::Effect(effect) if test(*effect)))
        };
        let has_tasks = has(|e| matches!(e, Effect::Post(_)));
        let chooses = has_tasks || has(|e| matches!(e, Effect::Nondet | Effect::NondetInt));
        let repeats = |id: FunctionId| {
            let is_recursive = graph.runs[id.index()]
                .iter()
                .any(|callee| graph.component[callee.index()] == graph.component[id.index()]);
            is_recursive
                || program[id]
                    .exprs()
                    .any(|expr| expr.contains(|part| matches!(part.kind, ExprKind::While(..))))
        };
        let sequences = Sequence::all(program, function, &options.extents)?;
        let shape_counts = ShapeCounts::new(program, function, &sequences)?;
        check_input_classes(source, &CallGraph::new(source), &shape_counts)?;
        let is_real = shape_counts.has_reals()
            || has(|e| {
                matches!(e, Effect::Uniform | Effect::Normal | Effect::TruncatedNormal | Effect::Exponential)
            });
        let is_unrepeatable =
            |op: &Op| depends_on_when(program, op) || *op == Op::ArrayGet && used.contains(&Op::ArraySet);
        let shares_arrays = program.shares_arrays();
        let is_noticed =
            |op: &Op| is_shared(program, op) || shares_arrays && matches!(op, Op::ArrayGet | Op::ArraySet);
        let refusal = |function: &quod_ir::Function| {
            let has_op = |test: &dyn Fn(&Op) -> bool| {
                operations(program, &graph, function.exprs().collect()).iter().any(test)
            };
            let refusal = match function.kind {
                _ if function.body.is_none() => {
                    let has_none = || Diagnostic::general(format!("`{}` has no body", function.name));
                    return Some(function.unsupported.clone().unwrap_or_else(has_none));
                }
                _ if has_op(&|op| {
                    matches!(op, Op::Effect(Effect::NewQueue | Effect::Acquire | Effect::Release))
                }) =>
                {
                    Some("a `Queue` or a `Lock`")
                }
                // A cached call is run afresh each time, which only a pure one does not notice.
                FunctionKind::Memoized if has_op(&is_unrepeatable) => {
                    Some("a lazy or memoized value that draws, assigns or reads what may change")
                }
                FunctionKind::Memoized
                    if used.contains(&Op::ArraySet) && graph.holds_array(program, function.result_type()) =>
                {
                    Some("a lazy or memoized value that holds an array")
                }
                // The JVM would make the other threads wait for it.
                FunctionKind::Start if has(|e| e == Effect::NewBuffer) && has_op(&is_noticed) => Some(
                    "an object that is initialised beside other threads, with a `var`, an array or a task",
                ),
                _ => None,
            };
            refusal.map(Diagnostic::general)
        };
        let (observes, counts_rounds) =
            (chooses && options.scheduler == Scheduler::Tree, options.unroll.is_some());
        let mut flat = program.lower(Lowering {
            is_metered: false,
            is_observed: observes || counts_rounds,
            counts_rounds,
        });
        for (function, flat) in program.functions.iter().zip(&mut flat.functions) {
            refusal(function).into_iter().for_each(|why| code::refuse(flat, why));
        }
        Ok(Model {
            source: Source::Tree(program),
            entry,
            name: &function.name,
            span: function.span,
            code: Code::new(flat, &globals, entry, &sequences, is_real),
            sequences,
            globals,
            unroll: options.unroll,
            has_tasks,
            may_run_for_ever: has_tasks
                || repeats(entry)
                || used.iter().any(|op| matches!(op, Op::Call(f) | Op::Closure(f) if repeats(*f))),
            chooses,
            observes,
            is_real,
            keeps_decimals: is_real || has(|e| e == Effect::Flip),
            is_functional: program.functions.iter().map(|f| !f.body.iter().any(is_imperative)).collect(),
            has_pure_require: !function.requires.iter().any(is_imperative) && !required.iter().any(is_impure),
            shape_counts,
            may_cut_inputs: false.into(),
            doubtful_constant: Default::default(),
        })
    }

    pub fn of_native(native: &'p Native<'p>, options: &Options) -> Model<'p> {
        let prepared = native::prepare(native, options);
        Model {
            source: Source::Native(native),
            entry: prepared.entry,
            name: &native.name,
            span: native.span,
            code: Code::new(prepared.program, &[], prepared.entry, &[], prepared.is_real),
            sequences: vec![],
            globals: vec![],
            shape_counts: ShapeCounts::default(),
            unroll: options.unroll,
            has_tasks: false,
            may_run_for_ever: true,
            chooses: prepared.chooses,
            observes: prepared.chooses && options.scheduler == Scheduler::Tree,
            is_real: prepared.is_real,
            keeps_decimals: prepared.is_real || prepared.flips,
            has_pure_require: true,
            is_functional: vec![],
            may_cut_inputs: false.into(),
            doubtful_constant: native::doubtful_constant(native)
                .filter(|_| prepared.is_real || prepared.flips)
                .map(Into::into)
                .unwrap_or_default(),
        }
    }

    /// What the figures so far rest on, whichever method has found them.
    pub fn assumptions(&self) -> impl Iterator<Item = String> {
        let constant = (self.doubtful_constant.get())
            .map(|number| format!("the constant {number} is exact, and not rounded by the compiler"));
        let inputs = (self.may_cut_inputs.load(Relaxed))
            .then(|| "`require` allows no `BigInt` beyond 4e18 and no float beyond 1e38".into());
        constant.into_iter().chain(inputs)
    }

    #[inline]
    pub fn is_native(&self) -> bool {
        matches!(self.source, Source::Native(_))
    }

    /// For the code of what only a tree has: data, tasks and contracts.
    pub fn tree(&self) -> &'p Program {
        let Source::Tree(program) = self.source else { unreachable!("a compiled program has no tree") };
        program
    }

    /// Whether the spans of a function are the user's lines.
    pub fn is_own(&self, function: FunctionId) -> bool {
        match self.source {
            Source::Tree(_) => true,
            Source::Native(native) => native.authors.get(function.index()) == Some(&Author::User),
        }
    }

    /// Whether an uninitialised value is undefined behaviour as this argument of a function, or as its result.
    #[cold]
    pub fn demands_value(&self, function: FunctionId, argument: Option<usize>) -> bool {
        let Source::Native(native) = self.source else { return false };
        native.demands.get(function.index()).is_some_and(|demands| match argument {
            Some(at) => demands.parameters.get(at).copied().unwrap_or(true),
            None => demands.result,
        })
    }

    pub fn failure(&self, span: Span, kind: quod_cfg::FailureKind) -> Outcome {
        if self.is_native() {
            Outcome::Failure(span, native::describe(kind))
        } else {
            Outcome::failure(span, kind)
        }
    }

    pub fn has_require(&self) -> bool {
        !self.is_native() && !self.tree()[self.entry].requires.is_empty()
    }
}
