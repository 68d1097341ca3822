//! Chooses among methods of one name (Scala Language Specification, 6.26.3).

use quod_ir::{Expr, ExprKind, Op};

use super::Typer;
use super::calls::Site;
use crate::ast;
use crate::declarations::{DefId, Implementation, Term};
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
        if overloads.len() > 1
            && !site.lists.is_empty()
            && overloads.iter().any(|&id| self.takes_any_number(id))
        {
            return Err(Error::unsupported(
                name.span,
                "overloading with a repeated parameter, or with a value that has an `apply`,",
            ));
        }
        if overloads.len() > 1
            && crate::parser::takes_one_operand(&name.text)
            && matches!(written, [only] if matches!(only.value.kind, ast::ExprKind::Tuple(_)))
        {
            return Err(Error::unsupported(
                name.span,
                format!("a tuple after an overloaded `{}`", name.text),
            ));
        }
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
        let is_value = site.eta || fitting.is_empty() || matches!(site.expected, Some(Ty::Function(_)));
        if site.lists.is_empty() && overloads.len() > 1 && is_value {
            let may_fit = |&id: &DefId| match (site.expected, declarations[id].ast.params.first()) {
                (Some(Ty::Function(parts)), Some(params)) => {
                    params.is_empty() || params.len() + 1 == parts.len()
                }
                _ => true,
            };
            fitting = overloads.iter().copied().filter(may_fit).collect();
            if fitting.len() != 1 {
                return Err(Error::unsupported(name.span, "an overloaded method as a value")
                    .hint(format!("write `x => {}(x)`", name.text)));
            }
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
        let on_subclasses = || {
            Error::unsupported(name.span, "overloading on a class and its subclass")
                .hint("give the methods different names")
        };
        let typed: Vec<Expr> =
            written.iter().map(|arg| self.infer(&arg.value, None)).collect::<Result<_>>()?;
        let types: Vec<Ty> = typed.iter().map(|arg| self.type_of(arg)).collect();
        if types.iter().flat_map(Ty::parts).any(|part| self.may_hold_nothing(part)) {
            return Err(Error::untyped(name.span, "scalac may choose another overload for an empty value")
                .hint("write the type of the `val` that holds `Nil` or `None`"));
        }
        let (mut applicable, mut is_blurred) = (vec![], false);
        for id in fitting {
            let own = declarations[id].ast.type_params.iter().map(|_| self.unifier.fresh());
            let args: Vec<Ty> = class_args.iter().cloned().chain(own).collect();
            let params = self.param_types(id, &args)?;
            if types.iter().zip(&params).all(|(arg, param)| self.is_passable(arg, param)) {
                if declarations[id].ast.bounds.has_upper {
                    return Err(Error::unsupported(
                        name.span,
                        "overloading on the bound of a type parameter",
                    ));
                }
                let converts =
                    types.iter().zip(&params).any(|(arg, param)| *param == Ty::BIG && arg.widens_to(param));
                let needs = (converts, left_out(id).is_some_and(|rest| !rest.is_empty()));
                let own = (class_args.len()..args.len()).map(|index| Ty::Param(usize::MAX - index));
                let rigid = self.param_types(id, &Vec::from_iter(class_args.iter().cloned().chain(own)))?;
                is_blurred |= types.iter().zip(&params).any(|(arg, param)| self.is_blurred(arg, param));
                applicable.push(Candidate { id, params, rigid, needs });
            } else if typed.iter().zip(&params).all(|(arg, param)| self.may_have_been(arg, param)) {
                return Err(on_subclasses());
            }
        }
        // Scala 3 widens a case of an `enum` to its parent, unless the case is expected.
        let is_enum_case =
            |ty: &Ty| matches!(ty, &Ty::Class(class, _) if declarations[class].ast.modifiers.is_enum_case);
        is_blurred |= applicable.iter().flat_map(|it| &it.rigid).any(is_enum_case);
        if is_blurred && applicable.len() > 1 {
            return Err(on_subclasses());
        }
        if applicable.len() > 1
            && declarations.sequences_met.get() > 0
            && applicable.iter().flat_map(|it| &it.rigid).any(|param| self.holds_list(param))
        {
            return Err(Error::unsupported(name.span, "overloading on `List`, beside other sequences,")
                .hint("give the methods different names"));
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

    /// scalac may know the receiver's subclass, and find a further overload there, or other names for the parameters.
    pub(super) fn refuse_rivals_below(
        &self,
        seen: &[DefId],
        receiver: &Expr,
        name: &ast::Name,
        site: &Site<'a, '_>,
    ) -> Result<()> {
        let (declarations, caller) = (self.declarations, &self.declarations[self.def]);
        let params = usize::from(caller.class.is_some()) + caller.ast.params.iter().flatten().count();
        let is_declared = matches!(receiver.kind, ExprKind::Var(var) if var.index() < params);
        let (Ty::Class(class, _), Some(written), false) =
            (self.type_of(receiver), site.lists.front(), is_declared)
        else {
            return Ok(());
        };
        let has_names = site.lists.iter().copied().flatten().any(|arg| arg.name.is_some());
        let names = |id: DefId| declarations[id].ast.params.iter().flatten().map(|param| &param.name.text);
        let is_rival = |member: Implementation| {
            let Implementation::Def(other) = member else { return false };
            let is_alike = |&id: &DefId| {
                declarations.take_the_same(id, other) == Some(true)
                    && (!has_names || names(id).eq(names(other)))
            };
            !seen.iter().any(is_alike)
                && declarations.is_accessible(self.context.scope, Term::Def(other))
                && declarations[other].ast.params.first().is_some_and(|params| params.len() == written.len())
        };
        let cases = declarations[class].constructors.iter();
        match cases.flat_map(|&case| declarations.members(case, &name.text)).any(is_rival) {
            true => Err(Error::unsupported(
                name.span,
                "a method that a subclass overloads, or whose parameters it renames,",
            )),
            false => Ok(()),
        }
    }

    /// Whether it may take a number of arguments that its parameters do not show.
    fn takes_any_number(&self, id: DefId) -> bool {
        match self.declarations[id].ast.params.first() {
            Some(params) => params.iter().any(ast::Param::is_repeated),
            None if self.declarations[self.context.scope].sees_all => false,
            None => !self
                .templates
                .result_type(id)
                .is_ok_and(|ty| ty.is_numeric() || matches!(ty, Ty::Bool | Ty::Unit)),
        }
    }

    /// Whether the argument may be passable only because quod does not tell a class from its parent.
    fn is_blurred(&self, arg: &Ty, param: &Ty) -> bool {
        fn holds(ty: &Ty, test: &dyn Fn(&Ty) -> bool) -> bool {
            ty.parts().iter().any(|part| test(part) || holds(part, test))
        }
        let is_widened =
            |ty: &Ty| matches!(ty, Ty::Class(class, _) if self.declarations.widened.borrow().contains(class));
        holds(param, &is_widened)
            || matches!((arg, param), (&Ty::Class(arg, _), &Ty::Class(param, _)) if self.declarations.ancestors(arg).all(|up| up != param))
    }

    fn holds_list(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Class(class, _) if self.declarations[*class].root == self.declarations.library_type("List"))
            || ty.parts().iter().any(|part| self.holds_list(part))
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
