//! Polynomials over integer variables.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use quod_math::{Int, Linear, Ratio};
use smallvec::SmallVec;

/// A variable that holds an integer of any size.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);

impl Var {
    const FIRST_TEMPORARY: u32 = 1 << 31;

    /// A variable of the state. It keeps its value until a transition updates it.
    pub fn state(index: u32) -> Var {
        assert!(index < Var::FIRST_TEMPORARY / 2, "too many variables");
        Var(index)
    }

    /// A variable of the state that no caller has.
    pub(crate) fn hidden(index: u32) -> Var {
        Var(Var::FIRST_TEMPORARY / 2 + index)
    }

    /// A value that a transition chooses freely, within its guard, each time it fires.
    pub fn temporary(index: u32) -> Var {
        assert!(index < Var::FIRST_TEMPORARY / 2, "too many temporaries");
        Var(Var::FIRST_TEMPORARY + index)
    }

    /// Whether it came from [`Var::temporary`].
    pub fn is_temporary(self) -> bool {
        self.0 >= Var::FIRST_TEMPORARY
    }

    /// The number that it was made from.
    pub fn index(self) -> u32 {
        self.0 % Var::FIRST_TEMPORARY
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_temporary() { "t" } else { "x" }, self.index())
    }
}

/// A product of one or more variables, in rising order, each as often as its power.
pub type Monomial = SmallVec<[Var; 4]>;

/// A polynomial. Build it with `into()` from a [`Var`] or a number, and with `+`, `-` and `*`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(Linear<Monomial, Ratio>);

/// [`Poly::substitute`] refuses to multiply out more terms than this.
const MOST_PRODUCTS: usize = 20_000;
const HIGHEST_DEGREE: usize = 256;

impl Poly {
    /// 0.
    pub const ZERO: Poly = Poly(Linear { terms: vec![], constant: Ratio::ZERO });
    /// 1.
    pub const ONE: Poly = Poly(Linear { terms: vec![], constant: Ratio::ONE });

    pub(crate) fn new(terms: impl IntoIterator<Item = (Monomial, Ratio)>, constant: Ratio) -> Poly {
        Poly(Linear::new(terms, constant))
    }

    pub(crate) fn of(monomial: &[Var]) -> Poly {
        Poly(Linear::of(Monomial::from_slice(monomial)))
    }

    /// Its monomials and their factors, in rising order, without the constant.
    pub fn terms(&self) -> &[(Monomial, Ratio)] {
        &self.0.terms
    }

    /// Its value where every variable is 0.
    pub fn constant(&self) -> &Ratio {
        &self.0.constant
    }

    /// Its value, if it has no variable.
    pub fn as_constant(&self) -> Option<&Ratio> {
        self.0.as_constant()
    }

    /// The variable that it is, if it is nothing more.
    pub fn as_variable(&self) -> Option<Var> {
        self.0.as_variable().filter(|monomial| monomial.len() == 1).map(|monomial| monomial[0])
    }

    /// The factor of a product of variables, given in rising order. `None` in place of 0.
    pub fn coefficient(&self, monomial: &[Var]) -> Option<&Ratio> {
        self.terms().binary_search_by(|term| term.0[..].cmp(monomial)).ok().map(|at| &self.terms()[at].1)
    }

