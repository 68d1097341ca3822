//! `quod count`

use std::path::PathBuf;

use super::Outcome;
use crate::context::Context;
use crate::folders;

#[derive(clap::Args)]
pub struct Args {
    /// A polytope in LattE's H-representation, or a folder of .latte files
    file: PathBuf,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let mut findings = vec![];
    for path in folders::expand(std::slice::from_ref(&args.file), &["latte"])? {
        let file = context.read(&path)?;
        findings.push(quod_count::count(&context.sources, file, &context.run)?);
    }
    Ok(findings)
}
