//! The instructions of compiled programs on memory, and their calls. An address is always known: an index is split
//! into cases once it is within its object.

use std::borrow::Cow;
use std::sync::Arc;

use quod_cfg::{Access, BlockId, FailureKind, FunctionId, Instruction, Op, Operation, Overflow, Sign, Type};
use quod_math::Int;

use super::integers::{Form, power_of_two};
use super::words::{of_word, word};
use super::{Executor, Pause, Step};
use crate::discrete::{FUNCTIONS, GONE, STATICS, bits_of};
use crate::native::{self, LARGEST_OBJECT, Primitive};
use crate::state::{Block, BlockKind, Outcome};
use crate::value::{Byte, Value};
use crate::words::{Calculation, moved, signed};

impl<'a> Executor<'a> {
    /// `None` if the instruction is one that Scala has too.
    pub(super) fn step_natively(&mut self, args: &mut [Value]) -> Step<Option<Option<BlockId>>> {
        let (instruction, program) = (self.instruction(), &self.model.code.program);
        let function = &program[self.frame().function];
        let from = instruction.operands.first().map_or(Type::Unit, |&operand| function.type_of(operand));
        let to = instruction.results.first().map_or(Type::Unit, |slot| function[slot].ty);
        if [from, to].iter().any(|ty| matches!(ty, Type::Int(quod_cfg::IntType::Bits(129..)))) {
            return Err(self.lost("an integer has more than 128 bits"));
        }
        let value = match instruction.operation {
            Operation::Copy | Operation::Jump(_) => return Ok(None),
            _ if let Some(calculation) = Calculation::of(function, instruction) => {
                self.calculate(calculation, args)?
            }
            Operation::Op(
                op @ (Op::Arithmetic(_) | Op::Compare(_) | Op::Negate | Op::Math(_) | Op::Convert),
            ) => self.on_floats(instruction, op, args, [from, to])?,
            Operation::Select if args[0] == Value::Undefined => Value::Undefined,
            Operation::Select => args[if self.number(&args[0], 1)? == 1 { 1 } else { 2 }].clone(),
            Operation::Reinterpret => self.reinterpreted(args[0].clone(), to)?,
            Operation::Branch(_) | Operation::Check(_) | Operation::Op(Op::Effect(_)) => {
                for arg in args {
                    *arg = match from {
                        Type::Bool => Value::Bool(self.number(arg, 1)? == 1),
                        Type::Float(_) if !matches!(arg, Value::Undefined | Value::Bytes(_)) => continue,
                        _ => self.read(arg, bits_of(from), Sign::Signed).map(|form| self.integer(form))?,
                    };
                }
                return Ok(None);
            }
            Operation::Op(Op::Apply) => {
                let Value::Pointer(object @ FUNCTIONS.., 0) = args[0] else {
                    return Err(self.fail(FailureKind::BadAccess));
                };
                if !native::fits(function, instruction, &program[FunctionId(object - FUNCTIONS)]) {
                    return Err(self.lost(native::MISTYPED_CALL));
                }
                self.check_arguments(FunctionId(object - FUNCTIONS), &args[1..])?;
                return self
                    .call(FunctionId(object - FUNCTIONS), args[1..].iter().cloned(), None)
                    .map(|()| Some(None));
            }
            Operation::Return => {
                if args == [Value::Undefined] && self.model.demands_value(self.frame().function, None) {
                    return Err(self.fail(FailureKind::BrokenPromise));
                }
                let (depth, memory) =
                    (self.state.machine.thread.frames.len(), &mut self.state.machine.memory);
                while let Some((_, local)) = memory.locals.pop_if(|local| local.0 == depth) {
                    memory.blocks.remove(&local);
                }
                self.leave(args);
                return Ok(Some(None));
            }
            Operation::Opaque(ref what) => return Err(self.lost(&format!("{what} is not supported"))),
            Operation::Unwind => return Err(self.lost("an exception is not supported")),
            Operation::Steps | Operation::Atomic { .. } => Value::Unit,
            _ => match self.on_memory(instruction, args, [from, to])? {
                Some(value) => value,
                None => return Ok(None),
            },
        };
        self.define(instruction, [value]);
        self.frame().next.index += 1;
        Ok(Some(None))
    }

