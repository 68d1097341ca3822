//! The domain in which a draw stays a range until its value matters. A test against a constant splits the range, and
//! any other use takes its values one at a time. So a draw that nothing reads costs nothing.
//!
//! The counter of a loop is such a symbol too, for as long as no round differs from another.

use quod_cfg::{Arithmetic, Comparison, Op, Operation, Overflow, Way};
use quod_report::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::discrete::{Chance, Domain, Instruction, Kind, Machine, Run, Step, Stop, Value, drawn, picked};
use crate::exec::Menu;
use crate::replay;
use crate::state::Stage;
use crate::words::{Calculation, Operator, low_bits, signed};

/// The symbols for the counter in this round, and in the next.
pub const COUNTER: u32 = u32::MAX - 1;
const NEXT: u32 = u32::MAX;
/// The instructions that a run may take without a fork before it becomes a state.
const FUEL: u64 = 20_000;
const MOST_VALUES: i128 = 1 << 24;
const MOST_AT_ONCE: i128 = 256;
/// A draw with more values than this is more likely an input than a step of a protocol.
const MOST_NARROW: i128 = 1 << 12;
/// The draws that the scripts of all waiting forks may have. Each counts as some hundreds at least.
const MOST_RECORDED: usize = 1 << 20;
const FEWEST_ROUNDS: i128 = 3;

#[derive(Clone, Copy)]
pub struct Draw {
    pub low: i64,
    pub high: i64,
    /// Its place in the script of an example.
    pub entry: u32,
}

#[derive(Clone, Copy)]
pub struct Counter {
    /// The head of its loop.
    pub at: u32,
    pub first: i64,
    pub last: i64,
}

impl Counter {
    pub fn step(self) -> i64 {
        (self.last - self.first).signum()
    }
}

#[derive(Default)]
pub struct Path {
    pub draws: Vec<Draw>,
    pub counter: Option<Counter>,
    pub leg: Leg,
    /// If an example is wanted: how many draws it has, and the latest that is known of some.
    pub entries: u32,
    pub script: Vec<(u32, replay::Step)>,
}

/// What has happened since the last state.
#[derive(Clone, Copy, Default)]
pub struct Leg {
    pub chance: Chance,
    /// What the scheduler has seen, as a place in [`Ranges::sightings`].
    pub seen: u32,
    /// The product of the numbers of options, less 1.
    forks: u32,
    /// It has jumped back since it forked.
    has_looped: bool,
}

impl Leg {
    /// Of all legs from its state, if the sides of each fork have as many.
    pub fn share(&self) -> f64 {
        1.0 / (f64::from(self.forks) + 1.0)
    }
}

impl Clone for Path {
    fn clone(&self) -> Path {
        Path { draws: self.draws.clone(), script: self.script.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Path) {
        self.draws.clone_from(&other.draws);
        self.script.clone_from(&other.script);
        (self.counter, self.leg, self.entries) = (other.counter, other.leg, other.entries);
    }
}

/// Why a run has paused.
#[derive(Default)]
pub enum Pause {
    #[default]
    State,
    Choice(Menu),
    /// At a loop with so many rounds.
    Enter(u32),
    Again,
    /// The rounds of this loop differ after all.
    Uneven(u32),
}

#[derive(Default)]
#[expect(clippy::vec_box, reason = "runs are large, and move between these lists at every fork")]
pub struct Ranges {
    /// The other sides of forks, and runs whose room can be used again.
    pub pending: Vec<Box<Run<Path>>>,
    pub spare: Vec<Box<Run<Path>>>,
    pub pause: Pause,
    /// The machine's work when this run last started.
    pub started: u64,
    pub records: bool,
    /// It has taken the values of a wide draw one at a time.
    pub has_listed_many: bool,
    /// A run then pauses only when it has used its fuel.
    pub has_no_states: bool,
    /// The loops whose counters stay in their states. `None` for all.
    pub uneven: Option<FxHashSet<u32>>,
    /// A trie of tests and their ways: each place after the first has its parent.
    pub sightings: Vec<u32>,
    children: FxHashMap<(u32, Span, Way), u32>,
}

type Runner<'a> = Machine<'a, Ranges>;

impl Path {
    fn record(&mut self, step: replay::Step) {
        self.script.push((self.entries, step));
        self.entries += 1;
    }

