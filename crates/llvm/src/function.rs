//! Functions in SSA form. Blocks may jump anywhere, so an operand may be defined later in the text than its use.

use index_vec::{IndexVec, define_index_type};
use quod_report::Span;

use crate::op::{Binary, Flags, FloatOp, Op, Sign};
use crate::{Attachment, Attributes, Metadata, Operand, Signature, Type};

define_index_type! {
    /// A block of a function. The first is its entry.
    pub struct BlockId = u32;
}
define_index_type! {
    /// An instruction of a function.
    pub struct InstructionId = u32;
}
define_index_type! {
    /// A register of a function. The parameters come first.
    pub struct LocalId = u32;
}

/// What follows `define` or `declare`, up to the body.
#[derive(Debug)]
pub struct Header {
    /// Its type.
    pub signature: Signature,
    /// The calling convention, as in `ccc` or `cc 10`.
    pub convention: Box<str>,
    /// The attributes of the result.
    pub result: Attributes,
    /// One for each of the signature's.
    pub parameters: Vec<Parameter>,
    /// The function's own, with those of its groups.
    pub attributes: Attributes,
    /// The metadata on it.
    pub attachments: Vec<Attachment>,
    /// The function that unwinding asks about its frames.
    pub personality: Option<Operand>,
    /// From `define` or `declare` to the body.
    pub span: Span,
}

impl Header {
    /// An attribute that changes how the function is entered, or how its floats round.
    pub fn unusual_attribute(&self) -> Option<&'static str> {
        let all = || self.parameters.iter().map(|parameter| &parameter.attributes).chain([&self.attributes]);
        let flushes = |key: &&str| {
            self.attributes.string(key).is_some_and(|modes| modes.split(',').any(|mode| mode != "ieee"))
        };
        let keywords = ["inalloca", "preallocated", "naked", "swifterror", "denormal_fpenv"];
        let keyword = keywords.into_iter().find(|name| all().any(|attributes| attributes.has(name)));
        keyword.or(["denormal-fp-math", "denormal-fp-math-f32"].into_iter().find(flushes))
    }

    /// Whether its processor multiplies and adds with one rounding.
    pub fn fuses(&self, module: &crate::Module) -> bool {
        let features = self.attributes.string("target-features").unwrap_or_default();
        features.split(',').any(|feature| feature == "+fma")
            || module.triple.as_ref().is_some_and(|triple| triple.0.starts_with("aarch64"))
    }
}

/// A parameter of a function.
#[derive(Debug)]
pub struct Parameter {
    /// Without its `%`, if it has one.
    pub name: Option<Box<str>>,
    /// What is promised of it, and how it is passed.
    pub attributes: Attributes,
    /// Where it stands.
    pub span: Span,
}

/// The blocks of a function.
#[derive(Debug, Default)]
pub struct Body {
    /// In the order of the text.
    pub blocks: IndexVec<BlockId, Block>,
    /// Block after block.
    pub instructions: IndexVec<InstructionId, Instruction>,
    /// The parameters and the results of instructions.
    pub locals: IndexVec<LocalId, Local>,
    /// Where the source's variables are.
    pub records: Vec<DebugRecord>,
}

/// A register.
#[derive(Debug)]
pub struct Local {
    /// Without its `%`.
    pub name: Box<str>,
    /// Its type.
    pub ty: Type,
    /// `None` for a parameter.
    pub definition: Option<InstructionId>,
}

/// Instructions that run in order. Any `phi`s come first, and only the last is a terminator.
#[derive(Debug)]
pub struct Block {
    /// Without its `%`.
    pub label: Box<str>,
    /// Its first instruction.
    pub first: InstructionId,
    /// Its terminator.
    pub last: InstructionId,
}

/// A `#dbg_` record, or the call of `llvm.dbg.*` that older compilers write for one.
#[derive(Debug)]
pub struct DebugRecord {
    /// Whether `value` is the variable's address for its whole life, and not its value from here on.
    pub declares: bool,
    /// `None` if it takes several values, or none.
    pub value: Option<Operand>,
    /// A `DILocalVariable`.
    pub variable: Metadata,
    /// A `DIExpression`, which leads from the value to the variable.
    pub expression: Metadata,
    /// The instruction that comes next.
    pub before: InstructionId,
}

/// An instruction, or a constant expression.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The register that it defines, unless it gives no value.
    pub result: Option<LocalId>,
    /// The type of its value.
    pub ty: Type,
    /// What it does.
    pub operation: Operation,
    /// `nsw`, `nnan` and the like.
    pub flags: Flags,
    /// In the order of the text, but as [`Operation`] says.
    pub operands: Box<[Operand]>,
    /// Its `!dbg`, or null.
    pub location: Metadata,
    /// Its other metadata.
    pub attachments: Box<[Attachment]>,
    /// Where it stands.
    pub span: Span,
}

