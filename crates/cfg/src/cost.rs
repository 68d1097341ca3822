//! The resources, and the one table of charges that the interpreter and the proofs both read.

use quod_math::Integer;

/// Something that a run uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    /// Operations, each at its charge.
    Steps,
    /// Objects made.
    Alloc,
    /// The words of the deepest stack.
    Stack,
    /// The longest chain of operations that depend on each other.
    Depth,
    /// Recursive calls.
    Rec,
    /// What the program itself counts.
    Ticks,
    /// The steps of one call, without the bodies of its recursive calls.
    Tpr,
}

impl Resource {
    /// Each that a run reports.
    pub const ALL: [Resource; 6] =
        [Resource::Steps, Resource::Alloc, Resource::Stack, Resource::Depth, Resource::Rec, Resource::Ticks];

    /// Each that a postcondition can name.
    pub fn stated() -> impl Iterator<Item = Resource> {
        Resource::ALL.into_iter().chain([Resource::Tpr])
    }

    /// As a postcondition calls it.
    pub fn name(self) -> &'static str {
        ["steps", "alloc", "stack", "depth", "rec", "ticks", "tpr"][self as usize]
    }
}

/// A kind of work that has a price in a [`CostModel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charge {
    /// An operation on numbers or booleans.
    Operator,
    /// For each pair of nodes compared.
    Equality,
    /// A test that picks a branch.
    If,
    /// A whole `match`.
    Match,
    /// One test of a pattern.
    PatternTest,
    /// Making data.
    Constructor,
    /// Making a tuple.
    Tuple,
    /// Reading or writing a field, a global or an element.
    Field,
    /// A call.
    Call,
    /// Making a closure.
    Closure,
    /// A memoized call that has been made before.
    CacheHit,
    /// A memoized call that has not.
    CacheMiss,
}

impl Charge {
    /// As a cost model calls it.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// The charge with this name.
    pub fn named(name: &str) -> Option<Charge> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }
}

/// Each charge with its name, its steps and its allocations.
const TABLE: [(Charge, &str, u32, u32); 12] = [
    (Charge::Operator, "operator", 1, 0),
    (Charge::Equality, "equality", 1, 0),
    (Charge::If, "if", 1, 0),
    (Charge::Match, "match", 1, 0),
    (Charge::PatternTest, "pattern-test", 1, 0),
    (Charge::Constructor, "constructor", 1, 1),
    (Charge::Tuple, "tuple", 1, 0),
    (Charge::Field, "field", 1, 0),
    (Charge::Call, "call", 1, 0),
    (Charge::Closure, "closure", 1, 1),
    (Charge::CacheHit, "cache-hit", 1, 0),
    (Charge::CacheMiss, "cache-miss", 3, 1),
];

/// The price of each charge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CostModel {
    steps: [u32; TABLE.len()],
    alloc: [u32; TABLE.len()],
}

impl Default for CostModel {
    fn default() -> CostModel {
        CostModel { steps: TABLE.map(|row| row.2), alloc: TABLE.map(|row| row.3) }
    }
}

impl CostModel {
    /// Only `steps` and `alloc` are charged by the table.
    pub fn amount(&self, resource: Resource, charge: Charge) -> u64 {
        match resource {
            Resource::Steps | Resource::Tpr => self.steps[charge as usize].into(),
            Resource::Alloc => self.alloc[charge as usize].into(),
            _ => 0,
        }
    }

    /// Changes one price. Fails with a message if either name is unknown.
    pub fn set(&mut self, resource: &str, charge: &str, amount: u32) -> Result<(), String> {
        let column = match resource {
            "steps" => &mut self.steps,
            "alloc" => &mut self.alloc,
            _ => return Err(format!("no charges for `{resource}`: there are `steps` and `alloc`")),
        };
        let charge = Charge::named(charge).ok_or_else(|| {
            format!("no charge `{charge}`: there are {}", TABLE.map(|row| row.1).join(", "))
        })?;
        column[charge as usize] = amount;
        Ok(())
    }
}

/// What a body cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    /// Of [`Resource::Steps`].
    pub steps: u64,
    /// Of [`Resource::Alloc`].
    pub alloc: u64,
    /// Of [`Resource::Stack`].
    pub stack: u64,
    /// Of [`Resource::Depth`].
    pub depth: u64,
    /// Of [`Resource::Rec`].
    pub rec: u64,
    /// Of [`Resource::Ticks`].
    pub ticks: Integer,
    /// The steps in the bodies of its recursive calls, which [`Resource::Tpr`] leaves out.
    pub recursive_steps: u64,
}

impl Cost {
    /// The amount of one resource.
    pub fn of(&self, resource: Resource) -> Integer {
        match resource {
            Resource::Steps => self.steps.into(),
            Resource::Alloc => self.alloc.into(),
            Resource::Stack => self.stack.into(),
            Resource::Depth => self.depth.into(),
            Resource::Rec => self.rec.into(),
            Resource::Ticks => self.ticks.clone(),
            Resource::Tpr => self.steps.saturating_sub(self.recursive_steps).into(),
        }
    }
}
