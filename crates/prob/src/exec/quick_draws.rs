//! The draws of a sampled run, where their parameters are plain and valid. Each takes the same random bits as the
//! general code in `draws` does, and gives `None` where that has more to do.

use fastrand::Rng;
use quod_count::sampled::{Ball, Binary, Comparison, Unary};
use quod_ir::{Effect, Float};

use super::CHANCE_ERROR;
use crate::space::{TRIES_BY_REJECTION, ratio_of_uniforms};
use crate::value::Value;

const ZERO: Ball = Ball::exactly(0.0);

#[inline(always)]
fn expect(a: Ball, comparison: Comparison, b: Ball) -> Option<()> {
    a.compare(comparison, b)?.then_some(())
}

#[inline(always)]
fn toss(chance: Ball, random: &mut Rng) -> Option<bool> {
    Ball::unit(random.u64(..)).compare(Comparison::Less, chance)
}

/// In a program with no reals.
#[inline(always)]
pub fn flip_rounded(value: f64, random: &mut Rng) -> Option<bool> {
    (0.0..=1.0).contains(&value).then(|| toss(Ball { value, error: 2.0 * CHANCE_ERROR }, random))?
}

#[inline(always)]
pub fn flip_real(chance: Ball, random: &mut Rng) -> Option<bool> {
    expect(ZERO, Comparison::AtMost, chance)?;
    expect(chance, Comparison::AtMost, Ball::exactly(1.0))?;
    toss(chance, random)
}

pub fn pick_by_weight(mut weights: impl Iterator<Item = i64> + Clone, random: &mut Rng) -> Option<usize> {
    let total = weights.clone().try_fold(0, |sum, weight| (weight >= 0).then_some(sum + weight))?;
    let mut left = (total > 0).then(|| random.i64(0..total))?;
    weights.position(|weight| (left -= weight, left < 0).1)
}

/// A draw of a continuous law.
#[inline(always)]
pub fn draw_real(effect: Effect, parameters: &[Ball], random: &mut Rng) -> Option<Ball> {
    let (offset, scale, standard) = match (effect, parameters) {
        (Effect::Uniform, &[low, high]) => {
            expect(low, Comparison::AtMost, high)?;
            (low, high.binary(Binary::Subtract, low), Ball::unit(random.u64(..)))
        }
        (Effect::Normal, &[mean, deviation]) => {
            expect(ZERO, Comparison::AtMost, deviation)?;
            (mean, deviation, ratio_of_uniforms(random)?.0)
        }
        (Effect::Exponential, &[rate]) => {
            expect(ZERO, Comparison::Less, rate)?;
            let standard = Ball::unit(random.u64(..)).unary(Unary::Log).unary(Unary::Negate);
            return Some(standard.binary(Binary::Divide, rate));
        }
        (Effect::TruncatedNormal, &[mean, deviation, low, high]) => {
            expect(ZERO, Comparison::Less, deviation)?;
            expect(low, Comparison::Less, high)?;
            let ends =
                [low, high].map(|end| end.binary(Binary::Subtract, mean).binary(Binary::Divide, deviation));
            (mean, deviation, standard_between(ends, random)?)
        }
        _ => return None,
    };
    Some(scale.binary(Binary::Multiply, standard).binary(Binary::Add, offset))
}

fn standard_between([low, high]: [Ball; 2], random: &mut Rng) -> Option<Ball> {
    for _ in 0..TRIES_BY_REJECTION {
        let (drawn, _) = ratio_of_uniforms(random)?;
        if low.compare(Comparison::Less, drawn)? && drawn.compare(Comparison::Less, high)? {
            return Some(drawn);
        }
    }
    None
}

/// One of one or two parameters. It takes no random bits if it gives `None`.
#[inline(always)]
pub(super) fn quickly(effect: Effect, args: &[&Value], is_real: bool, random: &mut Rng) -> Option<Value> {
    let mut next = random.clone();
    let drawn = match (effect, args) {
        (Effect::UniformInt, [Value::Int(low), Value::Int(high)]) if low <= high => {
            Value::int(next.i64(low.small()?..=high.small()?))
        }
        (Effect::Flip, &[&Value::Float(Float(value))]) if !is_real => {
            Value::Bool(flip_rounded(value, &mut next)?)
        }
        _ if !is_real => return None,
        (Effect::Flip, [chance]) => Value::Bool(flip_real(chance.ball()?, &mut next)?),
        _ => {
            let parameters = [args[0].ball()?, args[args.len() - 1].ball()?];
            Value::near(draw_real(effect, &parameters[..args.len()], &mut next)?)
        }
    };
    *random = next;
    Some(drawn)
}
