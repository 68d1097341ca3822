//! The passes over the whole program: a quick one, a thorough one for what stays unknown, and a new start
//! whenever a claim that everything relied on fails.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Instant;

use quod_ir::{ExprKind, FunctionId, Op, Resource};
use quod_report::Run;
use quod_smt::Pool;
use rustc_hash::FxHashMap;

use crate::knowledge::{Knowledge, Summary};
use crate::outcome::{Bound, Outcome, Status};
use crate::refute::Refuter;
use crate::scc::Scc;
use crate::schedule::in_dependency_order;
use crate::subject::{Claim, Subject};
use crate::test_cache::TestCache;

pub struct Analysis<'a> {
    subject: &'a Subject<'a>,
    pool: &'a Pool,
    run: &'a Run,
    test_cache: &'a dyn TestCache,
    wanted: Vec<Vec<Resource>>,
    pinned: FxHashMap<FunctionId, Vec<Bound>>,
    summaries: Vec<OnceLock<Summary>>,
    outcomes: Vec<OnceLock<Outcome>>,
}

/// Whether the user asked about this function.
pub fn is_reported(subject: &Subject, id: FunctionId) -> bool {
    let function = &subject.program[id];
    function.declared
        && !function.attributes.inline
        && subject.options.only.as_ref().is_none_or(|only| only.contains(&id))
}

/// `starts`, and all that `edges` lead to from there.
pub fn closure(edges: &[Vec<FunctionId>], starts: impl IntoIterator<Item = FunctionId>) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    let mut pending: Vec<FunctionId> = starts.into_iter().collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut reached[id.index()], true) {
            pending.extend(&edges[id.index()]);
        }
    }
    reached
}

impl<'a> Analysis<'a> {
    pub fn new(
        subject: &'a Subject<'a>,
        pool: &'a Pool,
        run: &'a Run,
        test_cache: &'a dyn TestCache,
    ) -> Self {
        let program = &subject.program;
        let mut wanted = vec![vec![]; program.functions.len()];
        for resource in Resource::stated() {
            let asks = |id: &FunctionId| {
                // `tpr` counts the steps of other functions.
                let needs = |stated: Resource| {
                    stated == resource || (stated, resource) == (Resource::Tpr, Resource::Steps)
                };
                program[*id].declared
                    && program[*id].ensures.iter().flat_map(|clause| clause.resources()).any(needs)
            };
            let askers = program.function_ids().filter(asks);
            // The calls of other components do not count towards `rec`.
            let reached = if matches!(resource, Resource::Rec | Resource::Tpr) {
                closure(&vec![vec![]; wanted.len()], askers)
            } else {
                closure(&subject.runs, askers)
            };
            wanted
                .iter_mut()
                .zip(reached)
                .filter(|(_, reached)| *reached)
                .for_each(|(resources, _)| resources.push(resource));
        }
        let (summaries, outcomes) =
            (vec![OnceLock::new(); wanted.len()], vec![OnceLock::new(); wanted.len()]);
        Analysis { subject, pool, run, test_cache, wanted, pinned: FxHashMap::default(), summaries, outcomes }
    }

    /// The outcome of each function that had to be analysed, or the claims that failed. `settled` hears of a
    /// function as soon as its outcome is final.
    pub fn run(
        mut self,
        settled: &(dyn Fn(FunctionId, &[OnceLock<Outcome>]) + Sync),
    ) -> Result<Vec<OnceLock<Outcome>>, Vec<Claim>> {
        let (subject, program) = (self.subject, &self.subject.program);
        let makes_claim = |id: FunctionId| {
            let creates = |expr: &quod_ir::Expr| matches!(expr.kind, ExprKind::Op(Op::Closure(lambda), _) if subject[lambda].invariant_length > 0);
            let is_expanded_everywhere = program[id].attributes.inline && !program[id].attributes.public;
            !is_expanded_everywhere && program[id].exprs().any(|expr| expr.contains(creates))
        };
        let asked = closure(
            &subject.mentions,
            program.function_ids().filter(|&id| is_reported(subject, id) || makes_claim(id)),
        );
        // The results of a method say whether its object is proved to start.
        let starts: BTreeSet<FunctionId> = program
            .function_ids()
            .filter(|id| asked[id.index()])
            .flat_map(|id| subject.unchecked_starts(id))
            .copied()
            .collect();
        let needed = closure(
            &subject.mentions,
            program.function_ids().filter(|id| asked[id.index()] || starts.contains(id)),
        );
        let is_known = |start: &FunctionId, outcomes: &[OnceLock<Outcome>]| {
            outcomes[start.index()].get().is_some() && !is_open(&outcomes[start.index()])
        };
        let has_claims =
            program.function_ids().any(|id| subject[id].keeps_cache || subject[id].invariant_length > 0);
        self.pass(&needed, false, &|id, outcomes| {
            if !has_claims
                && !is_open(&outcomes[id.index()])
                && starts.iter().all(|start| is_known(start, outcomes))
            {
                settled(id, outcomes);
            }
        });
        let claimants = program.function_ids().filter(|id| {
            self.outcomes[id.index()].get().is_some_and(|outcome| !outcome.broken_claims.is_empty())
        });
        let open = program.function_ids().filter(|&id| {
            (is_reported(subject, id) || starts.contains(&id)) && is_open(&self.outcomes[id.index()])
        });
        let open: Vec<FunctionId> =
            open.chain(claimants).filter(|_| !self.run.cancel.is_cancelled()).collect();
        if !open.is_empty() {
            self.second_pass(&open);
        }
        let broken: Vec<Claim> = self
            .outcomes
            .iter()
            .filter_map(OnceLock::get)
            .flat_map(|outcome| outcome.broken_claims.clone())
            .collect();
        if broken.is_empty() { Ok(self.outcomes) } else { Err(broken) }
    }

