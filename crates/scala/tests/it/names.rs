//! Which of several things with one name is meant. Each value here is the one that scalac 2.11 gives.

use crate::evaluate_files;

const SHOPS: &str = "
object North { val fee = 1; type Sum = Int; case class Bill(n: Int) { def total = 1 }; object Tax { val rate = 1 } }
object South { val fee = 2; type Sum = Long; case class Bill(n: Int) { def total = 2 }; object Tax { val rate = 2 } }
object Odd { def min(a: Int, b: Int) = 7; def abs(a: Int) = 7 }
";

/// Of `T.f`. A refusal need only hold the expected words.
#[track_caller]
fn is(expected: &str, files: &[&str]) {
    match evaluate_files(files, "T.f") {
        Ok((value, _)) => assert_eq!(value, expected),
        Err(why) => assert!(expected.contains(' ') && why.contains(expected), "{why}"),
    }
}

#[track_caller]
fn among_shops(expected: &str, text: &str) {
    is(expected, &[&format!("{SHOPS}{text}")]);
}

#[test]
fn an_import_reaches_from_its_place_to_the_end_of_its_block() {
    among_shops("1", "import North._\nobject T { def f = fee }\nimport South.fee");
    among_shops("1", "import North._\nobject T { def f = fee; import South._ }");
    among_shops("21", "import North._\nobject T { def f = { import South._; fee } * 10 + fee }");
    among_shops("2", "import North._\nobject T { def f = { import South._; fee } ensuring (_ > fee) }");
    among_shops(
        "1",
        "import North._\nobject T { def f = 5 match { case 0 => import South._; fee; case _ => fee } }",
    );
    among_shops("1", "object T { def f = { import North.fee; import South._; fee } }");
    among_shops("3", "import North._\nobject fee { val n = 3 }\nobject T { def f = fee.n }");
}

#[test]
fn an_import_in_a_block_serves_types_paths_and_other_imports() {
    let inside = |code: &str| format!("import North._\nobject T {{ def f = {{ import South._; {code} }} }}");
    for code in
        ["new Bill(0).total", "Tax.rate", "import Tax._; rate", "def g(b: Bill) = b.total; g(Bill(0))"]
    {
        among_shops("2", &inside(code));
    }
    among_shops("4000000000", &inside("val n: Sum = 2000000000; n + n"));
}

#[test]
fn an_import_from_the_library_counts_like_any_other() {
    among_shops("3", "import Odd._\nimport scala.math.abs\nobject T { def f = abs(-3) }");
    among_shops("1", "import Odd._\nobject T { def f = { import scala.math.min; min(1, 2) } }");
    among_shops("may both give", "import Odd._\nobject T { import scala.math._; def f = min(1, 2) }");
    is("-2147483648", &["import scala.math.{abs => size}\nobject T { def f = size(Int.MaxValue) + 1 }"]);
    is("`exp` is not supported", &["import scala.math.{expm1 => exp}\nobject T { def f = exp(0.0) }"]);
    is("`abs` is not supported", &["import elsewhere.abs\nobject T { def f = abs(-1) }"]);
}

#[test]
fn what_a_value_may_give_is_refused() {
    for user in [
        "object T { def g(p: Plan) = { import p._; fee }; def f = g(Plan(5)) }",
        "object T { def f = { val (p, _) = (Plan(5), 0); import p._; fee } }",
        "object T { val p = Plan(5); import p._; def f = fee }",
        "case class Holder(p: Plan) { import p._; def g = fee }\nobject T { def f = Holder(Plan(5)).g }",
        "trait Kind\nobject Gold extends Kind { def fee = 5 }\nobject T { import Gold._; def f = fee }",
    ] {
        among_shops("imported from a value", &format!("import North._\ncase class Plan(fee: Int)\n{user}"));
    }
}

