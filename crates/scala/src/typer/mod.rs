//! Resolves names and infers types, and lowers each definition to a [`Template`].
//!
//! Inference is local, as in Scala: an expected type flows down, and unification solves type arguments.

mod arguments;
mod builtins;
mod calls;
mod closures;
mod contracts;
mod expressions;
mod extensions;
mod inferred;
mod messages;
mod mutable;
mod names;
mod operators;
mod orderings;
mod overloads;
mod patterns;
mod sequences;
mod sizes;
mod statements;
mod tail_calls;
mod tasks;
mod text;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use quod_ir::{
    Attributes, CtorId, Expr, ExprKind, Function, FunctionId, FunctionKind, Literal, Op, Type, VarId,
    Variable,
};
use quod_report::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

pub use builtins::is_built_in;

use crate::ast;
use crate::declarations::{Declarations, DefId, ScopeId, Term, TypeContext};
use crate::error::{Error, Result};
use crate::template::{Callee, Tables, Template};
use crate::types::{MAX_TYPE_NODES, Ty, Unifier};

const MAX_REPORTED_ERRORS: usize = 20;
/// Definitions whose result types are inferred from one another, each in the middle of typing the last.
const MAX_INFERENCE_DEPTH: usize = 2000;

/// Types each definition once, when it is first needed.
pub struct Templates<'a> {
    declarations: &'a Declarations<'a>,
    /// `None` while it is being typed.
    typed: RefCell<FxHashMap<DefId, Option<Result<Rc<Template>>>>>,
    inferred_results: RefCell<FxHashMap<DefId, Ty>>,
    /// Those whose inferred type is `Nothing`, and `Unit` to `ir`.
    throwers: RefCell<FxHashSet<DefId>>,
    /// Those whose inferred type is `AnyVal` or `Any`, and `Unit` to `ir`.
    droppers: RefCell<FxHashSet<DefId>>,
    /// Those that meet a sequence which need be no list.
    with_sequences: RefCell<FxHashSet<DefId>>,
    depth: std::cell::Cell<usize>,
}

impl<'a> Templates<'a> {
    pub fn new(declarations: &'a Declarations<'a>) -> Self {
        Templates {
            declarations,
            typed: RefCell::default(),
            inferred_results: RefCell::default(),
            throwers: RefCell::default(),
            droppers: RefCell::default(),
            with_sequences: RefCell::default(),
            depth: 0.into(),
        }
    }

