//! Makes polynomials of what a run must balance. Each factor becomes a form, by a split on its sign or as a new
//! variable with true facts about it. Logarithms get lemmas in pairs.

use std::rc::Rc;

use quod_its::{Poly, Var};
use quod_math::Ratio;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::Engine;
use crate::guard::Guard;
use crate::potential::{Factor, Potential};

const MOST_SPLITS: usize = 32;
/// No relation has so many temporaries.
const FIRST_TEMPORARY: u32 = 1 << 27;
/// Lemmas relate two numbers that are within so many binary digits of each other.
const MOST_DIGITS_APART: i64 = 3;

/// One occurrence of a template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub template: usize,
    pub is_credit: bool,
    /// In a balance: the values of its state variables. In a scene: those of its factors.
    pub values: Vec<Poly>,
}

/// Under the guard, the credits must cover the debits, `cost` and `prices`.
#[derive(Clone, Default)]
pub struct Balance {
    pub guard: Guard,
    pub uses: Vec<Use>,
    pub cost: Poly,
    /// Each with its arguments.
    pub prices: Vec<(Rc<Potential>, Vec<Poly>)>,
    /// Variables that are at most such a potential.
    pub limits: Vec<(Var, Rc<Potential>, Vec<Poly>)>,
}

/// The same, with only polynomials.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scene {
    pub atoms: Vec<Poly>,
    pub uses: Vec<Use>,
    pub cost: Poly,
    /// The variables that stand for logarithms.
    pub logs: Vec<Var>,
}

#[derive(Clone, Default)]
struct Draft {
    guard: Guard,
    clamps: FxHashMap<Poly, Poly>,
    digits: Vec<(Poly, Poly)>,
    logs: Vec<Var>,
    temporaries: u32,
}

impl Draft {
    fn temporary(&mut self) -> Var {
        self.temporaries += 1;
        Var::temporary(FIRST_TEMPORARY + self.temporaries)
    }

    /// Adds the atom if it follows. Products of atoms cannot find what follows only over the integers.
    fn learn(&mut self, atom: &Poly) -> bool {
        let follows = self.guard.entails(atom);
        self.guard = self.guard.and(follows.then_some(atom));
        follows
    }

    fn clamp(&mut self, form: &Poly, is_log: bool) -> Poly {
        if let Some(known) = self.clamps.get(form) {
            return known.clone();
        }
        let value = if self.guard.entails(&-form) {
            Poly::ZERO
        } else if self.learn(&(form - &Poly::ONE)) || self.learn(form) {
            form.clone()
        } else {
            let above = self.temporary();
            self.logs.extend(is_log.then_some(above));
            self.guard = self.guard.and(&[above.into(), &Poly::from(above) - form]);
            above.into()
        };
        self.clamps.entry(form.clone()).or_insert(value).clone()
    }

    /// `L(form)`
    fn log(&mut self, form: &Poly) -> Poly {
        if let Some(known) = self.digits.iter().find(|known| known.0 == *form) {
            return known.1.clone();
        }
        if self.guard.entails(&-form) {
            return Poly::ZERO;
        }
        let (var, mut lemmas) = (self.temporary(), vec![]);
        let log = Poly::from(var);
        let power = |digits: i64| Poly::from(1 << digits);
        let least = (1..=MOST_DIGITS_APART)
            .take_while(|&digits| self.guard.entails(&(form - &power(digits - 1))))
            .last();
        lemmas.push(&log - &Poly::from(least.unwrap_or(0)));
        let most = [1, 2, 3, 8, 16, 32, 62]
            .into_iter()
            .find(|&digits| self.guard.entails(&(power(digits) - form - Poly::ONE)));
        lemmas.extend(most.map(|digits| Poly::from(digits) - &log));
        for other in &self.digits {
            let own = (form.clone(), log.clone());
            lemmas.extend(
                [(other, &own), (&own, other)].into_iter().filter_map(|(a, b)| self.compare_logs(a, b)),
            );
        }
        self.guard = self.guard.and(&lemmas);
        self.logs.push(var);
        self.digits.push((form.clone(), log.clone()));
        log
    }

    /// The best lemma `L(y) <= L(x) + k`. Where y is not positive, `L(y)` is 0.
    fn compare_logs(&self, (x, log_x): &(Poly, Poly), (y, log_y): &(Poly, Poly)) -> Option<Poly> {
        let positive = self.guard.and([&(y - &Poly::ONE)]);
        if self.guard.entails(&(x - &Poly::ONE)) && positive.entails(&x.plus(&(-2).into(), y)) {
            return Some(log_x - log_y - Poly::ONE);
        }
        let is_within = |&digits: &i64| {
            positive.entails(&((x + &Poly::ONE).scaled(&(1 << digits).into()) - y - Poly::ONE))
        };
        (0..=MOST_DIGITS_APART).find(is_within).map(|digits| log_x - log_y + Poly::from(digits))
    }

    fn value(&mut self, factor: &Factor) -> Poly {
        match factor {
            Factor::Plain(form) => form.clone(),
            Factor::Clamp(form) => self.clamp(form, false),
            Factor::Log(form) => self.log(form),
            Factor::Gap(high, low) => {
                let gap = self.log(high) - self.log(low);
                self.clamp(&gap, true)
            }
        }
    }

