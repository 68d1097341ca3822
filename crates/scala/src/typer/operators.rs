//! The operators and methods of the built-in types, and those that every value has.

use quod_ir::{
    Arithmetic, CacheOp, Case, Comparison, Effect, Expr, ExprKind, FloatType, IntType, Literal, Math, Op,
    Pattern,
};
use quod_report::Span;

use super::Typer;
use super::calls::Site;
use super::inferred::is_plain_data;
use crate::ast;
use crate::error::{Error, Result};
use crate::standard;
use crate::template::bind;
use crate::types::Ty;

const ARITHMETIC: [(&str, Arithmetic); 11] = [
    ("+", Arithmetic::Add),
    ("-", Arithmetic::Subtract),
    ("*", Arithmetic::Multiply),
    ("/", Arithmetic::Divide),
    ("%", Arithmetic::Remainder),
    ("&", Arithmetic::BitAnd),
    ("|", Arithmetic::BitOr),
    ("^", Arithmetic::BitXor),
    ("<<", Arithmetic::ShiftLeft),
    (">>", Arithmetic::ShiftRight),
    (">>>", Arithmetic::ShiftRightUnsigned),
];

pub(super) const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

const CONVERSIONS: [(&str, Ty); 5] = [
    ("toInt", Ty::INT),
    ("toLong", Ty::Int(IntType::I64)),
    ("toBigInt", Ty::BIG),
    ("toFloat", Ty::Float(FloatType::F32)),
    ("toDouble", Ty::DOUBLE),
];

pub(super) fn find<T: Clone>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone())
}

