//! A group in one context, with the price of each call that leaves it, and the search for its potentials.
//!
//! A potential bounds the cost of every prefix of a run: it covers the run's own cost and the potentials of its calls,
//! and is never negative. So it also shows termination. With *leftovers*, a call hands some of it back on its results,
//! which is amortised analysis (Hoffmann, Aehlig and Hofmann, TOPLAS 2012).

use std::rc::Rc;

use quod_its::Poly;
use quod_math::{Linear, Ratio};
use rustc_hash::FxHashMap;

use crate::Unknown;
use crate::costs::Cost;
use crate::engine::{Engine, optional};
use crate::group::Group;
use crate::guard::Guard;
use crate::positivity::{Problem, Term, solve};
use crate::potential::{Class, Factor, Potential, class_of};
use crate::relation::{RelationId, input};
use crate::runs::{End, Made, Run};
use crate::scenes::{Balance, Scene, Use, scenes};
use crate::templates;

/// A template of a higher degree has only its first factors.
const FACTORS_BY_DEGREE: [usize; 5] = [0, 10, 10, 6, 4];

const MOST_ALTERNATIVES: usize = 3;
/// With more, the first potential that is found has to do.
const FEW_SCENES: usize = 60;

pub enum Price {
    Free,
    Member(usize),
    Known(Rc<Cost>),
}

pub struct Priced {
    pub run: Run,
    /// For each call.
    pub prices: Vec<Price>,
    /// With no template in it yet.
    pub balance: Balance,
    /// It ends in a call that is sure to return, so a longer run covers it.
    pub is_covered: bool,
}

impl Priced {
    pub fn calls(&self) -> impl Iterator<Item = (&Made, &Price)> {
        self.run.calls.iter().zip(&self.prices)
    }
}

pub struct Ledger<'l, 'p> {
    pub engine: &'l Engine<'p>,
    pub group: &'l Group,
    pub context: Vec<Poly>,
    /// By member.
    pub runs: Vec<Vec<Priced>>,
    pub sizes_fit: bool,
}

/// The templates of member m are numbered 2m for its potential, and 2m + 1 for its leftovers.
pub fn use_of(template: usize, is_credit: bool, values: &[Poly]) -> Use {
    Use { template, is_credit, values: values.into() }
}

/// How fast a potential grows in a caller's own inputs. A factor with no linear bound there counts as several.
fn estimate(potential: &Potential, args: &[Poly], guard: &Guard) -> usize {
    let of = |factor: &Factor| {
        let degree = guard.ceilings(factor.at(args).form()).iter().map(|form| form.degree()).min();
        degree.unwrap_or(4) * if factor.is_log() { 1 } else { 3 }
    };
    potential.0.iter().map(|term| term.0.iter().map(of).sum()).max().unwrap_or(0)
}

impl<'l, 'p> Ledger<'l, 'p> {
    /// Without `is_priced`, every call and every step is free.
    pub fn new(
        engine: &'l Engine<'p>,
        group: &'l Group,
        context: &[Poly],
        is_priced: bool,
    ) -> Result<Self, Unknown> {
        let mut ledger = Ledger { engine, group, context: vec![], runs: vec![], sizes_fit: group.sizes_fit };
        for (context, runs) in group.within(context) {
            // One context for all the calls of a callee is less work, and most often enough.
            let mut common: FxHashMap<RelationId, Vec<Poly>> = FxHashMap::default();
            let started =
                runs.iter().filter(|run| is_priced && run.end == End::Calls).flat_map(|run| run.calls.last());
            for made in
                started.filter(|made| !made.call.is_free && group.position(made.call.callee).is_none())
            {
                let guesses =
                    common.remove(&made.call.callee).map_or_else(|| engine.guesses(made.call.callee), Ok);
                common.insert(
                    made.call.callee,
                    made.shows(&context, &guesses.map_err(|why| why.through(&made.call))?),
                );
            }
            let priced = runs
                .into_iter()
                .map(|run| ledger.price(run, &context, &common, is_priced))
                .collect::<Result<_, _>>()?;
            if ledger.runs.is_empty() {
                ledger.context = context;
                ledger.context.retain(|atom| !group.members[0].limits.contains(atom));
            }
            ledger.runs.push(priced);
        }
        Ok(ledger)
    }

