//! The relations of one program under one abstraction, and all that has been found of them.

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;

use quod_ir::{CallGraph, CostModel, FunctionId, Program, Resource, components};
use quod_its::Poly;
use quod_report::{Deadline, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::Cost;
use crate::explore::explore;
use crate::facts::Facts;
use crate::group::Group;
use crate::inlining::Inlining;
use crate::norms::Norms;
use crate::potential::Potential;
use crate::relation::{Code, Relation, RelationId, Shape};
use crate::slice::{Mask, Slice};
use crate::{Unknown, effort};

/// For one question. Closures that build closures can make many.
const MOST_NEW_RELATIONS: usize = 5000;

/// How a program becomes relations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// Data has more sizes.
    pub is_rich: bool,
    /// The first round of each loop or recursion is expanded, and a function's own relation makes two calls in one.
    pub unrolls: bool,
    /// Every overflow and every failed contract throws.
    pub is_strict: bool,
    /// Machine integers have no limit. This proves nothing, and serves only to explain a failure.
    pub ignores_overflow: bool,
    /// The limit of a machine integer may stand in for a size. Such a bound is good only for termination.
    pub uses_limits: bool,
}

/// Answers that are kept, unless a limit was reached.
pub struct Memo<K, V>(RefCell<FxHashMap<K, Result<V, Unknown>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> Result<V, Unknown>) -> Result<V, Unknown> {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let answer = effort::apart(compute);
        if !matches!(answer, Err(Unknown::Expired(_))) {
            self.0.borrow_mut().insert(key, answer.clone());
        }
        answer
    }
}

/// `None` for any failure but that of a limit.
pub fn optional<T>(answer: Result<T, Unknown>) -> Result<Option<T>, Unknown> {
    match answer {
        Err(expired @ Unknown::Expired(_)) => Err(expired),
        other => Ok(other.ok()),
    }
}

#[derive(Clone)]
pub struct Component {
    pub members: Rc<[RelationId]>,
    /// A run of it may throw.
    pub may_stop: bool,
}

pub struct Engine<'p> {
    pub program: &'p Program,
    pub graph: Rc<CallGraph>,
    pub inlining: Rc<Inlining>,
    pub norms: Norms<'p>,
    pub costs: &'p CostModel,
    pub resource: Resource,
    pub variant: Variant,
    pub deadline: RefCell<Deadline>,
    /// Where an overflow was last seen to matter to a relation with no bound.
    pub overflow: Cell<Option<Span>>,
    pub known: Known,
}

#[derive(Default)]
pub struct Known {
    ids: RefCell<FxHashMap<(Code, Vec<Shape>), RelationId>>,
    keys: RefCell<Vec<(Code, Vec<Shape>)>>,
    relations: RefCell<FxHashMap<RelationId, Rc<Relation>>>,
    components: RefCell<FxHashMap<RelationId, Component>>,
    pub slices: Memo<(RelationId, Mask), Rc<Slice>>,
    pub facts: Memo<(RelationId, Mask), Rc<Facts>>,
    pub groups: Memo<RelationId, Rc<Group>>,
    pub sizes: Memo<(RelationId, usize), (Rc<Potential>, bool)>,
    pub costs: Memo<(RelationId, Vec<Poly>), Rc<Cost>>,
    pub safe: Memo<(RelationId, Vec<Poly>), bool>,
}

impl Engine<'_> {
    pub fn check_limits(&self) -> Result<(), Unknown> {
        self.deadline.borrow().check().map_err(Unknown::Expired)?;
        if effort::is_spent() { Err(Unknown::TooLarge) } else { Ok(()) }
    }

    pub fn relation_id(&self, code: Code, shapes: Vec<Shape>) -> RelationId {
        let mut keys = self.known.keys.borrow_mut();
        *self.known.ids.borrow_mut().entry((code, shapes)).or_insert_with_key(|key| {
            keys.push(key.clone());
            RelationId(keys.len() - 1)
        })
    }

    pub fn relation(&self, id: RelationId) -> Rc<Relation> {
        self.known.relations.borrow()[&id].clone()
    }

    pub fn component(&self, id: RelationId) -> Component {
        self.known.components.borrow()[&id].clone()
    }

    /// `entry`, and what it reaches through relations that pass `is_followed`, in the order of their calls.
    pub fn reach(&self, entry: RelationId, is_followed: impl Fn(RelationId) -> bool) -> Vec<RelationId> {
        let (mut found, mut seen, mut next) = (vec![entry], FxHashSet::from_iter([entry]), 0);
        while let Some(&id) = found.get(next) {
            found.extend(
                self.relation(id)
                    .calls()
                    .map(|call| call.callee)
                    .filter(|&it| is_followed(it) && seen.insert(it)),
            );
            next += 1;
        }
        found
    }

    /// Those that can call it and be called by it, with itself first.
    pub fn cycle(&self, entry: RelationId) -> Vec<RelationId> {
        let members = self.component(entry).members;
        self.reach(entry, |id| members.contains(&id))
    }

    /// Explores the relation and all that it can call.
    pub fn prepare(&self, code: Code) -> Result<RelationId, Unknown> {
        let function = &self.program[code.function()];
        let shape = |&param| {
            if let quod_ir::Type::Function(_) = function[param].ty { Shape::Supplied } else { Shape::Any }
        };
        let root = self.relation_id(code, function.params.iter().map(shape).collect());
        let (mut new, mut positions, mut pending) = (vec![], FxHashMap::default(), vec![root]);
        while let Some(id) = pending.pop() {
            if self.known.components.borrow().contains_key(&id) || positions.contains_key(&id) {
                continue;
            }
            if new.len() >= MOST_NEW_RELATIONS {
                return Err(Unknown::TooLarge);
            }
            if !self.known.relations.borrow().contains_key(&id) {
                let (code, shapes) = self.known.keys.borrow()[id.0].clone();
                let relation = effort::apart(|| explore(self, code, &shapes));
                self.deadline.borrow().check().map_err(Unknown::Expired)?;
                self.known.relations.borrow_mut().insert(id, relation.into());
            }
            positions.insert(id, FunctionId(new.len() as u32));
            new.push(id);
            pending.extend(self.relation(id).calls().map(|call| call.callee));
        }
        let callees = |&id: &RelationId| {
            self.relation(id).calls().filter_map(|call| positions.get(&call.callee).copied()).collect()
        };
        for members in components(&Vec::from_iter(new.iter().map(callees))) {
            let members: Rc<[RelationId]> = members.into_iter().map(|at| new[at.index()]).collect();
            let may_stop = members.iter().map(|&id| self.relation(id)).any(|relation| {
                relation.paths().iter().any(|path| path.outputs.is_none())
                    || relation.calls().any(|call| {
                        call.is_free
                            || !members.contains(&call.callee) && self.component(call.callee).may_stop
                    })
            });
            let component = Component { members: members.clone(), may_stop };
            self.known.components.borrow_mut().extend(members.iter().map(|&id| (id, component.clone())));
        }
        Ok(root)
    }
}
