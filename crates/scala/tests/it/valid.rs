//! Valid Scala never costs the whole file.

use crate::{evaluate, gives};

#[test]
fn common_forms_are_read() {
    for (members, expected) in [
        ("case class P(x: Int, y: Int) { def g = copy(y = 0) }; def f = P(1, 2).g", "P(1, 0)"),
        ("def g(p: (Int, Int)) = p._2; def f = g(1, 2)", "2"),
        ("def f = Some(1, 2).get._1", "1"),
        (r"def caf\u00e9(n: Int) = n \u002b \u0031; def f = café(2)", "3"),
        (r#"def g = ("\u005c\u005c", '\u005cn'); def f = 1"#, "1"),
        (
            "def f = (0.1f, List(0.1f), Array(0.1f), 0.1f.toDouble)",
            "(0.1, Cons(0.1, Nil()), Array(0.1), 0.10000000149011612)",
        ),
        (
            "case class P(o: Option[Int]) { @inline val y = o match { case Some(n) => n; case None() => 0 } }; def f = P(Some(2)).y",
            "2",
        ),
        ("def f = Some(1) match { case _ @ Some(_) | _ => 1 }", "1"),
        ("def f = 2 `*` 3 + 4", "10"),
        ("case class P(x: Int) { def zero_? = x == 0 }; def f = P(0).zero_?", "true"),
        (
            "case class P(x: Int) { def ?(y: Int) = x * y; def ?:(y: Int) = y }; def f = P(2) ? 2 + (1 ?: P(0))",
            "5",
        ),
        ("case class P(x: Int) { def °(y: Int) = x + y }; def f = P(1) ° 2", "3"),
        ("def f = { val 値 = 1; 2 match { case 値 => 1; case _ => 2 } }", "2"),
        ("def g(a: Int, b: Int) = 1; def g(a: Int) = 2; def f = List(1).map(g).head", "2"),
        (
            "trait A { def g[T](x: T) = 1 }; case class B() extends A { def g[T](x: Int) = 2 }; def h(a: A) = a.g(1); def f = h(B())",
            "1",
        ),
        ("case class P() { def g(a: Int, b: Int) = a - b }; def f = P() g (b = 1, a = 3)", "2"),
        ("var n = 0; def f = { List({ n = 1; 0 }).::({ n = 2; 0 }); n }", "2"),
        ("def g(u: Unit) = 1; def f = g()", "1"),
        ("case class P() { def g(a: Int, b: Int) = b; def g(p: (Int, Int)) = 0 }; def f = P() g (1, 2)", "2"),
        ("def f = List(3).map((_: Int) - 1).head", "2"),
        ("def f = (List(1).contains(1L), List(1).contains(4294967297L))", "(true, false)"),
        ("def no() = throw new Error; def f = if (1 > 0) 1 else no()", "1"),
        ("case class P(x: Int) { def this() = this(0) }; def f = P(1).x", "1"),
        (
            "case class Box[+A](a: A) { def or[B >: A](b: B): List[B] = List(a, b) }; def f = Box(1).or(2).last",
            "2",
        ),
    ] {
        gives(members, "f", expected);
    }
}

#[test]
fn what_is_not_read_spoils_only_the_functions_that_reach_it() {
    for members in [
        "def f = Some(1) == Some(1L)",
        "def f = List(1, true)",
        "case class A(x: Int, y: Int*); def g(a: A) = a match { case A(a, b, c) => 1; case A(a) => 2 }; def f = g(???)",
        "class Outer[T] { case class In(x: T) }; def f = new Outer[Int]",
        "trait A[T]; case class B[U](x: U) extends A[Int]; def f = B(1)",
        "trait A; object In { object A extends A }; def f = In.A",
        "def f = (Some(1): Option[Int]) match { case s: Some[t] => val x: t = s.get; 1 }",
        "object O { var x = 1 }; def f = O.x_=(2)",
        "def g(x: Int = f): Int = 1; def f = g()",
        "def g(a: Int)(b: Int): Int = 1; def g(a: Int, b: Int): Long = 2; def f = g _",
        "object O extends App { def g = executionStart }; def f = O.g",
        "def g[T <% Int](x: T): Int = x; def f = g(1)",
        "def f = Some(16777217).getOrElse(2f)",
        "case class B[+A](a: A) { def put[C >: A](c: C) = c }; def f = B(1f).put(16777217)",
        "case class P() { def ->(a: Int, b: Int) = 1; def ->(p: (Int, Int)) = 2 }; def f = P() -> (1, 2)",
        "def g(x: Int*) = 1; def g(x: BigInt, y: BigInt) = 2; def f = g(1, 2)",
        "val g = List(5, 6); def g(x: Long) = 2; def f = g(1)",
        "case class P(x: Int); def P(x: Long) = 2; def f = P(1)",
        "trait A; case class B() extends A; def g(x: B) = 1; def g[T](x: T) = 2; def h(a: A) = g(a); def f = h(B())",
        "def f: Int = { if (1 > 0) return 5; 1 } ensuring (_ > 0)",
        r#"def f = (s"${"}"}", s"$${", s"""${"""a"""}""", raw"a\", '+, "\u007b")"#,
        "@(deprecated @getter) def f = 1",
        "object O; def f(n: Int): n.type = n; def g(o: O.type) = 1",
        "def f = { val p = (1, 2); import p._; _1 }",
        "def f = (org.acme.Lib.g, readDouble(), int2Integer(1))",
        "def f = { val x = ???; val b: Boolean = x; val n: Int = x }",
        "def g[T](x: T) = 1; def g(x: Int) = 2; def f = List(1).map(g)",
        "trait A; def g[T <: A](x: T) = 1; def g(x: BigInt) = 2; def f = g(1)",
        "case class B[+A](a: A) { def has[C >: A](c: C) = a == c }; def f = B(()).has(1)",
        "def same[T](a: T, b: T) = a.equals(b); def f = same(0.0, -0.0)",
        "def f = (1, ()) == (1, 2)",
        "def f = 1 << 33L",
        "def id(n: Int) = n; def g(n: Int) = () => id(n); def f = { val k = 1; assert(g(k) == (() => id(k))) }",
        "def f = List(1).map(2 -)",
        "case class P(x: Int) { def - = 1 }; def f = P(1) -\n",
        "case class P(x: Int) { @inline val y = x match { case 1 => 1 } }; def f = P(0).x",
        "case class P(x: Int) { @inline val y = \"a\".toInt }; def f = P(0).x",
        "def loop(n: Int): Int = loop(n) + 1; case class P(x: Int) { @inline val y = loop(x) }; def f = P(0).x",
        "def id(n: Int) = n; def g(n: Int) = () => id(n); def f = List(g(1)).contains(g(1))",
        "case class P(x: Int) { @inline val y = 1 / x }; def f = P(0).x",
        "trait A; case class P() extends A { def ==(o: P) = false }; def f = List(P()).head == P()",
        "case class P() { def ==(o: P) = false }; val K = P(); def f = P() match { case K => 1; case _ => 0 }",
        "trait A { def g(x: Long) = 1 }; case class P() extends A { def g(x: Int) = 2 }; def f = List(P()).head.g(1)",
        "def g(h: Int => Int) = 1; def f = g(List(1))",
        "sealed trait A; case class B(n: Int) extends A; case object C extends A; def f = List(B(1)).head.n",
        "def f = Some((1, 2)) match { case Some(a, b) => a }",
        "def x = 1; def x_=(n: Int) = (); def f = { x = 2 }",
        "def f = { def g = later; lazy val later = 1; g }",
        "trait A { def g(n: Int = 1): Int }; case class B() extends A { def g(n: Int) = n }; def f = B().g()",
        "case class P(x: Int) { def this() = this(0) }; def f = new P()",
        "trait A; object O extends A { object In { def g = 1 } }; def f = O.In.g",
        "implicit def flag(n: Int): Boolean = n > 0; def f: Boolean = 1",
        "def f = { val n = 1; decreases(n); n }",
        "def f = { 1 } ensuring (_ > 0, \"positive\")",
        "def f = <a>{1}</a>",
        r#"def f = <a b=")" c={"}"}>:-) it's {{ " // <!-- ] --> <![CDATA[ } ]]>{ <b>(</b> }<c/></a>"#,
        "def f = List(1) match { case <a>)</a> => 1 }",
        "val f: Int => Int = 1 +\n",
        "case class P() { def ! = 1; def !(n: Int) = 2 }; def f = { P() !\n\n 3 }",
        "case class P(x: Int) { def * = P(2) }; def f = (P(1) *).x",
        "trait A { val n = 1 }; object O extends A; def f = 1 match { case O.n => 1 }",
    ] {
        let members = format!("{members}\ndef fine = 1");
        gives(&members, "fine", "1");
        assert!(evaluate(&members, "f").is_err(), "{members}");
    }
}

#[test]
fn a_defined_operator_is_not_split_at_its_question_mark() {
    gives("def f = N(3) +? 4; case class N(n: Int) { def +?(m: Int) = n + m }", "f", "7");
}
