//! Draws as the variables of a Bayesian network, which are summed out one by one (Dechter, 1999).
//!
//! Each draw and each merged value is then a new variable, with a table for its chances given the variables before it.
//! So diagrams stay small, and the order of the program does not matter. Any values of the variables count as possible
//! while the program runs, so some paths turn out to have no mass.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use quod_count::Budget;
use quod_count::Stop::Unbounded;
use quod_count::diagram::{Bit, Diagrams, Variable};
use rustc_hash::FxHashSet;

use super::domain::{Built, Runner};
use super::variables::Drawn;
use crate::discrete::{Chance, Tables, Value};
use crate::replay::Step;
use crate::weight::Weight;

/// The bits of a variable, and the variables of a network.
const DIGITS: u32 = 8;
pub const MOST_VALUES: usize = 1 << DIGITS;
const MOST_NODES: usize = 1 << 14;
const LARGEST_TABLE: usize = 1 << 22;

/// Where it applies, and each value with its chance, and for a draw with its step in an example.
pub struct Row {
    pub guard: Bit,
    pub options: Vec<(Value, Chance, Option<Step>)>,
}

struct Node {
    values: usize,
    /// Where none applies, it has its first value.
    rows: Vec<(Bit, Vec<(usize, Chance)>)>,
    parents: Vec<usize>,
}

#[derive(Default)]
pub struct Network {
    nodes: Vec<Node>,
}

/// A weight for each combination of the values of some nodes. The first node's value changes fastest.
struct Table<W> {
    nodes: Vec<usize>,
    weights: Vec<W>,
}

fn digit(node: usize, at: u32) -> Variable {
    (node as u64) << DIGITS | u64::from(at)
}

/// Those of the nodes that some functions test.
fn support(diagrams: &Diagrams, bits: impl IntoIterator<Item = Bit>) -> Vec<usize> {
    let all: BTreeSet<_> =
        diagrams.below(bits).into_iter().map(|bit| (diagrams.parts(bit).0 >> DIGITS) as usize).collect();
    all.into_iter().collect()
}

/// `values` has that of each node.
fn holds(diagrams: &Diagrams, mut bit: Bit, values: &[usize]) -> bool {
    while bit.as_constant().is_none() {
        let (variable, sides) = diagrams.parts(bit);
        bit = sides[values[(variable >> DIGITS) as usize] >> (variable % MOST_VALUES as u64) & 1];
    }
    bit == Bit::TRUE
}

impl Runner<'_> {
    /// The value of a new node.
    pub(super) fn add_node(&mut self, rows: Vec<Row>) -> Built<Value> {
        let values: IndexSet<Value> =
            rows.iter().flat_map(|row| &row.options).map(|option| option.0).collect();
        let (node, diagrams) = (self.domain.network.nodes.len(), &mut self.domain.diagrams);
        if values.len() > MOST_VALUES || node == MOST_NODES || !values.iter().all(|value| value.is_absolute())
        {
            return Err(Unbounded);
        }
        // Codes that are left over stand for the last value, and never come up.
        let (mut guards, mut rest) = (vec![], Bit::TRUE);
        for (code, &value) in values.iter().enumerate() {
            let mut guard = if code + 1 == values.len() { rest } else { Bit::TRUE };
            for at in (0..values.len().next_power_of_two().ilog2()).rev().filter(|_| code + 1 < values.len())
            {
                let bit = diagrams.variable(digit(node, at))?;
                guard = diagrams.and(guard, if code >> at & 1 == 1 { bit } else { !bit })?;
            }
            rest = diagrams.and(rest, !guard)?;
            guards.push((value, guard));
        }
        let parents = support(diagrams, rows.iter().map(|row| row.guard));
        if self.domain.network.size(&parents).saturating_mul(values.len()) > LARGEST_TABLE {
            return Err(Unbounded);
        }
        let (value, mut coded) = (self.join(&guards)?, vec![]);
        for Row { guard, options } in rows {
            let code = |value: &Value| values.get_index_of(value).expect("it was collected");
            coded.push((guard, options.iter().map(|option| (code(&option.0), option.1)).collect()));
            let steps: Vec<_> = options
                .into_iter()
                .filter_map(|(value, _, step)| Some((step?, guards[code(&value)].1)))
                .collect();
            self.domain.bytes += 100 + 100 * steps.len();
            self.work += 100 + 30 * steps.len() as u64;
            self.domain.log.extend(
                (!steps.is_empty()).then_some(([self.run.path.condition, guard], Drawn::Option(steps))),
            );
        }
        self.domain.network.nodes.push(Node { values: values.len(), rows: coded, parents });
        Ok(value)
    }
}