    /// Each of its variables, some more than once.
    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.terms().iter().flat_map(|term| term.0.iter().copied())
    }

    /// The most variables that one of its terms multiplies.
    pub fn degree(&self) -> usize {
        self.terms().iter().map(|term| term.0.len()).max().unwrap_or(0)
    }

    pub(crate) fn has_temporaries(&self) -> bool {
        self.variables().any(Var::is_temporary)
    }

    /// Whether all its coefficients are integers, so that its value is one.
    pub(crate) fn is_integral(&self) -> bool {
        self.constant().is_integer() && self.terms().iter().all(|term| term.1.is_integer())
    }

    /// `factor * self`.
    pub fn scaled(&self, factor: &Ratio) -> Poly {
        if factor.is_zero() { Poly::ZERO } else { Poly(self.0.map(|coefficient| coefficient * factor)) }
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: &Ratio, other: &Poly) -> Poly {
        Poly(self.0.plus(factor, &other.0))
    }

    /// The same terms with another constant.
    pub fn with_constant(&self, constant: Ratio) -> Poly {
        Poly(Linear { terms: self.0.terms.clone(), constant })
    }

    /// Some of its terms, and no constant.
    pub(crate) fn filtered(&self, keep: impl Fn(&[Var]) -> bool) -> Poly {
        let terms = self.terms().iter().filter(|term| keep(&term.0)).cloned().collect();
        Poly(Linear { terms, constant: Ratio::ZERO })
    }

    /// The greatest number that divides the coefficients of all its terms, or 1 if it has no term.
    pub(crate) fn content(&self) -> Ratio {
        let is_unit = |factor: &Ratio| *factor == Ratio::ONE || *factor == Ratio::NEG_ONE;
        if self.terms().iter().all(|term| is_unit(&term.1)) {
            return Ratio::ONE;
        }
        self.terms().iter().fold(Ratio::ZERO, |common, term| common.gcd(&term.1))
    }

    /// Its content, and itself divided by that.
    pub(crate) fn primitive(&self) -> (Ratio, Poly) {
        let content = self.content();
        let rest = if content == Ratio::ONE { self.clone() } else { self.scaled(&(Ratio::ONE / &content)) };
        (content, rest)
    }

    /// The one integral spelling of `self >= 0` over the integers.
    pub fn tightened(&self) -> Poly {
        self.clone().into_tightened()
    }

    pub(crate) fn into_tightened(self) -> Poly {
        let mut primitive = if self.content() == Ratio::ONE { self } else { self.primitive().1 };
        primitive.0.constant = primitive.0.constant.floor();
        primitive
    }

    /// What is at least 0 just where this is below 0.
    pub fn complement(&self) -> Poly {
        -self.tightened() - 1
    }

    /// Replaces the variables for which `value` has something, all at once. `None` if the result would be huge.
    pub fn substitute<'v>(&self, value: impl Fn(Var) -> Option<&'v Poly>) -> Option<Poly> {
        let (mut terms, mut constant) = (Vec::with_capacity(self.terms().len() + 2), self.constant().clone());
        for (monomial, factor) in self.terms() {
            let mut add = |part: &Poly| {
                terms.extend(part.terms().iter().map(|term| (term.0.clone(), &term.1 * factor)));
                constant += part.constant() * factor;
            };
            match monomial[..] {
                _ if monomial.iter().all(|&var| value(var).is_none()) => {
                    terms.push((monomial.clone(), factor.clone()))
                }
                [var] => add(value(var)?),
                _ => {
                    let times = |product: Poly, &var: &Var| product.times(value(var).unwrap_or(&var.into()));
                    add(&monomial.iter().try_fold(Poly::ONE, times)?);
                    if terms.len() > MOST_PRODUCTS {
                        return None;
                    }
                }
            }
        }
        crate::meter::owe(terms.iter().map(|term| term.1.cost()).sum::<usize>() + constant.cost());
        Some(Poly::new(terms, constant))
    }

    /// The product, unless it would be huge.
    pub(crate) fn times(&self, other: &Poly) -> Option<Poly> {
        let fits = self.weight() * other.weight() <= MOST_PRODUCTS
            && self.degree() + other.degree() <= HIGHEST_DEGREE;
        fits.then(|| self * other)
    }

    /// About the words that it takes.
    pub(crate) fn weight(&self) -> usize {
        self.terms()
            .iter()
            .map(|term| &term.1)
            .chain([self.constant()])
            .map(|factor| 1 + factor.bits() / 64)
            .sum()
    }

    /// The same polynomial in other variables.
    pub fn renamed(&self, name: impl Fn(Var) -> Var) -> Poly {
        let rename = |(monomial, factor): &(Monomial, Ratio)| {
            let mut renamed: Monomial = monomial.iter().map(|&var| name(var)).collect();
            renamed.sort_unstable();
            (renamed, factor.clone())
        };
        Poly::new(self.terms().iter().map(rename), self.constant().clone())
    }

    /// Its value, given each variable's.
    pub fn evaluate(&self, value: &dyn Fn(Var) -> Int) -> Ratio {
        let term = |(monomial, factor): &(Monomial, Ratio)| {
            factor * Ratio::from(monomial.iter().map(|&var| value(var)).product::<Int>())
        };
        self.terms().iter().map(term).sum::<Ratio>() + self.constant()
    }

    /// As text, such as `hi - lo + 1`.
    pub fn show(&self, name: &dyn Fn(Var) -> String) -> String {
        let product = |monomial: &Monomial| {
            let power = |run: &[Var]| {
                name(run[0]) + &if run.len() > 1 { format!("^{}", run.len()) } else { "".into() }
            };
            monomial.chunk_by(|a, b| a == b).map(power).collect::<Vec<_>>().join(" * ")
        };
        let mut terms: Vec<_> = self.terms().iter().collect();
        terms.sort_by_key(|term| (term.1.sign() < 0, std::cmp::Reverse(term.0.len())));
        let mut parts: Vec<_> = terms.into_iter().map(|term| (term.1.clone(), product(&term.0))).collect();
        let leads = self.constant().sign() > 0 && parts.first().is_some_and(|part| part.0.sign() < 0);
        parts.insert(if leads { 0 } else { parts.len() }, (self.constant().clone(), String::new()));
        show_sum(parts)
    }
}

