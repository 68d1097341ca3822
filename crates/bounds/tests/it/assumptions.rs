//! What a proof takes for granted is listed with it, and Stainless's annotations make their claims.

use quod_report::Verdict::{Proved, Refuted, Unknown};

use crate::check;

#[test]
fn a_proof_that_needs_a_trait_closed_says_so() {
    let shapes = |modifier: &str| {
        check(&format!(
            "{modifier} trait Shape {{ def sides: BigInt }}
            case class Square() extends Shape {{ def sides = 4 }}
            def least(s: Shape): BigInt = {{ s.sides }} ensuring (_ > 2)
            def caller(s: Shape): BigInt = least(s)
            def pass(s: Shape): Shape = s"
        ))
    };
    let open = shapes("");
    for name in ["least", "caller"] {
        assert_eq!(open.all_proved().get(name, "contract").assumptions, ["`Shape` has no other subclass"]);
    }
    assert!(open.get("pass", "contract").assumptions.is_empty());
    for closed in ["sealed", "private"] {
        assert!(shapes(closed).all_proved().get("least", "contract").assumptions.is_empty());
    }
}

#[test]
fn a_bound_on_a_memoized_function_asks_for_its_table() {
    let findings = check(
        "@memoize def one(n: BigInt): BigInt = 1; def f(n: BigInt) = { one(n) + one(n) } ensuring (_ => steps <= ?)",
    );
    assert_eq!(findings.all_proved().get("f", "steps").assumptions, ["each @memoize function has a table"]);
    assert!(findings.get("f", "contract").assumptions.is_empty());
}

#[test]
fn the_size_of_scalas_list_is_an_int_in_a_postcondition_too() {
    check("def f(xs: List[Int]) = { xs } ensuring (_.size * 1000000000 >= 0)").is(
        "f",
        "contract",
        Refuted,
        "overflows",
    );
    let findings = check("def f(xs: List[Int]): Boolean = { xs.size + 1 > 0 } ensuring (res => res)");
    assert_eq!(
        findings.all_proved().get("f", "contract").assumptions,
        ["the sizes of Scala's sequences, and sums of those, fit an Int"]
    );
}

#[test]
fn a_law_is_claimed_of_every_subclass() {
    let law = "sealed abstract class Zero { def value: BigInt; @law def isZero: Boolean = value == 0 }";
    check(&format!("{law}; case class Good() extends Zero {{ def value = 0 }}")).all_proved();
    check(&format!("{law}; case class Bad() extends Zero {{ def value = 1 }}")).is(
        "Zero.isZero",
        "contract",
        Refuted,
        "Bad",
    );
    check(&format!(
        "{law}; case class Own() extends Zero {{ def value = 0; override def isZero = value > 0 }}"
    ))
    .is("Own.isZero", "contract", Refuted, "");
}

#[test]
fn an_invariant_is_proved_at_construction_and_then_used() {
    check(
        "case class Even(n: BigInt) { @invariant def ok = n % 2 == 0 }
        def rest(e: Even): BigInt = { e.n % 2 } ensuring (_ == 0)
        def odd = Even(3)",
    )
    .is("rest", "contract", Proved, "")
    .is("odd", "contract", Refuted, "assertion");
}

#[test]
fn a_precondition_of_a_skipped_body_is_not_lost() {
    check("@extern def f(n: BigInt): BigInt = { val least = 1; require(n > least); n }").is(
        "f",
        "contract",
        Unknown,
        "`require`",
    );
}

#[test]
fn a_method_is_not_proved_past_the_start_of_its_own_object() {
    check("require(1 > 2); def f = 1").is("f", "contract", Unknown, "`Test` may not start");
    let unread = check("val port = \"x\".toInt; def f = 1");
    assert_eq!(
        unread.is("f", "contract", Proved, "").get("f", "contract").assumptions,
        ["`Test` starts without failing"]
    );
    assert!(check("require(2 > 1); def f = 1").all_proved().get("f", "contract").assumptions.is_empty());
}

#[test]
fn an_open_trait_with_no_case_yet_is_listed_too() {
    let findings = check(
        "sealed trait Top; trait Open extends Top; case class Only() extends Top
        def f(t: Top): Boolean = t match { case Only() => true }",
    );
    assert_eq!(findings.all_proved().get("f", "contract").assumptions, ["`Open` has no other subclass"]);
}