    fn price(
        &mut self,
        run: Run,
        context: &[Poly],
        common: &FxHashMap<RelationId, Vec<Poly>>,
        is_priced: bool,
    ) -> Result<Priced, Unknown> {
        let (engine, cost) = (self.engine, if is_priced { run.cost.clone() } else { Poly::ZERO });
        let (mut balance, mut prices) =
            (Balance { guard: run.guard.clone(), cost, ..Balance::default() }, vec![]);
        for made in &run.calls {
            let (call, member) = (&made.call, self.group.position(made.call.callee));
            for &output in made.unbounded.iter().filter(|_| is_priced || member.is_none()) {
                if let Some((limit, sizes_fit)) = optional(engine.size(call.callee, output))? {
                    balance.limits.push((call.results[output], limit, call.args.clone()));
                    self.sizes_fit |= sizes_fit;
                }
            }
            prices.push(match member {
                _ if call.is_free => Price::Free,
                Some(member) => Price::Member(member),
                None if !is_priced => Price::Free,
                None => {
                    let cost = {
                        let shared = common
                            .get(&call.callee)
                            .filter(|shared| made.shows(context, shared).len() == shared.len());
                        match shared.map(|shared| engine.cost(call.callee, shared)) {
                            None | Some(Err(Unknown::Recursion(_) | Unknown::Size(_))) => engine
                                .context_of(made, context)
                                .and_then(|own| engine.cost(call.callee, &own)),
                            Some(found) => found,
                        }
                    };
                    let cost = cost.map_err(|why| why.through(call))?;
                    let chosen = match &cost.potentials[..] {
                        [] | [_] => cost.potentials.first(),
                        several => {
                            several.iter().min_by_key(|potential| estimate(potential, &call.args, &run.guard))
                        }
                    };
                    balance.prices.extend(chosen.map(|potential| (potential.clone(), call.args.clone())));
                    Price::Known(cost)
                }
            });
        }
        let returns = |made: &Made| !engine.component(made.call.callee).may_stop;
        let is_covered = run.end == End::Calls
            && matches!(prices.last(), Some(Price::Known(_)))
            && run.calls.last().is_some_and(returns);
        Ok(Priced { run, prices, balance, is_covered })
    }

    pub fn all_runs(&self) -> impl Iterator<Item = &Priced> {
        self.runs.iter().flatten()
    }

    /// The calls that leave the group.
    pub fn known(&self) -> impl Iterator<Item = (&Made, &Rc<Cost>)> {
        self.all_runs().flat_map(Priced::calls).filter_map(|(made, price)| {
            if let Price::Known(cost) = price { Some((made, cost)) } else { None }
        })
    }

    pub fn inputs(&self, member: usize) -> Vec<Poly> {
        (0..self.group.members[member].relation.inputs.len()).map(|at| input(at).into()).collect()
    }

    pub fn templates(&self, has_leftovers: bool) -> Vec<Vec<Factor>> {
        let runs: Vec<Vec<Run>> =
            self.runs.iter().map(|all| all.iter().map(|it| it.run.clone()).collect()).collect();
        let balances: Vec<Vec<Balance>> =
            self.runs.iter().map(|all| all.iter().map(|it| it.balance.clone()).collect()).collect();
        let own = templates::guess(self.group, &Vec::from_iter(runs.iter().map(Vec::as_slice)), &balances);
        let both = own.into_iter().zip(&self.group.members).flat_map(|(own, member)| {
            let leftovers =
                if has_leftovers { templates::guess_leftovers(self.group, member, &own) } else { vec![] };
            [own, leftovers]
        });
        both.collect()
    }

