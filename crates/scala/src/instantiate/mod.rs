//! Monomorphisation: copies each template for each list of type arguments that the program uses, and lifts
//! nested functions and lambdas to the top.

mod boxes;
mod data;
mod mutable;
mod orderings;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use quod_ir::{
    CtorId, DataId, Expr, ExprKind, Function, FunctionId, FunctionKind, Global, GlobalId, Op, Pattern,
    Program, Signature, Type, Variable, renumber_variables,
};
use quod_report::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::Call;
use crate::ast::{ClassKind, DefKind, START, START_IN_SCALA_3};
use crate::declarations::{ClassId, Declarations, DefId};
use crate::error::Error;
use crate::template::{Callee, Template, function_of};
use crate::typer::{Templates, stub};
use crate::types::Ty;

/// Only polymorphic recursion comes near these.
const MAX_TYPE_NAME_BYTES: usize = 400;
const MAX_INSTANCES_OF_ONE: usize = 500;

/// What makes two lambdas the same code: the function called, the shape, and the types in and out.
type Forwarder = (Option<FunctionId>, Vec<usize>, Vec<Type>, Type);

pub struct Instantiator<'a> {
    declarations: &'a Declarations<'a>,
    templates: &'a Templates<'a>,
    program: Program,
    functions: FxHashMap<(DefId, Vec<Type>), FunctionId>,
    function_instances: FxHashMap<DefId, usize>,
    /// A tuple has no class.
    data: FxHashMap<(Option<ClassId>, Vec<Type>), DataId>,
    data_instances: FxHashMap<ClassId, usize>,
    forwarders: FxHashMap<Forwarder, FunctionId>,
    globals: FxHashMap<DefId, GlobalId>,
    pending: VecDeque<(FunctionId, DefId, Vec<Type>)>,
    flawed_data: FxHashMap<DataId, Diagnostic>,
    /// Each object with a member that the constructor of a parent class computes.
    before_singletons: Vec<(CtorId, FunctionId)>,
}

/// One template being copied.
struct Copy<'t> {
    template: &'t Template,
    args: &'t [Type],
    locals: FxHashMap<usize, FunctionId>,
}

impl<'a> Instantiator<'a> {
    pub fn new(declarations: &'a Declarations<'a>, templates: &'a Templates<'a>) -> Self {
        let objects = declarations.objects.iter();
        let modules = objects.map(|&(scope, name)| (declarations[scope].module.clone(), name.span)).collect();
        Instantiator {
            declarations,
            templates,
            program: Program { modules, ..Program::default() },
            functions: FxHashMap::default(),
            function_instances: FxHashMap::default(),
            data: FxHashMap::default(),
            data_instances: FxHashMap::default(),
            forwarders: FxHashMap::default(),
            globals: FxHashMap::default(),
            pending: VecDeque::new(),
            flawed_data: FxHashMap::default(),
            before_singletons: vec![],
        }
    }

    /// Each of the user's definitions, at opaque types.
    pub fn add_declared(&mut self) {
        let defs = self.declarations.defs.iter().enumerate().map(|(index, def)| (DefId(index), def));
        let declarations = self.declarations;
        let defs = defs.filter(|&(id, def)| {
            let has_code = def.ast.body.is_some() || def.ast.flaw.is_some();
            !def.in_library && has_code && (!def.is_ignored() || declarations.is_initialised(id))
        });
        for (id, def) in defs {
            if def.class.is_none() && def.is_stored() {
                self.global(id);
            }
            let args = (0..self.declarations.type_params(id).len() as u32).map(Type::Opaque).collect();
            let function = self.function(id, args);
            // A class's statement is checked at each construction. An object's can be checked by itself.
            let is_of_a_class =
                def.class.is_some_and(|class| declarations[class].ast.kind != ClassKind::Object);
            let is_start = [START, START_IN_SCALA_3].contains(&def.ast.name.text.as_str());
            self.program[function].declared =
                !(is_start || is_of_a_class && def.ast.kind == DefKind::Statement);
        }
    }

