//! What is thrown, also by a check. No exception is ever caught, so its message has no value, but the code in it runs.

use quod_ir::{Expr, ExprKind};
use quod_report::Span;

use super::calls::Site;
use super::{Binding, Typer};
use crate::ast::{self, TypeKind};
use crate::declarations::{DefId, Implementation, TypeName};
use crate::error::{Error, Result};
use crate::types::Ty;

/// The library's function that stands for the message of a check.
pub(super) const MESSAGE: &str = "Predef.message";

fn is_text(expr: &ast::Expr) -> bool {
    match expr.as_infix() {
        Some((left, "+", right)) => is_text(left) || is_text(right),
        _ => {
            matches!(&expr.unwrapped().kind, ast::ExprKind::Literal(ast::Literal::Text(text)) if !text.starts_with('\''))
        }
    }
}

impl<'a> Typer<'a, '_> {
    /// The two sides of a `+` that joins texts.
    fn joined(&self, expr: &'a ast::Expr) -> Option<[&'a ast::Expr; 2]> {
        let (left, "+", right) = expr.as_infix()? else { return None };
        let has_own_plus = || self.declarations.is_a_member_of_a_users_class("+");
        let is_plain = |mut expr: &'a ast::Expr| {
            while let Some((left, "+", _)) = expr.unwrapped().as_infix() {
                expr = left;
            }
            is_text(expr) || self.is_arithmetic(expr)
        };
        (is_text(expr) && (is_plain(left) || !has_own_plus())).then_some([left, right])
    }

    /// Whether it only computes with numbers that are at hand.
    fn is_arithmetic(&self, expr: &ast::Expr) -> bool {
        let expr = expr.unwrapped();
        match (&expr.kind, expr.as_infix()) {
            (_, Some((left, "+" | "-" | "*" | "/" | "%", right))) => {
                self.is_arithmetic(left) && self.is_arithmetic(right)
            }
            (ast::ExprKind::Literal(ast::Literal::Int(..)), _) => true,
            (ast::ExprKind::Name(name), _) => {
                matches!(self.binding(&name.text), Some(Binding::Variable(var)) if self.variable_type(var).is_numeric())
            }
            _ => false,
        }
    }

    fn is_sure_to_end(&self, message: &'a ast::Expr) -> bool {
        let message = message.unwrapped();
        match self.joined(message) {
            Some(parts) => parts.into_iter().all(|part| self.is_sure_to_end(part)),
            None => self.prints_quietly(message) || self.is_arithmetic(message),
        }
    }

    /// The conjuncts of `assert(args)` or `require(args)`. The message may hold any Scala, since it runs only on
    /// failure. So it is not read, and a last conjunct tells if it has code.
    pub(super) fn conjuncts(&mut self, args: &'a [ast::Arg]) -> Result<Vec<Expr>> {
        let condition = self.check(&args[0].value, &Ty::Bool)?;
        let mut conjuncts = vec![condition];
        if let Some(message) = args[1..].iter().map(|arg| &arg.value).find(|it| !self.is_sure_to_end(it)) {
            conjuncts.push(self.direct(self.library_def(MESSAGE), &[], vec![], Ty::Bool, message.span)?);
        }
        Ok(conjuncts)
    }

    /// Adds to `runs` what computing the message evaluates.
    fn message(&mut self, expr: &'a ast::Expr, runs: &mut Vec<Expr>) -> Result<()> {
        let expr = expr.unwrapped();
        if let Some(parts) = self.joined(expr) {
            return parts.into_iter().try_for_each(|part| self.message(part, runs));
        }
        if self.prints_quietly(expr) {
            return Ok(());
        }
        if let ast::ExprKind::Literal(_) = expr.kind {
            return Err(Error::unsupported(expr.span, "code inside the message of an exception"));
        }
        let value = self.infer(expr, None)?;
        let ty = self.type_of(&value);
        runs.push(match ty.is_numeric() || ty == Ty::Bool {
            true => self.coerce(value, &Ty::Unit)?,
            false => self.direct(
                self.library_def("Any.toString"),
                &[self.declarations.widen(&ty)],
                vec![value],
                Ty::Unit,
                expr.span,
            )?,
        });
        Ok(())
    }

    pub(super) fn throw_with(
        &mut self,
        mut runs: Vec<Expr>,
        messages: &'a [ast::Arg],
        span: Span,
    ) -> Result<Expr> {
        messages.iter().try_for_each(|message| self.message(&message.value, &mut runs))?;
        let never = self.throw(span);
        Ok(self.after(runs, never, span))
    }

    /// Whether making one runs none of the program's code.
    fn is_plain_exception(&self, class: &'a ast::Type) -> bool {
        let TypeKind::Named(path, _) = &class.kind else { return false };
        match self.declarations.type_name(&self.context, path) {
            Ok((Some(TypeName::Class(class)), _)) => self.declarations.is_bare_exception(class),
            found => !matches!(found, Ok((Some(_), _))),
        }
    }

    pub(super) fn thrown(&mut self, exception: &'a ast::Expr, span: Span) -> Result<Expr> {
        let is_scalas = |name: &'a ast::Name| {
            self.standard_name(name)
                .is_some_and(|word| word.ends_with("Exception") || word.ends_with("Error"))
        };
        match &exception.unwrapped().kind {
            ast::ExprKind::New(class, args) if self.is_plain_exception(class) => {
                self.throw_with(vec![], args, span)
            }
            ast::ExprKind::Apply(callee, args) if matches!(&callee.kind, ast::ExprKind::Name(name) if is_scalas(name)) => {
                self.throw_with(vec![], args, span)
            }
            ast::ExprKind::Name(name) if matches!(self.binding(&name.text), Some(Binding::Variable(_))) => {
                Ok(self.throw(span))
            }
            _ => Err(Error::unsupported(exception.span, "computing what to `throw`")
                .hint("throw a `new` exception that has no code of its own")),
        }
    }

    /// A call of a method such as `def fail(m: String) = throw new Exception(m)`, or `None` if it is no such method.
    pub(super) fn call_of_thrower(
        &mut self,
        id: DefId,
        receiver: &Option<Expr>,
        site: &mut Site<'a, '_>,
    ) -> Result<Option<Expr>> {
        let (declarations, def) = (self.declarations, &self.declarations[id]);
        let ([params], Some(ast::ExprKind::Throw(exception))) =
            (&def.ast.params[..], def.ast.body.as_ref().map(|body| &body.unwrapped().kind))
        else {
            return Ok(None);
        };
        let is_string = |param: &ast::Param| matches!(&param.ty.kind, TypeKind::Named(path, _) if path[0].text == "String");
        let is_param = |arg: &ast::Arg| matches!(&arg.value.kind, ast::ExprKind::Name(name) if params.iter().any(|it| it.name.text == name.text));
        let is_plain = matches!(&exception.kind, ast::ExprKind::New(class, args) if self.is_plain_exception(class) && args.iter().all(is_param));
        let mut cases = def.class.iter().flat_map(|&class| &declarations[class].constructors);
        let is_final = cases
            .all(|&case| declarations.implementation(case, id).is_ok_and(|it| it == Implementation::Def(id)));
        let starts_nothing = def.class.is_some()
            || !declarations.has_eventful_start(def.scope)
            || declarations[self.def].scope == def.scope;
        let applies =
            !params.is_empty() && params.iter().all(is_string) && is_plain && is_final && starts_nothing;
        let Some(messages) = site.lists.pop_front_if(|_| applies) else { return Ok(None) };
        let receiver = receiver
            .iter()
            .filter(|it| !matches!(it.kind, ExprKind::Var(_)))
            .map(|it| self.coerce(it.clone(), &Ty::Unit));
        let runs = receiver.collect::<Result<_>>()?;
        self.throw_with(runs, messages, site.span).map(Some)
    }
}
