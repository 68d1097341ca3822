//! Replays a solver's model in the interpreter. The target runs with the model's choices. The source runs with
//! every choice that it has, or with a sample if they are too many, and must never match.

use dashu::integer::UBig;
use quod_alive::Rewrite;
use quod_alive::interpret::{Cell, End, InputLane, Machine, Oracle, Value, World};
use quod_alive::ir::{ChoiceId, Function, Site};
use quod_alive::types::Type;
use quod_llvm::semantics::Choice;
use quod_llvm::semantics::Lane;
use quod_report::Deadline;
use quod_smt::bits::{Engine, Model};
use rustc_hash::FxHashMap;

use crate::decide::Typing;
use crate::refinement::Query;

const MAX_RUNS: usize = 1 << 12;
const SAMPLED_RUNS: usize = 256;
/// Instructions that the runs of one function may take together.
const MAX_STEPS: usize = 1 << 20;

/// In the order in which they are looked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Undefined,
    /// Only one side enters this block, or returns.
    Path(String),
    Poison(String),
    Value(String),
    Memory,
    /// Two uses of the target's result can differ as those of the source's cannot.
    Undef(String),
}

pub struct Trace {
    pub end: End,
    pub path: Vec<usize>,
    pub values: Vec<Option<Value>>,
    /// For each observation, the returned value and then the compared registers.
    pub results: Vec<Option<Value>>,
    pub final_byte: Option<Lane>,
    pub choices: Vec<(ChoiceId, UBig)>,
}

pub struct Counterexample {
    pub typing: Typing,
    pub world: World,
    pub failure: Failure,
    /// The run of the source that comes closest to the target's.
    pub source: Trace,
    pub target: Trace,
    pub probe: Option<u64>,
    /// Whether the interpreter tried every choice of the source.
    pub is_exhaustive: bool,
}

/// What is read after a run.
pub struct Observer<'a> {
    pub rewrite: &'a Rewrite,
    pub world: &'a World,
    pub observations: usize,
    pub probe: Option<u64>,
}

impl Observer<'_> {
    pub fn trace(&self, is_target: bool, oracle: &mut Oracle) -> Trace {
        let function = if is_target { &self.rewrite.target } else { &self.rewrite.source };
        let mut choices = vec![];
        let mut recording = |id, bits| {
            let choice = oracle(id, bits);
            choices.push((id, choice.clone()));
            choice
        };
        let mut machine = Machine::run(function, self.world, &mut recording, false);
        let (mut results, mut values) = (vec![], machine.values.clone());
        let is_defined = !matches!(machine.end, End::Undefined(_));
        for nth in (0..self.observations).filter(|_| is_defined) {
            let site = Site::observation(nth);
            results.push(if let End::Returned(value) = machine.end {
                Some(value.map_or(vec![], |value| machine.value(value, site)))
            } else {
                None
            });
            for (index, compared) in self.rewrite.compared.iter().enumerate() {
                let value = if is_target { compared.target } else { compared.source };
                let is_there = machine.path.contains(&function.instructions[value].block);
                results.push(is_there.then(|| machine.value(value, site.operand(index, 0))));
            }
            if nth == 0 {
                values.clone_from(&machine.values);
            }
        }
        let final_byte = self.probe.filter(|_| is_defined).map(|probe| machine.final_byte(probe));
        let (end, path) = (machine.end, machine.path);
        Trace { end, path, values, results, final_byte, choices }
    }

    /// `None` if the source's run allows the target's.
    pub fn compare(&self, source: &Trace, target: &Trace) -> Option<Failure> {
        let rewrite = self.rewrite;
        match (source.end, target.end) {
            (End::Undefined(_), _) => return None,
            (_, End::Undefined(_)) => return Some(Failure::Undefined),
            _ => {}
        }
        let diverges = |(old, new): &&(usize, usize)| source.path.contains(old) != target.path.contains(new);
        let mut failures: Vec<Failure> = rewrite
            .shared_blocks
            .iter()
            .filter(diverges)
            .map(|&(old, _)| Failure::Path(rewrite.source.blocks[old].label.clone()))
            .collect();
        for (index, (old, new)) in source.results.iter().zip(&target.results).enumerate() {
            let compared =
                (index % (1 + rewrite.compared.len())).checked_sub(1).map(|index| &rewrite.compared[index]);
            let is_private = compared
                .and_then(|compared| compared.unless)
                .is_some_and(|input| self.world.inputs[input] == [InputLane::Bits(UBig::ONE)]);
            let name = || compared.map_or("the returned value".into(), |compared| compared.name.clone());
            match (old.as_ref().filter(|_| !is_private), new) {
                (None, Some(_)) if compared.is_none() => failures.push(Failure::Path(name())),
                (None, _) => {}
                (Some(_), None) => failures.push(Failure::Path(name())),
                (Some(old), Some(new)) => {
                    failures.extend(
                        old.iter().zip(new).filter(|(old, new)| old.is_some() && old != new).map(
                            |(_, new)| match new {
                                _ if index > rewrite.compared.len() => Failure::Undef(name()),
                                None => Failure::Poison(name()),
                                Some(_) => Failure::Value(name()),
                            },
                        ),
                    );
                }
            }
        }
        if matches!(source.final_byte, Some(Some(_))) && source.final_byte != target.final_byte {
            failures.push(Failure::Memory);
        }
        failures.into_iter().min()
    }
}

