//! What each import opens.

use super::{ClassId, Declarations, LIBRARY, ScopeId, Term, TypeContext};
use crate::ast::{Import, Name, Unit};

/// The packages of Scala, Leon, Stainless and quod that are in sight with no import. Each name of theirs that quod knows is
/// built in or bundled.
const OUTER_PACKAGES: [&str; 10] =
    ["annotation", "collection", "java", "leon", "Math", "math", "Predef", "quod", "scala", "stainless"];

/// The same, inside those.
const INNER_PACKAGES: [&str; 14] = [
    "equations",
    "higherorder",
    "immutable",
    "instrumentation",
    "invariant",
    "lang",
    "lazyeval",
    "ListSpecs",
    "mem",
    "proof",
    "random",
    "StaticChecks",
    "stats",
    "tasks",
];

/// Those of Scala and Java that have no name that quod knows, but for the `List` of `java.util`.
const UNRELATED_PACKAGES: &str = "\
    java.io java.math java.nio.file java.text java.time java.util java.util.concurrent java.util.concurrent.atomic \
    scala.annotation.meta scala.annotation.unchecked scala.collection.JavaConverters scala.collection.generic \
    scala.collection.mutable scala.concurrent scala.concurrent.duration scala.io scala.io.StdIn scala.language \
    scala.math.Ordered scala.math.Ordering.Implicits scala.math.BigInt scala.reflect scala.util scala.util.Random scala.util.control \
    scala.util.control.TailCalls scala.util.matching";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// An object or a package, which may be the library.
    Scope(ScopeId),
    /// An instance of a class, whose members quod does not import. For an object, the class is known.
    Value(Option<ClassId>),
    /// Something that is not in the program.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Opened<'a> {
    pub import: &'a Import,
    pub source: Source,
}

impl<'a> Opened<'a> {
    pub(super) fn reaches(&self, name: &Name) -> bool {
        let visible = self.import.visible;
        visible.file == name.span.file && visible.range().contains(&(name.span.start as usize))
    }

    fn is_written_around(&self, name: &Name) -> bool {
        self.import.path.first().is_some_and(|first| {
            first.span.file == name.span.file
                && (first.span.start..self.import.visible.start).contains(&name.span.start)
        })
    }

    /// What the source calls the thing that is imported by name as `name`.
    pub(super) fn original(&self, name: &str) -> Option<&'a str> {
        self.import.selectors.iter().find(|(_, here)| here == name).map(|(there, _)| there.as_str())
    }

    fn gives_lists(&self) -> bool {
        let path: Vec<&str> = self.import.path.iter().map(|name| name.text.as_str()).collect();
        let has_lists = matches!(
            path[..],
            ["leon", ..] | ["stainless"] | ["stainless", "collection"] | [.., "quod", "lang"] | ["lang"]
        );
        self.source == Source::Scope(LIBRARY)
            && has_lists
            && (self.has_wildcard_for("List") || self.original("List").is_some())
    }

    /// Whether this is a wildcard on a package of the library that may have `word`, which is one of its names.
    pub(super) fn may_give_from_library(&self, word: &str) -> bool {
        let is_a_list_word = ["List", "Cons", "Nil", "Option", "Some", "None"].contains(&word);
        let may_have = match self.import.path.last().map_or("", |name| name.text.as_str()) {
            "annotation" | "higherorder" | "instrumentation" | "invariant" | "java" | "lazyeval" | "leon"
            | "mem" | "quod" | "stainless" | "stats" | "proof" | "equations" => false,
            "math" | "Math" | "random" | "tasks" | "ListSpecs" => !is_a_list_word,
            "collection" | "immutable" | "scala" => word.starts_with(char::is_uppercase),
            _ => true,
        };
        self.source == Source::Scope(LIBRARY) && self.has_wildcard_for(word) && may_have
    }

    /// Whether this is a wildcard on code that quod was not given, and that may have `word`.
    pub(super) fn may_give_unseen(&self, word: &str) -> bool {
        self.source == Source::Unknown && self.has_wildcard_for(word) && {
            let path = self.path_text();
            let is_it = |known: &str| {
                known == path
                    || known
                        .strip_prefix("scala.math.")
                        .is_some_and(|short| short == path && short.starts_with("Order"))
                    || known.strip_prefix("scala.") == Some(&path) && path.contains('.')
            };
            !self.opens_breaks() && !UNRELATED_PACKAGES.split_whitespace().any(is_it)
                || path == "java.util" && word == "List"
        }
    }

    fn opens_breaks(&self) -> bool {
        self.source == Source::Unknown
            && ["scala.util.control.Breaks", "util.control.Breaks"].contains(&self.path_text().as_str())
    }

    /// Whether the name is a member of Scala's that quod knows only through this import.
    pub(super) fn gives_built_in(&self, original: &str) -> bool {
        self.opens_breaks() && ["break", "breakable"].contains(&original)
    }

    pub(super) fn path_text(&self) -> String {
        self.import.path.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
    }

    fn starts_with(&self, roots: &[&str]) -> bool {
        self.import.path.first().is_some_and(|root| roots.contains(&root.text.as_str()))
    }

    pub(super) fn has_wildcard_for(&self, name: &str) -> bool {
        let listed = |wanted: &str| self.import.selectors.iter().any(|(there, _)| there == wanted);
        listed("_") && !listed(name)
    }
}

