//! Linear conditions: bounds on one variable, conditions that imply others, and systems for the counter.

use quod_count::exact::{Counter, Relation, Row, System};
use quod_count::sampled::{Atom, Comparison, Linear, Node, Term, Terms};
use quod_count::{Budget, Stop};
use quod_math::{Int, Rational};
use rustc_hash::FxHashMap;

use super::{Domain, Factor};

/// A loop's guard mostly implies the guard of the round before, so only the newest atoms are compared.
const ATOMS_COMPARED: usize = 6;

/// The coefficients by the factor's variables and the bound of `a . x <= b`, if that is what the atom says.
fn inequality(terms: &Terms, factor: &Factor, atom: Atom) -> Option<(Vec<Rational>, Rational)> {
    let (mut coefficients, mut bound) = (vec![Rational::ZERO; factor.variables.len()], Rational::ZERO);
    if atom.comparison != Comparison::AtMost {
        return None;
    }
    let mut add = |term: Term, coefficient: Rational| {
        let Node::Variable { index, .. } = terms[term] else { return None };
        let at = factor.position(index)?;
        coefficients[at] = if atom.holds { coefficient } else { -coefficient };
        Some(())
    };
    match &terms[atom.left] {
        Node::IntegerSum(sum) => sum.terms.iter().try_for_each(|(term, a)| add(*term, a.rational()))?,
        Node::RealSum(sum) => sum.terms.iter().try_for_each(|(term, a)| add(*term, a.clone()))?,
        _ => add(atom.left, Rational::ONE)?,
    }
    match &terms[atom.right] {
        Node::IntegerSum(sum) => bound += (sum.as_constant()? + i64::from(!atom.holds)).rational(),
        Node::RealSum(sum) => bound += sum.as_constant()?,
        _ => return None,
    }
    Some((coefficients, if atom.holds { bound } else { -bound }))
}

/// The factor with one more atom and the measure of its box. `None` if that leaves the box empty.
pub(super) fn constrained(terms: &Terms, parent: &Factor, atom: Atom) -> Option<Factor> {
    let mut side = Factor { clause: None, points: None, ..parent.clone() };
    if let Node::Variable { index, .. } = terms[atom.left] {
        let domain = &mut side.variables[parent.position(index).expect("the parent has it")].1;
        let (is_equation, below) = (atom.comparison == Comparison::Equal && atom.holds, atom.holds);
        let narrowed = match (&mut *domain, &terms[atom.right]) {
            _ if atom.comparison != Comparison::AtMost && !is_equation => None,
            (Domain::Integers(low, high), Node::IntegerSum(bound)) => {
                let (mut from, mut to) = (Int::from(*low), Int::from(*high));
                if below {
                    to = to.min(bound.constant.clone());
                }
                if !below || is_equation {
                    from = from.max(&bound.constant + i64::from(!below));
                }
                Some(Domain::Integers(from.small().filter(|_| from <= to)?, to.small()?))
            }
            (Domain::Uniform(low, high), Node::RealSum(Linear { constant, .. })) => {
                let (from, to) =
                    if below { (&*low, constant.min(high)) } else { (constant.max(low), &*high) };
                Some((from < to).then(|| Domain::Uniform(from.clone(), to.clone()))?)
            }
            _ => None,
        };
        if let Some(narrowed) = narrowed {
            *domain = narrowed;
            return Some(Factor { measure: side.box_size(), ..side });
        }
    }
    if !side.atoms.is_empty()
        && let Some(new) = inequality(terms, parent, atom)
    {
        let newest = side.atoms.len().saturating_sub(ATOMS_COMPARED);
        let is_implied =
            |old: &mut Atom| inequality(terms, parent, *old).is_some_and(|old| implies(&new, &old, parent));
        side.atoms.extract_if(newest.., is_implied).for_each(drop);
    }
    side.atoms.insert(side.atoms.partition_point(|old| *old < atom), atom);
    Some(Factor { measure: side.box_size(), ..side })
}

/// A sufficient test: `second` less a multiple of `first` holds in the whole box.
fn implies(first: &(Vec<Rational>, Rational), second: &(Vec<Rational>, Rational), factor: &Factor) -> bool {
    let pairs = || first.0.iter().zip(&second.0);
    let shared = pairs().find(|(a, b)| !a.is_zero() && !b.is_zero());
    let Some(times) = shared.filter(|(a, b)| a.sign() == b.sign()).map(|(a, b)| b / a) else { return false };
    let greatest = pairs().zip(&factor.variables).try_fold(Rational::ZERO, |sum, ((a, b), (_, domain))| {
        let rest = b - &times * a;
        if rest.is_zero() || *domain == Domain::Exponential && rest < Rational::ZERO {
            return Some(sum);
        }
        let [low, high] = domain.ends()?;
        Some(sum + if rest > Rational::ZERO { high } else { low } * rest)
    });
    greatest.is_some_and(|greatest| greatest <= &second.1 - times * &first.1)
}

