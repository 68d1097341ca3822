//! The words of the text form, for the printer and the reader alike.
//!
//! An operation is a prototype with a name, and the fields in which it can differ from that prototype.

use std::sync::LazyLock;

use quod_report::Diagnostic;

use crate::{
    Access, AliasClass, Arithmetic, BitOp, BlockId, CacheOp, Comparison, Constructor, Contract, CtorId,
    Effect, FailureKind, FloatType, Function, FunctionId, FunctionKind, Global, GlobalId, IntType, Math, Op,
    Operation, Overflow, Program, Resource, Slot, Static, Tag, Type, Way,
};

/// What the names of one kind of item start with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Sigil {
    Function = b'@',
    Constructor = b'#',
    Global = b'^',
    Static = b'&',
    Class = b'!',
    Slot = b'%',
}

/// A part of an operation or an item. One with the label `""` is written bare.
pub enum Field<'a> {
    Flag(&'static str, &'a mut bool),
    Count(&'static str, &'a mut usize),
    Bytes(&'static str, &'a mut u64),
    Item(&'static str, Sigil, &'a mut u32),
    Message(&'a mut String),
}

pub trait Fields {
    fn fields(&mut self) -> Vec<Field<'_>>;
}

pub const OVERFLOWS: [(&str, Overflow); 3] =
    [("fail", Overflow::Fail), ("poison", Overflow::Poison), ("saturate", Overflow::Saturate)];

pub const KINDS: [(&str, FunctionKind); 5] = [
    ("memoized", FunctionKind::Memoized),
    ("member", FunctionKind::Member),
    ("initialiser", FunctionKind::Initialiser),
    ("start", FunctionKind::Start),
    ("lambda", FunctionKind::Lambda { captured: 0 }),
];

/// Those without a number in their name.
pub const TYPES: [(&str, Type); 7] = [
    ("unit", Type::Unit),
    ("bool", Type::Bool),
    ("int", Type::Int(IntType::Big)),
    ("f32", Type::Float(FloatType::F32)),
    ("f64", Type::Float(FloatType::F64)),
    ("ptr", Type::Pointer),
    ("ref", Type::Reference),
];

const ARITHMETIC: [(&str, Arithmetic); 11] = [
    ("add", Arithmetic::Add),
    ("sub", Arithmetic::Subtract),
    ("mul", Arithmetic::Multiply),
    ("div", Arithmetic::Divide),
    ("rem", Arithmetic::Remainder),
    ("and", Arithmetic::BitAnd),
    ("or", Arithmetic::BitOr),
    ("xor", Arithmetic::BitXor),
    ("shl", Arithmetic::ShiftLeft),
    ("ashr", Arithmetic::ShiftRight),
    ("lshr", Arithmetic::ShiftRightUnsigned),
];

const FUNCTION: FunctionId = FunctionId(0);
const BLOCKS: [BlockId; 2] = [BlockId(0); 2];

/// The variant's own name, as in `leading-zeros`.
fn spelt(variant: impl std::fmt::Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        word.extend((letter.is_ascii_uppercase() && !word.is_empty()).then_some('-'));
        word.push(letter.to_ascii_lowercase());
    }
    word
}

