//! The objects of globals. Those of one name in the two modules are one object, unless they are constants that differ.

use quod_llvm::{GlobalId, GlobalKind, Linkage, Module, Operand, Type, Value as Constant, Variable};
use quod_smt::bits::Terms;

use super::graph::{SOURCE, TARGET};
use super::memory::{BLANK, Content, MemoryId, Place};
use super::objects::{Class, LOCAL, Object};
use super::same::Comparison;
use super::validator::{Mode, Step, Validator};
use super::value::Scalar;

/// A constant with more scalars than this is taken to hold anything.
const MAX_CONTENTS: u64 = 4096;

/// Its initialiser, if it is a constant that no other definition can replace.
pub fn fixed_contents(module: &Module, id: GlobalId) -> Option<&Operand> {
    let is_final =
        matches!(module.globals[id].linkage, Linkage::Internal | Linkage::External | Linkage::Equivalent);
    let variable = module.variable(id).ok().filter(|_| module.globals[id].kind == GlobalKind::Variable)?;
    variable.initialiser.as_ref().filter(|_| variable.is_constant && is_final)
}

pub fn alignment_of(module: &Module, id: GlobalId, variable: &Variable) -> u64 {
    // LLVM aligns a large definition to 16 bytes, unless it says otherwise.
    let (global, layout) = (&module.globals[id], &module.layout);
    let is_large = global.is_defined
        && matches!(global.linkage, Linkage::Internal | Linkage::External)
        && layout.store_size(&variable.ty) > 16;
    variable.alignment.unwrap_or_else(|| layout.alignment(&variable.ty).max(if is_large { 16 } else { 1 }))
}

fn weight(operand: &Operand) -> u64 {
    match &operand.value {
        Constant::Bytes(bytes) => bytes.len() as u64,
        Constant::Members(members) => members.iter().map(weight).sum(),
        Constant::Splat(_) => operand.ty.lanes().unwrap_or(1),
        _ => 1,
    }
}

impl<'a> Validator<'a> {
    pub fn new_object(&mut self, object: Object) -> Step<u32> {
        let id = self.graph.objects.len() as u32 + 1;
        self.graph.objects.insert(id, object);
        if id < LOCAL { Ok(id) } else { self.refuse("a function with this many objects") }
    }

    /// A pointer to the start of an object.
    pub fn pointer_to(&mut self, id: u32, bits: u32) -> Scalar {
        let object = self.graph.object_term(id);
        let address = self.graph.base(object, bits);
        Scalar { object, ..self.graph.fixed(address) }
    }

    pub fn global(&mut self, id: GlobalId, ty: &Type) -> Step<Scalar> {
        let (side, module) = (self.side, self.function().module);
        if let Some(&known) = self.globals.get(&(side, id)) {
            return Ok(known);
        }
        let (global, other) = (&module.globals[id], &self.functions[1 - side]);
        let mut ids = [None; 2];
        (ids[side], ids[1 - side]) = (
            Some(id),
            if id == self.function().id { Some(other.id) } else { other.module.find(&global.name) },
        );
        if let [Some(old), Some(new)] = ids
            && !Comparison::new(self.functions).are_same_global(old, new)
        {
            ids[1 - side] = None;
        }
        let variable = (global.kind != GlobalKind::Function).then(|| module.variable(id)).transpose()?;
        let pointer = match (global.kind, variable) {
            (GlobalKind::Alias | GlobalKind::IndirectFunction, _) => self.opaque_pointer(ty),
            _ if global.linkage == Linkage::Optional => self.opaque_pointer(ty),
            _ => {
                let object = self.new_object(self.describe(ids, variable))?;
                self.symbols.insert(object, ids);
                self.pointer_to(object, self.bits(ty))
            }
        };
        self.globals
            .extend([SOURCE, TARGET].into_iter().filter_map(|side| Some(((side, ids[side]?), pointer))));
        if let Some((variable, object)) = variable.zip(self.graph.object_id(pointer.object))
            && global.is_defined
        {
            let is_final = global.linkage != Linkage::Weak;
            let size = is_final.then(|| self.graph.size(module.layout.stride(&variable.ty)));
            self.graph.objects.entry(object).and_modify(|known| known.size = size);
        }
        Ok(pointer)
    }

