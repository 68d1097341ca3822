use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{command, quod};

const COUNTDOWN: &str = "object Countdown {
  def down(n: BigInt): BigInt = {
    require(n >= 5)
    if (n > 5) down(n - 1) else n
  } ensuring (_ => steps <= ?*n+? && tmpl((a, b) => rec <= a * n + b))
  def drive(size: Int) = down(size + 5)
}
";

fn saved(folder: &Path, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join("Countdown.scala");
    fs::write(&path, bytes).unwrap();
    path
}

fn results(args: &[&str]) -> (i32, Vec<Value>) {
    let ran = quod(&[args, &["--format", "json"]].concat());
    let json: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    (ran.status, json["results"].as_array().unwrap().clone())
}

#[test]
fn the_examples_are_proved_and_no_run_exceeds_a_bound() {
    for name in ["BraunTree", "Gcd", "KthMinimum", "MergeSort", "Squares", "Stairs"] {
        let (status, results) = results(&["bounds", &format!("examples/bounds/{name}.scala"), "--measure"]);
        assert_eq!(status, 0, "{results:?}");
        let mut assumptions = results.iter().flat_map(|result| result["assumptions"].as_array().unwrap());
        assert!(assumptions.all(|assumption| assumption == "each @memoize function has a table"));
        assert!(results.iter().any(|result| result["measured"]["tightness"].as_f64() > Some(0.5)), "{name}");
    }
    let queue = ["bounds", "examples/bounds/RealTimeQueue.scala"];
    assert_eq!(quod(&[&queue[..], &["--assume", "termination,shared-lazy-vals"]].concat()).status, 0);
    assert_eq!(quod(&queue).status, 3);
}

#[test]
fn results_do_not_depend_on_the_number_of_jobs() {
    let with = |jobs| {
        quod(&[
            "bounds",
            "examples/bounds/Mistakes.scala",
            "examples/bounds/KthMinimum.scala",
            "--jobs",
            jobs,
        ])
        .stdout
    };
    assert_eq!(with("1"), with("4"));
}

#[test]
fn fix_changes_only_the_holes_and_verifies_again() {
    let folder = tempfile::tempdir().unwrap();
    let messy =
        |text: &str| [b"\xef\xbb\xbf// caf\xe9 ?\r\n", text.replace('\n', "\r\n").as_bytes()].concat();
    let (path, link) = (saved(folder.path(), messy(COUNTDOWN)), folder.path().join("link.scala"));
    std::os::unix::fs::symlink(&path, &link).unwrap();
    quod(&["bounds", link.to_str().unwrap(), "--fix"]);
    let fixed = COUNTDOWN.replace("?*n+?", "4*n+(-18)").replace("a * n + b", "1 * n + -5");
    assert_eq!(fs::read(&path).unwrap(), messy(&fixed));
    assert!(link.is_symlink());
    let (_, results) = results(&["bounds", path.to_str().unwrap()]);
    assert!(
        results.iter().filter(|result| result["name"] == "down").all(|result| result["verdict"] == "proved")
    );
}

#[test]
fn a_driver_chooses_the_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), COUNTDOWN);
    let (_, results) = results(&["bounds", path.to_str().unwrap(), "--measure", "--driver", "drive"]);
    let measured = &results[2]["measured"];
    assert_eq!((&measured["costliest"], &measured["tightness"]), (&"down(1029)".into(), &1.0.into()));
    assert_eq!(quod(&["bounds", path.to_str().unwrap(), "--measure", "--driver", "nobody"]).status, 2);
}

#[test]
fn a_cost_is_plotted_against_what_its_bound_mentions() {
    let folder = tempfile::tempdir().unwrap();
    let text = "object Sums {
      def sum(n: BigInt, acc: BigInt): BigInt = {
        require(n >= 0)
        if (n == 0) acc else sum(n - 1, acc + n)
      } ensuring (_ => steps <= ? * n + ?)
    }";
    let (_, results) = results(&["bounds", saved(folder.path(), text).to_str().unwrap(), "--measure"]);
    let measured = &results[2]["measured"];
    let costs: Vec<_> = measured["series"].as_array().unwrap().iter().map(|it| it["cost"].as_f64()).collect();
    assert!(measured["axis"] == "n" && costs.len() > 4 && costs.is_sorted(), "{measured}");
}

