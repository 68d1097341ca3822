//! Instructions: an operation, the operands that it reads, and the slots that it writes.

use quod_report::{Diagnostic, Span};
use smallvec::SmallVec;

use crate::{AliasClassId, Arithmetic, BlockId, Charge, ConstantId, FunctionId, Op, Resource, SlotId, Tag};

/// One step of a function. It reads all its operands before it writes any result.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// What it does.
    pub operation: Operation,
    /// What it reads.
    pub operands: SmallVec<[Operand; 2]>,
    /// What it writes. With none its value is dropped, but arithmetic and loads need one for its type.
    pub results: Results,
    /// How it reads the bits of integers.
    pub sign: Sign,
    /// What happens if its exact result does not fit.
    pub overflow: Overflow,
    /// What it pays. A result is then one link further along the chain that [`Resource::Depth`] measures.
    pub charge: Option<Charge>,
    /// The text that it comes from.
    pub span: Span,
}

impl Instruction {
    /// Those of a call. An indirect one has its callee before them.
    pub fn arguments(&self) -> &[Operand] {
        &self.operands[usize::from(self.callee().is_none())..]
    }

    /// The function that it calls by name.
    pub fn callee(&self) -> Option<FunctionId> {
        match self.operation {
            Operation::Op(Op::Call(callee)) | Operation::TailCall(callee) | Operation::Member(callee) => {
                Some(callee)
            }
            _ => None,
        }
    }

    /// The slots among its operands.
    pub fn reads(&self) -> impl Iterator<Item = SlotId> {
        self.operands.iter().filter_map(|operand| operand.slot())
    }
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// What a slot holds just then.
    Slot(SlotId),
    /// One of the function's constants.
    Constant(ConstantId),
}

impl Operand {
    /// The slot, unless it is a constant.
    pub fn slot(self) -> Option<SlotId> {
        if let Operand::Slot(slot) = self { Some(slot) } else { None }
    }
}

impl From<SlotId> for Operand {
    fn from(slot: SlotId) -> Operand {
        Operand::Slot(slot)
    }
}

/// Slots that follow each other. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Results {
    /// The first, if there is any.
    pub start: SlotId,
    /// How many there are.
    pub count: u32,
}

impl Results {
    /// The first, if there is any.
    pub fn first(self) -> Option<SlotId> {
        (self.count > 0).then_some(self.start)
    }

    /// Each in turn.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = SlotId> + ExactSizeIterator + Clone {
        (self.start.0..self.start.0 + self.count).map(SlotId)
    }
}

impl From<SlotId> for Results {
    fn from(start: SlotId) -> Results {
        Results { start, count: 1 }
    }
}

impl From<Option<SlotId>> for Results {
    fn from(slot: Option<SlotId>) -> Results {
        slot.map(Results::from).unwrap_or_default()
    }
}

/// How the bits of an integer are read, in operands and result alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sign {
    /// In two's complement.
    #[default]
    Signed,
    /// As a natural number.
    Unsigned,
}

/// What happens to an exact result that its type cannot hold, given the sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// Its low bits are kept.
    #[default]
    Wrap,
    /// The run fails.
    Fail,
    /// The run goes on with poison, which spreads to whatever is computed from it. It fails once poison decides a
    /// branch, an address or a division. [`Operation::Freeze`] turns poison into an arbitrary value.
    Poison,
    /// The nearest number that fits takes its place.
    Saturate,
}

/// What an instruction does. Those from `Jump` on are the terminators.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Gives its first operand, which may be an integer of another width that is known to fit. Any others count only
    /// for [`Resource::Depth`].
    Copy,
    /// The second operand if the first is true, or else the third.
    Select,
    /// An operation on values, or a call.
    Op(Op),
    /// Whether the exact result on the operands does not fit their type.
    Overflows(Arithmetic),
    /// An operation on the bits of an integer.
    Bits(BitOp),
    /// The same bits in another type of the same size: between integers, floats and pointers.
    Reinterpret,
    /// Its operand, or any one value if that is poison or undefined.
    Freeze,
    /// Gives values that are not modelled, and does nothing else. It says what they come from.
    Opaque(String),

    /// A new object of as many bytes as its operand says, which lives until the call ends.
    Local,
    /// Starts the life of a local object anew, with no contents, or ends it.
    Lifetime {
        /// Whether it starts.
        starts: bool,
    },
    /// A pointer plus a multiple of an integer. It overflows if it leaves the object.
    Offset {
        /// In bytes.
        stride: u64,
    },
    /// Reads a value of the result's type at a pointer.
    Load(Access),
    /// Writes its second operand at a pointer.
    Store(Access),
    /// To a pointer, from a pointer, so many bytes.
    CopyBytes {
        /// Whether the two ranges may share some bytes and not all.
        may_overlap: bool,
    },
    /// At a pointer, one byte, so many times.
    FillBytes,

    /// Whether a reference has this tag.
    HasTag(Tag),
    /// A field of data whose tag is known, or a value that a closure has captured.
    Part(usize),
    /// Runs a [`FunctionKind::Member`](crate::FunctionKind::Member) on new data.
    Member(FunctionId),
    /// Its first operand, in which the second is now the value of this member.
    AddMember(FunctionId),
    /// A call of the function itself, whose frame can take the place of the caller's.
    TailCall(FunctionId),
    /// The body of a function that the program does not define. The operands are the parameters.
    External,

    /// Only pays its charge.
    Pay,
    /// Adds its operand, read as unsigned, to [`Resource::Steps`].
    Steps,
    /// Tells an observer which way a test went. An operand is the count of a loop's rounds, this one included.
    Observe(Way),
    /// Between the start and the end, no other thread runs.
    Atomic {
        /// Whether this is the start.
        starts: bool,
    },
    /// Fails unless its operand is true.
    Check(FailureKind),
    /// Ends what [`Operation::Contract`] started.
    EndContract(Contract),
    /// Saves the cache, and goes on with its operand as the cache, if it has one.
    Detach,
    /// Goes back to the saved cache.
    Attach,
    /// In a postcondition: the unknown constant with this number.
    Hole(usize),
    /// In a postcondition: what the body cost.
    Cost(Resource),
    /// The precondition has held.
    BeginBody,
    /// The body has given its operand, and the postcondition follows.
    EndBody,

    /// Goes there.
    Jump(BlockId),
    /// Goes to the first if its operand is true, or else to the second.
    Branch([BlockId; 2]),
    /// Compares the first operand with each of the others, and goes to the block at that one's position. The first
    /// block is the default.
    Switch(Vec<BlockId>),
    /// Goes to the first if this contract is to be checked, or else to the second. A contract costs nothing, and
    /// leaves the cache alone.
    Contract(Contract, [BlockId; 2]),
    /// Comes straight after a call. Goes to the first if that has returned, or to the second if it has unwound.
    Landing([BlockId; 2]),
    /// Leaves the function with its operands.
    Return,
    /// Leaves the function with an exception. It passes through every call that no `Landing` follows.
    Unwind,
    /// Ends the run.
    Fail(FailureKind),
    /// What comes next is not modelled, and could do anything.
    Unsupported(Box<Diagnostic>),
}

