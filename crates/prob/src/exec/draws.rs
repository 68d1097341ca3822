//! Draws, `assume` and `nondet`. A distribution's parameters may depend on earlier draws.

use quod_count::sampled::{Binary, Comparison, Law, Linear, Unary};
use quod_ir::{Arithmetic, Effect, Float, IntType, Op};
use quod_math::{Int, Rational};

use super::quick_draws::{flip_rounded, pick_by_weight};
use super::reals::Function::{One, Two};
use super::{Executor, Menu, Mode, Pause, Step, integers};
use crate::mass::float;
use crate::space::{Domain, Drawn, TRIES_BY_REJECTION};
use crate::state::{Event, Outcome};
use crate::value::Value;

/// When draws are enumerated, one with more values than this stays symbolic.
const MOST_ENUMERATED: i64 = 256;
/// A range whose width is random is split into cases up to this many widths, and sampled beyond.
const MOST_WIDTHS: i64 = 1 << 14;
pub const MOST_OPTIONS: i64 = 1 << 16;
const FAR_RANGE: &str = "`truncatedNormal` on a range too far from its mean";
const TOO_WIDE: &str = "a range whose ends are random holds 2^63 values or more";
const OUT_OF_RANGE: &str = "`flip` with a probability outside 0 to 1";

pub(super) fn whole(number: i32) -> Value {
    Value::Decimal((Float(number.into()), Rational::from(number)).into())
}

/// In a program with no reals, a chance stands for its fraction if its double is this close to that.
pub const CHANCE_ERROR: f64 = 1e-12;

/// A constant end of a range, which is `Some(None)` if it is infinite.
fn constant_end(end: &Value) -> Option<Option<Rational>> {
    match end {
        Value::Decimal(decimal) => Some(Some(decimal.1.clone())),
        Value::Float(float) => float.0.is_infinite().then_some(None),
        _ => None,
    }
}

