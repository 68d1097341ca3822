//! `quod run`

use std::path::PathBuf;

use quod_driver::request::{Analysis, Call};

use super::bounds::Semantics;

#[derive(clap::Args)]
pub struct Args {
    /// The files or folders of one program, a Cargo package, or a compile_commands.json
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// An expression in the program's language, such as 'count(1)'
    #[arg(long, value_name = "CALL", allow_hyphen_values = true)]
    call: String,
    #[command(flatten)]
    semantics: Semantics,
    #[command(flatten)]
    pub compilers: super::compilers::Args,
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        Analysis::Run(Call { semantics: self.semantics.asked(), text: self.call.clone() })
    }
}
