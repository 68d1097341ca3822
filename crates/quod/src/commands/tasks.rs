//! `quod async`: safety and liveness of asynchronous programs.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use quod_driver::request::{Analysis, Async, AsyncMethod, AsyncProperty as Property};

#[derive(clap::Args)]
pub struct Args {
    /// The C files of a program that uses libuv or libevent, or Scala files, in which each object with a `main` is a
    /// program. A folder stands for its files
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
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
    #[command(flatten)]
    pub compilers: super::compilers::Args,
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

impl Args {
    pub fn analysis(&self) -> Analysis {
        let asked =
            |property: &Property| self.check.iter().any(|name| name == "all" || name == property.name());
        Analysis::Async(Async {
            entries: vec![self.entry.clone()],
            properties: Property::ALL.into_iter().filter(asked).collect(),
            method: match self.method {
                Method::Both => AsyncMethod::Both,
                Method::Nets => AsyncMethod::Nets,
                Method::Explore => AsyncMethod::Explore,
            },
            emit_net: self.emit_net.clone(),
        })
    }
}
