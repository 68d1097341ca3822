//! Program slicing: drops the statements, and with them the globals, that the property cannot depend on.
//!
//! It also hides the body of each recursive function behind a declaration, so that the interpreter stops at every
//! call of one and a thread's own stack stays bounded.

use quod_ir::{
    Arithmetic, Case, Effect, Expr, ExprKind, FunctionId, FunctionKind, Literal, Op, Pattern, Program, Type,
};
use rustc_hash::FxHashMap;

use super::{Cell, Purpose};
use crate::names;
use crate::subject::Subject;

pub struct Sliced {
    pub program: Program,
    pub purpose: Purpose,
    /// By global.
    pub tracked: Vec<bool>,
    pub recursions: FxHashMap<FunctionId, Recursion>,
    /// The queues whose order is kept in part. The others are bags, which have more runs.
    pub ordered: Vec<names::Name>,
}

pub struct Recursion {
    /// A copy of the function that has its body.
    pub body: FunctionId,
    /// The cells that it can touch, if a grammar describes its calls exactly. Otherwise it gets a stack.
    pub footprint: Option<Vec<Cell>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// Nothing can tell whether it ran.
    None,
    /// It may choose, block or never end, but not fail or change anything that is tracked.
    Harmless,
    Matters,
}

struct Slicer<'a> {
    subject: &'a Subject,
    purpose: Purpose,
    tracked: Vec<bool>,
    /// By function and variable.
    needed: Vec<Vec<bool>>,
    used: Vec<bool>,
    weights: Vec<Weight>,
    changed: bool,
    cutting: bool,
}

impl Sliced {
    pub fn new(subject: &Subject, purpose: Purpose) -> Sliced {
        let mut program = subject.program.clone();
        // State that can grow without end is always followed, so that it is reported.
        let counts =
            |variable: &quod_ir::Variable| variable.mutable && !is_finite(&subject.program, &variable.ty);
        let mut slicer = Slicer {
            subject,
            purpose,
            tracked: vec![false; program.globals.len()],
            needed: program
                .functions
                .iter()
                .map(|function| function.variables.iter().map(counts).collect())
                .collect(),
            used: program.function_ids().map(|id| id == subject.entry).collect(),
            weights: vec![Weight::None; program.functions.len()],
            changed: true,
            cutting: false,
        };
        subject.walk(&subject.reachable, &mut |expr| {
            if let ExprKind::Op(Op::SetGlobal(global), value) = &expr.kind {
                slicer.tracked[global.index()] |= may_grow(&subject.program, &value[0]);
            }
        });
        while !slicer.cutting {
            slicer.cutting = !std::mem::take(&mut slicer.changed);
            for id in subject.program.function_ids().filter(|id| subject.reachable[id.index()]) {
                slicer.weigh_function(id);
                if slicer.used[id.index()] {
                    program[id].exprs_mut().for_each(|expr| slicer.visit(id, expr, true));
                }
            }
        }
        let mut recursions = FxHashMap::default();
        for id in subject
            .program
            .function_ids()
            .filter(|id| subject.recursive[id.index()] && slicer.used[id.index()])
        {
            let copy = quod_ir::Function { kind: FunctionKind::Plain, ..program[id].clone() };
            recursions.insert(
                id,
                Recursion {
                    body: FunctionId(program.functions.len() as u32),
                    footprint: slicer.footprint(id),
                },
            );
            program.functions.push(copy);
            let declared = &mut program[id];
            (declared.body, declared.requires, declared.ensures) = (None, vec![], vec![]);
        }
        let skips = |expr: &Expr| match &expr.kind {
            ExprKind::Op(Op::Effect(Effect::Post(task)), operands) => {
                operands.len() > program[*task].params.len() + 1
            }
            _ => false,
        };
        let posts = |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Effect(Effect::Post(_)), _));
        let keeps_order = matches!(purpose, Purpose::Safety | Purpose::Hang)
            && !subject.cancels
            && !subject.has_dynamic_names()
            && !subject.any(&subject.reachable, skips)
            && !subject.any(&subject.reach(recursions.keys().copied(), false), posts);
        let ordered = if keeps_order { subject.queues.clone() } else { vec![] };
        Sliced { program, purpose, tracked: slicer.tracked, recursions, ordered }
    }
}

pub fn is_finite(program: &Program, ty: &Type) -> bool {
    let simple =
        |ty: &Type| matches!(ty, Type::Unit | Type::Bool | Type::Event | Type::Buffer | Type::Data(_));
    let data = program.data_within(ty);
    simple(ty) && data.iter().all(|&id| !program[id].recursive && program.field_types(id).all(simple))
}

