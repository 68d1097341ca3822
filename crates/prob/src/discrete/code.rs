//! The whole program as one array of instructions, without those whose results nothing reads.

use std::cell::OnceCell;
use std::rc::Rc;

use quod_cfg::Arithmetic;
use quod_cfg::{
    self as cfg, Base, BlockId, Comparison, Constant, Contract, FunctionId, FunctionKind, IntType, Literal,
    Liveness, Op, Operand, Operation, Overflow, Position, Type,
};

use super::layout::Layout;
use super::run::{FUNCTIONS, STATICS};
use super::{Object, Tables, Value, floats};
use crate::model::Model;
use crate::words::{Calculation, width};

/// Marks an operand as a constant.
pub const CONSTANT: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Copy,
    Integer,
    Jump(u32),
    Branch(u32, u32),
    Call(FunctionId),
    Return,
    /// Computes its result from its operands and from memory, and changes nothing.
    Pure,
    /// Comes first in a loop that may count its rounds, with the counter and its bound as operands.
    Count {
        /// Of the counter with the bound, for the loop to go on.
        test: Comparison,
        body: u32,
        exit: u32,
    },
    Other,
    /// Only `exec` can run it.
    Unfit,
}

pub struct Instruction<'a> {
    pub kind: Kind,
    pub result: u32,
    /// The first three operands. The last one stands for any that are missing.
    pub operands: [u32; 3],
    /// Of one that is no calculation, only the widths of the first operand and of the result mean something.
    pub calculation: Calculation,
    /// Several edges lead here.
    pub is_join: bool,
    /// How many loops it is in.
    pub nesting: u8,
    /// For the head of a loop: the last instruction of that.
    pub loop_end: u32,
    pub function: FunctionId,
    pub source: &'a cfg::Instruction,
    pub all: Box<[u32]>,
    pub targets: Box<[u32]>,
    position: Position,
    /// The slots that are live before it, and while the call that it makes runs.
    live: [OnceCell<Box<[u32]>>; 2],
}

pub struct Function {
    pub entry: u32,
    /// The last is for results that nothing reads.
    pub slots: usize,
    pub params: usize,
    /// The slots that point to its local objects.
    pub locals: Vec<u32>,
    pub is_recursive: bool,
    /// By slot, whether an address is computed from it.
    pub indexes: Vec<bool>,
    liveness: Liveness,
}

pub struct Code<'a> {
    pub model: &'a Model<'a>,
    pub instructions: Vec<Instruction<'a>>,
    pub functions: Vec<Function>,
    pub constants: Vec<Value>,
    /// As they are loaded.
    pub statics: Vec<OnceCell<Rc<Object>>>,
    /// Some data holds a float, whose bits do not tell whether two are equal.
    pub has_float_fields: bool,
}

pub fn pointer(pointer: cfg::Pointer) -> Value {
    match pointer.base {
        Base::Null | Base::Object(_) => Value::Int(pointer.offset as u64),
        Base::Function(id) => Value::pointer(FUNCTIONS + id.0, pointer.offset),
        Base::Static(id) => Value::pointer(STATICS + id.0, pointer.offset),
    }
}

/// The bits that a value of a type has.
pub fn bits_of(ty: Type) -> u8 {
    match ty {
        Type::Float(cfg::FloatType::F32) => 32,
        _ => width(ty).unwrap_or(64),
    }
}

fn indexes(function: &cfg::Function) -> Vec<bool> {
    let (mut sources, mut pending) = (vec![vec![]; function.slots.len()], vec![]);
    for instruction in function.instructions() {
        let operands = instruction.operands.iter().filter_map(|operand| operand.slot());
        match instruction.operation {
            Operation::Offset { .. } => pending.extend(operands),
            Operation::Copy
            | Operation::Op(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) | Op::Convert) => {
                instruction
                    .results
                    .first()
                    .into_iter()
                    .for_each(|to| sources[to.index()].extend(operands.clone()))
            }
            _ => {}
        }
    }
    let mut indexes = vec![false; function.slots.len() + 1];
    while let Some(slot) = pending.pop() {
        indexes[slot.index()] = true;
        pending.append(&mut sources[slot.index()]);
    }
    indexes
}

