//! What may be assumed, indexed by the terms that it speaks of, so that a query meets only the facts near it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Op, Term, Terms, Width};

/// How far below an atom a fact is still about a term, and how many terms it can be about.
pub(super) const NEAR: u32 = 3;
const MAX_MENTIONS: usize = 64;

/// What is known on a path, indexed by the terms that it mentions.
#[derive(Default)]
pub struct Facts {
    /// Each is a condition, what then holds, and the length of `trail` before it.
    all: Vec<(Term, Term, usize)>,
    known: FxHashSet<(Term, Term)>,
    mentions: FxHashMap<Term, Vec<u32>>,
    trail: Vec<Term>,
}

impl Terms {
    pub(super) fn is_connective(&self, term: Term) -> bool {
        self.width(term) == Width::BOOL
            && matches!(self.op(term), Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite)
    }
}

impl Facts {
    /// That `claim` holds wherever `condition` does.
    pub fn add(&mut self, terms: &Terms, condition: Term, claim: Term) {
        if self.has(condition, claim) {
            return;
        }
        self.known.insert((condition, claim));
        let (index, start) = (self.all.len() as u32, self.trail.len());
        self.all.push((condition, claim, start));
        let mut pending = std::collections::VecDeque::from([(claim, 0)]);
        while let Some((term, depth)) =
            pending.pop_front().filter(|_| self.trail.len() < start + MAX_MENTIONS)
        {
            if terms.signed(term).is_some() && term != claim || self.trail[start..].contains(&term) {
                continue;
            }
            self.trail.push(term);
            self.mentions.entry(term).or_default().push(index);
            let depth = depth + u32::from(!terms.is_connective(term));
            pending.extend(terms.node(term).args().iter().filter(|_| depth <= NEAR).map(|&arg| (arg, depth)));
        }
    }

    /// Whether this very fact was added, or needs no adding.
    pub fn has(&self, condition: Term, claim: Term) -> bool {
        let is_known = |condition| self.known.contains(&(condition, claim));
        claim == Terms::TRUE || condition == Terms::FALSE || is_known(condition) || is_known(Terms::TRUE)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Forgets all but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        for (condition, claim, start) in self.all.drain(count..).rev() {
            self.known.remove(&(condition, claim));
            self.trail.drain(start..).for_each(|term| _ = self.mentions.get_mut(&term).and_then(Vec::pop));
        }
    }

    pub(super) fn get(&self, index: usize) -> (Term, Term) {
        (self.all[index].0, self.all[index].1)
    }

    pub(super) fn about(&self, term: Term) -> &[u32] {
        self.mentions.get(&term).map_or(&[], Vec::as_slice)
    }
}
