//! What relates the values that a pair of loops carries from trip to trip.
//!
//! The slots are in classes, which start as large as the entry allows and are only ever split (after Alpern, Wegman and
//! Zadeck, POPL 1988). One variable stands for a class. It is the value of its *leader*, which each slot of the source
//! must be refined by, and each of the target must refine.

use std::collections::BTreeSet;

use quod_llvm::LocalId;
use quod_smt::bits::{Term, Terms};
use rustc_hash::FxHashSet;

use super::execute::State;
use super::graph::{SOURCE, Side, TARGET};
use super::invariants::{Invariant, Strength};
use super::memory::{Content, Overlap, Place, Reach};
use super::product::Pair;
use super::prove::Effort;
use super::validator::{Step, Validator};
use super::value::{FIXED, Scalar};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// A position in `State::registers`, and a lane.
    Register(usize, usize),
    /// A place of a region, and whether it holds a pointer.
    Cell(usize, Place, bool),
    /// Whether a stack object is alive.
    Live(usize),
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub side: Side,
    key: Key,
    pub entry: Scalar,
    /// For a cell, whether its value tells all about its bytes.
    is_exact: bool,
}

#[derive(Clone, PartialEq)]
enum Rule {
    /// Each slot keeps its own value.
    Stays,
    Moves(Range),
    /// The value of this register of the other side, as a function of that side's slots.
    Derived(LocalId),
}

/// What a leader is known to be.
#[derive(Clone, Default, PartialEq)]
struct Range {
    may_be_poison: bool,
    may_vary: bool,
    /// The provenance, while it has had only one.
    object: Option<Term>,
    /// Otherwise, the hidden objects that it may be.
    reach: Option<BTreeSet<u32>>,
}

#[derive(Clone, PartialEq)]
struct Class {
    /// In order, those of the target first. The first is the leader.
    members: Vec<usize>,
    rule: Rule,
}

#[derive(Default)]
pub struct Relation {
    pub slots: Vec<Slot>,
    classes: Vec<Class>,
    pub invariants: Vec<Invariant>,
    /// The leaders that have been given invariants.
    pub seeded: FxHashSet<usize>,
    failed_derivations: FxHashSet<(usize, LocalId)>,
    /// The slots whose entry is known to fit that of a leader, and those that are known not to.
    entries: rustc_hash::FxHashMap<(usize, usize), bool>,
}

fn is_blank(scalar: Scalar) -> bool {
    scalar.any == Terms::TRUE || scalar.poison == Terms::TRUE
}

/// The slots at the end of a trip, and that both sides get there, and to the entry.
struct Trip<'t> {
    pair: &'t Pair,
    latches: &'t [State; 2],
    next: Vec<Scalar>,
    contexts: [Term; 2],
}

impl Validator<'_> {
    /// That both sides are at these states.
    pub fn joint_context(&mut self, states: &[State; 2]) -> Term {
        self.graph.terms.all(states.iter().flat_map(|state| [state.guard, state.alive]))
    }

    /// With whether it tells all about a cell's bytes.
    fn slot_value(&mut self, key: Key, state: &State) -> (Scalar, bool) {
        match key {
            Key::Register(position, lane) => (state.registers[position].1[lane], true),
            Key::Live(number) => (self.graph.fixed(state.live[number]), true),
            Key::Cell(region, place, is_pointer) => {
                let ((bytes, is_even), none) =
                    (self.graph.read_evenly(state.memory[region], place), self.graph.no_object());
                let object = match is_pointer {
                    true if is_blank(bytes) => self.graph.object_term(super::objects::NULL),
                    true => self.graph.resolve(bytes.object, bytes.bits, &state.escaped),
                    false => none,
                };
                (Scalar { object, ..bytes }, is_even && (is_blank(bytes) || object == bytes.object))
            }
        }
    }
}

