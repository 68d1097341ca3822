//! Guesses the factors of each relation's potential. Nothing here is trusted.
//!
//! They are the sizes of data, what the tests before a recursive call keep positive, and whatever is above the factors of
//! a callee.

use quod_its::Poly;
use quod_math::Ratio;

use crate::group::{Group, Member};
use crate::guard::{Guard, at, is_on_state, slope};
use crate::potential::Factor;
use crate::relation::{Call, input};
use crate::runs::{End, Run};
use crate::scenes::Balance;

const MOST_CLAMPS: usize = 10;
const MOST_LOGS: usize = 4;
/// Among such numbers, a step of one also halves or doubles.
const SMALL: i64 = 8;

struct Guesser<'g> {
    member: &'g Member,
    /// The calls within the group, each with what holds before it.
    calls: Vec<(&'g Run, &'g Call)>,
    factors: Vec<Factor>,
}

impl Guesser<'_> {
    fn add(&mut self, factor: Factor) {
        let (alike, most) = (
            self.factors.iter().filter(|it| it.is_log() == factor.is_log()),
            if factor.is_log() { MOST_LOGS } else { MOST_CLAMPS },
        );
        if alike.count() < most && factor.form().degree() == 1 && !self.factors.contains(&factor) {
            self.factors.push(factor);
        }
    }

    fn own_calls(&self) -> impl Iterator<Item = (&Guard, &Call)> {
        self.calls
            .iter()
            .map(|&(run, call)| (&run.guard, call))
            .filter(|(_, call)| call.callee == self.member.id)
    }

    fn seed(&mut self, live: &[bool], branches: bool) {
        let inputs = &self.member.relation.inputs;
        let mut forms: Vec<Poly> =
            (0..live.len()).filter(|&at| live[at] && inputs[at].is_norm).map(|at| input(at).into()).collect();
        let mut doubling = vec![];
        for &(run @ Run { guard, .. }, call) in &self.calls {
            let is_own = call.callee == self.member.id;
            let falls = |atom: &Poly| !is_own || guard.entails(&(atom - &at(atom, &call.args) - Poly::ONE));
            let mut tests: Vec<Poly> = run.tests().cloned().collect();
            guard.linear().solve_equations(&|var| var.is_temporary(), &mut Vec::from_iter(&mut tests));
            tests.retain(|atom| atom.degree() == 1 && is_on_state(atom) && self.member.has_number(atom));
            // What else the run knows, such as that an index is in range, serves only where no test of its own does.
            let is_stuck = !tests.iter().any(falls)
                && !forms.iter().any(|form| !self.member.has_number(form) && is_own && falls(form));
            let seen = guard.linear().project(&|var| !var.is_temporary());
            let is_least = |atom: &Poly| atom.terms().len() == 1 && (atom + &Poly::ONE).constant().sign() < 0;
            let others = seen
                .atoms()
                .iter()
                .filter(|atom| if self.member.has_number(atom) { is_stuck } else { is_least(atom) });
            for atom in &Vec::from_iter(tests.iter().map(Poly::tightened).chain(others.cloned())) {
                let form = atom + &Poly::ONE;
                if falls(atom) && !forms.contains(&form) {
                    forms.push(form);
                }
                for var in atom.variables().filter(|&var| is_own && slope(atom, var).sign() < 0) {
                    let next = &call.args[var.index() as usize];
                    let doubles = guard.entails(&next.plus(&(-2).into(), &var.into()))
                        && guard.entails(&(next - &Poly::ONE));
                    if doubles && !guard.entails(&(Poly::from(SMALL) - next)) {
                        let limit = atom
                            .plus(&-slope(atom, var), &var.into())
                            .with_constant(atom.constant().clone().max(Ratio::ZERO));
                        doubling.push(Factor::Gap(limit.scaled(&2.into()), var.into()));
                    }
                }
            }
        }
        let is_highest = |form: &Poly, all: &[Poly]| {
            all.iter().all(|other| other.terms() != form.terms() || other.constant() <= form.constant())
        };
        for form in forms.iter().filter(|form| is_highest(form, &forms)) {
            let lowered = form - &Poly::ONE;
            let halves = |form: &Poly| {
                self.own_calls().any(|(guard, call)| {
                    let next = at(form, &call.args);
                    !guard.entails(&(Poly::from(SMALL) - &next))
                        && guard.entails(&form.plus(&(-2).into(), &next))
                })
            };
            // Halves that round up need the lower one.
            let halved =
                (0..3).map(|by| form - &Poly::from(by)).filter(halves).take(1 + usize::from(branches));
            let mut chosen = Vec::from_iter(halved.map(Factor::Log));
            // A tree of calls has leaves, which the difference of two factors can pay for.
            let has_leaves =
                branches && (self.member.has_number(form) || forms.contains(&lowered) || !chosen.is_empty());
            chosen.extend([form.clone()].into_iter().chain(has_leaves.then_some(lowered)).map(Factor::Clamp));
            chosen.into_iter().for_each(|factor| self.add(factor));
        }
        doubling.into_iter().for_each(|gap| self.add(gap));
    }

    /// Adds what could cover a factor that a run must pay for.
    fn cover(&mut self, guard: &Guard, debit: &Factor) {
        let is_covered = |own: &Factor| {
            own.is_log() == debit.is_log() && !matches!(own, Factor::Gap(..)) && {
                let room = own.form() - debit.form();
                room.as_constant().is_some()
                    || guard.entails(&(room + Poly::from(if debit.is_log() { 0 } else { SMALL })))
            }
        };
        if debit.form().degree() > 1 || self.factors.iter().any(is_covered) || guard.entails(&-debit.form()) {
            return;
        }
        let mut ceilings = guard.ceilings(debit.form());
        ceilings.sort_by_key(|form| {
            (form.as_constant().is_none(), self.member.preference(form), form.terms().len())
        });
        if ceilings.first().is_some_and(|form| form.as_constant().is_some()) {
            return;
        }
        for form in ceilings.iter().take(2) {
            let form = form
                .with_constant(if debit.is_log() {
                    Ratio::ZERO
                } else {
                    form.constant().clone().min(Ratio::ZERO)
                })
                .tightened();
            if debit.is_log() {
                self.cover_log(form);
            } else if !self.member.has_number(&form) {
                form.variables()
                    .filter(|&var| slope(&form, var).sign() > 0)
                    .for_each(|var| self.add(Factor::Clamp(var.into())));
            } else if !self.factors.iter().any(|own| !own.is_log() && own.form().terms() == form.terms()) {
                self.add(Factor::Clamp(form.with_constant(Ratio::ZERO)));
            }
        }
    }

    /// A logarithm must not grow from call to call. If it would, that of a sum with what falls may not.
    fn cover_log(&mut self, form: Poly) {
        let is_steady = |form: &Poly| {
            self.own_calls().all(|(guard, call)| guard.entails(&(form - &at(form, &call.args))))
        };
        let others = self.factors.iter().filter(|it| !it.is_log()).map(|other| &form + other.form());
        let chosen = [form.clone()].into_iter().chain(others).find(is_steady).unwrap_or(form);
        self.add(Factor::Log(chosen));
    }
}

