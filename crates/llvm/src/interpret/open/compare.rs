//! One run of both sides, which stop together at each event and at the end.

use std::cell::RefCell;
use std::rc::Rc;

use dashu::integer::UBig;
use quod_report::Deadline;

use super::Open;
use super::calls::{Event, Response};
use super::library::prints;
use super::report::{Failure, Line};
use super::step::Outcome;
use super::world::{ObjectId, World};
use crate::alias::Tags;
use crate::effects::{Effects, ModRef};
use crate::interpret::memory::{Origin, Provenance};
use crate::interpret::{Machine, Step, Value, unknown};
use crate::op::Rounding;
use crate::{Header, Program, Symbol, Type};

const MAX_OBJECT_BYTES: u64 = 96 << 20;
const MAX_CALLS_SHOWN: usize = 12;

/// How the target differs, unless it does not or that is not sure.
pub type Found = Result<(), Option<(Failure, String)>>;

fn differs(failure: Failure, what: impl Into<String>) -> Found {
    Err(Some((failure, what.into())))
}

fn sure<T>(step: Step<T>) -> Result<T, Option<(Failure, String)>> {
    step.map_err(|_| None)
}

pub struct Trial<'p> {
    pub sides: [Machine<'p>; 2],
    pub world: Rc<RefCell<World>>,
    pub headers: [&'p Header; 2],
    pub arguments: Vec<Value>,
    /// For each side, the calls that it has made, and how it has ended.
    pub calls: [Vec<Line>; 2],
    pub ends: [String; 2],
    pub is_recording: bool,
    pub fuel: [u64; 2],
    events: u32,
    /// The local objects that a comparison has met, and has yet to look into.
    reached: Vec<ObjectId>,
}

impl<'p> Trial<'p> {
    pub fn new(
        functions: [(&'p Program, Symbol); 2],
        world: Rc<RefCell<World>>,
        choices: u32,
        seed: u64,
        fuel: u64,
        deadline: &Deadline,
    ) -> Option<Trial<'p>> {
        let side = |is_source: bool| {
            let (program, symbol) = functions[usize::from(!is_source)];
            let (module, mut machine) = (
                program.module(symbol.module),
                Machine::new(program, deadline.clone(), MAX_OBJECT_BYTES).ok()?,
            );
            let (header, (shadows, objects, conflicts, tag_numbers, repeated, path, edges)) =
                (module.header(symbol.global).ok()?, Default::default());
            let (world, tags, random) = (world.clone(), Tags::new(module), fastrand::Rng::with_seed(seed));
            let (chosen, effects) = (0, 0);
            let open = Open {
                is_source,
                world,
                header,
                shadows,
                objects,
                tags,
                conflicts,
                tag_numbers,
                choices,
                chosen,
                random,
                rounding: Rounding::NearestEven,
                repeated,
                effects,
                path,
                edges,
            };
            machine.open = Some(Box::new(open));
            Some((machine, header))
        };
        let ((old, before), (new, after)) = (side(true)?, side(false)?);
        let (arguments, calls, ends, reached) = Default::default();
        Some(Trial {
            sides: [old, new],
            world,
            headers: [before, after],
            arguments,
            calls,
            ends,
            is_recording: false,
            fuel: [fuel; 2],
            events: 0,
            reached,
        })
    }

    fn enter(&mut self, side: usize, symbol: Symbol) -> Step<()> {
        let (headers, machine, mut values) = (self.headers, &mut self.sides[side], vec![]);
        let is_restricted =
            headers.iter().any(|header| Effects::of(&header.attributes) != Effects::uniform(ModRef::ANY));
        machine.world().may_alias = !is_restricted;
        // A pointer can only be made to point to a global that the world has met.
        let module = machine.program.module(symbol.module);
        let operands = module
            .body(symbol.global)
            .into_iter()
            .flat_map(|body| &body.instructions)
            .flat_map(|one| &one.operands);
        for operand in operands.filter(|one| matches!(one.value, crate::Value::Global(id) if side == 0 && module.globals[id].kind == crate::GlobalKind::Variable && module.variable(id).is_ok_and(|it| !it.is_constant))).take(8) {
            let crate::Value::Global(global) = operand.value else { continue };
            machine.address_of(Symbol { global, ..symbol })?;
        }
        for (index, ty) in headers[side].signature.parameters.iter().enumerate() {
            let both = headers.map(|header| &header.parameters[index].attributes);
            // What is based on a parameter is then what is in its object.
            let has_promise = |one: &&crate::Attributes| {
                ModRef::of(one) != ModRef::ANY || crate::effects::Capture::of(one)[0].provenance == 0
            };
            let is_alone = is_restricted
                || both.iter().any(has_promise)
                || ["noalias", "dead_on_return", "dead_on_unwind"].iter().any(|name| both[0].has(name));
            if both[0].has("initializes") || is_restricted && ty.members().is_some() {
                return unknown("this parameter is not supported");
            }
            let value = machine.given(index as u64, index as u32, ty, &both[..1], is_alone)?;
            if let Some(id) = machine.identity(&value).filter(|_| is_alone) {
                let object = &mut machine.world().objects[id];
                (object.parameter, object.is_exposed) = (Some(index), !both[0].has("noalias"));
            }
            if let Some(copied) = both[side].ty("byval") {
                machine.fetch_bytes(&value, machine.layout.stride(copied), index as u32)?;
            }
            self.arguments.extend((side == 0).then(|| value.clone()));
            values.push(machine.constrain(value, &[both[side]], ty)?);
        }
        if headers[side].signature.variadic {
            return unknown("it is variadic");
        }
        machine.enter_only(symbol, &values)?;
        for (index, parameter) in
            headers[side].parameters.iter().enumerate().filter(|one| one.1.attributes.has("byval"))
        {
            let may_write = ModRef::of(&parameter.attributes).writes
                && (side == 1 || Effects::of(&headers[side].attributes).arguments.writes);
            if let Value::Pointer(_, copy) = machine.registers[machine.frame.base + index] {
                machine.memory.object_mut(copy).into_iter().for_each(|object| object.is_writable = may_write);
            }
        }
        Ok(())
    }

    pub fn run(&mut self, symbols: [Symbol; 2]) -> Found {
        sure(self.enter(0, symbols[0]))?;
        let mut pending = [None, ended(self.enter(1, symbols[1]).map(|()| false))];
        loop {
            let old = pending[0].take().unwrap_or_else(|| self.sides[0].proceed(&mut self.fuel[0]));
            if matches!(old, Outcome::Undefined(_) | Outcome::Unknown) {
                return Err(None);
            }
            let new = pending[1].take().unwrap_or_else(|| self.sides[1].proceed(&mut self.fuel[1]));
            if self.is_recording {
                self.record(0, &old);
                self.record(1, &new);
            }
            match (self.compare(&old, &new), old, new) {
                (Ok(()), Outcome::Calls(old), Outcome::Calls(new))
                    if !old.has("noreturn") && old.name != "llvm.trap" =>
                {
                    let response = self.response(&old, &new);
                    pending = [
                        ended(self.sides[0].respond(&old, &response)),
                        ended(self.sides[1].respond(&new, &response)),
                    ];
                    if self.is_recording {
                        self.record_response([&old, &new], &response);
                    }
                }
                (found @ Err(Some(_)), old, _) => return self.confirm(old).and(found),
                (other, ..) => return other,
            }
        }
    }

    /// A call that is sure to return does not hide the undefined behaviour after it.
    fn confirm(&mut self, mut outcome: Outcome<'p>) -> Found {
        loop {
            outcome = match outcome {
                Outcome::Calls(event)
                    if event.has("willreturn") || self.headers[0].attributes.has("willreturn") =>
                {
                    self.events += 1;
                    let response = Response {
                        number: self.events,
                        overwritten: vec![],
                        unwinds: false,
                        asked: (event.instruction, event.site),
                    };
                    ended(self.sides[0].respond(&event, &response))
                        .unwrap_or_else(|| self.sides[0].proceed(&mut self.fuel[0]))
                }
                Outcome::Undefined(_) | Outcome::Unknown => return Err(None),
                Outcome::Diverges if self.must_progress() => return Err(None),
                _ => return Ok(()),
            };
        }
    }

    fn must_progress(&self) -> bool {
        let body = self.sides[0].frame.body;
        ["mustprogress", "willreturn"].iter().any(|name| self.headers[0].attributes.has(name))
            || body.instructions.iter().flat_map(|one| &one.attachments).any(|one| &*one.kind == "llvm.loop")
    }

    fn record(&mut self, side: usize, outcome: &Outcome<'p>) {
        let result = &self.headers[side].signature.result;
        self.ends[side] = match outcome {
            Outcome::Calls(event) => format!("calls {}", self.sides[side].show_call(event)),
            Outcome::Returns(_) if *result == Type::Void => "returns".into(),
            Outcome::Returns(value) => format!("returns {}", self.sides[side].show_value(value, result)),
            Outcome::Unwinds => "unwinds".into(),
            Outcome::Undefined(what) => format!("has undefined behaviour: {what}"),
            Outcome::Diverges => "loops for ever".into(),
            Outcome::Unknown => String::new(),
        };
    }

    fn record_response(&mut self, events: [&Event<'p>; 2], response: &Response) {
        for (side, event) in
            events.into_iter().enumerate().filter(|_| response.number as usize <= MAX_CALLS_SHOWN)
        {
            let (machine, ty) = (&mut self.sides[side], &event.instruction.ty);
            let result = machine.result_of(event.instruction);
            let mut value = match ty {
                _ if response.unwinds => "unwinds".into(),
                Type::Void => "returns".into(),
                _ => format!("returns {}", machine.show_value(&result, ty)),
            };
            let names: Vec<String> =
                response.overwritten.iter().map(|&id| self.world.borrow().objects[id].name.clone()).collect();
            if !names.is_empty() {
                value += &format!(", and writes {}", names.join(" "));
            }
            self.calls[side].push(Line { name: self.ends[side].trim_start_matches("calls ").into(), value });
        }
    }

    fn compare(&mut self, old: &Outcome<'p>, new: &Outcome<'p>) -> Found {
        match (old, new) {
            (_, Outcome::Unknown) => Err(None),
            (_, Outcome::Undefined(what)) => {
                differs(Failure::Undefined, format!("the target has undefined behaviour: {what}"))
            }
            (Outcome::Returns(old), Outcome::Returns(new)) => {
                if self.headers[0].signature.result != Type::Void {
                    self.values(old, new, "the returned value", true)?;
                }
                self.memory_at_exit(false)
            }
            (Outcome::Unwinds, Outcome::Unwinds) => self.memory_at_exit(true),
            (Outcome::Diverges, Outcome::Diverges) => Ok(()),
            (Outcome::Calls(old), Outcome::Calls(new)) if old.name == new.name => self.call(old, new),
            (Outcome::Calls(one), _) | (_, Outcome::Calls(one)) if prints(&one.name) => Err(None),
            // A call that does not read what it writes need not be repeated.
            (Outcome::Calls(old), _)
                if self.events > 0
                    && [old.effects().inaccessible, old.effects().other]
                        .contains(&ModRef { reads: false, writes: true }) =>
            {
                Err(None)
            }
            // Two pointers to functions may be equal, and LLVM may drop a call that is sure to return and writes only what dies.
            (Outcome::Calls(old), _)
                if old.has("willreturn")
                    && old.has("nounwind")
                    && old.site.is_some()
                    && !(old.effects().other.join(old.effects().inaccessible)).writes =>
            {
                Err(None)
            }
            (Outcome::Calls(old), _) if self.is_idle(old) => Err(None),
            // The source has made it where it was sure to return.
            (_, Outcome::Calls(new))
                if new.key.is_some_and(|key| self.sides[0].side().repeated.contains(&key)) =>
            {
                Err(None)
            }
            // Two calls that touch different memory may change places.
            (Outcome::Calls(old), Outcome::Calls(new))
                if [old, new].iter().all(|one| one.has("willreturn") && one.has("nounwind"))
                    && new.site.is_some()
                    && !(new.effects().other.join(new.effects().inaccessible)).writes =>
            {
                Err(None)
            }
            (Outcome::Calls(_), _) | (_, Outcome::Calls(_)) => {
                differs(Failure::Call, "the target does not make the calls that the source makes")
            }
            _ => differs(Failure::Termination, "the target does not end as the source does"),
        }
    }

    /// Whether a call of the source writes nothing, and so has to return.
    fn is_idle(&self, event: &Event) -> bool {
        let has = |name| event.has(name) || self.headers[0].attributes.has(name);
        event.key.is_some() && has("nounwind") && (has("willreturn") || has("mustprogress"))
    }

    fn is_on_stack(&self, id: ObjectId) -> bool {
        let start = self.sides[0].open.as_ref().and_then(|open| open.start(id));
        let found = start.and_then(|start| self.sides[0].memory.find(start));
        found.is_some_and(|found| matches!(found.0.origin, Origin::Stack(_)))
    }

    /// What the target promises of a call, and the source does not, the callee can break.
    fn promises(&mut self, old: &Event<'p>, new: &Event<'p>) -> Found {
        let (Some(had), Some(has)) = (old.site, new.site) else { return Ok(()) };
        let own = &self.headers[0].attributes;
        let effects = had.effects().meet(Effects::uniform(Effects::of(own).overall()));
        let is_free = Effects::of(own) == Effects::uniform(ModRef::ANY);
        let added = ["nounwind", "willreturn"]
            .into_iter()
            .find(|name| has.has(name) && !had.has(name) && !own.has(name));
        let mut reaches_less = |index: usize| {
            let pointer = &old.arguments[index];
            let is_open = self.sides[0]
                .identity(pointer)
                .is_some_and(|id| self.sides[0].world().objects[id].parameter.is_none());
            is_open
                && self.sides[0].memory.locate(pointer, 1, 1, true).is_ok()
                && had.access(index).writes
                && !has.access(index).writes
        };
        match added {
            _ if old.name.starts_with("llvm.") || prints(&old.name) => Ok(()),
            Some(name) => differs(
                Failure::Undefined,
                format!("the target promises `{name}` of a callee that need not keep it"),
            ),
            None if is_free
                && (effects.other.writes && !has.effects().other.writes
                    || (0..old.arguments.len()).any(&mut reaches_less)) =>
            {
                differs(
                    Failure::Undefined,
                    "the target promises that the callee does not write what it may write",
                )
            }
            None => Ok(()),
        }
    }

    fn call(&mut self, old: &Event<'p>, new: &Event<'p>) -> Found {
        let types = |event: &Event<'p>| {
            event.instruction.operands.iter().map(|operand| operand.ty.to_string()).collect::<Vec<_>>()
        };
        if types(old) != types(new) {
            return if old.site.is_some() && !prints(&old.name) {
                differs(Failure::Call, "the target passes other arguments")
            } else {
                Err(None)
            };
        }
        // A `tail` call does not see the stack.
        let sees_stack = || {
            self.world
                .borrow()
                .objects
                .iter()
                .zip(0..)
                .any(|(object, id)| object.is_exposed && self.is_on_stack(id))
        };
        if old.site.is_some_and(|site| site.call.marker == "tail") && sees_stack() {
            return Err(None);
        }
        self.promises(old, new)?;
        let mut seen = vec![];
        for (index, (before, after)) in old.arguments.iter().zip(&new.arguments).enumerate() {
            let has = |name| old.site.is_some_and(|site| site.argument_has(index, name));
            let captures =
                old.site.is_none_or(|site| site.capture(index)[0].provenance == 2) && !prints(&old.name);
            if has("byval") && before.small() != after.small()
                || has("initializes")
                || old.site.is_none() && self.sides[0].is_local(before)
            {
                return Err(None);
            }
            self.values(before, after, &format!("argument {} of {}", index + 1, old.name), captures)?;
            let is_read = old.site.is_some_and(|site| site.access(index).reads) && !prints(&old.name);
            // It is only passed, so the limits of `dereferenceable` do not keep the callee from the rest.
            seen.extend(self.sides[0].identity(before).filter(|_| is_read && !has("byval")));
        }
        let may_unwind = !old.has("nounwind")
            && !self.headers[0].attributes.has("nounwind")
            && old.site.is_some_and(|site| site.call.continuations.is_none());
        let reads_all = old.effects().other.reads && Effects::of(&self.headers[0].attributes).other.reads;
        let is_visible = |this: &Self, id: ObjectId| {
            let object = &this.world.borrow().objects[id];
            let is_readable = object
                .parameter
                .is_none_or(|index| ModRef::of(&this.headers[0].parameters[index].attributes).reads);
            is_readable && (seen.contains(&id) || reads_all && object.is_exposed)
                || may_unwind
                    && !object.is_local
                    && (object.is_exposed || object.parameter.is_some())
                    && !this.is_dead(id, true)
        };
        self.memory(&is_visible, &format!("at the call of {}", old.name))
    }

    fn is_dead(&self, id: ObjectId, unwinding: bool) -> bool {
        let attributes = self.world.borrow().objects[id]
            .parameter
            .map(|index| &self.headers[0].parameters[index].attributes);
        attributes.is_some_and(|own| own.has("dead_on_return") || unwinding && own.has("dead_on_unwind"))
    }

    fn memory_at_exit(&mut self, unwinding: bool) -> Found {
        let is_visible = |this: &Self, id: ObjectId| {
            let object = &this.world.borrow().objects[id];
            !this.is_on_stack(id)
                && (object.is_exposed || object.parameter.is_some())
                && !this.is_dead(id, unwinding)
        };
        self.memory(&is_visible, "at the end")
    }

    fn memory(&mut self, is_visible: &dyn Fn(&Self, ObjectId) -> bool, when: &str) -> Found {
        let count = self.world.borrow().objects.len();
        sure(self.sides[0].spend(count as u64))?;
        let mut pending: Vec<ObjectId> = (0..count).rev().collect();
        self.reached.clear();
        while let Some(id) = pending.pop() {
            let is_known = self.sides.iter_mut().any(|side| side.side().start(id).is_some());
            self.fuel[0] = self.fuel[0].saturating_sub(u64::from(id % 16 == 15));
            if is_known && !self.world.borrow().objects[id].is_constant && is_visible(self, id) {
                self.object(id, when)?;
                pending.append(&mut self.reached);
            }
        }
        Ok(())
    }

    fn object(&mut self, id: ObjectId, when: &str) -> Found {
        let name = |this: &Self| this.world.borrow().objects[id].name.clone();
        let starts = [sure(self.sides[0].start_of(id))?, sure(self.sides[1].start_of(id))?];
        let [Value::Pointer(_, old), Value::Pointer(_, new)] = starts else { return Err(None) };
        let is_live = |side: usize, provenance: Provenance| {
            self.sides[side].memory.object(provenance).is_some_and(|object| object.is_live)
        };
        match (is_live(0, old), is_live(1, new)) {
            (false, _) => return Ok(()),
            (true, false) => {
                return differs(
                    Failure::Memory,
                    format!("{when}, {} is alive in the source and not in the target", name(self)),
                );
            }
            _ => {}
        }
        if self.sides[0].shadow(old).dirty.is_empty() && self.sides[1].shadow(new).dirty.is_empty() {
            return Ok(());
        }
        let dirty = [
            std::mem::take(&mut self.sides[0].shadow(old).dirty),
            std::mem::take(&mut self.sides[1].shadow(new).dirty),
        ]
        .concat();
        let (word, size) = (
            self.sides[0].word,
            self.sides[0].extent(&starts[0]).min(self.sides[1].extent(&starts[1])).unwrap_or(0),
        );
        for range in dirty {
            let mut at = range.start;
            while at < range.end.min(size as usize) {
                let holds_pointer = |side: usize, provenance: Provenance| {
                    self.sides[side].memory.objects[provenance.slot as usize]
                        .pointers
                        .get(at / word)
                        .is_some_and(|one| *one != Provenance::default())
                };
                let (ty, start) =
                    if holds_pointer(0, old) { (Type::POINTER, at - at % word) } else { (Type::Int(8), at) };
                let mut read = |side: usize| {
                    let (machine, pointer) = (&mut self.sides[side], starts[side].offset(start as u64));
                    machine
                        .fetch(&pointer, &ty, super::world::MOOD - 1, &[])
                        .and_then(|()| machine.load(&pointer, &ty, 1))
                };
                let (before, after) = (sure(read(0))?, sure(read(1))?);
                at = start + self.sides[0].layout.store_size(&ty) as usize;
                if before != after || ty.is_pointer() {
                    let found = self.values(
                        &before,
                        &after,
                        &format!("{when}, the memory at {}+{start}", name(self)),
                        true,
                    );
                    found.map_err(|found| found.map(|(_, what)| (Failure::Memory, what)))?;
                }
            }
        }
        Ok(())
    }

    /// Whether the target's value is one that the source's can be. Local objects that meet here become partners.
    fn values(&mut self, old: &Value, new: &Value, what: &str, captures: bool) -> Found {
        let other = || {
            differs(
                Failure::Value,
                format!("{what} has a value in the target that it cannot have in the source"),
            )
        };
        match (old, new) {
            (Value::Poison, _) => return Ok(()),
            (Value::Members(lanes), _) => {
                return lanes
                    .iter()
                    .enumerate()
                    .try_for_each(|(at, lane)| self.values(lane, new.member(at), what, captures));
            }
            (_, Value::Poison) => {
                return differs(
                    Failure::Poison,
                    format!("{what} is poison in the target and not in the source"),
                );
            }
            _ => {}
        }
        let (Some(before), Some(after)) = (old.partial(), new.partial()) else { return Err(None) };
        if crate::interpret::value::without(&after.undefined, &before.undefined) != UBig::ZERO {
            return differs(Failure::Undef, format!("{what} is undef in the target and not in the source"));
        }
        let (is_local, is_new_local) = (self.sides[0].is_local(old), self.sides[1].is_local(new));
        let ids = [self.sides[0].identity(old), self.sides[1].identity(new)];
        let is_constant =
            |id: Option<ObjectId>| id.is_some_and(|id| self.world.borrow().objects[id].is_constant);
        let is_same =
            crate::interpret::value::without(&(&before.bits ^ &after.bits), &before.undefined).is_zero();
        match (is_local, is_new_local) {
            (true, true) => self.pair(old, new, captures)?.then_some(()).map_or_else(other, Ok),
            (true, false) if new.small() == Some(0) && self.sides[0].extent(old).is_some() => other(),
            // No place for the source's object gives this address.
            (true, false)
                if let (&Value::Pointer(own, _), &Value::Bits(address)) = (old, new)
                    && (own ^ address) % self.sides[0].sure_alignment(old) != 0 =>
            {
                other()
            }
            (false, true) if old.small() == Some(0) && self.sides[1].extent(new).is_some() => other(),
            (true, false)
                if captures
                    && ids[1].is_some()
                    && !is_constant(ids[1])
                    && self.sides[0].extent(old).is_some() =>
            {
                other()
            }
            // LLVM passes an object in place of its copy, and merges constants.
            (true, _) | (_, true) => Err(None),
            _ if is_same
                && matches!((old, new), (Value::Pointer(..), Value::Pointer(..)))
                && ids.iter().all(Option::is_some)
                && ids[0] != ids[1]
                && !ids.into_iter().any(is_constant)
                && old.small() != Some(0) =>
            {
                differs(
                    Failure::Value,
                    format!("{what} points into another object in the target than in the source"),
                )
            }
            _ if is_same => {
                ids[0].filter(|_| captures).into_iter().for_each(|id| self.expose(id));
                Ok(())
            }
            _ if ids[0] != ids[1] && is_constant(ids[0]) && is_constant(ids[1]) => {
                let [first, second] =
                    [(0, old), (1, new)].map(|(side, pointer)| self.sides[side].read_bytes(pointer, 1).ok());
                if first.zip(second).is_some_and(|(a, b)| a != b) { other() } else { Err(None) }
            }
            _ => other(),
        }
    }

    fn expose(&mut self, id: ObjectId) {
        let object = &mut self.world.borrow_mut().objects[id];
        if object.parameter.is_none() && !std::mem::replace(&mut object.is_exposed, true) {
            self.reached.push(id);
        }
    }

    /// Gives whether the two pointers are at one offset.
    fn pair(&mut self, old: &Value, new: &Value, captures: bool) -> Result<bool, Option<(Failure, String)>> {
        let [Some((first, before)), Some((second, after))] = [(0, old), (1, new)].map(|(side, pointer)| {
            self.sides[side].memory.find(pointer).map(|(object, offset)| (object.bytes.len() as u64, offset))
        }) else {
            return Err(None);
        };
        let id = match [self.sides[0].identity(old), self.sides[1].identity(new)] {
            _ if first > second || first < second && before != after => return Err(None),
            [Some(a), Some(b)] if a == b => a,
            [None, None] => {
                let mut world = self.world.borrow_mut();
                let (name, id) = (format!("local#{}", world.objects.len() + 1), world.objects.len());
                world.add_object(name, first, 1);
                (world.objects[id].is_local, world.objects[id].is_exposed) = (true, false);
                drop(world);
                for (machine, start) in self
                    .sides
                    .iter_mut()
                    .zip([old.offset(before.wrapping_neg()), new.offset(after.wrapping_neg())])
                {
                    machine.adopt(id, start.clone());
                    machine.overwrite(&start, first);
                }
                id
            }
            _ => return Err(None),
        };
        if captures {
            self.expose(id);
        }
        Ok(before == after)
    }

    fn response(&mut self, old: &Event<'p>, new: &Event<'p>) -> Response<'p> {
        self.events += 1;
        let (site, own) = (old.instruction.span.start, Effects::of(&self.headers[0].attributes));
        let mut writable = vec![];
        for (index, argument) in old.arguments.iter().enumerate() {
            let access =
                old.site.filter(|_| !prints(&old.name)).map_or(ModRef::NONE, |call| call.access(index));
            let is_barred = (0..old.arguments.len()).any(|other| {
                let shares = self.sides[0].memory.provenance(&old.arguments[other]).map(|one| one.1)
                    == self.sides[0].memory.provenance(argument).map(|one| one.1);
                other != index && shares && old.site.is_some_and(|call| call.argument_has(other, "noalias"))
            });
            writable.extend(self.sides[0].identity(argument).filter(|_| access.writes && !is_barred));
        }
        // A callee that is running has promises of its own about what it was given.
        let (source, mut spared, mut is_free) = (&mut self.sides[0], vec![], true);
        let running: Vec<(usize, Symbol)> = source
            .frames()
            .take(source.callers.len() - 1)
            .map(|frame| (frame.base, source.functions[frame.function].symbol))
            .collect();
        for (base, header) in running
            .into_iter()
            .filter_map(|(base, symbol)| {
                Some((base, source.program.module(symbol.module).header(symbol.global).ok()?))
            })
            .collect::<Vec<_>>()
        {
            is_free &= Effects::of(&header.attributes) == Effects::uniform(ModRef::ANY);
            for index in (0..header.parameters.len()).filter(|&index| {
                header.parameters[index].attributes.has("noalias")
                    || !ModRef::of(&header.parameters[index].attributes).writes
            }) {
                spared.extend(source.identity(&source.registers[base + index].clone()));
            }
        }
        let is_tail =
            [old, new].iter().any(|event| event.site.is_some_and(|site| site.call.marker == "tail"));
        let mut world = self.world.borrow_mut();
        if old.effects().other.writes && own.other.writes {
            writable.extend((0..world.objects.len()).filter(|&id| world.objects[id].is_exposed));
        }
        writable.sort_unstable();
        writable.dedup();
        writable.retain(|&id| {
            let object = &world.objects[id];
            let parameter = object
                .parameter
                .map(|index| own.arguments.meet(ModRef::of(&self.headers[0].parameters[index].attributes)));
            is_free
                && !spared.contains(&id)
                && object.is_writable
                && if object.is_local { !is_tail } else { parameter.unwrap_or(own.other).writes }
        });
        let overwritten = if world.overwrites(site, ModRef::ANY) { writable } else { vec![] };
        let lands =
            [old, new].iter().any(|event| event.site.is_some_and(|site| site.call.continuations.is_some()));
        let is_outermost = self.sides.iter().all(|side| side.callers.len() == 1);
        let promises_more =
            self.headers[1].attributes.has("nounwind") && !self.headers[0].attributes.has("nounwind");
        let unwinds = (lands || promises_more)
            && is_outermost
            && !old.has("nounwind")
            && world.visit(!site - 2).1.u8(..4) == 0;
        Response { number: self.events, overwritten, unwinds, asked: (old.instruction, old.site) }
    }
}

/// How a side has ended, if it has, given whether it unwinds.
fn ended<'p>(step: Step<bool>) -> Option<Outcome<'p>> {
    step.map_or_else(|stop| Some((*stop).into()), |unwinds| unwinds.then_some(Outcome::Unwinds))
}
