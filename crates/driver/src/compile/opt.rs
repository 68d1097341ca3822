//! Runs the user's `opt`, one pass at a time, and the compilers that feed it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use quod_report::{Deadline, Diagnostic, Run};

use super::{Build, Compiled, MANIFEST, cargo, clang, process, rustc};
use crate::request::Compilers;
use crate::{Language, files};

const INSTALL: &str = "install it with `sudo apt install llvm`, or name one with --opt";
const CLANG_FLAGS: &str = "-S -emit-llvm -o - -Wno-everything -gline-tables-only -O1 -Xclang -disable-llvm-passes -fno-crash-diagnostics";
const RUSTC_FLAGS: &str = "--emit=llvm-ir -Cno-prepopulate-passes -Copt-level=2 -Ccodegen-units=1 -Cdebuginfo=limited -Clink-dead-code";
/// They only hold other passes, and say on which units those run.
const ADAPTORS: [&str; 6] = ["module", "cgscc", "devirt", "function", "loop", "loop-mssa"];

/// One pass of a pipeline.
#[derive(Debug, PartialEq)]
pub struct Pass {
    /// As a pipeline of its own.
    pub text: String,
    pub name: String,
    /// Whether it sees only one function at a time.
    pub is_local: bool,
}

/// What a compiler makes of a file or a package, before any pass.
pub struct Unoptimised {
    pub text: String,
    /// The user's files that it comes from, the main one first.
    pub files: Vec<PathBuf>,
}

pub struct Opt<'a> {
    program: OsString,
    run: &'a Run,
    scratch: tempfile::TempDir,
}

/// A limit that is meant for one step of one function is too short for a whole module.
fn deadline(run: &Run) -> Deadline {
    let timeout = run.timeout.max(Duration::from_secs(30));
    run.observer.clock_started(timeout);
    Deadline::new(timeout, run.cancel.clone())
}

/// The versions N for which a program `STEM-N` is on the path, the latest first.
pub fn versions(stem: &str) -> Vec<u32> {
    let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let names = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let version =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(stem)?.strip_prefix('-')?.parse().ok();
    let mut found: Vec<u32> = names.filter_map(version).collect();
    found.sort_unstable_by(|a, b| b.cmp(a));
    found
}

/// The major version that follows one of these words.
fn version_after(text: &str, words: &[&str]) -> Option<u32> {
    words.iter().find_map(|word| text.split_once(word)?.1.split('.').next()?.trim().parse().ok())
}

/// Splits at the commas that are in no brackets.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |c| {
        depth += i32::from("(<".contains(c)) - i32::from(")>".contains(c));
        c == ',' && depth == 0
    })
}

/// Adds the passes of a pipeline that `opt` has printed, each within the adaptors that it needs.
fn flatten(text: &str, around: &[&str], found: &mut Vec<Pass>) {
    for part in parts(text) {
        let name = part.split(['<', '(']).next().unwrap_or(part);
        match part.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            Some((_, inner)) if ADAPTORS.contains(&name) => {
                flatten(inner, &[around, &[name]].concat(), found)
            }
            _ if matches!(name, "" | "verify" | "require" | "invalidate") => {}
            _ => {
                let is_local = around.contains(&"function");
                let needed = around
                    .iter()
                    .filter(|&&one| one != "devirt" && one != "module" && !(is_local && one == "cgscc"));
                // Without this, `opt` aborts where one round does not reach a fixed point.
                let own = part.replace(";verify-fixpoint", ";no-verify-fixpoint");
                let text = needed.rev().fold(own, |inner, adaptor| format!("{adaptor}({inner})"));
                found.push(Pass { text, name: name.into(), is_local });
            }
        }
    }
}

/// The pipelines that the `RUN:` lines of a lit test give to `opt`.
pub fn pipelines_of_test(text: &str) -> Vec<String> {
    let commands: Vec<&str> = text
        .lines()
        .filter_map(|line| Some(line.trim_start().strip_prefix(';')?.split_once("RUN:")?.1))
        .collect();
    let (joined, mut found) = (commands.join("\n").replace("\\\n", " "), vec![]);
    for command in
        joined.split(['\n', '|']).filter(|command| command.split_whitespace().next() == Some("opt"))
    {
        let mut words = command.split_whitespace().map(|word| word.trim_start_matches('-'));
        while let Some(word) = words.next() {
            let pipeline = match word.split_once('=') {
                Some(("passes" | "p", pipeline)) => Some(pipeline),
                None if matches!(word, "passes" | "p") => words.next(),
                _ => Some(word).filter(|word| is_level(word)),
            };
            found.extend(
                pipeline
                    .map(|text| text.trim_matches(['\'', '"']).to_owned())
                    .filter(|text| !found.contains(text)),
            );
        }
    }
    found
}

fn is_level(word: &str) -> bool {
    matches!(word, "O0" | "O1" | "O2" | "O3" | "Os" | "Oz")
}

