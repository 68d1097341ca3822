//! How fast a bound grows.

use std::fmt;
use std::ops::Mul;

use quod_math::Ratio;

use super::{Bound, Factor};
use crate::Var;

/// A class of growth in one size n. The faster is the greater. It prints as `1`, `log n`, `sqrt n`, `n log n`,
/// `n^1.585`, `n^2 log^2 n` or `exp`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Growth {
    /// `n^degree * log(n)^logs`.
    Polynomial {
        /// The power of n.
        degree: Ratio,
        /// The power of its logarithm.
        logs: Ratio,
    },
    /// Anything above the polynomials.
    Exponential,
}

impl Growth {
    /// `1`.
    pub const CONSTANT: Growth = Growth::power(Ratio::ZERO);
    /// `log n`.
    pub const LOGARITHMIC: Growth = Growth::Polynomial { degree: Ratio::ZERO, logs: Ratio::ONE };
    /// `n`.
    pub const LINEAR: Growth = Growth::power(Ratio::ONE);

    /// `n^degree`.
    pub const fn power(degree: Ratio) -> Growth {
        Growth::Polynomial { degree, logs: Ratio::ZERO }
    }

    pub(super) fn pow(self, exponent: &Ratio) -> Growth {
        match self {
            Growth::Polynomial { degree, logs } => {
                Growth::Polynomial { degree: degree * exponent, logs: logs * exponent }
            }
            Growth::Exponential => self,
        }
    }
}

impl Mul for Growth {
    type Output = Growth;
    fn mul(self, other: Growth) -> Growth {
        match (self, other) {
            (Growth::Polynomial { degree: a, logs: b }, Growth::Polynomial { degree: c, logs: d }) => {
                Growth::Polynomial { degree: a + c, logs: b + d }
            }
            _ => Growth::Exponential,
        }
    }
}

/// Rounded up to three places.
pub(super) fn decimal(number: &Ratio) -> String {
    let thousandths = format!("{:0>4}", (number * Ratio::from(1000)).ceil().to_string());
    let (whole, rest) = thousandths.split_at(thousandths.len() - 3);
    format!("{whole}.{}", rest.trim_end_matches('0')).trim_end_matches('.').into()
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Growth::Polynomial { degree, logs } = self else { return f.write_str("exp") };
        let power = match &*decimal(degree) {
            "0" => None,
            "0.5" => Some("sqrt n".into()),
            "1" => Some("n".into()),
            degree => Some(format!("n^{degree}")),
        };
        let log = match &*logs.ceil().to_string() {
            "0" => None,
            "1" => Some("log n".into()),
            logs => Some(format!("log^{logs} n")),
        };
        let parts: Vec<String> = power.into_iter().chain(log).collect();
        f.write_str(&if parts.is_empty() { "1".into() } else { parts.join(" ") })
    }
}

impl Bound {
    /// Its class in n, the largest magnitude of its variables.
    pub fn growth(&self) -> Growth {
        self.growth_in(&|_| true)
    }

    /// Its class where only some variables grow, and the others are fixed.
    pub fn growth_in(&self, grows: &dyn Fn(Var) -> bool) -> Growth {
        let product = |factors: &super::Product| {
            factors.iter().fold(Growth::CONSTANT, |product, factor| product * factor.growth_in(grows))
        };
        self.sum.terms.iter().map(|term| product(&term.0)).max().unwrap_or(Growth::CONSTANT)
    }

    /// The class of its logarithm.
    fn log_growth_in(&self, grows: &dyn Fn(Var) -> bool) -> Growth {
        let of = |factor: &Factor| match factor {
            Factor::Exponential(base, exponent) => base.log_growth_in(grows) * exponent.growth_in(grows),
            Factor::Power(inner, _) => inner.log_growth_in(grows),
            Factor::Log(inner) if inner.log_growth_in(grows) == Growth::Exponential => {
                inner.log_growth_in(grows)
            }
            _ => factor.growth_in(grows).min(Growth::LOGARITHMIC),
        };
        self.sum
            .terms
            .iter()
            .flat_map(|term| &term.0)
            .map(|factor| of(factor))
            .max()
            .unwrap_or(Growth::CONSTANT)
    }
}

impl Factor {
    fn growth_in(&self, grows: &dyn Fn(Var) -> bool) -> Growth {
        match self {
            Factor::Positive(poly) | Factor::Absolute(poly) => {
                let degrees =
                    poly.terms().iter().map(|term| term.0.iter().filter(|&&var| grows(var)).count());
                Growth::power((degrees.max().unwrap_or(0) as i64).into())
            }
            Factor::Log(inner) => inner.log_growth_in(grows),
            Factor::Power(inner, exponent) => inner.growth_in(grows).pow(exponent),
            Factor::Exponential(base, exponent) => match (base.growth_in(grows), exponent.as_constant()) {
                (growth, Some(exponent)) => growth.pow(exponent),
                (growth, _) if growth == Growth::CONSTANT && exponent.growth_in(grows) == growth => growth,
                _ => Growth::Exponential,
            },
        }
    }
}
