//! Calls, jumps and tests. A call runs to its end in all its lanes before the caller goes on.

use std::rc::Rc;

use quod_cfg::{
    BlockId, Contract, Effect, FailureKind, FunctionId, FunctionKind, GlobalId, Op, Operation, Type,
};
use quod_report::Span;
use smallvec::SmallVec;

use super::column::{Column, Mask, Value, lanes, parts, those};
use super::routine::{Routine, is_long};
use super::{Machine, Turn};
use crate::discrete::FUNCTIONS;
use crate::state::Outcome;

const MOST_CALLS: usize = 2000;
/// Each takes a kilobyte.
const MOST_COLUMNS: usize = 40_000;
/// Decoding an instruction takes about as long as doing it in this many lanes.
const WORK_A_TURN: u64 = 12;
const WORK_BETWEEN_LOOKS: u64 = 1 << 20;

/// The lanes that wait at each block, with their turns. Those to go next come last.
#[derive(Default)]
struct Waiting(SmallVec<[(u64, BlockId, Mask); 8]>);

impl Waiting {
    #[inline]
    fn add(&mut self, turn: u64, block: BlockId, mask: Mask) {
        let later = self.0.iter().rposition(|entry| entry.0 >= turn);
        match later.map(|at| &mut self.0[at]) {
            Some(entry) if entry.0 == turn => entry.2 |= mask,
            _ => self.0.insert(later.map_or(0, |at| at + 1), (turn, block, mask)),
        }
    }
}

impl<'a> Machine<'a> {
    /// `pass` writes the arguments to the new frame.
    pub(super) fn call(
        &mut self,
        id: FunctionId,
        mask: Mask,
        span: Span,
        results: &[Column],
        pass: impl FnOnce(&Self, &[Column]),
    ) {
        if let Some((routine, frame)) = self.enter(id, mask) {
            pass(self, &frame);
            self.run(id, &routine, &frame, mask, span, results);
            routine.spare_frames.borrow_mut().push(frame);
        }
    }

    fn enter(&mut self, id: FunctionId, mask: Mask) -> Option<(Rc<Routine<'a>>, Box<[Column]>)> {
        let model = self.model;
        let routine = self.routines[id.index()].get_or_insert_with(|| Routine::new(model, id).into()).clone();
        if routine.is_own && model.unroll.is_some_and(|limit| routine.depth.get() > limit) {
            self.end(mask, || Outcome::Cut);
            return None;
        }
        let spare = routine.spare_frames.borrow_mut().pop();
        let has_room = spare.is_some() || self.columns + routine.columns() <= MOST_COLUMNS;
        if !has_room || self.calls == MOST_CALLS || routine.blocks.is_empty() || !self.may_go_on() {
            routine.spare_frames.borrow_mut().extend(spare);
            self.drop(mask);
            return None;
        }
        let frame = spare.unwrap_or_else(|| {
            self.columns += routine.columns();
            self.work += 100 * routine.columns() as u64;
            routine.new_frame()
        });
        routine.unset.iter().for_each(|&slot| frame[slot as usize].fill(mask, Value::UNKNOWN));
        Some((routine, frame))
    }

    /// Asked at each call and each jump back. The lanes that have used up the fuel go, and the others get it anew.
    fn may_go_on(&mut self) -> bool {
        if self.work >= self.next_look {
            self.next_look = self.work + WORK_BETWEEN_LOOKS;
            self.drop(if self.deadline.expired() { Mask::MAX } else { 0 });
        }
        let has_fuel = self.fuel_left > 0;
        self.fuel_left = if has_fuel { self.fuel_left } else { self.fuel };
        has_fuel
    }

    /// The lanes in which a column has an uninitialised value, which is not allowed there.
    fn missing(&self, column: &Column, mask: Mask, id: FunctionId, argument: Option<usize>) -> Mask {
        match mask & !(column.numbers() | column.addresses()) {
            0 => 0,
            odd if self.model.demands_value(id, argument) => those(odd, |it| column.get(it).is_undefined()),
            _ => 0,
        }
    }

