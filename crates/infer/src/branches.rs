//! Takes out the branches that decide nothing, such as whether a vector has to grow, before they multiply the paths of
//! a loop. This is slicing by control dependence (Weiser, 1981), done by reducing the graph in series and in parallel.
//!
//! It starts as if no symbol mattered. If what is left depends on more, it starts again with those. The result has
//! every run of the original at no less cost, as far as the symbols that matter go.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quod_its::{Bound, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Resource;
use crate::forms::{Atom, Form, Prover, Range, Relation, Symbol};
use crate::system::{Level, Slice, Step, Symbols, Transition, symbols_of};

/// `start` stays a location.
pub fn without_idle_branches(
    symbols: &Symbols,
    all: &[Transition],
    start: Location,
    level: Level,
) -> Vec<Transition> {
    let (moving, mut relevant) = (moving_symbols(symbols, all, level), FxHashSet::default());
    loop {
        let mut graph = Graph { ranges: &symbols.ranges, relevant: &relevant, level, outs: BTreeMap::new() };
        // A flag may hold the outcome of a test that matters.
        let is_flag = |symbol: Symbol| Range::new(0, 1).holds(symbols.ranges[symbol.0 as usize]);
        let matters =
            |symbol: Symbol| moving.contains(&symbol) || relevant.contains(&symbol) || is_flag(symbol);
        for mut transition in all.iter().cloned() {
            transition.step.guard.retain(|atom| atom.form.symbols().any(matters));
            graph.outs.entry(transition.step.from).or_default().push(transition);
        }
        let (reduced, known) = (graph.reduced(start), relevant.len());
        relevant.extend(Slice::new(symbols, &reduced, level, None).relevant);
        if relevant.len() == known {
            return reduced;
        }
    }
}

/// Those whose values depend on the round of a loop.
pub fn moving_symbols<'t>(
    symbols: &Symbols,
    all: impl IntoIterator<Item = &'t Transition>,
    level: Level,
) -> FxHashSet<Symbol> {
    let (mut users, mut open) = (FxHashMap::<Symbol, Vec<Symbol>>::default(), vec![]);
    let mut tie = |user: Symbol, used: Symbol| users.entry(used).or_default().push(user);
    symbols.products.keys().for_each(|&user| symbols.behind(user).for_each(|used| tie(user, used)));
    for Transition { step, targets } in all {
        step.born.iter().for_each(|&user| symbols.behind(user).for_each(|used| tie(user, used)));
        for lemma in step.lemmas.iter().filter(|lemma| lemma.level <= level) {
            lemma.about.into_iter().for_each(|user| lemma.symbols().for_each(|used| tie(user, used)));
        }
        for target in targets {
            for (user, value) in &target.updates {
                value.symbols().for_each(|used| tie(*user, used));
                // Locations are numbered as they are made, so only a jump back leads to an earlier one.
                open.extend((target.location <= step.from).then_some(*user));
            }
        }
    }
    let mut moving = FxHashSet::default();
    while let Some(symbol) = open.pop() {
        if moving.insert(symbol) {
            open.extend(users.get(&symbol).into_iter().flatten());
        }
    }
    moving
}

struct Graph<'a> {
    ranges: &'a [Range],
    relevant: &'a FxHashSet<Symbol>,
    level: Level,
    outs: BTreeMap<Location, Vec<Transition>>,
}

fn leads_to(transition: &Transition, location: Location) -> bool {
    transition.targets.iter().any(|target| target.location == location)
}

fn costs_of(step: &Step, is_alloc: bool) -> Vec<&(Resource, Bound)> {
    step.costs.iter().filter(|cost| (cost.0 == Resource::Alloc) == is_alloc).collect()
}

