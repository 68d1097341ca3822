//! Runs two versions of one function in one made-up environment, to find a run in which the second does what the first
//! cannot. Read `compare` first.
//!
//! ```text
//! search ── genome ──► world ◄── memory, calls ── step, promises ── the Machine, once for each side
//!    └──────────────── compare ──► report
//! ```
//!
//! A difference counts only if it is sure. So where LLVM leaves the source a choice, its result is undefined bits or
//! poison, or each choice is tried. Where it leaves the target one, the target makes it. What is not known ends a run
//! without a finding.

mod calls;
mod compare;
mod floats;
mod library;
mod memory;
mod numbers;
mod promises;
mod report;
mod search;
mod step;
mod world;

use std::cell::RefCell;
use std::rc::Rc;

use dashu::integer::UBig;
use rustc_hash::{FxHashMap, FxHashSet};

use self::memory::Shadow;
pub use self::report::{Failure, Line, Trace, Witness};
pub use self::search::Search;
use self::world::{ObjectId, World};
use super::{Partial, Value};
use crate::alias::{Tag, Tags};
use crate::op::{Binary, Flags, Op, Rounding};
use crate::{BlockId, Header};

/// What one side knows beside its machine.
pub(super) struct Open<'p> {
    is_source: bool,
    world: Rc<RefCell<World>>,
    header: &'p Header,
    /// By slot.
    shadows: Vec<Option<Shadow>>,
    /// By object of the world: its start, if this side has met it.
    objects: Vec<Option<Value>>,
    tags: Tags<'p>,
    /// The tags met, each with a bit for every other that it may not overlap, and that of each instruction by its start.
    conflicts: Vec<(Tag, u64)>,
    tag_numbers: FxHashMap<u32, Option<usize>>,
    /// The source's choices between two, and how many it has made.
    choices: u32,
    chosen: u32,
    random: fastrand::Rng,
    /// That of the operation in hand.
    pub(super) rounding: Rounding,
    /// The calls that write nothing and may not return, which need to be made only once.
    repeated: FxHashSet<u64>,
    /// How many stores and calls there have been.
    effects: u64,
    /// The first blocks of the path, and how often each edge was taken.
    path: Vec<BlockId>,
    edges: FxHashMap<(BlockId, BlockId), u32>,
}

impl Open<'_> {
    #[inline]
    fn start(&self, id: ObjectId) -> Option<&Value> {
        self.objects.get(id)?.as_ref()
    }

    fn choose(&mut self) -> bool {
        if !self.is_source {
            return self.random.u8(..4) == 0;
        }
        self.chosen += 1;
        self.choices.checked_shr(self.chosen - 1).is_some_and(|rest| rest & 1 == 1)
    }

    fn pick(&mut self, partial: &mut Partial) {
        let bytes: Vec<u8> = match self.random.u8(..4) {
            0 => vec![],
            1 => vec![u8::MAX; partial.undefined.to_le_bytes().len()],
            _ => partial.undefined.to_le_bytes().iter().map(|_| self.random.u8(..)).collect(),
        };
        partial.bits |= UBig::from_le_bytes(&bytes) & std::mem::take(&mut partial.undefined);
    }

    /// The target picks the undefined bits of each operand. The source could pick some that give poison.
    pub(super) fn on_undefined(&mut self, op: &Op, flags: Flags, operands: &mut [Partial]) -> Option<Value> {
        use Binary::*;
        let moves_bits =
            matches!(op, Op::Trunc | Op::ZExt | Op::Resize | Op::ByteSwap) && flags == Flags::NONE;
        // These tell exactly which bits stay undefined, so the target may leave the pick to a later use.
        let is_exact = matches!(op, Op::Binary(And | Or | Xor) | Op::ICmp(..)) && flags == Flags::NONE;
        if !(self.is_source || moves_bits || is_exact && self.random.bool()) {
            operands.iter_mut().for_each(|operand| self.pick(operand));
        }
        let is_total = match op {
            Op::Binary(Shl | LShr | AShr) => operands[1].undefined.is_zero(),
            _ => {
                matches!(op, Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::ICmp(..) | Op::SExt)
                    || moves_bits
            }
        };
        (self.is_source && !(is_total && flags == Flags::NONE)).then_some(Value::Poison)
    }
}
