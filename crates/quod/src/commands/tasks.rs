//! `quod async`: safety and liveness of asynchronous programs.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use quod_tasks::{Options, Property};

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Scala files, or folders of them. Each object with a `main` is a program
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The properties to decide, with commas between them
    #[arg(long, value_name = "PROPERTY", default_value = "safety", value_delimiter = ',', value_parser = properties())]
    check: Vec<String>,
    /// The first task
    #[arg(long, value_name = "METHOD", default_value = "main")]
    entry: String,
    /// Where answers may come from
    #[arg(long, default_value = "both")]
    method: Method,
    /// Also write the program's Petri net, as .spec, .pnml or .dot
    #[arg(long, value_name = "FILE")]
    emit_net: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Whichever of the two answers first
    Both,
    /// The Petri net, for any number of tasks
    Nets,
    /// Running schedules breadth-first, as a testing tool does
    Explore,
}

fn properties() -> PossibleValuesParser {
    PossibleValuesParser::new(Property::ALL.map(Property::name).into_iter().chain(["all"]))
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let files = context.read_scala(&args.files)?;
    let program = quod_scala::compile(&mut context.sources, &files)?;
    let asked = |property: &Property| args.check.iter().any(|name| name == "all" || name == property.name());
    let method = match args.method {
        Method::Both => quod_tasks::Method::Both,
        Method::Nets => quod_tasks::Method::Nets,
        Method::Explore => quod_tasks::Method::Explore,
    };
    let options = Options {
        properties: Property::ALL.into_iter().filter(asked).collect(),
        entry: args.entry.clone(),
        method,
    };
    if let Some(path) = &args.emit_net {
        let (net, targets) = quod_tasks::net(&program, &context.sources, &options, &context.run)?;
        super::net::emit(context, path, &net, &targets)?;
    }
    quod_tasks::analyse(&program, &context.sources, &options, &context.run)
}
