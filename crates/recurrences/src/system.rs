//! A group as a transition system. That engine finds what no potential here can say: exponentials, roots, and loops
//! with several phases.

use quod_its::{
    Bound, Condition, Location, Options, Poly, Question, Resource, System, Tag, Transition, analyse,
};

use crate::Unknown;
use crate::ledger::{Ledger, Price, Priced};
use crate::potential::Factor;
use crate::relation::input;

const EFFORT: u64 = 12_000_000;
const COST: Resource = Resource(0);

impl Ledger<'_, '_> {
    fn transition(&self, member: usize, priced: &Priced) -> Option<Transition> {
        let (members, guard) = (&self.group.members, &priced.run.guard);
        let mut transition = Transition::new(Location(member as u32), Location(members.len() as u32), Tag(0));
        transition.guard.extend(guard.atoms().iter().cloned().map(Condition::NonNegative));
        for (var, limit, args) in &priced.balance.limits {
            let exact =
                |factor: &Factor| Some(factor.at(args).form().clone()).filter(|form| guard.entails(form));
            let term = |(factors, times): &(Vec<Factor>, _)| {
                factors.iter().try_fold(Poly::from(Clone::clone(times)), |all, it| Some(all * exact(it)?))
            };
            let limit: Option<Poly> = limit.0.iter().map(term).sum();
            transition
                .guard
                .extend(limit.map(|limit| Condition::NonNegative((limit - Poly::from(*var)).tightened())));
        }
        let (mut cost, mut targets) = (Bound::positive(&priced.run.cost), vec![]);
        for (made, price) in priced.calls() {
            let args = &made.call.args;
            match price {
                Price::Free => {}
                Price::Known(known) => {
                    cost = cost + known.bound.substitute(|var| args.get(var.index() as usize))?
                }
                &Price::Member(callee) => {
                    let live = &self.group.slice.inputs[&members[callee].id];
                    let updates =
                        (0..args.len()).filter(|&at| live[at]).map(|at| (input(at), args[at].clone()));
                    targets.push(quod_its::Target {
                        location: Location(callee as u32),
                        updates: updates.collect(),
                    });
                }
            }
        }
        if !targets.is_empty() {
            transition.targets = targets;
        }
        Some(transition.costing(COST, cost))
    }

    pub fn as_system(&self) -> Result<Option<Bound>, Unknown> {
        let runs = self
            .runs
            .iter()
            .enumerate()
            .flat_map(|(member, runs)| runs.iter().map(move |priced| (member, priced)));
        let transitions: Option<Vec<_>> = runs
            .filter(|it| !it.1.is_covered)
            .map(|(member, priced)| self.transition(member, priced))
            .collect();
        let Some(transitions) = transitions else { return Ok(None) };
        let inputs = self.group.members[0].relation.inputs.iter().enumerate();
        let naturals = inputs.filter(|(_, dimension)| dimension.is_natural).map(|(at, _)| input(at).into());
        let precondition = self.context.iter().cloned().chain(naturals).map(Condition::NonNegative).collect();
        let system = System { start: Location(0), precondition, transitions, largest_constant: None };
        let deadline = self.engine.deadline.borrow().clone();
        match analyse(
            &system,
            &[Question::Total(COST)],
            &Options { effort: EFFORT, ..Options::default() },
            &deadline,
        )
        .answers
        .remove(0)
        {
            Ok(proved) => {
                let count = self.group.members[0].relation.inputs.len();
                Ok(Some(proved.bound).filter(|bound| bound.variables().iter().all(|&var| var < input(count))))
            }
            Err(quod_its::Unknown::Expired(limit)) => Err(Unknown::Expired(limit)),
            Err(quod_its::Unknown::Refused(why)) => Err(Unknown::Internal(why)),
            Err(_) => Ok(None),
        }
    }
}
