//! What debug information says of a module: the source's files, lines and names.

mod show;
mod std_types;
mod types;

use std::path::{Component, Path, PathBuf};

pub use self::show::{SourceVariable, literal, variables};
pub use self::types::SourceType;
use crate::{GlobalId, Metadata, Module, Node};

/// Scopes and inlined calls form chains, which bad input can close into a cycle.
const MAX_CHAIN: usize = 1000;

/// A symbol as its language writes it. One of C is left as it is.
pub fn demangle(symbol: &str) -> String {
    let of_cpp = || cpp_demangle::Symbol::new(symbol).ok()?.demangle(&Default::default()).ok();
    match rustc_demangle::try_demangle(symbol) {
        // A C++ variable in a namespace has the form of an old Rust symbol too, and reads the same.
        Ok(path) => format!("{path:#}"),
        Err(_) => symbol.starts_with("_Z").then(of_cpp).flatten().unwrap_or_else(|| symbol.into()),
    }
}

/// A line of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// With the folder in which the compiler ran.
    pub file: PathBuf,
    /// From 1.
    pub line: usize,
    /// The function that the line is in, as `f` or `Type.method`.
    pub function: String,
}

/// A line on which the compiler suspects undefined behaviour that its output does not show.
pub struct Doubt {
    /// As in a [`Place`].
    pub file: PathBuf,
    /// From 1.
    pub line: usize,
    /// As a whole sentence.
    pub reason: String,
}

fn without_arguments(name: &str) -> &str {
    if name.starts_with("operator") { name } else { name.split('<').next().unwrap_or(name) }
}

impl Module {
    /// `node`, and those that its `field` leads to.
    pub(crate) fn chain<'m>(
        &'m self,
        node: Option<&'m Node>,
        field: &'m str,
    ) -> impl Iterator<Item = &'m Node> {
        std::iter::successors(node, move |node| self.node(node.field(field))).take(MAX_CHAIN)
    }

    /// The lines that a `!dbg` stands for: its own, then that of each call that it was inlined into.
    pub fn places(&self, location: &Metadata) -> Vec<Place> {
        let place =
            |location: &Node| self.place(self.node(location.field("scope"))?, location.number("line")?);
        self.chain(self.node(location), "inlinedAt").filter_map(place).collect()
    }

    /// The `DISubprogram` of a function.
    pub fn subprogram(&self, function: GlobalId) -> Option<&Node> {
        let attachments = &self.header(function).ok()?.attachments;
        self.node(&attachments.iter().find(|attachment| &*attachment.kind == "dbg")?.node)
    }

    /// Where the source defines a function.
    pub fn definition(&self, function: GlobalId) -> Option<Place> {
        let subprogram = self.subprogram(function)?;
        self.place(subprogram, subprogram.number("line")?)
    }

    /// What a function was compiled from, as in `DW_LANG_C11`, or `""`.
    pub fn language(&self, function: GlobalId) -> &str {
        let unit = self.subprogram(function).and_then(|subprogram| self.node(subprogram.field("unit")));
        unit.map_or("", |unit| unit.text("language"))
    }

    /// Whether a function was compiled from Rust.
    pub fn is_rust(&self, function: GlobalId) -> bool {
        self.language(function) == "DW_LANG_Rust"
    }

    /// Line 0 is code that the compiler made up.
    fn place(&self, scope: &Node, line: i128) -> Option<Place> {
        let line = usize::try_from(line).ok().filter(|&line| line > 0)?;
        let file = self.node(scope.field("file"))?;
        let subprogram = self.chain(Some(scope), "scope").find(|scope| scope.kind == "DISubprogram")?;
        let file = normalised(&Path::new(file.text("directory")).join(file.text("filename")));
        Some(Place { file, line, function: self.function_name(subprogram) })
    }

    fn function_name(&self, subprogram: &Node) -> String {
        let (own, scope) = (without_arguments(subprogram.text("name")), self.node(subprogram.field("scope")));
        // A closure goes by the function that it is in.
        if own.starts_with("{closure") {
            let outer = self
                .chain(scope, "scope")
                .map(|scope| scope.text("name"))
                .find(|name| !name.starts_with('{'));
            return without_arguments(outer.unwrap_or(own)).into();
        }
        let path = demangle(subprogram.text("linkageName"));
        // The constructors of a lambda have no name.
        if own.is_empty() {
            return path;
        }
        let owner = match scope {
            Some(scope) if scope.kind == "DICompositeType" => scope.text("name"),
            _ if path.starts_with("<(") && path.ends_with(&format!(">::{own}")) => "tuple",
            // A trait's method is `<Type as Trait>::method`.
            _ if path.ends_with(&format!(">::{own}")) => {
                path.trim_start_matches(['<', '&']).split([' ', '>', '<']).next().unwrap_or_default()
            }
            _ => "",
        };
        match without_arguments(owner).rsplit("::").next() {
            None | Some("") => own.into(),
            Some(owner) => format!("{owner}.{own}"),
        }
    }
}

/// Without `.` and `..`, as far as its own text tells.
pub fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}
