//! Operations and their flags. The LLVM Language Reference gives their meaning, and `semantics` spells it out.

use dashu::integer::IBig;

use crate::semantics::float::Literal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
}

impl Binary {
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

    pub fn divides(self) -> bool {
        matches!(self, Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// Which orders of two numbers make a comparison true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders(pub u8);

impl Orders {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;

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

    pub fn has(self, order: u8) -> bool {
        self.0 & order != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Up,
    Down,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    CopySign,
    Sqrt,
    Fma,
    MulAdd,
    Min(OnNan),
    Max(OnNan),
    Integral(Rounding),
    Canonicalize,
    Ldexp,
    /// The two results of `frexp`.
    Fraction,
    Exponent,
    Compare(Orders),
    IsClass(u32),
    Extend,
    Truncate,
    FromInt(Sign),
    ToInt(Sign),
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

/// What a precondition can ask. A fact about poison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    PowerOf2,
    PowerOf2OrZero,
    MaskedZero,
    MaskedOnes,
    NoOverflow(Binary, Sign),
    Equal,
    Distinct,
    SignBit,
    ShiftedMask,
    /// The second operand is from 1 to the number of sign bits of the first.
    SignBits,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Input(usize),
    Int(IBig),
    Real(Literal),
    Zero,
    Undef,
    Poison,
    Aggregate,
    Splat,
    /// Its first operand. A second is a hint.
    Copy,
    /// Does nothing with its operands, as `llvm.fake.use`.
    Ignore,
    Freeze,
    /// Its operand. The behaviour is undefined if that is poison, or could be two different values.
    NoUndef,
    Assume,
    /// The operand for each of these predecessors.
    Phi(Vec<usize>),
    Select,
    Bitcast,
    ExtractElement,
    InsertElement,
    Shuffle(Vec<Option<u32>>),
    ExtractValue(Vec<u32>),
    InsertValue(Vec<u32>),
    /// Folds the lanes of all operands, in order.
    Reduce(Box<Op>),
    /// A structure of two operations on the same operands.
    Pair(Box<[Op; 2]>),

    Binary(Binary),
    /// An operator of a constant expression: never poison or undefined, as in SMT-LIB.
    Total(Binary),
    ICmp(Sign, Orders),
    /// The third operand picks from [`Orders::ICMP`]. Past its end is the last.
    ICmpAny,
    Trunc,
    ZExt,
    SExt,
    /// `ZExtOrTrunc`, `ptrtoint` and `inttoptr`.
    Resize,
    Overflows(Binary, Sign),
    Saturating(Binary, Sign),
    Min(Sign),
    Max(Sign),
    ThreeWay(Sign),
    /// These three give poison on their worst input if the flag `STRICT` is set.
    Abs,
    LeadingZeros,
    TrailingZeros,
    Popcount,
    ByteSwap,
    BitReverse,
    FunnelLeft,
    FunnelRight,
    Log2,
    /// The width of the operand's type. The operand is not evaluated.
    Width,
    /// Poison outside all of these wrapping, half-open ranges.
    Range(Vec<(IBig, IBig)>),
    /// Poison in these classes.
    NotClass(u32),
    Float(FloatOp),
    Fact(Fact),

    /// Takes the count and the address, which is an input. Each of these three holds an alignment.
    Alloca(u32),
    Load(u32),
    /// Takes the address, then the value.
    Store(u32),
    /// Holds a bit for each of `inbounds`, `nusw` and `nuw`, and the input that says whether they are broken.
    Gep(u8, Option<usize>),
}

/// Where a lane of a shuffle comes from. Each repeat of a lane is another use of its operand.
#[derive(Clone, Copy)]
pub struct LanePick {
    pub operand: usize,
    pub lane: usize,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const NUW: Flags = Flags(1);
    pub const NSW: Flags = Flags(1 << 1);
    pub const EXACT: Flags = Flags(1 << 2);
    pub const DISJOINT: Flags = Flags(1 << 3);
    pub const NNEG: Flags = Flags(1 << 4);
    pub const SAMESIGN: Flags = Flags(1 << 5);
    pub const STRICT: Flags = Flags(1 << 6);
    pub const NNAN: Flags = Flags(1 << 7);
    pub const NINF: Flags = Flags(1 << 8);
    pub const NSZ: Flags = Flags(1 << 9);
    /// The flags that permit rewrites, and have no meaning in terms of values.
    pub const LICENCES: Flags = Flags(0b1111 << 10);
    pub const FAST: Flags = Flags(0b111_1111 << 7);

    pub const NAMED: [(&str, Flags); 13] = [
        ("nuw", Flags::NUW),
        ("nsw", Flags::NSW),
        ("exact", Flags::EXACT),
        ("disjoint", Flags::DISJOINT),
        ("nneg", Flags::NNEG),
        ("samesign", Flags::SAMESIGN),
        ("reassoc", Flags(1 << 10)),
        ("nnan", Flags::NNAN),
        ("ninf", Flags::NINF),
        ("nsz", Flags::NSZ),
        ("arcp", Flags(1 << 11)),
        ("contract", Flags(1 << 12)),
        ("afn", Flags(1 << 13)),
    ];

    pub fn has(self, flags: Flags) -> bool {
        self & flags == flags
    }

    pub fn without(self, flags: Flags) -> Flags {
        Flags(self.0 & !flags.0)
    }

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
