//! `peephole` on functions with memory, calls and loops, and with `--passes`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::peephole::{check, outcome, results};
use crate::{has_tool, quod};

const DECLARATIONS: &str = r#"
declare void @any(ptr) / declare i8 @reads(ptr) memory(argmem: read) nounwind willreturn
declare void @keeps_nothing(ptr captures(none)) / declare noalias ptr @malloc(i64) / declare void @free(ptr)
declare ptr @finds(ptr) memory(none) nounwind willreturn / declare i8 @plain(ptr) / declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64) / declare i32 @bcmp(ptr, ptr, i64)
declare ptr @calloc(i64, i64) / declare ptr @strcat(ptr, ptr) / declare ptr @strcpy(ptr, ptr) / declare i32 @puts(ptr)
declare ptr @memmove(ptr, ptr, i64) / @other = external constant ptr
@table = constant [2 x i8] [i8 3, i8 4]
!0 = !{!"root"} / !1 = !{!"int", !0} / !2 = !{!"float", !0} / !3 = !{!1, !1, i64 0} / !4 = !{!2, !2, i64 0}
"#;

/// Each case is what follows the name of both functions, the two bodies, and the outcomes that it may have.
fn expect(cases: &[(&str, &str, &str, &str)]) {
    let pair = |(nth, (header, source, target, _)): (usize, &(&str, &str, &str, &str))| {
        let (result, rest) = header.split_at(header.find('(').unwrap());
        format!(
            "define {result} @src{nth}{rest} {{ / {source} / }} / define {result} @tgt{nth}{rest} {{ / {target} / }} / "
        )
    };
    let text = cases.iter().enumerate().map(pair).collect::<String>() + DECLARATIONS;
    let (_, found) = check("pairs.ll", &text, &[]);
    let wrong =
        cases.iter().zip(&found).filter(|(case, found)| !case.3.split('|').any(|one| one == outcome(found)));
    let wrong: Vec<String> =
        wrong.map(|(case, found)| format!("{case:?}: {} {}", outcome(found), found["reason"])).collect();
    assert!(wrong.is_empty() && found.len() == cases.len(), "{}", wrong.join("\n"));
}

#[test]
fn memory_has_objects_and_promises() {
    let (reload, forward) = (
        "store i8 1, ptr %p / store i8 2, ptr %q / %v = load i8, ptr %p / ret i8 %v",
        "store i8 1, ptr %p / store i8 2, ptr %q / ret i8 1",
    );
    let tagged = "store i32 1, ptr %p, !tbaa !3 / store i32 2, ptr %q, !tbaa !4";
    expect(&[
        ("i8(ptr %p, ptr %q)", reload, forward, "value"),
        ("i8(ptr noalias %p, ptr %q)", reload, forward, "proved"),
        (
            "i32(ptr %p, ptr %q)",
            &format!("{tagged} / %v = load i32, ptr %p, !tbaa !3 / ret i32 %v"),
            &format!("{tagged} / ret i32 1"),
            "proved",
        ),
        (
            "void(ptr %p)",
            "store i8 1, ptr %p / store i16 2, ptr %p, align 1 / ret void",
            "store i16 2, ptr %p, align 1 / ret void",
            "proved",
        ),
        (
            "void(ptr %p)",
            "store i16 1, ptr %p / store i8 2, ptr %p / ret void",
            "store i8 2, ptr %p / ret void",
            "memory",
        ),
        ("i8(ptr %p)", "ret i8 0", "%v = load i8, ptr %p / ret i8 0", "ub"),
        ("i8(ptr dereferenceable(1) %p)", "ret i8 0", "%v = load i8, ptr %p / ret i8 0", "proved"),
        (
            "i16(ptr %p)",
            "%v = load i16, ptr %p, align 1 / ret i16 %v",
            "%v = load i16, ptr %p, align 2 / ret i16 %v",
            "ub",
        ),
        (
            "ptr(ptr %p)",
            "%q = getelementptr i8, ptr %p, i64 9 / ret ptr %q",
            "%q = getelementptr inbounds i8, ptr %p, i64 9 / ret ptr %q",
            "poison",
        ),
        (
            "i8(i8 %x)",
            "%a = alloca i8 / store i8 %x, ptr %a / %v = load i8, ptr %a / ret i8 %v",
            "ret i8 %x",
            "proved",
        ),
        (
            "i8(i64 %i)",
            "%p = getelementptr i8, ptr @table, i64 %i / %v = load i8, ptr %p / ret i8 %v",
            "%t = trunc i64 %i to i8 / %v = add i8 %t, 3 / ret i8 %v",
            "proved",
        ),
        (
            "i8(i64 %i)",
            "%p = getelementptr i8, ptr @table, i64 %i / %v = load i8, ptr %p / ret i8 %v",
            "ret i8 3",
            "value",
        ),
        (
            "void(ptr %p, ptr %q)",
            "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 2, i1 false) / ret void",
            "%v = load i16, ptr %q, align 1 / store i16 %v, ptr %p, align 1 / ret void",
            "memory",
        ),
        ("i8()", "%v = load i8, ptr getelementptr (i8, ptr @table, i64 1) / ret i8 %v", "ret i8 4", "proved"),
        (
            "void(ptr %p)",
            "call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 2, i1 false) / ret void",
            "store i16 257, ptr %p, align 1 / ret void",
            "proved",
        ),
        (
            "void(ptr %p, ptr %q)",
            "call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 16, i1 false) / ret void",
            "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 16, i1 false) / ret void",
            "ub",
        ),
    ]);
}

