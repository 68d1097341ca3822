//! Integers, as the JVM computes them. An overflow is one more case, and is never assumed away.

use quod_ir::{Arithmetic, Comparison, IntType, Math, Type};
use quod_its::Poly;
use quod_math::{Int, Ratio};
use quod_report::Span;

use super::values::Value;
use super::{Explorer, State};
use crate::guard::equal;
use crate::relation::{Case, Step};

/// An operation whose result the path already has.
#[derive(Clone, PartialEq)]
pub enum Computed {
    Wrapped(Poly, IntType),
    Quotient(Poly, Ratio),
    Product(Poly, Poly),
}

/// That `value` is not below its type, and not above it.
pub fn range_of(int: IntType, value: &Poly) -> Vec<Poly> {
    let Some((least, greatest)) = int.range() else { return vec![] };
    vec![value - &Poly::from(Int::from(least)), &Poly::from(Int::from(greatest)) - value]
}

fn power_of_two(exponent: usize) -> Poly {
    Int::from(2).pow(exponent).into()
}

fn case(atoms: impl IntoIterator<Item = Poly>) -> Case {
    Case { atoms: atoms.into_iter().collect(), ..Case::default() }
}

fn less(a: &Poly, b: &Poly) -> Poly {
    b - a - Poly::ONE
}

/// The first is for a value of at least 0.
fn signs(value: &Poly) -> [(Poly, Ratio); 2] {
    [(value.clone(), Ratio::ONE), (value.complement(), Ratio::NEG_ONE)]
}

impl Explorer<'_, '_> {
    /// A new variable that meets one of the cases.
    fn define(&mut self, state: &mut State, divides: bool, cases: impl FnOnce(&Poly) -> Vec<Case>) -> Poly {
        let result = self.temporary();
        let mut cases = cases(&result.into());
        cases.retain(|case| state.guard.allows(&[&case.atoms[..], &case.ranges].concat()));
        if let [only] = &cases[..] {
            state.guard = state.guard.and(only.atoms.iter().chain(&only.ranges));
        }
        state.push(Step::Define { result, cases, divides });
        result.into()
    }

    fn once(
        &mut self,
        state: &mut State,
        key: Computed,
        compute: impl FnOnce(&mut Self, &mut State) -> Poly,
    ) -> Poly {
        if let Some(known) = state.computed.iter().find(|known| known.0 == key) {
            return known.1.clone();
        }
        let result = compute(self, state);
        state.computed.push((key, result.clone()));
        result
    }

    fn unsettled(&mut self, state: &mut State, value: &Value, ty: &Type) -> (Poly, bool) {
        match self.known(state, value, ty) {
            Value::Int { exact, may_wrap } => (exact, may_wrap),
            _ => unreachable!("it is an integer or a boolean"),
        }
    }

    /// The very number, after any wrapping.
    pub(super) fn settle(&mut self, state: &mut State, value: &Value, ty: &Type, span: Span) -> Poly {
        let (exact, may_wrap) = self.unsettled(state, value, ty);
        let (&Type::Int(int @ IntType::Bits(bits)), true) = (ty, may_wrap) else { return exact };
        if let Some(constant) = exact.as_constant() {
            return Int::from(int.wrap(constant.numerator().big())).into();
        }
        let fits = range_of(int, &exact);
        if self.engine.variant.ignores_overflow || fits.iter().all(|atom| state.guard.entails(atom)) {
            return exact;
        }
        let modulus = power_of_two(bits as usize);
        self.once(state, Computed::Wrapped(exact.clone(), int), |this, state| {
            let turns_negative = state.guard.entails(&less(&exact, &modulus));
            let turns_positive = state.guard.entails(&(&exact + &modulus));
            let wrapped = this.define(state, false, |result| {
                let wraps = |atom: Option<Poly>, ranges: Vec<Poly>| Case {
                    ranges,
                    wraps_at: Some(span),
                    ..case(atom)
                };
                let by = |shifted: Poly| [&equal(result, &shifted)[..], &range_of(int, result)].concat();
                vec![
                    Case { ranges: fits.clone(), ..case(equal(result, &exact)) },
                    wraps(turns_negative.then(|| result.complement()), by(&exact - &modulus)),
                    wraps(turns_positive.then(|| result.clone()), by(&exact + &modulus)),
                    wraps(None, vec![(&fits[0] + &modulus).complement()]),
                    wraps(None, vec![(&fits[1] + &modulus).complement()]),
                ]
            });
            range_of(int, &wrapped).into_iter().for_each(|atom| state.push(Step::Range(atom)));
            wrapped
        })
    }

