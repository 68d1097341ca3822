//! Bounds and templates: which clauses are solved together, and what is done when they have no solution.

mod cegis;
mod constraint;
mod envelope;
mod guess;
mod optimise;
mod shape;

use std::sync::Arc;

use quod_ir::{Expr, FunctionId, Resource};

use crate::knowledge::{Clause, HoleValues};
use crate::outcome::{Bound, Status};
use crate::refute::Target;
use crate::scc::Scc;

/// Clauses of one function whose holes are wanted.
#[derive(Clone)]
pub struct Problem {
    pub function: FunctionId,
    pub resources: Vec<Resource>,
    /// Its solution would only be advice, so it gets little effort.
    pub is_advice: bool,
    /// Each with its index among the user's clauses, unless it is a guess.
    pub clauses: Vec<(Clause, Option<usize>)>,
}

impl Problem {
    fn new(
        function: FunctionId,
        resources: Vec<Resource>,
        clauses: impl IntoIterator<Item = (Expr, Option<usize>)>,
    ) -> Problem {
        let clauses =
            clauses.into_iter().map(|(expr, index)| (Clause { holes: None, ..Clause::new(expr) }, index));
        Problem { function, resources, is_advice: false, clauses: clauses.collect() }
    }
}

/// The clauses with resources or holes, in groups that share either.
fn bounds_of(clauses: &[Expr]) -> Vec<Bound> {
    let mut bounds: Vec<Bound> = vec![];
    for (index, clause) in clauses.iter().enumerate() {
        let (resources, holes) = (clause.resources(), clause.holes());
        if resources.is_empty() && holes.is_empty() {
            continue;
        }
        let shares = |bound: &mut Bound| {
            bound.resources.iter().any(|resource| resources.contains(resource))
                || bound
                    .clauses
                    .iter()
                    .any(|&other| clauses[other].holes().iter().any(|hole| holes.contains(hole)))
        };
        let mut merged: Vec<usize> =
            bounds.extract_if(.., shares).flat_map(|bound| bound.clauses).chain([index]).collect();
        merged.sort();
        let mut resources = vec![];
        for resource in merged.iter().flat_map(|&index| clauses[index].resources()) {
            resources.extend((!resources.contains(&resource)).then_some(resource));
        }
        bounds.push(Bound {
            resources,
            clauses: merged,
            status: Status::Proved,
            holes: HoleValues::new(),
            assumptions: vec![],
        });
    }
    bounds.sort_by_key(|bound| bound.clauses[0]);
    bounds
}

