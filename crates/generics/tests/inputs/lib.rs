// Each generic function's line says whether it gets an instance. This suits every edition.
#![forbid(unsafe_code)]
use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::io::{self, Read};
use std::ops::{Add, AddAssign, Deref, Mul};

mod nested;
#[path = "parts/elsewhere.rs"]
mod moved;
mod inline { /* é */ fn private<T>(_: T) {} } // yes private

pub fn plain<'a>(v: &'a [u8]) -> usize { v.len() }
pub fn largest<T: Ord>(v: &[T]) -> Option<&T> { v.iter().max() } // yes largest
pub fn dot<T: Copy + Default + Add<Output = T> + Mul<Output = T>>(a: &[T]) -> T { a.iter().fold(T::default(), |s, &x| s + x * x) } // yes dot
pub fn convert<T: Into<u64> + From<u8> + AddAssign + Copy>(x: T) -> u64 { x.into() } // yes convert
pub fn widen<T>(x: T) -> u64 where u64: From<T> { u64::from(x) } // yes widen
pub fn drain(items: impl Iterator<Item = u32>, name: &impl AsRef<str>) -> usize { items.count() + name.as_ref().len() } // yes drain
pub fn least<I>(items: I) -> Option<I::Item> where I: IntoIterator, I::Item: Ord + Copy, I::IntoIter: DoubleEndedIterator { items.into_iter().rev().min() } // yes least
pub fn back<I: ExactSizeIterator<Item = char> + Clone>(items: I) -> usize { items.len() } // yes back
pub fn lent<'a, C, A, B>(all: &'a C, b: B) -> bool where &'a C: IntoIterator<Item = A>, A: PartialEq<B> { all.into_iter().any(|a| a == b) } // yes lent
pub fn ranked<T>(a: &T) -> T where for<'x> &'x T: Add<&'x T, Output = T> { a + a } // yes ranked
pub fn apply<T, K: Ord, F: FnMut(&T) -> K>(v: &mut [T], mut f: F) -> bool { f(&v[0]) < f(&v[1]) } // yes apply
pub fn has<K: Hash + Eq + Borrow<Q>, Q: Hash + Eq + ?Sized, S: BuildHasher>(map: &HashMap<K, u8, S>, key: &Q) -> bool { map.contains_key(key) } // yes has
pub fn byte<R: Read>(mut from: R) -> io::Result<usize> { from.read(&mut [0]) } // yes byte
pub fn length<D: Deref<Target = [u8]>>(data: D) -> usize { data.len() } // yes length
#[track_caller]
pub fn tracked<T>(x: Option<T>) -> T { x.unwrap() } // yes tracked
pub fn area<S: nested::Shape>(shape: &S) -> u32 { shape.twice() } // yes area

pub trait Extension: Iterator {
    fn second(&mut self) -> Option<Self::Item> { self.nth(1) } // yes Extension.second
}
impl<T: Iterator + ?Sized> Extension for T {}

pub struct Stack<'a, T>(&'a mut Vec<T>);
impl<'a, T: Clone> Stack<'a, T> {
    pub fn top(&self) -> Option<T> { self.0.last().cloned() } // yes Stack.top
    pub fn each(&self, f: impl Fn(&T)) -> &T { f(&self.0[0]); &self.0[0] } // yes Stack.each
}
impl<'a, T> Iterator for Stack<'a, T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { self.0.pop() } // yes Stack.next
    fn for_each<F: FnMut(Self::Item)>(self, _: F) {} // yes Stack.for_each
}
impl<'a, T> Drop for Stack<'a, T> {
    fn drop(&mut self) { self.0.clear() } // yes Stack.drop
}

pub fn fixed<const N: usize>() -> usize { N } // no fixed
fn width<T>() -> usize { std::mem::size_of::<T>() } // no width
pub fn through<T>() -> usize { width::<T>() } // no through
pub fn word<T>() -> usize { std::mem::size_of::<u64>() } // yes word
pub trait Limit { const MOST: usize; }
pub fn most<L: Limit>() -> usize { L::MOST } // no most
pub fn indirect<T>(_: T) where Vec<T>: Limit {} // no indirect
pub fn outer() {
    fn inner<T>() {} // no inner
}

#[cfg(test)]
mod tests { fn skipped<T>() {} }
