//! Textual LLVM IR. A first pass only finds where things are defined, and a function is parsed when it is
//! compared, so that what is not modelled in one function does not affect the others.

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::infer::{Shape, Solution};
use crate::ir::{Function, InputKind, Rewrite};
use crate::lower::{Builder, Chunk, Inputs, reachable_in_order};
use crate::op::Op;
use crate::syntax::{
    Attributes, Cursor, Definitions, ExprKind, FunctionAttributes, Parsed, Parser, Statement, StatementKind,
    TypeVar,
};
use crate::types::Type;
use crate::{Problem, Question};

const MAX_STATEMENTS: usize = 20_000;
/// What a function may promise about a pointer that it never uses.
const TRUE_OF_UNUSED_POINTERS: [&str; 7] =
    ["nocapture", "captures", "readnone", "readonly", "writeonly", "noalias", "nofree"];

struct Module<'a> {
    definitions: Definitions<'a>,
    /// Each function's name, where that stands, and a cursor after `define`.
    functions: Vec<(String, Span, Cursor<'a>)>,
    /// Each function's whole definition.
    extents: FxHashMap<String, Span>,
    big_endian: bool,
}

fn scan(sources: &Sources, file: FileId) -> Result<Module<'_>, Diagnostic> {
    let text = &sources[file].text;
    let mut cursor = Cursor::new(text, file, 0..text.len(), true);
    let mut module = Module {
        definitions: Definitions::default(),
        functions: vec![],
        extents: FxHashMap::default(),
        big_endian: false,
    };
    let mut names = FxHashSet::default();
    while !cursor.at_end() {
        let known = module.functions.len();
        module.scan_item(&mut cursor).map_err(|problem| match problem {
            Problem::Invalid(error) => error,
            Problem::Unsupported(what, span) => Diagnostic::at(span, what),
        })?;
        if let Some((name, span, _)) =
            module.functions.get(known).filter(|(name, ..)| !names.insert(name.clone()))
        {
            return Err(Diagnostic::at(*span, format!("`{name}` is defined twice")));
        }
    }
    Ok(module)
}

impl<'a> Module<'a> {
    fn scan_item(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (before, word) = (*cursor, cursor.token());
        match word {
            "define" | "declare" => {
                let start = *cursor;
                while !cursor.peek().starts_with('@') && !cursor.at_end() {
                    cursor.skip_balanced()?;
                }
                let (span, name) =
                    (cursor.here(), cursor.name('@').ok_or_else(|| cursor.expected("a function's name"))?);
                if word == "define" {
                    while cursor.peek() != "{" {
                        if cursor.at_end() || cursor.peek() == "define" {
                            return Err(Problem::invalid(span, "this function has no body"));
                        }
                        cursor.skip_balanced()?;
                    }
                    cursor.skip_balanced()?;
                    self.extents.insert(name.clone(), cursor.since(before.here()));
                    self.functions.push((name, span, start));
                    return Ok(());
                }
            }
            "attributes" => {
                let (group, mut inside) = (cursor.token(), *cursor);
                inside.expect("=").and_then(|()| inside.expect("{"))?;
                self.definitions.insert(group, inside);
            }
            "target" if cursor.eat("datalayout") => {
                cursor.expect("=")?;
                self.big_endian = cursor.peek().trim_matches('"').split('-').any(|part| part == "E");
            }
            "source_filename" | "target" | "module" | "uselistorder" | "uselistorder_bb" => {}
            _ if word.starts_with(['%', '!']) => {
                cursor.expect("=")?;
                cursor.eat("type");
                self.definitions.insert(word, *cursor);
            }
            _ if word.starts_with(['@', '$', '^']) => {}
            _ => return Err(before.expected("`define`, `declare` or another item of LLVM IR")),
        }
        cursor.skip_line()
    }
}

/// Pairs each `@src` with its `@tgt`, and `@src_x` with `@tgt_x`.
pub fn read_pairs(sources: &Sources, file: FileId) -> Result<Vec<Question>, Diagnostic> {
    let module = scan(sources, file)?;
    let by_name: FxHashMap<&str, Cursor> =
        module.functions.iter().map(|(name, _, start)| (name.as_str(), *start)).collect();
    let (mut questions, mut unpaired) = (vec![], vec![]);
    for (name, span, start) in &module.functions {
        let Some((own, other)) =
            [("@src", "@tgt"), ("@tgt", "@src")].into_iter().find(|(own, _)| name.starts_with(own))
        else {
            continue;
        };
        let partner = name.replacen(own, other, 1);
        let rewrite = match by_name.get(partner.as_str()) {
            Some(_) if own == "@tgt" => continue,
            Some(&target) => compare((&module, *start), (&module, target), *span),
            None => {
                unpaired.push(format!("`{name}` has no `{partner}`, and was not checked"));
                continue;
            }
        };
        let sides = Some([module.extents[name], module.extents[&partner]]);
        questions.push(Question { name: name[1..].into(), span: *span, sides, rewrite, warnings: vec![] });
    }
    let Some(first) = questions.first_mut() else {
        let error =
            Diagnostic::general(format!("{} defines no pair of `@src` and `@tgt`", sources[file].name));
        return Err(error.hint("to compare two files function by function, give both"));
    };
    first.warnings = unpaired;
    Ok(questions)
}

