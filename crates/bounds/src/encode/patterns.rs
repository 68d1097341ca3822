//! Matches. Cases are tried in order, and the parts of a pattern from left to right.

use quod_ir::{Case, Charge, Pattern, Tag};
use quod_report::Span;
use quod_smt::logic::Term;

use super::{Costed, Encoder, Frame, Hazard};

impl Encoder<'_> {
    pub(super) fn cases(
        &mut self,
        frame: &mut Frame,
        scrutinee: Costed,
        cases: &[Case],
        span: Span,
        tail: bool,
    ) -> Costed {
        let (case, later) = cases.split_first().expect("a match has a case");
        let mut test = self.pattern(frame, &case.pattern, scrutinee);
        if let Some(guard) = &case.guard {
            let guard = self.branch(
                frame,
                test.value,
                |this, frame| this.evaluate(frame, guard, false),
                |_, _| Costed::free(Term::FALSE),
            );
            test = Costed { cost: self.both(frame, test.cost, guard.cost), ..guard };
        }
        let taken = if !later.is_empty() {
            let otherwise =
                |this: &mut Self, frame: &mut Frame| this.cases(frame, scrutinee, later, span, tail);
            self.branch(frame, test.value, |this, frame| this.arm(frame, &case.body, tail), otherwise)
        } else {
            self.check(frame, test.value, Hazard::NoCase, span);
            if test.value == Term::FALSE {
                self.arbitrary(&case.body.ty, Term::ZERO)
            } else {
                self.arm(frame, &case.body, tail)
            }
        };
        Costed { cost: self.both(frame, test.cost, taken.cost), ..taken }
    }

    /// Whether it matches, and what finding out costs. Binds its variables.
    fn pattern(&mut self, frame: &mut Frame, pattern: &Pattern, subject: Costed) -> Costed {
        let program = &self.subject.program;
        let test = self.charge(frame, Charge::PatternTest);
        let (tag, parts, own) = match pattern {
            Pattern::Any => return Costed::free(Term::TRUE),
            Pattern::Bind(var, inner) => {
                frame.variables[var.index()] = subject;
                return self.pattern(frame, inner, subject);
            }
            Pattern::Literal(literal) => {
                let literal = self.literal(literal);
                return Costed { value: self.terms.equal(subject.value, literal), cost: test };
            }
            Pattern::Either(choices) => {
                let tried: Vec<Costed> =
                    choices.iter().map(|choice| self.pattern(frame, choice, subject)).collect();
                return tried.into_iter().rfold(Costed::free(Term::FALSE), |later, choice| {
                    let further = self.terms.ite(choice.value, Term::ZERO, later.cost);
                    Costed {
                        value: self.terms.or([choice.value, later.value]),
                        cost: self.terms.add(choice.cost, further),
                    }
                });
            }
            Pattern::Constructor(ctor, parts) => (
                Tag::Constructor(*ctor),
                parts,
                if program[program[*ctor].data].constructors.len() == 1 { Term::ZERO } else { test },
            ),
            Pattern::Closure(lambda, parts) => (Tag::Closure(*lambda), parts, test),
        };
        self.matched.extend(frame.in_root.then_some(subject.value));
        let right_kind = self.has_tag(tag, subject.value);
        let fields = |this: &mut Self, frame: &mut Frame| this.fields(frame, tag, parts, 0, subject);
        let fields = self.branch(frame, right_kind, fields, |_, _| Costed::free(Term::FALSE));
        Costed { cost: self.terms.add(own, fields.cost), ..fields }
    }

    fn fields(
        &mut self,
        frame: &mut Frame,
        tag: Tag,
        parts: &[Pattern],
        from: usize,
        whole: Costed,
    ) -> Costed {
        let Some(index) = (from..parts.len()).find(|&index| !matches!(parts[index], Pattern::Any)) else {
            return Costed::free(Term::TRUE);
        };
        let field = Costed { value: self.part(frame, tag, index, whole.value), ..whole };
        let first = self.pattern(frame, &parts[index], field);
        let rest = self.branch(
            frame,
            first.value,
            |this, frame| this.fields(frame, tag, parts, index + 1, whole),
            |_, _| Costed::free(Term::FALSE),
        );
        let read = self.charge(frame, Charge::Field);
        Costed { cost: self.terms.sum([read, first.cost, rest.cost].map(|part| (part, 1.into()))), ..rest }
    }
}
