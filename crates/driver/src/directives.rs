//! The request that a file makes of itself, by its language, its imports and its `// quod:` comments.

use quod_report::{Diagnostic, FileId, Sources, Span};

use crate::analyses::peephole::has_pairs;
use crate::compile::{own_toolchain, project_around};
use crate::request::{
    Analysis, Async, AsyncProperty, Bounds, Compilers, Entries, Holes, Input, Prob, ProbOptions, Semantics,
};
use crate::{Language, Request};

#[derive(Clone, Copy)]
enum Command {
    Bounds,
    Async,
    Prob,
}

/// What the `// quod:` comments of a Scala file say.
#[derive(Default)]
pub struct Directives {
    /// The other files of the program, each with the comment that names it.
    pub companions: Vec<(String, Span)>,
    command: Option<Command>,
    semantics: Semantics,
    properties: Vec<AsyncProperty>,
    entries: Vec<String>,
    unroll: Option<u32>,
}

impl Request {
    /// What an editor asks about `file`, whose program is all of `sources`. `None` if it holds nothing for quod.
    /// C and Rust are named by their paths, and a project of theirs is built only if `may_build`.
    pub fn of_document(
        sources: &Sources,
        file: FileId,
        may_build: bool,
    ) -> Result<Option<Request>, Diagnostic> {
        let source = &sources[file];
        let analysis = match Language::of(&source.name) {
            Some(language) if language.is_compiled() => {
                return Request::of_saved_file(sources, file, may_build);
            }
            Some(Language::Scala) => Directives::read(sources, file)?.analysis(sources),
            Some(Language::Alive) if !source.text.trim().is_empty() => Analysis::Peephole(Default::default()),
            Some(Language::Llvm) if has_pairs(&source.text) => Analysis::Peephole(Default::default()),
            _ => return Ok(None),
        };
        Ok(Some(Request {
            inputs: sources.ids().map(Input::Text).collect(),
            analysis,
            pictures: false,
            compilers: Default::default(),
        }))
    }

    /// `None` until the editor's text is saved, since that is what a compiler reads.
    fn of_saved_file(
        sources: &Sources,
        file: FileId,
        may_build: bool,
    ) -> Result<Option<Request>, Diagnostic> {
        let (path, text) = (std::path::Path::new(&sources[file].name), &sources[file].text);
        if !path.is_file() || !is_saved_as(text, &crate::files::read(path)?) {
            return Ok(None);
        }
        let project = project_around(path);
        let toolchain = || own_toolchain().filter(|_| Language::of(path) == Some(Language::Rust));
        if let Some(project) = project.clone().or_else(toolchain).filter(|_| !may_build) {
            let error =
                Diagnostic::general(format!("building {} can run the project's code", project.display()));
            return Err(error
                .hint("to see bounds in projects that you trust, start the server as `quod lsp --build`"));
        }
        Ok(Some(Request {
            inputs: vec![Input::Path(project.unwrap_or(path.into()))],
            analysis: Analysis::Bounds(Bounds { holes: Holes::Integers, ..Bounds::default() }),
            pictures: false,
            compilers: Compilers { file: Some(path.into()), ..Compilers::default() },
        }))
    }
}

/// An editor has its own ends of lines, and decodes letters that are not UTF-8 on the disk.
fn is_saved_as(text: &str, saved: &str) -> bool {
    let is_foreign = saved.contains(char::REPLACEMENT_CHARACTER);
    let plain = |line: &str| line.replace(|letter: char| is_foreign && !letter.is_ascii(), "");
    text.lines().map(plain).eq(saved.trim_start_matches('\u{feff}').lines().map(plain))
}

impl Directives {
    /// Fails at the first comment that has a word that it does not know.
    pub fn read(sources: &Sources, file: FileId) -> Result<Directives, Diagnostic> {
        let mut directives = Directives::default();
        for (index, line) in sources[file].text.lines().enumerate() {
            let Some(options) = line.trim_start().strip_prefix("// quod:") else { continue };
            let comment = Span::new(file, sources[file].line_range(index + 1));
            directives.apply(options, comment).map_err(|word| {
                Diagnostic::at(comment, format!("quod does not understand `{word}` here"))
                    .hint("this comment takes bounds, async or prob, and --assume, --check, --with, --entry and --unroll with their values")
            })?;
        }
        Ok(directives)
    }

    fn analysis(self, sources: &Sources) -> Analysis {
        let imports = |package| sources.ids().any(|id| quod_scala::imports(sources, id, package));
        let by_imports = || match (imports("random"), imports("tasks")) {
            (true, _) => Command::Prob,
            (_, true) => Command::Async,
            _ => Command::Bounds,
        };
        let Directives { command, semantics, properties, entries, unroll, companions: _ } = self;
        match command.unwrap_or_else(by_imports) {
            Command::Bounds => {
                Analysis::Bounds(Bounds { semantics, holes: Holes::Integers, ..Bounds::default() })
            }
            Command::Async => Analysis::Async(Async { entries, properties, ..Async::default() }),
            Command::Prob => Analysis::Prob(Prob {
                entries: Entries::Named(entries),
                options: ProbOptions { unroll, ..ProbOptions::default() },
                profile: Default::default(),
            }),
        }
    }

    /// Fails with the word that is wrong.
    fn apply<'a>(&mut self, options: &'a str, comment: Span) -> Result<(), &'a str> {
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "bounds" => self.command = Some(Command::Bounds),
                "async" => self.command = Some(Command::Async),
                "prob" => self.command = Some(Command::Prob),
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
            ("--assume", "termination") => self.semantics.assume_termination = true,
            ("--assume", "shared-lazy-vals") => self.semantics.shared_lazy_vals = true,
            ("--check", "all") => self.properties = AsyncProperty::ALL.into(),
            ("--check", _) => {
                self.properties.push(AsyncProperty::ALL.into_iter().find(|one| one.name() == value)?)
            }
            ("--entry", _) => self.entries.push(value.into()),
            ("--unroll", _) => self.unroll = Some(value.parse().ok()?),
            ("--with", _) => self.companions.push((value.into(), comment)),
            _ => return None,
        }
        Some(())
    }
}
