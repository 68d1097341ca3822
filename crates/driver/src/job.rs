//! Takes one request to its analysis, with the solvers and the inputs that it needs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use quod_ir::Program;
use quod_report::{Diagnostic, FileId, Finding, Run, Sources};
use quod_smt::Pool;
use tracing::info_span;

use crate::request::{Analysis, Input};
use crate::{Counterexample, Incremental, Language, Request, analyses, files, staging};

/// The findings, or what is wrong with the input.
pub type Outcome = Result<Vec<Finding>, Vec<Diagnostic>>;

/// All that a request gave.
#[derive(Debug)]
pub struct Answer {
    /// The findings or the errors.
    pub outcome: Outcome,
    /// A text with its holes filled, if that was asked for and any could be.
    pub filled: Option<String>,
    /// The file that was written in place of giving findings.
    pub converted: Option<PathBuf>,
    /// Where one entry was to be picked: the functions that could have been.
    pub entries: Vec<String>,
    /// The one that was.
    pub entry: Option<String>,
    /// The runs of C, C++ or Rust that fail or never end.
    pub counterexamples: Vec<Counterexample>,
    /// How many units were analysed, if there was a cache.
    pub analysed: usize,
    /// How many came from the cache.
    pub reused: usize,
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Answer {
        Answer {
            outcome,
            filled: None,
            converted: None,
            entries: vec![],
            entry: None,
            counterexamples: vec![],
            analysed: 0,
            reused: 0,
        }
    }
}

/// Answers requests. Its solver processes start when one is first needed, and end when it is dropped.
#[derive(Default)]
pub struct Driver {
    solvers: Solvers,
    pool: OnceLock<Result<Pool, Diagnostic>>,
}

/// How a driver runs the solver.
#[derive(Clone, Default)]
pub struct Solvers {
    /// The solver's program, in place of the one that quod finds.
    pub program: Option<PathBuf>,
    /// A folder in which to write each session.
    pub dump_to: Option<PathBuf>,
    /// Whether to keep the replies, for a program that will be checked again.
    pub remember: bool,
}

impl Driver {
    /// Starts no process yet.
    pub fn new(solvers: Solvers) -> Driver {
        Driver { solvers, pool: OnceLock::new() }
    }

    /// Adds what it reads to `sources`, so that the answer's spans can be shown. If `run` is cancelled, the answer
    /// has only what was decided in time.
    pub fn answer(
        &self,
        request: &Request,
        sources: &mut Sources,
        run: &Run,
        incremental: Option<Incremental>,
    ) -> Answer {
        let _span = info_span!("request", command = request.analysis.name()).entered();
        let staged = match staging::stage(request, sources) {
            Ok(staged) => staged,
            Err(error) => return Err(error.into()).into(),
        };
        let request = staged.as_ref().map_or(request, |staged| &staged.0);
        let text = staged.as_ref().map(|staged| staged.1).or(incremental.as_ref().map(|it| it.file));
        let mut job =
            Job { driver: self, request, sources, run, incremental, text, answer: Ok(vec![]).into() };
        job.incremental.iter_mut().for_each(|incremental| incremental.cache.start_check());
        let mut outcome = match &request.analysis {
            Analysis::Bounds(options) if analyses::koat::is_asked(&job) => {
                analyses::koat::check(&mut job, options)
            }
            Analysis::Bounds(options) => analyses::bounds::check(&mut job, options),
            Analysis::Run(options) => analyses::run::call(&mut job, options),
            Analysis::Peephole(options) => analyses::peephole::check(&mut job, options),
            Analysis::Async(options) => analyses::tasks::check(&mut job, options),
            Analysis::Net(options) => analyses::net::check(&mut job, options),
            Analysis::Prob(options) => analyses::prob::measure(&mut job, options),
            Analysis::Count => analyses::count::count(&mut job),
        };
        if let Some((sandbox, file)) = request.compilers.sandbox.as_ref().zip(text) {
            staging::retell(&mut outcome, sandbox, job.sources, file);
        }
        Answer { outcome, ..job.answer }
    }