impl Relation {
    pub fn new(validator: &mut Validator, pair: &Pair) -> Relation {
        let mut relation = Relation::default();
        for &side in pair.sides.iter().rev() {
            let state = &pair.entries[side];
            let lanes = state
                .registers
                .iter()
                .enumerate()
                .flat_map(|(at, one)| (0..one.1.len()).map(move |lane| Key::Register(at, lane)));
            let has_lifetime = |&number: &usize| validator.locals.all[number][side].is_some();
            for key in
                lanes.chain((0..state.live.len()).filter(has_lifetime).map(Key::Live)).collect::<Vec<_>>()
            {
                relation.add(validator, pair, side, key);
            }
        }
        relation
    }

    fn add(&mut self, validator: &mut Validator, pair: &Pair, side: Side, key: Key) {
        let (entry, is_exact) = validator.slot_value(key, &pair.entries[side]);
        self.slots.push(Slot { side, key, entry, is_exact });
        self.classes.push(Class { members: vec![self.slots.len() - 1], rule: Rule::Stays });
    }

    /// Starts the guesses anew.
    pub fn reset(&mut self) {
        let classes =
            (0..self.slots.len()).map(|slot| Class { members: vec![slot], rule: Rule::Stays }).collect();
        *self = Relation { slots: std::mem::take(&mut self.slots), classes, ..Relation::default() };
    }

    pub fn cells(&self, side: Side) -> Vec<(usize, Place)> {
        let cell = |slot: &Slot| {
            if let Key::Cell(region, place, _) = slot.key { Some((region, place)) } else { None }
        };
        self.slots.iter().filter(|slot| slot.side == side).filter_map(cell).collect()
    }

    pub fn has_cell(&self, side: Side, region: usize, reach: Reach) -> bool {
        matches!(reach, Reach::Place(place) if self.cells(side).contains(&(region, Place { tag: 0, ..place })))
    }

    /// Gives whether it is new, and overlaps no other.
    pub fn add_cell(
        &mut self,
        validator: &mut Validator,
        pair: &Pair,
        side: Side,
        region: usize,
        place: Place,
        is_pointer: bool,
    ) -> bool {
        let mut others = self.cells(side).into_iter().filter(|other| other.0 == region);
        let is_new = others.all(|other| validator.graph.overlap(other.1, place) == Overlap::Never);
        if is_new {
            self.add(validator, pair, side, Key::Cell(region, place, is_pointer));
        }
        is_new
    }

    pub fn remove_cells(&mut self, region: usize) -> bool {
        let count = self.slots.len();
        self.slots.retain(|slot| !matches!(slot.key, Key::Cell(own, ..) if own == region));
        let has_fewer = self.slots.len() < count;
        if has_fewer {
            self.reset();
        }
        has_fewer
    }

    pub fn stays_dead(&self, side: Side, number: usize) -> bool {
        let is_it =
            |&slot: &usize| (self.slots[slot].side, self.slots[slot].key) == (side, Key::Live(number));
        let class = self.classes.iter().find(|class| class.members.iter().any(is_it));
        class.is_none_or(|class| {
            class.rule == Rule::Stays && self.slots[class.members[0]].entry.bits == Terms::FALSE
        })
    }

    fn set(&self, validator: &mut Validator, slot: usize, state: &mut State, value: Scalar) {
        match self.slots[slot].key {
            Key::Register(position, lane) => {
                let mut lanes = state.registers[position].1.to_vec();
                lanes[lane] = value;
                state.registers[position].1 = lanes.into();
            }
            Key::Live(number) => state.live[number] = value.bits,
            Key::Cell(region, place, _) => {
                if region == 0 || !self.stays_dead(self.slots[slot].side, region - 1) {
                    let content = if self.slots[slot].is_exact {
                        Content::Value(value)
                    } else {
                        Content::Summary(value)
                    };
                    state.memory[region] = validator.graph.write(state.memory[region], place, content);
                }
            }
        }
    }

