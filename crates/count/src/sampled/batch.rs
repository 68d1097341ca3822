//! Runs a tape on many samples at once. Each operation is one loop over a column, which the compiler vectorises.
//!
//! A sample stands for a small box of reals. Beside each column of doubles runs one of bounds on their errors. Where
//! these leave a test open, intervals get a turn, and what they cannot decide stays open.

use std::ops::Range;

use fastrand::Rng;
use quod_math::Interval;

use super::ball::UNDERFLOW;
use super::contractor::Contractor;
use super::law::{Slice, unit};
use super::tape::{Op, Tape};
use super::{Ball, Binary, Comparison, Number, Unary};

/// The points that are evaluated at a time.
pub const LANES: usize = 256;

/// The values of a tape's slots at [`LANES`] points.
pub struct Batch<'a> {
    tape: &'a Tape,
    /// One column a slot, in the table of its type.
    reals: Vec<Vec<f64>>,
    errors: Vec<Vec<f64>>,
    integers: Vec<Vec<i128>>,
    holds: Vec<bool>,
    /// After a run, the samples that it could not decide.
    open: Vec<bool>,
    is_rough: Vec<bool>,
}

#[inline(always)]
fn map<A: Copy, R>(out: &mut [R], a: &[A], function: impl Fn(A) -> R) {
    out.iter_mut().zip(a).for_each(|(out, &a)| *out = function(a));
}

#[inline(always)]
fn zip<A: Copy, R>(out: &mut [R], a: &[A], b: &[A], function: impl Fn(&mut R, A, A)) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| function(out, a, b));
}

#[inline(always)]
fn test<A: Copy + PartialOrd>(out: &mut [bool], a: &[A], comparison: Comparison, b: &[A], holds: bool) {
    match comparison {
        Comparison::Less => zip(out, a, b, |out, a, b| *out &= (a < b) == holds),
        Comparison::AtMost => zip(out, a, b, |out, a, b| *out &= (a <= b) == holds),
        Comparison::Equal => zip(out, a, b, |out, a, b| *out &= (a == b) == holds),
    }
}

/// Rounds down, by a shift or in one word where it can.
#[inline]
fn quotient(a: i128, divisor: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(divisor)) {
        _ if divisor & (divisor - 1) == 0 => a >> divisor.trailing_zeros(),
        (Ok(a), Ok(divisor)) => a.div_euclid(divisor).into(),
        _ => a.div_euclid(divisor),
    }
}

