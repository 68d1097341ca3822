//! Call instructions, and the accesses that are events.

use quod_llvm::alias::Tag;
use quod_llvm::effects::{CallSite, Capture, Effects, ModRef};
use quod_llvm::{Attributes, BlockId, Call, Header, Instruction, Metadata, Operand, Operation, Type};
use quod_smt::bits::{Op as Bits, Term, Terms};

use super::function::{ABI, attachment};
use super::graph::{SOURCE, TARGET};
use super::library;
use super::memory::{Place, Reach};
use super::objects::Class;
use super::product::LoggedAccess;
use super::promises::includes;
use super::same::{Comparison, atomic_modes, same_signature, same_type};
use super::sweep::Use;
use super::validator::{Step, Validator};
use super::value::{Scalar, Value};
use quod_llvm::op::Flags;

/// What a call may promise of its callee. The target's must be among the source's.
const PROMISES: [&str; 11] = [
    "allocsize",
    "allockind",
    "nounwind",
    "willreturn",
    "nofree",
    "nosync",
    "nocallback",
    "norecurse",
    "mustprogress",
    "speculatable",
    "nocreateundeforpoison",
];
/// What a call may promise of an argument. Those of the second list hold of most functions of the library.
pub const OF_ARGUMENTS: [&str; 2] =
    ["writable initializes dead_on_unwind dead_on_return allocalign", "noalias nofree allocptr"];

/// The arguments of `allocsize` and of `allockind`.
fn allocator(site: CallSite) -> [Option<String>; 2] {
    ["allocsize", "allockind"].map(|name| {
        site.function().find_map(|all| match &all.get(name)?.argument {
            quod_llvm::Argument::Text(text) => Some(text.trim_matches('"').into()),
            _ => None,
        })
    })
}

#[derive(Clone)]
pub struct Argument {
    pub value: Value,
    pub ty: Type,
    pub access: ModRef,
    pub capture: [Capture; 2],
    pub is_returned: bool,
    pub is_null: bool,
    pub attributes: Vec<Attributes>,
}

/// One event, as a side asks for it.
#[derive(Clone)]
pub struct Request {
    pub callee: Scalar,
    /// All else that must be the same on both sides, such as the calling convention.
    pub label: String,
    pub arguments: Vec<Argument>,
    pub result: Type,
    pub effects: Effects,
    /// Those of [`PROMISES`], `noalias` and `noundef` of the result, and `tail`.
    pub promises: Vec<&'static str>,
    /// See [`allocator`].
    pub allocator: [Option<String>; 2],
    pub tag: Tag,
    pub is_invoke: bool,
    pub is_intrinsic: bool,
    pub library: Option<library::Known>,
    /// The size of the object that it makes, and the byte that fills it if that is known.
    pub allocates: Option<(Term, Option<Scalar>)>,
}

impl Request {
    pub fn has(&self, name: &str) -> bool {
        self.promises.contains(&name)
    }

    /// Whether the two could be one call.
    pub fn is_like(&self, other: &Request) -> bool {
        let is_alike = |(a, b): (&Argument, &Argument)| {
            let [x, y] = [a, b].map(|one| one.attributes.iter());
            let agree =
                |names| includes(x.clone(), y.clone(), names) && includes(y.clone(), x.clone(), names);
            same_type(&a.ty, &b.ty)
                && agree(ABI)
                && (!x.clone().any(|one| one.has("byval")) || agree("align"))
        };
        self.label == other.label
            && same_type(&self.result, &other.result)
            && self.arguments.len() == other.arguments.len()
            && self.arguments.iter().zip(&other.arguments).all(is_alike)
    }

    pub fn is_same_call(&self, other: &Request) -> bool {
        self.callee == other.callee
            && self.arguments.iter().zip(&other.arguments).all(|(a, b)| a.value == b.value)
            && self.is_like(other)
    }

