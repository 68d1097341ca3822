//! Brute force: the dearest run from one state, among those that choose small temporaries and are not too long.

use std::collections::HashMap;

use quod_its::{Bound, Condition, Location, Poly, Question, System, Transition, Var};
use quod_math::Int;

const MOST_STATES: usize = 1500;
const LONGEST_PATH: usize = 150;
const CHOICES: [i64; 14] = [-40, -2, -1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 20, 40];

type State = (Location, Vec<i64>);

pub struct Runs<'a> {
    system: &'a System,
    questions: &'a [Question],
    /// For each state, what some run from it reaches for each question.
    pub seen: HashMap<State, Vec<f64>>,
}

pub fn value<'a>(state: &'a [i64], chosen: &'a [i64]) -> impl Fn(Var) -> Int + 'a {
    move |var| (if var.is_temporary() { chosen } else { state })[var.index() as usize].into()
}

/// Values for the temporaries that it has.
fn choices(transition: &Transition) -> Vec<Vec<i64>> {
    let updates = transition.targets.iter().flat_map(|target| &target.updates).map(|update| &update.1);
    let polys = transition.guard.iter().map(Condition::poly).chain(updates);
    let used: Vec<u32> =
        polys.flat_map(Poly::variables).filter(|var| var.is_temporary()).map(Var::index).collect();
    (0..used.iter().max().map_or(0, |last| last + 1)).fold(vec![vec![]], |all, at| {
        let values = if used.contains(&at) { &CHOICES[..] } else { &[0] };
        all.iter().flat_map(|some| values.iter().map(move |&value| [&some[..], &[value]].concat())).collect()
    })
}

impl<'a> Runs<'a> {
    pub fn new(system: &'a System, questions: &'a [Question]) -> Runs<'a> {
        Runs { system, questions, seen: HashMap::new() }
    }

    /// For each question, an amount that some run reaches. `None` if no run may start there.
    pub fn from(&mut self, start: &[i64]) -> Option<Vec<f64>> {
        self.seen.clear();
        let may_start = self.system.precondition.iter().all(|condition| condition.holds(&value(start, &[])));
        may_start.then(|| self.visit((self.system.start, start.to_vec()), 0))
    }

    /// A run from one of these starts that exceeds the bound for a question, by position.
    pub fn excess(
        &mut self,
        bounds: &[(usize, Bound)],
        mut starts: impl Iterator<Item = Vec<i64>>,
    ) -> Option<String> {
        bounds.first()?;
        starts.find_map(|start| {
            let reached = self.from(&start)?;
            let (at, bound) = bounds
                .iter()
                .find(|(at, bound)| reached[*at] > bound.evaluate(&value(&start, &[])) * (1.0 + 1e-7))?;
            Some(format!("{:?} is {} from {start:?}, above {bound:?}", self.questions[*at], reached[*at]))
        })
    }

    fn visit(&mut self, state: State, depth: usize) -> Vec<f64> {
        if let Some(known) = self.seen.get(&state) {
            return known.clone();
        }
        let (system, questions) = (self.system, self.questions);
        let here = |question: &Question| match question {
            Question::Size(location, amount) if *location == state.0 => {
                amount.evaluate(&value(&state.1, &[]))
            }
            _ => 0.0,
        };
        let mut most: Vec<f64> = questions.iter().map(here).collect();
        if depth == LONGEST_PATH || self.seen.len() >= MOST_STATES {
            return most;
        }
        for transition in system.transitions.iter().filter(|transition| transition.from == state.0) {
            for chosen in choices(transition) {
                let value = value(&state.1, &chosen);
                if !transition.guard.iter().all(|condition| condition.holds(&value))
                    || depth > 0 && self.seen.len() >= MOST_STATES
                {
                    continue;
                }
                let next = transition.targets.iter().filter_map(|target| {
                    let mut next = state.1.clone();
                    for (var, poly) in &target.updates {
                        next[var.index() as usize] = poly.evaluate(&value).numerator().small()?;
                    }
                    Some((target.location, next))
                });
                let branches: Vec<Vec<f64>> = next.map(|next| self.visit(next, depth + 1)).collect();
                for (at, question) in questions.iter().enumerate() {
                    let cost = |resource| {
                        transition
                            .costs
                            .iter()
                            .filter(|cost| cost.0 == resource)
                            .map(|cost| cost.1.evaluate(&value))
                            .sum::<f64>()
                    };
                    let later = branches.iter().map(|branch| branch[at]);
                    most[at] = most[at].max(match question {
                        Question::Total(resource) => cost(*resource) + later.sum::<f64>(),
                        Question::Deepest(resource) => cost(*resource) + later.fold(0.0, f64::max),
                        Question::Size(..) => later.fold(0.0, f64::max),
                    });
                }
            }
        }
        self.seen.insert(state, most.clone());
        most
    }
}
