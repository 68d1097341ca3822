//! Incremental checks against fresh ones.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use quod_driver::{Cache, Solvers};
use quod_report::{Cancel, Finding, Run, Verdict};

use super::{Checked, Session, check, driver};

/// Makes each edit to the original, and expects what a fresh check shows, with that many units analysed.
fn assert_edits(name: &str, original: &str, edits: &[(&str, &str, usize)]) {
    let mut cache = Cache::default();
    for &(old, new, analysed) in edits {
        check(&mut cache, name, original);
        assert!(original.contains(old), "{old}");
        let edited = original.replacen(old, new, 1);
        let (checked, shown) = check(&mut cache, name, &edited);
        assert_eq!(shown, check(&mut Cache::default(), name, &edited).1, "after `{old}` became `{new}`");
        assert_eq!(checked.analysed, analysed, "after `{old}` became `{new}`");
    }
}

const PLAIN: &str = "object A {
  sealed trait Shape
  case class Square(side: BigInt) extends Shape
  val Floor: BigInt = 1
  @inline def twice(n: BigInt): BigInt = 2 * n
  def side(s: Shape): BigInt = s match { case Square(n) => n }
  def down(n: BigInt): BigInt = {
    require(n >= 0)
    if (n == 0) n else down(n - 1)
  } ensuring (res => res == 0 && steps <= ? * n + ?)
  def caller(n: BigInt): BigInt = { require(n >= 0); down(twice(n)) } ensuring (_ => steps <= ? * n + ?)
  def floor(): BigInt = { Floor } ensuring (res => res > 0)
}";

#[test]
fn an_edit_reaches_what_rests_on_it_and_nothing_else() {
    assert_edits(
        "A.scala",
        PLAIN,
        &[
            ("object A {", "// é\n\nobject A {", 0),
            ("object A {", "object A {\n  def first(b: Boolean) = (b, b)", 1),
            ("n else down", "n   else down", 1),
            ("require(n >= 0); down", "require(n >= -1); down", 1),
            ("down(n - 1)", "down(n - 1) + 0", 2),
            ("2 * n", "-2 * n", 1),
            ("  val Floor", "  case object Dot extends Shape\n  val Floor", 1),
            ("BigInt = 1", "BigInt = 0", 2),
        ],
    );
}

#[test]
fn a_counterexample_follows_its_line() {
    let text = "object A {\n  def f(n: BigInt): BigInt = 1 / n\n  def g(n: BigInt): BigInt = n\n}";
    assert_edits("A.scala", text, &[("{\n", "{\n\n", 1)]);
}

const CLOSURES: &str = "object A {
  private case class Box(run: () => BigInt)
  private def positive(): BigInt = 1
  private def one(): Box = Box(() => positive())
  private def open(box: Box): BigInt = { box.run() } ensuring (res => res > 0)
  private def inverse(n: BigInt): BigInt = { require(n > 0); 1 + 9 / n }
  private def later(n: BigInt): Box = { require(n > 0); Box(() => inverse(n)) }
  def apart(n: BigInt): BigInt = n
}";

#[test]
fn a_proof_about_closures_falls_with_code_that_it_never_names() {
    let is_open_proved = |checked: &Checked| {
        checked.findings.iter().filter(|f| f.name == "open").all(|f| f.verdict == Verdict::Proved)
    };
    for (old, new) in [
        ("BigInt = 1", "BigInt = 0"),
        ("private case class", "case class"),
        ("require(n > 0); Box", "Box"),
        ("def apart(n: BigInt): BigInt = n", "private def apart(n: BigInt): () => BigInt = () => n"),
        ("def apart(n: BigInt): BigInt = n", "def apart(f: () => BigInt): Boolean = true"),
        ("def apart(n: BigInt): BigInt = n", "def apart(n: BigInt): BigInt = try n finally n"),
    ] {
        let mut cache = Cache::default();
        assert!(is_open_proved(&check(&mut cache, "A.scala", CLOSURES).0));
        assert!(!is_open_proved(&check(&mut cache, "A.scala", &CLOSURES.replace(old, new)).0), "{new}");
    }
    assert_edits("A.scala", CLOSURES, &[("BigInt = n\n", "BigInt = n + 1\n", 1)]);
}

#[test]
fn an_edit_leaves_other_closures_and_the_callers_of_makers_alone() {
    let text = CLOSURES.replace(
        "  def apart(",
        "  def use(): BigInt = open(one()) + 5\n  def map(f: Boolean => Boolean) = f(true)\n  def apart(",
    );
    assert_edits("A.scala", &text, &[("+ 5", "+ 6", 1), ("f(true)", "f(false)", 1)]);
}

#[test]
fn a_counterexample_that_only_tests_find_follows_an_edit_to_a_callee() {
    let text = "object A {
      def limit(): BigInt = -5
      def spin(n: BigInt): BigInt = { if (n == 77777) spin(n) else n } ensuring (res => res * res != limit())
    }";
    let mut cache = Cache::default();
    for (limit, verdict) in [("-5", Verdict::Unknown), ("4", Verdict::Refuted)] {
        let findings = check(&mut cache, "A.scala", &text.replace("-5", limit)).0.findings;
        assert_eq!(
            findings.iter().find(|finding| finding.name == "spin").map(|finding| finding.verdict),
            Some(verdict)
        );
    }
}

