//! Shows a run in which two functions differ, as lines of text and as JSON.

use quod_llvm::interpret::open::{Failure, Line, Trace, Witness};
use quod_report::{Finding, Verdict};
use serde_json::{Value, json};

const MAX_BLOCKS_SHOWN: usize = 16;

fn rows(lines: &[Line]) -> Value {
    lines.iter().map(|line| json!({"name": line.name, "value": line.value})).collect()
}

fn section(title: &str, rows: Vec<String>) -> impl Iterator<Item = String> {
    rows.into_iter()
        .enumerate()
        .map(move |(index, row)| format!("{:6}  {row}", if index == 0 { title } else { "" }))
}

fn equations(lines: &[Line]) -> Vec<String> {
    let width = lines.iter().map(|line| line.name.chars().count()).max().unwrap_or(0);
    lines.iter().map(|line| format!("{:width$} = {}", line.name, line.value)).collect()
}

fn story(trace: &Trace) -> Vec<String> {
    let shown = &trace.path[..trace.path.len().min(MAX_BLOCKS_SHOWN)];
    let rest = if trace.blocks > shown.len() as u64 {
        format!(" ... ({} blocks)", trace.blocks)
    } else {
        String::new()
    };
    let mut rows: Vec<String> =
        (trace.blocks > 1).then(|| format!("runs {}{rest}", shown.join(" "))).into_iter().collect();
    rows.extend(trace.calls.iter().map(|call| format!("calls {}, which {}", call.name, call.value)));
    rows.extend(trace.memory.iter().map(|line| format!("leaves {} = {}", line.name, line.value)));
    rows.push(trace.end.clone());
    rows
}

pub fn describe(mut finding: Finding, witness: &Witness) -> Finding {
    let kind = match witness.failure {
        Failure::Undefined => "ub",
        Failure::Poison => "poison",
        Failure::Undef => "undef",
        Failure::Value => "value",
        Failure::Memory => "memory",
        Failure::Call => "call",
        Failure::Termination => "termination",
    };
    let [source, target] = &witness.sides;
    finding.verdict = Verdict::Refuted;
    finding.details.extend(
        section("inputs", equations(&witness.inputs)).chain(section("memory", equations(&witness.memory))),
    );
    finding.details.extend(section("source", story(source)).chain(section("target", story(target))));
    let [source, target] = [source, target].map(|side| {
        json!({"path": side.path, "blocks": side.blocks, "calls": rows(&side.calls), "memory": rows(&side.memory), "end": side.end})
    });
    let run = json!({"inputs": rows(&witness.inputs), "memory": rows(&witness.memory), "source": source, "target": target});
    finding
        .summarised(format!("{kind} mismatch"))
        .because(&witness.what)
        .with("failure", kind)
        .with("run", run)
}
