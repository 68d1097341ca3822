//! What could change a program's meaning without being named in it is refused by name.

use crate::{evaluate_files, fails, gives};

#[test]
fn an_annotation_is_known_or_refused() {
    gives("@deprecated (\"old\", \"1\") @noinline def f = (1: @unchecked)", "f", "1");
    for marked in [
        "@elidable(0) def f = 1",
        "def f = { @mine val n = 1; n }",
        "def g(@mine n: Int) = n; def f = g(1)",
        "@mine case class C(); def f = C()",
        "def f = (1: @mine)",
    ] {
        fails(marked, "f", "annotation");
    }
    fails("@law val f = true", "f", "`@law` in this place");
}

#[test]
fn a_member_that_equality_calls_is_refused() {
    for member in ["override def canEqual(o: Any) = false", "@ignore override def equals(o: Any) = false"] {
        fails(&format!("case class C() {{ {member} }}; def f = C() == C()"), "f", "its own");
    }
}

#[test]
fn printing_runs_no_unseen_code() {
    gives("def f(n: Int) = { println(s\"$n\"); n }", "f(1)", "1");
    fails("def g: Int = ???; def f = println(s\"$g\")", "f", "`println`");
    fails("case class C() { override def toString = ??? }; def f(c: C) = println(c)", "f(C())", "`println`");
    fails("class C { override def hashCode = ??? }; def f(c: C) = println(c)", "f(new C)", "`println`");
}

#[test]
fn memoize_is_refused_where_a_second_call_would_show() {
    fails("var n = 0; @memoize def f(): Int = { n += 1; n }", "f()", "`@memoize`");
    fails("var n = 0; @memoize def f(): Int = n", "f()", "`@memoize`");
}

#[test]
fn a_unicode_escape_is_refused_where_it_would_be_code() {
    for escape in ["1 // \\u000a + 1", "1 /* \\u002a/ + 1 // */", "1 // \\uu000d + 1"] {
        fails(&format!("def f = {escape}"), "f", "Unicode escape");
    }
    let inside = "def f = { 1 // \\u000a .unary_-\n }; def g = 2";
    fails(inside, "f", "Unicode escape");
    gives(inside, "g", "2");
    fails("def f = { 1 // \\u000a }; def h = {\n }; def g = 2", "g", "Unicode escape");
    gives("def f = \"a\\u000a\"; def g = 2", "g", "2");
    gives("def f = 1 // caf\\u00e9, \\\\u000a", "f", "1");
}

#[test]
fn a_name_that_unseen_code_may_give_is_refused() {
    let with = |import: &str| {
        evaluate_files(&[&format!("{import}\nobject T {{ def f = max(1, 2) + BigInt(1) }}")], "T.f")
    };
    assert!(with("import limits._").unwrap_err().contains("`import limits._` may give"));
    assert!(with("import limits.widen").unwrap_err().contains("implicit conversion"));
    assert_eq!(with("import scala.collection.mutable._").unwrap().0, "3");
}

#[test]
fn a_generated_member_hides_an_outer_name() {
    gives("def copy(n: Int) = 0; case class C(n: Int) { def g = copy(2) }", "C(1).g", "C(2)");
    fails(
        "def apply(n: Int) = 0; case class C(n: Int); object C { def g = apply(2) }",
        "g",
        "generated `apply`",
    );
    fails(
        "case class C(n: Int); object C { def apply(n: Long) = 0 }; def f = C.apply(1)",
        "f",
        "`apply` of its own",
    );
}

#[test]
fn an_own_conversion_is_not_taken_for_scalas() {
    fails(
        "implicit class Odd(n: Int) { def toBigInt = BigInt(0) }; def f = 1.toBigInt",
        "f",
        "implicit conversion",
    );
}

#[test]
fn a_value_is_dropped_only_for_a_unit_that_is_written() {
    fails("def same[A](a: A, b: A) = a == b; def f = same((), 1)", "f", "cannot type");
    fails("def f = () == 1", "f", "cannot type");
    fails("val none = Nil; def f = (1 :: none).contains(2)", "f", "cannot type");
}