    fn on_memory(
        &mut self,
        instruction: &'a Instruction,
        args: &[Value],
        [from, to]: [Type; 2],
    ) -> Step<Option<Value>> {
        let program = &self.model.code.program;
        let function = &program[self.frame().function];
        let (type_of, size_of) =
            (|at: usize| function.type_of(instruction.operands[at]), |ty| program.size_of(ty).unwrap_or(0));
        match instruction.operation {
            Operation::Offset { stride } => {
                return self.offset(instruction, args, bits_of(type_of(1)), stride).map(Some);
            }
            Operation::Load(access) => {
                let place = self.locate(&args[0], access, size_of(to).into())?;
                let bytes = self.bytes(place);
                let is_whole = (0..).zip(&*bytes).all(|(part, byte)| {
                    (usize::from(byte.size), byte.part) == (bytes.len(), part)
                        && (part == 0 || byte.value == bytes[0].value)
                });
                let value =
                    if is_whole { bytes[0].value.copy() } else { self.assembled(bytes.into_owned())? };
                return self.reinterpreted(value, to).map(Some);
            }
            Operation::Store(access) => {
                let place = self.locate(&args[0], access, size_of(type_of(1)).into())?;
                let (cells, size) = (self.bytes_mut(place)?, place.2 as u8);
                match &args[1] {
                    Value::Bytes(bytes) => cells.clone_from_slice(bytes),
                    Value::Undefined => cells.fill(Byte::UNDEFINED),
                    value => {
                        let value =
                            if let Value::Bool(bit) = value { &Value::int(i64::from(*bit)) } else { value };
                        (0..)
                            .zip(cells)
                            .for_each(|(part, cell)| *cell = Byte { value: value.copy(), size, part });
                    }
                }
            }
            Operation::Local => {
                let (local, depth) =
                    (self.allocate(&args[0], BlockKind::Local)?, self.state.machine.thread.frames.len());
                self.state.machine.memory.locals.push((depth, local));
                return Ok(Some(Value::Pointer(local, 0)));
            }
            Operation::Lifetime { starts } => {
                if let Value::Pointer(object, _) = args[0]
                    && let Some(block) = self.state.machine.memory.blocks.get_mut(&object)
                    && matches!(
                        block.kind,
                        BlockKind::Local | BlockKind::DeadLocal | BlockKind::ConstantLocal
                    )
                {
                    let block = Arc::make_mut(block);
                    block.kind = if starts { BlockKind::Local } else { BlockKind::DeadLocal };
                    block.bytes.fill(Byte::UNDEFINED);
                }
            }
            Operation::CopyBytes { may_overlap } => {
                let size @ 1.. = self.length(&args[0], &args[2], bits_of(type_of(2)))? else {
                    return Ok(Some(Value::Unit));
                };
                let (to, from) = (
                    self.locate(&args[0], Access::default(), size)?,
                    self.locate(&args[1], Access::default(), size)?,
                );
                if !may_overlap && to.0 == from.0 && (1..to.2).contains(&to.1.abs_diff(from.1)) {
                    return Err(self.fail(FailureKind::BadAccess));
                }
                let bytes = self.bytes(from).into_owned();
                self.bytes_mut(to)?.clone_from_slice(&bytes);
            }
            Operation::FillBytes => {
                let size @ 1.. = self.length(&args[0], &args[2], bits_of(type_of(2)))? else {
                    return Ok(Some(Value::Unit));
                };
                let place = self.locate(&args[0], Access::default(), size)?;
                self.bytes_mut(place)?.fill(Byte { value: args[1].clone(), size: 1, part: 0 });
            }
            Operation::Freeze => {
                let zeroed =
                    |byte: &Byte| if byte.value == Value::Undefined { Byte::of(0) } else { byte.clone() };
                let value = match &args[0] {
                    Value::Undefined => Value::int(0),
                    Value::Bytes(bytes) => self.assembled(bytes.iter().map(zeroed).collect())?,
                    value => value.clone(),
                };
                return self.reinterpreted(value, from).map(Some);
            }
            Operation::External => return self.primitive(&function.name, args).map(Some),
            _ => return Ok(None),
        }
        Ok(Some(Value::Unit))
    }

