//! Calls. A function with a body or a model runs, and any other is an event to which the world responds.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::library::{is_known_to_llvm, prints};
use super::step::Outcome;
use super::world::ObjectId;
use crate::effects::{CallSite, Effects, ModRef};
use crate::environment::Constrained;
use crate::interpret::library::{heap, strings};
use crate::interpret::value::ones;
use crate::interpret::{Machine, Partial, Step, Value, undefined, unknown};
use crate::intrinsic::{Form, called, unmangled};
use crate::op::{Flags, FloatOp, Op};
use crate::{Attributes, Call, Instruction, Linkage, Operation, Type, is_among};

/// A call of unknown code, or a volatile access.
pub struct Event<'p> {
    pub instruction: &'p Instruction,
    /// The callee's name, or the kind of the access.
    pub name: String,
    pub site: Option<CallSite<'p>>,
    pub arguments: Vec<Value>,
    /// For a call that writes nothing, what its result is kept under.
    pub key: Option<u64>,
}

impl<'p> Event<'p> {
    pub fn volatile(instruction: &'p Instruction, arguments: Vec<Value>) -> Event<'p> {
        let name =
            if let Operation::Load(_) = instruction.operation { "volatile load" } else { "volatile store" };
        Event { instruction, name: name.into(), site: None, arguments, key: None }
    }

    pub fn has(&self, name: &str) -> bool {
        self.site.map_or(name == "nounwind" || name == "willreturn", |site| site.has(name))
            || name == "nounwind" && prints(&self.name)
    }

    pub fn effects(&self) -> Effects {
        self.site.filter(|_| !prints(&self.name)).map_or(Effects::uniform(ModRef::NONE), CallSite::effects)
    }
}

/// What the world does at an event.
pub struct Response<'p> {
    pub number: u32,
    /// The objects that it writes all over.
    pub overwritten: Vec<ObjectId>,
    pub unwinds: bool,
    /// The source's call, whose promises the result keeps.
    pub asked: (&'p Instruction, Option<CallSite<'p>>),
}

