//! Lambdas, and the contracts' tests on closures.

use quod_ir::{Case, Expr, ExprKind, Function, FunctionKind, Op, Pattern, VarId};
use quod_report::Span;

use super::{Position, Typer};
use crate::ast::{self, PatternKind};
use crate::error::{Error, Result};
use crate::template::{Callee, Local, bind};
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    pub(super) fn lambda(
        &mut self,
        params: &'a [(ast::Name, Option<ast::Type>)],
        body: &'a ast::Expr,
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        if let Some([tuple @ Ty::Tuple(parts), result]) =
            expected.filter(|ty| matches!(ty, Ty::Function(_))).map(Ty::parts)
            && parts.len() == params.len()
            && params.iter().all(|param| param.1.is_none())
        {
            return self.untupling(params, body, tuple, result, span);
        }
        let hints = expected
            .filter(|ty| matches!(ty, Ty::Function(parts) if parts.len() == params.len() + 1))
            .map(Ty::parts);
        self.at(Position::default(), |this| {
            let mut vars = vec![];
            for (index, (name, written)) in params.iter().enumerate() {
                let ty = match (written, hints) {
                    (Some(written), _) => this.declarations.widen(&this.written(written)?),
                    (None, Some(hints)) => hints[index].clone(),
                    (None, None) => {
                        return Err(Error::untyped(name.span, "this parameter needs a type")
                            .hint("write it as in `(x: BigInt) => ...`"));
                    }
                };
                vars.push(this.declare(name, ty));
            }
            let body = match hints {
                Some(hints) => this.check(body, &hints[params.len()])?,
                None => this.infer(body, None)?,
            };
            Ok(this.closure(vars, body, span))
        })
    }

    /// In Scala 3, a lambda of several parameters can take one tuple.
    fn untupling(
        &mut self,
        params: &'a [(ast::Name, Option<ast::Type>)],
        body: &'a ast::Expr,
        tuple: &Ty,
        result: &Ty,
        span: Span,
    ) -> Result<Expr> {
        self.at(Position::default(), |this| {
            let whole = this.variable("argument", tuple.clone());
            let parts = params
                .iter()
                .zip(tuple.parts())
                .map(|((name, _), ty)| bind(this.declare(name, ty.clone())))
                .collect();
            let case = Case {
                pattern: Pattern::Constructor(this.constructor(tuple.clone()), parts),
                guard: None,
                body: this.check(body, result)?,
            };
            let (ty, scrutinee) = (this.type_of(&case.body), this.read(whole, span));
            let body = this.node(ExprKind::Match(scrutinee.into(), vec![case]), ty, span);
            Ok(this.closure(vec![whole], body, span))
        })
    }

    /// `{ case ... }` as a function. Several parameters are matched as a tuple.
    pub(super) fn case_lambda(
        &mut self,
        cases: &'a [ast::Case],
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let signature = expected
            .filter(|ty| matches!(ty, Ty::Function(parts) if parts.len() > 1))
            .and_then(|ty| ty.parts().split_last());
        let (result, params) = signature
            .ok_or_else(|| Error::untyped(span, "these cases need a function type to be expected of them"))?;
        self.at(Position::default(), |this| {
            let vars: Vec<VarId> = params.iter().map(|ty| this.variable("argument", ty.clone())).collect();
            let mut reads: Vec<Expr> = vars.iter().map(|&var| this.read(var, span)).collect();
            let scrutinee = if reads.len() == 1 { reads.remove(0) } else { this.tuple(reads, span) };
            let body = this.matching(scrutinee, cases, Some(result), span)?;
            let body = this.coerce(body, result)?;
            Ok(this.closure(vars, body, span))
        })
    }

    pub(super) fn closure(&mut self, params: Vec<VarId>, mut body: Expr, span: Span) -> Expr {
        let result = self.declarations.widen(&self.type_of(&body));
        let ty = Ty::Function(
            params
                .iter()
                .map(|&param| self.declarations.widen(&self.variable_type(param)))
                .chain([result.clone()])
                .collect(),
        );
        let mut name = "lambda".to_owned();
        let forwarded = match &mut body.kind {
            ExprKind::Op(Op::Call(callee), args)
                if let Callee::Def(def, _) = self.tables.callees[callee.index()] =>
            {
                name = format!("closure of {}", self.declarations[def].ast.name.text);
                args.iter_mut().collect()
            }
            _ => vec![&mut body],
        };
        let is_constant = |expr: &Expr| match expr.kind {
            ExprKind::Var(var) => !self.tables.variables[var.index()].mutable,
            _ => matches!(expr.kind, ExprKind::Literal(_)),
        };
        let (mut captures, mut all_params, mut shape) = (vec![], vec![], None);
        if forwarded.iter().all(|expr| is_constant(expr)) {
            let place = |arg: &mut Expr| match arg.kind {
                ExprKind::Var(var) if let Some(position) = params.iter().position(|&param| param == var) => {
                    1 + position
                }
                _ => {
                    let slot = self.variable("captured", self.declarations.widen(&self.type_of(arg)));
                    all_params.push(slot);
                    captures.push(std::mem::replace(arg, self.read(slot, span)));
                    0
                }
            };
            shape = Some(forwarded.into_iter().map(place).collect());
        }
        all_params.extend(params);
        let function = Function {
            kind: FunctionKind::Lambda { captured: captures.len() },
            params: all_params,
            result: self.variable("result", result),
            body: Some(body),
            ..Function::empty(name, &self.declarations[self.context.scope].module, span)
        };
        self.tables.locals.push(Local { function, free: vec![], shape });
        let lambda = self.callee(Callee::Local(self.tables.locals.len() - 1));
        self.op(Op::Closure(lambda), captures, ty, span)
    }

    /// The code and the captured values of a closure that is written only to be compared.
    pub(super) fn comparable(&self, closure: Expr) -> Result<(quod_ir::FunctionId, Vec<Expr>)> {
        match closure.kind {
            ExprKind::Op(Op::Closure(lambda), captures)
                if self
                    .tables
                    .local(lambda)
                    .is_some_and(|local| self.tables.locals[local].shape.is_some()) =>
            {
                Ok((lambda, captures))
            }
            _ => Err(Error::unsupported(
                closure.span,
                "comparing with a closure that is not a call on variables",
            )),
        }
    }

    /// `closure.is(() => f(a, b))`
    pub(super) fn is_closure(&mut self, closure: Expr, other: &'a ast::Expr, span: Span) -> Result<Expr> {
        let other = self.check(other, &self.type_of(&closure))?;
        let (lambda, mut operands) = self.comparable(other)?;
        operands.insert(0, closure);
        Ok(self.op(Op::IsClosure(lambda), operands, Ty::Bool, span))
    }

    /// `g fmatch[A, B, R] { case (a, b) if g.is(() => f(a, b)) => ...; case _ => ... }`
    pub(super) fn closure_match(
        &mut self,
        closure: Expr,
        types: &'a [ast::Type],
        cases: &'a ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let (ast::ExprKind::Cases(cases), Some((result, captured))) = (&cases.kind, types.split_last())
        else {
            return Err(Error::refused(
                span,
                "`fmatch` takes the captured types and the result type, then cases",
            ));
        };
        let result = self.written(result)?;
        let case = |case: &'a ast::Case| {
            self.scoped(|this| {
                let (pattern, guard) = match (&case.pattern.kind, &case.guard) {
                    (PatternKind::Wildcard, None) => (Pattern::Any, None),
                    _ => this.closure_pattern(&closure, captured, case)?,
                };
                Ok(Case { pattern, guard, body: this.check(&case.body, &result)? })
            })
        };
        let cases = cases.iter().map(case).collect::<Result<_>>()?;
        self.finish_match(closure, cases, Some(&result), span)
    }

    fn closure_pattern(
        &mut self,
        closure: &Expr,
        captured: &'a [ast::Type],
        case: &'a ast::Case,
    ) -> Result<(Pattern, Option<Expr>)> {
        let unsupported = || {
            Error::unsupported(
                case.pattern.span,
                "a case of `fmatch` that is not `(a, b) if g.is(() => f(a, b))`",
            )
        };
        let names = if let PatternKind::Tuple(parts) = &case.pattern.kind {
            parts
        } else {
            std::slice::from_ref(&case.pattern)
        };
        let mut unbound = vec![];
        for (index, name) in names.iter().enumerate() {
            let ty = self.declarations.widen(&self.written(captured.get(index).ok_or_else(unsupported)?)?);
            match self.pattern(name, &ty)?.0 {
                Pattern::Bind(var, inner) if matches!(*inner, Pattern::Any) => unbound.push(var),
                _ => return Err(unsupported()),
            }
        }
        let guard = self.check(case.guard.as_ref().ok_or_else(unsupported)?, &Ty::Bool)?;
        let span = guard.span;
        let mut tests = if let ExprKind::And(tests) = guard.kind { tests } else { vec![guard] };
        let ExprKind::Op(Op::IsClosure(lambda), operands) = tests.remove(0).kind else {
            return Err(unsupported());
        };
        let part = |capture: &Expr| match capture.kind {
            ExprKind::Var(var) => {
                unbound.iter().position(|&other| other == var).map(|at| bind(unbound.remove(at)))
            }
            _ => None,
        };
        let parts: Option<Vec<Pattern>> = operands[1..].iter().map(part).collect();
        let parts = parts
            .filter(|_| unbound.is_empty() && same_path(&operands[0], closure))
            .ok_or_else(unsupported)?;
        let guard = (!tests.is_empty()).then(|| self.node(ExprKind::And(tests), Ty::Bool, span));
        Ok((Pattern::Closure(lambda, parts), guard))
    }
}

/// Whether both are the same variable, or the same field of one.
fn same_path(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Var(a), ExprKind::Var(b)) => a == b,
        (ExprKind::Op(Op::Field(_, i), a), ExprKind::Op(Op::Field(_, j), b)) => {
            i == j && same_path(&a[0], &b[0])
        }
        _ => false,
    }
}
