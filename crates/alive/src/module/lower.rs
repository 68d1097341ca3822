//! Lowers a function that was verified and admitted. Attributes and metadata become instructions of their own.

use dashu::integer::UBig;
use quod_llvm::intrinsic::{Form, Pure, called};
use quod_llvm::op::{Flags, FloatOp, Op};
use quod_llvm::semantics::float::Literal;
use quod_llvm::semantics::integer::signed;
use quod_llvm::{
    Argument, Attributes, BlockId, Call, Instruction, LocalId, Operand, Operation, Parsed, Problem, Type,
    Value, verify,
};
use quod_report::{Deadline, Span};
use rustc_hash::FxHashMap;

use super::{Defined, spelling, types, unsupported};
use crate::ir::{Block, Exit, Function, TypeId, ValueId};
use crate::types::TypeTable;

struct Lowering<'a> {
    defined: &'a Defined<'a>,
    types: &'a mut TypeTable,
    function: Function,
    /// Where each block that the entry reaches stands in the function.
    places: FxHashMap<BlockId, usize>,
    values: FxHashMap<LocalId, ValueId>,
    block: usize,
    span: Span,
}

/// The inputs are the parameters that are no pointers, in order.
pub fn lower(defined: &Defined, types: &mut TypeTable, deadline: &Deadline) -> Parsed<Function> {
    let (body, order) = (defined.body, defined.body.reverse_postorder());
    let places: FxHashMap<BlockId, usize> = order.iter().copied().zip(0..).collect();
    let goes_back =
        |block: &&BlockId| body.successors(**block).iter().any(|next| places[next] <= places[*block]);
    if let Some(&latch) = order.iter().find(goes_back) {
        return unsupported("a loop", body.instructions[body.blocks[latch].last].span);
    }
    let block = |&id: &BlockId| Block {
        label: spelling('%', &body.blocks[id].label),
        instructions: vec![],
        exit: Exit::End,
    };
    let function = Function { instructions: vec![], blocks: order.iter().map(block).collect() };
    let values = FxHashMap::default();
    let mut lowering =
        Lowering { defined, types, function, places, values, block: 0, span: defined.header.span };
    for (input, (local, parameter)) in defined.inputs().enumerate() {
        lowering.span = parameter.span;
        let value = lowering.push(Op::Input(input), vec![], &body.locals[local].ty)?;
        let value = lowering.constrain(value, &parameter.attributes);
        lowering.define(local, value);
    }
    for (place, &block) in order.iter().enumerate() {
        lowering.block = place;
        for instruction in body.code(block) {
            deadline.check().map_err(Problem::Expired)?;
            lowering.span = instruction.span;
            lowering.instruction(instruction)?;
        }
    }
    Ok(lowering.function)
}