    fn run(
        &mut self,
        id: FunctionId,
        routine: &Routine,
        frame: &[Column],
        mask: Mask,
        span: Span,
        results: &[Column],
    ) {
        let (mut waiting, locals) = (Waiting::default(), self.objects.locals());
        (self.calls, _) = (self.calls + 1, routine.depth.replace(routine.depth.get() + 1));
        waiting.add(0, BlockId(0), mask);
        while let Some((_, at, mask)) = waiting.0.pop() {
            let block = &routine.blocks[at.index()];
            self.fuel_left -= block.steps.len() as i64;
            self.work += block.steps.len() as u64 * (WORK_A_TURN + u64::from(mask.count_ones()));
            let copy = if waiting.0.is_empty() { Column::replace } else { Column::copy };
            for step in &block.steps {
                let span = if routine.is_own { step.source.span } else { span };
                let turn = Turn { step, frame, mask: mask & self.running, span };
                let ways = match step.source.operation {
                    _ if turn.mask == 0 => break,
                    Operation::Copy if step.from == step.to || step.calculation.is_none() => {
                        copy(turn.result(), turn.unsettled(0), turn.mask, is_long(step.to, self.model));
                        continue;
                    }
                    _ if let Some(calculation) = step.calculation => {
                        self.calculate(turn, calculation, routine.is_own);
                        continue;
                    }
                    Operation::Jump(to) | Operation::Contract(Contract::Assertion, [to, _]) => {
                        [(to, turn.mask), (to, 0)]
                    }
                    Operation::Branch([yes, no]) => {
                        let (holding, mask) = self.test(turn);
                        [(yes, holding), (no, mask & !holding)]
                    }
                    Operation::Contract(contract, [inside, after]) => {
                        let entering = self.open_contract(turn.mask, contract);
                        [(inside, entering), (after, turn.mask & !entering)]
                    }
                    Operation::Return => {
                        self.leave(turn, id, routine, results);
                        break;
                    }
                    _ => {
                        self.act(turn, routine);
                        continue;
                    }
                };
                for (to, mask) in ways.into_iter().filter(|way| way.1 != 0) {
                    match &routine.blocks[to.index()] {
                        next if next.turn > block.turn => waiting.add(next.turn, to, mask),
                        head if self.may_go_on() => waiting.add(head.turn_again, to, mask),
                        _ => self.drop(mask),
                    }
                }
            }
        }
        self.objects.free_locals(locals);
        (self.calls, _) = (self.calls - 1, routine.depth.replace(routine.depth.get() - 1));
    }

    /// The lanes in which the first operand holds, and those in which it is a boolean at all.
    #[inline(always)]
    fn test(&mut self, turn: Turn) -> (Mask, Mask) {
        if let Some(bit) = turn.unsettled(0).common_number(turn.mask) {
            return (if bit == 0 { 0 } else { turn.mask }, turn.mask);
        }
        let mask = self.keep(turn, turn.operand(0).numbers());
        (turn.operand(0).holding(mask), mask)
    }

    /// The lanes that check it.
    fn open_contract(&mut self, mask: Mask, contract: Contract) -> Mask {
        those(mask, |lane| {
            let open = &mut self.open_contracts[lane];
            let is_checked =
                !matches!(contract, Contract::Clause { has_holes, .. } if has_holes || *open > 0);
            *open += u32::from(is_checked);
            is_checked
        })
    }

    fn leave(&mut self, turn: Turn, id: FunctionId, routine: &Routine, results: &[Column]) {
        if turn.step.operands.len() == 1 {
            self.drop(self.missing(turn.operand(0), turn.mask, id, None));
        }
        for ((result, value), &operand) in results.iter().zip(turn.operands()).zip(&turn.step.source.operands)
        {
            result.copy(value, turn.mask, is_long(routine.function.type_of(operand), self.model));
        }
    }

