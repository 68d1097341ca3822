//! Errors point at their line, and no input makes a reader panic.

use std::time::Duration;

use quod_alive::{Question, module, rules};
use quod_llvm::Problem;
use quod_report::{Deadline, Diagnostic, Run, Sources};

fn read(name: &str, text: &str) -> (Sources, Result<Vec<Question>, Diagnostic>) {
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    let never = &|| Deadline::after(Duration::MAX);
    let questions = if name.ends_with(".ll") {
        module::read_pairs(&sources, file, never)
    } else {
        Ok(rules::read(&sources, file, never))
    };
    (sources, questions)
}

/// The line and the message of the first question's problem.
fn problem(name: &str, text: &str) -> String {
    let (sources, questions) = read(name, &text.replace(" / ", "\n"));
    match questions.map_err(Problem::Invalid).and_then(|mut all| all.remove(0).rewrite) {
        Ok(_) => "none".into(),
        Err(Problem::Invalid(error)) => format!("{}: {}", sources.line(error.span.unwrap()), error.message),
        Err(Problem::Unsupported(what, span)) => format!("{}: unsupported: {what}", sources.line(span)),
        Err(Problem::Expired(_)) => unreachable!("there is no limit"),
    }
}

#[test]
fn bad_rules_are_refused_at_their_line() {
    for (rule, expected) in [
        (
            "%a = add i8 %x, 1 / %r = add i16 %a, 1 / => / %r = %x",
            "2: mismatched types: expected i16, found i8",
        ),
        ("%r = zext i8 %x to i4 / => / %r = 0", "1: this cast needs i8 to be narrower than i4"),
        (
            "%a = zext %x / %r = add %a, %x / => / %r = 0",
            "1: this cast must change the width, but both its types are the same",
        ),
        (
            "%r = add %x, 0 / => / %w = zext %x / %r = trunc %w",
            "3: the type of `%w` is ambiguous: nothing in the source fixes it",
        ),
        ("%r = add %x, 0 / => / %r = %y", "3: `%y` does not occur in the source"),
        ("Pre: C2 > 0 / %r = add %x, C1 / => / %r = %x", "1: `C2` does not occur in the source"),
        ("%r = add %x, 1 / %r = add %x, 2 / => / %r = %x", "2: `%r` is defined twice"),
        ("%r = add %a, 1 / %a = add %r, 2 / => / %r = 0", "1: `%a` is not defined on every path to this use"),
        ("%r = add %x, 0 / => / %x = 0 / %r = %x", "3: `%x` is an input, which the target cannot redefine"),
        (
            "%a = add %x, 1 / %r = add %x, 2 / => / %r = %x",
            "1: `%a` is neither used nor redefined by the target",
        ),
        ("%r = and nsw %x, 1 / => / %r = %x", "1: `and` does not take the flag `nsw`"),
        (
            "%r = add %x, 0 / => / %r = %x + 1",
            "3: this is not a constant: only analyses and `width` take registers",
        ),
        ("Pre: isPrime(C) / %r = add %x, C / => / %r = %x", "1: there is no function `isPrime`"),
        ("%r = add %x, 99999999999999999999 / => / %r = %x", "1: no widths from 1 to 64 fit this rule"),
        ("store %p, %p / => / skip", "1: mismatched types: expected any type, found a pointer to any type"),
        (
            "%p = frexp float %x / %r = extractvalue %p, 1 / => / %r = i8 0",
            "1: mismatched types: expected i32, found i8",
        ),
        ("%r = add %x, 0", "1: a rule is a source, a line with `=>`, and a target"),
        ("Pre: C1 %u C2 == 0 && C1/u C2 u>= 1 / %u = udiv C1, C2 / => / %u = C1 /u C2", "none"),
    ] {
        assert_eq!(problem("a.opt", rule), expected, "{rule}");
    }
}