impl<'p> Machine<'p> {
    pub(super) fn open_call(
        &mut self,
        call: &'p Call,
        instruction: &'p Instruction,
    ) -> Step<Option<Outcome<'p>>> {
        let (callee, operands) = instruction.operands.split_last().expect("a call has a callee");
        let (module, mut pointer) = (self.program.module(self.frame.module), Value::Poison);
        let id = match callee.value {
            _ if call.assembly.is_some() => return unknown("inline assembly is not supported"),
            crate::Value::Global(id) => Some(id),
            _ => {
                pointer = self.operand(callee)?;
                self.decide(&pointer)?;
                self.function_at(&pointer).map(|symbol| symbol.global)
            }
        };
        let (global, header) = (id.map(|id| &module.globals[id]), id.and_then(|id| module.header(id).ok()));
        let name = match global {
            Some(global) => global.name.to_string(),
            None if self.is_local(&pointer) || self.identity(&pointer).is_none() => {
                return unknown("a call of no function");
            }
            None => format!("{:#x}", pointer.small().unwrap_or(0)),
        };
        if let Some(list) = instruction.attachments.iter().find(|one| &*one.kind == "callees") {
            let is_it = |one: &crate::Metadata| matches!(one, crate::Metadata::Value(listed) if matches!(listed.value, crate::Value::Global(own) if Some(own) == id));
            if !module.node(&list.node).is_some_and(|list| list.operands().any(is_it)) {
                return undefined("a call of a function that is not among its `!callees`");
            }
        }
        let is_mismatched = |header: &crate::Header| {
            header.signature != call.signature || header.convention != call.convention
        };
        if header.is_some_and(is_mismatched) || global.is_some_and(|one| header.is_none() && !one.is_implicit)
        {
            return unknown("a function is called at another type");
        }
        let (site, mut arguments, mut is_changed) = (CallSite { call, callee: header }, vec![], false);
        for (index, operand) in operands.iter().enumerate() {
            let value = self.operand(operand)?;
            arguments.push(self.constrain(
                value.clone(),
                &site.argument(index).collect::<Vec<_>>(),
                &operand.ty,
            )?);
            is_changed |= arguments[index] != value;
        }
        let is_tagged =
            instruction.attachments.iter().any(|one| is_among(&one.kind, "tbaa noalias alias.scope"));
        let has_body = global.is_some_and(|global| global.is_defined && global.linkage != Linkage::Weak);
        let value = match name.strip_prefix("llvm.") {
            Some("trap") => {
                return Ok(Some(Outcome::Calls(Event {
                    instruction,
                    name,
                    site: Some(site),
                    arguments,
                    key: None,
                })));
            }
            _ if !has_body
                && (name.starts_with("llvm.")
                    || is_known_to_llvm(&name)
                        && ["mem", "str"].iter().any(|stem| name.starts_with(stem)))
                && !site.suits_model(&name) =>
            {
                return unknown("a callee's promise may be broken");
            }
            Some(name) => self.open_intrinsic(name, instruction, call, arguments)?,
            None if !call.bundles.is_empty() || site.has("returns_twice") || is_tagged => {
                return unknown("this call is not supported");
            }
            None if prints(&name) && !has_body => {
                // LLVM knows that what is printed is defined, and that a string can be read.
                let is_printable = |(value, operand): (&Value, &crate::Operand)| {
                    value.is_defined()
                        && (!operand.ty.is_pointer() || self.memory.locate(value, 1, 1, false).is_ok())
                };
                if !arguments.iter().zip(operands).all(is_printable) {
                    return unknown("this may not be printed");
                }
                return Ok(Some(Outcome::Calls(Event {
                    instruction,
                    name,
                    site: Some(site),
                    arguments,
                    key: None,
                })));
            }
            None if has_body || is_known_to_llvm(&name) || site.has("allockind") => {
                let has_exclusive = (0..arguments.len()).any(|index| site.argument_has(index, "noalias"));
                let is_shared = |a: usize| {
                    (0..a).any(|b| matches!((&arguments[a], &arguments[b]), (Value::Pointer(_, x), Value::Pointer(_, y)) if x == y))
                };
                if is_changed
                    || has_body
                        && has_exclusive
                        && (self.world().has_aliases || (0..arguments.len()).any(is_shared))
                {
                    return unknown("a callee's promise may be broken");
                }
                if has_body {
                    self.world().may_alias &= !has_exclusive;
                    let copied = (0..arguments.len()).filter(|&index| site.argument_has(index, "byval"));
                    copied.collect::<Vec<_>>().into_iter().try_for_each(|index| {
                        self.fetch_bytes(&arguments[index], 1 << 12, instruction.span.start)
                    })?;
                    self.side().effects += 1;
                    return self.step().map(|()| None);
                }
                self.library_call(&name, instruction, &arguments)?
            }
            None => {
                let is_read_only =
                    !site.effects().overall().writes && !site.result().any(|one| one.has("noalias"));
                let key = is_read_only.then(|| self.call_key(&name, &arguments)).transpose()?;
                let is_quiet = key.is_some_and(|key| {
                    !self.side().repeated.insert(key) || site.has("willreturn") && site.has("nounwind")
                });
                match key.filter(|_| is_quiet) {
                    Some(key) => self.call_result(key, (instruction, Some(site)), &arguments)?,
                    None => {
                        return Ok(Some(Outcome::Calls(Event {
                            instruction,
                            name,
                            site: Some(site),
                            arguments,
                            key,
                        })));
                    }
                }
            }
        };
        self.come_back(instruction, site, value).map(|()| None)
    }

    /// The callee only looks at its arguments, if they are sure to be the same on both sides.
    fn call_key(&mut self, name: &str, arguments: &[Value]) -> Step<u64> {
        let mut bits = vec![];
        for argument in arguments {
            let is_fixed = !self.is_local(argument)
                && self.identity(argument).is_none_or(|id| !self.world().objects[id].is_constant);
            match argument.small() {
                Some(own) => bits.extend(is_fixed.then_some(own)),
                None if self.is_source() || argument.is_defined() => {
                    return unknown("an argument is not defined");
                }
                None => bits.push(0x5eed),
            }
        }
        Ok(FxBuildHasher.hash_one((name, bits)))
    }

    fn call_result(
        &mut self,
        key: u64,
        (instruction, site): (&'p Instruction, Option<CallSite<'p>>),
        arguments: &[Value],
    ) -> Step<Value> {
        if let Some(index) =
            (0..arguments.len()).find(|&index| site.is_some_and(|site| site.argument_has(index, "returned")))
        {
            return Ok(arguments[index].clone());
        }
        if site.is_some_and(|site| site.has("allocsize")) {
            return unknown("`allocsize` is not supported");
        }
        let gives_back = |&index: &usize| {
            site.is_some_and(|site| {
                site.capture(index)[1].provenance == 2 && !site.argument_has(index, "noalias")
            }) && instruction.operands[index].ty == instruction.ty
        };
        let is_plain = instruction.ty == Type::POINTER
            && site.is_some_and(|site| site.result().all(|one| one.0.is_empty()));
        let candidate = (0..arguments.len()).find(gives_back).filter(|_| is_plain);
        if let Some(index) = self.world().gives_back(key, instruction.span.start, candidate) {
            if index >= arguments.len() || instruction.operands[index].ty != instruction.ty {
                return unknown("a callee is called at two types");
            }
            return Ok(arguments[index].clone());
        }
        let described = self.metadata(instruction);
        let promised: Vec<&Attributes> =
            site.into_iter().flat_map(CallSite::result).chain([&described]).collect();
        let value = self.given(key, instruction.span.start, &instruction.ty, &promised, false)?;
        if let Some(id) = self.identity(&value).filter(|_| promised.iter().any(|one| one.has("noalias"))) {
            let object = &mut self.world().objects[id];
            (object.is_exposed, object.is_local) = (false, false);
            object.is_writable = true;
        }
        Ok(value)
    }

    fn come_back(&mut self, instruction: &'p Instruction, site: CallSite<'p>, value: Value) -> Step<()> {
        if site.has("noreturn") {
            return undefined("a return from a `noreturn` call");
        }
        let value = self.described(instruction, value, self.metadata(instruction))?;
        let value = self.constrain(value, &site.result().collect::<Vec<_>>(), &instruction.ty)?;
        self.frame.next += 1;
        self.define(instruction, value);
        site.call.continuations.map_or(Ok(()), |[normal, _]| self.jump(normal))
    }

    /// Goes on after an event. Gives whether the function unwinds.
    pub(super) fn respond(&mut self, event: &Event<'p>, response: &Response<'p>) -> Step<bool> {
        self.side().effects += 1;
        let Some(site) = event.site else { return self.open_access(event.instruction).map(|()| false) };
        for &id in &response.overwritten {
            let start = self.start_of(id);
            if let Ok(Value::Pointer(_, provenance)) = start
                && self.memory.object(provenance).is_some()
            {
                let shadow = self.shadow(provenance);
                (shadow.epoch, shadow.dirty) = (response.number + 2, vec![]);
            }
        }
        for (index, pointer) in event.arguments.iter().enumerate() {
            if self.is_source() && site.argument_has(index, "dead_on_return") {
                let size = self.extent(pointer).unwrap_or(0);
                self.overwrite(pointer, size);
                (0..size)
                    .try_for_each(|at| self.store(&pointer.offset(at), &Value::Poison, &Type::Int(8), 1))?;
            }
        }
        if !response.unwinds {
            let key = event.key.unwrap_or(FxBuildHasher.hash_one((&event.name, response.number)));
            let value = self.call_result(key, response.asked, &event.arguments)?;
            return self.come_back(event.instruction, site, value).map(|()| false);
        }
        match site.call.continuations {
            _ if site.has("nounwind") => undefined("unwinding from a `nounwind` call"),
            None if self.side().header.attributes.has("nounwind") => {
                undefined("unwinding from a `nounwind` function")
            }
            _ if (0..event.arguments.len()).any(|index| site.argument_has(index, "dead_on_unwind")) => {
                unknown("an argument dies")
            }
            None => Ok(true),
            Some([_, block]) => {
                self.jump(block)?;
                let pad = &self.frame.body.instructions.raw[self.frame.next];
                if !pad.operands.is_empty() {
                    return unknown("a landing pad catches");
                }
                let noundef = Attributes(vec![crate::Attribute {
                    name: "noundef",
                    argument: crate::Argument::None,
                    span: pad.span,
                }]);
                let exception =
                    self.given(u64::from(response.number) << 32, pad.span.start, &pad.ty, &[&noundef], true)?;
                self.frame.next += 1;
                self.define(pad, exception);
                Ok(false)
            }
        }
    }

    fn open_intrinsic(
        &mut self,
        name: &str,
        instruction: &'p Instruction,
        call: &'p Call,
        mut arguments: Vec<Value>,
    ) -> Step<Value> {
        let literal = instruction.operands.get(1).and_then(|operand| operand.literal());
        match (called(name).map(|pure| (pure.form, pure.op)), unmangled(name)) {
            _ if let Some(constrained) = Constrained::of(name, instruction) => {
                return self.constrained(constrained, instruction, arguments);
            }
            (Some((Form::Assume, _)), _) => self.check_assumption(call, &arguments[0])?,
            (Some((Form::Expect(_), _)), _) => return Ok(arguments.swap_remove(0)),
            (Some((form, op)), _) => {
                let (op, flags, count) = match form {
                    Form::Strictness => (op, if literal == Some(1) { Flags::STRICT } else { Flags::NONE }, 1),
                    Form::Class => (Op::Float(FloatOp::IsClass(literal.unwrap_or(0) as u32)), Flags::NONE, 1),
                    _ => (op, instruction.flags, arguments.len()),
                };
                arguments.truncate(count);
                return self.open_compute(&op, flags, arguments, instruction);
            }
            (_, "lifetime.start" | "lifetime.end") => {
                let pointer = arguments.pop().unwrap_or(Value::Poison);
                self.restart(&pointer);
                if let Value::Pointer(_, provenance) = pointer
                    && self.is_local(&pointer)
                    && let Some(object) = self.memory.object_mut(provenance)
                {
                    object.is_live = name.starts_with("lifetime.start");
                } else if pointer != Value::Poison {
                    return unknown("a lifetime marker is on no `alloca`");
                }
            }
            (_, stem @ ("memcpy" | "memmove" | "memset"))
                if arguments.len() > 3
                    && matches!(arguments[3..], [Value::Bits(0)] | [Value::Bits(0 | 1), Value::Bits(0)]) =>
            {
                let is_on_stack = |pointer: &Value| {
                    self.memory.find(pointer).is_some_and(|found| {
                        matches!(found.0.origin, crate::interpret::memory::Origin::Stack(_))
                    })
                };
                if call.marker == "tail" && arguments[..2].iter().any(is_on_stack) {
                    return unknown("a `tail` call accesses the stack");
                }
                self.transfer(stem, instruction, &arguments)?
            }
            (_, stem) if is_among(stem, "donothing fake.use experimental.noalias.scope.decl") => {}
            _ => return unknown("this intrinsic is not supported"),
        }
        Ok(Value::Poison)
    }

    fn check_assumption(&mut self, call: &'p Call, condition: &Value) -> Step<()> {
        let mut holds = self.decide(condition)? == 1;
        for (tag, operands) in &call.bundles {
            let numbers: Vec<Value> = operands.iter().map(|one| self.operand(one)).collect::<Step<_>>()?;
            let (pointer, numbers) = (
                numbers.first().cloned(),
                numbers.iter().map(|one| self.decide(one)).collect::<Step<Vec<_>>>()?,
            );
            holds &= match (&**tag, &numbers[..]) {
                ("noundef", _) => true,
                ("nonnull", [address]) => *address != 0,
                ("align", &[address, alignment, ref offset @ ..])
                    if offset.is_empty() || self.layout.bits(&operands[2].ty) == 64 || offset[0] < 128 =>
                {
                    let address = address.wrapping_sub(offset.first().copied().unwrap_or(0));
                    if alignment.is_power_of_two() { address % alignment == 0 } else { address == 0 }
                }
                ("dereferenceable", [_, bytes]) => self
                    .check_dereferenceable(&pointer.unwrap_or(Value::Poison), *bytes, false)
                    .map(|()| true)?,
                _ => return unknown("this operand bundle is not supported"),
            };
        }
        if holds { Ok(()) } else { undefined("an assumption that is false") }
    }

    fn transfer(&mut self, name: &str, instruction: &'p Instruction, arguments: &[Value]) -> Step<()> {
        let (to, size) = (&arguments[0], self.decide(&arguments[2])?);
        if size == 0 {
            return Ok(());
        }
        self.check_access(to, size, true, instruction)?;
        let spot = self.memory.locate(to, size, 1, true)?;
        self.spend(size)?;
        if name == "memset" {
            self.overwrite(to, size);
            return match arguments[1].small() {
                Some(byte) => {
                    self.fill(spot, size as usize, byte as u8, u8::MAX);
                    Ok(())
                }
                None if instruction.operands[1].ty != Type::Int(8) => unknown("a byte is not defined"),
                None => {
                    (0..size).try_for_each(|at| self.store(&to.offset(at), &arguments[1], &Type::Int(8), 1))
                }
            };
        }
        if self.memory.find(&arguments[1]).is_some_and(|found| !found.0.is_live) {
            return unknown("a dead object is copied");
        }
        self.check_access(&arguments[1], size, false, instruction)?;
        self.fetch_bytes(&arguments[1], size, instruction.span.start)?;
        // The fields have their types in each copy, and a word that is no whole pointer loses its provenance.
        let fields = if self.is_source() { self.side().tags.fields(instruction) } else { vec![] };
        if !fields.is_empty() && self.world().has_aliases {
            return unknown("`!tbaa.struct` is not checked");
        }
        let ty = Type::Int(8 * size.min(8) as u32);
        let spreads = self.is_source()
            && self.world().copies_integers
            && matches!(size, 2 | 4 | 8)
            && self.load(&arguments[1], &ty, 1)? == Value::Poison;
        self.overwrite(to, size);
        self.copy(to, &arguments[1], size, name == "memmove")?;
        if spreads { self.store(to, &Value::Poison, &ty, 1) } else { Ok(()) }
    }

    /// Runs the model of a function that LLVM knows by name.
    fn library_call(&mut self, name: &str, instruction: &'p Instruction, arguments: &[Value]) -> Step<Value> {
        let site = instruction.span.start;
        let may_fail = is_among(name, "malloc calloc realloc") && self.world().is_scarce;
        match (name, arguments) {
            ("memcpy" | "memmove" | "memset", [to, _, _]) => {
                return self.transfer(name, instruction, arguments).map(|()| to.clone());
            }
            ("memcmp" | "bcmp", [a, b, size]) => {
                let size = self.decide(size)?;
                for pointer in [a, b].into_iter().filter(|_| size > 0) {
                    self.check_access(pointer, size, false, instruction)?;
                    self.fetch_bytes(pointer, size, site)?;
                    self.memory.locate(pointer, size, 1, false)?;
                }
            }
            ("strlen" | "strcmp" | "strchr" | "strrchr" | "strstr", _) => {
                for pointer in arguments
                    .iter()
                    .zip(&instruction.operands)
                    .filter(|one| one.1.ty.is_pointer())
                    .map(|one| one.0)
                {
                    self.check_access(pointer, 1, false, instruction)?;
                    self.fetch_string(pointer, site)?;
                }
            }
            _ if may_fail && self.side().choose() => return Ok(Value::Bits(0)),
            ("malloc" | "calloc" | "_Znwm" | "_Znam", _) => {}
            ("free" | "realloc", [pointer, ..]) => {
                let attributes = &self.side().header.attributes;
                let is_restricted =
                    attributes.has("nofree") || Effects::of(attributes) != Effects::uniform(ModRef::ANY);
                // A `dereferenceable` parameter stays so, and this may be one.
                let parameters = &self.side().header.parameters;
                let may_be_kept = parameters.iter().any(|one| one.attributes.has("dereferenceable"));
                if is_restricted || may_be_kept || name == "realloc" && arguments[1] == Value::Bits(0) {
                    return unknown("this release is not supported");
                }
                self.check_access(pointer, 1, true, instruction)?;
                self.fetch_bytes(pointer, if name == "free" { 0 } else { u64::MAX }, site)?;
            }
            _ => return unknown("this library function is not supported"),
        }
        let Some(native) = strings::find(name).or(heap::find(name)) else {
            return unknown("it has no model");
        };
        let call = crate::interpret::library::Arguments {
            name,
            values: arguments,
            operands: &instruction.operands,
            result: &instruction.ty,
        };
        self.side().effects += 1;
        let value = match native(self, &call) {
            // What the library makes of undefined bytes is not settled.
            Err(stop)
                if !name.ends_with("free")
                    && !name.ends_with("alloc")
                    && format!("{stop:?}").contains("uninitialised") =>
            {
                return unknown("bytes are not defined");
            }
            outcome => call.fitted(outcome?),
        };
        // A block is aligned for any number that fits in it.
        if let (Value::Pointer(_, provenance), true) = (&value, name.ends_with("alloc")) {
            let size = self.extent(&value).unwrap_or(0).clamp(1, self.word as u64);
            self.shadow(*provenance).alignment = Some(1 << size.ilog2());
        }
        // Only the sign of a comparison is specified, and of `bcmp` only that it is not 0.
        let bits = self.layout.bits(&instruction.ty) as u32;
        Ok(match value.small().filter(|&own| name.ends_with("cmp") && self.is_source() && own != 0) {
            Some(_) if name == "bcmp" => self.side().choose_at_least(1, bits).into(),
            Some(own) if own >> (bits - 1) == 0 => self.side().choose_at_least(1, bits - 1).into(),
            Some(own) => Partial { bits: own.into(), undefined: ones(u64::from(bits) - 1) }.into(),
            None => value,
        })
    }
}
