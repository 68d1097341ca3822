//! Valid Scala never costs the whole file.

use crate::{evaluate, gives};

#[test]
fn common_forms_are_read() {
    for (members, expected) in [
        ("case class P(x: Int, y: Int) { def g = copy(y = 0) }; def f = P(1, 2).g", "P(1, 0)"),
        ("def g(p: (Int, Int)) = p._2; def f = g(1, 2)", "2"),
        ("def f = Some(1, 2).get._1", "1"),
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
        "trait A { val n = 1 }; object O extends A; def f = 1 match { case O.n => 1 }",
    ] {
        let members = format!("{members}\ndef fine = 1");
        gives(&members, "fine", "1");
        assert!(evaluate(&members, "f").is_err(), "{members}");
    }
}
