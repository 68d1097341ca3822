//! Refutes a small claim about a large graph of terms, by lemmas on demand (after Brummayer and Biere, JSAT 2009).
//!
//! A term starts as free bits, and is tied to its arguments only once a model needs it. So the work follows the part
//! of the graph that the claim rests on. Every step abstracts, so only a refutation counts.

use std::rc::Rc;

use dashu::base::BitTest;
use rustc_hash::{FxHashMap, FxHashSet};

use super::blast::is_quadratic;
use super::circuit::{Circuit, Gate, Wire};
use super::facts::{Facts, NEAR};
use super::sat::Sat;
use super::{Op, Term, Terms, Width};

/// How many equations with a choice on one side are split into cases, in place of comparing bits.
const MAX_SPLITS: usize = 600;
const CHOICE_DEPTH: u32 = 5;

/// What gives meaning to variables and [applications](Op::Apply).
pub trait Theory {
    /// The arena of the query.
    fn terms(&mut self) -> &mut Terms;
    /// True formulas about a variable or an application. The `deep` ones are asked for only if the others fail.
    fn lemmas(&mut self, term: Term, deep: bool) -> Vec<Term>;
}

/// The most work for one query.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Of the circuit.
    pub gates: usize,
    /// Of the SAT solver.
    pub conflicts: u64,
    /// Of refinement.
    pub rounds: u32,
}

/// How a query within a budget has ended.
pub enum Attempt {
    /// It is unsatisfiable.
    Refuted,
    /// A model of the last abstraction, as the values of the terms that it needed, if they fit.
    Model(FxHashMap<Term, u64>),
    /// The budget ran out. If this formula, which has no applications, is unsatisfiable then so is the query.
    Hard(Term),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Only the facts that share terms with the claim.
    Near,
    Deep,
    AllFacts,
    /// Products, quotients and floats get their circuits.
    Circuits,
}

struct Search<'a, T> {
    theory: &'a mut T,
    facts: &'a Facts,
    circuit: Circuit,
    sat: Sat,
    wires: FxHashMap<Term, Rc<[Wire]>>,
    /// Terms whose bits are free.
    opaque: FxHashSet<Term>,
    /// Opaque terms whose arguments have bits, and that are tied to their like by congruence.
    applied: FxHashSet<Term>,
    /// Terms that were defined by a simpler one.
    rewritten: FxHashMap<Term, Term>,
    /// What the claim has been seen to rest on.
    near: FxHashSet<Term>,
    /// The claim and the lemmas, which are followed all the way down, and the formulas that are only assumed.
    roots: Vec<Term>,
    assumed: Vec<Term>,
    /// The lemmas of each term, which matter only while the term does.
    lemmas: FxHashMap<Term, Vec<Term>>,
    deepened: FxHashSet<Term>,
    taken: FxHashSet<u32>,
    splits: usize,
    /// How many terms there were at the start.
    age: usize,
    stage: Stage,
}

/// What one model needs.
#[derive(Default)]
struct Needs {
    seen: FxHashSet<Term>,
    opaque: Vec<Term>,
    facts: Vec<u32>,
}

/// Tries to show that `claim` and `context` contradict the facts.
pub fn refute<T: Theory>(
    theory: &mut T,
    facts: &Facts,
    context: Term,
    claim: Term,
    budget: Budget,
) -> Attempt {
    let mut search = Search {
        age: theory.terms().count(),
        theory,
        facts,
        circuit: Circuit::default(),
        sat: Sat::default(),
        wires: FxHashMap::default(),
        opaque: FxHashSet::default(),
        applied: FxHashSet::default(),
        rewritten: FxHashMap::default(),
        near: FxHashSet::default(),
        roots: vec![if claim == Terms::TRUE { context } else { claim }],
        assumed: vec![context],
        lemmas: FxHashMap::default(),
        deepened: FxHashSet::default(),
        taken: FxHashSet::default(),
        splits: 0,
        stage: Stage::Near,
    };
    search.assert(claim);
    search.assert(context);
    facts.about(Terms::FALSE).iter().for_each(|&fact| search.take(fact));
    let attempt = search.run(budget);
    let (gates, conflicts) = (search.circuit.gates.len(), search.sat.conflicts);
    tracing::trace!(
        gates,
        conflicts,
        facts = search.taken.len(),
        refuted = matches!(attempt, Attempt::Refuted),
        "lemmas on demand"
    );
    attempt
}