/// Multiples of some texts as a sum. An empty text stands for 1.
pub(crate) fn show_sum(parts: impl IntoIterator<Item = (Ratio, String)>) -> String {
    let mut sum = String::new();
    for (factor, text) in parts.into_iter().filter(|part| !part.0.is_zero()) {
        sum += match (sum.is_empty(), factor.sign() < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        sum += &match factor.abs() {
            factor if text.is_empty() => factor.to_string(),
            factor if factor == Ratio::ONE => text,
            factor => format!("{factor} * {text}"),
        };
    }
    if sum.is_empty() { "0".into() } else { sum }
}

impl Default for Poly {
    fn default() -> Poly {
        Poly::ZERO
    }
}

impl fmt::Debug for Poly {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.show(&|var| format!("{var:?}")))
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::of(&[var])
    }
}

impl From<Ratio> for Poly {
    fn from(value: Ratio) -> Poly {
        Poly(Linear::constant(value))
    }
}

impl From<Int> for Poly {
    fn from(value: Int) -> Poly {
        Ratio::from(value).into()
    }
}

impl From<i64> for Poly {
    fn from(value: i64) -> Poly {
        Ratio::from(value).into()
    }
}

impl From<&Poly> for Poly {
    fn from(poly: &Poly) -> Poly {
        poly.clone()
    }
}

fn product(left: &Poly, right: &Poly) -> Poly {
    crate::meter::owe(4 * left.weight() * right.weight() * (left.degree() + right.degree()).div_ceil(2));
    let crossed = left.terms().iter().flat_map(|(first, a)| {
        right.terms().iter().map(move |(second, b)| {
            let mut monomial: Monomial = first.iter().chain(second).copied().collect();
            monomial.sort_unstable();
            (monomial, a * b)
        })
    });
    Poly::new(crossed, -(left.constant() * right.constant()))
        .plus(left.constant(), right)
        .plus(right.constant(), left)
}

macro_rules! arithmetic {
    ($trait:ident $method:ident, $work:expr) => {
        arithmetic!(@one $trait $method, $work, &Poly);
        arithmetic!(@one $trait $method, $work, Poly);
    };
    (@one $trait:ident $method:ident, $work:expr, $left:ty) => {
        arithmetic!(@pair $trait $method, $left, &Poly, |a, b| $work(&a, b));
        arithmetic!(@pair $trait $method, $left, Poly, |a, b| $work(&a, &b));
        arithmetic!(@pair $trait $method, $left, Var, |a, b| $work(&a, &b.into()));
        arithmetic!(@pair $trait $method, $left, i64, |a, b| $work(&a, &b.into()));
    };
    (@pair $trait:ident $method:ident, $left:ty, $right:ty, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<$right> for $left {
            type Output = Poly;
            fn $method(self, $b: $right) -> Poly {
                let $a = self;
                $body
            }
        }
    };
}

arithmetic!(Add add, |a: &Poly, b: &Poly| a.plus(&Ratio::ONE, b));
arithmetic!(Sub sub, |a: &Poly, b: &Poly| a.plus(&Ratio::NEG_ONE, b));
arithmetic!(Mul mul, product);

impl Neg for &Poly {
    type Output = Poly;
    fn neg(self) -> Poly {
        self.scaled(&Ratio::NEG_ONE)
    }
}

impl Neg for Poly {
    type Output = Poly;
    fn neg(self) -> Poly {
        -&self
    }
}

impl std::iter::Sum for Poly {
    fn sum<I: Iterator<Item = Poly>>(parts: I) -> Poly {
        let (mut terms, mut constant) = (vec![], Ratio::ZERO);
        for part in parts {
            terms.extend(part.0.terms);
            constant += part.0.constant;
        }
        Poly::new(terms, constant)
    }
}
