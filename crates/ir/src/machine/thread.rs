//! The state of one running call, and the loop that steps it.

use std::sync::Arc;

use quod_math::Linear;
use quod_report::{Diagnostic, Span};

use super::calls::Purpose;
use super::compile::{Contract, Instruction};
use super::{Checks, Failure, FailureKind, Machine, Observation, Phase, Settings, Stop, World};
use crate::{Cache, Charge, Cost, FunctionId, Pattern, Resource, Tag, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub value: Value,
    pub depth: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub function: FunctionId,
    pub next: usize,
    /// Where its slots start among the operands.
    pub base: usize,
    pub purpose: Purpose,
    pub phase: Phase,
    /// Until the body ends, `stack` is the largest stack of a callee.
    pub cost: Cost,
    /// The stack of a self call in tail position.
    pub tail_stack: u64,
    /// The depth of the call's deepest operand.
    pub operand_depth: u64,
    /// Contracts being evaluated in this frame, which cost nothing.
    pub open_contracts: u32,
    /// Each is `None` if it was empty.
    pub entry_cache: Option<Arc<Cache>>,
    pub exit_cache: Option<Arc<Cache>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub(super) settings: Settings,
    pub(super) frames: Vec<Frame>,
    pub(super) operands: Vec<Operand>,
    /// The caches to go back to when contracts and detached expressions end.
    pub(super) saved_caches: Vec<Cache>,
    /// For each contract being evaluated, whether it is an assertion.
    pub(super) contracts: Vec<bool>,
    /// The current instruction has been announced to the observer.
    pub(super) announced: bool,
    pub(super) wrapped_at: Option<Span>,
}

impl Thread {
    pub fn start(machine: &Machine, settings: Settings, function: FunctionId, args: Vec<Value>) -> Thread {
        let mut thread = Thread {
            settings,
            frames: vec![],
            operands: vec![],
            saved_caches: vec![],
            contracts: vec![],
            announced: false,
            wrapped_at: None,
        };
        thread.push_frame(machine, function, args, Purpose::Call, 0);
        thread
    }

    /// Runs until something stops it, paying one unit of `fuel` for each instruction.
    pub fn run(&mut self, machine: &Machine, world: &mut World, fuel: &mut u64) -> Stop {
        while *fuel > 0 {
            *fuel -= 1;
            if let Err(stop) = self.step(machine, world, fuel) {
                return *stop;
            }
        }
        Stop::OutOfFuel
    }

    /// Gives the result of the effect or the template that stopped the thread.
    pub fn resume(&mut self, value: Value) {
        self.push(value, 0);
    }

    /// Gives the result of an external call, and what its body cost.
    pub fn resume_external(&mut self, value: Value, cost: &Cost) {
        self.absorb(cost, false);
        self.push(value, cost.depth);
    }

    /// The functions being run, outermost first.
    pub fn call_stack(&self) -> impl DoubleEndedIterator<Item = FunctionId> + ExactSizeIterator {
        self.frames.iter().map(|frame| frame.function)
    }

    /// The call being run, its arguments, and in its postcondition, what its body cost.
    pub fn innermost(&self, machine: &Machine) -> (FunctionId, Vec<Value>, &Cost) {
        let (function, args) = self.key(machine);
        (function, args, &self.frames[self.frames.len() - 1].cost)
    }

    /// What the first call is doing.
    pub fn phase(&self) -> Phase {
        self.frames.first().map_or(Phase::Postcondition, |frame| frame.phase)
    }

    /// Roughly the memory that the stack takes.
    pub fn stack_bytes(&self) -> usize {
        self.frames.len() * size_of::<Frame>() + self.operands.len() * size_of::<Operand>()
    }

    /// The first place where a machine integer wrapped. An `unmetered` thread does not record it.
    pub fn wrapped_at(&self) -> Option<Span> {
        self.wrapped_at
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a thread is not run after it ends")
    }

    pub(super) fn push(&mut self, value: Value, depth: u64) {
        self.operands.push(Operand { value, depth: if self.settings.unmetered { 0 } else { depth } });
    }

    pub(super) fn pop(&mut self) -> Operand {
        self.operands.pop().expect("compiled code keeps the stack balanced")
    }

