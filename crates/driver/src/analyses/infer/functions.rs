//! Picks the functions of a compiled program that its user wrote.

use std::path::Path;

use quod_llvm::debug::demangle;
use quod_llvm::{GlobalKind, Program, Symbol};
use quod_report::{Finding, Span, Verdict};

use super::comments::Stated;
use crate::analyses::places::Places;
use crate::compile::{Generic, Project};
use crate::job::Job;

pub struct Function {
    pub symbol: Symbol,
    /// Its first line.
    pub span: Span,
    /// `f` or `Type.method`, with the type arguments of an instance.
    pub name: String,
    /// Its file and its qualified name, which stay the same as lines move. Functions in two blocks may share them.
    pub path: String,
    pub is_rust: bool,
    /// Its body runs in the calls of `poll`.
    pub is_async: bool,
    pub instance: Instance,
    pub stated: Option<Stated>,
}

/// What a function is an instance of.
#[derive(Clone, Copy, PartialEq)]
pub enum Instance {
    /// Of nothing that has a general instance, so it is reported as it is.
    Plain,
    /// Of a generic function, at types of which nothing is assumed.
    General,
    /// Of the same at other types. Only its callers need it.
    Special,
}

impl Function {
    pub fn states(&self, resource: &str) -> bool {
        self.stated
            .iter()
            .flat_map(|stated| &stated.contract.claims)
            .any(|claim| claim.resource.name() == resource)
    }
}

/// In the order of their lines.
pub fn of(
    job: &mut Job,
    program: &Program,
    project: &Project,
    generics: &[Generic],
    places: &mut Places,
) -> Vec<Function> {
    let general = |generic: &Generic| {
        Some((
            places.own_definition(job, *generic.instance.as_ref().ok()?)?.0,
            generic.instance.clone().ok()?,
        ))
    };
    let general: Vec<(Span, Symbol)> = generics.iter().filter_map(general).collect();
    let mut functions = vec![];
    for symbol in program.symbols() {
        let (module, global) = (program.module(symbol.module), program.global(symbol));
        let own = module.subprogram(symbol.global).map_or("", |subprogram| subprogram.text("name"));
        // Closures and the bodies of futures have names in braces.
        if !global.is_defined
            || global.kind != GlobalKind::Function
            || own.starts_with('{')
            || program.resolve(symbol).is_ok_and(|it| it != symbol)
        {
            continue;
        }
        let Some((span, name)) = places.own_definition(job, symbol) else { continue };
        let (file, is_rust) = (&job.sources[span.file], module.is_rust(symbol.global));
        let (line, above) = (job.sources.text(span), &file.text[..span.range().end]);
        if is_rust && !line.contains("fn") && above.rfind("derive(") > above.rfind("fn") {
            continue;
        }
        let instance = match () {
            _ if general.contains(&(span, symbol)) => Instance::General,
            _ if general.iter().any(|it| it.0 == span) && own.contains('<') => Instance::Special,
            _ if quod_infer::is_at_stand_in(&global.name) => Instance::Special,
            _ => Instance::Plain,
        };
        // A method of a trait, or of every type, is compiled as one of the stand-in's.
        let declared = generics.iter().find(|it| it.instance == Ok(symbol) && name.starts_with("Any."));
        let name = declared.map_or(name, |generic| generic.name.clone());
        let arguments = own
            .find('<')
            .filter(|_| !own.starts_with("operator") && instance != Instance::General)
            .map_or(String::new(), |at| unqualified(&own[at..]));
        let is_async = is_rust
            && line
                .split("fn ")
                .next()
                .is_some_and(|before| before.split_whitespace().any(|word| word == "async"));
        let (name, home) = (name + &arguments, home(project, Path::new(&file.name)));
        // The stand-ins are numbered, in the order of the source.
        let whole = demangle(&global.name);
        let whole = if instance == Instance::General { quod_infer::plain_name(&whole) } else { whole };
        functions.push(Function {
            symbol,
            span,
            path: format!("{home}{whole}"),
            name,
            is_rust,
            is_async,
            instance,
            stated: None,
        });
    }
    functions.sort_by(|a, b| (a.span, &a.name).cmp(&(b.span, &b.name)));
    functions
}

/// An `unknown` for each generic function that has no general instance. It fails the run if a bound is stated for it.
pub fn without_instances(
    job: &mut Job,
    generics: &[Generic],
    functions: &[Function],
    places: &mut Places,
) -> Vec<Finding> {
    let unknown = |generic: &Generic| {
        let (reason, span) =
            (generic.instance.as_ref().err()?, places.line(job, &generic.file, generic.line)?);
        let is_unstated =
            !functions.iter().any(|function| function.span == span && function.stated.is_some());
        let finding = Finding::new(job.sources, span, &generic.name, "steps", Verdict::Unknown);
        Some(Finding { is_unstated, ..finding }.because(format!("it is generic, and {reason}")))
    };
    generics.iter().filter_map(unknown).collect()
}

/// A file within its project, and a colon. The only file that the user named needs no name.
fn home(project: &Project, file: &Path) -> String {
    let whole = |path: &Path| path.canonicalize().unwrap_or(path.into());
    let (named, file): (Vec<_>, _) = (project.files().iter().map(|path| whole(path)).collect(), whole(file));
    let folder = file.ancestors().find(|folder| named.iter().all(|path| path.starts_with(folder)));
    match folder.and_then(|folder| file.strip_prefix(folder).ok()).filter(|rest| rest.file_name().is_some()) {
        Some(rest) => format!("{}:", rest.display()),
        None => String::new(),
    }
}

/// `Vec<u8>` for `alloc::vec::Vec<u8>`.
pub fn unqualified(name: &str) -> String {
    let mut pieces: Vec<&str> = name.split("::").collect();
    let last = pieces.pop().unwrap_or_default();
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    pieces.into_iter().map(|piece| piece.trim_end_matches(is_of_a_name)).chain([last]).collect()
}
