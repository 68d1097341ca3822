//! The encoding of every instruction and flag against the interpreter: on every input and every choice at
//! small widths, and on a sample at real ones.

use dashu::integer::UBig;
use quod_alive::interpret::{self, End, InputLane, Machine};
use quod_alive::ir::Site;
use quod_alive::types::Type;
use quod_alive::{Rewrite, rules};
use quod_llvm::FloatType;
use quod_llvm::op::{Binary, Flags, Op, Orders};
use quod_report::Sources;
use quod_smt::bits::{Term, Terms};
use rustc_hash::FxHashMap;

use super::{Encoder, Undef, World};
use crate::tests::never;

/// Stand in for `half` and `float`. They have subnormal numbers, and both kinds of NaN.
const TINY: [FloatType; 2] = [FloatType { exponent: 3, fraction: 2 }, FloatType { exponent: 4, fraction: 3 }];
const MAX_CASES: u64 = 1 << 12;

fn read(source: &str) -> Rewrite {
    let mut sources = Sources::default();
    let file = sources.add("test.opt", format!("{source}\n=>\n%r = poison"));
    rules::read(&sources, file, &never)
        .remove(0)
        .rewrite
        .unwrap_or_else(|problem| panic!("{source}: {problem:?}"))
}

fn shrink(ty: &Type) -> Type {
    match ty {
        Type::Float(FloatType::HALF) => Type::Float(TINY[0]),
        Type::Float(FloatType::FLOAT) => Type::Float(TINY[1]),
        Type::Vector(length, element) => Type::Vector(*length, Box::new(shrink(element))),
        Type::Struct(fields) => Type::Struct(fields.iter().map(shrink).collect()),
        _ => ty.clone(),
    }
}

/// Random bits, with long runs in the upper ones so that special floats and close exponents come up.
fn sample(random: &mut fastrand::Rng, bits: u32) -> u128 {
    let noise = random.u128(..);
    let top =
        [noise, 0, u128::MAX, u128::MAX >> 2, 1 << 126][random.usize(..5)] ^ u128::from(random.bool()) << 127;
    let (kept, zeros) = (random.u32(0..=bits), if random.bool() { random.u32(..bits) } else { 0 });
    (top >> (128 - bits) ^ noise.checked_shr(128 - kept).unwrap_or(0)) >> zeros << zeros
}

