//! What the attributes of the two functions, of their parameters and of their results ask.

use std::rc::Rc;

use quod_llvm::effects::{CallSite, Capture, Effects, ModRef};
use quod_llvm::op::{Flags, Op};
use quod_llvm::semantics::integer::signed;
use quod_llvm::{Argument, Attributes, Operation, PointerCast, Type};
use quod_smt::bits::{Term, Terms};

use super::compare::View;
use super::execute::State;
use super::function::{ABI, lanes};
use super::graph::{Function, SOURCE, Side, TARGET};
use super::objects::{Class, NULL, Object};
use super::operations::Kind;
use super::same::same_signature;
use super::validator::{Claim, Step, Validator};
use super::value::{Scalar, Value};

/// A target may only have these on a parameter if the source does.
const KEPT_ON_PARAMETERS: &str =
    "noalias writable initializes dead_on_unwind dead_on_return allocptr allocalign";
const KEPT_ON_FUNCTIONS: &str = "speculatable nocreateundeforpoison allockind allocsize";

/// What holds of the pair as a whole.
#[derive(Default)]
pub struct Contract {
    pub target_freezes: bool,
    pub has_invokes: bool,
    pub has_volatile: bool,
    /// Whether the target calls `llvm.va_start`.
    pub reads_varargs: bool,
    /// The provenances that the target compares with null.
    pub null_tests: Vec<Term>,
    /// The objects whose addresses the target turns into numbers, or compares with those of others.
    pub observed: std::collections::BTreeSet<u32>,
    /// Each pointer that a side turns into a number: how, its provenance, and where.
    pub casts: Vec<(Side, PointerCast, Term, Term)>,
    /// Whether a proof assumes that a short copy moves an integer.
    pub copies_integers: bool,
    /// Whether the target has dropped a strict sum with zero, which only a signalling NaN could tell.
    pub assumes_quiet_nans: bool,
    pub has_rounding_modes: bool,
    pub has_exclusive: bool,
    /// The parameters that the source takes to be `dereferenceable`, with the bytes, and the provenances of those that
    /// are `writable`.
    pub dereferenceable: Vec<(Scalar, u64)>,
    pub writable: Vec<Term>,
    /// Each pointer parameter's provenance, with what each side lets it do.
    pointers: Vec<(Term, [ModRef; 2])>,
    /// Whether the source promises all that the target does about its accesses.
    pub inherits_effects: bool,
    /// Whether the target has copied memory that may hold any pointer.
    pub may_leak_anything: bool,
    /// Whether the target promises more bytes of a parameter than the source.
    pub extends_parameter: bool,
}

/// Whether `all` has each attribute of `some` that is among `names`.
pub fn includes<'a>(
    all: impl Iterator<Item = &'a Attributes> + Clone,
    some: impl Iterator<Item = &'a Attributes>,
    names: &str,
) -> bool {
    let alike = |a: &Argument, b: &Argument| match (a, b) {
        (Argument::Type(a), Argument::Type(b)) => super::same::same_type(a, b),
        _ => a == b,
    };
    let mut wanted = some.flat_map(|some| &some.0).filter(|one| quod_llvm::is_among(one.name, names));
    wanted.all(|one| {
        all.clone().any(|all| all.get(one.name).is_some_and(|own| alike(&own.argument, &one.argument)))
    })
}

fn keeps(old: &Attributes, new: &Attributes, names: &str) -> bool {
    includes([old].into_iter(), [new].into_iter(), names)
}

impl<'a> Validator<'a> {
    /// The bytes that attributes say can be read, unless the pointer is null and that is allowed.
    fn extent_of(&self, attributes: &Attributes) -> [Option<u64>; 2] {
        let pointee = ["byval", "sret", "byref"].iter().find_map(|name| attributes.ty(name));
        let pointee = pointee.map(|ty| self.function().module.layout.store_size(ty));
        [attributes.number("dereferenceable").max(pointee), attributes.number("dereferenceable_or_null")]
    }

