//! The size-change principle (Lee, Jones and Ben-Amram, POPL 2001): a program terminates if every cycle of
//! calls that can repeat for ever makes some measure fall for ever.

use std::collections::BTreeMap;

use quod_report::{Deadline, Expired, Span};
use rustc_hash::FxHashSet;

const MAX_GRAPHS: usize = 20_000;

/// The callee's measure `to` is at most the caller's measure `from`, or below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    pub falls: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Graph {
    pub from: usize,
    pub to: usize,
    pub arcs: Vec<Arc>,
}

impl Graph {
    /// Keeps the strongest arc between each pair, in order.
    fn new(from: usize, to: usize, arcs: impl Iterator<Item = Arc>) -> Graph {
        let mut strongest: BTreeMap<(usize, usize), bool> = BTreeMap::new();
        arcs.for_each(|arc| *strongest.entry((arc.from, arc.to)).or_default() |= arc.falls);
        Graph {
            from,
            to,
            arcs: strongest.into_iter().map(|((from, to), falls)| Arc { from, to, falls }).collect(),
        }
    }

    fn then(&self, next: &Graph) -> Graph {
        let onward = |first: &Arc| {
            let first = *first;
            next.arcs.iter().filter(move |second| second.from == first.to).map(move |second| Arc {
                from: first.from,
                to: second.to,
                falls: first.falls || second.falls,
            })
        };
        Graph::new(self.from, next.to, self.arcs.iter().flat_map(onward))
    }
}

/// The first call of a cycle that might repeat for ever, if there is one or there are too many to tell.
pub fn endless_cycle(calls: &[(Graph, Span)], deadline: &Deadline) -> Result<Option<Span>, Expired> {
    let mut pending: std::collections::VecDeque<(Graph, Span)> = calls
        .iter()
        .map(|(graph, span)| (Graph::new(graph.from, graph.to, graph.arcs.iter().copied()), *span))
        .collect();
    let mut seen: FxHashSet<Graph> = pending.iter().map(|(graph, _)| graph.clone()).collect();
    while let Some((path, span)) = pending.pop_front() {
        deadline.check()?;
        let repeats = path.from == path.to && path.then(&path) == path;
        if repeats && !path.arcs.iter().any(|arc| arc.from == arc.to && arc.falls) || seen.len() > MAX_GRAPHS
        {
            return Ok(Some(span));
        }
        let longer = calls.iter().filter(|(call, _)| call.from == path.to).map(|(call, _)| path.then(call));
        pending.extend(longer.filter(|longer| seen.insert(longer.clone())).map(|longer| (longer, span)));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terminates(calls: &[&[(usize, usize, bool)]]) -> bool {
        let graph = |arcs: &&[(usize, usize, bool)]| {
            (
                Graph {
                    from: 0,
                    to: 0,
                    arcs: arcs.iter().map(|&(from, to, falls)| Arc { from, to, falls }).collect(),
                },
                Span::default(),
            )
        };
        let calls: Vec<_> = calls.iter().map(graph).collect();
        endless_cycle(&calls, &Deadline::after(std::time::Duration::MAX)) == Ok(None)
    }

    #[test]
    fn lexicographic_orders_and_swaps_terminate_but_seesaws_do_not() {
        assert!(terminates(&[&[(0, 0, true)], &[(0, 0, false), (1, 1, true)]]));
        assert!(terminates(&[&[(0, 1, true), (1, 0, false)]]));
        assert!(!terminates(&[&[(0, 0, true)], &[(1, 1, true)]]));
        assert!(!terminates(&[&[(0, 1, true)]]));
    }
}
