//! Symbolic execution: a function's values and undefined behaviour as terms. Each free choice is a variable,
//! named as the interpreter names it. A value that depends on undef is encoded again at each use.

pub mod float;
pub mod integer;
mod memory;
#[cfg(test)]
mod tests;
mod vector;

use std::hash::BuildHasher;
use std::mem::discriminant;

use quod_alive::Rewrite;
use quod_alive::ir::{ChoiceId, Exit, Function, InputKind, Layout, Site, ValueId};
use quod_alive::types::Type;
use quod_llvm::op::{Binary, FloatOp, LanePick, Op};
use quod_llvm::semantics::Choice;
use quod_llvm::semantics::float::from_integer;
use quod_smt::bits::{Op as Bits, Term, Terms, Width};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::memory::Stored;
pub use self::memory::{Allocation, Cell};

/// Lanes that one function may evaluate. Each use of an undef multiplies them.
const MAX_LANES: usize = 200_000;

#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub bits: Term,
    pub poison: Term,
}

impl Lane {
    pub fn plain(bits: Term) -> Lane {
        Lane { bits, poison: Terms::FALSE }
    }

    pub fn select(terms: &mut Terms, condition: Term, a: Lane, b: Lane) -> Lane {
        Lane { bits: terms.ite(condition, a.bits, b.bits), poison: terms.ite(condition, a.poison, b.poison) }
    }

    pub fn or_poison(self, terms: &mut Terms, poison: Term) -> Lane {
        Lane { poison: terms.or(self.poison, poison), ..self }
    }
}

pub type Value = Vec<Lane>;

#[derive(Clone, Copy)]
pub struct InputLane {
    pub lane: Lane,
    pub undef: Term,
}

/// Whether an input is undef.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undef {
    Never,
    Maybe,
    Always,
    /// Each use takes any of some set of whole values, so the lanes may be tied to each other.
    Partly,
}

/// What both sides start from.
pub struct World {
    pub inputs: Vec<Vec<InputLane>>,
    pub undef_inputs: Vec<bool>,
    /// The bytes of the initial memory that were read.
    pub cells: Vec<Cell>,
    /// The values of each lane of a partly undef input, with the phase in which the target picked them. While a
    /// lane has none, it is wholly undef.
    pub members: FxHashMap<(usize, usize), Vec<(Term, usize)>>,
    layout: Layout,
}

pub fn width(ty: &Type) -> Width {
    if let Type::AnyInt(var) = ty { Width::Any(*var as u32) } else { Width::Fixed(ty.bits()) }
}

/// Whether the rewrite can be encoded with its widths left open.
pub fn supports_any_width(rewrite: &Rewrite) -> bool {
    let needs_widths = |op: &Op| {
        use Op::*;
        matches!(op, Float(_) | Bitcast | ByteSwap | BitReverse | ExtractElement | InsertElement | Real(_))
    };
    rewrite.types.iter().flat_map(Type::lanes).all(|lane| matches!(lane, Type::Int(_) | Type::AnyInt(_)))
        && ![&rewrite.source, &rewrite.target].iter().any(|function| function.uses(needs_widths))
}

impl World {
    pub fn new(terms: &mut Terms, rewrite: &Rewrite, types: &[Type], undef: &[Undef]) -> World {
        let mut inputs = vec![];
        for (input, undef) in rewrite.inputs.iter().zip(undef) {
            let lane = |ty: &Type| {
                let may_be_poison = input.kind == InputKind::Register && *undef != Undef::Always;
                let poison = if may_be_poison { terms.var(Width::BOOL) } else { Terms::FALSE };
                let undef = if *undef == Undef::Maybe {
                    terms.var(Width::BOOL)
                } else {
                    Terms::bool(*undef != Undef::Never)
                };
                InputLane { lane: Lane { bits: terms.var(width(ty)), poison }, undef }
            };
            inputs.push(types[input.ty].lanes().into_iter().map(lane).collect());
        }
        let undef_inputs = undef.iter().map(|&undef| undef != Undef::Never).collect();
        World { inputs, undef_inputs, cells: vec![], members: FxHashMap::default(), layout: rewrite.layout }
    }
}

#[derive(Clone, Copy)]
pub struct Chosen {
    pub id: ChoiceId,
    pub var: Term,
    /// The choice that counts: `var`, unless an earlier use with the same operands has settled it.
    pub outcome: Term,
    /// The input that it is a use of.
    pub input: Option<usize>,
    /// Hashes of all the operations that lead to the use, and of the last one. Swapping the operands of `add`
    /// and its like keeps them.
    pub route: [u64; 2],
    /// 0 during execution, then one more for each observation.
    pub phase: usize,
}