/// The mass of some conditions, and what it has taken to find.
pub struct Sum<W> {
    pub mass: W,
    pub operations: u64,
    /// Each node that was summed out, with the tables that had it.
    buckets: Vec<(usize, Vec<Table<W>>)>,
}

impl Network {
    fn size(&self, nodes: &[usize]) -> usize {
        nodes.iter().fold(1, |size, &node| size.saturating_mul(self.nodes[node].values))
    }

    /// Calls `visit` for each combination of the values of some nodes, in the order of a table.
    fn each(&self, nodes: &[usize], values: &mut [usize], mut visit: impl FnMut(&mut [usize])) {
        nodes.iter().for_each(|&node| values[node] = 0);
        loop {
            visit(values);
            let carries = |&&node: &&usize| {
                values[node] = (values[node] + 1) % self.nodes[node].values;
                values[node] == 0
            };
            if nodes.iter().take_while(carries).count() == nodes.len() {
                return;
            }
        }
    }

    fn weight<'t, W>(&self, table: &'t Table<W>, values: &[usize]) -> &'t W {
        &table.weights
            [table.nodes.iter().rev().fold(0, |at, &node| at * self.nodes[node].values + values[node])]
    }

    fn options(&self, diagrams: &Diagrams, node: usize, values: &[usize]) -> &[(usize, Chance)] {
        let row = self.nodes[node].rows.iter().find(|row| holds(diagrams, row.0, values));
        row.map_or(&[(0, crate::discrete::CERTAIN)], |row| &row.1)
    }

    /// The tables of the conditions, and those of the nodes that they rest on. The others add up to 1.
    fn tables<W: Weight>(
        &self,
        diagrams: &Diagrams,
        tables: &Tables,
        conditions: &[Bit],
        budget: &mut Budget,
    ) -> Built<Vec<Table<W>>> {
        let (mut found, mut values, mut needed) = (vec![], vec![0; self.nodes.len()], BTreeSet::new());
        for &condition in conditions {
            let (nodes, mut weights) = (support(diagrams, [condition]), vec![]);
            budget.spend(
                30 + 4 * Some(self.size(&nodes)).filter(|&size| size <= LARGEST_TABLE).ok_or(Unbounded)?,
            )?;
            self.each(&nodes, &mut values, |values| {
                weights.push(if holds(diagrams, condition, values) { W::ONE } else { W::ZERO })
            });
            needed.extend(&nodes);
            found.push(Table { nodes, weights });
        }
        while let Some(node) = needed.pop_last() {
            let (Node { values: count, rows, parents }, mut weights) = (&self.nodes[node], vec![]);
            budget.spend(30 + self.size(parents) * (rows.len() + 10 * count))?;
            self.each(parents, &mut values, |values| {
                let start = weights.len();
                weights.resize(start + count, W::ZERO);
                for &(code, chance) in self.options(diagrams, node, values) {
                    weights[start + code].add(&W::of(&tables.chances[chance as usize]));
                }
            });
            needed.extend(parents);
            found.push(Table { nodes: [node].into_iter().chain(parents.iter().copied()).collect(), weights });
        }
        Ok(found)
    }

    /// Each time, the node goes whose table is the smallest.
    pub fn sum<W: Weight>(
        &self,
        diagrams: &Diagrams,
        tables: &Tables,
        conditions: &[Bit],
        budget: &mut Budget,
    ) -> Built<Sum<W>> {
        let mut left: Vec<Option<Table<W>>> =
            self.tables(diagrams, tables, conditions, budget)?.into_iter().map(Some).collect();
        let (mut having, mut values) = (vec![vec![]; self.nodes.len()], vec![0; self.nodes.len()]);
        for (at, table) in left.iter().flatten().enumerate() {
            table.nodes.iter().for_each(|&node| having[node].push(at));
        }
        let neighbours = |node: usize, having: &[Vec<usize>], left: &[Option<Table<W>>]| {
            let all = having[node].iter().filter_map(|&at| left[at].as_ref()).flat_map(|table| &table.nodes);
            Vec::from_iter(all.copied().filter(|&other| other != node).collect::<BTreeSet<_>>())
        };
        let mut costs: Vec<usize> =
            (0..self.nodes.len()).map(|node| self.size(&neighbours(node, &having, &left))).collect();
        let mut queue: BTreeSet<_> = (0..self.nodes.len())
            .filter(|&node| !having[node].is_empty())
            .map(|node| (costs[node], node))
            .collect();
        let (mut sum, mut room) = (Sum { mass: W::ONE, operations: 0, buckets: vec![] }, 2 * LARGEST_TABLE);
        while let Some((_, node)) = queue.pop_first() {
            let nodes = neighbours(node, &having, &left);
            let (size, mut weights) = (self.size(&nodes), vec![]);
            room = room.checked_sub(size).ok_or(Unbounded)?;
            let bucket: Vec<Table<W>> = having[node].iter().filter_map(|&at| left[at].take()).collect();
            let cost =
                bucket.iter().filter_map(|table| table.weights.iter().map(W::cost).max()).max().unwrap_or(1);
            let operations = size * self.nodes[node].values * bucket.len();
            budget.spend(100 + operations * (2 + cost as usize))?;
            self.each(&nodes, &mut values, |values| {
                let mut total = W::ZERO;
                (0..self.nodes[node].values)
                    .for_each(|value| total.add(&self.product(&bucket, (values[node] = value, &*values).1)));
                weights.push(total);
            });
            nodes.iter().for_each(|&other| having[other].push(left.len()));
            left.push(Some(Table { nodes: nodes.clone(), weights }));
            for other in nodes {
                // One that many tables have is seldom the next, and to look at them all each time would take long.
                if having[other].len() < 64 || queue.len() < 64 {
                    queue.remove(&(costs[other], other));
                    costs[other] = self.size(&neighbours(other, &having, &left));
                    queue.insert((costs[other], other));
                }
            }
            sum.operations += operations as u64 + 1;
            sum.buckets.push((node, bucket));
        }
        sum.mass = self.product(&Vec::from_iter(left.into_iter().flatten()), &values);
        Ok(sum)
    }

    fn product<W: Weight>(&self, tables: &[Table<W>], values: &[usize]) -> W {
        let mut weights = tables.iter().map(|table| self.weight(table, values));
        weights
            .try_fold(W::ONE, |product, weight| (!weight.is_zero()).then(|| product.times(weight)))
            .unwrap_or(W::ZERO)
    }

    /// The variables that are true in one likely run among those that were summed.
    pub fn solution<W: Weight>(&self, diagrams: &Diagrams, sum: &Sum<W>) -> FxHashSet<Variable> {
        let (mut values, mut is_set) = (vec![0; self.nodes.len()], vec![false; self.nodes.len()]);
        for &(node, ref bucket) in sum.buckets.iter().rev() {
            let weighed = (0..self.nodes[node].values)
                .map(|value| (self.product(bucket, (values[node] = value, &values).1), value));
            let best = weighed
                .filter(|it| !it.0.is_zero())
                .max_by(|a, b| a.0.magnitude().total_cmp(&b.0.magnitude()));
            (values[node], is_set[node]) = (best.map_or(0, |best| best.1), true);
        }
        for node in (0..self.nodes.len()).filter(|&node| !is_set[node]) {
            values[node] = self.options(diagrams, node, &values)[0].0;
        }
        let digits = |(node, value): (usize, usize)| {
            (0..DIGITS).filter(move |at| value >> at & 1 == 1).map(move |at| digit(node, at))
        };
        values.into_iter().enumerate().flat_map(digits).collect()
    }
}
