//! What the page asks, and the request that it stands for. That names no path, so it reads none of the user's files.

use quod_driver::Request;
use quod_driver::request::{
    self, Async, AsyncProperty, Bound, Bounds, Entries, Holes, Input, Prob, ProbOptions, Profile, Semantics,
};
use quod_report::FileId;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Analysis {
    Bounds,
    /// Peephole, on Alive's rules.
    Rules,
    /// Peephole, on LLVM IR.
    Llvm,
    Async,
    Prob,
}

/// That of a program, for the analyses that read several.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    Scala,
    Rust,
    C,
}

/// What the page asks. Each analysis reads the settings that are its own.
#[derive(Debug, Deserialize)]
pub struct Job {
    pub analysis: Analysis,
    #[serde(default)]
    pub language: Language,
    pub text: String,
    /// Give the text back with its holes filled.
    #[serde(default)]
    pub import: bool,
    #[serde(default)]
    pub assume_termination: bool,
    #[serde(default)]
    pub shared_lazy_vals: bool,
    /// One property of an asynchronous program, in place of all.
    pub check: Option<String>,
    pub entry: Option<String>,
    pub unroll: Option<u32>,
    /// Of the parameters of an entry in C or Rust.
    #[serde(default, deserialize_with = "bounds")]
    pub ranges: Vec<Bound>,
    #[serde(default, deserialize_with = "bounds")]
    pub lengths: Vec<Bound>,
}

/// From a text such as `n=1..9, k=4`.
fn bounds<'de, D: Deserializer<'de>>(text: D) -> Result<Vec<Bound>, D::Error> {
    let text = String::deserialize(text)?;
    let parts = text.split(',').filter(|part| !part.trim().is_empty());
    parts.map(|part| part.parse().map_err(serde::de::Error::custom)).collect()
}

impl Job {
    pub fn file_name(&self) -> &'static str {
        match (self.analysis, self.language) {
            (Analysis::Rules, _) => "playground.opt",
            (Analysis::Llvm, _) => "playground.ll",
            (_, Language::Scala) => "playground.scala",
            (_, Language::Rust) => "playground.rs",
            (_, Language::C) => "playground.c",
        }
    }

    /// `file` holds the job's text.
    pub fn request(&self, file: FileId) -> Request {
        let &Job { import, assume_termination, shared_lazy_vals, unroll, .. } = self;
        let is_scala = matches!(self.language, Language::Scala);
        let (assume_termination, shared_lazy_vals) =
            (assume_termination && is_scala, shared_lazy_vals && is_scala);
        let is_asked =
            |property: &AsyncProperty| self.check.as_ref().is_none_or(|name| name == property.name());
        let analysis = match self.analysis {
            Analysis::Rules | Analysis::Llvm => request::Analysis::Peephole(Default::default()),
            Analysis::Bounds => request::Analysis::Bounds(Bounds {
                semantics: Semantics { assume_termination, shared_lazy_vals, ..Semantics::default() },
                holes: if import { Holes::Filled } else { Holes::Fractions },
                ..Bounds::default()
            }),
            Analysis::Async => request::Analysis::Async(Async {
                properties: AsyncProperty::ALL.into_iter().filter(is_asked).collect(),
                ..Async::default()
            }),
            Analysis::Prob => request::Analysis::Prob(Prob {
                entries: Entries::Preferring(self.entry.clone()),
                options: ProbOptions { unroll, ..ProbOptions::default() },
                profile: Profile { ranges: self.ranges.clone(), lengths: self.lengths.clone() },
            }),
        };
        Request {
            inputs: vec![Input::Text(file)],
            analysis,
            pictures: !import,
            compilers: Default::default(),
        }
    }
}
