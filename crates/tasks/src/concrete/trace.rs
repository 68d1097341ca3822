//! A run in the user's terms: each turn of a task, with its lines, choices, writes and what is pending after it.

use quod_report::{Sources, Span};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Config, Ending, History, Move, Note, Runner};
use crate::names::{Call, Name};
use crate::subject::Subject;

/// Consecutive moves of one task.
pub struct Turn {
    pub call: Call,
    resumed: bool,
    returned: bool,
    notes: Vec<(Span, Note)>,
    pending: Vec<(String, u32)>,
}

/// The turns before move `split`, and those from there on.
pub fn turns(runner: &Runner, history: &History, split: usize) -> [Vec<Turn>; 2] {
    let mut parts: [Vec<Turn>; 2] = [vec![], vec![]];
    let mut running: FxHashMap<Name, Call> = FxHashMap::default();
    for (index, next) in history.moves.iter().enumerate() {
        let turns = &mut parts[usize::from(index >= split)];
        if let Move::Start(call) = next {
            running.insert(call.buffer, call.clone());
        }
        let resumed = !matches!(next, Move::Start(_));
        if !resumed || turns.last().is_none_or(|turn| turn.call.buffer != next.buffer()) {
            turns.push(Turn {
                call: running[&next.buffer()].clone(),
                resumed,
                returned: false,
                notes: vec![],
                pending: vec![],
            });
        }
        let turn = turns.last_mut().expect("one was just added if there was none");
        runner.step(&history.configs[index], next, Some(&mut turn.notes));
        turn.returned = matches!(history.steps[index].ending, Some(Ending::Returned));
        turn.pending = pending(runner.subject, &history.configs[index + 1]);
    }
    parts
}

fn pending(subject: &Subject, config: &Config) -> Vec<(String, u32)> {
    let mut pending: Vec<_> =
        config.pending.iter().map(|(task, count)| (subject.show_task(task), *count)).collect();
    pending.sort();
    pending
}

fn describe(subject: &Subject, span: Span, note: &Note) -> Option<(&'static str, String)> {
    Some(match note {
        Note::Passed => return None,
        Note::Chose(value) => {
            ("chooses", subject.show_value(value, quod_ir::type_of_effect(&subject.program, span)))
        }
        Note::Wrote(global, value) => (
            "sets",
            format!(
                "{} = {}",
                subject.program[*global].name,
                subject.show_value(value, &subject.program[*global].ty)
            ),
        ),
        Note::Read(global, value) => (
            "reads",
            format!(
                "{} = {}",
                subject.program[*global].name,
                subject.show_value(value, &subject.program[*global].ty)
            ),
        ),
        Note::Failed(kind) => ("fails", format!("as {}", kind.describe())),
        Note::Posted(task) => ("posts", subject.show_task(task)),
        Note::Cancelled(call, count) => ("cancels", format!("{} ({count} pending)", subject.show_call(call))),
        Note::Fired(event) => ("fires", subject.show_name(*event)),
        Note::Acquired(lock) => ("acquires", subject.show_name(*lock)),
        Note::Released(lock) => ("releases", subject.show_name(*lock)),
        Note::WroteElement(operands) => ("sets", element(subject, span, operands)),
    })
}

/// The array goes by the name that the assignment has for it.
fn element(subject: &Subject, span: Span, [_, index, value]: &[quod_ir::Value; 3]) -> String {
    use quod_ir::{ExprKind, Op, Type};
    let (program, mut found) = (&subject.program, None);
    for function in &program.functions {
        let mut visit = |expr: &quod_ir::Expr| match &expr.kind {
            ExprKind::Op(Op::ArraySet, operands) if expr.span == span => {
                // The front end may have put the array in a variable of its own.
                let mut array = &operands[0];
                for root in function.exprs() {
                    root.walk(&mut |it| match (&it.kind, &array.kind) {
                        (ExprKind::Let(var, value), ExprKind::Var(used))
                            if var == used && value.span == array.span =>
                        {
                            array = value
                        }
                        _ => {}
                    });
                }
                let name = match array.kind {
                    ExprKind::Var(var) => &function[var].name,
                    ExprKind::Op(Op::Global(global), _) => &program[global].name,
                    ExprKind::Op(Op::Field(ctor, field), _) => &program[ctor].fields[field].name,
                    _ => "an array",
                };
                // Only a class with `var` fields has a `null`.
                let is_field = matches!(array.kind, ExprKind::Op(Op::Field(ctor, _), _) if program[program[ctor].data].constructors.iter().any(|&it| program[it].name == "null"));
                let place = if is_field {
                    name.to_owned()
                } else {
                    format!("{name}({})", subject.show_value(index, &Type::I32))
                };
                found = Some((place, operands[2].ty.clone()));
            }
            _ => {}
        };
        function.exprs().for_each(|root| root.walk(&mut visit));
    }
    let (name, ty) = found.unwrap_or(("an array".into(), Type::Unit));
    // The arrays that a value holds change as the run goes on, so they are not shown.
    let holds_array = |ty: &Type| matches!(ty, Type::Array(_));
    let is_plain = !holds_array(&ty)
        && !program.data_within(&ty).into_iter().any(|data| program.field_types(data).any(holds_array));
    let value = if is_plain { subject.show_value(value, &ty) } else { "...".into() };
    format!("{name} = {value}")
}