impl Lowering<'_> {
    fn push_typed(&mut self, op: Op, args: Vec<ValueId>, ty: TypeId) -> ValueId {
        self.function.push(self.block, op, args, ty, self.span)
    }

    fn push(&mut self, op: Op, args: Vec<ValueId>, ty: &Type) -> Parsed<ValueId> {
        let ty = self.types.intern(types::convert(self.defined.module, ty, self.span)?);
        Ok(self.push_typed(op, args, ty))
    }

    /// `op` on one operand, of the same type.
    fn wrap(&mut self, op: Op, value: ValueId) -> ValueId {
        self.push_typed(op, vec![value], self.function.instructions[value].ty)
    }

    fn define(&mut self, local: LocalId, value: ValueId) {
        self.function.instructions[value].name = Some(spelling('%', &self.defined.body.locals[local].name));
        self.values.insert(local, value);
    }

    /// `value`, made poison or undefined where it breaks the attributes.
    fn constrain(&mut self, mut value: ValueId, attributes: &Attributes) -> ValueId {
        if let Some(Argument::Range(range)) = attributes.get("range").map(|range| &range.argument) {
            value = self.wrap(Op::Range(vec![(signed(&range.1, range.0), signed(&range.2, range.0))]), value);
        }
        if let Some(classes) = attributes.number("nofpclass") {
            value = self.wrap(Op::NotClass(classes as u32), value);
        }
        if attributes.has("noundef") { self.wrap(Op::NoUndef, value) } else { value }
    }

    fn operands(&mut self, operands: &[Operand]) -> Parsed<Vec<ValueId>> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    fn operand(&mut self, Operand { ty, value }: &Operand) -> Parsed<ValueId> {
        let literal = |bits: UBig| match *ty {
            Type::Float(format) => Op::Real(Literal::Pattern(bits, format, true)),
            Type::Int(width @ 2..) => Op::Int(signed(&bits, width)),
            _ => Op::Int(bits.into()),
        };
        let (op, parts) = match value {
            Value::Local(local) => return Ok(self.values[local]),
            Value::Bits(bits) => (literal((*bits).into()), &[][..]),
            Value::Wide(bits) => (literal((**bits).clone()), &[][..]),
            Value::Zero => (Op::Zero, &[][..]),
            Value::Undef => (Op::Undef, &[][..]),
            Value::Poison => (Op::Poison, &[][..]),
            Value::Members(members) => (Op::Aggregate, &members[..]),
            Value::Splat(lane) => (Op::Splat, std::slice::from_ref(&**lane)),
            Value::Expression(cast) if let Operation::Compute(op) = &cast.operation => {
                (op.clone(), &cast.operands[..])
            }
            _ => unreachable!("{value:?} was refused"),
        };
        let args = self.operands(parts)?;
        self.push(op, args, ty)
    }

    /// An operand that may be neither poison nor undef.
    fn defined_operand(&mut self, operand: &Operand) -> Parsed<ValueId> {
        self.operand(operand).map(|value| self.wrap(Op::NoUndef, value))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Parsed<()> {
        let (op, args) = match &instruction.operation {
            Operation::Compute(op) => (op.clone(), self.operands(&instruction.operands)?),
            Operation::Phi(edges) => self.phi(edges, &instruction.operands)?,
            Operation::Call(call) => return self.call(instruction, call),
            _ => return self.exit(instruction).map(|exit| self.function.blocks[self.block].exit = exit),
        };
        let value = self.push(op, args, &instruction.ty)?;
        self.function.instructions[value].flags = instruction.flags;
        self.define(instruction.result.expect("it gives a value"), value);
        Ok(())
    }

    /// A constant is made in the block that its edge leaves.
    fn phi(&mut self, edges: &[BlockId], operands: &[Operand]) -> Parsed<(Op, Vec<ValueId>)> {
        let entry = |(edge, operand)| Some((*self.places.get(edge)?, operand));
        let mut entries: Vec<(usize, &Operand)> = edges.iter().zip(operands).filter_map(entry).collect();
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        let (block, mut args) = (self.block, vec![]);
        for &(predecessor, operand) in &entries {
            self.block = predecessor;
            args.push(self.operand(operand)?);
        }
        self.block = block;
        Ok((Op::Phi(entries.iter().map(|entry| entry.0).collect()), args))
    }

    fn exit(&mut self, Instruction { operation, operands, .. }: &Instruction) -> Parsed<Exit> {
        let header = self.defined.header;
        Ok(match operation {
            Operation::Return if !header.attributes.has("noreturn") => Exit::Return(
                self.operands(operands)?.pop().map(|value| self.constrain(value, &header.result)),
            ),
            Operation::Return | Operation::Unreachable => Exit::Unreachable,
            Operation::Jump(next) => Exit::Jump(self.places[next]),
            Operation::Branch([yes, no]) => Exit::Switch {
                value: self.defined_operand(&operands[0])?,
                cases: vec![(self.push(Op::Int(1.into()), vec![], &Type::BOOL)?, self.places[yes])],
                default: self.places[no],
            },
            Operation::Switch(blocks) => {
                let (value, literals) = (self.defined_operand(&operands[0])?, self.operands(&operands[1..])?);
                let cases =
                    literals.into_iter().zip(blocks[1..].iter().map(|next| self.places[next])).collect();
                Exit::Switch { value, cases, default: self.places[&blocks[0]] }
            }
            _ => unreachable!("{operation:?} was refused"),
        })
    }

    fn call(&mut self, instruction: &Instruction, call: &Call) -> Parsed<()> {
        let module = self.defined.module;
        let Some((Operand { value: Value::Global(callee), .. }, mut arguments)) =
            instruction.operands.split_last()
        else {
            unreachable!("other calls were refused")
        };
        let pure = called(&module.globals[*callee].name["llvm.".len()..]);
        let immediate =
            pure.as_ref().filter(|pure| pure.has_immediate()).and_then(|_| arguments.split_off_last());
        let (op, flags) = match (pure, immediate.and_then(Operand::literal)) {
            (None, _) => (Op::Ignore, Flags::NONE),
            (Some(Pure { form: Form::Class, .. }), Some(classes)) => {
                (Op::Float(FloatOp::IsClass(classes as u32)), Flags::NONE)
            }
            (Some(Pure { op, form: Form::Strictness, .. }), Some(1)) => (op, Flags::STRICT),
            (Some(pure), _) => (pure.op, Flags::NONE),
        };
        // The expected value of `llvm.expect` matters only if its attributes can be broken.
        if op == Op::Copy && arguments[1].local().is_none() && call.arguments[1].0.is_empty() {
            arguments = &arguments[..1];
        }
        let mut args = vec![];
        for (argument, attributes) in
            arguments.iter().zip(&call.arguments).filter(|both| !both.0.ty.is_pointer())
        {
            let value = self.operand(argument).map(|value| self.constrain(value, attributes))?;
            args.push(if op == Op::Assume { self.wrap(Op::NoUndef, value) } else { value });
        }
        for (_, operands) in &call.bundles {
            args.push(self.defined_operand(&operands[0])?);
        }
        if args.is_empty() {
            return Ok(());
        }
        let mut value = self.push(op, args, &instruction.ty)?;
        self.function.instructions[value].flags = flags | instruction.flags;
        if let Some(range) = instruction.attachments.iter().rfind(|one| *one.kind == *"range") {
            value = self.wrap(Op::Range(verify::ranges(module, range, &instruction.ty)?), value);
        }
        let value = self.constrain(value, &call.result);
        instruction.result.into_iter().for_each(|local| self.define(local, value));
        Ok(())
    }
}
