//! Evidence in a few lines of text.

use quod_report::Sources;

use crate::evidence::{Certificate, Evidence, Inequality, Pump, Separator, Step, Trace};
use crate::net::{Bag, Net, OMEGA, Place};

const MOST_STEPS: usize = 40;
const MOST_ENTRIES: usize = 12;

pub fn evidence(sources: &Sources, net: &Net, evidence: &Evidence) -> Vec<String> {
    match evidence {
        Evidence::Trace(run) => trace(sources, net, run),
        Evidence::Invariant(invariant) => certificate(net, invariant),
        Evidence::Pump(Pump { round, place, .. }) if round.is_empty() => {
            vec![format!("`{}` can start with any number of tokens", net.name(*place))]
        }
        Evidence::Pump(Pump { stem, round, place }) => {
            let heading = format!("then again and again, adding to `{}`:", net.name(*place));
            let round =
                abridged(round.iter().map(|fired| format!("  {}", step(sources, net, fired))).collect());
            [trace(sources, net, stem), vec![heading], round].concat()
        }
        Evidence::Bounds { bounds, .. } => {
            vec![listed(
                net.places.iter().zip(bounds).map(|(name, bound)| format!("{name} <= {bound}")),
                ", ",
            )]
        }
    }
}

pub fn counted(n: impl TryInto<u128>, one: &str, many: &str) -> String {
    match n.try_into().unwrap_or(u128::MAX) {
        1 => format!("1 {one}"),
        n => format!("{n} {many}"),
    }
}

fn listed(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = (items.len() > MOST_ENTRIES).then(|| format!("... ({} in all)", items.len()));
    items.take(MOST_ENTRIES).chain(more).collect::<Vec<_>>().join(separator)
}

fn abridged(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_STEPS {
        let left_out = MOST_STEPS / 2..lines.len() - MOST_STEPS / 2;
        lines.splice(left_out.clone(), [format!("... {} more; --format json has them all", left_out.len())]);
    }
    lines
}

fn marking(net: &Net, marking: &Bag) -> String {
    let entry = |&(place, n): &(Place, u64)| match n {
        OMEGA => format!("{} = any", net.name(place)),
        _ => format!("{} = {n}", net.name(place)),
    };
    if marking.is_empty() { "no tokens".into() } else { listed(marking.iter().map(entry), ", ") }
}

pub fn step(sources: &Sources, net: &Net, step: &Step) -> String {
    let rule = &net.rules[step.rule];
    let side = |arcs: &Bag| {
        let arc = |&(place, n): &(Place, u64)| {
            if n == 1 { net.name(place).into() } else { format!("{n} {}", net.name(place)) }
        };
        if arcs.is_empty() { "nothing".into() } else { listed(arcs.iter().map(arc), " + ") }
    };
    let mut line = format!(
        "{} (line {}): {} -> {}",
        rule.name,
        sources.line(rule.span),
        side(&rule.pre),
        side(&rule.post)
    );
    let certain = rule.moves.iter().filter(|moved| !moved.choice).map(|moved| match &moved.to[..] {
        [] => format!("{} emptied", net.name(moved.from)),
        to => format!(
            "all {} to {}",
            net.name(moved.from),
            listed(to.iter().map(|&p| net.name(p).into()), " and ")
        ),
    });
    let chosen =
        step.choices.iter().map(|&(from, to, n)| format!("{n} {} to {}", net.name(from), net.name(to)));
    let moves: Vec<String> = certain.chain(chosen).collect();
    if !moves.is_empty() {
        line += &format!("; {}", listed(moves.into_iter(), ", "));
    }
    if step.times != 1 {
        line += &format!(", {} times", step.times);
    }
    line
}

fn trace(sources: &Sources, net: &Net, trace: &Trace) -> Vec<String> {
    let mut lines = vec![format!("start with {}", marking(net, &trace.initial))];
    for block in &trace.blocks {
        match &block.steps[..] {
            steps if block.times == 1 => lines.extend(steps.iter().map(|fired| step(sources, net, fired))),
            [only] if only.times == 1 => {
                lines.push(step(sources, net, &Step { times: block.times, ..only.clone() }))
            }
            steps => {
                lines.push(format!("{} times:", block.times));
                lines.extend(steps.iter().map(|fired| format!("  {}", step(sources, net, fired))));
            }
        }
    }
    abridged(lines)
}

fn certificate(net: &Net, certificate: &Certificate) -> Vec<String> {
    let count = |markings: &[Bag]| counted(markings.len(), "marking", "markings");
    match certificate {
        Certificate::Excluded { empty, inequalities, basis } => {
            let parts = [
                (empty.len(), "place that stays empty", "places that stay empty"),
                (inequalities.len(), "inequality", "inequalities"),
                (basis.len(), "marking that is never covered", "markings that are never covered"),
            ];
            let parts: Vec<String> =
                parts.iter().filter(|part| part.0 > 0).map(|p| counted(p.0, p.1, p.2)).collect();
            let term = |&(place, n): &(Place, u64)| {
                if n == 1 { net.name(place).into() } else { format!("{n} * {}", net.name(place)) }
            };
            let spelt =
                |i: &Inequality| format!("  {} <= {}", listed(i.weights.iter().map(term), " + "), i.bound);
            let shown = inequalities.iter().filter(|_| inequalities.len() <= 3).map(spelt);
            let heading = (!parts.is_empty()).then(|| format!("checked invariant: {}", parts.join(", ")));
            heading.into_iter().chain(shown).collect()
        }
        Certificate::Covered { markings, .. } => {
            vec![format!("checked invariant: a cover of {}", count(markings))]
        }
        Certificate::Cases { separators, cases, .. } => {
            let term = |&(place, n): &(Place, i64)| match n {
                1 => net.name(place).into(),
                _ => format!("{n} * {}", net.name(place)),
            };
            let spelt =
                |it: &Separator| format!("  {} <= {}", listed(it.weights.iter().map(term), " + "), it.bound);
            let inequalities = counted(separators.len(), "inequality", "inequalities");
            let heading =
                format!("checked invariant: {inequalities}, for {}", counted(cases.len(), "case", "cases"));
            [heading]
                .into_iter()
                .chain(separators.iter().filter(|_| separators.len() <= 3).map(spelt))
                .collect()
        }
        Certificate::Listed { markings } => vec![format!("checked invariant: a list of {}", count(markings))],
    }
}
