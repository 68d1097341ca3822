//! Joins modules into a program, as a linker does: each name stands for one definition.

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;

use crate::debug::{demangle, normalised};
use crate::{Global, GlobalId, Linkage, Module};

define_index_type! {
    /// A module of a program.
    pub struct ModuleId = u32;
}

/// A global of one of a program's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The module.
    pub module: ModuleId,
    /// The global there.
    pub global: GlobalId,
}

/// Where a module came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Source code, compiled with no optimisation. Where it makes poison, the source has undefined behaviour.
    Source,
    /// IR that means only what LLVM says.
    Ir,
    /// The IR of a library that was linked into one module, which made its symbols internal. They define whatever
    /// no other module does.
    Library,
}

/// A module with its role.
pub struct Unit {
    /// The module.
    pub module: Module,
    /// Where it came from.
    pub role: Role,
}

/// Modules whose symbols are resolved.
pub struct Program {
    /// The modules.
    pub units: IndexVec<ModuleId, Unit>,
    /// The definitions of each symbol that is shared: the strong ones, or else the first.
    exported: FxHashMap<Box<str>, Vec<Symbol>>,
    /// Two definitions of each symbol for which a compiler may take either.
    disputed: FxHashMap<Box<str>, [Symbol; 2]>,
}

/// In C, a call of an `inline` function may run its body, or another that a different file gives it.
fn is_disputed(units: &IndexVec<ModuleId, Unit>, both: [Symbol; 2]) -> bool {
    let is_inline = |it: &Symbol| {
        let module = &units[it.module].module;
        !module.is_rust(it.global) && module.header(it.global).is_ok_and(|it| it.attributes.has("inlinehint"))
    };
    let place = |it: Symbol| {
        units[it.module].module.definition(it.global).map(|place| (normalised(&place.file), place.line))
    };
    let name = &units[both[0].module].module.globals[both[0].global].name;
    // C++ demands that all be the same.
    !name.starts_with("_Z")
        && !name.starts_with("_R")
        && both.iter().any(is_inline)
        && place(both[0]) != place(both[1])
}

impl Program {
    /// Fails with a message if the modules are for different machines. Several may define one symbol, as the programs
    /// of one project each define `main`, so long as no other module uses it.
    pub fn link(units: Vec<Unit>) -> Result<Program, String> {
        let (units, mut exported) =
            (IndexVec::<ModuleId, _>::from_vec(units), FxHashMap::<_, Vec<Symbol>>::default());
        let mut disputed = FxHashMap::default();
        let is_strong =
            |symbol: &Symbol| units[symbol.module].module.globals[symbol.global].linkage == Linkage::External;
        for (module, unit) in units.iter_enumerated() {
            if unit.module.layout != units[0].module.layout {
                let [first, other] = [&units[0], unit].map(|unit| &unit.module.source.name);
                return Err(format!("{first} and {other} have different data layouts"));
            }
            let is_exported = |global: &Global| {
                let is_shared = !matches!(global.linkage, Linkage::Internal | Linkage::Appending);
                unit.role != Role::Library && global.is_defined && is_shared
            };
            for (global, Global { name, .. }) in
                unit.module.globals.iter_enumerated().filter(|found| is_exported(found.1))
            {
                let (own, known) = (Symbol { module, global }, exported.entry(name.clone()).or_default());
                if let Some(&other) = known.last().filter(|&&other| is_disputed(&units, [other, own])) {
                    disputed.insert(name.clone(), [other, own]);
                }
                if is_strong(&own) || known.is_empty() {
                    known.retain(is_strong);
                    known.push(own);
                }
            }
        }
        Ok(Program { units, exported, disputed })
    }

    /// Every global of every module.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        let of_unit = |(module, unit): (ModuleId, &Unit)| {
            unit.module.globals.indices().map(move |global| Symbol { module, global })
        };
        self.units.iter_enumerated().flat_map(of_unit)
    }

    /// Whether the program's own modules have code that the loader calls, before `main` or after it.
    pub fn has_loader_hooks(&self) -> bool {
        let has_list = |module: &Module| {
            ["llvm.global_ctors", "llvm.global_dtors"].iter().any(|list| module.find(list).is_some())
        };
        self.units.iter().any(|unit| {
            unit.role != Role::Library && (has_list(&unit.module) || unit.module.fills_loader_section())
        })
    }

    /// The module.
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.units[id].module
    }

    /// The global, in its own module.
    pub fn global(&self, symbol: Symbol) -> &Global {
        &self.module(symbol.module).globals[symbol.global]
    }

    /// The one definition that the program's own modules share under this name.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        if let [only] = self.exported.get(name)?[..] { Some(only) } else { None }
    }

    /// What a module means by one of its globals: the definition, or else the first declaration with that name. Fails
    /// with a message if that is ambiguous.
    pub fn resolve(&self, symbol: Symbol) -> Result<Symbol, String> {
        let (global, is_library) = (self.global(symbol), self.units[symbol.module].role == Role::Library);
        // A library's Rust symbols were shared before it was linked, and the program may replace some, such as its allocator.
        let was_shared = is_library && global.name.starts_with("_R");
        if global.linkage == Linkage::Appending || global.linkage == Linkage::Internal && !was_shared {
            return Ok(symbol);
        }
        let named = |is_defined: bool| {
            self.units.iter_enumerated().find_map(|(module, unit)| {
                let id = unit
                    .module
                    .find(&global.name)
                    .filter(|&id| unit.module.globals[id].is_defined == is_defined)?;
                (!is_defined || unit.role == Role::Library).then_some(Symbol { module, global: id })
            })
        };
        match (
            self.exported.get(&global.name).map_or(&[][..], Vec::as_slice),
            self.disputed.get(&global.name),
        ) {
            (all, None) if all.contains(&symbol) => Ok(symbol),
            ([], _) => Ok(named(true).or_else(|| named(false)).unwrap_or(symbol)),
            ([only], None) => Ok(*only),
            (_, Some([first, second])) | ([first, second, ..], _) => {
                let [first, second] = [first, second].map(|found| &self.module(found.module).source.name);
                Err(format!("`{}` is defined both in {first} and in {second}", demangle(&global.name)))
            }
        }
    }
}
