//! Reduced ordered binary decision diagrams with complement edges (Brace, Rudell and Bryant, DAC 1990).
//! Work is metered: once `exhausted`, every result is meaningless.

use std::ops::Not;

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bdd(u32);

impl Bdd {
    pub const FALSE: Bdd = Bdd(0);
    pub const TRUE: Bdd = Bdd(1);

    pub fn negated_if(self, negate: bool) -> Bdd {
        Bdd(self.0 ^ u32::from(negate))
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Not for Bdd {
    type Output = Bdd;

    fn not(self) -> Bdd {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Branch {
    level: u32,
    /// Never negated.
    low: Bdd,
    high: Bdd,
}

/// A set of levels to quantify.
#[derive(Clone, Copy)]
pub struct Levels(u32);

const AND: u32 = 1;
const XOR: u32 = 2;
const RAISE: u32 = 3;
const IMPLIES: u32 = 4;
const FIRST_SET: u32 = 5;

pub struct Diagrams {
    branches: Vec<Branch>,
    /// Open addressing, with 0 for a free slot.
    unique: Vec<u32>,
    /// Operation, operands and result. A newer entry evicts an older one.
    computed: Vec<(u32, Bdd, Bdd, Bdd)>,
    sets: Vec<Vec<bool>>,
    steps_left: u64,
}

fn slot(a: u32, b: Bdd, c: Bdd, slots: usize) -> usize {
    let key = (u64::from(b.0) << 32 | u64::from(c.0)) ^ u64::from(a).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - slots.ilog2())) as usize
}

impl Diagrams {
    pub fn new(steps: u64) -> Diagrams {
        let terminal = Branch { level: u32::MAX, low: Bdd::FALSE, high: Bdd::FALSE };
        let computed = vec![Default::default(); 256];
        Diagrams { branches: vec![terminal], unique: vec![0; 512], computed, sets: vec![], steps_left: steps }
    }

    pub fn exhausted(&self) -> bool {
        self.steps_left == 0
    }

    pub fn steps_left(&self) -> u64 {
        self.steps_left
    }

    /// Smaller levels are nearer the root. The constants are below every level.
    pub fn level(&self, f: Bdd) -> u32 {
        self.branches[(f.0 >> 1) as usize].level
    }

    /// `f` with the variable at `level` clear, and set. No variable of `f` may be above it.
    pub fn cofactors(&self, f: Bdd, level: u32) -> (Bdd, Bdd) {
        let top = self.branches[(f.0 >> 1) as usize];
        if top.level != level {
            return (f, f);
        }
        (top.low.negated_if(f.is_negated()), top.high.negated_if(f.is_negated()))
    }

    pub fn var(&mut self, level: u32) -> Bdd {
        self.branch(level, Bdd::FALSE, Bdd::TRUE)
    }

    fn branch(&mut self, level: u32, low: Bdd, high: Bdd) -> Bdd {
        if low == high {
            return low;
        }
        let negate = low.is_negated();
        let branch = Branch { level, low: low.negated_if(negate), high: high.negated_if(negate) };
        let at = self.find(branch);
        let mut index = self.unique[at];
        if index == 0 {
            index = self.branches.len() as u32;
            self.unique[at] = index;
            self.branches.push(branch);
            if 2 * self.branches.len() > self.unique.len() {
                self.grow();
            }
        }
        Bdd(2 * index).negated_if(negate)
    }

    fn find(&self, branch: Branch) -> usize {
        let mut at = slot(branch.level, branch.low, branch.high, self.unique.len());
        while self.unique[at] != 0 && self.branches[self.unique[at] as usize] != branch {
            at = (at + 1) & (self.unique.len() - 1);
        }
        at
    }

    fn grow(&mut self) {
        self.unique = vec![0; 4 * self.unique.len()];
        self.computed = vec![Default::default(); (self.unique.len() / 2).min(1 << 18)];
        for index in 1..self.branches.len() {
            let at = self.find(self.branches[index]);
            self.unique[at] = index as u32;
        }
    }

    fn memoised(&mut self, op: u32, f: Bdd, g: Bdd, compute: impl FnOnce(&mut Diagrams, u32) -> Bdd) -> Bdd {
        let entry = self.computed[slot(op, f, g, self.computed.len())];
        if (entry.0, entry.1, entry.2) == (op, f, g) {
            return entry.3;
        }
        if self.exhausted() {
            return Bdd::FALSE;
        }
        self.steps_left -= 1;
        let result = compute(self, self.level(f).min(self.level(g)));
        let at = slot(op, f, g, self.computed.len());
        self.computed[at] = (op, f, g, result);
        result
    }

    fn expand(&mut self, op: u32, f: Bdd, g: Bdd, recur: impl Fn(&mut Diagrams, Bdd, Bdd) -> Bdd) -> Bdd {
        self.memoised(op, f, g, |this, level| {
            let ((f0, f1), (g0, g1)) = (this.cofactors(f, level), this.cofactors(g, level));
            let (low, high) = (recur(this, f0, g0), recur(this, f1, g1));
            this.branch(level, low, high)
        })
    }

    pub fn and(&mut self, f: Bdd, g: Bdd) -> Bdd {
        match (f.min(g), f.max(g)) {
            (Bdd::FALSE, _) => Bdd::FALSE,
            (Bdd::TRUE, other) => other,
            _ if f == g => f,
            _ if f == !g => Bdd::FALSE,
            (f, g) => self.expand(AND, f, g, Diagrams::and),
        }
    }

    pub fn or(&mut self, f: Bdd, g: Bdd) -> Bdd {
        !self.and(!f, !g)
    }

    pub fn xor(&mut self, f: Bdd, g: Bdd) -> Bdd {
        let negate = f.is_negated() != g.is_negated();
        let (f, g) = (Bdd(f.0 & !1), Bdd(g.0 & !1));
        let plain = match (f.min(g), f.max(g)) {
            (Bdd::FALSE, other) => other,
            _ if f == g => Bdd::FALSE,
            (f, g) => self.expand(XOR, f, g, Diagrams::xor),
        };
        plain.negated_if(negate)
    }

    pub fn select(&mut self, condition: Bdd, f: Bdd, g: Bdd) -> Bdd {
        let (taken, skipped) = (self.and(condition, f), self.and(!condition, g));
        self.or(taken, skipped)
    }

    pub fn implies(&mut self, f: Bdd, g: Bdd) -> bool {
        if f == g || f == Bdd::FALSE || g == Bdd::TRUE {
            return true;
        }
        let test = |this: &mut Diagrams, level| {
            let ((f0, f1), (g0, g1)) = (this.cofactors(f, level), this.cofactors(g, level));
            Bdd::FALSE.negated_if(this.implies(f0, g0) && this.implies(f1, g1))
        };
        f != Bdd::TRUE && g != Bdd::FALSE && self.memoised(IMPLIES, f, g, test) == Bdd::TRUE
    }

    pub fn levels(&mut self, levels: impl IntoIterator<Item = u32>) -> Levels {
        let mut set = vec![];
        for level in levels.into_iter().map(|level| level as usize) {
            set.resize(set.len().max(level + 1), false);
            set[level] = true;
        }
        self.sets.push(set);
        Levels(self.sets.len() as u32 - 1)
    }

    /// The relational product: `f and g` with `levels` quantified existentially.
    pub fn and_exists(&mut self, f: Bdd, g: Bdd, levels: Levels) -> Bdd {
        let (f, g) = (f.min(g), f.max(g));
        if f == Bdd::FALSE || self.level(f).min(self.level(g)) as usize >= self.sets[levels.0 as usize].len()
        {
            return self.and(f, g);
        }
        self.memoised(FIRST_SET + levels.0, f, g, |this, level| {
            let ((f0, f1), (g0, g1)) = (this.cofactors(f, level), this.cofactors(g, level));
            let quantified = this.sets[levels.0 as usize][level as usize];
            let low = this.and_exists(f0, g0, levels);
            if quantified && low == Bdd::TRUE {
                return low;
            }
            let high = this.and_exists(f1, g1, levels);
            if quantified { this.or(low, high) } else { this.branch(level, low, high) }
        })
    }

    /// Moves each variable at an odd level to the even level above it, which `f` must not use.
    pub fn raise(&mut self, f: Bdd) -> Bdd {
        if f <= Bdd::TRUE {
            return f;
        }
        self.memoised(RAISE, f, f, |this, level| {
            let (low, high) = this.cofactors(f, level);
            let (low, high) = (this.raise(low), this.raise(high));
            this.branch(level & !1, low, high)
        })
    }

    /// The levels to set for the least solution of a satisfiable `f`.
    pub fn solution(&self, mut f: Bdd) -> Vec<u32> {
        let mut set = vec![];
        while f > Bdd::TRUE {
            let (low, high) = self.cofactors(f, self.level(f));
            set.extend((low == Bdd::FALSE).then(|| self.level(f)));
            f = if low == Bdd::FALSE { high } else { low };
        }
        set
    }

    /// Every solution over the levels `0..levels`, as the levels that it sets, if there are at most `limit`.
    pub fn solutions(&self, f: Bdd, levels: u32, limit: usize) -> Option<Vec<Vec<u32>>> {
        let (mut found, mut pending) = (vec![], vec![(f, 0, vec![])]);
        while let Some((f, level, set)) = pending.pop().filter(|_| found.len() <= limit) {
            if f != Bdd::FALSE && level == levels {
                found.push(set);
            } else if f != Bdd::FALSE {
                let (low, high) = self.cofactors(f, level);
                if high != Bdd::FALSE {
                    pending.push((high, level + 1, [&set[..], &[level]].concat()));
                }
                pending.push((low, level + 1, set));
            }
        }
        (found.len() <= limit).then_some(found)
    }

    /// The distinct functions that `f` becomes when all variables above `level` get values.
    pub fn residues(&self, f: Bdd, level: u32) -> Vec<Bdd> {
        let (mut found, mut pending, mut seen) = (vec![], vec![f], FxHashSet::default());
        while let Some(f) = pending.pop() {
            if !seen.insert(f) {
                continue;
            }
            if self.level(f) >= level {
                found.push(f);
            } else {
                pending.extend(<[Bdd; 2]>::from(self.cofactors(f, self.level(f))));
            }
        }
        found
    }
}
