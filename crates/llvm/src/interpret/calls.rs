//! Calls and returns.

use std::rc::Rc;

use index_vec::IndexVec;

use super::intrinsics::Intrinsic;
use super::library::{self, Arguments, Native};
use super::rules::Plan;
use super::{Cost, DirectCall, Frame, Machine, Step, Stop, Value, undefined, unknown};
use crate::debug::demangle;
use crate::{Attributes, BlockId, Body, Call, Header, Instruction, Operand, Operation, Role, Symbol, Type};

/// What a call of a symbol runs.
#[derive(Clone)]
pub enum Callee {
    /// An index into `Machine::functions`.
    Body(usize),
    Intrinsic(Rc<Intrinsic>),
    Native(Native),
}

/// A function that the run has called.
pub struct Function<'p> {
    pub symbol: Symbol,
    header: &'p Header,
    body: &'p Body,
    /// Each block's place in reverse postorder.
    pub ranks: IndexVec<BlockId, u32>,
    /// The parameters that are copied on the way in, with the size and the alignment of each copy.
    by_value: Vec<(usize, u64, u64)>,
    /// Whether its processor multiplies and adds with one rounding.
    pub fuses: bool,
    pub plan: Rc<Plan<'p>>,
    /// How many of its calls are in progress.
    active: u32,
}

impl<'p> Machine<'p> {
    /// Runs the program's constructors, which cost nothing, and then a call. If it stops, its frames stay.
    pub fn run(&mut self, function: Symbol, arguments: &[Value]) -> Step<Value> {
        self.run_constructors()?;
        (self.cost, self.direct_calls) = Default::default();
        self.call_symbol(function, arguments)
    }

    /// Runs one more call, on top of any that are in progress.
    pub fn call_symbol(&mut self, function: Symbol, arguments: &[Value]) -> Step<Value> {
        let address = self.address_of(function)?;
        self.call(&address, arguments)
    }

    /// Makes a call of this function stop the run, in its own module.
    pub fn pause_at(&mut self, function: Symbol) {
        self.callees[function.module][function.global] =
            Some(Callee::Native(|_, _| Err(Box::new(Stop::Paused))));
    }

    /// Runs the innermost call until so many of its instructions have run. Whether it got there with no call or jump.
    pub fn run_prologue(&mut self, instructions: usize) -> bool {
        while self.frame.next < instructions {
            let next = &self.frame.body.instructions.raw[self.frame.next];
            let is_intrinsic = |callee: &Operand| match callee.value {
                crate::Value::Global(id) => {
                    self.program.module(self.frame.module).globals[id].name.starts_with("llvm.")
                }
                _ => false,
            };
            let is_call = matches!(next.operation, Operation::Call(_))
                && !next.operands.last().is_some_and(is_intrinsic);
            if is_call || next.operation.successors().is_some() || self.step().is_err() {
                return false;
            }
        }
        true
    }

    /// Calls a function from the host, and runs it to its end.
    pub(super) fn call(&mut self, function: &Value, arguments: &[Value]) -> Step<Value> {
        const MAX_HOST_CALLS: u32 = 1000;
        if self.host_calls == MAX_HOST_CALLS {
            return unknown(format!("the library calls back more than {MAX_HOST_CALLS} deep"));
        }
        let (depth, symbol) = (self.callers.len(), self.callee_at(function)?);
        if let Callee::Native(native) = self.callee(symbol)? {
            let name = &self.program.global(symbol).name;
            return native(
                self,
                &Arguments { name, values: arguments, operands: &[], result: &Type::Int(32) },
            );
        }
        self.enter_only(symbol, arguments)?;
        self.host_calls += 1;
        while self.callers.len() > depth {
            if self.has_source_rules { self.step_by_rules() } else { self.step() }?;
        }
        self.host_calls -= 1;
        Ok(std::mem::replace(&mut self.returned, Value::Poison))
    }

    /// Starts a call, and runs none of it.
    pub fn enter_only(&mut self, symbol: Symbol, arguments: &[Value]) -> Step<()> {
        let Callee::Body(index) = self.callee(symbol)? else {
            return undefined("a call of an intrinsic through a pointer");
        };
        let wanted = self.functions[index].header.parameters.len();
        if arguments.len() < wanted {
            return undefined(format!("a call of `{}` with too few arguments", self.name(symbol)));
        }
        let base = self.registers.len();
        self.registers.extend_from_slice(&arguments[..wanted]);
        self.enter(index, base)?;
        self.frame.returns_to_host = true;
        Ok(())
    }