impl<'a> Declarations<'a> {
    /// Each may rest on those before it and around it.
    pub(super) fn resolve_imports(&mut self, in_classes: bool) {
        for scope in (0..self.scopes.len()).map(ScopeId) {
            for index in (0..self[scope].imports.len())
                .filter(|_| self[scope].class.is_some() == in_classes)
                .collect::<Vec<_>>()
            {
                let source = self.source_at(&TypeContext::of(scope), &self[scope].imports[index].import.path);
                self.scopes[scope.0].imports[index].source = source;
            }
        }
    }

    pub fn source_at(&self, context: &TypeContext<'a>, path: &[Name]) -> Source {
        let Some((first, rest)) = path.split_first() else { return Source::Unknown };
        let is_opened =
            |opened: &Opened| opened.reaches(first) && opened.starts_with(&["leon", "quod", "stainless"]);
        let is_in_library = || {
            let home = self[context.scope].module.split('.').next().unwrap_or_default();
            ["leon", "quod", "stainless"].contains(&home) || self.imports_around(context).any(is_opened)
        };
        let outermost = match self.package_terms(context, first) {
            Ok((terms, _)) if !terms.is_empty() => as_source(&terms),
            Ok((_, original)) if OUTER_PACKAGES.contains(&original) => Source::Scope(LIBRARY),
            Ok((_, original)) if INNER_PACKAGES.contains(&original) && is_in_library() => {
                Source::Scope(LIBRARY)
            }
            Ok(_) if first.text == "_root_" => Source::Scope(super::ROOT),
            Ok(_) => Source::Unknown,
            Err(_) if self.is_a_member_of_any_class(&first.text) => Source::Value(None),
            Err(_) => Source::Unknown,
        };
        let found = rest.iter().fold(outermost, |outer, name| match outer {
            Source::Scope(outer) => self.inner_source(outer, &name.text),
            Source::Value(_) => Source::Value(None),
            other => other,
        });
        // All of Leon's and Stainless's packages are read as the one library.
        let is_verifiers =
            outermost == Source::Scope(LIBRARY) && ["leon", "stainless"].contains(&first.text.as_str());
        if found == Source::Unknown && is_verifiers { Source::Scope(LIBRARY) } else { found }
    }

    pub fn inner_source(&self, outer: ScopeId, name: &str) -> Source {
        match self.own_terms(outer, name) {
            Some(terms) => as_source(terms),
            None if [LIBRARY, super::ROOT].contains(&outer) && OUTER_PACKAGES.contains(&name)
                || outer == LIBRARY && INNER_PACKAGES.contains(&name) =>
            {
                Source::Scope(LIBRARY)
            }
            None => Source::Unknown,
        }
    }

