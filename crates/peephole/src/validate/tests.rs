//! The prover alone, on pairs that are wrong and on their right twins. A run that refutes would hide a wrong proof.

use std::time::Duration;

use quod_report::{Run, Sources, Verdict};
use quod_smt::Pool;

use crate::Options;

const DECLARATIONS: &str = r#"
declare void @any(ptr) / declare i8 @reads(ptr) memory(argmem: read) nounwind willreturn / declare i8 @plain(ptr)
declare i64 @number(ptr) memory(none) nounwind willreturn / declare void @wrapped([1 x ptr])
declare i8 @hidden() memory(inaccessiblemem: read) nounwind willreturn
declare i8 @vote() convergent memory(none) nounwind willreturn / declare i8 @pure(i8) memory(none) nounwind willreturn
declare i8 @total(i8) memory(none) nounwind willreturn speculatable / declare float @real(float)
declare noalias ptr @fresh() memory(inaccessiblemem: readwrite) nounwind
declare i1 @more(i8) memory(inaccessiblemem: readwrite) nounwind
declare noalias ptr @malloc(i64) / declare void @free(ptr) / declare i64 @strlen(ptr) / declare ptr @strcpy(ptr, ptr)
declare i32 @printf(ptr, ...) / declare i32 @puts(ptr) / declare i32 @putchar(i32)
@line = constant [3 x i8] c"a\0A\00" / @format = constant [4 x i8] c"%s\0A\00"
@byte = global i8 1 / @pointer = global ptr null / @far = addrspace(1) global i8 1 / @text = constant [2 x i8] c"a\00"
!0 = !{!"root"} / !1 = !{!"int", !0} / !2 = !{!"float", !0} / !3 = !{!1, !1, i64 0} / !4 = !{!2, !2, i64 0}
!5 = distinct !{!5} / !6 = distinct !{!6, !5} / !7 = !{!6}
!8 = distinct !{} / !9 = distinct !{!9, !10} / !10 = !{!"llvm.loop.parallel_accesses", !8}
!11 = distinct !{!11, !12} / !12 = !{!"llvm.loop.mustprogress"}
"#;

