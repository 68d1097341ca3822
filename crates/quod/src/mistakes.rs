//! Advice for a file that is given to the wrong command, or to none.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use quod_driver::{Language, Outcome};
use quod_report::{Diagnostic, Sources};

fn readers(file: &str) -> Option<&'static [&'static str]> {
    Language::of(file).map(Language::commands)
}

fn advice(file: &str, readers: &[&str]) -> String {
    let commands: Vec<String> = readers.iter().map(|command| format!("`quod {command}`")).collect();
    format!("by its name, {file} is for {}", commands.join(" or "))
}

/// A name forbids nothing, so the advice comes only once the command has failed to read its input.
pub fn point_to_the_right_command(command: &str, outcome: &mut Outcome, sources: &Sources) {
    let errors: Vec<&mut Diagnostic> = match outcome {
        Ok(findings) => findings.iter_mut().filter_map(|finding| finding.error.as_mut()).collect(),
        Err(errors) => errors.iter_mut().collect(),
    };
    for error in errors {
        let suspects = sources.ids().filter(|&file| error.span.is_none_or(|span| span.file == file));
        let mut names = suspects.map(|file| &sources[file].name);
        let foreign = |name| readers(name).filter(|all| !all.contains(&command)).map(|all| advice(name, all));
        if let Some(advice) = names.find_map(|name| foreign(name)) {
            error.hint = Some(advice);
        }
    }
}

/// For `quod Sort.scala`, where clap would suggest the command whose spelling is nearest to the file's.
pub fn file_in_place_of_a_command(error: &clap::Error) -> Option<Diagnostic> {
    let (ErrorKind::InvalidSubcommand, ContextValue::String(file)) =
        (error.kind(), error.get(ContextKind::InvalidSubcommand)?)
    else {
        return None;
    };
    Some(Diagnostic::general("a command must come before the file").hint(advice(file, readers(file)?)))
}
