use serde_json::Value;

use crate::{Ran, quod};

fn prob(example: &str, flags: &str) -> Ran {
    let path = format!("examples/prob/{example}.scala");
    quod(&["prob", &path].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

fn results(example: &str, flags: &str) -> Value {
    serde_json::from_str::<Value>(&prob(example, &format!("{flags} --format json")).stdout).unwrap()["results"].take()
}

#[test]
fn json_gives_failure_success_and_grey() {
    let found = results("Backlog", "--entry resend --unroll 6");
    let rows: Vec<_> = (0..3).map(|at| [&found[at]["property"], &found[at]["exact"]]).collect();
    assert_eq!(rows, [["failure", "24/78125"], ["success", "3124/3125"], ["grey", "1/78125"]]);
    assert!(found[0]["confidence"] == 1.0 && found[0]["high"].as_f64() >= Some(0.00032));
}

#[test]
fn at_most_sets_the_exit_status() {
    let status = |limit| prob("Cache", &format!("--entry main --at-most {limit}")).status;
    assert_eq!(
        ["0.003", "3e-3", "3/1000", "2.999e-3", "0", "1.5", "1/0", "x"].map(status),
        [0, 0, 0, 1, 1, 2, 2, 2]
    );
}

#[test]
fn a_profile_may_stand_in_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Profile.scala");
    let profile = "\u{feff}import quod.random._\r\n// dès\r\nobject Profile {\r\n\tdef main(): Int = Checkout.instalment(9, uniformInt(0, 3))\r\n}";
    std::fs::write(&path, profile).unwrap();
    let ran =
        quod(&["prob", "examples/prob/Checkout.scala", path.to_str().unwrap(), "--entry", "Profile.main"]);
    assert!(
        ran.stdout.contains("= 1/4") && ran.stdout.contains("at examples/prob/Checkout.scala:11"),
        "{}",
        ran.stdout
    );
}

#[test]
fn the_time_limit_leaves_the_interval_so_far() {
    let found = results("Landing", "--entry onThePad --precision 0 --timeout 0.3");
    assert_eq!(found[0]["verdict"], "unknown");
    assert!(found[0]["low"].as_f64() < Some(0.023) && found[0]["high"].as_f64() > Some(0.022));
}

#[test]
fn a_missing_entry_is_bad_input() {
    let ran = prob("Router", "--entry route");
    assert!(ran.status == 2 && ran.stderr.contains("--entry could be deliver"), "{}", ran.stderr);
}

#[test]
fn constructors_of_one_name_have_a_row_each() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Disk.scala");
    let program = "import quod.random._
      sealed trait Outcome
      case object Done extends Outcome
      object Read { case object Failed extends Outcome; case class Late(by: Int) extends Outcome }
      object Write { case object Failed extends Outcome; case class Late(by: Int) extends Outcome }
      object Disk {
        def main(): (Outcome, Int) =
          (oneOf(1 -> Read.Failed, 2 -> Write.Failed, 4 -> Read.Late(1), 8 -> Write.Late(1), 16 -> Done), 0)
      }";
    std::fs::write(&path, program).unwrap();
    let ran =
        quod(&["prob", path.to_str().unwrap(), "--entry", "main", "--distribution", "--format", "json"]);
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap();
    let rows = answer["results"][1]["distribution"].as_array().expect(&ran.stdout);
    let rows: Vec<_> = rows.iter().map(|row| [&row["value"], &row["exact"]]).collect();
    let expected = [
        ["(Done, 0)", "16/31"],
        ["(Read.Failed, 0)", "1/31"],
        ["(Read.Late(1), 0)", "4/31"],
        ["(Write.Failed, 0)", "2/31"],
        ["(Write.Late(1), 0)", "8/31"],
    ];
    assert_eq!(rows, expected);
}

#[test]
fn objects_that_both_hold_nan_are_neither_equal_nor_unequal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Nan.scala");
    let program = "import quod.random._
      object Nan {
        def itself(x: Double) = { val l = List(x); l == l }
        def known = (itself(1.0), List(0.0 / 0.0) == List(1.0), 0.0 / 0.0 == 0.0 / 0.0)
        def constant(): Unit = assert(itself(if (flip(0.25)) 0.0 / 0.0 else 1.0))
        def drawn(): Unit = assert(itself(math.sqrt(uniformInt(-1, 2).toDouble)))
        def apart(): Unit = assert(List(uniform(0, 1)) != List(uniform(0, 1)))
      }";
    std::fs::write(&path, program).unwrap();
    let answer = |command: &str, flag: &str, what: &str| {
        let ran = quod(&[command, path.to_str().unwrap(), flag, what, "--format", "json"]);
        serde_json::from_str::<Value>(&ran.stdout).expect(&ran.stderr)["results"].take()
    };
    assert_eq!(answer("run", "--call", "itself(0.0 / 0.0)")[0]["verdict"], "unknown");
    assert_eq!(answer("run", "--call", "known")[0]["result"], "(true, false, false)");
    for (entry, grey) in [("constant", 0.25), ("drawn", 0.25), ("apart", 0.0)] {
        let found = answer("prob", "--entry", entry);
        assert_eq!([&found[0]["low"], &found[0]["high"]], [0.0, grey], "{found}");
    }
}

#[test]
fn a_float_in_a_trace_has_a_floats_digits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Floats.scala");
    for (command, text) in [
        (
            "prob",
            "import quod.random._\nobject M { def main(): Unit = assert(oneOf(1 -> 0.1f, 1 -> 0.5f) > 0.3f) }",
        ),
        (
            "async",
            "import quod.tasks._\nobject M { var x = 0f
            def set(to: Float): Unit = { x = to; assert(x > 0.3f) }
            def main(): Unit = async(set(0.1f)) }",
        ),
    ] {
        std::fs::write(&path, text).unwrap();
        let ran = quod(&[command, path.to_str().unwrap(), "--entry", "main", "--format", "json"]);
        assert!(
            ran.stdout.contains("0.1") && !ran.stdout.contains("0.10000000149"),
            "{}{}",
            ran.stdout,
            ran.stderr
        );
    }
}
