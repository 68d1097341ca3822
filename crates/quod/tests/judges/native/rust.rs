//! Generates Rust that leans on the standard library. Every number is an `i64` between operations.

use super::grammar::{Rule, expand};

const RULES: &[Rule] = &[
    ('T', &["i8", "u8", "i16", "u32", "i64", "u64", "i128", "usize"], &[]),
    ('k', &["0i64", "1i64", "2i64", "7i64", "(-3i64)", "300i64", "5000000000i64"], &[]),
    (
        'e',
        &["a", "b", "$k", "(items.len() as i64)", "counter.get()"],
        &[
            "(($e as $T).wrapping_mul($e as $T) as i64)",
            "(($e as $T).saturating_sub($e as $T) as i64)",
            "(($e as $T).checked_add($e as $T).map_or(5, |sum| sum as i64))",
            "(($e as $T).rotate_left($e as u32) as i64)",
            "(($e as $T).leading_zeros() as i64)",
            "($e.rem_euclid(97) + ($e >> 40))",
            "($e ^ !$e)",
            "((($e as f64).abs().sqrt() * 1.5 - $e as f32 as f64) as $T as i64)",
            "(if $e < $e { $e } else { $e })",
            "($e.cmp(&$e) as i64)",
            "items.iter().rev().skip(1).fold($e, |sum, item| sum.wrapping_add(*item))",
            "items.windows(2).map(|pair| pair[0] ^ pair[1]).max().unwrap_or($e)",
            "(items.binary_search(&$e).unwrap_or_else(|at| at) as i64)",
            "(1..=$e.rem_euclid(9)).step_by(2).filter(|n| n % 3 != 0).sum::<i64>()",
            "table.get(&($e as u8 % 4)).copied().unwrap_or($e)",
            "(text.chars().filter(|c| c.is_alphabetic()).count() as i64)",
            "text.split(' ').filter_map(|word| word.parse::<i64>().ok()).last().unwrap_or($e)",
            "(text.find(\"é1\").unwrap_or(9) as i64)",
            "shape.size()",
            "action($e)",
            "(match $e as u8 { 0..=9 => $e, n if n % 2 == 0 => n.into(), _ => $e })",
        ],
    ),
    // Each of these can panic.
    (
        'u',
        &[
            "($e * $e)",
            "($e / $e)",
            "items[$e as usize % 5]",
            "(text[$e as usize % 3..].len() as i64)",
            "i64::from(u8::try_from($e).unwrap())",
        ],
        &[],
    ),
    (
        's',
        &["a = $e;", "b = b.wrapping_add($e);"],
        &[
            "$s\n$s",
            "$s\n$s\n$s",
            "a = $e;",
            "b = $u;",
            "if $e % 2 == 0 { $s } else { $s }",
            "for _ in 0..$e.rem_euclid(4) { $s }",
            "{ let new = $e; items.push(new); }",
            "{ let (new, count) = ($e, $e.rem_euclid(30)); items.extend((0..count).map(|n| n * 7919 % 31 ^ new)); }",
            "items.sort(); items.dedup();",
            "items.sort_unstable_by_key(|item| std::cmp::Reverse(*item)); items.truncate(9);",
            "items.retain(|item| item % 3 != 0); items.insert(0, 4); items.rotate_left(1);",
            "{ let (key, new) = ($e as u8 % 4, $e); *table.entry(key).or_default() ^= new; }",
            "{ let from = $e as i16; for n in 0..20 { tree.insert(from ^ n * 37 % 64, (n % 3 == 0).then_some('ß')); } }",
            "tree.pop_first();",
            "{ let new = $e as u8; queue.push_front(new); queue.push_back(1); if new > 99 { queue.pop_back(); } }",
            "text += &format!(\" {} é{:>4x} {:.2} {:?}\", $e, $e as u8, $e as f64 / 7.0, Some($e as f32));",
            "text = text.to_uppercase().replace('1', \"one\").chars().rev().take(40).collect();",
            "shape = Shape::Pair(Box::new(shape.clone()), $e as i8);",
            "shape = Shape::Named { side: $e as u16, solid: $e > 0 };",
            "{ let by = $e; action = Box::new(move |n| n ^ by); }",
            "Rc::clone(&counter).set($e);",
        ],
    ),
];

const PRELUDE: &str = "use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
#[derive(Clone, Debug)]
enum Shape { Dot, Pair(Box<Shape>, i8), Named { side: u16, solid: bool } }
impl Shape {
    fn size(&self) -> i64 {
        match self { Shape::Dot => 1, Shape::Pair(inner, by) => inner.size() + *by as i64, Shape::Named { side, .. } => *side as i64 }
    }
}
fn main() { println!(\"{:?}\", entry(std::env::args().nth(1).unwrap().parse().unwrap())); }
";

const PROGRAM: &str =
    "fn entry(input: i64) -> (i64, i64, Vec<i64>, String, BTreeMap<i16, Option<char>>, VecDeque<u8>, Shape) {
let (mut a, mut b, mut items, mut text) = (input, input / 3, vec![3, input, -1], String::from(\"é1 20\"));
let (mut table, mut tree, mut queue) = (HashMap::<u8, i64>::new(), BTreeMap::new(), VecDeque::new());
let (mut shape, counter) = (Shape::Dot, Rc::new(Cell::new(2i64)));
let mut action: Box<dyn Fn(i64) -> i64> = Box::new(i64::signum);
$s\n$s\n$s\n$s\n$s\n$s\n$s\n$s
items.truncate(50);
(a, b, items, text, tree, queue, shape)
}
";

pub fn generate(seed: u64) -> String {
    expand(RULES, &[], &[PRELUDE, PROGRAM].concat(), 4, &mut fastrand::Rng::with_seed(seed))
}

/// One that needs of the standard library only what is compiled with it, and returns one number.
pub fn generate_plain(seed: u64) -> String {
    const PLAIN: &str = "#[unsafe(no_mangle)] pub fn entry(input: i64) -> i64 {
let (mut a, mut b, mut items, mut queue) = (input, input / 3, vec![3, input, -1], VecDeque::<u8>::with_capacity(256));
let (mut shape, counter) = (Shape::Dot, Rc::new(Cell::new(2i64)));
let mut action: Box<dyn Fn(i64) -> i64> = Box::new(i64::signum);
$s\n$s\n$s\n$s\n$s\n$s
let rest = [a, b, shape.size(), counter.get()].into_iter().chain(queue.into_iter().map(i64::from));
items.into_iter().chain(rest).fold(7, |hash, more| (hash ^ more).wrapping_mul(1099511628211))
}
";
    expand(
        RULES,
        &["text", "table.", "tree"],
        &[PRELUDE, PLAIN].concat(),
        4,
        &mut fastrand::Rng::with_seed(seed),
    )
}
