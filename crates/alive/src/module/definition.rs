//! A function's definition, checked as LLVM's verifier checks it. That includes the blocks that nothing reaches.

use quod_report::{Deadline, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Problem;
use crate::infer::{Shape, Solution};
use crate::ir::Function;
use crate::lower::{Builder, Chunk, Inputs, reachable_in_order, successors};
use crate::op::Op;
use crate::syntax::{Cursor, Expr, Header, Parsed, Parser, Statement, StatementKind};

const MAX_STATEMENTS: usize = 20_000;
/// They describe variables to a debugger.
const DEBUG_RECORDS: &str = "#dbg_value #dbg_declare #dbg_declare_value #dbg_assign #dbg_label";

pub struct Definition<'a> {
    pub header: Header<'a>,
    /// The first is a label, and the next define the parameters.
    statements: Vec<Statement>,
}

pub fn definition<'a>(parser: &mut Parser<'a>, deadline: &Deadline) -> Parsed<Definition<'a>> {
    let mut header = parser.header(true)?;
    parser.returned = header.returned;
    parser.cursor.expect("{")?;
    let mut prologue = vec![];
    for parameter in &header.parameters {
        let Ok(ty) = parameter.ty else {
            parser.pointers.insert(parameter.name.clone());
            continue;
        };
        parser.names.insert(parameter.name.clone(), ty);
        let input = parser.apply(Op::Input(prologue.len()), vec![], ty, parameter.span);
        let value = parser.constrain(input, &parameter.attributes);
        let kind = StatementKind::Define(Some(parameter.name.clone()), value, vec![]);
        prologue.push(Statement { kind, span: parameter.span });
    }
    let mut statements = body(parser, &mut header, deadline)?;
    if !parser.cursor.at_end() {
        return Err(parser.cursor.expected("`define`, `declare` or another item of LLVM IR"));
    }
    check_blocks(&chunks(&statements), &parser.cursor)?;
    statements.splice(1..1, prologue);
    check_uses(&statements)?;
    let returned = header.parameters.iter().find(|parameter| parameter.attributes.has("returned"));
    for Statement { kind, span } in &mut statements {
        match kind {
            StatementKind::Return(_) if header.attributes.find("noreturn").is_some() => {
                *kind = StatementKind::Unreachable;
            }
            StatementKind::Return(Some(value)) => {
                if returned.is_some_and(|parameter| value.register() != Some(&parameter.name)) {
                    let what = "`returned` on a parameter that is not returned as it is";
                    return Err(Problem::Unsupported(what.into(), *span));
                }
                *value = parser.constrain(value.clone(), &header.result);
            }
            _ => {}
        }
    }
    Ok(Definition { header, statements })
}

/// Gives each block a label, and each value a name.
fn body(parser: &mut Parser, header: &mut Header, deadline: &Deadline) -> Parsed<Vec<Statement>> {
    let mut statements: Vec<Statement> = vec![];
    while !parser.cursor.eat("}") {
        deadline.check().map_err(Problem::Expired)?;
        if parser.cursor.eat_among(DEBUG_RECORDS).is_some() {
            parser.cursor.skip_parentheses()?;
            continue;
        }
        let Statement { mut kind, span } = parser.statement()?;
        let is_open = statements.last().is_some_and(|last| !last.is_exit());
        if let StatementKind::Label(label) = &kind {
            if is_open {
                return Err(Problem::invalid(span, "the block before this label has no terminator"));
            }
            header.numbering.name(Some(label.clone()), span)?;
        } else if !is_open {
            statements
                .push(Statement { kind: StatementKind::Label(header.numbering.name(None, span)?), span });
        }
        if let StatementKind::Define(name, expr, _) = &mut kind
            && parser.types.shape(expr.ty) != Shape::Void
        {
            let ty = parser.type_of(name.insert(header.numbering.name(name.clone(), span)?));
            parser.types.unify(ty, expr.ty, span)?;
        }
        statements.push(Statement { kind, span });
        if statements.len() > MAX_STATEMENTS {
            let what = format!("a function of more than {MAX_STATEMENTS} instructions");
            return Err(Problem::Unsupported(what, span));
        }
    }
    match statements.last().is_some_and(Statement::is_exit) {
        true => Ok(statements),
        false => Err(Problem::invalid(parser.cursor.gap(), "the last block has no terminator")),
    }
}

