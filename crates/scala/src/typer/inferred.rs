//! Where scalac infers `Nothing`, `AnyVal` or `Any`, which quod lacks. Unification gives one type there, and so would
//! convert or drop values that scalac keeps as they are.

use quod_ir::{Expr, ExprKind, Function};

use super::Typer;
use crate::ast;
use crate::error::{Error, Result};
use crate::types::Ty;

impl Typer<'_, '_> {
    /// Notes what is unknown in the type of a value that gets a name. The first use solves it for all the others.
    pub(super) fn note_nothings(&mut self, ty: &Ty) {
        match ty {
            Ty::Unknown(_) => self.nothings.push(ty.clone()),
            _ => ty.parts().iter().for_each(|part| self.note_nothings(part)),
        }
    }

    pub(super) fn refuse_widening_to_nothing(&self, expr: &Expr, expected: &Ty) -> Result<()> {
        if self.nothings.is_empty() {
            return Ok(());
        }
        let expected = self.unifier.resolve(expected);
        if self.type_of(expr).widens_to(&expected)
            && self.nothings.iter().any(|ty| self.unifier.resolve(ty).mentions(&expected))
        {
            return Err(Error::untyped(expr.span, "scalac may keep this number's own type")
                .hint("write the type of the `val` that holds `Nil` or `None`"));
        }
        Ok(())
    }

    /// A hint that neither widens a number nor drops a value.
    pub(super) fn without_numbers(&mut self, ty: &Ty) -> Ty {
        match self.unifier.resolve(ty) {
            Ty::Int(_) | Ty::Float(_) | Ty::Unit => self.unifier.fresh(),
            function @ Ty::Function(_) => function,
            other => other.map_parts(|part| self.without_numbers(part)),
        }
    }

    /// The same, for just the type arguments that are being inferred.
    pub(super) fn without_inferred_numbers(&mut self, ty: &Ty) -> Ty {
        match ty {
            Ty::Unknown(_) if !matches!(self.unifier.resolve(ty), Ty::Unknown(_)) => self.without_numbers(ty),
            Ty::Function(_) => ty.clone(),
            _ => ty.map_parts(|part| self.without_inferred_numbers(part)),
        }
    }

    /// Leon's collections are invariant, so their methods expect the element type itself.
    pub(super) fn has_invariant_collections(&self) -> bool {
        self.declarations[self.def].in_library || self.declarations.imports_leon(&self.context)
    }

    /// `expr` is used in a way that cannot tell how its branches were brought to one type.
    pub(super) fn accept_mixed(&mut self, expr: &Expr) {
        if self.mixed.is_empty() {
            return;
        }
        self.mixed.remove(&expr.span);
        match &expr.kind {
            ExprKind::Block(all) => all.last().into_iter().for_each(|last| self.accept_mixed(last)),
            ExprKind::If(_, yes, no) => [yes, no].into_iter().for_each(|branch| self.accept_mixed(branch)),
            ExprKind::Match(_, cases) => cases.iter().for_each(|case| self.accept_mixed(&case.body)),
            _ => {}
        }
    }

    pub(super) fn refuse_mixed(&mut self, function: &Function) -> Result<()> {
        // A procedure often ends in an `if` whose value nobody wants. Its callers decide.
        if let Some(body) = &function.body
            && self.type_of(body) == Ty::Unit
        {
            let before = self.mixed.len();
            self.accept_mixed(body);
            self.templates.droppers.borrow_mut().extend((self.mixed.len() < before).then_some(self.def));
        }
        self.mixed.first().map_or(Ok(()), |&span| {
            Err(Error::untyped(span, "scalac may keep this value as an `Any`")
                .hint("write the type that is meant"))
        })
    }
}

/// Whether `expr` only puts names and literals in constructors, so that no code runs on what a hint widens.
pub(super) fn is_plain_data(expr: &ast::Expr) -> bool {
    if let Some((left, "+" | "-" | "*" | "/" | "%", right)) = expr.as_infix() {
        return is_plain_data(left) && is_plain_data(right);
    }
    match &expr.unwrapped().kind {
        ast::ExprKind::Literal(_) | ast::ExprKind::Name(_) => true,
        ast::ExprKind::Tuple(parts) => parts.iter().all(is_plain_data),
        ast::ExprKind::Apply(callee, args) => {
            matches!(&callee.kind, ast::ExprKind::Name(name) if ["Some", "List", "Cons", "Nil", "None", "BigInt"].contains(&name.text.as_str()))
                && args.iter().all(|arg| is_plain_data(&arg.value))
        }
        _ => false,
    }
}
