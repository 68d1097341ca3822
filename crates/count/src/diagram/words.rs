//! The circuits for arithmetic on integers whose bits are diagrams. The operands of each have one width.

use super::{Bit, Diagrams};
use crate::Stop;

/// The lowest bit first.
pub type Word = Vec<Bit>;

type Built<T> = Result<T, Stop>;

impl Diagrams {
    /// The low `width` bits of a number.
    pub fn constant(bits: u128, width: usize) -> Word {
        (0..width).map(|at| Bit::constant(bits.unbounded_shr(at as u32) & 1 == 1)).collect()
    }

    /// Cut, or extended by zeros or by its sign.
    pub fn resized(word: &[Bit], width: usize, is_signed: bool) -> Word {
        let filler = word.last().copied().filter(|_| is_signed).unwrap_or(Bit::FALSE);
        word.iter().copied().chain(std::iter::repeat(filler)).take(width).collect()
    }

    /// Combines two words bit by bit.
    pub fn bitwise(
        &mut self,
        a: &[Bit],
        b: &[Bit],
        op: fn(&mut Diagrams, Bit, Bit) -> Built<Bit>,
    ) -> Built<Word> {
        a.iter().zip(b).map(|(&a, &b)| op(self, a, b)).collect()
    }

    /// One word or the other, by a condition.
    pub fn select(&mut self, condition: Bit, yes: &[Bit], no: &[Bit]) -> Built<Word> {
        yes.iter().zip(no).map(|(&yes, &no)| self.choose(condition, yes, no)).collect()
    }

    /// The sum with a carry in, which wraps.
    pub fn add(&mut self, a: &[Bit], b: &[Bit], mut carry: Bit) -> Built<Word> {
        let mut sum = Vec::with_capacity(a.len());
        for (&x, &y) in a.iter().zip(b) {
            let differ = self.xor(x, y)?;
            sum.push(self.xor(differ, carry)?);
            if sum.len() < a.len() {
                carry = self.choose(differ, carry, x)?;
            }
        }
        Ok(sum)
    }

    /// The difference, which wraps.
    pub fn subtract(&mut self, a: &[Bit], b: &[Bit]) -> Built<Word> {
        self.add(a, &b.iter().map(|&bit| !bit).collect::<Word>(), Bit::TRUE)
    }

    /// The word, or its two's complement where the condition holds.
    pub fn negate_if(&mut self, condition: Bit, word: &[Bit]) -> Built<Word> {
        let (mut is_flipped, mut result) = (Bit::FALSE, vec![]);
        for &bit in word {
            result.push(self.xor(bit, is_flipped)?);
            is_flipped = self.choose(bit, condition, is_flipped)?;
        }
        Ok(result)
    }

    /// The product, which wraps.
    pub fn multiply(&mut self, a: &[Bit], b: &[Bit]) -> Built<Word> {
        let varying = |word: &[Bit]| word.iter().filter(|bit| bit.as_constant().is_none()).count();
        let (a, b) = if varying(a) < varying(b) { (b, a) } else { (a, b) };
        if b.last() == Some(&Bit::TRUE) && varying(b) == 0 {
            // A small negative constant has many ones.
            let size = self.negate_if(Bit::TRUE, b)?;
            if size.last() == Some(&Bit::FALSE) {
                return self.multiply(a, &size).and_then(|product| self.negate_if(Bit::TRUE, &product));
            }
        }
        let mut product = vec![Bit::FALSE; a.len()];
        for (shift, &bit) in b.iter().enumerate().filter(|it| *it.1 != Bit::FALSE) {
            let row = self.bitwise(a, &vec![bit; a.len() - shift], Diagrams::and)?;
            let upper = self.add(&product[shift..], &row, Bit::FALSE)?;
            product[shift..].copy_from_slice(&upper);
        }
        Ok(product)
    }

    /// The quotient and the remainder of natural numbers, by restoring division.
    pub fn divide(&mut self, a: &[Bit], b: &[Bit]) -> Built<[Word; 2]> {
        let used = b.iter().rposition(|&bit| bit != Bit::FALSE).map_or(1, |last| last + 1);
        let divisor = Diagrams::resized(&b[..used], used + 1, false);
        let (mut quotient, mut rest) = (vec![Bit::FALSE; a.len()], vec![Bit::FALSE; used]);
        for at in (0..a.len()).rev() {
            rest.insert(0, a[at]);
            quotient[at] = !self.less(&rest, &divisor, false)?;
            if quotient[at] != Bit::FALSE {
                let less = self.subtract(&rest[..used], &divisor[..used])?;
                rest = self.select(quotient[at], &less, &rest)?;
            }
            rest.truncate(used);
        }
        Ok([quotient, Diagrams::resized(&rest, a.len(), false)])
    }

    /// Whether `a < b`.
    pub fn less(&mut self, a: &[Bit], b: &[Bit], is_signed: bool) -> Built<Bit> {
        let mut less = Bit::FALSE;
        for (at, (&x, &y)) in a.iter().zip(b).enumerate() {
            let differ = self.xor(x, y)?;
            less = self.choose(differ, if is_signed && at + 1 == a.len() { x } else { y }, less)?;
        }
        Ok(less)
    }

    /// Whether some bit is set.
    pub fn any(&mut self, bits: &[Bit]) -> Built<Bit> {
        if bits.contains(&Bit::TRUE) {
            return Ok(Bit::TRUE);
        }
        bits.iter().try_fold(Bit::FALSE, |any, &bit| self.or(any, bit))
    }

    /// Whether the words differ.
    pub fn differ(&mut self, a: &[Bit], b: &[Bit]) -> Built<Bit> {
        self.bitwise(a, b, Diagrams::xor).and_then(|differences| self.any(&differences))
    }

    /// Towards the lowest bit, with the `filler` coming in.
    pub fn shift_down(&mut self, word: &[Bit], distance: &[Bit], filler: Bit) -> Built<Word> {
        let mut word = word.to_vec();
        for (power, &bit) in distance.iter().enumerate().filter(|it| *it.1 != Bit::FALSE) {
            let moved =
                (0..word.len()).map(|at| word.get(at + (1 << power.min(16))).copied().unwrap_or(filler));
            word = self.select(bit, &moved.collect::<Word>(), &word)?;
        }
        Ok(word)
    }

    /// The number of bits that are set.
    pub fn ones(&mut self, word: &[Bit]) -> Built<Word> {
        let mut count = vec![Bit::FALSE; word.len()];
        for &bit in word {
            let mut carry = bit;
            for digit in &mut count {
                (*digit, carry) = (self.xor(*digit, carry)?, self.and(*digit, carry)?);
            }
        }
        Ok(count)
    }

    /// The number of zeros below the lowest set bit, or the width if there is none.
    pub fn trailing_zeros(&mut self, word: &[Bit]) -> Built<Word> {
        let number = |at: usize| Diagrams::constant(at as u128, word.len());
        (0..word.len())
            .rev()
            .try_fold(number(word.len()), |later, at| self.select(word[at], &number(at), &later))
    }
}