    /// Records a value for each draw that is still a range.
    pub fn record_draws(&mut self) {
        self.script.extend(self.draws.iter().map(|it| (it.entry, drawn(0.clamp(it.low, it.high), 64))));
    }

    /// Brings a whole script up to date.
    pub fn move_script(&mut self, whole: &mut Vec<replay::Step>) {
        use replay::Step::Drawn;
        for (entry, step) in self.script.drain(..) {
            match (whole.get_mut(entry as usize), step) {
                (Some(Drawn(quod_cfg::Value::Bool(old))), Drawn(new)) => {
                    *old = new != quod_cfg::Value::int(0)
                }
                (Some(old), step) => *old = step,
                (None, step) => whole.push(step),
            }
        }
    }
}

impl Runner<'_> {
    /// Goes over to the latest fork, if there is one.
    pub fn take_pending(&mut self) -> bool {
        let Some(mut other) = self.domain.pending.pop() else { return false };
        std::mem::swap(&mut self.run, &mut other);
        other.objects.clear();
        self.domain.spare.push(other);
        true
    }

    fn pause(&mut self, why: Pause) -> Stop {
        self.domain.pause = why;
        Stop::Paused
    }

    fn uneven(&mut self) -> Stop {
        self.pause(Pause::Uneven(self.run.path.counter.map_or(0, |counter| counter.at)))
    }

    /// Paths that part must get a chance to meet, so one that has forked a few times first becomes a state. A scheduler
    /// must see the tests that follow a draw before it knows that state.
    fn will_fork(&mut self, options: u32) -> Step {
        let (forks, pending) = (&mut self.run.path.leg.forks, self.domain.pending.len());
        if self.domain.has_no_states && pending * self.run.path.script.len().max(200) > MOST_RECORDED {
            return Err(Stop::Unfit);
        }
        if !self.domain.has_no_states && *forks >= if self.code.model.chooses { 1023 } else { 15 } {
            return Err(self.pause(Pause::State));
        }
        *forks = (*forks + 1).saturating_mul(options) - 1;
        Ok(())
    }

    fn spawn(&mut self, chance: Chance) -> &mut Run<Path> {
        let mut other = self.domain.spare.pop().unwrap_or_default();
        (*other).clone_from(&self.run);
        other.path.leg.chance = self.tables.product(other.path.leg.chance, chance);
        self.work += 6 + (other.slots.len() + other.objects.len()) as u64 / 8;
        self.domain.pending.push_mut(other)
    }

    fn weigh(&mut self, chance: Chance) {
        self.run.path.leg.chance = self.tables.product(self.run.path.leg.chance, chance);
    }

    /// Goes on with the values up to `last`.
    fn split(&mut self, id: u32, last: i128) -> Step {
        if id >= COUNTER {
            return Err(self.uneven());
        }
        self.will_fork(2)?;
        let [low, high] = self.range(id);
        let [ours, theirs] =
            [last + 1 - low, high - last].map(|n| self.tables.ratio(n as u128, (high + 1 - low) as u128));
        self.spawn(theirs).path.draws[id as usize].low = last as i64 + 1;
        self.run.path.draws[id as usize].high = last as i64;
        self.weigh(ours);
        Ok(())
    }

    fn range(&self, id: u32) -> [i128; 2] {
        match self.run.path.counter.filter(|_| id >= COUNTER) {
            Some(counter @ Counter { first, last, .. }) => {
                let shift = if id == NEXT { counter.step() } else { 0 };
                [first.min(last), first.max(last)].map(|end| i128::from(end) + i128::from(shift))
            }
            None => {
                [self.run.path.draws[id as usize].low, self.run.path.draws[id as usize].high].map(i128::from)
            }
        }
    }

