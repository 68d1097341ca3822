//! Rewrites the types of a signature in terms of stand-ins: `T` is `QuodT`, and `T::Item` is `QuodT_Item`.

use std::collections::HashMap;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, Lifetime, Type, TypeParamBound, parse_quote};

pub const PREFIX: &str = "Quod";

pub fn text(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}

pub fn named(name: &str) -> Type {
    let name = Ident::new(name, proc_macro2::Span::call_site());
    parse_quote!(#name)
}

/// The name of a type that was made here.
pub fn name_of(of: &Type) -> Option<String> {
    let Type::Path(syn::TypePath { qself: None, path }) = of else { return None };
    Some(path.get_ident()?.to_string()).filter(|name| name.starts_with(PREFIX))
}

pub fn is_primitive(name: &str) -> bool {
    "bool char str f32 f64 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize"
        .split(' ')
        .any(|it| it == name)
}

#[derive(Clone, Default)]
pub struct Substitution {
    pub types: HashMap<String, Type>,
    pub lifetimes: HashMap<String, Lifetime>,
    /// The trait in which `Self::Name` is looked up, in an impl.
    pub implemented: Option<syn::Path>,
    /// Each `impl Trait` that was replaced, with its bounds.
    pub anonymous: Vec<(String, Vec<TypeParamBound>)>,
    pub keeps_anonymous: bool,
}

impl Substitution {
    pub fn of_type(&mut self, of: &Type) -> Type {
        let mut of = of.clone();
        self.visit_type_mut(&mut of);
        of
    }

    pub fn of_bound(&mut self, bound: &TypeParamBound) -> TypeParamBound {
        let mut bound = bound.clone();
        self.visit_type_param_bound_mut(&mut bound);
        bound
    }

    fn of_path(&self, of: &syn::TypePath) -> Option<Type> {
        let (owner, skipped) = match &of.qself {
            Some(qualified) => (&*qualified.ty, qualified.position),
            None if of.path.leading_colon.is_some() => return None,
            None => (self.types.get(&of.path.segments.first()?.ident.to_string())?, 1),
        };
        let rest: Vec<_> = of.path.segments.iter().skip(skipped).collect();
        let is_own = of.qself.is_none() && of.path.segments[0].ident == "Self";
        match (name_of(owner), &self.implemented) {
            _ if rest.is_empty() => Some(owner.clone()),
            (_, Some(implemented)) if is_own => {
                syn::parse2(quote::quote!(<#owner as #implemented>#(::#rest)*)).ok()
            }
            (Some(name), _) => {
                Some(named(&rest.iter().fold(name, |name, it| format!("{name}_{}", it.ident.unraw()))))
            }
            _ => None,
        }
    }
}

impl VisitMut for Substitution {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if let Some(given) = self.lifetimes.get(&lifetime.ident.to_string()) {
            *lifetime = given.clone();
        }
    }

    fn visit_type_mut(&mut self, of: &mut Type) {
        visit_mut::visit_type_mut(self, of);
        match of {
            Type::Path(path) if let Some(replacement) = self.of_path(path) => *of = replacement,
            Type::ImplTrait(bounds) if !self.keeps_anonymous => {
                let name = format!("{PREFIX}{}", self.anonymous.len());
                self.anonymous.push((name.clone(), bounds.bounds.iter().cloned().collect()));
                *of = named(&name);
            }
            _ => {}
        }
    }
}