/// Calls `run` with each way to make its choices, until it returns false. Returns whether there were at most
/// `limit` ways.
pub fn each_choice(limit: usize, mut run: impl FnMut(&mut Oracle) -> bool) -> bool {
    let mut made: Vec<(ChoiceId, u32, UBig)> = vec![];
    for _ in 0..limit {
        let mut oracle = |id, bits| match made.iter().find(|choice| choice.0 == id) {
            Some(choice) => choice.2.clone(),
            None => {
                made.push((id, bits, UBig::ZERO));
                UBig::ZERO
            }
        };
        if !run(&mut oracle) {
            return true;
        }
        while made.pop_if(|(_, bits, value)| value.count_ones() == *bits as usize).is_some() {}
        match made.last_mut() {
            Some((.., value)) => *value += 1u8,
            None => return true,
        }
    }
    false
}

/// Like [`each_choice`], and goes on with a sample if there are too many ways. `likely` are values to try.
fn explore(function: &Function, likely: &[UBig], mut run: impl FnMut(&mut Oracle) -> bool) -> bool {
    let budget = (MAX_STEPS / (1 + function.instructions.len())).max(1);
    let (mut total_bits, mut random) = (0, fastrand::Rng::with_seed(1));
    let measure = &mut |_, bits| {
        total_bits += bits;
        UBig::ZERO
    };
    if !run(measure) || total_bits <= 2 * MAX_RUNS.ilog2() && each_choice(MAX_RUNS.min(budget), &mut run) {
        return true;
    }
    for _ in 0..SAMPLED_RUNS.min(budget / (1 + total_bits as usize / 64)) {
        let mut made = FxHashMap::default();
        let mut sample = |bits: u32| {
            let noise: Vec<u8> = (0..bits.div_ceil(8)).map(|_| random.u8(..)).collect();
            let value = likely
                .get(random.usize(..2 * likely.len().max(1)))
                .cloned()
                .unwrap_or_else(|| UBig::from_le_bytes(&noise));
            value & ((UBig::ONE << bits as usize) - UBig::ONE)
        };
        if !run(&mut |id, bits| made.entry(id).or_insert_with(|| sample(bits)).clone()) {
            break;
        }
    }
    false
}

