//! One use of a value that depends on undef picks all its lanes and bytes at once, but the graph compares each on its
//! own. So it must notice where a target puts together from two uses what the source may have from one.

use quod_llvm::op::Op;
use quod_llvm::{Instruction, Operation};
use quod_smt::bits::{Term, Terms};

use super::graph::{Graph, Interner, SOURCE, Side, TARGET};
use super::memory::{Overlap, Place};
use super::unfold::NodeId;
use super::validator::{Claim, Mode, Obligation, Validator};
use super::value::{FIXED, Scalar, Uses, Value};

/// What the lanes of a value vary with.
#[derive(Clone, Copy, Default, PartialEq)]
struct Spread {
    uses: Uses,
    /// Whether it may come from the constant, which is no leaf.
    is_tangled: bool,
}

impl Spread {
    fn join(self, other: Spread) -> Spread {
        Spread { uses: self.uses.join(other.uses), is_tangled: self.is_tangled || other.is_tangled }
    }
}

/// A write of one use of a value that may vary.
#[derive(Clone, Copy, PartialEq)]
pub struct Stored {
    side: Side,
    node: NodeId,
    context: Term,
    place: Place,
    alignment: u64,
    spread: Spread,
    /// That nothing ties its bytes to each other.
    is_loose: Term,
}

#[derive(Default)]
pub struct Ties {
    /// With vectors, any scalar may be made of several lanes of one use.
    pub has_vectors: bool,
    /// Whether a write is being compared in pieces, for all of which the source must pick in one way.
    pub is_in_pieces: bool,
    /// Sets of leaves that vary together: the lanes of one value, and the bytes of a load that is also read in part.
    lanes: Vec<u128>,
    bytes: Vec<u128>,
    /// The source's loads, with their leaves.
    loads: Vec<(Place, u128)>,
    pub stores: Vec<Stored>,
    /// The operands that have met in one instruction, up to one that is a second use.
    meetings: Interner<Vec<Value>>,
}

/// Whether the two use different parts of one set.
fn share_a_set(sets: &[u128], a: Spread, b: Spread) -> bool {
    sets.iter().map(|set| (a.uses.leaves & set, b.uses.leaves & set)).any(|(a, b)| a != 0 && b != 0 && a != b)
}

fn remember(sets: &mut Vec<u128>, set: u128) {
    sets.extend((set.count_ones() > 1 && !sets.contains(&set)).then_some(set));
}

impl Ties {
    fn binds(&self, a: Spread, b: Spread) -> bool {
        a.uses.overlaps(b.uses)
            || a.is_tangled && b.is_tangled
            || share_a_set(&self.lanes, a, b)
            || share_a_set(&self.bytes, a, b)
    }
}

/// The bits of what is wholly undef are free of each other.
fn may_be_tied(lane: Scalar) -> bool {
    lane.shape != FIXED && lane.any != Terms::TRUE
}

impl Graph {
    fn spread(&self, value: &[Scalar]) -> Spread {
        let shapes = value.iter().filter(|&&lane| may_be_tied(lane)).map(|&lane| self.shapes.of(lane));
        shapes
            .map(|shape| Spread { uses: shape.uses, is_tangled: shape.is_tangled })
            .fold(Spread::default(), Spread::join)
    }
}

