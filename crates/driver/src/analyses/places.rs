//! Turns the places of a compiled program into lines of the user's own files.

use std::path::{Path, PathBuf};

use quod_llvm::debug::{Place, demangle};
use quod_llvm::{Instruction, Program, Role, Symbol};
use quod_report::{FileId, Span};
use rustc_hash::FxHashMap;

use crate::compile::{Project, is_added};
use crate::job::Job;
use crate::library::RUST_CRATE;

/// Where compilers and package managers keep libraries.
const LIBRARIES: [&str; 7] =
    ["/usr/", "/rustc/", "/rust/deps/", "/lib/rustlib/", "/lib/clang/", "/registry/src/", "/git/checkouts/"];

fn is_in_a_library(path: &Path) -> bool {
    LIBRARIES.iter().any(|part| path.to_string_lossy().contains(part))
}

/// Whether a function's source is known, and is neither added code nor Rust's standard library, with its hash table.
pub fn is_custom(program: &Program, function: Symbol) -> bool {
    const STANDARD: [&str; 5] =
        ["/library/core/src/", "/library/stdarch/", "/library/alloc/src/", "/library/std/src/", "/hashbrown"];
    let is_standard = |file: &Path| {
        is_in_a_library(file) && STANDARD.iter().any(|part| file.to_string_lossy().contains(part))
    };
    let place = program.module(function.module).definition(function.global);
    program.units[function.module].role != Role::Library
        && place.is_some_and(|place| !is_standard(&place.file) && !is_added(&place.file))
}

pub struct Places<'p> {
    program: &'p Program,
    project: &'p Project,
    /// Each file that the user named, and its canonical path.
    named: Vec<(&'p PathBuf, PathBuf)>,
    files: FxHashMap<PathBuf, Option<FileId>>,
    asked: FxHashMap<PathBuf, bool>,
}

