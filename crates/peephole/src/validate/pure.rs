//! Calls that write nothing. Two with the same arguments and memory may give one result, and one that is sure to return
//! needs no event.

use std::rc::Rc;

use quod_llvm::Type;
use quod_llvm::effects::{Effects, ModRef};
use quod_smt::bits::{Term, Terms};

use super::calls::Request;
use super::compare::View;
use super::graph::{SOURCE, Side, TARGET};
use super::memory::{Focus, INITIAL, MemoryId};
use super::objects::Class;
use super::prove::Effort;
use super::unfold::NodeId;
use super::validator::{Claim, Mode, Step, Validator};
use super::value::Value;

/// A call that writes nothing.
pub struct PureCall {
    request: Rc<Request>,
    /// What it reads, and the epoch if it reads what is out of sight.
    memory: (MemoryId, Option<Term>),
    view: View,
    value: Value,
    /// That it has no undefined behaviour.
    is_defined: Term,
    /// Where it was made, if it may not return. Only a later call on the same path can then do without an event.
    origin: Option<(Side, NodeId)>,
    side: Side,
}

/// One time that a side makes such a call.
pub struct PureUse {
    request: Rc<Request>,
    memory: MemoryId,
    side: Side,
    node: NodeId,
    value: Value,
    /// That of its [`PureCall`].
    is_defined: Term,
    /// That the callee keeps the promises of this request, on these arguments.
    is_kept: Term,
}

