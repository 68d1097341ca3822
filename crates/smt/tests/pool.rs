use std::time::Duration;

use quod_report::Deadline;
use quod_smt::{Answer, Pool, SolverError};

const SUM_OF_CUBES: &str = "(declare-const x Int)(declare-const y Int)(declare-const z Int)
    (assert (= (+ (* x x x) (* y y y) (* z z z)) 114))";

fn pool(megabytes: u64) -> Pool {
    Pool::new(quod_smt::locate().unwrap(), megabytes << 20)
}

fn ample() -> Deadline {
    Deadline::after(Duration::from_secs(120))
}

#[test]
fn a_reused_process_starts_clean() {
    let pool = pool(500);
    let mut first = pool.solver("first");
    first.send("(set-option :rlimit 1)(declare-const x Int)(assert (< (* 2 x) 9))(assert (> (* 3 x) 10))");
    assert_eq!(first.check("(check-sat)", &ample()), Ok(Answer::Unknown));
    drop(first);
    let mut second = pool.solver("second");
    second.send("(declare-const x Int)(assert (< (* 2 x) 12))(assert (> (* 3 x) 12))");
    assert_eq!(second.check("(check-sat)", &ample()), Ok(Answer::Sat));
    assert_eq!(second.ask("(get-value (x))", &ample()).unwrap().to_string(), "((x 5))");
}

#[test]
fn a_refused_command_ends_the_session() {
    let pool = pool(500);
    let mut solver = pool.solver("typo");
    solver.send("(assert undeclared)");
    assert!(matches!(solver.check("(check-sat)", &ample()), Err(SolverError::Failed(_))));
    assert!(matches!(solver.check("(check-sat)", &ample()), Err(SolverError::Failed(_))));
}

#[test]
fn the_deadline_stops_a_hard_query() {
    let pool = pool(500);
    let mut solver = pool.solver("hard");
    solver.send(SUM_OF_CUBES);
    let soon = Deadline::after(Duration::from_millis(100));
    assert_eq!(solver.check("(check-sat)", &soon), Err(SolverError::Expired(quod_report::Expired::Time)));
    assert_eq!(pool.solver("next").check("(check-sat)", &ample()), Ok(Answer::Sat));
}

#[test]
fn the_memory_cap_stops_a_large_query() {
    let pool = pool(100);
    let mut solver = pool.solver("large");
    solver.send("(declare-const x (_ BitVec 8192))(declare-const y (_ BitVec 8192))");
    solver.send("(assert (= (bvmul x y) (bvudiv (bvnot y) x)))");
    let answer = solver.check("(check-sat)", &ample());
    assert!(matches!(answer, Err(SolverError::Failed(_)) | Ok(Answer::Unknown)), "{answer:?}");
}

#[test]
fn a_dump_holds_the_session_under_a_plain_name() {
    let folder = tempfile::tempdir().unwrap();
    let pool = pool(500).dump_to(Some(folder.path().into()));
    let mut solver = pool.solver("../a b");
    solver.send("(assert false)");
    assert_eq!(solver.check("(check-sat)", &ample()), Ok(Answer::Unsat));
    let dump = std::fs::read_to_string(folder.path().join("00000----a-b.smt2")).unwrap();
    assert_eq!(dump, "(assert false)\n(check-sat)\n");
}

#[test]
fn remembered_replies_need_no_process_and_only_fit_the_same_session() {
    let folder = std::env::temp_dir().join(format!("quod-replies-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let pool = pool(500).remembering().dump_to(Some(folder.clone()));
    let session = |first: &str, second: &str| {
        let mut solver = pool.solver("session");
        let answers = [first, second].map(|commands| {
            solver.send(commands);
            solver.check("(check-sat)", &ample()).unwrap()
        });
        // Only a session that reaches a process is dumped.
        (answers, std::fs::read_dir(&folder).unwrap().count())
    };
    let (positive, any) = ("(declare-const x Int)(assert (> x 0))", "(declare-const x Int)");
    assert_eq!(session(positive, "(assert (< x 0))"), ([Answer::Sat, Answer::Unsat], 1));
    assert_eq!(session(positive, "(assert (< x 0))"), ([Answer::Sat, Answer::Unsat], 1));
    assert_eq!(session(any, "(assert (< x 0))"), ([Answer::Sat, Answer::Sat], 2));
    assert_eq!(session(positive, "(assert (< x 1))"), ([Answer::Sat, Answer::Unsat], 3));
    std::fs::remove_dir_all(&folder).unwrap();
}
