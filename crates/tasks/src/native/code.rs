//! A program of `cfg` made ready to run: every instruction has a number, and every constant a value.

use std::sync::OnceLock;

use quod_cfg::{
    Arithmetic, Base, BlockId, Constant, Function, FunctionId, Instruction, Literal, Liveness, Op, Operand,
    Operation, Position, Program, Static,
};

use super::machine::{BYTE, Primitive};
use super::memory::{Cell, Kind, Object};
use super::state::{CONSTANT, LARGE, MOST_MEMORY, Pointer, Value};
use super::{Input, Pointee};

/// The number of an instruction in the whole program.
pub type Site = u32;

pub struct Code<'a> {
    pub input: &'a Input,
    pub program: &'a Program,
    pub routines: Vec<Routine>,
    /// By site.
    pub instructions: Vec<(&'a Instruction, FunctionId, Position)>,
    /// By site.
    pub pointees: Vec<Option<Pointee>>,
    /// The statics that never change, and those that do, as they are loaded.
    pub constants: Vec<Object>,
    pub variables: Vec<Object>,
    /// The numbers to which widening moves a bound, in order.
    pub thresholds: Vec<i64>,
    /// Those that the program compares with something other than a byte.
    pub limits: Vec<i64>,
    live: Vec<OnceLock<Box<[u32]>>>,
    liveness: Vec<OnceLock<Liveness>>,
}

pub struct Routine {
    /// By block.
    pub starts: Vec<Site>,
    pub constants: Vec<Value>,
    /// By slot: whether it can hold the result of arithmetic.
    pub is_computed: Vec<bool>,
    pub primitive: Option<Primitive>,
    pub is_model: bool,
    /// See [`Input::is_atomic`].
    pub is_atomic: bool,
    /// It makes a `va_list` of its further arguments.
    pub takes_list: bool,
    /// It only computes, and calls only itself.
    pub is_pure: bool,
    /// It only computes, and is sure to return.
    pub is_formula: bool,
    /// By slot: whether it can hold the address of a byte at an index that varies.
    pub is_indexed: Vec<bool>,
}

impl<'a> Code<'a> {
    pub fn new(input: &'a Input) -> Code<'a> {
        let program = &input.program;
        let mut counts = [0, CONSTANT];
        let number = |it: &Static| {
            let count = &mut counts[usize::from(it.is_constant)];
            *count += 1;
            *count - 1
        };
        let objects: Vec<u32> = program.statics.iter().map(number).collect();
        let (mut instructions, mut routines) = (vec![], vec![]);
        for (id, function) in program.function_ids().zip(&program.functions) {
            let mut starts = vec![];
            for block in function.block_ids() {
                starts.push(instructions.len() as Site);
                let code = function[block].code.iter().zip(0..);
                instructions.extend(code.map(|(it, index)| (it, id, Position { block, index })));
            }
            routines.push(Routine {
                starts,
                constants: function.constants.iter().map(|it| constant(it, &objects)).collect(),
                is_computed: computed(function),
                primitive: Primitive::named(&function.name).filter(|_| function.is_external),
                is_pure: function.results.len() == 1
                    && function.instructions().all(|it| only_computes(it, id)),
                is_formula: is_formula(program, function, 3),
                is_indexed: indexed(function),
                is_model: input.is_model[id.index()] || function.is_external,
                is_atomic: input.is_atomic[id.index()],
                takes_list: function
                    .instructions()
                    .filter_map(|it| it.callee())
                    .any(|it| program[it].name.starts_with("llvm.va_start")),
            });
        }
        let (mut constants, mut variables) = (vec![], vec![]);
        for (it, site) in program.statics.iter().zip(instructions.len() as Site..) {
            if it.is_constant { &mut constants } else { &mut variables }.push(load(it, site, &objects));
        }
        let pointee = |&(_, id, at): &(_, FunctionId, Position)| input.pointees.get(&(id, at)).copied();
        let own = || routines.iter().zip(&program.functions).filter(|(routine, _)| !routine.is_model);
        Code {
            input,
            program,
            pointees: instructions.iter().map(pointee).collect(),
            thresholds: thresholds(own().flat_map(|(routine, _)| routine.constants.iter().copied())),
            limits: thresholds(own().flat_map(|(routine, function)| limits(routine, function))),
            live: vec![OnceLock::new(); instructions.len()],
            liveness: vec![OnceLock::new(); routines.len()],
            routines,
            instructions,
            constants,
            variables,
        }
    }

    pub fn instruction(&self, site: Site) -> &'a Instruction {
        self.instructions[site as usize].0
    }

    pub fn function(&self, site: Site) -> FunctionId {
        self.instructions[site as usize].1
    }

    pub fn routine(&self, site: Site) -> &Routine {
        &self.routines[self.function(site).index()]
    }

    /// The static that an object with this site is, if it is one.
    pub fn static_at(&self, site: Site) -> Option<&'a Static> {
        self.program.statics.get((site as usize).checked_sub(self.instructions.len())?)
    }

    /// The slots that a frame which is at this instruction still needs.
    pub fn live(&self, site: Site) -> &[u32] {
        self.live[site as usize].get_or_init(|| {
            let (_, id, at) = self.instructions[site as usize];
            let liveness = self.liveness[id.index()].get_or_init(|| Liveness::new(&self.program[id]));
            liveness.before(&self.program[id], at).iter().map(|slot| slot.0).collect()
        })
    }
}

