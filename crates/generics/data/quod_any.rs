// The module `quod_any`, which is added to the root of a crate in any edition. Each method of a stand-in calls an
// undefined function, so nothing is known of its result, nor of how it agrees with any other method.

pub extern crate core;
use self::core::clone::Clone;
use self::core::cmp::{Eq, Ord, Ordering, PartialEq, PartialOrd};
use self::core::default::Default;
use self::core::marker::{Copy, PhantomData, Send, Sync, Unpin};
use self::core::mem::{ManuallyDrop, MaybeUninit};
use self::core::option::Option;
use self::core::panic::{RefUnwindSafe, UnwindSafe};
use self::core::{fmt, hash, iter, ops, ptr};

unsafe extern "C" {
    fn quod_supplied(own: *const u8, outcome: *mut u8);
    fn quod_supplied_with_all(arguments: *mut u8, outcome: *mut u8);
    fn quod_lent(length: usize);
    fn generic_method_of_a_type_parameter(arguments: *mut u8, outcome: *mut u8);
}

/// For arguments that are only numbers and stand-ins. No other code reads a stand-in, so its state need not change.
pub fn supplied<A, R>(arguments: A) -> R {
    let _arguments = ManuallyDrop::new(arguments);
    let (mut own, mut outcome) = (0u64, MaybeUninit::<R>::uninit());
    unsafe {
        quod_supplied(&mut own as *mut u64 as *const u8, &mut outcome as *mut _ as *mut u8);
        outcome.assume_init()
    }
}

pub fn supplied_with_all<A, R>(arguments: A) -> R {
    let (mut arguments, mut outcome) = (ManuallyDrop::new(arguments), MaybeUninit::<R>::uninit());
    unsafe {
        quod_supplied_with_all(&mut arguments as *mut _ as *mut u8, &mut outcome as *mut _ as *mut u8);
        outcome.assume_init()
    }
}

/// Tells the length of a slice, a string or a vector that a method returns, so that a bound can name the greatest.
pub fn lent(length: usize) {
    unsafe { quod_lent(length) }
}

/// A generic method can run the crate's own closures and iterators any number of times, so its callee has no model.
pub fn calls_back<A, R>(arguments: A) -> R {
    let (mut arguments, mut outcome) = (ManuallyDrop::new(arguments), MaybeUninit::<R>::uninit());
    unsafe {
        generic_method_of_a_type_parameter(&mut arguments as *mut _ as *mut u8, &mut outcome as *mut _ as *mut u8);
        outcome.assume_init()
    }
}

/// `K` tells stand-ins apart. `S` is `Owned`, or `u64` for one that is `Copy`.
pub struct Any<K, S>(S, PhantomData<fn() -> K>);

pub struct Owned(u64);

impl ops::Drop for Owned {
    fn drop(&mut self) { supplied(()) }
}

/// What the stand-in for a closure captures: a pointer to any code, and `Captures`, or `()` for one that is `Copy`.
pub struct Code<P, S>(P, S);

pub struct Captures;

impl ops::Drop for Captures {
    fn drop(&mut self) { supplied(()) }
}

impl<P: Copy, S> Code<P, S> {
    pub fn pointer(&self) -> P { self.0 }
}

impl<P: Copy> Copy for Code<P, ()> {}

impl<P, S> Clone for Code<P, S> {
    fn clone(&self) -> Self {
        supplied::<(), ()>(());
        unsafe { ptr::read(self) }
    }
}

/// The other traits that a bound can ask of a closure.
pub trait Closure: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static {}

impl<F: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static> Closure for F {}

impl<K> Copy for Any<K, u64> {}

impl<K, S> Clone for Any<K, S> {
    fn clone(&self) -> Self { supplied(()) }
    fn clone_from(&mut self, _: &Self) { supplied(()) }
}

impl<K, S> Default for Any<K, S> {
    fn default() -> Self { supplied(()) }
}

impl<K, S, L, T> PartialEq<Any<L, T>> for Any<K, S> {
    fn eq(&self, _: &Any<L, T>) -> bool { supplied(()) }
    fn ne(&self, _: &Any<L, T>) -> bool { supplied(()) }
}

impl<K, S> Eq for Any<K, S> {}

impl<K, S, L, T> PartialOrd<Any<L, T>> for Any<K, S> {
    fn partial_cmp(&self, _: &Any<L, T>) -> Option<Ordering> { supplied(()) }
    fn lt(&self, _: &Any<L, T>) -> bool { supplied(()) }
    fn le(&self, _: &Any<L, T>) -> bool { supplied(()) }
    fn gt(&self, _: &Any<L, T>) -> bool { supplied(()) }
    fn ge(&self, _: &Any<L, T>) -> bool { supplied(()) }
}

impl<K, S> Ord for Any<K, S> {
    fn cmp(&self, _: &Self) -> Ordering { supplied(()) }
    fn max(self, other: Self) -> Self { supplied((self, other)) }
    fn min(self, other: Self) -> Self { supplied((self, other)) }
    fn clamp(self, low: Self, high: Self) -> Self { supplied((self, low, high)) }
}

impl<K, S> hash::Hash for Any<K, S> {
    fn hash<H: hash::Hasher>(&self, state: &mut H) { supplied_with_all(state) }
    fn hash_slice<H: hash::Hasher>(all: &[Self], state: &mut H) {
        for each in all { each.hash(state) }
        supplied_with_all(state)
    }
}

impl<K, S> fmt::Debug for Any<K, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result { supplied_with_all(formatter) }
}

impl<K, S> fmt::Display for Any<K, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result { supplied_with_all(formatter) }
}

/// Makes `Any<Self, _>` an iterator. Of an impl that is not generic, rustc would emit every provided method.
pub trait Yields {
    type Item;
}

// The analysis allows for a type that overrides one of the provided methods.
impl<K: Yields, S> iter::Iterator for Any<K, S> {
    type Item = K::Item;
    fn next(&mut self) -> Option<K::Item> { supplied(()) }
    fn size_hint(&self) -> (usize, Option<usize>) { supplied(()) }
}

impl<K: Yields, S> iter::DoubleEndedIterator for Any<K, S> {
    fn next_back(&mut self) -> Option<K::Item> { supplied(()) }
}

impl<K: Yields, S> iter::ExactSizeIterator for Any<K, S> {
    fn len(&self) -> usize { supplied(()) }
}

impl<K: Yields, S> iter::FusedIterator for Any<K, S> {}
