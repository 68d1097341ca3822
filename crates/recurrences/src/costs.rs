//! The cost of a relation, by the methods in turn: potentials, amortised potentials, tables, and transition systems.

use std::rc::Rc;

use quod_its::{Bound, Growth, Poly};

use crate::engine::{Engine, optional};
use crate::group::Group;
use crate::ledger::{Ledger, Price, Priced};
use crate::potential::{Class, Factor, Potential};
use crate::relation::{Call, Code, RelationId};
use crate::runs::End;
use crate::{Link, Unknown, effort};

const CLASSES: [Class; 11] =
    [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (3, 0), (3, 1), (4, 0)];
const MOST_AMORTISED: usize = 10;

pub struct Cost {
    /// Callers pay any one, if it has this form. All are of one class.
    pub potentials: Vec<Rc<Potential>>,
    /// It may grow more slowly than the potential.
    pub bound: Bound,
    pub cause: Vec<Link>,
    /// It, or what it calls, has a recursion that divides and is at least linear all the same.
    pub may_halve: bool,
    pub calls_supplied: bool,
    pub sizes_fit: bool,
}

impl Link {
    fn of(call: &Call, is_recursive: bool) -> Link {
        Link { span: call.span, callee: call.named, is_recursive }
    }
}

impl Unknown {
    pub(crate) fn through(mut self, call: &Call) -> Unknown {
        if let Unknown::Recursion(links) | Unknown::Size(links) = &mut self {
            links.insert(0, Link::of(call, false));
        }
        self
    }
}

impl Ledger<'_, '_> {
    /// A call within the group, in the user's code if one is.
    fn recursion(&self) -> Option<Link> {
        let inner =
            self.all_runs().flat_map(Priced::calls).filter(|(_, price)| matches!(price, Price::Member(_)));
        let is_in_library = |call: &Call| {
            call.named.is_some_and(|id| self.engine.program[id].module == quod_ir::LIBRARY_MODULE)
        };
        inner
            .map(|(made, _)| &made.call)
            .min_by_key(|call| is_in_library(call))
            .map(|call| Link::of(call, true))
    }

    /// The classes that are worth a try.
    pub fn classes(&self) -> impl Iterator<Item = Class> + use<> {
        let of_run = |priced: &Priced| {
            let multiplies = priced.balance.guard.atoms().iter().any(|atom| atom.degree() > 1);
            let blowup = priced
                .balance
                .limits
                .iter()
                .map(|it| it.1.class().0)
                .fold(1 + usize::from(multiplies), usize::max);
            let prices = priced.balance.prices.iter().map(|price| price.0.class());
            let (degree, logs) = prices.max().unwrap_or_default().max((priced.balance.cost.degree(), 0));
            ((degree + logs.min(1)) * blowup, logs)
        };
        let (degree, logs) = self.all_runs().map(of_run).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        let most = if self.recursion().is_some() {
            (degree + 1).max(2) + usize::from(self.runs.len() > 1)
        } else {
            degree
        };
        // More sizes make large programs, and seldom lower a higher class.
        let highest = if self.engine.variant.is_rich { (1, 1) } else { (most, logs + 1) };
        CLASSES.into_iter().filter(move |&class| class <= highest && class.1 <= logs + 1)
    }

    fn total(&self, has_leftovers: bool, below: Option<Class>) -> Result<Vec<Potential>, Unknown> {
        if self.known().any(|(_, cost)| cost.potentials.is_empty()) {
            return Ok(vec![]);
        }
        let classes = self
            .classes()
            .filter(|&class| below.is_none_or(|below| class < below) && (!has_leftovers || class <= (2, 0)));
        self.search(
            &self.balances(|priced| !priced.is_covered),
            &self.templates(has_leftovers),
            classes,
            None,
        )
    }

    /// Whether a callee with a cost has a result that matters, and so could leave some potential on it.
    fn could_amortise(&self) -> bool {
        self.runs.iter().enumerate().any(|(at, runs)| {
            let member = &self.group.members[at];
            runs.iter().any(|priced| {
                let live = self.group.slice.live(
                    self.engine,
                    member.id,
                    &member.relation,
                    &member.relation.paths()[priced.run.path],
                );
                priced.calls().any(|(made, price)| {
                    matches!(price, Price::Known(cost) if cost.bound.as_constant().is_none()) && {
                        let callee = self.engine.relation(made.call.callee);
                        let holds = |at: usize| {
                            callee.outputs[at].is_norm || callee.carried.iter().any(|it| it.1 == at)
                        };
                        made.call.results.iter().enumerate().any(|(at, var)| live.contains(var) && holds(at))
                    }
                })
            })
        })
    }

    fn explain(&self) -> Unknown {
        let wrapped = self.all_runs().find_map(|priced| priced.run.wraps_at);
        self.engine.overflow.set(wrapped.or(self.engine.overflow.get()));
        let is_unlimited = |priced: &Priced, factor: Factor| {
            priced.balance.limits.is_empty() && priced.run.guard.ceilings(factor.form()).is_empty()
        };
        let unlimited = self.all_runs().find_map(|priced| {
            priced.calls().find_map(|(made, price)| {
                let Price::Known(cost) = price else { return None };
                let mut factors = cost.potentials.first().into_iter().flat_map(|it| it.factors());
                factors
                    .any(|factor| is_unlimited(priced, factor.at(&made.call.args)))
                    .then(|| Link::of(&made.call, false))
            })
        });
        match (unlimited, self.recursion()) {
            (None, Some(link)) => Unknown::Recursion(vec![link]),
            (link, _) => Unknown::Size(link.into_iter().chain(self.cause()).take(1).collect()),
        }
    }