#[test]
fn calls_are_events() {
    let around = |callee: &str, end: &str| {
        format!(
            "%a = alloca i8 / call void @{callee}(ptr %a) / store i8 1, ptr %a / call void @any(ptr null) / {end}"
        )
    };
    let [loaded, known] = ["%v = load i8, ptr %a / ret i8 %v", "ret i8 1"];
    expect(&[
        ("void(ptr %p)", "call void @any(ptr %p) / ret void", "ret void", "call"),
        ("void(ptr %p)", "%v = call i8 @reads(ptr %p) / ret void", "ret void", "proved"),
        (
            "void(ptr %p)",
            "store i8 1, ptr %p / call void @any(ptr null) / store i8 2, ptr %p / ret void",
            "call void @any(ptr null) / store i8 2, ptr %p / ret void",
            "memory|call",
        ),
        ("i8()", &around("keeps_nothing", loaded), &around("keeps_nothing", known), "proved"),
        ("i8()", &around("any", loaded), &around("any", known), "value"),
        (
            "i8(i8 %x)",
            "%r = call i8 @llvm.smax.i8(i8 %x, i8 1) / ret i8 %r",
            "%r = call i8 @llvm.smax.i8(i8 returned %x, i8 1) / ret i8 %r",
            "unknown",
        ),
        (
            "void(ptr %p)",
            "store i8 1, ptr %p / ret void",
            "call void @llvm.memset.p0.i64(ptr readonly %p, i8 1, i64 1, i1 false) / ret void",
            "unknown",
        ),
        (
            "void(ptr %p)",
            "call void @any(ptr %p) / ret void",
            "call void @any(ptr %p), !tbaa !3 / ret void",
            "unknown",
        ),
        (
            "void()",
            "fence seq_cst / ret void",
            "fence syncscope(\"singlethread\") seq_cst / ret void",
            "unknown",
        ),
        (
            "void(ptr %p) willreturn",
            "call void @any(ptr %p) memory(read) nounwind / ret void",
            "ret void",
            "proved|unknown",
        ),
        (
            "void(ptr %p)",
            "call void @any(ptr %p) memory(read) nounwind willreturn / ret void",
            "call void @any(ptr %p) memory(read) / ret void",
            "proved|unknown",
        ),
        (
            "i8(ptr %p)",
            "%v = load i8, ptr %p / %w = call i8 @reads(ptr dead_on_return %p) / ret i8 %v",
            "%w = call i8 @reads(ptr dead_on_return %p) / %v = load i8, ptr %p / ret i8 %v",
            "unknown|poison",
        ),
        ("void(ptr %p)", "%v = load volatile i8, ptr %p / ret void", "ret void", "call"),
        (
            "void(i8 %x)",
            "call void @any(ptr null) / %d = udiv i8 1, %x / ret void",
            "%d = udiv i8 1, %x / call void @any(ptr null) / ret void",
            "ub",
        ),
    ]);
}

