//! Finding a name among the members of a class.

use super::{ClassId, Declarations, DefId, ScopeId, Term};

/// What a member name means for one constructor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Implementation {
    Field(ClassId, usize),
    Def(DefId),
}

impl Declarations<'_> {
    /// The declarations of a member, at or above `class`, that no nearer one overrides.
    pub fn members(&self, class: ClassId, name: &str) -> Vec<Implementation> {
        self.members_where(class, name, |_| true)
    }

    /// Those that code in `from` may call. A private method is not inherited.
    pub fn members_seen_from(&self, from: ScopeId, class: ClassId, name: &str) -> Vec<Implementation> {
        self.members_where(class, name, |def| {
            let is_inherited = self[def].class != Some(class) && self[from].class == Some(class);
            self.is_accessible(from, Term::Def(def)) && !(is_inherited && self[def].ast.modifiers.private)
        })
    }

    pub fn is_a_member_of_any_class(&self, name: &str) -> bool {
        self.member_names.contains(name)
    }

    fn members_where(
        &self,
        class: ClassId,
        name: &str,
        counts: impl Fn(DefId) -> bool,
    ) -> Vec<Implementation> {
        let declared_in = |class: ClassId| {
            let field = self[class].ast.fields.iter().position(|field| field.name.text == name);
            let defs =
                self.own_terms(self[class].scope, name).into_iter().flatten().filter_map(|term| match term {
                    Term::Def(def) if counts(*def) => Some(Implementation::Def(*def)),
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
