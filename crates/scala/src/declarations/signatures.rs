//! Resolves written types, and shows resolved ones.

use quod_ir::{FloatType, IntType};

use super::{ClassId, Declarations, DefId, Opened, ScopeId, TypeName};
use crate::ast::{self, TypeKind};
use crate::error::{Error, Result};
use crate::standard;
use crate::types::Ty;

const PRIMITIVES: [(&str, Ty); 13] = [
    ("Unit", Ty::Unit),
    ("Boolean", Ty::Bool),
    ("Byte", Ty::Byte),
    ("Char", Ty::Char),
    ("Int", Ty::INT),
    ("Long", Ty::Int(IntType::I64)),
    ("BigInt", Ty::BIG),
    ("Float", Ty::Float(FloatType::F32)),
    ("Double", Ty::DOUBLE),
    ("Event", Ty::Event),
    ("Buffer", Ty::Buffer),
    ("Queue", Ty::Buffer),
    ("Lock", Ty::Lock),
];

/// Bounds the work on aliases that are cyclic, or double at each step.
const MAX_EXPANSION: usize = 10_000;

#[derive(Clone)]
pub struct TypeContext<'a> {
    pub scope: ScopeId,
    pub params: Vec<&'a str>,
    /// The positions of `B` and `A`, for each `B >: A`. `B` is read as `A`: a value of `A` is one of `B`, so what holds when
    /// they are the same type holds of any others.
    pub lower_bounds: Vec<(usize, usize)>,
    /// Those of the blocks met so far. Each knows how far it reaches.
    pub imports: Vec<Opened<'a>>,
}

impl TypeContext<'_> {
    pub fn of(scope: ScopeId) -> Self {
        TypeContext { scope, params: vec![], lower_bounds: vec![], imports: vec![] }
    }
}

