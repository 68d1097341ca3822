//! The domain in which a run stands for all the draws that meet its condition.

use indexmap::IndexSet;
use quod_cfg::{Arithmetic, Comparison, Op, Operation};
use quod_count::diagram::{Bit, Diagrams, Parities, Variable, Word};
use rustc_hash::FxBuildHasher;

use super::circuits::calculate;
use super::network::{MOST_VALUES, Network, Row};
use super::symbols::{MOST_CASES, Symbol};
use super::variables::{Drawn, Order};
use crate::discrete::{
    Chance, Domain, Instruction, Kind, Machine, Run, Step, Stop, Value, bits_of, drawn, picked,
};
use crate::exec::Menu;
use crate::words::{Fault, Operator, low_bits};

/// With more combinations of cases than this, a calculation goes by bits.
const FEW_CASES: usize = 256;

pub type Runner<'a> = Machine<'a, Symbolic>;
pub type Built<T> = Result<T, quod_count::Stop>;

#[derive(Clone, Default)]
pub struct Path {
    pub condition: Bit,
    /// The conjuncts of that, oldest first.
    pub decisions: Vec<Bit>,
    /// No variable of a later draw is in it.
    pub clock: u32,
    /// Its place among the lineages. A merge of two lineages would undo the work of making a value concrete.
    pub lineage: usize,
}

pub struct Symbolic {
    pub diagrams: Diagrams,
    pub symbols: IndexSet<Symbol, FxBuildHasher>,
    pub order: Order,
    pub has_wide_draws: bool,
    /// The runs that have yet to get to a place where they may merge.
    pub ready: Vec<Run<Path>>,
    /// The value that was last made concrete at some instructions, and how many runs have just those.
    pub lineages: IndexSet<Vec<(u32, Value)>, FxBuildHasher>,
    pub relatives: Vec<u32>,
    pub network: Network,
    /// For the next node of that.
    pub rows: Vec<Row>,
    /// Every draw, with its path's condition and the case of its parameters. A run makes its own in this order.
    pub log: Vec<([Bit; 2], Drawn)>,
    pub case: Bit,
    /// Each with the variable that stands for it.
    pub parities: Vec<(Variable, Parities)>,
    pub uses_parities: bool,
    /// Why the last run has paused: the budget has stopped an instruction, or else it has jumped, perhaps back.
    pub interruption: Option<quod_count::Stop>,
    pub has_gone_back: bool,
    /// Of the symbols and the log.
    pub bytes: usize,
}

