//! Bounds on the cost of integer transition systems, each checked before it is given.
//!
//! A front end builds a [`System`], asks [`analyse`] some [`Question`]s, and gets a [`Bound`] for each, in the values
//! of the variables at the start.
//!
//! ```
//! use quod_its::{Condition, Location, Options, Poly, Question, Resource, System, Tag, Transition, Var, analyse};
//! # let deadline = quod_report::Deadline::after(std::time::Duration::MAX);
//!
//! // for (i = lo; i < hi; i++) {}
//! let ([i, lo, hi], [entry, head], steps) = ([0, 1, 2].map(Var::state), [0, 1].map(Location), Resource(0));
//! let transitions = vec![
//!     Transition::new(entry, head, Tag(1)).set(i, lo),
//!     Transition::new(head, head, Tag(2)).when(Condition::below(i, hi)).set(i, Poly::from(i) + 1).costing(steps, 1),
//! ];
//! let system = System { start: entry, transitions, ..System::default() };
//! let answers = analyse(&system, &[Question::Total(steps)], &Options::default(), &deadline).answers;
//! let proved = answers[0].as_ref().unwrap();
//!
//! let names = |var: Var| ["i", "lo", "hi"][var.index() as usize].to_string();
//! assert_eq!(proved.bound.show(&names), "max(0, hi - lo)");
//! assert_eq!(proved.bound.asymptotic(&names), "O(hi - lo)");
//! assert_eq!((proved.bound.growth().to_string(), proved.cause), ("n".into(), Some(Tag(2))));
//! ```
//!
//! # How to say things
//!
//! Integers have no limit. One transition for each branch of each block is fine, with as many variables as you like:
//! straight lines are chained, and what no guard or cost depends on is sliced away. A run may stop anywhere, so a panic
//! or an `assume` needs no transition.
//!
//! | to say | use |
//! |---|---|
//! | any value | a [`Var::temporary`] in an update, limited by the guard if at all |
//! | `x / 2`, `x >> 1`, `x % 8` | a temporary q with `2q <= x <= 2q + 1` in the guard; `x - 8q` |
//! | `a % b`, both positive | two transitions: `a < b` gives a, and `a >= b` a temporary r with `0 <= r < b` and `r <= a - b` |
//! | `p != end`, in strides of 4 | [`Condition::unequal`]. At the entry, `end - p` must be 4 times something |
//! | a length is never negative | [`System::precondition`], and [`Names::is_natural`] for printing |
//! | `x + 1` may wrap | two transitions, and [`System::largest_constant`]. Invariants drop the one that cannot fire |
//! | a call's cost, or a `memcpy`'s | [`Transition::costing`], with the callee's bound after [`Bound::substitute`] |
//! | `steps` and `alloc` | a [`Resource`] and a [`Question::Total`] for each. They share all the work |
//! | a recursive call | a transition with two targets ([`Transition::and`]): the callee's entry, and the rest of the caller |
//! | the depth of a recursion | [`Question::Deepest`]. Put its cost on a transition that only the callee's branch takes |
//! | how large a result can be | [`Question::Size`] at the exit |
//! | `len' = len + 1`, or that a counter does not wrap | [`invariants`], with a spare variable that keeps the first `len` |
//!
//! To print a bound, call [`Bound::rounded`] and then [`Bound::show`] or [`Bound::asymptotic`]. [`Bound::growth`] is
//! its class, [`Bound::growth_in`] its class in some variables, and [`Bound::evaluate`] its value.
//!
//! # Inside
//!
//! `search` proposes steps, and `check` takes or refuses them. Read `check` first. [`koat`] reads the competition's
//! format.
//!
//! Invariants:
//! - A bound is given only after a fresh checker has replayed its certificate from the caller's own transitions. Nothing
//!   in `search` is trusted, nor is the simplex method.
//! - Work is metered in steps, so no answer depends on the machine unless the deadline passes.
#![deny(missing_docs)]

mod bound;
mod check;
pub mod koat;
mod meter;
mod poly;
mod search;
mod system;
#[cfg(test)]
mod tests;

// The generator of the tests is written against the crate's name.
#[cfg(test)]
extern crate self as quod_its;

pub use bound::{Bound, Growth, Names};
use check::{Checker, Step};
use meter::Meter;
pub use poly::{Poly, Var};
use quod_report::{Deadline, Expired};
use search::Search;
pub use system::{Condition, Location, Question, Resource, System, Tag, Target, Transition, Watch};

/// How hard to try.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The steps that the search may take. Most systems need far fewer than the default, which lasts about a second.
    pub effort: u64,
    /// The most of them that go into rewriting one loop. Where there is no bound, that is where nearly all go.
    pub rewriting: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options { effort: 50_000_000, rewriting: u64::MAX }
    }
}

