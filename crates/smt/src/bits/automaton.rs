//! Decides formulas at all widths at once. Bitwise operators, sums, comparisons and casts read their operands
//! from the lowest bit up with finite memory, so a formula is an automaton over bit positions, and it is
//! unsatisfiable if no accepting state is reachable (Büchi, 1960). States are kept in BDDs. Universal variables
//! are removed by the subset construction. Any other operator counts as an arbitrary value.

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::IBig;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bdd::{Bdd, Diagrams};
use super::{Op, Term, Terms, Width};

/// Existential Booleans take the first levels, then the bits that are read when subsets are tracked.
const FIRST_LETTER: u32 = 128;
const FIRST_STATE: u32 = FIRST_LETTER + 32;
const LONGEST_DELAY: u32 = 8;
const LONGEST_COUNT: u32 = 256;

/// Whether no widths and no values of the other variables make `formula` true for all `universals`.
pub fn refutes(terms: &Terms, formula: Term, universals: &[Term], steps: u64) -> bool {
    let cone = terms.cone(&[formula]);
    let mut tainted: FxHashSet<Term> = universals.iter().copied().collect();
    let mut horizon = 1;
    for &term in &cone {
        let node = terms.node(term);
        if node.args().iter().any(|arg| tainted.contains(arg)) {
            tainted.insert(term);
        }
        let (a, b) = if let Op::Narrower(a, b) = node.op { (a, b) } else { (node.width, node.width) };
        let digits = terms.signed(term).map_or(0, |value| value.unsigned_abs().bit_len() as u32);
        horizon = horizon.max(terms.least(a)).max(terms.least(b)).max(digits);
    }
    if horizon > LONGEST_COUNT {
        return false;
    }
    let mut builder = Builder {
        terms,
        bdds: Diagrams::new(steps),
        tracks_subsets: !universals.is_empty(),
        tainted,
        next_levels: [0, FIRST_LETTER, FIRST_STATE],
        consumed: vec![],
        transitions: vec![],
        initial: Bdd::TRUE,
        ended: Bdd::TRUE,
        consistent: Bdd::TRUE,
        positions: vec![],
        clocks: FxHashMap::default(),
        guesses: FxHashMap::default(),
        values: FxHashMap::default(),
    };
    builder.count_to(horizon);
    let reachable = builder.value(formula).and_then(|goal| builder.search(goal));
    reachable == Some(false) && !builder.bdds.exhausted()
}

#[derive(Clone, Copy)]
struct Clock {
    /// This position is inside the width.
    active: Bdd,
    /// If so, it is the top one.
    last: Bdd,
}

struct Builder<'a> {
    terms: &'a Terms,
    bdds: Diagrams,
    tracks_subsets: bool,
    /// The terms that depend on a universal variable.
    tainted: FxHashSet<Term>,
    /// The next free level for a Boolean, a letter and a state. A state's successor is one level below it.
    next_levels: [u32; 3],
    /// The levels that one step quantifies away.
    consumed: Vec<u32>,
    transitions: Vec<Bdd>,
    initial: Bdd,
    /// All vectors have been read to their end, and are wide enough.
    ended: Bdd,
    /// Each guessed condition came out as guessed.
    consistent: Bdd,
    /// `positions[k]` holds at bit k, and the last one from there on.
    positions: Vec<Bdd>,
    clocks: FxHashMap<Width, Clock>,
    guesses: FxHashMap<Term, Bdd>,
    /// A vector's current bit, or a Boolean's value at the end.
    values: FxHashMap<Term, Bdd>,
}