#[test]
fn a_parents_body_runs_only_where_nothing_may_override_it() {
    let program = |above: &str, below: &str, call: &str| {
        format!(
            "type N = Int; sealed trait S[+A, +B] {{ def g{above} = 1 }}
            case class C() extends S[Nothing, Nothing] {{ {below} = 2 }}
            def h(s: S[Int, Int]) = s.g{call}; def f = h(C())"
        )
    };
    for (above, below, call) in [
        ("(x: Int)", "import java.awt._; override def g(x: Int): Int", "(1)"),
        ("(x: (Int, Int))", "override def g(x: Tuple2[Int, Int])", "((1, 2))"),
        ("(x: Int => Int)", "override def g(x: Function1[Int, Int]): Int", "(x => x)"),
        ("[U >: A](x: U)", "override def g[U](x: U): Int", "(1)"),
        ("(x: A => Int)", "override def g(x: Nothing => Int): Int", "(x => x)"),
        ("(x: Int)(y: Int)", "def g(x: Int, y: Int): Long", "(1)(2)"),
    ] {
        fails(&program(above, below, call), "f", "cannot tell whether this `g` overrides");
    }
    gives(&program("(x: Int)", "override def g(x: N)", "(1)"), "f", "2");
    gives(&program("", "override val g", ""), "f", "2");
    gives(&program("(x: Int)", "def g(x: Long)", "(1)"), "f", "1");
    gives(&program("(x: Int, y: Int)", "def g(x: Long, y: String)", "(1, 2)"), "f", "1");
}

#[test]
fn a_parent_that_is_not_followed_may_be_any_class_of_its_name() {
    let base = "package p\ntrait S { def g = 1 }; case class A() extends S; object T { def f = (A(): S).g }";
    for other in ["case class B() extends S", "type P = S; type Q = P; case class B() extends Q"] {
        let other = format!("package p\nobject O {{ import unseen._; {other} }}");
        assert!(evaluate_files(&[base, &other], "T.f").unwrap_err().contains("cannot follow"));
    }
}

#[test]
fn specialisation_is_refused() {
    fails("def same[@specialized T](x: T) = x == x", "same(1)", "`@specialized`");
    fails("case class Box[@specialized(Double) T](x: T)", "Box(1)", "`@specialized`");
}

#[test]
fn a_hidden_subclass_spoils_what_it_may_extend() {
    let program = |made| {
        format!(
            "sealed trait S {{ def v = 1 }}; case class P(x: Int) extends S; type Id[X] = X\ndef other = {made}\ndef f = P(1).v"
        )
    };
    for made in [
        "new P(1) { override def v = 2 }",
        "{ type X = S; new X {} }",
        "new Id[S] {}",
        "new (S) {}",
        "new Box#T {}",
        "new unseen.T {}",
        "{ object L extends P(1); L }",
    ] {
        fails(&program(made), "f", "an anonymous or a local subclass");
    }
    for made in ["new P(1)", "new Runnable { def run() = () }", "{ trait L; new L {} }"] {
        gives(&program(made), "f", "1");
    }
}

#[test]
fn a_singleton_type_is_that_of_a_case_object() {
    let program = |test| {
        format!(
            "sealed trait S; case class P() extends S; object P; case object A extends S\ndef f(s: S) = {{ {test} => 1; case _ => 2 }} }}"
        )
    };
    gives(&program("s match { case _: A.type"), "(f(A), f(P()))", "(1, 2)");
    fails(&program("s match { case _: P.type"), "f(P())", "the type of one value");
    fails(&program("val A = s; s match { case _: A.type"), "f(P())", "the type of one value");
    gives("case class P(x: Int); object P { val z = 3 }; def g(o: P.type) = o.z; def f = 1", "f", "1");
}

#[test]
fn names_that_scalac_makes_cost_only_their_function() {
    let members = "implicit class Rich(val x: Int) { def sq = x * x }; def g = Rich(2).sq; def h = `package`.k; def f = 1";
    gives(members, "f", "1");
    fails(members, "g", "not supported");
    fails(members, "h", "not supported");
}

#[test]
fn the_operand_of_a_throw_hides_no_code() {
    fails("def f: Int = throw { return 1 }", "f", "computing what to `throw`");
    for operand in ["m", "\"\" + m"] {
        fails(
            &format!("def m: Int = 1 / List(0).head; def f: Int = throw new Error({operand})"),
            "f",
            "zero",
        );
    }
}

#[test]
fn a_star_in_an_import_is_a_member_if_there_is_one() {
    gives("object A { val x = 1 }; import A.*; def f = x", "f", "1");
    let result = crate::evaluate(
        "object A { val x = 1; val * = 2 }; object B { val x = 3 }; import B._; def f = { import A.*; x }",
        "f",
    );
    assert!(result.ok().is_none_or(|(value, _)| value == "3"));
}

#[test]
fn indentation_that_the_dialects_read_differently_is_refused() {
    fails("def f = {\n  var r = 0\n  if (r > 0)\n    r += 1\n    r += 2\n  r\n}", "f", "Scala 3");
    for body in [
        "var r = 1\n  if (r > 1)\n    if (r > 2) r = 2\n  else r = 3\n  r",
        "var r = 0\n  if (r > 0)\n    r = 1; r = 2\n  r",
        "var r = 0\n  if (r > 0)\n    r = 1\n      r = 2\n  r",
        "val l = List(7, 8)\n  l\n    (1)",
        "val r =\n    0 - 1 - 2\n  .abs\n  r",
        "val k = 0\n  def h() =\n    ()\n    val j = 1 / k\n  7",
    ] {
        fails(&format!("def f = {{\n  {body}\n}}"), "f", "Scala 3");
    }
    gives("def f =\n  List(1, 2)\n    .map { x =>\n      val y = x\n      y + 1\n    }\n    .sum", "f", "5");
}