/// What an instruction does with its operands.
#[derive(Clone, Debug)]
pub enum Operation {
    /// A function of its operands alone.
    Compute(Op),
    /// A conversion to, from or between pointers.
    Cast(PointerCast),
    /// `getelementptr`, on a base and its indices.
    Gep(Box<Gep>),
    /// Makes an object on the stack, of as many elements as its operand says.
    Alloca {
        /// The type of an element.
        element: Type,
        /// In bytes.
        alignment: u64,
    },
    /// Reads at an address.
    Load(Access),
    /// Writes a value at an address.
    Store(Access),
    /// `atomicrmw`, on an address and a value.
    Update(Update, Access),
    /// `cmpxchg`, on an address, the expected value and the new one.
    CompareExchange(Access),
    /// Orders atomic accesses.
    Fence(&'static str),
    /// The operand for each of these predecessors.
    Phi(Box<[BlockId]>),
    /// A `call` or an `invoke`, on the arguments and then the callee.
    Call(Box<Call>),
    /// The next variadic argument, from the list at an address.
    VaArg,
    /// Where unwinding enters. An operand that is a pointer is a `catch`, and an array a `filter`.
    LandingPad {
        /// Whether it is entered for every exception.
        cleanup: bool,
    },
    /// Leaves the function with its operand, if it has one.
    Return,
    /// Goes there.
    Jump(BlockId),
    /// Goes to the first if its operand is true.
    Branch([BlockId; 2]),
    /// Compares the first operand with each of the others, and goes to the block at that one's position. The first
    /// block is the default.
    Switch(Box<[BlockId]>),
    /// Goes to the one of these whose address is its operand.
    IndirectBranch(Box<[BlockId]>),
    /// Goes on unwinding.
    Resume,
    /// To get here is undefined behaviour.
    Unreachable,
}

/// A conversion that involves a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerCast {
    /// `ptrtoint`, which exposes the pointer's provenance.
    ToInteger,
    /// `ptrtoaddr`, which does not.
    ToAddress,
    /// `inttoptr`
    FromInteger,
    /// `addrspacecast`
    AddressSpace,
}

/// How a `getelementptr` turns its indices into an offset.
#[derive(Clone, Debug)]
pub struct Gep {
    /// The type that the first index steps over.
    pub element: Type,
    /// One for each index.
    pub steps: Box<[GepStep]>,
    /// No step may leave the object.
    pub inbounds: bool,
    /// No offset may overflow as a signed number, nor the address wrap. `inbounds` sets this too.
    pub nusw: bool,
    /// Nothing may overflow as an unsigned number.
    pub nuw: bool,
}

/// What one index of a `getelementptr` adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GepStep {
    /// These bytes, the offset of a field.
    Field(u64),
    /// The index times these bytes.
    Stride(u64),
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// In bytes.
    pub alignment: u64,
    /// Whether the access is an event of its own.
    pub volatile: bool,
    /// As in `acquire`, if it is atomic.
    pub ordering: Option<&'static str>,
}

/// What an `atomicrmw` stores, given the old value and its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// The operand.
    Exchange,
    /// An integer operation on the two.
    Binary(Binary),
    /// The complement of their conjunction.
    Nand,
    /// The lesser.
    Min(Sign),
    /// The greater.
    Max(Sign),
    /// A float operation on the two.
    Float(FloatOp),
}

/// What a call says beside its operands.
#[derive(Clone, Debug)]
pub struct Call {
    /// The type at which the callee is called.
    pub signature: Signature,
    /// The calling convention.
    pub convention: Box<str>,
    /// `tail`, `musttail`, `notail` or `""`.
    pub marker: &'static str,
    /// The attributes of the result.
    pub result: Attributes,
    /// Those of each argument.
    pub arguments: Box<[Attributes]>,
    /// Those of the call, with its groups'.
    pub attributes: Attributes,
    /// The operand bundles.
    pub bundles: Box<[Bundle]>,
    /// The template of inline assembly. The callee is then poison.
    pub assembly: Option<Box<str>>,
    /// Where an `invoke` goes when the callee returns, and when it unwinds.
    pub continuations: Option<[BlockId; 2]>,
}

/// The tag of an operand bundle, and its operands.
pub type Bundle = (Box<str>, Box<[Operand]>);

impl Operation {
    /// The blocks that it can go to, or `None` if it ends no block.
    pub fn successors(&self) -> Option<&[BlockId]> {
        match self {
            Operation::Jump(next) => Some(std::slice::from_ref(next)),
            Operation::Branch(both) => Some(both),
            Operation::Switch(all) | Operation::IndirectBranch(all) => Some(all),
            Operation::Call(call) => call.continuations.as_ref().map(|both| &both[..]),
            Operation::Return | Operation::Resume | Operation::Unreachable => Some(&[]),
            _ => None,
        }
    }

    /// Every block that it names.
    pub(crate) fn blocks_mut(&mut self) -> &mut [BlockId] {
        match self {
            Operation::Jump(next) => std::slice::from_mut(next),
            Operation::Branch(both) => both,
            Operation::Switch(all) | Operation::IndirectBranch(all) | Operation::Phi(all) => all,
            Operation::Call(call) => call.continuations.as_mut().map_or(&mut [], |both| both),
            _ => &mut [],
        }
    }
}

impl Body {
    /// The block's instructions, with its terminator.
    pub fn code(&self, block: BlockId) -> &[Instruction] {
        let Block { first, last, .. } = self.blocks[block];
        &self.instructions.raw[first.index()..=last.index()]
    }

    /// Where the block can go, once for each edge.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.instructions[self.blocks[block].last].operation.successors().unwrap_or_default()
    }

    /// The blocks that the entry can reach, in reverse postorder. An edge goes back to the head of a loop exactly
    /// if it goes to no later block of this list.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let entry = BlockId::new(0);
        let (mut order, mut seen) = (vec![], vec![false; self.blocks.len()]);
        let mut path = vec![(entry, self.successors(entry).iter())];
        seen[0] = true;
        while let Some((block, successors)) = path.last_mut() {
            match successors.next() {
                Some(&next) if !std::mem::replace(&mut seen[next.index()], true) => {
                    path.push((next, self.successors(next).iter()));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
