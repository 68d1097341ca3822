//! How tight is a bound? Runs the program, and compares what each call cost with what its bound allows.

mod axis;
mod workload;

use std::collections::BTreeMap;

use quod_ir::{Comparison, Expr, ExprKind, FunctionId, Op, Program, Resource, Value, show_call};
use quod_math::lp::{Constraint, Form, Optimum, minimise};
use quod_math::{Integer, Linear, Rational};
use quod_report::{Deadline, Diagnostic, Finding, Span, plot};
use rustc_hash::FxHashMap;

pub use workload::sample;

use crate::knowledge::HoleValues;

/// One call: `cost` is at most `bound`, a form over the holes.
#[derive(Clone)]
pub struct Sample {
    function: FunctionId,
    args: Vec<Value>,
    size: usize,
    cost: Integer,
    bound: Linear<usize, Integer>,
}

impl Sample {
    fn bound(&self, holes: &HoleValues) -> Rational {
        let term = |(&hole, value)| {
            self.bound.coefficient(hole).map(|factor| value * Rational::from(factor.clone()))
        };
        holes
            .iter()
            .filter_map(term)
            .fold(self.bound.constant.clone().into(), |sum, term: Rational| sum + term)
    }
}

/// For each function, by its name's place, and each resource: the costliest call for each size and each value
/// of the template's terms.
pub type Samples = FxHashMap<(Span, Resource), BTreeMap<(u32, Linear<usize, Integer>), Sample>>;

/// Sizes are grouped by powers of two.
fn size_class(size: usize) -> u32 {
    size.next_power_of_two().ilog2()
}

/// A comparison that puts an upper bound on just one resource.
struct UpperBound<'a> {
    span: Span,
    resource: Resource,
    limit: &'a Expr,
}

fn upper_bounds(clause: &Expr) -> Vec<UpperBound<'_>> {
    let mut found = vec![];
    clause.walk(&mut |expr| {
        let ExprKind::Op(Op::Compare(comparison), sides) = &expr.kind else { return };
        let (low, high) = match comparison {
            Comparison::Less | Comparison::LessOrEqual => (&sides[0], &sides[1]),
            Comparison::Greater | Comparison::GreaterOrEqual => (&sides[1], &sides[0]),
            _ => return,
        };
        if let (ExprKind::Resource(resource), true) = (&low.kind, high.resources().is_empty()) {
            found.push(UpperBound { span: expr.span, resource: *resource, limit: high });
        }
    });
    // In any other clause, one comparison may be false while the whole holds.
    if is_only_guarded(clause) { found } else { vec![] }
}

fn is_only_guarded(expr: &Expr) -> bool {
    let is_plain = |expr: &Expr| expr.resources().is_empty();
    match &expr.kind {
        _ if is_plain(expr) => true,
        ExprKind::Op(Op::Compare(_), _) => true,
        ExprKind::And(parts) => parts.iter().all(is_only_guarded),
        ExprKind::Or(parts) | ExprKind::Block(parts) => parts
            .split_last()
            .is_some_and(|(last, before)| before.iter().all(is_plain) && is_only_guarded(last)),
        ExprKind::If(condition, yes, no) => {
            is_plain(condition) && is_only_guarded(yes) && is_only_guarded(no)
        }
        ExprKind::Match(scrutinee, cases) => {
            is_plain(scrutinee)
                && cases.iter().all(|case| case.guard.iter().all(is_plain) && is_only_guarded(&case.body))
        }
        _ => false,
    }
}

