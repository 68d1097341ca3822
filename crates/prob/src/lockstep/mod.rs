//! Samples 64 whole runs at a time. Each instruction is decoded once and done for all the runs that stand at it, as on
//! a GPU, so that it costs about what it does in compiled code. Read `column` first, then `control`.
//!
//! A run takes the same random bits here as in `exec`. So one that meets anything unusual, such as two reals too close
//! to compare or an uninitialised value, is simply dropped, and `exec` makes it again from its seed.

mod column;
mod control;
mod data;
mod draws;
mod floats;
mod integers;
mod memory;
mod objects;
mod routine;
mod simplify;

use std::rc::Rc;

use column::{Column, Mask};
pub use column::{LANES, lanes};
use fastrand::Rng;
use quod_cfg::FailureKind;
use quod_report::{Deadline, Span};
use routine::{Routine, Step};
pub use simplify::simplified;

use crate::model::Model;
use crate::state::Outcome;

/// A step of `exec` takes about as long as an instruction does in this many lanes.
const WORK_A_STEP: u64 = 4;

pub struct Machine<'a> {
    model: &'a Model<'a>,
    deadline: &'a Deadline,
    /// By function, once it has been called.
    routines: Vec<Option<Rc<Routine<'a>>>>,
    random: [Rng; LANES],
    globals: Rc<[Column]>,
    /// By global, the lanes in which it has a value.
    initialised: Vec<Mask>,
    open_contracts: [u32; LANES],
    objects: objects::Objects,
    /// Scala's data, closures and arrays.
    cells: Vec<[u64; 2]>,
    /// The lanes that have neither ended nor been dropped.
    running: Mask,
    ended: Vec<(Outcome, Mask)>,
    calls: usize,
    columns: usize,
    /// The instructions that some lanes may do before they are dropped, and how many of them are left.
    fuel: i64,
    fuel_left: i64,
    work: u64,
    next_look: u64,
}

/// An instruction, about to be done in some lanes.
#[derive(Clone, Copy)]
struct Turn<'t> {
    step: &'t Step<'t>,
    frame: &'t [Column],
    mask: Mask,
    /// Of the innermost instruction that is the user's.
    span: Span,
}

impl<'t> Turn<'t> {
    #[inline(always)]
    fn operand(&self, at: usize) -> &'t Column {
        self.unsettled(at).settled()
    }

    /// An operand that is only to be copied, or asked what its lanes have in common.
    #[inline(always)]
    fn unsettled(&self, at: usize) -> &'t Column {
        &self.frame[self.step.operands[at] as usize]
    }

    #[inline(always)]
    fn last(&self) -> &'t Column {
        self.operand(self.step.operands.len() - 1)
    }

    fn operands(&self) -> impl ExactSizeIterator<Item = &'t Column> + Clone + use<'t> {
        let frame = self.frame;
        self.step.operands.iter().map(move |&slot| frame[slot as usize].settled())
    }

    #[inline(always)]
    fn result(&self) -> &'t Column {
        &self.frame[self.step.result as usize]
    }

    /// Those of its lanes in which all operands are numbers.
    #[inline(always)]
    fn numeric(&self) -> Mask {
        self.operands().fold(self.mask, |mask, operand| mask & operand.numbers())
    }
}

impl<'a> Machine<'a> {
    /// The program must have no choices and no `require` at its entry.
    pub fn new(model: &'a Model<'a>, fuel: i64, deadline: &'a Deadline) -> Machine<'a> {
        let program = &model.code.program;
        Machine {
            model,
            deadline,
            routines: vec![None; program.functions.len()],
            random: std::array::from_fn(|_| Rng::with_seed(0)),
            globals: program.globals.iter().map(|_| Column::default()).collect(),
            initialised: vec![0; program.globals.len()],
            open_contracts: [0; LANES],
            objects: objects::Objects::new(program),
            cells: vec![],
            running: 0,
            ended: vec![],
            calls: 0,
            columns: 0,
            fuel,
            fuel_left: 0,
            work: 0,
            next_look: 0,
        }
    }

    /// Makes a run with each source of random bits, of which there are 1 to [`LANES`]. Gives the lanes that have ended
    /// in each way. The others were dropped.
    pub fn sample(&mut self, sources: impl Iterator<Item = Rng>) -> &[(Outcome, Mask)] {
        let count = self.random.iter_mut().zip(sources).map(|(own, source)| *own = source).count();
        (self.running, self.fuel_left) = (Mask::MAX >> (LANES - count), self.fuel);
        self.initialised.fill(0);
        self.open_contracts.fill(0);
        self.objects.clear();
        self.cells.clear();
        self.ended.clear();
        self.work += 16 * count as u64;
        self.call(self.model.code.boot.function, self.running, self.model.span, &[], |_, _| {});
        &self.ended
    }

    /// What it has taken so far.
    pub fn steps(&self) -> u64 {
        self.work / WORK_A_STEP
    }

    fn end(&mut self, mask: Mask, outcome: impl FnOnce() -> Outcome) {
        if mask & self.running != 0 {
            self.ended.push((outcome(), mask & self.running));
            self.running &= !mask;
        }
    }

    fn fail(&mut self, turn: Turn, mask: Mask, kind: FailureKind) {
        let model = self.model;
        self.end(mask, || model.failure(turn.span, kind));
    }

    /// Leaves some lanes to `exec`.
    #[inline(always)]
    fn drop(&mut self, mask: Mask) {
        self.running &= !mask;
    }

    /// Drops all lanes of a turn but some, and gives those.
    #[inline(always)]
    fn keep(&mut self, turn: Turn, kept: Mask) -> Mask {
        self.drop(turn.mask & !kept);
        turn.mask & kept
    }
}
