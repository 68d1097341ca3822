//! Operations and their flags. The LLVM Language Reference gives their meaning, and `semantics` spells it out.

use dashu::integer::IBig;

use crate::semantics::float::Literal;

/// An operation on two integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// The sum, which wraps.
    Add,
    /// The difference, which wraps.
    Sub,
    /// The product, which wraps.
    Mul,
    /// The unsigned quotient.
    UDiv,
    /// The signed quotient, rounded toward zero.
    SDiv,
    /// The unsigned remainder.
    URem,
    /// The signed remainder, with the sign of the dividend.
    SRem,
    /// A shift to the left.
    Shl,
    /// A shift to the right that brings in zeros.
    LShr,
    /// A shift to the right that copies the sign.
    AShr,
    /// The bits that are set in both.
    And,
    /// The bits that are set in either.
    Or,
    /// The bits that differ.
    Xor,
}

impl Binary {
    /// Each by its opcode.
    pub const NAMED: [(&str, Binary); 13] = [
        ("add", Binary::Add),
        ("sub", Binary::Sub),
        ("mul", Binary::Mul),
        ("udiv", Binary::UDiv),
        ("sdiv", Binary::SDiv),
        ("urem", Binary::URem),
        ("srem", Binary::SRem),
        ("shl", Binary::Shl),
        ("lshr", Binary::LShr),
        ("ashr", Binary::AShr),
        ("and", Binary::And),
        ("or", Binary::Or),
        ("xor", Binary::Xor),
    ];

    /// Whether it is a quotient or a remainder, and so can be undefined.
    pub fn divides(self) -> bool {
        matches!(self, Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem)
    }
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// As a natural number.
    Unsigned,
    /// In two's complement.
    Signed,
}

/// Which orders of two numbers make a comparison true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders(pub u8);

impl Orders {
    /// The two are equal.
    pub const EQUAL: u8 = 1;
    /// The first is greater.
    pub const GREATER: u8 = 2;
    /// The first is less.
    pub const LESS: u8 = 4;
    /// One is a NaN.
    pub const UNORDERED: u8 = 8;

    /// The conditions of `icmp`, by name.
    pub const ICMP: [(&str, (Sign, Orders)); 10] = [
        ("eq", (Sign::Unsigned, Orders(1))),
        ("ne", (Sign::Unsigned, Orders(6))),
        ("ugt", (Sign::Unsigned, Orders(2))),
        ("uge", (Sign::Unsigned, Orders(3))),
        ("ult", (Sign::Unsigned, Orders(4))),
        ("ule", (Sign::Unsigned, Orders(5))),
        ("sgt", (Sign::Signed, Orders(2))),
        ("sge", (Sign::Signed, Orders(3))),
        ("slt", (Sign::Signed, Orders(4))),
        ("sle", (Sign::Signed, Orders(5))),
    ];
    /// A condition's index is its set of orders.
    pub const FCMP: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
        "une", "true",
    ];

    /// Whether this order makes the comparison true.
    pub fn has(self, order: u8) -> bool {
        self.0 & order != 0
    }
}

/// Which neighbour an inexact result goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The nearer, or on a tie the even one.
    NearestEven,
    /// The nearer, or on a tie the one further from zero.
    NearestAway,
    /// The greater.
    Up,
    /// The lesser.
    Down,
    /// The one nearer to zero.
    TowardZero,
}

/// What a minimum or maximum does with one NaN operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNan {
    /// `minimum`
    Propagate,
    /// `minimumnum`
    Ignore,
    /// `minnum`, which may propagate a signalling NaN.
    IgnoreQuiet,
}

