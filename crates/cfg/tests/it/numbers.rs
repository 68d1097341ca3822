//! Each width, sign and kind of overflow, against Rust's integers.

use quod_cfg::Value;
use quod_cfg::machine::Stop;

use crate::{machine, run};

/// `None` is a failure.
fn check(from: &str, to: &str, operation: &str, cases: impl Iterator<Item = (Vec<Value>, Option<Value>)>) {
    let machine = machine(&format!(
        "function @main (%a: {from}, %b: {from}) -> {to}\n slots %r: {to}\nb0:\n %r = {operation}\n return %r"
    ));
    for (args, expected) in cases {
        let found = match run(&machine, args.clone()) {
            Stop::Returned(value, _) => Some(value),
            Stop::Failed(_) => None,
            other => panic!("{other:?}"),
        };
        assert_eq!(found, expected, "{operation} on {args:?}, from {from} to {to}");
    }
}

macro_rules! against {
    ($name:ident, $ty:ty, $signed:ty, $sign:literal) => {
        #[test]
        fn $name() {
            let mut rng = fastrand::Rng::with_seed(1);
            let mut numbers: Vec<$ty> = vec![0, 1, 2, 7, <$ty>::MAX, <$ty>::MIN, !0, <$signed>::MIN as $ty];
            numbers.extend((0..20).map(|_| (rng.i128(..) >> rng.u32(..128)) as $ty));
            numbers.push(<$ty>::BITS as $ty);
            let (ty, value) = (&format!("i{}", <$ty>::BITS), |number: $ty| Value::int(number as $signed));
            let each = |to: &str, name: &str, rest: &str, judge: &dyn Fn($ty, $ty) -> Option<Value>| {
                let pairs = numbers.iter().flat_map(|&a| numbers.iter().map(move |&b| (a, b)));
                let cases = pairs.map(|(a, b)| (vec![value(a), value(b)], judge(a, b)));
                check(ty, to, &format!("{name} {} {rest}", $sign), cases);
            };
            let two = |name, overflow: &str, judge: fn($ty, $ty) -> Option<$ty>| {
                each(ty, name, &format!("{overflow} %a, %b"), &|a, b| judge(a, b).map(value));
            };
            let one = |name, judge: fn($ty) -> $ty| each(ty, name, "%a", &|a, _| Some(value(judge(a))));
            two("add", "", |a, b| Some(a.wrapping_add(b)));
            two("add", "fail", <$ty>::checked_add);
            two("add", "saturate", |a, b| Some(a.saturating_add(b)));
            two("sub", "fail", <$ty>::checked_sub);
            two("sub", "saturate", |a, b| Some(a.saturating_sub(b)));
            two("mul", "", |a, b| Some(a.wrapping_mul(b)));
            two("mul", "fail", <$ty>::checked_mul);
            two("div", "", |a, b| (b != 0).then(|| a.wrapping_div(b)));
            two("div", "fail", <$ty>::checked_div);
            two("rem", "", |a, b| (b != 0).then(|| a.wrapping_rem(b)));
            two("rem", "fail", <$ty>::checked_rem);
            two("xor", "fail", |a, b| Some(a ^ b));
            two("min", "", |a, b| Some(a.min(b)));
            two("shl", "", |a, b| Some(a.wrapping_shl(b as u32)));
            two("shl", "fail", |a, b| a.checked_shl(b.try_into().ok()?));
            two("ashr", "", |a, b| Some((a as $signed).wrapping_shr(b as u32) as $ty));
            one("leading-zeros", |a| a.leading_zeros() as $ty);
            one("trailing-zeros", |a| a.trailing_zeros() as $ty);
            one("popcount", |a| a.count_ones() as $ty);
            one("byte-swap", <$ty>::swap_bytes);
            one("reverse", <$ty>::reverse_bits);
            each(ty, "funnel-left", "%a, %a, %b", &|a, b| Some(value(a.rotate_left(b as u32))));
            each(ty, "funnel-right", "%a, %a, %b", &|a, b| Some(value(a.rotate_right(b as u32))));
            each(ty, "add", "poison %a, %b", &|a, b| Some(a.checked_add(b).map_or(Value::UNDEFINED, value)));
            each("bool", "lt", "%a, %b", &|a, b| Some(Value::Bool(a < b)));
            each("bool", "overflows.mul", "%a, %b", &|a, b| Some(Value::Bool(a.overflowing_mul(b).1)));
            each("i16", "convert", "%a", &|a, _| Some(Value::int(a as i16)));
            each("f32", "convert", "%a", &|a, _| Some(Value::float((a as f32).into())));
            let floats =
                [0.0, -0.9, -1.0, 127.9, 128.0, 255.5, 3e9, -3e9, 1e30, 1e300, f64::NEG_INFINITY, f64::NAN];
            let saturated = floats.map(|float| (vec![Value::float(float)], Some(value(float as $ty))));
            check("f64", ty, &format!("convert {} %a", $sign), saturated.into_iter());
            let exact =
                |float: f64| Some(float as $ty).filter(|&whole| whole as f64 == float.trunc()).map(value);
            let checked = floats.map(|float| (vec![Value::float(float)], exact(float)));
            check("f64", ty, &format!("convert {} fail %a", $sign), checked.into_iter());
        }
    };
}

against!(signed_bytes, i8, i8, "");
against!(unsigned_bytes, u8, i8, "unsigned");
against!(signed_words, i32, i32, "");
against!(unsigned_words, u32, i32, "unsigned");
against!(signed_longs, i64, i64, "");
against!(unsigned_longs, u64, i64, "unsigned");
against!(signed_double_longs, i128, i128, "");
against!(unsigned_double_longs, u128, i128, "unsigned");

#[test]
fn poison_stops_a_run_only_where_it_decides_something() {
    let program = |user| {
        machine(&format!(
            "function @main (%a: i8) -> i8
               slots %sum: i8, %test: bool
             b0:
               %sum = add poison %a, i8 100
               {user}
               %test = lt %sum, i8 0
               branch b1, b1, %test
             b1:
               return %a"
        ))
    };
    assert!(matches!(run(&program(""), vec![Value::int(27)]), Stop::Returned(..)));
    assert!(matches!(run(&program(""), vec![Value::int(28)]), Stop::Stuck(_)));
    assert!(matches!(run(&program("%sum = freeze %sum"), vec![Value::int(28)]), Stop::Returned(..)));
}
