//! Attributes, and the words that say how a function is linked and called. The lists are those of LLVM 14 to 22.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Parser;
use super::constants::big_integer;
use crate::op::{FLOAT_CLASSES, named};
use crate::semantics::integer::wrap;
use crate::{Argument, Attribute, Attributes, Parsed, Problem, Type, is_among};

/// What follows an attribute's keyword.
#[derive(Clone, Copy)]
enum Shape {
    Flag,
    Alignment,
    Number,
    Type,
    Range,
    Classes,
    Text,
    Effects,
    Scales,
    Unwinding,
}

const OF_VALUES: [(Shape, &str); 7] = [
    (
        Shape::Flag,
        "allocalign allocptr dead_on_return dead_on_unwind immarg inreg nest noalias nocapture noext nofree nonnull
         noundef readnone readonly returned signext swiftasync swifterror swiftself writable writeonly zeroext",
    ),
    (Shape::Alignment, "align alignstack"),
    (Shape::Number, "dereferenceable dereferenceable_or_null"),
    (Shape::Type, "byref byval elementtype inalloca preallocated sret"),
    (Shape::Range, "range"),
    (Shape::Classes, "nofpclass"),
    (Shape::Text, "captures initializes"),
];
const OF_FUNCTIONS: [(Shape, &str); 7] = [
    (
        Shape::Flag,
        "alwaysinline argmemonly builtin cold convergent coro_elide_safe coro_only_destroy_when_complete
         disable_sanitizer_instrumentation fn_ret_thunk_extern hot hybrid_patchable inaccessiblemem_or_argmemonly
         inaccessiblememonly inlinehint jumptable minsize mustprogress naked nobuiltin nocallback nocf_check
         nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge nonlazybind
         noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind
         null_pointer_is_valid optdebug optforfuzzing optnone optsize presplitcoroutine readnone readonly returns_twice
         safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag
         sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type
         shadowcallstack skipprofile speculatable speculative_load_hardening ssp sspreq sspstrong strictfp willreturn
         writeonly",
    ),
    (Shape::Alignment, "align alignstack"),
    (Shape::Type, "preallocated"),
    (Shape::Text, "allockind allocsize denormal_fpenv"),
    (Shape::Effects, "memory"),
    (Shape::Scales, "vscale_range"),
    (Shape::Unwinding, "uwtable"),
];
const CONVENTIONS: &str = "ccc fastcc coldcc tailcc swiftcc swifttailcc preserve_mostcc preserve_allcc
    preserve_nonecc cxx_fast_tlscc ghccc anyregcc graalcc win64cc webkit_jscc";
const CONVENTION_FAMILIES: &str =
    "aarch64 amdgpu arm avr cfguard cheriot intel m68k msp430 ptx riscv spir x86";

type Table = LazyLock<FxHashMap<&'static str, Shape>>;

