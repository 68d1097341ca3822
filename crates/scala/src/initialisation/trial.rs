//! The search for early uses takes every branch. Where a module has no state, running its initialisers settles it.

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