    /// For the runs that pass `is_wanted`.
    pub fn balances(&self, is_wanted: impl Fn(&Priced) -> bool) -> Vec<Balance> {
        let mut all = vec![];
        for (member, runs) in self.runs.iter().enumerate() {
            let inputs = self.inputs(member);
            for priced in runs.iter().filter(|priced| is_wanted(priced)) {
                let mut uses = vec![use_of(2 * member, true, &inputs)];
                for (at, (made, price)) in priced.calls().enumerate() {
                    let &Price::Member(callee) = price else { continue };
                    let has_returned = priced.run.end != End::Calls || at + 1 < priced.prices.len();
                    uses.push(use_of(2 * callee, false, &made.call.args));
                    uses.extend(has_returned.then(|| use_of(2 * callee + 1, true, &made.call.state())));
                }
                if let End::Returns(outputs) = &priced.run.end {
                    uses.push(use_of(2 * member + 1, false, &[&inputs[..], outputs].concat()));
                }
                all.push(Balance { uses, ..priced.balance.clone() });
            }
        }
        all
    }

    /// The first member's potentials in the first of `classes` that has any. Its leftovers are at least `owed`, which
    /// is one of their factors.
    pub fn search(
        &self,
        balances: &[Balance],
        templates: &[Vec<Factor>],
        classes: impl IntoIterator<Item = Class>,
        owed: Option<usize>,
    ) -> Result<Vec<Potential>, Unknown> {
        let deadline = self.engine.deadline.borrow().clone();
        let has_logs = templates.iter().flatten().any(Factor::is_log);
        let mut made: Vec<(Vec<Vec<Factor>>, Vec<Scene>)> = vec![];
        for class in classes.into_iter().filter(|class| has_logs || class.1 == 0) {
            let chosen = |(at, all): (usize, &Vec<Factor>)| {
                let most = if at % 2 == 1 && (class.0 > 0 || owed.is_some()) {
                    usize::MAX
                } else {
                    FACTORS_BY_DEGREE[class.0.min(4)]
                };
                let logs =
                    all.iter().filter(|it| it.is_log() && class != (0, 0) && (class.1 > 0 || class.0 > 1));
                all.iter().filter(|it| !it.is_log()).take(most).chain(logs).cloned().collect()
            };
            let factors: Vec<Vec<Factor>> = templates.iter().enumerate().map(chosen).collect();
            if made.last().is_none_or(|last| last.0 != factors) {
                let Some(scenes) = optional(scenes(balances, &factors, self.engine))? else { break };
                made.push((factors.clone(), scenes));
            }
            tracing::debug!(code = ?self.group.members[0].relation.code, ?class, ?factors, "template");
            let (scenes, problem) = (&made[made.len() - 1].1, problem(&factors, class, owed));
            let without = |banned: &[usize]| -> Result<Option<Solution>, Unknown> {
                let mut fewer = problem.clone();
                fewer.terms[0].retain(|term| term.factors.iter().all(|at| !banned.contains(at)));
                let used = |values: Vec<Ratio>| {
                    let terms = fewer.terms[0]
                        .iter()
                        .filter_map(|term| Some((term.factors.clone(), values[term.unknown?].clone())));
                    terms.filter(|term| !term.1.is_zero()).collect()
                };
                Ok(solve(scenes, &fewer, &deadline)?.map(used))
            };
            let Some(first) = without(&[])? else {
                if crate::effort::is_spent() {
                    break;
                }
                continue;
            };
            let mut order: Vec<usize> = (0..factors[0].len()).collect();
            order.sort_by_key(|&at| {
                std::cmp::Reverse((self.group.members[0].preference(factors[0][at].form()), at))
            });
            order.retain(|_| scenes.len() <= FEW_SCENES);
            let potential = |terms: Solution| {
                Potential(
                    terms
                        .into_iter()
                        .map(|(product, times)| {
                            (product.iter().map(|&at| factors[0][at].clone()).collect(), times)
                        })
                        .collect(),
                )
            };
            let forms: Vec<_> = factors[0].iter().map(|factor| factor.form().terms()).collect();
            return Ok(sparsest(first, &order, &forms, &without)?.into_iter().map(potential).collect());
        }
        Ok(vec![])
    }
}

/// Products of factors, by their positions, with their coefficients.
type Solution = Vec<(Vec<usize>, Ratio)>;

