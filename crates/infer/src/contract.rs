//! What a programmer states of a function: preconditions, and bounds to prove, to fill in or to trust.

use std::ops::Range;

use quod_cfg::Comparison;
use quod_its::{Bound, Names, Poly, Var};
use quod_math::Ratio;

use crate::expression::{Expression, Read, Reader};
use crate::{Input, Resource, Summary};

/// The greatest whole power that can be stated.
const MAX_POWER: i64 = 8;

/// The statements above one function.
#[derive(Clone, Debug, Default)]
pub struct Contract {
    pub(crate) requires: Vec<Requirement>,
    /// In the order of their lines.
    pub claims: Vec<Claim>,
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub sides: [Expression; 2],
    pub comparison: Comparison,
    pub text: String,
}

/// A stated bound.
#[derive(Clone, Debug)]
pub struct Claim {
    /// What it is on.
    pub resource: Resource,
    /// It is to be taken on trust.
    pub is_trusted: bool,
    /// It gives only the order of growth.
    pub is_order: bool,
    /// Its line, without `quod:`.
    pub text: String,
    /// Where each `?` is in `text`.
    pub holes: Vec<Range<usize>>,
    pub(crate) bound: Expression,
}

impl Contract {
    /// Adds the statement on one line. Fails with the offset of a mistake, and a message.
    pub fn add(&mut self, text: &str) -> Read<()> {
        let mut reader = Reader::new(text);
        if reader.eat("requires") {
            loop {
                let start = text.len() - reader.rest().len();
                let (left, comparison, right) =
                    (reader.expression()?, reader.comparison()?, reader.expression()?);
                if [&left, &right].iter().any(|side| {
                    poly(side, &|_| Some(Var::state(0))).is_none_or(|it| !is_whole(side) || it.degree() > 2)
                }) {
                    return Err((
                        start,
                        "a precondition compares sums of whole multiples and products of sizes".into(),
                    ));
                }
                let own = text[start..text.len() - reader.rest().len()].trim().into();
                self.requires.push(Requirement { sides: [left, right], comparison, text: own });
                if !reader.eat("&&") {
                    return reader.end();
                }
            }
        }
        let is_trusted = reader.eat("assume");
        let Some(resource) = Resource::ALL.into_iter().find(|resource| reader.eat(resource.name())) else {
            return reader.expected("`requires`, `assume`, `steps`, `alloc`, `rec` or `stack`");
        };
        let is_order = !is_trusted && reader.eat("in");
        reader.need(if is_order { "O(" } else { "<=" })?;
        let (bound, mut holes) = (reader.expression()?, vec![]);
        is_order.then(|| reader.need(")")).transpose()?;
        bound.walk(&mut |part| {
            holes.extend(if let Expression::Hole(at) = part { Some(at.clone()) } else { None })
        });
        if let Some(hole) = holes.first().filter(|_| is_order || is_trusted) {
            return Err((
                hole.start,
                "a hole can stand only in a bound that is to be proved with `<=`".into(),
            ));
        }
        self.claims.push(Claim {
            resource,
            is_trusted,
            is_order,
            text: text.trim_end().into(),
            holes,
            bound,
        });
        reader.end()
    }

    /// Each precondition, as it is written.
    pub fn preconditions(&self) -> impl Iterator<Item = &str> {
        self.requires.iter().map(|requirement| &*requirement.text)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        let (mut names, sides) = (vec![], self.requires.iter().flat_map(|requirement| &requirement.sides));
        for expression in sides.chain(self.claims.iter().map(|claim| &claim.bound)) {
            expression.walk(&mut |part| {
                names.extend(if let Expression::Name(name) = part { Some(&**name) } else { None })
            });
        }
        names
    }

    /// Polynomials that the preconditions keep from being negative.
    pub(crate) fn naturals(&self, inputs: &[Input]) -> Vec<Poly> {
        let of = |Requirement { sides, comparison, .. }: &Requirement| {
            let [left, right] = sides.each_ref().map(|side| poly(side, &|name| find(inputs, name)));
            let gap = left? - right?;
            Some(match comparison {
                Comparison::GreaterOrEqual => vec![gap],
                Comparison::Greater => vec![gap - 1],
                Comparison::LessOrEqual => vec![-gap],
                Comparison::Less => vec![-gap - 1],
                Comparison::Equal => vec![-&gap, gap],
                Comparison::NotEqual => vec![],
            })
        };
        self.requires.iter().filter_map(of).flatten().collect()
    }
}

