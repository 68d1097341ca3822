//! Runs a state until something needs its driver. The same code runs paths symbolically and samples them.
//!
//! An instruction asks all its questions before it changes anything. So when a question has two answers, a copy of
//! the state takes the other one and simply tries the instruction again.

mod data;
mod draws;
mod enclosures;
mod inputs;
mod integers;
mod nonfinite;
mod probe;
mod reals;
mod results;
mod scripted;
mod tasks;

use fastrand::Rng;
use quod_count::Stop;
use quod_count::sampled::{Atom, Precision};
use quod_ir::machine::FailureKind;
use quod_ir::{FunctionId, FunctionKind, GlobalId, Op};
use quod_math::Rational;
use quod_report::{Deadline, Span};
pub use reals::Function;
pub use results::Results;
pub use scripted::fails_in_the_reals;

use crate::code::{Instruction, Way};
use crate::model::Model;
use crate::replay::Script;
use crate::space::{Solver, Split};
use crate::state::{Event, Frame, Link, Machine, Outcome, Stage, State, Thread};
use crate::value::Value;

const MOST_FRAMES: usize = 100_000;
const STEPS_BETWEEN_CHECKS: u32 = 32;

/// What a scheduler can choose from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Menu {
    Boolean,
    /// The first, and how many.
    Integers(i64, usize),
    /// A buffer, and the task that it would start, unless its thread would just run on.
    Threads(Vec<(usize, Option<FunctionId>)>),
}

impl Menu {
    pub fn options(&self) -> usize {
        match self {
            Menu::Boolean => 2,
            Menu::Integers(_, options) => *options,
            Menu::Threads(options) => options.len(),
        }
    }
}

pub enum Pause {
    Ended(Outcome),
    /// An instruction is done that left other states in `spawned`.
    Forked,
    OutOfFuel,
    /// The entry's `require` holds.
    Accepted,
    Observed(Span, Way),
    /// Answer by setting the machine's `picked`.
    Choice(Span, Menu),
    /// The state is as it was before the instruction.
    OutOfTime,
}

type Step<T = ()> = Result<T, Box<Pause>>;

pub enum Mode<'a> {
    Symbolic(&'a mut Solver),
    /// No value is symbolic, and draws are made at random.
    Sampled {
        random: &'a mut Rng,
        records: bool,
        precision: Precision,
        /// What is left of an example, last step first. It takes the place of the random draws.
        script: Option<&'a mut Script>,
    },
}

pub struct Executor<'a> {
    pub model: &'a Model<'a>,
    pub results: &'a Results,
    pub mode: Mode<'a>,
    pub state: &'a mut State,
    pub spawned: &'a mut Vec<State>,
    pub deadline: &'a Deadline,
}

