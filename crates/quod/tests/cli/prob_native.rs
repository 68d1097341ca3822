//! `quod prob` on C, C++ and Rust: parameters, profiles, and the header and the crate without quod.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::common::checkout;
use crate::{command, has_tool, succeed};

/// The first result for the entry `f` in these files, or the error.
fn failure(files: &[(&str, &str)], arguments: &str) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut quod = command();
    quod.current_dir(&folder).args(["prob", "--entry", "f", "--format", "json"]);
    let output = quod.args(arguments.split_whitespace()).output().unwrap();
    if output.status.code() == Some(2) {
        return Err(String::from_utf8([output.stdout, output.stderr].concat()).unwrap());
    }
    Ok(serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"][0].take())
}

fn assert_exact(file: &str, cases: &[(&str, &str, &str)]) {
    for (text, options, expected) in cases {
        let found = failure(&[(file, text)], &format!("{file} {options}")).expect(text);
        assert_eq!(found["exact"], *expected, "{text}: {found}");
        let failures = found["failures"].as_array().into_iter().flatten();
        assert!(failures.into_iter().all(|it| it["example"]["call"].is_string()), "{text}: {found}");
    }
}

/// A function of one byte with this body.
fn in_c(body: &str) -> String {
    let headers = ["ctype", "errno", "math", "stdio", "stdlib"].map(|name| format!("#include <{name}.h>\n"));
    format!("{}void ignore(int x) {{}}\nvoid f(unsigned char n) {{ {body} }}", headers.concat())
}

fn assert_exact_c(cases: &[(&str, &str)]) {
    for (body, expected) in cases.iter().filter(|_| has_tool("clang-19", "--version")) {
        let text = in_c(body);
        assert_exact("f.c", &["--method paths", "--method states"].map(|method| (&*text, method, *expected)));
    }
}

#[test]
fn every_value_of_a_rust_type_counts_once() {
    assert_exact(
        "f.rs",
        &[
            ("pub fn f(x: Option<u8>) -> u8 { x.unwrap() }", "", "1/257"),
            ("pub fn f(c: char) { assert!(!c.is_ascii()) }", "", "1/8688"),
            ("pub fn f(s: &str) { assert!(s.is_ascii()) }", "--len s=2", "15/143"),
            ("pub fn f(s: String) -> u8 { s.parse().unwrap() }", "--len s=3 --range s=48..57", "93/125"),
            ("pub fn f(s: &str) -> &str { &s[..1] }", "--len s=2", "15/143"),
            ("pub fn f(v: Vec<u16>) -> u16 { v[2] }", "--len v=0..7", "3/8"),
            ("pub fn f(p: &(u8, [bool; 2])) { assert!(p.0 > 0 || p.1[1]) }", "--range p.0=0..2", "1/6"),
            (
                "pub enum E { A, B(bool), C(u8) } pub fn f(e: E) { if let E::B(_) = e { panic!() } }",
                "",
                "2/259",
            ),
            (
                "#[repr(u128)] pub enum E { A = 1, B = 1 << 64 } pub fn f(e: E) { assert!(matches!(e, E::A)) }",
                "",
                "1/2",
            ),
            (
                "#[repr(i128)] pub enum E { A(bool) = -1, B = 1 << 70 } pub fn f(e: E) { assert!(!matches!(e, E::B)) }",
                "",
                "1/3",
            ),
            ("pub fn f(x: u8) { debug_assert!(x > 3) }", "", "1/64"),
        ],
    );
}

#[test]
fn undefined_behaviour_of_c_is_a_failure() {
    if !has_tool("clang-19", "--version") {
        return;
    }
    let library = "#include <stdlib.h>\n#include <string.h>\n";
    let cases = [
        ("int f(int x) { return x + 1; }", "", "1/4294967296"),
        ("unsigned f(unsigned char n) { return 1u << n; }", "", "7/8"),
        ("int f(_Bool b) { int x; if (b) x = 1; return x > 0 ? 2 : 3; }", "", "1/2"),
        ("void f(char *s) { char to[4]; strcpy(to, s); }", "--len s=0..9", "3/5"),
        ("int f(int *a, int n) { return a[3]; }", "--len a=n --range n=1..6", "1/2"),
        ("void f(unsigned char n) { char *p = malloc(1); if (n < 2) free(p); *p = 0; }", "", "1/128"),
        ("struct p { int x, y; }; int f(struct p *p) { return 1 / p->y; }", "--range p.y=-1..1", "1/3"),
        ("int isdigit(int); int f(int c) { return isdigit(c); }", "--range c=254..257", "1/2"),
        ("void f(int status) { exit(status); }", "--range status=0..4", "4/5"),
    ];
    for (text, options, expected) in cases {
        assert_exact("f.c", &[(&format!("{library}{text}"), options, expected)]);
    }
    let vector = "#include <vector>\nint f(unsigned char at) { std::vector<int> v(4); return v.data()[at]; }";
    assert_exact("f.cpp", &[(vector, "", "63/64")]);
}

