//! The attributes of parameters, arguments and results. The list is closed: LLVM 22 has no others.

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::IBig;
pub(crate) use quod_llvm::is_among;
use quod_report::Span;

use super::instruction::{FLOAT, INT};
use super::{Expr, Parsed, Parser, TypeVar};
use crate::Problem;
use crate::infer::Shape;
use crate::op::{Op, named};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Modelled,
    /// Says how the value is passed, so both functions must have it.
    Abi,
    /// Makes some pointers poison or undefined, so the target may only have it if the source does.
    Promise,
    /// Holds of any pointer that is never used.
    Harmless,
    Refused,
}

/// Each has whether it only suits pointers, and whether it suits a result.
const ATTRIBUTES: [(Role, bool, bool, &str); 10] = [
    (Role::Modelled, false, true, "noundef range nofpclass"),
    (Role::Modelled, false, false, "returned immarg"),
    (Role::Abi, false, true, "zeroext signext noext inreg alignstack"),
    (Role::Abi, false, false, "swiftself swiftasync"),
    (Role::Abi, true, false, "byval byref sret nest"),
    (Role::Promise, true, true, "nonnull align dereferenceable dereferenceable_or_null"),
    (Role::Promise, true, false, "writable initializes dead_on_unwind dead_on_return"),
    (Role::Harmless, true, true, "noalias"),
    (Role::Harmless, true, false, "nocapture captures readnone readonly writeonly"),
    (Role::Refused, false, false, "allocalign allocptr elementtype inalloca preallocated swifterror"),
];
const EXCLUSIVE: [&str; 3] = ["zeroext signext", "readnone readonly writeonly", "byval byref sret nest"];
const CLASSES: [(&str, u32); 16] = [
    ("snan", 1),
    ("qnan", 2),
    ("ninf", 4),
    ("nnorm", 8),
    ("nsub", 16),
    ("nzero", 32),
    ("pzero", 64),
    ("psub", 128),
    ("pnorm", 256),
    ("pinf", 512),
    ("nan", 3),
    ("inf", 516),
    ("norm", 264),
    ("sub", 144),
    ("zero", 96),
    ("all", 1023),
];

#[derive(Clone, Default)]
pub struct Attributes<'a> {
    /// Each name, and where the attribute stands.
    pub written: Vec<(&'a str, Span)>,
    pub range: Option<(TypeVar, IBig, IBig)>,
    not_classes: u32,
    /// The text of those with these roles, sorted and without blanks.
    pub abi: Vec<String>,
    pub promises: Vec<String>,
}

impl Attributes<'_> {
    pub fn find(&self, name: &str) -> Option<Span> {
        self.written.iter().find(|(word, _)| *word == name).map(|&(_, span)| span)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }
}

fn describe(word: &str) -> Option<(Role, bool, bool)> {
    let row = ATTRIBUTES.iter().find(|row| is_among(word, row.3));
    // Of a value that is no pointer, it says nothing.
    row.map(|row| (row.0, row.1, row.2)).or((word == "nofree").then_some((Role::Harmless, false, false)))
}

pub(super) fn check_exclusive(written: &[(&str, Span)], groups: &[&str]) -> Parsed<()> {
    for group in groups {
        let mut members = written.iter().filter(|(word, _)| is_among(word, group));
        if let Some((first, _)) = members.next()
            && let Some((second, span)) = members.find(|(word, _)| word != first)
        {
            return Err(Problem::invalid(*span, format!("`{first}` and `{second}` exclude each other")));
        }
    }
    Ok(())
}

