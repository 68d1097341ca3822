//! Alive's `.opt` files: splits them into rules, and reads each on its own, so that one bad rule spoils no other.

mod inherit;
mod scope;

use std::ops::Range;

use quod_llvm::Problem;
use quod_report::{Deadline, Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use crate::Question;
use crate::infer::Solution;
use crate::ir::{InputKind, Rewrite};
use crate::lower::Inputs;
use crate::syntax::{Cursor, Expr, ExprKind, Parsed, Parser, Rule, Statement};
use crate::types::Type;
use crate::typings::{Constraint, Domain};

const MAX_LINES: usize = 1000;

/// Gives a question for each rule of the file. `deadline` is called once for each rule.
pub fn read(sources: &Sources, file: FileId, deadline: &dyn Fn() -> Deadline) -> Vec<Question> {
    let text = &sources[file].text;
    let mut rules: Vec<(Option<&str>, Vec<Range<usize>>)> = vec![];
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let start = offset + line.len() - line.trim_start().len();
        let (range, content) = (start..start + line.trim().len(), line.trim());
        offset += line.len();
        if let Some(name) = content.strip_prefix("Name:") {
            rules.push((Some(name.trim()), vec![range]));
        } else if !content.is_empty() && !content.starts_with(';') {
            match rules.last_mut() {
                Some((_, lines)) => lines.push(range),
                None => rules.push((None, vec![range])),
            }
        }
    }
    let question = |(name, lines): (Option<&str>, Vec<Range<usize>>)| {
        let span = Span::new(file, lines[0].clone());
        let whole = Span::new(file, lines[0].start..lines[lines.len() - 1].end);
        let body = &lines[usize::from(name.is_some())..];
        let extent = |part: &[Range<usize>]| Some(Span::new(file, part.first()?.start..part.last()?.end));
        let arrow = body.iter().position(|line| text[line.clone()].starts_with("=>"));
        let sides = arrow.and_then(|at| Some([extent(&body[..at])?, extent(&body[at + 1..])?]));
        let cursors =
            lines.into_iter().skip(usize::from(name.is_some())).map(|line| Cursor::new(text, file, line));
        Question::read(name.filter(|name| !name.is_empty()).unwrap_or("(unnamed)"), span, sides, || {
            read_rule(Cursor::new(text, file, 0..0), cursors.collect(), span, whole, &deadline())
        })
    };
    rules.into_iter().map(question).collect()
}

fn read_rule<'a>(
    empty: Cursor<'a>,
    lines: Vec<Cursor<'a>>,
    head: Span,
    span: Span,
    deadline: &Deadline,
) -> Parsed<Rewrite> {
    if lines.len() > MAX_LINES {
        return Err(Problem::invalid(head, format!("this rule has more than {MAX_LINES} lines")));
    }
    let mut parser = Parser::new(empty);
    let mut rule =
        Rule { span, precondition: None, source: vec![], target: vec![], types: FxHashMap::default() };
    let mut in_target = false;
    for (index, line) in lines.into_iter().enumerate() {
        parser.cursor = line;
        if parser.cursor.eat("Pre:") {
            if index > 0 {
                return Err(Problem::invalid(line.here(), "`Pre:` comes once, before the source"));
            }
            rule.precondition = Some(parser.precondition()?);
        } else if parser.cursor.eat("=>") {
            if std::mem::replace(&mut in_target, true) {
                let error = Diagnostic::at(line.here(), "this rule already has a `=>`");
                return Err(Problem::Invalid(error.hint("start the next rule with `Name:`")));
            }
        } else {
            let statement = parser.statement()?;
            if in_target { &mut rule.target } else { &mut rule.source }.push(statement);
        }
        if !parser.cursor.at_end() {
            return Err(parser.cursor.expected("the end of the line"));
        }
    }
    if rule.source.is_empty() || rule.target.is_empty() {
        return Err(Problem::invalid(head, "a rule is a source, a line with `=>`, and a target"));
    }
    scope::check(&rule, &parser)?;
    lower(rule, parser.types.solve()?, head, deadline)
}

fn each_expr<'a>(statements: &'a [Statement], mut visit: impl FnMut(&'a Expr, &'a str)) {
    for statement in statements {
        let name = statement.defines().map_or("a value", |(name, _)| name);
        statement.expr().into_iter().for_each(|expr| expr.walk(&mut |part| visit(part, name)));
    }
}

fn lower(mut rule: Rule, mut types: Solution, head: Span, deadline: &Deadline) -> Parsed<Rewrite> {
    let mut inputs = Inputs::default();
    let mut ids = FxHashMap::default();
    let is_defined =
        |name: &str| rule.source.iter().filter_map(Statement::defines).any(|(defined, _)| defined == name);
    each_expr(&rule.source, |expr, name| {
        let (name, kind) = match &expr.kind {
            ExprKind::Register(name) => (name.as_str(), (!is_defined(name)).then_some(InputKind::Register)),
            ExprKind::Symbol(name) => (name.as_str(), Some(InputKind::Constant)),
            _ => (name, None),
        };
        let ty = *ids.entry(expr.ty).or_insert_with(|| types.id(expr.ty, name));
        kind.map(|kind| inputs.add(name, kind, ty));
    });
    let of_source = types.typings.variables.len();
    each_expr(&rule.target, |expr, name| _ = ids.insert(expr.ty, types.id(expr.ty, name)));
    let of_both = types.typings.variables.len();
    rule.precondition
        .iter()
        .for_each(|pre| pre.walk(&mut |expr| _ = ids.insert(expr.ty, types.id(expr.ty, "a constant"))));
    types.constrain()?;
    for variable in
        types.typings.variables[of_both..].iter_mut().filter(|variable| variable.domain == Domain::Int)
    {
        variable.domain = Domain::Representative;
    }
    let is_open = |var: usize| {
        let sized = |constraint: &Constraint| {
            matches!(constraint, Constraint::SameSize(..)) && constraint.variables().contains(&var)
        };
        var >= of_source && !types.typings.constraints.iter().any(sized)
    };
    for (name, expr) in rule.target.iter().filter_map(Statement::defines) {
        if matches!(types.types.list[ids[&expr.ty]], Type::AnyInt(var) | Type::AnyFloat(var) if is_open(var))
        {
            let error = Diagnostic::at(
                expr.span,
                format!("the type of `{name}` is ambiguous: nothing in the source fixes it"),
            );
            return Err(Problem::Invalid(
                error.hint("write the type, or name it `Ty1` here and in the source"),
            ));
        }
    }
    if types.typings.first(deadline).is_none() {
        deadline.check().map_err(Problem::Expired)?;
        let error = Diagnostic::at(head, "no widths from 1 to 64 fit this rule");
        return Err(Problem::Invalid(
            error.hint("check its casts, and that each literal fits its type as a signed number"),
        ));
    }
    let mut rewrite = Rewrite::default();
    inherit::build(&rule, &mut types, &mut inputs, &mut rewrite)?;
    rule.types = ids;
    Ok(Rewrite {
        types: types.types.list,
        typings: types.typings,
        inputs: inputs.list,
        rule: Some(rule),
        ..rewrite
    })
}