    fn opaque_pointer(&mut self, ty: &Type) -> Scalar {
        let object = self.graph.unknown_object(&Default::default());
        self.graph.unknown(self.bits(ty), object, false, false)
    }

    fn describe(&self, ids: [Option<GlobalId>; 2], variable: Option<&Variable>) -> Object {
        let layout = &self.function().module.layout;
        // A pass may align a definition more, and the source's may lie there too.
        let alignment = |side: usize| {
            let (module, id) = (self.functions[side].module, ids[side]?);
            let variable = module
                .variable(id)
                .ok()
                .filter(|_| side == SOURCE || ids[SOURCE].is_none() || module.globals[id].is_defined)?;
            Some(alignment_of(module, id, variable))
        };
        let is_constant = variable.is_none_or(|variable| variable.is_constant);
        Object {
            class: if is_constant { Class::Constant(None) } else { Class::Global },
            size: None,
            least: variable.map_or(0, |variable| layout.store_size(&variable.ty)),
            alignment: alignment(SOURCE).max(alignment(TARGET)).unwrap_or(1),
            // Constants whose addresses do not matter may be merged.
            may_overlap: is_constant,
        }
    }

    /// Makes the contents of each constant that a pointer may point to known.
    pub fn load_constants(&mut self, pointer: Scalar) -> Step<()> {
        for object in self.graph.origins(pointer.object).known.clone() {
            let Some(ids) = self
                .symbols
                .get(&object)
                .filter(|_| self.graph.objects[&object].class == Class::Constant(None))
            else {
                continue;
            };
            let side = if ids[SOURCE].is_some() { SOURCE } else { TARGET };
            let contents = ids[side].and_then(|id| fixed_contents(self.functions[side].module, id));
            let Some(contents) = contents.filter(|contents| weight(contents) <= MAX_CONTENTS) else {
                continue;
            };
            let saved =
                (std::mem::replace(&mut self.side, side), std::mem::replace(&mut self.mode, Mode::Probe));
            let (start, size) = (self.pointer_to(object, self.graph.word), self.graph.size(0));
            let place = self.graph.place(start.object, start.bits, size, 0);
            let memory = self.initialise(BLANK, place, contents);
            (self.side, self.mode) = saved;
            let class = Class::Constant(Some(memory?));
            self.graph.objects.entry(object).and_modify(|known| known.class = class);
        }
        Ok(())
    }

    fn initialise(&mut self, mut memory: MemoryId, start: Place, operand: &'a Operand) -> Step<MemoryId> {
        let layout = &self.function().module.layout;
        let byte = match (&operand.value, &operand.ty) {
            (Constant::Zero, _) => self.graph.constant(0, 8),
            (Constant::Poison, _) => Scalar { poison: Terms::TRUE, ..self.graph.constant(0, 8) },
            (Constant::Undef, _) => return Ok(memory),
            (Constant::Bytes(bytes), _) => {
                for (offset, &byte) in (0..).zip(bytes) {
                    let (place, byte) = (self.graph.part(start, offset, 1), self.graph.constant(byte, 8));
                    memory = self.graph.write(memory, place, Content::Value(byte));
                }
                return Ok(memory);
            }
            (Constant::Members(members), ty) if ty.is_aggregate() => {
                for (index, member) in members.iter().enumerate() {
                    let offset = if let Type::Struct(all) = ty {
                        all.fields[index].1
                    } else {
                        index as u64 * layout.stride(&member.ty)
                    };
                    let place = self.graph.part(start, offset, 0);
                    memory = self.initialise(memory, place, member)?;
                }
                return Ok(memory);
            }
            _ => {
                let value = self.operand(operand)?;
                let pieces = self.pieces(start, &value, &operand.ty);
                return Ok(pieces
                    .into_iter()
                    .fold(memory, |memory, (place, content)| self.graph.write(memory, place, content)));
            }
        };
        let place = self.graph.part(start, 0, layout.store_size(&operand.ty));
        Ok(self.graph.write(memory, place, Content::Fill(byte)))
    }
}
