//! The transitions that an exploration has found, and the slice of them that goes to `its`.
//!
//! A guard can always be left out, since that only adds runs. So can the definition of a symbol.

use std::rc::Rc;

use quod_its::{self as its, Bound, Condition, Growth, Location, Poly, Tag, Var};
use quod_math::Int;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Resource;
use crate::branches::moving_symbols;
use crate::forms::{Atom, Form, INFINITY, LARGE, Range, Relation, SMALL_RANGE, Symbol};

/// The value of [`Symbols::word`].
pub const WORD: i128 = 1 << 64;
/// A larger number bounds nothing, unless the program has one like it.
pub const USUAL_CONSTANT: i128 = 1 << 24;
/// Of one transition.
const MAX_CASES: usize = 12;

/// Which sizes a bound may mention. Each level also has the lemmas of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Plain,
    /// The lengths of strings that are only read byte by byte, and the largest element of an array.
    Contents,
    /// The greatest value of a machine word, whose logarithm is a small constant.
    Words,
    /// The sizes of objects.
    Extents,
}

#[derive(Default)]
pub struct Symbols {
    pub ranges: Vec<Range>,
    /// By symbol: what holds of it wherever it is used.
    pub always: Vec<Vec<Atom>>,
    /// These stand for a product, and are no variables of the system.
    pub products: FxHashMap<Symbol, [Form; 2]>,
    /// Only their differences are sizes, so the system is not told that they are positive.
    pub addresses: FxHashSet<Symbol>,
}

impl Symbols {
    pub fn add(&mut self, range: Range) -> Symbol {
        self.ranges.push(range);
        self.always.push(vec![]);
        Symbol(self.ranges.len() as u32 - 1)
    }

    /// At [`Level::Words`], no number has a greater magnitude than this.
    pub fn word(&self) -> Var {
        Var::state(self.ranges.len() as u32)
    }

    pub fn poly(&self, form: &Form) -> Poly {
        self.poly_with(form, &|symbol| Var::state(symbol.0))
    }

    fn poly_with(&self, form: &Form, variable: &impl Fn(Symbol) -> Var) -> Poly {
        let term = |&(symbol, factor): &(Symbol, i128)| {
            let value = match self.products.get(&symbol) {
                Some([a, b]) => self.poly_with(a, variable) * self.poly_with(b, variable),
                None => variable(symbol).into(),
            };
            value.scaled(&Int::from(factor).into())
        };
        form.terms().iter().map(term).sum::<Poly>() + Poly::from(Int::from(form.constant()))
    }

    pub fn condition(&self, atom: &Atom, variable: &impl Fn(Symbol) -> Var) -> Condition {
        let poly = self.poly_with(&atom.form, variable);
        match atom.relation {
            Relation::NonNegative => Condition::NonNegative(poly),
            Relation::Zero => Condition::Zero(poly),
            Relation::NonZero => Condition::NonZero(poly),
        }
    }

    fn says_nonnull(&self, atom: &Atom) -> bool {
        atom.relation == Relation::NonNegative
            && matches!(atom.form.terms(), [(symbol, 1)] if self.addresses.contains(symbol))
    }

    /// Those that a symbol's value is tied to wherever it is used.
    pub fn behind(&self, symbol: Symbol) -> impl Iterator<Item = Symbol> {
        let factors = self.products.get(&symbol).into_iter().flatten();
        factors.chain(self.always[symbol.0 as usize].iter().map(|atom| &atom.form)).flat_map(Form::symbols)
    }
}

/// One of its cases holds.
pub struct Lemma {
    /// It is of use only if this symbol is.
    pub about: Option<Symbol>,
    pub cases: Vec<Vec<Atom>>,
    pub level: Level,
}

impl Lemma {
    pub fn is_wanted(&self, level: Level, relevant: &FxHashSet<Symbol>) -> bool {
        self.level <= level && self.about.is_none_or(|it| relevant.contains(&it))
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.cases.iter().flatten().flat_map(|atom| atom.form.symbols())
    }
}

