//! Draws, `assume` and `nondet`.

use quod_cfg::{Effect, Op, Operation};
use quod_math::Rational;
use smallvec::SmallVec;

use super::tables::REJECTED;
use super::{Chance, Domain, Instruction, Machine, Step, Stop, Value, floats};
use crate::exec::{CHANCE_ERROR, MOST_OPTIONS, Menu};
use crate::mass::float;
use crate::replay;
use crate::state::Stage;
use crate::words::signed;

impl<D: Domain> Machine<'_, D> {
    pub(super) fn effect(&mut self, instruction: &Instruction, effect: Effect) -> Step<Value> {
        if effect == Effect::Assume {
            let holds = self.holds(self.read(instruction.operands[0]))?;
            return if holds { Ok(Value::Int(0)) } else { Err(Stop::Ended(REJECTED)) };
        }
        let operands: SmallVec<[Value; 8]> =
            instruction.all.iter().map(|&operand| self.read(operand)).collect();
        let mut parameters = operands.iter().step_by(Self::stride(effect));
        if parameters.any(|value| value.is_symbol()) {
            D::compute(self, instruction, &operands)
        } else {
            self.draw(instruction, effect, &operands)
        }
    }

    /// The parameters of a draw are those of its operands whose places are multiples of this.
    pub fn stride(effect: Effect) -> usize {
        if effect == Effect::OneOf { 2 } else { 1 }
    }

    /// No parameter is a symbol. `exec` words what is wrong with impossible ones.
    pub fn draw(&mut self, instruction: &Instruction, effect: Effect, operands: &[Value]) -> Step<Value> {
        let bits = instruction.calculation.from;
        let whole = |at: usize| match operands[at] {
            Value::Int(word) => Ok(signed(word.into(), bits) as i64),
            _ => Err(Stop::Unfit),
        };
        let mut options = SmallVec::<[(u32, Chance, Value); 4]>::new();
        match effect {
            Effect::UniformInt if whole(0)? <= whole(1)? => {
                return D::uniform(self, whole(0)?, whole(1)?, bits);
            }
            Effect::Nondet | Effect::NondetInt if self.run.stage != Stage::Body => return Err(Stop::Unfit),
            Effect::Nondet => return D::choose(self, Menu::Boolean).map(|option| Value::Int(option.into())),
            Effect::NondetInt if let span @ 0..MOST_OPTIONS = whole(1)? - whole(0)? => {
                let option = D::choose(self, Menu::Integers(whole(0)?, span as usize + 1))?;
                return Ok(Value::Int((whole(0)? + i64::from(option)) as u32 as u64));
            }
            Effect::Flip => {
                let chances = (0..).zip(self.chances(operands[0], bits)?);
                options.extend(
                    chances.filter_map(|(side, chance)| Some((side, chance?, Value::Int(side.into())))),
                );
            }
            Effect::OneOf => {
                let weight = |at| u128::try_from(whole(at)?).map_err(|_| Stop::Unfit);
                let total = (0..operands.len()).step_by(2).map(weight).sum::<Step<u128>>()?;
                for at in (0..operands.len()).step_by(2).filter(|&at| weight(at) != Ok(0)) {
                    options.push((at as u32 / 2, self.tables.ratio(weight(at)?, total), operands[at + 1]));
                }
            }
            _ => {}
        }
        if options.is_empty() { Err(Stop::Unfit) } else { D::pick(self, &options) }
    }

    fn chances(&mut self, chance: Value, bits: u8) -> Step<[Option<Chance>; 2]> {
        if let Some(&known) = self.tables.flips.get(&chance) {
            return Ok(known);
        }
        let near = floats::float(self.tables.bits(chance).ok_or(Stop::Unfit)?, bits);
        let exact = match chance {
            Value::Decimal { id, .. }
                if let (_, exact) = &self.tables.decimals[id as usize]
                    && (float(exact) - near).abs() <= CHANCE_ERROR =>
            {
                exact.clone()
            }
            _ => {
                self.tables.is_rounded = true;
                Rational::try_from(near).map_err(|_| Stop::Unfit)?
            }
        };
        if !(Rational::ZERO..=Rational::ONE).contains(&exact) {
            return Err(Stop::Unfit);
        }
        let both =
            [Rational::ONE - &exact, exact].map(|side| (!side.is_zero()).then(|| self.tables.chance(side)));
        self.tables.flips.insert(chance, both);
        Ok(both)
    }
}

/// An integer or a boolean as an example has it.
pub fn drawn(value: i64, bits: u8) -> replay::Step {
    replay::Step::Drawn(if bits == 1 {
        quod_cfg::Value::Bool(value != 0)
    } else {
        quod_cfg::Value::int(value)
    })
}

/// The option of a `flip` or a `oneOf` as an example has it.
pub fn picked(instruction: &Instruction, place: u32) -> replay::Step {
    match instruction.source.operation {
        Operation::Op(Op::Effect(Effect::OneOf)) => replay::Step::Picked(place as usize),
        _ => drawn(place.into(), 1),
    }
}
