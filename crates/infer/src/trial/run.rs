//! Runs one call in the interpreter of `cfg`, and charges the library by its summaries.

use quod_cfg::machine::{Machine, Memory, Observation, Settings, Stop, Thread, World};
use quod_cfg::{
    Base, Builder, Constant, Cost, Function, FunctionId, Instruction, IntType, Op, Operand, Operation,
    Pointer, Program, SlotId, Type, Value, Way,
};
use rustc_hash::FxHashMap;

use crate::Analyser;
use crate::contract::evaluate;
use crate::expression::Expression;
use crate::library::{Clause, Model};

/// Of summarised functions whose bodies call each other.
const MAX_NESTING: u32 = 50;

/// A program in which every summarised function is external, and has a twin with its body if it had one.
pub struct Runner {
    pub machine: Machine,
    twins: FxHashMap<FunctionId, FunctionId>,
    models: Vec<Option<&'static Model>>,
}

/// What a run has paid: its steps, its allocations and its recursive calls.
pub type Paid = [u64; 3];

pub enum Ending {
    Returned(Vec<Value>),
    /// By a panic or by undefined behaviour.
    Failed,
    /// It has come back to a state that it was in.
    Endless,
    /// It needs more fuel, or something that is not modelled.
    Abandoned,
}

impl Runner {
    /// One that is not metered watches for states that recur.
    pub fn new(analyser: &Analyser, is_metered: bool) -> Runner {
        let (mut program, mut twins) = (analyser.program.clone(), FxHashMap::default());
        let models: Vec<_> =
            program.function_ids().map(|id| analyser.model(id).filter(|model| !model.runs())).collect();
        for id in analyser.program.function_ids() {
            if analyser.options.has_initialisers {
                abandon_at_variables(analyser.program, &mut program[id]);
            }
            instrument(analyser.program, &mut program[id], is_metered);
            if models[id.index()].is_some() && !program[id].is_external {
                twins.insert(id, FunctionId(program.functions.len() as u32));
                let mut builder = Builder::new(Function { is_external: true, ..program[id].clone() });
                let results = builder.slots("", program[id].results.clone());
                builder.emit(
                    results,
                    Operation::External,
                    (0..program[id].params as u32).map(|slot| SlotId(slot).into()),
                );
                builder.emit(None, Operation::Return, results.iter().map(Operand::from));
                let twin = std::mem::replace(&mut program[id], builder.finish());
                program.functions.push(twin);
            }
        }
        Runner { machine: Machine::new(program, is_metered.then(Default::default)), twins, models }
    }

    pub fn run(
        &self,
        function: FunctionId,
        arguments: Vec<Value>,
        world: &mut World,
        fuel: &mut u64,
        nesting: u32,
    ) -> (Ending, Paid) {
        let machine = &self.machine;
        let mut thread =
            Thread::start(machine, Settings { observe: true, ..Settings::default() }, function, arguments);
        let (mut rounds, mut earlier) = (0u64, None);
        let paid = |cost: &Cost| [cost.steps, cost.alloc, u64::try_from(&cost.ticks).unwrap_or(0)];
        let ending = loop {
            match thread.run(machine, world, fuel) {
                Stop::Returned(_, cost) => {
                    return (Ending::Returned(thread.variables().cloned().collect()), paid(&cost));
                }
                Stop::Failed(_) => break Ending::Failed,
                Stop::Seen(Observation::Took(Way::While(false)), _) => earlier = None,
                // Brent's detection of cycles.
                Stop::Seen(..) => {
                    thread.forget_dead_variables(machine);
                    rounds += 1;
                    *fuel = fuel.saturating_sub(20);
                    if earlier
                        .as_ref()
                        .is_some_and(|(same, memory)| *same == thread && *memory == world.memory)
                    {
                        break Ending::Endless;
                    } else if rounds.is_power_of_two() {
                        earlier = Some((thread.clone(), world.memory.clone()));
                    }
                }
                Stop::External(Some(id), arguments, _)
                    if let Some(model) = self.models[id.index()]
                        && nesting < MAX_NESTING =>
                {
                    let cost = self.charge(model, &arguments, &world.memory, thread.caller_operands(machine));
                    let ending = match self.twins.get(&id) {
                        _ if model.clauses.iter().any(|clause| matches!(clause, Clause::Ends)) => {
                            Ending::Failed
                        }
                        Some(&twin) => self.run(twin, arguments, world, fuel, nesting + 1).0,
                        None => {
                            self.native(id, model, &arguments, &mut world.memory).unwrap_or(Ending::Abandoned)
                        }
                    };
                    let Ending::Returned(results) = ending else { break ending };
                    thread.resume_external(results, &cost);
                }
                _ => break Ending::Abandoned,
            }
        };
        (ending, paid(&thread.cost_so_far()))
    }

