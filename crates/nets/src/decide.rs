//! The questions about a net in memory. Each runs the searches, and then the checker.

use quod_report::{Deadline, Expired, Run};

use crate::check;
use crate::evidence::{Certificate, Pump, Trace};
use crate::net::{Goal, MAX_TOKENS, Net, OMEGA, Place, Target, Tokens};
use crate::search::backward::Backward;
use crate::search::cases::Cases;
use crate::search::equation::region;
use crate::search::exact::{Exact, Order};
use crate::search::forward::Forward;
use crate::search::inequation::{Answer, Inequation};
use crate::search::portfolio::{Entrant, race};
use crate::search::reduce::Reduced;
use crate::search::relaxed::Relaxed;
use crate::search::restarts::{self, Restarts};
use crate::search::two_way::TwoWay;
use crate::search::{Engine, Outcome};

/// Whether a goal can be reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coverability {
    /// This run reaches it.
    Covered(Trace),
    /// This invariant rules it out.
    Safe(Certificate),
    /// Why neither was found.
    Unknown(String),
}

/// Whether the tokens have a bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Boundedness {
    /// `bounds` has an entry a place. If `least`, each of them is reached.
    Bounded {
        /// The most tokens, by place.
        bounds: Vec<Tokens>,
        /// No smaller bounds hold.
        least: bool,
        /// The invariant that shows them.
        certificate: Certificate,
    },
    /// This run makes a place grow without end.
    Unbounded(Pump),
    /// Why neither was found.
    Unknown(String),
}

/// Can a run end in one of `targets`?
pub fn cover(net: &Net, targets: &[Target], run: &Run, deadline: &Deadline) -> Coverability {
    let Some(obstacle) = upper_bound(net, targets) else {
        return checked(net, targets, cover_monotone(net, targets, run, deadline), deadline);
    };
    // Without its upper bounds the net has more runs, so a proof carries over, and a run may.
    let relaxed = cover_monotone(net, targets, run, &deadline.within(deadline.remaining() / 2));
    let answer = match checked(net, targets, relaxed, deadline) {
        Coverability::Unknown(_) => reach(net, targets, run, deadline),
        decided => decided,
    };
    match answer {
        Coverability::Unknown(why) => Coverability::Unknown(format!("{obstacle}; {why}")),
        decided => decided,
    }
}

fn reach(net: &Net, targets: &[Target], run: &Run, deadline: &Deadline) -> Coverability {
    /// The state equation keeps two bounds for each place and target.
    const MOST_BOUNDS: usize = 1 << 22;
    let (goal, size) = (Goal::Targets(targets), (net.places.len() + net.rules.len()) as u64);
    let directed = |haste, attempt| {
        let regions = targets.iter().map(|target| region(net, &target.at_least, &target.at_most)).collect();
        Exact::new(net, goal, Order::Directed { regions, haste, attempt })
    };
    let two_way = TwoWay::new(net, targets);
    let mut entrants = vec![Entrant::new(0, || Exact::new(net, goal, Order::BreadthFirst)).slowed(8)];
    if targets.len() * net.places.len() <= MOST_BOUNDS {
        entrants.push(Entrant::new(1000 * size, || Cases::new(net, goal)));
        for (haste, weight) in [(16, 1), (2, 3)] {
            entrants.extend(match &two_way {
                Some(question) => [false, true]
                    .map(|back| {
                        Entrant::new(1000 * size, move || question.search(back, haste, 0)).slowed(weight)
                    })
                    .into(),
                None => vec![Entrant::new(1000 * size, move || directed(haste, 0))],
            });
        }
        let late = 1000 * size + restarts::FIRST_WORK;
        entrants.extend(match &two_way {
            Some(question) => [false, true]
                .map(|back| {
                    Entrant::new(late, move || {
                        Restarts::new(move |attempt| question.search(back, 100, attempt))
                    })
                })
                .into(),
            None => vec![
                Entrant::new(late, move || Restarts::new(move |attempt| directed(100, attempt))).slowed(2),
            ],
        });
    }
    checked(net, targets, race(entrants, run, deadline), deadline)
}

