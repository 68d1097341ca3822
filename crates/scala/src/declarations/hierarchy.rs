//! Links each class to its parent, and marks the hierarchies that cannot be lowered.

use quod_report::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ClassId, Declarations, DefId, TypeContext, TypeName, is_constructor, is_plain_class};
use crate::ast::{self, ClassKind, DefKind, TypeKind};
use crate::error::Error;
use crate::standard;

impl<'a> Declarations<'a> {
    pub(super) fn link_classes(&mut self) {
        let ids = (0..self.classes.len()).map(ClassId);
        for id in ids.clone() {
            self.link_parent(id);
        }
        let mut by_depth: Vec<ClassId> = ids.clone().collect();
        by_depth.sort_by_cached_key(|&id| self.ancestors(id).count());
        for id in by_depth {
            if let Some(parent) = self[id].parent {
                self.classes[id.0].root = self[parent].root;
                self.inherit_type_params(id, parent);
            }
        }
        for id in ids {
            let ast = self[id].ast;
            let hides = |field: &ast::Param| {
                !field.modifiers.is_val
                    && self[id].parent.is_some_and(|up| !self.members(up, &field.name.text).is_empty())
            };
            if let Some(field) = ast.fields.iter().find(|field| is_plain_class(ast) && hides(field)) {
                self.spoil(
                    id,
                    Error::unsupported(field.name.span, "a parameter with the name of a parent's member"),
                );
            }
            if let Some(field) = ast.fields.iter().find(|field| field.modifiers.is_var)
                && !(is_plain_class(ast) && ast.parents.is_empty())
            {
                self.spoil(
                    id,
                    Error::unsupported(field.name.span, "a `var` field of a case class, or in a hierarchy,"),
                );
            }
            if ast.modifiers.implicit && ast.kind == ClassKind::Class {
                self.spoil(id, Error::unsupported(ast.name.span, "an implicit class"));
            }
            if is_constructor(ast) {
                for ancestor in self.ancestors(id).collect::<Vec<_>>() {
                    self.classes[ancestor.0].constructors.push(id);
                }
            } else if !ast.fields.is_empty() {
                self.spoil(id, Error::unsupported(ast.name.span, "an abstract class with parameters"));
            }
            if let Some(flaw) = self[id].defs.iter().find_map(|&def| self.special_member(def)) {
                self.spoil(id, flaw);
            }
            if let Some(flaw) = self[id].flaw.clone() {
                self.spoil(id, flaw);
            }
        }
    }

    /// A member that matters without being named. Of the others that the JVM knows, only printing and collections
    /// that quod lacks call `toString` and `hashCode`, and an own `copy` or `==` is called like any method.
    fn special_member(&self, def: DefId) -> Option<Error> {
        let name = &self[def].ast.name;
        let construct = match name.text.as_str() {
            // `==` calls the first two, and the garbage collector the third.
            "equals" | "canEqual" | "finalize" => format!("a class with its own `{}`", name.text),
            // A pattern of Scala 3 reads the fields through these.
            text if text.strip_prefix('_').is_some_and(|digits| digits.parse::<u8>().is_ok())
                && !self[def].in_library =>
            {
                format!("a class with its own `{text}`")
            }
            // It overloads the one that takes `Any`, which Scala prefers to converting the operand.
            "==" | "!=" | "eq" | "ne" if self.signature(def).iter().any(|(ty, _)| *ty == "BigInt") => {
                format!("an own `{}` on a `BigInt`", name.text)
            }
            // The choice between it and that one rests on exact types, where quod may have a parent.
            "==" | "!="
                if self[def].class.is_some_and(|class| {
                    self[class].parent.is_some() || !is_constructor(self[class].ast)
                }) =>
            {
                format!("an own `{}` in a hierarchy of classes", name.text)
            }
            // No code that is read can use one that is ignored.
            _ if self[def].ast.kind == DefKind::Var && !self[def].is_ignored() => {
                "a class with a `var`".into()
            }
            _ => return None,
        };
        Some(Error::unsupported(name.span, construct))
    }

