//! `quod run`: one call in the interpreter, with its result and its cost.

use std::time::Instant;

use quod_cfg::FailureKind;
use quod_cfg::machine::{Machine, Settings, Stop, Thread, World};
use quod_ir::{Cost, Effect, FunctionId, Program, Resource, Startup, Value, show_call_with, show_typed};
use quod_report::{Deadline, Finding, Run, Sources, Verdict};

use crate::Options;
use crate::render::{TABLES, costs};

/// `arguments` takes no parameters, and returns a tuple of the arguments of `function`.
pub fn run(
    sources: &Sources,
    program: &Program,
    [arguments, function]: [FunctionId; 2],
    options: &Options,
    run: &Run,
) -> Finding {
    let started = Instant::now();
    let Startup { program, globals, .. } = &Startup::deferring_all(program, function, arguments);
    let machine = program.metered(options.costs.clone());
    let settings = Settings {
        shared_identities: options.shared_lazy_vals,
        closures_by_identity: true,
        ..Settings::default()
    };
    let mut runner = Runner {
        sources,
        program,
        machine: &machine,
        world: World::new(&machine),
        settings,
        run,
        deadline: run.deadline(),
        warnings: vec![],
    };
    let mut finding =
        Finding::new(sources, program[function].span, &program[function].name, "result", Verdict::Measured);
    let mut call = String::new();
    // As on the JVM, the object's initialisers run first, and are no part of the call's cost.
    let outcome = globals.iter().try_for_each(|&id| {
        if runner.world.globals[id.index()].is_none() {
            runner.world.globals[id.index()] = Some(runner.finish(program[id].initialiser, vec![])?.0);
        }
        Ok(())
    });
    let outcome = outcome.and_then(|()| runner.finish(arguments, vec![])).and_then(|(tuple, _)| {
        let args = tuple.as_object().map_or(vec![], |tuple| tuple.fields.clone());
        call = show_call_with(program, &runner.world.arrays, function, &args);
        runner.finish(function, args)
    });
    match outcome {
        Ok((value, cost)) => {
            let result = show_typed(program, &runner.world.arrays, &value, program[function].result_type());
            finding.details.push(
                Resource::ALL
                    .map(|resource| format!("{} = {}", resource.name(), cost.of(resource)))
                    .join(", "),
            );
            let has_table = |(function, _): &(FunctionId, _)| program[*function].attributes.needs_table;
            finding.assumptions.extend(runner.world.cache.keys().any(has_table).then(|| TABLES.into()));
            finding = finding
                .summarised(format!("returns {result}"))
                .with("call", call)
                .with("result", result)
                .with("cost", costs(&cost));
        }
        Err((verdict, reason)) => finding = Finding { verdict, ..finding }.because(reason),
    }
    Finding { seconds: started.elapsed().as_secs_f64(), warnings: runner.warnings, ..finding }
}

struct Runner<'a> {
    sources: &'a Sources,
    program: &'a Program,
    machine: &'a Machine,
    world: World,
    settings: Settings,
    run: &'a Run,
    deadline: Deadline,
    warnings: Vec<String>,
}

impl Runner<'_> {
    fn finish(&mut self, function: FunctionId, args: Vec<Value>) -> Result<(Value, Cost), (Verdict, String)> {
        const FUEL_BETWEEN_LOOKS: u64 = 100_000;
        let (sources, program) = (self.sources, self.program);
        // The call may change the arrays that it is given.
        let first_call = show_call_with(program, &self.world.arrays, function, &args);
        let mut thread = Thread::start(self.machine, self.settings, function, args);
        let unknown = |reason: String| Err((Verdict::Unknown, reason));
        loop {
            match thread.run(self.machine, &mut self.world, &mut { FUEL_BETWEEN_LOOKS }) {
                Stop::Returned(value, cost) => {
                    self.warnings.extend(
                        thread
                            .wrapped_at()
                            .map(|span| format!("an integer wraps around at {}", sources.cite(span))),
                    );
                    return Ok((value, cost));
                }
                Stop::Failed(failure) => {
                    let call = match failure.called_at {
                        None if failure.function == function => first_call,
                        _ => show_call_with(program, &self.world.arrays, failure.function, &failure.args),
                    };
                    let place = sources.cite(failure.span);
                    let caller = failure.called_at.filter(|_| failure.kind == FailureKind::Precondition);
                    let caller =
                        caller.map_or(String::new(), |span| format!(", called at {}", sources.cite(span)));
                    return Err((
                        Verdict::Refuted,
                        format!("{} at {place}, in {call}{caller}", failure.kind.describe()),
                    ));
                }
                Stop::Stuck(why) => {
                    return unknown(why.span.map_or(why.message.clone(), |span| {
                        format!("{} ({})", why.message, sources.cite(span))
                    }));
                }
                Stop::Effect(Effect::Assume, args, _) if args[0].is_true() => thread.resume(Value::Unit),
                Stop::Effect(Effect::Assume, _, span) => {
                    return unknown(format!("the assumption at {} is false", sources.cite(span)));
                }
                Stop::Effect(_, _, span) => {
                    return unknown(format!(
                        "{} has a random draw, a choice or a task; `quod prob` and `quod async` explore those",
                        sources.cite(span)
                    ));
                }
                Stop::External(Some(callee), ..) if program[callee].attributes.is_gap => {
                    return unknown(format!("quod has no model of {}", program[callee].name));
                }
                Stop::External(callee, ..) => {
                    return unknown(format!(
                        "`{}` is external, and cannot be run",
                        callee.map_or("a closure", |id| &program[id].name)
                    ));
                }
                Stop::Template { .. } | Stop::Seen(..) => unreachable!("neither was asked for"),
                Stop::OutOfFuel if self.deadline.expired() => {
                    return unknown(self.deadline.cause().to_string());
                }
                Stop::OutOfFuel
                    if thread.stack_bytes() + self.world.heap_bytes()
                        > (self.run.memory_bytes / 2) as usize =>
                {
                    return unknown(format!(
                        "the memory limit was reached, {} calls deep; raise it with --memory",
                        thread.call_stack().len()
                    ));
                }
                Stop::OutOfFuel => {}
            }
        }
    }
}