    fn imports_around<'c>(&'c self, context: &'c TypeContext<'a>) -> impl Iterator<Item = &'c Opened<'a>> {
        self.enclosing(context.scope).flat_map(|scope| &self[scope].imports).chain(&context.imports)
    }

    /// Whether an import from a library, of which quod has only a part, may give `name`.
    pub fn is_foreign(&self, context: &TypeContext<'a>, name: &str) -> bool {
        let is_app = |scope: ScopeId| self[scope].object.is_some_and(|object| !object.parents.is_empty());
        ["args", "delayedInit", "executionStart", "main"].contains(&name)
            && self.enclosing(context.scope).any(is_app)
            || self.imports_around(context).any(|opened| {
                let is_partial =
                    matches!(opened.source, Source::Scope(LIBRARY) | Source::Value(_) | Source::Unknown);
                let is_open = opened.has_wildcard_for(name) && !opened.starts_with(&["quod"]);
                is_partial && (is_open || opened.original(name).is_some())
            })
    }

    pub fn imports_breaks(&self, context: &TypeContext<'a>) -> bool {
        self.imports_around(context).any(Opened::opens_breaks)
    }

    /// Whether some import opens neither the files given, nor the libraries of Scala, Java or a verifier.
    pub(super) fn imports_unseen_code(&self, units: &[Unit]) -> bool {
        let resolved = || self.scopes.iter().flat_map(|scope| &scope.imports);
        units.iter().flat_map(|unit| &unit.imports).any(|import| {
            let is_seen = resolved()
                .any(|opened| opened.import.visible == import.visible && opened.source != Source::Unknown);
            let is_evidence = |def: &super::Def| {
                def.ast
                    .bounds
                    .ordered
                    .iter()
                    .flat_map(|it| &it.1)
                    .any(|name| import.path.len() == 1 && name.text == import.path[0].text)
            };
            let roots = [&OUTER_PACKAGES[..], &["Ordering", "Ordered", "util"]].concat();
            !is_seen
                && !(Opened { import, source: Source::Unknown }).starts_with(&roots)
                && !self.defs.iter().any(is_evidence)
        })
    }

    pub fn imports_leon(&self, context: &TypeContext<'a>) -> bool {
        self.imports_around(context).any(|opened| opened.starts_with(&["leon"]))
    }

    pub fn imports_a_verifier(&self, context: &TypeContext<'a>) -> bool {
        self.imports_around(context).any(|opened| opened.starts_with(&["quod", "leon", "stainless"]))
    }

    /// Scala's own `ensuring` runs on the JVM, and so does that of `quod.lang`.
    pub fn runs_ensuring(&self, context: &TypeContext<'a>) -> bool {
        !self.imports_a_verifier(context)
            || self.imports_around(context).any(|opened| opened.starts_with(&["quod"]))
    }

    /// Whether an implicit conversion that quod does not know may be in sight.
    pub fn may_convert(&self, context: &TypeContext<'a>) -> bool {
        self.has_implicits
            || self
                .imports_around(context)
                .any(|opened| opened.source == Source::Unknown || opened.starts_with(&["leon", "stainless"]))
    }

    /// Whether an implicit conversion may stand in for Scala's own from an integer to a `BigInt`.
    pub fn may_convert_integers(&self, context: &TypeContext<'a>) -> bool {
        let names_a_method = |opened: &Opened| {
            let is_lower =
                |(there, here): &(String, String)| here != "_" && there.starts_with(char::is_lowercase);
            opened.source == Source::Unknown
                && !opened.starts_with(&["scala", "java"])
                && opened.import.selectors.iter().any(is_lower)
        };
        self.converts_integers || self.imports_around(context).any(names_a_method)
    }

    /// Scala's lists and the library's are one type to quod, but their sizes have different types.
    pub(super) fn find_lists(&mut self, units: &[Unit]) {
        let resolved: Vec<&Opened> = self.scopes.iter().flat_map(|scope| &scope.imports).collect();
        let giving: Vec<&Opened> = resolved.iter().copied().filter(|opened| opened.gives_lists()).collect();
        let is_in_a_block =
            |import: &&Import| resolved.iter().all(|opened| opened.import.visible != import.visible);
        let gives = |import| Opened { import, source: Source::Scope(LIBRARY) }.gives_lists();
        let mut library = !giving.is_empty()
            || units.iter().flat_map(|unit| &unit.imports).filter(is_in_a_block).any(gives);
        let mut standard = false;
        for (word, prefix) in units.iter().flat_map(|unit| &unit.list_words) {
            match prefix.as_deref() {
                Some("lang" | "collection") => library = true,
                Some("scala" | "immutable") => standard = true,
                Some(_) => {}
                None => {
                    standard |=
                        !giving.iter().any(|opened| opened.reaches(word) || opened.is_written_around(word))
                }
            }
        }
        (self.has_library_lists, self.mixes_lists) = (library, library && standard);
    }

    /// Whether `List` is quod's or Leon's where `name` stands. Otherwise it is Scala's own.
    pub fn imports_lists(&self, context: &TypeContext<'a>, name: &Name) -> bool {
        self.imports_around(context).any(|opened| opened.reaches(name) && opened.gives_lists())
    }
}

fn as_source(terms: &[Term]) -> Source {
    let scope = |term: &Term| if let Term::Scope(scope) = term { Some(Source::Scope(*scope)) } else { None };
    let class = if let [Term::Constructor(class)] = terms { Some(*class) } else { None };
    terms.iter().find_map(scope).unwrap_or(Source::Value(class))
}
