//! Small programs, each for one rule of the language or one method.

use quod_report::Verdict::{self, Proved, Refuted, Unknown};
use quod_tasks::Method::{Both, Nets};
use quod_tasks::Property::{self, *};
use serde_json::json;

use crate::check;

#[track_caller]
fn expect(text: &str, expected: &[(Property, Verdict)]) {
    for (&(property, verdict), method) in expected.iter().flat_map(|row| [(row, Both), (row, Nets)]) {
        let finding = check(text, property, method);
        assert_eq!(finding.verdict, verdict, "{property:?} by {method:?}: {:?}\n{text}", finding.reason);
    }
}

#[track_caller]
fn reason(text: &str, property: Property, verdict: Verdict, words: &str) {
    let finding = check(text, property, Both);
    assert!(
        finding.verdict == verdict && finding.reason.as_ref().is_some_and(|why| why.contains(words)),
        "{finding:?}"
    );
}

#[test]
fn a_bug_that_needs_many_tasks_gets_a_run_with_no_spare_ones() {
    let text = "var on = false; var used = 0
        def work(): Unit = if (on) { used += 1; assert(used < 60) }
        def noise(): Unit = async(noise())
        def make(): Unit = if (!on) { async(work()); async(make()) }
        def main(): Unit = { async(noise()); async(make()); async(start()) }
        def start(): Unit = on = true";
    let finding = check(text, Safety, Both);
    assert_eq!(finding.fields["trace"].as_array().unwrap().len(), 1 + 60 + 1 + 60);
}

#[test]
fn recursion_counts_exactly_at_any_depth() {
    let text = |extra: &str| {
        format!(
            "var depth = false; var n = 0
            def mark(): Unit = {{ n += 1; assert(n < 40) }}
            def dive(k: Int): Unit = if (k > 0) {{ dive(k - 1); async(mark()) }} else {{ {extra} }}
            def main(): Unit = dive(39)"
        )
    };
    expect(&text("()"), &[(Safety, Proved), (Bounded, Proved), (Termination, Proved)]);
    expect(&text("async(mark())"), &[(Safety, Refuted)]);
    let parity = "var odd = false; def check(): Unit = assert(!odd)
        def flip(): Unit = if (nondet()) { odd = !odd; flip(); flip(); odd = !odd }
        def main(): Unit = { flip(); async(check()) }";
    expect(parity, &[(Safety, Proved), (Bounded, Proved), (Termination, Refuted)]);
    let on_return =
        "def h(): Unit = (); def f(): Unit = if (nondet()) { f(); async(h()) }; def main(): Unit = f()";
    reason(on_return, Bounded, Refuted, "deeper recursion");
}

#[test]
fn posts_and_cancels_keep_their_order_in_a_recursion() {
    let text = |body: &str| {
        format!(
            "def h(): Unit = assert(false); def f(): Unit = if (nondet()) {{ {body} }}; def main(): Unit = f()"
        )
    };
    expect(&text("async(h()); f(); cancel(h())"), &[(Safety, Proved), (Bounded, Refuted)]);
    expect(&text("cancel(h()); f(); async(h())"), &[(Safety, Refuted)]);
    expect(&text("async(h()); cancel(h()); f()"), &[(Safety, Proved), (Bounded, Proved)]);
}

#[test]
fn bounds_count_tasks_that_are_cancelled_at_once() {
    let text = "def h(): Unit = (); def main(): Unit = { async(h()); async(h()); cancel(h()); async(h()) }";
    for method in [Both, Nets] {
        assert_eq!(check(text, Bounded, method).fields["bounds"], json!({"h()": 2, "main()": 1}));
    }
}

