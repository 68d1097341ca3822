//! Linear facts between the inputs and the outputs of a call that returns, such as that a sort keeps the length.
//!
//! They are the limit of a rising chain of polyhedra, and count only once every run is shown to keep them.

use std::collections::BTreeMap;
use std::rc::Rc;

use quod_its::{Poly, Var};
use rustc_hash::FxHashMap;

use crate::Unknown;
use crate::engine::{Engine, optional};
use crate::guard::{Guard, equal, slope};
use crate::polyhedron::Space;
use crate::relation::{Relation, RelationId, input};
use crate::runs::{End, Run};
use crate::slice::{Mask, Slice};

const ROUNDS_BEFORE_WIDENING: usize = 4;
const MOST_ROUNDS: usize = 14;
const MOST_DIMENSIONS: usize = 14;
/// With more ways to end, the cases do not tell them apart.
const MOST_ENDINGS: usize = 4;

/// One of them holds. `2k` is for the k-th path that makes no recursive call, and `2k + 1` for a recursion that ends so.
pub type Cases = BTreeMap<usize, Guard>;

#[derive(Default)]
pub struct Facts {
    pub cases: Cases,
    /// The wanted outputs that are sizes, and have no linear upper bound.
    pub unbounded: Vec<usize>,
    pub sizes_fit: bool,
}

/// One relation's part in the search.
struct Member {
    id: RelationId,
    relation: Rc<Relation>,
    space: Space,
    /// The paths that end a recursion, if each has cases of its own.
    endings: Vec<usize>,
    has_cases: bool,
}

impl Member {
    fn new(engine: &Engine, id: RelationId, slice: &Slice) -> Member {
        let relation = engine.relation(id);
        let chosen = slice.inputs[&id].iter().chain(&slice.outputs[&id]).enumerate().filter(|it| *it.1);
        let space = Space(chosen.map(|(at, _)| input(at)).collect());
        let recursions = |at: usize| {
            relation.paths()[at].calls().filter(|it| slice.inputs.contains_key(&it.callee)).count()
        };
        let paths = || (0..relation.paths().len()).filter(|&at| relation.paths()[at].outputs.is_some());
        let mut endings: Vec<usize> = paths().filter(|&at| recursions(at) == 0).collect();
        // Facts on numbers are seldom convex: `take(n)` gives 0 items for every negative n.
        let counts = |at: usize| {
            let changes =
                |call: &crate::relation::Call| call.callee == id && call.args[at] != input(at).into();
            slice.inputs[&id][at] && !relation.inputs[at].is_norm && relation.calls().any(changes)
        };
        let has_cases = slice.inputs.len() == 1
            && (endings.len() == paths().count() || (0..relation.inputs.len()).any(counts));
        if endings.len() > MOST_ENDINGS || paths().any(|at| recursions(at) > 1) {
            endings.clear();
        }
        Member { id, relation, space, endings, has_cases }
    }

    fn case_of(&self, run: &Run) -> usize {
        match run.calls.iter().find(|made| made.call.callee == self.id) {
            _ if !self.has_cases => 0,
            Some(made) => made.case | 1,
            None => 2 * self.endings.iter().position(|&path| path == run.path).unwrap_or(0),
        }
    }

    /// What holds of the inputs and the outputs after each run, by case.
    fn images(&self, runs: &[Run], wanted: &Mask) -> BTreeMap<usize, Vec<Guard>> {
        let mut images: BTreeMap<usize, Vec<Guard>> = BTreeMap::new();
        for run in runs {
            let End::Returns(outputs) = &run.end else { continue };
            let chosen = outputs.iter().enumerate().filter(|(at, _)| wanted[*at]);
            let equations =
                Vec::from_iter(chosen.flat_map(|(at, value)| equal(&self.relation.output(at).into(), value)));
            let image = run.guard.linear().and(&equations).project(&|var| self.space.0.contains(&var));
            let known = images.entry(self.case_of(run)).or_default();
            if !known.contains(&image) && !image.is_empty() {
                known.push(image);
            }
        }
        images.retain(|_, known| !known.is_empty());
        images
    }
}

