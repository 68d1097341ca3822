//! Elimination: Gauss's for equations, and Fourier and Motzkin's for inequalities.

use quod_math::Ratio;

use crate::check::graph::Edge;
use crate::check::guard::Guard;
use crate::meter::Meter;
use crate::poly::Monomial;
use crate::{Poly, Var};

/// Eliminating one variable adds at most so many inequalities. The shortest are kept.
const MOST_COMBINATIONS: usize = 24;

/// Some linear consequences of the atoms in the variables to `keep`. Usually they say all there is to say.
pub fn project(atoms: &[Poly], keep: &dyn Fn(Var) -> bool, meter: &Meter) -> Vec<Poly> {
    eliminate(atoms.to_vec(), &|product| product.len() > 1 || !keep(product[0]), meter)
}

/// Consequences of the atoms without the products that must `go`.
pub fn eliminate(atoms: Vec<Poly>, go: &dyn Fn(&[Var]) -> bool, meter: &Meter) -> Vec<Poly> {
    let (mut open, mut done): (Vec<_>, Vec<_>) =
        atoms.into_iter().partition(|atom| atom.terms().iter().any(|term| go(&term.0)));
    while !open.is_empty() && !meter.is_out() {
        let guard = Guard::new(open);
        meter.charge(10 * guard.atoms().iter().map(|atom| atom.terms().len()).sum::<usize>());
        let pivot = guard.equations().min_by_key(|zero| zero.terms().len());
        let next: Vec<Poly> = match pivot {
            Some(zero) => {
                let (product, factor) = zero
                    .terms()
                    .iter()
                    .filter(|term| go(&term.0))
                    .min_by_key(|term| term.1.abs())
                    .expect("it is open");
                let cancel = |atom: &Poly| {
                    atom.coefficient(product).map_or(atom.clone(), |own| atom.plus(&-(own / factor), zero))
                };
                guard.atoms().iter().map(cancel).collect()
            }
            None => combine(guard.atoms(), go),
        };
        let (still, finished): (Vec<_>, Vec<_>) =
            next.into_iter().partition(|atom| atom.terms().iter().any(|term| go(&term.0)));
        done.extend(finished);
        open = still;
    }
    Guard::new(done).atoms().to_vec()
}

/// Eliminates the product that makes the fewest pairs, or all that make none.
fn combine(atoms: &[Poly], go: &dyn Fn(&[Var]) -> bool) -> Vec<Poly> {
    let mut signs = std::collections::BTreeMap::<&Monomial, [usize; 2]>::new();
    for (product, factor) in atoms.iter().flat_map(Poly::terms).filter(|term| go(&term.0)) {
        signs.entry(product).or_default()[usize::from(factor.sign() > 0)] += 1;
    }
    let (product, counts) =
        signs.iter().min_by_key(|(_, [below, above])| below * above).expect("one must go");
    if counts.contains(&0) {
        let is_free = |product: &Monomial| signs.get(product).is_some_and(|counts| counts.contains(&0));
        return atoms
            .iter()
            .filter(|atom| !atom.terms().iter().any(|term| is_free(&term.0)))
            .cloned()
            .collect();
    }
    let side = |sign| {
        let with = atoms.iter().filter_map(|atom| Some((atom, atom.coefficient(product)?)));
        let mut side: Vec<_> = with.filter(|(_, factor)| factor.sign() == sign).collect();
        side.sort_by_key(|(atom, _)| atom.terms().len());
        side.truncate(MOST_COMBINATIONS / 2);
        side
    };
    let (above, below) = (side(1), side(-1));
    let mut sums: Vec<Poly> =
        above.iter().flat_map(|a| below.iter().map(move |b| a.0.plus(&-(a.1 / b.1), b.0))).collect();
    sums.sort_by_key(|sum| sum.terms().len());
    sums.truncate(MOST_COMBINATIONS);
    sums.into_iter().chain(atoms.iter().filter(|atom| atom.coefficient(product).is_none()).cloned()).collect()
}

/// What holds of the `live` variables after an edge that fired under `guard`.
pub fn image(edge: &Edge, guard: &Guard, live: &[Var], meter: &Meter) -> Guard {
    const UNUSED: u32 = 1 << 29;
    let old = |var: Var| {
        edge.update.binary_search_by_key(&var, |it| it.0).map_or(var, |at| Var::temporary(UNUSED + at as u32))
    };
    let mut atoms: Vec<Poly> = guard.atoms().iter().map(|atom| atom.renamed(old)).collect();
    for (var, value) in &edge.update {
        let zero = value.renamed(old) - *var;
        atoms.extend([-&zero, zero]);
    }
    Guard::new(project(&atoms, &|var| live.binary_search(&var).is_ok(), meter))
}

/// Independent polynomials in echelon form. Each has a shadow, which undergoes the same row operations.
#[derive(Default)]
pub struct Echelon {
    rows: Vec<(Poly, Poly)>,
}

impl Echelon {
    /// Adds a row. If it depends on the others, gives what is left of its shadow instead.
    pub fn add(&mut self, mut row: Poly, mut shadow: Poly) -> Option<Poly> {
        for (other, its) in &self.rows {
            let factor: Option<Ratio> = match other.terms().last() {
                Some((product, lead)) => row.coefficient(product).map(|own| own / lead),
                None => Some(row.constant() / other.constant()),
            };
            if let Some(factor) = factor {
                (row, shadow) = (row.plus(&-&factor, other), shadow.plus(&-factor, its));
            }
        }
        if row == Poly::ZERO {
            return Some(shadow);
        }
        self.rows.push((row, shadow));
        None
    }
}

/// The equations that follow from each of two sets of them: the join of Karr's analysis, by Zassenhaus's method.
pub fn affine_hull(first: &Guard, second: &Guard, meter: &Meter) -> Vec<Poly> {
    let mut echelon = Echelon::default();
    first.equations().for_each(|zero| _ = echelon.add(zero.clone(), Poly::ZERO));
    meter.charge(echelon.rows.len() * (40 + echelon.rows.len()));
    let shared = second
        .equations()
        .filter(|zero| zero.degree() == 1)
        .filter_map(|zero| echelon.add(zero.clone(), zero.clone()));
    shared.filter(|zero| !zero.terms().is_empty()).collect()
}
