//! Calls that write nothing. Two with the same arguments and memory may give one result, and one that is sure to return
//! needs no event. A callee may freeze, or be given undef, so only the source may choose to get one result twice.

use std::rc::Rc;

use quod_llvm::effects::{Effects, ModRef};
use quod_llvm::{Instruction, Operation, Type};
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
        let twins = Vec::from_iter((0..self.pure_calls.len()).filter(|&at| is_twin(&&self.pure_calls[at])));
        let is_total = request.has("willreturn") && request.has("nounwind");
        let is_usable = |&at: &usize| {
            (is_total || self.pure_calls[at].is_defined == Terms::TRUE) && !self.is_spent(request, at)
        };
        let mut known = twins.iter().copied().find(is_usable);
        if !is_total {
            let known = known.map(|at| self.pure_calls[at].value.clone());
            known.iter().for_each(|known| self.note_use(request, known, [Terms::TRUE; 2]));
            return Ok(known);
        }
        let mut is_defined = twins.last().map(|&at| self.pure_calls[at].is_defined);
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
        for index in alike.into_iter().rev() {
            let is_spent = self.is_spent(request, index);
            if known.is_some() || is_spent && is_defined.is_some() {
                continue;
            }
            let PureCall { request: other, memory: (old, _), view, .. } = &self.pure_calls[index];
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
            if self.graph.havocs_in(*old) == self.graph.havocs_in(memory.0)
                && claims.iter().all(|claim| self.establishes(context, claim, Effort::Guess))
            {
                (known, is_defined) = ((!is_spent).then_some(index), Some(self.pure_calls[index].is_defined));
            }
        }
        if known.is_none() {
            let captured = self.objects_of(request, |_, capture| capture[1].provenance > 0);
            let held = self.with_hidden(&self.state.escaped.clone(), &captured);
            let value = self.fresh_result(&Request { promises: vec![], ..(**request).clone() }, &held);
            let (request, view) = (request.clone(), view.clone());
            let is_defined = is_defined.unwrap_or_else(|| self.graph.var(1));
            self.pure_calls.push(PureCall { request, memory, view, value, is_defined, origin: None, side });
        }
        let call = &self.pure_calls[known.unwrap_or(self.pure_calls.len() - 1)];
        let (value, is_defined) = (call.value.clone(), call.is_defined);
        let is_kept = match side {
            SOURCE => self.graph.var(1),
            // An earlier event of the target has these promises.
            _ if is_defined == Terms::TRUE => Terms::TRUE,
            _ => self.keeps_promises(request, is_defined, is_doubtful),
        };
        self.note_use(request, &value, [is_defined, is_kept]);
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
        self.note_use(&request, value, [Terms::TRUE; 2]);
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

    fn note_use(&mut self, request: &Rc<Request>, value: &Value, [is_defined, is_kept]: [Term; 2]) {
        let (request, value, side, node) = (request.clone(), value.clone(), self.side, self.node);
        self.pure_uses.push(PureUse { request, side, node, value, is_defined, is_kept });
    }

    /// Whether a side has used up the result of an earlier call. The target gets each once on a path, and none from
    /// before the trip. The source does likewise to keep in step, unless the target has fewer such calls.
    fn is_spent(&self, request: &Request, index: usize) -> bool {
        let (value, side) = (&self.pure_calls[index].value, self.side);
        let is_fixed = request.library.is_some() || request.is_intrinsic;
        if value.is_empty() || side == SOURCE && is_fixed {
            return false;
        }
        let mut earlier = self.pure_uses.iter().filter(|one| {
            one.side == side
                && one.value == *value
                && one.request.is_like(request)
                && self.dags[side].leads(one.node, self.node)
        });
        let must_differ = |in_loops| side == TARGET || !self.target_has_fewer(request, in_loops);
        match is_fixed {
            true => earlier.any(|one| !one.request.is_same_call(request)),
            false => {
                earlier.next().is_some() && must_differ(false)
                    || index < self.calls_before_trip && must_differ(true)
            }
        }
    }

    /// Only a guess rests on this.
    fn target_has_fewer(&self, request: &Request, in_loops: bool) -> bool {
        let symbol =
            self.graph.object_id(request.callee.object).and_then(|id| self.symbols.get(&id)?[SOURCE]);
        let name = symbol.map(|id| &*self.functions[SOURCE].module.globals[id].name);
        let [old, new] = [SOURCE, TARGET].map(|side| {
            let (function, around) = (&self.functions[side], &self.nests[side].around);
            let blocks =
                function.order.iter().filter(|block| !(in_loops && around[block.index()].is_empty()));
            let is_it = |one: &&Instruction| {
                matches!(one.operation, Operation::Call(_)) && function.callee(one) == name
            };
            blocks.flat_map(|&block| function.body.code(block)).filter(is_it).count()
        });
        new < old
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
