//! A generic function leaves no IR until it is instantiated. This crate writes the Rust that instantiates each one at
//! stand-in types, whose methods call undefined functions, so that what holds of the instance holds of them all.
//!
//! Names are not resolved here. rustc is the judge of what is written, and the caller drops what it rejects.

#![deny(missing_docs)]

mod closure;
mod instance;
mod modules;
mod reflection;
mod substitution;
mod traits;

use std::path::{Path, PathBuf};
use std::thread;

/// The name of the module of stand-ins, at the crate's root.
pub const MODULE: &str = "quod_any";
/// Its text.
pub const STAND_INS: &str = include_str!("../data/quod_any.rs");
/// The function with no body that a stand-in's generic methods call.
pub const GENERIC_METHOD: &str = "generic_method_of_a_type_parameter";
/// With a function's index, the name of the added function that returns the address of its instance.
pub const PREFIX: &str = "quod_instance_";
/// If the instance is at closures, whose types have no names, the added function gets its address from this one.
pub const AT_CLOSURES: &str = "quod_at_closures";

/// A function with a body, which is generic over types or constants.
#[derive(Debug)]
pub struct Function {
    /// As the `mod` declarations lead to it.
    pub file: PathBuf,
    /// Where its signature starts, from 1.
    pub line: usize,
    /// `f`, `Type.method` or `Trait.method`.
    pub name: String,
    /// The byte of the file at which its module ends.
    pub module_end: usize,
    /// The statements that give the instance's address, or why there are none.
    pub instance: Result<String, String>,
    /// Its `cfg` attributes, and those of the item that it is in.
    conditions: String,
}

impl Function {
    /// What to add to the function's module. With no instance it only shows whether the function is configured in.
    pub fn item(&self, index: usize) -> String {
        let body = self.instance.as_deref().unwrap_or("0 as *const ()");
        format!("{} #[inline(never)] fn {PREFIX}{index}() -> *const () {{\n{body}\n}}\n", self.conditions)
    }
}

/// The generic functions of the crate whose root file is `root`. A file that cannot be parsed is left to rustc.
pub fn functions(root: &Path) -> Vec<Function> {
    let find = || {
        let found = modules::read(root);
        let (traits, reflective) = (traits::Traits::new(&found), reflection::reflective(&found));
        let function = |(generic, is_reflective): (&modules::Generic, bool)| Function {
            file: generic.module.file.clone(),
            line: generic.line,
            name: generic.name(),
            module_end: generic.module.end,
            instance: match is_reflective {
                true => Err("it may depend on the size or the identity of a type".into()),
                false => instance::write(generic, &traits),
            },
            conditions: generic.conditions.clone(),
        };
        found.generics.iter().zip(reflective).map(function).collect()
    };
    parsing(find)
}

/// Where a module of a crate is written.
#[derive(Debug)]
pub struct Module {
    /// From `crate`.
    pub path: Vec<String>,
    /// As the `mod` declarations lead to it.
    pub file: PathBuf,
    /// The byte of the file at which it ends.
    pub end: usize,
}

/// The modules of the crate whose root file is `root`, each before those inside it.
pub fn modules(root: &Path) -> Vec<Module> {
    let place = |it: &std::rc::Rc<modules::Module>| Module {
        path: it.path.clone(),
        file: it.file.clone(),
        end: it.end,
    };
    parsing(|| modules::read(root).modules.iter().map(place).collect())
}

/// The parser recurses, and keeps each text until its thread ends.
fn parsing<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(quod_report::STACK_BYTES).spawn_scoped(scope, job);
        thread.expect("a thread starts").join().expect("reading does not panic")
    })
}
