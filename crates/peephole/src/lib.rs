//! Checks that a compiler rewrite refines its source, in the semantics of today's LLVM (after Lopes, Menendez,
//! Nagarakatte and Regehr, PLDI 2015). [`check`] is the entry point. Read `decide` first.
//!
//! ```text
//! Rewrite ── encode ── refinement ── decide ──┬─ replay ──► counterexample ─┬─► finding
//!                                             └─► proof ── flags, cpp ──────┘
//! ```
//!
//! - A rule is proved only if every typing is, and refuted only if the interpreter confirms it.
//! - `encode` and the interpreter of `quod-alive` are written apart, and tested against each other.

#![deny(missing_docs)]

mod counterexample;
mod cpp;
mod decide;
mod encode;
mod finding;
mod flags;
mod flat;
mod hints;
mod licences;
mod provenance;
mod refinement;
mod replay;
mod steps;
mod stores;
#[cfg(test)]
mod tests;
mod undef;
mod validate;

use std::time::{Duration, Instant};

use quod_alive::{Question, module, rules};
use quod_llvm::Problem;
use quod_report::{Deadline, Diagnostic, FileId, Finding, Run, Sources, Verdict};
use quod_smt::Pool;

pub use crate::cpp::PLUGIN_HEADER;
use crate::decide::{Checker, Decision};
pub use crate::steps::{Followed, Step, check_steps};

/// For one question, when it is read apart from its check.
const READING_LIMIT: Duration = Duration::from_secs(2);

/// What the user can ask about rewrites.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Inputs may be poison, but not undef.
    pub no_undef_inputs: bool,
    /// Also finds the flags that a rule needs and allows.
    pub infer_flags: bool,
    /// Also writes the proved rules as a pass plugin.
    pub emit_cpp: bool,
    /// The functions or rules to check. With none, all are.
    pub functions: Vec<String>,
    /// Whether a counterexample would mean nothing, so that none is looked for.
    pub only_proves: bool,
    /// Whether a proof may assume what LLVM's passes do in nearly every module: that no load gives undef, and that a copy of
    /// 2, 4 or 8 bytes moves an integer.
    pub is_lenient: bool,
}

impl Options {
    fn picks(&self, name: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|wanted| wanted == name)
    }
}

/// The answers to a run's questions.
pub struct Report {
    /// One for each rule or function, in file order.
    pub findings: Vec<Finding>,
    /// The source of a pass plugin with the proved rules, if it was asked for.
    pub plugin: Option<String>,
}

/// Checks files of rules, one `.ll` file of `@src` and `@tgt` pairs, or two `.ll` files against each other.
pub fn check(
    sources: &Sources,
    files: &[FileId],
    options: &Options,
    pool: &Pool,
    run: &Run,
) -> Result<Report, Diagnostic> {
    Ok(check_questions(
        sources,
        &read_within(sources, files, options, &|| run.deadline())?,
        options,
        pool,
        run,
    ))
}

/// Checks some or all of what [`read`] found. Each question stands alone.
pub fn check_questions(
    sources: &Sources,
    questions: &[Question],
    options: &Options,
    pool: &Pool,
    run: &Run,
) -> Report {
    run.observer.planned(questions.len());
    let numbered: Vec<_> = questions.iter().enumerate().collect();
    let answers = run.map(&numbered, |&(index, question)| {
        let start = Instant::now();
        run.observer.status(&question.name);
        let (mut finding, code) = answer(sources, question, index, options, pool, run);
        finding.warnings.extend_from_slice(&question.warnings);
        finding.fields.extend(question.sides.map(|sides| ("sides".into(), finding::sides(sources, sides))));
        finding.seconds = start.elapsed().as_secs_f64();
        run.observer.found(&finding);
        (finding, code)
    });
    let (findings, rules): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
    Report { findings, plugin: options.emit_cpp.then(|| cpp::plugin(rules.into_iter().flatten().collect())) }
}

/// The rules and the pairs of functions in some files.
pub fn read(sources: &Sources, files: &[FileId], options: &Options) -> Result<Vec<Question>, Diagnostic> {
    read_within(sources, files, options, &|| Deadline::after(READING_LIMIT))
}

