//! Which inputs, outputs and temporaries matter: those that reach a test, a cost or an output that is wanted.

use std::rc::Rc;

use quod_its::{Poly, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::Engine;
use crate::relation::{KeyPart, Path, Relation, RelationId, Step, input};

/// For each input, or for each output.
pub type Mask = Vec<bool>;

/// Of some relations that are analysed together.
#[derive(Clone, Default, PartialEq)]
pub struct Slice {
    pub inputs: FxHashMap<RelationId, Mask>,
    pub outputs: FxHashMap<RelationId, Mask>,
}

impl Slice {
    /// `wanted` are outputs of the first member.
    pub fn new(engine: &Engine, members: &[RelationId], wanted: &Mask) -> Slice {
        let mut slice = Slice::default();
        for &id in members {
            let relation = engine.relation(id);
            slice.inputs.insert(id, vec![false; relation.inputs.len()]);
            slice.outputs.insert(id, vec![false; relation.outputs.len()]);
        }
        slice.outputs.insert(members[0], wanted.clone());
        loop {
            let mut next = slice.clone();
            for (id, relation) in members.iter().map(|&id| (id, engine.relation(id))) {
                for path in relation.paths() {
                    let live = slice.live(engine, id, &relation, path);
                    let inputs = next.inputs.get_mut(&id).into_iter().flatten();
                    inputs.enumerate().for_each(|(at, matters)| *matters |= live.contains(&input(at)));
                    for call in path.calls() {
                        let outputs = next.outputs.get_mut(&call.callee).into_iter().flatten();
                        outputs.zip(&call.results).for_each(|(matters, var)| *matters |= live.contains(var));
                    }
                }
            }
            if next == slice {
                return slice;
            }
            slice = next;
        }
    }

    pub fn live(&self, engine: &Engine, id: RelationId, relation: &Relation, path: &Path) -> FxHashSet<Var> {
        let wanted = path.outputs.iter().flatten().zip(&self.outputs[&id]).filter(|it| *it.1).map(|it| it.0);
        let mut live: FxHashSet<Var> = wanted.chain([&path.cost]).flat_map(Poly::variables).collect();
        for part in relation.key.iter().flatten() {
            live.extend(if let KeyPart::Number(at) = part { Some(input(*at)) } else { None });
        }
        for step in path.steps.iter().rev() {
            match &**step {
                Step::Test(polys) | Step::Check(polys) | Step::Terms(polys) => {
                    live.extend(polys.iter().flat_map(Poly::variables))
                }
                Step::Define { result, cases, .. } if live.contains(result) => {
                    live.extend(
                        cases
                            .iter()
                            .flat_map(|case| case.atoms.iter().chain(&case.ranges))
                            .flat_map(Poly::variables),
                    );
                }
                Step::Call(call) => {
                    let wanted: Mask = call.results.iter().map(|var| live.contains(var)).collect();
                    let callees = self.inputs.get(&call.callee).cloned();
                    let inputs = callees
                        .unwrap_or_else(|| engine.slice(call.callee, &wanted).inputs[&call.callee].clone());
                    live.extend(
                        call.args.iter().zip(inputs).filter(|it| it.1).flat_map(|it| it.0.variables()),
                    );
                }
                _ => {}
            }
        }
        live
    }
}

impl Engine<'_> {
    pub fn slice(&self, id: RelationId, wanted: &Mask) -> Rc<Slice> {
        let slice = self
            .known
            .slices
            .get((id, wanted.clone()), || Ok(Slice::new(self, &self.cycle(id), wanted).into()));
        slice.expect("slicing cannot fail")
    }
}
