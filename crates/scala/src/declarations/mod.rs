//! What the files declare: scopes, class hierarchies and definitions. `lookup` finds names in them, and
//! `signatures` resolves the types that they mention.

mod lookup;
mod signatures;

use std::cell::RefCell;
use std::ops::Index;

use quod_report::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

pub use lookup::Implementation;
pub use signatures::TypeContext;

use crate::ast::{self, ClassKind, DefKind, Member, TypeKind};
use crate::error::Error;
use crate::types::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DefId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Def(DefId),
    /// An object or a package.
    Scope(ScopeId),
    /// A case class or a case object.
    Constructor(ClassId),
}

#[derive(Clone, Copy)]
pub enum TypeName<'a> {
    Class(ClassId),
    Alias(ScopeId, &'a [ast::Name], &'a ast::Type),
}

/// A package, a file, an object or the inside of a class.
#[derive(Default)]
pub struct Scope<'a> {
    /// The full path of the nearest enclosing object or package.
    pub module: String,
    parent: Option<ScopeId>,
    terms: FxHashMap<&'a str, Vec<Term>>,
    types: FxHashMap<&'a str, TypeName<'a>>,
    imports: Vec<&'a ast::Import>,
    /// The user's scopes that each import opens. `None` for a library's.
    imported: Vec<Option<ScopeId>>,
    private: bool,
}

pub struct Class<'a> {
    pub ast: &'a ast::Class,
    /// Its inside.
    pub scope: ScopeId,
    pub parent: Option<ClassId>,
    pub root: ClassId,
    /// The names that it gives to the root's type parameters.
    pub type_params: Vec<&'a str>,
    /// The case classes and case objects at or below it.
    pub constructors: Vec<ClassId>,
    pub defs: Vec<DefId>,
    pub public: bool,
    /// On the root: why the hierarchy cannot be lowered.
    pub flaw: Option<Error>,
}

pub struct Def<'a> {
    pub ast: &'a ast::Def,
    pub scope: ScopeId,
    pub class: Option<ClassId>,
    pub in_library: bool,
    pub public: bool,
}

impl Def<'_> {
    pub fn is_ignored(&self) -> bool {
        self.ast.modifiers.has("ignore")
    }

    /// Computed once, when its object is made.
    pub fn is_stored(&self) -> bool {
        let modifiers = &self.ast.modifiers;
        self.ast.kind != DefKind::Def && !modifiers.lazy && !modifiers.has("inline")
    }

    pub fn is_memoized(&self) -> bool {
        self.ast.modifiers.lazy || self.ast.modifiers.has("memoize")
    }
}

#[derive(Default)]
pub struct Declarations<'a> {
    scopes: Vec<Scope<'a>>,
    classes: Vec<Class<'a>>,
    pub defs: Vec<Def<'a>>,
    /// The user's objects.
    pub objects: Vec<(ScopeId, &'a ast::Name)>,
    errors: Vec<Diagnostic>,
    /// The hierarchies of which a subclass was written as a type argument, and widened.
    pub widened: RefCell<FxHashSet<ClassId>>,
}

/// Its names are visible everywhere, and every other name shadows them.
pub const LIBRARY: ScopeId = ScopeId(0);
const ROOT: ScopeId = ScopeId(1);

impl<'a> Declarations<'a> {
    pub fn collect(library: &'a ast::Unit, units: &'a [ast::Unit]) -> Result<Self, Vec<Diagnostic>> {
        let mut this = Declarations::default();
        this.scopes.push(Scope { module: crate::LIBRARY.0.into(), ..Scope::default() });
        this.scopes.push(Scope { parent: Some(LIBRARY), ..Scope::default() });
        this.add_members(&library.members, LIBRARY, LIBRARY, None);
        this.defs.iter_mut().for_each(|def| def.in_library = true);
        this.classes.iter_mut().for_each(|class| class.public = true);
        for unit in units {
            let package = unit.package.iter().fold(ROOT, |outer, name| this.package(outer, name));
            let file = this.new_scope(package, None, false);
            this.add_members(&unit.members, file, package, None);
        }
        this.resolve_imports();
        this.link_classes();
        this.spoil_hidden_subclasses(units);
        if this.errors.is_empty() { Ok(this) } else { Err(this.errors) }
    }

