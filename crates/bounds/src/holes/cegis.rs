//! Finds the least holes by counterexample-guided synthesis.
//!
//! The optimiser proposes the best candidate that no counterexample rules out, so the first one that is valid
//! is the best. A candidate is valid only when the solver refutes the plain formula, with its constants filled
//! in, for every function: nothing that the optimiser or the envelope does is trusted.

use quod_ir::FunctionId;
use quod_math::{Integer, Rational};
use quod_report::Deadline;
use quod_smt::SolverError;
use quod_smt::logic::Term;

use super::Problem;
use super::constraint::Constraint;
use super::envelope::{Envelope, LearnedConstraint};
use super::optimise::{Aim, Space};
use super::shape::{LINEAR, Role, Shape};
use crate::contracts::MAX_DEPTH;
use crate::encode::{Encoder, Hole, Root};
use crate::knowledge::HoleValues;
use crate::outcome::{Doubt, Status};
use crate::prover::{EFFORT, FIRST_DEPTH, Prover, Search};
use crate::refute::{MUCH_FUEL, Target};
use crate::scc::Scc;

/// Holes are first sought within this radius. A counterexample that exceeds its bound by the far larger margin
/// stands for a ray: only a leading coefficient can answer it, and the constant term cannot chase it for ever.
const RADIUS: u32 = 10_000;
const MARGIN_PER_RADIUS: u32 = 100_000;
const WIDE_RADIUS: u64 = 1 << 50;
/// For templates where counterexamples rule out little, small integers are tried first.
const SMALL_RADII: [u32; 3] = [2, 8, 64];
const MAX_ROUNDS: usize = 400;
const COUNTEREXAMPLES_FOR_ADVICE: usize = 30;
/// With more functions than this, they share one solver process.
const MAX_LIVE_SOLVERS: usize = 3;

struct Member<'k> {
    prover: Prover<'k>,
    root: Root,
    violation: Term,
    valid_at: Option<Vec<Rational>>,
    /// The leading coefficients for which there is known to be no ray.
    no_ray_at: Option<Vec<Rational>>,
    /// Counterexamples in a row that were no rays. After a few, each must exceed the bound by twice as much.
    streak: usize,
    failures: usize,
    /// Leading coefficients that large enough later holes would complete.
    sufficient_prefixes: Vec<Vec<Rational>>,
}

/// What a counterexample is asked to break.
#[derive(Clone, Copy)]
enum Probe<'p> {
    Plain,
    /// The candidate, by more than this power of two.
    Beyond(usize),
    Ray,
    /// A more lenient candidate.
    Instead(&'p [Rational]),
}

enum Failure {
    /// No holes fit. The last counterexample came from this member.
    NoSolution(usize),
    Stopped(usize, Status),
}

struct Synthesis<'k> {
    group: &'k Scc<'k>,
    problems: &'k [Problem],
    deadline: &'k Deadline,
    members: Vec<Member<'k>>,
    /// Fastest-growing term first.
    holes: Vec<Hole>,
    roles: Vec<Role>,
    integral: bool,
    radius: Integer,
    /// Each with whether it came from a ray.
    constraints: Vec<(Constraint, bool)>,
    can_go_deeper: bool,
    has_weak_constraint: bool,
    last_doubt: Doubt,
}

pub fn solve(
    group: &Scc,
    problems: &[Problem],
    deadline: &Deadline,
) -> Result<Vec<HoleValues>, (usize, Status)> {
    let mut synthesis = Synthesis::new(group, problems, deadline);
    if let Some((index, span)) = synthesis
        .members
        .iter()
        .enumerate()
        .find_map(|(index, member)| Some((index, member.prover.encoder.malformed?)))
    {
        let place = group.place(span);
        return Err((index, Status::hopeless(format!("the template at {place} is not linear in its holes"))));
    }
    let point = match synthesis.deepen() {
        Ok(point) => point,
        Err(Failure::Stopped(index, status)) => return Err((index, status)),
        Err(Failure::NoSolution(index)) => return Err((index, Status::Unknown(synthesis.last_doubt))),
    };
    let values = |id: FunctionId| {
        synthesis
            .holes
            .iter()
            .zip(&point)
            .filter(|(hole, _)| hole.0 == id)
            .map(|(hole, value)| (hole.1, value.clone()))
            .collect()
    };
    Ok(problems.iter().map(|problem| values(problem.function)).collect())
}

