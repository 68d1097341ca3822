//! No native run of a generated function may take more steps than the bound that `quod bounds` proves for it.
//!
//! The functions have counters that wrap and pointers that alias. Natively they count their own jumps back, and
//! `--measure` counts them again in the interpreter.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::Value;

use super::grammar::{Rule, expand};
use crate::common::{has_tool, quod, succeed};
use crate::{Tally, seeds};

const FUNCTIONS: usize = 12;
/// The names that bounds can have, in the order in which a run prints their values. A longer one goes first.
const C_NAMES: [&str; 4] = ["*p", "*q", "n", "m"];
const RUST_NAMES: [&str; 4] = ["v.len()", "*p", "n", "m"];

const C: &[Rule] = &[
    (
        'S',
        &["$V $U;", "$V = $E;", "if ($C) return;", ";"],
        &["$L", "$L", "$L", "$S $S", "if ($C) { $S } else { $S }"],
    ),
    ('L', &[], &[]),
    ('V', &["i", "j", "n", "m", "c", "(*p)", "(*q)"], &[]),
    ('T', &["i", "j", "c", "n", "m", "(*p)"], &[]),
    ('U', &["+= 1", "-= 1", "+= 2", "/= 2", "-= 3", "*= 2"], &[]),
    (
        'E',
        &[
            "n",
            "m",
            "0",
            "1",
            "7",
            "i",
            "*q",
            "*p",
            "n - 1",
            "m + 1",
            "i + j",
            "(unsigned char) n",
            "n / 2",
            "m % 5",
            "(1u << m % 5)",
            "table[m % 4]",
        ],
        &[],
    ),
    ('C', &["$V < $E", "$V != $E", "$V > $E", "$V % 2"], &[]),
];
const C_LOOPS: &[&str] = &[
    "for ($T = 0; $T < $E; $T++, tick()) { $S }",
    "for (int k = 0; k < $E; k++, tick()) { $S }",
    "for (int k = $E; k > 0; k /= 2, tick()) { $S }",
    "for (unsigned k = $E; k <= $E; k += 2, tick()) { $S }",
    "for (char *s = bytes, *e = s + (unsigned char) ($E); s != e; s++, tick()) { $S }",
    "for (char *s = bytes, *e = s + (unsigned char) ($E); s != e && s < bytes + 300; s += 2, tick()) { $S }",
    "for (; $T > $E; $T--, tick()) { $S }",
    "for (; $T != $E; $T $U, tick()) { $S }",
    "for (; $T < $E; $T $U, tick()) { $S }",
];
const C_DATA: &str = "void tick(void); char bytes[400]; static const short table[] = {3, 300, -2, 0};\n";
const C_MAIN: &str = r#"
#ifdef MAIN
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
static sigjmp_buf stop;
static volatile long ticks;
static void end(int signal) { siglongjmp(stop, 1); }
void tick(void) { if (++ticks > 20000) end(0); }
int main(void) {
    static const int values[] = {0, 1, 2, 7, 40, 255, 300, -1, -9, 2147483647, -2147483647};
    static unsigned f, run, state = 1;
    signal(SIGILL, end), signal(SIGTRAP, end);
    for (f = 0; f < sizeof all / sizeof *all; f++)
        for (run = 0; run < 400; run++) {
            int x[4];
            for (int k = 0; k < 4; k++) x[k] = values[((state = state * 1103515245 + 12345) >> 16) % (run % 2 ? 11 : 7)];
            int *q = run % 3 ? &x[1] : &x[0];
            printf("%u %d %d %d %u", f, x[0], *q, x[2], x[3]);
            ticks = 0;
            if (!sigsetjmp(stop, 1)) all[f](x[2], x[3], &x[0], q);
            printf(" %ld\n", ticks);
        }
}
#endif
"#;