    /// The result of an operation that may have left its type.
    fn wrapping(&mut self, state: State, exact: Poly, ty: &Type) -> Option<(State, Value)> {
        match ty {
            &Type::Int(int) if self.engine.variant.is_strict => {
                let fits = range_of(int, &exact);
                self.check(state, &fits).map(|state| (state, Value::int(exact)))
            }
            _ => Some((state, Value::Int { exact, may_wrap: *ty != Type::BIG })),
        }
    }

    pub(super) fn negate(&mut self, mut state: State, value: &Value, ty: &Type) -> Option<(State, Value)> {
        let exact = -self.unsettled(&mut state, value, ty).0;
        self.wrapping(state, exact, ty)
    }

    pub(super) fn convert(
        &mut self,
        mut state: State,
        value: &Value,
        [from, to]: [&Type; 2],
        span: Span,
    ) -> Option<(State, Value)> {
        let exact = self.settle(&mut state, value, from, span);
        match (from, to) {
            (Type::Int(from), Type::Int(to)) if from <= to => Some((state, Value::int(exact))),
            _ => self.wrapping(state, exact, to),
        }
    }

    pub(super) fn extremum(
        &mut self,
        mut state: State,
        math: Math,
        values: &[Value],
        ty: &Type,
        span: Span,
    ) -> Option<(State, Value)> {
        let a = self.settle(&mut state, &values[0], ty, span);
        let b = if math == Math::Abs { -&a } else { self.settle(&mut state, &values[1], ty, span) };
        let lead = if math == Math::Min { &b - &a } else { &a - &b };
        let result = self.define(&mut state, false, |result| {
            let way = |test: Poly, value: &Poly| case(equal(result, value).into_iter().chain([test]));
            vec![way(lead.clone(), &a), way(lead.complement(), &b)]
        });
        if let (&Type::Int(int), false) = (ty, math == Math::Abs) {
            range_of(int, &result).into_iter().for_each(|atom| state.push(Step::Range(atom)));
            return Some((state, Value::int(result)));
        }
        self.wrapping(state, result, ty)
    }

