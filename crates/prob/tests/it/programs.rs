//! Small programs whose answers can be worked out on paper.

use quod_prob::Options;
use quod_report::{Expired, Run, Verdict};

use crate::{analyse, compile, exact, figures, interval, try_analyse};

pub fn failure(members: &str) -> String {
    figures(members, &Options::default()).remove(0)
}

fn unrolled(members: &str, rounds: u32) -> Vec<String> {
    figures(members, &Options { unroll: Some(rounds), ..Options::default() })
}

#[track_caller]
fn measures(members: &str, truth: f64) {
    let finding = analyse(members, &Options::default()).remove(0);
    let range = interval(&finding);
    assert!(range.contains(&truth) && range.end() - range.start() <= 0.0201 * truth, "{truth}: {finding:?}");
    assert!(finding.fields["failures"][0].get("example").is_some(), "{finding:?}");
}

#[test]
fn machine_integers_wrap() {
    assert_eq!(failure("def main(x: Int): Unit = assert(abs(x) >= 0)"), "1/4294967296");
    assert_eq!(failure("def main(x: Long): Unit = assert(x + 1 > x)"), "1/18446744073709551616");
    assert_eq!(failure("def main(x: Int): Unit = assert(x * 1103515245 + 12345 >= 0)"), "1/2");
    assert_eq!(failure("def main(x: Long): Unit = assert((x >>> 60) != 3)"), "1/16");
    assert_eq!(failure("def main(x: Int, y: Int): Unit = assert(x - y != 7)"), "1/4294967296");
}

#[test]
fn every_kind_of_failure_counts() {
    let members = "def half(n: Int): Int = { require(n != 0); n / 2 } ensuring (r => r != 3)
        def main(): Unit = uniformInt(0, 9) match {
          case 0 => half(0)
          case 1 => half(6)
          case 2 => 1 / uniformInt(0, 0)
          case 3 => Array(1)(1)
          case 4 => throw new Exception()
          case n if n < 9 => ()
        }";
    let finding = analyse(members, &Options::default()).remove(0);
    let failures = finding.fields["failures"].as_array().unwrap();
    assert_eq!((exact(&finding).to_string().as_str(), failures.len()), ("3/5", 6));
    assert!(failures.iter().all(|row| row["exact"] == "1/10" && row["example"].is_object()));
}

#[test]
fn decimals_are_exact_beside_reals_and_ieee_on_integers() {
    assert_eq!(failure("def main(): Unit = assert(!flip(1 - 0.7) || !flip(1.0 / 3))"), "1/10");
    assert_eq!(failure("def main(): Unit = assert(flip(uniformInt(1, 4) / 10.0))"), "3/4");
    assert_eq!(failure("def main(): Unit = assert(uniformInt(1, 3) * 0.1 != 0.3)"), "0");
    assert_eq!(failure("def main(): Unit = assert(flip(uniform(0.0, 0.5)))"), "3/4");
    assert_eq!(
        failure("def main(): Unit = assert((uniform(-2.0, 2.0) + uniformInt(0, 1)).toInt != 0)"),
        "1/2"
    );
    let irrational =
        analyse("def main(): Unit = assert(uniform(0.0, 2.0) > sqrt(2.0))", &Options::default()).remove(0);
    assert!(!irrational.fields.contains_key("exact") && interval(&irrational).contains(&0.5f64.sqrt()));
}

#[test]
fn parameters_are_uniform_over_what_require_allows() {
    assert_eq!(
        failure("def main(x: Double, y: Double): Unit = { require(abs(x) + abs(y) <= 1); assert(x < 0.5) }"),
        "1/8"
    );
    assert_eq!(
        failure("def main(n: BigInt, b: Boolean): Unit = { require(0 <= n && n < 3); assert(b || n > 0) }"),
        "1/6"
    );
    assert_eq!(failure("def main(o: Option[Boolean]): Unit = assert(o.isDefined)"), "1/3");
    measures(
        "def main(x: Double, y: Double): Unit = { require(x * x + y * y <= 4); assert(x * x + y * y > 1) }",
        0.25,
    );
}

#[test]
fn shapes_are_counted_once_each() {
    let list = "sealed trait L; case object N extends L; case class C(h: Int, t: L) extends L
        def sorted(l: L, lo: Int): Boolean = l match { case N => true; case C(h, t) => lo <= h && h <= 9 && sorted(t, h + 1) }
        def main(@maxNodes(3) l: L): Unit = { require(sorted(l, 0)); assert(l != N) }";
    assert_eq!(failure(list), "1/176");
    // Of the 23 trees, 9 have an empty left side and one is empty. Most of each tree is never looked at.
    let tree = "sealed trait B; case object E extends B; case class F(l: B, r: B) extends B
        def main(@maxNodes(4) t: B): Unit = t match { case F(E, _) => assert(false); case _ => () }";
    assert_eq!(failure(tree), "9/23");
}

