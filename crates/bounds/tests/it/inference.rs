//! Bounds that nobody stated, and those that need loops, arrays or runs that throw.

use quod_bounds::Options;
use quod_report::Verdict;

use crate::generate::{Generator, PRELUDE};
use crate::{Findings, check, check_with};

fn infer(members: &str) -> Findings {
    check_with(members, &Options { infer: true, ..Options::default() })
}

impl Findings {
    #[track_caller]
    fn grows(&self, name: &str, expected: &str) -> &Self {
        let finding = self.get(name, "steps");
        assert_eq!(finding.fields.get("growth").and_then(|it| it.as_str()), Some(expected), "{finding:?}");
        self
    }
}

#[test]
fn sorts_need_no_template_and_no_lemma() {
    infer(
        "def insert(x: Int, l: List[Int]): List[Int] = l match {
           case h :: t if h < x => h :: insert(x, t)
           case _ => x :: l
         }
         def insertion(l: List[Int]): List[Int] = l.foldLeft(List[Int]())((sorted, x) => insert(x, sorted))
         def split(l: List[Int]): (List[Int], List[Int]) = l match {
           case a :: b :: t => val (x, y) = split(t); (a :: x, b :: y)
           case _ => (l, Nil)
         }
         def merge(a: List[Int], b: List[Int]): List[Int] = (a, b) match {
           case (x :: s, y :: t) => if (x < y) x :: merge(s, b) else y :: merge(a, t)
           case (Nil, _) => b
           case _ => a
         }
         def sort(l: List[Int]): List[Int] = l match {
           case _ :: _ :: _ => val (a, b) = split(l); merge(sort(a), sort(b))
           case _ => l
         }",
    )
    .all_proved()
    .grows("insertion", "n^2")
    .grows("sort", "n log n");
}

#[test]
fn memoizing_makes_an_exponential_linear() {
    let fib = "def fib(n: BigInt): BigInt = if (n < 2) n else fib(n - 1) + fib(n - 2)";
    infer(fib).grows("fib", "exp");
    infer(&format!("@memoize {fib}")).grows("fib", "n");
}

#[test]
fn a_run_that_throws_has_a_bound() {
    let last = "def last(l: List[Int]): Int = (if (l.tail.isEmpty) l.head else last(l.tail))";
    infer(last).is("last", "contract", Verdict::Refuted, "").grows("last", "n");
    check(&format!("{last} ensuring (_ => steps <= ? * l.size + ?)")).is(
        "last",
        "steps",
        Verdict::Proved,
        "",
    );
}

#[test]
fn an_overflow_stops_only_a_bound_that_rests_on_it() {
    infer(
        "def sum(l: List[Int]): Int = if (l.isEmpty) 0 else l.head + sum(l.tail)
         def upTo(n: Int): Int = { var i = 0; while (i <= n) i += 1; i }",
    )
    .grows("sum", "n")
    .is("upTo", "steps", Verdict::Unknown, "overflow")
    .is("upTo", "termination", Verdict::Unknown, "overflow");
}

#[test]
fn an_overflow_after_a_shift_is_judged_on_the_wrapped_number() {
    infer(
        "def less(x: Int): Int = { require(x == 1073741824); var y = x << 1; y - 1 }
         def negated(x: Int): Int = { require(x == 1073741824); var y = x << 1; -y }
         def fits(x: Int): Int = { require(x >= 0 && x < 1073741824); var y = x << 1; y - 1 }",
    )
    .is("less", "contract", Verdict::Unknown, "overflows")
    .is("negated", "contract", Verdict::Unknown, "overflows")
    .is("fits", "contract", Verdict::Proved, "");
}

#[test]
fn loops_and_arrays() {
    infer(
        "def inversions(a: Array[Int]): BigInt = {
           var count = BigInt(0)
           for (i <- 0 until a.length; j <- 0 until i) if (a(j) > a(i)) count += 1
           count
         }
         def search(a: Array[Int], x: Int): Int = {
           var low = 0; var high = a.length
           while (low < high) {
             val middle = low + (high - low) / 2
             if (a(middle) == x) return middle
             if (a(middle) < x) low = middle + 1 else high = middle
           }
           -1
         }
         def chase(a: Array[Int]): Int = { var at = 0; while (a(at) != 0) at = a(at); at }",
    )
    .grows("inversions", "n^2")
    .grows("search", "log n")
    .is("chase", "steps", Verdict::Unknown, "the loop");
}

#[test]
fn a_range_is_as_long_as_its_ends_say() {
    infer(
        "def squares(n: Int) = (1 to n).map(BigInt(_)).reverse
         def pairs(n: Int) = for (i <- 0 until n; j <- n until 0 by -2) yield (i, j)",
    )
    .all_proved()
    .grows("squares", "n")
    .grows("pairs", "n^2");
}

