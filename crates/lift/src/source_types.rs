//! Names the scalars of parameters and statics, from debug information.

use std::collections::BTreeMap;

use quod_cfg::{Borrow, Field, FunctionId, Layout, LayoutId, Sign, SourceTypes};
use quod_llvm::debug::SourceType;
use quod_llvm::{self as llvm, DebugRecord, LocalId, Metadata, Module, Operation, Symbol};
use rustc_hash::FxHashMap;

use crate::Lifted;
use crate::items::constant_offset;

/// Of one value. Bad input can make a type hold itself.
const MAX_FIELDS: usize = 400;
const MAX_NESTING: u32 = 32;
/// The name of the bytes of a variant that are not looked into. No field of another variant can stand for them.
const SKIPPED: &str = "";
const MAX_ELEMENTS: u64 = 8;

impl Lifted<'_> {
    /// Those of every static, and of the parameters of these functions.
    pub fn source_types(&self, functions: impl IntoIterator<Item = FunctionId>) -> SourceTypes {
        let mut reader = Reader::default();
        let mut params = vec![vec![]; self.origins.len()];
        for id in functions {
            params[id.index()] = vec![None; self.program[id].params];
            let origin = &self.origins[id.index()];
            // A summary of the library may name the fields of what a function returns.
            let result = result_type(self.source.module(origin.symbol.module), origin.symbol);
            result
                .filter(|ty| ty.is_standard())
                .into_iter()
                .for_each(|ty| _ = reader.layout(ty, Style::Reference));
            for (local, field) in reader.parameters(self.source.module(origin.symbol.module), origin.symbol) {
                if let Some(slots) =
                    origin.registers.get(local.index()).copied().flatten().filter(|it| it.count == 1)
                {
                    params[id.index()][slots.start.index()] = Some(field);
                }
            }
        }
        let mut of_static = |(symbol, object): (&Symbol, &quod_cfg::Static)| {
            let module = self.source.module(symbol.module);
            let variable = module.variable(symbol.global).ok().filter(|_| !object.is_constant)?;
            let attachment = variable.attachments.iter().find(|attachment| &*attachment.kind == "dbg")?;
            let variable = SourceType::of(module, &attachment.node)?.at("var")?;
            Some((variable.name().to_owned(), reader.layout(variable.at("type")?.plain(), Style::Value)))
        };
        let statics = self.statics.iter().zip(&self.program.statics).map(&mut of_static).collect();
        while let Some((id, ty, style)) = reader.pending.pop() {
            reader.layouts[id.index()] = reader.read(ty, style);
        }
        SourceTypes { layouts: reader.layouts, params, statics }
    }
}

/// How the source gets from a name to what it stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Style {
    /// The name is that of the value.
    Value,
    Reference,
    /// The name is that of a sequence, and the value is its first element.
    Sequence,
    CPointer,
}

#[derive(Default)]
struct Reader<'m> {
    layouts: Vec<Layout>,
    known: FxHashMap<(*const llvm::Node, Style), LayoutId>,
    pending: Vec<(LayoutId, SourceType<'m>, Style)>,
}

/// Where a member is, and what it is called.
#[derive(Clone, Default)]
struct Member<'m> {
    offset: u64,
    name: String,
    nesting: u32,
    /// What a collection of the library holds, since its pointer has no type.
    element: Option<SourceType<'m>>,
    is_sequence: bool,
    /// What the library's types around it promise of a raw pointer.
    borrow: Borrow,
    is_interior: bool,
    /// Its bytes may belong to another variant, other than `None`.
    is_overlaid: bool,
}

/// Whether it ends in a flexible array, so that what follows it is no second such value.
fn is_open_ended(ty: SourceType, nesting: usize) -> bool {
    let last = ty.fields().last().and_then(|member| member.base()).filter(|_| nesting < MAX_NESTING as usize);
    last.is_some_and(|last| {
        let is_of_c = last.elements().all(|range| range.node.number("lowerBound").is_none());
        last.tag() == "array_type" && last.size() == 0 && is_of_c || is_open_ended(last, nesting + 1)
    })
}

