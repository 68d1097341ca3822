//! `quod run` on C, C++, Rust and LLVM IR, through each way of compiling them.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};

use crate::common::checkout;
use crate::{command, eventually, has_tool, succeed};

pub const CLANGS: [&str; 3] = ["clang-14", "clang-19", "clang-22"];

pub fn has_clang() -> bool {
    CLANGS.iter().all(|clang| has_tool(clang, "--version"))
}

/// A user's folder.
struct Tree(tempfile::TempDir);

impl Tree {
    fn of(files: &[(&str, &str)]) -> Tree {
        let tree = Tree(tempfile::Builder::new().prefix("a é ").tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(tree.0.path().join(name).parent().unwrap()).unwrap();
            fs::write(tree.0.path().join(name), text).unwrap();
        }
        tree
    }

    fn listing(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
            .into_iter()
            .flat_map(|path| {
                if path.is_dir() { Tree::listing(&path) } else { vec![(path.clone(), fs::read(path).ok())] }
            })
            .collect()
    }

    fn command(&self, inputs: &str, call: &str, options: &[&str]) -> Command {
        let mut quod = command();
        quod.current_dir(&self.0)
            .arg("run")
            .args(inputs.split(' '))
            .args(["--call", call, "--format", "json"])
            .args(options);
        quod
    }

    /// The result, or else the error. Nothing in the folder may change.
    fn run(&self, inputs: &str, call: &str, options: &[&str]) -> Value {
        let before = Tree::listing(self.0.path());
        let output = self.command(inputs, call, options).output().unwrap();
        assert_eq!(before, Tree::listing(self.0.path()));
        match output.status.code() {
            Some(2) => String::from_utf8(output.stderr).unwrap().into(),
            _ => serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))["results"][0].take(),
        }
    }
}

#[track_caller]
pub fn assert_has(found: &Value, part: &str) {
    assert!(found.as_str().is_some_and(|text| text.contains(part)), "{found:#} lacks `{part}`");
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(checkout().join("crates/quod/tests/cli/fixtures").join(name)).unwrap()
}

#[test]
fn the_libraries_of_c_and_cpp_print_what_the_real_ones_do() {
    if !has_clang() || !has_tool("g++", "--version") {
        return;
    }
    for (name, compiler) in [("library.c", "gcc"), ("objects.cpp", "g++")] {
        let tree = Tree::of(&[(name, &fixture(name))]);
        succeed(Command::new(compiler).current_dir(&tree.0).args([name, "-w", "-fno-builtin", "-lm"]));
        let expected = succeed(&mut Command::new(tree.0.path().join("a.out")));
        for clang in CLANGS {
            let result = tree.run(name, "main()", &["--clang", clang]);
            let printed = result["stdout"].as_str().unwrap_or_default();
            assert_eq!(
                printed.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs),
                None,
                "{clang}"
            );
            assert_eq!(
                (&result["result"], printed.len()),
                (&json!("0"), expected.len()),
                "{clang}: {}",
                result["reason"]
            );
        }
    }
}

#[test]
fn containers_of_cpp_are_written_by_their_contents() {
    if !has_clang() {
        return;
    }
    let source = "#include <memory>\n#include <optional>\n#include <vector>
        struct All { std::vector<bool> bits; std::optional<int> some, none; std::unique_ptr<int> own; };
        All all() { return {{true, false, true}, 7, {}, std::make_unique<int>(2)}; }";
    let result = Tree::of(&[("a.cpp", source)]).run("a.cpp", "all()", &["--", "-std=c++17"]);
    assert_eq!(
        result["result"], "{.bits = {true, false, true}, .some = 7, .none = nullopt, .own = &2}",
        "{result}"
    );
}

#[test]
fn a_call_of_scala_is_shown_with_its_arrays() {
    let source = "object A {
      def last(a: Array[Int]): Int = a(7)
      def inner(a: Array[Int]): Int = 1 + last(a)
      def outer(a: Array[Int]): Int = { a(0) = 5; a(a(1) - 1) }\n}";
    let tree = Tree::of(&[("A.scala", source)]);
    assert_has(&tree.run("A.scala", "inner(Array(1, 2))", &[])["reason"], "in last(Array(1, 2))");
    assert_has(&tree.run("A.scala", "outer(Array(1, 9))", &[])["reason"], "in outer(Array(1, 9))");
    assert_eq!(tree.run("A.scala", "outer(Array(1, 2))", &[])["call"], "outer(Array(1, 2))");
}

