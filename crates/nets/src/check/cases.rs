//! Checks linear invariants with weights of both signs, and that they exclude each case of the targets or of a deadlock.

use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{Checked, ensure, fits, in_time};
use crate::evidence::{Case, Separator};
use crate::net::{Goal, Net, OMEGA, Place, Rule, Tokens};

/// The least and the most tokens of the places that have a bound.
type Bounds = FxHashMap<Place, (Tokens, Tokens)>;

fn narrowed(mut bounds: Bounds, at_least: &[(Place, Tokens)], at_most: &[(Place, Tokens)]) -> Bounds {
    let ranges = at_least
        .iter()
        .map(|&(place, n)| (place, n, OMEGA))
        .chain(at_most.iter().map(|&(place, n)| (place, 0, n)));
    for (place, least, most) in ranges {
        let range = bounds.entry(place).or_insert((0, OMEGA));
        *range = (range.0.max(least), range.1.min(most));
    }
    bounds
}

/// The invariants hold together: no rule that is left breaks one, and while they hold the others stay disabled.
pub fn check(
    net: &Net,
    goal: Goal,
    separators: &[Separator],
    disabled: &[(usize, usize)],
    cases: &[Case],
    deadline: &Deadline,
) -> Checked {
    let excludes = |index: usize, bounds: &Bounds| {
        let separator = separators.get(index).ok_or("a case names no inequality")?;
        let least = separator.weights.iter().try_fold(0i128, |sum, &(place, weight)| {
            let (least, most) = bounds.get(&place).copied().unwrap_or((0, OMEGA));
            let tokens = if weight >= 0 { least } else { Some(most).filter(|&most| most != OMEGA)? };
            sum.checked_add(i128::from(weight).checked_mul(tokens.into())?)
        });
        ensure(least.is_some_and(|least| least > separator.bound.into()), || {
            format!("inequality {} does not exclude its case", index + 1)
        })
    };
    let mut fires = vec![true; net.rules.len()];
    for &(index, separator) in disabled {
        excludes(separator, &narrowed(Bounds::default(), &net.rules[index].pre, &net.rules[index].at_most))?;
        fires[index] = false;
    }
    let rules: Vec<&Rule> = net.rules.iter().zip(fires).filter(|pair| pair.1).map(|pair| pair.0).collect();
    for (index, separator) in separators.iter().enumerate() {
        in_time(deadline)?;
        holds(net, &rules, separator).map_err(|why| format!("inequality {}: {why}", index + 1))?;
    }
    let mut open: Vec<Bounds> = match goal {
        Goal::Targets(targets) => {
            targets.iter().rev().map(|it| narrowed(Bounds::default(), &it.at_least, &it.at_most)).collect()
        }
        Goal::Deadlock => vec![Bounds::default()],
    };
    for case in cases {
        in_time(deadline)?;
        let bounds = open.pop().ok_or("there are too many cases")?;
        match *case {
            Case::Empty => {
                ensure(bounds.values().any(|range| range.0 > range.1), || "a case is not empty".into())?
            }
            Case::Separated(index) => excludes(index, &bounds)?,
            Case::Split(index) => {
                let Rule { pre, at_most, debt, name, .. } = &net.rules[index];
                ensure(matches!(goal, Goal::Deadlock) && debt.is_empty(), || {
                    format!("rule {name} cannot split a case")
                })?;
                for (at, &(place, n)) in at_most.iter().enumerate().rev() {
                    let earlier = narrowed(bounds.clone(), pre, &at_most[..at]);
                    open.push(narrowed(earlier, &[(place, n + 1)], &[]));
                }
                for (at, &(place, n)) in pre.iter().enumerate().rev() {
                    open.push(narrowed(bounds.clone(), &pre[..at], &[(place, n - 1)]));
                }
            }
        }
    }
    ensure(open.is_empty(), || "a case is not excluded".into())
}

fn holds(net: &Net, rules: &[&Rule], separator: &Separator) -> Checked {
    let (mut total, mut allowed) = (vec![0i128; net.places.len()], i128::from(separator.bound));
    separator.weights.iter().for_each(|&(place, weight)| total[place as usize] += i128::from(weight));
    for (factor, trap) in &separator.traps {
        let mut is_inside = vec![false; total.len()];
        trap.iter().for_each(|&place| is_inside[place as usize] = true);
        ensure(trap.iter().any(|&place| net.initial[place as usize].least > 0), || {
            "a trap starts empty".into()
        })?;
        for rule in rules {
            let mut taken =
                rule.pre.iter().chain(&rule.debt).map(|arc| arc.0).chain(rule.moves.iter().map(|it| it.from));
            let keeps = !taken.any(|place| is_inside[place as usize])
                || rule.post.iter().any(|arc| is_inside[arc.0 as usize]);
            ensure(keeps, || format!("rule {} empties a trap", rule.name))?;
        }
        trap.iter().for_each(|&place| total[place as usize] += i128::from(*factor));
        allowed += i128::from(*factor);
    }
    let weigh = |entries: &mut dyn Iterator<Item = (Place, Tokens)>| {
        let mut terms = entries.map(|(place, n)| total[place as usize].checked_mul(n.into()));
        fits(terms.try_fold(0i128, |sum, term| sum.checked_add(term?)))
    };
    let heaviest = || {
        (0..)
            .zip(&net.initial)
            .map(|(place, it)| (place, if total[place as usize] > 0 { it.most } else { it.least }))
    };
    let initially = heaviest().all(|entry| entry.1 != OMEGA) && weigh(&mut heaviest())? <= allowed;
    ensure(initially, || "an initial marking breaks it".into())?;
    for rule in rules {
        let mut kept =
            weigh(&mut rule.post.iter().copied())? <= weigh(&mut rule.pre.iter().chain(&rule.debt).copied())?;
        for moved in &rule.moves {
            let outcomes = moved.to.chunks(if moved.choice { 1 } else { usize::MAX });
            // A reset has one outcome, which is nothing.
            for outcome in outcomes.chain(moved.to.is_empty().then_some(&[][..])) {
                kept &= weigh(&mut outcome.iter().map(|&to| (to, 1)))? <= total[moved.from as usize];
            }
        }
        ensure(kept, || format!("rule {} breaks it", rule.name))?;
    }
    Ok(())
}
