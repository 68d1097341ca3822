//! Shows probabilities in text and in JSON. The ends of an interval are always rounded outward.

use quod_count::sampled::TAIL_MASS;
use quod_math::{Integer, Interval, Rational};
use serde_json::{Map, Value, json};

use crate::mass::float;
use crate::reading::Reading;

const LONGEST_FRACTION: usize = 48;
/// A rounded constant stands for the double that IEEE 754 gives, so the figures hold without this margin. It is there
/// for maths libraries that differ in the last bit.
const ROUNDING_ERROR: f64 = 1e-9;

/// What went into the figures besides exact arithmetic.
#[derive(Clone, Copy, Default)]
pub struct Caveats {
    pub rounded: bool,
    pub cut_tails: bool,
    /// Set if samples did.
    pub confidence: Option<f64>,
}

impl Caveats {
    pub fn applied_to(&self, reading: &Reading) -> Reading {
        if !self.rounded && !self.cut_tails {
            return reading.clone();
        }
        let error = if self.rounded { ROUNDING_ERROR } else { 0.0 };
        let exactly = |value: f64| Rational::try_from(value).expect("it is finite");
        let tails = exactly(if self.cut_tails { TAIL_MASS } else { 0.0 });
        let low = (&reading.low * exactly(1.0 - error) - &tails).max(Rational::ZERO);
        Reading::new(low, &reading.high * exactly(1.0 + error) + tails, reading.estimate)
    }

    pub fn exact<'r>(&self, reading: &'r Reading) -> Option<&'r Rational> {
        reading.exact().filter(|_| !self.rounded && !self.cut_tails)
    }

    pub fn confidence_of(&self, reading: &Reading) -> f64 {
        self.confidence.filter(|_| reading.exact().is_none()).unwrap_or(1.0)
    }

    /// `within` gives the figure, and `ever` the interval.
    pub fn fields(&self, within: &Reading, ever: &Reading) -> Map<String, Value> {
        let Interval { low, high } = self.applied_to(ever).interval();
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
            Some(exact) if exact.to_string().len() <= LONGEST_FRACTION => {
                format!("{} = {exact}", nearest(exact))
            }
            Some(exact) => format!("{} (the fraction is in --format json)", nearest(exact)),
            None if reading.low.is_zero() => format!("in {}", range(&self.applied_to(reading))),
            None => format!("{} in {}", self.short(reading), range(&self.applied_to(reading))),
        }
    }

    fn short(&self, reading: &Reading) -> String {
        nearest(
            &reading
                .exact()
                .cloned()
                .unwrap_or_else(|| Rational::try_from(reading.estimate).unwrap_or_default()),
        )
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
    let (mut scaled, mut zeros) = (value * &ten, 0);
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
