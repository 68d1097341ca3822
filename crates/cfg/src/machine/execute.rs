//! Runs one instruction.

use quod_math::Linear;

use super::calls::Purpose;
use super::thread::{Held, Thread};
use super::{Checks, Machine, Observation, Phase, Step, Stop, World, numbers, stuck};
use crate::{Cache, Contract, Function, Instruction, Op, Operand, Operation, Sign, Type, Value};

/// The instruction that is running.
#[derive(Clone, Copy)]
pub(super) struct Site<'m> {
    pub machine: &'m Machine,
    pub function: &'m Function,
    pub instruction: &'m Instruction,
    constants: &'m [Value],
    base: usize,
    /// That of its result.
    pub depth: u64,
}

impl<'m> Site<'m> {
    #[inline]
    fn read<'t>(&self, slots: &'t [Held], operand: Operand) -> &'t Value
    where
        'm: 't,
    {
        match operand {
            Operand::Slot(slot) => &slots[self.base + slot.index()].value,
            Operand::Constant(constant) => &self.constants[constant.index()],
        }
    }

    /// The value of the operand at this position.
    #[inline]
    pub fn operand<'t>(&self, thread: &'t Thread, position: usize) -> &'t Value
    where
        'm: 't,
    {
        self.read(&thread.slots, self.instruction.operands[position])
    }

    pub fn operands(&self, thread: &Thread) -> Vec<Value> {
        self.instruction.operands.iter().map(|&operand| self.read(&thread.slots, operand).clone()).collect()
    }

    pub fn has_template(&self, thread: &Thread) -> bool {
        self.instruction
            .operands
            .iter()
            .any(|&operand| matches!(self.read(&thread.slots, operand), Value::Linear(_)))
    }

    pub fn operand_type(&self, position: usize) -> Type {
        self.function.type_of(self.instruction.operands[position])
    }

    /// Arithmetic and loads have a result even if nothing reads it.
    pub fn result_type(&self) -> Type {
        self.instruction.results.first().map_or(Type::Unit, |slot| self.function[slot].ty)
    }

    pub fn stuck(&self, message: impl Into<String>) -> Box<Stop> {
        stuck(self.instruction.span, message)
    }

    /// An operand on which the course of the run depends.
    #[inline]
    pub fn decisive<'t>(&self, thread: &'t Thread, position: usize) -> Step<&'t Value>
    where
        'm: 't,
    {
        match self.operand(thread, position) {
            Value::Undefined(_) => {
                Err(self.stuck("the run depends on a value that is uninitialised or poison"))
            }
            value => Ok(value),
        }
    }

    /// A decisive operand, read as unsigned.
    pub fn count(&self, thread: &Thread, position: usize) -> Step<u64> {
        let number =
            numbers::read(self.decisive(thread, position)?, self.operand_type(position), Sign::Unsigned);
        Ok(u64::try_from(number).unwrap_or(u64::MAX))
    }
}

impl Thread {
    #[inline]
    pub(super) fn step(&mut self, machine: &Machine, world: &mut World, fuel: &mut u64) -> Step {
        let frame = self.frame();
        let (function, base) = (&machine.program[frame.function], frame.base);
        let (instruction, constants) = (&function[frame.next], &machine.constants[frame.function.index()]);
        let mut site = Site { machine, function, instruction, constants, base, depth: 0 };
        if self.settings.observe {
            self.announce(site)?;
        }
        self.frame().next.index += 1;
        if self.is_metered {
            let depths = instruction.reads().map(|slot| self.slots[base + slot.index()].depth);
            site.depth = depths.max().unwrap_or(0) + u64::from(instruction.charge.is_some());
            instruction.charge.into_iter().for_each(|charge| self.pay(machine, charge, 1));
        }
        let value = match &instruction.operation {
            Operation::Copy => site.operand(self, 0).clone(),
            Operation::Op(op) => match self.operate(site, world, *op, fuel)? {
                Some(value) => value,
                None => return Ok(()),
            },
            Operation::Select => match site.operand(self, 0) {
                Value::Undefined(_) => Value::UNDEFINED,
                condition => site.operand(self, if condition.is_true() { 1 } else { 2 }).clone(),
            },
            Operation::Freeze => match site.operand(self, 0) {
                Value::Undefined(_) => self.reinterpret_bits(site, 0.into())?,
                value => value.clone(),
            },
            Operation::Overflows(_) | Operation::Bits(_) => self.calculate(site, fuel)?,
            Operation::Reinterpret => self.reinterpret(site)?,
            Operation::HasTag(tag) => {
                Value::Bool(site.operand(self, 0).as_object().is_some_and(|object| object.tag == *tag))
            }
            Operation::Part(index) => {
                site.operand(self, 0).as_object().expect("its tag is known").fields[*index].clone()
            }
            Operation::AddMember(member) => {
                site.operand(self, 0).with_member(*member, site.operand(self, 1).clone())
            }
            Operation::Hole(hole) => Value::Linear(Linear::of(*hole).into()),
            Operation::Cost(resource) => match (self.frame().cost.of(*resource), self.settings.checks) {
                (amount, Checks::Bounds { .. }) => Value::Linear(Linear::constant(amount).into()),
                (amount, _) => Value::Int(amount),
            },
            Operation::Local
            | Operation::Lifetime { .. }
            | Operation::Offset { .. }
            | Operation::Load(_)
            | Operation::Store(_)
            | Operation::CopyBytes { .. }
            | Operation::FillBytes => self.access(site, &mut world.memory, fuel)?,
            _ => return self.control(site, world),
        };
        if let Some(slot) = instruction.results.first() {
            self.slots[base + slot.index()] = Held { value, depth: site.depth };
        }
        Ok(())
    }

