//! A program prepared for one question: its code, and what the entry can reach.

use quod_ir::{CallGraph, Effect, Expr, ExprKind, FunctionId, FunctionKind, GlobalId, Op, Program};
use quod_report::Diagnostic;

use crate::census::Census;
use crate::code::{Code, Instruction};
use crate::{Options, Scheduler};

pub struct Model<'p> {
    pub program: &'p Program,
    pub entry: FunctionId,
    /// By function, and then the code that boots a run.
    pub code: Vec<Code>,
    /// Those that are initialised before the entry is called.
    pub globals: Vec<GlobalId>,
    pub census: Census,
    pub unroll: Option<u32>,
    pub has_tasks: bool,
    /// It has a `while`, recursion or tasks.
    pub may_run_for_ever: bool,
    /// A scheduler may have something to choose.
    pub chooses: bool,
    /// The scheduler sees which way tests go.
    pub observes: bool,
    /// Floats may meet a real or become a distribution's parameter, so their decimals are kept.
    pub keeps_decimals: bool,
    /// The entry's `require` changes nothing and draws nothing.
    pub has_pure_require: bool,
    /// For each function, whether its body neither assigns nor returns early.
    pub is_functional: Vec<bool>,
}

pub fn find_entry(program: &Program, name: &str) -> Result<FunctionId, Diagnostic> {
    match program.find(name)[..] {
        [entry] => Ok(entry),
        [] => {
            let declared = program.functions.iter().filter(|f| f.declared && f.kind == FunctionKind::Plain);
            let names: Vec<&str> = declared.map(|function| &*function.name).take(20).collect();
            let error = Diagnostic::general(format!("there is no function `{name}`"));
            Err(if names.is_empty() {
                error
            } else {
                error.hint(format!("--entry could be {}", names.join(", ")))
            })
        }
        [_, second, ..] => {
            Err(Diagnostic::at(program[second].span, format!("several functions are called `{name}`"))
                .hint("give --entry as Object.function, and do not overload it"))
        }
    }
}

/// Every operation in these expressions and in the functions that they can call, contracts included.
fn operations<'p>(program: &'p Program, graph: &CallGraph, mut pending: Vec<&'p Expr>) -> Vec<Op> {
    let (mut seen, mut found) = (vec![false; program.functions.len()], vec![]);
    while let Some(root) = pending.pop() {
        root.walk(&mut |expr| {
            found.extend(if let ExprKind::Op(op, _) = expr.kind { Some(op) } else { None });
            let posted = if let ExprKind::Op(Op::Effect(Effect::Post(task)), _) = &expr.kind {
                Some(task)
            } else {
                None
            };
            for &callee in graph.callees(program, expr).iter().chain(posted) {
                if !std::mem::replace(&mut seen[callee.index()], true) {
                    pending.extend(program[callee].exprs());
                }
            }
        });
    }
    found
}

fn is_imperative(expr: &Expr) -> bool {
    expr.contains(|part| matches!(part.kind, ExprKind::Assign(..) | ExprKind::Return(_)))
}

fn is_impure(op: &Op) -> bool {
    matches!(op, Op::Effect(_) | Op::SetGlobal(_) | Op::ArraySet)
}

impl<'p> Model<'p> {
    pub fn new(program: &'p Program, entry: FunctionId, options: &Options) -> Result<Model<'p>, Diagnostic> {
        let (graph, function) = (CallGraph::new(program), &program[entry]);
        let own = |id: GlobalId| {
            program[id].module == function.module && program[program[id].initialiser].body.is_some()
        };
        let initialisers = program
            .global_ids()
            .filter(|&id| own(id))
            .flat_map(|id| program[program[id].initialiser].exprs());
        let ops = operations(program, &graph, function.exprs().chain(initialisers).collect());
        let used: rustc_hash::FxHashSet<Op> = ops.into_iter().collect();
        let touched = |id| used.contains(&Op::Global(id)) || used.contains(&Op::SetGlobal(id));
        let globals: Vec<_> = program.global_ids().filter(|&id| own(id) || touched(id)).collect();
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
        let census = Census::new(program, function)?;
        let compile = |function: &quod_ir::Function| {
            let mut code = Code::compile(program, function, options.unroll.is_some());
            // A cached call is run afresh each time, which only a pure one does not notice.
            if function.kind == FunctionKind::Memoized
                && operations(program, &graph, function.exprs().collect()).iter().any(is_impure)
            {
                code.instructions[0] =
                    Instruction::Unsupported("a lazy or memoized value that draws or assigns".into());
            }
            code
        };
        Ok(Model {
            program,
            entry,
            code: program
                .functions
                .iter()
                .map(compile)
                .chain([Code::boot(program, &globals, entry)])
                .collect(),
            globals,
            unroll: options.unroll,
            has_tasks,
            may_run_for_ever: has_tasks
                || repeats(entry)
                || used.iter().any(|op| matches!(op, Op::Call(f) | Op::Closure(f) if repeats(*f))),
            chooses,
            observes: chooses && options.scheduler == Scheduler::Tree,
            keeps_decimals: census.has_reals()
                || has(|e| {
                    use Effect::*;
                    matches!(e, Flip | Uniform | Normal | TruncatedNormal | Exponential)
                }),
            is_functional: program.functions.iter().map(|f| !f.body.iter().any(is_imperative)).collect(),
            has_pure_require: !function.requires.iter().any(is_imperative)
                && !operations(program, &graph, function.requires.iter().collect()).iter().any(is_impure),
            census,
        })
    }

    pub fn has_require(&self) -> bool {
        !self.program[self.entry].requires.is_empty()
    }
}
