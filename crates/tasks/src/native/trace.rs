//! A real run in the user's terms: each callback, why it came, and what it called.

use quod_cfg::FunctionId;
use quod_report::{Sources, Span};
use serde_json::{Value, json};

use super::machine::{Actor, Context, Log, Note, Stop};
use super::search::{Counterexample, Shown, replay, settle};
use crate::concrete::trace::{MOST_ITEMS, MOST_TURNS, abridged};

/// A stretch of one function that the library has called.
pub struct Turn {
    function: FunctionId,
    is_worker: bool,
    is_resumed: bool,
    has_returned: bool,
    cause: Option<String>,
    /// In microseconds from the start.
    time: i64,
    lines: Vec<Span>,
    actions: Vec<(Span, &'static str, String)>,
}

/// Runs the counterexample afresh. Gives the turns before its loop and those in it, or `None` if it does not replay.
pub fn turns(context: &Context, found: &Counterexample) -> Option<[Vec<Turn>; 2]> {
    let (code, mut parts) = (context.code, [vec![], vec![]]);
    let start =
        if let Shown::Endless(start) | Shown::Growth(start, _) = found.shown { start } else { usize::MAX };
    let (mut state, mut time, mut cause) = (settle(context, context.start()), 0, None);
    let mut last_actor = Actor::Main;
    for (at, made) in found.moves.iter().enumerate() {
        let thread = match made.actor {
            Actor::Main => &state.main,
            Actor::Worker(at) => state.tasks.get(at)?.thread.as_ref()?,
        };
        let is_callback = |pair: &&[super::state::Frame]| {
            code.routine(pair[0].site).is_model && !code.routine(pair[1].site).is_model
        };
        let mut open: Vec<FunctionId> =
            thread.frames.windows(2).filter(is_callback).map(|pair| code.function(pair[1].site)).collect();
        let outcome = replay(context, state, made, Log { notes: Some(vec![]), ..Log::default() })?;
        let (turns, is_worker): (&mut Vec<Turn>, _) =
            (&mut parts[usize::from(at >= start)], made.actor != Actor::Main);
        for note in outcome.log.notes.unwrap_or_default() {
            let turn = |function, is_resumed, cause| Turn {
                function,
                is_worker,
                is_resumed,
                has_returned: false,
                cause,
                time,
                lines: vec![],
                actions: vec![],
            };
            match note {
                Note::Enters(function) => {
                    open.push(function);
                    turns.push(turn(function, false, cause.take()));
                    last_actor = made.actor;
                }
                Note::Leaves => {
                    let function = open.pop();
                    turns
                        .last_mut()
                        .filter(|turn| Some(turn.function) == function)
                        .into_iter()
                        .for_each(|it| it.has_returned = true);
                }
                Note::Cause(text) => cause = Some(text),
                Note::Passes(passed) => time += passed,
                Note::At(site) | Note::Does(site, ..) => {
                    let (function, span) = (*open.last()?, code.instruction(site).span);
                    if last_actor != made.actor
                        || turns.last().is_none_or(|it| it.function != function || it.has_returned)
                    {
                        turns.push(turn(function, true, None));
                        last_actor = made.actor;
                    }
                    let turn = turns.last_mut()?;
                    match note {
                        Note::Does(_, action, what) => turn.actions.push((span, action, what)),
                        _ if turn.lines.last() == Some(&span) || turn.lines.len() > 1000 => {}
                        _ => turn.lines.push(span),
                    }
                }
            }
        }
        match (outcome.stop, &found.shown) {
            (Stop::Paused | Stop::Finished, _) => state = settle(context, outcome.state),
            (Stop::Failed(fault), Shown::Failure(_)) if at + 1 == found.moves.len() => {
                let span = code.instruction(fault.site).span;
                turns.last_mut()?.actions.push((span, "fails", format!("as {}", fault.message)));
                return Some(parts);
            }
            _ => return None,
        }
    }
    (!matches!(found.shown, Shown::Failure(_))).then_some(parts)
}

pub fn json(context: &Context, sources: &Sources, turns: &[Turn]) -> Value {
    let (program, home) = (context.code.program, context.code.input.main.file);
    let turn = |turn: &Turn| {
        let function = &program[turn.function];
        let action = |(span, action, what): &(Span, &str, String)| json!({"file": sources[span.file].name, "line": sources.line(*span), "action": action, "what": what});
        json!({
            "task": function.name,
            "buffer": if turn.is_worker { "the thread pool" } else { "the loop" },
            "file": sources[function.span.file].name,
            "line": sources.line(function.span),
            "resumed": turn.is_resumed,
            "returned": turn.has_returned,
            "cause": turn.cause,
            "microseconds": turn.time,
            "lines": turn.lines.iter().filter(|span| span.file == home).map(|&span| sources.line(span)).collect::<Value>(),
            "actions": turn.actions.iter().map(action).collect::<Value>(),
            "pending": [],
        })
    };
    turns.iter().map(turn).collect()
}

/// `first` is the number of the first turn.
pub fn text(context: &Context, sources: &Sources, turns: &[Turn], first: usize) -> Vec<String> {
    let place = |span| sources.place(span, context.code.input.main);
    let turn = |index: usize, turn: &Turn| {
        let function = &context.code.program[turn.function];
        let mut heading = format!("{}. {}", first + index, function.name);
        heading += if turn.is_worker { " in the thread pool" } else { "" };
        heading += &if turn.is_resumed { ", goes on".into() } else { format!(", {}", place(function.span)) };
        if turn.time > index.checked_sub(1).map_or(0, |before| turns[before].time) {
            heading += &format!(", at {} ms", turn.time as f64 / 1000.0);
        }
        turn.cause.iter().for_each(|cause| heading += &format!(": {cause}"));
        let action = |_, (span, action, what): &(Span, &str, String)| {
            vec![format!("     {}: {action} {what}", place(*span))]
        };
        [vec![heading], abridged(&turn.actions, MOST_ITEMS, action, |left| format!("     ... {left} more"))]
            .concat()
    };
    abridged(turns, MOST_TURNS, turn, |left| format!("... {left} more; --format json has them all"))
}
