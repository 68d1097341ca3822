//! Matches and their patterns.

use quod_ir::{Case, Comparison, CtorId, Expr, ExprKind, Literal, Op, Pattern};
use quod_report::Span;

use super::Typer;
use crate::ast::{self, PatternKind, TypeKind};
use crate::declarations::{ClassId, LIBRARY, Term, TypeName, is_plain_class};
use crate::error::{Error, Result};
use crate::template::bind;
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    pub(super) fn matching(
        &mut self,
        scrutinee: Expr,
        cases: &'a [ast::Case],
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let ty = self.type_of(&scrutinee);
        let case = |case: &'a ast::Case| {
            self.scoped(|this| {
                let (pattern, mut guards) = match this.constant_pattern(&case.pattern, &ty)? {
                    Some((pattern, test)) => (pattern, vec![test]),
                    None => (this.pattern(&case.pattern, &ty)?.0, vec![]),
                };
                if let Some(guard) = &case.guard {
                    guards.push(this.check(guard, &Ty::Bool)?);
                }
                let guard = if guards.len() > 1 {
                    Some(this.node(ExprKind::And(guards), Ty::Bool, span))
                } else {
                    guards.pop()
                };
                Ok(Case { pattern, guard, body: this.infer(&case.body, expected)? })
            })
        };
        let cases = cases.iter().map(case).collect::<Result<_>>()?;
        self.finish_match(scrutinee, cases, expected, span)
    }

    pub(super) fn finish_match(
        &mut self,
        scrutinee: Expr,
        mut cases: Vec<Case>,
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let ty = self.join(&mut cases.iter_mut().map(|case| &mut case.body).collect::<Vec<_>>(), expected)?;
        let cases = self.with_starts(cases, span);
        Ok(self.node(ExprKind::Match(Box::new(scrutinee), cases), ty, span))
    }

    /// To test for an object starts it. So before its case comes one that gets as far as that test, mentions the object,
    /// and does not match.
    pub(super) fn with_starts(&mut self, cases: Vec<Case>, span: Span) -> Vec<Case> {
        let mut all = vec![];
        for case in cases {
            let mut named = vec![];
            case.pattern.walk(&mut |part| match part {
                Pattern::Constructor(ctor, _)
                    if self.eventful_objects.contains(ctor)
                        || self.enum_starts.iter().any(|it| it.0 == *ctor) =>
                {
                    named.push(*ctor)
                }
                _ => {}
            });
            for object in named {
                let mention = self.op(
                    Op::Construct(object),
                    vec![],
                    self.tables.constructors[object.index()].clone(),
                    span,
                );
                let pattern = up_to(&case.pattern, object, &mut false);
                let never = self.boolean(false, span);
                let start = self.enum_starts.iter().find(|it| it.0 == object).map(|it| it.1.clone());
                let guard = Some(self.after(start.into_iter().chain([mention]).collect(), never, span));
                let body = Expr { ty: case.body.ty.clone(), ..self.throw(span) };
                all.push(Case { pattern, guard, body });
            }
            all.push(case);
        }
        all
    }

    fn object_pattern(&mut self, class: ClassId, instance: Ty, span: Span) -> Result<Pattern> {
        let ctor = self.constructor(instance);
        if let Some(start) = self.enum_start(class, span)? {
            let start = self.start_object(start, span)?;
            self.enum_starts.push((ctor, start));
        }
        self.eventful_objects.extend(self.declarations.has_eventful_initialisers(class).then_some(ctor));
        Ok(Pattern::Constructor(ctor, vec![]))
    }

    fn is_object(&self, class: ClassId) -> bool {
        self.declarations[class].ast.kind == ast::ClassKind::Object
    }

    /// `case Limit =>`, where `Limit` is a value, is a test for equality.
    fn constant_pattern(&mut self, pattern: &'a ast::Pattern, ty: &Ty) -> Result<Option<(Pattern, Expr)>> {
        let PatternKind::Constructor(path, None) = &pattern.kind else { return Ok(None) };
        let Some(constant) = self.value_at(path)? else { return Ok(None) };
        if matches!(*ty, Ty::Class(class, _) if !self.declarations.members(class, "==").is_empty()) {
            return Err(Error::unsupported(pattern.span, "a constant with its own `==`, as a pattern,"));
        }
        let var = self.variable("value", ty.clone());
        let operands = vec![self.coerce(constant, ty)?, self.read(var, pattern.span)];
        Ok(Some((bind(var), self.op(Op::Compare(Comparison::Equal), operands, Ty::Bool, pattern.span))))
    }

    /// Also gives the type of what it matches.
    pub(super) fn pattern(&mut self, pattern: &'a ast::Pattern, ty: &Ty) -> Result<(Pattern, Ty)> {
        let (ty, span) = (self.unifier.resolve(ty), pattern.span);
        Ok(match &pattern.kind {
            PatternKind::Wildcard => (Pattern::Any, ty),
            PatternKind::Bind(name, inner) => {
                let (inner, ty) = self.pattern(inner, &ty)?;
                (Pattern::Bind(self.declare(name, ty.clone()), Box::new(inner)), ty)
            }
            PatternKind::Literal(literal) => {
                let literal = self.literal(literal, Some(&ty), span)?;
                if self.is_string(&self.type_of(&literal)) {
                    return Err(
                        Error::unsupported(span, "a string as a pattern").hint("compare it with `==`")
                    );
                }
                match self.coerce(literal, &ty)?.kind {
                    ExprKind::Literal(Literal::Unit) => (Pattern::Any, ty),
                    ExprKind::Literal(literal) => (Pattern::Literal(literal), ty),
                    _ => return Err(self.cannot_match(&ty, span)),
                }
            }
            PatternKind::Typed(written) => self.type_test(written, &ty)?,
            PatternKind::Tuple(parts) => {
                let tuple = Ty::Tuple(parts.iter().map(|_| self.unifier.fresh()).collect());
                if !self.unify(&tuple, &ty) {
                    return Err(self.cannot_match(&ty, span));
                }
                let parts = parts
                    .iter()
                    .zip(tuple.parts())
                    .map(|(part, ty)| Ok(self.pattern(part, ty)?.0))
                    .collect::<Result<_>>()?;
                (Pattern::Constructor(self.constructor(tuple.clone()), parts), tuple)
            }
            PatternKind::Either(choices) => {
                let bound = self.locals.order.len();
                let mut lowered = vec![];
                for choice in choices {
                    let (started, enums) = (self.eventful_objects.len(), self.enum_starts.len());
                    lowered.push(self.pattern(choice, &ty)?.0);
                    // The first has started the companion, if it is a case of the same `enum`.
                    let is_case = |pattern: &Pattern| matches!(pattern, Pattern::Constructor(ctor, _) if self.enum_starts.iter().any(|it| it.0 == *ctor));
                    let starts_enum = self.enum_starts.len() > enums
                        && !(is_case(&lowered[0]) && is_case(&lowered[lowered.len() - 1]));
                    if lowered.len() > 1 && (self.eventful_objects.len() > started || starts_enum) {
                        return Err(Error::unsupported(
                            choice.span,
                            "an object whose initialisers may act, as a later alternative of a pattern,",
                        )
                        .hint("give it a case of its own"));
                    }
                }
                if self.locals.order.len() > bound {
                    return Err(Error::invalid(span, "the alternatives of a pattern cannot bind variables"));
                }
                (Pattern::Either(lowered), ty)
            }
            PatternKind::Constructor(path, parts) => {
                self.constructor_pattern(path, parts.as_deref().unwrap_or_default(), &ty, span)?
            }
        })
    }

    fn cannot_match(&self, ty: &Ty, span: Span) -> Error {
        Error::untyped(span, format!("this pattern cannot match a value of type {}", self.show(ty)))
    }

    fn instance_matching(&mut self, class: ClassId, ty: &Ty, span: Span) -> Result<Ty> {
        self.declarations.check_supported(class)?;
        let instance = Ty::Class(
            class,
            self.declarations[class].type_params.iter().map(|_| self.unifier.fresh()).collect(),
        );
        match ty {
            _ if self.unify(&instance, ty) => Ok(instance),
            Ty::Param(_) => Err(Error::unsupported(span, "matching on a value of a type parameter")),
            _ => Err(self.cannot_match(ty, span)),
        }
    }

    fn constructor_pattern(
        &mut self,
        path: &'a [ast::Name],
        parts: &'a [ast::Pattern],
        ty: &Ty,
        span: Span,
    ) -> Result<(Pattern, Ty)> {
        let name = path[path.len() - 1].text.as_str();
        let extractor = || Error::unsupported(span, "an extractor or a constant inside a pattern");
        if self.binding(&path[0].text).is_some() {
            return Err(extractor());
        }
        let found = self.terms_at(path)?;
        let terms = Some(&found[..]).filter(|found| !found.is_empty()).or_else(|| {
            self.declarations.own_terms(LIBRARY, "Cons").filter(|_| ["::", "+:"].contains(&name))
        });
        if found.is_empty() && ["::", "List"].contains(&name) {
            self.list_pattern.get_or_insert(span);
        }
        let class = terms
            .into_iter()
            .flatten()
            .find_map(|term| if let Term::Constructor(class) = term { Some(*class) } else { None });
        let has_extractor = |term: &Term| matches!(term, Term::Scope(scope) if self.declarations.own_terms(*scope, "unapply").is_some());
        let class = class.filter(|&class| !is_plain_class(self.declarations[class].ast));
        let class = match class.filter(|_| !terms.into_iter().flatten().any(has_extractor)) {
            Some(class) => class,
            None if ["List", "Seq"].contains(&name) && terms.is_none() => {
                return self.list_pattern(parts, ty, span);
            }
            None if terms.is_some() || path.len() > 1 || self.is_local(&path[0]) => {
                return Err(extractor());
            }
            None => return Err(self.not_found(&path[path.len() - 1])),
        };
        let instance = self.instance_matching(class, ty, span)?;
        let fields = self.declarations[class].ast.fields.len();
        if self.is_object(class) && parts.is_empty() {
            return Ok((self.object_pattern(class, instance.clone(), span)?, instance));
        }
        if parts.len() != fields {
            // One tuple can be matched by its parts, an object can be an extractor, and a bare name is the companion.
            let is_repeated = self.declarations[class].ast.fields.iter().any(ast::Param::is_repeated);
            return Err(Error::invalid_if(
                fields > 1 && !parts.is_empty() && !is_repeated,
                span,
                format!("`{name}` has {fields} fields, but this pattern has {}", parts.len()),
            ));
        }
        let part = |(index, part)| {
            Ok(self
                .pattern(part, &self.declarations.field_type(class, index)?.substitute(instance.parts()))?
                .0)
        };
        let parts = parts.iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok((Pattern::Constructor(self.constructor(instance.clone()), parts), instance))
    }

    fn list_pattern(&mut self, parts: &'a [ast::Pattern], ty: &Ty, span: Span) -> Result<(Pattern, Ty)> {
        let nil = self.instance_matching(self.library_class("Nil"), ty, span)?;
        let cons = self.instance_matching(self.library_class("Cons"), ty, span)?;
        let heads: Vec<Pattern> =
            parts.iter().map(|part| Ok(self.pattern(part, &cons.parts()[0])?.0)).collect::<Result<_>>()?;
        self.check_list_length(heads.len(), span)?;
        let (nil, cons) = (self.constructor(nil), self.constructor(cons));
        let pattern = heads.into_iter().rfold(Pattern::Constructor(nil, vec![]), |tail, head| {
            Pattern::Constructor(cons, vec![head, tail])
        });
        Ok((pattern, ty.clone()))
    }

    /// The pattern `_: T`.
    pub(super) fn type_test(&mut self, written: &'a ast::Type, ty: &Ty) -> Result<(Pattern, Ty)> {
        self.refuse_test_of_null(ty, written.span)?;
        let class = match &written.kind {
            TypeKind::Named(path, _) if self.context.params.contains(&path[0].text.as_str()) => None,
            TypeKind::Named(path, _) => self.declarations.type_name(&self.context, path)?.0,
            TypeKind::Singleton(path) if self.is_local(&path[0]) => {
                return Err(Error::unsupported(written.span, "the type of one value"));
            }
            TypeKind::Singleton(path) => {
                Some(TypeName::Class(self.declarations.singleton(&self.context, path)?))
            }
            _ => None,
        };
        let Some(TypeName::Class(class)) = class else {
            let tested = self.written(written)?;
            // The JVM knows the class of an array's elements.
            let is_reified =
                matches!(&tested, Ty::Array(element) if !element.is_numeric() && **element != Ty::Bool);
            return match !is_reified && self.conforms(ty, &tested) && self.unify(ty, &tested) {
                true => Ok((Pattern::Any, tested)),
                false => Err(Error::unsupported(written.span, "a test of a type that is not a class")),
            };
        };
        let instance = self.instance_matching(class, ty, written.span)?;
        if self.declarations[class].root == self.declarations.library_type("List") {
            self.list_pattern.get_or_insert(written.span);
        }
        // The JVM does not test type arguments, but casts to them where a field is used.
        if let TypeKind::Named(_, args) = &written.kind {
            for arg in args {
                match &arg.kind {
                    TypeKind::Wildcard => {}
                    TypeKind::Named(path, _)
                        if path.len() == 1 && path[0].text.starts_with(char::is_lowercase) =>
                    {
                        self.binds_types = true
                    }
                    _ => drop(self.written(arg)?),
                }
            }
        }
        if !instance.parts().is_empty()
            && self.written(written).is_ok_and(|tested| !self.unify(&instance, &tested))
        {
            return Err(self.cannot_match(ty, written.span));
        }
        if self.is_object(class) && self.declarations.has_eventful_initialisers(class) {
            return Ok((self.object_pattern(class, instance.clone(), written.span)?, instance));
        }
        if self.declarations[class].root == class {
            return Ok((Pattern::Any, instance));
        }
        let mut choices: Vec<Pattern> = self.declarations[class]
            .constructors
            .iter()
            .map(|&case| self.any_of(case, instance.parts()))
            .collect();
        Ok((if choices.len() == 1 { choices.remove(0) } else { Pattern::Either(choices) }, instance))
    }

    /// Gives back the type that widening took away. The match is checked like any other.
    pub(super) fn downcast(&mut self, value: Expr, class: ClassId) -> Result<Expr> {
        let (args, span) = (self.type_of(&value).parts().to_vec(), value.span);
        let choices =
            self.declarations[class].constructors.iter().map(|&case| self.any_of(case, &args)).collect();
        let var = self.variable("value", Ty::Class(class, args));
        let case = Case {
            pattern: Pattern::Bind(var, Box::new(Pattern::Either(choices))),
            guard: None,
            body: self.read(var, span),
        };
        self.finish_match(value, vec![case], None, span)
    }

    pub(super) fn any_of(&mut self, class: ClassId, args: &[Ty]) -> Pattern {
        let fields = vec![Pattern::Any; self.declarations[class].ast.fields.len()];
        Pattern::Constructor(self.constructor(Ty::Class(class, args.to_vec())), fields)
    }
}

/// The tests that `pattern` makes before the one for `object`, which is in no alternative but a first.
fn up_to(pattern: &Pattern, object: CtorId, is_reached: &mut bool) -> Pattern {
    match pattern {
        _ if *is_reached => Pattern::Any,
        Pattern::Constructor(ctor, _) if *ctor == object => {
            *is_reached = true;
            Pattern::Any
        }
        Pattern::Constructor(ctor, parts) => {
            Pattern::Constructor(*ctor, parts.iter().map(|part| up_to(part, object, is_reached)).collect())
        }
        Pattern::Bind(_, inner) => up_to(inner, object, is_reached),
        Pattern::Either(choices) => {
            let first = up_to(&choices[0], object, is_reached);
            if *is_reached { first } else { pattern.clone() }
        }
        Pattern::Any | Pattern::Literal(_) | Pattern::Closure(..) => pattern.clone(),
    }
}
