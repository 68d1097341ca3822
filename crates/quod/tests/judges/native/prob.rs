//! Generated functions of C and Rust on few inputs: each method of `quod prob`, against running them all natively.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use quod_math::Rational;
use serde_json::Value;

use crate::common::{has_tool, quod, succeed};
use crate::{Tally, seeds};

const RANGES: [&str; 6] =
    ["--range", "a=-6..9", "--range", "b=120..135", "--range", "c=4294967294..4294967295"];
const INPUTS: u32 = 16 * 16 * 2;
const METHODS: [&str; 4] = ["paths", "states", "runs", "diagrams"];

/// In each text, `E` is an expression, `T` a type and `K` a constant. An expression has 64 bits and no sign.
struct Grammar {
    types: &'static [&'static str],
    leaves: &'static [&'static str],
    expressions: &'static [&'static str],
    statements: &'static [&'static str],
}

const C: Grammar = Grammar {
    types: &["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"],
    leaves: &["(uint64_t)a", "(uint64_t)b", "(uint64_t)c", "x", "y", "(uint64_t)K"],
    expressions: &[
        "(uint64_t)((T)E + (T)E)",
        "(uint64_t)((T)E - (T)E)",
        "(uint64_t)((T)E * (T)K)",
        "(uint64_t)((T)E / (T)(E | 2))",
        "(uint64_t)((T)E % (T)K)",
        "(uint64_t)((T)E % (T)E)",
        "(E & E)",
        "(E | K)",
        "(E ^ E)",
        "(uint64_t)(T)~E",
        "(uint64_t)((T)E >> (E & 7))",
        "(E << (E % 67))",
        "(uint64_t)((T)E < (T)E)",
        "((T)E >= (T)K ? E : E)",
        "(uint64_t)(E == E || (T)E > 0)",
        "(uint64_t)__builtin_popcount(E)",
        "(uint64_t)__builtin_clz(E | (E & 1))",
        "(uint64_t)__builtin_ctzll(E | 64)",
        "(uint64_t)__builtin_bswap32(E)",
        "(uint64_t)__builtin_rotateleft16(E, E)",
        "(uint64_t)table[E % 9]",
        "(uint64_t)word.bytes[E & 3]",
        "(uint64_t)word.halves[1]",
        "(uint64_t)flags.low",
        "(uint64_t)swapped((struct pair){E, E}).wide",
        "(E & 1 ? twice : half)(E)",
        "(uint64_t)(int16_t)((int16_t)E * 1.25)",
        "(uint64_t)!!isalnum(E & 127)",
        "(uint64_t)strlen((char[]){E & 3, E & 1, 0})",
        "(uint64_t)atoi((char[]){'-' + (E & 3), '0' + (E & 15), '7', 0})",
    ],
    statements: &[
        "x = E;",
        "y += E;",
        "if ((T)E < (T)E) x ^= E; else y = E;",
        "for (int i = E & 3; i > 0; i--) x += E;",
        "for (int i = 0; i < 4; i++) y += x >> 3;",
        "switch (E & 7) { case 1: x++; case 2: y = E; break; case 5: return; default: x = E; }",
        "word.bytes[E & 3] = E;",
        "word.whole = E;",
        "flags.low = E;",
        "{ uint64_t *p = calloc(2, 8); p[E & 1] = E; p = realloc(p, 24); x += p[1]; free(p); }",
        "assert(E % 11 != 3);",
    ],
};

