//! Seeded random nets against naive searches that have their own firing rule.

use std::collections::BTreeSet;

use fastrand::Rng;
use quod_nets::format::{Format, saved};
use quod_nets::*;
use quod_report::Run;

type Marking = Vec<u64>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Transfers,
    Broadcasts,
}

pub fn random_net(rng: &mut Rng, kind: Kind, parametric: bool) -> (Net, Vec<Target>) {
    let places = rng.u32(2..if kind == Kind::Plain { 8 } else { 5 });
    let mut net = Net::default();
    for place in 0..places {
        let open = parametric && rng.u8(..8) == 0;
        let tokens = [0, 0, 1, 1, 2][rng.usize(..5)];
        net.add_place(
            format!("p{place}"),
            if open { Initial::at_least(tokens) } else { Initial::exactly(tokens) },
        );
    }
    let arcs = |rng: &mut Rng, least| {
        bag((0..rng.u8(least..3)).map(|_| (rng.u32(..places), 1 + u64::from(rng.u8(..6) == 0))))
    };
    for index in 1..rng.usize(2..9) {
        let least = u8::from(rng.u8(..12) > 0);
        let mut rule = Rule::new(format!("r{index}"), arcs(rng, least), arcs(rng, 0));
        for from in 0..places {
            if kind != Kind::Plain && rng.u8(..6) == 0 {
                let to: Vec<_> = (0..[0, 1, 1, 2][rng.usize(..4)]).map(|_| rng.u32(..places)).collect();
                let choice = kind == Kind::Broadcasts && to.len() == 2 && to[0] != to[1];
                rule.moves.push(Move { from, to, choice });
            }
        }
        if !rule.moves.is_empty() && rng.u8(..6) == 0 {
            rule.debt = vec![(rng.u32(..places), 1)];
            rule.post.retain(|arc| arc.0 != rule.debt[0].0);
        }
        net.rules.push(rule);
    }
    let target = |_| Target::covering(bag((0..rng.u8(1..4)).map(|_| (rng.u32(..places), rng.u64(1..3)))));
    let targets = (0..1 + places % 2).map(target).collect();
    (net, targets)
}

fn dense(net: &Net, sparse: &Bag) -> Marking {
    (0..net.places.len() as u32).map(|p| sparse.iter().find(|e| e.0 == p).map_or(0, |e| e.1)).collect()
}

fn below(a: &Marking, b: &Marking) -> bool {
    a.iter().zip(b).all(|(a, b)| a <= b)
}

fn fire(net: &Net, rule: &Rule, marking: &Marking) -> BTreeSet<Marking> {
    let (pre, post, debt) = (dense(net, &rule.pre), dense(net, &rule.post), dense(net, &rule.debt));
    if !below(&pre, marking) || rule.at_most.iter().any(|&(place, n)| marking[place as usize] > n) {
        return BTreeSet::new();
    }
    let mut results = BTreeSet::from([vec![0; marking.len()]]);
    for place in 0..marking.len() {
        let ways = match rule.move_from(place as u32) {
            None => vec![vec![place as u32]],
            Some(moved) if moved.choice => moved.to.iter().map(|&to| vec![to]).collect(),
            Some(moved) => vec![moved.to.clone()],
        };
        for _ in pre[place]..marking[place] {
            let added = |result: &Marking, way: &Vec<u32>| {
                let mut result = result.clone();
                way.iter().for_each(|&to| result[to as usize] += 1);
                result
            };
            results = results.iter().flat_map(|result| ways.iter().map(|way| added(result, way))).collect();
        }
    }
    let paid = |result: Marking| (0..result.len()).map(|p| result[p] - debt[p] + post[p]).collect();
    results.into_iter().filter(|result| below(&debt, result)).map(paid).collect()
}

