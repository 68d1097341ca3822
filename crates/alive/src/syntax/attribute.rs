//! The attributes that a rule may put on the operands and the result of a call.

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::IBig;
use quod_llvm::Problem;
use quod_llvm::op::{FLOAT_CLASSES, Op, named};
use quod_report::Span;

use super::instruction::{FLOAT, INT};
use super::{Expr, Parsed, Parser, TypeVar};
use crate::infer::Shape;

/// Each with where it stands.
#[derive(Default)]
pub struct Attributes {
    range: Option<(Span, (TypeVar, IBig, IBig))>,
    not_classes: Option<(Span, u32)>,
    noundef: Option<Span>,
}

impl Parser<'_> {
    /// As in LLVM, a second `range` or `nofpclass` replaces the first.
    pub(super) fn attributes(&mut self) -> Parsed<Attributes> {
        let mut found = Attributes::default();
        loop {
            let span = self.cursor.here();
            if self.cursor.eat("range") {
                found.range = Some((span, self.parenthesised(Self::range)?));
            } else if self.cursor.eat("nofpclass") {
                found.not_classes = Some((span, self.parenthesised(Self::classes)?));
            } else if self.cursor.eat("noundef") {
                found.noundef = Some(span);
            } else {
                return Ok(found);
            }
        }
    }

    fn range(&mut self) -> Parsed<(TypeVar, IBig, IBig)> {
        let (start, ty) = (self.cursor.here(), self.parse_type()?);
        let Shape::Int(Some(bits)) = self.types.shape(ty) else {
            return Err(Problem::invalid(start, "a range has an integer type"));
        };
        let low = self.cursor.integer()?;
        self.cursor.expect(",")?;
        let (high, span) = (self.cursor.integer()?, self.cursor.since(start));
        let needs = |bound: &IBig| match *bound < IBig::ZERO {
            true => (bound + 1u8).unsigned_abs().bit_len() + 1,
            false => bound.unsigned_abs().bit_len(),
        };
        if needs(&low).max(needs(&high)) > bits as usize {
            return Err(Problem::invalid(span, format!("a bound of this range does not fit i{bits}")));
        }
        if !low.is_zero() && ((&high - &low) % (IBig::ONE << bits as usize)).is_zero() {
            return Err(Problem::invalid(span, "the empty range is written `0, 0`"));
        }
        Ok((ty, low, high))
    }

    fn classes(&mut self) -> Parsed<u32> {
        if let Ok(mask @ 1..1024) = self.cursor.peek().parse() {
            self.cursor.token();
            return Ok(mask);
        }
        let mut mask = 0;
        while mask == 0 || self.cursor.peek() != ")" {
            mask |= named(&FLOAT_CLASSES, self.cursor.peek())
                .ok_or_else(|| self.cursor.expected("a class of floats"))?;
            self.cursor.token();
        }
        Ok(mask)
    }

    /// `value`, made poison or undefined where it breaks the attributes, which must suit its type.
    pub(super) fn constrain(&mut self, mut value: Expr, attributes: Attributes) -> Parsed<Expr> {
        if let Some((span, (ty, low, high))) = attributes.range {
            let element = self.types.element(value.ty, INT, span);
            self.types.unify(ty, element, span)?;
            value = self.wrap(Op::Range(vec![(low, high)]), value);
        }
        if let Some((span, classes)) = attributes.not_classes {
            self.types.element(value.ty, FLOAT, span);
            value = self.wrap(Op::NotClass(classes), value);
        }
        match attributes.noundef {
            Some(span) if self.types.shape(value.ty) == Shape::Void => {
                Err(Problem::invalid(span, "`noundef` does not apply to this type"))
            }
            Some(_) => Ok(self.wrap(Op::NoUndef, value)),
            None => Ok(value),
        }
    }
}
