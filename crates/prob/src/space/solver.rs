//! Splits a space by a condition and weighs both sides. Only the factors that the condition touches are measured
//! again: by listing their points, by counting or volume, or else by an estimate.

use std::sync::Arc;

use quod_count::exact::Counter;
use quod_count::sampled::{Atom, Comparison, Node, Tape, Term, Terms};
use quod_count::{Budget, Stop};
use quod_math::Rational;
use rustc_hash::FxHashMap;

use super::gaussian::Projection;
use super::{Domain, Factor, Space, linear, listing};
use crate::exec::Function;
use crate::mass::{Circuit, Gate, Mass, float};
use crate::value::Value;

/// What one count or enumeration may cost before sampling takes over, in steps.
const FIRST_PATIENCE: u64 = 250_000_000;
const LEAST_PATIENCE: u64 = 2_000_000;
/// The most points that a factor keeps in a list.
const MOST_LISTED: f64 = 1e6;

pub enum Split {
    Always(bool),
    /// Where it holds, and where it does not.
    Either(Box<[Space; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Counting,
    Enumeration,
    Volume,
}

pub struct Solver {
    pub terms: Terms,
    pub circuit: Circuit,
    pub budget: Budget,
    pub methods: std::collections::BTreeSet<Method>,
    /// Small draws and small operands of a division fork at once. Many more paths then start, but they can merge.
    pub enumerates: bool,
    pub could_enumerate: bool,
    /// No variable is retired, so each is numbered as it is introduced, and a path keeps all its conditions.
    pub keeps_variables: bool,
    /// A rounded float, such as `sqrt(0.5)` in a program with no reals, was the chance of a `flip`.
    pub rounded: bool,
    /// The term for each operation on constants that gives no fraction.
    pub constants: FxHashMap<(Function, Value, Value), Term>,
    /// A count that takes more steps than this is put off, so that the other methods get their turn first.
    pub allowance: u64,
    pub bad_input: Option<&'static str>,
    counter: Counter,
    clauses: FxHashMap<Factor, Option<Factor>>,
    patience: u64,
}

type Sides = [Option<Factor>; 2];

impl Solver {
    pub fn new(budget: Budget, circuit: Circuit, enumerates: bool, is_real: bool) -> Solver {
        Solver {
            terms: Terms::new(is_real),
            circuit,
            budget,
            methods: Default::default(),
            enumerates,
            could_enumerate: false,
            keeps_variables: false,
            rounded: false,
            constants: FxHashMap::default(),
            allowance: u64::MAX,
            bad_input: None,
            counter: Counter::default(),
            clauses: FxHashMap::default(),
            patience: FIRST_PATIENCE,
        }
    }

    /// Meters work that cannot stop halfway. The next look at the deadline catches up with it.
    pub fn charge(&mut self, steps: usize) {
        let _ = self.budget.spend(steps);
    }

    pub fn bytes(&self) -> usize {
        self.terms.bytes() + self.circuit.bytes + 1000 * self.clauses.len() + 500 * self.constants.len()
    }

    pub fn new_variable(&mut self, space: &mut Space, domain: Domain) -> Term {
        let domains = Arc::make_mut(&mut space.domains);
        let index = domains.iter().position(Option::is_none).unwrap_or(domains.len());
        let integer = matches!(domain, Domain::Integers(..));
        domains.resize(domains.len().max(index + 1), None);
        domains[index] = Some(domain);
        self.charge(20 + index);
        self.terms.add(Node::Variable { index: index as u32, integer })
    }

    /// The whole probability of a space.
    pub fn mass(&mut self, space: &Space) -> Mass {
        let mut mass = space.mass.clone();
        space
            .factors
            .iter()
            .filter_map(|factor| factor.clause)
            .for_each(|clause| self.circuit.times(&mut mass, clause));
        mass
    }

    pub fn split(&mut self, space: &Space, atom: Atom) -> Result<Split, Stop> {
        let reached = self.terms.reachable([atom.left, atom.right]);
        self.budget.spend(150 + 10 * reached.len())?;
        let variables = reached.iter().filter_map(|&term| match self.terms[term] {
            Node::Variable { index, .. } => Some(index),
            _ => None,
        });
        let parts = parts_touched(space, variables.collect());
        let parent = joined(&parts);
        for (known, holds) in [(atom, true), (atom.negated(), false)] {
            if parent.atoms.binary_search(&known).is_ok() {
                return Ok(Split::Always(holds));
            }
        }
        let sides = match [atom, atom.negated()].map(|atom| linear::constrained(&self.terms, &parent, atom)) {
            [Some(yes), Some(no)] => self.measure(&parts, &parent, atom, [yes, no])?,
            sides => sides,
        };
        Ok(match sides {
            [Some(yes), Some(no)] => {
                Split::Either(Box::new([yes, no].map(|side| replaced(space, &parent, side))))
            }
            [yes, _] => Split::Always(yes.is_some()),
        })
    }

    fn measure(
        &mut self,
        parts: &[Arc<Factor>],
        parent: &Factor,
        atom: Atom,
        mut sides: [Factor; 2],
    ) -> Result<Sides, Stop> {
        let nonempty = |sides: [Factor; 2]| sides.map(|side| (!side.measure.is_zero()).then_some(side));
        if sides.iter().all(|side| side.atoms.is_empty()) {
            self.methods.insert(if parent.is_discrete() { Method::Counting } else { Method::Volume });
            return Ok(nonempty(sides));
        }
        let reached =
            self.terms.reachable(parent.atoms.iter().chain([&atom]).flat_map(|atom| [atom.left, atom.right]));
        self.budget.spend(10 * reached.len())?;
        let is_exact = parts.iter().all(|part| part.clause.is_none());
        let is_linear = is_exact && linear::is_linear(&self.terms, &reached, parent);
        // One side is measured, and the other is what is left of the parent.
        let easier = match atom.comparison {
            Comparison::Equal => usize::from(!atom.holds),
            _ => usize::from(sides[1].atoms.len() < sides[0].atoms.len()),
        };
        let candidates = if parent.is_discrete() { listing::candidates(parts) } else { f64::INFINITY };
        let mut measure = None;
        if candidates <= MOST_LISTED {
            // Neither method is always cheaper, so the counter gets a part of what the list would cost.
            let steps = (candidates as u64) * reached.len() as u64 / 4;
            if is_linear && steps > 60 * (reached.len() as u64).pow(2) {
                measure = self.linear_measure(&sides[easier], steps)?;
            }
            if measure.is_none()
                && let Some(points) = listing::split(&self.terms, parts, parent, atom, &mut self.budget)?
            {
                self.methods.insert(Method::Enumeration);
                for (side, points) in sides.iter_mut().zip(points) {
                    (side.measure, side.points) =
                        (Rational::from(points.len() / parent.variables.len()), Some(points.into()));
                }
                return Ok(nonempty(sides));
            }
        }
        if measure.is_none() {
            measure = self.exactly(&sides[easier], is_linear, reached.len())?;
        }
        if let Some(measure) = measure {
            let rest = if is_exact {
                Some(&parent.measure - &measure)
            } else {
                self.exactly(&sides[1 - easier], false, reached.len())?
            };
            if let Some(rest) = rest {
                (sides[easier].measure, sides[1 - easier].measure) = (measure, rest);
                return Ok(nonempty(sides));
            }
        }
        let [yes, no] = sides;
        Ok([self.estimated(yes)?, self.estimated(no)?])
    }

    fn linear_measure(&mut self, factor: &Factor, steps: u64) -> Result<Option<Rational>, Stop> {
        let measure = match self
            .budget
            .attempt(steps, |budget| linear::measure(&self.terms, factor, &mut self.counter, budget))
        {
            Err(Stop::Memory) => None,
            other => other?,
        };
        self.methods.extend(measure.is_some().then_some(if factor.is_discrete() {
            Method::Counting
        } else {
            Method::Volume
        }));
        Ok(measure)
    }

    /// `None` if it would take too long.
    fn exactly(&mut self, factor: &Factor, is_linear: bool, cost: usize) -> Result<Option<Rational>, Stop> {
        let before = self.budget.spent();
        let to_enumerate =
            if factor.is_discrete() { float(&factor.box_size()) * cost as f64 / 2.0 } else { f64::INFINITY };
        let mut measure = None;
        if is_linear {
            let steps =
                if factor.is_discrete() { self.patience.min(to_enumerate as u64) } else { self.patience / 4 };
            measure = self.linear_measure(factor, steps.min(self.allowance))?;
            if measure.is_none() && steps > self.allowance {
                return Err(Stop::Work);
            }
        }
        if measure.is_none() && to_enumerate <= self.patience as f64 {
            measure = listing::count(&self.terms, factor, &mut self.budget)?.map(Rational::from);
            self.methods.insert(Method::Enumeration);
        }
        // A program with one hard count gets it. One with thousands moves on to sampling.
        let waste = (self.budget.spent() - before) / if measure.is_some() { 4 } else { 1 };
        if waste > LEAST_PATIENCE / 4 {
            self.patience = self.patience.saturating_sub(waste).max(LEAST_PATIENCE);
        }
        Ok(measure)
    }

    /// The factor with its clause, or `None` if intervals show that it has no solution.
    fn estimated(&mut self, factor: Factor) -> Result<Option<Factor>, Stop> {
        if let Some(known) = self.clauses.get(&factor) {
            return Ok(known.clone());
        }
        let compile = |factor: &Factor| factor.tape(&self.terms).map_err(|_| Stop::Unbounded);
        let (mut tape, mut result) = (compile(&factor)?, None);
        if let Some(hull) = tape.hull() {
            let mut tight = factor.clone();
            if tight
                .variables
                .iter_mut()
                .zip(hull)
                .fold(false, |any, ((_, domain), side)| shrink(domain, side) | any)
            {
                tape = compile(&tight)?;
            }
            if let Some(projection) = Projection::of(&self.terms, &tight) {
                let clause = projection.clause(&mut self.terms, &tight);
                tape = Tape::compile(&self.terms, &clause).map_err(|_| Stop::Unbounded)?;
            }
            let clause: Gate = self.circuit.clause(tape, &self.budget.deadline);
            let estimator = self.circuit.estimator(clause);
            self.budget.spend(2000 + estimator.effort() as usize / 5)?;
            if !estimator.is_refuted() {
                result = Some(Factor { measure: tight.box_size(), clause: Some(clause), ..tight });
            }
        }
        self.clauses.insert(factor, result.clone());
        Ok(result)
    }
}

/// Cuts a domain down to a range that holds all solutions, if that makes it far smaller.
fn shrink(domain: &mut Domain, to: quod_math::Interval) -> bool {
    let ends = [to.low, to.high].map(|end| Rational::try_from(end).ok());
    let (Some([low, high]), [Some(from), Some(to)]) = (domain.ends(), ends) else { return false };
    let (from, to) = (from.max(low), to.min(high));
    if from >= to || (&to - &from) * Rational::from(16) > domain.size() {
        return false;
    }
    let whole = |end: &Rational| i64::try_from(end.floor()).expect("it is within the domain");
    *domain = if let Domain::Integers(..) = domain {
        Domain::Integers(whole(&from), whole(&to))
    } else {
        Domain::Uniform(from, to)
    };
    true
}

/// The factors with any of these variables, and a factor for each variable that is in none.
fn parts_touched(space: &Space, mut variables: Vec<u32>) -> Vec<Arc<Factor>> {
    let mut parts = vec![];
    for factor in &space.factors {
        if variables.extract_if(.., |variable| factor.position(*variable).is_some()).count() > 0 {
            parts.push(factor.clone());
        }
    }
    parts.extend(
        variables
            .into_iter()
            .map(|index| Arc::new(Factor::unconstrained(vec![(index, space.domain(index).clone())]))),
    );
    parts
}

fn joined(parts: &[Arc<Factor>]) -> Factor {
    let mut whole = Factor::unconstrained(vec![]);
    for part in parts {
        whole.variables.extend(part.variables.iter().cloned());
        whole.atoms.extend(&part.atoms);
        whole.measure *= &part.measure;
    }
    whole.variables.sort_by_key(|(index, _)| *index);
    whole.atoms.sort_unstable();
    whole
}

fn replaced(space: &Space, parent: &Factor, side: Factor) -> Space {
    let mut space = space.clone();
    space.mass.exact *= &side.measure / &parent.measure;
    for (index, domain) in
        side.variables.iter().zip(&parent.variables).filter(|(new, old)| new != old).map(|(new, _)| new)
    {
        Arc::make_mut(&mut space.domains)[*index as usize] = Some(domain.clone());
    }
    space.factors.retain(|factor| parent.position(factor.variables[0].0).is_none());
    if !side.atoms.is_empty() {
        let at = space.factors.partition_point(|factor| factor.variables[0].0 < side.variables[0].0);
        space.factors.insert(at, Arc::new(side));
    }
    space
}
