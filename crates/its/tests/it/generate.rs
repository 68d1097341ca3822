//! Small systems, shaped so that many have a bound and many just miss one.

use std::ops::Range;

use fastrand::Rng;
use quod_its::{Bound, Condition, Location, Poly, Question, Resource, System, Tag, Transition, Var};
use quod_math::Ratio;
use quod_report::Sources;

const VARIABLES: u32 = 4;
const STEPS: Resource = Resource(0);
/// Few transitions have this cost, and it depends on the variables.
const BYTES: Resource = Resource(1);

fn variable(rng: &mut Rng) -> Var {
    Var::state(rng.u32(..VARIABLES))
}

fn expression(rng: &mut Rng) -> Poly {
    let [x, y] = [(); 2].map(|()| Poly::from(variable(rng)));
    match rng.u8(..16) {
        0..=4 => rng.i64(-1..4).into(),
        5..=10 => x,
        11 => x + rng.i64(-2..3),
        12 => x + y,
        13 => x - y,
        14 => x * rng.i64(-2..4),
        _ => x * y,
    }
}

fn condition(rng: &mut Rng) -> Condition {
    let (left, right) = (variable(rng), expression(rng));
    match rng.u8(..10) {
        0 => Condition::equal(left, right),
        1 => Condition::unequal(left, right),
        2..=5 => Condition::below(left, right),
        _ => Condition::at_most(right, left),
    }
}

/// Unless the last target sets the variable already.
fn set(transition: Transition, var: Var, value: Poly) -> Transition {
    let is_set =
        transition.targets.last().is_some_and(|last| last.updates.iter().any(|update| update.0 == var));
    if is_set { transition } else { transition.set(var, value) }
}

/// A guard and an update that would end a loop by themselves.
fn progress(rng: &mut Rng, transition: Transition, var: Var) -> Transition {
    let (x, other, free) = (Poly::from(var), variable(rng), Var::temporary(0));
    let (y, positive) = (Poly::from(other), Condition::below(0, var));
    match rng.u8(..16) {
        0..=3 => set(transition.when(positive), var, x - rng.i64(1..3)),
        4..=7 => set(transition.when(Condition::below(var, expression(rng))), var, x + rng.i64(1..3)),
        8 => set(transition.when(positive).when(Condition::below(free, var)), var, free.into()),
        9 | 10 => {
            let rest = x - Poly::from(free) * rng.i64(2..4);
            let divides = [Condition::at_most(0, &rest), Condition::at_most(&rest, 1), positive];
            set(divides.into_iter().fold(transition, Transition::when), var, free.into())
        }
        11 => set(transition.when(positive).when(Condition::below(var, other)), var, x * rng.i64(2..4)),
        12 => set(set(transition.when(positive), var, x + &y), other, y - 1),
        13 => set(transition.when(Condition::at_most(&x * &x, other)), var, x + 1),
        14 => set(
            set(transition.when(positive).when(Condition::below(var, &y * &y)), var, x * 5 + rng.i64(0..2)),
            other,
            y * 2,
        ),
        _ => set(transition.when(Condition::unequal(var, other)), var, x + rng.i64(1..3)),
    }
}

fn disturb(rng: &mut Rng, mut transition: Transition) -> Transition {
    for _ in 0..rng.u8(..3) {
        let var = variable(rng);
        let value = match rng.u8(..12) {
            0..=3 => Poly::from(var) + rng.i64(-1..3),
            4 => expression(rng) + var,
            5 => Poly::from(var) * rng.i64(-2..4),
            6 => Var::temporary(1).into(),
            _ => expression(rng),
        };
        transition = set(transition, var, value);
    }
    transition
}

fn amount(rng: &mut Rng) -> Bound {
    let size = Bound::positive(expression(rng));
    match rng.u8(..8) {
        0 => size.log2(),
        1 => &size * &Bound::absolute(variable(rng)),
        2 => Bound::from(2).raised_to(&Bound::positive(variable(rng))),
        _ => size,
    }
}

/// Each in `shapes.txt`: its name, what is to be proved of it, and its rules as a file.
pub fn shapes() -> Vec<(&'static str, &'static str, String)> {
    let read = |shape: &'static str| {
        let (heading, rules) = shape.split_once('\n').unwrap();
        let (name, expected) = heading.split_once(": ").unwrap();
        (name, expected, format!("(STARTTERM (FUNCTIONSYMBOLS start)) (RULES {rules})"))
    };
    include_str!("shapes.txt").split("\n== ").skip(1).map(read).collect()
}