fn is_whole(expression: &Expression) -> bool {
    let mut is_whole = true;
    expression.walk(&mut |part| is_whole &= !matches!(part, Expression::Apply("/" | "^", _)));
    is_whole
}

/// A number goes before a pointer with the same name.
pub fn find(inputs: &[Input], name: &str) -> Option<Var> {
    let named = (0..inputs.len()).filter(|&index| inputs[index].name == name);
    named
        .min_by_key(|&index| inputs[index].ty == quod_cfg::Type::Pointer)
        .map(|index| Var::state(index as u32))
}

fn whole_power(exponent: &Expression) -> Option<i64> {
    exponent
        .as_number()
        .filter(Ratio::is_integer)?
        .numerator()
        .small()
        .filter(|power| (1..=MAX_POWER).contains(power))
}

pub fn poly(expression: &Expression, variable: &dyn Fn(&str) -> Option<Var>) -> Option<Poly> {
    let part = |part| poly(part, variable);
    let whole = match expression {
        Expression::Number(number) => number.clone().into(),
        Expression::Name(name) => variable(name)?.into(),
        Expression::Apply("+", parts) => part(&parts[0])? + part(&parts[1])?,
        Expression::Apply("-", parts) => part(&parts[0])? - part(&parts[1])?,
        Expression::Apply("*", parts) => part(&parts[0])? * part(&parts[1])?,
        Expression::Apply("/", parts) => {
            part(&parts[0])?.scaled(&(Ratio::ONE / parts[1].as_number().filter(|it| !it.is_zero())?))
        }
        Expression::Apply("^", parts) => {
            let base = part(&parts[0]).filter(|base| base.degree() <= 1 && base.variables().count() <= 3)?;
            (0..whole_power(&parts[1])?).fold(Poly::from(1), |power, _| power * &base)
        }
        _ => return None,
    };
    Some(whole).filter(|whole: &Poly| whole.degree() <= MAX_POWER as usize)
}

/// A stated bound: a fixed part, and a shape for each hole to multiply.
struct Template {
    fixed: Bound,
    shapes: Vec<Bound>,
}

impl Template {
    fn plain(self) -> Option<Bound> {
        self.shapes.is_empty().then_some(self.fixed)
    }

    fn times(self, factor: &Bound) -> Template {
        Template {
            fixed: &self.fixed * factor,
            shapes: self.shapes.iter().map(|shape| shape * factor).collect(),
        }
    }
}

impl Summary {
    /// Whether the types and the preconditions plainly keep a polynomial from being negative.
    fn is_never_negative(&self, poly: &Poly) -> bool {
        let is_plain = |poly: &Poly| Bound::positive(-poly).rounded(self).is_zero();
        is_plain(poly) || self.naturals.iter().any(|known| is_plain(&(poly - known)))
    }

