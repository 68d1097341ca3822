//! Runs the loops of the two sides in step (after Zaks and Pnueli, FM 2008).
//!
//! One trip stands for all. It starts from a guess at what relates the two sides at the cut, and the guess is weakened
//! until the entry and the end of the trip both meet it. Each trip of the target is then one of the source, so the
//! target also ends if the source does.

use std::collections::BTreeMap;
use std::rc::Rc;

use quod_llvm::Operation;
use quod_smt::bits::{Term, Terms};

use super::compare::View;
use super::execute::State;
use super::graph::{SOURCE, Side, TARGET};
use super::memory::{Content, Havoc, Overlap, Place, Reach};
use super::objects::{LOCAL, Objects};
use super::prove::Effort;
use super::slots::Relation;
use super::unfold::{NodeId, Role};
use super::validator::{Claim, Step, Validator};

const MAX_ROUNDS: usize = 60;
/// With more, a loop's writes to one object count as one.
const MAX_PLACES: usize = 96;

#[derive(Clone, Copy)]
pub struct LoggedAccess {
    pub side: Side,
    pub region: usize,
    pub reach: Reach,
    pub writes: bool,
    /// `None` unless it is of one scalar.
    pub is_pointer: Option<bool>,
}

/// A loop of the source, with one of the target unless that has none.
pub struct Pair {
    pub sides: &'static [Side],
    pub cuts: [NodeId; 2],
    pub entries: [State; 2],
}

/// What the trips of a pair of loops may change, beside its slots.
#[derive(Default, Clone, PartialEq)]
struct Summary {
    /// By region.
    writes: BTreeMap<usize, Vec<Reach>>,
    escaped: Objects,
    epochs: [bool; 2],
}

struct Mark {
    facts: usize,
    obligations: usize,
    events: usize,
    pure_calls: usize,
    pure_uses: usize,
    accesses: usize,
    sinks: usize,
    stores: usize,
    casts: usize,
    raisers: usize,
    unwinds: [usize; 2],
    trips: usize,
    choices: (usize, usize),
    age: usize,
}

