//! The machine that a module is for. Code without memory sees two things of a machine: its byte order,
//! through `bitcast`, and the payloads that it gives NaNs.

use quod_llvm::{Module, Parsed, Problem, is_among};
use quod_report::Span;

/// Architectures, with whether they are big-endian, and whether they may make NaN payloads of their own.
const ARCHITECTURES: [(bool, bool, &str); 4] = [
    (
        false,
        false,
        "x86_64 x86_64h amd64 i386 i486 i586 i686 arm thumb aarch64 aarch64_32 arm64 arm64e arm64ec arm64_32
         riscv32 riscv64 loongarch32 loongarch64 powerpcle powerpc64le ppc32le ppc64le",
    ),
    (true, false, "armeb thumbeb aarch64_be powerpc powerpc64 ppc ppc32 ppc64 s390x systemz"),
    (
        false,
        true,
        "wasm32 wasm64 sparcel mipsel mips64el mipsisa32r6el mipsisa64r6el nvptx nvptx64 amdgcn r600 hexagon
         bpfel avr msp430 ve xcore xtensa csky dxil spir spir64 spirv spirv32 spirv64",
    ),
    (true, true, "sparc sparcv9 sparc64 mips mips64 mipsisa32r6 mipsisa64r6 bpfeb m68k lanai"),
];

#[derive(Clone, Default)]
pub struct Machine {
    pub big_endian: bool,
    /// The architecture, if a triple names one.
    pub name: Option<(String, Span)>,
    pub has_own_nans: bool,
}

fn architecture(name: &str) -> Option<(bool, bool)> {
    // Arm's names hold a version, before or after `eb`.
    let family = ["armeb", "thumbeb", "arm", "thumb"]
        .into_iter()
        .find(|family| name.starts_with(&format!("{family}v")));
    let name = family.map_or(name, |family| if name.ends_with("eb") { "armeb" } else { family });
    ARCHITECTURES.iter().find(|row| is_among(name, row.2)).map(|row| (row.0, row.1))
}

impl Machine {
    /// As in `opt`, the layout comes from the triple only if the module gives none.
    pub fn of(module: &Module) -> Parsed<Machine> {
        let (mut machine, has_layout) = (Machine::default(), module.layout_span.is_some());
        if let Some((triple, span)) = &module.triple {
            let name = triple.split('-').next().unwrap_or_default();
            if name != "unknown" || !has_layout {
                let unlisted = || Problem::invalid(*span, format!("the architecture `{name}` is not known"));
                (machine.big_endian, machine.has_own_nans) = architecture(name).ok_or_else(unlisted)?;
                machine.name = Some((name.into(), *span));
            }
        }
        if has_layout {
            machine.big_endian = module.layout.big_endian;
        }
        Ok(machine)
    }
}