    pub fn add_call(&mut self, def: DefId) -> Call {
        let whole = self.function(def, vec![]);
        self.drain();
        self.program[whole].declared = false;
        let mut arguments = self.program[whole].clone();
        let (function, args) = match arguments.body.take().map(|body| body.kind) {
            Some(ExprKind::Op(Op::Call(callee), args))
                if self.program[callee].kind != FunctionKind::Member =>
            {
                (callee, args)
            }
            _ => (whole, vec![]),
        };
        let tuple = self.data(None, args.iter().map(|arg| arg.ty.clone()).collect());
        let kind = ExprKind::Op(Op::Construct(self.program[tuple].constructors[0]), args);
        let result = arguments.result;
        arguments[result].ty = Type::Data(tuple);
        arguments.body = Some(Expr { kind, ty: Type::Data(tuple), span: arguments.span });
        Call { arguments: self.push(arguments), function }
    }

    /// Also gives the `@inline val`s.
    pub fn finish(mut self, takes_var_fields: bool) -> (Program, Vec<FunctionId>) {
        self.drain();
        self.mark_recursive_data();
        self.spread_identities();
        self.add_nulls(takes_var_fields);
        self.refuse_compared_instances();
        if !self.flawed_data.is_empty() {
            self.spoil_users_of_flawed_data();
        }
        let (mut inlined, mut finals) = (vec![], vec![]);
        for (&(def, _), &id) in &self.functions {
            // Only its text is known, and that can neither act nor throw.
            let is_unread =
                self.program[id].unsupported.is_some() && self.program[id].kind == FunctionKind::Initialiser;
            self.program[id].attributes.on_demand = is_unread && self.declarations.is_plain_data(def);
            let def = &self.declarations[def];
            self.program[id].attributes.uses_module = def.class.is_none();
            let is_final_val = (def.ast.modifiers.is_final || def.ast.modifiers.is_inline)
                && def.ast.kind == DefKind::Val
                && def.ast.result.is_none()
                && !def.ast.body.as_ref().is_some_and(converts);
            finals.extend((is_final_val && self.program[id].kind == FunctionKind::Initialiser).then_some(id));
            inlined.extend(
                (def.ast.kind == DefKind::Val && !def.is_stored() && !def.is_memoized()).then_some(id),
            );
        }
        crate::initialisation::refuse_unborn_objects(&mut self.program, &self.before_singletons);
        crate::initialisation::detach_constants(&mut self.program, finals);
        inlined.sort();
        (self.program, inlined)
    }

    fn push(&mut self, function: Function) -> FunctionId {
        self.program.functions.push(function);
        FunctionId(self.program.functions.len() as u32 - 1)
    }

    fn function(&mut self, def: DefId, args: Vec<Type>) -> FunctionId {
        if let Some(&id) = self.functions.get(&(def, args.clone())) {
            return id;
        }
        let mut function = stub(self.declarations, def);
        let instances = self.function_instances.entry(def).or_default();
        *instances += 1;
        let runaway = *instances > MAX_INSTANCES_OF_ONE || self.names(&args).len() > MAX_TYPE_NAME_BYTES;
        function.unsupported = runaway.then(|| runaway_types(function.span));
        let id = self.push(function);
        self.functions.insert((def, args.clone()), id);
        self.pending.extend((!runaway).then_some((id, def, args)));
        id
    }

    fn drain(&mut self) {
        while let Some((id, def, args)) = self.pending.pop_front() {
            let template: Rc<Template> = match self.templates.get(def) {
                Ok(template) => template,
                Err(error) => {
                    self.program[id].unsupported = Some(error.diagnostic);
                    continue;
                }
            };
            let declared = self.program[id].declared;
            let mut copy = Copy { template: &template, args: &args, locals: FxHashMap::default() };
            self.program[id] =
                Function { declared, ..self.copy_function(&mut copy, template.function.clone()) };
            for (local, nested) in copy.locals {
                // With no claim of its own, it is a part of its parent, where its arguments are known.
                let Function { kind, ensures, attributes, .. } = &template.tables.locals[local].function;
                let has_claim = !ensures.is_empty() || attributes.monotonic || attributes.keeps_cache;
                self.program[nested].declared = declared && *kind == FunctionKind::Plain && has_claim;
                self.program[nested].attributes.parent = (*kind == FunctionKind::Plain).then_some(id);
            }
        }
    }

