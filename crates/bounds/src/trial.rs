//! Runs a function on inputs of growing size, as a guard on an inferred bound and to show how tight it is.

use quod_cfg::machine::{Checks, Settings, Stop, Thread};
use quod_ir::{FunctionId, LIBRARY_MODULE, Tag, Type, Value, show_call_with};
use quod_its::Bound;
use quod_recurrences::Inferred;
use quod_report::Deadline;
use quod_report::plot::Point;

use crate::inputs::{Generator, Input};
use crate::refute::Refuter;

const SIZES: [usize; 10] = [0, 1, 2, 3, 4, 8, 16, 32, 64, 128];
/// As a guard, and for `--measure`: the tries of each size, and the fuel of them all.
const EFFORTS: [(usize, u64); 2] = [(4, 60_000), (24, 20_000_000)];

/// For each size, the run that comes nearest to the bound if one is above it, and otherwise the costliest, with its call.
pub fn sample(
    refuter: &Refuter,
    id: FunctionId,
    inferred: &Inferred,
    bound: &Bound,
    is_measured: bool,
    deadline: &Deadline,
) -> Vec<(Point, String)> {
    let (program, (tries, mut fuel)) = (&refuter.subject.program, EFFORTS[usize::from(is_measured)]);
    let mut generator = Generator::new(refuter.subject);
    generator.supplies_closures = true;
    let mut costliest = |size: usize| {
        let runs = (0..tries).take_while(|_| !deadline.expired()).filter_map(|_| {
            let input = generator.input(id, size).filter(|_| fuel > 0)?;
            let sizes = inferred.sizes(program, id, &input.args, &input.arrays);
            let cost = steps(refuter, &mut generator, id, &input, &mut fuel)? as f64;
            Some((
                Point { size, cost, bound: bound.evaluate(&|var| sizes[var.index() as usize].clone()) },
                input,
            ))
        });
        let (point, input) = runs.max_by_key(|(point, _)| (point.cost > point.bound, point.cost as u64))?;
        Some((point, show_call_with(program, &input.arrays, id, &input.args)))
    };
    SIZES.into_iter().filter_map(&mut costliest).collect()
}

/// Code from outside gives any result, at no cost.
fn steps(
    refuter: &Refuter,
    generator: &mut Generator,
    id: FunctionId,
    input: &Input,
    fuel: &mut u64,
) -> Option<u64> {
    let settings = Settings { trap_overflow: false, ..refuter.settings(Checks::Clause(None)) };
    let (mut thread, mut world) =
        (Thread::start(refuter.machine, settings, id, input.args.clone()), refuter.world(input));
    let program = &refuter.subject.program;
    loop {
        let ty = match thread.run(refuter.machine, &mut world, fuel) {
            Stop::Returned(_, cost) => return Some(cost.steps),
            Stop::External(Some(callee), ..) if program[callee].module == LIBRARY_MODULE => {
                program[callee].result_type()
            }
            Stop::External(None, args, _) => {
                let closure = args[0].as_object().filter(|closure| closure.tag == Tag::Outside)?;
                let is_it = |arg: &Value| arg.as_object().is_some_and(|arg| std::ptr::eq(arg, closure));
                let Type::Function(signature) =
                    &program[id][program[id].params[input.args.iter().position(is_it)?]].ty
                else {
                    return None;
                };
                &signature.result
            }
            _ => return None,
        };
        // A new array would not be in the world.
        let value =
            generator.value(ty, None, 1, 0).filter(|_| !refuter.subject.graph.holds_array(program, ty))?;
        thread.resume_external([value], &Default::default());
    }
}
