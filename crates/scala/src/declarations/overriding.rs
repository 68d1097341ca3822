//! Which member overrides which (Scala Language Specification, 5.1.3). What is not known either way is refused.

use super::{ClassId, Declarations, DefId, Implementation, TypeContext};
use crate::ast::{self, TypeKind};
use crate::error::{Error, Result};
use crate::types::Ty;

impl Declarations<'_> {
    /// What a call of `def` runs on an instance of `case`.
    pub fn implementation(&self, case: ClassId, def: DefId) -> Result<Implementation> {
        let ast = self[def].ast;
        let takes_nothing = ast.type_params.is_empty() && ast.params.iter().all(Vec::is_empty);
        let below = |&class: &ClassId| !ast.modifiers.private && Some(class) != self[def].class;
        for class in self.ancestors(case).take_while(below) {
            let mut doubt = Ok(());
            for member in self.declared_members(class, &ast.name.text) {
                let overrides = match member {
                    Implementation::Field(_, index) => match &self[class].ast.fields[index] {
                        field if takes_nothing && field.modifiers.private => Err(doubtful(&field.name)),
                        _ => Ok(takes_nothing),
                    },
                    Implementation::Def(other) => self.overrides(other, def),
                };
                match overrides {
                    // A class overrides a member only once, which settles any doubt.
                    Ok(true) => return Ok(member),
                    Ok(false) => {}
                    Err(error) => doubt = Err(error),
                }
            }
            doubt?;
        }
        Ok(Implementation::Def(def))
    }

    /// The nearest member of a parent that `def` overrides, then those above it.
    pub fn overridden(&self, def: DefId) -> Result<Vec<DefId>> {
        let mut found = vec![];
        for class in self[def].class.iter().flat_map(|&class| self.ancestors(class).skip(1)) {
            for member in self.declared_members(class, &self[def].ast.name.text) {
                if let Implementation::Def(other) = member
                    && self.overrides(def, other)?
                {
                    found.push(other);
                }
            }
        }
        Ok(found)
    }

    /// Whether scalac allows for an override of it, and so makes no jump of its tail calls.
    pub fn is_overridable(&self, def: DefId) -> bool {
        let (ast, Some(class)) = (self[def].ast, self[def].class) else { return false };
        let is_final = |class: ClassId| {
            self[class].ast.modifiers.is_final || self[class].ast.kind == ast::ClassKind::Object
        };
        let mut children = self.class_ids().filter(|&child| self[child].parent == Some(class));
        let is_closed = self[class].ast.modifiers.sealed
            && children
                .all(|child| is_final(child) && self.declared_members(child, &ast.name.text).is_empty());
        !(ast.modifiers.is_final
            || ast.modifiers.private
            || self[def].in_library
            || is_final(class)
            || is_closed)
    }

    /// Whether it is a `@law`, or overrides one.
    pub fn is_law(&self, def: DefId) -> Result<bool> {
        let has_mark = |&def: &DefId| self[def].ast.modifiers.has("law");
        let Some(class) = self[def].class else { return Ok(has_mark(&def)) };
        if !has_mark(&def) {
            let mut all = self.ancestors(class).flat_map(|class| &self[class].defs);
            return Ok(all.any(has_mark) && self.overridden(def)?.iter().any(has_mark));
        }
        for &case in &self[class].constructors {
            if let Implementation::Field(owner, index) = self.implementation(case, def)? {
                let span = self[owner].ast.fields[index].name.span;
                return Err(Error::unsupported(span, "a field that overrides a `@law`"));
            }
        }
        Ok(true)
    }

    /// `lower` has the name of `upper`, in a subclass.
    fn overrides(&self, lower: DefId, upper: DefId) -> Result<bool> {
        if self[lower].ast.modifiers.private || self[upper].ast.modifiers.private {
            return Ok(false);
        }
        self.take_the_same(lower, upper).ok_or_else(|| doubtful(&self[lower].ast.name))
    }

    /// Whether one can override the other, if that is known. Type parameters go by their position.
    pub fn take_the_same(&self, a: DefId, b: DefId) -> Option<bool> {
        if a == b {
            return Some(true);
        }
        let [left, right] = [a, b].map(|id| self[id].ast);
        if left.type_params.len() != right.type_params.len() {
            return Some(false);
        }
        let [lefts, rights] = [left, right].map(|def| Vec::from_iter(def.params.iter().flatten()));
        if lefts.len() != rights.len() {
            // A context bound stands for a parameter.
            return (!left.bounds.has_evidence && !right.bounds.has_evidence).then_some(false);
        }
        let contexts = [a, b].map(|id| self.context_of(id));
        // An override may loosen a bound, but quod reads `B >: A` as `A`, and so could not pass it the arguments.
        let mut is_known = contexts[0].lower_bounds == contexts[1].lower_bounds && left.has_lists_of(right);
        // Several of a parent's type parameters may be `Nothing` at once.
        let has_nothing = contexts.iter().any(|context| context.params.contains(&"Nothing"));
        let [here, there] = contexts.map(|context| TypeContext { lower_bounds: vec![], ..context });
        for (left, right) in lefts.iter().zip(rights) {
            match (self.resolve_type(&here, &left.ty), self.resolve_type(&there, &right.ty)) {
                (Ok(a), Ok(b)) if differ(&a, &b, has_nothing) => return Some(false),
                (Ok(a), Ok(b)) if a == b => {
                    is_known &= !self.stands_for_several(&a) || are_spelt_alike(&left.ty, &right.ty)
                }
                _ => is_known = false,
            }
        }
        is_known.then_some(true)
    }

    /// Whether types that differ to scalac are read as this one.
    fn stands_for_several(&self, ty: &Ty) -> bool {
        let is_widened = |ty: &Ty| matches!(ty, Ty::Class(class, _) if self.widened.borrow().contains(class));
        matches!(ty, Ty::Class(class, _) if self.mixes_lists && self.is_library_class(*class))
            || ty.parts().iter().any(|part| is_widened(part) || self.stands_for_several(part))
    }
}

fn doubtful(name: &ast::Name) -> Error {
    Error::refused(name.span, format!("quod cannot tell whether this `{}` overrides its parent's", name.text))
        .hint("write its parameters and their bounds as the parent does, or give it another name")
}

fn differ(a: &Ty, b: &Ty, has_nothing: bool) -> bool {
    match (a, b) {
        (Ty::Param(_), _) | (_, Ty::Param(_)) if has_nothing => false,
        _ => {
            a.map_parts(|_| Ty::Unit) != b.map_parts(|_| Ty::Unit)
                || a.parts().iter().zip(b.parts()).any(|(a, b)| differ(a, b, has_nothing))
        }
    }
}

fn are_spelt_alike(a: &ast::Type, b: &ast::Type) -> bool {
    let all = |a: &[ast::Type], b: &[ast::Type]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_spelt_alike(a, b))
    };
    match (&a.kind, &b.kind) {
        (TypeKind::Named(a, xs), TypeKind::Named(b, ys)) => {
            a.iter().map(|name| &name.text).eq(b.iter().map(|name| &name.text)) && all(xs, ys)
        }
        (TypeKind::Tuple(xs), TypeKind::Tuple(ys)) => all(xs, ys),
        (TypeKind::Function(xs, a), TypeKind::Function(ys, b)) => all(xs, ys) && are_spelt_alike(a, b),
        _ => false,
    }
}
