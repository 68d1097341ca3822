//! Picks the rows of a result's distribution from a pilot run: each value if they are few, and else round bins.

use quod_ir::Type;
use quod_math::{Int, Rational};
use quod_report::Deadline;

use crate::Question;
use crate::exec::Results;
use crate::exploration::Exploration;
use crate::sampling::Sampler;
use crate::schedulers::Policy;
use crate::state::Outcome;

const MOST_VALUES: usize = 40;
const BINS: f64 = 12.0;

pub fn rows(question: &Question, deadline: &Deadline) -> Results {
    let is_integer = match question.model.tree()[question.model.entry].result_type() {
        Type::Int(_) => true,
        Type::Float(_) => false,
        _ => return Results::Values,
    };
    let numbers = pilot(question, deadline).unwrap_or_default();
    if is_integer && numbers.len() <= MOST_VALUES {
        return Results::Values;
    }
    let (low, high) = (numbers.first().copied().unwrap_or(0.0), numbers.last().copied().unwrap_or(1.0));
    let wanted = ((high - low).max(1e-6 * high.abs()) / BINS).clamp(1e-200, 1e200);
    let exponent = wanted.log10().floor();
    let power = Int::from(10).pow(exponent.abs() as usize).rational();
    let digit = [1, 2, 5, 10]
        .into_iter()
        .find(|&digit| f64::from(digit) * 10f64.powf(exponent) >= wanted)
        .unwrap_or(10);
    let width = if exponent < 0.0 { Rational::from(digit) / power } else { Rational::from(digit) * power };
    let bin =
        |number: f64| (Rational::try_from(number.clamp(-1e200, 1e200)).unwrap_or_default() / &width).floor();
    let edges = std::iter::successors(Some(bin(low)), |edge| Some(edge + 1))
        .take_while(|edge| *edge <= bin(high) + 1);
    Results::Bins(edges.map(|edge| Rational::from(edge) * &width).collect())
}

/// The distinct finite results of some runs, in order.
fn pilot(question: &Question, deadline: &Deadline) -> Option<Vec<f64>> {
    let mut exploration = Exploration::new(question, Policy::default(), 0.5, false, deadline);
    while exploration.roots().is_none()
        && exploration.can_go_on(question.memory_bytes() / 3)
        && !deadline.expired()
    {
        exploration.explore(1 << 20, question.memory_bytes() / 3);
    }
    let sampler = Sampler::new(&exploration, &Results::Numbers, exploration.roots()?)?;
    let samples = sampler.sample(1000, 200_000, question.options.seed, question.run, deadline)?;
    let numbers = samples.outcomes.into_keys().filter_map(|outcome| match outcome {
        Some(Outcome::Success(Some((bits, _)))) => {
            Some(f64::from_bits(bits as u64)).filter(|number| number.is_finite())
        }
        _ => None,
    });
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    Some(numbers)
}