impl<'k> Synthesis<'k> {
    fn new(group: &'k Scc<'k>, problems: &'k [Problem], deadline: &'k Deadline) -> Self {
        let mut integral = group.subject.options.integer_holes;
        let mut holes: Vec<(Hole, Role)> = vec![];
        let mut members = vec![];
        for problem in problems {
            let id = problem.function;
            let mut shape = Shape::default();
            problem.clauses.iter().for_each(|(clause, _)| {
                shape.read(&group.subject.program, &clause.expr, Role { growth: 0, minimise: true })
            });
            integral |= shape.needs_integers;
            let is_concrete = shape.roles.is_empty();
            holes.extend(shape.roles.into_iter().map(|(index, role)| ((id, index), role)));
            let mut prover = Prover::new(
                &group.knowledge,
                id,
                problem.resources.first().map_or("template", |resource| resource.name()),
                deadline,
            );
            // Exact products have no rays to speak of, so the constants would creep towards a limit.
            prover.multiplies = is_concrete;
            prover.only_products_in_bounds = !group.thorough;
            let root = prover.encoder.open(true, &problem.resources);
            prover
                .encoder
                .assume_of_root(&root, |clause| clause.holes.is_some() && clause.resources.is_empty());
            let violations: Vec<Term> =
                problem.clauses.iter().map(|(clause, _)| prover.encoder.violation(&root, clause)).collect();
            let violation = prover.encoder.terms.or(violations);
            members.push(Member {
                prover,
                root,
                violation,
                valid_at: None,
                no_ray_at: None,
                streak: 0,
                failures: 0,
                sufficient_prefixes: vec![],
            });
        }
        holes.sort_by_key(|&(hole, role)| (std::cmp::Reverse(role.growth), hole));
        let (holes, roles) = holes.into_iter().unzip();
        let (radius, last_doubt) = (RADIUS.into(), Doubt::default());
        Synthesis {
            group,
            problems,
            deadline,
            members,
            holes,
            roles,
            integral,
            radius,
            constraints: vec![],
            can_go_deeper: false,
            has_weak_constraint: false,
            last_doubt,
        }
    }

    /// Unfolds further until there is a solution, and then as far again as the options ask.
    fn deepen(&mut self) -> Result<Vec<Rational>, Failure> {
        let (mut best, mut further) = (None, self.group.subject.options.extra_unfoldings);
        for depth in FIRST_DEPTH + 1.. {
            self.members
                .iter_mut()
                .for_each(|member| (member.prover.depth, member.no_ray_at) = (depth, None));
            match self.solve_at_depth() {
                Ok(point) if further == 0 || !self.can_go_deeper => return Ok(point),
                Ok(point) => (best, further) = (Some(point), further - 1),
                Err(Failure::NoSolution(_))
                    if best.is_none()
                        && self.can_go_deeper
                        && depth < MAX_DEPTH
                        && !self.problems[0].is_advice => {}
                Err(failure) => return best.ok_or(failure),
            }
        }
        unreachable!("the loop ends by returning")
    }

    fn solve_at_depth(&mut self) -> Result<Vec<Rational>, Failure> {
        // A deeper unfolding can show that an old counterexample was none.
        (self.constraints, self.can_go_deeper) = (vec![], false);
        let near_zero = vec![Aim::NearZero; self.holes.len()];
        let mut found = if self.has_weak_constraint {
            Err(Failure::NoSolution(0))
        } else {
            self.converge_coarsely(&near_zero)
        };
        if self.has_weak_constraint {
            self.integral = true;
            for radius in SMALL_RADII {
                self.radius = radius.into();
                found = self.converge(&near_zero);
                if !matches!(found, Err(Failure::NoSolution(_))) {
                    break;
                }
            }
            return found;
        }
        if matches!(found, Err(Failure::NoSolution(_)))
            && self.radius < WIDE_RADIUS.into()
            && self.needs_wide_radius(&near_zero)
        {
            (self.radius, self.constraints) = (WIDE_RADIUS.into(), vec![]);
            self.members.iter_mut().for_each(|member| member.no_ray_at = None);
            found = self.converge(&near_zero);
        }
        let first = found?;
        Ok(if self.problems[0].is_advice { first } else { self.tighten().unwrap_or(first) })
    }

    fn best(&self, aims: &[Aim], radius: Integer, with_rays: bool) -> Option<Vec<Rational>> {
        let constraints: Vec<&Constraint> = self
            .constraints
            .iter()
            .filter(|(_, is_ray)| with_rays || !is_ray)
            .map(|(constraint, _)| constraint)
            .collect();
        Space { aims, radius, integral: self.integral, deadline: self.deadline }.best(&constraints).ok()?
    }

    /// Integers need fewer rounds than fractions, and `tighten` comes back to those.
    fn converge_coarsely(&mut self, aims: &[Aim]) -> Result<Vec<Rational>, Failure> {
        let integral = std::mem::replace(&mut self.integral, true);
        let found = self.converge(aims);
        self.integral = integral;
        match found {
            Err(Failure::NoSolution(_))
                if !integral
                    && !self.has_weak_constraint
                    && self.best(aims, self.radius.clone(), true).is_some() =>
            {
                self.converge(aims)
            }
            found => found,
        }
    }

