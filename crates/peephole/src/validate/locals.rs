//! Pairs the stack objects of the two sides. The source may put one wherever the target has its partner, so any pairing
//! of objects of one size is sound.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::mem::discriminant;

use quod_llvm::op::Op;
use quod_llvm::{Instruction, LocalId, Operation};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::function::Function;
use super::graph::{SOURCE, TARGET};
use super::objects::LOCAL;

/// What a function shows of one `alloca`.
#[derive(Clone)]
pub struct Alloca {
    local: LocalId,
    /// In bytes, if it is a constant.
    pub size: Option<u64>,
    pub alignment: u64,
    pub has_lifetime: bool,
    /// Whether it is made by `malloc` or its like.
    pub is_heap: bool,
    is_passed: bool,
    /// A hash for each use.
    uses: Vec<u64>,
}

pub struct Locals {
    /// The number of each object, counted from [`LOCAL`].
    pub numbers: [FxHashMap<LocalId, usize>; 2],
    pub all: Vec<[Option<Alloca>; 2]>,
}

pub fn is_lifetime_marker(function: &Function, instruction: &Instruction) -> bool {
    function.callee(instruction).is_some_and(|name| name.starts_with("llvm.lifetime."))
}

pub fn allocates(function: &Function, instruction: &Instruction) -> bool {
    matches!(function.callee(instruction), Some("malloc" | "calloc" | "realloc"))
}

fn allocas(function: &Function, with_heap: bool) -> Vec<Alloca> {
    let (mut found, mut owners) = (Vec::<Alloca>::new(), FxHashMap::<LocalId, usize>::default());
    for instruction in function.instructions() {
        if let (Operation::Alloca { element, alignment }, Some(local)) =
            (&instruction.operation, instruction.result)
        {
            let size = instruction.operands[0]
                .literal()
                .and_then(|count| count.checked_mul(function.module.layout.stride(element)));
            owners.insert(local, found.len());
            found.push(Alloca {
                local,
                size,
                alignment: *alignment,
                has_lifetime: false,
                is_heap: false,
                is_passed: false,
                uses: vec![],
            });
        }
        if let Some(local) = instruction.result.filter(|_| with_heap && allocates(function, instruction)) {
            owners.insert(local, found.len());
            found.push(Alloca {
                local,
                size: None,
                alignment: 1,
                has_lifetime: true,
                is_heap: true,
                is_passed: false,
                uses: vec![],
            });
        }
        for (position, operand) in instruction.operands.iter().enumerate() {
            let Some(&owner) = operand.local().and_then(|local| owners.get(&local)) else { continue };
            let (callee, alloca) = (function.callee(instruction), &mut found[owner]);
            match instruction.operation {
                Operation::Gep(_) | Operation::Compute(Op::Bitcast) => {
                    owners.extend(instruction.result.map(|local| (local, owner)))
                }
                _ if is_lifetime_marker(function, instruction) => {
                    alloca.has_lifetime |= callee.is_some_and(|name| name.contains("start"));
                }
                _ => {
                    let is_call = matches!(instruction.operation, Operation::Call(_));
                    alloca.is_passed |= is_call
                        && !callee.is_some_and(|name| {
                            name.starts_with("llvm.") || alloca.is_heap && matches!(name, "free" | "realloc")
                        });
                    alloca.uses.push(FxBuildHasher.hash_one((
                        discriminant(&instruction.operation),
                        callee,
                        position,
                    )));
                }
            }
        }
    }
    found.retain(|one| !(one.is_heap && one.is_passed));
    found
}

impl Locals {
    /// With `with_heap`, a block from `malloc` that no other call is given counts too. It has no partner.
    pub fn new(functions: &[Function; 2], with_heap: bool) -> Locals {
        let [old, new] = [SOURCE, TARGET].map(|side| allocas(&functions[side], with_heap));
        let name = |side: usize, one: &Alloca| {
            Some(&*functions[side].body.locals[one.local].name).filter(|name| name.parse::<u32>().is_err())
        };
        let distance = |a: &Alloca, b: &Alloca| {
            let count = |all: &[u64], hash| all.iter().filter(|&&one| one == hash).count();
            let differs = a
                .uses
                .iter()
                .chain(&b.uses)
                .take(64)
                .filter(|&&hash| count(&a.uses, hash) != count(&b.uses, hash));
            let is_namesake = name(SOURCE, a).is_some() && name(SOURCE, a) == name(TARGET, b);
            (a.is_passed != b.is_passed && !is_namesake, !is_namesake, differs.count())
        };
        let mut all: Vec<[Option<Alloca>; 2]> = old.into_iter().map(|one| [Some(one), None]).collect();
        let is_unchanged = all.len() == new.len()
            && all.iter().zip(&new).all(|(a, b)| {
                a[SOURCE].as_ref().map(|a| a.size) == Some(b.size)
                    && a[SOURCE].as_ref().is_some_and(|a| name(SOURCE, a) == name(TARGET, b))
            });
        for (position, alloca) in new.into_iter().enumerate() {
            let candidates = all.iter().enumerate().filter_map(|(number, both)| match both {
                [Some(one), None]
                    if one.size == alloca.size
                        && !one.is_heap
                        && !alloca.is_heap
                        && one.alignment <= alloca.alignment =>
                {
                    Some((is_unchanged && number != position, distance(one, &alloca), number))
                }
                _ => None,
            });
            match candidates.min() {
                Some((.., number)) => all[number][TARGET] = Some(alloca),
                None => all.push([None, Some(alloca)]),
            }
        }
        let numbers = [SOURCE, TARGET].map(|side| {
            all.iter()
                .enumerate()
                .filter_map(|(number, both)| Some((both[side].as_ref()?.local, number)))
                .collect()
        });
        Locals { numbers, all }
    }

    /// Whether it is a stack object that only one side has.
    pub fn is_unpaired(&self, id: u32) -> bool {
        self.number(id).is_some_and(|number| self.all[number].iter().any(Option::is_none))
    }

    pub fn is_heap(&self, id: u32) -> bool {
        self.number(id).is_some_and(|number| self.all[number].iter().flatten().any(|one| one.is_heap))
    }

    pub fn number(&self, id: u32) -> Option<usize> {
        Some(id.checked_sub(LOCAL)? as usize).filter(|&number| number < self.all.len())
    }

    /// Those that a call is plainly given.
    pub fn passed(&self) -> BTreeSet<u32> {
        (LOCAL..)
            .zip(&self.all)
            .filter(|one| one.1.iter().flatten().any(|one| one.is_passed))
            .map(|one| one.0)
            .collect()
    }
}
