//! Generated chains, decision processes and networks, against exact linear algebra and sums over all cases.

use fastrand::Rng;
use quod_math::Rational;
use quod_prob::{Method, Options};
use quod_report::Finding;

use crate::{analyse, exact, interval};

/// The weight of each next state. The last two are success and failure.
type Step = Vec<u32>;

fn step(random: &mut Rng, states: usize) -> Step {
    let mut weights = vec![0; states + 2];
    (0..random.u32(1..4)).for_each(|_| weights[random.usize(..states + 2)] += random.u32(1..9));
    weights
}

/// With a test for each outcome, so that a scheduler knows the state.
fn written(step: &Step) -> String {
    let (mut total, mut text) = (0, format!("{{ val u = uniformInt(1, {}); ", step.iter().sum::<u32>()));
    for (next, weight) in step.iter().enumerate().filter(|it| *it.1 > 0) {
        total += weight;
        text += &format!("if (u <= {total}) {next} else ");
    }
    text + "0 }"
}

fn chances(step: &Step) -> Vec<Rational> {
    step.iter().map(|&weight| Rational::from(weight) / Rational::from(step.iter().sum::<u32>())).collect()
}

/// The chance to get from state 0 to `goal`, by Gauss and Jordan.
fn reaches(steps: &[&Step], goal: usize) -> Rational {
    let count = steps.len();
    let mut can_reach: Vec<bool> = (0..count + 2).map(|state| state == goal).collect();
    for state in (0..count).cycle().take(count * count) {
        can_reach[state] = steps[state].iter().zip(&can_reach).any(|(&weight, &can)| weight > 0 && can);
    }
    let equation = |state: usize| {
        let chances = if can_reach[state] { chances(steps[state]) } else { vec![Rational::ZERO; count + 2] };
        let left = (0..count).map(|other| Rational::from(u8::from(other == state)) - &chances[other]);
        left.chain([chances[goal].clone()]).collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = (0..count).map(equation).collect();
    for pivot in 0..count {
        let unit: Vec<Rational> = rows[pivot].iter().map(|entry| entry / &rows[pivot][pivot]).collect();
        for row in &mut rows {
            *row = row.iter().zip(&unit).map(|(entry, unit)| entry - &row[pivot] * unit).collect();
        }
        rows[pivot] = unit;
    }
    rows[0][count].clone()
}

fn cases(bodies: impl Iterator<Item = String>) -> String {
    let cases: String = bodies.enumerate().map(|(state, body)| format!("case {state} => {body}\n")).collect();
    format!("s = s match {{\n{cases}}}")
}

fn by(method: Method, precision: f64) -> Options {
    Options { method: Some(method), precision, ..Options::default() }
}

#[track_caller]
fn has_examples(finding: &Finding) {
    assert!(
        finding.fields["failures"].as_array().unwrap().iter().all(|it| it["example"].is_object()),
        "{finding:?}"
    );
}

#[test]
fn a_loop_over_few_states_has_its_fraction() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(1..9);
        let steps: Vec<Step> = (0..count).map(|_| step(&mut random, count)).collect();
        let body = cases(steps.iter().map(written));
        let members =
            format!("def main(): Unit = {{ var s = 0; while (s < {count}) {body}; assert(s == {count}) }}");
        let (findings, steps) = (analyse(&members, &by(Method::States, 0.0)), Vec::from_iter(&steps));
        let [success, failure] = [count, count + 1].map(|goal| reaches(&steps, goal));
        let expected = [failure.clone(), success.clone(), Rational::ONE - failure - success];
        assert_eq!(findings.iter().map(exact).collect::<Vec<_>>(), expected, "{members}");
        has_examples(&findings[0]);
    }
}

#[test]
fn rounds_are_counted_whether_or_not_they_differ() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let (count, rounds, uneven) = (random.usize(1..6), random.usize(0..12), random.usize(0..30));
        let steps: Vec<Step> = (0..count).map(|_| step(&mut random, count)).collect();
        let (range, skipped) = match random.u8(..3) {
            0 => (format!("0 until {rounds}"), uneven),
            1 => (format!("1 to {rounds}"), uneven + 1),
            _ => (format!("{rounds} until 0 by -1"), rounds.wrapping_sub(uneven) % 1000),
        };
        let members = format!(
            "def walk(from: Int): Int = {{
               var s = from
               for (i <- {range}) {{ if (i != {skipped}) {}; if (s >= {count}) return s }}
               s
             }}
             def main(): Unit = {{ val s = walk(0); assert((if (s < {count}) walk(s) else s) % 2 == 0) }}",
            cases(steps.iter().map(written))
        );
        let mut masses: Vec<Rational> = (0..count + 2).map(|state| u8::from(state == 0).into()).collect();
        for _ in (0..rounds).chain(0..rounds).filter(|&round| round != uneven) {
            let moving: Vec<Rational> = masses[..count].iter_mut().map(std::mem::take).collect();
            for (mass, step) in moving.iter().zip(&steps) {
                masses.iter_mut().zip(chances(step)).for_each(|(sum, chance)| *sum += mass * chance);
            }
        }
        let expected = masses.iter().skip(1).step_by(2).fold(Rational::ZERO, |sum, mass| sum + mass);
        for method in [Method::States, Method::Diagrams] {
            let findings = analyse(&members, &by(method, 0.0));
            assert_eq!(exact(&findings[0]), expected, "{method:?} {members}");
            has_examples(&findings[0]);
        }
    }
}

