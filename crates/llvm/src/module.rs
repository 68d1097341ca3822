//! A module: its target, its globals and its metadata. Each item is parsed when it is first asked for.

use std::sync::{Arc, OnceLock};

use index_vec::{IndexVec, define_index_type};
use quod_report::{FileId, SourceFile, Sources, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::parse::{self, Parser};
use crate::{
    Attachment, Attributes, Body, DataLayout, Header, Metadata, Node, NodeId, Operand, Parsed, Problem,
    StructType, Type,
};

define_index_type! {
    /// A function, a variable or an alias of a module.
    pub struct GlobalId = u32;
}

/// The text of one `.ll` file, and what has been parsed of it.
pub struct Module {
    /// The file that its spans are in.
    pub file: FileId,
    /// That file's name and text.
    pub source: Arc<SourceFile>,
    /// The target triple, if it names one, and where.
    pub triple: Option<(Box<str>, Span)>,
    /// The sizes of its types.
    pub layout: DataLayout,
    /// Where it gives its layout, if it does.
    pub layout_span: Option<Span>,
    /// Where it has assembly outside any function, if it does.
    pub assembly: Option<Span>,
    /// What its compiler has warned of.
    pub doubts: Vec<crate::debug::Doubt>,
    /// In the order of the text.
    pub globals: IndexVec<GlobalId, Global>,
    pub(crate) names: FxHashMap<Box<str>, GlobalId>,
    pub(crate) types: FxHashMap<Box<str>, Lazy<Type>>,
    pub(crate) groups: FxHashMap<u32, Lazy<Attributes>>,
    pub(crate) nodes: FxHashMap<NodeId, Lazy<Arc<Node>>>,
    pub(crate) named_nodes: FxHashMap<Box<str>, Lazy<Arc<Node>>>,
    pub(crate) comdats: FxHashSet<Box<str>>,
    /// Where those groups and named nodes start that a later one of the same name hides.
    pub(crate) hidden_groups: Vec<u32>,
    pub(crate) hidden_nodes: Vec<u32>,
}

/// Where an item's text starts, and the item once it is parsed.
pub(crate) struct Lazy<T> {
    pub start: u32,
    parsed: OnceLock<Result<T, Box<Problem>>>,
}

impl<T> Lazy<T> {
    pub fn at(start: u32) -> Lazy<T> {
        Lazy { start, parsed: OnceLock::new() }
    }

    /// Parsing holds no lock, since one item can lead to another, and in bad input back to itself.
    pub fn get(&self, parse: impl FnOnce(u32) -> Parsed<T>) -> Parsed<&T> {
        let parsed = self.parsed.get().unwrap_or_else(|| {
            let parsed = parse(self.start).map_err(Box::new);
            self.parsed.get_or_init(|| parsed)
        });
        parsed.as_ref().map_err(|problem| (**problem).clone())
    }
}

/// Something with a name that starts with `@`.
pub struct Global {
    /// Its symbol, without the `@`.
    pub name: Box<str>,
    /// Where it is named.
    pub span: Span,
    /// All of its text.
    pub extent: Span,
    /// Who else can name it.
    pub linkage: Linkage,
    /// What it is.
    pub kind: GlobalKind,
    /// Whether this module gives its body or its contents.
    pub is_defined: bool,
    /// Whether it is an intrinsic that is called without a declaration. Each call then gives its own type.
    pub is_implicit: bool,
    pub(crate) header: Lazy<Box<Header>>,
    pub(crate) body: Lazy<Box<Body>>,
    pub(crate) variable: Lazy<Box<Variable>>,
}

/// What a global is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    /// Code.
    Function,
    /// Data.
    Variable,
    /// Another name for an address.
    Alias,
    /// A function that the loader picks.
    IndirectFunction,
}

/// How a linker treats a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Only its own module sees it.
    Internal,
    /// Every module sees it, and one defines it.
    External,
    /// Several modules may define it, all with the same meaning.
    Equivalent,
    /// Another module's definition replaces it.
    Weak,
    /// It is null if no module defines it.
    Optional,
    /// The linker joins the arrays with this name.
    Appending,
}

/// A global variable, or an alias.
#[derive(Debug)]
pub struct Variable {
    /// The type of its contents.
    pub ty: Type,
    /// Its first contents, or what an alias stands for.
    pub initialiser: Option<Operand>,
    /// Whether writing to it is undefined behaviour.
    pub is_constant: bool,
    /// Whether each thread has its own.
    pub is_thread_local: bool,
    /// In bytes, if it is given.
    pub alignment: Option<u64>,
    /// The metadata on it.
    pub attachments: Vec<Attachment>,
}

impl Module {
    /// Whether it puts a global in a section whose entries the loader calls. A string of IR has no bare quote, so the
    /// text tells without parsing every global.
    pub(crate) fn fills_loader_section(&self) -> bool {
        let sections = [".init_array", ".preinit_array", ".fini_array", ".ctors", ".dtors"];
        self.source
            .text
            .split("section \"")
            .skip(1)
            .any(|rest| sections.iter().any(|name| rest.starts_with(name)))
    }