/// For each member. `balances` are those of its runs, and have what it owes to relations outside the group.
pub fn guess(group: &Group, runs: &[&[Run]], balances: &[Vec<Balance>]) -> Vec<Vec<Factor>> {
    let is_inner = |call: &Call| !call.is_free && group.position(call.callee).is_some();
    let mut guessers = vec![];
    for ((member, runs), balances) in group.members.iter().zip(runs).zip(balances) {
        let started = runs.iter().filter(|run| run.end == End::Calls && run.wraps_at.is_none());
        let calls = started.flat_map(|run| Some((run, &*run.calls.last()?.call))).filter(|it| is_inner(it.1));
        let mut guesser = Guesser { member, calls: calls.collect(), factors: vec![] };
        let branches =
            runs.iter().any(|run| run.calls.iter().filter(|made| is_inner(&made.call)).count() > 1);
        guesser.seed(&group.slice.inputs[&member.id], branches);
        for balance in balances {
            let known = balance
                .prices
                .iter()
                .map(|(price, args)| (price, args))
                .chain(balance.limits.iter().map(|it| (&it.1, &it.2)));
            let debits =
                known.flat_map(|(potential, args)| potential.factors().map(move |factor| factor.at(args)));
            let multiplied =
                balance.guard.atoms().iter().flat_map(Poly::terms).filter(|term| term.0.len() > 1);
            let own = multiplied
                .flat_map(|term| term.0.iter().flat_map(|&var| [var.into(), -Poly::from(var)]))
                .chain([balance.cost.clone()]);
            debits.chain(own.map(Factor::Clamp)).for_each(|debit| guesser.cover(&balance.guard, &debit));
        }
        guessers.push(guesser);
    }
    for _ in 0..=group.members.len().min(3) {
        for caller in (0..guessers.len()).rev() {
            for (Run { guard, .. }, call) in guessers[caller].calls.clone() {
                let callee = group.position(call.callee).expect("it is in the group");
                guessers[callee]
                    .factors
                    .clone()
                    .iter()
                    .filter(|it| callee != caller || !matches!(it, Factor::Gap(..)))
                    .for_each(|factor| {
                        guessers[caller].cover(guard, &factor.at(&call.args));
                    });
            }
        }
    }
    guessers.into_iter().map(|guesser| guesser.factors).collect()
}

/// The factors of what a member leaves to its caller: the sizes of its outputs, and for a loop its own factors after it.
pub fn guess_leftovers(group: &Group, member: &Member, own: &[Factor]) -> Vec<Factor> {
    let (relation, wanted) = (&member.relation, &group.slice.outputs[&member.id]);
    let sizes = (0..wanted.len()).filter(|&at| wanted[at] && relation.outputs[at].is_natural);
    let mut last: Vec<Poly> = (0..relation.inputs.len()).map(|at| input(at).into()).collect();
    relation
        .carried
        .iter()
        .filter(|it| wanted[it.1])
        .for_each(|&(at, output)| last[at] = relation.output(output).into());
    let after = own
        .iter()
        .filter(|factor| !factor.is_log() && member.has_number(factor.form()))
        .filter_map(|factor| Some(factor.at(&last)).filter(|after| after != factor));
    sizes.map(|at| Factor::Clamp(relation.output(at).into())).chain(after).collect()
}
