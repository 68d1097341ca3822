//! Modules as text, read and run.

mod layout;
mod reading;
mod running;

use quod_llvm::{Module, Parsed};
use quod_report::Sources;

fn read(text: &str) -> Parsed<Module> {
    let mut sources = Sources::default();
    let file = sources.add("test.ll", text);
    Module::read(&sources, file)
}