/// Pairs the functions of two files by name.
pub fn read_both(sources: &Sources, before: FileId, after: FileId) -> Result<Vec<Question>, Diagnostic> {
    let (source, target) = (scan(sources, before)?, scan(sources, after)?);
    if source.functions.is_empty() {
        return Err(Diagnostic::general(format!("{} defines no function", sources[before].name)));
    }
    let by_name: FxHashMap<&str, Cursor> =
        target.functions.iter().map(|(name, _, start)| (name.as_str(), *start)).collect();
    let question = |(name, span, start): &(String, Span, Cursor)| {
        let rewrite = match by_name.get(name.as_str()) {
            Some(&other) => compare((&source, *start), (&target, other), *span),
            None => Err(Problem::Unsupported(
                format!("a function that {} does not define", sources[after].name),
                *span,
            )),
        };
        let sides = target.extents.get(name).map(|&other| [source.extents[name], other]);
        Question { name: name[1..].trim_matches('"').into(), span: *span, sides, rewrite, warnings: vec![] }
    };
    Ok(source.functions.iter().map(question).collect())
}

struct Parameter {
    name: String,
    span: Span,
    /// The words of a pointer's type and attributes, in place of a type.
    ty: Result<TypeVar, Vec<String>>,
    attributes: Attributes,
}

struct Definition {
    parameters: Vec<Parameter>,
    result: Attributes,
    returned: TypeVar,
    attributes: FunctionAttributes,
    /// The first is a label, and the next define the parameters.
    statements: Vec<Statement>,
}

/// Gives unnamed values and blocks the next number.
#[derive(Default)]
struct Numbering {
    next: u64,
    taken: FxHashSet<String>,
}

impl Numbering {
    fn name(&mut self, written: Option<String>, span: Span) -> Parsed<String> {
        let name = written.unwrap_or_else(|| format!("%{}", self.next));
        self.next = name[1..].parse().map_or(self.next, |number: u32| u64::from(number) + 1);
        if self.taken.insert(name.clone()) {
            Ok(name)
        } else {
            Err(Problem::invalid(span, format!("`{name}` is defined twice")))
        }
    }
}

fn parameter(parser: &mut Parser, numbering: &mut Numbering) -> Parsed<Parameter> {
    let span = parser.cursor.here();
    let ty = match parser.cursor.peek() {
        "..." => return Err(Problem::Unsupported("a variable number of arguments".into(), span)),
        "ptr" => {
            let mut words = vec![];
            while !matches!(parser.cursor.peek(), "," | ")" | "") && !parser.cursor.peek().starts_with('%') {
                let (start, word) = (parser.cursor.here(), parser.cursor.token());
                if parser.cursor.peek() == "(" || word == "align" {
                    parser.cursor.skip_balanced()?;
                }
                if !TRUE_OF_UNUSED_POINTERS.contains(&word) {
                    words.push(parser.cursor.text(parser.cursor.since(start)).into());
                }
            }
            Err(words)
        }
        _ => Ok(parser.parse_type()?),
    };
    let attributes = parser.attributes()?;
    let name = numbering.name(parser.cursor.name('%'), span)?;
    Ok(Parameter { name, span: parser.cursor.since(span), ty, attributes })
}