#[test]
fn bad_questions_are_refused() {
    let refusals = [
        ("def main(x: Double): Unit = { require(x > 0); assert(x > 1) }", "must bound"),
        ("def main(x: BigInt): Unit = assert(x > 1)", "must bound"),
        ("def main(a: (Array[Int], Int)): Unit = ()", "holds an array"),
        (
            "sealed trait L; case object N extends L; case class C(t: L) extends L; def main(l: L): Unit = ()",
            "any size",
        ),
        ("def main(x: Int): Unit = { require(x > 1 && x < 0); () }", "leave no run"),
    ];
    for (members, message) in refusals {
        assert!(
            try_analyse(members, &Options::default()).unwrap_err().message.contains(message),
            "{members}"
        );
    }
    let lost = analyse("def main(): Unit = assert(flip(0.5) && flip(1.5))", &Options::default()).remove(0);
    assert_eq!((lost.verdict, interval(&lost)), (Verdict::Unknown, 0.5..=1.0));
    assert!(lost.reason.unwrap().contains("line 3: `flip`"));
}

#[test]
fn unrolling_leaves_grey_mass_inside_the_interval() {
    let looping = "def main(): Unit = { var n = 0; while (flip(0.5)) n += 1; assert(n != 1) }";
    assert_eq!(unrolled(looping, 2), ["1/4", "5/8", "1/8"]);
    assert_eq!(
        interval(&analyse(looping, &Options { unroll: Some(2), ..Options::default() })[0]),
        0.25..=0.375
    );
    let recursive = "def f(): Int = if (flip(0.5)) 1 + f() else 0\ndef main(): Unit = assert(f() != 1)";
    assert_eq!(unrolled(recursive, 2), ["1/4", "5/8", "1/8"]);
    measures(looping, 0.25);
}

#[test]
fn an_endless_run_neither_fails_nor_succeeds() {
    let members = "def main(): Unit = { var n = uniformInt(0, 3); while (n > 1) n = 5 - n; assert(n == 0) }";
    assert_eq!(figures(members, &Options::default()), ["1/4", "1/4", "1/2"]);
}

#[test]
fn a_run_that_would_fill_the_memory_is_given_up() {
    let members = "sealed trait L; case object N extends L; case class C(t: L) extends L
        def main(): Unit = { var l: L = N; while (true) l = C(l) }";
    assert!(
        analyse(members, &Options::default())[0]
            .reason
            .as_ref()
            .unwrap()
            .contains("more than 1000000 objects")
    );
}

#[test]
fn a_full_process_blames_the_memory_limit() {
    for members in
        ["def main(): Unit = assert(flip(0.5))", "def main(): Unit = assert(flip(0.5) || nondet())"]
    {
        let (sources, program) = compile(members);
        let run = Run { memory_bytes: 1 << 20, owns_process: true, ..Run::default() };
        let finding =
            quod_prob::analyse(crate::entry(&program), &sources, &program, &Options::default(), &run)
                .unwrap()
                .remove(0);
        assert_eq!(finding.reason, Some(Expired::Memory.to_string()));
    }
}

#[test]
fn a_maximum_is_tested_part_by_part() {
    let members = "def main(): Unit = { var m = 0.0; for (i <- 1 to 8) m = max(m, abs(normal(0.0, 1.0))); assert(m < 6) }";
    measures(members, -(8.0 * (-2.0 * 9.865876450377e-10f64).ln_1p()).exp_m1());
    measures("def main(): Unit = assert(min(sqrt(uniform(-1.0, 1.0)), uniform(0.0, 1.0)) < 2)", 0.5);
}

#[test]
fn equal_states_merge() {
    let streak = "def main(): Unit = { var run = 0; for (i <- 1 to 61) { if (flip(0.5)) run += 1 else run = 0; assert(run < 60) } }";
    assert_eq!(failure(streak), "3/2305843009213693952");
    let queue = "def main(): Unit = { var q = 0; for (i <- 1 to 25) q = max(0, q + uniformInt(-1, 1)); assert(q < 25) }";
    assert_eq!(failure(queue), "1/847288609443");
}