#[test]
fn a_result_that_compares_closures_says_how() {
    let findings = check(
        "def id(n: BigInt) = n; def delay(n: BigInt): () => BigInt = () => id(n)
        def same(n: BigInt) = (delay(n) == delay(n)).holds
        def differs(n: BigInt) = (Some(delay(n)) != Some(delay(n))).holds
        def alike(n: BigInt) = delay(n) == delay(n)
        def promises(n: BigInt) = n ensuring (alike(_))
        def uses(n: BigInt) = if (alike(n)) 1 else 1 / 0",
    );
    for name in ["same", "differs", "uses"] {
        findings.is(name, "contract", Unknown, "closures");
    }
    let listed = &findings.get("promises", "contract").assumptions;
    assert_eq!(listed, &["closures of one function on equal values are equal"]);
}

#[test]
fn a_type_under_a_bound_may_have_one_value() {
    check(
        "case object One
        def same[T <: One.type](a: T, b: T) = (a == b).holds
        def divide[T <: One.type](a: T, n: BigInt) = 1 / n",
    )
    .is("same", "contract", Unknown, "")
    .is("divide", "contract", Refuted, "zero");
}

#[test]
fn an_equation_with_a_new_closure_lists_what_makes_closures_equal() {
    let findings = check(
        "import leon.lang._
        def id(n: BigInt) = n
        def make(n: BigInt): () => BigInt = { () => id(n) } ensuring (g => g == (() => id(n)))",
    );
    let assumptions = &findings.all_proved().get("make", "contract").assumptions;
    assert_eq!(*assumptions, ["closures of one function on equal values are equal"]);
}

#[test]
fn an_object_may_have_been_made_by_wrapping() {
    check(
        "case class Slice(start: Int, length: Int) { require(start >= 0 && length >= 0 && start + length <= 10) }
        def first(s: Slice): Int = { s.start } ensuring (_ <= 10)
        def natural(s: Slice): Int = { s.start } ensuring (_ >= 0)
        case class Small(a: Int, b: Int) { require(a >= 0 && b >= 0 && a <= 10 && b <= 10 && a + b <= 10) }
        def total(s: Small): Int = { s.a + s.b } ensuring (_ <= 10)
        case class Half(n: Int) { val whole = n * 2 }
        def any(h: Half): Int = { require(h.n > 0); h.whole } ensuring (_ > 0)
        def few(h: Half): Int = { require(h.n > 0 && h.n < 9); h.whole } ensuring (_ > 0)",
    )
    .is("first", "contract", Unknown, "_ <= 10")
    .is("natural", "contract", Proved, "")
    .is("total", "contract", Proved, "")
    .is("any", "contract", Unknown, "_ > 0")
    .is("few", "contract", Proved, "");
}

#[test]
fn a_contract_is_unknown_where_a_range_may_be_too_long() {
    let findings = check(
        "def upTo(n: Int): List[Int] = (0 to n).toList
        def below(n: Int): List[Int] = (0 until n).toList
        def wide(n: Long): Boolean = (1L to n).isEmpty
        def huge(n: BigInt): Boolean = (BigInt(1) to n).isEmpty
        def few(n: Long): Boolean = { require(n > 0 && n < 9); (1L to n).isEmpty }",
    );
    for name in ["upTo", "wide", "huge"] {
        findings.is(name, "contract", Unknown, "no run meets").is(name, "termination", Proved, "");
    }
    for name in ["below", "few"] {
        findings.is(name, "contract", Proved, "");
    }
}

#[test]
fn a_sort_is_safe_by_a_key_and_not_by_what_throws_on_some_pairs() {
    check("def f(items: List[(Int, Int)]) = items.sortWith(_._2 > _._2)").is("f", "contract", Proved, "");
    check("def f() = List(0, 2).sortWith((a, b) => 10 / a > b)").is("f", "contract", Unknown, "");
}

#[test]
fn only_the_total_of_what_may_be_a_range_can_overflow() {
    check(
        "def back(): Int = { val items: Seq[Int] = Seq(Int.MaxValue, 1, -1); items.sum }
        def over(): Int = (Int.MaxValue - 1 to Int.MaxValue).sum",
    )
    .is("back", "contract", Proved, "")
    .is("over", "contract", Refuted, "overflows");
}

