//! Decides a rewrite: at all widths at once if that works, and otherwise one typing at a time, narrowest first.
//! Z3 is asked last, so that a hard width hides no counterexample at a wider one.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::ops::ControlFlow;

use quod_alive::Rewrite;
use quod_alive::types::Type;
use quod_alive::typings::Constraint;
use quod_report::Deadline;
use quod_smt::Pool;
use quod_smt::bits::{Effort, Engine, Outcome, Term, Terms, interruptible};

use crate::encode::{self, Undef};
use crate::refinement::{Group, Query};
use crate::replay::{self, Counterexample};
use crate::{flat, licences, undef};

/// Most wrong rules fail in their first typings, which cost less than a query to Z3.
const TYPINGS_BEFORE_Z3: usize = 4;
/// After this many undecided typings, the wider ones are only tested until Z3's turn.
const PATIENCE: usize = 2;

pub type Typing = Vec<u32>;

pub enum Coverage {
    AllWidths,
    /// Every typing, and how many there are.
    Typings(usize),
}

pub enum Decision {
    Proved(Coverage),
    /// With whether every narrower typing was proved.
    Refuted(Box<Counterexample>, bool),
    Unknown {
        reason: String,
        proved: Vec<Typing>,
        undecided: Vec<Typing>,
    },
}

impl Decision {
    fn unknown(reason: impl Into<String>) -> Decision {
        Decision::Unknown { reason: reason.into(), proved: vec![], undecided: vec![] }
    }
}

#[derive(Clone)]
pub struct Checker<'a> {
    pub rewrite: &'a Rewrite,
    pub undef_inputs: bool,
    pub pool: &'a Pool,
    pub deadline: Deadline,
    pub label: &'a str,
}

/// Which inputs are undef, and the failures that are known to be impossible at every width.
struct Case {
    undef: Vec<Undef>,
    settled: Vec<usize>,
}

impl Case {
    fn open_groups(&self, query: &Query, terms: &Terms) -> Vec<Group> {
        let mut groups = query.groups(terms);
        groups.retain(|group| !group.failures.iter().all(|failure| self.settled.contains(failure)));
        groups
    }
}

enum Attempt {
    Holds,
    Fails(Box<Counterexample>),
    Open(String),
}

impl<'a> Checker<'a> {
    pub fn decide(&self) -> Decision {
        if self.rewrite.rule.is_none() && self.rewrite.source.is_same_as(&self.rewrite.target) {
            return Decision::Proved(Coverage::Typings(1));
        }
        let decision = self.in_every_layout();
        let rests_on = |what: &str| format!("the verdict could rest on {what}, which is not modelled");
        let (rewrite, has_pointers) = (self.rewrite, flat::has_pointers(self.rewrite));
        let doubt = match &decision {
            Decision::Proved(_) => licences::doubts_proof(rewrite).or_else(|| {
                let is_vacuous = || self.never(|query| query.context);
                let doubt = has_pointers.then(|| flat::doubts_proof(rewrite, &self.deadline, is_vacuous))?;
                doubt
                    .or_else(|| {
                        self.may_tie_bytes().then_some("one choice of the source in several stored bytes")
                    })
                    .or_else(|| (!self.holds_with_undef_memory()).then_some("undef bytes in memory"))
                    .map(rests_on)
            }),
            Decision::Refuted(found, _) => licences::doubts_counterexample(rewrite).or_else(|| {
                let doubt = has_pointers.then(|| flat::doubts_counterexample(rewrite, &found.typing));
                doubt.flatten().or(rewrite.ignored_promise.as_deref()).map(rests_on)
            }),
            Decision::Unknown { .. } => None,
        };
        doubt.map_or(decision, Decision::unknown)
    }

    fn may_tie_bytes(&self) -> bool {
        let partial =
            self.undef_inputs.then(|| undef::partial_case(self.rewrite, &self.deadline)).transpose();
        partial.map_or(true, |case| {
            crate::stores::tie_bytes(self.rewrite, case.map(Option::unwrap_or_default).as_deref())
        })
    }

