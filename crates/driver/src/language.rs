//! Tells an input's language by its name.

use std::path::Path;

/// A language that quod reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Scala 2.
    Scala,
    /// Alive's rewrite rules.
    Alive,
    /// LLVM IR as text.
    Llvm,
    /// A Petri net, in any of its formats.
    Net,
    /// A polytope in LattE's format.
    Latte,
    /// An integer transition system in KoAT's format.
    Koat,
    /// C, and any header.
    C,
    /// C++.
    Cpp,
    /// Rust.
    Rust,
}

impl Language {
    const ALL: [Language; 9] = [
        Language::Scala,
        Language::Alive,
        Language::Llvm,
        Language::Net,
        Language::Latte,
        Language::Koat,
        Language::C,
        Language::Cpp,
        Language::Rust,
    ];

    /// The language that the file's extension stands for, in any case of letters.
    pub fn of(file: impl AsRef<Path>) -> Option<Language> {
        let found = file.as_ref().extension()?;
        Language::ALL
            .into_iter()
            .find(|one| one.extensions().iter().any(|own| found.eq_ignore_ascii_case(own)))
    }

    /// Its extensions, the usual one first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Language::Scala => &["scala"],
            Language::Alive => &["opt"],
            Language::Llvm => &["ll"],
            Language::Net => &["spec", "tts", "pnml"],
            Language::Latte => &["latte"],
            Language::Koat => &["koat"],
            Language::C => &["c", "h"],
            Language::Cpp => &["cpp", "cc", "cxx", "hpp"],
            Language::Rust => &["rs"],
        }
    }

    /// The commands that read it.
    pub fn commands(self) -> &'static [&'static str] {
        match self {
            Language::Scala => &["bounds", "run", "async", "prob"],
            Language::Alive => &["peephole"],
            Language::Llvm => &["peephole", "bounds", "run", "prob", "async"],
            Language::C | Language::Cpp => &["bounds", "run", "prob", "async", "peephole"],
            Language::Rust => &["bounds", "run", "prob", "peephole"],
            Language::Net => &["net"],
            Language::Latte => &["count"],
            Language::Koat => &["bounds"],
        }
    }

    /// Whether quod reads it through the user's compiler.
    pub fn is_compiled(self) -> bool {
        matches!(self, Language::C | Language::Cpp | Language::Rust)
    }

    /// Whether it is a header of C or C++.
    pub fn is_header(file: impl AsRef<Path>) -> bool {
        file.as_ref().extension().is_some_and(|found| found.as_encoded_bytes().starts_with(b"h"))
    }

    /// Whether this is `library/quod.scala`, which users keep among their sources for scalac. It is no program: quod
    /// has its own definitions of those names.
    pub fn is_scalac_library(file: impl AsRef<Path>) -> bool {
        file.as_ref().file_name().is_some_and(|name| name == "quod.scala")
    }
}