/// Can a run end in a marking in which no rule is enabled?
pub fn deadlock(net: &Net, run: &Run, deadline: &Deadline) -> Coverability {
    let (goal, size) = (Goal::Deadlock, (net.places.len() + net.rules.len()) as u64);
    let entrants = vec![
        Entrant::new(0, || Exact::new(net, goal, Order::BreadthFirst)),
        Entrant::new(1000 * size, || Exact::new(net, goal, Order::Quietest)),
        Entrant::new(1000 * size, || Cases::new(net, goal)),
    ];
    checked(net, goal, race(entrants, run, deadline), deadline)
}

/// Says what takes the question outside coverability, if anything does.
fn upper_bound(net: &Net, targets: &[Target]) -> Option<String> {
    if let Some(rule) = net.rules.iter().find(|rule| !rule.at_most.is_empty()) {
        let place = net.name(rule.at_most[0].0);
        return Some(format!(
            "rule {} tests `{place}` against an upper bound, which is undecidable in general",
            rule.name
        ));
    }
    let (index, target) = targets.iter().enumerate().find(|(_, target)| !target.at_most.is_empty())?;
    let place = net.name(target.at_most[0].0);
    Some(format!("target {} bounds `{place}` from above, which asks for reachability", index + 1))
}

fn cover_monotone(net: &Net, targets: &[Target], run: &Run, deadline: &Deadline) -> Outcome {
    let reduced = Reduced::new(net, targets);
    let (net, targets) = (&reduced.net, reduced.targets.as_slice());
    let size = (net.places.len() + net.rules.len()) as u64;
    let mut entrants = vec![
        Entrant::new(0, || Backward::new(net, targets, deadline)),
        Entrant::new(200 * size, || Forward::new(net, targets)),
        Entrant::new(300 * size, || Backward::widening(net, targets, deadline)),
        Entrant::new(1000 * size, || Forward::directed(net, targets)),
    ];
    // The others find the runs of a small net, and would lose a part of their memory.
    entrants.extend((size > 2000).then(|| Entrant::new(1000 * size, || Relaxed::new(net, targets))));
    reduced.lift(race(entrants, run, deadline))
}

fn checked<'a>(net: &Net, goal: impl Into<Goal<'a>>, outcome: Outcome, deadline: &Deadline) -> Coverability {
    let answer = match outcome {
        Outcome::Covered { trace, .. } => {
            check::trace(net, goal, &trace).map(|_| Coverability::Covered(trace))
        }
        Outcome::Safe(proof) => {
            check::certificate(net, goal, &proof, deadline).map(|()| Coverability::Safe(proof))
        }
        Outcome::GaveUp(why) => Ok(Coverability::Unknown(why)),
    };
    answer.unwrap_or_else(|why| Coverability::Unknown(refused(&why)))
}

fn refused(why: &str) -> String {
    format!("the checker did not accept what the search found: {why}")
}

/// Is there a bound on the tokens of every place?
pub fn bound(net: &Net, run: &Run, deadline: &Deadline) -> Boundedness {
    if let Some(place) = net.initial.iter().position(|range| range.most == OMEGA) {
        return Boundedness::Unbounded(Pump { stem: Trace::default(), round: vec![], place: place as Place });
    }
    let obstacle = upper_bound(net, &[]);
    let relaxed_deadline = deadline.within(deadline.remaining() / if obstacle.is_some() { 2 } else { 1 });
    let mut answer =
        bound_monotone(net, run, &relaxed_deadline).and_then(|found| checked_bounds(net, found, deadline));
    if let Some(obstacle) = obstacle {
        answer = match answer {
            Ok(Boundedness::Bounded { bounds, certificate, .. }) => {
                Ok(Boundedness::Bounded { bounds, least: false, certificate })
            }
            Err(_) => match race(
                vec![Entrant::new(0, || Exact::new(net, Goal::Targets(&[]), Order::BreadthFirst))],
                run,
                deadline,
            ) {
                Outcome::Safe(certificate) => checked_bounds(net, attained(net, certificate), deadline),
                Outcome::GaveUp(why) => Err(format!("{obstacle}; {why}")),
                Outcome::Covered { .. } => unreachable!("there is no target"),
            },
            unbounded => unbounded,
        };
    }
    answer.unwrap_or_else(Boundedness::Unknown)
}