fn may_grow(program: &Program, value: &Expr) -> bool {
    !matches!(value.kind, ExprKind::Literal(_)) && !is_finite(program, &value.ty)
}

/// Sees only the plain ways to be exhaustive. Others count as a match that may fail.
fn is_exhaustive(program: &Program, cases: &[Case]) -> bool {
    fn flatten<'p>(pattern: &'p Pattern, into: &mut Vec<&'p Pattern>) {
        match pattern {
            Pattern::Bind(..) | Pattern::Either(_) => {
                pattern.parts().iter().for_each(|part| flatten(part, into))
            }
            _ => into.push(pattern),
        }
    }
    fn is_any(pattern: &Pattern) -> bool {
        matches!(pattern, Pattern::Any) || matches!(pattern, Pattern::Bind(_, inner) if is_any(inner))
    }
    let mut patterns = vec![];
    cases.iter().filter(|case| case.guard.is_none()).for_each(|case| flatten(&case.pattern, &mut patterns));
    let whole = |pattern: &&Pattern| match pattern {
        Pattern::Constructor(ctor, parts) if parts.iter().all(is_any) => Some(*ctor),
        _ => None,
    };
    let covered: Vec<_> = patterns.iter().filter_map(whole).collect();
    let siblings = covered.first().map(|&ctor| &program[program[ctor].data].constructors);
    patterns.iter().any(|pattern| is_any(pattern))
        || siblings.is_some_and(|all| all.iter().all(|ctor| covered.contains(ctor)))
}

