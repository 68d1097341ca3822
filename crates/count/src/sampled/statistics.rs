//! Confidence intervals that hold at every sample size and at every look.
//!
//! Hoeffding (1963, theorem 1): the average of `n` independent values in [0, 1], alike or not, lands at or beyond
//! `x` with a chance of at most `exp(-n KL(x, mean))`. So it covers stratified and weighted samples too.

use quod_math::Interval;

/// The share of a total risk that the `look`-th look, from 1, may take. The shares add up to 1.
pub fn share_of_look(look: u32) -> f64 {
    1.0 / (f64::from(look) * f64::from(look + 1))
}

/// An interval that misses the mean with a chance of at most `risk`, given the `sum` of `samples` values.
pub fn mean_within(sum: f64, samples: u64, risk: f64) -> Interval {
    let average = (sum / samples as f64).clamp(0.0, 1.0);
    let allowed = (2.0 / risk).ln() / samples as f64;
    let divergence = |mean: f64| {
        let hits = if average > 0.0 { average * (average / mean).ln() } else { 0.0 };
        hits + if average < 1.0 { (1.0 - average) * ((-average).ln_1p() - (-mean).ln_1p()) } else { 0.0 }
    };
    let edge = |mut outside: f64| {
        let mut inside = average;
        for _ in 0..80 {
            let middle = inside.midpoint(outside);
            *(if divergence(middle) > allowed { &mut outside } else { &mut inside }) = middle;
        }
        outside
    };
    Interval::new(edge(0.0), edge(1.0))
}

/// The same, given the sum of their `squares` too, which is narrower if most values are well below 1. Bernstein's
/// inequality gives the interval, from a bound on the second moment that takes a fifth of the risk.
pub fn weighted_mean_within(sum: f64, squares: f64, samples: u64, risk: f64) -> Interval {
    let variance = mean_within(squares, samples, 0.4 * risk).high;
    let allowed = (2.5 / risk).ln() / samples as f64;
    let (average, reach) = (sum / samples as f64, (2.0 * variance * allowed).sqrt() + 2.0 / 3.0 * allowed);
    Interval::new((average - reach).max(0.0), (average + reach).min(1.0))
}

/// About how many samples make such an interval no wider than `width`.
pub fn samples_for(variance: f64, width: f64, risk: f64) -> f64 {
    (2.0 / risk).ln() * (8.4 * variance / (width * width) + 2.0 / width)
}

/// Seeds for the parts of one seeded job, so that no stream depends on which thread runs it.
pub fn subseed(seed: u64, part: u64) -> u64 {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..) ^ part).u64(..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hits_is_not_certainty() {
        let interval = mean_within(0.0, 1000, 0.1);
        assert_eq!(interval.low, 0.0);
        assert!((interval.high - (1.0 - 0.05f64.powf(0.001))).abs() < 1e-12);
    }

    #[test]
    fn binomial_misses_are_rarer_than_the_risk() {
        for (samples, p) in [(10, 0.5f64), (200, 0.01), (200, 0.3), (50, 0.99)] {
            let (mut chance, mut missed) = ((1.0 - p).powi(samples), 0.0);
            for hits in 0..=samples {
                missed +=
                    if mean_within(hits.into(), samples as u64, 0.1).contains(p) { 0.0 } else { chance };
                chance *= f64::from(samples - hits) / f64::from(hits + 1) * p / (1.0 - p);
            }
            assert!(0.0 < missed && missed <= 0.1, "{samples} {p}: {missed}");
        }
    }
}