    fn global(&mut self, def: DefId) -> GlobalId {
        if let Some(&id) = self.globals.get(&def) {
            return id;
        }
        let declaration = &self.declarations[def];
        let ty = self.templates.result_type(def).map_or(Type::Unit, |ty| self.ty(&ty, &[]));
        let initialiser = self.function(def, vec![]);
        let name = &declaration.ast.name;
        let module = self.declarations[declaration.scope].module.clone();
        let mutable = declaration.ast.kind == DefKind::Var;
        self.program.globals.push(Global {
            name: name.text.clone(),
            module,
            span: name.span,
            ty,
            mutable,
            initialiser,
        });
        *self.globals.entry(def).or_insert(GlobalId(self.program.globals.len() as u32 - 1))
    }

    fn copy_function(&mut self, copy: &mut Copy, mut function: Function) -> Function {
        let mut boxed = vec![];
        let mut note =
            |expr: &Expr| boxed.extend(boxes::compares_boxed_floats(copy, expr).then_some(expr.span));
        function.exprs().for_each(|expr| expr.walk(&mut note));
        function.exprs_mut().for_each(|expr| expr.walk_mut(&mut |expr| self.copy_node(copy, expr)));
        // The JVM's library is written to agree with the bundled one.
        if !boxed.is_empty() && !function.module.starts_with(crate::LIBRARY.0) {
            self.guard_against_nan(&mut function, &boxed);
        }
        let tables = &copy.template.tables;
        renumber_variables(&mut function, &mut |var| {
            let variable = &tables.variables[var.index()];
            let ty = tables.type_of(&variable.ty);
            Variable {
                ty: self.ty(ty, copy.args),
                narrowed: self.narrowed(ty, copy.args),
                ..variable.clone()
            }
        });
        function
    }

    fn copy_node(&mut self, copy: &mut Copy, expr: &mut Expr) {
        let tables = &copy.template.tables;
        expr.ty = self.ty(tables.type_of(&expr.ty), copy.args);
        if let ExprKind::Op(Op::Call(callee), _) = expr.kind
            && let Callee::Def(def, _) = tables.callees[callee.index()]
            && (self.resolve_comparison(def, expr) || self.refuse_own_text(def, expr))
        {
            return;
        }
        match &mut expr.kind {
            ExprKind::Op(Op::Construct(ctor) | Op::Field(ctor, _), _) => {
                *ctor = self.constructor(&tables.constructors[ctor.index()], copy.args)
            }
            ExprKind::Op(Op::Global(global) | Op::SetGlobal(global), _) => {
                *global = self.global(DefId(global.index()))
            }
            ExprKind::Op(op, operands) => {
                let Some(callee) = function_of(op) else { return };
                let free = tables.local(*callee).into_iter().flat_map(|local| &tables.locals[local].free);
                let ty = |var: &quod_ir::VarId| tables.type_of(&tables.variables[var.index()].ty);
                let passed: Vec<Expr> = free
                    .map(|var| Expr {
                        kind: ExprKind::Var(*var),
                        ty: self.ty(ty(var), copy.args),
                        span: expr.span,
                    })
                    .collect();
                operands.splice(..0, passed);
                *callee = self.callee(copy, *callee);
            }
            ExprKind::Match(_, cases) => cases.iter_mut().for_each(|case| {
                case.pattern.walk_mut(&mut |pattern| match pattern {
                    Pattern::Constructor(ctor, _) => {
                        *ctor = self.constructor(&tables.constructors[ctor.index()], copy.args)
                    }
                    Pattern::Closure(lambda, _) => *lambda = self.callee(copy, *lambda),
                    _ => {}
                });
            }),
            _ => {}
        }
    }

