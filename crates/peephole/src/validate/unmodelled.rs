//! What the graph gives no meaning to. A proof only stands if the target relies on it no more than the source.

use std::collections::{BTreeMap, BTreeSet};

use quod_llvm::{Instruction, Operation, PointerCast, Value};

use super::function::{Function, attachment};
use super::graph::{SOURCE, Side, TARGET};
use super::locals::is_lifetime_marker;
use super::validator::{Step, Validator};

const DECLARATION: &str = "llvm.experimental.noalias.scope.decl";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Declares,
    IsInside,
    IsApart,
}

/// What names an alias scope, in reverse postorder, each with the number of loops around it.
type Mentions = Vec<(Role, usize)>;

/// How many loops each block is in.
fn loop_depths(function: &Function) -> Vec<usize> {
    let count = function.body.blocks.len();
    let (mut predecessors, mut latches, mut seen) =
        (vec![vec![]; count], vec![vec![]; count], vec![false; count]);
    for &block in &function.order {
        seen[block.index()] = true;
        for next in function.body.successors(block) {
            predecessors[next.index()].push(block.index());
            latches[next.index()].extend(seen[next.index()].then_some(block.index()));
        }
    }
    let mut depths = vec![0; count];
    for (head, mut pending) in latches.into_iter().enumerate().filter(|one| !one.1.is_empty()) {
        let mut inside = BTreeSet::from([head]);
        while let Some(block) = pending.pop() {
            if inside.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        inside.into_iter().for_each(|block| depths[block] += 1);
    }
    depths
}

/// Whether the target's scope is no wider than the source's. Each run of a declaration starts it anew.
fn keeps_scope(old: &Mentions, new: &Mentions) -> bool {
    let count = |all: &Mentions, role| all.iter().filter(|one| one.0 == role).count();
    if old == new
        || count(old, Role::Declares) == 0
        || count(new, Role::IsInside) == 0
        || count(new, Role::IsApart) == 0
    {
        return true;
    }
    let deepest = new.iter().map(|one| one.1).max().unwrap_or(0);
    match (old[0], new[0]) {
        _ if count(old, Role::Declares) > 1 => false,
        ((Role::Declares, 0), _) => true,
        ((Role::Declares, had), (Role::Declares, has)) => has >= had.min(deepest),
        _ => false,
    }
}

/// Whether some access is said to be part of a parallel loop.
fn claims_parallel(function: &Function) -> bool {
    let has = |kind| function.instructions().any(|one| attachment(one, kind).is_some());
    let is_parallel = |&block: &_| function.loop_has(block, "llvm.loop.parallel_accesses");
    has("llvm.mem.parallel_loop_access") || has("llvm.access.group") && function.order.iter().any(is_parallel)
}

impl Validator<'_> {
    fn scope_mentions(&mut self, side: Side) -> Step<BTreeMap<[Box<str>; 2], Mentions>> {
        let function = &self.functions[side];
        let (depths, mut all) = (loop_depths(function), BTreeMap::<_, Mentions>::new());
        for &block in &function.order {
            for one in function.body.code(block) {
                let declared = match one.operands.first().map(|first| &first.value) {
                    Some(Value::Metadata(list)) if function.calls(one, DECLARATION) => {
                        self.tags[side].declare(list)
                    }
                    _ => vec![],
                };
                let [inside, apart] = self.tags[side].of(one)?.scopes;
                for (role, scopes) in
                    [(Role::Declares, declared), (Role::IsInside, inside), (Role::IsApart, apart)]
                {
                    for scope in scopes {
                        all.entry(scope).or_default().push((role, depths[block.index()]));
                    }
                }
            }
        }
        Ok(all)
    }

    /// The starts and ends of the lives of some stack objects, in reverse postorder.
    fn lifetimes(&self, side: Side, numbers: &[usize]) -> Vec<(usize, bool)> {
        let function = &self.functions[side];
        let marker = |one: &Instruction| {
            let number =
                *one.operands.iter().find_map(|operand| self.locals.numbers[side].get(&operand.local()?))?;
            numbers.contains(&number).then(|| (number, function.calls(one, "llvm.lifetime.start")))
        };
        function.instructions().filter(|one| is_lifetime_marker(function, one)).filter_map(marker).collect()
    }

    /// Whether two objects that the source keeps apart may have one address in the target, which can tell.
    fn may_merge_slots(&self) -> bool {
        let is_scoped =
            |&number: &usize| matches!(&self.locals.all[number], [Some(_), Some(new)] if new.has_lifetime);
        let numbers = Vec::from_iter(
            self.contract.observed.iter().filter_map(|&id| self.locals.number(id)).filter(is_scoped),
        );
        numbers.len() > 1 && self.lifetimes(SOURCE, &numbers) != self.lifetimes(TARGET, &numbers)
    }

    pub fn check_unmodelled(&mut self) -> Step<()> {
        let [old, new] = self.functions;
        self.span = new.header.span;
        if old.instructions().any(|one| old.calls(one, DECLARATION)) {
            let (had, has) = (self.scope_mentions(SOURCE)?, self.scope_mentions(TARGET)?);
            if !has.iter().all(|(scope, new)| had.get(scope).is_none_or(|old| keeps_scope(old, new))) {
                return self.unproved("that each alias scope is declared where the source's is");
            }
        }
        let mut after_save = new.instructions().skip_while(|one| !new.calls(one, "llvm.stacksave"));
        if new.instructions().any(|one| new.calls(one, "llvm.stackrestore"))
            && let Some(freed) = after_save.find(|one| matches!(one.operation, Operation::Alloca { .. }))
        {
            self.span = freed.span;
            return self.unproved("that `llvm.stackrestore` frees nothing that is still used");
        }
        if self.may_merge_slots() {
            return self.unproved("that the lifetimes keep apart the objects whose addresses are seen");
        }
        let casts = |function: &Function, wanted| {
            function
                .instructions()
                .filter(|one| matches!(one.operation, Operation::Cast(cast) if cast == wanted))
                .count()
        };
        if casts(new, PointerCast::ToAddress) > casts(old, PointerCast::ToAddress)
            && casts(old, PointerCast::ToInteger) > 0
        {
            return self.unproved("that no pointer is made of a `ptrtoaddr` that was a `ptrtoint`");
        }
        if claims_parallel(new) {
            return self.unproved("that the target's parallel loops are parallel");
        }
        Ok(())
    }
}
