//! `async`, on C and C++: links the program with the models of its libraries, and brings it to `cfg`.

use std::fs;
use std::path::Path;

use quod_cfg::{Function, Operation, Position};
use quod_lift::Lifted;
use quod_llvm::{self as llvm, GepStep, GlobalKind, Program, Symbol};
use quod_report::{Diagnostic, Finding, Span, Verdict};
use quod_tasks::Property;
use quod_tasks::native::{self, Input, Pointee};
use rustc_hash::FxHashMap;

use super::places::Places;
use crate::Outcome;
use crate::compile::{Compiled, Failure, Project};
use crate::job::Job;
use crate::request::{Async, Compilers};

macro_rules! library {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../library/c/", $name)))),*] };
}

const FILES: [(&str, &str); 13] = library!(
    "quod/model.h",
    "libc.c",
    "libc.h",
    "libc/descriptors.c",
    "libc/strings.c",
    "libuv.c",
    "libuv/loop.c",
    "libuv/stream.c",
    "libuv/threads.c",
    "libevent.c",
    "libevent/event.c",
    "libevent/buffer.c",
    "libevent/bufferevent.c"
);

/// Each model, with how the names of its library start.
const MODELS: [(&str, &[&str]); 3] = [
    ("libc.c", &[""]),
    ("libuv.c", &["uv_"]),
    ("libevent.c", &["event_", "evbuffer_", "evconnlistener_", "evutil_", "bufferevent_"]),
];

/// `quod/model.h` defines it in each file that includes it.
const MARK: &str = "quod_model";

pub fn check(job: &mut Job, project: &Project, asked: &Async) -> Outcome {
    let properties = if asked.properties.is_empty() { &[Property::Safety][..] } else { &asked.properties };
    let other = properties.iter().find(|it| !native::PROPERTIES.contains(it) && properties != Property::ALL);
    let for_scala = [
        other.map(|property| format!("--check {}", property.name())),
        asked.emit_net.as_ref().map(|_| "--emit-net".into()),
        asked.entries.iter().any(|entry| entry != "main").then(|| "--entry".into()),
    ];
    if let Some(option) = for_scala.into_iter().flatten().next() {
        return Err(Diagnostic::general(format!("{option} is for Scala")).into());
    }
    if let Project::Crate(_) | Project::Package(_) = project {
        return Err(Diagnostic::general("`quod async` does not read Rust").into());
    }
    let folder = job.request.compilers.scratch().map_err(|error| Diagnostic::from(Failure::from(error)))?;
    let program = match compile(job, project, folder.path()) {
        Err(Failure::Expired(reason)) => return Ok(stopped(job, project, reason)),
        compiled => compiled.map_err(Diagnostic::from)?,
    };
    let main = program.find("main").filter(|&main| program.global(main).kind == GlobalKind::Function);
    let main = main.ok_or_else(|| Diagnostic::general("the program must have one function `main`"))?;
    let find = |name| {
        program
            .find(name)
            .ok_or_else(|| Diagnostic::general("the program defines a name that starts with `quod_`"))
    };
    let starts = [find("quod_start")?, find("quod_start_with_arguments")?];
    let roots =
        starts.into_iter().chain(native::STAND_INS.into_iter().filter_map(|pair| program.find(pair.1)));
    let lifted = match quod_lift::lift_with_lifetimes(&program, roots, &job.run.deadline()) {
        Ok(lifted) => lifted,
        Err(limit) => return Ok(stopped(job, project, limit.to_string())),
    };
    let reads_arguments = lifted.function(main).is_none_or(|main| reads_parameters(&lifted.program[main]));
    let start = starts[usize::from(reads_arguments)];
    let input = input(job, project, &lifted, [start, main])?;
    Ok(native::analyse(&input, job.sources, properties, asked.method, job.run))
}

/// Whether it does more with one than to copy it.
fn reads_parameters(function: &Function) -> bool {
    let mut copies: Vec<usize> = (0..function.params).collect();
    let mut done = 0;
    while let Some(&slot) = copies.get(done) {
        for reader in function.instructions().filter(|it| it.reads().any(|read| read.index() == slot)) {
            if !matches!(reader.operation, Operation::Copy) {
                return true;
            }
            let new: Vec<_> =
                reader.results.iter().map(|it| it.index()).filter(|it| !copies.contains(it)).collect();
            copies.extend(new);
        }
        done += 1;
    }
    false
}

fn compile(job: &Job, project: &Project, folder: &Path) -> Compiled<Program> {
    for (name, text) in FILES {
        let path = folder.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }
    let mut compilers = job.request.compilers.clone();
    compilers.flags.extend(["-I".into(), folder.display().to_string()]);
    // Else a local that is returned is made in its caller's place, and never ends.
    compilers.flags.push("-fno-elide-constructors".into());
    let own = project.compile(&compilers, None, job.run)?;
    let lacks = |start: &&str| {
        let is_undefined = |symbol| own.resolve(symbol).is_ok_and(|found| !own.global(found).is_defined);
        own.symbols().any(|symbol| own.global(symbol).name.starts_with(start) && is_undefined(symbol))
    };
    let models = MODELS.iter().filter(|(_, starts)| starts == &[""] || starts.iter().any(lacks));
    let models = Project::Files(models.map(|(name, _)| folder.join(name)).collect());
    // The models need the folders of headers, and not the program's dialect or macros.
    let is_folder = |flag: &str| ["-I", "-isystem", "--sysroot"].iter().any(|start| flag.starts_with(start));
    let follows_option =
        |at: usize| at > 0 && ["-I", "-isystem", "--sysroot"].contains(&&*compilers.flags[at - 1]);
    let flags =
        compilers.flags.iter().enumerate().filter(|(at, flag)| is_folder(flag) || follows_option(*at));
    let compilers =
        Compilers { flags: flags.map(|(_, flag)| flag.clone()).collect(), wraps: false, ..compilers.clone() };
    let models = models.compile(&compilers, None, job.run)?;
    Ok(Program::link(own.units.into_iter().chain(models.units).collect()).map_err(Diagnostic::general)?)
}

