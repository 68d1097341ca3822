//! The best schedulers of a closed chain with choices, as rules that go by the state.

use std::collections::VecDeque;

use quod_cfg::{Effect, Op, Operation, Type};
use quod_math::Rational;
use quod_report::Span;

use super::Chain;
use super::decisions::Process;
use super::graph::{Node, ROOT};
use super::ranges::Ranges;
use crate::discrete::{Machine, ObjectKind, Value, bits_of};
use crate::mass::float;
use crate::reading::Ledger;
use crate::schedulers::{AIMS, Aim};
use crate::words::signed;

/// A graph of at most this size is solved exactly even if doubles have been precise enough.
const SMALL: usize = 10_000;
const STEPS_FOR_EXACTNESS: u64 = 20_000_000;
const MOST_SHOWN: usize = 16;

/// What is known of the mass that fails under the best scheduler for an aim.
pub struct Decided {
    pub low: Rational,
    pub high: Rational,
    policy: Vec<u32>,
}

pub struct Rule {
    pub span: Span,
    /// The variables that may still be read, with their values.
    pub state: String,
    pub choice: String,
}

impl Chain<'_> {
    /// By aim, each to within a `share` of itself if there is time, and the greatest on one side of a `limit`.
    /// `None` if a scheduler may not know the state.
    pub fn decide(&self, share: f64, limit: Option<&Rational>) -> Option<[Decided; 2]> {
        let graph = &self.search.graph;
        let process = Some(Process::new(graph, &self.search.machine.tables)).filter(Process::is_faithful)?;
        Some(AIMS.map(|aim| {
            let (mut iteration, mut budget) = (process.iteration(aim), self.budget());
            budget.deadline = self.deadline.within(self.deadline.remaining().mul_f64(if aim == Aim::Least {
                0.4
            } else {
                0.7
            }));
            // Either method may be the quicker, so they take turns.
            let (mut steps, mut aimed, is_small) = (STEPS_FOR_EXACTNESS / 4, share, graph.size() <= SMALL);
            while !budget.deadline.expired() {
                let goal = if is_small { aimed.min(1e-9) } else { aimed }.max(1e-11);
                let is_done =
                    matches!(budget.attempt(steps, |budget| iteration.narrow(goal, budget)), Ok(Some(_)));
                let ends = iteration.interval();
                let is_open =
                    |limit: &Rational| aim == Aim::Greatest && ends.widened().contains(float(limit));
                let is_precise = ends.width() <= 2.0 * share * ends.low && !limit.is_some_and(is_open);
                let for_exactness = match () {
                    () if is_precise => {
                        if is_small {
                            STEPS_FOR_EXACTNESS
                        } else {
                            0
                        }
                    }
                    () => {
                        if is_done && goal == 1e-11 {
                            u64::MAX
                        } else {
                            steps / 4
                        }
                    }
                };
                if let Ok(Some((value, policy))) =
                    budget.attempt(for_exactness, |budget| process.exactly(&iteration, budget))
                {
                    return Decided { low: value.rational(), high: value.rational(), policy };
                } else if is_precise {
                    break;
                }
                (steps, aimed) = (steps.saturating_mul(4), if is_done { goal / 100.0 } else { aimed });
            }
            let [low, high] = [iteration.interval().low, iteration.interval().high]
                .map(|end| Rational::try_from(end).unwrap_or_default());
            Decided { low, high, policy: iteration.policy }
        }))
    }

    /// Whether few steps so far have hidden the state from a scheduler.
    pub fn is_plain(&self) -> bool {
        self.search.graph.hidden.len() * 2 <= self.search.graph.nodes.len() / 100 + 100
    }

    /// The masses under a scheduler. From here on it is the chain that this scheduler leaves.
    pub fn replay(&mut self, decided: &Decided, share: f64) -> Option<Ledger> {
        self.policy.clone_from(&decided.policy);
        let depth = 2.0 - (share.max(1e-12) * float(&decided.low)).log2().max(-1000.0);
        let enclosed = self.enclose(if decided.high.is_zero() { 10.0 } else { depth }, u64::MAX)?;
        (decided.low == decided.high).then(|| self.solve(u64::MAX)).flatten().or(Some(enclosed))
    }

    /// How many choices the scheduler can meet, and the first of its rules.
    pub fn rules(&mut self, most: usize) -> (usize, Vec<Rule>) {
        let (graph, machine) = (&self.search.graph, &mut self.search.machine);
        let (mut queue, mut is_met, mut choices) =
            (VecDeque::from([ROOT]), vec![false; graph.nodes.len()], vec![]);
        while let Some(node) = queue.pop_front() {
            choices.extend((graph.nodes[node as usize] == Node::Choice).then_some(node));
            let targets = graph.taken(node, &self.policy).iter().map(|edge| edge.to);
            queue.extend(targets.filter(|&to| !std::mem::replace(&mut is_met[to as usize], true)));
        }
        let rule = |&node: &u32| {
            self.search.states.restore(machine.code, node, &mut machine.run);
            let (instruction, option) = (machine.instruction(), self.policy[node as usize]);
            let choice = match (&instruction.source.operation, machine.read(instruction.operands[0])) {
                (Operation::Op(Op::Effect(Effect::NondetInt)), Value::Int(first)) => {
                    (signed(first.into(), 32) + i128::from(option)).to_string()
                }
                _ => (option == 1).to_string(),
            };
            Rule { span: machine.span(), state: variables(machine), choice }
        };
        (choices.len(), choices.iter().take(most).map(rule).collect())
    }
}

