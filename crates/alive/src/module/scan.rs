//! Splits a module into its items, and checks all but the bodies of functions.
//!
//! Globals, comdats, assembly, summaries and named metadata are harmless: a function that mentions a global is
//! refused, and the rest speak to linkers and back ends.

use quod_report::{FileId, Sources, Span};

use super::target::{Machine, Target};
use crate::Problem;
use crate::syntax::{Cursor, Definitions, FunctionAttributes, Parsed, Parser, Subject, is_reference};

pub struct Defined<'a> {
    pub name: String,
    /// Where the name stands.
    pub span: Span,
    pub extent: Span,
    /// What follows `define`.
    pub cursor: Cursor<'a>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub definitions: Definitions<'a>,
    pub functions: Vec<Defined<'a>>,
    pub machine: Machine,
}

type Name = (String, Span);

fn starts_item(mut cursor: Cursor) -> bool {
    match cursor.token() {
        "" | "define" | "declare" | "attributes" | "source_filename" | "uselistorder" | "uselistorder_bb" => {
            true
        }
        "target" => cursor.peek() != "(",
        "module" => cursor.peek() == "asm",
        word => {
            word.starts_with(['%', '@', '!', '$', '^']) && !word.starts_with("!\"") && cursor.peek() == "="
        }
    }
}

/// Takes one item, which may span lines.
fn next_item<'a>(cursor: &mut Cursor<'a>) -> Parsed<Cursor<'a>> {
    let start = *cursor;
    if !starts_item(start) {
        return Err(cursor.expected("`define`, `declare` or another item of LLVM IR"));
    }
    cursor.token();
    while !starts_item(*cursor) {
        cursor.skip_balanced()?;
    }
    Ok(start.until(cursor))
}

fn expect_end(cursor: &Cursor) -> Parsed<()> {
    if cursor.at_end() {
        Ok(())
    } else {
        Err(cursor.expected("`define`, `declare` or another item of LLVM IR"))
    }
}

/// The first word, the name that the item defines if any, and what follows the word or the `=`.
fn split(mut item: Cursor<'_>) -> Parsed<(&str, Option<Name>, Cursor<'_>)> {
    let word = item.peek();
    if !word.starts_with(['%', '@', '!', '$', '^']) {
        item.token();
    }
    let mut ahead = item;
    let sigil = match word {
        "define" | "declare" => {
            while !ahead.peek().starts_with('@') && !ahead.at_end() {
                ahead.skip_balanced()?;
            }
            '@'
        }
        "attributes" => '#',
        _ if word.starts_with(char::is_alphabetic) => return Ok((word, None, item)),
        _ => word.chars().next().unwrap_or_default(),
    };
    let (span, name) = (ahead.here(), ahead.name(sigil).ok_or_else(|| ahead.expected("a name"))?);
    if !word.starts_with("de") {
        item = ahead;
        item.expect("=")?;
        if sigil == '%' {
            item.expect("type")?;
        }
    }
    Ok((word, Some((name, span)), item))
}

pub fn scan(sources: &Sources, file: FileId) -> Parsed<Module<'_>> {
    let text = &sources[file].text;
    let whole = Cursor::new(text, file, 0..text.len(), true);
    let (mut module, mut target, mut cursor) = (Module::default(), Target::default(), whole);
    let (mut items, mut is_at_top) = (vec![], true);
    while !cursor.at_end() {
        let start = cursor.here();
        let (word, name, mut rest) = split(next_item(&mut cursor)?)?;
        let belongs_at_top = matches!(word, "target" | "source_filename");
        is_at_top &= belongs_at_top;
        if belongs_at_top && !is_at_top {
            return Err(Problem::invalid(start, format!("`{word}` comes before the other items")));
        }
        if word == "target" {
            let kind = rest.expect_among("triple datalayout", "`triple` or `datalayout`")?;
            rest.expect("=")?;
            let given = Some((rest.string()?, cursor.since(start)));
            *(if kind == "triple" { &mut target.triple } else { &mut target.layout }) = given;
            expect_end(&rest)?;
            continue;
        }
        if let Some((name, span)) = &name {
            let may_repeat = word == "attributes" || word.starts_with('!') && !is_reference(word);
            if module.definitions.insert(name.clone(), rest).is_some() && !may_repeat {
                return Err(Problem::invalid(*span, format!("`{name}` is defined twice")));
            }
            if word == "define" && name.starts_with("@llvm.") {
                return Err(Problem::invalid(*span, "an intrinsic cannot have a body"));
            } else if word == "define" {
                let (name, extent) = (name.clone(), cursor.since(start));
                module.functions.push(Defined { name, span: *span, extent, cursor: rest });
                continue;
            }
        }
        items.push((word, name.map(|(name, _)| name).unwrap_or_default(), rest));
    }
    module.machine = target.machine()?;
    check_references(whole, &module.definitions)?;
    for (word, name, rest) in items {
        let mut parser = Parser::new(rest, Some(&module.definitions));
        parser.takes_pointers = word != "declare";
        match check_item(&mut parser, word, &name).and_then(|()| expect_end(&parser.cursor)) {
            Ok(()) => only_errors(parser.types.solve().and_then(|mut types| types.constrain()))?,
            outcome => only_errors(outcome)?,
        }
    }
    Ok(module)
}