    fn holds_with_undef_memory(&self) -> bool {
        let holds = |rewrite: Rewrite| {
            matches!(Checker { rewrite: &rewrite, ..self.clone() }.in_every_layout(), Decision::Proved(_))
        };
        !self.undef_inputs
            || undef::with_loads_as_inputs(self.rewrite, &self.deadline)
                .is_ok_and(|opened| opened.is_none_or(holds))
    }

    /// A rule names no machine, so its verdict must be the same on all.
    fn in_every_layout(&self) -> Decision {
        let decision = self.for_every_input();
        for (layout, what) in flat::other_layouts(self.rewrite) {
            if let Decision::Unknown { .. } = decision {
                break;
            }
            let rewrite = Rewrite { layout, ..self.rewrite.clone() };
            match (Checker { rewrite: &rewrite, ..self.clone() }).for_every_input() {
                Decision::Unknown { reason, .. } => return Decision::unknown(reason),
                other if discriminant(&other) != discriminant(&decision) => {
                    return Decision::unknown(format!(
                        "the verdict rests on {what}, which a rule does not fix"
                    ));
                }
                _ => {}
            }
        }
        decision
    }

    fn for_every_input(&self) -> Decision {
        let partial =
            self.undef_inputs.then(|| undef::partial_case(self.rewrite, &self.deadline)).transpose();
        match partial.map(Option::flatten) {
            Ok(partial) => {
                self.search(undef::whole_cases(self.rewrite, partial.as_deref()).into_iter().chain(partial))
            }
            Err(expired) => Decision::unknown(expired.to_string()),
        }
    }