    fn primitive(&mut self, name: &str, args: &[Value]) -> Step<Value> {
        let heap = BlockKind::Heap(args.get(1).map_or(Ok(0), |allocator| self.number(allocator, 8))? as u8);
        let blocks = &mut self.state.machine.memory.blocks;
        match (Primitive::named(name).expect("any other function has a body"), args) {
            (Primitive::Allocate, _) => Ok(Value::Pointer(self.allocate(&args[0], heap)?, 0)),
            (Primitive::Protect, _) => {
                if let Value::Pointer(object, _) = args[0]
                    && let Some(block) = blocks.get_mut(&object).filter(|it| it.kind != BlockKind::DeadLocal)
                {
                    let is_writable = word(&args[1], 8) == Some(1);
                    Arc::make_mut(block).kind =
                        if is_writable { BlockKind::Local } else { BlockKind::ConstantLocal };
                }
                Ok(Value::Unit)
            }
            (Primitive::Exit, _) => Err(Pause::Ended(Outcome::Success(None)).into()),
            (primitive, &[Value::Pointer(object, 0), _])
                if blocks.get(&object).is_some_and(|it| it.kind == heap) =>
            {
                let size = blocks[&object].bytes.len();
                if primitive == Primitive::Free {
                    blocks.remove(&object);
                    self.state.elements -= size.min(self.state.elements);
                }
                Ok(Value::int(size as i64))
            }
            _ => Err(self.fail(FailureKind::BadAccess)),
        }
    }

    /// Whether a natural number is above a limit.
    fn exceeds(&mut self, value: &Value, bits: u8, limit: u64) -> Step<bool> {
        let form = self.read(value, bits, Sign::Unsigned)?;
        self.is_negative(&form.shifted(&-Int::from(i128::from(limit) + 1))).map(|is_within| !is_within)
    }

    fn allocate(&mut self, size: &Value, kind: BlockKind) -> Step<u32> {
        const MOST_BYTES: usize = 8 << 20;
        if word(size, 64)
            .map_or_else(|| self.exceeds(size, 64, LARGEST_OBJECT), |size| Ok(size > LARGEST_OBJECT.into()))?
        {
            return Err(self.lost(native::TOO_LARGE));
        }
        let size = self.number(size, 64)? as usize;
        let memory = &mut self.state.machine.memory;
        self.state.elements += if matches!(kind, BlockKind::Heap(_)) { size } else { 0 };
        if memory.made == GONE || self.state.elements > MOST_BYTES {
            return Err(self.lost("a run holds more than 8 MB, or has made too many objects"));
        }
        memory.blocks.insert(memory.made, Arc::new(Block { kind, bytes: vec![Byte::UNDEFINED; size] }));
        memory.made += 1;
        Ok(memory.made - 1)
    }

    /// Of an object, unless it has gone or its size is not known.
    fn size(&self, object: u32) -> Option<u64> {
        match object {
            STATICS..FUNCTIONS => {
                let object = &self.model.code.program.statics[(object - STATICS) as usize];
                (!object.is_external && object.size <= LARGEST_OBJECT).then_some(object.size)
            }
            _ => Some(self.state.machine.memory.blocks.get(&object)?.bytes.len() as u64),
        }
    }