/// `deadline` is called once for each question.
fn read_within(
    sources: &Sources,
    files: &[FileId],
    options: &Options,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    let mut questions = read_all(sources, files, options, deadline)?;
    questions.retain(|one| options.picks(&one.name) || options.picks(&quod_llvm::debug::demangle(&one.name)));
    Ok(questions)
}

fn read_all(
    sources: &Sources,
    files: &[FileId],
    options: &Options,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    // A comment would run on to the end of such a file.
    if let Some(file) = files
        .iter()
        .map(|&file| &sources[file])
        .find(|file| file.text.contains('\r') && !file.text.contains('\n'))
    {
        return Err(Diagnostic::general(format!("the lines of {} end in CR alone", file.name))
            .hint("save it with LF or CRLF"));
    }
    let is_ir = |&file: &FileId| sources[file].name.to_ascii_lowercase().ends_with(".ll");
    if !files.iter().any(is_ir) {
        let questions: Vec<_> = files.iter().flat_map(|&file| rules::read(sources, file, deadline)).collect();
        return if questions.is_empty() {
            Err(Diagnostic::general("there are no rules to check"))
        } else {
            Ok(questions)
        };
    }
    match *files {
        _ if !files.iter().all(is_ir) => {
            Err(Diagnostic::general("rules and `.ll` files cannot be checked together"))
        }
        _ if options.infer_flags || options.emit_cpp => {
            Err(Diagnostic::general("--infer-flags and --emit-cpp take rules, not LLVM IR"))
        }
        [file] => module::read_pairs(sources, file, deadline),
        [before, after] => module::read_both(sources, before, after, deadline),
        _ => Err(Diagnostic::general("give one `.ll` file with `@src` and `@tgt`, or two to compare")),
    }
}

fn answer(
    sources: &Sources,
    question: &Question,
    index: usize,
    options: &Options,
    pool: &Pool,
    run: &Run,
) -> (Finding, Option<cpp::Matcher>) {
    let blank = Finding::new(sources, question.span, &question.name, "refinement", Verdict::Unknown);
    let limit = run.deadline();
    let deadline = limit.within(limit.remaining().saturating_sub(question.reading));
    let validate = |pair| validate::check(blank.clone(), sources, pair, options, pool, &deadline);
    let rewrite = match &question.rewrite {
        Ok(rewrite) => rewrite,
        Err(Problem::Unsupported(..)) if let Some(pair) = &question.functions => {
            return (validate(pair), None);
        }
        Err(Problem::Invalid(error)) => {
            return (blank.summarised("ill-formed").ill_formed(error.clone()), None);
        }
        Err(Problem::Expired(expired)) => {
            return (blank.summarised("undecided").because(expired.to_string()), None);
        }
        Err(Problem::Unsupported(what, span)) => {
            let reason = format!("{what} at {} is not supported", sources.cite(*span));
            return (blank.summarised("not supported").because(reason), None);
        }
    };
    let checker = Checker {
        rewrite,
        undef_inputs: !options.no_undef_inputs,
        pool,
        deadline: deadline.clone(),
        label: &question.name,
    };
    let decision = checker.decide();
    let mut finding = finding::describe(blank, rewrite, &decision);
    if finding.verdict == Verdict::Proved {
        finding.warnings.extend(checker.vacuity().map(String::from));
        finding.assumptions.extend(options.no_undef_inputs.then(|| "no input is undef".into()));
        finding.assumptions.extend(finding::assumptions(rewrite).map(String::from));
    }
    if options.infer_flags {
        finding = flags::infer(finding, &checker, sources);
    }
    let mut matcher = None;
    if let (Decision::Proved(coverage), true) = (&decision, options.emit_cpp) {
        match cpp::matcher(&checker, coverage, index) {
            Ok(code) => matcher = Some(code),
            Err(obstacle) => {
                finding.warnings.push(format!("left out of the plugin, which cannot have {obstacle}"))
            }
        }
        finding = finding.with("emitted", matcher.is_some());
    }
    (finding, matcher)
}
