//! The declarations of traits, the crate's own and the standard library's, and a guess at which one a path means.

use std::collections::HashMap;
use std::rc::Rc;

use syn::{Item, ItemTrait, UseTree};

use crate::instance::bounds;
use crate::modules::{Found, Module, conditions};
use crate::substitution::text;

pub enum Home {
    /// `quod_any` implements it.
    Given,
    /// The path of a module of the standard library.
    Library(Vec<String>),
    Crate(Rc<Module>),
}

pub struct Trait {
    pub home: Home,
    pub item: ItemTrait,
    /// One impl covers every type that has its supertraits, so there can be no other.
    pub is_extension: bool,
}

impl Trait {
    fn module(&self) -> &[String] {
        match &self.home {
            Home::Given => &[],
            Home::Library(path) => path,
            Home::Crate(module) => &module.path,
        }
    }

    /// The imports with which the trait's signatures can be repeated in `user`, and the trait's path after them.
    pub fn scope(&self, user: &Module) -> (String, String) {
        let (module, name) = (self.module().join("::"), self.item.ident.to_string());
        match &self.home {
            Home::Crate(home) if home.path == user.path => (String::new(), name),
            Home::Crate(home) => {
                let import = |import: &syn::ItemUse| {
                    let (tree, parent) = (text(&import.tree), home.path[..home.path.len() - 1].join("::"));
                    let tree = match tree.split_once(" ::") {
                        Some(("self", rest)) => format!("{module}::{rest}"),
                        Some(("super", rest)) => format!("{parent}::{rest}"),
                        _ => text(&import.leading_colon) + &tree,
                    };
                    format!("{} use {tree};", conditions(&import.attrs))
                };
                // The glob brings the public ones.
                let private = home.imports.iter().filter(|it| matches!(it.vis, syn::Visibility::Inherited));
                (format!("use {module}::*; {}", private.map(import).collect::<String>()), name)
            }
            _ => (
                format!("extern crate {};", self.module().first().map_or("core", |it| it)),
                format!("{module}::{name}"),
            ),
        }
    }
}

pub struct Traits(HashMap<String, Vec<Trait>>);

impl Traits {
    pub fn new(found: &Found) -> Traits {
        let mut traits = Traits(HashMap::new());
        for (module, item) in &found.traits {
            let is_implied = |bound: String| {
                bound.ends_with("Sized") || item.supertraits.iter().any(|it| text(it) == bound)
            };
            let mut blankets = found.blankets.iter().filter(|(name, _)| *name == item.ident);
            // Another impl of this name is for an unsized type, or for a trait of another module.
            let is_alone = found.implemented.iter().filter(|name| **name == item.ident).count() == 1;
            let is_extension = is_alone
                && blankets.any(|(_, generics)| bounds(generics).iter().all(|it| is_implied(text(it.1))));
            traits.add(Home::Crate(module.clone()), item.clone(), is_extension);
        }
        traits
            .add_library(syn::parse_file(include_str!("../data/traits.rs")).expect("it is Rust").items, &[]);
        traits
    }

    fn add(&mut self, home: Home, item: ItemTrait, is_extension: bool) {
        self.0.entry(item.ident.to_string()).or_default().push(Trait { home, item, is_extension });
    }

    fn add_library(&mut self, items: Vec<Item>, path: &[String]) {
        for item in items {
            match item {
                Item::Trait(item) if path == ["given"] => self.add(Home::Given, item, false),
                Item::Trait(item) => self.add(Home::Library(path.into()), item, false),
                Item::Mod(syn::ItemMod { ident, content: Some((_, items)), .. }) => {
                    self.add_library(items, &[path, &[ident.to_string()]].concat())
                }
                _ => {}
            }
        }
    }

    /// What `path` means in `module`, or in the standard library.
    pub fn find(&self, path: &syn::Path, module: Option<&Module>) -> Option<&Trait> {
        let mut path: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let mut imports = module.iter().flat_map(|module| &module.imports);
        if let Some(start) = imports.find_map(|import| imported(&import.tree, &path[0])) {
            path.splice(..1, start);
        }
        let (name, qualifiers) = path.split_last()?;
        let is_library = module.is_none() || ["std", "core", "alloc"].contains(&&*path[0]);
        let rank = |found: &&Trait| {
            let is_own = matches!(found.home, Home::Crate(_));
            let is_here = qualifiers.is_empty() && module.is_some_and(|module| module.path == found.module());
            (is_own != is_library, is_here, found.module().last() == qualifiers.last())
        };
        self.0.get(name)?.iter().max_by_key(rank)
    }
}

/// The path that `tree` imports as `name`.
fn imported(tree: &UseTree, name: &str) -> Option<Vec<String>> {
    match tree {
        UseTree::Path(path) => Some([vec![path.ident.to_string()], imported(&path.tree, name)?].concat()),
        UseTree::Name(it) => (it.ident == name).then(|| vec![name.into()]),
        UseTree::Rename(it) => (it.rename == name).then(|| vec![it.ident.to_string()]),
        UseTree::Group(group) => group.items.iter().find_map(|tree| imported(tree, name)),
        UseTree::Glob(_) => None,
    }
}