/// For what is only checked, and never modelled.
pub fn only_errors(outcome: Parsed<()>) -> Parsed<()> {
    if let Err(Problem::Invalid(_)) = outcome { outcome } else { Ok(()) }
}

fn check_references(mut cursor: Cursor, definitions: &Definitions) -> Parsed<()> {
    while !cursor.at_end() {
        let span = cursor.here();
        let name = match cursor.name('@') {
            Some(global) => Some(global).filter(|name| !name.starts_with("@llvm.")),
            None => Some(cursor.token()).filter(|word| is_reference(word)).map(String::from),
        };
        if let Some(name) = name.filter(|name| !definitions.contains_key(name)) {
            return Err(Problem::invalid(span, format!("`{name}` is not defined")));
        }
    }
    Ok(())
}

fn check_item(parser: &mut Parser, word: &str, name: &str) -> Parsed<()> {
    match word {
        "declare" => parser.header(false).map(drop),
        "attributes" => parser.attribute_group(&mut FunctionAttributes::default()),
        "source_filename" => parser.cursor.expect("=").and_then(|()| parser.cursor.string()).map(drop),
        "module" => parser.cursor.expect("asm").and_then(|()| parser.cursor.string()).map(drop),
        _ if word.starts_with('%') => parser.parse_type().map(drop),
        _ if word.starts_with('@') => global(parser, name),
        _ if word.starts_with('$') => {
            parser.cursor.expect("comdat")?;
            parser
                .cursor
                .expect_among("any exactmatch largest nodeduplicate samesize", "a kind of comdat")
                .map(drop)
        }
        _ if is_reference(word) => parser.node_definition().map(drop),
        _ if word.starts_with('!') => parser.named_metadata(),
        _ => Err(Problem::Unsupported("a summary or an order of uses".into(), parser.cursor.here())),
    }
}

fn global(parser: &mut Parser, name: &str) -> Parsed<()> {
    let linkage = parser.linkage()?;
    if parser.cursor.eat("thread_local") && parser.cursor.peek() == "(" {
        parser.cursor.skip_parentheses()?;
    }
    parser.cursor.eat_among("unnamed_addr local_unnamed_addr");
    parser.address_space()?;
    parser.cursor.eat("externally_initialized");
    let span = parser.cursor.here();
    if let "alias" | "ifunc" =
        parser.cursor.expect_among("global constant alias ifunc", "`global` or `constant`")?
    {
        return Err(Problem::Unsupported("an alias".into(), span));
    }
    let ty = parser.value_type()?;
    if !matches!(linkage, "external" | "extern_weak") {
        parser.operand(ty).and_then(|value| parser.literal(value))?;
    }
    while parser.cursor.eat(",") {
        if parser.cursor.peek().starts_with('!') {
            parser.attachment(Subject::Global)?;
            continue;
        }
        const PROPERTIES: &str = "section partition code_model align comdat no_sanitize_address
            no_sanitize_hwaddress sanitize_memtag sanitize_address_dyninit";
        match parser.cursor.expect_among(PROPERTIES, "a property of a global")? {
            "section" | "partition" | "code_model" => _ = parser.cursor.string()?,
            "align" => parser.power_of_two()?,
            "comdat" => parser.comdat(name)?,
            _ => {}
        }
    }
    parser.function_attributes().map(drop)
}
