//! Safety with integers that have no bound, by abstract interpretation with template constraints (Sankaranarayanan,
//! Sipma and Manna, 2005).
//!
//! The interpreter runs on linear forms in place of the integers. What is left of a configuration, less its pending
//! tasks, is a *control*. Each control has bounds on sums and differences of its integers and of the counts of each kind
//! of task. For each kind with integers among its arguments, it has such bounds with those of any one task too.

use std::collections::{BTreeSet, VecDeque};

use quod_cfg::Comparison;
use quod_ir::{Expr, ExprKind, FunctionKind, Literal, Object, Op, Type, Value};
use quod_math::lp::{Constraint, Optimum, Polyhedron};
use quod_math::{Integer, Linear, Rational};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{Case, Proof, wrapping};
use crate::IndexSet;
use crate::concrete::{Config, Ending, Move, Pause, Runner};
use crate::names::Task;
use crate::subject::{MAX_CHOICES, Subject};

type Form = Linear<usize, Integer>;

const MOST_CONTROLS: usize = 2000;
const MOST_UNKNOWNS: usize = 24;
/// The linear programs of one attempt.
const EFFORT: u64 = 150_000;
/// So often a bound moves to where it has to, and then so often to a number of the program, before it is dropped.
const PATIENCE: [u8; 2] = [2, 3];

/// The unknowns of four kinds take turns in one numbering.
const STATE: usize = 0;
const COUNT: usize = 1;
const ARGUMENT: usize = 2;
/// An argument of the task that only watches a step.
const WATCHER: usize = 3;

fn unknown(kind: usize, index: usize) -> Form {
    Linear::of(4 * index + kind)
}

fn minus(a: &Form, b: &Form) -> Form {
    a.plus(&Integer::NEG_ONE, b)
}

fn substituted(form: &Form, value: impl Fn(usize, usize) -> Form) -> Form {
    let add = |sum: Form, (variable, factor): &(usize, Integer)| {
        sum.plus(factor, &value(variable % 4, variable / 4))
    };
    form.terms.iter().fold(Linear::constant(form.constant.clone()), add)
}

/// Each form is at most its bound, and has moved so often.
type Bounds = Vec<(Form, Integer, u8)>;

struct Prover<'a> {
    runner: &'a Runner<'a>,
    deadline: &'a Deadline,
    /// By global: whether its integers are unknowns even while they are constants.
    is_wide: Vec<bool>,
    /// The same for arguments and variables.
    are_locals_wide: bool,
    thresholds: BTreeSet<Integer>,
    controls: IndexSet<Config>,
    /// Each with the number of its unknowns.
    kinds: indexmap::IndexMap<Task, usize, rustc_hash::FxBuildHasher>,
    bounds: FxHashMap<(usize, Option<usize>), Bounds>,
    pending: VecDeque<usize>,
    effort: u64,
}

/// Why an attempt stops.
enum Stop {
    /// A new kind of task has turned up.
    Again,
    GaveUp,
}

pub fn prove(case: &Case) -> Option<Proof> {
    let subject = case.subject;
    if subject.has_dynamic_names() || subject.any(&subject.reachable, |expr| needs_numbers(subject, expr)) {
        return None;
    }
    let (mut is_wide, mut thresholds) =
        (vec![false; subject.program.globals.len()], BTreeSet::from([Integer::ZERO]));
    subject.walk(&subject.reachable, &mut |expr| match &expr.kind {
        ExprKind::Op(Op::SetGlobal(global), value) => {
            is_wide[global.index()] |= !matches!(value[0].kind, ExprKind::Literal(_))
        }
        ExprKind::Literal(Literal::Int(n)) => {
            thresholds.extend([n - 1, n.clone(), n + 1].into_iter().flat_map(|n| [-&n, n]))
        }
        _ => {}
    });
    let runner = &Runner::on_forms(subject, &wrapping::spelt_out(&subject.program));
    let deadline = &case.deadline.within(case.deadline.remaining() / 2);
    case.run.observer.status("relating the integers");
    [false, true].into_iter().find_map(|are_locals_wide| {
        let mut prover = Prover {
            runner,
            deadline,
            is_wide: is_wide.clone(),
            are_locals_wide,
            thresholds: thresholds.clone(),
            controls: IndexSet::default(),
            kinds: Default::default(),
            bounds: FxHashMap::default(),
            pending: VecDeque::new(),
            effort: EFFORT,
        };
        while let Err(stop) = prover.saturate() {
            matches!(stop, Stop::Again).then_some(())?;
        }
        let method = format!(
            "linear bounds on the integers and the pending tasks, in {} states",
            prover.controls.len()
        );
        Some(Proof { method, ..Proof::default() })
    })
}