impl Executor<'_> {
    pub(super) fn effect(&mut self, effect: Effect, args: &[Value]) -> Step<Value> {
        let drawn = match effect {
            Effect::Assume if self.filled(args[0].clone())?.is_true() => return Ok(Value::Unit),
            Effect::Assume => return Err(Pause::Ended(Outcome::Rejected).into()),
            _ if let Some(drawn) = self.scripted_draw(effect, args)? => drawn,
            Effect::Nondet => Value::Bool(self.choose(Menu::Boolean)? == 1),
            Effect::NondetInt => self.nondet_int(&args[0], &args[1])?,
            Effect::UniformInt => self.uniform_int(&args[0], &args[1])?,
            Effect::Flip => self.flip(&args[0])?,
            Effect::Uniform => {
                self.expect(&args[0], Comparison::AtMost, &args[1], "`uniform` with `lo` above `hi`")?;
                let width = self.apply(Two(Binary::Subtract), &args[1], &args[0])?;
                let unit = self.unit()?;
                self.affine(&args[0], &width, &unit)?
            }
            Effect::Normal => {
                self.expect_sign(Comparison::AtMost, &args[1], "`normal` with a negative deviation")?;
                let standard = self.fresh(Domain::Normal(None, None))?;
                self.affine(&args[0], &args[1], &standard)?
            }
            Effect::TruncatedNormal => self.truncated_normal(args)?,
            Effect::Exponential => {
                self.expect_sign(
                    Comparison::Less,
                    &args[0],
                    "`exponential` with a rate that is not positive",
                )?;
                let standard = self.fresh(Domain::Exponential)?;
                self.apply(Two(Binary::Divide), &standard, &args[0])?
            }
            _ => return Ok(self.task_effect(effect, args)),
        };
        self.state.clock = self.state.clock.wrapping_add(1);
        self.record(|| Event::Drawn(drawn.clone()));
        Ok(drawn)
    }

    pub(super) fn expect(&mut self, a: &Value, comparison: Comparison, b: &Value, otherwise: &str) -> Step {
        let holds = if a.is_integer() {
            self.compare_integers(a, comparison, b)
        } else {
            self.compare_floats(a, comparison, b)
        };
        if holds? { Ok(()) } else { Err(self.lost(otherwise)) }
    }

    fn expect_sign(&mut self, comparison: Comparison, value: &Value, otherwise: &str) -> Step {
        self.expect(&whole(0), comparison, value, otherwise)
    }

    fn affine(&mut self, offset: &Value, scale: &Value, standard: &Value) -> Step<Value> {
        let scaled = self.apply(Two(Binary::Multiply), scale, standard)?;
        self.apply(Two(Binary::Add), offset, &scaled)
    }

    fn unit(&mut self) -> Step<Value> {
        self.fresh(Domain::Uniform(Rational::ZERO, Rational::ONE))
    }

    pub(super) fn fresh(&mut self, domain: Domain) -> Step<Value> {
        if matches!(&self.mode, Mode::Symbolic(solver) if solver.keeps_variables) {
            self.state.record(Event::Introduced(self.span(), domain.law()));
        }
        match &mut self.mode {
            Mode::Sampled { random, precision, .. } => {
                let drawn = domain.draw(random, *precision).map(|drawn| match drawn {
                    Drawn::Integer(value) => Value::int(value),
                    Drawn::Real(value) => Value::enclosed(value, *precision),
                });
                self.known(drawn)
            }
            Mode::Symbolic(solver) => {
                let is_integer = matches!(domain, Domain::Integers(..));
                let term = solver.new_variable(&mut self.state.space, domain);
                Ok(if is_integer { self.integer(Linear::of(term)) } else { self.real(Linear::of(term)) })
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
            // The step is truncated to 64 signed bits.
            self.expect(&values, Comparison::AtMost, &Value::int(i64::MAX), TOO_WIDE)?;
            let (values, unit) = (self.convert_integer(&values, false)?, self.unit()?);
            let scaled = self.apply(Two(Binary::Multiply), &values, &unit)?;
            let step = self.truncate(&scaled, IntType::I64)?;
            return Ok(self.integer(offset.plus(&Int::ONE, &integers::form(&step))));
        }
        let span = self.concrete(&span)?;
        if let (None, Value::Int(low), Value::Int(high)) = (span.small(), low, high) {
            let [low, high] = [low, high].map(|end| end.small().expect("it has 64 bits"));
            return self.fresh(Domain::Integers(low, high));
        }
        let span = span.small().ok_or_else(|| self.lost(TOO_WIDE))?;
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
        let drawn = self.fresh(Domain::Integers(start, start + span))?;
        Ok(self.integer(offset.plus(&Int::ONE, &integers::form(&drawn))))
    }

    fn flip(&mut self, chance: &Value) -> Step<Value> {
        if let Some(answer) = self.state.machine.picked.take() {
            return Ok(Value::Bool(answer == 1));
        }
        let is_sampled = matches!(self.mode, Mode::Sampled { .. });
        if !self.model.is_real
            && let Some(value) = chance.as_float()
        {
            if let Mode::Sampled { random, .. } = &mut self.mode
                && (0.0..=1.0).contains(&value)
            {
                let answer = flip_rounded(value, random);
                return self.known(answer).map(Value::Bool);
            }
            if is_sampled {
                return Err(self.lost(OUT_OF_RANGE));
            }
            // A sampled run has only the double, and must be a run of the same program.
            let is_close =
                matches!(chance, Value::Decimal(both) if (float(&both.1) - value).abs() <= CHANCE_ERROR);
            let chance = self.real_form(&if is_close { chance.clone() } else { Value::float(value) });
            return self.weighted(chance.as_constant());
        }
        if !is_sampled && let Value::Decimal(decimal) = chance {
            return self.weighted(Some(&decimal.1));
        }
        self.expect_sign(Comparison::AtMost, chance, OUT_OF_RANGE)?;
        self.expect(chance, Comparison::AtMost, &whole(1), OUT_OF_RANGE)?;
        let (unit, before) = (self.unit()?, self.spawned.len());
        if is_sampled {
            return self.compare_floats(&unit, Comparison::Less, chance).map(Value::Bool);
        }
        let margin = self.real_form(&unit).plus(&Rational::NEG_ONE, &self.real_form(chance));
        // A retry would draw another variable, so a spawned state is told its answer. That takes a single split.
        let answer = self.real_test_at_once(margin, Comparison::Less)?;
        self.spawned[before..].iter_mut().for_each(|other| other.machine.picked = Some(usize::from(!answer)));
        Ok(Value::Bool(answer))
    }

    fn weighted(&mut self, chance: Option<&Rational>) -> Step<Value> {
        let chance = chance.filter(|chance| (Rational::ZERO..=Rational::ONE).contains(chance));
        let chance = chance.ok_or_else(|| self.lost(OUT_OF_RANGE))?;
        Ok(Value::Bool(self.pick(&[Rational::ONE - chance, chance.clone()]) == 1))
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
        let standard = match (&self.mode, constant_end(&low), constant_end(&high)) {
            (Mode::Symbolic(_), Some(low), Some(high)) => {
                let domain = Domain::Normal(low, high);
                if !matches!(domain.law(), Law::Normal(ends) if ends.outer.abs().low < Law::FARTHEST) {
                    return Err(self.lost(FAR_RANGE));
                }
                self.fresh(domain)?
            }
            _ => self.standard_between(low, high)?,
        };
        self.affine(mean, deviation, &standard)
    }

    /// A standard normal between ends that are random, or irrational, or those of a sampled run.
    fn standard_between(&mut self, low: Value, high: Value) -> Step<Value> {
        for _ in 0..if self.sampled_precision().is_some() { TRIES_BY_REJECTION } else { 0 } {
            let drawn = self.fresh(Domain::Normal(None, None))?;
            if self.compare_floats(&low, Comparison::Less, &drawn)?
                && self.compare_floats(&drawn, Comparison::Less, &high)?
            {
                return Ok(drawn);
            }
        }
        // Only the lower tail has precision, so an upper one is mirrored.
        let is_mirrored = self.compare_floats(&whole(5), Comparison::Less, &low)?;
        let mirror = |this: &mut Self, value: &Value| match is_mirrored {
            true => this.apply(One(Unary::Negate), value, value),
            false => Ok(value.clone()),
        };
        let (low, high) = if is_mirrored { (high, low) } else { (low, high) };
        let (low, high) = (mirror(self, &low)?, mirror(self, &high)?);
        // Further out, both probabilities would underflow.
        self.expect(&whole(-30), Comparison::AtMost, &high, FAR_RANGE)?;
        let (from, to) = (
            self.apply(One(Unary::NormalCdf), &low, &low)?,
            self.apply(One(Unary::NormalCdf), &high, &high)?,
        );
        let (width, unit) = (self.apply(Two(Binary::Subtract), &to, &from)?, self.unit()?);
        let at = self.affine(&from, &width, &unit)?;
        let drawn = self.apply(One(Unary::NormalQuantile), &at, &at)?;
        mirror(self, &drawn)
    }

    /// The operands are a weight and a value for each choice.
    pub(super) fn one_of(&mut self, operands: &[Value]) -> Step<Value> {
        let mut weights = vec![];
        for weight in operands.iter().step_by(2).map(integers::form) {
            weights.push(self.concrete(&weight)?.small().expect("it is an Int"));
        }
        let total: i64 = weights.iter().sum();
        if total == 0 || weights.iter().any(|&weight| weight < 0) {
            return Err(self.lost("`oneOf` with a negative weight, or none above 0"));
        }
        let index = if let Some(index) = self.scripted_pick()? {
            self.fits(weights.get(index).is_some_and(|&weight| weight > 0)).map(|()| index)?
        } else if let (Mode::Sampled { random, .. }, None) = (&mut self.mode, self.state.machine.picked) {
            pick_by_weight(weights.iter().copied(), random).expect("the weights are valid")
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
        Ok(operands[2 * index + 1].clone())
    }
}