/// A system, and one of its locations. A shape with a slip in it reaches the rules that chance would not.
pub fn system(rng: &mut Rng) -> (System, Location) {
    if rng.bool() {
        return by_chance(rng);
    }
    let mut sources = Sources::default();
    let file = sources.add("shape", rng.choice(shapes()).unwrap().2);
    let mut system = quod_its::koat::parse(&sources, file).unwrap().system;
    (0..rng.u8(..3)).for_each(|_| change(rng, &mut system));
    let last = system.transitions.last().unwrap().from;
    (system, last)
}

fn by_chance(rng: &mut Rng) -> (System, Location) {
    let (last, may_fork) = (rng.u32(1..4), rng.u8(..4) == 0);
    let forward = (0..last).map(|from| (from, from + 1)).collect::<Vec<_>>();
    let others = (0..rng.u8(1..4)).map(|_| rng.u32(1..=last)).collect::<Vec<_>>();
    let others: Vec<_> = others
        .into_iter()
        .map(|from| (from, if rng.u8(..3) == 0 { rng.u32(1..=last) } else { from }))
        .collect();
    let counters: Vec<Var> = (0..=last).map(|_| variable(rng)).collect();
    let mut transitions = vec![];
    for (from, to) in forward.into_iter().chain(others) {
        let mut transition = Transition::new(Location(from), Location(to), Tag(transitions.len() as u64));
        let counter = if rng.u8(..4) == 0 { variable(rng) } else { counters[to as usize] };
        if to <= from {
            transition = progress(rng, transition, counter);
        }
        if rng.u8(..3) == 0 {
            transition = transition.when(condition(rng));
        }
        transition = disturb(rng, transition);
        for _ in 0..if may_fork && to <= from { rng.u8(..3) } else { 0 } {
            let first = transition.targets[0].clone();
            match rng.u8(..3) {
                0 => transition.targets.push(first),
                1 => transition = disturb(rng, transition.and(Location(last))),
                _ => {
                    let taken = first.updates.first().map_or(Poly::ZERO, |update| update.1.clone());
                    transition = transition
                        .and(first.location)
                        .set(counter, Poly::from(counter) - taken - rng.i64(0..2))
                }
            }
        }
        transition = transition.costing(STEPS, i64::from(rng.u8(..5) > 0));
        transitions.push(if rng.u8(..4) == 0 { transition.costing(BYTES, amount(rng)) } else { transition });
    }
    let precondition = (0..rng.u8(..3)).map(|_| condition(rng)).collect();
    (System { start: Location(0), precondition, transitions, largest_constant: None }, Location(last))
}

/// One to four of them, which may ask for a size at `last`.
pub fn questions(rng: &mut Rng, last: Location) -> Vec<Question> {
    let size = Question::Size(last, Bound::positive(Var::state(0)));
    let mut questions = vec![Question::Total(STEPS), Question::Total(BYTES), Question::Deepest(STEPS), size];
    rng.shuffle(&mut questions);
    questions.truncate(rng.usize(1..=4));
    questions
}

/// `QUOD_ITS_SEEDS=FIRST..LAST` runs other seeds.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("QUOD_ITS_SEEDS") else { return 0..count };
    let (first, last) = range.split_once("..").unwrap();
    first.parse().unwrap()..last.parse().unwrap()
}

/// Values for the variables.
pub fn start(rng: &mut Rng) -> Vec<i64> {
    let most = [2, 6, 13, 40][rng.usize(..4)];
    (0..2 * VARIABLES).map(|_| rng.i64(-most / 2..=most)).collect()
}

pub fn nudge(rng: &mut Rng, poly: &mut Poly) {
    *poly = match rng.u8(..6) {
        0 | 1 => &*poly - 1,
        2 => poly.scaled(&Ratio::new(1, 2)),
        3 => -&*poly,
        4 => &*poly + Poly::from(Var::state(rng.u32(..4))) * rng.i64(-1..2),
        _ => &*poly + 1,
    }
}

pub fn nudge_one<'p>(rng: &mut Rng, polys: impl IntoIterator<Item = &'p mut Poly>) {
    let polys = Vec::from_iter(polys);
    rng.choice(polys).into_iter().for_each(|poly| nudge(rng, poly));
}

/// Makes a small change to one transition.
pub fn change(rng: &mut Rng, system: &mut System) {
    let transition = rng.choice(&mut system.transitions).unwrap();
    match rng.u8(..4) {
        0 => nudge_one(
            rng,
            transition.guard.iter_mut().map(|condition| match condition {
                Condition::NonNegative(poly) | Condition::Zero(poly) | Condition::NonZero(poly) => poly,
            }),
        ),
        1 => _ = transition.guard.pop(),
        _ => {
            let updates =
                Vec::from_iter(transition.targets.iter_mut().flat_map(|target| &mut target.updates));
            let step = [-1, 1, 2][rng.usize(..3)];
            rng.choice(updates).into_iter().for_each(|update| update.1 = &update.1 + step)
        }
    }
}
