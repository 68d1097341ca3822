//! The time that `quod prob` takes for a sampled run of a C function, beside that of the compiled function.
//!
//! The compiled function is called in a loop, in one process. Its checked build finds the failures that quod does, and
//! its optimised one only false assertions.

mod common;

use std::process::{Command, ExitCode};
use std::time::Duration;

use common::{from_checkout, measure, quod};

const USAGE: &str = "usage: cargo xtask bench runs FILE ENTRY...";
const LIMIT: Duration = Duration::from_secs(300);
const COMPILED_RUNS: u32 = 200_000;
const BUILDS: [&str; 2] = ["-fsanitize=address,undefined,float-cast-overflow", "-O2"];

const HARNESS: &str = "#include <setjmp.h>
static jmp_buf back;
void ENTRY(void);
void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
void __assert_fail(const char *test, const char *file, unsigned line, const char *function) { _longjmp(back, 1); }
int main(void) {
  for (volatile int run = 0; run < RUNS; run++) if (!_setjmp(back)) ENTRY();
}";

fn main() -> ExitCode {
    let arguments = common::arguments();
    let [file, entries @ ..] = &arguments[..] else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let (file, folder) = (from_checkout(file), tempfile::tempdir().expect("a temporary folder"));
    let [harness, binary] = ["harness.c", "harness"].map(|name| folder.path().join(name));
    std::fs::write(&harness, HARNESS).expect("the folder can be written");
    println!("| entry | quod | checked build | ratio | `-O2` | ratio |\n|---|---|---|---|---|---|");
    for entry in entries {
        let options = ["--method", "samples", "--precision", "0.02", "--timeout", "300", "--format", "json"];
        let sampled = measure(quod().arg("prob").arg(&file).args(["--entry", entry]).args(options), LIMIT);
        let answer: serde_json::Value = serde_json::from_str(&sampled.stdout).expect("an answer");
        let ours = 1e6 * sampled.cpu_seconds / answer["results"][0]["samples"].as_f64().expect("samples");
        print!("| `{entry}` | {ours:.2} µs |");
        for flags in BUILDS {
            let mut compiler = Command::new("cc");
            compiler.args([flags, &format!("-DENTRY={entry}"), &format!("-DRUNS={COMPILED_RUNS}"), "-I"]);
            compiler.args([&from_checkout("library"), &file, &harness]).args(["-lm", "-o"]).arg(&binary);
            assert!(compiler.status().expect("there is a `cc`").success(), "{entry} does not compile");
            let compiled = measure(&mut Command::new(&binary), LIMIT);
            assert_eq!(compiled.status, Some(0), "the compiled {entry} has not ended well");
            let theirs = 1e6 * compiled.cpu_seconds / f64::from(COMPILED_RUNS);
            print!(" {theirs:.2} µs | {:.1} |", ours / theirs);
        }
        println!();
    }
    ExitCode::SUCCESS
}