fn checked_bounds(net: &Net, found: Boundedness, deadline: &Deadline) -> Result<Boundedness, String> {
    match &found {
        Boundedness::Bounded { bounds, certificate, .. } => {
            check::certificate(net, &Net::exceeding(bounds.iter().copied()), certificate, deadline)
        }
        Boundedness::Unbounded(pump) => check::pump(net, pump),
        Boundedness::Unknown(_) => Ok(()),
    }
    .map_err(|why| refused(&why))?;
    Ok(found)
}

/// Karp and Miller's search gives the least bounds. If it is long, weights that no rule raises may give some.
fn bound_monotone(net: &Net, run: &Run, deadline: &Deadline) -> Result<Boundedness, String> {
    const PATIENCE: u64 = 300_000_000;
    let mut search = Forward::new(net, &[]);
    let (mut weighed, mut next_look) = (false, 0);
    loop {
        match search.step() {
            _ if search.pumped.is_some() => break,
            Some(Outcome::Safe(certificate)) => return Ok(attained(net, certificate)),
            Some(Outcome::GaveUp(why)) => return structural_bounds(net, deadline).ok_or(why),
            _ if search.work() < next_look => continue,
            _ => next_look = search.work() + 500_000,
        }
        let full = search.bytes() as u64 > run.memory_bytes / 2;
        if (full || search.work() > PATIENCE)
            && !std::mem::replace(&mut weighed, true)
            && let Some(bounded) = structural_bounds(net, deadline)
        {
            return Ok(bounded);
        }
        if full {
            return Err(Expired::Memory.to_string());
        }
        deadline.check().map_err(|limit| format!("{limit}\n{}", search.status()))?;
        run.observer.status(&search.status());
    }
    search
        .first_pump()
        .map(Boundedness::Unbounded)
        .ok_or_else(|| "the pumping run is too long to write down".into())
}

fn attained(net: &Net, certificate: Certificate) -> Boundedness {
    let mut bounds = vec![0; net.places.len()];
    if let Certificate::Covered { markings, .. } | Certificate::Listed { markings } = &certificate {
        markings
            .iter()
            .flatten()
            .for_each(|&(place, n)| bounds[place as usize] = n.max(bounds[place as usize]));
    }
    Boundedness::Bounded { bounds, least: true, certificate }
}

/// Asks the state inequation for one token fewer than each bound so far allows, until it is possible.
fn structural_bounds(whole: &Net, deadline: &Deadline) -> Option<Boundedness> {
    let every_place = Net::exceeding(whole.places.iter().map(|_| 0));
    let reduced = Reduced::new(whole, &every_place);
    let net = &reduced.net;
    let mut inequation = Inequation::new(net);
    // Floating point loses its grip far above this, and only a place that is bounded above it suffers.
    let plenty = net.initial.iter().map(|range| range.most).fold(1, u64::saturating_add).saturating_mul(4096);
    for place in 0..net.places.len() as Place {
        let mut asked = plenty.min(MAX_TOKENS);
        while asked > 0 {
            deadline.check().ok()?;
            match inequation.solve(&[(place, asked)], 10_000_000) {
                Answer::Possible => break,
                Answer::Unfinished => {}
                Answer::Excluded => {
                    let found = inequation.learnt.last()?;
                    asked = found.bound.checked_div(crate::net::tokens(&found.weights, place))?;
                }
            }
        }
    }
    let found = Certificate::Excluded { empty: vec![], inequalities: inequation.learnt, basis: vec![] };
    let Outcome::Safe(certificate) = reduced.lift(Outcome::Safe(found)) else { return None };
    let Certificate::Excluded { empty, inequalities, .. } = &certificate else { return None };
    let mut bounds = vec![OMEGA; whole.places.len()];
    empty.iter().for_each(|&place| bounds[place as usize] = 0);
    for inequality in inequalities {
        for &(place, weight) in &inequality.weights {
            bounds[place as usize] = bounds[place as usize].min(inequality.bound / weight);
        }
    }
    bounds.iter().all(|&bound| bound <= MAX_TOKENS).then_some(Boundedness::Bounded {
        bounds,
        least: false,
        certificate,
    })
}
