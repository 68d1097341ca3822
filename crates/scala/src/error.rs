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
        Error::refused(span, format!("{construct} is not supported"))
    }

    /// It breaks a rule of quod's, and none of Scala's.
    pub fn refused(span: Span, message: impl Into<String>) -> Error {
        Error { diagnostic: Diagnostic::at(span, message), unsupported: true }
    }

    /// quod's typer is stuck where scalac's, which knows subtyping and implicits, may not be.
    pub fn untyped(span: Span, cause: impl std::fmt::Display) -> Error {
        Error::refused(span, format!("quod cannot type this: {cause}"))
    }

    /// `invalid` if scalac is sure to reject it too, and otherwise `untyped`.
    pub fn invalid_if(is_sure: bool, span: Span, cause: impl Into<String>) -> Error {
        if is_sure { Error::invalid(span, cause) } else { Error::untyped(span, cause.into()) }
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