    /// The count of some bytes that start at a pointer.
    fn length(&mut self, start: &Value, count: &Value, bits: u8) -> Step<u128> {
        if count.mask() != 0
            && let Value::Pointer(object, _) = *start
            && let Some(size) = self.size(object)
            && self.exceeds(count, bits, size)?
        {
            return Err(self.fail(FailureKind::BadAccess));
        }
        self.number(count, bits)
    }

    /// Whether a pointer is null, or the life of its object has ended.
    fn is_to_nothing(&self, pointer: &Value) -> bool {
        match pointer {
            Value::Pointer(object @ ..STATICS, _) => {
                self.state.machine.memory.blocks.get(object).is_none_or(|it| it.kind == BlockKind::DeadLocal)
            }
            _ => word(pointer, 64) == Some(0),
        }
    }

    fn offset(&mut self, instruction: &Instruction, args: &[Value], bits: u8, stride: u64) -> Step<Value> {
        let (object, offset) = match *args {
            _ if args.contains(&Value::Undefined) => return Ok(Value::Undefined),
            [ref base, ref by]
                if instruction.overflow == Overflow::Fail && stride > 0 && self.is_to_nothing(base) =>
            {
                let index = self.read(by, bits, Sign::Signed)?;
                let stays = self.test(index, quod_count::sampled::Comparison::Equal)?;
                return if stays { Ok(base.clone()) } else { Err(self.fail(FailureKind::BadAccess)) };
            }
            [Value::Pointer(object, offset), _] => (object, offset),
            [ref by, Value::Pointer(object, offset)] if stride == 1 => {
                return Ok(Value::Pointer(object, offset.wrapping_add(self.number(by, 64)? as i64)));
            }
            _ => {
                let (address, index) =
                    (self.read(&args[0], 64, Sign::Unsigned)?, self.read(&args[1], bits, instruction.sign)?);
                let sum = self.field(&address.plus(&i128::from(stride).into(), &index), 0, 64);
                return self.fitting(sum, 64, Sign::Unsigned);
            }
        };
        let size = self.size(object).filter(|_| instruction.overflow != Overflow::Wrap);
        let mut is_outside = false;
        if let Some(size) = size.filter(|_| args[1].mask() != 0) {
            let end = self
                .read(&args[1], bits, instruction.sign)?
                .scaled(&i128::from(stride).into())
                .shifted(&offset.into());
            let is_inside = (0..=size as i64).contains(&offset);
            is_outside = is_inside
                && (self.is_negative(&end)?
                    || !self.is_negative(&end.shifted(&Int::from(-1 - size as i64)))?);
        }
        let index = if is_outside { None } else { Some(self.number(&args[1], bits)?) };
        let index = index
            .map(|word| if instruction.sign == Sign::Signed { signed(word, bits) } else { word as i128 });
        match index.and_then(|index| moved(offset, index, stride, size)) {
            Some(offset) => Ok(Value::Pointer(object, offset)),
            None if instruction.overflow == Overflow::Poison => Ok(Value::Undefined),
            None => Err(self.fail(FailureKind::BadAccess)),
        }
    }

    /// The object that holds so many bytes at a pointer, where they start, and their number.
    fn locate(&mut self, address: &Value, access: Access, size: u128) -> Step<(u32, usize, usize)> {
        let Value::Pointer(object, offset) = *address else {
            let is_far = *address != Value::Undefined && self.exceeds(address, 64, 4095)?;
            return Err(if is_far {
                self.lost(native::NUMBER_AS_ADDRESS)
            } else {
                self.fail(FailureKind::BadAccess)
            });
        };
        let start = offset.wrapping_add(access.offset as i64) as u64;
        match self.size(object) {
            Some(room)
                if u128::from(start) + size <= room.into()
                    && offset as u64 & access.alignment.saturating_sub(1) == 0
                    && !self.is_to_nothing(address) =>
            {
                Ok((object, start as usize, size as usize))
            }
            None if (STATICS..FUNCTIONS).contains(&object) => Err(self.lost(&native::unknown_contents(
                &self.model.code.program.statics[(object - STATICS) as usize],
            ))),
            _ => Err(self.fail(FailureKind::BadAccess)),
        }
    }