#[test]
fn termination_that_an_overflow_could_break_is_unknown() {
    let findings = check(
        "def up(lo: Int, hi: Int): Int = if (lo >= hi) lo else up((lo + hi) / 2 + 1, hi)
         case class Gap(lo: Int, hi: Int)
         def skip(gap: Gap): Int = if (gap.lo >= gap.hi) 0 else skip(Gap(gap.lo + 2, gap.hi))
         def client(): Int = skip(Gap(Int.MaxValue - 1, Int.MaxValue))
         def sum(l: List[Int]): Int = if (l.isEmpty) 0 else l.head + sum(l.tail)",
    );
    for name in ["up", "skip", "client"] {
        findings.is(name, "termination", Verdict::Unknown, "unless an integer overflows");
    }
    findings.is("sum", "termination", Verdict::Proved, "");
    assert_eq!(findings.get("sum", "termination").assumptions, [""; 0]);
}

#[test]
fn a_loop_ends_even_if_its_start_has_wrapped() {
    infer("def down(n: Int): Int = { var i = n - 1; while (i > 0) i -= 1; i }")
        .is("down", "termination", Verdict::Proved, "")
        .is("down", "steps", Verdict::Unknown, "overflow");
}

#[test]
fn an_assertion_may_reach_an_endless_compare_through_the_library() {
    check(
        "case class Key(k: Int) extends Ordered[Key] { def compare(other: Key): Int = compare(other) }
         def sorts(l: List[Key]): Int = { var i = 0; assert(l.sorted.isEmpty == l.isEmpty); i }",
    )
    .is("sorts", "termination", Verdict::Unknown, "");
}

#[test]
fn a_key_that_is_not_recursive_has_one_value() {
    let body = "{ val same = o; var k = n; if (k <= 0) 0 else f(same, n - 1) + f(same, n - 2) }";
    let head = "@memoize def f(o: Option[BigInt], n: BigInt): BigInt";
    infer(&format!("{head} = {body}")).grows("f", "n");
    check(&format!("{head} = {body} ensuring (_ => steps <= ?)")).is("f", "steps", Verdict::Unknown, "");
}

#[test]
fn a_counterexample_holds_only_objects_that_can_exist() {
    let findings = check(
        "case class Positive(k: Int) { require(k > 0) }
         def share(a: Array[Positive]): Int = if (a.length > 0) 10 / a(0).k else 0
         sealed trait Shape; case class Square(side: Int) extends Shape; case class Dot() extends Shape
         def side(a: Array[Square]): Int = if (a.length > 0) a(0).side else 0
         class Counter(var count: Int) { def get: Int = count }",
    );
    for name in ["share", "side", "Counter.get"] {
        assert_ne!(findings.get(name, "contract").verdict, Verdict::Refuted, "{name}");
    }
}

#[test]
fn a_false_bound_does_not_stop_the_proof_of_the_contract() {
    check("def count(n: Int): Int = { var i = 0; while (i < n) i += 1; i } ensuring (_ => steps <= 1)")
        .is("count", "steps", Verdict::Refuted, "")
        .is("count", "contract", Verdict::Proved, "");
}

#[test]
fn a_supplied_comparison_is_one_step_and_says_so() {
    let findings =
        infer("def below[A: Ordering](l: List[A], x: A) = l.filter(implicitly[Ordering[A]].lt(_, x))");
    assert!(!findings.grows("below", "n").get("below", "steps").assumptions.is_empty());
}

#[test]
fn what_may_not_end_has_no_bound() {
    let findings = infer(
        "def down(n: BigInt): BigInt = if (n == 0) 0 else down(n - 1)
         def halve(n: BigInt): BigInt = if (n <= 0) 0 else halve((n + 1) / 2)
         def rotate(l: List[Int]): Int = l match { case h :: t => rotate(t :+ h); case _ => 0 }
         def wrap(n: Int): Int = if (n < Int.MaxValue) wrap(n + 2) else 0
         def supplied(f: BigInt => BigInt, n: BigInt): BigInt = if (n <= 0) 0 else supplied(f, f(n))",
    );
    for name in ["down", "halve", "rotate", "wrap", "supplied"] {
        findings.is(name, "steps", Verdict::Unknown, "");
    }
}