    /// Adds a definition that sees the members of every object.
    pub fn add_call(&mut self, ast: &'a ast::Def) -> DefId {
        let scope = self.new_scope(ROOT, None, false);
        for (object, name) in self.objects.clone() {
            let (terms, types) = (self[object].terms.clone(), self[object].types.clone());
            let all = &mut self.scopes[scope.0];
            for (name, found) in terms.into_iter().chain([(name.text.as_str(), vec![Term::Scope(object)])]) {
                all.terms.entry(name).or_default().extend(found);
            }
            all.types.extend(types);
        }
        self.defs.push(Def { ast, scope, class: None, in_library: false, public: false });
        DefId(self.defs.len() - 1)
    }

    fn new_scope(&mut self, parent: ScopeId, module: Option<&str>, private: bool) -> ScopeId {
        let outer = Some(self[parent].module.as_str()).filter(|outer| !outer.is_empty());
        let module = outer.into_iter().chain(module).collect::<Vec<_>>().join(".");
        self.scopes.push(Scope {
            module,
            parent: Some(parent),
            private: private || self[parent].private,
            ..Scope::default()
        });
        ScopeId(self.scopes.len() - 1)
    }

    /// With its full path if another constructor of its type has the same name.
    pub fn constructor_name(&self, class: ClassId) -> String {
        let (module, name) = (&self[self[class].scope].module, &self[class].ast.name.text);
        let is_namesake = |&other: &ClassId| other != class && self[other].ast.name.text == *name;
        let is_clear = module.is_empty() || !self[self[class].root].constructors.iter().any(is_namesake);
        if is_clear { name.clone() } else { format!("{module}.{name}") }
    }

    fn package(&mut self, outer: ScopeId, name: &'a ast::Name) -> ScopeId {
        self.inner_scope(outer, &name.text).unwrap_or_else(|| {
            let scope = self.new_scope(outer, Some(&name.text), false);
            self.add_term(outer, name, Term::Scope(scope));
            scope
        })
    }

    /// Enough of a definition's parameters to tell overloads apart. Type parameters go by their position.
    fn signature(&self, id: DefId) -> Vec<(&'a str, usize)> {
        let type_params = self.type_params(id);
        let by_position = |(name, size)| {
            type_params
                .iter()
                .position(|param| *param == name)
                .map_or((name, size), |position| ("[]", position))
        };
        self[id].ast.params.iter().flatten().map(|param| by_position(shape(&param.ty))).collect()
    }

    fn add_term(&mut self, scope: ScopeId, name: &'a ast::Name, term: Term) {
        let signature = |id: DefId| self.signature(id);
        let clashes = |other: &Term| match (term, *other) {
            (Term::Def(a), Term::Def(b)) => {
                self[a].ast.kind != DefKind::Statement && signature(a) == signature(b)
            }
            (Term::Scope(_), Term::Scope(_)) | (Term::Constructor(_), Term::Constructor(_)) => true,
            _ => false,
        };
        if self[scope].terms.get(name.text.as_str()).is_some_and(|present| present.iter().any(clashes)) {
            self.errors.push(Diagnostic::at(name.span, format!("`{}` is defined twice", name.text)));
        }
        self.scopes[scope.0].terms.entry(&name.text).or_default().push(term);
    }

    /// Members see `scope`, and are entered in `owner`. The two differ at the top of a file.
    fn add_members(&mut self, members: &'a [Member], scope: ScopeId, owner: ScopeId, class: Option<ClassId>) {
        for member in members {
            match member {
                Member::Import(import) => self.scopes[scope.0].imports.push(import),
                Member::Alias { name, params, ty } => {
                    self.scopes[owner.0].types.insert(&name.text, TypeName::Alias(scope, params, ty));
                }
                Member::Def(ast) => {
                    let id = DefId(self.defs.len());
                    let public = !ast.modifiers.private && !self[scope].private;
                    self.defs.push(Def { ast, scope, class, in_library: false, public });
                    if let Some(class) = class {
                        self.classes[class.0].defs.push(id);
                    }
                    if ast.kind != DefKind::Statement {
                        self.add_term(owner, &ast.name, Term::Def(id));
                    }
                }
                Member::Class(ast) if class.is_some() => {
                    let error = Error::unsupported(ast.name.span, "a class or an object inside a class");
                    self.errors.push(error.diagnostic.hint("move it to the enclosing object"));
                }
                Member::Class(ast) => self.add_class(ast, scope, owner),
            }
        }
    }

