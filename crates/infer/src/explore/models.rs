//! Runs the summary of a library function, clause by clause.

use quod_cfg::{Sign, Type};
use quod_its::Bound;

use super::calls::Call;
use super::flow::define;
use super::memory::ANY_CLASS;
use super::numbers::width;
use super::state::{BaseId, Cell, Path, Place, Pointer, Value};
use super::{Explored, Explorer};
use crate::expression::Expression;
use crate::forms::{Form, Range};
use crate::library::{Clause, Model, fits};
use crate::summary::Root;
use crate::{Assumption, Resource, Summary, Unknown};

/// One path through a summary.
#[derive(Clone)]
struct Run<'m> {
    model: &'m Model,
    path: Path,
    arguments: Vec<Value>,
    results: Vec<Value>,
    /// The numbers that `any` has named.
    named: Vec<(String, Value)>,
}

impl Run<'_> {
    fn value(&self, name: &str) -> Option<&Value> {
        match name {
            "result" => self.results.first(),
            "second" => self.results.get(1),
            _ if let Some(named) = self.named.iter().find(|named| named.0 == name) => Some(&named.1),
            _ => self.arguments.get(self.model.params.iter().position(|param| *param == name)?),
        }
    }

    fn set_result(&mut self, value: Value) {
        self.results.first_mut().into_iter().for_each(|result| *result = value.clone());
    }
}

