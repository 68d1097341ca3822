//! The functions that have no body in C: those of `quod/model.h`, allocation, and copies.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use quod_cfg::Arithmetic;

use super::printing::{LIST_BYTES, Printer};
use super::text::Formatted;
use super::{Machine, Note, Step, Stop};
use crate::native::STAND_INS;
use crate::native::memory::{Cell, Kind, Life};
use crate::native::search::settle;
use crate::native::state::{MOST_MEMORY, Origin, Pause, Pointer, RUNNING, Range, UNSTARTED, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Proving,
    Choose,
    Any(Origin),
    Retire,
    NameState,
    Facts,
    SetFacts,
    IsConstant,
    Recurs,
    Vague,
    IsVague,
    IsWorker,
    Assume,
    Assuming,
    Fail,
    Unsupported,
    Cause,
    Gets,
    Input,
    InputLine,
    Scramble,
    Touch,
    IsKnown,
    Lend,
    Blur,
    Yield,
    Await,
    Sleep,
    Exit,
    /// It does not wait for the thread pool.
    Abort,
    Queue(Queue),
    Malloc,
    Calloc,
    Realloc,
    Free,
    Copy {
        may_overlap: bool,
    },
    Fill,
    AssertFail,
    Random,
    /// With `has_list`, its last argument is a `va_list`.
    Print {
        printer: Printer,
        has_list: bool,
    },
    StartList,
    CopyList,
    EndList,
    /// The one at this position of [`STAND_INS`].
    Variadic(usize),
}

/// The primitives on tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Post,
    PostTimer,
    Spawn,
    Hold,
    Guard,
    Withdraw,
    Requeue,
    Mark,
    IsPosted,
    Owned,
    At,
    Remaining,
    Next,
    Last,
    Exists,
    Move,
    Wait,
    PassTime,
    IsDue,
}

impl Primitive {
    pub fn named(name: &str) -> Option<Primitive> {
        use Primitive::*;
        Some(match name {
            "quod_proving" => Proving,
            "quod_choose" => Choose,
            "quod_any" => Any(Origin::Input),
            "quod_name" => Any(Origin::Name(0)),
            "quod_opaque" => Any(Origin::Opaque),
            "quod_retire" => Retire,
            "quod_name_state" => NameState,
            "quod_facts" => Facts,
            "quod_set_facts" => SetFacts,
            "quod_is_constant" => IsConstant,
            "quod_recurs" => Recurs,
            "quod_vague" => Vague,
            "quod_is_vague" => IsVague,
            "quod_is_worker" => IsWorker,
            "quod_assume" => Assume,
            "quod_assuming" => Assuming,
            "quod_fail" => Fail,
            "quod_unsupported" => Unsupported,
            "quod_cause" => Cause,
            "quod_gets" => Gets,
            "quod_input" => Input,
            "quod_input_line" => InputLine,
            "quod_scramble" => Scramble,
            "quod_touch" => Touch,
            "quod_is_known" => IsKnown,
            "quod_lend" => Lend,
            "quod_blur" => Blur,
            "quod_yield" => Yield,
            "quod_await" => Await,
            "quod_sleep" => Sleep,
            "exit" => Exit,
            "_exit" | "_Exit" | "abort" => Abort,
            "malloc" => Malloc,
            "calloc" => Calloc,
            "realloc" => Realloc,
            "free" => Free,
            "memcpy" | "memmove" => Copy { may_overlap: name == "memmove" },
            "memset" => Fill,
            "__assert_fail" | "__assert_rtn" => AssertFail,
            "quod_random" => Random,
            _ if name.starts_with("llvm.va_start") => StartList,
            _ if name.starts_with("llvm.va_copy") => CopyList,
            _ if name.starts_with("llvm.va_end") => EndList,
            _ if let Some((printer, has_list)) = Printer::named(name) => Print { printer, has_list },
            _ => match STAND_INS.iter().position(|pair| pair.0 == name) {
                Some(at) => Variadic(at),
                None => Primitive::Queue(self::Queue::named(name)?),
            },
        })
    }

    /// Whether a trace shows the user's calls of it.
    pub fn is_shown(self) -> bool {
        matches!(self, Primitive::Malloc | Primitive::Calloc | Primitive::Realloc | Primitive::Free)
    }
}

impl Queue {
    fn named(name: &str) -> Option<Queue> {
        use Queue::*;
        Some(match name.strip_prefix("quod_")? {
            "post" => Post,
            "post_timer" => PostTimer,
            "spawn" => Spawn,
            "hold" => Hold,
            "guard" => Guard,
            "withdraw" => Withdraw,
            "requeue" => Requeue,
            "mark" => Mark,
            "is_posted" => IsPosted,
            "owned" => Owned,
            "at" => At,
            "remaining" => Remaining,
            "next" => Next,
            "last_queue" => Last,
            "exists" => Exists,
            "move" => Move,
            "wait" => Wait,
            "pass_time" => PassTime,
            "is_due" => IsDue,
            _ => return None,
        })
    }
}

