//! `quod prob`

use std::path::PathBuf;

use quod_driver::request::{Analysis, Bound, Entries, Prob, ProbMethod, ProbOptions, Profile, Scheduler};
use quod_math::{Integer, Rational};

#[derive(clap::Args)]
pub struct Args {
    /// The program and its usage profile: files or folders of Scala or C, a crate's root, or a Cargo package
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The function to analyse, as `name` or `Object.name` [default: each that no other calls, or in C and Rust `main`]
    #[arg(long, value_name = "FUNCTION")]
    entry: Option<String>,
    /// Cut a run off after K rounds of a loop, K nested calls of a function, or K tasks
    #[arg(long, value_name = "K")]
    unroll: Option<u32>,
    /// What the scheduler knows when it chooses
    #[arg(long, default_value = "tree")]
    scheduler: Knowledge,
    /// Prove or refute that failure has at most this probability, such as 1e-9 or 1/1000
    #[arg(long, value_name = "P", value_parser = probability)]
    at_most: Option<Rational>,
    /// Stop once the interval reaches no further than this share to either side; 0 asks for the exact answer
    #[arg(long, value_name = "SHARE", default_value = "0.01", value_parser = precision)]
    precision: f64,
    /// The chance that a sampled interval holds the true value
    #[arg(long, value_name = "C", default_value = "0.999", value_parser = confidence)]
    confidence: f64,
    /// Use only one of the methods, which otherwise take turns
    #[arg(long)]
    method: Option<Method>,
    /// Seeds the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Show the N most probable failing paths
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=1000))]
    paths: u16,
    /// Show the distribution of the function's result
    #[arg(long)]
    distribution: bool,
    /// The values of each number in a sequence, or in C and Rust of any parameter, with both ends included
    #[arg(long = "range", value_name = "NAME=LOW..HIGH")]
    ranges: Vec<Bound>,
    /// The length of a parameter, as 8, as 0..8, or in C and Rust as the name of another
    #[arg(long = "len", value_name = "NAME=LENGTH")]
    lengths: Vec<Bound>,
    #[command(flatten)]
    pub compilers: super::compilers::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Knowledge {
    /// Its earlier choices, and which way each test has gone
    Tree,
    /// Nothing: it is a fixed sequence
    Linear,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Follow paths, and count or sample their conditions
    Paths,
    /// Solve the graph of states
    States,
    /// Make every run
    Runs,
    /// Compile the program to decision diagrams
    Diagrams,
    /// Sum out the draws one by one, as in a Bayesian network
    Network,
    /// Sample whole runs
    Samples,
}

/// Exactly as written, since 0.1 as a float is above 1/10.
fn probability(text: &str) -> Result<Rational, &'static str> {
    let decimal = || {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let places = i64::try_from(fraction.len()).ok()? - i64::from(exponent.parse::<i16>().ok()?);
        let scale = Integer::from(10).pow(usize::try_from(places).ok()?);
        Some(Rational::from(format!("{whole}{fraction}").parse::<Integer>().ok()?) / Rational::from(scale))
    };
    let fraction = |(above, below): (&str, &str)| {
        let below = below.parse::<Integer>().ok().filter(|below| !below.is_zero())?;
        Some(Rational::from(above.parse::<Integer>().ok()?) / Rational::from(below))
    };
    let value = text.split_once('/').map_or_else(decimal, fraction);
    value.filter(|p| (Rational::ZERO..=Rational::ONE).contains(p)).ok_or("expected a probability from 0 to 1")
}

fn precision(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("expected a number from 0 to below 1")
}

fn confidence(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|c| 0.0 < *c && *c < 1.0).ok_or("expected a number strictly between 0 and 1")
}

impl Args {
    pub fn analysis(&self) -> Analysis {
        let options = ProbOptions {
            method: self.method.map(|method| match method {
                Method::Paths => ProbMethod::Paths,
                Method::States => ProbMethod::States,
                Method::Runs => ProbMethod::Runs,
                Method::Diagrams => ProbMethod::Diagrams,
                Method::Network => ProbMethod::Network,
                Method::Samples => ProbMethod::Samples,
            }),
            unroll: self.unroll,
            scheduler: match self.scheduler {
                Knowledge::Tree => Scheduler::Tree,
                Knowledge::Linear => Scheduler::Linear,
            },
            precision: self.precision,
            confidence: self.confidence,
            seed: self.seed,
            at_most: self.at_most.clone(),
            paths: self.paths.into(),
            distribution: self.distribution,
            ..ProbOptions::default()
        };
        let profile = Profile { ranges: self.ranges.clone(), lengths: self.lengths.clone() };
        Analysis::Prob(Prob {
            entries: Entries::Named(self.entry.iter().cloned().collect()),
            options,
            profile,
        })
    }
}
