//! Checks what attributes, metadata and the flags of `getelementptr` promise.

use dashu::integer::UBig;

use crate::alias::Tag;
use crate::effects::{Capture, Effects, ModRef};
use crate::interpret::memory::Origin;
use crate::interpret::{Machine, Step, Value, undefined, unknown};
use crate::semantics::float::class;
use crate::semantics::integer::{signed, wrap};
use crate::{Argument, Attribute, Attributes, Gep, GepStep, Instruction, Metadata, Type, verify};

fn is_in_range(bits: &UBig, width: u32, low: &UBig, high: &UBig) -> bool {
    let distance = |to: &UBig| wrap(signed(to, width) - signed(low, width), width);
    distance(bits) < distance(high)
}

fn scopes_conflict(a: &Tag, b: &Tag) -> bool {
    a.scopes[0].iter().any(|scope| b.scopes[1].contains(scope))
}

impl<'p> Machine<'p> {
    pub(super) fn is_source(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_source)
    }

    /// Makes each lane poison that fails a test. The source could pick undefined bits so that it does.
    fn poison_unless(&self, value: &Value, holds: &dyn Fn(&UBig) -> bool) -> Value {
        match value {
            Value::Members(lanes) => {
                Value::Members(lanes.iter().map(|lane| self.poison_unless(lane, holds)).collect())
            }
            _ if value
                .partial()
                .is_some_and(|own| holds(&own.bits) && (own.undefined.is_zero() || !self.is_source())) =>
            {
                value.clone()
            }
            _ => Value::Poison,
        }
    }

    pub(super) fn check_dereferenceable(&mut self, pointer: &Value, bytes: u64, or_null: bool) -> Step<()> {
        if !pointer.is_defined() {
            return undefined(format!("{} as a `dereferenceable` pointer", pointer.flaw()));
        }
        if or_null && pointer.small() == Some(0)
            || self.memory.find(pointer).is_some_and(|found| !found.0.is_live && !self.is_source())
        {
            return Ok(());
        }
        self.check_reachable(pointer)?;
        match self.memory.locate(pointer, bytes, 1, false) {
            Ok(_) => Ok(()),
            Err(_) => undefined(format!("a pointer that is not `dereferenceable` for {bytes} bytes")),
        }
    }

    /// What an address that was made from an integer may reach is not settled.
    pub(super) fn check_reachable(&mut self, pointer: &Value) -> Step<()> {
        let is_invalid =
            pointer.small() == Some(0) && !self.side().header.attributes.has("null_pointer_is_valid");
        if matches!(pointer, Value::Bits(_)) && !is_invalid {
            unknown("an integer is used as a pointer")
        } else {
            Ok(())
        }
    }

    /// The value, or poison if it breaks an attribute.
    pub(super) fn constrain(&mut self, mut value: Value, all: &[&Attributes], ty: &Type) -> Step<Value> {
        for attribute in all.iter().flat_map(|attributes| &attributes.0) {
            value = match (attribute.name, &attribute.argument, ty.scalar()) {
                ("nonnull", ..) => self.poison_unless(&value, &|bits| !bits.is_zero()),
                ("align", &Argument::Number(alignment), _) => {
                    self.poison_unless(&value, &|bits| bits % alignment == 0)
                }
                ("range", Argument::Range(range), _) => {
                    self.poison_unless(&value, &|bits| is_in_range(bits, range.0, &range.1, &range.2))
                }
                ("nofpclass", &Argument::Number(classes), &Type::Float(format)) => {
                    self.poison_unless(&value, &|bits| u64::from(class(format, bits)) & classes == 0)
                }
                ("nofpclass", ..) => return unknown("`nofpclass` on this type is not supported"),
                _ => continue,
            };
        }
        for attribute in all.iter().flat_map(|attributes| &attributes.0) {
            match (attribute.name, &attribute.argument) {
                ("noundef", _) if !value.is_defined() => {
                    return undefined(format!("{} where `noundef` is promised", value.flaw()));
                }
                ("dereferenceable", &Argument::Number(bytes)) => {
                    self.check_dereferenceable(&value, bytes, false)?
                }
                ("dereferenceable_or_null", &Argument::Number(bytes)) => {
                    self.check_dereferenceable(&value, bytes, true)?
                }
                ("byval" | "sret" | "byref", Argument::Type(ty)) => {
                    self.check_dereferenceable(&value, self.layout.store_size(ty), false)?
                }
                _ => {}
            }
        }
        Ok(value)
    }

    /// The metadata of a load or a call, as the attributes that say the same. Only the first interval of a range is there.
    pub(super) fn metadata(&self, instruction: &Instruction) -> Attributes {
        let module = self.program.module(self.frame.module);
        let attribute = |one: &crate::Attachment| {
            let name = ["nonnull", "noundef", "align", "dereferenceable", "dereferenceable_or_null", "range"]
                .into_iter()
                .find(|name| **name == *one.kind)?;
            let argument = match module.node(&one.node)?.operands().next() {
                _ if name == "range" => {
                    let (ranges, width) = (
                        verify::ranges(module, one, &instruction.ty).ok()?,
                        self.layout.bits(instruction.ty.scalar()) as u32,
                    );
                    Argument::Range(Box::new((
                        width,
                        wrap(ranges[0].0.clone(), width),
                        wrap(ranges[0].1.clone(), width),
                    )))
                }
                Some(Metadata::Value(number)) => Argument::Number(number.literal()?),
                _ => Argument::None,
            };
            Some(Attribute { name, argument, span: one.span })
        };
        Attributes(instruction.attachments.iter().filter_map(attribute).collect())
    }

    pub(super) fn described(
        &mut self,
        instruction: &Instruction,
        mut value: Value,
        mut promised: Attributes,
    ) -> Step<Value> {
        if let Some(range) = instruction.attachments.iter().rfind(|one| &*one.kind == "range") {
            let width = self.layout.bits(instruction.ty.scalar()) as u32;
            let ranges = verify::ranges(self.program.module(self.frame.module), range, &instruction.ty)
                .unwrap_or_default();
            let bounds: Vec<_> =
                ranges.into_iter().map(|(low, high)| (wrap(low, width), wrap(high, width))).collect();
            value = self.poison_unless(&value, &|bits| {
                bounds.iter().any(|(low, high)| is_in_range(bits, width, low, high))
            });
            promised.0.retain(|one| one.name != "range");
        }
        self.constrain(value, &[&promised], &instruction.ty)
    }

    /// Whether a `getelementptr` surely breaks its flags, or for the source whether it may.
    pub(super) fn breaks_flags(&mut self, gep: &Gep, instruction: &'p Instruction) -> Step<bool> {
        let (bits, is_source, base) =
            (8 * self.word as u32, self.is_source(), self.operand(&instruction.operands[0])?);
        let (half, mut total, mut moves) = (1i128 << (bits - 1), 0i128, false);
        let Some(start) = base.small().filter(|_| instruction.ty.lanes().is_none()) else {
            return Ok(is_source);
        };
        let bounds = match self.memory.find(&base).filter(|_| matches!(base, Value::Pointer(..))) {
            Some((object, _)) if !matches!(object.origin, Origin::Function(_)) => {
                Some((i128::from(object.base), object.bytes.len() as i128))
            }
            _ => {
                (start == 0 && !self.side().header.attributes.has("null_pointer_is_valid")).then_some((0, 0))
            }
        };
        let is_outside =
            |address: i128| bounds.map_or(is_source, |(base, size)| !(base..=base + size).contains(&address));
        for (step, operand) in gep.steps.iter().zip(&instruction.operands[1..]) {
            let (value, width) = (self.operand(operand)?, self.layout.bits(&operand.ty) as u32);
            let Some(index) = value.small().filter(|_| width <= 64) else { return Ok(is_source) };
            let index = i128::from((index << (64 - width)) as i64 >> (64 - width));
            let offset = match *step {
                GepStep::Field(offset) => i128::from(offset),
                GepStep::Stride(stride) => index * i128::from(stride),
            };
            (total, moves) = (total + offset, moves || index != 0);
            let (address, fits) = (i128::from(start) + total, |number: i128| (-half..half).contains(&number));
            if gep.nusw && !(fits(index) && fits(offset) && fits(total) && address >> bits == 0)
                || gep.nuw
                    && (offset < 0 && (gep.nusw || is_source)
                        || index >= 0 && offset >= 0 && address >> bits > 0)
                || gep.inbounds && moves && (is_outside(start.into()) || is_outside(address))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Checks an access against the attributes of the function, and against the tags of earlier accesses.
    pub(super) fn check_access(
        &mut self,
        pointer: &Value,
        size: u64,
        writes: bool,
        instruction: &'p Instruction,
    ) -> Step<()> {
        self.check_reachable(pointer)?;
        let (header, is_source) = (self.side().header, self.is_source());
        let object = self.identity(pointer).map(|id| self.world().objects[id].clone());
        if let Some(object) = object.filter(|object| !object.is_local && !object.is_constant) {
            let Effects { arguments, errno, other, .. } = Effects::of(&header.attributes);
            let allowed = match object.parameter {
                Some(index) => arguments.meet(ModRef::of(&header.parameters[index].attributes)),
                None if is_source => other,
                None => other.join(errno),
            };
            match allowed.allows(writes) {
                true => {}
                false if writes || allowed == ModRef::NONE || is_source => {
                    return undefined("an access that the function's attributes rule out");
                }
                false => return unknown("a function that is `writeonly` reads"),
            }
        }
        let Some((provenance, range)) =
            self.span(pointer, size).filter(|_| is_source && !instruction.attachments.is_empty())
        else {
            return Ok(());
        };
        if instruction.attachments.iter().any(|one| &*one.kind == "invariant.load") {
            return unknown("`!invariant.load` is not checked");
        }
        let Some(number) = self.tag_number(instruction)? else { return Ok(()) };
        let (conflicts, size) =
            (self.side().conflicts[number].1, self.memory.objects[provenance.slot as usize].bytes.len());
        let tags = &mut self.shadow(provenance).tags;
        if tags.is_empty() {
            *tags = vec![0; size];
        }
        tags[range.clone()].iter_mut().for_each(|seen| *seen |= 1 << number);
        if tags[range].iter().any(|seen| seen & conflicts != 0) {
            undefined("accesses that overlap against their tags")
        } else {
            Ok(())
        }
    }

    fn tag_number(&mut self, instruction: &'p Instruction) -> Step<Option<usize>> {
        let open = self.side();
        if let Some(&known) = open.tag_numbers.get(&instruction.span.start) {
            return Ok(known);
        }
        let Ok(tag) = open.tags.of(instruction) else { return unknown("a tag cannot be read") };
        let number = open.conflicts.iter().position(|known| known.0 == tag).unwrap_or(open.conflicts.len());
        if number == 64 {
            return unknown("there are too many tags");
        }
        if number == open.conflicts.len() {
            let mut own = 0;
            for (other, (known, conflicts)) in open.conflicts.iter_mut().enumerate() {
                let conflict = u64::from(
                    !tag.types_may_alias(known)
                        || scopes_conflict(&tag, known)
                        || scopes_conflict(known, &tag),
                );
                (own, *conflicts) = (own | conflict << other, *conflicts | conflict << number);
            }
            open.conflicts.push((tag.clone(), own));
        }
        let number = (tag != Tag::default()).then_some(number);
        open.tag_numbers.insert(instruction.span.start, number);
        Ok(number)
    }

    /// Whether the function has promised not to let this pointer out, in this way of [`Capture::of`].
    pub(super) fn may_not_capture(&mut self, pointer: &Value, way: usize) -> bool {
        let parameter = self.identity(pointer).and_then(|id| self.world().objects[id].parameter);
        parameter.is_some_and(|index| {
            Capture::of(&self.side().header.parameters[index].attributes)[way].provenance == 0
        })
    }
}
