//! The net that every format is read into.

use quod_report::Span;

/// An index into [`Net::places`].
pub type Place = u32;
/// A number of tokens.
pub type Tokens = u64;
/// Any number of tokens.
pub const OMEGA: Tokens = Tokens::MAX;
/// The largest number in an input, and the most tokens that a search puts on one place.
pub const MAX_TOKENS: Tokens = 1_000_000_000_000_000_000;

/// A sparse marking: sorted by place, with no place twice and no zeros.
pub type Bag = Vec<(Place, Tokens)>;

/// Adds up `entries`. A sum that does not fit is [`OMEGA`].
pub fn bag(entries: impl IntoIterator<Item = (Place, Tokens)>) -> Bag {
    let mut entries: Bag = entries.into_iter().filter(|entry| entry.1 > 0).collect();
    entries.sort_unstable();
    entries.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        if same {
            kept.1 = kept.1.saturating_add(next.1);
        }
        same
    });
    entries
}

pub(crate) fn tokens(bag: &[(Place, Tokens)], place: Place) -> Tokens {
    bag.binary_search_by_key(&place, |entry| entry.0).map_or(0, |at| bag[at].1)
}

/// A Petri net, whose rules may also reset, transfer and test.
#[derive(Clone, Debug, Default)]
pub struct Net {
    /// Their names, by [`Place`].
    pub places: Vec<String>,
    /// One entry a place. Every combination is an initial marking.
    pub initial: Vec<Initial>,
    /// The transitions.
    pub rules: Vec<Rule>,
    /// Sets of places whose tokens are thought never to grow in number. A search tests each before it uses it.
    pub hints: Vec<Vec<Place>>,
}

/// The tokens that a place may start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Initial {
    /// The fewest.
    pub least: Tokens,
    /// [`OMEGA`] for a parametric place.
    pub most: Tokens,
}

impl Initial {
    /// Just so many.
    pub fn exactly(tokens: Tokens) -> Initial {
        Initial { least: tokens, most: tokens }
    }

    /// So many, or any number more.
    pub fn at_least(tokens: Tokens) -> Initial {
        Initial { least: tokens, most: OMEGA }
    }
}

/// A rule fires in this order: test `at_most`, take `pre`, make all `moves` at once, take `debt`, add `post`.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// Unique within the net.
    pub name: String,
    /// Where it is written.
    pub span: Span,
    /// The tokens that it takes.
    pub pre: Bag,
    /// The tokens that it adds.
    pub post: Bag,
    /// Sorted by source, with no source twice.
    pub moves: Vec<Move>,
    /// What `x' = x + y - 1` takes when no guard says which of the two has it.
    pub debt: Bag,
    /// Zero tests and other upper bounds, which make coverability undecidable.
    pub at_most: Vec<(Place, Tokens)>,
}

/// What becomes of all the tokens left on `from`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    /// The place that is emptied.
    pub from: Place,
    /// Each token goes to all of these: none is a reset, one a transfer, and more make copies.
    pub to: Vec<Place>,
    /// Each token goes to one of `to` instead, by its own choice, as in a broadcast.
    pub choice: bool,
}

impl Move {
    /// Drops all of a place's tokens.
    pub fn reset(from: Place) -> Move {
        Move { from, to: vec![], choice: false }
    }

    /// Moves all of a place's tokens to another.
    pub fn transfer(from: Place, to: Place) -> Move {
        Move { from, to: vec![to], choice: false }
    }
}

impl Rule {
    /// One that only takes and adds tokens.
    pub fn new(name: impl Into<String>, pre: Bag, post: Bag) -> Rule {
        Rule { name: name.into(), pre, post, ..Rule::default() }
    }

    /// Whether it has the same effect wherever it fires.
    pub fn is_plain(&self) -> bool {
        self.moves.is_empty() && self.debt.is_empty()
    }

    /// What it does with the rest of a place's tokens, if anything.
    pub fn move_from(&self, place: Place) -> Option<&Move> {
        self.moves.binary_search_by_key(&place, |moved| moved.from).ok().map(|at| &self.moves[at])
    }
}

/// A set of bad markings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// The fewest tokens on each place.
    pub at_least: Bag,
    /// If not empty, the question is one of reachability.
    pub at_most: Vec<(Place, Tokens)>,
}

/// The markings that a run must not end in.
#[derive(Clone, Copy, Debug)]
pub enum Goal<'a> {
    /// A marking that meets one of these.
    Targets(&'a [Target]),
    /// Those in which no rule is enabled.
    Deadlock,
}

impl<'a, T: AsRef<[Target]> + ?Sized> From<&'a T> for Goal<'a> {
    fn from(targets: &'a T) -> Goal<'a> {
        Goal::Targets(targets.as_ref())
    }
}

impl Target {
    /// One with no upper bounds.
    pub fn covering(at_least: Bag) -> Target {
        Target { at_least, at_most: vec![] }
    }
}

impl Net {
    /// Adds a place, and gives its index.
    pub fn add_place(&mut self, name: impl Into<String>, initial: Initial) -> Place {
        self.places.push(name.into());
        self.initial.push(initial);
        self.places.len() as Place - 1
    }

    /// A place's name.
    pub fn name(&self, place: Place) -> &str {
        &self.places[place as usize]
    }

    /// The markings in which some place has more than its bound.
    pub fn exceeding(bounds: impl IntoIterator<Item = Tokens>) -> Vec<Target> {
        let above =
            |(place, bound): (Place, Tokens)| Target::covering(vec![(place, bound.saturating_add(1))]);
        (0..).zip(bounds).map(above).collect()
    }
}
