//! One function: its slots, its blocks, and the copies that take the place of each `phi`.

use std::collections::BTreeMap;

use quod_cfg::{
    BlockId, Builder, Constant, FailureKind, Function, IntType, Operand, Operation, Overflow, Results,
    SlotId, Type,
};
use quod_llvm::debug::demangle;
use quod_llvm::{
    self as llvm, Argument, Attributes, Body, Header, Instruction, LocalId, Metadata, Module, Role, Symbol,
};
use quod_math::Integer;
use quod_report::Diagnostic;
use rustc_hash::FxHashMap;

use crate::items::Items;
use crate::promote::Promotion;
use crate::rules::Rules;
use crate::scopes::Scopes;
use crate::{Modelled, Origin, parts};

pub struct Lifter<'i, 'p> {
    pub items: &'i mut Items<'p>,
    pub symbol: Symbol,
    pub module: &'p Module,
    pub header: &'p Header,
    pub body: &'p Body,
    pub builder: Builder,
    pub promotion: Promotion,
    /// By `alloca` and offset.
    pub promoted: BTreeMap<(LocalId, u64), SlotId>,
    pub scopes: Scopes,
    pub rules: Rules<'p>,
    /// What an overflow does in the instruction at hand, if the IR rules it out.
    pub undefined: Overflow,
    registers: Vec<Option<Results>>,
    /// By block of the IR: its place in reverse postorder, and its first block here.
    blocks: FxHashMap<llvm::BlockId, (usize, BlockId)>,
    current: llvm::BlockId,
}

pub fn lift(
    items: &mut Items,
    symbol: Symbol,
    is_left_out: &dyn Fn(Symbol, &str) -> bool,
) -> (Function, Origin) {
    let global = items.lifted.source.global(symbol);
    let blank = Function { name: demangle(&global.name), span: global.span, ..Function::default() };
    let origin = Origin { symbol, registers: vec![], promoted: vec![] };
    let module = items.lifted.source.module(symbol.module);
    let is_left_out = is_left_out(symbol, &blank.name);
    let mut builder = Builder::new(blank);
    let body = declare(&mut builder, module, symbol).and_then(|(header, registers)| {
        if !global.is_defined || is_left_out {
            return Ok(None);
        }
        if let Some(name) = header.unusual_attribute() {
            return Err(format!("the attribute `{name}` is not supported"));
        }
        let body = module.body(symbol.global).map_err(|problem| module.describe(&problem))?;
        Ok(Some((header, body, registers)))
    });
    match body {
        Ok(Some((header, body, registers))) => {
            let order = body.reverse_postorder();
            let blocks =
                order.iter().enumerate().map(|(rank, &block)| (block, (rank, builder.block()))).collect();
            let promotion = Promotion::of(module, body, &order);
            let (promoted, undefined, current) = (BTreeMap::new(), Overflow::Poison, order[0]);
            #[rustfmt::skip]
            let lifter = Lifter {
                items, symbol, module, header, body, builder, promotion, promoted, undefined, registers, blocks, current,
                scopes: Scopes::default(), rules: Rules::default(),
            };
            return lifter.finish(&order);
        }
        Ok(None) => {
            let (params, results) = (builder.function.params as u32, builder.function.results.clone());
            let results = builder.slots("result", results);
            builder.emit(results, Operation::External, (0..params).map(|param| SlotId(param).into()));
            builder.emit(None, Operation::Return, results.iter().map(Operand::from));
            builder.function.is_external = true;
        }
        Err(why) => _ = builder.act(Operation::Unsupported(Diagnostic::general(why).into())),
    }
    (builder.finish(), origin)
}

/// Gives the function its parameters and the types of its results.
fn declare<'p>(
    builder: &mut Builder,
    module: &'p Module,
    symbol: Symbol,
) -> Modelled<(&'p Header, Vec<Option<Results>>)> {
    let header = module.header(symbol.global).map_err(|problem| module.describe(&problem))?;
    let mut registers = vec![];
    for (parameter, ty) in header.parameters.iter().zip(&header.signature.parameters) {
        let slots =
            builder.slots(parameter.name.as_deref().unwrap_or_default(), parts::types(&module.layout, ty)?);
        add_promises(builder, slots, &parameter.attributes);
        slots.iter().for_each(|slot| builder.function[slot].is_noalias = parameter.attributes.has("noalias"));
        registers.push(Some(slots));
    }
    builder.function.params = builder.function.slots.len();
    builder.function.results = parts::types(&module.layout, &header.signature.result)?;
    Ok((header, registers))
}