    /// The errors in the user's files.
    pub fn check_all(&self) -> std::result::Result<(), Vec<Diagnostic>> {
        let declarations = self.declarations;
        let fields = declarations
            .class_ids()
            .filter(|&class| declarations.check_supported(class).is_ok())
            .flat_map(|class| (0..declarations[class].ast.fields.len()).map(move |index| (class, index)));
        let field_errors = fields.filter_map(|(class, index)| declarations.field_type(class, index).err());
        let defs = (0..declarations.defs.len())
            .map(DefId)
            .filter(|&id| !declarations[id].in_library && !declarations[id].is_ignored())
            // The evidence for a bound may be a conversion.
            .filter(|&id| !declarations[id].ast.bounds.has_evidence);
        let mut errors: Vec<Diagnostic> = field_errors
            .chain(defs.filter_map(|id| self.get(id).err()))
            .filter(|e| !e.unsupported)
            .map(|e| e.diagnostic)
            .collect();
        errors.sort_by_key(|error| error.span);
        errors.dedup();
        errors.truncate(MAX_REPORTED_ERRORS);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub fn get(&self, def: DefId) -> Result<Rc<Template>> {
        let name = &self.declarations[def].ast.name;
        let known = self.typed.borrow().get(&def).cloned();
        if let Some(Some(done)) = known {
            return done;
        }
        if known.is_some() || self.depth.get() > MAX_INFERENCE_DEPTH {
            let how =
                if known.is_some() { "is recursive" } else { "ends a very long chain of inferred types" };
            return Err(Error::refused(
                name.span,
                format!("`{}` {how}, so it needs a result type", name.text),
            ));
        }
        self.typed.borrow_mut().insert(def, None);
        self.depth.set(self.depth.get() + 1);
        let outer = self.declarations.sequences_met.replace(0);
        let template = Typer::new(self, def).definition().map(Rc::new);
        self.with_sequences
            .borrow_mut()
            .extend((self.declarations.sequences_met.replace(outer) > 0).then_some(def));
        self.depth.set(self.depth.get() - 1);
        self.typed.borrow_mut().insert(def, Some(template.clone()));
        template
    }

    /// In terms of the definition's type parameters.
    pub fn result_type(&self, def: DefId) -> Result<Ty> {
        let ast = self.declarations[def].ast;
        if let Some(declared) = &ast.result {
            return self.declarations.resolve_type(&self.declarations.context_of(def), declared);
        }
        if ast.body.as_ref().is_some_and(|body| contracts::is_lemma(self.declarations, body)) {
            return Ok(Ty::Bool);
        }
        let inferred = || self.inferred_results.borrow().get(&def).cloned();
        let ty = match inferred() {
            Some(ty) => ty,
            None => self
                .get(def)
                .map(|_| inferred().unwrap_or(Ty::Unit))
                .or_else(|error| inferred().ok_or(error))?,
        };
        if !ty.parts().is_empty() && self.with_sequences.borrow().contains(&def) {
            self.declarations.meet_sequence();
        }
        Ok(ty)
    }
}

/// A function with a definition's name and attributes, and nothing in it.
pub fn stub(declarations: &Declarations, id: DefId) -> Function {
    let def = &declarations[id];
    let owner = def.class.map_or(String::new(), |class| format!("{}.", declarations[class].ast.name.text));
    let kind = match def.class {
        _ if def.is_memoized() => FunctionKind::Memoized,
        _ if !def.is_stored() => FunctionKind::Plain,
        Some(_) => FunctionKind::Member,
        None => FunctionKind::Initialiser,
    };
    let mut function = Function::empty(
        format!("{owner}{}", def.ast.name.text),
        &declarations[def.scope].module,
        def.ast.name.span,
    );
    function.attributes =
        Attributes { public: def.public && !def.in_library, ..attributes(&def.ast.modifiers) };
    function.attributes.keeps_frames = declarations.is_overridable(id);
    function.attributes.is_gap =
        def.in_library && def.ast.modifiers.has("extern") && !def.ast.name.text.starts_with("Ordering.");
    function.attributes.is_message = def.in_library && def.ast.name.text == messages::MESSAGE;
    function.attributes.needs_table = def.ast.modifiers.has("memoize");
    Function { kind, extent: def.ast.span, ..function }
}

fn attributes(modifiers: &ast::Modifiers) -> Attributes {
    Attributes {
        inline: modifiers.has("inline"),
        trusted: ["extern", "library", "axiom"]
            .into_iter()
            .find(|name| modifiers.has(name))
            .map(|name| format!("@{name}")),
        keeps_cache: modifiers.has("invstate"),
        monotonic: modifiers.has("monotonic"),

        trace_induct: modifiers.has("traceInduct"),
        ..Attributes::default()
    }
}

#[derive(Clone)]
enum Binding<'a> {
    Variable(VarId),
    Hole(usize),
    /// A nested function, by its index among the locals.
    Function(usize, &'a ast::Def),
    /// In a precondition, what the body defines below it.
    Later,
    /// An implicit parameter that orders a type parameter.
    Ordering,
}

/// The names that the code around an expression has bound.
#[derive(Default)]
struct Locals<'a> {
    bindings: FxHashMap<&'a str, Vec<Binding<'a>>>,
    order: Vec<&'a str>,
    this: Option<VarId>,
}

/// Where in its function an expression stands.
#[derive(Clone, Default)]
struct Position {
    /// `None` where `return` cannot be lowered.
    returns: Option<Ty>,
    /// It stands directly in a `breakable`.
    can_break: bool,
    /// In a postcondition: the holes so far.
    holes: Option<Vec<(Span, Option<String>)>>,
}

