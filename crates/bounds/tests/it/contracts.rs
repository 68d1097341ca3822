use quod_bounds::Options;
use quod_report::Verdict::{Proved, Refuted, Unknown};

use crate::{SPIN, check, check_with};

#[test]
fn the_library_is_proved() {
    let findings = check(include_str!("../../../scala/library/prelude.scala"));
    assert!(findings.0.len() > 80);
    findings.all_proved();
}

#[test]
fn each_kind_of_check_is_refuted_by_a_small_input() {
    check(&format!(
        "{SPIN}
        def early(n: BigInt) = spin(n - 5)
        def ratio(a: BigInt, b: BigInt) = a / (b - 3)
        def only(o: Option[BigInt]) = o match {{ case Some(x) => x }}
        def twice(n: Int) = 2 * n
        def narrow(n: Long) = n.toInt
        def sure(n: BigInt) = {{ assert(n != 7); n }}"
    ))
    .is("early", "contract", Refuted, "early(0) fails: line 7 calls spin(-5)")
    .is("ratio", "contract", Refuted, "ratio(0, 3) fails: division by zero")
    .is("only", "contract", Refuted, "only(None()) fails: no case matches")
    .is("twice", "contract", Refuted, "overflows")
    .is("narrow", "contract", Refuted, "overflows")
    .is("sure", "contract", Refuted, "sure(7)");
}

#[test]
fn a_caller_can_make_an_unsafe_helper_safe() {
    check("def inverse(n: BigInt) = 100 / n\ndef user(n: BigInt) = if (n > 0) inverse(n) else n")
        .is("inverse", "contract", Refuted, "")
        .is("user", "contract", Proved, "");
}

#[test]
fn division_truncates_and_products_have_signs() {
    check(
        "def half(n: BigInt) = n / 2 ensuring (r => if (n < 0) 2 * r >= n else 2 * r <= n)
        def rest(a: BigInt, b: BigInt) = { require(a < 0 && b != 0); a % b } ensuring (r => r <= 0 && a == a / b * b + r)
        def scaled(a: BigInt, b: BigInt, c: BigInt) = { require(a <= b); a * c <= b * c }.holds",
    )
    .is("half", "contract", Proved, "")
    .is("rest", "contract", Proved, "")
    .is("scaled", "contract", Refuted, "");
}

#[test]
fn termination_is_found_for_the_usual_shapes() {
    check(
        "def ackermann(m: BigInt, n: BigInt): BigInt = {
          require(m >= 0 && n >= 0)
          if (m == 0) n + 1 else if (n == 0) ackermann(m - 1, 1) else ackermann(m - 1, ackermann(m, n - 1))
        }
        def weave(a: List[Int], b: List[Int]): List[Int] = a match { case h :: t => h :: weave(b, t); case _ => b }
        def up(i: Int, n: Int): Int = if (i < n) up(i + 1, n) else i
        def even(n: BigInt): Boolean = n <= 0 || odd(n - 1)
        def odd(n: BigInt): Boolean = n > 0 && even(n - 1)
        def mixed(a: BigInt, b: BigInt): BigInt = {
          require(a >= 0 && b >= 0)
          decreases(3 * a + b)
          if (a > 0) mixed(a - 1, b + 2) else if (b > 3) mixed(a + 1, b - 4) else a
        }",
    )
    .all_proved();
}

#[test]
fn nothing_is_proved_by_an_endless_induction() {
    let circle = "def absurd(n: BigInt): Boolean = { absurd(n + 1) && n < 0 }.holds
        def same(n: BigInt): BigInt = n ensuring (r => same(n) == 0)
        def stuck(n: BigInt): BigInt = (1 + stuck(n)) ensuring (r => r < 0)
        def client(n: BigInt) = n ensuring (r => absurd(n) && r < 0)";
    check(circle)
        .is("absurd", "contract", Unknown, "no measure")
        .is("same", "contract", Refuted, "")
        .is("stuck", "termination", Unknown, "no measure")
        .is("client", "contract", Refuted, "`r < 0` is false");
    let assumed = check_with(circle, &Options { assume_termination: true, ..Options::default() });
    assert_eq!(assumed.get("absurd", "contract").assumptions, ["termination"]);
}