/// What a path has done since its last location.
#[derive(Clone, Default)]
pub struct Step {
    pub from: Location,
    pub guard: Vec<Atom>,
    pub lemmas: Vec<Rc<Lemma>>,
    /// The symbols that get their values on the way.
    pub born: Vec<Symbol>,
    /// In the state variables with the numbers of the symbols.
    pub costs: Vec<(Resource, Bound)>,
    /// The site to blame for them.
    pub site: usize,
    /// The sites whose checks for overflow it has passed, each with what was checked.
    pub checks: Vec<(usize, Form)>,
    /// The limits of types that hold at its end.
    pub limits: Vec<Atom>,
}

#[derive(Clone)]
pub struct Target {
    pub location: Location,
    pub updates: Vec<(Symbol, Form)>,
}

#[derive(Clone)]
pub struct Transition {
    pub step: Step,
    pub targets: Vec<Target>,
}

/// Those from which a run can pay something, or else come to one of `goals`.
fn useful_locations(transitions: &[Transition], goals: Option<&[Location]>) -> FxHashSet<Location> {
    let mut sources = FxHashMap::<Location, Vec<Location>>::default();
    for Transition { step, targets } in transitions {
        targets.iter().for_each(|target| sources.entry(target.location).or_default().push(step.from));
    }
    let paying = transitions.iter().filter(|it| !it.step.costs.is_empty()).map(|it| it.step.from);
    let (mut open, mut useful) =
        (goals.map_or_else(|| paying.collect(), <[_]>::to_vec), FxHashSet::default());
    while let Some(location) = open.pop() {
        if useful.insert(location) {
            open.extend(sources.get(&location).into_iter().flatten());
        }
    }
    useful
}

pub fn symbols_of(bound: &Bound) -> impl Iterator<Item = Symbol> {
    bound.variables().into_iter().map(|var| Symbol(var.index()))
}

/// The symbols that a guard or a cost depends on.
pub struct Slice<'a> {
    symbols: &'a Symbols,
    transitions: Vec<&'a Transition>,
    useful: FxHashSet<Location>,
    level: Level,
    pub relevant: FxHashSet<Symbol>,
    /// By transition: the symbols that are born there and are tied to nothing older.
    noise: Vec<FxHashSet<Symbol>>,
}

