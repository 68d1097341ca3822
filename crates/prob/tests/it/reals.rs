//! Programs whose runs on doubles differ from their runs on the reals.

use quod_prob::Options;
use quod_report::{Finding, Verdict};

use crate::programs::failure;
use crate::{analyse, interval};

fn main_of(body: &str) -> String {
    format!("def main(): Unit = {{ {body} }}")
}

fn with_limit(body: &str, limit: &str) -> Finding {
    analyse(&main_of(body), &Options { at_most: limit.parse().ok(), ..Options::default() }).remove(0)
}

#[track_caller]
fn is_about(body: &str, truth: f64) {
    let finding = analyse(&main_of(body), &Options { precision: 0.2, ..Options::default() }).remove(0);
    assert!(finding.verdict == Verdict::Measured && interval(&finding).contains(&truth), "{finding:?}");
}

#[test]
fn literals_stay_exact_through_branches_and_loops() {
    for body in [
        "val x = uniform(0, 1); val y = if (x > 0.1) 0.1 else x; assert(y + 0.2 <= 0.3)",
        "val x = uniform(0, 1); var t = 0.0; for (i <- 1 to 10) t += 0.1; assert(t == 1 || x > 2)",
        "val x = uniform(0, 1); assert(uniformInt(3, 3) * 0.1 + x == 0.3 + x)",
        "val x = uniform(0, 4); val y = if (x > Pi) Pi else x; assert(y <= Pi)",
        "val x = uniform(0, 2); if (x < sqrt(2.0)) assert(!(x >= sqrt(2.0)))",
    ] {
        assert_eq!(failure(&main_of(body)), "0", "{body}");
    }
}

#[test]
fn nothing_overflows_underflows_or_is_absorbed() {
    for body in [
        "val x = uniform(1000, 1001); assert(exp(x) / exp(x - 1) < 3)",
        "val x = uniform(1, 2); assert(exp(-800 * x) > 0)",
        "val x = normal(0, 500); assert(exp(x) / (1 + exp(x)) < 1.000001)",
        "val x = uniform(0, 1); assert(min(x * x, 0.1) + 0.2 <= 0.3)",
    ] {
        assert_eq!(with_limit(body, "1/10").verdict, Verdict::Proved, "{body}");
    }
    is_about("val x = uniform(0, 1); assert((x * x + 1e20) - 1e20 < 0.25)", 0.5);
}

#[test]
fn an_identity_is_left_open() {
    for claim in ["sqrt(x) * sqrt(x) == x", "log(E) * x >= x", "cos(Pi) <= -1"] {
        let finding =
            analyse(&main_of(&format!("val x = uniform(1, 2); assert({claim})")), &Options::default())
                .remove(0);
        assert_eq!((finding.verdict, *interval(&finding).start()), (Verdict::Unknown, 0.0), "{claim}");
    }
}

#[test]
fn nan_and_infinity_may_be_all_that_is_left_of_a_test() {
    for (claim, failing) in [
        ("0.0 / 0.0 + x <= x", "1"),
        ("0.0 / 0.0 != sqrt(2.0)", "0"),
        ("1.0 / 0.0 + x > x + Pi", "0"),
        ("exp(x - 1.0 / 0.0 - x) == 0", "0"),
    ] {
        assert_eq!(failure(&main_of(&format!("val x = uniform(0, 1); assert({claim})"))), failing, "{claim}");
    }
}

#[test]
fn infinities_do_not_cancel() {
    let program = |claim| format!("val x = uniform(1, 2); val inf = 1.0 / 0.0; assert({claim})");
    for (claim, failing) in [
        ("x + inf <= inf", "0"),
        ("2 * (x + inf) == x + inf", "0"),
        ("2 * (x + inf) - inf > 0", "1"),
        ("max(x * x, inf) == inf", "0"),
        ("0.0 / 0.0 <= max(x, inf)", "1"),
    ] {
        assert_eq!(failure(&main_of(&program(claim))), failing, "{claim}");
    }
    for (claim, verdict) in [
        ("x * x + inf == inf", Verdict::Proved),
        ("2 * (x * x + inf) > x * x + inf", Verdict::Refuted),
        ("2 * (x * x + inf) - inf > 0", Verdict::Refuted),
        ("1 / (x / x - 1) + 1 > 1 / (x / x - 1)", Verdict::Unknown),
    ] {
        assert_eq!(with_limit(&program(claim), "1/10").verdict, verdict, "{claim}");
    }
}

