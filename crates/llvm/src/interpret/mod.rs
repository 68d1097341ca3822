//! Runs a [`Program`] on concrete values, counts its cost, and stops at undefined behaviour. Read `execute` first.
//!
//! It checks what makes an instruction undefined: the bounds, life, alignment and constancy of objects, division, and
//! the use of poison or of uninitialised bits. Of what attributes and metadata promise to the optimiser it checks
//! `noundef`, and `rules` checks those that are rules of a source language. Where LLVM leaves a choice, as in the bits of a NaN, it makes
//! the one that x86-64 does. There is one thread, so atomic and volatile accesses are plain ones.

mod access;
mod arithmetic;
mod calls;
mod execute;
mod globals;
mod host;
mod intrinsics;
mod library;
mod memory;
pub mod open;
mod pointers;
pub mod rules;
mod shadow;
mod unwind;
mod value;

use std::sync::LazyLock;

use index_vec::IndexVec;
use quod_report::{Deadline, Expired};
use rustc_hash::FxHashMap;

use self::calls::{Callee, Function};
pub use self::memory::Provenance;
use self::memory::{Memory, Spot};
pub use self::value::{Partial, Value};
use crate::{BlockId, Body, DataLayout, GlobalId, Instruction, ModuleId, Operand, Program, Symbol, Type};

/// Why a run did not return.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// Undefined behaviour, as in "a division by zero".
    Undefined(String),
    /// A Rust panic, with its message.
    Panicked(String),
    /// An abort, as in "the assertion `n > 0` is false".
    Aborted(String),
    /// A call of `exit`, with its status.
    Exited(i32),
    /// The run called a function that [`Machine::pause_at`] names. Its frames can be looked at.
    Paused,
    /// Something that the interpreter cannot do, as a whole reason.
    Unknown(String),
    /// A limit was reached.
    Expired(Expired),
}

/// What a part of a run gives.
pub type Step<T> = Result<T, Box<Stop>>;

#[cold]
fn undefined<T>(what: impl Into<String>) -> Step<T> {
    Err(Box::new(Stop::Undefined(what.into())))
}

#[cold]
fn unknown<T>(why: impl Into<String>) -> Step<T> {
    Err(Box::new(Stop::Unknown(why.into())))
}

/// What a run has used of each resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Jumps back to a loop's head, recursive calls, and bytes that the library copies, fills, compares or scans.
    pub steps: u64,
    /// Calls that allocate or grow a block.
    pub alloc: u64,
    /// Calls of a function that is already running.
    pub rec: u64,
    /// The deepest nesting of those.
    pub stack: u64,
}

/// A call that the entry made itself, and that has returned.
#[derive(Clone, Debug)]
pub struct DirectCall {
    /// The callee.
    pub function: Symbol,
    /// As the IR passes them.
    pub arguments: Vec<Value>,
    /// Its own cost.
    pub cost: Cost,
}

/// A call in progress.
struct Frame<'p> {
    /// An index into `Machine::functions`.
    function: usize,
    body: &'p Body,
    module: ModuleId,
    block: BlockId,
    /// The instruction after the one that is running.
    next: usize,
    /// Where its registers and its objects start in the machine's lists.
    base: usize,
    allocas: usize,
    /// Whether the host waits for its result, and no instruction.
    returns_to_host: bool,
    /// Its variadic arguments, laid out as on the stack.
    variadic: Option<Provenance>,
    touched: Option<Box<rules::Touched>>,
}

/// One run of a program.
pub struct Machine<'p> {
    /// What it runs.
    pub program: &'p Program,
    /// The cost so far.
    pub cost: Cost,
    /// The last calls that the entry has made.
    pub direct_calls: Vec<DirectCall>,
    /// The start of what it has written to standard output, and to standard error.
    pub output: [Vec<u8>; 2],
    /// What the run rests on that a native one may not have.
    pub assumptions: Vec<&'static str>,
    layout: &'p DataLayout,
    /// The bytes of a pointer.
    word: usize,
    memory: Memory<'p>,
    frame: Frame<'p>,
    callers: Vec<Frame<'p>>,
    registers: Vec<Value>,
    allocas: Vec<Provenance>,
    returned: Value,
    functions: Vec<Function<'p>>,
    callees: IndexVec<ModuleId, IndexVec<GlobalId, Option<Callee>>>,
    addresses: IndexVec<ModuleId, IndexVec<GlobalId, Option<Value>>>,
    labels: FxHashMap<(Symbol, BlockId), Value>,
    /// The globals that have an address and still lack their contents.
    uninitialised: Vec<(Spot, ModuleId, &'p Operand)>,
    following_aliases: u32,
    /// How many recursive calls, and how many calls from the host, are in progress.
    recursion: u64,
    host_calls: u32,
    /// The direct call in progress, with the cost before it.
    direct_call: Option<DirectCall>,
    library: library::State,
    has_source_rules: bool,
    host: Option<host::Host<'p>>,
    deadline: Deadline,
    /// How much work may pass before the next look at the deadline.
    fuel: i64,
    /// The environment, if the run is that of one function whose callers and callees are not known.
    open: Option<Box<open::Open<'p>>>,
    /// Kept only for their capacity.
    scratch: Vec<Value>,
    copied_pointers: Vec<(usize, Provenance)>,
}

