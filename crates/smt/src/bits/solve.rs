//! Decides a formula without quantifiers, by the cheapest procedure that works: rewriting, simulation,
//! case splits on shift amounts and powers of two, BDDs, and last Z3. All limits but the deadline count
//! steps, so that answers do not depend on the machine's load.

use dashu::integer::UBig;
use quod_report::Deadline;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bdd::{Bdd, Diagrams};
use super::blast::{Blaster, is_quadratic};
use super::circuit::{Assignment, Cone, Gate, Wire};
use super::integers::{self, View};
use super::{Op, Term, Terms, algebra, automaton};
use crate::{Answer, Pool, SolverError};

/// A variable that is missing is zero.
pub type Model = FxHashMap<Term, UBig>;

/// Whether a formula can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It does, with these values.
    Sat(Model),
    /// It cannot.
    Unsat,
    /// The effort or the time did not suffice.
    Unknown,
}

/// How hard to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Rewriting and testing.
    Glance,
    /// Everything that runs in this process.
    Local,
    /// Z3 too, until the deadline.
    Full,
}

/// Limits, in BDD steps, gate evaluations, or Z3's resource units.
pub(super) const BDD_STEPS: u64 = 400_000;
pub(super) const AUTOMATON_STEPS: u64 = 1_000_000;
const SPLIT_STEPS: u64 = 6_000_000;
const WORD_TESTS: usize = 4;
const CORNER_ROUNDS: usize = 64;
const MAX_SELECTOR_BITS: u32 = 4;
const ALIAS_STEPS: u64 = 2_000;
const CHEAP_EXHAUSTION: u64 = 20_000;
const MAX_EXHAUSTION: u64 = 60_000_000;
const INTEGER_WORK: u64 = 300_000;
const MAX_TRANSLATED_TERMS: usize = 400;

/// Decides formulas over bit vectors, by the cheapest method that can.
pub struct Engine<'a> {
    /// The arena of its formulas.
    pub terms: Terms,
    /// Which methods it may use.
    pub effort: Effort,
    /// Whether the variables may hold floats, and narrow ones their choices. It only steers the search.
    pub has_floats: bool,
    /// Why Z3 gave no answer, if it failed.
    pub failure: Option<String>,
    pub(super) pool: &'a Pool,
    pub(super) deadline: Deadline,
    pub(super) label: String,
    pub(super) blaster: Blaster,
    steps_left: u64,
}

fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::LShr | Op::AShr)
}

pub(super) fn model(assignment: Assignment) -> Outcome {
    let mut model = Model::default();
    assignment.into_iter().for_each(|(var, bit)| model.entry(var).or_default().set_bit(bit as usize));
    Outcome::Sat(model)
}

