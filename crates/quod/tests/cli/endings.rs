//! Runs that are cut short end cleanly, and leave no solver behind.

use std::fs;
use std::io::read_to_string;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use crate::clients::{Editor, PROGRAM, Playground, Server};
use crate::{command, eventually};

const SOLVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/solver.sh");
const BOUNDS: [&str; 2] = ["bounds", "crates/quod/tests/cli/fixtures/needs_z3.scala"];
const PEEPHOLE: [&str; 2] = ["peephole", "crates/quod/tests/cli/fixtures/needs_z3.opt"];
const NEEDS_Z3: &str = include_str!("fixtures/needs_z3.scala");
const KILLED: &str = "the solver stopped without an answer";

/// The solvers that one run has started.
struct Solvers(NamedTempFile);

impl Solvers {
    fn of(args: &[&str]) -> (Command, Solvers) {
        let (mut quod, ids) = (command(), NamedTempFile::new().unwrap());
        quod.args(args).env("QUOD_Z3", SOLVER).env("SOLVER_IDS", ids.path());
        quod.stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: `signal` may be called before exec. A background job ignores SIGINT, and `nohup` SIGHUP.
        unsafe {
            quod.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        (quod, Solvers(ids))
    }

    fn ids(&self) -> Vec<i32> {
        fs::read_to_string(&self.0).unwrap().lines().map(|id| id.parse().unwrap()).collect()
    }

    fn running(&self) -> Vec<i32> {
        // A zombie has no environment, and a stranger that got a dead solver's id has another.
        let ours = self.0.path().to_str().unwrap();
        let runs = |id: &i32| {
            fs::read(format!("/proc/{id}/environ"))
                .is_ok_and(|all| String::from_utf8_lossy(&all).contains(ours))
        };
        self.ids().into_iter().filter(runs).collect()
    }

    fn await_one(&self) {
        eventually("a solver starts", || !self.running().is_empty());
    }

    /// Kills each solver as it starts, until `wait` returns.
    fn kill_all_during<T: Send>(&self, wait: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let waiting = scope.spawn(wait);
            eventually("the run ends", || {
                self.running().into_iter().for_each(|id| signal(id, libc::SIGKILL));
                waiting.is_finished()
            });
            waiting.join().unwrap()
        })
    }

    fn assert_all_end(&self) {
        assert!(!self.ids().is_empty(), "no solver was started");
        eventually("every solver ends", || self.running().is_empty());
    }
}

fn signal(id: i32, signal: i32) {
    // SAFETY: the process is one that this test started, directly or through quod.
    unsafe { libc::kill(id, signal) };
}

fn assert_ends_quietly(Server(quod): &mut Server, sent: i32, solvers: &Solvers) {
    solvers.await_one();
    signal(quod.id() as i32, sent);
    assert_eq!(quod.wait().unwrap().signal(), Some(sent));
    assert_eq!(read_to_string(quod.stderr.take().unwrap()).unwrap(), "");
    solvers.assert_all_end();
}

#[test]
fn ctrl_c_and_other_signals_take_the_solvers_along() {
    for sent in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGKILL] {
        for args in [BOUNDS, PEEPHOLE] {
            let (mut quod, solvers) = Solvers::of(&args);
            let mut quod = Server(quod.spawn().unwrap());
            assert_ends_quietly(&mut quod, sent, &solvers);
            assert_eq!(read_to_string(quod.0.stdout.take().unwrap()).unwrap(), "");
        }
        let (mut quod, solvers) = Solvers::of(&["serve"]);
        let mut playground = Playground::start(&mut quod);
        let _open_tab = playground.run();
        assert_ends_quietly(&mut playground.server, sent, &solvers);
        let (mut quod, solvers) = Solvers::of(&["lsp"]);
        assert_ends_quietly(&mut Editor::start(&mut quod).server, sent, &solvers);
    }
}

