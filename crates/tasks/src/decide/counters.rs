//! The counter abstraction of a net (Pnueli, Xu and Zuck, 2002): counts below a cap are exact, and the cap stands
//! for itself or more. Every run of the net is a path of this finite graph, which knows exactly what is pending.

use quod_nets::{Bag, Net, Rule, bag};
use quod_report::Deadline;

use crate::IndexSet;
use crate::cycles::{self, Duty, Graph};
use crate::model::{Cell, Kind, Model, Place};
use crate::names::{self, Named, Task};

pub struct Counters {
    pub cap: u64,
    pub markings: IndexSet<Bag>,
    pub graph: Graph,
    /// The rule of each edge.
    pub rules: Vec<usize>,
}

pub fn tokens(marking: &[(u32, u64)], place: u32) -> u64 {
    marking.binary_search_by_key(&place, |entry| entry.0).map_or(0, |at| marking[at].1)
}

/// What the nodes know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// There is one node, with a loop for each rule.
    Nothing,
    /// The store, and where the threads of fixed buffers are.
    Control,
    /// That and all counts, up to a cap of at least 2.
    Counts(u64),
}

impl Counters {
    /// `None` if it has more than `most_edges`.
    pub fn new(
        model: &Model,
        net: &Net,
        detail: Detail,
        most_edges: usize,
        deadline: &Deadline,
    ) -> Option<Counters> {
        let is_known = |place: u32| match (detail, &model.places[place as usize]) {
            (Detail::Counts(_), _) => true,
            (Detail::Nothing, _) | (_, Place::Pending(_) | Place::Symbol(..) | Place::Failed) => false,
            (_, place) => !place.busy_buffer().is_some_and(names::is_dynamic),
        };
        let known = |arcs: &Bag| -> Bag { arcs.iter().copied().filter(|arc| is_known(arc.0)).collect() };
        let rules: Vec<Rule> = net
            .rules
            .iter()
            .map(|rule| Rule { pre: known(&rule.pre), post: known(&rule.post), ..rule.clone() })
            .collect();
        // Each rule is filed under the task, thread or symbol that it takes. The last list has the others.
        let mut takers = vec![vec![]; net.places.len() + 1];
        for (index, transition) in model.transitions.iter().enumerate() {
            let own = transition.pre.iter().find(|token| !matches!(model.place(token), Place::Holds(..)));
            takers[own.filter(|own| is_known(own.place)).map_or(net.places.len(), |own| own.place as usize)]
                .push(index);
        }
        let fairness = Fairness::new(model);
        let mut duties = IndexSet::default();
        let met: Vec<_> =
            (0..rules.len()).map(|rule| cycles::number(&mut duties, fairness.met(rule))).collect();
        let raised: Vec<_> =
            (0..rules.len()).map(|rule| cycles::number(&mut duties, fairness.raised(rule))).collect();
        let start = known(&bag((0..).zip(net.initial.iter().map(|range| range.most))));
        let cap = if let Detail::Counts(cap) = detail { cap } else { 0 };
        let mut counters =
            Counters { cap, markings: IndexSet::from_iter([start]), graph: Graph::default(), rules: vec![] };
        while let Some(marking) = counters.markings.get_index(counters.graph.due.len()).cloned() {
            if counters.rules.len() > most_edges || deadline.expired() {
                return None;
            }
            let from = counters.graph.due.len() as u32;
            counters.graph.due.push(cycles::number(&mut duties, fairness.due(&marking)));
            // A call's posts are all made before anything else happens, and their order does not matter.
            let symbol =
                marking.iter().position(|entry| matches!(model.places[entry.0 as usize], Place::Symbol(..)));
            let movers =
                symbol.map_or(&marking[..], |at| &marking[at..=at]).iter().map(|entry| entry.0 as usize);
            for &rule in movers.chain([net.places.len()]).flat_map(|list| &takers[list]) {
                for next in successors(&rules[rule], &marking, cap.max(2)) {
                    counters.graph.ends.push((from, counters.markings.insert_full(next).0 as u32));
                    counters.graph.met.push(met[rule].clone());
                    counters.graph.raised.extend((cap == 0).then(|| raised[rule].clone()));
                    counters.rules.push(rule);
                }
            }
        }
        Some(counters)
    }

    pub fn source(&self, edge: u32) -> &Bag {
        &self.markings[self.graph.ends[edge as usize].0 as usize]
    }

    pub fn rule(&self, edge: u32) -> usize {
        self.rules[edge as usize]
    }
}

/// No rule of a model takes two tokens from a place, so a cap of 2 or more knows which are enabled.
fn successors(rule: &Rule, marking: &Bag, cap: u64) -> Vec<Bag> {
    if rule.pre.iter().any(|&(place, n)| tokens(marking, place) < n) {
        return vec![];
    }
    let left = marking
        .iter()
        .filter(|entry| rule.move_from(entry.0).is_none())
        .map(|&(place, n)| (place, n - tokens(&rule.pre, place)));
    let mut least = bag(left.chain(rule.post.iter().copied()));
    least.iter_mut().for_each(|entry| entry.1 = entry.1.min(cap));
    let mut results = vec![least];
    for &(place, _) in &rule.pre {
        if tokens(marking, place) == cap
            && tokens(&results[0], place) < cap
            && rule.move_from(place).is_none()
        {
            let still_many: Vec<Bag> =
                results.iter().map(|result| bag(result.iter().copied().chain([(place, 1)]))).collect();
            results.extend(still_many);
        }
    }
    results
}

