//! `quod library`

use std::process::ExitCode;

use quod_driver::library::{C_HEADER, RUST_CRATE, SCALA};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// quod.scala
    Scala,
    /// quod.h, also for C++
    C,
    /// quod.rs, the root of the crate `quod`
    Rust,
}

#[derive(clap::Args)]
pub struct Args {
    /// The language of the program
    language: Language,
}

pub fn print(args: &Args) -> ExitCode {
    let text = match args.language {
        Language::Scala => SCALA,
        Language::C => C_HEADER,
        Language::Rust => RUST_CRATE,
    };
    crate::output::print_file("the library", text.as_bytes())
}