/// Whether the interpreter would look at an integer here without asking.
fn needs_numbers(subject: &Subject, expr: &Expr) -> bool {
    let program = &subject.program;
    let hides_integers = |operand: &Expr| {
        let fields = program.data_within(&operand.ty).into_iter().flat_map(|data| program.field_types(data));
        fields.into_iter().any(|ty| matches!(ty, Type::Int(_)))
    };
    match &expr.kind {
        _ if matches!(expr.ty, Type::Array(_) | Type::Cache) => true,
        ExprKind::Op(Op::Compare(_), operands) => operands.iter().any(hides_integers),
        ExprKind::Op(Op::Same | Op::IsClosure(_) | Op::Cache(_) | Op::CostOf(..), _) => true,
        ExprKind::Op(Op::Construct(ctor), _) => !program[*ctor].members.is_empty(),
        ExprKind::Op(Op::Call(callee), _) => program[*callee].kind == FunctionKind::Memoized,
        _ => false,
    }
}

/// Puts unknowns of this kind in place of the forms in a value, and of its constants if it `is_wide`.
fn take_forms(value: &mut Value, is_wide: bool, kind: usize, forms: &mut Vec<Form>) {
    let form = match value {
        Value::Linear(form) => Form::clone(form),
        Value::Int(number) if is_wide => Linear::constant(number.clone()),
        Value::Object(object) if !object.fields.is_empty() => {
            let mut fields = object.fields.clone();
            fields.iter_mut().for_each(|field| take_forms(field, is_wide, kind, forms));
            return *value = Object::value(object.tag, fields, object.identity);
        }
        _ => return,
    };
    *value = Value::Linear(unknown(kind, forms.len()).into());
    forms.push(form);
}