#[test]
fn a_bound_that_is_only_written_in_another_way_asks_the_solver_nothing_for_its_callers() {
    let folder = tempfile::tempdir().unwrap();
    let dumping = driver(Solvers { dump_to: Some(folder.path().into()), ..Solvers::default() });
    let mut cache = Cache::default();
    for bound in ["? * n + ?", "4 * n + 2", "1 + 2 * (n + n) + 1"] {
        let session = Session { driver: &dumping, ..Session::new(&mut cache) };
        let findings = session.check("A.scala", &PLAIN.replacen("? * n + ?", bound, 1)).0.findings;
        assert!(findings.iter().all(|finding| finding.verdict == Verdict::Proved));
    }
    let sessions = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(sessions.filter(|name| name.to_string_lossy().ends_with("caller-steps.smt2")).count(), 1);
}

#[test]
fn what_a_dead_solver_left_unknown_is_not_remembered() {
    let dying = driver(Solvers { program: Some("/bin/false".into()), ..Solvers::default() });
    let mut cache = Cache::default();
    let text =
        "object A { def gap(a: BigInt, b: BigInt): BigInt = (a * a + b * b - 2 * a * b) ensuring (_ >= 0) }";
    let findings = Session { driver: &dying, ..Session::new(&mut cache) }.check("A.scala", text).0.findings;
    assert!(findings.iter().any(|finding| finding.verdict == Verdict::Unknown));
    assert_eq!(check(&mut cache, "A.scala", text).1, check(&mut Cache::default(), "A.scala", text).1);
}

#[test]
fn a_constant_follows_what_a_new_caller_makes_quod_guess() {
    let text = "object A {
      sealed trait L
      case object N extends L
      case class C(h: BigInt, t: L) extends L
      def size(l: L): BigInt = l match { case N => 0; case C(_, t) => 1 + size(t) }
      def length(l: L): BigInt = size(l)
      def kept(l: L): L = l match { case N => N; case C(h, t) => if (h > 0) C(h, kept(t)) else kept(t) }
      def f(l: L): BigInt = (if (length(kept(l)) <= length(l)) BigInt(1) else BigInt(100)) ensuring (_ <= ?)
    }";
    assert_edits("A.scala", text, &[("def f(", "def more(l: L) = size(kept(l))\n def f(", 3)]);
}

#[test]
fn random_edits_give_the_verdicts_of_a_fresh_check() {
    let mut rng = fastrand::Rng::with_seed(8);
    let verdicts = |checked: Checked| {
        checked.findings.into_iter().map(|f| (f.line, f.name, f.property, f.verdict)).collect::<Vec<_>>()
    };
    for original in [PLAIN, CLOSURES] {
        let mut cache = Cache::default();
        for _ in 0..12 {
            let mut text = original.to_owned();
            let digits: Vec<usize> =
                text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect();
            let at = digits[rng.usize(..digits.len())];
            text.replace_range(at..=at, &rng.u8(..3).to_string());
            text.insert_str(0, &"\n".repeat(rng.usize(..3)));
            let fresh = check(&mut Cache::default(), "A.scala", &text).0;
            assert_eq!(verdicts(check(&mut cache, "A.scala", &text).0), verdicts(fresh), "{text}");
        }
    }
}

#[test]
fn a_cancelled_check_keeps_only_what_it_had_finished() {
    let (mut cache, cancel) = (Cache::default(), Cancel::default());
    let run = Run { cancel: cancel.clone(), ..Run::default() };
    let heard = AtomicUsize::new(0);
    let listener = move |findings: &[Finding]| {
        if heard.fetch_add(findings.len(), Ordering::Relaxed) >= 4 {
            cancel.cancel();
        }
    };
    Session { run, listener: Arc::new(listener), ..Session::new(&mut cache) }.check("A.scala", PLAIN);
    let (checked, shown) = check(&mut cache, "A.scala", PLAIN);
    assert_eq!(shown, check(&mut Cache::default(), "A.scala", PLAIN).1);
    assert!(checked.reused > 0 && checked.analysed > 0);
}

#[test]
fn rules_and_functions_of_ir_are_checked_one_by_one() {
    let rules = "Name: a\n%r = add %x, 0\n=>\n%r = %x\n\nName: b\n%r = and %x, %x\n=>\n%r = %x\n";
    assert_edits(
        "a.opt",
        rules,
        &[("Name: a", "; new\nName: a", 0), ("add %x, 0", "mul %x, 0", 1), ("and", "frob", 1)],
    );
    let ir = "define i8 @src_a(i8 %x) {\n  %r = add i8 %x, 0\n  ret i8 %r\n}\ndefine i8 @tgt_a(i8 %x) #0 {\n  ret i8 %x\n}\n\
              define i8 @src_b(i8 %x) {\n  ret i8 %x\n}\ndefine i8 @tgt_b(i8 %x) {\n  ret i8 %x\n}\nattributes #0 = { nounwind }\n";
    assert_edits(
        "a.ll",
        ir,
        &[("define", "; new\ndefine", 0), ("%x, 0", "%x, 1", 1), ("nounwind", "noreturn", 1)],
    );
}

#[test]
fn imports_and_comments_choose_the_analysis() {
    let tasks = "import quod.tasks._\nobject A {\n  var ok = true\n  def h(): Unit = assert(ok)\n  def main(): Unit = async(h())\n}\n\
                 object B {\n  def main(): Unit = assert(1 > 0)\n}\n";
    assert_edits(
        "A.scala",
        tasks,
        &[
            ("assert(ok)", "assert(!ok)", 1),
            ("ok = true", "ok = false", 2),
            ("}\nobject B", "} \n// quod: --check all\nobject B", 2),
        ],
    );
    let random = "import quod.random._\nobject A {\n  def die() = uniformInt(1, 6)\n  def f() = assert(die() > 1)\n  def g() = assert(flip(0.5))\n}\n";
    assert_edits("A.scala", random, &[("1, 6", "1, 4", 1), ("0.5))\n", "0.5))\n// quod: --entry die\n", 1)]);
}
