//! Constants, and the objects of globals. Each is made when the run first takes its address.

use dashu::integer::UBig;

use super::access::members;
use super::memory::{Origin, Spot};
use super::{Machine, Step, Value, unknown};
use crate::debug::demangle;
use crate::{GlobalKind, Linkage, ModuleId, Operand, Operation, Role, Symbol, Type};

/// An alias of an alias is rare, and a cycle of them is invalid.
const MAX_ALIASES: u32 = 64;

impl<'p> Machine<'p> {
    /// The value of an operand of the running function.
    #[inline(always)]
    pub(super) fn operand(&mut self, operand: &'p Operand) -> Step<Value> {
        match operand.value {
            crate::Value::Local(local) => Ok(self.registers[self.frame.base + local.index()].clone()),
            crate::Value::Bits(bits) => Ok(Value::Bits(bits)),
            _ => self.constant_and_its_objects(self.frame.module, operand),
        }
    }

    pub(super) fn constant_and_its_objects(&mut self, module: ModuleId, operand: &'p Operand) -> Step<Value> {
        let value = self.constant(module, operand)?;
        self.initialise_globals().map(|()| value)
    }

    /// One initialiser leads to the next without end in a static list, so this is no recursion.
    fn initialise_globals(&mut self) -> Step<()> {
        while let Some((spot, module, initialiser)) = self.uninitialised.pop() {
            self.initialise(spot, module, initialiser)?;
        }
        Ok(())
    }

    /// The objects of the globals that it names may still wait for their contents.
    fn constant(&mut self, module: ModuleId, operand: &'p Operand) -> Step<Value> {
        use crate::Value as Constant;
        let ty = &operand.ty;
        Ok(match &operand.value {
            Constant::Local(_) | Constant::Metadata(_) => Value::Poison,
            Constant::Bits(bits) => Value::Bits(*bits),
            Constant::Wide(bits) => UBig::clone(bits).into(),
            Constant::Global(global) => self.address(Symbol { module, global: *global })?,
            Constant::Zero => self.uniform(ty, &|_| Value::Bits(0))?,
            Constant::Undef => self.uniform(ty, &Value::undefined)?,
            Constant::Poison => self.uniform(ty, &|_| Value::Poison)?,
            Constant::Bytes(bytes) => {
                Value::Members(bytes.iter().map(|&byte| Value::Bits(byte.into())).collect())
            }
            Constant::Members(all) => {
                Value::Members(all.iter().map(|one| self.constant(module, one)).collect::<Step<_>>()?)
            }
            Constant::Splat(lane) => Value::Members(vec![self.constant(module, lane)?; members(ty)?].into()),
            Constant::BlockAddress(place) => self.label(Symbol { module, global: place.0 }, &place.1)?,
            Constant::Expression(expression) => {
                let values: Vec<_> =
                    expression.operands.iter().map(|one| self.constant(module, one)).collect::<Step<_>>()?;
                match &expression.operation {
                    Operation::Compute(op) => {
                        self.compute(op, expression.flags, &values, &expression.operands, ty)?
                    }
                    Operation::Cast(cast) => self.cast(*cast, &values[0], &expression.operands[0].ty, ty)?,
                    Operation::Gep(gep) => self.lanewise_gep(gep, &values, expression),
                    _ => unreachable!("no other instruction is read as a constant"),
                }
            }
        })
    }

    /// A value whose every scalar comes from its width.
    pub(super) fn uniform(&self, ty: &Type, scalar: &dyn Fn(u64) -> Value) -> Step<Value> {
        Ok(match ty {
            Type::Struct(all) => Value::Members(
                all.fields.iter().map(|one| self.uniform(&one.0, scalar)).collect::<Step<_>>()?,
            ),
            Type::Vector(all) | Type::Array(all) => {
                Value::Members(vec![self.uniform(&all.element, scalar)?; members(ty)?].into())
            }
            _ => scalar(self.layout.bits(ty)),
        })
    }

    /// The object starts as zeros, which padding and `undef` keep, as they do in a loaded program.
    fn initialise(&mut self, spot: Spot, module: ModuleId, operand: &'p Operand) -> Step<()> {
        let Spot(slot, at) = spot;
        match &operand.value {
            crate::Value::Zero | crate::Value::Undef | crate::Value::Poison => {}
            crate::Value::Bytes(bytes) => {
                self.memory.objects[slot].bytes[at..][..bytes.len()].copy_from_slice(bytes)
            }
            crate::Value::Members(all) if operand.ty.is_aggregate() => {
                for (index, member) in all.iter().enumerate() {
                    let offset = match &operand.ty {
                        Type::Struct(structure) => structure.fields[index].1,
                        _ => index as u64 * self.layout.stride(&member.ty),
                    };
                    self.initialise(Spot(slot, at + offset as usize), module, member)?;
                }
            }
            _ => {
                let value = self.constant(module, operand)?;
                self.write(spot, &value, &operand.ty, self.layout.store_size(&operand.ty) as usize)?;
            }
        }
        Ok(())
    }

