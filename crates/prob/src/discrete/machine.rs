//! The loop that runs instructions, with calls, tests and integers.

use quod_cfg::{Contract, FailureKind, FunctionId, FunctionKind, Op, Operation, Overflow, Type, Way};
use quod_report::Span;

use super::code::CONSTANT;
use super::run::FUNCTIONS;
use super::tables::{REJECTED, SUCCESS};
use super::{Chance, Code, Instruction, Kind, ObjectKind, Run, Tables, Value};
use crate::exec::Menu;
use crate::sequences::values_of;
use crate::state::{Outcome, Stage};
use crate::words::{Fault, Word};

const MOST_CALLS: usize = 100_000;
/// In this much work, runs can come to take some tens of megabytes more.
pub const WORK_BETWEEN_WEIGHINGS: u64 = 400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// With a place in [`Tables::outcomes`].
    Ended(u32),
    /// The domain has stopped the run before an instruction.
    Paused,
    /// The program needs something that this interpreter or its domain lacks.
    Unfit,
}

pub type Step<T = ()> = Result<T, Stop>;

/// What draws give, and what becomes of the symbols among that. A question with several answers forks the run.
pub trait Domain: Sized {
    type Path: Clone + Default;

    /// An integer from `low` to `high`, each as likely.
    fn uniform(machine: &mut Machine<Self>, low: i64, high: i64, bits: u8) -> Step<Value>;
    /// The value of one of the options, which have their places among the draw's own.
    fn pick(machine: &mut Machine<Self>, options: &[(u32, Chance, Value)]) -> Step<Value>;
    /// The option that the scheduler takes.
    fn choose(machine: &mut Machine<Self>, menu: Menu) -> Step<u32>;
    /// The result of a calculation, a pure instruction, a selection or a draw with a symbol among its operands.
    fn compute(machine: &mut Machine<Self>, instruction: &Instruction, operands: &[Value]) -> Step<Value>;
    /// The value that a symbol has from here on.
    fn concrete(machine: &mut Machine<Self>, symbol: Value) -> Step<Value>;
    /// Whether a symbol of one bit is set from here on.
    fn decide(machine: &mut Machine<Self>, symbol: Value) -> Step<bool> {
        Ok(Self::concrete(machine, symbol)? != Value::Int(0))
    }
    /// The integer that some bytes make, which are all integers or parts of symbols.
    fn assemble(machine: &mut Machine<Self>, bytes: &[Value]) -> Step<Value>;
    /// The run has jumped to its next instruction, or has entered a call, which counts as a jump back.
    fn arrive(machine: &mut Machine<Self>, is_back: bool) -> Step;
    fn observe(_: &mut Machine<Self>, _: Span, _: Way) {}
    /// The run is at a [`Kind::Count`].
    fn count(_: &mut Machine<Self>, _: &Instruction) -> Step {
        Ok(())
    }
}

pub struct Machine<'a, D: Domain> {
    pub code: &'a Code<'a>,
    pub tables: Tables,
    pub run: Run<D::Path>,
    pub domain: D,
    /// The instructions so far, and other work in the same unit.
    pub work: u64,
}

impl<'a, D: Domain> Machine<'a, D> {
    pub fn new(code: &'a Code<'a>, tables: Tables, domain: D) -> Self {
        Machine { code, tables, run: Run::initial(code), domain, work: 0 }
    }

    #[inline(always)]
    pub fn read(&self, operand: u32) -> Value {
        if operand < CONSTANT {
            self.run.slots[self.run.base + operand as usize]
        } else {
            self.code.constants[(operand - CONSTANT) as usize]
        }
    }

    #[inline(always)]
    pub fn write(&mut self, slot: u32, value: Value) {
        self.run.slots[self.run.base + slot as usize] = value;
    }

    /// About the memory that the run and the tables take.
    pub fn bytes(&self) -> usize {
        self.tables.bytes() + self.run.bytes()
    }

    pub fn instruction(&self) -> &'a Instruction<'a> {
        &self.code.instructions[self.run.next as usize]
    }

    /// Of the innermost instruction that is the user's.
    pub fn span(&self) -> Span {
        let places = self.run.calls.iter().chain([&self.run.next]).rev();
        let mut places = places.map(|&at| &self.code.instructions[at as usize]);
        places
            .find(|it| self.code.model.is_own(it.function))
            .map_or(self.code.model.span, |it| it.source.span)
    }

    pub fn end(&mut self, outcome: Outcome) -> Stop {
        Stop::Ended(self.tables.outcomes.insert_full(outcome).0 as u32)
    }

