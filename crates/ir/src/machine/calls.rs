//! Entering and leaving functions: plain and memoized calls, members, globals, and who pays for each.

use std::sync::Arc;

use super::operations::Site;
use super::thread::{Frame, Operand, Thread, stuck};
use super::{FailureKind, Machine, Observation, Phase, Stop, World};
use crate::{Charge, Cost, FunctionId, FunctionKind, GlobalId, Key, Resource, Tag, Value};

/// Why a frame was pushed, which decides what happens to its result and its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Call,
    TailCall,
    /// A memoized call. Once its precondition is checked, it becomes a `Miss` or a `Hit`.
    Lookup,
    Miss,
    /// Its body runs only if the value is not remembered, and then free of charge.
    Hit,
    /// The n-th member of a new object.
    Member(usize),
    /// A member that was not computed at construction.
    LateMember,
    Global(GlobalId),
    CostOf(Resource),
}

impl Purpose {
    fn is_detached(self) -> bool {
        matches!(self, Purpose::Hit | Purpose::LateMember | Purpose::CostOf(_))
    }
}

impl Thread {
    pub(super) fn push_frame(
        &mut self,
        machine: &Machine,
        function: FunctionId,
        args: Vec<Value>,
        purpose: Purpose,
        operand_depth: u64,
    ) {
        let base = self.operands.len();
        self.operands
            .resize(base + machine.code[function.index()].slots, Operand { value: Value::Unit, depth: 0 });
        for (param, arg) in machine.program[function].params.iter().zip(args) {
            self.operands[base + param.index()].value = arg;
        }
        self.frames.push(Frame {
            function,
            next: 0,
            base,
            purpose,
            phase: Phase::Precondition,
            cost: Cost::default(),
            tail_stack: 0,
            operand_depth,
            open_contracts: 0,
            entry_cache: None,
            exit_cache: None,
        });
    }

    pub(super) fn call(&mut self, machine: &Machine, function: FunctionId, args: Vec<Value>, site: Site) {
        let purpose = match machine.program[function].kind {
            FunctionKind::Memoized => Purpose::Lookup,
            FunctionKind::Member => {
                self.pay(machine, Charge::Field, 1);
                let mut members = args[0].as_object().into_iter().flat_map(|object| &object.members);
                if let Some((_, value)) = members.find(|(member, _)| *member == function) {
                    return self.push(value.clone(), site.depth + 1);
                }
                Purpose::LateMember
            }
            _ => {
                self.pay(machine, Charge::Call, 1);
                if site.tail { Purpose::TailCall } else { Purpose::Call }
            }
        };
        self.push_frame(machine, function, args, purpose, site.depth + 1);
    }

    /// Runs the members of a new object from the `index`-th on, then pushes the object.
    pub(super) fn initialise(&mut self, machine: &Machine, object: Value, index: usize, depth: u64) {
        let member = match object.as_object().map(|object| object.tag) {
            Some(Tag::Constructor(ctor)) => machine.program[ctor].members.get(index),
            _ => None,
        };
        match member {
            Some(&member) => self.push_frame(machine, member, vec![object], Purpose::Member(index), depth),
            None => self.push(object, depth),
        }
    }

    pub(super) fn read_global(
        &mut self,
        machine: &Machine,
        world: &mut World,
        global: GlobalId,
        site: Site,
    ) -> Result<(), Box<Stop>> {
        let initialiser = machine.program[global].initialiser;
        if machine.program[initialiser].kind == FunctionKind::Start {
            match world.globals[global.index()].replace(Value::Unit) {
                Some(started) => self.push(started, 0),
                None => self.push_frame(machine, initialiser, vec![], Purpose::Global(global), 0),
            }
            return Ok(());
        }
        self.pay(machine, Charge::Field, 1);
        if let Some(value) = &world.globals[global.index()] {
            self.push(value.clone(), 1);
        } else if self.frames.iter().any(|frame| frame.purpose == Purpose::Global(global)) {
            return Err(stuck(
                site.span,
                format!("`{}` is read while it is initialised", machine.program[global].name),
            ));
        } else {
            self.push_frame(machine, initialiser, vec![], Purpose::Global(global), 1);
        }
        Ok(())
    }

    pub(super) fn key(&self, machine: &Machine) -> Key {
        let frame = &self.frames[self.frames.len() - 1];
        let params = machine.program[frame.function].params.iter();
        (
            frame.function,
            params.map(|param| self.operands[frame.base + param.index()].value.clone()).collect(),
        )
    }