/// A loop that ends for either of two reasons has a bound in each, and its least potential mixes them. A caller may be
/// able to pay for only one. So this gives some solutions from which no form can be dropped, trying those in `order` first.
fn sparsest<F: PartialEq>(
    first: Solution,
    order: &[usize],
    forms: &[F],
    without: &impl Fn(&[usize]) -> Result<Option<Solution>, Unknown>,
) -> Result<Vec<Solution>, Unknown> {
    let uses = |solution: &Solution, at: usize| {
        solution.iter().any(|term| term.0.iter().any(|&other| forms[other] == forms[at]))
    };
    let alike = |at: usize| (0..forms.len()).filter(move |&other| forms[other] == forms[at]);
    let mut needed = vec![];
    let mut prune = |mut solution: Solution, mut banned: Vec<usize>, is_first: bool| {
        for &at in order {
            if banned.contains(&at) || needed.contains(&at) {
                continue;
            }
            let more: Vec<usize> = banned.iter().copied().chain(alike(at)).collect();
            match if uses(&solution, at) { without(&more)? } else { Some(solution.clone()) } {
                Some(sparser) => (solution, banned) = (sparser, more),
                None if is_first && banned.is_empty() => needed.extend(alike(at)),
                None => {}
            }
        }
        Ok(solution)
    };
    let mut all = vec![prune(first, vec![], true)?];
    for &at in order.iter().filter(|&&at| alike(at).next() == Some(at)) {
        let has_spare = order.iter().any(|&other| !uses(&all[0], other));
        if has_spare
            && all.len() < MOST_ALTERNATIVES
            && all.iter().all(|solution| uses(solution, at))
            && let Some(other) = without(&Vec::from_iter(alike(at)))?
        {
            all.push(prune(other, alike(at).collect(), false)?);
        }
    }
    Ok(all)
}

/// Every product of factors up to the class. Leftovers are linear.
fn problem(templates: &[Vec<Factor>], class: Class, owed: Option<usize>) -> Problem {
    let mut problem = Problem::default();
    for (template, factors) in templates.iter().enumerate() {
        let class_at = |product: &[usize]| class_of(product.iter().map(|&at| &factors[at]));
        let mut products: Vec<Vec<usize>> = vec![vec![]];
        for factor in 0..factors.len() {
            let mut next = 0;
            while let Some(product) = products.get(next) {
                let longer = [&product[..], &[factor]].concat();
                let own = class_at(&longer);
                products.extend(
                    (own <= if template % 2 == 0 { class } else { (1, 0) } && own.1 <= class.1.max(1))
                        .then_some(longer),
                );
                next += 1;
            }
        }
        let first = problem.unknowns;
        let terms = products.into_iter().skip(template % 2).zip(first..);
        let mut terms: Vec<Term> = terms
            .map(|(factors, unknown)| Term { unknown: Some(unknown), scale: Ratio::ONE, factors })
            .collect();
        problem.unknowns += terms.len();
        if template == 0 {
            let mut classes: Vec<Class> = terms.iter().map(|term| class_at(&term.factors)).collect();
            classes.sort();
            classes.dedup();
            let weight = |&at: &usize| {
                factors[at]
                    .form()
                    .terms()
                    .iter()
                    .map(|term| term.1.clone())
                    .max()
                    .unwrap_or(Ratio::ONE)
                    .max(Ratio::ONE)
            };
            let objective = |class: Class| {
                let weighted = terms.iter().filter(|term| class_at(&term.factors) == class);
                Linear::new(
                    weighted.filter_map(|it| {
                        Some((it.unknown?, it.factors.iter().map(weight).fold(Ratio::ONE, |a, b| a * b)))
                    }),
                    Ratio::ZERO,
                )
            };
            problem.objectives = classes.into_iter().rev().map(objective).collect();
        }
        terms.extend(owed.filter(|_| template == 1).map(|at| Term {
            unknown: None,
            scale: Ratio::ONE,
            factors: vec![at],
        }));
        problem.terms.push(terms);
    }
    problem
}
