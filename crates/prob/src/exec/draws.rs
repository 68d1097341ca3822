//! Draws, `assume` and `nondet`. A distribution's parameters may depend on earlier draws.

use fastrand::Rng;
use quod_count::Int;
use quod_count::sampled::{Binary, Comparison, Law, Linear, Number, Unary};
use quod_ir::{Arithmetic, Effect, Float, IntType, Op};
use quod_math::{Interval, Rational};

use super::reals::Function::{One, Two};
use super::{Executor, Menu, Mode, Pause, Step, integers};
use crate::space::Domain;
use crate::state::{Event, Outcome};
use crate::value::Value;

/// When draws are enumerated, one with more values than this stays symbolic.
const MOST_ENUMERATED: i64 = 256;
/// A range whose width is random is split into cases up to this many widths, and sampled beyond.
const MOST_WIDTHS: i64 = 1 << 14;
const MOST_OPTIONS: i64 = 1 << 16;

fn whole(number: i32) -> Value {
    Value::Decimal((Float(number.into()), Rational::from(number)).into())
}

/// A constant end of a range, rounded so that no draw lies beyond the number that it stands for.
fn inwards(end: &Value, step: fn(f64) -> f64) -> Option<f64> {
    let Value::Decimal(decimal) = end else { return end.as_float() };
    let nearest = decimal.1.to_f64().value();
    let is_exact = Rational::try_from(nearest).is_ok_and(|nearest| nearest == decimal.1);
    // A condition on the same number is rounded outward, so one step would not clear it.
    Some(if is_exact { nearest } else { (0..4).fold(nearest, |end, _| step(end)) })
}

/// The commonest draws of a sampled run, where their parameters are plain and valid.
#[inline(always)]
pub(super) fn quickly(effect: Effect, args: &[Value], random: &mut Rng) -> Option<Value> {
    Some(match (effect, args) {
        (Effect::Flip, &[Value::Float(Float(chance @ 0.0..=1.0))]) => Value::Bool(random.f64() < chance),
        (Effect::UniformInt, [Value::Int(low), Value::Int(high)]) if low <= high => {
            Value::int(random.i64(low.small()?..=high.small()?))
        }
        (Effect::Uniform, [Value::Float(low), Value::Float(high)]) if low.0 <= high.0 => {
            Value::float(low.0 + (high.0 - low.0) * random.f64())
        }
        (Effect::Normal, [Value::Float(mean), Value::Float(deviation)]) if deviation.0 >= 0.0 => {
            let Number::Real(standard) = Law::Normal(Interval::ALL).draw(random) else { return None };
            Value::float(mean.0 + deviation.0 * standard)
        }
        _ => return None,
    })
}

