//! Decides whether a stretch of a real run can repeat for ever, and leave more tasks each time.
//!
//! It must end in the state that it began in, with more tokens or with more of some tasks that are alike. More is not
//! always harmless, since the loop has to run what is due. So what is added must either be left alone by the stretch, or
//! be the twin of tokens that it runs without a change to the core.

use super::canonical::{Split, split};
use super::machine::{Context, Log};
use super::state::{RUNNING, State, Task, Value, flag};
use super::summary;

fn parts(context: &Context, state: &State) -> Split {
    let mut state = state.clone();
    summary::merge(context, &mut state);
    split(context, &state)
}

fn counted(state: &State) -> usize {
    state.tasks.iter().filter(|task| task.flags & flag::COUNTED != 0).count()
}

/// The tasks of which `large` has more, if that is all that it differs in.
fn surplus<'s>(small: &State, large: &'s State) -> Option<Vec<&'s Task>> {
    let uncounted = |state: &State| {
        let mut state = state.clone();
        state.tasks.iter_mut().for_each(|task| (task.count, task.shared) = (Value::Undefined, vec![]));
        state
    };
    let pairs = || small.tasks.iter().zip(&large.tasks);
    let is_below = small.tasks.len() == large.tasks.len() && pairs().all(|(a, b)| a.count <= b.count);
    (is_below && uncounted(small) == uncounted(large))
        .then(|| pairs().filter(|(a, b)| a.count < b.count).map(|it| it.1).collect())
}

/// Each step of the round is the state before it, and what it did. Gives what there is more of.
pub fn of(context: &Context, round: &[(&State, &Log)], end: &State) -> Option<String> {
    let start = round[0].0;
    let sites = |state: &State| Vec::from_iter(state.main.frames.iter().map(|frame| frame.site));
    if start.main.pause != end.main.pause || counted(start) >= counted(end) || sites(start) != sites(end) {
        return None;
    }
    let (before, after) = (parts(context, start), parts(context, end));
    let (mut added, mut unmatched) = (surplus(&before.core, &after.core)?, Vec::from_iter(&after.tokens));
    let is_core_equal = added.is_empty();
    for token in &before.tokens {
        let (at, more) =
            unmatched.iter().enumerate().find_map(|(at, other)| Some((at, surplus(token, other)?)))?;
        added.extend(more);
        unmatched.remove(at);
    }
    let has_twins = is_core_equal && unmatched.iter().all(|token| before.tokens.contains(token));
    added.extend(unmatched.into_iter().flat_map(|token| &token.tasks));
    let repeats = added.iter().all(|task| is_left_alone(task, round))
        || has_twins
            && added.iter().all(|task| task.owner == Value::NULL && task.thread.is_none())
            && twins_can_follow(context, round, end);
    let named = added.iter().find(|task| task.flags & flag::COUNTED != 0).filter(|_| repeats)?;
    Some(context.constant_text(named.what))
}

fn is_left_alone(task: &Task, round: &[(&State, &Log)]) -> bool {
    let mut queues = task.queue;
    // Two passes, since it may stay in another queue until the next round.
    for (_, log) in round.iter().chain(round) {
        log.moved.iter().for_each(|&(from, to)| queues |= if queues & from != 0 { to } else { 0 });
    }
    let disturbs = |(_, log): &(&State, &Log)| {
        let is_missed = |&(absent, flags): &(u32, u32)| absent & queues != 0 && task.flags & flags == flags;
        match task.delay {
            Some(left) if left > 0 => {
                log.has_time_passed || log.absent.iter().any(|it| it.1 != 0 && is_missed(it))
            }
            _ => log.taken & queues != 0 || log.absent.iter().any(is_missed),
        }
    };
    task.queue != RUNNING && !round.iter().any(disturbs)
}

/// Whether each step that runs a token could be followed at once by the same step of its twin.
fn twins_can_follow(context: &Context, round: &[(&State, &Log)], end: &State) -> bool {
    let states: Vec<Split> =
        round.iter().map(|step| step.0).chain([end]).map(|state| split(context, state)).collect();
    round.iter().zip(states.windows(2)).all(|((_, log), pair)| {
        let is_of_core = log.picked.is_none_or(|at| pair[0].is_in_core.get(at) != Some(&false));
        is_of_core
            || pair[0].core.objects == pair[1].core.objects && pair[0].tokens.len() <= pair[1].tokens.len()
    })
}