    /// Finds the items of a file. It fails only if they cannot be told apart.
    pub fn read(sources: &Sources, file: FileId) -> Parsed<Module> {
        parse::scan(sources.shared(file), file)
    }

    /// The global with this symbol.
    pub fn find(&self, name: &str) -> Option<GlobalId> {
        self.names.get(name).copied()
    }

    /// Fails unless the global is a function.
    pub fn header(&self, id: GlobalId) -> Parsed<&Header> {
        let global = self.expect(id, self.globals[id].kind == GlobalKind::Function, "a function")?;
        if global.is_implicit {
            return Err(Problem::Unsupported("an intrinsic that is not declared".into(), global.span));
        }
        global.header.get(|start| Parser::new(self, start).header(global).map(Box::new)).map(|found| &**found)
    }

    /// Fails unless the global is a function that this module defines.
    pub fn body(&self, id: GlobalId) -> Parsed<&Body> {
        let (header, global) = (self.header(id)?, self.expect(id, self.globals[id].is_defined, "defined")?);
        global
            .body
            .get(|_| Parser::new(self, header.span.end).body(header).map(Box::new))
            .map(|found| &**found)
    }

    /// Fails if the global is a function.
    pub fn variable(&self, id: GlobalId) -> Parsed<&Variable> {
        let global = self.expect(id, self.globals[id].kind != GlobalKind::Function, "a variable")?;
        global
            .variable
            .get(|start| Parser::new(self, start).variable(global).map(Box::new))
            .map(|found| &**found)
    }

    fn expect(&self, id: GlobalId, holds: bool, what: &str) -> Parsed<&Global> {
        let global = &self.globals[id];
        holds
            .then_some(global)
            .ok_or_else(|| Problem::invalid(global.span, format!("`@{}` is not {what}", global.name)))
    }

    /// The node that this is or refers to. `None` for anything else, and for a node that is missing or ill-formed.
    pub fn node<'m>(&'m self, metadata: &'m Metadata) -> Option<&'m Node> {
        match metadata {
            Metadata::Inline(node) => Some(node),
            Metadata::Reference(id) => self.parse_node(self.nodes.get(id)?).ok(),
            _ => None,
        }
    }

    /// The node with a name such as `llvm.dbg.cu`.
    pub fn named_node(&self, name: &str) -> Option<&Node> {
        let node = self.named_nodes.get(name)?.get(|start| Parser::new(self, start).named_node_definition());
        node.ok().map(|found| &**found)
    }

    /// Whether this is a structure whose fields the module does not give. It is read as one without fields.
    pub fn is_opaque(&self, structure: &StructType) -> bool {
        let definition = structure.name.as_ref().and_then(|name| self.types.get(name));
        definition
            .is_some_and(|definition| self.source.text[definition.start as usize..].starts_with("opaque"))
    }

    fn parse_node<'m>(&self, node: &'m Lazy<Arc<Node>>) -> Parsed<&'m Node> {
        node.get(|start| Parser::new(self, start).node_definition()).map(|found| &**found)
    }

    /// Parses every item, and gives the problems in the order of the text.
    pub fn problems(&self) -> Vec<Problem> {
        let mut found = self.item_problems();
        for (id, global) in self.globals.iter_enumerated() {
            if global.kind == GlobalKind::Function && global.is_defined {
                found.extend(self.body(id).err().map(|problem| (global.span.start, problem)));
            }
        }
        found.sort_by_key(|found| found.0);
        found.into_iter().map(|found| found.1).collect()
    }

    /// Parses every item but the definitions of functions. Each problem comes with the start of its item.
    pub(crate) fn item_problems(&self) -> Vec<(u32, Problem)> {
        let parser = |start| Parser::new(self, start);
        let globals = self.globals.iter_enumerated().map(|(id, global)| {
            let problem = match global.kind {
                GlobalKind::Function if global.is_defined || global.is_implicit => None,
                GlobalKind::Function => self.header(id).err(),
                _ => self.variable(id).err(),
            };
            (global.span.start, problem)
        });
        let types =
            self.types.iter().map(|(name, ty)| (ty.start, parser(ty.start).named_type(name, ty).err()));
        let groups = self.groups.values().map(|group| group.start).chain(self.hidden_groups.iter().copied());
        let lists = self.named_nodes.values().map(|node| node.start).chain(self.hidden_nodes.iter().copied());
        globals
            .chain(types)
            .chain(groups.map(|start| (start, parser(start).attribute_group().err())))
            .chain(lists.map(|start| (start, parser(start).named_node_definition().err())))
            .chain(self.nodes.values().map(|node| (node.start, self.parse_node(node).err())))
            .filter_map(|(start, problem)| Some((start, problem?)))
            .collect()
    }

    /// A problem with this module as one line, with its place.
    pub fn describe(&self, problem: &Problem) -> String {
        problem.describe(&self.source)
    }
}
