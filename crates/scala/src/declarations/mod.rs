//! What the files declare: scopes, class hierarchies and definitions. `lookup` and `members` find names in
//! them, and `signatures` resolves the types that they mention.

mod hierarchy;
mod imports;
mod lookup;
mod members;
mod overriding;
mod signatures;

use std::cell::{Cell, RefCell};
use std::mem::discriminant;
use std::ops::Index;

use quod_report::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

pub use imports::{Opened, Source};
pub use members::Implementation;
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
    /// A case class or a case object. Also an implicit class, which is refused where it is used.
    Constructor(ClassId),
}

#[derive(Clone, Copy)]
pub enum TypeName<'a> {
    Class(ClassId),
    Alias(ScopeId, &'a [ast::Name], &'a ast::Type, &'a ast::Modifiers),
}

impl PartialEq for TypeName<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (TypeName::Class(a), TypeName::Class(b)) => a == b,
            (TypeName::Alias(_, _, a, _), TypeName::Alias(_, _, b, _)) => std::ptr::eq(*a, *b),
            _ => false,
        }
    }
}

/// A package, a file's view of one, an object or the inside of a class.
#[derive(Default)]
pub struct Scope<'a> {
    /// The full path of the nearest enclosing object or package.
    pub module: String,
    /// The same, and the class if it is one.
    path: String,
    parent: Option<ScopeId>,
    /// For a file's view: the package, which holds the definitions.
    package: Option<ScopeId>,
    object: Option<&'a ast::Class>,
    class: Option<ClassId>,
    terms: FxHashMap<&'a str, Vec<Term>>,
    types: FxHashMap<&'a str, TypeName<'a>>,
    imports: Vec<Opened<'a>>,
    private: bool,
    /// It is that of a call that a user typed, which has the members of every object but these `namesakes`.
    pub sees_all: bool,
    namesakes: FxHashSet<&'a str>,
    /// Why a package may have members that quod does not see.
    flaw: Option<Error>,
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
        self.ast.kind != DefKind::Def
            && !modifiers.lazy
            && !(self.ast.kind == DefKind::Val && modifiers.has("inline") && !self.is_ignored())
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
    /// Of the fields and methods of every class.
    member_names: FxHashSet<&'a str>,
    pub extension_names: FxHashSet<&'a str>,
    /// An `Ordering` may come from elsewhere than Scala's own library.
    pub may_have_own_orderings: bool,
    /// How often a sequence that need be no list has been read as one.
    pub sequences_met: Cell<usize>,
    /// The program has a class of its own called `App`.
    shadows_app: bool,
    pub has_implicits: bool,
    /// One of the program's implicits may stand in for Scala's conversion of an integer to a `BigInt`.
    pub converts_integers: bool,
    /// Both Scala's lists and the library's may be about.
    pub mixes_lists: bool,
    pub has_library_lists: bool,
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
        this.has_implicits = units.iter().any(|unit| unit.has_implicits);
        this.converts_integers |= this.has_implicits && units.iter().any(|unit| unit.has_conversions);
        this.shadows_app = units.iter().any(|unit| defines_app(&unit.members));
        for unit in units {
            // Each clause opens the package at its end, and not those on the way there.
            let (mut package, mut view) = (ROOT, ROOT);
            for path in &unit.packages {
                package = path.iter().fold(package, |outer, name| this.package(outer, name));
                view = this.view_of(package, view);
            }
            let file = if view == ROOT { this.view_of(ROOT, ROOT) } else { view };
            this.add_members(&unit.members, file, package, None);
        }
        this.resolve_imports(false);
        this.link_classes();
        this.resolve_imports(true);
        this.spoil_hidden_subclasses(units);
        this.find_lists(units);
        this.may_have_own_orderings = this.has_implicits || this.imports_unseen_code(units);
        if this.errors.is_empty() { Ok(this) } else { Err(this.errors) }
    }

    /// Adds a definition that sees the members of every object and package.
    pub fn add_call(&mut self, ast: &'a ast::Def) -> DefId {
        let mut all = Scope { parent: Some(ROOT), sees_all: true, ..Scope::default() };
        let packages = self.scopes.iter().filter_map(|scope| scope.package);
        let mut seen = FxHashSet::default();
        for scope in
            packages.chain(self.objects.iter().map(|object| object.0)).filter(|&scope| seen.insert(scope))
        {
            for (&name, found) in &self[scope].terms {
                let known = all.terms.entry(name).or_default();
                let clashes = |term: &Term| {
                    !matches!(term, Term::Def(_))
                        && known.iter().any(|other| discriminant(other) == discriminant(term))
                };
                all.namesakes.extend(found.iter().any(clashes).then_some(name));
                known.extend(found);
            }
            for (&name, &found) in &self[scope].types {
                all.namesakes.extend(all.types.insert(name, found).map(|_| name));
            }
        }
        let scope = ScopeId(self.scopes.len());
        self.scopes.push(all);
        self.defs.push(Def { ast, scope, class: None, in_library: false, public: false });
        DefId(self.defs.len() - 1)
    }

    fn new_scope(&mut self, parent: ScopeId, module: Option<&str>, private: bool) -> ScopeId {
        let outer = Some(self[parent].module.as_str()).filter(|outer| !outer.is_empty());
        let module = outer.into_iter().chain(module).collect::<Vec<_>>().join(".");
        self.scopes.push(Scope {
            path: module.clone(),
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
        if let Some(&[Term::Scope(known)]) = self.own_terms(outer, &name.text) {
            return known;
        }
        let scope = self.new_scope(outer, Some(&name.text), false);
        self.add_term(outer, name, Term::Scope(scope));
        scope
    }

    fn view_of(&mut self, package: ScopeId, parent: ScopeId) -> ScopeId {
        let (module, path) = (self[package].module.clone(), self[package].path.clone());
        self.scopes.push(Scope {
            module,
            path,
            parent: Some(parent),
            package: Some(package),
            ..Scope::default()
        });
        ScopeId(self.scopes.len() - 1)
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
                let is_simple = |param: &ast::Param| matches!(&param.ty.kind, TypeKind::Named(path, args) if path.len() == 1 && args.is_empty());
                let is_sure = |id: DefId| {
                    // A `private[this]` value has no method to clash with.
                    self[id].ast.flaw.is_none()
                        && (self[id].ast.kind == DefKind::Def || !self[id].ast.modifiers.private)
                        && self[id].ast.type_params.is_empty()
                        && self[id].ast.params.iter().flatten().all(is_simple)
                };
                // An import between the two can change what a type's name means.
                let is_between =
                    |opened: &Opened| opened.reaches(&self[a].ast.name) != opened.reaches(&self[b].ast.name);
                self[a].ast.kind != DefKind::Statement
                    && self[a].ast.has_lists_of(self[b].ast)
                    && self[a].scope == self[b].scope
                    && !self[self[a].scope].imports.iter().any(is_between)
                    && is_sure(a)
                    && is_sure(b)
                    && signature(a) == signature(b)
            }
            (Term::Scope(_), Term::Scope(_)) => true,
            (Term::Constructor(a), Term::Constructor(b)) => self[a].ast.kind == self[b].ast.kind,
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
            if let (Some(error), None) = (member.as_unread(), class) {
                self.scopes[owner.0].flaw = Some(error.clone());
            }
            match member {
                Member::Import(import) => {
                    self.scopes[scope.0].imports.push(Opened { import, source: Source::Unknown })
                }
                Member::Alias { modifiers, name, params, ty } => {
                    self.scopes[owner.0]
                        .types
                        .insert(&name.text, TypeName::Alias(scope, params, ty, modifiers));
                }
                Member::Def(ast) => {
                    let id = DefId(self.defs.len());
                    let public = !ast.modifiers.private && !self[scope].private;
                    self.defs.push(Def { ast, scope, class, in_library: false, public });
                    if let Some(class) = class {
                        self.classes[class.0].defs.push(id);
                    }
                    for name in ast.binds.iter().chain((ast.kind != DefKind::Statement).then_some(&ast.name))
                    {
                        self.add_term(owner, name, Term::Def(id));
                        self.member_names.extend(class.map(|_| name.text.as_str()));
                    }
                    self.extension_names.extend(ast.modifiers.extension.map(|_| ast.name.text.as_str()));
                    self.converts_integers |= converts_to_big_int(ast);
                }
                Member::Package(path, members) => {
                    let package = path.iter().fold(owner, |outer, name| self.package(outer, name));
                    let view = self.view_of(package, scope);
                    self.add_members(members, view, package, None);
                }
                Member::Class(ast) => self.add_class(ast, scope, owner),
            }
        }
    }

    fn add_class(&mut self, ast: &'a ast::Class, outer: ScopeId, owner: ScopeId) {
        let name = &ast.name;
        let mut flaw = ast.flaw.clone();
        if let Some(around) = self[outer].class {
            let error = Error::unsupported(name.span, "a class or an object inside a class")
                .hint("move it to an object");
            self.classes[around.0].flaw.get_or_insert(error.clone());
            flaw = Some(error);
        }
        let is_operator = |member: &Member| matches!(member, Member::Def(def) if def.name.text.starts_with(['+', '-', '*', '/', '%', '<', '>']));
        self.converts_integers |=
            ast.modifiers.implicit && takes_integer(&ast.fields) && ast.members.iter().any(is_operator);
        if ast.modifiers.package {
            let package = self.package(owner, name);
            let inherits = ast
                .parents
                .first()
                .map(|parent| Error::unsupported(parent.span, "a package object with a parent"));
            self.scopes[package.0].flaw = flaw.or(inherits);
            let view = self.view_of(package, outer);
            self.objects.push((package, name));
            return self.add_members(&ast.members, view, package, None);
        }
        let extends_app = |parent: &ast::Type| {
            !self.shadows_app && matches!(&parent.kind, TypeKind::Named(path, _) if path[0].text == "App")
        };
        if ast.kind == ClassKind::Object
            && !ast.modifiers.case
            && flaw.is_none()
            && ast.parents.iter().all(extends_app)
        {
            let scope = self.new_scope(outer, Some(&name.text), ast.modifiers.private);
            self.scopes[scope.0].object = Some(ast);
            self.add_term(owner, name, Term::Scope(scope));
            self.objects.extend((owner != LIBRARY).then_some((scope, name)));
            return self.add_members(&ast.members, scope, scope, None);
        }
        let id = ClassId(self.classes.len());
        let namesake = |term: &Term| if let Term::Constructor(other) = term { Some(*other) } else { None };
        if let Some(other) = self
            .own_terms(owner, &name.text)
            .and_then(|terms| terms.iter().find_map(namesake))
            .filter(|_| is_constructor(ast))
        {
            flaw = flaw.or(Some(Error::unsupported(name.span, "a case class whose companion has a parent")));
            self.classes[other.0].flaw = flaw.clone();
        }
        // The methods of a private class can still be reached through its public parent.
        let scope = self.new_scope(outer, None, ast.modifiers.private && ast.parents.is_empty());
        let inside = &mut self.scopes[scope.0];
        inside.path = format!("{}.{}", inside.path, name.text).trim_start_matches('.').into();
        inside.class = Some(id);
        self.member_names.extend(ast.fields.iter().map(|field| field.name.text.as_str()));
        self.classes.push(Class {
            ast,
            scope,
            parent: None,
            root: id,
            type_params: ast.type_params.iter().map(|param| param.text.as_str()).collect(),
            constructors: vec![],
            defs: vec![],
            public: !ast.modifiers.private && !self[outer].private,
            flaw,
        });
        // An object stands among the types, as Leon's `Nil[T]` needs, unless a class has its name.
        let present = self[owner].types.get(name.text.as_str());
        let is_taken = present.is_some_and(|present| !matches!(present, TypeName::Class(other) if self[*other].ast.kind == ClassKind::Object));
        if !is_taken {
            self.scopes[owner.0].types.insert(&name.text, TypeName::Class(id));
        } else if !is_constructor(ast) || is_plain_class(ast) {
            self.errors.push(Diagnostic::at(name.span, format!("`{}` is defined twice", name.text)));
        }
        // An implicit class comes with a method of its name.
        if is_constructor(ast) && !is_plain_class(ast) || ast.modifiers.implicit || ast.modifiers.has_creator
        {
            self.add_term(owner, name, Term::Constructor(id));
        }
        self.add_members(&ast.members, scope, scope, Some(id));
    }

    /// Whether it can neither act nor throw, to judge by its text, which is all that is known if it cannot be lowered.
    pub fn is_plain_data(&self, def: DefId) -> bool {
        let context = TypeContext::of(self[def].scope);
        let is_scalas = |name: &ast::Name| {
            let is_standard =
                |terms: &[Term]| terms.is_empty() || self.own_terms(LIBRARY, &name.text) == Some(terms);
            self.terms(&context, name).is_ok_and(|(terms, word)| word == name.text && is_standard(&terms))
        };
        !self.has_implicits
            && self[def].ast.plain_data.as_ref().is_some_and(|names| names.iter().all(is_scalas))
    }

    /// Whether its code runs when its object is made. The JVM runs it even if it is marked `@ignore`.
    pub fn is_initialised(&self, def: DefId) -> bool {
        let has_code = self[def].ast.body.is_some() || self[def].ast.flaw.is_some();
        self[def].is_stored() && has_code && !(self[def].is_ignored() && self.is_plain_data(def))
    }

    /// The object with the name of a class, beside it.
    pub fn companion(&self, class: ClassId) -> Option<ScopeId> {
        let terms = self.own_terms(self[self[class].scope].parent?, &self[class].ast.name.text)?;
        terms.iter().find_map(|term| if let Term::Scope(scope) = term { Some(*scope) } else { None })
    }

    /// The case class of which this object is the companion.
    pub fn case_class_of(&self, scope: ScopeId) -> Option<ClassId> {
        let terms = self.own_terms(self[scope].parent?, &self[scope].object?.name.text)?;
        let class = terms
            .iter()
            .find_map(|term| if let Term::Constructor(class) = term { Some(*class) } else { None });
        class.filter(|&class| !self[class].ast.modifiers.has_creator)
    }

    /// Whether it may have members that its text does not: it is a package, has a parent, or is a case class's companion.
    pub fn has_unwritten_members(&self, scope: ScopeId) -> bool {
        self[scope].object.is_none_or(|object| !object.parents.is_empty())
            || self.case_class_of(scope).is_some()
    }

    /// Whether starting this object may act or throw.
    pub fn has_eventful_start(&self, scope: ScopeId) -> bool {
        let is_its =
            |def: &DefId| self[*def].class.is_none() && self[self[*def].scope].module == self[scope].module;
        (0..self.defs.len()).map(DefId).filter(is_its).any(|def| self.is_eventful(def))
    }

    /// Whether it is an initialiser that may act or throw.
    fn is_eventful(&self, def: DefId) -> bool {
        self.is_initialised(def) && !self.is_plain_data(def)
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

    pub fn library_def(&self, name: &str) -> DefId {
        match self.own_terms(LIBRARY, name) {
            Some([Term::Def(def)]) => *def,
            _ => unreachable!("the library defines {name}"),
        }
    }

    pub fn library_type(&self, name: &str) -> ClassId {
        match self[LIBRARY].types.get(name) {
            Some(TypeName::Class(class)) => *class,
            _ => unreachable!("the library defines {name}"),
        }
    }

    /// Whether `Byte`, `Char` and `String` are known.
    pub fn has_text(&self) -> bool {
        self[LIBRARY].types.contains_key("String")
    }

    pub fn is_a_users_term(&self, name: &str) -> bool {
        self.scopes[1..].iter().any(|scope| scope.terms.contains_key(name))
    }

    pub fn meet_sequence(&self) {
        self.sequences_met.set(self.sequences_met.get() + 1);
    }

    /// The object that holds a case of an `enum`, if mentioning the case starts it and that may act or throw.
    pub fn eventful_enum(&self, class: ClassId) -> Option<ScopeId> {
        let ast = self[class].ast;
        let holder = self[self[class].scope]
            .parent
            .filter(|_| ast.modifiers.is_enum_case && ast.kind == ClassKind::Object);
        holder.filter(|&holder| self.has_eventful_start(holder))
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

fn defines_app(members: &[Member]) -> bool {
    members.iter().any(|member| match member {
        Member::Class(class) => {
            class.kind != ClassKind::Object && class.name.text == "App" || defines_app(&class.members)
        }
        Member::Package(_, members) => defines_app(members),
        _ => false,
    })
}

fn takes_integer(params: &[ast::Param]) -> bool {
    matches!(params, [only] if ["Int", "Long"].contains(&shape(&only.ty).0))
}

/// An implicit with no parameters may be a function value.
fn converts_to_big_int(def: &ast::Def) -> bool {
    let result = def.result.as_ref().map(|result| shape(result).0);
    def.modifiers.implicit
        && match def.params.first() {
            Some(params) => takes_integer(params) && result.is_none_or(|name| name == "BigInt"),
            None => result.is_none_or(|name| name == "=>"),
        }
}

fn is_constructor(class: &ast::Class) -> bool {
    class.modifiers.case || class.kind == ClassKind::Object || is_plain_class(class)
}

/// It is made with `new`, has no pattern, and its `==` is identity.
pub fn is_plain_class(class: &ast::Class) -> bool {
    class.kind == ClassKind::Class && !class.modifiers.case && !class.modifiers.is_abstract
}

fn shape(ty: &ast::Type) -> (&str, usize) {
    match &ty.kind {
        // Erasure keeps the element of an array.
        TypeKind::Named(path, args) if path[0].text == "Array" && args.len() == 1 => {
            let (element, size) = shape(&args[0]);
            (element, size + 1000)
        }
        TypeKind::Named(path, _) => (&path[path.len() - 1].text, 0),
        TypeKind::Tuple(parts) => ("()", parts.len()),
        TypeKind::Function(params, _) => ("=>", params.len()),
        TypeKind::Singleton(_) | TypeKind::Wildcard | TypeKind::Repeated(_) | TypeKind::Unsupported(_) => {
            ("", ty.span.start as usize)
        }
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
