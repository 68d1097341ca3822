//! Where scalac infers `Nothing`, `AnyVal` or `Any`, which quod lacks. Unification gives one type there, and so would
//! convert or drop values that scalac keeps as they are.
//!
//! One rule prevents that: **nothing is converted to a type that inference chose.** In an expected type, such a part
//! stays a [`Ty::Unknown`] even once it is solved, so an expected type is never resolved on its way down. Every other
//! part is *firm*: scalac expects it too, and converts as quod does.

use quod_ir::{Expr, ExprKind, FloatType, Function, Literal, Op, VarId};

use super::Typer;
use crate::ast;
use crate::error::{Error, Result};
use crate::types::{Ty, Unifier};

impl Typer<'_, '_> {
    /// Notes what is unknown in the type of a value that gets a name. The first use solves it for all the others.
    pub(super) fn note_nothings(&mut self, ty: &Ty) {
        match ty {
            Ty::Unknown(_) => self.nothings.push(ty.clone()),
            _ => ty.parts().iter().for_each(|part| self.note_nothings(part)),
        }
    }

    /// Whether a part of `ty` may be `Nothing` to scalac.
    pub(super) fn may_hold_nothing(&self, ty: &Ty) -> bool {
        self.nothings.iter().any(|nothing| ty.mentions(&self.unifier.resolve(nothing)))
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

    /// `ty`, with no firm part.
    pub(super) fn as_inferred(&mut self, ty: &Ty) -> Ty {
        let unknown = self.unifier.fresh();
        self.unify(&unknown, ty);
        unknown
    }

    /// What `expected` tells an expression. Of its inferred parts, numbers and `Unit` are left out, and each gap gets an
    /// unknown of its own, so that one branch decides nothing for the next.
    pub(super) fn hint(&mut self, expected: &Ty, is_firm: bool) -> Ty {
        match expected {
            Ty::Unknown(_) if is_firm => self.hint(&self.unifier.resolve(expected), false),
            Ty::Unknown(_) | Ty::Int(_) | Ty::Float(_) | Ty::Unit if !is_firm => self.unifier.fresh(),
            Ty::Function(parts) if let [params @ .., result] = &parts[..] => {
                let result = self.hint(result, is_firm);
                Ty::Function(params.iter().map(|param| self.unifier.resolve(param)).chain([result]).collect())
            }
            _ => expected.map_parts(|part| self.hint(part, is_firm)),
        }
    }

    /// Whether widening `expr` may change its value, so that even `==` can tell if it happened.
    pub(super) fn may_round(&self, expr: &Expr, to: &Ty) -> bool {
        let is_short = matches!(&expr.kind, ExprKind::Literal(Literal::Int(value)) if value.to_f32().error_ref().is_none());
        match (self.type_of(expr), to) {
            (Ty::INT, Ty::Float(FloatType::F64)) => false,
            (Ty::Int(_), Ty::Float(_)) => !is_short,
            _ => false,
        }
    }

    /// Before `ensuring` scalac expects no type, so there the result keeps the body's, which is `narrow`.
    pub(super) fn refuse_narrow_result(&self, function: &Function, narrow: &Ty, rounds: bool) -> Result<()> {
        let lambdas = self.tables.locals.iter().flat_map(|local| local.function.exprs());
        match function.ensures.iter().chain(lambdas).find(|post| computes_with(post, function.result, rounds))
        {
            Some(post) => Err(Error::unsupported(
                post.span,
                format!("computing with a result that has the type {} before `ensuring`", self.show(narrow)),
            )
            .hint("give the body the declared type")),
            None => Ok(()),
        }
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

/// Whether `expr` does more with `var` than bound a cost by it, or compare it where it is exact.
fn computes_with(expr: &Expr, var: VarId, rounds: bool) -> bool {
    let is_cost = |part: &Expr| matches!(part.kind, ExprKind::Hole(_) | ExprKind::Resource(_));
    match &expr.kind {
        ExprKind::Var(read) => *read == var,
        ExprKind::Op(Op::Compare(_), _) if expr.contains(is_cost) => false,
        ExprKind::Op(Op::Compare(_), sides) if !rounds => sides
            .iter()
            .any(|side| !matches!(side.kind, ExprKind::Var(_)) && computes_with(side, var, rounds)),
        _ => {
            let mut found = false;
            expr.for_each_child(&mut |child| found = found || computes_with(child, var, rounds));
            found
        }
    }
}

/// The type arguments of a call that are firm, each with the unknown that stands for it.
#[derive(Default)]
pub(super) struct Firm(Vec<(Ty, Ty)>);

impl Firm {
    /// Those that `expected` fixes in `result`. A function may take more than is expected of it, so its parameters fix none.
    pub fn expect(&mut self, result: &Ty, expected: &Ty) {
        match (result, expected) {
            (Ty::Unknown(_), _) => self.0.push((result.clone(), expected.clone())),
            _ => {
                let pairs = result.parts().iter().zip(expected.parts()).rev();
                let count = if matches!(result, Ty::Function(_)) { 1 } else { usize::MAX };
                pairs.take(count).for_each(|(result, expected)| self.expect(result, expected));
            }
        }
    }

    pub fn fill(&self, ty: &Ty) -> Ty {
        match self.0.iter().rfind(|(unknown, _)| unknown == ty) {
            Some((_, firm)) => firm.clone(),
            None => ty.map_parts(|part| self.fill(part)),
        }
    }

    /// scalac solves a list's type arguments before it turns to the next.
    pub fn settle(&mut self, param: &Ty, unifier: &Unifier) {
        match param {
            Ty::Unknown(_) => self.0.push((param.clone(), unifier.resolve(param))),
            _ => param.parts().iter().for_each(|part| self.settle(part, unifier)),
        }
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
