//! Tries the ways to cut and relate the loops of a pair, until one gives a proof.

use std::collections::BTreeSet;

use quod_llvm::alias::Tags;
use quod_llvm::op::{Binary, Flags, Op};
use quod_llvm::{Instruction, Operand, Operation, Problem, Value};
use quod_report::{Deadline, Span};
use quod_smt::Pool;
use quod_smt::bits::{Terms, interruptible};

use super::choices::Habit;
use super::execute::{State, Walk};
use super::function::Function;
use super::graph::{Graph, SOURCE, TARGET};
use super::invariants::Strength;
use super::locals::Locals;
use super::loops::{Nest, plans};
use super::memory::{BLANK, INITIAL};
use super::unfold::Dag;
use super::validator::{Failure, Mode, Step, Validator};
use crate::Options;

/// Why there is no proof.
pub struct Doubt {
    pub problem: Result<(String, Span), Problem>,
    /// The arguments, and other numbers, of a run that may be wrong.
    pub arguments: Vec<Option<u64>>,
    pub numbers: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Attempt {
    plan: usize,
    strength: Strength,
    /// Whether heap blocks are local objects.
    with_heap: bool,
    habit: Option<Habit>,
    /// Whether it assumes what LLVM's passes do, though the Language Reference does not promise it.
    is_lenient: bool,
}

pub struct Prover<'a> {
    functions: &'a [Function<'a>; 2],
    undef_inputs: bool,
    pool: &'a Pool,
    deadline: &'a Deadline,
    locals: Locals,
    shared: BTreeSet<u32>,
    attempts: std::vec::IntoIter<Attempt>,
    with_heap: bool,
    copies_integers: bool,
    plans: Vec<[Nest; 2]>,
}

/// How many of the instructions say that a value is in some range, as a pass may find from its loop.
fn range_claims(function: &Function) -> usize {
    let claims = |one: &&Instruction| {
        one.flags & (Flags::NNEG | Flags::SAMESIGN | Flags::NUW | Flags::DISJOINT) != Flags::NONE
            || matches!(&one.operation, Operation::Gep(gep) if gep.nuw)
            || matches!(
                one.operation,
                Operation::Compute(Op::Binary(Binary::UDiv | Binary::URem | Binary::LShr))
            )
    };
    function.instructions().filter(claims).count()
}

/// How many copies are so short that InstCombine makes each a load and a store of an integer.
fn short_copies(function: &Function) -> usize {
    let is_short = |one: &&Instruction| {
        let copies =
            function.callee(one).is_some_and(|name| name.contains("memcpy") || name.contains("memmove"));
        copies && matches!(one.operands.get(2).and_then(Operand::literal), Some(2 | 4 | 8))
    };
    function.instructions().filter(is_short).count()
}

