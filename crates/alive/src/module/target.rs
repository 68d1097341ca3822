//! The target triple and the data layout. Code without memory sees two things of a machine: its byte order,
//! through `bitcast`, and the payloads that it gives NaNs.

use quod_report::Span;

use crate::Problem;
use crate::syntax::{Parsed, is_among};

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

#[derive(Default)]
pub struct Target<'a> {
    pub triple: Option<(&'a str, Span)>,
    pub layout: Option<(&'a str, Span)>,
}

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

/// Whether this is a well-formed part of a data layout. All but `e` and `E` concern memory or symbols.
fn is_specification(part: &str) -> bool {
    let (kind, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len()));
    let mut fields = rest.split(':');
    let first = fields.next().unwrap_or_default();
    let number = |field: &str| field.parse::<u32>().ok().filter(|&number| number < 1 << 24);
    let is_alignment = |bits: &u32| bits.is_power_of_two() && (8..1 << 16).contains(bits);
    let Some(others) = fields.map(number).collect::<Option<Vec<u32>>>() else {
        return is_among(part, "m:e m:l m:m m:o m:x m:w m:a");
    };
    let are_alignments = |pair: &[u32]| pair.iter().all(is_alignment) && pair.is_sorted();
    match (kind, number(first), &others[..]) {
        ("e" | "E", ..) => rest.is_empty(),
        ("s", ..) | ("P" | "G" | "A", Some(_), []) => true,
        ("S" | "Fi" | "Fn", Some(bits), []) => is_alignment(&bits) || kind == "S" && bits == 0,
        ("n", Some(1..), _) | ("ni", None, [_, ..]) => !others.contains(&0),
        ("i", Some(8), [alignment, ..]) if *alignment != 8 => false,
        ("i" | "f" | "v", Some(1..), [_] | [_, _]) => are_alignments(&others),
        ("a", None | Some(0), [least, rest @ ..]) if rest.len() < 2 => {
            are_alignments(if *least == 0 { rest } else { &others })
        }
        ("p" | "pu" | "pe" | "pue" | "peu", _, [size, rest @ ..]) => match rest {
            [_] | [_, _] => are_alignments(rest),
            [.., index] => rest.len() == 3 && are_alignments(&rest[..2]) && (1..=*size).contains(index),
            [] => false,
        },
        _ => false,
    }
}

impl Target<'_> {
    /// As in `opt`, the layout comes from the triple only if the module gives none.
    pub fn machine(&self) -> Parsed<Machine> {
        let mut machine = Machine::default();
        let layout = self.layout.filter(|(text, _)| !text.is_empty());
        if let Some((triple, span)) = self.triple.filter(|(text, _)| !text.is_empty()) {
            let name = triple.split('-').next().unwrap_or_default();
            if name != "unknown" || layout.is_none() {
                let unlisted = || Problem::invalid(span, format!("the architecture `{name}` is not known"));
                (machine.big_endian, machine.has_own_nans) = architecture(name).ok_or_else(unlisted)?;
                machine.name = Some((name.into(), span));
            }
        }
        if let Some((text, span)) = layout {
            if let Some(part) = text.split('-').find(|part| !is_specification(part)) {
                return Err(Problem::invalid(span, format!("`{part}` is no part of a data layout")));
            }
            machine.big_endian = text.split('-').rfind(|part| matches!(*part, "e" | "E")) == Some("E");
        }
        Ok(machine)
    }
}