impl Machine<'_> {
    pub(super) fn primitive(&mut self, primitive: Primitive, arguments: &[Value]) -> Step<Value> {
        let [a, b, c] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or_default());
        match primitive {
            Primitive::Queue(operation) => return self.on_queues(operation, arguments),
            Primitive::Proving => return Ok(Value::Int(self.is_proof().into())),
            Primitive::Choose => {
                let ways = self.pick(a)?.clamp(0, 4096) as usize;
                return Ok(Value::Int(self.choose(ways)? as i64));
            }
            Primitive::Any(Origin::Opaque) if self.is_proof() => return self.any(a, b, Origin::Input),
            Primitive::Any(origin) => return self.any(a, b, origin),
            Primitive::Retire => {
                if let (Value::Symbol(symbol, 0), Some(Origin::Name(_)), false) =
                    (a, self.state.origin(a), self.is_proof())
                {
                    self.state.ranges[symbol as usize].origin = Origin::Retired;
                }
            }
            Primitive::NameState => {
                return Ok(Value::Int(match (a, self.state.origin(a)) {
                    (Value::Symbol(_, 0), Some(Origin::Name(_))) => 1,
                    (Value::Symbol(_, 0), Some(Origin::Retired)) => 2,
                    _ => 0,
                }));
            }
            Primitive::Facts => {
                return Ok(Value::Int(match (a, self.state.origin(a)) {
                    (Value::Symbol(_, 0), Some(Origin::Name(facts))) => facts.into(),
                    _ => 0,
                }));
            }
            Primitive::SetFacts => {
                if let (Value::Symbol(symbol, 0), Some(Origin::Name(_))) = (a, self.state.origin(a)) {
                    let facts = self.pick(b)? as u16;
                    self.state.ranges[symbol as usize].origin = Origin::Name(facts);
                }
            }
            Primitive::IsConstant => return Ok(Value::Int(matches!(a, Value::Int(_)).into())),
            Primitive::Recurs => return Ok(Value::Int(self.recurs(a).into())),
            Primitive::Vague => return Ok(Value::Vague),
            Primitive::IsVague => return Ok(Value::Int(matches!(a, Value::Vague | Value::Undefined).into())),
            Primitive::IsWorker => return Ok(Value::Int((!self.is_main).into())),
            Primitive::Assume if self.truth(a)? => {}
            Primitive::Assume => return Err(Stop::Impossible),
            Primitive::Assuming => self.context.assume(&self.text(a)),
            Primitive::Fail => return Err(self.fail("misuse", self.text(a), None)),
            Primitive::Unsupported => return Err(self.lost(format!("{} is not modelled", self.text(a)))),
            Primitive::Cause => self.note(|it| Note::Cause(it.text(a))),
            Primitive::Gets => self.note(|it| Note::Does(it.user_site(), "gets", it.text(a))),
            Primitive::Input => self.input(a, b)?,
            Primitive::Scramble | Primitive::InputLine => {
                let extent = self.extent(a, 0, b, true)?;
                let is_line = primitive == Primitive::InputLine && !self.is_proof();
                self.put(extent, if is_line { Value::LINE } else { Value::Vague });
            }
            Primitive::Touch if self.is_empty(a, b)? => {}
            Primitive::Touch => _ = self.extent(a, 0, b, false)?,
            Primitive::IsKnown => {
                self.extent(a, 0, Value::Vague, false)?;
                return Ok(Value::Int(self.string(a).is_ok().into()));
            }
            Primitive::Lend => {
                let object = self.block(a)?;
                self.state.objects[object].is_lent = true;
                return Ok(a);
            }
            Primitive::Blur => return Ok(Value::Pointer(Pointer { spread: 1, ..self.live(a)? })),
            Primitive::Yield if self.has_other_threads() => self.pause(Pause::Step)?,
            Primitive::Yield => {}
            Primitive::Await => {
                self.live(a)?;
                self.thread.awaited = a;
                if self.has_other_threads() || self.state.is_blocked(&self.thread) {
                    self.pause(Pause::Step)?;
                }
                self.thread.awaited = Value::Undefined;
            }
            Primitive::Sleep if self.is_proof() || self.is_resuming => {}
            Primitive::Sleep => {
                self.thread.wakes = self.state.lag.saturating_add(self.pick(a)?.max(0));
                self.pause(Pause::Step)?;
            }
            // libuv joins its threads at the exit.
            Primitive::Exit if self.is_main && self.is_proof() => {
                let (queues, flags) = (UNSTARTED | RUNNING, 0);
                if !self.exists(queues, flags)? {
                    return Err(Stop::Exited);
                }
                self.thread.pause = Pause::Exists { queues, flags };
                return Err(Stop::Paused);
            }
            // A worker that exits may wait for another for ever.
            Primitive::Exit
                if self.is_proof()
                    && self.has_other_workers()
                    && self.is_resuming
                    && self.choose(2)? == 1 =>
            {
                return Err(Stop::Paused);
            }
            Primitive::Exit | Primitive::Abort => {
                // Other threads run on until the process is gone.
                if self.has_other_threads() {
                    self.pause(Pause::Step)?;
                }
                return Err(Stop::Exited);
            }
            Primitive::Malloc => return self.malloc(a),
            Primitive::Calloc => {
                let size =
                    if a == Value::Int(1) { b } else { self.arithmetic(Arithmetic::Multiply, a, b, 64)? };
                let block = self.allocate(Kind::Heap, size)?;
                let object = self.state.objects.last_mut().expect("one was just made");
                object.write(Cell { offset: 0, size: object.size, value: Value::Zeros });
                return Ok(block);
            }
            Primitive::Realloc => return self.reallocate(a, b),
            Primitive::Free if a == Value::NULL => {}
            Primitive::Free => {
                let object = self.block(a)?;
                self.release(object, Life::Ended(self.user_site()))?;
            }
            Primitive::Copy { may_overlap } => return self.copy_bytes(a, b, c, may_overlap),
            Primitive::Fill => return self.fill_bytes(a, b, c),
            Primitive::AssertFail => {
                return Err(self.fail(
                    "assertion",
                    format!("the assertion `{}` is false", self.text(a)),
                    None,
                ));
            }
            Primitive::Random => {
                let (seed, position) = (self.pick(a)?, self.pick(b)?);
                return Ok(Value::Int(glibc_random(seed as u32, position as u8).into()));
            }
            Primitive::Print { printer, has_list } => return self.print(printer, arguments, has_list),
            Primitive::StartList => self.start_list(a)?,
            Primitive::CopyList => return self.copy_bytes(a, b, Value::Int(LIST_BYTES), false),
            Primitive::EndList => {}
            Primitive::Variadic(_) => unreachable!("a call of it is redirected"),
        }
        Ok(Value::Undefined)
    }

    /// The arguments of a stand-in. In place of a format it gets the length of the text, and the least that it can be.
    pub(super) fn passed_on(&mut self, name: &str, arguments: &[Value]) -> Step<[Value; 3]> {
        if !name.ends_with("printf") {
            return Ok(std::array::from_fn(|at| arguments.get(at).copied().unwrap_or_default()));
        }
        let Formatted { text, unknown, .. } =
            self.format(self.typed(arguments).get(1..).unwrap_or_default(), true)?;
        let least = Value::Int(text.len() as i64);
        Ok([arguments.first().copied().unwrap_or_default(), unknown.unwrap_or(least), least])
    }

    fn recurs(&mut self, goes_on: Value) -> bool {
        let recent = std::mem::take(&mut self.state.recent);
        if goes_on == Value::Int(0) || self.is_proof() {
            return false;
        }
        let state = settle(self.context, self.clone().finish(Stop::Paused).state);
        let now = BuildHasherDefault::<DefaultHasher>::default().hash_one(state);
        let is_back = recent.contains(&now);
        if !is_back {
            self.state.recent = [now, recent[0]];
        }
        is_back
    }

    /// A real run that does not know the upper bound picks it, and a proof takes the greatest.
    fn any(&mut self, low: Value, high: Value, origin: Origin) -> Step<Value> {
        let low = self.pick(low)?;
        let high = match self.state.bounds(high) {
            Some((_, most)) if self.is_proof() => most,
            None if self.is_proof() => self.undecided(high).map(|()| i64::MAX)?,
            _ => self.pick(high)?,
        };
        if low > high { Err(Stop::Impossible) } else { Ok(self.state.symbol(Range { low, high, origin })) }
    }

    fn reallocate(&mut self, old: Value, size: Value) -> Step<Value> {
        // So a capacity that doubles does not wrap around to zero.
        if self.is_proof() && self.state.bounds(size).is_some_and(|it| (0..=MOST_MEMORY).contains(&it.0)) {
            self.state.narrow(size, 0, MOST_MEMORY);
        }
        if old == Value::NULL {
            return self.allocate(Kind::Heap, size);
        }
        let object = self.block(old)?;
        let is_zero = !self.truth(size)?;
        let before = self.state.objects[object].clone();
        self.release(object, Life::Ended(self.user_site()))?;
        if is_zero {
            return Ok(Value::NULL);
        }
        let new = self.allocate(Kind::Heap, size)?;
        let after = self.state.objects.last_mut().expect("one was just made");
        after.cells = before.slice(0, after.size).collect();
        Ok(new)
    }
}

/// glibc's additive generator, whose 31 words start from a multiplicative one. It drops its first 310 numbers.
fn glibc_random(seed: u32, position: u8) -> u32 {
    let next = |&word: &i64| Some((16807 * word).rem_euclid(i32::MAX.into()));
    let first = std::iter::successors(Some(i64::from(seed.max(1) as i32)), next);
    let mut words: Vec<u32> = first.take(31).map(|word| word as u32).collect();
    words.extend_from_within(..3);
    for at in 34..=344 + usize::from(position) {
        words.push(words[at - 31].wrapping_add(words[at - 3]));
    }
    words[words.len() - 1] >> 1
}
