//! Measured cost against the bound, as bars for the terminal.

pub struct Point {
    pub size: usize,
    pub cost: f64,
    pub bound: f64,
}

const WIDTH: f64 = 30.0;
const MAX_ROWS: usize = 6;

/// A row for each of the largest sizes. `#` is cost, and `.` is what the bound allows beyond it.
pub fn bars(series: &[Point]) -> Vec<String> {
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