    /// The address of a global, whose contents are then ready.
    pub fn address_of(&mut self, symbol: Symbol) -> Step<Value> {
        let address = self.address(symbol)?;
        self.initialise_globals().map(|()| address)
    }

    fn address(&mut self, symbol: Symbol) -> Step<Value> {
        if let Some(known) = &self.addresses[symbol.module][symbol.global] {
            return Ok(known.clone());
        }
        let definition = self.program.resolve(symbol).or_else(unknown)?;
        let address = match definition == symbol {
            true if self.open.is_some() => self.open_global(symbol)?,
            true => self.create(symbol)?,
            false => self.address(definition)?,
        };
        self.addresses[symbol.module][symbol.global] = Some(address.clone());
        Ok(address)
    }

    pub(super) fn create(&mut self, symbol: Symbol) -> Step<Value> {
        let (module, global) = (self.program.module(symbol.module), self.program.global(symbol));
        let name = &*global.name;
        if global.linkage == Linkage::Optional && super::library::find(name).is_none() {
            return Ok(Value::Bits(0));
        }
        if global.kind == GlobalKind::Function {
            return self.memory.allocate(0, 1, Origin::Function(symbol));
        }
        let variable =
            module.variable(symbol.global).or_else(|problem| unknown(module.describe(&problem)))?;
        match (global.kind, &variable.initialiser) {
            (GlobalKind::Alias, Some(target)) if self.following_aliases < MAX_ALIASES => {
                self.following_aliases += 1;
                let address = self.constant(symbol.module, target);
                self.following_aliases -= 1;
                address
            }
            (GlobalKind::Variable, Some(initialiser)) => {
                let alignment = variable.alignment.unwrap_or_else(|| self.layout.alignment(&variable.ty));
                let size = self.layout.stride(&variable.ty);
                let address = self.memory.allocate(size, alignment, Origin::Global(name))?;
                self.mark_if_array(&address, &variable.ty);
                let spot = self.memory.locate(&address, size, 1, true)?;
                let object = &mut self.memory.objects[spot.0];
                object.defined.fill(u8::MAX);
                object.is_writable = !variable.is_constant;
                self.uninitialised.push((spot, symbol.module, initialiser));
                Ok(address)
            }
            (GlobalKind::Variable, None) => self.external_variable(name),
            _ => unknown(format!(
                "the address of `{}` is not known before the program is loaded",
                demangle(name)
            )),
        }
    }

    fn label(&mut self, function: Symbol, label: &str) -> Step<Value> {
        let module = self.program.module(function.module);
        let body = module.body(function.global).or_else(|problem| unknown(module.describe(&problem)))?;
        let Some(block) = body.blocks.position(|block| *block.label == *label) else {
            return unknown(format!("`blockaddress` names `%{label}`, which is not defined"));
        };
        if !self.labels.contains_key(&(function, block)) {
            let address = self.memory.allocate(0, 1, Origin::Label(function, block))?;
            self.labels.insert((function, block), address);
        }
        Ok(self.labels[&(function, block)].clone())
    }

    /// Runs what a loader runs before `main`: C's constructors, and the initialisers of C++'s globals.
    pub(super) fn run_constructors(&mut self) -> Step<()> {
        self.hooks("llvm.global_ctors")?.iter().try_for_each(|function| self.call(function, &[]).map(drop))
    }

    /// Runs what a loader runs after the handlers of `exit`.
    pub(super) fn run_destructors(&mut self) -> Step<()> {
        self.hooks("llvm.global_dtors")?
            .iter()
            .rev()
            .try_for_each(|function| self.call(function, &[]).map(drop))
    }

    /// The functions of a list for the loader, by rising priority.
    fn hooks(&mut self, list: &str) -> Step<Vec<Value>> {
        let mut hooks = vec![];
        for (id, unit) in self.program.units.iter_enumerated().filter(|unit| unit.1.role != Role::Library) {
            if unit.module.fills_loader_section() {
                return unknown(
                    "a function that is put in a section for the loader to call is not supported",
                );
            }
            let Some(list) = unit.module.find(list) else { continue };
            let list =
                unit.module.variable(list).or_else(|problem| unknown(unit.module.describe(&problem)))?;
            if let Some(initialiser) = &list.initialiser
                && let Value::Members(rows) = self.constant_and_its_objects(id, initialiser)?
            {
                hooks.extend(rows.iter().map(|row| (row.member(0).small(), row.member(1).clone())));
            }
        }
        hooks.sort_by_key(|(priority, _)| *priority);
        Ok(hooks.into_iter().map(|(_, function)| function).collect())
    }
}
