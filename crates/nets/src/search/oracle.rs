//! Markings that are known to be coverable, for guessing how far a backward search may generalise
//! (Kaiser, Kroening and Wahl, CONCUR 2012).

use super::Engine;
use super::firing::{Entries, below};
use super::forward::Forward;
use super::pairs::Pairs;
use super::store::Arena;
use crate::net::{Bag, Net};

pub struct Oracle<'a> {
    explorer: Forward<'a>,
    pairs: Option<Pairs>,
    copied: usize,
    markings: Arena,
    count: usize,
    /// For each place, a bit for each marking that marks it.
    holders: Vec<Vec<u64>>,
    own_work: u64,
}

const MOST_EXPLORED: usize = 100_000;

impl<'a> Oracle<'a> {
    pub fn new(net: &'a Net) -> Oracle<'a> {
        let holders = vec![vec![]; net.places.len()];
        Oracle {
            explorer: Forward::new(net, &[]),
            pairs: Pairs::new(net),
            copied: 0,
            markings: Arena::default(),
            count: 0,
            holders,
            own_work: 0,
        }
    }

    pub fn work(&self) -> u64 {
        self.own_work + self.explorer.work() + self.pairs.as_ref().map_or(0, |pairs| pairs.work)
    }

    pub fn bytes(&self) -> usize {
        self.explorer.bytes() + self.markings.bytes() + self.holders.len() * self.count / 16
    }

    /// Takes a step toward knowing all pairs. False if it took none.
    pub fn find_pairs(&mut self) -> bool {
        self.pairs.as_mut().is_some_and(|pairs| pairs.grow(self.explorer.net))
    }

    pub fn impossible_part(&self, element: &Entries) -> Option<Bag> {
        self.pairs.as_ref()?.impossible_part(element)
    }

    /// Takes a step forward if exploring has had less than `share` of work. False if it took none.
    pub fn explore(&mut self, share: u64) -> bool {
        if self.explorer.work() >= share || self.copied > MOST_EXPLORED {
            return false;
        }
        let ended = self.explorer.step().is_some();
        for id in self.copied..self.explorer.nodes.len() {
            let marking = self.explorer.store.markings.get(id as u32).to_vec();
            self.learn(&marking);
        }
        self.copied = if ended { usize::MAX } else { self.explorer.nodes.len() };
        true
    }

    pub fn learn(&mut self, marking: &Entries) {
        self.markings.push(marking);
        for &(place, _) in marking {
            let bits = &mut self.holders[place as usize];
            bits.resize(self.count / 64 + 1, 0);
            bits[self.count / 64] |= 1 << (self.count % 64);
        }
        self.count += 1;
        self.own_work += 20 * marking.len() as u64;
    }

    fn covers(&mut self, marking: &Entries) -> bool {
        let rows: Vec<&Vec<u64>> = marking.iter().map(|entry| &self.holders[entry.0 as usize]).collect();
        let Some(words) = rows.iter().map(|row| row.len()).min() else { return true };
        (0..words).rev().any(|word| {
            let mut bits = rows.iter().fold(u64::MAX, |bits, row| bits & row[word]);
            self.own_work += rows.len() as u64;
            while bits != 0 {
                self.own_work += 30;
                if below(marking, self.markings.get(word as u32 * 64 + bits.trailing_zeros())) {
                    return true;
                }
                bits &= bits - 1;
            }
            false
        })
    }

    /// A smaller marking that is not known to be coverable either, if there is one.
    pub fn widen(&mut self, element: &Entries) -> Option<Bag> {
        let mut guess = element.to_vec();
        for at in (0..guess.len()).rev() {
            let (place, n) = guess.remove(at);
            if self.covers(&guess) {
                guess.insert(at, (place, 1));
                if n > 1 && self.covers(&guess) {
                    guess[at].1 = n;
                }
            }
        }
        (guess != element).then_some(guess)
    }
}
