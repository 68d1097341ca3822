//! Random programs, with the interpreter as the judge.

use quod_bounds::Options;
use quod_math::Rational;
use quod_report::{Run, Sources, Verdict};

use crate::check_with;
use crate::generate::{Generator, PRELUDE};

const RESOURCES: [&str; 6] = ["steps", "alloc", "stack", "depth", "rec", "ticks"];

/// `QUOD_SEEDS` asks for a longer search.
pub fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("QUOD_SEEDS").map_or(default, |count| count.parse().unwrap())
}

/// The result, and the cost in each resource.
fn interpret(members: &str, call: &str, options: &Options) -> (String, [i64; 6]) {
    let mut sources = Sources::default();
    let (file, call) =
        (sources.add("test.scala", format!("object Test {{ {members} }}")), sources.add("call", call));
    let (program, call) = quod_scala::compile_call(&mut sources, &[file], call)
        .unwrap_or_else(|errors| panic!("{}", errors[0].render(&sources, false)));
    let run = Run { timeout: std::time::Duration::MAX, ..Run::default() };
    let finding = quod_bounds::run(&sources, &program, [call.arguments, call.function], options, &run);
    assert_eq!(finding.verdict, Verdict::Measured, "{finding:?}");
    (
        finding.fields["result"].as_str().unwrap().into(),
        RESOURCES.map(|resource| finding.fields["cost"][resource].as_i64().unwrap()),
    )
}

#[test]
fn the_symbolic_cost_is_the_interpreter_s() {
    // With identities, nothing says that a new object's lazy val is not yet cached, so costs are not exact.
    let options = Options { shared_lazy_vals: true, ..Options::default() };
    let cold = "!cached(table(true)) && !cached(table(false)) && !cached(Cell(-1).next) && !cached(Cell(0).next) && !cached(Cell(1).next)";
    for seed in seeds(40) {
        let mut generator = Generator {
            rng: fastrand::Rng::with_seed(seed),
            variables: vec!["x".into(), "y".into()],
            caches: true,
        };
        let (body, x, y) = (generator.number(3), generator.rng.i32(-3..4), generator.rng.i32(-3..4));
        let function = format!(
            "{PRELUDE} def f(x: BigInt, y: BigInt): BigInt = {{ require(x == {x} && y == {y} && {cold}); {body} }}"
        );
        let (result, cost) = interpret(&function, &format!("f({x}, {y})"), &options);
        let exact: String = RESOURCES
            .iter()
            .zip(cost)
            .map(|(resource, amount)| format!(" && {resource} == {amount}"))
            .collect();
        let program = format!("{function} ensuring (r => r == {result}{exact})");
        for finding in check_with(&program, &options).0.iter().filter(|finding| finding.name == "f") {
            assert!(
                finding.verdict == Verdict::Proved && finding.warnings.is_empty(),
                "seed {seed}: {program}\n{finding:?}"
            );
        }
    }
}

/// The constants of `RESOURCE <= ? * n + ?`, if it is proved.
fn linear_bound(function: &str, resource: &str, options: &Options) -> Option<[Rational; 2]> {
    let findings = check_with(&format!("{function} ensuring (_ => {resource} <= ? * n + ?)"), options);
    let holes = findings.get("f", resource).fields.get("holes")?;
    Some([0, 1].map(|hole| holes[hole].as_str().unwrap().parse().unwrap()))
}

#[test]
fn no_run_exceeds_a_proved_bound() {
    let mut proved = 0;
    for seed in seeds(25) {
        let options = Options { shared_lazy_vals: seed % 2 == 0, ..Options::default() };
        let mut generator = Generator {
            rng: fastrand::Rng::with_seed(seed),
            variables: vec!["n".into(), "y".into()],
            caches: true,
        };
        let (index, stride) = (seed as usize % 5, generator.rng.i32(1..3));
        let (base, test, argument, extra) =
            (generator.number(2), generator.condition(1), generator.number(2), generator.number(2));
        let function = format!(
            "{PRELUDE} def f(n: BigInt, y: BigInt): BigInt = {{
              require(n >= 0)
              if (n < {stride}) {base} else if ({test}) f(n - {stride}, {argument}) else {extra} + f(n - 1, y)
            }}"
        );
        let Some([slope, constant]) = linear_bound(&function, RESOURCES[index], &options) else { continue };
        for (n, y) in (0..12).map(|n| (n, generator.rng.i32(-4..5))) {
            let cost = interpret(&function, &format!("f({n}, {y})"), &options).1[index];
            assert!(
                Rational::from(cost) <= &slope * Rational::from(n) + &constant,
                "seed {seed}: f({n}, {y}) costs {cost}\n{function}"
            );
        }
        proved += 1;
    }
    assert!(proved >= seeds(25).end * 3 / 4, "only {proved} were proved");
}

/// Every round of these programs does the same work, so no deeper unfolding can average it down.
#[test]
fn a_lower_leading_constant_is_not_proved() {
    for seed in seeds(15) {
        let mut generator =
            Generator { rng: fastrand::Rng::with_seed(seed), variables: vec!["y".into()], caches: false };
        let (resource, base, work) = (RESOURCES[seed as usize % 5], generator.number(2), generator.number(3));
        let function = format!(
            "{PRELUDE} def f(n: BigInt, y: BigInt): BigInt = {{ require(n >= 0); if (n == 0) {base} else {work} + f(n - 1, y) }}"
        );
        let [slope, constant] = linear_bound(&function, resource, &Options::default()).expect(&function);
        let lower = format!(
            "{function} ensuring (_ => {resource} <= {} * n + {})",
            slope.ceil() - 1,
            constant.ceil() + 50
        );
        assert_eq!(
            check_with(&lower, &Options::default()).get("f", resource).verdict,
            Verdict::Refuted,
            "seed {seed}: {lower}"
        );
    }
}
