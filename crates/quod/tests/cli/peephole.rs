use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::{has_tool, quod, succeed};

/// The exit status and the results for a file with this name and text. ` / ` stands for a line break.
pub fn check(name: &str, text: &str, options: &[&str]) -> (i32, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, text.replace(" / ", "\n")).unwrap();
    results(&[&[path.to_str().unwrap()], options].concat())
}

pub fn results(args: &[&str]) -> (i32, Vec<Value>) {
    let ran = quod(&[&["peephole", "--format", "json"], args].concat());
    let output: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    (ran.status, output["results"].as_array().unwrap().clone())
}

/// The kind of failure if there is one, and otherwise the verdict.
pub fn outcome(result: &Value) -> &str {
    result.get("failure").unwrap_or(&result["verdict"]).as_str().unwrap()
}

#[test]
fn rules_get_their_verdicts() {
    for (rule, expected) in [
        ("%r = sub 0, %y / => / %q = sdiv %y, -1 / %r = %q", "ub"),
        ("%f = freeze %x / => / %f = %x", "poison"),
        ("%f = freeze i8 undef / => / %f = undef", "undef"),
        ("%r = xor %x, undef / => / %r = undef", "proved"),
        ("%r = mul %x, 2 / => / %r = add %x, %x", "value"),
        ("Pre: isPowerOf2(%x) / %r = mul %x, 2 / => / %r = add %x, %x", "value"),
        ("Pre: !isPowerOf2(%x) / %r = icmp eq %x, 1 / => / %r = false", "value"),
        ("%a = add %x, 1 / %r = and %a, 0 / => / %a = %x / %r = 0", "value"),
        ("Pre: hasOneUse(%a) / %a = add %x, 1 / %r = and %a, 0 / => / %a = %x / %r = 0", "proved"),
        (
            "Pre: hasOneUse(%a) / %a = add %x, 1 / %b = and %a, 1 / %r = and %b, 0 / => / %a = %x / %r = 0",
            "value",
        ),
        ("store i8 %a, %p / store i8 %b, %q / => / store %b, %q / store %a, %p", "memory"),
        (
            "Pre: !mayAlias(%p, %q) / store i16 %a, %p / store i16 %b, %q / => / store %b, %q / store %a, %p",
            "memory",
        ),
        ("%r = ptrtoint i8* %p to i8 / => / %v = load %p / %r = ptrtoint %p", "ub"),
        ("%p = alloca i8 / store %v, %p / => / skip", "memory"),
        ("store i8 %v, %p / %x = load %p / %r = add %x, 1 / => / store %v, %p / %r = add 1, %x", "proved"),
        ("%x = load i8* %p / store 0, %p / %r = add %x, 1 / => / store 0, %p / %r = add 1, %x", "proved"),
        ("%r = add %x, 0 / => / %r = %x / ret %r", "value"),
        ("Pre: hasOneUse(%p) / %p = alloca i8 / store %v, %p / => / skip", "proved"),
        ("%p = alloca i8, 2 / %q = getelementptr %p, 2 / %r = load %q / => / unreachable", "proved"),
        ("%r = getelementptr [C x i8]* %p, 0, 0 / => / %r = bitcast %p", "proved"),
        ("%r = fmul %x, 1.0 / => / %r = %x", "proved"),
        ("%r = fadd nsz %x, 0.0 / => / %r = %x", "proved"),
        ("%r = float %x / => / %r = fmul %x, 1.0", "value"),
        ("%r = bitcast float 0x3f800000 to i32 / => / %r = 1065353216", "proved"),
        ("%a = fadd reassoc half %x, 1.0 / %r = fadd reassoc %a, 2.0 / => / %r = fadd %x, 3.0", "unknown"),
        ("%r = fadd half %x, %y / => / %r = fadd reassoc %x, %y", "unknown"),
    ] {
        assert_eq!(outcome(&check("a.opt", rule, &[]).1[0]), expected, "{rule}");
    }
}

