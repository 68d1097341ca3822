//! Finding a name among the members of a class.

use super::{ClassId, Declarations, DefId, ScopeId, Term};
use crate::ast::Name;
use crate::error::{Error, Result};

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

    /// Refuses a selection whose meaning rests on access that quod does not work out. scalac passes over a member that
    /// is out of reach, for an overload or an implicit conversion.
    pub fn check_access(&self, from: ScopeId, class: ClassId, name: &Name) -> Result<()> {
        let members = self.members(class, &name.text);
        for &member in &members {
            let (modifiers, home) = match member {
                Implementation::Field(owner, index) => {
                    (&self[owner].ast.fields[index].modifiers, self[owner].scope)
                }
                Implementation::Def(def) => (&self[def].ast.modifiers, self[def].scope),
            };
            let is_field = matches!(member, Implementation::Field(..));
            let is_unsure = modifiers.protected && from != home || modifiers.only_this || is_field;
            // A parameter with no `val` is `private[this]`.
            let is_bare = is_field
                && !modifiers.is_val
                && !self[class].ast.modifiers.case
                && self.has_namesake(class, name);
            let has_rival = self.has_implicits || self.extension_names.contains(name.text.as_str());
            let may_convert = has_rival && (from != home || modifiers.only_this || is_bare);
            if modifiers.limits_access() && is_unsure && members.len() > 1
                || (modifiers.limits_access() || is_bare) && may_convert
            {
                let construct =
                    format!("a private or protected `{}`, beside an overload or implicits,", name.text);
                return Err(Error::unsupported(name.span, construct));
            }
        }
        Ok(())
    }

    /// Refuses `x op= y` where scalac may not reach the method `op=`, and so assigns.
    pub fn check_assignment_operator(&self, class: ClassId, name: &Name) -> Result<()> {
        let is_public = |member: &Implementation| match *member {
            Implementation::Def(def) => !self[def].ast.modifiers.limits_access(),
            Implementation::Field(..) => false,
        };
        let members = self.members(class, &name.text);
        if members.is_empty() || !members.iter().all(is_public) {
            let construct = format!("a `{}` that is no public method of the class", name.text);
            return Err(Error::unsupported(name.span, construct));
        }
        Ok(())
    }

    /// Whether an extension or another class of the program's has a member of this name.
    pub fn has_namesake(&self, class: ClassId, name: &Name) -> bool {
        self.extension_names.contains(name.text.as_str())
            || self.class_ids().any(|other| {
                other != class
                    && !self.is_library_class(other)
                    && !self.declared_members(other, &name.text).is_empty()
            })
    }

    /// An extension counts as one.
    pub fn is_a_member_of_any_class(&self, name: &str) -> bool {
        self.member_names.contains(name) || self.extension_names.contains(name)
    }

    pub fn is_a_member_of_a_users_class(&self, name: &str) -> bool {
        self.class_ids()
            .any(|class| !self.is_library_class(class) && !self.declared_members(class, name).is_empty())
    }

    /// Whether an implicit conversion of the program's could give any value this member.
    pub fn may_enrich_with(&self, name: &str) -> bool {
        self.has_implicits && self.is_a_member_of_any_class(name)
    }

    /// Whether making an instance may act or throw.
    pub fn has_eventful_initialisers(&self, class: ClassId) -> bool {
        self.ancestors(class).flat_map(|class| &self[class].defs).any(|&def| self.is_eventful(def))
    }

    /// Those that the class itself declares.
    pub(super) fn declared_members(&self, class: ClassId, name: &str) -> Vec<Implementation> {
        let field = self[class].ast.fields.iter().position(|field| field.name.text == name);
        let defs =
            self.own_terms(self[class].scope, name).into_iter().flatten().filter_map(|term| match term {
                Term::Def(def) => Some(Implementation::Def(*def)),
                _ => None,
            });
        field.map(|index| Implementation::Field(class, index)).into_iter().chain(defs).collect()
    }

    fn members_where(
        &self,
        class: ClassId,
        name: &str,
        counts: impl Fn(DefId) -> bool,
    ) -> Vec<Implementation> {
        let signature = |member: &Implementation| {
            if let Implementation::Def(def) = member { self.signature(*def) } else { vec![] }
        };
        let mut found: Vec<Implementation> = vec![];
        for mut declared in self.ancestors(class).map(|class| self.declared_members(class, name)) {
            declared.retain(|member| !matches!(member, Implementation::Def(def) if !counts(*def)));
            declared.retain(|member| found.iter().all(|nearer| signature(nearer) != signature(member)));
            found.append(&mut declared);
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
