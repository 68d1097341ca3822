//! Orders the classes in the `growth` field of findings.

/// Thousandths of the power of n, and then of the power of its logarithm. `None` if it is no class.
pub fn growth_rank(growth: &str) -> Option<(u32, u32)> {
    let (power, logs) = growth.split_once("log").map_or((growth, None), |(power, logs)| (power, Some(logs)));
    let exponent = |text: &str| {
        let value: f64 = if text.is_empty() { 1.0 } else { text.strip_prefix('^')?.parse().ok()? };
        Some((value * 1000.0).round() as u32)
    };
    let degree = match power.trim_end() {
        "" | "1" => 0,
        "sqrt n" => 500,
        "exp" => u32::MAX,
        power => exponent(power.strip_prefix('n')?)?,
    };
    Some((degree, logs.map_or(Some(0), |logs| exponent(logs.strip_suffix(" n")?))?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn classes_rank_as_they_grow() {
        let classes =
            ["1", "log n", "log^2 n", "sqrt n", "n", "n log n", "n^1.585", "n^2", "n^2 log n", "n^10", "exp"];
        let ranks = classes.map(|class| super::growth_rank(class).expect(class));
        assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
        assert_eq!(super::growth_rank("fast"), None);
    }
}
