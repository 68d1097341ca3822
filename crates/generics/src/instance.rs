//! Writes the instance of one function: a stand-in for each type parameter and each associated type that is left open,
//! the impls that their bounds ask for, and the function's address at those types.

use std::collections::{BTreeMap, BTreeSet};

use quote::quote;
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{
    FnArg, GenericArgument, GenericParam, Generics, PathArguments, ReturnType, TraitItem, Type,
    TypeParamBound, parse_quote,
};

use crate::AT_CLOSURES;
use crate::closure::Closure;
use crate::modules::{Generic, Module, Owner, conditions, is_generic};
use crate::substitution::{PREFIX, Substitution, is_primitive, name_of, named, text};
use crate::traits::{Home, Trait, Traits};

pub const ANY: &str = "crate::quod_any";
/// Associated types can ask for one another without end.
const MAX_OBLIGATIONS: usize = 400;

type Refusable<T> = Result<T, String>;

/// `for<binder> subject: bound`, as written in `module`, or else in the standard library.
#[derive(Clone)]
struct Obligation<'a> {
    subject: Type,
    bound: TypeParamBound,
    binder: BTreeSet<String>,
    /// Associated types that a subtrait's bound has fixed.
    bindings: BTreeMap<String, Type>,
    module: Option<&'a Module>,
}

struct Impl<'a> {
    subject: Type,
    of: &'a Trait,
    arguments: Vec<String>,
    /// For the trait's parameters.
    substitution: Substitution,
    binder: BTreeSet<String>,
    bindings: BTreeMap<String, Type>,
}

impl<'a> Impl<'a> {
    /// What the trait's declaration asks of `subject`.
    fn obligation(&self, subject: &Type, bound: &TypeParamBound, own: &Type) -> Obligation<'a> {
        let mut substitution = self.substitution.clone();
        substitution.types.insert("Self".into(), own.clone());
        let module = if let Home::Crate(module) = &self.of.home { Some(&**module) } else { None };
        let (subject, bound) = (substitution.of_type(subject), substitution.of_bound(bound));
        Obligation { subject, bound, binder: self.binder.clone(), bindings: BTreeMap::new(), module }
    }
}

enum Definition {
    StandIn {
        is_copy: bool,
    },
    Closure(Closure),
    /// An associated type that a bound fixes.
    Alias(Box<Type>),
}

struct Instance<'a> {
    generic: &'a Generic,
    traits: &'a Traits,
    types: BTreeMap<String, Definition>,
    /// Those of the types that are not associated.
    parameters: BTreeSet<String>,
    impls: Vec<Impl<'a>>,
    pending: Vec<Obligation<'a>>,
}

pub fn write(generic: &Generic, traits: &Traits) -> Refusable<String> {
    if generic.is_local {
        return Err("it is declared inside a block".into());
    }
    let (types, parameters) = Default::default();
    let mut instance = Instance { generic, traits, types, parameters, impls: vec![], pending: vec![] };
    let address = instance.address()?;
    instance.solve()?;
    let impls: Refusable<String> = instance.impls.iter().map(|it| instance.write_impl(it)).collect();
    Ok(instance.write_types() + &impls? + &instance.at_closures(address)?)
}

fn lifetimes(binder: &Option<syn::BoundLifetimes>) -> impl Iterator<Item = String> {
    binder.iter().flat_map(|binder| &binder.lifetimes).map(text)
}

