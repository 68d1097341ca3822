use crate::{fails, gives};

#[test]
fn errors_name_the_cause() {
    fails("def f(count: Int) = cuont", "1", "did you mean `count`?");
    fails("def f(n: BigInt): Int = n", "1", "expected Int, found BigInt");
    fails("def f(n: Int) = f(n)", "1", "needs a result type");
    fails("def f(n: Int) = (n", "1", "the `(` on line 2 is still open");
    fails("def f(n: Int) = n + ?", "f(1)", "only in a function's postcondition");
    fails("val = 1", "1", "expected a name");
    fails("def f = 1\ndef f = 2", "1", "defined twice");
    fails("type A = (A, A)\ndef f(a: A) = 1\ndef g = f(???)", "g", "cyclic");
    fails("trait A extends B\ntrait B extends A", "1", "extend itself");
}

#[test]
fn an_unsupported_construct_spoils_only_its_function() {
    let file = "def good = 1
        def text = \"a\".length
        def guarded = try { 1 } catch { case _: Exception => 2 }
        case class Named(name: String)
        def named(n: Named) = 3
        val early: Int = late
        val late = 4
        def deeper[T](x: T): Int = deeper(List(x))";
    gives(file, "good", "1");
    fails(file, "text", "a string or a character is not supported");
    fails(file, "guarded", "`try` is not supported");
    fails(file, "early", "reading `late` before it is initialised");
    fails(file, "deeper(1)", "ever larger types");
}

#[test]
fn runaway_input_is_refused() {
    fails(&format!("def f = {}1{}", "(".repeat(9000), ")".repeat(9000)), "1", "nested more than");
    fails(&format!("def f = 1{}", " + 1".repeat(9000)), "1", "nested more than");
    let doubling: String = (0..60).map(|i| format!("val v{} = (v{i}, v{i})\n", i + 1)).collect();
    fails(&format!("def f(v0: Int) = {{ {doubling} 1 }}"), "f(1)", "more than 1000 parts");
}

#[test]
fn what_would_be_misread_is_refused() {
    fails(
        "case class F() { val a: Int = h; val b = 3; def h = b }",
        "F().a",
        "reading `F.b` before it is initialised",
    );
    fails("val a = 100\ndef f(a: Int)(b: Int = a) = b\ndef g = f(1)()", "g", "default argument");
    fails(
        "case class U(n: Int)\nobject U { def unapply(u: U) = Some(0) }\ndef f = U(1) match { case U(k) => k }",
        "f",
        "extractor",
    );
    let anonymous = "trait Op { def run = 1 }\ncase object One extends Op\ndef two = new Op { override def run = 2 }\ndef f = One.run";
    fails(anonymous, "f", "anonymous");
}
