//! Turns the masses of outcomes into probabilities, given that a run is not rejected.

use std::collections::BTreeMap;

use quod_count::sampled::statistics::mean_within;
use quod_math::{Interval, Rational};

use crate::mass::{Bounds, float};
use crate::state::Outcome;

/// A sampled run picks its state and its shapes with doubles, which moves each border between them by an ulp or two.
/// Memory holds fewer than 2^22 states, so the share of runs that go astray is below this.
const STRAYS: f64 = 8.0 * f64::EPSILON * (1 << 22) as f64;

/// What is known of one probability.
#[derive(Clone)]
pub struct Reading {
    pub low: Rational,
    pub high: Rational,
    pub estimate: f64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// Within the bound of `--unroll`.
    Failure,
    Success,
    /// Cut off or endless.
    Grey,
    /// With no bound, so a run that was cut off may go either way.
    EverFailure,
    EverSuccess,
    Of(Outcome),
}

pub type Readings = BTreeMap<Figure, Reading>;

impl Default for Reading {
    fn default() -> Reading {
        Reading { low: Rational::ZERO, high: Rational::ONE, estimate: 0.5 }
    }
}

impl Reading {
    pub fn new(low: Rational, high: Rational, estimate: f64) -> Reading {
        let (low, high) = (low.min(Rational::ONE), high.min(Rational::ONE));
        // The ends can cross only where a risk came true.
        let (low, high) = if low <= high { (low, high) } else { (high, low) };
        Reading { estimate: estimate.max(float(&low)).min(float(&high)), low, high }
    }

    pub fn exact(&self) -> Option<&Rational> {
        (self.low == self.high).then_some(&self.low)
    }

    pub fn interval(&self) -> Interval {
        Interval::new(Interval::around(&self.low).low.max(0.0), Interval::around(&self.high).high.min(1.0))
    }

    /// Whether it is within `precision` of its middle, as a share of the probability or of `floor` if that is more.
    pub fn is_precise(&self, precision: f64, floor: f64) -> bool {
        const NEGLIGIBLE: f64 = 1e-150;
        self.exact().is_some()
            || float(&(&self.high - &self.low))
                <= (2.0 * precision * float(&self.low).max(floor)).max(NEGLIGIBLE * precision)
    }

    pub fn meet(&mut self, other: Reading) {
        let is_narrower = &other.high - &other.low <= &self.high - &self.low;
        *self = match (self.exact(), other.exact()) {
            (Some(_), _) => return,
            (_, Some(_)) => other,
            _ => {
                let estimate = if is_narrower { other.estimate } else { self.estimate };
                Reading::new(other.low.max(self.low.clone()), other.high.min(self.high.clone()), estimate)
            }
        }
    }
}

/// Mass that was followed, and runs that were sampled.
#[derive(Clone, Default)]
pub struct Amount {
    pub followed: Bounds,
    pub hits: i64,
}

impl Amount {
    fn plus(&self, sign: i64, other: &Amount) -> Amount {
        Amount {
            followed: self.followed.plus(&sign.into(), &other.followed),
            hits: self.hits + sign * other.hits,
        }
    }
}

/// A division of all runs, whose masses add up to 1.
#[derive(Default)]
pub struct Ledger {
    /// `None` is what is still open.
    pub amounts: BTreeMap<Option<Outcome>, Amount>,
    /// The mass that the samples stand for, their number, and the risk that one figure may take.
    pub sampled: Option<(Rational, u64, f64)>,
}

impl Ledger {
    fn bounds(&self, amount: &Amount) -> Bounds {
        let Some((envelope, runs, risk)) = &self.sampled else { return amount.followed.clone() };
        let hits = amount.hits as f64;
        let mean = mean_within(hits, *runs, risk / 4.0) + Interval::new(-STRAYS, STRAYS);
        amount.followed.plus(envelope, &Bounds::of(mean, hits / *runs as f64))
    }

    fn total(&self, wanted: impl Fn(&Option<Outcome>) -> bool) -> Amount {
        self.amounts
            .iter()
            .filter(|(outcome, _)| wanted(outcome))
            .fold(Amount::default(), |sum, (_, amount)| sum.plus(1, amount))
    }

    /// The mass that is not rejected.
    pub fn accepted(&self) -> Bounds {
        let kept = self.bounds(&self.total(|outcome| !matches!(outcome, Some(Outcome::Rejected))));
        let rejected = self.bounds(&self.total(|outcome| matches!(outcome, Some(Outcome::Rejected))));
        if rejected.low == rejected.high { Bounds::exactly(Rational::ONE - rejected.low) } else { kept }
    }

    pub fn readings(&self) -> Readings {
        use Outcome::*;
        let failure = self.total(|outcome| matches!(outcome, Some(Failure(..))));
        let success = self.total(|outcome| matches!(outcome, Some(Success(_))));
        let cut = self.total(|outcome| matches!(outcome, Some(Cut)));
        let grey = self.total(|outcome| matches!(outcome, Some(Cut | Endless)));
        let open = self.total(|outcome| matches!(outcome, None | Some(Lost(..))));
        let rejected = self.bounds(&self.total(|outcome| matches!(outcome, Some(Rejected))));
        let (decided, accepted) = (failure.plus(1, &success).plus(1, &grey), self.accepted().estimate);
        let within =
            |event: &Amount| [event, &open, &decided.plus(-1, event)].map(|amount| self.bounds(amount));
        let ever = |event: &Amount| {
            [event, &open.plus(1, &cut), &decided.plus(-1, event).plus(-1, &cut)]
                .map(|amount| self.bounds(amount))
        };
        let totals = [
            (Figure::Failure, within(&failure)),
            (Figure::Success, within(&success)),
            (Figure::Grey, within(&grey)),
            (Figure::EverFailure, ever(&failure)),
            (Figure::EverSuccess, ever(&success)),
        ];
        let rows = self.amounts.iter().filter_map(|(outcome, amount)| match outcome {
            Some(outcome @ (Failure(..) | Success(Some(_)))) => {
                Some((Figure::Of(outcome.clone()), within(amount)))
            }
            _ => None,
        });
        totals
            .into_iter()
            .chain(rows)
            .map(|(figure, parts)| (figure, conditional(parts, &rejected, &accepted)))
            .collect()
    }
}

/// The chance of an event, from its mass, the mass that may go any way, and the accepted mass that is against it.
/// Each is also bounded by what the others leave of 1.
fn conditional([event, maybe, against]: [Bounds; 3], rejected: &Bounds, accepted: &Rational) -> Reading {
    let least = |part: &Bounds, other: &Bounds| {
        (Rational::ONE - &other.high - &maybe.high - &rejected.high).max(part.low.clone())
    };
    let (event_low, against_low) = (least(&event, &against), least(&against, &event));
    let most = |part: &Bounds, other_low: &Rational| {
        (Rational::ONE - other_low - &rejected.low).min(&part.high + &maybe.high).max(Rational::ZERO)
    };
    let (event_high, against_high) = (most(&event, &against_low), most(&against, &event_low));
    let share =
        |part: &Rational, rest: &Rational| if part.is_zero() { Rational::ZERO } else { part / (part + rest) };
    let is_better_known = &event.high - &event.low <= &against.high - &against.low;
    let mass = if is_better_known { event.estimate } else { accepted - against.estimate - maybe.estimate };
    let estimate = if accepted.is_zero() { 0.0 } else { float(&(mass / accepted)) };
    Reading::new(share(&event_low, &against_high), share(&event_high, &against_low), estimate)
}
