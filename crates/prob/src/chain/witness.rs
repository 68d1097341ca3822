//! A path through the graph to an outcome, with the right number of rounds in each loop.

use std::collections::VecDeque;

use quod_report::Deadline;

use super::flow::Flow;
use super::graph::{Graph, ROOT};

/// From the root on. Between two waypoints it is a shortest one.
pub fn path<W>(
    graph: &Graph,
    policy: &[u32],
    flow: &Flow<W>,
    outcome: u32,
    deadline: &Deadline,
) -> Option<Vec<u32>> {
    let (mut goal, mut last) = *flow.last_waypoints.get(&outcome)?;
    // By node: the search that has last met it, and the node from which it did.
    let (mut path, mut met) = (vec![], vec![(0u32, 0u32); graph.nodes.len()]);
    for search in 1.. {
        deadline.check().ok()?;
        let waypoint = flow.waypoints.get(last as usize)?;
        let mut queue = VecDeque::from([waypoint.departure]);
        met[waypoint.departure as usize].0 = search;
        while met[goal as usize].0 != search {
            let from = queue.pop_front()?;
            for edge in graph.taken(from, policy) {
                if met[edge.to as usize].0 != search {
                    met[edge.to as usize] = (search, from);
                    queue.push_back(edge.to);
                }
            }
        }
        let before = |&node: &u32| (node != waypoint.departure).then(|| met[node as usize].1);
        path.extend(std::iter::successors(Some(goal), before));
        if waypoint.departure == ROOT {
            break;
        }
        (goal, last) = (waypoint.arrival, waypoint.earlier);
    }
    path.reverse();
    Some(path)
}