    /// Gives each slot its value at the start of any trip, and assumes the invariants.
    pub fn bind(&mut self, validator: &mut Validator, pair: &Pair, heads: &mut [State; 2]) -> Step<()> {
        let mut values: Vec<Scalar> = self.slots.iter().map(|slot| slot.entry).collect();
        for class in &self.classes {
            if let Rule::Moves(Range { may_be_poison, may_vary, object, reach }) = &class.rule {
                let (graph, entry) = (&mut validator.graph, self.slots[class.members[0]].entry);
                let object = reach
                    .as_ref()
                    .map_or(object.unwrap_or(entry.object), |reach| graph.unknown_object(reach));
                let value = graph.unknown(graph.terms.bits(entry.bits), object, *may_be_poison, *may_vary);
                class.members.iter().for_each(|&slot| values[slot] = value);
            }
        }
        (0..values.len())
            .for_each(|slot| self.set(validator, slot, &mut heads[self.slots[slot].side], values[slot]));
        for class in &self.classes {
            let (Rule::Derived(local), side) = (&class.rule, self.slots[class.members[0]].side) else {
                continue;
            };
            let Some(value) = validator.probe(
                1 - side,
                pair.cuts[1 - side],
                *local,
                &heads[1 - side],
                &self.derived(1 - side),
            )?
            else {
                return validator.unproved("a relation between the two loops");
            };
            for &slot in &class.members {
                values[slot] = value;
                self.set(validator, slot, &mut heads[side], value);
            }
        }
        let context = validator.graph.terms.and(heads[SOURCE].guard, heads[SOURCE].alive);
        // The target's invariants hold only where the target is.
        let context = if pair.sides.len() == 2 {
            validator.graph.terms.and(context, heads[TARGET].guard)
        } else {
            context
        };
        for invariant in &self.invariants {
            let holds = invariant.assumed(&mut validator.graph, &values);
            validator.assume(context, holds);
        }
        Ok(())
    }

    /// The positions of the registers of a side that are derived.
    fn derived(&self, side: Side) -> Vec<usize> {
        let slots = self
            .classes
            .iter()
            .filter(|class| matches!(class.rule, Rule::Derived(_)))
            .flat_map(|class| &class.members);
        let position =
            |slot: &Slot| if let Key::Register(position, _) = slot.key { Some(position) } else { None };
        slots.map(|&slot| &self.slots[slot]).filter(|slot| slot.side == side).filter_map(position).collect()
    }

    pub fn values_at(&self, validator: &mut Validator, states: &[State; 2]) -> Vec<Scalar> {
        self.slots.iter().map(|slot| validator.slot_value(slot.key, &states[slot.side]).0).collect()
    }

    /// Whether a value may stand for that of a slot of this side.
    fn stands_for(
        validator: &mut Validator,
        context: Term,
        side: Side,
        own: Scalar,
        value: Scalar,
        effort: Effort,
    ) -> bool {
        let is_pointer = |validator: &mut Validator, one: Scalar| one.object != validator.graph.no_object();
        let (old, new) = if side == SOURCE { (own, value) } else { (value, own) };
        validator.graph.terms.width(own.bits) == validator.graph.terms.width(value.bits)
            && is_pointer(validator, own) == is_pointer(validator, value)
            && validator.covers(context, old, new, effort)
    }

    fn fits(
        &mut self,
        validator: &mut Validator,
        trip: &Trip,
        slot: usize,
        leader: usize,
        effort: Effort,
    ) -> bool {
        let Slot { side, entry, key, .. } = self.slots[slot];
        // Liveness is no poison, so it follows only its like.
        if matches!(key, Key::Live(_)) != matches!(self.slots[leader].key, Key::Live(_)) {
            return false;
        }
        let leading = self.slots[leader].entry;
        let mut enters = || Relation::stands_for(validator, trip.contexts[0], side, entry, leading, effort);
        *self.entries.entry((slot, leader)).or_insert_with(&mut enters)
            && Relation::stands_for(
                validator,
                trip.contexts[1],
                side,
                trip.next[slot],
                trip.next[leader],
                effort,
            )
    }