#[test]
fn a_choice_that_others_may_have_seen_stays() {
    for (rule, expected) in [
        ("%f = freeze %x / %r = add %f, 1 / => / %g = freeze %x / %r = add %g, 1", "value"),
        (
            "Pre: hasOneUse(%f) / %f = freeze %x / %r = add %f, 1 / => / %g = freeze %x / %r = add %g, 1",
            "proved",
        ),
        ("%a = fadd nsz half %x, 0.0 / %r = fneg %a / => / %r = fneg %x", "value"),
        ("%a = fmul half %x, 1.0 / %r = bitcast %a to i16 / => / %r = bitcast %x to i16", "value"),
    ] {
        assert_eq!(outcome(&check("a.opt", rule, &[]).1[0]), expected, "{rule}");
    }
}

#[test]
fn no_guard_rules_out_a_partly_undef_input() {
    let doubled = "%r = add i8 %x, %x / ret i8 %r / }";
    for (attribute, guard) in
        [("range(i8 0, 9)", ""), ("", "%c = icmp ne i8 %x, 0 / call void @llvm.assume(i1 %c)")]
    {
        let text = format!(
            "define i8 @src(i8 {attribute} %x) {{ / {guard} / %r = shl i8 %x, 1 / ret i8 %r / }} / define i8 @tgt(i8 %x) {{ / {doubled}"
        );
        let found = &check("a.ll", &text, &[]).1[0];
        assert!(found["counterexample"]["inputs"][0]["lanes"][0]["one_of"].is_array(), "{found}");
        assert_eq!(check("a.ll", &text, &["--no-undef-inputs"]).0, 0);
    }
}

#[test]
fn the_lanes_of_a_partly_undef_input_may_be_tied() {
    // `select i1 undef, <0, 1>, <1, 0>` always adds up to 1, unless its lanes are read at two uses.
    let whole = "%r = call i8 @llvm.vector.reduce.add.v2i8(<2 x i8> %x)";
    let apart =
        "%a = extractelement <2 x i8> %x, i8 0 / %b = extractelement <2 x i8> %x, i8 1 / %r = add i8 %a, %b";
    for (attribute, source, target, expected) in
        [("", whole, apart, "value"), ("noundef", whole, apart, "proved"), ("", apart, whole, "proved")]
    {
        let define = |name, body| {
            format!("define i8 @{name}(<2 x i8> {attribute} %x) {{ / {body} / ret i8 %r / }} / ")
        };
        let text = define("src", source) + &define("tgt", target);
        assert_eq!(outcome(&check("a.ll", &text, &[]).1[0]), expected, "{text}");
    }
}

#[test]
fn a_flag_on_a_kept_instruction_can_harm() {
    let start = "%a = shl i8 %x, 1 / %c = icmp eq %x, -128 / %s = select %c, 0, %a / %m = mul";
    let long = "%y, 3 / %d = udiv %m, 3 / %e = add %s, %d / %f = add %e, 1 / %r = sub %f, 1";
    for (flag, rest) in [("nuw", long), ("", long), ("", "%y, 3 / %d = udiv %m, 3 / %r = add %s, %d")] {
        let rule = format!("{start} {flag} {rest} / => / %r = add %a, %y");
        let result = &check("a.opt", &rule, &["--infer-flags"]).1[0];
        let inferred = result["flags"]["rule"].as_str().unwrap_or_else(|| panic!("{result}"));
        assert_eq!(outcome(&check("a.opt", inferred, &[]).1[0]), "proved", "{inferred}");
    }
}

