//! The state of a program with an event loop: objects in memory, threads, and the tasks that its library holds.

use quod_cfg::FunctionId;

use super::code::Site;
use super::memory::Object;

/// Set in the number of an object that is among [`Code::constants`](super::code::Code), and in no state.
pub const CONSTANT: u32 = 1 << 31;
/// More than any buffer holds, and than any count that is called bounded.
pub const LARGE: i64 = 1 << 30;
/// No allocation of more bytes succeeds.
pub const MOST_MEMORY: i64 = 1 << 56;

/// The queues of threads that have not started, and of those that have. `quod/model.h` has the same numbers.
pub const UNSTARTED: u32 = 1;
pub const RUNNING: u32 = 2;

/// The fact of a name that a proof forgets at each pause, after which the copies of a name may be apart.
pub const FLEETING: u16 = 1 << 14;

/// The flags of a task, as in `quod/model.h`.
pub mod flag {
    pub const OWED: u32 = 2;
    pub const COUNTED: u32 = 4;
    pub const ORDERED: u32 = 8;
    pub const FIRST: u32 = 16;
    pub const EARLY: u32 = 32;
    pub const TIES_IN_ORDER: u32 = 64;
    /// Of a timer: no time has passed since it was started.
    pub const FRESH: u32 = 1 << 16;
    /// Of a timer in a real run: an older one has the very same deadline.
    pub const TIED: u32 = 1 << 19;
    /// Their queue has held no third since, so a heap keeps the two in order.
    pub const PAIRED: u32 = 1 << 17;
    /// The program has written over what the library keeps in its memory.
    pub const OVERWRITTEN: u32 = 1 << 18;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    #[default]
    Undefined,
    /// Read as signed. A boolean is 0 or 1, and the null pointer is 0.
    Int(i64),
    /// A symbol, which has a range in the state, plus a constant.
    Symbol(u32, i64),
    /// The bits of a double.
    Float(u64),
    /// Such a sum, converted to a double.
    Real(u32, i64),
    Pointer(Pointer),
    Function(FunctionId),
    /// A pointer to an object whose life ended there.
    Dangling(Site),
    /// What this instruction computed. It is sliced away until something depends on it.
    Dropped(Site),
    /// Some value, of which nothing is known: not even that every value is possible.
    Vague,
    /// In memory only: any number of zero bytes.
    Zeros,
    /// In memory only: bytes from outside, each of which can have any value. With a symbol, only those whose offset
    /// is below the symbol plus the constant have arrived.
    Input(Option<u32>, i64),
}

impl Value {
    pub const NULL: Value = Value::Int(0);
    /// Input that has no line's end in it.
    pub const LINE: Value = Value::Input(None, 1);

    pub fn object(self) -> Option<usize> {
        match self {
            Value::Pointer(pointer) if pointer.object & CONSTANT == 0 => Some(pointer.object as usize),
            _ => None,
        }
    }

    pub fn symbol_mut(&mut self) -> Option<&mut u32> {
        match self {
            Value::Symbol(symbol, _) | Value::Real(symbol, _) | Value::Input(Some(symbol), _) => Some(symbol),
            _ => None,
        }
    }

    /// The same address, whatever array it was derived from.
    pub fn plain(self) -> Value {
        if let Value::Pointer(pointer) = self {
            Value::Pointer(Pointer { array: (0, 0), starts_record: false, ..pointer })
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pointer {
    pub object: u32,
    pub offset: i32,
    /// It may be up to so many bytes further.
    pub spread: u32,
    /// The bytes of the array that it was derived from, or none. An access at an unknown offset stays inside.
    pub array: (u32, u32),
    /// That array starts a structure, so a pointer to its start may stand for all of that.
    pub starts_record: bool,
}

impl Pointer {
    pub fn to(object: u32) -> Pointer {
        Pointer { object, offset: 0, spread: 0, array: (0, 0), starts_record: false }
    }
}

/// The values that a symbol can have, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub low: i64,
    pub high: i64,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// The environment can give any value of the range.
    Input,
    /// It differs from others of its kind, as a descriptor does, so no single value may be picked for it. It has the
    /// facts that the model has set.
    Name(u16),
    /// In a real run: a name that has been given back.
    Retired,
    /// In a real run: it has one value of the range, and which is not known.
    Opaque,
    /// Widening raised its upper bound.
    Counter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub site: Site,
    /// All the slots while it runs, and only the live ones while it is `is_packed`.
    pub slots: Vec<Value>,
    pub is_packed: bool,
    /// The objects that end with it.
    pub locals: Vec<Value>,
}

/// What a thread is about to do, where it has stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pause {
    /// Something that another thread can tell.
    #[default]
    Step,
    /// Another round of a long loop.
    Loop,
    Next {
        queues: u32,
        is_optional: bool,
        /// A fair run takes the option in the end.
        ends: bool,
    },
    /// In a proof: the rest of a copy of several words.
    Copy,
    Exists {
        queues: u32,
        flags: u32,
    },
    Move,
    /// The loop polls, once in each turn.
    Wait {
        blocks: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    pub frames: Vec<Frame>,
    pub pause: Pause,
    /// It cannot go on until the `int` there is zero.
    pub awaited: Value,
    /// When its sleep ends, in microseconds after the loop's time.
    pub wakes: i64,
}

/// Something that the library has been asked to do, or to remember.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// One bit.
    pub queue: u32,
    pub key: Value,
    pub owner: Value,
    pub flags: u32,
    /// A string that says what it is, for messages.
    pub what: Value,
    /// Its place among those with its queue and owner. With 0 it has none, and equal ranks come in any order.
    pub rank: i32,
    /// How many such tasks it stands for, each with its own copy of the objects that only it reaches.
    pub count: Value,
    /// Objects that all those tasks share, though nothing else may reach them.
    pub shared: Vec<Value>,
    /// Of a timer, in microseconds: what is left of its time in a real run, and all of it in a proof.
    pub delay: Option<i64>,
    /// In a proof, the keys of the timers that fire before it.
    pub after: Vec<Value>,
    /// More memory that must last as long as it does.
    pub holds: Vec<Value>,
    /// Taken out while it runs.
    pub thread: Option<Thread>,
    /// In the replay of a loop: nothing has served it yet.
    pub is_waiting: bool,
}

impl Task {
    pub fn matches(&self, queues: u32, flags: u32) -> bool {
        self.queue & queues != 0 && self.flags & flags == flags
    }

