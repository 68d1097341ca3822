//! One module a command. Each has its `Args`, and a `run` that turns them into a call of an analysis.

mod bounds;
pub mod completions;
mod count;
pub mod lsp;
mod net;
mod peephole;
mod prob;
mod run;
mod serve;
mod tasks;

use quod_report::{Diagnostic, Finding};

use crate::context::Context;

/// The findings, or what is wrong with the input.
pub type Outcome = Result<Vec<Finding>, Vec<Diagnostic>>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Do these Scala functions keep their contracts, do they end, and what can they cost?
    Bounds(bounds::Args),
    /// What does this call of a Scala function return, and what does it cost?
    Run(run::Args),
    /// Is this compiler rewrite right?
    Peephole(peephole::Args),
    /// Can any schedule break this asynchronous Scala program?
    Async(tasks::Args),
    /// Can this Petri net cover its target?
    Net(net::Args),
    /// How likely is this Scala function to fail?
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
    },
    /// Print the script that completes quod's arguments in a shell
    Completions(completions::Args),
}

impl Command {
    pub fn gives_results(&self) -> bool {
        !matches!(self, Command::Serve(_) | Command::Lsp { .. } | Command::Completions(_))
    }

    pub fn run(&self, context: &mut Context) -> Outcome {
        match self {
            Command::Bounds(args) => bounds::run(args, context),
            Command::Run(args) => run::run(args, context),
            Command::Count(args) => count::run(args, context),
            Command::Async(args) => tasks::run(args, context),
            Command::Net(args) => net::run(args, context),
            Command::Peephole(args) => peephole::run(args, context),
            Command::Prob(args) => prob::run(args, context),
            Command::Lsp { .. } | Command::Completions(_) => {
                unreachable!("these have no findings, and `main` runs them")
            }
            Command::Serve(args) => serve::run(args, context),
        }
    }
}