#[test]
fn a_verdict_never_rests_on_the_flat_memory() {
    for (rule, expected) in [
        ("%r = getelementptr i8* %p, i8 %i / => / %r = getelementptr inbounds %p, %i", "`inbounds`"),
        ("%r = getelementptr inbounds i8* %p, i8 %i / => / %r = getelementptr %p, %i", "proved"),
        ("%c = icmp ne i8* %p, %q / %r = select %c, %p, %q / => / %r = %p", "provenance"),
        ("%i = ptrtoint i8* %p to i64 / %r = inttoptr %i to i8* / => / %r = %p", "provenance"),
        ("%p = alloca i8 / %i = ptrtoint %p to i64 / %r = inttoptr %i to i8* / => / %r = %p", "proved"),
        ("%r = bitcast <2 x i8> <1, 0> to i16 / => / %r = 1", "byte order"),
        (
            "%g = getelementptr i24* %p, 1 / %r = bitcast %g to i8* / => / %b = bitcast %p to i8* / %r = getelementptr %b, 3",
            "padding",
        ),
        (
            "%g = getelementptr {i16, i8}* %p, 1 / %r = bitcast %g to i8* / => / %b = bitcast %p to i8* / %r = getelementptr %b, 3",
            "padding",
        ),
        (
            "store i8 -1, %p / %q = bitcast %p to i1* / store 0, %q / %r = load %p / => / store -2, %p / %r = -2",
            "padding bits",
        ),
        (
            "%p = alloca i8, i16 C / %c = icmp ult C, 5000 / %r = select %c, %p, null / => / %r = %p",
            "refuted",
        ),
        ("%v = load i8* %p / => / %v = load %p / store %v, %p", "refuted"),
        ("%v = load i8* %p / %r = mul %v, 2 / => / %r = add %v, %v", "undef bytes"),
        ("%v = load i8* %p / %r = shl %v, 1 / => / %w = load %p / %r = add %v, %w", "undef bytes"),
        ("%v = load i8* %p / %w = load i8* %q / %r = add %v, %w / => / %r = add %w, %v", "proved"),
        ("%v = load i8* %p / %w = load %p / %r = add %v, %w / => / %r = add %v, %v", "proved"),
        ("%r = add i8 %x, 1 / => / %p = alloca i8, i64 -1 / store 0, %p / %r = 0", "finds room"),
        ("%p = alloca i8, i64 -1 / %r = load %p / => / %r = poison", "finds room"),
        (
            "%p = alloca i8, i64 C / store C, %q / store 0, %p / => / store abs(C), %q / store 0, %p",
            "finds room",
        ),
        ("%p = alloca {i8, i32} / %q = bitcast %p to i64* / %r = load %q / => / %r = poison", "padding"),
        ("%p = alloca i8, i32 8 / => / %p = alloca i8, i32 4", "other users"),
        ("%p = alloca i8, i32 1, align 8 / => / %p = alloca i8, i32 1, align 2", "other users"),
        ("%p = alloca i8, i32 4, align 2 / => / %p = alloca i8, i32 8, align 8", "proved"),
        ("%p = alloca i8, i32 4 / => / %a = alloca [4 x i8] / %p = bitcast %a", "a new `alloca`"),
        ("%p = alloca i8, i32 0 / => / %p = null", "refuted"),
        (
            "store i8 1, %p / %a = load %p / store 2, %p / %r = add %a, 1 / => / store 2, %p / %r = 2",
            "kept load",
        ),
        (
            "%q = getelementptr i8* %p, 0 / %v = load %q / store %x, %p / %w = load %p / %r = and %v, 0 / => / %q = %p / store %x, %p / %w = %v / %r = 0",
            "kept load",
        ),
        (
            "%o = load i8* %p / store %x, %p / %v = load %p / %s = and %v, 0 / %r = add %o, %s / => / %r = %v / store %x, %p",
            "kept load",
        ),
        (
            "%g = getelementptr i8* %p, 1 / %q = bitcast %p to i16* / %w = sext i1 %x to i16 / store 0, %p / store 0, %g / store %w, %q / => / %b = sext %x to i8 / store %b, %p / store %b, %g",
            "stored bytes",
        ),
        ("%a = sext i1 undef to i16 / store %a, %p / => / store i16 255, %p", "stored bytes"),
        (
            "Pre: hasOneUse(%z) / %z = fneg nsz half 0.0 / store %z, %p / => / %u = select i1 undef, half 0.0, -0.0 / store %u, %p",
            "stored bytes",
        ),
        (
            "%w = sext i1 %x to i16 / %q = bitcast i8* %p to i16* / store %w, %q / => / %b = sext %x to i8 / %g = getelementptr %p, 1 / store %b, %p / store %b, %g",
            "stored bytes",
        ),
        ("%p = alloca i8, i32 0 / %r = icmp eq %p, null / => / %r = false", "proved"),
    ] {
        let result = &check("a.opt", rule, &[]).1[0];
        let said = if result["verdict"] == "unknown" { &result["reason"] } else { &result["verdict"] };
        assert!(said.as_str().unwrap().contains(expected), "{rule}: {said}");
    }
}