impl Prover<'_> {
    fn saturate(&mut self) -> Result<(), Stop> {
        (self.controls, self.bounds, self.pending) = Default::default();
        self.arrive(None, None, self.runner.start(), &[])?;
        while let Some(control) = self.pending.pop_front() {
            let config = self.controls[control].clone();
            for next in config.moves() {
                self.follow(control, None, &config, &next, self.facts(control, None))?;
            }
            for (kind, (task, arity)) in self.kinds.clone().into_iter().enumerate() {
                let (focus, start) = ((arity > 0).then_some(kind), Move::Start(task.call.clone()));
                let is_ready =
                    task.waits.is_empty() || task.waits.iter().any(|event| config.fired.contains(event));
                let config = Config { pending: vec![(Task { waits: vec![], ..task }, 1)], ..config.clone() };
                if is_ready && self.bounds.contains_key(&(control, focus)) && config.moves().contains(&start)
                {
                    let mut facts = self.facts(control, focus);
                    facts.push(minus(&Linear::constant(Integer::ONE), &unknown(COUNT, kind)));
                    self.follow(control, Some(kind), &config, &start, facts)?;
                }
            }
        }
        Ok(())
    }

    /// Forms that are at most 0.
    fn facts(&self, control: usize, focus: Option<usize>) -> Vec<Form> {
        let keys = [Some((control, None)), focus.map(|kind| (control, Some(kind)))];
        let bounds = keys.into_iter().flatten().flat_map(|key| &self.bounds[&key]);
        bounds.map(|(form, bound, _)| form.clone().shifted(&-bound)).collect()
    }

    /// `None` if no point meets the facts.
    fn polyhedron(&mut self, facts: &[Form]) -> Result<Option<Polyhedron>, Stop> {
        self.effort = self.effort.checked_sub(10).ok_or(Stop::GaveUp)?;
        let constraints: Vec<_> = facts.iter().map(|fact| Constraint::AtMostZero(rational(fact))).collect();
        Ok(Polyhedron::new(4 * MOST_UNKNOWNS, &constraints, self.deadline).map_err(|_| Stop::GaveUp)?.ok())
    }

    /// Makes a move, and all the choices and tests that follow it at once.
    fn follow(
        &mut self,
        from: usize,
        started: Option<usize>,
        config: &Config,
        next: &Move,
        facts: Vec<Form>,
    ) -> Result<(), Stop> {
        if self.polyhedron(&facts)?.is_none() {
            return Ok(());
        }
        let (config, step) = self.runner.step(config, next, None).ok_or(Stop::GaveUp)?;
        let choice = match (step.ending, config.worker(step.buffer).map(|worker| &worker.pause)) {
            (Some(Ending::Failed(_) | Ending::Stuck(_)), _) => return Err(Stop::GaveUp),
            (_, Some(Pause::Choice(_, operands, _))) => operands,
            _ => return self.arrive(Some(from), started, config, &facts),
        };
        let Some((comparison, form)) = step.test else {
            let moves = config.moves();
            if choice.iter().any(|operand| operand.as_int().is_none()) || moves.len() > MAX_CHOICES {
                return Err(Stop::GaveUp);
            }
            return moves
                .iter()
                .try_for_each(|next| self.follow(from, started, &config, next, facts.clone()));
        };
        let (one, negated) = (&Integer::ONE, form.scaled(&Integer::NEG_ONE));
        let (below, above) = (form.clone().shifted(one), negated.clone().shifted(one));
        let ways = match comparison {
            Comparison::Less | Comparison::GreaterOrEqual => {
                vec![(0.cmp(&1), vec![below]), (1.cmp(&0), vec![negated])]
            }
            Comparison::Greater | Comparison::LessOrEqual => {
                vec![(0.cmp(&1), vec![form]), (1.cmp(&0), vec![above])]
            }
            _ => vec![(0.cmp(&1), vec![below]), (0.cmp(&0), vec![form, negated]), (1.cmp(&0), vec![above])],
        };
        ways.into_iter().try_for_each(|(order, more)| {
            let next = Move::Choose(step.buffer, Value::Bool(comparison.holds(order)));
            self.follow(from, started, &config, &next, [facts.clone(), more].concat())
        })
    }

    /// The configuration's pending tasks are those that the step has posted.
    fn arrive(
        &mut self,
        from: Option<usize>,
        started: Option<usize>,
        mut config: Config,
        facts: &[Form],
    ) -> Result<(), Stop> {
        let mut counts: Vec<Form> = (0..self.kinds.len())
            .map(|kind| from.map_or(Linear::constant(Integer::ZERO), |_| unknown(COUNT, kind)))
            .collect();
        started.into_iter().for_each(|kind| counts[kind].constant -= Integer::ONE);
        let mut posted = vec![];
        for (mut task, count) in std::mem::take(&mut config.pending) {
            let mut arguments = vec![];
            task.call
                .args
                .iter_mut()
                .for_each(|value| take_forms(value, self.are_locals_wide, ARGUMENT, &mut arguments));
            let Some(kind) = self.kinds.get_index_of(&task) else {
                self.kinds.insert(task, arguments.len());
                return Err(if self.kinds.len().max(arguments.len()) < MOST_UNKNOWNS / 2 {
                    Stop::Again
                } else {
                    Stop::GaveUp
                });
            };
            counts[kind].constant += Integer::from(count);
            posted.extend((!arguments.is_empty()).then_some((kind, arguments)));
        }
        // Forgetting the order of a queue only adds runs, and so does forgetting a cancel.
        config.queues.clear();
        let mut state = vec![];
        for (value, &is_wide) in config.world.globals.iter_mut().zip(&self.is_wide) {
            value.iter_mut().for_each(|value| take_forms(value, is_wide, STATE, &mut state));
        }
        for worker in &mut config.workers {
            let held = match &mut worker.pause {
                Pause::Effect(_, operands, _) => &mut operands[..],
                Pause::Write(_, value, _) => std::slice::from_mut(value),
                _ => &mut [],
            };
            worker
                .thread
                .values_mut()
                .chain(held)
                .for_each(|value| take_forms(value, self.are_locals_wide, STATE, &mut state));
        }
        let to = self.controls.insert_full(config).0;
        if self.controls.len() > MOST_CONTROLS || state.len() > MOST_UNKNOWNS / 2 {
            return Err(Stop::GaveUp);
        }
        let Some(mut polyhedron) = self.polyhedron(facts)? else { return Ok(()) };
        self.admit((to, None), &mut polyhedron, [&state, &counts, &[]])?;
        for (kind, arguments) in posted {
            self.admit((to, Some(kind)), &mut polyhedron, [&state, &counts, &arguments])?;
        }
        for kind in 0..self.kinds.len() {
            let Some(known) = from.and_then(|from| self.bounds.get(&(from, Some(kind)))) else { continue };
            let rename = |kind, index| unknown(if kind == ARGUMENT { WATCHER } else { kind }, index);
            let own = known.iter().map(|(form, bound, _)| substituted(form, rename).shifted(&-bound));
            let least = Linear::constant(Integer::from(1 + u8::from(started == Some(kind))));
            let all: Vec<Form> =
                facts.iter().cloned().chain(own).chain([minus(&least, &unknown(COUNT, kind))]).collect();
            if let Some(mut polyhedron) = self.polyhedron(&all)? {
                let arguments: Vec<Form> =
                    (0..self.kinds[kind]).map(|index| unknown(WATCHER, index)).collect();
                self.admit((to, Some(kind)), &mut polyhedron, [&state, &counts, &arguments])?;
            }
        }
        Ok(())
    }

    /// Loosens the bounds until they hold of the `values` of each kind of unknown, all over the polyhedron.
    fn admit(
        &mut self,
        key: (usize, Option<usize>),
        polyhedron: &mut Polyhedron,
        values: [&[Form]; 3],
    ) -> Result<(), Stop> {
        let old = self.bounds.remove(&key);
        let mut has_changed = old.is_none();
        let fresh = || templates(values.map(<[Form]>::len)).into_iter().map(|form| (form, None, 0)).collect();
        let old: Vec<_> = old.map_or_else(fresh, |old| {
            old.into_iter().map(|(form, bound, moves)| (form, Some(bound), moves)).collect()
        });
        self.effort = self.effort.checked_sub(old.len() as u64).ok_or(Stop::GaveUp)?;
        let mut new = vec![];
        for (form, bound, moves) in old {
            let negated =
                substituted(&form, |kind, index| values[kind][index].clone()).scaled(&Integer::NEG_ONE);
            let most =
                match polyhedron.minimise(&rational(&negated), self.deadline).map_err(|_| Stop::GaveUp)? {
                    Optimum::At { value, .. } => Some((-value).floor()),
                    _ => None,
                };
            let holds = most.as_ref().zip(bound.as_ref()).is_some_and(|(most, bound)| most <= bound);
            has_changed |= !holds;
            let next = match most {
                _ if holds => bound,
                most if moves <= PATIENCE[0] => most,
                Some(most) if moves <= PATIENCE[0] + PATIENCE[1] => {
                    self.thresholds.range(most..).next().cloned()
                }
                // The last number of the program may be the limit of a counter.
                Some(most) => self.thresholds.last().filter(|&last| *last >= most).cloned(),
                None => None,
            };
            new.extend(next.map(|bound| (form, bound, moves + u8::from(!holds))));
        }
        self.bounds.insert(key, new);
        if has_changed && !self.pending.contains(&key.0) {
            self.pending.push_back(key.0);
        }
        Ok(())
    }
}

