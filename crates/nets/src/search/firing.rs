//! Rules fired forward on omega-markings, and backward on upward-closed sets.

use crate::evidence::Step;
use crate::net::{Bag, MAX_TOKENS, Net, OMEGA, Place, Rule, Tokens, bag, tokens};

pub type Entries = [(Place, Tokens)];
pub type Choices = [(Place, Place, Tokens)];

pub fn below(small: &Entries, large: &Entries) -> bool {
    let mut large = large.iter();
    small.iter().all(|&(place, n)| large.find(|e| e.0 >= place).is_some_and(|e| e.0 == place && e.1 >= n))
}

pub fn overflows(marking: &Entries) -> bool {
    marking.iter().any(|entry| entry.1 > MAX_TOKENS && entry.1 != OMEGA)
}

fn plus(a: Tokens, b: Tokens) -> Tokens {
    if a == OMEGA || b == OMEGA { OMEGA } else { a.saturating_add(b).min(OMEGA - 1) }
}

/// `max(marking - taken, 0) + added`, which is a plain rule fired in either direction.
pub fn exchange(marking: &Entries, taken: &Entries, added: &Entries, out: &mut Bag) {
    out.clear();
    let (mut t, mut a) = (0, 0);
    for &(place, mut n) in marking {
        while a < added.len() && added[a].0 < place {
            out.push(added[a]);
            a += 1;
        }
        while t < taken.len() && taken[t].0 < place {
            t += 1;
        }
        if t < taken.len() && taken[t].0 == place && n != OMEGA {
            n = n.saturating_sub(taken[t].1);
        }
        if a < added.len() && added[a].0 == place {
            n = plus(n, added[a].1);
            a += 1;
        }
        if n > 0 {
            out.push((place, n));
        }
    }
    out.extend_from_slice(&added[a..]);
}

fn exchanged(marking: &Entries, taken: &Entries, added: &Entries) -> Bag {
    let mut out = vec![];
    exchange(marking, taken, added, &mut out);
    out
}

/// The places on which `rule` can leave more tokens than it found, some of them twice.
pub fn gains(rule: &Rule) -> impl Iterator<Item = Place> {
    let added = rule.post.iter().filter(|arc| arc.1 > tokens(&rule.pre, arc.0)).map(|arc| arc.0);
    added.chain(rule.moves.iter().flat_map(|moved| moved.to.iter().copied()))
}

/// The most ways to share tokens out that one firing may have.
const MAX_SHARINGS: usize = 200_000;

/// The results of an enabled rule, or `None` if there are too many.
pub fn successors(rule: &Rule, marking: &Entries) -> Option<Vec<Bag>> {
    let left = exchanged(marking, &rule.pre, &[]);
    let mut results = vec![left.iter().copied().filter(|e| rule.move_from(e.0).is_none()).collect::<Bag>()];
    for &(from, n) in &left {
        let Some(moved) = rule.move_from(from) else { continue };
        if !moved.choice || n == OMEGA {
            for (result, &to) in (0..results.len()).flat_map(|r| moved.to.iter().map(move |to| (r, to))) {
                results[result] = exchanged(&results[result], &[], &[(to, n)]);
            }
            continue;
        }
        if n > 500 {
            return None;
        }
        for _ in 0..n {
            let one_more = |result| moved.to.iter().map(move |&to| exchanged(result, &[], &[(to, 1)]));
            results = results.iter().flat_map(|result| one_more(result.as_slice())).collect();
            results.sort_unstable();
            results.dedup();
            if results.len() > MAX_SHARINGS / 100 {
                return None;
            }
        }
    }
    let payable = results.iter().filter(|result| below(&rule.debt, result));
    Some(payable.map(|result| exchanged(result, &rule.debt, &rule.post)).collect())
}

/// The least markings from which `rule` covers `goal`, among those below `ceiling`, each with the choices that
/// it takes. `visit` returns false to stop. The result is false if there were too many.
pub fn predecessors(
    rule: &Rule,
    goal: &Entries,
    ceiling: &dyn Fn(Place) -> Tokens,
    visit: &mut dyn FnMut(Bag, &Choices) -> bool,
) -> bool {
    let wanted = exchanged(goal, &rule.post, &rule.debt);
    let mut offers = vec![];
    for &(place, _) in &wanted {
        let start = offers.len();
        if rule.move_from(place).is_none() {
            offers.push(Offer { from: place, to: place, copies: 1, choice: false, opens: None });
        }
        for moved in &rule.moves {
            let copies = moved.to.iter().filter(|&&to| to == place).count() as u64;
            if copies > 0 {
                offers.push(Offer { from: moved.from, to: place, copies, choice: moved.choice, opens: None });
            }
        }
        match offers.get_mut(start) {
            Some(first) => first.opens = Some(tokens(&wanted, place)),
            None => return true,
        }
    }
    let mut sharing = Sharing { rule, offers: &offers, ceiling, visit, taken: vec![], budget: MAX_SHARINGS };
    sharing.share(0);
    sharing.budget > 0
}

/// A place that can supply the demand on `to`. The first offer for each place `opens` with that demand.
struct Offer {
    from: Place,
    to: Place,
    copies: u64,
    choice: bool,
    opens: Option<Tokens>,
}