#[test]
fn a_huge_pair_stops_no_other() {
    let steps: String =
        (0..90).map(|n| format!("%v{} = fdiv <1024 x double> %v{n}, %v0 / ", n + 1)).collect();
    let [source, target] = [("src", 90), ("tgt", 89)].map(|(name, last)| {
        format!("define <1024 x double> @{name}(<1024 x double> %v0) {{ / {steps}ret <1024 x double> %v{last} / }}")
    });
    let small = "define i1 @src_b() { / ret i1 0 / } / define i1 @tgt_b() { / ret i1 0 / }";
    let (_, results) =
        check("a.ll", &format!("{source} / {target} / {small}"), &["--timeout", "1", "--memory", "200"]);
    assert!(outcome(&results[0]) != "proved" && outcome(&results[1]) == "proved", "{results:?}");
}

#[test]
fn the_examples_get_their_verdicts() {
    for (files, status, expected) in [
        ("rules.opt", 0, "proved proved proved proved proved proved"),
        ("wrong.opt", 1, "value poison value"),
        ("memory.opt", 0, "proved proved proved"),
        ("pairs.ll", 1, "proved proved value"),
        ("before.ll after.ll", 0, "proved proved proved proved proved proved proved"),
    ] {
        let paths: Vec<String> = files.split(' ').map(|file| format!("examples/peephole/{file}")).collect();
        let (found, results) = results(&paths.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(
            (found, results.iter().map(outcome).collect::<Vec<_>>().join(" ")),
            (status, expected.into()),
            "{files}"
        );
    }
}

#[test]
fn a_counterexample_is_the_narrowest_and_shows_every_value() {
    let (_, results) = check("a.opt", "%a = lshr %x, 20 / %r = icmp ult %a, 4 / => / %r = true", &[]);
    assert_eq!(results[0]["widths"]["at"], "i23");
    let source = &results[0]["counterexample"]["source"];
    assert_eq!((&source[0]["name"], &source[1]["value"]), (&"%a".into(), &"0x0 (0, 0)".into()));
}

#[test]
fn a_bad_or_slow_rule_stops_no_other() {
    // x * y = (x & y) * (x | y) + (x & ~y) * (~x & y)
    let slow = "%r = mul %x, %y / => / %a = and %x, %y / %o = or %x, %y / %p = xor %x, %a / %q = xor %y, %a / \
                %m = mul %a, %o / %n = mul %p, %q / %r = add %m, %n";
    let text = format!(
        "Name: bad / %r = add %x / => / %r = %x / Name: slow / {slow} / Name: good / %r = add %x, 0 / => / %r = %x"
    );
    let (status, results) = check("a.opt", &text, &["--timeout", "2", "--no-undef-inputs"]);
    assert_eq!((status, outcome(&results[0]), &results[2]["widths"]["scope"]), (2, "unknown", &"all".into()));
    assert_eq!(outcome(&results[1]), "unknown");
    assert!(results[1]["widths"]["proved"][0].as_str().unwrap().starts_with("i1.."));
}

#[test]
fn functions_get_their_verdicts() {
    for (source, target, expected) in [
        ("i8 @src(i8 %x) { / ret i8 %x", "i8 @tgt(i8 noundef %x) { / ret i8 %x", "ub"),
        (
            "i8 @src(i8 noundef %x) { / %r = shl i8 %x, 1 / ret i8 %r",
            "noundef i8 @tgt(i8 %x) { / %r = add i8 %x, %x / ret i8 %r",
            "proved",
        ),
        ("i8 @src(i8 %x) { / ret i8 %x", "range(i8 0, 9) i8 @tgt(i8 %x) { / ret i8 %x", "poison"),
        (
            "i8 @src(i1 %c) { / %r = select i1 %c, i8 1, i8 2 / ret i8 %r",
            "i8 @tgt(i1 %c) { / br i1 %c, label %a, label %b / a: / ret i8 1 / b: / ret i8 2",
            "ub",
        ),
        (
            "i1 @src(i8 %x) { / %c = icmp ult i8 %x, 4 / call void @llvm.assume(i1 %c) / %r = icmp sgt i8 %x, -1 / ret i1 %r",
            "i1 @tgt(i8 %x) { / ret i1 true",
            "proved",
        ),
        (
            "i8 @src(i8 %x) { / switch i8 %x, label %a [ i8 3, label %b ] / a: / unreachable / b: / ret i8 %x",
            "i8 @tgt(i8 %x) { / ret i8 3",
            "proved",
        ),
        (
            "i16 @src() { / ret i16 bitcast (<2 x i8> <i8 1, i8 0> to i16)",
            "i16 @tgt() { / ret i16 1",
            "proved",
        ),
        (
            "double @src(double %x) { / %r = fdiv double %x, 4.0 / ret double %r",
            "double @tgt(double %x) { / %r = fmul double 0.25, %x / ret double %r",
            "proved",
        ),
        ("float @src(float %x) strictfp { / ret float %x", "float @tgt(float %x) { / ret float %x", "proved"),
        (
            "i8 @src(i8 range(i8 0, 1) range(i8 0, 9) %x) { / ret i8 %x",
            "i8 @tgt(i8 %x) { / ret i8 0",
            "value",
        ),
        (
            "i8 @src(i8 %x) { / ret i8 0",
            "i8 @tgt(i8 %x) { / %r = call i8 @llvm.expect(i8 0, i8 noundef %x) / ret i8 %r",
            "ub",
        ),
        (
            "i8 @src(i8 %x) { / ret i8 0",
            "i8 @tgt(i8 %x) { / call void (...) @llvm.fake.use(i8 noundef %x) / ret i8 0",
            "ub",
        ),
        (
            "i8 @src(ptr %p) { / call void (...) @llvm.fake.use(ptr %p) / ret i8 0",
            "i8 @tgt(ptr %p) { / ret i8 0",
            "proved",
        ),
        (
            "i8 @src() { / ret i8 0",
            "i8 @tgt() { / %r = call noundef i8 @llvm.ctpop(i8 0), !range !{i8 1, i8 9} / ret i8 0",
            "ub",
        ),
        (
            "half @src() { / %r = call half @llvm.maxnum(half -0.0, half 0.0) / ret half %r",
            "half @tgt() { / ret half -0.0",
            "value",
        ),
        (
            "i8 @src(ptr dereferenceable(1) %p) null_pointer_is_valid { / ret i8 0",
            "i8 @tgt(ptr dereferenceable(1) %p) { / ret i8 0",
            "unknown",
        ),
        (
            "half @src() { / %d = fadd reassoc half 1.0, 1.0 / ret half 1.0",
            "half @tgt() { / %r = call reassoc half @llvm.vector.reduce.fadd(half -4096.0, <2 x half> <half 4096.0, half 1.0>) / ret half %r",
            "unknown",
        ),
        ("i8 @src(i8 %x) { / ret i8 %x", "i8 @tgt(i8 signext %x) { / ret i8 %x", "unknown"),
    ] {
        let (_, results) = check("a.ll", &format!("define {source} / }} / define {target} / }}"), &[]);
        assert_eq!(outcome(&results[0]), expected, "{source}");
    }
}

#[test]
fn an_empty_proof_gets_a_warning() {
    let (_, results) = check(
        "a.opt",
        "Pre: C u< 0 / %r = add %x, C / => / %r = 0 / Name: b / %r = udiv %x, 0 / => / %r = 0",
        &[],
    );
    assert_eq!(results[0]["warnings"][0], "the precondition can never hold");
    assert_eq!(results[1]["warnings"][0], "the source is always undefined");
}

#[test]
fn windows_files_give_the_same_verdicts() {
    for name in ["wrong.opt", "pairs.ll"] {
        let text = fs::read_to_string(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/peephole").join(name),
        )
        .unwrap();
        let saved = format!("\u{feff}; déjà vu\n{text}").replace('\n', "\r\n").replace("  ", "\t");
        let counterexamples = |text| {
            check(name, text, &[])
                .1
                .iter()
                .map(|result| result.get("counterexample").cloned())
                .collect::<Vec<_>>()
        };
        assert_eq!(counterexamples(&saved), counterexamples(&text));
    }
}

#[test]
fn flags_are_dropped_added_and_repaired() {
    let inferred = |rule| check("a.opt", rule, &["--infer-flags"]).1[0]["flags"].clone();
    let doubled = inferred("%r = add nsw %x, %x / => / %r = shl %x, 1");
    assert_eq!(doubled["rule"], "%r = add %x, %x\n=>\n%r = shl %x, 1");
    assert_eq!(doubled["keeping_source"], "%r = add nsw %x, %x\n=>\n%r = shl nsw %x, 1");
    assert_eq!(
        inferred("%a = shl %x, C / %r = lshr %a, C / => / %r = %x")["rule"],
        "%a = shl nuw %x, C\n%r = lshr %a, C\n=>\n%r = %x"
    );
    assert_eq!(inferred("%r = and %x, 1 / => / %r = 0")["rule"], Value::Null);
}

#[test]
fn the_plugin_never_replaces_another_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    let ran = quod(&["peephole", "examples/peephole/rules.opt", "--emit-cpp", file.path().to_str().unwrap()]);
    assert_eq!((ran.status, fs::read_to_string(&file).unwrap().as_str()), (2, "precious"));
}

