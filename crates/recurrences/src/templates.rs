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

struct Guesser<'g> {
    member: &'g Member,
    /// The calls within the group, each with what holds before it.
    calls: Vec<(&'g Guard, &'g Call)>,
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
        self.calls.iter().copied().filter(|(_, call)| call.callee == self.member.id)
    }

    fn seed(&mut self, live: &[bool], branches: bool) {
        let inputs = &self.member.relation.inputs;
        let mut forms: Vec<Poly> =
            (0..live.len()).filter(|&at| live[at] && inputs[at].is_norm).map(|at| input(at).into()).collect();
        let mut doubling = vec![];
        for &(guard, call) in &self.calls {
            let seen = guard.linear().project(&|var| !var.is_temporary());
            let written = guard.atoms().iter().filter(|atom| atom.degree() == 1 && is_on_state(atom));
            for atom in written.chain(seen.atoms()) {
                let form = atom + &Poly::ONE;
                let is_own = call.callee == self.member.id;
                let falls = !is_own || guard.entails(&(atom - &at(&form, &call.args)));
                if falls
                    && (self.member.has_number(atom) || form.constant().sign() < 0)
                    && !forms.contains(&form)
                {
                    forms.push(form);
                }
                for var in atom.variables().filter(|&var| is_own && slope(atom, var).sign() < 0) {
                    let next = &call.args[var.index() as usize];
                    if guard.entails(&next.plus(&(-2).into(), &var.into()))
                        && guard.entails(&(next - &Poly::ONE))
                    {
                        let limit = atom
                            .plus(&-slope(atom, var), &var.into())
                            .with_constant(atom.constant().clone().max(Ratio::ZERO));
                        doubling.push(Factor::Gap(limit.scaled(&2.into()), var.into()));
                    }
                }
            }
        }
        // A tree of calls has leaves, which a difference of two factors can pay for.
        let lowered = Vec::from_iter(forms.iter().filter(|_| branches).map(|form| form - &Poly::ONE));
        let lowered = lowered
            .into_iter()
            .filter(|form| self.member.has_number(form) || *form.constant() == Ratio::NEG_ONE);
        for form in forms.iter().cloned().chain(lowered).collect::<Vec<_>>() {
            let halves = |(guard, call): (&Guard, &Call)| {
                let next = at(&form, &call.args);
                !guard.entails(&-&next) && guard.entails(&form.plus(&(-2).into(), &next))
            };
            if self.own_calls().any(halves) {
                self.add(Factor::Log(form.clone()));
            }
            self.add(Factor::Clamp(form));
        }
        doubling.into_iter().for_each(|gap| self.add(gap));
    }

    /// Adds what could cover a factor that a run must pay for.
    fn cover(&mut self, guard: &Guard, debit: &Factor) {
        let is_covered = |own: &Factor| {
            own.is_log() == debit.is_log() && !matches!(own, Factor::Gap(..)) && {
                let room = own.form() - debit.form();
                room.as_constant().is_some() || guard.entails(&room)
            }
        };
        if debit.form().degree() > 1 || self.factors.iter().any(is_covered) || guard.entails(&-debit.form()) {
            return;
        }
        let mut ceilings = guard.ceilings(debit.form());
        ceilings.sort_by_key(|form| form.terms().len());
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
        let calls =
            started.flat_map(|run| Some((&run.guard, &*run.calls.last()?.call))).filter(|it| is_inner(it.1));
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
            for (guard, call) in guessers[caller].calls.clone() {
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
