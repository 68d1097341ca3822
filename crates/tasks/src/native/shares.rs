//! Ties a counter in the core to the tokens that it counts.
//!
//! A token's *share* of a counter is what its own steps have added to it. The core has the total of all shares, which is
//! only bookkeeping, and so is right whatever the counter means. Where it does count tokens, a join finds that it differs from
//! that total by a constant. Then it is at least the share of any one token, and it is known when none is left.

use super::machine::Context;
use super::precision::Location;
use super::state::{State, Value};

pub const MOST: i64 = 2;

/// By counter.
pub fn counters(context: &Context, state: &State) -> Vec<Option<Value>> {
    let read = |&location: &Location| {
        let Location::Field(site, offset) = location else { return None };
        let cells = &state.objects.iter().find(|object| object.site == site)?.cells;
        match cells.iter().find(|cell| cell.offset <= offset && offset < cell.end())?.value {
            Value::Zeros => Some(Value::Int(0)),
            value => Some(value),
        }
    };
    context.precision.borrow().counters.iter().map(read).collect()
}

/// After a step, in which the counters began as `before` and the token had the shares `own`. Updates the totals, and gives the
/// shares of the first token that the step leaves, if it `has_heir`.
pub fn settle(
    context: &Context,
    state: &mut State,
    before: &[Option<Value>],
    own: &[u8],
    has_heir: bool,
) -> Vec<u8> {
    let (after, mut shares) = (counters(context, state), vec![]);
    for (at, pair) in before.iter().zip(after).enumerate() {
        let change = match (pair.0.map(|old| state.resolve(old)), pair.1) {
            (Some(Value::Int(old)), Some(Value::Int(new))) => new.saturating_sub(old),
            (Some(Value::Symbol(a, old)), Some(Value::Symbol(b, new))) if a == b => new - old,
            _ => 0,
        };
        let had = own.get(at).map_or(0, |&share| i64::from(share));
        let has =
            Some(had.saturating_add(change)).filter(|has| has_heir && (0..=MOST).contains(has)).unwrap_or(0);
        if let Value::Int(total) | Value::Symbol(_, total) = &mut state.totals[at] {
            *total += has - had;
        }
        shares.push(has as u8);
    }
    trimmed(shares)
}

fn trimmed(mut shares: Vec<u8>) -> Vec<u8> {
    shares.truncate(shares.iter().rposition(|&share| share > 0).map_or(0, |last| last + 1));
    shares
}

/// By counter: the most that any other token can have, beside one with these shares.
pub fn room(state: &State, taken: &[u8]) -> Vec<u8> {
    let most = state.totals.iter().map(|&total| state.bounds(total).map_or(i64::MAX, |bounds| bounds.1));
    let taken = taken.iter().copied().chain(std::iter::repeat(0));
    most.zip(taken).map(|(most, taken)| most.saturating_sub(taken.into()).clamp(0, MOST) as u8).collect()
}
