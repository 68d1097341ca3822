//! The attributes of functions and calls. Each is modelled, harmless for the reason given, or refused by name.

use quod_report::Span;

use super::attribute::{check_exclusive, is_among};
use super::{Parsed, Parser};
use crate::Problem;

/// `noreturn` is modelled. A target may not add the other two.
const UNDERSTOOD: &str = "noreturn speculatable nocreateundeforpoison";
const HARMLESS: [&str; 4] = [
    // True of all code without memory, calls and loops.
    "argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly memory mustprogress nocallback nofree norecurse
     nosync nounwind null_pointer_is_valid readnone readonly willreturn writeonly",
    // They steer or restrain the optimiser.
    "alwaysinline cold convergent hot inlinehint minsize nobuiltin nodivergencesource noduplicate noinline nomerge
     optdebug optforfuzzing optnone optsize",
    // They steer the back end, which must keep every value. Scalable vectors are refused.
    "align alignstack fn_ret_thunk_extern nocf_check noimplicitfloat nonlazybind noredzone safestack
     shadowcallstack speculative_load_hardening ssp sspreq sspstrong uwtable vscale_range",
    // They steer instrumentation, which a later pass adds.
    "disable_sanitizer_instrumentation noprofile nosanitize_bounds nosanitize_coverage sanitize_address
     sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_numerical_stability
     sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type skipprofile",
];
const REFUSED: &str =
    "allockind allocsize builtin coro_elide_safe coro_only_destroy_when_complete hybrid_patchable
    jumptable naked preallocated presplitcoroutine returns_twice";
/// `denormal_fpenv` is how LLVM 23 writes `"denormal-fp-math"`.
const FLOAT_MODES: &str = "strictfp denormal_fpenv";
const EXCLUSIVE: [&str; 4] = [
    "alwaysinline noinline",
    "optnone optdebug optsize",
    "optnone optdebug minsize",
    "sanitize_realtime sanitize_realtime_blocking",
];

const HARMLESS_STRINGS: [&str; 4] = [
    // They pick instructions, and IR means the same on each processor.
    "target-cpu target-features target-abi tune-cpu min-legal-vector-width prefer-vector-width use-soft-float
     no-jump-tables disable-tail-calls no-builtins nooutline uniform-work-group-size",
    // They shape or guard the frame and the entry.
    "frame-pointer no-frame-pointer-elim no-frame-pointer-elim-non-leaf probe-stack stack-probe-size
     no-stack-arg-probe stack-protector-buffer-size stackrealign no-realign-stack split-stack warn-stack-size
     patchable-function patchable-function-entry patchable-function-prefix branch-target-enforcement
     sign-return-address sign-return-address-key guarded-control-stack zero-call-used-regs ptrauth-calls
     ptrauth-returns ptrauth-auth-traps ptrauth-indirect-gotos",
    // They are for debuggers and profilers.
    "no-inline-line-tables profile-sample-accurate use-sample-profile function-instrument fentry-call
     instrument-function-entry instrument-function-exit instrument-function-entry-inlined
     instrument-function-exit-inlined xray-instruction-threshold",
    // Without `strictfp`, floats never trap.
    "no-trapping-math",
];
/// They name library functions and hidden arguments, which only a call could reach.
const HARMLESS_FAMILIES: [&str; 3] = ["no-builtin-", "amdgpu-no-", "amdgpu-agpr-alloc"];
/// Each gives a whole function some fast-math flags, if it is `"true"`.
const FLOAT_PROMISES: &str = "no-nans-fp-math no-infs-fp-math no-signed-zeros-fp-math less-precise-fpmad
    unsafe-fp-math approx-func-fp-math";
const BOOLEAN_STRINGS: &str = "no-nans-fp-math no-infs-fp-math no-signed-zeros-fp-math less-precise-fpmad
    no-jump-tables no-inline-line-tables profile-sample-accurate use-sample-profile";
const DENORMAL_MODES: &str = "ieee preserve-sign positive-zero dynamic";

#[derive(Default)]
pub struct FunctionAttributes<'a> {
    /// The names of those that are no strings, each once.
    written: Vec<(&'a str, Span)>,
    /// One that changes floating-point arithmetic.
    pub float_mode: Option<(String, Span)>,
    pub float_promises: Vec<(&'a str, Span)>,
    /// The first that is not understood.
    pub refused: Option<Problem>,
    /// A bad value, which is no error in a group that nothing uses.
    error: Option<Problem>,
}

impl FunctionAttributes<'_> {
    pub fn find(&self, name: &str) -> Option<Span> {
        self.written.iter().find(|(word, _)| *word == name).map(|&(_, span)| span)
    }

    fn refuse(&mut self, text: &str, span: Span) {
        self.refused.get_or_insert_with(|| Problem::Unsupported(format!("the attribute `{text}`"), span));
    }
}

/// Whether the verifier of LLVM takes this value for this key.
fn is_valid(key: &str, value: &str) -> bool {
    match key {
        _ if is_among(key, BOOLEAN_STRINGS) => matches!(value, "" | "true" | "false"),
        "frame-pointer" => is_among(value, "none all non-leaf non-leaf-no-reserve reserved"),
        "sign-return-address" => is_among(value, "none all non-leaf"),
        "sign-return-address-key" => is_among(value, "a_key b_key"),
        "warn-stack-size" | "patchable-function-entry" | "patchable-function-prefix" => {
            value.parse::<u32>().is_ok()
        }
        "denormal-fp-math" | "denormal-fp-math-f32" => {
            value.splitn(2, ',').all(|mode| mode.is_empty() || is_among(mode, DENORMAL_MODES))
        }
        _ => true,
    }
}

