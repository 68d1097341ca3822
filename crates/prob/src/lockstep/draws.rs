//! Draws, each from its lane's own random bits.

use quod_cfg::Effect;

use super::column::{lanes, those};
use super::{Machine, Turn};
use crate::discrete::{bits_of, float_of};
use crate::exec::{draw_real, flip_real, flip_rounded, pick_by_weight};
use crate::words::{low_bits, signed};

impl Machine<'_> {
    pub(super) fn draw(&mut self, turn: Turn, effect: Effect) {
        let (mask, result) = (self.keep(turn, turn.numeric()), turn.result());
        let (random, bits, is_real) = (&mut self.random, bits_of(turn.step.from), self.model.is_real);
        let whole = |at: usize, lane| signed(turn.operand(at).word(lane).into(), bits) as i64;
        macro_rules! reals {
            ($effect:expr, $count:literal) => {{
                let columns: [_; $count] = std::array::from_fn(|at| turn.operand(at));
                result.compute(mask, |lane| {
                    let drawn = draw_real($effect, &columns.map(|it| it.ball(lane)), &mut random[lane])?;
                    result.extras[lane].set(drawn.error.to_bits());
                    Some(drawn.value.to_bits())
                })
            }};
        }
        let (missed, work) = match effect {
            Effect::UniformInt => {
                let drawn = |lane: usize| {
                    let (low, high) = (whole(0, lane), whole(1, lane));
                    (low <= high).then(|| low_bits(random[lane].i64(low..=high) as u128, bits) as u64)
                };
                (result.compute(mask, drawn), 3)
            }
            Effect::Flip => {
                let mut drawn = |lane: usize| match is_real {
                    true => flip_real(turn.operand(0).ball(lane), &mut random[lane]),
                    false => {
                        flip_rounded(float_of(turn.operand(0).word(lane).into(), bits), &mut random[lane])
                    }
                };
                (result.compute(mask, |lane| drawn(lane).map(u64::from)), 3)
            }
            Effect::Uniform => (reals!(Effect::Uniform, 2), 6),
            Effect::Normal => (reals!(Effect::Normal, 2), 16),
            Effect::Exponential => (reals!(Effect::Exponential, 1), 12),
            Effect::TruncatedNormal => (reals!(Effect::TruncatedNormal, 4), 40),
            Effect::OneOf => {
                let options = turn.step.operands.len() / 2;
                let missed = those(mask, |lane| {
                    let weights = (0..options).map(|option| whole(2 * option, lane));
                    let picked = pick_by_weight(weights, &mut random[lane]);
                    picked
                        .map(|option| result.set_pair(lane, turn.operand(2 * option + 1).pair(lane)))
                        .is_none()
                });
                result.mark(mask, mask, 0);
                (missed, 4 * options)
            }
            _ => (mask, 0),
        };
        self.work += (work * lanes(mask).count()) as u64;
        self.drop(missed);
    }
}
