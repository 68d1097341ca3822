//! Matches arguments to parameters: named and default arguments, and methods used as values.

use quod_ir::{Expr, ExprKind, Op};
use quod_report::Span;

use super::Typer;
use super::calls::Site;
use super::inferred::Firm;
use crate::ast;
use crate::declarations::{LIBRARY, ScopeId, Term, TypeContext};
use crate::error::{Error, Result};
use crate::types::Ty;

const MAX_NESTED_DEFAULTS: usize = 8;

/// Something that takes arguments.
pub(super) struct Signature<'a> {
    pub name: &'a str,
    /// The written parameters, by list, and their types.
    pub lists: Vec<&'a [ast::Param]>,
    pub params: Vec<Ty>,
    pub result: Ty,
    /// Where default arguments are typed.
    pub scope: ScopeId,
    /// No subclass can give it other defaults.
    pub is_final: bool,
    /// scalac sees just these parameters: they are the user's, with no overload and no inherited default.
    pub is_exact: bool,
    /// It has a `B >: A`, for which scalac may infer a wider type than `A`.
    pub is_lower_bounded: bool,
    /// The object that computes its default arguments.
    pub owner: Option<ScopeId>,
    /// The call itself does not start that object.
    pub is_constructor: bool,
}

enum Argument<'a> {
    Written(&'a ast::Expr),
    /// Several arguments, or none, for one parameter.
    Tupled(&'a [ast::Arg], Span),
    /// Those of a repeated parameter.
    Repeated(&'a [ast::Arg], Span),
    Typed(Expr),
}

/// Makes the call from its arguments, its result type and its span.
type Build<'b, T> = &'b mut dyn FnMut(&mut T, Vec<Expr>, Ty, Span) -> Result<Expr>;

impl<'a> Typer<'a, '_> {
    /// Named arguments, and the operand of an operator that ends in `:`, are evaluated where they are written.
    pub(super) fn in_source_order(&mut self, op: Op, mut operands: Vec<Expr>, ty: Ty, span: Span) -> Expr {
        let mut order: Vec<usize> = (0..operands.len()).collect();
        order.retain(|&index| {
            is_within(&operands[index], span) && !matches!(operands[index].kind, ExprKind::Literal(_))
        });
        let mut setup = vec![];
        let has_effects = |expr: &Expr| !matches!(expr.kind, ExprKind::Var(_));
        if !order.is_sorted_by_key(|&index| operands[index].span.start)
            && order.iter().any(|&index| has_effects(&operands[index]))
        {
            order.sort_by_key(|&index| operands[index].span.start);
            order
                .into_iter()
                .for_each(|index| operands[index] = self.share(operands[index].clone(), &mut setup));
        }
        let call = self.op(op, operands, ty, span);
        self.after(setup, call, span)
    }

    pub(super) fn invoke(
        &mut self,
        signature: Signature<'a>,
        typed: Vec<Expr>,
        site: &mut Site<'a, '_>,
        build: Build<Self>,
    ) -> Result<Expr> {
        self.invoke_with(signature, typed, vec![], site, build)
    }

    /// `typed` are the first arguments, if choosing an overload has typed them already.
    pub(super) fn invoke_with(
        &mut self,
        signature: Signature<'a>,
        typed: Vec<Expr>,
        mut fallbacks: Vec<Option<Expr>>,
        site: &mut Site<'a, '_>,
        build: Build<Self>,
    ) -> Result<Expr> {
        let span = site.span;
        let wants_function =
            site.eta || matches!(site.expected, Some(Ty::Function(_))) && !signature.params.is_empty();
        if site.lists.is_empty() && wants_function {
            site.eta = false;
            let vars: Vec<_> = signature
                .params
                .iter()
                .map(|ty| self.variable("argument", self.declarations.widen(ty)))
                .collect();
            let args = vars.iter().map(|&var| self.read(var, span)).collect();
            let body = build(self, args, signature.result, span)?;
            return Ok(self.closure(vars, body, span));
        }
        let mut arguments = self.assign_arguments(&signature, site)?;
        arguments
            .iter_mut()
            .zip(typed)
            .for_each(|(argument, typed)| *argument = Some(Argument::Typed(typed)));
        let mut defaults = vec![];
        for (index, (argument, param)) in
            arguments.iter_mut().zip(signature.lists.iter().copied().flatten()).enumerate()
        {
            if argument.is_none() {
                let fallback = fallbacks.get_mut(index).and_then(Option::take);
                defaults.extend(fallback.is_none().then_some(index));
                let value = fallback.map_or_else(
                    || self.default_argument(&signature, param, &signature.params[index], span),
                    Ok,
                )?;
                *argument = Some(Argument::Typed(value));
            }
        }
        let mut args = self.check_arguments(
            arguments.into_iter().flatten().collect(),
            &signature,
            site.expected.filter(|_| site.lists.is_empty()),
        )?;
        let setup = self.store_arguments(&signature, &mut args, &defaults, span)?;
        let call = build(self, args, signature.result, span)?;
        Ok(self.after(setup, call, span))
    }

    fn assign_arguments(
        &mut self,
        signature: &Signature<'a>,
        site: &mut Site<'a, '_>,
    ) -> Result<Vec<Option<Argument<'a>>>> {
        let mut arguments = vec![];
        for params in &signature.lists {
            let written = match site.lists.pop_front() {
                Some(written) => written,
                None if params.is_empty() => &[],
                None if arguments.is_empty() => {
                    return Err(Error::untyped(site.span, format!("`{}` needs arguments", signature.name)));
                }
                None => {
                    return Err(Error::unsupported(
                        site.span,
                        "applying a method to only some of its parameter lists",
                    ));
                }
            };
            if signature.scope == LIBRARY {
                refuse_names(written, &[])?;
            }
            if let Some((_, fixed)) = params.split_last().filter(|(last, _)| last.is_repeated()) {
                let Some((single, rest)) = written
                    .split_at_checked(fixed.len())
                    .filter(|_| written.iter().all(|arg| arg.name.is_none()))
                else {
                    return Err(Error::unsupported(
                        site.span,
                        "a named or a missing argument beside a repeated one",
                    ));
                };
                arguments.extend(single.iter().map(|arg| Some(Argument::Written(&arg.value))));
                arguments.push(Some(match rest {
                    [only] if let Some(items) = only.value.as_spread() => Argument::Written(items),
                    _ => Argument::Repeated(
                        rest,
                        rest.first().map_or(Span { start: site.span.end, ..site.span }, |first| {
                            first.value.span.to(site.span)
                        }),
                    ),
                }));
                continue;
            }
            if let [only] = params
                && written.iter().all(|arg| arg.name.is_none())
                && (written.len() > 1 || written.is_empty() && only.default.is_none())
                && matches!(
                    self.unifier.resolve(&signature.params[arguments.len()]),
                    Ty::Tuple(_) | Ty::Unit | Ty::Unknown(_)
                )
            {
                arguments.push(Some(Argument::Tupled(written, site.span)));
                continue;
            }
            if written.len() > params.len() {
                return Err(Error::invalid_if(
                    signature.is_exact
 && !self.declarations.may_convert(&self.context)
 // Assignments can be the parts of one tuple.
 && written.iter().all(|arg| arg.name.is_none()),
                    site.span,
                    format!("`{}` takes {} arguments, not {}", signature.name, params.len(), written.len()),
                ));
            }
            let mut assigned: Vec<Option<Argument>> = params.iter().map(|_| None).collect();
            for (position, arg) in written.iter().enumerate() {
                let index = arg.name.as_ref().map_or(Some(position), |name| {
                    params.iter().position(|param| param.name.text == name.text)
                });
                let slot = index.map(|index| &mut assigned[index]).filter(|slot| slot.is_none());
                *slot.ok_or_else(|| {
                    Error::untyped(arg.value.span, "no parameter is left for this argument")
                })? = Some(Argument::Written(&arg.value));
            }
            arguments.extend(assigned);
        }
        Ok(arguments)
    }

    fn default_argument(
        &mut self,
        signature: &Signature<'a>,
        param: &'a ast::Param,
        ty: &Ty,
        span: Span,
    ) -> Result<Expr> {
        let missing = || {
            Error::invalid_if(
                signature.is_exact && !self.declarations.may_convert(&self.context),
                span,
                format!("`{}` needs an argument for `{}`", signature.name, param.name.text),
            )
        };
        let default = param.default.as_ref().ok_or_else(missing)?;
        // It is typed where it is declared, without the names that parameters and blocks add there.
        let is_nested = signature.is_exact && signature.owner.is_none() && !signature.is_constructor;
        let is_local = |name: &str| {
            self.binding(name).is_some()
                || is_nested && !self.context.imports.is_empty()
                || signature.lists.iter().copied().flatten().any(|param| param.name.text == name)
        };
        if self.open_defaults >= MAX_NESTED_DEFAULTS
            || !is_constant(default, &is_local)
            || !signature.is_final
        {
            return Err(Error::unsupported(
                default.span,
                "a default argument that is not a constant, or that can be overridden,",
            ));
        }
        // The type parameters of its own method mean nothing here, and the parameter's type says as much.
        let default = match &default.kind {
            ast::ExprKind::TypeApply(generic, _) => generic,
            _ => default,
        };
        let is_empty_list = default.as_call_of("List").is_some_and(<[_]>::is_empty)
            && !self.declarations.is_a_users_term("List");
        if let (true, Ty::Class(class, args)) = (is_empty_list, self.unifier.resolve(ty))
            && class == self.declarations.library_type("List")
        {
            return self.list_of(vec![], args[0].clone(), default.span);
        }
        let context = std::mem::replace(&mut self.context, TypeContext::of(signature.scope));
        let locals = std::mem::take(&mut self.locals);
        self.open_defaults += 1;
        let value = self.check(default, ty);
        (self.context, self.locals, self.open_defaults) = (context, locals, self.open_defaults - 1);
        value.map_err(|_| Error::unsupported(default.span, "a default argument that is not a constant"))
    }

    /// With arguments out of order, or a default in a list after other arguments, scalac first stores each list's written
    /// arguments and then its defaults, and only then turns to the object that is called.
    fn store_arguments(
        &mut self,
        signature: &Signature<'a>,
        args: &mut [Expr],
        defaults: &[usize],
        span: Span,
    ) -> Result<Vec<Expr>> {
        let mut order: Vec<usize> = vec![];
        for list in &signature.lists {
            let first = order.len();
            order.extend(first..first + list.len());
            order[first..].sort_by_key(|index| {
                if defaults.contains(index) { u32::MAX } else { args[*index].span.start }
            });
        }
        let mut setup = vec![];
        let first_list =
            signature.lists.iter().map(|list| list.len()).find(|&length| length > 0).unwrap_or(0);
        let starts_companion = signature.is_constructor && !defaults.is_empty();
        if order.is_sorted() && defaults.iter().all(|&index| index < first_list) && !starts_companion {
            return Ok(setup);
        }
        let owner = signature.owner.filter(|&owner| self.declarations.has_eventful_start(owner));
        let runs_code = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Op(Op::Call(_) | Op::Global(_) | Op::Construct(_), _))
        };
        // Otherwise the order cannot show, and the variables would only add to the frame.
        if owner.is_none() && !defaults.iter().any(|&index| args[index].contains(runs_code)) {
            return Ok(setup);
        }
        let mut start = owner.and_then(|owner| self.declarations.own_terms(owner, ast::START));
        for index in order {
            if defaults.contains(&index)
                && let Some(&[Term::Def(start)]) = start.take()
            {
                setup.push(self.start_object(start, span)?);
            }
            args[index] = self.share(args[index].clone(), &mut setup);
        }
        Ok(setup)
    }

    /// Arguments whose types are certain go first, so that literals and lambdas can adapt to them.
    fn check_arguments(
        &mut self,
        arguments: Vec<Argument<'a>>,
        signature: &Signature<'a>,
        expected: Option<&Ty>,
    ) -> Result<Vec<Expr>> {
        let turn = |argument: &Argument| match argument {
            Argument::Written(expr) => match expr.unwrapped().kind {
                ast::ExprKind::Literal(_) => 1,
                ast::ExprKind::Lambda(..) | ast::ExprKind::Cases(_) | ast::ExprKind::Eta(_) => 2,
                _ => 0,
            },
            Argument::Tupled(..) | Argument::Repeated(..) => 1,
            Argument::Typed(_) => 0,
        };
        let lists =
            signature.lists.iter().enumerate().flat_map(|(list, params)| params.iter().map(move |_| list));
        let mut arguments: Vec<_> = lists.zip(arguments.into_iter().enumerate()).collect();
        arguments.sort_by_key(|(list, (_, argument))| (*list, turn(argument)));
        let mut firm = Firm::default();
        if let Some(expected) = expected.filter(|ty| self.decides_result(signature, ty))
            && self.unify(&signature.result, expected)
            && !signature.is_lower_bounded
        {
            firm.expect(&signature.result, expected);
        }
        let (mut checked, mut current) = (vec![], 0);
        for (list, (index, argument)) in arguments {
            if std::mem::replace(&mut current, list) < list && !signature.is_lower_bounded {
                signature.params[..checked.len()].iter().for_each(|param| firm.settle(param, &self.unifier));
            }
            let param = firm.fill(&signature.params[index]);
            let typed = match argument {
                Argument::Written(expr) => self.infer(expr, Some(&param))?,
                Argument::Tupled(parts, span) => {
                    let hint = self.hint(&param, true);
                    self.written_tuple(parts.iter().map(|part| &part.value).collect(), Some(&hint), span)?
                }
                Argument::Repeated(items, span) => {
                    let item = &param.parts()[0];
                    let items = items.iter().map(|it| self.check(&it.value, item)).collect::<Result<_>>()?;
                    self.list_of(items, item.clone(), span)?
                }
                Argument::Typed(typed) => typed,
            };
            let is_written = param == signature.params[index] && !matches!(param, Ty::Unknown(_));
            let typed = match is_written && signature.is_exact {
                true => self.coerce_to_written(typed, &param)?,
                false => self.coerce(typed, &param)?,
            };
            checked.push((index, typed));
        }
        checked.sort_by_key(|(index, _)| *index);
        if let (Some(expected), Ty::Unknown(_), [_], Some((_, first))) =
            (expected, &signature.result, &signature.lists[..], checked.first())
        {
            let result = self.node(ExprKind::Block(vec![]), signature.result.clone(), first.span);
            if self.may_round(&result, expected) {
                return Err(Error::untyped(first.span, "scalac may round these numbers before the call"));
            }
        }
        Ok(checked.into_iter().map(|(_, arg)| arg).collect())
    }

    /// A result that is just a type parameter can also be converted after the call, as in `foldLeft(0)(...)`, where the
    /// first list alone decides whether sums wrap.
    fn decides_result(&self, signature: &Signature<'a>, expected: &Ty) -> bool {
        let result = &signature.result;
        let is_plain = |param: &Ty| match param {
            Ty::Function(parts)
                if let [params @ .., last] = &parts[..]
                    && last == result =>
            {
                !params.iter().any(|param| param.mentions(result))
            }
            _ => param == result || !param.mentions(result),
        };
        let earlier = signature.params.len() - signature.lists.last().map_or(0, |list| list.len());
        let (earlier, last) = signature.params.split_at(earlier);
        *expected != Ty::Unit
            && (!expected.is_numeric()
                || !earlier.iter().any(|param| param.mentions(result)) && last.iter().all(is_plain))
    }
}

