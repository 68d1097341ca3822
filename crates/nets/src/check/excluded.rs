//! Checks an upward-closed set of excluded markings: it holds the targets, no initial marking, and everything
//! that leads into it. Upper bounds in rules and targets are left out, which only adds behaviour.

use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{Checked, each_sharing, ensure, fits, in_time};
use crate::evidence::Inequality;
use crate::net::{Bag, Net, OMEGA, Place, Rule, Target, Tokens, bag, tokens};

pub fn check(
    net: &Net,
    targets: &[Target],
    empty: &[Place],
    inequalities: &[Inequality],
    basis: &[Bag],
    deadline: &Deadline,
) -> Checked {
    let mut is_empty = vec![false; net.places.len()];
    empty.iter().for_each(|&place| is_empty[place as usize] = true);
    let feeders = Feeders::new(net, &is_empty)?;
    let mut weighted = vec![vec![]; net.places.len()];
    for (index, inequality) in inequalities.iter().enumerate() {
        in_time(deadline)?;
        holds(net, &feeders, inequality).map_err(|why| format!("inequality {}: {why}", index + 1))?;
        inequality.weights.iter().for_each(|&(place, weight)| weighted[place as usize].push((index, weight)));
    }
    let mut trie = Trie::default();
    for element in basis {
        let initial = element.iter().all(|&(place, n)| n <= net.initial[place as usize].most);
        ensure(!initial, || "the basis excludes an initial marking".into())?;
        trie.insert(element);
    }
    let mut sums = vec![0u128; inequalities.len()];
    let mut excluded = |marking: &Bag| {
        if marking.iter().any(|entry| is_empty[entry.0 as usize]) || trie.has_below(marking) {
            return true;
        }
        let terms =
            || marking.iter().flat_map(|&(place, n)| weighted[place as usize].iter().map(move |w| (w, n)));
        terms().for_each(|(&(index, _), _)| sums[index] = 0);
        terms().any(|(&(index, weight), n)| {
            sums[index] += u128::from(weight) * u128::from(n);
            sums[index] > inequalities[index].bound.into()
        })
    };
    ensure(targets.iter().all(|target| excluded(&target.at_least)), || "a target is not excluded".into())?;
    for element in basis {
        in_time(deadline)?;
        // Any other rule leads into `element` only from markings that cover it already.
        for rule in feeders.of(element.iter().map(|entry| entry.0)) {
            predecessors(rule, element, &is_empty, deadline, |before| {
                ensure(excluded(before), || format!("rule {} leads into the excluded markings", rule.name))
            })?;
        }
    }
    Ok(())
}

/// The rules that need no empty place, by the places that they can add to, and take from.
struct Feeders<'a> {
    rules: &'a [Rule],
    is_empty: &'a [bool],
    adding: Vec<Vec<usize>>,
    taking: Vec<Vec<usize>>,
}

impl<'a> Feeders<'a> {
    fn new(net: &'a Net, is_empty: &'a [bool]) -> Checked<Feeders<'a>> {
        let (mut adding, mut taking) = (vec![vec![]; is_empty.len()], vec![vec![]; is_empty.len()]);
        for (index, rule) in net.rules.iter().enumerate() {
            if rule.pre.iter().any(|arc| is_empty[arc.0 as usize]) {
                continue;
            }
            let moves = || rule.moves.iter().filter(|moved| !is_empty[moved.from as usize]);
            let gains = rule.post.iter().filter(|arc| arc.1 > tokens(&rule.pre, arc.0)).map(|arc| arc.0);
            for place in gains.chain(moves().flat_map(|moved| moved.to.iter().copied())) {
                adding[place as usize].push(index);
            }
            for place in rule.pre.iter().chain(&rule.debt).map(|arc| arc.0).chain(moves().map(|m| m.from)) {
                taking[place as usize].push(index);
            }
        }
        for place in (0..is_empty.len()).filter(|&place| is_empty[place]) {
            let stays_empty = net.initial[place].most == 0 && adding[place].is_empty();
            ensure(stays_empty, || format!("`{}` is not always empty", net.places[place]))?;
        }
        Ok(Feeders { rules: &net.rules, is_empty, adding, taking })
    }

    fn of(&self, places: impl Iterator<Item = Place>) -> impl Iterator<Item = &'a Rule> {
        let mut rules: Vec<usize> = places.flat_map(|place| &self.adding[place as usize]).copied().collect();
        rules.sort_unstable();
        rules.dedup();
        rules.into_iter().map(|index| &self.rules[index])
    }
}