    fn callee(&mut self, copy: &mut Copy, provisional: FunctionId) -> FunctionId {
        let tables = &copy.template.tables;
        let index = match &tables.callees[provisional.index()] {
            Callee::Def(def, args) => {
                let args = self.types(args, copy.args);
                return self.function(*def, args);
            }
            Callee::Local(index) => *index,
        };
        if let Some(&id) = copy.locals.get(&index) {
            return id;
        }
        let local = &tables.locals[index];
        let mut function = local.function.clone();
        function.params.splice(..0, local.free.iter().copied());

        // What the parent requires of the captured variables stays true, since they cannot change.
        let is_inherited = |conjunct: &&Expr| {
            let is_foreign = |expr: &Expr| match &expr.kind {
                ExprKind::Var(var) => !local.free.contains(var),
                ExprKind::Literal(_) | ExprKind::And(_) | ExprKind::Or(_) => false,
                ExprKind::Op(op, _) => !matches!(
                    op,
                    Op::Not | Op::Negate | Op::Arithmetic(_) | Op::Compare(_) | Op::Convert | Op::Field(..)
                ),
                _ => true,
            };
            !local.free.is_empty()
                && !conjunct.contains(is_foreign)
                && copy.template.function.requires.iter().all(|other| other.span.end <= function.span.start)
        };
        let inherited: Vec<Expr> =
            copy.template.function.requires.iter().filter(is_inherited).cloned().collect();
        function.requires.splice(..0, inherited);
        if let FunctionKind::Lambda { captured } = &mut function.kind {
            *captured += local.free.len();
        }
        if let Some(shape) = &local.shape {
            let function = self.copy_function(copy, function);
            let target = match function.body.as_ref().map(|body| &body.kind) {
                Some(ExprKind::Op(Op::Call(target), _)) => Some(*target),
                _ => None,
            };
            let params = function.params.iter().map(|&param| function[param].ty.clone()).collect();
            let shape = shape.iter().copied().chain([function.captured()]).collect();
            let key = (target, shape, params, function.result_type().clone());
            let id = self.forwarders.get(&key).copied().unwrap_or_else(|| self.push(function));
            return *self.forwarders.entry(key).or_insert(id);
        }
        let id = self.push(function.clone());
        copy.locals.insert(index, id);
        self.program[id] = self.copy_function(copy, function);
        id
    }

    fn types(&mut self, types: &[Ty], args: &[Type]) -> Vec<Type> {
        types.iter().map(|ty| self.ty(ty, args)).collect()
    }

    fn ty(&mut self, ty: &Ty, args: &[Type]) -> Type {
        let mut parts = self.types(ty.parts(), args);
        match ty {
            Ty::Unit => Type::Unit,
            Ty::Bool => Type::Bool,
            Ty::Int(int) => Type::Int(*int),
            Ty::Float(float) => Type::Float(*float),
            Ty::Class(class, _) => Type::Data(self.data(Some(self.declarations[*class].root), parts)),
            Ty::Tuple(_) => Type::Data(self.data(None, parts)),
            Ty::Function(_) => {
                let result = parts.pop().expect("a function type has a result");
                Type::Function(Arc::new(Signature { params: parts, result }))
            }
            Ty::Array(_) => Type::Array(Arc::new(parts.remove(0))),
            Ty::Param(index) => args[*index].clone(),
            // Nothing constrains it, so any type will do. This one shares instances with generic code.
            Ty::Unknown(_) => Type::Opaque(0),
            Ty::Byte => Type::BYTE,
            Ty::Char => Type::CHAR,
            Ty::Cache => Type::Cache,
            Ty::Event | Ty::Lock => Type::Event,
            Ty::Buffer => Type::Buffer,
        }
    }

    fn constructor(&mut self, ty: &Ty, args: &[Type]) -> CtorId {
        let Type::Data(data) = self.ty(ty, args) else { unreachable!("constructors make data") };
        let position = match ty {
            Ty::Class(class, _) => {
                self.declarations[self.declarations[*class].root].constructors.iter().position(|c| c == class)
            }
            _ => None,
        };
        self.program[data].constructors[position.unwrap_or(0)]
    }

    fn narrowed(&mut self, ty: &Ty, args: &[Type]) -> Option<Vec<CtorId>> {
        let Ty::Class(class, class_args) = ty else { return None };
        let class = &self.declarations[*class];
        let is_narrower = class.constructors != self.declarations[class.root].constructors;
        let each = |&ctor| self.constructor(&Ty::Class(ctor, class_args.clone()), args);
        is_narrower.then(|| class.constructors.iter().map(each).collect())
    }

    fn names(&self, types: &[Type]) -> String {
        types.iter().map(|ty| quod_ir::show_type(&self.program, ty)).collect::<Vec<_>>().join(", ")
    }
}

fn runaway_types(span: Span) -> Diagnostic {
    Error::unsupported(span, "recursion through ever larger types").diagnostic
}

/// Whether it has a call such as `toLong`, which quod folds and scalac does not.
fn converts(expr: &crate::ast::Expr) -> bool {
    use crate::ast::ExprKind::{Apply, Select};
    match &expr.kind {
        Select(inner, name) => {
            ["toInt", "toLong", "toFloat", "toDouble"].contains(&name.text.as_str()) || converts(inner)
        }
        Apply(callee, args) => converts(callee) || args.iter().any(|arg| converts(&arg.value)),
        _ => false,
    }
}
