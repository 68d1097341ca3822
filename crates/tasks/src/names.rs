//! Events and buffers. Only their equality matters, so states that differ by a renaming behave alike.

use quod_cfg::machine::Thread;
use quod_ir::{FunctionId, Object, Value};

/// Odd for a buffer, even for an event. A name is *fixed* if it is made once, and *dynamic* otherwise.
pub type Name = u64;

const FIRST_DYNAMIC: Name = 1 << 40;
pub const MAIN_BUFFER: Name = 1;

pub fn is_buffer(name: Name) -> bool {
    name & 1 == 1
}

pub fn is_dynamic(name: Name) -> bool {
    name >= FIRST_DYNAMIC
}

pub fn fixed(index: usize, buffer: bool) -> Name {
    2 * index as Name + Name::from(buffer)
}

pub fn dynamic(index: usize, buffer: bool) -> Name {
    FIRST_DYNAMIC + fixed(index, buffer)
}

pub fn index(name: Name) -> usize {
    (name % FIRST_DYNAMIC / 2) as usize
}

pub fn of(value: &Value) -> Name {
    match value {
        Value::Name(name) => *name,
        _ => unreachable!("the program is typed"),
    }
}

pub trait Named: Sized {
    /// Applies `new` to each dynamic name, in a fixed order.
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name);

    /// Numbers the dynamic names from 0 in order of appearance, and returns what they were.
    fn normalise(&mut self) -> Vec<Name> {
        let mut old = vec![];
        self.rename(&mut |name| {
            let position = old.iter().position(|&seen| seen == name).unwrap_or(old.len());
            if position == old.len() {
                old.push(name);
            }
            dynamic(position, is_buffer(name))
        });
        old
    }

    fn renamed(mut self, new: &mut dyn FnMut(Name) -> Name) -> Self {
        self.rename(new);
        self
    }
}

impl Named for Name {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        if is_dynamic(*self) {
            *self = new(*self);
        }
    }
}

impl Named for Value {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        match self {
            Value::Name(name) => name.rename(new),
            Value::Object(object) if !object.fields.is_empty() => {
                let fields = object.fields.clone().renamed(new);
                if fields != object.fields {
                    *self = Object::value(object.tag, fields, object.identity);
                }
            }
            _ => {}
        }
    }
}

impl Named for Thread {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.values_mut().for_each(|value| value.rename(new));
    }
}

impl<T: Named> Named for Vec<T> {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.iter_mut().for_each(|item| item.rename(new));
    }
}

impl<T: Named> Named for Option<T> {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.iter_mut().for_each(|item| item.rename(new));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub buffer: Name,
    pub function: FunctionId,
    pub args: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub call: Call,
    /// It is ready once one of these has fired, or if there are none.
    pub waits: Vec<Name>,
}

impl Task {
    /// From the operands of a post or a cancel: the arguments, the buffer, then any events.
    pub fn new(program: &quod_ir::Program, function: FunctionId, operands: &[Value]) -> Task {
        let (args, rest) = operands.split_at(program[function].params.len());
        let mut waits: Vec<Name> = rest[1..].iter().map(of).collect();
        waits.sort_unstable();
        waits.dedup();
        Task { call: Call { buffer: of(&rest[0]), function, args: args.to_vec() }, waits }
    }
}

impl Named for Call {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.buffer.rename(new);
        self.args.rename(new);
    }
}

impl Named for Task {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.call.rename(new);
        self.waits.rename(new);
    }
}

/// Something with dynamic names, split into its normal form, as a number, and its distinct names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Token {
    pub place: u32,
    pub names: Vec<Name>,
}

/// A one-to-one renaming under which `small` is a part of `large`. Both are sorted. It prefers to leave names as
/// they are, and gives up when `effort` runs out.
pub fn embed(small: &[Token], large: &[Token], effort: &mut u64) -> Option<Vec<(Name, Name)>> {
    let mut renaming = vec![];
    let count = |tokens: &[Token], place: u32| {
        tokens.partition_point(|t| t.place <= place) - tokens.partition_point(|t| t.place < place)
    };
    let fits =
        small.chunk_by(|a, b| a.place == b.place).all(|same| same.len() <= count(large, same[0].place));
    let mut named: Vec<&Token> = small.iter().filter(|token| !token.names.is_empty()).collect();
    // Rare places first: they leave the fewest choices.
    named.sort_by_key(|token| count(large, token.place));
    (fits && extend(&named, large, &mut vec![false; large.len()], &mut renaming, effort)).then_some(renaming)
}

fn extend(
    small: &[&Token],
    large: &[Token],
    used: &mut [bool],
    renaming: &mut Vec<(Name, Name)>,
    effort: &mut u64,
) -> bool {
    let Some((token, rest)) = small.split_first() else { return true };
    let alike =
        large.partition_point(|t| t.place < token.place)..large.partition_point(|t| t.place <= token.place);
    let mut candidates: Vec<usize> = alike.filter(|&at| !used[at]).collect();
    candidates.dedup_by_key(|at| &large[*at]);
    candidates.sort_by_key(|&at| large[at] != **token);
    let known = renaming.len();
    for at in candidates {
        let Some(left) = effort.checked_sub(1) else { return false };
        *effort = left;
        let consistent = token.names.iter().zip(&large[at].names).all(|(&from, &to)| {
            match renaming.iter().find(|pair| pair.0 == from || pair.1 == to) {
                Some(&pair) => pair == (from, to),
                None => {
                    renaming.push((from, to));
                    true
                }
            }
        });
        used[at] = true;
        if consistent && extend(rest, large, used, renaming, effort) {
            return true;
        }
        used[at] = false;
        renaming.truncate(known);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_embedding_keeps_equal_names_equal_and_distinct_ones_distinct() {
        let tokens = |list: &[(u32, &[Name])]| -> Vec<Token> {
            list.iter().map(|&(place, names)| Token { place, names: names.to_vec() }).collect()
        };
        let (shared, apart) = (tokens(&[(0, &[2]), (1, &[2])]), tokens(&[(0, &[4]), (1, &[6])]));
        let both = tokens(&[(0, &[8]), (0, &[10]), (1, &[10])]);
        assert_eq!(embed(&shared, &both, &mut 99), Some(vec![(2, 10)]));
        assert_eq!(embed(&apart, &both, &mut 99), Some(vec![(6, 10), (4, 8)]));
        assert_eq!((embed(&shared, &apart, &mut 99), embed(&apart, &shared, &mut 99)), (None, None));
    }
}
