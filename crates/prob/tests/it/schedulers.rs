//! Choices by `nondet` and by the scheduling of tasks and threads.

use quod_prob::{Options, Scheduler};

use crate::{analyse, figures, interval};

fn extremes(members: &str, scheduler: Scheduler) -> Vec<String> {
    figures(members, &Options { scheduler, ..Options::default() })
}

#[test]
fn a_scheduler_sees_tests_but_not_inputs() {
    let guess = |peek| {
        format!(
            "def main(): Unit = {{ val x = oneOf(3 -> true, 1 -> false); {peek}; assert(nondet() == x) }}"
        )
    };
    assert_eq!(extremes(&guess("()"), Scheduler::Tree), ["1/4", "3/4"]);
    assert_eq!(extremes(&guess("List(x).contains(true)"), Scheduler::Tree), ["1/4", "3/4"]);
    assert_eq!(extremes(&guess("if (x) () else ()"), Scheduler::Tree), ["0", "1"]);
    assert_eq!(extremes(&guess("if (x) () else ()"), Scheduler::Linear), ["1/4", "3/4"]);
}

#[test]
fn an_element_of_a_sequence_serves_menus_of_any_length() {
    let members = "def main(): Unit = if (flip(0.5)) assert(nondetInt(0, 3) == 3) else assert(nondet())";
    assert_eq!(extremes(members, Scheduler::Linear), ["0", "1"]);
    assert_eq!(extremes(&members.replace("== 3", "== 0"), Scheduler::Linear), ["1/2", "1/2"]);
}

#[test]
fn beaten_options_are_pruned_from_a_huge_tree() {
    let members = "def main(): Unit = for (i <- 1 to 40) assert(!flip(if (nondet()) 0.5 else 0.0) && i < 41)";
    let findings = analyse(members, &Options { at_most: "1/2".parse().ok(), ..Options::default() });
    assert!(*interval(&findings[1]).start() > 0.5);
    let lock = "def main(): Unit = { var i = 0; while (i < 40 && nondet() == (i % 3 == 0)) { i += 1; nondet() }; assert(i < 40) }";
    assert_eq!(extremes(lock, Scheduler::Linear), ["0", "1"]);
}

#[test]
fn choices_over_nonlinear_conditions_get_intervals() {
    let members = "def main(): Unit = { val x = uniform(0.0, 1.0); val y = uniform(0.0, 1.0)
        if (nondet()) assert(x * x + y * y <= 1) else assert(x * x > y) }";
    let findings = analyse(members, &Options::default());
    for (finding, truth) in findings.iter().zip([1.0 - std::f64::consts::FRAC_PI_4, 2.0 / 3.0]) {
        assert!(
            interval(finding).contains(&truth)
                && interval(finding).end() - interval(finding).start() < 0.0201 * truth
        );
    }
}

#[test]
fn tasks_run_in_any_order_unless_an_event_orders_them() {
    let program = |wait| {
        format!(
            "var ready = false; val done = new Event
            def prepare(): Unit = {{ ready = flip(0.9); done.sync() }}
            def use(): Unit = assert(ready)
            def main(): Unit = {{ async(use(){wait}); async(prepare()) }}"
        )
    };
    assert_eq!(extremes(&program(""), Scheduler::Tree), ["1/10", "1"]);
    assert_eq!(extremes(&program(", on = Set(done)"), Scheduler::Tree), ["1/10", "1/10"]);
    let cancelled = "def bad(n: Int): Unit = assert(false)\ndef main(): Unit = { async(bad(1)); cancel(bad(uniformInt(1, 4))) }";
    assert_eq!(extremes(cancelled, Scheduler::Tree), ["3/4", "3/4"]);
}

#[test]
fn threads_interleave_outside_atomic() {
    let program = |add| {
        format!(
            "var total = 0; var finished = 0
            def work(): Unit = {{ if (flip(0.5)) {add} else atomic {{ total += 1 }}; atomic {{ finished += 1; assert(finished < 2 || total == 2) }} }}
            def main(): Unit = {{ async(work(), in = new Buffer); async(work(), in = new Buffer) }}"
        )
    };
    let findings = analyse(&program("total += 1"), &Options::default());
    assert_eq!([&findings[0].fields["exact"], &findings[1].fields["exact"]], ["0", "3/4"]);
    assert!(findings[1].fields["failures"][0]["example"].is_object());
    assert_eq!(extremes(&program("atomic { total += 1 }"), Scheduler::Tree), ["0", "0"]);
}

#[test]
fn unrolling_counts_tasks() {
    let members = "def tick(): Unit = { assert(flip(0.5)); async(tick()) }\ndef main(): Unit = async(tick())";
    assert_eq!(figures(members, &Options { unroll: Some(3), ..Options::default() }), ["3/4", "3/4"]);
}

#[test]
fn a_failure_that_is_not_yet_sure_is_not_taken_for_no_run() {
    let members = "def main(): Unit = { val x = uniform(0.0, 1.0)
        assume(math.exp(x * 800.0) / (1.0 + math.exp(x * 800.0)) < 1.0); val way = nondet(); assert(x < 0.0) }";
    for finding in analyse(members, &Options { precision: 0.5, ..Options::default() }) {
        assert!(interval(&finding).contains(&1.0), "{finding:?}");
    }
}

#[test]
fn threads_interleave_at_the_elements_of_an_array() {
    for (update, expected) in [("seats(0) += 1", ["0", "1"]), ("atomic { seats(0) += 1 }", ["0", "0"])] {
        let members = format!(
            "import quod.tasks._; val seats = Array(0); var done = 0
            def book(): Unit = {{ {update}; atomic {{ done += 1; if (done == 2) assert(seats(0) == 2) }} }}
            def main(): Unit = {{ async(book(), new Buffer); async(book(), new Buffer) }}"
        );
        assert_eq!(extremes(&members, Scheduler::Tree), expected);
    }
}