#[test]
fn what_is_not_modelled_in_ir_is_named() {
    for (body, expected) in [
        ("%p = alloca i8 / ret i8 %x", "2: unsupported: the instruction `alloca`"),
        ("%r = call i8 @f(i8 %x) / ret i8 %r", "2: `@f` is not defined"),
        ("%r = call i8 @tgt(i8 %x) / ret i8 %r", "2: unsupported: the call of @tgt"),
        ("br label %l / l: / br label %l", "4: unsupported: a loop"),
        ("%r = add i8 %x, 1, !custom !{} / ret i8 %r", "2: unsupported: the metadata `!custom`"),
        ("%r = add i8 %x, %y / ret i8 %r", "2: `%y` is not defined"),
        (
            "br i1 true, label %a, label %b / a: / %r = add i8 %x, 1 / br label %b / b: / ret i8 %r",
            "7: `%r` is not defined on every path to this use",
        ),
        ("%r = add i8 %x, 1", "3: the last block has no terminator"),
        ("add i8 %x, 1 / ret i8 %1", "none"),
        ("%r = call addrspace(1) i8 @llvm.ctpop(i8 %x) / ret i8 %r", "none"),
        ("%r = call i8 @llvm.smax(i8 returned %x, i8 1) / ret i8 %r", "2: unsupported: `returned` on a call"),
        ("%r = call fastcc i8 @llvm.ctpop(i8 %x) / ret i8 %r", "2: unsupported: `fastcc` on a call"),
        ("call void @llvm.donothing() / noreturn / ret i8 %x", "3: unsupported: `noreturn` on a call"),
        (
            "%r = call half @llvm.fmin(half 1.0, half 1.0) / ret i8 %x",
            "2: unsupported: the call of @llvm.fmin",
        ),
        (
            "call void @llvm.assume(i1 true) [\"cold\"()] / ret i8 %x",
            "2: unsupported: the operand bundle \"cold\"",
        ),
        ("%r = add i8 %x, 1, !noundef !{} / ret i8 %r", "2: unsupported: the metadata `!noundef`"),
        ("%r = add i8 %x, 1, !range !{i8 0, i8 1} / ret i8 %r", "2: `!range` does not apply here"),
        (
            "switch i8 %x, label %a [i8 -1, label %a i8 255, label %a] / a: / ret i8 0",
            "2: an earlier case has this value",
        ),
        (
            "%r = call nnan i8 @llvm.vector.reduce.add(<1 x i8> undef) / ret i8 %r",
            "2: this does not take the flag `nnan`",
        ),
        ("%r = fneg float 0.1 / ret i8 %x", "2: expected a value of type `float`, found `0.1`"),
        ("%r = freeze <1 x i8> <i8 %x> / ret i8 %x", "2: expected a value of type `i8`, found `%x`"),
        (
            "ret i8 %x / dead: / %p = phi i8 [0, %0] / ret i8 %p",
            "4: a `phi` has one operand for each edge into its block",
        ),
        ("call void @llvm.dbg.other() / ret i8 %x", "2: unsupported: the call of @llvm.dbg.other"),
        ("%r = fneg float 0x7FF4000000000000 / ret i8 %x", "none"),
        ("ret i8 %x / dead: / %r = load i8, ptr null / ret i8 %r", "4: unsupported: the instruction `load`"),
        ("%r = load i8, ptr null / ret i16 0", "3: this does not take an operand of this type"),
        ("ret i8 %x / dead: / br label %0", "4: nothing may jump to the entry block"),
    ] {
        let text =
            format!("define i8 @src(i8 %x) {{ / {body} / }} / define i8 @tgt(i8 %x) {{ / ret i8 %x / }}");
        assert_eq!(problem("a.ll", &text), expected, "{body}");
    }
}

