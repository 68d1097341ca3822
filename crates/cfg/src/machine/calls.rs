//! Entering and leaving functions: plain and memoized calls, members, globals, and who pays for each.

use std::sync::Arc;

use smallvec::SmallVec;

use super::execute::Site;
use super::thread::{Frame, Held, Thread};
use super::{Checks, Machine, Observation, Phase, Step, Stop, World};
use crate::{
    Base, Charge, Cost, FailureKind, FunctionId, FunctionKind, GlobalId, Key, Pointer, Resource, Tag, Value,
};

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
    /// A member of new data. That of a singleton is free.
    Member,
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
    /// The arguments are the slots from `base` on.
    pub(super) fn push_frame(
        &mut self,
        machine: &Machine,
        function: FunctionId,
        base: usize,
        purpose: Purpose,
        call_depth: u64,
    ) {
        self.slots.truncate(base + machine.program[function].params);
        self.slots.resize(base + machine.program[function].slots.len(), Held::NOTHING);
        self.frames.push(Frame {
            function,
            next: Default::default(),
            base,
            first_local: self.locals.len(),
            awaited: Default::default(),
            purpose,
            phase: Phase::Body,
            cost: Cost::default(),
            tail_stack: 0,
            call_depth,
            open_contracts: 0,
            entry_cache: None,
            exit_cache: None,
        });
    }

    /// Calls a function on the last `captured` slots of the thread, and then the instruction's operands.
    pub(super) fn enter(&mut self, site: Site, function: FunctionId, captured: usize, purpose: Purpose) {
        let base = self.slots.len() - captured;
        let is_applied = site.instruction.operation == crate::Op::Apply.into();
        for position in usize::from(is_applied)..site.instruction.operands.len() {
            self.slots.push(Held { value: site.operand(self, position).clone(), depth: 0 });
        }
        self.frame().awaited = site.instruction.results;
        let depth = match purpose {
            Purpose::CostOf(_) => 0,
            // Its charge comes later, once it is known to be a hit or a miss.
            Purpose::Lookup => site.depth + u64::from(self.is_metered),
            _ => site.depth,
        };
        self.push_frame(site.machine, function, base, purpose, depth);
    }

    /// Gives the value of a member that is already computed.
    pub(super) fn call(&mut self, site: Site, function: FunctionId) -> Option<Value> {
        let purpose = match site.machine.program[function].kind {
            FunctionKind::Memoized => Purpose::Lookup,
            FunctionKind::Member => match site.operand(self, 0).member(function) {
                Some(value) => return Some(value.clone()),
                None => Purpose::LateMember,
            },
            _ => Purpose::Call,
        };
        self.enter(site, function, 0, purpose);
        None
    }

    pub(super) fn apply(&mut self, site: Site) -> Step {
        let program = &site.machine.program;
        match site.decisive(self, 0)?.clone() {
            Value::Object(closure) if let Tag::Closure(lambda) = closure.tag => {
                self.slots.extend(closure.fields.iter().map(|value| Held { value: value.clone(), depth: 0 }));
                self.enter(site, lambda, closure.fields.len(), Purpose::Call);
            }
            Value::Pointer(Pointer { base: Base::Function(id), offset: 0 }) => {
                let given = (1..site.instruction.operands.len()).map(|position| site.operand_type(position));
                let wanted = site.instruction.results.iter().map(|slot| site.function[slot].ty);
                let params = program[id].slots[..program[id].params].iter().map(|slot| slot.ty);
                if !given.take(params.len()).eq(params)
                    || wanted.len() > 0 && !wanted.eq(program[id].results.iter().copied())
                {
                    return Err(
                        site.stuck(format!("`{}` is called as a function of another type", program[id].name))
                    );
                }
                self.enter(site, id, 0, Purpose::Call);
            }
            Value::Pointer(_) => {
                return Err(self.fail(site.machine, FailureKind::BadAccess, site.instruction.span));
            }
            _ => {
                self.frame().awaited = site.instruction.results;
                return Err(Stop::External(None, site.operands(self), site.instruction.span).into());
            }
        }
        Ok(())
    }

    /// Gives its value, or starts its initialiser.
    pub(super) fn read_global(
        &mut self,
        site: Site,
        world: &mut World,
        global: GlobalId,
    ) -> Step<Option<Value>> {
        let program = &site.machine.program;
        let (initialiser, value) = (program[global].initialiser, world.globals[global.index()].clone());
        if value.is_some() {
            return Ok(value);
        }
        if program[initialiser].kind == FunctionKind::Start {
            world.globals[global.index()] = Some(Value::Unit);
        } else if self.frames.iter().any(|frame| frame.purpose == Purpose::Global(global)) {
            return Err(site.stuck(format!("`{}` is read while it is initialised", program[global].name)));
        }
        self.enter(site, initialiser, 0, Purpose::Global(global));
        Ok(None)
    }

    pub(super) fn key(&self, machine: &Machine) -> Key {
        let frame = &self.frames[self.frames.len() - 1];
        let params = &self.slots[frame.base..][..machine.program[frame.function].params];
        (frame.function, params.iter().map(|held| held.value.clone()).collect())
    }

    pub(super) fn begin_body(&mut self, site: Site, world: &mut World) -> Step {
        let Site { machine, function, .. } = site;
        self.frame().phase = Phase::Body;
        if self.frame().purpose == Purpose::Lookup {
            let key = self.key(machine);
            let hit = world.cache.contains(&key);
            // A contract forgets what it forced, but cannot take back its effects.
            if let Some(value) = world.remembered.get(&key).filter(|_| hit || function.runs_once) {
                let frame = self.pop_frame();
                self.pay(machine, Charge::CacheHit, 1);
                self.deliver([value.clone()], frame.call_depth);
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
        if self.observing() && !function.is_external {
            return Err(Stop::Seen(Observation::Enter(self.frame().function), function.span).into());
        }
        Ok(())
    }

    pub(super) fn end_body(&mut self, site: Site, world: &World) -> Step {
        if let Some(frame) = self.metered() {
            frame.cost.depth = site.depth;
            if !site.function.is_external {
                frame.cost.stack = (site.function.frame_words + frame.cost.stack).max(frame.tail_stack);
            }
        }
        let frame = self.frame();
        frame.phase = Phase::Postcondition;
        frame.exit_cache = (world.cache.size() > 0).then(|| Arc::new(world.cache.clone()));
        let grew = world.cache.size() != frame.entry_cache.as_ref().map_or(0, |cache| cache.size());
        let checked = self.settings.checks == Checks::All && self.contracts.is_empty()
            || self.settings.checks == Checks::Clause(None) && self.frames.len() == 1;
        if site.function.keeps_cache && grew && checked {
            return Err(self.fail(site.machine, FailureKind::CacheChanged, site.function.span));
        }
        Ok(())
    }

    fn pop_frame(&mut self) -> Frame {
        let frame = self.frames.pop().expect("a thread is not run after it ends");
        self.slots.truncate(frame.base);
        frame
    }

    pub(super) fn leave(&mut self, site: Site, world: &mut World) -> Step {
        let (machine, purpose, base) = (site.machine, self.frame().purpose, self.frame().base);
        let positions = 0..site.instruction.operands.len();
        let mut values: SmallVec<[Value; 2]> = positions.map(|at| site.operand(self, at).clone()).collect();
        let is_singleton = |value: &Value| matches!(value.as_object().map(|object| object.tag), Some(Tag::Constructor(ctor)) if machine.program[ctor].singleton);
        let is_charged = matches!(purpose, Purpose::Call | Purpose::TailCall | Purpose::Miss)
            || purpose == Purpose::Member && !is_singleton(&self.slots[base].value);
        if let Purpose::Hit | Purpose::Miss = purpose {
            let key = self.key(machine);
            values[0] = world.remembered.entry(key.clone()).or_insert(values[0].clone()).clone();
            world.cache.insert(key);
        }
        if purpose.is_detached() {
            self.restore_cache(world);
        }
        let Frame { cost, call_depth, first_local, .. } = self.pop_frame();
        self.locals.drain(first_local..).for_each(|object| world.memory.remove(object));
        let Some(caller) = self.frames.last().map(|frame| frame.function) else {
            let first = values.first().cloned().unwrap_or(Value::Unit);
            self.slots.extend(values.into_iter().map(|value| Held { value, depth: 0 }));
            return Err(Stop::Returned(first, cost).into());
        };
        if is_charged {
            self.absorb(&cost, purpose == Purpose::TailCall);
            if machine.program[caller].component == site.function.component
                && let Some(frame) = self.metered()
            {
                frame.cost.rec += 1 + cost.rec;
                frame.cost.recursive_steps = frame.cost.recursive_steps.saturating_add(cost.steps);
            }
        }
        match purpose {
            Purpose::Miss => self.pay(machine, Charge::CacheMiss, 1),
            Purpose::Hit => self.pay(machine, Charge::CacheHit, 1),
            Purpose::Global(global) => world.globals[global.index()] = Some(values[0].clone()),
            Purpose::CostOf(resource) => values[0] = Value::Int(cost.of(resource)),
            Purpose::Call | Purpose::TailCall | Purpose::Lookup | Purpose::Member | Purpose::LateMember => {}
        }
        self.deliver(values, call_depth + if is_charged { cost.depth } else { 0 });
        Ok(())
    }

    /// Adds a callee's cost to the current frame's, but for `depth` and `rec`.
    pub(super) fn absorb(&mut self, cost: &Cost, tail: bool) {
        let Some(frame) = self.metered() else { return };
        frame.cost.steps = frame.cost.steps.saturating_add(cost.steps);
        frame.cost.alloc += cost.alloc;
        if !cost.ticks.is_zero() {
            frame.cost.ticks += &cost.ticks;
        }
        let stack = if tail { &mut frame.tail_stack } else { &mut frame.cost.stack };
        *stack = cost.stack.max(*stack);
    }
}