#[test]
fn only_the_sign_of_a_comparison_is_specified() {
    let test =
        |name, test| format!("%r = call i32 @{name}(ptr %p, ptr %q, i64 %n) / %c = icmp {test} / ret i1 %c");
    let header = "i1(ptr %p, ptr %q, i64 %n)";
    let above =
        "%a = alloca i8 / store i8 9, ptr %a / %r = call i32 @memcmp(ptr %a, ptr @table, i64 1) / ret i32 %r";
    expect(&[
        (header, &test("memcmp", "eq i32 %r, 0"), &test("bcmp", "eq i32 %r, 0"), "proved"),
        (header, &test("memcmp", "slt i32 %r, 0"), &test("bcmp", "slt i32 %r, 0"), "value|unknown"),
        (header, &test("memcmp", "sgt i32 %r, 0"), &test("memcmp", "slt i32 %r, 0"), "value"),
        ("i32()", above, "ret i32 0", "value"),
        ("i32()", above, "ret i32 2147483647", "proved|unknown"),
    ]);
}

#[test]
fn the_source_places_its_own_objects() {
    let two = "%a = alloca i32, align 4 / %b = alloca i16, align 2 / %x = ptrtoint ptr %a to i64 / %y = ptrtoint ptr %b to i64";
    let (distance, address) =
        (&format!("{two} / %d = sub i64 %y, %x / ret i64 %d"), &format!("{two} / ret i64 %x"));
    let same = "%c = icmp eq ptr %p, %q / ret i1 %c";
    expect(&[
        ("i64()", distance, "ret i64 0", "value"),
        ("i64()", distance, "ret i64 2", "value"),
        ("i64()", distance, "ret i64 9", "value"),
        ("i64()", distance, "ret i64 4", "proved|unknown"),
        ("i64()", distance, "ret i64 -2", "proved|unknown"),
        ("i64()", distance, "ret i64 -9223372036854775808", "proved|unknown"),
        ("i64()", address, "ret i64 4098", "value"),
        ("i64()", address, "ret i64 4100", "proved|unknown"),
        ("i1(ptr noalias %p, ptr readonly %q)", same, "ret i1 false", "value"),
    ]);
}

#[test]
fn a_pure_call_gives_both_sides_one_pointer() {
    let call = "%r = call ptr @finds(ptr %p) / ret ptr %r";
    expect(&[("ptr(ptr %p)", &format!("%dead = xor i8 1, 2 / {call}"), call, "proved")]);
}

#[test]
fn loops_hold_for_every_trip_count() {
    let sum = |before: &str, step: &str, test: &str| {
        format!(
            "entry: / {before} / br label %loop / loop: / %i = phi i32 [0, %entry], [%j, %loop] / %s = phi i32 [0, %entry], [%t, %loop]
            {step} / %t = add i32 %s, %v / %j = add i32 %i, 1 / %c = {test} / br i1 %c, label %loop, label %end / end: / ret i32 %t"
        )
    };
    let (header, load, test) =
        ("i32(ptr %p, i32 noundef %n)", "%v = load i32, ptr %p", "icmp ult i32 %j, %n");
    let late = "%k = icmp ne i32 %j, 70 / %l = icmp ult i32 %j, %n / %v = load i32, ptr %p";
    let store = "%v = load i32, ptr %p / store i32 %i, ptr %p";
    expect(&[
        (header, &sum("", load, test), &sum(load, "", "icmp ugt i32 %n, %j"), "proved"),
        (header, &sum("", store, test), &sum(load, "store i32 %i, ptr %p", test), "value"),
        (header, &sum("", load, test), &sum("", &late.replace("%j", "%i"), "and i1 %k, %l"), "value"),
        (
            header,
            &sum("", load, test),
            &sum("", load, "icmp ult i32 %j, %n / %m = icmp ult i32 %j, 2000000000 / %d = and i1 %c, %m")
                .replace("br i1 %c", "br i1 %d"),
            "unknown",
        ),
    ]);
}

