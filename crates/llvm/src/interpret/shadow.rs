//! Which bits of a result are undefined, when some of its operands' are (after Seward and Nethercote, USENIX 2005).

use dashu::integer::UBig;

use super::Value;
use super::value::{Partial, ones, without};
use crate::op::{Binary, Flags, Op, Orders, Sign};
use crate::semantics::integer;

/// `width` is that of the first operand, and `to` that of the result. Flags are passed over, since the undefined
/// bits could be ones that keep them.
pub fn operate(op: &Op, operands: &[Partial], width: u32, to: u32) -> Value {
    let (a, b) = (&operands[0], &operands[operands.len().min(2) - 1]);
    let apply = |operands: &[UBig]| integer::operate(op, Flags::NONE, operands, width, to);
    let (either, all) = (&a.undefined | &b.undefined, ones(to.into()));
    // The bits that are 1, or could be.
    let maybe = |partial: &Partial| &partial.bits | &partial.undefined;
    let undefined = match op {
        Op::Binary(Binary::And) => either & maybe(a) & maybe(b),
        Op::Binary(Binary::Or) => without(&either, &(&a.bits | &b.bits)),
        Op::Binary(Binary::Xor) => either,
        Op::Binary(Binary::Mul) if maybe(a).is_zero() || maybe(b).is_zero() => UBig::ZERO,
        // A carry only goes up.
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => {
            without(&all, &ones(either.trailing_zeros().unwrap_or(0) as u64))
        }
        // These only move bits, so they move the mask likewise.
        Op::Trunc | Op::ZExt | Op::SExt | Op::Resize | Op::ByteSwap | Op::BitReverse => {
            apply(std::slice::from_ref(&a.undefined)).unwrap_or(all)
        }
        Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr) if b.undefined.is_zero() => {
            apply(&[a.undefined.clone(), b.bits.clone()]).unwrap_or(all)
        }
        Op::FunnelLeft | Op::FunnelRight if operands[2].undefined.is_zero() => {
            apply(&[a.undefined.clone(), b.undefined.clone(), operands[2].bits.clone()]).unwrap_or(all)
        }
        Op::ICmp(sign, orders) => UBig::from(!is_settled(*sign, *orders, a, b, width)),
        _ => return Value::undefined(to.into()),
    };
    match apply(&operands.iter().map(|partial| partial.bits.clone()).collect::<Vec<_>>()) {
        Some(bits) => Partial { bits, undefined }.into(),
        None => Value::Poison,
    }
}

/// Whether the comparison comes out the same, whatever the undefined bits are.
fn is_settled(sign: Sign, orders: Orders, a: &Partial, b: &Partial, width: u32) -> bool {
    let flip = UBig::from(sign == Sign::Signed) << (width as usize - 1);
    let least = |partial: &Partial| without(&(&partial.bits ^ &flip), &partial.undefined);
    let greatest = |partial: &Partial| least(partial) | &partial.undefined;
    let can_be_equal = without(&(&a.bits ^ &b.bits), &(&a.undefined | &b.undefined)).is_zero();
    let cases = [
        (can_be_equal, Orders::EQUAL),
        (least(a) < greatest(b), Orders::LESS),
        (greatest(a) > least(b), Orders::GREATER),
    ];
    let possible: u8 = cases.into_iter().filter(|case| case.0).map(|case| case.1).sum();
    possible & orders.0 == 0 || possible & !orders.0 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_that_is_called_defined_is_the_same_for_every_filling() {
        let (mut rng, mut defined_results) = (fastrand::Rng::with_seed(3), 0);
        let binaries =
            Binary::NAMED.map(|named| Op::Binary(named.1)).into_iter().filter(|op| !op.has_effect());
        let comparisons = Orders::ICMP.map(|(_, (sign, orders))| Op::ICmp(sign, orders));
        let ops: Vec<Op> = binaries.chain(comparisons).chain([Op::Trunc, Op::SExt, Op::BitReverse]).collect();
        for _ in 0..20_000 {
            let op = rng.choice(&ops).unwrap();
            let to = match op {
                Op::ICmp(..) => 1,
                Op::Trunc => 2,
                Op::SExt => 6,
                _ => 4,
            };
            let masks = [rng.u8(1..16), rng.u8(..16) * u8::from(rng.bool())];
            let bits = masks.map(|mask| rng.u8(..16) & !mask);
            let operands =
                [0, 1].map(|side| Partial { bits: bits[side].into(), undefined: masks[side].into() });
            let Some(result) = operate(op, &operands, 4, to).partial() else { continue };
            defined_results += u32::from(result.undefined.is_zero());
            for filling in 0..=255u8 {
                let filled =
                    [bits[0] | filling & masks[0], bits[1] | filling >> 4 & masks[1]].map(UBig::from);
                let found = integer::operate(op, Flags::NONE, &filled, 4, to);
                assert!(
                    found.is_none_or(|found| without(&found, &result.undefined) == result.bits),
                    "{op:?} {operands:?}"
                );
            }
        }
        assert!(defined_results > 2000);
    }
}
