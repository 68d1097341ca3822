//! Turns the places of a native run into lines of the user's own files.

use std::path::{Path, PathBuf};

use quod_llvm::debug::{Place, demangle};
use quod_llvm::{Instruction, Program, Role, Symbol};
use quod_report::{FileId, Span};
use rustc_hash::FxHashMap;

use crate::compile::Project;
use crate::job::Job;

/// Where compilers and package managers keep libraries.
const LIBRARIES: [&str; 6] =
    ["/usr/", "/rustc/", "/lib/rustlib/", "/lib/clang/", "/registry/src/", "/git/checkouts/"];

pub struct Places<'p> {
    program: &'p Program,
    /// Each file that the user named, and its canonical path.
    named: Vec<(&'p PathBuf, PathBuf)>,
    files: FxHashMap<PathBuf, Option<FileId>>,
}

impl<'p> Places<'p> {
    pub fn new(program: &'p Program, project: &'p Project) -> Places<'p> {
        let named =
            project.files().iter().filter_map(|file| Some((file, file.canonicalize().ok()?))).collect();
        Places { program, named, files: FxHashMap::default() }
    }

    /// Reads the file, by the name that the user would write, unless it is a library's or has gone.
    fn file(&mut self, job: &mut Job, path: &Path) -> Option<FileId> {
        let mut read = || {
            let whole = path.canonicalize().ok()?;
            let is_near =
                |named: &(_, PathBuf)| named.1.parent().is_some_and(|folder| whole.starts_with(folder));
            if !self.named.iter().any(is_near)
                && LIBRARIES.iter().any(|part| whole.to_string_lossy().contains(part))
            {
                return None;
            }
            let here = std::env::current_dir().unwrap_or_default();
            let given = self.named.iter().find(|named| named.1 == whole).map(|named| named.0.as_path());
            job.read_path(given.unwrap_or(whole.strip_prefix(here).unwrap_or(&whole))).ok()
        };
        let known = self.files.get(path).copied().unwrap_or_else(&mut read);
        self.files.insert(path.into(), known);
        known
    }

    fn in_source(&mut self, job: &mut Job, place: Place) -> Option<(Span, String)> {
        let file = self.file(job, &place.file)?;
        Some((Span::new(file, job.sources[file].line_range(place.line)), place.function))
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