fn agree(source: &str, shrinks: bool, max_cases: u64) {
    let (rewrite, mut terms, mut random) = (read(source), Terms::default(), fastrand::Rng::with_seed(7));
    let typing = rewrite.typings.first(&never()).unwrap();
    let types: Vec<Type> =
        rewrite.types.iter().map(|ty| if shrinks { shrink(ty) } else { ty.instantiate(&typing) }).collect();
    let mut world = World::new(&mut terms, &rewrite, &types, &vec![Undef::Never; rewrite.inputs.len()]);
    let (root, mut encoder) =
        (rewrite.compared[0].source, Encoder::run(&mut terms, &mut world, &types, &rewrite.source, false));
    let (result, undefined, choices) =
        (encoder.value(root, Site::observation(0)), encoder.execution.undefined, encoder.choices.made);
    let undefined = terms.any(undefined);
    let lanes = world.inputs.iter().flatten().map(|input| input.lane);
    let data: Vec<Term> = lanes.clone().map(|lane| lane.bits).collect();
    let rest: Vec<Term> = lanes.map(|lane| lane.poison).filter(|&poison| terms.is_var(poison)).collect();
    let bits_of = |vars: &[Term]| vars.iter().map(|&var| terms.bits(var)).sum::<u32>().min(63);
    let picks: Vec<Term> = choices.iter().map(|chosen| chosen.var).collect();
    let all = [&data[..], &picks, &rest].concat();
    // If everything is too much, the operands are still tried in full, with random choices and no poison.
    let counted = [all.len(), data.len(), 0]
        .into_iter()
        .find(|&count| 1 << bits_of(&all[..count]) <= max_cases)
        .unwrap();
    for case in 0..if counted == 0 { max_cases } else { 1 << bits_of(&all[..counted]) } {
        let (mut digits, mut values) = (u128::from(case), FxHashMap::default());
        for (index, &var) in all.iter().enumerate() {
            let bits = terms.bits(var);
            let value = match () {
                _ if index < counted => digits & ((1 << bits) - 1),
                _ if rest.contains(&var) => u128::from(counted == 0 && random.u8(..16) == 0),
                _ => sample(&mut random, bits),
            };
            digits >>= if index < counted { bits } else { 0 };
            values.insert(var, terms.int_like(value, var));
        }
        let mut value = |term| {
            let constant = terms.substitute(term, &mut values);
            terms.unsigned(constant).unwrap()
        };
        let mut concrete = interpret::World {
            types: types.clone(),
            undef_inputs: world.undef_inputs.clone(),
            ..Default::default()
        };
        for lanes in &world.inputs {
            let lane = |input: &super::InputLane| {
                if value(input.lane.poison).is_one() {
                    InputLane::Poison
                } else {
                    InputLane::Bits(value(input.lane.bits))
                }
            };
            concrete.inputs.push(lanes.iter().map(lane).collect());
        }
        let made: FxHashMap<_, UBig> = choices.iter().map(|chosen| (chosen.id, value(chosen.var))).collect();
        let oracle = &mut |id, _| made.get(&id).cloned().unwrap_or_default();
        let mut machine = Machine::run(&rewrite.source, &concrete, oracle, false);
        let expected = (machine.end == End::Finished).then(|| machine.value(root, Site::observation(0)));
        let found = value(undefined).is_zero().then(|| {
            result.iter().map(|lane| value(lane.poison).is_zero().then(|| value(lane.bits))).collect()
        });
        assert_eq!(found, expected, "{source} on {:x?} with {made:?}", concrete.inputs);
    }
}

fn check(instruction: &str) {
    agree(&format!("%r = {instruction}"), true, MAX_CASES);
}

/// Every subset of the flags, as text.
fn subsets(flags: Flags) -> Vec<String> {
    flags.each().fold(vec![String::new()], |sets, (name, _)| {
        sets.iter().flat_map(|set| [set.clone(), format!("{set} {name}")]).collect()
    })
}

