//! Runs that are cut short end cleanly, and leave no solver behind.

use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::command;

const SOLVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/solver.sh");
const BOUNDS: [&str; 2] = ["bounds", "examples/bounds/InsertionSort.scala"];

/// The solvers that one run has started.
struct Solvers(NamedTempFile);

impl Solvers {
    fn of(args: &[&str]) -> (Command, Solvers) {
        let (mut quod, ids) = (command(), NamedTempFile::new().unwrap());
        quod.args(args).env("QUOD_Z3", SOLVER).env("SOLVER_IDS", ids.path());
        quod.stdout(Stdio::piped()).stderr(Stdio::piped());
        (quod, Solvers(ids))
    }

    fn ids(&self) -> Vec<i32> {
        fs::read_to_string(&self.0).unwrap().lines().map(|id| id.parse().unwrap()).collect()
    }

    fn running(&self) -> Vec<i32> {
        let runs = |id: &i32| {
            fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
        };
        self.ids().into_iter().filter(runs).collect()
    }

    fn await_one(&self) {
        eventually("a solver starts", || !self.running().is_empty());
    }

    fn assert_all_end(&self) {
        assert!(!self.ids().is_empty(), "no solver was started");
        eventually("every solver ends", || self.running().is_empty());
    }
}

fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

fn signal(id: i32, signal: i32) {
    // SAFETY: the process is one that this test started, directly or through quod.
    unsafe { libc::kill(id, signal) };
}

#[test]
fn ctrl_c_and_other_signals_take_the_solvers_along() {
    for sent in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let (mut quod, solvers) = Solvers::of(&BOUNDS);
        // SAFETY: `signal` may be called before exec. A shell's background job inherits an ignored SIGINT.
        unsafe {
            quod.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let child = quod.spawn().unwrap();
        solvers.await_one();
        signal(child.id() as i32, sent);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), output.stdout, output.stderr), (Some(sent), vec![], vec![]));
        solvers.assert_all_end();
    }
}

#[test]
fn a_killed_solver_gives_unknown_and_says_so() {
    let (mut quod, solvers) = Solvers::of(&BOUNDS);
    let mut child = quod.spawn().unwrap();
    eventually("quod ends", || {
        solvers.running().into_iter().for_each(|id| signal(id, libc::SIGKILL));
        child.try_wait().unwrap().is_some()
    });
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(3), vec![]), "{stdout}");
    assert!(stdout.contains("the solver stopped without an answer"), "{stdout}");
    assert!(!stdout.lines().any(|line| line.contains("  proved ") && line.contains("steps")), "{stdout}");
    solvers.assert_all_end();
}

#[test]
fn a_missing_solver_is_named_with_its_remedy() {
    for args in [BOUNDS, ["peephole", "examples/peephole/rules.opt"]] {
        let output = command().args(args).env("QUOD_Z3", "no/such/z3").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(2), vec![]));
        assert!(stderr.contains("no/such/z3") && stderr.contains("pip install z3-solver"), "{stderr}");
    }
}

#[test]
fn a_closed_pipe_keeps_the_status_and_prints_no_error() {
    let closed = || std::io::pipe().unwrap().1;
    for format in ["text", "json", "sarif"] {
        let (mut quod, solvers) =
            Solvers::of(&["bounds", "examples/bounds/Mistakes.scala", "--format", format]);
        let output = quod.env("REAL_SOLVER", quod_smt::locate().unwrap()).stdout(closed()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(1), vec![]));
        solvers.assert_all_end();
    }
    let output = command().args(["completions", "bash"]).stdout(closed()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    assert_eq!(
        command().args(["bounds", "missing.scala"]).stderr(closed()).status().unwrap().code(),
        Some(2)
    );
}

#[test]
fn an_edit_stops_the_stale_solver_and_a_vanished_editor_stops_the_server() {
    let (mut quod, solvers) = Solvers::of(&["lsp", "--jobs", "1", "--timeout", "600"]);
    let mut child = quod.stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut send = |mut message: serde_json::Value| {
        message["jsonrpc"] = "2.0".into();
        write!(input, "Content-Length: {}\r\n\r\n{message}", message.to_string().len()).unwrap();
    };
    let text = include_str!("../../../../examples/bounds/InsertionSort.scala");
    let document = serde_json::json!({"uri": "file:///A.scala", "version": 1, "text": text});
    send(serde_json::json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}));
    send(serde_json::json!({"method": "initialized", "params": {}}));
    send(serde_json::json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}));
    solvers.await_one();
    let stale = solvers.ids()[0];
    let params = serde_json::json!({"textDocument": document, "contentChanges": [{"text": text}]});
    send(serde_json::json!({"method": "textDocument/didChange", "params": params}));
    eventually(
        "a new solver replaces the stale one",
        || matches!(solvers.running()[..], [id] if id != stale),
    );
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    solvers.assert_all_end();
}
