//! A whole program: its functions and their blocks, and what instructions name.

use quod_math::{Integer, Rational};
use quod_report::Span;

use crate::{FloatType, Instruction, IntType, Operand, Type};

/// Defines typed indices, and lets each index a vector in its owner.
#[macro_export]
macro_rules! arena {
    ($($(#[$doc:meta])+ $id:ident: $owner:ident.$arena:ident -> $item:ident;)*) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl $id {
            /// Its place in its vector.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $crate::arena!($id: $owner.$arena -> $item;);
    )*};
    ($($id:ident: $owner:ident.$arena:ident -> $item:ident;)*) => {$(
        impl std::ops::Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$arena[id.index()]
            }
        }

        impl std::ops::IndexMut<$id> for $owner {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$arena[id.index()]
            }
        }
    )*};
}

arena! {
    /// A function of a program.
    FunctionId: Program.functions -> Function;
    /// A constructor of data.
    CtorId: Program.constructors -> Constructor;
    /// A global that has no address.
    GlobalId: Program.globals -> Global;
    /// An object in memory that lives through the whole run.
    StaticId: Program.statics -> Static;
    /// An alias class of a program.
    AliasClassId: Program.alias_classes -> AliasClass;
    /// A block of a function. The first is its entry.
    BlockId: Function.blocks -> Block;
    /// A slot of a function. The parameters come first.
    SlotId: Function.slots -> Slot;
    /// A constant of a function.
    ConstantId: Function.constants -> Constant;
}

/// Functions, with all that they name.
#[derive(Clone, Debug)]
pub struct Program {
    /// Those with no body too.
    pub functions: Vec<Function>,
    /// Of every type of data.
    pub constructors: Vec<Constructor>,
    /// The globals that are not in memory.
    pub globals: Vec<Global>,
    /// The globals that are.
    pub statics: Vec<Static>,
    /// The first is that of bytes, which may alias anything.
    pub alias_classes: Vec<AliasClass>,
    /// The width of a pointer.
    pub pointer_bits: u32,
    /// Whether memory holds a number's most significant byte first.
    pub big_endian: bool,
}

impl Default for Program {
    fn default() -> Program {
        Program {
            functions: vec![],
            constructors: vec![],
            globals: vec![],
            statics: vec![],
            alias_classes: vec![AliasClass { name: "any".into(), parent: AliasClassId(0) }],
            pointer_bits: 64,
            big_endian: false,
        }
    }
}

impl Program {
    /// Every function.
    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    /// The first function with this name.
    pub fn find(&self, name: &str) -> Option<FunctionId> {
        self.function_ids().find(|&id| self[id].name == name)
    }

    /// The bytes that a value takes in memory. `None` if it cannot be there.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        Some(match ty {
            Type::Bool => 1,
            Type::Int(IntType::Bits(bits)) => bits.div_ceil(8).into(),
            Type::Float(FloatType::F32) => 4,
            Type::Float(FloatType::F64) => 8,
            Type::Pointer => (self.pointer_bits / 8).into(),
            Type::Bytes(bytes) => bytes.into(),
            Type::Unit | Type::Int(IntType::Big) | Type::Reference => return None,
        })
    }

    /// Whether accesses of these classes can touch the same byte, which they can if one class is below the other.
    pub fn may_alias(&self, first: AliasClassId, second: AliasClassId) -> bool {
        let (mut lower, upper) = (first.max(second), first.min(second));
        while lower > upper {
            lower = self[lower].parent;
        }
        lower == upper
    }
}

/// A set of accesses, as C's rule of strict aliasing has one for each type.
#[derive(Clone, Debug, Default)]
pub struct AliasClass {
    /// As in `int`.
    pub name: String,
    /// An earlier class, but for the first.
    pub parent: AliasClassId,
}

/// A way to make data.
#[derive(Clone, Debug, Default)]
pub struct Constructor {
    /// As in `Cons`.
    pub name: String,
    /// There is one such value, which is free to mention, like a literal.
    pub singleton: bool,
    /// It has lazy members, so equal values can be told apart by what is cached for them.
    pub has_identity: bool,
    /// Values of its type can be of any size, so to compare them is charged by the node.
    pub recursive: bool,
}

/// A variable of the program that no pointer can reach.
#[derive(Clone, Debug, Default)]
pub struct Global {
    /// As the source has it.
    pub name: String,
    /// Whether it is ever written.
    pub mutable: bool,
    /// A function with no parameters.
    pub initialiser: FunctionId,
}

/// An object in memory that lives through the whole run.
#[derive(Clone, Debug, Default)]
pub struct Static {
    /// As the source has it.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Whether writing to it is undefined behaviour.
    pub is_constant: bool,
    /// Whether its contents are unknown, and perhaps its size too, as when another library defines it.
    pub is_external: bool,
    /// Its first bytes when the program is loaded. Zeros follow.
    pub bytes: Vec<u8>,
    /// The pointers that take the place of some bytes, each with its offset.
    pub pointers: Vec<(u64, Pointer)>,
}

/// An object and a distance from its start, which need not be inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// The object.
    pub base: Base,
    /// In bytes.
    pub offset: i64,
}

