//! Relations that are solved together, and their *contexts*: what holds of the inputs at every call.
//!
//! A context is a set of guessed atoms. A caller passes those that it can show, and the group keeps those that its own
//! calls keep, as in Houdini (Flanagan and Leino, FME 2001).

use std::rc::Rc;

use quod_its::Poly;
use rustc_hash::FxHashSet;

use crate::Unknown;
use crate::engine::{Engine, optional};
use crate::guard::{Guard, at, is_on_state};
use crate::relation::{Relation, RelationId, input};
use crate::runs::{End, Made, Run};
use crate::slice::{Mask, Slice};

const MOST_GUESSES: usize = 48;
/// A guess that rules out an overflow allows a number at least so much.
const LEAST_ROOM: i64 = 1 << 16;

pub struct Member {
    pub id: RelationId,
    pub relation: Rc<Relation>,
    pub runs: Vec<Run>,
    guesses: Vec<Poly>,
    /// Those of the guesses that only rule out an overflow, and so stand in for no size.
    pub limits: Vec<Poly>,
}

/// Calls from outside come to the first member.
pub struct Group {
    pub members: Vec<Member>,
    pub slice: Slice,
    pub sizes_fit: bool,
}

impl Member {
    pub fn has_number(&self, poly: &Poly) -> bool {
        poly.variables()
            .any(|var| self.relation.inputs.get(var.index() as usize).is_some_and(|it| !it.is_norm))
    }

    /// Of forms that bound the same thing, those that are most often small come first: sizes, distances, and the rest.
    pub fn preference(&self, form: &Poly) -> u8 {
        let is_length = |var: quod_its::Var| {
            self.relation.inputs.get(var.index() as usize).is_some_and(|it| it.is_natural && !it.is_norm)
        };
        match (self.has_number(form), form.variables().any(is_length)) {
            (false, _) => 0,
            (true, false) => 1 + u8::from(form.terms().len() == 1),
            (true, true) => 3,
        }
    }

    fn guess(&mut self, engine: &Engine, live: &Mask) {
        let numbers = (0..live.len()).filter(|&at| live[at] && !self.relation.inputs[at].is_norm);
        let numbers: Vec<Poly> = numbers.map(|at| input(at).into()).collect();
        let mut all: Vec<Poly> =
            numbers.iter().flat_map(|number| [0, 1, -1].map(|least| number - &Poly::from(least))).collect();
        for run in self.runs.iter().filter(|run| !numbers.is_empty() && run.wraps_at.is_none()) {
            let mut guard = run.guard.linear();
            guard.solve_equations(&|var| var.is_temporary(), &mut []);
            let tests = guard.atoms().iter().filter(|atom| is_on_state(atom) && self.has_number(atom));
            all.extend(tests.flat_map(|atom| [atom.clone(), atom + &Poly::ONE]));
        }
        if engine.variant.is_strict {
            let pairs =
                numbers.iter().flat_map(|a| numbers.iter().filter(move |b| a != *b).map(move |b| a - b));
            all.extend(pairs.flat_map(|gap| [&gap - &Poly::ONE, gap]));
        }
        for guess in all {
            if !self.guesses.contains(&guess)
                && (self.guesses.len() < MOST_GUESSES || engine.variant.is_strict)
            {
                self.guesses.push(guess);
            }
        }
    }

    /// For each number, what keeps a recursion from overflowing, here or in a callee: `n < Int.MaxValue` for a count up to `n`.
    fn guess_limits(&mut self, engine: &Engine) -> Result<(), Unknown> {
        let (cycle, mut all) = (engine.component(self.id).members, vec![]);
        let recurs = self.relation.calls().any(|call| cycle.contains(&call.callee));
        let overflows = |run: &&Run| {
            recurs && (run.wraps_at.is_some() || engine.variant.is_strict && run.end == End::Throws)
        };
        let mut seen = FxHashSet::default();
        for run in self.runs.iter().filter(overflows) {
            let needed = run.exact.linear().project(&|var| !var.is_temporary());
            if seen.insert(needed.clone()) {
                for number in
                    (0..self.relation.inputs.len()).map(input).filter(|&it| self.has_number(&it.into()))
                {
                    all.extend(needed.project(&|var| var == number).atoms().iter().map(Poly::complement));
                }
            }
        }
        for call in self.relation.calls().filter(|call| !call.is_free && !cycle.contains(&call.callee)) {
            if let Some(callee) = optional(engine.group(call.callee))? {
                all.extend(callee.members[0].limits.iter().map(|limit| at(limit, &call.args)));
            }
        }
        for limit in all {
            let is_limit =
                limit.degree() == 1 && is_on_state(&limit) && *limit.constant() >= LEAST_ROOM.into();
            if is_limit && !self.guesses.contains(&limit) && self.limits.len() < MOST_GUESSES {
                self.guesses.push(limit.clone());
                self.limits.push(limit);
            }
        }
        Ok(())
    }
}