    fn has_parent_of_scalas(&self, class: ClassId, is_it: impl Fn(&str) -> bool) -> bool {
        let outside = TypeContext::of(self[self[class].scope].parent.expect("a class stands in a scope"));
        self[class].ast.parents.iter().any(|parent| {
            matches!(&parent.kind, TypeKind::Named(path, _) if matches!(self.type_name(&outside, path), Ok((None, name)) if is_it(name)))
        })
    }

    /// Whether it has a `var` field, and stands alone.
    pub fn is_mutable(&self, class: ClassId) -> bool {
        self[class].constructors == [class]
            && self[class].ast.fields.iter().any(|field| field.modifiers.is_var)
    }

    pub fn has_mutable_class(&self) -> bool {
        self.class_ids().any(|class| self.is_mutable(class))
    }

    pub fn extends_ordered(&self, class: ClassId) -> bool {
        self.ancestors(class).any(|class| self.has_parent_of_scalas(class, |name| name == "Ordered"))
    }

    /// Whether it extends an exception of Scala's, and has no code that runs when one is made.
    pub fn is_bare_exception(&self, class: ClassId) -> bool {
        let ast = self[class].ast;
        let is_exception =
            |name: &str| ["Exception", "Error", "Throwable"].iter().any(|end| name.ends_with(end));
        ast.parents.len() == 1
            && !ast.has_code_in_head
            && self.has_parent_of_scalas(class, is_exception)
            && ast.fields.iter().all(|field| field.default.is_none())
            && self[class]
                .defs
                .iter()
                .all(|&def| self[def].ast.kind == DefKind::Def && self[def].ast.name.text != "this")
    }

    /// A class or trait of this hierarchy that code in other files can extend.
    pub fn open_class(&self, root: ClassId) -> Option<ClassId> {
        let mut parents =
            self.class_ids().filter(|&class| self[class].root == root && !is_constructor(self[class].ast));
        parents.find(|&class| self[class].public && !self[class].ast.modifiers.sealed)
    }

    /// An anonymous or a local class would be one more case of every match on its parent. So would a class whose parent
    /// quod cannot follow. A parent that is not known to be a class of some name may be any.
    pub(super) fn spoil_hidden_subclasses(&mut self, units: &[ast::Unit]) {
        // For the parents of the classes that were read: whether each is resolved.
        let mut declared = FxHashMap::default();
        for class in &self.classes {
            let outside = TypeContext::of(self[class.scope].parent.expect("a class stands in a scope"));
            for parent in &class.ast.parents {
                let TypeKind::Named(path, _) = &parent.kind else { continue };
                let is_clear =
                    matches!(self.type_name(&outside, path), Ok((Some(TypeName::Class(_)) | None, _)));
                declared.extend(path.last().map(|name| (name.span, is_clear)));
            }
        }
        let all = || units.iter().map(|unit| &unit.inheritance);
        let aliases: FxHashSet<&str> = all().flat_map(|it| &it.aliases).map(String::as_str).collect();
        let mut classes: FxHashSet<&str> = all().flat_map(|it| &it.classes).map(String::as_str).collect();
        let mut originals: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        for import in units.iter().flat_map(|unit| &unit.imports) {
            let is_platform =
                import.path.first().is_some_and(|root| ["java", "scala"].contains(&root.text.as_str()));
            for (there, here) in &import.selectors {
                classes.extend((is_platform || there != here).then_some(here.as_str()));
                classes.extend(is_platform.then_some(there.as_str()));
                originals.entry(here).or_default().push(there);
            }
        }
        let unclear = all().flat_map(|it| &it.parents).filter(|name| declared.get(&name.span) != Some(&true));
        let mut pending: Vec<_> = unclear.map(|name| (name.text.as_str(), name.span)).collect();
        // Those that were read come first, so that the others are followed first.
        pending.sort_by_key(|(_, span)| !declared.contains_key(span));
        let (mut hidden, mut anywhere) = (FxHashMap::default(), None);
        while let Some((name, span)) = pending.pop() {
            let is_a_class =
                classes.contains(name) || standard::is_standard(name) || declared.contains_key(&span);
            if aliases.contains(name) || !is_a_class {
                anywhere = Some(span);
            }
            hidden.insert(name, span);
            pending.extend(originals.remove(name).into_iter().flatten().map(|original| (original, span)));
        }
        hidden.extend(all().flat_map(|it| &it.givens).map(|name| (name.text.as_str(), name.span)));
        for id in self.class_ids() {
            let ast = self[id].ast;
            let can_be_extended =
                ast.kind != ClassKind::Object && !ast.modifiers.is_final && !self.is_library_class(id);
            if let Some(span) =
                hidden.get(ast.name.text.as_str()).copied().or(anywhere).filter(|_| can_be_extended)
            {
                let construct = "an anonymous or a local subclass, or one whose parent quod cannot follow,";
                self.spoil(id, Error::unsupported(span, construct));
            }
        }
    }

