//! Pointers to code that come from globals. Other code of the program may have put a function of its own there, and that
//! is no code that the caller supplies.

use quod_cfg::{FunctionId, StaticId, Type};

use super::state::Pointer;
use super::{Explored, Explorer};
use crate::summary::{Held, Root};
use crate::{Access, Object, Unknown};

#[derive(Default)]
pub struct Hooks {
    /// The most that a global which has been read may hold.
    pub read: Held,
    /// The calls through pointers of unknown origin, each with whether a function that it has not followed fits.
    blind_calls: Vec<(usize, bool)>,
}

impl Explorer<'_> {
    pub(super) fn held_by(&self, global: StaticId) -> Held {
        let analyser = self.analyser;
        match () {
            () if analyser.options.unread.contains(&global) => Held::Anything,
            () if !analyser.program[global].is_constant && analyser.may_hold_pointers(global) => Held::Stored,
            () => Held::Known,
        }
    }

    /// Whether the program takes the address of a function that fits, and is not among the `followed`.
    fn has_other(&self, arguments: &[Type], followed: &[Option<FunctionId>]) -> bool {
        let fits = |id: &FunctionId| self.fitting(Root::Function(*id), arguments).is_some();
        self.analyser.stored().iter().any(|id| fits(id) && !followed.contains(&Some(*id)))
    }

    fn refuse_hook(&self, site: usize, held: Held, has_other: bool) -> Explored {
        if held == Held::Anything || held == Held::Stored && has_other {
            let why = "a pointer in a global may lead to any of several functions of the program";
            return Err(Unknown::Unsupported(self.trace(site), why.into()).into());
        }
        Ok(())
    }

    /// As [`Explorer::targets`], for a call at the present site.
    pub(super) fn checked_targets(
        &mut self,
        pointer: &Pointer,
        arguments: &[Type],
    ) -> Explored<Vec<Option<FunctionId>>> {
        let (targets, inputs) = (self.targets(pointer, arguments), &self.entries[self.round.entry].inputs);
        let outer = |object: &Object| match *object {
            Object::Input(index) if let Access::Field(outer, ..) = inputs[index].access => Some(outer),
            _ => None,
        };
        let (site, has_other) = (self.round.site, self.has_other(arguments, &targets));
        match std::iter::successors(self.base(pointer.base).object, outer).last() {
            Some(Object::Static(id)) => self.refuse_hook(site, self.held_by(id), has_other)?,
            _ if self.roots(pointer).iter().any(|it| matches!(it, Root::Any | Root::Outside))
                && self.base(pointer.base).object.is_none() =>
            {
                self.hooks.blind_calls.push((site, has_other))
            }
            _ => {}
        }
        Ok(targets)
    }

    /// Once all is explored: a pointer of unknown origin, or one that a callee calls, may be from any global that was read.
    pub(super) fn check_hooks(&self) -> Explored {
        let summarised =
            self.summarised_calls.iter().map(|(site, types)| (*site, self.has_other(types, &[])));
        let mut calls = self.hooks.blind_calls.iter().copied().chain(summarised);
        calls.try_for_each(|(site, has_other)| self.refuse_hook(site, self.hooks.read, has_other))
    }
}
