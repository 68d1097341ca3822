//! Consequences of a guard that a linear program over the rationals would miss.

use quod_math::Ratio;
use rustc_hash::FxHashMap;

use super::guard::{Guard, solve};
use crate::poly::Monomial;
use crate::{Poly, Var};

const MOST_PRODUCTS: usize = 60;
const MOST_PAIRED_ATOMS: usize = 24;

/// Solves the equations in turn, and rounds what the other atoms become: `x = 2q` and `x >= 1` give `q >= 1`.
pub fn cuts(guard: &Guard) -> Vec<Poly> {
    let is_unit =
        |atom: &Poly| atom.terms().iter().all(|term| term.1 == Ratio::ONE || term.1 == Ratio::NEG_ONE);
    if guard.atoms().iter().all(is_unit) {
        return vec![];
    }
    let (mut rest, mut cuts) =
        (Guard::new(guard.atoms().iter().filter(|atom| atom.degree() == 1).cloned()), vec![]);
    loop {
        let solved =
            rest.equations().find_map(|zero| zero.variables().find_map(|var| Some((var, solve(zero, var)?))));
        let Some((var, value)) = solved else { return cuts };
        let atoms =
            rest.atoms().iter().filter_map(|atom| atom.substitute(|other| (other == var).then_some(&value)));
        let atoms: Vec<Poly> = atoms.collect();
        cuts.extend(atoms.iter().filter(|atom| !atom.primitive().1.is_integral()).cloned());
        cuts.extend(atoms.iter().filter(|atom| atom.terms().is_empty()).cloned());
        rest = Guard::new(atoms);
    }
}

/// The least and the greatest value, where there is one.
type Range = [Option<Ratio>; 2];

/// Inequalities on these products of variables. `least` gives a proved lower limit of a polynomial.
pub fn products(
    atoms: &[Poly],
    mut wanted: Vec<Monomial>,
    least: &mut dyn FnMut(&Poly) -> Option<Ratio>,
) -> Vec<Poly> {
    // `x * y` relates `x^2` to `y^2`.
    let squared: Vec<Var> = wanted
        .iter()
        .filter(|product| product.len() == 2 && product[0] == product[1])
        .map(|it| it[0])
        .collect();
    for (x, y) in squared
        .iter()
        .flat_map(|x| squared.iter().map(move |y| (*x, *y)))
        .filter(|(x, y)| x < y && squared.len() <= 3)
    {
        wanted.extend(Some(Monomial::from_slice(&[x, y])).filter(|product| !wanted.contains(product)));
    }
    let mut ranges: FxHashMap<Var, Range> = FxHashMap::default();
    for &var in wanted.iter().flatten() {
        ranges.entry(var).or_insert_with(|| [least(&var.into()), least(&-Poly::from(var)).map(|most| -most)]);
    }
    // What is at least 0 because the product is in its range.
    let margins = |product: &[Var]| {
        let powers = product.chunk_by(|a, b| a == b).map(|run| power(&ranges[&run[0]], run.len()));
        let [low, high] = powers.reduce(|a, b| times(&a, &b)).expect("it has a variable");
        let (above, below) = (
            low.map(|low| Poly::of(product) - Poly::from(low)),
            high.map(|high| Poly::from(high) - Poly::of(product)),
        );
        above.into_iter().chain(below).collect::<Vec<_>>()
    };
    let mut lemmas = vec![];
    let is_wanted =
        |poly: &Poly| poly.terms().iter().all(|term| term.0.len() == 1 || wanted.contains(&term.0));
    let linear: Vec<&Poly> = atoms.iter().filter(|atom| atom.degree() == 1).take(MOST_PAIRED_ATOMS).collect();
    for (at, first) in linear.iter().enumerate().filter(|_| wanted.iter().any(|product| product.len() == 2)) {
        lemmas.extend(linear[at..].iter().map(|second| *first * *second).filter(is_wanted));
    }
    for product in wanted.iter().filter(|product| product.len() == 2) {
        let [x, y] = [product[0], product[1]].map(Poly::from);
        // No integer lies strictly between d and d + 1.
        let differences = if x == y { vec![x] } else { vec![&x + &y, &x - &y] };
        lemmas.extend(differences.iter().flat_map(|d| [d * (d - 1), d * (d + 1)]).filter(is_wanted));
    }
    for at in 0.. {
        let Some(product) = wanted.get(at).cloned() else { break };
        lemmas.extend(margins(&product));
        // McCormick's envelope of one variable times the others.
        for split in (0..product.len())
            .filter(|&split| at < MOST_PRODUCTS && (split == 0 || product[split - 1] != product[split]))
        {
            let mut others = product.clone();
            let (own, theirs) = (margins(&[others.remove(split)]), margins(&others));
            lemmas.extend(own.iter().flat_map(|a| theirs.iter().map(move |b| a * b)));
            if others.len() > 1 && !own.is_empty() && !wanted.contains(&others) {
                wanted.push(others);
            }
        }
    }
    lemmas
}

fn power([low, high]: &Range, exponent: usize) -> Range {
    let raise = |limit: &Option<Ratio>| limit.as_ref().map(|limit| limit.pow(exponent));
    match (low, high) {
        _ if exponent % 2 == 1 => [raise(low), raise(high)],
        (Some(limit), _) if limit.sign() >= 0 => [raise(low), raise(high)],
        (_, Some(limit)) if limit.sign() <= 0 => [raise(high), raise(low)],
        _ => [Some(Ratio::ZERO), raise(low).zip(raise(high)).map(|(a, b)| a.max(b))],
    }
}

fn times(first: &Range, second: &Range) -> Range {
    // An end is a sign of infinity, or 0 and a number.
    let ends = |[low, high]: &Range| {
        [(-1, low), (1, high)]
            .map(|(side, limit)| limit.clone().map_or((side, Ratio::ZERO), |limit| (0, limit)))
    };
    let corner = |a: &(i64, Ratio), b: &(i64, Ratio)| match (a.0, b.0) {
        (0, 0) => (0, &a.1 * &b.1),
        _ => ((a.0 + a.1.sign()) * (b.0 + b.1.sign()), Ratio::ZERO),
    };
    let (first, second) = (ends(first), ends(second));
    let corners = || first.iter().flat_map(|a| second.iter().map(move |b| corner(a, b)));
    [corners().min(), corners().max()].map(|end| end.filter(|end| end.0 == 0).map(|end| end.1))
}