#[test]
fn what_is_private_hides_nothing() {
    let secret = "object Secret { private val fee = 9; private def g(n: Int) = 9; def g(n: Long) = 8 }\n";
    among_shops("1", &format!("{secret}import North._\nobject T {{ import Secret._; def f = fee }}"));
    among_shops("8", &format!("{secret}object T {{ def f = Secret.g(0) }}"));
    is(
        "1",
        &[
            "object T { def n = 1; trait P { private def n = 2 }; case class C() extends P { def g = n }; def f = C().g }",
        ],
    );
    is(
        "2",
        &[
            "case class C() { private def n = 2 }\nobject C { def g(c: C) = c.n }\nobject T { def f = C.g(new C()) }",
        ],
    );
    is(
        "3",
        &[
            "package a\nobject Own { private[a] def BigInt(n: Int) = 9 }",
            "package b\nimport a.Own._\nobject T { def f = BigInt(3) }",
        ],
    );
}

#[test]
fn a_package_clause_opens_only_the_package_at_its_end() {
    let (shop, user) = ("package object shop { def BigInt(n: Int) = 7 }", "object T { def f = BigInt(3) }");
    is("3", &[shop, &format!("package shop.till\n{user}")]);
    is("7", &[shop, &format!("package shop\npackage till\n{user}")]);
    is("7", &[&format!("package shop\n{user}"), shop]);
    is("3", &["object Some { def apply(n: Int) = 0 }", "package shop\nobject T { def f = Some(3).get }"]);
    is("7", &[shop, "object T { def shop = 0; def f = _root_.shop.BigInt(3) }"]);
    let both = "package shop\nobject Other { object Tax { val rate = 2 } }\nimport Other._\nobject T { def f = Tax.rate }";
    is("may both give", &["package shop\nobject Tax { val rate = 1 }", both]);
}

#[test]
fn a_member_hides_an_outer_name_wherever_it_is_used() {
    let with = |members: &str| format!("object T {{ val Top = 1; type Sum = Long\n{members} }}");
    is(
        "true",
        &[&with(
            "case class C(Top: Int) { def g = 2 match { case Top => true; case _ => false } }; def f = C(2).g",
        )],
    );
    is("default argument", &[&with("case class C(Top: Int) { def g(n: Int = Top) = n }; def f = C(2).g()")]);
    is(
        "-2",
        &[&with(
            "trait P { type Sum = Int }; case class C() extends P { def g(n: Sum) = n + n }; def f = C().g(Int.MaxValue)",
        )],
    );
    for definition in ["val (fee, _) = (5, 6)", "val other, fee = 5", "val Some(fee) = Some(5)"] {
        among_shops(
            "form of definition",
            &format!("import North._\nobject T {{ {definition}; def f = fee }}"),
        );
    }
    is("2", &["trait App { def n = 2 }\nobject Own extends App\nobject T { def f = Own.n }"]);
}

#[test]
fn a_subclass_under_another_name_is_not_missed() {
    let with = |rest: &str| {
        format!(
            "object T {{ trait S; type Alias = S; case class A() extends S; def f = A() == A()\n{rest} }}"
        )
    };
    is("not supported", &[&with("case class B() extends Alias")]);
    is("not supported", &[&with("def other: S = new Alias {}")]);
}

#[test]
fn overloads_are_chosen_as_scala_chooses() {
    let with = |members: &str| {
        format!("object T {{ trait S; case class A() extends S; case class B() extends S\n{members} }}")
    };
    is("2", &[&with("def g(n: BigInt) = 1; def g[X](x: X) = 2; def f = g(0)")]);
    is("2", &[&with("def g(n: BigInt) = 1; def g(n: Int, m: Int = 0) = 2; def f = g(0)")]);
    is("1", &[&with("def g(n: Long) = 1; def g(n: Int, m: Int = 0) = 2; def f = g(0)")]);
    let pair = "def g(s: S) = 1; def g(a: A) = 2;";
    is("121", &[&with(&format!("{pair} def h(s: S) = g(s); def f = h(A()) * 100 + g(A()) * 10 + g(B())"))]);
    is("class and its subclass", &[&with(&format!("{pair} def f = g(List(A()).head)"))]);
    is(
        "-2",
        &[
            "trait P { def g(b: Boolean): Long = 0 }\ncase class C() extends P { def g(n: Int) = n }\nobject T { def f = C().g(Int.MaxValue) * 2 }",
        ],
    );
}