    pub fn promises_all_of(&self, other: &Request) -> bool {
        let is_read_only = !self.effects.overall().writes;
        let is_implied = |name: &&str| match *name {
            "noundef" | "tail" => true,
            "nofree" if is_read_only => true,
            "mustprogress" if self.has("willreturn") => true,
            _ => self.has(name),
        };
        let is_apart =
            self.library.is_some_and(|known| !known.0.contains("memmove") && !known.1.contains('q'));
        let is_kept = |(a, b): (&Argument, &Argument)| {
            let keeps = |names| includes(a.attributes.iter(), b.attributes.iter(), names);
            a.access.meet(b.access) == a.access
                && [0, 1].into_iter().all(|way| a.capture[way].meet(b.capture[way]) == a.capture[way])
                && (a.is_returned || !b.is_returned)
                && keeps(OF_ARGUMENTS[0])
                && (is_apart || keeps(OF_ARGUMENTS[1]))
        };
        self.effects.meet(other.effects) == self.effects
            && self.tag.implies(&other.tag)
            && other.promises.iter().all(is_implied)
            && self.allocator.iter().zip(&other.allocator).all(|(had, has)| has.is_none() || had == has)
            && self.arguments.iter().zip(&other.arguments).all(is_kept)
    }
}

impl<'a> Validator<'a> {
    /// The name and the header of the function that a pointer is to.
    fn declaration(&self, side: usize, callee: Scalar) -> Option<(&'a str, Option<&'a Header>, bool)> {
        let id = self.symbols.get(&self.graph.object_id(callee.object)?)?[side]?;
        let module = self.functions[side].module;
        Some((&module.globals[id].name, module.header(id).ok(), module.globals[id].is_defined))
    }