    fn name(&self, symbol: Symbol) -> String {
        demangle(&self.program.global(symbol).name)
    }

    fn callee_at(&self, pointer: &Value) -> Step<Symbol> {
        self.function_at(pointer).map_or_else(|| undefined("a call through a pointer to no function"), Ok)
    }

    #[inline]
    fn callee(&mut self, symbol: Symbol) -> Step<Callee> {
        if let Some(known) = &self.callees[symbol.module][symbol.global] {
            return Ok(known.clone());
        }
        let address = self.address_of(symbol)?;
        let definition = self.callee_at(&address)?;
        let callee = if definition == symbol { self.prepare(symbol)? } else { self.callee(definition)? };
        self.callees[symbol.module][symbol.global] = Some(callee.clone());
        Ok(callee)
    }

    /// The program's own body comes first, then the interpreter's model, then a library's body.
    fn prepare(&mut self, symbol: Symbol) -> Step<Callee> {
        let (unit, global) = (&self.program.units[symbol.module], self.program.global(symbol));
        let refuse = |problem| Box::new(Stop::Unknown(unit.module.describe(&problem)));
        let header = unit.module.header(symbol.global).map_err(refuse)?;
        if let Some(name) = global.name.strip_prefix("llvm.") {
            return Intrinsic::named(name, &header.signature)
                .map(|intrinsic| Callee::Intrinsic(Rc::new(intrinsic)));
        }
        if unit.role == Role::Library && self.name(symbol).starts_with("std::env::args") {
            return unknown("a call has no command line for `std::env::args`");
        }
        match library::find(&global.name) {
            Some(native) if !global.is_defined || unit.role == Role::Library => {
                return Ok(Callee::Native(native));
            }
            _ if !global.is_defined => return Err(Box::new(library::missing(&self.name(symbol), header))),
            _ => {}
        }
        let all =
            || header.parameters.iter().map(|parameter| &parameter.attributes).chain([&header.attributes]);
        if let Some(name) =
            header.unusual_attribute().filter(|name| !(self.open.is_some() && name.starts_with("denormal")))
        {
            return unknown(format!("the attribute `{name}` of `{}` is not supported", self.name(symbol)));
        }
        let body = unit.module.body(symbol.global).map_err(refuse)?;
        let mut ranks: IndexVec<BlockId, u32> = vec![0; body.blocks.len()].into();
        body.reverse_postorder().into_iter().zip(0..).for_each(|(block, rank)| ranks[block] = rank);
        let copied =
            |(index, attributes)| self.by_value(attributes).map(|(size, alignment)| (index, size, alignment));
        let by_value = all().enumerate().filter_map(copied).collect();
        let (fuses, plan) = (header.fuses(&unit.module), Rc::new(self.plan(symbol, header, body)));
        self.functions.push(Function { symbol, header, body, ranks, by_value, fuses, plan, active: 0 });
        Ok(Callee::Body(self.functions.len() - 1))
    }

    fn by_value(&self, attributes: &Attributes) -> Option<(u64, u64)> {
        let ty = attributes.ty("byval")?;
        Some((
            self.layout.stride(ty),
            attributes.number("align").unwrap_or_else(|| self.layout.alignment(ty)),
        ))
    }