fn holds(net: &Net, feeders: &Feeders, inequality: &Inequality) -> Checked {
    let mut total: FxHashMap<Place, u128> = FxHashMap::default();
    let mut allowed = u128::from(inequality.bound);
    inequality
        .weights
        .iter()
        .for_each(|&(place, weight)| *total.entry(place).or_default() += u128::from(weight));
    for (factor, trap) in &inequality.traps {
        is_marked_trap(net, feeders, &bag(trap.iter().map(|&place| (place, 1))))?;
        trap.iter().for_each(|&place| *total.entry(place).or_default() += u128::from(*factor));
        allowed += u128::from(*factor);
    }
    let weigh = |entries: &mut dyn Iterator<Item = (Place, Tokens)>| {
        let mut terms = entries.map(|(place, n)| total.get(&place).unwrap_or(&0).checked_mul(n.into()));
        fits(terms.try_fold(0u128, |sum, term| sum.checked_add(term?)))
    };
    let start = || total.keys().map(|&place| (place, net.initial[place as usize].most));
    let initially = start().all(|entry| entry.1 != OMEGA) && weigh(&mut start())? <= allowed;
    ensure(initially, || "an initial marking breaks it".into())?;
    for rule in feeders.of(total.keys().copied()) {
        let mut kept =
            weigh(&mut rule.post.iter().copied())? <= weigh(&mut rule.pre.iter().chain(&rule.debt).copied())?;
        for moved in rule.moves.iter().filter(|moved| !feeders.is_empty[moved.from as usize]) {
            for outcome in moved.to.chunks(if moved.choice { 1 } else { usize::MAX }) {
                kept &=
                    weigh(&mut outcome.iter().map(|&to| (to, 1)))? <= *total.get(&moved.from).unwrap_or(&0);
            }
        }
        ensure(kept, || format!("rule {} breaks it", rule.name))?;
    }
    Ok(())
}

fn is_marked_trap(net: &Net, feeders: &Feeders, trap: &Bag) -> Checked {
    let inside = |place: &Place| tokens(trap, *place) > 0;
    ensure(trap.iter().any(|entry| net.initial[entry.0 as usize].least > 0), || {
        "a trap starts empty".into()
    })?;
    for &index in trap.iter().flat_map(|entry| &feeders.taking[entry.0 as usize]) {
        let rule = &net.rules[index];
        ensure(rule.post.iter().any(|arc| inside(&arc.0)), || format!("rule {} empties a trap", rule.name))?;
    }
    Ok(())
}

/// Visits markings whose upward closure holds every marking from which `rule` covers `goal`.
fn predecessors(
    rule: &Rule,
    goal: &Bag,
    is_empty: &[bool],
    deadline: &Deadline,
    mut visit: impl FnMut(&Bag) -> Checked,
) -> Checked {
    // A sum that overflows is cut down, which asks for more to be excluded and so is the safe side.
    let unmet = goal.iter().map(|&(place, n)| (place, n.saturating_sub(tokens(&rule.post, place))));
    if rule.is_plain() {
        return visit(&bag(unmet.chain(rule.pre.iter().copied())));
    }
    let wanted = bag(unmet.chain(rule.debt.iter().copied()));
    let sources = |&(place, _): &(Place, Tokens)| {
        let copies = |to: &[Place]| to.iter().filter(|&&to| to == place).count() as u64;
        let moved = rule.moves.iter().map(|m| (m.from, copies(&m.to), m.choice));
        let own = rule.move_from(place).is_none().then_some((place, 1, false));
        moved.chain(own).filter(|source| source.1 > 0 && !is_empty[source.0 as usize]).collect()
    };
    let sources: Vec<Vec<(Place, u64, bool)>> = wanted.iter().map(sources).collect();
    let sums: Vec<_> = wanted.iter().zip(&sources).map(|(want, sources)| (want.1, sources.len())).collect();
    each_sharing(&sums, deadline, |shares| {
        let mut needed: FxHashMap<Place, Tokens> = FxHashMap::default();
        for (&(from, copies, choice), &share) in sources.iter().flatten().zip(shares.iter().flatten()) {
            let need = needed.entry(from).or_default();
            *need = if choice { need.saturating_add(share) } else { share.div_ceil(copies).max(*need) };
        }
        visit(&bag(needed.into_iter().chain(rule.pre.iter().copied())))
    })
}

/// Basis elements as paths from node 0, so that a query follows only the places that it marks.
#[derive(Default)]
struct Trie {
    edges: FxHashMap<(usize, Place), Vec<(Tokens, usize)>>,
    ends: Vec<bool>,
}

impl Trie {
    fn insert(&mut self, element: &Bag) {
        self.ends.resize(self.ends.len().max(1), false);
        let mut node = 0;
        for &(place, n) in element {
            let edges = self.edges.entry((node, place)).or_default();
            let at = edges.partition_point(|edge| edge.0 < n);
            if edges.get(at).is_none_or(|edge| edge.0 != n) {
                edges.insert(at, (n, self.ends.len()));
                self.ends.push(false);
            }
            node = edges[at].1;
        }
        self.ends[node] = true;
    }

    fn has_below(&self, marking: &[(Place, Tokens)]) -> bool {
        !self.ends.is_empty() && self.search(0, marking)
    }

    fn search(&self, node: usize, rest: &[(Place, Tokens)]) -> bool {
        self.ends[node]
            || rest.iter().enumerate().any(|(at, &(place, n))| {
                let edges = self.edges.get(&(node, place)).map_or(&[][..], Vec::as_slice);
                let small = &edges[..edges.partition_point(|edge| edge.0 <= n)];
                small.iter().rev().any(|edge| self.search(edge.1, &rest[at + 1..]))
            })
    }
}
