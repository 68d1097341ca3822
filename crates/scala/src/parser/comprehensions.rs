//! `for`, as loops or as calls (Scala Language Specification, 6.19).

use quod_report::Span;

use super::Parser;
use crate::ast::{Arg, Case, Expr, ExprKind, Literal, Name, Pattern, PatternKind};
use crate::error::{Error, Result};

enum Clause {
    Generator(Pattern, Expr),
    Guard(Expr),
    Definition(Pattern, Expr),
}

fn is_irrefutable(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Wildcard => true,
        PatternKind::Bind(_, inner) => is_irrefutable(inner),
        PatternKind::Tuple(parts) => parts.iter().all(is_irrefutable),
        _ => false,
    }
}

/// The name of a pattern that is nothing more.
fn as_name(pattern: &Pattern) -> Option<Name> {
    match &pattern.kind {
        PatternKind::Wildcard => Some(Name { text: "_".into(), span: pattern.span }),
        PatternKind::Bind(name, inner) if matches!(inner.kind, PatternKind::Wildcard) => Some(name.clone()),
        _ => None,
    }
}

fn case(pattern: Pattern, body: Expr) -> Case {
    Case { pattern, guard: None, body }
}

fn otherwise(literal: Literal, span: Span) -> Case {
    case(Pattern { kind: PatternKind::Wildcard, span }, Expr { kind: ExprKind::Literal(literal), span })
}

fn function(pattern: &Pattern, body: Expr) -> Expr {
    let span = pattern.span.to(body.span);
    match as_name(pattern) {
        Some(name) => Expr { kind: ExprKind::Lambda(vec![(name, None)], body.into()), span },
        None => Expr { kind: ExprKind::Cases(vec![case(pattern.clone(), body)]), span },
    }
}

fn call(receiver: Expr, method: &str, function: Expr) -> Expr {
    let span = receiver.span;
    let callee = Expr { kind: ExprKind::Select(receiver.into(), Name { text: method.into(), span }), span };
    Expr { kind: ExprKind::Apply(callee.into(), vec![Arg::plain(function)]), span }
}

/// A name that no program has, for the value that a pattern matches.
fn item(span: Span) -> (Name, Expr) {
    let name = Name { text: format!("<item {}>", span.start), span };
    (name.clone(), Expr { kind: ExprKind::Name(name), span })
}

fn as_loops(clauses: Vec<Clause>, body: Expr, span: Span) -> Result<Expr> {
    clauses.into_iter().try_rfold(body, |body, clause| {
        let kind = match clause {
            Clause::Guard(guard) => ExprKind::If(guard.into(), body.into(), None),
            Clause::Generator(pattern, source) if let Some(name) = as_name(&pattern) => {
                ExprKind::For(name, source.into(), body.into())
            }
            Clause::Generator(pattern, source) => {
                let ((name, value), rest) =
                    (item(pattern.span), (!is_irrefutable(&pattern)).then(|| otherwise(Literal::Unit, span)));
                let cases = [case(pattern, body)].into_iter().chain(rest).collect();
                ExprKind::For(
                    name,
                    source.into(),
                    Expr { kind: ExprKind::Match(value.into(), cases), span }.into(),
                )
            }
            // All its values are computed before the first round.
            Clause::Definition(pattern, _) => {
                return Err(Error::unsupported(pattern.span, "a definition in a `for` without `yield`")
                    .hint("make it a `val` of the body"));
            }
        };
        Ok(Expr { kind, span })
    })
}