#[test]
fn a_block_goes_back_to_its_own_allocator() {
    let layout = "use std::alloc::*; pub fn f(n: u8) { unsafe {
        let wrong = Layout::from_size_align(8 + usize::from(n == 0), 8 >> u8::from(n == 1)).unwrap();
        dealloc(realloc(alloc(Layout::new::<u64>()), Layout::new::<u64>(), 8), wrong)
    } }";
    assert_exact("f.rs", &[(layout, "--method paths", "1/128"), (layout, "--method runs", "1/128")]);
    if !has_tool("clang-19", "--version") {
        return;
    }
    let mixed = "#include <cstdlib>
        void f(unsigned char n) { int *p = new int[2]; if (n == 0) delete p; else if (n == 1) free(p); else delete[] p; }";
    let replaced = "#include <cstdlib>
        void *operator new(size_t size) { return malloc(size); } void operator delete(void *p) noexcept { free(p); }
        void f(bool) { delete new int; delete[] new int[2]; }";
    let sliced =
        "struct A { int a; }; struct B : A { int b; }; void f(bool is_b) { delete (is_b ? new B : new A); }";
    assert_exact(
        "f.cpp",
        &[(mixed, "", "1/128"), (replaced, "", "0"), (sliced, "-- -fsized-deallocation", "1/2")],
    );
}

#[test]
fn the_preconditions_of_unsafe_functions_are_checked() {
    let text = "pub fn f(x: u8) -> char { unsafe { char::from_u32_unchecked(0xD7C0 + u32::from(x)) } }";
    assert_exact("f.rs", &[(text, "", "3/4")]);
}

#[test]
fn a_power_of_two_is_not_read_as_a_shorter_decimal() {
    let text = "pub fn f() {
        let (x, step, tiny) = (quod::uniform(0.0, 1.0), 1.0f32 / 32768.0, 1.0 / 4294967296.0);
        assert!(step * 32768.0 == 1.0 && tiny * 4294967296.0 == 1.0 && x < 0.75)
    }";
    assert_exact("f.rs", &[(text, "", "1/4")]);
}

#[test]
fn an_array_of_variable_length_ends_with_its_scope() {
    let text = "int f(unsigned char x) {
        int size = x % 4 + 1, outer[size], *stale = outer;
        outer[0] = 1;
        for (int round = 0; round < 2; round++) {
            int first[size];
            first[0] = *stale;
            if (x & 4) { if (x & 8) stale = first; continue; }
            int second[size];
            second[0] = 1;
            if (x & 16) stale = second;
        }
        return outer[0];
    }";
    if !has_tool("clang-19", "--version") {
        return;
    }
    assert_exact("f.c", &[(text, "--method paths", "1/2"), (text, "--method runs", "1/2")]);
}

#[test]
fn an_argument_has_the_alignment_of_its_type() {
    let text = "#[repr(C, packed)] pub struct P { a: u8, b: u32 }
        pub fn f(p: P, mut v: Vec<[u8; 3]>, _: Box<(u16, u16)>, _: Vec<(u8, Option<bool>)>, _: Box<[u128; 1]>) {
            v.push([0; 3]);
            assert!({ p.b } < 1 << 30)
        }";
    assert_exact("f.rs", &[(text, "--len v=1 --len _4=1", "3/4")]);
}

#[test]
fn a_run_ends_when_the_entry_returns() {
    let text = "pub struct D; impl Drop for D { fn drop(&mut self) { panic!() } }
        pub fn f(n: u8) -> D { assert!(n > 0); D }";
    assert_exact("f.rs", &[(text, "", "1/256")]);
    let error = failure(&[("f.rs", "pub async fn f() { panic!() }")], "f.rs").unwrap_err();
    assert!(error.contains("future"), "{error}");
}