#[test]
fn state_that_grows_is_named() {
    let counter = "var count = 0; def tick(): Unit = { count += 1; assert(count * count != 2); async(tick()) }; def main(): Unit = tick()";
    reason(counter, Safety, Unknown, "`count`");
    reason(
        "def h(age: Int): Unit = { assert(age * age != 2); async(h(age + 1)) }; def main(): Unit = async(h(0))",
        Safety,
        Unknown,
        "`age` of `h`",
    );
    reason(
        "def main(): Unit = { var i = 0; while (nondet()) i += 1; assert(i >= 0) }",
        Safety,
        Unknown,
        "`i`",
    );
    // Only the tasks bound this one.
    let few = "var n = 0; def add(): Unit = { n += 1; assert(n <= 50) }; def main(): Unit = for (i <- 1 to 50) async(add())";
    expect(few, &[(Safety, Proved), (Termination, Proved)]);
}

#[test]
fn globals_that_do_not_matter_are_not_tracked() {
    let flags: String = (0..40).map(|n| format!("var f{n} = false; ")).collect();
    let churn: String =
        (0..40).map(|n| format!("if (f{n}) f{} = !f{n} else f{n} = true; ", (n + 7) % 40)).collect();
    let text = format!(
        "{flags} var open = false; def noise(): Unit = {{ {churn} }}
        def use(): Unit = {{ assert(open); {churn} async(noise()); async(use()) }}
        def main(): Unit = {{ open = true; async(use()) }}"
    );
    assert_eq!(check(&text, Safety, Both).fields["tracked"], json!(["open"]));
}

#[test]
fn a_handler_that_never_returns_is_told_apart() {
    let spins =
        "var go = false; def main(): Unit = { async(set()); while (!go) {} }; def set(): Unit = go = true";
    reason(spins, FairTermination, Refuted, "the handler `main` never returns");
    expect(spins, &[(NoStarvation, Proved)]);
    reason(
        "def f(): Unit = { f(); f() }; def main(): Unit = f()",
        Termination,
        Refuted,
        "`f` recurses for ever",
    );
    reason("def main(): Unit = async(main())", Termination, Refuted, "a fair run goes on");
}

#[test]
fn fair_termination_needs_a_ranking_over_several_calls() {
    let text = "var stop = false
        def source(): Unit = if (!stop) { async(big()); async(source()) }
        def big(): Unit = { async(small()); async(small()) }
        var spare = false
        def small(): Unit = if (!spare) spare = true else if (nondet()) { spare = false; async(half()) }
        var halves = false
        def half(): Unit = { if (halves) async(big()); halves = !halves }
        def halt(): Unit = stop = true
        def main(): Unit = { async(source()); async(halt()) }";
    expect(
        text,
        &[(Termination, Refuted), (FairTermination, Proved), (NoStarvation, Proved), (Bounded, Refuted)],
    );
    assert!(check(text, FairTermination, Nets).fields["rankings"].to_string().contains(" * ["));
}

#[test]
fn the_net_leads_the_way_to_a_distant_loop() {
    let text = "var on = false; var used = 0
        def work(): Unit = if (on && used < 30) { used += 1; while (used == 30) {} }
        def make(): Unit = if (!on) { async(work()); async(a()); async(b()); async(make()) }
        def a(): Unit = (); def b(): Unit = (); def start(): Unit = on = true
        def main(): Unit = { async(make()); async(start()) }";
    reason(text, FairTermination, Refuted, "the handler `work` never returns");
}

#[test]
fn a_task_whose_event_never_fires_starves() {
    let text = "val never = new Event; def h(): Unit = (); def beat(): Unit = async(beat())
        def main(): Unit = { async(h(), on = Set(never)); async(beat()) }";
    reason(text, NoStarvation, Refuted, "h() on never");
}

#[test]
fn the_data_net_tells_events_apart() {
    let text = |wait: &str| {
        format!(
            "var asked = false
            def stale(e: Event): Unit = e.sync()
            def answer(e: Event): Unit = {{ asked = true; e.sync() }}
            def done(): Unit = {{ assert(asked); async(round()) }}
            def round(): Unit = {{
              val mine = new Event; val other = new Event; asked = false
              async(stale(other)); async(answer(mine)); async(done(), on = {wait})
            }}
            def main(): Unit = async(round())"
        )
    };
    expect(&text("Set(mine)"), &[(Safety, Proved), (Bounded, Refuted), (FairTermination, Refuted)]);
    assert!(check(&text("Set(mine)"), Safety, Nets).fields["method"].to_string().contains("data net"));
    expect(&text("Set(mine, other)"), &[(Safety, Refuted)]);
}

