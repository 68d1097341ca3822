//! Calls of unknown code, and what else the environment sees.
//!
//! The source's event gets any response. The target must make the same event at the same point of its history, with
//! refined arguments and memory, and then it gets that response too.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_llvm::Type;
use quod_llvm::effects::{Capture, Effects, ModRef};
use quod_smt::bits::{Term, Terms};

use super::calls::Request;
use super::compare::View;
use super::execute::State;
use super::graph::{SOURCE, TARGET};
use super::memory::{Content, Havoc, Place, Reach};
use super::objects::{Class, LOCAL, Object, Objects, Origins};
use super::product::LoggedAccess;
use super::prove::Effort;

use super::validator::{Claim, Mode, Step, Validator};
use super::value::Value;

#[derive(Clone)]
struct Response {
    id: Term,
    value: Value,
    /// Whether it comes back at all, and whether by unwinding.
    returns: Term,
    unwinds: Term,
    exception: Value,
    havoc: Rc<Havoc>,
    epoch: Option<Term>,
    /// What a new object holds.
    contents: Option<(Place, Content)>,
}

pub struct Event {
    request: Rc<Request>,
    before: State,
    view: View,
    response: Response,
}

impl Validator<'_> {
    /// The objects of each pointer argument for which `wanted` holds.
    pub fn objects_of(
        &mut self,
        request: &Request,
        wanted: impl Fn(ModRef, [Capture; 2]) -> bool,
    ) -> Vec<Term> {
        let none = self.graph.no_object();
        let arguments = request.arguments.iter().filter(|one| wanted(one.access, one.capture));
        arguments
            .flat_map(|one| &*one.value)
            .map(|lane| lane.object)
            .filter(|&object| object != none)
            .collect()
    }

    pub fn origins_of(&mut self, objects: &[Term]) -> Origins {
        let mut all = Origins::default();
        objects.iter().for_each(|&object| all.add(&self.graph.origins(object)));
        all
    }

    pub fn with_hidden(&mut self, some: &Objects, objects: &[Term]) -> Objects {
        let more: BTreeSet<u32> =
            self.origins_of(objects).known.into_iter().filter(|&id| self.graph.is_hidden(id)).collect();
        if more.is_subset(some) { some.clone() } else { Rc::new(&**some | &more) }
    }

    /// The memory that must be the same on both sides when the call is made.
    pub fn view_of(&mut self, request: &Request, may_unwind: bool) -> View {
        let Effects { arguments, errno, other, .. } = request.effects;
        let accessed = self.objects_of(request, |access, _| access != ModRef::NONE);
        let (mut view, sees_all) = (View::default(), errno.join(other) != ModRef::NONE || arguments.writes);
        if may_unwind {
            view = self.callers_view(true);
            view.dead.clear();
        } else if !sees_all {
            view.only = Some(Rc::new(self.origins_of(&accessed)));
        }
        let escaped = if sees_all || may_unwind { self.state.escaped.clone() } else { Objects::default() };
        let seen = self.with_hidden(&escaped, &accessed);
        Rc::make_mut(&mut view.hidden).extend(seen.iter().filter(|&&id| !self.locals.is_unpaired(id)));
        view
    }

    pub fn fresh_result(&mut self, request: &Request, held: &Objects) -> Value {
        if let Some(argument) = request.arguments.iter().find(|one| one.is_returned) {
            return argument.value.clone();
        }
        let is_open = !request.has("noundef") || self.side == TARGET;
        self.uniform(&request.result, |this, ty, bits| {
            let object =
                if ty.is_pointer() { this.graph.unknown_object(held) } else { this.graph.no_object() };
            this.graph.unknown(bits, object, is_open, is_open)
        })
    }

    fn respond(&mut self, request: &Request, may_unwind: bool) -> Step<Response> {
        let Effects { inaccessible, errno, other, .. } = request.effects;
        let written = self.objects_of(request, |access, _| access.writes);
        let mut writes: Vec<Reach> = written.iter().map(|&object| Reach::Object(object, 0)).collect();
        writes.extend(errno.join(other).writes.then_some(Reach::Anywhere(0)));
        let captured = self.objects_of(request, |_, capture| capture.iter().any(|way| way.provenance > 0));
        let exposed = self.state.escaped.clone();
        let held = self.with_hidden(&exposed, &captured);
        let (mut value, mut contents) = (self.fresh_result(request, &held), None);
        if request.has("noalias")
            && let Type::Pointer(_) = request.result
        {
            let next = LOCAL + (self.locals.all.len() + self.heap_objects.len()) as u32;
            let id = *self.heap_objects.entry((self.node, self.span)).or_insert(next);
            if id >= 2 * LOCAL {
                return self.refuse("a function with this many objects");
            }
            self.graph.objects.insert(
                id,
                Object { class: Class::Heap, size: None, least: 0, alignment: 1, may_overlap: false },
            );
            let (object, bits) = (self.graph.object_term(id), value[0].bits);
            value = [super::value::Scalar { object, ..value[0] }].into();
            writes.push(Reach::Object(object, 0));
            if let Some((size, byte)) = request.allocates {
                let (place, base) = (
                    self.graph.place(object, bits, size, 0),
                    self.graph.base(object, self.graph.terms.bits(bits)),
                );
                contents = byte.map(|byte| (place, Content::Fill(byte)));
                let is_at_base = self.graph.terms.eq(base, bits);
                let context = self.context();
                self.assume(context, is_at_base);
            }
        }
        let frees =
            errno.join(other).join(inaccessible).writes || !written.is_empty() && !request.has("nofree");
        let must_return =
            request.has("willreturn") || self.functions[SOURCE].header.attributes.has("willreturn");
        let (exception, selector) = (self.graph.unknown_object(&held), self.graph.no_object());
        Ok(Response {
            id: self.next_event(),
            value,
            returns: if must_return { Terms::TRUE } else { self.graph.var(1) },
            unwinds: if may_unwind { self.graph.var(1) } else { Terms::FALSE },
            exception: match may_unwind && self.contract.has_invokes {
                true => [
                    self.graph.unknown(self.graph.word, exception, false, false),
                    self.graph.unknown(32, selector, false, false),
                ]
                .into(),
                false => [].into(),
            },
            havoc: Rc::new(Havoc { token: self.graph.var(32), writes, exposed, held }),
            epoch: frees.then(|| self.graph.var(32)),
            contents,
        })
    }

    /// Whether an object stands for a new block on each trip of a loop.
    pub fn is_made_in_loop(&mut self, object: Term) -> bool {
        let origins = self.graph.origins(object);
        self.heap_objects
            .iter()
            .any(|((node, _), id)| origins.known.contains(id) && self.dags[SOURCE].depth(*node) > 0)
    }

    /// The provenances of the exceptions that calls may throw.
    pub fn raised_objects(&self) -> Vec<Term> {
        self.events.iter().flat_map(|event| &*event.response.exception).map(|lane| lane.object).collect()
    }

    /// A number for an event or a loop that no other has.
    pub fn next_event(&mut self) -> Term {
        self.event_count += 1;
        self.graph.int(self.event_count, 24)
    }

    fn receive(&mut self, response: &Response) {
        let state = &mut self.state;
        state.memory[0] = self.graph.havoc(state.memory[0], &response.havoc);
        if let Some((place, content)) = response.contents {
            state.memory[0] = self.graph.write(state.memory[0], place, content);
        }
        (state.last, state.alive) = (response.id, self.graph.terms.and(state.alive, response.returns));
        state.epochs[0] = response.epoch.unwrap_or(state.epochs[0]);
        state.carried = response.exception.clone();
        if !response.havoc.held.is_subset(&state.escaped) {
            state.escaped = Rc::new(&*state.escaped | &*response.havoc.held);
        }
        let logged = response.havoc.writes.iter().map(|&reach| LoggedAccess {
            side: self.side,
            region: 0,
            reach,
            writes: true,
            is_pointer: None,
        });
        self.accesses.extend(logged);
    }

    /// Makes an event. Gives its result, and whether it unwinds.
    pub fn perform(&mut self, request: Request) -> Step<(Value, Term)> {
        for object in self.objects_of(&request, |_, _| true) {
            self.graph.origins(object).known.iter().try_for_each(|&id| self.share(id))?;
        }
        if self.side == TARGET {
            let captured = self.objects_of(&request, |_, capture| capture != [Capture::default(); 2]);
            self.leaks.extend(captured);
            self.check_own_promises(&request)?;
        }
        let (request, is_read_only) = (Rc::new(request), |request: &Request| {
            !request.effects.overall().writes && !request.has("noalias")
        });
        let key = is_read_only(&request).then(|| self.read_by(&request));
        if let Some((memory, view)) = &key
            && let Some(value) = self.pure_call(&request, *memory, view)?
        {
            return Ok((value, Terms::FALSE));
        }
        if self.mode == Mode::Lookahead {
            self.state.alive = Terms::FALSE;
            return Ok((self.fresh_result(&request, &Objects::default()), Terms::FALSE));
        }
        let (value, unwinds) = if self.side == SOURCE {
            let may_unwind = !request.has("nounwind")
                && (request.is_invoke || !self.function().header.attributes.has("nounwind"));
            let (mut view, response) =
                (self.view_of(&request, may_unwind), self.respond(&request, may_unwind)?);
            // The blocks of earlier trips have the new one's number, so the response hides what they hold.
            if let Some(&id) = self.heap_objects.get(&(self.node, self.span))
                && self.dags[SOURCE].depth(self.node) > 0
            {
                view.only = None;
                Rc::make_mut(&mut view.hidden).insert(id);
            }
            let before = State { registers: vec![], ..self.state.clone() };
            self.receive(&response);
            self.events.push(Event { request: request.clone(), before, view, response: response.clone() });
            (response.value, response.unwinds)
        } else {
            self.replay(&request)?
        };
        if let Some((memory, view)) = key.filter(|_| !request.is_invoke) {
            self.note_event(request, memory, view, &value);
        }
        Ok((value, unwinds))
    }

    /// What the target's own attributes promise, and the source's do not, must hold of each call.
    fn check_own_promises(&mut self, request: &Request) -> Step<()> {
        let implied = |name| {
            request.has(name)
                || name == "nofree" && !request.effects.overall().writes
                || name == "norecurse" && request.has("nocallback")
        };
        if let Some(name) = ["willreturn", "nofree", "nosync", "norecurse", "nocallback"]
            .into_iter()
            .find(|&name| self.adds(name) && !implied(name))
        {
            return self.unproved(format!("that the call keeps the target's `{name}`"));
        }
        let [old, new] = self.functions.each_ref().map(|function| &function.header.parameters);
        let keeps_alive = old
            .iter()
            .zip(new)
            .any(|(old, new)| new.attributes.has("nofree") && !old.attributes.has("nofree"));
        if (self.contract.extends_parameter || keeps_alive) && !implied("nofree") {
            return self.unproved("that the call frees no parameter that the target says more of");
        }
        if self.contract.inherits_effects {
            return Ok(());
        }
        let (own, beyond) = (
            Effects::of(&self.function().header.attributes),
            Effects { arguments: ModRef::NONE, ..request.effects },
        );
        let restricts_parameters =
            new.iter().any(|parameter| ModRef::of(&parameter.attributes) != ModRef::ANY);
        if own.meet(beyond) != beyond
            || restricts_parameters && beyond.other != ModRef::NONE && !self.leaks.is_empty()
        {
            return self.unproved("that the call keeps to the memory that the target's attributes allow");
        }
        for writes in [false, true] {
            for object in self.objects_of(request, |access, _| access.allows(writes)) {
                let is_permitted = self.is_permitted(object, writes);
                self.require(is_permitted, "that the function's attributes allow the call");
            }
        }
        Ok(())
    }

    /// Finds the source's events that the target's may be, and gives their response.
    fn replay(&mut self, request: &Request) -> Step<(Value, Term)> {
        let (lasts, context) = (self.graph.arms(self.state.last), self.context());
        let mut candidates = vec![];
        for index in 0..self.events.len() {
            let Event { request: other, before, .. } = &self.events[index];
            let is_named = |callee| self.graph.object_id(callee).is_some();
            let may_be_it = other.callee.object == request.callee.object
                || !is_named(other.callee.object)
                || !is_named(request.callee.object);
            if may_be_it
                && other.is_like(request)
                && self.graph.arms(before.last).iter().any(|last| lasts.contains(last))
            {
                candidates.push(index);
            }
        }
        let is_here = |&&index: &&usize| {
            (self.events[index].before.guard, self.events[index].before.last)
                == (self.state.guard, self.state.last)
        };
        if let Some(&only) = candidates.iter().find(is_here) {
            candidates = vec![only];
        }
        let several = candidates.len() > 1;
        let mut matches = vec![];
        for index in candidates {
            let State { guard, alive, last, .. } = self.events[index].before;
            let same = [guard, alive, self.graph.terms.eq(last, self.state.last)];
            let same = self.graph.terms.all(same);
            let differs = self.graph.terms.not(same);
            if !(several && self.proves(context, differs, Effort::Guess)) {
                matches.push((index, same));
            }
        }
        if matches.is_empty() {
            if !self.proves(context, Terms::FALSE, Effort::Needed) {
                return self.unproved("that the source makes this call too");
            }
            self.state.alive = Terms::FALSE;
            return Ok((self.fresh_result(request, &Objects::default()), Terms::FALSE));
        }
        let any = self.graph.terms.any(matches.iter().map(|one| one.1));
        let (before, mut outcomes) = (self.state.clone(), vec![]);
        match matches[..] {
            [(only, _)] => self.oblige_presence(
                Some(&self.events[only].before.clone()),
                "that the source makes this call too",
            ),
            _ => self.oblige(Claim::Holds(any), "that the source makes this call too"),
        }
        for &(index, same) in &matches {
            let Event { request: other, before: old, view, response } = &self.events[index];
            let (other, old, view, response) = (other.clone(), old.clone(), view.clone(), response.clone());
            let is_indirect = self.graph.object_id(other.callee.object).is_none();
            if !(other.promises_all_of(request)
                || is_indirect
                    && self
                        .declared_in_source(request)
                        .is_some_and(|declared| declared.promises_all_of(request)))
            {
                return self.unproved("what the target's attributes promise of this call");
            }
            if !other.has("tail") && self.is_doubtful_tail(request, &view) {
                return self.unproved("that a `tail` call sees no `alloca`");
            }
            self.state = before.clone();
            if matches.len() > 1 {
                self.state.alive = self.graph.terms.and(before.alive, same);
            }
            let same_callee = self.graph.terms.eq(other.callee.bits, request.callee.bits);
            self.oblige(Claim::Holds(same_callee), "that the callee is the source's");
            for (old, new) in other.arguments.iter().zip(&request.arguments) {
                self.oblige_values(&old.value, &new.value, "that the arguments are the source's");
            }
            self.oblige_memory(&old, view, "that the memory at the call is the source's");
            self.state.alive = before.alive;
            self.receive(&response);
            self.state.registers =
                vec![(0.into(), response.value), (0.into(), [self.graph.fixed(response.unwinds)].into())];
            outcomes.push((old.guard, same, self.state.clone()));
        }
        // Events with one history are on different paths, so their guards tell them apart.
        let are_exclusive =
            matches.iter().all(|one| self.events[one.0].before.last == before.last) && lasts.len() == 1;
        let outcomes = outcomes
            .into_iter()
            .map(|(guard, same, state)| (if are_exclusive { guard } else { same }, state))
            .collect();
        self.state = self.merge_all(outcomes).expect("there is a match");
        let [(_, value), (_, unwinds)] = &std::mem::take(&mut self.state.registers)[..] else {
            unreachable!("they were just set")
        };
        Ok((value.clone(), unwinds[0].bits))
    }

    /// Obliges the target's shared memory to refine the source's, and its objects to be alive where those are.
    pub fn oblige_memory(&mut self, old: &State, view: View, what: &'static str) {
        for number in view.hidden.iter().filter_map(|&id| self.locals.number(id)) {
            let is_alive = self.graph.terms.implies(old.live[number], self.state.live[number]);
            self.oblige(Claim::Holds(is_alive), "that the object is alive where the source's is");
        }
        self.oblige(Claim::Memory([old.memory[0], self.state.memory[0]], view), what);
    }
}
