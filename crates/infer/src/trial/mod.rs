//! Runs a function on inputs that are made up: to refute a stated bound, to show a loop that never ends, and to measure
//! a bound. The interpreter shares no code with the exploration.

mod run;
mod samples;

use quod_cfg::machine::{Memory, World};
use quod_cfg::{Base, FunctionId, Parameter, Pointer, Type, Value};
use quod_its::{Bound, Var};
use quod_math::{Int, Ratio};
use quod_report::Deadline;

pub use self::run::Runner;
use self::run::{Ending, Paid};
use self::samples::{Pattern, Sampler};
use crate::contract::{evaluate, find, poly};
use crate::{Access, Analyser, Claim, Object, Resource, Summary};

/// The instructions of one run that is measured, and of one that may not end.
const FUEL: u64 = 3_000_000;
const FUEL_OF_A_CYCLE: u64 = 60_000;
const PATTERNS: [Pattern; 6] =
    [Pattern::Rising, Pattern::Falling, Pattern::Level, Pattern::Random, Pattern::Random, Pattern::Corners];
/// Of the memory that takes a function's result.
const BYTES_OF_A_RESULT: u64 = 1 << 16;

/// One run of a function.
#[derive(Clone, Debug)]
pub struct Trial {
    /// As the source would write them.
    pub arguments: Vec<String>,
    /// That of the sample: the length of its sequences, and the value of its plain numbers.
    pub size: usize,
    /// Whether that is also the greatest of the sizes that the bound mentions.
    pub is_on_axis: bool,
    /// What it paid.
    pub cost: u64,
    /// What the bound allowed it.
    pub allowed: f64,
}

/// A function to try, and how to call it.
pub struct Subject<'a> {
    /// What it is part of.
    pub analyser: &'a Analyser<'a>,
    /// It must be one that has a summary.
    pub function: FunctionId,
    /// All of them, in order.
    pub parameters: Vec<Parameter>,
    /// Whether arguments are written as in C.
    pub is_c: bool,
    /// No run starts after it.
    pub deadline: &'a Deadline,
}

struct Outcome {
    arguments: Vec<String>,
    size: usize,
    /// By input, where it can be told.
    inputs: Vec<Option<i128>>,
    ending: Ending,
    paid: Paid,
}

impl Outcome {
    fn trial(&self, resource: Resource, allowed: f64) -> Option<Trial> {
        Some(Trial {
            arguments: self.arguments.clone(),
            size: self.size,
            is_on_axis: false,
            cost: *self.paid.get(resource as usize)?,
            allowed,
        })
    }
}

