//! Caches, without a theory of sets. A cache is an element of an uninterpreted sort, with a membership
//! predicate for each memoized function. Inclusion and equality are instantiated at the keys that occur.

use quod_ir::FunctionId;
use quod_smt::logic::{Node, Sort, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Encoder, Meaning};

pub type Key = (FunctionId, Vec<Term>);

/// Under `guard`, all that is in `smaller` is in `larger`.
#[derive(Clone, Copy)]
struct Link {
    guard: Term,
    smaller: Term,
    larger: Term,
}

#[derive(Default)]
pub struct Caches {
    /// For a cache made by an insertion: the one before, and the key.
    insertions: FxHashMap<Term, (Term, Key)>,
    /// For the cache after a call: the one before.
    earlier: FxHashMap<Term, Term>,
    links: Vec<Link>,
    /// For each cache that is neither an insertion nor a choice: its links, and the keys looked up in it.
    leaves: FxHashMap<Term, (Vec<usize>, Vec<Key>)>,
    memberships: FxHashMap<(Term, Key), Term>,
    instantiated: FxHashSet<(usize, Key)>,
    inclusions: FxHashMap<(Term, Term), Term>,
}

impl Encoder<'_> {
    pub(super) fn contains(&mut self, cache: Term, key: &Key) -> Term {
        if let Some(&known) = self.caches.memberships.get(&(cache, key.clone())) {
            return known;
        }
        let mut links = vec![];
        let member = if let Node::Ite([condition, yes, no]) = self.terms[cache] {
            let [yes, no] = [yes, no].map(|branch| self.contains(branch, key));
            self.terms.ite(condition, yes, no)
        } else if let Some((before, inserted)) = self.caches.insertions.get(&cache).cloned() {
            let mut same = vec![Term::FALSE];
            if inserted.0 == key.0 {
                same = inserted.1.iter().zip(&key.1).map(|(&a, &b)| self.terms.equal(a, b)).collect();
            }
            let either = [self.terms.and(same), self.contains(before, key)];
            self.terms.or(either)
        } else {
            let leaf = self.caches.leaves.entry(cache).or_default();
            leaf.1.push(key.clone());
            links = leaf.0.clone();
            self.uninterpreted(
                Meaning::Cached(key.0),
                [cache].into_iter().chain(key.1.clone()).collect(),
                Sort::Bool,
            )
        };
        self.caches.memberships.insert((cache, key.clone()), member);
        links.into_iter().for_each(|link| self.instantiate(link, key));
        member
    }

    /// The keys that were looked up in `cache`, and the answer for each.
    pub fn lookups(&self, cache: Term) -> Vec<(Key, Term)> {
        let keys = self.caches.leaves.get(&cache).into_iter().flat_map(|leaf| &leaf.1);
        keys.map(|key| (key.clone(), self.caches.memberships[&(cache, key.clone())])).collect()
    }

    pub(super) fn insert(&mut self, cache: Term, key: &Key) -> Term {
        let larger = self.uninterpreted(
            Meaning::Inserted(key.0),
            [cache].into_iter().chain(key.1.clone()).collect(),
            self.sorts.cache,
        );
        if self.caches.insertions.insert(larger, (cache, key.clone())).is_none() {
            let (present, unchanged) = (self.contains(cache, key), self.terms.equal(larger, cache));
            self.fact(present, unchanged);
        }
        larger
    }

    /// Records that the cache only grows from `before` to `after`.
    pub(super) fn grows(&mut self, before: Term, after: Term) {
        if self.caches.earlier.insert(after, before).is_none() {
            self.link(Link { guard: Term::TRUE, smaller: before, larger: after });
        }
    }

    /// The equation, which if true also carries every membership across.
    pub(super) fn same_cache(&mut self, a: Term, b: Term) -> Term {
        let guard = self.terms.equal(a, b);
        if a != b && self.caches.inclusions.insert((guard, guard), guard).is_none() {
            self.link(Link { guard, smaller: a, larger: b });
            self.link(Link { guard, smaller: b, larger: a });
        }
        guard
    }

    pub(super) fn subset(&mut self, smaller: Term, larger: Term) -> Term {
        let guard = self.uninterpreted(Meaning::Subset, vec![smaller, larger], Sort::Bool);
        let evident = self.evidently_subset(smaller, larger);
        if evident == Term::TRUE {
            self.fact(evident, guard);
            return evident;
        }
        if self.caches.inclusions.insert((guard, guard), guard).is_none() {
            self.fact(evident, guard);
            self.link(Link { guard, smaller, larger });
        }
        guard
    }

    /// Whether `larger` came from `smaller` by calls and insertions.
    fn evidently_subset(&mut self, smaller: Term, larger: Term) -> Term {
        if let Some(&known) = self.caches.inclusions.get(&(smaller, larger)) {
            return known;
        }
        let before = self.caches.insertions.get(&larger).map(|(before, _)| *before).or(self
            .caches
            .earlier
            .get(&larger)
            .copied());
        let evident = match (before, &self.terms[larger]) {
            _ if smaller == larger => Term::TRUE,
            (Some(before), _) => self.evidently_subset(smaller, before),
            (_, &Node::Ite([condition, yes, no])) => {
                let [yes, no] = [yes, no].map(|branch| self.evidently_subset(smaller, branch));
                self.terms.ite(condition, yes, no)
            }
            _ => {
                let either = [
                    self.terms.equal(smaller, larger),
                    self.uninterpreted(Meaning::Subset, vec![smaller, larger], Sort::Bool),
                ];
                self.terms.or(either)
            }
        };
        self.caches.inclusions.insert((smaller, larger), evident);
        evident
    }

    fn link(&mut self, link: Link) {
        let index = self.caches.links.len();
        self.caches.links.push(link);
        let (mut pending, mut seen, mut keys) =
            (vec![link.smaller, link.larger], FxHashSet::default(), vec![]);
        while let Some(cache) = pending.pop() {
            if !seen.insert(cache) {
            } else if let Node::Ite([_, yes, no]) = self.terms[cache] {
                pending.extend([yes, no]);
            } else if let Some((before, key)) = self.caches.insertions.get(&cache) {
                pending.push(*before);
                keys.push(key.clone());
            } else {
                let leaf = self.caches.leaves.entry(cache).or_default();
                leaf.0.push(index);
                keys.extend(leaf.1.iter().cloned());
            }
        }
        keys.iter().for_each(|key| self.instantiate(index, key));
    }

    fn instantiate(&mut self, index: usize, key: &Key) {
        if self.caches.instantiated.insert((index, key.clone())) {
            let Link { guard, smaller, larger } = self.caches.links[index];
            let premises = [guard, self.contains(smaller, key)];
            let (premise, conclusion) = (self.terms.and(premises), self.contains(larger, key));
            self.fact(premise, conclusion);
        }
    }
}