#[test]
fn integer_instructions() {
    for bits in 1..=4 {
        for (name, op) in Binary::NAMED {
            subsets(Op::Binary(op).allowed_flags())
                .iter()
                .for_each(|flags| check(&format!("{name}{flags} i{bits} %a, %b")));
        }
        for (condition, _) in Orders::ICMP {
            subsets(Flags::SAMESIGN)
                .iter()
                .for_each(|flags| check(&format!("icmp{flags} {condition} i{bits} %a, %b")));
        }
        for wide in bits + 1..=5 {
            subsets(Flags::NUW | Flags::NSW)
                .iter()
                .for_each(|flags| check(&format!("trunc{flags} i{wide} %a to i{bits}")));
            ["zext", "zext nneg", "sext"]
                .iter()
                .for_each(|cast| check(&format!("{cast} i{bits} %a to i{wide}")));
        }
    }
    [
        "icmp any i3 %a, %b",
        "select %c, i2 %a, %b",
        "freeze i3 %a",
        "ZExtOrTrunc i3 %a to i2",
        "and i2 %a, undef",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn integer_intrinsics() {
    for bits in 1..=4 {
        for name in [
            "min",
            "max",
            "add_sat",
            "sub_sat",
            "shl_sat",
            "add_overflow",
            "sub_overflow",
            "mul_overflow",
            "cmp i2",
        ] {
            ["s", "u"].iter().for_each(|sign| check(&format!("{sign}{name} i{bits} %a, %b")));
        }
        for name in ["abs", "ctlz", "cttz"] {
            ["true", "false"].iter().for_each(|strict| check(&format!("{name} i{bits} %a, {strict}")));
        }
        ["ctpop", "bitreverse"].iter().for_each(|name| check(&format!("{name} i{} %a", 2 * bits - 1)));
        ["fshl", "fshr"].iter().for_each(|name| check(&format!("{name} i{bits} %a, %b, %c")));
    }
    ["bswap i16 %a", "bswap i48 %a", "call range(i3 -2, 1) i3 @llvm.ctpop.i3(i3 noundef %a)"]
        .into_iter()
        .for_each(check);
}

#[test]
fn constant_expressions_and_facts() {
    for bits in 1..=4 {
        for op in ["+", "-", "*", "/", "%", "/u", "%u", "<<", ">>", "u>>", "&", "|", "^"] {
            check(&format!("i{bits} C1 {op} C2"));
        }
        for call in [
            "abs(C1)",
            "max(C1, C2)",
            "umin(C1, C2)",
            "log2(C1)",
            "countLeadingZeros(C1)",
            "countTrailingZeros(C1)",
            "width(C1)",
        ] {
            agree(&format!("%a = add i{bits} C1, C2\n%r = add %a, {call}"), true, MAX_CASES);
        }
        let overflows = ["Add", "Sub", "Mul", "Shl"]
            .into_iter()
            .flat_map(|op| ["Signed", "Unsigned"].map(|sign| format!("WillNotOverflow{sign}{op}(C1, C2)")));
        let others = [
            "isPowerOf2(C1)",
            "isPowerOf2OrZero(C1)",
            "isSignBit(C1)",
            "isShiftedMask(C1)",
            "MaskedValueIsZero(C1, C2)",
        ];
        for fact in overflows.chain(others.map(String::from)) {
            agree(&format!("%a = add i{bits} C1, C2\n%r = select {fact}, %a, -1"), true, MAX_CASES);
        }
    }
}

#[test]
fn vectors_and_aggregates() {
    [
        "sdiv exact <2 x i2> %a, %b",
        "select <2 x i1> %c, <2 x i1> %a, %b",
        "select i1 %c, {i1, i2} %a, %b",
        "extractelement <3 x i2> %a, i2 %i",
        "extractelement <3 x i2> %a, i1 %i",
        "insertelement <3 x i1> %a, i1 %b, i2 %i",
        "shufflevector <2 x i2> %a, %b, <4 x i32> <i32 3, i32 poison, i32 0, i32 3>",
        "add <2 x i2> %a, splat (i2 undef)",
        "bitcast <3 x i2> %a to <2 x i3>",
        "bitcast i6 %a to <3 x i2>",
        "extractvalue {i1, [2 x i2]} %a, 1, 1",
        "insertvalue {i1, [2 x i2]} %a, i2 %b, 1, 0",
        "uadd_overflow <2 x i2> %a, %b",
        "reduce_smax <3 x i2> %a",
        "reduce_mul <3 x i2> %a",
        "reduce_fadd half %a, <2 x half> %b",
    ]
    .into_iter()
    .for_each(check);
}

const FLOAT_UNARY: [&str; 10] =
    ["fneg", "fabs", "sqrt", "floor", "ceil", "round", "rint", "canonicalize", "fptosi_sat", "fptoui_sat"];
const FLOAT_BINARY: [&str; 12] = [
    "fadd",
    "fsub",
    "fmul",
    "fdiv",
    "frem",
    "copysign",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "minimumnum",
    "maximumnum",
];

#[test]
fn tiny_floats() {
    FLOAT_BINARY.iter().for_each(|name| check(&format!("{name} half %a, %b")));
    Orders::FCMP.iter().for_each(|condition| check(&format!("fcmp {condition} half %a, %b")));
    for name in FLOAT_UNARY {
        check(&format!("{name} float %a{}", if name.ends_with("sat") { " to i4" } else { "" }));
    }
    for flags in subsets(Flags::NNAN | Flags::NINF | Flags::NSZ) {
        ["fneg{} half %a", "fptrunc{} float %a to half", "select{} %c, half %a, 1.0"]
            .iter()
            .for_each(|text| check(&text.replace("{}", &flags)));
    }
    for bits in [1, 3, 9] {
        ["fptosi", "fptoui"].iter().for_each(|cast| check(&format!("{cast} float %a to i{bits}")));
        ["sitofp", "uitofp", "uitofp nneg"]
            .iter()
            .for_each(|cast| check(&format!("{cast} i{bits} %a to half")));
    }
    for constant in ["1.0", "-1.0", "2.0", "-2.0", "0.25", "-8.0", "0.125", "3.0", "inf", "0.0"] {
        ["fmul half #, %a", "fdiv half %a, #", "fdiv half #, %a", "fma half %a, #, %b"]
            .iter()
            .for_each(|text| check(&text.replace('#', constant)));
    }
    (0..10).for_each(|class| check(&format!("is_fpclass half %a, {}", 1 << class)));
    [
        "fpext half %a to float",
        "fma half %a, %b, %c",
        "fmuladd half %a, %b, %c",
        "ldexp half %a, i5 %b",
        "fdiv nnan ninf nsz half %a, %b",
    ]
    .into_iter()
    .for_each(check);
    ["call float @llvm.trunc.f32(float nofpclass(inf nzero) %a)", "frexp float %a to {float, i5}"]
        .into_iter()
        .for_each(check);
}

#[test]
fn real_floats() {
    for ty in ["bfloat", "float", "double", "fp128"] {
        let binary = FLOAT_BINARY[..5].iter().map(|name| format!("{name} {ty} %a, %b"));
        let others = [
            "sqrt {} %a",
            "rint {} %a",
            "fma {} %a, %b, %c",
            "fptosi {} %a to i64",
            "sitofp i128 %a to {}",
            "ldexp {} %a, i32 %b",
        ];
        for instruction in binary.chain(others.map(|text| text.replace("{}", ty))) {
            agree(&format!("%r = {instruction}"), false, 100);
        }
    }
}

#[test]
fn rounding_modes() {
    use quod_llvm::op::{FloatOp, Rounding, Sign};
    use quod_llvm::{FloatType, Scalar};
    let (small, large) = (FloatType { exponent: 3, fraction: 2 }, FloatType { exponent: 4, fraction: 5 });
    let (float, mut random) =
        (|format| (Scalar::Float(format), Type::Float(format)), fastrand::Rng::with_seed(0));
    let cases = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div].map(|op| (op, 2, float(small)));
    let others = [
        (FloatOp::Fma, 3, float(small)),
        (FloatOp::Sqrt, 1, float(small)),
        (FloatOp::Truncate, 1, float(large)),
        (FloatOp::FromInt(Sign::Signed), 1, (Scalar::Int(6), Type::Int(6))),
    ];
    for (op, count, (scalar, ty)) in cases.into_iter().chain(others) {
        for (_, rounding) in Rounding::NAMED.into_iter().cycle().take(3000) {
            let terms = &mut Terms::default();
            let args: Vec<UBig> = (0..count).map(|_| random.u32(..1 << scalar.bits()).into()).collect();
            let given = args.iter().map(|arg| terms.int(arg.clone(), super::width(&ty))).collect();
            let mode = Some(terms.int(rounding as u8, quod_smt::bits::Width::Fixed(3)));
            let mut floats = super::float::Floats {
                terms,
                flags: Flags::NONE,
                mode,
                choose: &mut |terms, _, width| terms.int(0, width),
            };
            let found = floats.operate(op, given, &ty, &Type::Float(small)).bits;
            let expected = quod_llvm::semantics::float::operate_rounding(
                rounding,
                op,
                Flags::NONE,
                args.clone(),
                &[scalar; 2],
                Scalar::Float(small),
                &mut |_, _| UBig::ZERO,
            );
            assert_eq!(terms.unsigned(found), expected, "{op:?} {rounding:?} {args:?}");
        }
    }
}