    fn add_class(&mut self, ast: &'a ast::Class, outer: ScopeId, owner: ScopeId) {
        let name = &ast.name;
        let extends_app =
            |parent: &ast::Type| matches!(&parent.kind, TypeKind::Named(path, _) if path[0].text == "App");
        if ast.kind == ClassKind::Object && !ast.modifiers.case && ast.parents.iter().all(extends_app) {
            let scope = self.new_scope(outer, Some(&name.text), ast.modifiers.private);
            self.add_term(owner, name, Term::Scope(scope));
            self.objects.extend((owner != LIBRARY).then_some((scope, name)));
            return self.add_members(&ast.members, scope, scope, None);
        }
        let id = ClassId(self.classes.len());
        // The methods of a private class can still be reached through its public parent.
        let scope = self.new_scope(outer, None, ast.modifiers.private && ast.parents.is_empty());
        self.classes.push(Class {
            ast,
            scope,
            parent: None,
            root: id,
            type_params: ast.type_params.iter().map(|param| param.text.as_str()).collect(),
            constructors: vec![],
            defs: vec![],
            public: !ast.modifiers.private && !self[outer].private,
            flaw: ast.flaw.clone(),
        });
        if self.scopes[owner.0].types.insert(&name.text, TypeName::Class(id)).is_some()
            && !is_constructor(ast)
        {
            self.errors.push(Diagnostic::at(name.span, format!("`{}` is defined twice", name.text)));
        }
        if is_constructor(ast) {
            self.add_term(owner, name, Term::Constructor(id));
        }
        self.add_members(&ast.members, scope, scope, Some(id));
    }

    fn link_classes(&mut self) {
        let ids = (0..self.classes.len()).map(ClassId);
        for id in ids.clone() {
            self.link_parent(id);
        }
        let mut by_depth: Vec<ClassId> = ids.clone().collect();
        by_depth.sort_by_cached_key(|&id| self.ancestors(id).count());
        for id in by_depth {
            if let Some(parent) = self[id].parent {
                self.classes[id.0].root = self[parent].root;
                self.inherit_type_params(id, parent);
            }
        }
        for id in ids {
            let ast = self[id].ast;
            if is_constructor(ast) {
                for ancestor in self.ancestors(id).collect::<Vec<_>>() {
                    self.classes[ancestor.0].constructors.push(id);
                }
            } else if ast.kind == ClassKind::Class && !ast.modifiers.is_abstract {
                self.spoil(
                    id,
                    Error::unsupported(
                        ast.name.span,
                        format!("`{}`, a class that is not a case class,", ast.name.text),
                    ),
                );
            } else if !ast.fields.is_empty() {
                self.spoil(id, Error::unsupported(ast.name.span, "an abstract class with parameters"));
            }
            // The JVM would call these from `==`, and would give each object a state of its own.
            let special =
                |def: &&DefId| self[**def].ast.name.text == "equals" || self[**def].ast.kind == DefKind::Var;
            if let Some(&def) = self[id].defs.iter().filter(|&&def| !self[def].is_ignored()).find(special) {
                self.spoil(
                    id,
                    Error::unsupported(self[def].ast.name.span, "a class with a `var` or its own `equals`"),
                );
            }
            if let Some(flaw) = self[id].flaw.clone() {
                self.spoil(id, flaw);
            }
        }
    }

    /// An anonymous or a local class would be one more case of every match on its parent.
    fn spoil_hidden_subclasses(&mut self, units: &[ast::Unit]) {
        let parents = self.classes.iter().flat_map(|class| &class.ast.parents);
        let declared: FxHashSet<_> = parents
            .filter_map(|parent| if let TypeKind::Named(path, _) = &parent.kind { path.last() } else { None })
            .map(|name| name.span)
            .collect();
        let hidden: FxHashMap<&str, _> = units
            .iter()
            .flat_map(|unit| &unit.extended)
            .filter(|name| !declared.contains(&name.span))
            .map(|name| (name.text.as_str(), name.span))
            .collect();
        for id in self.class_ids() {
            if let Some(&span) = hidden
                .get(self[id].ast.name.text.as_str())
                .filter(|_| !is_constructor(self[id].ast) && !self.is_library_class(id))
            {
                self.spoil(id, Error::unsupported(span, "an anonymous or a local subclass"));
            }
        }
    }

    fn link_parent(&mut self, id: ClassId) {
        const MARKERS: [&str; 4] = ["AnyRef", "AnyVal", "Product", "Serializable"];
        for parent in &self[id].ast.parents {
            let TypeKind::Named(path, _) = &parent.kind else { continue };
            match self.type_name(self[id].scope, path) {
                Some(TypeName::Class(found)) if self.ancestors(found).any(|ancestor| ancestor == id) => {
                    self.errors.push(Diagnostic::at(parent.span, "this class would extend itself"));
                }
                Some(TypeName::Class(found))
                    if self[id].parent.is_none() && !is_constructor(self[found].ast) =>
                {
                    self.classes[id.0].parent = Some(found);
                }
                None if MARKERS.contains(&path[0].text.as_str()) => {}
                found => {
                    let flaw = Error::unsupported(
                        parent.span,
                        "a parent that is not the one abstract class or trait of the program",
                    );
                    if let Some(TypeName::Class(other)) = found {
                        self.classes[other.0].flaw = Some(flaw.clone());
                    }
                    self.classes[id.0].flaw = Some(flaw);
                }
            }
        }
    }