fn records_in(ty: SourceType) -> Vec<String> {
    let (mut names, mut pending) = (vec![], vec![ty]);
    for _ in 0..MAX_FIELDS {
        let Some(ty) = pending.pop() else { break };
        match ty.tag() {
            "array_type" => pending.extend(ty.base()),
            "structure_type" | "class_type" => {
                let mangled = Some(ty.node.text("identifier")).filter(|name| !name.is_empty());
                names.push(mangled.unwrap_or(ty.name()).into());
                pending.extend(ty.fields().filter_map(|member| member.base()));
            }
            _ => {}
        }
    }
    names
}

impl<'m> Reader<'m> {
    fn layout(&mut self, ty: SourceType<'m>, style: Style) -> LayoutId {
        *self.known.entry((ty.node, style)).or_insert_with(|| {
            let id = LayoutId(self.layouts.len() as u32);
            self.layouts.push(Layout::default());
            self.pending.push((id, ty, style));
            id
        })
    }

    fn read(&mut self, ty: SourceType<'m>, style: Style) -> Layout {
        let mut fields = self.fields(ty, "{}");
        for field in &mut fields {
            field.name = match (style, &field.name[2..]) {
                (Style::Reference, "") if field.target.is_some() && field.borrow != Borrow::Raw => continue,
                (Style::Reference | Style::CPointer, "") => "*{}".into(),
                (Style::Sequence, rest) => format!("{{}}[0]{rest}"),
                (Style::CPointer, rest) if let Some(member) = rest.strip_prefix('.') => {
                    format!("{{}}->{member}")
                }
                _ => continue,
            };
        }
        let is_text = style == Style::CPointer && ty.node.text("encoding").ends_with("_char");
        let name = (style == Style::Reference && ty.is_standard()).then(|| ty.name().into());
        let is_array = matches!(style, Style::Sequence | Style::CPointer);
        let size = if is_open_ended(ty, 0) { 0 } else { ty.size() };
        let records = if style == Style::CPointer { records_in(ty) } else { vec![] };
        Layout { name, size, is_array, is_text, records, fields }
    }