impl Executor<'_> {
    /// Pays one unit of `fuel` an instruction, and runs out only at a call or a jump back, where states recur.
    pub fn run(&mut self, fuel: &mut i64) -> Pause {
        let (model, before) = (self.model, self.spawned.len());
        // An instruction on long fractions, sums or arrays can take milliseconds.
        let mut until_check = STEPS_BETWEEN_CHECKS;
        loop {
            until_check -= 1;
            if until_check == 0 {
                if self.deadline.expired() {
                    return Pause::OutOfTime;
                }
                until_check = STEPS_BETWEEN_CHECKS;
            }
            self.run_plain_instructions(fuel);
            let frame = self.frame();
            let (code, at, base) = (&model.code[frame.code], frame.next, frame.base);
            *fuel -= 1;
            match self.step(&code.instructions[at], base) {
                Ok(Some(to)) => {
                    self.frame().next = to;
                    if to <= at && *fuel < 0 {
                        return Pause::OutOfFuel;
                    }
                }
                Ok(None) if *fuel < 0 && self.frame().next == 0 => return Pause::OutOfFuel,
                Ok(None) => {}
                Err(pause) => return *pause,
            }
            if self.spawned.len() > before {
                return Pause::Forked;
            }
        }
    }

    /// The hot loop: runs on for as long as instructions can neither fork nor leave the frame.
    fn run_plain_instructions(&mut self, fuel: &mut i64) {
        let (is_real, is_quick) = (self.model.is_real, self.sampled_precision() == Some(Precision::Quick));
        let Machine { thread: Thread { frames, stack, .. }, picked, .. } = &mut self.state.machine;
        let frame = frames.last_mut().expect("the boot frame stays");
        let (instructions, base, observes) =
            (&self.model.code[frame.code].instructions[..], frame.base, self.model.observes);
        let keeps_decimals = self.model.keeps_decimals && matches!(self.mode, Mode::Symbolic(_));
        let (mut at, mut left) = (frame.next, *fuel);
        loop {
            at = match &instructions[at] {
                Instruction::Push(Value::Decimal(decimal)) if !keeps_decimals => {
                    stack.push(Value::Float(decimal.0));
                    at + 1
                }
                Instruction::Real(ball, _) if is_quick => {
                    stack.push(Value::near(*ball));
                    at + 1
                }
                Instruction::Push(value) | Instruction::Real(_, value @ Value::Decimal(_)) => {
                    stack.push(value.copy());
                    at + 1
                }
                Instruction::Load(slot) => {
                    stack.push(stack[base + slot].copy());
                    at + 1
                }
                Instruction::Store(slot) => {
                    let top = stack.len() - 1;
                    stack.swap(base + slot, top);
                    Value::discard_top(stack);
                    at + 1
                }
                Instruction::Pop => {
                    Value::discard_top(stack);
                    at + 1
                }
                Instruction::Observe(_) if !observes => at + 1,
                Instruction::Jump(to) if *to > at || left > 0 => *to,
                Instruction::JumpIf(expected, to) if let Some(&Value::Bool(condition)) = stack.last() => {
                    Value::discard_top(stack);
                    if condition == *expected { *to } else { at + 1 }
                }
                Instruction::Operate(op, operands, _)
                    if is_quick && enclosures::in_place(*op, *operands, stack) =>
                {
                    at + 1
                }
                // A recorded run takes this way too, so that it is the same run.
                Instruction::Operate(Op::Effect(effect), operands, _)
                    if picked.is_none()
                        && is_real == is_quick
                        && let Mode::Sampled { random, records, .. } = &mut self.mode
                        && let Some(value) =
                            draws::quickly(*effect, &stack[stack.len() - operands..], is_real, random) =>
                {
                    if *records {
                        self.state.trail = Link::after(self.state.trail.take(), Event::Drawn(value.clone()));
                    }
                    (0..*operands).for_each(|_| Value::discard_top(stack));
                    stack.push(value);
                    self.state.clock = self.state.clock.wrapping_add(1);
                    at + 1
                }
                Instruction::Operate(op, operands @ 1..=2, ty)
                    if let Some(value) =
                        data::quickly(*op, &stack[stack.len() - operands..], ty, is_real, is_quick) =>
                {
                    (0..*operands).for_each(|_| Value::discard_top(stack));
                    stack.push(value);
                    at + 1
                }
                _ => break,
            };
            left -= 1;
        }
        (frame.next, *fuel) = (at, left);
    }

    /// Finishes the instruction that a spawned state stands at.
    pub fn retry(&mut self) -> Pause {
        let frame = self.frame();
        let (code, at, base) = (frame.code, frame.next, frame.base);
        match self.step(&self.model.code[code].instructions[at], base) {
            Ok(jump) => {
                jump.into_iter().for_each(|to| self.frame().next = to);
                Pause::Forked
            }
            Err(pause) => *pause,
        }
    }

    /// Gives the place to jump to, or moves on by itself.
    fn step(&mut self, instruction: &Instruction, base: usize) -> Step<Option<usize>> {
        let thread = &mut self.state.machine.thread;
        match instruction {
            Instruction::Real(_, real) => {
                let value = self.irrational(real)?;
                self.push(value);
            }
            Instruction::Jump(to) => return Ok(Some(*to)),
            Instruction::JumpIf(expected, to) => {
                if self.pop_condition()? == *expected {
                    return Ok(Some(*to));
                }
            }
            Instruction::Operate(Op::Call(function), operands, _)
                if self.model.program[*function].kind != FunctionKind::Member =>
            {
                return self.call(*function, *operands, None).map(|()| None);
            }
            Instruction::Operate(op, operands, ty) => {
                let first = thread.stack.len() - operands;
                let Some(value) = self.operate(*op, first, ty)? else { return Ok(None) };
                self.state.machine.thread.stack.truncate(first);
                self.push(value);
            }
            Instruction::Observe(_) if thread.open_contracts > 0 || !self.model.observes => {}
            Instruction::Observe(way) => {
                let span = self.span();
                self.frame().next += 1;
                return Err(Pause::Observed(span, *way).into());
            }
            Instruction::HasTag(_) | Instruction::Part(_) => {
                let Value::Object(object) = self.top()? else { unreachable!("the program is typed") };
                self.pop();
                self.push(match instruction {
                    Instruction::Part(index) => object.fields[*index].clone(),
                    _ => Value::Bool(matches!(instruction, Instruction::HasTag(tag) if *tag == object.tag)),
                });
            }
            Instruction::Member(member) => {
                thread.stack.extend_from_within(thread.stack.len() - 1..);
                return self.call(*member, 1, None).map(|()| None);
            }
            Instruction::AddMember => {
                let (member, Value::Object(object)) = (self.pop(), self.pop()) else {
                    unreachable!("it was just made")
                };
                self.push(Value::object(object.tag, object.fields.iter().cloned().chain([member]).collect()));
            }
            Instruction::Round(slot) => {
                let Value::Int(rounds) = &mut thread.stack[base + slot] else {
                    unreachable!("it is a counter")
                };
                *rounds = &*rounds + 1;
                let rounds = rounds.small().unwrap_or(i64::MAX);
                self.cut_beyond(rounds)?;
            }
            Instruction::Require(kind) => {
                if !self.pop_condition()? {
                    return Err(self.fail(*kind));
                }
            }
            Instruction::Fail(kind) => return Err(self.fail(*kind)),
            Instruction::Unsupported(what) => return Err(self.lost(what)),
            Instruction::JumpInContract(to) if thread.open_contracts > 0 => return Ok(Some(*to)),
            Instruction::JumpInContract(_) => {}
            Instruction::Contract(true) => thread.open_contracts += 1,
            Instruction::Contract(false) => thread.open_contracts -= 1,
            Instruction::Atomic(true) => {
                if !self.may_step()? {
                    return Ok(None);
                }
                self.state.machine.thread.open_atomics += 1;
                self.state.machine.thread.may_step = false;
            }
            Instruction::Atomic(false) => thread.open_atomics -= 1,
            Instruction::BeginBody => {
                if thread.frames.len() == 2 && self.state.machine.stage == Stage::Require {
                    self.accept()?;
                    self.frame().next += 1;
                    return Err(Pause::Accepted.into());
                }
            }
            Instruction::Leave => {
                let (result, frame) =
                    (thread.stack.pop(), thread.frames.pop().expect("the boot frame stays"));
                thread.stack.truncate(frame.base);
                if let Some(global) = frame.initialises {
                    self.state.machine.globals[global.index()] = result.clone();
                }
                thread.stack.extend(result);
                return Ok(None);
            }
            Instruction::Inputs => self.push_inputs()?,
            Instruction::Result => {
                self.state.machine.result = self.describe_result()?;
                self.pop();
            }
            Instruction::EndTask => return self.end_task().map(|()| None),
            Instruction::Push(_) | Instruction::Load(_) | Instruction::Store(_) | Instruction::Pop => {
                unreachable!("they are plain, and never retried")
            }
        }
        self.frame().next += 1;
        Ok(None)
    }

    /// The arguments on the stack become the first slots.
    fn call(&mut self, function: FunctionId, arguments: usize, initialises: Option<GlobalId>) -> Step {
        let frames = &self.state.machine.thread.frames;
        if frames.len() > MOST_FRAMES {
            return Err(self.lost(&format!("calls nest more than {MOST_FRAMES} deep")));
        }
        let enclosing =
            self.model.unroll.and_then(|_| frames.iter().rev().find(|frame| frame.code == function.index()));
        let depth = enclosing.map_or(0, |frame| frame.depth + 1);
        self.cut_beyond(depth.into())?;
        self.frame().next += 1;
        let thread = &mut self.state.machine.thread;
        let base = thread.stack.len() - arguments;
        thread.stack.resize(base + self.model.code[function.index()].slots, Value::Unit);
        thread.frames.push(Frame { code: function.index(), next: 0, base, depth, initialises });
        Ok(())
    }

    /// Which inputs there are does not depend on `--unroll`.
    fn cut_beyond(&self, count: i64) -> Step {
        let beyond = self.model.unroll.is_some_and(|limit| count > limit.into());
        if beyond && self.state.machine.stage != Stage::Require {
            Err(Pause::Ended(Outcome::Cut).into())
        } else {
            Ok(())
        }
    }

    #[inline]
    fn frame(&mut self) -> &mut Frame {
        self.state.machine.thread.frames.last_mut().expect("the boot frame stays")
    }

    fn span(&self) -> Span {
        let frame = self.state.machine.thread.frames.last().expect("the boot frame stays");
        self.model.code[frame.code].spans[frame.next]
    }

    fn push(&mut self, value: Value) {
        self.state.machine.thread.stack.push(value);
    }

    fn pop(&mut self) -> Value {
        self.state.machine.thread.stack.pop().expect("the stack is balanced")
    }

    fn top(&mut self) -> Step<Value> {
        self.filled(self.state.machine.thread.stack.last().expect("the stack is balanced").clone())
    }

    #[inline]
    fn pop_condition(&mut self) -> Step<bool> {
        let condition = match self.state.machine.thread.stack.last() {
            Some(Value::Bool(condition)) => *condition,
            _ => self.top()?.is_true(),
        };
        self.pop();
        Ok(condition)
    }

    fn fail(&self, kind: FailureKind) -> Box<Pause> {
        match self.state.machine.stage {
            Stage::Require => Pause::Ended(Outcome::Rejected).into(),
            Stage::Initialisers if self.model.has_require() => self.lost("an initialiser fails"),
            _ => Pause::Ended(Outcome::failure(self.span(), kind)).into(),
        }
    }

    fn lost(&self, why: &str) -> Box<Pause> {
        Pause::Ended(Outcome::Lost(self.span(), why.into())).into()
    }

    fn solver(&mut self) -> &mut Solver {
        match &mut self.mode {
            Mode::Symbolic(solver) => solver,
            Mode::Sampled { .. } => unreachable!("a sampled run has no symbolic values"),
        }
    }

    fn record(&mut self, event: impl FnOnce() -> Event) {
        if !matches!(self.mode, Mode::Sampled { records: false, .. }) {
            self.state.record(event());
        }
    }

    fn split(&mut self, atom: Atom) -> Step<Split> {
        let Mode::Symbolic(solver) = &mut self.mode else {
            unreachable!("a sampled run has no symbolic values")
        };
        solver.split(&self.state.space, atom).map_err(|stop| match stop {
            Stop::Time | Stop::Work => Pause::OutOfTime.into(),
            _ => self.lost("a nonlinear condition on integers of more than 127 bits"),
        })
    }

    /// Whether a condition holds from here on. If it may go either way, a spawned state takes the other.
    fn decide(&mut self, atom: Atom) -> Step<bool> {
        match self.split(atom)? {
            Split::Always(holds) => Ok(holds),
            Split::Either(sides) => {
                let [yes, no] = *sides;
                self.spawn().space = yes;
                self.state.space = no;
                Ok(false)
            }
        }
    }

    fn spawn(&mut self) -> &mut State {
        (self.state.stalls, self.state.earlier_self) = (0, None);
        self.spawned.push(self.state.clone());
        self.spawned.last_mut().expect("it was just pushed")
    }

    /// One of several alternatives, whose chances add up to 1.
    fn pick(&mut self, chances: &[Rational]) -> usize {
        if let Some(picked) = self.state.machine.picked.take() {
            return picked;
        }
        let mut possible = chances.iter().enumerate().filter(|(_, chance)| !chance.is_zero());
        let (first, first_chance) = possible.next().expect("the chances add up to 1");
        if let Mode::Sampled { random, .. } = &mut self.mode {
            let mut left = random.f64();
            return possible
                .find(|(_, chance)| (left -= chance.to_f64_fast(), left < 0.0).1)
                .map_or(first, |(at, _)| at);
        }
        for (index, chance) in possible {
            let other = self.spawn();
            other.machine.picked = Some(index);
            other.space.mass.exact *= chance;
        }
        self.state.space.mass.exact *= first_chance;
        first
    }

    /// What the scheduler picks from a menu.
    fn choose(&mut self, menu: Menu) -> Step<usize> {
        match self.state.machine.picked.take() {
            Some(picked) => Ok(picked),
            None if menu.options() == 1 => Ok(0),
            None if self.state.machine.stage != Stage::Body && self.model.has_require() => {
                Err(self.lost("a scheduler's choice before the entry's `require` is settled"))
            }
            None => Err(Pause::Choice(self.span(), menu).into()),
        }
    }
}
