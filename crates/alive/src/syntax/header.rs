//! What follows `define` or `declare`, up to the body.

use quod_report::Span;
use rustc_hash::FxHashSet;

use super::attribute::is_among;
use super::{Attributes, FunctionAttributes, Parsed, Parser, Subject, TypeVar};
use crate::Problem;
use crate::infer::Shape;

/// Linkage and visibility say who may call a function, and nothing of what its body computes.
const LINKAGES: &str = "private internal external extern_weak available_externally linkonce linkonce_odr weak
    weak_odr common appending";
/// These only say where values are passed, so it is enough that both functions have the same.
const CONVENTIONS: &str = "ccc fastcc coldcc tailcc swiftcc swifttailcc preserve_mostcc preserve_allcc
    preserve_nonecc cxx_fast_tlscc ghccc spir_func ptx_device win64cc x86_64_sysvcc x86_stdcallcc x86_fastcallcc
    x86_thiscallcc x86_vectorcallcc x86_regcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc aarch64_vector_pcs
    riscv_vector_cc";
const OTHER_CONVENTIONS: [&str; 13] = [
    "aarch64_", "amdgpu_", "anyregcc", "avr_", "cfguard_", "cheriot_", "graalcc", "intel_", "m68k_",
    "msp430_", "ptx_", "riscv_", "spir_",
];

/// Gives unnamed values and blocks the next number.
#[derive(Default)]
pub struct Numbering {
    next: u64,
    taken: FxHashSet<String>,
}

impl Numbering {
    pub fn name(&mut self, written: Option<String>, span: Span) -> Parsed<String> {
        let name = written.unwrap_or_else(|| format!("%{}", self.next));
        if !self.taken.insert(name.clone()) {
            return Err(Problem::invalid(span, format!("`{name}` is defined twice")));
        }
        if let Ok(number) = name[1..].parse::<u32>() {
            if u64::from(number) < self.next {
                return Err(Problem::invalid(span, format!("the next number is `%{}` or more", self.next)));
            }
            self.next = u64::from(number) + 1;
        }
        Ok(name)
    }
}

pub struct Parameter<'a> {
    pub name: String,
    pub span: Span,
    /// The text of `ptr` or `metadata`, whose values are not modelled.
    pub ty: Result<TypeVar, &'a str>,
    pub attributes: Attributes<'a>,
}

pub struct Header<'a> {
    pub convention: &'a str,
    pub result: Attributes<'a>,
    pub returned: TypeVar,
    pub parameters: Vec<Parameter<'a>>,
    /// Where `...` stands.
    pub variadic: Option<Span>,
    pub attributes: FunctionAttributes<'a>,
    pub numbering: Numbering,
}

