//! `bounds`, on C, C++, Rust and LLVM IR: a bound for each of the user's functions, and a verdict on each stated one.

mod baseline;
mod comments;
mod describe;
mod functions;
mod growths;
mod judge;
mod linking;
mod reuse;

use std::time::Instant;

use quod_infer::{Analyser, Options, Subject, has_summary};
use quod_report::{Diagnostic, FileId, Finding, Span, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

use self::baseline::{Baseline, Record};
use self::describe::Describer;
use self::functions::Instance;
use self::judge::Judged;
use self::linking::Linking;
use self::reuse::{Fingerprints, rebase};
use super::places::{Places, is_custom};
use crate::cache::hash;
use crate::compile::{Failure, Project};
use crate::job::Job;
use crate::request::{Bounds, Holes, Input};
use crate::{Incremental, Outcome, Region};

/// Of the inputs of `--measure`. A picture needs only the smaller ones.
const SIZES: [usize; 10] = [0, 1, 2, 4, 8, 16, 32, 64, 128, 256];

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
    let before = asked.baseline.as_deref().map(|path| Baseline::read(job, path)).transpose()?;
    let (program, generics) =
        match project.compile_with_instances(&job.request.compilers, job.run, &has_summary) {
            Err(Failure::Expired(reason)) => return Ok(vec![stopped(job, project, reason)]),
            compiled => compiled.map_err(Diagnostic::from)?,
        };
    let mut places = Places::new(&program, project);
    let mut functions = functions::of(job, &program, project, &generics, &mut places);
    let files = places.own_files(job);
    let mut findings = comments::attach(job.sources, &files, &mut functions)?;
    let (compared, shown): (Vec<_>, Vec<_>) =
        functions::without_instances(job, &generics, &functions, &mut places)
            .into_iter()
            .partition(|unknown| before.is_some() && unknown.is_unstated);
    findings.extend(shown);
    let mut lifted = match quod_lift::lift_except(
        &program,
        functions.iter().map(|it| it.symbol),
        &|symbol, name| program.units[symbol.module].role == quod_llvm::Role::Library && has_summary(name),
        &job.run.deadline(),
    ) {
        Ok(lifted) => lifted,
        Err(limit) => return Ok(vec![stopped(job, project, limit.to_string())]),
    };
    let Linking { weak, unread } = Linking::of(&program, &mut lifted);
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
    let custom =
        lifted.program.function_ids().filter(|id| is_custom(&program, lifted.origins[id.index()].symbol));
    let options = Options {
        assume_acyclic: semantics.assume_acyclic,
        contracts,
        custom: custom.collect(),
        weak,
        unread,
        has_initialisers: program.has_loader_hooks(),
    };
    let run = job.run;
    let analyser = Analyser::new(&lifted.program, &types, &ids, &options, run);
    let mut fingerprints =
        Fingerprints::new(&lifted.program, &types, job.sources, &subjects, hash(analyser.context()));
    subjects.retain(|subject| subject.1.instance != Instance::Special);
    let mut units = FxHashMap::default();
    if let Some(Incremental { cache, file, .. }) = &mut job.incremental {
        subjects.retain(|subject| subject.1.span.file == *file);
        subjects.retain(|&(id, _)| {
            let unit = fingerprints.unit(job.sources, id);
            let recalled = cache.recall(job.sources, &unit);
            findings.extend(recalled.iter().flatten().map(|finding| rebase(finding.clone(), false)));
            job.answer.reused += usize::from(recalled.is_some());
            recalled.is_none() && units.insert(id, unit).is_none()
        });
        job.answer.analysed = subjects.len();
    }
    let sizes = if asked.measure {
        &SIZES[..]
    } else if job.request.pictures {
        &SIZES[..7]
    } else {
        &[]
    };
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
        let judged = Judged::of(summary, options.contracts.get(&id), &subject, sizes);
        Judged { seconds: started.elapsed().as_secs_f64(), ..judged }
    });
    let mut describer = Describer { job, places, lifted: &lifted, asked };
    let mut after = Baseline::new(&program);
    let globals = std::sync::Arc::new(types.statics.iter().flatten().map(|it| it.0.clone()).collect());
    let records =
        subjects.iter().map(|&(id, function)| Record::of(&program, function, analyser.summary(id), &globals));
    let records: Vec<_> = records.chain(compared.iter().map(|it| Record::unbounded(&it.name))).collect();
    let mut others: FxHashSet<&str> = functions.iter().map(|function| &*function.path).collect();
    subjects.iter().for_each(|subject| _ = others.remove(&*subject.1.path));
    let earlier =
        before.as_ref().map_or(vec![None; records.len()], |before| before.earlier(&records, &others));
    let change = |at: usize, found: &Finding| earlier[at]?.retell(&records[at], found);
    findings.extend(compared.iter().zip(subjects.len()..).filter_map(|(unknown, at)| change(at, unknown)));
    for (at, (&(id, function), judged)) in subjects.iter().zip(&judged).enumerate() {
        let (summary, known) = (analyser.summary(id), findings.len());
        let mut inferred = describer.inferred(function, summary, judged);
        inferred[0].fields.insert("repeats".into(), analyser.repeats(id).into());
        match &before {
            Some(_) => findings.extend(change(at, &inferred[0])),
            None => findings.extend(inferred.into_iter().filter(|it| !function.states(&it.property))),
        }
        after.add(&records[at], earlier[at]);
        findings.extend(describer.stated(function, summary, judged)?);
        if let Some(incremental) = describer.job.incremental.as_mut().filter(|_| !run.cancel.is_cancelled())
            && findings[known..].iter().all(|it| fingerprints.covers(describer.job.sources, id, it))
        {
            incremental
                .cache
                .store(&units[&id], findings[known..].iter().map(|it| rebase(it.clone(), true)).collect());
        }
    }
    if let Some(Incremental { file, regions, .. }) = &job.incremental {
        findings.retain(|finding| finding.span.file == *file);
        let lines = findings.iter().map(|it| Region { extent: it.span, anchor: it.span });
        regions.get_or_init(|| {
            fingerprints.regions().filter(|it| it.anchor.file == *file).chain(lines).collect()
        });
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
    let input = job.text.map_or_else(|| Input::Path(job.sources[file].name.clone().into()), Input::Text);
    super::bounds::fill(job, &input, file, findings)
}

/// No function was reached before a limit.
fn stopped(job: &mut Job, project: &Project, reason: String) -> Finding {
    let file = job.text.unwrap_or_else(|| job.sources.add(project.files()[0].display().to_string(), ""));
    Finding::new(job.sources, Span::new(file, 0..0), "bounds", "limit", Verdict::Unknown).because(reason)
}