/// Each bound is tried on runs before it is shown, and a run above it gives an internal error.
#[test]
fn no_run_exceeds_an_inferred_bound() {
    let (seeds, mut proved) = (crate::random::seeds(30), 0);
    for seed in seeds.clone() {
        let variables = vec!["n".into(), "y".into()];
        let mut generator = Generator { rng: fastrand::Rng::with_seed(seed), variables, caches: false };
        let (base, test, extra) = (generator.number(2), generator.condition(1), generator.number(2));
        let mut pick = |choices: &[&'static str]| generator.rng.choice(choices).copied().unwrap();
        let numbers = ["n - 1", "n / 2", "n - 2", "n % 3 - 1", "(n - 1) / 3"];
        let lists = ["l", "l.drop(1)", "n :: l", "l.reverse", "l.filter(_ > y)", "l.take(y)", "l.map(_ + 1)"];
        let work = [
            "l.size",
            "(l ++ l).size",
            "l.flatMap(_ => l).size",
            "{ var k = n; while (k > y) k -= 2; k }",
            "y",
        ];
        let program = format!(
            "{PRELUDE} def f(n: BigInt, y: BigInt, l: List[BigInt]): BigInt =
               if (n <= 0) {base} + {} else if ({test}) f({}, y, {}) + {} else {extra} + f({}, y, {})",
            pick(&work),
            pick(&numbers),
            pick(&lists),
            pick(&work),
            pick(&numbers),
            pick(&lists)
        );
        let findings = infer(&program);
        let finding = findings.get("f", "steps");
        assert!(finding.is_unstated, "seed {seed}: {program}\n{finding:?}");
        proved += u64::from(finding.verdict == Verdict::Proved);
    }
    assert!(proved >= seeds.end / 2, "only {proved} were proved");
}

#[test]
fn an_overflow_may_keep_code_that_costs_nothing_from_ending() {
    let findings = check(
        "def past(i: Int, n: Int): Boolean = if (i > n) true else past(i + 1, n)
         def asserts(n: Int): Int = { assert(past(n, n)); 1 }
         def requires(n: Int): Int = { require(past(n, n)); 1 }
         def ensures(n: Int): Int = { 1 } ensuring (_ => past(n, n))
         def client(n: Int): Int = ensures(n)
         def again(n: Int): Int = { require(n + 1 > n || again(n) == 0); 0 }
         case class Checked(n: Int) { require(past(n, n)) }
         def builds(n: Int): Checked = Checked(n)
         object Slow { val done = past(Int.MaxValue, Int.MaxValue) }
         def reads(): Boolean = Slow.done
         private def applies(test: Int => Boolean, n: Int): Boolean = test(n)
         def passes(n: Int): Boolean = applies(x => past(x, x), n)
         def sum(l: List[Int]): Int = if (l.isEmpty) 0 else l.head + sum(l.tail)
         def sums(l: List[Int]): Int = { assert(sum(l) > 0); 1 }",
    );
    for name in ["asserts", "requires", "ensures", "client", "again", "builds", "reads", "applies"] {
        findings.is(name, "termination", Verdict::Unknown, "unless an integer overflows");
    }
    findings.is("sums", "termination", Verdict::Proved, "");
}

#[test]
fn a_contract_covers_the_initialiser_of_a_member_that_it_reads() {
    check(
        "object A { val item = Array(1)(2) }
         object B { var ratio = { val zero = 0; 1 / zero } }
         object C { val size = { val side = 3; side * side } }
         def a(): Int = { var x = 0; x = A.item; x }
         def b(): Int = B.ratio
         def c(): Int = { var x = 0; x = C.size; x }",
    )
    .is("a", "contract", Verdict::Refuted, "out of range")
    .is("b", "contract", Verdict::Refuted, "division by zero")
    .is("c", "contract", Verdict::Proved, "");
}

#[test]
fn a_bound_tells_a_hidden_variable_from_the_one_that_hides_it() {
    infer(
        "def f(l: List[Int]): Int = {
           def walk: Int = { var last = 0; for (x <- l) last = x; last }
           def g(l: List[Int]): Int = { walk } ensuring (_ => true)
           g(Nil)
         }",
    )
    .bound("g", "steps", "steps <= 5 * size(outer(l)) + 4");
}

#[test]
fn a_limit_of_a_type_in_a_check_is_no_size() {
    infer(
        "def long(n: Long): Long = { var last = 0L; for (i <- 0L until n) last = i; last }
         def big(n: BigInt): BigInt = { var last = n; for (i <- n to BigInt(0) by -2) last = i; last }
         def guarded(n: Int): Int = { require(n < Int.MaxValue); var last = 0; for (i <- 0 until n + 1) last = i; last }
         def half(n: Int): Int = { require(n >= 0 && n < Int.MaxValue / 2); var last = 0; for (i <- 0 until 2 * n) last = i; last }",
    )
    .grows("long", "n")
    .grows("big", "n")
    .grows("guarded", "n")
    .grows("half", "n");
}

#[test]
fn a_precondition_keeps_a_counter_from_overflowing() {
    let findings = infer(
        "def small(n: Int): Int = { require(n < 1000000); var i = 0; while (i <= n) i += 1; i }
         def up(n: Int): Int = { require(n < Int.MaxValue); var i = 0; while (i <= n) i += 1; i }
         def down(n: Int): Int = { require(n > Int.MinValue); var i = 0; while (i >= n) i -= 1; i }
         def inner(m: Int, n: Int): Unit = { require(n < Int.MaxValue); for (_ <- 0 until m) { var i = 0; while (i <= n) i += 1 } }
         def any(n: Int): Int = { var i = 0; while (i <= n) i += 1; i }
         def leaps(n: Int): Int = { require(n < Int.MaxValue); var i = 0; while (i <= n) i += 2; i }",
    );
    findings.grows("up", "n").grows("down", "n").grows("inner", "n^2");
    for name in ["small", "up", "down", "inner"] {
        findings.is(name, "contract", Verdict::Proved, "");
    }
    for name in ["any", "leaps"] {
        findings.is(name, "termination", Verdict::Unknown, "overflows");
    }
}