    fn fields(&mut self, ty: SourceType<'m>, name: &str) -> Vec<Field> {
        let mut found = vec![];
        self.add(ty, Member { name: name.into(), ..Member::default() }, &mut found);
        let (skipped, mut found): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.name == SKIPPED);
        let end = |it: &Field| it.offset.saturating_add(it.size);
        found.retain(|own| !skipped.iter().any(|it| it.offset < end(own) && own.offset < end(it)));
        let mut places = BTreeMap::<_, Option<Field>>::new();
        for field in found {
            let meaning =
                |field: &Field| (field.sign, field.target, field.is_owner, field.borrow, field.start);
            let known = places.entry((field.offset, field.size)).or_insert(Some(field.clone()));
            // Links of several variants can share a name, since no bound speaks of them.
            known.take_if(|known| {
                meaning(known) != meaning(&field) || known.name != field.name && !field.is_owner
            });
        }
        places.into_values().flatten().collect()
    }

    fn add(&mut self, ty: SourceType<'m>, at: Member<'m>, found: &mut Vec<Field>) {
        let skipped = |start: u64| {
            let (offset, size) = (at.offset.wrapping_add(start), ty.size().saturating_sub(start));
            (at.is_overlaid && size > 0).then(|| Field {
                offset,
                size,
                name: SKIPPED.into(),
                ..Field::default()
            })
        };
        if found.len() > MAX_FIELDS || at.nesting > MAX_NESTING {
            return found.extend(skipped(0));
        }
        let scalar = Field {
            offset: at.offset,
            size: ty.size(),
            name: at.name.clone(),
            sign: Sign::Unsigned,
            is_interior: at.is_interior,
            ..Field::default()
        };
        let inner = |offset: u64, name| Member {
            offset: at.offset.wrapping_add(offset),
            name,
            nesting: at.nesting + 1,
            ..at
        };
        match ty.tag() {
            _ if ty.node.kind == "DIBasicType" => {
                let is_signed = ty.node.text("encoding").starts_with("DW_ATE_signed");
                found.push(Field { sign: if is_signed { Sign::Signed } else { Sign::Unsigned }, ..scalar });
            }
            "enumeration_type" => {
                ty.base().into_iter().for_each(|base| self.add(base, inner(0, at.name.clone()), found))
            }
            "pointer_type" | "reference_type" | "rvalue_reference_type" => {
                let is_c = ty.tag() == "pointer_type" && ty.node.number("dwarfAddressSpace").is_none();
                let style = match at.is_sequence {
                    true => Style::Sequence,
                    false if is_c => Style::CPointer,
                    false => Style::Reference,
                };
                let target = at.element.or(ty.base()).map(|target| self.layout(target, style));
                let size = ty.module.layout.store_size(&llvm::Type::POINTER);
                found.push(Field {
                    size,
                    target,
                    is_owner: ty.name().starts_with("alloc::boxed::Box<"),
                    borrow: borrow_of(ty).unwrap_or(at.borrow),
                    ..scalar
                });
            }
            "array_type"
                if let Some(element) = ty.base().filter(|it| it.size() > 0 && ty.elements().count() == 1) =>
            {
                for index in 0..(ty.size() / element.size()).min(MAX_ELEMENTS) {
                    self.add(element, inner(index * element.size(), format!("{}[{index}]", at.name)), found);
                }
                found.extend(skipped(element.size().saturating_mul(MAX_ELEMENTS)));
            }
            "array_type" => found.extend(skipped(0)),
            "structure_type" | "class_type" | "union_type" => {
                let is_library =
                    ty.is_standard() || ty.name().starts_with(['&', '*']) || ty.name().starts_with("alloc::");
                // The length of what such an iterator holds is not its own.
                let changes_length = llvm::is_among(ty.stem(), "Zip Take Skip StepBy Peekable");
                let holds = is_library && llvm::is_among(ty.stem(), "Vec VecDeque");
                let element = if holds { ty.argument(0) } else { at.element.filter(|_| is_library) };
                let overlays =
                    ty.tag() == "union_type" || ty.elements().any(|part| part.tag() == "variant_part");
                let ends = ends_of(ty).filter(|_| !at.is_overlaid);
                let is_slice =
                    ty.fields().any(|member| member.name() == "data_ptr") && points_to_slice(ty.name());
                let within = Member {
                    element,
                    is_sequence: is_library && (at.is_sequence || holds || is_slice) || ends.is_some(),
                    borrow: if is_library { borrow_of(ty).unwrap_or(at.borrow) } else { Borrow::Raw },
                    is_interior: at.is_interior
                        || is_cell(ty)
                        || overlays && holds_a_cell(ty, &mut MAX_FIELDS.clone()),
                    is_overlaid: at.is_overlaid || overlays && !(is_library && ty.stem() == "Option"),
                    ..inner(0, String::new())
                };
                let inner =
                    |offset: u64, name| Member { offset: at.offset.wrapping_add(offset), name, ..within };
                // A virtual base has no fixed offset.
                for member in ty.fields().filter(|it| !it.has_flag("BitField") && !it.has_flag("Virtual")) {
                    let Some(base) = member.base() else { continue };
                    let first = found.len();
                    self.add(
                        base,
                        inner(
                            member.offset(),
                            member_name(&at.name, member.name(), is_library && !changes_length),
                        ),
                        found,
                    );
                    if member.tag() == "inheritance" && !is_library {
                        qualify_hidden(&mut found[first..], &at.name, ty, member);
                    }
                    if let Some((start, _, length)) = ends.filter(|ends| ends.1 == member.offset())
                        && let Some(end) =
                            found.last_mut().filter(|it| it.offset == at.offset + member.offset())
                    {
                        (end.start, end.name) = (Some(at.offset + start), format!("{}.{length}", at.name));
                    }
                }
                for variants in ty.elements().filter(|part| part.tag() == "variant_part") {
                    for variant in variants.elements() {
                        let Some(base) = variant.base() else { continue };
                        let name = if is_library {
                            at.name.clone()
                        } else {
                            format!("{}.{}", at.name, variant.name())
                        };
                        self.add(
                            base,
                            Member { element: at.element, ..inner(variant.offset(), name) },
                            found,
                        );
                    }
                }
            }
            _ => {}
        }
    }

    /// Each register that is a parameter of the source, or a part of one.
    fn parameters(&mut self, module: &'m Module, function: Symbol) -> Vec<(LocalId, Field)> {
        let mut named = vec![];
        for Passed { local, variable, offset, size } in passing(module, function) {
            let Some(ty) = variable.at("type").map(SourceType::plain) else { continue };
            // A pattern of Rust has no name.
            let name = match variable.name() {
                "" => format!("argument{}", variable.node.number("arg").unwrap_or_default()),
                name => name.into(),
            };
            let field = match offset {
                Some(offset) => {
                    let found =
                        self.fields(ty, &name).into_iter().find(|it| (it.offset, it.size) == (offset, size));
                    let name = format!("{name}.bytes[{offset}..{}]", offset.saturating_add(size));
                    found.unwrap_or(Field { offset, size, name, sign: Sign::Unsigned, ..Field::default() })
                }
                None => Field { name, target: Some(self.layout(ty, Style::Value)), ..Field::default() },
            };
            named.push((local, field));
        }
        // The first record of a register is the one that holds on entry.
        named.into_iter().rev().collect()
    }
}

