//! The flat form of a program as `prob` runs it: with the code that boots a run, and constants as values.

use std::f64::consts::{E, PI};
use std::sync::{LazyLock, OnceLock};

use quod_cfg::{
    Builder, Constant, Function, FunctionId, GlobalId, Literal, Liveness, Op, Operand, Operation, Position,
    Program, SlotId, SlotSet,
};
use quod_count::sampled::{Ball, Binary, Precision, Real, Unary};
use quod_ir::Float;
use quod_math::Rational;
use quod_report::Diagnostic;

use crate::sequences::Sequence;
use crate::value::Value;

pub struct Code {
    pub program: Program,
    pub boot: Boot,
    /// By function.
    pub constants: Vec<Constants>,
    liveness: Vec<OnceLock<Liveness>>,
    simplified: Vec<OnceLock<Function>>,
}

/// What the first thread runs, and the external functions through which it calls the executor.
pub struct Boot {
    pub function: FunctionId,
    /// Gives the entry's arguments.
    pub inputs: FunctionId,
    /// Takes the entry's result.
    pub result: FunctionId,
    pub end_task: FunctionId,
    /// The call of `end_task`, to which every task returns.
    pub ending: Position,
}

pub struct Constants {
    /// A float keeps its decimal. Among reals it is that fraction, even if it is a `Float`, or else `Pi` or `E`.
    pub exact: Vec<Value>,
    /// A float is a double, or among reals a ball.
    pub rounded: Vec<Value>,
}

impl Code {
    /// `globals` are initialised before the entry is called.
    pub fn new(
        mut program: Program,
        globals: &[GlobalId],
        entry: FunctionId,
        sequences: &[Sequence],
        is_real: bool,
    ) -> Code {
        let boot = Boot::add(&mut program, globals, entry, sequences);
        let constants = program.functions.iter().map(|function| Constants::of(function, is_real)).collect();
        let count = program.functions.len();
        Code {
            liveness: vec![OnceLock::new(); count],
            simplified: vec![OnceLock::new(); count],
            program,
            boot,
            constants,
        }
    }

    /// A function as runs in lockstep take it, with the same slots and constants.
    pub fn simplified(&self, id: FunctionId) -> &Function {
        self.simplified[id.index()].get_or_init(|| crate::lockstep::simplified(&self.program[id]))
    }

    /// The slots that may be read from here on.
    pub fn live(&self, id: FunctionId, at: Position) -> SlotSet {
        self.liveness[id.index()]
            .get_or_init(|| Liveness::new(&self.program[id]))
            .before(&self.program[id], at)
    }
}

/// Makes every run that calls this function end as lost.
pub fn refuse(function: &mut Function, why: Diagnostic) {
    let mut builder = Builder::new(std::mem::take(function));
    builder.span = why.span.unwrap_or(builder.span);
    builder.act(Operation::Unsupported(why.into()));
    *function = builder.finish();
}

impl Boot {
    fn add(program: &mut Program, globals: &[GlobalId], entry: FunctionId, sequences: &[Sequence]) -> Boot {
        let callee = &program[entry];
        let named = |name: &str| Function {
            name: name.into(),
            span: callee.span,
            component: usize::MAX - 1,
            ..Function::default()
        };
        let [inputs, result, end_task, function] =
            [0, 1, 2, 3].map(|at| FunctionId(program.functions.len() as u32 + at));
        let mut builder = Builder::new(named("boot"));
        let plain = (0..callee.params).filter(|&at| sequences.iter().all(|it| it.position != at));
        let plain = builder.slots("argument", plain.map(|at| callee.slots[at].ty));
        let mut arguments: Vec<Operand> = plain.iter().map(Operand::from).collect();
        let value: SlotId = builder.slot("result", callee.results[0]);
        globals.iter().for_each(|&global| _ = builder.act(Op::Global(global).into()));
        builder.emit(plain, Op::Call(inputs), []);
        for (drawer, sequence) in (function.0 + 1..).zip(sequences) {
            let drawn = builder.slot("argument", quod_cfg::Type::Reference);
            builder.emit(drawn, Op::Call(FunctionId(drawer)), []);
            arguments.insert(sequence.position, drawn.into());
        }
        builder.emit(value, Op::Call(entry), arguments);
        builder.emit(None, Op::Call(result), [value.into()]);
        let ending = Position { index: builder.function.blocks[0].code.len() as u32, ..Position::default() };
        builder.act(Op::Call(end_task).into());
        builder.act(Operation::Return);
        let externals =
            ["inputs", "result", "end-task"].map(|name| Function { is_external: true, ..named(name) });
        let drawers = Vec::from_iter(sequences.iter().map(|sequence| sequence.drawer(named("draw"))));
        program.functions.extend(externals.into_iter().chain([builder.finish()]).chain(drawers));
        Boot { function, inputs, result, end_task, ending }
    }
}

impl Constants {
    fn of(function: &Function, is_real: bool) -> Constants {
        let both = |constant: &Constant| {
            let value = match constant {
                Constant::Literal(_, written) => literal(written),
                Constant::Pointer(pointer) => Value::pointer(*pointer),
                Constant::Undefined(_) => Value::Undefined,
            };
            let Value::Decimal(decimal) = &value else { return (value.clone(), value) };
            let (Float(near), exact) = &**decimal;
            match irrational(exact) {
                _ if !is_real => (value.clone(), Value::float(*near)),
                Some(real) => {
                    (real, Value::near(Ball { value: *near, error: 4.0 * f64::EPSILON * near.abs() }))
                }
                None => (Value::decimal(exact.clone()), Value::near(Ball::around(exact))),
            }
        };
        let (exact, rounded) = function.constants.iter().map(both).unzip();
        Constants { exact, rounded }
    }
}

/// The front end gives `Pi` and `E` the exact values of their doubles, which take some 50 digits to write. Each has
/// one enclosure, so that it is known to equal itself.
fn irrational(literal: &Rational) -> Option<Value> {
    const PRECISION: Precision = Precision::Bits(512);
    fn half_turn() -> Real {
        Real::of_double(0.0).binary(Binary::Atan2, &Real::of_double(-1.0), PRECISION)
    }
    static HALF_TURN: LazyLock<Value> = LazyLock::new(|| Value::enclosed(half_turn(), PRECISION));
    static BASE: LazyLock<Value> =
        LazyLock::new(|| Value::enclosed(Real::of_double(1.0).unary(Unary::Exp, PRECISION), PRECISION));
    let is = |double| Rational::try_from(double).as_ref() == Ok(literal);
    let known = [(PI, &HALF_TURN), (E, &BASE)].into_iter().find(|(double, _)| is(*double));
    known.map(|(_, real)| Value::clone(real)).or_else(|| {
        let (factor, divides) = crate::native::of_pi(Some(literal.to_f64().value()).filter(|&it| is(it))?)?;
        let operation = if divides { Binary::Divide } else { Binary::Multiply };
        Some(Value::enclosed(Real::Exact(factor).binary(operation, &half_turn(), PRECISION), PRECISION))
    })
}

pub fn literal(literal: &Literal) -> Value {
    match literal {
        Literal::Unit => Value::Unit,
        Literal::Bool(value) => Value::Bool(*value),
        Literal::Int(value) => Value::int(value.clone()),
        // Infinities and NaN have no decimal.
        Literal::Float { rounded, .. } if !rounded.is_finite() => Value::float(*rounded),
        Literal::Float { exact, rounded } => Value::Decimal((Float(*rounded), exact.clone()).into()),
    }
}