    /// `None` if the range wraps around more than once.
    fn compare(
        &mut self,
        calculation: Calculation,
        id: u32,
        holds: impl Fn(i128) -> bool,
        with: i128,
    ) -> Step<Option<bool>> {
        let [_, greatest] = ends(calculation, calculation.from);
        loop {
            let [low, high] = self.range(id);
            let shift = read(calculation, low as u128) - low;
            let is_border = |&at: &i128| (low..high).contains(&(at - shift)) && holds(at) != holds(at + 1);
            match [with - 1, with].into_iter().find(is_border) {
                _ if (high - low) >> calculation.from > 0 => return Ok(None),
                _ if high + shift > greatest => self.split(id, greatest - shift)?,
                Some(last) => self.split(id, last - shift)?,
                None => return Ok(Some(holds(low + shift))),
            }
        }
    }

    /// `None` unless the result can be told without the symbol's value.
    fn lazily(&mut self, calculation: Calculation, operands: &[Value]) -> Step<Option<Value>> {
        let is_within = |range: [i128; 2], bits| {
            let [least, greatest] = ends(calculation, bits);
            least <= range[0] && range[1] <= greatest
        };
        let truth = |holds: Option<bool>| holds.map(|holds| Value::Int(holds.into()));
        Ok(match (calculation.operator, operands) {
            _ if calculation.from.max(calculation.to) > 64 => None,
            (Operator::Compare(test), &[Value::Symbol { id, .. }, Value::Int(other)]) => {
                let other = read(calculation, other.into());
                truth(self.compare(calculation, id, |own| test.holds(own.cmp(&other)), other)?)
            }
            (Operator::Compare(test), &[Value::Int(other), Value::Symbol { id, .. }]) => {
                let other = read(calculation, other.into());
                truth(self.compare(calculation, id, |own| test.holds(other.cmp(&own)), other)?)
            }
            (Operator::Convert, &[Value::Symbol { id, .. }]) => {
                let only_cuts = calculation.to <= calculation.from && calculation.overflow == Overflow::Wrap;
                let is_kept = only_cuts || is_within(self.range(id), calculation.from.min(calculation.to));
                is_kept.then(|| Value::symbol(id, calculation.to))
            }
            (
                Operator::Arithmetic(op) | Operator::Overflows(op),
                &[Value::Symbol { id: COUNTER, bits, .. }, Value::Int(by)],
            ) => {
                let (by, step) =
                    (read(calculation, by.into()), self.run.path.counter.map_or(0, Counter::step).into());
                let is_step =
                    (op, by) == (Arithmetic::Add, step) || (op, -by) == (Arithmetic::Subtract, step);
                let fits = [COUNTER, NEXT].iter().all(|&id| is_within(self.range(id), calculation.from));
                let is_test = calculation.operator == Operator::Overflows(op);
                (is_step && fits).then_some(if is_test { Value::Int(0) } else { Value::symbol(NEXT, bits) })
            }
            _ => None,
        })
    }

    /// Whether the run is in no other loop, so that it gets to this one only once.
    fn is_outermost(&self, head: &Instruction) -> bool {
        let is_single = |&at: &u32| !self.code.function_at(at).is_recursive;
        let calls = &self.run.calls;
        head.nesting == 1
            && calls.iter().chain([&self.run.next]).all(is_single)
            && calls.iter().all(|&at| self.code.instructions[at as usize].nesting == 0)
    }
}

fn read(calculation: Calculation, word: u128) -> i128 {
    if calculation.is_signed() {
        signed(word, calculation.from)
    } else {
        low_bits(word, calculation.from) as i128
    }
}