    fn value(
        &self,
        model: &Model,
        arguments: &[Value],
        memory: &Memory,
        expression: &Expression,
    ) -> Option<f64> {
        let argument = |name: &str| arguments.get(model.params.iter().position(|param| *param == name)?);
        evaluate(expression, &|name| match name.strip_prefix("strlen(") {
            Some(text) => length(&self.machine, memory, argument(text.trim_end_matches(')'))?.as_pointer()?)
                .map(|it| it as f64),
            None => u64::try_from(argument(name)?.as_int()?).ok().map(|number| number as f64),
        })
    }

    /// What depends on the result, or on code that is called back, is left out.
    fn charge(&self, model: &Model, arguments: &[Value], memory: &Memory, operands: &[Operand]) -> Cost {
        let returned = model
            .clauses
            .iter()
            .find_map(|clause| if let Clause::Returns(value) = clause { Some(value) } else { None });
        let mut cost = Cost::default();
        for clause in model.clauses.iter().take_while(|clause| !matches!(clause, Clause::Or)) {
            let amount = match clause {
                Clause::Steps(Expression::Name(name)) if name == "result" => returned,
                Clause::Steps(amount) => Some(amount),
                Clause::Bytes(amount) => Some(amount).filter(|amount| !model.is_literal(amount, operands)),
                _ => None,
            };
            cost.steps +=
                amount.and_then(|amount| self.value(model, arguments, memory, amount)).unwrap_or(0.0) as u64;
            if let Clause::Allocates(times) = clause {
                cost.alloc += self.value(model, arguments, memory, times).unwrap_or(1.0) as u64;
            }
        }
        cost
    }

    /// `None` unless the summary says all that the function does.
    fn native(
        &self,
        id: FunctionId,
        model: &Model,
        arguments: &[Value],
        memory: &mut Memory,
    ) -> Option<Ending> {
        let (machine, function, mut result) = (&self.machine, &self.machine.program[id], None);
        for clause in &model.clauses {
            let number = |memory: &Memory, expression| {
                self.value(model, arguments, memory, expression).map(|number| number as u64)
            };
            let pointer = |expression: &Expression| match expression {
                Expression::Name(name) if name == "result" => result.as_ref().and_then(Value::as_pointer),
                Expression::Name(name) => {
                    arguments.get(model.params.iter().position(|param| param == name)?)?.as_pointer()
                }
                _ => None,
            };
            let outcome = match clause {
                Clause::Allocates(_)
                | Clause::Nominal
                | Clause::Steps(_)
                | Clause::Bytes(_)
                | Clause::Note(_) => Ok(()),
                Clause::ReturnsNew(size) => {
                    // What a library gives for no bytes is its own choice.
                    let size = number(memory, size).filter(|&size| size > 0)?;
                    memory.allocate(size).map(|block| result = Some(Value::Pointer(block)))
                }
                Clause::Copies([to, from, size]) => {
                    // `realloc` copies no more than there is.
                    let (to, from, is_new) = (pointer(to)?, pointer(from)?, result.is_some());
                    let room = |pointer: Pointer| {
                        if is_new { memory.size(machine, pointer.base).unwrap_or(0) } else { u64::MAX }
                    };
                    let size = number(memory, size)?.min(room(to)).min(room(from));
                    memory.copy(machine, to, from, size).map(drop)
                }
                Clause::Fills([to, byte, size]) => memory.fill(
                    machine,
                    pointer(to)?,
                    Some(number(memory, byte)? as u8),
                    number(memory, size)?,
                ),
                Clause::Returns(value) => {
                    result = Some(
                        pointer(value)
                            .map(Value::Pointer)
                            .or_else(|| number(memory, value).map(Value::int))?,
                    );
                    Ok(())
                }
                _ => return None,
            };
            outcome.ok()?;
        }
        (result.is_some() || function.results.is_empty())
            .then(|| Ending::Returned(result.into_iter().collect()))
    }
}