#[test]
fn objects_initialise_first_and_keep_state() {
    let members = "val bias = uniformInt(0, 1); var total = 0
        case class Part(size: Int) { val noise = uniformInt(0, 1) }
        def add(f: Int => Int): Unit = total += f(bias)
        def main(): Unit = { val p = Part(1); add(_ + p.noise); add(_ - p.noise); assert(total != 2) }";
    assert_eq!(failure(members), "1/2");
}

#[test]
fn nonlinear_conditions_get_intervals() {
    measures(
        "def main(): Unit = assert(uniform(0.0, 1.0) * uniform(0.0, 1.0) > 1e-9)",
        1e-9 * (1.0 + 1e9f64.ln()),
    );
    measures("def main(): Unit = assert(normal(1.0, 3.0) - normal(0.0, 4.0) < 31)", 9.865876450377e-10);
    measures("def main(): Unit = assert(sqrt(uniform(-1.0, 3.0)) >= 0)", 0.25);
    measures("def main(): Unit = assert(exponential(uniform(1.0, 2.0)) < 1)", (-1f64).exp() - (-2f64).exp());
    measures(
        "def main(): Unit = { val m = uniform(0.0, 1.0); assert(truncatedNormal(m, 2.0, m - 1, m + 1) < m) }",
        0.5,
    );
    measures("def main(x: Int, y: Int): Unit = assert((x * y) % 2 == 0)", 0.25);
    measures("def main(): Unit = assert(uniformInt(1, uniformInt(1, 1000000)) > 500000)", 0.846573340280);
}

#[test]
fn an_example_is_a_typical_failure() {
    let members = "def main(): Unit = assert(exponential(1.0) + pow(normal(0.0, 1.0), 2) < 15)";
    let draws = analyse(members, &Options::default())[0].fields["failures"][0]["example"]["draws"].clone();
    assert!(
        draws.as_array().unwrap().iter().all(|draw| draw["value"]
            .as_str()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            .abs()
            < 25.0)
    );
}

#[test]
fn a_heavy_count_does_not_keep_sampling_waiting() {
    let members = "def main(n: Int): Unit = { require(n >= 0); var x = n; var sum = 0
        for (i <- 1 to 10) { sum += x % 10; x /= 10 }; assert(sum < 50) }";
    assert_eq!(
        analyse(members, &Options { at_most: "1/2".parse().ok(), ..Options::default() })[0].verdict,
        Verdict::Proved
    );
}

#[test]
fn an_earlier_test_is_dropped_only_if_a_later_one_implies_it() {
    let walk = |step: &str| {
        format!("def main(): Unit = {{ var t = 0.0; for (i <- 1 to 3) {{ t += {step}; assert(t < 0) }} }}")
    };
    // Sparre Andersen: any symmetric walk stays below 0 for three steps with probability 5/16.
    assert_eq!(failure(&walk("uniform(-1.0, 1.0)")), "11/16");
    measures(&walk("normal(0.0, 1.0)"), 11.0 / 16.0);
    measures(&walk("exponential(1.0) - exponential(1.0)"), 11.0 / 16.0);
    measures(&walk("exponential(1.0)").replace("t < 0", "t < 2"), 5.0 * (-2f64).exp());
}

#[test]
fn a_far_tail_is_not_called_impossible() {
    let finding = analyse("def main(): Unit = assert(normal(0.0, 1.0) < 50)", &Options::default()).remove(0);
    assert!(!finding.fields.contains_key("exact") && *interval(&finding).end() > 0.0);
    assert_eq!(failure("def main(): Unit = assert(exponential(2.0) >= -1)"), "0");
}

#[test]
fn a_limit_is_proved_or_refuted() {
    let verdict = |members, limit: &str, unroll| {
        analyse(members, &Options { at_most: limit.parse().ok(), unroll, ..Options::default() })[0].verdict
    };
    let tenth = "def main(): Unit = assert(!flip(0.1))";
    assert_eq!(
        [verdict(tenth, "1/10", None), verdict(tenth, "999/10000", None)],
        [Verdict::Proved, Verdict::Refuted]
    );
    let disc = "def main(): Unit = assert(pow(uniform(0.0, 1.0), 2) + pow(uniform(0.0, 1.0), 2) > 1)";
    assert_eq!(
        [verdict(disc, "7855/10000", None), verdict(disc, "7853/10000", None)],
        [Verdict::Proved, Verdict::Refuted]
    );
    assert_eq!(verdict("def main(): Unit = while (flip(0.5)) {}", "1/10", Some(1)), Verdict::Unknown);
}

