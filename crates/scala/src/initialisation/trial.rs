//! Runs a module's initialisers, which settles what a search that takes every branch cannot.

use quod_cfg::machine::{Checks, Machine, Settings, Stop, Thread, World};
use quod_ir::{CallGraph, FunctionId, Program};

const FUEL: u64 = 1_000_000;

/// Whether the initialisers of a module, up to `last`, run to their ends and read only its earlier globals.
pub fn reads_only_earlier_globals(
    program: &Program,
    machine: &Machine,
    graph: &CallGraph,
    last: FunctionId,
) -> bool {
    let (mut world, mut fuel) = (World::new(machine), FUEL);
    for (earlier, id) in program.initialised_with(&program[last].module).enumerate() {
        let settings = Settings { checks: Checks::Clause(None), ..Settings::default() };
        let mut thread = Thread::start(machine, settings, program[id].initialiser, vec![]);
        let Stop::Returned(value, _) = thread.run(machine, &mut world, &mut fuel) else { return false };
        // The interpreter gives a value to each global that it reads.
        if graph.is_state(program, id) || world.globals.iter().flatten().count() > earlier {
            return false;
        }
        if program[id].initialiser == last {
            return true;
        }
        world.globals[id.index()] = Some(value);
    }
    false
}

/// Whether all the initialisers of a module run to their ends, and pass their checks.
pub fn starts_well(program: &Program, machine: &Machine, module: &str) -> bool {
    let (mut world, mut fuel) = (World::new(machine), FUEL);
    program.initialised_with(module).all(|id| {
        let mut thread = Thread::start(machine, Settings::default(), program[id].initialiser, vec![]);
        let Stop::Returned(value, _) = thread.run(machine, &mut world, &mut fuel) else { return false };
        world.globals[id.index()] = Some(value);
        true
    })
}
