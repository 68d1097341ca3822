//! Chooses among methods of one name (Scala Language Specification, 6.26.3).

use quod_ir::{Expr, ExprKind, Op};

use super::Typer;
use super::calls::Site;
use crate::ast;
use crate::declarations::DefId;
use crate::error::{Error, Result};
use crate::types::Ty;

struct Candidate {
    id: DefId,
    params: Vec<Ty>,
    /// The same, with type parameters that stand for nothing but themselves.
    rigid: Vec<Ty>,
    /// Scala looks at those that need no implicit conversion first, and prefers those that need no default.
    needs: (bool, bool),
}

impl<'a> Typer<'a, '_> {
    /// Also gives the arguments that it had to type.
    pub(super) fn choose_overload(
        &mut self,
        overloads: &[DefId],
        class_args: &[Ty],
        name: &ast::Name,
        site: &Site<'a, '_>,
    ) -> Result<(DefId, Vec<Expr>)> {
        let (declarations, written) = (self.declarations, site.lists.front().copied().unwrap_or_default());
        let left_out = |id: DefId| {
            declarations[id].ast.params.first().map_or(&[][..], Vec::as_slice).get(written.len()..)
        };
        let has_names = written.iter().any(|arg| arg.name.is_some());
        let fits = |&id: &DefId| {
            left_out(id).is_some_and(|rest| has_names || rest.iter().all(|param| param.default.is_some()))
        };
        let mut fitting: Vec<DefId> = overloads.iter().copied().filter(fits).collect();
        if has_names {
            let takes = |id: DefId, name: &ast::Name| {
                declarations[id].ast.params[0].iter().any(|param| param.name.text == name.text)
            };
            fitting.retain(|&id| {
                let required =
                    declarations[id].ast.params[0].iter().filter(|param| param.default.is_none()).count();
                required <= written.len()
                    && written.iter().flat_map(|arg| &arg.name).all(|name| takes(id, name))
            });
        }
        if fitting.is_empty() && overloads.len() > 1 && !site.lists.is_empty() {
            return Err(Error::untyped(name.span, format!("no `{}` takes these arguments", name.text)));
        }
        if fitting.len() <= 1 {
            return Ok((*fitting.first().unwrap_or(&overloads[0]), vec![]));
        }
        if has_names {
            return Err(Error::unsupported(name.span, "naming the arguments of an overloaded method"));
        }
        let typed: Vec<Expr> =
            written.iter().map(|arg| self.infer(&arg.value, None)).collect::<Result<_>>()?;
        let types: Vec<Ty> = typed.iter().map(|arg| self.type_of(arg)).collect();
        let mut applicable = vec![];
        for id in fitting {
            let own = declarations[id].ast.type_params.iter().map(|_| self.unifier.fresh());
            let args: Vec<Ty> = class_args.iter().cloned().chain(own).collect();
            let params = self.param_types(id, &args)?;
            if types.iter().zip(&params).all(|(arg, param)| self.is_passable(arg, param)) {
                let converts =
                    types.iter().zip(&params).any(|(arg, param)| *param == Ty::BIG && arg.widens_to(param));
                let needs = (converts, left_out(id).is_some_and(|rest| !rest.is_empty()));
                let own = (class_args.len()..args.len()).map(|index| Ty::Param(usize::MAX - index));
                let rigid = self.param_types(id, &Vec::from_iter(class_args.iter().cloned().chain(own)))?;
                applicable.push(Candidate { id, params, rigid, needs });
            } else if typed.iter().zip(&params).all(|(arg, param)| self.may_have_been(arg, param)) {
                return Err(Error::unsupported(name.span, "overloading on a class and its subclass")
                    .hint("give the methods different names"));
            }
        }
        let least = applicable.iter().map(|candidate| candidate.needs).min();
        applicable.retain(|candidate| Some(candidate.needs) == least);
        let mut as_specific = |a: &Candidate, b: &Candidate| {
            a.id == b.id || a.rigid.iter().zip(&b.params).all(|(a, b)| self.is_passable(a, b))
        };
        let best: Vec<&Candidate> =
            applicable.iter().filter(|a| applicable.iter().all(|b| as_specific(a, b))).collect();
        match best[..] {
            [only] => Ok((only.id, typed)),
            _ if applicable.is_empty() => {
                Err(Error::untyped(name.span, format!("no `{}` takes these arguments", name.text)))
            }
            _ => Err(Error::invalid_if(
                declarations[self.context.scope].sees_all,
                name.span,
                format!("several definitions of `{}` take these arguments", name.text),
            )
            .hint("if they are in different objects, write the object's name before it")),
        }
    }

    fn is_passable(&mut self, actual: &Ty, param: &Ty) -> bool {
        self.conforms(actual, param) || actual.widens_to(param)
    }

    /// Whether Scala could know the argument to have the type, where quod has widened it to a parent.
    fn may_have_been(&mut self, arg: &Expr, param: &Ty) -> bool {
        let mut params = self.declarations[self.def].ast.params.iter().flatten();
        let is_exact = match arg.kind {
            ExprKind::Op(Op::Construct(_), _) => true,
            ExprKind::Var(var) => {
                let name = &self.tables.variables[var.index()].name;
                params.any(|param| param.name.text == *name)
                    && self.locals.bindings.get(name.as_str()).is_some_and(|all| all.len() == 1)
            }
            _ => false,
        };
        let actual = self.type_of(arg);
        self.is_passable(&actual, param)
            || !is_exact && matches!(actual, Ty::Class(..)) && self.conforms(param, &actual)
    }
}
