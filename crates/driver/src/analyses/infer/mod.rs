//! `bounds`, on C, C++, Rust and LLVM IR: a bound for each of the user's functions, and a verdict on each stated one.

mod baseline;
mod comments;
mod describe;
mod functions;
mod judge;

use std::time::Instant;

use quod_infer::{Analyser, Options, Subject, has_summary};
use quod_report::{Diagnostic, FileId, Finding, Span, Verdict};
use rustc_hash::FxHashSet;

use self::baseline::{Baseline, Record};
use self::describe::Describer;
use self::functions::Instance;
use self::judge::Judged;
use super::places::Places;
use crate::Outcome;
use crate::compile::{Failure, Project};
use crate::job::Job;
use crate::request::{Bounds, Holes, Input};

pub fn check(job: &mut Job, project: &Project, asked: &Bounds) -> Outcome {
    let semantics = &asked.semantics;
    let for_scala = [
        ("--cost-model", semantics.cost_model.is_some()),
        ("--driver", asked.driver.is_some()),
        ("--assume termination", semantics.assume_termination),
        ("--assume shared-lazy-vals", semantics.shared_lazy_vals),
    ];
    if let Some((option, _)) = for_scala.iter().find(|option| option.1) {
        return Err(Diagnostic::general(format!("{option} is for Scala")).into());
    }
    let mut before = asked.baseline.as_deref().map(|path| Baseline::read(job, path)).transpose()?;
    let (program, generics) =
        match project.compile_with_instances(&job.request.compilers, job.run, &has_summary) {
            Err(Failure::Expired(reason)) => return Ok(vec![stopped(job, project, reason)]),
            compiled => compiled.map_err(Diagnostic::from)?,
        };
    let mut places = Places::new(&program, project);
    let mut functions = functions::of(job, &program, project, &generics, &mut places);
    let files = places.own_files(job);
    let mut findings = comments::attach(job.sources, &files, &mut functions)?;
    before.iter_mut().for_each(|before| before.note_missing(&functions));
    for unknown in functions::without_instances(job, &generics, &functions, &mut places) {
        findings.extend(match &before {
            Some(before) if unknown.is_unstated => before.change(&Record::unbounded(&unknown.name), &unknown),
            _ => Some(unknown),
        });
    }
    let lifted = match quod_lift::lift_except(
        &program,
        functions.iter().map(|it| it.symbol),
        &has_summary,
        &job.run.deadline(),
    ) {
        Ok(lifted) => lifted,
        Err(limit) => return Ok(vec![stopped(job, project, limit.to_string())]),
    };
    for function in &functions {
        if let Err(why) = program.resolve(function.symbol) {
            let finding = Finding::new(job.sources, function.span, &function.name, "steps", Verdict::Unknown);
            findings.push(Finding { is_unstated: function.stated.is_none(), ..finding }.because(why));
        }
    }
    let mut subjects: Vec<_> =
        functions.iter().filter_map(|it| Some((lifted.function(it.symbol)?, it))).collect();
    let ids: Vec<_> = subjects.iter().map(|subject| subject.0).collect();
    let types = lifted.source_types(lifted.program.function_ids());
    let contracts =
        subjects.iter().filter_map(|(id, it)| Some((*id, it.stated.as_ref()?.contract.clone()))).collect();
    let (options, run) = (Options { assume_acyclic: semantics.assume_acyclic, contracts }, job.run);
    let analyser = Analyser::new(&lifted.program, &types, &ids, &options, run);
    subjects.retain(|subject| subject.1.instance != Instance::Special);
    run.observer.planned(subjects.len());
    let judged = run.map(&subjects, |&(id, function)| {
        let (started, summary) = (Instant::now(), analyser.summary(id));
        let (deadline, is_c) = (&run.deadline(), !function.is_rust);
        let subject = || {
            Some(Subject {
                analyser: &analyser,
                function: id,
                parameters: lifted.parameters(id).filter(|_| function.instance == Instance::Plain)?,
                is_c,
                deadline,
            })
        };
        let judged = Judged::of(summary, options.contracts.get(&id), &subject, asked.measure);
        Judged { seconds: started.elapsed().as_secs_f64(), ..judged }
    });
    let mut describer = Describer { job, places, lifted: &lifted, asked };
    let mut after = Baseline::new(&program);
    for (&(id, function), judged) in subjects.iter().zip(&judged) {
        let summary = analyser.summary(id);
        let mut inferred = describer.inferred(function, summary, judged);
        inferred[0].fields.insert("repeats".into(), analyser.repeats(id).into());
        let record = Record::of(&program, function, summary);
        match &before {
            Some(before) => findings.extend(before.change(&record, &inferred[0])),
            None => findings.extend(inferred.into_iter().filter(|it| !function.states(&it.property))),
        }
        after.add(record, before.as_ref());
        findings.extend(describer.stated(function, summary, judged)?);
    }
    findings.sort_by_key(|finding| finding.span);
    // A function of a header is compiled with each file that includes it.
    let mut seen = FxHashSet::default();
    findings
        .retain(|it| seen.insert((it.span, it.name.clone(), it.headline().to_owned(), it.reason.clone())));
    findings.iter().for_each(|finding| run.observer.found(finding));
    if let Some(path) = &asked.save_baseline {
        after.write(job.sources, path)?;
    }
    if asked.holes == Holes::Filled {
        files.into_iter().try_for_each(|file| fill(job, file, &findings))?;
    }
    Ok(findings)
}

fn fill(job: &mut Job, file: FileId, findings: &[Finding]) -> Result<(), Diagnostic> {
    super::bounds::fill(job, &Input::Path(job.sources[file].name.clone().into()), file, findings)
}

/// No function was reached before a limit.
fn stopped(job: &mut Job, project: &Project, reason: String) -> Finding {
    let file = job.sources.add(project.files()[0].display().to_string(), "");
    Finding::new(job.sources, Span::new(file, 0..0), "bounds", "limit", Verdict::Unknown).because(reason)
}