    /// Gives the result, and whether the call unwinds to its landing pad.
    pub fn call(
        &mut self,
        instruction: &'a Instruction,
        call: &'a Call,
        block: BlockId,
    ) -> Step<(Value, Term)> {
        let (callee, operands) = instruction.operands.split_last().expect("it has a callee");
        let intrinsic = self.function().callee(instruction).and_then(|name| name.strip_prefix("llvm."));
        let callee = match callee.local() {
            Some(_) => self.defined_operand(callee, Use::Passed, block, "that the callee is defined")?,
            None => self.operand(callee)?[0],
        };
        let is_plain = self.graph.terms.split_constant(callee.bits)
            == (self.graph.base(callee.object, self.graph.terms.bits(callee.bits)), 0);
        let declared = self.declaration(self.side, callee).filter(|_| is_plain);
        let header = declared
            .and_then(|found| found.1)
            .filter(|header| same_signature(&header.signature, &call.signature));
        let site = CallSite { call, callee: header };
        if site.has("returns_twice") {
            return self.refuse("a call that is `returns_twice`");
        }
        let mut values = vec![];
        for (index, operand) in operands.iter().enumerate() {
            let value = self.operand(operand)?;
            values.push(self.constrain(value, site.argument(index), &operand.ty));
        }
        let known = declared
            .filter(|found| !found.2 && header.is_some())
            .and_then(|found| library::find(self.function(), found.0, site));
        let known = known.map(|known| self.plainer(known, &mut values)).transpose()?;
        let (operands, mark) = (&operands[..values.len()], self.accesses.len());
        let modelled = match intrinsic {
            Some(name) => {
                self.tell_uses_apart(instruction, &mut values);
                self.intrinsic(name, instruction, site, &values)?
            }
            None => known.map(|known| self.library_call(known, instruction, &values)).transpose()?.flatten(),
        };
        let suits_model = || {
            let mut both =
                allocator(site).into_iter().zip(known.map_or([None; 2], library::Known::allocator));
            declared.is_some_and(|found| site.suits_model(found.0))
                && (intrinsic.is_none() || &*call.convention == "ccc")
                && both.all(|(written, usual)| written.is_none() || written.as_deref() == usual)
        };
        let (value, unwinds) = match modelled {
            Some(_) if self.side == TARGET && !suits_model() => {
                return self.refuse("a promise that this callee may not keep");
            }
            Some(value) => {
                self.check_tail_call(call, mark, intrinsic);
                if intrinsic.is_none() {
                    self.tag_accesses(instruction, mark)?;
                }
                (value, Terms::FALSE)
            }
            None => {
                self.check_callees(instruction, callee)?;
                let (values, breaches) = self.flagged_arguments(instruction, values);
                let mut request = self.request(site, callee, operands, values, &instruction.ty)?;
                (request.is_intrinsic, request.tag) =
                    (intrinsic.is_some(), self.tags[self.side].of(instruction)?);
                if let Some(known) = known {
                    self.describe_library_call(known, &mut request)?;
                }
                let is_silent = match declared {
                    Some((name, _, false)) => self.describe_output(name, instruction, site, &mut request)?,
                    _ => false,
                };
                if let Some([_, pad]) = call.continuations.filter(|_| !request.has("nounwind")) {
                    request.label += &self.clauses(pad);
                }
                let allocates = request.allocates;
                let (value, unwinds) = match known {
                    Some(known) => self.perform_library_call(known, request)?,
                    None if is_silent => ([self.graph.constant(0, 32)].into(), Terms::FALSE),
                    None => self.perform(request)?,
                };
                if let Some((size, _)) =
                    allocates.filter(|_| self.side == SOURCE && instruction.ty == Type::POINTER)
                {
                    self.assume_allocation(value[0], size, unwinds);
                }
                self.tie_lanes(&value);
                (self.flagged_result(instruction, value, &breaches), unwinds)
            }
        };
        let (alive, returns) = (self.state.alive, self.graph.terms.not(unwinds));
        if call.continuations.is_none()
            && unwinds != Terms::FALSE
            && (self.contract.has_invokes || self.function().header.attributes.has("nounwind"))
        {
            let alive = self.graph.terms.and(alive, unwinds);
            self.unwind(super::execute::State { alive, ..self.state.clone() });
        }
        self.state.alive = self.graph.terms.and(alive, returns);
        if site.has("noreturn") || intrinsic == Some("trap") {
            self.require(Terms::FALSE, "that a `noreturn` call does not return");
            self.state.alive = Terms::FALSE;
        }
        let value = self.described(instruction, value)?;
        let value = self.constrain(value, site.result(), &instruction.ty);
        if call.continuations.is_some() {
            self.state.alive = alive;
        }
        Ok((value, unwinds))
    }

    /// What fast-math flags make of the arguments of a call that is not modelled, and for each float among them, whether
    /// each of its lanes breaks `nnan` or `ninf`.
    fn flagged_arguments(
        &mut self,
        instruction: &Instruction,
        mut values: Vec<Value>,
    ) -> (Vec<Value>, Vec<Vec<Term>>) {
        let (flags, mut breaches) = (instruction.flags, vec![]);
        for (value, operand) in
            values.iter_mut().zip(&instruction.operands).filter(|one| one.1.ty.is_floating())
        {
            let checked = self.restrict(flags.without(Flags::NSZ), &operand.ty, value.clone());
            let breach = |(old, new): (&Scalar, &Scalar)| self.graph.terms.and_not(new.poison, old.poison);
            breaches.push(value.iter().zip(&*checked).map(breach).collect());
            *value = self.restrict(flags & Flags::NSZ, &operand.ty, value.clone());
        }
        (values, breaches)
    }

    fn flagged_result(&mut self, instruction: &Instruction, value: Value, breaches: &[Vec<Term>]) -> Value {
        let value = self.restricted(instruction, value);
        let lane = |(at, &lane): (usize, &Scalar)| {
            let own =
                breaches.iter().flat_map(|all| if all.len() == value.len() { &all[at..=at] } else { all });
            let poison = self.graph.terms.any(own.copied());
            self.graph.poisoned_if(lane, poison)
        };
        value.iter().enumerate().map(lane).collect()
    }