    pub(super) fn arithmetic(
        &mut self,
        mut state: State,
        op: Arithmetic,
        values: &[Value],
        ty: &Type,
        span: Span,
    ) -> Option<(State, Value)> {
        use Arithmetic::*;
        let &Type::Int(int) = ty else { return Some((state, Value::Unknown)) };
        let [a, b] = [0, 1].map(|at| match op {
            Add | Subtract | Multiply => self.unsettled(&mut state, &values[at], ty).0,
            ShiftLeft | ShiftRightUnsigned if at == 0 => self.unsettled(&mut state, &values[at], ty).0,
            _ => self.settle(&mut state, &values[at], ty, span),
        });
        let distance = b.as_constant().and_then(|it| usize::try_from(it.numerator().small()?).ok());
        let distance = distance.filter(|&distance| Some(distance) < int.bits());
        let result = match (op, distance) {
            (Add, _) => return self.wrapping(state, a + b, ty),
            (Subtract, _) => return self.wrapping(state, a - b, ty),
            (Multiply, _) => {
                let product = self.product(&mut state, a, b);
                return self.wrapping(state, product, ty);
            }
            (Divide | Remainder, _) => return self.divide(state, op == Divide, a, b, ty),
            (ShiftLeft, Some(distance)) => {
                let mut shifted = Value::Int { exact: a * power_of_two(distance), may_wrap: true };
                // It may wrap without a fault, and whether the next operation overflows depends on the very number.
                if self.engine.variant.is_strict {
                    shifted = Value::int(self.settle(&mut state, &shifted, ty, span));
                }
                return Some((state, shifted));
            }
            (ShiftRight | ShiftRightUnsigned, Some(distance @ 1..)) => {
                self.define(&mut state, true, |result| {
                    let (unit, modulus) = (power_of_two(distance), power_of_two(int.bits().unwrap_or(0)));
                    let rest = &a - &(result * &unit);
                    let floor =
                        |sign: [Poly; 2]| case([less(&rest, &unit), rest.clone()].into_iter().chain(sign));
                    let (natural, negative) =
                        ([a.clone(), result.clone()], [a.complement(), result.complement()]);
                    if op == ShiftRight {
                        return vec![floor(natural), floor(negative)];
                    }
                    let fits = less(&a, &modulus);
                    let other = |test: Poly| Case {
                        ranges: vec![test],
                        wraps_at: Some(span),
                        ..case([result.clone()])
                    };
                    vec![
                        Case { ranges: vec![fits.clone()], ..floor(natural) },
                        other(a.complement()),
                        other(fits.complement()),
                    ]
                })
            }
            (BitAnd, _) => self.define(&mut state, false, |result| {
                let below = |value: &Poly| [value.clone(), result.clone(), value - result];
                vec![
                    case(below(&a).into_iter().chain(below(&b))),
                    case(below(&a).into_iter().chain([b.complement()])),
                    case(below(&b).into_iter().chain([a.complement()])),
                    case([a.complement(), b.complement(), result.complement()]),
                ]
            }),
            _ => {
                // A distance beyond the width counts as an overflow.
                if self.engine.variant.is_strict && distance.is_none() && !matches!(op, BitOr | BitXor) {
                    self.stop(&state);
                }
                let some = self.fresh(&mut state, ty);
                return Some((state, some));
            }
        };
        range_of(int, &result).into_iter().for_each(|atom| state.push(Step::Range(atom)));
        Some((state, Value::int(result)))
    }

    fn product(&mut self, state: &mut State, a: Poly, b: Poly) -> Poly {
        const MOST_BITS: usize = 256;
        let is_short = |poly: &Poly| {
            poly.terms().iter().map(|it| &it.1).chain([poly.constant()]).all(|it| it.bits() < MOST_BITS)
        };
        if !is_short(&a) || !is_short(&b) {
            return self.temporary().into();
        }
        if a.as_constant().is_some() || b.as_constant().is_some() {
            return a * b;
        }
        self.once(state, Computed::Product(a.clone(), b.clone()), |this, state| {
            this.define(state, false, |result| {
                let way = |atoms: Vec<Poly>| case(equal(result, &(&a * &b)).into_iter().chain(atoms));
                let (above_a, above_b) = (&a - &Poly::ONE, &b - &Poly::ONE);
                vec![
                    way(vec![above_a.clone(), above_b.clone(), result - &a - &above_b]),
                    way(vec![above_a, -&b, -result]),
                    way(vec![-&a, above_b, -result]),
                    way(vec![-&a, -&b, result.clone()]),
                ]
            })
        })
    }