/// Adds the measurements to a proved bound's finding, and gives its tightness.
pub fn report(
    program: &Program,
    id: FunctionId,
    holes: &HoleValues,
    samples: &Samples,
    is_driven: bool,
    finding: &mut Finding,
    deadline: &Deadline,
) -> Option<f64> {
    let resource = Resource::stated().find(|resource| resource.name() == finding.property)?;
    let all = samples.get(&(program[id].span, resource)).into_iter().flat_map(BTreeMap::values);
    // Another instance of a generic function can compare larger values, and has constants of its own.
    let all: Vec<&Sample> = all
        .filter(|sample| sample.function == id || sample.bound(holes) >= sample.cost.clone().into())
        .collect();
    let call = |sample: &Sample| show_call(program, sample.function, &sample.args);
    if let Some(above) = all.iter().find(|sample| sample.bound(holes) < sample.cost.clone().into()) {
        let message = format!(
            "internal error: {} has {} = {}, above its proved bound of {}",
            call(above),
            resource.name(),
            above.cost,
            above.bound(holes)
        );
        let hint = match &finding.assumptions[..] {
            [] => "this is a fault in quod; please report it, with this file".into(),
            assumed => {
                format!("this is a fault in quod, unless an assumption is false: {}", assumed.join(", "))
            }
        };
        *finding = finding.clone().ill_formed(Diagnostic::at(finding.span, message).hint(hint));
        return None;
    }
    let mut costliest: BTreeMap<u32, &Sample> = BTreeMap::new();
    for &sample in &all {
        let best = costliest.entry(size_class(sample.size)).or_insert(sample);
        if (&sample.cost, best.bound(holes)) > (&best.cost, sample.bound(holes)) {
            *best = sample;
        }
    }
    // Costly runs use up their fuel first, so beyond a peak at a large size only the cheap ones have finished.
    const LARGE: usize = 16;
    let peak = costliest.values().max_by_key(|sample| &sample.cost).map(|sample| sample.size);
    if let Some(peak) = peak.filter(|&size| size >= LARGE && !is_driven) {
        costliest.retain(|_, sample| sample.size <= peak);
    }
    let series: Vec<plot::Point> = costliest
        .values()
        .map(|sample| plot::Point {
            size: sample.size,
            cost: sample.cost.to_f64().value(),
            bound: sample.bound(holes).to_f64().value(),
        })
        .collect();
    let Some(worst) = costliest.values().rev().max_by_key(|sample| &sample.cost) else {
        finding.details.push("not measured: no input was found that meets the precondition; name a function that makes some with --driver".into());
        return None;
    };
    let fitted = covering_holes(holes, &all, &costliest.values().copied().collect::<Vec<_>>(), deadline);
    finding.details.extend(plot::lines(&series));
    let total = |holes: &HoleValues| {
        costliest.values().map(|sample| sample.bound(holes).to_f64().value()).sum::<f64>()
    };
    let least = total(&holes.keys().copied().zip(fitted.iter().cloned()).collect());
    let share = (!fitted.is_empty()).then(|| if total(holes) > 0.0 { least / total(holes) } else { 1.0 });
    if let Some(share) = share {
        let decimals: Vec<String> = fitted
            .iter()
            .map(|value| ((100.0 * value.to_f64().value()).ceil() / 100.0).to_string())
            .collect();
        finding.details.push(format!(
            "the least constants that cover these runs: {} ({:.0}% of the bound)",
            decimals.join(", "),
            (100.0 * share).floor()
        ));
    }
    finding.details.push(format!("costliest: {}", crate::render::shortened(call(worst))));
    let fitted: Vec<String> = fitted.iter().map(Rational::to_string).collect();
    let mut measured = plot::json(&series, &fitted, call(worst));
    measured["least"] = share.into();
    measured["axis"] = axis::Axis::new(&program[id], resource).name(&program[id]).into();
    finding.fields.insert("measured".into(), measured);
    Some(plot::tightness(&series))
}

/// The holes that put the template over every run, and as low as can be over the costliest ones.
fn covering_holes(
    holes: &HoleValues,
    all: &[&Sample],
    costliest: &[&Sample],
    deadline: &Deadline,
) -> Vec<Rational> {
    let is_used = |hole: &usize| all.iter().any(|sample| sample.bound.coefficient(*hole).is_some());
    // How far the template is above a run, over the holes in their order.
    let slack = |sample: &Sample| {
        let factor = |(at, &hole)| Some((at, sample.bound.coefficient(hole)?.clone().into()));
        Form::new(holes.keys().enumerate().filter_map(factor), (&sample.bound.constant - &sample.cost).into())
    };
    let row = |sample: &Sample| Constraint::AtMostZero(slack(sample).scaled(&Rational::NEG_ONE));
    let objective = Form::new(costliest.iter().flat_map(|sample| slack(sample).terms), Rational::ZERO);
    let mut rows: Vec<_> = costliest.iter().map(|sample| row(sample)).collect();
    while let Ok(Optimum::At { point, .. }) = minimise(holes.len(), &objective, &rows, deadline) {
        let values: HoleValues = holes.keys().copied().zip(point).collect();
        match all
            .iter()
            .min_by_key(|sample| sample.bound(&values) - &sample.cost)
            .filter(|sample| sample.bound(&values) < sample.cost.clone().into())
        {
            Some(uncovered) => rows.push(row(uncovered)),
            None => {
                return values
                    .into_iter()
                    .map(|(hole, value)| if is_used(&hole) { value } else { Rational::ZERO })
                    .collect();
            }
        }
    }
    vec![]
}
