//! `prob` on C, C++, Rust and LLVM IR. The program is compiled twice: for the entry's parameters, and then with a call
//! that draws them.

use std::fs;
use std::path::Path;

use quod_cfg::{Base, Pointer, StaticId};
use quod_lift::Lifted;
use quod_llvm::debug::demangle;
use quod_llvm::{GlobalKind, Parameter, Program, Role, Symbol};
use quod_prob::{Author, Demands, Native};
use quod_report::{Diagnostic, Finding, Sources, Span, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dialect::PRINTER;
use super::inputs;
use super::replay::{FailedRun, Replay};
use crate::Counterexample;
use crate::analyses::places::{Places, call_path};
use crate::compile::{self, Compiled, ENTRY, Failure, NOTHING_HIDDEN, PAUSE, Project};
use crate::job::Job;
use crate::library::{C_HEADER, RUST_CRATE};
use crate::request::{Compilers, Entries, Prob, ProbOptions};

/// The function that is asked about.
struct Entry {
    symbol: Symbol,
    name: String,
    span: Span,
    /// As a call of it is written.
    path: String,
}

pub fn measure(job: &mut Job, project: &Project, asked: &Prob) -> Result<Vec<Finding>, Diagnostic> {
    if asked.options.distribution {
        return Err(Diagnostic::general("--distribution is for Scala"));
    }
    let scratch = job.request.compilers.scratch().map_err(Failure::from)?;
    let compilers = with_draws(job, project, scratch.path())?;
    let plain = project.compile(&compilers, None, job.run)?;
    let chooses = plain.symbols().any(|symbol| plain.global(symbol).name.contains("nondet"));
    let compilers = Compilers { keeps_branches: chooses, ..compilers };
    let names = match &asked.entries {
        Entries::Named(names) if names.is_empty() => vec!["main".into()],
        Entries::Named(names) => names.clone(),
        Entries::Preferring(preferred) => {
            let all = entries(job, &mut Places::new(&plain, project), &plain);
            let is_shared = |name: &str| all.iter().filter(|other| other.name == name).nth(1).is_some();
            let names = Vec::from_iter(
                all.iter().map(|it| if is_shared(&it.name) { &it.path } else { &it.name }).cloned(),
            );
            let wanted = preferred
                .as_deref()
                .into_iter()
                .chain(["main"])
                .find(|wanted| names.iter().any(|it| it == wanted));
            (job.answer.entry, job.answer.entries) =
                (wanted.map(String::from).or(names.last().cloned()), names);
            job.answer.entry.iter().cloned().collect()
        }
    };
    let mut findings = vec![];
    for name in names {
        let entry = find(job, &mut Places::new(&plain, project), &plain, &name)?;
        let blank = Finding::new(job.sources, entry.span, &entry.name, "failure", Verdict::Unknown);
        let module = plain.module(entry.symbol.module);
        let call = inputs::call(module, entry.symbol.global, &entry.path, &asked.profile)
            .map_err(|error| Diagnostic { span: Some(entry.span), ..error })?;
        let compiled =
            project.has_source().then(|| with_call(job, project, &compilers, &call.text, scratch.path()));
        match compiled.transpose() {
            Err(Failure::Expired(reason)) => findings.push(blank.because(reason)),
            program => {
                match analyse(job, project, program?.as_ref().unwrap_or(&plain), &name, call, asked)? {
                    Ok(found) => findings.extend(found),
                    Err(reason) => findings.push(blank.because(reason)),
                }
            }
        }
    }
    Ok(findings)
}

/// The compilers, with quod's header or crate at hand, and with the checks of a debug build.
fn with_draws(job: &Job, project: &Project, scratch: &Path) -> Compiled<Compilers> {
    let (mut compilers, folder) = (job.request.compilers.clone(), scratch.display());
    let flags = match project {
        Project::Files(_) | Project::Database(_) => {
            fs::write(scratch.join("quod.h"), C_HEADER)?;
            vec!["-DQUOD".into(), "-ffp-contract=off".into(), format!("-I{folder}")]
        }
        Project::Crate(_) => {
            let library = compile::rust_library("quod", RUST_CRATE, scratch, job.run)?;
            vec![format!("--extern=quod={}", library.display())]
        }
        Project::Package(_) => vec![],
    };
    compilers.flags.extend(flags);
    Ok(Compilers { debug_assertions: true, ..compilers })
}

fn with_call(
    job: &Job,
    project: &Project,
    compilers: &Compilers,
    call: &str,
    scratch: &Path,
) -> Compiled<Program> {
    let mut program = project.compile(compilers, Some(call), job.run)?;
    if let Project::Files(_) | Project::Database(_) = project {
        let file = scratch.join("libc.c");
        fs::write(&file, include_str!("libc.c"))?;
        let library = Project::Files(vec![file]).compile(
            &Compilers { wraps: true, flags: vec![], ..compilers.clone() },
            None,
            job.run,
        )?;
        program
            .units
            .extend(library.units.into_iter().map(|unit| quod_llvm::Unit { role: Role::Library, ..unit }));
        program = Program::link(program.units.raw).map_err(Diagnostic::general)?;
    }
    Ok(program)
}

/// Whether it is part of the call that quod has added, or of quod's crate.
fn is_quods(name: &str) -> bool {
    name.contains(ENTRY) || name.contains(PAUSE) || name.starts_with("quod::") || name.contains(" as quod::")
}

fn entries(job: &mut Job, places: &mut Places, program: &Program) -> Vec<Entry> {
    let mut all = vec![];
    for symbol in program.symbols().filter(|symbol| program.units[symbol.module].role != Role::Library) {
        let global = program.global(symbol);
        let path = if global.kind == GlobalKind::Function && global.is_defined {
            demangle(&global.name)
        } else {
            continue;
        };
        let Some((span, name)) =
            places.definition(job, symbol).filter(|_| !is_quods(&path) && !path.contains('{'))
        else {
            continue;
        };
        all.push(Entry { symbol, name, span, path: call_path(program, symbol) });
    }
    all.sort_by_key(|entry| entry.span);
    all.dedup_by(|a, b| (a.span, &a.path) == (b.span, &b.path));
    all
}

fn generic_definition(sources: &Sources, wanted: &str) -> Option<Span> {
    let start = format!("fn {}<", wanted.rsplit(['.', ':']).next()?);
    sources
        .ids()
        .find_map(|file| sources[file].text.find(&start).map(|at| Span::new(file, at..at + start.len())))
}

fn find(job: &mut Job, places: &mut Places, program: &Program, wanted: &str) -> Result<Entry, Diagnostic> {
    let mut all = entries(job, places, program);
    let is_wanted = |entry: &Entry| {
        let plain = entry.path.replace(['<', '>'], "");
        entry.name == wanted
            || entry.path == wanted
            || plain == wanted
            || plain.ends_with(&format!("::{wanted}"))
    };
    let mut found: Vec<_> = all.extract_if(.., |entry| is_wanted(entry)).collect();
    if found.iter().any(|entry| entry.path == format!("crate::{wanted}")) {
        found.retain(|entry| entry.path == format!("crate::{wanted}"));
    }
    match &found[..] {
        [_] => Ok(found.remove(0)),
        [] if let Some(span) = generic_definition(job.sources, wanted) => {
            Err(Diagnostic::at(span, format!("`{wanted}` is generic, so it has no code of its own"))
                .hint("call it from a function of your own, and name that as --entry"))
        }
        [] => Err(crate::entry::missing(wanted, all.into_iter().map(|entry| entry.name))),
        [_, second, ..] => {
            Err(Diagnostic::at(second.span, format!("several functions are called `{wanted}`"))
                .hint("give --entry with its module, or call one from a function with a name of its own"))
        }
    }
}

/// In Rust's library, what never returns panics.
fn is_panic(program: &Program, symbol: Symbol, name: &str) -> bool {
    let path = name.trim_start_matches('<');
    ["core::", "alloc::", "std::panicking::", "std::rt::panic", "std::thread::local::panic"]
        .iter()
        .any(|start| path.starts_with(start))
        && !path.starts_with("core::hint::unreachable_unchecked")
        && program
            .module(symbol.module)
            .header(symbol.global)
            .is_ok_and(|header| header.attributes.has("noreturn"))
        && (path.contains("panic")
            || program.units[symbol.module].role == Role::Library
            || !program.global(symbol).is_defined)
}

fn is_inlined(program: &Program, function: Symbol) -> bool {
    let module = program.module(function.module);
    module.is_rust(function.global)
        || module.header(function.global).is_ok_and(|header| header.attributes.has("alwaysinline"))
}

/// The findings, or the reason for which there are none.
fn analyse(
    job: &mut Job,
    project: &Project,
    program: &Program,
    name: &str,
    call: inputs::Call,
    asked: &Prob,
) -> Result<Result<Vec<Finding>, String>, Diagnostic> {
    let mut places = Places::new(program, project);
    let entry = find(job, &mut places, program, name)?;
    let is_start = |symbol: &Symbol| {
        let global = program.global(*symbol);
        global.is_defined
            && global.name.contains(ENTRY)
            && demangle(&global.name).trim_end_matches("()").ends_with(ENTRY)
    };
    let start = program.symbols().find(is_start).filter(|_| project.has_source()).unwrap_or(entry.symbol);
    let is_modelled = |symbol: Symbol, name: &str| {
        let is_library = program.units[symbol.module].role == Role::Library;
        quod_prob::is_draw(name)
            || is_panic(program, symbol, name)
            || is_library && quod_prob::has_model(name)
            || name.contains("::catch_unwind")
    };
    let printer = program.symbols().find(|&symbol| {
        let name = &program.global(symbol).name;
        name.contains(PRINTER) && demangle(name).ends_with(&format!("{ENTRY}::{PRINTER}"))
    });
    let roots = [start].into_iter().chain(printer);
    let is_unsafe = places.has_unsafe_code(job);
    let lift = if is_unsafe { quod_lift::lift_with_rules } else { quod_lift::lift_except };
    let mut lifted = match lift(program, roots, &is_modelled, &job.run.deadline()) {
        Ok(lifted) => lifted,
        Err(expired) => return Ok(Err(expired.to_string())),
    };
    let start_id =
        lifted.function(start).ok_or_else(|| Diagnostic::general(format!("`{name}` cannot be linked")))?;
    if lifted.program[start_id].params > 0 {
        return Err(Diagnostic::at(entry.span, "an entry in LLVM IR can have no parameters"));
    } else if lifted.program.pointer_bits != 64 || lifted.program.big_endian {
        return Ok(Err("only little-endian targets with pointers of 64 bits are supported".into()));
    } else if lifted.function(entry.symbol).is_none() && !is_inlined(program, entry.symbol) {
        return Ok(Err(format!("a call of `{name}` reaches another function, by a macro or an overload")));
    } else if program.has_loader_hooks() {
        return Ok(Err(
            "code that runs before or after `main`, as a constructor or a destructor does, is not supported"
                .into(),
        ));
    }
    let (authors, lines) = attribute(job, &mut places, &mut lifted);
    // In safe code, the library's and derived formatting of a finite value cannot fail, and would only split the runs
    // by their digits.
    let has_ring = has_ring_of_statics(&lifted.program);
    let has_formatter = is_unsafe
        || formatting_may_fail(&lifted.program, |id| {
            let mut is_derived = || {
                places.definition(job, lifted.origins[id.index()].symbol).is_some_and(|(span, _)| {
                    let line = job.sources[span.file].text.lines().nth(job.sources.line(span) - 1);
                    line.is_some_and(|line| {
                        line.trim_start().starts_with("#[derive(") && !line.contains("fn ")
                    })
                })
            };
            authors[id.index()] == Author::User && (has_ring || !is_derived())
        });
    let printer = printer.filter(|_| has_formatter).and_then(|symbol| lifted.function(symbol));
    let mut demands: Vec<_> = lifted.program.function_ids().map(|id| demands(&lifted, id)).collect();
    // C leaves it to the caller whether a result is used, and that of the entry is.
    if let Some(id) = lifted.function(entry.symbol).filter(|_| call.gives_integer) {
        demands[id.index()].result = true;
    }
    // A stream is only told from other pointers, so each of these variables points to itself.
    for (stream, id) in lifted.program.statics.iter_mut().zip(0..) {
        if stream.is_external && (stream.name == "stdout" || stream.name == "stderr") {
            let itself = Pointer { base: Base::Static(StaticId(id)), offset: 0 };
            (stream.is_external, stream.pointers) = (false, vec![(0, itself)]);
        }
    }
    let Entry { symbol, name, span, .. } = entry;
    let replay = Replay {
        program,
        start,
        entry: symbol,
        name: name.clone(),
        parameters: call.parameters,
        gives_integer: call.gives_integer,
        span,
        lines,
        memory_bytes: job.run.memory_bytes,
        failures: Default::default(),
    };
    let (replayer, chances) = (&replay, call.chances.clone());
    let replay = &|draws: &[_], deadline: &_| replayer.run(draws, deadline);
    let native = Native {
        program: lifted.program,
        authors,
        demands,
        printer,
        start: start_id,
        name,
        span,
        chances,
        replay,
    };
    let options = ProbOptions { paving: job.request.pictures, ..asked.options.clone() };
    let mut findings = quod_prob::analyse_native(&native, job.sources, &options, job.run)?;
    for finding in findings.iter_mut().filter(|it| is_unsafe && it.property.starts_with("failure")) {
        finding.assumptions.push(NOTHING_HIDDEN.into());
    }
    let failures = std::mem::take(&mut *replayer.failures.lock().expect("no replay panics"));
    job.answer.counterexamples.extend(counterexamples(job.sources, &findings, &failures, &call));
    let given = [("", &asked.profile.ranges), ("the length of ", &asked.profile.lengths)]
        .into_iter()
        .flat_map(|(what, bounds)| {
            bounds.iter().map(move |it| match it.low == it.high {
                true => format!("{what}{} = {}", it.name, it.low),
                false => format!("{what}{} from {} to {}", it.name, it.low, it.high),
            })
        });
    if let Some(given) = given.reduce(|all, next| format!("{all}, {next}")) {
        let ends = if given.contains(" from ") { ", both ends included" } else { "" };
        findings[0].details.insert(0, format!("with {given}{ends}"));
    }
    Ok(Ok(findings))
}

fn has_ring_of_statics(program: &quod_cfg::Program) -> bool {
    let mut left = FxHashSet::from_iter((0..program.statics.len() as u32).map(StaticId));
    loop {
        let before = left.clone();
        let leads_on = |(_, to): &(_, Pointer)| matches!(to.base, Base::Static(id) if before.contains(&id));
        left.retain(|&id| program[id].pointers.iter().any(leads_on));
        if left.len() == before.len() {
            return !left.is_empty();
        }
    }
}

/// What `fmt::from_fn` holds may be a pointer, a cell or a lock may close a ring, and an exponent may have too many digits.
const DOUBTFUL_FORMATTERS: [&str; 5] =
    ["fmt::builders::FromFn", "<core::cell::", "<std::sync::", "fmt::LowerExp", "fmt::UpperExp"];

/// Whether formatting may run a function that the user has written, or one of the [`DOUBTFUL_FORMATTERS`].
fn formatting_may_fail(
    program: &quod_cfg::Program,
    mut is_written: impl FnMut(quod_cfg::FunctionId) -> bool,
) -> bool {
    let mut pending =
        Vec::from_iter(program.function_ids().filter(|&id| program[id].name.ends_with(">::fmt")));
    let mut seen = FxHashSet::from_iter(pending.iter().copied());
    while let Some(id) = pending.pop() {
        let name = &program[id].name;
        if is_written(id) || name.ends_with("::fmt") && DOUBTFUL_FORMATTERS.iter().any(|it| name.contains(it))
        {
            return true;
        }
        let callees = program[id].instructions().filter_map(quod_cfg::Instruction::callee);
        pending.extend(callees.filter(|&callee| seen.insert(callee)));
    }
    false
}

/// What `noundef` says of a function whose parameters and result each take one slot.
fn demands(lifted: &Lifted, id: quod_cfg::FunctionId) -> Demands {
    let (symbol, function) = (lifted.origins[id.index()].symbol, &lifted.program[id]);
    // A check of the source's rules has no header of its own.
    let header = lifted.source.module(symbol.module).header(symbol.global).ok();
    let Some(header) = header.filter(|_| lifted.function(symbol) == Some(id)) else {
        return Demands::default();
    };
    let is_aligned = header.parameters.len() == function.params;
    // Where a lambda is called through a pointer to a function, clang 14 passes `undef` for its `this`.
    let is_closure =
        |it: &Parameter| it.name.as_deref() == Some("this") && function.name.contains("::operator()");
    let is_demanded = |it: &Parameter| is_aligned && it.attributes.has("noundef") && !is_closure(it);
    Demands {
        parameters: header.parameters.iter().map(is_demanded).collect(),
        result: function.results.len() == 1 && header.result.has("noundef"),
    }
}

/// The runs that the findings give as examples.
fn counterexamples(
    sources: &Sources,
    findings: &[Finding],
    runs: &[FailedRun],
    call: &inputs::Call,
) -> Vec<Counterexample> {
    let rows = findings.iter().flat_map(|it| {
        it.fields
            .get("failures")
            .and_then(|rows| rows.as_array())
            .into_iter()
            .flatten()
            .map(move |row| (it, row))
    });
    let case = |(finding, row): (&Finding, &serde_json::Value)| {
        let example = row.get("example")?;
        let shown = example["draws"].as_array()?.iter().map(|draw| &draw["value"]);
        let is_it = |run: &&FailedRun| {
            row["line"] == sources.line(run.span)
                && example["call"] == *run.call
                && shown.clone().eq(&run.shown)
        };
        let run = runs.iter().find(is_it)?;
        let cause = example.get("message").unwrap_or(&row["cause"]).as_str()?;
        let story = format!("{} fails at {}: {cause}", run.call, sources.cite(run.span));
        let (text, draws) = match &run.arguments {
            Some(arguments) => {
                (format!("{}({arguments})", call.path), run.draws[run.drawn_for_arguments..].to_vec())
            }
            None => call.dialect.scripted(&call.text, run.draws.split_at(run.drawn_for_arguments)),
        };
        Some(Counterexample { draws, ..Counterexample::of(finding, text, story) })
    };
    rows.filter_map(case).collect()
}

/// Gives the user's instructions the spans of their lines, and each panic its common name.
fn attribute(
    job: &mut Job,
    places: &mut Places,
    lifted: &mut Lifted,
) -> (Vec<Author>, FxHashMap<(Symbol, u32), Span>) {
    let (mut authors, mut lines) = (vec![], FxHashMap::default());
    for id in lifted.program.function_ids() {
        let (symbol, mut function) =
            (lifted.origins[id.index()].symbol, std::mem::take(&mut lifted.program[id]));
        let is_library = lifted.source.units[symbol.module].role == Role::Library || function.is_external;
        let definition =
            (!is_library && !is_quods(&function.name)).then(|| places.definition(job, symbol)).flatten();
        authors.push(match definition {
            Some(_) => Author::User,
            None => {
                if is_quods(&function.name) {
                    Author::Quod
                } else {
                    Author::Library
                }
            }
        });
        if function.is_external && is_panic(lifted.source, symbol, &function.name) {
            function.name = quod_prob::PANIC.into();
        }
        if let Some((header, _)) = definition {
            let body = lifted.source.module(symbol.module).body(symbol.global);
            for instruction in body.iter().flat_map(|body| &body.instructions) {
                let line = places.of(job, symbol, instruction).first().map_or(header, |line| line.0);
                lines.insert((symbol, instruction.span.start), line);
            }
            for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.code) {
                instruction.span = lines.get(&(symbol, instruction.span.start)).copied().unwrap_or(header);
            }
        }
        lifted.program[id] = function;
    }
    (authors, lines)
}
