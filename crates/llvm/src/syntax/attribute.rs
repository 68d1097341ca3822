//! Attributes and metadata. Each is modelled, known not to affect code without memory and calls, or refused.

use dashu::integer::IBig;
use quod_report::Span;

use super::instruction::{FLOAT, INT};
use super::{Expr, Parsed, Parser};
use crate::Problem;
use crate::op::{Op, named};

const INERT_ON_VALUES: [&str; 23] = [
    "immarg",
    "private",
    "internal",
    "external",
    "available_externally",
    "linkonce",
    "linkonce_odr",
    "weak",
    "weak_odr",
    "dso_local",
    "dso_preemptable",
    "default",
    "hidden",
    "protected",
    "dllexport",
    "ccc",
    "fastcc",
    "coldcc",
    "tailcc",
    "swiftcc",
    "spir_func",
    "inreg",
    "noext",
];
const INERT_ON_FUNCTIONS: [&str; 53] = [
    "alwaysinline",
    "argmemonly",
    "cold",
    "comdat",
    "convergent",
    "hot",
    "inaccessiblememonly",
    "inlinehint",
    "local_unnamed_addr",
    "memory",
    "minsize",
    "mustprogress",
    "nobuiltin",
    "nocallback",
    "nocf_check",
    "nocreateundeforpoison",
    "noduplicate",
    "nofree",
    "noimplicitfloat",
    "noinline",
    "nomerge",
    "nonlazybind",
    "noprofile",
    "norecurse",
    "noredzone",
    "nosanitize_coverage",
    "nosync",
    "nounwind",
    "null_pointer_is_valid",
    "optdebug",
    "optforfuzzing",
    "optnone",
    "optsize",
    "readnone",
    "readonly",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_thread",
    "shadowcallstack",
    "speculatable",
    "speculative_load_hardening",
    "ssp",
    "sspreq",
    "sspstrong",
    "unnamed_addr",
    "uwtable",
    "vscale_range",
    "willreturn",
    "writeonly",
    "alignstack",
    "nooutline",
];
const INERT_METADATA: [&str; 8] =
    ["!dbg", "!prof", "!unpredictable", "!annotation", "!nosanitize", "!llvm.loop", "!srcloc", "!tbaa"];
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

/// Those of a parameter or a result.
#[derive(Clone, Default)]
pub struct Attributes {
    pub no_undef: bool,
    pub ranges: Vec<(IBig, IBig)>,
    pub not_classes: u32,
    pub is_returned: bool,
    /// `zeroext` or `signext`.
    pub extension: Option<String>,
}

#[derive(Default)]
pub struct FunctionAttributes {
    pub never_returns: bool,
    pub is_speculatable: bool,
    /// An attribute that changes floating-point arithmetic.
    pub float_mode: Option<(String, Span)>,
}