pub fn json(subject: &Subject, sources: &Sources, turns: &[Turn]) -> Value {
    let turn = |turn: &Turn| {
        // A line number means nothing without its file, and the finding names only the entry's.
        let home = subject.program[subject.entry].span.file;
        let at_home = turn.notes.iter().filter(|note| note.0.file == home);
        let mut lines: Vec<usize> = at_home.map(|note| sources.line(note.0)).collect();
        lines.dedup();
        let action = |(span, note): &(Span, Note)| {
            let (action, what) = describe(subject, *span, note)?;
            let mut action = json!({"file": sources[span.file].name, "line": sources.line(*span), "action": action, "what": what});
            if let Note::Read(global, value) | Note::Wrote(global, value) = note {
                action["global"] = subject.program[*global].name.as_str().into();
                action["value"] = subject.show_value(value, &subject.program[*global].ty).into();
            }
            Some(action)
        };
        json!({
            "task": subject.show_call(&Call { buffer: crate::names::MAIN_BUFFER, ..turn.call.clone() }),
            "buffer": subject.show_name(turn.call.buffer),
            "file": sources[subject.program[turn.call.function].span.file].name,
            "line": sources.line(subject.program[turn.call.function].span),
            "resumed": turn.resumed,
            "returned": turn.returned,
            "lines": lines,
            "actions": turn.notes.iter().filter_map(action).collect::<Value>(),
            "pending": turn.pending.iter().map(|(task, count)| json!({"task": task, "count": count})).collect::<Value>(),
        })
    };
    turns.iter().map(turn).collect()
}

pub const MOST_TURNS: usize = 24;
pub const MOST_ITEMS: usize = 12;

/// Keeps both ends of a long list.
pub fn abridged<T>(
    items: &[T],
    most: usize,
    show: impl Fn(usize, &T) -> Vec<String>,
    gap: impl Fn(usize) -> String,
) -> Vec<String> {
    let hidden = if items.len() > most { most / 2..items.len() - most / 2 } else { 0..0 };
    let shown = |(index, item)| match index {
        _ if !hidden.contains(&index) => show(index, item),
        _ if index == hidden.start => vec![gap(hidden.len())],
        _ => vec![],
    };
    items.iter().enumerate().flat_map(shown).collect()
}

/// `first` is the number of the first turn.
pub fn text(subject: &Subject, sources: &Sources, turns: &[Turn], first: usize) -> Vec<String> {
    let turn = |index: usize, turn: &Turn| {
        let start = subject.program[turn.call.function].span;
        let note = if turn.resumed { "goes on".into() } else { subject.place(sources, start) };
        let mut lines = vec![format!("{}. {}, {note}", first + index, subject.show_call(&turn.call))];
        let actions: Vec<_> = turn
            .notes
            .iter()
            .filter_map(|(span, note)| Some((*span, describe(subject, *span, note)?)))
            .collect();
        let action = |_, (span, (action, what)): &(Span, (&str, String))| {
            vec![format!("     {}: {action} {what}", subject.place(sources, *span))]
        };
        lines.extend(abridged(&actions, MOST_ITEMS, action, |left| format!("     ... {left} more")));
        let entry = |_, (task, count): &(String, u32)| {
            vec![if *count == 1 { task.clone() } else { format!("{count} x {task}") }]
        };
        if turn.returned && !turn.pending.is_empty() {
            lines.push(format!(
                "     pending: {}",
                abridged(&turn.pending, MOST_ITEMS, entry, |_| "...".into()).join(", ")
            ));
        }
        lines
    };
    abridged(turns, MOST_TURNS, turn, |left| format!("... {left} more; --format json has them all"))
}
