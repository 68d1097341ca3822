//! A function is judged on what can reach it.

use quod_report::Verdict::{Proved, Refuted, Unknown};

use crate::check;

#[test]
fn a_nested_function_is_checked_where_it_is_called() {
    let with =
        |call: &str| check(&format!("def f(n: BigInt): BigInt = {{ def part(d: BigInt) = 60 / d; {call} }}"));
    with("if (n == 0) 0 else part(n)").all_proved();
    with("part(n - 1)").is("f", "contract", Refuted, "f(1)");
}

#[test]
fn a_nested_postcondition_is_refuted_only_on_arguments_from_its_parent() {
    let with = |argument: &str| {
        check(&format!(
            "def f(n: BigInt): BigInt = {{ def same(k: BigInt): BigInt = {{ k }} ensuring (_ >= 0); same({argument}) }}"
        ))
    };
    with("n * n").is("same", "contract", Unknown, "");
    with("-77").is("same", "contract", Refuted, "same(-77)");
}

const USERS: &str = "def use(g: BigInt => BigInt): BigInt = g(0)
    def all(g: BigInt => BigInt, n: BigInt): BigInt = if (n <= 0) g(0) else all(g, n - 1)
    private def other(g: BigInt => BigInt): BigInt = g(1)";

#[test]
fn a_closure_counts_only_where_it_can_go() {
    check(&format!("{USERS}; def f = other(x => 6 / x)")).all_proved();
    for way in [
        "def f = use(x => 6 / x)",
        "def f = { val g = (x: BigInt) => 6 / x; def on(h: BigInt => BigInt) = use(h); on(g) }",
        "private def later(g: BigInt => BigInt) = () => use(g); def f = later(x => 6 / x)()",
        "def f = use(List((x: BigInt) => 6 / x).head)",
    ] {
        check(&format!("{USERS}; {way}")).is("use", "contract", Refuted, "").is("f", "contract", Refuted, "");
    }
}

#[test]
fn a_stored_closure_refutes_nothing_that_it_has_no_way_to() {
    check(&format!("{USERS}; def f = other(List((x: BigInt) => 6 / x).head)"))
        .is("use", "contract", Unknown, "");
    check(&format!("{USERS}; def handed: BigInt => BigInt = x => 6 / x")).is("use", "contract", Refuted, "");
    check(&format!("{USERS}; def f = other(x => x); def handed: BigInt => BigInt = x => 6 / (x - 1)"))
        .is("other", "contract", Unknown, "");
}

#[test]
fn the_use_of_another_object_checks_its_initialisers() {
    let with = |member: &str| check(&format!("object O {{ {member}; def g = 1 }}; def f = O.g"));
    with("val n = 0; require(n > 0)").is("f", "contract", Refuted, "assertion");
    with("@ignore var n = 1 / List(0).head").is("f", "contract", Refuted, "zero");
    with("val n = 1; require(n > 0)").is("f", "contract", Proved, "");
    with("var n = 0; val half = 0.5").is("f", "contract", Proved, "");
}