    /// Both passes are sound, so a function keeps its first outcome unless that was open.
    fn second_pass(&mut self, open: &[FunctionId]) {
        let again = closure(&self.subject.mentions, open.iter().copied());
        let first: Vec<Option<Outcome>> = self.outcomes.iter_mut().map(OnceLock::take).collect();
        self.summaries.iter_mut().for_each(|summary| _ = summary.take());
        let count = |outcome: &Outcome| {
            outcome.statuses().filter(|status| matches!(status, Status::Unknown(_))).count()
                + outcome.broken_claims.len()
        };
        // Once the constants are written into the source, they are all that a caller has.
        if self.subject.options.integer_holes {
            let kept = self.subject.program.function_ids().zip(&first).filter_map(|(id, first)| {
                Some((id, first.as_ref().filter(|first| count(first) == 0)?.bounds.clone()))
            });
            self.pinned = kept.collect();
        }
        self.pass(&again, true, &|_, _| {});
        for (index, first) in first.into_iter().enumerate() {
            let second = self.outcomes[index].take();
            let is_better = |second: &Outcome| {
                first.as_ref().is_none_or(|first| count(first) > 0 && count(second) <= count(first))
            };
            let kept = match second {
                // The first pass came to an end, so its reasons say more than that a longer search did not.
                Some(second)
                    if second.is_out_of_time()
                        && first.as_ref().is_some_and(|first| count(first) == count(&second)) =>
                {
                    first.map(|mut first| {
                        first.note_time_limit();
                        first.seconds += second.seconds;
                        first
                    })
                }
                Some(second) if is_better(&second) => Some(Outcome {
                    seconds: second.seconds + first.map_or(0.0, |first| first.seconds),
                    ..second
                }),
                _ => first,
            };
            self.outcomes[index] = kept.map_or_else(OnceLock::new, OnceLock::from);
        }
    }

    fn pass(
        &self,
        needed: &[bool],
        thorough: bool,
        done: &(dyn Fn(FunctionId, &[OnceLock<Outcome>]) + Sync),
    ) {
        let subject = self.subject;
        let machine = subject.program.metered(subject.options.costs.clone());
        let refuter = Refuter { subject, machine: &machine, test_cache: self.test_cache };
        let dependencies_of = |(index, members): (usize, &Vec<FunctionId>)| {
            let mut groups: Vec<usize> = members
                .iter()
                .flat_map(|id| &subject.mentions[id.index()])
                .map(|other| subject.group_of[other.index()])
                .collect();
            groups.sort();
            groups.dedup();
            groups.retain(|&other| other != index);
            groups
        };
        let dependencies: Vec<Vec<usize>> = subject.groups.iter().enumerate().map(dependencies_of).collect();
        in_dependency_order(&dependencies, self.run.jobs, |index| {
            let members = subject.groups[index].clone();
            if !needed[members[0].index()] {
                return;
            }
            if let Some(id) = members.iter().find(|&&id| is_reported(subject, id)) {
                self.run.observer.status(&subject.program[*id].name);
            }
            let knowledge = Knowledge {
                subject,
                pool: self.pool,
                finished: &self.summaries,
                hypotheses: FxHashMap::default(),
            };
            let mut group = Scc {
                subject,
                knowledge,
                refuter: &refuter,
                run: self.run,
                wanted: &self.wanted,
                thorough,
                started: Instant::now(),
                pinned: &self.pinned,
                members,
                outcomes: FxHashMap::default(),
            };
            group.analyse();
            group
                .knowledge
                .hypotheses
                .into_iter()
                .for_each(|(id, summary)| _ = self.summaries[id.index()].set(summary));
            group.outcomes.into_iter().for_each(|(id, outcome)| _ = self.outcomes[id.index()].set(outcome));
            group.members.into_iter().for_each(|id| done(id, &self.outcomes));
        });
    }
}

fn is_open(outcome: &OnceLock<Outcome>) -> bool {
    outcome.get().is_some_and(|outcome| {
        outcome.statuses().any(
            |status| matches!(status, Status::Unknown(doubt) if !doubt.is_final && !doubt.is_out_of_time),
        )
    })
}
