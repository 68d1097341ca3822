//! `quod serve`: the playground, and the engine that connects it to the analyses.

use std::collections::HashMap;
use std::io::{self, Write};

use quod_ir::{FunctionKind, Program};
use quod_report::{Diagnostic, FileId, Run, Sources};
use quod_smt::Pool;
use quod_web::{Analysis, Answer, Job, Limits, Playground};

use super::Outcome;
use crate::context::Context;
use crate::fix;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 7863)]
    port: u16,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let playground = Playground::bind(args.port, Limits::default()).map_err(|error| {
        Diagnostic::general(format!("cannot listen on port {}: {error}", args.port))
            .hint("choose another with --port")
    })?;
    let _ = writeln!(io::stdout(), "The playground is at http://{}/ (Ctrl-C ends it)", playground.address());
    playground.serve(&engine, &context.run)
}

fn engine(job: &Job, sources: &mut Sources, file: FileId, run: &Run) -> Answer {
    analyse(job, sources, file, run).unwrap_or_else(|errors| Answer { errors, ..Answer::default() })
}

fn analyse(job: &Job, sources: &mut Sources, file: FileId, run: &Run) -> Result<Answer, Vec<Diagnostic>> {
    // Each run has solvers of its own, which end with it.
    let solvers = || quod_smt::locate().map(|solver| Pool::new(solver, run.memory_bytes));
    let plain = |findings| Answer { findings, ..Answer::default() };
    if let Analysis::Rules | Analysis::Llvm = job.analysis {
        return Ok(plain(
            quod_peephole::check(sources, &[file], &Default::default(), &solvers()?, run)?.findings,
        ));
    }
    let program = quod_scala::compile(sources, &[file])?;
    Ok(match job.analysis {
        Analysis::Async => {
            let is_asked = |property: &quod_tasks::Property| {
                job.check.as_ref().is_none_or(|name| name == property.name())
            };
            let properties = quod_tasks::Property::ALL.into_iter().filter(is_asked).collect();
            plain(quod_tasks::analyse(
                &program,
                sources,
                &quod_tasks::Options { properties, ..Default::default() },
                run,
            )?)
        }
        Analysis::Prob => prob(job, sources, file, &program, run),
        _ => bounds(job, sources, file, &program, &solvers()?, run),
    })
}

fn bounds(job: &Job, sources: &Sources, file: FileId, program: &Program, pool: &Pool, run: &Run) -> Answer {
    let options = quod_bounds::Options {
        assume_termination: job.assume_termination,
        shared_lazy_vals: job.shared_lazy_vals,
        integer_holes: job.import,
        sketch: true,
        ..Default::default()
    };
    let findings = match job.import {
        true => quod_bounds::check(sources, program, pool, &options, run),
        false => quod_bounds::measure(sources, program, pool, &options, None, run),
    };
    let edits = if job.import { quod_report::hole_edits(sources, file, &findings) } else { vec![] };
    let edited = || String::from_utf8_lossy(&fix::apply(sources[file].text.as_bytes(), &edits)).into_owned();
    Answer { imported: (!edits.is_empty()).then(edited), findings, ..Answer::default() }
}

/// The entry is the one asked for if the text still has it, or else `main`, or else the last function.
fn prob(job: &Job, sources: &Sources, file: FileId, program: &Program, run: &Run) -> Answer {
    let mut functions: Vec<_> = program
        .functions
        .iter()
        .filter(|f| f.declared && f.kind == FunctionKind::Plain && f.span.file == file)
        .collect();
    functions.sort_by_key(|function| function.span);
    // `Program::find` for each would take quadratic time, which Stop cannot cut short.
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    for function in program.functions.iter().filter(|function| function.declared) {
        *namesakes.entry(&function.name).or_default() += 1;
    }
    let name = |function: &&quod_ir::Function| match namesakes[function.name.as_str()] {
        1 => function.name.clone(),
        _ => format!("{}.{}", function.module, function.name),
    };
    let entries: Vec<String> = functions.iter().map(name).collect();
    let mut wanted = job.entry.as_deref().into_iter().chain(["main"]);
    let entry =
        wanted.find(|name| entries.iter().any(|entry| entry == name)).or(entries.last().map(String::as_str));
    let Some(entry) = entry.map(String::from) else { return Answer::default() };
    let options =
        quod_prob::Options { entry: entry.clone(), unroll: job.unroll, paving: true, ..Default::default() };
    let answer = Answer { entries, entry: Some(entry), ..Answer::default() };
    match quod_prob::analyse(sources, program, &options, run) {
        Ok(findings) => Answer { findings, ..answer },
        Err(error) => Answer { errors: vec![error], ..answer },
    }
}
