//! The ways in which some functions of the state can run out, and how much each allows.

use quod_math::Ratio;

use crate::{Bound, Poly};

/// What the counted edges do to the functions f and g. Each of those edges has a weight w.
#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    /// f is at least w, and falls by w. At a fork, the branches share it.
    Linear,
    /// So many functions. The first falls by 1, each other by 1 less the one before, and the last is at least 1
    /// (Ben-Amram and Genaim, CAV 2017).
    Phases(usize),
    /// `1 <= g <= f`. f grows by at most the first factor, and g by at least the second, which is greater.
    Quotient(Ratio, Ratio),
    /// Both are at least 1. f falls by g, and g rises by 1.
    Root,
    /// f is at least this positive stride, and falls by it. No edge changes the stride, so the count is f divided by
    /// it.
    Strides(Poly),
    /// f is at least w, and moves by 1 in this direction: a triangular sum.
    Triangular(Direction),
    /// `1 <= f <= w`, and f moves by 1 in this direction. The total is of `1 / w`: a harmonic sum.
    Harmonic(Direction),
    /// f is at least w and 0, and grows by at least this factor: a geometric sum.
    Growing(Ratio),
    /// f is at least w, and grows by at most this factor. At a fork, the branches share it. So each level of a
    /// recursion weighs at most the factor times the one above, as in the master theorem.
    Levels(Ratio),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Down = -1,
    Up = 1,
}

/// What a demand is made of.
#[derive(Clone, Copy)]
pub enum Part {
    /// A function, by position, before the edge.
    Before(usize),
    After(usize),
    Weight,
    One,
}

use Part::{After, Before, One, Weight};

/// The sum of these multiples is at least 0.
pub type Demand = Vec<(Ratio, Part)>;

fn demand<const N: usize>(parts: [(i64, Part); N]) -> Demand {
    parts.map(|(factor, part)| (factor.into(), part)).into()
}

/// The function moves that way by at least `step`.
fn moves(at: usize, direction: Direction, step: i64) -> Demand {
    demand([(direction as i64, After(at)), (-(direction as i64), Before(at)), (-step, One)])
}

impl Measure {
    /// How many functions a node has.
    pub fn functions(&self) -> usize {
        match self {
            Measure::Phases(depth) => *depth,
            Measure::Quotient(..) | Measure::Root => 2,
            _ => 1,
        }
    }

    /// Whether each weight must be 1.
    pub fn only_counts(&self) -> bool {
        matches!(self, Measure::Phases(_) | Measure::Quotient(..) | Measure::Root | Measure::Strides(_))
    }

    /// Whether the branches of a fork may share it.
    pub fn divides(&self) -> bool {
        matches!(self, Measure::Linear | Measure::Levels(_))
    }

    /// Which way f goes. If up, its size is taken at the counted edges, and otherwise at the entries.
    pub fn direction(&self) -> Direction {
        match self {
            Measure::Triangular(direction) | Measure::Harmonic(direction) => *direction,
            Measure::Growing(_) => Direction::Up,
            _ => Direction::Down,
        }
    }

    /// How many of the functions need a size at each entry.
    pub fn sized_at_entry(&self) -> usize {
        match self {
            Measure::Phases(depth) => *depth,
            _ => usize::from(self.direction() == Direction::Down),
        }
    }

    /// What an edge in the region that is not counted must meet.
    pub fn holding(&self) -> Vec<Demand> {
        match self {
            Measure::Quotient(..) | Measure::Root => {
                vec![moves(0, Direction::Down, 0), moves(1, Direction::Up, 0)]
            }
            _ => (0..self.functions()).map(|at| moves(at, self.direction(), 0)).collect(),
        }
    }

