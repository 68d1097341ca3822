//! Follows `mod` declarations, and collects the generic functions and the traits of each module.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, Generics, Item, Lit, Signature, Type, Visibility};

/// A bound on how deep the parser recurses, in tokens, which its stack can hold.
const MAX_DEPTH: usize = 8000;

pub struct Module {
    pub file: PathBuf,
    pub end: usize,
    /// From `crate`.
    pub path: Vec<String>,
    pub imports: Vec<syn::ItemUse>,
}

#[derive(Clone)]
pub enum Owner {
    None,
    Impl { generics: Generics, of: Box<Type>, implemented: Option<syn::Path> },
    Trait { generics: Generics, name: syn::Ident },
}

pub struct Generic {
    pub module: Rc<Module>,
    pub owner: Owner,
    pub signature: Signature,
    pub body: TokenStream,
    pub line: usize,
    pub conditions: String,
    /// In a block, so that its module cannot name it.
    pub is_local: bool,
}

impl Generic {
    pub fn owner_name(&self) -> Option<String> {
        fn name(of: &Type) -> Option<String> {
            match of {
                Type::Path(of) => Some(of.path.segments.last()?.ident.unraw().to_string()),
                Type::Reference(of) => name(&of.elem),
                _ => None,
            }
        }
        match &self.owner {
            Owner::None => None,
            Owner::Impl { of, .. } => name(of),
            Owner::Trait { name, .. } => Some(name.unraw().to_string()),
        }
    }

    pub fn name(&self) -> String {
        let own = self.signature.ident.unraw();
        self.owner_name().map_or(own.to_string(), |owner| format!("{owner}.{own}"))
    }
}

#[derive(Default)]
pub struct Found {
    pub modules: Vec<Rc<Module>>,
    pub generics: Vec<Generic>,
    pub traits: Vec<(Rc<Module>, syn::ItemTrait)>,
    /// Each `impl<T> Trait for T`, as the name of the trait and the generics.
    pub blankets: Vec<(syn::Ident, Generics)>,
    /// The name of the trait of each impl.
    pub implemented: Vec<syn::Ident>,
    /// Macros, constants and types: the named items through which a function can reach other code.
    pub definitions: Vec<(String, TokenStream)>,
    files: HashSet<PathBuf>,
}

pub fn read(root: &Path) -> Found {
    let mut found = Found::default();
    found.file(root, root.parent().unwrap_or(root), vec!["crate".into()]);
    found
}

impl Found {
    /// `folder` has the files of its submodules.
    fn file(&mut self, file: &Path, folder: &Path, path: Vec<String>) -> Option<()> {
        if !file.is_file() || !self.files.insert(file.canonicalize().ok()?) {
            return None;
        }
        let mut text = fs::read_to_string(file).ok()?;
        // Blanks in place of a byte order mark and a `#!` line keep the offsets.
        let code = text.trim_start_matches('\u{feff}');
        let is_script = code.strip_prefix("#!").is_some_and(|rest| !rest.trim_start().starts_with('['));
        let start = text.len() - code.len() + if is_script { code.find('\n')? } else { 0 };
        text.replace_range(..start, &" ".repeat(start));
        let tokens = text.parse().ok().filter(|tokens: &TokenStream| is_shallow(tokens.clone(), 0))?;
        let parsed: syn::File = syn::parse2(tokens).ok()?;
        let module = Module { file: file.into(), end: text.len(), path, imports: vec![] };
        self.module(module, &parsed.items, folder, file.parent()?);
        Some(())
    }

    /// A `#[path]` starts from `base`.
    fn module(&mut self, mut module: Module, items: &[Item], folder: &Path, base: &Path) {
        let import = |item: &Item| if let Item::Use(import) = item { Some(import.clone()) } else { None };
        module.imports = items.iter().filter_map(import).collect();
        let module = Rc::new(module);
        self.modules.push(module.clone());
        for item in items {
            match item {
                Item::Mod(inner) if is_test(&inner.attrs) => {}
                Item::Mod(inner) => self.submodule(&module, inner, folder, base),
                _ => {
                    let (owner, conditions) = (Owner::None, String::new());
                    Search { found: self, module: &module, owner, conditions, is_local: false }
                        .visit_item(item)
                }
            }
        }
    }

    fn submodule(&mut self, outer: &Module, inner: &syn::ItemMod, folder: &Path, base: &Path) {
        let given =
            inner.attrs.iter().filter(|it| it.path().is_ident("path")).find_map(|attribute| match &attribute
                .meta
                .require_name_value()
                .ok()?
                .value
            {
                Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(base.join(text.value())),
                _ => None,
            });
        let path = [&outer.path[..], &[inner.ident.to_string()]].concat();
        let own = folder.join(inner.ident.unraw().to_string());
        match (&inner.content, given) {
            (Some((braces, items)), given) => {
                let (end, own) = (braces.span.close().byte_range().start, given.unwrap_or(own));
                self.module(
                    Module { file: outer.file.clone(), end, path, imports: vec![] },
                    items,
                    &own,
                    &own,
                );
            }
            (None, Some(file)) => _ = self.file(&file, file.parent().unwrap_or(base), path),
            (None, None) => {
                let file = Some(own.with_extension("rs")).filter(|file| file.is_file());
                self.file(&file.unwrap_or(own.join("mod.rs")), &own, path);
            }
        }
    }
}