#[test]
fn results_and_paths_are_listed() {
    let rows = |members| {
        let findings = analyse(members, &Options { distribution: true, ..Options::default() });
        let row = |row: &serde_json::Value| {
            format!("{}: {}", row["value"].as_str().unwrap(), row["exact"].as_str().unwrap())
        };
        findings[1].fields["distribution"].as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    assert_eq!(
        rows("def main(): Int = uniformInt(9, 10) + uniformInt(0, 1)"),
        ["9: 1/4", "10: 1/2", "11: 1/4"]
    );
    assert_eq!(rows("def main(): (Boolean, Int) = (flip(0.1), 2)"), ["(false, 2): 9/10", "(true, 2): 1/10"]);
    assert_eq!(
        rows("def main(): Double = uniform(0.0, 1.0) + uniform(0.0, 1.0)")[..2],
        ["0 until 0.2: 1/50", "0.2 until 0.4: 3/50"]
    );
    let members =
        "def main(x: Int): Unit = { require(0 <= x && x < 10); if (x < 7) assert(x < 2) else assert(x < 9) }";
    let paths =
        analyse(members, &Options { paths: 3, ..Options::default() }).remove(0).fields["paths"].clone();
    assert_eq!(
        [&paths[0]["exact"], &paths[0]["branches"][0]["way"], &paths[1]["example"]["call"]],
        ["1/2", "then", "main(9)"]
    );
}

#[test]
fn a_flip_may_have_a_clamped_chance() {
    let clamped =
        |chance: &str| format!("def main(): Unit = {{ val x = uniform(0.0, 1.0); assert(!flip({chance})) }}");
    measures(&clamped("min(x * x, 0.25)"), 1.0 / 6.0);
    measures(&clamped("max(x * x, 0.25)"), 5.0 / 12.0);
}

#[test]
fn nan_does_not_cancel() {
    for claim in ["s == s", "s * 0.0 < 1.0", "s + 1.0 > s", "s - s < 1.0", "abs(s) >= s - 1.0"] {
        measures(&format!("def main(): Unit = {{ val s = sqrt(uniform(-1.0, 1.0)); assert({claim}) }}"), 0.5);
    }
    assert_eq!(failure("def main(): Unit = { val s = sqrt(uniform(1.0, 2.0)); assert(s == s) }"), "0");
}

#[test]
fn a_truncated_normal_stays_within_its_ends() {
    let members =
        "def main(): Unit = { val x = truncatedNormal(0.1, 3.0, -1.0, 1.3); assert(x >= -1.0 && x <= 1.3) }";
    assert!(interval(&analyse(members, &Options::default())[0]).contains(&0.0));
    let far = "def main(): Unit = assert(truncatedNormal(uniform(50.0, 51.0), 1.0, -2.0, 2.0) < 1.99)";
    assert!(interval(&analyse(far, &Options::default())[0]).contains(&0.38));
}

#[test]
fn values_that_are_computed_once_are_not_computed_again() {
    let lazy = "var g = 0; lazy val once: Int = g
        def main(): Unit = { val first = once; g += 1; assert(once == first) }";
    assert_eq!(analyse(lazy, &Options::default())[0].verdict, Verdict::Unknown);
    let with = |body: &str| {
        let members = format!("case class B(a: Boolean) {{ {body} }}\ndef main(b: B): Unit = assert(b.a)");
        try_analyse(&members, &Options::default()).map(|findings| exact(&findings[0]).to_string()).ok()
    };
    assert_eq!([with("require(a)"), with("val coin: Boolean = flip(0.5)")], [None, None]);
    assert_eq!(with("val other: Boolean = !a").as_deref(), Some("1/2"));
}

#[test]
fn a_require_that_may_allow_huge_inputs_is_listed() {
    let is_listed = |ty: &str, condition: &str| {
        let members = format!("def f(x: {ty}, y: {ty}): Unit = {{ require({condition}); assert(x < 1) }}");
        let findings = crate::analyse(&members, &quod_prob::Options::default());
        findings[0].assumptions.iter().any(|it| it.contains("beyond"))
    };
    assert!(is_listed("BigInt", r#"0 <= x && x <= 1 && y == x * BigInt("10000000000000000000")"#));
    assert!(is_listed("Double", "0 <= y && y < 1 && (0 <= x && x < 1 || 1e300 <= x && x < 2e300)"));
    for ty in ["BigInt", "Double"] {
        assert!(!is_listed(ty, "0 <= x && x <= 3 && 0 <= y && y <= 3 && x + y <= 3"));
    }
}