    /// The tag of a call speaks of each access that its model has logged since `mark`.
    fn tag_accesses(&mut self, instruction: &'a Instruction, mark: usize) -> Step<()> {
        let tag = self.tag(instruction)?;
        for index in mark..self.accesses.len() {
            if let LoggedAccess { reach: Reach::Place(place @ Place { tag: 0, .. }), writes, .. } =
                self.accesses[index]
            {
                self.promise_tag(Place { tag, ..place }, writes);
            }
        }
        Ok(())
    }

    /// A `tail` call does not access the stack of its caller. `mark` is how many accesses were logged before it.
    fn check_tail_call(&mut self, call: &Call, mark: usize, intrinsic: Option<&str>) {
        let is_access = call.marker == "tail" && !intrinsic.is_some_and(|name| name.starts_with("lifetime"));
        let copies = if is_access { self.byval_objects() } else { vec![] };
        for index in (mark..self.accesses.len()).filter(|_| is_access) {
            let Reach::Place(place) = self.accesses[index].reach else { continue };
            let mut is_fine = self.graph.map_arms(place.object, &mut |graph, object| {
                let may_be_stack = graph
                    .origins(object)
                    .known
                    .iter()
                    .any(|id| graph.objects[id].class == Class::Stack || copies.contains(id));
                match graph.object(object) {
                    Some(_) => Terms::bool(!may_be_stack),
                    None if may_be_stack => graph.apply(super::graph::Function::Permitted, 1, &[object]),
                    None => Terms::TRUE,
                }
            });
            let is_empty = self.graph.terms.is_zero(place.size);
            is_fine = self.graph.terms.or(is_empty, is_fine);
            self.require(is_fine, "that a `tail` call accesses no `alloca`");
        }
    }

    /// The objects of the `byval` parameters, which lie on the stack as an `alloca` does.
    pub fn byval_objects(&self) -> Vec<u32> {
        let parameters = self.functions[SOURCE].header.parameters.iter().zip(&self.parameters);
        parameters
            .filter(|one| one.0.attributes.has("byval"))
            .filter_map(|one| self.graph.object_id(one.1.first()?.object))
            .collect()
    }

    fn assume_allocation(&mut self, pointer: Scalar, size: Term, unwinds: Term) {
        let cases = [
            unwinds,
            pointer.poison,
            self.graph.terms.is_zero(pointer.bits),
            self.is_dereferenceable(pointer, size),
        ];
        let holds = self.graph.terms.any(cases);
        self.require(holds, "");
    }

    fn check_callees(&mut self, instruction: &'a Instruction, callee: Scalar) -> Step<()> {
        let list =
            attachment(instruction, "callees").and_then(|list| self.function().module.node(&list.node));
        let Some(list) = list else { return Ok(()) };
        let mut is_listed = Terms::FALSE;
        for listed in list.operands() {
            let Metadata::Value(listed) = listed else { continue };
            let listed = self.operand(listed)?[0];
            let is_it = self.graph.terms.eq(callee.bits, listed.bits);
            is_listed = self.graph.terms.or(is_listed, is_it);
        }
        self.require(is_listed, "that the callee is among the `!callees`");
        Ok(())
    }

