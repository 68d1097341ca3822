//! The firing rule on concrete markings, and the evidence that needs nothing else.

use quod_report::Deadline;
use rustc_hash::FxHashSet;

use super::{Checked, ensure, fits, in_time};
use crate::evidence::{Block, Pump, Step, Trace};
use crate::net::{Bag, Goal, Net, OMEGA, Place, Rule, Tokens};

type Marking = Vec<i128>;

/// The index of a target that the run ends in, or 0 for a deadlock.
pub fn trace<'a>(net: &Net, goal: impl Into<Goal<'a>>, trace: &Trace) -> Checked<usize> {
    let goal = goal.into();
    let missed = if let Goal::Deadlock = goal {
        "the run ends in no deadlock"
    } else {
        "the run ends outside the targets"
    };
    reached(net, goal, &run(net, trace)?)?.ok_or_else(|| missed.into())
}

fn reached(net: &Net, goal: Goal, marking: &Marking) -> Checked<Option<usize>> {
    let Goal::Targets(targets) = goal else {
        for rule in net.rules.iter().filter(|rule| within(marking, &rule.pre, &rule.at_most)) {
            // With a choice, other ways to fire than the first could pay the debt.
            if rule.debt.is_empty()
                || rule.moves.iter().any(|it| it.choice)
                || fire(rule, &[], &mut marking.clone())?
            {
                return Ok(None);
            }
        }
        return Ok(Some(0));
    };
    Ok(targets.iter().position(|target| within(marking, &target.at_least, &target.at_most)))
}

/// Checks that a pump can be run, and that each round adds tokens to its place.
pub fn pump(net: &Net, pump: &Pump) -> Checked {
    let (place, name) = (pump.place as usize, net.name(pump.place));
    if pump.round.is_empty() {
        return ensure(net.initial[place].most == OMEGA, || format!("`{name}` is bounded at the start"));
    }
    let before = run(net, &pump.stem)?;
    let mut after = before.clone();
    pump.round.iter().try_for_each(|step| fire_step(net, step, &mut after))?;
    ensure(before.iter().zip(&after).all(|(old, new)| old <= new), || "the loop loses tokens".into())?;
    let grows = |place: Place| after[place as usize] > before[place as usize];
    ensure(grows(pump.place), || format!("the loop adds nothing to `{name}`"))?;
    let rules = || pump.round.iter().map(|step| &net.rules[step.rule]);
    let moved = || rules().flat_map(|rule| &rule.moves).map(|moved| moved.from);
    ensure(moved().all(|from| from != pump.place), || format!("the loop empties `{name}`"))?;
    // Extra tokens can stop a loop that has upper bounds, unless they stay where no bound looks.
    let capped: Vec<Place> = rules().flat_map(|rule| &rule.at_most).map(|cap| cap.0).collect();
    let repeats = capped.is_empty() || !capped.iter().copied().chain(moved()).any(grows);
    ensure(repeats, || "an upper bound may stop the loop".into())
}

pub fn listed(net: &Net, goal: Goal, markings: &[Bag], deadline: &Deadline) -> Checked {
    let known: FxHashSet<&Bag> = markings.iter().collect();
    let mut initials = 0u128;
    for &sparse in &known {
        in_time(deadline)?;
        ensure(sparse.iter().all(|entry| entry.1 != OMEGA), || "a listed marking has omega".into())?;
        let marking = dense(net, sparse);
        initials += u128::from(is_initial(net, &marking));
        ensure(reached(net, goal, &marking)?.is_none(), || "a listed marking is a target".into())?;
        for rule in net.rules.iter().filter(|rule| within(&marking, &rule.pre, &rule.at_most)) {
            ensure(rule.moves.iter().all(|moved| !moved.choice), || {
                "a list cannot prove a broadcast".into()
            })?;
            let mut next = marking.clone();
            if fire(rule, &[], &mut next)? {
                let marked = (0..).zip(next).filter(|entry| entry.1 > 0);
                let next: Option<Bag> = marked.map(|(place, n)| Some((place, n.try_into().ok()?))).collect();
                ensure(known.contains(&fits(next)?), || format!("rule {} leaves the list", rule.name))?;
            }
        }
    }
    let mut widths = net.initial.iter().map(|range| u128::from(range.most - range.least) + 1);
    ensure(widths.try_fold(1, u128::checked_mul) == Some(initials), || "an initial marking is missing".into())
}

