//! Coverability when tokens carry names: backward search over patterns (Lazic, Newcomb, Ouaknine, Roscoe and
//! Worrell, 2008; Rosa-Velardo and de Frutos-Escrig, 2011).
//!
//! A pattern stands for the markings that hold its tokens under some one-to-one renaming. While no token has two
//! names that order is a well-quasi-order, so the search ends. With more names it is still exact if it ends.
//! The order in which events fire is not needed: each task has guessed the one event that wakes it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use quod_nets::{Net, Sieve};
use quod_report::{Deadline, Run};

use super::origins::Origins;
use crate::IndexSet;
use crate::model::{Firing, Model, Place, Transition};
use crate::names::{self, Call, Name, Named, Token, embed};

pub enum Covering {
    Never { patterns: usize },
    Run { place: u32, firings: Vec<Firing> },
}

struct Pattern {
    tokens: Vec<Token>,
    signature: u128,
    /// The firing that leads from here into another pattern.
    step: Option<(Firing, usize)>,
}

struct Search<'a> {
    model: &'a Model,
    net: &'a Net,
    origins: Origins,
    patterns: Vec<Pattern>,
    queue: BinaryHeap<Reverse<(usize, usize)>>,
    /// The patterns that have been expanded.
    basis: Vec<usize>,
    /// Names are never reused, so along a run each one means one thing.
    names_made: usize,
}

pub fn cover(
    model: &Model,
    net: &Net,
    targets: &[u32],
    run: &Run,
    deadline: &Deadline,
) -> Result<Covering, String> {
    let mut feeders = vec![vec![]; model.places.len()];
    for (index, transition) in model.transitions.iter().enumerate() {
        let added = transition
            .post
            .iter()
            .filter(|token| count(&transition.post, token) > count(&transition.pre, token));
        // A cancel can make room for a token that the transition only seems to pass on.
        let added: Vec<&Token> =
            if transition.cancels.is_empty() { added.collect() } else { transition.post.iter().collect() };
        added.into_iter().for_each(|token| feeders[token.place as usize].push(index));
    }
    let mut search = Search {
        model,
        net,
        origins: Origins::new(model),
        patterns: vec![],
        queue: BinaryHeap::new(),
        basis: vec![],
        names_made: 0,
    };
    let outputs = model.transitions.iter().flat_map(|transition| &transition.post);
    let mut goals: Vec<&Token> = outputs.filter(|token| targets.contains(&token.place)).collect();
    goals.sort();
    goals.dedup_by_key(|token| token.place);
    for goal in goals {
        let names = goal.names.iter().map(|&name| search.new_name(name)).collect();
        search.offer(vec![Token { names, place: goal.place }], None);
    }
    let mut sieve = Sieve::new(net, deadline);
    while let Some(Reverse((_, id))) = search.queue.pop() {
        deadline.check().map_err(|expired| expired.to_string())?;
        if search.patterns.len() as u64 > run.memory_bytes / 2000 {
            return Err("the memory limit was reached; raise it with --memory".into());
        }
        let tokens = search.patterns[id].tokens.clone();
        if search.is_initial(&tokens) {
            return Ok(search.run_from(id));
        }
        if search.is_known(&tokens, search.patterns[id].signature) || sieve.excludes(&model.project(&tokens))
        {
            continue;
        }
        search.basis.push(id);
        run.observer.status(&format!("data net: {} patterns", search.basis.len()));
        let transitions: IndexSet<usize> =
            tokens.iter().flat_map(|token| &feeders[token.place as usize]).copied().collect();
        for transition in transitions {
            search.step_back(id, &tokens, transition, deadline)?;
        }
    }
    Ok(Covering::Never { patterns: search.basis.len() })
}

fn count(tokens: &[Token], token: &Token) -> usize {
    tokens.iter().filter(|other| *other == token).count()
}

fn names_of<'t>(tokens: impl IntoIterator<Item = &'t Token>) -> IndexSet<Name> {
    tokens.into_iter().flat_map(|token| &token.names).copied().collect()
}

