//! Finds coefficients with which every scene balances. A polynomial is at least 0 under some atoms if it is a positive
//! sum of their products (Handelman, 1988), which makes a linear program.
//!
//! The multipliers are the certificate. `is_certified` multiplies it out, and trusts nothing of the search.

use std::cell::Cell;
use std::collections::BTreeMap;

use quod_its::{Poly, Var};
use quod_math::simplex::{Form, Least, Pace, Simplex};
use quod_math::{Linear, Ratio};
use quod_report::{Deadline, Expired};
use rustc_hash::FxHashMap;

use crate::potential::Class;
use crate::scenes::Scene;
use crate::{Unknown, guide};

/// Of one scene, and of them all.
const MOST_PRODUCTS: [usize; 2] = [2500, 12_000];
/// A program with more is first solved in floating point.
const FEW_COLUMNS: usize = 100;
/// The simplex method's steps on one program: under a second.
const EFFORT: usize = 10_000_000;

/// `scale`, times an unknown if it has one, times some factors of its template.
#[derive(Clone)]
pub struct Term {
    pub unknown: Option<usize>,
    pub scale: Ratio,
    pub factors: Vec<usize>,
}

/// Every unknown is at least 0.
#[derive(Clone, Default)]
pub struct Problem {
    /// By template.
    pub terms: Vec<Vec<Term>>,
    pub unknowns: usize,
    /// Each is made least before the next.
    pub objectives: Vec<Form>,
}

struct Meter<'d> {
    spent: Cell<usize>,
    deadline: &'d Deadline,
}

impl Pace for Meter<'_> {
    type Stop = Option<Expired>;

    fn spend(&self, steps: usize) -> Result<(), Self::Stop> {
        self.spent.set(self.spent.get() + steps);
        crate::effort::spend(steps);
        if self.spent.get() > EFFORT { Err(None) } else { self.deadline.check().map_err(Some) }
    }
}

/// What must be at least 0 in a scene: the sum of these, each times its unknown.
type Goal = BTreeMap<Option<usize>, Poly>;

fn goal(scene: &Scene, problem: &Problem) -> Goal {
    let mut goal = Goal::from([(None, -&scene.cost)]);
    for it in &scene.uses {
        for term in &problem.terms[it.template] {
            let scale = if it.is_credit { term.scale.clone() } else { -&term.scale };
            let product =
                term.factors.iter().fold(Poly::ONE, |product, &factor| &product * &it.values[factor]);
            let sum = goal.entry(term.unknown).or_insert(Poly::ZERO);
            *sum = sum.plus(&scale, &product);
        }
    }
    goal
}

/// The products of atoms that grow no faster than the goal. A variable below a nonlinear limit grows as that does.
fn products(scene: &Scene, goal: &Goal) -> Option<Vec<Poly>> {
    let mut classes: FxHashMap<Var, Class> = scene.logs.iter().map(|&var| (var, (0, 1))).collect();
    let class_in = |classes: &FxHashMap<Var, Class>, poly: &Poly| {
        let of = |monomial: &[Var]| {
            let each = monomial.iter().map(|var| classes.get(var).copied().unwrap_or((1, 0)));
            each.fold((0, 0), |a: Class, b| (a.0 + b.0, a.1 + b.1))
        };
        let all = || poly.terms().iter().map(|term| of(&term.0));
        (all().max().unwrap_or_default(), all().map(|class| class.1).max().unwrap_or(0))
    };
    let mut limits: Vec<&Poly> = scene.atoms.iter().filter(|atom| atom.degree() > 1).collect();
    limits.sort_by_key(|atom| atom.variables().max());
    for atom in limits {
        let (class, _) = class_in(&classes, atom);
        let is_multiplied =
            |var: &Var| atom.terms().iter().any(|term| term.0.len() > 1 && term.0.contains(var));
        let limited = atom.terms().iter().filter(|term| term.1.sign() < 0 && !is_multiplied(&term.0[0]));
        classes.extend(limited.map(|term| (term.0[0], class)));
    }
    let each = || goal.values().map(|poly| class_in(&classes, poly));
    let (most, most_logs) = (each().map(|it| it.0).max()?.max((1, 0)), each().map(|it| it.1).max()?.max(1));
    let has_logs = each().any(|it| it.1 > 0);
    let mut all = vec![(Poly::ONE, (0, 0))];
    for atom in &scene.atoms {
        let (own, mut next) = (class_in(&classes, atom).0, 0);
        while let Some((product, class)) = all.get(next) {
            let class: Class = (class.0 + own.0, class.1 + own.1);
            let fits = class <= most && class.1 <= most_logs && (has_logs || class.1 == 0 || next == 0);
            if fits && (own != (0, 0) || next == 0) {
                all.push((product * atom, class));
            }
            next += 1;
            (all.len() <= MOST_PRODUCTS[0]).then_some(())?;
        }
    }
    Some(all.into_iter().map(|product| product.0).collect())
}