fn rational(form: &Form) -> Linear<usize, Rational> {
    form.map(|factor| factor.clone().into())
}

/// For so many unknowns of each kind. With arguments, only the forms that have one.
fn templates(sizes: [usize; 3]) -> Vec<Form> {
    let [state, counts, arguments] =
        [STATE, COUNT, ARGUMENT].map(|kind| Vec::from_iter((0..sizes[kind]).map(|at| unknown(kind, at))));
    let pairs = |all: &[Form]| {
        Vec::from_iter(
            (0..all.len())
                .flat_map(|b| (0..b).map(move |a| (a, b)))
                .map(|(a, b)| (all[a].clone(), all[b].clone())),
        )
    };
    let mut sums: Vec<Form> = pairs(&counts).iter().map(|(a, b)| a.plus(&Integer::ONE, b)).collect();
    if counts.len() > 2 {
        sums.push(
            counts.iter().fold(Linear::constant(Integer::ZERO), |sum, count| sum.plus(&Integer::ONE, count)),
        );
    }
    let (own, others) = if arguments.is_empty() { (&state, &[][..]) } else { (&arguments, &state[..]) };
    let mut forms = own.clone();
    let with_others = own.iter().flat_map(|a| others.iter().map(move |b| (a.clone(), b.clone())));
    forms.extend(
        pairs(own)
            .into_iter()
            .chain(with_others)
            .flat_map(|(a, b)| [minus(&a, &b), a.plus(&Integer::ONE, &b)]),
    );
    if arguments.is_empty() {
        // A variable often counts the pending tasks of a kind or two, or what they have left of a stock.
        let tallies = || counts.iter().chain(&sums);
        forms.extend(
            state.iter().flat_map(|a| tallies().flat_map(move |b| [minus(a, b), a.plus(&Integer::ONE, b)])),
        );
        forms.extend(pairs(&state).iter().flat_map(|(a, b)| {
            counts.iter().flat_map(move |c| [minus(&minus(a, b), c), minus(&minus(b, a), c)])
        }));
        forms.extend(tallies().cloned());
    }
    forms.into_iter().flat_map(|form| [form.scaled(&Integer::NEG_ONE), form]).collect()
}