#[test]
fn several_files_are_linked_and_flags_reach_the_compiler() {
    if !has_clang() {
        return;
    }
    let database = json!([
        {"directory": "..", "file": "src/main.c", "command": "ccache cc -Iinclude '-DSTEP=(1 + 1)' -O2 -MD -MF x.d -o main.o -c src/main.c"},
        {"directory": "../src", "file": "scale.c", "arguments": ["cc", "-I", "../include", "-c", "scale.c", "--coverage"]},
        {"directory": "../src", "file": "../tool.c", "command": "cc ../tool.c"},
    ]);
    let tree = Tree::of(&[
        ("include/scale.h", "int scale(int n);\nstatic inline int half(int n) {\n  return 8 / n;\n}\n"),
        (
            "src/scale.c",
            "\u{feff}#include \"scale.h\"\r\nstatic int by = 10; // é\r\nint scale(int n) { return by * half(n); }\r\n",
        ),
        (
            "src/main.c",
            "#include \"scale.h\"\nstatic int by = STEP;\nstatic int next(int n) { return scale(n) + by; }\nint main(void) {}",
        ),
        ("tool.c", "int main(void) { return 1; }"),
        ("build/compile_commands.json", &database.to_string()),
    ]);
    let flags = ["-Iinclude", "-D", "STEP=2"];
    let through_xclang = "-Iinclude -- -Xclang -dependency-file -Xclang x.d -Xclang -MT -Xclang x.o \
        -Xclang -stats-file=x.json -Xclang -DSTEP=2";
    for (inputs, options) in [
        ("src/scale.c src/main.c include/scale.h", &flags[..]),
        ("src", &["-Iinclude", "--", "-DSTEP=2", "-O3"]),
        ("build", &[]),
        ("src", &Vec::from_iter(through_xclang.split(' '))),
    ] {
        let result = tree.run(inputs, "next(2)", options);
        assert_eq!(
            (&result["result"], &result["file"], &result["line"]),
            (&json!("42"), &json!("src/main.c"), &json!(3)),
            "{result}"
        );
        assert_has(
            &tree.run(inputs, "next(0)", options)["reason"],
            "at include/scale.h:3, in half: a division by zero",
        );
    }
    assert_has(&tree.run("src/main.c", "next(2)", &flags)["reason"], "`scale` is not defined in the inputs");
    let error = tree.run("src/main.c", "next(2)", &["-Iinclude"]);
    assert!(
        error.as_str().unwrap().starts_with("src/main.c:2:17: error: use of undeclared identifier 'STEP'"),
        "{error}"
    );
    assert_has(&tree.run("src/main.c", "next()", &flags), "--call:1:6: error: too few arguments");
}

#[test]
fn a_missing_compiler_gets_the_command_that_installs_it() {
    let tree = Tree::of(&[("a.c", ""), ("a.rs", ""), ("bin/other", "")]);
    let error = |file| {
        let output = tree
            .command(file, "1", &[])
            .env("PATH", tree.0.path().join("bin"))
            .env_remove("RUSTC")
            .output()
            .unwrap();
        Value::from(String::from_utf8(output.stderr).unwrap())
    };
    assert_has(&error("a.c"), "sudo apt install clang");
    assert_has(&error("a.rs"), "rustup default stable");
    ["clang-9", "clang-100"]
        .iter()
        .for_each(|name| symlink("/bin/false", tree.0.path().join("bin").join(name)).unwrap());
    assert_has(&error("a.c"), "clang-100 failed");
}

#[test]
fn no_process_of_a_compiler_outlives_quod_or_its_limit() {
    let tree = Tree::of(&[("a.c", ""), ("slow", "#!/bin/sh\nsleep 1000 &\necho $! >child\nwait\n")]);
    fs::set_permissions(tree.0.path().join("slow"), fs::Permissions::from_mode(0o755)).unwrap();
    let child = || fs::read_to_string(tree.0.path().join("child")).ok().filter(|id| id.ends_with('\n'));
    // A zombie has no command line.
    let has_ended = || {
        child().is_none_or(|id| {
            !fs::read(format!("/proc/{}/cmdline", id.trim())).is_ok_and(|line| line.starts_with(b"sleep"))
        })
    };
    let start = |seconds| {
        tree.command("a.c", "1", &["--clang", "./slow", "--timeout", seconds])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut quod = start("1000");
    eventually("the compiler starts", || !has_ended());
    quod.kill().and_then(|()| quod.wait()).unwrap();
    eventually("the compiler's child ends", has_ended);
    let mut quod = start("0.2");
    assert_has(&io::read_to_string(quod.stdout.take().unwrap()).unwrap().into(), "had not finished");
    assert_eq!(quod.wait().unwrap().code(), Some(3));
    eventually("the compiler's child ends", has_ended);
}

#[test]
fn a_crate_keeps_its_modules_and_its_own_errors() {
    let root =
        "#![forbid(unsafe_code)]\nmod shapes;\nconst TEXT: &str = include_str!(\"../text\");\n// no line end";
    let shapes = "#[derive(Default)]\npub struct Stack(Vec<usize>);\nimpl Stack {\n  pub fn push(&mut self, n: usize) {\n    \
                  self.0.push(n - crate::TEXT.len())\n  }\n}";
    let tree = Tree::of(&[
        ("src/my-lib.rs", root),
        ("src/shapes.rs", shapes),
        ("text", "abc"),
        ("bad.rs", "fn f() -> u8 {\n  true\n}"),
    ]);
    let result = tree.run("src/my-lib.rs", "shapes::Stack::default().push(5)", &[]);
    let expected =
        json!({"file": "src/shapes.rs", "line": 4, "name": "Stack.push", "leaves": {"self": "Stack([2])"}});
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(result[field], *value, "{result}"));
    let failure = json!({"kind": "panic", "message": "attempt to subtract with overflow", "file": "src/shapes.rs", "line": 5});
    assert_eq!(tree.run("src/my-lib.rs", "shapes::Stack::default().push(1)", &[])["failure"], failure);
    assert_has(&tree.run("bad.rs", "f()", &[]), " --> bad.rs:2:3");
    assert_has(
        &tree.run("src/my-lib.rs", "std::panic::catch_unwind(|| panic!()).is_ok()", &[])["reason"],
        "`catch_unwind` is not supported",
    );
}