    fn sides(&self, members: &[usize]) -> [bool; 2] {
        [SOURCE, TARGET].map(|side| members.iter().any(|&slot| self.slots[slot].side == side))
    }

    /// Makes the relation weaker where the end of a trip does not meet it. Gives whether it did.
    pub fn weaken(
        &mut self,
        validator: &mut Validator,
        pair: &Pair,
        latches: &[State; 2],
        age: usize,
    ) -> Step<bool> {
        let (mut next, mut changed) = (vec![], false);
        for slot in &mut self.slots {
            let (value, is_exact) = validator.slot_value(slot.key, &latches[slot.side]);
            changed |= slot.is_exact && !is_exact;
            slot.is_exact &= is_exact;
            next.push(value);
        }
        let trip = Trip {
            pair,
            latches,
            next,
            contexts: [&pair.entries, latches].map(|states| validator.joint_context(states)),
        };
        // Each group has the number of the class that it was in, unless it has only now begun to move.
        let (mut classes, mut movers) = (vec![], vec![]);
        for (number, class) in self.classes.clone().into_iter().enumerate() {
            let first = class.members[0];
            match class.rule {
                Rule::Stays if self.stays(validator, &trip, first) => classes.push(class),
                Rule::Stays => movers.push((first, None)),
                Rule::Derived(local)
                    if self.is_derived(
                        validator,
                        &trip,
                        &class.members,
                        local,
                        [&pair.entries, latches],
                    )? =>
                {
                    classes.push(class)
                }
                _ => movers.extend(class.members.iter().map(|&slot| (slot, Some(number)))),
            }
        }
        movers.sort_by_key(|&(slot, _)| (self.slots[slot].side == SOURCE, slot));
        let mut groups: Vec<(Vec<usize>, Option<usize>)> = vec![];
        for (slot, number) in movers {
            let is_alike = |this: &Self, (members, own): &(Vec<usize>, Option<usize>)| {
                let (entry, leading) = (this.slots[slot].entry, this.slots[members[0]].entry);
                trip.next[members[0]].bits == trip.next[slot].bits
                    && *own == number
                    && (number.is_some() || entry.bits == leading.bits || is_blank(entry))
            };
            let mut alike =
                (0..groups.len()).filter(|&at| is_alike(self, &groups[at])).collect::<Vec<_>>().into_iter();
            match alike.find(|&at| self.fits(validator, &trip, slot, groups[at].0[0], Effort::Needed)) {
                Some(at) => groups[at].0.push(slot),
                None => groups.push((vec![slot], number)),
            }
        }
        self.join_sides(validator, &trip, &mut groups);
        for (members, number) in groups.into_iter().filter(|group| !group.0.is_empty()) {
            let old = number.map(|number| &self.classes[number]);
            // One that has been alone for a round has had its chance.
            let is_fresh =
                old.is_none_or(|old| old.members != members || matches!(old.rule, Rule::Derived(_)));
            let range = if let Some(Class { rule: Rule::Moves(range), .. }) = old {
                range.clone()
            } else {
                Range::default()
            };
            let derived = if is_fresh && pair.sides.len() == 2 && self.sides(&members) != [true; 2] {
                self.derive(validator, &trip, &members, &classes)?
            } else {
                None
            };
            let rule = match derived {
                Some(local) => Rule::Derived(local),
                None => Rule::Moves(Relation::widened(
                    validator,
                    range,
                    [self.slots[members[0]].entry, trip.next[members[0]]],
                    age,
                )),
            };
            classes.push(Class { members, rule });
        }
        classes.sort_by_key(|class| class.members[0]);
        changed |= classes != std::mem::replace(&mut self.classes, classes.clone());
        changed = changed || self.drop_derivation(validator, &trip, age)?;
        let leaders: Vec<usize> = self
            .classes
            .iter()
            .filter(|class| matches!(class.rule, Rule::Moves(_)))
            .map(|class| class.members[0])
            .collect();
        // An invariant is assumed of a class's value, which only its leader is sure to have.
        let count = self.invariants.len();
        self.invariants.retain(|one| one.is_about(&leaders));
        changed |= self.invariants.len() < count;
        Ok(self.seed(validator, pair, &leaders) || changed)
    }

