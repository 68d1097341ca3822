//! Checks a downward-closed invariant: omega-markings that hold the initial ones and are closed under firing.
//! Upper bounds in rules and targets are left out, which only adds behaviour.

use quod_report::Deadline;
use rustc_hash::FxHashSet;

use super::{Checked, each_sharing, ensure, in_time};
use crate::net::{Bag, Net, OMEGA, Place, Rule, Target, Tokens, bag, tokens};

pub fn check(
    net: &Net,
    targets: &[Target],
    ignored: &[Place],
    markings: &[Bag],
    deadline: &Deadline,
) -> Checked {
    let mut seen = vec![true; net.places.len()];
    ignored.iter().for_each(|&place| seen[place as usize] = false);
    let visible = |entries: &[(Place, Tokens)]| bag(entries.iter().copied().filter(|e| seen[e.0 as usize]));
    let mut holders = vec![vec![]; net.places.len()];
    for marking in markings {
        marking.iter().for_each(|entry| holders[entry.0 as usize].push((signature(marking), marking)));
    }
    let exact: FxHashSet<&Bag> = markings.iter().collect();
    let is_covered = |wanted: &Bag| {
        let bits = signature(wanted);
        let covers = |&(held, marking): &(u64, &Bag)| bits & !held == 0 && below(wanted, marking);
        exact.contains(wanted)
            || match wanted.iter().map(|entry| &holders[entry.0 as usize]).min_by_key(|list| list.len()) {
                Some(candidates) => candidates.iter().rev().any(covers),
                None => !markings.is_empty(),
            }
    };

    let initial: Bag = (0..).zip(net.initial.iter().map(|range| range.most)).collect();
    ensure(is_covered(&visible(&initial)), || "an initial marking is outside the invariant".into())?;
    for target in targets {
        in_time(deadline)?;
        ensure(!is_covered(&visible(&target.at_least)), || "a target is inside the invariant".into())?;
    }

    // Each rule is filed under its rarest input. The last list has those that need nothing.
    let mut filed = vec![vec![]; net.places.len() + 1];
    for rule in &net.rules {
        let needs = visible(&rule.pre);
        let rarest = needs.iter().map(|arc| arc.0 as usize).min_by_key(|&place| holders[place].len());
        filed[rarest.unwrap_or(net.places.len())].push((needs, rule));
    }
    for marking in markings {
        in_time(deadline)?;
        let lists = marking.iter().map(|entry| entry.0 as usize).chain([net.places.len()]);
        for (_, rule) in lists.flat_map(|list| &filed[list]).filter(|(needs, _)| below(needs, marking)) {
            successors(rule, marking, &seen, deadline, |next| {
                let next = visible(next);
                let inside = below(&next, marking) || is_covered(&next);
                ensure(inside, || format!("rule {} leaves the invariant", rule.name))
            })?;
        }
    }
    Ok(())
}

fn signature(marking: &Bag) -> u64 {
    marking.iter().fold(0, |bits, entry| bits | 1 << (entry.0 % 64))
}

fn below(small: &Bag, large: &Bag) -> bool {
    small.iter().all(|&(place, n)| n <= tokens(large, place))
}

/// A sum that overflows becomes omega, which is the safe side.
fn successors(
    rule: &Rule,
    marking: &Bag,
    seen: &[bool],
    deadline: &Deadline,
    visit: impl Fn(&Bag) -> Checked,
) -> Checked {
    let less = |held: Tokens, taken: Tokens| if held == OMEGA { OMEGA } else { held.saturating_sub(taken) };
    let held =
        |marking: &Bag, place: Place| if seen[place as usize] { tokens(marking, place) } else { OMEGA };
    let left = |place| less(held(marking, place), tokens(&rule.pre, place));
    let staying = marking.iter().filter(|entry| rule.move_from(entry.0).is_none());
    let mut certain: Bag = staying.map(|&(place, n)| (place, less(n, tokens(&rule.pre, place)))).collect();
    let (mut open, mut sums) = (vec![], vec![]);
    for moved in &rule.moves {
        let n = left(moved.from);
        if moved.choice && n != OMEGA && moved.to.iter().any(|&to| seen[to as usize]) {
            open.push(&moved.to);
            sums.push((n, moved.to.len()));
        } else {
            certain.extend(moved.to.iter().map(|&to| (to, n)));
        }
    }
    each_sharing(&sums, deadline, |shares| {
        let chosen =
            open.iter().zip(shares).flat_map(|(to, share)| to.iter().copied().zip(share.iter().copied()));
        let arrived = bag(certain.iter().copied().chain(chosen));
        if rule.debt.iter().any(|&(place, n)| held(&arrived, place) < n) {
            return Ok(());
        }
        let paid = arrived.iter().map(|&(place, n)| (place, less(n, tokens(&rule.debt, place))));
        visit(&paid.chain(rule.post.iter().copied()).collect())
    })
}