#[test]
fn a_killed_solver_gives_unknown_and_says_so() {
    for args in [BOUNDS, PEEPHOLE] {
        let (mut quod, solvers) = Solvers::of(&args);
        let output = solvers.kill_all_during(|| quod.output().unwrap());
        let stdout = String::from_utf8(output.stdout).unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(3), vec![]), "{stdout}");
        assert!(stdout.contains(KILLED), "{stdout}");
        assert!(
            !stdout.lines().any(|line| line.contains("  proved ") && line.contains("contract")),
            "{stdout}"
        );
        solvers.assert_all_end();
    }
}

#[test]
fn the_servers_outlive_a_killed_solver_and_ask_the_next() {
    let (mut quod, solvers) = Solvers::of(&["serve"]);
    let playground = Playground::start(&mut quod);
    let job = serde_json::json!({"analysis": "bounds", "text": NEEDS_Z3}).to_string();
    let answer = solvers.kill_all_during(|| read_to_string(playground.request("POST /run", &job)).unwrap());
    assert!(answer.contains(KILLED), "{answer}");
    let tab = playground.run();
    solvers.await_one();
    drop(tab);
    solvers.assert_all_end();

    let (mut quod, solvers) = Solvers::of(&["lsp"]);
    let mut editor = Editor::open(&mut quod, "file:///A.scala", NEEDS_Z3);
    let diagnostics = solvers.kill_all_during(|| editor.diagnostics());
    assert!(diagnostics.contains(KILLED), "{diagnostics}");
    edit(&mut editor);
    solvers.await_one();
}

fn edit(editor: &mut Editor) {
    let text = format!("{PROGRAM} ");
    let document = serde_json::json!({"uri": "file:///A.scala", "version": 2});
    let params = serde_json::json!({"textDocument": document, "contentChanges": [{"text": text}]});
    editor.notify("textDocument/didChange", params);
}

#[test]
fn a_missing_solver_is_named_with_its_remedy() {
    for args in [BOUNDS, PEEPHOLE] {
        let output = command().args(args).env("QUOD_Z3", "no/such/z3").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(2), vec![]));
        assert!(stderr.contains("no/such/z3") && stderr.contains("pip install z3-solver"), "{stderr}");
    }
    let playground = Playground::start(command().arg("serve").env("QUOD_Z3", "no/such/z3"));
    let mut editor = Editor::start(command().arg("lsp").env("QUOD_Z3", "no/such/z3"));
    for answer in [read_to_string(playground.run()).unwrap(), editor.diagnostics()] {
        assert!(answer.contains("no/such/z3") && answer.contains("pip install z3-solver"), "{answer}");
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
    for (args, status) in [
        ("run examples/bounds/Gcd.scala --call gcd(9,6)", 0),
        ("peephole examples/peephole/wrong.opt", 1),
        ("async examples/async/Checkout.scala", 1),
        ("net examples/net/readers.spec", 0),
        ("prob examples/prob/Checkout.scala --entry anyOrder", 0),
        ("count examples/count", 0),
        ("completions bash", 0),
        ("--help", 0),
    ] {
        let output = command().args(args.split(' ')).stdout(closed()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(status), vec![]), "{args}");
    }
    assert_eq!(
        command().args(["bounds", "missing.scala"]).stderr(closed()).status().unwrap().code(),
        Some(2)
    );
}

#[test]
fn an_edit_stops_the_stale_solver_and_a_vanished_editor_stops_the_server() {
    let (mut quod, solvers) = Solvers::of(&["lsp", "--jobs", "1", "--timeout", "600"]);
    let mut editor = Editor::start(&mut quod);
    solvers.await_one();
    let stale = solvers.ids()[0];
    edit(&mut editor);
    eventually(
        "a new solver replaces the stale one",
        || matches!(solvers.running()[..], [id] if id != stale),
    );
    drop(editor.server.0.stdin.take());
    assert_eq!(editor.server.0.wait().unwrap().code(), Some(1));
    solvers.assert_all_end();
}
