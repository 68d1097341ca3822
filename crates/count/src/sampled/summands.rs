//! A sum on a tape, split into parts that share no variable.

use quod_math::Interval;

use super::contractor::Contractor;
use super::tape::Tape;

/// Its cells have a side for each of its variables.
#[derive(Default)]
pub(super) struct Summand {
    /// Slots, with their factors.
    terms: Vec<(usize, Interval)>,
    pub variables: Vec<usize>,
    /// Those that are computed for it, in order.
    pub slots: Vec<usize>,
}

impl Summand {
    pub fn all(tape: &Tape, terms: impl Iterator<Item = (usize, Interval)>) -> Vec<Summand> {
        let mut summands: Vec<Summand> = vec![];
        for term in terms {
            let (mut used, mut terms) = (vec![false; tape.ops.len()], vec![term]);
            used[term.0] = true;
            tape.mark_operands(&mut used);
            for other in Vec::from_iter(summands.extract_if(.., |it| it.variables.iter().any(|&v| used[v]))) {
                other.variables.iter().chain(&other.slots).for_each(|&slot| used[slot] = true);
                terms.extend(other.terms);
            }
            let (variables, slots) =
                (0..used.len()).filter(|&slot| used[slot]).partition(|&it| it < tape.laws.len());
            summands.push(Summand { terms, variables, slots });
        }
        // A constant joins any other, so that each has a variable.
        while let Some(constant) =
            summands.iter().position(|it| it.variables.is_empty()).filter(|_| summands.len() > 1)
        {
            let constant = summands.swap_remove(constant);
            summands[0].terms.extend(constant.terms);
            summands[0].slots.extend(constant.slots);
            summands[0].slots.sort_unstable();
        }
        summands
    }

    pub fn support(&self, tape: &Tape) -> Vec<Interval> {
        self.variables.iter().map(|&variable| tape.laws[variable].support()).collect()
    }

    pub fn mass(&self, tape: &Tape, cell: &[Interval]) -> f64 {
        self.variables.iter().zip(cell).map(|(&variable, &side)| tape.laws[variable].mass(side)).product()
    }

    pub fn values(&self, cell: &[Interval], contractor: &mut Contractor) -> Interval {
        self.variables.iter().zip(cell).for_each(|(&variable, &side)| contractor.ranges[variable] = side);
        self.slots.iter().for_each(|&slot| contractor.update(slot));
        self.terms
            .iter()
            .fold(Interval::point(0.0), |sum, &(slot, factor)| sum + contractor.ranges[slot] * factor)
    }

    /// Its place in the cell, and its halves. `None` if no side can be cut.
    pub fn widest_side(&self, tape: &Tape, cell: &[Interval]) -> Option<(usize, [Interval; 2])> {
        let cuts = (0..cell.len()).filter_map(|at| {
            let law = tape.laws[self.variables[at]];
            Some((law.spread(cell[at]), at, law.halves(cell[at])?))
        });
        cuts.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at, halves)| (at, halves))
    }
}