#[test]
fn nan_is_not_lost_beside_an_infinity_or_a_conversion() {
    for claim in
        ["max(1.0 / 0.0, s) > 0", "min(s, -1.0 / 0.0) < 0", "s.toInt + s - s < 5", "s.toLong + s >= s"]
    {
        is_about(&format!("val s = sqrt(uniform(-1, 1)); assert({claim})"), 0.5);
    }
}

#[test]
fn a_draw_has_more_bits_than_a_double() {
    is_about("var x = uniform(0, 1); for (i <- 1 to 70) x = 2 * x % 1; assert(x < 0.25)", 0.75);
}

#[test]
fn evidence_may_be_less_likely_than_any_double() {
    is_about("val x = exponential(1); assume(x > 689); assert(x < 690)", (-1f64).exp());
    is_about("val x = exponential(1); assume(x > 5000); assert(x < 5001)", (-1f64).exp());
    is_about("for (i <- 1 to 100) assume(normal(0, 1) > 4); assert(normal(0, 1) < 0)", 0.5);
}

#[test]
fn a_tiny_mass_is_not_zero() {
    let finding = with_limit("assert(exponential(1) < 800)", "0");
    assert_eq!(finding.verdict, Verdict::Refuted);
    assert!(finding.summary.as_ref().unwrap().starts_with("failure 3.668e-348 in"), "{finding:?}");
}

#[test]
fn an_example_fails_in_the_reals_too() {
    // Cut to three digits, a failing `x` would be 0.1, with which only doubles fail.
    let finding =
        analyse(&main_of("val x = uniform(0, 0.1001); assert(x + 0.2 <= 0.3)"), &Options::default())
            .remove(0);
    let drawn = finding.fields["failures"][0]["example"]["draws"][0]["value"].as_str().unwrap();
    assert!(drawn.parse::<f64>().unwrap() > 0.1, "{drawn}");
}

#[test]
fn examples_with_reals_may_have_inputs_choices_and_tasks() {
    let members = "case class P(x: Double, b: Boolean); var seen = 0.0
        def set(v: Double): Unit = seen = v
        def check(): Unit = assert(seen < 1)
        def main(p: P): Unit = {
          require(0 <= p.x && p.x <= 1)
          async(set(p.x + oneOf(1 -> 0.0, 1 -> 0.5) + nondetInt(0, 1) / 4.0 + (if (flip(0.5) && p.b) 0.1 else 0.0)))
          async(check())
        }";
    let greatest = analyse(members, &Options::default()).remove(1);
    assert!(greatest.fields["failures"][0]["example"].is_object(), "{greatest:?}");
}

#[test]
fn nan_has_a_row_of_its_own_in_a_distribution() {
    for (result, nan, infinite) in [
        ("sqrt(uniform(-1, 3))", 0.25, 0.0),
        ("sqrt(uniformInt(-1000000, 2999999))", 0.25, 0.0),
        ("uniformInt(0, 3) / 0.0", 0.25, 0.75),
        ("floor(uniform(0, 4)) / 0.0", 0.25, 0.75),
        ("uniform(0, 1) + 1.0 / 0.0", 0.0, 1.0),
    ] {
        let options = Options { distribution: true, precision: 0.2, ..Options::default() };
        let success = analyse(&format!("def main(): Double = {result}"), &options).remove(1);
        let rows = success.fields["distribution"].as_array().unwrap();
        for (label, truth) in [("NaN", nan), ("or more", infinite)] {
            let row = rows.iter().find(|row| row["value"].as_str().unwrap().ends_with(label));
            let estimate = row.map_or(0.0, |row| row["estimate"].as_f64().unwrap());
            assert!((estimate - truth).abs() < 0.1, "{result}: {rows:?}");
        }
    }
}