    fn link_parent(&mut self, id: ClassId) {
        // They add no member that runs unasked.
        const MARKERS: [&str; 5] = ["AnyRef", "AnyVal", "Ordered", "Product", "Serializable"];
        for parent in &self[id].ast.parents {
            let TypeKind::Named(path, _) = &parent.kind else {
                self.classes[id.0].flaw =
                    Some(Error::unsupported(parent.span, "a parent that is not a class or a trait"));
                continue;
            };
            let outside = TypeContext::of(self[self[id].scope].parent.expect("a class stands in a scope"));
            let (found, standard) = match self.type_name(&outside, path) {
                Ok(resolved) => resolved,
                Err(flaw) => {
                    self.classes[id.0].flaw = Some(flaw);
                    continue;
                }
            };
            match found {
                Some(TypeName::Class(found)) if self.ancestors(found).any(|ancestor| ancestor == id) => {
                    self.errors.push(Diagnostic::at(parent.span, "this class would extend itself"));
                }
                Some(TypeName::Class(found))
                    if self[id].parent.is_none() && !is_constructor(self[found].ast) =>
                {
                    self.classes[id.0].parent = Some(found);
                }
                None if MARKERS.contains(&standard) => {}
                found => {
                    let flaw = Error::unsupported(
                        parent.span,
                        "a parent that is not the one abstract class or trait of the program",
                    );
                    if let Some(TypeName::Class(other)) = found {
                        self.classes[other.0].flaw = Some(flaw.clone());
                    }
                    self.classes[id.0].flaw = Some(flaw);
                }
            }
        }
    }

    fn inherit_type_params(&mut self, id: ClassId, parent: ClassId) {
        let ast = self[id].ast;
        let args = ast.parents.iter().find_map(|ty| match &ty.kind {
            TypeKind::Named(path, args) if path[path.len() - 1].text == self[parent].ast.name.text => {
                Some(args)
            }
            _ => None,
        });
        let own = |name: &str| ast.type_params.iter().any(|param| param.text == name);
        let passed = |inherited: &&str| {
            let position = self[parent].ast.type_params.iter().position(|param| param.text == *inherited);
            let Some(position) = position else { return Some("Nothing") };
            match &args?.get(position)?.kind {
                TypeKind::Named(path, args)
                    if args.is_empty() && (own(&path[0].text) || path[0].text == "Nothing") =>
                {
                    Some(path[0].text.as_str())
                }
                _ => None,
            }
        };
        let names: Option<Vec<&str>> = self[parent].type_params.iter().map(passed).collect();
        let once_each = |names: &Vec<&str>| {
            ast.type_params.iter().all(|p| names.iter().filter(|name| **name == p.text).count() == 1)
        };
        self.classes[id.0].type_params = names.filter(once_each).unwrap_or_else(|| {
            self.spoil(
                id,
                Error::unsupported(ast.name.span, "a subclass that fixes or adds type parameters"),
            );
            vec!["Nothing"; self[parent].type_params.len()]
        });
    }

    fn spoil(&mut self, class: ClassId, flaw: Error) {
        let root = self[class].root;
        self.classes[root.0].flaw.get_or_insert(flaw);
    }
}