/// Whether a factor with these terms can be counted, or has an exact volume.
pub(super) fn is_linear(terms: &Terms, reached: &[Term], factor: &Factor) -> bool {
    let is_uniform = factor.variables.iter().all(|(_, domain)| matches!(domain, Domain::Uniform(..)));
    let is_linear = |&term: &Term| match terms[term] {
        Node::Variable { .. } | Node::IntegerSum(_) | Node::Quotient(..) | Node::Modulo(..) => true,
        Node::RealSum(_) => is_uniform,
        _ => false,
    };
    (is_uniform || factor.is_discrete()) && reached.iter().all(is_linear)
}

pub(super) fn measure(
    terms: &Terms,
    factor: &Factor,
    counter: &mut Counter,
    budget: &mut Budget,
) -> Result<Rational, Stop> {
    budget.spend(20 * factor.atoms.len() * factor.variables.len())?;
    if factor.is_discrete() {
        return Ok(counter.points(integer_system(terms, factor), budget)?.rational());
    }
    let mut system = System::new(factor.variables.len());
    for &atom in &factor.atoms {
        let (mut row, mut bound) = inequality(terms, factor, atom).expect("the factor is linear");
        // Onto the unit cube.
        for (a, (_, domain)) in row.iter_mut().zip(&factor.variables) {
            bound -= &*a * &domain.ends().expect("it is uniform")[0];
            *a *= domain.size();
        }
        let scale = row.iter().chain([&bound]).fold(Rational::ONE, |scale, a| {
            let missing = Rational::from((a * &scale).denominator().clone());
            scale * missing
        });
        let whole = |a: &Rational| Int::from((a * &scale).floor());
        system.rows.push(Row::at_most(row.iter().map(whole).collect(), whole(&bound)));
    }
    Ok(counter.volume(system, budget)? * factor.box_size())
}

/// Each quotient is a further variable that the others fix, so it leaves the count as it is.
fn integer_system(terms: &Terms, factor: &Factor) -> System {
    let reached = terms.reachable(factor.atoms.iter().flat_map(|atom| [atom.left, atom.right]));
    let mut quotients = FxHashMap::default();
    for &term in &reached {
        if let Node::Quotient(operand, divisor) | Node::Modulo(operand, divisor) = &terms[term] {
            let column = factor.variables.len() + quotients.len();
            quotients.entry((*operand, divisor)).or_insert(column);
        }
    }
    let width = factor.variables.len() + quotients.len();
    let mut system = System::new(width);
    // A form is its coefficients and then its constant.
    let unit = |column: usize, value: &Int| -> Vec<Int> {
        (0..=width).map(|at| if at == column { value.clone() } else { Int::ZERO }).collect()
    };
    let plus = |a: Vec<Int>, times: &Int, b: &[Int]| -> Vec<Int> {
        a.into_iter().zip(b).map(|(a, b)| a + times * b).collect()
    };
    let row = |mut form: Vec<Int>, relation| Row {
        bound: -form.pop().expect("it has a constant"),
        coefficients: form,
        relation,
    };
    let minus_one = Int::from(-1);
    let mut forms: FxHashMap<Term, Vec<Int>> = FxHashMap::default();
    for &term in &reached {
        let form = match &terms[term] {
            Node::Variable { index, .. } => {
                unit(factor.position(*index).expect("the factor has it"), &Int::ONE)
            }
            Node::IntegerSum(sum) => sum
                .terms
                .iter()
                .fold(unit(width, &sum.constant), |form, (part, a)| plus(form, a, &forms[part])),
            node @ (Node::Quotient(operand, divisor) | Node::Modulo(operand, divisor)) => {
                let quotient = unit(quotients[&(*operand, divisor)], &Int::ONE);
                let rest = plus(forms[operand].clone(), &-divisor, &quotient);
                system.rows.push(row(plus(unit(width, &Int::ZERO), &minus_one, &rest), Relation::AtMost));
                system
                    .rows
                    .push(row(plus(unit(width, &(Int::ONE - divisor)), &Int::ONE, &rest), Relation::AtMost));
                if let Node::Quotient(..) = node { quotient } else { rest }
            }
            _ => unreachable!("the factor is linear"),
        };
        forms.insert(term, form);
    }
    for atom in &factor.atoms {
        let difference = plus(forms[&atom.left].clone(), &minus_one, &forms[&atom.right]);
        system.rows.push(match (atom.comparison, atom.holds) {
            (Comparison::Equal, true) => row(difference, Relation::Equal),
            (Comparison::Equal, false) => row(difference, Relation::Unequal),
            (Comparison::AtMost, true) => row(difference, Relation::AtMost),
            (Comparison::AtMost, false) => {
                row(plus(unit(width, &Int::ONE), &minus_one, &difference), Relation::AtMost)
            }
            (Comparison::Less, _) => unreachable!("integers are compared by `<=`"),
        });
    }
    for (column, (_, domain)) in factor.variables.iter().enumerate() {
        let Domain::Integers(low, high) = *domain else { unreachable!("the factor is discrete") };
        system.bound(column, Int::ONE, high.into());
        system.bound(column, minus_one.clone(), -Int::from(low));
    }
    system
}
