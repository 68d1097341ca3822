//! Blocks, local definitions, assignments and loops.

use quod_ir::{Arithmetic, Case, Comparison, Expr, ExprKind, Function, Literal, Op};
use quod_report::Span;

use super::calls::Site;
use super::{Binding, Position, Typer, attributes};
use crate::ast::{self, DefKind, Statement};
use crate::error::{Error, Result};
use crate::template::Local;
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    pub(super) fn block(
        &mut self,
        statements: &'a [Statement],
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        self.scoped(|this| {
            for statement in statements {
                this.import(statement);
                // Code above it can name it.
                if let Statement::Def(def) = statement
                    && def.modifiers.lazy
                {
                    return Err(Error::unsupported(def.name.span, "a local `lazy val`")
                        .hint("make it a member of a class"));
                }
                if let Statement::Def(def) = statement
                    && def.kind == DefKind::Def
                {
                    this.announce(def)?;
                }
            }
            this.statements(statements, expected, span)
        })
    }

    fn statements(&mut self, statements: &'a [Statement], expected: Option<&Ty>, span: Span) -> Result<Expr> {
        let mut lowered = vec![];
        for (index, statement) in statements.iter().enumerate() {
            let rest = &statements[index + 1..];
            match statement {
                Statement::Import(_) => self.import(statement),
                Statement::Expr(last) if rest.is_empty() => {
                    let last = self.infer(last, expected)?;
                    return Ok(self.after(lowered, last, span));
                }
                Statement::Expr(expr) => lowered.push(self.check(expr, &Ty::Unit)?),
                Statement::Def(def) if def.kind == DefKind::Def => self.nested_function(def)?,
                Statement::Def(def) => lowered.push(self.local_value(def)?),
                Statement::Destructure(pattern, value) => {
                    let value = self.infer(value, None)?;
                    let match_span = pattern.span.to(value.span);
                    let pattern = self.pattern(pattern, &self.type_of(&value))?.0;
                    let body = self.statements(rest, expected, span)?;
                    let ty = self.type_of(&body);
                    let cases = self.with_starts(vec![Case { pattern, guard: None, body }], match_span);
                    let last = self.node(ExprKind::Match(Box::new(value), cases), ty, match_span);
                    return Ok(self.after(lowered, last, span));
                }
            }
        }
        let unit = self.unit(span);
        Ok(self.after(lowered, unit, span))
    }

    fn local_value(&mut self, def: &'a ast::Def) -> Result<Expr> {
        def.flaw.clone().map_or(Ok(()), Err)?;
        let value = def.body.as_ref().expect("the parser demands one");
        let (value, ty) = match &def.result {
            Some(declared) => {
                let declared = self.written(declared)?;
                (self.check_written(value, &declared)?, declared)
            }
            None => {
                let value = self.infer(value, None)?;
                let ty = self.type_of(&value);
                (value, if def.kind == DefKind::Var { self.declarations.widen(&ty) } else { ty })
            }
        };
        let (var, span) = (self.declare(&def.name, ty), def.name.span.to(value.span));
        self.tables.variables[var.index()].mutable = def.kind == DefKind::Var;
        Ok(self.node(ExprKind::Let(var, Box::new(value)), Ty::Unit, span))
    }

    /// A nested function is visible in its whole block.
    fn announce(&mut self, def: &'a ast::Def) -> Result<()> {
        // One whose type parameters have the names of those around it is read at those.
        let is_generic =
            def.type_params.iter().any(|param| !self.context.params.contains(&param.text.as_str()));
        if is_generic || def.modifiers.has("memoize") {
            return Err(Error::unsupported(def.name.span, "a nested function that is generic or memoized"));
        }
        let result = match &def.result {
            Some(declared) => self.written(declared)?,
            None => self.unifier.fresh(),
        };
        let function = Function::empty(
            def.name.text.clone(),
            &self.declarations[self.context.scope].module,
            def.name.span,
        );
        let function = Function {
            extent: def.span,
            attributes: attributes(&def.modifiers),
            result: self.variable("result", result),
            ..function
        };
        self.tables.locals.push(Local { function, free: vec![], shape: None });
        self.bind(&def.name.text, Binding::Function(self.tables.locals.len() - 1, def));
        Ok(())
    }

    fn nested_function(&mut self, def: &'a ast::Def) -> Result<()> {
        let index = match self.binding(&def.name.text) {
            Some(Binding::Function(index, announced)) if std::ptr::eq(announced, def) => index,
            _ => return Err(Error::invalid(def.name.span, format!("`{}` is defined twice", def.name.text))),
        };
        let mut function = self.tables.locals[index].function.clone();
        let announced = self.variable_type(function.result);
        let declared = def.result.as_ref().map(|_| announced.clone());
        let mut consistent = true;
        self.at(Position::default(), |this| {
            this.function(&mut function, def, declared, &mut |this, ty| {
                consistent = this.unify(ty, &announced)
            })
        })?;
        self.note_nothings(&self.variable_type(function.result));
        self.tables.locals[index].function = function;
        if consistent {
            Ok(())
        } else {
            Err(Error::untyped(def.name.span, format!("`{}` needs a result type", def.name.text)))
        }
    }

    /// `target = value`, or with an operator, `target += value`.
    pub(super) fn assignment(
        &mut self,
        target: &'a ast::Expr,
        operator: Option<(&str, &'a [ast::Arg])>,
        value: &'a ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let mut setup = vec![];
        let mut place = self.infer(target, None)?;
        // The JVM finds a null receiver only at the store, after the value.
        let is_setter = operator.is_none() && !matches!(target.kind, ast::ExprKind::Apply(..));
        let mut stores_field = false;
        if let ExprKind::Op(Op::ArrayGet, operands) = &mut place.kind {
            stores_field = is_setter && matches!(operands[0].kind, ExprKind::Op(Op::Field(..), _));
            let operands = match &mut operands[0].kind {
                ExprKind::Op(_, receiver) if stores_field => receiver,
                _ => operands,
            };
            *operands =
                std::mem::take(operands).into_iter().map(|operand| self.share(operand, &mut setup)).collect();
        }
        let ty = self.type_of(&place);
        // It is an assignment only if the class has no such method.
        if let (Some((operator, written)), &Ty::Class(class, _)) = (operator, &ty)
            && let name = (ast::Name { text: format!("{operator}="), span })
            && (!self.declarations.members(class, &name.text).is_empty()
                || self.declarations.hidden_owner(class, &name.text).is_some())
        {
            self.declarations.check_assignment_operator(class, &name)?;
            let mut site = Site { types: &[], lists: [written].into(), expected: None, eta: false, span };
            let call = self.member(place, &name, &mut site)?;
            return Ok(self.after(setup, call, span));
        }
        let value = match operator {
            Some((operator @ (":+" | "+:" | "++"), written)) => {
                let name = ast::Name { text: operator.into(), span };
                let mut site =
                    Site { types: &[], lists: [written].into(), expected: Some(&ty), eta: false, span };
                Some(self.member(place.clone(), &name, &mut site)?)
            }
            Some((operator, _)) => self.binary(place.clone(), operator, value, Some(&ty), span)?,
            None => Some(self.infer(value, Some(&ty))?),
        };
        let value =
            self.coerce(value.ok_or_else(|| Error::unsupported(span, "this assignment operator"))?, &ty)?;
        let value = if stores_field { self.share(value, &mut setup) } else { value };
        let kind = match place.kind {
            ExprKind::Var(var) if self.tables.variables[var.index()].mutable => {
                ExprKind::Assign(var, Box::new(value))
            }
            ExprKind::Op(Op::Global(global), _)
                if self.declarations.defs[global.index()].ast.kind == DefKind::Var =>
            {
                ExprKind::Op(Op::SetGlobal(global), vec![value])
            }
            ExprKind::Op(Op::ArrayGet, mut operands) => {
                operands.push(value);
                ExprKind::Op(Op::ArraySet, operands)
            }
            _ => {
                // A class can have `update` or a setter.
                let is_sure = operator.is_none() && matches!(place.kind, ExprKind::Var(_));
                return Err(Error::invalid_if(
                    is_sure,
                    target.span,
                    "only a `var` or an array's element can be assigned",
                ));
            }
        };
        let assignment = self.node(kind, Ty::Unit, span);
        Ok(self.after(setup, assignment, span))
    }

    pub(super) fn for_loop(
        &mut self,
        name: &'a ast::Name,
        source: &'a ast::Expr,
        body: &'a ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let (range, step) = match source.as_infix() {
            Some((range, "by", step)) => (range, self.step(step)?),
            _ => (source, 1),
        };
        // An extension comes before Scala's own conversions.
        let extended = &self.declarations.extension_names;
        self.scoped(|this| {
            if let Some((from, word @ ("to" | "until"), to)) = range.as_infix()
                && !extended.contains(word)
            {
                this.refuse_enrichment(word, range.span)?;
                let mut ends = [this.infer(from, None)?, this.infer(to, None)?];
                let ty = this.join(&mut ends.each_mut(), None)?;
                if !matches!(ty, Ty::Int(_)) {
                    return Err(Error::untyped(range.span, "a range takes integers"));
                }
                ends.iter().for_each(|end| this.accept_mixed(end));
                let (inclusive, mut setup) = (word == "to", vec![]);
                if ty != Ty::INT {
                    this.limit_length(&mut ends, inclusive, step, range.span, &mut setup);
                }
                let (var, [from, to]) = (this.declare(name, ty), ends.map(Box::new));
                let body = Box::new(this.check(body, &Ty::Unit)?);
                let each = this.node(ExprKind::For { var, from, to, inclusive, step, body }, Ty::Unit, span);
                return Ok(this.after(setup, each, span));
            }
            let (array, indices) = match &source.kind {
                ast::ExprKind::Select(array, member)
                    if member.text == "indices" && !extended.contains("indices") =>
                {
                    (&**array, true)
                }
                _ => (source, false),
            };
            let (mut array, mut setup) = (this.infer(array, None)?, vec![]);
            if this.is_string(&this.type_of(&array)) {
                array = this.string_units(array)?;
            } else if this.is_vector(&this.type_of(&array)) {
                array = this.vector_items(array)?;
            }
            let Ty::Array(element) = this.type_of(&array) else {
                if indices {
                    let mut site =
                        Site { types: &[], lists: Default::default(), expected: None, eta: false, span };
                    array = this.member(
                        array,
                        &ast::Name { text: "indices".into(), span: source.span },
                        &mut site,
                    )?;
                }
                let error = || {
                    Error::unsupported(
                        source.span,
                        "a `for` over anything but a range, an array, a sequence or an option",
                    )
                };
                return this.for_each(name, &array, body, span)?.ok_or_else(error);
            };
            for word in ["foreach", "withFilter", "indices"] {
                this.refuse_conversion_to(word, source.span)?;
                if word != "indices" && extended.contains(word) && !this.declarations[this.def].in_library {
                    return Err(Error::unsupported(
                        source.span,
                        format!("a `for` over an array beside an extension `{word}`"),
                    ));
                }
            }
            let array = this.share(array, &mut setup);
            let var = if indices { this.declare(name, Ty::INT) } else { this.variable("index", Ty::INT) };
            let mut first = vec![];
            if !indices {
                let operands = vec![array.clone(), this.read(var, span)];
                let item = Box::new(this.op(Op::ArrayGet, operands, (*element).clone(), span));
                let binding = ExprKind::Let(this.declare(name, *element), item);
                first.push(this.node(binding, Ty::Unit, span));
            }
            let body = this.check(body, &Ty::Unit)?;
            let (body, length) =
                (this.after(first, body, span), this.op(Op::ArrayLength, vec![array], Ty::INT, span));
            let each = this.count_up(var, 0, length, body);
            Ok(this.after(setup, each, span))
        })
    }

    /// A range of `Long`s or `BigInt`s counts its elements first, and throws if there are more than `Int.MaxValue`.
    fn limit_length(
        &mut self,
        ends: &mut [Expr; 2],
        inclusive: bool,
        step: i32,
        span: Span,
        setup: &mut Vec<Expr>,
    ) {
        let longest = i64::from(step).abs() * i64::from(i32::MAX) - i64::from(inclusive);
        if let [ExprKind::Literal(Literal::Int(from)), ExprKind::Literal(Literal::Int(to))] =
            ends.each_ref().map(|end| &end.kind)
            && (to - from) * step.signum() <= longest.into()
        {
            return;
        }
        *ends = ends.clone().map(|end| self.share(end, setup));
        let [from, to] = ends.clone().map(|end| self.convert(end, Ty::BIG));
        let operands = if step > 0 { vec![to, from] } else { vec![from, to] };
        let distance = self.op(Op::Arithmetic(Arithmetic::Subtract), operands, Ty::BIG, span);
        let operands = vec![distance, self.int(longest, Ty::BIG, span)];
        let fits = self.op(Op::Compare(Comparison::LessOrEqual), operands, Ty::Bool, span);
        let [fits, yes, no] =
            [fits, self.boolean(true, span), self.op(Op::Throw, vec![], Ty::Bool, span)].map(Box::new);
        // In an assertion, the test costs nothing.
        let test = self.node(ExprKind::If(fits, yes, no), Ty::Bool, span);
        setup.push(self.node(ExprKind::Assert(Box::new(test)), Ty::Unit, span));
    }

    pub(super) fn count_up(&mut self, var: quod_ir::VarId, from: i32, until: Expr, body: Expr) -> Expr {
        let span = body.span;
        let from = Box::new(self.int(from, Ty::INT, span));
        self.node(
            ExprKind::For { var, from, to: Box::new(until), inclusive: false, step: 1, body: Box::new(body) },
            Ty::Unit,
            span,
        )
    }

    pub(super) fn step(&mut self, step: &'a ast::Expr) -> Result<i32> {
        let literal = match self.infer(step, None)?.kind {
            ExprKind::Literal(Literal::Int(value)) => i32::try_from(value).ok().filter(|&value| value != 0),
            _ => None,
        };
        literal.ok_or_else(|| Error::unsupported(step.span, "a step that is not a literal other than 0"))
    }
}