fn add_promises(builder: &mut Builder, slots: Results, attributes: &Attributes) {
    slots.iter().for_each(|slot| builder.function[slot].is_nonnull = attributes.has("nonnull"));
    if let Some(Argument::Range(range)) = attributes.get("range").map(|found| &found.argument) {
        add_range(builder, slots, range.1.clone().into(), range.2.clone().into());
    }
}

/// One that holds both the greatest and the least signed number is dropped.
fn add_range(builder: &mut Builder, slots: Results, first: Integer, end: Integer) {
    for slot in slots.iter() {
        if let Type::Int(int) = builder.function[slot].ty {
            let range = (int.wrap(first.clone()), int.wrap(&end - 1));
            builder.function[slot].range = (range.0 <= range.1).then(|| range.into());
        }
    }
}

impl<'p> Lifter<'_, 'p> {
    fn finish(mut self, order: &[llvm::BlockId]) -> (Function, Origin) {
        self.add_slots();
        self.copy_arguments_by_value();
        self.plan_rules();
        self.builder.act(Operation::Jump(self.blocks[&order[0]].1));
        order.iter().for_each(|&block| self.block(block));
        let promoted =
            self.promoted.iter().map(|(&(variable, offset), &slot)| (variable, offset, slot)).collect();
        (self.builder.finish(), Origin { symbol: self.symbol, registers: self.registers, promoted })
    }

    fn add_slots(&mut self) {
        for (id, local) in self.body.locals.iter_enumerated().skip(self.registers.len()) {
            let types = parts::types(&self.module.layout, &local.ty).ok();
            let types = types.filter(|_| !self.promotion.addresses.contains_key(&id));
            let slots = types.map(|types| self.builder.slots(&local.name, types));
            self.registers.push(slots);
            if let (Some(slots), Some(definition)) = (slots, local.definition) {
                self.add_promises(slots, &self.body.instructions[definition]);
            }
        }
        for (&variable, parts) in &self.promotion.variables {
            for (&offset, part) in parts {
                let name = &self.body.locals[variable].name;
                let name = if parts.len() == 1 { name.to_string() } else { format!("{name}.{offset}") };
                self.promoted.insert((variable, offset), self.builder.slot(&name, part.ty));
            }
        }
    }

    fn add_promises(&mut self, slots: Results, definition: &'p Instruction) {
        if let llvm::Operation::Call(call) = &definition.operation {
            add_promises(&mut self.builder, slots, &call.result);
        }
        if self.is_distance(slots, definition) {
            self.builder.function[slots.start].is_distance = true;
        }
        for attachment in &definition.attachments {
            let bound = |bound: &Metadata| match bound {
                Metadata::Value(operand) => crate::constants::bits(&operand.value),
                _ => None,
            };
            match &*attachment.kind {
                "nonnull" => slots.iter().for_each(|slot| self.builder.function[slot].is_nonnull = true),
                "range"
                    if let Some(node) = self.module.node(&attachment.node)
                        && let [(_, first), (_, end)] = &node.fields[..]
                        && let Some((first, end)) = bound(first).zip(bound(end)) =>
                {
                    add_range(&mut self.builder, slots, first, end);
                }
                _ => {}
            }
        }
    }

    /// Only its name tells clang's difference of pointers from one of integers that were pointers.
    fn is_distance(&self, slots: Results, definition: &Instruction) -> bool {
        matches!(definition.operation, llvm::Operation::Compute(llvm::op::Op::Binary(llvm::op::Binary::Sub)))
            && self.builder.function[slots.start].name.starts_with("sub.ptr.sub")
    }

    fn copy_arguments_by_value(&mut self) {
        for (parameter, slots) in self.header.parameters.iter().zip(self.registers.clone()) {
            let (attributes, layout) = (&parameter.attributes, &self.module.layout);
            let Some((ty, slot)) = attributes.ty("byval").zip(slots.and_then(Results::first)) else {
                continue;
            };
            let (copy, size) = (self.builder.slot("", Type::Pointer), self.number(layout.stride(ty)));
            self.builder.emit(copy, Operation::Local, [size]);
            self.builder.emit(
                None,
                Operation::CopyBytes { may_overlap: false },
                [copy.into(), slot.into(), size],
            );
            self.builder.emit(slot, Operation::Copy, [copy.into()]);
        }
    }

    pub fn number(&mut self, number: impl Into<Integer>) -> Operand {
        self.builder.constant(Constant::int(IntType::I64, number))
    }

    pub fn register(&self, local: LocalId) -> Modelled<Results> {
        let refusal = || format!("a value of type `{}` is not supported", self.body.locals[local].ty);
        self.registers[local.index()].ok_or_else(refusal)
    }

    fn block(&mut self, block: llvm::BlockId) {
        self.current = block;
        self.builder.switch_to(self.blocks[&block].1);
        let code = self.body.code(block);
        let is_source = self.items.lifted.source.units[self.symbol.module].role == Role::Source;
        // A compiler may compute what overflows, and then discard it with a `select` of the same expression.
        let expression = |instruction: &Instruction| match instruction.location {
            Metadata::Reference(node) => Some(node),
            _ => None,
        };
        let is_select =
            |it: &Instruction| matches!(it.operation, llvm::Operation::Compute(llvm::op::Op::Select));
        let selects = code.iter().enumerate().filter(|(_, instruction)| is_select(instruction));
        let last_selects: FxHashMap<_, _> =
            selects.filter_map(|(at, it)| Some((expression(it)?, at))).collect();
        for (at, instruction) in code.iter().enumerate() {
            let may_be_discarded =
                expression(instruction).and_then(|node| last_selects.get(&node)) > Some(&at);
            self.undefined = if is_source && !may_be_discarded { Overflow::Fail } else { Overflow::Poison };
            self.builder.span = instruction.span;
            if let Err(why) = self.by_rules(instruction) {
                return self.refuse(why);
            }
        }
    }

    fn refuse(&mut self, why: String) {
        self.builder.act(Operation::Unsupported(Diagnostic::general(why).into()));
    }

    pub fn instruction(&mut self, instruction: &'p Instruction) -> Modelled<()> {
        use llvm::Operation::*;
        let results = match instruction.result {
            Some(address) if self.promotion.addresses.contains_key(&address) => {
                self.forget(address);
                return Ok(());
            }
            Some(local) => self.register(local)?,
            None => self.builder.slots("", parts::types(&self.module.layout, &instruction.ty)?),
        };
        self.follow_scopes(instruction, results.first());
        let operands = &instruction.operands;
        match &instruction.operation {
            Compute(_) | Cast(_) | Gep(_) => self.expression(results, instruction)?,
            Alloca { .. } | Load(_) | Store(_) | Update(..) | CompareExchange(_) => {
                self.access(results, instruction)?
            }
            // Every access is sequentially consistent.
            Phi(_) | Fence(_) => {}
            Call(call) => {
                self.call(results, call, instruction)?;
                self.use_result(call, instruction);
                if let Some(both) = call.continuations {
                    self.terminate(Operation::Landing(Default::default()), &both, vec![]);
                }
            }
            VaArg => return Err("`va_arg` is not supported".into()),
            LandingPad { .. } => self.opaque(results, "an exception"),
            Return => {
                let values = self.all_values(operands)?;
                self.builder.emit(None, Operation::Return, values);
            }
            Jump(next) => self.cross(*next),
            Branch(both) => {
                let condition = self.all_values(operands)?;
                self.terminate(Operation::Branch(Default::default()), both, condition);
            }
            Switch(all) => {
                let values = self.all_values(operands)?;
                self.terminate(Operation::Switch(vec![BlockId(0); all.len()]), all, values);
            }
            IndirectBranch(all) if !all.is_empty() => {
                let choice = self.builder.slot("", Type::bits(64));
                self.opaque(choice.into(), "a computed `goto`");
                let values =
                    [choice.into()].into_iter().chain((1..all.len()).map(|at| self.number(at))).collect();
                self.terminate(Operation::Switch(vec![BlockId(0); all.len()]), all, values);
            }
            Resume => _ = self.builder.act(Operation::Unwind),
            Unreachable | IndirectBranch(_) => {
                _ = self.builder.act(Operation::Fail(FailureKind::BrokenPromise))
            }
        }
        Ok(())
    }

    pub fn opaque(&mut self, results: Results, what: impl Into<String>) {
        self.builder.emit(results, Operation::Opaque(what.into()), []);
    }

    /// Leaves a promoted variable without a value.
    pub fn forget(&mut self, variable: LocalId) {
        for (_, &slot) in self.promoted.range((variable, 0)..=(variable, u64::MAX)) {
            let undefined = self.builder.constant(Constant::Undefined(self.builder.function[slot].ty));
            self.builder.emit(slot, Operation::Copy, [undefined]);
        }
    }

    /// Ends the block. An edge with anything to do gets a block of its own.
    fn terminate(&mut self, mut terminator: Operation, targets: &[llvm::BlockId], operands: Vec<Operand>) {
        let mut edges = BTreeMap::new();
        for (successor, &target) in terminator.successors_mut().into_iter().flatten().zip(targets) {
            let has_phi = matches!(self.body.code(target)[0].operation, llvm::Operation::Phi(_));
            *successor = match has_phi || self.goes_back(target) {
                true => *edges.entry(target).or_insert_with(|| self.builder.block()),
                false => self.blocks[&target].1,
            };
        }
        self.builder.emit(None, terminator, operands);
        for (target, edge) in edges {
            self.builder.switch_to(edge);
            self.cross(target);
        }
    }

    /// Whether the block at hand lies between the ends of a jump back.
    pub fn is_in_loop(&self) -> bool {
        let here = self.blocks[&self.current].0;
        let mut later = self.blocks.iter().filter(|(_, (rank, _))| *rank >= here);
        later.any(|(&block, _)| {
            let targets = self.body.code(block).last().and_then(|last| last.operation.successors());
            targets.into_iter().flatten().any(|target| self.blocks[target].0 <= here)
        })
    }

    fn goes_back(&self, target: llvm::BlockId) -> bool {
        self.blocks[&target].0 <= self.blocks[&self.current].0
    }

    /// Does what the edge to `target` does, and jumps.
    fn cross(&mut self, target: llvm::BlockId) {
        let mut copies = match self.phi_copies(target) {
            Ok(copies) => copies,
            Err(why) => return self.refuse(why),
        };
        // Every `phi` reads before any writes.
        let written: FxHashMap<SlotId, usize> = copies.iter().map(|copy| copy.0).zip(0..).collect();
        for (at, (slot, value)) in copies.iter_mut().enumerate() {
            if value.slot().and_then(|read| written.get(&read)).is_some_and(|&earlier| earlier < at) {
                let saved = self.builder.slot("", self.builder.function[*slot].ty);
                self.builder.emit(saved, Operation::Copy, [std::mem::replace(value, saved.into())]);
            }
        }
        for (slot, value) in copies.into_iter().filter(|&(slot, value)| value != slot.into()) {
            self.builder.emit(slot, Operation::Copy, [value]);
        }
        if self.goes_back(target) {
            let one = self.number(1);
            self.builder.emit(None, Operation::Steps, [one]);
        }
        self.builder.act(Operation::Jump(self.blocks[&target].1));
    }

    fn phi_copies(&mut self, target: llvm::BlockId) -> Modelled<Vec<(SlotId, Operand)>> {
        let mut copies = vec![];
        for phi in self.body.code(target) {
            let llvm::Operation::Phi(sources) = &phi.operation else { break };
            let edge =
                sources.iter().position(|&source| source == self.current).expect("each edge has an operand");
            let slots = phi.result.map(|local| self.register(local)).transpose()?.unwrap_or_default();
            copies.extend(slots.iter().zip(self.values(&phi.operands[edge])?));
        }
        Ok(copies)
    }
}