    fn request(
        &mut self,
        site: CallSite<'a>,
        callee: Scalar,
        operands: &[Operand],
        values: Vec<Value>,
        result: &Type,
    ) -> Step<Request> {
        let (module, all) = (self.function().module, site.effects());
        let holds_pointer = |ty| super::function::lanes(module, ty).iter().any(|lane| lane.0.is_pointer());
        let is_wrapped: Vec<bool> =
            operands.iter().map(|one| one.ty.is_aggregate() && holds_pointer(&one.ty)).collect();
        let argument = |(index, (value, operand)): (usize, (Value, &Operand))| Argument {
            value,
            ty: operand.ty.clone(),
            access: if operand.ty.is_pointer() {
                site.access(index)
            } else if is_wrapped[index] {
                all.arguments.join(all.other)
            } else {
                ModRef::NONE
            },
            capture: if operand.ty.is_pointer() || is_wrapped[index] {
                site.capture(index)
            } else {
                Default::default()
            },
            is_returned: site.argument_has(index, "returned") && operand.ty == *result,
            is_null: operand.literal() == Some(0),
            attributes: site.argument(index).cloned().collect(),
        };
        let mut arguments: Vec<Argument> =
            values.into_iter().zip(operands).enumerate().map(argument).collect();
        let (signature, width) = (&site.call.signature, self.graph.terms.bits(callee.bits));
        let mut label =
            format!("{} {} {} {width}", site.call.convention, signature.parameters.len(), signature.variadic);
        // To call a function by another convention than its own is undefined.
        if site.callee.is_some_and(|header| header.convention != site.call.convention) {
            label += " mismatched";
        }
        for name in
            ["zeroext", "signext", "inreg"].into_iter().filter(|name| site.result().any(|one| one.has(name)))
        {
            label += name;
        }
        for operand in operands {
            match &operand.value {
                quod_llvm::Value::Metadata(text) if let Metadata::String(text) = &**text => {
                    label += &format!(" {text:?}")
                }
                quod_llvm::Value::Metadata(_) => return self.refuse("metadata as an argument of this call"),
                _ => {}
            }
        }
        let mut effects = site.effects();
        // What dies in a call does not keep its bytes.
        for (index, argument) in arguments.iter_mut().enumerate() {
            if ["dead_on_return", "dead_on_unwind"].iter().any(|name| site.argument_has(index, name)) {
                (argument.access.writes, effects.arguments.writes) = (true, true);
            }
        }
        for (tag, operands) in &site.call.bundles {
            (label, effects) = (format!("{label} {tag:?} {}", operands.len()), Effects::uniform(ModRef::ANY));
            for operand in operands {
                let (value, ty, capture) =
                    (self.operand(operand)?, operand.ty.clone(), Capture::of(&Attributes::default()));
                arguments.push(Argument {
                    value,
                    ty,
                    access: ModRef::ANY,
                    capture,
                    is_returned: false,
                    is_null: false,
                    attributes: vec![],
                });
            }
        }
        let mut promises: Vec<&'static str> = PROMISES.into_iter().filter(|name| site.has(name)).collect();
        promises
            .extend(["noalias", "noundef"].into_iter().filter(|name| site.result().any(|one| one.has(name))));
        promises.extend((site.call.marker == "tail").then_some("tail"));
        // What the source promises of itself holds of its calls.
        let own = &self.function().header.attributes;
        let is_inherited = |name: &&str| {
            self.side == SOURCE
                && own.has(name)
                && (*name == "willreturn" || site.call.continuations.is_none())
        };
        promises.extend(["nounwind", "willreturn"].into_iter().filter(is_inherited));
        // Its place in the control flow matters, so it must be an event.
        if site.has("convergent") && !effects.overall().writes {
            promises.retain(|&name| name != "willreturn");
        }
        if self.declaration(self.side, callee).is_some_and(|found| found.0 == "llvm.trap") {
            effects = effects.meet(Effects::parse("inaccessiblemem:write"));
            promises.push("nounwind");
        }
        let allocates = self.allocation(site, &arguments);
        let is_invoke = site.call.continuations.is_some();
        Ok(Request {
            callee,
            label,
            arguments,
            result: result.clone(),
            effects,
            promises,
            allocator: allocator(site),
            tag: Tag::default(),
            is_invoke,
            is_intrinsic: false,
            library: None,
            allocates,
        })
    }

    /// What `allocsize` and `allockind` say.
    fn allocation(&mut self, site: CallSite, arguments: &[Argument]) -> Option<(Term, Option<Scalar>)> {
        let ([factors, kind], mut size) = (allocator(site), self.graph.size(1));
        for position in factors?.split(',') {
            let factor = self.word_sized(arguments.get(position.parse::<usize>().ok()?)?.value.first()?.bits);
            size = self.graph.terms.binary(Bits::Mul, size, factor);
        }
        let kind = kind.filter(|kind| !kind.contains("realloc")).unwrap_or_default();
        let zeroed = kind.contains("zeroed").then(|| self.graph.constant(0, 8));
        Some((size, zeroed.or_else(|| kind.contains("uninitialized").then(|| self.graph.undef(8)))))
    }

