//! The loops and recursions that programs have, and the answers that a front end needs.

use std::time::Duration;

use fastrand::Rng;
use quod_its::koat::STEPS;
use quod_its::{
    Bound, Condition, Location, Options, Poly, Proved, Question, Resource, System, Tag, Transition, Unknown,
    Var, Watch,
};
use quod_report::{Deadline, Expired};

use crate::reading::{file, read};
use crate::runs::Runs;

fn ask(system: &System, questions: &[Question]) -> Vec<Result<Proved, Unknown>> {
    quod_its::analyse(system, questions, &Options::default(), &Deadline::after(Duration::MAX)).answers
}

fn shown(answer: &Result<Proved, Unknown>) -> String {
    format!("{:?}", answer.as_ref().unwrap().bound)
}

#[test]
fn each_shape_gets_its_class_and_no_run_exceeds_its_bound() {
    let (rng, questions) = (&mut Rng::with_seed(1), [Question::Total(STEPS)]);
    for (name, expected, rules) in crate::generate::shapes() {
        let (class, text) =
            expected.split_once(", ").map_or((expected, None), |(class, text)| (class, Some(text)));
        let koat = read(&rules).unwrap();
        let bound = ask(&koat.system, &questions).remove(0).ok().map(|proved| proved.bound);
        assert_eq!(
            bound.as_ref().map_or("none".into(), |bound| bound.growth().to_string()),
            class,
            "{name}: {bound:?}"
        );
        let Some(bound) = bound else { continue };
        let found = bound.show(&|var: Var| koat.inputs[var.index() as usize].clone());
        assert_eq!(text.unwrap_or(&found), found, "{name}");
        let starts = (0..30).map(|_| Vec::from_iter((0..6).map(|_| rng.i64(-2..14))));
        assert_eq!(Runs::new(&koat.system, &questions).excess(&[(0, bound)], starts), None, "{name}");
    }
}

#[test]
fn an_answer_names_the_dearest_transition_or_the_loop_with_no_bound() {
    let nest = "start(N, M) -> a(N, M, 0)\na(N, M, J) -> b(N, M, 0) :|: N > 0\nb(N, M, J) -> b(N, M, J + 1) :|: J < M\nb(N, M, J) -> a(N - 1, M, J)";
    let answer = |rules: &str| ask(&read(&file(rules)).unwrap().system, &[Question::Total(STEPS)]).remove(0);
    assert_eq!(answer(nest).unwrap().cause, Some(Tag(2)));
    assert_eq!(answer(&nest.replace("J + 1", "J")), Err(Unknown::Loop { head: Location(2), tag: Tag(2) }));
    assert_eq!(answer(&nest.replace("N - 1", "N")), Err(Unknown::Loop { head: Location(1), tag: Tag(3) }));
    assert_eq!(answer("start(N) -> a(N)\na(N) -{Any}> b(N)"), Err(Unknown::Cost(Tag(1))));
}

#[test]
fn each_question_has_its_own_answer() {
    // f(n) { if (n > 0) { alloc(); f(n - 1); f(n - 1); } else for (;;) {} }
    let (n, [f, call, spin]) = (Var::state(0), [0, 1, 2].map(Location));
    let [steps, alloc, stack] = [0, 1, 2].map(Resource);
    let transitions = vec![
        Transition::new(f, call, Tag(0)).when(Condition::below(0, n)).and(call).costing(alloc, 1),
        Transition::new(call, f, Tag(1)).set(n, Poly::from(n) - 1).costing(stack, 1),
        Transition::new(f, spin, Tag(2)).when(Condition::at_most(n, 0)),
        Transition::new(spin, spin, Tag(3)).costing(steps, 1),
    ];
    let questions = [
        Question::Total(steps),
        Question::Total(alloc),
        Question::Deepest(stack),
        Question::Size(call, Bound::positive(n)),
    ];
    let answers = ask(&System { transitions, ..System::default() }, &questions);
    assert_eq!(answers[0], Err(Unknown::Loop { head: spin, tag: Tag(3) }));
    assert_eq!([1, 2, 3].map(|at| shown(&answers[at])), ["2^max(0, x0)", "max(0, x0)", "max(0, x0)"]);
}

/// `for (i = 0; i < n + reach; i++)`, where i wraps and n is below that.
fn wrapping(reach: i64) -> System {
    let ([i, n], most) = ([0, 1].map(Var::state), i64::from(u32::MAX));
    let round = |tag| {
        Transition::new(Location(1), Location(1), Tag(tag))
            .when(Condition::below(i, Poly::from(n) + reach))
            .costing(STEPS, 1)
    };
    let transitions = vec![
        Transition::new(Location(0), Location(1), Tag(0)).set(i, 0),
        round(1).when(Condition::below(i, most)).set(i, Poly::from(i) + 1),
        round(2).when(Condition::equal(i, most)).set(i, 0),
    ];
    let precondition = vec![Condition::at_most(0, n), Condition::at_most(n, most)];
    System { start: Location(0), precondition, transitions, largest_constant: Some((1 << 24).into()) }
}

#[test]
fn a_type_limits_a_counter_but_bounds_no_loop() {
    let questions = [Question::Total(STEPS), Question::Size(Location(1), Bound::positive(Var::state(0)))];
    assert_eq!(ask(&wrapping(0), &questions).iter().map(shown).collect::<Vec<_>>(), ["max(0, x1)"; 2]);
    assert!(matches!(ask(&wrapping(1), &questions)[0], Err(Unknown::Loop { .. })));
    let goals = vec![
        Condition::at_most(Var::state(0), Var::state(1)),
        Condition::below(Var::state(0), Var::state(1)),
    ];
    let watch = Watch { location: Location(1), variables: vec![], goals };
    let found =
        quod_its::invariants(&wrapping(0), &[watch], &Options::default(), &Deadline::after(Duration::MAX));
    assert_eq!(found[0].proved, [true, false]);
}

#[test]
fn a_value_that_wraps_below_zero_bounds_no_loop() {
    let rules =
        "start(N) -> a(N - 1) :|: N > 0\nstart(N) -> a(N + 4294967295) :|: N = 0\na(N) -> a(N - 1) :|: N > 0";
    let system = read(&file(rules)).unwrap().system;
    assert_eq!(shown(&ask(&system, &[Question::Total(STEPS)])[0]), "max(0, x0 - 1) + 4294967296");
    let typed = System { largest_constant: Some((1 << 24).into()), ..system };
    assert!(matches!(ask(&typed, &[Question::Total(STEPS)])[0], Err(Unknown::Loop { .. })));
}

#[test]
fn a_passed_deadline_is_told() {
    let analysis = quod_its::analyse(
        &wrapping(0),
        &[Question::Total(STEPS)],
        &Options::default(),
        &Deadline::after(Duration::ZERO),
    );
    assert_eq!(analysis.answers, [Err(Unknown::Expired(Expired::Time))]);
}