#[test]
fn floats_have_an_environment() {
    let add = |mode: &str| {
        format!(
            "%r = call float @llvm.experimental.constrained.fadd.f32(float %x, float 0.0, metadata !\"round.{mode}\", metadata !\"fpexcept.ignore\") / ret float %r"
        )
    };
    let (strict, halve) =
        ("float(float noundef %x) strictfp", "%r = fmul float 0x3810000000000000, -0.5 / ret float %r");
    expect(&[
        (strict, &add("downward"), "ret float %x", "proved"),
        (strict, &add("upward"), "ret float %x", "value"),
        (strict, &add("upward"), &add("dynamic"), "proved"),
        (strict, &add("dynamic"), &add("upward"), "ub"),
        ("float() \"denormal-fp-math\"=\"preserve-sign\"", halve, "ret float -0.0", "proved"),
        ("float() \"denormal-fp-math\"=\"preserve-sign\"", halve, "ret float 0.0", "value"),
        (
            "float() \"denormal-fp-math\"=\"preserve-sign\" \"denormal-fp-math-f32\"=\"ieee\"",
            halve,
            "ret float -0.0",
            "value",
        ),
    ]);
}

#[test]
fn old_spellings_are_read_as_opt_reads_them() {
    let pair = "define i8 @src() { / %r = call i8 @llvm.ctlz.i8(i8 0) / ret i8 %r / } / define i8 @tgt() { / ret i8 8 / } / ";
    assert_eq!(check("old.ll", &format!("{pair}declare i8 @llvm.ctlz.i8(i8)"), &[]).0, 0);
    assert_eq!(check("bad.ll", &pair.replace("@src()", "@src() builtin"), &[]).0, 2);
}

const UNIT: &str = "int twice(int *p) { return *p + *p; } / int other(int x) { return x - x; }";

#[test]
fn passes_come_from_an_option_or_a_run_line() {
    if !has_tool("opt-22", "--version") || !has_tool("clang-22", "--version") {
        return;
    }
    let (status, found) = check("unit.c", UNIT, &["--passes", "sroa,instcombine", "--function", "other"]);
    assert_eq!(
        (status, found.len(), &found[0]["line"], &found[0]["steps"][0]["pass"]),
        (0, 1, &2.into(), &"sroa".into())
    );
    let test = "; RUN: opt -passes=dse -S %s | FileCheck %s / define void @f(ptr %p) { / store i8 0, ptr %p / store i8 1, ptr %p / ret void / }";
    let (status, found) = check("test.ll", test, &[]);
    assert_eq!((status, &found[0]["steps"][0]["pass"]), (0, &"dse".into()));
    let unit = "pub fn first(a: &[u8]) -> u8 { a[0] } / pub fn low(a: Option<u8>) -> u8 { / a.map_or(0, u8::count_ones) as u8 / }";
    let (status, found) = check("unit.rs", unit, &["--passes", "sroa"]);
    assert_eq!(status, 0, "{found:?}");
    // An instance of the library's function stands where it is used.
    let instance = found.iter().find(|one| one["name"].as_str().unwrap().contains("map_or"));
    assert_eq!(instance.unwrap()["line"], 3, "{found:?}");
}

