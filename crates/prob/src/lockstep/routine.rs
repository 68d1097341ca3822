//! A function as the lanes run it: its blocks in the order in which they get their turns, and its frames.

use std::cell::{Cell, RefCell};

use quod_cfg::{
    Constant, Contract, Function, FunctionId, Instruction, IntType, Liveness, Op, Operand, Operation,
    Position, Type,
};
use smallvec::SmallVec;

use super::column::{Column, Mask, Value};
use super::objects::pointer;
use crate::discrete::{Layout, bits_of, float_bits};
use crate::model::Model;
use crate::words::{Calculation, low_bits, signed, width};

pub struct Step<'a> {
    pub source: &'a Instruction,
    /// Columns of the frame.
    pub operands: SmallVec<[u32; 4]>,
    pub result: u32,
    pub calculation: Option<Calculation>,
    /// The types of the first operand, of the last, and of the result.
    pub from: Type,
    pub last: Type,
    pub to: Type,
}

pub struct Block<'a> {
    pub steps: Vec<Step<'a>>,
    /// Of the lanes that are waiting, those with the least turn go next, so lanes that have parted meet again.
    pub turn: u64,
    /// For the head of a loop, the turn of lanes that jump back to it. They wait for all others in the loop.
    pub turn_again: u64,
}

pub struct Routine<'a> {
    pub function: &'a Function,
    pub is_own: bool,
    /// By their numbers in the function.
    pub blocks: Vec<Block<'a>>,
    /// The slots that may be read before they are written.
    pub unset: Vec<u32>,
    /// A frame has the slots, one for the results that have none, and then these.
    constants: Vec<Value>,
    pub spare_frames: RefCell<Vec<Box<[Column]>>>,
    /// How many of its calls are under way.
    pub depth: Cell<u32>,
}

/// Whether its numbers take two words.
pub fn is_long(ty: Type, model: &Model) -> bool {
    matches!(ty, Type::Int(IntType::Bits(65..))) || model.is_real && matches!(ty, Type::Float(_))
}

fn is_idle(instruction: &Instruction) -> bool {
    use Operation::*;
    instruction.results.count == 0
        && match instruction.operation {
            BeginBody | EndBody | Atomic { .. } | Steps | Pay | Attach | Op(self::Op::Tick) => true,
            EndContract(contract) => contract == self::Contract::Assertion,
            Observe(_) => instruction.operands.is_empty(),
            _ => false,
        }
}

/// `value` is what a sampled run of `exec` has for it.
fn constant(constant: &Constant, value: &crate::value::Value, model: &Model) -> Option<Value> {
    use crate::value::Value::{Bool, Int, Unit};
    let ty = match *constant {
        Constant::Undefined(_) => return Some(Value::UNDEFINED),
        Constant::Pointer(address) => return pointer(address),
        Constant::Literal(ty, _) => ty,
    };
    Some(match value {
        Unit => Value::integer(0),
        Bool(bit) => Value::integer((*bit).into()),
        Int(whole) => {
            let (whole, bits) = (whole.to_i128()?, width(ty)?);
            let kept = low_bits(whole as u128, bits);
            (signed(kept, bits) == whole || ty != Type::Int(IntType::Big)).then(|| Value::integer(kept))?
        }
        _ if model.is_real => Value::ball(value.ball()?),
        _ => Value::integer(float_bits(value.as_float()?, bits_of(ty)).into()),
    })
}

impl<'a> Routine<'a> {
    pub fn new(model: &'a Model, id: FunctionId) -> Routine<'a> {
        let function = model.code.simplified(id);
        let spare = function.slots.len() as u32;
        let step = |source: &'a Instruction| {
            let type_of = |operand: Option<&Operand>| operand.map_or(Type::Unit, |&it| function.type_of(it));
            let column = |operand: &Operand| match *operand {
                Operand::Slot(slot) => slot.0,
                Operand::Constant(constant) => spare + 1 + constant.0,
            };
            Step {
                source,
                operands: source.operands.iter().map(column).collect(),
                result: source.results.first().map_or(spare, |slot| slot.0),
                calculation: Calculation::on_words(function, source),
                from: type_of(source.operands.first()),
                last: type_of(source.operands.last()),
                to: source.results.first().map_or(Type::Unit, |slot| function[slot].ty),
            }
        };
        let block = |block: &'a quod_cfg::Block| Block {
            steps: block.code.iter().filter(|it| !is_idle(it)).map(step).collect(),
            turn: 0,
            turn_again: 0,
        };
        let (mut blocks, layout) = (Vec::from_iter(function.blocks.iter().map(block)), Layout::of(function));
        (0u64..).zip(&layout.order).for_each(|(rank, id)| blocks[id.index()].turn = rank << 32);
        for stretch in layout.loops {
            blocks[layout.order[stretch.start].index()].turn_again =
                ((stretch.end as u64) << 32) - 1 - stretch.start as u64;
        }
        let live =
            (!blocks.is_empty()).then(|| Liveness::new(function).before(function, Position::default()));
        let unset = live.iter().flat_map(|live| live.iter()).filter(|slot| slot.index() >= function.params);
        let values = function.constants.iter().zip(&model.code.constants[id.index()].rounded);
        Routine {
            function,
            is_own: model.is_own(id),
            blocks,
            unset: unset.map(|slot| slot.0).collect(),
            constants: values
                .map(|(it, value)| constant(it, value, model).unwrap_or(Value::UNKNOWN))
                .collect(),
            spare_frames: RefCell::default(),
            depth: Cell::new(0),
        }
    }

    pub fn columns(&self) -> usize {
        self.function.slots.len() + 1 + self.constants.len()
    }

    pub fn new_frame(&self) -> Box<[Column]> {
        let frame: Box<[Column]> = (0..self.columns()).map(|_| Column::default()).collect();
        let constants = frame[self.function.slots.len() + 1..].iter().zip(&self.constants);
        constants.for_each(|(column, &value)| column.fill(Mask::MAX, value));
        frame
    }
}