impl<'p> Machine<'p> {
    /// Fails with a reason if the program's machine is not modelled. No one object may pass `memory_bytes`.
    pub fn new(program: &'p Program, deadline: Deadline, memory_bytes: u64) -> Result<Machine<'p>, String> {
        static NOTHING: LazyLock<Body> = LazyLock::new(Body::default);
        let layout = &program.units.first().ok_or("there is no module")?.module.layout;
        let pointer_bits = layout.bits(&Type::POINTER);
        if !matches!(pointer_bits, 32 | 64) || u64::from(layout.index_bits(0)) != pointer_bits {
            return Err("only machines with plain pointers of 32 or 64 bits are supported".into());
        }
        fn by_global<T: Clone>(program: &Program) -> IndexVec<ModuleId, IndexVec<GlobalId, Option<T>>> {
            program.units.iter().map(|unit| vec![None; unit.module.globals.len()].into()).collect()
        }
        let (module, block) = (ModuleId::new(0), BlockId::new(0));
        Ok(Machine {
            program,
            cost: Cost::default(),
            direct_calls: vec![],
            output: Default::default(),
            assumptions: vec![],
            layout,
            word: pointer_bits as usize / 8,
            // A byte has a mask beside it, and may have provenance.
            memory: Memory::new(pointer_bits, memory_bytes / 3),
            frame: Frame {
                function: 0,
                body: &NOTHING,
                module,
                block,
                next: 0,
                base: 0,
                allocas: 0,
                returns_to_host: false,
                variadic: None,
                touched: None,
            },
            callers: vec![],
            registers: vec![],
            allocas: vec![],
            returned: Value::Poison,
            functions: vec![],
            callees: by_global(program),
            addresses: by_global(program),
            labels: FxHashMap::default(),
            uninitialised: vec![],
            following_aliases: 0,
            recursion: 0,
            host_calls: 0,
            direct_call: None,
            library: library::State::default(),
            has_source_rules: false,
            host: None,
            deadline,
            fuel: 0,
            open: None,
            scratch: vec![],
            copied_pointers: vec![],
        })
    }

    fn frames(&self) -> impl DoubleEndedIterator<Item = &Frame<'p>> {
        // The first caller stands for the host.
        self.callers.iter().skip(1).chain(self.callers.first().map(|_| &self.frame)).rev()
    }

    /// The calls in progress, the innermost first, each with the instruction that it is at.
    pub fn backtrace(&self) -> impl DoubleEndedIterator<Item = (Symbol, &'p Instruction)> {
        self.frames().map(|frame| (self.functions[frame.function].symbol, frame.instruction()))
    }

    /// The innermost call, and how many of its instructions come before the next.
    pub fn position(&self) -> Option<(Symbol, usize)> {
        self.frames().next().map(|frame| (self.functions[frame.function].symbol, frame.next))
    }

    /// The value of an operand of the innermost call.
    pub fn evaluate(&mut self, operand: &'p Operand) -> Step<Value> {
        self.operand(operand)
    }

    /// How many bytes of its object lie from a pointer on, if that object can be read.
    pub fn extent(&self, pointer: &Value) -> Option<u64> {
        let (object, offset) = self.memory.find(pointer).filter(|found| found.0.is_live)?;
        (object.bytes.len() as u64).checked_sub(offset)
    }

    /// Whether a pointer is into an array of elements of this size. `None` for a block on the heap, which has no type.
    pub fn is_in_array(&self, pointer: &Value, stride: u64) -> Option<bool> {
        let (object, _) = self.memory.find(pointer)?;
        (!matches!(object.origin, memory::Origin::Heap(_))).then_some(object.stride == stride)
    }

    #[inline]
    fn mark_if_array(&mut self, pointer: &Value, ty: &Type) {
        if let Type::Array(array) = ty {
            self.memory.mark_array(pointer, self.layout.stride(&array.element));
        }
    }

    /// The function that a pointer points to.
    pub fn function_at(&self, pointer: &Value) -> Option<Symbol> {
        match self.memory.find(pointer)? {
            (object, 0) if let memory::Origin::Function(symbol) = object.origin => Some(symbol),
            _ => None,
        }
    }

    /// Counts work that has no bound of its own, and stops the run once a limit is reached.
    #[inline]
    fn spend(&mut self, work: u64) -> Step<()> {
        const BETWEEN_LOOKS: i64 = 20_000;
        self.fuel = self.fuel.saturating_sub_unsigned(work);
        if self.fuel < 0 {
            self.fuel = BETWEEN_LOOKS;
            self.deadline.check().map_err(Stop::Expired)?;
        }
        Ok(())
    }

    /// Charges a step for each byte that the library handles.
    fn charge(&mut self, bytes: u64) -> Step<()> {
        self.cost.steps = self.cost.steps.saturating_add(bytes);
        self.spend(bytes / 16)
    }
}

impl<'p> Frame<'p> {
    fn instruction(&self) -> &'p Instruction {
        &self.body.instructions.raw[self.next.saturating_sub(1)]
    }
}