impl Validator<'_> {
    /// Notes a value whose lanes are leaves of their own.
    pub fn tie_lanes(&mut self, value: &Value) {
        if value.len() > 1 {
            remember(&mut self.ties.lanes, self.graph.spread(value).uses.leaves);
        }
    }

    pub fn tie_load(&mut self, place: Place, value: &Value) {
        self.tie_lanes(value);
        let (place, leaves) = (Place { tag: 0, ..place }, self.graph.spread(value).uses.leaves);
        for &(other, set) in self.ties.loads.iter().filter(|one| one.0.root == place.root) {
            if set & leaves == 0 || other == place {
                continue;
            }
            for (whole, part, set) in [(other, place, set), (place, other, leaves)] {
                let is_cut = matches!(self.graph.overlap(part, whole), Overlap::Cuts(_));
                // A read that is not resolved overlaps all others as it is.
                if is_cut && set != Uses::ALL.leaves && (whole == other || self.side == SOURCE) {
                    remember(&mut self.ties.bytes, set);
                }
            }
        }
        self.ties.loads.extend((self.side == SOURCE && leaves != 0).then_some((place, leaves)));
    }

    /// Marks each operand that varies with an earlier one as a use of its own. Without that, the result could pass
    /// for one that has its lanes from a single use.
    pub fn tell_uses_apart(&mut self, instruction: &Instruction, args: &mut [Value]) {
        let sees_lanes = self.ties.has_vectors || instruction.ty.is_aggregate();
        if !sees_lanes && self.ties.bytes.is_empty() {
            return;
        }
        let spreads = Vec::from_iter(args.iter().map(|arg| self.graph.spread(arg)));
        let picks_one = matches!(instruction.operation, Operation::Compute(Op::Select)) && args[0].len() == 1;
        for at in 1..args.len() {
            let meets = |&earlier: &Spread| match sees_lanes {
                true => self.ties.binds(earlier, spreads[at]),
                false => share_a_set(&self.ties.bytes, earlier, spreads[at]),
            };
            if spreads[..if picks_one { 1 } else { at }].iter().any(meets) {
                let meeting = self.ties.meetings.insert_full(args[..=at].to_vec()).0;
                let lane = |&lane| if may_be_tied(lane) { self.graph.again(lane, meeting) } else { lane };
                args[at] = args[at].iter().map(lane).collect();
            }
        }
    }

    fn note_store(&mut self, place: Place, alignment: u64, spread: Spread, is_loose: Term) {
        let (side, node, context) = (self.side, self.node, self.context());
        let stored = Stored { side, node, context, place, alignment, spread, is_loose };
        if self.mode == Mode::Normal && spread != Spread::default() {
            self.ties.stores.push(stored);
        }
    }

    pub fn tie_store(&mut self, place: Place, alignment: u64, value: &[Scalar]) {
        let mut is_loose = Terms::TRUE;
        for &lane in value.iter().filter(|&&lane| may_be_tied(lane)) {
            let is_steady = self.graph.terms.not(self.graph.varies(lane));
            let is_free = self.graph.terms.any([is_steady, lane.any, lane.poison]);
            is_loose = self.graph.terms.and(is_loose, is_free);
        }
        self.note_store(place, alignment, self.graph.spread(value), is_loose);
    }

    /// A copy carries along what was stored.
    pub fn tie_copy(&mut self, to: Place, from: Place) {
        let mut carried: Vec<(Place, Spread, Term)> = vec![];
        for one in self.ties.stores.iter().filter(|one| one.side == self.side) {
            let place = match self.graph.overlap(from, one.place) {
                Overlap::Never => continue,
                Overlap::Covers(start) => Place { size: one.place.size, ..self.graph.part(to, start, 0) },
                _ => to,
            };
            let is_loose = self.graph.terms.implies(one.context, one.is_loose);
            match carried.iter_mut().find(|known| known.0 == place) {
                Some(known) => {
                    *known = (place, known.1.join(one.spread), self.graph.terms.and(known.2, is_loose))
                }
                None => carried.push((place, one.spread, is_loose)),
            }
        }
        carried.into_iter().for_each(|(place, spread, is_loose)| self.note_store(place, 1, spread, is_loose));
    }

    /// Whether a store may write some of the bytes of another, and not all.
    fn may_cut(&mut self, part: &Stored, whole: &Stored) -> bool {
        let [own, size] = [part, whole].map(|one| self.graph.terms.word(one.place.size));
        let is_on_its_grid = own.zip(size).is_some_and(|(own, size)| {
            [own, part.alignment, whole.alignment].iter().all(|one| one.is_multiple_of(size))
        });
        size != Some(1)
            && !is_on_its_grid
            && matches!(self.graph.overlap(part.place, whole.place), Overlap::Cuts(_) | Overlap::Maybe)
    }

    /// Where the target may write the bytes of one store of the source from two uses, they may not be tied.
    pub fn check_split_stores(&mut self) {
        let stores = std::mem::take(&mut self.ties.stores);
        let [old, new] =
            [SOURCE, TARGET].map(|side| Vec::from_iter(stores.iter().filter(|one| one.side == side)));
        // The position of each store of the target among the source's, as long as they are in one order.
        let mut next = 0;
        let twins = Vec::from_iter(new.iter().map(|own| {
            let is_twin = |one: &&Stored| {
                (one.context, Place { tag: own.place.tag, ..one.place }) == (own.context, own.place)
            };
            next += old[next..].iter().position(is_twin)? + 1;
            Some(next - 1)
        }));
        for (position, whole) in old.iter().enumerate() {
            let is_kept = twins.contains(&Some(position));
            for (at, part) in new.iter().enumerate() {
                if is_kept && twins[at].is_some()
                    || !self.ties.binds(part.spread, whole.spread)
                    || !self.may_cut(part, whole)
                {
                    continue;
                }
                let dag = &self.dags[TARGET];
                let mut completes = |other: &&Stored| {
                    other.place != part.place
                        && self.ties.binds(part.spread, other.spread)
                        && self.graph.overlap(other.place, whole.place) != Overlap::Never
                        && (dag.depth(part.node) > 0
                            || dag.leads(other.node, part.node)
                            || dag.leads(part.node, other.node))
                };
                if dag.depth(part.node) > self.dags[SOURCE].depth(whole.node)
                    || new.iter().any(&mut completes)
                {
                    self.obligations.push(Obligation {
                        context: whole.context,
                        claim: Claim::Holds(whole.is_loose),
                        what: "that a value which the target stores in pieces is not partly undef",
                        span: self.span,
                    });
                    break;
                }
            }
        }
    }
}