    /// The group's own recursion, and then the way to the dearest call.
    fn cause(&self) -> Vec<Link> {
        let dearest = self
            .known()
            .filter(|(_, cost)| cost.bound.as_constant().is_none())
            .max_by_key(|(_, cost)| cost.bound.growth());
        let inner = dearest
            .into_iter()
            .flat_map(|(made, cost)| [Link::of(&made.call, false)].into_iter().chain(cost.cause.clone()));
        self.recursion().into_iter().chain(inner).collect()
    }
}

impl Engine<'_> {
    pub fn cost(&self, id: RelationId, context: &[Poly]) -> Result<Rc<Cost>, Unknown> {
        self.known.costs.get((id, context.into()), || self.find_cost(id, context).map(Rc::new))
    }

    fn find_cost(&self, id: RelationId, context: &[Poly]) -> Result<Cost, Unknown> {
        let group = self.group(id)?;
        let ledger = Ledger::new(self, &group, context, true)?;
        let mut cost = Cost {
            potentials: vec![],
            bound: Bound::zero(),
            cause: ledger.cause(),
            may_halve: ledger.known().any(|it| it.1.may_halve),
            calls_supplied: group.members.iter().any(|it| it.relation.calls_supplied)
                || ledger.known().any(|it| it.1.calls_supplied),
            sizes_fit: ledger.sizes_fit || ledger.known().any(|it| it.1.sizes_fit),
        };
        let tabled = ledger.tabled()?;
        let mut best = ledger.total(false, tabled.as_ref().map(Potential::class))?;
        best.extend(tabled.filter(|_| best.is_empty()));
        let is_loop = |code| matches!(code, Code::Loop(..));
        let is_recursive = ledger.recursion().is_some() || is_loop(group.members[0].relation.code);
        if is_recursive && best.first().is_none_or(|it| it.class() > (1, 0)) && ledger.could_amortise() {
            let below = best.first().map(Potential::class);
            if let Some(Some((amortised, sizes_fit))) =
                optional(effort::apart(|| self.amortised(id, context, below)))?
            {
                (best, cost.sizes_fit) = (amortised, cost.sizes_fit || sizes_fit);
            }
        }
        let is_odd = |priced: &Priced| {
            priced.run.divides || priced.run.guard.atoms().iter().any(|atom| atom.degree() > 1)
        };
        let is_beyond =
            |cost: &Cost| cost.potentials.first().is_none_or(|it| it.bound().growth() > cost.bound.growth());
        let may_improve = |best: &Potential| {
            best.class() >= (1, 0) && is_recursive && ledger.all_runs().any(is_odd)
                || ledger.known().any(|it| is_beyond(it.1))
        };
        let mut other = vec![];
        if !self.variant.is_rich {
            other.extend(if best.is_empty() { effort::apart(|| ledger.exponential())? } else { None });
            if best.first().map_or(other.is_empty() || ledger.all_runs().any(is_odd), may_improve) {
                other.extend(ledger.as_system()?);
            }
        }
        let bounds = best.iter().take(1).map(Potential::bound).chain(other);
        cost.bound = bounds.min_by_key(Bound::growth).ok_or_else(|| ledger.explain())?;
        let is_chain = ledger
            .all_runs()
            .all(|it| it.prices.iter().filter(|price| matches!(price, Price::Member(_))).count() < 2);
        let is_its_own = ledger.known().all(|it| it.1.bound.growth() < cost.bound.growth());
        cost.may_halve |= is_recursive
            && is_chain
            && is_its_own
            && cost.bound.growth() == Growth::LINEAR
            && ledger.all_runs().any(|it| it.run.divides);
        tracing::debug!(code = ?group.members[0].relation.code, ?context, ?best, "cost");
        Ok(Cost { potentials: best.into_iter().map(Rc::new).collect(), ..cost })
    }

    /// Solves it together with what it calls.
    fn amortised(
        &self,
        id: RelationId,
        context: &[Poly],
        below: Option<Class>,
    ) -> Result<Option<(Vec<Potential>, bool)>, Unknown> {
        let members = self.reach(id, |other| {
            self.relation(other).key.is_none() && !self.relation(other).outputs.is_empty()
                || self.component(id).members.contains(&other)
        });
        if members.len() > MOST_AMORTISED {
            return Ok(None);
        }
        let group = Group::new(self, &members, &vec![false; self.relation(id).outputs.len()])?;
        let ledger = Ledger::new(self, &group, context, true)?;
        let sizes_fit = ledger.sizes_fit || ledger.known().any(|it| it.1.sizes_fit);
        Ok(Some((ledger.total(true, below)?, sizes_fit)).filter(|found| !found.0.is_empty()))
    }

    /// A polynomial above a natural output, and whether it takes sizes to fit an `Int`.
    pub fn size(&self, id: RelationId, output: usize) -> Result<(Rc<Potential>, bool), Unknown> {
        self.known.sizes.get((id, output), || {
            let relation = self.relation(id);
            let group = Group::new(
                self,
                &self.cycle(id),
                &(0..relation.outputs.len()).map(|at| at == output).collect(),
            )?;
            let ledger = Ledger::new(self, &group, &[], false)?;
            let mut templates = ledger.templates(true);
            templates.iter_mut().for_each(|factors| factors.retain(|factor| !factor.is_log()));
            let owed =
                templates[1].iter().position(|it| *it == Factor::Clamp(relation.output(output).into()));
            let balances = ledger.balances(|priced| matches!(priced.run.end, End::Returns(_)));
            let found = ledger.search(
                &balances,
                &templates,
                [(1, 0), (2, 0), (3, 0)],
                Some(owed.ok_or(Unknown::TooLarge)?),
            )?;
            found
                .into_iter()
                .next()
                .map(|potential| (potential.into(), ledger.sizes_fit))
                .ok_or(Unknown::Size(vec![]))
        })
    }
}
