//! The checks that the interpreter makes for the rules of the source language, as code.

use std::rc::Rc;

use quod_cfg::{
    Arithmetic, Builder, Comparison, FailureKind, Function, FunctionId, Op, Operand, Operation, Overflow,
    Results, Sign, SlotId, Type,
};
use quod_llvm::interpret::rules::{Check, Plan, Promise, Touch, gives_scalar, is_sanitisers, used_values};
use quod_llvm::{self as llvm, Instruction, LocalId, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::Lifter;
use crate::items::Checks;
use crate::{Modelled, Origin};

/// No more is known of where an object starts. An access still checks its offset against any alignment.
const KNOWN_ALIGNMENT: u64 = 16;

#[derive(Default)]
pub struct Rules<'p> {
    plan: Rc<Plan<'p>>,
    /// The `const` locals.
    constants: FxHashSet<LocalId>,
    /// For each root, one for its loads and one for its stores: the position of such an access, and the two ends of
    /// what those have touched.
    extents: Vec<(usize, Results)>,
    used: FxHashSet<LocalId>,
    /// By register, the greatest alignment of an access through it.
    alignments: FxHashMap<LocalId, u64>,
}

fn touch_at<'a, 'p>(plan: &'a Plan<'p>, at: usize) -> Option<&'a Touch<'p>> {
    plan.around(at)[1]
        .iter()
        .find_map(|check| if let Check::Touches(touch) = check { Some(touch) } else { None })
}

fn are_alike(a: &Touch, b: &Touch) -> bool {
    (a.root, a.writes) == (b.root, b.writes)
}

