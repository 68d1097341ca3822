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
    /// Lanes that all have the word `common`, as they do the counter of a loop. An instruction on such words is done once.
    uniform: Cell<Mask>,
    common: Cell<u64>,
    /// Those of them in which it has not been written to `words` yet.
    stale: Cell<Mask>,
    pub words: [Cell<u64>; LANES],
    /// The second word of a ball or of a wide integer, or the tags of bytes. For any other value it means nothing.
    pub extras: [Cell<u64>; LANES],
}

impl Default for Column {
    fn default() -> Column {
        let zeros = || [const { Cell::new(0) }; LANES];
        let [numbers, addresses, uniform, common, stale] = [const { Cell::new(0) }; 5];
        Column { numbers, addresses, uniform, common, stale, words: zeros(), extras: zeros() }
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
        self.uniform.set(self.uniform.get() & !mask);
        self.stale.set(self.stale.get() & !mask);
    }

    /// Must come before its words are read.
    #[inline(always)]
    pub fn settled(&self) -> &Column {
        lanes(self.stale.replace(0)).for_each(|lane| self.words[lane].set(self.common.get()));
        self
    }

    /// The number that all lanes of a mask are known to have, or its first word.
    #[inline(always)]
    pub fn common_number(&self, mask: Mask) -> Option<u64> {
        (mask & !(self.uniform.get() & self.numbers()) == 0).then(|| self.common.get())
    }

    #[inline(always)]
    pub fn common_address(&self, mask: Mask) -> Option<u64> {
        (mask & !(self.uniform.get() & self.addresses()) == 0).then(|| self.common.get())
    }

    /// Gives some lanes one number of one word, or one address.
    #[inline(always)]
    pub fn share(&self, mask: Mask, word: u64, is_address: bool) {
        let addresses = if is_address { mask } else { 0 };
        self.mark(mask, !addresses, addresses);
        self.settled();
        [&self.uniform, &self.stale].into_iter().for_each(|lanes| lanes.set(mask));
        self.common.set(word);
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
        self.settled();
        lanes(mask).for_each(|lane| self.set_pair(lane, pair));
        self.mark(mask, numbers, addresses);
        self.uniform.set(mask);
        self.common.set(pair[0]);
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
    #[inline(always)]
    pub fn copy(&self, from: &Column, mask: Mask, is_long: bool) {
        self.copy_over(from, mask, mask, is_long);
    }

    /// The same where its other lanes do not matter. A whole column is quicker to copy than most of one.
    #[inline(always)]
    pub fn replace(&self, from: &Column, mask: Mask, is_long: bool) {
        self.copy_over(from, mask, Mask::MAX, is_long);
    }

    fn copy_over(&self, from: &Column, mask: Mask, free: Mask, is_long: bool) {
        if let Some(word) = from.common_number(mask).filter(|_| !is_long).or(from.common_address(mask)) {
            return self.share(mask, word, from.addresses() & mask != 0);
        }
        let (from, mask) = (from.settled(), if mask.count_ones() > 24 { free } else { mask });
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
