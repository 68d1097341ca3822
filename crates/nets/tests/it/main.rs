mod evidence;
mod formats;
mod pnml;
mod random;

use quod_nets::{Options, Problem};
use quod_report::{Diagnostic, Sources};

fn try_read(name: &str, text: &str, options: &Options) -> Result<Problem, (usize, String)> {
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    let located = |error: Diagnostic| (error.span.map_or(0, |span| sources.line(span)), error.message);
    Problem::read(&sources, file, options).map_err(located)
}

fn spec(text: &str) -> Problem {
    try_read("net.spec", text, &Options::default()).unwrap()
}