    /// Whether a cost that is bounded is also too large for the radius.
    fn needs_wide_radius(&self, aims: &[Aim]) -> bool {
        let fits = |radius: u64| self.best(aims, radius.into(), false).is_some();
        let has_only_large_costs = !fits(RADIUS.into()) && fits(WIDE_RADIUS);
        has_only_large_costs
            || self.group.thorough
                && !self.can_go_deeper
                && self.best(aims, WIDE_RADIUS.into(), true).is_some()
    }

    /// Lets holes pass zero, except those that only the radius would stop.
    fn tighten(&mut self) -> Option<Vec<Rational>> {
        let mut aims: Vec<Aim> =
            self.roles.iter().map(|role| if role.minimise { Aim::Least } else { Aim::Greatest }).collect();
        loop {
            let point = self.converge(&aims).ok()?;
            let wider = self.best(&aims, &self.radius * 3, true)?;
            let has_passed_zero = |hole: usize| {
                !point[hole].is_zero() && (point[hole] < Rational::ZERO) == (aims[hole] == Aim::Least)
            };
            let is_loose = |&hole: &usize| {
                aims[hole] != Aim::NearZero && point[hole] != wider[hole] && has_passed_zero(hole)
            };
            match (0..aims.len()).find(is_loose) {
                Some(hole) => aims[hole] = Aim::NearZero,
                None => return Some(point),
            }
        }
    }

    fn converge(&mut self, aims: &[Aim]) -> Result<Vec<Rational>, Failure> {
        let (mut current, was_weak) = (0, self.has_weak_constraint);
        for _ in 0..MAX_ROUNDS {
            let point =
                self.best(aims, self.radius.clone(), true).filter(|_| self.has_weak_constraint == was_weak);
            self.deadline
                .check()
                .map_err(|expired| Failure::Stopped(current, SolverError::from(expired).into()))?;
            let has_room = !self.problems[0].is_advice || self.constraints.len() < COUNTEREXAMPLES_FOR_ADVICE;
            let point = point.filter(|_| has_room).ok_or(Failure::NoSolution(current))?;
            loop {
                let count = self.members.len();
                let unchecked = (current..current + count)
                    .map(|index| index % count)
                    .find(|&index| self.members[index].valid_at.as_ref() != Some(&point));
                let Some(next) = unchecked else { return Ok(point) };
                if next != current && count > MAX_LIVE_SOLVERS {
                    self.members[current].prover.park();
                }
                current = next;
                if !self.examine(current, &point).map_err(|status| Failure::Stopped(current, status))? {
                    break;
                }
                self.members[current].valid_at = Some(point.clone());
            }
        }
        Err(Failure::NoSolution(current))
    }

    /// Whether the candidate is valid for one function. If not, a new constraint rules it out.
    fn examine(&mut self, index: usize, point: &[Rational]) -> Result<bool, Status> {
        const PATIENCE: usize = 4;
        let leading: Vec<Rational> = point
            .iter()
            .zip(&self.roles)
            .filter(|(_, role)| role.growth > 0)
            .map(|(value, _)| value.clone())
            .collect();
        let streak = self.members[index].streak;
        if streak > PATIENCE && !self.has_weak_constraint {
            if self.learn(index, point, Probe::Beyond(streak - PATIENCE))? == Some(true) {
                self.members[index].streak += 1;
                return Ok(false);
            }
            self.members[index].streak = PATIENCE.max(streak - 3);
        }
        let found = self.learn(index, point, Probe::Plain)?;
        if found == Some(false) {
            return Ok(true);
        }
        self.members[index].failures += 1;
        let mut found_ray = !self.has_weak_constraint && self.refute_prefix(index, point)?;
        if !found_ray
            && !point.is_empty()
            && !self.has_weak_constraint
            && self.members[index].no_ray_at.as_ref() != Some(&leading)
        {
            found_ray = self.learn(index, point, Probe::Ray)? == Some(true);
            self.members[index].no_ray_at = (!found_ray).then_some(leading);
        }
        self.members[index].streak = if found_ray { 0 } else { self.members[index].streak + 1 };
        if found.is_none() && !found_ray {
            return Err(Status::unknown(
                "the solver gave up on the bound; products of variables are the usual cause",
            ));
        }
        Ok(false)
    }