impl Pointer {
    /// The pointer to nothing.
    pub const NULL: Pointer = Pointer { base: Base::Null, offset: 0 };

    /// So many bytes further.
    pub fn plus(self, bytes: i64) -> Pointer {
        Pointer { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// What a pointer is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Base {
    /// No object. The offset is the address.
    Null,
    /// Code.
    Function(FunctionId),
    /// A global.
    Static(StaticId),
    /// The object with this number among those that a run has made. No constant has it.
    Object(u32),
}

/// A value as the source writes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// The one value of its type.
    Unit,
    /// `true` or `false`.
    Bool(bool),
    /// As a signed number.
    Int(Integer),
    /// A float.
    Float {
        /// The decimal as written. It means nothing if `rounded` is not finite.
        exact: Rational,
        /// The nearest value of its type.
        rounded: f64,
    },
}

impl Literal {
    /// The float that stands for just this double.
    pub fn float(rounded: f64) -> Literal {
        Literal::Float { exact: Rational::try_from(rounded).unwrap_or_default(), rounded }
    }
}

/// An operand that is known before the run.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// A literal of this type.
    Literal(Type, Literal),
    /// An address.
    Pointer(Pointer),
    /// An arbitrary value of this type, as a variable holds before it is initialised.
    Undefined(Type),
}

impl Constant {
    /// An integer of this type, with the low bits of `number`.
    pub fn int(ty: IntType, number: impl Into<Integer>) -> Constant {
        Constant::Literal(Type::Int(ty), Literal::Int(ty.wrap(number.into())))
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        match *self {
            Constant::Literal(ty, _) | Constant::Undefined(ty) => ty,
            Constant::Pointer(_) => Type::Pointer,
        }
    }
}

/// A variable of one call. No pointer can reach it.
#[derive(Clone, Debug)]
pub struct Slot {
    /// As the source or its compiler has it, or `""`. Several may share one.
    pub name: Box<str>,
    /// What it holds.
    pub ty: Type,
    /// The least and the greatest number that it holds, read as signed, unless its value is poison.
    pub range: Option<Box<(Integer, Integer)>>,
    /// It is a pointer that is not null, unless its value is poison.
    pub is_nonnull: bool,
    /// For a parameter: during the call, what is accessed through this pointer and is written is accessed only through
    /// pointers derived from it.
    pub is_noalias: bool,
    /// It is the difference of two addresses in one object, so it has not wrapped.
    pub is_distance: bool,
}

/// How calls of a function are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FunctionKind {
    /// Each call runs its body.
    #[default]
    Plain,
    /// Its calls are cached by their arguments. A lazy member is one, with its object as the argument.
    Memoized,
    /// Computed when its one argument is constructed, and only read by a call.
    Member,
    /// The value of a global.
    Initialiser,
    /// Evaluates a module's globals. Its own global is free to read, and has its value from the moment that this starts.
    Start,
    /// The code of a closure.
    Lambda {
        /// So many of its first parameters are the captured values.
        captured: usize,
    },
}

/// A control-flow graph. [`Builder`](crate::Builder) makes one.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// As the source has it. Several may share one.
    pub name: String,
    /// Where it is named.
    pub span: Span,
    /// How it is called.
    pub kind: FunctionKind,
    /// So many of its first slots take the arguments. Further arguments are dropped.
    pub params: usize,
    /// The types of the values that it returns.
    pub results: Vec<Type>,
    /// Its variables and temporaries.
    pub slots: Vec<Slot>,
    /// The operands that are no slots.
    pub constants: Vec<Constant>,
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    /// The program does not define it, so its body is an [`Operation::External`](crate::Operation::External).
    pub is_external: bool,
    /// A call between functions with the same number is recursive.
    pub component: usize,
    /// The words of its frame, for [`Resource::Stack`](crate::Resource::Stack).
    pub frame_words: u64,
    /// Claimed: it leaves the cache as it found it.
    pub keeps_cache: bool,
    /// It meets its postcondition, and its calls of itself meet its precondition, so runs check neither.
    pub is_proved: bool,
    /// It is memoized, and a second run of its body would show.
    pub runs_once: bool,
}

/// Instructions that run in order. The last is a terminator, and no other is.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Never empty.
    pub code: Vec<Instruction>,
}

impl Block {
    /// Where it can go, once for each edge.
    pub fn successors(&self) -> &[BlockId] {
        self.code.last().and_then(|last| last.operation.successors()).unwrap_or_default()
    }
}

/// The place of an instruction in its function. The default is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    /// Its block.
    pub block: BlockId,
    /// How many come before it there.
    pub index: u32,
}

impl From<BlockId> for Position {
    fn from(block: BlockId) -> Position {
        Position { block, index: 0 }
    }
}

impl std::ops::Index<Position> for Function {
    type Output = Instruction;

    fn index(&self, at: Position) -> &Instruction {
        &self[at.block].code[at.index as usize]
    }
}

impl Function {
    /// Every block, in reverse postorder.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// Every instruction, block after block.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    /// The type of a slot or a constant.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Slot(slot) => self[slot].ty,
            Operand::Constant(constant) => self[constant].ty(),
        }
    }
}