impl Validator<'_> {
    fn mark(&self) -> Mark {
        Mark {
            facts: self.facts.count(),
            obligations: self.obligations.len(),
            events: self.events.len(),
            pure_calls: self.pure_calls.len(),
            pure_uses: self.pure_uses.len(),
            accesses: self.accesses.len(),
            sinks: self.sinks.all.len(),
            stores: self.ties.stores.len(),
            casts: self.contract.casts.len(),
            raisers: self.raisers.len(),
            unwinds: self.unwinds.each_ref().map(Vec::len),
            trips: self.trips.len(),
            choices: self.graph.choices.mark(),
            age: self.graph.terms.count(),
        }
    }

    fn rewind(&mut self, mark: &Mark) {
        self.facts.truncate(mark.facts);
        self.obligations.truncate(mark.obligations);
        self.events.truncate(mark.events);
        self.pure_calls.truncate(mark.pure_calls);
        self.pure_uses.truncate(mark.pure_uses);
        self.accesses.truncate(mark.accesses);
        self.sinks.truncate(mark.sinks);
        self.ties.stores.truncate(mark.stores);
        self.contract.casts.truncate(mark.casts);
        self.raisers.truncate(mark.raisers);
        self.unwinds.iter_mut().zip(mark.unwinds).for_each(|(states, count)| states.truncate(count));
        self.trips.truncate(mark.trips);
        self.graph.choices.rewind(mark.choices);
    }

    /// Runs the functions, or one trip of a pair of their loops. The source is always ahead.
    pub fn run_region(&mut self, sides: &'static [Side], regions: [Option<NodeId>; 2]) -> Step<()> {
        let start = self.state.clone();
        loop {
            self.state = start.clone();
            let mut old = self.advance(SOURCE, regions[SOURCE])?;
            if self.nests[SOURCE].loops.len() > self.nests[TARGET].loops.len() && self.pass_alone(&old)? {
                continue;
            }
            self.state = start.clone();
            let mut new =
                if sides.contains(&TARGET) { self.advance(TARGET, regions[TARGET])? } else { vec![] };
            if let Some((first, second)) = self.partners(&old, &new) {
                let [(old, before), (new, after)] = [old.swap_remove(first), new.swap_remove(second)];
                self.run_loops(&Pair { sides, cuts: [old, new], entries: [before, after] })?;
            } else if let Some((cut, state)) = new.pop() {
                (self.side, self.state, self.span) = (TARGET, state, self.span_of(TARGET, cut));
                let context = self.context();
                if !self.proves(context, Terms::FALSE, Effort::Needed) {
                    return self.unproved("that the source has a loop in step with this one");
                }
                self.skip_loop(TARGET, cut);
            } else if old.is_empty() {
                return Ok(());
            } else {
                old.into_iter().for_each(|(cut, _)| self.skip_loop(SOURCE, cut));
            }
        }
    }

    fn span_of(&self, side: Side, cut: NodeId) -> quod_report::Span {
        let (Role::Cut(block, _), body) = (self.dags[side].nodes[cut].role, self.functions[side].body) else {
            unreachable!("it is a cut")
        };
        body.code(block)[0].span
    }

    fn nested(&self, side: Side, cut: NodeId) -> &super::loops::Loop {
        let Role::Cut(_, number) = self.dags[side].nodes[cut].role else { unreachable!("it is a cut") };
        &self.nests[side].loops[number]
    }

    /// Gets past a loop of the source that the target can do without: one that is never entered, or that must end and
    /// has no effect. Gives whether there was one.
    fn pass_alone(&mut self, cuts: &[(NodeId, State)]) -> Step<bool> {
        for (cut, state) in cuts {
            let context = self.graph.terms.and(state.guard, state.alive);
            if self.proves(context, Terms::FALSE, Effort::Guess) {
                self.skip_loop(SOURCE, *cut);
                return Ok(true);
            }
            let (own, function) = (self.nested(SOURCE, *cut), &self.functions[SOURCE]);
            let is_member = |block: quod_llvm::BlockId| own.members.contains(&block.index());
            let code = |inside: bool| {
                function
                    .order
                    .iter()
                    .filter(move |&&block| is_member(block) == inside)
                    .flat_map(|&block| function.body.code(block))
            };
            let acts = code(true).any(|one| {
                matches!(one.operation, Operation::Store(_))
                    || matches!(one.operation, Operation::Call(_))
                        && !function.callee(one).is_some_and(|name| name.starts_with("llvm."))
            });
            let is_used = code(false)
                .flat_map(|one| &one.operands)
                .filter_map(|one| one.local())
                .any(|local| is_member(self.walks[SOURCE].homes[local.index()]));
            if own.must_progress && (self.nests[TARGET].loops.is_empty() || !acts && !is_used) {
                self.run_loops(&Pair {
                    sides: &[SOURCE],
                    cuts: [*cut; 2],
                    entries: [state.clone(), state.clone()],
                })?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn partners(&mut self, old: &[(NodeId, State)], new: &[(NodeId, State)]) -> Option<(usize, usize)> {
        let mut pairs: Vec<(usize, usize)> =
            (0..new.len()).flat_map(|second| (0..old.len()).map(move |first| (first, second))).collect();
        pairs.sort_by_key(|&(first, second)| old[first].1.guard != new[second].1.guard);
        let is_only = pairs.len() == 1;
        pairs.into_iter().find(|&(first, second)| {
            let (old, new) = (&old[first].1, &new[second].1);
            let (context, same_history) =
                (self.graph.terms.and(new.guard, new.alive), self.graph.terms.eq(old.last, new.last));
            let is_there = self.graph.terms.and(old.guard, same_history);
            is_only || old.guard == new.guard || self.proves(context, is_there, Effort::Needed)
        })
    }

    fn latch(&mut self, side: Side, cut: NodeId) -> Option<State> {
        let nodes = &self.dags[side].nodes;
        let latch = (cut..nodes.len())
            .find(|&id| nodes[id].region == Some(cut) && matches!(nodes[id].role, Role::Latch(_)))?;
        self.walks[side].done[latch] = true;
        self.arrive(side, latch)
    }

    fn run_loops(&mut self, pair: &Pair) -> Step<()> {
        let last = pair.sides[pair.sides.len() - 1];
        self.span = self.span_of(last, pair.cuts[last]);
        let span = self.span;
        let [old, new] = [SOURCE, last].map(|side| self.nested(side, pair.cuts[side]));
        if new.must_progress && !old.must_progress
            || new.claims_progress && !old.claims_progress
            || self.adds("willreturn")
        {
            return self.unproved("that the loop ends, as the target promises");
        }
        let (mut summary, mut relation) = (Summary::default(), Relation::new(self, pair));
        let outer = (self.graph.choices.first_in_loop, self.calls_before_trip);
        for _ in 0..MAX_ROUNDS {
            let mark = self.mark();
            (self.graph.choices.first_in_loop, self.calls_before_trip) = (mark.choices.1, mark.pure_calls);
            let heads = self.start_trip(pair, &summary, &mut relation)?;
            self.run_region(pair.sides, pair.cuts.map(Some))?;
            self.span = span;
            let latches = [SOURCE, TARGET].map(|side| {
                if pair.sides.contains(&side) { self.latch(side, pair.cuts[side]) } else { None }
            });
            let mut is_stable = true;
            // A target that never goes round asks nothing of the source's next trip.
            if let Some(latches) = latches[SOURCE].clone().zip(latches[last].clone()).map(<[State; 2]>::from)
            {
                let wider = self.widened(&summary, &mark, pair, &heads, &latches)?;
                is_stable = wider == std::mem::replace(&mut summary, wider.clone());
                is_stable &= !self.own_cells(pair, &summary, &mark, &mut relation);
                is_stable &= !relation.weaken(self, pair, &latches, mark.age)?;
                is_stable = is_stable
                    && !self.promoted_cells(pair, &mark, &mut relation)
                    && !relation.drop_invariants(self, &latches);
            }
            if is_stable {
                (self.graph.choices.first_in_loop, self.calls_before_trip) = outer;
                return self.close_loops(pair, &summary, &relation, latches, &mark);
            }
            self.rewind(&mark);
        }
        self.unproved("a relation between the two loops")
    }

    /// The state in which any trip starts.
    fn start_trip(&mut self, pair: &Pair, summary: &Summary, relation: &mut Relation) -> Step<[State; 2]> {
        let (mut heads, is_alone) = (pair.entries.clone(), pair.sides.len() == 1);
        let (id, reached) = (self.next_event(), self.graph.var(1));
        let epochs = summary.epochs.map(|changes| changes.then(|| self.graph.var(32)));
        let exposed: Objects =
            Rc::new(&(&*heads[SOURCE].escaped | &*heads[TARGET].escaped) | &*summary.escaped);
        let tokens: Vec<Term> = summary.writes.iter().map(|_| self.graph.var(32)).collect();
        for &side in pair.sides {
            let head = &mut heads[side];
            if !is_alone {
                (head.last, head.alive) = (id, self.graph.terms.and(head.alive, reached));
            }
            head.epochs = [0, 1].map(|which| epochs[which].unwrap_or(head.epochs[which]));
            head.escaped = exposed.clone();
            for ((&region, writes), &token) in summary.writes.iter().zip(&tokens) {
                if region > 0 && relation.stays_dead(side, region - 1) {
                    continue;
                }
                let mut writes = writes.clone();
                // What a cell of its own holds is a slot's business.
                writes.retain(|&reach| region == 0 || !relation.has_cell(side, region, reach));
                let havoc = Havoc { token, writes, exposed: exposed.clone(), held: exposed.clone() };
                head.memory[region] = self.graph.havoc(head.memory[region], &Rc::new(havoc));
            }
        }
        relation.bind(self, pair, &mut heads)?;
        for &side in pair.sides {
            let (dag, cut) = (&self.dags[side], pair.cuts[side]);
            (cut..dag.nodes.len())
                .filter(|&id| dag.is_inside(id, cut))
                .for_each(|id| self.walks[side].done[id] = false);
            self.walks[side].start(cut, heads[side].clone());
        }
        Ok(heads)
    }

    /// A write as it is on every trip.
    fn generalised(&mut self, reach: Reach, age: usize) -> Vec<Reach> {
        let mut is_fixed = |terms: &[Term]| terms.iter().all(|&term| self.graph.newest(term) < age);
        match reach {
            Reach::Place(place) if is_fixed(&[place.object, place.root, place.size]) => vec![reach],
            Reach::Place(Place { object, tag, .. }) | Reach::Object(object, tag) => {
                if is_fixed(&[object]) {
                    return vec![Reach::Object(object, tag)];
                }
                let origins = self.graph.origins(object);
                let known = origins.known.iter().map(|&id| Reach::Object(self.graph.object_term(id), tag));
                known.chain(origins.is_foreign.then_some(Reach::Anywhere(tag))).collect()
            }
            Reach::Anywhere(_) => vec![reach],
        }
    }

    fn widened(
        &mut self,
        summary: &Summary,
        mark: &Mark,
        pair: &Pair,
        heads: &[State; 2],
        latches: &[State; 2],
    ) -> Step<Summary> {
        let mut wider = summary.clone();
        for index in mark.accesses..self.accesses.len() {
            let LoggedAccess { region, reach, writes, .. } = self.accesses[index];
            for reach in if writes { self.generalised(reach, mark.age) } else { vec![] } {
                let all = wider.writes.entry(region).or_default();
                let reach = match reach {
                    Reach::Place(place) if all.len() > MAX_PLACES && !all.contains(&reach) => {
                        Reach::Object(place.object, place.tag)
                    }
                    _ => reach,
                };
                all.extend((!all.contains(&reach)).then_some(reach));
            }
        }
        for &side in pair.sides {
            let mut escaped = (*latches[side].escaped).clone();
            // A pointer that no slot tracks is as good as escaped.
            for (&region, writes) in wider.writes.iter().filter(|one| *one.0 > 0) {
                let is_tracked = self.locals.is_unpaired(LOCAL + region as u32 - 1)
                    && writes.iter().all(|reach| self.is_scalar_write(mark, region, *reach));
                if !is_tracked {
                    escaped.extend(&self.graph.holdings(latches[side].memory[region]).objects);
                }
            }
            escaped.iter().try_for_each(|&id| self.share(id))?;
            if !escaped.is_subset(&heads[side].escaped) {
                Rc::make_mut(&mut wider.escaped).extend(escaped);
            }
            [0, 1].into_iter().for_each(|which| {
                wider.epochs[which] |= latches[side].epochs[which] != heads[side].epochs[which]
            });
        }
        Ok(wider)
    }

    /// Whether a write is that of one scalar, or starts or ends its object's life.
    fn is_scalar_write(&self, mark: &Mark, region: usize, reach: Reach) -> bool {
        let Reach::Place(place) = reach else { return false };
        let is_it = |one: &LoggedAccess| {
            one.region == region
                && one.is_pointer.is_some()
                && matches!(one.reach, Reach::Place(own) if Place { tag: place.tag, ..own } == place)
        };
        self.accesses[mark.accesses..].iter().any(is_it)
    }

    /// Makes a slot of each scalar of an object that only one side has. Gives whether that changed anything.
    fn own_cells(&mut self, pair: &Pair, summary: &Summary, mark: &Mark, relation: &mut Relation) -> bool {
        let mut accesses = self.accesses[mark.accesses..].to_vec();
        accesses.sort_by_key(|one| !one.writes);
        let mut changed = false;
        for (&region, writes) in summary
            .writes
            .iter()
            .filter(|one| *one.0 > 0 && self.locals.is_unpaired(LOCAL + *one.0 as u32 - 1))
        {
            let base = self.pointer_to(LOCAL + region as u32 - 1, self.graph.word).bits;
            if !writes.iter().all(|reach| matches!(reach, Reach::Place(place) if place.root == base)) {
                changed |= relation.remove_cells(region);
                continue;
            }
            for access in accesses.iter().filter(|one| one.region == region) {
                if let (Reach::Place(place), Some(is_pointer)) = (access.reach, access.is_pointer)
                    && place.root == base
                    && writes.iter().any(|&reach| {
                        self.graph.may_reach(reach, &Objects::default(), Place { tag: 0, ..place })
                    })
                {
                    changed |= relation.add_cell(
                        self,
                        pair,
                        access.side,
                        region,
                        Place { tag: 0, ..place },
                        is_pointer,
                    );
                }
            }
        }
        changed
    }

    /// Makes a slot of each scalar that the source keeps in memory during the loop, and the target does not write there.
    fn promoted_cells(&mut self, pair: &Pair, mark: &Mark, relation: &mut Relation) -> bool {
        let (accesses, mut changed) = (self.accesses[mark.accesses..].to_vec(), false);
        for access in accesses.iter().filter(|one| one.writes && one.side == SOURCE && pair.sides.len() == 2)
        {
            let (Reach::Place(place), Some(is_pointer)) = (access.reach, access.is_pointer) else { continue };
            let is_own = self.graph.object_id(place.object).is_some_and(|id| self.locals.is_unpaired(id));
            let mut others =
                accesses.iter().filter(|one| one.writes && one.side == TARGET && one.region == access.region);
            let is_mirrored = others.any(|one| matches!(one.reach, Reach::Place(other) if matches!(self.graph.overlap(other, place), Overlap::Covers(_) | Overlap::Cuts(_))));
            if !(is_mirrored || is_own && access.region > 0)
                && self.generalised(access.reach, mark.age) == [access.reach]
            {
                for &side in if is_own { &[SOURCE] } else { pair.sides } {
                    changed |= relation.add_cell(self, pair, side, access.region, place, is_pointer);
                }
            }
        }
        if changed {
            relation.reset();
        }
        changed
    }

    /// A cell is read past the writes that its tag keeps from it. That holds only if a trip makes the promise.
    fn oblige_cell_tags(&mut self, summary: &Summary, relation: &Relation, latch: &State) {
        (self.side, self.state) = (TARGET, latch.clone());
        for (region, place) in [SOURCE, TARGET].into_iter().flat_map(|side| relation.cells(side)) {
            let is_kept_off = |reach: &Reach| {
                let (Reach::Place(Place { tag, .. }) | Reach::Object(_, tag) | Reach::Anywhere(tag)) = *reach;
                !self.graph.tags_may_alias(tag, place.tag)
            };
            if summary.writes.get(&region).into_iter().flatten().any(is_kept_off) {
                let holds = self.graph.is_tagged(place);
                self.oblige(Claim::Holds(holds), "that each trip keeps the promise of this `!tbaa`");
            }
        }
    }

    /// That a trip takes a back edge without `mustprogress`, and that it takes one with.
    fn back_edges(&mut self, side: Side, cut: NodeId) -> [Term; 2] {
        let (dag, own, mut taken) = (&self.dags[side], self.nested(side, cut).clone(), [Terms::FALSE; 2]);
        for id in (cut..dag.nodes.len()).filter(|&id| dag.is_inside(id, cut)) {
            let Role::Block(block) = dag.nodes[id].role else { continue };
            let which = usize::from(self.functions[side].must_progress(block));
            for (position, next) in self.nests[side].edges[block.index()].iter().enumerate() {
                if [own.entry, own.head].contains(next) {
                    let takes = self.walks[side].takes(&mut self.graph.terms, id, position);
                    taken[which] = self.graph.terms.or(taken[which], takes);
                }
            }
        }
        taken
    }

    /// Where only some back edges of the source promise progress, the target may promise it on the same trips only.
    fn oblige_progress(&mut self, pair: &Pair) {
        let [old, new] = [SOURCE, TARGET].map(|side| self.nested(side, pair.cuts[side]));
        if new.claims_progress && !old.must_progress {
            let [old, new] = [SOURCE, TARGET].map(|side| self.back_edges(side, pair.cuts[side]));
            for (premise, conclusion) in [(old[0], new[0]), (new[1], old[1])] {
                let holds = self.graph.terms.implies(premise, conclusion);
                self.oblige(Claim::Holds(holds), "that the loop ends, as the target promises");
            }
        }
    }

    /// Obliges both sides to reach the cut together, with one memory, when they enter and after each trip.
    fn close_loops(
        &mut self,
        pair: &Pair,
        summary: &Summary,
        relation: &Relation,
        latches: [Option<State>; 2],
        mark: &Mark,
    ) -> Step<()> {
        let [old_latch, new_latch] = latches;
        let starts = [Some(pair.entries[SOURCE].clone()), old_latch.clone()];
        if pair.sides.len() == 1 {
            if self.events.len() > mark.events || summary.writes.contains_key(&0) {
                return self.unproved("that a loop which the target lacks has no effect");
            }
            // It ends, so the trip at hand may as well be its last.
            let goes_round =
                old_latch.map_or(Terms::FALSE, |latch| self.graph.terms.and(latch.guard, latch.alive));
            self.assume(goes_round, Terms::FALSE);
            return Ok(());
        }
        if let Some(latch) = &new_latch {
            self.oblige_cell_tags(summary, relation, latch);
            self.oblige_progress(pair);
        }
        self.trips.extend(starts.iter().flatten().map(|state| (pair.cuts[SOURCE], state.clone())));
        self.side = TARGET;
        for (old, new) in starts.into_iter().zip([Some(pair.entries[TARGET].clone()), new_latch]) {
            let Some(new) = new else { continue };
            self.state = new;
            self.oblige_presence(old.as_ref(), "that the source goes round its loop in step");
            let Some(mut old) = old else { continue };
            // Their cells are related as slots.
            for (region, place) in relation.cells(TARGET) {
                let blank = Content::Fill(self.graph.constant(0, 8));
                for memory in [&mut old.memory[region], &mut self.state.memory[region]] {
                    *memory = self.graph.write(*memory, place, blank);
                }
            }
            for (&region, writes) in &summary.writes {
                let mut hidden = &(&*old.escaped | &*self.state.escaped) | &*summary.escaped;
                for reach in writes {
                    if let Reach::Place(Place { object, .. }) | Reach::Object(object, _) = *reach {
                        hidden.extend(&self.graph.origins(object).known);
                    }
                }
                hidden.retain(|&id| {
                    !self.locals.is_unpaired(id)
                        && !self.locals.number(id).is_some_and(|number| relation.stays_dead(SOURCE, number))
                });
                let (view, what) = (
                    View { hidden: hidden.into(), ..View::default() },
                    "that the memory is the source's on each trip",
                );
                match region {
                    0 => self.oblige_memory(&old, view, what),
                    _ => self
                        .oblige(Claim::Memory([old.memory[region], self.state.memory[region]], view), what),
                }
            }
        }
        Ok(())
    }
}
