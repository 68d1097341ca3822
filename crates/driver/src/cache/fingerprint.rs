//! Hashes a function together with everything that a verdict on it can rest on.
//!
//! The program is a graph. A node's own hash leaves out arena ids and positions, which shift with every edit, and
//! lists what it mentions as edges. A fingerprint numbers the nodes in the order in which a search from its roots
//! meets them, so it is the same exactly when that part of the graph is.
//!
//! Every `match` and every destructuring here is exhaustive on purpose: a new piece of `ir` must not go unhashed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use quod_bounds::Surroundings;
use quod_ir::{
    Attributes, CacheOp, Constructor, CtorId, Data, DataId, Effect, Expr, ExprKind, Field, Function,
    FunctionId, Global, GlobalId, Op, Pattern, Program, Type, Variable,
};
use quod_report::{Sources, Span};
use rustc_hash::FxHashMap;

use super::whole_program::Whole;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Function(FunctionId),
    Data(DataId),
    Global(GlobalId),
    /// The lambdas that share a type with this one, which is the first, and all code that makes their closures:
    /// what holds there is assumed wherever one is applied.
    Closures(FunctionId),
    /// The functions whose calls a cache can hold.
    Cache,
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
    pub fn new(sources: &Sources, program: &Program, surroundings: Surroundings) -> Graph {
        let functions = program.function_ids().map(Node::Function);
        let mut pending: Vec<Node> = functions.chain(program.global_ids().map(Node::Global)).collect();
        let (mut graph, whole) = (FxHashMap::default(), &Whole::new(program, surroundings));
        while let Some(node) = pending.pop() {
            graph.entry(node).or_insert_with(|| {
                let (meaning, citations, edges, numbers) = Default::default();
                let mut writer = Writer { sources, program, whole, meaning, citations, edges, numbers };
                writer.node(node);
                pending.extend(&writer.edges);
                let own =
                    Fingerprint { meaning: writer.meaning.finish(), citations: writer.citations.finish() };
                (own, writer.edges)
            });
        }
        Graph(graph)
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
    whole: &'a Whole,
    meaning: DefaultHasher,
    citations: DefaultHasher,
    edges: Vec<Node>,
    numbers: FxHashMap<Node, usize>,
}

impl Writer<'_> {
    fn node(&mut self, node: Node) {
        let (program, whole) = (self.program, self.whole);
        self.put(discriminant(&node));
        match node {
            Node::Function(id) => {
                self.put(whole.surroundings.feeders.contains(&id));
                for &(position, lambda) in whole.surroundings.strangers.get(&id).into_iter().flatten() {
                    self.put(position);
                    self.mention(Node::Function(lambda));
                }
                if let Some(starts) = whole.surroundings.starts.get(&id) {
                    self.functions(&starts.checked);
                    self.functions(&starts.unchecked);
                }
                self.function(&program[id]);
            }
            Node::Data(id) => self.data(id),
            Node::Global(id) => self.global(id),
            Node::Closures(first) => {
                let lambdas = whole.lambdas(&Type::Function(program[first].closure_signature().into()));
                self.functions(lambdas);
                lambdas.iter().for_each(|&lambda| self.functions(whole.makers(lambda)));
            }
            Node::Cache => self.functions(&whole.memoized),
        }
    }

    fn functions(&mut self, ids: &[FunctionId]) {
        self.each(ids, |this, &id| this.mention(Node::Function(id)));
    }

    fn put(&mut self, value: impl Hash) {
        value.hash(&mut self.meaning);
    }

    fn mention(&mut self, node: Node) {
        let number = number(node, &mut self.edges, &mut self.numbers);
        self.put(number);
    }

    fn cite(&mut self, span: Span) {
        (&self.sources[span.file].name, self.sources.line(span)).hash(&mut self.citations);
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
            extent: _,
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
        let Attributes {
            public,
            inline,
            trusted,
            is_gap,
            is_message,
            keeps_cache,
            monotonic,
            induct_on,
            trace_induct,
            parent,
            needs_table,
            keeps_frames,
            erases_contracts,
            checks_postcondition,
            sizes_fit,
            bounded_types,
            uses_module,
            on_demand,
            supported_from,
        } = attributes;
        self.put((name, module, declared, discriminant(kind), function.captured(), params, result));
        self.put((
            public,
            inline,
            trusted,
            is_gap,
            keeps_cache,
            monotonic,
            induct_on,
            trace_induct,
            needs_table,
            keeps_frames,
            erases_contracts,
            sizes_fit,
        ));
        self.functions(parent.as_slice());
        self.put((bounded_types, uses_module, on_demand, supported_from, is_message, checks_postcondition));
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
    }

    fn data(&mut self, id: DataId) {
        let program = self.program;
        let Data { name, constructors, tuple, recursive, widened, open } = &program[id];
        self.put((name, tuple, recursive, widened, open));
        self.each(constructors, |this, &ctor| {
            let Constructor { name, data: _, fields, singleton, public, members, has_identity } =
                &program[ctor];
            this.put((name, singleton, public, has_identity));
            this.functions(members);
            this.each(fields, |this, Field { name, ty, narrowed, is_cell }| {
                this.put((name, is_cell));
                this.narrowed_type(ty, narrowed);
            });
        });
        // A proof may use a measure of the type, such as `size`, that its function never names.
        self.functions(self.whole.measures(id));
    }

    fn global(&mut self, id: GlobalId) {
        let program = self.program;
        let Global { name, module, span, ty, mutable, initialiser } = &program[id];
        self.put((name, module, mutable));
        self.put(self.whole.initialisers_use_state && self.whole.calls.is_state(program, id));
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
                let whole = self.whole;
                self.put((
                    whole.surroundings.open_types.contains(ty),
                    whole.has_unread_code,
                    whole.memoized.is_empty(),
                ));
                let first = whole.lambdas(ty).first().copied();
                self.each(first.as_slice(), |this, &first| this.mention(Node::Closures(first)));
            }
            Type::Cache => self.mention(Node::Cache),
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
                | Effect::NewQueue
                | Effect::Acquire
                | Effect::Release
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
