//! `Ordered` and `Ordering`. Their evidence is not passed: a comparison is a call of the library at the type compared,
//! which `instantiate` resolves.

use quod_ir::{Comparison, Expr, ExprKind, Op};
use quod_report::Span;

use super::calls::Site;
use super::operators::{COMPARISONS, find};
use super::{Binding, Typer};
use crate::ast::{self, TypeKind};
use crate::error::{Error, Result};
use crate::types::Ty;

/// Each method of an ordered value, with that of its `Ordering`.
const METHODS: [(&str, &str); 9] = [
    ("<", "lt"),
    ("<=", "lteq"),
    (">", "gt"),
    (">=", "gteq"),
    ("compare", "compare"),
    ("compareTo", "compare"),
    ("equiv", "equiv"),
    ("max", "max"),
    ("min", "min"),
];

impl<'a> Typer<'a, '_> {
    /// Brings the evidence of a definition into scope.
    pub(super) fn admit_evidence(&mut self, bounds: &'a ast::Bounds, span: Span) -> Result<()> {
        for (index, (ordered, name)) in bounds.ordered.iter().enumerate() {
            let is_twice = bounds.ordered[..index].iter().any(|other| other.0 == *ordered);
            if is_twice || !self.context.params.contains(&ordered.as_str()) {
                return Err(Error::unsupported(
                    span,
                    "an `Ordering` that is not the only one of a type parameter",
                ));
            }
            name.iter().for_each(|name| self.bind(&name.text, Binding::Ordering));
            self.has_ordering = true;
        }
        Ok(())
    }

    /// Whether it is an implicit parameter, `implicitly[Ordering[T]]`, `summon[Ordering[T]]` or `Ordering[T]`.
    pub(super) fn is_ordering(&self, expr: &'a ast::Expr) -> bool {
        let is_scalas = |name: &'a ast::Name| self.standard_name(name) == Some("Ordering");
        match &expr.kind {
            ast::ExprKind::Name(name) => matches!(self.binding(&name.text), Some(Binding::Ordering)),
            ast::ExprKind::TypeApply(callee, types) => match (&callee.kind, &types[..]) {
                (ast::ExprKind::Name(name), [ty]) => {
                    let summons = matches!(self.standard_name(name), Some("implicitly" | "summon"));
                    let is_param = |ty: &ast::Type| matches!(self.written(ty), Ok(Ty::Param(_)));
                    self.has_ordering
                        && match &ty.kind {
                            TypeKind::Named(path, args) if summons => {
                                is_scalas(&path[0]) && args.iter().all(is_param)
                            }
                            _ => is_scalas(name) && is_param(ty),
                        }
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn by_ordering(&mut self, method: &str, left: Expr, right: &'a ast::Expr, span: Span) -> Result<Expr> {
        let ty = self.declarations.widen(&self.type_of(&left));
        let operands = vec![left, self.check(right, &ty)?];
        let def = self.library_def(&format!("Ordering.{method}"));
        let result = self.templates.result_type(def)?.substitute(std::slice::from_ref(&ty));
        self.direct(def, &[ty], operands, result, span)
    }

    /// `order.lt(a, b)`
    pub(super) fn ordering_member(&mut self, name: &ast::Name, site: &mut Site<'a, '_>) -> Result<Expr> {
        match site.lists.pop_front() {
            Some([left, right]) if METHODS.iter().any(|it| it.1 == name.text) && left.name.is_none() => {
                let left = self.infer(&left.value, None)?;
                self.by_ordering(&name.text, left, &right.value, site.span)
            }
            _ => Err(Error::unsupported(name.span, format!("this use of an `Ordering`'s `{}`", name.text))),
        }
    }

    /// Whether `a < b` and the like are those of an order, on a value of this type.
    pub(super) fn is_ordered(&self, ty: &Ty, method: &str) -> bool {
        find(&METHODS, method).is_some()
            && match *ty {
                Ty::Param(_) => self.has_ordering && !self.declarations.may_enrich_with(method),
                Ty::Class(class, _) => {
                    self.declarations.extends_ordered(class) && !["equiv", "max", "min"].contains(&method)
                }
                Ty::Int(_) => method.starts_with("compare") && !self.declarations.may_enrich_with(method),
                _ => false,
            }
    }

    pub(super) fn ordered_member(
        &mut self,
        left: Expr,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let span = site.span;
        if !matches!(self.type_of(&left), Ty::Class(..)) {
            let right = site.operand().ok_or_else(|| Error::unsupported(span, "a comparison as a value"))?;
            return self.by_ordering(find(&METHODS, &name.text).expect("it is ordered"), left, right, span);
        }
        if name.text == "compare" {
            return Err(Error::untyped(span, "this `compare` is not known to be defined"));
        }
        site.expected = None;
        let sign = self.member(left, &ast::Name { text: "compare".into(), span: name.span }, site)?;
        let Some(comparison): Option<Comparison> = find(&COMPARISONS, &name.text) else { return Ok(sign) };
        let operands = vec![self.coerce(sign, &Ty::INT)?, self.int(0, Ty::INT, span)];
        Ok(self.node(ExprKind::Op(Op::Compare(comparison), operands), Ty::Bool, span))
    }

    /// After a call of something with evidence: a further list may only pass on the caller's own.
    pub(super) fn pass_evidence(&mut self, bounds: &ast::Bounds, site: &mut Site<'a, '_>) -> Result<()> {
        match site.lists.pop_front_if(|_| bounds.has_evidence) {
            Some(args) if args.is_empty() || !args.iter().all(|arg| self.is_ordering(&arg.value)) => {
                Err(Error::unsupported(
                    site.span,
                    "passing an implicit argument that is not the caller's own `Ordering`",
                ))
            }
            _ => Ok(()),
        }
    }
}