fn ends(calculation: Calculation, bits: u8) -> [i128; 2] {
    if calculation.is_signed() { [-1 << (bits - 1), (1 << (bits - 1)) - 1] } else { [0, (1 << bits) - 1] }
}

/// The value of a symbol, or of a byte of one, whose range has come down to a number.
pub fn settled(number: i64, symbol: Value, is_byte: bool) -> Value {
    let Value::Symbol { bits, part, .. } = symbol else { return symbol };
    let word = low_bits(number as u128, bits) as u64;
    Value::Int(if is_byte { word >> (8 * part) & 0xff } else { word })
}

impl Domain for Ranges {
    type Path = Path;

    fn uniform(machine: &mut Runner, low: i64, high: i64, bits: u8) -> Step<Value> {
        let path = &mut machine.run.path;
        path.draws.push(Draw { low, high, entry: path.entries });
        if machine.domain.records {
            path.record(drawn(low, bits));
        }
        Ok(Value::symbol(path.draws.len() as u32 - 1, bits))
    }

    fn pick(machine: &mut Runner, options: &[(u32, Chance, Value)]) -> Step<Value> {
        let (instruction, records) = (machine.instruction(), machine.domain.records);
        let [(place, chance, value), ref others @ ..] = *options else { return Err(Stop::Unfit) };
        if !others.is_empty() {
            machine.will_fork(options.len() as u32)?;
        }
        for &(place, chance, value) in others {
            let other = machine.spawn(chance);
            (other.slots[other.base + instruction.result as usize], other.next) = (value, other.next + 1);
            if records {
                other.path.record(picked(instruction, place));
            }
        }
        if records {
            machine.run.path.record(picked(instruction, place));
        }
        machine.weigh(chance);
        Ok(value)
    }

    fn choose(machine: &mut Runner, menu: Menu) -> Step<u32> {
        let Some(option) = machine.run.picked.take().or((menu.options() == 1).then_some(0)) else {
            return Err(machine.pause(Pause::Choice(menu)));
        };
        if machine.domain.records {
            machine.run.path.record(match menu {
                Menu::Integers(first, _) => drawn(first + i64::from(option), 32),
                _ => drawn(option.into(), 1),
            });
        }
        Ok(option)
    }

    fn compute(machine: &mut Runner, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        let stride = match instruction.source.operation {
            Operation::Select => return Ok(operands[if machine.holds(operands[0])? { 1 } else { 2 }]),
            Operation::Op(Op::Effect(effect)) => Runner::stride(effect),
            _ if instruction.kind == Kind::Integer
                && let Some(value) = machine.lazily(instruction.calculation, operands)? =>
            {
                return Ok(value);
            }
            _ => 1,
        };
        let mut operands = smallvec::SmallVec::<[Value; 8]>::from_slice(operands);
        for operand in operands.iter_mut().step_by(stride) {
            *operand = machine.known(*operand)?;
        }
        match instruction.source.operation {
            Operation::Op(Op::Effect(effect)) => machine.draw(instruction, effect, &operands),
            _ => machine.evaluate(instruction, &operands),
        }
    }

    fn concrete(machine: &mut Runner, symbol: Value) -> Step<Value> {
        let Value::Symbol { id, .. } = symbol else { return Ok(symbol) };
        let low = loop {
            let [low, high] = machine.range(id);
            match high + 1 - low {
                _ if id >= COUNTER => return Err(machine.uneven()),
                1 => break low as i64,
                count @ ..=MOST_AT_ONCE => {
                    machine.will_fork(count as u32)?;
                    let chance = machine.tables.ratio(1, count as u128);
                    for value in (low as i64 + 1..=high as i64).rev() {
                        let draw = &mut machine.spawn(chance).path.draws[id as usize];
                        (draw.low, draw.high) = (value, value);
                    }
                    machine.run.path.draws[id as usize].high = low as i64;
                    machine.weigh(chance);
                }
                count @ ..=MOST_VALUES => {
                    machine.domain.has_listed_many |= count > MOST_NARROW;
                    machine.split(id, low + count / 2 - 1)?
                }
                _ => return Err(Stop::Unfit),
            }
        };
        for slot in &mut machine.run.slots[machine.run.base..] {
            if matches!(*slot, Value::Symbol { id: own, .. } if own == id) {
                *slot = settled(low, *slot, false);
            }
        }
        Ok(settled(low, symbol, false))
    }

