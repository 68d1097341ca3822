//! How new a marking is (Lipovetzky and Geffner, 2012). Preferring those that mark a place, or a pair of places,
//! for the first time takes a search far into a net, past the interleavings of what it has already seen.

use super::firing::Entries;
use crate::net::Place;

/// Pairs share bits in a net that has more of them than this.
const MOST_BITS: usize = 1 << 28;

pub struct Novelty {
    places: Vec<bool>,
    pairs: Vec<u64>,
}

impl Novelty {
    pub fn new(places: usize) -> Novelty {
        Novelty {
            places: vec![false; places],
            pairs: vec![0; (places * places).clamp(1, MOST_BITS).div_ceil(64)],
        }
    }

    /// 2 for a new place, 1 for a new pair, and otherwise 0. Only the places of `gained` can be part of either.
    pub fn rate(&mut self, marking: &Entries, gained: impl Iterator<Item = Place>) -> u8 {
        let mut rating = 0;
        for place in gained.map(|place| place as usize) {
            if !std::mem::replace(&mut self.places[place], true) {
                rating = 2;
            }
            for &(other, _) in marking {
                let bit = place * self.places.len() + other as usize;
                let word = &mut self.pairs[bit % MOST_BITS / 64];
                rating = rating.max(u8::from(*word >> (bit % 64) & 1 == 0));
                *word |= 1 << (bit % 64);
            }
        }
        rating
    }
}
