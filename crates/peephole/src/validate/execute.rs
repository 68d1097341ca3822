//! Runs the blocks of one side on terms. Paths that meet are merged, by conditions relative to their dominator.

use quod_llvm::op::{Binary, Flags, Op};
use quod_llvm::{BlockId, Instruction, LocalId, Operand, Operation};
use quod_smt::bits::{Term, Terms};

use super::function::Function;
use super::graph::{SOURCE, Side};
use super::memory::MemoryId;
use super::objects::Objects;
use super::operations::Kind;
use super::sweep::Use;
use super::unfold::{Dag, NodeId, Role};
use super::validator::{Mode, Step, Validator};
use super::value::{Scalar, Value};

#[derive(Clone)]
pub struct State {
    /// The branches that lead here.
    pub guard: Term,
    /// That each call on the way has returned, and each loop has got this far.
    pub alive: Term,
    /// Tells which call or loop came last. Two runs with one history have one.
    pub last: Term,
    /// The `phi`s that were just set, and the live registers that more than one node defines.
    pub registers: Vec<(LocalId, Value)>,
    /// The shared memory, and then that of each stack object.
    pub memory: Vec<MemoryId>,
    /// Whether each stack object is alive.
    pub live: Vec<Term>,
    /// They change when an object may have been freed or have grown, and when one on the stack starts or ends.
    pub epochs: [Term; 2],
    pub escaped: Objects,
    /// What is being returned or thrown.
    pub carried: Value,
}

/// One side's way through its graph.
#[derive(Clone)]
pub struct Walk {
    pub registers: Vec<Option<Value>>,
    /// By node and position: the condition of each edge that can be taken, and the state on it.
    edges: Vec<Vec<Option<(Term, State)>>>,
    /// By node: its guard, and its condition relative to its dominator.
    guards: Vec<(Term, Term)>,
    pub done: Vec<bool>,
    /// By block: which of the registers with several definitions are live after its `phi`s.
    live: std::rc::Rc<[Vec<LocalId>]>,
    /// By register: the block that defines it.
    pub homes: std::rc::Rc<[BlockId]>,
    pub copies: std::rc::Rc<[u32]>,
    pub returned: Option<State>,
}

impl Walk {
    pub fn new(function: &Function, dag: &Dag) -> Walk {
        let body = function.body;
        let (mut copies, mut homes) = (vec![0; body.blocks.len()], vec![BlockId::new(0); body.locals.len()]);
        dag.nodes.iter().for_each(|node| {
            if let Role::Block(block) = node.role {
                copies[block.index()] += 1
            }
        });
        let (mut predecessors, mut uses) = (vec![vec![]; body.blocks.len()], vec![]);
        for &block in &function.order {
            body.successors(block).iter().for_each(|next| predecessors[next.index()].push(block));
            body.code(block)
                .iter()
                .filter_map(|one| one.result)
                .for_each(|local| homes[local.index()] = block);
        }
        for &block in function.order.iter().filter(|_| copies.iter().any(|&count| count > 1)) {
            for instruction in body.code(block) {
                let bundles =
                    if let Operation::Call(call) = &instruction.operation { &*call.bundles } else { &[] };
                let operands = instruction.operands.iter().chain(bundles.iter().flat_map(|bundle| &bundle.1));
                for (position, local) in operands.enumerate().filter_map(|(at, one)| Some((at, one.local()?)))
                {
                    let user = if let Operation::Phi(from) = &instruction.operation {
                        from[position]
                    } else {
                        block
                    };
                    uses.extend((copies[homes[local.index()].index()] > 1).then_some((local, user)));
                }
            }
        }
        uses.sort_unstable();
        let mut live = vec![Vec::<LocalId>::new(); body.blocks.len()];
        while let Some((local, block)) = uses.pop() {
            if homes[local.index()] != block && live[block.index()].last() != Some(&local) {
                live[block.index()].push(local);
                uses.extend(predecessors[block.index()].iter().map(|&before| (local, before)));
            }
        }
        Walk {
            registers: vec![None; body.locals.len()],
            edges: dag.nodes.iter().map(|node| vec![None; node.successors.len()]).collect(),
            guards: vec![(Terms::TRUE, Terms::TRUE); dag.nodes.len()],
            done: vec![false; dag.nodes.len()],
            live: live.into(),
            homes: homes.into(),
            copies: copies.into(),
            returned: None,
        }
    }