struct Typer<'a, 't> {
    declarations: &'a Declarations<'a>,
    templates: &'t Templates<'a>,
    def: DefId,
    context: TypeContext<'a>,
    unifier: Unifier,
    tables: Tables,
    locals: Locals<'a>,
    position: Position,
    /// Default arguments being expanded, which can mention themselves.
    open_defaults: usize,
    /// Where the size of a list was made an `Int`.
    standard_sizes: Vec<Span>,
    /// Each [`ast::Literal::Ambiguous`] that was read as an `Int`.
    ambiguous_literals: Vec<Span>,
    /// Those among them where the list may be the library's.
    doubtful_sizes: Vec<Span>,
    /// The patterns that name an object whose start may act or throw.
    eventful_objects: Vec<CtorId>,
    /// A value of type `Nothing` was met, which has every type to scalac, and to quod the first that is asked of it.
    has_nothing: bool,
    /// A pattern has named a type, as in `_: Box[t]`.
    binds_types: bool,
    /// The unknowns in the types of named values, where scalac has `Nothing`.
    nothings: Vec<Ty>,
    /// Values that were widened or dropped where scalac may keep them, unless their use shows otherwise.
    mixed: BTreeSet<Span>,
    /// The calls of a method that the definition overrides.
    virtual_calls: Vec<Span>,
    /// Some type parameter comes with an order.
    has_ordering: bool,
    /// A pattern that only a `List` matches, and no other sequence.
    list_pattern: Option<Span>,
    /// The cases of `enum`s in its patterns, each with the start of its companion, if that may act or throw.
    enum_starts: Vec<(CtorId, Expr)>,
}

impl<'a, 't> Typer<'a, 't> {
    fn new(templates: &'t Templates<'a>, def: DefId) -> Self {
        let declarations = templates.declarations;
        Typer {
            declarations,
            templates,
            def,
            context: declarations.context_of(def),
            unifier: Unifier::default(),
            tables: Tables::default(),
            locals: Locals::default(),
            position: Position::default(),
            open_defaults: 0,
            standard_sizes: vec![],
            ambiguous_literals: vec![],
            doubtful_sizes: vec![],
            eventful_objects: vec![],
            has_nothing: false,
            binds_types: false,
            nothings: vec![],
            mixed: BTreeSet::new(),
            virtual_calls: vec![],
            has_ordering: false,
            list_pattern: None,
            enum_starts: vec![],
        }
    }

    fn definition(mut self) -> Result<Template> {
        let def = &self.declarations[self.def];
        let mut function = stub(self.declarations, self.def);
        self.refuse_odd_inlining()?;
        if let Some(class) = def.class {
            self.declarations.check_supported(class)?;
            let args = (0..self.declarations[class].type_params.len()).map(Ty::Param).collect();
            self.locals.this = Some(self.variable("this", Ty::Class(class, args)));
            function.params.extend(self.locals.this);
            self.admit_evidence(&self.declarations[class].ast.bounds, function.span)?;
            self.has_ordering |= self
                .declarations
                .ancestors(class)
                .any(|up| !self.declarations[up].ast.bounds.ordered.is_empty());
        }
        let result = match &def.ast.result {
            Some(declared) => Some(self.written(declared)?),
            None if def.ast.kind == ast::DefKind::Statement => Some(Ty::Unit),
            None => self.overridden_result()?,
        };
        self.function(&mut function, def.ast, result, &mut |this, ty| {
            if let Ty::Unknown(_) = this.unifier.resolve(ty) {
                this.unify(ty, &Ty::Unit);
                this.templates
                    .throwers
                    .borrow_mut()
                    .extend((!def.ast.modifiers.has("extern")).then_some(this.def));
            }
            let ty = this.unifier.settle(ty);
            let ty = if def.ast.kind == ast::DefKind::Var { this.declarations.widen(&ty) } else { ty };
            this.templates.inferred_results.borrow_mut().insert(this.def, ty);
        })?;
        if self.declarations.is_law(self.def)? && function.body.is_some() {
            let claim = self.read(function.result, function.span);
            function.ensures.push(self.coerce(claim, &Ty::Bool)?);
        }
        if let Some(span) =
            self.list_pattern.filter(|_| self.declarations.sequences_met.get() > 0 && !def.in_library)
        {
            let error =
                Error::unsupported(span, "a pattern of `List`, where the value may be another sequence,");
            return Err(error.hint("write `+:` or `Seq(...)`, which match any"));
        }
        self.refuse_doubtful_sizes(&function)?;
        self.refuse_mixed(&function)?;
        // A `Seq` from outside can be a stream, or a range that is too long to have a size.
        let may_take_any =
            self.declarations.sequences_met.get() > 0 && !def.in_library && !function.params.is_empty();
        function.attributes.sizes_fit = !self.standard_sizes.is_empty() || may_take_any;
        let mut classes = def.class.iter().flat_map(|&class| self.declarations.ancestors(class));
        function.attributes.bounded_types =
            def.ast.bounds.has_upper || classes.any(|class| self.declarations[class].ast.bounds.has_upper);
        for local in &mut self.tables.locals {
            local.function.attributes.sizes_fit = function.attributes.sizes_fit;
            local.function.attributes.bounded_types = function.attributes.bounded_types;
        }
        let Typer { mut tables, unifier, .. } = self;
        let callee_args = tables.callees.iter_mut().flat_map(|callee| match callee {
            Callee::Def(_, args) => args.as_mut_slice(),
            Callee::Local(_) => &mut [],
        });
        for ty in tables.types.iter_mut().chain(&mut tables.constructors).chain(callee_args) {
            if !unifier.is_small(ty, None, &mut { MAX_TYPE_NODES }) {
                return Err(Error::refused(function.span, "a type in this definition is too large"));
            }
            *ty = unifier.resolve(ty);
        }
        tables.find_free_variables();
        for local in &tables.locals {
            if let Some(shared) =
                local.free.iter().map(|var| &tables.variables[var.index()]).find(|variable| variable.mutable)
            {
                return Err(Error::unsupported(
                    local.function.span,
                    format!("capturing the `var` {}", shared.name),
                ));
            }
        }
        Ok(Template { function, tables })
    }

