//! What a user can ask, through any door.

use std::path::PathBuf;
use std::sync::Arc;

pub use quod_nets::Property as NetProperty;
pub use quod_prob::{Method as ProbMethod, Options as ProbOptions, Scheduler};
use quod_report::FileId;
pub use quod_tasks::{Method as AsyncMethod, Property as AsyncProperty};

use crate::Sandbox;

/// One analysis of some inputs.
#[derive(Clone, Debug)]
pub struct Request {
    /// What to read.
    pub inputs: Vec<Input>,
    /// What to find out.
    pub analysis: Analysis,
    /// Whether findings should carry the data for the pictures of a page.
    pub pictures: bool,
    /// How C, C++ and Rust are compiled.
    pub compilers: Compilers,
}

/// How C, C++ and Rust are compiled.
#[derive(Clone, Debug, Default)]
pub struct Compilers {
    /// The program, in place of the one that quod finds.
    pub clang: Option<PathBuf>,
    /// For clang, for rustc, or for Cargo if the input is a package.
    pub flags: Vec<String>,
    /// Whether arithmetic that overflows wraps around, or else ends the run.
    pub wraps: bool,
    /// Whether Rust has `debug_assert!`, and checks the preconditions of its unsafe functions.
    pub debug_assertions: bool,
    /// Whether rustc must keep each test of the source as a branch, which only an unstable flag makes it do.
    pub keeps_branches: bool,
    /// Of a package's crates, the one that holds this file is compiled.
    pub file: Option<PathBuf>,
    /// Whether a call may use only what the crate's root can see, as a test there must.
    pub calls_from_root: bool,
    /// What confines them. The driver makes one for a text of C or Rust that no file holds.
    pub sandbox: Option<Arc<Sandbox>>,
}

/// Something to read.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A file, or a folder that stands for the files in it.
    Path(PathBuf),
    /// A text that is already among the sources.
    Text(FileId),
}

/// A command, with its own options.
#[derive(Clone, Debug)]
pub enum Analysis {
    /// Contracts, termination and costs.
    Bounds(Bounds),
    /// The result and the cost of one call.
    Run(Call),
    /// Refinement by a rewrite.
    Peephole(Peephole),
    /// Safety and liveness under every schedule.
    Async(Async),
    /// Coverability and boundedness of a Petri net.
    Net(Net),
    /// The probability of failure.
    Prob(Prob),
    /// The integer points of a polytope.
    Count,
}

impl Analysis {
    /// The name of its command.
    pub fn name(&self) -> &'static str {
        match self {
            Analysis::Bounds(_) => "bounds",
            Analysis::Run(_) => "run",
            Analysis::Peephole(_) => "peephole",
            Analysis::Async(_) => "async",
            Analysis::Net(_) => "net",
            Analysis::Prob(_) => "prob",
            Analysis::Count => "count",
        }
    }
}

/// What a program's runs mean and cost.
#[derive(Clone, Debug, Default)]
pub struct Semantics {
    /// Every function ends.
    pub assume_termination: bool,
    /// Equal objects share their lazy vals.
    pub shared_lazy_vals: bool,
    /// No chain of pointers between the nodes of a recursive type is a ring.
    pub assume_acyclic: bool,
    /// A TOML file of charges.
    pub cost_model: Option<PathBuf>,
}

/// The options of `bounds`.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// What runs mean and cost.
    pub semantics: Semantics,
    /// What becomes of the holes.
    pub holes: Holes,
    /// Whether to run the program, and tighten the bounds that are loose.
    pub measure: bool,
    /// The function that makes the calls to measure.
    pub driver: Option<String>,
    /// Whether to bound each function of Scala that states no bound, as is always done for other languages.
    pub infer: bool,
    /// Whether the text shows every inferred bound, the constant ones too.
    pub all: bool,
    /// Where the growth of each function was saved, so that only changes are reported.
    pub baseline: Option<PathBuf>,
    /// Where to save it.
    pub save_baseline: Option<PathBuf>,
}

