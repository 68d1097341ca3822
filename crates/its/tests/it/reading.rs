//! The `.koat` reader.

use quod_its::koat::{self, Koat};
use quod_its::{Bound, Condition, Location, Poly, Tag, Transition, Var};
use quod_report::Sources;

/// An error is its line and its message.
pub fn read(text: &str) -> Result<Koat, (usize, String)> {
    let mut sources = Sources::default();
    let file = sources.add("a.koat", text);
    koat::parse(&sources, file).map_err(|error| (sources.line(error.span.unwrap()), error.message))
}

/// The rules start at line 2.
pub fn file(rules: &str) -> String {
    format!("(STARTTERM (FUNCTIONSYMBOLS start)) (RULES\n{rules}\n)")
}

#[test]
fn every_spelling_of_a_rule_means_the_same() {
    let ([a, b], free) = ([0, 1].map(Var::state), Var::temporary(0));
    let expected = Transition::new(Location(0), Location(0), Tag(0))
        .set(a, Poly::from(free) - Poly::from(a) * a * 2)
        .when(Condition::below(0, a))
        .when(Condition::equal(b, 3))
        .costing(koat::STEPS, Bound::from(1));
    for rule in [
        "start(A, B) -> start(C - 2 * A^2, B) :|: A > 0 && B = 3",
        "start(x.0,y')->Com_1(start(-x.0^2*2+z,y'))[1<=x.0/\\y'==3]",
        "start(A, B) -{0, 1}> start(C + -2 * (A - 1 + 1) * - -A, B^1) :|: # why\n A >= 1 && B - 1 = 2",
    ] {
        assert_eq!(read(&file(rule)).unwrap().system.transitions, std::slice::from_ref(&expected), "{rule}");
    }
}

#[test]
fn bad_files_are_refused_at_their_line() {
    let deep = format!("start(A) -> f({}A{})", "(".repeat(300), ")".repeat(300));
    let cases = [
        (String::new(), 1, "names no first location"),
        ("(GOAL TERMINATION)".into(), 1, "expected `COMPLEXITY`"),
        ("(THEORY AC)".into(), 1, "found `THEORY`"),
        (file("start(A) -> f(A)") + "\n(RULES)", 4, "`RULES` twice"),
        (file("f(A) -> start(A)"), 1, "no rule starts at `start`"),
        (file("start(A) -> f(A)\nf(A, B) -> f(A, B)"), 3, "number 2 here, and 1 before"),
        (file("start(A, A) -> f(A)"), 2, "on the left twice"),
        (file("start(0) -> f(1)"), 2, "expected a variable"),
        (file("start(A) -> Com_2(f(A))"), 2, "`Com_2` number 1"),
        (file("start(A) -> f(g(A))"), 2, "expected `,` or `)`"),
        (file("start(A) -> f(A / 2)"), 2, "no division"),
        (file("start(A) -> f(1.5)"), 2, "found `1.5`"),
        (file("start(A) -> f(2^A)"), 2, "a number up to 64"),
        (file("start(A) -> f(A^2^3)"), 2, "found `^`"),
        (file("start(A) -> f(A) :|: A > 0 || A < 0"), 2, "cannot have an `or`"),
        (file("start(A) -> f(A) :|: 0 < A < 9"), 2, "found `<`"),
        (file("start(A) -> f((A + B + C + D + E + F)^64)"), 2, "too large"),
        (file("start(A) -> f((((9^64)^64)^64)^64)"), 2, "too large"),
        (file(&deep), 2, "nest over 200"),
        (file("start(A) -> f(A)").replace("\n)", ""), 2, "the file ends"),
    ];
    for (text, line, message) in cases {
        let error = read(&text).expect_err(&text);
        assert!(error.0 == line && error.1.contains(message), "{text}: {error:?}");
    }
}