impl Parser<'_> {
    pub fn attributes(&mut self) -> Parsed<Attributes> {
        let mut attributes = Attributes::default();
        loop {
            let (span, word) = (self.cursor.here(), self.cursor.peek());
            match word {
                "noundef" => attributes.no_undef = true,
                "returned" => attributes.is_returned = true,
                "zeroext" | "signext" => attributes.extension = Some(word.into()),
                "range" => {
                    self.cursor.token();
                    self.cursor.expect("(")?;
                    self.parse_type()?;
                    let low = self.bound()?;
                    self.cursor.expect(",")?;
                    attributes.ranges.push((low, self.bound()?));
                    self.cursor.expect(")")?;
                    continue;
                }
                "nofpclass" => {
                    self.cursor.token();
                    self.cursor.expect("(")?;
                    while self.cursor.peek() != ")" {
                        let class = named(&CLASSES, self.cursor.peek()).or(self.cursor.peek().parse().ok());
                        attributes.not_classes |=
                            class.ok_or_else(|| self.cursor.expected("a class of floats"))?;
                        self.cursor.token();
                    }
                }
                _ if INERT_ON_VALUES.contains(&word) => {}
                _ if word.ends_with("cc")
                    || word.ends_with("_kernel")
                    || ["nonnull", "noalias", "align", "dereferenceable", "dereferenceable_or_null"]
                        .contains(&word) =>
                {
                    return Err(Problem::Unsupported(format!("the attribute `{word}`"), span));
                }
                _ => return Ok(attributes),
            }
            self.cursor.token();
        }
    }

    fn bound(&mut self) -> Parsed<IBig> {
        let truth = ["false", "true"].iter().position(|word| self.cursor.eat(word));
        truth.map_or_else(|| self.cursor.integer(), |truth| Ok(truth.into()))
    }

    /// `value`, made poison or undefined where it breaks the attributes.
    pub fn constrain(&mut self, mut value: Expr, attributes: &Attributes) -> Parsed<Expr> {
        if !attributes.ranges.is_empty() {
            self.types.element(value.ty, INT, value.span);
            value = self.wrap(Op::Range(attributes.ranges.clone()), value);
        }
        if attributes.not_classes != 0 {
            if matches!(
                self.types.shape(value.ty),
                crate::infer::Shape::Array(..) | crate::infer::Shape::Struct(_)
            ) {
                return Err(Problem::Unsupported("`nofpclass` on an aggregate".into(), value.span));
            }
            self.types.element(value.ty, FLOAT, value.span);
            value = self.wrap(Op::NotClass(attributes.not_classes), value);
        }
        Ok(if attributes.no_undef { self.wrap(Op::NoUndef, value) } else { value })
    }

    /// Those of a call end with its line.
    pub fn function_attributes(&mut self, of_call: bool) -> Parsed<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        self.more_function_attributes(of_call, &mut attributes)?;
        Ok(attributes)
    }

    fn more_function_attributes(&mut self, of_call: bool, attributes: &mut FunctionAttributes) -> Parsed<()> {
        while !(matches!(self.cursor.peek(), "{" | "}" | "[" | "," | "")
            || of_call && self.cursor.at_line_start())
        {
            let (span, word) = (self.cursor.here(), self.cursor.token());
            if self.cursor.peek() == "(" {
                self.cursor.skip_balanced()?;
            } else if self.cursor.eat("=")
                || ["section", "align", "gc", "partition"].contains(&word)
                || word.starts_with('!')
            {
                self.cursor.token();
            }
            let text = self.cursor.text(self.cursor.since(span));
            attributes.is_speculatable |= word == "speculatable";
            match word {
                "noreturn" => attributes.never_returns = true,
                "personality" => {
                    while !self.cursor.token().starts_with('@') && !self.cursor.at_end() {}
                    self.cursor.eat(")");
                }
                "section" | "align" | "gc" | "partition" => {}
                _ if word.starts_with('#') => {
                    if self.module.is_some_and(|module| module.contains_key(word)) {
                        self.follow(word, span, |this| this.more_function_attributes(false, attributes))?;
                    }
                }
                _ if word.contains("denormal") || word == "strictfp" => {
                    if ["preserve", "positive", "dynamic", "strictfp"].iter().any(|mode| text.contains(mode))
                    {
                        attributes.float_mode = Some((format!("the attribute `{text}`"), span));
                    }
                }
                _ if word.starts_with(['"', '!']) || INERT_ON_FUNCTIONS.contains(&word) => {}
                _ => return Err(Problem::Unsupported(format!("the attribute `{word}`"), span)),
            }
        }
        Ok(())
    }

    /// Applies the metadata that follows an instruction to its value.
    pub(super) fn metadata(&mut self, mut value: Option<Expr>) -> Parsed<Option<Expr>> {
        let mut attributes = Attributes::default();
        while self.module.is_some() && self.cursor.eat(",") {
            let (span, kind) = (self.cursor.here(), self.cursor.token());
            let ranges = |this: &mut Self| {
                this.cursor.expect("!")?;
                this.cursor.expect("{")?;
                let bounds = this.list("}", |this| this.parse_type().and_then(|_| this.bound()))?;
                Ok(bounds.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
            };
            match (kind, self.cursor.peek()) {
                ("!range", "!") => attributes.ranges = ranges(self)?,
                ("!range", _) => {
                    let node = self.cursor.token();
                    attributes.ranges = self.follow(node, span, ranges)?;
                }
                _ if kind == "!noundef" || INERT_METADATA.contains(&kind) => {
                    attributes.no_undef |= kind == "!noundef";
                    self.cursor.token();
                    if self.cursor.is_adjacent() && matches!(self.cursor.peek(), "{" | "(") {
                        self.cursor.skip_balanced()?;
                    }
                }
                _ if kind.starts_with('!') => {
                    return Err(Problem::Unsupported(format!("the metadata `{kind}`"), span));
                }
                _ => return Err(Problem::invalid(span, format!("expected metadata, found `{kind}`"))),
            }
        }
        if let Some(inner) = value.take() {
            value = Some(self.constrain(inner, &attributes)?);
        }
        Ok(value)
    }
}
