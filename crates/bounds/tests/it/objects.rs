//! When the JVM initialises an object, as `quod run` and `quod bounds` see it.

use quod_bounds::Options;
use quod_report::Verdict::{self, Measured, Proved, Refuted, Unknown};
use quod_report::{Finding, Run, Sources};

use crate::check;

fn run(text: &str, call: &str) -> Finding {
    let mut sources = Sources::default();
    let (file, call) = (sources.add("test.scala", text), sources.add("call", call));
    let (program, call) = quod_scala::compile_call(&mut sources, &[file], call)
        .unwrap_or_else(|errors| panic!("{}\n{text}", errors[0].render(&sources, false)));
    quod_bounds::run(
        &sources,
        &program,
        [call.arguments, call.function],
        &Options::default(),
        &Run::default(),
    )
}

#[track_caller]
fn gives(text: &str, expected: &str) {
    let finding = run(text, "T.f");
    assert!(finding.verdict == Measured && finding.fields["result"] == expected, "{text}\n{finding:?}");
}

#[track_caller]
fn ends(text: &str, verdict: Verdict, words: &str) {
    let finding = run(text, "T.f");
    let has_words = finding.reason.as_deref().is_some_and(|reason| reason.contains(words));
    assert!(finding.verdict == verdict && has_words, "{text}\n{finding:?}");
}

const COUNTER: &str = "var n = 0; def next(): Int = { n += 1; n }";

#[test]
fn another_object_is_initialised_whole_at_its_first_use() {
    gives(
        &format!(
            "object O {{ {COUNTER}; val a = next(); val b = next() }}; object T {{ def f = O.b * 10 + O.a }}"
        ),
        "21",
    );
    gives("object O { var n = 1; val first = n }; object T { def f = { O.n = 5; O.first } }", "1");
    gives(
        "object O { val t = new Array[Int](3); for (i <- 0 until 3) t(i) = i + 1 }; object T { def f = O.t(2) }",
        "3",
    );
    gives("object O { val seen = T.n }; object T { var n = 0; def f = { n = 7; O.seen } }", "7");
    gives(
        "object O { T.n += 1; def g(k: Int) = k }; object T { var n = 0; def f = O.g(n) * 10 + O.g(n) }",
        "11",
    );
    ends("object O { val n = 0; require(n > 0) }; object T { def f = O.n }", Refuted, "assertion");
    gives("object O { assert(false); def g = 1 }; object T { def f = if (1 > 2) O.g else 2 }", "2");
    gives(
        "object O { assert(false); case class P(x: Int) { def g = x } }; object T { def f = O.P(3).g }",
        "3",
    );
}

#[test]
fn objects_of_many_values_are_checked() {
    let values: String = (1..2000).map(|i| format!("val a{i} = a{} + 1\n", i - 1)).collect();
    let readers: String = (0..300).map(|i| format!("val b{i} = O.a{i}\n")).collect();
    gives(&format!("object O {{ val a0 = 0\n{values} }}; object T {{ {readers} def f = b5 }}"), "5");
}

#[test]
fn starting_an_object_costs_nothing() {
    let members = "val k = 1 + 2; def g(n: Int): Int = if (n > 0) g(n - 1) else k";
    let apart = run(&format!("object O {{ {members} }}; object T {{ def f = O.g(3) + O.k }}"), "T.f");
    let together = run(&format!("object T {{ {members}; def f = g(3) + k }}"), "T.f");
    assert_eq!(apart.fields["cost"], together.fields["cost"]);
}

#[test]
fn an_unread_initialiser_is_passed_over_only_if_it_is_plain_data() {
    let object = |member: &str| format!("object T {{ {COUNTER}; {member}; def f = n }}");
    for harmless in ["val name = \"x\"", "val all = Seq(1, 2)"] {
        gives(&object(harmless), "0");
    }
    for may_act in [
        "Seq(1, 2).foreach(println)",
        "val (a, b) = (1, 2)",
        "val port = \"x\".toInt",
        "Set(1, 2).foreach(k => n += k)",
        "val all = Set(next())",
        "val (a, b) = (next(), 2)",
        "def all() = Set(next()); val size = Set(all()).size",
        "require(\"\".nonEmpty)",
    ] {
        ends(&object(may_act), Unknown, "not supported");
    }
}

