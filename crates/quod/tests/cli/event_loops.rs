use std::cell::OnceCell;
use std::fs;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::common::checkout;
use crate::{eventually, has_tool, quod, succeed};

fn has_libraries() -> bool {
    let has = |header| quod_testing::needs(header, Path::new("/usr/include").join(header).exists());
    has_tool("clang-22", "--version") && has("uv.h") && has("event2/event.h")
}

fn result(args: &[&str]) -> Value {
    let ran = quod(&[&["async", "--format", "json"], args].concat());
    serde_json::from_str::<Value>(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))["results"][0]
        .take()
}

#[test]
fn each_example_has_its_bug_and_its_fix() {
    for (name, property) in
        [("greeter", "safety"), ("thumbnails", "safety"), ("countdown", "fair-termination")]
    {
        let verdict = |suffix| {
            result(&[&format!("examples/event-loops/{name}{suffix}.c"), "--check", property])["verdict"]
                .take()
        };
        assert!(!has_libraries() || [verdict(""), verdict("_fixed")] == ["refuted", "proved"], "{name}");
    }
}

/// A line of the fixture is a case's macro, the property, and the verdict or the kind of counterexample.
fn each_case(name: &str, check: impl Fn(&str, [&str; 3])) {
    let file = format!("crates/quod/tests/cli/fixtures/{name}");
    let text = fs::read_to_string(checkout().join(&file)).unwrap();
    let cases: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("// ")).collect();
    assert!(cases.len() > 5);
    if has_libraries() {
        cases.iter().for_each(|case| check(&file, Vec::from_iter(case.split(' ')).try_into().unwrap()));
    }
}

fn has_its_verdict(file: &str, [defined, property, expected]: [&str; 3]) {
    let found = result(&[file, "-D", defined, "--check", property]);
    let kind =
        [&found["failure"]["kind"], &found["kind"], &found["verdict"]].into_iter().find(|it| !it.is_null());
    assert_eq!(kind.unwrap(), expected, "{defined} {property}: {}", found["reason"]);
}

/// A counterexample comes before a proof, and so would hide a wrong one. One that is `undecided` lies too deep.
fn is_right_by_each_method(file: &str, case @ [defined, property, expected]: [&str; 3]) {
    let found = result(&[file, "-D", defined, "--check", property, "--method", "nets"]);
    assert_eq!(found["verdict"] == "proved", expected == "proved", "{defined}: {}", found["reason"]);
    if expected != "undecided" {
        has_its_verdict(file, case);
    }
}

#[test]
fn each_case_has_its_verdict() {
    each_case("libuv_cases.c", has_its_verdict);
    each_case("libevent_cases.c", has_its_verdict);
}

#[test]
fn loops_over_received_bytes_are_decided() {
    each_case("data_loops.c", has_its_verdict);
}

#[test]
fn no_corner_of_libuv_is_cut() {
    each_case("libuv_corners.c", is_right_by_each_method);
}

#[test]
fn no_phase_is_taken_to_end_and_no_copy_to_be_atomic() {
    each_case("unending_and_torn.c", is_right_by_each_method);
}

#[test]
fn a_local_ends_with_its_block() {
    each_case("blocks.c", is_right_by_each_method);
}

#[test]
fn no_corner_of_libevent_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("corner");
    each_case("libevent_corners.c", |file, case @ [defined, _, expected]| {
        is_right_by_each_method(file, case);
        if expected == "assertion" {
            let flags = ["-w", "-DREAL", "-D", defined, "-levent", "-o"];
            succeed(Command::new("clang-22").arg(checkout().join(file)).args(flags).arg(&binary));
            let printed = Command::new(&binary).current_dir(&folder).output().unwrap().stderr;
            assert!(String::from_utf8_lossy(&printed).contains("Assertion"), "{defined}");
        }
    });
}

#[test]
fn no_verdict_contradicts_the_real_calls() {
    agrees_with_the_real_calls("system_calls.c");
}

#[test]
fn no_verdict_contradicts_the_real_calls_in_rare_states() {
    agrees_with_the_real_calls("call_states.c");
}

/// It compiles a file of each name once, since to compile takes far longer than to check these cases.
fn caching_clang(folder: &Path) -> PathBuf {
    const SCRIPT: &str = r#"#!/bin/sh
for word; do case $word in *.c) kept="${0%/*}/${word##*/}.ll";; esac; done
[ -n "$kept" ] || exec clang-22 "$@"
[ -s "$kept" ] || clang-22 "$@" >"$kept" || exit
exec cat "$kept"
"#;
    let path = folder.join("clang");
    if !path.exists() {
        fs::create_dir(folder).unwrap();
        // A file that this process writes could still be open in the fork of another test, and then not run.
        succeed(
            Command::new("sh")
                .args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#])
                .arg(&path)
                .arg(SCRIPT),
        );
    }
    path
}

