//! The size of a list is a `BigInt` in the bundled library, and an `Int` in Scala's own, where no import replaces that.
//!
//! There it is converted, and the conversion is dropped wherever the two cannot differ, since a proof would have to show
//! that it fits.

use quod_ir::{Arithmetic, Expr, ExprKind, Function, Literal, Op};
use quod_report::Span;

use super::Typer;
use crate::ast;
use crate::error::{Error, Result};
use crate::template::Callee;
use crate::types::Ty;

impl Typer<'_, '_> {
    fn is_library_size(&self, expr: &Expr) -> bool {
        let ExprKind::Op(Op::Call(callee), _) = expr.kind else { return false };
        let Callee::Def(def, _) = self.tables.callees[callee.index()] else { return false };
        let def = &self.declarations[def];
        def.in_library && ["size", "length"].contains(&def.ast.name.text.as_str())
    }

    pub(super) fn is_from_library_size(&self, expr: &Expr) -> bool {
        expr.contains(|part| self.is_library_size(part))
    }

    /// `called` is any call of `name`.
    pub(super) fn as_standard_size(&mut self, called: Expr, name: &ast::Name) -> Expr {
        let declarations = self.declarations;
        if !self.is_library_size(&called) || declarations[self.def].in_library {
            return called;
        }
        let is_library_list = match declarations.mixes_lists {
            false => Some(declarations.has_library_lists),
            true => self.is_on_written_list(&called).then(|| declarations.imports_lists(&self.context, name)),
        };
        if is_library_list == Some(true) {
            return called;
        }
        self.standard_sizes.push(called.span);
        self.doubtful_sizes.extend(is_library_list.is_none().then_some(called.span));
        self.convert(called, Ty::INT)
    }

    /// Whether the receiver is a parameter that is declared as a `List`, so that the imports here say whose it is.
    fn is_on_written_list(&self, called: &Expr) -> bool {
        let ExprKind::Op(_, operands) = &called.kind else { return false };
        let ExprKind::Var(var) = operands[0].kind else { return false };
        let def = &self.declarations[self.def];
        // The parameters are the first variables, after `this`.
        let param = var
            .index()
            .checked_sub(usize::from(def.class.is_some()))
            .and_then(|index| def.ast.params.iter().flatten().nth(index));
        param.is_some_and(|param| matches!(&param.ty.kind, ast::TypeKind::Named(path, _) if path[0].text == "List" && self.declarations.imports_lists(&self.context, &path[0]) == self.declarations.imports_lists(&self.context, &ast::Name { span: called.span, ..path[0].clone() })))
    }

    fn is_standard_size(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Op(Op::Convert, operands) if operands[0].span == expr.span && self.type_of(&operands[0]) == Ty::BIG)
            && self.standard_sizes.contains(&expr.span)
    }

    pub(super) fn exact_size(&self, expr: Expr) -> Expr {
        match &expr.kind {
            ExprKind::Op(_, operands) if self.is_standard_size(&expr) => operands[0].clone(),
            _ => expr,
        }
    }

    /// `size - 1` or `size / 2` counts as a size too, which a result assumes to fit. Gives the
    /// operands back if it is another operation.
    pub(super) fn size_arithmetic(
        &mut self,
        left: Expr,
        op: Arithmetic,
        right: Expr,
        span: Span,
    ) -> std::result::Result<Expr, Box<(Expr, Expr)>> {
        use Arithmetic::{Add, Divide, Remainder, Subtract};
        let is_small = |expr: &Expr| {
            let is_short =
                matches!(&expr.kind, ExprKind::Literal(Literal::Int(value)) if i16::try_from(value).is_ok());
            self.is_standard_size(expr) || is_short && self.type_of(expr) == Ty::INT
        };
        let has_size = self.is_standard_size(&left) || self.is_standard_size(&right);
        if !(has_size
            && matches!(op, Add | Subtract | Divide | Remainder)
            && is_small(&left)
            && is_small(&right))
        {
            return Err(Box::new((left, right)));
        }
        if [left.span, right.span].iter().any(|operand| self.doubtful_sizes.contains(operand)) {
            self.doubtful_sizes.push(span);
        }
        let operands = [left, right].map(|operand| self.convert(operand, Ty::BIG));
        let exact = self.op(Op::Arithmetic(op), operands.into(), Ty::BIG, span);
        self.standard_sizes.push(span);
        Ok(self.convert(exact, Ty::INT))
    }

    /// Where the program has both kinds of list, either may have been passed here.
    pub(super) fn refuse_doubtful_sizes(&self, function: &Function) -> Result<()> {
        if self.doubtful_sizes.is_empty() {
            return Ok(());
        }
        let mut found = None;
        for root in
            self.tables.locals.iter().map(|local| &local.function).chain([function]).flat_map(Function::exprs)
        {
            root.walk(&mut |expr| {
                found = found.or((self.is_standard_size(expr) && self.doubtful_sizes.contains(&expr.span))
                    .then_some(expr.span))
            });
        }
        found.map_or(Ok(()), |span| {
            Err(Error::unsupported(span, "computing with the size of a list that may be Scala's or quod's")
                .hint("import quod.lang._ in every file"))
        })
    }
}
