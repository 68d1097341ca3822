//! `bounds`

use quod_bounds::{Options, Surroundings};
use quod_ir::{FunctionId, Program, Type};
use quod_report::{Diagnostic, FileId, Finding};

use crate::cache::units::Scala;
use crate::compile::Project;
use crate::files::fix;
use crate::job::Job;
use crate::request::{Bounds, Holes, Input};
use crate::{Language, Outcome};

pub fn check(job: &mut Job, asked: &Bounds) -> Outcome {
    if let Some(project) = Project::of(&job.request.inputs)? {
        return super::infer::check(job, &project, asked);
    }
    refuse_native_options(job, asked)?;
    let options = Options {
        integer_holes: asked.holes != Holes::Fractions,
        sketch: !asked.measure,
        infer: asked.infer,
        shows_constants: asked.all,
        ..super::semantics::options(job, &asked.semantics)?
    };
    let inputs = job.inputs(&[Language::Scala])?;
    let files = job.read_all(&inputs)?;
    let program = job.compile_scala(&files)?;
    let (sources, pool) = (&*job.sources, job.driver.pool(job.run)?);
    let findings = if asked.measure || job.request.pictures {
        let driver = asked.driver.as_deref().map(|name| find_driver(&program, name)).transpose()?;
        quod_bounds::measure(sources, &program, pool, &options, driver, job.run)
    } else if let Some(incremental) = &job.incremental {
        let surroundings = Surroundings::of(sources, &program);
        let scala = Scala::new(sources, &program, surroundings, (asked, &options.costs));
        let tests = incremental.cache.tests(|id| scala.test_key(id));
        let reported =
            program.function_ids().filter(|&id| program[id].declared && !program[id].attributes.inline);
        let units = reported.map(|id| (scala.function(id), id)).collect();
        job.changed_units(units, |sources, only, run| {
            let options = Options { only: Some(only), ..options };
            Ok(quod_bounds::check_again(sources, &program, pool, &options, &tests, run))
        })?
    } else {
        quod_bounds::check(sources, &program, pool, &options, job.run)
    };
    if asked.holes == Holes::Filled {
        inputs.iter().zip(files).try_for_each(|(input, file)| fill(job, input, file, &findings))?;
    }
    Ok(findings)
}

pub fn refuse_native_options(job: &Job, asked: &Bounds) -> Result<(), Diagnostic> {
    let options = [
        ("--assume acyclic", asked.semantics.assume_acyclic),
        ("--overflow wrap", job.request.compilers.wraps),
        ("--baseline", asked.baseline.is_some()),
        ("--save-baseline", asked.save_baseline.is_some()),
    ];
    let given = options.into_iter().find(|option| option.1);
    given.map_or(Ok(()), |(option, _)| Err(Diagnostic::general(format!("{option} is for C, C++ and Rust"))))
}

pub fn fill(job: &mut Job, input: &Input, file: FileId, findings: &[Finding]) -> Result<(), Diagnostic> {
    let (edits, text) = (quod_report::hole_edits(job.sources, file, findings), &job.sources[file].text);
    match input {
        _ if edits.is_empty() => {}
        Input::Text(_) => {
            job.answer.filled = Some(String::from_utf8_lossy(&fix::apply(text.as_bytes(), &edits)).into())
        }
        Input::Path(path) => fix::write(path, text, &edits)
            .map_err(|error| Diagnostic::general(format!("cannot fix {}: {error}", path.display())))?,
    }
    Ok(())
}

fn find_driver(program: &Program, name: &str) -> Result<FunctionId, Diagnostic> {
    let takes_size = |id: &FunctionId| match program[*id].params[..] {
        [size] => matches!(program[*id][size].ty, Type::Int(_)),
        _ => false,
    };
    program.find(name).into_iter().find(takes_size).ok_or_else(|| {
        Diagnostic::general(format!("there is no function `{name}` that takes one integer"))
            .hint("a driver looks like `def drive(n: BigInt) = sort(descending(n))`")
    })
}
