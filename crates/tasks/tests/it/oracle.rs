//! A bounded explorer of all schedules of a generated program. It shares nothing with the crate or the interpreter.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::graph::DiGraph;

use crate::generate::{Buffer, Event, FLAGS, Statement, Test};

const MOST_STATES: usize = 3000;

#[derive(Clone, Copy)]
enum Code<'a> {
    Do(&'a Statement),
    JumpUnless(Test, usize),
    Jump(usize),
    Atomic(i8),
    Return,
}

fn compile<'a>(statements: &'a [Statement], code: &mut Vec<Code<'a>>) {
    for statement in statements {
        let start = code.len();
        match statement {
            Statement::If(test, yes, no) => {
                code.push(Code::Return);
                compile(yes, code);
                let middle = code.len();
                code.push(Code::Return);
                compile(no, code);
                (code[start], code[middle]) = (Code::JumpUnless(*test, middle + 1), Code::Jump(code.len()));
            }
            Statement::While(test, body) => {
                code.push(Code::Return);
                compile(body, code);
                code.push(Code::Jump(start));
                code[start] = Code::JumpUnless(*test, code.len());
            }
            Statement::Atomic(body) => {
                code.push(Code::Atomic(1));
                compile(body, code);
                code.push(Code::Atomic(-1));
            }
            _ => code.push(Code::Do(statement)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Task {
    buffer: u8,
    function: usize,
    argument: u8,
    waits: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Frame {
    function: usize,
    next: usize,
    parameter: u8,
    local: u8,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    flags: [bool; FLAGS],
    shared: u8,
    fired: Vec<bool>,
    stacks: Vec<Vec<Frame>>,
    /// The buffer that is inside `atomic`, and how deep.
    atomic: (u8, i8),
    pending: Vec<Task>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Duty {
    Call(usize, u8),
    Busy(u8),
    Idle(u8),
}

struct Edge {
    from: usize,
    to: usize,
    buffer: u8,
    met: Vec<Duty>,
    started: bool,
}

/// What was seen. If `complete`, nothing else can happen.
#[derive(Debug, Default)]
pub struct Seen {
    pub complete: bool,
    pub fails: bool,
    pub endless: bool,
    pub fair_endless_or_spinning: bool,
    pub starves: bool,
    /// The most pending tasks of each function.
    pub most: BTreeMap<usize, u64>,
}

impl State {
    fn is_ready(&self, task: &Task) -> bool {
        task.waits.is_empty() || task.waits.iter().any(|&event| self.fired[event as usize])
    }

    fn duties(&self) -> Vec<Duty> {
        let ready = || self.pending.iter().filter(|task| self.is_ready(task));
        let mut duties: Vec<Duty> = ready().map(|task| Duty::Call(task.function, task.argument)).collect();
        for (buffer, stack) in (0..).zip(&self.stacks).filter(|_| self.atomic.1 == 0) {
            if !stack.is_empty() {
                duties.push(Duty::Busy(buffer));
            } else if ready().any(|task| task.buffer == buffer) {
                duties.push(Duty::Idle(buffer));
            }
        }
        duties
    }

    fn outcomes(&self, test: Test) -> Vec<bool> {
        match test {
            Test::Flag(flag, value) => vec![self.flags[flag] == value],
            Test::Nondet => vec![false, true],
        }
    }

    /// The states after one instruction of `buffer`, each with the duties that it meets besides the thread's own.
    fn steps(&self, buffer: u8, code: &[Vec<Code>], fails: &mut bool) -> Vec<(State, Vec<Duty>)> {
        let at = buffer as usize;
        let Some(frame) = self.stacks[at].last() else {
            let ready = self
                .pending
                .iter()
                .enumerate()
                .filter(|(_, task)| task.buffer == buffer && self.is_ready(task));
            let start = |(index, task): (usize, &Task)| {
                let mut next = self.clone();
                next.pending.remove(index);
                next.stacks[at].push(Frame {
                    function: task.function,
                    next: 0,
                    parameter: task.argument,
                    local: task.argument,
                });
                (next, vec![Duty::Call(task.function, task.argument)])
            };
            return ready.map(start).collect();
        };
        let jump = |to: usize| {
            let mut next = self.clone();
            next.stacks[at].last_mut().unwrap().next = to;
            next
        };
        let event = |event: &Event| match event {
            Event::Fixed(index) => *index as u8,
            Event::Parameter => frame.parameter,
            Event::Local => frame.local,
            Event::Global => self.shared,
        };
        let (mut next, mut met) = (jump(frame.next + 1), vec![]);
        let mut resolve = |named: &Buffer| match named {
            Buffer::Current => buffer,
            Buffer::Worker => 1,
            Buffer::New => {
                next.stacks.push(vec![]);
                next.stacks.len() as u8 - 1
            }
        };
        match code[frame.function][frame.next] {
            Code::JumpUnless(test, to) => {
                return self
                    .outcomes(test)
                    .into_iter()
                    .map(|holds| (jump(if holds { frame.next + 1 } else { to }), vec![]))
                    .collect();
            }
            Code::Jump(to) => next = jump(to),
            Code::Atomic(change) => {
                next.atomic = Some((buffer, self.atomic.1 + change)).filter(|a| a.1 > 0).unwrap_or((0, 0))
            }
            Code::Return => drop(next.stacks[at].pop()),
            Code::Do(statement @ (Statement::Assert(test) | Statement::Assume(test)))
                if self.outcomes(*test) == [false] =>
            {
                *fails |= matches!(statement, Statement::Assert(_));
                return vec![];
            }
            Code::Do(Statement::Post(function, argument, to, waits)) => {
                let task = Task {
                    buffer: resolve(to),
                    function: *function,
                    argument: event(argument),
                    waits: waits.iter().map(event).collect(),
                };
                next.pending.push(task);
                next.pending.sort();
            }
            Code::Do(Statement::Cancel(function, argument, from)) => {
                let call = (resolve(from), *function, event(argument));
                next.pending.retain(|task| (task.buffer, task.function, task.argument) != call);
                if next.pending.len() < self.pending.len() {
                    met = vec![Duty::Call(call.1, call.2), Duty::Idle(call.0)];
                }
            }
            Code::Do(&Statement::Call(function)) => {
                next.stacks[at].push(Frame { function, next: 0, parameter: frame.local, local: frame.local })
            }
            Code::Do(Statement::Set(flag, value)) => next.flags[*flag] = *value,
            Code::Do(Statement::Sync(fired)) => next.fired[event(fired) as usize] = true,
            Code::Do(Statement::Publish) => next.shared = frame.local,
            Code::Do(Statement::NewLocal) => {
                next.stacks[at].last_mut().unwrap().local = next.fired.len() as u8;
                next.fired.push(false);
            }
            Code::Do(_) => {}
        }
        vec![(next, met)]
    }
}

/// Whether `edges` hold a cycle with a `wanted` edge. If `fair`, it must meet each duty that is due on it.
fn has_cycle(states: &[State], edges: Vec<&Edge>, fair: bool, wanted: &dyn Fn(&Edge) -> bool) -> bool {
    let graph = DiGraph::<(), ()>::from_edges(edges.iter().map(|edge| (edge.from as u32, edge.to as u32)));
    let numbered = petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate();
    let component: HashMap<usize, usize> =
        numbered.flat_map(|(number, nodes)| nodes.into_iter().map(move |n| (n.index(), number))).collect();
    let mut inside: BTreeMap<usize, Vec<&Edge>> = BTreeMap::new();
    for edge in edges.into_iter().filter(|edge| component[&edge.from] == component[&edge.to]) {
        inside.entry(component[&edge.from]).or_default().push(edge);
    }
    inside.into_values().filter(|edges| edges.iter().any(|edge| wanted(edge))).any(|edges| {
        let met: BTreeSet<Duty> = edges.iter().flat_map(|edge| edge.met.clone()).collect();
        let is_fair =
            |edge: &&Edge| !fair || states[edge.from].duties().iter().all(|duty| met.contains(duty));
        let kept: Vec<&Edge> = edges.iter().copied().filter(is_fair).collect();
        kept.len() == edges.len() || has_cycle(states, kept, fair, wanted)
    })
}

pub fn explore(bodies: &[Vec<Statement>]) -> Seen {
    let mut code = vec![vec![]; bodies.len()];
    for (body, code) in bodies.iter().zip(&mut code) {
        compile(body, code);
        code.push(Code::Return);
    }
    let pending = vec![Task { buffer: 0, function: 0, argument: 0, waits: vec![] }];
    let start = State {
        flags: [false; FLAGS],
        shared: 1,
        fired: vec![false; 2],
        stacks: vec![vec![]; 2],
        atomic: (0, 0),
        pending,
    };
    let (mut numbers, mut states, mut edges) = (HashMap::from([(start.clone(), 0)]), vec![start], vec![]);
    let mut seen = Seen { complete: true, ..Seen::default() };
    for from in 0.. {
        let Some(state) = states.get(from).cloned() else { break };
        for task in &state.pending {
            let count = state.pending.iter().filter(|other| other.function == task.function).count() as u64;
            seen.most.insert(task.function, count.max(seen.most.get(&task.function).copied().unwrap_or(0)));
        }
        let is_large = state.pending.len() > 7 || state.fired.len() > 7 || state.stacks.len() > 6;
        if is_large || state.stacks.iter().any(|stack| stack.len() > 5) || states.len() > MOST_STATES {
            seen.complete = false;
            continue;
        }
        for buffer in
            (0..state.stacks.len() as u8).filter(|&buffer| state.atomic.1 == 0 || state.atomic.0 == buffer)
        {
            for (next, mut met) in state.steps(buffer, &code, &mut seen.fails) {
                let to = *numbers.entry(next.clone()).or_insert(states.len());
                states.extend((to == states.len()).then_some(next));
                met.extend([Duty::Busy(buffer), Duty::Idle(buffer)]);
                edges.push(Edge { from, to, buffer, met, started: state.stacks[buffer as usize].is_empty() });
            }
        }
    }
    let among = |allowed: &dyn Fn(&Edge) -> bool| edges.iter().filter(|edge| allowed(edge)).collect();
    seen.endless = has_cycle(&states, among(&|_| true), false, &|_| true);
    if seen.endless {
        let spins = |buffer| {
            has_cycle(&states, among(&|e| e.buffer != buffer || !e.started), false, &|e| e.buffer == buffer)
        };
        seen.fair_endless_or_spinning =
            has_cycle(&states, among(&|_| true), true, &|_| true) || (0..6).any(spins);
        let tasks: BTreeSet<&Task> = states.iter().flat_map(|state| &state.pending).collect();
        let starves = |task| {
            has_cycle(&states, among(&|edge| states[edge.from].pending.contains(task)), true, &|_| true)
        };
        seen.starves = seen.fair_endless_or_spinning && tasks.into_iter().any(starves);
    }
    seen
}