#[test]
fn a_package_is_built_with_its_dependencies_and_its_build_script() {
    let manifest =
        |name: &str, more: &str| format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n{more}");
    let tree = Tree::of(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"app\", \"part\"]\nresolver = \"3\""),
        (
            "app/Cargo.toml",
            &manifest("app", "[features]\nmore = []\n[dependencies]\npart.path = \"../part\""),
        ),
        ("app/build.rs", "fn main() { println!(\"cargo::rustc-env=WORD=four\"); }"),
        (
            "app/src/lib.rs",
            "pub fn total(n: u8) -> u8 {\n  part::sum(n) + env!(\"WORD\").len() as u8 + cfg!(feature = \"more\") as u8\n}",
        ),
        ("app/src/main.rs", "fn main() { println!(\"{}\", app::total(2)); }"),
        ("part/Cargo.toml", &manifest("part", "")),
        (
            "part/src/lib.rs",
            "pub fn sum(n: u8) -> u8 {\n  let mut sum = 0;\n  for i in 0..n { sum += i }\n  sum\n}",
        ),
    ]);
    let result = tree.run("app", "total(4)", &["--", "--features", "more"]);
    assert_eq!(
        (&result["result"], &result["cost"]["steps"], &result["file"]),
        (&json!("11"), &json!(4), &json!("app/src/lib.rs")),
        "{result}"
    );
    assert_has(
        &tree.run("app/Cargo.toml", "total(99)", &[])["reason"],
        "a panic at part/src/lib.rs:3, in sum",
    );
    assert_eq!(tree.run("app", "main()", &["--", "--bin", "app"])["stdout"], "5\n");
    assert_has(&tree.run(".", "total(4)", &[]), "one of its members");
}

#[test]
fn an_item_that_is_private_to_a_module_can_be_called() {
    let tree = Tree::of(&[
        ("lib.rs", "mod outer;\nconst SEVEN: u8 = 7;"),
        (
            "outer.rs",
            "mod inner { struct Pair(u8, u8); fn first(pair: Pair) -> u8 { pair.0 } }\nfn one() -> u8 { 1 } // end",
        ),
    ]);
    assert_eq!(tree.run("lib.rs", "outer::one() + SEVEN", &[])["result"], "8");
    assert_eq!(tree.run("lib.rs", "outer::inner::first(outer::inner::Pair(SEVEN, 2))", &[])["result"], "7");
    assert_has(&tree.run("lib.rs", "outer::one(1)", &[]), "takes 0 arguments");
}

#[test]
fn ir_needs_no_compiler() {
    let tree =
        Tree::of(&[("a.ll", "define i8 @f(i8 %x, double %y) {\n  %q = sdiv i8 -9, %x\n  ret i8 %q\n}")]);
    assert_eq!(tree.run("a.ll", "f(2, 0.5)", &[])["result"], "-4");
    assert_has(&tree.run("a.ll", "f(0, 1)", &[])["reason"], "at a.ll:2, in f: a division by zero");
    assert_has(&tree.run("a.ll", "f(256, 1)", &[]), "`256` is no `i8`");
}

#[test]
fn values_of_rust_are_written_as_debug_writes_them() {
    let source = "struct Like { data_ptr: u8, length: u8 }\nfn all() -> impl Sized {\n  print!(\"no line end\");\n  (\
        std::rc::Rc::<str>::from(\"rc\"), std::sync::Arc::<[u8]>::from([1, 2]), Err::<std::convert::Infallible, u8>(3), \
        Box::<[Box<str>]>::from([\"a\".into()]), Like { data_ptr: 1, length: 2 }, std::path::Path::new(\"/p\"), c\"c\", \
        &1 as &dyn Send, std::collections::HashSet::from([7]))\n}";
    let result = Tree::of(&[("a.rs", source)]).run("a.rs", "all()", &[]);
    let expected = r#"("rc", [1, 2], Err(3), ["a"], Like { data_ptr: 1, length: 2 }, "/p", "c", dyn core::marker::Send { .. }, {7})"#;
    assert_eq!((&result["result"], &result["stdout"]), (&json!(expected), &json!("no line end")), "{result}");
}