#[test]
fn a_value_that_is_used_too_early_gives_no_result() {
    for members in [
        "val a = Low.n; val c = 10; case object Low { val n = c }",
        "val h = (x: Int) => x + c; val a = h(1); val c = 5",
        "var h = (x: Int) => x; h = (x: Int) => x + c; val a = h(1); val c = 5",
        "val a = c + 1; @inline val c = 5",
        "@inline val a = c + 1; val c = 5",
        "case class P(x: Int) { val y = x * c }; val p = P(1); val c = 10; def a = p.y",
        "val a = Part.size + 1; val c = 10; object Part { val size = c * 2 }",
        "def set(): Int = { c = 5; 1 }; val a = set(); var c = 1",
        "case class P() { val h = () => c; val y = h(); val c = 5 }; def a = P().y",
        "case class P() { val y = c; @inline val c = 5 }; def a = P().y",
        "case class P() { val y: Int = List(this).head.c; val c = 5 }; def a = P().y",
        "case object A { val y: Int = B.z; val c = 5 }; case object B { val z: Int = A.c }; def a = A.y",
    ] {
        ends(&format!("object T {{ {members}; def f: Int = a }}"), Unknown, "before it is initialised");
        check(&format!("{members}; def f: Int = {{ a }} ensuring (_ != 77)"))
            .is("f", "contract", Unknown, "");
    }
    let cycle = "object A { val z: Int = B.k; val w = 10 }; object B { val y: Int = A.w * 2; val k = 3 }";
    ends(&format!("{cycle}; object T {{ def f = A.z * 100 + B.y }}"), Unknown, "before it is initialised");
    check(&format!("{cycle}; def f = {{ B.y }} ensuring (_ == 20)")).is(
        "f",
        "contract",
        Unknown,
        "before it is",
    );
    check("val a = kept; lazy val kept = c; val c = 5; def f = { kept } ensuring (_ == 5)").is(
        "f",
        "contract",
        Unknown,
        "before it is",
    );
}

#[test]
fn what_only_looks_early_is_answered() {
    gives("object T { val h = (x: Int) => x + c; val c = 5; val a = h(1); def f = a }", "6");
    gives(
        "object T { val a = List(1).map(x => x + 1).head; val c = 5; def f = List(a).map(x => x + c).head }",
        "7",
    );
    gives("object T { @inline val c = 5; val a = c + 1; def f = a }", "6");
    let stream = "case class S(ready: Boolean, later: () => Int) { def get = if (ready) 1 else later() }
        val s: S = S(true, () => a); val a: Int = s.get + 1";
    gives(&format!("object T {{ {stream}; def f = a }}"), "2");
    ends(&format!("object T {{ {}; def f = a }}", stream.replace("true", "false")), Unknown, "before it is");
    // Only a run that began with `Part` would read `size` early.
    gives(
        "object T { val c = 10; object Part { val size: Int = c * 2 }; val a = Part.size + 1; def f = a }",
        "21",
    );
    gives("object T { val c = 10; case object Low { val n: Int = c }; val a = Low.n; def f = a }", "10");
}

#[test]
fn only_its_body_can_count_on_the_values_of_an_app() {
    ends(
        "object M extends App { val limit = 5; def get = limit }; object T { def f = M.get }",
        Unknown,
        "`App`",
    );
    ends("object T extends App { val limit = 5; def f = limit }", Unknown, "`App`");
    ends("object T extends App { @inline val limit = 5; def f = limit }", Unknown, "`App`");
    gives("object T extends App { val limit = 5; assert(limit < 0); def f = 1 }", "1");
    check("object M extends App { val limit = 5; assert(limit == 5) }").all_proved();
    check("object M extends App { val limit = 5 }; def f = { M.limit } ensuring (_ == 5)")
        .is("f", "contract", Unknown, "`App`");
}