#[test]
fn a_function_of_a_package_is_reported_in_its_own_file() {
    if !has_tool("opt-22", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let manifest = "[package]\nname = \"small\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"";
    let part = "\npub fn half(n: u8) -> u8 { let mut m = n; m /= 2; m }";
    for (name, text) in [("Cargo.toml", manifest), ("lib.rs", "pub mod part;"), ("part.rs", part)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let ran =
        crate::quod(&["peephole", folder.path().to_str().unwrap(), "--passes", "sroa", "--format", "json"]);
    let found = &serde_json::from_str::<serde_json::Value>(&ran.stdout).expect(&ran.stderr)["results"][0];
    assert!(found["file"].as_str().unwrap().ends_with("/part.rs"), "{found}");
    assert_eq!(
        (ran.status, &found["line"], folder.path().join("Cargo.lock").exists()),
        (0, &2.into(), false)
    );
}

#[test]
fn only_a_function_that_nothing_can_call_may_be_removed() {
    if !has_tool("opt-22", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let opt = folder.path().join("opt");
    let faulty = "#!/bin/sh\ncase \"$*\" in *globaldce*) opt-22 \"$@\" | sed 's/@shown/@other/';; *) exec opt-22 \"$@\";; esac\n";
    fs::write(&opt, faulty).unwrap();
    fs::set_permissions(&opt, fs::Permissions::from_mode(0o755)).unwrap();
    let text = "define i8 @shown() { / ret i8 1 / } / define internal i8 @unused() { / ret i8 2 / }";
    let (_, found) = check("test.ll", text, &["--passes", "globaldce", "--opt", opt.to_str().unwrap()]);
    assert_eq!(Vec::from_iter(found.iter().map(outcome)), ["unknown", "proved"]);
}

#[test]
fn the_guilty_pass_is_named_and_its_input_is_reduced() {
    if !has_tool("opt-22", "--version") || !has_tool("clang-22", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let faulty = "#!/bin/sh\ncase \"$*\" in *early-cse*) opt-22 \"$@\" | sed 's/= add /= sub /';; *) exec opt-22 \"$@\";; esac\n";
    fs::write(path("opt"), faulty).unwrap();
    fs::set_permissions(path("opt"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(path("unit.c"), UNIT.replace(" / ", "\n")).unwrap();
    let (status, found) = results(&[
        &path("unit.c"),
        "--passes",
        "sroa,early-cse,dse",
        "--opt",
        &path("opt"),
        "--reduce",
        &path("out"),
    ]);
    assert_eq!((status, &found[0]["pass"], outcome(&found[1])), (1, &"early-cse".into(), "proved"));
    assert!(!fs::read_to_string(path("out/twice.src.ll")).unwrap().contains("@other"));
    assert_eq!(quod(&["peephole", &path("out/twice.src.ll"), &path("out/twice.tgt.ll")]).status, 1);
}

#[test]
fn a_target_promises_no_more_of_a_call_than_its_source() {
    let allocates =
        |kind| format!(r#"%p = call ptr @calloc(i64 1, i64 1) {kind} / %v = load i8, ptr %p / ret i8 %v"#);
    let catches = |first, second, flag| {
        format!(
            "br i1 %c, label %a, label %b / a: / invoke void @any(ptr null) to label %end unwind label %x
            b: / invoke void @keeps_nothing(ptr null) to label %end unwind label %y / end: / ret i8 0
            x: / %l = landingpad {{ ptr, i32 }} {flag} catch ptr {first} / ret i8 1
            y: / %m = landingpad {{ ptr, i32 }} catch ptr {second} / ret i8 2"
        )
    };
    let caught = catches("@table", "@other", "");
    let swapped = catches("@other", "@table", "")
        .replace("br i1 %c, label %a, label %b", "%d = xor i1 %c, true / br i1 %d, label %b, label %a");
    let appends = |attribute| format!("call ptr @strcat(ptr {attribute} %p, ptr %q) / ret void");
    let assembles = |flag| format!(r#"%r = call i32 () asm {flag} "rdtsc", "=r"() / ret i32 %r"#);
    let shifts = |copy| {
        format!(
            "%a = alloca i64 / store i32 24929, ptr %a / %b = getelementptr i8, ptr %a, i64 1 / {copy} / call void @any(ptr %a) / ret void"
        )
    };
    let not_proved = "unknown|ub|value|memory|call";
    expect(&[
        ("i8()", &allocates(""), &allocates(r#"allockind("alloc,zeroed")"#), "proved"),
        ("i8()", &allocates(""), &allocates(r#"allockind("alloc,uninitialized")"#), not_proved),
        ("i8(i1 noundef %c) personality ptr @plain", &caught, &swapped, not_proved),
        (
            "i8(i1 noundef %c) personality ptr @plain",
            &caught,
            &catches("@table", "@other", "cleanup"),
            not_proved,
        ),
        ("void(ptr %p, ptr %q)", &appends(""), &appends("noalias"), "proved"),
        ("void(ptr %p, ptr %q)", &appends(""), &appends("initializes((0, 1))"), not_proved),
        ("i32()", &assembles("sideeffect"), &assembles(""), not_proved),
        (
            "void()",
            &shifts("call ptr @memmove(ptr %b, ptr %a, i64 3)"),
            &shifts("call ptr @strcpy(ptr %b, ptr %a)"),
            not_proved,
        ),
        (
            "i32(ptr noundef %p)",
            "%r = call i32 @puts(ptr %p) / ret i32 %r",
            "%r = call i32 @puts(ptr nonnull dereferenceable(1) %p) / ret i32 %r",
            "proved|unknown",
        ),
    ]);
}

#[test]
fn an_attribute_that_the_target_adds_is_kept_on_every_way() {
    for (attribute, body) in [
        ("readonly", "%c = icmp eq i64 %n, 2827364512331 / br i1 %c, label %a, label %b / a: / store volatile i8 1, ptr %p / ret i1 0 / b: / ret i1 0"),
        ("captures(none)", "%a = alloca ptr / store ptr %p, ptr %a / %v = load i64, ptr %a / %c = icmp eq i64 %v, %n / ret i1 %c"),
        ("captures(none)", "invoke void @any(ptr null) to label %a unwind label %b / a: / ret i1 0
            b: / %l = landingpad { ptr, i32 } cleanup / %m = insertvalue { ptr, i32 } %l, ptr %p, 0 / resume { ptr, i32 } %m"),
        ("captures(none)", "invoke void @any(ptr null) to label %a unwind label %b / a: / ret i1 0
            b: / %l = landingpad { ptr, i32 } cleanup / br label %h
            h: / %q = phi ptr [null, %b], [%p, %h] / %i = phi i64 [0, %b], [%j, %h] / %j = add i64 %i, 1
            %c = icmp ult i64 %j, %n / br i1 %c, label %h, label %x
            x: / %m = insertvalue { ptr, i32 } %l, ptr %q, 0 / resume { ptr, i32 } %m"),
    ] {
        let define = |name, attribute| format!("define i1 @{name}(ptr {attribute} %p, i64 %n) personality ptr @plain {{ / {body} / }} / ");
        let (_, found) = check("pair.ll", &(define("src", "") + &define("tgt", attribute) + DECLARATIONS), &[]);
        assert!(found[0]["verdict"] != "proved" && found[0]["error"].is_null(), "{body}: {}", found[0]);
    }
}

#[test]
fn a_constant_is_shared_only_if_it_holds_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let module = |name: &str, definition: &str| {
        let path = folder.path().join(name);
        let reader = "define i8 @f() {\n%v = load i8, ptr @g\nret i8 %v\n}";
        fs::write(&path, format!("@g = {definition}\n{reader}\n")).unwrap();
        path.display().to_string()
    };
    for (old, new, is_proved) in [
        ("weak constant i8 1", "weak constant i8 1", true),
        ("weak constant i8 1", "weak constant i8 2", false),
        ("weak constant i8 1", "external constant i8", false),
        ("weak constant i8 1", "constant i8 1", false),
        ("constant i8 1", "weak constant i8 1", false),
    ] {
        let (_, found) = results(&[&module("old.ll", old), &module("new.ll", new)]);
        assert_eq!(outcome(&found[0]) == "proved", is_proved, "{old}, {new}: {found:?}");
    }
}

#[test]
fn a_proof_on_floats_lists_what_it_assumes() {
    let text = r#"define void @src(ptr %p, float %x) { / %a = fadd float %x, %x / store float %a, ptr %p / ret void / }
        define void @tgt(ptr %p, float %x) { / %u = add i8 1, 1 / %a = fadd float %x, %x / store float %a, ptr %p / ret void / }
        define void @src_sum(float %x) strictfp {
        call float @llvm.experimental.constrained.fadd.f32(float %x, float 0.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
        ret void / } / define void @tgt_sum(float %x) strictfp { / ret void / }"#;
    let (_, found) = check("pairs.ll", text, &[]);
    for (at, words) in ["NaN payloads", "signalling NaN"].into_iter().enumerate() {
        assert!(found[at]["assumptions"].to_string().contains(words), "{found:?}");
    }
}
