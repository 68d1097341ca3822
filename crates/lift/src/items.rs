//! Gives each function, global and alias class its number when it is first named, and fills the globals.

use quod_cfg::{AliasClass, AliasClassId, Base, FunctionId, Pointer, Static, StaticId};
use quod_llvm::debug::demangle;
use quod_llvm::{
    self as llvm, GepStep, GlobalKind, Linkage, Metadata, Module, ModuleId, Operand, Operation, Symbol, Value,
};
use quod_math::dashu::integer::UBig;
use rustc_hash::FxHashMap;

use crate::{Lifted, Modelled, Origin, parts};

/// An alias of an alias is rare, and so is a deep tree of alias classes. A cycle of either is invalid.
const MAX_CHAIN: u32 = 64;
/// A global with more bytes before its last zeros counts as external.
const MAX_CONTENTS: u64 = 1 << 28;

/// Which rules of the source language become code.
#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    None,
    Lifetimes,
    All,
}

pub struct Items<'p> {
    pub lifted: Lifted<'p>,
    pub pending_functions: Vec<FunctionId>,
    pub pending_statics: Vec<StaticId>,
    pub checks: Checks,
    /// The external functions that those call.
    pub helpers: FxHashMap<(&'static str, Vec<quod_cfg::Type>), FunctionId>,
    addresses: FxHashMap<Symbol, Pointer>,
    following_aliases: u32,
    classes: FxHashMap<(AliasClassId, &'p str, Option<u64>), AliasClassId>,
    /// Classes with another root say nothing about those of the first.
    class_root: Option<&'p str>,
}

impl<'p> Items<'p> {
    pub fn new(source: &'p llvm::Program) -> Items<'p> {
        let mut program = quod_cfg::Program::default();
        if let Some(unit) = source.units.first() {
            program.pointer_bits = unit.module.layout.bits(&llvm::Type::POINTER) as u32;
            program.big_endian = unit.module.layout.big_endian;
        }
        Items {
            lifted: Lifted {
                program,
                source,
                origins: vec![],
                statics: vec![],
                functions: Default::default(),
            },
            pending_functions: vec![],
            pending_statics: vec![],
            checks: Checks::None,
            helpers: FxHashMap::default(),
            addresses: FxHashMap::default(),
            following_aliases: 0,
            classes: FxHashMap::default(),
            class_root: None,
        }
    }

    pub fn address(&mut self, symbol: Symbol) -> Modelled<Pointer> {
        if let Some(&known) = self.addresses.get(&symbol) {
            return Ok(known);
        }
        let definition = self.lifted.source.resolve(symbol)?;
        let address = if definition == symbol { self.create(symbol)? } else { self.address(definition)? };
        self.addresses.insert(symbol, address);
        Ok(address)
    }

    fn create(&mut self, symbol: Symbol) -> Modelled<Pointer> {
        let Lifted { program, source, origins, statics, functions } = &mut self.lifted;
        let (module, global) = (source.module(symbol.module), source.global(symbol));
        let name = demangle(&global.name);
        let unknown = format!("the address of `{name}` is not known before the program is loaded");
        if global.linkage == Linkage::Optional {
            return Err(unknown);
        }
        if global.kind == GlobalKind::Function {
            let id = FunctionId(origins.len() as u32);
            program.functions.push(Default::default());
            origins.push(Origin { symbol, registers: vec![], promoted: vec![] });
            functions.insert(symbol, id);
            self.pending_functions.push(id);
            return Ok(Pointer { base: Base::Function(id), offset: 0 });
        }
        let variable = module.variable(symbol.global).map_err(|problem| module.describe(&problem))?;
        match (global.kind, &variable.initialiser) {
            (GlobalKind::Alias, Some(target)) if self.following_aliases < MAX_CHAIN => {
                self.following_aliases += 1;
                let address = self.pointer(symbol.module, target);
                self.following_aliases -= 1;
                address?.ok_or(unknown)
            }
            (GlobalKind::Variable, _) => {
                let id = StaticId(statics.len() as u32);
                program.statics.push(Static {
                    name,
                    size: module.layout.stride(&variable.ty),
                    is_constant: variable.is_constant,
                    is_external: true,
                    ..Static::default()
                });
                statics.push(symbol);
                self.pending_statics.push(id);
                Ok(Pointer { base: Base::Static(id), offset: 0 })
            }
            _ => Err(unknown),
        }
    }

    /// `None` unless the operand is an address plus a known offset.
    pub fn pointer(&mut self, module: ModuleId, operand: &Operand) -> Modelled<Option<Pointer>> {
        Ok(match &operand.value {
            Value::Global(global) => Some(self.address(Symbol { module, global: *global })?),
            Value::Bits(address) => Some(Pointer::NULL.plus(*address as i64)),
            Value::Expression(expression) => match &expression.operation {
                Operation::Gep(gep)
                    if let Some(offset) = constant_offset(&gep.steps, &expression.operands[1..]) =>
                {
                    self.pointer(module, &expression.operands[0])?.map(|base| base.plus(offset))
                }
                Operation::Cast(llvm::PointerCast::FromInteger) => {
                    expression.operands[0].literal().map(|address| Pointer::NULL.plus(address as i64))
                }
                Operation::Compute(llvm::op::Op::Bitcast) => self.pointer(module, &expression.operands[0])?,
                _ => None,
            },
            _ => None,
        })
    }

    /// A global whose contents cannot be worked out stays external.
    pub fn initialise(&mut self, id: StaticId) {
        let symbol = self.lifted.statics[id.index()];
        let variable = self.lifted.source.module(symbol.module).variable(symbol.global).ok();
        let mut object = Static { is_external: false, ..self.lifted.program[id].clone() };
        if let Some(initialiser) = variable.and_then(|variable| variable.initialiser.as_ref())
            && self.fill(&mut object, 0, symbol.module, initialiser).is_some()
        {
            self.lifted.program[id] = object;
        }
    }

    /// Padding and `undef` stay zero, as they do in a loaded program.
    fn fill(&mut self, object: &mut Static, at: u64, module: ModuleId, operand: &Operand) -> Option<()> {
        let layout = &self.lifted.source.module(module).layout;
        let size = layout.store_size(&operand.ty);
        let number = |bits: &UBig| {
            let mut bytes = bits.to_le_bytes().into_vec();
            bytes.resize(size as usize, 0);
            if layout.big_endian { bytes.into_iter().rev().collect() } else { bytes }
        };
        let bytes = match &operand.value {
            Value::Zero | Value::Undef | Value::Poison | Value::Bits(0) => return Some(()),
            Value::Bytes(bytes) => bytes.to_vec(),
            Value::Bits(bits) => number(&UBig::from(*bits)),
            Value::Wide(bits) => number(bits),
            Value::Members(all) => {
                return all.iter().zip(0..).try_for_each(|(member, index)| {
                    self.fill(object, at + parts::member_offset(layout, &operand.ty, index)?, module, member)
                });
            }
            _ if operand.ty == llvm::Type::POINTER => {
                object.pointers.push((at, self.pointer(module, operand).ok()??));
                return Some(());
            }
            _ => return None,
        };
        (at <= MAX_CONTENTS).then(|| {
            object.bytes.resize(at as usize, 0);
            object.bytes.extend(bytes);
        })
    }

    /// That of a `!tbaa` tag: its type, and below that the member of the innermost structure on its path.
    pub fn alias_class(&mut self, module: &'p Module, tag: &'p Metadata) -> Option<AliasClassId> {
        let parent = |node: &&'p llvm::Node| module.node(node.operands().nth(1)?);
        let name = |node: &'p llvm::Node| match node.operands().next() {
            Some(Metadata::String(name)) => Some(&**name),
            _ => None,
        };
        let chain = std::iter::successors(parent(&module.node(tag)?), parent).take(MAX_CHAIN as usize);
        let mut names = chain.map(name).collect::<Option<Vec<_>>>()?;
        let root = names.pop().filter(|root| root.starts_with("Simple C"))?;
        let classes = &mut self.lifted.program.alias_classes;
        let mut below = |parent, name: &'p str, offset: Option<u64>| match name {
            "omnipotent char" => parent,
            _ => *self.classes.entry((parent, name, offset)).or_insert_with(|| {
                let name = offset.map_or(name.into(), |offset| format!("{name}+{offset}"));
                classes.push(AliasClass { name, parent });
                AliasClassId(classes.len() as u32 - 1)
            }),
        };
        (*self.class_root.get_or_insert(root) == root).then_some(())?;
        let class = names.into_iter().rev().fold(AliasClassId(0), |parent, name| below(parent, name, None));
        let member = innermost_member(module, module.node(tag)?).filter(|_| class.0 > 0);
        Some(
            member
                .and_then(|(owner, offset)| Some(below(class, name(owner)?, Some(offset))))
                .unwrap_or(class),
        )
    }
}

