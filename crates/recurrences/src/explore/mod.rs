//! Symbolic execution of `ir`, which makes a relation's paths. Its charges are those of `ir`'s lowering.

mod calls;
mod loops;
mod numbers;
mod operations;
mod patterns;
mod values;

use std::rc::Rc;

use quod_ir::{Charge, CtorId, Expr, ExprKind, FunctionId, Literal, Program, Type};
use quod_its::{Poly, Var};
use quod_report::{Diagnostic, Span};

use self::numbers::Computed;
use self::values::Value;
use crate::Unknown;
use crate::engine::Engine;
use crate::guard::Guard;
use crate::relation::{Code, Path, Relation, Shape, Step};

/// Above so many, the states after a statement are merged where they can be.
const FEW_STATES: usize = 12;
const MOST_PATHS: usize = 1500;
const MOST_EVALUATIONS: usize = 200_000;
/// A contract that allows a number so much, about `Int.MaxValue / 2`, only keeps it within its type.
const LEAST_LIMIT: i64 = (1 << 30) - 16;

type Explored<T> = Result<T, Unknown>;
type Outcomes = Vec<(State, Value)>;

#[derive(Clone)]
struct State {
    steps: Vec<Rc<Step>>,
    /// What the steps say without a split into cases.
    guard: Guard,
    cost: Poly,
    /// Of the innermost function.
    variables: Vec<Value>,
    /// What is known of the constructors of sealed values, by their numbers.
    opened: Vec<(u32, Value)>,
    excluded: Vec<(u32, CtorId)>,
    computed: Vec<(Computed, Poly)>,
}

impl State {
    fn push(&mut self, step: Step) {
        match &step {
            Step::Test(atoms) | Step::Check(atoms) => atoms.iter().for_each(|atom| self.guard.add(atom)),
            Step::Known(atom) | Step::Range(atom) => self.guard.add(atom),
            _ => {}
        }
        self.steps.push(step.into());
    }

    /// From step `first` on, a test such as `n < Int.MaxValue` becomes a range, so that it stands in for no size.
    fn demote_limits(&mut self, first: usize) {
        for step in self.steps.iter_mut().skip(first) {
            if let Step::Test(atoms) = &**step
                && let [atom] = &atoms[..]
                && *atom.constant() >= LEAST_LIMIT.into()
            {
                *step = Step::Range(atom.clone()).into();
            }
        }
    }

    fn tested(mut self, atoms: &[Poly]) -> Option<State> {
        self.guard.allows(atoms).then_some(())?;
        if atoms.iter().any(|atom| atom.as_constant().is_none()) {
            self.push(Step::Test(atoms.into()));
        }
        Some(self)
    }
}

struct Explorer<'e, 'p> {
    engine: &'e Engine<'p>,
    program: &'p Program,
    relation: Relation,
    paths: Vec<Path>,
    /// The functions that are being expanded, each with the place of its call. The relation's own comes first.
    stack: Vec<(FunctionId, Span)>,
    /// The states in which the innermost has met a `return`.
    returns: Outcomes,
    /// It is in a contract.
    is_free: bool,
    evaluations: usize,
}

pub fn explore(engine: &Engine, code: Code, shapes: &[Shape]) -> Relation {
    let (program, id) = (engine.program, code.function());
    let relation = Relation {
        code,
        span: program[id].span,
        inputs: vec![],
        outputs: vec![],
        carried: vec![],
        key: None,
        paths: Ok(vec![]),
        temporaries: 0,
        calls_supplied: false,
    };
    let (paths, stack, returns) = (vec![], vec![(id, program[id].span)], vec![]);
    let mut explorer =
        Explorer { engine, program, relation, paths, stack, returns, is_free: false, evaluations: 0 };
    let state = State {
        steps: vec![],
        guard: Guard::default(),
        cost: Poly::ZERO,
        variables: vec![Value::Unknown; program[id].variables.len()],
        opened: vec![],
        excluded: vec![],
        computed: vec![],
    };
    let explored = match code {
        Code::Function(_) => explorer.function_relation(state, shapes),
        Code::Loop(_, index) => explorer.loop_relation(state, index, shapes),
        Code::Entry(_, clause) => explorer.entry_relation(state, shapes, clause),
    };
    Relation { paths: explored.map(|()| explorer.paths), ..explorer.relation }
}

fn unsupported<T>(span: Span, construct: &str) -> Explored<T> {
    Err(Unknown::Unsupported(Diagnostic::at(span, format!("{construct} is not supported by inference"))))
}

