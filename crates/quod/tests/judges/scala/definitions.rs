//! Generates the members of an object or a block, and imports. Few names are used, so that they often shadow.

use super::generator::{Feature, Generator};
use super::scope::{Meaning, Member, Parameter, Precedence, Scope, Signature, Type};

const NAMES: &[&str] = &["a", "b", "c", "K", "L", "f", "g", "h"];

impl Generator {
    /// The text of each definition, and what they define.
    pub fn definitions(
        &mut self,
        count: usize,
        scope: &mut Scope,
        depth: usize,
        are_local: bool,
    ) -> (Vec<String>, Vec<Member>) {
        let planned: Vec<Member> = self
            .some_of(NAMES, count)
            .into_iter()
            .map(|name| (name.into(), self.plan(name, are_local)))
            .collect();
        for (name, meaning) in &planned {
            let is_early =
                !are_local && matches!(meaning, Meaning::Stable(_)) && self.uses(Feature::EarlyReads, 50);
            scope.define(name, if is_early { meaning.clone() } else { Meaning::Unusable });
        }
        let mut texts = vec![];
        for (name, meaning) in &planned {
            if self.chance(20) {
                texts.push(self.expression(Type::Unit, scope, depth.min(1)));
            }
            scope.define(name, Meaning::Unusable);
            texts.extend(self.define(name, meaning, scope, depth, are_local));
            scope.define(name, meaning.clone());
        }
        (texts, planned)
    }

    fn plan(&mut self, name: &str, is_local: bool) -> Meaning {
        if !["f", "g", "h"].contains(&name) {
            let ty = self.any_type();
            return if self.uses(Feature::Variables, 40) {
                Meaning::Variable(ty)
            } else {
                Meaning::Stable(ty)
            };
        }
        let count = if is_local || self.chance(55) { 1 } else { 2 + self.below(2) };
        let mut firsts = vec![Type::Int, Type::Long, Type::BigInt, Type::Boolean, Type::Pair];
        firsts.extend(self.has_shapes.then_some(Type::Shape));
        firsts.extend(self.has(Feature::Doubles).then_some(Type::Double));
        let firsts = if count == 1 { vec![self.any_type()] } else { self.some_of(&firsts, count) };
        let result = self.any_type();
        let signatures = firsts.into_iter().enumerate().map(|(index, first)| {
            let mut lists = vec![vec![Parameter { name: "x".into(), ty: first, has_default: false }]];
            for name in ["y", "a"].into_iter().take(self.below(3)) {
                // Only one overload may have defaults.
                let ty = self.any_type();
                let is_constant =
                    ty == self.number || ty == Type::Boolean || self.has(Feature::ComputedDefaults);
                let has_default = index == 0 && is_constant && self.chance(70);
                lists.extend((count == 1 && self.chance(25)).then(Vec::new));
                lists.last_mut().unwrap().push(Parameter { name: name.into(), ty, has_default });
            }
            Signature { lists, result, is_overloaded: count > 1 }
        });
        Meaning::Overloads(signatures.collect())
    }

    fn define(
        &mut self,
        name: &str,
        meaning: &Meaning,
        scope: &Scope,
        depth: usize,
        is_local: bool,
    ) -> Vec<String> {
        let (keyword, ty) = match meaning {
            Meaning::Overloads(all) => {
                return all.iter().map(|one| self.method(name, one, scope, depth)).collect();
            }
            Meaning::Variable(ty) => ("var", *ty),
            Meaning::Stable(ty) if is_local && self.uses(Feature::LocalLazyVals, 50) => ("lazy val", *ty),
            Meaning::Stable(ty) if is_local => ("val", *ty),
            Meaning::Stable(ty) => (self.pick(&["val", "val", "lazy val", "final val"]), *ty),
            Meaning::Unusable | Meaning::Object(_) => unreachable!("not planned"),
        };
        let mut inner = scope.clone();
        inner.returns = scope.returns.filter(|_| keyword != "lazy val");
        // A `final val` with no type and a constant value is inlined, and starts no object.
        let value = match keyword {
            "final val" if self.chance(60) => self.literal(ty),
            _ => self.expression(ty, &inner, depth),
        };
        let is_typed = keyword == "var" || self.has(Feature::EarlyReads) || self.chance(40);
        let ascription = if is_typed { format!(": {}", self.spell(ty)) } else { String::new() };
        let annotation = if is_local { "" } else { self.annotation(&["@ignore ", "@inline "]) };
        vec![format!("{annotation}{keyword} {name}{ascription} = {value}")]
    }

    pub fn annotation(&mut self, options: &[&'static str]) -> &'static str {
        let annotation = if self.uses(Feature::Annotations, 25) { self.pick(options) } else { "" };
        if self.has(Feature::PlainScala) && annotation != "@inline " { "" } else { annotation }
    }

    fn method(&mut self, name: &str, signature: &Signature, scope: &Scope, depth: usize) -> String {
        let (mut inner, mut head) = (scope.nested(), String::new());
        inner.returns = None;
        for list in &signature.lists {
            let mut texts = vec![];
            for parameter in list {
                let by_name = if self.uses(Feature::ByName, 40) { "=> " } else { "" };
                let default =
                    if parameter.has_default { self.default(parameter.ty, &inner) } else { String::new() };
                texts.push(format!("{}: {by_name}{}{default}", parameter.name, self.spell(parameter.ty)));
            }
            list.iter().for_each(|parameter| inner.define(&parameter.name, Meaning::Stable(parameter.ty)));
            head += &format!("({})", texts.join(", "));
        }
        inner.returns = Some(signature.result);
        let annotation = self.annotation(&["@inline ", "@inline ", "@memoize ", "@ignore "]);
        let body = self.expression(signature.result, &inner, depth);
        format!("{annotation}def {name}{head}: {} = {body}", self.spell(signature.result))
    }

    pub fn default(&mut self, ty: Type, scope: &Scope) -> String {
        let is_computed = self.uses(Feature::ComputedDefaults, 60);
        format!(" = {}", if is_computed { self.expression(ty, scope, 1) } else { self.literal(ty) })
    }

    /// Empty if no object is in scope.
    pub fn import(&mut self, scope: &mut Scope) -> String {
        let objects = scope.paths().into_iter().filter_map(|(path, meaning)| match meaning {
            Meaning::Object(members) if !members.is_empty() => Some((path, members.clone())),
            _ => None,
        });
        let objects: Vec<_> = objects.collect();
        if objects.is_empty() {
            return String::new();
        }
        let (path, members) = self.pick(&objects);
        let ((name, meaning), other) = (self.pick(&members), self.pick(NAMES));
        let (selector, bound, has_wildcard) = match self.below(6) {
            0 => (name.clone(), Some(name.as_str()), false),
            1 => (format!("{{{name} => {other}}}"), Some(other), false),
            2 => (format!("{{{name} => {other}, _}}"), Some(other), true),
            3 => (format!("{{{name} => _, _}}"), None, true),
            _ => ("_".into(), None, true),
        };
        for member in members.iter().filter(|member| has_wildcard && (selector == "_" || member.0 != name)) {
            scope.bind(&member.0, member.1.clone(), Precedence::Wildcard);
        }
        if let Some(bound) = bound {
            scope.bind(bound, meaning, Precedence::Import);
        }
        format!("import {path}.{selector}")
    }
}
