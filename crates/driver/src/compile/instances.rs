//! Compiles a crate with an instance of each generic function at stand-in types, and finds them in the program.

use std::fs;
use std::path::{Path, PathBuf};

use quod_generics::{AT_CLOSURES, Function, MODULE, PREFIX, STAND_INS};
use quod_llvm::debug::{demangle, normalised};
use quod_llvm::{GlobalKind, Program, Symbol};
use rustc_hash::FxHashMap;

use super::overlay::{self, Additions};
use super::{Compiled, Failure};
use crate::request::Compilers;

/// The folder of all added code, each instance in a file of its own, so that an error names the one at fault.
const FOLDER: &str = "quod_added";
/// rustc reports errors of names, of types and of instantiation in turn.
const MAX_TRIES: usize = 4;

/// A function of the root crate that is generic over types or constants.
#[derive(Debug)]
pub struct Generic {
    pub file: PathBuf,
    /// As in debug information.
    pub line: usize,
    /// `f`, `Type.method` or `Trait.method`.
    pub name: String,
    /// The instance of whose types nothing is assumed, or why there is none.
    pub instance: Result<Symbol, String>,
}

/// Whether a file that debug information names is added code, and not the user's.
pub fn is_added(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.ends_with(FOLDER))
}

/// The generic functions of a crate.
#[derive(Default)]
pub struct Instances {
    functions: Vec<Function>,
    /// Whether the program has the added code.
    are_compiled: bool,
}

impl Instances {
    /// Calls `compile` until rustc takes all that is added, in `home`. With `None`, the crate is to be compiled as it is.
    pub fn compile<T>(
        &mut self,
        compilers: &Compilers,
        root: &Path,
        home: &Path,
        compile: impl Fn(&Additions) -> Compiled<T>,
    ) -> Compiled<Option<T>> {
        self.functions = compilers.reading(|| quod_generics::functions(root))?;
        for _ in 0..if self.functions.is_empty() { 0 } else { MAX_TRIES } {
            match compile(&self.write(root, &home.join(FOLDER))?) {
                Err(Failure::Rejected(_, errors)) if self.drop_rejected(&errors) => {}
                Err(Failure::Rejected(..)) => break,
                outcome => {
                    self.are_compiled = true;
                    return outcome.map(Some);
                }
            }
        }
        Ok(None)
    }

    fn write(&self, root: &Path, folder: &Path) -> Compiled<Additions> {
        fs::create_dir_all(folder)?;
        let include = |name: &str, text: &str| {
            let file = folder.join(name).with_extension("rs");
            fs::write(&file, text).map(|()| format!("include!({file:?}); "))
        };
        let mut additions =
            overlay::at_end(root, format!("mod {MODULE} {{ {} }}", include(MODULE, STAND_INS)?));
        for (index, function) in self.functions.iter().enumerate() {
            let texts = additions.entry(normalised(&function.file)).or_default();
            *texts.entry(function.module_end).or_default() +=
                &include(&format!("{PREFIX}{index}"), &function.item(index))?;
        }
        Ok(additions)
    }

    /// Whether any error is that of an instance.
    fn drop_rejected(&mut self, errors: &str) -> bool {
        tracing::debug!(errors);
        let mut has_dropped = false;
        for error in format!("\n{errors}").split("\nerror").skip(1) {
            let index = |rest: &str| rest.split_once(".rs")?.0.parse::<usize>().ok();
            let function =
                error.split(PREFIX).skip(1).find_map(index).and_then(|index| self.functions.get_mut(index));
            if let Some(function) = function.filter(|function| function.instance.is_ok()) {
                let message =
                    error.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default().1;
                function.instance = Err(format!("rustc takes no stand-in for its types: {message}"));
                has_dropped = true;
            }
        }
        has_dropped
    }

