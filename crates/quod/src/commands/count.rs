//! `quod count`

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Polytopes in LattE's H-representation, or folders of .latte files
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}