impl Search<'_> {
    fn new_name(&mut self, like: Name) -> Name {
        self.names_made += 1;
        names::dynamic(self.names_made, names::is_buffer(like))
    }

    fn is_initial(&self, tokens: &[Token]) -> bool {
        let fits = |same: &[Token]| same.len() as u64 <= self.net.initial[same[0].place as usize].most;
        tokens.chunk_by(|a, b| a.place == b.place).all(fits)
    }

    fn is_known(&self, tokens: &[Token], signature: u128) -> bool {
        let smaller =
            self.basis.iter().map(|&id| &self.patterns[id]).filter(|known| known.signature & !signature == 0);
        smaller.into_iter().any(|known| embed(&known.tokens, tokens, &mut 1_000_000).is_some())
    }

    /// A buffer has one thread, so two tokens cannot both say where it is.
    fn has_two_threads(&self, tokens: &[Token]) -> bool {
        let buffer = |token: &Token| {
            let place = self.model.place(token);
            let normal = if let Place::Idle(buffer) = place { Some(*buffer) } else { place.busy_buffer() }?;
            Some(normal.renamed(&mut |name| token.names[names::index(name)]))
        };
        let mut seen = IndexSet::default();
        !tokens.iter().filter_map(buffer).all(|buffer| seen.insert(buffer))
    }

    fn offer(&mut self, mut tokens: Vec<Token>, step: Option<(Firing, usize)>) {
        tokens.sort();
        let signature = tokens.iter().fold(0, |bits, token| bits | 1 << (token.place % 128));
        if self.origins.allow(&tokens) && !self.has_two_threads(&tokens) && !self.is_known(&tokens, signature)
        {
            self.queue.push(Reverse((tokens.len(), self.patterns.len())));
            self.patterns.push(Pattern { tokens, signature, step });
        }
    }

    fn run_from(mut self, mut id: usize) -> Covering {
        let mut firings = vec![];
        while let Some((firing, next)) = self.patterns[id].step.take() {
            firings.push(firing);
            id = next;
        }
        Covering::Run { place: self.patterns[id].tokens[0].place, firings }
    }

    /// Tries every way to let each name of the transition be one of the pattern's, or none of them.
    fn step_back(
        &mut self,
        id: usize,
        tokens: &[Token],
        index: usize,
        deadline: &Deadline,
    ) -> Result<(), String> {
        let transition = &self.model.transitions[index];
        let mut own = names_of(transition.pre.iter().chain(&transition.post));
        own.extend(&transition.fresh);
        let theirs = names_of(tokens);
        let mut partial: Vec<Vec<(Name, Name)>> = vec![vec![]];
        while let Some(mut chosen) = partial.pop() {
            deadline.check().map_err(|expired| expired.to_string())?;
            let Some(&name) = own.get_index(chosen.len()) else {
                if let Some(before) = self.before(tokens, transition, &chosen) {
                    self.offer(before, Some((Firing { transition: index, names: chosen }, id)));
                }
                continue;
            };
            let free = theirs.iter().filter(|&&other| names::is_buffer(other) == names::is_buffer(name));
            let free = free.filter(|&&other| chosen.iter().all(|pair| pair.1 != other));
            partial.extend(free.map(|&other| [&chosen[..], &[(name, other)]].concat()));
            chosen.push((name, self.new_name(name)));
            partial.push(chosen);
        }
        Ok(())
    }

    /// The least marking from which `transition`, with these names, covers `tokens` and supplies one of them.
    fn before(
        &self,
        tokens: &[Token],
        transition: &Transition,
        chosen: &[(Name, Name)],
    ) -> Option<Vec<Token>> {
        let real = |name: Name| chosen.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
        let instance =
            |token: &Token| Token { names: token.names.clone().renamed(&mut { real }), place: token.place };
        let mut rest = tokens.to_vec();
        for supplied in transition.post.iter().map(instance) {
            if let Some(at) = rest.iter().position(|token| *token == supplied) {
                rest.swap_remove(at);
            }
        }
        let cancelled: Vec<Call> = transition.cancels.clone().renamed(&mut { real });
        let drops_symbols = transition.kind == crate::model::Kind::Return && self.model.has_cancels();
        let cannot_remain = |token: &Token| {
            transition.fresh.iter().any(|&fresh| token.names.contains(&real(fresh)))
                || match self.model.place(token) {
                    Place::Pending(task) if !cancelled.is_empty() => cancelled
                        .contains(&task.call.clone().renamed(&mut |name| token.names[names::index(name)])),
                    Place::Symbol(..) => drops_symbols,
                    _ => false,
                }
        };
        if rest.len() == tokens.len() || rest.iter().any(cannot_remain) {
            return None;
        }
        rest.extend(transition.pre.iter().map(instance));
        Some(rest)
    }
}