impl<'a> Slice<'a> {
    /// With `goals`, what matters is whether a run can come to them, and otherwise what it pays.
    pub fn new(
        symbols: &'a Symbols,
        all: &'a [Transition],
        level: Level,
        goals: Option<&[Location]>,
    ) -> Slice<'a> {
        let useful = useful_locations(all, goals);
        let matters = |it: &&Transition| {
            goals.is_none() && !it.step.costs.is_empty()
                || it.targets.iter().any(|it| useful.contains(&it.location))
        };
        let transitions: Vec<_> = all.iter().filter(matters).collect();
        let mut slice =
            Slice { symbols, transitions, useful, level, relevant: FxHashSet::default(), noise: vec![] };
        slice.noise = slice.transitions.iter().map(|transition| slice.noise_of(&transition.step)).collect();
        let mut known = None;
        while known.replace(slice.relevant.len()) != Some(slice.relevant.len()) {
            for index in (0..slice.transitions.len()).rev() {
                let mentioned = slice.mentioned(index);
                slice.relevant.extend(mentioned);
            }
        }
        slice
    }

    fn noise_of(&self, step: &Step) -> FxHashSet<Symbol> {
        let mut noise = FxHashSet::default();
        for &symbol in &step.born {
            let lemmas =
                step.lemmas.iter().filter(|lemma| lemma.about == Some(symbol) && lemma.level <= self.level);
            let mut ties = self.symbols.behind(symbol).chain(lemmas.flat_map(|lemma| lemma.symbols()));
            let is_older = |other: Symbol| other != symbol && !noise.contains(&other);
            let range = self.symbols.ranges[symbol.0 as usize];
            // Two tests can tie older symbols together through it, and one can bound an older symbol by its range.
            let tests = step.guard.iter().filter(|it| {
                it.form.factor_of(symbol) != 0 && it.form.symbols().any(|other| !step.born.contains(&other))
            });
            // Without it, `start + i < len` still keeps `i` below `len`.
            let compares_others = |test: &Atom| {
                let has = |sign| test.form.terms().iter().any(|it| it.0 != symbol && it.1.signum() == sign);
                test.relation == Relation::NonNegative
                    && range.lo >= 0
                    && test.form.factor_of(symbol) < 0
                    && has(1)
                    && has(-1)
            };
            let is_telling = tests.clone().any(compares_others);
            if !ties.any(is_older)
                && !is_telling
                && tests.count() < if range.hi <= SMALL_RANGE { 1 } else { 2 }
            {
                noise.insert(symbol);
            }
        }
        noise
    }

    fn guard(&self, index: usize) -> impl Iterator<Item = &'a Atom> {
        let is_idle = move |symbol| self.noise[index].contains(&symbol) && !self.relevant.contains(&symbol);
        self.transitions[index].step.guard.iter().filter(move |atom| !atom.form.symbols().any(is_idle))
    }

    fn lemmas(&self, index: usize) -> impl Iterator<Item = &'a Rc<Lemma>> {
        self.transitions[index].step.lemmas.iter().filter(|it| it.is_wanted(self.level, &self.relevant))
    }

    fn updates<'t>(&self, target: &'t Target) -> impl Iterator<Item = &'t (Symbol, Form)> {
        target.updates.iter().filter(|update| self.relevant.contains(&update.0))
    }

    /// The symbols that the slice of a transition reads, in rising order.
    fn mentioned(&self, index: usize) -> Vec<Symbol> {
        let Transition { step, targets } = self.transitions[index];
        let mut open: Vec<Symbol> = self.guard(index).flat_map(|atom| atom.form.symbols()).collect();
        open.extend(self.lemmas(index).flat_map(|lemma| lemma.symbols()));
        open.extend(
            targets.iter().flat_map(|target| self.updates(target)).flat_map(|update| update.1.symbols()),
        );
        open.extend(step.costs.iter().flat_map(|cost| symbols_of(&cost.1)));
        open.extend(step.born.iter().filter(|symbol| self.relevant.contains(symbol)));
        let mut mentioned = std::collections::BTreeSet::new();
        while let Some(symbol) = open.pop() {
            if mentioned.insert(symbol) {
                open.extend(self.symbols.behind(symbol));
            }
        }
        mentioned.into_iter().collect()
    }

    /// How many transitions it has, before their cases.
    pub fn len(&self) -> usize {
        self.transitions.len()
    }

    /// Whether it has a lemma that the level before it lacks.
    pub fn uses_its_level(&self) -> bool {
        if self.level == Level::Words {
            let is_quotient = |&it: &Symbol| {
                self.symbols.always[it.0 as usize].iter().any(|atom| atom.form.factor_of(it).abs() > 1)
            };
            let moving = moving_symbols(self.symbols, self.transitions.iter().copied(), self.level);
            let mut costs = self.transitions.iter().flat_map(|it| &it.step.costs);
            return self.relevant.iter().filter(|it| moving.contains(it)).any(is_quotient)
                || costs.any(|it| it.1.growth() == Growth::LOGARITHMIC);
        }
        (0..self.transitions.len()).any(|index| self.lemmas(index).any(|lemma| lemma.level == self.level))
    }

    /// Whether it pays for a value of which only the next level knows anything, as for the length of an element.
    pub fn pays_for_contents(&self) -> bool {
        let steps = || self.transitions.iter().map(|transition| &transition.step);
        let paid: FxHashSet<Symbol> =
            steps().flat_map(|step| &step.costs).flat_map(|cost| symbols_of(&cost.1)).collect();
        let mut lemmas = steps().flat_map(|step| &step.lemmas).filter(|lemma| lemma.level == Level::Contents);
        lemmas.any(|lemma| lemma.about.is_some_and(|symbol| paid.contains(&symbol)))
    }

    /// The sites of the checks for overflow on values that decide or cost something.
    pub fn needed_checks(&self) -> Vec<usize> {
        let mut sites = vec![];
        for (index, Transition { step, targets }) in self.transitions.iter().enumerate() {
            let updates = targets.iter().flat_map(|target| self.updates(target)).map(|update| &update.1);
            let used: Vec<&Form> = updates.chain(self.guard(index).map(|atom| &atom.form)).collect();
            let is_used =
                |checked: &Form| used.iter().any(|form| checked.symbols().all(|it| form.factor_of(it) != 0));
            sites.extend(step.checks.iter().filter(|check| is_used(&check.1)).map(|check| check.0));
        }
        sites
    }

    pub fn system(&self, start: Location, inputs: &[Symbol]) -> its::System {
        let mentioned: Vec<_> = (0..self.transitions.len()).map(|index| self.mentioned(index)).collect();
        let steps = self.transitions.iter().map(|transition| &transition.step).zip(&mentioned);
        let kept: FxHashSet<Symbol> =
            steps.flat_map(|(step, all)| all.iter().filter(|it| !step.born.contains(it))).copied().collect();
        let mut compared = FxHashMap::<Symbol, Vec<Symbol>>::default();
        for atom in (0..self.transitions.len()).flat_map(|index| self.guard(index)) {
            let others = || atom.form.symbols().filter(|symbol| kept.contains(symbol));
            atom.form.symbols().for_each(|symbol| compared.entry(symbol).or_default().extend(others()));
        }
        let mut transitions: Vec<its::Transition> = vec![];
        let mut by_source = FxHashMap::<Location, Vec<usize>>::default();
        for (index, mentioned) in mentioned.iter().enumerate() {
            for transition in self.cases(index, mentioned, &kept, &compared) {
                let siblings = by_source.entry(transition.from).or_default();
                if !siblings.iter().any(|&sibling| transitions[sibling] == transition) {
                    siblings.push(transitions.len());
                    transitions.push(transition);
                }
            }
        }
        let ranges =
            inputs.iter().filter(|input| kept.contains(input)).flat_map(|&input| self.range(input, false));
        let precondition =
            ranges.map(|atom| self.symbols.condition(&atom, &|symbol| Var::state(symbol.0))).collect();
        its::System {
            start,
            precondition,
            transitions,
            largest_constant: Some(self.largest_constant(&mentioned).into()),
        }
    }

    /// A fraction of a type's limit is no size either, so only the program's own constants may be very large.
    fn largest_constant(&self, mentioned: &[Vec<Symbol>]) -> i128 {
        let of = |(index, mentioned): (usize, &Vec<Symbol>)| {
            let lemmas = self.lemmas(index).flat_map(|lemma| lemma.cases.iter().flatten());
            let always = mentioned.iter().flat_map(|symbol| &self.symbols.always[symbol.0 as usize]);
            let compared =
                self.guard(index).chain(lemmas).chain(always).filter(|it| !it.is_far).map(|it| &it.form);
            let set = self.transitions[index].targets.iter().flat_map(|it| self.updates(it)).map(|it| &it.1);
            compared.chain(set).map(|form| form.constant().abs()).filter(|&it| it < LARGE).max()
        };
        (16 * mentioned.iter().enumerate().filter_map(of).max().unwrap_or(0)).clamp(USUAL_CONSTANT, LARGE)
    }

    fn range(&self, symbol: Symbol, with_limits: bool) -> impl Iterator<Item = Atom> + use<> {
        let (Range { lo, hi }, form) = (self.symbols.ranges[symbol.0 as usize], Form::from(symbol));
        let most = if with_limits { INFINITY / 4 } else { SMALL_RANGE };
        let lower = (lo.abs() <= most).then(|| form.at_least(lo)).or((lo > 0).then(|| form.at_least(0)));
        let lower = lower.filter(|_| with_limits || hi == 0 || !self.symbols.addresses.contains(&symbol));
        lower.into_iter().chain((hi.abs() <= most).then(|| form.at_most(hi)))
    }

    /// One transition for each way to pick among the cases of its lemmas.
    fn cases(
        &self,
        index: usize,
        mentioned: &[Symbol],
        kept: &FxHashSet<Symbol>,
        compared: &FxHashMap<Symbol, Vec<Symbol>>,
    ) -> Vec<its::Transition> {
        let Transition { step, targets } = self.transitions[index];
        let variable = |symbol: Symbol| {
            if step.born.contains(&symbol) { Var::temporary(symbol.0) } else { Var::state(symbol.0) }
        };
        let always = mentioned.iter().flat_map(|symbol| &self.symbols.always[symbol.0 as usize]);
        let mut guards = vec![self.guard(index).chain(always).cloned().collect::<Vec<_>>()];
        for lemma in self.lemmas(index) {
            if guards.len() * lemma.cases.len() <= MAX_CASES {
                guards = guards
                    .iter()
                    .flat_map(|guard| lemma.cases.iter().map(|case| [guard, &case[..]].concat()))
                    .collect();
            }
        }
        let target = |target: &Target| {
            let updates = self.updates(target).filter(|(symbol, value)| *value != (*symbol).into());
            let born = step.born.iter().filter(|symbol| kept.contains(symbol));
            let updates = updates
                .map(|(symbol, value)| (Var::state(symbol.0), self.symbols.poly_with(value, &variable)));
            let updates =
                updates.chain(born.map(|symbol| (Var::state(symbol.0), Var::temporary(symbol.0).into())));
            its::Target { location: target.location, updates: updates.collect() }
        };
        let temporaries: FxHashMap<Var, Poly> =
            step.born.iter().map(|it| (Var::state(it.0), variable(*it).into())).collect();
        let cost = |(resource, bound): &(Resource, Bound)| {
            let bound =
                bound.substitute(|var| temporaries.get(&var)).expect("a variable is no larger than another");
            (its::Resource(*resource as u32), bound)
        };
        let is_any_word = |symbol: &&Symbol| {
            let Range { lo, hi } = self.symbols.ranges[symbol.0 as usize];
            self.level == Level::Words
                && mentioned.contains(symbol)
                && (SMALL_RANGE + 1..=WORD).contains(&hi.max(-lo))
        };
        let words: Vec<Condition> = (step.born.iter().filter(is_any_word))
            .filter(|symbol| self.symbols.always[symbol.0 as usize].is_empty())
            .flat_map(|&symbol| [Poly::from(variable(symbol)), -&Poly::from(variable(symbol))])
            .map(|side| Condition::NonNegative(Poly::from(self.symbols.word()) + side))
            .collect();
        let transition = |mut guard: Vec<Atom>| {
            // The limits of types matter only to show that a case beyond them cannot happen.
            let is_extreme = guard.iter().any(|atom| atom.is_far && !atom.is_limit());
            guard.retain(|atom| is_extreme || !atom.is_limit() && !self.symbols.says_nonnull(atom));
            let is_mentioned = |atom: &&Atom| atom.form.symbols().all(|symbol| mentioned.contains(&symbol));
            guard.extend(step.limits.iter().filter(|_| is_extreme).filter(is_mentioned).cloned());
            // An invariant may keep a symbol below one that it is compared with elsewhere.
            let others =
                mentioned.iter().filter(|_| is_extreme).filter_map(|symbol| compared.get(symbol)).flatten();
            let ranged: std::collections::BTreeSet<Symbol> =
                mentioned.iter().chain(others).copied().collect();
            guard.extend(ranged.into_iter().flat_map(|symbol| self.range(symbol, is_extreme)));
            its::Transition {
                from: step.from,
                guard: guard
                    .iter()
                    .map(|atom| self.symbols.condition(atom, &variable))
                    .chain(words.clone())
                    .collect(),
                targets: targets
                    .iter()
                    .filter(|it| targets.len() == 1 || self.useful.contains(&it.location))
                    .map(target)
                    .collect(),
                costs: step.costs.iter().map(cost).collect(),
                tag: Tag(step.site as u64),
            }
        };
        guards.into_iter().map(transition).collect()
    }
}