    /// Makes a value poison where it breaks the attributes, and requires what they ask of it.
    pub fn constrain<'t>(
        &mut self,
        mut value: Value,
        all: impl Iterator<Item = &'t Attributes> + Clone,
        ty: &Type,
    ) -> Value {
        let mut kinds = vec![];
        for attribute in all.clone().flat_map(|attributes| &attributes.0) {
            let kind = match (attribute.name, &attribute.argument) {
                ("range", Argument::Range(range)) => {
                    let bounds = (signed(&range.1, range.0), signed(&range.2, range.0));
                    Kind::Integer(Op::Range(vec![bounds]), Flags::NONE, range.0)
                }
                ("nonnull", _) => Kind::NonNull,
                ("align", &Argument::Number(alignment @ 2..)) => Kind::Aligned(alignment),
                ("nofpclass", &Argument::Number(classes)) => {
                    let types = lanes(self.function().module, ty);
                    let lane = |(&lane, (ty, _)): (&Scalar, (&Type, u64))| match *ty {
                        Type::Float(format) => {
                            self.graph.combine(&Kind::NotClass(classes as u32, format), &[lane])
                        }
                        _ => self.choosing(
                            &Kind::Opaque(classes.to_string().into(), 80),
                            &Kind::Beside,
                            &[lane],
                        ),
                    };
                    value = value.iter().zip(types).map(lane).collect();
                    continue;
                }
                _ => continue,
            };
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        let constrained = kinds.iter().fold(value.clone(), |value, kind| {
            value.iter().map(|&lane| self.graph.combine(kind, &[lane])).collect()
        });
        let extents: Vec<_> = all.clone().map(|attributes| self.extent_of(attributes)).collect();
        if !all.clone().any(|one| one.has("noundef")) && extents.iter().all(|one| *one == [None; 2]) {
            return constrained;
        }
        self.require_defined(&constrained, "that a `noundef` value is defined");
        for (or_null, which) in [(false, 0), (true, 1)] {
            extents
                .iter()
                .filter_map(|one| one[which])
                .max()
                .into_iter()
                .for_each(|bytes| self.require_dereferenceable(value[0], bytes, or_null));
        }
        value
    }

    pub fn require_defined(&mut self, value: &Value, what: &'static str) {
        value.iter().for_each(|&lane| _ = self.defined(super::sweep::Use::Passed, lane, what));
    }

    pub fn require_dereferenceable(&mut self, pointer: Scalar, bytes: u64, or_null: bool) {
        let (size, is_defined) = (self.graph.size(bytes), self.graph.is_defined(pointer));
        let (is_there, is_null) =
            (self.is_dereferenceable(pointer, size), self.graph.terms.is_zero(pointer.bits));
        let is_fine = self.graph.terms.or(is_there, if or_null { is_null } else { Terms::FALSE });
        let mut claims = vec![is_defined, is_fine];
        if self.side == SOURCE
            && !or_null
            && !self.graph.null_is_valid
            && bytes > 0
            && self.graph.terms.bits(pointer.bits) == self.graph.word
        {
            claims.push(self.graph.terms.not(is_null));
        }
        claims.into_iter().for_each(|claim| self.require(claim, "that the pointer is `dereferenceable`"));
    }

    /// Whether the target has an attribute that the source lacks.
    pub fn adds(&self, name: &str) -> bool {
        let [old, new] = self.functions.each_ref().map(|function| function.header.attributes.has(name));
        new && !old
    }

    fn check_headers(&mut self) -> Step<()> {
        let [old, new] = self.functions.each_ref().map(|function| function.header);
        let parameters =
            || old.parameters.iter().zip(&new.parameters).map(|(a, b)| (&a.attributes, &b.attributes));
        let is_passed_alike = |(a, b): (&Attributes, &Attributes)| {
            keeps(a, b, ABI)
                && keeps(b, a, ABI)
                && (!a.has("byval") || a.number("align") == b.number("align"))
        };
        if !same_signature(&old.signature, &new.signature)
            || old.convention != new.convention
            || !parameters().chain([(&old.result, &new.result)]).all(is_passed_alike)
        {
            return self.refuse("a change of signature");
        }
        let is_kept = parameters().all(|(a, b)| keeps(a, b, KEPT_ON_PARAMETERS))
            && keeps(&old.result, &new.result, "noalias")
            && keeps(&old.attributes, &new.attributes, KEPT_ON_FUNCTIONS);
        if !is_kept {
            return self.unproved("the promise of an attribute that the target adds");
        }
        if old.attributes.has("null_pointer_is_valid") && !new.attributes.has("null_pointer_is_valid") {
            return self.unproved("that the target can do without `null_pointer_is_valid`");
        }
        let target = &self.functions[TARGET];
        let may_stall = |one: &quod_llvm::Instruction| {
            let (Operation::Call(call), Some(callee)) = (&one.operation, one.operands.last()) else {
                return false;
            };
            let callee = if let quod_llvm::Value::Global(id) = callee.value {
                target.module.header(id).ok()
            } else {
                None
            };
            let is_intrinsic = target.callee(one).is_some_and(|name| name.starts_with("llvm."));
            !is_intrinsic
                && !["mustprogress", "willreturn"].iter().any(|name| CallSite { call, callee }.has(name))
        };
        if self.adds("mustprogress")
            && !old.attributes.has("willreturn")
            && target.instructions().any(may_stall)
        {
            return self.unproved("that each call makes progress");
        }
        let restricts = |a: ModRef, b: ModRef| a.meet(b) == a;
        let effects = [old, new].map(|header| Effects::of(&header.attributes));
        self.contract.inherits_effects = effects[SOURCE].meet(effects[TARGET]) == effects[SOURCE]
            && parameters().all(|(a, b)| restricts(ModRef::of(a), ModRef::of(b)));
        self.contract.extends_parameter = parameters().any(|(a, b)| {
            let ([had, had_or_null], [has, has_or_null]) = (self.extent_of(a), self.extent_of(b));
            has.max(has_or_null) > had.max(had_or_null)
        });
        Ok(())
    }

    /// Makes the arguments, and binds them on both sides.
    pub fn enter(&mut self, undef_inputs: bool) -> Step<()> {
        self.check_headers()?;
        let (functions, header) = (self.functions, self.functions[SOURCE].header);
        let has = |side: usize, wanted: &dyn Fn(&Operation) -> bool| {
            functions[side].instructions().any(|one| wanted(&one.operation))
        };
        self.contract.target_freezes =
            has(TARGET, &|operation| matches!(operation, Operation::Compute(Op::Freeze)));
        let is_volatile = |one: &Operation| matches!(one, Operation::Load(access) | Operation::Store(access) if access.volatile);
        self.contract.has_volatile = has(SOURCE, &is_volatile) || has(TARGET, &is_volatile);
        self.contract.reads_varargs =
            functions[TARGET].instructions().any(|one| functions[TARGET].calls(one, "llvm.va_start"));
        self.contract.has_invokes = [SOURCE, TARGET]
            .into_iter()
            .any(|side| has(side, &|one| matches!(one, Operation::LandingPad { .. })));
        for (index, (parameter, ty)) in header.parameters.iter().zip(&header.signature.parameters).enumerate()
        {
            let (attributes, bits) = (&parameter.attributes, self.bits(ty));
            let is_open = !attributes.has("noundef") && self.extent_of(attributes) == [None; 2];
            let mut value = self.uniform(ty, |this, ty, bits| {
                let object = if ty.is_pointer() {
                    this.graph.unknown_object(&Default::default())
                } else {
                    this.graph.no_object()
                };
                this.graph.unknown(bits, object, is_open, is_open && undef_inputs)
            });
            if let Type::Pointer(_) = ty {
                let copied = attributes.ty("byval").map(|ty| functions[SOURCE].module.layout.stride(ty));
                if attributes.has("noalias") || copied.is_some() {
                    let (class, size) = (
                        Class::Exclusive { frozen: !ModRef::of(attributes).writes },
                        copied.map(|size| self.graph.size(size)),
                    );
                    let id = self.new_object(Object {
                        class,
                        size,
                        least: copied.unwrap_or(0),
                        alignment: 1,
                        may_overlap: true,
                    })?;
                    let pointer = self.pointer_to(id, bits);
                    value = [if copied.is_some() {
                        pointer
                    } else {
                        Scalar { object: pointer.object, ..value[0] }
                    }]
                    .into();
                    self.contract.has_exclusive |= copied.is_none();
                }
                let access = functions
                    .each_ref()
                    .map(|function| ModRef::of(&function.header.parameters[index].attributes));
                self.contract.pointers.push((value[0].object, access));
                self.contract.writable.extend(copied.map(|_| value[0].object));
            }
            self.tie_lanes(&value);
            self.parameters.push(value);
        }
        for side in [SOURCE, TARGET] {
            self.side = side;
            for (index, parameter) in functions[side].header.parameters.iter().enumerate() {
                self.span = parameter.span;
                let (attributes, ty) = (&parameter.attributes, &header.signature.parameters[index]);
                let value = self.constrain(self.parameters[index].clone(), [attributes].into_iter(), ty);
                if let (SOURCE, [Some(bytes), _]) = (side, self.extent_of(attributes)) {
                    self.contract.dereferenceable.push((value[0], bytes));
                    self.contract.writable.extend(attributes.has("writable").then_some(value[0].object));
                }
                self.walks[side].registers[index] = Some(value);
            }
        }
        Ok(())
    }

    /// That the function's own attributes allow an access.
    pub fn is_permitted(&mut self, object: Term, writes: bool) -> Term {
        let effects = self.functions.each_ref().map(|function| Effects::of(&function.header.attributes));
        let (side, Contract { pointers, inherits_effects, .. }) = (self.side, &self.contract);
        self.graph.map_arms(object, &mut |graph, object| {
            let (parameter, class) =
                (pointers.iter().find(|one| one.0 == object), graph.object(object).map(|one| one.class));
            // Whether the access is sure to be allowed, or sure not to be.
            let mut verdict = |side: usize| {
                let Effects { arguments, errno, other, .. } = effects[side];
                match (parameter, class) {
                    (Some((_, access)), _) => Some(access[side].meet(arguments).allows(writes)),
                    (_, Some(Class::Global)) => {
                        Some(other.allows(writes)).filter(|&allows| allows == errno.allows(writes) || allows)
                    }
                    (_, Some(_)) => Some(true),
                    _ if graph.object_id(object) == Some(NULL) => Some(true),
                    _ => {
                        let kinds = pointers.iter().map(|one| one.1[side]).chain([arguments, errno, other]);
                        let is_free = kinds.fold(ModRef::ANY, ModRef::meet).allows(writes);
                        Some(is_free).filter(|&is_free| {
                            is_free
                                || !effects[side].overall().allows(writes)
                                    && graph.terms.possible_bits(object) < u64::from(super::objects::LOCAL)
                        })
                    }
                }
            };
            match (verdict(SOURCE), verdict(TARGET)) {
                (Some(false), _)
                    if side == SOURCE
                        && (writes
                            || effects[SOURCE].overall() == ModRef::NONE
                            || parameter.is_some_and(|one| one.1[SOURCE] == ModRef::NONE)) =>
                {
                    Terms::FALSE
                }
                (_, Some(true)) => Terms::TRUE,
                _ if side == SOURCE && !inherits_effects => Terms::TRUE,
                _ => graph.apply(Function::Permitted, 1, &[object, Terms::bool(writes)]),
            }
        })
    }

    /// What a `ret` gives, under the attributes of the function.
    pub fn result(&mut self, value: Value) -> Step<Value> {
        let header = self.function().header;
        if header.attributes.has("noreturn") {
            self.require(Terms::FALSE, "that a `noreturn` function does not return");
        }
        if let Some(index) = header.parameters.iter().position(|one| one.attributes.has("returned")) {
            let argument = self.register(index.into());
            for (&argument, &result) in argument.iter().zip(&*value) {
                if self.graph.terms.width(argument.bits) != self.graph.terms.width(result.bits) {
                    return self.refuse("`returned` on a parameter of another type");
                }
                match self.side {
                    SOURCE => {
                        let is_same = self.graph.terms.eq(argument.bits, result.bits);
                        let holds = self.graph.terms.any([argument.poison, result.poison, is_same]);
                        self.require(holds, "");
                    }
                    _ => self.oblige(
                        Claim::Refines(argument, result),
                        "that the `returned` parameter is returned",
                    ),
                }
            }
        }
        Ok(self.constrain(value, [&header.result].into_iter(), &header.signature.result))
    }

    pub fn unwind(&mut self, state: State) {
        let saved = std::mem::replace(&mut self.state, state);
        match self.function().header.attributes.has("nounwind") {
            true => self.require(Terms::FALSE, "that a `nounwind` function does not unwind"),
            false if self.mode == super::validator::Mode::Normal => {
                self.unwinds[self.side].push(self.state.clone())
            }
            false => {}
        }
        self.state = saved;
    }

    /// What the caller sees when the function returns or unwinds.
    pub fn callers_view(&self, unwinding: bool) -> View {
        let (parameters, mut view) =
            (self.functions[SOURCE].header.parameters.iter().zip(&self.parameters), View::default());
        for (parameter, value) in parameters.filter(|one| one.1.len() == 1) {
            let has = |name| parameter.attributes.has(name);
            match has("byval") || has("dead_on_return") || unwinding && has("dead_on_unwind") {
                true => view.dead.push(value[0].object),
                false => Rc::make_mut(&mut view.hidden).extend(self.graph.object_id(value[0].object)),
            }
        }
        view
    }

    /// Obliges the source to be where the target is, after the same calls.
    pub fn oblige_presence(&mut self, old: Option<&State>, what: &'static str) {
        let claims = old.map_or([Terms::FALSE; 3], |old| {
            [old.guard, old.alive, self.graph.terms.eq(old.last, self.state.last)]
        });
        let own = [self.state.guard, self.state.alive];
        claims
            .into_iter()
            .filter(|claim| !own.contains(claim) || *claim == Terms::FALSE)
            .for_each(|claim| self.oblige(Claim::Holds(claim), what));
    }

    fn oblige_exit(&mut self, old: Option<State>, new: State, unwinding: bool) {
        self.state = new;
        self.oblige_presence(
            old.as_ref(),
            if unwinding { "that the source unwinds there too" } else { "that the source returns there too" },
        );
        let Some(old) = old else { return };
        if old.carried.len() != self.state.carried.len() {
            return self.oblige(Claim::Holds(Terms::FALSE), "that the exception is the source's");
        }
        self.oblige_values(&old.carried, &self.state.carried.clone(), "that the result is the source's");
        let mut view = self.callers_view(unwinding);
        let mut reached: Vec<u32> = old.escaped.iter().copied().collect();
        old.carried.iter().for_each(|lane| reached.extend(&self.graph.origins(lane.object).known));
        Rc::make_mut(&mut view.hidden)
            .extend(reached.into_iter().filter(|id| self.graph.objects[id].class == Class::Heap));
        self.oblige(
            Claim::Memory([old.memory[0], self.state.memory[0]], view),
            "that the memory at the end is the source's",
        );
    }

    pub fn finish(&mut self) -> Step<()> {
        (self.side, self.span) = (TARGET, self.functions[TARGET].header.span);
        // What a call throws holds a parameter only if the call captured it, which is a leak already.
        let raised = self.raised_objects();
        for thrown in Vec::from_iter(
            self.unwinds[TARGET].iter().flat_map(|exit| &*exit.carried).map(|lane| lane.object),
        ) {
            self.leaks.extend(self.graph.arms(thrown).into_iter().filter(|object| !raised.contains(object)));
        }
        if let Some(new) = self.walks[TARGET].returned.take() {
            self.check_captures(&new.carried)?;
            let old = self.walks[SOURCE].returned.take();
            self.oblige_exit(old, new, false);
        } else {
            self.check_captures(&[].into())?;
        }
        let [old, new] = std::mem::take(&mut self.unwinds);
        for new in new {
            let lasts = self.graph.arms(new.last);
            let mut alike = old.clone();
            alike.retain(|old| self.graph.arms(old.last).iter().any(|last| lasts.contains(last)));
            let alike: Vec<_> =
                alike.into_iter().map(|one| (self.graph.terms.and(one.guard, one.alive), one)).collect();
            let guard = self.graph.terms.any(alike.iter().map(|one| one.0));
            let alike = alike
                .into_iter()
                .map(|(condition, one)| (condition, State { registers: vec![], ..one }))
                .collect();
            let old = self.merge_all(alike).map(|old| State { guard, ..old });
            self.oblige_exit(old, new, true);
        }
        self.check_unmodelled()?;
        self.check_split_stores();
        self.check_exceptions();
        self.check_licences()
    }

    /// Where the target promises to capture less of a parameter than the source, it may not let it out at all.
    fn check_captures(&mut self, returned: &Value) -> Step<()> {
        let [old, new] = self.functions.each_ref().map(|function| &function.header.parameters);
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            let [had, has] = [old, new].map(|parameter| Capture::of(&parameter.attributes));
            if [0, 1].into_iter().all(|way| had[way].meet(has[way]) == had[way]) {
                continue;
            }
            let results = returned
                .iter()
                .map(|lane| lane.object)
                .filter(|_| has[1] != Capture { address: 2, provenance: 2 });
            let is_hidden = has[0].address == 0 && self.extent_of(&new.attributes) == [None; 2];
            let tests = self.contract.null_tests.iter().filter(|_| is_hidden);
            let (own, none) = (self.parameters[index][0].object, self.graph.no_object());
            let mut leaks: Vec<Term> = self
                .leaks
                .iter()
                .chain(tests)
                .copied()
                .chain(results)
                .filter(|&object| object != none)
                .collect();
            leaks = leaks.into_iter().flat_map(|object| self.graph.arms(object)).collect();
            // A loop's variable or a call's result may be based on it too.
            let is_other = |object: &Term| {
                *object != own
                    && (self.graph.object_id(*object).is_some()
                        || self.contract.pointers.iter().any(|one| one.0 == *object))
            };
            if self.contract.may_leak_anything || !leaks.iter().all(is_other) {
                self.span = new.span;
                return self.unproved("that the parameter is not captured");
            }
        }
        Ok(())
    }

    /// Flags such as `reassoc` permit rewrites and have no meaning in values, so the target may have no more of them.
    fn check_licences(&mut self) -> Step<()> {
        let [old, new] = self.functions.each_ref().map(|function| {
            let floats = function.instructions().filter(|one| {
                one.ty.is_floating() || one.operands.first().is_some_and(|first| first.ty.is_floating())
            });
            floats
                .filter(|one| {
                    matches!(one.operation, Operation::Compute(Op::Float(_)) | Operation::Call(_))
                        || one.flags != Flags::NONE
                })
                .collect::<Vec<_>>()
        });
        let common = old.iter().fold(Flags::LICENCES, |all, one| all & one.flags);
        // A flag that only some have must stay on the value that had it.
        let bits = |side: usize, one: &quod_llvm::Instruction| {
            Some(Vec::from_iter(
                self.walks[side].registers[one.result?.index()].as_ref()?.iter().map(|lane| lane.bits),
            ))
        };
        let is_in_step = old.len() == new.len()
            && old.iter().zip(&new).all(|(a, b)| {
                let licences = b.flags & Flags::LICENCES;
                a.flags.has(licences) && (common.has(licences) || bits(SOURCE, a) == bits(TARGET, b))
            });
        match new.iter().find(|one| {
            !is_in_step
                && (old.is_empty() && one.flags & Flags::LICENCES != Flags::NONE
                    || !common.has(one.flags & Flags::LICENCES))
        }) {
            Some(licensed) => {
                self.span = licensed.span;
                self.unproved("that the source permits what the target's fast-math flags do")
            }
            None => Ok(()),
        }
    }
}
