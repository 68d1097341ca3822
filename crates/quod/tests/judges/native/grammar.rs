//! Random text from a grammar.

use fastrand::Rng;

/// A symbol, which `$` marks in a production, its productions that end the recursion, and the others.
pub type Rule = (char, &'static [&'static str], &'static [&'static str]);

/// `$T` is one choice throughout its production, so that operands can have one type. No production with one of the
/// words in `without` is chosen.
pub fn expand(rules: &[Rule], without: &[&str], production: &str, depth: u32, rng: &mut Rng) -> String {
    let (mut parts, mut ty) = (production.split('$'), None);
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (_, leaves, others) = rules.iter().find(|rule| part.starts_with(rule.0)).unwrap();
        let is_leaf = others.is_empty() || depth == 0 || rng.u8(..5) == 0;
        let allowed = if is_leaf { *leaves } else { *others }
            .iter()
            .filter(|it| !without.iter().any(|word| it.contains(word)));
        let chosen = rng.choice(allowed.collect::<Vec<_>>()).unwrap();
        let chosen = if part.starts_with('T') { *ty.get_or_insert(chosen) } else { chosen };
        text += &(expand(rules, without, chosen, depth.saturating_sub(1), rng) + &part[1..]);
    }
    text
}