fn ops() -> Vec<(String, Op)> {
    use {CacheOp::*, Comparison::*, Effect::*, Math::*};
    let (ctor, global) = (CtorId(0), GlobalId(0));
    #[rustfmt::skip]
    let plain = [
        Op::Not, Op::Negate, Op::Same, Op::Convert, Op::Construct(ctor), Op::Field(ctor, 0), Op::Call(FUNCTION),
        Op::Closure(FUNCTION), Op::Apply, Op::IsClosure(FUNCTION), Op::Global(global), Op::SetGlobal(global),
        Op::ArrayOf, Op::ArrayFill, Op::ArrayGet, Op::ArraySet, Op::ArrayLength, Op::Throw, Op::Tick,
    ];
    #[rustfmt::skip]
    let effects = [
        Nondet, NondetInt, Assume, UniformInt, Uniform, Normal, TruncatedNormal, Exponential, Flip, OneOf,
        Post(FUNCTION), Cancel(FUNCTION), Sync, NewEvent, NewBuffer, NewQueue, Acquire, Release, CurrentBuffer,
    ];
    let tests = ["eq", "ne", "lt", "le", "gt", "ge"].into_iter();
    let tests = tests.zip([Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
    let maths = [Abs, Min, Max, Sqrt, Pow, Exp, Log, Sin, Cos, Tan, Atan2, Floor, Ceil];
    let caches = [Contains(FUNCTION), Insert(FUNCTION), Subset, AtEntry, AtExit];
    let mut all: Vec<_> = plain.map(|op| (spelt(op), op)).into();
    all.extend(ARITHMETIC.map(|(name, op)| (name.into(), Op::Arithmetic(op))));
    all.extend(tests.map(|(name, test)| (name.into(), Op::Compare(test))));
    all.extend(maths.map(|math| (spelt(math), Op::Math(math))));
    all.extend(effects.map(|effect| (spelt(effect), Op::Effect(effect))));
    all.extend(caches.map(|op| (format!("cache.{}", spelt(op)), Op::Cache(op))));
    all.extend(Resource::stated().map(|of| (format!("cost-of.{}", of.name()), Op::CostOf(of, FUNCTION))));
    all
}

/// Every operation by its name, with its fields and targets cleared.
pub static PROTOTYPES: LazyLock<Vec<(String, Operation)>> = LazyLock::new(|| {
    use {BitOp::*, FailureKind::*, Operation::*};
    #[rustfmt::skip]
    let plain = [
        Copy, Select, Reinterpret, Freeze, Opaque(String::new()), Local, Lifetime { starts: false },
        Offset { stride: 0 }, Load(Access::default()), Store(Access::default()), CopyBytes { may_overlap: false },
        FillBytes, Part(0), Member(FUNCTION), AddMember(FUNCTION), TailCall(FUNCTION), External, Pay, Steps,
        Atomic { starts: false }, Detach, Attach, Hole(0), BeginBody, EndBody, Jump(BLOCKS[0]), Branch(BLOCKS),
        Switch(vec![]), Landing(BLOCKS), Return, Unwind, Unsupported(Diagnostic::general("").into()),
    ];
    #[rustfmt::skip]
    let failures = [
        Precondition, Postcondition, Assertion, NoCase, Null, DivisionByZero, Overflow, IndexOutOfRange, Thrown,
        CacheChanged, Trap, BrokenPromise, BadAccess,
    ];
    let bits = [LeadingZeros, TrailingZeros, Popcount, ByteSwap, Reverse, FunnelLeft, FunnelRight];
    let tags = [Tag::Constructor(CtorId(0)), Tag::Closure(FUNCTION), Tag::Outside];
    let ways = [Way::If(false), Way::While(false), Way::Case(0)];
    let clause = crate::Contract::Clause { index: 0, has_holes: false, has_resources: false };
    let mut all: Vec<_> = plain.map(|operation| (spelt(&operation), operation)).into();
    all.extend(ops().into_iter().map(|(name, op)| (name, Op(op))));
    all.extend(ARITHMETIC.map(|(name, op)| (format!("overflows.{name}"), Overflows(op))));
    all.extend(bits.map(|op| (spelt(op), Bits(op))));
    all.extend(tags.map(|tag| (format!("is.{}", spelt(tag)), HasTag(tag))));
    all.extend(ways.map(|way| (format!("observe.{}", spelt(way)), Observe(way))));
    all.extend(Resource::stated().map(|of| (format!("cost.{}", of.name()), Cost(of))));
    for kind in failures {
        all.extend([Check(kind), Fail(kind)].map(|it| (format!("{}.{}", spelt(&it), spelt(kind)), it)));
    }
    for kind in [crate::Contract::Precondition, crate::Contract::Assertion, clause] {
        all.push((spelt(kind), Contract(kind, BLOCKS)));
        all.push((format!("end-{}", spelt(kind)), EndContract(kind)));
    }
    all
});

pub fn name_of(operation: &Operation) -> &'static str {
    let mut prototype = operation.clone();
    for field in prototype.fields() {
        match field {
            Field::Flag(_, flag) => *flag = false,
            Field::Count(_, count) => *count = 0,
            Field::Bytes(_, bytes) => *bytes = 0,
            Field::Item(_, _, item) => *item = 0,
            Field::Message(message) => message.clear(),
        }
    }
    match &mut prototype {
        Operation::Switch(targets) => targets.clear(),
        Operation::Unsupported(why) => **why = Diagnostic::general(""),
        other => other.successors_mut().unwrap_or_default().fill(BlockId(0)),
    }
    &PROTOTYPES.iter().find(|known| known.1 == prototype).expect("every operation has a prototype").0
}

fn function(id: &mut FunctionId) -> Field<'_> {
    Field::Item("", Sigil::Function, &mut id.0)
}