const C_PROGRAM: &str = "#include <assert.h>
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
struct pair { uint8_t narrow; int32_t wide; };
static const int16_t table[8] = {3, -1, 400, 0, 7, -300, 12, 5};
static struct pair swapped(struct pair p) { return (struct pair){p.wide, p.narrow}; }
static uint64_t twice(uint64_t v) { return 2 * v; }
static uint64_t half(uint64_t v) { return v / 2; }
void f(int8_t a, uint8_t b, uint32_t c) {
  uint64_t x = 1, y = b;
  union { uint32_t whole; int16_t halves[2]; uint8_t bytes[4]; } word = {c};
  struct { int low : 3; unsigned high : 9; } flags;
  flags.low = a;
BODY
  assert((x + y) % 3 != 0);
}
#ifdef MAIN
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
static sigjmp_buf back;
static int failures;
static void failed(int signal) { siglongjmp(back, 1); }
static void run(int input) { if (sigsetjmp(back, 1)) failures++; else f(input % 16 - 6, input / 16 % 16 + 120, ~(input / 256)); }
int main(void) {
  signal(SIGILL, failed), signal(SIGTRAP, failed), signal(SIGABRT, failed);
  for (int input = 0; input < 512; input++) run(input);
  printf(\"%d\", failures);
}
#endif
";

const RUST: Grammar = Grammar {
    types: &["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "i128"],
    leaves: &["(a as u64)", "(b as u64)", "(c as u64)", "x", "y", "(Ki64 as u64)"],
    expressions: &[
        "(((E as T) / 2 + (E as T) / 2) as u64)",
        "((E as T).wrapping_sub(E as T) as u64)",
        "((E as T).saturating_add(E as T) as u64)",
        "((E as T).saturating_sub(E as T) as u64)",
        "((E as T).checked_mul(Ki64 as T).unwrap_or(1) as u64)",
        "(((E as T) / ((E | 2) as T)) as u64)",
        "((E as T).rem_euclid(7) as u64)",
        "((E as T).abs_diff(E as T) as u64)",
        "((E as T).min(E as T) as u64)",
        "((E as T).cmp(&(E as T)) as u64)",
        "(E ^ E)",
        "(((E as T) >> (E % 9)) as u64)",
        "((E as T).rotate_right(E as u32) as u64)",
        "((E as T).leading_zeros() as u64)",
        "((E as T).count_ones() as u64)",
        "((E as T).reverse_bits() as u64)",
        "((E as T).to_be_bytes()[0] as u64)",
        "(((E as i16) as f32 * -2.5).round() as T as u64)",
        "([3u64, 9, 27, 81, 5][(E % 6) as usize])",
        "(list.iter().filter(|&&v| v > E as u8).count() as u64)",
        "(list.get((E & 3) as usize).map_or(4, |&v| v as u64))",
        "(std::str::from_utf8(&list).map_or(0, str::len) as u64)",
        "((E as u8 as char).to_digit(16).unwrap_or(20) as u64)",
    ],
    statements: &[
        "x = E;",
        "y = y.wrapping_add(E);",
        "if (E as T) < (E as T) { x ^= E } else { y = E }",
        "for _ in 0..E & 3 { x = x.wrapping_add(E) }",
        "match E as u8 { 0..=9 => x = 5, 130 => return, v if v % 2 == 0 => y = E, _ => {} }",
        "{ let v = E as u8; list.push(v) }",
        "list.sort();",
        "if let Some(v) = list.pop() { y ^= v as u64 }",
        "debug_assert!(E % 11 != 3);",
    ],
};

const RUST_PROGRAM: &str = "pub fn f(a: i8, b: u8, c: u32) {
  let (mut x, mut y, mut list) = (1u64, b as u64, vec![b, 65]);
BODY
  assert!(x.wrapping_add(y) % 3 != 0);
}
fn main() {
  std::panic::set_hook(Box::new(|_| ()));
  let run = |n: u32| std::panic::catch_unwind(|| f((n % 16) as i8 - 6, (n / 16 % 16) as u8 + 120, !(n / 256)));
  print!(\"{}\", (0..512).filter(|&input| run(input).is_err()).count());
}
";

impl Grammar {
    fn expand(&self, text: &str, depth: u32, random: &mut Rng) -> String {
        let ty = random.choice(self.types).unwrap();
        let part = |letter| match letter {
            'E' => {
                let all = if depth == 0 || random.u8(..4) == 0 { self.leaves } else { self.expressions };
                self.expand(random.choice(all).unwrap(), depth.saturating_sub(1), random)
            }
            'T' => ty.to_string(),
            'K' => random
                .choice(["1", "3", "-1", "10", "127", "-128", "255", "40000", "2147483647"])
                .unwrap()
                .into(),
            _ => letter.into(),
        };
        text.chars().map(part).collect()
    }

    fn body(&self, seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        (0..5).map(|_| self.expand(random.choice(self.statements).unwrap(), 2, &mut random) + "\n").collect()
    }
}

fn judge(file: &Path, language: &str, tally: &mut Tally) {
    let printed = Command::new(file.with_extension("")).output().unwrap().stdout;
    let failures: u32 = String::from_utf8(printed).unwrap().parse().unwrap();
    let truth = Rational::from(failures) / Rational::from(INPUTS);
    for method in METHODS.into_iter().chain(["samples"]) {
        let start = ["prob", file.to_str().unwrap(), "--entry", "f", "--method", method, "--format", "json"];
        let precision = if method == "samples" { "0.1" } else { "0" };
        let goal = ["--precision", precision, "--confidence", "0.999999", "--timeout", "5"];
        let ran = quod(&[&start[..], &RANGES, &goal].concat());
        let result =
            serde_json::from_str(&ran.stdout).map_or(Value::Null, |all: Value| all["results"][0].clone());
        let end = |name: &str| result[name].as_f64().and_then(|end| Rational::try_from(end).ok());
        let is_right = match result["exact"].as_str() {
            Some(exact) => {
                tally.count(&format!("{language} functions are exact by {method}"));
                let lines = result["failures"].as_array().unwrap();
                exact == truth.to_string() && lines.iter().all(|line| line["example"].is_object())
            }
            None => {
                if method == "samples" && result["verdict"] == "measured" {
                    tally.count(&format!("{language} functions are sampled"));
                }
                end("low").zip(end("high")).is_some_and(|(low, high)| low <= truth && truth <= high)
            }
        };
        if !is_right {
            tally.fault(format!(
                "{}, {method}: natively {truth}, but {result} {}",
                file.display(),
                ran.stderr
            ));
        }
    }
}

#[test]
fn c_fails_as_often_as_a_sanitised_build() {
    const FLAGS: &str = "-w -DMAIN -fsanitize=undefined,float-cast-overflow -fsanitize-trap=all -o";
    if !has_tool("clang-19", "--version") {
        return;
    }
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(16) {
        let file = folder.path().join(format!("p{seed}.c"));
        fs::write(&file, C_PROGRAM.replace("BODY", &C.body(seed))).unwrap();
        succeed(Command::new("clang-19").arg(&file).args(FLAGS.split(' ')).arg(file.with_extension("")));
        judge(&file, "C", &mut tally);
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(METHODS.iter().all(|method| tally.total(&format!("C functions are exact by {method}")) >= 10));
    assert!(tally.total("C functions are sampled") >= 10);
}

#[test]
fn rust_panics_as_often_as_a_debug_build() {
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(6) {
        let file = folder.path().join(format!("p{seed}.rs"));
        fs::write(&file, RUST_PROGRAM.replace("BODY", &RUST.body(seed))).unwrap();
        succeed(Command::new("rustc").arg(&file).args(super::CHECKED).arg(file.with_extension("")));
        judge(&file, "Rust", &mut tally);
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(METHODS.iter().all(|method| tally.total(&format!("Rust functions are exact by {method}")) >= 2));
    assert!(tally.total("Rust functions are sampled") >= 2);
}