#[test]
fn the_data_net_knows_that_a_buffer_has_one_thread() {
    let text = |second: &str| {
        format!(
            "var owner: Buffer = currentBuffer; var inside = false
            def work(): Unit = if (owner == currentBuffer) {{ assert(!inside); inside = true; inside = false }}
            def spawn(): Unit = {{ val b = new Buffer; async(work(), in = b); async(work(), in = b); {second}; async(spawn()) }}
            var chosen = false
            def main(): Unit = async(spawn())"
        )
    };
    expect(&text("if (!chosen) { chosen = true; owner = b }"), &[(Safety, Proved)]);
    expect(&text("owner = b"), &[(Safety, Refuted)]);
}

#[test]
fn threads_interleave_in_preconditions_and_not_in_atomic() {
    let text = |writer: &str, reader: &str| {
        format!(
            "var a = false; var b = false; def same(): Unit = require(a == b)
            def write(): Unit = {writer} {{ a = true; b = true }}; def read(): Unit = {reader} {{ same() }}
            def main(): Unit = {{ async(write(), in = new Buffer); async(read()) }}"
        )
    };
    expect(&text("atomic", ""), &[(Safety, Refuted)]);
    expect(&text("", "atomic"), &[(Safety, Refuted)]);
    expect(&text("atomic", "atomic"), &[(Safety, Proved)]);
}

#[test]
fn recursion_in_two_threads_is_approximated_or_named() {
    let text = |claim: &str| {
        format!(
            "var seen = false; var odd = false
            def f(): Unit = if (nondet()) {{ odd = !odd; f(); odd = !odd; seen = true }}
            def g(): Unit = if (nondet()) {{ g(); seen = true }}
            def main(): Unit = {{ async(g(), in = new Buffer); seen = true; f(); assert({claim}) }}"
        )
    };
    expect(&text("seen"), &[(Safety, Proved)]);
    reason(&text("!odd"), Safety, Unknown, "recurses beside other threads");
}

#[test]
fn initialisers_may_choose_and_fail() {
    expect(
        "val mode = nondet(); val other = !mode; def main(): Unit = assert(mode != other)",
        &[(Safety, Proved)],
    );
    expect("var n = nondetInt(0, 2); val m = 6 / n; def main(): Unit = ()", &[(Safety, Refuted)]);
}

#[test]
fn arrays_are_explored_or_named() {
    let text = |more: &str| {
        format!(
            "val a = Array(0, 0); def h(): Unit = {{ a(0) = 1; assert(a(1) == 0); {more} }}; def main(): Unit = h()"
        )
    };
    assert_eq!(check(&text("async(h())"), Safety, Both).verdict, Proved);
    reason(&text("async(h()); async(h())"), Safety, Unknown, "an array");
}

#[test]
fn a_later_call_on_a_deeper_stack_is_no_recursion() {
    for later in ["def w(): Unit = { async(h()); f(0); () }", "def w(): Unit = { require(f(0)); async(h()) }"]
    {
        let text = format!(
            "def f(n: Int): Boolean = n == 0 || f(n - 1); def h(): Unit = (); {later}
            def main(): Unit = {{ f(0); w(); for (i <- 0 until 20) async(h()) }}"
        );
        expect(&text, &[(Termination, Proved), (FairTermination, Proved), (Bounded, Proved)]);
    }
}

#[test]
fn an_object_that_is_used_is_initialised_whole() {
    expect("object O { var y = 0; y = 1 }; def main(): Unit = assert(O.y == 0)", &[(Safety, Refuted)]);
    expect(
        "val b = O.y; object O { var y = 0; y = 1 }; def main(): Unit = assert(b == 1)",
        &[(Safety, Proved)],
    );
    expect("object O { assert(false); def f(): Unit = () }; def main(): Unit = O.f()", &[(Safety, Refuted)]);
    expect("object O { assert(false) }; def main(): Unit = ()", &[(Safety, Proved)]);
}

