//! The two ways in which lowering fails.

use quod_report::{Diagnostic, Span};

#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostic: Diagnostic,
    /// The Scala may well be valid, and only the function that holds it is lost.
    pub unsupported: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn invalid(span: Span, message: impl Into<String>) -> Error {
        Error { diagnostic: Diagnostic::at(span, message), unsupported: false }
    }

    /// `construct` is a noun phrase.
    pub fn unsupported(span: Span, construct: impl std::fmt::Display) -> Error {
        Error { diagnostic: Diagnostic::at(span, format!("{construct} is not supported")), unsupported: true }
    }

    pub fn hint(self, hint: impl Into<String>) -> Error {
        Error { diagnostic: self.diagnostic.hint(hint), ..self }
    }

    /// Suggests the candidate that `name` is most likely a slip for.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
        let distances = candidates.into_iter().map(|other| (strsim::damerau_levenshtein(name, other), other));
        match distances
            .min()
            .filter(|&(distance, _)| distance <= name.len() / 3 + usize::from(name.len() > 1))
        {
            Some((_, closest)) => self.hint(format!("did you mean `{closest}`?")),
            None => self,
        }
    }
}