    /// The instructions that give no value at once.
    #[inline]
    fn control(&mut self, site: Site, world: &mut World) -> Step {
        let (machine, span) = (site.machine, site.instruction.span);
        match &site.instruction.operation {
            Operation::Jump(next) | Operation::Landing([next, _]) => self.frame().next = (*next).into(),
            Operation::Branch(both) => {
                self.frame().next = both[usize::from(!site.decisive(self, 0)?.is_true())].into();
            }
            Operation::Switch(all) => {
                let value = site.decisive(self, 0)?;
                let case = (1..all.len()).find(|&case| site.operand(self, case) == value);
                self.frame().next = all[case.unwrap_or(0)].into();
            }
            Operation::Contract(contract, [_, skip]) if !self.checks(*contract, site.function.is_proved) => {
                self.frame().next = (*skip).into()
            }
            Operation::Contract(contract, [inside, _]) => {
                let frame = self.frame();
                (frame.next, frame.open_contracts) = ((*inside).into(), frame.open_contracts + 1);
                if *contract == Contract::Precondition {
                    frame.phase = Phase::Precondition;
                }
                self.contracts.push(*contract == Contract::Assertion);
                self.saved_caches.push(world.cache.clone());
            }
            Operation::EndContract(_) => {
                self.frame().open_contracts -= 1;
                self.contracts.pop();
                self.restore_cache(world);
            }
            Operation::Detach => {
                self.saved_caches.push(world.cache.clone());
                if let [Value::Cache(cache)] = &site.operands(self)[..] {
                    world.cache = Cache::clone(cache);
                }
            }
            Operation::Attach => self.restore_cache(world),
            Operation::Steps => {
                let steps = site.count(self, 0)?;
                self.metered()
                    .into_iter()
                    .for_each(|frame| frame.cost.steps = frame.cost.steps.saturating_add(steps));
            }
            Operation::Observe(way) if self.observing() => {
                return Err(Stop::Seen(Observation::Took(*way), span).into());
            }
            Operation::Atomic { starts } if self.observing() => {
                let observation = if *starts { Observation::AtomicBegin } else { Observation::AtomicEnd };
                return Err(Stop::Seen(observation, span).into());
            }
            Operation::Pay | Operation::Observe(_) | Operation::Atomic { .. } => {}
            Operation::Check(_) if site.decisive(self, 0)?.is_true() => {}
            Operation::Check(kind) | Operation::Fail(kind) => return Err(self.fail(machine, *kind, span)),
            Operation::Member(member) => self.enter(site, *member, 0, Purpose::Member),
            Operation::TailCall(callee) => self.enter(site, *callee, 0, Purpose::TailCall),
            Operation::External => {
                self.frame().awaited = site.instruction.results;
                return Err(Stop::External(Some(self.frame().function), site.operands(self), span).into());
            }
            Operation::BeginBody => self.begin_body(site, world)?,
            Operation::EndBody => self.end_body(site, world)?,
            Operation::Return => self.leave(site, world)?,
            Operation::Unsupported(why) => return Err(Stop::Stuck((**why).clone()).into()),
            Operation::Opaque(what) => return Err(site.stuck(format!("{what} is not supported"))),
            Operation::Unwind => return Err(site.stuck("an exception is not supported")),
            _ => unreachable!("the others give a value"),
        }
        Ok(())
    }

    /// Stops once before an access to a mutable global.
    fn announce(&mut self, site: Site) -> Step {
        if std::mem::take(&mut self.announced) || !self.observing() {
            return Ok(());
        }
        let observation = match site.instruction.operation {
            Operation::Op(Op::Global(global)) if site.machine.program[global].mutable => {
                Observation::WillRead(global)
            }
            Operation::Op(Op::SetGlobal(global)) => {
                Observation::WillWrite(global, site.operand(self, 0).clone())
            }
            _ => return Ok(()),
        };
        self.announced = true;
        Err(Stop::Seen(observation, site.instruction.span).into())
    }

    pub(super) fn restore_cache(&mut self, world: &mut World) {
        world.cache = self.saved_caches.pop().expect("saved when the matching instruction ran");
    }

    fn checks(&self, contract: Contract, is_proved: bool) -> bool {
        let outermost = self.frames.len() == 1;
        match (contract, self.settings.checks) {
            (Contract::Clause { .. }, Checks::All) if is_proved => false,
            (Contract::Precondition, _)
                if is_proved
                    && matches!(&self.frames[..], [.., caller, own] if caller.function == own.function) =>
            {
                false
            }
            (Contract::Clause { has_holes, .. }, Checks::All) => {
                !has_holes && self.contracts.iter().all(|&a| a)
            }
            (Contract::Clause { index, .. }, Checks::Clause(only)) => outermost && only == Some(index),
            (Contract::Clause { has_resources, .. }, Checks::Bounds { .. }) => {
                has_resources && self.contracts.is_empty()
            }
            (Contract::Precondition, Checks::Bounds { every_precondition }) => {
                outermost || every_precondition && self.contracts.is_empty()
            }
            (Contract::Assertion, Checks::Bounds { every_precondition }) => every_precondition,
            _ => true,
        }
    }
}