/// The structure whose member a tag is about, and the member's offset there.
fn innermost_member<'m>(module: &'m Module, tag: &'m llvm::Node) -> Option<(&'m llvm::Node, u64)> {
    let integer = |it: &Metadata| if let Metadata::Value(number) = it { number.literal() } else { None };
    let [base, accessed, offset, ..] = tag.operands().collect::<Vec<_>>()[..] else { return None };
    let (mut owner, accessed, mut offset) = (module.node(base)?, module.node(accessed)?, integer(offset)?);
    for _ in
        (0..MAX_CHAIN).take_while(|_| module.node(base).is_some_and(|base| !std::ptr::eq(base, accessed)))
    {
        let operands: Vec<_> = owner.operands().skip(1).collect();
        let mut members = operands.chunks_exact(2).filter_map(|it| module.node(it[0]).zip(integer(it[1])));
        let (member, start) = members.rfind(|member| member.1 <= offset)?;
        if std::ptr::eq(member, accessed) {
            return (start == offset).then_some((owner, offset));
        }
        (owner, offset) = (member, offset - start);
    }
    None
}

/// What one index adds, if it is known.
pub fn step_offset(step: GepStep, index: &Operand) -> Option<i64> {
    match (step, &index.ty) {
        (GepStep::Field(offset), _) => Some(offset as i64),
        (GepStep::Stride(stride), &llvm::Type::Int(width @ ..=64)) => {
            Some(((index.literal()? << (64 - width)) as i64 >> (64 - width)).wrapping_mul(stride as i64))
        }
        _ => None,
    }
}

/// What all the indices add, if it is known and does not overflow.
pub fn constant_offset(steps: &[GepStep], indices: &[Operand]) -> Option<i64> {
    steps.iter().zip(indices).try_fold(0i64, |sum, (&step, index)| sum.checked_add(step_offset(step, index)?))
}
