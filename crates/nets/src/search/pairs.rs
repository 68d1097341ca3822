//! The pairs of places that may be marked together: planning's h2 mutex analysis (Haslum and Geffner, 2000).
//! A marking that covers any other pair has such a pair in each predecessor, so that guess is never wrong.

use super::firing::Entries;
use crate::net::{Bag, Net, Place, Rule};

const MOST_PLACES: usize = 8192;

pub struct Pairs {
    marked: Vec<u64>,
    /// A symmetric matrix of bits. A place is paired with itself if it may hold two tokens.
    rows: Vec<Vec<u64>>,
    grew: bool,
    pub work: u64,
}

fn has(bits: &[u64], place: Place) -> bool {
    bits[place as usize / 64] >> (place % 64) & 1 == 1
}

fn set(bits: &mut [u64], place: Place) {
    bits[place as usize / 64] |= 1 << (place % 64);
}

impl Pairs {
    pub fn new(net: &Net) -> Option<Pairs> {
        let (places, words) = (net.places.len(), net.places.len().div_ceil(64));
        (places <= MOST_PLACES).then(|| {
            let mut pairs =
                Pairs { marked: vec![0; words], rows: vec![vec![0; words]; places], grew: true, work: 0 };
            let start = crate::bag((0..).zip(net.initial.iter().map(|range| range.most)));
            pairs.add(&start, &mut vec![0; words]);
            pairs
        })
    }

    /// Fires every rule once. False when the last round has added nothing.
    pub fn grow(&mut self, net: &Net) -> bool {
        if !std::mem::take(&mut self.grew) {
            return false;
        }
        let mut beside = vec![];
        for rule in &net.rules {
            self.work += 15;
            if self.impossible_part(&rule.pre).is_none() {
                self.fire(rule, &mut beside);
            }
        }
        true
    }

    fn fire(&mut self, rule: &Rule, beside: &mut Vec<u64>) {
        beside.clone_from(&self.marked);
        for &(place, _) in &rule.pre {
            beside.iter_mut().zip(&self.rows[place as usize]).for_each(|(word, row)| *word &= row);
        }
        if rule.moves.is_empty() {
            return self.add(&rule.post, beside);
        }
        let moving = rule.moves.iter().filter(|moved| has(beside, moved.from));
        let arrivals = crate::bag(
            moving.flat_map(|moved| &moved.to).map(|&to| (to, 2)).chain(rule.post.iter().copied()),
        );
        rule.moves.iter().for_each(|moved| beside[moved.from as usize / 64] &= !(1 << (moved.from % 64)));
        self.add(&arrivals, beside);
    }

    /// Pairs the tokens of `arrivals` with each other, and with each place of `beside`.
    fn add(&mut self, arrivals: &Entries, beside: &mut [u64]) {
        let twice: Vec<bool> = arrivals.iter().map(|&(place, n)| n > 1 || has(beside, place)).collect();
        arrivals.iter().for_each(|entry| set(beside, entry.0));
        for (&(place, _), twice) in arrivals.iter().zip(twice) {
            self.work += 30 + 2 * beside.len() as u64;
            self.grew |= !has(&self.marked, place);
            set(&mut self.marked, place);
            for (word, bits) in beside.iter().enumerate() {
                let mut fresh = bits & !self.rows[place as usize][word];
                while fresh != 0 {
                    let other = word as Place * 64 + fresh.trailing_zeros();
                    fresh &= fresh - 1;
                    if twice || other != place {
                        set(&mut self.rows[place as usize], other);
                        set(&mut self.rows[other as usize], place);
                        self.grew = true;
                        self.work += 10;
                    }
                }
            }
        }
    }

    /// One or two tokens of `marking` that are never there together.
    pub fn impossible_part(&self, marking: &Entries) -> Option<Bag> {
        if let Some(entry) = marking.iter().find(|entry| !has(&self.marked, entry.0)) {
            return Some(vec![(entry.0, 1)]);
        }
        marking.iter().enumerate().find_map(|(at, &(place, n))| {
            let row = &self.rows[place as usize];
            if n > 1 && !has(row, place) {
                return Some(vec![(place, 2)]);
            }
            marking[at + 1..]
                .iter()
                .find(|other| !has(row, other.0))
                .map(|other| vec![(place, 1), (other.0, 1)])
        })
    }
}