#[test]
fn a_callee_s_unproved_contract_is_not_used() {
    let findings = check(&format!(
        "{SPIN}
        def small(n: BigInt): BigInt = {{ require(n >= 0); if (n == 0) n else 1 + small(n - 1) }} ensuring (_ <= 1000000000)
        def user(n: BigInt) = {{ require(n >= 0); spin(small(n)) }} ensuring (_ => steps <= ?)"
    ));
    findings.is("small", "contract", Unknown, "cannot prove").is("user", "steps", Unknown, "");
}

#[test]
fn monotonicity_is_proved_and_not_trusted() {
    check(
        "@monotonic def triangle(n: BigInt): BigInt = if (n <= 0) BigInt(0) else n + triangle(n - 1)
        @monotonic def parity(n: BigInt): BigInt = n % 2
        def ordered(a: BigInt, b: BigInt) = { require(a <= b); triangle(a) <= triangle(b) }.holds",
    )
    .is("triangle", "contract", Proved, "")
    .is("parity", "contract", Refuted, "not monotonic")
    .is("ordered", "contract", Proved, "");
}

#[test]
fn lemmas_by_induction() {
    check(
        "def sum(l: List[BigInt]): BigInt = l match { case h :: t => h + sum(t); case _ => 0 }
        def additive(@induct a: List[BigInt], b: List[BigInt]) = { sum(a ++ b) == sum(a) + sum(b) }.holds
        def upTo(n: BigInt): BigInt = if (n <= 0) BigInt(0) else n + upTo(n - 1)
        @traceInduct def gauss(n: BigInt) = { n < 0 || 2 * upTo(n) == n * (n + 1) }.holds
        @traceInduct def wrong(n: BigInt) = { upTo(n) <= 100 }.holds",
    )
    .is("additive", "contract", Proved, "")
    .is("gauss", "contract", Proved, "")
    .is("wrong", "contract", Refuted, "wrong(14)");
}

#[test]
fn declared_assumptions_are_listed() {
    let findings = check(
        "@extern def read(i: BigInt): BigInt = { io.Source.stdin.size } ensuring (r => r >= 0 && steps <= 5)
        def two = (read(0) + read(1)) ensuring (r => r >= 0 && steps <= ?)",
    );
    assert_eq!(
        findings.all_proved().bound("two", "steps", "steps <= 13").get("two", "steps").assumptions,
        ["@extern read"]
    );
}

#[test]
fn an_unsupported_construct_spoils_only_what_reaches_it() {
    check("def guard(n: Int): Int = try n finally ()\ndef user(n: Int) = guard(n)\ndef other = 1")
        .is("guard", "contract", Unknown, "is not supported")
        .is("user", "contract", Unknown, "it rests on `guard`")
        .is("other", "contract", Proved, "");
}

#[test]
fn an_impossible_precondition_gets_a_warning() {
    let findings = check("def never(n: BigInt) = { require(n > 0 && n < 1); n } ensuring (_ == 7)");
    assert_eq!(
        findings.all_proved().get("never", "contract").warnings,
        ["no arguments meet the precondition"]
    );
}

#[test]
fn a_precondition_that_wraps_rules_nothing_out() {
    check(
        "def small(n: Int) = { require(n + 1 <= 10); n } ensuring (_ <= 9)
        def next(n: Int) = n + 1
        def indirect(n: Int) = { require(next(n) <= 10); n } ensuring (_ <= 9)",
    )
    .is("small", "contract", Refuted, "small(2147483647)")
    .is("indirect", "contract", Refuted, "overflows");
}

#[test]
fn a_trusted_contract_that_cannot_be_encoded_proves_nothing() {
    check(
        "def slowly(n: Int) = { var i = 0; while (i < n) i += 1; i }
        @extern def read(n: Int): Int = ??? ensuring (r => r == slowly(n))
        def user(n: Int) = read(n) ensuring (_ == 42)",
    )
    .is("user", "contract", Unknown, "cannot prove");
}

