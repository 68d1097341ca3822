//! `quod count`

use std::path::PathBuf;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// A polytope in LattE's H-representation
    file: PathBuf,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let file = context.read(&args.file)?;
    Ok(vec![quod_count::count(&context.sources, file, &context.run)?])
}
