//! Whether two functions, or two globals, differ only in names that do not matter. It takes one comparison.

use quod_llvm::{
    Attachment, Attributes, GlobalId, GlobalKind, Header, Instruction, Metadata, Module, Node, Operand,
    Operation, Signature, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::Function;
use super::globals::{alignment_of, fixed_contents};

pub struct Comparison<'a> {
    modules: [&'a Module; 2],
    roots: [GlobalId; 2],
    /// The pairs that are being compared, or were.
    globals: FxHashSet<(GlobalId, GlobalId)>,
    nodes: [FxHashMap<*const Node, usize>; 2],
}

fn pairwise<T>(a: &[T], b: &[T], mut same: impl FnMut(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

/// Structures may be renamed.
pub fn same_type(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Struct(a), Type::Struct(b)) => {
            a.size == b.size && pairwise(&a.fields, &b.fields, |a, b| a.1 == b.1 && same_type(&a.0, &b.0))
        }
        (Type::Array(a), Type::Array(b)) => a.length == b.length && same_type(&a.element, &b.element),
        _ => a == b,
    }
}

pub fn same_signature(a: &Signature, b: &Signature) -> bool {
    a.variadic == b.variadic
        && same_type(&a.result, &b.result)
        && pairwise(&a.parameters, &b.parameters, same_type)
}

/// An ordering on failure, `weak` and a scope are only in the text.
pub fn atomic_modes(module: &Module, instruction: &Instruction) -> String {
    let text = &module.source.text[instruction.span.range()];
    let scope = text.split_once("syncscope").and_then(|rest| rest.1.split(')').next());
    let words = text.split(|c: char| c.is_whitespace() || c == ',');
    words.filter(|word| quod_llvm::is_among(word, "weak monotonic acquire seq_cst")).chain(scope).collect()
}

fn same_attributes(a: &Attributes, b: &Attributes) -> bool {
    pairwise(&a.0, &b.0, |a, b| a.name == b.name && a.argument == b.argument)
}

fn same_header(a: &Header, b: &Header) -> bool {
    same_signature(&a.signature, &b.signature)
        && a.convention == b.convention
        && same_attributes(&a.result, &b.result)
        && same_attributes(&a.attributes, &b.attributes)
        && pairwise(&a.parameters, &b.parameters, |a, b| same_attributes(&a.attributes, &b.attributes))
}

impl<'a> Comparison<'a> {
    pub fn new(functions: &[Function<'a>; 2]) -> Comparison<'a> {
        let [old, new] = functions;
        Comparison {
            modules: [old.module, new.module],
            roots: [old.id, new.id],
            globals: Default::default(),
            nodes: Default::default(),
        }
    }

    /// Whether one object can stand for both. A function is the same whatever its body, which has a result of its own.
    pub fn are_same_global(&mut self, a: GlobalId, b: GlobalId) -> bool {
        let [old, new] = self.modules;
        let (first, second) = (&old.globals[a], &new.globals[b]);
        if [a, b] == self.roots || !self.globals.insert((a, b)) {
            return true;
        }
        let is_optional = |global: &quod_llvm::Global| global.linkage == quod_llvm::Linkage::Optional;
        if first.name != second.name || first.kind != second.kind || is_optional(first) != is_optional(second)
        {
            return false;
        }
        let (Ok(x), Ok(y)) = (old.variable(a), new.variable(b)) else {
            return first.kind == GlobalKind::Function;
        };
        // A weak constant keeps its initialiser where nothing replaces it.
        let contents = [x, y].map(|it| {
            it.initialiser.as_ref().filter(|_| it.is_constant || first.kind != GlobalKind::Variable)
        });
        // Equal constants whose addresses do not matter may be merged.
        let may_merge = |module: &Module, global: &quod_llvm::Global| {
            let words = module.source.text[global.extent.range()].split_whitespace();
            words
                .take_while(|word| !matches!(*word, "constant" | "global"))
                .any(|word| word == "unnamed_addr")
        };
        (!y.is_constant || may_merge(old, first) || !may_merge(new, second))
            && old.layout.stride(&x.ty) == new.layout.stride(&y.ty)
            && (x.is_constant, x.is_thread_local) == (y.is_constant, y.is_thread_local)
            && (!second.is_defined || alignment_of(old, a, x) <= alignment_of(new, b, y))
            && fixed_contents(old, a).is_some() == fixed_contents(new, b).is_some()
            && self.options(contents)
    }

    fn options(&mut self, both: [Option<&Operand>; 2]) -> bool {
        match both {
            [Some(a), Some(b)] => self.are_same_operand(a, b),
            [a, b] => a.is_none() && b.is_none(),
        }
    }

    pub fn are_same_operand(&mut self, a: &Operand, b: &Operand) -> bool {
        use Value::*;
        same_type(&a.ty, &b.ty)
            && match (&a.value, &b.value) {
                (Local(a), Local(b)) => a == b,
                (Bits(a), Bits(b)) => a == b,
                (Wide(a), Wide(b)) => a == b,
                (Bytes(a), Bytes(b)) => a == b,
                (Zero, Zero) | (Undef, Undef) | (Poison, Poison) => true,
                (Global(a), Global(b)) => self.are_same_global(*a, *b),
                (Members(a), Members(b)) => pairwise(a, b, |a, b| self.are_same_operand(a, b)),
                (Splat(a), Splat(b)) => self.are_same_operand(a, b),
                (Expression(a), Expression(b)) => self.instructions(a, b),
                (BlockAddress(a), BlockAddress(b)) => a.1 == b.1 && self.are_same_global(a.0, b.0),
                (Metadata(a), Metadata(b)) => self.metadata(a, b),
                _ => false,
            }
    }

    fn metadata(&mut self, a: &Metadata, b: &Metadata) -> bool {
        match (self.modules[0].node(a), self.modules[1].node(b), a, b) {
            // Debug information has no meaning.
            (Some(x), Some(y), ..) if !x.kind.is_empty() => x.kind == y.kind,
            (Some(x), Some(y), ..) => {
                let count = self.nodes[0].len();
                let [first, second] =
                    [(0, x), (1, y)].map(|(side, node)| *self.nodes[side].entry(node).or_insert(count));
                first == second
                    && (first < count || pairwise(&x.fields, &y.fields, |a, b| self.metadata(&a.1, &b.1)))
            }
            (.., Metadata::String(a), Metadata::String(b)) => a == b,
            (.., Metadata::Value(a), Metadata::Value(b)) => self.are_same_operand(a, b),
            _ => matches!((a, b), (Metadata::Null, Metadata::Null)),
        }
    }

    fn attachments(&mut self, a: &[Attachment], b: &[Attachment]) -> bool {
        pairwise(a, b, |a, b| a.kind == b.kind && self.metadata(&a.node, &b.node))
    }

    /// A call also means what its callee's header says, and an access what its variable's alignment is.
    fn same_declarations(&self, a: &Operand, b: &Operand) -> bool {
        let ([old, new], Value::Global(a), Value::Global(b)) = (self.modules, &a.value, &b.value) else {
            return true;
        };
        match (old.header(*a), new.header(*b)) {
            (Ok(a), Ok(b)) => same_header(a, b),
            (Err(_), Err(_)) => {
                old.variable(*a).ok().map(|one| one.alignment)
                    == new.variable(*b).ok().map(|one| one.alignment)
            }
            _ => false,
        }
    }

    fn instructions(&mut self, a: &Instruction, b: &Instruction) -> bool {
        use Operation::*;
        let is_same = match (&a.operation, &b.operation) {
            (Compute(a), Compute(b)) => a == b,
            (Cast(a), Cast(b)) => a == b,
            (Gep(a), Gep(b)) => {
                (&a.steps, a.inbounds, a.nusw, a.nuw) == (&b.steps, b.inbounds, b.nusw, b.nuw)
            }
            (Alloca { element: a, alignment: x }, Alloca { element: b, alignment: y }) => {
                same_type(a, b) && x == y
            }
            (Load(a), Load(b)) | (Store(a), Store(b)) | (CompareExchange(a), CompareExchange(b)) => a == b,
            (Update(a, x), Update(b, y)) => (a, x) == (b, y),
            (Fence(a), Fence(b)) => a == b,
            (Phi(a), Phi(b)) | (Switch(a), Switch(b)) | (IndirectBranch(a), IndirectBranch(b)) => a == b,
            (Jump(a), Jump(b)) => a == b,
            (Branch(a), Branch(b)) => a == b,
            (LandingPad { cleanup: a }, LandingPad { cleanup: b }) => a == b,
            (VaArg, VaArg) | (Return, Return) | (Resume, Resume) | (Unreachable, Unreachable) => true,
            (Call(x), Call(y)) => {
                let text = |side: usize, one: &Instruction| &self.modules[side].source.text[one.span.range()];
                // Assembly has flags and constraints, which only its text holds.
                let quoted = |side, one| {
                    let flags = text(side, one).split(|c: char| !c.is_ascii_alphabetic());
                    let flags = flags.filter(|word| {
                        quod_llvm::is_among(word, "sideeffect alignstack inteldialect unwind")
                    });
                    Vec::from_iter(flags.chain(text(side, one).split('"').skip(1).step_by(2)))
                };
                (x.assembly.is_none() && y.assembly.is_none() || quoted(0, a) == quoted(1, b))
                    && same_signature(&x.signature, &y.signature)
                    && (&x.convention, x.marker, x.continuations)
                        == (&y.convention, y.marker, y.continuations)
                    && same_attributes(&x.result, &y.result)
                    && same_attributes(&x.attributes, &y.attributes)
                    && pairwise(&x.arguments, &y.arguments, same_attributes)
                    && pairwise(&x.bundles, &y.bundles, |x, y| {
                        x.0 == y.0 && pairwise(&x.1, &y.1, |a, b| self.are_same_operand(a, b))
                    })
            }
            _ => false,
        };
        let is_atomic = match &a.operation {
            Load(access) | Store(access) => access.ordering.is_some(),
            other => matches!(other, CompareExchange(_) | Update(..) | Fence(_)),
        };
        is_same
            && (!is_atomic || atomic_modes(self.modules[0], a) == atomic_modes(self.modules[1], b))
            && (a.result, a.flags) == (b.result, b.flags)
            && same_type(&a.ty, &b.ty)
            && pairwise(&a.operands, &b.operands, |a, b| {
                self.are_same_operand(a, b) && self.same_declarations(a, b)
            })
            && self.attachments(&a.attachments, &b.attachments)
    }

    pub fn have_same_personality(&mut self, [old, new]: &[Function; 2]) -> bool {
        self.options([old.header.personality.as_ref(), new.header.personality.as_ref()])
    }

    pub fn are_same_function(&mut self, functions: &[Function; 2]) -> bool {
        let [old, new] = functions;
        let triple = |module: &'a Module| module.triple.as_ref().map(|triple| &triple.0);
        let [first, second] = self.modules;
        (&first.layout, triple(first)) == (&second.layout, triple(second))
            && same_header(old.header, new.header)
            && self.attachments(&old.header.attachments, &new.header.attachments)
            && self.have_same_personality(functions)
            && pairwise(&old.body.blocks.raw, &new.body.blocks.raw, |a, b| a.last == b.last)
            && pairwise(&old.body.instructions.raw, &new.body.instructions.raw, |a, b| {
                self.instructions(a, b)
            })
    }
}
