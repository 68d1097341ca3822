//! No hang: a run that stops leaves no task and no thread waiting. In the net that is freedom from deadlock.

use quod_ir::{Effect, ExprKind, Op};
use quod_nets::{Coverability, Rule};

use super::{Answer, Built, Case, FIRST_LOOK, Proof};
use crate::analysis::Method;
use crate::concrete::explore::Explorer;
use crate::concrete::{History, Move};
use crate::model::{Place, Purpose};

pub fn decide(case: &Case) -> Answer {
    let subject = case.subject;
    let can_wait = subject.any(&subject.reachable, |expr| match &expr.kind {
        ExprKind::Op(Op::Effect(Effect::Post(task)), operands) => {
            operands.len() > subject.program[*task].params.len() + 1
        }
        kind => matches!(kind, ExprKind::Op(Op::Effect(Effect::Acquire), _)),
    });
    let is_read = subject
        .program
        .function_ids()
        .all(|id| !subject.reachable[id.index()] || subject.program[id].body.is_some());
    if !can_wait && is_read {
        return Answer::Proved(Proof {
            method: "nothing waits for an event or a lock".into(),
            ..Proof::default()
        });
    }
    let (mut explorer, mut why) = (case.explorer(), None);
    if case.method != Method::Explore {
        if let Some(answer) = look(case, &mut explorer, FIRST_LOOK) {
            return answer;
        }
        match by_net(case) {
            Ok(answer) => return answer,
            Err(reason) => why = Some(reason),
        }
    }
    look(case, &mut explorer, case.last_look()).unwrap_or_else(|| case.unknown(why, &explorer))
}

fn look(case: &Case, explorer: &mut Explorer, bytes: usize) -> Option<Answer> {
    if case.method == Method::Nets {
        return None;
    }
    case.run.observer.status("exploring schedules");
    explorer.explore(bytes, false, &case.deadline);
    explorer.hang().map(Answer::Hangs).or_else(|| case.exhausted(explorer).map(Answer::Proved))
}

fn by_net(case: &Case) -> Result<Answer, String> {
    // Without their names, tasks could run that must wait.
    if case.subject.has_dynamic_names() {
        return Err(
            "no method is known to rule out a hang when events, locks or buffers are made without bound"
                .into(),
        );
    }
    let built = case.closed(Purpose::Hang)?;
    let (mut net, places) = (built.model.net(false), || (0..).zip(&built.model.places));
    // A run that has failed, or that has nothing left to do, goes on for ever here.
    for (over, _) in places().filter(|(_, place)| matches!(place, Place::Over(_))) {
        net.rules.push(Rule::new(format!("over{over}"), vec![(over, 1)], vec![(over, 1)]));
    }
    let waiting = places().filter(|(_, place)| matches!(place, Place::Pending(_) | Place::Running(_)));
    net.rules.push(Rule {
        at_most: waiting.map(|(place, _)| (place, 0)).collect(),
        ..Rule::new("done", vec![], vec![])
    });
    match quod_nets::deadlock(&net, case.run, &case.deadline.within(case.deadline.remaining() / 2)) {
        Coverability::Safe(_) => {
            let size =
                format!("{} places and {} transitions", net.places.len(), built.model.transitions.len());
            Ok(Answer::Proved(case.proof(&built, format!("a checked invariant of a net of {size}"))))
        }
        Coverability::Covered(trace) => {
            replayed(case, &built, trace.rules()).map(Answer::Hangs).ok_or_else(|| {
                case.obstacle(&built.model)
                    .unwrap_or_else(|| "the net has a hang, but it is none of the program".into())
            })
        }
        Coverability::Unknown(why) => Err(why),
    }
}

/// The script leaves out the steps after a thread's last that others can see.
fn replayed(case: &Case, built: &Built, rules: impl Iterator<Item = usize>) -> Option<History> {
    const MOST_STEPS: usize = 10_000;
    let (mut history, _) = case.replay(built, &built.model.script_of_rules(rules)?);
    for _ in 0..MOST_STEPS {
        let Some(next) = history.last().moves().into_iter().find(|next| matches!(next, Move::Proceed(_)))
        else {
            break;
        };
        history.push(case.runner, next)?;
    }
    history.last().hangs().then_some(history)
}