    pub(super) fn call_instruction(&mut self, call: &'p Call, instruction: &'p Instruction) -> Step<()> {
        let (callee, operands) = instruction.operands.split_last().expect("a call has a callee");
        let symbol = match (&callee.value, call.assembly.as_deref()) {
            // Empty assembly with no result only holds the optimiser back, as `black_box` does.
            (_, Some("")) if instruction.ty == Type::Void => return self.resume(instruction, Value::Poison),
            (_, Some(_)) => return unknown("inline assembly is not supported"),
            (&crate::Value::Global(global), _) => Symbol { module: self.frame.module, global },
            _ => self.operand(callee).and_then(|pointer| self.callee_at(&pointer))?,
        };
        let (callee, base) = (self.callee(symbol)?, self.registers.len());
        for (operand, attributes) in operands.iter().zip(&call.arguments) {
            let value = self.operand(operand)?;
            if value.small().is_none()
                && attributes.has("noundef")
                && !value.is_defined()
                && !self.is_absent_closure(operand)
            {
                return undefined(format!("a call of `{}` with {}", self.name(symbol), value.flaw()));
            }
            self.registers.push(value);
        }
        let value = match callee {
            Callee::Body(index) => return self.call_body(index, base, call, instruction),
            Callee::Intrinsic(intrinsic) => {
                self.with_arguments(base, |this, values| this.intrinsic(&intrinsic, values, instruction))?
            }
            Callee::Native(native) => {
                let (name, place) =
                    (&self.program.global(symbol).name, (self.callers.len(), self.frame.next));
                let value = self.with_arguments(base, |this, values| {
                    let call = Arguments { name, values, operands, result: &instruction.ty };
                    let value = native(this, &call)?;
                    if instruction.ty.members().is_some() {
                        return unknown(format!(
                            "`{}` is declared with a result that its model lacks",
                            this.name(symbol)
                        ));
                    }
                    Ok(call.fitted(value))
                })?;
                // It has thrown, and the run goes on at a landing pad.
                if place != (self.callers.len(), self.frame.next) {
                    return Ok(());
                }
                value
            }
        };
        self.resume(instruction, value)
    }

    /// Where a lambda is called through a pointer to a function, clang 14 passes `undef` for its `this`.
    fn is_absent_closure(&self, argument: &Operand) -> bool {
        let caller = self.functions[self.frame.function].symbol;
        self.has_source_rules
            && matches!(argument.value, crate::Value::Undef)
            && self.program.global(caller).name.contains("8__invoke")
    }

    /// Takes the values from `base` on off the registers, and lends them.
    #[inline]
    fn with_arguments(
        &mut self,
        base: usize,
        run: impl FnOnce(&mut Self, &[Value]) -> Step<Value>,
    ) -> Step<Value> {
        let mut values = std::mem::take(&mut self.scratch);
        values.extend(self.registers.drain(base..));
        let result = run(self, &values);
        values.clear();
        self.scratch = values;
        result
    }

    fn call_body(
        &mut self,
        index: usize,
        base: usize,
        call: &'p Call,
        instruction: &'p Instruction,
    ) -> Step<()> {
        let Function { symbol, header, .. } = self.functions[index];
        let (operands, signature) =
            (&instruction.operands[..instruction.operands.len() - 1], &header.signature);
        let fixed = signature.parameters.len();
        let fits = (operands.len() == fixed || operands.len() > fixed && signature.variadic)
            && operands
                .iter()
                .zip(&signature.parameters)
                .all(|(operand, ty)| self.are_alike(&operand.ty, ty))
            && (instruction.ty == Type::Void || self.are_alike(&instruction.ty, &signature.result));
        if !fits {
            return undefined(format!("a call of `{}` as a function of another type", self.name(symbol)));
        }
        let extra = if signature.variadic { self.registers.split_off(base + fixed) } else { vec![] };
        if self.callers.len() == 1 {
            let (arguments, cost) = (self.registers[base..].to_vec(), std::mem::take(&mut self.cost));
            self.direct_call = Some(DirectCall { function: symbol, arguments, cost });
        }
        self.enter(index, base)?;
        if signature.variadic {
            self.spill_variadic(&extra, &operands[fixed..], &call.arguments[fixed..])?;
        }
        Ok(())
    }

    /// Structures of two modules differ in name, and functions that were merged in whether a word is a pointer.
    #[inline]
    fn are_alike(&self, a: &Type, b: &Type) -> bool {
        match (a, b) {
            (Type::Int(a), Type::Int(b)) => a == b,
            (Type::Pointer(_), Type::Pointer(_)) => true,
            (Type::Int(bits), Type::Pointer(_)) | (Type::Pointer(_), Type::Int(bits)) => {
                *bits as usize == 8 * self.word
            }
            (Type::Struct(a), Type::Struct(b)) => {
                a.fields.len() == b.fields.len()
                    && a.fields.iter().zip(&b.fields).all(|(a, b)| self.are_alike(&a.0, &b.0))
            }
            (Type::Array(a), Type::Array(b)) => {
                a.length == b.length && self.are_alike(&a.element, &b.element)
            }
            _ => a == b,
        }
    }