    /// The instructions that neither calculate on integers nor leave their block.
    #[inline(never)]
    fn act(&mut self, turn: Turn, routine: &Routine) {
        let (model, step) = (self.model, turn.step);
        match step.source.operation {
            Operation::Op(Op::Call(callee)) if callee == model.code.boot.end_task => {
                return self.end(turn.mask, || Outcome::Success(None));
            }
            Operation::Op(Op::Call(callee))
                if [model.code.boot.inputs, model.code.boot.result].contains(&callee) =>
            {
                return self.drop(if step.source.results.count > 0 { turn.mask } else { 0 });
            }
            Operation::Op(Op::Call(callee)) if model.code.program[callee].kind != FunctionKind::Member => {
                return self.call_with(turn, callee, 0);
            }
            Operation::Op(Op::Apply) => return self.apply(turn, routine),
            Operation::Op(Op::Global(global)) => return self.read_global(turn, global),
            Operation::Op(Op::Compare(_)) if step.from == Type::Reference => return self.on_data(turn),
            Operation::Op(
                op @ (Op::Arithmetic(_) | Op::Compare(_) | Op::Negate | Op::Math(_) | Op::Convert),
            ) => {
                return self.on_floats(turn, op);
            }
            Operation::Select => {
                let ((holding, mask), is_long) = (self.test(turn), is_long(step.to, model));
                turn.result().copy(turn.operand(1), holding, is_long);
                return turn.result().copy(turn.operand(2), mask & !holding, is_long);
            }
            Operation::Reinterpret if is_long(step.from, model) || is_long(step.to, model) => {
                self.drop(turn.mask)
            }
            Operation::Reinterpret => return turn.result().copy(turn.operand(0), turn.mask, false),
            Operation::Check(kind) => {
                let (holding, mask) = self.test(turn);
                self.fail(turn, mask & !holding, kind);
            }
            Operation::Op(Op::Effect(Effect::Assume)) => {
                let (holding, mask) = self.test(turn);
                self.end(mask & !holding, || Outcome::Rejected);
            }
            Operation::Op(Op::Effect(effect)) => return self.draw(turn, effect),
            Operation::Observe(_) if let (Some(limit), [_]) = (model.unroll, &step.operands[..]) => {
                let mask = self.keep(turn, turn.numeric());
                self.end(those(mask, |lane| turn.operand(0).word(lane) > limit.into()), || Outcome::Cut);
            }
            Operation::EndContract(Contract::Assertion) | Operation::Observe(_) | Operation::Op(Op::Tick) => {
            }
            Operation::EndContract(_) => lanes(turn.mask).for_each(|lane| self.open_contracts[lane] -= 1),
            Operation::Op(Op::SetGlobal(global)) => {
                self.globals[global.index()].copy(turn.operand(0), turn.mask, true);
                self.initialised[global.index()] |= turn.mask;
            }
            Operation::Fail(kind) => self.fail(turn, turn.mask, kind),
            Operation::Op(Op::Throw) => self.fail(turn, turn.mask, FailureKind::Thrown),
            Operation::Op(_) | Operation::HasTag(_) | Operation::Part(_) => return self.on_data(turn),
            _ => return self.on_memory(turn, &routine.function.name),
        }
        turn.give_unit();
    }

    /// The arguments are the operands after the first `skipped`. A closure's captured values come before them.
    fn call_with(&mut self, turn: Turn, callee: FunctionId, skipped: usize) {
        let function = &self.model.code.program[callee];
        for (at, argument) in turn.operands().skip(skipped).enumerate() {
            self.drop(self.missing(argument, turn.mask, callee, Some(at)));
        }
        let results = &turn.frame[turn.step.result as usize..][..turn.step.source.results.count as usize];
        self.call(callee, turn.mask, turn.span, results, |this, frame| {
            let captured = match function.kind {
                FunctionKind::Lambda { captured } if skipped > 0 => captured,
                _ => 0,
            };
            (0..captured).for_each(|at| this.read_part(turn.operand(0), turn.mask, at, &frame[at]));
            let parameters = frame.iter().zip(&function.slots).take(function.params).skip(captured);
            for ((parameter, slot), argument) in parameters.zip(turn.operands().skip(skipped)) {
                parameter.replace(argument, turn.mask, is_long(slot.ty, this.model));
            }
        });
    }

    /// Calls each function in the lanes that name it.
    fn apply(&mut self, turn: Turn, routine: &Routine) {
        let (column, program) = (turn.operand(0), &self.model.code.program);
        let callee = |this: &Self, lane| match column.get(lane) {
            Value::Number([reference, _]) if !this.model.is_native() => this.lambda(reference),
            Value::Address(address) if let (object @ FUNCTIONS.., 0) = parts(address) => {
                Some(FunctionId(object - FUNCTIONS))
            }
            _ => None,
        };
        let mut left = turn.mask;
        while let Some(first) = lanes(left).next() {
            let named = callee(self, first);
            let mask = those(left, |lane| callee(self, lane) == named);
            let fits = |&id: &FunctionId| {
                !self.model.is_native()
                    || crate::native::fits(routine.function, turn.step.source, &program[id])
            };
            match named.filter(fits) {
                Some(id) => self.call_with(Turn { mask, ..turn }, id, 1),
                None => self.drop(mask),
            }
            left &= !mask;
        }
    }

    fn read_global(&mut self, turn: Turn, global: GlobalId) {
        let (globals, program) = (self.globals.clone(), &self.model.code.program);
        let (column, initialiser) = (&globals[global.index()], program[global].initialiser);
        if let fresh @ 1.. = turn.mask & !self.initialised[global.index()] {
            if program[initialiser].kind == FunctionKind::Start {
                column.fill(fresh, Value::integer(0));
                self.initialised[global.index()] |= fresh;
            }
            self.call(initialiser, fresh, turn.span, std::slice::from_ref(column), |_, _| {});
            self.initialised[global.index()] |= fresh;
        }
        turn.result().copy(column, turn.mask, is_long(turn.step.to, self.model));
    }
}

impl Turn<'_> {
    pub(super) fn give_unit(&self) {
        if self.step.source.results.count > 0 {
            self.result().fill(self.mask, Value::integer(0));
        }
    }
}