fn table(rows: &[(Shape, &'static str)]) -> FxHashMap<&'static str, Shape> {
    rows.iter()
        .flat_map(|&(shape, names)| names.split_ascii_whitespace().map(move |name| (name, shape)))
        .collect()
}

static VALUE_SHAPES: Table = LazyLock::new(|| table(&OF_VALUES));
static FUNCTION_SHAPES: Table = LazyLock::new(|| table(&OF_FUNCTIONS));

impl Parser<'_> {
    /// Those of a parameter, an argument or a result.
    pub(super) fn value_attributes(&mut self) -> Parsed<Attributes> {
        let mut found = vec![];
        while let Some(attribute) = self.attribute(&VALUE_SHAPES, false)? {
            found.push(attribute);
        }
        Ok(Attributes(found))
    }

    /// Those of a function or a call, with the members of each group.
    pub(super) fn function_attributes(&mut self) -> Parsed<Attributes> {
        let mut found = vec![];
        loop {
            if let Some(Ok(number)) = self.lexer.peek().strip_prefix('#').map(str::parse) {
                self.lexer.take();
                // LLVM takes a group that is not defined to be empty.
                if let Some(group) = self.module.groups.get(&number) {
                    found.extend_from_slice(&group.get(|at| self.elsewhere(at).attribute_group())?.0);
                }
            } else if let Some(attribute) = self.attribute(&FUNCTION_SHAPES, false)? {
                found.push(attribute);
            } else {
                return Ok(Attributes(found));
            }
        }
    }

    pub(crate) fn attribute_group(&mut self) -> Parsed<Attributes> {
        let mut found = vec![];
        self.lexer.expect("{")?;
        while found.is_empty() || !self.lexer.eat("}") {
            let attribute = self.attribute(&FUNCTION_SHAPES, true)?;
            found.push(attribute.ok_or_else(|| self.lexer.expected("an attribute of a function"))?);
        }
        self.finish(Attributes(found))
    }

    fn attribute(&mut self, shapes: &Table, in_group: bool) -> Parsed<Option<Attribute>> {
        let start = self.lexer.here();
        let (name, argument) = match shapes.get_key_value(self.lexer.peek()) {
            _ if self.lexer.at_label() => return Ok(None),
            Some((&name, &shape)) => {
                self.lexer.take();
                (name, self.argument(name, shape, in_group)?)
            }
            None if self.lexer.first() == b'"' => {
                let key = self.lexer.string()?;
                let value = if self.lexer.eat("=") { self.lexer.string()? } else { "".into() };
                ("", Argument::Pair(Box::new((key, value))))
            }
            None => return Ok(None),
        };
        Ok(Some(Attribute { name, argument, span: self.lexer.since(start) }))
    }

    fn argument(&mut self, name: &str, shape: Shape, in_group: bool) -> Parsed<Argument> {
        Ok(match shape {
            Shape::Alignment => Argument::Number(match name {
                _ if in_group => self.lexer.expect("=").and_then(|()| self.alignment())?,
                "align" if self.lexer.peek() != "(" => self.alignment()?,
                _ => self.parenthesised(Self::alignment)?,
            }),
            Shape::Number => Argument::Number(
                self.parenthesised(|this| this.lexer.number::<std::num::NonZeroU64>())?.get(),
            ),
            Shape::Type => Argument::Type(self.parenthesised(Self::value_type)?),
            Shape::Range => self.parenthesised(Self::range)?,
            Shape::Classes => Argument::Number(self.parenthesised(Self::classes)?),
            Shape::Flag => Argument::None,
            Shape::Text => Argument::Text(self.lexer.parenthesised_text()?),
            Shape::Effects => self.checked_text(Self::effects)?,
            Shape::Scales => self.checked_text(Self::scales)?,
            Shape::Unwinding if self.lexer.peek() != "(" => Argument::None,
            Shape::Unwinding => self.checked_text(|this| this.word("sync async", "`sync` or `async`"))?,
        })
    }

    /// What the parentheses here hold, if `check` takes it.
    fn checked_text(&mut self, check: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<Argument> {
        let mut before = self.lexer;
        self.parenthesised(check).and_then(|()| before.parenthesised_text()).map(Argument::Text)
    }

    fn word(&mut self, words: &'static str, what: &str) -> Parsed<()> {
        self.lexer.eat_among(words).map(drop).ok_or_else(|| self.lexer.expected(what))
    }

    /// An access without a place comes first.
    fn effects(&mut self) -> Parsed<()> {
        const PLACES: &str = "argmem inaccessiblemem errnomem target_mem0 target_mem1";
        let mut has_place = false;
        loop {
            has_place |= is_among(self.lexer.peek(), PLACES);
            if has_place {
                self.word(PLACES, "a kind of memory").and_then(|()| self.lexer.expect(":"))?;
            }
            self.word("none read write readwrite", "a kind of access")?;
            if !self.lexer.eat(",") {
                return Ok(());
            }
        }
    }

    fn scales(&mut self) -> Parsed<()> {
        let (start, least) = (self.lexer.here(), self.lexer.number::<u32>()?);
        let most = if self.lexer.eat(",") { self.lexer.number()? } else { least };
        let rises = least.is_power_of_two() && (most == 0 || most.is_power_of_two() && most >= least);
        self.require(rises, start, "these are no rising powers of two")
    }

    pub(super) fn alignment(&mut self) -> Parsed<u64> {
        let (start, bytes) = (self.lexer.here(), self.lexer.number::<u64>()?);
        let is_valid = bytes.is_power_of_two() && bytes <= 1 << 32;
        self.require(is_valid, start, "an alignment is a power of two, up to 2^32").map(|()| bytes)
    }

    fn range(&mut self) -> Parsed<Argument> {
        let start = self.lexer.here();
        let Type::Int(bits) = self.ty()? else {
            return Err(Problem::invalid(start, "a range has an integer type"));
        };
        let bound = |this: &mut Self| {
            let bound = big_integer(this.lexer.peek()).ok_or_else(|| this.lexer.expected("a number"))?;
            this.lexer.take();
            let limit = dashu::integer::IBig::ONE << bits as usize;
            this.require(
                -&limit <= &bound * 2 && bound < limit,
                start,
                "a bound of this range does not fit its type",
            )?;
            Ok(wrap(bound, bits))
        };
        let (low, (), high) = (bound(self)?, self.lexer.expect(",")?, bound(self)?);
        self.require(low != high || low.is_zero(), start, "the empty range is written `0, 0`")?;
        Ok(Argument::Range(Box::new((bits, low, high))))
    }

    fn classes(&mut self) -> Parsed<u64> {
        if let Ok(mask @ 1..1024) = self.lexer.peek().parse() {
            self.lexer.take();
            return Ok(mask);
        }
        let mut mask = 0;
        while mask == 0 || self.lexer.peek() != ")" {
            mask |= named(&FLOAT_CLASSES, self.lexer.peek())
                .map(u64::from)
                .ok_or_else(|| self.lexer.expected("a class of floats"))?;
            self.lexer.take();
        }
        Ok(mask)
    }

    pub(super) fn convention(&mut self) -> Parsed<Box<str>> {
        let word = self.lexer.peek();
        if self.lexer.eat("cc") {
            return Ok(format!("cc{}", self.lexer.number::<u32>()?).into());
        }
        let is_convention = word.contains("cc") && is_among(word, CONVENTIONS)
            || word.strip_prefix("cc").is_some_and(|number| number.parse::<u32>().is_ok())
            || word
                .split_once('_')
                .is_some_and(|(family, _)| is_among(family, CONVENTION_FAMILIES) && !self.at_type());
        Ok(if is_convention { self.lexer.take() } else { "ccc" }.into())
    }
}