    /// What must hold before a counted edge.
    pub fn floors(&self) -> Vec<Demand> {
        let at_least = |at, part| demand([(1, Before(at)), (-1, part)]);
        match self {
            Measure::Linear | Measure::Triangular(_) | Measure::Levels(_) => vec![at_least(0, Weight)],
            Measure::Strides(_) => vec![at_least(0, Weight), demand([(1, Weight), (-1, One)])],
            Measure::Phases(depth) => vec![at_least(depth - 1, One)],
            Measure::Quotient(..) => vec![at_least(1, One), at_least(0, Before(1))],
            Measure::Root => vec![at_least(0, One), at_least(1, One)],
            Measure::Harmonic(_) => vec![at_least(0, One), demand([(1, Weight), (-1, Before(0))])],
            Measure::Growing(_) => vec![at_least(0, Weight), demand([(1, Before(0))])],
        }
    }

    /// What a counted edge with this weight must meet if it stays in the region.
    pub fn progress(&self, weight: &Poly) -> Vec<Demand> {
        let falls_by = |at, part| demand([(1, Before(at)), (-1, After(at)), (-1, part)]);
        let scales = |at, direction: Direction, factor: &Ratio| {
            let sign = Ratio::from(direction as i64);
            vec![(-&sign * factor, Before(at)), (sign, After(at))]
        };
        match self {
            Measure::Linear if *weight == Poly::ONE => vec![falls_by(0, One)],
            // A weight below 0 counts as 0.
            Measure::Linear | Measure::Strides(_) => vec![falls_by(0, Weight), moves(0, Direction::Down, 0)],
            Measure::Phases(depth) => {
                let later = (1..*depth).map(|at| [falls_by(at, One), demand([(1, Before(at - 1))])].concat());
                [falls_by(0, One)].into_iter().chain(later).collect()
            }
            Measure::Quotient(top, bottom) => {
                vec![scales(0, Direction::Down, top), scales(1, Direction::Up, bottom)]
            }
            Measure::Root => vec![falls_by(0, Before(1)), moves(1, Direction::Up, 1)],
            Measure::Triangular(direction) | Measure::Harmonic(direction) => vec![moves(0, *direction, 1)],
            Measure::Growing(factor) | Measure::Levels(factor) => vec![scales(0, self.direction(), factor)],
        }
    }

    /// What stands for w in the demands on an edge that is counted with this weight.
    pub fn weight<'w>(&'w self, counted: &'w Poly) -> &'w Poly {
        if let Measure::Strides(stride) = self { stride } else { counted }
    }

    pub(super) fn makes_progress(&self) -> bool {
        match self {
            Measure::Phases(depth) => *depth > 0,
            Measure::Quotient(top, bottom) => top.sign() > 0 && top < bottom,
            Measure::Growing(factor) => *factor > Ratio::ONE,
            Measure::Levels(factor) => factor.sign() > 0,
            _ => true,
        }
    }

    /// The total after one entry, if the functions that matter are at most `size`. For `Strides` it is yet to be
    /// divided, and for `Levels` it is that of the first level.
    pub(super) fn per_entry(&self, size: &Bound) -> Bound {
        match self {
            Measure::Linear | Measure::Strides(_) | Measure::Levels(_) => size.clone(),
            // After k steps, the last is at most the sum over j < depth of C(k, j) * (size - (k - j) / (j + 1)).
            Measure::Phases(depth) => (size + &1.into()).scaled(&(*depth as i64).into()),
            Measure::Quotient(top, bottom) => size.log(&(bottom / top)) + 1.into(),
            // k steps take at least k^2 / 2 from f, and 3/2 is above the root of 2.
            Measure::Root => size.pow(&Ratio::new(1, 2)).scaled(&Ratio::new(3, 2)) + 1.into(),
            Measure::Triangular(_) => (size * &(size + &1.into())).scaled(&Ratio::new(1, 2)),
            // 7/10 is above ln 2.
            Measure::Harmonic(_) => size.log2().scaled(&Ratio::new(7, 10)) + 1.into(),
            Measure::Growing(factor) => size.scaled(&(factor / (factor - Ratio::ONE))),
        }
    }
}
