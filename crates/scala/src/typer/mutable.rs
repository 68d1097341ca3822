//! The `var` fields of classes, and `null`.

use quod_ir::{Expr, Op};
use quod_report::Span;

use super::Typer;
use crate::declarations::ClassId;
use crate::error::{Error, Result};
use crate::types::Ty;

impl Typer<'_, '_> {
    /// It is the class's constructor with no operands, until its instance is known.
    pub(super) fn null(&mut self, expected: Option<&Ty>, span: Span) -> Result<Expr> {
        match expected.map(|ty| self.unifier.resolve(ty)) {
            Some(ty @ Ty::Class(class, _)) if self.declarations.is_mutable(class) => {
                let ctor = self.constructor(ty.clone());
                Ok(self.op(Op::Construct(ctor), vec![], ty, span))
            }
            _ => Err(Error::unsupported(span, "`null`, other than for a class with a `var` field,")),
        }
    }

    /// `null` fails the test of a type that it has.
    pub(super) fn refuse_test_of_null(&mut self, ty: &Ty, span: Span) -> Result<()> {
        match self.unifier.resolve(ty) {
            Ty::Class(class, _) if self.declarations.is_mutable(class) => {
                Err(Error::unsupported(span, "testing the type of a class with a `var` field"))
            }
            _ => Ok(()),
        }
    }

    /// `Option(null)` is `None`. A type parameter may stand for a class that has `null`.
    pub(super) fn refuse_option_of_null(&mut self, ty: &Ty, span: Span) -> Result<()> {
        let may_be_null = match self.unifier.resolve(ty) {
            Ty::Class(class, _) => self.declarations.is_mutable(class),
            Ty::Unit | Ty::Bool | Ty::Tuple(_) | Ty::Array(_) | Ty::Function(_) => false,
            other => !other.is_numeric() && self.declarations.has_mutable_class(),
        };
        if may_be_null { Err(Error::unsupported(span, "`Option` of what may be `null`")) } else { Ok(()) }
    }

    pub(super) fn in_cells(&mut self, class: ClassId, arguments: Vec<Expr>) -> Vec<Expr> {
        let declarations = self.declarations;
        let in_cell = |(argument, field): (Expr, &crate::ast::Param)| {
            let (ty, span) = (Ty::Array(declarations.widen(&self.type_of(&argument)).into()), argument.span);
            if field.modifiers.is_var { self.op(Op::ArrayOf, vec![argument], ty, span) } else { argument }
        };
        arguments.into_iter().zip(&declarations[class].ast.fields).map(in_cell).collect()
    }

    pub(super) fn read_cell(&mut self, field: Op, receiver: Expr, ty: Ty, span: Span) -> Expr {
        let cell = self.op(field, vec![receiver], Ty::Array(self.declarations.widen(&ty).into()), span);
        let first = self.int(0, Ty::INT, span);
        self.op(Op::ArrayGet, vec![cell, first], ty, span)
    }
}