/// Each case is `header | source | target`. A header that changes is `old => new`.
fn expect(is_proved: bool, cases: &[impl AsRef<str>]) {
    let mut text = String::from(DECLARATIONS);
    for (nth, case) in cases.iter().enumerate() {
        let [header, old, new] = Vec::from_iter(case.as_ref().split('|')).try_into().unwrap();
        let (had, has) = header.split_once("=>").unwrap_or((header, header));
        for (name, header, body) in [("src", had, old), ("tgt", has, new)] {
            text += &format!(
                "define {} {{ / {body} / }} / ",
                header.replacen('(', &format!(" @{name}{nth}("), 1)
            );
        }
    }
    let mut sources = Sources::default();
    let file = sources.add("pairs.ll", text.replace(" / ", "\n"));
    let (pool, options) = (
        Pool::new(quod_smt::locate().unwrap(), 1 << 30),
        Options { only_proves: true, ..Options::default() },
    );
    let run = Run { timeout: Duration::from_secs(3600), ..Run::default() };
    let found = crate::check(&sources, &[file], &options, &pool, &run).unwrap().findings;
    assert_eq!(found.len(), cases.len());
    let mut wrong = vec![];
    for (case, one) in cases.iter().zip(&found) {
        let reason = one.reason.as_deref().unwrap_or_default();
        let is_open = ["could not show", "a change of signature"].iter().any(|why| reason.contains(why));
        let is_right = if is_proved { one.verdict == Verdict::Proved } else { is_open };
        wrong.extend((!is_right).then(|| format!("{}: {} {reason}", case.as_ref(), one.verdict.name())));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Each case is a pair with a `$`, what makes it wrong there, and what makes it right.
fn expect_twins(cases: &[(&str, &str, &str)]) {
    expect(false, &Vec::from_iter(cases.iter().map(|(text, wrong, _)| text.replace('$', wrong))));
    expect(true, &Vec::from_iter(cases.iter().map(|(text, _, right)| text.replace('$', right))));
}

#[test]
fn what_a_target_adds_or_overlooks_is_not_proved() {
    let (load, known) = ("%v = load i8, ptr %a / ret i8 %v", "ret i8 3");
    let escapes =
        |how: &str| [load, known].map(|end| format!("%a = alloca i8 / store i8 3, ptr %a / {how} / {end}"));
    let edit = |text: &str, old: &str, new: &str| [old, new].map(|part| text.replace('$', part));
    let declare = "call void @llvm.experimental.noalias.scope.decl(metadata !7)";
    let restore = "call void @llvm.stackrestore.p0(ptr %s)";
    let write = "%q = inttoptr i64 %n to ptr / store i8 4, ptr %q";
    let repeat = "br label %l / l: / %v = load i8, ptr %p, !llvm.access.group !8 / %w = add i8 %v, 1
        store i8 %w, ptr %p, !llvm.access.group !8 / %c = icmp eq i8 %w, 9 / br i1 %c, label %e, label %l$ / e: / ret i8 0";
    let pairs = [
        ("i8()", escapes("%s = insertvalue [1 x ptr] poison, ptr %a, 0 / call void @wrapped([1 x ptr] %s)")),
        ("i8()", escapes(&format!("%n = call i64 @number(ptr %a) / {write}"))),
        (
            "i8()",
            escapes(&format!("%b = alloca ptr / store ptr %a, ptr %b / %n = load i64, ptr %b / {write}")),
        ),
        (
            "i8()",
            edit(
                "%a = alloca i8 / store i8 3, ptr %a / %v = $ call i8 @reads(ptr %a) / ret i8 %v",
                "",
                "tail",
            ),
        ),
        ("i8(ptr byval(i8) %p)", edit("%v = $ call i8 @plain(ptr %p) / ret i8 %v", "", "tail")),
        (
            "i8(ptr %a)",
            edit(
                &format!(
                    "{declare} / store i8 3, ptr %a, !noalias !7 / $ / %v = load i8, ptr %a, !alias.scope !7 / ret i8 %v"
                ),
                declare,
                "",
            ),
        ),
        (
            "i8()",
            edit(
                &format!(
                    "%s = call ptr @llvm.stacksave.p0() / %a = alloca i8 / $ / store i8 3, ptr %a / {known}"
                ),
                "",
                restore,
            ),
        ),
        (
            "i8(ptr %p)",
            edit(
                "%a = call i8 @hidden() / store volatile i8 0, ptr %p / %b = call i8 @hidden() / ret i8 $",
                "%b",
                "%a",
            ),
        ),
        ("i8(ptr %p)", edit(repeat, "", ", !llvm.loop !9")),
        (
            "void(ptr %p, ptr %q)",
            [["noalias", ""], ["", "noalias"]].map(|[first, second]| {
                format!(
                    "call void @llvm.memcpy.p0.p0.i64(ptr {first} %p, ptr %q, i64 3, i1 0)
                    call void @llvm.memcpy.p0.p0.i64(ptr {second} %p, ptr %p, i64 3, i1 0) / ret void"
                )
            }),
        ),
        (
            "void(ptr %p)",
            edit("call void @llvm.memcpy.p0.p0.i64(ptr $ %p, ptr %p, i64 3, i1 0) / ret void", "", "noalias"),
        ),
        (
            "i8(ptr %p)",
            edit(
                "%a = call i8 @plain(ptr %p) memory(read) / %b = call i8 @plain(ptr $ %p) memory(read) / ret i8 %b",
                "",
                "readnone",
            ),
        ),
        (
            "i8(i1 noundef %c)",
            [
                "%v = call i8 @vote() / br i1 %c, label %y, label %n / y: / ret i8 %v / n: / ret i8 1".into(),
                "br i1 %c, label %y, label %n / y: / %v = call i8 @vote() / ret i8 %v / n: / ret i8 1".into(),
            ],
        ),
    ];
    // The two sides have one body, and differ in their headers.
    let headers = [
        ("(ptr byval(i8) align 8 %a)", "(ptr byval(i8) align 2 %a)", "%v = load i8, ptr %a, align 8"),
        ("(ptr %a)", "(ptr captures(none) %a)", "store volatile i8 0, ptr %a"),
        ("(ptr %a)", "(ptr %a) memory(write)", "store i8 0, ptr @byte / %n = call i64 @strlen(ptr @byte)"),
        ("()", "() memory(none)", "%a = call ptr @malloc(i64 1) / call void @free(ptr %a)"),
    ];
    let bodies = pairs.iter().map(|(header, [old, new])| format!("{header} | {old} | {new}"));
    let headers = headers
        .iter()
        .map(|(old, new, body)| format!("void{old} => void{new} | {body} / ret void | {body} / ret void"));
    expect(false, &Vec::from_iter(bodies.chain(headers)));
}

#[test]
fn a_promise_belongs_to_one_call() {
    expect_twins(&[
        ("i8(ptr %p, ptr %q) | %a = call i8 @reads(ptr %p) memory(none) / %b = call i8 @reads(ptr %q) / ret i8 %b
          | %b = call i8 @reads(ptr %q) $ / ret i8 %b", "memory(none)", ""),
        ("i8(ptr %p, i1 noundef %c) | br i1 %c, label %y, label %n / y: / %a = call i8 @reads(ptr readnone %p) / ret i8 %a
          n: / %b = call i8 @reads(ptr $ %p) / ret i8 %b | %a = call i8 @reads(ptr readnone %p) / ret i8 %a", "", "readnone"),
        ("i8(i1 noundef %c) | %p = alloca i8 / br i1 %c, label %y, label %n / y: / %a = tail call i8 @reads(ptr %p) / ret i8 %a
          n: / %b = call i8 @reads(ptr %p) / ret i8 %b | %p = alloca i8 / %a = $ call i8 @reads(ptr %p) / ret i8 %a", "tail", ""),
        ("i8(i8 %x) | %a = call i8 @total(i8 1) / ret i8 %x | %a = call i8 @total(i8 $ %x) / ret i8 %x", "returned", ""),
        ("i64(ptr %p) | %a = call i64 @strlen(ptr %p) / ret i64 %a | %b = add i8 1, 1 / %a = call $ i64 @strlen(ptr %p) / ret i64 %a", "fastcc", ""),
        ("i64() | ret i64 0 | %p = alloca i8 / store i8 0, ptr %p / %a = $ call i64 @strlen(ptr %p) / ret i64 %a", "tail", ""),
        ("i8(ptr %p) | call ptr @strcpy(ptr %p, ptr @text) / %a = load i8, ptr %p, !noalias !7 / ret i8 %a
          | call ptr @strcpy(ptr %p, ptr @text) $ / %a = load i8, ptr %p, !noalias !7 / ret i8 97", ", !alias.scope !7", ""),
    ]);
    expect(
        false,
        &[
            r#"void(ptr %p) | call i64 @strlen(ptr %p) ["a"(i8 1)] / ret void | call i64 @strlen(ptr %p) ["b"(i8 1)] / ret void"#,
        ],
    );
}

#[test]
fn two_calls_may_give_two_results() {
    expect_twins(&[
        (
            "i8(i8 %x) | %a = call noundef i8 @pure(i8 %x) / ret i8 0
          | %a = call noundef i8 @pure(i8 %x) / %b = call i8 @pure(i8 %x) / %d = sub i8 %a, $ / ret i8 %d",
            "%b",
            "%a",
        ),
        (
            "i8() | %a = call noundef i8 @pure(i8 undef) / %b = call i8 @pure(i8 undef) / ret i8 0
          | %a = call i8 @pure(i8 3) / %b = call i8 @pure(i8 4) / %d = sub i8 %a, $ / ret i8 %d",
            "%b",
            "%a",
        ),
    ]);
}

#[test]
fn fast_math_flags_count_on_any_call_and_type() {
    let call = "float(float %x) | %a = call $ float @real(float %x) / ret float %a | %a = call # float @real(float %x) / ret float %a";
    for flag in ["nnan", "ninf", "nsz"] {
        expect(false, &[call.replace('$', "").replace('#', flag)]);
        expect(
            true,
            &[
                call.replace('$', flag).replace('#', ""),
                call.replace('$', &format!("{flag} afn")).replace('#', flag),
            ],
        );
    }
    expect(false, &[
        "x86_fp80(i1 %c, x86_fp80 %x, x86_fp80 %y) | %a = select i1 %c, x86_fp80 %x, x86_fp80 %y / ret x86_fp80 %a
         | %a = select nnan i1 %c, x86_fp80 %x, x86_fp80 %y / ret x86_fp80 %a",
        "x86_fp80(x86_fp80 nofpclass(nan) %x) => x86_fp80(x86_fp80 nofpclass(inf) %x) | ret x86_fp80 %x | ret x86_fp80 %x",
        "i80(x86_fp80 noundef %x) | %a = fadd x86_fp80 %x, %x / %b = fsub x86_fp80 %x, %x / %i = bitcast x86_fp80 %a to i80
         %j = bitcast x86_fp80 %b to i80 / %d = xor i80 %i, %j / ret i80 %d | ret i80 0",
        "float(float %x, ptr %p) | %a = fmul reassoc float %x, %x / %b = fadd float %x, %x / store float %a, ptr %p / ret float %b
         | %b = fadd reassoc float %x, %x / %a = fmul float %x, %x / store float %a, ptr %p / ret float %b",
    ]);
}

#[test]
fn a_target_accesses_memory_only_as_the_source_allows() {
    expect_twins(&[
        ("i8(ptr %p, ptr %q) | store i8 1, ptr %p / %a = load i8, ptr %p, !alias.scope !7 / %b = load i8, ptr %q, !noalias !7 / ret i8 %b
          | store i8 1, ptr %p $ / %b = load i8, ptr %q, !noalias !7 / ret i8 %b", ", !alias.scope !7", ""),
        ("i8(ptr %p) | store i8 1, ptr %p / %a = load i8, ptr %p, !tbaa !3 / %b = load i8, ptr %p, !tbaa !4 / ret i8 %b
          | store i8 1, ptr %p $ / %b = load i8, ptr %p, !tbaa !4 / ret i8 %b", ", !tbaa !3", ""),
        ("i1(ptr %p) | store $ 1, ptr %p / ret i1 true | store $ 1, ptr %p / %a = load i1, ptr %p / ret i1 %a", "i8", "i1"),
        ("i8() | %a = load i8, ptr $ null / ret i8 %a | ret i8 7", "addrspace(1)", ""),
        ("i1(ptr $ dereferenceable(1) %p) | %c = icmp eq ptr $ %p, null / ret i1 %c | ret i1 false", "addrspace(1)", ""),
        ("void() | $ / ret void | %a = load ptr, ptr @pointer / store ptr %a, ptr @pointer / ret void", "", "%b = load ptr, ptr @pointer / store ptr %b, ptr @pointer / %c = add i8 1, 1"),
        ("void(ptr %p) | store ptr null, ptr %p / $ / ret void | store ptr null, ptr %p / $ / %a = load ptr, ptr %p / store ptr %a, ptr %p / ret void", "fence release", ""),
        ("void(i1 noundef %c) | br i1 %c, label %y, label %n / y: / %a = alloca i8, i64 $ / br label %n / n: / ret void
          | %a = alloca i8, i64 $ / ret void", "4611686018427387904", "4"),
        ("i1() | %a = alloca i8 / %b = alloca i8 / %c = icmp eq ptr %a, %b / ret i1 %c | %a = alloca i8 / %b = alloca i8 / $
          %c = icmp eq ptr %a, %b / ret i1 %c", "call void @llvm.lifetime.start.p0(ptr %a) / call void @llvm.lifetime.end.p0(ptr %a)
          call void @llvm.lifetime.start.p0(ptr %b)", "call void @llvm.lifetime.start.p0(ptr %a)"),
        ("ptr(ptr noundef %p, ptr noundef %o) | ret ptr %p | %a = ptrtoint ptr %p to i64 / %b = ptrtoint ptr %o to i64 / %d = sub i64 %a, %b
          %q = getelementptr i8, ptr %o, i64 %d / %s = select i1 $, ptr %q, ptr %p / ret ptr %s", "undef", "false"),
        ("i1(ptr %p, i64 %i) => i1(ptr captures(none) %p, i64 %i) | %q = getelementptr i8, ptr %p, i64 %i / %c = icmp $ ptr %q, %p / ret i1 %c
          | %q = getelementptr i8, ptr %p, i64 %i / %c = icmp $ ptr %q, %p / ret i1 %c", "ult", "eq"),
    ]);
    expect(false, &[
        "i1(ptr %p) | %a = load i8, ptr %p / %b = trunc i8 %a to i1 / ret i1 %b | %a = load i1, ptr %p / ret i1 %a",
        "i8(ptr %p) | %a = load i8, ptr %p / %b = shl i8 %a, 1 / ret i8 %b | %a = load i8, ptr %p / %b = add i8 %a, %a / ret i8 %b",
"i1() | %c = icmp eq ptr addrspace(1) @far, null / ret i1 %c | ret i1 false",
        "i64(ptr %p) | %a = ptrtoint ptr %p to i64 / ret i64 %a | %a = ptrtoaddr ptr %p to i64 / ret i64 %a",
        "void(ptr %p, i128 noundef %n) | %m = trunc i128 %n to i64 / call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %m, i1 0) / ret void
         | call void @llvm.memset.p0.i128(ptr %p, i8 0, i128 %n, i1 0) / ret void",
        "i8(i8 noundef %x, ptr %p) | %u = xor i8 undef, 1 / %m = mul nuw i8 %x, %u / call i1 @more(i8 noundef %m) / ret i8 1 | ret i8 2",
    ]);
}

#[test]
fn each_trip_has_its_own_blocks_and_promises() {
    let blocks = |byte| {
        format!("br label %l / l: / %q = phi ptr [poison, %0], [%p, %n] / %f = phi i1 [false, %0], [true, %n]
        br i1 %f, label %a, label %b / a: / store i8 {byte}, ptr %q / br label %b / b: / %p = call ptr @fresh() / br i1 %f, label %c, label %n
        c: / %v = load i8, ptr %q / br label %n / n: / %w = phi i8 [0, %b], [%v, %c] / %m = call i1 @more(i8 %w)
        br i1 %m, label %l, label %e / e: / ret i8 0")
    };
    expect_twins(&[
        (&format!("i8() | {} | %x = add i8 1, 1 / {}", blocks("1"), blocks("$")), "2", "1"),
        ("void(i1 noundef %c, i1 noundef %d) | br label %l / l: / br i1 %c, label %l, label %m / m: / br i1 %d, label %l, label %e / e: / ret void
          | br label %o / o: / br label %l / l: / br i1 %c, label %l, label %m $ / m: / br i1 %d, label %o, label %e / e: / ret void", ", !llvm.loop !11", ""),
        ("i8(ptr noundef dereferenceable(1) %p, ptr noundef %q, i1 noundef %c, i8 noundef %n) | br label %l / l: / %i = phi i8 [0, %0], [%j, %b]
          %d = icmp eq i8 %i, %n / br i1 %d, label %e, label %t / t: / br i1 $, label %a, label %b / a: / store i8 %i, ptr %p, !tbaa !3 / br label %b
          b: / store i8 %i, ptr %q, !tbaa !4 / %j = add i8 %i, 1 / br label %l / e: / %v = load i8, ptr %p / store i8 0, ptr %p / ret i8 %v
          | %f = load i8, ptr %p / br label %l / l: / %i = phi i8 [0, %0], [%j, %b] / %r = phi i8 [%f, %0], [%s, %b] / %d = icmp eq i8 %i, %n
          br i1 %d, label %e, label %b / b: / %s = select i1 $, i8 %i, i8 %r / store i8 %i, ptr %q, !tbaa !4 / %j = add i8 %i, 1 / br label %l
          e: / store i8 0, ptr %p / ret i8 %r", "%c", "true"),
    ]);
}

#[test]
fn a_slot_is_not_derived_from_a_stand_in() {
    let body = |byte| {
        format!("br label %l / l: / %x = phi i8 [poison, %0], [%y, %n] / %f = phi i1 [false, %0], [true, %n]
        br i1 %f, label %a, label %n / a: / %z = add i8 %x, {byte} / call i1 @more(i8 %z) / br label %n
        n: / %y = call i8 @plain(ptr null) / %m = call i1 @more(i8 0) / br i1 %m, label %l, label %e / e: / ret i8 0")
    };
    expect_twins(&[(&format!("i8() | {} | %u = add i8 1, 1 / {}", body("1"), body("$")), "2", "1")]);
}

#[test]
fn output_is_told_by_what_it_prints() {
    let printf = |arguments| format!("i32(ptr %p, ptr %q) | %r = call i32 (ptr, ...) @printf({arguments})");
    expect_twins(&[
        (
            &format!("{} / ret i32 0 | call i32 @puts(ptr $) / ret i32 0", printf("ptr @line")),
            "@line",
            "@text",
        ),
        (&format!("{} / ret i32 0 | call i32 @putchar(i32 $) / ret i32 0", printf("ptr @text")), "98", "97"),
        (
            &format!("{} / ret i32 $ | %r = call i32 @puts(ptr @text) / ret i32 $", printf("ptr @line")),
            "%r",
            "0",
        ),
        (
            &format!(
                "{} / ret i32 0 | call i32 @puts(ptr nonnull $) / ret i32 0",
                printf("ptr @format, ptr %p")
            ),
            "%q",
            "%p",
        ),
        (
            &format!("{} / ret i32 0 | call i32 @puts(ptr %p) $ / ret i32 0", printf("ptr @format, ptr %p")),
            "memory(read)",
            "nofree",
        ),
        (
            &format!("{} $ / ret i32 0 | call i32 @puts(ptr @text) / ret i32 0", printf("ptr @line")),
            "nobuiltin",
            "",
        ),
    ]);
}

#[test]
fn one_use_of_undef_is_not_split() {
    let halves = "%l = trunc i16 %x to i8 / %s = lshr i16 %x, 8 / %h = trunc i16 %s to i8";
    let lanes = "%l = extractelement <2 x i8> %x, i8 0 / %h = extractelement <2 x i8> %x, i8 1";
    let both = "%q = getelementptr i8, ptr %p, i64 1 / store i8 %l, ptr %p / store i8 %h, ptr %q / ret void";
    let build =
        "%u = insertelement <2 x i8> poison, i8 %l, i8 0 / %v = insertelement <2 x i8> %u, i8 %h, i8 1";
    let join = "%a = zext i8 %l to i16 / %b = zext i8 %h to i16 / %c = shl i16 %b, 8 / %v = or i16 %a, %c / ret i16 %v";
    let touch = "store i8 0, ptr @byte";
    let gap = "%g = getelementptr i8, ptr %p, i64 1 / store i8 0, ptr %g / ret void";
    let cases = [
        format!("void(ptr %p, i16 $ %x) | store i16 %x, ptr %p / ret void | {halves} / {build} / store <2 x i8> %v, ptr %p / ret void"),
        format!("void(ptr %p, i24 $ %x) | store i24 %x, ptr %p / {gap}
          | %a = and i24 %x, 255 / %b = and i24 %x, -256 / %v = or i24 %a, %b / store i24 %v, ptr %p / {gap}"),
        format!("void(ptr %p, i16 $ %x) | store i16 %x, ptr %p / ret void | {halves} / {both}"),
        format!("void(ptr %p, i16 $ %x) | store i16 %x, ptr %p / ret void | store i16 %x, ptr %p / {halves} / store i8 %l, ptr %p / ret void"),
        format!("void(ptr %p, <2 x i8> $ %x) | store <2 x i8> %x, ptr %p / ret void | {lanes} / {both}"),
        format!("void(ptr %p, {{i8, i8}} $ %x) | store {{i8, i8}} %x, ptr %p / ret void
          | %l = extractvalue {{i8, i8}} %x, 0 / %h = extractvalue {{i8, i8}} %x, 1 / {both}"),
        format!("void(ptr %p, i8 $ %l) | call void @llvm.memset.p0.i64(ptr %p, i8 %l, i64 2, i1 0) / ret void | %h = add i8 %l, 0 / {both}"),
        format!("void(ptr %p, i16 $ %x) | %a = alloca i16 / store i16 %x, ptr %a
          call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %a, i64 2, i1 0) / ret void | {halves} / {both}"),
        format!("<2 x i8>(i16 $ %x) | {touch} / %v = bitcast i16 %x to <2 x i8> / ret <2 x i8> %v | {touch} / {halves} / {build} / ret <2 x i8> %v"),
        format!("<2 x i8>(<2 x i8> $ %x) | {touch} / ret <2 x i8> %x | {touch} / {lanes} / {build} / ret <2 x i8> %v"),
        format!("i8(<2 x i8> $ %x) | {touch} / %v = call i8 @llvm.vector.reduce.xor.v2i8(<2 x i8> %x) / ret i8 %v
          | {touch} / {lanes} / %v = xor i8 %l, %h / ret i8 %v"),
        format!("[2 x i8]([2 x i8] $ %x) | {touch} / ret [2 x i8] %x
          | {touch} / %l = extractvalue [2 x i8] %x, 0 / %v = insertvalue [2 x i8] %x, i8 %l, 0 / ret [2 x i8] %v"),
        format!("i16(i8 $ %l) | %m = alloca i16 / call void @llvm.memset.p0.i64(ptr %m, i8 %l, i64 2, i1 0)
          %v = load i16, ptr %m / ret i16 %v | %h = add i8 %l, 0 / {join}"),
    ];
    let load = format!(
        "i16(ptr %p) | %v = load i16, ptr %p $ / ret i16 %v
      | %q = getelementptr i8, ptr %p, i64 1 / %l = load i8, ptr %p / %h = load i8, ptr %q / {join}"
    );
    let twins = cases.iter().map(|case| (&**case, "", "noundef")).chain([(&*load, "", ", !noundef !{}")]);
    expect_twins(&Vec::from_iter(twins));
    // What the source splits, the target may.
    let kept = [
        format!(
            "void(ptr %p, i16 %x) | {halves} / {both} | store i16 %x, ptr %p, align 1 / %u = add i8 1, 1 / ret void"
        ),
        format!(
            "<2 x i8>(i16 %x) | {touch} / {halves} / {build} / ret <2 x i8> %v | {halves} / {touch} / {build} / ret <2 x i8> %v"
        ),
    ];
    expect(true, &kept);
}

#[test]
fn a_promise_is_not_moved_past_its_guard() {
    let twice = "%a = call noundef i8 @pure(i8 %x) / %b = call noundef i8 @pure(i8 %x)";
    let trips = |before, value| {
        format!(
            "{before} / br label %l / l: / %b = call noundef i8 @pure(i8 1)
        %c = call i1 @more(i8 {value}) / br i1 %c, label %l, label %e / e: / ret void"
        )
    };
    let edges = |first, second| {
        format!(
            "br label %l / l: / br i1 %c, label %a, label %b / a: / br label %l {first}
        b: / br i1 %d, label %l, label %e {second} / e: / ret void"
        )
    };
    let scopes = |first, second| {
        let round = |inside, apart| {
            format!(
                "call void @llvm.experimental.noalias.scope.decl(metadata !7)
            load i8, ptr {inside}, !alias.scope !7 / store i8 0, ptr {apart}, !noalias !7"
            )
        };
        format!("{} / {} / ret void", round(first, "%p"), round(second, "%q"))
    };
    let (start, end) = ("call void @llvm.lifetime.start.p0(ptr", "call void @llvm.lifetime.end.p0(ptr");
    let lives = |condition| {
        format!("%a = alloca i8 / %b = alloca i8 / {start} %a) / br i1 {condition}, label %y, label %n
        y: / {end} %a) / br label %n / n: / {start} %b) / %e = icmp eq ptr %a, %b / %r = select i1 %c, i1 0, i1 %e / ret i1 %r")
    };
    let casts = |first, second| {
        format!("%a = {first} ptr %p to i64 / %b = {second} ptr %q to i64 / %d = sub i64 %a, %b / ret i64 %d")
    };
    let strict = |mode| {
        format!(
            r#"call float @llvm.experimental.constrained.fdiv.f32(float %x, float %x, metadata !"round.dynamic",
        metadata !"fpexcept.{mode}") strictfp"#
        )
    };
    let (progress, extra) = (", !llvm.loop !11", "%u = add i8 1, 1");
    expect_twins(&[
        (
            &format!(
                "i8(i8 noundef %x) | {twice} / %d = sub i8 %a, %a / ret i8 %d | {extra} / {twice} / %d = sub i8 %a, $ / ret i8 %d"
            ),
            "%b",
            "%a",
        ),
        (
            &format!(
                "i8(i8 noundef %x) | {twice} / %d = sub i8 %a, $ / ret i8 %d | {extra} / {twice} / %d = sub i8 %a, %b / ret i8 %d"
            ),
            "%a",
            "%b",
        ),
        (
            &format!("void() | {} | {}", trips("%a = call noundef i8 @pure(i8 1)", "$"), trips(extra, "%b")),
            "%a",
            "%b",
        ),
        (
            &format!("void(i1 noundef %c, i1 noundef %d) | {} | {extra} / $", edges(progress, "")),
            &edges("", progress),
            &edges(progress, ""),
        ),
        (
            &format!("void(ptr %p, ptr %q) | {} | {extra} / $", scopes("%q", "%p")),
            &scopes("%p", "%q"),
            &scopes("%q", "%p"),
        ),
        (
            &format!("i1(i1 noundef %c, i1 noundef %d) | {} | {extra} / {}", lives("%c"), lives("$")),
            "%d",
            "%c",
        ),
        (
            &format!("i64(ptr %p, ptr %q) | {} | {extra} / $", casts("ptrtoint", "ptrtoaddr")),
            &casts("ptrtoaddr", "ptrtoint"),
            &casts("ptrtoint", "ptrtoaddr"),
        ),
        (&format!("void(float %x) strictfp | {} / ret void | ret void", strict("$")), "strict", "maytrap"),
        (&format!("void(float %x) strictfp | ret void | {} / ret void", strict("$")), "maytrap", "ignore"),
        (
            &format!(
                "void(float %x) strictfp | {} / ret void | {extra} / {} / ret void",
                strict("strict"),
                strict("$")
            ),
            "ignore",
            "strict",
        ),
    ]);
}

#[test]
fn a_cast_keeps_two_sets_apart() {
    let body = |mask| {
        format!(
            "%i = and i64 undef, {mask} / %q = getelementptr i8, ptr %p, i64 %i
        %r = addrspacecast ptr %q to ptr addrspace(1) / store ptr addrspace(1) %r, ptr @pointer / ret void"
        )
    };
    expect_twins(&[(
        &format!("void(ptr noundef %p) | {} | %u = add i8 1, 1 / {}", body("1"), body("$")),
        "2",
        "1",
    )]);
}
