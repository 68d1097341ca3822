//! The program's own code that a summary of Rust's library stands in front of: a key's `eq`, `cmp` or `hash`, the closure
//! of a sort, or a `fmt`. The summary counts each run of it as a step, which is true only of some such code.

use quod_cfg::{Constant, FunctionId, Op, Type};
use quod_its::Bound;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::ANY_CLASS;
use super::pointers::root_of;
use super::state::{Path, Value};
use super::{Explored, Explorer};
use crate::forms::Range;
use crate::library::Clause;
use crate::summary::{Effects, Root};
use crate::{Analyser, Assumption, Resource, Unknown, plain_name};

/// What some of the library's code can lead to.
#[derive(Clone, Default)]
pub struct Reach {
    /// The first functions on each way that are not the library's.
    custom: Vec<FunctionId>,
    /// Those of them that one comparison may run more than once, as it does for the items of a vector.
    repeated: Vec<FunctionId>,
    /// Whether a method of a stand-in is among them.
    is_supplied: bool,
    allocates: bool,
    /// The arguments of each call through a pointer that it may have been given.
    applies: Vec<Vec<Type>>,
}

/// By function or table: the ones that mention it, once for each mention.
type Users = FxHashMap<Root, Vec<Root>>;

/// Whether it is a part of a sort or of a hash table, whose summary says how many comparisons it makes.
fn counts_comparisons(name: &str) -> bool {
    const MODULES: [&str; 3] = ["core::slice::sort::", "alloc::slice::stable_sort", "hashbrown::"];
    MODULES.iter().any(|module| name.starts_with(module))
}

impl Analyser<'_> {
    fn reach(&self, start: FunctionId, is_called: bool) -> &Reach {
        self.reaches[start.index()][usize::from(is_called)].get_or_init(|| {
            let (mut reach, mut seen, mut users) = (Reach::default(), FxHashSet::default(), Users::default());
            let mut open = vec![(Root::Function(start), is_called)];
            while let Some((root, is_called)) = open.pop() {
                if !seen.insert((root, is_called)) {
                    continue;
                }
                let next = match root {
                    Root::Function(id) => self.visit(id, is_called, &mut reach),
                    Root::Static(id) => self.program[id]
                        .pointers
                        .iter()
                        .filter_map(|it| Some((root_of(it.1)?, false)))
                        .collect(),
                    _ => continue,
                };
                next.iter().for_each(|it| users.entry(it.0).or_default().push(root));
                open.extend(next);
            }
            reach.repeated =
                reach.custom.iter().copied().filter(|&id| self.is_repeated(id, &users)).collect();
            reach
        })
    }

    /// Notes what a function does, and gives what it calls or points to.
    fn visit(&self, id: FunctionId, is_called: bool, reach: &mut Reach) -> Vec<(Root, bool)> {
        let (function, clauses) = (&self.program[id], self.model(id).map_or(&[][..], |it| &it.clauses));
        let name = plain_name(&function.name);
        reach.is_supplied |= clauses.iter().any(|it| matches!(it, Clause::Supplied { .. }));
        reach.allocates |= clauses.iter().any(|it| matches!(it, Clause::Allocates(_)));
        // A comparison by keys makes and drops two of them, with any function, even one of the library's.
        if self.options.custom.contains(&id) || name.ends_with("_by_key::{closure#0}") {
            reach.custom.push(id);
            return vec![];
        }
        // A destructor that is only pointed to is in a table of methods, or is for a panic.
        if !is_called && name.starts_with("core::ptr::drop_in_place") || matches!(clauses, [Clause::Ends]) {
            return vec![];
        }
        // The hash table calls only its own closures so.
        let is_open = !name.starts_with("hashbrown::");
        for call in function.instructions().filter(|it| is_open && it.operation == Op::Apply.into()) {
            reach.applies.push(call.operands[1..].iter().map(|&it| function.type_of(it)).collect());
        }
        let called = function.instructions().filter_map(|it| Some((Root::Function(it.callee()?), is_called)));
        let named = function.constants.iter().filter_map(|constant| match constant {
            Constant::Pointer(pointer) => Some((root_of(*pointer)?, false)),
            _ => None,
        });
        called.chain(named).collect()
    }

    /// Whether the library's code for one comparison leads to a function from a loop, or in two ways.
    fn is_repeated(&self, function: FunctionId, users: &Users) -> bool {
        let (mut open, mut seen) = (vec![Root::Function(function)], FxHashSet::default());
        while let Some(root) = open.pop() {
            for &user in users.get(&root).into_iter().flatten() {
                let is_new = seen.insert(user);
                if let Root::Function(id) = user
                    && !counts_comparisons(&plain_name(&self.program[id].name))
                    && (!is_new || self.outline(id).has_loop())
                {
                    return true;
                }
                open.extend(is_new.then_some(user));
            }
        }
        false
    }
}

/// Whether it changes only what the library has lent to it alone, such as a hasher or a formatter.
fn is_discreet(effects: &Effects) -> bool {
    effects.writes.iter().all(|write| matches!(write.root, Root::Param { is_noalias: true, .. }))
        && !effects.escaped.iter().any(|root| matches!(root, Root::Param { .. }))
}

