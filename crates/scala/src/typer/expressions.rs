//! The forms of expression, and the conversions between their types.

use quod_ir::{Expr, ExprKind, FloatType, IntType, Literal, Op};
use quod_math::{Integer, Rational};
use quod_report::Span;

use super::Typer;
use super::text::is_narrow_literal;
use crate::ast;
use crate::error::{Error, Result};
use crate::types::{MAX_TYPE_NODES, Ty};

impl<'a> Typer<'a, '_> {
    pub(super) fn check(&mut self, expr: &'a ast::Expr, expected: &Ty) -> Result<Expr> {
        let typed = self.infer(expr, Some(expected))?;
        self.coerce(typed, expected)
    }

    /// As `check`, for a type that the user wrote, which leaves scalac no room to infer a wider one.
    pub(super) fn check_written(&mut self, expr: &'a ast::Expr, expected: &Ty) -> Result<Expr> {
        let typed = self.infer(expr, Some(expected))?;
        self.coerce_to_written(typed, expected)
    }

    pub(super) fn coerce_to_written(&mut self, expr: Expr, expected: &Ty) -> Result<Expr> {
        let is_plain =
            |ty: &Ty| matches!(ty, Ty::Unit | Ty::Bool | Ty::Int(_) | Ty::Float(_) | Ty::Class(..));
        let head = |ty: &Ty| self.declarations.widen(ty).map_parts(|_| Ty::Unit);
        let actual = self.type_of(&expr);
        let is_sure = is_plain(&actual)
            && is_plain(expected)
            && head(&actual) != head(expected)
            && !self.is_vector(expected)
            && !self.is_string(&actual)
            && !self.is_string(expected)
            && !self.has_nothing
            && !self.declarations.may_convert(&self.context);
        self.accept_mixed(&expr);
        self.conversion(expr, expected, is_sure)
    }

    /// `expected` guides inference. The caller still has to coerce the result.
    pub(super) fn infer(&mut self, expr: &'a ast::Expr, expected: Option<&Ty>) -> Result<Expr> {
        let expected = expected.map(|ty| self.hint(ty, true)).filter(|ty| !matches!(ty, Ty::Unknown(_)));
        let (expected, span) = (expected.as_ref(), expr.span);
        let typed = match &expr.kind {
            ast::ExprKind::Literal(literal) => self.literal(literal, expected, span)?,
            ast::ExprKind::This => match self.locals.this {
                Some(this) => self.read(this, span),
                None => return Err(Error::unsupported(span, "an object as a value")),
            },
            ast::ExprKind::Name(_)
            | ast::ExprKind::Select(..)
            | ast::ExprKind::Apply(..)
            | ast::ExprKind::TypeApply(..) => self.application(expr, expected, false)?,
            ast::ExprKind::Eta(method) => self.application(method, expected, true)?,
            ast::ExprKind::Tuple(parts) => self.written_tuple(parts.iter().collect(), expected, span)?,
            ast::ExprKind::Ascribed(inner, ty) => {
                let ty = self.written(ty)?;
                Expr { ty: self.intern(ty.clone()), ..self.check(inner, &ty)? }
            }
            ast::ExprKind::Lambda(params, body) => self.lambda(params, body, expected, span)?,
            ast::ExprKind::Cases(cases) => self.case_lambda(cases, expected, span)?,
            ast::ExprKind::Block(statements) => self.block(statements, expected, span)?,
            ast::ExprKind::If(condition, yes, no) => {
                let condition = self.check_written(condition, &Ty::Bool)?;
                let mut branches = match no {
                    Some(no) => [self.infer(yes, expected)?, self.infer(no, expected)?],
                    None => [self.infer(yes, expected.filter(|ty| **ty == Ty::Unit))?, self.unit(span)],
                };
                let ty = self.join(&mut branches.each_mut(), expected)?;
                let [yes, no] = branches.map(Box::new);
                self.node(ExprKind::If(Box::new(condition), yes, no), ty, span)
            }
            ast::ExprKind::Match(scrutinee, cases) => {
                let scrutinee = self.infer(scrutinee, None)?;
                self.matching(scrutinee, cases, expected, span)?
            }
            ast::ExprKind::While(condition, body) => {
                let kind = ExprKind::While(
                    Box::new(self.check(condition, &Ty::Bool)?),
                    Box::new(self.check(body, &Ty::Unit)?),
                );
                self.node(kind, Ty::Unit, span)
            }
            ast::ExprKind::For(name, source, body) => self.for_loop(name, source, body, span)?,
            ast::ExprKind::Assign(target, value) => self.assignment(target, None, value, span)?,
            ast::ExprKind::New(class, args) => self.instance(class, args, expected, span)?,
            ast::ExprKind::Return(value) => {
                let returns = self.position.returns.clone();
                let returns = returns.ok_or_else(|| {
                    Error::unsupported(
                        span,
                        "`return`, but directly in a method with a result type and no postcondition,",
                    )
                })?;
                let value = match value {
                    Some(value) => self.infer(value, Some(&returns))?,
                    None => self.unit(span),
                };
                let (value, never) = (self.coerce(value, &returns)?, self.unifier.fresh());
                self.node(ExprKind::Return(Box::new(value)), never, span)
            }
            ast::ExprKind::Throw(exception) => self.thrown(exception, span)?,
            ast::ExprKind::Assert(condition) => {
                let condition = self.check(condition, &Ty::Bool)?;
                self.node(ExprKind::Assert(Box::new(condition)), Ty::Unit, span)
            }
            ast::ExprKind::Null => self.null(expected, span)?,
            ast::ExprKind::Unsupported(error) => return Err(error.clone()),
        };
        if !self.unifier.is_small(self.tables.type_of(&typed.ty), None, &mut { MAX_TYPE_NODES }) {
            return Err(Error::refused(
                span,
                format!("the type of this has more than {MAX_TYPE_NODES} parts"),
            ));
        }
        Ok(typed)
    }

    pub(super) fn written_tuple(
        &mut self,
        parts: Vec<&'a ast::Expr>,
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        if parts.is_empty() {
            return Ok(self.unit(span));
        }
        let hints =
            expected.filter(|ty| matches!(ty, Ty::Tuple(all) if all.len() == parts.len())).map(Ty::parts);
        let part = |(index, part)| match hints {
            Some(hints) => self.check(part, &hints[index]),
            None => self.infer(part, None),
        };
        let parts = parts.into_iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok(self.tuple(parts, span))
    }

    pub(super) fn throw(&mut self, span: Span) -> Expr {
        self.has_nothing = true;
        let never = self.unifier.fresh();
        self.op(Op::Throw, vec![], never, span)
    }

    pub(super) fn tuple(&mut self, parts: Vec<Expr>, span: Span) -> Expr {
        let ty = Ty::Tuple(parts.iter().map(|part| self.declarations.widen(&self.type_of(part))).collect());
        let ctor = self.constructor(ty.clone());
        self.op(Op::Construct(ctor), parts, ty, span)
    }

    pub(super) fn conforms(&mut self, actual: &Ty, expected: &Ty) -> bool {
        let in_subclass = match (self.unifier.resolve(actual), self.unifier.resolve(expected)) {
            (Ty::Class(actual, _), Ty::Class(expected, _)) => {
                let allowed = &self.declarations[expected].constructors;
                expected == self.declarations[actual].root
                    || self.declarations[actual].constructors.iter().all(|class| allowed.contains(class))
            }
            _ => true,
        };
        in_subclass && self.unifier.could_unify(self.declarations, actual, expected)
    }

    pub(super) fn coerce(&mut self, expr: Expr, expected: &Ty) -> Result<Expr> {
        self.refuse_widening_to_nothing(&expr, expected)?;
        self.conversion(expr, expected, false)
    }

    /// `is_sure` says that scalac has no conversion either, if quod has none.
    fn conversion(&mut self, expr: Expr, expected: &Ty, is_sure: bool) -> Result<Expr> {
        let is_firm = !matches!(expected, Ty::Unknown(_));
        let (actual, expected, span) = (self.type_of(&expr), self.unifier.resolve(expected), expr.span);
        if self.conforms(&actual, &expected) && self.unify(&actual, &expected) {
            return Ok(expr);
        }
        if let &Ty::Class(class, _) = &expected
            && self.declarations.widened.borrow().contains(&self.declarations[class].root)
            && self.unify(&actual, &expected)
        {
            return self.downcast(expr, class);
        }
        // scalac accepts this only where any sequence will do.
        if self.is_vector(&actual)
            && matches!(expected, Ty::Class(class, _) if class == self.declarations.library_type("List"))
        {
            let (items, args) = (self.vector_items(expr)?, actual.parts());
            let ty = Ty::Class(self.declarations.library_type("List"), args.to_vec());
            let list = self.direct(self.library_def("Array.toList"), args, vec![items], ty, span)?;
            return self.conversion(list, &expected, false);
        }
        if let (ExprKind::Literal(Literal::Int(value)), Ty::Int(IntType::I64) | Ty::Float(_)) =
            (&expr.kind, &expected)
            && self.ambiguous_literals.contains(&span)
        {
            return Err(ambiguous(value, span));
        }
        // Scala 3 reads `0.5` as a `Float` where it expects one.
        let is_sure = is_sure && (&actual, &expected) != (&Ty::DOUBLE, &Ty::Float(FloatType::F32));
        let is_number = |ty: &Ty| ty.is_numeric() || ty.is_narrow();
        if !is_firm && (expected == Ty::Unit || is_number(&expected) && is_number(&actual)) {
            return Err(Error::untyped(span, "scalac may keep this value's own type, in an `Any`")
                .hint("write the type that is meant"));
        }
        if expected == Ty::BIG
            && actual.widens_to(&expected)
            && !self.declarations[self.def].in_library
            && self.declarations.may_convert_integers(&self.context)
        {
            return Err(Error::unsupported(
                span,
                "an integer as a `BigInt`, where an implicit conversion may replace Scala's own,",
            )
            .hint("write `BigInt(...)`"));
        }
        if actual.widens_to(&expected)
            || actual == Ty::INT && is_narrow_literal(&expr, &expected)
            || actual == Ty::BIG && matches!(expected, Ty::Int(_)) && self.is_from_library_size(&expr)
        {
            return Ok(self.convert(expr, expected));
        }
        if expected == Ty::Unit {
            let unit = self.unit(span);
            return Ok(self.after(vec![expr], unit, span));
        }
        let error = Error::invalid_if(
            is_sure,
            span,
            format!("expected {}, found {}", self.show(&expected), self.show(&actual)),
        );
        Err(match (&actual, &expected) {
            (Ty::Int(_) | Ty::Float(_), Ty::Int(_) | Ty::Float(_)) if expected != Ty::BIG => {
                error.hint(format!("convert it with `.to{}`", self.show(&expected)))
            }
            (Ty::Unit, _) if matches!(expr.kind, ExprKind::If(..)) => {
                error.hint("an `if` with no `else` has no value")
            }
            _ => error,
        })
    }

    /// Folds a literal whose value does not change.
    pub(super) fn convert(&mut self, expr: Expr, to: Ty) -> Expr {
        let expr = if to == Ty::BIG { self.exact_size(expr) } else { expr };
        let (from, span) = (self.type_of(&expr), expr.span);
        let literal = match (&expr.kind, &to) {
            _ if from == to => return expr,
            (ExprKind::Literal(literal), _) if is_narrow_literal(&expr, &to) => literal.clone(),
            (_, Ty::Byte | Ty::Char) => return self.narrow(expr, to),
            (ExprKind::Literal(Literal::Int(value)), Ty::Int(int)) if int.wrap(value.clone()) == *value => {
                Literal::Int(value.clone())
            }
            (ExprKind::Literal(Literal::Int(value)), Ty::Float(width)) => {
                let rounded = if *width == FloatType::F32 {
                    value.to_f32().value().into()
                } else {
                    value.to_f64().value()
                };
                Literal::Float { exact: Rational::from(value.clone()), rounded }
            }
            _ => return self.op(Op::Convert, vec![expr], to, span),
        };
        self.node(ExprKind::Literal(literal), to, span)
    }

    /// Gives the branches one type.
    pub(super) fn join(&mut self, branches: &mut [&mut Expr], expected: Option<&Ty>) -> Result<Ty> {
        let mut joined = self.type_of(branches[0]);
        for branch in &branches[1..] {
            let ty = self.type_of(branch);
            joined = match (&joined, &ty) {
                (Ty::Unknown(_), _) | (_, Ty::Unit) => ty,
                _ if joined.widens_to(&ty) => ty,
                (Ty::Class(a, args), Ty::Class(b, _)) => {
                    let common = self
                        .declarations
                        .ancestors(*a)
                        .find(|&up| self.declarations.ancestors(*b).any(|other| other == up));
                    Ty::Class(common.unwrap_or(*a), args.clone())
                }
                _ => joined,
            };
        }
        // Only for these does the expected type convert. Otherwise the branches may have a more precise one.
        let expected =
            expected.filter(|ty| ty.is_numeric() || ty.is_narrow() || matches!(ty, Ty::Unit | Ty::Bool));
        let joined = expected.cloned().unwrap_or(joined);
        for branch in branches {
            let ty = self.type_of(branch);
            // Only among machine numbers does scalac find a common type by converting, and not where it expects `Any`.
            if expected.is_none()
                && (matches!(joined, Ty::Unit | Ty::BIG) || ty.is_narrow() || self.may_round(branch, &joined))
                && ty != joined
                && !matches!(ty, Ty::Unknown(_))
                && !self.declarations[self.def].in_library
            {
                self.mixed.insert(branch.span);
            }
            let placeholder = self.unit(branch.span);
            **branch = self.coerce(std::mem::replace(branch, placeholder), &joined)?;
        }
        Ok(joined)
    }

    pub(super) fn literal(
        &mut self,
        literal: &ast::Literal,
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let wide = expected
            .map(|ty| self.unifier.resolve(ty))
            .filter(|ty| matches!(ty, Ty::Int(IntType::I64) | Ty::Float(_)));
        let (literal, ty) = match literal.clone() {
            ast::Literal::Ambiguous(value) if wide.is_some() => return Err(ambiguous(&value, span)),
            ast::Literal::Ambiguous(value) => {
                self.ambiguous_literals.push(span);
                (Literal::Int(value), Ty::INT)
            }
            ast::Literal::Int(value, IntType::I32) if i32::try_from(&value).is_err() => {
                let Some(wide) = wide.filter(|_| i64::try_from(&value).is_ok()) else {
                    return Err(Error::invalid_if(expected == Some(&Ty::INT), span, ast::TOO_LARGE));
                };
                let long = self.node(ExprKind::Literal(Literal::Int(value)), Ty::Int(IntType::I64), span);
                return Ok(self.convert(long, wide));
            }
            ast::Literal::Unit => (Literal::Unit, Ty::Unit),
            ast::Literal::Bool(value) => (Literal::Bool(value), Ty::Bool),
            ast::Literal::Int(value, ty) => (Literal::Int(value), Ty::Int(ty)),
            ast::Literal::Float(exact, rounded, ty) => (Literal::Float { exact, rounded }, Ty::Float(ty)),
            ast::Literal::Text(text) => return self.text_literal(&text, span),
        };
        Ok(self.node(ExprKind::Literal(literal), ty, span))
    }
}

fn ambiguous(value: &Integer, span: Span) -> Error {
    Error::unsupported(span, "a number that Scala 2 and Scala 3 widen differently").hint(if value.is_zero() {
        "write `0` or `-0.0`".into()
    } else {
        format!("add the suffix L, or write `{value}`")
    })
}
