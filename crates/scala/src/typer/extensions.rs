//! Methods that stand outside their receiver's class: Scala 3's `extension`, and the library's `List.sum` and the like.

use quod_ir::{Expr, Op};

use super::Typer;
use super::arguments::Signature;
use super::calls::Site;
use crate::ast;
use crate::declarations::{DefId, Implementation, LIBRARY, Term};
use crate::error::{Error, Result};
use crate::standard;
use crate::types::Ty;

fn defs(terms: &[Term]) -> impl Iterator<Item = DefId> {
    terms.iter().filter_map(|term| if let Term::Def(def) = term { Some(*def) } else { None })
}

impl<'a> Typer<'a, '_> {
    fn receiver_type(&mut self, def: DefId) -> Result<Ty> {
        let (ast, context) = (self.declarations[def].ast, self.declarations.context_of(def));
        ast.flaw.clone().map_or(Ok(()), Err)?;
        let args: Vec<Ty> = context.params.iter().map(|_| self.unifier.fresh()).collect();
        Ok(self.declarations.resolve_type(&context, &ast.params[0][0].ty)?.substitute(&args))
    }

    /// The program's extensions of this name that scalac may find applicable. It knows subclasses, bounds and kinds of
    /// sequence that quod's types leave out, so quod cannot choose among them.
    fn contenders(&mut self, ty: &Ty, name: &str) -> Vec<DefId> {
        let declarations = self.declarations;
        let is_named = |&def: &DefId| {
            declarations[def].ast.modifiers.extension.is_some() && declarations[def].ast.name.text == name
        };
        let list = declarations[self.library_class("Cons")].root;
        let may_apply = |&def: &DefId| {
            self.receiver_type(def).ok().is_none_or(|own| {
                let takes_array = matches!((ty, &own), (Ty::Array(_), Ty::Class(class, _)) if *class == list);
                takes_array || ty.widens_to(&own) || self.conforms(ty, &declarations.widen(&own))
            })
        };
        (0..declarations.defs.len()).map(DefId).filter(is_named).filter(may_apply).collect()
    }

    /// Those that can take a receiver of this type.
    fn applicable(&mut self, candidates: Vec<DefId>, ty: &Ty) -> Result<Vec<DefId>> {
        let mut found = vec![];
        for def in candidates {
            let own = self.receiver_type(def)?;
            if self.conforms(ty, &own) || ty.widens_to(&own) && !self.declarations[def].in_library {
                found.push(def);
            }
        }
        Ok(found)
    }

    /// The user's own, in scope or else in the companion of the receiver's class.
    pub(super) fn own_extension(&mut self, ty: &Ty, name: &ast::Name) -> Result<Option<DefId>> {
        let declarations = self.declarations;
        if !declarations.extension_names.contains(name.text.as_str()) {
            return Ok(None);
        }
        let extensions = |terms: &[Term]| {
            Vec::from_iter(defs(terms).filter(|&def| declarations[def].ast.modifiers.extension.is_some()))
        };
        let is_local = self.is_local(name);
        let terms = if is_local { vec![] } else { declarations.terms(&self.context, name)?.0.to_vec() };
        let mut found = self.applicable(extensions(&terms), ty)?;
        if let (Ty::Class(class, _), true) = (ty, found.is_empty()) {
            let companions = declarations.ancestors(*class).filter_map(|class| declarations.companion(class));
            let candidates = companions
                .flat_map(|scope| extensions(declarations.own_terms(scope, &name.text).unwrap_or_default()));
            found = self.applicable(candidates.collect(), ty)?;
        }
        let is_users = matches!(ty, Ty::Class(class, _) if !declarations.is_library_class(*class));
        let may_be_member = match ty {
            Ty::Class(class, _) if is_users => {
                standard::is_generated(&name.text, true)
                    || declarations[*class]
                        .constructors
                        .iter()
                        .any(|&case| !declarations.members(case, &name.text).is_empty())
            }
            Ty::Param(_) => standard::is_generated(&name.text, false),
            _ => standard::may_be_member_of_scalas(&name.text),
        };
        let contenders = self.contenders(ty, &name.text);
        match found[..] {
            // Another meaning of the name hides no extension from scalac.
            [] if contenders.is_empty() || !is_local && terms.is_empty() => Ok(None),
            [only] if !may_be_member && declarations[only].class.is_none() && contenders == [only] => {
                Ok(Some(only))
            }
            _ => Err(Error::unsupported(
                name.span,
                "an extension that is overloaded or shadowed, stands in a class or may have a member's name",
            )),
        }
    }

    /// An extension or a conversion comes in where scalac sees no member: for one that only quod's library has, or has with a
    /// `BigInt`, and for one of an `enum`'s case, whose type scalac widens.
    pub(super) fn refuse_member_that_scalac_lacks(
        &mut self,
        ty: &Ty,
        members: &[Implementation],
        name: &ast::Name,
    ) -> Result<()> {
        let (declarations, word) = (self.declarations, name.text.as_str());
        let &Ty::Class(class, _) = ty else { return Ok(()) };
        let takes_big = |member: &Implementation| {
            let Implementation::Def(def) = member else { return false };
            let mut params = declarations[*def].ast.params.iter().flatten();
            params.any(
                |param| matches!(&param.ty.kind, ast::TypeKind::Named(path, _) if path[0].text == "BigInt"),
            )
        };
        let may_lack = match declarations.is_library_class(class) {
            true => {
                !declarations.has_library_lists
                    && (!standard::may_be_member_of_scalas(word) || members.iter().any(takes_big))
            }
            false => {
                declarations[class].ast.modifiers.is_enum_case
                    && declarations.members(declarations[class].root, word).is_empty()
            }
        };
        if members.is_empty() || !may_lack || declarations[self.def].in_library {
            return Ok(());
        }
        let has_rivals = declarations.has_implicits || declarations.extension_names.contains(word);
        match has_rivals && declarations.has_namesake(class, name) {
            true => Err(Error::unsupported(
                name.span,
                format!("`{word}`, which an extension or an implicit conversion may give,"),
            )),
            false => Ok(()),
        }
    }

    /// In an `extension`, its methods are called on its receiver.
    pub(super) fn sibling_call(
        &mut self,
        terms: &[Term],
        name: &'a ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Option<Expr>> {
        let own = self.declarations[self.def].ast;
        let is_sibling = |def: &DefId| {
            own.modifiers.extension.is_some()
                && self.declarations[*def].ast.modifiers.extension == own.modifiers.extension
        };
        match defs(terms).find(is_sibling) {
            Some(sibling) if terms.len() == 1 => {
                let receiver = self.read(quod_ir::VarId(0), name.span);
                self.extension_call(sibling, receiver, site).map(Some)
            }
            Some(_) => Err(Error::unsupported(name.span, "an overloaded extension")),
            None => Ok(None),
        }
    }

    pub(super) fn library_extension(&mut self, ty: &Ty, name: &ast::Name) -> Result<Option<DefId>> {
        let declarations = self.declarations;
        let owner = match ty {
            Ty::Array(_) => "Array",
            Ty::Char => "Char",
            Ty::Class(class, _) if declarations.is_library_class(*class) => {
                &declarations[declarations[*class].root].ast.name.text
            }
            _ => return Ok(None),
        };
        let of = |owner: &str| declarations.own_terms(LIBRARY, &format!("{owner}.{}", name.text));
        let may_be_other = owner == "List" && declarations.sequences_met.get() > 0;
        let Some(terms) = of("Seq").filter(|_| may_be_other).or(of(owner)) else { return Ok(None) };
        // Most come from a conversion, which one of the program's own can replace.
        if declarations.has_implicits
            && declarations.is_a_member_of_a_users_class(&name.text)
            && !declarations[self.def].in_library
        {
            return Err(Error::unsupported(
                name.span,
                format!("`{}`, which an implicit conversion may give,", name.text),
            ));
        }
        Ok(match self.applicable(defs(terms).collect(), ty)?[..] {
            [only] => Some(only),
            _ => None,
        })
    }

    pub(super) fn extension_call(
        &mut self,
        id: DefId,
        receiver: Expr,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let def = &self.declarations[id];
        def.ast.flaw.clone().map_or(Ok(()), Err)?;
        // The receiver decides those that its type names, and written ones are the others.
        let written = std::mem::take(&mut site.types);
        let mut args: Vec<Ty> =
            def.ast.type_params.iter().skip(written.len()).map(|_| self.unifier.fresh()).collect();
        for ty in written.iter().take(def.ast.type_params.len()) {
            args.push(self.declarations.widen(&self.written(ty)?));
        }
        let mut params = self.param_types(id, &args)?;
        let mut setup = vec![];
        let mut receiver = self.coerce(receiver, &params.remove(0))?;
        if site.lists.is_empty() && !params.is_empty()
            || def.ast.params.iter().flatten().any(|param| param.default.is_some())
        {
            receiver = self.share(receiver, &mut setup);
        }
        // An array is invariant, so its element is expected as it is.
        if !def.in_library || matches!(self.type_of(&receiver), Ty::Array(_)) {
            params = params
                .iter()
                .map(|param| {
                    if matches!(param, Ty::Unknown(_)) { self.unifier.resolve(param) } else { param.clone() }
                })
                .collect();
        }
        let signature = Signature {
            name: &def.ast.name.text,
            lists: def.ast.params[1..].iter().map(Vec::as_slice).collect(),
            params,
            result: self.templates.result_type(id)?.substitute(&args),
            scope: def.scope,
            is_final: true,
            is_exact: false,
            is_lower_bounded: !def.ast.bounds.lower.is_empty(),
            owner: Some(def.scope),
            is_constructor: false,
        };
        if self.templates.throwers.borrow().contains(&id) || self.templates.droppers.borrow().contains(&id) {
            return Err(Error::untyped(site.span, format!("`{}` needs a result type", def.ast.name.text)));
        }
        let called = self.invoke(signature, vec![], site, &mut |this, operands, ty, span| {
            this.direct(id, &args, [receiver.clone()].into_iter().chain(operands).collect(), ty, span)
        })?;
        self.pass_evidence(&def.ast.bounds, site)?;
        Ok(self.after(setup, called, site.span))
    }

    pub(super) fn is_vector(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Class(class, _) if *class == self.declarations.library_type("Vector"))
    }

    /// A `Vector` is an array that is never written.
    pub(super) fn as_vector(&mut self, array: Expr) -> Expr {
        let (span, ty) = (
            array.span,
            Ty::Class(self.declarations.library_type("Vector"), self.type_of(&array).parts().to_vec()),
        );
        let ctor = self.constructor(ty.clone());
        self.op(Op::Construct(ctor), vec![array], ty, span)
    }

    pub(super) fn vector_items(&mut self, vector: Expr) -> Result<Expr> {
        let span = vector.span;
        self.field(vector, self.declarations.library_type("Vector"), 0, span)
    }

    /// It has the methods of an array, and those that make one make a `Vector`.
    pub(super) fn vector_member(
        &mut self,
        vector: Expr,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        const MAKE_ONE: [&str; 14] = [
            "+:", ":+", "drop", "filter", "init", "map", "reverse", "slice", "sorted", "sortWith", "tail",
            "take", "toVector", "updated",
        ];
        let items = self.vector_items(vector)?;
        if name.text == "toVector" || !MAKE_ONE.contains(&name.text.as_str()) {
            return self.member(items, name, site);
        }
        let expected =
            site.expected.filter(|ty| self.is_vector(ty)).map(|ty| Ty::Array(ty.parts()[0].clone().into()));
        let lists =
            site.lists.pop_front_if(|_| !["init", "reverse", "sorted", "tail"].contains(&name.text.as_str()));
        let mut inner = Site {
            types: std::mem::take(&mut site.types),
            lists: lists.into_iter().collect(),
            expected: expected.as_ref(),
            eta: false,
            span: site.span,
        };
        let array = self.member(items, name, &mut inner)?;
        match self.type_of(&array) {
            Ty::Array(_) => Ok(self.as_vector(array)),
            _ => Err(Error::unsupported(site.span, "a method of `Vector` as a value")),
        }
    }
}
