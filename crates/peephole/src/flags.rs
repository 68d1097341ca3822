//! Flag inference. A flag only adds poison, so more flags in the source and fewer in the target can only help,
//! except on an instruction that the target keeps or the precondition reads.
//! The search takes the smallest set of source flags that works, then adds each target flag that keeps it working.

use std::cell::Cell;

use quod_alive::ir::Function;
use quod_llvm::op::Flags;
use quod_report::{Finding, Sources, Span};
use serde_json::json;

use crate::decide::{Checker, Decision};

/// With more candidates, flags are dropped one at a time, which gives a minimal set but maybe not the smallest.
const MAX_SEARCHED: usize = 10;

/// A flag on the instruction whose flags stand at this span.
type Slot = (Span, Flags);

struct Search<'a> {
    checker: &'a Checker<'a>,
    /// Every flag that could be written, in the source and in the target.
    slots: Vec<Slot>,
    met_unknown: Cell<bool>,
}

/// The flags that could be written, and those that are.
fn slots(function: &Function) -> (Vec<Slot>, Vec<Slot>) {
    let (mut possible, mut written) = (vec![], vec![]);
    for instruction in &function.instructions {
        for (_, flag) in instruction.op.allowed_flags().without(Flags::FAST).each() {
            possible.extend(instruction.flags_span.map(|span| (span, flag)));
            written.extend(
                instruction.flags_span.filter(|_| instruction.flags.has(flag)).map(|span| (span, flag)),
            );
        }
    }
    (possible, written)
}

fn flags_at(span: Span, slots: &[Slot]) -> Flags {
    slots.iter().filter(|slot| slot.0 == span).fold(Flags::NONE, |flags, slot| flags | slot.1)
}

fn members(slots: &[Slot], subset: u32) -> Vec<Slot> {
    (0..slots.len()).filter(|index| subset >> index & 1 == 1).map(|index| slots[index]).collect()
}