    pub(super) fn metered(&mut self) -> Option<&mut Frame> {
        let unmetered = self.settings.unmetered;
        Some(self.frame()).filter(|frame| !unmetered && frame.open_contracts == 0)
    }

    pub(super) fn pay(&mut self, machine: &Machine, charge: Charge, times: u64) {
        if let Some(frame) = self.metered() {
            frame.cost.steps += times * machine.costs.amount(Resource::Steps, charge);
            frame.cost.alloc += times * machine.costs.amount(Resource::Alloc, charge);
        }
    }

    pub(super) fn observing(&self) -> bool {
        self.settings.observe
            && (self.settings.observe_contracts || self.contracts.iter().all(|&assertion| assertion))
    }

    pub(super) fn fail(&self, machine: &Machine, kind: FailureKind, span: Span) -> Box<Stop> {
        let slot = |frame: &Frame, index: usize| self.operands[frame.base + index].value.clone();
        let (first, innermost) = (&self.frames[0], &self.frames[self.frames.len() - 1]);
        let caller = self.frames.iter().rev().nth(1);
        let result = machine.program[first.function].result;
        Box::new(Stop::Failed(Failure {
            kind,
            span,
            function: innermost.function,
            args: machine.program[innermost.function]
                .params
                .iter()
                .map(|param| slot(innermost, param.index()))
                .collect(),
            called_at: caller
                .map(|frame| machine.code[frame.function.index()].instructions[frame.next - 1].1),
            phase: first.phase,
            outcome: (first.phase == Phase::Postcondition)
                .then(|| (slot(first, result.index()), first.cost.clone())),
        }))
    }

    fn step(&mut self, machine: &Machine, world: &mut World, fuel: &mut u64) -> Result<(), Box<Stop>> {
        let frame = self.frame();
        let (function, base) = (frame.function, frame.base);
        let (instruction, span) = &machine.code[function.index()].instructions[frame.next];
        let span = *span;
        frame.next += 1;
        match instruction {
            Instruction::Push(value) => self.push(value.clone(), 0),
            Instruction::Load(slot) => self.operands.push(self.operands[base + slot].clone()),
            Instruction::Store(slot) => {
                let operand = self.pop();
                self.push(Value::Unit, operand.depth);
                self.operands[base + slot] = operand;
            }
            Instruction::Operate { op, operands, ty, tail } => {
                if let Some(observation) = self.announcement(machine, *op) {
                    self.frame().next -= 1;
                    return Err(Box::new(Stop::Seen(observation, span)));
                }
                let operands = self.operands.drain(self.operands.len() - operands..);
                let mut depth = 0;
                let args =
                    operands.inspect(|operand| depth = depth.max(operand.depth)).map(|o| o.value).collect();
                let site = super::operations::Site { ty, span, depth, tail: *tail };
                self.operate(machine, world, *op, args, site, fuel)?;
            }
            Instruction::Sequence => {
                let (top, below) = (self.pop(), self.pop());
                self.push(top.value, top.depth.max(below.depth));
            }
            Instruction::Pay(charge, deepens) => {
                self.pay(machine, *charge, 1);
                let top = self.pop();
                self.push(top.value, top.depth + u64::from(*deepens));
            }
            Instruction::Jump(to) => self.frame().next = *to,
            Instruction::JumpIf(expected, to) => {
                if self.operands.last().is_some_and(|top| top.value.is_true() == *expected) {
                    self.frame().next = *to;
                }
            }
            Instruction::Test { slot, pattern, otherwise } => {
                let Operand { value, depth } = self.operands[base + slot].clone();
                if !self.matches(machine, pattern, &value, depth) {
                    self.frame().next = *otherwise;
                }
            }
            Instruction::InRange { counter, inclusive, step } => {
                let [at, end] = [0, 1].map(|offset| &self.operands[base + counter + offset]);
                let order = at.value.as_int().cmp(&end.value.as_int());
                let within = if order.is_eq() { *inclusive } else { order.is_lt() == (*step > 0) };
                self.push(Value::Bool(within), at.depth.max(end.depth));
            }
            Instruction::Advance { counter, step } => {
                self.pay(machine, Charge::Operator, 1);
                if let Value::Int(at) = &mut self.operands[base + counter].value {
                    *at += *step;
                }
            }
            Instruction::Observe(observation) if self.observing() => {
                return Err(Box::new(Stop::Seen(observation.clone(), span)));
            }
            Instruction::Observe(_) => {}
            Instruction::Fail(kind) => return Err(self.fail(machine, *kind, span)),
            Instruction::Require(kind) => {
                if !self.pop().value.is_true() {
                    return Err(self.fail(machine, *kind, span));
                }
            }
            Instruction::BeginContract(contract, skip) if !self.checks(*contract) => {
                self.frame().next = *skip
            }
            Instruction::BeginContract(contract, _) => {
                self.frame().open_contracts += 1;
                self.contracts.push(matches!(contract, Contract::Assertion));
                self.saved_caches.push(world.cache.clone());
            }
            Instruction::EndContract => {
                self.frame().open_contracts -= 1;
                self.contracts.pop();
                self.restore_cache(world);
            }
            Instruction::Detach(given) => {
                self.saved_caches.push(world.cache.clone());
                if *given && let Value::Cache(cache) = self.pop().value {
                    world.cache = Cache::clone(&cache);
                }
            }
            Instruction::Attach => self.restore_cache(world),
            Instruction::Hole(hole) => self.push(Value::Linear(Linear::of(*hole).into()), 0),
            Instruction::Resource(resource) => {
                let amount = self.frame().cost.of(*resource);
                let is_measured = matches!(self.settings.checks, Checks::Bounds { .. });
                self.push(
                    if is_measured {
                        Value::Linear(Linear::constant(amount).into())
                    } else {
                        Value::Int(amount)
                    },
                    0,
                );
            }
            Instruction::BeginBody => self.begin_body(machine, world)?,
            Instruction::EndBody => self.end_body(machine, world)?,
            Instruction::Leave => self.leave(machine, world)?,
        }
        Ok(())
    }