#[test]
fn the_words_of_contracts_can_be_the_users() {
    is("1", &["object T { def require(b: Boolean) = (); def f = { require(false); 1 } }"]);
    is("1", &["object T { def f = { require(false); def require(b: Boolean) = (); 1 } }"]);
    is("false", &["case class Rule(holds: Boolean)\nobject T { def f = Rule(false).holds }"]);
    is(
        "implicit conversion",
        &["object T { implicit def big(n: Int): BigInt = BigInt(0); def f: BigInt = 1 }"],
    );
}

#[test]
fn the_size_of_scalas_own_list_is_an_int() {
    let program = "object T { def f = { val n = List(1, 2).size; n * Int.MaxValue } }";
    is("-2", &[program]);
    is("4294967294", &[&format!("import quod.lang._\n{program}")]);
}

#[test]
fn a_typed_call_does_not_guess_among_namesakes() {
    for call in ["Tax.rate", "Bill(0).total", "new Bill(0).total"] {
        assert!(evaluate_files(&[SHOPS], call).unwrap_err().contains("several objects"));
    }
    assert_eq!(evaluate_files(&[SHOPS], "South.Tax.rate").unwrap().0, "2");
}

#[test]
fn a_list_is_quods_only_where_an_import_says_so() {
    let times = "def f = List(1, 2).size * Int.MaxValue";
    is("-2", &[&format!("import quod.lang.steps\nobject T {{ {times} }}")]);
    is("-2", &[&format!("object lang\nimport lang._\nobject T {{ {times} }}")]);
    let other = "import quod.lang._\nobject L { def two = List(1, 2) }";
    is("4294967294", &[other, "object T { def f = L.two.size * Int.MaxValue }"]);
    let plain = "object P { def one = List(1) }";
    for user in [
        "object T { def f = L.two.size * Int.MaxValue }",
        "import quod.lang._\nobject T { def f = P.one.size * Int.MaxValue }",
    ] {
        is("may be Scala's or quod's", &[other, plain, user]);
    }
    is("true", &[other, plain, "object T { def f = L.two.size - 1 > 0 }"]);
    is(
        "4294967294",
        &[
            plain,
            "import quod.lang._\nobject T { def g(xs: List[Int]) = xs.size * Int.MaxValue; def f = g(List(1, 2)) }",
        ],
    );
}

#[test]
fn an_import_that_cannot_give_a_name_does_not_block_it() {
    among_shops("7", "import Odd._\nobject T { import scala.annotation._; def f = abs(1) }");
    let others = "trait Kind\nobject Gold extends Kind\ncase class Plan(fee: Int)";
    among_shops("1", &format!("{others}\nimport North._\nobject T {{ import Gold._; def f = fee }}"));
    is("21", &["object T { def g[A](a: A) = 1; def g[A](a: List[A]) = 2; def f = g(List(0)) * 10 + g(0) }"]);
}

#[test]
fn an_object_has_no_name_while_its_parent_class_is_constructed() {
    let tree = |parent: &str, depth: &str| {
        format!(
            "sealed {parent} Tree {{ def own: Int; val depth: Int = {depth} }}\ncase object Leaf extends Tree {{ def own = 4 }}\nobject T {{ def f = Leaf.depth }}"
        )
    };
    is("where it is null", &[&tree("abstract class", "this match { case Leaf => 3 }")]);
    is("3", &[&tree("trait", "this match { case Leaf => 3 }")]);
    is("4", &[&tree("abstract class", "own")]);
}
