//! The draws of a usage profile, for `quod prob`, which knows what each function means. In any other build they
//! sample, and [`sample`] counts the runs that panic.

use std::cell::{Cell, RefCell};
use std::panic;
use std::str::{FromStr, SplitWhitespace};

/// An integer from `lo` to `hi`, both included, each as likely.
#[inline]
pub fn uniform_int<T: Integer>(lo: T, hi: T) -> T {
    T::between(lo, hi)
}

/// Any value of an integer type, each as likely.
#[inline]
pub fn any<T: Integer>() -> T {
    T::between(T::LEAST, T::GREATEST)
}

/// A real number from `lo` to `hi`.
#[inline]
pub fn uniform(lo: f64, hi: f64) -> f64 {
    quod_uniform(lo, hi)
}

/// A real number with this mean and standard deviation.
#[inline]
pub fn normal(mean: f64, sd: f64) -> f64 {
    quod_normal(mean, sd)
}

/// A waiting time with the mean `1 / rate`.
#[inline]
pub fn exponential(rate: f64) -> f64 {
    quod_exponential(rate)
}

/// True with probability `p`.
#[inline]
pub fn flip(p: f64) -> bool {
    quod_flip(p)
}

/// Gives each byte any value.
#[inline]
pub fn bytes(to: &mut [u8]) {
    for byte in to {
        *byte = any();
    }
}

/// The scheduler's choice from `lo` to `hi`, both included. The sampler takes each as often.
#[inline]
pub fn nondet(lo: i32, hi: i32) -> i32 {
    quod_nondet(lo, hi)
}

/// Drops the runs in which the condition is false.
#[inline]
pub fn assume(condition: bool) {
    quod_assume(condition)
}

/// Runs a profile so often. Gives how many runs panicked, and how many were not dropped. Only a debug build panics
/// where an integer overflows.
pub fn sample(runs: u64, profile: fn()) -> (u64, u64) {
    let loud = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let endings = (0..runs).map(|_| panic::catch_unwind(profile).err());
    let kept = endings.filter(|cause| !cause.as_ref().is_some_and(|cause| cause.is::<Dropped>()));
    let counts = kept.fold((0, 0), |(failed, all), cause| (failed + u64::from(cause.is_some()), all + 1));
    panic::set_hook(loud);
    counts
}

/// Makes the next draws of this thread give these numbers, as a test that quod writes does.
pub fn replay(numbers: &'static str) {
    SCRIPT.set(numbers.split_whitespace());
}

thread_local!(static SCRIPT: RefCell<SplitWhitespace<'static>> = RefCell::new("".split_whitespace()));

fn scripted<T: FromStr>() -> Option<T> {
    SCRIPT.with_borrow_mut(Iterator::next)?.parse().ok()
}

/// The types that can be drawn.
pub trait Integer {
    /// Its first value.
    const LEAST: Self;
    /// Its last value.
    const GREATEST: Self;

    /// As [`uniform_int`].
    fn between(lo: Self, hi: Self) -> Self;
}

macro_rules! integers {
    ($($name:ident)*) => {$(
        impl Integer for $name {
            const LEAST: $name = $name::MIN;
            const GREATEST: $name = $name::MAX;

            #[inline]
            fn between(lo: $name, hi: $name) -> $name {
                if hi as i128 <= i64::MAX as i128 && lo as i128 <= i64::MAX as i128 {
                    return quod_uniform_int(lo as i64, hi as i64) as $name;
                }
                quod_shifted(lo as u64, hi as u64) as $name
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

/// Draws among signed numbers that are 2^63 less. quod knows it by its name, to show what was drawn.
#[inline]
fn quod_shifted(lo: u64, hi: u64) -> u64 {
    let (lo, hi) = ((lo as i64).wrapping_add(i64::MIN), (hi as i64).wrapping_add(i64::MIN));
    quod_uniform_int(lo, hi).wrapping_add(i64::MIN) as u64
}

struct Dropped;

/// Steele, Lea and Flood's SplitMix64.
fn word() -> u64 {
    thread_local!(static COUNTER: Cell<u64> = const { Cell::new(0) });
    let count = COUNTER.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
    COUNTER.set(count);
    let rounds = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
    rounds.iter().fold(count, |word: u64, &(shift, factor)| (word ^ (word >> shift)).wrapping_mul(factor))
}

/// Strictly between 0 and 1.
fn unit() -> f64 {
    (word() >> 11 | 1) as f64 * (f64::EPSILON / 2.0)
}

// quod knows the functions below by their names, and does not look at their bodies.

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_uniform_int(lo: i64, hi: i64) -> i64 {
    if let Some(number) = scripted() {
        return number;
    }
    let greatest = hi.abs_diff(lo);
    loop {
        let offset = word().checked_shr(greatest.leading_zeros()).unwrap_or(0);
        if offset <= greatest {
            return lo.wrapping_add_unsigned(offset);
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_uniform(lo: f64, hi: f64) -> f64 {
    scripted().unwrap_or_else(|| lo + unit() * (hi - lo))
}

/// Marsaglia's polar method.
#[unsafe(no_mangle)]
#[inline(never)]
fn quod_normal(mean: f64, sd: f64) -> f64 {
    if let Some(number) = scripted() {
        return number;
    }
    loop {
        let (x, y) = (uniform(-1.0, 1.0), uniform(-1.0, 1.0));
        let square = x * x + y * y;
        if square < 1.0 {
            return mean + sd * x * (-2.0 * square.ln() / square).sqrt();
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_exponential(rate: f64) -> f64 {
    scripted().unwrap_or_else(|| -unit().ln() / rate)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_flip(p: f64) -> bool {
    scripted().map_or_else(|| unit() < p, |side: u8| side == 1)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_nondet(lo: i32, hi: i32) -> i32 {
    uniform_int(lo, hi)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn quod_assume(condition: bool) {
    if !condition {
        panic::resume_unwind(Box::new(Dropped));
    }
}
