//! Bodies for the functions that a program calls and does not define. A call of any other leaves its run open.

use std::sync::LazyLock;

use quod_cfg::{
    Arithmetic, Builder, Comparison, Constant, Effect, FailureKind, FloatType, Function, FunctionId,
    Instruction, IntType, Literal, Math, Op, Operand, Operation, Program, SlotId, Type,
};
use quod_math::Rational;
use quod_report::{Diagnostic, Sources};

use super::{Author, Native, PANIC};
use crate::mass::float;

/// What the executors do themselves. A block belongs to an allocator: `malloc`, `new`, `new[]`, or Rust's at one alignment.
#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Allocate,
    Size,
    Free,
    /// Tells whether a live local can be written.
    Protect,
    Exit,
}

impl Primitive {
    pub fn named(name: &str) -> Option<Primitive> {
        Some(match name {
            "quod_allocate" => Primitive::Allocate,
            "quod_size" => Primitive::Size,
            "quod_free" => Primitive::Free,
            "quod_set_writable" => Primitive::Protect,
            "quod_exit" => Primitive::Exit,
            _ => return None,
        })
    }
}

static WRITTEN: LazyLock<Program> = LazyLock::new(|| {
    let mut sources = Sources::default();
    let file = sources.add("library.cfg", include_str!("library.cfg"));
    quod_cfg::text::parse(&sources, file).unwrap_or_else(|error| panic!("{}", error.render(&sources, false)))
});

/// How well a formula stands for a function of the mathematical library.
#[derive(Clone, Copy, PartialEq)]
enum Faithful {
    Always,
    /// Through a double, a `float` might round another way.
    InDoubles,
    InReals,
}

const HYPOT: &str = "x x * y y * + sqrt";

/// Each in postfix form, on the arguments `x`, `y` and `z`.
const FORMULAS: [(&str, Faithful, &str); 26] = {
    use Faithful::*;
    [
        ("sqrt", Always, "x sqrt"),
        ("fabs", Always, "x abs"),
        ("floor", Always, "x floor"),
        ("ceil", Always, "x ceil"),
        ("fmod", Always, "x y %"),
        ("exp", InDoubles, "x exp"),
        ("log", InDoubles, "x log"),
        ("sin", InDoubles, "x sin"),
        ("cos", InDoubles, "x cos"),
        ("tan", InDoubles, "x tan"),
        ("atan2", InDoubles, "x y atan2"),
        ("pow", InDoubles, "x y pow"),
        ("powi", InReals, "x y pow"),
        ("fma", InReals, "x y * z +"),
        ("hypot", InReals, HYPOT),
        ("exp2", InReals, "2 x pow"),
        ("expm1", InReals, "x exp 1 -"),
        ("log2", InReals, "x log 2 log /"),
        ("log10", InReals, "x log 10 log /"),
        ("log1p", InReals, "x 1 + log"),
        ("atan", InReals, "x 1 atan2"),
        ("asin", InReals, "x 1 x x * - sqrt atan2"),
        ("acos", InReals, "1 x x * - sqrt x atan2"),
        ("sinh", InReals, "x exp 0 x - exp - 2 /"),
        ("cosh", InReals, "x exp 0 x - exp + 2 /"),
        ("tanh", InReals, "1 2 2 x * exp 1 + / -"),
    ]
};