impl Slicer<'_> {
    fn weigh_function(&mut self, id: FunctionId) {
        let function = &self.subject.program[id];
        let weight = match &function.body {
            Some(body) if function.requires.is_empty() && function.ensures.is_empty() => {
                self.weigh(None, body)
            }
            _ => Weight::Matters,
        };
        let weight =
            weight.max(if self.subject.recursive[id.index()] { Weight::Harmless } else { Weight::None });
        self.changed |= std::mem::replace(&mut self.weights[id.index()], weight) != weight;
    }

    /// For a statement of the function `inside`, its variables and returns count too.
    fn weigh(&self, inside: Option<FunctionId>, expr: &Expr) -> Weight {
        let (program, threads) = (&self.subject.program, self.subject.concurrent);
        let matters_if = |matters: bool| if matters { Weight::Matters } else { Weight::None };
        let mut weight = match &expr.kind {
            ExprKind::Let(var, _) | ExprKind::Assign(var, _) => {
                matters_if(inside.is_some_and(|id| self.needed[id.index()][var.index()]))
            }
            ExprKind::Return(_) => matters_if(inside.is_some()),
            ExprKind::Assert(_) => Weight::Matters,
            ExprKind::While(..) => Weight::Harmless,
            ExprKind::Match(_, cases) => matters_if(!is_exhaustive(program, cases)),
            // A replay counts what threads can see of each other, so none of that may go.
            ExprKind::Atomic(_) => matters_if(threads),
            ExprKind::Op(op, operands) => match *op {
                Op::Global(global) => {
                    matters_if(threads && program[global].mutable && self.tracked[global.index()])
                }
                Op::SetGlobal(global) => matters_if(self.tracked[global.index()]),
                Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) => matters_if(
                    !matches!(&operands[1].kind, ExprKind::Literal(Literal::Int(n)) if !n.is_zero()),
                ),
                Op::Field(ctor, _) => matters_if(program[program[ctor].data].constructors.len() > 1),
                Op::Effect(Effect::Nondet | Effect::NondetInt | Effect::Assume) => Weight::Harmless,
                Op::Effect(Effect::Post(task) | Effect::Cancel(task)) => matters_if(
                    self.purpose != Purpose::Safety
                        || threads
                        || self.weights[task.index()] == Weight::Matters
                        || operands.iter().any(|operand| may_grow(program, operand)),
                ),
                Op::Not
                | Op::Negate
                | Op::Arithmetic(_)
                | Op::Compare(_)
                | Op::Same
                | Op::Convert
                | Op::Math(_) => Weight::None,
                Op::Construct(_)
                | Op::Call(_)
                | Op::Closure(_)
                | Op::Apply
                | Op::Effect(Effect::CurrentBuffer) => Weight::None,
                _ => Weight::Matters,
            },
            _ => Weight::None,
        };
        if !matches!(expr.kind, ExprKind::Op(Op::Global(_), _)) {
            weight = self
                .subject
                .callees(expr)
                .iter()
                .map(|callee| self.weights[callee.index()])
                .fold(weight, Weight::max);
        }
        expr.for_each_child(&mut |child| {
            if weight != Weight::Matters {
                weight = weight.max(self.weigh(inside, child));
            }
        });
        weight
    }

    /// Marks what `expr` needs, and in the last round cuts the rest. `wanted` says whether its value is used.
    fn visit(&mut self, id: FunctionId, expr: &mut Expr, wanted: bool) {
        let wanted = wanted && expr.ty != Type::Unit;
        let unit = Expr { kind: ExprKind::Literal(Literal::Unit), ty: Type::Unit, span: expr.span };
        if !wanted && self.weigh(Some(id), expr) == Weight::None {
            if self.cutting {
                *expr = unit;
            }
            return;
        }
        let mut changed = false;
        let mut mark = |flag: &mut bool| changed |= !std::mem::replace(flag, true);
        match expr.kind {
            ExprKind::Var(var) => mark(&mut self.needed[id.index()][var.index()]),
            ExprKind::Op(Op::Global(global), _) => mark(&mut self.tracked[global.index()]),
            ExprKind::Op(Op::Effect(Effect::Post(task)), _) => mark(&mut self.used[task.index()]),
            _ => self.subject.callees(expr).iter().for_each(|callee| mark(&mut self.used[callee.index()])),
        }
        self.changed |= changed;
        let dropped_store = match &mut expr.kind {
            ExprKind::Let(var, value) | ExprKind::Assign(var, value)
                if !self.needed[id.index()][var.index()] =>
            {
                &mut **value
            }
            ExprKind::Op(Op::SetGlobal(global), value) if !self.tracked[global.index()] => &mut value[0],
            ExprKind::Block(statements) => {
                let last = statements.len() - 1;
                // Backward, so that a use is seen before the statement that defines it.
                return statements
                    .iter_mut()
                    .enumerate()
                    .rev()
                    .for_each(|(at, inner)| self.visit(id, inner, wanted && at == last));
            }
            ExprKind::If(condition, yes, no) => {
                return [(condition, true), (yes, wanted), (no, wanted)]
                    .into_iter()
                    .for_each(|(e, w)| self.visit(id, e, w));
            }
            ExprKind::Match(scrutinee, cases) => {
                for case in cases {
                    case.guard.iter_mut().for_each(|guard| self.visit(id, guard, true));
                    self.visit(id, &mut case.body, wanted);
                }
                return self.visit(id, scrutinee, true);
            }
            _ => return expr.for_each_child_mut(&mut |child| self.visit(id, child, true)),
        };
        self.visit(id, dropped_store, false);
        if self.cutting {
            expr.kind = ExprKind::Block(vec![dropped_store.clone(), unit]);
        }
    }

    fn footprint(&self, function: FunctionId) -> Option<Vec<Cell>> {
        let subject = self.subject;
        let (mut cells, mut handles_events) = (vec![], false);
        subject.walk(&subject.reach([function], false), &mut |expr| {
            handles_events |= matches!(expr.ty, Type::Function(_))
                || expr.ty == Type::Event
                || subject
                    .program
                    .data_within(&expr.ty)
                    .iter()
                    .any(|&id| subject.program.field_types(id).any(|ty| *ty == Type::Event));
            match expr.kind {
                ExprKind::Op(Op::Global(id) | Op::SetGlobal(id), _)
                    if self.tracked[id.index()] && subject.program[id].mutable =>
                {
                    cells.push(Cell::Global(id));
                }
                ExprKind::Op(Op::Effect(Effect::Sync), _) => {
                    cells.extend((1..subject.labels.len()).map(|n| Cell::Event(names::fixed(n, false))))
                }
                _ => {}
            }
        });
        cells.sort();
        cells.dedup();
        let takes_events =
            subject.program[function].variables.iter().any(|variable| variable.ty == Type::Event);
        let named = subject.dynamic_buffers || subject.dynamic_events && (handles_events || takes_events);
        // Another thread can tell in what order a call does things, unless all it does is to post.
        let watched =
            subject.concurrent && (!cells.is_empty() || subject.cancels || self.purpose == Purpose::Liveness);
        let locks =
            |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Effect(Effect::Acquire | Effect::Release), _));
        (!named && !watched && !subject.any(&subject.reach([function], false), locks)).then_some(cells)
    }
}
