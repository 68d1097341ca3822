//! Seeded random programs on small domains, against running all their inputs.

use fastrand::Rng;
use quod_math::Rational;
use quod_prob::{Method, Options, Scheduler};
use quod_report::{Diagnostic, Finding};

use crate::{brute_force, compile, exact, interval, try_analyse};

struct Generator {
    random: Rng,
    draws_left: u32,
    choices_left: u32,
    is_linear: bool,
}

impl Generator {
    fn among<'a>(&mut self, words: &[&'a str]) -> &'a str {
        words[self.random.usize(..words.len())]
    }

    fn spend_draw(&mut self) -> bool {
        self.draws_left.checked_sub(1).map(|left| self.draws_left = left).is_some()
    }

    fn constant(&mut self) -> &'static str {
        self.among(&[
            "1",
            "2",
            "3",
            "(-2)",
            "5",
            "7",
            "12",
            "(-1)",
            "(-6)",
            "1073741824",
            "2147483647",
            "1103515245",
        ])
    }

    fn number(&mut self, depth: u32) -> String {
        if depth == 0 {
            return if self.random.u8(..5) == 0 { self.constant() } else { self.among(&["x", "y", "z"]) }
                .into();
        }
        let (a, b) = (self.number(depth - 1), {
            let depth = self.random.u32(..depth);
            self.number(depth)
        });
        match self.random.u8(..if self.is_linear { 10 } else { 19 }) {
            0..4 => format!("({a} {} {b})", self.among(&["+", "-"])),
            4..7 => format!(
                "({a} {} {})",
                self.among(&["*", "/", "%", "&", "|", "^", ">>", ">>>", "<<"]),
                self.constant()
            ),
            7 => format!("{}({a}, {b})", self.among(&["min", "max"])),
            8 => format!("{}({a})", self.among(&["abs", "-"])).replace("-(", "(0 - 0) - ("),
            9 => format!("(if ({}) {a} else {b})", self.condition(depth - 1)),
            10..13 => format!("({a} {} {b})", self.among(&["*", "/", "%", "&", "^", "<<"])),
            13 => format!("(({a}).toLong * ({b}) / 3L).toInt"),
            14 => format!("(({a}) * 0.1 + sqrt(({b}).toDouble)).toInt"),
            15 => format!("(({a}).toFloat / 3.0f).toInt"),
            16 => format!("cells(({a}) % 4)"),
            17 if self.spend_draw() => format!("oneOf(1 -> ({a}), 2 -> ({b}))"),
            _ => format!(
                "((Pair({a}, {b}): Shape) match {{ case Pair(1, k) => k; case Pair(j, k) if j < k => j; case _ => 0 }})"
            ),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.random.u8(..10) {
            0 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.among(&["&&", "||"]),
                self.condition(depth - 1)
            ),
            1 if self.spend_draw() => "flip(0.25)".into(),
            2..6 if self.choices_left > 0 => {
                self.choices_left -= 1;
                "nondet()".into()
            }
            _ => format!(
                "({}) {} ({})",
                self.number(depth),
                self.among(&["<", "<=", ">", ">=", "==", "!="]),
                self.number(0)
            ),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let variable = self.among(&["x", "y", "z"]);
        match self.random.u8(..12) {
            0..4 if depth > 0 => format!(
                "if ({}) {{ {} }} else {{ {} }}",
                self.condition(1),
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
            4 if depth > 0 => format!("for (i <- 0 until min({variable}, 3)) {{ y += i + x }}"),
            5 => format!("assume({} || x > y)", self.condition(1)),
            6 => format!("assert({} || x < z)", self.condition(1)),
            7 if self.spend_draw() => format!("{variable} += uniformInt(0, 1 + (x & 1))"),
            8 => format!("cells(y & 1) = {}", self.number(1)),
            _ => format!("{variable} = {}", self.number(2)),
        }
    }

    fn program(&mut self, ranges: [&str; 3]) -> String {
        let body: Vec<String> = (0..4).map(|_| self.statement(2)).collect();
        format!(
            "sealed trait Shape; case class Pair(a: Int, b: Int) extends Shape; case object Dot extends Shape
            def main(): Unit = {{
              var x = uniformInt({}); var y = uniformInt({}); var z = uniformInt({}); val cells = Array(1, 2, 3)
              {}
              assert({})
            }}",
            ranges[0], ranges[1], ranges[2], body.join("\n"), self.condition(2)
        )
    }
}

/// Gives how many of the methods that may give up have answered.
fn agrees(members: &str, scheduler: Scheduler) -> usize {
    let outcomes = brute_force::outcomes(
        &compile(members).1,
        scheduler == Scheduler::Tree && members.contains("nondet"),
    );
    let mut ratios: Vec<Rational> =
        outcomes.iter().filter(|[_, all]| !all.is_zero()).map(|[failing, all]| failing / all).collect();
    ratios.sort();
    let by = |method| {
        let answer = try_analyse(
            members,
            &Options { scheduler, method: Some(method), precision: 0.0, ..Options::default() },
        );
        let has_given_up =
            answer.as_ref().is_ok_and(|findings| findings.iter().any(|it| it.reason.is_some()));
        (method == Method::Paths || !has_given_up).then(|| is_right(members, answer, &ratios))
    };
    [Method::Paths, Method::States, Method::Runs, Method::Diagrams, Method::Network]
        .into_iter()
        .filter_map(by)
        .count()
        - 1
}

fn is_right(members: &str, answer: Result<Vec<Finding>, Diagnostic>, ratios: &[Rational]) {
    let Some(least) = ratios.first() else { return assert!(answer.is_err(), "{members}") };
    let findings = answer.unwrap_or_else(|error| panic!("{}\n{members}", error.message));
    assert_eq!(exact(&findings[0]), *least, "{members}");
    if findings[0].property == "failure-min" {
        assert_eq!(exact(&findings[1]), ratios[ratios.len() - 1], "{members}");
    }
    for finding in findings.iter().filter(|finding| finding.property.starts_with("failure")) {
        let failures = finding.fields["failures"].as_array().unwrap();
        let share =
            |failure: &serde_json::Value| failure["exact"].as_str().unwrap().parse::<Rational>().unwrap();
        assert_eq!(
            failures.iter().map(share).fold(Rational::ZERO, |a, b| a + b),
            exact(finding),
            "{members}"
        );
        assert!(failures.iter().all(|failure| failure["example"].is_object()), "{members}");
    }
}

fn generator(seed: u64, draws_left: u32, choices_left: u32, is_linear: bool) -> Generator {
    Generator { random: Rng::with_seed(seed), draws_left, choices_left, is_linear }
}

#[test]
fn any_operation_on_tiny_domains() {
    let program = |seed| generator(seed, 2, 0, false).program(["-3, 3", "-2, 4", "2147483645, 2147483647"]);
    let answers: usize = (0..400).map(|seed| agrees(&program(seed), Scheduler::Tree)).sum();
    assert!(answers > 1100, "{answers}");
}

/// The sampler also compares its first runs with those of the slower interpreter.
#[test]
fn sampled_runs_fail_as_often_as_all_runs() {
    let options = Options {
        method: Some(Method::Samples),
        precision: 0.1,
        confidence: 1.0 - 1e-7,
        ..Options::default()
    };
    let mut judged = 0;
    for seed in 0..150 {
        let members = generator(seed, 2, 0, false).program(["-3, 3", "-2, 4", "2147483645, 2147483647"]);
        let [failing, all] = &brute_force::outcomes(&compile(&members).1, false)[0];
        if failing * Rational::from(20) > Rational::ONE {
            let (truth, findings) =
                ((failing / all).to_f64().value(), try_analyse(&members, &options).unwrap());
            assert!(
                findings[0].reason.is_none() && interval(&findings[0]).contains(&truth),
                "{truth}\n{members}"
            );
            judged += 1;
        }
    }
    assert!(judged > 75, "{judged}");
}

/// These domains are large enough for the counter to be used.
#[test]
fn linear_operations_on_larger_domains() {
    for seed in 0..10 {
        agrees(&generator(seed, 0, 0, true).program(["-30, 30", "-15, 40", "-9, 9"]), Scheduler::Tree);
    }
}

#[test]
fn both_kinds_of_scheduler() {
    for seed in 0..150 {
        let members = generator(seed, 1, 4, true).program(["-3, 3", "-2, 2", "0, 2"]);
        agrees(&members, Scheduler::Tree);
        agrees(&members, Scheduler::Linear);
    }
}
