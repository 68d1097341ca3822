//! Generated C with memory, calls and loops. What `opt` makes of it is never refuted, and a mutant that runs otherwise
//! on this machine is never proved.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::{definition, has_opt, results, write};
use crate::common::{has_tool, succeed};
use crate::native::grammar::{Rule, expand};
use crate::{Tally, seeds};

/// No run is undefined, if `p` and `q` point to 8 words, which may overlap, and `n` is below 8.
const RULES: &[Rule] = &[
    ('k', &["0", "1", "2", "3", "7", "255", "0x80000000u"], &[]),
    (
        'v',
        &["x", "y", "*p", "*q", "p[1]", "q[2]", "own[1]", "pair.a", "pair.b", "shared", "*r", "p[i & 7]"],
        &["p[$e & 7]", "q[$e & 7]", "own[$e & 3]", "((unsigned char *)p)[$e & 15]", "$v", "$v"],
    ),
    (
        'e',
        &["$v", "$v", "i", "n", "$k"],
        &[
            "(0u + $e + $e)",
            "(0u + $e - $e)",
            "($e * 3u)",
            "($e ^ $e)",
            "($e & $e)",
            "($e >> 3)",
            "($e < $e)",
            "($e ? $e : $e)",
            "table[$e & 3]",
            "$v",
            "$v",
        ],
    ),
    (
        's',
        &["$v = $e;", "x += $e;", "y = ask($e);"],
        &[
            "$v = $e;",
            "$s $s",
            "$s $s",
            "if ($e) { $s } else { $s }",
            "if ($e == $e) return $e;",
            "for (unsigned i = 0; i < n; i++) { $s }",
            "for (unsigned i = 0; i < 3; i++) { $s }",
            "for (unsigned i = n; i--;) { $s if ($e < $e) break; }",
            "switch ($e & 3) { case 0: {$s} case 1: {$s} break; default: {$s} }",
            "r = $e ? p + 1 : &own[2];",
            "touch(r);",
            "touch(&pair.b);",
            "__builtin_memcpy(own, q, 8);",
            "__builtin_memmove(p, q + 1, 4 * (n & 3));",
            "__builtin_memset(p + 2, $k & 255, 8);",
        ],
    ),
];

const PRELUDE: &str = "unsigned ask(unsigned); void touch(unsigned *); extern unsigned shared;
static const unsigned table[4] = {5, 0, 9, 2};\n";

/// Prints a hash of all that each function does on some inputs, or nothing if it crashes or hangs.
const MAIN: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
typedef unsigned function(unsigned *, unsigned *, unsigned, unsigned);
function NAMES, *all[] = {NAMES};
unsigned shared, hash;
static unsigned note(unsigned x) { return hash = (hash ^ x) * 2654435761u + (hash >> 15); }
unsigned ask(unsigned x) { note(shared); shared += x; return note(x) >> 29; }
void touch(unsigned *p) { *p = note(*p) >> 29; }
static unsigned any(void) { return rand() % 3 ? rand() % 4 : rand() * 2u; }
int main(void) {
    for (size_t f = 0; f < sizeof all / sizeof *all; f++, wait(0), write(1, "\n", 1)) {
        if (fork()) continue;
        alarm(2);
        for (int run = 0; run < 300; run++) {
            static unsigned words[16];
            for (int i = 0; i < 16; i++) words[i] = any();
            shared = any();
            note(all[f](words + 4, words + run % 9, run % 8, any()));
            for (int i = 0; i < 16; i++) note(words[i]);
            note(shared);
        }
        printf("%x", hash);
        return 0;
    }
}"#;

const PIPELINES: [&str; 6] = [
    "sroa,instcombine,simplifycfg",
    "sroa,early-cse,gvn,dse,memcpyopt",
    "sroa,loop-rotate,loop-mssa(licm),indvars",
    "mem2reg,sccp,jump-threading,correlated-propagation,adce",
    "sroa,loop-rotate,loop-unroll,reassociate",
    "O2",
];

const MUTATIONS: [(&str, &str); 14] = [
    (" = add ", " = sub "),
    (" = xor ", " = or "),
    (" = and ", " = or "),
    ("icmp eq", "icmp ne"),
    ("icmp ult", "icmp ule"),
    ("icmp ult", "icmp slt"),
    (", 1\n", ", 2\n"),
    (", 3\n", ", 1\n"),
    ("[ 0, ", "[ 1, "),
    ("ptr %0", "ptr %1"),
    ("ptr %1", "ptr %0"),
    ("  store ", "  ; store "),
    ("  call void ", "  ; call void "),
    ("llvm.memmove", "llvm.memcpy"),
];