    /// It is never above the value of the expression. `None` if that could be negative, unless `is_order`.
    fn template(&self, expression: &Expression, is_order: bool) -> Option<Template> {
        let fixed = |fixed| Some(Template { fixed, shapes: vec![] });
        let (part, exact) =
            (|part| self.template(part, is_order), |part| poly(part, &|name| find(&self.inputs, name)));
        let stated = |poly: Poly| match poly.as_variable() {
            _ if self.is_never_negative(&poly) => fixed(Bound::positive(poly)),
            Some(_) if is_order => fixed(Bound::absolute(poly)),
            _ => is_order.then(|| fixed(Bound::positive(poly)))?,
        };
        let Expression::Apply(operator, parts) = expression else {
            return exact(expression)
                .map_or_else(|| Some(Template { fixed: Bound::zero(), shapes: vec![1.into()] }), stated);
        };
        // A logarithm or a root of a constant would be rounded up.
        let varying = |inner| part(inner)?.plain().filter(|inner| inner.as_constant().is_none());
        // To take a term as at least 0 would hide what it takes from the others.
        let cancels = |term: &Expression, other: &Expression| {
            term.subtracts() && other.as_number().is_none() && self.template(term, false).is_none()
        };
        match (*operator, &parts[..]) {
            ("+", [a, b]) if is_order && (cancels(a, b) || cancels(b, a)) => stated(exact(expression)?),
            ("+", [a, b]) if let Some((a, b)) = part(a).zip(part(b)) => {
                Some(Template { fixed: a.fixed + b.fixed, shapes: [a.shapes, b.shapes].concat() })
            }
            ("*", [a, b]) if let Some((a, b)) = part(a).zip(part(b)) => match a.shapes.is_empty() {
                true => Some(b.times(&a.fixed)),
                false => Some(a.times(&b.plain()?)),
            },
            ("/", [a, b]) => {
                Some(part(a)?.times(&(Ratio::ONE / b.as_number().filter(|it| !it.is_zero())?).into()))
            }
            ("^", [base, power]) if let Some(power) = whole_power(power) => {
                fixed(part(base)?.plain()?.pow(&power.into()))
            }
            ("^", [base, power]) if let Some(power) = power.as_number() => {
                fixed(varying(base)?.pow(&Some(power).filter(|it| it.sign() > 0)?))
            }
            ("^", [base, power]) => {
                let power = exact(power).filter(|power| {
                    power.constant().is_zero() && (is_order || self.is_never_negative(power))
                })?;
                fixed(
                    Bound::from(base.as_number().filter(|base| *base > Ratio::ONE)?)
                        .raised_to(&Bound::positive(power)),
                )
            }
            ("log", [inner]) => fixed(
                varying(inner)
                    .or_else(|| Some(Bound::positive(exact(inner).filter(|it| it.degree() > 0)?)))?
                    .log2(),
            ),
            ("sqrt", [inner]) => fixed(varying(inner)?.pow(&Ratio::new(1, 2))),
            ("abs", [inner]) => fixed(Bound::absolute(exact(inner)?)),
            ("max", [zero, inner] | [inner, zero]) if zero.as_number() == Some(Ratio::ZERO) => {
                fixed(Bound::positive(exact(inner)?))
            }
            _ => stated(exact(expression)?),
        }
    }

    /// The bound of a claim that has no hole. `None` if it could be negative, or has no such form.
    pub(crate) fn stated(&self, claim: &Claim) -> Option<Bound> {
        self.template(&claim.bound, claim.is_order)?.plain()
    }

    /// Whole numbers for the holes of a claim, in their order, with which it follows from the bound that was found.
    pub fn prove(&self, claim: &Claim) -> Option<Vec<Ratio>> {
        let found = &self.costs[claim.resource as usize].as_ref().ok()?.bound;
        let Template { fixed, shapes } = self.template(&claim.bound, claim.is_order)?;
        match claim.is_order {
            true => found.is_in(&fixed, self).then(Vec::new),
            false => Some(found.cover(&fixed, &shapes, self)?.iter().map(Ratio::ceil).collect()),
        }
    }
}

/// The value of an expression with no hole, given those of the inputs. Logarithms are to base 2, and 0 below 1.
pub fn evaluate(expression: &Expression, value: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
    let Expression::Apply(operator, parts) = expression else {
        return match expression {
            Expression::Number(number) => Some(number.to_f64()),
            Expression::Name(name) => value(name),
            _ => None,
        };
    };
    let (a, b) = (evaluate(&parts[0], value)?, evaluate(parts.last()?, value)?);
    Some(match *operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "^" => a.powf(b),
        "log" => a.max(1.0).log2(),
        "sqrt" => a.sqrt(),
        "abs" => a.abs(),
        _ => a.max(b),
    })
}

impl Names for Summary {
    fn name(&self, var: Var) -> String {
        self.inputs[var.index() as usize].name.clone()
    }

    fn is_natural(&self, var: Var) -> bool {
        let is_required =
            |known: &Poly| (Poly::from(var) - known).as_constant().is_some_and(|gap| gap.sign() >= 0);
        self.inputs[var.index() as usize].sign == quod_cfg::Sign::Unsigned
            || self.naturals.iter().any(is_required)
    }
}