fn agrees_with_the_real_calls(fixture: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (binary, calling) = (folder.path().join("calls"), OnceCell::new());
    each_case(fixture, |file, [case, property, real]| {
        let (library, name) = case.split_once(':').unwrap();
        let (method, wrong) = if real == "holds" { ("explore", "refuted") } else { ("nets", "proved") };
        let (chosen, clang) = (folder.path().join("chosen.ll"), caching_clang(&folder.path().join(library)));
        let calling = calling.get_or_init(|| {
            let source = folder.path().join("chosen.c");
            fs::write(&source, "void NAME(int, char **); void chosen(int n, char **all) { NAME(n, all); }")
                .unwrap();
            succeed(Command::new("clang-22").arg(source).args(["-S", "-emit-llvm", "-o"]).arg(&chosen));
            fs::read_to_string(&chosen).unwrap()
        });
        fs::write(&chosen, calling.replace("@NAME", &format!("@{name}"))).unwrap();
        let [chosen, clang] = [&chosen, &clang].map(|path| path.to_str().unwrap());
        let found =
            result(&[file, chosen, "--clang", clang, "-D", library, "--check", property, "--method", method]);
        // A file that is refused whole has neither a line nor a search in its reason.
        let has_run =
            ["line ", "states", "for ever"].iter().any(|it| found["reason"].to_string().contains(it));
        assert!(has_run && found["verdict"] != wrong, "{name}: {found}");
        if !binary.exists() {
            let flags = ["-w", "-DREAL", "-rdynamic", "-luv", "-levent", "-o"];
            succeed(Command::new("clang-22").arg(checkout().join(file)).args(flags).arg(&binary));
        }
        if real != "broken" && real != "hangs" {
            let more = vec!["a".repeat(300); 12];
            let ran = Command::new(&binary).arg(name).args(more).current_dir(&folder).output().unwrap();
            let has_failed = String::from_utf8_lossy(&ran.stderr).contains("Assertion");
            assert_eq!((has_failed, ran.status.success()), (real == "fails", real == "holds"), "{name}");
        }
    });
}

#[test]
fn what_is_for_scala_is_refused() {
    for option in [["--check", "no-hang"], ["--entry", "start"]].into_iter().filter(|_| has_libraries()) {
        let ran = quod(&[&["async", "examples/event-loops/greeter.c"], &option[..]].concat());
        assert!(ran.status == 2 && ran.stderr.contains("is for Scala"), "{}", ran.stderr);
    }
}

/// The real libraries show each example's bug. A macro makes the rare schedule certain, or the misuse loud.
#[test]
fn the_bugs_are_real() {
    if !has_libraries() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let start = |name: &str, prelude: &str, port: u16| {
        let (file, binary) = (folder.path().join(format!("{name}.c")), folder.path().join(name));
        let example = checkout().join(format!("examples/event-loops/{name}.c"));
        fs::write(
            &file,
            format!("#include <stdlib.h>\n#include <uv.h>\n{prelude}\n#include \"{}\"\n", example.display()),
        )
        .unwrap();
        succeed(Command::new("clang-22").arg(&file).args(["-w", "-luv", "-levent", "-o"]).arg(&binary));
        Command::new(binary)
            .arg(port.to_string())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };

    // The program notes a send to memory that it has freed.
    let checked = "static void *_Atomic freed;\n#define free(it) (freed = (it))\n#define uv_async_send(it) ((it) == freed ? _Exit(9) : (void)uv_async_send(it))";
    let waits = format!("{checked}\n#define uv_sleep(time) while ((time) > 100 && !freed) uv_sleep(1)");
    assert_eq!(start("thumbnails", &waits, 0).wait().unwrap().code(), Some(9));
    assert_eq!(start("thumbnails_fixed", checked, 0).wait().unwrap().code(), Some(0));

    // After its last tick the base still has an event.
    let counted = "#include <event2/event.h>
        #define event_base_dispatch(base) for (int i = 0; i < 3; i++) event_base_loop(base, EVLOOP_ONCE); \
            return event_base_loop(base, EVLOOP_NONBLOCK)";
    let status = |name| start(name, counted, 0).wait().unwrap().code();
    assert_eq!([status("countdown"), status("countdown_fixed")], [Some(0), Some(1)]);

    // The client leaves without reading, and libuv's own assertion sees the second close.
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let (mut server, mut client) = (start("greeter", "", port), None);
    eventually("the server listens", || {
        client = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), Duration::from_secs(1)).ok();
        client.is_some()
    });
    let client = client.unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(server.wait().unwrap().code(), None);
}
