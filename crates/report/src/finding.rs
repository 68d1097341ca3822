//! The answer to one question, in the one shape that the terminal, JSON and editors all show.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Diagnostic, Sources, Span};

/// The kind of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// True in all cases, given the listed assumptions.
    Proved,
    /// A counterexample exists, and an interpreter has replayed it.
    Refuted,
    /// There is no answer, for the reason that is given.
    Unknown,
    /// A probability or a count.
    Measured,
}

impl Verdict {
    /// As results spell it.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Proved => "proved",
            Verdict::Refuted => "refuted",
            Verdict::Unknown => "unknown",
            Verdict::Measured => "measured",
        }
    }
}

/// One result: a verdict on one property of one subject.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The name of the subject's file.
    pub file: String,
    /// Its line, from 1.
    pub line: usize,
    /// The subject, such as a function or a rule.
    pub name: String,
    /// What was asked of it.
    pub property: String,
    /// The answer.
    pub verdict: Verdict,
    /// Why the verdict is not `proved`, and what to try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The analysis's own JSON fields.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    /// What the answer rests on.
    pub assumptions: Vec<String>,
    /// What the user should know besides.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The time that it took.
    pub seconds: f64,
    /// What the question is about, such as a function's name.
    #[serde(skip)]
    pub span: Span,
    /// The line that makes a bound what it is, or that has none.
    #[serde(skip)]
    pub cause: Option<Span>,
    /// The answer in a few words, shown in place of the property: `steps <= 4 * n + 2`.
    #[serde(skip)]
    pub summary: Option<String>,
    /// The evidence as lines of text, shown below the summary.
    #[serde(skip)]
    pub details: Vec<String>,
    /// Whether this is a bound that nobody stated, so that `unknown` fails nothing.
    #[serde(skip)]
    pub is_unstated: bool,
    /// Whether the text only counts it.
    #[serde(skip)]
    pub is_folded: bool,
    /// Set if the question itself is ill-formed, while others in the input are not.
    #[serde(skip)]
    pub error: Option<Diagnostic>,
}

impl Finding {
    /// One with nothing but its verdict.
    pub fn new(sources: &Sources, span: Span, name: &str, property: &str, verdict: Verdict) -> Finding {
        Finding {
            file: sources[span.file].name.clone(),
            line: sources.line(span),
            name: name.into(),
            property: property.into(),
            verdict,
            reason: None,
            fields: Map::new(),
            assumptions: vec![],
            warnings: vec![],
            seconds: 0.0,
            span,
            cause: None,
            summary: None,
            details: vec![],
            is_unstated: false,
            is_folded: false,
            error: None,
        }
    }

    /// Sets the reason.
    pub fn because(self, reason: impl Into<String>) -> Finding {
        Finding { reason: Some(reason.into()), ..self }
    }

    /// Sets the words that follow the name.
    pub fn summarised(self, summary: impl Into<String>) -> Finding {
        Finding { summary: Some(summary.into()), ..self }
    }

    /// Adds a field to its JSON.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Finding {
        self.fields.insert(field.into(), value.into());
        self
    }

    /// The summary, or else the property.
    pub fn headline(&self) -> &str {
        self.summary.as_deref().unwrap_or(&self.property)
    }

    /// What is shown below the headline: the reason, the evidence, the assumptions and the warnings.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let assuming =
            (!self.assumptions.is_empty()).then(|| format!("assuming {}", self.assumptions.join(", ")));
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        self.reason.iter().chain(&self.details).cloned().chain(assuming).chain(warnings)
    }

    /// Whether it is no cause for an alert: a bound that nobody stated, with no run that never ends.
    pub fn is_unasked(&self) -> bool {
        self.is_unstated && !self.fields.contains_key("endless")
    }

    /// Marks its subject as bad input.
    pub fn ill_formed(self, error: Diagnostic) -> Finding {
        Finding { verdict: Verdict::Unknown, reason: Some(error.message.clone()), error: Some(error), ..self }
    }
}