impl<'a> Parser<'a> {
    /// As in LLVM, a second `range` or `nofpclass` replaces the first.
    pub fn attributes(&mut self, of_result: bool) -> Parsed<Attributes<'a>> {
        let mut attributes = Attributes::default();
        loop {
            let (start, word) = (self.cursor.here(), self.cursor.peek());
            // The Language Reference gives no string attribute of a value a meaning.
            if word.starts_with('"') {
                self.string_attribute()?;
                continue;
            }
            let Some((role, _, suits_result)) = describe(word) else { break };
            if of_result && !suits_result {
                return Err(Problem::invalid(start, format!("`{word}` does not apply to a result")));
            }
            if role == Role::Refused {
                return Err(Problem::Unsupported(format!("the attribute `{word}`"), start));
            }
            self.cursor.token();
            self.attribute_arguments(word, &mut attributes)?;
            let span = self.cursor.since(start);
            let text = self.cursor.text(span).split_whitespace().collect();
            match role {
                Role::Abi => attributes.abi.push(text),
                Role::Promise => attributes.promises.push(text),
                _ => {}
            }
            if !attributes.has(word) {
                attributes.written.push((word, span));
            } else if matches!(role, Role::Abi | Role::Promise) && span.end > start.end {
                return Err(Problem::Unsupported(format!("a second `{word}`"), span));
            }
        }
        attributes.abi.sort_unstable();
        attributes.abi.dedup();
        check_exclusive(&attributes.written, &EXCLUSIVE).map(|()| attributes)
    }

    fn attribute_arguments(&mut self, word: &str, attributes: &mut Attributes) -> Parsed<()> {
        match word {
            "range" => attributes.range = Some(self.parenthesised(Self::range)?),
            "nofpclass" => attributes.not_classes = self.parenthesised(Self::classes)?,
            "align" if self.cursor.peek() != "(" => self.power_of_two()?,
            "align" | "alignstack" => self.parenthesised(Self::power_of_two)?,
            "dereferenceable" | "dereferenceable_or_null" => self.parenthesised(|this| {
                let span = this.cursor.here();
                let is_positive = this.cursor.integer()? > IBig::ZERO;
                is_positive.then_some(()).ok_or_else(|| Problem::invalid(span, "this must be positive"))
            })?,
            "byval" | "byref" | "sret" | "captures" | "initializes" => self.cursor.skip_parentheses()?,
            _ => {}
        }
        Ok(())
    }

    /// The key and the value, without their quotes.
    pub(super) fn string_attribute(&mut self) -> Parsed<(&'a str, &'a str)> {
        let key = self.cursor.string()?;
        Ok((key, if self.cursor.eat("=") { self.cursor.string()? } else { "" }))
    }

    pub fn power_of_two(&mut self) -> Parsed<()> {
        let span = self.cursor.here();
        match u64::try_from(self.cursor.integer()?) {
            Ok(number) if number.is_power_of_two() && number <= 1 << 32 => Ok(()),
            _ => Err(Problem::invalid(span, "this must be a power of two, up to 2^32")),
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
            mask |= named(&CLASSES, self.cursor.peek())
                .ok_or_else(|| self.cursor.expected("a class of floats"))?;
            self.cursor.token();
        }
        Ok(mask)
    }

    /// Checks that the attributes suit the type. `None` is a pointer.
    pub fn check_attributes(&mut self, attributes: &Attributes, ty: Option<TypeVar>) -> Parsed<()> {
        for &(word, span) in &attributes.written {
            let suits = match (word, ty.map(|ty| (ty, self.types.shape(ty)))) {
                ("zeroext" | "signext", Some((ty, _))) => self.types.require(ty, INT, span).is_ok(),
                ("nofpclass", Some((ty, Shape::Array(..) | Shape::Struct(..)))) if self.is_floating(ty) => {
                    return Err(Problem::Unsupported("`nofpclass` on an aggregate".into(), span));
                }
                ("nofpclass", Some((ty, _))) => {
                    self.types.element(ty, FLOAT, span);
                    true
                }
                ("range", Some((ty, _))) => {
                    let element = self.types.element(ty, INT, span);
                    attributes.range.iter().try_for_each(|range| self.types.unify(range.0, element, span))?;
                    true
                }
                ("noundef", Some((_, Shape::Void))) => false,
                ("zeroext" | "signext" | "nofpclass" | "range", None) => false,
                _ => ty.is_none() || describe(word).is_some_and(|(_, needs_pointer, _)| !needs_pointer),
            };
            if !suits {
                return Err(Problem::invalid(span, format!("`{word}` does not apply to this type")));
            }
        }
        Ok(())
    }

    /// `value`, made poison or undefined where it breaks the attributes.
    pub fn constrain(&self, mut value: Expr, attributes: &Attributes) -> Expr {
        if let Some((_, low, high)) = &attributes.range {
            value = self.wrap(Op::Range(vec![(low.clone(), high.clone())]), value);
        }
        if attributes.not_classes != 0 {
            value = self.wrap(Op::NotClass(attributes.not_classes), value);
        }
        if attributes.has("noundef") { self.wrap(Op::NoUndef, value) } else { value }
    }
}