impl<'a> Parser<'a> {
    /// The words that start a function or a global variable. Gives the linkage, or else `""`.
    pub fn linkage(&mut self) -> Parsed<&'a str> {
        let start = self.cursor.here();
        let [linkage, locality, visibility, storage] =
            [LINKAGES, "dso_local dso_preemptable", "default hidden protected", "dllimport dllexport"]
                .map(|words| self.cursor.eat_among(words).unwrap_or_default());
        let is_visible = matches!(visibility, "" | "default");
        if matches!(linkage, "private" | "internal") && !(is_visible && storage.is_empty())
            || storage == "dllexport" && visibility == "hidden"
            || storage == "dllimport" && (locality == "dso_local" || !is_visible)
        {
            return Err(Problem::invalid(self.cursor.since(start), "these words exclude each other"));
        }
        Ok(if storage == "dllimport" && linkage.is_empty() { storage } else { linkage })
    }

    pub(super) fn convention(&mut self) -> Parsed<&'a str> {
        let (span, word) = (self.cursor.here(), self.cursor.peek());
        let is_numbered =
            word.strip_prefix("cc").is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_digit()));
        match self.cursor.eat_among(CONVENTIONS) {
            Some(known) => Ok(known),
            None if is_numbered
                || word == "x86_intrcc"
                || OTHER_CONVENTIONS.iter().any(|family| word.starts_with(family)) =>
            {
                Err(Problem::Unsupported(format!("the calling convention `{word}`"), span))
            }
            None => Ok("ccc"),
        }
    }

    pub fn header(&mut self, has_body: bool) -> Parsed<Header<'a>> {
        while !has_body && self.cursor.peek().starts_with('!') {
            self.attachment(Subject::Global)?;
        }
        let (start, linkage) = (self.cursor.here(), self.linkage()?);
        let is_barred = match has_body {
            true => is_among(linkage, "extern_weak common appending dllimport"),
            false => !matches!(linkage, "" | "external" | "extern_weak" | "dllimport"),
        };
        if is_barred {
            return Err(Problem::invalid(start, format!("this function cannot be `{linkage}`")));
        }
        let (convention, result, returned) = (self.convention()?, self.attributes(true)?, self.parse_type()?);
        self.check_attributes(&result, Some(returned))?;
        let name = self.cursor.name('@').ok_or_else(|| self.cursor.expected("a function's name"))?;
        let (mut numbering, mut variadic) = (Numbering::default(), None);
        self.cursor.expect("(")?;
        let parameters = self.list(")", |this| match (variadic, this.cursor.here()) {
            (Some(_), _) => Err(this.cursor.expected("`)`")),
            (_, span) if this.cursor.eat("...") => {
                variadic = Some(span);
                Ok(None)
            }
            _ => this.parameter(&mut numbering).map(Some),
        })?;
        let parameters: Vec<Parameter> = parameters.into_iter().flatten().collect();
        self.check_parameters(&parameters, returned, name.starts_with("@llvm."))?;
        self.cursor.eat_among("unnamed_addr local_unnamed_addr");
        self.address_space()?;
        let attributes = self.function_attributes()?;
        self.placement(&name)?;
        while has_body && self.cursor.peek().starts_with('!') {
            self.attachment(Subject::Global)?;
        }
        Ok(Header { convention, result, returned, parameters, variadic, attributes, numbering })
    }

    pub fn address_space(&mut self) -> Parsed<()> {
        if self.cursor.eat("addrspace") { self.cursor.skip_parentheses() } else { Ok(()) }
    }

    fn parameter(&mut self, numbering: &mut Numbering) -> Parsed<Parameter<'a>> {
        let start = self.cursor.here();
        let ty = if self.cursor.eat_among("ptr metadata").is_some() {
            self.address_space()?;
            Err(self.cursor.text(self.cursor.since(start)))
        } else {
            Ok(self.value_type()?)
        };
        let attributes = self.attributes(false)?;
        self.check_attributes(&attributes, ty.ok())?;
        let name = numbering.name(self.cursor.name('%'), start)?;
        Ok(Parameter { name, span: self.cursor.since(start), ty, attributes })
    }

    fn check_parameters(&mut self, all: &[Parameter], returned: TypeVar, is_intrinsic: bool) -> Parsed<()> {
        let mut is_taken = false;
        for Parameter { span, ty, attributes, .. } in all {
            if !is_intrinsic && (attributes.has("immarg") || *ty == Err("metadata")) {
                return Err(Problem::invalid(*span, "only an intrinsic has such a parameter"));
            }
            let Some(span) = attributes.find("returned") else { continue };
            match ty.map(|ty| (ty, self.types.shape(ty), self.types.shape(returned))) {
                _ if std::mem::replace(&mut is_taken, true) => {
                    return Err(Problem::invalid(span, "only one parameter can be `returned`"));
                }
                Ok((_, Shape::Vector(..), Shape::Vector(..))) => {}
                Ok((ty, ..)) => self.types.unify(returned, ty, span)?,
                Err(_) => return Err(Problem::invalid(span, "the result has another type")),
            }
        }
        Ok(())
    }

    /// Where the code is put and how its frames are walked, none of which a body without calls can see.
    fn placement(&mut self, name: &str) -> Parsed<()> {
        for word in ["section", "partition", "comdat", "align", "gc"] {
            match word {
                _ if !self.cursor.eat(word) => {}
                "comdat" => self.comdat(name)?,
                "align" => self.power_of_two()?,
                _ => _ = self.cursor.string()?,
            }
        }
        if let word @ ("prefix" | "prologue") = self.cursor.peek() {
            return Err(Problem::Unsupported(format!("`{word}` data"), self.cursor.here()));
        }
        if self.cursor.eat("personality") && !(self.cursor.eat("ptr") && self.cursor.name('@').is_some()) {
            return Err(Problem::Unsupported(
                "a `personality` that is no plain name".into(),
                self.cursor.here(),
            ));
        }
        Ok(())
    }

    /// What follows `comdat` on the global of this name.
    pub fn comdat(&mut self, owner: &str) -> Parsed<()> {
        let (span, mut name) = (self.cursor.gap(), format!("${}", &owner[1..]));
        if self.cursor.peek() == "(" {
            name = self.parenthesised(|this| {
                this.cursor.name('$').ok_or_else(|| this.cursor.expected("a comdat"))
            })?;
        }
        self.follow(&name, span, |_| Ok(()))
    }
}