    /// The node is never reached, or leads nowhere.
    pub fn skip(&mut self, node: NodeId) {
        self.done[node] = true;
        self.edges[node].fill(None);
    }

    /// That an edge is taken.
    pub fn takes(&self, terms: &mut Terms, node: NodeId, position: usize) -> Term {
        let edge = self.edges[node][position].as_ref();
        edge.map_or(Terms::FALSE, |(condition, state)| terms.and(state.guard, *condition))
    }

    /// The branches that lead to a node.
    pub fn guard(&self, node: NodeId) -> Term {
        self.guards[node].0
    }

    /// Starts a trip from a cut.
    pub fn start(&mut self, cut: NodeId, state: State) {
        self.done[cut] = true;
        self.edges[cut][0] = Some((Terms::TRUE, state));
    }
}

impl<'a> Validator<'a> {
    pub fn merge(&mut self, condition: Term, a: &State, b: State) -> State {
        let graph = &mut self.graph;
        let mut pick = |a: &[Term], b: &[Term]| -> Vec<Term> {
            a.iter().zip(b).map(|(&a, &b)| graph.terms.ite(condition, a, b)).collect()
        };
        let own = |state: &State| [state.alive, state.last, state.epochs[0], state.epochs[1]];
        let (terms, live) = (pick(&own(a), &own(&b)), pick(&a.live, &b.live));
        let registers = a.registers.iter().zip(&b.registers);
        State {
            guard: a.guard,
            alive: terms[0],
            last: terms[1],
            registers: registers.map(|(a, b)| (a.0, graph.gate_values(condition, &a.1, &b.1))).collect(),
            memory: a
                .memory
                .iter()
                .zip(&b.memory)
                .map(|(&a, &b)| graph.gate_memory(condition, a, b))
                .collect(),
            live,
            epochs: [terms[2], terms[3]],
            escaped: if a.escaped.is_subset(&b.escaped) {
                b.escaped
            } else {
                (&*a.escaped | &*b.escaped).into()
            },
            carried: if a.carried.len() == b.carried.len() {
                graph.gate_values(condition, &a.carried, &b.carried)
            } else {
                [].into()
            },
        }
    }

    /// Merges states whose conditions exclude each other.
    pub fn merge_all(&mut self, mut states: Vec<(Term, State)>) -> Option<State> {
        states.sort_by_key(|one| one.0);
        let last = states.pop()?.1;
        Some(states.iter().rev().fold(last, |rest, (condition, state)| self.merge(*condition, state, rest)))
    }

    /// The state in which a node is entered, unless it never is.
    pub fn arrive(&mut self, side: Side, id: NodeId) -> Option<State> {
        let (nodes, mut incoming) = (&self.dags[side].nodes, Vec::<(NodeId, Term, State)>::new());
        let (node, walk, terms) = (&nodes[id], &mut self.walks[side], &mut self.graph.terms);
        for &(from, position) in &node.predecessors {
            let Some((condition, state)) = walk.edges[from][position].clone() else { continue };
            let way = std::iter::successors(Some(from), |&on| Some(nodes[on].dominator));
            let way = way.take_while(|&on| on != node.dominator).map(|on| walk.guards[on].1);
            let condition = way.fold(condition, |later, earlier| terms.and(earlier, later));
            match incoming.last_mut() {
                Some(same) if same.0 == from => same.1 = terms.or(same.1, condition),
                _ if condition == Terms::FALSE => {}
                _ => incoming.push((from, condition, state)),
            }
        }
        incoming.sort_by_key(|one| one.1);
        let is_certain = node.is_inevitable && self.mode == Mode::Normal;
        let local = if is_certain { Terms::TRUE } else { terms.any(incoming.iter().map(|one| one.1)) };
        let guard = terms.and(walk.guards[node.dominator].0, local);
        walk.guards[id] = (guard, local);
        let state = self.merge_all(incoming.into_iter().map(|one| (one.1, one.2)).collect())?;
        (guard != Terms::FALSE).then_some(State { guard, ..state })
    }

