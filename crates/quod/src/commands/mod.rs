//! One module a command. Each has its `Args`, and turns them into a request for the driver.

mod bounds;
mod compilers;
pub mod completions;
mod count;
pub mod library;
pub mod lsp;
mod net;
mod peephole;
mod prob;
mod run;
pub mod serve;
mod tasks;

use quod_driver::Request;
use quod_driver::request::{Analysis, Input};

use crate::options::CommonArgs;
use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// What can these functions of Rust, C or Scala cost, and do they keep their contracts?
    Bounds(bounds::Args),
    /// What does this call of Scala, C, C++ or Rust return, and what does it cost?
    Run(run::Args),
    /// Is this compiler rewrite right?
    Peephole(peephole::Args),
    /// Can any schedule break this asynchronous program, in C or Scala?
    Async(tasks::Args),
    /// Can this Petri net cover its target?
    Net(net::Args),
    /// How likely is this function of Rust, C or Scala to fail?
    Prob(prob::Args),
    /// How many integer points has this polytope?
    Count(count::Args),
    /// Serve a playground for the browser, on this machine only
    Serve(serve::Args),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp {
        /// Changes nothing, but many editors pass it
        #[arg(long)]
        stdio: bool,
        /// Also check files of a Cargo package or a compile_commands.json; building one can run its code
        #[arg(long)]
        build: bool,
    },
    /// Print the library that a program with quod's contracts, tasks or draws is compiled with
    Library(library::Args),
    /// Print the script that completes quod's arguments in a shell
    Completions(completions::Args),
}

impl Command {
    /// `None` for a command that gives no results.
    pub fn request(&self, common: &CommonArgs) -> Option<Request> {
        let (files, analysis) = match self {
            Command::Bounds(args) => (&args.files, args.analysis()),
            Command::Run(args) => (&args.files, args.analysis()),
            Command::Peephole(args) => (&args.files, args.analysis()),
            Command::Async(args) => (&args.files, args.analysis()),
            Command::Net(args) => (&args.files, args.analysis(!matches!(common.format, Format::Json))),
            Command::Prob(args) => (&args.files, args.analysis()),
            Command::Count(args) => (&args.files, Analysis::Count),
            Command::Serve(_) | Command::Lsp { .. } | Command::Library(_) | Command::Completions(_) => {
                return None;
            }
        };
        let inputs = files.iter().cloned().map(Input::Path).collect();
        let compilers = match self {
            Command::Bounds(args) => args.compilers.asked(),
            Command::Run(args) => args.compilers.asked(),
            Command::Prob(args) => args.compilers.asked(),
            Command::Peephole(args) => args.compilers.asked(),
            Command::Async(args) => args.compilers.asked(),
            _ => Default::default(),
        };
        Some(Request { inputs, analysis, pictures: common.report.is_some(), compilers })
    }
}
