//! Finding a name: in scopes, through imports, and among the members of a class.

use super::{ClassId, Declarations, DefId, LIBRARY, Scope, ScopeId, Term, TypeName};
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

/// What a member name means for one constructor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Implementation {
    Field(ClassId, usize),
    Def(DefId),
}

impl<'a> Declarations<'a> {
    pub(super) fn resolve_imports(&mut self) {
        for scope in (0..self.scopes.len()).map(ScopeId) {
            for import in self[scope].imports.clone() {
                let target = self.import_target(scope, import);
                self.scopes[scope.0].imported.push(target);
            }
        }
    }

    pub fn import_target(&self, from: ScopeId, import: &Import) -> Option<ScopeId> {
        self.scope_at(from, &import.path)
    }

    /// The object or package that a path names.
    pub fn scope_at(&self, from: ScopeId, path: &[Name]) -> Option<ScopeId> {
        let (first, rest) = path.split_first()?;
        let visible = self.terms(from, &first.text).and_then(as_scope);
        let outermost =
            visible.or_else(|| LIBRARY_PACKAGES.contains(&first.text.as_str()).then_some(LIBRARY))?;
        rest.iter().try_fold(outermost, |outer, name| self.inner_scope(outer, &name.text))
    }

    pub fn inner_scope(&self, outer: ScopeId, name: &str) -> Option<ScopeId> {
        let declared = self.own_terms(outer, name).and_then(as_scope);
        declared.or_else(|| (outer == LIBRARY && LIBRARY_PACKAGES.contains(&name)).then_some(LIBRARY))
    }

    pub fn own_terms(&self, scope: ScopeId, name: &str) -> Option<&[Term]> {
        self[scope].terms.get(name).map(Vec::as_slice)
    }

    pub fn terms(&self, from: ScopeId, name: &str) -> Option<&[Term]> {
        self.search(from, name, |scope, name| scope.terms.get(name).map(Vec::as_slice))
    }

    pub fn type_name(&self, from: ScopeId, path: &[Name]) -> Option<TypeName<'a>> {
        let (last, prefix) = path.split_last()?;
        if prefix.is_empty() {
            return self.search(from, &last.text, |scope, name| scope.types.get(name).copied());
        }
        self[self.scope_at(from, prefix)?].types.get(last.text.as_str()).copied()
    }

    fn enclosing(&self, from: ScopeId) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(&self[from]), |scope| scope.parent.map(|parent| &self[parent]))
    }

    fn search<'s, T>(
        &'s self,
        from: ScopeId,
        name: &str,
        find: impl Fn(&'s Scope<'a>, &str) -> Option<T>,
    ) -> Option<T> {
        self.enclosing(from).find_map(|scope| {
            // The library is searched last anyway, so that the user's own names win over a wildcard import of it.
            let imports = scope.imports.iter().zip(&scope.imported).rev().filter_map(|(import, target)| {
                let original = original_name(import, name)?;
                let target = target.filter(|&target| target != LIBRARY || original != name)?;
                Some((import.selectors.iter().all(|(_, here)| here != name), &self[target], original))
            });
            let through = |wildcard: bool| {
                imports
                    .clone()
                    .filter(|import| import.0 == wildcard)
                    .find_map(|import| find(import.1, import.2))
            };
            find(scope, name).or_else(|| through(false)).or_else(|| through(true))
        })
    }

    /// Whether an import from a library that quod does not have names `name`.
    pub fn is_foreign(&self, from: ScopeId, name: &str) -> bool {
        let mut imports = self.enclosing(from).flat_map(|scope| scope.imports.iter().zip(&scope.imported));
        imports.any(|(import, target)| {
            let named = import.selectors.iter().any(|(_, here)| here == name);
            let standard =
                import.path.first().is_some_and(|root| ["scala", "java"].contains(&root.text.as_str()));
            named && target.is_none_or(|target| target == LIBRARY)
                || standard && target.is_none() && original_name(import, name).is_some()
        })
    }

    pub fn visible_names(&self, from: ScopeId) -> impl Iterator<Item = &str> {
        self.enclosing(from).flat_map(|scope| scope.terms.keys().chain(scope.types.keys()).copied())
    }

    /// The declarations of a member, at or above `class`, that no nearer one overrides.
    pub fn members(&self, class: ClassId, name: &str) -> Vec<Implementation> {
        let declared_in = |class: ClassId| {
            let field = self[class].ast.fields.iter().position(|field| field.name.text == name);
            let defs =
                self.own_terms(self[class].scope, name).into_iter().flatten().filter_map(|term| match term {
                    Term::Def(def) => Some(Implementation::Def(*def)),
                    _ => None,
                });
            field.map(|index| Implementation::Field(class, index)).into_iter().chain(defs).collect::<Vec<_>>()
        };
        let signature = |member: &Implementation| {
            if let Implementation::Def(def) = member { self.signature(*def) } else { vec![] }
        };
        let mut found: Vec<Implementation> = vec![];
        for member in self.ancestors(class).flat_map(declared_in) {
            found
                .extend(found.iter().all(|nearer| signature(nearer) != signature(&member)).then_some(member));
        }
        found
    }

    pub fn member_names(&self, class: ClassId) -> impl Iterator<Item = &str> {
        self.ancestors(class).flat_map(|class| {
            self[class]
                .ast
                .fields
                .iter()
                .map(|field| field.name.text.as_str())
                .chain(self[self[class].scope].terms.keys().copied())
        })
    }
}

fn as_scope(terms: &[Term]) -> Option<ScopeId> {
    terms.iter().find_map(|term| if let Term::Scope(scope) = term { Some(*scope) } else { None })
}

/// What the import's source calls the thing that is `name` here.
fn original_name<'n>(import: &'n Import, name: &'n str) -> Option<&'n str> {
    let named = import.selectors.iter().find(|(_, here)| here == name).map(|(there, _)| there.as_str());
    let listed = |wanted: &str| import.selectors.iter().any(|(there, _)| there == wanted);
    named.or_else(|| (listed("_") && !listed(name)).then_some(name))
}

impl Declarations<'_> {
    /// The terms that an import inside a block gives to `name`.
    pub fn imported_terms(&self, import: &Import, target: ScopeId, name: &str) -> Option<&[Term]> {
        self.own_terms(target, original_name(import, name)?).filter(|_| target != LIBRARY)
    }
}