const RUST: &[Rule] = &[
    (
        'S',
        &[
            "$V $U;",
            "$V = $E;",
            "if $C { return; }",
            "v.push(1);",
            "v.pop();",
            "v.extend_from_slice(&[1, 2, 3][..$V % 4]);",
            "c = c.wrapping_add(3);",
            "",
        ],
        &["$L", "$L", "$L", "$S $S", "if $C { $S } else { $S }"],
    ),
    ('L', &[], &[]),
    ('V', &["i", "j", "n", "m", "(*p)"], &[]),
    ('T', &["i", "j", "n", "(*p)"], &[]),
    ('U', &["+= 1", "-= 1", "+= 2", "/= 2", "*= 2"], &[]),
    (
        'E',
        &[
            "n",
            "m",
            "0",
            "7",
            "i",
            "*p",
            "v.len()",
            "(n - 1)",
            "m.wrapping_sub(1)",
            "(c as usize)",
            "(n / 2)",
            "n.min(m)",
        ],
        &[],
    ),
    ('C', &["$V < $E", "$V != $E", "$V > $E", "$V % 2 == 0"], &[]),
];
const RUST_LOOPS: &[&str] = &[
    "for _ in 0..$E { $S tick!(); }",
    "for _ in ($E..=$E).rev() { $S tick!(); }",
    "for _ in (0..$E).step_by(3) { $S tick!(); }",
    "while $T < $E { $S $T $U; tick!(); }",
    "while $T != $E { $S $T = $T.wrapping_sub(1); tick!(); }",
    "while (c as usize) < $E { $S c = c.wrapping_add(1); tick!(); }",
    "for _ in [0u16; 40][..$E % 41].iter().rev() { $S tick!(); }",
    "while v.pop().is_some() { $S tick!(); }",
];
const RUST_MAIN: &str = r#"
#[cfg(main)] thread_local!(static TICKS: std::cell::Cell<u32> = 0.into());
#[cfg(main)] fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let (values, mut state) = ([0, 1, 2, 7, 40, 255, 300, usize::MAX], 1u32);
    for (f, function) in ALL.iter().enumerate() {
        for run in 0..300 {
            let [length, mut p, n, m] = [7, 7 + run % 2, 7 + run % 2, 7 + run % 2].map(|choices| {
                state = state.wrapping_mul(1103515245).wrapping_add(12345);
                values[(state >> 16) as usize % choices]
            });
            print!("{f} {length} {p} {n} {m}");
            TICKS.set(0);
            let _ = std::panic::catch_unwind(move || function(n, m, &mut p, &mut vec![0; length]));
            println!(" {}", TICKS.get());
        }
    }
}
"#;

/// The bodies of the functions of one program.
fn bodies(rules: &[Rule], loops: &'static [&'static str], seed: u64) -> Vec<String> {
    let rules: Vec<Rule> =
        rules.iter().map(|&rule| if rule.0 == 'L' { ('L', loops, rule.2) } else { rule }).collect();
    let mut rng = Rng::with_seed(seed);
    (0..FUNCTIONS).map(|_| expand(&rules, &[], "$S $L", 3, &mut rng)).collect()
}

fn names() -> String {
    (0..FUNCTIONS).map(|index| format!("f{index}, ")).collect()
}

#[test]
fn no_run_of_c_exceeds_its_bound() {
    if !has_tool("clang-22", "--version") {
        return;
    }
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(8) {
        let function = |(index, body)| {
            format!(
                "void f{index}(int n, unsigned m, int *p, int *q) {{ int i = 0, j = n; unsigned char c = 0; {body} }}\n"
            )
        };
        let functions: String = bodies(C, C_LOOPS, seed).into_iter().enumerate().map(function).collect();
        let (file, wraps) = (folder.path().join(format!("p{seed}.c")), seed % 2 == 0);
        let all = format!("void (*const all[])(int, unsigned, int *, int *) = {{{}}};", names());
        fs::write(&file, format!("{C_DATA}{functions}{all}{C_MAIN}")).unwrap();
        let overflow = if wraps { "-fwrapv" } else { "-fsanitize=signed-integer-overflow" };
        let flags = ["-w", "-DMAIN", overflow, "-fsanitize-trap=all", "-o"];
        succeed(Command::new("clang-22").arg(&file).args(flags).arg(file.with_extension("")));
        compare(&file, &C_NAMES, wraps, &mut tally);
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("functions with a bound") >= 15 && tally.total("runs within a bound") >= 4000);
}

