//! A small incremental SAT solver with clause learning (after Eén and Sörensson, SAT 2003), which decides the most
//! recently bumped variable first (Biere and Fröhlich, SAT 2015). Most of its problems take microseconds, so it
//! allocates nothing for each variable or clause.

use super::circuit::Wire;

const NONE: u32 = u32::MAX;
/// A clause is its length, the next clause that watches each of its first two literals, and its literals.
const HEADER: usize = 3;
const RESTART_UNIT: u64 = 64;

#[derive(Clone, Copy)]
struct Variable {
    level: u32,
    reason: u32,
    /// Its neighbours in the order of decisions.
    earlier: u32,
    later: u32,
    stamp: i64,
    phase: bool,
    seen: bool,
}

#[derive(Default)]
pub struct Sat {
    clauses: Vec<u32>,
    /// By literal: the first clause that watches it, and 1, -1 or 0 for true, false or open.
    watches: Vec<u32>,
    values: Vec<i8>,
    variables: Vec<Variable>,
    trail: Vec<u32>,
    /// Where each level starts on the trail.
    levels: Vec<usize>,
    propagated: usize,
    first: u32,
    last: u32,
    /// No earlier variable is open.
    cursor: u32,
    stamp: i64,
    is_contradictory: bool,
    learnt: Vec<u32>,
    pub conflicts: u64,
}

impl Sat {
    pub fn variables(&self) -> usize {
        self.variables.len()
    }

    /// It is decided after all that there are.
    pub fn add_variable(&mut self) {
        let index = self.variables.len() as u32;
        let earlier = if index == 0 { NONE } else { self.last };
        let stamp = -i64::from(index);
        let (level, reason, phase, seen) = (0, NONE, false, false);
        self.variables.push(Variable { level, reason, earlier, later: NONE, stamp, phase, seen });
        self.watches.extend([NONE; 2]);
        self.values.extend([0; 2]);
        if index > 0 {
            self.variables[self.last as usize].later = index;
        }
        self.last = index;
    }

    /// In the last model. It lasts until a clause is added.
    pub fn value(&self, wire: Wire) -> bool {
        self.values[wire.0 as usize] > 0
    }

    pub fn add_clause(&mut self, wires: &[Wire]) {
        self.backtrack(0);
        if wires.iter().any(|wire| self.values[wire.0 as usize] > 0) {
            return;
        }
        let mut open = std::mem::take(&mut self.learnt);
        open.clear();
        for wire in wires {
            if self.values[wire.0 as usize] == 0 && !open.contains(&wire.0) {
                open.push(wire.0);
            }
        }
        match open[..] {
            [] => self.is_contradictory = true,
            [only] => self.assign(only, NONE),
            _ => _ = self.attach(&open),
        }
        self.learnt = open;
    }

    fn attach(&mut self, literals: &[u32]) -> u32 {
        let clause = self.clauses.len() as u32;
        let [a, b] = [0, 1].map(|at| std::mem::replace(&mut self.watches[literals[at] as usize], clause));
        self.clauses.extend([literals.len() as u32, a, b]);
        self.clauses.extend_from_slice(literals);
        clause
    }

    fn assign(&mut self, literal: u32, reason: u32) {
        (self.values[literal as usize], self.values[literal as usize ^ 1]) = (1, -1);
        let variable = &mut self.variables[literal as usize >> 1];
        (variable.level, variable.reason) = (self.levels.len() as u32, reason);
        self.trail.push(literal);
    }

    fn backtrack(&mut self, level: usize) {
        let Some(&start) = self.levels.get(level) else { return };
        for literal in self.trail.drain(start..) {
            (self.values[literal as usize], self.values[literal as usize ^ 1]) = (0, 0);
            self.variables[literal as usize >> 1].phase = literal & 1 == 0;
            if self.variables[literal as usize >> 1].stamp > self.variables[self.cursor as usize].stamp {
                self.cursor = literal >> 1;
            }
        }
        self.levels.truncate(level);
        self.propagated = start;
    }

