//! Bounds as text, in full and in O-notation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Mul;
use std::sync::Arc;

use quod_math::Ratio;

use super::growth::decimal;
use super::{Bound, Factor, Growth};
use crate::poly::show_sum;
use crate::{Poly, Var};

/// What the caller calls its variables. A closure from [`Var`] to `String` will do.
pub trait Names {
    /// Such as `v.len()`. It must bind as tightly as a plain name.
    fn name(&self, var: Var) -> String;

    /// Whether the variable is never negative, so that `max(0, n)` is just `n`.
    fn is_natural(&self, _var: Var) -> bool {
        false
    }
}

impl<F: Fn(Var) -> String> Names for F {
    fn name(&self, var: Var) -> String {
        self(var)
    }
}

/// The growth in each size, by its text.
type Order = BTreeMap<String, Growth>;

/// With more leading terms than this, O-notation speaks of the largest variable.
const MOST_ORDERS: usize = 12;

impl Bound {
    /// A slightly larger bound that reads better: with n and m natural, `max(0, n - 1) * max(0, n + m)` becomes
    /// `n^2 + n * m`. Keep the original for [`Bound::substitute`].
    pub fn rounded(&self, names: &dyn Names) -> Bound {
        let leaf = &mut |poly: &Poly, is_absolute: bool| {
            let bare = poly.with_constant(Ratio::ZERO);
            Some(match () {
                _ if is_natural(&bare, names) => {
                    let product = |(monomial, times): &(crate::poly::Monomial, Ratio)| {
                        monomial
                            .iter()
                            .fold(Bound::from(times.clone()), |product, &var| product * Bound::positive(var))
                    };
                    let constant = if is_absolute { poly.constant().abs() } else { poly.constant().clone() };
                    bare.terms().iter().map(product).sum::<Bound>() + constant.into()
                }
                _ if is_absolute => Bound::absolute(poly),
                _ if is_natural(&-&bare, names) => poly.constant().clone().into(),
                _ => Bound::positive(bare) + poly.constant().clone().into(),
            })
        };
        self.rebuild(leaf).expect("no leaf fails").with_absolutes().with_plain_numbers(&|times| {
            let is_plain = times.numerator() == 1.into() || times.denominator() <= 4.into();
            if is_plain { times.clone() } else { (times * Ratio::from(4)).ceil() / Ratio::from(4) }
        })
    }

    /// A bound no smaller, without the natural terms that it only subtracts: `n - k` becomes `n`.
    pub fn without_deductions(&self, names: &dyn Names) -> Bound {
        let leaf = &mut |poly: &Poly, is_absolute: bool| {
            let term = |(monomial, times): &(crate::poly::Monomial, Ratio)| {
                monomial.iter().fold(Poly::from(times.clone()), |product, &var| product * Poly::from(var))
            };
            let deducted = poly.terms().iter().map(term).filter(|term| is_natural(&-term, names));
            Some(if is_absolute {
                Bound::absolute(poly)
            } else {
                Bound::positive(deducted.fold(poly.clone(), |rest, term| rest - term))
            })
        };
        self.rebuild(leaf).expect("no leaf fails")
    }

    /// Rounds each coefficient up: with `round` at the top, and to a whole number under a logarithm or a root.
    fn with_plain_numbers(&self, round: &dyn Fn(&Ratio) -> Ratio) -> Bound {
        let factor = |factor: &Arc<Factor>| match &**factor {
            Factor::Log(inner) => inner.with_plain_numbers(&Ratio::ceil).log2(),
            Factor::Power(inner, exponent) if *exponent < Ratio::ONE => {
                inner.with_plain_numbers(&Ratio::ceil).pow(exponent)
            }
            other => Bound::of(other.clone()),
        };
        let terms = self
            .sum
            .terms
            .iter()
            .map(|(product, times)| product.iter().map(factor).fold(times.clone().into(), Mul::mul));
        Bound::new(terms.chain([self.sum.constant.clone().into()]).sum::<Bound>().sum.map(round))
    }

