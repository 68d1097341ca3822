//! Calls: each is inlined, or goes by a summary, or starts a branch of the run at an entry.

use quod_cfg::{Constant, FunctionId, Instruction, Operation, Position, SlotId, Type};
use quod_its::{Bound, Poly};
use rustc_hash::FxHashMap;

use super::flow::{Frame, define};
use super::join::MAX_PATHS;
use super::memory::ANY_CLASS;
use super::state::{BaseId, Path, Place, Pointer, Value};
use super::{Explored, Explorer, Policy, Site};
use crate::summary::{Effects, Root, Write};
use crate::system::Target;
use crate::{Access, Assumption, Object, Resource, Summary, Unknown};

const MAX_DEPTH: usize = 200;
const MAX_ENTRIES: usize = 24;
/// The work of exploring a callee, up to which it is inlined if it has no loop, and if inlining is the policy.
const SMALL: u64 = 3_000;
const MEDIUM: u64 = 30_000;
/// What a loop lacks is seldom known more calls away than this.
const MAX_FAILURES: u32 = 2;

/// One call, on all the paths that make it.
pub struct Call<'c> {
    pub frame: &'c Frame<'c>,
    pub instruction: &'c Instruction,
    pub is_caught: bool,
    /// The compiler has put no code after it.
    pub is_final: bool,
    pub returned: Vec<Path>,
    pub unwound: Vec<Path>,
}

impl Call<'_> {
    pub fn result_types(&self) -> impl Iterator<Item = Type> {
        self.instruction.results.iter().map(|slot| self.frame.function[slot].ty)
    }
}

/// A path, and its arguments.
type Caller = (Path, Vec<Value>);

