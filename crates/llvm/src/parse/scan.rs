//! Finds where each item of a module starts, and parses only what all the others need: the target, and the names.

use std::hash::Hash;
use std::sync::Arc;

use quod_report::{FileId, SourceFile, Span};
use rustc_hash::FxHashMap;

use super::lexer::Lexer;
use crate::module::Lazy;
use crate::{DataLayout, Global, GlobalKind, Linkage, Module, NodeId, Parsed, Problem};

/// Whether an item starts here, or the text ends.
pub fn at_item(lexer: Lexer) -> bool {
    match lexer.peek() {
        "" | "define" | "declare" | "attributes" | "source_filename" | "module" | "uselistorder"
        | "uselistorder_bb" => true,
        "target" => lexer.second() != "(",
        _ => matches!(lexer.first(), b'@' | b'%' | b'!' | b'$' | b'^') && lexer.second() == "=",
    }
}

pub fn scan(source: Arc<SourceFile>, file: FileId) -> Parsed<Module> {
    let mut module = Module {
        file,
        source: source.clone(),
        triple: None,
        layout: DataLayout::default(),
        layout_span: None,
        assembly: None,
        globals: Default::default(),
        names: Default::default(),
        types: Default::default(),
        groups: Default::default(),
        nodes: Default::default(),
        named_nodes: Default::default(),
    };
    let mut lexer = Lexer::new(&source.text, file, 0);
    while !lexer.peek().is_empty() {
        item(&mut lexer, &mut module)?;
    }
    Ok(module)
}

fn item(lexer: &mut Lexer, module: &mut Module) -> Parsed<()> {
    let (start, sigil) = (lexer.here(), lexer.first());
    if !at_item(*lexer) {
        return Err(lexer.expected("a function, a global, a type or metadata"));
    }
    if let Some(name) = lexer.name(b'@') {
        lexer.expect("=")?;
        return global(lexer, module, Some((name.into(), start)), start);
    }
    if let Some(name) = lexer.name(b'%') {
        lexer.expect("=").and_then(|()| lexer.expect("type"))?;
        define(&mut module.types, name.into(), lexer.here(), start)?;
        // The definition may be another type's name.
        skip_one(lexer)?;
        return skip_item(lexer, |_, _| {});
    }
    match lexer.take() {
        "define" | "declare" => return global(lexer, module, None, start),
        "target" => return target(lexer, module),
        "source_filename" => return lexer.expect("=").and_then(|()| lexer.string()).map(drop),
        "module" => {
            module.assembly = Some(start);
            return lexer.expect("asm").and_then(|()| lexer.string()).map(drop);
        }
        "attributes" => {
            let number = lexer.peek().strip_prefix('#').and_then(|digits| digits.parse().ok());
            let number = number.ok_or_else(|| lexer.expected("the number of a group"))?;
            lexer.take();
            lexer.expect("=")?;
            if module.groups.insert(number, Lazy::at(lexer.here().start)).is_some() {
                return Err(Problem::Unsupported(
                    "a second definition of a group of attributes".into(),
                    start,
                ));
            }
        }
        name if sigil == b'!' => {
            lexer.expect("=")?;
            match name[1..].parse() {
                Ok(number) => define(&mut module.nodes, NodeId(number), lexer.here(), start)?,
                // LLVM joins the nodes of one name. Only those of debug information are read, which come once.
                Err(_) => _ = module.named_nodes.insert(name[1..].into(), Lazy::at(lexer.here().start)),
            }
        }
        // Comdats, summaries and the order of uses concern linkers and printers.
        _ => {}
    }
    skip_item(lexer, |_, _| {})
}

fn define<K: Eq + Hash, T>(items: &mut FxHashMap<K, Lazy<T>>, key: K, text: Span, name: Span) -> Parsed<()> {
    items
        .insert(key, Lazy::at(text.start))
        .map_or(Ok(()), |_| Err(Problem::invalid(name, "this is defined twice")))
}

fn skip_one(lexer: &mut Lexer) -> Parsed<()> {
    if matches!(lexer.first(), b'(' | b'[' | b'{') { lexer.skip_brackets() } else { Ok(_ = lexer.take()) }
}

/// `see` gets each token outside brackets.
fn skip_item<'a>(lexer: &mut Lexer<'a>, mut see: impl FnMut(&'a str, Span)) -> Parsed<()> {
    while !at_item(*lexer) {
        see(lexer.peek(), lexer.here());
        skip_one(lexer)?;
    }
    Ok(())
}

fn target(lexer: &mut Lexer, module: &mut Module) -> Parsed<()> {
    let property =
        lexer.eat_among("triple datalayout").ok_or_else(|| lexer.expected("`triple` or `datalayout`"))?;
    lexer.expect("=")?;
    let (span, text) = (lexer.here(), lexer.string()?);
    if property == "triple" {
        module.triple = Some((text, span)).filter(|triple| !triple.0.is_empty());
    } else {
        let refuse = |part| Problem::invalid(span, format!("`{part}` is no part of a data layout"));
        module.layout = DataLayout::parse(&text).map_err(refuse)?;
        module.layout_span = Some(span).filter(|_| !text.is_empty());
    }
    Ok(())
}

/// A variable has its name before it, and a function's is its first.
fn global(
    lexer: &mut Lexer,
    module: &mut Module,
    mut name: Option<(Box<str>, Span)>,
    start: Span,
) -> Parsed<()> {
    let (text_start, word) = (lexer.here().start, lexer.peek());
    let mut kind = name.is_none().then_some(GlobalKind::Function);
    let mut is_optional = false;
    skip_item(lexer, |token, span| match token {
        "global" | "constant" => _ = kind.get_or_insert(GlobalKind::Variable),
        "alias" => _ = kind.get_or_insert(GlobalKind::Alias),
        "ifunc" => _ = kind.get_or_insert(GlobalKind::IndirectFunction),
        // A declaration's metadata comes before its linkage.
        "extern_weak" => is_optional = true,
        _ if name.is_none()
            && let Some(written) = token.strip_prefix('@') =>
        {
            name = super::lexer::plain_name(written).map(|found| (found.into(), span));
        }
        _ => {}
    })?;
    let (name, span) = name.ok_or_else(|| Problem::invalid(start, "this function has no name"))?;
    let kind =
        kind.ok_or_else(|| Problem::invalid(start, "expected `global`, `constant` or `alias` after this"))?;
    let linkage = match word {
        _ if is_optional => Linkage::Optional,
        "private" | "internal" => Linkage::Internal,
        "linkonce_odr" | "weak_odr" | "available_externally" => Linkage::Equivalent,
        "linkonce" | "weak" | "common" => Linkage::Weak,
        "appending" => Linkage::Appending,
        _ => Linkage::External,
    };
    let is_defined = match kind {
        GlobalKind::Function => lexer.text(start) == "define",
        _ => !is_optional && word != "external",
    };
    if module.names.insert(name.clone(), module.globals.next_idx()).is_some() {
        return Err(Problem::invalid(span, format!("`@{name}` is defined twice")));
    }
    module.globals.push(Global {
        name,
        span,
        extent: lexer.since(start),
        linkage,
        kind,
        is_defined,
        header: Lazy::at(start.start),
        body: Lazy::at(start.start),
        variable: Lazy::at(text_start),
    });
    Ok(())
}