impl<'a> Opt<'a> {
    /// Gives the IR of a file or a package, and the `opt` of the LLVM that made it, unless the user has named one.
    pub fn for_file(
        file: &Path,
        named: Option<&Path>,
        compilers: &Compilers,
        run: &'a Run,
    ) -> Compiled<(Opt<'a>, Unoptimised)> {
        let (scratch, installed) = (tempfile::tempdir()?, versions("opt"));
        let output = |command: &mut Command, install| process::run(command, install, &deadline(run));
        let llvm_of_rustc = |folder: &Path| {
            let about = output(Command::new(rustc::program()).arg("-vV").current_dir(folder), rustc::INSTALL);
            about.map(|about| version_after(&about, &["LLVM version:"]))
        };
        let with_modules = |root: PathBuf| {
            let inner = quod_generics::modules(&root).into_iter().map(|module| module.file);
            std::iter::once(root).chain(inner).collect()
        };
        let mut files = vec![file.to_owned()];
        let (text, version) = match Language::of(file) {
            _ if file.ends_with(MANIFEST) => {
                let manifest = file.canonicalize().map_err(|error| files::cannot_read(file, error))?;
                let build = Build { compilers, call: None, run, scratch: compilers.scratch()? };
                let (root, text) = cargo::root_crate(&build, &manifest, RUSTC_FLAGS)?;
                let folder = manifest.parent().unwrap_or(&manifest);
                files = with_modules(
                    root.strip_prefix(folder).map_or(root.clone(), |it| file.with_file_name(it)),
                );
                (text, llvm_of_rustc(folder)?)
            }
            Some(Language::Llvm) => (files::read(file)?, None),
            Some(Language::Rust) => {
                let (mut command, target) = (Command::new(rustc::program()), scratch.path().join("crate.ll"));
                command
                    .args(rustc::defaults(file, &compilers.flags))
                    .args(&compilers.flags)
                    .args(RUSTC_FLAGS.split(' '))
                    .args(compilers.wraps.then_some(rustc::WRAPS));
                output(command.arg("-o").arg(&target).arg("--").arg(file), rustc::INSTALL)?;
                files = with_modules(file.into());
                (files::read(&target)?, llvm_of_rustc(Path::new("."))?)
            }
            language => {
                let latest = versions("clang").into_iter().find(|version| installed.contains(version));
                let chosen = compilers
                    .clang
                    .clone()
                    .map(OsString::from)
                    .or(latest.map(|version| format!("clang-{version}").into()));
                let mut command = Command::new(chosen.unwrap_or_else(clang::locate));
                command.args(super::flags::meaningful(&compilers.flags)?).args(CLANG_FLAGS.split(' '));
                command.args(compilers.wraps.then_some("-fwrapv"));
                command
                    .args(["-x", if language == Some(Language::Cpp) { "c++" } else { "c" }, "--"])
                    .arg(file);
                let text = output(&mut command, clang::INSTALL)?;
                let version = version_after(&text, &["clang version "]);
                (text, version)
            }
        };
        // A later `opt` reads the IR of an earlier compiler, and an earlier one may not.
        let fitting =
            installed.iter().rfind(|&&own| version.is_some_and(|wanted| own >= wanted)).or(installed.first());
        let program = named.map_or_else(
            || fitting.map_or("opt".into(), |version| format!("opt-{version}").into()),
            OsString::from,
        );
        Ok((Opt { program, run, scratch }, Unoptimised { text, files }))
    }

    fn output(&self, input: &str, arguments: &[&str]) -> Compiled<String> {
        let file = self.scratch.path().join("input.ll");
        fs::write(&file, input)?;
        let text = process::run(
            Command::new(&self.program).args(arguments).arg(&file),
            INSTALL,
            &deadline(self.run),
        )?;
        // The first line names the scratch file.
        Ok(text
            .split_once('\n')
            .filter(|first| first.0.starts_with("; ModuleID"))
            .map_or(text.clone(), |first| first.1.into()))
    }

    /// The passes of a pipeline, in which `O2` stands for `default<O2>`.
    pub fn passes(&self, pipeline: &str) -> Compiled<Vec<Pass>> {
        let expand = |text: &str| {
            self.output("", &[&format!("-passes={text}"), "-print-pipeline-passes", "-disable-output"])
        };
        let parts: Vec<String> = parts(pipeline)
            .map(|part| if is_level(part) { format!("default<{part}>") } else { part.into() })
            .collect();
        // `opt` takes the kind of a whole pipeline from its first pass.
        let printed = expand(&parts.join(","))
            .or_else(|_| parts.iter().map(|part| expand(part)).collect::<Compiled<String>>())?;
        let mut found = vec![];
        printed.lines().for_each(|line| flatten(line.trim(), &[], &mut found));
        if found.is_empty() {
            Err(Diagnostic::general(format!("`{pipeline}` names no pass")).into())
        } else {
            Ok(found)
        }
    }

    /// What a pipeline makes of a module. `more` are further options.
    pub fn apply(&self, module: &str, pipeline: &str, more: &[&str]) -> Compiled<String> {
        self.output(module, &[&["-S", "-o", "-", &format!("-passes={pipeline}")], more].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_pipeline_becomes_single_passes() {
        let mut found = vec![];
        flatten(
            "ipsccp,cgscc(devirt<4>(inline,function<eager-inv>(loop-mssa(licm<a;b>),instcombine<n=1;verify-fixpoint>))),verify",
            &[],
            &mut found,
        );
        let texts: Vec<_> = found.iter().map(|pass| (&*pass.text, pass.is_local)).collect();
        let expected = [
            ("ipsccp", false),
            ("cgscc(inline)", false),
            ("function(loop-mssa(licm<a;b>))", true),
            ("function(instcombine<n=1;no-verify-fixpoint>)", true),
        ];
        assert_eq!(texts, expected);
    }

    #[test]
    fn run_lines_give_their_pipelines() {
        let test = "; RUN: opt < %s -passes='sroa,gvn' -S | FileCheck %s -p x\r\n; RUN: opt -S \\\n; RUN:   -O2 %s\n; RUN: llc -O1\n; RUN: opt -p dse";
        assert_eq!(pipelines_of_test(test), ["sroa,gvn", "O2", "dse"]);
    }
}
