//! Runs rustc on a crate with no package, and gets the IR of its standard library.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use quod_generics::Module;
use quod_llvm::debug::demangle;
use quod_llvm::{GlobalKind, Program, Role, Unit};

use super::instances::Instances;
use super::{Build, Compiled, ENTRY, FLUSH, Failure, PAUSE, RESULT, cache_folder, load, overlay, process};
use crate::cache::hash;
use crate::files;
use crate::request::Compilers;

pub const INSTALL: &str = "install Rust with `sudo apt install rustup && rustup default stable`";
/// Level 2 gives each crate its own instances of generic functions, and no pass runs. With `incremental`, which each
/// caller adds, nothing is inlined before LLVM either.
pub const FLAGS: &str = "--emit=llvm-ir -Cno-prepopulate-passes -Copt-level=2 -Ccodegen-units=1 -Cdebuginfo=2
    -Csymbol-mangling-version=v0 -Cpanic=abort";
pub const WRAPS: &str = "-Coverflow-checks=off";
pub const KEEPS_BRANCHES: &str = "-Zmir-opt-level=0";
/// Set to 1, it lets a stable compiler take that flag.
pub const UNSTABLE: &str = "RUSTC_BOOTSTRAP";

/// The user's own flags may change these.
pub fn checks(compilers: &Compilers) -> [&'static str; 2] {
    let assertions =
        if compilers.debug_assertions { "-Cdebug-assertions=on" } else { "-Cdebug-assertions=off" };
    ["-Coverflow-checks=on", assertions]
}

pub fn program() -> OsString {
    env::var_os("RUSTC").unwrap_or("rustc".into())
}

/// What is added to a module to make a call, whose text is in the file `call`. It suits every edition, and the
/// temporaries of a `match` live through its arms.
fn harness(call: &Path, imports: &str) -> String {
    format!(
        "#[used] static QUOD_CALL: [fn(); 2] = [{ENTRY}, {FLUSH}];
        fn {FLUSH}() {{ extern crate std as library; let _ = library::io::Write::flush(&mut library::io::stdout()); }}
        #[inline(never)] fn {PAUSE}<T>(_: &T) {{}}
        #[inline(never)] fn {ENTRY}() {{ {imports} match include!({call:?}) {{ {RESULT} => {PAUSE}(&{RESULT}) }}; }}\n"
    )
}

/// Compiles a crate with a call at its root, or else in the innermost module that the call names, if an item is
/// private to that. The crate's own errors are shown as they are without the call.
pub fn with_call<T>(
    compilers: &Compilers,
    root: &Path,
    (call, call_file): (&str, &Path),
    compile: impl Fn(&overlay::Additions) -> Compiled<T>,
    compile_alone: impl FnOnce() -> Compiled<T>,
) -> Compiled<T> {
    fs::write(call_file, call)?;
    let is_private = |outcome: &Compiled<T>| outcome.as_ref().is_err_and(Failure::is_of_privacy);
    let mut outcome = compile(&overlay::at_end(root, harness(call_file, "")));
    let modules = if is_private(&outcome) && !compilers.calls_from_root {
        compilers.reading(|| quod_generics::modules(root))?
    } else {
        vec![]
    };
    let is_named =
        |it: &&Module| it.path.len() > 1 && call.contains(&format!("{}::", it.path[1..].join("::")));
    if let Some(module) = modules.iter().filter(is_named).max_by_key(|it| it.path.len()) {
        let mut additions = overlay::at_end(root, String::new());
        let file = additions.entry(quod_llvm::debug::normalised(&module.file)).or_default();
        file.insert(module.end, harness(call_file, "use crate::*;"));
        outcome = Some(compile(&additions)).filter(|inside| !is_private(inside)).unwrap_or(outcome);
    }
    if let Err(Failure::Rejected(..)) = outcome { compile_alone().and(outcome) } else { outcome }
}

/// The flags that make names in errors and in debug information those of the user's tree.
pub fn remapping(view: &Path, call: &Path) -> [String; 2] {
    let call_folder = call.parent().unwrap_or(call);
    [
        format!("--remap-path-prefix={}/=", call_folder.display()),
        format!("--remap-path-prefix={}/=/", view.display()),
    ]
}

/// What a lone file is compiled as, unless the flags say otherwise.
pub fn defaults(root: &Path, flags: &[String]) -> impl Iterator<Item = String> {
    let stem = root
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let all = [
        "--edition=2021".into(),
        "--crate-type=lib".into(),
        "--cap-lints=allow".into(),
        format!("--crate-name={stem}"),
    ];
    all.into_iter().filter(|default| {
        !flags.iter().any(|flag| flag.starts_with(default.split('=').next().unwrap_or(default)))
    })
}