#[test]
fn headers_and_items_are_read_by_closed_lists() {
    for (items, header, expected) in [
        (
            "@g = global [2 x i8] / [i8 1, i8 2], / align 2",
            "float @tgt(float \"k\"=\"v\" %x) \"tune-cpu\"=\"z\"",
            "none",
        ),
        ("%list = type { %list*, void (i8)* }", "internal float @tgt(float %x) memory(none)", "none"),
        ("%t = type opaque", "float @tgt(float %x, %t %y)", "3: unsupported: the type `opaque`"),
        ("", "fastcc float @tgt(float %x)", "2: unsupported: a change of calling convention"),
        ("", "float @tgt(float inreg %x)", "2: unsupported: a change of signature"),
        ("", "float @tgt(float %x) \"k\"", "3: unsupported: the attribute `\"k\"`"),
        ("", "float @tgt(float %x) nocreateundeforpoison", "3: unsupported: adding `nocreateundeforpoison`"),
        (
            "attributes #0 = { \"no-infs-fp-math\"=\"true\" }",
            "float @tgt(float %x) #0",
            "1: unsupported: the attribute `\"no-infs-fp-math\"`",
        ),
        (
            "declare nofpclass(nan) float @llvm.sqrt(float)",
            "float @tgt(float %x)",
            "1: unsupported: `nofpclass` on the declaration of an intrinsic",
        ),
        (
            "declare half @llvm.sqrt(half)",
            "float @tgt(float %x)",
            "3: this intrinsic is declared with another type",
        ),
        (
            "target triple = \"sparc\"",
            "float @tgt(float %x)",
            "1: unsupported: arithmetic that may give a NaN on `sparc`, whose payloads differ,",
        ),
        ("target triple = \"z80\"", "float @tgt(float %x)", "1: the architecture `z80` is not known"),
        ("target datalayout = \"e-q\"", "float @tgt(float %x)", "1: `q` is no part of a data layout"),
        ("", "float @tgt(float zeroext %x)", "3: `zeroext` does not apply to this type"),
        (
            "define i8 @other() { ret i16 0 }",
            "float @tgt(float %x)",
            "1: this does not take an operand of this type",
        ),
        ("%t = type { ptr i8 }", "float @tgt(float %x)", "1: expected `,` or `}`, found `i8`"),
        ("!0 = !{i8 @src}", "float @tgt(float %x)", "1: expected a value of type `i8`, found `@src`"),
        (
            "!0 = !{} source_filename = \"a\"",
            "float @tgt(float %x)",
            "1: `source_filename` comes before the other items",
        ),
        ("!list = !{i8 0}", "float @tgt(float %x)", "1: expected the number of a node, found `i8`"),
        ("attributes #0 = { \"frame-pointer\" }", "float @tgt(float %x)", "none"),
    ] {
        let body = "{ %r = call float @llvm.sqrt(float %x) ret float %r }";
        let text =
            format!("{items} / define float @src(float %x) {{ ret float %x }} / define {header} {body}");
        assert_eq!(problem("a.ll", &text), expected, "{items} {header}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    for deep in [
        "(".repeat(100_000),
        "-".repeat(100_000),
        "C+".repeat(100_000),
        "[1 x ".repeat(100_000),
        format!("i8{}", "*".repeat(100_000)),
    ] {
        let found =
            Run::on_threads(1, |_| problem("a.opt", &format!("%r = add {deep}C, 0 / => / %r = 0"))).remove(0);
        assert_eq!(found, "1: this is nested more than 200 deep");
    }
}

#[test]
fn damaged_examples_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/peephole")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let words: Vec<&str> = text.split_inclusive([' ', '\n', ',', '(', ')']).collect();
        assert!(!words.is_empty());
        for _ in 0..300 {
            let mut damaged = words.clone();
            for _ in 0..3 {
                damaged[random.usize(..words.len())] =
                    ["", "é", "\"", "void ", words[random.usize(..words.len())]][random.usize(..8).min(4)];
            }
            _ = read(&path.to_string_lossy(), &damaged.concat());
        }
    }
}