impl<'p> Lifter<'_, 'p> {
    pub fn plan_rules(&mut self) {
        let plan = match self.items.checks {
            Checks::None => return,
            Checks::Lifetimes => Plan::of_lifetimes,
            Checks::All => Plan::of,
        };
        let plan = Rc::new(plan(self.items.lifted.source, self.symbol, self.header, self.body));
        self.rules.plan = plan.clone();
        if self.items.checks != Checks::All {
            return;
        }
        for (at, instruction) in self.body.instructions.iter().enumerate() {
            for check in plan.around(at)[1] {
                if let Check::Writable(variable, _) = *check {
                    self.rules.constants.insert(variable);
                }
            }
            if let Some(touch) = touch_at(&plan, at)
                && !self
                    .rules
                    .extents
                    .iter()
                    .filter_map(|it| touch_at(&plan, it.0))
                    .any(|it| are_alike(it, touch))
            {
                let (ends, null) =
                    (self.builder.slots("", [Type::Pointer; 2]), self.scalar(Type::Pointer, 0.into()));
                self.copy(ends, [null; 2]);
                self.rules.extents.push((at, ends));
            }
            for (position, operand) in instruction.operands.iter().enumerate() {
                let alignment = match (&instruction.operation, position) {
                    (llvm::Operation::Load(access), 0) | (llvm::Operation::Store(access), 1) => {
                        access.alignment
                    }
                    _ => 0,
                };
                if let Some(known) =
                    operand.local().map(|local| self.rules.alignments.entry(local).or_default())
                {
                    *known = alignment.max(*known);
                }
            }
        }
        self.rules.used = used_values(self.body);
    }

    /// An instruction, with its checks.
    pub fn by_rules(&mut self, instruction: &'p Instruction) -> Modelled<()> {
        if self.items.checks == Checks::None {
            return self.instruction(instruction);
        }
        let plan = self.rules.plan.clone();
        let at = self.body.instructions.raw.element_offset(instruction).expect("it is one of the body's");
        let [before, after] = plan.around(at);
        before.iter().try_for_each(|check| self.check(check))?;
        match (&instruction.operation, &*instruction.operands) {
            _ if self.items.checks != Checks::All => {}
            (llvm::Operation::Store(_), [_, to])
                if let Some((variable, _)) = self.promotion.address(to)
                    && self.rules.constants.contains(&variable)
                    && !before
                        .iter()
                        .any(|check| matches!(*check, Check::Writable(it, true) if it == variable)) =>
            {
                self.builder.act(Operation::Fail(FailureKind::BadAccess));
            }
            // Its slot would keep only the last of its objects.
            (llvm::Operation::Alloca { .. }, _)
                if instruction.result.is_some_and(|it| !self.body.locals[it].name.starts_with("vla"))
                    && self.is_in_loop() =>
            {
                return Err("`alloca` in a loop is not supported".into());
            }
            // Only the sanitiser's report needs the bits of a float, and a real number has none.
            (llvm::Operation::Compute(llvm::op::Op::Bitcast), [from])
                if is_sanitisers(instruction)
                    && matches!(from.ty, llvm::Type::Float(_))
                    && let Some(result) = instruction.result =>
            {
                let bits = self.register(result)?;
                let zero = self.scalar(self.builder.function[bits.start].ty, 0.into());
                self.copy(bits, [zero]);
                return Ok(());
            }
            _ if self.test_of_alignment(instruction).is_some() => return Ok(()),
            _ => {}
        }
        self.instruction(instruction)?;
        after.iter().try_for_each(|check| self.check(check))
    }

    fn check(&mut self, check: &Check<'p>) -> Modelled<()> {
        match *check {
            Check::Valid(operand, ref promise) => {
                if !matches!(operand.value, llvm::Value::Undef)
                    && let [value] = self.values(operand)?[..]
                {
                    self.promise(value, promise);
                }
            }
            // An uninitialised number is left to whatever uses it.
            Check::Loaded(local, ref promise) => {
                let slot = self.register(local)?.start;
                let value = match self.builder.function[slot].ty {
                    Type::Pointer => slot.into(),
                    ty => self.temporary(ty, Operation::Freeze, &[slot.into()], Sign::Signed),
                };
                self.promise(value, promise);
            }
            // No pointer leads to a promoted variable.
            Check::Writable(local, _) | Check::Lives(local, _)
                if self.promotion.addresses.contains_key(&local) => {}
            Check::Writable(local, is_writable) => {
                let operands =
                    [self.register(local)?.start.into(), self.scalar(Type::bits(8), is_writable.into())];
                self.help("quod_protect", Results::default(), &operands);
            }
            Check::Lives(local, starts) => {
                let object = self.register(local)?.start.into();
                self.builder.emit(None, Operation::Lifetime { starts }, [object]);
            }
            Check::Overwritten(local) => {
                let unit = self.register(local)?;
                self.builder.emit(unit, Operation::Freeze, [unit.start.into()]);
            }
            Check::Doubtful(reason) => return Err(reason.into()),
            Check::Touches(ref touch) => self.touch(touch)?,
            // An offset that may not overflow needs a live object, and pointers into two have no order or difference.
            Check::Moved(..) | Check::Related(..) => {}
            // The caller knows whether it uses the result.
            Check::Returns(_) => {}
        }
        Ok(())
    }

    fn require(&mut self, test: Comparison, [a, b]: [Operand; 2]) {
        let holds = self.test(test, a, b, Sign::Unsigned);
        self.builder.emit(None, Operation::Check(FailureKind::BrokenPromise), [holds]);
    }

    fn promise(&mut self, value: Operand, promise: &Promise) {
        let ty = self.builder.function.type_of(value);
        match (promise, ty) {
            (&Promise::Within(mask, [low, high]), Type::Int(_)) => {
                let [first, count] =
                    [low, high.wrapping_sub(low) & mask].map(|it| self.scalar(ty, it.into()));
                let rank = match low {
                    0 => value,
                    _ => self.temporary(
                        ty,
                        Op::Arithmetic(Arithmetic::Subtract),
                        &[value, first],
                        Sign::Unsigned,
                    ),
                };
                self.require(Comparison::Less, [rank, count]);
            }
            (Promise::Char, _) => {
                for bounds in [[0, 0x11_0000], [0xe000, 0xd800]] {
                    self.promise(value, &Promise::Within(u32::MAX.into(), bounds));
                }
            }
            (Promise::NotNull, Type::Pointer) => {
                let null = self.scalar(ty, 0.into());
                self.require(Comparison::NotEqual, [value, null]);
            }
            (&Promise::Aligned(alignment), Type::Pointer) => {
                let [mask, zero] = [alignment.min(KNOWN_ALIGNMENT) - 1, 0].map(|it| self.number(it));
                let address =
                    self.temporary(Type::bits(64), Operation::Reinterpret, &[value], Sign::Unsigned);
                let and = Op::Arithmetic(Arithmetic::BitAnd);
                let low = self.temporary(Type::bits(64), and, &[address, mask], Sign::Unsigned);
                self.require(Comparison::Equal, [low, zero]);
            }
            (&Promise::Reaches(size), Type::Pointer) => {
                let (null, end) = (self.scalar(ty, 0.into()), self.builder.slot("", ty));
                let is_object = self.test(Comparison::NotEqual, value, null, Sign::Unsigned);
                let count = self.temporary(Type::bits(64), Op::Convert, &[is_object], Sign::Unsigned);
                self.builder.emit(end, Operation::Offset { stride: size }, [value, count]).overflow =
                    Overflow::Fail;
            }
            // A `bool` has no other values, and a vector makes no such promise.
            _ => {}
        }
    }

    fn touch(&mut self, touch: &Touch<'p>) -> Modelled<()> {
        let (plan, start, size) =
            (self.rules.plan.clone(), self.value(touch.address)?, self.number(touch.size));
        let end =
            self.temporary(Type::Pointer, Operation::Offset { stride: 1 }, &[start, size], Sign::Signed);
        for (at, ends) in self.rules.extents.clone() {
            let other = touch_at(&plan, at).expect("it was found there");
            let operands = Vec::from_iter(ends.iter().map(Operand::from).chain([start, end]));
            if touch.excludes(other) {
                self.help("quod_keep_apart", Results::default(), &operands);
            } else if are_alike(touch, other) {
                self.help("quod_extend", ends, &operands);
            }
        }
        Ok(())
    }

    /// A scalar that a function of C returns must be initialised if it is used, as any argument must.
    pub fn use_result(&mut self, call: &llvm::Call, instruction: &Instruction) -> Option<()> {
        let result = instruction.result.filter(|it| self.rules.used.contains(it))?;
        let (source, value) = (self.items.lifted.source, self.register(result).ok()?.first()?.into());
        let is_own = |callee: &Symbol| {
            source.units[callee.module].role == llvm::Role::Source && source.global(*callee).is_defined
        };
        let is_scalar = |callee: Symbol| gives_scalar(source.module(callee.module), callee.global);
        let is_demanded = match instruction.operands.last()?.value {
            llvm::Value::Global(global) => {
                source.resolve(Symbol { global, ..self.symbol }).ok().filter(is_own).is_some_and(is_scalar)
            }
            // A small structure is returned as a number, so all that a pointer may lead to must agree.
            _ => {
                let fits = |callee: &Symbol| {
                    source.global(*callee).kind == llvm::GlobalKind::Function
                        && source
                            .module(callee.module)
                            .header(callee.global)
                            .is_ok_and(|it| it.signature == call.signature)
                };
                is_own(&self.symbol)
                    && !self.module.is_rust(self.symbol.global)
                    && source.symbols().filter(is_own).filter(fits).all(is_scalar)
            }
        };
        is_demanded.then(|| self.help("quod_use", Results::default(), &[value]))
    }

    /// Lifts the mask with which the sanitiser tests an address, if this is one. Most accesses make that test themselves.
    fn test_of_alignment(&mut self, and: &Instruction) -> Option<()> {
        let (llvm::Operation::Compute(llvm::op::Op::Binary(llvm::op::Binary::And)), [address, mask]) =
            (&and.operation, &*and.operands)
        else {
            return None;
        };
        let cast = &self.body.instructions[self.body.locals[address.local()?].definition?];
        (is_sanitisers(cast) && matches!(cast.operation, llvm::Operation::Cast(_))).then_some(())?;
        let (mask, result) = (mask.literal()?, self.register(and.result?).ok()?);
        if cast.operands[0].local().and_then(|pointer| self.rules.alignments.get(&pointer)) > Some(&mask) {
            let zero = self.number(0);
            self.copy(result, [zero]);
        } else {
            let operands = [self.value(address).ok()?, self.number(mask.min(KNOWN_ALIGNMENT - 1))];
            self.builder.emit(result, Op::Arithmetic(Arithmetic::BitAnd), operands);
        }
        Some(())
    }

    /// Calls an external function, to which the analysis gives a body.
    fn help(&mut self, name: &'static str, results: Results, operands: &[Operand]) {
        let function = &self.builder.function;
        let types = Vec::from_iter(operands.iter().map(|&operand| function.type_of(operand)));
        let lifted = &mut self.items.lifted;
        let id = *self.items.helpers.entry((name, types.clone())).or_insert_with(|| {
            let (params, span) = (types.len(), function.span);
            let results = Vec::from_iter(results.iter().map(|slot| function[slot].ty));
            let mut helper =
                Builder::new(Function { name: name.into(), params, span, ..Function::default() });
            helper.slots("", types);
            let given = helper.slots("result", results.iter().copied());
            helper.emit(given, Operation::External, (0..params as u32).map(|param| SlotId(param).into()));
            helper.emit(None, Operation::Return, given.iter().map(Operand::from));
            lifted.program.functions.push(Function { results, is_external: true, ..helper.finish() });
            lifted.origins.push(Origin { symbol: self.symbol, registers: vec![], promoted: vec![] });
            FunctionId(lifted.origins.len() as u32 - 1)
        });
        self.builder.emit(results, Op::Call(id), operands.iter().copied());
    }
}
