//! `quod run`

use std::path::PathBuf;

use super::Outcome;
use super::bounds::Semantics;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The Scala files of one program, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A Scala expression, such as 'count(1)'
    #[arg(long, value_name = "CALL", allow_hyphen_values = true)]
    call: String,
    #[command(flatten)]
    semantics: Semantics,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let options = args.semantics.options(context)?;
    let files = context.read_scala(&args.files)?;
    let call = context.sources.add("--call", &args.call);
    let (program, call) = quod_scala::compile_call(&mut context.sources, &files, call)?;
    Ok(vec![quod_bounds::run(
        &context.sources,
        &program,
        [call.arguments, call.function],
        &options,
        &context.run,
    )])
}
