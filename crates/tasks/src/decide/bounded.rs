//! Boundedness: a bound for each call from the net, or a run that can be pumped.

use std::collections::BTreeMap;

use quod_nets::{Boundedness, Coverability, Pump, Target};

use super::{Answer, Built, Case, FIRST_LOOK, Proof};
use crate::analysis::Method;
use crate::concrete::explore::{Explorer, wander};
use crate::concrete::lasso::{self, Goal};
use crate::concrete::{Config, History};
use crate::model::{Kind, Place, Purpose};
use crate::names::Named;

pub fn decide(case: &Case) -> Answer {
    let mut explorer = case.explorer();
    let mut why = None;
    if case.method != Method::Explore {
        if let Some(answer) = look(case, &mut explorer, FIRST_LOOK) {
            return answer;
        }
        match case.closed(Purpose::Counting).and_then(|built| by_net(case, &built)) {
            Ok(answer) => return answer,
            Err(reason) => why = Some(reason),
        }
    }
    let walked = wander(case.runner, &History::new(case.runner), Goal::Growth, 0..300, &case.deadline)
        .map(Answer::Loops);
    walked
        .or_else(|| look(case, &mut explorer, case.last_look()))
        .unwrap_or_else(|| case.unknown(why, &explorer))
}

fn look(case: &Case, explorer: &mut Explorer, bytes: usize) -> Option<Answer> {
    if case.method == Method::Nets {
        return None;
    }
    case.run.observer.status("exploring schedules");
    explorer.explore(bytes, false, &case.deadline);
    let Some(proof) = case.exhausted(explorer) else {
        return explorer.growing_lasso(Goal::Growth, bytes / 500, &case.deadline).map(Answer::Loops);
    };
    let mut most = BTreeMap::new();
    for config in &explorer.configs {
        let counts =
            totals(case, config.pending.iter().map(|(task, count)| (task.clone(), u64::from(*count))));
        for (task, count) in counts {
            let known = most.entry(task).or_default();
            *known = count.max(*known);
        }
    }
    Some(Answer::Proved(Proof { bounds: most.into_iter().collect(), ..proof }))
}

/// Adds up the tasks that differ only in their dynamic names or their events, or that read the same, as overloads may.
fn totals(case: &Case, counts: impl Iterator<Item = (crate::names::Task, u64)>) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for (mut task, count) in counts {
        task.waits.clear();
        task.normalise();
        *totals.entry(case.subject.show_task(&task)).or_default() += count;
    }
    totals
}

fn by_net(case: &Case, built: &Built) -> Result<Answer, String> {
    let Built { model, net, .. } = built;
    let tasks = || {
        (0..).zip(&model.places).filter_map(|(index, place)| {
            if let Place::Pending(task) = place { Some((index, task)) } else { None }
        })
    };
    let proved = |method: &str, bound: &dyn Fn(u32) -> u64| {
        let bounds = totals(case, tasks().map(|(place, task)| (task.clone(), bound(place))));
        let bounds = bounds.into_iter().filter(|entry| entry.1 > 0).collect();
        Ok(Answer::Proved(Proof { bounds, ..case.proof(built, method.into()) }))
    };
    let why = match quod_nets::bound(net, case.run, &case.deadline.within(case.deadline.remaining() / 3)) {
        Boundedness::Bounded { bounds, .. } => {
            return proved("checked bounds of the net's places", &|place| bounds[place as usize]);
        }
        Boundedness::Unbounded(pump) => match replay_pump(case, built, &pump) {
            Some(answer) => return Ok(answer),
            None => "the net is unbounded, but its pumping run is none of the program".into(),
        },
        Boundedness::Unknown(why) => why,
    };
    // The places that grow may be others than those of the tasks.
    for bound in [1, 2, 4, 16, 64] {
        let targets: Vec<Target> =
            tasks().map(|(place, _)| Target::covering(vec![(place, bound + 1)])).collect();
        let deadline = case.deadline.within(case.deadline.remaining() / 4);
        if let Coverability::Safe(_) = quod_nets::cover(net, &targets, case.run, &deadline) {
            return proved("a checked invariant of the net", &|_| bound);
        }
    }
    Err(case.obstacle(model).unwrap_or(why))
}

fn replay_pump(case: &Case, built: &Built, pump: &Pump) -> Option<Answer> {
    if case.subject.has_dynamic_names() {
        return None;
    }
    let run = |rounds: usize| {
        let round = || pump.round.iter().flat_map(|step| (0..step.times).map(|_| step.rule));
        let script =
            built.model.script_of_rules(pump.stem.rules().chain((0..rounds).flat_map(|_| round())))?;
        Some(case.replay(built, &script))
    };
    // Globals that are not tracked may take several rounds to come back to their values.
    for rounds in [3, 10, 70] {
        let (history, _) = run(rounds)?;
        if let Some(lasso) = lasso::within(&history, Goal::Growth, &case.deadline) {
            return Some(Answer::Loops(lasso));
        }
    }
    // A recursion that posts on its way back has no loop. The net's pump is then the argument that there is no bound.
    let deepens = pump.round.iter().any(|step| built.model.transitions[step.rule].kind == Kind::Expand);
    let task = match &built.model.places[pump.place as usize] {
        Place::Pending(task) => Some(task.clone()),
        _ if built.model.has_cancels() => return None,
        _ => None,
    };
    let runs: Vec<(History, bool)> = [1, 2, 4].into_iter().map(run).collect::<Option<_>>()?;
    let size = |config: &Config| config.pending.iter().map(|entry| u64::from(entry.1)).sum();
    let peaks: Vec<u64> =
        runs.iter().map(|(history, _)| history.configs.iter().map(size).max().unwrap_or(0)).collect();
    let exact = deepens
        && built.model.forgotten.is_none()
        && !case.subject.has_queues()
        && !case.subject.has_locks
        && runs.iter().all(|run| run.1);
    let history = runs.into_iter().next_back()?.0;
    (exact && peaks[0] < peaks[2]).then_some(Answer::Deepens { history, task, peaks })
}