fn has_tools() -> bool {
    has_opt() && has_tool("clang-22", "--version")
}

fn function(seed: u64) -> String {
    let body = expand(RULES, &[], "$s $s $s return $e;", 3, &mut Rng::with_seed(seed));
    format!(
        "unsigned f{seed}(unsigned *p, unsigned *q, unsigned n, unsigned x) {{
  unsigned y = 1, i = 0, own[4] = {{x}}, *r = q; struct {{ unsigned a, b; }} pair = {{n, 2}};\n  {body}\n}}\n"
    )
}

#[test]
fn no_pass_is_refuted_on_memory_calls_and_loops() {
    if !has_tools() {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for (seed, pipeline) in seeds(PIPELINES.len() as u64).zip(PIPELINES) {
        let text = PRELUDE.to_owned() + &(8 * seed..8 * seed + 8).map(function).collect::<String>();
        for result in results(&[&write(folder.path(), "unit.c", &text), "--passes", pipeline]) {
            for step in result["steps"].as_array().unwrap() {
                tally.count(&format!("steps of a pipeline {}", step["verdict"].as_str().unwrap()));
            }
            if !matches!(result["verdict"].as_str(), Some("proved" | "unknown")) {
                let source = function(result["name"].as_str().unwrap()[1..].parse().unwrap());
                tally.fault(format!("{source}{pipeline}\n{result}"));
            }
        }
    }
    tally.finish();
    assert!(tally.total("steps of a pipeline proved") > 100);
}

/// Changes one place in a definition, if that leaves it valid.
fn mutate(definition: &str, random: &mut Rng) -> String {
    let (start, mut places) = (definition.find('\n').unwrap(), vec![]);
    for (old, new) in MUTATIONS {
        let is_whole =
            |at: usize| !old.starts_with("ptr") || !definition.as_bytes()[at + old.len()].is_ascii_digit();
        places.extend(
            definition
                .match_indices(old)
                .filter(|one| one.0 > start && is_whole(one.0))
                .map(|one| (one.0, old, new)),
        );
    }
    let Some((at, old, new)) = random.choice(places) else { return definition.into() };
    format!("{}{new}{}", &definition[..at], &definition[at + old.len()..])
}

fn hashes(folder: &Path, module: &str, main: &str) -> Vec<String> {
    succeed(Command::new("clang-22").args(["-w", module, main, "-o"]).arg(folder.join("native")));
    succeed(&mut Command::new(folder.join("native"))).lines().map(String::from).collect()
}

#[test]
fn a_mutant_that_runs_otherwise_is_never_proved() {
    if !has_tools() {
        return;
    }
    let (folder, mut tally, count) = (tempfile::tempdir().unwrap(), Tally::default(), 120);
    let (folder, mut random) = (folder.path(), Rng::with_seed(seeds(count).start));
    let unit =
        write(folder, "unit.c", &(PRELUDE.to_owned() + &seeds(count).map(function).collect::<String>()));
    let names: Vec<String> = seeds(count).map(|seed| format!("f{seed}")).collect();
    let main = write(folder, "main.c", &MAIN.replace("NAMES", &names.join(", ")));
    let text = succeed(Command::new("clang-22").args(["-w", "-O1", "-S", "-emit-llvm", "-o", "-", &unit]));
    let piece = |piece: &str| match piece.find("\ndefine ") {
        Some(at) => piece[..=at].to_owned() + &mutate(&piece[at + 1..], &mut random),
        None => piece.into(),
    };
    let mutants: String = text.split_inclusive("\n}\n").map(piece).collect();
    let (before, after) = (write(folder, "before.ll", &text), write(folder, "after.ll", &mutants));
    let runs = hashes(folder, &before, &main).into_iter().zip(hashes(folder, &after, &main));
    for (result, (old, new)) in results(&[&before, &after]).iter().zip(runs) {
        let verdict = result["verdict"].as_str().unwrap();
        tally
            .count(&format!("mutants that run {} {verdict}", if old == new { "alike" } else { "otherwise" }));
        if old.is_empty() || old != new && verdict == "proved" || result.get("error").is_some() {
            tally.fault(format!(
                "{}\n{}\nis {verdict}",
                definition(&text, result),
                definition(&mutants, result)
            ));
        }
    }
    tally.finish();
    assert!(tally.total("mutants that run otherwise refuted") > 25);
}
