//! Unoptimised code copies each variable before it reads it, and computes and checks the same index again and again.
//! Value numbering over extended basic blocks (Briggs, Cooper and Simpson, 1997) leaves each to be done once.
//!
//! An instruction that may fail is dropped only where the same has been done before, so a run ends as it did.

use quod_cfg::{
    Access, Arithmetic, BlockId, Comparison, Function, Instruction, Liveness, Op, Operand, Operation,
};
use quod_cfg::{Constant, Literal, Overflow, Sign, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::words::Calculation;

/// Past this many facts, those of a block are not handed to both of its successors.
const MOST_COPIED: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Computation {
    Op(Op),
    Overflows(Arithmetic),
    /// With its stride, and the count of what may have ended an object before it.
    Offset([u64; 2]),
    /// With its offset and alignment, and the count of what may have changed memory before it.
    Load([u64; 3]),
}

type Number = u32;
type Key = (Computation, Sign, Overflow, Type, SmallVec<[Number; 2]>);

/// What is known at some point of a path with no joins.
#[derive(Clone, Default)]
struct Facts {
    numbers: FxHashMap<Operand, Number>,
    /// By number, where that value was first, unless it has been overwritten since.
    holders: Vec<Operand>,
    results: FxHashMap<Key, Number>,
    truths: FxHashMap<Number, bool>,
    negations: FxHashMap<Number, Number>,
    effects: u64,
    endings: u64,
}

impl Facts {
    fn fresh(&mut self, operand: Operand) -> Number {
        self.numbers.insert(operand, self.holders.len() as Number);
        self.holders.push(operand);
        self.holders.len() as Number - 1
    }

    fn holder(&self, number: Number) -> Option<Operand> {
        Some(self.holders[number as usize]).filter(|holder| self.numbers[holder] == number)
    }

    /// Replaces an operand by the first holder of its value.
    fn read(&mut self, operand: &mut Operand) -> Number {
        let number = self.numbers.get(operand).copied().unwrap_or_else(|| self.fresh(*operand));
        *operand = self.holder(number).unwrap_or(*operand);
        self.holders[number as usize] = *operand;
        number
    }

    fn computation(&self, instruction: &Instruction, from: Type) -> Option<Computation> {
        Some(match instruction.operation {
            _ if instruction.overflow == Overflow::Poison || instruction.results.count != 1 => return None,
            Operation::Op(Op::Compare(_)) if from == Type::Reference => return None,
            Operation::Op(
                op @ (Op::Arithmetic(_) | Op::Compare(_) | Op::Not | Op::Negate | Op::Convert | Op::Math(_)),
            ) => Computation::Op(op),
            Operation::Overflows(op) => Computation::Overflows(op),
            Operation::Offset { stride } => Computation::Offset([stride, self.endings]),
            Operation::Load(Access { offset, alignment, .. }) => {
                Computation::Load([offset, alignment, self.effects])
            }
            _ => return None,
        })
    }

    fn rewrite(&mut self, function: &Function, instruction: &mut Instruction) {
        let operands: SmallVec<[Number; 2]> =
            instruction.operands.iter_mut().map(|it| self.read(it)).collect();
        let from = instruction.operands.first().map_or(Type::Unit, |&operand| function.type_of(operand));
        let (result, to) =
            (instruction.results.start.into(), instruction.results.first().map(|it| function[it].ty));
        let is_true = |&operand: &Operand| matches!(operand, Operand::Constant(id) if function[id] == Constant::Literal(Type::Bool, Literal::Bool(true)));
        let computation = self.computation(instruction, from);
        match (&mut instruction.operation, to) {
            (Operation::Copy, Some(to)) if from == to => _ = self.numbers.insert(result, operands[0]),
            (Operation::Branch(both), _) => {
                let mut condition = operands[0];
                if let Some((&other, Some(holder))) =
                    self.negations.get(&condition).map(|it| (it, self.holder(*it)))
                {
                    (condition, instruction.operands[0], *both) = (other, holder, [both[1], both[0]]);
                }
                if let Some(&holds) = self.truths.get(&condition) {
                    instruction.operation = Operation::Jump(both[usize::from(!holds)]);
                    instruction.operands.clear();
                }
            }
            (_, Some(to)) if let Some(computation) = computation => {
                let key = (computation, instruction.sign, instruction.overflow, to, operands);
                let known = self.results.get(&key).copied();
                let negated = match computation {
                    Computation::Op(Op::Not) => Some(key.4[0]),
                    Computation::Op(
                        Op::Arithmetic(Arithmetic::BitXor) | Op::Compare(Comparison::NotEqual),
                    ) => is_true(&instruction.operands[1]).then_some(key.4[0]),
                    _ => None,
                };
                if let Some(holder) = known.and_then(|number| self.holder(number)) {
                    (instruction.operation, instruction.operands) =
                        (Operation::Copy, [holder].into_iter().collect());
                }
                let number = known.unwrap_or_else(|| self.fresh(result));
                self.numbers.insert(result, number);
                self.results.insert(key, number);
                self.negations.extend(negated.map(|other| (number, other)));
            }
            (operation, _) => {
                let is_harmless =
                    matches!(operation, Operation::Jump(_) | Operation::Steps | Operation::Check(_));
                self.effects += u64::from(!is_harmless);
                self.endings += u64::from(matches!(
                    operation,
                    Operation::Lifetime { .. } | Operation::Op(Op::Call(_) | Op::Apply)
                ));
                instruction.results.iter().for_each(|slot| _ = self.fresh(slot.into()));
            }
        }
    }
}

fn entries(function: &Function) -> Vec<usize> {
    let mut entries = vec![0; function.blocks.len()];
    entries.iter_mut().take(1).for_each(|count| *count = 2);
    function.blocks.iter().flat_map(|block| block.successors()).for_each(|to| entries[to.index()] += 1);
    entries
}

/// Equal integers become one constant.
fn share_constants(function: &mut Function) {
    let mut firsts = FxHashMap::default();
    let instructions = function.blocks.iter_mut().flat_map(|block| &mut block.code);
    for operand in instructions.flat_map(|instruction| &mut instruction.operands) {
        if let Operand::Constant(id) = operand
            && let Constant::Literal(ty, Literal::Int(whole)) = &function.constants[id.index()]
        {
            *id = *firsts.entry((*ty, whole)).or_insert(*id);
        }
    }
}

fn number_values(function: &mut Function) {
    let entries = entries(function);
    let starts = function.block_ids().filter(|id| entries[id.index()] > 1);
    let mut pending = Vec::from_iter(starts.map(|id| (id, Facts::default())));
    while let Some((id, mut facts)) = pending.pop() {
        let mut code = std::mem::take(&mut function[id].code);
        code.iter_mut().for_each(|instruction| facts.rewrite(function, instruction));
        let condition =
            code.last().filter(|it| matches!(it.operation, Operation::Branch(_))).map(|it| it.operands[0]);
        let condition = condition.map(|operand| facts.numbers[&operand]);
        function[id].code = code;
        // A block that goes nowhere, as one that reports a fault, gains little from the facts.
        let goes_on = |to: &BlockId| !function[*to].successors().is_empty();
        let mut heirs = Vec::from_iter(
            function[id].successors().iter().enumerate().filter(|it| entries[it.1.index()] == 1),
        );
        heirs.sort_by_key(|(_, to)| goes_on(to));
        for (rank, &(side, &to)) in heirs.iter().enumerate() {
            let mut own = match () {
                () if rank + 1 == heirs.len() => std::mem::take(&mut facts),
                () if goes_on(&to) && facts.holders.len() <= MOST_COPIED => facts.clone(),
                () => {
                    pending.push((to, Facts::default()));
                    continue;
                }
            };
            own.truths.extend(condition.map(|number| (number, side == 0)));
            pending.push((to, own));
        }
    }
}

/// A block that is only jumped to from one other joins that one, and is left unreachable.
fn join_blocks(function: &mut Function) {
    let entries = entries(function);
    for id in function.block_ids().collect::<Vec<_>>() {
        while let Some(&Operation::Jump(next)) = function[id].code.last().map(|it| &it.operation)
            && entries[next.index()] == 1
            && next != id
        {
            let jump = function[id].code.pop().expect("it ends with one");
            let end = Instruction { operation: Operation::Return, ..jump };
            let code = std::mem::replace(&mut function[next].code, vec![end]);
            function[id].code.extend(code);
        }
    }
}

fn remove_unread(function: &mut Function) {
    let liveness = Liveness::new(function);
    for id in function.block_ids().collect::<Vec<_>>() {
        let (mut live, mut code) = (liveness.after(id).clone(), std::mem::take(&mut function[id].code));
        code.reverse();
        code.retain(|instruction| {
            let is_harmless = instruction.operation == Operation::Copy
                || Calculation::of(function, instruction).is_some_and(|it| !it.may_fault());
            let is_needed = !is_harmless || instruction.results.iter().any(|slot| live.contains(slot));
            is_needed.then(|| live.step_back(instruction)).is_some()
        });
        code.reverse();
        function[id].code = code;
    }
}

pub fn simplified(function: &Function) -> Function {
    let mut function = function.clone();
    share_constants(&mut function);
    number_values(&mut function);
    join_blocks(&mut function);
    remove_unread(&mut function);
    function
}
