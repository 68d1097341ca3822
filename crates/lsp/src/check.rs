//! One check of one text.

use quod_driver::{Answer, Driver, Incremental, Language, Request};
use quod_report::{Diagnostic, Run, Sources};

/// If the run is cancelled, the answer means nothing.
pub fn check(
    driver: &Driver,
    sources: &Sources,
    run: &Run,
    incremental: Incremental,
    may_build: bool,
) -> Answer {
    let is_compiled = Language::of(&sources[incremental.file].name).is_some_and(Language::is_compiled);
    let mut answer = match Request::of_document(sources, incremental.file, may_build) {
        Ok(Some(request)) => driver.answer(&request, &mut sources.clone(), run, Some(incremental)),
        Ok(None) => Ok(vec![]).into(),
        Err(error) => Err(error.into()).into(),
    };
    if !is_compiled {
        answer.outcome = answer.outcome.map_err(|errors| errors.into_iter().map(advise_a_comment).collect());
    }
    answer
}

/// An editor's user has comments in place of options.
fn advise_a_comment(error: Diagnostic) -> Diagnostic {
    let starts = |words| error.message.starts_with(words);
    if error.hint.is_none() && starts("cannot find") {
        error.hint("if it is in another file, name that in a comment: `// quod: --with Other.scala`")
    } else if starts("there is no function") || starts("no object has a method") {
        error.hint("name the function to start from in a comment: `// quod: --entry f`")
    } else {
        error
    }
}