/// `None` if the interpreter disagrees with the solver, or the deadline passes.
pub fn replay(
    rewrite: &Rewrite,
    typing: &[u32],
    types: &[Type],
    query: &Query,
    engine: &mut Engine,
    model: &Model,
    deadline: &Deadline,
) -> Option<Counterexample> {
    let mut value = |term| engine.evaluate(term, model);
    let mut world = World {
        types: types.to_vec(),
        undef_inputs: query.world.undef_inputs.clone(),
        layout: rewrite.layout,
        deadline: Some(deadline.clone()),
        ..World::default()
    };
    let mut positions = FxHashMap::default();
    for (input, lanes) in query.world.inputs.iter().enumerate() {
        let members = |lane| query.world.members.get(&(input, lane)).map_or(&[][..], Vec::as_slice);
        // The whole value that each use of a partly undef input took.
        let taken: Vec<Vec<UBig>> = (0..members(0).len())
            .map(|nth| (0..lanes.len()).map(|lane| value(members(lane)[nth].0)).collect())
            .collect();
        let mut set: Vec<&Vec<UBig>> = taken.iter().collect();
        set.sort_unstable();
        set.dedup();
        for (&(member, _), whole) in members(0).iter().zip(&taken) {
            positions.insert(member, set.partition_point(|&other| other < whole));
        }
        let lanes = lanes.iter().enumerate().map(|(index, given)| {
            let values: Vec<UBig> = set.iter().map(|whole| whole[index].clone()).collect();
            match values.first() {
                _ if value(given.lane.poison).is_one() => InputLane::Poison,
                Some(first) if values.iter().all(|other| other == first) => InputLane::Bits(first.clone()),
                Some(_) => InputLane::OneOf(values),
                None if value(given.undef).is_one() => InputLane::Undef,
                None => InputLane::Bits(value(given.lane.bits)),
            }
        });
        world.inputs.push(lanes.collect());
    }
    for cell in &query.world.cells {
        let bits = value(cell.byte.bits).try_into().ok()?;
        let found = Cell {
            bits,
            is_poison: value(cell.byte.poison).is_one(),
            is_mapped: value(cell.mapped).is_one(),
            is_writable: value(cell.writable).is_one(),
        };
        world.heap.entry(value(cell.address).try_into().ok()?).or_insert(found);
    }
    let probe = query.probe.and_then(|probe| value(probe).try_into().ok());
    let choices = query.target_choices.iter().map(|chosen| match positions.get(&chosen.var) {
        Some(&position) => (ChoiceId { choice: Choice::Member, ..chosen.id }, position.into()),
        None => (chosen.id, value(chosen.outcome)),
    });
    let choices: FxHashMap<ChoiceId, UBig> = choices.collect();
    let observer = Observer { rewrite, world: &world, observations: query.observations, probe };
    let target = observer.trace(true, &mut |id, _| choices.get(&id).cloned().unwrap_or_default());
    let results = target.results.iter().flatten().flatten().flatten();
    let likely: Vec<UBig> = results.chain(target.choices.iter().map(|(_, choice)| choice)).cloned().collect();

    let (mut confirmed, mut closest) = (true, None::<(Failure, Trace)>);
    let mut is_exhaustive = explore(&rewrite.precondition, &likely, |oracle| {
        confirmed &=
            !matches!(Machine::run(&rewrite.precondition, &world, oracle, true).end, End::Undefined(_));
        confirmed && !deadline.expired()
    });
    is_exhaustive &= explore(&rewrite.source, &likely, |oracle| {
        let source = observer.trace(false, oracle);
        match observer.compare(&source, &target) {
            None => confirmed = false,
            Some(failure) if closest.as_ref().is_none_or(|(best, _)| failure > *best) => {
                closest = Some((failure, source))
            }
            Some(_) => {}
        }
        confirmed && !deadline.expired()
    });
    let (failure, source) = closest.filter(|_| confirmed && !deadline.expired())?;
    Some(Counterexample { typing: typing.to_vec(), world, failure, source, target, probe, is_exhaustive })
}
