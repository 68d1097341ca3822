//! What one slot holds in each of the runs. A run is a lane, and a set of lanes is a mask.

use std::cell::Cell;

use quod_count::sampled::Ball;

pub const LANES: usize = 64;
pub type Mask = u64;

#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lanes of a mask that pass a test.
#[inline(always)]
pub fn those(mask: Mask, mut test: impl FnMut(usize) -> bool) -> Mask {
    lanes(mask).fold(0, |passed, lane| passed | Mask::from(test(lane)) << lane)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    /// An integer with zeros above its bits, the bits of a float, a ball, or a reference of Scala's.
    Number([u64; 2]),
    /// An object in the upper half, and a signed offset in the lower.
    Address(u64),
    /// Bytes that make no number, with their tags as in memory.
    Bytes { word: u64, tags: u64 },
}

impl Value {
    pub const UNDEFINED: Value = Value::Bytes { word: 0, tags: 0 };
    /// A constant that a lane cannot hold. A run that uses it is dropped.
    pub const UNKNOWN: Value = Value::Bytes { word: 0, tags: u64::MAX };

    pub fn integer(bits: u128) -> Value {
        Value::Number([bits as u64, (bits >> 64) as u64])
    }

    pub fn ball(ball: Ball) -> Value {
        Value::Number([ball.value.to_bits(), ball.error.to_bits()])
    }

    pub fn address(object: u32, offset: i64) -> Option<Value> {
        Some(Value::Address(u64::from(object) << 32 | u64::from(i32::try_from(offset).ok()? as u32)))
    }

    pub fn is_undefined(self) -> bool {
        matches!(self, Value::Bytes { tags: 0, .. })
    }
}

/// The object and the offset of an address.
#[inline(always)]
pub fn parts(address: u64) -> (u32, i64) {
    ((address >> 32) as u32, (address as i32).into())
}

/// It has cells because an instruction may write a slot that it reads.
pub struct Column {
    numbers: Cell<Mask>,
    addresses: Cell<Mask>,
    pub words: [Cell<u64>; LANES],
    /// The second word of a ball or of a wide integer, or the tags of bytes. For any other value it means nothing.
    pub extras: [Cell<u64>; LANES],
}

impl Default for Column {
    fn default() -> Column {
        let zeros = || [const { Cell::new(0) }; LANES];
        Column { numbers: Cell::new(0), addresses: Cell::new(0), words: zeros(), extras: zeros() }
    }
}

impl Column {
    #[inline(always)]
    pub fn numbers(&self) -> Mask {
        self.numbers.get()
    }

    #[inline(always)]
    pub fn addresses(&self) -> Mask {
        self.addresses.get()
    }

    /// Says which of some lanes have been given numbers, and which addresses.
    #[inline(always)]
    pub fn mark(&self, mask: Mask, numbers: Mask, addresses: Mask) {
        self.numbers.set(self.numbers() & !mask | numbers & mask);
        self.addresses.set(self.addresses() & !mask | addresses & mask);
    }

    #[inline(always)]
    pub fn word(&self, lane: usize) -> u64 {
        self.words[lane].get()
    }

    #[inline(always)]
    pub fn pair(&self, lane: usize) -> [u64; 2] {
        [self.word(lane), self.extras[lane].get()]
    }

    #[inline(always)]
    pub fn set_pair(&self, lane: usize, [word, extra]: [u64; 2]) {
        self.words[lane].set(word);
        self.extras[lane].set(extra);
    }

    #[inline(always)]
    pub fn ball(&self, lane: usize) -> Ball {
        let [value, error] = self.pair(lane).map(f64::from_bits);
        Ball { value, error }
    }

    #[inline(always)]
    pub fn set_ball(&self, lane: usize, ball: Ball) {
        self.set_pair(lane, [ball.value, ball.error].map(f64::to_bits));
    }

    /// Of an integer of so many bits.
    #[inline(always)]
    pub fn bits(&self, lane: usize, width: u8) -> u128 {
        let [low, high] = self.pair(lane).map(u128::from);
        if width > 64 { high << 64 | low } else { low }
    }

    /// The lanes of a mask whose booleans are true.
    #[inline(always)]
    pub fn holding(&self, mask: Mask) -> Mask {
        those(mask, |lane| self.word(lane) != 0)
    }

    pub fn get(&self, lane: usize) -> Value {
        match self.pair(lane) {
            pair if self.numbers() >> lane & 1 == 1 => Value::Number(pair),
            [word, _] if self.addresses() >> lane & 1 == 1 => Value::Address(word),
            [word, tags] => Value::Bytes { word, tags },
        }
    }

    pub fn fill(&self, mask: Mask, value: Value) {
        let (pair, numbers, addresses) = match value {
            Value::Number(pair) => (pair, mask, 0),
            Value::Address(word) => ([word, 0], 0, mask),
            Value::Bytes { word, tags } => ([word, tags], 0, 0),
        };
        lanes(mask).for_each(|lane| self.set_pair(lane, pair));
        self.mark(mask, numbers, addresses);
    }

    /// Gives each lane of a mask a number of one word. Gives the lanes for which there is none, which keep their words.
    #[inline(always)]
    pub fn compute(&self, mask: Mask, mut number: impl FnMut(usize) -> Option<u64>) -> Mask {
        let mut missed = 0;
        for lane in lanes(mask) {
            match number(lane) {
                Some(word) => self.words[lane].set(word),
                None => missed |= 1 << lane,
            }
        }
        self.mark(mask & !missed, mask, 0);
        missed
    }

    /// `is_long` tells whether its numbers take two words.
    #[inline]
    pub fn copy(&self, from: &Column, mask: Mask, is_long: bool) {
        let copy = |to: &[Cell<u64>; LANES], from: &[Cell<u64>; LANES], mask| match mask {
            Mask::MAX => to.iter().zip(from).for_each(|(to, from)| to.set(from.get())),
            _ => lanes(mask).for_each(|lane| to[lane].set(from[lane].get())),
        };
        copy(&self.words, &from.words, mask);
        copy(
            &self.extras,
            &from.extras,
            if is_long { mask } else { mask & !(from.numbers() | from.addresses()) },
        );
        self.mark(mask, from.numbers(), from.addresses());
    }
}
