//! What the constant folder and InstCombine do is never refuted, and a folded value is the only right one.

use serde_json::Value;

use super::generator::Generator;
use super::{definition, has_opt, optimised, results, write};
use crate::{Tally, seeds};

/// Counts a result that must not be `refuted`, and must be decided unless the solver runs out of time.
pub fn expect_right(result: &Value, what: &str, modules: [&str; 2], tally: &mut Tally) {
    let reason = result["reason"].as_str().unwrap_or_default();
    let is_hard = ["time limit", "gave up", "no one choice"].iter().any(|excuse| reason.contains(excuse));
    match result["verdict"].as_str().unwrap() {
        "proved" => tally.count(&format!("{what} proved")),
        "unknown" if is_hard => tally.count(&format!("{what} undecided")),
        _ => {
            let [before, after] = modules.map(|module| definition(module, result));
            let inputs = result["counterexample"]["inputs"].as_array().into_iter().flatten();
            let inputs: Vec<String> =
                inputs.map(|row| format!("{} = {}", row["name"], row["value"])).collect();
            tally.fault(format!("{before}\n{after}\n{} {reason} {}", result["summary"], inputs.join(", ")));
        }
    }
}

#[test]
fn instcombine_is_never_refuted() {
    if !has_opt() {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let function = |seed| {
        let [result, parameters, body] = Generator::new(seed).function();
        format!("define {result} @f{seed}{parameters} {body}")
    };
    let text: String = seeds(400).map(function).collect();
    let before = write(folder.path(), "before.ll", &text);
    let combined = optimised(&["-passes=instcombine<no-verify-fixpoint>"], &before);
    for result in results(&[&before, &write(folder.path(), "after.ll", &combined)]) {
        expect_right(&result, "outputs of InstCombine", [&text, &combined], &mut tally);
    }
    tally.finish();
    assert!(tally.total("outputs of InstCombine proved") > 200);
}

/// Flips a bit of the constant that a line returns, if that is a scalar and no NaN.
fn spoil(line: &str) -> Option<String> {
    let (head, value) = line.rsplit_once(' ').filter(|_| line.starts_with("  ret") && !line.contains('<'))?;
    let other = match value.strip_prefix("0xH").map(|digits| u16::from_str_radix(digits, 16).unwrap()) {
        Some(bits) if bits & 0x7fff <= 0x7c00 => format!("0xH{:04X}", bits ^ 0x8000),
        _ => value
            .parse::<bool>()
            .map(|truth| (!truth).to_string())
            .or(value.parse::<i32>().map(|int| (int ^ 1).to_string()))
            .ok()?,
    };
    Some(format!("{head} {other}"))
}

#[test]
fn the_constant_folder_gives_the_only_right_value() {
    if !has_opt() {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let function = |seed| {
        let mut generator = Generator::new(seed);
        let kind = generator.instruction();
        format!("define {} @f{seed}() {}", generator.ty(kind), generator.finish(kind))
    };
    let text: String = seeds(1500).map(function).collect();
    let before = write(folder.path(), "before.ll", &text);
    let folded = optimised(&["-passes=instsimplify"], &before);
    for result in results(&[&before, &write(folder.path(), "after.ll", &folded)]) {
        expect_right(&result, "folds", [&text, &folded], &mut tally);
    }
    // The folder may give any value for poison, and these can make it.
    const PROMISES: [&str; 9] =
        ["nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "nnan", "ninf", "range"];
    let spoilt: String = folded.lines().map(|line| spoil(line).unwrap_or(line.into()) + "\n").collect();
    for result in results(&[&before, &write(folder.path(), "after.ll", &spoilt)]) {
        let [source, right, wrong] = [&text, &folded, &spoilt].map(|module| definition(module, &result));
        if right == wrong
            || PROMISES.iter().any(|promise| source.contains(promise))
            || source.contains(".sat(") && source.contains("shl")
        {
            continue;
        }
        match result["verdict"].as_str().unwrap() {
            "refuted" => tally.count("spoilt folds refuted"),
            verdict => tally.fault(format!("{source}\n{wrong}\nis {verdict}")),
        }
    }
    tally.finish();
    assert!(tally.total("spoilt folds refuted") > 300);
}

#[test]
fn each_triple_has_the_byte_order_that_opt_gives_it() {
    const ARCHITECTURES: &str = "x86_64 i686 arm armv7 armeb armv7eb armebv7 thumbv7em thumbeb aarch64 aarch64_be
        arm64 arm64_32 riscv32 riscv64 loongarch64 powerpc powerpcle ppc64 ppc64le s390x systemz wasm32 sparc sparcel
        sparcv9 mips mipsel mips64 mips64el mipsisa32r6 nvptx64 amdgcn hexagon bpfel bpfeb avr msp430 m68k lanai ve";
    if !has_opt() {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let names: Vec<&str> = ARCHITECTURES.split_whitespace().collect();
    for seed in seeds(names.len() as u64) {
        let triple = format!("target triple = \"{}-unknown-unknown\"", names[seed as usize % names.len()]);
        let text = format!(
            "{triple}\ndefine i16 @f() {{\n  %r = bitcast <2 x i8> <i8 1, i8 0> to i16\n  ret i16 %r\n}}\n"
        );
        let before = write(folder.path(), "before.ll", &text);
        let folded = optimised(&["-passes=instsimplify"], &before);
        let result = &results(&[&before, &write(folder.path(), "after.ll", &folded)])[0];
        expect_right(result, "folds by byte order", [&text, &folded], &mut tally);
    }
    tally.finish();
}