#[test]
fn the_state_of_an_object_is_made_once() {
    let object = |members: &str| format!("object T {{ {COUNTER}; {members} }}");
    gives(&object("case object C { val id = next() }; def f = C.id * 10 + C.id"), "11");
    gives(
        &object("trait P { n += 1 }; case object C extends P { def g = 1 }; def f = C.g + C.g + n * 10"),
        "12",
    );
    gives(
        &object(
            "trait S; object Db extends S { val a = new Array[Int](2) }; def f = { Db.a(0) = 5; Db.a(0) }",
        ),
        "5",
    );
    gives(
        &object(
            "trait S { val id = next() }; case object A extends S; case object B extends S; def f = B.id * 100 + A.id * 10 + B.id",
        ),
        "121",
    );
    gives(
        &object("case class G() { val a = new Array[Int](1) }; def f = { val g = G(); g.a(0) = 5; g.a(0) }"),
        "5",
    );
    ends(&object("@inline val id = next(); def f = id + id"), Unknown, "`@inline`");
    ends(
        &object(
            "case class G() { val get = () => a(0); val a = Array(0) }; def f = { val g = G(); g.a(0) = 5; g.get() }",
        ),
        Unknown,
        "has state",
    );
}

#[test]
fn no_counterexample_skips_an_initialiser() {
    let claim = "def f = { get } ensuring (_ == 5)";
    check(&format!("var n = 0; n = 5; def get = n; {claim}")).is("f", "contract", Unknown, "");
    check(&format!("var n = 0; def get = n; {claim}")).is("f", "contract", Refuted, "");
    check(&format!("{COUNTER}; case object C {{ val id = next() }}; def get = C.id + C.id + 3; {claim}"))
        .is("f", "contract", Unknown, "");
    check(&format!("object O {{ val n = 5 }}; def get = O.n; {claim}")).is("f", "contract", Proved, "");
}

#[test]
fn an_ignored_initialiser_still_runs() {
    gives(&format!("object T {{ {COUNTER}; @ignore val id = next(); def f = n }}"), "1");
    gives(
        &format!(
            "object T {{ {COUNTER}; case class C() {{ @ignore val id = next() }}; def f = {{ C(); n }} }}"
        ),
        "1",
    );
    gives("object T { @ignore var seen = Map[Int, String](); def f = 1 }", "1");
    ends("object T { @ignore val port = \"x\".toInt; def f = 1 }", Unknown, "not supported");
}

#[test]
fn a_pattern_starts_the_objects_that_it_gets_to() {
    let with = |value: &str, cases: &str| {
        format!("object T {{ {COUNTER}; sealed trait M; case object A extends M {{ next() }}; case object B extends M
                def f = {{ ({value}) match {{ {cases}; case _ => }}; n }} }}")
    };
    gives(&with("B: M", "case A =>"), "1");
    gives(&with("B: M", "case _: A.type =>"), "1");
    gives(&with("B: M", "case B => ; case A =>"), "0");
    gives(&with("1, B: M", "case (1, A) =>"), "1");
    gives(&with("2, B: M", "case (1, A) =>"), "0");
    gives(&with("B: M, 2", "case (A | B, 1) =>"), "1");
    ends(&with("B: M", "case B | A =>"), Unknown, "later alternative");
}

