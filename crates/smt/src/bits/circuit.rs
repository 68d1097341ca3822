//! Circuits of AND and XOR gates with structural hashing, and their simulation on 64 inputs at a time.

use std::ops::Not;

use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{Term, Terms};

/// A gate's index, and in the lowest bit whether it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Wire(pub(super) u32);

impl Wire {
    pub const LOW: Wire = Wire(0);
    pub const HIGH: Wire = Wire(1);

    pub fn gate(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn negated_if(self, negate: bool) -> Wire {
        Wire(self.0 ^ u32::from(negate))
    }
}

impl Not for Wire {
    type Output = Wire;

    fn not(self) -> Wire {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Low,
    /// A bit of a variable.
    Input(Term, u32),
    And(Wire, Wire),
    Xor(Wire, Wire),
}

/// The bits that are set. All others are clear.
pub type Assignment = Vec<(Term, u32)>;

pub struct Circuit {
    pub gates: Vec<Gate>,
    wires: FxHashMap<Gate, Wire>,
}

impl Default for Circuit {
    fn default() -> Circuit {
        Circuit { gates: vec![Gate::Low], wires: FxHashMap::default() }
    }
}

impl Circuit {
    pub fn add(&mut self, gate: Gate) -> Wire {
        *self.wires.entry(gate).or_insert_with(|| {
            self.gates.push(gate);
            Wire(2 * (self.gates.len() as u32 - 1))
        })
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        match (a.min(b), a.max(b)) {
            (Wire::LOW, _) => Wire::LOW,
            (Wire::HIGH, other) => other,
            _ if a == b => a,
            _ if a == !b => Wire::LOW,
            (a, b) => self.add(Gate::And(a, b)),
        }
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let negate = a.is_negated() != b.is_negated();
        let (a, b) = (Wire(a.0 & !1), Wire(b.0 & !1));
        let plain = match (a.min(b), a.max(b)) {
            (Wire::LOW, other) => other,
            _ if a == b => Wire::LOW,
            (a, b) => self.add(Gate::Xor(a, b)),
        };
        plain.negated_if(negate)
    }

    pub fn select(&mut self, condition: Wire, a: Wire, b: Wire) -> Wire {
        if a == b {
            return a;
        }
        let (taken, skipped) = (self.and(condition, a), self.and(!condition, b));
        self.or(taken, skipped)
    }

    /// The gates that `output` depends on, renumbered in an order fit for evaluation.
    pub fn cone(&self, output: Wire, terms: &Terms) -> Cone {
        fn visit(
            from @ (circuit, terms): (&Circuit, &Terms),
            wire: Wire,
            gates: &mut Vec<Gate>,
            new: &mut FxHashMap<usize, Wire>,
        ) -> Wire {
            let plain = new.get(&wire.gate()).copied().unwrap_or_else(|| {
                let gate = match circuit.gates[wire.gate()] {
                    Gate::And(a, b) => Gate::And(visit(from, a, gates, new), visit(from, b, gates, new)),
                    Gate::Xor(a, b) => Gate::Xor(visit(from, a, gates, new), visit(from, b, gates, new)),
                    leaf => leaf,
                };
                terms.tick();
                gates.push(gate);
                let plain = Wire(2 * (gates.len() as u32 - 1));
                new.insert(wire.gate(), plain);
                plain
            });
            plain.negated_if(wire.is_negated())
        }
        let mut gates = vec![];
        let output = visit((self, terms), output, &mut gates, &mut FxHashMap::default());
        let input = |gate: &Gate| if let Gate::Input(var, bit) = *gate { Some((var, bit)) } else { None };
        Cone { inputs: gates.iter().filter_map(input).collect(), gates, output }
    }
}

pub struct Cone {
    pub gates: Vec<Gate>,
    /// In the order of `gates`.
    pub inputs: Vec<(Term, u32)>,
    pub output: Wire,
}

const WORDS: usize = 8;
/// One bit for each of 2^`BLOCK_INPUTS` assignments.
type Block = [u64; WORDS];
const BLOCK_INPUTS: usize = 9;

impl Cone {
    /// The wires whose conjunction is the output.
    pub fn conjuncts(&self) -> Vec<Wire> {
        let (mut found, mut pending, mut seen) =
            (vec![], vec![self.output], vec![false; 2 * self.gates.len()]);
        while let Some(wire) = pending.pop() {
            match self.gates[wire.gate()] {
                _ if std::mem::replace(&mut seen[wire.0 as usize], true) => {}
                Gate::And(a, b) if !wire.is_negated() => pending.extend([a, b]),
                _ => found.push(wire),
            }
        }
        found
    }