    #[cold]
    pub fn fail(&mut self, kind: FailureKind) -> Stop {
        match self.run.stage {
            Stage::Require => Stop::Ended(REJECTED),
            Stage::Initialisers if self.code.model.has_require() => Stop::Unfit,
            _ => self.end(self.code.model.failure(self.span(), kind)),
        }
    }

    #[cold]
    pub fn lost(&mut self, why: &str) -> Stop {
        self.end(Outcome::Lost(self.span(), why.into()))
    }

    /// A value that is no symbol.
    #[inline(always)]
    pub fn known(&mut self, value: Value) -> Step<Value> {
        if value.is_symbol() { D::concrete(self, value) } else { Ok(value) }
    }

    /// The bits of an integer on which the course of the run depends.
    pub fn number(&mut self, value: Value) -> Step<u128> {
        let value = self.known(value)?;
        self.tables.bits(value).ok_or_else(|| self.no_number(value))
    }

    pub(super) fn no_number(&mut self, value: Value) -> Stop {
        match value {
            Value::Undefined => self.fail(FailureKind::BrokenPromise),
            Value::Pointer { .. } => self.lost(crate::native::ADDRESS_AS_NUMBER),
            _ => self.lost(crate::native::PARTLY_DEFINED),
        }
    }

    #[inline(always)]
    pub fn holds(&mut self, condition: Value) -> Step<bool> {
        match condition {
            Value::Int(bit) => Ok(bit != 0),
            Value::Symbol { .. } => D::decide(self, condition),
            _ => Err(self.no_number(condition)),
        }
    }

    #[inline(always)]
    fn jump(&mut self, to: u32) -> Step {
        let from = std::mem::replace(&mut self.run.next, to);
        D::arrive(self, to <= from)
    }

    /// Runs on until something stops it.
    pub fn resume(&mut self) -> Stop {
        loop {
            if let Err(stop) = self.step() {
                return stop;
            }
        }
    }

    #[inline(always)]
    fn step(&mut self) -> Step {
        let instruction = self.instruction();
        let [a, b, c] = instruction.operands;
        self.work += 1;
        let value = match instruction.kind {
            Kind::Copy => self.read(a),
            Kind::Integer => match (self.read(a), self.read(b)) {
                (Value::Int(a), Value::Int(b))
                    if instruction.all.len() < 3
                        && let Some(result) = instruction.calculation.quickly(a, b) =>
                {
                    Value::Int(result)
                }
                (a, b) => self.compute(instruction, [a, b, self.read(c)])?,
            },
            Kind::Pure => self.compute(instruction, [self.read(a), self.read(b), Value::Undefined])?,
            Kind::Jump(to) => return self.jump(to),
            Kind::Branch(yes, no) => {
                let holds = self.holds(self.read(a))?;
                return self.jump(if holds { yes } else { no });
            }
            Kind::Call(callee) => return self.call(callee, &[], &instruction.all),
            Kind::Return => return self.leave(instruction),
            Kind::Count { .. } => return D::count(self, instruction).map(|()| self.run.next += 1),
            Kind::Other => match self.other(instruction)? {
                Some(value) => value,
                None => return Ok(()),
            },
            Kind::Unfit => return Err(Stop::Unfit),
        };
        self.write(instruction.result, value);
        self.run.next += 1;
        Ok(())
    }

    #[inline(never)]
    fn compute(&mut self, instruction: &Instruction, operands: [Value; 3]) -> Step<Value> {
        let operands = &operands[..instruction.all.len().min(3)];
        self.work += 2;
        if operands.iter().any(|operand| operand.is_symbol()) {
            D::compute(self, instruction, operands)
        } else {
            self.evaluate(instruction, operands)
        }
    }

    /// A calculation or a pure instruction, on operands that are no symbols.
    #[inline]
    pub fn evaluate(&mut self, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        match instruction.source.operation {
            _ if instruction.kind == Kind::Integer => self.calculate(instruction, operands),
            Operation::Offset { stride } => self.offset(instruction, operands[0], operands[1], stride),
            Operation::Load(access) => self.load(instruction, operands[0], access),
            Operation::Op(
                op @ (Op::Arithmetic(_) | Op::Compare(_) | Op::Negate | Op::Math(_) | Op::Convert),
            ) => self.on_floats(instruction, op, operands),
            _ => self.inspect(instruction, operands),
        }
    }