    fn announcement(&mut self, machine: &Machine, op: crate::Op) -> Option<Observation> {
        if !self.settings.observe || std::mem::take(&mut self.announced) || !self.observing() {
            return None;
        }
        let observation = match op {
            crate::Op::Global(global) if machine.program[global].mutable => Observation::WillRead(global),
            crate::Op::SetGlobal(global) => {
                Observation::WillWrite(global, self.operands.last()?.value.clone())
            }
            _ => return None,
        };
        self.announced = true;
        Some(observation)
    }

    pub(super) fn restore_cache(&mut self, world: &mut World) {
        world.cache = self.saved_caches.pop().expect("saved when the matching instruction ran");
    }

    fn checks(&self, contract: Contract) -> bool {
        let outermost = self.frames.len() == 1;
        match (contract, self.settings.checks) {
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

    fn matches(&mut self, machine: &Machine, pattern: &Pattern, value: &Value, depth: u64) -> bool {
        let (tag, parts) = match pattern {
            Pattern::Any => return true,
            Pattern::Bind(var, inner) => {
                let slot = self.frame().base + var.index();
                self.operands[slot] = Operand { value: value.clone(), depth };
                return self.matches(machine, inner, value, depth);
            }
            Pattern::Literal(literal) => {
                self.pay(machine, Charge::PatternTest, 1);
                return super::numbers::equal(machine.program, value, &literal.into(), &mut 0).0
                    == Some(true);
            }
            Pattern::Either(choices) => {
                return choices.iter().any(|c| self.matches(machine, c, value, depth));
            }
            Pattern::Constructor(ctor, parts) => {
                let alone = machine.program[machine.program[*ctor].data].constructors.len() == 1;
                self.pay(machine, Charge::PatternTest, u64::from(!alone));
                (Tag::Constructor(*ctor), parts)
            }
            Pattern::Closure(lambda, parts) => {
                self.pay(machine, Charge::PatternTest, 1);
                (Tag::Closure(*lambda), parts)
            }
        };
        let Some(object) = value.as_object().filter(|object| object.tag == tag) else { return false };
        parts.iter().zip(&object.fields).all(|(part, field)| {
            self.pay(machine, Charge::Field, u64::from(!matches!(part, Pattern::Any)));
            self.matches(machine, part, field, depth)
        })
    }
}

pub(super) fn stuck(span: Span, message: impl Into<String>) -> Box<Stop> {
    Box::new(Stop::Stuck(Diagnostic::at(span, message)))
}
