//! The parameters of a function as types whose values can be made up, from debug information.

use quod_cfg::{FunctionId, Parameter, Shape, ShapeKind, Sign, SlotId};
use quod_llvm::debug::SourceType;
use quod_llvm::is_among;

use crate::Lifted;
use crate::source_types::passing;

const MAX_NESTING: u32 = 6;

impl Lifted<'_> {
    /// In the order of the source. `None` unless every one has a shape. A slot that none mentions takes the address of
    /// the result.
    pub fn parameters(&self, function: FunctionId) -> Option<Vec<Parameter>> {
        let origin = &self.origins[function.index()];
        let module = self.source.module(origin.symbol.module);
        let mut parameters = std::collections::BTreeMap::<i128, Parameter>::new();
        let mut passed = passing(module, origin.symbol);
        passed.retain(|it| !it.variable.name().is_empty());
        passed.sort_by_key(|part| part.local);
        passed.dedup_by_key(|part| part.local);
        for part in &passed {
            let slot: SlotId = origin.registers.get(part.local.index()).copied()??.first()?;
            let shape = shape(part.variable.at("type")?.plain(), 0)?;
            let known = parameters
                .entry(part.variable.node.number("arg")?)
                .or_insert(Parameter { shape, slots: vec![] });
            known.slots.push((slot, part.offset));
        }
        let header = module.header(origin.symbol.global).ok()?;
        let results = header.parameters.iter().filter(|parameter| parameter.attributes.has("sret")).count();
        let are_all_there = parameters.keys().copied().eq(1..=parameters.len() as i128);
        (are_all_there && passed.len() + results == self.program[function].params)
            .then(|| parameters.into_values().collect())
    }
}

fn shape(ty: SourceType, nesting: u32) -> Option<Shape> {
    let inner = |ty: SourceType| shape(ty, nesting + 1).map(Box::new);
    let (name, encoding) = (ty.name(), ty.node.text("encoding").trim_start_matches("DW_ATE_"));
    let prefix = ["&mut ", "&"].into_iter().find(|prefix| name.starts_with(prefix));
    let offset = |member| Some(ty.member(member)?.0);
    let kind = match (ty.tag(), encoding) {
        _ if nesting > MAX_NESTING => return None,
        // Rust describes `()` as an integer.
        (_, "unsigned") if ty.size() == 0 && name == "()" => ShapeKind::Struct(name.into(), vec![]),
        (_, "unsigned") if ty.size() == 0 => return None,
        (_, "signed" | "signed_char") => ShapeKind::Int(Sign::Signed),
        (_, "unsigned" | "unsigned_char") => ShapeKind::Int(Sign::Unsigned),
        (_, "boolean") => ShapeKind::Bool,
        (_, "float") if matches!(ty.size(), 4 | 8) => ShapeKind::Float,
        ("pointer_type", _) if let Some(prefix) = prefix => ShapeKind::Reference(prefix, inner(ty.base()?)?),
        ("reference_type", _) => ShapeKind::Reference("", inner(ty.base()?)?),
        ("pointer_type", _) if name.is_empty() => match (ty.base()?, inner(ty.base()?)?) {
            (_, element) if matches!(element.kind, ShapeKind::Struct(..)) => {
                ShapeKind::Reference("&", element)
            }
            (base, element) => {
                let is_text = base.name() == "char";
                ShapeKind::Sequence { affixes: ["", ""], element, is_text, pointer: 0, counts: vec![] }
            }
        },
        ("structure_type", _) if let Some(prefix) = prefix => {
            let is_text = name == "&str";
            let element = inner(ty.first_pointer()?.1.base()?)
                .filter(|_| is_text || name[prefix.len()..].starts_with('['))?;
            let (pointer, counts) = (ty.first_pointer()?.0, vec![offset("length")?]);
            ShapeKind::Sequence {
                affixes: [if is_text { "" } else { prefix }, ""],
                element,
                is_text,
                pointer,
                counts,
            }
        }
        ("structure_type", _) if ty.is_standard() && is_among(ty.stem(), "Vec String") => {
            let is_text = ty.stem() == "String";
            let element = inner(if is_text { ty.member("vec")?.1 } else { ty }.argument(0)?)?;
            let (pointer, counts) = (ty.first_pointer()?.0, vec![offset("len")?, offset("cap")?]);
            ShapeKind::Sequence {
                affixes: if is_text { ["", ".into()"] } else { ["vec!", ""] },
                element,
                is_text,
                pointer,
                counts,
            }
        }
        ("structure_type", _)
            if !ty.is_standard() && ty.elements().all(|member| member.tag() == "member") =>
        {
            let member = |member: SourceType| {
                let shape = inner(member.base().filter(|_| !member.has_flag("BitField"))?)?;
                Some((member.name().to_owned(), member.offset(), *shape))
            };
            ShapeKind::Struct(ty.stem().into(), ty.fields().map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    let is_pointer = matches!(ty.tag(), "pointer_type" | "reference_type");
    Some(Shape {
        size: if is_pointer { ty.module.layout.store_size(&quod_llvm::Type::POINTER) } else { ty.size() },
        kind,
    })
}