    fn inherit_type_params(&mut self, id: ClassId, parent: ClassId) {
        let ast = self[id].ast;
        let args = ast.parents.iter().find_map(|ty| match &ty.kind {
            TypeKind::Named(path, args) if path[path.len() - 1].text == self[parent].ast.name.text => {
                Some(args)
            }
            _ => None,
        });
        let own = |name: &str| ast.type_params.iter().any(|param| param.text == name);
        let passed = |inherited: &&str| {
            let position = self[parent].ast.type_params.iter().position(|param| param.text == *inherited);
            let Some(position) = position else { return Some("Nothing") };
            match &args?.get(position)?.kind {
                TypeKind::Named(path, _) if own(&path[0].text) || path[0].text == "Nothing" => {
                    Some(path[0].text.as_str())
                }
                _ => None,
            }
        };
        let names: Option<Vec<&str>> = self[parent].type_params.iter().map(passed).collect();
        let once_each = |names: &Vec<&str>| {
            ast.type_params.iter().all(|p| names.iter().filter(|name| **name == p.text).count() == 1)
        };
        self.classes[id.0].type_params = names.filter(once_each).unwrap_or_else(|| {
            self.spoil(
                id,
                Error::unsupported(ast.name.span, "a subclass that fixes or adds type parameters"),
            );
            vec!["Nothing"; self[parent].type_params.len()]
        });
    }

    fn spoil(&mut self, class: ClassId, flaw: Error) {
        let root = self[class].root;
        self.classes[root.0].flaw.get_or_insert(flaw);
    }

    /// The class itself, then its parents.
    pub fn ancestors(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self[class].parent)
    }

    /// A subclass becomes the root of its hierarchy.
    pub fn widen(&self, ty: &Ty) -> Ty {
        match ty {
            Ty::Class(class, args) => Ty::Class(self[*class].root, args.clone()),
            other => other.clone(),
        }
    }

    pub fn is_library_class(&self, class: ClassId) -> bool {
        self[self[class].scope].parent == Some(LIBRARY)
    }

    /// Whether each value of the class has an identity, or is a constant with no fields.
    pub fn has_lazy_members(&self, class: ClassId) -> bool {
        let lazy = |class: ClassId| self[class].defs.iter().any(|&def| self[def].ast.modifiers.lazy);
        self[class]
            .constructors
            .iter()
            .all(|&case| self[case].ast.kind == ClassKind::Object || self.ancestors(case).any(lazy))
    }

    pub fn class_ids(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.len()).map(ClassId)
    }

    /// The names of a definition's type parameters, as [`Ty::Param`] numbers them.
    pub fn type_params(&self, def: DefId) -> Vec<&'a str> {
        let inherited = self[def].class.iter().flat_map(|&class| self[class].type_params.iter().copied());
        inherited.chain(self[def].ast.type_params.iter().map(|param| param.text.as_str())).collect()
    }
}

fn is_constructor(class: &ast::Class) -> bool {
    class.modifiers.case || class.kind == ClassKind::Object
}

fn shape(ty: &ast::Type) -> (&str, usize) {
    match &ty.kind {
        TypeKind::Named(path, _) => (&path[path.len() - 1].text, 0),
        TypeKind::Tuple(parts) => ("()", parts.len()),
        TypeKind::Function(params, _) => ("=>", params.len()),
        TypeKind::Wildcard | TypeKind::Unsupported(_) => ("", ty.span.start as usize),
    }
}

impl<'a> Index<ScopeId> for Declarations<'a> {
    type Output = Scope<'a>;

    fn index(&self, id: ScopeId) -> &Scope<'a> {
        &self.scopes[id.0]
    }
}

impl<'a> Index<ClassId> for Declarations<'a> {
    type Output = Class<'a>;

    fn index(&self, id: ClassId) -> &Class<'a> {
        &self.classes[id.0]
    }
}

impl<'a> Index<DefId> for Declarations<'a> {
    type Output = Def<'a>;

    fn index(&self, id: DefId) -> &Def<'a> {
        &self.defs[id.0]
    }
}
