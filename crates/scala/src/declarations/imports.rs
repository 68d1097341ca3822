//! What each import opens.

use super::{ClassId, Declarations, LIBRARY, ScopeId, Term, TypeContext};
use crate::ast::{Import, Name};

/// The packages of Scala, Leon and quod whose names are all built in or bundled.
const LIBRARY_PACKAGES: [&str; 19] = [
    "annotation",
    "collection",
    "higherorder",
    "immutable",
    "instrumentation",
    "invariant",
    "java",
    "lang",
    "lazyeval",
    "leon",
    "ListSpecs",
    "Math",
    "math",
    "mem",
    "Predef",
    "quod",
    "random",
    "scala",
    "tasks",
];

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

    /// What the source calls the thing that is imported by name as `name`.
    pub(super) fn original(&self, name: &str) -> Option<&'a str> {
        self.import.selectors.iter().find(|(_, here)| here == name).map(|(there, _)| there.as_str())
    }

    fn gives_lists(&self) -> bool {
        let path: Vec<&str> = self.import.path.iter().map(|name| name.text.as_str()).collect();
        let has_lists = matches!(path[..], ["leon", ..] | [.., "quod", "lang"] | ["lang"]);
        self.source == Source::Scope(LIBRARY)
            && has_lists
            && (self.has_wildcard_for("List") || self.original("List").is_some())
    }

    /// Whether this is a wildcard on a package of the library that may have `word`, which is one of its names.
    pub(super) fn may_give_from_library(&self, word: &str) -> bool {
        let is_a_list_word = ["List", "Cons", "Nil", "Option", "Some", "None"].contains(&word);
        let may_have = match self.import.path.last().map_or("", |name| name.text.as_str()) {
            "annotation" | "higherorder" | "instrumentation" | "invariant" | "java" | "lazyeval" | "leon"
            | "mem" | "quod" => false,
            "math" | "Math" | "random" | "tasks" | "ListSpecs" => !is_a_list_word,
            "collection" | "immutable" | "scala" => word.starts_with(char::is_uppercase),
            _ => true,
        };
        self.source == Source::Scope(LIBRARY) && self.has_wildcard_for(word) && may_have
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
        let outermost = match self.terms(context, first) {
            Ok((terms, _)) if !terms.is_empty() => as_source(&terms),
            Ok((_, original)) if LIBRARY_PACKAGES.contains(&original) => Source::Scope(LIBRARY),
            Ok(_) if first.text == "_root_" => Source::Scope(super::ROOT),
            Ok(_) => Source::Unknown,
            Err(_) => Source::Value(None),
        };
        let found = rest.iter().fold(outermost, |outer, name| match outer {
            Source::Scope(outer) => self.inner_source(outer, &name.text),
            Source::Value(_) => Source::Value(None),
            other => other,
        });
        // All of Leon's packages are read as the one library.
        if found == Source::Unknown && first.text == "leon" { Source::Scope(LIBRARY) } else { found }
    }

    pub fn inner_source(&self, outer: ScopeId, name: &str) -> Source {
        match self.own_terms(outer, name) {
            Some(terms) => as_source(terms),
            None if [LIBRARY, super::ROOT].contains(&outer) && LIBRARY_PACKAGES.contains(&name) => {
                Source::Scope(LIBRARY)
            }
            None => Source::Unknown,
        }
    }

    /// Whether an import from a library that quod does not have may give `name`.
    pub fn is_foreign(&self, context: &TypeContext<'a>, name: &str) -> bool {
        let mut imports =
            self.enclosing(context.scope).flat_map(|scope| &self[scope].imports).chain(&context.imports);
        imports.any(|opened| {
            let is_standard = opened
                .import
                .path
                .first()
                .is_some_and(|root| ["scala", "java"].contains(&root.text.as_str()));
            opened.original(name).is_some() && opened.source == Source::Scope(LIBRARY)
                || is_standard && opened.source == Source::Unknown && opened.has_wildcard_for(name)
        })
    }

    /// Whether `List` is quod's or Leon's where `name` stands. Otherwise it is Scala's own.
    pub fn imports_lists(&self, context: &TypeContext<'a>, name: &Name) -> bool {
        let mut imports =
            self.enclosing(context.scope).flat_map(|scope| &self[scope].imports).chain(&context.imports);
        imports.any(|opened| opened.reaches(name) && opened.gives_lists())
    }

    pub fn imports_lists_anywhere(&self) -> bool {
        *self
            .imports_lists
            .get_or_init(|| self.scopes.iter().flat_map(|scope| &scope.imports).any(Opened::gives_lists))
    }
}

fn as_source(terms: &[Term]) -> Source {
    let scope = |term: &Term| if let Term::Scope(scope) = term { Some(Source::Scope(*scope)) } else { None };
    let class = if let [Term::Constructor(class)] = terms { Some(*class) } else { None };
    terms.iter().find_map(scope).unwrap_or(Source::Value(class))
}
