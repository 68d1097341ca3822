//! Splits paths into *runs*: one for each case of the operations and of the calls whose results matter.
//!
//! What is known of a call's result holds only if it returns. So each call also ends a run of its own.

use std::rc::Rc;

use quod_its::{Poly, Var};
use quod_report::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Unknown;
use crate::engine::Engine;
use crate::facts::{Cases, Facts};
use crate::guard::{Guard, at, is_on_state};
use crate::relation::{Call, RelationId, Step};
use crate::slice::{Mask, Slice};

const MOST_RUNS: usize = 2000;

#[derive(Clone, Default, PartialEq)]
pub enum End {
    Returns(Vec<Poly>),
    #[default]
    Throws,
    /// Within its last call.
    Calls,
}

#[derive(Clone)]
pub struct Made {
    pub call: Rc<Call>,
    /// All that is known when it starts.
    pub before: Rc<Guard>,
    /// Which of the callee's cases it returns in.
    pub case: usize,
    /// The results that matter, and of which no linear bound is known.
    pub unbounded: Vec<usize>,
}

#[derive(Clone, Default)]
pub struct Run {
    pub guard: Guard,
    /// With the limits of machine integers.
    pub exact: Guard,
    pub cost: Poly,
    pub calls: Vec<Made>,
    pub end: End,
    pub path: usize,
    pub divides: bool,
    pub wraps_at: Option<Span>,
    pub is_admitted: bool,
    pub terms: Option<Vec<Poly>>,
    tests: Vec<Rc<Step>>,
    counts: Vec<Var>,
}

impl Run {
    pub fn assuming(&self, atoms: &[Poly], ranges: &[Poly]) -> Option<Run> {
        self.exact.allows(&[atoms, ranges].concat()).then(|| Run {
            guard: self.guard.and(atoms),
            exact: self.exact.and(atoms.iter().chain(ranges)),
            ..self.clone()
        })
    }

    /// The atoms by which it has branched.
    pub fn tests(&self) -> impl Iterator<Item = &Poly> {
        self.tests.iter().flat_map(|step| if let Step::Test(atoms) = &**step { &atoms[..] } else { &[] })
    }

    /// Whether it needs more nodes than an `Int` can count.
    fn is_too_large(&self) -> bool {
        let limit = |&count: &Var| Poly::from(i64::from(i32::MAX)) - Poly::from(count);
        self.wraps_at.is_some() && !self.exact.allows(&Vec::from_iter(self.counts.iter().map(limit)))
    }
}

#[derive(Default)]
pub struct Runs {
    pub all: Vec<Run>,
    /// Some were left out, since sizes fit an `Int`.
    pub sizes_fit: bool,
}

impl Call {
    /// The values of the callee's state variables.
    pub fn state(&self) -> Vec<Poly> {
        self.args.iter().cloned().chain(self.results.iter().map(|&var| var.into())).collect()
    }
}

impl Engine<'_> {
    /// With `hypotheses` for the slice's members, only the runs that return.
    pub fn runs(
        &self,
        id: RelationId,
        slice: &Slice,
        hypotheses: Option<&FxHashMap<RelationId, Cases>>,
    ) -> Result<Runs, Unknown> {
        let (relation, mut runs, mut seen) = (self.relation(id), Runs::default(), FxHashSet::default());
        let keep = |runs: &mut Runs, run: Run| match run.is_too_large() {
            true => runs.sizes_fit = true,
            false => runs.all.push(run),
        };
        for (index, path) in relation.paths.as_ref().map_err(Clone::clone)?.iter().enumerate() {
            if hypotheses.is_some() && path.outputs.is_none() {
                continue;
            }
            self.check_limits()?;
            let live = slice.live(self, id, &relation, path);
            let matters = |atom: &Poly| atom.variables().all(|var| live.contains(&var));
            let mut open = vec![Run { path: index, ..Run::default() }];
            for step in &path.steps {
                match &**step {
                    Step::Test(atoms) | Step::Check(atoms) => {
                        open = open.iter().filter_map(|run| run.assuming(atoms, &[])).collect();
                        open.iter_mut().for_each(|run| {
                            run.tests.extend(matches!(**step, Step::Test(_)).then(|| step.clone()))
                        });
                    }
                    Step::Known(atom) if matters(atom) => {
                        open.iter_mut().for_each(|run| _ = (run.guard.add(atom), run.exact.add(atom)))
                    }
                    Step::Range(atom) if matters(atom) => {
                        for run in &mut open {
                            run.exact.add(atom);
                            if self.variant.uses_limits && !is_on_state(atom) {
                                run.guard.add(atom);
                            }
                        }
                    }
                    Step::Fits(count) if live.contains(count) => {
                        open.iter_mut().for_each(|run| run.counts.push(*count))
                    }
                    Step::Define { result, cases, divides } if live.contains(result) => {
                        let each = open.iter().flat_map(|run| cases.iter().map(move |case| (run, case)));
                        let split = each.filter_map(|(run, case)| {
                            let run = run.assuming(&case.atoms, &case.ranges)?;
                            Some(Run {
                                divides: run.divides || *divides,
                                wraps_at: run.wraps_at.or(case.wraps_at),
                                ..run
                            })
                        });
                        open = split.collect();
                    }
                    Step::Call(call) => {
                        let (shared, is_new) =
                            (Rc::new(call.clone()), hypotheses.is_none() && seen.insert(Rc::as_ptr(step)));
                        let own = || call.results.iter().map(|var| live.contains(var)).collect();
                        let wanted: Mask = slice.outputs.get(&call.callee).cloned().unwrap_or_else(own);
                        let facts = match hypotheses.and_then(|all| all.get(&call.callee)) {
                            Some(cases) => Rc::new(Facts { cases: cases.clone(), ..Facts::default() }),
                            None => self.facts(call.callee, &wanted)?,
                        };
                        runs.sizes_fit |= facts.sizes_fit;
                        let state = call.state();
                        for mut run in std::mem::take(&mut open) {
                            run.calls.push(Made {
                                call: shared.clone(),
                                before: run.exact.clone().into(),
                                case: 0,
                                unbounded: vec![],
                            });
                            if is_new {
                                keep(
                                    &mut runs,
                                    Run { cost: call.spent.clone(), end: End::Calls, ..run.clone() },
                                );
                            }
                            for (&case, guard) in &facts.cases {
                                let atoms = Vec::from_iter(guard.atoms().iter().map(|atom| at(atom, &state)));
                                let Some(mut run) = run.assuming(&atoms, &[]) else { continue };
                                let made = run.calls.last_mut().expect("it was just made");
                                (made.case, made.unbounded) = (case, facts.unbounded.clone());
                                made.unbounded.retain(|&at| live.contains(&call.results[at]));
                                open.push(run);
                            }
                        }
                    }
                    Step::Admitted => open.iter_mut().for_each(|run| run.is_admitted = true),
                    Step::Terms(terms) => open.iter_mut().for_each(|run| run.terms = Some(terms.clone())),
                    _ => {}
                }
                if open.len() + runs.all.len() > MOST_RUNS {
                    return Err(Unknown::TooLarge);
                }
            }
            let end = path.outputs.clone().map_or(End::Throws, End::Returns);
            open.into_iter()
                .for_each(|run| keep(&mut runs, Run { cost: path.cost.clone(), end: end.clone(), ..run }));
        }
        Ok(runs)
    }
}
