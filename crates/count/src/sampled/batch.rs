//! Runs a tape on many points at once. Each operation is one loop over a column, which the compiler vectorises.

use std::ops::Range;

use fastrand::Rng;
use quod_math::Interval;

use super::law::{Slice, unit};
use super::tape::{Op, Tape};
use super::{Binary, Comparison, Number, Unary};

pub const LANES: usize = 256;

pub struct Batch<'a> {
    tape: &'a Tape,
    /// One column a slot, in the table of its type.
    reals: Vec<Vec<f64>>,
    integers: Vec<Vec<i128>>,
    holds: Vec<bool>,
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
    /// Room for `lanes` points.
    pub fn new(tape: &'a Tape, lanes: usize) -> Batch<'a> {
        let lengths =
            |integer: bool| tape.is_integer.iter().map(move |&is| if is == integer { lanes } else { 0 });
        let reals = lengths(false).map(|length| vec![0.0; length]).collect();
        let integers = lengths(true).map(|length| vec![0; length]).collect();
        Batch { tape, reals, integers, holds: vec![false; lanes] }
    }

    /// The column of an integer variable, by its place in the clause.
    pub fn column(&mut self, variable: usize) -> &mut [i128] {
        &mut self.integers[variable]
    }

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
            let values = &mut self.reals[variable][lanes];
            values.fill_with(|| unit(random));
            slice.place(values);
        }
    }

    /// Whether the clause holds at each of the first `lanes` points.
    pub fn run(&mut self, lanes: usize) -> &[bool] {
        for (slot, op) in self.tape.ops.iter().enumerate().skip(self.tape.laws.len()) {
            let (reals, real_out) = self.reals.split_at_mut(slot);
            let (integers, integer_out) = self.integers.split_at_mut(slot);
            if self.tape.is_integer[slot] {
                integer_step(op, &mut integer_out[0][..lanes], integers, reals);
            } else {
                real_step(op, &mut real_out[0][..lanes], integers, reals);
            }
        }
        let out = &mut self.holds[..lanes];
        out.fill(true);
        for t in &self.tape.tests {
            if self.tape.is_integer[t.left] {
                test(out, &self.integers[t.left], t.comparison, &self.integers[t.right], t.holds);
            } else {
                test(out, &self.reals[t.left], t.comparison, &self.reals[t.right], t.holds);
            }
        }
        out
    }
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

fn real_step(op: &Op, out: &mut [f64], integers: &[Vec<i128>], reals: &[Vec<f64>]) {
    match *op {
        Op::Sum(ref parts, constant) => {
            out.fill(constant.real);
            for (a, factor) in parts {
                out.iter_mut().zip(&reals[*a]).for_each(|(out, a)| *out += a * factor.real);
            }
        }
        Op::Float(value) => out.fill(value),
        // The cheap operations get loops of their own, with no dispatch inside.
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
        Op::Convert(a, false) => {
            map(out, &integers[a], |a| i64::try_from(a).map_or_else(|_| a as f64, |a| a as f64))
        }
        _ => unreachable!("{op:?} does not give a real"),
    }
}