    /// Makes it the answer to a question on a resource, with the fields `growth`, `order` and `bound`.
    pub fn describe(&self, finding: quod_report::Finding, names: &dyn Names) -> quod_report::Finding {
        let (order, text) = (self.asymptotic(names), format!("{} <= {}", finding.property, self.show(names)));
        let proved = quod_report::Finding { verdict: quod_report::Verdict::Proved, ..finding };
        let proved = proved.summarised(format!("{order}   {text}"));
        proved.with("growth", self.growth().to_string()).with("order", order).with("bound", text)
    }

    /// As text, with the leading term first: `1/2 * n^2 + max(0, hi - lo) + 3`. `log` is to base 2, and 0 below 1.
    pub fn show(&self, names: &dyn Names) -> String {
        let mut terms: Vec<Bound> = self.terms().collect();
        terms.sort_by_cached_key(|term| Reverse(term.growth()));
        show_sum(terms.iter().map(|term| {
            let Some((product, times)) = term.sum.terms.first() else {
                return (term.sum.constant.clone(), "".into());
            };
            let power = |run: &[Arc<Factor>]| match (run[0].show(names), run.len()) {
                (text, 1) => text,
                (text, power) if text.contains('^') => format!("({text})^{power}"),
                (text, power) => format!("{text}^{power}"),
            };
            (times.clone(), product.chunk_by(|a, b| a == b).map(power).collect::<Vec<_>>().join(" * "))
        }))
    }

    /// As text that can stand beside `^`.
    fn show_tightly(&self, names: &dyn Names) -> String {
        let is_plain = match &self.sum.terms[..] {
            [] => self.sum.constant.is_integer(),
            [(product, times)] => {
                let is_bare = product.len() == 1 && *times == Ratio::ONE && self.sum.constant.is_zero();
                is_bare && !self.show(names).contains('^')
            }
            _ => false,
        };
        if is_plain { self.show(names) } else { format!("({})", self.show(names)) }
    }

    /// Its leading terms with no constants, such as `O(n * m + k * log(k))` or `O(hi - lo)`.
    pub fn asymptotic(&self, names: &dyn Names) -> String {
        let mut orders = self.orders(names).unwrap_or_else(|| {
            let all: Vec<String> = self.variables().into_iter().map(|var| names.name(var)).collect();
            match self.growth() {
                Growth::Exponential => vec![[(self.show_tightly(names), Growth::LINEAR)].into()],
                growth => vec![[(format!("max({})", all.join(", ")), growth)].into()],
            }
        });
        orders.sort_by_cached_key(|order| Reverse(order.values().cloned().reduce(Mul::mul)));
        let text = orders.iter().map(show_order).collect::<Vec<_>>().join(" + ");
        match &orders[..] {
            [only] if only.keys().eq([&text]) && text.starts_with('(') && text.ends_with(')') => {
                format!("O{text}")
            }
            _ => format!("O({text})"),
        }
    }

    /// The terms that no other outgrows, unless there are too many.
    fn orders(&self, names: &dyn Names) -> Option<Vec<Order>> {
        let mut all = vec![Order::new()];
        for (product, _) in &self.sum.terms {
            let mut orders = vec![Order::new()];
            for factor in product {
                let others = factor.orders(names)?;
                orders = leading(orders.iter().flat_map(|a| others.iter().map(move |b| multiply(a, b))))?;
            }
            all = leading(all.into_iter().chain(orders))?;
        }
        Some(all)
    }
}

fn is_natural(poly: &Poly, names: &dyn Names) -> bool {
    poly.constant().sign() >= 0
        && poly
            .terms()
            .iter()
            .all(|term| term.1.sign() > 0 && term.0.iter().all(|&var| names.is_natural(var)))
}

fn multiply(first: &Order, second: &Order) -> Order {
    let mut product = first.clone();
    for (size, growth) in second {
        product.insert(size.clone(), first.get(size).cloned().unwrap_or(Growth::CONSTANT) * growth.clone());
    }
    product
}

fn leading(orders: impl Iterator<Item = Order>) -> Option<Vec<Order>> {
    let is_within =
        |a: &Order, b: &Order| a.iter().all(|(size, growth)| b.get(size).is_some_and(|most| growth <= most));
    let mut kept: Vec<Order> = vec![];
    for order in orders {
        if !kept.iter().any(|other| is_within(&order, other)) {
            kept.retain(|other| !is_within(other, &order));
            kept.push(order);
        }
    }
    (kept.len() <= MOST_ORDERS).then_some(kept)
}