fn address(pointer: &quod_cfg::Pointer, objects: &[u32]) -> Value {
    match (pointer.base, i32::try_from(pointer.offset)) {
        (Base::Null, _) => Value::Int(pointer.offset),
        (Base::Function(id), _) => Value::Function(id),
        (Base::Static(id), Ok(offset)) => {
            Value::Pointer(Pointer { offset, ..Pointer::to(objects[id.index()]) })
        }
        _ => Value::Vague,
    }
}

fn constant(constant: &Constant, objects: &[u32]) -> Value {
    match constant {
        Constant::Literal(_, Literal::Bool(value)) => Value::Int(i64::from(*value)),
        Constant::Literal(_, Literal::Int(number)) => i64::try_from(number).map_or(Value::Vague, Value::Int),
        Constant::Literal(_, Literal::Float { rounded, .. }) => Value::Float(rounded.to_bits()),
        Constant::Pointer(pointer) => address(pointer, objects),
        Constant::Literal(_, Literal::Unit) | Constant::Undefined(_) => Value::Undefined,
    }
}

fn load(it: &Static, site: Site, objects: &[u32]) -> Object {
    let mut object = Object::new(Kind::Static, site, it.size.min(i32::MAX as u64) as u32);
    object.write(Cell {
        offset: 0,
        size: object.size,
        value: if it.is_external { Value::Vague } else { Value::Zeros },
    });
    for (&byte, offset) in it.bytes.iter().zip(0..object.size).filter(|pair| *pair.0 != 0) {
        object.write(Cell { offset, size: 1, value: Value::Int((byte as i8).into()) });
    }
    for (offset, pointer) in &it.pointers {
        object.write(Cell { offset: *offset as u32, size: 8, value: address(pointer, objects) });
    }
    object
}

fn only_computes(instruction: &Instruction, own: FunctionId) -> bool {
    match &instruction.operation {
        Operation::Op(Op::Call(callee)) => *callee == own,
        Operation::Jump(_) | Operation::Branch(_) | Operation::Switch(_) => true,
        other => is_calculation(other),
    }
}

fn is_calculation(operation: &Operation) -> bool {
    matches!(operation, Operation::Op(Op::Arithmetic(_) | Op::Compare(_) | Op::Convert | Op::Not))
        || matches!(operation, Operation::Copy | Operation::Select | Operation::Steps | Operation::Return)
}

/// With no loop, no division by a variable, and calls that nest at most so deep.
fn is_formula(program: &Program, function: &Function, depth: u32) -> bool {
    let is_plain = |block: BlockId, it: &Instruction| match &it.operation {
        Operation::Op(Op::Call(callee)) => depth > 0 && is_formula(program, &program[*callee], depth - 1),
        Operation::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder)) => {
            it.operands[1].slot().is_none()
        }
        Operation::Jump(next) => next.index() > block.index(),
        Operation::Branch(next) => next.iter().all(|next| next.index() > block.index()),
        Operation::Switch(next) => next.iter().all(|next| next.index() > block.index()),
        other => is_calculation(other),
    };
    !function.is_external
        && function.results.len() == 1
        && function.block_ids().all(|block| function[block].code.iter().all(|it| is_plain(block, it)))
}

fn indexed(function: &Function) -> Vec<bool> {
    let mut is_indexed = vec![false; function.slots.len()];
    for it in function.instructions() {
        let indexes = match it.operation {
            Operation::Offset { stride: 1 } => it.operands[1].slot().is_some(),
            Operation::Copy => it.reads().any(|slot| is_indexed[slot.index()]),
            _ => false,
        };
        it.results.iter().for_each(|slot| is_indexed[slot.index()] |= indexes);
    }
    is_indexed
}

fn computed(function: &Function) -> Vec<bool> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    let mut is_computed = vec![false; function.slots.len()];
    for instruction in function.instructions() {
        let computes = match instruction.operation {
            Operation::Op(Op::Arithmetic(Add | Subtract | Multiply | Divide | Remainder)) => true,
            Operation::Copy | Operation::Reinterpret | Operation::Op(Op::Convert) => {
                instruction.reads().any(|slot| is_computed[slot.index()])
            }
            _ => false,
        };
        instruction.results.iter().for_each(|slot| is_computed[slot.index()] |= computes);
    }
    is_computed
}

fn limits(routine: &Routine, function: &Function) -> Vec<Value> {
    let (mut is_byte, mut limits) =
        (Vec::from_iter(function.slots.iter().map(|slot| slot.ty == BYTE)), vec![]);
    for it in function.instructions() {
        let reads_byte = it.reads().any(|slot| is_byte[slot.index()]);
        match it.operation {
            Operation::Copy | Operation::Op(Op::Convert) => {
                it.results.iter().for_each(|slot| is_byte[slot.index()] |= reads_byte);
            }
            Operation::Op(Op::Compare(_)) if !reads_byte => {
                limits.extend(it.operands.iter().filter_map(|operand| match operand {
                    Operand::Constant(constant) => Some(routine.constants[constant.index()]),
                    Operand::Slot(_) => None,
                }));
            }
            _ => {}
        }
    }
    limits
}

fn thresholds(constants: impl Iterator<Item = Value>) -> Vec<i64> {
    let numbers = constants.filter_map(|value| match value {
        Value::Int(number) => Some(number),
        Value::Float(bits) => Some(f64::from_bits(bits) as i64),
        _ => None,
    });
    let near = numbers.chain([0, 1]).flat_map(|it| [it.saturating_sub(1), it, it.saturating_add(1)]);
    let mut all: Vec<i64> = near.chain([i64::MIN, LARGE - 1, MOST_MEMORY, i64::MAX]).collect();
    all.sort_unstable();
    all.dedup();
    all
}