    /// Runs each node of a region whose predecessors have run. Gives the cuts that could be entered next.
    pub fn advance(&mut self, side: Side, region: Option<NodeId>) -> Step<Vec<(NodeId, State)>> {
        let (nodes, mut cuts) = (&self.dags[side].nodes, vec![]);
        for (id, node) in nodes.iter().enumerate().filter(|node| node.1.region == region) {
            let done = &self.walks[side].done;
            if done[id]
                || node.predecessors.iter().any(|from| !done[from.0])
                || matches!(node.role, Role::Latch(_))
            {
                continue;
            }
            match (node.role, if id == 0 { Some(self.state.clone()) } else { self.arrive(side, id) }) {
                (Role::Cut(..), Some(state)) => cuts.push((id, state)),
                (Role::Cut(..), None) => self.skip_loop(side, id),
                (_, None) => self.walks[side].skip(id),
                (_, Some(state)) => self.run_node(side, id, state)?,
            }
        }
        Ok(cuts)
    }

    pub fn skip_loop(&mut self, side: Side, cut: NodeId) {
        let dag = &self.dags[side];
        (cut..dag.nodes.len())
            .filter(|&id| id == cut || dag.is_inside(id, cut))
            .for_each(|id| self.walks[side].skip(id));
    }

    /// Runs one trip of a loop of the source, and the first of each loop within it, up to any call.
    pub fn look_ahead(&mut self, cut: NodeId, state: State) -> Step<()> {
        let (dag, saved) = (&self.dags[SOURCE], self.walks[SOURCE].registers.clone());
        self.walks[SOURCE].guards[cut].0 = state.guard;
        self.walks[SOURCE].start(cut, state);
        for id in (cut..dag.nodes.len()).filter(|&id| dag.is_inside(id, cut)) {
            match self.arrive(SOURCE, id) {
                Some(state) => self.run_node(SOURCE, id, state)?,
                None => self.walks[SOURCE].skip(id),
            }
        }
        self.walks[SOURCE].registers = saved;
        Ok(())
    }

    fn run_node(&mut self, side: Side, id: NodeId, state: State) -> Step<()> {
        self.walks[side].skip(id);
        (self.side, self.node, self.state) = (side, id, state);
        match self.dags[side].nodes[id].role {
            Role::Block(block) => return self.run_block(block),
            Role::Before(_) | Role::Cut(..) => self.walks[side].start(id, self.state.clone()),
            Role::Latch(_) => {}
            Role::Return => self.walks[side].returned = Some(self.state.clone()),
            Role::Resume => self.unwind(self.state.clone()),
            Role::Bound if side == SOURCE => {}
            Role::Bound => self.require(Terms::FALSE, "that the loop makes only a few trips"),
        }
        Ok(())
    }

    pub fn define(&mut self, instruction: &Instruction, value: Value) {
        if let Some(local) = instruction.result {
            self.walks[self.side].registers[local.index()] = Some(value);
        }
    }

    fn run_block(&mut self, block: BlockId) -> Step<()> {
        for (local, value) in std::mem::take(&mut self.state.registers) {
            self.walks[self.side].registers[local.index()] = Some(value);
        }
        for instruction in self.function().body.code(block) {
            self.span = instruction.span;
            self.graph.terms.tick();
            if self.state.alive == Terms::FALSE && self.mode == Mode::Lookahead {
                break;
            }
            let value = match &instruction.operation {
                Operation::Phi(_) => {
                    let merged = self.register(instruction.result.expect("it has one"));
                    let mut lane = |&lane: &Scalar| match self.graph.terms.op(lane.bits) {
                        quod_smt::bits::Op::Ite => Some(self.sweep(Use::Merged, lane))
                            .filter(|found| found.1)
                            .map_or(lane, |found| found.0),
                        _ => lane,
                    };
                    let value = merged.iter().map(&mut lane).collect();
                    self.tie_lanes(&value);
                    self.restricted(instruction, value)
                }
                Operation::LandingPad { .. } => self.landing_pad(instruction)?,
                Operation::Call(call) => {
                    let (value, unwinds) = self.call(instruction, call, block)?;
                    self.define(instruction, value);
                    if call.continuations.is_some() && self.state.alive != Terms::FALSE {
                        let returns = self.graph.terms.not(unwinds);
                        self.leave(block, &[returns, unwinds])?;
                    }
                    continue;
                }
                operation if operation.successors().is_some() => return self.terminate(instruction, block),
                _ => self.instruction(instruction, block)?,
            };
            self.define(instruction, value);
        }
        Ok(())
    }