impl<'p> Places<'p> {
    pub fn new(program: &'p Program, project: &'p Project) -> Places<'p> {
        let named =
            project.files().iter().filter_map(|file| Some((file, file.canonicalize().ok()?))).collect();
        Places { program, project, named, files: FxHashMap::default(), asked: FxHashMap::default() }
    }

    /// Reads the file, by the name that the user would write, unless it is a library's or has gone.
    fn file(&mut self, job: &mut Job, path: &Path) -> Option<FileId> {
        let mut read = || {
            let whole = path.canonicalize().ok().filter(|_| !is_added(path))?;
            let is_near =
                |named: &(_, PathBuf)| named.1.parent().is_some_and(|folder| whole.starts_with(folder));
            if !self.named.iter().any(is_near) && is_in_a_library(&whole) {
                return None;
            }
            if let Some(&known) = self.files.get(&whole) {
                return known;
            }
            let here = std::env::current_dir().unwrap_or_default();
            let given = self.named.iter().find(|named| named.1 == whole).map(|named| named.0.as_path());
            job.read_path(given.unwrap_or(whole.strip_prefix(here).unwrap_or(&whole))).ok()
        };
        let known = self.files.get(path).copied().unwrap_or_else(&mut read);
        if self.files.insert(path.into(), known).is_none() {
            self.files.extend(path.canonicalize().map(|whole| (whole, known)));
        }
        known
    }

    fn in_source(&mut self, job: &mut Job, place: Place) -> Option<(Span, String)> {
        Some((self.line(job, &place.file, place.line)?, place.function))
    }

    pub fn line(&mut self, job: &mut Job, path: &Path, line: usize) -> Option<Span> {
        let file = self.file(job, path)?;
        Some(Span::new(file, job.sources[file].line_range(line)))
    }

    /// IR that the user gave is its own source, if it names no other that is at hand.
    fn in_ir(&mut self, job: &mut Job, function: Symbol, span: Span) -> Option<(Span, String)> {
        let unit = Some(&self.program.units[function.module]).filter(|unit| unit.role == Role::Ir)?;
        let file = self.file(job, Path::new(&unit.module.source.name))?;
        Some((Span { file, ..span }, demangle(&self.program.global(function).name)))
    }

    /// The line and the name of a function, if it is the user's.
    pub fn definition(&mut self, job: &mut Job, function: Symbol) -> Option<(Span, String)> {
        let place = self.program.module(function.module).definition(function.global);
        let in_source = place.and_then(|place| self.in_source(job, place));
        in_source.or_else(|| self.in_ir(job, function, self.program.global(function).span))
    }

    /// Whether the user's code can have undefined behaviour: it is C or C++, or Rust that says `unsafe`.
    pub fn has_unsafe_code(&mut self, job: &mut Job) -> bool {
        let program = self.program;
        let (mut seen, is_source) = (vec![], |it: &Symbol| program.units[it.module].role == Role::Source);
        program.symbols().filter(is_source).any(|symbol| {
            let Some(file) = self.definition(job, symbol).map(|it| it.0.file).filter(|it| !seen.contains(it))
            else {
                return false;
            };
            seen.push(file);
            let text = &*job.sources[file].text;
            !program.module(symbol.module).is_rust(symbol.global)
                || text.contains("unsafe") && text != RUST_CRATE
        })
    }

    /// Whether the user asks about what a file defines. Of C, those are only the files that were named.
    fn is_asked(&self, path: &Path) -> bool {
        let (Ok(whole), Some((_, first))) = (path.canonicalize(), self.named.first()) else { return false };
        match self.project {
            Project::Files(_) => self.named.iter().any(|named| named.1 == whole),
            Project::Package(_) => first.parent().is_some_and(|folder| whole.starts_with(folder)),
            Project::Crate(_) | Project::Database(_) => true,
        }
    }

    /// The line and the name of a function, if the user asks about it.
    pub fn own_definition(&mut self, job: &mut Job, function: Symbol) -> Option<(Span, String)> {
        let place = self.program.module(function.module).definition(function.global);
        if self.program.units[function.module].role == Role::Ir {
            let is_of_a_library = place.is_some_and(|place| is_in_a_library(&place.file));
            return if is_of_a_library { None } else { self.definition(job, function) };
        }
        let place = place?;
        let is_asked = self.asked.get(&place.file).copied().unwrap_or_else(|| self.is_asked(&place.file));
        self.asked.insert(place.file.clone(), is_asked);
        if is_asked { self.in_source(job, place) } else { None }
    }

    /// The sources that the user named, and those that have been read for a definition.
    pub fn own_files(&mut self, job: &mut Job) -> Vec<FileId> {
        if let Project::Files(_) | Project::Crate(_) = self.project {
            self.named.clone().into_iter().for_each(|(_, whole)| _ = self.file(job, &whole));
        }
        let mut files: Vec<FileId> = self.files.values().flatten().copied().collect();
        files.sort();
        files.dedup();
        files
    }

    /// The user's lines that an instruction belongs to, the innermost first, each with the name of its function.
    pub fn of(&mut self, job: &mut Job, function: Symbol, instruction: &Instruction) -> Vec<(Span, String)> {
        let places = self.program.module(function.module).places(&instruction.location);
        let found: Vec<_> = places.into_iter().filter_map(|place| self.in_source(job, place)).collect();
        if found.is_empty() {
            self.in_ir(job, function, instruction.span).into_iter().collect()
        } else {
            found
        }
    }
}

/// A function as a call of it is written, in the crate's root or at the end of its file.
pub fn call_path(program: &Program, function: Symbol) -> String {
    let path = quod_llvm::debug::demangle(&program.global(function).name);
    if !program.module(function.module).is_rust(function.global) {
        return path.split('(').next().unwrap_or_default().into();
    }
    match path.trim_start_matches('<').split_once("::") {
        Some((root, _)) => path.replace(&format!("{root}::"), "crate::"),
        // A function that keeps its name for the linker has only that.
        None => path,
    }
}
