//! Safety is coverability of the place that failures mark.

use super::{Answer, Case, FIRST_LOOK, Settled};
use crate::analysis::Method;
use crate::concrete::explore::Explorer;
use crate::concrete::replay::shorten;
use crate::model::Purpose;

pub fn decide(case: &Case) -> Answer {
    let mut explorer = case.explorer();
    let mut why = None;
    if case.method != Method::Explore {
        // Most bugs are shallow, and a breadth-first search gives the shortest run to them.
        // A data net is slow to find a run, so it gets a longer look.
        let bytes = FIRST_LOOK * if case.subject.has_dynamic_names() { 16 } else { 1 };
        if let Some(answer) = look(case, &mut explorer, bytes) {
            let proved_by_exploring = matches!(answer, Answer::Proved(_));
            if !proved_by_exploring || case.subject.has_dynamic_names() {
                return answer;
            }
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
    explorer.explore(bytes, true, &case.deadline);
    match explorer.failure() {
        Some(history) => Some(Answer::Fails(shorten(case.runner, history, &case.deadline))),
        None => case.exhausted(explorer).map(Answer::Proved),
    }
}

fn by_net(case: &Case) -> Result<Answer, String> {
    let mut related = None;
    let mut relates = || related.get_or_insert_with(|| super::relations::prove(case)).is_some();
    let settled = case.settle_unless(Purpose::Safety, true, &mut relates);
    if matches!(settled, Err(_) | Ok((_, Settled::Open(_)))) {
        relates();
    }
    if let Some(proof) = related.flatten() {
        return Ok(Answer::Proved(proof));
    }
    let (built, settled) = settled?;
    match settled {
        Settled::Closed(method) => Ok(Answer::Proved(case.proof(&built, method))),
        Settled::Open(why) => Err(why),
        Settled::Fails(script) => match script.map(|script| case.replay(&built, &script).0) {
            Some(history) if history.has_failed() => {
                Ok(Answer::Fails(shorten(case.runner, history, &case.deadline)))
            }
            _ => {
                let forgetful = built.model.forgotten.and_then(|_| case.obstacle(&built.model));
                let unordered = || "the net has a failing run, which may break the order of a queue".into();
                let forgetful = forgetful.or(case.subject.has_queues().then(unordered));
                Err(forgetful.unwrap_or_else(|| {
                    "the net has a failing run, but it is too long to replay; raise --memory or --timeout"
                        .into()
                }))
            }
        },
    }
}
