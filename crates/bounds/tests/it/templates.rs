use quod_report::Verdict::{Refuted, Unknown};

use crate::{SPIN, check};

#[test]
fn the_least_constants_come_fastest_term_first() {
    check(&format!(
        "{SPIN}
        def reordered(n: BigInt) = {{ require(n >= 0); spin(n) }} ensuring (_ => steps <= ? + n * ?)
        def late(n: BigInt) = {{ require(n >= 5); spin(n - 5) }} ensuring (_ => steps <= ? * n + ?)
        def pairs(n: BigInt): BigInt = {{ require(n >= 0); if (n > 1) pairs(n - 2) else n }} ensuring (_ => rec <= ? * n + ?)
        def huge(n: BigInt) = {{ require(0 <= n && n <= 1000000); spin(n) }} ensuring (_ => steps <= ?)
        def machine(n: Int): Int = {{ require(n >= 0); if (n > 0) machine(n - 1) else n }} ensuring (_ => steps <= ? * n + ?)"
    ))
    .bound("spin", "steps", "steps <= 4 * n + 2")
    .bound("reordered", "steps", "steps <= 3 + n * 4")
    .bound("late", "steps", "steps <= 4 * n - 16")
    .bound("pairs", "rec", "rec <= 1/2 * n + 0")
    .bound("huge", "steps", "steps <= 4000003")
    .bound("machine", "steps", "steps <= 4 * n + 2");
}

#[test]
fn every_resource() {
    check(
        "def copy(l: List[BigInt]): List[BigInt] = (l match {
          case h :: t => tick(3); h :: copy(t)
          case _      => tick(-1); l
        }) ensuring (_ => alloc <= ? * l.size + ? && stack <= ? * l.size + ? && depth <= ? * l.size + ? &&
          rec <= ? * l.size + ? && ticks <= ? * l.size + ? && time >= ? * l.size + ?)",
    )
    .bound("copy", "alloc", "alloc <= 1 * l.size + 0")
    .bound("copy", "stack", "stack <= 5 * l.size + 5")
    .bound("copy", "depth", "depth <= 3 * l.size + 1")
    .bound("copy", "rec", "rec <= 1 * l.size + 0")
    .bound("copy", "ticks", "ticks <= 3 * l.size - 1")
    .bound("copy", "steps", "time >= 6 * l.size + 2");
}

#[test]
fn products_logarithms_and_powers() {
    check(&format!(
        "{SPIN}
        def grid(m: BigInt, n: BigInt): BigInt = {{
          require(m >= 0 && n >= 0)
          if (m == 0) m else spin(n) + grid(m - 1, n)
        }} ensuring (_ => steps <= ? * (m * n) + ? * m + ? * n + ?)
        def halve(n: BigInt): BigInt = (if (n > 1) halve(n / 2) else n) ensuring (_ => rec <= ? * log2(n) + ?)
        def fork(n: BigInt): BigInt = (if (n > 0) fork(n - 1) + fork(n - 1) else n) ensuring (_ => rec <= ? * pow2(n) + ?)"
    ))
    .bound("grid", "steps", "steps <= 4 * (m * n) + 8 * m + 0 * n + 2")
    .bound("halve", "rec", "rec <= 1 * log2(n) + 0")
    .bound("fork", "rec", "rec <= 2 * pow2(n) - 2");
}

#[test]
fn templates_on_values() {
    check(
        "def triple(n: BigInt): BigInt = { require(n >= 0); if (n == 0) BigInt(2) else 3 + triple(n - 1) } ensuring (_ <= ? * n + ?)
        def move(a: BigInt, b: BigInt): BigInt = {
          require(a >= 0)
          if (a == 0) b else move(a - 1, b + 1)
        } ensuring (r => tmpl((p, q) => r == p * a + q * b))",
    )
    .bound("triple", "contract", "_ <= 3 * n + 2")
    .bound("move", "contract", "r == 1 * a + 1 * b");
}