fn is_certified(goal: &Goal, values: &[Ratio], products: &[Poly], multipliers: &[Ratio]) -> bool {
    let claimed = goal.iter().fold(Poly::ZERO, |sum, (unknown, poly)| {
        sum.plus(unknown.map_or(&Ratio::ONE, |at| &values[at]), poly)
    });
    let shown =
        products.iter().zip(multipliers).fold(Poly::ZERO, |sum, (product, times)| sum.plus(times, product));
    claimed == shown && values.iter().chain(multipliers).all(|value| value.sign() >= 0)
}

/// The unknowns, or `None` if there are none or they take too much work.
pub fn solve(
    scenes: &[Scene],
    problem: &Problem,
    deadline: &Deadline,
) -> Result<Option<Vec<Ratio>>, Unknown> {
    let (mut goals, mut products, mut count) = (vec![], vec![], 0);
    for scene in scenes {
        let goal = goal(scene, problem);
        let Some(own) = self::products(scene, &goal).filter(|own| count + own.len() <= MOST_PRODUCTS[1])
        else {
            return Ok(None);
        };
        count += own.len();
        crate::effort::spend(200 * own.len());
        goals.push(goal);
        products.push(own);
    }
    let meter = Meter { spent: Cell::new(0), deadline };
    let point = optimum(&goals, &products, problem, &meter);
    tracing::debug!(
        scenes = scenes.len(),
        products = count,
        spent = meter.spent.get(),
        solved = matches!(point, Ok(Some(_))),
        "linear program"
    );
    let point = match point {
        Ok(Some(point)) => point,
        Ok(None) | Err(None) => return Ok(None),
        Err(Some(expired)) => return Err(Unknown::Expired(expired)),
    };
    let (values, mut multipliers) = point.split_at(problem.unknowns);
    for (goal, products) in goals.iter().zip(&products) {
        let own;
        (own, multipliers) = multipliers.split_at(products.len());
        if !is_certified(goal, values, products, own) {
            return Err(Unknown::Internal("its multipliers do not add up"));
        }
    }
    Ok(Some(values.into()))
}

/// One for each monomial of each scene. The columns are the unknowns, and then the multipliers.
fn equations(goals: &[Goal], products: &[Vec<Poly>], unknowns: usize) -> Vec<Form> {
    let (mut all, mut first) = (vec![], unknowns);
    for (goal, products) in goals.iter().zip(products) {
        let mut rows: BTreeMap<&[Var], Form> = BTreeMap::new();
        let parts = goal.iter().map(|(&unknown, poly)| (unknown, poly, Ratio::ONE));
        for (column, poly, sign) in
            parts.chain(products.iter().zip(first..).map(|(it, at)| (Some(at), it, Ratio::NEG_ONE)))
        {
            for (monomial, factor) in
                poly.terms().iter().map(|term| (&term.0[..], &term.1)).chain([(&[][..], poly.constant())])
            {
                let row = rows.entry(monomial).or_insert(Linear::constant(Ratio::ZERO));
                match column {
                    _ if factor.is_zero() => {}
                    Some(column) => row.terms.push((column, factor * &sign)),
                    None => row.constant = factor.clone(),
                }
            }
        }
        first += products.len();
        all.extend(rows.into_values());
    }
    all
}

/// Each objective weighs far more than the next. Small, uneven costs on the rest keep the method from stalling.
fn blended(problem: &Problem, columns: usize) -> Vec<f64> {
    let mut costs: Vec<f64> =
        (0..columns).map(|column| 1e-3 * (1.0 + (column * 37 % 101) as f64 / 101.0)).collect();
    let step = 1e8f64.powf(1.0 / problem.objectives.len().max(3) as f64);
    for (objective, rank) in problem.objectives.iter().rev().zip(0..) {
        objective
            .terms
            .iter()
            .for_each(|(unknown, weight)| costs[*unknown] += weight.to_f64() * step.powi(rank));
    }
    costs
}

fn optimum(
    goals: &[Goal],
    products: &[Vec<Poly>],
    problem: &Problem,
    meter: &Meter,
) -> Result<Option<Vec<Ratio>>, Option<Expired>> {
    let columns = problem.unknowns + products.iter().map(Vec::len).sum::<usize>();
    let mut rows = equations(goals, products, problem.unknowns);
    if columns > FEW_COLUMNS {
        let Some(mut kept) = guide::support(&rows, blended(problem, columns), meter)? else {
            return Ok(None);
        };
        kept.sort();
        rows.iter_mut().for_each(|row| row.terms.retain(|term| kept.binary_search(&term.0).is_ok()));
    }
    let mut simplex = Simplex::new(columns);
    (0..columns).for_each(|column| simplex.add(&Linear::of(column).scaled(&Ratio::NEG_ONE), false));
    // With an objective from the start, a repair is the dual simplex method.
    simplex.minimise(&Linear::new((0..columns).map(|column| (column, Ratio::ONE)), Ratio::ZERO), meter)?;
    rows.iter().for_each(|row| simplex.add(row, true));
    if simplex.repair(meter)?.is_some() {
        return Ok(None);
    }
    for objective in &problem.objectives {
        let Least::At(least) = simplex.minimise(objective, meter)? else { return Ok(None) };
        simplex.add(&objective.clone().shifted(&-least), false);
    }
    Ok(Some(simplex.point().into()))
}