impl Explorer<'_> {
    pub(super) fn call_model(
        &mut self,
        call: &mut Call,
        model: &Model,
        (mut path, arguments): (Path, Vec<Value>),
    ) -> Explored {
        let results = call.result_types().map(|ty| self.any(&mut path, ty)).collect();
        let ways: Vec<_> = model.clauses.split(|clause| matches!(clause, Clause::Or)).collect();
        let runs = std::iter::repeat_n(Run { model, path, arguments, results, named: vec![] }, ways.len());
        runs.zip(ways).try_for_each(|(run, clauses)| self.follow(call, clauses, run))
    }

    /// The source's names for the parameters of the function that is being called.
    fn parameter_names(&self) -> impl Iterator<Item = &str> {
        let fields =
            self.sites[self.round.site].0.callee.and_then(|id| self.analyser.types.params.get(id.index()));
        fields.into_iter().flatten().map(|field| field.as_ref().map_or("", |field| &*field.name))
    }

    /// Pays what a summary adds to a method's body. Its first argument is `self`, wherever the result goes.
    pub(super) fn add_cost(
        &mut self,
        call: &mut Call,
        model: &Model,
        (path, all): (Path, Vec<Value>),
    ) -> Explored<(Path, Vec<Value>)> {
        let own = self.parameter_names().position(|name| name == "self").unwrap_or(all.len());
        let mut run = Run { model, path, arguments: all[own..].to_vec(), results: vec![], named: vec![] };
        for clause in &model.clauses[..model.clauses.len() - 1] {
            self.clause(call, clause, &mut run, &mut vec![])?
                .ok_or_else(|| Unknown::External(self.here()))?;
        }
        self.settle(&mut run.path);
        Ok((run.path, all))
    }

    fn follow(&mut self, call: &mut Call, clauses: &[Clause], run: Run) -> Explored {
        let mut runs = vec![run];
        for clause in clauses {
            for mut run in std::mem::take(&mut runs) {
                // A function of the same name with other parameters is not the library's.
                let Some(goes_on) = self.clause(call, clause, &mut run, &mut runs)? else {
                    return Err(Unknown::External(self.here()).into());
                };
                runs.extend(goes_on.then_some(run));
            }
            runs.iter_mut().for_each(|run| self.settle(&mut run.path));
        }
        call.returned.extend(
            runs.into_iter().map(|run| define(call.frame, run.path, call.instruction.results, run.results)),
        );
        Ok(())
    }

    fn model_pointer(&mut self, run: &mut Run, name: &Expression) -> Option<Pointer> {
        let Expression::Name(name) = name else { return None };
        if let Value::Pointer(pointer) = run.value(name)? { Some(pointer.clone()) } else { None }
    }

    fn model_number(&mut self, run: &mut Run, expression: &Expression) -> Option<Form> {
        let before = run.clone();
        self.form(&mut run.path, expression, &mut |this, path, name| match name
            .strip_prefix("strlen(")
            .map(|text| before.value(text.trim_end_matches(')')))
        {
            _ if name == "word" => Some(this.size_of(Type::Pointer).into()),
            _ if name == "lent" => Some(this.lent(path)),
            Some(Some(Value::Pointer(text))) => Some(this.length(path, text)),
            Some(_) => None,
            None if let Some((field, ty)) = this.model_field(&before, name) => {
                Some(match this.load(path, &field, ty, ANY_CLASS) {
                    Value::Pointer(pointer) => this.address(path, &pointer),
                    value => this.unsigned(path, &value),
                })
            }
            None => Some(this.unsigned(path, before.value(name)?)),
        })
    }

    /// Where a name such as `out.len()` leads, by the layout that the compiler has given the type.
    fn model_field(&self, run: &Run, name: &str) -> Option<(Pointer, Type)> {
        let (param, rest) = name.split_at(name.find('.')?);
        let (ty, Value::Pointer(start)) =
            (run.model.types.iter().find(|it| it.0 == param)?.1, run.value(param)?)
        else {
            return None;
        };
        let layout = self
            .analyser
            .types
            .layouts
            .iter()
            .find(|layout| layout.name.as_deref().is_some_and(|name| fits(ty, name)))?;
        let end = layout.fields.iter().find(|field| field.start.is_some());
        let field = match (rest, end) {
            (".end", Some(end)) => end,
            (".start", Some(end)) => layout.field(end.start?, end.size)?,
            _ => layout.fields.iter().find(|field| field.name.strip_prefix("{}") == Some(rest))?,
        };
        let ty = if field.target.is_some() { Type::Pointer } else { Type::bits(8 * field.size as u32) };
        Some((Pointer { base: start.base, offset: &start.offset + i128::from(field.offset) }, ty))
    }

    fn model_store(&mut self, run: &mut Run, (to, ty): (Pointer, Type), value: &Expression) -> Option<()> {
        let value = match (width(ty), value) {
            (None, _) => Value::Pointer(self.model_pointer(run, value)?),
            (Some(bits), Expression::Number(_)) => {
                Value::literal(self.model_number(run, value)?.constant(), bits)
            }
            (Some(bits), _) => Value::number(self.model_number(run, value)?, bits),
        };
        self.store(&mut run.path, &to, self.size_of(ty), &value, ANY_CLASS);
        Some(())
    }

    fn model_bound(&mut self, run: &mut Run, expression: &Expression) -> Option<Bound> {
        Some(match expression {
            Expression::Apply("+", parts) => {
                self.model_bound(run, &parts[0])? + self.model_bound(run, &parts[1])?
            }
            Expression::Apply("*", parts) => {
                self.model_bound(run, &parts[0])? * self.model_bound(run, &parts[1])?
            }
            Expression::Apply("log", parts) => self.model_bound(run, &parts[0])?.log2(),
            Expression::Name(name) if let Some(value) = run.value(name).cloned() => {
                let form = self.at_most(&mut run.path, &value);
                self.positive(&form)
            }
            _ => self.model_number(run, expression).map(|form| self.positive(&form))?,
        })
    }

    /// Whether the run goes on, with any others that it has forked added to `forks`. `None` if the call does not fit.
    fn clause<'m>(
        &mut self,
        call: &mut Call,
        clause: &Clause,
        run: &mut Run<'m>,
        forks: &mut Vec<Run<'m>>,
    ) -> Explored<Option<bool>> {
        use Clause::{Bytes, Calls, Finds, Indexes, Steps};
        self.round.does_own_work |=
            matches!(clause, Steps(_) | Bytes(_) | Calls(..) | Finds(..) | Indexes(..))
                && !run.model.clauses.iter().any(|it| matches!(it, Clause::Nominal));
        match clause {
            Clause::Within
                if self.here().frames.iter().any(|it| self.analyser.model(it.0).is_some_and(Model::runs)) => {
            }
            Clause::Refuses | Clause::Within => {
                return Err(Unknown::Unsupported(self.here(), "this is not modelled".into()).into());
            }
            Clause::Local(object) => {
                let object = self.model_pointer(run, object);
                let is_local = |it: Pointer| self.roots(&it).iter().all(|root| matches!(root, Root::Made(_)));
                if !object.is_some_and(is_local) {
                    let why = "a search for a string that began in another function is not modelled";
                    return Err(Unknown::Unsupported(self.here(), why.into()).into());
                }
            }
            // Rust's panics are told by their names, which a function that returns may have too.
            Clause::Ends if !call.is_final && run.model.is_for_many() => return Ok(None),
            Clause::Ends => return Ok(Some(false)),
            Clause::Throws => call.unwound.extend(call.is_caught.then(|| run.path.clone())),
            Clause::Note(note) => _ = self.round.assumptions.insert(Assumption::Note(note)),
            Clause::Supplied { keeps } => {
                self.round.assumptions.insert(Assumption::Supplied);
                let arguments = run.arguments.clone();
                if *keeps {
                    self.supply(&mut run.path, &arguments[..1], vec![], Bound::zero());
                }
                // It may have kept any pointer that an earlier call was given.
                self.make_pointers();
                self.clobber_all(&mut run.path, ANY_CLASS);
            }
            Clause::Allocates(times) => {
                let Some(times) = self.model_bound(run, times) else { return Ok(None) };
                self.pay(&mut run.path, Resource::Alloc, times);
            }
            Clause::Calls(code, times) => {
                let Some((code, times)) = self.model_pointer(run, code).zip(self.model_bound(run, times))
                else {
                    return Ok(None);
                };
                self.call_back(run, &code, times)?;
            }
            Clause::CallsBack(times) => {
                let Some(times) = self.model_bound(run, times) else { return Ok(None) };
                self.run_callbacks(&mut run.path, &run.arguments, Some(times))?;
            }
            Clause::Formats(list) => {
                let list = list.as_ref().and_then(|list| self.model_pointer(run, list)).map(Value::Pointer);
                self.run_callbacks(&mut run.path, &run.arguments, None)?;
                self.format(&mut run.path, &run.arguments, list.as_ref());
            }
            Clause::Nominal => {}
            Clause::Finds(..) | Clause::Indexes(..) => return Ok(self.search(clause, run, forks)),
            Clause::Ensures(a, comparison, b) => {
                let atom = self
                    .model_number(run, a)
                    .zip(self.model_number(run, b))
                    .map(|(a, b)| super::conditions::atom(*comparison, &a, &b));
                return Ok(atom
                    .map(|atom| self.assume(&mut run.path, [atom]))
                    .or(run.results.is_empty().then_some(true)));
            }
            _ => return Ok(self.plain_clause(call, clause, run).map(|()| true)),
        }
        Ok(Some(true))
    }

    fn plain_clause(&mut self, call: &Call, clause: &Clause, run: &mut Run) -> Option<()> {
        let result = call.result_types().next();
        match clause {
            Clause::Steps(amount) | Clause::Bytes(amount) => {
                let operands = call.instruction.arguments();
                let is_literal = matches!(clause, Clause::Bytes(_)) && run.model.is_literal(amount, operands);
                let amount = self.model_bound(run, amount)?;
                self.pay(&mut run.path, Resource::Steps, if is_literal { Bound::zero() } else { amount });
            }
            Clause::Writes(Expression::Name(name), None) if name == "rest" => {
                for argument in run.arguments.iter().skip(run.model.params.len()) {
                    if let Value::Pointer(pointer) = argument {
                        self.clobber(&mut run.path, pointer, None, ANY_CLASS);
                    }
                }
            }
            Clause::Writes(pointer, size) => {
                let size = size.as_ref().and_then(|size| self.model_number(run, size)?.as_constant());
                self.model_pointer(run, pointer)
                    .into_iter()
                    .for_each(|it| self.clobber(&mut run.path, &it, size, ANY_CLASS));
            }
            Clause::Any(Expression::Name(name)) => {
                let number = self.fresh(&mut run.path, Range::new(0, super::pointers::MAX_SIZE));
                run.named.push((name.clone(), Value::number(number, self.analyser.program.pointer_bits)));
            }
            Clause::Sets(Expression::Name(name), value) => {
                self.model_field(run, name).and_then(|field| self.model_store(run, field, value))?
            }
            Clause::Moves(Expression::Name(name), bytes) => {
                let ((field, ty), bytes) = (self.model_field(run, name)?, self.model_number(run, bytes)?);
                let Value::Pointer(old) = self.load(&mut run.path, &field, ty, ANY_CLASS) else {
                    return None;
                };
                let new = Value::Pointer(Pointer { base: old.base, offset: old.offset + bytes });
                self.store(&mut run.path, &field, self.size_of(ty), &new, ANY_CLASS);
            }
            Clause::Stores([start, offset, value]) => {
                let (start, offset) = (self.model_pointer(run, start)?, self.model_number(run, offset)?);
                let word = Type::bits(self.analyser.program.pointer_bits);
                self.model_store(
                    run,
                    (Pointer { base: start.base, offset: start.offset + offset }, word),
                    value,
                )?
            }
            Clause::Touches(pointer, size) => {
                let (pointer, size) = (self.model_pointer(run, pointer)?, self.model_number(run, size)?);
                self.touch_all(&mut run.path, &pointer, &size);
            }
            Clause::WritesAll => self.clobber_all(&mut run.path, ANY_CLASS),
            Clause::Renews(pointer, size) => {
                let (pointer, size) =
                    (self.model_pointer(run, pointer)?, self.model_number(run, size)?.as_constant()?);
                let is_inside = |offset| {
                    pointer.offset.as_constant().is_some_and(|start| (start..start + size).contains(&offset))
                };
                let blocks = run.path.cells(pointer.base).filter_map(|(cell, value)| match (cell, value) {
                    (Cell::Bytes { offset, size, .. }, Value::Pointer(old)) if is_inside(offset) => {
                        Some((offset, size, old.clone()))
                    }
                    _ => None,
                });
                let blocks: Vec<_> = blocks.collect();
                self.clobber(&mut run.path, &pointer, Some(size), ANY_CLASS);
                for (offset, size, old) in blocks {
                    self.escape_contents(&run.path, &old);
                    let new = self.new_object(&mut run.path, Root::Made(self.round.site), None, true);
                    self.store(
                        &mut run.path,
                        &Pointer { base: pointer.base, offset: offset.into() },
                        size,
                        &Value::Pointer(new),
                        ANY_CLASS,
                    );
                }
            }
            Clause::Keeps(Expression::Name(name)) if name == "rest" => {
                run.arguments
                    .iter()
                    .skip(run.model.params.len())
                    .for_each(|it| self.escape_value(&run.path, it));
            }
            Clause::KeepsAllBut(Expression::Name(spared)) => {
                let is_spared: Vec<bool> =
                    self.parameter_names().map(|name| name.starts_with(spared)).collect();
                let others = run.arguments.iter().enumerate().filter(|it| is_spared.get(it.0) != Some(&true));
                others.skip(run.model.params.len()).for_each(|it| self.escape_value(&run.path, it.1));
            }
            Clause::Points(to) => {
                let (to, base) =
                    (self.model_pointer(run, to)?, self.fresh_base(&mut run.path, vec![Root::Any], true));
                let any = Value::Pointer(Pointer { base, offset: 0.into() });
                self.store(&mut run.path, &to, self.size_of(Type::Pointer), &any, ANY_CLASS);
            }
            Clause::Prints(format) => {
                let format = self.model_pointer(run, format)?;
                self.print(&mut run.path, &run.arguments, &format);
            }
            // No cell is kept at an offset that is not known.
            Clause::Volatile => {
                let (base, offset) =
                    (self.any_pointer(&mut run.path).base, self.fresh(&mut run.path, Range::NATURAL));
                run.set_result(Value::Pointer(Pointer { base, offset: offset.into() }));
            }
            Clause::Keeps(pointer) => {
                let pointer = self.model_pointer(run, pointer)?;
                self.escape_value(&run.path, &Value::Pointer(pointer));
            }
            Clause::Copies([to, from, size]) => {
                let (from, size) = (self.model_pointer(run, from)?, self.model_number(run, size)?);
                self.model_pointer(run, to)
                    .into_iter()
                    .for_each(|to| self.copy(&mut run.path, &to, &from, &size));
            }
            Clause::Fills([to, byte, size]) => {
                let (to, byte, size) = (
                    self.model_pointer(run, to)?,
                    self.model_number(run, byte)?,
                    self.model_number(run, size)?,
                );
                self.fill(
                    &mut run.path,
                    &to,
                    &byte.as_constant().map_or(Value::Opaque, |byte| Value::literal(byte, 8)),
                    &size,
                );
            }
            Clause::Terminates(text, length) => {
                let (text, length) = (self.model_pointer(run, text)?, self.model_number(run, length)?);
                self.clobber(&mut run.path, &text, None, ANY_CLASS);
                if text.base != BaseId::NULL && text.offset.as_constant() == Some(0) {
                    run.path.values.insert(Place::Cell(text.base, Cell::Length), Value::number(length, 64));
                }
            }
            Clause::Returns(value) => match result.and_then(width) {
                Some(bits) if let Expression::Number(_) = value => self
                    .model_number(run, value)
                    .map(|it| run.set_result(Value::literal(it.constant(), bits)))?,
                Some(bits) => {
                    self.model_number(run, value).map(|form| run.set_result(Value::number(form, bits)))?
                }
                None => self
                    .model_pointer(run, value)
                    .into_iter()
                    .for_each(|pointer| run.set_result(Value::Pointer(pointer))),
            },
            Clause::ReturnsNew(size) => {
                let size = self.model_number(run, size)?;
                let block = self.new_object(&mut run.path, Root::Made(self.round.site), Some(size), false);
                (result? == Type::Pointer).then(|| run.set_result(Value::Pointer(block)))?;
            }
            Clause::KeepsZero(Expression::Name(name)) => {
                let (argument, bits) = (run.value(name)?.clone(), width(result?)?);
                let argument = self.number(&mut run.path, &argument, bits);
                let argument = self.read(&mut run.path, &argument, Sign::Signed);
                let cases =
                    |it: &Form| (vec![], vec![vec![it.equals(0)], vec![argument.equals(0).negated()]]);
                let form = self.define(&mut run.path, Range::of(bits, Sign::Signed), cases);
                run.set_result(Value::number(form, bits));
            }
            Clause::Root(Expression::Name(name)) => {
                if let Value::Real { whole, is_root: false } = run.value(name)?.clone() {
                    run.set_result(Value::Real { whole, is_root: true });
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The run finds what it looks for, and a fork of it does not.
    fn search<'m>(&mut self, clause: &Clause, run: &mut Run<'m>, forks: &mut Vec<Run<'m>>) -> Option<bool> {
        let (start, last) = match clause {
            Clause::Finds(start, last) => {
                (Some(self.model_pointer(run, start)?), self.model_number(run, last)?)
            }
            Clause::Indexes(length, _) => (None, self.model_number(run, length)? - 1),
            _ => return None,
        };
        let (mut missed, bits) = (run.clone(), self.analyser.program.pointer_bits);
        self.pay(&mut missed.path, Resource::Steps, self.positive(&(&last + 1)));
        let index = Form::from(self.fresh(&mut run.path, Range::new(0, super::pointers::MAX_SIZE)));
        let can_find = self.assume(&mut run.path, [index.at_most(&last)]);
        let passed = if matches!(clause, Clause::Indexes(_, true)) { &last - &index } else { index.clone() };
        self.pay(&mut run.path, Resource::Steps, self.positive(&(passed + 1)));
        match start {
            Some(start) => {
                missed.set_result(Value::Pointer(self.constant_pointer(quod_cfg::Pointer::NULL)));
                let found = Pointer { base: start.base, offset: start.offset + index };
                self.assume_nonnull(&mut run.path, &found);
                run.set_result(Value::Pointer(found));
            }
            None => {
                (run.results.len() == 2).then_some(())?;
                missed.set_result(Value::literal(0, bits));
                run.results = vec![Value::literal(1, bits), Value::number(index, bits)];
            }
        }
        forks.push(missed);
        Some(can_find)
    }

    /// The library calls a function of two pointers so many times.
    fn call_back(&mut self, run: &mut Run, code: &Pointer, times: Bound) -> Explored {
        let types = vec![Type::Pointer; 2];
        let mut each = Bound::from(1);
        let mut summaries = vec![];
        for target in self.checked_targets(code, &types)?.into_iter().flatten() {
            if self.analyser.contracts.get(&target).is_some_and(|contract| !contract.requires.is_empty()) {
                return Err(Unknown::Precondition(self.here()).into());
            }
            let summary = self.analyser.summary_below(self.entries[0].function, target);
            let known = summary.and_then(|it| Some((it, it.effects.as_ref()?)));
            let (summary, effects) = known.ok_or_else(|| Unknown::Callee(self.here()))?;
            self.count_as_supplied(effects);
            effects
                .escaped
                .iter()
                .filter(|it| !matches!(it, Root::Param { .. }))
                .for_each(|&it| self.escape(it));
            summaries.push(summary);
        }
        // What one run costs may depend on a global that an earlier run has changed.
        let only_reads = |it: &&Summary| {
            it.effects.as_ref().is_some_and(|it| it.writes.is_empty() && it.supplied.is_empty())
        };
        if !summaries.iter().all(only_reads) {
            self.clobber_all(&mut run.path, ANY_CLASS);
        }
        for summary in summaries {
            for (resource, amount) in self.costs_at_call(summary, &mut run.path, &[])? {
                if resource == Resource::Steps {
                    each = each + amount
                } else {
                    self.pay(&mut run.path, resource, &amount * &times)
                }
            }
        }
        let data: Vec<_> =
            run.arguments.iter().filter(|it| **it != Value::Pointer(code.clone())).cloned().collect();
        self.supply(&mut run.path, &data, types, times * each);
        Ok(())
    }
}