/// Each token can take the parser a level deeper, until the statement, the item or the element of a list ends.
fn is_shallow(tokens: TokenStream, outer: usize) -> bool {
    let (mut depth, mut may_be_open, mut follows_block) = (outer, false, false);
    tokens.into_iter().all(|token| {
        let mark = if let TokenTree::Punct(mark) = &token { mark.as_char() } else { ' ' };
        let is_word = matches!(&token, TokenTree::Ident(word) if word != "else" && word != "as");
        if mark == ';' || mark == ',' && !may_be_open || follows_block && (is_word || mark == '#') {
            (depth, may_be_open) = (outer, false);
        }
        may_be_open |= mark == '<' || mark == '|';
        follows_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        let is_attribute = mark == '#'
            || matches!(&token, TokenTree::Group(group)
                if matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(word)) if word == "doc"));
        depth += usize::from(!is_attribute);
        match token {
            TokenTree::Group(group) => depth < MAX_DEPTH && is_shallow(group.stream(), depth + 4),
            _ => depth < MAX_DEPTH,
        }
    })
}

fn is_test(attributes: &[Attribute]) -> bool {
    let is_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attributes.iter().any(|attribute| attribute.meta.require_list().is_ok_and(is_test))
}

pub fn conditions(attributes: &[Attribute]) -> String {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.map(|attribute| format!("#[{}]", attribute.meta.to_token_stream())).collect()
}

/// Whether rustc must know more than lifetimes to compile a function with this signature.
pub fn is_generic(signature: &Signature) -> bool {
    struct Anonymous(bool);
    impl Visit<'_> for Anonymous {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut anonymous = Anonymous(false);
    signature.inputs.iter().for_each(|input| anonymous.visit_fn_arg(input));
    anonymous.0 || has_parameters(&signature.generics)
}

fn has_parameters(generics: &Generics) -> bool {
    generics.params.len() > generics.lifetimes().count()
}

struct Search<'a> {
    found: &'a mut Found,
    module: &'a Rc<Module>,
    owner: Owner,
    conditions: String,
    is_local: bool,
}

impl Search<'_> {
    fn within(
        &mut self,
        attributes: &[Attribute],
        owner: Owner,
        is_local: bool,
        search: impl FnOnce(&mut Search),
    ) {
        if !is_test(attributes) {
            let (conditions, is_local) =
                (self.conditions.clone() + &conditions(attributes), self.is_local || is_local);
            search(&mut Search { found: self.found, module: self.module, owner, conditions, is_local });
        }
    }

    fn function(
        &mut self,
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &Signature,
        body: &Block,
    ) {
        let inherits = match &self.owner {
            Owner::None => false,
            Owner::Impl { generics, .. } => has_parameters(generics),
            Owner::Trait { .. } => true,
        };
        if (inherits || is_generic(signature)) && !is_test(attributes) {
            let start =
                if let Visibility::Inherited = visibility { signature.span() } else { visibility.span() };
            self.found.generics.push(Generic {
                module: self.module.clone(),
                owner: self.owner.clone(),
                signature: signature.clone(),
                body: body.to_token_stream(),
                line: start.start().line,
                conditions: self.conditions.clone() + &conditions(attributes),
                is_local: self.is_local,
            });
        }
        self.within(attributes, Owner::None, true, |search| search.visit_block(body));
    }

    fn define(&mut self, name: &syn::Ident, text: &impl ToTokens) {
        self.found.definitions.push((name.to_string(), text.to_token_stream()));
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.attrs, &item.vis, &item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.attrs, &item.vis, &item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        if let Some(body) = &item.default {
            self.function(&item.attrs, &Visibility::Inherited, &item.sig, body);
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let implemented = item.trait_.as_ref().map(|(_, path, _)| path.clone());
        self.found
            .implemented
            .extend(implemented.iter().filter_map(|it| Some(it.segments.last()?.ident.clone())));
        let is_blanket = matches!(&*item.self_ty, Type::Path(of) if item.generics.type_params().any(|it| of.path.is_ident(&it.ident)));
        if let Some(name) = implemented.as_ref().and_then(syn::Path::get_ident).filter(|_| is_blanket) {
            self.found.blankets.push((name.clone(), item.generics.clone()));
        }
        let owner = Owner::Impl { generics: item.generics.clone(), of: item.self_ty.clone(), implemented };
        self.within(&item.attrs, owner, false, |search| visit::visit_item_impl(search, item));
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        self.found.traits.push((self.module.clone(), item.clone()));
        let owner = Owner::Trait { generics: item.generics.clone(), name: item.ident.clone() };
        self.within(&item.attrs, owner, false, |search| visit::visit_item_trait(search, item));
    }

    fn visit_block(&mut self, block: &Block) {
        self.within(&[], Owner::None, true, |search| visit::visit_block(search, block));
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        item.ident.iter().for_each(|name| self.define(name, &item.mac.tokens));
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.define(&item.ident, &item.expr);
    }

    fn visit_trait_item_const(&mut self, item: &syn::TraitItemConst) {
        item.default.iter().for_each(|(_, value)| self.define(&item.ident, value));
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        if has_parameters(&item.generics) {
            self.define(&item.ident, &item.fields);
        }
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        if has_parameters(&item.generics) {
            self.define(&item.ident, &item.variants);
        }
    }

    fn visit_use_rename(&mut self, rename: &syn::UseRename) {
        self.define(&rename.rename, &rename.ident);
    }
}