impl<'p> Explorer<'_, 'p> {
    fn function(&self) -> &'p quod_ir::Function {
        &self.program[self.stack[self.stack.len() - 1].0]
    }

    fn temporary(&mut self) -> Var {
        self.relation.temporaries += 1;
        Var::temporary(self.relation.temporaries - 1)
    }

    fn pay_times(&self, state: &mut State, charge: Charge, times: &Poly) {
        let amount = self.engine.costs.amount(self.engine.resource, charge) as i64;
        if !self.is_free {
            state.cost = state.cost.plus(&amount.into(), times);
        }
    }

    fn pay(&self, state: &mut State, charge: Charge) {
        self.pay_times(state, charge, &Poly::ONE);
    }

    fn finish(&mut self, state: &State, outputs: Option<Vec<Poly>>) {
        self.paths.push(Path { steps: state.steps.clone(), cost: state.cost.clone(), outputs });
    }

    /// The run may throw here.
    fn stop(&mut self, state: &State) {
        self.finish(state, None);
    }

    /// The run throws unless all of `atoms` hold.
    fn check(&mut self, state: State, atoms: &[Poly]) -> Option<State> {
        let mut failures = atoms.iter().filter_map(|atom| state.clone().tested(&[atom.complement()]));
        if self.engine.variant.is_strict {
            failures.for_each(|failure| self.stop(&failure));
        } else if failures.next().is_some() {
            self.stop(&state);
        }
        let mut passed = state.guard.allows(atoms).then_some(state)?;
        passed.push(Step::Check(atoms.into()));
        Some(passed)
    }

    fn evaluate(&mut self, mut state: State, expr: &'p Expr) -> Explored<Outcomes> {
        self.evaluations += 1;
        if self.evaluations > MOST_EVALUATIONS || self.paths.len() > MOST_PATHS {
            return Err(Unknown::TooLarge);
        }
        if self.evaluations.is_multiple_of(64) {
            self.engine.check_limits()?;
        }
        let mut outcomes = vec![];
        match &expr.kind {
            ExprKind::Literal(literal) => outcomes.push((state, Value::of(literal))),
            ExprKind::Var(var) => {
                let value = state.variables[var.index()].clone();
                outcomes.push((state, value));
            }
            ExprKind::Op(op, operands) => {
                for (state, values) in self.operands(state, operands)? {
                    outcomes.extend(self.operate(state, *op, values, operands, expr)?);
                }
            }
            ExprKind::And(operands) | ExprKind::Or(operands) => {
                let decisive = matches!(expr.kind, ExprKind::Or(_));
                self.pay(&mut state, Charge::Operator);
                let mut undecided = vec![state];
                for operand in operands {
                    for state in std::mem::take(&mut undecided) {
                        for (state, holds) in self.branch(state, operand)? {
                            match holds == decisive {
                                true => outcomes.push((state, Value::truth(holds))),
                                false => undecided.push(state),
                            }
                        }
                    }
                }
                outcomes.extend(undecided.into_iter().map(|state| (state, Value::truth(!decisive))));
            }
            ExprKind::If(condition, yes, no) => {
                self.pay(&mut state, Charge::If);
                for (state, holds) in self.branch(state, condition)? {
                    outcomes.extend(self.evaluate(state, if holds { yes } else { no })?);
                }
            }
            ExprKind::Match(scrutinee, cases) => {
                for (state, value) in self.evaluate(state, scrutinee)? {
                    outcomes.extend(self.matching(state, value, &scrutinee.ty, cases)?);
                }
            }
            ExprKind::Block(statements) => {
                outcomes.push((state, Value::Unknown));
                for statement in statements {
                    let before = std::mem::take(&mut outcomes).into_iter().map(|it| (it.0, Value::Unknown));
                    for (state, _) in self.merged(before.collect(), &Type::Unit) {
                        outcomes.extend(self.evaluate(state, statement)?);
                    }
                }
            }
            ExprKind::Let(var, value) | ExprKind::Assign(var, value) => {
                for (mut state, value) in self.evaluate(state, value)? {
                    state.variables[var.index()] = value;
                    outcomes.push((state, Value::Unknown));
                }
            }
            ExprKind::While(..) | ExprKind::For { .. } => outcomes = self.enter_loop(state, expr)?,
            ExprKind::Return(value) => {
                let returned = self.evaluate(state, value)?;
                self.returns.extend(returned);
            }
            // A run that throws in a gap costs no more than one that goes on.
            ExprKind::Assert(_)
                if self
                    .program
                    .gap(expr)
                    .is_some_and(|gap| !(gap.may_throw && self.engine.variant.is_strict)) =>
            {
                outcomes.push((state, Value::Unknown))
            }
            ExprKind::Assert(condition) => {
                let passed = self.contract(state, std::slice::from_ref(condition))?;
                outcomes.extend(passed.into_iter().map(|state| (state, Value::Unknown)));
            }
            ExprKind::Detached { .. } => return unsupported(expr.span, "an evaluation in another cache"),
            _ => return unsupported(expr.span, "this construct"),
        }
        if outcomes.len() > MOST_PATHS { Err(Unknown::TooLarge) } else { Ok(outcomes) }
    }

    fn operands(&mut self, state: State, operands: &'p [Expr]) -> Explored<Vec<(State, Vec<Value>)>> {
        let mut all = vec![(state, vec![])];
        for operand in operands {
            for (state, earlier) in std::mem::take(&mut all) {
                let outcomes = self.evaluate(state, operand)?;
                let with = |(state, value)| (state, earlier.iter().cloned().chain([value]).collect());
                all.extend(self.merged(outcomes, &operand.ty).into_iter().map(with));
            }
        }
        Ok(all)
    }

    fn branch(&mut self, state: State, condition: &'p Expr) -> Explored<Vec<(State, bool)>> {
        Ok(self
            .evaluate(state, condition)?
            .into_iter()
            .flat_map(|(state, value)| truth(state, &value))
            .collect())
    }

    /// The states in which the conditions hold. What cannot be followed in them is taken to go either way.
    fn contract(&mut self, state: State, conditions: &'p [Expr]) -> Explored<Vec<State>> {
        let mut states = vec![state];
        for condition in conditions {
            if condition.contains(|part| matches!(part.kind, ExprKind::Assign(..) | ExprKind::Return(_))) {
                return unsupported(condition.span, "an assignment in a contract");
            }
            for state in std::mem::take(&mut states) {
                let (was_free, depth, returns) = (
                    std::mem::replace(&mut self.is_free, true),
                    self.stack.len(),
                    std::mem::take(&mut self.returns),
                );
                let (known, ways) = (state.steps.len(), self.branch(state.clone(), condition));
                self.stack.truncate(depth);
                (self.is_free, self.returns) = (was_free, returns);
                let ways = match ways {
                    Err(Unknown::Unsupported(_)) => vec![(state.clone(), true), (state, false)],
                    other => other?,
                };
                // An input that is ruled out is no fault, but an overflow on the way may let one in.
                let rules_out = self.engine.variant.is_strict
                    && depth == 1
                    && matches!(self.relation.code, crate::relation::Code::Entry(..));
                for (mut state, holds) in ways {
                    if holds {
                        if !self.engine.variant.is_strict && !self.engine.variant.uses_limits {
                            state.demote_limits(known);
                        }
                        states.push(state)
                    } else if !rules_out {
                        self.stop(&state)
                    }
                }
            }
        }
        Ok(states)
    }

    /// Where there are many, those that have made the same calls become one, which knows only what they share.
    fn merged(&mut self, outcomes: Outcomes, ty: &Type) -> Outcomes {
        if outcomes.len() <= FEW_STATES {
            return outcomes;
        }
        let last_call =
            |state: &State| state.steps.iter().rfind(|it| matches!(***it, Step::Call(_))).map(Rc::as_ptr);
        let mut groups: Vec<Outcomes> = vec![];
        for outcome in outcomes {
            let is_alike = |group: &&mut Outcomes| {
                last_call(&group[0].0) == last_call(&outcome.0)
                    && group[0].0.cost.terms() == outcome.0.cost.terms()
            };
            match groups.iter_mut().find(is_alike) {
                Some(group) => group.push(outcome),
                None => groups.push(vec![outcome]),
            }
        }
        groups.into_iter().map(|group| self.join(group, ty)).collect()
    }

    fn join(&mut self, mut group: Outcomes, ty: &Type) -> (State, Value) {
        let (mut joined, mut value) = group.pop().expect("a group has a member");
        for (other, _) in &group {
            let shared = joined.steps.iter().zip(&other.steps).take_while(|(a, b)| Rc::ptr_eq(a, b)).count();
            joined.steps.truncate(shared);
            joined.guard = Guard::default()
                .and(joined.guard.atoms().iter().filter(|it| other.guard.atoms().contains(it)));
            joined.cost =
                joined.cost.with_constant(joined.cost.constant().max(other.cost.constant()).clone());
            joined.opened.retain(|known| other.opened.contains(known));
            joined.excluded.retain(|known| other.excluded.contains(known));
            joined.computed.retain(|known| other.computed.contains(known));
        }
        for (at, variable) in self.function().variables.iter().enumerate() {
            if group.iter().any(|other| other.0.variables[at] != joined.variables[at]) {
                joined.variables[at] = self.fresh(&mut joined, &variable.ty);
            }
        }
        if group.iter().any(|other| other.1 != value) {
            value = self.fresh(&mut joined, ty);
        }
        (joined, value)
    }
}

/// The ways in which a boolean can go.
fn truth(state: State, value: &Value) -> Vec<(State, bool)> {
    match value {
        Value::Int { exact, .. } if let Some(value) = exact.as_constant() => vec![(state, !value.is_zero())],
        Value::Int { exact, .. } => {
            let yes = state.clone().tested(&[exact - &Poly::ONE]).map(|state| (state, true));
            yes.into_iter().chain(state.tested(&[-exact]).map(|state| (state, false))).collect()
        }
        _ => vec![(state.clone(), true), (state, false)],
    }
}

impl Value {
    fn of(literal: &Literal) -> Value {
        match literal {
            Literal::Bool(value) => Value::truth(*value),
            Literal::Int(value) => Value::int(quod_math::Int::from(value.clone())),
            _ => Value::Unknown,
        }
    }
}
