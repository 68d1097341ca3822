//! A compiler needs a file, so a text of C or Rust is written into a sandbox, and then told of by its own name.

use std::sync::Arc;

use quod_report::{Diagnostic, FileId, Sources, Span};

use crate::request::Input;
use crate::{Language, Outcome, Request, Sandbox, files};

/// The same request on a file in a sandbox, with the text that it stands for. `None` if nothing is to be compiled.
pub fn stage(request: &Request, sources: &Sources) -> Result<Option<(Request, FileId)>, Diagnostic> {
    let [Input::Text(file)] = request.inputs[..] else { return Ok(None) };
    if !Language::of(&sources[file].name).is_some_and(Language::is_compiled) {
        return Ok(None);
    }
    let (sandbox, mut staged) = (Sandbox::new()?, request.clone());
    let path = sandbox.folder.join(std::path::Path::new(&sources[file].name).file_name().unwrap_or_default());
    std::fs::write(&path, &sources[file].text).map_err(|error| files::cannot_write(&path, error))?;
    (staged.inputs, staged.compilers.sandbox) = (vec![Input::Path(path)], Some(Arc::new(sandbox)));
    Ok(Some((staged, file)))
}

/// Takes the sandbox's name out of a compiler's errors, and gives each the line of its first.
pub fn retell(outcome: &mut Outcome, sandbox: &Sandbox, sources: &Sources, file: FileId) {
    let (folder, source) = (format!("{}/", sandbox.folder.display()), &sources[file]);
    for error in outcome.as_mut().err().into_iter().flatten() {
        error.message = error.message.replace(&folder, "");
        let Some(quoted) = error.quoted.as_ref().map(|quoted| quoted.replace(&folder, "")) else { continue };
        let line = |rest: &str| rest.split(':').next()?.parse().ok();
        let line = quoted.split(&format!("{}:", source.name)).skip(1).find_map(line);
        error.span = error.span.or(line.map(|line| Span::new(file, source.line_range(line))));
        (error.message, error.quoted) = ("the compiler found an error".into(), Some(quoted.into()));
    }
}