#[test]
fn what_hides_or_replaces_members_is_refused() {
    fails("case class A(n: Int) { def _1 = 0 }; def f = A(1) match { case A(k) => k }", "f", "own `_1`");
    let exports = "object A { def assert(p: Boolean) = () }\nexport A.assert\ndef f = assert(false)";
    assert!(crate::evaluate_files(&[exports], "f").is_err_and(|why| why.contains("`export`")));
    gives("def g(f: (x: Int) => Int) = f(1); def m(x: Int): Int = macro Other.m; def f = g(_ + 1)", "f", "2");
}

#[test]
fn a_line_that_only_scala_3_joins_to_the_last_is_refused() {
    fails("def f(n: Int) = {\n  val x = n\n    + 1\n  x\n}", "f(1)", "leading operator");
    fails("def f(n: Int) = {\n  val x = n\n  - 1\n  x\n}", "f(1)", "leading operator");
    fails("def f(n: Int): Unit = {\n  if (n > 0) return\n    assert(false)\n}", "f(1)", "Scala 3");
    crate::gives("def f(n: Int) = (n\n  + 1)", "f(1)", "2");
    crate::gives("def f(n: Int) = {\n  val x = n\n  -x\n}", "f(1)", "-1");
}

#[test]
fn a_number_that_scala_3_reads_at_the_expected_type_is_not_read_at_another() {
    for members in [
        "def f: Long = { 0xFFFFFFFF }",
        "def f = Array[Long](0xFFFFFFFF)(0)",
        "def f = 4294967295L match { case 0xFFFFFFFF => 1; case _ => 0 }",
        "def f: Double = -0",
    ] {
        fails(members, "f", "widen differently");
    }
    gives("def f = 0xFFFFFFFF & 7", "f", "7");
    gives("val modulus: Long = 10000000019; def half: Float = 0.5; def f = 1", "1", "1");
    gives("def f: Long = 10000000019", "f", "10000000019");
}

#[test]
fn no_conversion_or_extension_of_the_programs_is_passed_over() {
    fails("given Conversion[Int, BigInt] = _ => BigInt(7)\ndef f: BigInt = 1", "f", "implicit conversion");
    let rich = "implicit class Rich(x: Int) { def +=(y: Int): Unit = () }";
    fails(&format!("{rich}; def f = {{ var i = 0; i += 1; i }}"), "f", "`+=`");
    let each = "extension (a: Array[Int]) def foreach(g: Int => Unit): Unit = ()";
    fails(&format!("{each}\ndef f = {{ var s = 0; for x <- Array(1) do s += x; s }}"), "f", "`foreach`");
}

#[test]
fn then_can_be_a_name_in_scala_2() {
    gives("def f = (3, 1) match { case (now, then) => now - then }", "f", "2");
}

#[test]
fn rare_literals_and_a_range_from_outside_spoil_only_their_own_functions() {
    gives("def k(x: Int): -1 = -1; def t: true = true; def f = 0b101", "f", "5");
    fails("def first(r: Range) = r.head; def f = first(0 until 2)", "f", "the type `Range`");
}

#[test]
fn a_member_is_the_one_that_scalac_sees() {
    let bag =
        "case class Bag(n: Int) { def ++(other: Bag) = Bag(n + other.n); def ++=(other: Bag): Unit = () }";
    gives(&format!("{bag}; def f = {{ var bag = Bag(1); bag ++= Bag(2); bag.n }}"), "f", "1");
    let hidden = bag.replace("def ++=", "private def ++=");
    fails(
        &format!("{hidden}; def f = {{ var bag = Bag(1); bag ++= Bag(2); bag.n }}"),
        "f",
        "no public method",
    );
    for members in [
        "implicit class More(all: List[Int]) { def insertAt(at: Int, x: Int) = all }; def f = List(1).insertAt(0, 2).size",
        "extension (all: List[Int]) def take(n: BigInt): List[Int] = Nil\ndef f = List(1).take(BigInt(1)).size",
        "class Account(balance: Int)\nextension (a: Account) def balance = 7\ndef f = new Account(1).balance",
        "enum S { case A(x: Int); case B }\nextension (s: S) def x = 7\ndef f = { val s = S.A(1); s.x }",
    ] {
        fails(members, "f", "implicit");
    }
}
