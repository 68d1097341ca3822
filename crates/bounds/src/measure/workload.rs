//! Makes the runs to measure. Every call of a function with a bound is a sample, also one made by another, so
//! inputs with hard preconditions come from the program itself.

use quod_cfg::machine::{Checks, Machine, Phase, Settings, Stop, Thread, World};
use quod_ir::{Comparison, Cost, FunctionId, Key, Resource, Type, Value};
use quod_math::{Integer, Linear};
use quod_report::{Deadline, Span};
use rustc_hash::FxHashMap;

use super::axis::Axis;
use super::{Sample, Samples, size_class, upper_bounds};
use crate::inputs::Generator;
use crate::subject::Subject;

const SIZES: [usize; 9] = [0, 1, 2, 4, 8, 16, 32, 64, 128];
const TRIES_OF_A_SIZE: usize = 20;
const FUEL_OF_A_RUN: u64 = 1_500_000;
const FUEL_OF_A_FUNCTION: u64 = 5_000_000;
const FUEL_OF_A_DRIVER: u64 = 200_000_000;
const FUEL_OF_AN_EPISODE: u64 = 1_500_000;
/// Enough to show a shape, and quick even where the contracts make a run cubic.
const LARGEST_OF_A_SKETCH: usize = 32;
const EPISODES: usize = 8;
const STEPS_OF_AN_EPISODE: usize = 300;

struct Workload<'a> {
    subject: &'a Subject<'a>,
    machine: Machine,
    generator: Generator<'a>,
    deadline: &'a Deadline,
    bounds: FxHashMap<Span, Resource>,
    axes: FxHashMap<(FunctionId, Resource), Axis>,
    samples: Samples,
    world: World,
    /// What the external functions have answered in this world, and the most that each may cost.
    answers: FxHashMap<Key, Value>,
    external_costs: FxHashMap<FunctionId, Cost>,
    fuel: u64,
}

/// Runs `driver` on growing sizes if there is one, and otherwise the `entries`, whose checks must be proved.
pub fn sample(
    subject: &Subject,
    entries: &[FunctionId],
    driver: Option<FunctionId>,
    deadline: &Deadline,
) -> Samples {
    let program = &subject.program;
    let machine = program.metered(subject.options.costs.clone());
    let mut workload = Workload {
        subject,
        world: World::new(&machine),
        machine,
        generator: Generator::new(subject),
        deadline,
        bounds: program
            .functions
            .iter()
            .flat_map(|function| &function.ensures)
            .flat_map(upper_bounds)
            .map(|bound| (bound.span, bound.resource))
            .collect(),
        axes: FxHashMap::default(),
        samples: Samples::default(),
        answers: FxHashMap::default(),
        external_costs: FxHashMap::default(),
        fuel: 0,
    };
    if let Some(driver) = driver {
        for size in SIZES.into_iter().chain([256, 512, 1024]) {
            workload.restart();
            workload.fuel = FUEL_OF_A_DRIVER;
            workload.call(driver, vec![Value::int(size)], !entries.contains(&driver), FUEL_OF_A_DRIVER);
            // A larger run might not finish, and only its cheaper calls would count.
            if FUEL_OF_A_DRIVER - workload.fuel > FUEL_OF_A_DRIVER / 32 {
                break;
            }
        }
        return workload.samples;
    }
    let has_bound =
        |id: &&FunctionId| program[**id].ensures.iter().any(|clause| !upper_bounds(clause).is_empty());
    entries.iter().filter(has_bound).for_each(|&id| workload.try_random_inputs(id));
    (0..EPISODES).for_each(|episode| workload.chain_calls(entries, episode));
    workload.samples
}