    /// Scala 3 expands such a call before it chooses overloads around it, and without starting the object.
    fn refuse_odd_inlining(&self) -> Result<()> {
        let def = &self.declarations[self.def];
        let (modifiers, span) = (&def.ast.modifiers, def.ast.name.span);
        if modifiers.changes_type {
            return Err(Error::unsupported(span, "a `transparent` method"));
        }
        let is_method = def.ast.kind == ast::DefKind::Def && def.class.is_none();
        if modifiers.is_inline && is_method && self.declarations.has_eventful_start(def.scope) {
            return Err(Error::unsupported(
                span,
                "an `inline` method of an object whose initialisers may act",
            ));
        }
        Ok(())
    }

    /// The method that starts the companion of an `enum`, if to mention this case here may act or throw.
    fn enum_start(&self, class: crate::declarations::ClassId, span: Span) -> Result<Option<DefId>> {
        self.start_of(self.declarations.eventful_enum(class), ast::START, "a case of an `enum`", span)
    }

    /// The method that starts the companion of a case class in Scala 3, if that may act or throw.
    fn companion_start(&self, class: crate::declarations::ClassId, span: Span) -> Result<Option<DefId>> {
        let declarations = self.declarations;
        let Some(method) = declarations[class].ast.modifiers.companion_start else { return Ok(None) };
        let companion =
            declarations.companion(class).filter(|&object| declarations.has_eventful_start(object));
        self.start_of(companion, method, "a case class", span)
    }

    fn start_of(
        &self,
        object: Option<ScopeId>,
        method: &str,
        what: &str,
        span: Span,
    ) -> Result<Option<DefId>> {
        let Some(object) = object.filter(|&object| object != self.declarations[self.def].scope) else {
            return Ok(None);
        };
        match self.declarations.own_terms(object, method) {
            Some(&[Term::Def(start)]) => Ok(Some(start)),
            _ => Err(Error::unsupported(span, format!("{what} whose companion has a parent"))),
        }
    }

    /// In an assertion, a start costs nothing.
    fn start_object(&mut self, start: DefId, span: Span) -> Result<Expr> {
        let start = self.direct(start, &[], vec![], Ty::Bool, span)?;
        Ok(self.node(ExprKind::Assert(Box::new(start)), Ty::Unit, span))
    }

    /// An override with no written result type has that of the method that it overrides.
    fn overridden_result(&self) -> Result<Option<Ty>> {
        let overridden = self.declarations.overridden(self.def)?;
        let nearest = overridden.into_iter().find(|&other| !self.declarations[other].is_ignored());
        nearest.map(|other| self.templates.result_type(other)).transpose()
    }

    fn written(&self, ty: &ast::Type) -> Result<Ty> {
        let resolved = self.declarations.resolve_type(&self.context, ty);
        resolved.map_err(|error| Error { unsupported: error.unsupported || self.binds_types, ..error })
    }