/// The operands and the outcome of a choice about floats.
type Settled = (Vec<Term>, Term);

#[derive(Default)]
pub struct Choices {
    pub made: Vec<Chosen>,
    pub phase: usize,
    vars: FxHashMap<ChoiceId, Term>,
    routes: FxHashMap<Site, [u64; 2]>,
    settled: FxHashMap<(ValueId, usize, Choice), Vec<Settled>>,
}

impl Choices {
    fn var(&mut self, terms: &mut Terms, id: ChoiceId, input: Option<usize>, width: Width) -> Term {
        *self.vars.entry(id).or_insert_with(|| {
            let var = terms.var(width);
            let route = self.routes.get(&id.site).copied().unwrap_or_default();
            self.made.push(Chosen { id, var, outcome: var, input, route, phase: self.phase });
            var
        })
    }

    /// An instruction runs once, so only a use with other operands can see another choice.
    fn for_operands(&mut self, terms: &mut Terms, id: ChoiceId, operands: &[Term], width: Width) -> Term {
        if let Some(&known) = self.vars.get(&id) {
            return known;
        }
        let mut outcome = self.var(terms, id, None, width);
        let earlier = self.settled.entry((id.value, id.lane, id.choice)).or_default();
        for (old, settled) in earlier.iter() {
            let equal: Vec<Term> = old.iter().zip(operands).map(|(&a, &b)| terms.eq(a, b)).collect();
            let same = terms.all(equal);
            outcome = terms.ite(same, *settled, outcome);
        }
        earlier.push((operands.to_vec(), outcome));
        self.vars.insert(id, outcome);
        self.made.last_mut().expect("the choice was new").outcome = outcome;
        outcome
    }
}

/// What a function does.
#[derive(Default)]
pub struct Execution {
    pub undefined: Vec<Term>,
    /// What is assumed of the addresses of `alloca`s.
    pub placement: Vec<Term>,
    pub entered: Vec<Term>,
    pub allocations: Vec<Allocation>,
    /// The limit on lanes was hit, and the terms mean nothing.
    pub is_cut_short: bool,
}

pub struct Encoder<'a> {
    pub terms: &'a mut Terms,
    pub world: &'a mut World,
    pub execution: Execution,
    pub choices: Choices,
    function: &'a Function,
    types: &'a [Type],
    varying: Vec<bool>,
    values: FxHashMap<(ValueId, Site), Value>,
    edges: FxHashMap<(usize, usize), Term>,
    stores: Vec<Stored>,
    lanes_left: usize,
}

