//! Covers a clause's solutions with boxes, always halving the undecided box with the most probability.

use std::collections::BinaryHeap;

use quod_math::Interval;
use quod_report::Deadline;

use super::contractor::Contractor;
use super::{Law, Tape};

#[derive(Default)]
pub(super) struct Paving {
    /// The probability of the boxes in which the clause holds throughout.
    pub inner: f64,
    /// Of the inner boxes, the probability that may lie beyond the true ends of a law.
    inner_fringe: f64,
    /// Some box with solutions may have a probability that is too small for a double.
    pub has_underflowed: bool,
    pub heaviest_inner: Option<(f64, Vec<Interval>)>,
    pub cuts: usize,
    /// The sides of all boxes, one box after another.
    sides: Vec<Interval>,
    /// Each undecided box's mass as bits, which sort alike, where its sides start, and the side to cut next.
    open: BinaryHeap<(u64, usize, usize)>,
    /// Undecided boxes that are too small to cut.
    stuck: Vec<(u64, usize, usize)>,
    /// The boxes in which the clause holds throughout, if they are wanted.
    kept: Option<Vec<Tile>>,
}

/// A box with solutions of a clause.
pub struct Tile {
    /// One for each variable.
    pub sides: Vec<Interval>,
    /// Its probability.
    pub mass: f64,
    /// All its points are solutions. Otherwise it is undecided.
    pub is_inner: bool,
}

/// Boxes that cover all the solutions, after at most `cuts` cuts.
pub fn tiles(tape: &Tape, cuts: usize, deadline: &Deadline) -> Vec<Tile> {
    let mut paving = Paving { sides: tape.support(), kept: Some(vec![]), ..Paving::default() };
    paving.classify(tape, &mut Contractor::new(tape), 0);
    paving.cut(tape, cuts, deadline);
    let undecided = paving.open.iter().chain(&paving.stuck).map(|&(mass, start, _)| Tile {
        sides: paving.sides[start..start + tape.laws.len()].to_vec(),
        mass: f64::from_bits(mass),
        is_inner: false,
    });
    paving.kept.into_iter().flatten().chain(undecided).collect()
}

/// At least the share of a box that may lie beyond the true ends of its laws.
pub(super) fn fringe_share<'a>(laws: impl IntoIterator<Item = &'a Law>, sides: &[Interval]) -> f64 {
    let share = |(law, &side): (&Law, &Interval)| match law.fringe(side) {
        0.0 => 0.0,
        fringe => (2.0 * fringe / law.mass(side)).min(1.0),
    };
    laws.into_iter().zip(sides).map(share).sum()
}

/// The undecided boxes, laid end to end by their mass.
pub(super) struct Strata<'a> {
    pub ends: Vec<f64>,
    pub boxes: Vec<&'a [Interval]>,
}

impl Paving {
    pub fn new(tape: &Tape) -> Paving {
        let mut paving = Paving { sides: tape.support(), ..Paving::default() };
        paving.classify(tape, &mut Contractor::new(tape), 0);
        paving
    }

    pub fn can_cut(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.sides.len() * size_of::<Interval>() + self.open.len() * 48
    }

    pub fn cut(&mut self, tape: &Tape, times: usize, deadline: &Deadline) {
        let (mut contractor, between_checks) = (Contractor::new(tape), tape.lanes().div_ceil(16));
        for _ in (0..times).take_while(|time| time % between_checks > 0 || !deadline.expired()) {
            let Some(entry @ (_, start, variable)) = self.open.pop() else { return };
            self.cuts += 1;
            let Some([lower, upper]) = tape.laws[variable].halves(self.sides[start + variable]) else {
                self.stuck.push(entry);
                continue;
            };
            let twin = self.sides.len();
            self.sides.extend_from_within(start..start + tape.laws.len());
            (self.sides[start + variable], self.sides[twin + variable]) = (lower, upper);
            self.classify(tape, &mut contractor, start);
            if !self.classify(tape, &mut contractor, twin) {
                self.sides.truncate(twin);
            }
        }
    }

    /// True if the box stays undecided.
    fn classify(&mut self, tape: &Tape, contractor: &mut Contractor, start: usize) -> bool {
        let sides = &mut self.sides[start..start + tape.laws.len()];
        let decided = contractor.narrow(sides);
        if decided == Some(false) {
            return false;
        }
        let (mut mass, mut widest) = (1.0, (0.0, 0));
        for (variable, (law, &side)) in tape.laws.iter().zip(&*sides).enumerate() {
            mass *= law.mass(side);
            if law.spread(side) > widest.0 && contractor.relevant[variable] && law.is_divisible() {
                widest = (law.spread(side), variable);
            }
        }
        let has_volume =
            |(law, side): (&Law, &Interval)| matches!(law, Law::Integers(..)) || side.width() > 0.0;
        self.has_underflowed |= mass < 1e-290 && tape.laws.iter().zip(&*sides).all(has_volume);
        if decided == Some(true) {
            self.inner += mass;
            self.inner_fringe += mass * fringe_share(&tape.laws, sides);
            if let Some(kept) = &mut self.kept {
                kept.push(Tile { sides: sides.to_vec(), mass, is_inner: true });
            }
            if self.heaviest_inner.as_ref().is_none_or(|(most, _)| *most < mass) {
                self.heaviest_inner = Some((mass, sides.to_vec()));
            }
        } else if mass > 0.0 {
            self.open.push((mass.to_bits(), start, widest.1));
        }
        decided.is_none()
    }

    pub fn undecided(&self) -> f64 {
        self.open.iter().chain(&self.stuck).fold(0.0, |sum, &(mass, ..)| sum + f64::from_bits(mass))
    }

    /// The probability, in the inner and the undecided boxes, that may lie beyond the true ends of a law.
    pub fn fringe(&self, tape: &Tape) -> f64 {
        let part = |&(mass, start, _): &(u64, usize, usize)| {
            f64::from_bits(mass) * fringe_share(&tape.laws, &self.sides[start..])
        };
        self.inner_fringe + self.open.iter().chain(&self.stuck).map(part).sum::<f64>()
    }

    pub fn strata(&self, tape: &Tape) -> Strata<'_> {
        let (mut strata, mut end) = (Strata { ends: vec![], boxes: vec![] }, 0.0);
        for &(mass, start, _) in self.open.iter().chain(&self.stuck) {
            end += f64::from_bits(mass);
            strata.ends.push(end);
            strata.boxes.push(&self.sides[start..start + tape.laws.len()]);
        }
        strata
    }
}