    /// Those that keep memory reachable.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let own = [&self.key, &self.owner].into_iter().chain(&self.holds);
        own.chain(self.thread.iter().flat_map(Thread::values))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let own = [&mut self.key, &mut self.owner, &mut self.count].into_iter();
        own.chain(&mut self.holds)
            .chain(&mut self.after)
            .chain(&mut self.shared)
            .chain(self.thread.iter_mut().flat_map(Thread::values_mut))
    }
}

impl Thread {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.frames.iter().flat_map(|frame| frame.slots.iter().chain(&frame.locals)).chain([&self.awaited])
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let frames = self.frames.iter_mut();
        frames.flat_map(|frame| frame.slots.iter_mut().chain(&mut frame.locals)).chain([&mut self.awaited])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// The statics come first.
    pub objects: Vec<Object>,
    pub main: Thread,
    pub tasks: Vec<Task>,
    /// By symbol.
    pub ranges: Vec<Range>,
    /// The microseconds that are known to have passed since the loop read its clock.
    pub lag: i64,
    /// In a real run: hashes of the states at the last calls of `quod_recurs`.
    pub recent: [u64; 2],
    /// The loop has run.
    pub has_started: bool,
    /// By counter: a token's share, up to the last that is not zero, or the core's total of all shares.
    pub shares: Vec<u8>,
    pub totals: Vec<Value>,
}

impl State {
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let cells = self.objects.iter_mut().flat_map(|object| &mut object.cells).map(|cell| &mut cell.value);
        cells
            .chain(&mut self.totals)
            .chain(self.main.values_mut())
            .chain(self.tasks.iter_mut().flat_map(Task::values_mut))
    }

    pub fn symbol(&mut self, range: Range) -> Value {
        if range.low == range.high {
            return Value::Int(range.low);
        }
        self.ranges.push(range);
        Value::Symbol(self.ranges.len() as u32 - 1, 0)
    }

    /// The least and the greatest value of a number.
    pub fn bounds(&self, value: Value) -> Option<(i64, i64)> {
        match value {
            Value::Int(number) => Some((number, number)),
            Value::Symbol(symbol, plus) | Value::Real(symbol, plus) => {
                let Range { low, high, .. } = self.ranges[symbol as usize];
                Some((low.saturating_add(plus), high.saturating_add(plus)))
            }
            _ => None,
        }
    }

    pub fn origin(&self, value: Value) -> Option<Origin> {
        if let Value::Symbol(symbol, _) = value { Some(self.ranges[symbol as usize].origin) } else { None }
    }

    /// Keeps the values of a number that are within these bounds. False if there is none.
    pub fn narrow(&mut self, value: Value, low: i64, high: i64) -> bool {
        match value {
            Value::Symbol(symbol, plus) | Value::Real(symbol, plus) => {
                let range = &mut self.ranges[symbol as usize];
                range.low = range.low.max(low.saturating_sub(plus));
                range.high = range.high.min(high.saturating_sub(plus));
                range.low <= range.high
            }
            Value::Int(number) => low <= number && number <= high,
            _ => true,
        }
    }

    /// A symbol with one value is that value.
    pub fn resolve(&self, value: Value) -> Value {
        match (value, self.bounds(value)) {
            (Value::Symbol(..), Some((low, high))) if low == high => Value::Int(low),
            (Value::Real(..), Some((low, high))) if low == high => Value::Float((low as f64).to_bits()),
            _ => value,
        }
    }

    pub fn is_blocked(&self, thread: &Thread) -> bool {
        let (Value::Pointer(pointer), Some(object)) = (thread.awaited, thread.awaited.object()) else {
            return false;
        };
        matches!(self.objects[object].read(pointer.offset as u32, 4), Value::Int(held) if held != 0)
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let cells: usize = self.objects.iter().map(|object| 2 + object.cells.len()).sum();
        let threads = self.tasks.iter().flat_map(|task| &task.thread).chain([&self.main]);
        let slots: usize =
            threads.flat_map(|it| &it.frames).map(|it| 4 + it.slots.len() + it.locals.len()).sum();
        300 + 40 * cells + 24 * slots + size_of::<Task>() * self.tasks.len()
    }
}
