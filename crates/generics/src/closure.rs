//! The stand-in for a type with a bound such as `Fn(u8) -> bool`: a closure that calls any code, and whose captures do
//! anything when they are cloned or dropped.

use std::collections::BTreeSet;

use syn::ParenthesizedGenericArguments;

use crate::instance::ANY;
use crate::substitution::text;

pub struct Closure {
    /// `for<'a>`
    binder: String,
    /// `(u8) -> bool`
    signature: String,
    arity: usize,
    pub is_copy: bool,
}

impl Closure {
    pub fn new(binder: BTreeSet<String>, call: &ParenthesizedGenericArguments, is_copy: bool) -> Closure {
        let binder = format!("for<{}>", Vec::from_iter(binder).join(","));
        Closure { binder, signature: text(call), arity: call.inputs.len(), is_copy }
    }

    /// The type of the code that it calls.
    pub fn pointer(&self) -> String {
        format!("{} fn{}", self.binder, self.signature)
    }

    /// The predicates of a `where` clause that it meets, as `name`.
    pub fn bounds(&self, name: &str) -> String {
        let Closure { binder, signature, .. } = self;
        let copy = if self.is_copy { format!("+ {ANY}::core::marker::Copy") } else { String::new() };
        format!("{name}: {binder} {ANY}::core::ops::Fn{signature}, {name}: {ANY}::Closure {copy},")
    }

    /// An argument that refers to one, where `pointer` is an alias of [`Closure::pointer`].
    pub fn value(&self, pointer: &str) -> String {
        let arguments: String = (0..self.arity).map(|index| format!("quod_{index},")).collect();
        let captures = if self.is_copy { "()".into() } else { format!("{ANY}::Captures") };
        format!(
            "&{{ let quod_code: {ANY}::Code<{pointer}, {captures}> = {ANY}::supplied(());
            move |{arguments}| quod_code.pointer()({arguments}) }},"
        )
    }
}