impl<'a> Code<'a> {
    pub fn new(model: &'a Model<'a>, tables: &mut Tables) -> Code<'a> {
        let program = &model.code.program;
        let mut code = Code {
            model,
            instructions: vec![],
            functions: vec![],
            constants: vec![Value::Undefined],
            statics: vec![OnceCell::new(); program.statics.len()],
            has_float_fields: false,
        };
        program.function_ids().for_each(|id| code.add_function(id, tables));
        code
    }

    #[inline]
    pub fn function_at(&self, at: u32) -> &Function {
        &self.functions[self.instructions[at as usize].function.index()]
    }

    #[inline]
    pub fn live(&self, at: u32, is_calling: bool) -> &[u32] {
        let instruction = &self.instructions[at as usize];
        instruction.live[usize::from(is_calling)].get_or_init(|| {
            let (function, mut position) = (self.function_at(at), instruction.position);
            position.index += u32::from(is_calling);
            let live = function.liveness.before(&self.model.code.program[instruction.function], position);
            let is_awaited =
                |slot| is_calling && instruction.source.results.iter().any(|result| result == slot);
            let live = live.iter().filter(|&slot| !is_awaited(slot)).map(|slot| slot.0);
            live.filter(|slot| !function.locals.contains(slot))
                .chain(function.locals.iter().copied())
                .collect()
        })
    }

    /// `None` for an integer that no value can hold.
    fn constant(&self, constant: &Constant, tables: &mut Tables) -> Option<Value> {
        Some(match constant {
            Constant::Undefined(_) => Value::Undefined,
            Constant::Pointer(address) => pointer(*address),
            Constant::Literal(_, Literal::Unit) => Value::Int(0),
            Constant::Literal(_, Literal::Bool(value)) => Value::Int((*value).into()),
            Constant::Literal(ty, Literal::Int(value)) => {
                let (value, bits) = (i128::try_from(value).ok()?, width(*ty)?);
                let kept = crate::words::low_bits(value as u128, bits);
                (crate::words::signed(kept, bits) == value).then(|| tables.integer(kept))?
            }
            Constant::Literal(ty, Literal::Float { exact, rounded }) => {
                let exact = (self.model.keeps_decimals && rounded.is_finite()).then(|| exact.clone());
                floats::value(tables, *rounded, bits_of(*ty), exact)
            }
        })
    }

    fn add_function(&mut self, id: FunctionId, tables: &mut Tables) {
        let program = &self.model.code.program;
        let (function, first) = (&program[id], self.instructions.len());
        let (layout, liveness) = (Layout::of(function), Liveness::new(function));
        let mut edges = vec![0; function.blocks.len()];
        function.blocks.iter().flat_map(|block| block.successors()).for_each(|to| edges[to.index()] += 1);
        let mut starts = vec![0; function.blocks.len()];
        for (rank, &block) in layout.order.iter().enumerate() {
            let start = self.instructions.len();
            starts[block.index()] = start as u32;
            if let Some(stretch) = layout.loops.iter().find(|stretch| stretch.start == rank) {
                self.add_count(id, &layout.order[stretch.clone()], &liveness, tables);
            }
            for index in self.needed(id, block, &liveness) {
                let position = Position { block, index };
                let instruction = self.instruction(id, position, &function[position].operands, tables);
                self.instructions.push(instruction);
            }
            self.instructions[start].is_join = edges[block.index()] > 1;
        }
        let start_of = |rank: usize| layout.order.get(rank).map(|block| starts[block.index()] as usize);
        for stretch in &layout.loops {
            let (head, end) = (start_of(stretch.start).unwrap_or(0), start_of(stretch.end));
            let end = end.unwrap_or(self.instructions.len());
            self.instructions[head].loop_end = end as u32 - 1;
            self.instructions[head..end].iter_mut().for_each(|it| it.nesting = it.nesting.saturating_add(1));
        }
        for instruction in &mut self.instructions[first..] {
            instruction.targets.iter_mut().for_each(|target| *target = starts[*target as usize]);
            match &mut instruction.kind {
                Kind::Jump(to) => *to = instruction.targets[0],
                Kind::Branch(body, exit) | Kind::Count { body, exit, .. } => {
                    (*body, *exit) = (instruction.targets[0], instruction.targets[1])
                }
                _ => {}
            }
        }
        let locals = function.instructions().filter(|it| it.operation == Operation::Local);
        self.functions.push(Function {
            entry: first as u32,
            slots: function.slots.len() + 1,
            params: function.params,
            locals: locals.map(|it| it.results.start.0).collect(),
            is_recursive: function.instructions().filter_map(cfg::Instruction::callee).any(|callee| {
                program[callee].component == function.component && !program[callee].is_external
            }),
            indexes: indexes(function),
            liveness,
        });
    }

    /// The places in a block of the instructions that matter.
    fn needed(&self, id: FunctionId, block: BlockId, liveness: &Liveness) -> Vec<u32> {
        let function = &self.model.code.program[id];
        let (mut live, mut needed) = (liveness.after(block).clone(), vec![]);
        for (index, instruction) in function[block].code.iter().enumerate().rev() {
            let is_unread = instruction.results.iter().all(|slot| !live.contains(slot));
            let is_idle = match instruction.operation {
                Operation::BeginBody => id != self.model.entry,
                Operation::Observe(_) => !self.model.observes && instruction.operands.is_empty(),
                Operation::EndBody
                | Operation::EndContract(Contract::Assertion)
                | Operation::Atomic { .. } => true,
                Operation::Steps | Operation::Pay | Operation::Attach => true,
                Operation::Copy => is_unread,
                _ => is_unread && Calculation::of(function, instruction).is_some_and(|it| !it.may_fault()),
            };
            if !is_idle {
                live.step_back(instruction);
                needed.push(index as u32);
            }
        }
        needed.reverse();
        needed
    }

    /// Adds a [`Kind::Count`] if the head of a loop only compares a slot that the loop writes with what it does not.
    fn add_count(
        &mut self,
        id: FunctionId,
        blocks: &[BlockId],
        liveness: &Liveness,
        tables: &mut Tables,
    ) -> Option<()> {
        let function = &self.model.code.program[id];
        let [copies @ .., comparison, branch] = &function[blocks[0]].code[..] else { return None };
        let (Operation::Op(Op::Compare(test)), Operation::Branch([body, exit])) =
            (&comparison.operation, &branch.operation)
        else {
            return None;
        };
        let is_temporary = |slot| !liveness.after(blocks[0]).contains(slot);
        let is_plain = branch.operands[0] == comparison.results.first()?.into()
            && blocks.contains(body)
            && !blocks.contains(exit)
            && is_temporary(comparison.results.start)
            && copies.iter().all(|it| {
                it.operation == Operation::Copy
                    && is_temporary(it.results.start)
                    && function.type_of(it.operands[0]) == function[it.results.start].ty
            });
        is_plain.then_some(())?;
        let origin = |operand: Operand| {
            let copy = copies.iter().find(|copy| operand == copy.results.start.into());
            copy.map_or(operand, |copy| copy.operands[0])
        };
        let is_written = |operand: Operand| {
            let mut code = blocks.iter().flat_map(|&block| &function[block].code);
            code.any(|it| it.results.iter().any(|slot| operand == slot.into()))
        };
        let [left, right] = [0, 1].map(|at| origin(comparison.operands[at]));
        let (operands, test) = match (is_written(left), is_written(right), test) {
            _ if !matches!(function.type_of(left), Type::Int(IntType::Big | IntType::Bits(..=64))) => {
                return None;
            }
            (_, _, Comparison::Equal | Comparison::NotEqual) => return None,
            (true, false, _) => ([left, right], *test),
            (false, true, Comparison::Less) => ([right, left], Comparison::Greater),
            (false, true, Comparison::LessOrEqual) => ([right, left], Comparison::GreaterOrEqual),
            _ => return None,
        };
        let position = Position { block: blocks[0], index: copies.len() as u32 };
        let instruction = self.instruction(id, position, &operands, tables);
        (instruction.kind == Kind::Integer).then(|| {
            self.instructions.push(Instruction {
                kind: Kind::Count { test, body: 0, exit: 0 },
                targets: [body.0, exit.0].into(),
                position: blocks[0].into(),
                ..instruction
            })
        })
    }

    fn instruction(
        &mut self,
        id: FunctionId,
        position: Position,
        operands: &[Operand],
        tables: &mut Tables,
    ) -> Instruction<'a> {
        let model = self.model;
        let (function, boot) = (&model.code.program[id], &model.code.boot);
        let source = &function[position];
        let all = operands.iter().map(|&operand| match operand {
            Operand::Slot(slot) => Some(slot.0),
            Operand::Constant(constant) => {
                let value = self.constant(&function[constant], tables)?;
                self.constants.push(value);
                Some(CONSTANT + self.constants.len() as u32 - 1)
            }
        });
        let all: Option<Box<[u32]>> = all.collect();
        let from = operands.first().map_or(Type::Unit, |&operand| function.type_of(operand));
        let to = source.results.first().map_or(Type::Unit, |slot| function[slot].ty);
        let is_float = |&operand: &Operand| matches!(function.type_of(operand), Type::Float(_));
        self.has_float_fields |= matches!(source.operation, Operation::Op(Op::Construct(_) | Op::Closure(_)))
            && operands.iter().any(is_float);
        let calculation = Calculation::of(function, source);
        let kind = match source.operation {
            _ if all.is_none()
                || [from, to].iter().any(|ty| matches!(ty, Type::Int(IntType::Bits(129..)))) =>
            {
                Kind::Unfit
            }
            Operation::Copy if from == to || calculation.is_none() => Kind::Copy,
            _ if calculation.is_some() => Kind::Integer,
            Operation::Jump(_) | Operation::Landing(_) | Operation::Contract(Contract::Assertion, _) => {
                Kind::Jump(0)
            }
            Operation::Branch(_) => Kind::Branch(0, 0),
            Operation::Return => Kind::Return,
            Operation::Op(Op::Call(callee))
                if [boot.inputs, boot.result, boot.end_task].contains(&callee) =>
            {
                Kind::Other
            }
            Operation::Op(Op::Call(callee)) if model.code.program[callee].kind == FunctionKind::Member => {
                Kind::Unfit
            }
            Operation::Op(Op::Call(callee)) => Kind::Call(callee),
            Operation::Op(Op::Compare(_)) if from == Type::Reference => Kind::Other,
            Operation::Op(Op::Arithmetic(_) | Op::Compare(_) | Op::Negate | Op::Math(_) | Op::Convert)
            | Operation::Op(Op::ArrayGet | Op::ArrayLength | Op::Field(..))
            | Operation::Offset { .. }
            | Operation::Load(_)
            | Operation::HasTag(_)
            | Operation::Part(_) => Kind::Pure,
            _ => Kind::Other,
        };
        let all = all.unwrap_or_default();
        let mut calculation =
            calculation.unwrap_or_else(|| Calculation::conversion(source, bits_of(from), bits_of(to)));
        if to == Type::Int(IntType::Big) {
            calculation.overflow = Overflow::Fail;
        }
        Instruction {
            kind,
            result: source.results.first().map_or(function.slots.len() as u32, |slot| slot.0),
            operands: [0, 1, 2].map(|at| all.get(at).or(all.last()).copied().unwrap_or(CONSTANT)),
            calculation,
            is_join: false,
            nesting: 0,
            loop_end: 0,
            function: id,
            source,
            all,
            targets: source.operation.successors().unwrap_or_default().iter().map(|block| block.0).collect(),
            position,
            live: Default::default(),
        }
    }
}