impl Scc<'_> {
    pub fn solve_templates(&mut self) {
        let subject = self.subject;
        let mut problems = vec![];
        for id in self.members.clone() {
            let function = &subject.program[id];
            let mut bounds = bounds_of(&function.ensures);
            bounds.retain(|bound| {
                function.declared
                    || bound.resources.is_empty()
                    || bound.resources.iter().any(|r| self.wanted[id.index()].contains(r))
            });
            for bound in &mut bounds {
                let has_holes =
                    bound.clauses.iter().any(|&index| !function.ensures[index].holes().is_empty());
                match self.obstacle(id) {
                    _ if function.attributes.trusted.is_some()
                        && !has_holes
                        && subject[id].unsupported.is_none() => {}
                    Some(obstacle) => bound.status = self.test_bound(id, &bound.clauses).unwrap_or(obstacle),
                    None => {
                        let clauses =
                            bound.clauses.iter().map(|&index| (function.ensures[index].clone(), Some(index)));
                        problems.push(Problem::new(id, bound.resources.clone(), clauses));
                    }
                }
            }
            self.outcome(id).bounds = bounds;
        }
        problems.retain(|problem| !self.accept_pinned(problem));
        // A template on values is a fact that the bounds on resources may need.
        let values = problems.extract_if(.., |problem| problem.resources.is_empty()).collect();
        self.solve_together(values);
        let mut components: Vec<usize> =
            self.members.iter().map(|id| subject.component[id.index()]).collect();
        components.sort();
        components.dedup();
        for component in components {
            for resource in Resource::stated() {
                let here = |problem: &mut Problem| {
                    subject.component[problem.function.index()] == component
                        && problem.resources.contains(&resource)
                };
                let together: Vec<Problem> = problems.extract_if(.., here).collect();
                if together.is_empty() {
                    self.guess_bounds(component, resource)
                } else {
                    self.solve_together(together)
                }
            }
        }
    }

    /// Returns whether an earlier pass has solved it.
    fn accept_pinned(&mut self, problem: &Problem) -> bool {
        let mut bounds = self.pinned.get(&problem.function).into_iter().flatten();
        let solved =
            |bound: &&Bound| Some(bound.clauses[0]) == problem.clauses[0].1 && bound.status.is_proved();
        let Some(bound) = bounds.find(solved) else { return false };
        self.accept(problem, &bound.holes);
        self.bound_of(problem).holes = bound.holes.clone();
        true
    }

    /// Why no bound of this function can be proved.
    fn obstacle(&self, id: FunctionId) -> Option<Status> {
        let (summary, outcome) = (self.knowledge.of(id), &self.outcomes[&id]);
        match (&outcome.termination, &outcome.safety) {
            (unknown @ Status::Unknown(_), _) | (_, unknown @ Status::Unknown(_)) => Some(unknown.clone()),
            (_, Status::Refuted(_)) => {
                Some(Status::hopeless("the body can fail, as the counterexample to its contract shows"))
            }
            _ if !summary.transparent => {
                Some(Status::hopeless("it has no body from which to infer the constants; write them out"))
            }
            _ => None,
        }
    }

    fn test_bound(&self, id: FunctionId, clauses: &[usize]) -> Option<Status> {
        let (function, deadline) = (&self.subject.program[id], self.deadline());
        let concrete =
            clauses.iter().filter(|&&index| function.declared && function.ensures[index].holes().is_empty());
        concrete
            .into_iter()
            .find_map(|&index| self.refuter.test(id, Target::Clause(index), &deadline))
            .map(Status::refuted)
    }

    /// A function with no solution is set aside, so that it takes only those with it that need its bound.
    fn solve_together(&mut self, mut problems: Vec<Problem>) {
        let deadline = self.deadline();
        while !problems.is_empty() {
            match self.try_problems(&problems, &deadline) {
                Ok(solutions) => {
                    for (problem, holes) in problems.drain(..).zip(solutions) {
                        self.accept(&problem, &holes);
                        self.bound_of(&problem).holes = holes;
                    }
                }
                Err((index, mut status)) => {
                    let problem = problems.remove(index);
                    let indices = self.bound_of(&problem).clauses.clone();
                    if let Status::Unknown(doubt) = &mut status {
                        match self.test_bound(problem.function, &indices) {
                            Some(refuted) => status = refuted,
                            None if self.thorough && !doubt.is_final => {
                                doubt.suggestion = self.suggest(&problem, &deadline)
                            }
                            None => {}
                        }
                    }
                    self.bound_of(&problem).status = status;
                }
            }
        }
    }

    fn bound_of(&mut self, problem: &Problem) -> &mut Bound {
        let mut bounds = self.outcome(problem.function).bounds.iter_mut();
        bounds.find(|bound| Some(bound.clauses[0]) == problem.clauses[0].1).expect("the problem came from it")
    }

    /// The holes of each problem, or the one to blame. Leaves the hypotheses as they were.
    fn try_problems(
        &mut self,
        problems: &[Problem],
        deadline: &quod_report::Deadline,
    ) -> Result<Vec<HoleValues>, (usize, Status)> {
        for problem in problems {
            self.knowledge
                .hypothesis(problem.function)
                .clauses
                .extend(problem.clauses.iter().map(|(clause, _)| clause.clone()));
        }
        let solved = cegis::solve(self, problems, deadline);
        problems.iter().for_each(|problem| {
            self.knowledge.hypothesis(problem.function).clauses.retain(|clause| clause.holes.is_some())
        });
        solved
    }

    fn accept(&mut self, problem: &Problem, holes: &HoleValues) {
        let solved = |(clause, _): &(Clause, _)| Clause {
            expr: Arc::clone(&clause.expr),
            resources: clause.resources.clone(),
            holes: Some(holes.clone()),
        };
        self.knowledge.hypothesis(problem.function).clauses.extend(problem.clauses.iter().map(solved));
    }
}