impl Runner<'_> {
    /// The instruction will be tried again if the budget grows.
    fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Step<T> {
        build(self).map_err(|stop| (self.domain.interruption = Some(stop), Stop::Paused).1)
    }

    /// Whether the condition holds from here on. If it may go either way, a copy of the run takes the other.
    fn test(&mut self, condition: Bit) -> Step<bool> {
        if let Some(holds) = condition.as_constant() {
            return Ok(holds);
        }
        let path = self.run.path.condition;
        let yes = self.attempt(|this| this.domain.diagrams.and(path, condition))?;
        if yes == path || yes == Bit::FALSE {
            return Ok(yes == path);
        }
        let no = self.attempt(|this| this.domain.diagrams.and(path, !condition))?;
        self.work += 50 + (self.run.slots.len() + self.run.path.decisions.len()) as u64 / 4;
        self.domain.relatives[self.run.path.lineage] += 1;
        let other = self.domain.ready.push_mut(self.run.clone());
        for (path, whole, decision) in
            [(&mut other.path, no, !condition), (&mut self.run.path, yes, condition)]
        {
            path.condition = whole;
            path.decisions.push(decision);
        }
        Ok(true)
    }

    fn truth(&mut self, symbol: Value) -> Step<Option<Bit>> {
        self.has_bits(symbol).then(|| self.attempt(|this| Ok(this.bits(symbol, 1)?[0]))).transpose()
    }

    fn by_bits(&mut self, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        let calculation = instruction.calculation;
        let words: Vec<Word> = self.attempt(|this| {
            operands.iter().map(|&value| this.bits(value, calculation.from.into())).collect()
        })?;
        if let Operator::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) = calculation.operator {
            let is_nonzero = self.attempt(|this| this.domain.diagrams.any(&words[1]))?;
            if !self.test(is_nonzero)? {
                return self.fault(instruction, Fault::DivisionByZero);
            }
        }
        if let Operator::Compare(test @ (Comparison::Equal | Comparison::NotEqual)) = calculation.operator
            && self.domain.uses_parities
            && let Some(are_equal) = self.attempt(|this| this.as_parities(&words[0], &words[1]))?
        {
            return Ok(self.of_bits(vec![if test == Comparison::Equal { are_equal } else { !are_equal }]));
        }
        self.work += 4 * u64::from(calculation.from);
        let (word, overflows) =
            self.attempt(|this| calculate(&mut this.domain.diagrams, calculation, &words))?;
        if self.test(!overflows)? { Ok(self.of_bits(word)) } else { self.fault(instruction, Fault::Overflow) }
    }

    /// Ends the runs whose index is out of bounds, which may be too many to take one by one.
    fn check_index(&mut self, instruction: &Instruction, base: Value, index: Value) -> Step {
        let (Some(Symbol::Bits(_)), Some([least, greatest])) =
            (self.symbol(index), self.indices(instruction, base))
        else {
            return Ok(());
        };
        let function = &self.code.model.code.program[instruction.function];
        let width = bits_of(function.type_of(instruction.source.operands[1])).into();
        let is_outside = self.attempt(|this| {
            let word = Diagrams::resized(&this.bits(index, width)?, 66, instruction.calculation.is_signed());
            let [least, greatest] = [least, greatest].map(|end| Diagrams::constant(end as u128, 66));
            let diagrams = &mut this.domain.diagrams;
            let (is_below, is_above) =
                (diagrams.less(&word, &least, true)?, diagrams.less(&greatest, &word, true)?);
            diagrams.or(is_below, is_above)
        })?;
        let is_array = instruction.source.operation == Operation::Op(Op::ArrayGet);
        let kind =
            if is_array { quod_cfg::FailureKind::IndexOutOfRange } else { quod_cfg::FailureKind::BadAccess };
        if self.test(!is_outside)? { Ok(()) } else { Err(self.fail(kind)) }
    }

    /// Runs the instruction on each combination of the values of every `stride`th operand, and joins the results.
    fn by_cases(&mut self, instruction: &Instruction, operands: &[Value], stride: usize) -> Step<Value> {
        let mut combinations = vec![(operands.to_vec(), Bit::TRUE)];
        for at in (0..operands.len()).step_by(stride).filter(|&at| operands[at].is_symbol()) {
            let cases = self.attempt(|this| this.cases(operands[at], false))?.ok_or(Stop::Unfit)?;
            for (values, guard) in std::mem::take(&mut combinations) {
                for &(value, own) in &cases {
                    let both = self.attempt(|this| this.domain.diagrams.and(guard, own))?;
                    if both != Bit::FALSE {
                        combinations.push_mut((values.clone(), both)).0[at] = value;
                    }
                }
                self.work += 10 * cases.len() as u64;
                if combinations.len() > MOST_CASES {
                    return Err(Stop::Unfit);
                }
            }
        }
        let is_draw = matches!(instruction.source.operation, Operation::Op(Op::Effect(_)));
        let (clock, logged) = (self.run.path.clock, self.domain.log.len());
        let mut results = vec![];
        for (values, guard) in combinations {
            self.domain.case = guard;
            results.push((self.perform(instruction, &values), guard));
            (self.domain.case, self.run.path.clock) = (Bit::TRUE, clock);
        }
        // Any of these tests may fork, and each side then draws afresh.
        let (drawn, rows) = (self.domain.log.split_off(logged), std::mem::take(&mut self.domain.rows));
        let mut values = vec![];
        for (result, guard) in results {
            match result {
                Ok(value) => values.push((value, guard)),
                Err(Stop::Paused) => return Err(Stop::Paused),
                Err(stop) if !self.test(!guard)? => return Err(stop),
                Err(_) => {}
            }
        }
        if !rows.is_empty() {
            return self.attempt(|this| this.add_node(rows));
        }
        // To read a symbol at a symbolic index would make a diagram that remembers every element.
        if self.can_join(values.iter().map(|it| it.0))
            && (is_draw || values.iter().all(|it| it.0.is_absolute()))
        {
            let value = self.attempt(|this| this.join(&values))?;
            let condition = self.run.path.condition;
            self.domain.log.extend(drawn.into_iter().map(|([_, case], drawn)| ([condition, case], drawn)));
            self.run.path.clock += u32::from(is_draw);
            return Ok(value);
        }
        let mut operands = operands.to_vec();
        for operand in operands.iter_mut().step_by(stride) {
            *operand = self.known(*operand)?;
        }
        self.perform(instruction, &operands)
    }

    /// A draw's value, unless it is only one case of that.
    fn add_row(&mut self, options: Vec<(Value, Chance, Option<crate::replay::Step>)>) -> Step<Value> {
        let row = Row { guard: self.domain.case, options };
        if row.guard == Bit::TRUE {
            return self.attempt(|this| this.add_node(vec![row]));
        }
        self.domain.rows.push(row);
        Ok(Value::Int(0))
    }

    fn perform(&mut self, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        match instruction.source.operation {
            Operation::Op(Op::Effect(effect)) => self.draw(instruction, effect, operands),
            _ => self.evaluate(instruction, operands),
        }
    }
}

impl Domain for Symbolic {
    type Path = Path;

    fn uniform(machine: &mut Runner, low: i64, high: i64, bits: u8) -> Step<Value> {
        // The entry's arguments are drawn by one instruction, which must not stop halfway.
        let limit = machine.domain.diagrams.budget.lift_limit();
        let value = match machine.domain.order {
            Order::Network if high.abs_diff(low) >= MOST_VALUES as u64 => Err(Stop::Unfit),
            Order::Network => {
                let chance = machine.tables.ratio(1, u128::from(high.abs_diff(low)) + 1);
                let option = |number: i64| {
                    (Value::Int(low_bits(number as u128, bits) as u64), chance, Some(drawn(number, bits)))
                };
                machine.add_row((low..=high).map(option).collect())
            }
            _ => machine.attempt(|this| this.integer(low, high, bits)),
        };
        machine.domain.diagrams.budget.limit_to(limit);
        value
    }

