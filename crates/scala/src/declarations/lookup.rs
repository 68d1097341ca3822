//! Finding a name in the scopes around it, and through imports (Scala Language Specification, chapter 2).
//!
//! The innermost scope that has the name wins, and in it a definition, then an import by name, then a wildcard. Scala
//! rejects each program where precedence would say otherwise.

use quod_report::Span;

use super::imports::{Opened, Source};
use super::{ClassId, Declarations, LIBRARY, ROOT, ScopeId, Term, TypeContext, TypeName};
use crate::ast::{ClassKind, Modifiers, Name};
use crate::error::{Error, Result};
use crate::typer::is_built_in;

/// What a name means, and what that is called where it is defined. A built-in thing has only the latter.
type Found<'n, T> = Result<(Vec<T>, &'n str)>;

/// Terms and types have separate names.
trait Entity<'a>: Copy + PartialEq {
    fn defined_in(declarations: &Declarations<'a>, scope: ScopeId, name: &str) -> Vec<Self>;
    /// `None` for a package, which has no modifiers and belongs to no one file.
    fn definition(self, declarations: &Declarations<'a>) -> Option<Definition<'a>>;
    /// Whether an instance of `class`, or of any class, could have this as a member.
    fn may_be_member(declarations: &Declarations<'a>, class: Option<ClassId>, name: &str) -> bool;
}

struct Definition<'a> {
    modifiers: &'a Modifiers,
    span: Span,
    within: ScopeId,
}

impl<'a> Entity<'a> for Term {
    fn defined_in(declarations: &Declarations<'a>, scope: ScopeId, name: &str) -> Vec<Term> {
        declarations.own_terms(scope, name).unwrap_or_default().into()
    }

    fn definition(self, declarations: &Declarations<'a>) -> Option<Definition<'a>> {
        let (modifiers, name, within) = match self {
            Term::Def(def) => {
                (&declarations[def].ast.modifiers, &declarations[def].ast.name, declarations[def].scope)
            }
            Term::Constructor(class) => return TypeName::Class(class).definition(declarations),
            Term::Scope(scope) => {
                let object = declarations[scope].object?;
                (&object.modifiers, &object.name, declarations[scope].parent?)
            }
        };
        Some(Definition { modifiers, span: name.span, within })
    }

    fn may_be_member(declarations: &Declarations<'a>, class: Option<ClassId>, name: &str) -> bool {
        class.map_or(declarations.is_a_member_of_any_class(name), |class| {
            !declarations.members(class, name).is_empty() || declarations.check_supported(class).is_err()
        })
    }
}

impl<'a> Entity<'a> for TypeName<'a> {
    fn defined_in(declarations: &Declarations<'a>, scope: ScopeId, name: &str) -> Vec<Self> {
        let inherited = declarations[scope].class.into_iter().flat_map(|class| declarations.ancestors(class));
        let mut scopes = std::iter::once(declarations.owner(scope))
            .chain(inherited.map(|class| declarations[class].scope));
        // A private type is not inherited.
        let counts = |found: &Self, home: ScopeId| {
            home == declarations.owner(scope)
                || found.definition(declarations).is_none_or(|it| !it.modifiers.private)
        };
        Vec::from_iter(
            scopes.find_map(|home| {
                declarations[home].types.get(name).copied().filter(|found| counts(found, home))
            }),
        )
    }

    fn definition(self, declarations: &Declarations<'a>) -> Option<Definition<'a>> {
        let class = match self {
            TypeName::Class(class) => class,
            TypeName::Alias(within, _, ty, modifiers) => {
                return Some(Definition { modifiers, span: ty.span, within });
            }
        };
        let (ast, within) = (declarations[class].ast, declarations[declarations[class].scope].parent?);
        Some(Definition { modifiers: &ast.modifiers, span: ast.name.span, within })
    }

    fn may_be_member(declarations: &Declarations<'a>, class: Option<ClassId>, name: &str) -> bool {
        let has_it =
            |class: ClassId| !Self::defined_in(declarations, declarations[class].scope, name).is_empty();
        let is_unread = class.is_some_and(|class| declarations.check_supported(class).is_err());
        is_unread || class.map_or_else(|| declarations.class_ids().any(has_it), has_it)
    }
}

impl<'a> Declarations<'a> {
    pub fn own_terms(&self, scope: ScopeId, name: &str) -> Option<&[Term]> {
        self[self.owner(scope)].terms.get(name).map(Vec::as_slice)
    }

    /// Without the private ones that `from` cannot see, unless that leaves none.
    pub fn terms_seen_from(&self, from: ScopeId, scope: ScopeId, name: &str) -> Vec<Term> {
        let seen = self.accessible(from, scope, name);
        if seen.is_empty() { Term::defined_in(self, scope, name) } else { seen }
    }

    pub fn terms<'n>(&self, context: &TypeContext<'a>, name: &'n Name) -> Found<'n, Term>
    where
        'a: 'n,
    {
        self.terms_past(context, name, false)
    }

    /// The start of a path. Code that was not given is taken to have no package of its own called `scala` or `quod`,
    /// which would hide these from every import after it.
    pub(super) fn package_terms<'n>(&self, context: &TypeContext<'a>, name: &'n Name) -> Found<'n, Term>
    where
        'a: 'n,
    {
        self.terms_past(
            context,
            name,
            ["_root_", "java", "leon", "quod", "scala", "stainless"].contains(&name.text.as_str()),
        )
    }

    fn terms_past<'n>(&self, context: &TypeContext<'a>, name: &'n Name, is_root: bool) -> Found<'n, Term>
    where
        'a: 'n,
    {
        self.search(context, name, is_root, |scope| {
            if ["apply", "unapply"].contains(&name.text.as_str())
                && self.case_class_of(scope).is_some()
                && self.own_terms(scope, &name.text).is_none()
            {
                return Some(Error::unsupported(
                    name.span,
                    format!("the generated `{}`, called by name,", name.text),
                ));
            }
            let class = self[scope]
                .class
                .filter(|&class| !self.members_seen_from(scope, class, &name.text).is_empty());
            class.map(|_| Error::unsupported(name.span, "a member of a class in this place"))
        })
    }

    pub fn type_name<'n>(
        &self,
        context: &TypeContext<'a>,
        path: &'n [Name],
    ) -> Result<(Option<TypeName<'a>>, &'n str)>
    where
        'a: 'n,
    {
        let (last, prefix) = path.split_last().expect("paths are not empty");
        let (found, original) = match self.source_at(context, prefix) {
            _ if prefix.is_empty() => self.search(context, last, false, |_| None)?,
            Source::Scope(scope) => (TypeName::defined_in(self, scope, &last.text), last.text.as_str()),
            _ => return Err(Error::unsupported(last.span, format!("the type `{}`", last.text))),
        };
        if let [TypeName::Class(class)] = found[..]
            && self[class].ast.kind == ClassKind::Object
            && !self.is_library_class(class)
        {
            // scalac would look past it.
            return Err(Error::unsupported(last.span, "a type with the name of an object"));
        }
        Ok((found.first().copied(), original))
    }

    /// The class of `path.type`, if that path is sure to name a case object.
    pub fn singleton(&self, context: &TypeContext<'a>, path: &[Name]) -> Result<ClassId> {
        let (last, prefix) = path.split_last().expect("paths are not empty");
        let terms = match self.source_at(context, prefix) {
            _ if prefix.is_empty() => self.terms(context, last)?.0,
            Source::Scope(scope) => Term::defined_in(self, scope, &last.text),
            _ => vec![],
        };
        let is_object = |class: ClassId| {
            self[class].ast.kind == ClassKind::Object
                || self.is_library_class(class) && self[class].ast.fields.is_empty()
        };
        match terms[..] {
            [Term::Constructor(class)] if is_object(class) => self.check_supported(class).map(|()| class),
            _ => Err(Error::unsupported(last.span, "the type of one value")),
        }
    }

    pub(super) fn enclosing(&self, from: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(from), |&scope| self[scope].parent)
    }

    fn owner(&self, scope: ScopeId) -> ScopeId {
        self[scope].package.unwrap_or(scope)
    }

    pub fn is_accessible(&self, from: ScopeId, term: Term) -> bool {
        term.definition(self).is_none_or(|definition| self.can_see(from, &definition))
    }

    /// A class and its companion have the same path. Where access to a class's member rests on the receiver, it counts
    /// as seen, and `check_access` refuses the uses that this could decide.
    fn can_see(&self, from: ScopeId, &Definition { modifiers, within, .. }: &Definition) -> bool {
        let home = &self[within];
        if self[from].sees_all || !modifiers.limits_access() || modifiers.protected && home.class.is_some() {
            return true;
        }
        if modifiers.only_this && (home.object.is_some() || home.class.is_some()) {
            return self.enclosing(from).any(|scope| scope == within);
        }
        let mut boundary: Vec<&str> = home.path.split('.').filter(|part| !part.is_empty()).collect();
        if let Some(last) = boundary.iter().rposition(|&part| Some(part) == modifiers.private_to.as_deref()) {
            boundary.truncate(last + 1);
        }
        self[from].path.split('.').take(boundary.len()).eq(boundary)
    }

    fn accessible<T: Entity<'a>>(&self, from: ScopeId, scope: ScopeId, name: &str) -> Vec<T> {
        let mut found = T::defined_in(self, scope, name);
        found.retain(|entity| {
            entity.definition(self).is_none_or(|definition| self.can_see(from, &definition))
        });
        found
    }

    /// `obstacle` says why the search cannot go into a scope.
    fn search<'n, T: Entity<'a>>(
        &self,
        context: &TypeContext<'a>,
        name: &'n Name,
        is_root: bool,
        obstacle: impl Fn(ScopeId) -> Option<Error>,
    ) -> Found<'n, T>
    where
        'a: 'n,
    {
        let (from, word) = (context.scope, name.text.as_str());
        let is_standard = is_built_in(word) || !T::defined_in(self, LIBRARY, word).is_empty();
        let contested = || {
            Error::unsupported(
                name.span,
                format!("a `{word}` that an import and an outer scope may both give"),
            )
            .hint("import the one that you mean by name, or write its path")
        };
        let mut in_blocks: Vec<Opened> =
            context.imports.iter().copied().filter(|opened| opened.reaches(name)).collect();
        in_blocks.sort_by_key(|opened| opened.import.visible.end);
        let blocks = in_blocks
            .chunk_by(|a, b| a.import.visible.end == b.import.visible.end)
            .map(|block| (None, block));
        let scopes = self.enclosing(from).take_while(|&scope| scope != LIBRARY);
        // quod knows only roughly which of the library's names each of its packages has.
        let mut library_is_nearer = false;
        // What an unseen wildcard cannot hide, since scalac would call the name ambiguous: a definition in this file, an
        // import by name, and a wildcard beside it.
        let mut unseen: Option<Error> = None;
        for (scope, imports) in blocks.chain(scopes.map(|scope| (Some(scope), &self[scope].imports[..]))) {
            if let Some(error) = scope.and_then(&obstacle) {
                return Err(error);
            }
            let mut defined: Vec<T> = scope.map_or(vec![], |scope| T::defined_in(self, scope, word));
            let is_elsewhere =
                |entity: &T| entity.definition(self).is_some_and(|found| found.span.file != name.span.file);
            // From a package, Scala does not see the classes and objects that are in none.
            if scope == Some(ROOT) && is_standard && !self[from].sees_all {
                defined.retain(|entity| !is_elsewhere(entity));
            }
            if scope.is_some_and(|scope| self[scope].namesakes.contains(word)) {
                return Err(Error::invalid(name.span, format!("several objects have a `{word}`"))
                    .hint("write the object's name before it"));
            }
            if defined.iter().any(|entity| self[from].sees_all || !is_elsewhere(entity)) {
                return Ok((defined, word));
            }
            let imports: Vec<&Opened> = imports.iter().filter(|opened| opened.reaches(name)).collect();
            let named = self.named_import(from, &imports, name)?;
            let (is_named, imported) = (
                named.is_some(),
                named.map_or_else(|| self.wildcard_import(from, &imports, name), |found| Ok(Some(found)))?,
            );
            let beside =
                imports.iter().find(|opened| !is_root && opened.may_give_unseen(word)).map(|opened| {
                    Error::unsupported(
                        name.span,
                        format!("`{word}`, which `import {}._` may give,", opened.path_text()),
                    )
                    .hint("pass quod the file that defines it, or import by name")
                });
            match imported {
                Some(_) if !is_named && let Some(error) = unseen => return Err(error),
                None if !defined.is_empty()
                    && let Some(error) = unseen.clone().or(beside.clone()) =>
                {
                    return Err(error);
                }
                // Versions of Scala differ on this.
                Some((found, _)) if !defined.is_empty() && found != defined => return Err(contested()),
                Some(found) if is_named || !library_is_nearer => return Ok(found),
                None if !defined.is_empty() && !library_is_nearer => return Ok((defined, word)),
                None if defined.is_empty() => {}
                _ => return Err(contested()),
            }
            unseen = unseen.or(beside).or_else(|| {
                scope.and_then(|scope| self[self.owner(scope)].flaw.clone()).filter(|_| !is_root)
            });
            library_is_nearer |=
                is_standard && imports.iter().any(|opened| opened.may_give_from_library(word));
        }
        unseen.map_or_else(|| Ok((T::defined_in(self, LIBRARY, word), word)), Err)
    }

    fn named_import<T: Entity<'a>>(
        &self,
        from: ScopeId,
        imports: &[&Opened<'a>],
        name: &Name,
    ) -> Result<Option<(Vec<T>, &'a str)>> {
        for opened in imports.iter().rev() {
            let Some(original) = opened.original(&name.text) else { continue };
            match opened.source {
                Source::Scope(scope) => match self.accessible(from, scope, original) {
                    // Types and terms have separate names. If it is neither, it is in a file that was not given.
                    found if found.is_empty() && scope != LIBRARY => {
                        let package = &self[self.owner(scope)];
                        if !package.terms.contains_key(original) && !package.types.contains_key(original) {
                            return Err(Error::unsupported(
                                name.span,
                                format!("`{}`, which is not in the files given,", name.text),
                            ));
                        }
                    }
                    found => return Ok(Some((found, original))),
                },
                Source::Value(_) => return Err(imported_from_a_value(name)),
                Source::Unknown if opened.gives_built_in(original) => return Ok(Some((vec![], original))),
                Source::Unknown => return Err(Error::unsupported(name.span, format!("`{}`", name.text))),
            }
        }
        Ok(None)
    }

    fn wildcard_import<'n, T: Entity<'a>>(
        &self,
        from: ScopeId,
        imports: &[&Opened<'a>],
        name: &'n Name,
    ) -> Result<Option<(Vec<T>, &'n str)>> {
        for opened in imports.iter().rev().filter(|opened| opened.has_wildcard_for(&name.text)) {
            match opened.source {
                Source::Scope(scope) if opened.import.has_star && self.own_terms(scope, "*").is_some() => {
                    if !self.accessible::<T>(from, scope, &name.text).is_empty() && name.text != "*" {
                        let error = Error::unsupported(
                            name.span,
                            "an import of `*` from an object that has a member `*`",
                        );
                        return Err(error.hint("Scala 2 and Scala 3 differ on it; write `_` for a wildcard"));
                    }
                    if name.text == "*" {
                        return Ok(Some((self.accessible(from, scope, "*"), &name.text)));
                    }
                }
                Source::Scope(scope) if scope != LIBRARY => match self.accessible(from, scope, &name.text) {
                    found if found.is_empty() => self[self.owner(scope)].flaw.clone().map_or(Ok(()), Err)?,
                    found => return Ok(Some((found, &name.text))),
                },
                Source::Value(class) if T::may_be_member(self, class, &name.text) => {
                    return Err(imported_from_a_value(name));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn visible_names(&self, from: ScopeId) -> impl Iterator<Item = &str> {
        let scopes = self.enclosing(from).map(|scope| &self[self.owner(scope)]);
        scopes.flat_map(|scope| scope.terms.keys().chain(scope.types.keys()).copied())
    }
}

fn imported_from_a_value(name: &Name) -> Error {
    Error::unsupported(name.span, format!("`{}`, which may be imported from a value,", name.text))
        .hint("write the value's name before it")
}