enum Model {
    Written(FunctionId),
    Formula(Faithful, &'static str),
    Fails(FailureKind),
    /// It only writes to a stream, or does nothing.
    Idle,
    Chance,
}

/// Whether it is one of the header's or the crate's, whose own body only samples.
pub fn is_draw(name: &str) -> bool {
    let names = "uniform_int uniform normal exponential flip nondet assume bytes chance";
    name.strip_prefix("quod_").is_some_and(|rest| names.split(' ').any(|name| name == rest))
}

/// Whether a library's function with this demangled name needs no body.
pub fn has_model(name: &str) -> bool {
    model(name).is_some()
}

fn model(name: &str) -> Option<Model> {
    let name = name.strip_prefix("__rustc::").unwrap_or(name);
    let written = match name {
        "operator new(unsigned long)" => "quod_new",
        "operator new[](unsigned long)" => "quod_new_array",
        "operator delete(void*, unsigned long)" => "quod_delete_sized",
        _ if name.starts_with("operator delete[]") => "quod_delete_array",
        _ if name.starts_with("operator delete") => "quod_delete",
        "bcmp" => "memcmp",
        "_exit" | "_Exit" | "std::process::exit" => "exit",
        "quod_chance" => return Some(Model::Chance),
        PANIC => return Some(Model::Fails(FailureKind::Thrown)),
        "abort" | "std::process::abort" | "std::terminate()" => return Some(Model::Fails(FailureKind::Trap)),
        _ if name == "__assert_fail" || name.starts_with("std::__glibcxx_assert_fail") => {
            return Some(Model::Fails(FailureKind::Assertion));
        }
        "__rust_no_alloc_shim_is_unstable_v2" | "quod_pause" | "quod_use" => return Some(Model::Idle),
        "printf" | "fprintf" | "puts" | "fputs" | "putchar" | "fputc" | "putc" | "fflush" | "perror" => {
            return Some(Model::Idle);
        }
        "std::io::stdio::_print" | "std::io::stdio::_eprint" => return Some(Model::Idle),
        _ => name,
    };
    if let Some(id) = WRITTEN.find(written) {
        return Some(Model::Written(id));
    } else if let Some(check) = name.strip_prefix("__ubsan_handle_") {
        return Some(Model::Fails(match check.split('_').next() {
            Some("out") => FailureKind::IndexOutOfRange,
            Some("type") => FailureKind::BadAccess,
            Some("vla" | "nonnull") => FailureKind::BrokenPromise,
            _ => FailureKind::Overflow,
        }));
    }
    let stem = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(name);
    let formula =
        FORMULAS.iter().find(|formula| formula.0 == stem || stem.strip_suffix('f') == Some(formula.0))?;
    Some(Model::Formula(formula.1, formula.2))
}

/// Whether it calls for a continuous draw.
pub(super) fn is_real(program: &Program) -> bool {
    let names = ["quod_uniform", "quod_normal", "quod_exponential"];
    program.functions.iter().any(|function| function.is_external && names.contains(&&*function.name))
}

/// Gives each external function a body, and adds the functions that those call.
pub(super) fn link(program: &mut Program, native: &Native, is_real: bool) {
    let callees =
        |function: &Function| Vec::from_iter(function.instructions().filter_map(Instruction::callee));
    let own = program.functions.iter().zip(&native.authors).filter(|it| *it.1 == Author::User);
    let reads_errno = own.flat_map(|it| callees(it.0)).any(|id| program[id].name == "__errno_location");
    let (first, mut written) = (program.functions.len() as u32, WRITTEN.functions.clone());
    for instruction in written.iter_mut().flat_map(|it| &mut it.blocks).flat_map(|block| &mut block.code) {
        if let Operation::Op(Op::Call(callee)) = &mut instruction.operation {
            callee.0 += first;
        }
    }
    // No call among them is a recursion.
    written.iter_mut().zip(first..).for_each(|(function, id)| function.component = id as usize);
    // The operators that a program does not replace call those that it does, which may well use `malloc`.
    let is_operator =
        |name: &str| ["operator new", "operator delete"].iter().any(|start| name.starts_with(start));
    let has_own_operators = program
        .functions
        .iter()
        .any(|it| !it.is_external && is_operator(&it.name) && !it.name.ends_with(", void*)"));
    for function in program.functions.iter_mut().filter(|function| function.is_external) {
        let mut builder = Builder::new(std::mem::take(function));
        let name = match &*builder.function.name {
            name if has_own_operators && name.starts_with("operator delete") => "free",
            name if has_own_operators && is_operator(name) && has_model(name) => "malloc",
            name => name,
        };
        let is_built = match model(name) {
            Some(Model::Written(id)) => forward(&mut builder, &written[id.index()], FunctionId(first + id.0)),
            Some(Model::Formula(..)) if reads_errno && !builder.function.name.starts_with("llvm.") => {
                let what =
                    format!("`{}` in a program that uses `errno` is not supported", builder.function.name);
                (builder.act(Operation::Unsupported(Diagnostic::general(what).into())), true).1
            }
            Some(Model::Formula(faithful, formula)) => {
                compute(&mut builder, faithful, formula, is_real).is_some()
            }
            Some(Model::Fails(kind)) => (builder.act(Operation::Fail(kind)), true).1,
            Some(Model::Idle) => (builder.act(Operation::Return), true).1,
            Some(Model::Chance) => flips(&mut builder, &native.chances),
            None => false,
        };
        if !is_built {
            let why = format!(
                "`{}` is not defined in the inputs, and quod has no model of it",
                builder.function.name
            );
            builder = Builder::new(builder.function);
            builder.act(Operation::Unsupported(Diagnostic::general(why).into()));
        }
        *function = builder.finish();
    }
    program.functions.extend(written);
}

/// A function of `library.cfg`, in a program that has been linked.
pub(super) fn written(native: &Native, name: &str) -> FunctionId {
    let written = WRITTEN.find(name).expect("the library has it");
    FunctionId(native.program.functions.len() as u32 + written.0)
}

/// Whether a call of it must not use its result, which tells how much was written.
pub(super) fn is_idle(function: &Function) -> bool {
    function.is_external && matches!(model(&function.name), Some(Model::Idle))
}

/// False if the program declares it with other types.
fn forward(builder: &mut Builder, callee: &Function, id: FunctionId) -> bool {
    let types =
        |function: &Function| Vec::from_iter(function.slots[..function.params].iter().map(|slot| slot.ty));
    let fits =
        types(&builder.function).starts_with(&types(callee)) && builder.function.results == callee.results;
    let results = builder.slots("", callee.results.iter().copied());
    builder.emit(results, Op::Call(id), (0..callee.params as u32).map(|param| SlotId(param).into()));
    builder.emit(None, Operation::Return, results.iter().map(Operand::from));
    fits
}

fn flips(builder: &mut Builder, chances: &[Rational]) -> bool {
    let (double, drawn) = (Type::Float(FloatType::F64), builder.slot("", Type::Bool));
    let number = builder.slot("", Type::bits(32));
    let (blocks, index): (Vec<_>, _) =
        (chances.iter().map(|_| builder.block()).collect(), Operand::from(SlotId(0)));
    let cases: Vec<_> =
        (1..chances.len()).map(|at| builder.constant(Constant::int(IntType::I64, at))).collect();
    builder.emit(None, Operation::Switch(blocks.clone()), [index].into_iter().chain(cases));
    for (block, chance) in blocks.into_iter().zip(chances) {
        builder.switch_to(block);
        let literal = Literal::Float { exact: chance.clone(), rounded: float(chance) };
        let chance = builder.constant(Constant::Literal(double, literal));
        builder.emit(drawn, Op::Effect(Effect::Flip), [chance]);
        builder.emit(number, Op::Convert, [drawn.into()]).sign = quod_cfg::Sign::Unsigned;
        builder.emit(None, Operation::Return, [number.into()]);
    }
    !chances.is_empty()
}

fn compute(builder: &mut Builder, faithful: Faithful, formula: &str, is_real: bool) -> Option<()> {
    let [ty @ Type::Float(format)] = builder.function.results[..] else { return None };
    if !is_real
        && (faithful == Faithful::InReals || faithful == Faithful::InDoubles && format == FloatType::F32)
    {
        return None;
    }
    let apply = |builder: &mut Builder, ty: Type, operation: Operation, operands: &[Operand]| {
        let slot = builder.slot("", ty);
        builder.emit(slot, operation, operands.iter().copied());
        Operand::from(slot)
    };
    let number =
        |builder: &mut Builder, value: f64| builder.constant(Constant::Literal(ty, Literal::float(value)));
    // With these arguments infinite or NaN, C's function may have a value where its formula has none.
    let finite: &[u32] = match formula {
        "x y pow" if is_real => &[1],
        HYPOT => &[0, 1],
        _ => &[],
    };
    for &param in finite {
        if builder.function.slots[..builder.function.params].get(param as usize)?.ty == ty {
            let ends = [f64::NEG_INFINITY, f64::INFINITY].map(|end| number(builder, end));
            for pair in [[ends[0], SlotId(param).into()], [SlotId(param).into(), ends[1]]] {
                let holds = apply(builder, Type::Bool, Op::Compare(Comparison::Less).into(), &pair);
                let [next, open] = [(); 2].map(|()| builder.block());
                builder.emit(None, Operation::Branch([next, open]), [holds]);
                builder.switch_to(open);
                let why = format!(
                    "`{}` of an infinity or NaN is not supported on real numbers",
                    builder.function.name
                );
                builder.act(Operation::Unsupported(Diagnostic::general(why).into()));
                builder.switch_to(next);
            }
        }
    }
    let mut stack: Vec<Operand> = vec![];
    for word in formula.split(' ') {
        use {Arithmetic::*, Math::*};
        let arithmetic = [("+", Add), ("-", Subtract), ("*", Multiply), ("/", Divide), ("%", Remainder)];
        let op = arithmetic.iter().find(|it| it.0 == word).map(|it| Op::Arithmetic(it.1)).or_else(|| {
            let all = [Sqrt, Abs, Floor, Ceil, Exp, Log, Sin, Cos, Tan, Atan2, Pow];
            all.into_iter().find(|math| format!("{math:?}").eq_ignore_ascii_case(word)).map(Op::Math)
        });
        let operand = match (op, "xyz".find(word)) {
            (Some(op), _) => {
                let count = if matches!(op, Op::Arithmetic(_) | Op::Math(Atan2 | Pow)) { 2 } else { 1 };
                let operands = stack.split_off(stack.len() - count);
                let result = apply(builder, ty, op.into(), &operands);
                if op == Op::Math(Pow) && !is_real {
                    // Unlike the JVM, C gives 1 for 1 to any power, and for -1 to an infinite one.
                    let [one, infinity] = [1.0, f64::INFINITY].map(|value| number(builder, value));
                    let [base, exponent] =
                        [0, 1].map(|at| apply(builder, ty, Op::Math(Abs).into(), &operands[at..=at]));
                    let [is_one, is_unit, is_infinite] =
                        [[operands[0], one], [base, one], [exponent, infinity]].map(|pair| {
                            apply(builder, Type::Bool, Op::Compare(Comparison::Equal).into(), &pair)
                        });
                    let both =
                        apply(builder, Type::Bool, Op::Arithmetic(BitAnd).into(), &[is_unit, is_infinite]);
                    let either = apply(builder, Type::Bool, Op::Arithmetic(BitOr).into(), &[is_one, both]);
                    apply(builder, ty, Operation::Select, &[either, one, result])
                } else {
                    result
                }
            }
            (None, Some(param)) => match builder.function.slots[..builder.function.params].get(param)?.ty {
                own if own == ty => SlotId(param as u32).into(),
                Type::Int(_) => apply(builder, ty, Op::Convert.into(), &[SlotId(param as u32).into()]),
                _ => return None,
            },
            (None, None) => number(builder, word.parse().ok()?),
        };
        stack.push(operand);
    }
    builder.emit(None, Operation::Return, stack);
    Some(())
}