#[test]
fn c_and_cpp_get_what_their_runtimes_do_and_no_invented_value() {
    if !has_clang() {
        return;
    }
    let c = "#include <stdio.h>\n#include <stdlib.h>
        struct base { int a; }; struct whole { struct base base; int b; int rest[]; };
        struct base *up(void) { struct whole *p = calloc(1, 16); return &p->base; }
        int *end(int *items, int n) { return items + n; }
        void fill(char *bytes, struct base *all) { bytes[0] = 'a'; bytes[2] = 'c'; all[1].a = 5; }
        static void bye(void) { puts(\"bye\"); }
        __attribute__((destructor)) static void last(void) { puts(\"last\"); }
        void quit(void) { atexit(bye); exit(-1); }
        int early(void) { char text[4]; text[0] = '7', text[1] = 'x'; return atoi(text) + strtod(text, 0); }
        int back(void) { int x = 5; char text[20]; sprintf(text, \"%p\", &x); return *(int *)strtoul(text, 0, 16); }
        double mad(double x, double y, double z) { return x * y + z; }";
    let cpp = "#include <cstdlib>
        static int made;
        void *operator new(std::size_t size) { return made++, std::malloc(size); }
        void operator delete(void *block) noexcept { std::free(block); }
        int count() { delete new int; delete[] new int[2]; return made; }";
    let tree = Tree::of(&[("a.c", c), ("b.cpp", cpp), ("c.c", "static int end(void) { return 1; }")]);
    let cases = [
        ("a.c", "up()", "result", json!("&{.a = 0}")),
        ("a.c", "(struct whole *)up()", "result", json!("&{.base = {.a = 0}, .b = 0, .rest = { .. }}")),
        ("a.c", "end((int[]){1, 2}, 2)", "result", json!("a pointer")),
        (
            "a.c",
            "fill((char[4]){0}, (struct base[2]){0})",
            "leaves",
            json!({"bytes": "\"a\\0c\"", "all": "{{.a = 0}, {.a = 5}}"}),
        ),
        ("a.c", "quit()", "stdout", json!("bye\nlast\n")),
        ("a.c", "quit()", "status", json!(255)),
        ("a.c", r#"(char *)"é\377a""#, "result", json!(r#""é\377a""#)),
        ("a.c", "early()", "result", json!("14")),
        ("a.c", "back()", "result", json!("5")),
        ("a.c", "fwrite(\"a\", 0, 3, stdout)", "result", json!("0")),
        ("b.cpp", "count()", "result", json!("2")),
    ];
    for (file, call, field, expected) in cases {
        let result = tree.run(file, call, &[]);
        assert_eq!(result[field], expected, "{result}");
    }
    if cfg!(target_arch = "x86_64") {
        let results = [&[][..], &["--", "-mfma"]]
            .map(|flags| tree.run("a.c", "mad(0.1, 10, -1)", flags)["result"].take());
        assert_eq!(results, ["0.0", "5.551115123125783e-17"]);
    }
    assert_has(&tree.run("a.c c.c", "end()", &[]), "`end` is defined both in");
    assert_has(&tree.run("c.c", "end() + up()", &["--clang", "clang-14"]), "implicit declaration");
}

#[test]
fn the_users_flags_choose_the_language_and_the_checks() {
    let database = json!([{"directory": ".", "file": "a.c", "command": "/usr/bin/clang++-19 -c a.c"}]);
    let tree = Tree::of(&[
        ("a.c", "int size(void) { return sizeof 'a'; }"),
        ("compile_commands.json", &database.to_string()),
        ("a.rs", "pub fn next(n: u8) -> u8 { debug_assert!(n > 0); n + 1 }"),
    ]);
    assert_eq!(tree.run("a.rs", "next(255)", &["--", "-Coverflow-checks=off"])["result"], "0");
    assert_eq!(tree.run("a.rs", "next(0)", &["--", "-Cdebug-assertions=on"])["verdict"], "refuted");
    if has_clang() {
        let size = |input, flags| tree.run(input, "size()", flags)["result"].take();
        assert_eq!(size("a.c", &["--", "--write-dependencies", "-save-stats"]), "4");
        assert_eq!([size("a.c", &["--", "-x", "c++"]), size("a.c", &["--", "-xc++"])], ["1", "1"]);
        assert_eq!(size("compile_commands.json", &[]), "1");
    }
}
