//! Shows probabilities in text and in JSON. The ends of an interval are always rounded outward.

use quod_count::sampled::fraction_bits;
use quod_math::{Integer, Interval, Rational};
use serde_json::{Map, Value, json};

use crate::mass::float;
use crate::reading::Reading;
use crate::scaled::log2;

const LONGEST_FRACTION: usize = 48;

/// What went into the figures besides exact arithmetic.
#[derive(Clone, Copy, Default)]
pub struct Caveats {
    /// A chance was a rounded float, so the fraction is not the one that its expression suggests.
    pub rounded: bool,
    /// Set if samples did.
    pub confidence: Option<f64>,
}

impl Caveats {
    pub fn exact<'r>(&self, reading: &'r Reading) -> Option<&'r Rational> {
        reading.exact().filter(|_| !self.rounded)
    }

    pub fn confidence_of(&self, reading: &Reading) -> f64 {
        self.confidence.filter(|_| reading.exact().is_none()).unwrap_or(1.0)
    }

    /// `within` gives the figure, and `ever` the interval.
    pub fn fields(&self, within: &Reading, ever: &Reading) -> Map<String, Value> {
        let Interval { low, high } = ever.interval();
        let exact = self.exact(within).map(|exact| ("exact", json!(exact.to_string())));
        let rest = [
            ("estimate", within.estimate),
            ("low", low),
            ("high", high),
            ("confidence", self.confidence_of(ever)),
        ];
        exact
            .into_iter()
            .chain(rest.map(|(name, value)| (name, json!(value))))
            .map(|(name, value)| (name.into(), value))
            .collect()
    }

    pub fn text(&self, reading: &Reading) -> String {
        match self.exact(reading) {
            Some(exact) if exact.is_int() => exact.to_string(),
            Some(exact) if fraction_bits(exact) < 1000 && exact.to_string().len() <= LONGEST_FRACTION => {
                format!("{} = {exact}", nearest(exact))
            }
            Some(exact) => format!("{} (the fraction is in --format json)", nearest(exact)),
            None if reading.low.is_zero() => format!("in {}", range(reading)),
            None => format!("{} in {}", self.short(reading), range(reading)),
        }
    }

    fn short(&self, reading: &Reading) -> String {
        // The estimate is a double, so it may have underflowed.
        let estimate = Rational::try_from(reading.estimate).ok().filter(|_| reading.estimate.is_normal());
        let middle = || (&reading.low + &reading.high) / Rational::from(2);
        nearest(&estimate.filter(|_| reading.exact().is_none()).unwrap_or_else(middle))
    }
}

pub fn range(reading: &Reading) -> String {
    format!("[{}, {}]", digits(&reading.low, Rational::floor), digits(&reading.high, Rational::ceil))
}

/// Only a certainty shows as 1.
pub fn nearest(value: &Rational) -> String {
    Some(digits(value, Rational::round))
        .filter(|shown| shown != "1")
        .unwrap_or_else(|| digits(value, Rational::floor))
}

/// Four significant digits, and more where a probability below 1 would otherwise show as 1.
fn digits(value: &Rational, round: fn(&Rational) -> Integer) -> String {
    if value.is_int() {
        return value.to_string();
    }
    let ten = Rational::from(10);
    let mut zeros = (-log2(value) * 0.301 - 1.0) as usize;
    let mut scaled = value * Rational::from(Integer::from(10).pow(zeros + 1));
    while scaled < Rational::ONE {
        (scaled, zeros) = (scaled * &ten, zeros + 1);
    }
    let nines = (-float(&(Rational::ONE - value)).log10()).clamp(1.0, 12.0) as usize - 1;
    let figures = round(&(scaled * Rational::from(Integer::from(10).pow(3 + nines)))).to_string();
    let carried = figures.len() - (4 + nines);
    let figures = figures.trim_end_matches('0');
    match (zeros + 1 - carried, figures.split_at(1)) {
        (0, _) => "1".into(),
        (places @ ..=4, _) => format!("0.{}{figures}", "0".repeat(places - 1)),
        (places, (first, "")) => format!("{first}e-{places}"),
        (places, (first, rest)) => format!("{first}.{rest}e-{places}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_round_as_told() {
        let shown = |fraction: &str| {
            [Rational::floor, Rational::round, Rational::ceil]
                .map(|round| digits(&fraction.parse().unwrap(), round))
        };
        assert_eq!(shown("2/3"), ["0.6666", "0.6667", "0.6667"]);
        assert_eq!(shown("1/3000000"), ["3.333e-7", "3.333e-7", "3.334e-7"]);
        assert_eq!(shown("99999/1000000"), ["0.09999", "0.1", "0.1"]);
        assert_eq!(shown("2999998/3000000"), ["0.999999333", "0.999999333", "0.999999334"]);
    }

    #[test]
    fn only_a_certainty_shows_as_one() {
        let almost = Rational::ONE - Rational::ONE / Rational::from(Integer::from(10).pow(400));
        assert_eq!([nearest(&almost), nearest(&Rational::ONE)], ["0.999999999999999", "1"]);
    }
}
