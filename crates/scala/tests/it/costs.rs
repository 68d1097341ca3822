use crate::evaluate;

/// Steps, allocations, stack, depth and recursive calls.
fn cost(members: &str, call: &str) -> [u64; 5] {
    let cost = evaluate(members, call).unwrap().1;
    [cost.steps, cost.alloc, cost.stack, cost.depth, cost.rec]
}

#[test]
fn a_tail_call_reuses_the_frame() {
    assert_eq!(cost("def f(n: BigInt): BigInt = if (n > 0) f(n - 1) else n", "f(3)"), [14, 0, 3, 7, 3]);
    assert_eq!(cost("def f(n: BigInt): BigInt = if (n > 0) 1 + f(n - 1) else n", "f(3)"), [17, 0, 12, 10, 3]);
}

#[test]
fn contracts_are_free_and_chains_short_circuit() {
    let f =
        "def f(n: Int) = { require(n + 1 > 0); assert(n < 9); n > 5 && n < 7 && n != 6 } ensuring (r => !r)";
    assert_eq!([cost(f, "f(1)")[0], cost(f, "f(6)")[0]], [2, 4]);
}

#[test]
fn a_match_pays_for_tests_and_reads() {
    let f = "def f(l: List[Int]) = l match { case Nil => 0; case Cons(_, Cons(h, _)) => h; case _ => 1 }";
    assert_eq!([cost(f, "f(Nil)")[0], cost(f, "f(List(1))")[0], cost(f, "f(List(1, 2))")[0]], [2, 5, 6]);
}

#[test]
fn equality_pays_for_each_pair_of_nodes() {
    let f = "def f(a: List[Int], b: List[Int]) = a == b";
    assert_eq!([cost(f, "f(List(1, 2), List(1, 2))")[0], cost(f, "f(List(1, 2), List(3, 2))")[0]], [3, 1]);
}

#[test]
fn a_constructor_pays_for_its_vals() {
    let f =
        "case class Box(n: Int) { val next = List(n + 1) }\ndef f(n: Int) = Box(n)\ndef g(b: Box) = b.next";
    assert_eq!((&cost(f, "f(1)")[..2], &cost(f, "g(Box(1))")[..2]), (&[5, 3][..], &[1, 0][..]));
}

#[test]
fn a_miss_pays_for_the_body_and_a_hit_does_not() {
    let f = "@memoize def m(n: Int) = n * n\ndef f(n: Int) = (m(n), m(n))";
    assert_eq!(cost(f, "f(1)")[..2], [6, 1]);
}

#[test]
fn inlining_saves_the_call_and_ticks_add_up() {
    assert_eq!(cost("@inline def g(n: Int) = n + 1\ndef f(n: Int) = g(g(n))", "f(1)")[0], 2);
    assert_eq!(evaluate("def f() = { tick(5); tick(-2) }", "f()").unwrap().1.ticks, 3.into());
}

#[test]
fn a_tail_call_that_could_be_overridden_takes_stack() {
    let grows = |members: &str| {
        let members = members.replace("DOWN", "def down(n: Int): Int = if (n > 0) down(n - 1) else n");
        cost(&members, "C().down(9)")[2] > cost(&members, "C().down(1)")[2]
    };
    assert!(grows("case class C() { DOWN }"));
    assert!(grows("sealed trait S { DOWN }; case class C() extends S"));
    assert!(grows(
        "final case class C() { def down(n: Int): Int = (if (n > 0) down(n - 1) else n) ensuring (_ >= 0) }"
    ));
    for call in [
        "(None: Option[Int]).getOrElse(down(n - 1))",
        "down(n - 1).toInt",
        "step(n)",
        "(this: S).down(n - 1)",
    ] {
        let down = format!("def down(n: Int): Int = if (n > 0) {call} else n");
        let step = "@inline def step(n: Int): Int = down(n - 1)";
        let parent = "sealed trait S { def down(n: Int): Int }";
        assert!(grows(&format!("{parent}; final case class C() extends S {{ {down}; {step} }}")), "{call}");
    }
    let nested = "def go(n: Int): Int = if (n > 0) +go(n - 1) else n";
    assert!(grows(&format!("case class C() {{ def down(n: Int): Int = {{ {nested}; go(n) }} }}")));
    assert!(!grows("final case class C() { DOWN }"));
    assert!(!grows("case class C() { final DOWN }"));
    assert!(!grows("sealed trait S { DOWN }; final case class C() extends S"));
}
