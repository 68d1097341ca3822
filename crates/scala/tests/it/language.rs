use crate::{fails, gives};

#[test]
fn numbers_follow_the_jvm() {
    gives("", "(-7 / 2, -7 % 2, 7 % -2, BigInt(-7) / 2)", "(-3, -1, 1, -3)");
    gives(
        "",
        "(Int.MaxValue + 1, Int.MinValue / -1, Int.MaxValue + 1L)",
        "(-2147483648, -2147483648, 2147483648)",
    );
    gives("", "(1 << 33, -8 >> 1, -8 >>> 28, ~5, 0xFFFFFFFF, 6 & 3 | 8 ^ 1)", "(2, -4, 15, -6, -1, 11)");
    gives(
        "",
        "(16777217.toFloat.toInt, 1e10.toInt, (0.0 / 0).toInt, 4294967297L.toInt)",
        "(16777216, 2147483647, 0, 1)",
    );
    gives("", "(0.1 + 0.2 == 0.3, 1 / 2.0, math.abs(Int.MinValue), 3 max 4)", "(false, 0.5, -2147483648, 4)");
    gives("", "BigInt(\"12345678901234567890\") * 10", "123456789012345678900");
    fails("def f(n: Int) = 1 / n", "f(0)", "division by zero at line 1");
}

#[test]
fn patterns() {
    let shapes = "sealed trait Shape
        case object Dot extends Shape
        case class Box(w: Int, h: Int = 1) extends Shape
        val Big = 9
        def kind(s: Shape): Int = s match {
          case Dot | Box(0, _) => 0
          case b @ Box(w, h) if w == h => b.w
          case b: Box => b.h match { case Big => -2; case 1 | 2 => -1 }
        }";
    gives(
        shapes,
        "(kind(Dot), kind(Box(0, 3)), kind(Box(4, 4)), kind(Box(5)), kind(Box(5).copy(h = 9)))",
        "(0, 0, 4, -1, -2)",
    );
    fails(shapes, "kind(Box(h = 3, w = 5))", "no case matches at line 8");
}

#[test]
fn lists_options_and_closures() {
    let sum = "def sum(l: List[Int]): Int = l match { case Nil => 0; case h :: t => h + sum(t) }";
    gives(sum, "sum(1 :: 2 :: List(3, 4).map(_ * 10).filter(x => x > 30))", "43");
    gives(
        "",
        "(List(1, 2).foldLeft(0)(_ + _), List(1).headOption.map(_ + 1), (List(1) ::: List(2)).reverse)",
        "(3, Some(2), Cons(2, Cons(1, Nil())))",
    );
    gives("", "(Some(1).getOrElse(1 / 0), List[Int]().headOption.getOrElse(7))", "(1, 7)");
    gives(
        "def twice[T](f: T => T): T => T = x => f(f(x))\ndef inc(n: Int) = n + 1",
        "twice(inc)(1) + twice(inc _)(1)",
        "6",
    );
}

#[test]
fn methods_dispatch_on_the_receiver() {
    let tree = "sealed trait Tree[+T] { def size: Int; def isLeaf = false }
        case object Leaf extends Tree[Nothing] { def size = 0; override def isLeaf = true }
        case class Fork[T](l: Tree[T], x: T, r: Tree[T]) extends Tree[T] { val size = l.size + r.size + 1 }";
    gives(
        tree,
        "{ val t = Fork(Fork(Leaf, 1, Leaf), 2, Leaf); (t.size, t.isLeaf, t.r.isLeaf) }",
        "(2, false, true)",
    );
}

#[test]
fn nested_functions_capture() {
    let parity = "def f(n: Int, base: Int) = {
          def even(k: Int): Int = if (k == 0) base else odd(k - 1)
          def odd(k: Int): Int = if (k == 0) -n else (() => even(k - 1))()
          even(n)
        }";
    gives(parity, "(f(4, 7), f(3, 7))", "(7, -3)");
}

#[test]
fn loops_arrays_and_returns() {
    let find = "var calls = 0
        def next(): Int = { calls += 1; calls }
        def find(x: Int): Int = {
          val a = Array.fill(4)(next())
          for (i <- 3 to 0 by -1; j <- 0 until 2 if j == 1) a(i) *= 2
          var i = 0
          while (i < a.length) { if (a(i) == x) return i; i += 1 }
          a(i)
        }";
    gives(find, "find(6)", "2");
    fails(find, "find(7)", "out of range at line 8");
    gives("", "{ var n = 0; for (i <- Int.MaxValue - 1 to Int.MaxValue) n += 1; n }", "2");
}

