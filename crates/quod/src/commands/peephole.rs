//! `quod peephole`: is this compiler rewrite right?

use std::path::PathBuf;

use quod_driver::request::{Analysis, Peephole};

#[derive(clap::Args)]
pub struct Args {
    /// Alive rules (.opt), one .ll file with @src and @tgt, two .ll files to compare, or folders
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
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        let &Args { no_undef_inputs, infer_flags, .. } = self;
        Analysis::Peephole(Peephole { no_undef_inputs, infer_flags, emit_cpp: self.emit_cpp.clone() })
    }
}
