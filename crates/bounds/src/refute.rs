//! Counterexamples. The solver and the generator only propose inputs: the interpreter decides.

use quod_cfg::FailureKind;
use quod_cfg::machine::{Checks, Failure, Machine, Phase, Settings, Stop, Thread, World};
use quod_ir::{Cost, DataId, Expr, ExprKind, FunctionId, Literal, Op, Program, Tag, Type, Value};
use quod_report::Deadline;
use rustc_hash::FxHashSet;

use crate::inputs::{Generator, Input, smaller};
use crate::subject::Subject;
use crate::test_cache::{Test, TestCache};

/// Instructions for a quick try, and for an input that is the last hope.
pub const LITTLE_FUEL: u64 = 100_000;
pub const MUCH_FUEL: u64 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    /// The checks in the body, and the claim to keep the cache.
    Body,
    Clause(usize),
}

#[derive(Clone)]
pub enum Counterexample {
    Fails(Input, Box<Failure>),
    /// Two calls whose arguments are in order and whose results are not.
    OutOfOrder([(Input, Value); 2]),
}

pub struct Refuter<'a> {
    pub subject: &'a Subject<'a>,
    pub machine: &'a Machine,
    pub test_cache: &'a dyn TestCache,
}

fn has_cells(program: &Program, data: DataId) -> bool {
    program[data].constructors.iter().flat_map(|&ctor| &program[ctor].fields).any(|field| field.is_cell)
}