fn input(
    job: &mut Job,
    project: &Project,
    lifted: &Lifted,
    [start, main]: [Symbol; 2],
) -> Result<Input, Diagnostic> {
    let (source, mut program) = (lifted.source, lifted.program.clone());
    let mut places = Places::new(source, project);
    let home = places.definition(job, main).map(|found| found.0);
    let home = home.ok_or_else(|| Diagnostic::general("cannot read the file that defines `main`"))?;
    let is_model: Vec<bool> =
        lifted.origins.iter().map(|it| source.module(it.symbol.module).find(MARK).is_some()).collect();
    let is_of_strings = |symbol: Symbol| {
        let place = source.module(symbol.module).definition(symbol.global);
        place.is_some_and(|place| place.file.ends_with("libc/strings.c"))
    };
    let is_atomic =
        lifted.origins.iter().zip(&is_model).map(|(it, &is_model)| is_model && !is_of_strings(it.symbol));
    let is_atomic = is_atomic.collect();
    let mut pointees = FxHashMap::default();
    for id in lifted.program.function_ids() {
        let (symbol, function) = (lifted.origins[id.index()].symbol, &mut program[id]);
        let is_own = !is_model[id.index()] && !function.is_external;
        function.span =
            is_own.then(|| places.definition(job, symbol)).flatten().map_or(home, |found| found.0);
        let (mut line, mut last) = (function.span, None);
        for block in function.block_ids() {
            for (instruction, index) in function[block].code.iter_mut().zip(0..) {
                let is_first = last.replace(instruction.span) != Some(instruction.span);
                if let Some(original) =
                    lifted.instruction(id, instruction.span).filter(|_| is_own && is_first)
                {
                    line = places.of(job, symbol, original).first().map_or(line, |found| found.0);
                    let is_address =
                        matches!(instruction.operation, Operation::Copy | Operation::Offset { .. });
                    let found = source
                        .module(symbol.module)
                        .body(symbol.global)
                        .ok()
                        .and_then(|body| pointee(body, original));
                    pointees
                        .extend(found.filter(|_| is_address).map(|it| ((id, Position { block, index }), it)));
                }
                instruction.span = line;
            }
        }
    }
    let file = Path::new(&job.sources[home.file].name);
    Ok(Input {
        start: lifted.function(start).expect("it was lifted"),
        stand_ins: native::STAND_INS.map(|pair| source.find(pair.1).and_then(|it| lifted.function(it))),
        name: file.file_stem().unwrap_or_default().to_string_lossy().into(),
        main: home,
        refusal: refusal(lifted),
        program,
        is_model,
        is_atomic,
        pointees,
    })
}

/// What an address goes into. An array of a single element may be the start of a longer one.
fn pointee(body: &llvm::Body, instruction: &llvm::Instruction) -> Option<Pointee> {
    fn steps(instruction: &llvm::Instruction) -> &[GepStep] {
        if let llvm::Operation::Gep(gep) = &instruction.operation { &gep.steps } else { &[] }
    }
    let start = instruction.operands.first()?.local().and_then(|it| body.locals[it].definition);
    let is_first = start.is_some_and(|it| steps(&body.instructions[it]).last() == Some(&GepStep::Field(0)));
    match *steps(instruction) {
        _ if instruction.operands.get(1)?.literal() != Some(0) => None,
        [GepStep::Stride(size), GepStep::Stride(element), ..] if size > element => {
            size.try_into().ok().map(if is_first { Pointee::FirstArray } else { Pointee::Array })
        }
        [GepStep::Stride(_), GepStep::Field(_), ..] => Some(Pointee::Record),
        _ => None,
    }
}

fn refusal(lifted: &Lifted) -> Option<String> {
    let (source, program) = (lifted.source, &lifted.program);
    if program.pointer_bits != 64 || program.big_endian {
        return Some("only machines with 64 bits and the least byte first are modelled".into());
    }
    if source.has_loader_hooks() {
        return Some("code that runs before or after `main` is not modelled".into());
    }
    if source.find("uv_run").is_some() && source.find("event_base_loop").is_some() {
        return Some("libuv and libevent in one program are not modelled".into());
    }
    let is_local = |symbol: &&Symbol| {
        source.module(symbol.module).variable(symbol.global).is_ok_and(|it| it.is_thread_local)
    };
    let local = lifted.statics.iter().find(is_local).filter(|_| program.find("quod_spawn").is_some());
    local.map(|&symbol| format!("the thread-local variable `{}` is not modelled", source.global(symbol).name))
}

/// A limit was reached before there was a program.
fn stopped(job: &mut Job, project: &Project, reason: String) -> Vec<Finding> {
    let file = job.sources.add(project.files()[0].display().to_string(), "");
    vec![Finding::new(job.sources, Span::new(file, 0..0), "async", "limit", Verdict::Unknown).because(reason)]
}