/// Duties in terms of the net. Where names are lost it asks less than fairness does, which keeps proofs sound.
struct Fairness<'a> {
    model: &'a Model,
    /// By place: a cancel may have removed tasks that the net still counts.
    stale: Vec<bool>,
    unlocked: Option<u32>,
    /// The buffers whose threads can wait for a lock.
    locking: IndexSet<names::Name>,
}

impl<'a> Fairness<'a> {
    fn new(model: &'a Model) -> Fairness<'a> {
        let cancels = model.transitions.iter().flat_map(|transition| &transition.cancels);
        let named: IndexSet<_> = cancels
            .filter(|call| !(*call).clone().normalise().is_empty())
            .map(|call| call.function)
            .collect();
        let stale = model
            .places
            .iter()
            .map(|place| matches!(place, Place::Pending(task) if named.contains(&task.call.function)));
        let unlocked = model.places.get_index_of(&Place::Unlocked).map(|place| place as u32);
        let waiting = model.places.iter().filter(|place| place.awaited_lock().is_some());
        let locking = waiting.filter_map(Place::busy_buffer).collect();
        Fairness { model, stale: stale.collect(), unlocked, locking }
    }

    fn may_block(&self, buffer: names::Name) -> bool {
        self.locking.iter().any(|&it| it == buffer || names::is_dynamic(it) && names::is_dynamic(buffer))
    }

    fn call(call: &names::Call) -> Duty {
        let mut args = call.args.clone();
        args.normalise();
        Duty::Call(call.function, args)
    }

    fn is_ready(&self, task: &Task, marking: &Bag) -> bool {
        let fired = |&event: &u64| {
            let place =
                self.model.places.get_index_of(&Place::Holds(Cell::Event(event), quod_ir::Value::Bool(true)));
            place.is_some_and(|place| tokens(marking, place as u32) > 0)
        };
        task.waits.is_empty() || task.waits.iter().any(fired)
    }

    /// Whether the thread there surely waits for no lock.
    fn is_free(&self, place: &Place, marking: &Bag) -> bool {
        let Some(lock) = place.awaited_lock() else { return true };
        let free =
            self.model.places.get_index_of(&Place::Holds(Cell::Event(lock), quod_ir::Value::Bool(false)));
        free.is_some_and(|free| tokens(marking, free as u32) > 0)
    }

    fn due(&self, marking: &Bag) -> Vec<Duty> {
        let threads_can_step = self.unlocked.is_none_or(|place| tokens(marking, place) > 0);
        let places = || marking.iter().map(|entry| (entry.0, &self.model.places[entry.0 as usize]));
        let mut duties = vec![];
        for (index, place) in places() {
            if let Place::Pending(task) = place
                && !self.stale[index as usize]
                && self.is_ready(task, marking)
            {
                let buffer = task.call.buffer;
                let is_idle =
                    !names::is_dynamic(buffer) && places().any(|(_, place)| *place == Place::Idle(buffer));
                let runs = |place: &Place| matches!(place, Place::Running(it) if it.buffer == buffer);
                let is_moving = || {
                    !names::is_dynamic(buffer)
                        && places().any(|(_, it)| runs(it) && self.is_free(it, marking))
                };
                duties.extend(
                    (is_idle || !self.may_block(buffer) || is_moving()).then(|| Fairness::call(&task.call)),
                );
                duties.extend((threads_can_step && is_idle).then_some(Duty::Idle(buffer)));
            } else if let Place::Diverging { quiet: false, .. } = place {
                duties.push(Duty::At(index));
            } else if let Some(buffer) =
                place.busy_buffer().filter(|_| threads_can_step && self.is_free(place, marking))
            {
                duties.push(if names::is_dynamic(buffer) { Duty::At(index) } else { Duty::Busy(buffer) });
            }
        }
        duties
    }

    /// What a rule makes due, whatever else is pending.
    fn raised(&self, rule: usize) -> Vec<Duty> {
        let ready = |token: &names::Token| match self.model.place(token) {
            Place::Pending(task)
                if task.waits.is_empty()
                    && !self.stale[token.place as usize]
                    && !self.may_block(task.call.buffer) =>
            {
                Some(Fairness::call(&task.call))
            }
            _ => None,
        };
        self.model.transitions[rule].post.iter().filter_map(ready).collect()
    }

    fn met(&self, rule: usize) -> Vec<Duty> {
        let transition = &self.model.transitions[rule];
        let mut duties: Vec<Duty> = transition
            .cancels
            .iter()
            .flat_map(|call| [Fairness::call(call), Duty::Idle(call.buffer)])
            .collect();
        if transition.kind != Kind::Expand {
            duties.extend([Duty::Busy(transition.buffer), Duty::Idle(transition.buffer)]);
        }
        for token in &transition.pre {
            match self.model.place(token) {
                Place::Pending(task) => duties.push(Fairness::call(&task.call)),
                // A call that never returns may go on cancelling.
                Place::Diverging { .. } => {
                    duties.extend(
                        self.model
                            .recursive_cancels
                            .iter()
                            .flat_map(|call| [Fairness::call(call), Duty::Idle(call.buffer)]),
                    );
                }
                _ => duties.push(Duty::At(token.place)),
            }
        }
        duties
    }
}
