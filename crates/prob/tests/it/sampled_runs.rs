//! Whole runs in lockstep, on programs whose answers have closed forms. In a build with debug assertions the sampler
//! also compares its first runs with those of the slower interpreter.

use quod_prob::{Method, Options};

use crate::{analyse, interval};

fn holds(members: &str, truth: f64, options: Options) {
    let options =
        Options { method: Some(Method::Samples), precision: 0.05, confidence: 1.0 - 1e-7, ..options };
    let findings = analyse(members, &options);
    assert!(
        findings[0].reason.is_none() && interval(&findings[0]).contains(&truth),
        "{:?}\n{members}",
        findings[0]
    );
    let failures = findings[0].fields["failures"].as_array().unwrap();
    assert!(failures.iter().all(|failure| failure["example"].is_object()), "{members}");
}

#[test]
fn each_kind_of_draw_has_its_law() {
    for (test, truth) in [
        ("uniform(1, 5) > 2", 0.25),
        ("normal(1, 2) < 3", 0.15865525393145707),
        ("exponential(2) < 0.5", (-1f64).exp()),
        ("truncatedNormal(0, 1, 0, 1) < 0.5", 0.4390935748119969),
        ("truncatedNormal(0, 1, 2, 9) < 2.5", 0.2729507361),
        ("flip(uniform(0, 0.5))", 0.75),
        ("oneOf(1 -> 0.5, 3 -> uniform(0, 1)) < 0.6", 0.3),
        ("(uniform(0, 4) * 1.0f).toInt.toDouble / 2 != 1", 0.25),
    ] {
        holds(&format!("def main(): Unit = assert({test})"), truth, Options::default());
    }
}

#[test]
fn runs_part_and_meet_in_loops_calls_and_data() {
    let lists = "sealed trait L; case object Nil extends L; case class Cons(head: Double, tail: L) extends L
        def make(): L = if (flip(0.5)) Nil else Cons(uniform(0, 1), make())
        def all(list: L, test: Double => Boolean): Boolean = list match {
          case Cons(head, tail) => test(head) && all(tail, test)
          case _ => true
        }
        def main(): Unit = { val limit = 0.5; assert(all(make(), if (flip(0.5)) x => x < limit else x => x > limit)) }";
    let collisions = "val size = 8; var tries = 0
        def slot(): Int = { require(tries < 4); tries += 1; uniformInt(0, size - 1) } ensuring (_ < size)
        def main(): Unit = {
          val seen = Array.fill(size)(false)
          while (tries < 4) { val at = slot(); assert(!seen(at)); seen(at) = true }
        }";
    holds(lists, 1.0 / 3.0, Options::default());
    holds(collisions, 1.0 - 7.0 * 6.0 * 5.0 / 512.0, Options::default());
}

/// A tie, an integer beyond 64 bits and a deep recursion are each left to the slower interpreter.
#[test]
fn runs_that_leave_the_lockstep_count_as_they_should() {
    for body in [
        "val x = uniform(0, 1); if (x < 0.25) assert(0.1 + 0.2 <= 0.3 && x > 1)",
        "var n = BigInt(uniformInt(0, 3) / 3); for (i <- 1 to 70) n *= 2; assert(n == 0)",
        "def down(n: Int): Int = if (n == 0) 0 else 1 + down(n - 1); assert(down(2100 * (uniformInt(0, 3) / 3)) == 0)",
    ] {
        holds(&format!("def main(): Unit = {{ {body} }}"), 0.25, Options::default());
    }
}

#[test]
fn an_endless_or_a_cut_run_holds_up_no_other() {
    let endless = "def main(): Unit = { val n = uniformInt(0, 63); while (n == 0) {}; assert(n > 32) }";
    let cut = "def main(): Unit = { while (flip(0.5)) {}; assert(false) }";
    holds(endless, 0.5, Options::default());
    holds(cut, 0.75, Options { unroll: Some(1), ..Options::default() });
}