impl Graph<'_> {
    fn reduced(mut self, start: Location) -> Vec<Transition> {
        let mut sources = FxHashMap::<Location, BTreeSet<Location>>::default();
        for Transition { step, targets } in self.outs.values().flatten() {
            targets.iter().for_each(|it| _ = sources.entry(it.location).or_default().insert(step.from));
        }
        let mut open: BTreeSet<Location> = self.outs.keys().copied().collect();
        while let Some(location) = open.pop_last() {
            let Some(outs) = self.outs.remove(&location) else { continue };
            let (count, outs) = (outs.len(), self.merge_parallel(outs));
            let (next, before): (Vec<_>, _) = (
                outs.iter().flat_map(|it| &it.targets).map(|target| target.location).collect(),
                sources.get(&location).cloned().unwrap_or_default(),
            );
            if location != start && !before.contains(&location) && self.bypass(location, &before, &outs) {
                for target in &next {
                    let own = sources.entry(*target).or_default();
                    own.remove(&location);
                    own.extend(&before);
                }
                open.extend(before.into_iter().chain(next));
            } else {
                open.extend(next.into_iter().filter(|_| outs.len() < count));
                self.outs.insert(location, outs);
            }
        }
        self.outs.into_values().flatten().collect()
    }

    fn updates<'t>(&self, transition: &'t Transition) -> impl Iterator<Item = &'t (Symbol, Form)> {
        transition.targets[0].updates.iter().filter(|update| self.relevant.contains(&update.0))
    }

    fn has_cases(&self, step: &Step) -> bool {
        step.lemmas.iter().any(|lemma| lemma.cases.len() > 1 && lemma.is_wanted(self.level, self.relevant))
    }

    /// Joins each way into a location with each way out, if that makes no more transitions. Whether it did.
    fn bypass(&mut self, location: Location, sources: &BTreeSet<Location>, outs: &[Transition]) -> bool {
        let all = sources.iter().flat_map(|source| &self.outs[source]);
        let ins: Vec<_> = all.filter(|it| leads_to(it, location)).collect();
        let fit = |first: &&Transition| outs.iter().all(|second| self.can_follow(first, second));
        if ins.len().min(outs.len()) != 1 || !ins.iter().all(fit) {
            return false;
        }
        for source in sources {
            let own = self.outs.get_mut(source).expect("it has a transition");
            let ins: Vec<_> = own.extract_if(.., |it| leads_to(it, location)).collect();
            own.extend(ins.iter().flat_map(|first| outs.iter().map(|second| in_series(first, second))));
        }
        true
    }

    fn can_follow(&self, first: &Transition, second: &Transition) -> bool {
        let Step { guard, lemmas, born, costs, .. } = &second.step;
        // A run that stops in between has paid for the first, so nothing may stop it there.
        let is_bare = guard.is_empty()
            && costs.is_empty()
            && !lemmas.iter().any(|lemma| lemma.is_wanted(self.level, self.relevant))
            && !born.iter().any(|symbol| self.relevant.contains(symbol));
        let only_moves = || self.updates(first).next().is_none();
        first.targets.len() == 1
            && second.targets.len() == 1
            && (is_bare || first.step.costs.is_empty())
            && (is_bare && self.updates(second).next().is_none() || only_moves())
            && !(self.has_cases(&first.step) && self.has_cases(&second.step))
    }

    /// Makes one of the transitions from a location that do the same.
    fn merge_parallel(&self, outs: Vec<Transition>) -> Vec<Transition> {
        let mut groups: Vec<Vec<Transition>> = vec![];
        for transition in outs {
            match groups.iter_mut().find(|group| group.iter().all(|it| self.are_alike(it, &transition))) {
                Some(group) => group.push(transition),
                None => groups.push(vec![transition]),
            }
        }
        let merged: Vec<_> = groups.iter().map(|group| in_parallel(group, self.ranges)).collect();
        let is_worth_it = |(group, own): (&Vec<Transition>, &Transition)| {
            // As in `while a || b`, where the way out has the negation of each.
            let leads_elsewhere = |atom: &Atom| {
                let (negated, to) = (atom.negated(), own.targets[0].location);
                merged.iter().any(|other| !leads_to(other, to) && other.step.guard.contains(&negated))
            };
            let mut atoms = group.iter().flat_map(|it| &it.step.guard);
            !atoms.any(|atom| !own.step.guard.contains(atom) && leads_elsewhere(atom))
        };
        let choices: Vec<bool> = groups.iter().zip(&merged).map(is_worth_it).collect();
        let chosen = groups.into_iter().zip(merged).zip(choices);
        chosen.flat_map(|((group, own), is_merged)| if is_merged { vec![own] } else { group }).collect()
    }

    fn are_alike(&self, a: &Transition, b: &Transition) -> bool {
        let born = |it: &Transition| -> Vec<Symbol> {
            it.step.born.iter().copied().filter(|symbol| self.relevant.contains(symbol)).collect()
        };
        // As in `if n > 0 { copy(n) }`. Any other cost may be rarer than the two ways together.
        let skips_nothing = |free: &Step, paid: &Step| {
            let amount: Vec<_> = costs_of(paid, false).iter().flat_map(|it| symbols_of(&it.1)).collect();
            let mut own = paid.guard.iter().filter(|atom| !free.guard.contains(atom)).peekable();
            costs_of(free, false).is_empty()
                && own.peek().is_some()
                && own.all(|atom| atom.form.symbols().eq(amount.iter().copied()))
        };
        let have_same = |is_alloc| costs_of(&a.step, is_alloc) == costs_of(&b.step, is_alloc);
        a.targets.len() == 1
            && b.targets.len() == 1
            && leads_to(a, b.targets[0].location)
            && self.updates(a).eq(self.updates(b))
            && born(a) == born(b)
            && (have_same(false) || skips_nothing(&a.step, &b.step) || skips_nothing(&b.step, &a.step))
            && (have_same(true) || [a, b].iter().any(|it| costs_of(&it.step, true).is_empty()))
    }
}

