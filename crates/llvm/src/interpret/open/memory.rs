//! The world's objects in one side's memory. A byte is fetched from the world when it is first read.

use std::ops::Range;

use super::Open;
use super::world::{Byte, Datum, ObjectId, Site};
use crate::interpret::memory::{Allocator, Origin, Provenance, Spot};
use crate::interpret::{Machine, Step, Value, unknown};
use crate::{Attributes, GlobalKind, Linkage, Symbol, Type};

/// For one scan, in a run that is not meant to be long.
const MAX_NEW_CHARACTERS: u64 = 128;

/// What is known of one object beside its bytes.
#[derive(Default)]
pub struct Shadow {
    provenance: Provenance,
    /// What it is in the world, unless only this side knows it.
    pub id: Option<ObjectId>,
    /// The epoch whose contents it has wherever it was not written since, counted from 1. 0 if it has none.
    pub epoch: u32,
    /// For a local object, what its address must be a multiple of.
    pub alignment: Option<u64>,
    /// By byte: the epoch in which it was last fetched or written.
    stamps: Vec<u32>,
    /// What was written since it was last compared, and ever.
    pub dirty: Vec<Range<usize>>,
    pub written: Vec<Range<usize>>,
    /// By byte: a bit for each tag that it was accessed with.
    pub tags: Vec<u64>,
}

fn note(ranges: &mut Vec<Range<usize>>, new: Range<usize>) {
    match ranges.iter_mut().rev().take(8).find(|old| old.start <= new.end && new.start <= old.end) {
        Some(old) => *old = old.start.min(new.start)..old.end.max(new.end),
        None => ranges.push(new),
    }
}