/// Calls the fields of one base class of `class` as in `d.Base::n`, where the class or another base has such a member too.
fn qualify_hidden(fields: &mut [Field], outer: &str, class: SourceType, inheritance: SourceType) {
    fn gives(member: SourceType, name: &str, nesting: u32) -> bool {
        let inner = member.base().filter(|_| member.name().is_empty() && nesting < MAX_NESTING);
        member.name() == name || inner.is_some_and(|it| it.fields().any(|it| gives(it, name, nesting + 1)))
    }
    for field in fields {
        let Some(rest) = field.name.strip_prefix(outer).and_then(|it| it.strip_prefix('.')) else { continue };
        let own = rest.split(['.', '[']).next().and_then(|it| it.rsplit("::").next()).unwrap_or(rest);
        if class.fields().any(|other| !std::ptr::eq(other.node, inheritance.node) && gives(other, own, 0)) {
            field.name = format!("{outer}.{}::{rest}", inheritance.base().map_or("", |base| base.name()));
        }
    }
}

fn result_type(module: &Module, function: Symbol) -> Option<SourceType<'_>> {
    let signature = module.node(module.subprogram(function.global)?.field("type"))?;
    SourceType::of(module, module.node(signature.field("types"))?.operands().next()?)
}

/// `None` for a type that promises nothing of its own.
fn borrow_of(ty: SourceType) -> Option<Borrow> {
    match ty.name() {
        name if name.starts_with("&mut ") || name.starts_with("alloc::boxed::Box<") => Some(Borrow::Owned),
        name if name.starts_with('&') => Some(Borrow::Shared),
        _ if !ty.is_standard() => None,
        _ if ty.stem() == "Iter" && ends_of(ty).is_some() => Some(Borrow::Shared),
        _ => llvm::is_among(ty.stem(), "Vec VecDeque Box Rc Arc").then_some(Borrow::Owned),
    }
}

/// Whether a wide pointer of this name is to a slice or a `str`, and not to a structure that ends in one.
fn points_to_slice(name: &str) -> bool {
    let prefixes = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"];
    let target = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    target.starts_with('[') || target.split([',', '>']).next() == Some("str")
}

fn is_cell(ty: SourceType) -> bool {
    llvm::is_among(ty.stem(), "UnsafeCell UnsafePinned")
}

/// Whether some of its own bytes may be in a cell. A type too large to search is taken to.
fn holds_a_cell(ty: SourceType, fuel: &mut usize) -> bool {
    *fuel = fuel.saturating_sub(1);
    match ty.tag() {
        _ if *fuel == 0 || is_cell(ty) => true,
        "pointer_type" | "enumeration_type" => false,
        _ => ty.base().into_iter().chain(ty.elements()).any(|part| holds_a_cell(part, fuel)),
    }
}

/// Where an iterator over a slice, or a vector of C++, keeps its start and its end, and the method for its length.
fn ends_of(ty: SourceType) -> Option<(u64, u64, &'static str)> {
    let (start, end, length) = match ty.stem() {
        "Iter" | "IterMut" => ("ptr", "end_or_len", "len()"),
        "_Vector_impl_data" => ("_M_start", "_M_finish", "size()"),
        _ => return None,
    };
    let member = |name| ty.fields().find(|member| member.name() == name);
    // With elements of no size, Rust keeps a count there.
    let has_elements = member(end)?.base()?.base().is_some_and(|element| element.size() > 0);
    (ty.is_standard() && has_elements).then_some((member(start)?.offset(), member(end)?.offset(), length))
}