#[test]
fn the_best_schedulers_are_among_those_that_go_by_the_state() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(1..7);
        let options: Vec<[Step; 2]> =
            (0..count).map(|_| [(); 2].map(|()| step(&mut random, count))).collect();
        let body = cases(
            options.iter().map(|[no, yes]| format!("if (nondet()) {} else {}", written(yes), written(no))),
        );
        let members =
            format!("def main(): Unit = {{ var s = 0; while (s < {count}) {body}; assert(s == {count}) }}");
        let under = |picks: usize| {
            reaches(&Vec::from_iter((0..count).map(|at| &options[at][picks >> at & 1])), count + 1)
        };
        let values: Vec<Rational> = (0..1 << count).map(under).collect();
        let findings = analyse(&members, &by(Method::States, 0.0));
        assert_eq!(
            findings.iter().map(exact).collect::<Vec<_>>(),
            [values.iter().min(), values.iter().max()].map(|it| it.unwrap().clone()),
            "{members}"
        );
        for finding in &findings {
            assert_eq!(finding.fields["scheduler"]["kind"], "state", "{members}");
            assert_eq!(finding.fields["replayed"]["exact"], finding.fields["exact"], "{members}");
            has_examples(finding);
        }
    }
}

/// The scheduler may dawdle for ever, which makes each state an end component.
#[test]
fn a_large_process_is_enclosed() {
    let members = "def main(): Unit = {
        var x = 20; var y = 0
        while (0 < x && x < 40) nondetInt(0, 2) match {
          case 0 => y = (y + 1) % 60
          case 1 => if (flip(0.5)) x += 1 else x -= 1
          case _ => if (flip(0.45)) x += 1 else x -= 1
        }
        assert(x == 0 || y < 0)
      }";
    let findings = analyse(members, &by(Method::States, 1e-4));
    assert_eq!(exact(&findings[0]), Rational::ZERO);
    let greatest = interval(&findings[1]);
    assert!(greatest.contains(&0.5) && greatest.end() - greatest.start() <= 1e-4, "{:?}", findings[1]);
    assert!(findings[1].fields["methods"].as_array().unwrap().contains(&"interval iteration".into()));
}

#[test]
fn a_scheduler_does_not_see_a_draw_that_no_test_shows() {
    let members = "def main(): Unit = {
        val hidden = oneOf(1 -> 0, 1 -> 1)
        while (flip(0.5)) {}
        assert(nondetInt(0, 1) != hidden)
      }";
    for finding in analyse(members, &Options::default()) {
        assert!(interval(&finding).contains(&0.5) && *interval(&finding).end() < 0.51, "{finding:?}");
    }
}

/// By symmetry, the walk leaves the cube through each face as often.
#[test]
fn a_dense_component_is_swept() {
    let members = "def main(): Unit = {
        val at = Array(0, 0, 0, 0)
        var axis = 0
        while (abs(at(axis)) < 5) { axis = uniformInt(0, 3); at(axis) += oneOf(1 -> -1, 1 -> 1) }
        assert(at(2) != 5)
      }";
    let found = interval(&analyse(members, &by(Method::States, 1e-6))[0]);
    assert!(found.contains(&0.125) && found.end() - found.start() < 1e-6, "{found:?}");
}

#[test]
fn evidence_may_be_less_likely_than_any_double() {
    let members = "def main(): Unit = {
        val biased = flip(0.25)
        for (i <- 1 to 20000) assume(flip(if (biased) 0.10001 else 0.1))
        assert(!biased)
      }";
    let odds = 1.0001f64.powi(20_000) / 3.0;
    let found = interval(&analyse(members, &Options::default())[0]);
    assert!(
        (found.start() - odds / (1.0 + odds)).abs() < 1e-8 && found.end() - found.start() < 1e-8,
        "{found:?}"
    );
}