impl<'a> Batch<'a> {
    /// Room for `lanes` points. See [`Tape::lanes`].
    pub fn new(tape: &'a Tape, lanes: usize) -> Batch<'a> {
        let lengths =
            |integer: bool| tape.is_integer.iter().map(move |&is| if is == integer { lanes } else { 0 });
        let reals = lengths(false).map(|length| vec![0.0; length]).collect();
        let errors = lengths(false).map(|length| vec![0.0; length]).collect();
        let integers = lengths(true).map(|length| vec![0; length]).collect();
        let [holds, open, is_rough] = [(); 3].map(|()| vec![false; lanes]);
        Batch { tape, reals, errors, integers, holds, open, is_rough }
    }

    /// The column of an integer variable, by its place in the clause.
    pub fn column(&mut self, variable: usize) -> &mut [i128] {
        &mut self.integers[variable]
    }

    /// The values of the variables in one lane.
    pub fn point(&self, lane: usize) -> Vec<Number> {
        let value = |variable: usize| match self.tape.is_integer[variable] {
            true => Number::Integer(self.integers[variable][lane] as i64),
            false => Number::Real(self.reals[variable][lane]),
        };
        (0..self.tape.laws.len()).map(value).collect()
    }

    /// Draws a variable within `range` for some of the points.
    pub(super) fn draw(&mut self, variable: usize, range: Interval, lanes: Range<usize>, random: &mut Rng) {
        self.draw_from(variable, self.tape.laws[variable].within(range), lanes, random);
    }

    #[inline]
    pub(super) fn draw_from(&mut self, variable: usize, slice: Slice, lanes: Range<usize>, random: &mut Rng) {
        if let Slice::Integers(low, high) = slice {
            self.integers[variable][lanes].fill_with(|| random.i64(low..=high).into());
        } else {
            let values = &mut self.reals[variable][lanes.clone()];
            values.fill_with(|| unit(random));
            slice.place(values, &mut self.errors[variable][lanes]);
        }
    }

    /// For each of the first `lanes` samples, whether the clause certainly holds, and whether that is left open.
    pub fn run(&mut self, lanes: usize) -> [&[bool]; 2] {
        self.is_rough.fill(false);
        for (slot, op) in self.tape.ops.iter().enumerate().skip(self.tape.laws.len()) {
            let (reals, real_out) = self.reals.split_at_mut(slot);
            let (errors, error_out) = self.errors.split_at_mut(slot);
            let (integers, integer_out) = self.integers.split_at_mut(slot);
            if self.tape.is_integer[slot] {
                integer_step(op, &mut integer_out[0][..lanes], integers, reals);
                if let Op::Truncate(a, _) = *op
                    && self.tape.is_real[a]
                {
                    let balls = balls(&reals[a], &errors[a]);
                    self.is_rough
                        .iter_mut()
                        .zip(balls)
                        .for_each(|(is, a)| *is |= !a.rounds_alike(f64::trunc));
                }
            } else if self.tape.is_real[slot] {
                real_step(
                    op,
                    (&mut real_out[0][..lanes], &mut error_out[0][..lanes]),
                    integers,
                    reals,
                    errors,
                );
            } else {
                rounded_step(op, &mut real_out[0][..lanes], integers, reals);
            }
        }
        // For now `holds` says that no test is known to fail, and `open` that some test is not known to pass.
        let (holds, open) = (&mut self.holds[..lanes], &mut self.open[..lanes]);
        holds.fill(true);
        open.fill(false);
        for t in &self.tape.tests {
            if self.tape.is_integer[t.left] {
                test(holds, &self.integers[t.left], t.comparison, &self.integers[t.right], t.holds);
            } else if !self.tape.is_real[t.left] && !self.tape.is_real[t.right] {
                test(holds, &self.reals[t.left], t.comparison, &self.reals[t.right], t.holds);
            } else {
                let [a, b] = [t.left, t.right].map(|slot| balls(&self.reals[slot], &self.errors[slot]));
                let [less, equal] = [t.comparison != Comparison::Equal, t.comparison != Comparison::Less];
                for ((holds, open), (a, b)) in holds.iter_mut().zip(&mut *open).zip(a.zip(b)) {
                    let outcome = less & (a.value < b.value) | equal & (a.value == b.value);
                    *holds &= !a.is_told_from(b) | (outcome == t.holds);
                    *open |= !a.is_told_from(b);
                }
            }
        }
        let mut any_open = false;
        for ((open, holds), is_rough) in open.iter_mut().zip(holds).zip(&self.is_rough) {
            *open = *open & *holds | is_rough;
            any_open |= *open;
        }
        if any_open {
            self.look_again(lanes);
        }
        [&self.holds[..lanes], &self.open[..lanes]]
    }

    /// Intervals know about NaN, overflow and exact sums, which balls do not.
    fn look_again(&mut self, lanes: usize) {
        let (mut contractor, mut sides) = (Contractor::new(self.tape), vec![]);
        for lane in 0..lanes {
            if self.open[lane] {
                sides.clear();
                sides.extend((0..self.tape.laws.len()).map(|slot| match self.tape.is_integer[slot] {
                    true => Ball::of_integer(self.integers[slot][lane]).interval(),
                    false => {
                        Ball { value: self.reals[slot][lane], error: self.errors[slot][lane] }.interval()
                    }
                }));
                let decided = contractor.decide(&sides);
                (self.holds[lane], self.open[lane]) = (decided == Some(true), decided.is_none());
            }
        }
    }
}

#[inline(always)]
fn balls<'a>(values: &'a [f64], errors: &'a [f64]) -> impl Iterator<Item = Ball> + 'a {
    values.iter().zip(errors).map(|(&value, &error)| Ball { value, error })
}

/// Every slot's value fits, so wrapping on the way there does no harm.
fn integer_step(op: &Op, out: &mut [i128], integers: &[Vec<i128>], reals: &[Vec<f64>]) {
    match *op {
        Op::Sum(ref parts, constant) => {
            out.fill(constant.integer);
            for (a, factor) in parts {
                let add =
                    |(out, a): (&mut i128, &i128)| *out = out.wrapping_add(a.wrapping_mul(factor.integer));
                out.iter_mut().zip(&integers[*a]).for_each(add);
            }
        }
        Op::Quotient(a, divisor) => map(out, &integers[a], |a| quotient(a, divisor.integer)),
        Op::Modulo(a, divisor) => {
            map(out, &integers[a], |a| {
                a.wrapping_sub(quotient(a, divisor.integer).wrapping_mul(divisor.integer))
            });
        }
        Op::Integer(op, a, b) => zip(out, &integers[a], &integers[b], |out, a, b| *out = op.apply(a, b)),
        Op::Truncate(a, 32) => map(out, &reals[a], |a| (a as i32).into()),
        Op::Truncate(a, _) => map(out, &reals[a], |a| (a as i64).into()),
        _ => unreachable!("{op:?} does not give an integer"),
    }
}

fn real_step(
    op: &Op,
    (values, errors): (&mut [f64], &mut [f64]),
    integers: &[Vec<i128>],
    reals: &[Vec<f64>],
    real_errors: &[Vec<f64>],
) {
    #[inline(always)]
    fn store(values: &mut [f64], errors: &mut [f64], results: impl Iterator<Item = Ball>) {
        for ((value, error), ball) in values.iter_mut().zip(errors).zip(results) {
            (*value, *error) = (ball.value, ball.error);
        }
    }
    let column = |slot: usize| balls(&reals[slot], &real_errors[slot]);
    match *op {
        Op::Sum(ref parts, constant) => {
            // Each term and its error go through one product, and at most one sum for each part.
            let rounding = if parts.is_empty() { 0.0 } else { (parts.len() + 8) as f64 * f64::EPSILON };
            let by_size = |factor: Ball| (1.0 + rounding) * factor.error + rounding * factor.value.abs();
            values.fill(constant.real.value);
            errors.fill(by_size(constant.real) + parts.len() as f64 * UNDERFLOW);
            for &(a, factor) in parts {
                let (by_size, factor) = (by_size(factor.real), factor.real.value);
                for ((value, error), a) in values.iter_mut().zip(&mut *errors).zip(column(a)) {
                    *value += a.value * factor;
                    *error += a.value.abs() * by_size + a.error * (factor.abs() + by_size);
                }
            }
            // A sum may overflow though none of its terms does.
            errors.iter_mut().zip(values).for_each(|(error, value)| *error += 0.0 * *value);
        }
        Op::Float(value) => store(values, errors, std::iter::repeat(Ball::exactly(value))),
        Op::Constant(constant) => store(values, errors, std::iter::repeat(constant.real)),
        // The cheap operations get loops of their own, with no dispatch inside.
        Op::Unary(Unary::Square, a) => store(values, errors, column(a).map(|a| a.unary(Unary::Square))),
        Op::Unary(Unary::Sqrt, a) => store(values, errors, column(a).map(|a| a.unary(Unary::Sqrt))),
        Op::Unary(Unary::Abs, a) => store(values, errors, column(a).map(|a| a.unary(Unary::Abs))),
        Op::Unary(op, a) => store(values, errors, column(a).map(|a| a.unary(op))),
        Op::Binary(Binary::Multiply, a, b) => {
            store(values, errors, column(a).zip(column(b)).map(|(a, b)| a.binary(Binary::Multiply, b)));
        }
        Op::Binary(op, a, b) => store(values, errors, column(a).zip(column(b)).map(|(a, b)| a.binary(op, b))),
        Op::Convert(a, _) => store(values, errors, integers[a].iter().map(|&a| Ball::of_integer(a))),
        _ => unreachable!("{op:?} does not give a real"),
    }
}

/// As IEEE 754 computes it, so its column of errors stays 0.
fn rounded_step(op: &Op, out: &mut [f64], integers: &[Vec<i128>], reals: &[Vec<f64>]) {
    match *op {
        Op::Float(value) => out.fill(value),
        Op::Unary(Unary::Square, a) => map(out, &reals[a], |a| a * a),
        Op::Unary(Unary::Sqrt, a) => map(out, &reals[a], f64::sqrt),
        Op::Unary(Unary::Abs, a) => map(out, &reals[a], f64::abs),
        Op::Unary(op, a) => map(out, &reals[a], |a| op.apply(a)),
        Op::Binary(Binary::Add, a, b) => zip(out, &reals[a], &reals[b], |out, a, b| *out = a + b),
        Op::Binary(Binary::Multiply, a, b) => zip(out, &reals[a], &reals[b], |out, a, b| *out = a * b),
        Op::Binary(Binary::Divide, a, b) => zip(out, &reals[a], &reals[b], |out, a, b| *out = a / b),
        Op::Binary(op, a, b) => zip(out, &reals[a], &reals[b], |out, a, b| *out = op.apply(a, b)),
        Op::Convert(a, true) => {
            map(out, &integers[a], |a| i64::try_from(a).map_or_else(|_| a as f32, |a| a as f32).into());
        }
        Op::Convert(a, false) => map(out, &integers[a], |a| Ball::of_integer(a).value),
        _ => unreachable!("{op:?} does not give a float"),
    }
}