impl Explorer<'_> {
    /// The paths that return, and those that unwind.
    pub(super) fn call(
        &mut self,
        frame: &Frame,
        at: Position,
        paths: Vec<Path>,
        is_caught: bool,
    ) -> Explored<(Vec<Path>, Vec<Path>)> {
        let instruction = &frame.function[at];
        let live = frame.outline.liveness.before(frame.function, Position { index: at.index + 1, ..at });
        let last = frame.function[at.block].code.last().map(|it| &it.operation);
        let is_final = matches!(last, Some(Operation::Fail(_) | Operation::Landing(_)));
        let mut call = Call { frame, instruction, is_caught, is_final, returned: vec![], unwound: vec![] };
        let mut callers: Vec<(Option<FunctionId>, Vec<Caller>)> = vec![];
        let mut paths = paths;
        while let Some(mut path) = paths.pop() {
            let mut arguments = self.operands(frame, instruction, &mut path);
            // What a landing pad reads is live after the call too.
            path.prune(frame.depth, |slot| {
                live.contains(slot) && !instruction.results.iter().any(|result| result == slot)
            });
            let targets = match instruction.callee() {
                Some(callee) => vec![Some(callee)],
                None => {
                    let types: Vec<_> =
                        instruction.operands[1..].iter().map(|&it| frame.function.type_of(it)).collect();
                    let pointer = self.pointer(&mut path, &arguments.remove(0));
                    self.round.site = self.site(frame.site(instruction.span));
                    self.checked_targets(&pointer, &types)?
                }
            };
            for (caller, target) in std::iter::repeat_n((path, arguments), targets.len()).zip(targets) {
                match callers.iter_mut().find(|known| known.0 == target) {
                    Some(known) => known.1.push(caller),
                    None => callers.push((target, vec![caller])),
                }
            }
        }
        for (callee, mut callers) in callers {
            self.round.site = self.site(Site { callee, ..frame.site(instruction.span) });
            match callee {
                Some(callee) => {
                    let first = call.returned.len();
                    self.allow_for_override(callee, callers.iter_mut().map(|caller| &mut caller.0))?;
                    self.call_function(&mut call, callee, callers)?;
                    if self.calls_observer(frame, callee) {
                        self.forget_results(&mut call, first);
                    }
                }
                None => callers.into_iter().for_each(|caller| self.call_supplied(&mut call, caller)),
            }
        }
        call.returned.iter_mut().chain(&mut call.unwound).for_each(|path| self.settle(path));
        Ok((
            if call.returned.len() > 1 { self.join(call.returned, MAX_PATHS)? } else { call.returned },
            call.unwound,
        ))
    }

    /// The functions that a pointer can lead to. `None` stands for code that the caller supplies.
    pub(super) fn targets(&self, pointer: &Pointer, arguments: &[Type]) -> Vec<Option<FunctionId>> {
        let roots = self.roots(pointer);
        let escaped = self.escaped.iter().filter(|_| roots.contains(&Root::Any));
        let mut targets: Vec<_> =
            roots.iter().chain(escaped).filter_map(|root| self.fitting(*root, arguments)).map(Some).collect();
        // A global may still hold what it was loaded with.
        let is_an_input = roots.iter().any(|root| matches!(root, Root::Any | Root::Outside));
        for input in self.entries[self.round.entry].inputs.iter().filter(|_| is_an_input) {
            if let Access::Field(Object::Static(id), ..) = input.access {
                let held = self.functions_behind(vec![Root::Static(id)]).into_iter().map(Root::Function);
                targets.extend(held.filter_map(|root| self.fitting(root, arguments)).map(Some));
            }
        }
        let is_foreign = |root: &Root| matches!(root, Root::Any | Root::Outside | Root::Param { .. });
        // Code can lie at a low address too. An undefined pointer is 1.
        let is_fixed = pointer.base == BaseId::NULL && !matches!(pointer.offset.as_constant(), Some(0 | 1));
        targets.extend((is_fixed || roots.iter().any(is_foreign)).then_some(None));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// A function may ignore its last arguments, and take a word for a pointer.
    pub(super) fn fitting(&self, root: Root, arguments: &[Type]) -> Option<FunctionId> {
        let (Root::Function(id), program) = (root, self.analyser.program) else { return None };
        let params = program[id].slots[..program[id].params].iter().map(|slot| program.size_of(slot.ty));
        arguments.iter().map(|&ty| program.size_of(ty)).take(params.len()).eq(params).then_some(id)
    }

    fn call_function(&mut self, call: &mut Call, callee: FunctionId, mut callers: Vec<Caller>) -> Explored {
        let (analyser, frame) = (self.analyser, call.frame);
        let function = &analyser.program[callee];
        if let Some(model) = analyser.model(callee).filter(|model| model.runs() && !function.is_external) {
            callers = callers
                .into_iter()
                .map(|caller| self.add_cost(call, model, caller))
                .collect::<Explored<_>>()?;
        } else if let Some(model) = analyser.model(callee) {
            return callers.into_iter().try_for_each(|caller| self.call_model(call, model, caller));
        } else if function.is_external {
            return Err(Unknown::External(self.here()).into());
        }
        if analyser.options.weak.contains(&callee) {
            self.round
                .assumptions
                .insert(Assumption::Note("no file that is not given overrides a weak function"));
        }
        for (path, arguments) in &mut callers {
            self.check_required(callee, path, arguments)?;
            // `va_arg` finds them in memory.
            arguments.iter().skip(function.params).for_each(|argument| self.escape_value(path, argument));
        }
        let frames = || std::iter::successors(Some(frame), |frame| frame.caller.map(|caller| caller.0));
        let is_cyclic = function.component == frame.function.component;
        if frames().any(|frame| frame.id == callee)
            || is_cyclic && self.entries.iter().any(|entry| entry.function == callee)
        {
            self.round.site = self.site(Site {
                callee: Some(callee),
                is_recursive: true,
                ..frame.site(call.instruction.span)
            });
            return callers.into_iter().try_for_each(|caller| self.recurse(call, callee, caller));
        }
        if let Some(summary) = self.summary_for(callee, &callers)? {
            return callers.into_iter().try_for_each(|(mut path, arguments)| {
                let summary = self.fitting_summary(callee, summary, &mut path, &arguments);
                self.call_summary(call, summary, (path, arguments))
            });
        }
        if frame.depth >= MAX_DEPTH {
            return Err(Unknown::TooLarge.into());
        }
        let (depth, site) = (frame.depth + 1, self.round.site);
        let inner = Frame {
            id: callee,
            function,
            outline: analyser.outline(callee),
            depth,
            caller: Some((frame, site)),
            is_caught: call.is_caught,
        };
        let enter = |(mut path, arguments): Caller| {
            if is_cyclic {
                self.pay_for_recursion(&mut path);
                self.settle(&mut path);
            }
            path.values.extend(
                (0..function.params as u32).map(|slot| Place::Slot(depth, SlotId(slot))).zip(arguments),
            );
            path
        };
        let paths = callers.into_iter().map(enter).collect();
        let exits = self.run(&inner, paths)?;
        for mut path in exits.returned {
            let values: Vec<_> = (0..)
                .zip(call.result_types())
                .map(|(slot, ty)| {
                    let value = path.values.remove(&Place::Slot(depth, SlotId(slot)));
                    value.unwrap_or_else(|| self.any(&mut path, ty))
                })
                .collect();
            path.prune(depth, |_| false);
            call.returned.push(define(frame, path, call.instruction.results, values));
        }
        for mut path in exits.unwound {
            path.prune(depth, |_| false);
            call.unwound.push(path);
        }
        Ok(())
    }

    fn pay_for_recursion(&mut self, path: &mut Path) {
        self.round.does_own_work = true;
        [Resource::Steps, Resource::Rec, Resource::Stack]
            .into_iter()
            .for_each(|resource| self.pay(path, resource, 1.into()));
    }

    /// The function or the table of functions that a value always is.
    fn known_code(&self, value: &Value) -> Option<Constant> {
        let Value::Pointer(pointer) = value else { return None };
        let base = match *self.roots(pointer) {
            [Root::Function(id)] => quod_cfg::Base::Function(id),
            [Root::Static(id)]
                if self.analyser.program[id].is_constant
                    && !self.analyser.program[id].pointers.is_empty() =>
            {
                quod_cfg::Base::Static(id)
            }
            _ => return None,
        };
        (self.base(pointer.base).is_start && pointer.offset.as_constant() == Some(0))
            .then_some(Constant::Pointer(quod_cfg::Pointer { base, offset: 0 }))
    }

    /// `None` if the callee is to be inlined.
    fn summary_for<'s>(&mut self, callee: FunctionId, callers: &[Caller]) -> Explored<Option<&'s Summary>>
    where
        Self: 's,
    {
        let Some(summary) = self.analyser.summary_below(self.entries[0].function, callee) else {
            return Ok(None);
        };
        let is_trusted = summary.assumptions.contains(&Assumption::Trusted(callee));
        let is_code = |value: &Value| matches!(value, Value::Pointer(it) if self.roots(it).iter().any(|root| self.holds_code(*root)));
        let passes_code = callers.iter().any(|(path, arguments)| {
            arguments.iter().any(is_code) || path.all_cells().any(|cell| is_code(cell.2))
        });
        let has_lost_code = || self.escaped.iter().any(|root| self.formats_with(*root).is_some());
        let steps = &summary.costs[Resource::Steps as usize];
        match (steps, &summary.effects) {
            (Ok(_), Some(_)) if is_trusted => Ok(Some(summary)),
            (Ok(_), Some(effects)) if passes_code && (effects.calls_back || !effects.supplied.is_empty()) => {
                Ok(None)
            }
            (Ok(_), Some(effects)) if effects.calls_back && has_lost_code() => Ok(None),
            (Ok(cost), Some(_)) if cost.bound.as_constant().is_some() && summary.size <= SMALL => Ok(None),
            (Ok(_), Some(_)) if self.policy == Policy::Inline && summary.size <= MEDIUM => Ok(None),
            (Ok(_), Some(_)) => {
                self.has_summarised |= summary.size <= MEDIUM;
                Ok(Some(summary))
            }
            // What the caller knows may be just what the callee lacks.
            (Err(Unknown::Loop(_) | Unknown::Cost(_) | Unknown::Callee(_)), Some(_))
                if summary.size <= MEDIUM && (summary.failures <= MAX_FAILURES || summary.size <= SMALL) =>
            {
                self.failures = self.failures.max(summary.failures);
                self.failed_call.get_or_insert(self.round.site);
                Ok(None)
            }
            _ => Err(Unknown::Callee(self.here()).into()),
        }
    }

    /// `skip(text, n)` is bounded both by `n` and by the length. Where `n` may be anything, only the second will do.
    fn fitting_summary<'s>(
        &mut self,
        callee: FunctionId,
        usual: &'s Summary,
        path: &mut Path,
        arguments: &[Value],
    ) -> &'s Summary
    where
        Self: 's,
    {
        const MODEST: i128 = 1 << 16;
        let mut is_any = |index: usize| {
            let form = self.evaluate(path, &usual.inputs, index, arguments);
            form.terms().iter().any(|it| it.1 > 0 && self.round.arbitrary.contains(&it.0))
                && !self.prover(path).proves(&form.at_most(MODEST))
        };
        let is_useless = usual.counts().into_iter().any(&mut is_any);
        is_useless.then(|| self.analyser.summary_in_lengths(callee)).flatten().unwrap_or(usual)
    }

    pub(super) fn holds_code(&self, root: Root) -> bool {
        match root {
            Root::Static(id) => self.analyser.program[id]
                .pointers
                .iter()
                .any(|it| matches!(it.1.base, quod_cfg::Base::Function(_))),
            _ => matches!(root, Root::Function(_)),
        }
    }

    /// A summary has counted supplied code as one step, which is wrong if this function is what supplies it.
    pub(super) fn check_summarised_calls(&self) -> Explored {
        let is_supplied = |(_, types): &&(usize, Vec<Type>)| {
            self.escaped.iter().any(|root| self.fitting(*root, types).is_some())
        };
        self.summarised_calls
            .iter()
            .find(is_supplied)
            .map_or(Ok(()), |call| Err(Unknown::Callee(self.trace(call.0)).into()))
    }

    /// The bounds of a summary, in the symbols of the caller.
    pub(super) fn costs_at_call(
        &mut self,
        summary: &Summary,
        path: &mut Path,
        arguments: &[Value],
    ) -> Explored<Vec<(Resource, Bound)>> {
        let (mut values, mut costs) = (FxHashMap::<_, Poly>::default(), vec![]);
        for (resource, cost) in Resource::ALL.into_iter().zip(&summary.costs) {
            // A cost that nothing bounds spoils its own resource alone.
            let Ok(cost) = cost else {
                costs.push((resource, self.any_amount(path)));
                continue;
            };
            for var in cost.bound.variables() {
                values.entry(var).or_insert_with(|| {
                    let form = self.evaluate(path, &summary.inputs, var.index() as usize, arguments);
                    self.round.symbols.poly(&form)
                });
            }
            costs.push((resource, cost.bound.substitute(|var| values.get(&var)).ok_or(Unknown::TooLarge)?));
        }
        self.round.assumptions.extend(
            summary.assumptions.iter().filter(|it| !matches!(it, Assumption::NoOverflow(_))).cloned(),
        );
        Ok(costs)
    }

    fn call_summary(
        &mut self,
        call: &mut Call,
        summary: &Summary,
        (mut path, arguments): Caller,
    ) -> Explored {
        let effects = summary.effects.as_ref().expect("a summary serves only with its effects");
        self.round.does_own_work |= !summary.is_nominal;
        for (resource, amount) in self.costs_at_call(summary, &mut path, &arguments)? {
            if resource != Resource::Stack {
                self.pay(&mut path, resource, amount);
            } else if !amount.is_zero() {
                // The stack of a call is gone when it returns, so it is paid on a branch of its own.
                let [rest, side, end] = [(); 3].map(|()| self.location());
                let mut branch = path.clone();
                self.emit(
                    &mut path,
                    [rest, side].map(|location| Target { location, updates: vec![] }).into(),
                );
                branch.step = crate::system::Step { from: side, ..Default::default() };
                self.pay(&mut branch, resource, amount);
                self.emit(&mut branch, vec![Target { location: end, updates: vec![] }]);
            }
        }
        self.settle(&mut path);
        self.summarised_calls.extend(effects.supplied.iter().map(|types| (self.round.site, types.clone())));
        let restored = self.restored_cells(summary, &path, &arguments);
        self.finish_call(call, effects, path, &arguments, false);
        call.returned.last_mut().expect("it has just returned").values.extend(restored);
        Ok(())
    }

    /// Starts a branch of the run at the callee's entry, and goes on as if the call had returned anything.
    fn recurse(&mut self, call: &mut Call, callee: FunctionId, (mut path, arguments): Caller) -> Explored {
        let known: Vec<_> =
            (0..self.analyser.program[callee].params).map(|at| self.known_code(arguments.get(at)?)).collect();
        self.has_recursed = true;
        let index = self
            .entries
            .iter()
            .position(|entry| entry.function == callee && entry.known == known)
            .unwrap_or(self.entries.len());
        if index == MAX_ENTRIES {
            return Err(Unknown::TooLarge.into());
        } else if index == self.entries.len() {
            self.add_entry(callee, known.clone())?;
        }
        let (inputs, symbols) = (self.entries[index].inputs.clone(), self.entries[index].symbols.clone());
        let updates = (0..inputs.len())
            .map(|at| (symbols[at], self.evaluate(&mut path, &inputs, at, &arguments)))
            .collect();
        let [rest, side] = [(); 2].map(|()| self.location());
        let mut branch = path.clone();
        self.emit(&mut path, [rest, side].map(|location| Target { location, updates: vec![] }).into());
        branch.step = crate::system::Step { from: side, ..Default::default() };
        self.pay_for_recursion(&mut branch);
        self.emit(&mut branch, vec![Target { location: self.entries[index].location, updates }]);
        let effects = self.entries[index].effects.clone();
        // Code that the entry is not made for would count as supplied there, so it must be among those that escape.
        let unknown =
            arguments.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(argument, _)| argument);
        for argument in unknown.filter(|_| effects.calls_back || !effects.supplied.is_empty()) {
            self.escape_value(&path, argument);
        }
        self.summarised_calls.extend(effects.supplied.iter().map(|types| (self.round.site, types.clone())));
        self.finish_call(call, &effects, path, &arguments, true);
        Ok(())
    }

    /// Does to memory what a call may have done, and gives it any results.
    fn finish_call(
        &mut self,
        call: &mut Call,
        effects: &Effects,
        mut path: Path,
        arguments: &[Value],
        is_recursive: bool,
    ) {
        let pointers: Vec<&Pointer> = arguments
            .iter()
            .filter_map(|it| if let Value::Pointer(it) = it { Some(it) } else { None })
            .collect();
        // It can copy a pointer a byte at a time, which no effect shows.
        pointers.iter().for_each(|pointer| self.escape_contents(&path, pointer));
        for pointer in pointers.iter().filter(|_| effects.exposes_pointers) {
            self.roots(pointer).to_vec().into_iter().for_each(|root| self.expose(root));
        }
        if effects.makes_pointers {
            self.make_pointers();
        }
        for &root in &effects.escaped {
            match root {
                Root::Param { slot, .. } => {
                    arguments.get(slot.index()).into_iter().for_each(|it| self.escape_value(&path, it))
                }
                _ => self.escape(root),
            }
        }
        for &Write { root, bytes, class } in &effects.writes {
            let object = match root {
                Root::Param { slot, .. }
                    if let Some(Value::Pointer(pointer)) = arguments.get(slot.index()) =>
                {
                    pointer.clone()
                }
                Root::Static(_) => Pointer { base: self.named_base(root, None), offset: 0.into() },
                _ => self.any_pointer(&mut path),
            };
            // A recursion that moves along would write further in each round.
            let bytes = bytes.filter(|_| !is_recursive || object.offset.as_constant() == Some(0));
            let pointer =
                Pointer { base: object.base, offset: object.offset + bytes.map_or(0, |bytes| bytes.0) };
            self.clobber(&mut path, &pointer, bytes.map(|bytes| bytes.1), class);
        }
        self.inherit_supplied(effects);
        self.effects(|own| own.moves_pointers |= effects.moves_pointers);
        self.return_anything(call, path, &pointers);
    }

    pub(super) fn inherit_supplied(&mut self, callee: &Effects) {
        self.hooks.read = self.hooks.read.max(callee.hooks);
        self.effects(|own| {
            let new: Vec<_> =
                callee.supplied.iter().filter(|it| !own.supplied.contains(it)).cloned().collect();
            own.supplied.extend(new);
            own.calls_back |= callee.calls_back;
        });
    }

    /// A pointer among the results may be one of the arguments.
    pub(super) fn return_anything(&mut self, call: &mut Call, mut path: Path, arguments: &[&Pointer]) {
        let mut roots: Vec<Root> =
            arguments.iter().flat_map(|pointer| self.roots(pointer)).copied().chain([Root::Any]).collect();
        roots.sort_unstable();
        roots.dedup();
        let result = |ty| match ty {
            Type::Pointer => Value::Pointer(Pointer {
                base: self.fresh_base(&mut path, roots.clone(), false),
                offset: 0.into(),
            }),
            _ => self.any(&mut path, ty),
        };
        let values: Vec<_> = call.result_types().map(result).collect();
        call.unwound.extend(call.is_caught.then(|| path.clone()));
        call.returned.push(define(call.frame, path, call.instruction.results, values));
    }

    fn call_supplied(&mut self, call: &mut Call, (mut path, arguments): Caller) {
        let types: Vec<_> =
            call.instruction.operands[1..].iter().map(|&it| call.frame.function.type_of(it)).collect();
        self.supply(&mut path, &arguments, types, 1.into());
        self.return_anything(call, path, &[]);
    }

    /// Code that the caller supplies runs so many times, and may do anything with what it is given.
    pub(super) fn supply(&mut self, path: &mut Path, arguments: &[Value], types: Vec<Type>, times: Bound) {
        self.effects(|effects| {
            effects.supplied.extend((!effects.supplied.contains(&types)).then_some(types))
        });
        self.round.assumptions.insert(Assumption::Supplied);
        self.pay(path, Resource::Steps, times);
        self.settle(path);
        arguments.iter().for_each(|argument| self.escape_value(path, argument));
        self.make_pointers();
        self.clobber_all(path, ANY_CLASS);
    }
}