#[test]
fn helpers_need_no_contracts() {
    check(
        "def length(l: List[Int]): BigInt = l match { case _ :: t => 1 + length(t); case _ => 0 }
        def double(l: List[Int]): List[Int] = l match { case h :: t => h :: h :: double(t); case _ => l }
        def keep(l: List[Int]): List[Int] = l match { case h :: t => if (h > 0) h :: keep(t) else keep(t); case _ => l }
        def both(l: List[Int]) = double(keep(l)) ensuring (_ => alloc <= ? * length(l) + ?)",
    )
    .bound("both", "alloc", "alloc <= 3 * length(l) + 0");
}

#[test]
fn a_template_that_fails_says_why() {
    check(&format!(
        "{SPIN}
        def rise(i: BigInt, n: BigInt): BigInt = {{ require(i <= n); if (i < n) rise(i + 1, n) else n }} ensuring (_ => steps <= ? * n + ?)
        def square(n: BigInt): BigInt = {{ require(n >= 0); if (n == 0) n else spin(n) + square(n - 1) }} ensuring (_ => steps <= ? * n + ?)
        def tight(n: BigInt) = {{ require(n >= 0); spin(n) }} ensuring (_ => steps <= 3 * n + 9)
        def odd(n: BigInt) = n ensuring (_ => steps <= ? * ?)"
    ))
    .is("rise", "steps", Unknown, "try `steps <= ? * (n - i) + ?`")
    .is("square", "steps", Unknown, "try `steps <= ? * (n * n)")
    .is("tight", "steps", Refuted, "tight(7) returns 0 with steps = 31")
    .is("odd", "steps", Unknown, "not linear in its holes");
}

#[test]
fn members_and_comparisons_are_paid_for() {
    check(&format!(
        "{SPIN}
        case class Job(n: BigInt) {{ val done = spin(if (n < 0) BigInt(0) else n) }}
        def make(n: BigInt) = Job(n) ensuring (_ => steps <= 50)
        def read(job: Job) = job.done ensuring (_ => steps <= ?)
        def same(a: List[Int], b: List[Int]) = (a == b) ensuring (_ => steps <= 3)
        def alike[T](a: T, b: T) = (a == b) ensuring (_ => steps <= ?)
        def lists(a: List[Int], b: List[Int]) = alike(a, b) ensuring (_ => steps <= ?)"
    ))
    .is("make", "steps", Refuted, "")
    .bound("read", "steps", "steps <= 1")
    .is("same", "steps", Refuted, "")
    .is("lists", "steps", Unknown, "");
}

#[test]
fn the_search_for_tighter_constants_tells_of_its_clocks() {
    use std::sync::{Arc, Mutex};
    use std::time::Duration;

    /// The clocks that were started since the first `tightening`.
    #[derive(Default)]
    struct Clocks(Mutex<Option<usize>>);
    impl quod_report::Observer for Clocks {
        fn status(&self, line: &str) {
            if line == "tightening" {
                self.0.lock().unwrap().get_or_insert(0);
            }
        }
        fn clock_started(&self, _: Duration) {
            self.0.lock().unwrap().iter_mut().for_each(|count| *count += 1);
        }
    }
    let mut sources = quod_report::Sources::default();
    let file =
        sources.add("test.scala", "object T { def f(n: BigInt) = { n + 1 } ensuring (_ => steps <= 50) }");
    let (program, clocks) =
        (quod_scala::compile(&mut sources, &[file]).unwrap(), Arc::new(Clocks::default()));
    let run = quod_report::Run { timeout: Duration::MAX, observer: clocks.clone(), ..Default::default() };
    quod_bounds::measure(&sources, &program, &crate::POOL, &Default::default(), None, &run);
    // One is for the report on the measurements.
    assert!(clocks.0.lock().unwrap().is_some_and(|count| count > 1));
}