impl Workload<'_> {
    fn is_wanted(&self, size: usize) -> bool {
        !self.subject.options.sketch || size <= LARGEST_OF_A_SKETCH
    }

    fn restart(&mut self) {
        (self.world, self.answers) = (World::new(&self.machine), FxHashMap::default());
    }

    fn try_random_inputs(&mut self, function: FunctionId) {
        self.fuel = FUEL_OF_A_FUNCTION;
        for size in SIZES.into_iter().flat_map(|size| std::iter::repeat_n(size, TRIES_OF_A_SIZE)) {
            if !self.is_wanted(size) {
                return;
            }
            // An arbitrary closure may be one that the program could never make.
            let args = self
                .generator
                .arguments(function, size)
                .filter(|args| !args.iter().any(|arg| self.has_invariant(arg)));
            self.restart();
            args.and_then(|args| self.call(function, args, false, FUEL_OF_A_RUN));
        }
    }

    fn has_invariant(&self, value: &Value) -> bool {
        value.as_object().is_some_and(|object| {
            matches!(object.tag, quod_ir::Tag::Closure(lambda) if !self.subject.program[lambda].requires.is_empty())
                || object.fields.iter().any(|field| self.has_invariant(field))
        })
    }

    /// Feeds each call the latest results of earlier ones, which grows queues and trees as a client would. Each
    /// episode favours some operations for a while, then others.
    fn chain_calls(&mut self, entries: &[FunctionId], episode: usize) {
        const STEPS_OF_A_PHASE: usize = 60;
        let program = &self.subject.program;
        let is_client_call = |id: &FunctionId| {
            program[*id].attributes.public
                && program[*id].kind == quod_ir::FunctionKind::Plain
                && !program[*id].attributes.inline
        };
        let operations: Vec<FunctionId> = entries.iter().copied().filter(is_client_call).collect();
        let is_transformer = |id: &FunctionId| {
            program[*id]
                .params
                .iter()
                .filter(|&&param| program[*id][param].ty == *program[*id].result_type())
                .count()
                == 1
        };
        let transformers: Vec<FunctionId> = operations
            .iter()
            .copied()
            .filter(is_transformer)
            .filter(|&id| program.is_recursive(program[id].result_type()))
            .collect();
        let (mut latest, mut favourite): (FxHashMap<Type, Value>, _) = (FxHashMap::default(), None);
        self.restart();
        self.fuel = FUEL_OF_AN_EPISODE;
        for step in 0..STEPS_OF_AN_EPISODE {
            // The first input may have size 2, and each step may add to it.
            if !self.is_wanted(step + 3) {
                return;
            }
            let rng = &mut self.generator.rng;
            if step % (STEPS_OF_A_PHASE * (1 + episode % 3)) == 0 {
                favourite = rng.choice(transformers.iter().copied());
            }
            let usable =
                |id: &FunctionId| latest.contains_key(program[*id].result_type()) && rng.usize(..4) > 0;
            let Some(id) = favourite.filter(usable).or_else(|| rng.choice(operations.iter().copied())) else {
                return;
            };
            let Some(mut args) = self.generator.arguments(id, step % 3) else { continue };
            for (arg, &param) in args.iter_mut().zip(&program[id].params) {
                match &program[id][param].ty {
                    ty if let Some(value) = latest.get(ty) => *arg = value.clone(),
                    Type::Int(_) => {
                        *arg = Value::int(
                            [step, STEPS_OF_AN_EPISODE - step, self.generator.rng.usize(..=step)]
                                [episode % 3],
                        )
                    }
                    _ => {}
                }
            }
            let is_new = !latest.contains_key(program[id].result_type());
            let result = if args
                .iter()
                .any(|arg| !latest.values().any(|known| known == arg) && self.has_invariant(arg))
            {
                None
            } else {
                self.call(id, args, false, FUEL_OF_A_RUN / 8)
            };
            if let Some(result) = result.filter(|_| {
                program.is_recursive(program[id].result_type()) && (is_new || transformers.contains(&id))
            }) {
                latest.insert(program[id].result_type().clone(), result);
            }
        }
    }

    fn call(
        &mut self,
        function: FunctionId,
        args: Vec<Value>,
        every_precondition: bool,
        allowance: u64,
    ) -> Option<Value> {
        let settings = Settings {
            checks: Checks::Bounds { every_precondition },
            trap_overflow: !every_precondition,
            shared_identities: self.subject.options.shared_lazy_vals,
            ..Settings::default()
        };
        let mut thread = Thread::start(&self.machine, settings, function, args);
        let (cache, mut fuel) = (self.world.cache.clone(), allowance.min(self.fuel));
        self.fuel -= fuel;
        while !self.deadline.expired() {
            match thread.run(&self.machine, &mut self.world, &mut fuel) {
                Stop::Returned(value, _) => {
                    self.fuel += fuel;
                    return Some(value);
                }
                Stop::Template { comparison, form, span } => {
                    fuel = fuel.saturating_sub(self.record(&thread, comparison, form, span) as u64);
                    thread.resume(Value::Bool(true));
                }
                Stop::External(Some(external), args, _)
                    if let Some(value) = self.answer(external, args.clone()) =>
                {
                    thread.resume_external([value], &self.external_costs[&external]);
                }
                Stop::Failed(_) if every_precondition => {
                    self.fuel += fuel;
                    break;
                }
                _ => break,
            }
        }
        // A run that breaks off inside a contract leaves the cache of that contract behind.
        self.world.cache = cache;
        self.fuel += if thread.phase() == Phase::Precondition { fuel } else { 0 };
        None
    }

    /// Returns the size of the call's arguments.
    fn record(
        &mut self,
        thread: &Thread,
        comparison: Comparison,
        form: Linear<usize, Integer>,
        span: Span,
    ) -> usize {
        let Some(&resource) = self.bounds.get(&span) else { return 0 };
        let (function, args, cost) = thread.innermost(&self.machine);
        let program = &self.subject.program;
        let axis =
            self.axes.entry((function, resource)).or_insert_with(|| Axis::new(&program[function], resource));
        let (size, cost) = (axis.size(&args), cost.of(resource));
        let sign = if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) { -1 } else { 1 };
        let is_strict = matches!(comparison, Comparison::Less | Comparison::Greater);
        let bound = form.scaled(&sign.into()).shifted(&(&cost - u8::from(is_strict)));
        let sample = Sample { function, args, size, cost, bound };
        let known = self.samples.entry((self.subject.program[function].span, resource)).or_default();
        let best = known.entry((size_class(size), sample.bound.clone())).or_insert_with(|| sample.clone());
        if sample.cost > best.cost {
            *best = sample;
        }
        size / 8
    }

    /// Makes up a result that an external function's contract allows, at the most that it allows it to cost.
    fn answer(&mut self, external: FunctionId, args: Vec<Value>) -> Option<Value> {
        const TRIES: usize = 40;
        const MAX_COST: u64 = 100;
        let key = (external, args);
        if let Some(known) = self.answers.get(&key) {
            return Some(known.clone());
        }
        let allows = |machine: &Machine, value: &Value, cost: &Cost| {
            let (mut thread, mut world) =
                (Thread::start(machine, Settings::default(), external, key.1.clone()), World::new(machine));
            matches!(thread.run(machine, &mut world, &mut { FUEL_OF_A_RUN }), Stop::External(Some(asked), ..) if asked == external)
                && {
                    thread.resume_external([value.clone()], cost);
                    matches!(thread.run(machine, &mut world, &mut { FUEL_OF_A_RUN }), Stop::Returned(..))
                }
        };
        let ty = self.subject.program[external].result_type();
        let candidates = (0..TRIES).filter_map(|attempt| {
            if attempt % 2 == 1 && matches!(ty, Type::Int(_)) {
                Some(Value::int(attempt / 2))
            } else {
                self.generator.value(ty, None, 1, 0)
            }
        });
        let value = candidates.into_iter().find(|value| allows(&self.machine, value, &Cost::default()))?;
        let most = |cost: fn(u64) -> Cost| {
            (1..=MAX_COST)
                .take_while(|&amount| allows(&self.machine, &value, &cost(amount)))
                .last()
                .filter(|&amount| amount < MAX_COST)
                .unwrap_or(0)
        };
        let known =
            self.external_costs.get(&external).filter(|cost| allows(&self.machine, &value, cost)).cloned();
        let cost = known.unwrap_or_else(|| Cost {
            steps: most(|steps| Cost { steps, ..Cost::default() }),
            alloc: most(|alloc| Cost { alloc, ..Cost::default() }),
            ..Cost::default()
        });
        self.external_costs.insert(external, cost);
        Some(self.answers.entry(key).or_insert(value).clone())
    }
}
