//! Errors in a user's input, shown as rustc shows them.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Sources, Span};

/// An error, in the user's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// Where, if it is in a file.
    pub span: Option<Span>,
    /// What to do about it.
    pub hint: Option<String>,
    /// What another program said, which is shown as it is.
    pub quoted: Option<Box<str>>,
}

impl Diagnostic {
    /// An error at a place.
    pub fn at(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span: Some(span), hint: None, quoted: None }
    }

    /// An error that belongs to no line, such as a missing file.
    pub fn general(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span: None, hint: None, quoted: None }
    }

    /// Adds what to do about it.
    pub fn hint(self, hint: impl Into<String>) -> Diagnostic {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    /// Adds what another program has printed.
    pub fn quoting(self, text: String) -> Diagnostic {
        Diagnostic { quoted: Some(text.trim_end().into()), ..self }
    }

    /// As a terminal shows it, with its line of source.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(span) = self.span {
            let file = &sources[span.file];
            let line = file.line(span.start);
            let shown = file.line_range(line);
            let text = &file.text[shown.clone()];
            let column =
                |offset: u32| text.floor_char_boundary((offset as usize).saturating_sub(shown.start));
            let caret = AnnotationKind::Primary.span(column(span.start)..column(span.end.max(span.start)));
            group = group.element(Snippet::source(text).line_start(line).path(&file.name).annotation(caret));
        }
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.message(hint));
        }
        let own = if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
        self.quoted.as_ref().map_or(own.clone(), |quoted| format!("{quoted}\n{own}"))
    }
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_line_a_caret_and_the_hint() {
        let mut sources = Sources::default();
        let file = sources.add("a.scala", "first\r\nval é = y\r\n");
        let shown =
            Diagnostic::at(Span::new(file, 16..17), "no `y`").hint("define it").render(&sources, false);
        assert!(shown.starts_with("error: no `y`\n --> a.scala:2:9\n"), "{shown}");
        assert!(shown.contains("2 | val é = y\n  |         ^\n"), "{shown}");
        assert!(shown.ends_with("= help: define it"), "{shown}");
    }
}