struct Sharing<'a> {
    rule: &'a Rule,
    offers: &'a [Offer],
    ceiling: &'a dyn Fn(Place) -> Tokens,
    visit: &'a mut dyn FnMut(Bag, &Choices) -> bool,
    /// The tokens taken at each of the offers so far.
    taken: Vec<Tokens>,
    budget: usize,
}

impl Sharing<'_> {
    /// Tries every amount at the next offer. False stops the enumeration.
    fn share(&mut self, unmet: Tokens) -> bool {
        let offers = self.offers;
        let Some(offer) = offers.get(self.taken.len()) else { return self.finish() };
        let unmet = offer.opens.unwrap_or(unmet);
        let is_last = offers.get(self.taken.len() + 1).is_none_or(|next| next.opens.is_some());
        let spent = if offer.choice { self.needed(offer.from) } else { 0 };
        let room = (self.ceiling)(offer.from).saturating_sub(tokens(&self.rule.pre, offer.from));
        let all = unmet.div_ceil(offer.copies);
        for amount in (if is_last { all } else { 0 }..=all.min(room.saturating_sub(spent))).rev() {
            self.budget = self.budget.saturating_sub(1);
            self.taken.push(amount);
            let goes_on =
                self.budget > 0 && self.share(unmet.saturating_sub(amount.saturating_mul(offer.copies)));
            self.taken.pop();
            if !goes_on {
                return false;
            }
        }
        true
    }

    fn needed(&self, from: Place) -> Tokens {
        let uses = self.offers.iter().zip(&self.taken).filter(|(offer, _)| offer.from == from);
        uses.fold(0, |need, (offer, &n)| if offer.choice { plus(need, n) } else { need.max(n) })
    }

    fn finish(&mut self) -> bool {
        let used = || self.offers.iter().zip(&self.taken).filter(|(_, n)| **n > 0);
        let mut needed: Bag = used().map(|(offer, _)| (offer.from, self.needed(offer.from))).collect();
        needed.sort_unstable();
        needed.dedup();
        let choices: Vec<_> = used().filter(|(o, _)| o.choice).map(|(o, &n)| (o.from, o.to, n)).collect();
        (self.visit)(exchanged(&needed, &[], &self.rule.pre), &choices)
    }
}

/// One marking below `ceiling` from which rule `index` covers `goal`, and the step that does it.
pub fn step_back(net: &Net, index: usize, goal: &Entries, ceiling: &Entries) -> Option<(Bag, Step)> {
    let mut found = None;
    predecessors(&net.rules[index], goal, &|place| tokens(ceiling, place), &mut |before, choices| {
        found = Some((before, Step { choices: choices.to_vec(), ..Step::once(index) }));
        false
    });
    found
}

/// The one rule that does what `times` rounds of `steps` do, as far as their plain arcs go.
pub fn summary(net: &Net, steps: &[Step], times: u64) -> Option<Rule> {
    let repeated = |pre: &Bag, post: &Bag, times: u64| {
        let surplus = |side: &Bag, other: &Bag| {
            let rest = exchanged(side, other, &[]).into_iter().map(|(p, n)| (p, n.saturating_mul(times - 1)));
            Some(bag(rest.chain(side.iter().copied()))).filter(|sum| sum.iter().all(|e| e.1 <= MAX_TOKENS))
        };
        Some((surplus(pre, post)?, surplus(post, pre)?))
    };
    let (mut pre, mut post) = (vec![], vec![]);
    for step in steps {
        let rule = &net.rules[step.rule];
        let (needs, gives) = repeated(&rule.pre, &rule.post, step.times)?;
        pre = exchanged(&needs, &post, &pre);
        post = exchanged(&post, &needs, &gives);
    }
    let (pre, post) = repeated(&pre, &post, times)?;
    Some(Rule::new("", pre, post))
}

/// The least initial marking that covers `demand`.
pub fn initial_above(net: &Net, demand: &Entries) -> Bag {
    bag((0..).zip(&net.initial).map(|(place, range)| (place, range.least.max(tokens(demand, place)))))
}

/// Rules by one of their inputs, the one that the fewest rules need.
pub struct Triggers {
    by_place: Vec<Vec<u32>>,
    always: Vec<u32>,
}

impl Triggers {
    pub fn new(places: usize, needs: &[(usize, &Bag)]) -> Triggers {
        let mut users = vec![0u32; places];
        needs.iter().flat_map(|need| need.1).for_each(|arc| users[arc.0 as usize] += 1);
        let mut triggers = Triggers { by_place: vec![vec![]; places], always: vec![] };
        for &(index, need) in needs {
            match need.iter().map(|arc| arc.0 as usize).min_by_key(|&place| users[place]) {
                Some(place) => triggers.by_place[place].push(index as u32),
                None => triggers.always.push(index as u32),
            }
        }
        triggers
    }

    pub fn candidates<'a>(&'a self, marking: &'a Entries) -> impl Iterator<Item = usize> + 'a {
        let triggered = marking.iter().flat_map(|entry| &self.by_place[entry.0 as usize]);
        triggered.chain(&self.always).map(|&index| index as usize)
    }
}