    /// Seeks a counterexample to the first few holes that stands however large the later ones are. With products,
    /// a ray alone lets a lower term chase a higher one.
    fn refute_prefix(&mut self, index: usize, point: &[Rational]) -> Result<bool, Status> {
        let patience = if self.roles.iter().any(|role| role.growth > LINEAR) { 1 } else { 8 };
        let varying = self.roles.iter().filter(|role| role.growth > 0).count();
        let large = Rational::from(&self.radius * RADIUS);
        for length in 1..varying {
            let member = &self.members[index];
            if member.failures <= patience
                || member.sufficient_prefixes.iter().any(|prefix| *prefix == point[..length])
            {
                continue;
            }
            let later =
                self.roles[length..].iter().map(|role| if role.minimise { large.clone() } else { -&large });
            let lenient: Vec<Rational> = point[..length].iter().cloned().chain(later).collect();
            if self.learn(index, point, Probe::Instead(&lenient))? == Some(true) {
                return Ok(true);
            }
            self.members[index].sufficient_prefixes.push(point[..length].to_vec());
        }
        Ok(false)
    }

    /// Gives whether there is a model that rules out `point`, or `None` if that stays open.
    fn learn(&mut self, index: usize, point: &[Rational], probe: Probe) -> Result<Option<bool>, Status> {
        let (tried, margin) = match probe {
            Probe::Plain => (point, Integer::ZERO),
            Probe::Beyond(doublings) => (point, Integer::ONE << doublings),
            Probe::Ray => (point, &self.radius * MARGIN_PER_RADIUS),
            Probe::Instead(other) => (other, self.radius.clone()),
        };
        let (margin, is_ray) = (&margin, matches!(probe, Probe::Ray | Probe::Instead(_)));
        let (member, holes) = (&mut self.members[index], &self.holes);
        let (root, none) = (member.root.instance, Integer::ZERO);
        let value = |hole: Hole| {
            tried[holes.iter().position(|&other| other == hole).expect("it is being solved")].clone()
        };
        let relations = |encoder: &Encoder| {
            let open = encoder.inequalities.iter().filter(|inequality| !inequality.factors.is_empty());
            open.map(|inequality| {
                inequality.relation(value, if inequality.instance == root { margin } else { &none })
            })
            .collect()
        };
        member.prover.effort = match margin.is_zero() {
            _ if self.problems[0].is_advice => EFFORT / 100,
            true => EFFORT,
            false => EFFORT / 8,
        };
        match member.prover.search_with(member.violation, &relations)? {
            Search::Impossible => return Ok(Some(false)),
            Search::GaveUp => return Ok(None),
            Search::Model { can_go_deeper } => self.can_go_deeper |= can_go_deeper,
        }
        let mut learned = Envelope::new(&mut member.prover, root, holes, point).learn(member.violation)?;
        if learned.constraint.holds(point) {
            if !margin.is_zero() {
                return Ok(None);
            }
            learned.constraint = Constraint::truth(false);
        }
        self.has_weak_constraint |= learned.is_weak;
        self.diagnose(index, &learned)?;
        self.constraints.push((learned.constraint, is_ray));
        Ok(Some(true))
    }

    /// Keeps the model's story in case it is the last. A clause with no holes may be refuted by it.
    fn diagnose(&mut self, index: usize, learned: &LearnedConstraint) -> Result<(), Status> {
        let (problem, Member { prover, root, .. }) = (&self.problems[index], &mut self.members[index]);
        let concrete = problem
            .clauses
            .iter()
            .filter(|(clause, _)| clause.expr.holes().is_empty())
            .filter_map(|(_, index)| *index);
        for clause in concrete {
            let replay = |input| {
                self.group.refuter.replay(
                    problem.function,
                    Target::Clause(clause),
                    input,
                    MUCH_FUEL,
                    self.deadline,
                )
            };
            if let Some(counterexample) = prover.input(root).and_then(replay) {
                return Err(Status::refuted(counterexample));
            }
        }
        let subject = self.group.subject;
        let lacks_bound = |id: &FunctionId| {
            !self
                .group
                .knowledge
                .of(*id)
                .clauses
                .iter()
                .any(|clause| clause.resources.iter().any(|r| problem.resources.contains(r)))
        };
        let culprit =
            learned.unbounded.iter().map(|&index| prover.encoder.instances[index].function).find(lacks_bound);
        let mut from_outside = false;
        for reached in prover.encoder.outside_calls.clone() {
            from_outside |= prover.holds(reached)?;
        }
        let mut reason = match culprit {
            Some(callee) if subject[callee].helper.is_some() => {
                "it applies a closure whose cost has no bound".into()
            }
            Some(callee) => {
                format!("it calls `{}`, whose cost has no proved bound", subject.program[callee].name)
            }
            None if from_outside => "it may apply a closure from outside, whose cost is unknown".into(),
            None if self.holes.is_empty() => {
                "the bound is not inductive, and no counterexample was found".into()
            }
            None => "no constants make the template inductive".to_owned(),
        };
        for check in prover.encoder.checks.clone() {
            if prover.holds(check.fails)? {
                reason = self.group.describe_hazard(&check);
            }
        }
        self.last_doubt = Doubt { reason, path: prover.path()?, ..Doubt::default() };
        Ok(())
    }
}
