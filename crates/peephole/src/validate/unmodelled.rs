//! What the graph gives no meaning to. A proof only stands if the target relies on it no more than the source.

use std::collections::{BTreeMap, BTreeSet};

use quod_llvm::{BlockId, Instruction, Operation, PointerCast, Value};
use quod_smt::bits::Term;

use super::function::{Function, attachment};
use super::graph::{SOURCE, Side, TARGET};
use super::locals::is_lifetime_marker;
use super::unfold;
use super::validator::{Step, Validator};

const DECLARATION: &str = "llvm.experimental.noalias.scope.decl";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Declares,
    IsInside,
    IsApart,
}

/// An instruction that names an alias scope.
struct Mention {
    role: Role,
    block: BlockId,
    /// The heads of the loops around it.
    loops: Vec<usize>,
    /// The branches that lead to it, and its addresses.
    terms: Vec<Term>,
}

/// The heads of the loops that each block is in.
fn loops_around(function: &Function) -> Vec<Vec<usize>> {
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
    let mut loops = vec![vec![]; count];
    for (head, mut pending) in latches.into_iter().enumerate().filter(|one| !one.1.is_empty()) {
        let mut inside = BTreeSet::from([head]);
        while let Some(block) = pending.pop() {
            if inside.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        inside.into_iter().for_each(|block| loops[block].push(head));
    }
    loops
}

/// Whether a path from the entry gets to one block without passing another.
fn bypasses(function: &Function, passed: BlockId, goal: BlockId) -> bool {
    let (mut pending, mut seen) = (vec![function.order[0]], BTreeSet::new());
    while let Some(block) = pending.pop() {
        if block != passed && seen.insert(block) {
            pending.extend(function.body.successors(block).iter());
        }
    }
    seen.contains(&goal)
}

/// Whether the target's scope is no wider than the source's. Each run of a declaration starts it anew. The mentions are
/// in reverse postorder.
fn keeps_scope(target: &Function, old: &[Mention], new: &[Mention]) -> bool {
    let count = |all: &[Mention], role| all.iter().filter(|one| one.role == role).count();
    let is_same =
        |(a, b): (&Mention, &Mention)| (a.role, a.loops.len(), &a.terms) == (b.role, b.loops.len(), &b.terms);
    if old.len() == new.len() && old.iter().zip(new).all(is_same)
        || count(old, Role::Declares) == 0
        || count(new, Role::IsInside) == 0
        || count(new, Role::IsApart) == 0
    {
        return true;
    }
    let (had, has) = (&old[0], &new[0]);
    let is_renewed = |one: &Mention| {
        let shared = one.loops.iter().filter(|head| has.loops.contains(head)).count();
        shared >= had.loops.len().min(one.loops.len()) && !bypasses(target, has.block, one.block)
    };
    count(old, Role::Declares) == 1
        && had.role == Role::Declares
        && (had.loops.is_empty() || has.role == Role::Declares && new.iter().all(is_renewed))
}

/// Whether some access is said to be part of a parallel loop.
fn claims_parallel(function: &Function) -> bool {
    let has = |kind| function.instructions().any(|one| attachment(one, kind).is_some());
    let is_parallel = |&block: &_| function.loop_has(block, "llvm.loop.parallel_accesses");
    has("llvm.mem.parallel_loop_access") || has("llvm.access.group") && function.order.iter().any(is_parallel)
}

impl<'a> Validator<'a> {
    /// For each block, the branches that lead to each of its copies.
    fn block_guards(&self, side: Side) -> Vec<Vec<Term>> {
        let mut guards = vec![vec![]; self.functions[side].body.blocks.len()];
        for (id, node) in self.dags[side].nodes.iter().enumerate() {
            if let unfold::Role::Block(block) = node.role {
                guards[block.index()].push(self.walks[side].guard(id));
            }
        }
        guards
    }

    /// The addresses that an instruction was last given.
    fn addresses(&mut self, side: Side, instruction: &'a Instruction) -> Step<Vec<Term>> {
        let (own, mut found) = (std::mem::replace(&mut self.side, side), vec![]);
        for operand in instruction.operands.iter().filter(|one| one.ty.is_pointer()) {
            let value = match operand.local() {
                Some(local) => self.walks[side].registers[local.index()].clone().unwrap_or_default(),
                None => self.operand(operand)?,
            };
            found.extend(value.iter().map(|lane| lane.bits));
        }
        self.side = own;
        Ok(found)
    }

    fn scope_mentions(&mut self, side: Side) -> Step<BTreeMap<[Box<str>; 2], Vec<Mention>>> {
        let function = &self.functions[side];
        let (loops, guards, mut all) =
            (loops_around(function), self.block_guards(side), BTreeMap::<_, Vec<_>>::new());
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
                        let terms = [guards[block.index()].clone(), self.addresses(side, one)?].concat();
                        let loops = loops[block.index()].clone();
                        all.entry(scope).or_default().push(Mention { role, block, loops, terms });
                    }
                }
            }
        }
        Ok(all)
    }

    /// The starts and ends of the lives of some stack objects, in reverse postorder, with the branches that lead there.
    fn lifetimes(&self, side: Side, numbers: &[usize]) -> Vec<(usize, bool, Vec<Term>)> {
        let (function, guards) = (&self.functions[side], self.block_guards(side));
        let marker = |(block, one): (BlockId, &Instruction)| {
            let number =
                *one.operands.iter().find_map(|operand| self.locals.numbers[side].get(&operand.local()?))?;
            numbers
                .contains(&number)
                .then(|| (number, function.calls(one, "llvm.lifetime.start"), guards[block.index()].clone()))
        };
        let code = function
            .order
            .iter()
            .flat_map(|&block| function.body.code(block).iter().map(move |one| (block, one)));
        code.filter(|one| is_lifetime_marker(function, one.1)).filter_map(marker).collect()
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

    /// Whether the target only takes the address of an object that the source exposes there.
    fn hides_provenance(&mut self) -> bool {
        let casts = std::mem::take(&mut self.contract.casts);
        let of = |side, kind| {
            casts.iter().filter(move |one| (one.0, one.1) == (side, kind)).map(|one| (one.2, one.3))
        };
        let is_dropped = |old: &(Term, Term)| !of(TARGET, PointerCast::ToInteger).any(|new| new == *old);
        of(SOURCE, PointerCast::ToInteger).filter(is_dropped).any(|(exposed, _)| {
            of(TARGET, PointerCast::ToAddress)
                .any(|(object, _)| self.graph.objects_may_alias(exposed, object))
        })
    }

    pub fn check_unmodelled(&mut self) -> Step<()> {
        let [old, new] = self.functions;
        self.span = new.header.span;
        if old.instructions().any(|one| old.calls(one, DECLARATION)) {
            let (had, has) = (self.scope_mentions(SOURCE)?, self.scope_mentions(TARGET)?);
            if !has.iter().all(|(scope, has)| had.get(scope).is_none_or(|had| keeps_scope(new, had, has))) {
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
        if self.hides_provenance() {
            return self.unproved("that no pointer is made of a `ptrtoaddr` that was a `ptrtoint`");
        }
        if claims_parallel(new) {
            return self.unproved("that the target's parallel loops are parallel");
        }
        Ok(())
    }
}