impl<'a> Parser<'a> {
    pub fn function_attributes(&mut self) -> Parsed<FunctionAttributes<'a>> {
        let mut attributes = FunctionAttributes::default();
        self.more_function_attributes(false, &mut attributes)?;
        attributes.error.take().map_or(Ok(()), Err)?;
        check_exclusive(&attributes.written, &EXCLUSIVE)?;
        match attributes.find("optnone") {
            Some(span) if attributes.find("noinline").is_none() => {
                Err(Problem::invalid(span, "`optnone` needs `noinline`"))
            }
            _ => Ok(attributes),
        }
    }

    /// The braces of `attributes #N`.
    pub fn attribute_group(&mut self, attributes: &mut FunctionAttributes<'a>) -> Parsed<()> {
        self.cursor.expect("{")?;
        if self.cursor.peek() == "}" {
            return Err(self.cursor.expected("an attribute"));
        }
        self.more_function_attributes(true, attributes)?;
        if self.cursor.eat("}") { Ok(()) } else { Err(self.cursor.expected("an attribute of a function")) }
    }

    fn more_function_attributes(&mut self, in_group: bool, found: &mut FunctionAttributes<'a>) -> Parsed<()> {
        while !self.cursor.at_label() {
            let (start, word) = (self.cursor.here(), self.cursor.peek());
            if word.starts_with('"') {
                self.function_string(found)?;
            } else if !in_group && word.strip_prefix('#').is_some_and(|id| id.parse::<u32>().is_ok()) {
                self.cursor.token();
                // LLVM takes a group that is not defined to be empty.
                if self.module.is_some_and(|module| module.contains_key(word)) {
                    self.follow(word, start, |this| this.attribute_group(found))?;
                }
            } else if [UNDERSTOOD, REFUSED, FLOAT_MODES]
                .iter()
                .chain(&HARMLESS)
                .any(|all| is_among(word, all))
            {
                self.cursor.token();
                self.function_attribute_arguments(word, in_group)?;
                let span = self.cursor.since(start);
                let text = self.cursor.text(span);
                if is_among(word, REFUSED) {
                    found.refuse(word, span);
                }
                let mut words = text.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
                if is_among(word, FLOAT_MODES)
                    && !words.all(|part| matches!(part, "" | "denormal_fpenv" | "float" | "ieee"))
                {
                    found.float_mode = Some((format!("the attribute `{text}`"), span));
                }
                if found.find(word).is_none() {
                    found.written.push((word, span));
                }
            } else {
                break;
            }
        }
        Ok(())
    }

    fn function_string(&mut self, found: &mut FunctionAttributes<'a>) -> Parsed<()> {
        let (start, (key, value)) = (self.cursor.here(), self.string_attribute()?);
        let span = self.cursor.since(start);
        if !is_valid(key, value) {
            found
                .error
                .get_or_insert(Problem::invalid(span, format!("`\"{key}\"` does not take this value")));
        }
        if key == "denormal-fp-math" || key == "denormal-fp-math-f32" {
            if !value.split(',').all(|mode| matches!(mode, "" | "ieee")) {
                found.float_mode = Some((format!("the attribute `{}`", self.cursor.text(span)), span));
            }
        } else if is_among(key, FLOAT_PROMISES) {
            if value != "false" && found.float_promises.iter().all(|(known, _)| *known != key) {
                found.float_promises.push((key, span));
            }
        } else if !HARMLESS_FAMILIES.iter().any(|family| key.starts_with(family))
            && !HARMLESS_STRINGS.iter().any(|all| is_among(key, all))
        {
            found.refuse(self.cursor.text(start), span);
        }
        Ok(())
    }

    fn function_attribute_arguments(&mut self, word: &str, in_group: bool) -> Parsed<()> {
        match word {
            "align" | "alignstack" if in_group => self.cursor.expect("=").and_then(|()| self.power_of_two()),
            "align" => self.power_of_two(),
            "alignstack" => self.parenthesised(Self::power_of_two),
            "uwtable" if self.cursor.peek() == "(" => self
                .parenthesised(|this| this.cursor.expect_among("sync async", "`sync` or `async`").map(drop)),
            "memory" => self.parenthesised(Self::memory_effects),
            "vscale_range" => self.parenthesised(|this| {
                let (span, least) = (this.cursor.here(), this.cursor.count()?);
                let most = if this.cursor.eat(",") { this.cursor.count()? } else { least };
                let is_valid =
                    least.is_power_of_two() && (most == 0 || most.is_power_of_two() && most >= least);
                is_valid
                    .then_some(())
                    .ok_or_else(|| Problem::invalid(span, "these are no rising powers of two"))
            }),
            "allockind" | "allocsize" | "preallocated" | "denormal_fpenv" => self.cursor.skip_parentheses(),
            _ => Ok(()),
        }
    }

    fn memory_effects(&mut self) -> Parsed<()> {
        const PLACES: &str = "argmem inaccessiblemem errnomem target_mem0 target_mem1";
        let mut has_place = false;
        loop {
            has_place |= is_among(self.cursor.peek(), PLACES);
            if has_place {
                self.cursor.expect_among(PLACES, "a kind of memory")?;
                self.cursor.expect(":")?;
            }
            self.cursor.expect_among("none read write readwrite", "a kind of access")?;
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }
}
