//! Measured cost against the bound, as bars for the terminal and as JSON.

use serde_json::{Value, json};

/// The costliest run of one size.
pub struct Point {
    /// Of the input.
    pub size: usize,
    /// What the run cost.
    pub cost: f64,
    /// What the bound allows.
    pub bound: f64,
}

const WIDTH: f64 = 30.0;
const MAX_ROWS: usize = 6;

/// The share of the bound that the runs have used.
pub fn tightness(series: &[Point]) -> f64 {
    let (cost, bound) =
        series.iter().fold((0.0, 0.0), |sums, point| (sums.0 + point.cost, sums.1 + point.bound));
    if bound > 0.0 { cost / bound } else { 1.0 }
}

/// That share, and the bars.
pub fn lines(series: &[Point]) -> Vec<String> {
    let share = format!("measured cost is {:.0}% of the bound", (100.0 * tightness(series)).floor());
    [vec![share], bars(series)].concat()
}

/// The field `measured` of a finding.
pub fn json(series: &[Point], holes: &[String], costliest: String) -> Value {
    let point = |point: &Point| json!({"size": point.size, "cost": point.cost, "bound": point.bound});
    let points: Vec<_> = series.iter().map(point).collect();
    json!({"tightness": tightness(series), "series": points, "holes": holes, "costliest": costliest})
}

/// A row for each of the largest sizes. `#` is cost, and `.` is what the bound allows beyond it.
fn bars(series: &[Point]) -> Vec<String> {
    let shown = &series[series.len().saturating_sub(MAX_ROWS)..];
    let scale = WIDTH / shown.iter().map(|point| point.bound).fold(1.0, f64::max);
    let row = |point: &Point| {
        let [cost, bound] = [point.cost, point.bound].map(|amount| (amount.max(0.0) * scale).ceil() as usize);
        let bar = "#".repeat(cost) + &".".repeat(bound.saturating_sub(cost));
        format!(
            "size {:>5} {bar:<width$} {} of {}",
            point.size,
            point.cost,
            point.bound.floor(),
            width = WIDTH as usize + 1
        )
    };
    shown.iter().map(row).collect()
}
