//! Preconditions: an entry assumes its own, and a call must meet its callee's.

use quod_cfg::{Arithmetic, FunctionId};
use quod_its::Location;

use super::state::{Path, Value};
use super::{Explored, Explorer};
use crate::expression::Expression;
use crate::forms::{Atom, Form, Range};
use crate::system::Target;
use crate::{Input, Unknown};

impl Explorer<'_> {
    /// The value of sums and products of names. Any value if it would be too large a form.
    pub(super) fn form(
        &mut self,
        path: &mut Path,
        expression: &Expression,
        name: &mut dyn FnMut(&mut Self, &mut Path, &str) -> Option<Form>,
    ) -> Option<Form> {
        match expression {
            Expression::Number(number) => Some(number.to_i128().map(Form::from).filter(Form::is_tame)?),
            Expression::Name(own) => name(self, path, own),
            Expression::Apply(operator, parts) => {
                let op = [Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply]
                    .get("+-*".find(operator)?)?;
                let (a, b) = (self.form(path, &parts[0], name)?, self.form(path, &parts[1], name)?);
                Some(self.exactly(*op, &a, &b).unwrap_or_else(|| self.fresh(path, Range::ALL).into()))
            }
            Expression::Hole(_) => None,
        }
    }

    /// Each precondition of a function, given the values of its inputs.
    fn required(
        &mut self,
        path: &mut Path,
        function: FunctionId,
        inputs: &[Input],
        mut value: impl FnMut(&mut Self, &mut Path, usize) -> Form,
    ) -> Explored<Vec<Atom>> {
        let mut atoms = vec![];
        for requirement in
            self.analyser.contracts.get(&function).into_iter().flat_map(|contract| &contract.requires)
        {
            let mut name = |this: &mut Self, path: &mut Path, name: &str| {
                Some(value(this, path, crate::contract::find(inputs, name)?.index() as usize))
            };
            let [a, b] = requirement.sides.each_ref().map(|side| self.form(path, side, &mut name));
            let (a, b) = a.zip(b).ok_or(Unknown::TooLarge)?;
            atoms.push(super::conditions::atom(requirement.comparison, &a, &b));
        }
        Ok(atoms)
    }

    /// Whether they can hold.
    pub(super) fn assume_required(&mut self, path: &mut Path) -> Explored<bool> {
        let entry = &self.entries[self.round.entry];
        let (function, inputs, symbols) = (entry.function, entry.inputs.clone(), entry.symbols.clone());
        let atoms = self.required(path, function, &inputs, |_, _, index| symbols[index].into())?;
        Ok(self.assume(path, atoms))
    }

    /// Each way to break one leads to a location of its own, which no run may reach.
    pub(super) fn check_required(
        &mut self,
        callee: FunctionId,
        path: &mut Path,
        arguments: &[Value],
    ) -> Explored {
        if self.analyser.contracts.get(&callee).is_none_or(|contract| contract.requires.is_empty()) {
            return Ok(());
        }
        let inputs = self.analyser.first_inputs(callee).map_err(|_| Unknown::Callee(self.here()))?;
        let atoms = self.required(path, callee, &inputs, |this, path, index| {
            this.evaluate(path, &inputs, index, arguments)
        })?;
        for mut broken in self.fork(path.clone(), atoms.iter().map(|atom| vec![atom.negated()]).collect()) {
            let location: Location = self.location();
            self.emit(&mut broken, vec![Target { location, updates: vec![] }]);
            self.round.violations.push((location, self.round.site));
        }
        Ok(())
    }
}
