//! The resources, and the one table of charges that the interpreter and the proofs both read.

use quod_math::Integer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    Steps,
    Alloc,
    Stack,
    Depth,
    Rec,
    Ticks,
}

impl Resource {
    pub const ALL: [Resource; 6] =
        [Resource::Steps, Resource::Alloc, Resource::Stack, Resource::Depth, Resource::Rec, Resource::Ticks];

    pub fn name(self) -> &'static str {
        ["steps", "alloc", "stack", "depth", "rec", "ticks"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charge {
    Operator,
    /// For each pair of nodes compared.
    Equality,
    If,
    Match,
    PatternTest,
    Constructor,
    Tuple,
    Field,
    Call,
    Closure,
    CacheHit,
    CacheMiss,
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
            Resource::Steps => self.steps[charge as usize].into(),
            Resource::Alloc => self.alloc[charge as usize].into(),
            _ => 0,
        }
    }

    pub fn set(&mut self, resource: &str, charge: &str, amount: u32) -> Result<(), String> {
        let column = match resource {
            "steps" => &mut self.steps,
            "alloc" => &mut self.alloc,
            _ => return Err(format!("no charges for `{resource}`: there are `steps` and `alloc`")),
        };
        let row = TABLE.iter().find(|row| row.1 == charge);
        let row = row.ok_or_else(|| {
            format!("no charge `{charge}`: there are {}", TABLE.map(|row| row.1).join(", "))
        })?;
        column[row.0 as usize] = amount;
        Ok(())
    }
}

/// What a body cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    pub steps: u64,
    pub alloc: u64,
    pub stack: u64,
    pub depth: u64,
    pub rec: u64,
    pub ticks: Integer,
}

impl Cost {
    pub fn of(&self, resource: Resource) -> Integer {
        match resource {
            Resource::Steps => self.steps.into(),
            Resource::Alloc => self.alloc.into(),
            Resource::Stack => self.stack.into(),
            Resource::Depth => self.depth.into(),
            Resource::Rec => self.rec.into(),
            Resource::Ticks => self.ticks.clone(),
        }
    }
}
