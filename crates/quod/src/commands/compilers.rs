//! The options of commands that compile C, C++ or Rust.

use std::path::PathBuf;

use quod_driver::request::Compilers;

#[derive(clap::Args)]
#[group(id = "compilers")]
#[command(next_help_heading = "Options for C, C++ and Rust")]
pub struct Args {
    /// Look for headers in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// The compiler of C and C++ [default: clang, or else the latest clang-N]
    #[arg(long, value_name = "PROGRAM")]
    clang: Option<PathBuf>,
    /// What an overflow of Rust's arithmetic or of C's signed arithmetic does
    #[arg(long, value_name = "HOW", default_value = "stop")]
    overflow: Overflow,
    /// Flags for clang, for rustc, or for Cargo if the input is a package
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Overflow {
    /// It ends the run, as a panic or as undefined behaviour
    Stop,
    /// It wraps around, as in a release build of Rust, or with -fwrapv
    Wrap,
}

impl Args {
    pub fn asked(&self) -> Compilers {
        let each = |flag: &str, values: &[String]| {
            Vec::from_iter(values.iter().flat_map(|value| [flag.into(), value.clone()]))
        };
        let flags = [each("-I", &self.include), each("-D", &self.define), self.flags.clone()].concat();
        Compilers {
            file: None,
            calls_from_root: false,
            clang: self.clang.clone(),
            flags,
            wraps: self.overflow == Overflow::Wrap,
            ..Compilers::default()
        }
    }
}
