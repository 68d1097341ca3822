//! A whole program: its data types, functions and globals, each in an arena.

use quod_cfg::arena;
use quod_report::{Diagnostic, Span};

use crate::{CtorId, Expr, ExprKind, FunctionId, FunctionKind, GlobalId, Op, Signature, Type};

arena! {
    /// A type of data.
    DataId: Program.data -> Data;
    /// A parameter or a local variable of a function.
    VarId: Function.variables -> Variable;
}

arena! {
    CtorId: Program.constructors -> Constructor;
    FunctionId: Program.functions -> Function;
    GlobalId: Program.globals -> Global;
}

/// The module of the functions that come with quod.
pub const LIBRARY_MODULE: &str = "<library>";

/// A whole program, with every generic definition instantiated.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// By [`DataId`].
    pub data: Vec<Data>,
    /// By [`CtorId`].
    pub constructors: Vec<Constructor>,
    /// By [`FunctionId`].
    pub functions: Vec<Function>,
    /// Within a module, in the order in which they are initialised.
    pub globals: Vec<Global>,
    /// The user's modules (objects), in source order. A module is known by its full path, as in `outer.Inner`.
    pub modules: Vec<(String, Span)>,
}

impl Program {
    /// Those of all its functions.
    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    /// Those of all its globals.
    pub fn global_ids(&self) -> impl Iterator<Item = GlobalId> + use<> {
        (0..self.globals.len() as u32).map(GlobalId)
    }

    /// The user's functions called `name`, in source order. It may start with a module's path, or else its end.
    pub fn find(&self, name: &str) -> Vec<FunctionId> {
        let those = |fits: fn(&str, &str) -> bool| -> Vec<FunctionId> {
            let matches = |f: &Function| match name.strip_suffix(&f.name) {
                Some("") => true,
                start => {
                    start.and_then(|start| start.strip_suffix('.')).is_some_and(|path| fits(&f.module, path))
                }
            };
            self.function_ids().filter(|&id| self[id].declared && matches(&self[id])).collect()
        };
        Some(those(|module, path| module == path))
            .filter(|exact| !exact.is_empty())
            .unwrap_or_else(|| those(ends_in))
    }

    /// The last name of a module's path, unless another module has it too.
    pub fn short_name<'m>(&self, module: &'m str) -> &'m str {
        let last = module.rsplit('.').next().unwrap_or(module);
        if self.modules.iter().any(|(other, _)| other != module && ends_in(other, last)) {
            module
        } else {
            last
        }
    }

    /// The data types that a value of type `ty` can hold, itself included, not looking into closures.
    pub fn data_within(&self, ty: &Type) -> Vec<DataId> {
        let mut found = vec![];
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            match ty {
                Type::Array(element) => pending.push(element),
                &Type::Data(id) if seen.insert(id) => {
                    found.push(id);
                    pending.extend(self.field_types(id));
                }
                _ => {}
            }
        }
        found
    }

    /// Whether it may have several threads, and writes to an array. Each read or write of an element is then a step of its own.
    pub fn shares_arrays(&self) -> bool {
        let has = |wanted: Op| {
            let mut exprs = self.functions.iter().flat_map(Function::exprs);
            exprs.any(|root| root.contains(|expr| matches!(expr.kind, ExprKind::Op(op, _) if op == wanted)))
        };
        has(Op::ArraySet)
            && (has(Op::Effect(crate::Effect::NewBuffer))
                || has(Op::Effect(crate::Effect::NewQueue))
                || self.globals.iter().any(|global| global.ty == Type::Buffer))
    }

    /// Whether this node is an `==` or a `!=` that may come to compare two closures.
    pub fn compares_closures(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Op(Op::Compare(_), operands)
            if operands.iter().all(|operand| self.may_hold_closure(operand)))
    }

    fn may_hold_closure(&self, expr: &Expr) -> bool {
        if let ExprKind::Op(Op::Construct(_), fields) = &expr.kind {
            return fields.iter().any(|field| self.may_hold_closure(field));
        }
        let fields = self.data_within(&expr.ty).into_iter().flat_map(|data| self.field_types(data));
        fields.chain([&expr.ty]).any(|ty| matches!(ty, Type::Function(_)))
    }

    /// The types of the fields of all of a data type's constructors.
    pub fn field_types(&self, data: DataId) -> impl Iterator<Item = &Type> {
        self[data].constructors.iter().flat_map(|&ctor| &self[ctor].fields).map(|field| &field.ty)
    }

    /// Whether values of this type can be of any size.
    pub fn is_recursive(&self, ty: &Type) -> bool {
        matches!(ty, &Type::Data(id) if self[id].recursive)
    }
}

