//! Hashes a function together with everything that a verdict on it can rest on.
//!
//! The program is a graph. A node's own hash leaves out arena ids and positions, which shift with every edit, and
//! lists what it mentions as edges. A fingerprint numbers the nodes in the order in which a search from its roots
//! meets them, so it is the same exactly when that part of the graph is.
//!
//! Every `match` and every destructuring here is exhaustive on purpose: a new piece of `ir` must not go unhashed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use quod_ir::{
    Attributes, CacheOp, Constructor, CtorId, Data, DataId, Effect, Expr, ExprKind, Field, Function,
    FunctionId, FunctionKind, Global, GlobalId, Op, Pattern, Program, Type, Variable,
};
use quod_report::{Sources, Span};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Function(FunctionId),
    Data(DataId),
    Global(GlobalId),
    /// All code and data that has a closure or a cache in hand. Which closures exist, whether more can come from
    /// outside, and what holds where they are created are facts about the whole program.
    Closures,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    pub meaning: u64,
    /// The line numbers and the text that a reason or a counterexample may cite.
    pub citations: u64,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub struct Graph(FxHashMap<Node, (Fingerprint, Vec<Node>)>);

impl Graph {
    pub fn new(sources: &Sources, program: &Program) -> Graph {
        let functions = program.function_ids().map(Node::Function);
        let data = (0..program.data.len() as u32).map(|index| Node::Data(DataId(index)));
        let (mut graph, mut with_closures) = (Graph(FxHashMap::default()), vec![]);
        for node in functions.chain(data).chain(program.global_ids().map(Node::Global)) {
            let (meaning, citations) = Default::default();
            let mut writer =
                Writer { sources, program, meaning, citations, edges: vec![], numbers: FxHashMap::default() };
            let is_global_fact = writer.node(node);
            with_closures.extend((is_global_fact || writer.edges.contains(&Node::Closures)).then_some(node));
            let own = Fingerprint { meaning: writer.meaning.finish(), citations: writer.citations.finish() };
            graph.0.insert(node, (own, writer.edges));
        }
        graph.0.insert(Node::Closures, (Fingerprint { meaning: 0, citations: 0 }, with_closures));
        graph
    }

    pub fn mentions(&self, node: Node) -> &[Node] {
        &self.0[&node].1
    }

    pub fn fingerprint(&self, roots: impl IntoIterator<Item = Node>) -> Fingerprint {
        let (mut meaning, mut citations) = (DefaultHasher::new(), DefaultHasher::new());
        let (mut order, mut numbers) = (vec![], FxHashMap::default());
        roots.into_iter().for_each(|root| number(root, &mut order, &mut numbers).hash(&mut meaning));
        let mut next = 0;
        while let Some(node) = order.get(next) {
            let (own, edges) = &self.0[node];
            (own.meaning, edges.len()).hash(&mut meaning);
            own.citations.hash(&mut citations);
            edges.iter().for_each(|&edge| number(edge, &mut order, &mut numbers).hash(&mut meaning));
            next += 1;
        }
        Fingerprint { meaning: meaning.finish(), citations: citations.finish() }
    }
}

/// The node's place in `order`, to which it is added if it is new.
fn number(node: Node, order: &mut Vec<Node>, numbers: &mut FxHashMap<Node, usize>) -> usize {
    *numbers.entry(node).or_insert_with(|| {
        order.push(node);
        order.len() - 1
    })
}

struct Writer<'a> {
    sources: &'a Sources,
    program: &'a Program,
    meaning: DefaultHasher,
    citations: DefaultHasher,
    edges: Vec<Node>,
    numbers: FxHashMap<Node, usize>,
}

