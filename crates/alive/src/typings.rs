//! The feasible typings of a rule, narrowest first.

use std::ops::ControlFlow;

use quod_llvm::FloatType;
use quod_report::Deadline;

use crate::types::Type;

/// The widest that a free integer is made, when typings are checked one by one.
pub const MAX_WIDTH: u32 = 64;
const REPRESENTATIVE_WIDTH: u32 = 32;
const MAX_ARRAY_LENGTH: u32 = 7;

/// The values that a variable ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// The width of an integer.
    Int,
    /// An integer type that only the precondition has. It takes one width: 32, or the nearest that fits.
    Representative,
    /// An index into [`FloatType::NAMED`].
    Float,
    /// The width of pointers: 32 or 64.
    Pointer,
    /// The length of an array.
    Length,
}

/// Something about a type that a rule leaves open.
#[derive(Clone, Debug)]
pub struct Variable {
    /// A value of this type.
    pub name: String,
    /// What it ranges over.
    pub domain: Domain,
    /// The fewest bits that its literals need.
    pub least: u32,
}

/// What an instruction needs of the widths of its types.
#[derive(Clone, Debug, PartialEq)]
pub enum Constraint {
    /// The first has fewer bits than the second.
    Narrower(Type, Type),
    /// Both have as many bits.
    SameSize(Type, Type),
    /// Its bits are a multiple of 16.
    EvenBytes(Type),
}

impl Constraint {
    pub(crate) fn holds(&self, typing: &[u32]) -> bool {
        let bits =
            |ty: &Type| if let Type::AnyInt(var) = ty { typing[*var] } else { ty.instantiate(typing).bits() };
        match self {
            Constraint::Narrower(a, b) => bits(a) < bits(b),
            Constraint::SameSize(a, b) => bits(a) == bits(b),
            Constraint::EvenBytes(a) => bits(a) % 16 == 0,
        }
    }

    pub(crate) fn variables(&self) -> Vec<usize> {
        match self {
            Constraint::Narrower(a, b) | Constraint::SameSize(a, b) => {
                [a.variables(), b.variables()].concat()
            }
            Constraint::EvenBytes(a) => a.variables(),
        }
    }
}

/// A typing is a value for each variable: a width, the index of a float, or an array's length.
#[derive(Clone, Debug, Default)]
pub struct Typings {
    /// In the order of a typing's values.
    pub variables: Vec<Variable>,
    /// What each typing must meet.
    pub constraints: Vec<Constraint>,
}

struct Search<'a, F> {
    typings: &'a Typings,
    /// The constraints that can be checked once each variable has its value.
    ready: Vec<Vec<&'a Constraint>>,
    typing: Vec<u32>,
    widest: u32,
    visit: F,
    deadline: &'a Deadline,
    dead_ends: u64,
}

impl Typings {
    /// Visits the typings in order of their widest free integer. `Continue` means that all were visited
    /// before the deadline.
    pub fn each(&self, deadline: &Deadline, visit: impl FnMut(&[u32]) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut ready = vec![vec![]; self.variables.len()];
        for constraint in &self.constraints {
            let variables = constraint.variables();
            if variables.iter().all(|&var| self.variables[var].domain != Domain::Representative) {
                variables.into_iter().max().into_iter().for_each(|last| ready[last].push(constraint));
            }
        }
        let has_integers = self.variables.iter().any(|variable| variable.domain == Domain::Int);
        let typing = vec![0; self.variables.len()];
        let mut search = Search { typings: self, ready, typing, widest: 0, visit, deadline, dead_ends: 0 };
        for widest in 1..=if has_integers { MAX_WIDTH } else { 1 } {
            search.widest = widest;
            search.assign(0, !has_integers)?;
        }
        ControlFlow::Continue(())
    }

    /// The narrowest typing. `None` if there is none, or the deadline has passed.
    pub fn first(&self, deadline: &Deadline) -> Option<Vec<u32>> {
        let mut first = None;
        let _ = self.each(deadline, |typing| {
            first = Some(typing.to_vec());
            ControlFlow::Break(())
        });
        first
    }

    /// The least value that a variable takes in any typing, or less.
    pub fn least(&self, var: usize) -> u32 {
        let variable = &self.variables[var];
        let is_capped = |constraint: &Constraint| matches!(constraint, Constraint::Narrower(Type::AnyInt(a), _) if *a == var);
        let is_wide = variable.domain == Domain::Representative && !self.constraints.iter().any(is_capped);
        variable.least.max(if is_wide { REPRESENTATIVE_WIDTH } else { 1 })
    }

    fn place_representatives(&self, typing: &mut [u32]) -> bool {
        let free: Vec<usize> =
            (0..typing.len()).filter(|&var| self.variables[var].domain == Domain::Representative).collect();
        free.iter().for_each(|&var| typing[var] = self.variables[var].least.max(REPRESENTATIVE_WIDTH));
        // Widening first and narrowing second finds a solution of these strict inequalities if there is one.
        for widen in [true, false] {
            for constraint in free.iter().flat_map(|_| &self.constraints) {
                let Constraint::Narrower(a, b) = constraint else { continue };
                let (low, high) = (a.instantiate(typing).bits(), b.instantiate(typing).bits());
                match (a, b) {
                    (_, Type::AnyInt(var)) if widen && free.contains(var) => typing[*var] = high.max(low + 1),
                    (Type::AnyInt(var), _) if !widen && free.contains(var) => {
                        typing[*var] = low.min(high.saturating_sub(1))
                    }
                    _ => {}
                }
            }
        }
        free.is_empty()
            || free.iter().all(|&var| typing[var] >= self.variables[var].least)
                && self.constraints.iter().all(|constraint| constraint.holds(typing))
    }
}

impl<F: FnMut(&[u32]) -> ControlFlow<()>> Search<'_, F> {
    fn assign(&mut self, var: usize, has_widest: bool) -> ControlFlow<()> {
        let variables = &self.typings.variables;
        let Some(variable) = variables.get(var) else {
            let feasible = self.typings.place_representatives(&mut self.typing);
            return if feasible { (self.visit)(&self.typing) } else { self.dead_end() };
        };
        let is_last_integer = variables[var + 1..].iter().all(|later| later.domain != Domain::Int);
        let values: Vec<u32> = match variable.domain {
            Domain::Int if is_last_integer && !has_widest => {
                (variable.least.max(self.widest)..=self.widest).collect()
            }
            Domain::Int => (variable.least..=self.widest).collect(),
            Domain::Representative => vec![0],
            Domain::Float => (0..FloatType::NAMED.len() as u32).collect(),
            Domain::Pointer => vec![32, 64],
            Domain::Length => (1..=MAX_ARRAY_LENGTH).collect(),
        };
        if values.is_empty() {
            self.dead_end()?;
        }
        for value in values {
            self.typing[var] = value;
            if self.ready[var].iter().all(|constraint| constraint.holds(&self.typing)) {
                self.assign(var + 1, has_widest || variable.domain == Domain::Int && value == self.widest)?;
            } else {
                self.dead_end()?;
            }
        }
        ControlFlow::Continue(())
    }

    fn dead_end(&mut self) -> ControlFlow<()> {
        self.dead_ends += 1;
        if self.dead_ends.is_multiple_of(64) && self.deadline.expired() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