macro_rules! successors {
    ($operation:expr, $one:path, $none:expr) => {
        match $operation {
            Operation::Jump(next) => Some($one(next)),
            Operation::Branch(both) | Operation::Contract(_, both) | Operation::Landing(both) => Some(both),
            Operation::Switch(all) => Some(all),
            Operation::Return | Operation::Unwind | Operation::Fail(_) | Operation::Unsupported(_) => {
                Some($none)
            }
            _ => None,
        }
    };
}

impl Operation {
    /// The blocks that it can go to, or `None` if it is no terminator.
    pub fn successors(&self) -> Option<&[BlockId]> {
        successors!(self, std::slice::from_ref, &[])
    }

    /// The same, to be changed.
    pub fn successors_mut(&mut self) -> Option<&mut [BlockId]> {
        successors!(self, std::slice::from_mut, &mut [])
    }
}

impl From<Op> for Operation {
    fn from(op: Op) -> Operation {
        Operation::Op(op)
    }
}

/// An operation whose operands and result are machine integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    /// The count of zeros above the highest set bit. For 0 it overflows, and wraps to the width.
    LeadingZeros,
    /// The count of zeros below the lowest set bit. For 0 it overflows, and wraps to the width.
    TrailingZeros,
    /// The count of set bits.
    Popcount,
    /// The bytes in reverse order.
    ByteSwap,
    /// The bits in reverse order.
    Reverse,
    /// Joins two operands, shifts left by the third modulo the width, and gives the upper half.
    FunnelLeft,
    /// Joins two operands, shifts right by the third modulo the width, and gives the lower half.
    FunnelRight,
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The bytes to add to the pointer.
    pub offset: u64,
    /// What the pointer, without the offset, must be a multiple of, or 0.
    pub alignment: u64,
    /// Which other accesses it may meet.
    pub class: AliasClassId,
    /// It is volatile or atomic, so something else may write the same bytes at any time.
    pub is_shared: bool,
}

/// Which way a test of the source went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Way {
    /// Whether the condition held.
    If(bool),
    /// Whether the loop goes round again.
    While(bool),
    /// The number of the case that matched.
    Case(usize),
}

/// A condition that the source states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    /// All of a function's precondition.
    Precondition,
    /// An assertion in a body.
    Assertion,
    /// One conjunct of a postcondition.
    Clause {
        /// Its place among them.
        index: usize,
        /// Whether it has unknown constants.
        has_holes: bool,
        /// Whether it speaks of costs.
        has_resources: bool,
    },
}

/// Why a run has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    /// A precondition is false.
    Precondition,
    /// A postcondition is false.
    Postcondition,
    /// An assertion is false.
    Assertion,
    /// No case matches.
    NoCase,
    /// A field or a method of `null` is used.
    Null,
    /// An integer is divided by zero.
    DivisionByZero,
    /// A result does not fit, where that is not allowed.
    Overflow,
    /// An index or the length of an array is out of range.
    IndexOutOfRange,
    /// An exception is thrown.
    Thrown,
    /// A function that claims to keep the cache changed it.
    CacheChanged,
    /// The program stops itself.
    Trap,
    /// Something that the compiler was told could not happen has happened.
    BrokenPromise,
    /// Memory is used outside a live object, out of alignment, or in a way that the object does not allow.
    BadAccess,
}

impl FailureKind {
    /// As a clause.
    pub fn describe(self) -> &'static str {
        match self {
            FailureKind::Precondition => "a precondition is false",
            FailureKind::Postcondition => "the postcondition is false",
            FailureKind::Assertion => "an assertion is false",
            FailureKind::NoCase => "no case matches",
            FailureKind::Null => "a member of null is used",
            FailureKind::DivisionByZero => "division by zero",
            FailureKind::Overflow => "an integer overflows",
            FailureKind::IndexOutOfRange => "an index or a length is out of range",
            FailureKind::Thrown => "an exception is thrown",
            FailureKind::CacheChanged => "the cache changes",
            FailureKind::Trap => "a trap instruction runs",
            FailureKind::BrokenPromise => "what was promised to the compiler is false",
            FailureKind::BadAccess => "an access to memory is not allowed",
        }
    }
}