impl Search<'_> {
    fn holds(&self, chosen: &[Slot]) -> bool {
        if self.checker.deadline.expired() {
            self.met_unknown.set(true);
            return false;
        }
        let mut rewrite = self.checker.rewrite.clone();
        for instruction in [&mut rewrite.precondition, &mut rewrite.source, &mut rewrite.target]
            .into_iter()
            .flat_map(|side| &mut side.instructions)
        {
            if let Some(span) = instruction.flags_span {
                instruction.flags =
                    instruction.flags.without(flags_at(span, &self.slots)) | flags_at(span, chosen);
            }
        }
        let deadline = self.checker.deadline.within(self.checker.deadline.remaining() / 4);
        let decision = Checker { rewrite: &rewrite, deadline, ..self.checker.clone() }.decide();
        self.met_unknown.set(self.met_unknown.get() || matches!(decision, Decision::Unknown { .. }));
        matches!(decision, Decision::Proved(_))
    }

    /// Some source flags that work. Each of `shared` can help or harm, and the others only help.
    fn any(&self, source: &[Slot], shared: &[Slot]) -> Option<Vec<Slot>> {
        let searched = &shared[..shared.len().min(MAX_SEARCHED)];
        let without = |subset| {
            let dropped = members(searched, subset);
            source.iter().copied().filter(|slot| !dropped.contains(slot)).collect::<Vec<_>>()
        };
        let found = (0..1 << searched.len()).map(without).find(|chosen| self.holds(chosen));
        self.met_unknown.set(self.met_unknown.get() || found.is_none() && searched.len() < shared.len());
        found
    }

    /// `working` are some of the `candidates` that are known to work. Earlier ones are preferred.
    fn fewest(&self, candidates: &[Slot], working: &[Slot]) -> Vec<Slot> {
        let without = |kept: &[Slot], slot: &Slot| {
            kept.iter().copied().filter(|other| other != slot).collect::<Vec<_>>()
        };
        if self.holds(&[]) {
            return vec![];
        }
        let minimal = working.iter().rev().fold(working.to_vec(), |kept, slot| {
            Some(without(&kept, slot)).filter(|fewer| self.holds(fewer)).unwrap_or(kept)
        });
        let mut subsets: Vec<u32> =
            (1..1 << if candidates.len() <= MAX_SEARCHED { candidates.len() } else { 0 }).collect();
        subsets.retain(|subset| (subset.count_ones() as usize) < minimal.len());
        subsets.sort_by_key(|subset| subset.count_ones());
        let mut smaller = subsets.into_iter().map(|subset| members(candidates, subset));
        smaller.find(|smaller| self.holds(smaller)).unwrap_or(minimal)
    }

    fn most(&self, source: Vec<Slot>, candidates: &[Slot]) -> Vec<Slot> {
        candidates.iter().fold(source, |kept, &slot| {
            Some([&kept[..], &[slot]].concat()).filter(|more| self.holds(more)).unwrap_or(kept)
        })
    }

    /// The rule as the user wrote it, but for its flags.
    fn print(&self, sources: &Sources, whole: Span, chosen: &[Slot]) -> String {
        let mut spans: Vec<Span> = self.slots.iter().map(|slot| slot.0).collect();
        spans.sort_unstable();
        spans.dedup();
        let mut text = sources.text(whole).to_owned();
        for span in spans.into_iter().rev() {
            let words: String = flags_at(span, chosen).each().map(|(name, _)| format!(" {name}")).collect();
            text.replace_range(
                (span.start - whole.start) as usize..(span.end - whole.start) as usize,
                &words,
            );
        }
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

pub fn infer(mut finding: Finding, checker: &Checker, sources: &Sources) -> Finding {
    let Some(rule) = &checker.rewrite.rule else { return finding };
    let ((mut source, written), (mut target, _)) =
        (slots(&checker.rewrite.source), slots(&checker.rewrite.target));
    let (read, _) = slots(&checker.rewrite.precondition);
    let shared: Vec<Slot> =
        source.iter().copied().filter(|slot| target.contains(slot) || read.contains(slot)).collect();
    target.retain(|slot| !source.contains(slot));
    source.sort_by_key(|slot| !written.contains(slot));
    let search =
        Search { checker, slots: [&source[..], &target[..]].concat(), met_unknown: Cell::new(false) };
    let written_suffice = search.holds(&written);
    let working = if written_suffice { Some(written.clone()) } else { search.any(&source, &shared) };
    let Some(working) = working else {
        finding.details.push(
            if search.met_unknown.get() {
                "no flags were proved to make it right"
            } else {
                "no flags make it right"
            }
            .into(),
        );
        return finding.with("flags", json!({"rule": null, "optimal": !search.met_unknown.get()}));
    };
    let fewest = search.fewest(&source, &working);
    let is_weaker = written_suffice && fewest != written;
    let best = search.most(fewest, &target);
    let keeping = is_weaker.then(|| search.most(written, &target));
    let gained = |chosen: &[Slot]| chosen.iter().filter(|slot| target.contains(slot)).count();
    let keeping = keeping
        .filter(|keeping| gained(keeping) > gained(&best))
        .map(|keeping| search.print(sources, rule.span, &keeping));
    let best = search.print(sources, rule.span, &best);
    let shown = [
        ("with the fewest source flags, and then the most target flags:", Some(&best)),
        ("with the source's flags as written:", keeping.as_ref()),
    ];
    for (title, text) in shown.into_iter().filter_map(|(title, text)| Some((title, text?))) {
        finding.details.push(title.into());
        finding.details.extend(text.lines().map(|line| format!("  {line}")));
    }
    finding.warnings.extend(
        search.met_unknown.get().then(|| "some flags were left undecided, so better ones may exist".into()),
    );
    finding
        .with("flags", json!({"rule": best, "keeping_source": keeping, "optimal": !search.met_unknown.get()}))
}
