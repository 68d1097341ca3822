//! The closed list of attributes. Each is modelled, harmless for the reason given, or refused by name.

use quod_llvm::{Argument, Attribute, Attributes, Module, Parsed, Problem, Type, is_among};
use quod_report::Span;

use super::unsupported;

const MODELLED: &str = "noundef range nofpclass returned immarg";
/// They say how a value is passed, so both functions must have them.
const ABI: &str = "zeroext signext noext inreg alignstack swiftself swiftasync byval byref sret nest";
/// They make some pointers poison or undefined, so the target may only have those that the source has.
const PROMISES: &str = "nonnull align dereferenceable dereferenceable_or_null writable initializes dead_on_unwind dead_on_return";
/// They hold of any pointer that is never used.
const HARMLESS_ON_VALUES: &str = "noalias nocapture captures readnone readonly writeonly nofree";

/// `noreturn` is modelled. A target may not add the next two, and may not always drop the last.
const UNDERSTOOD: &str = "noreturn speculatable nocreateundeforpoison null_pointer_is_valid";
const HARMLESS: [&str; 4] = [
    // True of all code without memory, calls and loops.
    "argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly memory mustprogress nocallback nofree norecurse
     nosync nounwind readnone readonly willreturn writeonly",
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

/// Those of a parameter, an argument or a result. The Language Reference gives no string there a meaning.
pub fn of_value(attributes: &Attributes, ty: &Type) -> Parsed<()> {
    let mut compared = vec![];
    for Attribute { name, argument, span } in attributes.0.iter().filter(|one| !one.name.is_empty()) {
        if !is_among(name, ABI) && !is_among(name, PROMISES) {
            if !is_among(name, MODELLED) && !is_among(name, HARMLESS_ON_VALUES) {
                return unsupported(format!("the attribute `{name}`"), *span);
            } else if *name == "nofpclass" && ty.is_aggregate() {
                return unsupported("`nofpclass` on an aggregate", *span);
            }
        } else if compared.contains(name) {
            return unsupported(format!("a second `{name}`"), *span);
        } else if *argument != Argument::None {
            compared.push(name);
        }
    }
    Ok(())
}

/// Whether `all` has each attribute of `some` that is among `names`.
fn includes(all: &Attributes, some: &Attributes, names: &str) -> bool {
    let argument = |attributes: &'_ Attributes, name| attributes.get(name).map(|one| one.argument.clone());
    names.split_ascii_whitespace().all(|name| !some.has(name) || argument(some, name) == argument(all, name))
}

pub fn are_passed_alike(old: &Attributes, new: &Attributes) -> bool {
    includes(old, new, ABI) && includes(new, old, ABI)
}

/// Whether the target asks no more of a pointer than the source does.
pub fn asks_no_more(old: &Attributes, new: &Attributes) -> bool {
    includes(old, new, PROMISES) && includes(old, new, "noundef")
}

/// The attributes of a function or a call that are not harmless.
#[derive(Default)]
pub struct FunctionAttributes<'a> {
    /// The refusal of one that changes floating-point arithmetic.
    pub float_mode: Option<Problem>,
    /// The strings that give the whole function fast-math flags.
    pub float_promises: Vec<(&'a str, Span)>,
    /// The refusal of the first that is not understood.
    pub refused: Option<Problem>,
}

impl<'a> FunctionAttributes<'a> {
    /// Sorts them by the closed lists.
    pub fn sort(module: &Module, attributes: &'a Attributes) -> FunctionAttributes<'a> {
        let mut sorted = FunctionAttributes::default();
        for Attribute { name, argument, span } in &attributes.0 {
            let refusal = |text: &str| Problem::Unsupported(format!("the attribute `{text}`"), *span);
            let text = &module.source.text[span.range()];
            let is_ieee =
                |modes: &str| modes.split([',', ':', '|']).all(|mode| matches!(mode, "" | "float" | "ieee"));
            match (*name, argument) {
                (_, Argument::Pair(pair)) => match (&*pair.0, &*pair.1) {
                    ("denormal-fp-math" | "denormal-fp-math-f32", modes) if is_ieee(modes) => {}
                    ("denormal-fp-math" | "denormal-fp-math-f32", _) => {
                        sorted.float_mode = Some(refusal(text))
                    }
                    (key, value) if is_among(key, FLOAT_PROMISES) => {
                        if value != "false" && sorted.float_promises.iter().all(|known| known.0 != key) {
                            sorted.float_promises.push((key, *span));
                        }
                    }
                    (key, _) if HARMLESS_FAMILIES.iter().any(|family| key.starts_with(family)) => {}
                    (key, _) if HARMLESS_STRINGS.iter().any(|all| is_among(key, all)) => {}
                    (key, _) => _ = sorted.refused.get_or_insert_with(|| refusal(&format!("{key:?}"))),
                },
                // This is how LLVM 23 writes `"denormal-fp-math"`.
                ("denormal_fpenv", Argument::Text(modes)) if is_ieee(modes) => {}
                ("denormal_fpenv" | "strictfp", _) => sorted.float_mode = Some(refusal(text)),
                _ if is_among(name, UNDERSTOOD) || HARMLESS.iter().any(|all| is_among(name, all)) => {}
                _ => _ = sorted.refused.get_or_insert_with(|| refusal(name)),
            }
        }
        sorted
    }
}