    /// Leaves out the functions that a `cfg` does.
    pub fn find(self, program: &Program) -> Vec<Generic> {
        let added = |symbol: Symbol| {
            let name = Some(&program.global(symbol).name).filter(|name| name.contains(PREFIX))?;
            Some((demangle(name).rsplit("::").next()?.strip_prefix(PREFIX)?.parse().ok()?, symbol))
        };
        let added: FxHashMap<usize, Symbol> = program.symbols().filter_map(added).collect();
        let generic = |(index, Function { file, line, name, instance, .. })| {
            let file = normalised(&file);
            let instance = match self.are_compiled {
                true => {
                    let found = defined_at(program, *added.get(&index)?, &file, line);
                    instance.and(found.ok_or("rustc left no code for its instance".into()))
                }
                false => instance.and(Err("rustc does not compile the crate with stand-in types".into())),
            };
            Some(Generic { file, line, name, instance })
        };
        self.functions.into_iter().enumerate().filter_map(generic).collect()
    }
}

/// The function at `line` whose address `added` takes. A destructor, or one that tracks its caller, is behind a shim.
fn defined_at(program: &Program, added: Symbol, file: &Path, line: usize) -> Option<Symbol> {
    let module = program.module(added.module);
    let mentioned = |function| {
        let instructions = module.body(function).into_iter().flat_map(|body| &body.instructions);
        instructions.flat_map(|instruction| &instruction.operands).filter_map(|operand| match operand.value {
            quod_llvm::Value::Global(id)
                if module.globals[id].kind == GlobalKind::Function && module.globals[id].is_defined =>
            {
                Some(id)
            }
            _ => None,
        })
    };
    let is_it = |&id: &_| {
        let is_there = module
            .definition(id)
            .is_some_and(|place| place.line == line && place.file.file_name() == file.file_name());
        is_there && !demangle(&module.globals[id].name).contains("{shim:")
    };
    let at_closures = mentioned(added.global).find(|&id| module.globals[id].name.contains(AT_CLOSURES));
    let target = mentioned(at_closures.unwrap_or(added.global)).next()?;
    let global = std::iter::once(target).chain(mentioned(target)).find(is_it)?;
    Some(Symbol { module: added.module, global })
}

#[cfg(test)]
mod tests {
    use super::super::Project;
    use super::*;

    fn compile(text: &str) -> Compiled<Vec<(String, usize, bool)>> {
        let folder = tempfile::tempdir()?;
        let root = folder.path().canonicalize()?.join("lib.rs");
        fs::write(&root, text)?;
        let (program, generics) = Project::Crate(root.clone()).compile_with_instances(
            &Default::default(),
            &Default::default(),
            &|_| true,
        )?;
        for symbol in program.symbols() {
            let Some(place) = program.module(symbol.module).definition(symbol.global) else { continue };
            if generics.iter().any(|generic| generic.instance == Ok(symbol)) {
                assert!(place.file == root && program.global(symbol).name.contains(MODULE));
            }
            assert!(is_added(&place.file) || !place.function.starts_with(PREFIX));
        }
        Ok(generics.into_iter().map(|it| (it.name, it.line, it.instance.is_ok())).collect())
    }

    #[test]
    fn a_rejected_instance_costs_no_other() {
        let text = "trait All {} impl<T: Clone> All for T {}
            fn rejected<T: All>() {}
            mod inner { pub fn kept<T: Ord>(_: T) {} }
            #[cfg(any())] fn absent<T>() {}
            fn concrete() { inner::kept(1) }";
        assert_eq!(compile(text).unwrap(), [("rejected".into(), 2, false), ("kept".into(), 3, true)]);
    }

    #[test]
    fn the_errors_of_the_crate_show_no_added_code() {
        let Err(Failure::Rejected(_, errors)) = compile("mod inner { fn f<T>() -> u8 { true } }") else {
            panic!()
        };
        assert!(errors.contains("mismatched types") && !errors.contains("quod_"), "{errors}");
    }
}
