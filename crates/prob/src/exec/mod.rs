//! Runs a state until something needs its driver. The same code runs paths symbolically and samples them.
//!
//! An instruction asks all its questions before it changes anything. So when a question has two answers, a copy of
//! the state takes the other one and simply tries the instruction again.

mod data;
mod draws;
mod enclosures;
mod inputs;
mod instructions;
mod integers;
mod memory;
mod nonfinite;
mod probe;
mod quick_draws;
mod reals;
mod results;
mod scripted;
mod tasks;
mod words;

pub use draws::{CHANCE_ERROR, MOST_OPTIONS};
use fastrand::Rng;
pub use quick_draws::{draw_real, flip_real, flip_rounded, pick_by_weight};
use quod_cfg::{FailureKind, FunctionId, Position, Way};
use quod_count::Stop;
use quod_count::sampled::{Atom, Precision};
use quod_math::Rational;
use quod_report::{Deadline, Span};
pub use reals::{Function, exactly, function};
pub use results::Results;
pub use scripted::fails_in_the_reals;

use crate::model::Model;
use crate::replay::Script;
use crate::space::{Solver, Split};
use crate::state::{Event, Frame, Outcome, Stage, State};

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
    /// Pays `fuel` for each instruction and each operand, and runs out only at a call or a jump back, where states recur.
    pub fn run(&mut self, fuel: &mut i64) -> Pause {
        let before = self.spawned.len();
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
            let at = self.frame().next;
            *fuel -= instructions::fuel_of(self.instruction());
            match self.step() {
                Ok(Some(to)) => {
                    self.frame().next = to.into();
                    if to <= at.block && *fuel < 0 {
                        return Pause::OutOfFuel;
                    }
                }
                Ok(None) if *fuel < 0 && self.frame().next == Default::default() => return Pause::OutOfFuel,
                Ok(None) => {}
                Err(pause) => return *pause,
            }
            if self.spawned.len() > before {
                return Pause::Forked;
            }
        }
    }

    /// Finishes the instruction that a spawned state stands at.
    pub fn retry(&mut self) -> Pause {
        match self.step() {
            Ok(jump) => {
                jump.into_iter().for_each(|to| self.frame().next = to.into());
                Pause::Forked
            }
            Err(pause) => *pause,
        }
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
        let frames = self.state.machine.thread.frames.iter().rev();
        match frames.enumerate().find(|(_, frame)| self.model.is_own(frame.function)) {
            // A caller has gone past its call.
            Some((depth, frame)) => {
                let at = Position { index: frame.next.index - u32::from(depth > 0), ..frame.next };
                self.model.code.program[frame.function][at].span
            }
            None => self.model.span,
        }
    }

    fn fail(&self, kind: FailureKind) -> Box<Pause> {
        match self.state.machine.stage {
            Stage::Require => Pause::Ended(Outcome::Rejected).into(),
            Stage::Initialisers if self.model.has_require() => self.lost("an initialiser fails"),
            _ => Pause::Ended(self.model.failure(self.span(), kind)).into(),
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