fn definition(parser: &mut Parser) -> Parsed<Definition> {
    let (result, returned, mut numbering) =
        (parser.attributes()?, parser.parse_type()?, Numbering::default());
    (parser.returned, parser.names) = (returned, FxHashMap::default());
    parser.cursor.name('@').ok_or_else(|| parser.cursor.expected("a function's name"))?;
    parser.cursor.expect("(")?;
    let parameters = parser.list(")", |parser| parameter(parser, &mut numbering))?;
    let attributes = parser.function_attributes(false)?;
    parser.cursor.expect("{")?;
    let mut prologue = vec![];
    let typed = parameters.iter().filter_map(|parameter| Some((parameter, parameter.ty.clone().ok()?)));
    for (index, (parameter, ty)) in typed.enumerate() {
        parser.names.insert(parameter.name.clone(), ty);
        let input = parser.apply(Op::Input(index), vec![], ty, parameter.span);
        let kind = StatementKind::Define(
            Some(parameter.name.clone()),
            parser.constrain(input, &parameter.attributes)?,
            vec![],
        );
        prologue.push(Statement { kind, span: parameter.span });
    }
    let mut statements: Vec<Statement> = vec![];
    while !parser.cursor.eat("}") {
        if parser.cursor.peek().starts_with("#dbg_") {
            parser.cursor.token();
            parser.cursor.skip_balanced()?;
            continue;
        }
        let Statement { mut kind, span } = parser.statement()?;
        let is_open = statements.last().is_some_and(|last| !last.is_exit());
        if let StatementKind::Label(label) = &kind {
            if is_open {
                return Err(Problem::invalid(span, "the block before this label has no terminator"));
            }
            numbering.name(Some(label.clone()), span)?;
        } else if !is_open {
            statements.push(Statement { kind: StatementKind::Label(numbering.name(None, span)?), span });
        }
        match &mut kind {
            StatementKind::Define(name, expr, _) if parser.types.shape(expr.ty) != Shape::Void => {
                let ty = parser.type_of(name.insert(numbering.name(name.clone(), span)?));
                parser.types.unify(ty, expr.ty, span)?;
            }
            StatementKind::Return(_) if attributes.never_returns => kind = StatementKind::Unreachable,
            StatementKind::Return(Some(value)) => {
                if parameters.iter().any(|parameter| {
                    parameter.attributes.is_returned && value.register() != Some(&parameter.name)
                }) {
                    return Err(Problem::Unsupported(
                        "`returned` on a parameter that is not returned as it is".into(),
                        span,
                    ));
                }
                *value = parser.constrain(value.clone(), &result)?;
            }
            _ => {}
        }
        statements.push(Statement { kind, span });
        if statements.len() > MAX_STATEMENTS {
            return Err(Problem::Unsupported(
                format!("a function of more than {MAX_STATEMENTS} instructions"),
                span,
            ));
        }
    }
    if !statements.last().is_some_and(Statement::is_exit) {
        return Err(Problem::invalid(parser.cursor.gap(), "the last block has no terminator"));
    }
    let mut undefined = None;
    for expr in statements.iter().filter_map(Statement::expr) {
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Register(name) if !numbering.taken.contains(name) && undefined.is_none() => {
                undefined = Some(Problem::invalid(part.span, format!("`{name}` is not defined")));
            }
            _ => {}
        });
    }
    statements.splice(1..1, prologue);
    undefined.map_or(Ok(Definition { parameters, result, returned, attributes, statements }), Err)
}

fn build(definition: &Definition, types: &mut Solution) -> Parsed<Function> {
    let mut chunks: Vec<Chunk> = vec![];
    for statement in &definition.statements {
        match (&statement.kind, chunks.last_mut()) {
            (StatementKind::Label(label), _) => chunks.push((label, vec![])),
            (_, chunk) => chunk.into_iter().for_each(|chunk| chunk.1.push(statement)),
        }
    }
    let (blocks, mut no_inputs) = (reachable_in_order(chunks)?, Inputs::default());
    let mut builder = Builder::new(types, &mut no_inputs, blocks.iter().map(|block| block.0));
    for (index, (_, statements)) in blocks.iter().enumerate() {
        builder.block = index;
        statements.iter().try_for_each(|statement| builder.statement(statement))?;
    }
    Ok(builder.function)
}

fn compare<'a>(
    source: (&'a Module<'a>, Cursor<'a>),
    target: (&'a Module<'a>, Cursor<'a>),
    span: Span,
) -> Parsed<Rewrite> {
    let mut parser = Parser::new(source.1, Some(&source.0.definitions));
    let before = definition(&mut parser)?;
    (parser.cursor, parser.module) = (target.1, Some(&target.0.definitions));
    let after = definition(&mut parser)?;
    let unsupported = |what: &str, span| Err(Problem::Unsupported(what.into(), span));
    if source.0.big_endian != target.0.big_endian {
        return unsupported("a change of byte order", span);
    }
    if after.attributes.is_speculatable && !before.attributes.is_speculatable {
        return unsupported("adding `speculatable`", span);
    }
    let (mut types, mut inputs) = (parser.types.solve()?, Inputs::default());
    types.constrain()?;
    let mut alike = |a: TypeVar, b: TypeVar| types.resolve(a, "") == types.resolve(b, "");
    let same_parameter = |(old, new): (&Parameter, &Parameter)| match (&old.ty, &new.ty) {
        (Ok(a), Ok(b)) => alike(*a, *b) && old.attributes.extension == new.attributes.extension,
        (Err(old), Err(new)) => new.iter().all(|word| old.contains(word)),
        _ => false,
    };
    if !(before.parameters.len() == after.parameters.len()
        && before.parameters.iter().zip(&after.parameters).all(same_parameter)
        && alike(before.returned, after.returned)
        && before.result.extension == after.result.extension)
    {
        return unsupported("a change of signature", span);
    }
    for parameter in &before.parameters {
        if let Ok(ty) = parameter.ty {
            let kind = if parameter.attributes.no_undef { InputKind::Defined } else { InputKind::Register };
            inputs.add(&parameter.name, kind, types.id(ty, &parameter.name));
        }
    }
    let functions = [build(&before, &mut types)?, build(&after, &mut types)?];
    let has_floats = types.types.iter().flat_map(Type::lanes).any(|lane| matches!(lane, Type::Float(_)));
    if let Some((what, span)) =
        before.attributes.float_mode.or(after.attributes.float_mode).filter(|_| has_floats)
    {
        return unsupported(&what, span);
    }
    let [source_function, target_function] = functions;
    Ok(Rewrite {
        types: types.types,
        typings: types.typings,
        inputs: inputs.list,
        source: source_function,
        target: target_function,
        big_endian: source.0.big_endian,
        ..Rewrite::default()
    })
}
