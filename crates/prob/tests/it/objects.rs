//! When the JVM initialises an object.

use quod_prob::Options;

use crate::{analyse, exact, try_analyse};

#[track_caller]
fn fails_with(members: &str, expected: &str) {
    let findings = analyse(members, &Options::default());
    assert_eq!(exact(&findings[0]).to_string(), expected, "{members}");
    assert_eq!(exact(&findings[2]).to_string(), "0", "{members}");
}

#[track_caller]
fn is_left_open(members: &str, words: &str) {
    let shown = format!("{:?}", analyse(members, &Options::default()));
    assert!(shown.contains(words), "{shown}");
}

#[test]
fn another_object_is_initialised_whole_at_its_first_use() {
    fails_with(
        "object O { val w = new Array[Int](3); for (i <- 0 until 3) w(i) = i + 1 }; def f() = assert(O.w(uniformInt(0, 2)) < 3)",
        "1/3",
    );
    fails_with(
        "object O { val n = 0; val share = 100 / n }; def f() = if (flip(0.1)) O.share else 0",
        "1/10",
    );
    fails_with(
        "var level = 0; object O { val seen = level }; def f() = { level = uniformInt(0, 3); assert(O.seen == 0) }",
        "3/4",
    );
    fails_with(
        "object O { val d = uniformInt(1, 4); assert(d > 1) }; def f() = if (flip(0.5)) assert(O.d == O.d)",
        "1/8",
    );
    fails_with(
        "object P { val k = { if (true) Q.g; 1 } }; object Q { assert(false); def g = 1 }; def f() = if (flip(0.25)) P.k else 0",
        "1/4",
    );
}

#[test]
fn a_constant_starts_no_object_and_an_inlined_call_does() {
    let object = "object O { final val K = 2; final val L = -K * 3; final val M: Int = 1; @inline def g = 1; assert(false) }";
    fails_with(&format!("{object}; def f() = assert(O.L == -6)"), "0");
    fails_with(&format!("{object}; def f() = if (flip(0.5)) O.M else O.K"), "1/2");
    fails_with(&format!("{object}; def f() = if (flip(0.5)) O.g else 0"), "1/2");
}

#[test]
fn an_unread_initialiser_is_judged_by_its_code_and_not_its_text() {
    let with = |value: &str| {
        format!(
            "object L {{ var count = 0; def bump() = count += 1 }}; import L.{{bump => tap}}; val count = {value}; def f() = assert(flip(0.5))"
        )
    };
    fails_with(&with("Set(\"an error in count\") /* assert */"), "1/2");
    for acting in ["{ L.count += 1; Set(1) }", "{ tap(); Set(1) }", "s\"${tap()}\""] {
        is_left_open(&with(acting), "not supported");
    }
}

#[test]
fn an_unread_initialiser_that_may_throw_is_not_passed_over() {
    let with = |value: &str| format!("val setting = {value}; def f() = assert(flip(0.5))");
    fails_with(&with("Map(\"a\" -> Seq(1, -2))"), "1/2");
    for throwing in ["\"x\".toLong", "Map(1 -> 2)(5)", "Set(\"ab\"(5))", "Set(1 / 0)"] {
        is_left_open(&with(throwing), "not supported");
    }
}

#[test]
fn an_initialiser_rules_no_input_out() {
    is_left_open(
        "object O { val k = 5; assert(flip(0.5)) }; def f(x: Int) = { require(0 <= x && x < O.k); assert(x > 0) }",
        "an initialiser fails",
    );
}

#[test]
fn an_unread_initialiser_that_may_act_leaves_the_run_open() {
    is_left_open("var n = 0; Set(1, 2).foreach(k => n += k); def f() = assert(n == 0)", "Set");
    fails_with("val names = Set(\"x\"); var n = 0; def f() = assert(flip(0.5) && n == 0)", "1/2");
}

#[test]
fn state_in_a_member_is_made_once_or_refused() {
    fails_with("case object C { val d = uniformInt(0, 9) }; def f() = assert(C.d == C.d)", "0");
    fails_with(
        "trait S; object Db extends S { val a = Array(0) }; def f() = { Db.a(0) = uniformInt(0, 3); assert(Db.a(0) > 0) }",
        "1/4",
    );
    fails_with(
        "case class G() { val a = Array(0) }; def f() = { val g = G(); g.a(0) = uniformInt(0, 3); assert(g.a(0) > 0) }",
        "1/4",
    );
    is_left_open("lazy val a = Array(0); def f() = { a(0) = 1; assert(a(0) == 1) }", "holds an array");
    let input =
        "case class G(b: Boolean) { val a = Array(0) }; def f(g: G) = { g.a(0) = 1; assert(g.a(0) == 1) }";
    assert!(try_analyse(input, &Options::default()).unwrap_err().message.contains("keeps an array"));
}

#[test]
fn no_thread_sees_an_object_half_made() {
    is_left_open(
        "var x = 0; object O { x += 1; val y = x }; def h(): Unit = assert(O.y == 1); def f() = { async(h(), in = new Buffer); h() }",
        "beside other threads",
    );
}