#[test]
fn default_and_named_arguments_start_their_object_when_scalac_does() {
    let with = |call: &str| {
        format!(
            "import leon.lang._
            object T {{ {COUNTER}; case class C(a: Int, b: Int = 5); object C {{ next() }}
                object O {{ next(); def g(a: Int, b: Int = 5) = a; def h(a: Int)(b: Int = 5) = a }}; def f = {call} * 10 + n }}"
        )
    };
    gives(&with("C(n, 1).a"), "0");
    gives(&with("C(n).a"), "1");
    gives(&with("new C(n).a"), "1");
    gives(&with("O.g(n, 1)"), "11");
    gives(&with("O.g(n)"), "11");
    gives(&with("O.h(n)()"), "1");
    gives(&with("O.g(b = 1, a = n)"), "1");
    gives(
        &format!(
            "object T {{ {COUNTER}; def g(a: Int = T.next(), b: Int) = a * 10 + b; def f = g(b = next()) }}"
        ),
        "21",
    );
}

#[test]
fn a_lazy_value_that_a_contract_forces_acts_once() {
    for forcing in ["assert(id > 0)", "require(id > 0)"] {
        gives(
            &format!("object T {{ {COUNTER}; lazy val id = next(); def f = {{ {forcing}; id * 10 + n }} }}"),
            "11",
        );
    }
}

#[test]
fn an_object_starts_where_the_jvm_starts_it() {
    for (members, expected) in [
        ("object O { n += 1; final val X = 1.toLong }; def f = { O.X; n }", "returns 1"),
        ("object O { n += 1; final val X = () }; def f = { O.X; n }", "returns 1"),
        ("object O { n += 1; final val X = true && false }; def f = { O.X; n }", "returns 0"),
        ("case class P()\n\n{ n = 1 }\ndef f = n", "returns 1"),
        ("def g(k: Int) = () => k; def f = { assert(g(1) == g(1)); 1 }", "their identity"),
        (
            "def g(k: Int) = () => k; def f = { val h = g(1); assert(h == h && h != g(2)); 0.1f }",
            "returns 0.1\"",
        ),
        ("object O { final val X = 1 / 0; def g = 1 }; def f = O.g", "division by zero"),
        ("object O { val z = 1 / List(0).head; @inline def g = 1 }; def f = O.g", "division by zero"),
        ("object O { val a = BigInt(1) + null; def g = 1 }; def f = O.g", "not supported"),
    ] {
        let mut sources = quod_report::Sources::default();
        let file = sources.add("test.scala", format!("object Test {{ var n = 0; {members} }}"));
        let call = sources.add("call", "f");
        let (program, call) = quod_scala::compile_call(&mut sources, &[file], call).unwrap();
        let run = quod_report::Run { timeout: std::time::Duration::MAX, ..Default::default() };
        let finding =
            quod_bounds::run(&sources, &program, [call.arguments, call.function], &Default::default(), &run);
        assert!(format!("{finding:?}").contains(expected), "{members}: {finding:?}");
    }
}

#[test]
fn a_case_class_needs_a_quiet_companion_where_the_version_of_scala_is_open() {
    let program = |companion: &str, made: &str| {
        format!(
            "case class K(k: Int) {{ require(k >= 0) }}; object K {{ {companion} }}
             case class L(l: Int); object L {{ val bad = 1 / List(0).head }}
             object T {{ var n = 0; def f = {{ {made} match {{ case K(k) => k + n }} }} }}"
        )
    };
    for made in ["K(1)", "new K(1)"] {
        for acts in ["T.n = 5", "val seen = T.n", "val bad = K(-1)", "val other = L(1)", "while (true) {}"] {
            ends(&program(acts, made), Unknown, "Scala 2 or 3");
        }
        for quiet in ["val zero = K(0)", "var a = Array(1, 2); a(0) = 3", "lazy val bad = K(-1)"] {
            gives(&program(quiet, made), "1");
        }
    }
    gives(&format!("import leon.lang._\n{}", program("T.n = 5", "K(1)")), "1");
    gives(&program("T.n = 5", "K(if n == 0 then 1 else 1)"), "6");
    check("case class K(k: Int); object K { val bad = 1 / List(0).head }; def f = K(1).k").is(
        "f",
        "contract",
        Unknown,
        "Scala 2 or 3",
    );
}
