//! Puts the source's value in place of one of the target's that refines it, so that all that follows is shared again
//! (after Kuehlmann and others, TCAD 2002). Only values that steer the run or go to memory are tried.

use quod_llvm::op::{Binary, Flags};
use quod_smt::bits::Term;
use rustc_hash::FxHashSet;

use super::graph::SOURCE;
use super::operations::Kind;
use super::prove::Effort;
use super::validator::{Mode, Validator};
use super::value::Scalar;

const MAX_CANDIDATES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Branch,
    /// With the size of the access.
    Address(Term),
    /// With the address.
    Stored(Term),
    Loaded(Term),
    /// To a call or a caller that needs it defined.
    Passed,
    /// By a `phi`.
    Merged,
}

#[derive(Default)]
pub struct Sinks {
    /// The source's, each with its guard.
    pub all: Vec<(Use, Scalar, Term)>,
    known: FxHashSet<(Use, Scalar)>,
    /// Those that the target has had too.
    taken: FxHashSet<(Use, Scalar)>,
}

impl Sinks {
    pub fn truncate(&mut self, count: usize) {
        self.all.drain(count..).for_each(|(kind, scalar, _)| _ = self.taken.remove(&(kind, scalar)));
    }
}

impl Validator<'_> {
    fn negated(&mut self, condition: Scalar) -> Scalar {
        let one = self.graph.constant(1, 1);
        self.graph.combine(&Kind::binary(Binary::Xor, Flags::NONE, 1), &[condition, one])
    }

    /// Gives a value of the source that this one refines, or else this one, and whether the source has it on this path.
    pub fn sweep(&mut self, kind: Use, scalar: Scalar) -> (Scalar, bool) {
        let guard = self.state.guard;
        if self.side == SOURCE && self.mode == Mode::Normal {
            self.sinks.all.push((kind, scalar, guard));
            self.sinks.known.insert((kind, scalar));
        }
        if self.side == SOURCE || self.mode != Mode::Normal || self.graph.terms.signed(scalar.bits).is_some()
        {
            return (scalar, true);
        }
        let width = self.graph.terms.width(scalar.bits);
        let mirror = if kind == Use::Branch && self.graph.terms.bits(scalar.bits) == 1 {
            self.negated(scalar)
        } else {
            scalar
        };
        if let Some(known) = [scalar, mirror].into_iter().find(|&one| self.sinks.known.contains(&(kind, one)))
        {
            self.sinks.taken.insert((kind, known));
            return (scalar, true);
        }
        let Sinks { all, taken, .. } = &self.sinks;
        let alike = all.iter().filter(|one| one.0 == kind && self.graph.terms.width(one.1.bits) == width);
        let (mut candidates, mut passed) = (vec![], vec![]);
        for &(_, other, own_guard) in alike {
            let rank = match own_guard == guard {
                is_here if other.bits == scalar.bits || other.bits == mirror.bits => u8::from(!is_here),
                true if taken.contains(&(kind, other)) => {
                    passed.extend(candidates.extract_if(.., |one: &mut (u8, Scalar, bool)| one.0 == 2));
                    continue;
                }
                true => 2,
                false if matches!(kind, Use::Loaded(_)) && !taken.contains(&(kind, other)) => 3,
                false => continue,
            };
            candidates.push((rank, other, own_guard == guard));
        }
        candidates.sort_by_key(|one| one.0);
        let context = self.context();
        for (_, other, is_here) in candidates.into_iter().chain(passed.into_iter().rev()).take(MAX_CANDIDATES)
        {
            let mut forms = vec![other];
            if mirror != scalar {
                forms.insert(usize::from(other.bits != mirror.bits), self.negated(other));
            }
            if let Some(form) =
                forms.into_iter().find(|&form| self.covers(context, form, scalar, Effort::Guess))
            {
                self.sinks.taken.insert((kind, other));
                return (form, is_here || matches!(kind, Use::Loaded(_)));
            }
        }
        (scalar, true)
    }

    /// A value that may be neither poison nor undef.
    pub fn defined(&mut self, kind: Use, scalar: Scalar, what: &'static str) -> Scalar {
        let (twin, is_here) = self.sweep(kind, scalar);
        let either = [twin, if is_here { twin } else { scalar }].map(|one| self.graph.is_defined(one));
        let is_defined = self.graph.terms.any(either);
        self.require(is_defined, what);
        if is_here { twin } else { scalar }
    }
}
