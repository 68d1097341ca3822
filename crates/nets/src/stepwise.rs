//! A checked run, move by move with its markings, for a picture.

use std::collections::BTreeSet;

use quod_report::Sources;
use serde_json::{Value, json};

use crate::evidence::{Block, Evidence, Pump, Step};
use crate::net::{Net, Place};
use crate::{check, describe};

const MOST_MOVES: usize = 1000;

/// `None` if the evidence has no run, or a very long one. Counts are strings, since JavaScript would round them.
pub fn replay(sources: &Sources, net: &Net, evidence: &Evidence) -> Option<Value> {
    let (trace, round) = match evidence {
        Evidence::Trace(trace) => (trace, &[][..]),
        Evidence::Pump(Pump { stem, round, .. }) if !round.is_empty() => (stem, &round[..]),
        _ => return None,
    };
    let alone = |step: &Step| Block { steps: vec![step.clone()], times: 1 };
    let moves = trace.blocks.iter().flat_map(|block| match block.times {
        1 => block.steps.iter().map(alone).collect(),
        _ => vec![block.clone()],
    });
    let moves: Vec<Block> = moves.chain(round.iter().map(alone)).collect();
    if moves.iter().map(|block| block.steps.len()).sum::<usize>() > MOST_MOVES {
        return None;
    }
    let mut marking = check::dense(net, &trace.initial);
    let entry =
        |marking: &[i128], place: Place| json!([net.name(place), marking[place as usize].to_string()]);
    let start: Value = trace.initial.iter().map(|&(place, _)| entry(&marking, place)).collect();
    let fire = |block: &Block| {
        check::fire_block(net, block, &mut marking).ok()?;
        let steps = || block.steps.iter();
        Some(json!({
            "label": label(net, block),
            "rules": steps().map(|step| describe::step(sources, net, step)).collect::<Value>(),
            "lines": steps().map(|step| sources.line(net.rules[step.rule].span)).collect::<Value>(),
            "after": touched(net, block).into_iter().map(|place| entry(&marking, place)).collect::<Value>(),
        }))
    };
    let steps: Value = moves.iter().map(fire).collect::<Option<_>>()?;
    Some(json!({"start": start, "steps": steps, "loop": round.len()}))
}

fn label(net: &Net, block: &Block) -> String {
    let repeated =
        |text: &str, times: u64| if times == 1 { text.into() } else { format!("{text} × {times}") };
    let steps: Vec<_> =
        block.steps.iter().map(|step| repeated(&net.rules[step.rule].name, step.times)).collect();
    match &steps[..] {
        [only] => repeated(only, block.times),
        _ => repeated(&format!("({})", steps.join(", ")), block.times),
    }
}

fn touched(net: &Net, block: &Block) -> BTreeSet<Place> {
    let mut places = BTreeSet::new();
    for rule in block.steps.iter().map(|step| &net.rules[step.rule]) {
        places.extend(rule.pre.iter().chain(&rule.post).chain(&rule.debt).map(|arc| arc.0));
        places.extend(rule.moves.iter().flat_map(|moved| moved.to.iter().chain([&moved.from])));
    }
    places
}