fn chunks(statements: &[Statement]) -> Vec<Chunk<'_>> {
    let mut chunks: Vec<Chunk> = vec![];
    for statement in statements {
        match (&statement.kind, chunks.last_mut()) {
            (StatementKind::Label(label), _) => chunks.push((label, vec![])),
            (_, chunk) => chunk.into_iter().for_each(|chunk| chunk.1.push(statement)),
        }
    }
    chunks
}

fn check_uses(statements: &[Statement]) -> Parsed<()> {
    let defined: FxHashSet<&str> = statements.iter().filter_map(|one| Some(one.defines()?.0)).collect();
    let mut undefined = None;
    for expr in statements.iter().filter_map(Statement::expr) {
        expr.walk(&mut |part| {
            if let Some(name) = part.register().filter(|name| !defined.contains(name)) {
                undefined
                    .get_or_insert_with(|| Problem::invalid(part.span, format!("`{name}` is not defined")));
            }
        });
    }
    undefined.map_or(Ok(()), Err)
}

fn check_blocks(chunks: &[Chunk], text: &Cursor) -> Parsed<()> {
    let mut predecessors: FxHashMap<&str, Vec<&str>> = chunks.iter().map(|chunk| (chunk.0, vec![])).collect();
    for (from, statements) in chunks {
        for (label, span) in successors(statements) {
            if label == chunks[0].0 {
                return Err(Problem::invalid(span, "nothing may branch to the entry block"));
            }
            let missing = || Problem::invalid(span, format!("there is no label `{label}`"));
            predecessors.get_mut(label).ok_or_else(missing)?.push(from);
        }
    }
    predecessors.values_mut().for_each(|labels| labels.sort_unstable());
    for (label, statements) in chunks {
        let mut is_at_top = true;
        for statement in statements {
            match &statement.kind {
                StatementKind::Define(_, phi, labels) if matches!(phi.op(), Some(Op::Phi(_))) => {
                    if !is_at_top {
                        return Err(Problem::invalid(statement.span, "a `phi` comes first in its block"));
                    }
                    check_phi(phi, labels, &predecessors[label], text)?;
                }
                _ => is_at_top = false,
            }
        }
    }
    Ok(())
}

fn check_phi(phi: &Expr, labels: &[String], predecessors: &[&str], text: &Cursor) -> Parsed<()> {
    let mut entries: Vec<(&str, Span)> =
        labels.iter().zip(&phi.args).map(|(label, value)| (label.as_str(), value.span)).collect();
    entries.sort_by_key(|entry| entry.0);
    if !entries.iter().map(|entry| &entry.0).eq(predecessors) {
        return Err(Problem::invalid(phi.span, "a `phi` has one value for each edge into its block"));
    }
    let clash =
        entries.windows(2).find(|two| two[0].0 == two[1].0 && text.text(two[0].1) != text.text(two[1].1));
    clash.map_or(Ok(()), |two| {
        Err(Problem::invalid(two[1].1, format!("this `phi` has two values for `{}`", two[0].0)))
    })
}

pub fn build(definition: &Definition, types: &mut Solution, deadline: &Deadline) -> Parsed<Function> {
    let (blocks, mut no_inputs) = (reachable_in_order(chunks(&definition.statements))?, Inputs::default());
    let mut builder = Builder::new(types, &mut no_inputs, blocks.iter().map(|block| block.0));
    for (index, (_, statements)) in blocks.iter().enumerate() {
        builder.block = index;
        for statement in statements {
            deadline.check().map_err(Problem::Expired)?;
            builder.statement(statement)?;
        }
    }
    Ok(builder.function)
}
