use quod_bounds::Options;
use quod_report::Verdict::{Proved, Refuted, Unknown};

use crate::{SPIN, check, check_with};

const TABLE: &str = "@memoize def entry(n: BigInt): BigInt = n + 1\n";

#[test]
fn a_skipped_call_caches_nothing() {
    check(&format!(
        "{TABLE}
        def guarded(go: Boolean, n: BigInt) = (go && entry(n) > 0) ensuring (_ => cached(entry(n)))
        def always(go: Boolean, n: BigInt) = (entry(n) > 0 && go) ensuring (_ => cached(entry(n)))
        def peek(n: BigInt) = {{ require(!cached(entry(n))); (entry(n)*) }} ensuring (_ => !cached(entry(n)))
        def forcing(n: BigInt) = n ensuring (_ => entry(n) > n && cached(entry(n)))"
    ))
    .is("guarded", "contract", Refuted, "guarded(false, 0)")
    .is("always", "contract", Proved, "")
    .is("peek", "contract", Proved, "")
    .is("forcing", "contract", Proved, "");
}

#[test]
fn a_counterexample_names_its_cache() {
    check(&format!(
        "{TABLE}def f(n: BigInt) = {{ require(cached(entry(n))); entry(n + 1) }} ensuring (_ => steps <= 2)"
    ))
    .is("f", "steps", Refuted, "cached, returns");
}

#[test]
fn a_false_claim_to_keep_the_cache_is_not_used() {
    check(&format!(
        "{TABLE}
        @invstate def sneaky(n: BigInt) = entry(n)
        @invstate def honest(n: BigInt) = {{ require(cached(entry(n))); entry(n) }}
        def user(n: BigInt) = {{ require(!cached(entry(n))); sneaky(n) }} ensuring (_ => !cached(entry(n)))"
    ))
    .is("sneaky", "contract", Refuted, "@invstate")
    .is("honest", "contract", Proved, "")
    .is("user", "contract", Refuted, "");
}

#[test]
fn a_closure_s_precondition_is_checked_on_captures_and_arguments() {
    check(&format!(
        "{SPIN}
        def onArgument(n: BigInt) = {{ val f = (k: BigInt) => spin(k); f(n) }}
        def onCapture(n: BigInt) = {{ val f = () => spin(n); f() }}
        def neverApplied(n: BigInt) = {{ val f = () => spin(n); n }}
        def fine(n: BigInt) = if (n > 0) {{ val f = () => spin(n - 1); f() }} else n"
    ))
    .is("onArgument", "contract", Refuted, "")
    .is("onCapture", "contract", Refuted, "")
    .is("neverApplied", "contract", Proved, "")
    .is("fine", "contract", Proved, "");
}

#[test]
fn a_precondition_that_the_cache_can_outgrow_is_not_assumed() {
    check(&format!(
        "{TABLE}
        def fresh(n: BigInt) = {{ require(!cached(entry(n))); n }}
        private def later(n: BigInt) = {{ require(!cached(entry(n))); () => fresh(n) }}
        def user(n: BigInt) = {{ require(!cached(entry(n))); val f = later(n); entry(n); f() }} ensuring (_ == 42)"
    ))
    .is("user", "contract", Refuted, "precondition");
}

#[test]
fn a_closure_from_a_forgotten_future_proves_nothing_about_the_present() {
    check(&format!(
        "{TABLE}
        def needs(n: BigInt) = {{ require(cached(entry(n))); n }}
        private def prepare(n: BigInt) = {{ entry(n); () => needs(n) }}
        def user(n: BigInt) = n ensuring (_ => (prepare(n)*)() == n && cached(entry(n)))"
    ))
    .is("user", "contract", Unknown, "cannot prove");
}

#[test]
fn closures_from_outside_cost_anything() {
    check(
        "def call(f: BigInt => BigInt) = f(1) ensuring (_ => steps <= ?)
        private def inner(f: Boolean => BigInt) = f(true) ensuring (_ => steps <= ?)
        def user = inner(b => if (b) 1 else 2)",
    )
    .is("call", "steps", Unknown, "from outside")
    .bound("inner", "steps", "steps <= 2");
}

#[test]
fn equal_objects_share_a_lazy_val_only_by_assumption() {
    let twins = "case class Cell(n: BigInt) { lazy val next = n + 1 }
        def make(n: BigInt) = Cell(n)
        def twins(n: BigInt) = { val a = make(n); val b = make(n); a.next + b.next } ensuring (_ => alloc <= 3)
        def alias(a: Cell, b: Cell) = { require((a eq b) && cached(a.next)); b.next } ensuring (_ => alloc <= 0)
        def equal(n: BigInt) = { make(n) == make(n) }.holds";
    check(twins)
        .is("twins", "alloc", Refuted, "alloc = 4")
        .is("alias", "alloc", Proved, "")
        .is("equal", "contract", Proved, "");
    let shared = check_with(twins, &Options { shared_lazy_vals: true, ..Options::default() });
    assert_eq!(shared.all_proved().get("twins", "alloc").assumptions, ["shared-lazy-vals"]);
}

#[test]
fn equal_owners_do_not_share_the_lazy_vals_of_their_members() {
    check(
        "case class Cell(n: BigInt) { lazy val next = n + 1 }
        case class Box(n: BigInt) { val cell = Cell(n) }
        def both = (Box(1).cell.next + Box(1).cell.next) ensuring (_ => alloc <= 5)",
    )
    .is("both", "alloc", Refuted, "alloc = 6");
}

#[test]
fn a_counterexample_has_only_closures_that_are_written() {
    check(
        "private case class One(run: () => BigInt)
        private case class Flag(run: () => Boolean)
        private def one(): One = One(() => 1)
        private def flag(on: Boolean): Flag = Flag(() => on)
        private def positive(box: One): BigInt = { box.run() } ensuring (res => res > 0)
        private def raised(box: Flag): Boolean = { box.run() } ensuring (res => res)
        def both(on: Boolean): Boolean = positive(one()) > 0 && raised(flag(on))",
    )
    .is("positive", "contract", Unknown, "")
    .is("raised", "contract", Refuted, "");
}
