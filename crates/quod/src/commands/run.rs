//! `quod run`

use std::path::PathBuf;

use quod_driver::request::{Analysis, Call};

use super::bounds::Semantics;

#[derive(clap::Args)]
pub struct Args {
    /// The Scala files of one program, or folders of them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// A Scala expression, such as 'count(1)'
    #[arg(long, value_name = "CALL", allow_hyphen_values = true)]
    call: String,
    #[command(flatten)]
    semantics: Semantics,
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        Analysis::Run(Call { semantics: self.semantics.asked(), text: self.call.clone() })
    }
}
