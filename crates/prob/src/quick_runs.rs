//! Samples whole runs of a compiled program on the machine of `discrete`, which is far quicker with memory than `exec`.

use fastrand::Rng;
use quod_count::sampled::statistics::subseed;
use quod_math::{Natural, Rational};
use quod_report::Deadline;

use crate::chain::INSTRUCTIONS_A_STEP;
use crate::discrete::{
    Chance, Code, Domain, Instruction, Machine, Run, Step, Stop, Tables, Value, drawn, picked,
};
use crate::exec::Menu;
use crate::model::Model;
use crate::replay;
use crate::sampling::Samples;
use crate::words::low_bits;

const WORK_BETWEEN_LOOKS: u64 = 100_000;
/// A run with more decimals than this gets new tables.
const MOST_TABLE_BYTES: usize = 16 << 20;

struct Random {
    random: Rng,
    /// By chance: how many of the 2^64 words it has for sure.
    shares: Vec<u64>,
    /// The machine's work at which the run is to pause.
    pause_at: u64,
    script: Option<Vec<replay::Step>>,
}

impl Domain for Random {
    type Path = ();

    fn uniform(machine: &mut Machine<Self>, low: i64, high: i64, bits: u8) -> Step<Value> {
        let number = machine.domain.random.i64(low..=high);
        machine.domain.script.iter_mut().for_each(|script| script.push(drawn(number, bits)));
        Ok(Value::Int(low_bits(number as u128, bits) as u64))
    }

    fn pick(machine: &mut Machine<Self>, options: &[(u32, Chance, Value)]) -> Step<Value> {
        let (instruction, Machine { domain, tables, .. }) = (machine.instruction(), machine);
        let share = |chance: &Rational| {
            u64::try_from((chance * Rational::from(Natural::ONE << 64)).floor()).unwrap_or(u64::MAX)
        };
        domain.shares.extend(tables.chances.as_slice()[domain.shares.len()..].iter().map(share));
        let mut left = domain.random.u64(..);
        for &(place, chance, value) in options {
            match left.checked_sub(domain.shares[chance as usize]) {
                Some(rest) => left = rest,
                None => {
                    domain.script.iter_mut().for_each(|script| script.push(picked(instruction, place)));
                    return Ok(value);
                }
            }
        }
        // The few words that are left over belong to no option for sure.
        Err(Stop::Unfit)
    }

    fn choose(_: &mut Machine<Self>, _: Menu) -> Step<u32> {
        Err(Stop::Unfit)
    }

    fn compute(_: &mut Machine<Self>, _: &Instruction, _: &[Value]) -> Step<Value> {
        unreachable!("a sampled run has no symbols")
    }

    fn concrete(_: &mut Machine<Self>, value: Value) -> Step<Value> {
        Ok(value)
    }

    fn assemble(machine: &mut Machine<Self>, bytes: &[Value]) -> Step<Value> {
        let word =
            bytes.iter().rev().fold(0, |word, &byte| word << 8 | machine.tables.bits(byte).unwrap_or(0));
        Ok(machine.tables.integer(word))
    }

    #[inline(always)]
    fn arrive(machine: &mut Machine<Self>, is_back: bool) -> Step {
        if is_back && machine.work > machine.domain.pause_at { Err(Stop::Paused) } else { Ok(()) }
    }
}

/// Calls `work` with a function that makes the run for a seed, and gives its ending if that came within the fuel.
fn with_runs<T>(
    model: &Model,
    fuel: i64,
    deadline: &Deadline,
    work: impl FnOnce(&mut dyn FnMut(u64, &mut Machine<Random>) -> Option<u32>, Machine<Random>) -> T,
) -> T {
    let mut tables = Tables::default();
    let code = Code::new(model, &mut tables);
    let initial = Run::initial(&code);
    let mut once = |seed, machine: &mut Machine<Random>| {
        if machine.tables.bytes() > MOST_TABLE_BYTES {
            let outcomes = std::mem::take(&mut machine.tables.outcomes);
            machine.tables.clone_from(&tables);
            (machine.tables.outcomes, machine.domain.shares) = (outcomes, vec![]);
        }
        machine.run.clone_from(&initial);
        let end = machine.work + fuel as u64 * INSTRUCTIONS_A_STEP;
        machine.domain.random = Rng::with_seed(seed);
        loop {
            machine.domain.pause_at = machine.work + WORK_BETWEEN_LOOKS;
            match machine.resume() {
                Stop::Ended(outcome) => return Some(outcome),
                Stop::Paused
                    if machine.work < end
                        && !deadline.expired()
                        && machine.bytes() < 8 * MOST_TABLE_BYTES =>
                {
                    machine.work += machine.run.normalise(machine.code, |symbol, _| symbol) as u64;
                }
                _ => return None,
            }
        }
    };
    let domain = Random { random: Rng::with_seed(0), shares: vec![], pause_at: 0, script: None };
    work(&mut once, Machine::new(&code, tables.clone(), domain))
}

/// `None` at the deadline.
pub fn sample(
    model: &Model,
    runs: std::ops::Range<u64>,
    fuel: i64,
    seed: u64,
    deadline: &Deadline,
) -> Option<Samples> {
    with_runs(model, fuel, deadline, |once, mut machine| {
        let mut counts = std::collections::BTreeMap::new();
        for (index, seed) in runs.map(|index| subseed(seed, index)).enumerate() {
            (index % 64 > 0 || !deadline.expired()).then_some(())?;
            counts.entry(once(seed, &mut machine)).or_insert((0, seed)).0 += 1;
            machine.work += 60;
        }
        let named = |(outcome, hits): (Option<u32>, _)| {
            (outcome.map(|at| machine.tables.outcomes[at as usize].clone()), hits)
        };
        let (steps, outcomes) = (machine.work / INSTRUCTIONS_A_STEP, counts.into_iter().map(named).collect());
        deadline.check().ok().map(|()| Samples { runs: 0, steps, outcomes })
    })
}

/// The draws of the run for a seed.
pub fn script(model: &Model, seed: u64, fuel: i64, deadline: &Deadline) -> Option<Vec<replay::Step>> {
    with_runs(model, fuel, deadline, |once, mut machine| {
        machine.domain.script = Some(vec![]);
        once(seed, &mut machine).and(machine.domain.script)
    })
}
