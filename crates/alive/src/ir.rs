//! The one representation of a rewrite: two functions without loops over the same inputs. Literals, inputs and
//! constant expressions are instructions too.

use quod_llvm::op::{Flags, Op};
use quod_llvm::semantics::Choice;
use quod_report::Span;
use rustc_hash::FxHashMap;

use crate::syntax::Rule;
use crate::types::Type;
use crate::typings::Typings;

/// An index into [`Function::instructions`].
pub type ValueId = usize;
/// An index into [`Rewrite::types`].
pub type TypeId = usize;

/// One value, or one effect.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The register, with its `%`.
    pub name: Option<String>,
    /// What it computes.
    pub op: Op,
    /// `nsw`, `nnan` and the like.
    pub flags: Flags,
    /// Where the flags are written, or would be.
    pub flags_span: Option<Span>,
    /// Its operands.
    pub args: Vec<ValueId>,
    /// The type of its value.
    pub ty: TypeId,
    /// The block that it runs in.
    pub block: usize,
    /// Where it stands.
    pub span: Span,
}

impl Instruction {
    /// The flags of each scalar step. The `ninf` of a reduction says nothing of its partial results.
    pub fn lane_flags(&self) -> Flags {
        if let Op::Reduce(_) = self.op { self.flags.without(Flags::NINF) } else { self.flags }
    }
}

/// How a block ends. It names blocks by their index.
#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    /// Leaves the function, with a value unless it is `void`.
    Return(Option<ValueId>),
    /// Goes there.
    Jump(usize),
    /// The first case that equals the value, or else the default.
    Switch {
        /// What is compared.
        value: ValueId,
        /// Each literal, with where it leads.
        cases: Vec<(ValueId, usize)>,
        /// Where any other value leads.
        default: usize,
    },
    /// To get here is undefined behaviour.
    Unreachable,
    /// A rule's fragment ends here.
    End,
}

/// Instructions that run in order.
#[derive(Clone, Debug)]
pub struct Block {
    /// With its `%`.
    pub label: String,
    /// In the order that they run.
    pub instructions: Vec<ValueId>,
    /// What comes after them.
    pub exit: Exit,
}

/// Jumps go to later blocks, and operands are earlier instructions.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Those of all blocks.
    pub instructions: Vec<Instruction>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
}

/// What an input stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// Each lane may be poison or undef.
    Register,
    /// A parameter that the source declares `noundef`.
    Defined,
    /// A rule's symbolic constant, such as `C1`.
    Constant,
    /// The condition of an `icmp`.
    Condition,
    /// The answer of an analysis, or whether a `getelementptr` breaks its flags.
    Analysis,
    /// Where an `alloca` lies.
    Address,
}

/// A value that both sides share, and that a proof must cover in full.
#[derive(Clone, Debug)]
pub struct Input {
    /// As a counterexample shows it.
    pub name: String,
    /// What it stands for.
    pub kind: InputKind,
    /// Its type.
    pub ty: TypeId,
}

/// A register that the rest of the program may read.
#[derive(Clone, Debug)]
pub struct Compared {
    /// With its `%`.
    pub name: String,
    /// Its value in the source.
    pub source: ValueId,
    /// Its value in the target.
    pub target: ValueId,
    /// The input that is true if the register has no other users.
    pub unless: Option<usize>,
}

/// How a machine lays values out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// The alignment of the widest integers, in bytes.
    pub max_alignment: u32,
}

impl Default for Layout {
    fn default() -> Layout {
        Layout { big_endian: false, max_alignment: 1 }
    }
}

/// The claim that a target may replace a source.
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    /// Each type that a value has, once.
    pub types: Vec<Type>,
    /// The values that the variables in those types can take.
    pub typings: Typings,
    /// What [`Op::Input`] refers to.
    pub inputs: Vec<Input>,
    /// It holds if no choice of undefs makes an `assume` in this function fail.
    pub precondition: Function,
    /// The code before.
    pub source: Function,
    /// The code after.
    pub target: Function,
    /// The results, beside what is returned.
    pub compared: Vec<Compared>,
    /// Blocks of the source and the target that must be entered together.
    pub shared_blocks: Vec<(usize, usize)>,
    /// An `alloca` of the source, which nothing reads afterwards if all these inputs are true.
    pub private: Vec<(ValueId, Vec<usize>)>,
    /// That of the machine that both sides run on.
    pub layout: Layout,
    /// Something that only gives the source more freedom, and is not modelled. A proof holds without it, but a counterexample may not.
    pub ignored_promise: Option<String>,
    /// Whether a target triple says which NaNs arithmetic can give.
    pub names_machine: bool,
    /// The syntax, if this is an Alive rule.
    pub rule: Option<Rule>,
}

/// What an address was computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The object that this instruction makes.
    Alloca(ValueId),
    /// The null pointer.
    Null,
    /// An input.
    Input,
    /// Anything else, such as a `load`.
    Unknown,
}

impl Function {
    /// Adds an instruction without a name or flags to the end of a block.
    pub(crate) fn push(
        &mut self,
        block: usize,
        op: Op,
        args: Vec<ValueId>,
        ty: TypeId,
        span: Span,
    ) -> ValueId {
        let (id, flags) = (self.instructions.len(), Flags::NONE);
        self.instructions.push(Instruction {
            name: None,
            op,
            flags,
            flags_span: None,
            args,
            ty,
            block,
            span,
        });
        self.blocks[block].instructions.push(id);
        id
    }

