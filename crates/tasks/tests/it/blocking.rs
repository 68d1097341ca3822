//! Seeded programs with locks, queues, events and counters. What the net or the linear bounds say of each must agree with a
//! bounded search of its schedules.

use std::time::Duration;

use fastrand::Rng;
use quod_report::{Run, Verdict};
use quod_tasks::{Method, Options, Property};

fn statement(rng: &mut Rng, function: usize, has_counter: bool) -> String {
    let (flag, lock, later) = (rng.u8(..2), rng.u8(..2), rng.usize(function.min(2) + 1..4));
    let buffer = ["", ", queue", ", queue", ", other"][rng.usize(..4)];
    match rng.u8(..if has_counter { 16 } else { 11 }) {
        0 | 1 => format!("g{flag} = {}", rng.bool()),
        2 => format!("assert(!g{flag} || g{})", 1 - flag),
        3 | 4 if function < 3 => format!("async(f{later}(){buffer})"),
        5 if !has_counter => {
            format!("l{lock}.acquire(); {}; l{lock}.release()", statement(rng, function, false))
        }
        6 if !has_counter => format!("l{lock}.{}()", ["acquire", "release", "release"][rng.usize(..3)]),
        7 if function < 3 && rng.bool() => format!("async(f{later}(), on = Set(event))"),
        8 => "event.sync()".into(),
        9 | 10 => format!("if (g{flag}) {{ {} }}", statement(rng, function, has_counter)),
        11 | 12 => "atomic { count += 1; async(done(count)) }".into(),
        13 => "atomic { if (count > 0) count -= 1 }".into(),
        14 => format!("assert(count {} {})", [">=", "<=", "!="][rng.usize(..3)], rng.u8(..3)),
        15 => "atomic { top = count }".into(),
        _ => statement(rng, function, has_counter),
    }
}

fn program(rng: &mut Rng, has_counter: bool) -> String {
    let buffers = if has_counter {
        "val queue = currentBuffer; val other = queue"
    } else {
        "val queue = new Queue; val other = new Buffer"
    };
    let mut text = format!(
        "{buffers}; val l0 = new Lock; val l1 = new Lock; val event = new Event
        var g0 = false; var g1 = false; var count: BigInt = 0; var top: BigInt = 0
        def done(n: BigInt): Unit = {{ {} }}
        def main(): Unit = {{ async(f0()); async(f1(), other) }}",
        ["assert(count > 0); count -= 1", "assert(n <= count)", "assert(top <= count)", "count -= 1"]
            [rng.usize(..4)]
    );
    for function in 0..4 {
        let body: Vec<String> = (0..rng.u8(1..4)).map(|_| statement(rng, function, has_counter)).collect();
        let again =
            if function == 0 && (has_counter || rng.bool()) { "; if (nondet()) async(f0())" } else { "" };
        text += &format!("\ndef f{function}(): Unit = {{ {}{again} }}", body.join("; "));
    }
    text
}