#[test]
fn contracts_are_checked() {
    let half = "def half(n: Int): Int = {\nrequire(n >= 0)\nassert(n != 3)\nn / 2\n} ensuring (r => 2 * r == n && steps <= ?)";
    gives(half, "half(4)", "2");
    fails(half, "half(-1)", "a precondition is false at line 2");
    fails(half, "half(3)", "an assertion is false at line 3");
    fails(half, "half(5)", "the postcondition is false at line 5");
    fails("case class Even(n: Int) { require(n % 2 == 0) }", "Even(1)", "is false at line 1");
}

#[test]
fn lazy_vals_belong_to_their_object() {
    let cell = "case class Cell(n: Int) { lazy val v = n + 1 }
        def f() = { val a = Cell(1); val b = Cell(1); val peek = (b.v*); a.v; (a == b, a eq b, cached(a.v), cached(b.v)) }";
    gives(cell, "f()", "(true, false, true, false)");
}

#[test]
fn closures_can_be_inspected() {
    let thunks = "def add(a: Int, b: Int) = a + b
        def second(g: () => Int) = g fmatch[Int, Int, Int] { case (a, b) if g.is(() => add(a, b)) => b; case _ => -1 }";
    gives(thunks, "{ val x = 5; (second(() => add(x, 6)), second(() => x)) }", "(6, -1)");
}

#[test]
fn a_million_calls_deep() {
    let build = "def build(n: Int): List[Int] = if (n == 0) Nil else n :: build(n - 1)";
    gives(build, "{ val l = build(1000000); (l == build(1000000), l.head) }", "(true, 1000000)");
}

#[test]
fn layout_does_not_matter() {
    gives(
        "\tdef f(n: Int): Int = // café\r\n\t\tif (n > 0)\r\n1 +\r\n2\r\nelse /* a /* b */ */ 3\r\n",
        "f(1)",
        "3",
    );
}

#[test]
fn an_expected_type_does_not_widen_a_fold() {
    gives("def f: Long = List(1, 2).foldLeft(2147483647)((sum, _) => sum + 1)", "f", "-2147483647");
}

#[test]
fn private_methods_are_not_overridden_and_overloads_are_inherited() {
    let classes = "sealed trait Parent { private def p = 1; def q = p; def f(n: Int) = 1 }
        case class Child() extends Parent { def p = 2; def f(n: BigInt) = 2 }";
    gives(classes, "(Child().q, Child().p, Child().f(1), Child().f(BigInt(1)))", "(1, 2, 1, 2)");
}

#[test]
fn operands_run_in_the_order_in_which_they_are_written() {
    let counter = "var count = 0
        def next(): Int = { count += 1; count }
        case class Pair(a: Int, b: Int) { def +:(c: Int) = (c, a); def add(c: Int) = a + c }";
    gives(counter, "Pair(b = next(), a = next())", "Pair(2, 1)");
    gives(counter, "next() +: Pair(next(), 0)", "(1, 2)");
    gives(counter, "{ val f = Pair(next(), 0).add _; (f(0), f(0), count) }", "(1, 1, 1)");
}

#[test]
fn a_subclass_can_be_a_type_argument() {
    let leaves = "sealed trait Tree\ncase class Leaf(v: Int) extends Tree\ncase object Stump extends Tree
        def value(leaf: Leaf) = leaf.v
        def f(p: (Leaf, Leaf), l: List[Leaf]): Int = p._1.v + value(l.head) + l.length";
    gives(leaves, "f((Leaf(1), Leaf(2)), List(Leaf(4)))", "6");
}

#[test]
fn a_boxed_nan_is_not_compared() {
    let members = "def same[T](x: T) = x == x";
    fails(members, "same(0.0 / 0.0)", "both hold NaN");
    gives(members, "(same(1), same(0.5), List(0.5).contains(0.5))", "(true, true, true)");
}

#[test]
fn a_run_of_definitions_in_a_for_is_computed_item_by_item() {
    let ids = "var last = 0; def next(): Int = { last += 1; last }
        def ids = for (x <- List(1, 2); a = next(); b = next(); if x > 0; c = next()) yield 100 * a + 10 * b + c";
    gives(ids, "ids == List(125, 346)", "true");
}

#[test]
fn an_extension_or_an_enum_may_start_in_the_middle_of_a_line() {
    gives("val one = 1; extension (x: Int) def next = x + one; def f = 2.next", "f", "3");
    gives(
        "object O { extension [A](l: List[A]) def second = l.tail.head }; import O._; def f = List(1, 2).second",
        "f",
        "2",
    );
    gives("val one = 1; enum E { case A, B }; def f = E.A == E.B", "f", "false");
    gives("def extension(x: Int) = x + 1; def f = { val y = 1; extension(y: Int) }", "f", "2");
}
