//! A function's parameters, body and contracts, and the words that only contracts use.

use quod_ir::{CacheOp, Expr, ExprKind, FloatType, Function, FunctionId, Op, Resource};
use quod_report::Span;

use super::arguments::refuse_names;
use super::{Binding, Position, Typer};
use crate::ast::{self, Statement};
use crate::declarations::Declarations;
use crate::error::{Error, Result};
use crate::template::Callee;
use crate::types::Ty;

/// A body taken apart.
#[derive(Default)]
struct Parts<'a> {
    /// The arguments of each.
    requires: Vec<&'a [ast::Arg]>,
    decreases: Vec<&'a ast::Expr>,
    /// `None` stands for `holds`.
    ensures: Vec<(Option<&'a ast::Expr>, Span)>,
}

enum Core<'a> {
    Expr(&'a ast::Expr),
    Statements(&'a [Statement], Span),
}

/// A class may have a `holds` of its own.
pub(super) fn is_lemma(declarations: &Declarations, body: &ast::Expr) -> bool {
    matches!(&body.unwrapped().kind, ast::ExprKind::Select(_, name) if name.text == "holds")
        && !declarations.is_a_member_of_any_class("holds")
}

impl<'a> Typer<'a, '_> {
    fn take_apart(&mut self, body: &'a ast::Expr, parts: &mut Parts<'a>) -> Core<'a> {
        if let Some((inner, "ensuring", post)) = body.as_infix()
            && !self.declarations.is_a_member_of_any_class("ensuring")
        {
            let core = self.take_apart(inner, parts);
            parts.ensures.push((Some(post), post.span));
            return core;
        }
        match &body.kind {
            ast::ExprKind::Select(inner, name) if is_lemma(self.declarations, body) => {
                parts.ensures.push((None, name.span));
                self.take_apart(inner, parts)
            }
            ast::ExprKind::Block(statements) => {
                let mut rest = statements.as_slice();
                while let [first, others @ ..] = rest {
                    match first {
                        Statement::Import(_) => self.import(first),
                        Statement::Expr(expr)
                            if let Some(args @ [_, ..]) = self.as_contract(expr, "require", others) =>
                        {
                            parts.requires.push(args)
                        }
                        Statement::Expr(expr)
                            if let Some(measure) = self.as_contract(expr, "decreases", others) =>
                        {
                            parts.decreases.extend(measure.iter().map(|part| &part.value));
                        }
                        _ => break,
                    }
                    rest = others;
                }
                match rest {
                    [Statement::Expr(only)] => self.take_apart(only, parts),
                    _ => Core::Statements(rest, body.span),
                }
            }
            _ => Core::Expr(body),
        }
    }

    /// The arguments of `word(...)`, unless the user defines that word, perhaps in the statements that follow.
    fn as_contract(&self, expr: &'a ast::Expr, word: &str, rest: &[Statement]) -> Option<&'a [ast::Arg]> {
        let ast::ExprKind::Apply(callee, args) = &expr.kind else { return None };
        let callee = if let ast::ExprKind::TypeApply(inner, _) = &callee.kind { inner } else { callee };
        let ast::ExprKind::Name(name) = &callee.kind else { return None };
        let defines =
            |statement: &Statement| matches!(statement, Statement::Def(def) if def.name.text == name.text);
        let is_plain = refuse_names(args, &[&["requirement"], &["message"]]).is_ok();
        (self.standard_name(name) == Some(word) && is_plain && !rest.iter().any(defines)).then_some(args)
    }

    /// Fills in `function`. `inferred` hears the result type before the postcondition, which may need it, is typed.
    pub(super) fn function(
        &mut self,
        function: &mut Function,
        ast: &'a ast::Def,
        result: Option<Ty>,
        inferred: &mut dyn FnMut(&mut Self, &Ty),
    ) -> Result<()> {
        ast.flaw.clone().map_or(Ok(()), Err)?;
        self.parameters(function, ast)?;
        self.admit_evidence(&ast.bounds, ast.name.span)?;
        let Some(body) = &ast.body else {
            function.result = self.variable("result", result.unwrap_or(Ty::Unit));
            return Ok(());
        };
        let mut parts = Parts::default();
        let core = self.take_apart(body, &mut parts);
        if ast.requires > parts.requires.len() {
            return Err(Error::unsupported(
                ast.name.span,
                "a `require` that is not at the start of an `@extern` body",
            ));
        }
        self.scoped(|this| this.preconditions(function, &parts, &core))?;
        // On the JVM, `ensuring` is a call that comes after the body.
        let is_checked = !parts.ensures.is_empty() && !self.declarations[self.def].in_library;
        function.attributes.erases_contracts =
            is_checked && self.declarations.imports_a_verifier(&self.context);
        function.attributes.checks_postcondition =
            is_checked && self.declarations.runs_ensuring(&self.context);
        function.attributes.keeps_frames |= is_checked && !function.attributes.erases_contracts;
        let external = ast.modifiers.has("extern");
        let result = result.or_else(|| is_lemma(self.declarations, body).then_some(Ty::Bool));
        let mut narrow = None;
        let ty = match result {
            Some(declared) if external => declared,
            _ => {
                // On the JVM, `return` leaves without passing the `ensuring`.
                let returns = result.clone().filter(|_| parts.ensures.is_empty());
                let position = Position { returns, ..self.position.clone() };
                let expected = result.as_ref().filter(|ty| parts.ensures.is_empty() || !ty.is_numeric());
                let mut body = self.at(position, |this| match core {
                    Core::Expr(expr) => this.infer(expr, expected),
                    Core::Statements(statements, span) => this.block(statements, expected, span),
                })?;
                if let Some(declared) = &result {
                    // Even a comparison rounds an `Int`, if its other side is a `Float`.
                    let rounds =
                        matches!(declared, Ty::Float(_)) && self.may_round(&body, &Ty::Float(FloatType::F32));
                    narrow = Some((self.type_of(&body), rounds)).filter(|(ty, _)| ty.widens_to(declared));
                    body = self.coerce_to_written(body, declared)?;
                }
                if let Core::Expr(last) | Core::Statements([.., Statement::Expr(last)], _) = core {
                    function.attributes.keeps_frames |= self.feigns_tail_call(ast, last, &body);
                }
                let ty = result.unwrap_or_else(|| self.type_of(&body));
                function.body = Some(body).filter(|_| !external);
                ty
            }
        };
        inferred(self, &ty);
        function.result = self.variable("result", ty);
        self.at(Position { holes: Some(vec![]), ..Position::default() }, |this| {
            for (post, span) in parts.ensures {
                let result = this.read(function.result, span);
                function.ensures.push(match post {
                    Some(post) => this.predicate_on(result, post)?,
                    None => this.coerce(result, &Ty::Bool)?,
                });
            }
            function.holes = this.position.holes.take().unwrap_or_default();
            narrow.map_or(Ok(()), |(ty, rounds)| this.refuse_narrow_result(function, &ty, rounds))
        })
    }

    fn preconditions(&mut self, function: &mut Function, parts: &Parts<'a>, core: &Core<'a>) -> Result<()> {
        for statement in if let Core::Statements(statements, _) = *core { statements } else { &[] } {
            if let Statement::Def(def) = statement
                && (def.kind == ast::DefKind::Def || def.modifiers.lazy)
            {
                self.bind(&def.name.text, Binding::Later);
            }
        }
        for args in &parts.requires {
            for condition in self.conjuncts(args)? {
                match condition.kind {
                    ExprKind::And(conjuncts) => function.requires.extend(conjuncts),
                    _ => function.requires.push(condition),
                }
            }
        }
        for measure in &parts.decreases {
            let measures = if let ast::ExprKind::Tuple(parts) = &measure.kind {
                parts
            } else {
                std::slice::from_ref(*measure)
            };
            for measure in measures {
                function.decreases.push(self.check(measure, &Ty::BIG)?);
            }
        }
        Ok(())
    }

    fn parameters(&mut self, function: &mut Function, ast: &'a ast::Def) -> Result<()> {
        for param in ast.params.iter().flatten() {
            let var = self.declare(&param.name, self.written(&param.ty)?);
            function.params.push(var);
            if param.modifiers.has("induct") {
                function.attributes.induct_on = Some(var);
            }
            if let Some(limit) =
                param.modifiers.annotations.iter().find(|annotation| annotation.name.text == "maxNodes")
            {
                let count = match limit.args.first().map(|arg| &arg.value.kind) {
                    Some(ast::ExprKind::Literal(ast::Literal::Int(count, _))) => u32::try_from(count).ok(),
                    _ => None,
                };
                let count = count.ok_or_else(|| {
                    Error::refused(limit.name.span, "@maxNodes takes a number, as in @maxNodes(6)")
                })?;
                self.tables.variables[var.index()].max_nodes = Some(count);
            }
        }
        if ast.modifiers.has("induct") {
            let first = |test: fn(&Ty) -> bool| {
                function.params.iter().copied().find(|&param| test(&self.variable_type(param)))
            };
            function.attributes.induct_on =
                first(|ty| matches!(ty, Ty::Class(..))).or(first(|ty| matches!(ty, Ty::Int(_))));
        }
        Ok(())
    }

    /// The argument of `ensuring`, on a result that is held in a variable.
    pub(super) fn predicate_on(&mut self, result: Expr, post: &'a ast::Expr) -> Result<Expr> {
        match (&post.unwrapped().kind, &result.kind) {
            (ast::ExprKind::Lambda(params, body), ExprKind::Var(var)) if params.len() == 1 => {
                self.scoped(|this| {
                    this.bind(&params[0].0.text, Binding::Variable(*var));
                    this.check(body, &Ty::Bool)
                })
            }
            (ast::ExprKind::Cases(cases), _) => self.matching(result, cases, Some(&Ty::Bool), post.span),
            _ => self.check(post, &Ty::Bool),
        }
    }

    fn holes(&mut self, word: &str, span: Span) -> Result<&mut Vec<(Span, Option<String>)>> {
        self.position.holes.as_mut().ok_or_else(|| {
            Error::refused(span, format!("`{word}` can stand only in a function's postcondition"))
                .hint("put the whole body in braces, with `ensuring (...)` after them")
        })
    }

    /// Holes with the same name are one hole.
    fn hole(&mut self, name: Option<String>, span: Span) -> Result<usize> {
        let holes = self.holes("?", span)?;
        Ok(holes.iter().position(|(_, other)| name.is_some() && *other == name).unwrap_or_else(|| {
            holes.push((span, name));
            holes.len() - 1
        }))
    }

    /// `None` if `word` is no word of contracts.
    pub(super) fn contract_word(
        &mut self,
        word: &str,
        args: Option<&'a [ast::Arg]>,
        span: Span,
    ) -> Result<Option<Expr>> {
        let resource = Resource::stated()
            .find(|resource| resource.name() == word)
            .or((word == "time").then_some(Resource::Steps));
        Ok(Some(match (word, args, resource) {
            (_, None, Some(resource)) => {
                self.holes(word, span)?;
                self.node(ExprKind::Resource(resource), Ty::BIG, span)
            }
            (_, Some([call]), Some(resource)) => {
                self.holes(word, span)?;
                let (function, args) = self.direct_call(&call.value, word)?;
                self.op(Op::CostOf(resource, function), args, Ty::BIG, span)
            }
            ("?", None | Some([_]), _) => {
                let index = match args.map(|args| &args[0].value.kind) {
                    Some(ast::ExprKind::Literal(ast::Literal::Int(index, _))) => Some(format!("?({index})")),
                    Some(_) => {
                        return Err(Error::refused(span, "a shared hole takes a number, as in `?(1)`"));
                    }
                    None => None,
                };
                let hole = self.hole(index, span)?;
                self.node(ExprKind::Hole(hole), Ty::BIG, span)
            }
            ("tmpl", Some([template]), _) => {
                let ast::ExprKind::Lambda(params, body) = &template.value.unwrapped().kind else {
                    return Err(Error::refused(
                        span,
                        "`tmpl` takes a function of its holes, as in `tmpl((a, b) => ...)`",
                    ));
                };
                self.holes(word, span)?;
                self.scoped(|this| {
                    for (name, _) in params {
                        let holes = this.holes(word, span)?;
                        holes.push((name.span, Some(name.text.clone())));
                        let hole = Binding::Hole(holes.len() - 1);
                        this.bind(&name.text, hole);
                    }
                    this.check(body, &Ty::Bool)
                })?
            }
            ("inSt" | "inState" | "outSt" | "outState", None, _) => {
                self.holes(word, span)?;
                let op = if word.starts_with("in") { CacheOp::AtEntry } else { CacheOp::AtExit };
                self.op(Op::Cache(op), vec![], Ty::Cache, span)
            }
            ("cached", Some([call]), _) => {
                let (function, args) = self.cache_key(&call.value)?;
                self.op(Op::Cache(CacheOp::Contains(function)), args, Ty::Bool, span)
            }
            ("assert" | "require" | "check", Some(args @ [_, ..]), _) => {
                let mut conjuncts = self.at(Position::default(), |this| this.conjuncts(args))?;
                let first = conjuncts[0].span;
                let condition = match conjuncts.len() {
                    1 => conjuncts.remove(0),
                    _ => self.node(ExprKind::And(conjuncts), Ty::Bool, first),
                };
                let assertion = self.node(ExprKind::Assert(Box::new(condition)), Ty::Unit, span);
                if word != "check" {
                    return Ok(Some(assertion));
                }
                let truth = self.boolean(true, span);
                self.after(vec![assertion], truth, span)
            }
            ("trivial", None, _) => self.boolean(true, span),
            ("decreases", ..) => {
                return Err(Error::refused(span, "`decreases` must stand at the start of a function's body"));
            }
            _ => return Ok(None),
        }))
    }

    /// The function and the arguments of a call that is named, not made.
    pub(super) fn direct_call(&mut self, call: &'a ast::Expr, word: &str) -> Result<(FunctionId, Vec<Expr>)> {
        match self.infer(call, None)?.kind {
            ExprKind::Op(Op::Call(function), args) => Ok((function, args)),
            ExprKind::Block(_) | ExprKind::Match(..) => Err(Error::unsupported(
                call.span,
                format!("`{word}` on a block, an overridden method or reordered arguments"),
            )),
            _ => Err(Error::refused(call.span, format!("`{word}` takes a direct call of a method"))),
        }
    }

    fn cache_key(&mut self, call: &'a ast::Expr) -> Result<(FunctionId, Vec<Expr>)> {
        let (function, args) = self.direct_call(call, "cached")?;
        match self.tables.callees[function.index()] {
            Callee::Def(def, _) if self.declarations[def].is_memoized() => Ok((function, args)),
            _ => Err(Error::refused(call.span, "this call is never cached")
                .hint("only a `lazy val` or a @memoize function is")),
        }
    }

    /// `cache ++ Set(Fun(call), ...)`
    pub(super) fn extend_cache(&mut self, cache: Expr, keys: &'a ast::Expr, span: Span) -> Result<Expr> {
        let unsupported = || Error::unsupported(keys.span, "adding anything but `Set(Fun(call))` to a cache");
        keys.as_call_of("Set").ok_or_else(unsupported)?.iter().try_fold(cache, |cache, key| {
            let ast::ExprKind::Apply(_, wrapped) = &key.value.kind else { return Err(unsupported()) };
            let (function, mut args) = self.cache_key(&wrapped.first().ok_or_else(unsupported)?.value)?;
            args.insert(0, cache);
            Ok(self.op(Op::Cache(CacheOp::Insert(function)), args, Ty::Cache, span))
        })
    }
}