#[test]
fn a_run_above_a_trusted_bound_is_loud() {
    let folder = tempfile::tempdir().unwrap();
    let lie = "object Lie {
      @library def slow(n: BigInt): BigInt = (if (n > 0) slow(n - 1) else n) ensuring (_ => steps <= 1)
      def user(n: BigInt) = slow(n) ensuring (_ => steps <= ?)
    }";
    let ran = quod(&["bounds", saved(folder.path(), lie).to_str().unwrap(), "--measure"]);
    assert!(
        ran.status == 2
            && ran.stderr.contains("above its proved bound")
            && ran.stderr.contains("@library slow"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_bad_cost_model_is_an_error_at_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model.toml");
    for (text, cause) in
        [("[steps]\ncalls = 2\n", "no charge `calls`"), ("[steps]\ncall = -1\n", "invalid value")]
    {
        fs::write(&model, text).unwrap();
        let ran = quod(&["bounds", "examples/bounds/Gcd.scala", "--cost-model", model.to_str().unwrap()]);
        assert!(
            ran.status == 2 && ran.stderr.contains(cause) && ran.stderr.contains("model.toml:2"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn run_meters_a_call_and_reports_a_broken_contract() {
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), COUNTDOWN);
    let (status, deep) = results(&["run", path.to_str().unwrap(), "--call", "down(1000005)"]);
    assert_eq!((status, &deep[0]["cost"]["steps"]), (0, &4_000_002.into()));
    assert_eq!(results(&["run", path.to_str().unwrap(), "--call", "down(0)"]).0, 1);
}

#[test]
fn an_endless_run_stops_at_the_memory_limit() {
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), "object Up { def up(n: BigInt): BigInt = 1 + up(n + 1) }");
    let (status, results) = results(&["run", path.to_str().unwrap(), "--call", "up(0)", "--memory", "64"]);
    assert!(status == 3 && results[0]["reason"].as_str().unwrap().contains("memory limit"));
}

#[test]
fn a_missing_solver_is_explained() {
    let output = command()
        .env("QUOD_Z3", "no-such-z3")
        .args(["bounds", "examples/bounds/Gcd.scala"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("pip install z3-solver"));
}

/// The text after `--fix`, and the status of checking that.
fn fixed(members: &str) -> (String, i32) {
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), format!("import quod.lang._\nobject A {{\n{members}\n}}"));
    quod(&["bounds", "--fix", path.to_str().unwrap()]);
    (fs::read_to_string(&path).unwrap(), quod(&["bounds", path.to_str().unwrap()]).status)
}

#[test]
fn a_constant_that_is_written_in_overflows_no_more_than_its_hole() {
    let down = "def f(n: Int, m: BigInt): BigInt = { require(n >= 0 && m >= 0); if (n == 0) m else f(n - 1, m) + 1000 }";
    for (template, written) in [
        ("res <= ? * n + m + ?", "res <= BigInt(1000) * n + m + 0"),
        ("res <= ? * 2 * n + m", "res <= BigInt(500) * 2 * n + m"),
        ("res <= ? * BigInt(n) + m", "res <= 1000 * BigInt(n) + m"),
        ("{ val most = ? * n + ?; steps <= most }", "BigInt(5) * n + 2; steps"),
        ("steps <= ? * (n + 1) + m + ?", "steps <= 5 * (n + 1) + m + -3"),
        ("res <= ? * (n + 1) + m", "res <= ? * (n + 1) + m"),
    ] {
        let (text, status) = fixed(&format!("{down} ensuring (res => {template})"));
        assert!(text.contains(written) && status == 0, "{text}");
    }
}

#[test]
fn a_constant_that_is_written_in_is_one_operand_for_scalac() {
    let down = "def f(n: BigInt): BigInt = { require(n >= 0); if (n == 0) n else f(n - 1) }";
    for (template, written) in [
        ("- ? * n + ?", "- (-4) * n + 2"),
        ("- /* + */ ? * n + ?", "- /* + */ (-4) * n + 2"),
        ("- // <=\n ? * n + ?", "- // <=\n (-4) * n + 2"),
        ("? * n - ?", "4 * n - (-2)"),
        ("-(?) * n + ?", "-(-4) * n + 2"),
        ("- ?.*(-n) + ?", "- (4).*(-n) + 2"),
        ("(if (n > 0) ? * n + ? else?)", "(if (n > 0) 4 * n + 2 else(BigInt(2)))"),
    ] {
        let (text, status) = fixed(&format!("{down} ensuring (_ => steps <= {template})"));
        assert!(text.contains(written) && status == 0, "{text}");
    }
}

#[test]
fn a_counterexample_says_which_namesake_it_means() {
    let folder = tempfile::tempdir().unwrap();
    let program = "sealed trait Outcome
      object Read { case object Failed extends Outcome; def retry(o: Outcome) = true }
      object Write { case object Failed extends Outcome; def retry(o: Outcome) = { o != Failed }.holds }";
    let path = saved(folder.path(), program);
    let path = path.to_str().unwrap();
    let (_, results) = results(&["bounds", path]);
    let call = results.iter().find_map(|result| result["counterexample"]["call"].as_str()).unwrap();
    assert_eq!(call, "Write.retry(Write.Failed)");
    assert_eq!(quod(&["run", path, "--call", call]).status, 1);
}

#[test]
fn a_caller_is_proved_from_the_constants_that_are_written_in() {
    let members = "def size(l: List[BigInt]): BigInt = l match { case Nil() => 0; case Cons(_, t) => 1 + size(t) }
      def length(l: List[BigInt]): BigInt = size(l)
      def kept(l: List[BigInt]): List[BigInt] = l match { case Cons(h, t) if h > 0 => Cons(h, kept(t)); case _ => Nil() }
      def f(l: List[BigInt], n: BigInt): BigInt =
        (if (n > 0) f(l, n - 1) else if (length(kept(l)) <= length(l)) BigInt(1) else BigInt(100)) ensuring (_ <= ?)
      def g(l: List[BigInt], n: BigInt): BigInt = f(l, n) ensuring (_ <= 1)";
    let folder = tempfile::tempdir().unwrap();
    let path = saved(folder.path(), format!("import quod.lang._\nobject A {{\n{members}\n}}"));
    let status = quod(&["bounds", "--fix", path.to_str().unwrap()]).status;
    assert_eq!(fixed(members).1, status);
}