    fn calculate(&mut self, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        let (calculation, last) = (instruction.calculation, operands.len() - 1);
        let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|at| self.tables.bits(operands[at.min(last)])) else {
            let word = |value| match value {
                Value::Pointer { object, offset, .. } => Some(Word::Address(object, offset)),
                _ => self.tables.bits(value).map(Word::Number),
            };
            return match word(operands[0])
                .zip(word(operands[last]))
                .map(|(a, b)| calculation.on_addresses(a, b, self.code.model.is_own(instruction.function)))
            {
                Some(Some(Word::Number(bits))) => Ok(self.tables.integer(bits)),
                Some(Some(Word::Address(object, offset))) => Ok(Value::pointer(object, offset)),
                Some(None) => Err(self.lost(crate::native::ADDRESS_AS_NUMBER)),
                None if operands.contains(&Value::Undefined) && crate::native::spreads(calculation) => {
                    Ok(Value::Undefined)
                }
                None => Err(self.lost(crate::native::PARTLY_DEFINED)),
            };
        };
        calculation
            .apply([a, b, c])
            .map(|bits| self.tables.integer(bits))
            .or_else(|fault| self.fault(instruction, fault))
    }

    /// What a calculation gives that has met a fault.
    pub fn fault(&mut self, instruction: &Instruction, fault: Fault) -> Step<Value> {
        match (fault, instruction.source.overflow) {
            (Fault::DivisionByZero, _) => Err(self.fail(FailureKind::DivisionByZero)),
            (_, Overflow::Fail) => Err(self.fail(FailureKind::Overflow)),
            (_, Overflow::Poison) => Ok(Value::Undefined),
            // An unbounded integer has outgrown 64 bits.
            _ => Err(Stop::Unfit),
        }
    }

    #[inline]
    pub(super) fn call(&mut self, callee: FunctionId, captured: &[Value], arguments: &[u32]) -> Step {
        let (function, base) = (&self.code.functions[callee.index()], self.run.slots.len());
        if let Some(limit) = self.code.model.unroll.filter(|_| self.run.stage != Stage::Require) {
            let places = self.run.calls.iter().chain([&self.run.next]);
            self.work += self.run.calls.len() as u64;
            let depth = places.filter(|&&at| self.code.instructions[at as usize].function == callee).count();
            if depth > limit as usize && self.code.model.is_own(callee) {
                return Err(self.end(Outcome::Cut));
            }
        }
        if self.run.calls.len() >= MOST_CALLS {
            return Err(Stop::Unfit);
        }
        if self.code.model.is_native() {
            let is_missing = |(at, &argument)| {
                matches!(self.read(argument), Value::Undefined)
                    && self.code.model.demands_value(callee, Some(at))
            };
            if arguments.iter().enumerate().any(is_missing) {
                return Err(self.fail(FailureKind::BrokenPromise));
            }
        }
        self.run.slots.extend_from_slice(captured);
        for &argument in arguments.iter().take(function.params - captured.len()) {
            self.run.slots.push(self.read(argument));
        }
        self.run.slots.resize(base + function.slots, Value::Undefined);
        self.run.calls.push(self.run.next);
        self.work += function.slots as u64 / 8;
        (self.run.base, self.run.next) = (base, function.entry);
        if function.is_recursive { D::arrive(self, true) } else { Ok(()) }
    }

    #[inline]
    fn leave(&mut self, instruction: &Instruction) -> Step {
        if matches!(self.read(instruction.operands[0]), Value::Undefined)
            && self.code.model.demands_value(instruction.function, None)
        {
            return Err(self.fail(FailureKind::BrokenPromise));
        }
        for &local in &self.code.functions[instruction.function.index()].locals {
            if let Value::Pointer { object, .. } = self.read(local) {
                self.run.objects.get_mut(object as usize).map(Option::take);
            }
        }
        let at = self.run.calls.pop().expect("the boot frame stays");
        let (call, base) =
            (&self.code.instructions[at as usize], self.run.base - self.code.function_at(at).slots);
        if let Operation::Op(Op::Global(global)) = call.source.operation {
            self.run.globals[global.index()] = self.read(instruction.operands[0]);
        }
        for (slot, &operand) in call.source.results.iter().zip(&instruction.all) {
            self.run.slots[base + slot.index()] = self.read(operand);
        }
        self.run.slots.truncate(self.run.base);
        (self.run.base, self.run.next) = (base, at + 1);
        Ok(())
    }

    /// `None` if control has moved instead.
    #[inline(never)]
    fn other(&mut self, instruction: &Instruction) -> Step<Option<Value>> {
        let (model, [a, b, c]) = (self.code.model, instruction.operands.map(|operand| self.read(operand)));
        let go = |this: &mut Self, target: usize| this.jump(instruction.targets[target]).map(|()| None);
        self.work += 2;
        match instruction.source.operation {
            Operation::Op(Op::Effect(effect)) => return self.effect(instruction, effect).map(Some),
            Operation::Check(kind) if !self.holds(a)? => return Err(self.fail(kind)),
            Operation::Check(_) | Operation::Op(Op::Tick) => {}
            Operation::Select if a.is_symbol() => return D::compute(self, instruction, &[a, b, c]).map(Some),
            Operation::Select if a == Value::Undefined => return Ok(Some(a)),
            Operation::Select => return Ok(Some(if self.holds(a)? { b } else { c })),
            Operation::Reinterpret => return Ok(Some(a)),
            Operation::Observe(way) => {
                let is_beyond = |limit: u32| matches!(a, Value::Int(rounds) if rounds > limit.into());
                if model.unroll.is_some_and(is_beyond) && self.run.stage != Stage::Require {
                    return Err(self.end(Outcome::Cut));
                } else if model.observes && self.run.open_contracts == 0 {
                    D::observe(self, instruction.source.span, way);
                }
            }
            Operation::Contract(Contract::Clause { has_holes, .. }, _)
                if has_holes || self.run.open_contracts > 0 =>
            {
                return go(self, 1);
            }
            Operation::Contract(..) => {
                self.run.open_contracts += 1;
                return go(self, 0);
            }
            Operation::EndContract(_) => self.run.open_contracts -= 1,
            Operation::BeginBody if self.run.calls.len() == 1 && self.run.stage == Stage::Require => {
                self.run.stage = Stage::Body
            }
            Operation::BeginBody => {}
            Operation::Op(Op::Call(callee)) if callee == model.code.boot.inputs => {
                return self.inputs(instruction);
            }
            Operation::Op(Op::Call(callee)) if callee == model.code.boot.end_task => {
                return Err(Stop::Ended(SUCCESS));
            }
            Operation::Op(Op::Call(_)) => {}
            Operation::Op(Op::Global(global)) => match self.run.globals[global.index()] {
                Value::Undefined => {
                    let initialiser = model.code.program[global].initialiser;
                    if model.code.program[initialiser].kind == FunctionKind::Start {
                        self.run.globals[global.index()] = Value::Int(0);
                    }
                    return self.call(initialiser, &[], &[]).map(|()| None);
                }
                value => return Ok(Some(value)),
            },
            Operation::Op(Op::SetGlobal(global)) => self.run.globals[global.index()] = a,
            Operation::Op(Op::Apply) => return self.apply(instruction, a).map(|()| None),
            Operation::Op(Op::Throw) => return Err(self.fail(FailureKind::Thrown)),
            Operation::Fail(kind) => return Err(self.fail(kind)),
            Operation::Unsupported(ref why) => return Err(self.lost(&why.message)),
            Operation::Opaque(ref what) => return Err(self.lost(&format!("{what} is not supported"))),
            Operation::Op(op) => return self.on_data(instruction, op, [a, b, c]).map(Some),
            _ => return self.on_memory(instruction, [a, b, c]).map(Some),
        }
        Ok(Some(Value::Int(0)))
    }

    fn apply(&mut self, instruction: &Instruction, callee: Value) -> Step {
        match self.known(callee)? {
            Value::Object(closure) if let Some(closure) = self.run.objects[closure as usize].clone() => {
                let ObjectKind::Data(quod_cfg::Tag::Closure(lambda)) = closure.kind else {
                    return Err(Stop::Unfit);
                };
                self.call(lambda, &closure.cells, &instruction.all[1..])?;
                // It may be a recursion that the graph of calls does not show.
                D::arrive(self, true)
            }
            Value::Pointer { object: object @ FUNCTIONS.., offset: 0, .. } => {
                let (program, callee) = (&self.code.model.code.program, FunctionId(object - FUNCTIONS));
                if !crate::native::fits(&program[instruction.function], instruction.source, &program[callee])
                {
                    return Err(self.lost(crate::native::MISTYPED_CALL));
                }
                self.call(callee, &[], &instruction.all[1..])?;
                D::arrive(self, true)
            }
            _ => Err(self.fail(FailureKind::BadAccess)),
        }
    }

    /// The entry's arguments.
    fn inputs(&mut self, instruction: &Instruction) -> Step<Option<Value>> {
        let function = &self.code.model.code.program[instruction.function];
        for slot in instruction.source.results.iter() {
            let value = match function[slot].ty {
                Type::Bool => D::uniform(self, 0, 1, 1)?,
                ty @ Type::Int(int) if let Some([least, greatest]) = values_of(&quod_ir::Type::Int(int)) => {
                    D::uniform(self, least, greatest, super::bits_of(ty))?
                }
                _ => return Err(Stop::Unfit),
            };
            self.write(slot.0, value);
        }
        (self.run.stage, self.run.next) = (Stage::Require, self.run.next + 1);
        Ok(None)
    }
}