    /// Gives a clause that has become false.
    fn propagate(&mut self) -> Option<u32> {
        while let Some(&literal) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let falsified = literal ^ 1;
            // `link` is the place in `clauses` that points to this clause, or 0 for the head of the list.
            let (mut link, mut clause) = (0, self.watches[falsified as usize]);
            while clause != NONE {
                let at = clause as usize;
                let side = usize::from(self.clauses[at + HEADER] != falsified);
                let (next, other) = (self.clauses[at + 1 + side], self.clauses[at + HEADER + 1 - side]);
                let mut rest = at + HEADER + 2..at + HEADER + self.clauses[at] as usize;
                if self.values[other as usize] > 0 {
                    link = at + 1 + side;
                } else if let Some(found) = rest.find(|&place| self.values[self.clauses[place] as usize] >= 0)
                {
                    self.clauses.swap(at + HEADER + side, found);
                    let watched = self.clauses[at + HEADER + side] as usize;
                    self.clauses[at + 1 + side] = std::mem::replace(&mut self.watches[watched], clause);
                    *if link == 0 {
                        &mut self.watches[falsified as usize]
                    } else {
                        &mut self.clauses[link]
                    } = next;
                } else if self.values[other as usize] < 0 {
                    return Some(clause);
                } else {
                    self.assign(other, clause);
                    link = at + 1 + side;
                }
                clause = next;
            }
        }
        None
    }

    fn literals(&self, clause: u32) -> std::ops::Range<usize> {
        let start = clause as usize + HEADER;
        start..start + self.clauses[clause as usize] as usize
    }

    /// Learns the clause of the first unique implication point, and jumps back to where it propagates.
    fn learn(&mut self, mut clause: u32) {
        let (mut learnt, mut seen) = (vec![0], vec![]);
        let (mut open, mut position) = (0, self.trail.len());
        learnt[0] = loop {
            for place in self.literals(clause) {
                let literal = self.clauses[place];
                let variable = &mut self.variables[literal as usize >> 1];
                if variable.level > 0 && !std::mem::replace(&mut variable.seen, true) {
                    seen.push(literal >> 1);
                    if variable.level as usize == self.levels.len() {
                        open += 1
                    } else {
                        learnt.push(literal)
                    }
                }
            }
            position -= 1;
            while !self.variables[self.trail[position] as usize >> 1].seen {
                position -= 1;
            }
            open -= 1;
            if open == 0 {
                break self.trail[position] ^ 1;
            }
            clause = self.variables[self.trail[position] as usize >> 1].reason;
        };
        let (asserted, variable) = (learnt[0], |literal: u32| self.variables[literal as usize >> 1]);
        learnt.retain(|&literal| {
            let is_known =
                |place| variable(self.clauses[place]).seen || variable(self.clauses[place]).level == 0;
            let reason = variable(literal).reason;
            literal == asserted || reason == NONE || !self.literals(reason).all(is_known)
        });
        let highest = (1..learnt.len()).max_by_key(|&at| variable(learnt[at]).level);
        let level = highest.map_or(0, |at| variable(learnt[at]).level as usize);
        seen.sort_unstable_by_key(|&index| self.variables[index as usize].stamp);
        seen.into_iter().for_each(|index| self.bump(index));
        self.backtrack(level);
        let reason = highest.map_or(NONE, |at| {
            learnt.swap(1, at);
            self.attach(&learnt)
        });
        self.assign(asserted, reason);
    }

    fn bump(&mut self, index: u32) {
        let Variable { earlier, later, .. } = self.variables[index as usize];
        self.stamp += 1;
        let variable = &mut self.variables[index as usize];
        (variable.seen, variable.stamp) = (false, self.stamp);
        if earlier == NONE {
            return;
        }
        (variable.earlier, variable.later) = (NONE, self.first);
        self.variables[earlier as usize].later = later;
        if later == NONE {
            self.last = earlier
        } else {
            self.variables[later as usize].earlier = earlier
        }
        self.variables[self.first as usize].earlier = index;
        self.first = index;
    }

    /// Whether the clauses have a model. `None` once there have been `limit` conflicts in all.
    pub fn solve(&mut self, limit: u64, mut tick: impl FnMut()) -> Option<bool> {
        let (mut restarts, mut restart_at) = (0u64, self.conflicts + RESTART_UNIT);
        self.cursor = self.first;
        while !self.is_contradictory {
            if let Some(clause) = self.propagate() {
                self.is_contradictory = self.levels.is_empty();
                if !self.is_contradictory {
                    self.learn(clause);
                    self.conflicts += 1;
                    tick();
                }
            } else if self.conflicts >= limit {
                return None;
            } else if self.conflicts >= restart_at {
                restarts += 1;
                restart_at = self.conflicts + (RESTART_UNIT << restarts.trailing_zeros());
                self.backtrack(0);
            } else if self.trail.len() == self.variables.len() {
                return Some(true);
            } else {
                while self.values[2 * self.cursor as usize] != 0 {
                    self.cursor = self.variables[self.cursor as usize].later;
                }
                self.levels.push(self.trail.len());
                self.assign(2 * self.cursor + u32::from(!self.variables[self.cursor as usize].phase), NONE);
            }
        }
        Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_brute_force_as_clauses_are_added() {
        let (mut rng, mut conflicts) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let (count, mut sat, mut clauses) = (rng.u32(3..12), Sat::default(), vec![]);
            (0..count).for_each(|_| sat.add_variable());
            let mut models: Vec<u32> = (0..1 << count).collect();
            while !models.is_empty() {
                let clause: Vec<Wire> = (0..rng.usize(3..5)).map(|_| Wire(rng.u32(..2 * count))).collect();
                models.retain(|model| {
                    clause.iter().any(|one| (model >> one.gate() & 1 == 1) != one.is_negated())
                });
                sat.add_clause(&clause);
                clauses.push(clause);
                if models.is_empty() || rng.u8(..16) == 0 {
                    assert_eq!(sat.solve(u64::MAX, || ()), Some(!models.is_empty()));
                    let holds = |clause: &Vec<Wire>| clause.iter().any(|&wire| sat.value(wire));
                    assert!(models.is_empty() || clauses.iter().all(holds));
                }
            }
            conflicts += sat.conflicts;
        }
        assert!(conflicts > 300, "{conflicts}");
    }
}
