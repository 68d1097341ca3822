//! The text form reads what it prints.

use quod_cfg::machine::Stop;
use quod_cfg::{AliasClassId, Value};

use crate::{machine, parse, run, try_parse};

const EVERY_ITEM: &str = "target pointer-bits=32 big-endian
class !int
class !short
class !small parent=!int
constructor #Nil singleton recursive
global ^count mutable initialiser=@zero
static &table size=16 constant bytes=01ff 8=@zero 12=&table-4
function @zero () -> i32 initialiser component=2
b0:
  return i32 0
function @each (%p: ptr nonnull noalias, %n: i64 0..99) -> i32, bool lambda captured=1 keeps-cache
  slots %a: i32, %b: bool, %c: f64, %d: ref, %e: bytes10
b0:
  clause index=1 resources b1, b3
b1:
  %a = load offset=4 align=4 class=!small shared %p
  %a = add unsigned saturate %a, i32 -1 $operator
  %a, %b = call @each ptr &table+8, i64 undefined
  %c = mul f64 0.1~1/10, f64 -inf
  %d = construct #Nil
  %b = is.constructor #Nil %d
  %e = opaque ; a long double
  set-global ^count %a $field
  observe.case index=3
  check.broken-promise true
  switch b2, b1, b3, %a, i32 1, i32 2
b2:
  unsupported ; inline assembly
b3:
  return %a, false
";

#[test]
fn every_kind_of_item_is_printed_as_it_was_read() {
    assert_eq!(parse(EVERY_ITEM).to_string(), EVERY_ITEM);
}

#[test]
fn classes_alias_only_those_above_and_below_them() {
    let program = parse(EVERY_ITEM);
    let aliasing = |first| {
        (0..4)
            .filter(|&other| program.may_alias(AliasClassId(first), AliasClassId(other)))
            .collect::<Vec<_>>()
    };
    assert_eq!([0, 1, 2, 3].map(aliasing), [vec![0, 1, 2, 3], vec![0, 1, 3], vec![0, 2], vec![0, 1, 3]]);
}

#[test]
fn the_example_of_the_crate_runs() {
    let lines = include_str!("../../src/lib.rs").lines().skip_while(|line| !line.contains("```")).skip(1);
    let text: Vec<_> = lines.take_while(|line| !line.contains("```")).map(|line| &line[3..]).collect();
    let stop = run(&machine(&text.join("\n").replace("@gcd", "@main")), vec![Value::int(12), Value::int(18)]);
    assert!(matches!(stop, Stop::Returned(value, cost) if value == Value::int(6) && cost.steps == 3));
}

#[test]
fn a_mistake_is_an_error() {
    for (body, message) in [
        ("jump b7", "another number of blocks"),
        ("%nowhere = copy i8 1", "an operation"),
        ("call @nothing", "a name"),
        ("return i8", "an integer"),
        ("pay", "a terminator"),
    ] {
        let error = try_parse(&format!("function @f ()\nb0:\n{body}")).err().unwrap();
        assert!(error.message.contains(message), "{body}: {}", error.message);
    }
}
