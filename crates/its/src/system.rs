//! What a front end builds, and what it asks.

use quod_math::Int;

use crate::{Bound, Poly, Var};

/// A point of control. Number them as you like, but densely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location(pub u32);

/// The caller's own mark on a transition, such as a source line. It only comes back in answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tag(pub u64);

/// A kind of cost, by the caller's own number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource(pub u32);

/// A fact about the variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The polynomial is at least 0.
    NonNegative(Poly),
    /// It is 0.
    Zero(Poly),
    /// It is not 0.
    NonZero(Poly),
}

impl Condition {
    /// `left <= right`.
    pub fn at_most(left: impl Into<Poly>, right: impl Into<Poly>) -> Condition {
        Condition::NonNegative(right.into() - left.into())
    }

    /// `left < right`.
    pub fn below(left: impl Into<Poly>, right: impl Into<Poly>) -> Condition {
        Condition::at_most(right, left).negated()
    }

    /// `left == right`.
    pub fn equal(left: impl Into<Poly>, right: impl Into<Poly>) -> Condition {
        Condition::Zero(left.into() - right.into())
    }

    /// `left != right`.
    pub fn unequal(left: impl Into<Poly>, right: impl Into<Poly>) -> Condition {
        Condition::equal(left, right).negated()
    }

    /// What holds just where this does not.
    pub fn negated(&self) -> Condition {
        match self {
            Condition::NonNegative(poly) => Condition::NonNegative(poly.complement()),
            Condition::Zero(poly) => Condition::NonZero(poly.clone()),
            Condition::NonZero(poly) => Condition::Zero(poly.clone()),
        }
    }

    /// What it compares with 0.
    pub fn poly(&self) -> &Poly {
        let (Condition::NonNegative(poly) | Condition::Zero(poly) | Condition::NonZero(poly)) = self;
        poly
    }

    /// Whether it holds, given each variable's value.
    pub fn holds(&self, value: &dyn Fn(Var) -> Int) -> bool {
        let sign = self.poly().evaluate(value).sign();
        match self {
            Condition::NonNegative(_) => sign >= 0,
            Condition::Zero(_) => sign == 0,
            Condition::NonZero(_) => sign != 0,
        }
    }
}

/// Where a transition leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The next location.
    pub location: Location,
    /// New values of some state variables, each at most once, all in terms of the old values. One with a fraction for a
    /// coefficient counts as any integer.
    pub updates: Vec<(Var, Poly)>,
}

/// One step that a run may take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transition {
    /// Where it starts.
    pub from: Location,
    /// All of these must hold.
    pub guard: Vec<Condition>,
    /// The run goes on at each of them, with a state of its own.
    pub targets: Vec<Target>,
    /// The most that it costs, in terms of the old values and the temporaries. What is not listed costs 0.
    pub costs: Vec<(Resource, Bound)>,
    /// What answers call it.
    pub tag: Tag,
}

impl Transition {
    /// A transition that can always fire, changes nothing and costs nothing.
    pub fn new(from: Location, to: Location, tag: Tag) -> Transition {
        Transition { from, guard: vec![], targets: vec![], costs: vec![], tag }.and(to)
    }

    /// Adds to its guard.
    pub fn when(mut self, condition: Condition) -> Transition {
        self.guard.push(condition);
        self
    }

    /// Adds an update to its last target.
    pub fn set(mut self, var: Var, value: impl Into<Poly>) -> Transition {
        self.targets.last_mut().expect("it has a target").updates.push((var, value.into()));
        self
    }

    /// Adds to its cost.
    pub fn costing(mut self, resource: Resource, amount: impl Into<Bound>) -> Transition {
        self.costs.push((resource, amount.into()));
        self
    }

    /// Adds a further target, as for a recursive call.
    pub fn and(mut self, location: Location) -> Transition {
        self.targets.push(Target { location, updates: vec![] });
        self
    }
}

/// An integer transition system. A run starts with any values that meet the precondition, takes any transition whose
/// guard holds, and ends where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct System {
    /// Where runs start. Transitions may lead back to it.
    pub start: Location,
    /// What holds at the start, such as that a length is not negative.
    pub precondition: Vec<Condition>,
    /// In any order.
    pub transitions: Vec<Transition>,
    /// A larger constant serves invariants, but bounds no loop and no size. This keeps a type's maximum from standing
    /// in for a size, also where a value wraps below 0.
    pub largest_constant: Option<Int>,
}

/// Something to bound, over all runs, in terms of the values at the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// The cost of a whole run, with all its branches.
    Total(Resource),
    /// The cost along one path of a run, which follows one target of each transition.
    Deepest(Resource),
    /// The value of an expression in state variables, whenever a run is at the location.
    Size(Location, Bound),
}

/// A location of which to learn what always holds there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    /// The location.
    pub location: Location,
    /// The variables of interest.
    pub variables: Vec<Var>,
    /// What to prove, in state variables.
    pub goals: Vec<Condition>,
}
