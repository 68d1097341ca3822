//! Where scalac infers `Nothing`, `AnyVal` or `Any`, no value is converted behind its back.

use crate::{fails, gives};

const HELPERS: &str = "def second[T](a: T, b: T) = b; def twice[T](x: T)(g: T => T): List[T] = List(g(g(x)))";

#[track_caller]
fn refused(body: &str, why: &str) {
    let members = format!("{HELPERS}\ndef f(c: Boolean) = {{ {body} }}\ndef fine = 1");
    gives(&members, "fine", "1");
    fails(&members, "f(true)", why);
}

#[test]
fn an_empty_value_does_not_keep_the_type_of_its_first_use() {
    refused("val no = None; val wide = no.getOrElse(2L); no.getOrElse(7)", "own type");
    refused("val (no, _) = (None, 0); val wide = no.getOrElse(2L); no.getOrElse(7)", "own type");
    refused("val end = List(); val wide = 2L :: end; 7 :: end", "own type");
    gives("def f = { val end = Nil; (2L :: end).head + (3L :: end).head + 1 }", "f", "6");
}

#[test]
fn numbers_with_no_common_type_are_not_widened() {
    refused("val n = if (c) 7 else BigInt(8); n", "`Any`");
    refused("List(7, BigInt(8))", "`Any`");
    refused("7 :: List(8L)", "`Any`");
    refused("List(0.5) :+ 7L", "own type");
    refused("second(BigInt(8), 7)", "own type");
    refused("List(0.5) ++ List(7L)", "cannot type");
    refused("second((8L, c), (7, c))", "cannot type");
    gives("def f(c: Boolean) = BigInt(1) + (if (c) 7 else BigInt(8))", "f(true)", "8");
    gives("def g: List[BigInt] = 7 :: List(BigInt(8)); def f = g.head", "f", "7");
}

#[test]
fn a_branch_keeps_a_value_that_is_used() {
    refused("val kept = if (c) 7; List(kept)", "`Any`");
    refused("Some(c match { case true => 7; case _ => () })", "`Any`");
    refused("second((), if (c) 7)", "`Any`");
    refused("List(()).contains(if (c) 7)", "`Any`");
    fails("def g(c: Boolean) = if (c) 7; def f = Some(g(true))", "f", "`Any`");
    gives(
        "def post = async(g(true)); def g(c: Boolean) = if (c) 7; def f = { if (false) post; 1 }",
        "f",
        "1",
    );
    gives("def g(c: Boolean) = if (c) 7; def f = { g(true); if (true) 8; 9 }", "f", "9");
}

#[test]
fn the_left_of_an_equation_decides_no_type_argument() {
    refused("List(0L) == twice(256)(n => n * n)", "cannot type");
    gives("def f = Some(BigInt(7)) == Some(7)", "f", "true");
}

#[test]
fn what_throws_on_the_jvm_gets_no_value() {
    refused("for (i <- 1L to 3000000000L) {}", "exception");
    refused("BigInt(\"7_7\")", "not an integer");
    refused(r#"println(s"\q")"#, "");
    gives(r#"def f = { println(s"\\q\n"); 1 }"#, "f", "1");
}

#[test]
fn nothing_is_widened_to_an_inferred_type() {
    for import in ["import leon.collection._", "import quod.lang._"] {
        for body in ["7 :: List(8L)", "List(8L) :+ 7", "List(8L) ++ List(7)", "second(8L, 7)"] {
            refused(&format!("{import}; {body}"), "cannot type");
        }
    }
    refused("val kept: Boolean = second(8L, 7) == 7; kept", "own type");
    fails("def same[T](a: T, b: T) = a == b; def f: Boolean = same(1f, 2)", "f", "own type");
    fails("def g[T](o: Option[T]) = o; def f = g(if (1 > 0) Some(2L) else Some(1))", "f", "cannot type");
    gives("def g(n: Int): List[Long] = Cons(n, List(8L) :+ n); def f = g(7).last", "f", "7");
}
