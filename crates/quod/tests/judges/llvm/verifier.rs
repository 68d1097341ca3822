//! What the parser and the verifier of LLVM reject, quod rejects, and what they take, quod does not call ill-formed.

use fastrand::Rng;

use super::generator::{Generator, pick};
use super::{has_opt, opt, write};
use crate::common::quod;
use crate::{Tally, seeds};

const PROLOGUE: &str = "`|source_filename = \"a.c\"`
`|target datalayout = \"e-m:e-p:64:64-i64:64-n8:16:32-S128\"|target datalayout = \"E-i16:16:32-a:0:32\"`
`|target triple = \"x86_64-unknown-linux-gnu\"|target triple = \"armv7-none-eabi\"`
`|%pair = type { i8, [ 2 x half ] }|%pair = type <{ i8 , i16 }>`
`|@g = internal constant [ 2 x i8 ]\n[ i8 1 , i8 2 ] , align 4|@g = external global i32|@g = global { ptr , i8 } { ptr @src , i8 1 }|@g = global { i8 , float } { i8 1 , float 0.5 }`
`|declare i32 @other ( i32 signext , ... ) nounwind|declare void @llvm.assume ( i1 noundef )|declare void @llvm.fake.use ( ... )`
";
const EPILOGUE: &str =
    "attributes #0 = { nounwind `memory ( none )|uwtable|noinline optnone` \"frame-pointer\" = \"all\" }
!0 = !{ i8 0 , i8 4 , i8 6 , i8 9 }
!1 = !{ !\"branch_weights\" , i32 1 , i32 9 }
`|!named = !{ !0 , !1 }`
";
const FIRST_LINES: &str = "`|||call void @llvm.assume ( i1 %c )|call void ( ... ) @llvm.fake.use ( i1 %c )|\
    call void @llvm.assume ( i1 true ) [ \"noundef\" ( i1 %c ) ]|call void @llvm.donothing ( )|\
    %s = select i1 %c , i8 1 , i8 2 , !prof !1|%s = call i8 @llvm.ctpop.i8 ( i8 noundef 7 ) #0 , !range !0|\
    %s = insertvalue { i8 , half } { i8 1 , half 1.5 } , i8 2 , 0|%0 = add i8 1 , 2`";
const WORDS: &str = "noundef zeroext signext inreg returned immarg nonnull nofree noalias range(i8,1) nofpclass(nan)
    alignstack(8) \"k\"=\"v\" \"no-nans-fp-math\"=\"1\" noreturn optnone noinline alwaysinline minsize cold #0 #7
    internal private hidden dllexport dllimport dso_local extern_weak fastcc unnamed_addr comdat tail nuw nsw exact
    nneg disjoint samesign nnan fast void i1 i8 i0 half float fp128 ptr label %pair undef poison null true
    zeroinitializer 0 1 -1 +1 300 0.1 1.5 1e3 inf 0xH3C00 0x3FF0000000000001 %x %c %0 %3 %left %join %v0 %v9 @g
    @missing !0 !1 !9 !range !prof !dbg !nonnull !tbaa , ( ) [ ] { } < > = to x phi select freeze ZExtOrTrunc
    unreachable ret br splat @llvm.smax @llvm.fmin @llvm.fabs @llvm.assume @llvm.abs";

fn module(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    generator.is_loose = true;
    let ([result, parameters, body], random) = (generator.function(), &mut generator.random);
    let before = pick(random, "`||dso_local|internal|fastcc|linkonce_odr hidden` `||noundef`");
    let after = pick(random, "`||local_unnamed_addr` `|#0|nounwind` `|||section \"a\" align 8`");
    let body = body.replacen('\n', &format!("\n{}\n", pick(random, FIRST_LINES)), 1);
    let [source, target] =
        ["src", "tgt"].map(|name| format!("define {before} {result} @{name}{parameters} {after} {body}"));
    let spaced = format!("{source}{target}").replace(", ", " , ").replace('(', " ( ").replace(')', " ) ");
    format!("{}{spaced}{}", pick(random, PROLOGUE), pick(random, EPILOGUE))
}

/// Gives the line that was changed too.
fn mutate(text: &str, random: &mut Rng) -> (String, String) {
    let mut lines: Vec<String> =
        text.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect();
    let (at, known) = (random.usize(..lines.len()), WORDS.split_whitespace().collect::<Vec<_>>());
    let mut words: Vec<&str> = lines[at].split_whitespace().collect();
    let (place, word) = (random.usize(..words.len()), known[random.usize(..known.len())]);
    let neighbours: Vec<&str> =
        text.split_whitespace().filter(|other| other[..1] == words[place][..1]).collect();
    match random.u8(..12) {
        0 => words.clear(),
        1 => words.insert(0, &lines[random.usize(..lines.len())]),
        2 => _ = words.remove(place),
        3 => words.insert(place, "\n"),
        4..7 => words[place] = neighbours[random.usize(..neighbours.len())],
        7..9 => words[place] = word,
        _ => words.insert(place, word),
    }
    let change = format!("- {}\n+ {}", lines[at].trim(), words.join(" "));
    lines[at] = words.join(" ");
    (lines.join("\n"), change)
}

#[test]
fn quod_and_opt_reject_the_same_modules() {
    if !has_opt() {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(400) {
        let (text, change) = mutate(&module(seed), &mut Rng::with_seed(!seed));
        let file = write(folder.path(), "mutant.ll", &text);
        let (theirs, ours) =
            (opt(&["-disable-output"], &file), quod(&["peephole", "--timeout", "0.1", &file]));
        let said = format!("{}{}", ours.stdout, ours.stderr);
        match (theirs.status.code(), ours.status) {
            (None, 0..4) => tally.count("mutants that crash opt"),
            (Some(1), 2) => tally.count("mutants that both reject"),
            (Some(1), 3) if said.contains("not supported") => {
                tally.count("rejected mutants that quod refuses by name")
            }
            (Some(0), 0 | 1 | 3) => tally.count("mutants that both take"),
            (Some(0), 2) if said.contains("defines no pair") => tally.count("mutants without a pair"),
            (Some(0), 2) if !change.contains("call") && change.contains("@llvm.") => {
                tally.count("ill-formed declarations of intrinsics, which opt replaces");
            }
            _ => {
                let verdict = String::from_utf8_lossy(&theirs.stderr);
                tally.fault(format!("seed {seed}\n{change}\nopt: {verdict}\nquod: {said}"));
            }
        }
    }
    tally.finish();
    assert!(tally.total("mutants that both reject") > 150 && tally.total("mutants that both take") > 50);
}