/// The least predecessors of `goal`. With moves, it tries every marking of up to as many tokens as can matter.
fn predecessors(net: &Net, rule: &Rule, goal: &Marking) -> Vec<Marking> {
    let (pre, post) = (dense(net, &rule.pre), dense(net, &rule.post));
    let unmet: Marking = goal.iter().zip(&post).map(|(goal, post)| goal.saturating_sub(*post)).collect();
    if rule.is_plain() {
        return vec![unmet.iter().zip(&pre).map(|(unmet, pre)| unmet + pre).collect()];
    }
    let (mut layer, mut found) = (BTreeSet::from([pre]), vec![]);
    for _ in 0..=unmet.iter().sum::<u64>() + rule.debt.len() as u64 {
        let (enough, short): (Vec<_>, Vec<_>) =
            layer.into_iter().partition(|m| fire(net, rule, m).iter().any(|result| below(goal, result)));
        found.extend(enough);
        let one_more =
            |m: &Marking, p: usize| m.iter().enumerate().map(|(q, n)| n + u64::from(p == q)).collect();
        layer = short.iter().flat_map(|m| (0..m.len()).map(|p| one_more(m, p))).collect();
    }
    found
}

pub fn naively_coverable(net: &Net, targets: &[Target]) -> bool {
    let start: Marking = net.initial.iter().map(|range| range.most).collect();
    let mut queue: BTreeSet<(u64, Marking)> = targets.iter().map(|t| (0, dense(net, &t.at_least))).collect();
    let mut basis: Vec<Marking> = vec![];
    while let Some((_, goal)) = queue.pop_first() {
        if below(&goal, &start) {
            return true;
        }
        if !basis.iter().any(|known| below(known, &goal)) {
            queue.extend(
                net.rules.iter().flat_map(|rule| predecessors(net, rule, &goal)).map(|m| (m.iter().sum(), m)),
            );
            basis.push(goal);
        }
    }
    false
}

/// `None` if there seem to be infinitely many.
fn reachable(net: &Net) -> Option<BTreeSet<Marking>> {
    let mut queue = vec![net.initial.iter().map(|range| range.most).collect::<Marking>()];
    let mut seen = BTreeSet::new();
    while let Some(marking) = queue.pop() {
        if marking.iter().sum::<u64>() > 60 {
            return None;
        }
        if seen.insert(marking.clone()) {
            queue.extend(net.rules.iter().flat_map(|rule| fire(net, rule, &marking)));
        }
    }
    Some(seen)
}

fn decide(net: &Net, targets: &[Target]) -> Evidence {
    let run = Run::default();
    match cover(net, targets, &run, &run.deadline()) {
        Coverability::Covered(trace) => Evidence::Trace(trace),
        Coverability::Safe(certificate) => Evidence::Invariant(certificate),
        Coverability::Unknown(why) => panic!("{why}\n{net:?}\n{targets:?}"),
    }
}

fn covered(net: &Net, targets: &[Target]) -> bool {
    matches!(decide(net, targets), Evidence::Trace(_))
}

#[test]
fn coverability_agrees_with_a_naive_backward_search() {
    for kind in [Kind::Plain, Kind::Transfers, Kind::Broadcasts] {
        let mut tally = [0, 0];
        for seed in 0..2000 {
            let (net, targets) = random_net(&mut Rng::with_seed(seed), kind, true);
            let expected = naively_coverable(&net, &targets);
            assert_eq!(covered(&net, &targets), expected, "seed {seed}");
            tally[usize::from(expected)] += 1;
        }
        assert!(tally.iter().all(|&count| count > 400), "{tally:?}");
    }
}

#[test]
fn bounds_agree_with_the_reachable_markings() {
    let mut tally = [0, 0];
    for seed in 0..1200 {
        let kind = if seed % 8 == 0 { Kind::Transfers } else { Kind::Plain };
        let (net, _) = random_net(&mut Rng::with_seed(seed), kind, false);
        let markings = reachable(&net);
        // A search that may never end is stopped by its own count of bytes, which is the same in every run.
        let may_not_end = markings.is_none() && kind == Kind::Transfers;
        let run = Run { memory_bytes: if may_not_end { 1 << 18 } else { 1 << 30 }, ..Run::default() };
        match (bound(&net, &run, &run.deadline()), markings) {
            (Boundedness::Bounded { bounds, least: true, .. }, Some(markings)) => {
                let most = |place: usize| markings.iter().map(|marking| marking[place]).max().unwrap();
                assert_eq!(bounds, (0..bounds.len()).map(most).collect::<Vec<_>>(), "seed {seed}");
                tally[0] += 1;
            }
            (Boundedness::Unbounded(_), None) => tally[1] += 1,
            (Boundedness::Unknown(_), None) if kind == Kind::Transfers => {}
            other => panic!("seed {seed}: {other:?}"),
        }
    }
    assert!(tally.iter().all(|&count| count > 200), "{tally:?}");
}

