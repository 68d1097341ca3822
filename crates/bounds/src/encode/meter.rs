//! How the costs of parts make the cost of a whole, for each resource.

use quod_ir::{Charge, FunctionId, Resource};
use quod_smt::logic::Term;

use super::{Encoder, Frame};
use crate::subject::Helper;

impl Encoder<'_> {
    /// The cost of two parts, neither of which needs the other's value.
    pub(super) fn both(&mut self, frame: &Frame, a: Term, b: Term) -> Term {
        match frame.meter {
            Some(Resource::Stack | Resource::Depth) if a != Term::ZERO && b != Term::ZERO => {
                self.terms.max(a, b)
            }
            _ => self.terms.add(a, b),
        }
    }

    pub(super) fn charge(&mut self, frame: &Frame, charge: Charge) -> Term {
        let amount = frame.meter.map_or(0, |resource| self.subject.options.costs.amount(resource, charge));
        self.terms.int(amount)
    }

    /// The cost of an operation on operands that cost `operands`.
    pub(super) fn operation(&mut self, frame: &Frame, operands: Term, charge: Charge) -> Term {
        let own =
            if frame.meter == Some(Resource::Depth) { self.terms.int(1) } else { self.charge(frame, charge) };
        self.terms.add(operands, own)
    }

    /// `so_far`, and then the body of `callee`, which costs `body`.
    pub(super) fn with_body(
        &mut self,
        frame: &Frame,
        so_far: Term,
        callee: FunctionId,
        body: Term,
        tail: bool,
    ) -> Term {
        let subject = self.subject;
        match frame.meter {
            Some(Resource::Stack) => {
                let own = self.terms.int(if tail { 0 } else { subject[frame.function].frame_words });
                let total = self.terms.add(own, body);
                self.both(frame, so_far, total)
            }
            Some(Resource::Rec) if !self.recurses_into(frame.function, callee) => so_far,
            Some(Resource::Rec) => {
                let call = self.terms.int(u8::from(subject[callee].helper != Some(Helper::Dispatch)));
                self.terms.sum([so_far, call, body].map(|part| (part, 1.into())))
            }
            _ => self.terms.add(so_far, body),
        }
    }

    pub(super) fn recurses_into(&self, caller: FunctionId, callee: FunctionId) -> bool {
        self.subject.component[caller.index()] == self.subject.component[callee.index()]
    }
}