impl<'a> Prover<'a> {
    pub fn new(
        functions: &'a [Function<'a>; 2],
        options: &Options,
        pool: &'a Pool,
        deadline: &'a Deadline,
    ) -> Prover<'a> {
        let (locals, plans) = (Locals::new(functions, false), plans(functions));
        let has_cuts =
            |plan: &[Nest; 2]| plan.iter().flat_map(|nest| &nest.loops).any(|one| one.unrolled.is_none());
        let are_as_many = plans[0][SOURCE].loops.len() == plans[0][TARGET].loops.len();
        let strengths =
            match range_claims(&functions[TARGET]) > range_claims(&functions[SOURCE]) && are_as_many {
                true => &[Strength::Signs, Strength::Rich][..],
                false => &[Strength::None, Strength::Rich],
            };
        let first =
            Attempt { plan: 0, strength: strengths[0], with_heap: false, habit: None, is_lenient: false };
        let mut attempts: Vec<_> = (0..plans.len()).map(|plan| Attempt { plan, ..first }).collect();
        if functions[SOURCE].instructions().any(|one| super::locals::allocates(&functions[SOURCE], one)) {
            attempts.insert(1, Attempt { with_heap: true, ..first });
        }
        attempts.extend((0..plans.len().min(2)).filter(|&plan| has_cuts(&plans[plan])).map(|plan| Attempt {
            plan,
            strength: strengths[1],
            ..first
        }));
        if super::has_floats(&functions[SOURCE]) {
            attempts.extend(
                [Habit::Propagates, Habit::Folds].map(|habit| Attempt { habit: Some(habit), ..first }),
            );
        }
        let loads = functions[SOURCE].instructions().any(|one| matches!(one.operation, Operation::Load(_)));
        let copies_integers = short_copies(&functions[SOURCE]) > short_copies(&functions[TARGET]);
        if options.is_lenient && (loads || copies_integers) {
            let lenient = attempts
                .iter()
                .filter(|one| one.habit.is_none())
                .map(|&one| Attempt { is_lenient: true, ..one });
            attempts.extend(lenient.collect::<Vec<_>>());
        }
        Prover {
            copies_integers,
            functions,
            undef_inputs: !options.no_undef_inputs,
            pool,
            deadline,
            shared: locals.passed(),
            locals,
            attempts: attempts.into_iter(),
            with_heap: false,
            plans,
        }
    }

    /// Makes the next attempt, if one is left. A proof comes with its assumptions.
    pub fn attempt(&mut self) -> Option<Result<Vec<&'static str>, Doubt>> {
        let Attempt { plan, strength, with_heap, habit, is_lenient } = self.attempts.next()?;
        let copies_integers = is_lenient && self.copies_integers;
        let assumptions = [
            (is_lenient, "no load gives undef"),
            (copies_integers, "a copy of 2, 4 or 8 bytes moves them as one integer"),
        ];
        if with_heap != std::mem::replace(&mut self.with_heap, with_heap) {
            self.locals = Locals::new(self.functions, with_heap);
            self.shared = self.locals.passed();
        }
        let doubt = |problem| Doubt { problem, arguments: vec![], numbers: vec![] };
        let nests = &self.plans[plan];
        let dag = |side: usize| Dag::new(self.functions[side].body, &nests[side]);
        let Some(dags) = dag(SOURCE).zip(dag(TARGET)).map(<[Dag; 2]>::from) else {
            return Some(Err(doubt(Err(Problem::Unsupported(
                "a function with this many blocks".into(),
                self.functions[SOURCE].header.span,
            )))));
        };
        loop {
            let _span = tracing::debug_span!("attempt", plan, ?strength).entered();
            let outcome = interruptible(|| {
                let mut validator = self.validator(nests, &dags, strength);
                validator.graph.choices.habit = habit;
                (validator.graph.loads_are_defined, validator.contract.copies_integers) =
                    (is_lenient, copies_integers);
                let outcome =
                    validator.run(self.undef_inputs).map(|()| validator.contract.assumes_quiet_nans);
                (outcome, validator.model, validator.hints)
            });
            return Some(match outcome {
                Ok((Ok(is_quiet), ..)) => Ok(assumptions
                    .into_iter()
                    .chain([(is_quiet, "no signalling NaN meets a strict sum with zero")])
                    .filter_map(|(is_made, text)| is_made.then_some(text))
                    .collect()),
                Ok((Err(Failure::Shares(id)), ..)) => {
                    self.shared.insert(id);
                    continue;
                }
                Ok((Err(Failure::Unproved(what, span)), arguments, numbers)) => {
                    Err(Doubt { problem: Ok((what, span)), arguments, numbers })
                }
                Ok((Err(Failure::Refused(problem)), ..)) => Err(doubt(Err(problem))),
                Err(expired) => Err(doubt(Err(Problem::Expired(expired)))),
            });
        }
    }

    fn validator<'v>(
        &'v self,
        nests: &'v [Nest; 2],
        dags: &'v [Dag; 2],
        strength: Strength,
    ) -> Validator<'v> {
        let (functions, source) = (self.functions, &self.functions[SOURCE]);
        let mut graph = Graph::new(
            &source.module.layout,
            source.header.attributes.has("null_pointer_is_valid")
                || functions.iter().any(Function::has_other_spaces),
            self.deadline,
        );
        let state = State {
            guard: Terms::TRUE,
            alive: Terms::TRUE,
            last: graph.int(0, 24),
            registers: vec![],
            memory: [INITIAL].into_iter().chain(self.locals.all.iter().map(|_| BLANK)).collect(),
            live: vec![Terms::FALSE; self.locals.all.len()],
            epochs: [graph.int(0, 32); 2],
            escaped: Default::default(),
            carried: [].into(),
        };
        Validator {
            graph,
            functions,
            nests,
            dags,
            locals: &self.locals,
            shared: &self.shared,
            strength,
            pool: self.pool,
            deadline: self.deadline,
            contract: Default::default(),
            side: SOURCE,
            node: 0,
            span: source.header.span,
            mode: Mode::Normal,
            state,
            walks: [SOURCE, TARGET].map(|side| Walk::new(&functions[side], &dags[side])),
            facts: Default::default(),
            obligations: vec![],
            events: vec![],
            pure_calls: vec![],
            pure_uses: vec![],
            event_count: 0,
            accesses: vec![],
            sinks: Default::default(),
            ties: Default::default(),
            raisers: vec![],
            calls_before_trip: 0,
            sign_extended: Default::default(),
            unwinds: Default::default(),
            trips: vec![],
            leaks: vec![],
            tags: functions.each_ref().map(|function| Tags::new(function.module)),
            target_tags: vec![],
            globals: Default::default(),
            symbols: Default::default(),
            heap_objects: Default::default(),
            failures: Default::default(),
            hints: vec![],
            parameters: vec![],
            model: vec![],
        }
    }
}

impl Validator<'_> {
    fn run(&mut self, undef_inputs: bool) -> Step<()> {
        let functions = self.functions;
        let chooses = |one: &&Instruction| matches!(&one.operation, Operation::Compute(op) if *op == Op::Freeze || op.picks_floats(one.flags));
        let [old, new] = functions.each_ref().map(|function| function.instructions().filter(chooses).count());
        self.graph.choices.source_repeats = new < old;
        let has_vector = |one: &Instruction| {
            one.ty.lanes().is_some() || one.operands.iter().any(|operand| operand.ty.lanes().is_some())
        };
        self.ties.has_vectors = functions.iter().flat_map(Function::instructions).any(has_vector);
        self.contract.has_rounding_modes = super::environment::constrained_calls(functions).next().is_some();
        for side in [SOURCE, TARGET] {
            self.side = side;
            for operand in functions[side].instructions().flat_map(|one| &one.operands) {
                if let Value::Metadata(list) = &operand.value {
                    self.tags[side].declare(list);
                }
            }
        }
        for instruction in functions[TARGET].instructions() {
            let mut tags = vec![self.tag(instruction)?];
            tags.extend(
                self.tags[TARGET]
                    .fields(instruction)
                    .into_iter()
                    .map(|field| self.field_tag(field.2))
                    .collect::<Vec<_>>(),
            );
            tags.retain(|tag| *tag != 0 && !self.target_tags.contains(tag));
            self.target_tags.extend(tags);
        }
        self.side = SOURCE;
        self.enter(undef_inputs)?;
        self.run_region(&[SOURCE, TARGET], [None; 2])?;
        self.finish()?;
        self.discharge()
    }
}
