//! What is not settled of a program until it is linked with files that may not have been given.

use quod_cfg::{FunctionId, StaticId};
use quod_lift::Lifted;
use quod_llvm::{GlobalKind, Linkage, Program, Symbol, Value};
use rustc_hash::FxHashSet;

pub struct Linking {
    /// The functions that a weak name leads to.
    pub weak: FxHashSet<FunctionId>,
    /// The variables that are defined, with contents that could not be worked out.
    pub unread: FxHashSet<StaticId>,
}

impl Linking {
    /// Makes each weak variable external, since another may have other contents and another size.
    pub fn of(program: &Program, lifted: &mut Lifted) -> Linking {
        let aliased = |symbol: Symbol| {
            (program.global(symbol).kind == GlobalKind::Alias).then_some(())?;
            match program.module(symbol.module).variable(symbol.global).ok()?.initialiser.as_ref()?.value {
                Value::Global(global) => Some(Symbol { global, ..symbol }),
                _ => None,
            }
        };
        let mut open: Vec<Symbol> =
            program.symbols().filter(|&it| program.global(it).linkage == Linkage::Weak).collect();
        open.retain(|&symbol| program.resolve(symbol) == Ok(symbol));
        let mut weak = FxHashSet::default();
        while let Some(symbol) = open.pop() {
            open.extend(aliased(symbol).filter(|_| !weak.contains(&symbol)));
            weak.insert(symbol);
        }
        let mut unread = FxHashSet::default();
        for ((object, symbol), id) in lifted.program.statics.iter_mut().zip(&lifted.statics).zip(0..) {
            unread.extend((object.is_external && program.global(*symbol).is_defined).then_some(StaticId(id)));
            if weak.contains(symbol) {
                (object.is_constant, object.is_external) = (false, true);
            }
        }
        let is_weak = |id: &FunctionId| weak.contains(&lifted.origins[id.index()].symbol);
        Linking { weak: lifted.program.function_ids().filter(is_weak).collect(), unread }
    }
}