    fn assemble(machine: &mut Runner, bytes: &[Value]) -> Step<Value> {
        let mut word = 0;
        for &byte in bytes.iter().rev() {
            let shift = if let Value::Symbol { part, .. } = byte { 8 * part } else { 0 };
            word = word << 8 | machine.number(byte)? >> shift & 0xff;
        }
        Ok(machine.tables.integer(word))
    }

    #[inline(always)]
    fn arrive(machine: &mut Runner, is_back: bool) -> Step {
        let path = &mut machine.run.path;
        let is_due = || machine.work - machine.domain.started > FUEL;
        if !is_back || path.counter.is_some_and(|counter| counter.at == machine.run.next) && !is_due() {
            return Ok(());
        }
        // A choice makes a state, and most rounds of a scheduler's loop start with one.
        let has_forked = path.leg.forks > 0
            && !machine.domain.has_no_states
            && (!machine.code.model.chooses || std::mem::replace(&mut path.leg.has_looped, true));
        match has_forked || is_due() {
            false => Ok(()),
            // An input on which `require` never ends is no endless run.
            true if !has_forked && machine.run.stage == Stage::Require => Err(Stop::Unfit),
            true => Err(machine.pause(Pause::State)),
        }
    }

    fn observe(machine: &mut Runner, span: Span, way: Way) {
        let (Ranges { sightings, children, .. }, seen) =
            (&mut machine.domain, &mut machine.run.path.leg.seen);
        *seen = *children.entry((*seen, span, way)).or_insert_with(|| {
            sightings.push(*seen);
            sightings.len() as u32
        });
        machine.work += 2;
    }

    fn count(machine: &mut Runner, head: &Instruction) -> Step {
        let (Kind::Count { test, .. }, at) = (head.kind, machine.run.next) else { return Ok(()) };
        let (calculation, [slot, bound, _]) = (head.calculation, head.operands);
        let Value::Int(bound) = machine.read(bound) else { return Ok(()) };
        let step = if matches!(test, Comparison::Less | Comparison::LessOrEqual) { 1 } else { -1 };
        let is_strict = matches!(test, Comparison::Less | Comparison::Greater);
        let last = read(calculation, bound.into()) - if is_strict { step } else { 0 };
        let pause = match (machine.read(slot), machine.run.path.counter) {
            // The counter can leave its loop, and start another call of it with another bound.
            (Value::Symbol { id: NEXT, .. }, Some(counter))
                if counter.at == at && last == counter.last.into() =>
            {
                Pause::Again
            }
            (Value::Int(first), None)
                if machine.domain.uneven.as_ref().is_some_and(|uneven| !uneven.contains(&at)) =>
            {
                let first = read(calculation, first.into());
                let rounds = (last - first) * step + 1;
                let is_small = [first, last].iter().all(|end| end.abs() < 1 << 62);
                // An unsigned `i >= 0` still holds after the last round.
                let wraps = calculation.from <= 64 && read(calculation, (last + step) as u128) != last + step;
                if !is_small
                    || wraps
                    || !(FEWEST_ROUNDS..=u32::MAX.into()).contains(&rounds)
                    || !machine.is_outermost(head)
                {
                    return Ok(());
                }
                machine.run.path.counter = Some(Counter { at, first: first as i64, last: last as i64 });
                Pause::Enter(rounds as u32)
            }
            _ => return Ok(()),
        };
        machine.write(slot, Value::symbol(COUNTER, calculation.from));
        Err(machine.pause(pause))
    }
}