    /// The arguments are the registers from `base` on.
    fn enter(&mut self, index: usize, base: usize) -> Step<()> {
        let function = &mut self.functions[index];
        let (body, module) = (function.body, function.symbol.module);
        function.active += 1;
        if function.active > 1 {
            self.recursion += 1;
            let Cost { steps, alloc, rec, stack } = self.cost;
            self.cost = Cost { steps: steps + 1, alloc, rec: rec + 1, stack: stack.max(self.recursion) };
        }
        self.registers.resize(base + body.locals.len(), Value::Poison);
        let (block, allocas) = (BlockId::new(0), self.allocas.len());
        let frame = Frame {
            function: index,
            body,
            module,
            block,
            next: 0,
            base,
            allocas,
            returns_to_host: false,
            variadic: None,
            touched: None,
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        for copied in 0..self.functions[index].by_value.len() {
            let (parameter, size, alignment) = self.functions[index].by_value[copied];
            let copy = self.alloca(size, alignment, &body.locals[parameter].name)?;
            let original = std::mem::replace(&mut self.registers[base + parameter], copy.clone());
            self.copy(&copy, &original, size, false)?;
        }
        self.spend(1 + body.locals.len() as u64 / 16)
    }

    /// Puts every variadic argument where the ABI puts those that find no register.
    fn spill_variadic(
        &mut self,
        values: &[Value],
        operands: &[Operand],
        attributes: &[Attributes],
    ) -> Step<()> {
        let (mut end, mut slots) = (0u64, vec![]);
        for (operand, attributes) in operands.iter().zip(attributes) {
            let copied = self.by_value(attributes);
            let (size, alignment) = copied
                .unwrap_or_else(|| (self.layout.stride(&operand.ty), self.layout.alignment(&operand.ty)));
            let at = end.next_multiple_of(alignment.clamp(self.word as u64, 16));
            slots.push((at, copied.map(|_| size)));
            end = at.saturating_add(size.next_multiple_of(self.word as u64)).min(1 << 60);
        }
        let area = self.alloca(end, 16, "arguments")?;
        self.frame.variadic = self.allocas.last().copied();
        slots.into_iter().zip(values).zip(operands).try_for_each(|(((at, copied), value), operand)| {
            match copied {
                Some(size) => self.copy(&area.offset(at), value, size, false),
                None => self.store(&area.offset(at), value, &operand.ty, 1),
            }
        })
    }

    pub(super) fn leave(&mut self, value: Value) -> Step<()> {
        if value.small().is_none()
            && self.functions[self.frame.function].header.result.has("noundef")
            && !value.is_defined()
        {
            return undefined(format!("a return of {}", value.flaw()));
        }
        if self.pop().returns_to_host {
            self.returned = value;
            return Ok(());
        }
        self.resume(self.frame.instruction(), value)
    }

    /// Ends the innermost call.
    pub(super) fn pop(&mut self) -> Frame<'p> {
        const DIRECT_CALLS_KEPT: usize = 64;
        let caller = self.callers.pop().expect("a call is in progress");
        let frame = std::mem::replace(&mut self.frame, caller);
        self.allocas.drain(frame.allocas..).for_each(|provenance| self.memory.release(provenance));
        self.registers.truncate(frame.base);
        self.functions[frame.function].active -= 1;
        self.recursion -= u64::from(self.functions[frame.function].active > 0);
        if self.callers.len() == 1
            && let Some(mut call) = self.direct_call.take()
        {
            let (before, own) = (std::mem::replace(&mut call.cost, self.cost), self.cost);
            let (steps, alloc, rec) =
                (before.steps.saturating_add(own.steps), before.alloc + own.alloc, before.rec + own.rec);
            self.cost = Cost { steps, alloc, rec, stack: before.stack.max(own.stack) };
            self.direct_calls.drain(..self.direct_calls.len().saturating_sub(DIRECT_CALLS_KEPT));
            self.direct_calls.push(call);
        }
        frame
    }

    /// Goes on after a call that has returned.
    #[inline]
    fn resume(&mut self, instruction: &Instruction, value: Value) -> Step<()> {
        self.define(instruction, value);
        match &instruction.operation {
            Operation::Call(call) if let Some([normal, _]) = call.continuations => self.jump(normal),
            _ => Ok(()),
        }
    }
}