#[test]
fn upper_bounds_are_decided_when_the_markings_are_few() {
    let mut tally = [0, 0];
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let (mut net, mut targets) = random_net(&mut rng, Kind::Plain, false);
        net.rules[0].at_most.push((rng.u32(..2), rng.u64(..2)));
        targets[0] = Target { at_least: vec![(0, 1)], at_most: vec![(1, rng.u64(..2))] };
        let Some(markings) = reachable(&net) else { continue };
        let hit = |m: &Marking, t: &Target| {
            below(&dense(&net, &t.at_least), m) && t.at_most.iter().all(|&(place, n)| m[place as usize] <= n)
        };
        let expected = markings.iter().any(|marking| targets.iter().any(|target| hit(marking, target)));
        let reread = crate::spec(&Format::Spec.write(&net, &targets).unwrap());
        assert_eq!(covered(&reread.net, &reread.targets), expected, "seed {seed}");
        tally[usize::from(expected)] += 1;
    }
    assert!(tally.iter().all(|&count| count > 200), "{tally:?}");
}

#[test]
fn written_nets_and_evidence_read_back() {
    for seed in 0..900 {
        let kind = [Kind::Plain, Kind::Transfers, Kind::Broadcasts][seed as usize % 3];
        let (net, targets) = random_net(&mut Rng::with_seed(seed), kind, true);
        let evidence = decide(&net, &targets);
        let json = serde_json::from_str(&saved::write(&net, Property::Safety, &evidence)).unwrap();
        let (_, reread) = saved::read(&net, &json).unwrap();
        assert_eq!(check::evidence(&net, &targets, &reread, &Run::default().deadline()), Ok(()));
        let expected = matches!(evidence, Evidence::Trace(_));
        if kind != Kind::Broadcasts {
            let reread = crate::spec(&Format::Spec.write(&net, &targets).unwrap());
            assert_eq!(covered(&reread.net, &reread.targets), expected, "seed {seed}");
        }
        if kind == Kind::Plain {
            let text = Format::Pnml.write(&net, &targets).unwrap();
            let reread = crate::try_read("net.pnml", &text, &Options::default()).unwrap();
            assert_eq!(covered(&reread.net, &targets), expected, "seed {seed}");
        }
    }
}

/// Evidence for one net is offered for a slightly different one. Whatever the checker accepts must be true.
#[test]
fn the_checker_accepts_no_false_claim() {
    let mut false_claims = 0;
    for seed in 0..9000 {
        let mut rng = Rng::with_seed(seed);
        let kind = [Kind::Plain, Kind::Transfers, Kind::Broadcasts][seed as usize % 3];
        let (mut net, targets) = random_net(&mut rng, kind, true);
        let evidence = decide(&net, &targets);
        let (place, index) = (rng.u32(..net.places.len() as u32), rng.usize(..net.rules.len()));
        let rule = &mut net.rules[index];
        match rng.u8(..5) {
            0 => net.initial[place as usize] = Initial::exactly(rng.u64(..4)),
            1 => rule.pre = vec![(place, 1)],
            2 if rule.debt.is_empty() => rule.post = vec![(place, 2)],
            3 => rule.moves = vec![Move::transfer(rng.u32(..2), place)],
            _ => drop(rule.pre.pop()),
        }
        if naively_coverable(&net, &targets) != matches!(evidence, Evidence::Trace(_)) {
            assert!(
                check::evidence(&net, &targets, &evidence, &Run::default().deadline()).is_err(),
                "seed {seed}"
            );
            false_claims += 1;
        }
    }
    assert!(false_claims > 300, "{false_claims}");
}