/// Each bound that `generics` states, with its subject and the lifetimes that its clause binds.
pub fn bounds(generics: &Generics) -> Vec<(Type, &TypeParamBound, BTreeSet<String>)> {
    let mut found = vec![];
    for syn::TypeParam { ident, bounds, .. } in generics.type_params() {
        found.extend(bounds.iter().map(|bound| (parse_quote!(#ident), bound, BTreeSet::new())));
    }
    for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
        if let syn::WherePredicate::Type(it) = predicate {
            found.extend(
                it.bounds
                    .iter()
                    .map(|bound| (it.bounded_ty.clone(), bound, lifetimes(&it.lifetimes).collect())),
            );
        }
    }
    found
}

impl<'a> Instance<'a> {
    fn stand_in(&mut self, name: String) -> Type {
        self.types.insert(name.clone(), Definition::StandIn { is_copy: false });
        self.parameters.insert(name.clone());
        named(&name)
    }

    fn require(&mut self, subject: Type, bound: TypeParamBound, binder: BTreeSet<String>) {
        let module = Some(&*self.generic.module);
        self.pending.push(Obligation { subject, bound, binder, bindings: BTreeMap::new(), module });
    }

    /// Gives the stand-ins for the type parameters.
    fn declare(&mut self, generics: &Generics, substitution: &mut Substitution) -> Refusable<Vec<Type>> {
        let mut arguments = vec![];
        for parameter in &generics.params {
            match parameter {
                GenericParam::Const(it) => {
                    return Err(format!("no stand-in covers every value of the constant `{}`", it.ident));
                }
                GenericParam::Lifetime(it) => {
                    substitution.lifetimes.insert(it.lifetime.ident.to_string(), parse_quote!('static));
                }
                GenericParam::Type(it) => {
                    let stand_in = self.stand_in(format!("{PREFIX}{}", it.ident.unraw()));
                    substitution.types.insert(it.ident.to_string(), stand_in.clone());
                    arguments.push(stand_in);
                }
            }
        }
        Ok(arguments)
    }

    /// Declares the parameters with their bounds, and gives the expression for the instance's address.
    fn address(&mut self) -> Refusable<String> {
        let Generic { signature, owner, .. } = self.generic;
        let (mut substitution, name) = (Substitution::default(), &signature.ident);
        let (outer, path) = match owner {
            Owner::None => (None, quote!(self::#name)),
            Owner::Impl { generics, of, implemented } => {
                self.declare(generics, &mut substitution)?;
                let (of, mut implemented) = (substitution.of_type(of), implemented.clone());
                substitution.types.insert("Self".into(), of.clone());
                implemented.iter_mut().for_each(|path| substitution.visit_path_mut(path));
                substitution.implemented = implemented.clone();
                let path = match implemented {
                    // A destructor cannot be named.
                    Some(path) if path.segments.last().is_some_and(|last| last.ident == "Drop") => {
                        quote!(crate::quod_any::core::ptr::drop_in_place::<#of>)
                    }
                    Some(path) => quote!(<#of as #path>::#name),
                    None => quote!(<#of>::#name),
                };
                (Some(generics), path)
            }
            Owner::Trait { generics, name: owner } => {
                let (own, arguments) =
                    (self.stand_in(format!("{PREFIX}Self")), self.declare(generics, &mut substitution)?);
                let lifetimes = generics.lifetimes().map(|_| quote!('static));
                let bound: TypeParamBound = parse_quote!(#owner<#(#lifetimes,)* #(#arguments),*>);
                substitution.types.insert("Self".into(), own.clone());
                self.require(own.clone(), bound.clone(), BTreeSet::new());
                (Some(generics), quote!(<#own as #bound>::#name))
            }
        };
        let arguments = self.declare(&signature.generics, &mut substitution)?;
        let path = if arguments.is_empty() { path } else { quote!(#path::<#(#arguments),*>) };
        for (subject, bound, binder) in outer.into_iter().chain([&signature.generics]).flat_map(bounds) {
            self.require(substitution.of_type(&subject), substitution.of_bound(bound), binder);
        }
        // The type of an `impl Trait` can only be inferred, here from that of a pointer.
        let input = |input: &FnArg| {
            let (FnArg::Typed(input), before) = (input, substitution.anonymous.len()) else {
                return quote!(_);
            };
            let mut of = substitution.of_type(&input.ty);
            if let Type::Reference(reference) = &mut of {
                reference.lifetime = Some(parse_quote!('static));
            }
            if substitution.anonymous.len() > before { quote!(#of) } else { quote!(_) }
        };
        let (inputs, abi): (Vec<_>, _) = (signature.inputs.iter().map(input).collect(), &signature.abi);
        if substitution.anonymous.is_empty() {
            return Ok(format!("{path} as *const ()"));
        }
        for (name, bounds) in substitution.anonymous {
            let subject = self.stand_in(name);
            bounds.into_iter().for_each(|bound| self.require(subject.clone(), bound, BTreeSet::new()));
        }
        Ok(text(
            &quote!(let quod_address: unsafe #abi fn(#(#inputs),*) -> _ = #path; quod_address as *const ()),
        ))
    }

    /// Associated types are named only when no bound is left that could fix them.
    fn solve(&mut self) -> Refusable<()> {
        let mut settled = 0;
        for _ in 0..MAX_OBLIGATIONS {
            let is_ready = |it: &Obligation| {
                name_of(&self.resolved(&it.subject)).is_none_or(|name| self.types.contains_key(&name))
            };
            if let Some(index) = self.pending.iter().position(is_ready) {
                let obligation = self.pending.remove(index);
                self.meet(obligation)?;
            } else if settled < self.impls.len() {
                self.associate(settled);
                settled += 1;
            } else {
                return Ok(());
            }
        }
        Err("its bounds ask for too many types".into())
    }

    fn resolved(&self, of: &Type) -> Type {
        let target = |of: &&Type| match self.types.get(&name_of(of)?)? {
            Definition::Alias(target) => Some(&**target),
            _ => None,
        };
        std::iter::successors(Some(of), target).take(MAX_OBLIGATIONS).last().unwrap_or(of).clone()
    }

    fn is_stand_in(&self, of: &Type) -> bool {
        name_of(&self.resolved(of))
            .is_some_and(|name| matches!(self.types.get(&name), Some(Definition::StandIn { .. })))
    }

    fn meet(&mut self, obligation: Obligation<'a>) -> Refusable<()> {
        let Obligation { subject: written, bound, mut binder, mut bindings, module } = obligation;
        let TypeParamBound::Trait(bound) = bound else { return Ok(()) };
        let Some(last) = bound.path.segments.last() else { return Ok(()) };
        let subject = self.resolved(&written);
        if name_of(&written).is_some() && name_of(&subject).is_none() {
            // The signature fixes the type, so rustc checks the bound.
            return Ok(());
        }
        binder.extend(lifetimes(&bound.lifetimes));
        let definition = name_of(&subject).and_then(|name| self.types.get_mut(&name));
        let mut given = vec![];
        match (&last.arguments, definition) {
            (PathArguments::Parenthesized(call), Some(definition))
                if last.ident.to_string().starts_with("Fn") =>
            {
                let is_copy = matches!(definition, Definition::StandIn { is_copy: true });
                *definition = Definition::Closure(Closure::new(binder, call, is_copy));
                return Ok(());
            }
            (_, Some(Definition::StandIn { is_copy } | Definition::Closure(Closure { is_copy, .. })))
                if last.ident == "Copy" =>
            {
                *is_copy = true
            }
            (PathArguments::AngleBracketed(arguments), _) => given.extend(&arguments.args),
            _ => {}
        }
        let of = self.traits.find(&bound.path, module);
        let of = of.ok_or_else(|| format!("no stand-in implements `{}`", last.ident))?;
        let (mut substitution, mut arguments, mut types) = (Substitution::default(), vec![], vec![]);
        let mut declared = of.item.generics.lifetimes();
        for argument in given {
            match argument {
                GenericArgument::Type(it) => types.push(it.clone()),
                GenericArgument::AssocType(it) => _ = bindings.insert(it.ident.to_string(), it.ty.clone()),
                GenericArgument::Lifetime(it) => {
                    substitution
                        .lifetimes
                        .extend(declared.next().map(|own| (own.lifetime.ident.to_string(), it.clone())));
                    arguments.push(text(it));
                }
                GenericArgument::Constraint(it) if let Some(owner) = name_of(&subject) => {
                    let (subject, bindings) =
                        (named(&format!("{owner}_{}", it.ident.unraw())), BTreeMap::new());
                    let template = Obligation {
                        subject,
                        bound: bound.clone().into(),
                        binder: binder.clone(),
                        bindings,
                        module,
                    };
                    self.pending.extend(
                        it.bounds.iter().map(|it| Obligation { bound: it.clone(), ..template.clone() }),
                    );
                }
                _ => return Err(format!("no stand-in takes these arguments of `{}`", last.ident)),
            }
        }
        for (index, parameter) in of.item.generics.type_params().enumerate() {
            let mut defaults = substitution.clone();
            defaults.types.insert("Self".into(), subject.clone());
            types.extend(
                parameter.default.as_ref().filter(|_| index == types.len()).map(|it| defaults.of_type(it)),
            );
            substitution.types.extend(types.get(index).map(|it| (parameter.ident.to_string(), it.clone())));
        }
        arguments.extend(types.iter().map(|it| text(&self.resolved(it))));
        let is_library = !matches!(of.home, Home::Crate(_));
        let is_among_stand_ins =
            types.iter().all(|it| name_of(it).is_some() && name_of(&self.resolved(it)).is_some());
        let is_comparison = is_library && (of.item.ident == "PartialEq" || of.item.ident == "PartialOrd");
        let is_identity = is_library
            && ["Borrow", "BorrowMut", "From", "Into"].iter().any(|it| of.item.ident == it)
            && arguments == [text(&subject)];
        let is_iterator = is_library && of.item.ident.to_string().ends_with("Iterator");
        if matches!(of.home, Home::Given) && !is_iterator
            || is_identity
            || is_comparison && is_among_stand_ins && self.is_stand_in(&subject)
        {
            return Ok(());
        }
        let referent = if let Type::Reference(it) = &subject { &*it.elem } else { &subject };
        // Any other bound would be met by one impl of the crate's, where callers can have others.
        if !(self.is_stand_in(referent) || is_library && types.iter().any(|it| self.is_stand_in(it))) {
            return Err(format!(
                "no stand-in meets its bound `{}` on a type that is no parameter",
                last.ident
            ));
        }
        let new = Impl { subject, of, arguments, substitution, binder, bindings };
        let own: Type = parse_quote!(Self);
        let inherited = of.item.supertraits.iter().map(|bound| new.obligation(&own, bound, &new.subject));
        self.pending.extend(inherited.map(|it| Obligation { bindings: new.bindings.clone(), ..it }));
        let is_same = |old: &&mut Impl| {
            std::ptr::eq(old.of, of)
                && old.arguments == new.arguments
                && text(&old.subject) == text(&new.subject)
        };
        match self.impls.iter_mut().find(is_same) {
            Some(old) => old.bindings.extend(new.bindings),
            None if of.is_extension => {}
            None => self.impls.push(new),
        }
        Ok(())
    }

    /// Names the associated types of an impl, and asks of them what the trait does.
    fn associate(&mut self, index: usize) {
        let owner = name_of(&self.impls[index].subject).unwrap_or(format!("{PREFIX}Impl{index}"));
        for item in &self.impls[index].of.item.items {
            let TraitItem::Type(item) = item else { continue };
            let mut name = format!("{owner}_{}", item.ident.unraw());
            if self.types.contains_key(&name) {
                name += &index.to_string();
            }
            let definition = match self.impls[index].bindings.get(&item.ident.to_string()) {
                Some(fixed) => Definition::Alias(Box::new(fixed.clone())),
                None => Definition::StandIn { is_copy: false },
            };
            self.types.insert(name.clone(), definition);
            let it = &mut self.impls[index];
            it.bindings.entry(item.ident.to_string()).or_insert(named(&name));
            self.pending
                .extend(item.bounds.iter().map(|bound| it.obligation(&named(&name), bound, &named(&owner))));
        }
    }

    fn write_types(&self) -> String {
        let write = |(index, (name, definition)): (usize, (&String, &Definition))| match definition {
            Definition::Closure(closure) => format!("type {name} = {};\n", closure.pointer()),
            Definition::Alias(target) => format!("type {name} = {};\n", text(target)),
            Definition::StandIn { is_copy } => {
                let state = if *is_copy { "u64".into() } else { format!("{ANY}::Owned") };
                let is_in = |it: &Impl| {
                    text(&it.subject).ends_with(name)
                        || name_of(&it.subject).is_none() && it.arguments.contains(name)
                };
                // Functions share the stand-ins that need no impl, and so the instances of their callees.
                match self.impls.iter().any(is_in) {
                    true => format!("enum Key{name} {{}} type {name} = {ANY}::Any<Key{name}, {state}>;\n"),
                    false => format!("type {name} = {ANY}::Any<[(); {index}], {state}>;\n"),
                }
            }
        };
        self.types.iter().enumerate().map(write).collect()
    }

    /// Puts `address` in a function that is generic over the closures. Its parameters hide the pointers' aliases.
    fn at_closures(&self, address: String) -> Refusable<String> {
        let [mut names, mut parameters, mut bounds, mut values] = [const { String::new() }; 4];
        for (name, definition) in &self.types {
            let Definition::Closure(closure) = definition else { continue };
            if !self.parameters.contains(name) {
                return Err("no stand-in covers an associated type that is a closure".into());
            }
            names += &format!("{name},");
            parameters += &format!("_: &{name},");
            bounds += &closure.bounds(name);
            values += &closure.value(name);
        }
        Ok(match names.is_empty() {
            true => address,
            false => format!(
                "#[inline(never)] fn {AT_CLOSURES}<{names}>({parameters}) -> *const () where {bounds} {{ {address} }}
                {AT_CLOSURES}({values})"
            ),
        })
    }

    fn write_impl(&self, it: &Impl) -> Refusable<String> {
        let (declaration, subject, mut items) = (&it.of.item, text(&it.subject), String::new());
        for item in &declaration.items {
            items += &match item {
                TraitItem::Type(item) => {
                    format!(
                        "{} type {} = {};\n",
                        conditions(&item.attrs),
                        item.ident,
                        text(&it.bindings[&item.ident.to_string()])
                    )
                }
                TraitItem::Fn(item) if self.is_under_analysis(it, item) => continue,
                TraitItem::Fn(item) => conditions(&item.attrs) + &self.write_method(it, &item.sig),
                TraitItem::Const(item) => {
                    return Err(format!(
                        "it may depend on the constant `{}::{}`",
                        declaration.ident, item.ident
                    ));
                }
                _ => return Err(format!("a macro declares part of `{}`", declaration.ident)),
            };
        }
        if let Home::Given = it.of.home {
            return Ok(if items.is_empty() {
                items
            } else {
                format!("impl {ANY}::Yields for Key{subject} {{ {items} }}\n")
            });
        }
        let ((imports, path), safety) = (it.of.scope(&self.generic.module), text(&declaration.unsafety));
        let (binder, arguments) = (Vec::from_iter(it.binder.clone()).join(","), it.arguments.join(","));
        Ok(format!(
            "{{ {imports} {safety} impl<{binder}> {path}<{arguments}> for {subject} {{\n{items}}} }}\n"
        ))
    }

    fn is_under_analysis(&self, it: &Impl, method: &syn::TraitItemFn) -> bool {
        matches!(&self.generic.owner, Owner::Trait { name, .. } if *name == it.of.item.ident)
            && text(&it.subject) == format!("{PREFIX}Self")
            && method.sig.ident == self.generic.signature.ident
    }

    fn write_method(&self, it: &Impl, declared: &syn::Signature) -> String {
        let (mut signature, mut substitution) = (declared.clone(), it.substitution.clone());
        let (mut names, mut is_plain) = (String::new(), true);
        for (index, input) in signature.inputs.iter_mut().enumerate() {
            let of = match input {
                FnArg::Receiver(receiver) => {
                    names += "self,";
                    &receiver.ty
                }
                FnArg::Typed(input) => {
                    let name = quote::format_ident!("quod_{index}");
                    *input.pat = parse_quote!(#name);
                    names += &format!("{name},");
                    &input.ty
                }
            };
            let mut own = substitution.clone();
            own.types.insert("Self".into(), it.subject.clone());
            is_plain &= self.is_plain(&own.of_type(of));
        }
        // An `impl Trait` in a method's own signature stays.
        substitution.keeps_anonymous = true;
        substitution.visit_signature_mut(&mut signature);
        let callee = match (is_generic(declared), is_plain) {
            (true, _) => "calls_back",
            (_, true) => "supplied",
            _ => "supplied_with_all",
        };
        let mut body = format!("{ANY}::{callee}(({names}))");
        if let ReturnType::Type(_, result) = &signature.output
            && has_length(result)
        {
            body = format!("let result: {} = {body}; {ANY}::lent(result.len()); result", text(result));
        }
        format!("{} {{ {body} }}\n", text(&signature))
    }

    /// Whether a value of this type leads to nothing that the function can see change.
    fn is_plain(&self, of: &Type) -> bool {
        match of {
            Type::Reference(it) if it.mutability.is_some() => self.is_stand_in(&it.elem),
            Type::Reference(it) => self.is_plain(&it.elem),
            Type::Slice(it) => self.is_plain(&it.elem),
            _ => self.is_stand_in(of) || is_primitive(&text(of)),
        }
    }
}

/// Whether it is written as a slice, a string or a vector, or as a reference to one.
fn has_length(of: &Type) -> bool {
    match of {
        Type::Reference(it) => has_length(&it.elem),
        Type::Slice(_) => true,
        Type::Path(it) if it.qself.is_none() => it
            .path
            .segments
            .last()
            .is_some_and(|last| ["str", "String", "Vec"].iter().any(|it| last.ident == it)),
        _ => false,
    }
}