/// The second reads nothing that matters among what the first sets.
fn in_series(first: &Transition, second: &Transition) -> Transition {
    let (mut both, step) = (first.clone(), &second.step);
    both.step.guard.extend(step.guard.iter().cloned());
    both.step.lemmas.extend(step.lemmas.iter().cloned());
    both.step.born.extend(&step.born);
    both.step.checks.extend(step.checks.iter().cloned());
    if first.step.costs.is_empty() {
        (both.step.costs, both.step.site) = (step.costs.clone(), step.site);
    }
    // These could speak of the values that the first has set.
    let is_set = |symbol: Symbol| first.targets[0].updates.iter().any(|update| update.0 == symbol);
    let is_new = |it: &&Atom| !first.step.limits.contains(it) && !it.form.symbols().any(is_set);
    both.step
        .limits
        .extend(step.limits.iter().filter(|_| first.step.costs.is_empty()).filter(is_new).cloned());
    both.targets[0].location = second.targets[0].location;
    both.targets[0].updates.extend(second.targets[0].updates.iter().cloned());
    both
}

/// It assumes what they all do, and pays what any does. Those that pay for a resource pay the same.
fn in_parallel(group: &[Transition], ranges: &[Range]) -> Transition {
    let mut all = group[0].clone();
    for Transition { step, .. } in &group[1..] {
        all.step.guard.retain(|atom| step.guard.contains(atom));
        all.step.limits.retain(|atom| step.limits.contains(atom));
        all.step.lemmas.retain(|lemma| step.lemmas.iter().any(|other| Rc::ptr_eq(lemma, other)));
        all.step.born.retain(|symbol| step.born.contains(symbol));
        let checks: Vec<_> = step.checks.iter().filter(|it| !all.step.checks.contains(it)).cloned().collect();
        all.step.checks.extend(checks);
        for is_alloc in [true, false] {
            let costs = costs_of(step, is_alloc);
            if costs_of(&all.step, is_alloc).is_empty() && !costs.is_empty() {
                all.step.site = if costs_of(&all.step, false).is_empty() { step.site } else { all.step.site };
                all.step.costs.extend(costs.into_iter().cloned());
            }
        }
    }
    // The ways through `end == len || end < len && ...` share a fact that none states.
    let own =
        group.iter().flat_map(|it| &it.step.guard).filter(|it| !it.is_far && !all.step.guard.contains(it));
    let weaker = own.flat_map(|atom| match atom.relation {
        Relation::NonNegative => vec![atom.clone(), atom.form.at_least(-1)],
        Relation::Zero => vec![atom.form.at_least(0), atom.form.at_most(0)],
        Relation::NonZero => vec![],
    });
    for atom in weaker.filter(|atom| atom.form.terms().len() > 1).collect::<Vec<_>>() {
        let follows = |facts: &[Atom]| Prover { ranges, facts }.proves(&atom);
        if !follows(&all.step.guard) && group.iter().all(|it| follows(&it.step.guard)) {
            all.step.guard.push(atom);
        }
    }
    all
}