pub fn dense(net: &Net, sparse: &Bag) -> Marking {
    let mut marking = vec![0; net.places.len()];
    sparse.iter().for_each(|&(place, tokens)| marking[place as usize] = tokens.into());
    marking
}

fn is_initial(net: &Net, marking: &Marking) -> bool {
    net.initial.iter().zip(marking).all(|(range, &n)| i128::from(range.least) <= n && n <= range.most.into())
}

fn within(marking: &Marking, at_least: &[(Place, Tokens)], at_most: &[(Place, Tokens)]) -> bool {
    at_least.iter().all(|&(place, n)| marking[place as usize] >= n.into())
        && at_most.iter().all(|&(place, n)| marking[place as usize] <= n.into())
}

fn run(net: &Net, trace: &Trace) -> Checked<Marking> {
    let mut marking = dense(net, &trace.initial);
    ensure(is_initial(net, &marking), || "the run does not start in an initial marking".into())?;
    trace.blocks.iter().try_for_each(|block| fire_block(net, block, &mut marking))?;
    Ok(marking)
}

pub fn fire_block(net: &Net, Block { steps, times }: &Block, marking: &mut Marking) -> Checked {
    let rules: Vec<&Rule> = steps.iter().map(|step| &net.rules[step.rule]).collect();
    repeat(&rules, *times, marking, |marking| steps.iter().try_for_each(|step| fire_step(net, step, marking)))
}

fn fire_step(net: &Net, step: &Step, marking: &mut Marking) -> Checked {
    let rule = &net.rules[step.rule];
    repeat(&[rule], step.times, marking, |marking| {
        ensure(fire(rule, &step.choices, marking)?, || format!("rule {} is not enabled", rule.name))
    })
}

/// Plain rules change the marking linearly, so if the first and the last round can fire, all can.
fn repeat(
    rules: &[&Rule],
    times: u64,
    marking: &mut Marking,
    round: impl Fn(&mut Marking) -> Checked,
) -> Checked {
    if times < 2 {
        return (0..times).try_for_each(|_| round(marking));
    }
    ensure(rules.iter().all(|rule| rule.is_plain()), || "a rule that moves tokens is repeated".into())?;
    let touched = rules.iter().flat_map(|rule| rule.pre.iter().chain(&rule.post));
    let before: Vec<_> = touched.map(|arc| (arc.0 as usize, marking[arc.0 as usize])).collect();
    round(marking)?;
    let skip = |&(place, old): &(usize, i128)| {
        let last = (marking[place] - old).checked_mul(i128::from(times) - 1)?.checked_add(old)?;
        Some((place, last))
    };
    for (place, last) in fits(before.iter().map(skip).collect::<Option<Vec<_>>>())? {
        ensure(last >= 0, || "a repeated rule runs out of tokens".into())?;
        marking[place] = last;
    }
    round(marking)
}

/// False if the rule is not enabled, and then `marking` means nothing.
fn fire(rule: &Rule, choices: &[(Place, Place, Tokens)], marking: &mut Marking) -> Checked<bool> {
    if !within(marking, &rule.pre, &rule.at_most) {
        return Ok(false);
    }
    rule.pre.iter().for_each(|&(place, n)| marking[place as usize] -= i128::from(n));
    let mut arrivals = vec![];
    for moved in &rule.moves {
        let mut left = std::mem::take(&mut marking[moved.from as usize]);
        if !moved.choice {
            arrivals.extend(moved.to.iter().map(|&to| (to, left)));
            continue;
        }
        for &(_, to, n) in choices.iter().filter(|choice| choice.0 == moved.from) {
            left -= i128::from(n);
            ensure(left >= 0 && moved.to.contains(&to), || format!("rule {} has no such choice", rule.name))?;
            arrivals.push((to, n.into()));
        }
        arrivals.push((moved.to[0], left));
    }
    let add = |marking: &mut Marking, (place, n): (Place, i128)| -> Checked {
        marking[place as usize] = fits(marking[place as usize].checked_add(n))?;
        Ok(())
    };
    arrivals.into_iter().try_for_each(|arrival| add(marking, arrival))?;
    if !within(marking, &rule.debt, &[]) {
        return Ok(false);
    }
    rule.debt.iter().for_each(|&(place, n)| marking[place as usize] -= i128::from(n));
    rule.post.iter().try_for_each(|&(place, n)| add(marking, (place, n.into())))?;
    Ok(true)
}
