//! What `async` takes as its task: a call of a method or of a closure, or any other code.

use quod_ir::{Expr, ExprKind, Function, FunctionId, Op};

use super::{Position, Typer};
use crate::ast;
use crate::error::{Error, Result};
use crate::template::{Callee, Local};
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    /// The function to post, and its arguments. Those of a call are evaluated at once, and a block is run later, whole.
    pub(super) fn task_body(&mut self, code: &'a ast::Expr) -> Result<(FunctionId, Vec<Expr>)> {
        let (mut body, span) = (self.at(Position::default(), |this| this.infer(code, None))?, code.span);
        let (mut params, mut arguments) = (vec![], vec![]);
        let assigns = code.unwrapped().as_infix().is_some_and(|(_, operator, _)| operator.ends_with('='));
        let is_call = matches!(code.unwrapped().kind, ast::ExprKind::Apply(..)) && !assigns;
        if matches!(self.type_of(&body), Ty::Function(_))
            && !matches!(body.kind, ExprKind::Op(Op::Call(_), _))
        {
            return Err(
                Error::refused(span, "this task would not call the function").hint("write `async(f())`")
            );
        }
        let name = match &mut body.kind {
            ExprKind::Op(Op::Call(function), args) => return Ok((*function, std::mem::take(args))),
            ExprKind::Block(_) | ExprKind::Match(..) if is_call => {
                return Err(Error::unsupported(
                    span,
                    "`async` on an overridden method or reordered arguments",
                ));
            }
            ExprKind::Op(Op::Apply, operands) => {
                for operand in operands {
                    let param = self.variable("argument", self.declarations.widen(&self.type_of(operand)));
                    params.push(param);
                    arguments.push(std::mem::replace(operand, self.read(param, span)));
                }
                "closure"
            }
            _ => "block",
        };
        let function = Function {
            params,
            result: self.variable("result", self.declarations.widen(&self.type_of(&body))),
            body: Some(body),
            ..Function::empty(name.to_owned(), &self.declarations[self.context.scope].module, span)
        };
        self.tables.locals.push(Local { function, free: vec![], shape: None });
        Ok((self.callee(Callee::Local(self.tables.locals.len() - 1)), arguments))
    }
}