fn is_inside(marking: &Marking, net: &Net, at_least: &quod_nets::Bag, at_most: &[(u32, u64)]) -> bool {
    below(&dense(net, at_least), marking) && at_most.iter().all(|&(place, n)| marking[place as usize] <= n)
}

/// A question about an exact marking or a deadlock, and its answer if the net has few markings.
fn reachability(net: &Net, target: Option<&Target>) -> Option<bool> {
    let is_bad = |marking: &Marking| match target {
        Some(target) => is_inside(marking, net, &target.at_least, &target.at_most),
        None => net.rules.iter().all(|rule| !is_inside(marking, net, &rule.pre, &rule.at_most)),
    };
    Some(reachable(net)?.iter().any(is_bad))
}

/// With a place that only grows, no list of markings is a proof, and the answer stays the same.
#[test]
fn exact_targets_and_deadlocks_agree_with_the_reachable_markings() {
    let (mut tally, mut false_claims) = ([0; 3], 0);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let (mut net, _) = random_net(&mut rng, Kind::Plain, false);
        let places = net.places.len() as u32;
        net.rules[0].at_most.extend((seed % 3 == 0).then(|| (rng.u32(..places), rng.u64(..2))));
        let marking: Vec<_> = (0..places).map(|place| (place, rng.u64(..5) / 3)).collect();
        let target =
            (seed % 2 == 0).then(|| Target { at_least: quod_nets::bag(marking.clone()), at_most: marking });
        let Some(expected) = reachability(&net, target.as_ref()) else { continue };
        let grown = |net: &Net| {
            let mut net = net.clone();
            if seed % 4 < 2 {
                let steps = net.add_place("steps", Initial::exactly(0));
                net.rules.iter_mut().for_each(|rule| rule.post.push((steps, 1)));
            }
            net
        };
        let (run, targets) =
            (Run { memory_bytes: 1 << 19, ..Run::default() }, Vec::from_iter(target.clone()));
        let (goal, answer) = match target {
            Some(_) => {
                (quod_nets::Goal::Targets(&targets), cover(&grown(&net), &targets, &run, &run.deadline()))
            }
            None => (quod_nets::Goal::Deadlock, quod_nets::deadlock(&grown(&net), &run, &run.deadline())),
        };
        let certificate = match answer {
            Coverability::Covered(_) if expected => {
                tally[0] += 1;
                continue;
            }
            Coverability::Safe(certificate) if !expected => certificate,
            Coverability::Unknown(why) if !expected && seed % 4 < 2 && !why.contains("checker") => continue,
            other => panic!("seed {seed}: {other:?}"),
        };
        tally[1 + usize::from(matches!(certificate, quod_nets::Certificate::Cases { .. }))] += 1;
        let text = saved::write(&grown(&net), Property::Deadlock, &Evidence::Invariant(certificate));
        let (_, evidence) = saved::read(&grown(&net), &serde_json::from_str(&text).unwrap()).unwrap();
        assert_eq!(check::evidence(&grown(&net), goal, &evidence, &run.deadline()), Ok(()));
        for _ in 0..8 {
            let (mut other, place, index) = (net.clone(), rng.u32(..places), rng.usize(..net.rules.len()));
            match rng.u8(..3) {
                0 => other.initial[place as usize] = Initial::exactly(rng.u64(..2)),
                1 => other.rules[index].pre = vec![(place, 1)],
                _ => other.rules[index].post = vec![(place, 1)],
            }
            if reachability(&other, targets.first()) == Some(true) {
                assert!(
                    check::evidence(&grown(&other), goal, &evidence, &run.deadline()).is_err(),
                    "seed {seed}"
                );
                false_claims += 1;
            }
        }
    }
    assert!(tally.iter().all(|&count| count > 30) && false_claims > 100, "{tally:?} {false_claims}");
}
