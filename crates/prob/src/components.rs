//! Strongly connected components, by Tarjan's algorithm (1972), with no recursion.

/// Those that the roots reach, each after all that it reaches.
pub struct Components {
    nodes: Vec<u32>,
    ends: Vec<u32>,
}

impl Components {
    pub fn of<I: Iterator<Item = u32>>(
        count: usize,
        roots: impl IntoIterator<Item = u32>,
        successors: impl Fn(u32) -> I,
    ) -> Components {
        const DONE: u32 = u32::MAX;
        let mut found = Components { nodes: vec![], ends: vec![0] };
        // A node's place on the stack, from 1, or the least such place that it reaches.
        let (mut lowest, mut stack, mut path) = (vec![0u32; count], vec![], vec![]);
        for root in roots {
            let mut entered = Some(root).filter(|&root| lowest[root as usize] == 0);
            loop {
                if let Some(node) = entered.take() {
                    stack.push(node);
                    lowest[node as usize] = stack.len() as u32;
                    path.push((node as usize, stack.len(), successors(node)));
                }
                let Some((node, place, rest)) = path.last_mut() else { break };
                let (node, place) = (*node, *place);
                match rest.next() {
                    Some(next) if lowest[next as usize] == 0 => entered = Some(next),
                    Some(next) => lowest[node] = lowest[node].min(lowest[next as usize]),
                    None => {
                        path.pop();
                        if lowest[node] == place as u32 {
                            stack[place - 1..].iter().for_each(|&member| lowest[member as usize] = DONE);
                            found.nodes.extend(stack.drain(place - 1..));
                            found.ends.push(found.nodes.len() as u32);
                        } else if let Some(&(parent, ..)) = path.last() {
                            lowest[parent] = lowest[parent].min(lowest[node]);
                        }
                    }
                }
            }
        }
        found
    }

    /// The members of each are in the order in which the search met them.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u32]> {
        self.ends.windows(2).map(|ends| &self.nodes[ends[0] as usize..ends[1] as usize])
    }
}