/// Whether it only moves or fixes bits.
fn is_wiring(terms: &Terms, term: Term) -> bool {
    match terms.op(term) {
        Op::Shl | Op::LShr | Op::AShr | Op::And => terms.signed(terms.arg(term, 1)).is_some(),
        op => matches!(op, Op::Not | Op::Resize | Op::SignResize),
    }
}

/// The condition of a choice between words that is not far below a term.
fn nearest_choice(terms: &Terms, term: Term, depth: u32) -> Option<Term> {
    let args = terms.args(term).iter().filter(|&&arg| depth > 0 && terms.width(arg) != Width::BOOL);
    let own = args.clone().filter(|&&arg| terms.op(arg) == Op::Ite).max().map(|&arg| terms.arg(arg, 0));
    own.or_else(|| {
        args.filter(|&&arg| !matches!(terms.op(arg), Op::Apply(_)))
            .find_map(|&arg| nearest_choice(terms, arg, depth - 1))
    })
}

fn cofactor(terms: &mut Terms, term: Term, condition: Term, arm: usize, depth: u32) -> Term {
    match terms.op(term) {
        Op::Ite if terms.arg(term, 0) == condition => terms.arg(term, arm),
        _ if depth == 0 => term,
        _ => terms.map_args(term, |terms, arg| cofactor(terms, arg, condition, arm, depth - 1)),
    }
}

/// A term as a choice between its cases, if one of those is a term that existed before `age`. That is so where a
/// pass has moved an operation across a `phi`.
fn cases(terms: &mut Terms, term: Term, age: usize, levels: u32) -> Option<Term> {
    let condition = nearest_choice(terms, term, CHOICE_DEPTH).filter(|_| levels > 0)?;
    let [a, b] = [1, 2].map(|arm| cofactor(terms, term, condition, arm, CHOICE_DEPTH));
    let mut is_known = |case: Term| {
        Terms::age(case) < age
            || terms.signed(case).is_some()
            || cases(terms, case, age, levels - 1).is_some()
    };
    (a != term && b != term && (is_known(a) || is_known(b))).then(|| terms.ite(condition, a, b))
}

/// What is known of a quotient or a remainder without its circuit.
fn division_lemmas(terms: &mut Terms, term: Term) -> Vec<Term> {
    let &[a, b] = terms.args(term) else { return vec![] };
    match terms.op(term) {
        op @ (Op::SDiv | Op::SRem) => {
            let (either, unsigned) =
                (terms.or(a, b), terms.binary(if op == Op::SDiv { Op::UDiv } else { Op::URem }, a, b));
            let (is_signed, is_same) = (terms.is_negative(either), terms.eq(term, unsigned));
            vec![terms.or(is_signed, is_same)]
        }
        op @ (Op::UDiv | Op::URem) => {
            let (by_zero, grows) = (terms.is_zero(b), terms.ult(a, term));
            let is_below = if op == Op::URem { terms.ult(term, b) } else { Terms::TRUE };
            let is_small = terms.and_not(is_below, grows);
            vec![terms.or(by_zero, is_small)]
        }
        _ => vec![],
    }
}

