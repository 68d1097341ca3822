//! Conjunctions of ranges, and the way the command line spells them: `p >= 2, q = 0`.

use rustc_hash::FxHashMap;

use super::number;
use crate::net::{Net, OMEGA, Place, Target, Tokens};

#[derive(Clone, Copy)]
pub struct Range {
    pub place: Place,
    pub least: Tokens,
    pub most: Tokens,
}

/// Sorts by place, and intersects the ranges of one place.
pub fn intersect(ranges: &mut Vec<Range>) {
    ranges.sort_unstable_by_key(|range| range.place);
    ranges.dedup_by(|next, kept| {
        let same = next.place == kept.place;
        if same {
            (kept.least, kept.most) = (kept.least.max(next.least), kept.most.min(next.most));
        }
        same
    });
}

pub fn target(ranges: &[Range]) -> Target {
    Target {
        at_least: ranges.iter().filter(|r| r.least > 0).map(|r| (r.place, r.least)).collect(),
        at_most: ranges.iter().filter(|r| r.most != OMEGA).map(|r| (r.place, r.most)).collect(),
    }
}

pub fn ranges(net: &Net, text: &str) -> Result<Vec<Range>, String> {
    let places: FxHashMap<&str, Place> = net.places.iter().map(String::as_str).zip(0..).collect();
    let range = |atom: &str| {
        let malformed = || format!("expected `place >= number`, found `{}`", atom.trim());
        let (name, rest) = atom.split_at(atom.find(['<', '>', '=']).ok_or_else(malformed)?);
        let digits = rest.trim_start_matches(['<', '>', '=']);
        let place =
            *places.get(name.trim()).ok_or_else(|| format!("the net has no place `{}`", name.trim()))?;
        let n = number(digits.trim())?;
        let (least, most) = match &rest[..rest.len() - digits.len()] {
            ">=" => (n, OMEGA),
            ">" => (n + 1, OMEGA),
            "=" | "==" => (n, n),
            "<=" => (0, n),
            _ => return Err(malformed()),
        };
        Ok(Range { place, least, most })
    };
    let mut ranges = text.split(',').map(range).collect::<Result<_, _>>()?;
    intersect(&mut ranges);
    Ok(ranges)
}