    fn divide(
        &mut self,
        mut state: State,
        wants_quotient: bool,
        a: Poly,
        b: Poly,
        ty: &Type,
    ) -> Option<(State, Value)> {
        if let Some(divisor) = b.as_constant().filter(|divisor| divisor.sign() > 0) {
            let truncated = |exact: Ratio| if exact.sign() < 0 { exact.ceil() } else { exact.floor() };
            let constant = a.as_constant().map(|dividend| Poly::from(truncated(dividend / divisor)));
            let quotient = constant.unwrap_or_else(|| {
                self.once(&mut state, Computed::Quotient(a.clone(), divisor.clone()), |this, state| {
                    this.define(state, true, |quotient| {
                        let way = |(test, sign): (Poly, Ratio)| {
                            let rest = (&a - &(quotient * &b)).scaled(&sign);
                            case([test, quotient.scaled(&sign), less(&rest, &b), rest])
                        };
                        signs(&a).map(way).into()
                    })
                })
            });
            return Some((state, Value::int(if wants_quotient { quotient } else { a - quotient * b })));
        }
        // In a strict run, the least number over -1 is an overflow for the remainder too.
        let overflows = matches!(ty, &Type::Int(int) if self.engine.variant.is_strict
            && range_of(int, &-&a).iter().any(|fits| state.guard.and(&equal(&b, &(-1).into())).allows(&[fits.complement()]))
            && state.guard.allows(&equal(&b, &(-1).into())));
        let by_zero = state.clone().tested(&equal(&b, &Poly::ZERO));
        by_zero.iter().chain(overflows.then_some(&state)).for_each(|failure| self.stop(failure));
        let result = self.define(&mut state, true, |result| {
            let mut cases = vec![];
            for ((test, a_sign), b_sign) in signs(&a).into_iter().flat_map(|a| [(a.clone(), 1), (a, -1)]) {
                let (above, below) = (a.scaled(&a_sign), b.scaled(&b_sign.into()));
                let size = result.scaled(&(a_sign * Ratio::from(if wants_quotient { b_sign } else { 1 })));
                let ways: [Vec<Poly>; 2] = if wants_quotient {
                    let halves = vec![&below - &Poly::from(2), size.clone(), above.plus(&(-2).into(), &size)];
                    [[equal(&below, &Poly::ONE), equal(&size, &above)].concat(), halves]
                } else {
                    let stays = equal(&size, &above).into_iter().chain([less(&above, &below)]).collect();
                    [stays, vec![size.clone(), less(&size, &below), &above - &below - &size]]
                };
                cases
                    .extend(ways.map(|way| case(way.into_iter().chain([test.clone(), &below - &Poly::ONE]))));
            }
            cases
        });
        if let (&Type::Int(int), false) = (ty, wants_quotient) {
            range_of(int, &result).into_iter().for_each(|atom| state.push(Step::Range(atom)));
        }
        let may_wrap = wants_quotient && *ty != Type::BIG && !self.engine.variant.is_strict;
        Some((state, Value::Int { exact: result, may_wrap }))
    }

    /// On any type. Only integers and booleans are followed.
    pub(super) fn compare(
        &mut self,
        mut state: State,
        comparison: Comparison,
        values: [&Value; 2],
        ty: &Type,
        span: Span,
    ) -> Vec<(State, bool)> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        if !matches!(ty, Type::Int(_) | Type::Bool) {
            return vec![(state.clone(), true), (state, false)];
        }
        let [a, b] = values.map(|value| self.settle(&mut state, value, ty, span));
        let ways = match comparison {
            Comparison::Less | Comparison::GreaterOrEqual => {
                vec![(vec![less(&a, &b)], Less), (vec![&a - &b], Greater)]
            }
            Comparison::Greater | Comparison::LessOrEqual => {
                vec![(vec![less(&b, &a)], Greater), (vec![&b - &a], Less)]
            }
            _ => {
                vec![(equal(&a, &b).into(), Equal), (vec![less(&a, &b)], Less), (vec![less(&b, &a)], Greater)]
            }
        };
        let way =
            |(atoms, order): (Vec<Poly>, _)| Some((state.clone().tested(&atoms)?, comparison.holds(order)));
        ways.into_iter().filter_map(way).collect()
    }
}