#[test]
fn a_nested_function_is_judged_on_the_values_that_it_can_capture() {
    check(
        "def halve(n: BigInt) = { val two = BigInt(2); def by(k: BigInt) = k / two; by(n) }
        def scale(l: List[BigInt], n: BigInt) = { require(n > 0); l.map(x => x / n) }",
    )
    .all_proved();
}

#[test]
fn initialisers_are_checked_and_then_known() {
    check(
        "case object Broken { val q: BigInt = 1 / (BigInt(1) - 1) }
        def read = Broken.q ensuring (_ == 77)
        case class Positive(n: BigInt) { require(n > 0) }
        def invert(p: Positive) = 100 / p.n
        def make(n: BigInt) = invert(Positive(n))",
    )
    .is("read", "contract", Refuted, "division by zero")
    .is("invert", "contract", Proved, "")
    .is("make", "contract", Refuted, "");
}

#[test]
fn no_counterexample_is_ill_typed() {
    check(
        "sealed trait T\ncase class Leaf(v: BigInt) extends T\ncase object Stump extends T
        def first(o: Option[Leaf]) = o match { case Some(Leaf(v)) => v; case None => BigInt(0) }",
    )
    .is("first", "contract", Unknown, "some case matches");
}

#[test]
fn a_precondition_may_call_its_own_function() {
    check("def chain(n: BigInt): Boolean = { require(n <= 0 || chain(n - 1)); true }")
        .is("chain", "contract", Proved, "");
}

#[test]
fn a_method_that_could_be_overridden_has_no_constant_stack() {
    for modifier in ["", "final"] {
        let findings = check(&format!(
            "case class C() {{ {modifier} def down(n: BigInt): BigInt = if (n <= 0) n else down(n - 1) }}
            def f(n: BigInt) = C().down(n) ensuring (_ => stack <= 20)"
        ));
        assert_eq!(findings.get("f", "stack").verdict, if modifier.is_empty() { Refuted } else { Proved });
    }
}

#[test]
fn a_check_that_may_fail_ends_only_if_its_message_does() {
    let found = check(
        r#"def loop(n: BigInt): BigInt = loop(n + 1)
        case class Positive(n: BigInt) { require(n > 0, "not " + loop(n)) }
        case class Shown(n: BigInt) { override def toString = loop(n).toString }
        case class Adds(n: BigInt) { def +(text: String) = loop(n) }
        def asserts(n: BigInt) = { assert(n > 0, "not " + loop(n)); n }
        def splices(n: BigInt) = { assert(n > 0, s"not ${loop(n)}"); n }
        def shows(s: Shown) = { assert(s.n > 0, s); s }
        def adds(a: Adds) = { assert(a.n > 0, a + "!"); a }
        def checks(n: BigInt) = check(n > 0, loop(n))
        def requires(n: BigInt) = { require(n > 0, loop(n)); n }
        def calls(n: BigInt) = requires(n)
        def constructs(n: BigInt) = Positive(n)
        def applies(n: BigInt) = List(n).map(k => asserts(k))
        def ensures(n: BigInt) = { n } ensuring (r => requires(r) == r)
        @inline def expanded(n: BigInt) = assert(n > 0, loop(n))
        def expands(n: BigInt) = expanded(n)
        def passes(n: BigInt) = { assert(n + 1 > n, List(loop(n)).mkString); requires(1) }
        def plain(n: BigInt) = { assert(n > 0, s"$n: " + (1 - n) + " short"); n }"#,
    );
    for name in "asserts splices shows adds checks calls constructs applies ensures expands".split(' ') {
        found.is(name, "termination", Unknown, "the message at line");
        found.is(name, "contract", Refuted, "");
    }
    for name in ["requires", "passes", "plain"] {
        found.is(name, "termination", Proved, "");
    }
}