/// A register in which a parameter of the source is passed.
pub struct Passed<'m> {
    pub local: LocalId,
    /// Its `DILocalVariable`.
    pub variable: SourceType<'m>,
    /// Of the part of its value that the register holds, or `None` if that holds its address.
    pub offset: Option<u64>,
    pub size: u64,
}

/// Unoptimised code first stores each parameter in a variable, and says where that is.
pub fn passing(module: &Module, function: Symbol) -> Vec<Passed<'_>> {
    let Ok(body) = module.body(function.global) else { return vec![] };
    let is_parameter = |local: &LocalId| body.locals[*local].definition.is_none();
    let place = |address: &llvm::Operand| match body.locals[address.local()?]
        .definition
        .map(|id| &body.instructions[id])
    {
        Some(step) if let Operation::Gep(gep) = &step.operation => {
            step.operands[0].local().zip(constant_offset(&gep.steps, &step.operands[1..]))
        }
        _ => Some((address.local()?, 0)),
    };
    let code = body.code(llvm::BlockId::new(0));
    let stores = code.iter().filter(|it| matches!(it.operation, Operation::Store(_)));
    // A `bool` is widened first.
    let source =
        |value: &llvm::Operand| match body.locals[value.local()?].definition.map(|id| &body.instructions[id])
        {
            Some(step)
                if matches!(step.operation, Operation::Compute(llvm::op::Op::ZExt))
                    && step.operands[0].ty == llvm::Type::BOOL =>
            {
                step.operands[0].local()
            }
            _ => value.local(),
        };
    let mut spills: Vec<_> = stores
        .filter_map(|it| source(&it.operands[0]).filter(is_parameter).zip(place(&it.operands[1])))
        .collect();
    let mut seen = rustc_hash::FxHashSet::default();
    spills.retain(|spill| seen.insert(spill.0));
    let mut passed = vec![];
    for record in &body.records {
        let found = whole_parameter(module, function, record)
            .zip(record.value.as_ref().and_then(llvm::Operand::local));
        let Some(((variable, start), local)) = found else { continue };
        let parts: Vec<_> = match (record.declares, is_parameter(&local)) {
            (true, true) if start == 0 => vec![(local, None)],
            (true, false) => spills
                .iter()
                .filter(|it| it.1.0 == local)
                .map(|it| (it.0, Some(start.wrapping_add_signed(it.1.1))))
                .collect(),
            (false, true) if record.before.index() < code.len() => vec![(local, Some(start))],
            _ => vec![],
        };
        let size = |local: LocalId| module.layout.store_size(&body.locals[local].ty);
        passed.extend(parts.into_iter().map(|(local, offset)| Passed {
            local,
            variable,
            offset,
            size: size(local),
        }));
    }
    passed
}

/// The function's own parameter that a record is about, and the offset at which its value starts there.
fn whole_parameter<'m>(
    module: &'m Module,
    function: Symbol,
    record: &'m DebugRecord,
) -> Option<(SourceType<'m>, u64)> {
    let variable = SourceType::of(module, &record.variable).filter(|it| it.node.number("arg").is_some())?;
    std::ptr::eq(variable.at("scope")?.node, module.subprogram(function.global)?).then_some(())?;
    match &module.node(&record.expression)?.operands().collect::<Vec<_>>()[..] {
        [] => Some((variable, 0)),
        [Metadata::Words(step), Metadata::Number(bits), _] if &**step == "DW_OP_LLVM_fragment" => {
            Some((variable, *bits as u64 / 8))
        }
        _ => None,
    }
}

/// The library's members go by the methods that read them, and those that only wrap another have no name.
fn member_name(outer: &str, member: &str, is_library: bool) -> String {
    const WRAPPERS: &str = "__0 buf inner vec ptr pointer data_ptr value base table map data iter _M_impl";
    match member {
        "len" | "length" | "items" if is_library => format!("{outer}.len()"),
        "_M_string_length" if is_library => format!("{outer}.size()"),
        "_M_start" if is_library => outer.into(),
        "_M_finish" if is_library => format!("{outer}.end()"),
        "cap" if is_library => format!("{outer}.capacity()"),
        _ if member.is_empty() || is_library && llvm::is_among(member, WRAPPERS) => outer.into(),
        _ => format!(
            "{outer}.{}",
            member.strip_prefix("__").filter(|it| it.parse::<u32>().is_ok()).unwrap_or(member)
        ),
    }
}