fn holds_in(images: &[Guard], atom: &Poly) -> bool {
    images.iter().all(|image| image.entails(atom))
}

impl Engine<'_> {
    pub fn facts(&self, id: RelationId, wanted: &Mask) -> Result<Rc<Facts>, Unknown> {
        self.known.facts.get((id, wanted.clone()), || {
            let found = if wanted.contains(&true) { optional(self.find_facts(id, wanted))? } else { None };
            let (cases, sizes_fit) = found.unwrap_or(([(0, Guard::default())].into(), false));
            let relation = self.relation(id);
            let has_no_ceiling = |output: Var, case: &Guard| {
                let seen = case.project(&|var| var == output || var < relation.output(0));
                seen.atoms().iter().all(|atom| slope(atom, output).sign() >= 0)
            };
            let is_unbounded = |&at: &usize| {
                wanted[at]
                    && relation.outputs[at].is_natural
                    && cases.values().any(|case| has_no_ceiling(relation.output(at), case))
            };
            let unbounded = (0..wanted.len()).filter(is_unbounded).collect();
            tracing::debug!(code = ?relation.code, ?cases, "facts");
            Ok(Facts { cases, unbounded, sizes_fit }.into())
        })
    }

    fn find_facts(&self, id: RelationId, wanted: &Mask) -> Result<(Cases, bool), Unknown> {
        let slice = self.slice(id, wanted);
        let members: Vec<Member> =
            self.cycle(id).into_iter().map(|id| Member::new(self, id, &slice)).collect();
        if members.iter().any(|member| member.space.0.len() > MOST_DIMENSIONS) {
            return Err(Unknown::TooLarge);
        }
        let mut hypotheses: FxHashMap<RelationId, Cases> =
            members.iter().map(|it| (it.id, Cases::new())).collect();
        let mut growths: FxHashMap<(RelationId, usize), usize> = FxHashMap::default();
        for _ in 0..MOST_ROUNDS + members.len() {
            let (mut is_stable, mut sizes_fit, mut of_entry) = (true, false, BTreeMap::new());
            for member in members.iter().rev() {
                let runs = self.runs(member.id, &slice, Some(&hypotheses))?;
                sizes_fit |= runs.sizes_fit;
                of_entry = member.images(&runs.all, &slice.outputs[&member.id]);
                let cases = hypotheses.get_mut(&member.id).expect("it is a member");
                for (&case, images) in &of_entry {
                    let old = cases.get(&case);
                    if old.is_some_and(|old| old.atoms().iter().all(|atom| holds_in(images, atom))) {
                        continue;
                    }
                    let (joined, growth) = (
                        member.space.hull(images.iter().chain(old)),
                        growths.entry((member.id, case)).or_default(),
                    );
                    *growth += 1;
                    let next = match old {
                        Some(old) if *growth > 2 * ROUNDS_BEFORE_WIDENING => {
                            Guard::default().and(old.atoms().iter().filter(|atom| joined.entails(atom)))
                        }
                        Some(old) if *growth > ROUNDS_BEFORE_WIDENING => member.space.widen(old, &joined),
                        _ => joined,
                    };
                    cases.insert(case, next);
                    is_stable = false;
                }
            }
            if is_stable {
                // One more round from facts that hold can only sharpen them.
                let sharpened = of_entry.iter().map(|(&case, images)| {
                    let hull = members[0].space.hull(images);
                    (
                        case,
                        hypotheses[&id][&case]
                            .and(hull.atoms().iter().filter(|atom| holds_in(images, atom)))
                            .project(&|_| true),
                    )
                });
                return Ok((sharpened.collect(), sizes_fit));
            }
        }
        Err(Unknown::TooLarge)
    }
}