fn variables(machine: &Machine<Ranges>) -> String {
    let (code, run, mut base) = (machine.code, &machine.run, 0);
    let (program, mut shown) = (&code.model.code.program, vec![]);
    for (global, &value) in program.globals.iter().zip(&run.globals).filter(|it| it.0.mutable) {
        shown.push(format!(
            "{} = {}",
            global.name,
            show(machine, value, program[global.initialiser].results[0], 0)
        ));
    }
    for (at, is_calling) in run.calls.iter().map(|&at| (at, true)).chain([(run.next, false)]) {
        let function = code.instructions[at as usize].function;
        for &slot in code.live(at, is_calling).iter().filter(|_| code.model.is_own(function)) {
            let quod_cfg::Slot { name, ty, .. } = &program[function].slots[slot as usize];
            let (name, value) = (name.trim_end_matches(".addr"), run.slots[base + slot as usize]);
            if name.starts_with(char::is_alphabetic) && value != Value::Undefined && *ty != Type::Pointer {
                shown.push(format!("{name} = {}", show(machine, value, *ty, 0)));
            }
        }
        base += code.function_at(at).slots;
    }
    shown.join(", ")
}

/// Fields and elements have no types here, so one that fits 32 bits is taken for an `Int`.
fn show(machine: &Machine<Ranges>, value: Value, ty: Type, depth: u32) -> String {
    let program = &machine.code.model.code.program;
    match (value, ty) {
        (Value::Int(bit), Type::Bool) => (bit != 0).to_string(),
        (Value::Int(word), Type::Int(_)) => signed(word.into(), bits_of(ty)).to_string(),
        (Value::Int(word @ ..=0xffff_ffff), Type::Reference) => (word as i32).to_string(),
        (Value::Decimal { id, .. }, _) => machine.tables.decimals[id as usize].0.0.to_string(),
        (Value::Symbol { id, .. }, _) if let Some(draw) = machine.run.path.draws.get(id as usize) => {
            format!("{} to {}", draw.low, draw.high)
        }
        (Value::Plain(ctor), _) => program[ctor].name.clone(),
        (Value::Object(object), _)
            if let Some(object) = machine.run.objects[object as usize].as_ref().filter(|_| depth < 3) =>
        {
            let name = match object.kind {
                ObjectKind::Data(quod_cfg::Tag::Constructor(ctor)) => &program[ctor].name,
                ObjectKind::Array => "Array",
                _ => return "_".into(),
            };
            let parts = object
                .cells
                .iter()
                .take(MOST_SHOWN)
                .map(|&cell| show(machine, cell, Type::Reference, depth + 1));
            let more = (object.cells.len() > MOST_SHOWN).then(|| "...".into());
            format!("{name}({})", parts.chain(more).collect::<Vec<_>>().join(", "))
        }
        _ => "_".into(),
    }
}