    fn simulate(&self, inputs: &[Block], values: &mut Vec<Block>) -> Option<Assignment> {
        let flip = |wire: Wire| u64::from(wire.is_negated()).wrapping_neg();
        values.resize(self.gates.len(), [0; WORDS]);
        let mut next_input = inputs.iter();
        for (index, gate) in self.gates.iter().enumerate() {
            values[index] = match *gate {
                Gate::Low => [0; WORDS],
                Gate::Input(..) => *next_input.next()?,
                Gate::And(a, b) => {
                    let (x, y) = (&values[a.gate()], &values[b.gate()]);
                    std::array::from_fn(|word| (x[word] ^ flip(a)) & (y[word] ^ flip(b)))
                }
                Gate::Xor(a, b) => {
                    let (x, y) = (&values[a.gate()], &values[b.gate()]);
                    std::array::from_fn(|word| x[word] ^ y[word] ^ flip(a) ^ flip(b))
                }
            };
        }
        let output = values[self.output.gate()].map(|word| word ^ flip(self.output));
        let word = output.iter().position(|&word| word != 0)?;
        let set = |block: &Block| block[word] >> output[word].trailing_zeros() & 1 == 1;
        Some(
            self.inputs.iter().zip(inputs).filter(|(_, block)| set(block)).map(|(&input, _)| input).collect(),
        )
    }

    /// Gate evaluations that [`Cone::exhaust`] needs.
    pub fn exhaustion_cost(&self) -> u64 {
        (self.gates.len() as u64) << self.inputs.len().saturating_sub(BLOCK_INPUTS).min(32)
    }

    /// Tries every assignment. The outer `None` means that time ran out.
    pub fn exhaust(&self, deadline: &Deadline) -> Option<Option<Assignment>> {
        let counter_bit = |bit: usize| -> Block {
            std::array::from_fn(|word| {
                (0..64).fold(0, |all, lane| all | ((64 * word + lane) as u64 >> bit & 1) << lane)
            })
        };
        static COUNTER: std::sync::OnceLock<[Block; BLOCK_INPUTS]> = std::sync::OnceLock::new();
        let counter = COUNTER.get_or_init(|| std::array::from_fn(counter_bit));
        let mut inputs: Vec<Block> = (0..self.inputs.len()).map(|bit| counter[bit % BLOCK_INPUTS]).collect();
        let mut values = vec![];
        for round in 0..1u64 << inputs.len().saturating_sub(BLOCK_INPUTS) {
            for (bit, block) in inputs.iter_mut().skip(BLOCK_INPUTS).enumerate() {
                *block = [(round >> bit & 1).wrapping_neg(); WORDS];
            }
            if let Some(found) = self.simulate(&inputs, &mut values) {
                return Some(Some(found));
            }
            if round % 256 == 255 && deadline.expired() {
                return None;
            }
        }
        Some(None)
    }

    /// Gives the variables that are as wide as a float zeros, infinities, NaNs and a few numbers, so that they are
    /// often equal. The others are random.
    pub fn sample_corners(&self, rounds: usize, terms: &Terms) -> Option<Assignment> {
        let exponent = |var| {
            [(16, 5), (32, 8), (64, 11), (128, 15)].iter().find(|row| row.0 == terms.bits(var)).copied()
        };
        self.inputs.iter().find_map(|&(var, _)| exponent(var))?;
        let (mut random, mut values) = (fastrand::Rng::with_seed(1), vec![]);
        let mut block = || -> Block { std::array::from_fn(|_| random.u64(..)) };
        (0..rounds).find_map(|_| {
            let mut fields = FxHashMap::<Term, Block>::default();
            let input = |&(var, bit): &(Term, u32)| match exponent(var) {
                Some((bits, length)) if (bits - 1 - length..bits - 1).contains(&bit) => {
                    *fields.entry(var).or_insert_with(&mut block)
                }
                // Of the fraction, only the quiet bit and the lowest vary.
                Some((bits, length)) if (1..bits - 2 - length).contains(&bit) => [0; WORDS],
                _ => block(),
            };
            terms.spend(self.gates.len());
            self.simulate(&self.inputs.iter().map(input).collect::<Vec<_>>(), &mut values)
        })
    }

    /// Tries values that are random, sparse, dense, small or extreme.
    pub fn sample(&self, rounds: usize, terms: &Terms) -> Option<Assignment> {
        let bits = |var| terms.bits(var);
        let mut random = fastrand::Rng::with_seed(1);
        let mut values = self.gates.iter().inspect(|_| terms.tick()).map(|_| [0; WORDS]).collect();
        let mut styles = FxHashMap::<Term, [Block; 4]>::default();
        (0..rounds).find_map(|_| {
            styles.clear();
            let mut inputs = Vec::with_capacity(self.inputs.len());
            for &(var, bit) in &self.inputs {
                terms.tick();
                let [plain, low_varies, top_varies, fill] = *styles
                    .entry(var)
                    .or_insert_with(|| std::array::from_fn(|_| std::array::from_fn(|_| random.u64(..))));
                inputs.push(std::array::from_fn(|word| {
                    let near_top = bits(var) - bit <= 1 + word as u32 % 2 * 11;
                    let varies = match bit {
                        _ if bits(var) == 1 => u64::MAX,
                        _ if bit <= word as u32 => low_varies[word],
                        _ if near_top => top_varies[word],
                        _ => 0,
                    } | plain[word] & low_varies[word] & top_varies[word];
                    let background = fill[word] & (plain[word] | top_varies[word]);
                    varies & random.u64(..) | !varies & background
                }));
            }
            self.simulate(&inputs, &mut values)
        })
    }
}