    pub(super) fn begin_body(&mut self, machine: &Machine, world: &mut World) -> Result<(), Box<Stop>> {
        let id = self.frame().function;
        let function = &machine.program[id];
        self.frame().phase = Phase::Body;
        if let Some(unsupported) = &function.unsupported {
            return Err(Box::new(Stop::Stuck(unsupported.clone())));
        }
        if self.frame().purpose == Purpose::Lookup {
            let key = self.key(machine);
            let hit = world.cache.contains(&key);
            // A contract forgets what it forced, but cannot take back its effects.
            if let Some(value) = world.remembered.get(&key).filter(|_| hit || machine.runs_once[id.index()]) {
                let frame = self.pop_frame();
                self.pay(machine, Charge::CacheHit, 1);
                self.push(value.clone(), frame.operand_depth);
                return Ok(());
            }
            self.frame().purpose = if hit { Purpose::Hit } else { Purpose::Miss };
        }
        if self.frame().purpose.is_detached() {
            self.saved_caches.push(world.cache.clone());
        }
        if world.cache.size() > 0 {
            self.frame().entry_cache = Some(Arc::new(world.cache.clone()));
        }
        if function.body.is_none() {
            return Err(Box::new(Stop::External(Some(id), self.key(machine).1, function.span)));
        }
        if self.observing() {
            return Err(Box::new(Stop::Seen(Observation::Enter(id), function.span)));
        }
        Ok(())
    }

    pub(super) fn end_body(&mut self, machine: &Machine, world: &World) -> Result<(), Box<Stop>> {
        let result = self.pop();
        let (id, base) = (self.frame().function, self.frame().base);
        let (function, code) = (&machine.program[id], &machine.code[id.index()]);
        // An early return leaves operands behind, whose depths still count.
        let depth =
            self.operands.drain(base + code.slots..).fold(result.depth, |depth, left| depth.max(left.depth));
        self.operands[base + function.result.index()] = result;
        if let Some(frame) = self.metered() {
            frame.cost.depth = depth;
            if function.body.is_some() {
                frame.cost.stack = (code.frame_words + frame.cost.stack).max(frame.tail_stack);
            }
        }
        let frame = self.frame();
        (frame.phase, frame.next) = (Phase::Postcondition, code.postcondition);
        frame.exit_cache = (world.cache.size() > 0).then(|| Arc::new(world.cache.clone()));
        let grew = world.cache.size() != frame.entry_cache.as_ref().map_or(0, |cache| cache.size());
        let checked = self.settings.checks == super::Checks::All && self.contracts.is_empty()
            || self.settings.checks == super::Checks::Clause(None) && self.frames.len() == 1;
        if function.attributes.keeps_cache && grew && checked {
            return Err(self.fail(machine, FailureKind::CacheChanged, function.span));
        }
        Ok(())
    }

    fn pop_frame(&mut self) -> Frame {
        let frame = self.frames.pop().expect("a thread is not run after it ends");
        self.operands.truncate(frame.base);
        frame
    }

    pub(super) fn leave(&mut self, machine: &Machine, world: &mut World) -> Result<(), Box<Stop>> {
        let (id, base, purpose) = (self.frame().function, self.frame().base, self.frame().purpose);
        let mut value = self.operands[base + machine.program[id].result.index()].value.clone();
        let first_arg = self.operands[base].value.clone();
        if let Purpose::Hit | Purpose::Miss = purpose {
            let key = self.key(machine);
            value = world.remembered.entry(key.clone()).or_insert(value).clone();
            world.cache.insert(key);
        }
        if purpose.is_detached() {
            self.restore_cache(world);
        }
        let Frame { cost, operand_depth, .. } = self.pop_frame();
        let Some(caller) = self.frames.last().map(|frame| frame.function) else {
            return Err(Box::new(Stop::Returned(value, cost)));
        };
        let mut depth = operand_depth;
        let is_singleton = |value: &Value| matches!(value.as_object().map(|object| object.tag), Some(Tag::Constructor(ctor)) if machine.program[ctor].singleton);
        if matches!(purpose, Purpose::Call | Purpose::TailCall | Purpose::Miss)
            || matches!(purpose, Purpose::Member(_)) && !is_singleton(&first_arg)
        {
            self.absorb(&cost, purpose == Purpose::TailCall);
            depth += cost.depth;
            if machine.component[caller.index()] == machine.component[id.index()]
                && let Some(frame) = self.metered()
            {
                frame.cost.rec += 1 + cost.rec;
            }
        }
        match purpose {
            Purpose::Miss => self.pay(machine, Charge::CacheMiss, 1),
            Purpose::Hit => self.pay(machine, Charge::CacheHit, 1),
            Purpose::Global(global) => world.globals[global.index()] = Some(value.clone()),
            Purpose::CostOf(resource) => value = Value::Int(cost.of(resource)),
            Purpose::Member(index) => {
                let Value::Object(mut object) = first_arg else { unreachable!("members belong to objects") };
                Arc::make_mut(&mut object).members.push((id, value));
                self.initialise(machine, Value::Object(object), index + 1, depth);
                return Ok(());
            }
            Purpose::Call | Purpose::TailCall | Purpose::Lookup | Purpose::LateMember => {}
        }
        self.push(value, depth);
        Ok(())
    }

    /// Adds a callee's cost to the current frame's, but for `depth` and `rec`.
    pub(super) fn absorb(&mut self, cost: &Cost, tail: bool) {
        let Some(frame) = self.metered() else { return };
        frame.cost.steps += cost.steps;
        frame.cost.alloc += cost.alloc;
        frame.cost.ticks += &cost.ticks;
        let stack = if tail { &mut frame.tail_stack } else { &mut frame.cost.stack };
        *stack = cost.stack.max(*stack);
    }
}