impl<'a> Encoder<'a> {
    /// With `speculative`, as for a precondition, only a failed `assume` is undefined.
    pub fn run(
        terms: &'a mut Terms,
        world: &'a mut World,
        types: &'a [Type],
        function: &'a Function,
        speculative: bool,
    ) -> Encoder<'a> {
        let mut encoder = Encoder {
            varying: function.varying(&world.undef_inputs),
            terms,
            world,
            types,
            function,
            execution: Execution::default(),
            choices: Choices::default(),
            values: FxHashMap::with_capacity_and_hasher(function.instructions.len(), Default::default()),
            edges: FxHashMap::default(),
            stores: vec![],
            lanes_left: MAX_LANES,
        };
        encoder.execution.entered = (0..function.blocks.len()).map(|block| Terms::bool(block == 0)).collect();
        (0..function.blocks.len()).for_each(|block| encoder.block(block, speculative));
        encoder
    }

    fn block(&mut self, block: usize, speculative: bool) {
        let (function, entered) = (self.function, self.execution.entered[block]);
        for &id in &function.blocks[block].instructions {
            let op = &function.instructions[id].op;
            if self.varying[id] && !op.has_effect() {
                continue;
            }
            let (mut value, undefined) = self.compute(id, Site::EXECUTION);
            if speculative && *op != Op::Assume {
                value.iter_mut().for_each(|lane| *lane = lane.or_poison(self.terms, undefined));
            } else if undefined != Terms::FALSE {
                self.execution.undefined.push(self.terms.and(entered, undefined));
            }
            self.values.insert((id, Site::EXECUTION), value);
        }
        match &function.blocks[block].exit {
            Exit::Return(_) | Exit::End => {}
            Exit::Unreachable => self.execution.undefined.push(entered),
            Exit::Jump(next) => self.edge(block, *next, entered),
            Exit::Switch { value, cases, default } => {
                let (value, mut unmatched) = (self.value(*value, Site::EXECUTION)[0].bits, entered);
                for &(case, next) in cases {
                    let case = self.value(case, Site::EXECUTION)[0].bits;
                    let matches = self.terms.eq(value, case);
                    let taken = self.terms.and(unmatched, matches);
                    self.edge(block, next, taken);
                    unmatched = self.terms.and_not(unmatched, matches);
                }
                self.edge(block, *default, unmatched);
            }
        }
    }

    fn edge(&mut self, from: usize, to: usize, taken: Term) {
        let edge = self.edges.entry((from, to)).or_insert(Terms::FALSE);
        *edge = self.terms.or(*edge, taken);
        self.execution.entered[to] = self.terms.or(self.execution.entered[to], taken);
    }

    /// Whether the function returns, and with what.
    pub fn returned(&mut self, site: Site) -> (Term, Value) {
        let (mut returns, mut merged) = (Terms::FALSE, None::<Value>);
        for (index, block) in self.function.blocks.iter().enumerate() {
            let Exit::Return(value) = block.exit else { continue };
            let (entered, value) =
                (self.execution.entered[index], value.map_or(vec![], |value| self.value(value, site)));
            returns = self.terms.or(returns, entered);
            merged = Some(merged.map_or(value.clone(), |otherwise| self.merge(entered, value, otherwise)));
        }
        (returns, merged.unwrap_or_default())
    }

    fn merge(&mut self, condition: Term, a: Value, b: Value) -> Value {
        a.into_iter().zip(b).map(|(a, b)| Lane::select(self.terms, condition, a, b)).collect()
    }

    fn type_of(&self, id: ValueId) -> &'a Type {
        &self.types[self.function.instructions[id].ty]
    }

    fn zeros(&mut self, id: ValueId, poison: Term) -> Value {
        self.type_of(id)
            .lanes()
            .into_iter()
            .map(|ty| Lane { bits: self.terms.int(0, width(ty)), poison })
            .collect()
    }

    /// One use of an instruction.
    pub fn value(&mut self, id: ValueId, site: Site) -> Value {
        self.terms.tick();
        let key = (id, if self.varying[id] { site } else { Site::EXECUTION });
        if let Some(known) = self.values.get(&key) {
            return known.clone();
        }
        let (mut value, undefined) = self.compute(id, key.1);
        value.iter_mut().for_each(|lane| *lane = lane.or_poison(self.terms, undefined));
        self.values.insert(key, value.clone());
        value
    }

    fn choose(&mut self, site: Site, value: ValueId, lane: usize, choice: Choice, width: Width) -> Term {
        let op = self.function.instructions.get(value).map(|user| &user.op);
        let input = if let Some(Op::Input(input)) = op { Some(*input) } else { None };
        self.choices.var(self.terms, ChoiceId { site, value, lane, choice }, input, width)
    }

    /// One use of a lane of a partly undef input. All its lanes share the choice.
    fn member(&mut self, site: Site, id: ValueId, mut members: Vec<(Term, usize)>) -> Term {
        self.lanes_left = self.lanes_left.saturating_sub(members.len());
        let bits = members.len().next_power_of_two().ilog2();
        let (last, _) = members.pop().expect("a lane has a value");
        members.into_iter().enumerate().fold(last, |otherwise, (index, (member, _))| {
            let selector = self.choose(site, id, 0, Choice::Member, Width::Fixed(bits));
            let is_picked = self.terms.with(Bits::Eq, selector, index);
            self.terms.ite(is_picked, member, otherwise)
        })
    }

    fn operand(&mut self, id: ValueId, site: Site, index: usize) -> Value {
        let (user, inner) = (&self.function.instructions[id], site.operand(id, index));
        if self.varying[user.args[index]] {
            let (binary, commutes) = match user.op {
                Op::Binary(op) => (
                    op as u8,
                    matches!(op, Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor),
                ),
                ref op => (0, matches!(op, Op::ICmp(..) | Op::Float(FloatOp::Add | FloatOp::Mul))),
            };
            let step = (discriminant(&user.op), binary, if commutes { 0 } else { index });
            let whole = FxBuildHasher.hash_one((self.choices.routes.get(&site), step));
            self.choices.routes.insert(inner, [whole, FxBuildHasher.hash_one(step)]);
        }
        self.value(user.args[index], inner)
    }

    /// The value, and when computing it is undefined.
    fn compute(&mut self, id: ValueId, site: Site) -> (Value, Term) {
        let (instruction, lanes) = (&self.function.instructions[id], self.type_of(id).lanes());
        self.lanes_left = self.lanes_left.saturating_sub(lanes.len().max(1));
        if self.lanes_left == 0 {
            self.execution.is_cut_short = true;
            return (self.zeros(id, Terms::TRUE), Terms::FALSE);
        }
        let pick =
            |this: &mut Self, lane: usize, choice| this.choose(site, id, lane, choice, width(lanes[lane]));
        let value = match &instruction.op {
            Op::Input(input) => (0..lanes.len())
                .map(|index| {
                    let InputLane { lane, undef } = self.world.inputs[*input][index];
                    let picked = match self.world.members.get(&(*input, index)) {
                        Some(members) => self.member(site, id, members.clone()),
                        None if undef == Terms::FALSE => lane.bits,
                        None => pick(self, index, Choice::Undef),
                    };
                    Lane { bits: self.terms.ite(undef, picked, lane.bits), ..lane }
                })
                .collect(),
            Op::Int(value) => vec![Lane::plain(match lanes[0] {
                Type::Float(float) => self.terms.int(from_integer(*float, value), width(lanes[0])),
                ty => self.terms.int(value.clone(), width(ty)),
            })],
            Op::Real(literal) => {
                let Type::Float(float) = lanes[0] else {
                    unreachable!("a real literal was checked to be a float")
                };
                vec![Lane::plain(self.terms.int(literal.bits(*float), width(lanes[0])))]
            }
            Op::Zero => self.zeros(id, Terms::FALSE),
            Op::Poison => self.zeros(id, Terms::TRUE),
            Op::Undef => (0..lanes.len()).map(|lane| Lane::plain(pick(self, lane, Choice::Undef))).collect(),
            Op::Freeze => {
                let frozen = self.operand(id, site, 0).into_iter().enumerate().map(|(index, lane)| {
                    let picked = if lane.poison == Terms::FALSE {
                        lane.bits
                    } else {
                        pick(self, index, Choice::Frozen)
                    };
                    Lane::plain(self.terms.ite(lane.poison, picked, lane.bits))
                });
                frozen.collect()
            }
            Op::NoUndef => {
                let (value, again) =
                    (self.operand(id, site, 0), self.value(instruction.args[0], site.operand(id, 1)));
                let flaws: Vec<_> = value
                    .iter()
                    .zip(again)
                    .flat_map(|(a, b)| [a.poison, b.poison, self.terms.ne(a.bits, b.bits)])
                    .collect();
                return (
                    value.into_iter().map(|lane| Lane::plain(lane.bits)).collect(),
                    self.terms.any(flaws),
                );
            }
            Op::Assume => {
                let condition = self.operand(id, site, 0)[0];
                return (vec![], self.terms.implies(condition.bits, condition.poison));
            }
            Op::Width => vec![Lane::plain(
                self.terms.width_of(width(self.type_of(instruction.args[0])), width(lanes[0])),
            )],
            Op::Phi(predecessors) => {
                let mut merged = self.operand(id, site, 0);
                for (index, &from) in predecessors.iter().enumerate().skip(1) {
                    let incoming = self.operand(id, site, index);
                    merged = self.merge(self.edges[&(from, instruction.block)], incoming, merged);
                }
                self.fast_math_result(id, site, merged, &[])
            }
            Op::Splat | Op::Shuffle(_) => {
                let picks =
                    instruction.op.picked_lanes(self.type_of(instruction.args[0]).lanes().len(), lanes.len());
                let poison = self.zeros(id, Terms::TRUE)[0];
                let mut lane = |LanePick { operand, lane, usage }| {
                    self.value(instruction.args[operand], site.operand(id, usage))[lane]
                };
                picks.into_iter().map(|pick| pick.map_or(poison, &mut lane)).collect()
            }
            Op::Alloca(_) | Op::Load(_) | Op::Store(_) | Op::Gep(..) => return self.access(id, site),
            _ => {
                let args = (0..instruction.args.len()).map(|index| self.operand(id, site, index)).collect();
                return self.on_values(id, site, args);
            }
        };
        (value, Terms::FALSE)
    }
}
