//! `quod peephole`: is this compiler rewrite right?

use std::path::PathBuf;

use quod_driver::request::{Analysis, Peephole};

#[derive(clap::Args)]
pub struct Args {
    /// Alive rules (.opt), one .ll file with @src and @tgt, two .ll files to compare, or folders. With --passes: IR, C, C++ or Rust
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Inputs may be poison, but never undef
    #[arg(long)]
    no_undef_inputs: bool,
    /// Print each rule with the fewest source flags and the most target flags that keep it right
    #[arg(long)]
    infer_flags: bool,
    /// Write the proved integer rules to this file, as a pass plugin for LLVM 19 and 22
    #[arg(long, value_name = "FILE")]
    emit_cpp: Option<PathBuf>,
    /// Run these passes of opt, as in sroa,instcombine or O2, and check each step [default: those of the RUN: lines]
    #[arg(long, value_name = "P,Q", conflicts_with_all = ["infer_flags", "emit_cpp"])]
    passes: Option<String>,
    /// Check only this function or rule. May be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Write each function on which a pass is refuted to this folder, reduced, before and after the pass
    #[arg(long, value_name = "DIR")]
    reduce: Option<PathBuf>,
    /// The program that runs the passes [default: the opt-N that matches the compiler, or else the latest]
    #[arg(long, value_name = "PROGRAM")]
    opt: Option<PathBuf>,
    #[command(flatten)]
    pub compilers: super::compilers::Args,
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        let &Args { no_undef_inputs, infer_flags, .. } = self;
        Analysis::Peephole(Peephole {
            no_undef_inputs,
            infer_flags,
            emit_cpp: self.emit_cpp.clone(),
            passes: self.passes.clone(),
            opt: self.opt.clone(),
            functions: self.functions.clone(),
            reduce: self.reduce.clone(),
        })
    }
}
