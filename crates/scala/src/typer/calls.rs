//! Names, selections and applications: finds what is called.

use quod_ir::{Case, Comparison, Expr, ExprKind, GlobalId, IntType, Op};
use quod_report::Span;

use super::arguments::{Signature, is_within};
use super::{Binding, Typer};
use crate::ast;
use crate::declarations::{ClassId, DefId, Implementation, LIBRARY, Term};
use crate::error::{Error, Result};
use crate::standard;
use crate::template::Callee;
use crate::types::Ty;

/// What follows a name: `[types](args)(args)`. Whoever is called takes what it needs, and whatever is left is refused.
pub(super) struct Site<'a, 'e> {
    pub types: &'a [ast::Type],
    pub lists: std::collections::VecDeque<&'a [ast::Arg]>,
    /// Of the whole application.
    pub expected: Option<&'e Ty>,
    /// It ends in `_`.
    pub eta: bool,
    pub span: Span,
}

impl<'a> Site<'a, '_> {
    /// The one argument of an infix operator.
    pub fn operand(&mut self) -> Option<&'a ast::Expr> {
        let [arg @ ast::Arg { name: None, .. }] = self.lists.front()? else { return None };
        self.lists.pop_front();
        Some(&arg.value)
    }
}

impl<'a> Typer<'a, '_> {
    pub(super) fn application(
        &mut self,
        expr: &'a ast::Expr,
        expected: Option<&Ty>,
        eta: bool,
    ) -> Result<Expr> {
        let mut site = Site { types: &[], lists: Default::default(), expected, eta, span: expr.span };
        let mut head = expr;
        while let ast::ExprKind::Apply(callee, args) = &head.kind {
            site.lists.push_front(args);
            head = callee;
        }
        if let ast::ExprKind::TypeApply(callee, types) = &head.kind {
            (head, site.types) = (callee, types);
        }
        let mut value = match &head.kind {
            ast::ExprKind::Name(name) => self.named(name, &mut site)?,
            ast::ExprKind::Select(receiver, name) => self.selection(receiver, name, &mut site)?,
            _ => self.infer(head, None)?,
        };
        while !site.lists.is_empty() {
            value = self.member(value, &ast::Name { text: "apply".into(), span: head.span }, &mut site)?;
        }
        match site.types {
            [first, ..] => Err(Error::unsupported(first.span, "a type argument here")),
            [] if site.eta => Err(Error::unsupported(expr.span, "`_` after this")),
            [] => Ok(value),
        }
    }

    pub(super) fn named(&mut self, name: &'a ast::Name, site: &mut Site<'a, '_>) -> Result<Expr> {
        match self.binding(&name.text) {
            Some(Binding::Variable(var)) => return Ok(self.read(var, name.span)),
            Some(Binding::Later) => {
                return Err(Error::unsupported(
                    name.span,
                    "a precondition that uses a definition of the body",
                ));
            }
            Some(Binding::Ordering) => return Err(Error::unsupported(name.span, "an `Ordering` as a value")),
            Some(Binding::Hole(hole)) => return Ok(self.node(ExprKind::Hole(hole), Ty::BIG, name.span)),
            Some(Binding::Function(index, def)) => {
                let params = def
                    .params
                    .iter()
                    .flatten()
                    .map(|param| self.written(&param.ty))
                    .collect::<Result<_>>()?;
                let result = self.variable_type(self.tables.locals[index].function.result);
                let lists = def.params.iter().map(Vec::as_slice).collect();
                let signature = Signature {
                    name: &def.name.text,
                    lists,
                    params,
                    result,
                    scope: self.context.scope,
                    is_final: true,
                    is_exact: true,
                    is_lower_bounded: false,
                    owner: None,
                    is_constructor: false,
                };
                let callee = self.callee(Callee::Local(index));
                let called = self.invoke(signature, vec![], site, &mut |this, args, ty, span| {
                    Ok(this.in_source_order(Op::Call(callee), args, ty, span))
                })?;
                return self.pass_evidence(&def.bounds, site).map(|()| called);
            }
            None => {}
        }
        let generates = |this: &quod_ir::VarId| matches!(self.variable_type(*this), Ty::Class(class, _) if standard::is_generated(&name.text, self.declarations[class].ast.modifiers.case));
        if let Some(this) = self.this_with_member(&name.text).or(self.locals.this.filter(generates)) {
            let this = self.read(this, name.span);
            return self.member(this, name, site);
        }
        let (terms, original) = self.declarations.terms(&self.context, name)?;
        self.sibling_call(&terms, name, site)?.map_or_else(|| self.in_scope(&terms, original, name, site), Ok)
    }

    /// The user's names win over the built-in ones, and those over the library's. An import may have renamed `word`.
    fn in_scope(
        &mut self,
        terms: &[Term],
        word: &str,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        if self.is_standard(terms, word)
            && let Some(builtin) = self.builtin(word, site)?
        {
            return Ok(builtin);
        }
        if terms.is_empty() { Err(self.not_found(name)) } else { self.term(terms, name, site) }
    }

    fn selection(
        &mut self,
        receiver: &'a ast::Expr,
        name: &'a ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        if self.is_ordering(receiver) {
            return self.ordering_member(name, site);
        }
        if let Some(scope) = self.scope_named(receiver) {
            let terms = self.declarations.terms_seen_from(self.context.scope, scope, &name.text);
            return match &terms[..] {
                _ if scope == LIBRARY => self
                    .in_scope(&terms, &name.text, name, site)
                    .map_err(|error| Error { unsupported: error.unsupported || terms.is_empty(), ..error }),
                [_, _, ..] if terms.iter().any(|term| matches!(term, Term::Def(def) if self.declarations[*def].ast.modifiers.only_this)) => {
                    Err(Error::unsupported(name.span, "a path to overloads of which one is `private[this]`"))
                }
                &[first, ..] if self.declarations.has_implicits && !self.declarations.is_accessible(self.context.scope, first) => {
                    Err(Error::unsupported(name.span, "a member that is out of reach, beside implicits,"))
                }
                [_, ..] => self.term(&terms, name, site),
                [] if self.declarations.has_unwritten_members(scope)
                    || standard::may_be_given(&name.text)
                    // The companion of an `enum` has these.
                    || ["fromOrdinal", "valueOf", "values"].contains(&name.text.as_str())
                    || self.declarations.may_convert(&self.context) =>
                {
                    Err(Error::unsupported(
                        name.span,
                        format!("`{}`, which is not written in the files given,", name.text),
                    ))
                }
                [] => Err(Error::invalid(name.span, format!("this object has no member `{}`", name.text))
                    .suggest(&name.text, self.declarations.visible_names(scope))),
            };
        }
        if let ast::ExprKind::Name(owner) = &receiver.kind
            && let Some(owner) = self.standard_name(owner)
            && let Some(builtin) = self.builtin_of(owner, name, site)?
        {
            return Ok(builtin);
        }
        if let Some(special) = self.special_form(receiver, &name.text, site)? {
            return Ok(special);
        }
        // The operand of `::` is written first, and decides the type of an empty list.
        let receiver = self.infer(receiver, site.expected.filter(|_| name.text == "::"))?;
        self.member(receiver, name, site)
    }

    pub(super) fn term(&mut self, terms: &[Term], name: &ast::Name, site: &mut Site<'a, '_>) -> Result<Expr> {
        let defs: Vec<DefId> = terms
            .iter()
            .filter_map(|term| if let Term::Def(def) = term { Some(*def) } else { None })
            .collect();
        if !defs.is_empty() {
            if defs.len() < terms.len() && !self.declarations[self.context.scope].sees_all {
                return Err(Error::unsupported(
                    name.span,
                    "a method with the name of an object or a case class",
                ));
            }
            return self.call(&defs, None, name, site);
        }
        let apply = |term: &Term| {
            let Term::Scope(scope) = term else { return None };
            Some(self.declarations.terms_seen_from(self.context.scope, *scope, "apply"))
                .filter(|found| !found.is_empty())
        };
        match (terms.iter().find(|term| matches!(term, Term::Constructor(_))), terms.iter().find_map(apply)) {
            (Some(&Term::Constructor(class)), Some(apply))
                if self.declarations[class].ast.modifiers.has_creator =>
            {
                self.term(&apply, name, site)
            }
            (Some(_), Some(_)) => {
                Err(Error::unsupported(name.span, "a case class with an `apply` of its own"))
            }
            (Some(&Term::Constructor(class)), None) if site.lists.is_empty() && self.is_companion(class) => {
                Err(Error::unsupported(name.span, "the companion of a case class as a value")
                    .hint(format!("write `{}()`", name.text)))
            }
            (Some(&Term::Constructor(class)), None) => self.start_and_construct(class, site),
            (_, Some(apply)) => self.term(&apply, name, site),
            _ => Err(Error::unsupported(name.span, "an object as a value")),
        }
    }

    pub(super) fn start_and_construct(&mut self, class: ClassId, site: &mut Site<'a, '_>) -> Result<Expr> {
        let span = site.span;
        let start = self.companion_start(class, span)?.map(|start| self.start_object(start, span));
        let (setup, made) = (Vec::from_iter(start.transpose()?), self.construct(class, site, vec![])?);
        Ok(self.after(setup, made, span))
    }

    /// Whether the bare name of `class` looks like its one instance, and is not.
    pub(super) fn is_companion(&self, class: ClassId) -> bool {
        let ast = self.declarations[class].ast;
        ast.fields.is_empty()
            && ast.kind != ast::ClassKind::Object
            && !self.declarations.is_library_class(class)
    }

    pub(super) fn member(
        &mut self,
        receiver: Expr,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let ty = self.type_of(&receiver);
        let members = if let Ty::Class(class, _) = ty {
            self.declarations.check_access(self.context.scope, class, name)?;
            let seen = self.declarations.members_seen_from(self.context.scope, class, &name.text);
            if seen.is_empty() { self.declarations.members(class, &name.text) } else { seen }
        } else {
            vec![]
        };
        self.refuse_member_that_scalac_lacks(&ty, &members, name)?;
        if let Ty::Class(class, args) = &ty
            && let [Ty::Int(element)] = args[..]
            && let [Implementation::Def(contains)] = members[..]
            && name.text == "contains"
            && self.declarations.is_library_class(*class)
            && let Some(wanted) = site.operand()
        {
            return self.contains_integer(contains, receiver, element, wanted, site.span);
        }
        match members.first() {
            Some(&Implementation::Field(class, index)) => self.field(receiver, class, index, site.span),
            Some(Implementation::Def(_)) => {
                let defs: Vec<DefId> = members
                    .iter()
                    .filter_map(|m| if let Implementation::Def(def) = m { Some(*def) } else { None })
                    .collect();
                self.refuse_rivals_below(&defs, &receiver, name, site)?;
                self.call(&defs, Some(receiver), name, site)
            }
            None => match if let Ty::Class(class, _) = ty {
                self.declarations.hidden_owner(class, &name.text)
            } else {
                None
            } {
                Some(owner) => {
                    let narrowed = self.downcast(receiver, owner)?;
                    self.member(narrowed, name, site)
                }
                None => self.outside_member(receiver, name, site),
            },
        }
    }

    /// One that the receiver's class does not declare.
    fn outside_member(&mut self, receiver: Expr, name: &ast::Name, site: &mut Site<'a, '_>) -> Result<Expr> {
        let ty = self.type_of(&receiver);
        if self.is_ordered(&ty, &name.text) && !self.declarations.extension_names.contains(name.text.as_str())
        {
            return self.ordered_member(receiver, name, site);
        }
        let own = if self.declarations[self.def].in_library { None } else { self.own_extension(&ty, name)? };
        match own.map_or_else(|| self.library_extension(&ty, name), |own| Ok(Some(own)))? {
            Some(extension) => {
                if ["indices", "toSeq"].contains(&name.text.as_str()) {
                    self.declarations.meet_sequence();
                }
                self.extension_call(extension, receiver, site)
            }
            None if self.is_vector(&ty) && !standard::may_be_given(&name.text) => {
                self.vector_member(receiver, name, site)
            }
            None if self.is_string(&ty) => self.string_member(receiver, name, site),
            None => self.builtin_member(receiver, name, site),
        }
    }

    /// `contains` takes `Any`, and integers of different types are equal if their values are.
    fn contains_integer(
        &mut self,
        contains: DefId,
        receiver: Expr,
        element: IntType,
        wanted: &'a ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let (wanted, args) = (self.infer(wanted, None)?, [Ty::Int(element)]);
        let wide = self.type_of(&wanted);
        // A range of `Long`s or `BigInt`s contains no number of another type.
        if element != IntType::I32 && wide != args[0] && self.declarations.sequences_met.get() > 0 {
            let error =
                Error::unsupported(span, "`contains` with a number of another type, on what may be a range,");
            return Err(error.hint("convert the number"));
        }
        let Some((least, greatest)) =
            element.range().filter(|_| matches!(wide, Ty::Int(wide) if wide > element))
        else {
            let operands = vec![receiver, self.coerce(wanted, &args[0])?];
            return self.direct(contains, &args, operands, Ty::Bool, span);
        };
        let mut setup = vec![];
        let [receiver, wanted] = [receiver, wanted].map(|operand| self.share(operand, &mut setup));
        let mut tests =
            Vec::from([(Comparison::GreaterOrEqual, least), (Comparison::LessOrEqual, greatest)].map(
                |(comparison, end)| {
                    let operands = vec![wanted.clone(), self.int(end, wide.clone(), span)];
                    self.op(Op::Compare(comparison), operands, Ty::Bool, span)
                },
            ));
        let operands = vec![receiver, self.convert(wanted, args[0].clone())];
        tests.push(self.direct(contains, &args, operands, Ty::Bool, span)?);
        let found = self.node(ExprKind::And(tests), Ty::Bool, span);
        Ok(self.after(setup, found, span))
    }

    pub(super) fn field(&mut self, receiver: Expr, class: ClassId, index: usize, span: Span) -> Result<Expr> {
        let args = self.type_of(&receiver).parts().to_vec();
        let ty = self.declarations.field_type(class, index)?.substitute(&args);
        let ctor = self.constructor(Ty::Class(class, args));
        if self.declarations[class].ast.fields[index].modifiers.is_var {
            return Ok(self.read_cell(Op::Field(ctor, index), receiver, ty, span));
        }
        Ok(self.op(Op::Field(ctor, index), vec![receiver], ty, span))
    }

    /// `current` stands in for the arguments that are left out, as in `copy`.
    pub(super) fn construct(
        &mut self,
        class: ClassId,
        site: &mut Site<'a, '_>,
        current: Vec<Expr>,
    ) -> Result<Expr> {
        let declarations = self.declarations;
        declarations.check_supported(class)?;
        if self.is_string(&Ty::Class(class, vec![])) && !declarations[self.def].in_library {
            return Err(Error::unsupported(site.span, "`new String`").hint("write `.mkString`"));
        }
        let ast = declarations[class].ast;
        let given = self.type_arguments(site, ast.type_params.len())?;
        let args =
            declarations.root_args(class, &given, &mut || Some(self.unifier.fresh())).expect("all are given");
        let params = (0..ast.fields.len())
            .map(|index| Ok(declarations.field_type(class, index)?.substitute(&args)))
            .collect::<Result<_>>()?;
        let result = Ty::Class(class, args);
        let ctor = self.constructor(result.clone());
        let signature = Signature {
            name: &ast.name.text,
            lists: vec![&ast.fields],
            params,
            result,
            scope: declarations[class].scope,
            is_final: true,
            is_exact: !declarations.is_library_class(class) && current.is_empty(),
            is_lower_bounded: false,
            owner: declarations.companion(class),
            is_constructor: true,
        };
        let current = current.into_iter().map(Some).collect();
        let start = self.enum_start(class, site.span)?.map(|start| self.start_object(start, site.span));
        let setup = Vec::from_iter(start.transpose()?);
        let made = self.invoke_with(signature, vec![], current, site, &mut |this, args, ty, span| {
            let args = this.in_cells(class, args);
            Ok(this.in_source_order(Op::Construct(ctor), args, ty, span))
        })?;
        self.pass_evidence(&ast.bounds, site)?;
        Ok(self.after(setup, made, site.span))
    }

    fn type_arguments(&mut self, site: &mut Site<'a, '_>, count: usize) -> Result<Vec<Ty>> {
        match std::mem::take(&mut site.types) {
            [] => Ok((0..count).map(|_| self.unifier.fresh()).collect()),
            types if types.len() == count => {
                types.iter().map(|ty| Ok(self.declarations.widen(&self.written(ty)?))).collect()
            }
            types => Err(Error::untyped(
                types[0].span,
                format!("expected {count} type arguments, found {}", types.len()),
            )),
        }
    }

    pub(super) fn param_types(&self, def: DefId, args: &[Ty]) -> Result<Vec<Ty>> {
        let context = self.declarations.context_of(def);
        let params = self.declarations[def].ast.params.iter().flatten();
        let each = params.map(|param| {
            let met = self.declarations.sequences_met.get();
            let ty = self.declarations.resolve_type(&context, &param.ty)?;
            // What the caller only passes does not come back to it.
            if !matches!(ty, Ty::Function(_)) {
                self.declarations.sequences_met.set(met);
            }
            Ok(ty.substitute(args))
        });
        each.collect()
    }

    fn call(
        &mut self,
        overloads: &[DefId],
        receiver: Option<Expr>,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let mut args: Vec<Ty> =
            receiver.iter().flat_map(|receiver| self.type_of(receiver).parts().to_vec()).collect();
        let (id, typed) = self.choose_overload(overloads, &args, name, site)?;
        let def = &self.declarations[id];
        def.ast.flaw.clone().map_or(Ok(()), Err)?;
        if let Some(thrown) = self.call_of_thrower(id, &receiver, site)? {
            return Ok(thrown);
        }
        let could_construct = |class: ClassId| {
            let (fields, given) =
                (&self.declarations[class].ast.fields, site.lists.front().map_or(0, |list| list.len()));
            site.lists.is_empty()
                || given <= fields.len()
                    && fields.iter().filter(|field| field.default.is_none()).count() <= given
        };
        if def.ast.name.text == "apply"
            && self.declarations.case_class_of(def.scope).is_some_and(could_construct)
        {
            return Err(Error::unsupported(name.span, "a case class with an `apply` of its own"));
        }
        let caller = &self.declarations[self.def];
        if def.is_ignored() && !caller.ast.modifiers.has("extern") && !caller.is_ignored() {
            return Err(Error::unsupported(
                name.span,
                format!("using `{}`, which is marked @ignore,", name.text),
            ));
        }
        if def.class.is_some() != receiver.is_some() {
            return Err(Error::unsupported(name.span, "a member of a class, used with no object,"));
        }
        // Scala's collections are covariant, so each method that takes an element has a `B >: A`.
        if def.in_library || !def.ast.bounds.lower.is_empty() {
            args = args.iter().map(|arg| self.as_inferred(arg)).collect();
        }
        args.extend(self.type_arguments(site, def.ast.type_params.len())?);
        // An override has the type of what it overrides, and scalac types a default argument by itself.
        let needs_own_type = id == self.def
            && def.ast.result.is_none()
            && self.open_defaults == 0
            && def.class.is_none_or(|class| self.declarations[class].parent.is_none());
        let result = self
            .templates
            .result_type(id)
            .map_err(|error| Error { unsupported: error.unsupported && !needs_own_type, ..error })?;
        let result = result.substitute(&args);
        let lists = def.ast.params.iter().map(Vec::as_slice).collect();
        let signature = Signature {
            name: &def.ast.name.text,
            lists,
            params: self.param_types(id, &args)?,
            result,
            scope: def.scope,
            is_final: def.class.is_none_or(|class| self.declarations[class].ast.modifiers.case),
            is_exact: !def.in_library
                && def.class.is_none()
                && overloads.len() == 1
                && def.ast.modifiers.extension.is_none(),
            is_lower_bounded: !def.ast.bounds.lower.is_empty(),
            owner: def.class.is_none().then_some(def.scope),
            is_constructor: false,
        };
        // As a function value, a method holds the receiver that it was taken from.
        let mut setup = vec![];
        let is_value = site.lists.is_empty() && (site.eta || !signature.params.is_empty());
        // It also comes before any default argument that runs code.
        let is_code = |default: &ast::Expr| !matches!(default.kind, ast::ExprKind::Literal(_));
        let goes_first =
            is_value || def.ast.params.iter().flatten().flat_map(|param| &param.default).any(is_code);
        if goes_first && !is_value && name.text.ends_with(':') {
            return Err(Error::unsupported(
                name.span,
                "an operator that ends in `:` and has a default argument",
            ));
        }
        let receiver =
            receiver.map(|receiver| if goes_first { self.share(receiver, &mut setup) } else { receiver });
        let called =
            self.invoke(signature, typed, site, &mut |this, operands, ty, span| match &receiver {
                Some(receiver) => this.dispatch(id, receiver.clone(), &args, operands, ty, span),
                None => this.direct(id, &args, operands, ty, span),
            })?;
        self.pass_evidence(&def.ast.bounds, site)?;
        let wants_value = site.expected.is_none_or(|ty| *ty != Ty::Unit);
        if wants_value && !is_value && self.templates.throwers.borrow().contains(&id) {
            setup.push(called);
            let never = self.throw(site.span);
            return Ok(self.after(setup, never, site.span));
        }
        let called = self.after(setup, called, site.span);
        let wanted = if is_value { site.expected.and_then(|ty| ty.parts().last()) } else { site.expected };
        if wanted != Some(&Ty::Unit) && self.templates.droppers.borrow().contains(&id) {
            self.mixed.insert(called.span);
        }
        Ok(self.as_standard_size(called, name))
    }

    pub(super) fn direct(
        &mut self,
        id: DefId,
        args: &[Ty],
        operands: Vec<Expr>,
        ty: Ty,
        span: Span,
    ) -> Result<Expr> {
        let def = &self.declarations[id];
        if def.ast.body.is_none() {
            return Err(Error::refused(span, format!("`{}` has no body", def.ast.name.text)));
        }
        let op = match def.class {
            None if def.is_stored() => Op::Global(GlobalId(id.0 as u32)),
            _ => Op::Call(self.callee(Callee::Def(id, args.to_vec()))),
        };
        Ok(self.in_source_order(op, operands, ty, span))
    }

    /// A method that subclasses implement or override becomes a match on the receiver.
    fn dispatch(
        &mut self,
        id: DefId,
        receiver: Expr,
        args: &[Ty],
        operands: Vec<Expr>,
        ty: Ty,
        span: Span,
    ) -> Result<Expr> {
        let declarations = self.declarations;
        let Ty::Class(class, class_args) = self.type_of(&receiver) else {
            unreachable!("only classes have methods")
        };
        let cases = &declarations[class].constructors;
        let implementations: Vec<Implementation> =
            cases.iter().map(|&case| declarations.implementation(case, id)).collect::<Result<_>>()?;
        if implementations.iter().all(|&found| found == Implementation::Def(id)) {
            return self.direct(id, args, [receiver].into_iter().chain(operands).collect(), ty, span);
        }
        let mut setup = vec![];
        let mut shared: Vec<Expr> = [receiver].into_iter().chain(operands).collect();
        let mut order: Vec<usize> = (0..shared.len()).collect();
        order.sort_by_key(
            |&index| if is_within(&shared[index], span) { shared[index].span.start } else { u32::MAX },
        );
        order.into_iter().for_each(|index| shared[index] = self.share(shared[index].clone(), &mut setup));
        let mut lowered = vec![];
        for (&case, implementation) in cases.iter().zip(implementations) {
            let body = match implementation {
                Implementation::Field(class, index) => self.field(shared[0].clone(), class, index, span)?,
                Implementation::Def(def) => {
                    self.virtual_calls.extend((def == self.def && def != id).then_some(span));
                    // An override with no written type has the one that it overrides.
                    let written = declarations[def].ast.result.is_some();
                    let result =
                        if written { self.templates.result_type(def)?.substitute(args) } else { ty.clone() };
                    self.direct(def, args, shared.clone(), result, span)?
                }
            };
            lowered.push(Case {
                pattern: self.any_of(case, &class_args),
                guard: None,
                body: self.coerce(body, &ty)?,
            });
        }
        let matching = self.node(ExprKind::Match(Box::new(shared[0].clone()), lowered), ty, span);
        Ok(self.after(setup, matching, span))
    }

    pub(super) fn library_class(&self, name: &str) -> ClassId {
        match self.declarations.own_terms(LIBRARY, name) {
            Some([Term::Constructor(class)]) => *class,
            _ => unreachable!("the library defines {name}"),
        }
    }

    pub(super) fn library_def(&self, name: &str) -> DefId {
        self.declarations.library_def(name)
    }
}