    /// An operand that may be neither poison nor undef. If the source has one like it, that takes its place.
    pub fn defined_operand(
        &mut self,
        operand: &'a Operand,
        kind: Use,
        block: BlockId,
        what: &'static str,
    ) -> Step<Scalar> {
        let scalar = self.operand(operand)?[0];
        let scalar = self.defined(kind, scalar, what);
        // What was shown here holds at each use of a register of this block, and not of an earlier one.
        if let Some(local) =
            operand.local().filter(|local| self.walks[self.side].homes[local.index()] == block)
        {
            self.walks[self.side].registers[local.index()] = Some([scalar].into());
        }
        Ok(scalar)
    }

    fn terminate(&mut self, instruction: &'a Instruction, block: BlockId) -> Step<()> {
        const WHAT: &str = "that the branch is on a defined value";
        let operands = &*instruction.operands;
        let conditions = match &instruction.operation {
            Operation::Unreachable => {
                self.require(Terms::FALSE, "that `unreachable` is not reached");
                return Ok(());
            }
            Operation::Branch(_) => {
                let condition = self.defined_operand(&operands[0], Use::Branch, block, WHAT)?.bits;
                vec![condition, self.graph.terms.not(condition)]
            }
            Operation::Switch(_) => {
                let value = self.defined_operand(&operands[0], Use::Branch, block, WHAT)?;
                let mut conditions = vec![Terms::TRUE];
                for case in &operands[1..] {
                    let case = self.operand(case)?[0].bits;
                    conditions.push(self.graph.terms.eq(value.bits, case));
                }
                let matches = self.graph.terms.any(conditions[1..].iter().copied());
                conditions[0] = self.graph.terms.not(matches);
                conditions
            }
            Operation::Return | Operation::Resume => {
                self.state.carried =
                    operands.first().map_or(Ok([].into()), |operand| self.operand(operand))?;
                if matches!(instruction.operation, Operation::Return) {
                    self.state.carried = self.result(self.state.carried.clone())?;
                }
                self.walks[self.side].edges[self.node][0] = Some((Terms::TRUE, self.state.clone()));
                return Ok(());
            }
            _ => vec![Terms::TRUE],
        };
        self.state.carried = [].into();
        self.leave(block, &conditions)
    }

    /// Takes each edge under its condition, and sets the `phi`s at its end.
    fn leave(&mut self, block: BlockId, conditions: &[Term]) -> Step<()> {
        let body = self.function().body;
        for (position, (&next, &condition)) in body.successors(block).iter().zip(conditions).enumerate() {
            if condition == Terms::FALSE {
                continue;
            }
            let live = self.walks[self.side].live.clone();
            let mut registers: Vec<_> =
                live[next.index()].iter().map(|&local| (local, self.register(local))).collect();
            for phi in body.code(next) {
                let Operation::Phi(from) = &phi.operation else { break };
                let edge = from.iter().position(|&one| one == block).expect("each edge has an operand");
                registers.push((phi.result.expect("it has one"), self.operand(&phi.operands[edge])?));
            }
            let state = State { registers, ..self.state.clone() };
            self.walks[self.side].edges[self.node][position] = Some((condition, state));
        }
        Ok(())
    }

    pub fn binary(&mut self, op: Binary, flags: Flags, a: Scalar, b: Scalar) -> Scalar {
        self.graph.combine(&Kind::Integer(Op::Binary(op), flags, self.graph.terms.bits(a.bits)), &[a, b])
    }
}