    fn total(&mut self, potential: &Potential, args: &[Poly]) -> Poly {
        // A linear term may have to pay for a logarithm.
        for factor in potential.factors().filter(|factor| factor.is_log()) {
            let form = factor.at(args).form().clone();
            let above = self.guard.entails(&form).then(|| &form - &self.log(&form));
            self.guard = self.guard.and(&above);
        }
        let term = |(factors, times): &(Vec<Factor>, Ratio)| {
            factors
                .iter()
                .fold(Poly::from(times.clone()), |product, factor| product * self.value(&factor.at(args)))
        };
        potential.0.iter().map(term).sum()
    }
}

/// So that in each, the form is positive or it is not.
fn split(drafts: Vec<Draft>, form: impl Fn(&mut Draft) -> Poly) -> Vec<Draft> {
    let (has_room, mut all) = (drafts.len() < MOST_SPLITS, vec![]);
    for mut draft in drafts {
        let form = form(&mut draft);
        if has_room && !draft.guard.entails(&form) && !draft.guard.entails(&-&form) {
            all.push(Draft { guard: draft.guard.and([&-&form]), ..draft.clone() });
            draft.guard.add(&(form - Poly::ONE));
        }
        all.push(draft);
    }
    all
}

impl Balance {
    fn scenes(&self, templates: &[Vec<Factor>]) -> Vec<Scene> {
        let factors =
            |it: &Use| Vec::from_iter(templates[it.template].iter().map(|factor| factor.at(&it.values)));
        let side = |is_credit| self.uses.iter().filter(move |it| it.is_credit == is_credit).flat_map(factors);
        let known = self
            .prices
            .iter()
            .map(|(price, args)| (price, args))
            .chain(self.limits.iter().map(|it| (&it.1, &it.2)));
        let known =
            known.flat_map(|(potential, args)| potential.factors().map(move |factor| factor.at(args)));
        // Facts bound a factor from below. So only a debit needs a split, and not even that if a credit matches it.
        let credits: Vec<Factor> = side(true).collect();
        let debits: Vec<Factor> = side(false).chain(known).filter(|debit| !credits.contains(debit)).collect();
        let mut drafts = vec![Draft { guard: self.guard.clone(), ..Draft::default() }];
        for debit in &debits {
            drafts = split(drafts, |_| debit.form().clone());
        }
        for debit in &debits {
            if let Factor::Gap(high, low) = debit {
                drafts = split(drafts, |draft| draft.log(high) - draft.log(low));
            }
        }
        let scene = |mut draft: Draft| {
            let mut uses = self.uses.clone();
            for it in &mut uses {
                it.values = factors(it).iter().map(|factor| draft.value(factor)).collect();
            }
            for debit in uses.iter().skip(1).filter(|it| it.template == uses[0].template) {
                uses[0]
                    .values
                    .iter()
                    .zip(&debit.values)
                    .for_each(|(old, new)| _ = draft.learn(&(old - new - Poly::ONE)));
            }
            let cost = self
                .prices
                .iter()
                .fold(self.cost.clone(), |sum, (price, args)| sum + draft.total(price, args));
            for (var, limit, args) in &self.limits {
                let room = draft.total(limit, args) - Poly::from(*var);
                draft.guard.add(&room);
            }
            (!draft.guard.is_empty()).then(|| reduced(draft, uses, cost))
        };
        drafts.into_iter().filter_map(scene).collect()
    }
}

/// With as few variables as can be, numbered in the order in which they occur.
fn reduced(mut draft: Draft, mut uses: Vec<Use>, mut cost: Poly) -> Scene {
    let mut polys: Vec<&mut Poly> =
        uses.iter_mut().flat_map(|it| &mut it.values).chain([&mut cost]).collect();
    draft.guard.solve_equations(&|_| true, &mut polys);
    let needed: FxHashSet<Var> = polys.iter().flat_map(|poly| poly.variables()).collect();
    for &var in Vec::from_iter(polys.iter().flat_map(|poly| poly.variables())).iter() {
        draft.learn(&(Poly::from(var) - Poly::ONE));
    }
    // An atom on sizes alone may follow from one with a logarithm, but is a factor of more products.
    let seen = draft.guard.project(&|var| needed.contains(&var));
    let of_sizes = (!draft.logs.is_empty()).then(|| seen.project(&|var| !draft.logs.contains(&var)));
    let mut atoms = seen.and(of_sizes.iter().flat_map(Guard::atoms)).atoms().to_vec();
    let mut numbers: FxHashMap<Var, Var> = FxHashMap::default();
    for poly in polys.into_iter().chain(&mut atoms) {
        for var in poly.variables() {
            let next = Var::temporary(numbers.len() as u32);
            numbers.entry(var).or_insert(next);
        }
        *poly = poly.renamed(|var| numbers[&var]);
    }
    atoms.sort();
    Scene { atoms, uses, cost, logs: draft.logs.iter().filter_map(|var| numbers.get(var).copied()).collect() }
}

/// Of scenes that differ only in a constant cost, the dearest stands for all.
pub fn scenes(
    balances: &[Balance],
    templates: &[Vec<Factor>],
    engine: &Engine,
) -> Result<Vec<Scene>, crate::Unknown> {
    let (mut all, mut positions): (Vec<Scene>, _) = (vec![], FxHashMap::default());
    for balance in balances {
        engine.check_limits()?;
        for scene in balance.scenes(templates) {
            let key = Scene { cost: scene.cost.with_constant(Ratio::ZERO), ..scene.clone() };
            let position = *positions.entry(key).or_insert(all.len());
            match all.get_mut(position) {
                Some(known) if known.cost.constant() < scene.cost.constant() => *known = scene,
                Some(_) => {}
                None => all.push(scene),
            }
        }
    }
    Ok(all)
}
