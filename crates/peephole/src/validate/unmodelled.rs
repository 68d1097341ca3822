//! What the graph gives no meaning to. A proof only stands if the target relies on it no more than the source.

use std::collections::{BTreeMap, BTreeSet};

use quod_llvm::{Operation, Value};

use super::function::{Function, attachment};
use super::graph::{SOURCE, Side, TARGET};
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
        if claims_parallel(new) {
            return self.unproved("that the target's parallel loops are parallel");
        }
        Ok(())
    }
}