impl Builder<'_> {
    fn level(&mut self, kind: usize) -> Option<u32> {
        let level = self.next_levels[kind];
        self.next_levels[kind] += 2;
        (level < [FIRST_LETTER, FIRST_STATE, u32::MAX][kind]).then_some(level)
    }

    /// A bit that the automaton keeps and never changes, chosen freely at the start.
    fn fixed_bit(&mut self) -> Bdd {
        let level = self.next_levels[2];
        self.next_levels[2] += 2;
        self.bdds.var(level)
    }

    fn state(&mut self, initial: bool) -> Bdd {
        let state = self.fixed_bit();
        self.consumed.push(self.bdds.level(state));
        self.initial = self.bdds.and(self.initial, state.negated_if(!initial));
        state
    }

    fn step(&mut self, state: Bdd, next: Bdd) {
        let successor = self.bdds.var(self.bdds.level(state) + 1);
        let transition = !self.bdds.xor(successor, next);
        self.transitions.push(transition);
    }

    /// A state that takes `next(state)` while `when` holds.
    fn latch(&mut self, initial: bool, when: Bdd, next: impl FnOnce(&mut Diagrams, Bdd) -> Bdd) -> Bdd {
        let state = self.state(initial);
        let changed = next(&mut self.bdds, state);
        let next = self.bdds.select(when, changed, state);
        self.step(state, next);
        state
    }

    fn letter(&mut self, universal: bool) -> Option<Bdd> {
        let outermost = self.tracks_subsets && !universal;
        let level = self.level(if outermost { 1 } else { 2 })?;
        self.consumed.extend((!outermost).then_some(level));
        Some(self.bdds.var(level))
    }

    fn count_to(&mut self, horizon: u32) {
        let digits: Vec<Bdd> = (0..=horizon.ilog2()).map(|_| self.state(false)).collect();
        for position in 0..=horizon {
            let digit = |(place, digit): (usize, &Bdd)| digit.negated_if(position >> place & 1 == 0);
            let here =
                digits.iter().enumerate().map(digit).fold(Bdd::TRUE, |all, bit| self.bdds.and(all, bit));
            self.positions.push(here);
        }
        let mut carry = !self.positions[horizon as usize];
        for digit in digits {
            let next = self.bdds.xor(digit, carry);
            carry = self.bdds.and(digit, carry);
            self.step(digit, next);
        }
    }

    fn at(&mut self, wanted: impl Fn(usize) -> bool) -> Bdd {
        let positions = self.positions.iter().enumerate().filter(|&(position, _)| wanted(position));
        positions.fold(Bdd::FALSE, |any, (_, &here)| self.bdds.or(any, here))
    }

    fn clock(&mut self, width: Width) -> Option<Clock> {
        if let Some(&clock) = self.clocks.get(&width) {
            return Some(clock);
        }
        let least = self.terms.least(width) as usize;
        let clock = match width {
            Width::Fixed(_) => Clock { active: self.at(|bit| bit < least), last: self.positions[least - 1] },
            Width::Any(_) => {
                let (stop, may_stop) = (self.letter(false)?, self.at(|bit| bit + 1 >= least));
                let last = self.bdds.and(stop, may_stop);
                Clock { active: self.latch(true, last, |_, _| Bdd::FALSE), last }
            }
        };
        self.ended = self.bdds.and(self.ended, !clock.active);
        self.clocks.insert(width, clock);
        Some(clock)
    }

    /// A condition is known only at the end, so bits that depend on it use a guess.
    fn guess(&mut self, condition: Term) -> Option<Bdd> {
        if let Some(&guess) = self.guesses.get(&condition) {
            return Some(guess);
        }
        let (actual, guess) = (self.value(condition)?, self.fixed_bit());
        let wrong = self.bdds.xor(actual, guess);
        self.consistent = self.bdds.and(self.consistent, !wrong);
        self.guesses.insert(condition, guess);
        Some(guess)
    }

    fn sum(&mut self, a: Bdd, b: Bdd, subtract: bool, active: Bdd) -> Bdd {
        let (b, carry) = (b.negated_if(subtract), self.state(subtract));
        let differ = self.bdds.xor(a, b);
        let majority = self.bdds.select(differ, carry, a);
        let next = self.bdds.and(majority, active);
        self.step(carry, next);
        self.bdds.xor(differ, carry)
    }

    fn delay(&mut self, a: Bdd, active: Bdd) -> Bdd {
        let (previous, next) = (self.state(false), self.bdds.and(a, active));
        self.step(previous, next);
        previous
    }

    fn value(&mut self, term: Term) -> Option<Bdd> {
        if let Some(&known) = self.values.get(&term) {
            return Some(known);
        }
        let value = self.build(term)?;
        self.values.insert(term, value);
        (!self.bdds.exhausted()).then_some(value)
    }

    fn arbitrary(&mut self, term: Term) -> Option<Bdd> {
        let universal = self.tainted.contains(&term);
        match self.terms.width(term) {
            // A function of a universal variable is neither universal nor existential.
            _ if universal && !self.terms.is_var(term) => None,
            Width::BOOL if universal => Some(self.fixed_bit()),
            Width::BOOL => self.level(0).map(|level| self.bdds.var(level)),
            _ => self.letter(universal),
        }
    }

    fn build(&mut self, term: Term) -> Option<Bdd> {
        let (terms, node) = (self.terms, self.terms.node(term));
        let (first, second) = (terms.arg(term, 0), terms.arg(term, 1));
        Some(match node.op {
            _ if term <= Terms::TRUE => Bdd::FALSE.negated_if(term == Terms::TRUE),
            Op::Const(_) => {
                let value = terms.signed(term)?;
                self.at(|bit| (value >> bit) & IBig::ONE == IBig::ONE)
            }
            Op::SignBit => self.clock(node.width)?.last,
            Op::Narrower(a, b) => {
                let (a, b) = (self.clock(a)?, self.clock(b)?);
                let between = self.bdds.and(!a.active, b.active);
                self.latch(false, between, |_, _| Bdd::TRUE)
            }
            Op::Not => !self.value(first)?,
            Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Eq | Op::Ult | Op::Slt => {
                let (a, b) = (self.value(first)?, self.value(second)?);
                self.binary(node.op, a, b, terms.width(first))?
            }
            Op::Ite => {
                let condition =
                    if node.width == Width::BOOL { self.value(first)? } else { self.guess(first)? };
                let (a, b) = (self.value(second)?, self.value(terms.arg(term, 2))?);
                self.bdds.select(condition, a, b)
            }
            Op::Resize | Op::SignResize if terms.width(first) == Width::BOOL => {
                let bit = self.guess(first)?;
                if node.op == Op::Resize { self.bdds.and(bit, self.positions[0]) } else { bit }
            }
            Op::Resize | Op::SignResize => {
                let (a, active) = (self.value(first)?, self.clock(terms.width(first))?.active);
                if node.width == Width::BOOL {
                    return Some(self.latch(false, self.positions[0], |_, _| a));
                }
                let fill =
                    if node.op == Op::Resize { Bdd::FALSE } else { self.latch(false, active, |_, _| a) };
                self.bdds.select(active, a, fill)
            }
            Op::Shl if terms.small(second).is_some_and(|amount| amount <= LONGEST_DELAY) => {
                let (a, active) = (self.value(first)?, self.clock(node.width)?.active);
                (0..terms.small(second)?).fold(a, |a, _| self.delay(a, active))
            }
            Op::Mul
                if terms
                    .signed(second)
                    .is_some_and(|k| k.unsigned_abs().bit_len() <= LONGEST_DELAY as usize) =>
            {
                let (factor, active) = (terms.signed(second)?, self.clock(node.width)?.active);
                let (mut row, mut total, magnitude) = (self.value(first)?, Bdd::FALSE, factor.unsigned_abs());
                for place in 0..magnitude.bit_len() {
                    row = if place == 0 { row } else { self.delay(row, active) };
                    if magnitude.bit(place) {
                        total = self.sum(total, row, *factor < IBig::ZERO, active);
                    }
                }
                total
            }
            _ => self.arbitrary(term)?,
        })
    }

    fn binary(&mut self, op: Op, a: Bdd, b: Bdd, width: Width) -> Option<Bdd> {
        match op {
            Op::And => return Some(self.bdds.and(a, b)),
            Op::Or => return Some(self.bdds.or(a, b)),
            Op::Xor => return Some(self.bdds.xor(a, b)),
            _ => {}
        }
        let (clock, differ) = (self.clock(width)?, self.bdds.xor(a, b));
        let decides = self.bdds.and(clock.active, differ);
        Some(match op {
            Op::Eq => self.latch(true, decides, |_, _| Bdd::FALSE),
            Op::Ult => self.latch(false, decides, |_, _| b),
            Op::Slt => self.latch(false, decides, |bdds, _| bdds.xor(b, clock.last)),
            _ => self.sum(a, b, op == Op::Sub, clock.active),
        })
    }

    /// Whether an accepting state can be reached.
    fn search(&mut self, goal: Bdd) -> Option<bool> {
        let bdds = &mut self.bdds;
        let transition = self.transitions.iter().rev().fold(Bdd::TRUE, |all, &one| bdds.and(all, one));
        let consumed = bdds.levels(self.consumed.iter().copied());
        let states = bdds.levels(FIRST_STATE..self.next_levels[2]);
        let image = |bdds: &mut Diagrams, from: Bdd| {
            let successors = bdds.and_exists(from, transition, consumed);
            bdds.raise(successors)
        };
        if !self.tracks_subsets {
            let finished = bdds.and(self.ended, self.consistent);
            let accepting = bdds.and(finished, goal);
            let (mut reached, mut frontier) = (self.initial, self.initial);
            while frontier != Bdd::FALSE {
                if bdds.and(frontier, accepting) != Bdd::FALSE {
                    return Some(true);
                }
                let successors = image(bdds, frontier);
                frontier = bdds.and(successors, !reached);
                reached = bdds.or(reached, frontier);
            }
            return Some(false);
        }
        let refuting = bdds.and(self.consistent, !goal);
        let rejecting = bdds.or(!self.ended, refuting);
        // A superset of a subset that was seen rejects whatever that one rejects (De Wulf et al., CAV 2006).
        let (mut seen, mut next) = (vec![self.initial], 0);
        while let Some(&subset) = seen.get(next) {
            if bdds.and_exists(subset, rejecting, states) != Bdd::TRUE {
                return Some(true);
            }
            let successors = image(bdds, subset);
            for successor in bdds.residues(successors, FIRST_STATE) {
                if !seen.iter().any(|&old| bdds.implies(old, successor)) {
                    seen.push(successor);
                }
            }
            next += 1;
            if bdds.exhausted() {
                return None;
            }
        }
        Some(false)
    }
}