    /// Whether the two differ only in names and positions.
    pub fn is_same_as(&self, other: &Function) -> bool {
        let same = |(a, b): (&Instruction, &Instruction)| {
            (&a.op, a.flags, &a.args, a.ty, a.block) == (&b.op, b.flags, &b.args, b.ty, b.block)
        };
        self.instructions.len() == other.instructions.len()
            && self.instructions.iter().zip(&other.instructions).all(same)
            && self.blocks.iter().map(|block| &block.exit).eq(other.blocks.iter().map(|block| &block.exit))
    }

    /// Whether some instruction has such an operation.
    pub fn uses(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        self.instructions.iter().any(|instruction| wanted(&instruction.op))
    }

    /// The values that depend on undef, which each use evaluates anew. `undef_inputs` has a flag for each input.
    pub fn varying(&self, undef_inputs: &[bool]) -> Vec<bool> {
        let (mut varying, mut memory_varies) = (vec![], false);
        for instruction in &self.instructions {
            let inherited = instruction.args.iter().any(|&arg| varying[arg]);
            memory_varies |= matches!(instruction.op, Op::Alloca(_))
                || matches!(instruction.op, Op::Store(_)) && inherited;
            varying.push(match instruction.op {
                Op::Undef => true,
                Op::Input(input) => undef_inputs[input],
                Op::Load(_) => memory_varies,
                Op::Freeze | Op::NoUndef | Op::Width | Op::Store(_) => false,
                _ => inherited,
            });
        }
        varying
    }

    /// The values that depend on a choice which is made once, so that all their users must see the same one.
    pub fn committed(&self) -> Vec<bool> {
        let mut committed = vec![];
        for Instruction { op, flags, args, .. } in &self.instructions {
            committed.push(match op {
                Op::Freeze => true,
                // An empty one is any address.
                Op::Alloca(_) => {
                    !matches!(&self.instructions[args[0]].op, Op::Int(count) if !count.is_zero())
                }
                Op::Load(_) | Op::Store(_) => false,
                _ => op.picks_floats(*flags) || args.iter().any(|&arg| committed[arg]),
            });
        }
        committed
    }

    /// Whether it may pick the bits of a NaN, the sign of a zero, or a rounding.
    pub fn picks_floats(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.op.picks_floats(instruction.flags))
    }

    /// Whether it may pick the bits of a NaN.
    pub fn picks_nans(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.op.picks_nans(instruction.flags))
    }

    /// The same address under its first name.
    pub fn uncast(&self, mut pointer: ValueId) -> ValueId {
        while matches!(self.instructions[pointer].op, Op::Copy | Op::Bitcast | Op::NoUndef) {
            pointer = self.instructions[pointer].args[0];
        }
        pointer
    }

    /// Follows an address back through copies, casts and offsets.
    pub fn base(&self, mut pointer: ValueId) -> Base {
        loop {
            match self.instructions[pointer].op {
                Op::Copy | Op::Bitcast | Op::Gep(..) | Op::NoUndef => {
                    pointer = self.instructions[pointer].args[0]
                }
                Op::Alloca(_) => return Base::Alloca(pointer),
                Op::Zero => return Base::Null,
                Op::Input(_) => return Base::Input,
                _ => return Base::Unknown,
            }
        }
    }
}

impl Rewrite {
    /// Numbers the values of the precondition, the source and the target. Those with one number are equal.
    pub fn value_numbers(&self) -> [Vec<usize>; 3] {
        let functions = [&self.precondition, &self.source, &self.target];
        let stores = functions.iter().any(|function| function.uses(|op| matches!(op, Op::Store(_))));
        let mut known = FxHashMap::default();
        functions.map(|function| {
            let mut numbers = vec![];
            for Instruction { op, flags, args, ty, .. } in &function.instructions {
                let is_unique = op.picks_floats(*flags)
                    || matches!(op, Op::Undef | Op::Freeze)
                    || matches!(op, Op::Load(_)) && stores;
                let operands: Vec<usize> = args.iter().map(|&arg| numbers[arg]).collect();
                let next = known.len();
                let key = (format!("{op:?}"), *flags, *ty, operands, is_unique.then_some(next));
                numbers.push(*known.entry(key).or_insert(next));
            }
            numbers
        })
    }
}

/// Names one use of a value by the path of operands that leads to it, and so one free choice. A solver's model
/// and the interpreter meet on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(u64);

impl Site {
    /// Where instructions run.
    pub const EXECUTION: Site = Site(0);

    /// Where the rest of the program reads a result for the `nth` time.
    pub fn observation(nth: usize) -> Site {
        Site(1).operand(nth, 0)
    }

    /// Where `user`, evaluated here, reads its operand with this index.
    pub fn operand(self, user: ValueId, index: usize) -> Site {
        // SplitMix64's finaliser, which is a bijection.
        let mix = |mut x: u64| {
            x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            x ^ x >> 31
        };
        Site(mix(mix(self.0.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ ((user as u64) << 32 | index as u64)))
    }
}

/// One free choice of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChoiceId {
    /// The use that it is made for.
    pub site: Site,
    /// The instruction that makes it.
    pub value: ValueId,
    /// The lane that it concerns.
    pub lane: usize,
    /// What is chosen.
    pub choice: Choice,
}
