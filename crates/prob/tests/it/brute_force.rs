//! The oracle: runs every draw and every choice of `main()` on the interpreter.

use std::collections::BTreeMap;

use quod_cfg::machine::{Machine, Observation, Settings, Stop, Thread, World};
use quod_ir::{Effect, Program, Value};
use quod_math::Rational;

type Branch = (Rational, Thread, World);

/// The failing mass and the accepted mass under each scheduler, without repeats.
pub fn outcomes(program: &Program, sees_tests: bool) -> Vec<[Rational; 2]> {
    let machine = program.unmetered();
    let settings = Settings { observe: sees_tests, ..Settings::default() };
    let thread = Thread::start(&machine, settings, program.find("main")[0], vec![]);
    alike(&machine, vec![(Rational::ONE, thread, World::new(&machine))])
}

/// These runs look the same to the scheduler so far.
fn alike(machine: &Machine, mut runs: Vec<Branch>) -> Vec<[Rational; 2]> {
    let (mut failing, mut accepted) = (Rational::ZERO, Rational::ZERO);
    let (mut observed, mut choosing) = (BTreeMap::<String, Vec<Branch>>::new(), vec![]);
    while let Some((mass, mut thread, mut world)) = runs.pop() {
        let int = |value: &Value| i64::try_from(value.as_int().unwrap()).unwrap();
        let results: Vec<(Rational, Value)> = match thread.run(machine, &mut world, &mut 1_000_000) {
            stop @ (Stop::Returned(..) | Stop::Failed(_)) => {
                failing += if let Stop::Failed(_) = stop { mass.clone() } else { Rational::ZERO };
                accepted += mass;
                continue;
            }
            Stop::Seen(Observation::Took(way), span) => {
                observed.entry(format!("{way:?} {span:?}")).or_default().push((mass, thread, world));
                continue;
            }
            Stop::Seen(..) => {
                runs.push((mass, thread, world));
                continue;
            }
            Stop::Effect(Effect::Nondet, ..) => {
                choosing.push((mass, thread, world));
                continue;
            }
            Stop::Effect(Effect::Assume, args, _) => {
                Vec::from_iter(args[0].is_true().then_some((Rational::ONE, Value::Unit)))
            }
            Stop::Effect(Effect::UniformInt, args, _) => {
                let (low, high) = (int(&args[0]), int(&args[1]));
                (low..=high)
                    .map(|value| (Rational::ONE / Rational::from(high - low + 1), Value::int(value)))
                    .collect()
            }
            Stop::Effect(Effect::Flip, args, _) => {
                let chance = Rational::simplest_from_f64(args[0].as_float().unwrap()).unwrap();
                vec![(Rational::ONE - &chance, Value::Bool(false)), (chance, Value::Bool(true))]
            }
            Stop::Effect(Effect::OneOf, args, _) => {
                let total = Rational::from(args.chunks(2).map(|pair| int(&pair[0])).sum::<i64>());
                args.chunks(2).map(|pair| (Rational::from(int(&pair[0])) / &total, pair[1].clone())).collect()
            }
            other => panic!("{other:?}"),
        };
        runs.extend(
            results
                .into_iter()
                .map(|(chance, value)| resumed(&(chance * &mass, thread.clone(), world.clone()), value)),
        );
    }
    let picking = |pick| alike(machine, choosing.iter().map(|run| resumed(run, Value::Bool(pick))).collect());
    let chosen = (!choosing.is_empty()).then(|| [picking(false), picking(true)].concat());
    let parts = observed.into_values().map(|runs| alike(machine, runs)).chain(chosen);
    parts.fold(vec![[failing, accepted]], |sums, part| {
        let mut sums: Vec<_> =
            sums.iter().flat_map(|a| part.iter().map(|b| [&a[0] + &b[0], &a[1] + &b[1]])).collect();
        // Among schedulers that accept the same mass, only the extremes can matter.
        sums.sort_by(|a, b| (&a[1], &a[0]).cmp(&(&b[1], &b[0])));
        sums.chunk_by(|a, b| a[1] == b[1])
            .flat_map(|same| [same[0].clone(), same[same.len() - 1].clone()])
            .collect()
    })
}

fn resumed(run: &Branch, value: Value) -> Branch {
    let mut run = run.clone();
    run.1.resume(value);
    run
}
