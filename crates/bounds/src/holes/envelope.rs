//! Turns a model that breaks one candidate into a constraint on all candidates.
//!
//! A cost grows with the costs of its calls. So along the model's path, each call's cost is replaced by its
//! bound, which is linear in the holes, and everything else by its value in the model.

use quod_math::dashu::base::Abs;
use quod_math::lp::Form;
use quod_math::{Integer, Rational};
use quod_smt::SolverError;
use quod_smt::logic::{Node, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use super::constraint::Constraint;
use crate::encode::Hole;
use crate::prover::Prover;

const MAX_ALTERNATIVES: usize = 8;

pub struct Envelope<'e, 'k> {
    prover: &'e mut Prover<'k>,
    root: usize,
    holes: &'e [Hole],
    candidate: &'e [Rational],
    /// For a call's cost or value: the inequalities of its contract that hold it, and its coefficient in each.
    anchors: FxHashMap<Term, Vec<(usize, Integer)>>,
    used: FxHashSet<usize>,
    limits: FxHashMap<(Term, bool), Vec<Form>>,
    /// The root's inequalities that have holes, by their truth.
    claims: FxHashMap<Term, usize>,
    has_claim: FxHashMap<Term, bool>,
}

pub struct LearnedConstraint {
    pub constraint: Constraint,
    /// A hypothesis could not be substituted, so the constraint rules out little more than the candidate.
    pub is_weak: bool,
    /// The calls on the path whose cost nothing bounds.
    pub unbounded: Vec<usize>,
}

impl<'e, 'k> Envelope<'e, 'k> {
    pub fn new(
        prover: &'e mut Prover<'k>,
        root: usize,
        holes: &'e [Hole],
        candidate: &'e [Rational],
    ) -> Self {
        let (mut anchors, mut claims) = (FxHashMap::<Term, Vec<_>>::default(), FxHashMap::default());
        for (index, inequality) in prover.encoder.inequalities.iter().enumerate() {
            let instance = &prover.encoder.instances[inequality.instance];
            if inequality.instance == root {
                claims.insert(inequality.truth, index);
                continue;
            }
            for (term, coefficient) in prover.encoder.terms.as_sum(inequality.rest).terms {
                if term == instance.value || instance.costs.iter().any(|&(_, cost)| cost == term) {
                    anchors.entry(term).or_default().push((index, coefficient));
                }
            }
        }
        Envelope {
            prover,
            root,
            holes,
            candidate,
            anchors,
            used: FxHashSet::default(),
            limits: FxHashMap::default(),
            claims,
            has_claim: FxHashMap::default(),
        }
    }

    pub fn learn(mut self, violation: Term) -> Result<LearnedConstraint, SolverError> {
        self.prefetch()?;
        let mut ways_out = vec![self.demand(violation, false)?];
        for index in 0..self.prover.encoder.inequalities.len() {
            let inequality = &self.prover.encoder.inequalities[index];
            let is_on_values = self.prover.encoder.instances[inequality.instance].costs.is_empty();
            let (truth, reached) = (inequality.truth, inequality.reached);
            if is_on_values
                && inequality.instance != self.root
                && !inequality.factors.is_empty()
                && !self.used.contains(&index)
                && self.prover.holds(reached)?
            {
                let (form, holds) = (self.at_model(index)?, self.prover.holds(truth)?);
                ways_out.push(Constraint::at_most_zero(if holds { self.opposite(&form) } else { form }));
            }
        }
        let encoder = &self.prover.encoder;
        let is_bounded = |cost: Term| {
            self.anchors.get(&cost).into_iter().flatten().any(|(index, _)| self.used.contains(index))
        };
        let is_open = |cost: Term| {
            self.limits.contains_key(&(cost, true))
                && !is_bounded(cost)
                && !encoder.definitions.contains_key(&cost)
        };
        let unbounded = (0..encoder.instances.len())
            .filter(|&index| encoder.instances[index].costs.iter().any(|&(_, cost)| is_open(cost)))
            .collect();
        Ok(LearnedConstraint {
            is_weak: ways_out.len() > 1,
            constraint: Constraint::junction(false, ways_out),
            unbounded,
        })
    }

    /// Reads in one exchange all that the walk may ask for.
    fn prefetch(&mut self) -> Result<(), SolverError> {
        let encoder = &self.prover.encoder;
        let mut pending: Vec<Term> =
            self.claims.values().map(|&index| encoder.inequalities[index].rest).collect();
        let mut wanted = vec![];
        for inequality in &encoder.inequalities {
            wanted.extend(
                [inequality.truth, inequality.reached, inequality.rest]
                    .into_iter()
                    .chain(inequality.factors.iter().map(|&(_, factor)| factor)),
            );
        }
        let mut seen = FxHashSet::default();
        while let Some(term) = pending.pop() {
            match &encoder.terms[term] {
                _ if !seen.insert(term) => {}
                Node::Int(_) => {}
                Node::Sum(sum) => pending.extend(sum.terms.iter().map(|&(summand, _)| summand)),
                &Node::Ite([condition, yes, no]) => {
                    wanted.push(condition);
                    pending.extend([yes, no]);
                }
                _ => {
                    wanted.push(term);
                    for &(guard, definition) in encoder.definitions.get(&term).into_iter().flatten() {
                        wanted.push(guard);
                        pending.push(definition);
                    }
                }
            }
        }
        self.prover.prefetch(wanted)
    }

    fn depends_on_claims(&mut self, term: Term) -> bool {
        if let Some(&known) = self.has_claim.get(&term) {
            return known;
        }
        let node = &self.prover.encoder.terms[term];
        let is_connective = matches!(node, Node::Not(_) | Node::And(_) | Node::Or(_) | Node::Ite(_));
        let children: Vec<Term> = node.children().filter(|_| is_connective).collect();
        let depends = self.claims.contains_key(&term)
            || children.into_iter().any(|child| self.depends_on_claims(child));
        *self.has_claim.entry(term).or_insert(depends)
    }

    /// What the holes must satisfy for `term` to be `wanted` here.
    fn demand(&mut self, term: Term, wanted: bool) -> Result<Constraint, SolverError> {
        self.prover.deadline.check()?;
        if let Some(&index) = self.claims.get(&term) {
            let factors = self.factors_at_model(index)?;
            let base = if wanted { factors } else { self.opposite(&factors) };
            let limits = self.limit(self.prover.encoder.inequalities[index].rest, wanted)?;
            return Ok(Constraint::junction(
                false,
                limits.iter().map(|limit| Constraint::at_most_zero(base.plus(&Rational::ONE, limit))),
            ));
        }
        if !self.depends_on_claims(term) {
            return Ok(Constraint::truth(self.prover.holds(term)? == wanted));
        }
        Ok(match self.prover.encoder.terms[term].clone() {
            Node::Not(inner) => self.demand(inner, !wanted)?,
            Node::Ite([condition, yes, no]) => {
                let mut side = |taken, branch| {
                    Ok::<_, SolverError>(Constraint::junction(
                        true,
                        [self.demand(condition, taken)?, self.demand(branch, wanted)?],
                    ))
                };
                Constraint::junction(false, [side(true, yes)?, side(false, no)?])
            }
            node => {
                let parts =
                    node.children().map(|part| self.demand(part, wanted)).collect::<Result<Vec<_>, _>>()?;
                Constraint::junction(matches!(node, Node::And(_)) == wanted, parts)
            }
        })
    }

    /// At most 0 where `form` is clearly above 0.
    fn opposite(&self, form: &Form) -> Form {
        Form::constant(Rational::ONE / Rational::from(1000)).plus(&Rational::NEG_ONE, form)
    }

    fn factors_at_model(&mut self, index: usize) -> Result<Form, SolverError> {
        let mut terms = vec![];
        for (hole, factor) in self.prover.encoder.inequalities[index].factors.clone() {
            let position = self.holes.iter().position(|&other| other == hole).expect("it is being solved");
            terms.push((position, self.prover.number(factor)?.into()));
        }
        Ok(Form::new(terms, Rational::ZERO))
    }

    fn at_model(&mut self, index: usize) -> Result<Form, SolverError> {
        let constant = self.prover.number(self.prover.encoder.inequalities[index].rest)?.into();
        Ok(Form { constant, ..self.factors_at_model(index)? })
    }

    /// Upper limits of `term`, or with `upper` false, of its negation. A proof may use any one of them.
    fn limit(&mut self, term: Term, upper: bool) -> Result<Vec<Form>, SolverError> {
        if let Some(known) = self.limits.get(&(term, upper)) {
            return Ok(known.clone());
        }
        // A definition can lead back to its own symbol.
        self.limits.insert((term, upper), vec![]);
        let constant = |value: Integer| Form::constant(if upper { value } else { -value }.into());
        let mut limits = vec![];
        match self.prover.encoder.terms[term].clone() {
            Node::Int(value) => limits.push(constant(value)),
            Node::Ite([condition, yes, no]) => {
                let taken = if self.prover.holds(condition)? { yes } else { no };
                limits = self.limit(taken, upper)?;
            }
            Node::Sum(sum) => {
                limits.push(constant(sum.constant));
                for (summand, coefficient) in sum.terms {
                    let (parts, factor) = (
                        self.limit(summand, upper == (coefficient > Integer::ZERO))?,
                        Rational::from(coefficient.abs()),
                    );
                    limits = self.pruned(
                        limits
                            .iter()
                            .flat_map(|so_far| parts.iter().map(|part| so_far.plus(&factor, part)))
                            .collect(),
                    );
                }
            }
            _ => {
                let value = self.prover.number(term)?;
                for (index, coefficient) in self.anchors.get(&term).cloned().unwrap_or_default() {
                    let inequality = &self.prover.encoder.inequalities[index];
                    let (truth, reached) = (inequality.truth, inequality.reached);
                    if (coefficient > Integer::ZERO) == upper
                        && self.prover.holds(reached)?
                        && self.prover.holds(truth)?
                    {
                        self.used.insert(index);
                        limits.push(constant(value.clone()).plus(
                            &(Rational::NEG_ONE / Rational::from(coefficient.abs())),
                            &self.at_model(index)?,
                        ));
                    }
                }
                for (guard, definition) in
                    self.prover.encoder.definitions.get(&term).cloned().unwrap_or_default()
                {
                    if self.prover.holds(guard)? {
                        limits.extend(self.limit(definition, upper)?);
                    }
                }
                limits.extend(limits.is_empty().then(|| constant(value)));
            }
        }
        let limits = self.pruned(limits);
        self.limits.insert((term, upper), limits.clone());
        Ok(limits)
    }

    /// Of limits that differ only in their constant the least is enough. Beyond that, the most promising stay.
    fn pruned(&self, mut limits: Vec<Form>) -> Vec<Form> {
        limits.sort_by_cached_key(|limit| limit.at(|hole| &self.candidate[hole]));
        let mut kept: Vec<Form> = vec![];
        for limit in limits {
            if kept.len() < MAX_ALTERNATIVES && kept.iter().all(|other| other.terms != limit.terms) {
                kept.push(limit);
            }
        }
        kept
    }
}
