//! The checker of evidence. It trusts nothing that a search says, and computes in checked integers.

mod cases;
mod covered;
mod excluded;
mod replay;

use quod_report::Deadline;

use crate::evidence::{Certificate, Evidence};
use crate::net::{Goal, Net};

pub(crate) use replay::{dense, fire_block};
pub use replay::{pump, trace};

/// Why the evidence is refused.
pub type Checked<T = ()> = Result<T, String>;

/// `goal` is not used by the evidence about bounds.
pub fn evidence<'a>(
    net: &Net,
    goal: impl Into<Goal<'a>>,
    evidence: &Evidence,
    deadline: &Deadline,
) -> Checked {
    match evidence {
        Evidence::Trace(run) => trace(net, goal, run).map(drop),
        Evidence::Invariant(invariant) => certificate(net, goal, invariant, deadline),
        Evidence::Pump(witness) => pump(net, witness),
        Evidence::Bounds { bounds, certificate: invariant } => {
            ensure(bounds.len() == net.places.len(), || "a place has no bound".into())?;
            ensure(bounds.iter().all(|&bound| bound < crate::OMEGA - 1), || "a bound is not finite".into())?;
            certificate(net, &Net::exceeding(bounds.iter().copied()), invariant, deadline)
        }
    }
}

/// Checks that a certificate is an invariant of the net that rules the goal out.
pub fn certificate<'a>(
    net: &Net,
    goal: impl Into<Goal<'a>>,
    certificate: &Certificate,
    deadline: &Deadline,
) -> Checked {
    match (certificate, goal.into()) {
        (Certificate::Excluded { empty, inequalities, basis }, Goal::Targets(targets)) => {
            excluded::check(net, targets, empty, inequalities, basis, deadline)
        }
        (Certificate::Covered { ignored, markings }, Goal::Targets(targets)) => {
            covered::check(net, targets, ignored, markings, deadline)
        }
        (Certificate::Listed { markings }, goal) => replay::listed(net, goal, markings, deadline),
        (Certificate::Cases { separators, disabled, cases }, goal) => {
            cases::check(net, goal, separators, disabled, cases, deadline)
        }
        (_, Goal::Deadlock) => Err("this kind of certificate says nothing of deadlocks".into()),
    }
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn fits<T>(number: Option<T>) -> Checked<T> {
    number.ok_or_else(|| "a number is too large to check".into())
}

fn in_time(deadline: &Deadline) -> Checked {
    deadline.check().map_err(|expired| expired.to_string())
}

/// Calls `visit` on every way to write each `total` as an ordered sum of `parts` numbers.
fn each_sharing(
    sums: &[(u64, usize)],
    deadline: &Deadline,
    mut visit: impl FnMut(&[Vec<u64>]) -> Checked,
) -> Checked {
    if sums.iter().any(|&(_, parts)| parts == 0) {
        return Ok(());
    }
    let first = |&(total, parts): &(u64, usize)| (0..parts).map(|i| if i == 0 { total } else { 0 }).collect();
    let mut shares: Vec<Vec<u64>> = sums.iter().map(first).collect();
    loop {
        visit(&shares)?;
        let advanced = shares.iter_mut().any(|share| {
            let lowest = share.iter().position(|&part| part > 0).unwrap_or(share.len() - 1);
            let held = std::mem::take(&mut share[lowest]);
            let more = lowest + 1 < share.len();
            if more {
                share[lowest + 1] += 1;
            }
            share[0] = held - u64::from(more);
            more
        });
        if !advanced {
            return Ok(());
        }
        in_time(deadline)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sharing_is_visited_once() {
        let mut seen = vec![];
        let deadline = Deadline::after(std::time::Duration::MAX);
        each_sharing(&[(3, 3), (2, 2), (5, 1)], &deadline, |shares| {
            assert_eq!(shares.iter().map(|share| share.iter().sum()).collect::<Vec<u64>>(), [3, 2, 5]);
            seen.push(shares.to_vec());
            Ok(())
        })
        .unwrap();
        let visits = seen.len();
        seen.sort();
        seen.dedup();
        assert_eq!((visits, seen.len()), (30, 30));
    }
}