#[test]
fn the_plugin_works_in_llvm_19() {
    plugin_compiles_fires_and_keeps_the_meaning(19);
}

#[test]
fn the_plugin_works_in_llvm_22() {
    plugin_compiles_fires_and_keeps_the_meaning(22);
}

fn plugin_compiles_fires_and_keeps_the_meaning(version: u32) {
    let (config, opt) = (format!("llvm-config-{version}"), format!("opt-{version}"));
    if !has_tool(&config, "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [more, code, plugin, before, after] = ["more.opt", "rules.cpp", "rules.so", "before.ll", "after.ll"]
        .map(|name| folder.path().join(name).display().to_string());
    // The reused `or` has a flag that the rule lacks, and the name would break a careless string.
    fs::write(&more, "Name: \"reuse\" \\ */\n%t = or %x, C\n%m = and %x, C\n%c = icmp eq %m, 0\n%r = select %c, %t, %t\n=>\n%r = %t\nName: set bit\nPre: isPowerOf2(C)\n%t = or %x, C\n%m = and %x, C\n%c = icmp eq %m, 0\n%r = select %c, %t, %x\n=>\n%r = %t\nName: reuse less\n%p = icmp sge %x, %y\n%c = icmp slt %x, %y\n%r = select %p, %c, true\n=>\n%r = %c").unwrap();
    let flagged = "define i8 @set(i8 %x) {\n%t = or disjoint i8 %x, 4\n%m = and i8 %x, 4\n%c = icmp eq i8 %m, 0\n%r = select i1 %c, i8 %t, i8 %x\nret i8 %r\n}";
    // With `samesign`, LLVM 22's patterns take `ult` for `slt`.
    let same_sign = if version >= 22 { "samesign" } else { "" };
    let unsigned = format!(
        "define i1 @less(i8 %x, i8 %y) {{\n%p = icmp sge i8 %x, %y\n%c = icmp {same_sign} ult i8 %x, %y\n%r = select i1 %p, i1 %c, i1 true\nret i1 %r\n}}"
    );
    fs::write(
        &before,
        format!("{}\n{flagged}\n{unsigned}", include_str!("../../../../examples/peephole/before.ll")),
    )
    .unwrap();
    let (status, rules) = results(&["examples/peephole/rules.opt", &more, "--emit-cpp", &code]);
    assert!(status == 0 && rules.iter().all(|rule| rule["emitted"] == true), "{rules:?}");
    let flags = succeed(Command::new(config).arg("--cxxflags"));
    succeed(
        Command::new("c++").args(flags.split_whitespace()).args(["-shared", "-fPIC", &code, "-o", &plugin]),
    );
    let passes = ["-load-pass-plugin", &plugin, "-passes=quod-peephole", "-pass-remarks=quod-peephole"];
    let remarks = succeed(Command::new(opt).args(passes).args(["-S", &before, "-o", &after]));
    let applied: Vec<&str> =
        remarks.lines().filter_map(|line| Some(line.split_once("applied ")?.1)).collect();
    let names: Vec<&str> = rules
        .iter()
        .map(|rule| rule["name"].as_str().unwrap())
        .filter(|name| !name.contains("reuse"))
        .collect();
    assert_eq!(applied, names);
    assert_eq!(results(&[&before, &after]).0, 0);
}