impl Refuter<'_> {
    pub fn settings(&self, checks: Checks) -> Settings {
        Settings {
            checks,
            trap_overflow: true,
            shared_identities: self.subject.options.shared_lazy_vals,
            ..Settings::default()
        }
    }

    pub fn world(&self, input: &Input) -> World {
        World { cache: input.cache.clone(), arrays: input.arrays.clone(), ..World::new(self.machine) }
    }

    fn run(&self, function: FunctionId, input: &Input, checks: Checks, fuel: &mut u64) -> Stop {
        let mut thread = Thread::start(self.machine, self.settings(checks), function, input.args.clone());
        thread.run(self.machine, &mut self.world(input), fuel)
    }

    pub fn result(&self, function: FunctionId, input: &Input) -> Option<(Value, Cost)> {
        match self.run(function, input, Checks::Clause(None), &mut { LITTLE_FUEL }) {
            Stop::Returned(value, cost) if self.could_exist(input) => Some((value, cost)),
            _ => None,
        }
    }

    fn failure(
        &self,
        function: FunctionId,
        target: Target,
        input: &Input,
        fuel: &mut u64,
    ) -> Option<Failure> {
        let (clause, phase) = match target {
            Target::Body => (None, [Phase::Body, Phase::Postcondition]),
            Target::Clause(index) => (Some(index), [Phase::Postcondition; 2]),
        };
        match self.run(function, input, Checks::Clause(clause), fuel) {
            // In an old cache, a contract can meet a closure whose precondition is not yet true. That is no fault.
            Stop::Failed(failure)
                if clause.is_some()
                    && failure.kind == FailureKind::Precondition
                    && self.subject[failure.function].invariant_reads =>
            {
                None
            }
            Stop::Failed(failure)
                if (phase.contains(&failure.phase)
                    || clause.is_none() && failure.kind == FailureKind::Overflow)
                    && self.could_exist(input)
                    && self.could_arrive(function, input)
                    && !self.rests_on_initialisation(function) =>
            {
                Some(failure)
            }
            _ => None,
        }
    }

    /// Whether each closure in the arguments has a way to `function`, and its type parameters have enough values.
    fn could_arrive(&self, function: FunctionId, input: &Input) -> bool {
        let is_stranger = |&(position, lambda): &(usize, FunctionId)| {
            input.args[position].as_object().is_some_and(|object| object.tag == Tag::Closure(lambda))
        };
        let mut pending = Vec::from_iter(input.args.iter().chain(input.arrays.iter().flatten()));
        let mut lambdas = FxHashSet::default();
        let mut names: FxHashSet<u64> = FxHashSet::default();
        while let Some(value) = pending.pop() {
            names.extend(if let Value::Name(name) = value { Some(name) } else { None });
            let Some(object) = value.as_object() else { continue };
            pending.extend(&object.fields);
            lambdas.extend(if let Tag::Closure(lambda) = object.tag { Some(lambda) } else { None });
        }
        (names.len() <= 1 || !self.subject.program[function].attributes.bounded_types)
            && !self.subject.strangers_to(function).iter().any(is_stranger)
            && lambdas.into_iter().all(|lambda| self.subject.could_bring(lambda, function))
    }

    /// A nested function is refuted only on arguments that a run of its parent gives it.
    fn within(
        &self,
        parent: FunctionId,
        function: FunctionId,
        target: Target,
        input: &Input,
        fuel: &mut u64,
    ) -> Option<Counterexample> {
        let Stop::Failed(outer) = self.run(parent, input, Checks::All, fuel) else { return None };
        let is_reached = outer.function == function
            && outer.phase != Phase::Precondition
            && self.could_exist(input)
            && !self.subject.program[function].params.iter().any(|&param| {
                self.subject
                    .graph
                    .holds_array(&self.subject.program, &self.subject.program[function][param].ty)
            });
        let inner = is_reached.then(|| Input { args: outer.args, ..Input::default() })?;
        let failure = self.failure(function, target, &inner, &mut { MUCH_FUEL })?;
        Some(Counterexample::Fails(inner, Box::new(failure)))
    }

    /// A replay computes each global when it is read, and a singleton's members at each mention. State can tell.
    fn rests_on_initialisation(&self, function: FunctionId) -> bool {
        let (program, graph) = (&self.subject.program, &self.subject.graph);
        let (mut uses_state, mut repeats) = (false, false);
        graph.explore(program, program[function].exprs(), |expr| {
            uses_state |= graph.uses_state(program, expr);
            repeats |= matches!(expr.kind, ExprKind::Op(Op::Construct(ctor), _)
                if program[ctor].singleton && program[ctor].members.iter().any(|&member| graph.is_stateful(program, member)));
            true
        });
        repeats || uses_state && graph.initialisers_use_state(program)
    }

    /// Whether the program could have made the input's objects, and the calls in its cache. A closure that fails
    /// when it is run is taken to be one that it could not.
    pub fn could_exist(&self, input: &Input) -> bool {
        let (program, mut fuel) = (&self.subject.program, MUCH_FUEL);
        let mut passes = |function: FunctionId, args: Vec<Value>| {
            let mut allowance = fuel.min(LITTLE_FUEL);
            fuel -= allowance;
            let stop =
                self.run(function, &Input { args, ..input.clone() }, Checks::Clause(None), &mut allowance);
            fuel += allowance;
            matches!(stop, Stop::Returned(..))
        };
        let items = input.arrays.iter().flatten();
        let is_widened = |item: &Value| matches!(item.as_object().map(|it| it.tag), Some(Tag::Constructor(ctor)) if program[program[ctor].data].widened);
        if items.clone().any(is_widened) {
            return false;
        }
        let mut pending: Vec<&Value> =
            input.args.iter().chain(input.cache.keys().flat_map(|(_, args)| args)).chain(items).collect();
        while let Some(value) = pending.pop() {
            let Some(object) = value.as_object() else { continue };
            pending.extend(&object.fields);
            let possible = match object.tag {
                Tag::Outside => false,
                // Only its methods know which values its variables can have.
                Tag::Constructor(ctor) if has_cells(program, program[ctor].data) => false,
                Tag::Constructor(ctor) => {
                    let mut narrowed =
                        program[ctor].fields.iter().zip(&object.fields).filter_map(|(field, value)| {
                            Some((field.narrowed.as_ref()?, value.as_object()?))
                        });
                    let may_be_ill_typed = |field: &quod_ir::Field| matches!(field.ty, Type::Data(data) if program[data].widened && data != program[ctor].data);
                    !program[ctor].fields.iter().any(may_be_ill_typed)
                        && narrowed.all(|(allowed, part)| {
                            allowed.iter().any(|&ctor| part.tag == Tag::Constructor(ctor))
                        })
                        && program[ctor].members.iter().all(|&member| passes(member, vec![value.clone()]))
                }
                Tag::Closure(lambda) => {
                    let arguments = Generator::new(self.subject).arguments(lambda, 1);
                    self.is_written(lambda, &object.fields)
                        && arguments.is_some_and(|all| {
                            passes(lambda, [&object.fields, &all[object.fields.len()..]].concat())
                        })
                }
            };
            if !possible {
                return false;
            }
        }
        let mut keys: Vec<_> = input.cache.keys().collect();
        keys.sort_by_key(|key| {
            (key.0, format!("{:?}", key.1.iter().filter_map(Value::as_int).collect::<Vec<_>>()))
        });
        keys.into_iter().all(|(function, args)| passes(*function, args.clone()))
    }

    /// Whether some place makes this closure. A literal counts as captured, but has only the value that is written.
    fn is_written(&self, lambda: FunctionId, captured: &[Value]) -> bool {
        let can_be = |(operand, value): (&Expr, &Value)| match &operand.kind {
            ExprKind::Literal(Literal::Int(written)) => value.as_int() == Some(written),
            ExprKind::Literal(Literal::Bool(written)) => value.is_true() == *written,
            _ => true,
        };
        let mut found = false;
        for body in self.subject.program.functions.iter().flat_map(|function| &function.body) {
            body.walk(&mut |expr| {
                found |= matches!(&expr.kind, ExprKind::Op(Op::Closure(made), operands)
                    if *made == lambda && operands.iter().zip(captured).all(can_be));
            });
        }
        found
    }

    /// Tries one input, and shrinks it if it fails.
    pub fn replay(
        &self,
        function: FunctionId,
        target: Target,
        mut input: Input,
        fuel: u64,
        deadline: &Deadline,
    ) -> Option<Counterexample> {
        const SHRINK_DEPTH: usize = 8;
        if self.subject.program[function].attributes.parent.is_some() {
            return None;
        }
        let mut failure = self.failure(function, target, &input, &mut { fuel })?;
        let mut budget = 4 * MUCH_FUEL;
        'shrinking: while budget > 0 && !deadline.expired() {
            let replacements = input.args.iter().enumerate().flat_map(|(index, arg)| {
                smaller(self.subject, arg, SHRINK_DEPTH).into_iter().map(move |value| (index, value))
            });
            let with = |(index, value): (usize, Value)| {
                let mut simpler = input.clone();
                simpler.args[index] = value;
                simpler
            };
            let uncached =
                (input.cache.size() > 0).then(|| Input { cache: Default::default(), ..input.clone() });
            for simpler in uncached.into_iter().chain(replacements.map(with)).collect::<Vec<_>>() {
                if deadline.expired() {
                    break;
                }
                let mut allowance = fuel.min(budget);
                budget -= allowance;
                let failed = self.failure(function, target, &simpler, &mut allowance);
                budget = (budget + allowance).saturating_sub(1000);
                if let Some(failed) = failed {
                    (input, failure) = (simpler, failed);
                    continue 'shrinking;
                }
            }
            break;
        }
        Some(Counterexample::Fails(input, Box::new(failure)))
    }

    /// Tries inputs of growing size.
    pub fn test(&self, function: FunctionId, target: Target, deadline: &Deadline) -> Option<Counterexample> {
        const ROUNDS: [(usize, usize); 9] =
            [(1, 20), (2, 40), (3, 60), (5, 60), (8, 40), (16, 20), (40, 8), (200, 4), (2000, 3)];
        let test = Test::new(self.subject, target);
        if self.test_cache.contains(function, test) {
            return None;
        }
        let mut generator = Generator::new(self.subject);
        let (mut budget, mut endless) = (MUCH_FUEL, 0);
        let parent = self.subject.program[function].attributes.parent;
        for size in ROUNDS.into_iter().flat_map(|(size, tries)| std::iter::repeat_n(size, tries)) {
            let Some(input) = generator.input(parent.unwrap_or(function), size) else { continue };
            // If tiny inputs keep running out of fuel, only the runs that end early are worth waiting for.
            let fuel = if endless > 2 { LITTLE_FUEL / 100 } else { LITTLE_FUEL * (1 + size as u64 / 200) };
            let mut left = fuel;
            if let Some(parent) = parent {
                if let Some(found) = self.within(parent, function, target, &input, &mut left) {
                    return Some(found);
                }
            } else if self.failure(function, target, &input, &mut left).is_some() {
                return self.replay(function, target, input, fuel, deadline);
            }
            deadline.check().ok()?;
            endless += usize::from(left == 0 && size <= 2);
            let Some(rest) = budget.checked_sub(fuel - left) else { break };
            budget = rest;
        }
        self.test_cache.insert(function, test);
        None
    }

    pub fn out_of_order(&self, function: FunctionId, proposed: Option<[Input; 2]>) -> Option<Counterexample> {
        if self.subject.program[function].attributes.parent.is_some() {
            return None;
        }
        let mut generator = Generator::new(self.subject);
        let generated = (0..300).filter_map(|round| {
            let low = generator.arguments(function, round / 10)?;
            let raise = |arg: &Value| {
                arg.as_int().map_or(arg.clone(), |value| Value::Int(value + generator.rng.u8(..2)))
            };
            let high = low.iter().map(raise).collect();
            Some([low, high].map(|args| Input { args, ..Input::default() }))
        });
        generated.chain(proposed).find_map(|[low, high]| {
            let in_order = low
                .args
                .iter()
                .zip(&high.args)
                .all(|(a, b)| if a.as_int().is_some() { a.as_int() <= b.as_int() } else { a == b });
            let (below, above) = (self.result(function, &low)?.0, self.result(function, &high)?.0);
            (in_order && below.as_int() > above.as_int())
                .then(|| Counterexample::OutOfOrder([(low, below), (high, above)]))
        })
    }
}