/// What becomes of the holes in bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Holes {
    /// They are the least fractions.
    #[default]
    Fractions,
    /// They are integers, which an editor can write into the source.
    Integers,
    /// They are integers, and are written into the files, or into [`Answer::filled`](crate::Answer::filled).
    Filled,
}

/// The options of `run`.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// What runs mean and cost.
    pub semantics: Semantics,
    /// The call, in the program's language.
    pub text: String,
}

/// The options of `peephole`.
#[derive(Clone, Debug, Default)]
pub struct Peephole {
    /// Inputs may be poison, but not undef.
    pub no_undef_inputs: bool,
    /// Whether to find the best flags for each rule.
    pub infer_flags: bool,
    /// Where to write the proved rules as a plugin.
    pub emit_cpp: Option<PathBuf>,
    /// The pipeline that `opt` is to run.
    pub passes: Option<String>,
    /// That program, in place of the one that quod finds.
    pub opt: Option<PathBuf>,
    /// The functions or rules to check. With none, all are.
    pub functions: Vec<String>,
    /// The folder in which to write each pair that a pipeline gives and that is refuted.
    pub reduce: Option<PathBuf>,
}

/// The options of `async`.
#[derive(Clone, Debug, Default)]
pub struct Async {
    /// The first tasks. With none, each `main` is one.
    pub entries: Vec<String>,
    /// What to decide. With none, safety.
    pub properties: Vec<AsyncProperty>,
    /// Where answers may come from.
    pub method: AsyncMethod,
    /// Where to write the program's net.
    pub emit_net: Option<PathBuf>,
}

/// The options of `prob`.
#[derive(Clone, Debug)]
pub struct Prob {
    /// The functions to analyse.
    pub entries: Entries,
    /// How to analyse each.
    pub options: ProbOptions,
    /// What the parameters of a compiled function can be.
    pub profile: Profile,
}

/// Limits on the parameters of a compiled function.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// On numbers.
    pub ranges: Vec<Bound>,
    /// On the lengths of sequences.
    pub lengths: Vec<Bound>,
}

/// A limit on one parameter, as it was written. Both ends are included.
#[derive(Clone, Debug)]
pub struct Bound {
    /// That of the parameter, or the path to a part of it.
    pub name: String,
    /// A number, or for a length also a parameter.
    pub low: String,
    /// The same as `low` if only one value is allowed.
    pub high: String,
}

impl std::str::FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Bound, &'static str> {
        let (name, ends) = text.split_once('=').ok_or("expected NAME=LOW..HIGH or NAME=VALUE")?;
        let (low, high) = ends.split_once("..=").or(ends.split_once("..")).unwrap_or((ends, ends));
        Ok(Bound { name: name.trim().into(), low: low.trim().into(), high: high.trim().into() })
    }
}

/// The functions from which runs start. The *roots* are those that no other calls.
#[derive(Clone, Debug)]
pub enum Entries {
    /// These. With none, every root.
    Named(Vec<String>),
    /// One, for a page that shows one: this if the program still has it, or else the root `main`, or the last root.
    Preferring(Option<String>),
}

/// The options of `net`.
#[derive(Clone, Debug, Default)]
pub struct Net {
    /// What to decide.
    pub property: NetProperty,
    /// Markings or `.prop` files, in place of the net's targets.
    pub targets: Vec<String>,
    /// Initial values, in place of the net's.
    pub initial: Option<String>,
    /// Whether to leave the evidence out of the finding's fields, since no one will see them.
    pub brief: bool,
    /// What to do with the net.
    pub action: NetAction,
}

/// What to do with a net. All but `Decide` take one net.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum NetAction {
    /// Search for a verdict.
    #[default]
    Decide,
    /// Search, and save the evidence here.
    Certify(PathBuf),
    /// Check the evidence that is saved here.
    Verify(PathBuf),
    /// Write the net here, in the format that the name ends in.
    Convert(PathBuf),
}
