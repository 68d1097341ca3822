//! Finds where each item of a module starts, and parses only what all the others need: the target, and the names.

use std::hash::Hash;
use std::sync::Arc;

use quod_report::{FileId, SourceFile, Span};
use rustc_hash::FxHashMap;

use super::lexer::{Lexer, is_name_part};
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
        doubts: vec![],
        globals: Default::default(),
        names: Default::default(),
        types: Default::default(),
        groups: Default::default(),
        nodes: Default::default(),
        named_nodes: Default::default(),
        comdats: Default::default(),
        hidden_groups: vec![],
        hidden_nodes: vec![],
    };
    let (mut lexer, mut is_at_top) = (Lexer::new(&source.text, file, 0), true);
    while !lexer.peek().is_empty() {
        let word = lexer.peek();
        let belongs_at_top = matches!(word, "target" | "source_filename");
        is_at_top &= belongs_at_top;
        if belongs_at_top && !is_at_top {
            return Err(Problem::invalid(lexer.here(), format!("`{word}` comes before the other items")));
        }
        item(&mut lexer, &mut module)?;
    }
    declare_intrinsics(&source.text, &mut module);
    Ok(module)
}

/// An intrinsic needs no declaration. A name in a comment or a string is taken too, and nothing then refers to it.
fn declare_intrinsics(text: &str, module: &mut Module) {
    for (at, _) in text.match_indices('@') {
        let rest = text[at + 1..].strip_prefix('"').unwrap_or(&text[at + 1..]);
        if !rest.starts_with("llvm.") {
            continue;
        }
        let name = &rest[..rest.bytes().take_while(|&byte| is_name_part(byte)).count()];
        if module.find(name).is_none() {
            let span = Span::new(module.file, at..text.len() - rest.len() + name.len());
            module.names.insert(name.into(), module.globals.next_idx());
            module.globals.push(Global {
                name: name.into(),
                span,
                extent: span,
                linkage: Linkage::External,
                kind: GlobalKind::Function,
                is_defined: false,
                is_implicit: true,
                header: Lazy::at(span.start),
                body: Lazy::at(span.start),
                variable: Lazy::at(span.start),
            });
        }
    }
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
    if let Some(name) = lexer.name(b'$') {
        lexer.expect("=").and_then(|()| lexer.expect("comdat"))?;
        let kind = lexer.eat_among("any exactmatch largest nodeduplicate samesize");
        kind.ok_or_else(|| lexer.expected("a kind of comdat"))?;
        let is_new = module.comdats.insert(name.into());
        return is_new.then_some(()).ok_or_else(|| Problem::invalid(start, "this is defined twice"));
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
            let earlier = module.groups.insert(number, Lazy::at(lexer.here().start));
            module.hidden_groups.extend(earlier.map(|group| group.start));
        }
        name if sigil == b'!' && !name.starts_with("!\"") => {
            lexer.expect("=")?;
            match name[1..].parse() {
                Ok(number) => define(&mut module.nodes, NodeId(number), lexer.here(), start)?,
                // LLVM joins the nodes of one name. Only those of debug information are read, which come once.
                Err(_) => {
                    let earlier = module.named_nodes.insert(name[1..].into(), Lazy::at(lexer.here().start));
                    module.hidden_nodes.extend(earlier.map(|node| node.start));
                }
            }
        }
        // Summaries and the order of uses concern linkers and printers.
        word if sigil == b'^' || word.starts_with("uselistorder") => {}
        _ => return Err(Problem::invalid(start, "this is no name")),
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
        is_implicit: false,
        header: Lazy::at(start.start),
        body: Lazy::at(start.start),
        variable: Lazy::at(text_start),
    });
    Ok(())
}