impl<'a> Typer<'a, '_> {
    /// Selections whose receiver is not simply evaluated first.
    pub(super) fn special_form(
        &mut self,
        receiver: &'a ast::Expr,
        name: &str,
        site: &mut Site<'a, '_>,
    ) -> Result<Option<Expr>> {
        let span = site.span;
        if let Some(operator) = name.strip_suffix('=').filter(|operator| {
            find(&ARITHMETIC, operator).is_some() || ["::", ":+", "+:", "++"].contains(operator)
        }) && !self.declarations.extension_names.contains(name)
            && let (Some(written), Some(value)) = (site.lists.front().copied(), site.operand())
        {
            self.refuse_conversion_to(name, span)?;
            return self.assignment(receiver, Some((operator, written)), value, span).map(Some);
        }
        Ok(Some(match name {
            "ensuring"
                if !self.declarations.is_a_member_of_any_class(name)
                    && let Some(post) = site.operand() =>
            {
                let value = self.infer(receiver, site.expected.filter(|ty| !ty.is_numeric()))?;
                let var = self.variable("result", self.type_of(&value));
                let result = self.read(var, span);
                let position = super::Position::default();
                let condition = Box::new(self.at(position, |this| this.predicate_on(result.clone(), post))?);
                let statements = [ExprKind::Let(var, Box::new(value)), ExprKind::Assert(condition)];
                let statements = statements.into_iter().map(|kind| self.node(kind, Ty::Unit, span)).collect();
                self.after(statements, result, span)
            }
            "by" if let Some((from, word @ ("to" | "until"), to)) = receiver.as_infix()
                && !self.declarations.is_a_member_of_any_class(word)
                && let Some(step) = site.operand() =>
            {
                let (from, step) = (self.infer(from, None)?, self.step(step)?);
                self.range(from, word, to, step, span)?
            }
            "foreach"
                if !self.declarations.is_a_member_of_any_class(name)
                    && let Some([ast::Arg { name: None, value }]) = site.lists.front()
                    && let ast::ExprKind::Lambda(params, body) = &value.unwrapped().kind
                    && let [(item, None)] = &params[..] =>
            {
                site.lists.pop_front();
                self.for_loop(item, receiver, body, span)?
            }
            "holds" if !self.declarations.is_a_member_of_any_class(name) => {
                return Err(Error::refused(span, "`holds` can follow only the whole body of a function"));
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn builtin_member(
        &mut self,
        receiver: Expr,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let (ty, span, word) = (self.type_of(&receiver), site.span, name.text.as_str());
        self.refuse_enrichment(word, name.span)?;
        Ok(match (word, &ty) {
            ("postfix_*", &Ty::Class(class, _)) if !self.declarations.members(class, "*").is_empty() => {
                return Err(Error::unsupported(name.span, "a class's own `*` as a postfix operator"));
            }
            ("postfix_*", _) => {
                self.node(ExprKind::Detached { cache: None, body: Box::new(receiver) }, ty, span)
            }
            ("unary_!", _) => {
                let operand = self.coerce(receiver, &Ty::Bool)?;
                self.op(Op::Not, vec![operand], Ty::Bool, span)
            }
            ("unary_+", Ty::Int(_) | Ty::Float(_)) => receiver,
            ("unary_-", Ty::Int(_) | Ty::Float(_)) => self.op(Op::Negate, vec![receiver], ty, span),
            ("unary_~", Ty::Int(_)) => {
                let ones = self.int(-1, ty.clone(), span);
                self.op(Op::Arithmetic(Arithmetic::BitXor), vec![receiver, ones], ty, span)
            }
            ("abs", Ty::Int(_) | Ty::Float(_)) => self.op(Op::Math(Math::Abs), vec![receiver], ty, span),
            ("floor" | "ceil", &Ty::DOUBLE) => self.op(
                Op::Math(if word == "floor" { Math::Floor } else { Math::Ceil }),
                vec![receiver],
                ty,
                span,
            ),
            (_, Ty::Int(_) | Ty::Float(_)) if let Some(target) = find(&CONVERSIONS, word) => {
                Expr { span, ..self.convert(receiver, target) }
            }
            ("toByte" | "toChar", Ty::Int(_) | Ty::Float(_)) if self.declarations.has_text() => {
                Expr { span, ..self.convert(receiver, if word == "toByte" { Ty::Byte } else { Ty::Char }) }
            }
            (_, Ty::Byte | Ty::Char)
                if ["toByte", "toChar", "unary_+", "unary_-", "unary_~"].contains(&word)
                    || find(&CONVERSIONS, word).is_some()
                    || find(&COMPARISONS, word).is_some()
                    || find(&ARITHMETIC, word).is_some() =>
            {
                let promoted = self.promoted(receiver);
                self.builtin_member(promoted, name, site)?
            }
            (_, Ty::Tuple(parts))
                if let Some(index) = (0..parts.len()).find(|index| word == format!("_{}", index + 1)) =>
            {
                let ctor = self.constructor(ty.clone());
                self.op(Op::Field(ctor, index), vec![receiver], parts[index].clone(), span)
            }
            ("apply", Ty::Function(parts)) if let Some(args) = site.lists.pop_front() => {
                let (result, params) = parts.split_last().expect("a function type has a result");
                if let Some(named) = args.iter().find_map(|arg| arg.name.as_ref()) {
                    return Err(Error::unsupported(named.span, "naming the argument of a function value"));
                }
                let operands = [receiver]
                    .into_iter()
                    .chain(self.positional("this function", args, params, span)?)
                    .collect();
                self.op(Op::Apply, operands, result.clone(), span)
            }
            ("apply", Ty::Array(element)) if let Some(index) = site.operand() => {
                let operands = vec![receiver, self.check(index, &Ty::INT)?];
                self.op(Op::ArrayGet, operands, (**element).clone(), span)
            }
            ("length" | "size", Ty::Array(_)) => self.op(Op::ArrayLength, vec![receiver], Ty::INT, span),
            (word @ ("acquire" | "release"), Ty::Lock) => {
                site.lists.pop_front_if(|args| args.is_empty());
                let effect = if word == "acquire" { Effect::Acquire } else { Effect::Release };
                self.op(Op::Effect(effect), vec![receiver], Ty::Unit, span)
            }
            ("sync", Ty::Event) => {
                site.lists.pop_front_if(|args| args.is_empty());
                self.op(Op::Effect(Effect::Sync), vec![receiver], Ty::Unit, span)
            }
            ("fmatch", Ty::Function(_)) if let Some(cases) = site.operand() => {
                self.closure_match(receiver, std::mem::take(&mut site.types), cases, span)?
            }
            ("isInstanceOf" | "asInstanceOf", _) if let [tested] = std::mem::take(&mut site.types) => {
                self.cast(receiver, tested, word == "isInstanceOf", span)?
            }
            // Its argument is passed by name, which the library cannot express.
            ("getOrElse", Ty::Class(class, args))
                if self.declarations[*class].root == self.declarations[self.library_class("Some")].root
                    && let Some(fallback) = site.operand() =>
            {
                let (some, var) = (
                    self.constructor(Ty::Class(self.library_class("Some"), args.clone())),
                    self.variable("value", args[0].clone()),
                );
                let expected = site.expected.filter(|ty| site.lists.is_empty() && **ty != Ty::Unit);
                let hint = expected.cloned().unwrap_or_else(|| self.as_inferred(&args[0]));
                let cases = [
                    (Pattern::Constructor(some, vec![bind(var)]), self.read(var, span)),
                    (Pattern::Any, self.infer(fallback, Some(&hint))?),
                ];
                let expected = expected.filter(|ty| ty.is_numeric());
                let [held, other] = cases.each_ref().map(|(_, body)| self.type_of(body));
                if expected.is_none() && (held.widens_to(&other) || other.widens_to(&held)) {
                    if self.may_round(&cases[0].1, &other) || self.may_round(&cases[1].1, &held) {
                        return Err(Error::untyped(span, "scalac may keep each number's own type"));
                    }
                    self.mixed.insert(span);
                }
                let cases = cases.map(|(pattern, body)| Case { pattern, guard: None, body });
                let value = self.finish_match(receiver, cases.into(), expected, span)?;
                if site.expected == Some(&Ty::Unit) {
                    self.accept_mixed(&value);
                }
                value
            }
            ("copy", &Ty::Class(class, _))
                if self.declarations[class].ast.modifiers.case && !site.lists.is_empty() =>
            {
                let mut setup = vec![];
                let original = self.share(receiver, &mut setup);
                let fields = 0..self.declarations[class].ast.fields.len();
                let current = fields
                    .map(|index| self.field(original.clone(), class, index, span))
                    .collect::<Result<_>>()?;
                let copy = self.construct(class, site, current)?;
                self.after(setup, copy, span)
            }
            _ => {
                let operand = site.operand();
                let expected = site.expected.filter(|_| site.lists.is_empty());
                let operation = operand
                    .map(|operand| self.binary(receiver, word, operand, expected, span))
                    .transpose()?;
                operation.flatten().ok_or_else(|| self.no_member(&ty, name))?
            }
        })
    }

    pub(super) fn refuse_enrichment(&self, word: &str, span: Span) -> Result<()> {
        if standard::is_enrichment(word) { self.refuse_conversion_to(word, span) } else { Ok(()) }
    }

    /// For a member that the receiver does not have by itself, so that one of the program's conversions could give it.
    pub(super) fn refuse_conversion_to(&self, word: &str, span: Span) -> Result<()> {
        match self.declarations.may_enrich_with(word) && !self.declarations[self.def].in_library {
            true => {
                Err(Error::unsupported(span, format!("`{word}`, which an implicit conversion may give,")))
            }
            false => Ok(()),
        }
    }

    fn no_member(&self, ty: &Ty, name: &ast::Name) -> Error {
        let (declarations, shown, word) = (self.declarations, self.show(ty), name.text.as_str());
        // scalac may know a subclass where quod has its parent, and reads `a op= b` as an assignment.
        let is_sure = !declarations.may_convert(&self.context)
            && !declarations.is_a_member_of_any_class(word)
            && !["ordinal", "productElementName", "productElementNames"].contains(&word)
            && !word.ends_with('=');
        match ty {
            _ if word == "apply" => {
                Error::untyped(name.span, format!("a value of type {shown} takes no such arguments"))
            }
            Ty::Unknown(_) => {
                Error::untyped(name.span, "the type before this is not known yet").hint("write it out")
            }
            _ if standard::may_be_given(word) => Error::unsupported(name.span, format!("`{word}`")),
            Ty::Class(class, _) if !declarations.is_library_class(*class) => {
                Error::invalid_if(is_sure, name.span, format!("{shown} has no member `{word}`"))
                    .suggest(word, declarations.member_names(*class))
            }
            // Scala's own types have many more members, and implicit classes add others.
            _ => Error::unsupported(name.span, format!("`{word}` on {shown}")),
        }
    }

    pub(super) fn positional(
        &mut self,
        name: &str,
        args: &'a [ast::Arg],
        params: &[Ty],
        span: Span,
    ) -> Result<Vec<Expr>> {
        if let [tuple @ Ty::Tuple(_)] = params
            && args.len() > 1
        {
            let value = self.written_tuple(args.iter().map(|arg| &arg.value).collect(), Some(tuple), span)?;
            return Ok(vec![self.coerce(value, tuple)?]);
        }
        if args.len() != params.len() {
            return Err(Error::untyped(
                span,
                format!("{name} takes {} arguments, not {}", params.len(), args.len()),
            ));
        }
        args.iter().zip(params).map(|(arg, param)| self.check(&arg.value, param)).collect()
    }

    fn cast(&mut self, value: Expr, tested: &'a ast::Type, only_test: bool, span: Span) -> Result<Expr> {
        let (pattern, narrowed) = self.type_test(tested, &self.type_of(&value))?;
        let cases = if only_test {
            let cases = [(pattern, true), (Pattern::Any, false)].into_iter();
            cases
                .map(|(pattern, answer)| Case { pattern, guard: None, body: self.boolean(answer, span) })
                .collect()
        } else {
            let var = self.variable("value", narrowed);
            let pattern = if matches!(pattern, Pattern::Any) {
                bind(var)
            } else {
                Pattern::Bind(var, Box::new(pattern))
            };
            vec![Case { pattern, guard: None, body: self.read(var, span) }]
        };
        self.finish_match(value, cases, None, span)
    }

    /// `None` if the type of `left` has no such operator.
    pub(super) fn binary(
        &mut self,
        left: Expr,
        operator: &str,
        right: &'a ast::Expr,
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Option<Expr>> {
        let ty = self.type_of(&left);
        let is_number = ty.is_numeric() || matches!(ty, Ty::Unknown(_));
        Ok(Some(match (operator, &ty) {
            ("&&" | "||" | "==>" | "because", _) => self.connective(left, operator, right, span)?,
            ("==" | "!=", Ty::Function(_))
                if matches!(right.kind, ast::ExprKind::Lambda(..) | ast::ExprKind::Eta(_)) =>
            {
                // Leon means `is` by it.
                if !self.declarations.imports_leon(&self.context) {
                    let what = "comparing with a new closure, which on the JVM equals no other,";
                    return Err(Error::unsupported(span, what).hint("in a contract, write `is`"));
                }
                let test = self.is_closure(left, right, span)?;
                if operator == "==" { test } else { self.op(Op::Not, vec![test], Ty::Bool, span) }
            }
            ("is", Ty::Function(_)) => self.is_closure(left, right, span)?,
            ("==" | "!=" | "eq" | "ne" | "equals", _) if !is_number => {
                let widened = self.declarations.widen(&ty);
                // To scalac the right side is an `Any`, so the left decides none of its type arguments.
                let inferred = self.as_inferred(&widened);
                let is_exact = is_plain_data(right) && ty != Ty::Unit && !ty.mentions(&Ty::DOUBLE);
                let right = self.infer(right, Some(if is_exact { &widened } else { &inferred }))?;
                let right = self.coerce(right, &inferred)?;
                if operator == "equals" && matches!(ty, Ty::Param(_) | Ty::Byte | Ty::Char) {
                    return Err(Error::unsupported(
                        span,
                        "`equals` on a type parameter, which is not `==` on numbers,",
                    )
                    .hint("write `==`"));
                }
                // quod drops a value to make a `Unit`, where scalac may keep it as an `Any`.
                let is_on_result = ty == Ty::Unit && self.position.holes.is_some();
                if self.unifier.resolve(&ty).holds_unit() && !is_on_result {
                    return Err(Error::unsupported(span, "comparing values that hold a `Unit`"));
                }
                let has_identity =
                    |class| self.declarations.has_lazy_members(class) || self.declarations.is_mutable(class);
                match operator {
                    "eq" | "ne"
                        if !matches!(ty, Ty::Event | Ty::Buffer | Ty::Lock)
                            && !matches!(ty, Ty::Class(class, _) if has_identity(class)) =>
                    {
                        return Err(Error::unsupported(span, "`eq` on a class that has no `lazy val`"));
                    }
                    "eq" => self.op(Op::Same, vec![left, right], Ty::Bool, span),
                    "ne" => {
                        let same = self.op(Op::Same, vec![left, right], Ty::Bool, span);
                        self.op(Op::Not, vec![same], Ty::Bool, span)
                    }
                    _ => self.op(
                        Op::Compare(find(&COMPARISONS, operator).unwrap_or(Comparison::Equal)),
                        vec![left, right],
                        Ty::Bool,
                        span,
                    ),
                }
            }
            ("&" | "|" | "^", Ty::Bool) => {
                let operands = vec![left, self.check(right, &Ty::Bool)?];
                self.op(
                    Op::Arithmetic(find(&ARITHMETIC, operator).expect("listed")),
                    operands,
                    Ty::Bool,
                    span,
                )
            }
            ("->", _) => {
                let parts = vec![left, self.infer(right, None)?];
                self.tuple(parts, span)
            }
            ("in" | "withState", _) => {
                let cache = Some(Box::new(self.check(right, &Ty::Cache)?));
                self.node(ExprKind::Detached { cache, body: Box::new(left) }, ty, span)
            }
            ("subsetOf", Ty::Cache) => {
                let operands = vec![left, self.check(right, &Ty::Cache)?];
                self.op(Op::Cache(CacheOp::Subset), operands, Ty::Bool, span)
            }
            ("++", Ty::Cache) => self.extend_cache(left, right, span)?,
            ("::", Ty::Class(class, args))
                if self.declarations[*class].root == self.declarations[self.library_class("Cons")].root =>
            {
                let element = match expected.map(Ty::parts) {
                    Some([element]) if self.unify(element, &args[0]) => element.clone(),
                    _ => self.as_inferred(&args[0]),
                };
                let head = self.check(right, &element)?;
                self.cons(head, left, args, span)
            }
            ("to" | "until", Ty::Int(_)) => self.range(left, operator, right, 1, span)?,
            ("min" | "max", _) if is_number => {
                let right = self.infer(right, None)?;
                let (operands, ty) = self.numbers(left, right)?;
                self.op(Op::Math(if operator == "min" { Math::Min } else { Math::Max }), operands, ty, span)
            }
            _ if is_number && let Some(comparison) = find(&COMPARISONS, operator) => {
                let right = self.infer(right, None)?;
                let (left, right) = (self.exact_size(left), self.exact_size(right));
                let operands = self.numbers(left, right)?.0;
                self.op(Op::Compare(comparison), operands, Ty::Bool, span)
            }
            _ if is_number && let Some(arithmetic) = find(&ARITHMETIC, operator) => {
                self.arithmetic(left, arithmetic, right, span)?
            }
            _ => return Ok(None),
        }))
    }

    fn cons(&mut self, head: Expr, tail: Expr, args: &[Ty], span: Span) -> Expr {
        let ty = Ty::Class(self.library_class("Cons"), args.to_vec());
        let ctor = self.constructor(ty.clone());
        self.in_source_order(Op::Construct(ctor), vec![head, tail], self.declarations.widen(&ty), span)
    }

    fn connective(&mut self, left: Expr, operator: &str, right: &'a ast::Expr, span: Span) -> Result<Expr> {
        let (mut left, mut right) = (self.coerce(left, &Ty::Bool)?, self.check(right, &Ty::Bool)?);
        match operator {
            "==>" => left = self.op(Op::Not, vec![left], Ty::Bool, span),
            "because" => std::mem::swap(&mut left, &mut right),
            _ => {}
        }
        let conjunction = matches!(operator, "&&" | "because");
        let links = |operand: Expr| match operand.kind {
            ExprKind::And(chain) if conjunction => chain,
            ExprKind::Or(chain) if !conjunction => chain,
            _ => vec![operand],
        };
        let mut chain = links(left);
        chain.extend(links(right));
        Ok(self.node(if conjunction { ExprKind::And(chain) } else { ExprKind::Or(chain) }, Ty::Bool, span))
    }

    fn arithmetic(&mut self, left: Expr, op: Arithmetic, right: &'a ast::Expr, span: Span) -> Result<Expr> {
        let right = self.infer(right, None).map(|right| self.promoted(right))?;
        let (left, right) = match self.size_arithmetic(left, op, right, span) {
            Ok(size) => return Ok(size),
            Err(operands) => *operands,
        };
        let is_shift =
            matches!(op, Arithmetic::ShiftLeft | Arithmetic::ShiftRight | Arithmetic::ShiftRightUnsigned);
        let (operands, ty) = match (self.type_of(&left), self.type_of(&right)) {
            // scalac 2.11 shifts it as a `Long`, and later versions as an `Int`.
            (Ty::INT, Ty::Int(IntType::I64)) if is_shift => {
                return Err(Error::unsupported(span, "shifting an Int by a Long"));
            }
            (ty @ Ty::Int(IntType::I32 | IntType::I64), Ty::Int(_)) if is_shift => {
                (vec![left, self.convert(right, ty.clone())], ty)
            }
            _ if is_shift => return Err(Error::unsupported(span, "shifting anything but an Int or a Long")),
            _ => self.numbers(left, right)?,
        };
        if matches!(ty, Ty::Float(_))
            && matches!(op, Arithmetic::BitAnd | Arithmetic::BitOr | Arithmetic::BitXor)
        {
            return Err(Error::untyped(span, "this operator takes integers"));
        }
        Ok(self.op(Op::Arithmetic(op), operands, ty, span))
    }

    /// Brings two numbers to one type.
    pub(super) fn numbers(&mut self, left: Expr, right: Expr) -> Result<(Vec<Expr>, Ty)> {
        let is_cost =
            |expr: &Expr| expr.contains(|e| matches!(e.kind, ExprKind::Hole(_) | ExprKind::Resource(_)));
        let mut operands = [left, right].map(|operand| self.promoted(operand));
        if self.position.holes.is_some() && operands.iter().any(is_cost) {
            let throughout = operands.iter().any(|operand| !operand.resources().is_empty());
            operands = operands.map(|operand| self.unbounded(operand, throughout));
        }
        // Operands are widened whatever their types came from.
        let nothings = std::mem::take(&mut self.nothings);
        let ty = self.join(&mut operands.each_mut(), None);
        self.nothings = nothings;
        let ty = ty?;
        operands.iter().for_each(|operand| self.accept_mixed(operand));
        match self.unifier.resolve(&ty) {
            ty if ty.is_numeric() => Ok((operands.into(), ty)),
            ty => {
                Err(Error::untyped(operands[1].span, format!("expected a number, found {}", self.show(&ty))))
            }
        }
    }

    /// A bound such as `4 * n + 2` is mathematics, even if `n` is an `Int`. `throughout` also reaches the `4 * n`
    /// in `4 * n + size`, which already is a `BigInt` as a whole.
    fn unbounded(&mut self, expr: Expr, throughout: bool) -> Expr {
        let is_polynomial = matches!(
            expr.kind,
            ExprKind::Op(
                Op::Negate | Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply),
                _
            )
        );
        match (self.type_of(&expr), expr.kind) {
            (ty @ Ty::Int(_), ExprKind::Op(op, operands))
                if is_polynomial && (throughout || ty != Ty::BIG) =>
            {
                let operands =
                    operands.into_iter().map(|operand| self.unbounded(operand, throughout)).collect();
                self.op(op, operands, Ty::BIG, expr.span)
            }
            // A conversion that the user did not write has no text of its own.
            (Ty::Int(_), ExprKind::Op(Op::Convert, mut operands))
                if throughout
                    && operands[0].span == expr.span
                    && matches!(self.type_of(&operands[0]), Ty::Int(_)) =>
            {
                self.unbounded(operands.remove(0), throughout)
            }
            (Ty::Int(_), kind) => self.convert(Expr { kind, ..expr }, Ty::BIG),
            (_, kind) => Expr { kind, ..expr },
        }
    }

    pub(super) fn zero(&mut self, ty: &Ty, span: Span) -> Result<Expr> {
        let literal = match ty {
            Ty::Bool => Literal::Bool(false),
            Ty::Int(IntType::I32 | IntType::I64) | Ty::Byte | Ty::Char => Literal::Int(0.into()),
            Ty::Float(_) => Literal::Float { exact: 0.into(), rounded: 0.0 },
            _ => return Err(Error::unsupported(span, "an array of nulls")),
        };
        Ok(self.node(ExprKind::Literal(literal), ty.clone(), span))
    }
}