    fn intern(&mut self, ty: Ty) -> Type {
        self.tables.types.push(ty);
        Type::Opaque(self.tables.types.len() as u32 - 1)
    }

    fn type_of(&self, expr: &Expr) -> Ty {
        self.unifier.resolve(self.tables.type_of(&expr.ty))
    }

    fn variable_type(&self, var: VarId) -> Ty {
        self.unifier.resolve(self.tables.type_of(&self.tables.variables[var.index()].ty))
    }

    fn unify(&mut self, a: &Ty, b: &Ty) -> bool {
        self.unifier.unify(self.declarations, a, b)
    }

    fn show(&self, ty: &Ty) -> String {
        self.declarations.show(&self.unifier.resolve(ty), &self.context.params)
    }

    fn node(&mut self, kind: ExprKind, ty: Ty, span: Span) -> Expr {
        Expr { kind, ty: self.intern(ty), span }
    }

    fn op(&mut self, op: Op, operands: Vec<Expr>, ty: Ty, span: Span) -> Expr {
        self.node(ExprKind::Op(op, operands), ty, span)
    }

    fn unit(&mut self, span: Span) -> Expr {
        self.node(ExprKind::Literal(Literal::Unit), Ty::Unit, span)
    }

    fn boolean(&mut self, value: bool, span: Span) -> Expr {
        self.node(ExprKind::Literal(Literal::Bool(value)), Ty::Bool, span)
    }

    fn int(&mut self, value: impl Into<quod_math::Integer>, ty: Ty, span: Span) -> Expr {
        self.node(ExprKind::Literal(Literal::Int(value.into())), ty, span)
    }

    fn read(&mut self, var: VarId, span: Span) -> Expr {
        Expr { kind: ExprKind::Var(var), ty: self.tables.variables[var.index()].ty.clone(), span }
    }

    /// `statements`, then `last`.
    fn after(&mut self, mut statements: Vec<Expr>, last: Expr, span: Span) -> Expr {
        if statements.is_empty() {
            return last;
        }
        let ty = last.ty.clone();
        statements.push(last);
        Expr { kind: ExprKind::Block(statements), ty, span }
    }

    /// Evaluates `value` once, among `statements`, so that the result can be used many times.
    fn share(&mut self, value: Expr, statements: &mut Vec<Expr>) -> Expr {
        match value.kind {
            ExprKind::Literal(_) => return value,
            ExprKind::Var(var) if !self.tables.variables[var.index()].mutable => return value,
            _ => {}
        }
        let (var, span) = (self.variable("value", self.type_of(&value)), value.span);
        statements.push(self.node(ExprKind::Let(var, Box::new(value)), Ty::Unit, span));
        self.read(var, span)
    }

    fn variable(&mut self, name: &str, ty: Ty) -> VarId {
        let ty = self.intern(ty);
        self.tables.variables.push(Variable {
            name: name.into(),
            ty,
            mutable: false,
            narrowed: None,
            max_nodes: None,
        });
        VarId(self.tables.variables.len() as u32 - 1)
    }

    fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        self.locals.bindings.entry(name).or_default().push(binding);
        self.locals.order.push(name);
    }

    fn declare(&mut self, name: &'a ast::Name, ty: Ty) -> VarId {
        self.note_nothings(&self.unifier.resolve(&ty));
        let var = self.variable(&name.text, ty);
        self.bind(&name.text, Binding::Variable(var));
        var
    }

    fn binding(&self, name: &str) -> Option<Binding<'a>> {
        self.locals.bindings.get(name)?.last().cloned()
    }

    /// What `lower` binds is forgotten after it.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let names = self.locals.order.len();
        let lowered = lower(self);
        for name in self.locals.order.drain(names..) {
            self.locals.bindings.get_mut(name).and_then(Vec::pop);
        }
        lowered
    }

    fn at<T>(&mut self, position: Position, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.position, position);
        let lowered = self.scoped(lower);
        self.position = outer;
        lowered
    }

    fn callee(&mut self, callee: Callee) -> FunctionId {
        self.tables.callees.push(callee);
        FunctionId(self.tables.callees.len() as u32 - 1)
    }

    fn constructor(&mut self, ty: Ty) -> CtorId {
        self.tables.constructors.push(ty);
        CtorId(self.tables.constructors.len() as u32 - 1)
    }
}