impl<T: Theory> Search<'_, T> {
    fn run(&mut self, budget: Budget) -> Attempt {
        for round in 0..budget.rounds {
            if self.circuit.gates.len() > budget.gates {
                break;
            }
            let terms = &*self.theory.terms();
            match self.sat.solve(budget.conflicts, || terms.spend(64)) {
                Some(false) => return Attempt::Refuted,
                Some(true) => self.theory.terms().spend(self.circuit.gates.len() / 8),
                None => break,
            }
            if let Some(model) = self.refine(round, budget) {
                return Attempt::Model(model);
            }
        }
        Attempt::Hard(self.abstraction())
    }

    /// Rules out the current model, or gives it if nothing is left to do that.
    fn refine(&mut self, round: u32, budget: Budget) -> Option<FxHashMap<Term, u64>> {
        loop {
            let Needs { seen, opaque, facts } = self.needs();
            let (applied, plain): (Vec<Term>, Vec<Term>) =
                opaque.iter().partition(|one| self.applied.contains(one));
            let congruences = self.congruences(&applied);
            let is_deep = |term: &&Term| self.stage >= Stage::Deep && !self.deepened.contains(term);
            let deep: Vec<Term> = applied.iter().filter(is_deep).copied().collect();
            let is_due = |term: &Term| {
                self.stage == Stage::Circuits
                    && !matches!(self.theory.terms().op(*term), Op::Var(_) | Op::Apply(_))
            };
            let heavy: Vec<Term> = applied.iter().copied().filter(is_due).collect();
            let deep: Vec<(Term, Vec<Term>)> =
                deep.into_iter().map(|one| (one, self.theory.lemmas(one, true))).collect();
            self.deepened.extend(deep.iter().map(|one| one.0));
            let has_lemmas = !congruences.is_empty() || deep.iter().any(|one| !one.1.is_empty());
            if facts.is_empty() && plain.is_empty() && heavy.is_empty() && !has_lemmas {
                self.stage = match self.stage {
                    Stage::Near => Stage::Deep,
                    Stage::Deep => Stage::AllFacts,
                    Stage::AllFacts => Stage::Circuits,
                    Stage::Circuits => {
                        return Some(
                            seen.into_iter().filter_map(|term| Some((term, self.word(term)?))).collect(),
                        );
                    }
                };
                continue;
            }
            facts.iter().for_each(|&fact| self.take(fact));
            for (owner, lemma) in congruences {
                self.learn(owner, vec![lemma]);
            }
            deep.into_iter().for_each(|(term, lemmas)| self.learn(term, lemmas));
            // Most claims follow from the facts with no look inside any atom.
            if round > 0 || facts.is_empty() {
                plain.into_iter().for_each(|term| self.expand(term, round / 3));
            }
            for term in heavy {
                if self.circuit.gates.len() <= budget.gates {
                    self.tie(term, 0);
                }
            }
            return None;
        }
    }

    fn needs(&mut self) -> Needs {
        let mut needs = Needs::default();
        for index in 0..self.roots.len() {
            self.follow(self.roots[index], &mut needs);
        }
        let (mut pending, mut seen, mut atoms) = (self.assumed.clone(), FxHashSet::default(), vec![]);
        while let Some(term) = pending.pop() {
            if needs.seen.contains(&term) || !seen.insert(term) {
            } else if self.theory.terms().is_connective(term) {
                self.justify(term, &mut pending);
            } else if self.stage >= Stage::AllFacts || self.touches(term, NEAR) {
                atoms.push(term);
            }
        }
        atoms.into_iter().for_each(|atom| self.follow(atom, &mut needs));
        if self.stage >= Stage::AllFacts {
            needs.facts = (0..self.facts.count() as u32).collect();
        }
        needs.facts.retain(|fact| !self.taken.contains(fact));
        needs
    }

    fn touches(&mut self, term: Term, depth: u32) -> bool {
        let node = self.theory.terms().node(term);
        self.near.contains(&term) || depth > 0 && node.args().iter().any(|&arg| self.touches(arg, depth - 1))
    }

    fn follow(&mut self, root: Term, needs: &mut Needs) {
        let mut pending = vec![root];
        while let Some(term) = pending.pop() {
            if self.theory.terms().signed(term).is_some() || !needs.seen.insert(term) {
                continue;
            }
            self.near.insert(term);
            needs.facts.extend(self.facts.about(term).iter().filter(|fact| !self.taken.contains(fact)));
            pending.extend(self.lemmas.get(&term).into_iter().flatten());
            if self.opaque.contains(&term) {
                needs.opaque.push(term);
            }
            if !self.opaque.contains(&term) || self.applied.contains(&term) {
                self.justify(term, &mut pending);
            }
        }
    }

    /// Adds the arguments that explain the term's value.
    fn justify(&mut self, term: Term, found: &mut Vec<Term>) {
        let node = self.theory.terms().node(term);
        let (args, is_true) = (node.args(), |term: Term| self.sat.value(self.wires[&term][0]));
        match node.op {
            _ if let Some(&simpler) = self.rewritten.get(&term) => found.push(simpler),
            Op::And | Op::Or if node.width == Width::BOOL && is_true(term) == (node.op == Op::Or) => {
                let decides = args.iter().filter(|&&arg| is_true(arg) == is_true(term));
                found.extend(decides.min_by_key(|arg| !self.near.contains(arg)));
            }
            Op::Ite => found.extend([args[0], args[2 - usize::from(is_true(args[0]))]]),
            _ => found.extend(args),
        }
    }

    fn word(&self, term: Term) -> Option<u64> {
        let wires = self.wires.get(&term).filter(|wires| wires.len() <= 64)?;
        Some(wires.iter().rev().fold(0, |high, &wire| high << 1 | u64::from(self.sat.value(wire))))
    }

    /// For terms with equal arguments in the model and different values, that this cannot be.
    fn congruences(&mut self, applied: &[Term]) -> Vec<(Term, Term)> {
        let (mut first, mut found) = (FxHashMap::default(), vec![]);
        for &term in applied {
            let node = self.theory.terms().node(term);
            let bits =
                |term: &Term| self.wires[term].iter().map(|&wire| self.sat.value(wire)).collect::<Vec<_>>();
            let mut args: Vec<(Vec<bool>, Term)> = node.args().iter().map(|arg| (bits(arg), *arg)).collect();
            if node.op.commutes() {
                args[..2].sort();
            }
            let (values, args): (Vec<_>, Vec<_>) = args.into_iter().unzip();
            let (other, others) = first.entry((node.op, node.width, values)).or_insert((term, args.clone()));
            if bits(other) != bits(&term) {
                let terms = self.theory.terms();
                let equal: Vec<Term> = args.iter().zip(&*others).map(|(&a, &b)| terms.eq(a, b)).collect();
                let (equal, same) = (terms.all(equal), terms.eq(term, *other));
                found.push((term, terms.implies(equal, same)));
            }
        }
        found
    }

    fn learn(&mut self, owner: Term, lemmas: Vec<Term>) {
        lemmas.iter().for_each(|&lemma| self.assert(lemma));
        self.lemmas.entry(owner).or_default().extend(lemmas);
    }

    fn take(&mut self, fact: u32) {
        if self.taken.insert(fact) {
            let (condition, claim) = self.facts.get(fact as usize);
            let formula = self.theory.terms().implies(condition, claim);
            self.assert(formula);
            self.assumed.push(formula);
        }
    }

    fn assert(&mut self, formula: Term) {
        let wire = self.bits(formula, 0)[0];
        self.encode();
        self.sat.add_clause(&[wire]);
    }

    fn is_uninterpreted(&mut self, term: Term) -> bool {
        let terms = self.theory.terms();
        match terms.op(term) {
            Op::Mul | Op::UMulOverflows | Op::SMulOverflows => {
                terms.word(terms.arg(term, 1)).is_none_or(|factor| factor.count_ones() > 4)
            }
            op => is_quadratic(op) || matches!(op, Op::Var(_) | Op::Apply(_) | Op::Float(_)),
        }
    }

    /// The wires of a term. If it is new, so many levels of it are defined at once.
    fn bits(&mut self, term: Term, depth: u32) -> Rc<[Wire]> {
        if let Some(known) = self.wires.get(&term) {
            return known.clone();
        }
        let terms = self.theory.terms();
        let width = terms.bits(term);
        let is_wiring = terms.is_connective(term) || is_wiring(terms, term);
        let wires: Rc<[Wire]> = if let Some(value) = terms.unsigned(term) {
            (0..width as usize).map(|bit| Wire::LOW.negated_if(value.bit(bit))).collect()
        } else if is_wiring {
            self.define(term, depth)
        } else if depth > 0 && !self.is_uninterpreted(term) {
            self.define(term, depth - 1)
        } else {
            self.opaque.insert(term);
            (0..width).map(|bit| self.circuit.add(Gate::Input(term, bit))).collect()
        };
        self.wires.insert(term, wires.clone());
        wires
    }

    fn define(&mut self, term: Term, depth: u32) -> Rc<[Wire]> {
        let terms = self.theory.terms();
        let (node, width) = (terms.node(term), terms.bits(term));
        let choice = node.args().iter().copied().filter(|&arg| terms.op(arg) == Op::Ite).max();
        let (simpler, depth) = match (node.op, choice) {
            (Op::Float(op), _) => (terms.expand_float(op, node.args()), u32::MAX),
            (Op::Eq, Some(choice)) if self.splits < MAX_SPLITS => {
                self.splits += 1;
                let other = node.args()[usize::from(node.args()[0] == choice)];
                let [a, b] = [1, 2].map(|arm| terms.eq(terms.arg(choice, arm), other));
                (terms.ite(terms.arg(choice, 0), a, b), depth + 1)
            }
            _ if self.splits < MAX_SPLITS
                && !terms.is_connective(term)
                && node.op != Op::Ite
                && !is_wiring(terms, term) =>
            {
                let cases = cases(terms, term, self.age, 2);
                self.splits += usize::from(cases.is_some());
                (cases.unwrap_or(term), depth + u32::from(cases.is_some()))
            }
            _ => (term, depth),
        };
        // The simpler term may be this one again, in which case its arguments define it.
        if simpler != term && self.rewritten.insert(term, simpler).is_none() {
            return self.bits(simpler, depth);
        }
        self.rewritten.remove(&term);
        let args: Vec<_> = node.args().iter().map(|&arg| self.bits(arg, depth)).collect();
        self.circuit.operator(node.op, width as usize, &args).into()
    }

    fn expand(&mut self, term: Term, depth: u32) {
        if !self.is_uninterpreted(term) {
            return self.tie(term, depth);
        }
        self.applied.insert(term);
        self.theory.terms().node(term).args().iter().for_each(|&arg| _ = self.bits(arg, 0));
        self.encode();
        if matches!(self.theory.terms().op(term), Op::Var(_) | Op::Apply(_)) {
            let (mut lemmas, terms) = (self.theory.lemmas(term, false), self.theory.terms());
            lemmas.extend(cases(terms, term, self.age, 2).map(|cases| terms.eq(term, cases)));
            self.learn(term, lemmas);
        } else {
            let lemmas = division_lemmas(self.theory.terms(), term);
            self.learn(term, lemmas);
        }
    }

    fn tie(&mut self, term: Term, depth: u32) {
        self.opaque.remove(&term);
        let (free, defined) = (self.wires[&term].clone(), self.define(term, depth));
        self.encode();
        for (&a, &b) in free.iter().zip(&*defined) {
            self.sat.add_clause(&[a, !b]);
            self.sat.add_clause(&[!a, b]);
        }
    }

    /// Gives the solver the gates that are new (Tseitin, 1968).
    fn encode(&mut self) {
        self.theory.terms().spend(self.circuit.gates.len() - self.sat.variables());
        while let Some(&gate) = self.circuit.gates.get(self.sat.variables()) {
            let out = Wire(2 * self.sat.variables() as u32);
            self.sat.add_variable();
            let clauses: &[&[Wire]] = match gate {
                Gate::Low => &[&[!out]],
                Gate::Input(..) => &[],
                Gate::And(a, b) => &[&[!out, a], &[!out, b], &[out, !a, !b]],
                Gate::Xor(a, b) => &[&[!out, a, b], &[!out, !a, !b], &[out, !a, b], &[out, a, !b]],
            };
            clauses.iter().for_each(|clause| self.sat.add_clause(clause));
        }
    }

    /// All that was asserted, with a variable for each term that was not looked into.
    fn abstraction(&mut self) -> Term {
        let terms = self.theory.terms();
        let asserted = self.roots.iter().chain(&self.assumed).chain(self.lemmas.values().flatten());
        let formula = terms.all(asserted.copied());
        let mut variables = FxHashMap::default();
        for term in terms.cone(&[formula]) {
            let is_far = self.opaque.contains(&term) && !self.near.contains(&term);
            if is_far || matches!(terms.op(term), Op::Apply(_)) {
                variables.insert(term, terms.var(terms.width(term)));
            }
        }
        terms.substitute(formula, &mut variables)
    }
}