    pub(crate) fn pool(&self, run: &Run) -> Result<&Pool, Diagnostic> {
        let start = || {
            if let Some(folder) = &self.solvers.dump_to {
                let refuse =
                    |error| Diagnostic::general(format!("cannot create {}: {error}", folder.display()));
                fs::create_dir_all(folder).map_err(refuse)?;
            }
            let solver = self.solvers.program.clone().map_or_else(quod_smt::locate, Ok)?;
            let pool = Pool::new(solver, run.memory_bytes).dump_to(self.solvers.dump_to.clone());
            Ok(if self.solvers.remember { pool.remembering() } else { pool })
        };
        self.pool.get_or_init(start).as_ref().map_err(Clone::clone)
    }

    /// How often a solver has died.
    pub(crate) fn solver_failures(&self) -> usize {
        self.pool.get().into_iter().flatten().map(Pool::failures).sum()
    }
}

/// One request on its way.
pub struct Job<'a, 'cache> {
    pub driver: &'a Driver,
    pub request: &'a Request,
    pub sources: &'a mut Sources,
    pub run: &'a Run,
    pub incremental: Option<Incremental<'cache>>,
    /// The source that was given as text. A compiler reads the same from a file.
    pub text: Option<FileId>,
    /// All of the answer but its outcome.
    pub answer: Answer,
}

impl Job<'_, '_> {
    /// The inputs, with each folder replaced by its files in these languages.
    pub fn inputs(&self, languages: &[Language]) -> Result<Vec<Input>, Diagnostic> {
        files::expand(&self.request.inputs, languages)
    }

    pub fn has_folders(&self) -> bool {
        self.request.inputs.iter().any(files::is_folder)
    }

    pub fn read(&mut self, input: &Input) -> Result<FileId, Diagnostic> {
        match input {
            Input::Text(file) => Ok(*file),
            Input::Path(path) => self.read_path(path),
        }
    }

    pub fn read_path(&mut self, path: &Path) -> Result<FileId, Diagnostic> {
        let sandbox = self.request.compilers.sandbox.as_ref().map(|sandbox| &*sandbox.folder);
        let is_there = |&text: &FileId| {
            let own = sandbox.unwrap_or(Path::new("")).join(&self.sources[text].name);
            own.canonicalize().is_ok_and(|own| path.canonicalize().is_ok_and(|path| path == own))
        };
        match self.text.filter(is_there) {
            Some(text) => return Ok(text),
            // A `#line` can name any file.
            None if sandbox.is_some() => return Err(files::cannot_read(path, "it is outside the sandbox")),
            None => {}
        }
        let name = path.display().to_string();
        let _span = info_span!("read", file = name).entered();
        // Reading an input gets as long as a question.
        self.run.observer.clock_started(self.run.timeout);
        self.run.observer.reading(&name, self.sources);
        let file = self.sources.add(&name, files::read(path)?);
        self.run.observer.reading(&name, self.sources);
        Ok(file)
    }

    pub fn read_all(&mut self, inputs: &[Input]) -> Result<Vec<FileId>, Diagnostic> {
        inputs.iter().map(|input| self.read(input)).collect()
    }

    /// The inputs as one Scala program, with `Byte`, `Char` and `String`.
    pub fn scala_with_text(&mut self) -> Result<Program, Vec<Diagnostic>> {
        let files = self.read_all(&self.inputs(&[Language::Scala])?)?;
        info_span!("compile").in_scope(|| quod_scala::compile_with_text(self.sources, &files))
    }

    pub fn compile_scala(&mut self, files: &[FileId]) -> Result<Program, Vec<Diagnostic>> {
        info_span!("compile").in_scope(|| quod_scala::compile(self.sources, files))
    }
}
