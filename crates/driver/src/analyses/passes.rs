//! `peephole --passes`: runs `opt` on a file, and checks what each pass does to each function.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use quod_llvm::debug::{Place, normalised};
use quod_llvm::{GlobalId, Module, Operand, Value};
use quod_peephole::{Followed, Options, Step, check_steps};
use quod_report::{Diagnostic, FileId, Finding, Run, Sources, Span, Verdict};
use quod_smt::Pool;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compile::opt::{Opt, Unoptimised};
use crate::compile::{Compiled, Failure, MANIFEST};
use crate::job::Job;
use crate::request::Peephole;
use crate::{Language, Outcome, files};

/// How many smaller modules are tried for one refuted function.
const MAX_REDUCTIONS: usize = 200;

pub fn check(job: &mut Job, asked: &Peephole, options: &Options, path: &Path, pipeline: &str) -> Outcome {
    let (run, pool) = (job.run, job.driver.pool(job.run)?);
    let mut homes = if path.ends_with(MANIFEST) { vec![] } else { vec![job.read_path(path)?] };
    let (opt, Unoptimised { text, files: mut written }) =
        Opt::for_file(path, asked.opt.as_deref(), &job.request.compilers, run).map_err(Diagnostic::from)?;
    let mut seen = FxHashSet::default();
    written.retain(|file| seen.insert(file.clone()));
    for file in &written[homes.len()..] {
        homes.push(job.read_path(file)?);
    }
    let (first, steps) = run_passes(job.sources, &opt, path, text, pipeline).map_err(Diagnostic::from)?;
    let mut findings = vec![];
    let sources = &*job.sources;
    let uses = first_uses(sources, &homes, first);
    let settled = |followed: &Followed| run.observer.found(&located(sources, &homes, &uses, followed));
    for followed in check_steps(sources, first, &steps, options, pool, run, &settled)? {
        let mut finding = located(job.sources, &homes, &uses, &followed);
        if let Some((folder, position)) = asked.reduce.as_ref().zip(followed.guilty) {
            let before = job.sources[position.checked_sub(1).map_or(first, |earlier| steps[earlier].file)]
                .text
                .clone();
            let options = Options { functions: vec![followed.symbol.clone()], ..options.clone() };
            let reducer =
                Reducer { opt: &opt, step: &steps[position], symbol: &followed.symbol, options, pool, run };
            let stem: String = followed
                .symbol
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
                .take(100)
                .collect();
            let names = ["src", "tgt"].map(|side| folder.join(format!("{stem}.{side}.ll")));
            std::fs::create_dir_all(folder).map_err(|error| files::cannot_write(folder, error))?;
            for (name, text) in names.iter().zip(reducer.reduce(&before).map_err(Diagnostic::from)?) {
                files::write(job.sources, name, &text)?;
            }
            finding.details.push(format!("reduced to {} and {}", names[0].display(), names[1].display()));
            finding = finding.with("reduced", names.map(|name| name.display().to_string()).to_vec());
        }
        findings.push(finding);
    }
    findings.sort_by_key(|finding| finding.span);
    Ok(findings)
}

/// The module at the start, and each that a pass has changed.
fn run_passes(
    sources: &mut Sources,
    opt: &Opt,
    path: &Path,
    mut text: String,
    pipeline: &str,
) -> Compiled<(FileId, Vec<Step>)> {
    let passes = opt.passes(pipeline)?;
    // Reading alone upgrades old IR, and fills in attributes and a layout.
    if !matches!(Language::of(path), Some(Language::C | Language::Cpp)) {
        text = opt.apply(&text, "verify", &[])?;
    }
    let (first, mut steps) = (sources.add(format!("the IR of {}", path.display()), text), Vec::<Step>::new());
    for pass in passes {
        let before = &sources[steps.last().map_or(first, |last| last.file)].text;
        let after = opt.apply(before, &pass.text, &[])?;
        if after.len() as u64 > Sources::MAX_FILE_BYTES {
            return Err(Diagnostic::general(format!("{} makes a module that is too large", pass.name)).into());
        }
        if after != *before {
            let file = sources.add(format!("the IR after {}", pass.name), after);
            steps.push(Step { pass: pass.text, name: pass.name, file, is_local: pass.is_local });
        }
    }
    Ok((first, steps))
}

/// The user's file that a place is in.
fn home_of(sources: &Sources, homes: &[FileId], place: &Place) -> Option<FileId> {
    let is_it = |own: PathBuf| normalised(&own) == place.file;
    homes.iter().copied().find(|&file| std::path::absolute(&sources[file].name).is_ok_and(is_it))
}

/// For each symbol, the user's line that leads to it in the fewest steps, through calls and tables of functions.
fn first_uses(sources: &Sources, homes: &[FileId], first: FileId) -> FxHashMap<Box<str>, Place> {
    fn symbols(operand: &Operand) -> Vec<GlobalId> {
        match &operand.value {
            Value::Global(id) => vec![*id],
            Value::Members(members) => members.iter().flat_map(symbols).collect(),
            _ => vec![],
        }
    }
    let (mut found, mut pending) = (FxHashMap::default(), VecDeque::new());
    let Ok(module) = Module::read(sources, first) else { return found };
    let code = |id| module.body(id).into_iter().flat_map(|body| &body.instructions);
    for instruction in module.globals.indices().flat_map(code) {
        for id in instruction.operands.iter().flat_map(symbols) {
            let mut places = module.places(&instruction.location).into_iter();
            pending.extend(
                places.find(|place| home_of(sources, homes, place).is_some()).map(|place| (id, place)),
            );
        }
    }
    while let Some((id, place)) = pending.pop_front() {
        if let Entry::Vacant(entry) = found.entry(module.globals[id].name.clone()) {
            let table = module.variable(id).ok().and_then(|variable| variable.initialiser.as_ref());
            let operands = code(id).flat_map(|one| &one.operands).chain(table);
            pending.extend(operands.flat_map(symbols).map(|next| (next, place.clone())));
            entry.insert(place);
        }
    }
    found
}

