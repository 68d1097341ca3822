//! Runs instructions: the plain ones in a hot loop, and the others one at a time.

use quod_cfg::{
    BlockId, Contract, FunctionId, FunctionKind, GlobalId, Instruction, Op, Operand, Operation, Position,
    Type,
};
use quod_count::sampled::Precision;
use smallvec::SmallVec;

use super::{Executor, Mode, Pause, Step, data, quick_draws, words};
use crate::state::{Event, Frame, Link, Machine, Stage, Thread};
use crate::value::Value;
use crate::words::Calculation;

const MOST_FRAMES: usize = 100_000;

#[inline(always)]
pub(super) fn fuel_of(instruction: &Instruction) -> i64 {
    1 + instruction.operands.len() as i64
}

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn instruction(&self) -> &'a Instruction {
        let frame = self.state.machine.thread.frames.last().expect("the boot frame stays");
        &self.model.code.program[frame.function][frame.next]
    }

    #[inline]
    fn constants(&self, function: FunctionId) -> &'a [Value] {
        let is_exact = match self.sampled_precision() {
            Some(precision) => precision != Precision::Quick,
            None => self.model.keeps_decimals && matches!(self.mode, Mode::Symbolic(_)),
        };
        let constants = &self.model.code.constants[function.index()];
        if is_exact { &constants.exact } else { &constants.rounded }
    }

    /// Runs on for as long as instructions can neither fork nor leave the frame.
    pub(super) fn run_plain_instructions(&mut self, fuel: &mut i64) {
        let (is_real, is_quick) = (self.model.is_real, self.sampled_precision() == Some(Precision::Quick));
        let (id, is_native) = (self.frame().function, self.model.is_native());
        let (function, constants) = (&self.model.code.program[id], self.constants(id));
        let Machine { thread: Thread { frames, stack, .. }, picked, stage, .. } = &mut self.state.machine;
        let frame = frames.last_mut().expect("the boot frame stays");
        let (slots, mut left) = (&mut stack[frame.base..], *fuel);
        let (mut block, mut code) =
            (frame.next.block, &function[frame.next.block].code[frame.next.index as usize..]);
        while let [instruction, rest @ ..] = code {
            let read = |operand: Operand| match operand {
                Operand::Slot(slot) => &slots[slot.index()],
                Operand::Constant(constant) => &constants[constant.index()],
            };
            let result = instruction.results.first();
            let ty = || result.map_or(Type::Unit, |slot| function[slot].ty);
            let value = match (&instruction.operation, &instruction.operands[..]) {
                (Operation::Op(_) | Operation::Overflows(_), operands @ ([_] | [_, _]))
                    if is_native && let Some(calculation) = Calculation::of(function, instruction) =>
                {
                    match words::quickly(calculation, read(operands[0]), read(operands[operands.len() - 1])) {
                        Some(value) => value,
                        None => break,
                    }
                }
                // Such an integer has a sign to be read by.
                (Operation::Op(_), &[a, ..]) if is_native && matches!(read(a), Value::Int(_)) => break,
                (&Operation::Op(op), &[a, b])
                    if let Some(value) = data::quickly(op, &[read(a), read(b)], ty(), is_real, is_quick) =>
                {
                    value
                }
                (&Operation::Op(op), &[a])
                    if let Some(value) = data::quickly(op, &[read(a)], ty(), is_real, is_quick) =>
                {
                    value
                }
                // A recorded run takes this way too, so that it is the same run.
                (&Operation::Op(Op::Effect(effect)), operands @ ([_] | [_, _]))
                    if picked.is_none()
                        && is_real == is_quick
                        && let Mode::Sampled { random, records, .. } = &mut self.mode
                        && let args = [read(operands[0]), read(operands[operands.len() - 1])]
                        && let Some(value) =
                            quick_draws::quickly(effect, &args[..operands.len()], is_real, random) =>
                {
                    if *records {
                        self.state.trail = Link::after(self.state.trail.take(), Event::Drawn(value.clone()));
                    }
                    self.state.clock = self.state.clock.wrapping_add(1);
                    value
                }
                // On a path, `Pi` and `E` first become terms.
                (Operation::Copy, &[only]) if !matches!(read(only), Value::Enclosed(_)) => read(only).copy(),
                (Operation::BeginBody, _) if *stage != Stage::Require => Value::Unit,
                (Operation::EndBody | Operation::Steps, _) => Value::Unit,
                (Operation::Check(_), &[condition]) if read(condition).is_true() => Value::Unit,
                (operation, operands) => {
                    block = match (operation, operands) {
                        (&Operation::Jump(to), _) if to > block || left > 0 => to,
                        (Operation::Branch(both), &[condition])
                            if let Value::Bool(holds) = read(condition) =>
                        {
                            both[usize::from(!holds)]
                        }
                        _ => break,
                    };
                    (code, left) = (&function[block].code, left - fuel_of(instruction));
                    continue;
                }
            };
            if let Some(slot) = result {
                slots[slot.index()].replace(value);
            }
            (code, left) = (rest, left - fuel_of(instruction));
        }
        (frame.next, *fuel) =
            (Position { block, index: (function[block].code.len() - code.len()) as u32 }, left);
    }

    #[inline]
    fn operands(&mut self, instruction: &Instruction) -> Step<SmallVec<[Value; 4]>> {
        let Frame { function, base, .. } = *self.frame();
        let mut values = SmallVec::new();
        for &operand in &instruction.operands {
            values.push(match operand {
                Operand::Slot(slot) => self.state.machine.thread.stack[base + slot.index()].copy(),
                Operand::Constant(constant) => match &self.constants(function)[constant.index()] {
                    real @ Value::Enclosed(_) => self.irrational(real)?,
                    value => value.copy(),
                },
            });
        }
        Ok(values)
    }

    /// Writes the results of an instruction of the innermost frame.
    #[inline]
    pub(super) fn define(&mut self, instruction: &Instruction, values: impl IntoIterator<Item = Value>) {
        let base = self.frame().base;
        for (slot, value) in instruction.results.iter().zip(values) {
            self.state.machine.thread.stack[base + slot.index()].replace(value);
        }
    }

    /// Gives the block to jump to, or moves on by itself.
    pub(super) fn step(&mut self) -> Step<Option<BlockId>> {
        let (instruction, code) = (self.instruction(), &self.model.code);
        let mut args = self.operands(instruction)?;
        if self.model.is_native()
            && let Some(jump) = self.step_natively(&mut args)?
        {
            return Ok(jump);
        }
        let value = match instruction.operation {
            Operation::Copy => args.swap_remove(0),
            Operation::Op(Op::Call(callee)) if callee == code.boot.end_task => {
                return self.end_task().map(|()| None);
            }
            Operation::Op(Op::Call(callee)) if callee == code.boot.inputs => {
                let inputs = self.inputs()?;
                self.define(instruction, inputs);
                self.frame().next.index += 1;
                return Ok(None);
            }
            Operation::Op(Op::Call(callee)) if callee == code.boot.result => {
                self.state.machine.result = self.describe_result(args.swap_remove(0))?;
                Value::Unit
            }
            Operation::Op(Op::Call(callee)) if code.program[callee].kind != FunctionKind::Member => {
                self.check_arguments(callee, &args)?;
                return self.call(callee, args, None).map(|()| None);
            }
            Operation::Member(member) => return self.call(member, args, None).map(|()| None),
            Operation::Op(op) => {
                let function = &code.program[self.frame().function];
                let ty = instruction.results.first().map_or(Type::Unit, |slot| function[slot].ty);
                let Some(value) = self.operate(op, &args, ty)? else { return Ok(None) };
                value
            }
            Operation::HasTag(_) | Operation::Part(_) | Operation::AddMember(_) => {
                let Value::Object(object) = self.filled(args.remove(0))? else {
                    unreachable!("the program is typed")
                };
                match instruction.operation {
                    Operation::HasTag(tag) => Value::Bool(tag == object.tag),
                    Operation::Part(index) => object.fields[index].clone(),
                    _ => Value::object(object.tag, object.fields.iter().cloned().chain(args).collect()),
                }
            }
            _ => return self.control(instruction, args.pop()),
        };
        self.define(instruction, [value]);
        self.frame().next.index += 1;
        Ok(None)
    }

    /// The instructions that give no value.
    fn control(&mut self, instruction: &Instruction, operand: Option<Value>) -> Step<Option<BlockId>> {
        let thread = &mut self.state.machine.thread;
        match (&instruction.operation, operand) {
            (Operation::Jump(to), _) => return Ok(Some(*to)),
            (Operation::Branch(both), Some(condition)) => {
                return Ok(Some(both[usize::from(!self.filled(condition)?.is_true())]));
            }
            (Operation::Check(kind), Some(condition)) => {
                if !self.filled(condition)?.is_true() {
                    return Err(self.fail(*kind));
                }
            }
            (Operation::Observe(way), rounds) => {
                let is_seen = self.model.observes && thread.open_contracts == 0;
                if let Some(Value::Int(rounds)) = rounds {
                    self.cut_beyond(rounds.small().unwrap_or(i64::MAX))?;
                }
                if is_seen {
                    self.frame().next.index += 1;
                    return Err(Pause::Observed(instruction.span, *way).into());
                }
            }
            (&Operation::Contract(Contract::Clause { has_holes, .. }, [_, skip]), _)
                if has_holes || thread.open_contracts > 0 =>
            {
                return Ok(Some(skip));
            }
            (&Operation::Contract(contract, [inside, _]), _) => {
                thread.open_contracts += u32::from(contract != Contract::Assertion);
                return Ok(Some(inside));
            }
            (&Operation::EndContract(contract), _) => {
                thread.open_contracts -= u32::from(contract != Contract::Assertion)
            }
            (Operation::Atomic { starts: true }, _) => {
                if !self.may_step()? {
                    return Ok(None);
                }
                self.state.machine.thread.open_atomics += 1;
                self.state.machine.thread.may_step = false;
            }
            (Operation::Atomic { starts: false }, _) => thread.open_atomics -= 1,
            (Operation::BeginBody, _)
                if thread.frames.len() == 2 && self.state.machine.stage == Stage::Require =>
            {
                self.accept()?;
                self.frame().next.index += 1;
                return Err(Pause::Accepted.into());
            }
            (Operation::BeginBody | Operation::EndBody | Operation::Attach, _)
            | (Operation::Detach, None) => {}
            (Operation::Return, Some(result)) => {
                self.leave(&[result]);
                return Ok(None);
            }
            (Operation::Fail(kind), _) => return Err(self.fail(*kind)),
            (Operation::Unsupported(why), _) => return Err(self.lost(&why.message)),
            (Operation::Detach | Operation::Hole(_) | Operation::Cost(_), _) => {
                return Err(self.lost("costs and caches are not tracked by `quod prob`"));
            }
            (other, _) => unreachable!("a tree that is not metered has no {other:?}"),
        }
        self.frame().next.index += 1;
        Ok(None)
    }

    pub(super) fn check_arguments(&self, callee: FunctionId, arguments: &[Value]) -> Step {
        let is_missing =
            |(at, value)| matches!(value, &Value::Undefined) && self.model.demands_value(callee, Some(at));
        if arguments.iter().enumerate().any(is_missing) {
            Err(self.fail(quod_cfg::FailureKind::BrokenPromise))
        } else {
            Ok(())
        }
    }

    pub(super) fn call(
        &mut self,
        function: FunctionId,
        arguments: impl IntoIterator<Item = Value>,
        initialises: Option<GlobalId>,
    ) -> Step {
        let frames = &self.state.machine.thread.frames;
        if frames.len() > MOST_FRAMES {
            return Err(self.lost(&format!("calls nest more than {MOST_FRAMES} deep")));
        }
        let enclosing = (self.model.unroll.filter(|_| self.model.is_own(function)))
            .and_then(|_| frames.iter().rev().find(|frame| frame.function == function));
        let depth = enclosing.map_or(0, |frame| frame.depth + 1);
        self.cut_beyond(depth.into())?;
        // What the result will replace must not tell states apart meanwhile.
        self.define(self.instruction(), [Value::Unit]);
        self.frame().next.index += 1;
        let thread = &mut self.state.machine.thread;
        let frame =
            Frame { function, next: Position::default(), base: thread.stack.len(), depth, initialises };
        thread.stack.extend(arguments);
        thread.push_frame(self.model, frame);
        Ok(())
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        let machine = &mut self.state.machine;
        let frame = machine.thread.frames.pop().expect("the boot frame stays");
        machine.thread.stack.truncate(frame.base);
        if let Some(global) = frame.initialises {
            machine.globals[global.index()] = Some(results[0].clone());
        }
        let Frame { function, next, .. } = *self.frame();
        self.define(
            &self.model.code.program[function][Position { index: next.index - 1, ..next }],
            results.iter().map(Value::copy),
        );
    }
}