fn compare(has_counter: bool, properties: &[Property]) {
    let seeds = std::env::var("QUOD_TEST_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let run = Run { memory_bytes: 16 << 20, timeout: Duration::MAX, ..Run::default() };
    let (mut beyond_search, mut refuted, mut related) = (0, 0, 0);
    for seed in 0..seeds {
        let text = program(&mut Rng::with_seed(seed), has_counter);
        let [nets, search] = [Method::Nets, Method::Explore].map(|method| {
            let options =
                Options { properties: properties.into(), method, steps: Some(100_000), ..Options::default() };
            crate::check_within(&text, &options, &run)
        });
        for (net, searched) in nets.iter().zip(&search) {
            let verdicts = [net.verdict, searched.verdict];
            assert!(
                !(verdicts.contains(&Verdict::Proved) && verdicts.contains(&Verdict::Refuted)),
                "seed {seed}, {}\n{text}",
                net.property
            );
            beyond_search += u64::from(verdicts == [Verdict::Proved, Verdict::Unknown]);
            refuted += u64::from(net.verdict == Verdict::Refuted);
            related += u64::from(
                net.fields.get("method").is_some_and(|it| it.to_string().contains("linear bounds")),
            );
        }
    }
    assert!(
        beyond_search > seeds / 10 && refuted > seeds / 10 && (related > 0) == has_counter,
        "{beyond_search} {refuted} {related}"
    );
}

#[test]
fn locks_and_queues() {
    compare(false, &[Property::Safety, Property::NoHang, Property::FairTermination, Property::NoStarvation]);
}

#[test]
fn counters() {
    compare(true, &[Property::Safety]);
}

#[test]
fn an_int_wraps_where_a_big_int_does_not() {
    let verdict = |ty: &str| {
        let text = format!("var n: {ty} = 0; def main(): Unit = {{ n += 1; assert(n > 0); async(main()) }}");
        crate::check(&text, Property::Safety, Method::Nets).verdict
    };
    assert_eq!([verdict("BigInt"), verdict("Int")], [Verdict::Proved, Verdict::Unknown]);
}

#[test]
fn blocks_run_later_and_closures_get_their_arguments_now() {
    let verdict = |text: &str| {
        crate::check(&format!("var x = 0; def main(): Unit = {{ {text} }}"), Property::Safety, Method::Both)
            .verdict
    };
    assert_eq!(verdict("val k = 1; async { assert(x == k); x = 2 }; x = 1"), Verdict::Proved);
    assert_eq!(verdict("async { x = 2 }; async { assert(x == 0); () }"), Verdict::Refuted);
    assert_eq!(verdict("val f = (n: Int) => assert(n == 0); async(f(x)); x = 1"), Verdict::Proved);
}

#[test]
fn objects_have_var_fields_and_an_identity() {
    let check = |text: &str| {
        let node =
            "class Node(var next: Node, var count: Int) { def bump(): Unit = count += 1; def one: Int = 1 }";
        let text = format!(
            "{node}; def main(): Unit = {{ val a = new Node(null, 0); val b = new Node(null, 0); {text} }}"
        );
        crate::check(&text, Property::Safety, Method::Both)
    };
    assert_eq!(
        check("b.next = a; b.next.bump(); assert(a.count == 1 && a != b && b.next == a && a.next == null)")
            .verdict,
        Verdict::Proved
    );
    assert!(check("assert(a.next.one == 1)").reason.unwrap().contains("a member of null"));
    assert_eq!(check("a.next.count = { assume(false); 1 }").verdict, Verdict::Proved);
    assert_eq!(check("assert((a.next eq null) && (a ne b))").verdict, Verdict::Proved);
    let tested = check("(a.next, 1) match { case (_: Node, _) => assert(false); case _ => () }");
    assert_eq!(tested.verdict, Verdict::Unknown);
    let race = check("async(a.bump(), new Buffer); async { a.bump(); assert(a.count == 1) }");
    assert!(race.details.iter().any(|line| line.ends_with("sets count = 2")), "{race:?}");
}

/// To the others such a field would be an array of any length, with a cost of its own.
#[test]
fn only_async_takes_var_fields() {
    let mut sources = quod_report::Sources::default();
    let file =
        sources.add("Test.scala", "object Test { class Box(var n: Int); def get(box: Box): Int = box.n }");
    let program = quod_scala::compile(&mut sources, &[file]).unwrap();
    let get = program.functions.iter().find(|function| function.name == "get").unwrap();
    assert!(get.unsupported.as_ref().unwrap().message.contains("`var` field"));
}

#[test]
fn a_trace_shows_the_writes_to_arrays() {
    let text = "val seats = Array(0, 0); def main(): Unit = { seats(1) = 7; assert(seats(1) == 0) }";
    let details = crate::check(text, Property::Safety, Method::Both).details;
    assert!(details.iter().any(|line| line.ends_with("sets seats(1) = 7")), "{details:?}");
}

#[test]
fn a_task_behind_a_thread_that_waits_for_ever_makes_no_proof_vacuous() {
    let text = "val lock = new Lock; val queue = new Queue
        def stuck(): Unit = lock.acquire(); def behind(): Unit = (); def tick(): Unit = async(tick())
        def main(): Unit = { lock.acquire(); async(stuck(), queue); async(behind(), queue); async(tick()) }";
    for property in [Property::FairTermination, Property::NoStarvation] {
        assert_eq!(crate::check(text, property, Method::Both).verdict, Verdict::Refuted);
        assert_ne!(crate::check(text, property, Method::Nets).verdict, Verdict::Proved);
    }
}