fn ends_in(module: &str, path: &str) -> bool {
    module.strip_suffix(path).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// An algebraic data type.
#[derive(Clone, Debug)]
pub struct Data {
    /// As results show it.
    pub name: String,
    /// Its cases.
    pub constructors: Vec<CtorId>,
    /// It is one of the language's tuples.
    pub tuple: bool,
    /// It holds itself, or a type that does, other than through a closure.
    pub recursive: bool,
    /// Inside other data, the source's types may allow fewer of its constructors than these types do.
    pub widened: bool,
    /// The name of a class or a trait in it that code outside the program can extend.
    pub open: Option<String>,
}

/// One case of a data type.
#[derive(Clone, Debug)]
pub struct Constructor {
    /// No other constructor of `data` has it.
    pub name: String,
    /// The type that it makes.
    pub data: DataId,
    /// Its parameters.
    pub fields: Vec<Field>,
    /// There is one such value, which is free to mention, like a literal.
    pub singleton: bool,
    /// Code outside the program can call it.
    pub public: bool,
    /// [`FunctionKind::Member`] functions that run, in this order, on each new value.
    pub members: Vec<FunctionId>,
    /// It has lazy members, so equal values can be told apart by what is cached for them.
    pub has_identity: bool,
}

/// A parameter of a constructor.
#[derive(Clone, Debug)]
pub struct Field {
    /// As in the source.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// The constructors that the declared type allows, if not all of `ty`'s.
    pub narrowed: Option<Vec<CtorId>>,
    /// It is a variable, held as an array of one element.
    pub is_cell: bool,
}

/// A value or a variable of a module.
#[derive(Clone, Debug)]
pub struct Global {
    /// As in the source.
    pub name: String,
    /// The module that has it.
    pub module: String,
    /// Where it is defined.
    pub span: Span,
    /// Its type.
    pub ty: Type,
    /// It can be assigned.
    pub mutable: bool,
    /// A function with no parameters.
    pub initialiser: FunctionId,
}

/// A parameter or a local of a function.
#[derive(Clone, Debug)]
pub struct Variable {
    /// As in the source.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// It can be assigned.
    pub mutable: bool,
    /// For a parameter: the constructors that its declared type allows, if not all of `ty`'s.
    pub narrowed: Option<Vec<CtorId>>,
    /// For a parameter: the limit on its constructors that have a recursive field.
    pub max_nodes: Option<u32>,
}

/// What annotations and the front end say of a function.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    /// Code outside the program can call it.
    pub public: bool,
    /// Its calls of itself in tail position take stack, since scalac makes no jump of one of them.
    pub keeps_frames: bool,
    /// It has a postcondition, which its dialect's own tools erase. So its tail calls count as jumps.
    pub erases_contracts: bool,
    /// Its postcondition runs at every call, even at one that the postcondition itself makes.
    pub checks_postcondition: bool,
    /// Its calls are already expanded.
    pub inline: bool,
    /// The annotation by which the user vouches for its contract.
    pub trusted: Option<String>,
    /// It has no body, and is called where the library has no model of the real one. Its name says of what.
    pub is_gap: bool,
    /// It is true, and is a conjunct of each check that, on failing, runs code which may not end.
    pub is_message: bool,
    /// Claimed: it leaves the cache as it found it.
    pub keeps_cache: bool,
    /// Claimed: larger arguments give a result that is no smaller.
    pub monotonic: bool,
    /// Prove it by structural induction on this parameter.
    pub induct_on: Option<VarId>,
    /// Prove it by following the recursion of a call that it makes.
    pub trace_induct: bool,
    /// The outermost function that it was nested in. Its first parameters are the variables that it captures, and no
    /// parameter need take every value.
    pub parent: Option<FunctionId>,
    /// It is memoized by an annotation, which gives it no table when the program is compiled.
    pub needs_table: bool,
    /// It counts the elements of a list without wrapping, where the source counts them in an `Int`.
    pub sizes_fit: bool,
    /// A type parameter has an upper bound, so it may have just one value.
    pub bounded_types: bool,
    /// It belongs to its module itself, not to a class or a function there, so a call initialises the module.
    /// For an initialiser: so does a read of its global.
    pub uses_module: bool,
    /// It is an initialiser that runs only if its global is read, and not with the rest of its module.
    pub on_demand: bool,
    /// It is `unsupported`, but has its body, which is right in a run whose entry is in one of these modules.
    pub supported_from: Vec<String>,
}