#[test]
fn no_run_of_rust_exceeds_its_bound() {
    const TICK: &str =
        "macro_rules! tick { () => { #[cfg(main)] assert!(TICKS.replace(TICKS.get() + 1) < 20000); } }";
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(2) {
        let function = |(index, body)| {
            format!(
                "pub fn f{index}(mut n: usize, mut m: usize, p: &mut usize, v: &mut Vec<u8>) {{ let (mut i, mut j, mut c) = (0usize, n, 0u8); {body} }}\n"
            )
        };
        let functions: String =
            bodies(RUST, RUST_LOOPS, seed).into_iter().enumerate().map(function).collect();
        let (file, wraps) = (folder.path().join(format!("p{seed}.rs")), seed % 2 == 0);
        let all = format!("pub const ALL: &[fn(usize, usize, &mut usize, &mut Vec<u8>)] = &[{}];", names());
        fs::write(&file, format!("{TICK}\n{functions}{all}{RUST_MAIN}")).unwrap();
        let overflow = format!("-Coverflow-checks={}", !wraps);
        let flags = ["--edition=2021", "--cap-lints=allow", "--cfg=main", &overflow, "-o"];
        succeed(Command::new("rustc").arg(&file).args(flags).arg(file.with_extension("")));
        compare(&file, &RUST_NAMES, wraps, &mut tally);
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("functions with a bound") >= 4 && tally.total("runs within a bound") >= 1000);
}

fn compare(file: &Path, names: &[&str], wraps: bool, tally: &mut Tally) {
    let overflow = if wraps { "wrap" } else { "stop" };
    let ran =
        quod(&["bounds", file.to_str().unwrap(), "--format", "json", "--measure", "--overflow", overflow]);
    let document: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    if ran.status != 0 {
        tally.fault(format!("{}: status {}", file.display(), ran.status));
    }
    let printed = succeed(&mut Command::new(file.with_extension("")));
    let runs: Vec<Vec<f64>> =
        printed.lines().map(|line| line.split(' ').map(|it| it.parse().unwrap()).collect()).collect();
    for result in document["results"].as_array().unwrap() {
        let Some(bound) = result["bound"].as_str().and_then(|bound| bound.strip_prefix("steps <= ")) else {
            continue;
        };
        // A run's vector starts full.
        let bound = &bound.replace("v.capacity()", "v.len()");
        let index: f64 = result["name"].as_str().unwrap()[1..].parse().unwrap();
        tally.count("functions with a bound");
        for run in runs.iter().filter(|run| run[0] == index) {
            let allowed = Formula { rest: bound, names, values: &run[1..] }.sum();
            if run[5] > allowed * (1.0 + 1e-9) {
                tally.fault(format!("{}: {run:?} is above {bound}", file.display()));
                break;
            }
            tally.count("runs within a bound");
        }
    }
}

/// Evaluates a bound as it is printed, which is what a user relies on.
struct Formula<'a> {
    rest: &'a str,
    names: &'a [&'a str],
    values: &'a [f64],
}

impl Formula<'_> {
    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn sum(&mut self) -> f64 {
        let mut sum = self.product();
        while let Some((_, sign)) = [(" + ", 1.0), (" - ", -1.0)].into_iter().find(|it| self.eat(it.0)) {
            sum += sign * self.product();
        }
        sum
    }

    fn product(&mut self) -> f64 {
        let mut product = self.power();
        while let Some((_, power)) = [(" * ", 1), ("/", -1)].into_iter().find(|it| self.eat(it.0)) {
            product *= self.power().powi(power);
        }
        product
    }

    fn power(&mut self) -> f64 {
        if self.eat("-") {
            return -self.power();
        }
        let base = self.atom();
        if self.eat("^") { base.powf(self.power()) } else { base }
    }

    fn atom(&mut self) -> f64 {
        if let Some(function) = ["max(", "|", "log(", "sqrt(", "("].into_iter().find(|it| self.eat(it)) {
            let mut inner = self.sum();
            while self.eat(", ") {
                inner = inner.max(self.sum());
            }
            assert!(self.eat(if function == "|" { "|" } else { ")" }), "{}", self.rest);
            return match function {
                "|" => inner.abs(),
                "log(" => inner.max(1.0).log2(),
                "sqrt(" => inner.sqrt(),
                _ => inner,
            };
        }
        if let Some(position) = self.names.iter().position(|name| self.eat(name)) {
            return self.values[position];
        }
        let (number, rest) = self
            .rest
            .split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(self.rest.len()));
        self.rest = rest;
        number.parse().unwrap_or_else(|_| panic!("no value for `{rest}`"))
    }
}
