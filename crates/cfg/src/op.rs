//! The strict operations on values. A tree of expressions can have them too.

use crate::{CtorId, FunctionId, GlobalId, Resource};

/// An operation that takes all its operands by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Of a boolean.
    Not,
    /// Of a number.
    Negate,
    /// On two operands of one type. Floats follow IEEE 754.
    Arithmetic(Arithmetic),
    /// `Equal` and `NotEqual` take any type, and compare data by structure. Only `NotEqual` holds of a NaN.
    Compare(Comparison),
    /// Equality that also tells apart the objects that have an identity.
    Same,
    /// From one numeric type to that of the result. A float is truncated, and where an integer would wrap it
    /// saturates, with 0 for a NaN.
    Convert,
    /// A function of the mathematical library.
    Math(Math),
    /// Makes data of its fields.
    Construct(CtorId),
    /// A field by position. Fails on a value of another constructor.
    Field(CtorId, usize),
    /// The operands are the arguments.
    Call(FunctionId),
    /// The operands are the captured values.
    Closure(FunctionId),
    /// Calls a closure, or a pointer to a function, on the other operands.
    Apply,
    /// Whether the first operand is this closure, with the other operands captured.
    IsClosure(FunctionId),
    /// Reads a global, which is initialised first if it has not been.
    Global(GlobalId),
    /// Writes a global.
    SetGlobal(GlobalId),
    /// The elements.
    ArrayOf,
    /// The length, and the value of every element.
    ArrayFill,
    /// The array and the index.
    ArrayGet,
    /// The array, the index and the value.
    ArraySet,
    /// The array.
    ArrayLength,
    /// Always fails.
    Throw,
    /// Adds its operand to [`Resource::Ticks`].
    Tick,
    /// What the body of this function costs on the operands.
    CostOf(Resource, FunctionId),
    /// Asks about the set of memoized calls.
    Cache(CacheOp),
    /// Something that the environment decides or sees.
    Effect(Effect),
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// The sum.
    Add,
    /// The difference.
    Subtract,
    /// The product.
    Multiply,
    /// On integers it truncates towards zero, and fails on a zero divisor.
    Divide,
    /// Has the dividend's sign. It overflows where the quotient does, but wraps to its exact value.
    Remainder,
    /// The bits set in both. The three bitwise operators also take booleans.
    BitAnd,
    /// The bits set in either.
    BitOr,
    /// The bits that differ.
    BitXor,
    /// The shifts take machine integers. Only the distance can overflow, and it wraps modulo the width.
    ShiftLeft,
    /// Copies the sign.
    ShiftRight,
    /// Brings in zeros.
    ShiftRightUnsigned,
}

/// A test of the first operand against the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it holds of operands in this order.
    #[inline]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// `Abs`, `Min` and `Max` take any numeric type. The others take floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    /// The magnitude.
    Abs,
    /// The lesser, or a NaN if either is one.
    Min,
    /// The greater, or a NaN if either is one.
    Max,
    /// The square root.
    Sqrt,
    /// The first to the power of the second. It is a NaN for a NaN exponent, and for 1 or -1 to an infinite one.
    Pow,
    /// The exponential.
    Exp,
    /// The natural logarithm.
    Log,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The angle of the point whose `y` comes first.
    Atan2,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
}

/// An operation on the cache, which is the set of memoized calls that have been made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CacheOp {
    /// Whether the call on the operands is in the current cache. The call is not made.
    Contains(FunctionId),
    /// The first operand, with the call on the others added.
    Insert(FunctionId),
    /// Whether the second operand has every call of the first.
    Subset,
    /// In a postcondition: the cache at entry.
    AtEntry,
    /// In a postcondition: the cache when the body ended.
    AtExit,
}

/// What the environment decides or sees. The interpreter stops at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// A boolean that the scheduler picks.
    Nondet,
    /// `lo`, `hi`, both included.
    NondetInt,
    /// Discards the run unless its operand is true.
    Assume,
    /// `lo`, `hi`, both included.
    UniformInt,
    /// `lo`, `hi`.
    Uniform,
    /// `mean`, `sd`.
    Normal,
    /// `mean`, `sd`, `lo`, `hi`.
    TruncatedNormal,
    /// `rate`.
    Exponential,
    /// The probability of `true`.
    Flip,
    /// A weight and a value, for each choice in turn.
    OneOf,
    /// The call's arguments, the buffer, then the events to wait for, if any.
    Post(FunctionId),
    /// The call's arguments, then the buffer.
    Cancel(FunctionId),
    /// Fires the event.
    Sync,
    /// An event that has not fired.
    NewEvent,
    /// An empty buffer of tasks, with its own thread.
    NewBuffer,
    /// Such a buffer, whose ready tasks run in the order in which they were posted.
    NewQueue,
    /// Waits until an event has not fired, and fires it. So a lock is an event that has fired while it is held.
    Acquire,
    /// Takes back the firing of the event.
    Release,
    /// The buffer of the running task.
    CurrentBuffer,
}

/// What kind of value a reference to data or to a closure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// Data made by this constructor.
    Constructor(CtorId),
    /// A closure with this code.
    Closure(FunctionId),
    /// A closure made outside the program, which cannot be run.
    Outside,
}