#[test]
fn an_argument_of_cpp_runs_no_constructor() {
    let text =
        "int made; enum class E : unsigned char { A, B }; struct S { unsigned char a; S() { made++; } };
        void f(S s, const S *p, const char *text, E) { if (made || s.a < 64 || !*text) __builtin_trap(); }";
    if has_tool("clang-19", "--version") {
        assert_exact("f.cpp", &[(text, "--len text=1", "1/4")]);
    }
}

#[test]
fn the_entry_is_called_and_no_overload_or_macro() {
    let overload = "void f(long long);\nvoid f(int n) { if (n == 0) __builtin_trap(); }";
    let guarded = "int f(unsigned char n) { return 1 / (n / 64); }\n#define f(n) 0\n";
    if has_tool("clang-19", "--version") {
        assert_exact("f.cpp", &[(overload, "--range n=0..3", "1/4")]);
        assert_exact("f.c", &[(guarded, "", "1/4")]);
    }
}

#[test]
fn a_type_that_bytes_cannot_fill_is_refused() {
    let cases = [
        ("f.c", "struct S { unsigned _BitInt(3) a; }; void f(struct S *s) {}", "`_BitInt`"),
        ("f.c", "struct S { _Alignas(32) char a; }; void f(struct S *s) {}", "aligned"),
        ("f.cpp", "struct S { char a; ~S() {} }; void f(S s) {}", "copied or destroyed"),
    ];
    for (name, text, expected) in cases.into_iter().filter(|_| has_tool("clang-19", "--version")) {
        let error = failure(&[(name, text)], name).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_formula_does_not_stand_for_its_function_at_nan() {
    let text = "#include <math.h>\nvoid f(double x) {
        if (x < 0 && !((x < -1 ? pow(1, sqrt(x)) : hypot(INFINITY, sqrt(x))) > 0)) __builtin_trap(); }";
    if has_tool("clang-19", "--version") {
        let found = failure(&[("f.c", text)], "f.c --range x=-2..2 --method paths").unwrap();
        assert_eq!(found["low"], 0.0, "{found}");
    }
}

#[test]
fn what_is_printed_is_read() {
    let shown = r#"struct W(u8);
        impl std::fmt::Display for W {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str(["a", "b"][self.0 as usize]) }
        }
        pub fn f(n: u8) { println!("{}", W(n)) }"#;
    let closure =
        r#"pub fn f(n: u8) { println!("{}", std::fmt::from_fn(|f| f.write_str(["a"][n as usize]))) }"#;
    let derived = format!("#[derive(Clone)] {}", shown.replace('\n', " "));
    assert_exact("f.rs", &[(shown, "", "127/128"), (closure, "", "255/256"), (&derived, "", "127/128")]);
    let freed = r#"pub fn f(n: u8) {
            let owner = vec![b'a'; 4];
            let text = unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(owner.as_ptr(), 4)) };
            if n < 64 { drop(owner) }
            println!("{text}")
        }"#;
    assert_exact("f.rs", &[(freed, "", "1/4")]);
    assert_exact_c(&[
        (r#"char b[2] = {'a', n}; printf("%5d%% %-3s", 1, b);"#, "255/256"),
        (r#"char b[2] = {'a', 'b'}; fprintf(stderr, "%.2s %.*s", b, n & 3, b);"#, "1/4"),
        (r#"char *p = calloc(1, 1); if (n < 4) free(p); puts(p);"#, "1/64"),
        (r#"int x; if (n) x = 1; printf("%d", x);"#, "1/256"),
        (r#"if (n < 2) printf("%s", n);"#, "1/128"),
    ]);
}

#[test]
fn the_c_library_behaves_as_glibc() {
    assert_exact_c(&[
        ("exit(2 * n);", "127/128"),
        ("if (toupper((signed char)n) < 0) abort();", "1/256"),
        ("char is_digit = isdigit(n); if (!is_digit) abort();", "1"),
        ("if (isnan(sqrt(n - 4.0)) || !isfinite(1.0 / (n - 9))) abort();", "5/256"),
        ("int x; if (n > 1) x = 1; ignore(x);", "1/128"),
    ]);
}

#[test]
fn what_c_leaves_to_chance_is_left_open() {
    if !has_tool("clang-19", "--version") {
        return;
    }
    for body in [
        "char *a = malloc(1), *b = malloc(1); if (a < b) abort();",
        "if ((size_t)malloc(1) % 64) abort();",
        "errno = 0; sqrt(n - 4.0); if (errno) abort();",
        r#"int k = 0; printf("a%n", &k); if (!k) abort();"#,
    ] {
        let found = failure(&[("f.c", &in_c(body))], "f.c").unwrap();
        assert!(
            found["verdict"] == "unknown" && found["low"] == 0.0 && found["high"] == 1.0,
            "{body}: {found}"
        );
    }
}

#[test]
fn an_unsigned_countdown_does_not_end() {
    let text = "#include <assert.h>\n#include <quod.h>
        void f(void) { for (unsigned left = 3; left >= 0; left--) { if (quod_flip(0.5)) return; assert(quod_flip(0.5)); } }";
    if has_tool("clang-19", "--version") {
        let found = failure(&[("f.c", text)], "f.c").unwrap();
        assert!((found["low"].as_f64()..=found["high"].as_f64()).contains(&Some(1.0 / 3.0)), "{found}");
    }
}

#[test]
fn a_constant_that_the_compiler_may_have_rounded_is_listed() {
    if !has_tool("clang-19", "--version") {
        return;
    }
    let found = |chance: &str| {
        let text = format!(
            "#include <assert.h>\n#include <quod.h>\nvoid f(void) {{ assert(!quod_flip({chance})); }}"
        );
        failure(&[("f.c", &text)], "f.c").unwrap()
    };
    assert!(found("1 - 0.7")["assumptions"].to_string().contains("0.30000000000000004"));
    let fraction = found("1.0 / 3000");
    assert!(
        fraction["exact"] == "1/3000" && !fraction["assumptions"].to_string().contains("compiler"),
        "{fraction}"
    );
}

#[test]
fn code_that_the_loader_calls_is_refused() {
    for hook in [
        "__attribute__((destructor)) static void last(void) { abort(); }",
        r#"__attribute__((used, section(".init_array"))) static void (*first)(void) = abort;"#,
    ] {
        if has_tool("clang-19", "--version") {
            let found = failure(&[("f.c", &(in_c("") + hook))], "f.c").unwrap();
            assert!(found["reason"].as_str().unwrap().contains("before or after `main`"), "{found}");
        }
    }
}

#[test]
fn the_result_of_main_is_an_exit_status() {
    if !has_tool("clang-19", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let text = "#include \"quod.h\"\nint main(void) { return 128 * quod_uniform_int(0, 4); }";
    fs::write(folder.path().join("f.c"), text).unwrap();
    let printed = succeed(command().current_dir(&folder).args(["prob", "f.c"]));
    assert!(printed.contains("failure 0.4 = 2/5") && printed.contains("the status is"), "{printed}");
}

#[test]
fn a_wrong_profile_is_an_error() {
    let file = [("f.rs", "pub fn f(n: u8, s: &[u8]) {}")];
    for (options, expected) in [
        ("", "`s` needs a length"),
        ("--len s=2 --range m=0..1", "--range m"),
        ("--len s=2 --range n=0..256", "--range n"),
        ("--len s=2 --range n=5..1", "--range n"),
        ("--len s=-1", "--len s"),
        ("--len s=2 --distribution", "--distribution is for Scala"),
    ] {
        let error = failure(&file, &format!("f.rs {options}")).unwrap_err();
        assert!(error.contains(expected), "{options}: {error}");
    }
}

#[test]
fn a_function_with_no_body_leaves_its_runs_open() {
    let text = r#"unsafe extern "C" { safe fn other(); } pub fn f(n: u8) { if n < 64 { other() } assert!(n < 192) }"#;
    let found = failure(&[("f.rs", text)], "f.rs").unwrap();
    assert!(found["verdict"] == "unknown" && found["low"] == 0.25 && found["high"] == 0.5, "{found}");
    assert!(found["reason"].as_str().unwrap().contains("`other`"), "{found}");
}

#[test]
fn a_package_draws_from_the_crate_and_samples_without_quod() {
    let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let main = "fn f() { let n: u8 = quod::any(); quod::assume(n < 4); assert!(n > 0) }
        fn main() { let (failures, runs) = quod::sample(64_000, f); print!(\"{}\", (4 * failures + runs / 2) / runs) }";
    let library = fs::read_to_string(checkout().join("library/quod.rs")).unwrap();
    let user = manifest("user") + "[dependencies]\nquod.path = 'quod'\n";
    let files = [
        ("Cargo.toml", &*user),
        ("src/main.rs", main),
        ("quod/Cargo.toml", &manifest("quod")),
        ("quod/src/lib.rs", &library),
    ];
    assert_eq!(failure(&files, ".").unwrap()["exact"], "1/4");

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.rs"), format!("{main}\nmod quod {{\n{library}}}")).unwrap();
    succeed(Command::new("rustc").current_dir(&folder).args(["--edition=2021", "main.rs"]));
    assert_eq!(Command::new(folder.path().join("main")).output().unwrap().stdout, b"1");
}

#[test]
fn the_header_samples_without_quod() {
    if !has_tool("clang-19", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let text = "#include \"quod.h\"\nvoid f(void) { int n = quod_uniform_int(0, 4); quod_assume(n); if (n == 4) exit(1); }";
    fs::write(folder.path().join("f.c"), text).unwrap();
    let mut clang = Command::new("clang-19");
    clang.current_dir(&folder).args(["-Werror", "-Wall", "-DQUOD_ENTRY=f", "f.c", "-lm", "-I"]);
    succeed(clang.arg(checkout().join("library")));
    let printed = succeed(Command::new(folder.path().join("a.out")).arg("1000"));
    let counts: Vec<u32> = printed.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!((150..250).contains(&counts[0]) && (750..850).contains(&counts[1]), "{printed}");
}

#[test]
fn an_example_in_c_is_a_literal_with_all_its_bytes() {
    if !has_tool("clang-22", "--version") {
        return;
    }
    let text = "#include <assert.h>\nvoid f(const char *s, int n) { assert(s[0] != 1 || s[1] != 0 || s[2] != '2'); }";
    let found = failure(&[("f.c", text)], "f.c --len s=n --range n=3").unwrap().to_string();
    assert!(found.contains(r#"s = \"\\001\\0002\""#), "{found}");
}

#[test]
fn a_draw_from_a_random_start_reaches_the_top_of_its_type() {
    let text =
        "pub fn f(start: u32) { assert!(quod::uniform_int(start as u64, u64::MAX) < u64::MAX / 4 * 3); }";
    let found = failure(&[("f.rs", text)], "f.rs --method paths").unwrap();
    let [low, high] = ["low", "high"].map(|end| found[end].as_f64().unwrap());
    assert!(low <= 0.2501 && high >= 0.25, "{found}");
}

#[test]
fn a_scheduler_sees_a_test_that_only_picks_a_constant() {
    let rust = "pub fn f() {
        let busy = match quod::uniform_int(0, 1) { 1 => true, _ => false };
        assert!(quod::nondet(0, 1) != busy as i32);
    }";
    let c = "#include <assert.h>\n#include <quod.h>\nvoid f(void) { int lane = quod_flip(0.5) ? 1 : 2; assert(quod_nondet(1, 2) != lane); }";
    for (file, text) in [("f.rs", rust), ("f.c", c)].into_iter().filter(|_| has_tool("clang-22", "--version"))
    {
        let least = failure(&[(file, text)], file).unwrap();
        assert_eq!((&least["property"], &least["exact"]), (&"failure-min".into(), &"0".into()), "{least}");
    }
}

#[test]
fn degrees_become_radians_exactly_and_an_unsigned_draw_is_shown_as_it_is() {
    let text =
        "pub fn f() { assert!(quod::uniform(0.0, 400.0).min(180.0).to_radians() < std::f64::consts::PI); }";
    let found = failure(&[("f.rs", text)], "f.rs --timeout 2").unwrap();
    assert!(found["high"].as_f64().unwrap() >= 0.55, "{found}");
    let found =
        failure(&[("f.rs", "pub fn f() { assert!(quod::any::<u64>() != u64::MAX); }")], "f.rs").unwrap();
    assert!(found["failures"].to_string().contains(&u64::MAX.to_string()), "{found}");
}