impl<'p> Machine<'p> {
    pub(super) fn side(&mut self) -> &mut Open<'p> {
        self.open.as_mut().expect("the run is open")
    }

    pub(super) fn world(&self) -> std::cell::RefMut<'_, super::World> {
        self.open.as_ref().expect("the run is open").world.borrow_mut()
    }

    pub(super) fn shadow(&mut self, provenance: Provenance) -> &mut Shadow {
        let (shadows, slot) = (&mut self.side().shadows, provenance.slot as usize);
        if shadows.len() <= slot {
            shadows.resize_with(slot + 1, || None);
        }
        shadows[slot].take_if(|shadow| shadow.provenance != provenance);
        shadows[slot].get_or_insert_with(|| Shadow { provenance, ..Shadow::default() })
    }

    /// This also answers for an object that has gone, until its slot is used again.
    pub(super) fn local_alignment(&mut self, provenance: Provenance) -> u64 {
        let shadow = self.side().shadows.get(provenance.slot as usize).and_then(Option::as_ref);
        shadow
            .filter(|shadow| shadow.provenance == provenance)
            .and_then(|shadow| shadow.alignment)
            .unwrap_or(1)
    }

    /// What the world knows of the object that a pointer is to.
    pub(super) fn identity(&mut self, pointer: &Value) -> Option<ObjectId> {
        let (_, provenance) = self.memory.provenance(pointer)?;
        let gone = || {
            let mut starts = self.open.as_ref()?.objects.iter();
            starts.position(|start| matches!(start, Some(Value::Pointer(_, own)) if *own == provenance))
        };
        if self.memory.object(provenance).is_none() { gone() } else { self.shadow(provenance).id }
    }

    /// Whether a pointer is to an object whose address this side chooses.
    pub(super) fn is_local(&mut self, pointer: &Value) -> bool {
        matches!(pointer, Value::Pointer(..))
            && self.identity(pointer).is_none_or(|id| self.world().objects[id].is_local)
    }

    pub(super) fn adopt(&mut self, id: ObjectId, start: Value) {
        if let Value::Pointer(_, provenance) = start {
            self.shadow(provenance).id = Some(id);
        }
        let starts = &mut self.side().objects;
        starts.resize(starts.len().max(id + 1), None);
        starts[id] = Some(start);
    }

    /// Runs `make`, and moves the object that it gives to where the world has it.
    fn placed(&mut self, id: ObjectId, make: impl FnOnce(&mut Self) -> Step<Value>) -> Step<Value> {
        let Value::Pointer(_, provenance) = make(self)? else { return unknown("an object has no address") };
        let base = self.world().objects[id].base;
        self.memory.object_mut(provenance).expect("it is new").base = base;
        self.adopt(id, Value::Pointer(base, provenance));
        Ok(Value::Pointer(base, provenance))
    }

    /// The start of an object of the world.
    pub(super) fn start_of(&mut self, id: ObjectId) -> Step<Value> {
        if let Some(known) = self.side().start(id) {
            return Ok(known.clone());
        }
        let object = self.world().objects[id].clone();
        if object.base.saturating_add(object.size) >> (8 * self.word - 1) != 0 || object.is_local {
            return unknown("an object has no room");
        }
        let start =
            self.placed(id, |this| this.memory.allocate(object.size, 1, Origin::Heap(Allocator::Malloc)))?;
        let Value::Pointer(_, provenance) = start else { unreachable!("it was placed") };
        let own = self.memory.object_mut(provenance).expect("it is new");
        own.is_writable = object.is_writable;
        if object.name.starts_with('@') {
            own.origin = Origin::Global("");
        }
        self.memory.expose(provenance);
        // Whatever calls have done to it, nothing has seen.
        self.shadow(provenance).epoch = 1;
        Ok(start)
    }

    pub(in crate::interpret) fn open_global(&mut self, symbol: Symbol) -> Step<Value> {
        let (module, global) = (self.program.module(symbol.module), self.program.global(symbol));
        let variable = module.variable(symbol.global).ok();
        if global.linkage == Linkage::Optional || variable.is_some() && global.kind != GlobalKind::Variable {
            return unknown("the address of a weak symbol or an alias is not known");
        }
        let is_root =
            module.header(symbol.global).is_ok_and(|header| std::ptr::eq(header, self.side().header));
        let name: Box<str> = if is_root { "".into() } else { global.name.clone() };
        let size = variable.map_or(0, |variable| self.layout.stride(&variable.ty));
        let known = self.world().globals.get(&name).copied();
        let id = known.unwrap_or_else(|| {
            let mut world = self.world();
            let alignment = variable.map_or(16, |variable| {
                variable.alignment.unwrap_or_else(|| self.layout.alignment(&variable.ty))
            });
            // A pass may align a definition more.
            let id = world.add_object(
                format!("@{}", global.name),
                size,
                if global.is_defined { alignment.max(1 << 12) } else { alignment },
            );
            let is_constant = variable.is_none_or(|variable| variable.is_constant);
            (world.objects[id].is_writable, world.objects[id].is_constant) = (!is_constant, is_constant);
            world.globals.insert(name, id);
            id
        });
        let object = self.world().objects[id].clone();
        if object.size != size
            || object.is_constant != variable.is_none_or(|variable| variable.is_constant)
            || size == 0 && variable.is_some()
        {
            return unknown("the two modules differ in a global");
        }
        if variable.is_some_and(|variable| {
            !variable.is_constant || variable.initialiser.is_none() || global.linkage == Linkage::Weak
        }) {
            return self.start_of(id);
        }
        if variable
            .and_then(|variable| variable.initialiser.as_ref())
            .is_some_and(|contents| is_incomplete(contents, self.layout))
        {
            return unknown("a constant has undefined bytes");
        }
        self.placed(id, |this| this.create(symbol))
    }

    pub(super) fn datum(&mut self, datum: &Datum, bits: u64) -> Step<Value> {
        Ok(match datum {
            Datum::Bits(bits) => bits.clone().into(),
            Datum::Pointer(id, offset) => self.start_of(*id)?.offset(*offset),
            Datum::Undef => Value::undefined(bits),
            Datum::Poison => Value::Poison,
        })
    }

    /// The value that the world has under a key, which is made up if it has none.
    pub(super) fn given(
        &mut self,
        key: u64,
        site: Site,
        ty: &Type,
        promised: &[&Attributes],
        is_alone: bool,
    ) -> Step<Value> {
        fn build(
            this: &mut Machine,
            ty: &Type,
            next: &mut dyn FnMut(&mut Machine, &Type) -> Step<Value>,
        ) -> Step<Value> {
            let Some(count) = ty.members() else {
                return if *ty == Type::Void { Ok(Value::Poison) } else { next(this, ty) };
            };
            (0..count)
                .map(|index| build(this, ty.member(index).unwrap_or(ty), next))
                .collect::<Step<_>>()
                .map(Value::Members)
        }
        let mut lane = 0;
        build(self, ty, &mut |this, ty| {
            let (layout, mut world) = (this.layout, this.world());
            if world.values.get(&key).is_none_or(|known| known.len() <= lane) {
                let datum =
                    world.scalar(site.wrapping_add((lane as u32) << 28), ty, layout, promised, is_alone);
                world.values.entry(key).or_default().push(datum);
            }
            let datum = world.values[&key][lane].clone();
            lane += 1;
            drop(world);
            this.datum(&datum, layout.bits(ty))
        })
    }

    /// Where so many bytes from a pointer lie, as far as they are in its object.
    pub(super) fn span(&self, pointer: &Value, size: u64) -> Option<(Provenance, Range<usize>)> {
        let ((_, provenance), (object, offset)) =
            (self.memory.provenance(pointer)?, self.memory.find(pointer)?);
        let end = offset.saturating_add(size).min(object.bytes.len() as u64);
        (offset < end).then_some((provenance, offset as usize..end as usize))
    }

    /// Fetches the bytes that a read of this type needs.
    pub(super) fn fetch(
        &mut self,
        pointer: &Value,
        ty: &Type,
        site: Site,
        promised: &[&Attributes],
    ) -> Step<()> {
        if let Some(members) = self.offsets(ty)? {
            let mut numbered = members.into_iter().zip(0..);
            return numbered.try_for_each(|((ty, at), lane)| {
                self.fetch(&pointer.offset(at as u64), ty, site.wrapping_add(lane << 28), promised)
            });
        }
        let Some((provenance, range)) = self.span(pointer, self.layout.store_size(ty)) else { return Ok(()) };
        let (size, shadow) =
            (self.memory.objects[provenance.slot as usize].bytes.len(), self.shadow(provenance));
        let (Some(id), epoch @ 1..) = (shadow.id, shadow.epoch) else { return Ok(()) };
        if shadow.stamps.is_empty() {
            shadow.stamps = vec![0; size];
        }
        for at in range.clone() {
            if self.shadow(provenance).stamps[at] == epoch {
                continue;
            }
            if !self.world().bytes.contains_key(&(id, epoch, at as u64)) {
                self.world().invent((id, epoch, range.start as u64), site, ty, self.layout, promised);
            }
            self.fetch_byte(provenance, (id, epoch, at as u64))?;
        }
        Ok(())
    }

    fn fetch_byte(&mut self, provenance: Provenance, (id, epoch, at): (ObjectId, u32, u64)) -> Step<()> {
        let (byte, word, spot) =
            (self.world().bytes[&(id, epoch, at)], self.word, Spot(provenance.slot as usize, at as usize));
        match byte {
            Byte::Bits(bits) => self.fill(spot, 1, bits, u8::MAX),
            Byte::Undef => self.fill(spot, 1, 0, 0),
            Byte::Poison => self.write(spot, &Value::Poison, &Type::Int(8), 1)?,
            Byte::Rest => return self.fetch_byte(provenance, (id, epoch, at - at % word as u64)),
            Byte::Pointer(target, offset) => {
                let (pointer, stamps) =
                    (self.start_of(target)?.offset(offset), &mut self.shadow(provenance).stamps);
                let Some(stamps) = stamps
                    .get_mut(spot.1..spot.1 + word)
                    .filter(|all| all.iter().all(|&stamp| stamp != epoch))
                else {
                    return unknown("a pointer is read in part");
                };
                stamps.fill(epoch);
                self.write(spot, &pointer, &Type::POINTER, word)?;
            }
        }
        self.shadow(provenance).stamps[spot.1] = epoch;
        Ok(())
    }

    /// How many of these bytes, from the first on, need no fetching and are not the last of a string, if it is one.
    fn fetched(&mut self, provenance: Provenance, range: Range<usize>, is_string: bool) -> usize {
        self.shadow(provenance);
        let (slot, open) = (provenance.slot as usize, self.open.as_ref().expect("the run is open"));
        let (object, shadow) =
            (&self.memory.objects[slot], open.shadows[slot].as_ref().expect("it was made"));
        let is_own = shadow.id.is_none() || shadow.epoch == 0;
        let is_there = |&at: &usize| is_own || shadow.stamps.get(at) == Some(&shadow.epoch);
        range.take_while(|at| is_there(at) && !(is_string && object.bytes[*at] == 0)).count()
    }

    /// Fetches up to the first NUL. A string that the world shows no sign of ending is not worth making up.
    pub(super) fn fetch_string(&mut self, pointer: &Value, site: Site) -> Step<()> {
        let Some((provenance, range)) = self.span(pointer, u64::MAX) else { return Ok(()) };
        let (mut at, mut left) = (range.start, MAX_NEW_CHARACTERS + 2 * self.world().length());
        while at < range.end {
            let Some(less) = left.checked_sub(1) else { return unknown("a string is too long") };
            (at, left) = (at + self.fetched(provenance, at..range.end, true), less);
            let byte = pointer.offset((at - range.start) as u64);
            self.fetch(&byte, &Type::Int(8), site, &[])?;
            if self.read_bytes(&byte, 1).is_ok_and(|byte| byte == [0]) {
                break;
            }
            at += 1;
        }
        Ok(())
    }

    /// Fetches bytes of no known type. Some words become pointers, since a copy may be read as anything.
    pub(super) fn fetch_bytes(&mut self, pointer: &Value, size: u64, site: Site) -> Step<()> {
        let Some((provenance, range)) = self.span(pointer, size) else { return Ok(()) };
        let (word, mut at) = (self.word, range.start);
        self.spend(range.len() as u64)?;
        at += self.fetched(provenance, range.clone(), false);
        while at < range.end && self.shadow(provenance).epoch > 0 {
            let own = site.wrapping_add((((at - range.start) / word).min(15) as u32) << 28);
            let style =
                if at % word == 0 && at + word <= range.end { self.world().visit(!own).0.u8(..4) } else { 0 };
            let ty = [Type::Int(8), Type::Int(32), Type::Int(8 * word as u32), Type::POINTER]
                [usize::from(style)]
            .clone();
            self.fetch(&pointer.offset((at - range.start) as u64), &ty, own, &[])?;
            at += self.layout.store_size(&ty) as usize;
        }
        Ok(())
    }

    /// Notes that these bytes are about to be written.
    pub(super) fn overwrite(&mut self, pointer: &Value, size: u64) {
        let Some((provenance, range)) = self.span(pointer, size) else { return };
        self.side().effects += 1;
        let (size, shadow) =
            (self.memory.objects[provenance.slot as usize].bytes.len(), self.shadow(provenance));
        if shadow.epoch > 0 {
            if shadow.stamps.is_empty() {
                shadow.stamps = vec![0; size];
            }
            shadow.stamps[range.clone()].fill(shadow.epoch);
        }
        if shadow.id.is_some() {
            note(&mut shadow.dirty, range.clone());
            note(&mut shadow.written, range);
        }
    }
}

/// Whether a constant has padding, undef or poison, which the machine would fill with zeros.
fn is_incomplete(constant: &crate::Operand, layout: &crate::DataLayout) -> bool {
    match &constant.value {
        crate::Value::Undef | crate::Value::Poison => layout.store_size(&constant.ty) > 0,
        crate::Value::Members(members) => members.iter().any(|member| is_incomplete(member, layout)),
        _ => false,
    }
}