/// The bytes from a pointer to the next zero.
pub fn length(machine: &Machine, memory: &Memory, text: Pointer) -> Option<i64> {
    let mut bytes = (0..).map(|at| {
        memory
            .load(machine, text.plus(at), Type::bits(8))
            .ok()
            .and_then(|byte| byte.as_int().map(|it| it.is_zero()))
    });
    let length = bytes.by_ref().take_while(|is_zero| *is_zero == Some(false)).count() as i64;
    memory
        .load(machine, text.plus(length), Type::bits(8))
        .is_ok_and(|byte| byte == Value::int(0))
        .then_some(length)
}

/// Gives a run up where it names a global that an initialiser may have set, or a constant that may lead to one.
fn abandon_at_variables(program: &Program, function: &mut Function) {
    let is_static = |it: &(u64, Pointer)| matches!(it.1.base, Base::Static(_));
    let may_be_set = |constant: &Constant| match constant {
        Constant::Pointer(Pointer { base: Base::Static(id), .. }) => {
            !program[*id].is_constant || program[*id].pointers.iter().any(is_static)
        }
        _ => false,
    };
    let is_set: Vec<bool> = function.constants.iter().map(may_be_set).collect();
    for block in &mut function.blocks {
        let names_one = |it: &Instruction| {
            it.operands.iter().any(|it| matches!(it, Operand::Constant(id) if is_set[id.index()]))
        };
        if let Some(at) = block.code.iter().position(names_one) {
            let (operands, results) = Default::default();
            let operation = Operation::Opaque("a global that an initialiser may have set".into());
            block.code.insert(at, Instruction { operation, operands, results, ..block.code[at].clone() });
        }
    }
}

/// Charges each recursive call, or else lets an observer see each jump back.
fn instrument(program: &Program, function: &mut Function, is_metered: bool) {
    function.constants.push(Constant::int(IntType::I64, 1));
    let one = Operand::Constant(quod_cfg::ConstantId(function.constants.len() as u32 - 1));
    for block in &mut function.blocks {
        for instruction in std::mem::take(&mut block.code) {
            let extra = |operation| Instruction {
                operation,
                operands: [one].into_iter().collect(),
                results: Default::default(),
                ..instruction.clone()
            };
            match instruction.callee() {
                Some(callee) if is_metered && program[callee].component == function.component => {
                    block.code.extend([Operation::Steps, Op::Tick.into()].map(extra));
                }
                None if !is_metered && instruction.operation == Operation::Steps => {
                    block.code.push(extra(Operation::Observe(Way::While(true))))
                }
                // What it reads can change at any time, so a state that comes back shows nothing.
                None if !is_metered
                    && matches!(instruction.operation, Operation::Load(access) if access.is_shared) =>
                {
                    block.code.push(extra(Operation::Observe(Way::While(false))))
                }
                _ => {}
            }
            block.code.push(instruction);
        }
    }
}
