//! Scala source text to `ir`. This is the one crate that knows Scala.
//!
//! ```text
//! text ─ lexer ─► tokens ─ parser ─► ast ─ declarations ─► scopes ─ typer ─► templates ─ instantiate ─► ir
//! ```
//!
//! What scalac is sure to reject is an error for the whole input. Anything else that quod cannot lower only marks the
//! function that holds it as `unsupported`.

#![deny(missing_docs)]

mod ast;
mod declarations;
mod error;
mod escapes;
mod identity;
mod initialisation;
mod instantiate;
mod lexer;
mod parser;
mod sorts;
mod standard;
mod template;
mod typer;
mod types;

use quod_ir::{FunctionId, Program};
use quod_report::{Diagnostic, FileId, Sources};

use crate::declarations::Declarations;
use crate::instantiate::Instantiator;
use crate::typer::Templates;

/// The bundled library's name among the sources, and its text.
pub const LIBRARY: (&str, &str) = (
    quod_ir::LIBRARY_MODULE,
    concat!(include_str!("../library/prelude.scala"), include_str!("../library/collections.scala")),
);

/// The parts of Scala whose lowering would show in costs, so that only an analysis that counts none takes them.
#[derive(Clone, Copy, Default)]
struct Features {
    var_fields: bool,
    text: bool,
}

/// Lowers `files` as one program. Adds the bundled library to `sources`.
pub fn compile(sources: &mut Sources, files: &[FileId]) -> Result<Program, Vec<Diagnostic>> {
    lower(sources, files, None, Features::default()).map(|(program, _)| program)
}

/// Also takes classes with `var` fields.
pub fn compile_for_async(sources: &mut Sources, files: &[FileId]) -> Result<Program, Vec<Diagnostic>> {
    lower(sources, files, None, Features { var_fields: true, text: false }).map(|(program, _)| program)
}

/// Also takes `Byte`, `Char` and `String`.
pub fn compile_with_text(sources: &mut Sources, files: &[FileId]) -> Result<Program, Vec<Diagnostic>> {
    lower(sources, files, None, Features { var_fields: false, text: true }).map(|(program, _)| program)
}

/// Whether the file imports from `quod.package`. One that cannot be read does not.
pub fn imports(sources: &Sources, file: FileId, package: &str) -> bool {
    let decoded = escapes::Decoded::new(&sources[file].text);
    let tokens = lexer::lex(&decoded, file).unwrap_or_default();
    let words: Vec<&str> = tokens.iter().map(|token| token.text).collect();
    words.windows(3).any(|words| words == ["quod", ".", package])
}

/// A call that a user typed.
pub struct Call {
    /// Takes no parameters, and returns a tuple of the arguments.
    pub arguments: FunctionId,
    /// Unless the text is just a call of a function, this is the text as a whole, with no parameters.
    pub function: FunctionId,
}

/// Also lowers the expression in `call`, which sees the members of every object.
pub fn compile_call(
    sources: &mut Sources,
    files: &[FileId],
    call: FileId,
) -> Result<(Program, Call), Vec<Diagnostic>> {
    let (program, call) = lower(sources, files, Some(call), Features::default())?;
    Ok((program, call.expect("a call was given")))
}

fn lower(
    sources: &mut Sources,
    files: &[FileId],
    call: Option<FileId>,
    features: Features,
) -> Result<(Program, Option<Call>), Vec<Diagnostic>> {
    let text = if features.text { include_str!("../library/text.scala") } else { "" };
    let library = sources.add(LIBRARY.0, [LIBRARY.1, text].concat());
    let library = parser::parse_file(sources, library)?;
    let mut errors = vec![];
    let parse = |&file| parser::parse_file(sources, file).map_err(|error| errors.push(error)).ok();
    let units: Vec<_> = files.iter().filter_map(parse).collect();
    if !errors.is_empty() {
        return Err(errors);
    }
    let call = call.map(|file| parser::parse_call(sources, file)).transpose()?;
    let mut declarations = Declarations::collect(&library, &units)?;
    let call = call.as_ref().map(|call| declarations.add_call(call));
    let templates = Templates::new(&declarations);
    templates.check_all()?;
    let mut instantiator = Instantiator::new(&declarations, &templates);
    instantiator.add_declared();
    let call = call.map(|def| instantiator.add_call(def));
    let (mut program, inlined) = instantiator.finish(features.var_fields);
    sorts::fit_checks(&mut program);
    identity::refuse_compared_closures(&mut program);
    initialisation::check(&mut program, &units, &inlined);
    quod_ir::inline_calls(&mut program);
    quod_ir::split_postconditions(&mut program);
    Ok((program, call))
}