impl Subject<'_> {
    /// Arguments on which it never ends.
    pub fn endless_run(&self) -> Option<Vec<String>> {
        let samples = [(1, 4), (2, 6), (3, 8), (8, 8), (256, 4)]
            .into_iter()
            .flat_map(|(size, count)| (0..count).map(move |_| size));
        let patterns =
            [Pattern::Level, Pattern::Corners, Pattern::Corners, Pattern::Random].into_iter().cycle();
        let mut runs = self.runs(samples.zip(patterns), false, FUEL_OF_A_CYCLE);
        runs.find(|run| matches!(run.ending, Ending::Endless)).map(|run| run.arguments)
    }

    /// A run that pays more than a claim with no hole allows.
    pub fn counterexample(&self, claim: &Claim) -> Option<Trial> {
        let summary = self.analyser.summary(self.function);
        let samples = [0, 1, 2, 3, 5, 8, 16, 40, 100, 300]
            .into_iter()
            .flat_map(|size| PATTERNS.map(|pattern| (size, pattern)));
        self.runs(samples.filter(|_| !claim.is_order), true, FUEL / 4).find_map(|run| {
            let allowed = evaluate(&claim.bound, &|name| {
                run.inputs[find(&summary.inputs, name)?.index() as usize].map(|it| it as f64)
            })?;
            // The margin covers the rounding of a double.
            let is_above = |trial: &Trial| trial.cost as f64 > allowed + allowed.abs() * 1e-9;
            run.trial(claim.resource, allowed)
                .filter(is_above)
                .filter(|_| !matches!(run.ending, Ending::Failed))
        })
    }

    /// For each size, the run that comes nearest to a bound, or goes furthest past it.
    pub fn measure(
        &self,
        resource: Resource,
        bound: &Bound,
        sizes: impl IntoIterator<Item = usize>,
    ) -> Vec<Trial> {
        let mut nearest = vec![];
        for size in sizes {
            let (mut trials, mut is_too_long) = (vec![], false);
            for run in self.runs(PATTERNS.map(|pattern| (size, pattern)).into_iter(), true, FUEL) {
                let value = |var: Var| run.inputs[var.index() as usize];
                let is_known = bound.variables().into_iter().all(|var| value(var).is_some());
                let trial = run
                    .trial(resource, bound.evaluate(&|var| value(var).unwrap_or(0).into()))
                    .filter(|_| is_known);
                let is_on_axis = bound.variables().into_iter().filter_map(value).max() == Some(size as i128);
                let trial = trial.map(|trial| Trial { is_on_axis, ..trial });
                is_too_long |= matches!(run.ending, Ending::Abandoned) && size > 64;
                trials.extend(trial.filter(|trial| {
                    matches!(run.ending, Ending::Returned(_)) || trial.cost as f64 > trial.allowed
                }));
            }
            nearest.extend(
                trials
                    .into_iter()
                    .max_by_key(|trial| (trial.cost as f64 > trial.allowed, trial.is_on_axis, trial.cost)),
            );
            if is_too_long {
                break;
            }
        }
        nearest
    }

    /// Those on samples that meet the preconditions.
    fn runs(
        &self,
        samples: impl Iterator<Item = (usize, Pattern)>,
        is_metered: bool,
        fuel: u64,
    ) -> impl Iterator<Item = Outcome> {
        let samples = samples.zip(0..).take_while(|_| !self.deadline.expired());
        samples.filter_map(move |((size, pattern), seed)| {
            self.run(
                Sampler { pattern, size, rng: fastrand::Rng::with_seed(seed) },
                self.analyser.runner(is_metered),
                fuel,
            )
        })
    }

    fn run(&self, mut sampler: Sampler, runner: &Runner, mut fuel: u64) -> Option<Outcome> {
        let (machine, summary) = (&runner.machine, self.analyser.summary(self.function));
        let (function, mut world) = (&machine.program[self.function], World::new(machine));
        let mut values =
            vec![Value::Pointer(world.memory.allocate(BYTES_OF_A_RESULT).ok()?); function.params];
        let mut arguments = vec![];
        for Parameter { shape, slots } in &self.parameters {
            let datum = [sampler.make(shape, None)];
            let whole = samples::block(machine, &mut world.memory, shape, &datum, 0)?;
            for &(slot, offset) in slots {
                let part =
                    |offset| world.memory.load(machine, whole.plus(offset as i64), function[slot].ty).ok();
                values[slot.index()] = offset.map_or(Some(Value::Pointer(whole)), part)?;
            }
            arguments.push(samples::show(shape, &datum[0], self.is_c));
        }
        let inputs = inputs(summary, runner, &world.memory, &values);
        let requirements =
            self.analyser.contracts.get(&self.function).into_iter().flat_map(|contract| &contract.requires);
        for requirement in requirements {
            let [a, b] =
                requirement.sides.each_ref().map(|side| poly(side, &|name| find(&summary.inputs, name)));
            let gap = Some(a? - b?)
                .filter(|gap| gap.variables().all(|var| inputs[var.index() as usize].is_some()))?;
            let gap: Ratio = gap.evaluate(&|var| Int::from(inputs[var.index() as usize].unwrap_or(0)));
            requirement.comparison.holds(gap.sign().cmp(&0)).then_some(())?;
        }
        let (ending, paid) = runner.run(self.function, values, &mut world, &mut fuel, 0);
        Some(Outcome { arguments, size: sampler.size, inputs, ending, paid })
    }
}

/// The number that each input is at the start of a run.
fn inputs(summary: &Summary, runner: &Runner, memory: &Memory, arguments: &[Value]) -> Vec<Option<i128>> {
    let (machine, mut values) = (&runner.machine, Vec::<Option<Value>>::new());
    let number = |value: &Value, ty: Type, sign| match (value, ty) {
        (Value::Int(value), Type::Int(int)) => i128::try_from(int.read(value, sign)).ok(),
        (Value::Bool(holds), _) => Some((*holds).into()),
        _ => None,
    };
    for input in &summary.inputs {
        let start = |object| match object {
            Object::Input(index) => values[index].as_ref().and_then(Value::as_pointer),
            Object::Static(id) => Some(Pointer { base: Base::Static(id), offset: 0 }),
        };
        let extent = |pointer: Pointer| Some(memory.size(machine, pointer.base)? as i64 - pointer.offset);
        let value = || match input.access {
            Access::Param(slot) => Some(arguments[slot.index()].clone()),
            Access::Field(object, offset, _) => {
                memory.load(machine, start(object)?.plus(offset as i64), input.ty).ok()
            }
            Access::Length(object) => run::length(machine, memory, start(object)?).map(Value::int),
            Access::Extent(object) => extent(start(object)?).map(Value::int),
            Access::Largest(object, element, _) => {
                let (first, sign) = (start(object)?, element.sign);
                let offsets = (element.offset as i64..extent(first)?).step_by(element.stride as usize);
                let sizes = offsets.map(|at| {
                    number(&memory.load(machine, first.plus(at), input.ty).ok()?, input.ty, sign)
                        .map(i128::abs)
                });
                Some(Value::int(sizes.collect::<Option<Vec<_>>>()?.into_iter().max().unwrap_or(0)))
            }
            Access::Nodes(_) | Access::Count(_) | Access::Lent => None,
        };
        values.push(value());
    }
    values
        .iter()
        .zip(&summary.inputs)
        .map(|(value, input)| number(value.as_ref()?, input.ty, input.sign))
        .collect()
}