impl Writer<'_> {
    /// Returns whether the node bears on closures or the cache even if it names no such type.
    fn node(&mut self, node: Node) -> bool {
        self.put(discriminant(&node));
        match node {
            Node::Function(id) => {
                let function = &self.program[id];
                self.function(function);
                return function.kind != FunctionKind::Plain && function.kind != FunctionKind::Initialiser
                    || function.attributes.keeps_cache
                    || function.unsupported.is_some();
            }
            Node::Data(id) => self.data(id),
            Node::Global(id) => self.global(id),
            Node::Closures => {}
        }
        false
    }

    fn put(&mut self, value: impl Hash) {
        value.hash(&mut self.meaning);
    }

    fn mention(&mut self, node: Node) {
        let number = number(node, &mut self.edges, &mut self.numbers);
        self.put(number);
    }

    fn cite(&mut self, span: Span) {
        self.sources.line(span).hash(&mut self.citations);
    }

    fn each<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.put(items.len());
        items.iter().for_each(|item| write(self, item));
    }

    fn function(&mut self, function: &Function) {
        let Function {
            name,
            module,
            span,
            declared,
            kind,
            attributes,
            variables,
            params,
            result,
            requires,
            ensures,
            decreases,
            holes,
            body,
            unsupported,
        } = function;
        let Attributes { public, inline, trusted, keeps_cache, monotonic, induct_on, trace_induct, captures } =
            attributes;
        self.put((name, module, declared, discriminant(kind), function.captured(), params, result));
        self.put((public, inline, trusted, keeps_cache, monotonic, induct_on, trace_induct, captures));
        self.cite(*span);
        self.each(variables, |this, Variable { name, ty, mutable, narrowed, max_nodes }| {
            this.put((name, mutable, max_nodes));
            this.narrowed_type(ty, narrowed);
        });
        for exprs in [requires, ensures, decreases, body.as_slice()] {
            self.each(exprs, Self::expr);
        }
        for contract in requires.iter().chain(ensures) {
            self.sources[contract.span.file].text.get(contract.span.range()).hash(&mut self.citations);
        }
        self.each(holes, |this, (_, name)| this.put(name));
        self.put(unsupported.as_ref().map(|error| (&error.message, &error.hint)));
        unsupported.iter().filter_map(|error| error.span).for_each(|span| self.cite(span));
        if let FunctionKind::Lambda { .. } = kind {
            // Instances of one generic lambda are told by their shared position.
            let program = self.program;
            program
                .function_ids()
                .filter(|&id| program[id].span == *span)
                .for_each(|id| self.mention(Node::Function(id)));
            self.mention(Node::Closures);
        }
    }

    fn data(&mut self, id: DataId) {
        let program = self.program;
        let Data { name, constructors, tuple, recursive, widened } = &program[id];
        self.put((name, tuple, recursive, widened));
        self.each(constructors, |this, &ctor| {
            let Constructor { name, data: _, fields, singleton, public, members, has_identity } =
                &program[ctor];
            this.put((name, singleton, public, has_identity));
            this.each(members, |this, &member| this.mention(Node::Function(member)));
            this.each(fields, |this, Field { name, ty, narrowed }| {
                this.put(name);
                this.narrowed_type(ty, narrowed);
            });
        });
        // A proof may use a measure of the type, such as `size`, that its function never names.
        for measure in program.function_ids() {
            let function = &program[measure];
            let recurses =
                |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Call(callee), _) if callee == measure);
            if matches!(function.params[..], [param] if function[param].ty == Type::Data(id))
                && matches!(function.result_type(), Type::Int(_))
                && function.requires.is_empty()
                && function.exprs().any(|expr| expr.contains(recurses))
            {
                self.mention(Node::Function(measure));
            }
        }
    }

    fn global(&mut self, id: GlobalId) {
        let program = self.program;
        let Global { name, module, span, ty, mutable, initialiser } = &program[id];
        self.put((name, module, mutable));
        self.cite(*span);
        self.ty(ty);
        self.mention(Node::Function(*initialiser));
        // A module's globals are initialised together, and in order.
        program
            .global_ids()
            .filter(|&other| program[other].module == *module)
            .for_each(|other| self.mention(Node::Global(other)));
    }

    fn narrowed_type(&mut self, ty: &Type, narrowed: &Option<Vec<CtorId>>) {
        self.ty(ty);
        self.each(narrowed.as_slice(), |this, ctors| this.each(ctors, |this, &ctor| this.constructor(ctor)));
    }

    fn ty(&mut self, ty: &Type) {
        self.put(discriminant(ty));
        match ty {
            Type::Data(id) => self.mention(Node::Data(*id)),
            Type::Function(signature) => {
                self.each(&signature.params, Self::ty);
                self.ty(&signature.result);
                self.mention(Node::Closures);
            }
            Type::Cache => self.mention(Node::Closures),
            Type::Array(element) => self.ty(element),
            Type::Unit
            | Type::Bool
            | Type::Int(_)
            | Type::Float(_)
            | Type::Opaque(_)
            | Type::Event
            | Type::Buffer => self.put(ty),
        }
    }

    fn constructor(&mut self, ctor: CtorId) {
        let data = self.program[ctor].data;
        self.mention(Node::Data(data));
        self.put(self.program[data].constructors.iter().position(|&other| other == ctor));
    }

    fn expr(&mut self, expr: &Expr) {
        let Expr { kind, ty, span } = expr;
        self.put(discriminant(kind));
        self.ty(ty);
        self.cite(*span);
        match kind {
            ExprKind::Literal(literal) => self.put(format!("{literal:?}")),
            ExprKind::Var(var) | ExprKind::Let(var, _) | ExprKind::Assign(var, _) => self.put(var),
            ExprKind::Op(op, _) => self.op(*op),
            ExprKind::Match(_, cases) => self.each(cases, |this, case| {
                this.pattern(&case.pattern);
                this.put(case.guard.is_some());
            }),
            ExprKind::For { var, inclusive, step, from: _, to: _, body: _ } => {
                self.put((var, inclusive, step))
            }
            ExprKind::Hole(index) => self.put(index),
            ExprKind::Resource(resource) => self.put(resource),
            ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::If(..)
            | ExprKind::Block(_)
            | ExprKind::While(..)
            | ExprKind::Return(_)
            | ExprKind::Assert(_)
            | ExprKind::Atomic(_)
            | ExprKind::Detached { .. } => {}
        }
        let mut children = vec![];
        expr.for_each_child(&mut |child| children.push(child));
        self.each(&children, |this, child| this.expr(child));
    }

    fn op(&mut self, op: Op) {
        self.put(discriminant(&op));
        match op {
            Op::Construct(ctor) => self.constructor(ctor),
            Op::Field(ctor, index) => {
                self.constructor(ctor);
                self.put(index);
            }
            Op::Call(id) | Op::Closure(id) | Op::IsClosure(id) => self.mention(Node::Function(id)),
            Op::Global(id) | Op::SetGlobal(id) => self.mention(Node::Global(id)),
            Op::CostOf(resource, id) => self.call(resource, id),
            Op::Cache(which @ (CacheOp::Contains(id) | CacheOp::Insert(id))) => {
                self.call(discriminant(&which), id)
            }
            Op::Effect(which @ (Effect::Post(id) | Effect::Cancel(id))) => {
                self.call(discriminant(&which), id)
            }
            Op::Not
            | Op::Negate
            | Op::Arithmetic(_)
            | Op::Compare(_)
            | Op::Same
            | Op::Convert
            | Op::Math(_)
            | Op::Apply
            | Op::ArrayOf
            | Op::ArrayFill
            | Op::ArrayGet
            | Op::ArraySet
            | Op::ArrayLength
            | Op::Throw
            | Op::Tick
            | Op::Cache(CacheOp::Subset | CacheOp::AtEntry | CacheOp::AtExit)
            | Op::Effect(
                Effect::Nondet
                | Effect::NondetInt
                | Effect::Assume
                | Effect::UniformInt
                | Effect::Uniform
                | Effect::Normal
                | Effect::TruncatedNormal
                | Effect::Exponential
                | Effect::Flip
                | Effect::OneOf
                | Effect::Sync
                | Effect::NewEvent
                | Effect::NewBuffer
                | Effect::CurrentBuffer,
            ) => self.put(op),
        }
    }

    fn call(&mut self, how: impl Hash, function: FunctionId) {
        self.put(how);
        self.mention(Node::Function(function));
    }

    fn pattern(&mut self, pattern: &Pattern) {
        self.put(discriminant(pattern));
        match pattern {
            Pattern::Any | Pattern::Either(_) => {}
            Pattern::Bind(var, _) => self.put(var),
            Pattern::Literal(literal) => self.put(format!("{literal:?}")),
            Pattern::Constructor(ctor, _) => self.constructor(*ctor),
            Pattern::Closure(lambda, _) => self.mention(Node::Function(*lambda)),
        }
        self.each(pattern.parts(), Self::pattern);
    }
}