fn show_order(order: &Order) -> String {
    let (mut powers, mut logarithms) = (vec![], vec![]);
    for (size, growth) in order {
        let Growth::Polynomial { degree, logs } = growth else {
            unreachable!("an exponential is a size of its own")
        };
        let bracketed =
            if size.starts_with('(') && size.ends_with(')') { size.clone() } else { format!("({size})") };
        match &*decimal(degree) {
            "0" => {}
            "0.5" => powers.push(format!("sqrt{bracketed}")),
            "1" => powers.push(size.clone()),
            degree => powers.push(format!("{}^{degree}", if size.contains('^') { &bracketed } else { size })),
        }
        match &*logs.ceil().to_string() {
            "0" => {}
            "1" => logarithms.push(format!("log{bracketed}")),
            logs => logarithms.push(format!("log{bracketed}^{logs}")),
        }
    }
    if order.is_empty() { "1".into() } else { [powers, logarithms].concat().join(" * ") }
}

impl Factor {
    fn show(&self, names: &dyn Names) -> String {
        let text = |poly: &Poly| poly.show(&|var| names.name(var));
        match self {
            Factor::Positive(poly) | Factor::Absolute(poly) if is_natural(poly, names) => {
                if poly.as_variable().is_some() { text(poly) } else { format!("({})", text(poly)) }
            }
            Factor::Positive(poly) => format!("max(0, {})", text(poly)),
            Factor::Absolute(poly) => format!("|{}|", text(poly)),
            Factor::Log(inner) => format!("log({})", inner.show(names)),
            Factor::Power(inner, exponent) if !(exponent * Ratio::from(1000)).is_integer() => {
                format!("{}^({exponent})", inner.show_tightly(names))
            }
            Factor::Power(inner, exponent) => match &*decimal(exponent) {
                "1" => inner.show_tightly(names),
                "0.5" => format!("sqrt({})", inner.show(names)),
                exponent => format!("{}^{exponent}", inner.show_tightly(names)),
            },
            Factor::Exponential(base, exponent) if base.as_constant().is_some() => {
                format!("{}^{}", base.show_tightly(names), exponent.show_tightly(names))
            }
            Factor::Exponential(base, exponent) => {
                format!("max(1, {})^{}", base.show(names), exponent.show_tightly(names))
            }
        }
    }

    fn orders(&self, names: &dyn Names) -> Option<Vec<Order>> {
        let single = |size: String| Order::from([(size, Growth::LINEAR)]);
        match self {
            Factor::Positive(poly)
                if matches!(poly.terms(), [(_, a), (_, b)] if a.sign() != b.sign()) && poly.degree() == 1 =>
            {
                let size = poly.with_constant(Ratio::ZERO);
                Some(vec![single(format!("({})", size.show(&|var| names.name(var))))])
            }
            Factor::Positive(poly) | Factor::Absolute(poly) => {
                let only_lowers = |(monomial, times): &&(crate::poly::Monomial, Ratio)| {
                    matches!(self, Factor::Positive(_))
                        && times.sign() < 0
                        && monomial.iter().all(|&var| names.is_natural(var))
                };
                let order = |monomial: &[Var]| {
                    monomial
                        .iter()
                        .fold(Order::new(), |order, &var| multiply(&order, &single(names.name(var))))
                };
                let raising = poly.terms().iter().filter(|term| !only_lowers(term));
                leading(raising.map(|term| order(&term.0)).chain([Order::new()]))
            }
            Factor::Log(inner) if inner.growth() != Growth::Exponential => {
                let sizes = inner.orders(names)?.into_iter().flat_map(Order::into_keys);
                leading(sizes.map(|size| [(size, Growth::LOGARITHMIC)].into()).chain([Order::new()]))
            }
            Factor::Power(inner, exponent) => {
                let raise = |order: Order| {
                    order.into_iter().map(|(size, growth)| (size, growth.pow(exponent))).collect()
                };
                Some(inner.orders(names)?.into_iter().map(raise).collect())
            }
            _ if Bound::of(self.clone()).variables().is_empty() => Some(vec![Order::new()]),
            Factor::Log(_) | Factor::Exponential(..) => Some(vec![single(self.show(names))]),
        }
    }
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.show(&|var| format!("{var:?}")))
    }
}