impl Executor<'_> {
    pub(super) fn effect(&mut self, effect: Effect, args: &[Value]) -> Step<Value> {
        let drawn = match effect {
            Effect::Assume if self.filled(args[0].clone())?.is_true() => return Ok(Value::Unit),
            Effect::Assume => return Err(Pause::Ended(Outcome::Rejected).into()),
            Effect::Nondet => Value::Bool(self.choose(Menu::Boolean)? == 1),
            Effect::NondetInt => self.nondet_int(&args[0], &args[1])?,
            Effect::UniformInt => self.uniform_int(&args[0], &args[1])?,
            Effect::Flip => self.flip(&args[0])?,
            Effect::Uniform => {
                self.expect(&args[0], Comparison::AtMost, &args[1], "`uniform` with `lo` above `hi`")?;
                let width = self.apply(Two(Binary::Subtract), &args[1], &args[0])?;
                let unit = self.unit();
                self.affine(&args[0], &width, &unit)?
            }
            Effect::Normal => {
                self.expect_sign(Comparison::AtMost, &args[1], "`normal` with a negative deviation")?;
                let standard = self.fresh(Domain::Normal(Float(f64::NEG_INFINITY), Float(f64::INFINITY)));
                self.affine(&args[0], &args[1], &standard)?
            }
            Effect::TruncatedNormal => self.truncated_normal(args)?,
            Effect::Exponential => {
                self.expect_sign(
                    Comparison::Less,
                    &args[0],
                    "`exponential` with a rate that is not positive",
                )?;
                let standard = self.fresh(Domain::Exponential);
                self.apply(Two(Binary::Divide), &standard, &args[0])?
            }
            _ => return Ok(self.task_effect(effect, args)),
        };
        self.state.clock = self.state.clock.wrapping_add(1);
        self.record(|| Event::Drawn(drawn.clone()));
        Ok(drawn)
    }

    fn expect(&mut self, a: &Value, comparison: Comparison, b: &Value, otherwise: &str) -> Step {
        let holds = if a.is_integer() {
            self.compare_integers(a, comparison, b)
        } else {
            self.compare_floats(a, comparison, b)
        };
        if holds? { Ok(()) } else { Err(self.lost(otherwise)) }
    }

    fn expect_sign(&mut self, comparison: Comparison, value: &Value, otherwise: &str) -> Step {
        if value.as_float().is_some_and(|value| comparison.test(0.0, value)) {
            return Ok(());
        }
        self.expect(&whole(0), comparison, value, otherwise)
    }

    fn affine(&mut self, offset: &Value, scale: &Value, standard: &Value) -> Step<Value> {
        let scaled = self.apply(Two(Binary::Multiply), scale, standard)?;
        self.apply(Two(Binary::Add), offset, &scaled)
    }

    fn unit(&mut self) -> Value {
        if let Mode::Sampled { random, .. } = &mut self.mode {
            return Value::float(random.f64());
        }
        self.fresh(Domain::Uniform(Rational::ZERO, Rational::ONE))
    }

    pub(super) fn fresh(&mut self, domain: Domain) -> Value {
        if matches!(&self.mode, Mode::Symbolic(solver) if solver.keeps_variables) {
            self.state.record(Event::Introduced(self.span(), domain.law()));
        }
        match &mut self.mode {
            Mode::Sampled { random, .. } => match domain.law().draw(random) {
                Number::Integer(value) => Value::int(value),
                Number::Real(value) => Value::float(value),
            },
            Mode::Symbolic(solver) => {
                let is_integer = matches!(domain, Domain::Integers(..));
                let variable = solver.new_variable(&mut self.state.space, domain);
                if is_integer { self.integer(Linear::of(variable)) } else { self.real(Linear::of(variable)) }
            }
        }
    }

    fn nondet_int(&mut self, low: &Value, high: &Value) -> Step<Value> {
        self.expect(low, Comparison::AtMost, high, "`nondetInt` with `lo` above `hi`")?;
        let span = self.integer_operation(
            Op::Arithmetic(Arithmetic::Subtract),
            &[high.clone(), low.clone()],
            IntType::Big,
        )?;
        let too_many = format!("`nondetInt` with more than {MOST_OPTIONS} values");
        self.expect(&span, Comparison::Less, &Value::int(MOST_OPTIONS), &too_many)?;
        let (low, span) = (self.concrete(&integers::form(low))?, self.concrete(&integers::form(&span))?);
        let [low, span] = [low, span].map(|int| int.small().expect("they are Ints"));
        Ok(Value::int(low + self.choose(Menu::Integers(low, span as usize + 1))? as i64))
    }

    fn uniform_int(&mut self, low: &Value, high: &Value) -> Step<Value> {
        self.expect(low, Comparison::AtMost, high, "`uniformInt` with `lo` above `hi`")?;
        let mut offset = integers::form(low);
        let span = integers::form(high).plus(&Int::from(-1), &offset);
        if !self.has_at_most(MOST_WIDTHS, &span) {
            let values = self.integer(span.shifted(&Int::ONE));
            let (values, unit) = (self.convert_integer(&values, false)?, self.unit());
            let scaled = self.apply(Two(Binary::Multiply), &values, &unit)?;
            let step = self.truncate(&scaled, IntType::I64)?;
            return Ok(self.integer(offset.plus(&Int::ONE, &integers::form(&step))));
        }
        let span = self.concrete(&span)?.small().expect("it is between two Ints");
        if let Some(step) = self.state.machine.picked.take() {
            return Ok(self.integer(offset.shifted(&Int::from(step as i64))));
        }
        if let Mode::Symbolic(solver) = &mut self.mode
            && span < MOST_ENUMERATED
        {
            solver.could_enumerate = true;
            if solver.enumerates {
                let step = self.pick(&vec![Rational::ONE / Rational::from(span + 1); span as usize + 1]);
                return Ok(self.integer(offset.shifted(&Int::from(step as i64))));
            }
        }
        let start = offset.as_constant().and_then(Int::small).unwrap_or(0);
        offset.constant = &offset.constant - start;
        let drawn = self.fresh(Domain::Integers(start, start + span));
        Ok(self.integer(offset.plus(&Int::ONE, &integers::form(&drawn))))
    }

    fn flip(&mut self, chance: &Value) -> Step<Value> {
        const OUT_OF_RANGE: &str = "`flip` with a probability outside 0 to 1";
        if let Some(answer) = self.state.machine.picked.take() {
            return Ok(Value::Bool(answer == 1));
        }
        if let (Mode::Sampled { random, .. }, Some(chance @ 0.0..=1.0)) = (&mut self.mode, chance.as_float())
        {
            return Ok(Value::Bool(random.f64() < chance));
        }
        if chance.as_float().is_some() && matches!(self.mode, Mode::Symbolic(_)) {
            let chance = self.real_form(chance).as_constant().cloned();
            let chance = chance.filter(|chance| (Rational::ZERO..=Rational::ONE).contains(chance));
            let chance = chance.ok_or_else(|| self.lost(OUT_OF_RANGE))?;
            return Ok(Value::Bool(self.pick(&[Rational::ONE - &chance, chance]) == 1));
        }
        self.expect_sign(Comparison::AtMost, chance, OUT_OF_RANGE)?;
        self.expect(chance, Comparison::AtMost, &whole(1), OUT_OF_RANGE)?;
        let (unit, before) = (self.unit(), self.spawned.len());
        let margin = self.real_form(&unit).plus(&Rational::NEG_ONE, &self.real_form(chance));
        // A retry would draw another variable, so a spawned state is told its answer. That takes a single split.
        let answer = self.real_test_at_once(margin, Comparison::Less)?;
        self.spawned[before..].iter_mut().for_each(|other| other.machine.picked = Some(usize::from(!answer)));
        Ok(Value::Bool(answer))
    }

    fn truncated_normal(&mut self, args: &[Value]) -> Step<Value> {
        let (mean, deviation) = (&args[0], &args[1]);
        self.expect_sign(
            Comparison::Less,
            deviation,
            "`truncatedNormal` with a deviation that is not positive",
        )?;
        self.expect(&args[2], Comparison::Less, &args[3], "`truncatedNormal` with `lo` not below `hi`")?;
        let mut standardised = |end| {
            let offset = self.apply(Two(Binary::Subtract), end, mean)?;
            self.apply(Two(Binary::Divide), &offset, deviation)
        };
        let (low, high) = (standardised(&args[2])?, standardised(&args[3])?);
        let standard =
            if let (Some(low), Some(high)) = (inwards(&low, f64::next_up), inwards(&high, f64::next_down)) {
                if Interval::new(low, high).abs().low > Law::FARTHEST_TRUNCATION || low >= high {
                    return Err(self.lost("`truncatedNormal` on a range with almost no probability"));
                }
                self.fresh(Domain::Normal(Float(low), Float(high)))
            } else {
                // An upper tail has no precision this way, so a range that may lie far out in one is not followed.
                self.expect(
                    &low,
                    Comparison::AtMost,
                    &whole(5),
                    "`truncatedNormal` on a random range far above its mean",
                )?;
                // Further out, both probabilities would round to 0.
                self.expect(
                    &whole(-30),
                    Comparison::AtMost,
                    &high,
                    "`truncatedNormal` on a random range far below its mean",
                )?;
                let (from, to) = (
                    self.apply(One(Unary::NormalCdf), &low, &low)?,
                    self.apply(One(Unary::NormalCdf), &high, &high)?,
                );
                let (width, unit) = (self.apply(Two(Binary::Subtract), &to, &from)?, self.unit());
                let at = self.affine(&from, &width, &unit)?;
                self.apply(One(Unary::NormalQuantile), &at, &at)?
            };
        self.affine(mean, deviation, &standard)
    }

    /// The operands from `first` up the stack are a weight and a value for each choice.
    pub(super) fn one_of(&mut self, first: usize) -> Step<Value> {
        let mut weights = vec![];
        for at in (first..self.state.machine.thread.stack.len()).step_by(2) {
            let weight = integers::form(&self.state.machine.thread.stack[at]);
            weights.push(self.concrete(&weight)?.small().expect("it is an Int"));
        }
        let total: i64 = weights.iter().sum();
        if total == 0 || weights.iter().any(|&weight| weight < 0) {
            return Err(self.lost("`oneOf` with a negative weight, or none above 0"));
        }
        let index = if let (Mode::Sampled { random, .. }, None) = (&mut self.mode, self.state.machine.picked)
        {
            let mut left = random.i64(0..total);
            weights.iter().position(|weight| (left -= weight, left < 0).1).expect("the weights add up")
        } else {
            self.pick(
                &weights
                    .iter()
                    .map(|&weight| Rational::from(weight) / Rational::from(total))
                    .collect::<Vec<_>>(),
            )
        };
        self.state.clock = self.state.clock.wrapping_add(1);
        self.record(|| Event::Picked(index));
        Ok(self.state.machine.thread.stack[first + 2 * index + 1].clone())
    }
}