impl<'a> Declarations<'a> {
    pub fn context_of(&self, def: DefId) -> TypeContext<'a> {
        let params = self.type_params(def);
        let position = |name: &str| params.iter().rposition(|param| *param == name);
        let bounds = self[def]
            .ast
            .bounds
            .lower
            .iter()
            .filter_map(|(upper, lower)| position(upper).zip(position(lower)));
        let lower_bounds = bounds.filter(|(upper, lower)| lower < upper).collect();
        TypeContext { params, lower_bounds, ..TypeContext::of(self[def].scope) }
    }

    pub fn resolve_type(&self, context: &TypeContext<'a>, ty: &ast::Type) -> Result<Ty> {
        self.expand(context, ty, &mut { MAX_EXPANSION })
    }

    /// In terms of the root's type parameters.
    pub fn field_type(&self, class: ClassId, index: usize) -> Result<Ty> {
        let context =
            TypeContext { params: self[class].type_params.clone(), ..TypeContext::of(self[class].scope) };
        self.resolve_type(&context, &self[class].ast.fields[index].ty)
    }

    fn expand(&self, context: &TypeContext<'a>, ty: &ast::Type, budget: &mut usize) -> Result<Ty> {
        *budget = budget
            .checked_sub(1)
            .ok_or_else(|| Error::refused(ty.span, "this type is cyclic or too large"))?;
        let mut all = |types: &mut dyn Iterator<Item = &ast::Type>| -> Result<Vec<Ty>> {
            types.map(|ty| Ok(self.widen_written(&self.expand(context, ty, budget)?))).collect()
        };
        let (path, args) = match &ty.kind {
            TypeKind::Tuple(parts) if parts.is_empty() => return Ok(Ty::Unit),
            TypeKind::Tuple(parts) => return all(&mut parts.iter()).map(Ty::Tuple),
            TypeKind::Function(params, result) => {
                return all(&mut params.iter().chain([&**result])).map(Ty::Function);
            }
            TypeKind::Repeated(item) => {
                return all(&mut [&**item].into_iter()).map(|item| self.sequence(item));
            }
            TypeKind::Wildcard => return Err(Error::unsupported(ty.span, "a wildcard type")),
            TypeKind::Unsupported(construct) => return Err(Error::unsupported(ty.span, construct)),
            TypeKind::Singleton(path) => {
                let class = self.singleton(context, path)?;
                let args = self.root_args(class, &[], &mut || None);
                let generic = || Error::unsupported(ty.span, "the type of an object with a generic parent");
                return Ok(Ty::Class(class, args.ok_or_else(generic)?));
            }
            TypeKind::Named(path, args) => (path, args),
        };
        let name = path[path.len() - 1].text.as_str();
        if let Some(index) =
            context.params.iter().rposition(|param| *param == name).filter(|_| path.len() == 1)
        {
            if !args.is_empty() {
                return Err(Error::unsupported(ty.span, "a type parameter that takes arguments"));
            }
            let lowered =
                |index, &(upper, lower): &(usize, usize)| if index == upper { lower } else { index };
            return Ok(Ty::Param(context.lower_bounds.iter().rfold(index, lowered)));
        }
        let (found, name) = self.type_name(context, path)?;
        let expect_args = |expected: usize| match args.len() == expected {
            true => Ok(()),
            false => Err(Error::untyped(
                ty.span,
                format!("`{name}` takes {expected} type arguments, not {}", args.len()),
            )),
        };
        match found {
            Some(TypeName::Class(class)) => {
                self.check_supported(class)?;
                expect_args(self[class].ast.type_params.len())?;
                let given = all(&mut args.iter())?;
                let args = self.root_args(class, &given, &mut || None);
                Ok(Ty::Class(
                    class,
                    args.ok_or_else(|| Error::unsupported(ty.span, format!("`{name}` as a type")))?,
                ))
            }
            Some(TypeName::Alias(scope, params, aliased, _)) => {
                expect_args(params.len())?;
                let given = all(&mut args.iter())?;
                let inner = TypeContext {
                    params: params.iter().map(|param| param.text.as_str()).collect(),
                    ..TypeContext::of(scope)
                };
                let expanded = self.expand(&inner, aliased, budget)?.substitute(&given);
                let small = crate::types::Unifier::default()
                    .is_small(&expanded, None, &mut { crate::types::MAX_TYPE_NODES });
                if small { Ok(expanded) } else { Err(Error::refused(ty.span, "this type is too large")) }
            }
            None if name == "Array" => {
                expect_args(1).and_then(|()| Ok(Ty::Array(Box::new(all(&mut args.iter())?.remove(0)))))
            }
            None if ["Seq", "IndexedSeq"].contains(&name) => {
                expect_args(1).and_then(|()| Ok(self.sequence(all(&mut args.iter())?)))
            }
            // Read as a list, a parameter would take lists that are no range.
            None if name == "Range" => {
                Err(Error::unsupported(ty.span, "the type `Range`").hint("write `Seq[Int]`"))
            }
            None if name == "Set" && args.first().is_some_and(is_cache_key) => Ok(Ty::Cache),
            None => match PRIMITIVES.iter().find(|(primitive, _)| *primitive == name) {
                Some((_, primitive)) if primitive.is_narrow() && !self.has_text() => {
                    Err(Error::unsupported(ty.span, format!("the type `{name}`")))
                }
                Some((_, primitive)) => expect_args(0).map(|()| primitive.clone()),
                None if standard::is_standard(name)
                    || path.len() > 1
                    || self.is_foreign(context, &path[0].text) =>
                {
                    Err(Error::unsupported(ty.span, format!("the type `{name}`")))
                }
                None => Err(Error::invalid(ty.span, format!("cannot find the type `{name}`")).suggest(
                    name,
                    self.visible_names(context.scope).chain(PRIMITIVES.map(|(name, _)| name)),
                )),
            },
        }
    }

    /// Any sequence is read as a list.
    fn sequence(&self, item: Vec<Ty>) -> Ty {
        self.meet_sequence();
        Ty::Class(self.library_type("List"), item)
    }

    fn widen_written(&self, ty: &Ty) -> Ty {
        if let Ty::Class(class, _) = ty
            && self[*class].constructors != self[self[*class].root].constructors
        {
            self.widened.borrow_mut().insert(self[*class].root);
        }
        self.widen(ty)
    }

    /// The one case class below `class` that has this member, if widening may have hidden it.
    pub fn hidden_owner(&self, class: ClassId, member: &str) -> Option<ClassId> {
        let mut owners =
            self[class].constructors.iter().copied().filter(|&case| !self.members(case, member).is_empty());
        owners.next().filter(|_| owners.next().is_none() && self.widened.borrow().contains(&self[class].root))
    }

    pub fn check_supported(&self, class: ClassId) -> Result<()> {
        self[self[class].root].flaw.clone().map_or(Ok(()), Err)
    }

    /// Turns a class's own type arguments into its root's. `other` gives those that it leaves open.
    pub fn root_args(
        &self,
        class: ClassId,
        own: &[Ty],
        other: &mut dyn FnMut() -> Option<Ty>,
    ) -> Option<Vec<Ty>> {
        let position = |name: &str| self[class].ast.type_params.iter().position(|param| param.text == name);
        self[class]
            .type_params
            .iter()
            .map(|name| position(name).and_then(|at| own.get(at).cloned()).or_else(&mut *other))
            .collect()
    }

    pub fn show(&self, ty: &Ty, params: &[&str]) -> String {
        let all = |types: &[Ty]| types.iter().map(|ty| self.show(ty, params)).collect::<Vec<_>>().join(", ");
        match ty {
            Ty::Class(class, _) if self[*class].ast.type_params.is_empty() => {
                self[*class].ast.name.text.clone()
            }
            Ty::Class(class, args) => format!("{}[{}]", self[*class].ast.name.text, all(args)),
            Ty::Tuple(parts) => format!("({})", all(parts)),
            Ty::Function(parts) => {
                format!("({}) => {}", all(&parts[..parts.len() - 1]), all(&parts[parts.len() - 1..]))
            }
            Ty::Array(_) => format!("Array[{}]", all(ty.parts())),
            Ty::Param(index) => params.get(*index).unwrap_or(&"?").to_string(),
            Ty::Cache => "Set[Fun]".into(),
            _ => {
                PRIMITIVES.iter().find(|(_, primitive)| primitive == ty).map_or("?", |(name, _)| name).into()
            }
        }
    }
}

fn is_cache_key(ty: &ast::Type) -> bool {
    matches!(&ty.kind, TypeKind::Named(path, _) if path[path.len() - 1].text == "Fun")
}
