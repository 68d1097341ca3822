//! Sets of markings, indexed for the two questions of a search: is one of them below this, or above it?

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::firing::{Entries, below};
use crate::net::{Bag, OMEGA, Place, Tokens};

/// Markings in one arena, numbered in the order of arrival.
#[derive(Default)]
pub struct Arena {
    entries: Bag,
    ends: Vec<usize>,
}

impl Arena {
    pub fn push(&mut self, marking: &Entries) -> u32 {
        self.entries.extend_from_slice(marking);
        self.ends.push(self.entries.len());
        self.ends.len() as u32 - 1
    }

    pub fn get(&self, id: u32) -> &Entries {
        let id = id as usize;
        &self.entries[if id == 0 { 0 } else { self.ends[id - 1] }..self.ends[id]]
    }

    pub fn bytes(&self) -> usize {
        16 * self.entries.len() + 8 * self.ends.len()
    }
}

/// A trie of sparse vectors.
pub struct Minimal {
    /// Each node's edges, sorted.
    edges: Vec<Vec<(Place, u32, Tokens)>>,
    ends: Vec<bool>,
    pub work: u64,
}

impl Minimal {
    pub fn new() -> Minimal {
        Minimal { edges: vec![vec![]], ends: vec![false], work: 0 }
    }

    pub fn bytes(&self) -> usize {
        64 * self.edges.len()
    }

    pub fn insert(&mut self, marking: &Entries) {
        let mut node = 0;
        for &(place, n) in marking {
            let fresh = self.edges.len();
            node = match self.edges[node].binary_search_by_key(&(place, n), |edge| (edge.0, edge.2)) {
                Ok(at) => self.edges[node][at].1 as usize,
                Err(at) => {
                    if self.edges[node].is_empty() {
                        self.edges[node].reserve_exact(1);
                    }
                    self.edges[node].insert(at, (place, fresh as u32, n));
                    self.edges.push(vec![]);
                    self.ends.push(false);
                    fresh
                }
            };
        }
        self.ends[node] = true;
        self.work += 60 * marking.len() as u64;
    }

    pub fn has_below(&mut self, marking: &Entries, strictly: bool) -> bool {
        let mut visited = 0;
        let found = self.search(0, marking, !strictly, &mut visited);
        self.work += 25 * visited;
        found
    }

    fn search(&self, node: usize, rest: &Entries, smaller: bool, visited: &mut u64) -> bool {
        *visited += 1;
        if self.ends[node] && (smaller || !rest.is_empty()) {
            return true;
        }
        let mut edges = self.edges[node].as_slice();
        for (at, &(place, n)) in rest.iter().enumerate() {
            edges = &edges[edges.partition_point(|edge| edge.0 < place)..];
            if edges.is_empty() {
                break;
            }
            for edge in edges[..edges.partition_point(|edge| edge.0 == place && edge.2 <= n)].iter().rev() {
                if self.search(edge.1 as usize, &rest[at + 1..], smaller || at > 0 || edge.2 < n, visited) {
                    return true;
                }
            }
        }
        false
    }
}

/// Bits for the marked places and for those with omega, so that most comparisons take one instruction.
pub fn signature(marking: &Entries) -> u128 {
    let bits =
        |&(place, n): &(Place, Tokens)| 1u128 << (place % 96) | u128::from(n == OMEGA) << (96 + place % 32);
    marking.iter().fold(0, |all, entry| all | bits(entry))
}

/// Omega-markings by hash, and by each place that they mark.
pub struct Maximal {
    pub markings: Arena,
    pub signatures: Vec<u128>,
    by_hash: FxHashMap<u64, u32>,
    holders: Vec<Vec<u32>>,
    /// Scans are cut short while they find nothing, as in a net whose markings are all incomparable.
    credit: i64,
    pub work: u64,
}

impl Maximal {
    pub fn new(places: usize) -> Maximal {
        Maximal {
            markings: Arena::default(),
            signatures: vec![],
            by_hash: FxHashMap::default(),
            holders: vec![vec![]; places],
            credit: 1 << 20,
            work: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.markings.bytes() * 3 / 2 + 56 * self.signatures.len()
    }

    pub fn insert(&mut self, marking: &Entries) -> u32 {
        let id = self.markings.push(marking);
        self.signatures.push(signature(marking));
        self.by_hash.insert(FxBuildHasher.hash_one(marking), id);
        marking.iter().for_each(|entry| self.holders[entry.0 as usize].push(id));
        self.work += 100 + 15 * marking.len() as u64;
        id
    }

    pub fn contains(&mut self, marking: &Entries) -> bool {
        self.work += 60 + 6 * marking.len() as u64;
        self.by_hash.get(&FxBuildHasher.hash_one(marking)).is_some_and(|&id| self.markings.get(id) == marking)
    }

    /// A marking numbered `from` or later that covers `marking`. It may overlook one.
    pub fn above(&mut self, marking: &Entries, from: u32) -> Option<u32> {
        let lists = marking.iter().map(|entry| &self.holders[entry.0 as usize]);
        let Some(rarest) = lists.min_by_key(|list| list.len()) else {
            return (self.signatures.len() > from as usize).then_some(from);
        };
        let bits = signature(marking);
        let (mut scanned, mut compared) = (0, 0);
        let recent = rarest.iter().rev().take_while(|&&id| id >= from).take(self.credit.max(8) as usize);
        let found = recent.inspect(|_| scanned += 1).copied().find(|&id| {
            bits & !self.signatures[id as usize] == 0 && {
                compared += 1;
                below(marking, self.markings.get(id))
            }
        });
        let cost = 3 * scanned + 25 * compared;
        self.credit = (self.credit - cost + if found.is_some() { 50_000 } else { 40 }).clamp(-1000, 1 << 26);
        self.work += cost as u64 + 4 * marking.len() as u64;
        found
    }
}