pub fn lone_crate(build: &Build, root: &Path, instances: Option<&mut Instances>) -> Compiled<Vec<Unit>> {
    let (scratch, flags) = (build.scratch.path(), &build.compilers.flags);
    let compile = |file: &Path, more: &[String]| {
        let (mut command, output) = (Command::new(program()), scratch.join("crate.ll"));
        command
            .args(defaults(root, flags))
            .args(checks(build.compilers))
            .args(flags)
            .args(FLAGS.split_whitespace())
            .args(build.compilers.wraps.then_some(WRAPS))
            .args(build.compilers.keeps_branches.then_some(KEEPS_BRANCHES))
            .envs(build.compilers.keeps_branches.then_some((UNSTABLE, "1")))
            .args(more)
            .arg(format!("-Cincremental={}", scratch.join("incremental").display()));
        build.compiler(command.arg("-o").arg(&output).arg("--").arg(file), INSTALL)?;
        Ok(vec![load(&format!("the IR of {}", root.display()), files::read(&output)?, Role::Source)?])
    };
    let (view, call_file) = (scratch.join("view"), scratch.join("--call"));
    // The folder's links are followed, and not the file's, since `mod` looks beside the name that was given.
    let whole = std::path::absolute(root)?;
    let whole = whole.parent().unwrap_or(&whole).canonicalize()?.join(root.file_name().unwrap_or_default());
    let compile_with = |additions: &overlay::Additions, more: &[String]| {
        build.compilers.reading(|| overlay::create(&view, additions))??;
        compile(&overlay::within(&view, &whole), &[&remapping(&view, &call_file), more].concat())
    };
    let Some(call) = build.call else {
        let everything = ["-Clink-dead-code".into()];
        let units = instances
            .map(|it| it.compile(build.compilers, &whole, scratch, |added| compile_with(added, &everything)));
        return units.transpose()?.flatten().map_or_else(|| compile(root, &everything), Ok);
    };
    with_call(
        build.compilers,
        &whole,
        (call, &call_file),
        |added| compile_with(added, &[]),
        || compile(root, &[]),
    )
}

/// What `rustc -vV` prints in `folder`, which can have a toolchain of its own.
pub fn version(build: &Build, folder: &Path) -> Compiled<String> {
    process::run(Command::new(program()).arg("-vV").current_dir(folder), INSTALL, &build.run.deadline())
}

/// Adds the standard library to a program that is to be run.
pub fn with_std(
    build: &Build,
    folder: &Path,
    compile: impl FnOnce() -> Compiled<Vec<Unit>>,
) -> Compiled<Vec<Unit>> {
    thread::scope(|scope| {
        let library = build.call.map(|_| scope.spawn(|| standard_library(build, folder)));
        let mut units = compile()?;
        units.extend(library.map(|thread| thread.join().expect("loading does not panic")).transpose()?);
        Ok(units)
    })
}

/// Whether the program names a function of the standard library that has neither a body nor a summary.
pub fn lacks_std(program: &Program, has_summary: &dyn Fn(&str) -> bool) -> bool {
    program.symbols().any(|symbol| {
        let global = program.global(symbol);
        let is_declared =
            global.kind == GlobalKind::Function && !global.is_defined && global.name.starts_with("_R");
        is_declared && program.find(&global.name).is_none() && !has_summary(&demangle(&global.name))
    })
}

/// A crate's IR has only the generic and inline functions of `std`. The rest are in its archives as bitcode, which
/// link-time optimisation with no pass writes out. That takes seconds, so it is kept for each compiler.
pub fn standard_library(build: &Build, folder: &Path) -> Compiled<Unit> {
    const FLAGS: &str =
        "--crate-type=staticlib --emit=llvm-ir,link -Clto=fat -Cno-prepopulate-passes -Cpanic=abort";
    let name = format!("std-{:016x}.ll", hash((version(build, folder)?, FLAGS)));
    let kept = cache_folder().map(|cache| cache.join(name));
    let text = match kept.as_deref().map(files::read) {
        Some(Ok(text)) => text,
        _ => {
            let (empty, mut command) = (build.scratch.path().join("empty.rs"), Command::new(program()));
            fs::write(&empty, "")?;
            command
                .current_dir(folder)
                .args(FLAGS.split_whitespace())
                .arg("--out-dir")
                .arg(build.scratch.path())
                .arg(&empty);
            process::run(&mut command, INSTALL, &build.run.deadline())?;
            let text = files::read(&empty.with_extension("ll"))?;
            // A cache that cannot be written only costs time.
            let _ = kept.map(|path| files::write(&Default::default(), &path, &text));
            text
        }
    };
    load("the IR of std", text, Role::Library)
}

/// Compiles a crate that others can use, and gives its archive.
pub fn rust_library(
    name: &str,
    source: &str,
    folder: &Path,
    run: &quod_report::Run,
) -> Compiled<std::path::PathBuf> {
    let (root, archive) = (folder.join(format!("{name}.rs")), folder.join(format!("lib{name}.rlib")));
    fs::write(&root, source)?;
    let mut command = Command::new(program());
    command.args(defaults(&root, &[])).arg("-o").arg(&archive).arg(&root);
    process::run(&mut command, INSTALL, &run.deadline()).map(|_| archive)
}