    fn search(&self, cases: impl Iterator<Item = Vec<Undef>>) -> Decision {
        let mut cases: Vec<Case> = cases.map(|undef| Case { undef, settled: vec![] }).collect();
        if self.prove_all_widths(&mut cases, Effort::Local) {
            return Decision::Proved(Coverage::AllWidths);
        }
        let (mut proved, mut undecided, mut found) = (vec![], vec![], None);
        let (mut reason, mut asked_z3) = (None, false);
        let visited = self.rewrite.typings.each(&self.deadline, |typing| {
            let is_z3s_turn = proved.len() + undecided.len() == TYPINGS_BEFORE_Z3;
            asked_z3 |= is_z3s_turn;
            if self.deadline.expired() || is_z3s_turn && self.prove_all_widths(&mut cases, Effort::Full) {
                return ControlFlow::Break(());
            }
            let effort = if undecided.len() < PATIENCE { Effort::Local } else { Effort::Glance };
            match self.attempt(typing, &cases, effort, &self.deadline) {
                Attempt::Holds => proved.push(typing.to_vec()),
                Attempt::Open(_) => undecided.push(typing.to_vec()),
                Attempt::Fails(counterexample) => {
                    found = Some(counterexample);
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        });
        if cases.is_empty()
            || !asked_z3
                && found.is_none()
                && !undecided.is_empty()
                && self.prove_all_widths(&mut cases, Effort::Full)
        {
            return Decision::Proved(Coverage::AllWidths);
        }
        if self.deadline.expired() {
            reason = Some(self.deadline.cause().to_string());
        }
        let (mut pending, mut stubborn) = (VecDeque::from(undecided), vec![]);
        while let Some(typing) = pending.pop_front() {
            // A counterexample in hand is only worth a short search for a narrower one.
            let share = if found.is_some() {
                16
            } else if pending.is_empty() {
                1
            } else {
                2
            };
            let attempt = self.attempt(
                &typing,
                &cases,
                Effort::Full,
                &self.deadline.within(self.deadline.remaining() / share),
            );
            match attempt {
                Attempt::Holds => proved.push(typing),
                Attempt::Fails(counterexample) => {
                    return Decision::Refuted(counterexample, stubborn.is_empty());
                }
                Attempt::Open(why) => {
                    if stubborn.is_empty() {
                        reason = Some(why);
                        pending.rotate_right(pending.len().min(1));
                    }
                    stubborn.push(typing);
                    if found.is_some() || self.deadline.expired() {
                        stubborn.extend(pending.drain(..));
                    }
                }
            }
        }
        match found {
            Some(counterexample) => Decision::Refuted(counterexample, stubborn.is_empty()),
            None if stubborn.is_empty() && visited.is_continue() => {
                Decision::Proved(Coverage::Typings(proved.len()))
            }
            None => {
                let reason = reason.unwrap_or_else(|| self.deadline.cause().to_string());
                Decision::Unknown { reason, proved, undecided: stubborn }
            }
        }
    }

    /// An engine for terms of open widths, and what the typing rules say of those.
    fn open_engine(&self, effort: Effort) -> Option<(Engine<'a>, Term)> {
        let typings = &self.rewrite.typings;
        if typings.variables.is_empty() || !encode::supports_any_width(self.rewrite) {
            return None;
        }
        let mut terms =
            Terms::with_widths((0..typings.variables.len()).map(|var| typings.least(var)).collect())
                .watched(&self.deadline);
        let feasible = typings.constraints.iter().fold(Terms::TRUE, |all, constraint| match constraint {
            Constraint::Narrower(a, b) => {
                let narrower = terms.narrower(encode::width(a), encode::width(b));
                terms.and(all, narrower)
            }
            _ => all,
        });
        Some((Engine::new(terms, effort, self.pool, &self.deadline, self.label), feasible))
    }

    /// Removes the cases that hold at every width. Returns whether none is left.
    fn prove_all_widths(&self, cases: &mut Vec<Case>, effort: Effort) -> bool {
        let mut gave_up = false;
        let mut is_open = |case: &mut Case| {
            let Some((mut engine, feasible)) = self.open_engine(effort).filter(|_| !gave_up) else {
                return true;
            };
            let Some(query) = Query::new(&mut engine.terms, self.rewrite, &self.rewrite.types, &case.undef)
            else {
                return true;
            };
            let groups = case.open_groups(&query, &engine.terms);
            let mut holds = |failures: &[usize], by_hints: bool| {
                let formula = query.obligation(&mut engine.terms, failures);
                let formula = engine.terms.and(feasible, formula);
                engine.refutes_at_all_widths(formula, &query.universals, by_hints)
            };
            let mut is_open = false;
            for group in groups {
                let failures = group.failures;
                if !group.is_quantified && holds(&failures, true) {
                    case.settled.extend(failures);
                } else if !group.is_quantified
                    || !(failures.iter().all(|&failure| holds(&[failure], true)) || holds(&failures, false))
                {
                    is_open = true;
                }
                gave_up = is_open && effort == Effort::Full || self.deadline.expired();
                if gave_up {
                    return true;
                }
            }
            is_open
        };
        cases.retain_mut(|case| interruptible(|| is_open(case)).unwrap_or(true));
        cases.is_empty()
    }

    fn types(&self, typing: &[u32]) -> Vec<Type> {
        self.rewrite.types.iter().map(|ty| ty.instantiate(typing)).collect()
    }

    fn attempt(&self, typing: &[u32], cases: &[Case], effort: Effort, deadline: &Deadline) -> Attempt {
        interruptible(|| self.attempt_cases(typing, cases, effort, deadline))
            .unwrap_or_else(|expired| Attempt::Open(expired.to_string()))
    }

    fn attempt_cases(&self, typing: &[u32], cases: &[Case], effort: Effort, deadline: &Deadline) -> Attempt {
        let (types, mut open) = (self.types(typing), None);
        for case in cases {
            let mut engine =
                Engine::new(Terms::default().watched(deadline), effort, self.pool, deadline, self.label);
            engine.has_floats = types.iter().any(|ty| matches!(ty.scalar(), Type::Float(_)));
            let has_undef = case.undef.iter().any(|&undef| undef != Undef::Never);
            let advice = if has_undef {
                ". Undef inputs are the hard part: add `noundef`, or pass --no-undef-inputs"
            } else {
                ""
            };
            let Some(query) = Query::new(&mut engine.terms, self.rewrite, &types, &case.undef) else {
                open.get_or_insert(format!("there are too many values, or uses of undef, to encode{advice}"));
                continue;
            };
            for group in case.open_groups(&query, &engine.terms) {
                let by_hints = |&failure: &usize| {
                    let formula = query.obligation(&mut engine.terms, &[failure]);
                    engine.refutes_by_hints(formula, &query.universals)
                };
                if group.is_quantified && group.failures.len() > 1 && group.failures.iter().all(by_hints) {
                    continue;
                }
                let formula = query.formula(&mut engine.terms, &group.failures);
                let obligation = query.obligation(&mut engine.terms, &group.failures);
                let why = match engine.solve_for_all(formula, &query.universals) {
                    Outcome::Unsat if obligation == formula || engine.solve_for_all(obligation, &query.universals) == Outcome::Unsat => continue,
                    Outcome::Unsat => "no one choice of the source, such as that of a `freeze`, was found that suits every use of the result".into(),
                    Outcome::Sat(model) => match replay::replay(self.rewrite, typing, &types, &query, &mut engine, &model, deadline) {
                        Some(counterexample) => return Attempt::Fails(Box::new(counterexample)),
                        None if deadline.expired() => deadline.cause().to_string(),
                        None => "the interpreter did not confirm the solver's counterexample, which is a fault in quod".into(),
                    },
                    Outcome::Unknown if deadline.expired() => deadline.cause().to_string(),
                    Outcome::Unknown => engine.failure.take().unwrap_or_else(|| "the solver gave up".into()),
                };
                open.get_or_insert(format!("{why}{advice}"));
                if deadline.expired() {
                    return Attempt::Open(open.unwrap_or_default());
                }
            }
        }
        open.map_or(Attempt::Holds, Attempt::Open)
    }

    /// Why a proof says nothing, if that can be shown.
    pub fn vacuity(&self) -> Option<&'static str> {
        if !self.never(|query| query.context) {
            return None;
        }
        Some(if self.never(|query| query.precondition) {
            "the precondition can never hold"
        } else {
            "the source is always undefined"
        })
    }

    fn never(&self, formula: impl Fn(&Query) -> Term) -> bool {
        interruptible(|| self.at_no_typing(formula)).unwrap_or(false)
    }

    fn at_no_typing(&self, formula: impl Fn(&Query) -> Term) -> bool {
        let (plain, mut tried, mut everywhere) = (vec![Undef::Never; self.rewrite.inputs.len()], 0, false);
        let at_all_widths = || {
            let (mut engine, feasible) = self.open_engine(Effort::Local)?;
            let query = Query::new(&mut engine.terms, self.rewrite, &self.rewrite.types, &plain)?;
            let formula = engine.terms.and(feasible, formula(&query));
            Some(engine.refutes_at_all_widths(formula, &query.universals, false))
        };
        let visited = self.rewrite.typings.each(&self.deadline, |typing| {
            tried += 1;
            everywhere = tried == TYPINGS_BEFORE_Z3 && at_all_widths() == Some(true);
            let mut engine = Engine::new(
                Terms::default().watched(&self.deadline),
                Effort::Local,
                self.pool,
                &self.deadline,
                self.label,
            );
            let query = Query::new(&mut engine.terms, self.rewrite, &self.types(typing), &plain);
            let is_unsat = query.is_some_and(|query| {
                engine.solve_for_all(formula(&query), &query.universals) == Outcome::Unsat
            });
            if is_unsat && !everywhere && !self.deadline.expired() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        everywhere || visited.is_continue()
    }
}