/// An operation that takes or gives floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    /// The sum.
    Add,
    /// The difference.
    Sub,
    /// The product.
    Mul,
    /// The quotient.
    Div,
    /// The remainder, with the sign of the dividend, as C's `fmod`.
    Rem,
    /// Flips the sign bit.
    Neg,
    /// Clears the sign bit.
    Abs,
    /// The first operand with the sign bit of the second.
    CopySign,
    /// The square root.
    Sqrt,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b + c`, rounded once or twice.
    MulAdd,
    /// The lesser operand.
    Min(OnNan),
    /// The greater operand.
    Max(OnNan),
    /// Rounds to a whole number, in the same format.
    Integral(Rounding),
    /// The same number, or a quiet NaN for a NaN.
    Canonicalize,
    /// The first operand times two to the power of the second.
    Ldexp,
    /// The first result of `frexp`, whose magnitude is at least a half and less than one.
    Fraction,
    /// The second result of `frexp`, the power of two.
    Exponent,
    /// Whether the operands are in one of these orders.
    Compare(Orders),
    /// Whether the operand is in one of these [`FLOAT_CLASSES`].
    IsClass(u32),
    /// To a wider format.
    Extend,
    /// To a narrower format.
    Truncate,
    /// The float nearest to an integer.
    FromInt(Sign),
    /// Rounds toward zero, and is poison if that does not fit.
    ToInt(Sign),
    /// Rounds toward zero and clamps. A NaN gives 0.
    ToIntSaturating(Sign),
}

impl FloatOp {
    /// The instructions on two floats.
    pub const BINARY: [(&str, FloatOp); 5] = [
        ("fadd", FloatOp::Add),
        ("fsub", FloatOp::Sub),
        ("fmul", FloatOp::Mul),
        ("fdiv", FloatOp::Div),
        ("frem", FloatOp::Rem),
    ];
}

/// The masks of `nofpclass` and `llvm.is.fpclass`, by name.
pub const FLOAT_CLASSES: [(&str, u32); 16] = [
    ("snan", 1),
    ("qnan", 2),
    ("ninf", 4),
    ("nnorm", 8),
    ("nsub", 16),
    ("nzero", 32),
    ("pzero", 64),
    ("psub", 128),
    ("pnorm", 256),
    ("pinf", 512),
    ("nan", 3),
    ("inf", 516),
    ("norm", 264),
    ("sub", 144),
    ("zero", 96),
    ("all", 1023),
];

/// What a precondition can ask. A fact about poison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Exactly one bit is set.
    PowerOf2,
    /// At most one bit is set.
    PowerOf2OrZero,
    /// The first operand has none of the bits of the second.
    MaskedZero,
    /// The first operand has all the bits of the second.
    MaskedOnes,
    /// The exact result of the operation fits the type.
    NoOverflow(Binary, Sign),
    /// The operands are equal.
    Equal,
    /// The operands differ.
    Distinct,
    /// Only the top bit is set.
    SignBit,
    /// The set bits form one run.
    ShiftedMask,
    /// The second operand is from 1 to the number of sign bits of the first.
    SignBits,
}

/// What a value is computed by. Those from `Binary` to `Fact` work on each lane of a vector.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// The input of a rewrite with this index.
    Input(usize),
    /// An integer literal, which wraps to its type.
    Int(IBig),
    /// A float literal.
    Real(Literal),
    /// All bits are clear.
    Zero,
    /// Any bits, anew at each use.
    Undef,
    /// The result of a broken promise.
    Poison,
    /// A vector, an array or a structure of its operands.
    Aggregate,
    /// A vector with its operand in each lane.
    Splat,
    /// Its first operand. A second is a hint.
    Copy,
    /// Does nothing with its operands, as `llvm.fake.use`.
    Ignore,
    /// Its operand, with one fixed value in place of poison or undef.
    Freeze,
    /// Its operand. The behaviour is undefined if that is poison, or could be two different values.
    NoUndef,
    /// The behaviour is undefined unless the first operand is true.
    Assume,
    /// The operand for each of these predecessors.
    Phi(Vec<usize>),
    /// The second operand if the first is true, or else the third.
    Select,
    /// The same bits in another type.
    Bitcast,
    /// The lane of a vector at an index.
    ExtractElement,
    /// A vector with a value put in the lane at an index.
    InsertElement,
    /// These lanes of two vectors, numbered across both. `None` is poison.
    Shuffle(Vec<Option<u32>>),
    /// The member of an aggregate at this path.
    ExtractValue(Vec<u32>),
    /// An aggregate with a value put at this path.
    InsertValue(Vec<u32>),
    /// Folds the lanes of all operands, in order.
    Reduce(Box<Op>),
    /// A structure of two operations on the same operands.
    Pair(Box<[Op; 2]>),

    /// An instruction on two integers.
    Binary(Binary),
    /// An operator of a constant expression: never poison or undefined, as in SMT-LIB.
    Total(Binary),
    /// Whether two integers are in one of these orders.
    ICmp(Sign, Orders),
    /// The third operand picks from [`Orders::ICMP`]. Past its end is the last.
    ICmpAny,
    /// Drops the top bits.
    Trunc,
    /// Widens with zeros.
    ZExt,
    /// Widens with copies of the sign.
    SExt,
    /// `ZExtOrTrunc`, `ptrtoint` and `inttoptr`.
    Resize,
    /// Whether the exact result does not fit the type.
    Overflows(Binary, Sign),
    /// The exact result, clamped to the type.
    Saturating(Binary, Sign),
    /// The lesser operand.
    Min(Sign),
    /// The greater operand.
    Max(Sign),
    /// -1, 0 or 1, as the first operand is less than the second, equal or greater.
    ThreeWay(Sign),
    /// The magnitude. With [`Flags::STRICT`], the least integer gives poison.
    Abs,
    /// The count of zeros above the highest set bit. With [`Flags::STRICT`], 0 gives poison.
    LeadingZeros,
    /// The count of zeros below the lowest set bit. With [`Flags::STRICT`], 0 gives poison.
    TrailingZeros,
    /// The count of set bits.
    Popcount,
    /// The bytes in reverse order.
    ByteSwap,
    /// The bits in reverse order.
    BitReverse,
    /// Joins two operands, shifts left by the third modulo the width, and gives the upper half.
    FunnelLeft,
    /// Joins two operands, shifts right by the third modulo the width, and gives the lower half.
    FunnelRight,
    /// The position of the highest set bit.
    Log2,
    /// The width of the operand's type. The operand is not evaluated.
    Width,
    /// Poison outside all of these wrapping, half-open ranges.
    Range(Vec<(IBig, IBig)>),
    /// Poison in these classes.
    NotClass(u32),
    /// An operation on floats.
    Float(FloatOp),
    /// Whether the fact holds of the operands.
    Fact(Fact),

    /// Takes the count and the address, which is an input. Holds the alignment.
    Alloca(u32),
    /// Takes the address. Holds the alignment.
    Load(u32),
    /// Takes the address, then the value. Holds the alignment.
    Store(u32),
    /// Holds a bit for each of `inbounds`, `nusw` and `nuw`, and the input that says whether they are broken.
    Gep(u8, Option<usize>),
}

/// Where a lane of a shuffle comes from. Each repeat of a lane is another use of its operand.
#[derive(Clone, Copy)]
pub struct LanePick {
    /// Which of the two vectors.
    pub operand: usize,
    /// Which lane of it.
    pub lane: usize,
    /// A number that tells apart the uses of one lane.
    pub usage: usize,
}

impl Op {
    /// For a shuffle or a splat from operands of `length` lanes to `count` lanes. `None` is poison.
    pub fn picked_lanes(&self, length: usize, count: usize) -> Vec<Option<LanePick>> {
        let mask = if let Op::Shuffle(mask) = self { mask.clone() } else { vec![Some(0); count] };
        let mut repeats = vec![0; 2 * length];
        let mut pick = |index: usize| {
            repeats[index] += 1;
            LanePick {
                operand: index / length,
                lane: index % length,
                usage: 2 * repeats[index] + index / length,
            }
        };
        mask.into_iter().map(|index| Some(pick(index? as usize))).collect()
    }

    /// Whether running it matters even if nothing uses its value.
    pub fn has_effect(&self) -> bool {
        match self {
            Op::Binary(binary) => binary.divides(),
            _ => matches!(self, Op::NoUndef | Op::Assume | Op::Alloca(_) | Op::Load(_) | Op::Store(_)),
        }
    }

    /// Whether, with these flags, it may pick the bits of a NaN, the sign of a zero, or a rounding.
    pub fn picks_floats(&self, flags: Flags) -> bool {
        use FloatOp::*;
        match self {
            Op::Reduce(op) => op.picks_floats(flags),
            Op::Pair(ops) => ops.iter().any(|op| op.picks_floats(flags)),
            Op::Float(Compare(_) | IsClass(_) | FromInt(_) | ToInt(_) | ToIntSaturating(_)) => false,
            Op::Float(Neg | Abs | CopySign) | Op::Select | Op::Phi(_) => flags.has(Flags::NSZ),
            Op::Float(MulAdd | Exponent) => true,
            Op::Float(_) => flags.has(Flags::NSZ) || !flags.has(Flags::NNAN),
            _ => false,
        }
    }

    /// Whether, with these flags, it may pick the bits of a NaN.
    pub fn picks_nans(&self, flags: Flags) -> bool {
        !flags.has(Flags::NNAN) && self.picks_floats(Flags::NONE)
    }

    /// The flags that may be written on it.
    pub fn allowed_flags(&self) -> Flags {
        match self {
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) | Op::Trunc => {
                Flags::NUW | Flags::NSW
            }
            Op::Binary(Binary::UDiv | Binary::SDiv | Binary::LShr | Binary::AShr) => Flags::EXACT,
            Op::Binary(Binary::Or) => Flags::DISJOINT,
            Op::ZExt | Op::Float(FloatOp::FromInt(Sign::Unsigned)) => Flags::NNEG,
            Op::ICmp(..) | Op::ICmpAny => Flags::SAMESIGN,
            Op::Float(
                FloatOp::FromInt(_) | FloatOp::ToInt(_) | FloatOp::ToIntSaturating(_) | FloatOp::IsClass(_),
            ) => Flags::NONE,
            Op::Float(_) | Op::Select | Op::Phi(_) => Flags::FAST,
            Op::Reduce(op) if matches!(**op, Op::Float(_)) => Flags::FAST,
            _ => Flags::NONE,
        }
    }
}

/// A set of the promises and permissions that an instruction carries. A broken promise gives poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    /// The empty set.
    pub const NONE: Flags = Flags(0);
    /// No unsigned overflow.
    pub const NUW: Flags = Flags(1);
    /// No signed overflow.
    pub const NSW: Flags = Flags(1 << 1);
    /// No remainder, and no set bit shifted out.
    pub const EXACT: Flags = Flags(1 << 2);
    /// No bit is set in both operands.
    pub const DISJOINT: Flags = Flags(1 << 3);
    /// The operand is not negative.
    pub const NNEG: Flags = Flags(1 << 4);
    /// The operands have one sign.
    pub const SAMESIGN: Flags = Flags(1 << 5);
    /// The literal operand of `llvm.abs`, `llvm.ctlz` or `llvm.cttz` is true.
    pub const STRICT: Flags = Flags(1 << 6);
    /// No operand or result is a NaN.
    pub const NNAN: Flags = Flags(1 << 7);
    /// No operand or result is infinite.
    pub const NINF: Flags = Flags(1 << 8);
    /// The sign of a zero does not matter.
    pub const NSZ: Flags = Flags(1 << 9);
    /// Sums and products may be regrouped.
    pub const REASSOC: Flags = Flags(1 << 10);
    /// The flags that permit rewrites, and have no meaning in terms of values.
    pub const LICENCES: Flags = Flags(0b1111 << 10);
    /// Every fast-math flag.
    pub const FAST: Flags = Flags(0b111_1111 << 7);

    /// Those that are written as words, in the order that LLVM prints them.
    pub const NAMED: [(&str, Flags); 13] = [
        ("nuw", Flags::NUW),
        ("nsw", Flags::NSW),
        ("exact", Flags::EXACT),
        ("disjoint", Flags::DISJOINT),
        ("nneg", Flags::NNEG),
        ("samesign", Flags::SAMESIGN),
        ("reassoc", Flags::REASSOC),
        ("nnan", Flags::NNAN),
        ("ninf", Flags::NINF),
        ("nsz", Flags::NSZ),
        ("arcp", Flags(1 << 11)),
        ("contract", Flags(1 << 12)),
        ("afn", Flags(1 << 13)),
    ];

    /// Whether it has all of these.
    pub fn has(self, flags: Flags) -> bool {
        self & flags == flags
    }

    /// This set less those flags.
    pub fn without(self, flags: Flags) -> Flags {
        Flags(self.0 & !flags.0)
    }

    /// The flags in it that have names.
    pub fn each(self) -> impl Iterator<Item = (&'static str, Flags)> {
        Flags::NAMED.into_iter().filter(move |&(_, flag)| self.has(flag))
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Flags;

    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// The value that a table has for a name.
pub fn named<T: Clone>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone())
}