    fn pick(machine: &mut Runner, options: &[(u32, Chance, Value)]) -> Step<Value> {
        if machine.domain.order == Order::Network {
            let option =
                |&(place, chance, value): &_| (value, chance, Some(picked(machine.instruction(), place)));
            return machine.add_row(options.iter().map(option).collect());
        } else if !machine.can_join(options.iter().map(|option| option.2)) {
            return Err(Stop::Unfit);
        }
        let guards = machine.attempt(|this| this.guards(options))?;
        let value = machine.attempt(|this| this.join(&guards))?;
        machine.note_options(options, &guards);
        Ok(value)
    }

    fn choose(_: &mut Runner, _: Menu) -> Step<u32> {
        Err(Stop::Unfit)
    }

    fn compute(machine: &mut Runner, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        match (&instruction.source.operation, operands) {
            (Operation::Select, &[condition, yes, no]) => {
                return match machine.truth(condition)?.filter(|_| machine.can_join([yes, no].into_iter())) {
                    Some(holds) => machine.attempt(|this| this.join(&[(no, !holds), (yes, holds)])),
                    None => Ok(if machine.holds(condition)? { yes } else { no }),
                };
            }
            (&Operation::Op(Op::Effect(effect)), _) => {
                return machine.by_cases(instruction, operands, Runner::stride(effect));
            }
            (Operation::Offset { .. } | Operation::Op(Op::ArrayGet), &[base, index]) => {
                machine.check_index(instruction, base, index)?
            }
            _ => {}
        }
        let count = |&value: &Value| match machine.symbol(value) {
            Some(Symbol::Bits(_)) => usize::MAX,
            Some(Symbol::Cases(cases)) => cases.len(),
            None => 1,
        };
        let is_wide = operands.iter().map(count).fold(1, usize::saturating_mul) > FEW_CASES;
        if instruction.kind == Kind::Integer
            && is_wide
            && operands.iter().all(|&value| machine.has_bits(value))
        {
            machine.by_bits(instruction, operands)
        } else {
            machine.by_cases(instruction, operands, 1)
        }
    }

    fn concrete(machine: &mut Runner, symbol: Value) -> Step<Value> {
        let (Value::Symbol { id, .. }, path) = (symbol, machine.run.path.condition) else {
            return Ok(symbol);
        };
        let cases = machine.attempt(|this| this.cases(symbol, true))?.ok_or(Stop::Unfit)?;
        let conditions: Vec<Bit> = machine
            .attempt(|this| cases.iter().map(|case| this.domain.diagrams.and(path, case.1)).collect())?;
        let (Symbolic { ready, relatives, lineages, bytes, .. }, site) =
            (&mut machine.domain, machine.run.next);
        let mut others = lineages[machine.run.path.lineage].clone();
        others.retain(|it| it.0 != site);
        relatives[machine.run.path.lineage] -= u32::from(cases.len() > 1);
        for (at, (&(value, guard), condition)) in cases.iter().zip(conditions).enumerate().rev() {
            machine.work += 50 + machine.run.slots.len() as u64 / 2;
            let run = if at == 0 { &mut machine.run } else { ready.push_mut(machine.run.clone()) };
            let is_it = |slot: &&mut Value| matches!(**slot, Value::Symbol { id: own, .. } if own == id);
            run.slots.iter_mut().filter(is_it).for_each(|slot| *slot = value);
            if cases.len() > 1 {
                let mut lineage = others.clone();
                lineage.insert(others.partition_point(|it| it.0 < site), (site, value));
                (run.path.condition, run.path.lineage) = (condition, lineages.insert_full(lineage).0);
                run.path.decisions.push(guard);
                relatives.resize(lineages.len(), 0);
                relatives[run.path.lineage] += 1;
                *bytes += 50;
            }
        }
        Ok(cases.first().ok_or(Stop::Unfit)?.0)
    }

    fn decide(machine: &mut Runner, symbol: Value) -> Step<bool> {
        match machine.truth(symbol)? {
            Some(condition) => machine.test(condition),
            None => Self::concrete(machine, symbol).and_then(|value| machine.holds(value)),
        }
    }

    fn assemble(machine: &mut Runner, bytes: &[Value]) -> Step<Value> {
        if !bytes.iter().all(|&byte| machine.has_bits(byte)) {
            return Err(Stop::Unfit);
        }
        let words: Vec<Word> = machine.attempt(|this| bytes.iter().map(|&byte| this.byte(byte)).collect())?;
        Ok(machine.of_bits(words.concat()))
    }

    #[inline(always)]
    fn arrive(machine: &mut Runner, is_back: bool) -> Step {
        machine.domain.has_gone_back = is_back;
        let may_merge =
            || machine.instruction().is_join && machine.domain.relatives[machine.run.path.lineage] > 1;
        if is_back || may_merge() { Err(Stop::Paused) } else { Ok(()) }
    }
}
