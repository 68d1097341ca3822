//! `quod count`

use std::path::PathBuf;

use super::Outcome;
use crate::context::Context;
use crate::folders;

#[derive(clap::Args)]
pub struct Args {
    /// Polytopes in LattE's H-representation, or folders of .latte files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let mut findings = vec![];
    for path in folders::expand(&args.files, &["latte"])? {
        let file = context.read(&path)?;
        findings.push(quod_count::count(&context.sources, file, &context.run)?);
    }
    Ok(findings)
}