pub(super) fn is_within(operand: &Expr, call: Span) -> bool {
    operand.span.file == call.file && call.range().contains(&(operand.span.start as usize))
}

/// Where no parameter has that name, `name = value` is an assignment.
pub(super) fn refuse_names(args: &[ast::Arg], known: &[&[&str]]) -> Result<()> {
    let unknown = args.iter().enumerate().find_map(|(index, arg)| {
        arg.name
            .as_ref()
            .filter(|name| known.get(index).is_none_or(|known| !known.contains(&name.text.as_str())))
    });
    unknown.map_or(Ok(()), |name| {
        Err(Error::unsupported(
            name.span,
            format!("`{} = ...` as an argument of a built-in function", name.text),
        )
        .hint("put an assignment in braces"))
    })
}

fn is_constant(expr: &ast::Expr, is_local: &dyn Fn(&str) -> bool) -> bool {
    match &expr.kind {
        ast::ExprKind::Literal(_) => true,
        ast::ExprKind::Name(name) => name.text.starts_with(char::is_uppercase) && !is_local(&name.text),
        ast::ExprKind::Select(inner, _) | ast::ExprKind::TypeApply(inner, _) => is_constant(inner, is_local),
        ast::ExprKind::Apply(callee, args) => {
            is_constant(callee, is_local) && args.iter().all(|arg| is_constant(&arg.value, is_local))
        }
        ast::ExprKind::Tuple(parts) => parts.iter().all(|part| is_constant(part, is_local)),
        _ => false,
    }
}