    /// The call with only what the source's module declares of its callee. It need not declare an intrinsic.
    pub fn declared_in_source(&mut self, request: &Request) -> Option<Request> {
        if let Some(known) = request.library {
            let mut declared = Request {
                effects: Effects::uniform(ModRef::ANY),
                promises: vec![],
                allocator: Default::default(),
                tag: Tag::default(),
                ..request.clone()
            };
            for argument in declared.arguments.iter_mut().filter(|one| one.ty.is_pointer()) {
                (argument.access, argument.capture) = (ModRef::ANY, Capture::of(&Attributes::default()));
                (argument.attributes, argument.is_returned) = (vec![], false);
            }
            known.describe(&mut declared);
            return Some(declared);
        }
        let own = || self.declaration(self.side, request.callee).filter(|_| request.is_intrinsic);
        let (_, header, _) = self.declaration(SOURCE, request.callee).or_else(own)?;
        let header = header?;
        let none = Attributes::default;
        let call = Call {
            signature: header.signature.clone(),
            convention: header.convention.clone(),
            marker: "",
            result: none(),
            arguments: request.arguments.iter().map(|_| none()).collect(),
            attributes: none(),
            bundles: [].into(),
            assembly: None,
            continuations: None,
        };
        let site = CallSite { call: &call, callee: Some(header) };
        let mut declared = Request {
            effects: site.effects(),
            promises: PROMISES.into_iter().filter(|name| site.has(name)).collect(),
            allocator: allocator(site),
            tag: Tag::default(),
            ..request.clone()
        };
        for (index, argument) in declared.arguments.iter_mut().enumerate() {
            if argument.ty.is_pointer() {
                (argument.access, argument.capture) = (site.access(index), site.capture(index));
            }
            argument.is_returned &= site.argument_has(index, "returned");
            argument.attributes = site.argument(index).cloned().collect();
        }
        Some(declared)
    }

    /// Volatile and atomic accesses, and `va_arg`.
    pub fn special_access(&mut self, instruction: &'a Instruction, block: BlockId) -> Step<Value> {
        let (operands, operation) = (&*instruction.operands, &instruction.operation);
        let volatile = match operation {
            Operation::Load(access) | Operation::Store(access) if access.ordering.is_none() => {
                Some(access.alignment)
            }
            _ => None,
        };
        let label = match operation {
            Operation::Load(_) if volatile.is_some() => "volatile load".into(),
            Operation::Store(_) if volatile.is_some() => "volatile store".into(),
            _ => format!("{operation:?} {}", atomic_modes(self.function().module, instruction)),
        };
        let (values, mut arguments) = (self.operands(operands)?, vec![]);
        let address = usize::from(matches!(operation, Operation::Store(_)));
        for (index, (value, operand)) in values.iter().zip(operands).enumerate() {
            let (access, capture) = match index == address {
                true => (
                    ModRef { reads: volatile.is_none() || address == 0, writes: volatile.is_none() },
                    [Capture { address: if volatile.is_some() { 2 } else { 0 }, provenance: 0 }; 2],
                ),
                false => (ModRef::NONE, Capture::of(&Attributes::default())),
            };
            arguments.push(Argument {
                value: value.clone(),
                ty: operand.ty.clone(),
                access,
                capture,
                is_returned: false,
                is_null: false,
                attributes: vec![],
            });
        }
        if let Some(alignment) = volatile {
            let pointer =
                self.defined_operand(&operands[address], Use::Passed, block, "that the pointer is defined")?;
            let is_aligned = self.graph.is_aligned(pointer.bits, alignment);
            self.require(is_aligned, "that the access is aligned");
        }
        let request = Request {
            callee: self.graph.constant(0, 1),
            label,
            arguments,
            result: instruction.ty.clone(),
            effects: Effects::parse(if volatile.is_some() {
                "argmem:read,inaccessiblemem:readwrite"
            } else {
                "readwrite"
            }),
            promises: vec!["nounwind", "nofree", "nocallback"],
            allocator: Default::default(),
            tag: self.tags[self.side].of(instruction)?,
            is_invoke: false,
            is_intrinsic: false,
            library: None,
            allocates: None,
        };
        let (epoch, (value, _)) = (self.state.epochs[0], self.perform(request)?);
        self.tie_lanes(&value);
        if volatile.is_some() {
            self.state.epochs[0] = epoch;
        }
        if volatile.is_some() && address == 1 {
            let size = self.graph.size(self.function().module.layout.store_size(&operands[0].ty));
            let (pointer, mode) =
                (values[1][0], std::mem::replace(&mut self.mode, super::validator::Mode::Probe));
            let at = self.locate(pointer, &operands[1].ty, size, 0, true);
            self.mode = mode;
            if self.side == TARGET && !self.contract.inherits_effects {
                let is_permitted = self.is_permitted(pointer.object, true);
                self.require(is_permitted, "that the function's attributes allow the access");
            }
            self.store(at?, &values[0], &operands[0].ty, 1)?;
        }
        self.described(instruction, value)
    }