#[test]
fn an_object_fails_only_where_it_is_used() {
    let debug = "object O { val slots = 0; require(slots > 0); def dump(): Unit = () }";
    expect(
        &format!("{debug}; var verbose = false; def main(): Unit = if (verbose) O.dump()"),
        &[(Safety, Proved)],
    );
    expect(&format!("{debug}; def main(): Unit = if (nondet()) O.dump()"), &[(Safety, Refuted)]);
    expect(&format!("{debug}; def main(): Unit = async(O.dump())"), &[(Safety, Refuted)]);
    expect(
        "object O { assert(false); case class P(x: Int) { def g = x } }; def main(): Unit = assert(O.P(1).g == 1)",
        &[(Safety, Proved)],
    );
}

#[test]
fn an_object_chooses_once() {
    let text = |test: &str| {
        format!(
            "object O {{ val mode = nondet(); val other = !mode }}
            def h(): Unit = {{ assert({test}); async(h()); async(h()) }}; def main(): Unit = async(h())"
        )
    };
    expect(&text("O.mode != O.other"), &[(Safety, Proved), (Bounded, Refuted)]);
    expect(&text("O.mode"), &[(Safety, Refuted)]);
}

#[test]
fn what_the_interpreter_runs_otherwise_than_scala_gets_no_verdict() {
    let closures = "def mk(a: Int): () => Int = () => a; def h[T](a: T): Unit = assert(false)";
    for (members, main, words) in [
        ("var x = 0; object O { val y = x }", "x = 1; assert(O.y == 1)", "first use"),
        ("var x = 0; object O { val y = 1; x = 1 }", "assert(O.y == 1 && x == 0)", "first use"),
        (
            "case class K(a: Int) { val z = nondet() }; def h(k: K): Unit = assert(!k.z)",
            "async(h(K(0)))",
            "`val` of",
        ),
        ("case object K { val z = nondet() }", "assert(K.z == K.z)", "`val` of"),
        ("case class K(a: Int) { lazy val z = nondet() }", "assert(K(0).z == K(0).z)", "lazy value"),
        (
            "def g(): Boolean = { true }.ensuring(r => !r); def f(): Unit = { require(g()) }",
            "f()",
            "a contract",
        ),
        (closures, "assert(mk(1) == mk(1))", "comparing functions"),
        (closures, "async(h(mk(1))); cancel(h(mk(1)))", "hold a function"),
        (closures, "async(h(0.0)); cancel(h(-0.0))", "floating-point"),
        (
            "def h[T](a: Int): Unit = assert(false)",
            "async(h[Int](1)); cancel(h[Boolean](1))",
            "several types",
        ),
    ] {
        reason(&format!("{members}; def main(): Unit = {{ {main} }}"), Safety, Unknown, words);
    }
}

#[test]
fn the_arguments_of_a_post_are_evaluated_as_written() {
    for (options, last) in [("on = Set(e()), in = b()", 1), ("in = b(), on = Set(e())", 2)] {
        let text = format!(
            "var x = 0; def b(): Buffer = {{ x = 1; currentBuffer }}; def e(): Event = {{ x = 2; new Event }}
            def h(before: Int): Unit = assert(before == 0)
            def main(): Unit = {{ async(h(x), {options}); assert(x == {last}) }}"
        );
        expect(&text, &[(Safety, Proved)]);
    }
}

#[test]
fn threads_interleave_at_the_elements_of_an_array() {
    for (update, buffer, verdict) in [
        ("seats(0) += 1", "new Buffer", Refuted),
        ("atomic { seats(0) += 1 }", "new Buffer", Proved),
        ("seats(0) += 1", "currentBuffer", Proved),
    ] {
        let text = format!(
            "val seats = Array(0); var done = 0
            def book(): Unit = {{ {update}; atomic {{ done += 1; if (done == 2) assert(seats(0) == 2) }} }}
            def main(): Unit = {{ async(book(), {buffer}); async(book(), {buffer}) }}"
        );
        assert_eq!(check(&text, Safety, Both).verdict, verdict, "{text}");
    }
}