    fn bytes(&self, (object, start, size): (u32, usize, usize)) -> Cow<'_, [Byte]> {
        if let Some(block) = self.state.machine.memory.blocks.get(&object) {
            return Cow::Borrowed(&block.bytes[start..][..size]);
        }
        let loaded = &self.model.code.program.statics[(object - STATICS) as usize];
        let byte = |at: usize| {
            let before = &loaded.pointers[..loaded.pointers.partition_point(|it| it.0 <= at as u64)];
            match before.last().filter(|it| at as u64 - it.0 < 8) {
                Some(&(first, pointer)) => {
                    Byte { value: Value::pointer(pointer), size: 8, part: (at as u64 - first) as u8 }
                }
                None => Byte::of(loaded.bytes.get(at).copied().unwrap_or(0)),
            }
        };
        (start..start + size).map(byte).collect()
    }

    fn bytes_mut(&mut self, (object, start, size): (u32, usize, usize)) -> Step<&mut [Byte]> {
        if self.state.machine.memory.blocks.get(&object).is_some_and(|it| it.kind == BlockKind::ConstantLocal)
        {
            return Err(self.fail(FailureKind::BadAccess));
        } else if object >= STATICS && !self.state.machine.memory.blocks.contains_key(&object) {
            let loaded = &self.model.code.program.statics[(object - STATICS) as usize];
            if loaded.is_constant {
                return Err(self.fail(FailureKind::BadAccess));
            }
            let bytes = self.bytes((object, 0, loaded.size as usize)).into_owned();
            self.state
                .machine
                .memory
                .blocks
                .insert(object, Arc::new(Block { kind: BlockKind::Static, bytes }));
        }
        let block = self.state.machine.memory.blocks.get_mut(&object).expect("it was located");
        Ok(&mut Arc::make_mut(block).bytes[start..][..size])
    }

    /// The integer that some bytes make. Those that make none are kept as they are, so that they can be stored again.
    fn assembled(&mut self, bytes: Vec<Byte>) -> Step<Value> {
        let is_number = |byte: &Byte| match byte.value {
            Value::Int(_) | Value::Integer(_) | Value::Natural(_) => true,
            _ => !self.model.is_real && byte.value.as_float().is_some(),
        };
        if bytes.iter().all(|byte| byte.value == Value::Undefined) {
            return Ok(Value::Undefined);
        } else if bytes.len() > 16 || !bytes.iter().all(is_number) {
            return Ok(Value::Bytes(bytes.into()));
        }
        let known = |whole: u128, byte: &Byte| {
            Some(whole << 8 | word(&byte.value, 8 * byte.size)? >> (8 * byte.part) & 0xff)
        };
        if let Some(whole) = bytes.iter().rev().try_fold(0, known) {
            return Ok(of_word(whole, 8 * bytes.len() as u8));
        }
        let (mut sum, mut done) = (Form::constant(Int::ZERO), 0);
        for run in bytes.chunk_by(|a, b| (a.part + 1, a.size, &a.value) == (b.part, b.size, &b.value)) {
            let whole = self.read(&run[0].value, 8 * run[0].size, Sign::Unsigned)?;
            let is_all = run.len() == usize::from(run[0].size);
            let part =
                if is_all { whole } else { self.field(&whole, 8 * usize::from(run[0].part), 8 * run.len()) };
            (sum, done) = (sum.plus(&power_of_two(done), &part), done + 8 * run.len());
        }
        self.fitting(sum, done as u8, Sign::Unsigned)
    }
}
