//! Runs one instruction: control, calls and returns.

use quod_cfg::{
    BlockId, Comparison, FailureKind, FunctionId, Instruction, Op, Operand, Operation, Sign, Type,
};

use super::bytes::BYTE;
use super::{Machine, Note, Primitive, Step, Stop};
use crate::native::code::Site;
use crate::native::memory::{Kind, Life, Object};
use crate::native::state::{Frame, Pause, Pointer, Value};

const MAX_DEPTH: usize = 400;
/// A loop pauses once it has gone round so often, or once the thread has made so many decisions. Only at a pause can
/// two ways merge, or a loop be seen to repeat.
const MAX_ROUNDS: u32 = 20_000;
const MAX_DECISIONS: usize = 6;

impl<'a> Machine<'a> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.thread.frames.last_mut().expect("a thread is not run after it ends")
    }

    pub(super) fn instruction(&self) -> &'a Instruction {
        self.code.instruction(self.site())
    }

    pub(super) fn operand(&self, position: usize) -> Value {
        let frame = self.thread.frames.last().expect("a thread is not run after it ends");
        match self.code.instruction(frame.site).operands.get(position) {
            Some(Operand::Slot(slot)) => self.state.resolve(frame.slots[slot.index()]),
            Some(Operand::Constant(constant)) => self.code.routine(frame.site).constants[constant.index()],
            None => Value::Undefined,
        }
    }

    pub(super) fn operand_type(&self, position: usize) -> Type {
        let function = &self.code.program[self.code.function(self.site())];
        self.instruction().operands.get(position).map_or(Type::Unit, |&operand| function.type_of(operand))
    }

    pub(super) fn result_type(&self) -> Type {
        let function = &self.code.program[self.code.function(self.site())];
        self.instruction().results.first().map_or(Type::Unit, |slot| function[slot].ty)
    }

    pub(super) fn unpack(&mut self) {
        let code = self.code;
        let frame = self.frame();
        if std::mem::take(&mut frame.is_packed) {
            let mut slots = vec![Value::Undefined; code.program[code.function(frame.site)].slots.len()];
            code.live(frame.site)
                .iter()
                .zip(&frame.slots)
                .for_each(|(&at, &value)| slots[at as usize] = value);
            frame.slots = slots;
        }
    }

    pub(super) fn step(&mut self) -> Step {
        let (site, instruction) = (self.site(), self.instruction());
        if self.log.notes.is_some() && !self.code.routine(site).is_model {
            self.note(|_| Note::At(site));
        }
        let value = match &instruction.operation {
            Operation::Copy | Operation::Offset { .. } => self.address()?,
            Operation::Freeze => self.operand(0),
            Operation::Select => {
                let holds = self.truth(self.operand(0))?;
                self.operand(if holds { 1 } else { 2 })
            }
            Operation::Op(Op::Call(callee)) => return self.call(*callee, 0),
            Operation::Op(Op::Apply) => {
                return match self.operand(0) {
                    Value::Function(callee) => self.call(callee, 1),
                    Value::Int(0) => Err(self.fail("null-dereference", "a null pointer is called", None)),
                    Value::Dropped(site) => Err(self.keep(site)),
                    _ => Err(self.lost("the function that is called is not known")),
                };
            }
            Operation::Op(_) | Operation::Overflows(_) | Operation::Bits(_) | Operation::Reinterpret => {
                self.compute()?
            }
            Operation::Opaque(_) => Value::Vague,
            Operation::Local => {
                if self.instruction().operands.first().is_some_and(|size| size.slot().is_some()) {
                    self.context.assume("no array of variable length is used after its block");
                }
                let object = self.allocate(Kind::Local, self.operand(0))?;
                self.frame().locals.push(object);
                object
            }
            Operation::Lifetime { starts } => {
                match self.operand(0).object().map(|object| (object, self.state.objects[object].life)) {
                    Some((object, Life::Live)) if !starts => self.release(object, Life::OutOfScope(site))?,
                    Some((object, Life::OutOfScope(ended))) if *starts => self.renew(object, ended),
                    _ => {}
                }
                Value::Undefined
            }
            Operation::Load(access) => self.load(access.offset)?,
            Operation::Store(access) => self.store(access.offset)?,
            Operation::CopyBytes { may_overlap } => {
                self.copy_bytes(self.operand(0), self.operand(1), self.operand(2), *may_overlap)?
            }
            Operation::FillBytes => self.fill_bytes(self.operand(0), self.operand(1), self.operand(2))?,
            Operation::Atomic { starts } => {
                if *starts && self.has_other_threads() {
                    self.pause(Pause::Step)?;
                }
                self.is_atomic = *starts;
                Value::Undefined
            }
            Operation::Steps | Operation::Pay => Value::Undefined,
            Operation::Check(_) if self.truth(self.operand(0))? => Value::Undefined,
            Operation::Check(FailureKind::Trap) | Operation::Fail(FailureKind::Trap) => {
                return Err(self.fail("assertion", "a trap instruction runs", None));
            }
            Operation::Check(kind) | Operation::Fail(kind) => return Err(self.lost(kind.describe())),
            Operation::Jump(next) | Operation::Landing([next, _]) => return self.jump(*next),
            Operation::Branch(both) => {
                let holds = self.truth(self.operand(0))?;
                return self.jump(both[usize::from(!holds)]);
            }
            Operation::Switch(all) => return self.switch(all),
            Operation::Return => return self.leave(),
            Operation::Unsupported(why) => return Err(self.lost(&why.message)),
            Operation::Unwind => return Err(self.lost("an exception is not supported")),
            _ => return Err(self.lost("this instruction is not supported")),
        };
        self.give(value);
        Ok(())
    }

    /// Ends the instruction at hand with this value in each result.
    pub(super) fn give(&mut self, value: Value) {
        let results = self.instruction().results;
        let frame = self.frame();
        results.iter().for_each(|slot| frame.slots[slot.index()] = value);
        frame.site += 1;
    }

    fn switch(&mut self, all: &[BlockId]) -> Step {
        let value = self.operand(0);
        if self.state.bounds(value).is_none() {
            self.undecided(value)?;
            let way = self.choose(all.len())?;
            return self.jump(all[way]);
        }
        for (case, &block) in all.iter().enumerate().skip(1) {
            if self.compare(Comparison::Equal, Sign::Signed, self.operand(0), self.operand(case))?
                == Value::Int(1)
            {
                return self.jump(block);
            }
        }
        self.jump(all[0])
    }

    fn jump(&mut self, block: BlockId) -> Step {
        let site = self.site();
        let target = self.code.routine(site).starts[block.index()];
        // An edge that goes back is a plain jump, so to run it again asks nothing.
        if target <= site {
            let is_known_long =
                self.began == Pause::Loop && (self.is_proof() || !self.log.decisions.is_empty());
            let may_merge = self.back_edges > 0 || self.is_proof() && !self.code.routine(site).is_model;
            let is_branching = may_merge && self.log.decisions.len() > MAX_DECISIONS;
            if is_known_long || is_branching || self.back_edges > MAX_ROUNDS {
                if self.has_read_data {
                    self.context.precision.borrow_mut().data_loops.insert(site);
                }
                self.pause(Pause::Loop)?;
            }
            self.back_edges += 1;
        }
        self.frame().site = target;
        Ok(())
    }

    /// The arguments are the operands from `first` on.
    fn call(&mut self, callee: FunctionId, first: usize) -> Step {
        let (routine, function) = (&self.code.routines[callee.index()], &self.code.program[callee]);
        let arguments: Vec<Value> =
            (first..self.instruction().operands.len()).map(|at| self.operand(at)).collect();
        let (site, from_model) = (self.site(), self.code.routine(self.site()).is_model);
        // What a formula makes of a byte of data is sliced away, and with it the ways through the formula.
        if routine.is_formula
            && !from_model
            && (routine.is_model || self.result_type() == BYTE)
            && arguments.iter().any(|&it| self.is_unknown_byte(it))
            && !self.is_kept(site)
        {
            self.give(Value::Dropped(site));
            return Ok(());
        }
        let variadic = if let Some(Primitive::Variadic(at)) = routine.primitive { Some(at) } else { None };
        if !from_model && routine.is_model && (routine.primitive.is_none() || variadic.is_some()) {
            self.enter_model()?;
        }
        if let Some(stand_in) = variadic.and_then(|at| self.code.input.stand_ins[at]) {
            let arguments = self.passed_on(&function.name, &arguments)?;
            self.note(|_| Note::Does(site, "calls", function.name.clone()));
            self.frame().site += 1;
            self.thread.frames.push(self.context.frame(stand_in, arguments));
            return Ok(());
        }
        if let Some(primitive) = routine.primitive.filter(|_| variadic.is_none()) {
            let value = self.primitive(primitive, &arguments)?;
            if !from_model && primitive.is_shown() {
                self.note(|_| Note::Does(site, "calls", function.name.clone()));
            }
            self.give(value);
            return Ok(());
        }
        if function.is_external {
            return Err(self.lost(format!("`{}` has neither a body nor a model", function.name)));
        }
        if self.thread.frames.len() >= MAX_DEPTH {
            return Err(self.lost(format!("calls nest more than {MAX_DEPTH} deep")));
        }
        if routine.is_pure
            && !from_model
            && !routine.is_model
            && arguments.iter().all(|it| matches!(it, Value::Int(_)))
        {
            let call = (callee, arguments.clone());
            if let Some(&known) = self.context.results.borrow().get(&call) {
                self.give(known);
                return Ok(());
            }
            self.pure_calls.push((self.thread.frames.len(), call));
        }
        match (from_model, routine.is_model) {
            (true, false) => self.note(|_| Note::Enters(callee)),
            (false, true) => self.note(|_| Note::Does(site, "calls", function.name.clone())),
            _ => {}
        }
        let further = arguments.get(function.params..).unwrap_or_default();
        let list = routine.takes_list.then(|| self.list(further)).transpose()?;
        self.frame().site += 1;
        self.thread.frames.push(self.context.frame(callee, arguments));
        self.frame().locals.extend(list);
        Ok(())
    }

    /// A local whose block is entered again is another object, so that pointers to the last one stay dead.
    fn renew(&mut self, old: usize, ended: Site) {
        let new = Object { life: Life::Live, ..self.state.objects[old].clone() };
        let pointer = Value::Pointer(Pointer::to(self.state.objects.len() as u32));
        let own = self.code.instruction(new.site).results.iter();
        let slots = Vec::from_iter(own.chain(self.instruction().operands[0].slot()));
        self.state.objects[old].life = Life::Ended(ended);
        self.state.objects.push(new);
        let frame = self.frame();
        slots.into_iter().for_each(|slot| frame.slots[slot.index()] = pointer);
        frame
            .locals
            .iter_mut()
            .filter(|local| local.object() == Some(old))
            .for_each(|local| *local = pointer);
    }

    fn leave(&mut self) -> Step {
        let site = self.site();
        if !self.frame().locals.is_empty() && self.has_other_threads() {
            for object in self.frame().locals.clone().into_iter().filter_map(Value::object) {
                self.interleave(object, (0, u32::MAX), true)?;
            }
        }
        if let [.., caller, _] = &self.thread.frames[..]
            && self.code.routine(caller.site).is_model
            && !self.code.routine(site).is_model
        {
            self.enter_model()?;
        }
        let values: [Value; 4] = std::array::from_fn(|at| self.operand(at));
        let frame = self.thread.frames.pop().expect("a thread is not run after it ends");
        for object in frame.locals.into_iter().filter_map(Value::object) {
            let object = &mut self.state.objects[object];
            object.life = Life::Ended(if let Life::OutOfScope(ended) = object.life { ended } else { site });
        }
        if let Some((_, call)) = self.pure_calls.pop_if(|call| call.0 == self.thread.frames.len())
            && let Value::Int(_) = values[0]
        {
            self.context.results.borrow_mut().insert(call, values[0]);
        }
        if self.thread.frames.is_empty() {
            return Err(if self.is_main { Stop::Exited } else { Stop::Finished });
        }
        self.unpack();
        let call = self.site() - 1;
        match (self.code.routine(call).is_model, self.code.routine(site).is_model, values[0]) {
            (true, false, _) => self.note(|_| Note::Leaves),
            (false, true, Value::Int(result)) if result < 0 => {
                self.note(|_| Note::Does(call, "gets", result.to_string()));
            }
            _ => {}
        }
        for (slot, at) in self.code.instruction(call).results.iter().zip(0..) {
            self.frame().slots[slot.index()] = values.get(at).copied().unwrap_or(Value::Vague);
        }
        Ok(())
    }

    /// Returns only in a proof, which follows every way that a value with no range could decide.
    pub(super) fn undecided(&self, value: Value) -> Step {
        match value {
            Value::Dropped(site) => Err(self.keep(site)),
            _ if self.is_proof() => Ok(()),
            Value::Undefined => Err(self.lost("the run depends on a value that is uninitialised")),
            _ => Err(self.lost("the run depends on data that is not modelled")),
        }
    }

    /// Whether a value is not zero.
    pub(super) fn truth(&mut self, value: Value) -> Step<bool> {
        match self.compare(Comparison::NotEqual, Sign::Signed, value, Value::NULL)? {
            Value::Int(holds) => Ok(holds != 0),
            other => {
                self.undecided(other)?;
                Ok(self.choose(2)? == 1)
            }
        }
    }
}
