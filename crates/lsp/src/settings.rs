//! Which analysis a Scala file gets, and the options in its `// quod:` comments.

use quod_report::{Diagnostic, FileId, Sources, Span};
use quod_tasks::Property;

use crate::fingerprint::hash;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Analysis {
    #[default]
    Bounds,
    Async,
    Prob,
}

#[derive(Default)]
pub struct Settings {
    pub analysis: Analysis,
    pub assume_termination: bool,
    pub shared_lazy_vals: bool,
    pub properties: Vec<Property>,
    pub entries: Vec<String>,
    pub unroll: Option<u32>,
    /// The other files of the program, each with the comment that names it.
    pub companions: Vec<(String, Span)>,
}

impl Settings {
    pub fn read(sources: &Sources, file: FileId) -> Result<Settings, Diagnostic> {
        let text = &sources[file].text;
        let imports = |package| sources.ids().any(|id| quod_scala::imports(sources, id, package));
        let analysis = match (imports("random"), imports("tasks")) {
            (true, _) => Analysis::Prob,
            (_, true) => Analysis::Async,
            _ => Analysis::Bounds,
        };
        let mut settings = Settings { analysis, ..Settings::default() };
        for (index, line) in text.lines().enumerate() {
            let Some(options) = line.trim_start().strip_prefix("// quod:") else { continue };
            let comment = Span::new(file, sources[file].line_range(index + 1));
            settings.apply(options, comment).map_err(|word| {
                Diagnostic::at(comment, format!("quod does not understand `{word}` here"))
                    .hint("this comment takes bounds, async or prob, and --assume, --check, --with, --entry and --unroll with their values")
            })?;
        }
        Ok(settings)
    }

    /// Of all that bears on a verdict, beside the program.
    pub fn hash(&self) -> u64 {
        let Settings {
            analysis,
            assume_termination,
            shared_lazy_vals,
            properties,
            entries: _,
            unroll,
            companions: _,
        } = self;
        let properties: Vec<&str> = properties.iter().map(|property| property.name()).collect();
        hash((analysis, assume_termination, shared_lazy_vals, properties, unroll))
    }

    /// Fails with the word that is wrong.
    fn apply<'a>(&mut self, options: &'a str, comment: Span) -> Result<(), &'a str> {
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "bounds" => self.analysis = Analysis::Bounds,
                "async" => self.analysis = Analysis::Async,
                "prob" => self.analysis = Analysis::Prob,
                "--assume" | "--check" | "--entry" | "--unroll" | "--with" => words
                    .next()
                    .ok_or(word)?
                    .split(',')
                    .try_for_each(|value| self.set(word, value, comment).ok_or(value))?,
                _ => return Err(word),
            }
        }
        Ok(())
    }

    fn set(&mut self, option: &str, value: &str, comment: Span) -> Option<()> {
        match (option, value) {
            ("--assume", "termination") => self.assume_termination = true,
            ("--assume", "shared-lazy-vals") => self.shared_lazy_vals = true,
            ("--check", "all") => self.properties = Property::ALL.into(),
            ("--check", _) => {
                self.properties.push(Property::ALL.into_iter().find(|property| property.name() == value)?)
            }
            ("--entry", _) => self.entries.push(value.into()),
            ("--unroll", _) => self.unroll = Some(value.parse().ok()?),
            ("--with", _) => self.companions.push((value.into(), comment)),
            _ => return None,
        }
        Some(())
    }
}