/// Moves a result from the IR to where the user has written its function, or else uses it.
fn located(
    sources: &Sources,
    homes: &[FileId],
    uses: &FxHashMap<Box<str>, Place>,
    followed: &Followed,
) -> Finding {
    let mut places = followed.place.iter().chain(uses.get(&*followed.symbol));
    let own = places.find_map(|place| Some((home_of(sources, homes, place)?, place.line)));
    let home = own.map_or(homes[0], |own| own.0);
    let line = match own {
        _ if Language::of(&sources[home].name) == Some(Language::Llvm) => {
            let is_it = |line: &str| {
                line.starts_with("define")
                    && line.replace('"', "").contains(&format!("@{}(", followed.symbol))
            };
            sources[home].text.lines().position(is_it).map(|index| index + 1)
        }
        own => own.map(|own| own.1),
    };
    let line = line.filter(|&line| line <= sources[home].text.lines().count()).unwrap_or(1);
    let span = Span::new(home, sources[home].line_range(line));
    Finding { file: sources[home].name.clone(), line, span, ..followed.finding.clone() }
}

/// Shrinks a module for as long as one pass is refuted on one of its functions (after Zeller and Hildebrandt, TSE 2002).
struct Reducer<'a> {
    opt: &'a Opt<'a>,
    step: &'a Step,
    symbol: &'a str,
    options: Options,
    pool: &'a Pool,
    run: &'a Run,
}

impl Reducer<'_> {
    /// What the pass makes of a module, if that is refuted.
    fn refuted(&self, module: &str, run: &Run) -> Option<String> {
        let (after, mut sources) = (self.opt.apply(module, &self.step.pass, &[]).ok()?, Sources::default());
        let (first, file) = (sources.add("before.ll", module), sources.add("after.ll", &*after));
        let followed = check_steps(
            &sources,
            first,
            &[Step { file, ..self.step.clone() }],
            &self.options,
            self.pool,
            run,
            &|_| {},
        )
        .ok()?;
        followed.iter().any(|one| one.finding.verdict == Verdict::Refuted).then_some(after)
    }

    /// The module without all that the function does not need.
    fn alone(&self, module: &str) -> Option<String> {
        let is_it = |line: &str| {
            line.starts_with("define") && line.replace('"', "").contains(&format!("@{}(", self.symbol))
        };
        let exported = |line: &str| {
            if is_it(line) { line.replacen("define internal ", "define ", 1) } else { line.into() }
        };
        let module: Vec<String> = module.lines().map(exported).collect();
        let kept = format!("-internalize-public-api-list={}", self.symbol);
        self.opt
            .apply(
                &module.join("\n"),
                "internalize,globaldce,strip-dead-prototypes,function(instnamer)",
                &["-strip-debug", &kept],
            )
            .ok()
    }

    /// The modules that one change to one line gives.
    fn edits(module: &str, index: usize) -> Vec<String> {
        let lines: Vec<&str> = module.lines().collect();
        let with = |line: String| {
            [&lines[..index], &[&*line], &lines[index + 1..]].concat().join("\n").replace("\n\n  ", "\n  ")
        };
        match lines[index].strip_prefix("  br i1 %").and_then(|rest| rest.split_once(',')) {
            Some((_, labels)) => {
                ["true", "false"].map(|condition| with(format!("  br i1 {condition},{labels}"))).to_vec()
            }
            None if lines[index].starts_with("  ") && !lines[index].starts_with("  br ") => {
                vec![with(String::new())]
            }
            None => vec![],
        }
    }

    fn reduce(&self, module: &str) -> Compiled<[String; 2]> {
        let deadline = self.run.deadline();
        let quiet = Run {
            timeout: self.run.timeout / 4,
            jobs: 1,
            cancel: self.run.cancel.clone(),
            memory_bytes: self.run.memory_bytes,
            ..Run::default()
        };
        let mut best = [module.to_owned(), self.opt.apply(module, &self.step.pass, &[])?];
        let attempt = |best: &mut [String; 2], candidate: Option<String>| {
            let found = candidate
                .filter(|_| !deadline.expired())
                .and_then(|module| Some((self.refuted(&module, &quiet)?, module)));
            found.map(|(after, before)| *best = [before, after]).is_some()
        };
        attempt(&mut best, self.alone(module));
        let mut tries = 0;
        for index in (0..best[0].lines().count()).rev() {
            for edit in Reducer::edits(&best[0], index).into_iter().take(MAX_REDUCTIONS.saturating_sub(tries))
            {
                tries += 1;
                if attempt(&mut best, Some(edit)) {
                    break;
                }
            }
        }
        let tidy = self
            .opt
            .apply(&best[0], "unreachableblockelim,instsimplify", &[])
            .or_else(|_: Failure| self.opt.apply(&best[0], "verify", &[]));
        attempt(&mut best, tidy.ok());
        let alone = self.alone(&best[0]);
        attempt(&mut best, alone);
        best[0] = format!("; RUN: opt -passes='{}' -S %s\n{}", self.step.pass, best[0]);
        Ok(best)
    }
}
