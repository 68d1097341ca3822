//! Ranges as values, loops over collections, and `breakable`.

use quod_ir::{Case, Expr, ExprKind, Function, Op, Pattern};
use quod_report::Span;

use super::{Position, Typer};
use crate::ast;
use crate::error::{Error, Result};
use crate::template::{Callee, Local, bind};
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    /// The list of its numbers.
    pub(super) fn range(
        &mut self,
        from: Expr,
        word: &str,
        to: &'a ast::Expr,
        step: i32,
        span: Span,
    ) -> Result<Expr> {
        self.refuse_enrichment(word, span)?;
        let mut ends = [from, self.infer(to, None)?];
        let ty = self.join(&mut ends.each_mut(), None)?;
        ends.iter().for_each(|end| self.accept_mixed(end));
        let Ty::Int(_) = ty else { return Err(Error::untyped(span, "a range takes integers")) };
        let [from, end] = ends;
        let def = self.library_def(&format!("Range.of{}", self.show(&ty)));
        let operands = vec![from, end, self.int(step, Ty::BIG, span), self.boolean(word == "to", span)];
        let result = self.templates.result_type(def)?;
        self.declarations.meet_sequence();
        self.direct(def, &[], operands, result, span)
    }

    /// `for (name <- items) body` over a list or an option, as a loop of the function itself. `None` for another type.
    pub(super) fn for_each(
        &mut self,
        name: &'a ast::Name,
        items: &Expr,
        body: &'a ast::Expr,
        span: Span,
    ) -> Result<Option<Expr>> {
        let ty = self.declarations.widen(&self.type_of(items));
        let is_a = |ctor| matches!(ty, Ty::Class(class, _) if class == self.declarations[self.library_class(ctor)].root);
        let Some(ctor) = ["Cons", "Some"].into_iter().find(|&ctor| is_a(ctor)) else { return Ok(None) };
        let (is_list, class) = (ctor == "Cons", self.library_class(ctor));
        let (ctor, item) = (
            self.constructor(Ty::Class(class, ty.parts().to_vec())),
            self.declare(name, ty.parts()[0].clone()),
        );
        let body = self.check(body, &Ty::Unit)?;
        let case = |pattern, body| Case { pattern, guard: None, body };
        if !is_list {
            let cases = vec![
                case(Pattern::Constructor(ctor, vec![bind(item)]), body),
                case(Pattern::Any, self.unit(span)),
            ];
            return Ok(Some(self.node(ExprKind::Match(items.clone().into(), cases), Ty::Unit, span)));
        }
        let rest = self.variable("rest", ty.clone());
        self.tables.variables[rest.index()].mutable = true;
        let cases = vec![
            case(self.any_of(class, ty.parts()), self.boolean(true, span)),
            case(Pattern::Any, self.boolean(false, span)),
        ];
        let read = self.read(rest, span);
        let has_more = self.node(ExprKind::Match(read.clone().into(), cases), Ty::Bool, span);
        let [head, tail] =
            [self.field(read.clone(), class, 0, span)?, self.field(read, class, 1, span)?].map(Box::new);
        let advance = [ExprKind::Let(item, head), ExprKind::Assign(rest, tail)]
            .map(|kind| self.node(kind, Ty::Unit, span));
        let round = self.after(advance.into(), body, span);
        let start = self.node(ExprKind::Let(rest, items.clone().into()), Ty::Unit, span);
        let each = self.node(ExprKind::While(has_more.into(), round.into()), Ty::Unit, span);
        Ok(Some(self.after(vec![start], each, span)))
    }

    /// Its body is a function of its own, from which `break` returns.
    pub(super) fn breakable(&mut self, body: &'a ast::Expr, span: Span) -> Result<Expr> {
        let body =
            self.at(Position { can_break: true, ..Position::default() }, |this| this.check(body, &Ty::Unit))?;
        let function = Function {
            result: self.variable("result", Ty::Unit),
            body: Some(body),
            extent: span,
            ..Function::empty("breakable".into(), &self.declarations[self.context.scope].module, span)
        };
        self.tables.locals.push(Local { function, free: vec![], shape: None });
        let callee = self.callee(Callee::Local(self.tables.locals.len() - 1));
        Ok(self.op(Op::Call(callee), vec![], Ty::Unit, span))
    }

    pub(super) fn break_out(&mut self, span: Span) -> Result<Expr> {
        if !self.position.can_break {
            return Err(Error::unsupported(span, "`break`, but directly in its `breakable`,"));
        }
        let (unit, never) = (self.unit(span), self.unifier.fresh());
        Ok(self.node(ExprKind::Return(unit.into()), never, span))
    }
}
