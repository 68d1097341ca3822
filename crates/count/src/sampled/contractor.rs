//! HC4 (Benhamou, Goualard, Granvilliers and Puget, 1999): evaluates intervals up the tape, cuts them at the tests,
//! and projects them back down to the variables.

use quod_math::Interval;

use super::function::is_unbounded;
use super::tape::{Op, Tape, Test};
use super::{Binary, Comparison, IntegerOp, Unary};

pub(super) struct Contractor<'a> {
    tape: &'a Tape,
    /// The values of each slot other than NaN.
    pub ranges: Vec<Interval>,
    pub may_be_nan: Vec<bool>,
    /// A real may be unbounded and yet never infinite.
    may_be_infinite: Vec<bool>,
    /// The slots that the undecided tests depend on.
    pub relevant: Vec<bool>,
}

impl<'a> Contractor<'a> {
    pub fn new(tape: &'a Tape) -> Contractor<'a> {
        let slots = tape.ops.len();
        Contractor {
            tape,
            ranges: vec![Interval::ALL; slots],
            may_be_nan: vec![false; slots],
            may_be_infinite: vec![false; slots],
            relevant: vec![false; slots],
        }
    }

    /// Shrinks a box without losing a solution. Tells if the clause holds in all that is left, or in none of it.
    pub fn narrow(&mut self, sides: &mut [Interval]) -> Option<bool> {
        for _ in 0..4 {
            self.forward(sides);
            self.relevant.fill(false);
            for test in &self.tape.tests {
                match self.outcome(test) {
                    Some(outcome) if outcome == test.holds => {}
                    Some(_) => return Some(false),
                    None => (self.relevant[test.left], self.relevant[test.right]) = (true, true),
                }
            }
            if !self.relevant.contains(&true) {
                return Some(true);
            }
            self.tape.mark_operands(&mut self.relevant);
            if self.backward().is_none() {
                return Some(false);
            }
            let mut shrank = false;
            for (variable, side) in
                sides.iter_mut().enumerate().filter(|(v, _)| self.tape.laws[*v].is_divisible())
            {
                shrank |= self.ranges[variable].width() < 0.8 * side.width();
                *side = self.ranges[variable];
            }
            if !shrank {
                break;
            }
        }
        None
    }

    pub fn forward(&mut self, sides: &[Interval]) {
        self.ranges[..sides.len()].copy_from_slice(sides);
        (sides.len()..self.tape.ops.len()).for_each(|slot| self.update(slot));
    }

    /// Evaluates one slot from its operands.
    pub fn update(&mut self, slot: usize) {
        let (range, nan) = self.evaluate(&self.tape.ops[slot]);
        self.ranges[slot] = if self.tape.is_integer[slot] { range.whole() } else { range };
        self.may_be_nan[slot] = nan;
        self.may_be_infinite[slot] = is_unbounded(range) && !self.stays_finite(slot);
    }

    /// Whether the clause holds in all of a box, or in none of it.
    pub fn decide(&mut self, sides: &[Interval]) -> Option<bool> {
        self.forward(sides);
        let outcomes = || self.tape.tests.iter().map(|test| Some(self.outcome(test)? == test.holds));
        if outcomes().any(|met| met == Some(false)) {
            Some(false)
        } else {
            outcomes().try_fold(true, |_, met| met)
        }
    }

    fn stays_finite(&self, slot: usize) -> bool {
        let (wild, zero) = (&self.may_be_infinite, |a: usize| self.ranges[a].contains(0.0));
        match self.tape.ops[slot] {
            _ if !self.tape.is_real[slot] => self.tape.is_integer[slot],
            Op::Sum(ref parts, _) => parts.iter().all(|&(a, _)| !wild[a]),
            Op::Unary(op, a) => !(wild[a] || op == Unary::Log && zero(a)),
            Op::Binary(op, a, b) => {
                let has_pole = op == Binary::Divide && zero(b)
                    || op == Binary::Pow && zero(a) && self.ranges[b].low < 0.0;
                !(wild[a] || wild[b] || has_pole)
            }
            ref op => !matches!(op, Op::Float(_)),
        }
    }

    fn evaluate(&self, op: &Op) -> (Interval, bool) {
        let (ranges, nan, wild) = (&self.ranges, &self.may_be_nan, &self.may_be_infinite);
        let floor = |range: Interval| Interval::new(range.low.floor(), range.high.floor());
        match *op {
            Op::Input => unreachable!("inputs are given"),
            Op::Float(value) => (Interval::point(value), value.is_nan()),
            Op::Constant(constant) => (constant.range, false),
            Op::Sum(ref parts, _) if parts.iter().any(|&(a, _)| ranges[a].is_empty()) => {
                (Interval::EMPTY, true)
            }
            Op::Sum(ref parts, constant) => {
                let sum =
                    parts.iter().fold(constant.range, |sum, (a, factor)| sum + ranges[*a] * factor.range);
                let may_clash = sum == Interval::ALL && parts.iter().filter(|&&(a, _)| wild[a]).count() > 1;
                (sum, may_clash || parts.iter().any(|&(a, _)| nan[a]))
            }
            Op::Quotient(a, divisor) => (floor(ranges[a] / divisor.range), false),
            Op::Modulo(a, divisor) => {
                let all = Interval::new(0.0, (divisor.range - Interval::point(1.0)).high);
                ((ranges[a] - floor(ranges[a] / divisor.range) * divisor.range).meet(all), false)
            }
            Op::Integer(IntegerOp::Multiply, a, b) if a == b => (ranges[a].square(), false),
            Op::Integer(op, a, b) => (op.range(ranges[a], ranges[b]), false),
            Op::Truncate(a, _) if ranges[a].is_empty() => (Interval::point(0.0), false),
            Op::Truncate(a, bits) => {
                let limit = 2f64.powi(bits as i32 - 1);
                let cut = |x: f64| x.trunc().clamp(-limit, limit - 1.0);
                let range = Interval::new(cut(ranges[a].low), cut(ranges[a].high)).widened();
                (if nan[a] { range.hull(Interval::point(0.0)) } else { range }, false)
            }
            Op::Convert(a, true) => Unary::Single.range(ranges[a], false),
            Op::Convert(a, false) => (ranges[a], false),
            Op::Unary(_, a) if ranges[a].is_empty() => (Interval::EMPTY, true),
            Op::Unary(op, a) => {
                let (range, undefined) = op.range(ranges[a], wild[a]);
                (range, undefined || nan[a])
            }
            // NaN to the power of 0 is 1.
            Op::Binary(Binary::Pow, a, b) if nan[a] && ranges[b].contains(0.0) => (Interval::ALL, true),
            Op::Binary(_, a, b) if ranges[a].is_empty() || ranges[b].is_empty() => (Interval::EMPTY, true),
            Op::Binary(op, a, b) => {
                let (range, undefined) = op.range(ranges[a], ranges[b], [wild[a], wild[b]]);
                (range, undefined || nan[a] || nan[b])
            }
        }
    }

    /// The comparison's outcome, if it is the same in the whole box.
    fn outcome(&self, test: &Test) -> Option<bool> {
        let (a, b) = (self.ranges[test.left], self.ranges[test.right]);
        let (always, never) = match test.comparison {
            _ if a.is_empty() || b.is_empty() => (false, true),
            Comparison::Less if b.low == f64::INFINITY && !self.may_be_infinite[test.left] => (true, false),
            Comparison::Less => (a.high < b.low, a.low >= b.high),
            Comparison::AtMost => (a.high <= b.low, a.low > b.high),
            Comparison::Equal => (a.high <= b.low && b.high <= a.low, a.meet(b).is_empty()),
        };
        let defined = !self.may_be_nan[test.left] && !self.may_be_nan[test.right];
        (never || always && defined).then_some(!never)
    }

    /// `None` if no value is left. A slot that may be NaN stays as it is, and so do its operands.
    fn cut(&mut self, slot: usize, to: Interval) -> Option<()> {
        if !self.may_be_nan[slot] {
            let range = self.ranges[slot].meet(to);
            self.ranges[slot] = if self.tape.is_integer[slot] { range.whole() } else { range };
            if self.ranges[slot].is_empty() {
                return None;
            }
        }
        Some(())
    }

    fn backward(&mut self) -> Option<()> {
        for &Test { left, comparison, right, holds } in &self.tape.tests {
            if self.may_be_nan[left] || self.may_be_nan[right] {
                continue;
            }
            let (lower, upper) = if holds { (left, right) } else { (right, left) };
            let strict = self.tape.is_integer[left] && (comparison == Comparison::Less) == holds;
            let gap = match comparison {
                Comparison::Equal if holds => Interval::point(0.0),
                Comparison::Equal => continue,
                _ => Interval::new(f64::from(strict), f64::INFINITY),
            };
            self.cut(lower, self.ranges[upper] - gap)?;
            self.cut(upper, self.ranges[lower] + gap)?;
        }
        let mut later = vec![];
        for (slot, op) in self.tape.ops.iter().enumerate().rev() {
            if !self.relevant[slot] || self.may_be_nan[slot] {
                continue;
            }
            // An IEEE operation's result is within an ulp of the real one.
            let result = self.ranges[slot].widened();
            match *op {
                Op::Sum(ref parts, constant) => {
                    later.clear();
                    parts.iter().rev().fold(Interval::point(0.0), |sum, (a, factor)| {
                        later.push(sum);
                        sum + self.ranges[*a] * factor.range
                    });
                    let mut rest = result - constant.range;
                    for (&(a, factor), &later) in parts.iter().zip(later.iter().rev()) {
                        self.cut(a, (rest - later) / factor.range)?;
                        rest = rest - self.ranges[a] * factor.range;
                    }
                }
                Op::Quotient(a, divisor) => {
                    self.cut(a, (result + Interval::new(0.0, 1.0)) * divisor.range)?
                }
                Op::Integer(IntegerOp::Multiply, a, b) if a == b => {
                    self.cut(a, Unary::Square.argument(result, self.ranges[a]))?;
                }
                Op::Integer(IntegerOp::Multiply, a, b) => {
                    self.cut(a, result / self.ranges[b])?;
                    self.cut(b, result / self.ranges[a])?;
                }
                Op::Convert(a, false) => self.cut(a, result)?,
                Op::Unary(op, a) => self.cut(a, op.argument(result.padded(1e-15), self.ranges[a]))?,
                Op::Binary(op, a, b) if !self.may_be_infinite[a] && !self.may_be_infinite[b] => {
                    let [first, second] = op.arguments(result, self.ranges[a], self.ranges[b]);
                    self.cut(a, first)?;
                    self.cut(b, second)?;
                }
                _ => {}
            }
        }
        Some(())
    }
}