/// The generator whose items also carry the values of a run of definitions. One `map` computes them all.
fn with_definitions(pattern: Pattern, source: Expr, definitions: Vec<(Pattern, Expr)>) -> (Pattern, Expr) {
    let span = pattern.span;
    let patterns: Vec<Pattern> =
        [pattern].into_iter().chain(definitions.iter().map(|it| it.0.clone())).collect();
    let named = |pattern: &Pattern| Pattern {
        kind: PatternKind::Bind(item(pattern.span).0, pattern.clone().into()),
        span: pattern.span,
    };
    let tuple = Expr { kind: ExprKind::Tuple(patterns.iter().map(|it| item(it.span).1).collect()), span };
    let body = definitions.into_iter().rfold(tuple, |rest, (defined, value)| Expr {
        span: value.span,
        kind: ExprKind::Match(value.into(), vec![case(named(&defined), rest)]),
    });
    let mapped = call(source, "map", function(&named(&patterns[0]), body));
    (Pattern { kind: PatternKind::Tuple(patterns), span }, mapped)
}

fn as_calls(
    mut pattern: Pattern,
    mut source: Expr,
    mut clauses: std::vec::IntoIter<Clause>,
    body: Expr,
) -> Expr {
    let span = pattern.span;
    if !is_irrefutable(&pattern) {
        let matches = case(pattern.clone(), Expr { kind: ExprKind::Literal(Literal::Bool(true)), span });
        source = call(
            source,
            "withFilter",
            Expr { kind: ExprKind::Cases(vec![matches, otherwise(Literal::Bool(false), span)]), span },
        );
    }
    loop {
        match clauses.next() {
            None => return call(source, "map", function(&pattern, body)),
            Some(Clause::Generator(inner, items)) => {
                return call(source, "flatMap", function(&pattern, as_calls(inner, items, clauses, body)));
            }
            Some(Clause::Guard(guard)) => source = call(source, "withFilter", function(&pattern, guard)),
            Some(Clause::Definition(defined, value)) => {
                let mut definitions = vec![(defined, value)];
                while let [Clause::Definition(..), ..] = clauses.as_slice()
                    && let Some(Clause::Definition(defined, value)) = clauses.next()
                {
                    definitions.push((defined, value));
                }
                (pattern, source) = with_definitions(pattern, source, definitions);
            }
        }
    }
}

impl Parser<'_> {
    /// After `for`.
    pub(super) fn comprehension(&mut self, start: Span) -> Result<Expr> {
        let after_bracket = self.tokens[self.closers[self.at].max(self.at).min(self.tokens.len() - 2) + 1];
        let clauses = match self.peek().text {
            open @ ("(" | "{") if !super::is_keyword(after_bracket, "<-") => {
                self.bracketed(open, Self::clauses)?
            }
            _ if self.is_scala_3 => self.clauses()?,
            _ => return Err(self.expected("`(`")),
        };
        let yields = self.eat("yield");
        self.at += usize::from(!yields && self.is_scala_3 && self.is("do"));
        let (body, mut clauses) = (self.expr()?, clauses.into_iter());
        let span = self.since(start);
        match clauses.as_slice().first() {
            Some(Clause::Generator(..)) if !yields => as_loops(clauses.collect(), body, span),
            _ => match clauses.next() {
                Some(Clause::Generator(pattern, source)) => {
                    Ok(Expr { span, ..as_calls(pattern, source, clauses, body) })
                }
                _ => Err(Error::invalid_if(!self.is_scala_3, start, "a `for` must start with a generator")),
            },
        }
    }

    fn clauses(&mut self) -> Result<Vec<Clause>> {
        let mut clauses = vec![];
        while ![")", "}", "do", "yield"].iter().any(|end| self.is(end)) {
            self.deeper()?;
            if self.eat("if") {
                clauses.push(Clause::Guard(self.infix(0)?));
            } else {
                self.eat("case");
                let pattern = self.typed_pattern()?;
                clauses.push(if self.eat("=") {
                    Clause::Definition(pattern, self.expr()?)
                } else {
                    self.expect("<-")?;
                    // Scala 2 binds such a name, and Scala 3 matches it.
                    if let PatternKind::Constructor(_, None) = pattern.kind {
                        return Err(Error::unsupported(pattern.span, "a constant as the pattern of a `for`"));
                    }
                    Clause::Generator(pattern, self.expr()?)
                });
            }
            self.eat(";");
        }
        Ok(clauses)
    }
}
