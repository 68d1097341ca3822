//! `quod bounds`

use std::path::PathBuf;

use quod_driver::request::{self, Analysis, Bounds, Holes};

#[derive(clap::Args)]
pub struct Args {
    /// A crate's root or its package's folder; or files of C, C++, LLVM IR, Scala or .koat, or folders of them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// In Scala, also bound `steps` for each function that states no bound
    #[arg(long)]
    infer: bool,
    /// Run the program, report how tight each bound is, and tighten the loose ones
    #[arg(long)]
    measure: bool,
    /// With --measure: a function of one integer, the size, that makes the calls to measure
    #[arg(long, value_name = "FUNCTION", requires = "measure")]
    driver: Option<String>,
    /// Write the inferred constants into the files, in place of the holes
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    semantics: Semantics,
    /// Also show the constant bounds, and a row for each resource
    #[arg(long)]
    all: bool,
    /// Save the growth of each function of C, C++ or Rust
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Report only what has changed since this was saved, and fail if growth rose or a bound was lost
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    pub compilers: super::compilers::Args,
}

/// What `run` shares with `bounds`.
#[derive(clap::Args)]
pub struct Semantics {
    /// What to take for granted; each result lists the assumptions that it uses
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    assume: Vec<Assumption>,
    /// A TOML file that overrides the charges for `steps` and `alloc`
    #[arg(long, value_name = "FILE")]
    cost_model: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Assumption {
    /// Every function ends, also with its contracts evaluated
    Termination,
    /// Objects that are equal share their lazy vals, as in Orb
    SharedLazyVals,
    /// In C, C++ and Rust, no chain of pointers between the nodes of a recursive type is a ring
    Acyclic,
}

impl Semantics {
    pub fn asked(&self) -> request::Semantics {
        request::Semantics {
            assume_termination: self.assume.contains(&Assumption::Termination),
            shared_lazy_vals: self.assume.contains(&Assumption::SharedLazyVals),
            assume_acyclic: self.assume.contains(&Assumption::Acyclic),
            cost_model: self.cost_model.clone(),
        }
    }
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        Analysis::Bounds(Bounds {
            semantics: self.semantics.asked(),
            holes: if self.fix { Holes::Filled } else { Holes::Fractions },
            measure: self.measure,
            driver: self.driver.clone(),
            infer: self.infer,
            all: self.all,
            baseline: self.baseline.clone(),
            save_baseline: self.save_baseline.clone(),
        })
    }
}
