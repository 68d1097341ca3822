//! `--emit-test` and `quod library`. The user's compiler judges: a test fails, and passes once the fault is mended.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::command;
use crate::common::checkout;

/// Whether the commands at the top of a test succeed. They must at least compile it.
fn passes(folder: &Path, test: &str) -> bool {
    let text = fs::read_to_string(folder.join(test)).unwrap();
    let script = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("//   "))).join("\n");
    let script = script
        .replace("quod library", "\"$QUOD\" library")
        .replace("&& ./quod_tests", "|| exit 99; ./quod_tests");
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", &script])
        .env("QUOD", command().get_program())
        .current_dir(folder)
        .output()
        .unwrap();
    assert_ne!(output.status.code(), Some(99), "{text}\n{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

/// In `source`, the fault is `BAD`, which stands for `true` and then for `false`.
fn fails_until_mended(file: &str, source: &str, arguments: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let (test, write) =
        (format!("test {file}"), |bad| fs::write(folder.path().join(file), source.replace("BAD", bad)));
    write("(1 == 1)").unwrap();
    let output =
        command().current_dir(&folder).args(arguments).args([file, "--emit-test", &test]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{source}");
    assert!(!passes(folder.path(), &test), "{source}");
    write("(1 == 2)").unwrap();
    assert!(passes(folder.path(), &test), "{source}");
}

#[test]
fn a_test_of_rust_fails_until_the_fault_is_mended() {
    let cases: [(&str, &[&str]); 5] = [
        ("fn f(v: &[u8]) -> u8 { if BAD { v[2] } else { 0 } }", &["run", "--call", "f(&[1]) // short"]),
        ("pub fn f(n: u32, v: Vec<u8>) { while BAD && n == 1 && !v.is_empty() {} }", &["bounds"]),
        (
            "pub mod m { pub fn f(s: &str, v: &mut [i8]) { assert!(!BAD || s.is_ascii() || v[1] != -7) } }",
            &["prob", "--entry", "f", "--len", "s=2", "--len", "v=2"],
        ),
        (
            "pub struct P { x: Option<u8>, y: u64 }
            pub fn f(p: &P) { assert!(!(BAD && p.x == Some(9) && p.y == u64::MAX - 1 && quod::uniform_int(0, 99) == 42)) }",
            &["prob", "--entry", "f"],
        ),
        ("pub fn f() { assert!(!(BAD && quod::flip(0.01) && quod::normal(0.0, 1.0) > 3.0)) }", &["prob", "--entry", "f"]),
    ];
    cases.iter().for_each(|(source, arguments)| fails_until_mended("f.rs", source, arguments));
}

#[test]
fn a_test_of_c_fails_until_the_fault_is_mended() {
    let cases: [(&str, &str, &[&str]); 5] = [
        ("f.c", "static int f(int x) { return x + BAD; }\nint main(void) { return f(0); }", &["run", "--call", "f(2147483647)"]),
        ("f.c", "int f(const int *a, int n) { while (BAD && n == 2) {} return a[0]; }", &["bounds"]),
        (
            "f.c",
            "struct p { short x; _Bool y; };\nint f(struct p *p, const char *s) { return BAD && p->x == -9 && p->y ? s[3] : 0; }",
            &["prob", "--entry", "f", "--len", "s=2"],
        ),
        (
            "f.c",
            "#include <assert.h>\n#include <quod.h>
            void f(unsigned long n) { char b[2]; quod_bytes(b, 2); assert(!(BAD && n == -2ul && b[1] == 77 && quod_flip(0.1))); }",
            &["prob", "--entry", "f"],
        ),
        ("f.cpp", "int f(int x) { return 1 / (x - 12345 * BAD + !BAD * 99999); }", &["prob", "--entry", "f", "--range", "x=0..20000"]),
    ];
    cases.iter().for_each(|(file, source, arguments)| fails_until_mended(file, source, arguments));
}

#[test]
fn a_package_includes_its_test() {
    let folder = tempfile::tempdir().unwrap();
    let (root, source) =
        (folder.path().join("src/lib.rs"), "//! Halves.\nfn half(n: u8) -> u8 { n / (n & 2) }\n");
    fs::create_dir(root.parent().unwrap()).unwrap();
    fs::write(&root, source).unwrap();
    fs::write(folder.path().join("Cargo.toml"), "[package]\nname = \"halves\"\nedition = \"2024\"\n")
        .unwrap();
    command()
        .current_dir(&folder)
        .args(["prob", ".", "--entry", "half", "--emit-test", "half.rs"])
        .output()
        .unwrap();
    let test = fs::read_to_string(folder.path().join("half.rs")).unwrap();
    fs::write(
        &root,
        format!("{source}{}", test.lines().find_map(|line| line.strip_prefix("//   ")).unwrap()),
    )
    .unwrap();
    let mut cargo = Command::new("cargo");
    let output =
        cargo.args(["test", "--target-dir", "target", "quod_tests"]).current_dir(&folder).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("attempt to divide by zero") && said.contains("1 failed"), "{output:?}");
}

#[test]
fn what_has_no_test_is_said_and_no_file_of_the_users_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f.rs"), "pub mod m { fn g(n: u8) { while n == 1 {} } }\npub fn h() {}")
        .unwrap();
    fs::write(folder.path().join("mine.rs"), "// Mine.").unwrap();
    let said = |arguments: &[&str]| {
        String::from_utf8(command().current_dir(&folder).args(arguments).output().unwrap().stderr).unwrap()
    };
    assert!(said(&["bounds", "f.rs", "--emit-test", "t.rs"]).contains("cannot make the call of `g`"));
    assert!(said(&["run", "f.rs", "--call", "h()", "--emit-test", "t.rs"]).contains("none was found"));
    assert!(!folder.path().join("t.rs").exists());
    assert!(
        said(&["run", "f.rs", "--call", "None::<u8>.unwrap()", "--emit-test", "mine.rs"])
            .contains("left as it was")
    );
    assert_eq!(fs::read_to_string(folder.path().join("mine.rs")).unwrap(), "// Mine.");
}

#[test]
fn the_libraries_come_with_the_binary() {
    for (language, file) in [("scala", "quod.scala"), ("c", "quod.h"), ("rust", "quod.rs")] {
        let printed = command().args(["library", language]).output().unwrap().stdout;
        assert_eq!(printed, fs::read(checkout().join("library").join(file)).unwrap());
    }
}

#[test]
fn a_test_copes_with_unsafe_functions_and_with_names_of_the_library() {
    fails_until_mended(
        "a.rs",
        "unsafe extern \"C\" fn f(n: u8) -> u8 { if BAD { n + 1 } else { n } }",
        &["prob", "--entry", "f"],
    );
    if crate::has_tool("clang-22", "--version") {
        let source =
            "static int pipe(double n) { return BAD ? (int)n : 0; } void far(void); void g(void) { far(); }";
        fails_until_mended("a.c", source, &["run", "--call", "pipe(1e30)"]);
    }
}

#[test]
fn a_call_that_the_root_cannot_make_gets_a_word_and_no_test() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.rs"), "mod m { fn f(n: u8) -> u8 { n + 1 } }").unwrap();
    let arguments = ["run", "a.rs", "--call", "m::f(255)", "--emit-test", "t.rs"];
    let output = command().current_dir(&folder).args(arguments).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("a test cannot make the call of `f`"));
    assert!(!folder.path().join("t.rs").exists());
}