#[test]
fn networks_with_tables_and_with_branches() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let (count, mut text, mut nodes) = (random.usize(3..9), String::new(), vec![]);
        for node in 0..count {
            let parents = [(); 2].map(|()| random.usize(..=node).checked_sub(1));
            let table: Vec<[u32; 3]> =
                (0..9).map(|_| [random.u32(0..5), random.u32(1..5), random.u32(0..5)]).collect();
            let [a, b] = parents.map(|parent| parent.map_or("0".into(), |parent| format!("v{parent}")));
            let draw = |weights: [String; 3]| {
                format!("oneOf({} -> 0, {} -> 1, {} -> 2)", weights[0], weights[1], weights[2])
            };
            text += &if random.bool() {
                let all: Vec<_> = table.iter().flatten().map(u32::to_string).collect();
                let value = draw([0, 1, 2].map(|at| format!("t{node}(9 * {a} + 3 * {b} + {at})")));
                format!("val t{node} = Array({}); val v{node} = {value}\n", all.join(", "))
            } else {
                let rows = table.iter().enumerate().map(|(row, it)| {
                    format!("if (3 * {a} + {b} == {row}) {} else ", draw(it.map(|w| w.to_string())))
                });
                format!("val v{node} = {}0\n", rows.collect::<String>())
            };
            nodes.push((parents, table));
        }
        let [seen, other, asked] = [(); 3].map(|()| random.usize(..count));
        let members = format!(
            "def main(): Unit = {{\n{text}assume(v{seen} == 1 || v{other} == 2); assert(v{asked} != 1) }}"
        );
        let (mut failing, mut accepted) = (Rational::ZERO, Rational::ZERO);
        for code in 0..3usize.pow(count as u32) {
            let value = |node: usize| code / 3usize.pow(node as u32) % 3;
            let mass = nodes.iter().enumerate().fold(Rational::ONE, |mass, (node, (parents, table))| {
                let row = table[parents.iter().fold(0, |row, parent| 3 * row + parent.map_or(0, value))];
                mass * Rational::from(row[value(node)]) / Rational::from(row.iter().sum::<u32>())
            });
            if value(seen) == 1 || value(other) == 2 {
                failing += if value(asked) == 1 { mass.clone() } else { Rational::ZERO };
                accepted += mass;
            }
        }
        for method in [Method::Network, Method::Diagrams, Method::States] {
            let findings = analyse(&members, &by(method, 0.0));
            assert_eq!(exact(&findings[0]), &failing / &accepted, "{method:?} {members}");
            has_examples(&findings[0]);
        }
    }
}

/// The checksum is linear and onto, but the second test is not independent of the first.
#[test]
fn a_system_of_parities_is_one_coin_only_if_nothing_else_rests_on_it() {
    let crc = "def crc(data: Int): Int = {
        var r = 0
        for (i <- 0 until 24) r = (r >>> 1) ^ (0x2b63 & -((r ^ (data >>> i)) & 1))
        r
      }";
    for (condition, expected) in [("crc(x) != 5", "1/16384"), ("crc(x) != 0 || x >= 16384", "1/16777216")] {
        let members =
            format!("{crc}\ndef main(): Unit = {{ val x = uniformInt(0, 16777215); assert({condition}) }}");
        let findings = analyse(&members, &by(Method::Diagrams, 0.0));
        assert_eq!(exact(&findings[0]).to_string(), expected);
        has_examples(&findings[0]);
    }
}

#[test]
fn an_example_has_its_arguments_after_the_draws_of_an_initialiser() {
    let text = "val limit = uniformInt(5, 6)\ndef f(x: Int): Unit = assert(x != limit + 100)";
    for method in [Method::States, Method::Runs, Method::Diagrams] {
        has_examples(&analyse(text, &by(method, 0.0))[0]);
    }
}

#[test]
fn to_make_every_run_is_given_up_before_its_forks_fill_the_memory() {
    let text =
        "def f(): Unit = { var sum = 0; while (!flip(0.1)) sum = uniformInt(0, 200) % 7; assert(sum > 0) }";
    let reason = analyse(text, &by(Method::Runs, 0.01)).remove(0).reason;
    assert_eq!(reason.as_deref(), Some("that --method cannot answer this"));
}

#[test]
fn a_counter_that_starts_its_own_loop_again_gets_the_new_bound() {
    let send = "def send(start: Int, end: Int): Int = {
        var t = start
        while (t < end) { if (flip(0.5)) return t; t += 1 }
        t
      }";
    for (start, end) in [("t", "8"), ("t", "6"), ("t + 1", "3"), ("t + 1", "uniformInt(5, 9)")] {
        let text =
            format!("{send}\ndef f(): Unit = {{ val t = send(0, 6); assert(send({start}, {end}) < 5) }}");
        let [states, runs] = [Method::States, Method::Runs].map(|it| exact(&analyse(&text, &by(it, 0.0))[0]));
        assert_eq!(states, runs, "{start} {end}");
    }
}