/// A bound that holds of every run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proved {
    /// In the values at the start.
    pub bound: Bound,
    /// The transition whose cost makes the leading term, unless nothing costs anything.
    pub cause: Option<Tag>,
}

/// Why a question has no bound. There may be one all the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// No bound was found on the rounds of a loop or a recursion.
    Loop {
        /// Where its rounds start.
        head: Location,
        /// A transition that ends a round.
        tag: Tag,
    },
    /// This transition's cost, or the size in question, depends on a value for which no bound was found.
    Cost(Tag),
    /// The deadline passed.
    Expired(Expired),
    /// The checker refused a step that it had taken before. This is a fault in quod.
    Refused(&'static str),
}

/// What [`analyse`] found.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// One for each question.
    pub answers: Vec<Result<Proved, Unknown>>,
    /// How many steps of [`Options::effort`] it took.
    pub effort: u64,
}

/// Answers some questions on one system.
///
/// # Panics
/// If a target updates a temporary, or one variable twice.
pub fn analyse(system: &System, questions: &[Question], options: &Options, deadline: &Deadline) -> Analysis {
    let meter = Meter::new(options.effort, deadline);
    let searches = search::search(system, questions, options.rewriting, &meter);
    let proposed: Vec<Vec<_>> = searches
        .iter()
        .map(|search| (0..questions.len()).map(|question| search.checker().answer(question)).collect())
        .collect();
    let (unlimited, mut replayed) = (Meter::new(u64::MAX, deadline), vec![None; searches.len()]);
    let answer = |question: usize| {
        let is_better = |a: usize, b: usize| match (&proposed[a][question], &proposed[b][question]) {
            (Ok(a), Ok(b)) => a.bound.is_better_than(&b.bound),
            (a, _) => a.is_ok(),
        };
        let best =
            (1..searches.len()).fold(0, |best, other| if is_better(other, best) { other } else { best });
        let checked = proposed[best][question].clone().and_then(|_| {
            let checker = replayed[best].get_or_insert_with(|| {
                replay(system, questions, &[], searches[best].certificate(), &unlimited)
            });
            checker.as_ref().map_err(|why| Unknown::Refused(why))?.answer(question)
        });
        checked.map_err(|why| {
            if meter.has_expired() || unlimited.has_expired() {
                Unknown::Expired(deadline.cause())
            } else {
                why
            }
        })
    };
    Analysis { answers: (0..questions.len()).map(answer).collect(), effort: meter.spent() }
}

/// What holds whenever a run is at one location.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Invariant {
    /// Linear facts on the watched variables. Where no run comes, one of them is false.
    pub facts: Vec<Condition>,
    /// For each goal, whether it was proved.
    pub proved: Vec<bool>,
}

/// A checked invariant for each watch. This costs less than [`analyse`], and gives what it has when its effort runs
/// out.
pub fn invariants(
    system: &System,
    watches: &[Watch],
    options: &Options,
    deadline: &Deadline,
) -> Vec<Invariant> {
    let (meter, unlimited) = (Meter::new(options.effort, deadline), Meter::new(u64::MAX, deadline));
    let mut search = Search::new(system, &[], watches, &meter);
    search.simplify(None);
    if search.is_intricate() {
        search.simplify(Some(search::MOST_PARALLEL));
    }
    search.infer_invariants();
    let checker = replay(system, &[], watches, search.certificate(), &unlimited);
    let read = |watch: &Watch| {
        let graph = checker.as_ref().ok()?.graph();
        let node = graph
            .nodes()
            .find(|&node| graph[node].watched.is_some() && graph[node].location == watch.location)?;
        let unreached = check::guard::Guard::new([(-1).into()]);
        let known = if graph[node].ins.is_empty() { &unreached } else { &*graph[node].invariant };
        let holds = |atom: &Poly| known.entails(atom, &unlimited);
        let proves = |goal: &Condition| match goal {
            Condition::NonZero(poly) => known.and([poly, &-poly]).is_empty(&unlimited),
            _ => check::lower::atoms(goal).iter().all(holds),
        };
        let seen = search::project(known.atoms(), &|var| watch.variables.contains(&var), &unlimited);
        let facts = seen.into_iter().filter(holds).map(Condition::NonNegative).collect();
        Some(Invariant { facts, proved: watch.goals.iter().map(proves).collect() })
    };
    let nothing = |watch: &Watch| Invariant { facts: vec![], proved: vec![false; watch.goals.len()] };
    watches.iter().map(|watch| read(watch).unwrap_or_else(|| nothing(watch))).collect()
}

fn replay<'a, 's>(
    system: &System,
    questions: &'a [Question],
    watches: &[Watch],
    certificate: impl IntoIterator<Item = &'s Step>,
    meter: &'a Meter<'a>,
) -> check::Checked<Checker<'a>> {
    let mut checker = Checker::new(system, questions, watches, meter);
    certificate.into_iter().try_for_each(|step| checker.apply(step))?;
    Ok(checker)
}