    /// A trip derives a slot from the values that stand for the other side's slots, which may be more or less defined than
    /// their own. Gives up a derivation that does not hold of those, and gives whether there was one.
    fn drop_derivation(&mut self, validator: &mut Validator, trip: &Trip, age: usize) -> Step<bool> {
        for at in 0..self.classes.len() {
            let Class { members, rule: Rule::Derived(local) } = self.classes[at].clone() else { continue };
            let [entries, latches] =
                [false, true].map(|is_latch| self.standing_for(validator, trip, is_latch));
            if !self.is_derived(validator, trip, &members, local, [&entries, &latches])? {
                let values = [self.slots[members[0]].entry, trip.next[members[0]]];
                self.classes[at].rule =
                    Rule::Moves(Relation::widened(validator, Range::default(), values, age));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The states on entry or after a trip, with the value that stands for each slot in its place.
    fn standing_for(&self, validator: &mut Validator, trip: &Trip, is_latch: bool) -> [State; 2] {
        let own = |slot: usize| if is_latch { trip.next[slot] } else { self.slots[slot].entry };
        let mut states = if is_latch { trip.latches } else { &trip.pair.entries }.clone();
        for Class { members, rule } in &self.classes {
            let value = match rule {
                Rule::Stays => self.slots[members[0]].entry,
                Rule::Moves(_) => own(members[0]),
                Rule::Derived(_) => continue,
            };
            for &slot in members.iter().filter(|&&slot| own(slot) != value) {
                self.set(validator, slot, &mut states[self.slots[slot].side], value);
            }
        }
        states
    }

    fn stays(&mut self, validator: &mut Validator, trip: &Trip, slot: usize) -> bool {
        let (Slot { side, entry, .. }, next) = (self.slots[slot], trip.next[slot]);
        let is_worth_asking = next.bits == entry.bits && !is_blank(entry)
            || validator.strength == Strength::Rich && validator.graph.terms.signed(next.bits).is_none();
        next == entry
            || is_worth_asking
                && Relation::stands_for(validator, trip.contexts[1], side, next, entry, Effort::Guess)
    }

    /// Joins each group of one side to one that has the other, if the solver can show them to be alike.
    fn join_sides(
        &mut self,
        validator: &mut Validator,
        trip: &Trip,
        groups: &mut [(Vec<usize>, Option<usize>)],
    ) {
        for lonely in [TARGET, SOURCE] {
            for own in 0..groups.len() {
                let (members, number) = groups[own].clone();
                if self.sides(&members) != [lonely == SOURCE, lonely == TARGET] {
                    continue;
                }
                let (first, entry) = (members[0], self.slots[members[0]].entry);
                let is_candidate = |&at: &usize| {
                    let (others, theirs) = &groups[at];
                    let may_join = *theirs == number || number.is_none() || theirs.is_none();
                    let is_register = |slot: usize| matches!(self.slots[slot].key, Key::Register(..));
                    // A temporary of unoptimised code has no partner to look for.
                    let is_sought = |other: usize| {
                        lonely == TARGET
                            || is_register(first)
                            || number.is_some()
                            || trip.next[other].bits == trip.next[first].bits
                    };
                    may_join
                        && self.sides(others)[1 - lonely]
                        && is_sought(others[0])
                        && validator.graph.terms.width(self.slots[others[0]].entry.bits)
                            == validator.graph.terms.width(entry.bits)
                };
                let mut candidates: Vec<usize> = (0..groups.len()).filter(is_candidate).collect();
                candidates.sort_by_key(|&at| {
                    (self.sides(&groups[at].0)[lonely], self.slots[groups[at].0[0]].entry.bits != entry.bits)
                });
                for (rank, at) in candidates.into_iter().enumerate().take(8) {
                    let mut joined = [&groups[at].0[..], &members].concat();
                    joined.sort_by_key(|&slot| (self.slots[slot].side == SOURCE, slot));
                    let is_likely = groups[at].1 == number && number.is_some()
                        || rank == 0 && !self.sides(&groups[at].0)[lonely];
                    let effort = if is_likely { Effort::Needed } else { Effort::Guess };
                    if joined[1..].iter().all(|&slot| self.fits(validator, trip, slot, joined[0], effort)) {
                        (groups[at], groups[own].0) = ((joined, groups[at].1.or(number)), vec![]);
                        break;
                    }
                }
            }
        }
    }

    fn widened(validator: &mut Validator, mut range: Range, values: [Scalar; 2], age: usize) -> Range {
        for value in values {
            range.may_be_poison |= value.poison != Terms::FALSE;
            range.may_vary |= value.shape != FIXED;
            if !is_blank(value)
                && range.reach.is_none()
                && (*range.object.get_or_insert(value.object) != value.object
                    || validator.graph.newest(value.object) >= age
                    || validator.is_made_in_loop(value.object))
            {
                range.reach = Some(BTreeSet::new());
            }
        }
        for object in
            values.map(|value| value.object).into_iter().filter(|_| range.reach.is_some()).collect::<Vec<_>>()
        {
            let origins = validator.graph.origins(object);
            range
                .reach
                .get_or_insert_default()
                .extend(origins.known.iter().filter(|&&id| validator.graph.is_hidden(id)));
        }
        range
    }

    fn is_derived(
        &mut self,
        validator: &mut Validator,
        trip: &Trip,
        members: &[usize],
        local: LocalId,
        ends: [&[State; 2]; 2],
    ) -> Step<bool> {
        let side = self.slots[members[0]].side;
        let (other, derived) = (1 - side, self.derived(1 - side));
        for (at, states) in ends.into_iter().enumerate() {
            let value = validator.probe(other, trip.pair.cuts[other], local, &states[other], &derived)?;
            let mut own =
                members.iter().map(|&slot| if at == 0 { self.slots[slot].entry } else { trip.next[slot] });
            if !value.is_some_and(|value| {
                own.all(|own| {
                    Relation::stands_for(validator, trip.contexts[at], side, own, value, Effort::Guess)
                })
            }) {
                self.failed_derivations.insert((members[0], local));
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A register that the other side computes on each trip, where this side carries its value over from the last.
    fn derive(
        &mut self,
        validator: &mut Validator,
        trip: &Trip,
        members: &[usize],
        settled: &[Class],
    ) -> Step<Option<LocalId>> {
        let Slot { side, entry, .. } = self.slots[members[0]];
        // With derived slots on both sides, each could rest on the other.
        let is_circular = settled
            .iter()
            .any(|class| matches!(class.rule, Rule::Derived(_)) && self.slots[class.members[0]].side != side);
        if is_circular || !members.iter().all(|&slot| matches!(self.slots[slot].key, Key::Register(..))) {
            return Ok(None);
        }
        let (other, derived) = (1 - side, self.derived(1 - side));
        let mut candidates = vec![];
        for local in
            validator.registers_of_loop(other, trip.pair.cuts[other], validator.graph.terms.bits(entry.bits))
        {
            let mut probe = |states: &[State; 2]| {
                validator.probe(other, trip.pair.cuts[other], local, &states[other], &derived)
            };
            if let (Some(first), Some(next)) = (probe(&trip.pair.entries)?, probe(trip.latches)?)
                && !self.failed_derivations.contains(&(members[0], local))
            {
                let misses = [first.bits != entry.bits, next.bits != trip.next[members[0]].bits];
                candidates.extend((misses != [true; 2]).then_some((misses.contains(&true), local)));
            }
        }
        candidates.sort();
        for (_, local) in candidates.into_iter().take(4) {
            if self.is_derived(validator, trip, members, local, [&trip.pair.entries, trip.latches])? {
                return Ok(Some(local));
            }
        }
        Ok(None)
    }
}
