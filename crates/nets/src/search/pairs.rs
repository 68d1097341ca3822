//! The pairs of places that may be marked together: planning's h2 mutex analysis (Haslum and Geffner, 2000).
//! A marking that covers any other pair has such a pair in each predecessor, so that guess is never wrong.

use super::firing::Entries;
use crate::net::{Bag, Net, Place, Rule};

const MOST_PLACES: usize = 8192;

/// The places of one token or two.
type Obstacle = (Place, Option<Place>);

pub struct Pairs {
    marked: Vec<u64>,
    /// A symmetric matrix of bits. A place is paired with itself if it may hold two tokens.
    rows: Vec<Vec<u64>>,
    /// The rules that cannot fire yet, each with the last reason why.
    blocked: Vec<(u32, Option<Obstacle>)>,
    /// The others, in the order in which they could, and how many of the latest the last round has fired.
    enabled: Vec<u32>,
    window: usize,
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
            let mut pairs = Pairs {
                marked: vec![0; words],
                rows: vec![vec![0; words]; places],
                blocked: (0..net.rules.len() as u32).map(|rule| (rule, None)).collect(),
                enabled: vec![],
                window: 0,
                grew: true,
                work: 0,
            };
            let start = crate::bag((0..).zip(net.initial.iter().map(|range| range.most)));
            pairs.add(&start, &mut vec![0; words]);
            pairs
        })
    }

    /// Fires some rules once. False when a round of them all has added nothing.
    ///
    /// While rules are being enabled, only the latest fire again. So a long chain of them costs few whole rounds.
    pub fn grow(&mut self, net: &Net) -> bool {
        if !std::mem::take(&mut self.grew) && self.window >= self.enabled.len() {
            return false;
        }
        let (mut beside, mut blocked, known) =
            (vec![], std::mem::take(&mut self.blocked), self.enabled.len());
        self.work += 2 * blocked.len() as u64;
        blocked.retain_mut(|(index, obstacle)| {
            if obstacle.is_some_and(|obstacle| self.is_impossible(obstacle)) {
                return true;
            }
            let rule = &net.rules[*index as usize];
            self.work += 15;
            *obstacle = self.obstacle(&rule.pre);
            if obstacle.is_none() {
                self.enabled.push(*index);
                self.fire(rule, &mut beside);
            }
            obstacle.is_some()
        });
        let fresh = self.enabled.len() - known;
        self.window = if fresh > 0 { 4 * fresh + blocked.len() / 64 } else { self.window.saturating_mul(2) };
        self.blocked = blocked;
        for at in self.enabled.len().saturating_sub(self.window)..self.enabled.len() {
            self.fire(&net.rules[self.enabled[at] as usize], &mut beside);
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

    fn is_impossible(&self, (first, second): Obstacle) -> bool {
        second.map_or_else(|| !has(&self.marked, first), |second| !has(&self.rows[first as usize], second))
    }

    fn obstacle(&self, marking: &Entries) -> Option<Obstacle> {
        let pairs = marking.iter().enumerate().flat_map(|(at, &(place, n))| {
            marking[at + usize::from(n < 2)..].iter().map(move |other| (place, Some(other.0)))
        });
        marking.iter().map(|entry| (entry.0, None)).chain(pairs).find(|&tokens| self.is_impossible(tokens))
    }

    /// One or two tokens of `marking` that are never there together.
    pub fn impossible_part(&self, marking: &Entries) -> Option<Bag> {
        let (first, second) = self.obstacle(marking)?;
        Some(crate::bag([first].into_iter().chain(second).map(|place| (place, 1))))
    }
}