impl Group {
    pub fn new(engine: &Engine, ids: &[RelationId], wanted: &Mask) -> Result<Group, Unknown> {
        let mut group = Group { members: vec![], slice: Slice::new(engine, ids, wanted), sizes_fit: false };
        for &id in ids {
            let runs = engine.runs(id, &group.slice, None)?;
            let mut member =
                Member { id, relation: engine.relation(id), runs: runs.all, guesses: vec![], limits: vec![] };
            member.guess(engine, &group.slice.inputs[&id]);
            member.guess_limits(engine)?;
            group.members.push(member);
            group.sizes_fit |= runs.sizes_fit;
        }
        Ok(group)
    }

    pub fn position(&self, id: RelationId) -> Option<usize> {
        self.members.iter().position(|member| member.id == id)
    }

    /// For each member, its context and the runs that can happen in it.
    pub fn within(&self, context: &[Poly]) -> Vec<(Vec<Poly>, Vec<Run>)> {
        let mut contexts: Vec<Vec<Poly>> = self.members.iter().map(|member| member.guesses.clone()).collect();
        contexts[0] = context.into();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (caller, member) in self.members.iter().enumerate() {
                for made in
                    member.runs.iter().filter(|run| run.end == End::Calls).flat_map(|run| run.calls.last())
                {
                    let Some(callee) = self.position(made.call.callee) else { continue };
                    if made.before.allows(&contexts[caller]) {
                        let kept = made.shows(&contexts[caller], &contexts[callee]);
                        has_changed |=
                            kept.len() < std::mem::replace(&mut contexts[callee], kept.clone()).len();
                    }
                }
            }
        }
        let each = self.members.iter().zip(contexts).map(|(member, context)| {
            let (limits, sizes): (Vec<Poly>, Vec<Poly>) =
                context.iter().cloned().partition(|atom| member.limits.contains(atom));
            let strongest = Guard::default().and(&sizes).project(&|_| true);
            let runs =
                member.runs.iter().filter_map(|run| run.assuming(strongest.atoms(), &limits)).collect();
            (context, runs)
        });
        each.collect()
    }
}

impl Made {
    /// The guesses on the callee's inputs that hold of this call.
    pub fn shows(&self, context: &[Poly], guesses: &[Poly]) -> Vec<Poly> {
        let known = self.before.and(context);
        guesses.iter().filter(|guess| known.entails(&at(guess, &self.call.args))).cloned().collect()
    }
}

impl Engine<'_> {
    /// The relations on cycles through this one.
    pub fn group(&self, id: RelationId) -> Result<Rc<Group>, Unknown> {
        let nothing = vec![false; self.relation(id).outputs.len()];
        self.known.groups.get(id, || Group::new(self, &self.cycle(id), &nothing).map(Rc::new))
    }

    /// The callee's context, for a call in this context of its caller.
    pub fn context_of(&self, made: &Made, context: &[Poly]) -> Result<Vec<Poly>, Unknown> {
        Ok(made.shows(context, &self.guesses(made.call.callee)?))
    }

    pub fn guesses(&self, id: RelationId) -> Result<Vec<Poly>, Unknown> {
        Ok(self.group(id)?.members[0].guesses.clone())
    }

    /// Whether no run throws. The relation must come from a strict variant.
    pub fn is_safe(&self, id: RelationId, context: &[Poly]) -> Result<bool, Unknown> {
        self.known.safe.get((id, context.into()), || {
            let group = self.group(id)?;
            for (context, runs) in group.within(context) {
                for run in &runs {
                    let is_safe = match (&run.end, run.calls.last()) {
                        (End::Throws, _) => false,
                        (End::Calls, Some(made)) if group.position(made.call.callee).is_none() => {
                            self.is_safe(made.call.callee, &self.context_of(made, &context)?)?
                        }
                        _ => true,
                    };
                    if !is_safe {
                        return Ok(false);
                    }
                }
            }
            Ok(!group.sizes_fit)
        })
    }
}