impl Fields for Op {
    fn fields(&mut self) -> Vec<Field<'_>> {
        match self {
            Op::Construct(ctor) => vec![Field::Item("", Sigil::Constructor, &mut ctor.0)],
            Op::Field(ctor, index) => {
                vec![Field::Item("", Sigil::Constructor, &mut ctor.0), Field::Count("index", index)]
            }
            Op::Call(id)
            | Op::Closure(id)
            | Op::IsClosure(id)
            | Op::CostOf(_, id)
            | Op::Cache(CacheOp::Contains(id) | CacheOp::Insert(id))
            | Op::Effect(Effect::Post(id) | Effect::Cancel(id)) => vec![function(id)],
            Op::Global(id) | Op::SetGlobal(id) => vec![Field::Item("", Sigil::Global, &mut id.0)],
            _ => vec![],
        }
    }
}

impl Fields for Operation {
    fn fields(&mut self) -> Vec<Field<'_>> {
        use Operation::*;
        match self {
            Op(op) => op.fields(),
            Opaque(message) => vec![Field::Message(message)],
            Unsupported(why) => vec![Field::Message(&mut why.message)],
            Lifetime { starts } | Atomic { starts } => vec![Field::Flag("starts", starts)],
            Offset { stride } => vec![Field::Bytes("stride", stride)],
            Load(access) | Store(access) => vec![
                Field::Bytes("offset", &mut access.offset),
                Field::Bytes("align", &mut access.alignment),
                Field::Item("class", Sigil::Class, &mut access.class.0),
                Field::Flag("shared", &mut access.is_shared),
            ],
            CopyBytes { may_overlap } => vec![Field::Flag("may-overlap", may_overlap)],
            HasTag(Tag::Constructor(ctor)) => vec![Field::Item("", Sigil::Constructor, &mut ctor.0)],
            HasTag(Tag::Closure(id)) | Member(id) | AddMember(id) | TailCall(id) => vec![function(id)],
            Part(index) | Hole(index) | Observe(Way::Case(index)) => vec![Field::Count("index", index)],
            Observe(Way::If(holds) | Way::While(holds)) => vec![Field::Flag("holds", holds)],
            Contract(contract, _) | EndContract(contract) => contract.fields(),
            _ => vec![],
        }
    }
}

impl Fields for Contract {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let Contract::Clause { index, has_holes, has_resources } = self else { return vec![] };
        vec![
            Field::Count("index", index),
            Field::Flag("holes", has_holes),
            Field::Flag("resources", has_resources),
        ]
    }
}

impl Fields for Function {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = vec![
            Field::Flag("external", &mut self.is_external),
            Field::Count("component", &mut self.component),
            Field::Bytes("frame-words", &mut self.frame_words),
            Field::Flag("keeps-cache", &mut self.keeps_cache),
            Field::Flag("proved", &mut self.is_proved),
            Field::Flag("runs-once", &mut self.runs_once),
        ];
        if let FunctionKind::Lambda { captured } = &mut self.kind {
            fields.insert(0, Field::Count("captured", captured));
        }
        fields
    }
}

impl Fields for Slot {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field::Flag("nonnull", &mut self.is_nonnull),
            Field::Flag("noalias", &mut self.is_noalias),
            Field::Flag("distance", &mut self.is_distance),
        ]
    }
}

impl Fields for Constructor {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field::Flag("singleton", &mut self.singleton),
            Field::Flag("identity", &mut self.has_identity),
            Field::Flag("recursive", &mut self.recursive),
        ]
    }
}

impl Fields for Global {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field::Flag("mutable", &mut self.mutable),
            Field::Item("initialiser", Sigil::Function, &mut self.initialiser.0),
        ]
    }
}

impl Fields for Static {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field::Bytes("size", &mut self.size),
            Field::Flag("constant", &mut self.is_constant),
            Field::Flag("external", &mut self.is_external),
        ]
    }
}

impl Fields for AliasClass {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![Field::Item("parent", Sigil::Class, &mut self.parent.0)]
    }
}

/// The names of a program's items of one kind, as the program has them.
pub fn names(program: &Program, sigil: Sigil) -> Vec<&str> {
    match sigil {
        Sigil::Function => program.functions.iter().map(|item| &*item.name).collect(),
        Sigil::Constructor => program.constructors.iter().map(|item| &*item.name).collect(),
        Sigil::Global => program.globals.iter().map(|item| &*item.name).collect(),
        Sigil::Static => program.statics.iter().map(|item| &*item.name).collect(),
        Sigil::Class => program.alias_classes.iter().map(|item| &*item.name).collect(),
        Sigil::Slot => vec![],
    }
}

pub const ITEMS: [(&str, Sigil); 5] = [
    ("class", Sigil::Class),
    ("constructor", Sigil::Constructor),
    ("global", Sigil::Global),
    ("static", Sigil::Static),
    ("function", Sigil::Function),
];
