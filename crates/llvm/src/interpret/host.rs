//! Calls that whoever runs the machine answers.

use super::calls::Callee;
use super::{Machine, Step, Value, unknown};
use crate::Symbol;

pub type Host<'p> = Box<dyn FnMut(&mut Machine<'p>, &str, &[Value]) -> Step<Value> + 'p>;

impl<'p> Machine<'p> {
    /// Has `host` answer the calls of some functions, given the name and the arguments of each.
    pub fn intercept(
        &mut self,
        functions: impl IntoIterator<Item = Symbol>,
        host: impl FnMut(&mut Machine<'p>, &str, &[Value]) -> Step<Value> + 'p,
    ) {
        self.host = Some(Box::new(host));
        for function in functions {
            self.callees[function.module][function.global] = Some(Callee::Native(|machine, call| {
                let Some(mut host) = machine.host.take() else { return unknown("the host calls itself") };
                let result = host(machine, call.name, call.values);
                machine.host = Some(host);
                result
            }));
        }
    }

    /// Lets a function run its own body again.
    pub fn stop_intercepting(&mut self, function: Symbol) {
        self.callees[function.module][function.global] = None;
    }
}