impl Validator<'_> {
    pub fn read_by(&mut self, request: &Request) -> ((MemoryId, Option<Term>), View) {
        let (Effects { inaccessible, errno, other, .. }, view) =
            (request.effects, self.view_of(request, false));
        let read = self.objects_of(request, |access, _| access.reads);
        let mut origins = self.origins_of(&read);
        if errno.join(other).reads {
            origins.is_foreign = true;
            origins.known.extend(&*self.state.escaped);
        }
        let is_fixed = |id: &u32| {
            matches!(self.graph.objects[id].class, Class::Constant(_) | Class::Exclusive { frozen: true })
        };
        let memory = match !origins.is_foreign && origins.known.iter().all(is_fixed) {
            true => INITIAL,
            false => self.graph.narrow(self.state.memory[0], Focus::Objects(Rc::new(origins))),
        };
        // A volatile access frees nothing, so it keeps the epoch, but it may change what is out of sight.
        let epoch = if self.contract.has_volatile { self.state.last } else { self.state.epochs[0] };
        ((memory, inaccessible.reads.then_some(epoch)), view)
    }

    /// Whether a call is `tail` though it may see the stack of its caller.
    pub fn is_doubtful_tail(&self, request: &Request, view: &View) -> bool {
        request.has("tail") && {
            let copies = self.byval_objects();
            view.hidden.iter().any(|&id| self.locals.number(id).is_some() || copies.contains(&id))
                || self.contract.reads_varargs && request.effects.overall() != ModRef::NONE
        }
    }

    /// The result of a call that writes nothing, if it needs no event.
    pub fn pure_call(
        &mut self,
        request: &Rc<Request>,
        memory: (MemoryId, Option<Term>),
        view: &View,
    ) -> Step<Option<Value>> {
        let (side, nodes) = (self.side, &self.dags[self.side].nodes);
        let dominates = |node: NodeId| {
            std::iter::successors(Some(self.node), |&on| (on > node).then(|| nodes[on].dominator))
                .any(|on| on == node)
        };
        let is_doubtful = side == TARGET && self.is_doubtful_tail(request, view);
        let covers = |old: &Request| old.promises_all_of(request) && (old.has("tail") || !is_doubtful);
        let is_twin = |one: &&PureCall| {
            one.memory == memory
                && (side == SOURCE || one.origin.is_none() || covers(&one.request))
                && one.request.is_same_call(request)
                && one
                    .origin
                    .is_none_or(|origin| origin.0 == side && dominates(origin.1) && self.mode == Mode::Normal)
        };
        let mut known = self.pure_calls.iter().rfind(is_twin).map(|one| (one.value.clone(), one.is_defined));
        if !(request.has("willreturn") && request.has("nounwind")) {
            let known =
                known.filter(|known| known.1 == Terms::TRUE && !self.is_spent(request, memory.0, &known.0));
            known.iter().for_each(|known| self.note_use(request, memory.0, &known.0, [Terms::TRUE; 2]));
            return Ok(known.map(|known| known.0));
        }
        // Only a pointer carries its provenance along. In any other result it is out of sight.
        if !matches!(request.result, Type::Pointer(_) | Type::Void) {
            let captured = self.objects_of(request, |_, capture| capture[1].provenance > 0);
            self.origins_of(&captured).known.into_iter().for_each(|id| self.escape(id));
        }
        let context = self.context();
        let is_alike = |one: &PureCall| {
            one.side == SOURCE
                && one.origin.is_none()
                && one.memory.1 == memory.1
                && one.request.is_like(request)
        };
        let alike: Vec<usize> = (0..self.pure_calls.len())
            .rev()
            .filter(|&at| side == TARGET && is_alike(&self.pure_calls[at]))
            .take(8)
            .collect();
        for index in alike {
            let PureCall { request: other, memory: (old, _), view, value, is_defined, .. } =
                &self.pure_calls[index];
            let lanes = other
                .arguments
                .iter()
                .zip(&request.arguments)
                .flat_map(|(old, new)| old.value.iter().zip(&*new.value));
            let mut claims: Vec<Claim> = lanes.map(|(&old, &new)| Claim::Refines(old, new)).collect();
            claims.extend([
                Claim::Refines(other.callee, request.callee),
                Claim::Memory([*old, memory.0], view.clone()),
            ]);
            let (found, has_one_history) =
                ((value.clone(), *is_defined), self.graph.havocs_in(*old) == self.graph.havocs_in(memory.0));
            if known.is_none()
                && has_one_history
                && claims.iter().all(|claim| self.establishes(context, claim, Effort::Guess))
            {
                known = Some(found);
            }
        }
        let (value, is_defined) = match known {
            Some((value, is_defined)) if !self.is_spent(request, memory.0, &value) => (value, is_defined),
            _ => {
                let captured = self.objects_of(request, |_, capture| capture[1].provenance > 0);
                let held = self.with_hidden(&self.state.escaped.clone(), &captured);
                let value = self.fresh_result(&Request { promises: vec![], ..(**request).clone() }, &held);
                let is_defined = known.as_ref().map_or_else(|| self.graph.var(1), |known| known.1);
                if known.is_none() {
                    let (request, view, value) = (request.clone(), view.clone(), value.clone());
                    self.pure_calls.push(PureCall {
                        request,
                        memory,
                        view,
                        value,
                        is_defined,
                        origin: None,
                        side,
                    });
                }
                (value, is_defined)
            }
        };
        let is_kept = match side {
            SOURCE => self.graph.var(1),
            // An earlier event of the target has these promises.
            _ if is_defined == Terms::TRUE => Terms::TRUE,
            _ => self.keeps_promises(request, is_defined, is_doubtful),
        };
        self.note_use(request, memory.0, &value, [is_defined, is_kept]);
        self.require(is_kept, "that the source makes this call too, with these promises");
        if side == SOURCE {
            self.require(is_defined, "");
        }
        Ok(Some(value))
    }

    /// Notes a call that needed an event, so that a later one can do without.
    pub fn note_event(
        &mut self,
        request: Rc<Request>,
        memory: (MemoryId, Option<Term>),
        view: View,
        value: &Value,
    ) {
        let (side, origin) = (self.side, Some((self.side, self.node)));
        self.note_use(&request, memory.0, value, [Terms::TRUE; 2]);
        self.pure_calls.push(PureCall {
            request,
            memory,
            view,
            value: value.clone(),
            is_defined: Terms::TRUE,
            origin,
            side,
        });
    }

    fn note_use(
        &mut self,
        request: &Rc<Request>,
        memory: MemoryId,
        value: &Value,
        [is_defined, is_kept]: [Term; 2],
    ) {
        let (request, value, side, node) = (request.clone(), value.clone(), self.side, self.node);
        self.pure_uses.push(PureUse { request, memory, side, node, value, is_defined, is_kept });
    }

    /// Whether the target has used up a result. A callee may freeze, or be given undef, so the source may repeat a result
    /// where the target cannot count on that. On one path it gets it only as often as the source, and for one call.
    fn is_spent(&self, request: &Request, memory: MemoryId, value: &Value) -> bool {
        if self.side == SOURCE || value.is_empty() {
            return false;
        }
        let uses = |side| {
            self.pure_uses
                .iter()
                .filter(move |one| one.side == side && one.value == *value && one.request.is_like(request))
        };
        let earlier = Vec::from_iter(uses(TARGET).filter(|one| self.dags[TARGET].leads(one.node, self.node)));
        let is_fixed = request.library.is_some() || request.is_intrinsic;
        let depth = uses(SOURCE).map(|one| self.dags[SOURCE].depth(one.node)).max();
        earlier.iter().any(|one| one.memory != memory && !is_fixed || !one.request.is_same_call(request))
            || !is_fixed
                && (earlier.len() >= uses(SOURCE).count().max(1)
                    || depth.is_some_and(|depth| depth < self.dags[TARGET].depth(self.node)))
    }

    /// That the target's call is defined, and that its promises hold: by the callee's declaration, or since the source
    /// makes them of the same call.
    fn keeps_promises(&mut self, request: &Request, is_defined: Term, is_doubtful_tail: bool) -> Term {
        let covers = |old: &Request| old.promises_all_of(request) && (old.has("tail") || !is_doubtful_tail);
        if let Some(declared) = self.declared_in_source(request).filter(|declared| covers(declared)) {
            return if declared.has("speculatable") { Terms::TRUE } else { is_defined };
        }
        let same = self.pure_uses.iter().filter(|one| one.side == SOURCE && one.is_defined == is_defined);
        self.graph.terms.any(same.filter(|one| covers(&one.request)).map(|one| one.is_kept))
    }
}