impl<'a> Engine<'a> {
    /// `label` names the dumps of solver sessions.
    pub fn new(terms: Terms, effort: Effort, pool: &'a Pool, deadline: &Deadline, label: &str) -> Engine<'a> {
        let (deadline, label) = (deadline.clone(), label.into());
        Engine {
            terms,
            effort,
            has_floats: false,
            failure: None,
            pool,
            deadline,
            label,
            blaster: Blaster::default(),
            steps_left: SPLIT_STEPS,
        }
    }

    pub(super) fn failed(&mut self, error: &SolverError) -> Outcome {
        self.failure = Some(error.to_string());
        Outcome::Unknown
    }

    /// The value of a term of fixed width.
    pub fn evaluate(&mut self, term: Term, model: &Model) -> UBig {
        let value =
            |terms: &mut Terms, var| (var, terms.int_like(model.get(&var).cloned().unwrap_or_default(), var));
        let values: Vec<_> =
            self.terms.vars_of(term).into_iter().map(|var| value(&mut self.terms, var)).collect();
        let constant = self.terms.replace(term, values);
        self.terms.unsigned(constant).expect("a term without variables folds")
    }

    /// Whether `formula` was shown to be unsatisfiable at every choice of widths.
    pub(super) fn refutes_everywhere(&mut self, formula: Term) -> bool {
        let formula = self.terms.propagate(formula, &mut vec![]);
        if formula <= Terms::TRUE {
            return formula == Terms::FALSE;
        }
        if self.effort == Effort::Full {
            return self.refutes_as_integers(formula);
        }
        if automaton::refutes(&self.terms, formula, &[], AUTOMATON_STEPS) {
            return true;
        }
        self.uses(formula, |op| is_quadratic(op) || op == Op::Shl) && {
            let linear = algebra::linearise(&mut self.terms, formula);
            let linear = self.terms.propagate(linear, &mut vec![]);
            automaton::refutes(&self.terms, linear, &[], AUTOMATON_STEPS)
        }
    }

    fn uses(&self, formula: Term, wanted: impl Fn(Op) -> bool) -> bool {
        self.terms.cone(&[formula]).into_iter().any(|term| wanted(self.terms.op(term)))
    }

    fn refutes_as_integers(&mut self, formula: Term) -> bool {
        if self.terms.cone(&[formula]).len() > MAX_TRANSLATED_TERMS {
            return false;
        }
        let (view, check) = match self.uses(formula, is_quadratic) {
            true => (View::Values, "(check-sat-using (then simplify propagate-values solve-eqs smt))"),
            false => (View::Bits, "(check-sat-using smt)"),
        };
        let mut solver = self.pool.solver(&self.label);
        solver.send(&format!("(set-option :rlimit {INTEGER_WORK})"));
        solver.send(&integers::translate(&self.terms, formula, view));
        // Non-linear arithmetic does not always heed the resource limit.
        let deadline = self.deadline.within(self.deadline.remaining() / 4);
        solver.check(check, &deadline) == Ok(Answer::Unsat)
    }

    /// Decides a formula of fixed widths.
    pub fn solve(&mut self, formula: Term) -> Outcome {
        if self.deadline.expired() {
            return Outcome::Unknown;
        }
        self.steps_left = SPLIT_STEPS;
        self.simplified(formula, |this, formula| {
            let is_linear = !this.uses(formula, |op| is_quadratic(op) || matches!(op, Op::Float(_)));
            match if is_linear { this.locally(formula, true) } else { this.nonlinear(formula) } {
                Outcome::Unknown if this.may_ask_z3() => this.ask_z3(formula, &[], 0),
                outcome => outcome,
            }
        })
    }

    pub(super) fn may_ask_z3(&self) -> bool {
        self.effort == Effort::Full && !self.deadline.expired()
    }

    /// Tries an abstraction before the large circuits. Its model counts if the formula agrees.
    fn nonlinear(&mut self, formula: Term) -> Outcome {
        let linear = algebra::linearise(&mut self.terms, formula);
        let carried_over = |this: &mut Self, outcome| match outcome {
            Outcome::Sat(model) if this.evaluate(formula, &model).is_zero() => None,
            Outcome::Unknown => None,
            decided => Some(decided),
        };
        self.steps_left = BDD_STEPS / 4;
        let abstracted = self.simplified(linear, |this, linear| this.locally(linear, true));
        let is_open = abstracted == Outcome::Unknown;
        self.steps_left = SPLIT_STEPS;
        let outcome = carried_over(self, abstracted).unwrap_or_else(|| self.locally(formula, true));
        if outcome != Outcome::Unknown || !self.may_ask_z3() {
            return outcome;
        }
        let abstracted = if is_open { self.ask_z3(linear, &[], 10 * INTEGER_WORK) } else { Outcome::Unknown };
        carried_over(self, abstracted).unwrap_or_else(|| {
            let has_floats = self.uses(formula, |op| matches!(op, Op::Float(_)));
            if !has_floats && self.refutes_as_integers(formula) { Outcome::Unsat } else { Outcome::Unknown }
        })
    }

    /// Evaluates the formula on a few values, for when its circuit is too large to simulate.
    fn test(&mut self, formula: Term) -> Outcome {
        let (vars, mut random) = (self.terms.vars_of(formula), fastrand::Rng::with_seed(1));
        for _ in 0..WORD_TESTS {
            let mut value = |bits: u32| {
                let mut value = UBig::ZERO;
                self.terms.spend(bits as usize / 16);
                (0..bits as usize).filter(|_| random.bool()).for_each(|bit| value.set_bit(bit));
                value
            };
            let model: Model = vars.iter().map(|&var| (var, value(self.terms.bits(var)))).collect();
            if !self.deadline.expired() && self.evaluate(formula, &model).is_one() {
                return Outcome::Sat(model);
            }
        }
        Outcome::Unknown
    }

    /// Simulates the formula on the special values of floats, which other tests seldom bring together.
    pub(super) fn try_corners(&mut self, formula: Term) -> Option<Outcome> {
        let wire = self.blaster.blast(&mut self.terms, formula)?;
        self.blaster.circuit.cone(wire, &self.terms).sample_corners(CORNER_ROUNDS, &self.terms).map(model)
    }

    /// Runs `decide` on the simplified formula, and extends its model to the eliminated variables.
    fn simplified(&mut self, formula: Term, decide: impl FnOnce(&mut Self, Term) -> Outcome) -> Outcome {
        let mut defined = vec![];
        let mut outcome = match self.terms.propagate(formula, &mut defined) {
            Terms::FALSE => Outcome::Unsat,
            Terms::TRUE => Outcome::Sat(Model::default()),
            formula => decide(self, formula),
        };
        if let Outcome::Sat(model) = &mut outcome {
            for (var, definition) in defined.into_iter().rev() {
                let value = self.evaluate(definition, model);
                model.insert(var, value);
            }
        }
        outcome
    }

    fn locally(&mut self, formula: Term, is_whole: bool) -> Outcome {
        if let Some(alias) =
            self.alias(formula).filter(|_| self.steps_left > 0 && self.effort > Effort::Glance)
        {
            self.steps_left = self.steps_left.saturating_sub(ALIAS_STEPS);
            for case in [alias, self.terms.not(alias)] {
                let case = self.terms.and(formula, case);
                match self.simplified(case, |this, case| this.locally(case, false)) {
                    Outcome::Unsat => {}
                    outcome => return outcome,
                }
            }
            return Outcome::Unsat;
        }
        if self.deadline.expired() {
            return Outcome::Unknown;
        }
        let gates_before = self.blaster.circuit.gates.len();
        let wire = self.blaster.blast(&mut self.terms, formula);
        let new_gates = self.blaster.circuit.gates.len().saturating_sub(gates_before);
        self.steps_left = self.steps_left.saturating_sub(100 + new_gates as u64);
        let cone = match wire {
            Some(Wire::LOW) => return Outcome::Unsat,
            Some(wire) => self.blaster.circuit.cone(wire, &self.terms),
            None if is_whole => return self.test(formula),
            None => return Outcome::Unknown,
        };
        let exhaust = |this: &Self| match cone.exhaust(&this.deadline) {
            Some(found) => found.map_or(Outcome::Unsat, model),
            None => Outcome::Unknown,
        };
        if cone.exhaustion_cost() <= CHEAP_EXHAUSTION {
            return exhaust(self);
        }
        if is_whole && let Some(found) = cone.sample(1 + cone.gates.len().min(8000) / 1000, &self.terms) {
            return model(found);
        }
        if self.effort == Effort::Glance || self.steps_left == 0 {
            return Outcome::Unknown;
        }
        if let Some((var, values)) = self.few_valued(formula) {
            return self.split(formula, var, values);
        }
        // A BDD step takes about as long as 16 gate evaluations.
        let steps = BDD_STEPS.min(self.steps_left).min(cone.exhaustion_cost() / 64);
        match self.by_diagrams(formula, &cone, &[], steps) {
            Outcome::Unknown if cone.exhaustion_cost() <= MAX_EXHAUSTION.min(16 * self.steps_left) => {
                self.steps_left -= cone.exhaustion_cost() / 16;
                exhaust(self)
            }
            outcome => outcome,
        }
    }

    pub(super) fn split(&mut self, formula: Term, var: Term, values: Vec<UBig>) -> Outcome {
        for value in values {
            let constant = self.terms.int_like(value.clone(), var);
            let case = self.terms.replace(formula, [(var, constant)]);
            match self.simplified(case, |this, case| this.locally(case, false)) {
                Outcome::Unsat => {}
                Outcome::Unknown => return Outcome::Unknown,
                Outcome::Sat(mut model) => {
                    model.insert(var, value);
                    return Outcome::Sat(model);
                }
            }
        }
        Outcome::Unsat
    }

    /// An equation for a wide variable that picks between narrow values, as an address picks a byte. Where it
    /// holds, the variable goes, and with it most other such equations.
    fn alias(&self, formula: Term) -> Option<Term> {
        let terms = &self.terms;
        let picks = terms
            .cone(&[formula])
            .into_iter()
            .rev()
            .filter(|&term| terms.op(term) == Op::Ite && terms.bits(term) <= 8);
        picks
            .map(|pick| terms.arg(pick, 0))
            .find(|&test| terms.definition(test).is_some_and(|(var, _)| terms.bits(var) >= 32))
    }

    /// The variables that steer shifts, products and counts, those of outer terms first.
    fn steering(&self, formula: Term, only_shifts: bool) -> Vec<Term> {
        let (mut found, mut seen) = (vec![], FxHashSet::default());
        for term in self.terms.cone(&[formula]).into_iter().rev() {
            let node = self.terms.node(term);
            let mut pending = match node.op {
                op if is_shift(op) => node.args()[1..].to_vec(),
                op if is_quadratic(op) && !only_shifts => node.args().to_vec(),
                _ => continue,
            };
            while let Some(term) = pending.pop() {
                match self.terms.op(term) {
                    _ if !seen.insert(term) => {}
                    Op::Var(_) => found.push(term),
                    Op::LeadingZeros | Op::TrailingZeros | Op::Popcount if only_shifts => {}
                    _ => pending.extend(self.terms.node(term).args()),
                }
            }
        }
        found
    }

    /// A steering variable to which the conjuncts that mention it alone leave few values.
    pub(super) fn few_valued(&mut self, formula: Term) -> Option<(Term, Vec<UBig>)> {
        let candidates = self.steering(formula, false);
        let conjuncts = if candidates.is_empty() { vec![] } else { self.terms.conjuncts(formula) };
        let supports: Vec<Vec<Term>> =
            conjuncts.iter().map(|&conjunct| self.terms.vars_of(conjunct)).collect();
        candidates.into_iter().find_map(|var| {
            let own = conjuncts.iter().zip(&supports).filter(|(_, support)| **support == [var]);
            let (domain, bits) = (self.terms.all(own.map(|(&conjunct, _)| conjunct)), self.terms.bits(var));
            let wire = self.blaster.blast(&mut self.terms, domain)?;
            let mut bdds = Diagrams::new(BDD_STEPS / 8);
            let allowed =
                diagram(&mut bdds, &self.blaster.circuit.cone(wire, &self.terms), |_, bit| bits - 1 - bit);
            let solutions =
                bdds.solutions(allowed, bits, 2 * bits as usize + 2).filter(|_| !bdds.exhausted())?;
            let value = |levels: Vec<u32>| {
                levels.into_iter().map(|level| UBig::ONE << (bits - 1 - level) as usize).sum()
            };
            Some((var, solutions.into_iter().map(value).collect()))
        })
    }

    /// Orders narrow selectors and shift amounts first, and interleaves the rest from the top bit down.
    pub(super) fn by_diagrams(
        &mut self,
        formula: Term,
        cone: &Cone,
        universals: &[Term],
        steps: u64,
    ) -> Outcome {
        let amounts = self.steering(formula, true);
        let selector_bits = if self.has_floats { MAX_SELECTOR_BITS } else { 1 };
        let mut order = cone.inputs.clone();
        order.sort_by_key(|&(var, bit)| {
            let leads = self.terms.bits(var) <= selector_bits || amounts.contains(&var);
            (!leads, std::cmp::Reverse(bit), var)
        });
        let levels: FxHashMap<(Term, u32), u32> = order.iter().copied().zip(0..).collect();
        let mut bdds = Diagrams::new(steps);
        let mut whole = diagram(&mut bdds, cone, |var, bit| levels[&(var, bit)]);
        if !universals.is_empty() {
            let bound = order.iter().zip(0..).filter(|((var, _), _)| universals.contains(var));
            let bound = bdds.levels(bound.map(|(_, level)| level));
            whole = !bdds.and_exists(!whole, Bdd::TRUE, bound);
        }
        self.steps_left = self.steps_left.saturating_sub(steps - bdds.steps_left());
        match whole {
            _ if bdds.exhausted() => Outcome::Unknown,
            Bdd::FALSE => Outcome::Unsat,
            _ => model(bdds.solution(whole).into_iter().map(|level| order[level as usize]).collect()),
        }
    }
}

/// The cone's output. Inputs that a conjunct fixes enter the other gates as constants.
fn diagram(bdds: &mut Diagrams, cone: &Cone, level: impl Fn(Term, u32) -> u32) -> Bdd {
    let mut values: Vec<Option<Bdd>> = vec![None; cone.gates.len()];
    let mut fixed = vec![];
    for wire in cone.conjuncts() {
        if let Gate::Input(var, bit) = cone.gates[wire.gate()] {
            fixed.push((level(var, bit), wire.is_negated()));
            values[wire.gate()] = Some(Bdd::TRUE.negated_if(wire.is_negated()));
        }
    }
    fn build(
        bdds: &mut Diagrams,
        cone: &Cone,
        wire: Wire,
        values: &mut [Option<Bdd>],
        level: &impl Fn(Term, u32) -> u32,
    ) -> Bdd {
        let value = values[wire.gate()].unwrap_or_else(|| match cone.gates[wire.gate()] {
            Gate::Low => Bdd::FALSE,
            Gate::Input(var, bit) => bdds.var(level(var, bit)),
            Gate::And(a, b) => match build(bdds, cone, a, values, level) {
                Bdd::FALSE => Bdd::FALSE,
                a => {
                    let b = build(bdds, cone, b, values, level);
                    bdds.and(a, b)
                }
            },
            Gate::Xor(a, b) => {
                let (a, b) = (build(bdds, cone, a, values, level), build(bdds, cone, b, values, level));
                bdds.xor(a, b)
            }
        });
        values[wire.gate()] = Some(value);
        value.negated_if(wire.is_negated())
    }
    let rest = build(bdds, cone, cone.output, &mut values, &level);
    fixed.sort_unstable();
    let cube = fixed.into_iter().rev().fold(Bdd::TRUE, |cube, (level, negated)| {
        let literal = bdds.var(level).negated_if(negated);
        bdds.and(cube, literal)
    });
    bdds.and(rest, cube)
}