    /// What decides which exceptions come to a landing pad. A bare `cleanup` takes all, as the model does.
    fn clauses(&self, pad: BlockId) -> String {
        let function = self.function();
        let clauses = function.body.code(pad).iter().find_map(|one| match one.operation {
            Operation::LandingPad { cleanup } if !one.operands.is_empty() => {
                let words = function.module.source.text[one.span.range()].split_whitespace();
                let words = words.skip_while(|word| !matches!(*word, "catch" | "filter"));
                let text = Vec::from_iter(words.take_while(|word| !word.starts_with(['!', ';']))).join(" ");
                let text = text.trim_end_matches(',');
                Some(format!(" {text} {}", cleanup && !text.ends_with("catch ptr null")))
            }
            _ => None,
        });
        clauses.unwrap_or_default()
    }

    /// The clauses decide which exceptions come here, so each landing pad of the target must have those of the source's.
    pub fn landing_pad(&mut self, instruction: &'a Instruction) -> Step<Value> {
        let pads = |side: usize| {
            self.functions[side]
                .instructions()
                .filter(|one| matches!(one.operation, Operation::LandingPad { .. }))
        };
        let mut comparison = Comparison::new(self.functions);
        let mut is_alike = |old: &Instruction, new: &Instruction| {
            old.operands.len() == new.operands.len()
                && old.operands.iter().zip(&new.operands).all(|(a, b)| comparison.are_same_operand(a, b))
        };
        let catches = [SOURCE, TARGET].into_iter().any(|side| pads(side).any(|pad| !pad.operands.is_empty()));
        let in_step = pads(SOURCE).count() == pads(TARGET).count()
            && pads(SOURCE).zip(pads(TARGET)).all(|(old, new)| is_alike(old, new));
        if catches && !in_step || !comparison.have_same_personality(self.functions) {
            return self.unproved("that each landing pad catches what the source's does");
        }
        let thrown = std::mem::replace(&mut self.state.carried, [].into());
        let widths: Vec<u32> = super::function::lanes(self.function().module, &instruction.ty)
            .iter()
            .map(|lane| self.bits(lane.0))
            .collect();
        match thrown.iter().map(|lane| self.graph.terms.bits(lane.bits)).eq(widths) {
            true => Ok(thrown),
            false if thrown.is_empty() => {
                Ok(self.uniform(&instruction.ty, |this, _, bits| this.graph.poison(bits)))
            }
            false => self.refuse("a landing pad of this type"),
        }
    }
}