impl Explorer<'_> {
    /// The functions that some values lead to, through the cells that are known and through tables of functions.
    pub(super) fn code_behind(&self, path: &Path, values: &[Value]) -> Vec<FunctionId> {
        let (mut open, mut seen, mut roots): (Vec<&Value>, _, Vec<Root>) =
            (values.iter().collect(), vec![], vec![]);
        while let Some(value) = open.pop() {
            if let Value::Pointer(pointer) = value
                && !seen.contains(&pointer.base)
            {
                seen.push(pointer.base);
                roots.extend(self.roots(pointer));
                open.extend(path.cells(pointer.base).map(|cell| cell.1));
            }
        }
        self.functions_behind(roots)
    }

    /// Those that some roots are, or that their tables lead to when the program starts.
    pub(super) fn functions_behind(&self, mut roots: Vec<Root>) -> Vec<FunctionId> {
        let (mut code, mut seen) = (vec![], FxHashSet::default());
        while let Some(root) = roots.pop() {
            match root {
                _ if !seen.insert(root) => {}
                Root::Function(id) => code.push(id),
                Root::Static(id) => {
                    roots.extend(self.analyser.program[id].pointers.iter().filter_map(|it| root_of(it.1)))
                }
                _ => {}
            }
        }
        code
    }

    /// The function that a root is, if formatting may call it and its summary does not cover all that it does.
    pub(super) fn formats_with(&self, root: Root) -> Option<FunctionId> {
        let Root::Function(id) = root else { return None };
        let matters = |reach: &Reach| reach.allocates || !reach.custom.is_empty();
        (self.analyser.program[id].name.contains("fmt::") && matters(self.analyser.reach(id, false)))
            .then_some(id)
    }

    /// A cost that nothing bounds.
    pub(super) fn any_amount(&mut self, path: &mut Path) -> Bound {
        let any = self.fresh(path, Range::NATURAL);
        self.positive(&any.into())
    }

    pub(super) fn count_as_supplied(&mut self, effects: &Effects) {
        self.summarised_calls.extend(effects.supplied.iter().map(|it| (self.round.site, it.clone())));
        self.inherit_supplied(effects);
    }

    /// The function that is being called may run what its body and its arguments lead to, so many times. With no
    /// `times`, it formats: nothing limits them, and what it writes to may grow.
    pub(super) fn run_callbacks(
        &mut self,
        path: &mut Path,
        arguments: &[Value],
        times: Option<Bound>,
    ) -> Explored {
        let (analyser, formats) = (self.analyser, times.is_none());
        let mut code = self.code_behind(path, arguments);
        code.extend(self.escaped.iter().filter(|_| formats).filter_map(|root| self.formats_with(*root)));
        self.effects(|effects| effects.calls_back |= formats);
        let own = self.sites[self.round.site].0.callee.map(|id| analyser.reach(id, true));
        let reaches: Vec<_> = code.into_iter().map(|id| analyser.reach(id, false)).chain(own).collect();
        let mut custom: Vec<_> = reaches.iter().flat_map(|reach| &reach.custom).copied().collect();
        custom.sort_unstable();
        custom.dedup();
        let times = times.unwrap_or_else(|| self.any_amount(path));
        if formats && reaches.iter().any(|reach| reach.allocates) {
            self.pay(path, Resource::Alloc, times.clone());
        }
        let mut may_write = reaches.iter().any(|reach| reach.is_supplied);
        let applies = reaches.iter().filter(|_| !formats).flat_map(|reach| reach.applies.clone());
        let indirect = Effects { supplied: applies.collect(), ..Effects::default() };
        self.count_as_supplied(&indirect);
        may_write |= !indirect.supplied.is_empty();
        self.round.assumptions.extend(may_write.then_some(Assumption::Supplied));
        let mut summaries = vec![];
        for id in custom {
            let summary = analyser.summary_of_callback(self.entries[0].function, id);
            let is_usable =
                |it: &&crate::Summary| it.is_nominal || it.costs[Resource::Steps as usize].is_ok();
            let known = summary.filter(is_usable).and_then(|it| Some((it, it.effects.as_ref()?)));
            let (summary, effects) = known.ok_or_else(|| Unknown::Callee(self.here()))?;
            if analyser.contracts.get(&id).is_some_and(|contract| !contract.requires.is_empty()) {
                return Err(Unknown::Precondition(self.here()).into());
            }
            summaries.push((summary, reaches.iter().any(|reach| reach.repeated.contains(&id))));
            self.count_as_supplied(effects);
            if !is_discreet(effects) && !formats {
                arguments.iter().for_each(|argument| self.escape_value(path, argument));
            }
            may_write |= !is_discreet(effects);
            effects
                .escaped
                .iter()
                .filter(|it| !matches!(it, Root::Param { .. }))
                .for_each(|&it| self.escape(it));
        }
        // What one run costs may depend on a global that an earlier run has changed.
        if may_write && summaries.iter().any(|it| it.0.has_varying_cost()) {
            self.clobber_all(path, ANY_CLASS);
        }
        for (summary, is_repeated) in summaries {
            for (resource, amount) in self.costs_at_call(summary, path, &[])? {
                if !amount.is_zero() && (resource != Resource::Steps || !summary.is_nominal) {
                    self.round.does_own_work |= resource == Resource::Steps;
                    let times = if is_repeated { self.any_amount(path) } else { times.clone() };
                    self.pay(path, resource, &amount * &times);
                }
            }
        }
        self.settle(path);
        if may_write {
            self.make_pointers();
            self.clobber_all(path, ANY_CLASS);
        }
        Ok(())
    }
}