#[test]
fn an_input_may_meet_a_precondition_by_wrapping() {
    let findings = check(
        "def get(a: Array[Int], i: Int): Int = { require(i >= 0 && i + 1 <= a.length); a(i) }
        def sound(a: Array[Int], i: Int): Int = { require(i >= 0 && i < a.length); a(i) }
        def spin(n: Int): Int = { require(n >= 0 && n + 1 <= 100); if (n < 100) 0 else spin(n) }",
    );
    assert_ne!(findings.is("sound", "contract", Proved, "").get("get", "contract").verdict, Proved);
    findings.is("spin", "termination", Unknown, "unless an integer overflows");
}

#[test]
fn a_long_range_throws_only_if_it_is_counted() {
    check(
        "def spin(): Int = { val ids = 1L to 10000000000L; var i = 0; while (i == 0) { i = 0 }; i }
        def has(): Boolean = (1L to 3L).contains(2) ensuring (r => r)",
    )
    .is("spin", "termination", Unknown, "")
    .is("has", "contract", Unknown, "on what may be a range");
}

#[test]
fn free_code_must_end_too() {
    let findings = check(
        "def endless(n: BigInt): Boolean = endless(n)
        def claim(n: BigInt): BigInt = { n } ensuring (r => endless(r))
        sealed trait Kind
        case object Slow extends Kind { val isReady: Boolean = endless(0) }
        case object Quick extends Kind
        def make: Kind = Slow
        def test(kind: Kind): Boolean = kind match { case Slow => true; case _ => false }",
    );
    findings.is("claim", "contract", Unknown, "").is("make", "termination", Unknown, "").is(
        "test",
        "termination",
        Unknown,
        "",
    );
    findings.is("claim", "termination", Unknown, "the postcondition of `claim`");
}

#[test]
fn a_tail_call_under_a_contract_needs_it_erased() {
    let down = "def down(n: BigInt): BigInt = { if (n > 0) down(n - 1) else n } ensuring (_ => stack <= ?)";
    assert_ne!(check(down).get("down", "stack").verdict, Proved);
    let erased = check(&format!("import quod.lang._\n{down}"));
    assert!(erased.all_proved().get("down", "stack").assumptions[0].contains("erased"));
}

#[test]
fn a_stack_bound_says_that_it_leaves_out_equality() {
    let same = check("def same(a: List[Int], b: List[Int]) = { a == b } ensuring (_ => stack <= ?)");
    assert!(same.all_proved().get("same", "stack").assumptions[0].contains("recursive data"));
    assert!(same.get("same", "contract").assumptions.is_empty());
}

#[test]
fn an_ensuring_that_runs_never_ends_if_it_repeats_the_call() {
    let code = "def same(n: BigInt): BigInt = { n } ensuring (_ == same(n))
                def down(n: BigInt): BigInt = { n } ensuring (r => n <= 0 || down(n - 1) < r)";
    for import in ["", "import quod.lang._"] {
        check(&format!("{import}\n{code}")).is("same", "termination", Unknown, "no measure").is(
            "down",
            "termination",
            Proved,
            "",
        );
    }
    let erased = check(&format!("import leon.lang._\n{code}"));
    assert!(erased.all_proved().get("same", "termination").assumptions[0].contains("does not check"));
}

#[test]
fn a_caller_is_not_proved_past_a_postcondition_that_throws() {
    check(
        "def f(x: BigInt): BigInt = (x + 1) ensuring (_ > 5)
        def g(x: BigInt): BigInt = { f(x); 1 }
        def h(x: BigInt): BigInt = { var y = x; y = g(y); y }",
    )
    .is("g", "contract", Unknown, "`f`, whose postcondition is refuted")
    .is("g", "termination", Proved, "");
}

#[test]
fn members_beside_an_export_have_results() {
    let found = check("object A { def one = 1 }; object B {\n export A.one\n def bad(n: Int) = 1 / n\n}");
    found.is("B.bad", "contract", Unknown, "`export`");
}

#[test]
fn a_sequence_from_outside_is_assumed_to_have_a_size() {
    let found = check("def ones(all: Seq[Int]): Seq[Int] = all.map(_ => 1)");
    assert!(found.get("ones", "contract").assumptions.iter().any(|it| it.contains("fit an Int")));
}