/// A function, a method, a lambda or an initialiser, with its contract.
#[derive(Clone, Debug)]
pub struct Function {
    /// `f`, or `Class.f` for a method, whose first parameter is the receiver.
    pub name: String,
    /// The module that has it.
    pub module: String,
    /// Of its name.
    pub span: Span,
    /// Of its whole definition.
    pub extent: Span,
    /// It stands in the user's files, and is not a further instance of a generic function, nor a lambda.
    pub declared: bool,
    /// How it is called.
    pub kind: FunctionKind,
    /// What is known of it besides its code.
    pub attributes: Attributes,
    /// By [`VarId`].
    pub variables: Vec<Variable>,
    /// In order.
    pub params: Vec<VarId>,
    /// Holds the result in `ensures`.
    pub result: VarId,
    /// Conjuncts. Each may rely on those before it.
    pub requires: Vec<Expr>,
    /// Independent conjuncts, each evaluated from the cache at exit.
    pub ensures: Vec<Expr>,
    /// The user's lexicographic measure.
    pub decreases: Vec<Expr>,
    /// Where the unknown constants of `ensures` stand, in source order, and their names if they have any.
    pub holes: Vec<(Span, Option<String>)>,
    /// `None` if it is external, or `unsupported` in every run.
    pub body: Option<Expr>,
    /// The construct that the front end could not lower. The signature may then be incomplete too.
    pub unsupported: Option<Diagnostic>,
}

impl Function {
    /// It has no parameters and no body, and its result is `Unit`.
    pub fn empty(name: String, module: &str, span: Span) -> Function {
        Function {
            name,
            module: module.into(),
            span,
            extent: span,
            declared: false,
            kind: FunctionKind::Plain,
            attributes: Attributes::default(),
            variables: vec![Variable {
                name: "result".into(),
                ty: Type::Unit,
                mutable: false,
                narrowed: None,
                max_nodes: None,
            }],
            params: vec![],
            result: VarId(0),
            requires: vec![],
            ensures: vec![],
            decreases: vec![],
            holes: vec![],
            body: None,
            unsupported: None,
        }
    }

    /// The type that it returns.
    pub fn result_type(&self) -> &Type {
        &self[self.result].ty
    }

    /// For a lambda: how many values it captures. Otherwise 0.
    pub fn captured(&self) -> usize {
        match self.kind {
            FunctionKind::Lambda { captured } => captured,
            _ => 0,
        }
    }

    /// For a lambda: the type of its closures.
    pub fn closure_signature(&self) -> Signature {
        let params = self.params[self.captured()..].iter().map(|&param| self[param].ty.clone()).collect();
        Signature { params, result: self.result_type().clone() }
    }

    /// The contracts and the body.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.requires.iter().chain(&self.decreases).chain(&self.body).chain(&self.ensures)
    }

    /// Its contracts, its measures and its body, to be changed.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.requires.iter_mut().chain(&mut self.decreases).chain(&mut self.body).chain(&mut self.ensures)
    }

    /// The words of one stack frame: parameters, the body's locals, a return address and a saved frame pointer.
    pub fn frame_words(&self) -> u64 {
        let mut locals = 0;
        self.body.iter().for_each(|body| body.walk(&mut |expr| expr.for_each_binder(&mut |_| locals += 1)));
        self.params.len() as u64 + locals + 2
    }
}
