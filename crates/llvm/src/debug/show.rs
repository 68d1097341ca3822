//! Writes what a variable of a run holds, as its source language would.

use dashu::integer::UBig;

use super::types::SourceType;
use crate::interpret::{Machine, Value};
use crate::semantics::{float, integer};
use crate::{FloatType, Symbol, Type, is_among};

/// Past so many bytes of text, or so deep, the rest is written as `...`.
const MAX_LENGTH: usize = 10_000;
const MAX_DEPTH: usize = 200;
pub const UNINITIALISED: &str = "uninitialised";

/// A variable of a function, which lives in memory.
pub struct SourceVariable<'p> {
    /// Its name in the source.
    pub name: &'p str,
    /// Whether it is a parameter.
    pub is_parameter: bool,
    /// How many of the function's instructions must have run for it to be there.
    pub ready_at: usize,
    address: &'p crate::Operand,
    ty: SourceType<'p>,
    is_rust: bool,
}

/// Those that the function itself declares whole, in the order of their declarations.
pub fn variables(program: &crate::Program, function: Symbol) -> Vec<SourceVariable<'_>> {
    let module = program.module(function.module);
    let records = module.body(function.global).into_iter().flat_map(|body| &body.records);
    let whole = records.filter(|record| {
        record.declares && module.node(&record.expression).is_some_and(|steps| steps.fields.is_empty())
    });
    let found = whole.filter_map(|record| {
        let variable = SourceType::of(module, &record.variable)?;
        let owner = module.chain(Some(variable.node), "scope").find(|scope| scope.kind == "DISubprogram")?;
        std::ptr::eq(owner, module.subprogram(function.global)?).then_some(SourceVariable {
            name: variable.name(),
            is_parameter: variable.node.number("arg").is_some(),
            ready_at: record.before.index(),
            address: record.value.as_ref()?,
            ty: variable.at("type")?.plain(),
            is_rust: module.is_rust(function.global),
        })
    });
    found.collect()
}

impl<'p> SourceVariable<'p> {
    /// The name of its type, or of what it refers to.
    pub fn type_name(&self) -> &'p str {
        self.ty.base().filter(|_| self.ty.tag().ends_with("reference_type")).unwrap_or(self.ty).name()
    }

    /// Whether the function can change what the caller sees through it.
    pub fn is_mutable_reference(&self) -> bool {
        match self.is_rust {
            true => self.ty.name().starts_with("&mut "),
            false => {
                matches!(self.ty.tag(), "pointer_type" | "reference_type")
                    && self.ty.at("baseType").is_some_and(|to| !to.is_const())
            }
        }
    }

    /// A value that is shown so, as an argument for it. Only numbers and their sequences have one, and Rust's text.
    pub fn spell(&self, shown: &str) -> Option<String> {
        let is_number =
            |text: &str| text.parse::<f64>().is_ok_and(f64::is_finite) || is_among(text, "true false");
        // C has no literal for the ends of its widest types.
        let fits = |text: &str| is_number(text) && (self.is_rust || text.len() < 19 || text.contains('.'));
        let items = |open: &str, close| {
            let items =
                shown.split_once(open).filter(|(before, _)| ["", "&", "&mut ", "vec!"].contains(before))?.1;
            items
                .strip_suffix(close)
                .filter(|items| items.is_empty() && self.is_rust || items.split(", ").all(fits))
        };
        let (name, element) = (self.ty.name(), self.ty.base().filter(|it| it.node.kind == "DIBasicType"));
        let is_text = self.is_rust && shown.len() > 1 && shown.starts_with('"') && shown.ends_with('"');
        Some(match name {
            _ if self.ty.node.kind == "DIBasicType" && fits(shown) => shown.into(),
            _ if !self.is_rust => format!(
                "({}[]){{{}}}",
                element.filter(|_| self.ty.tag() == "pointer_type")?.name(),
                items("{", '}')?
            ),
            "&str" if is_text => shown.into(),
            "String" if is_text => format!("{shown}.into()"),
            _ if name.starts_with("&[") => format!("&[{}]", items("[", ']')?),
            _ if name.starts_with("&mut [") => format!("&mut [{}]", items("[", ']')?),
            _ if name.starts_with("Vec<") => format!("[{}].into()", items("[", ']')?),
            _ => return None,
        })
    }

    /// Its value in the innermost call, which must be one of its function. `None` if it has none: it cannot be read,
    /// or is a scalar that was never set.
    ///
    /// Of an input, a block of `char`s is written to its end, since a length may come with it.
    pub fn show(&self, machine: &mut Machine<'p>, is_input: bool) -> Option<String> {
        let address = machine.evaluate(self.address).ok()?;
        let mut writer =
            Writer { machine, is_rust: self.is_rust, is_input, text: String::new(), enclosing: vec![] };
        writer.write(&address, self.ty).map(|()| writer.text)
    }
}

pub struct Writer<'a, 'p> {
    pub machine: &'a mut Machine<'p>,
    is_rust: bool,
    is_input: bool,
    text: String,
    /// The values that are being written, each with its type, so that a cycle ends.
    enclosing: Vec<(Option<u64>, *const crate::Node)>,
}

impl<'p> Writer<'_, 'p> {
    pub fn put(&mut self, text: &str) {
        self.text += text;
    }

    pub fn is_full(&self) -> bool {
        self.text.len() > MAX_LENGTH
    }

    /// Writes a word in place of a value that cannot be read.
    pub fn value(&mut self, address: &Value, ty: SourceType<'p>) {
        let (key, start) = ((address.small(), std::ptr::from_ref(ty.node)), self.text.len());
        if self.is_full() || self.enclosing.len() > MAX_DEPTH || self.enclosing.contains(&key) {
            return self.put("...");
        }
        self.enclosing.push(key);
        if self.write(address, ty).is_none() {
            self.text.truncate(start);
            self.put(if self.machine.extent(address).is_some() { UNINITIALISED } else { "dangling" });
        }
        self.enclosing.pop();
    }

    /// Items with commas between them.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.put(open);
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " });
            if self.is_full() {
                self.put("...");
                break;
            }
            write(self, item);
        }
        self.put(close);
    }

    pub fn sequence(&mut self, start: &Value, element: SourceType<'p>, count: u64) {
        let brackets = if self.is_rust { ["[", "]"] } else { ["{", "}"] };
        self.list(brackets, 0..count, |this, index| {
            this.value(&start.offset(index.wrapping_mul(element.size())), element)
        });
    }

    pub fn string(&mut self, start: &Value, length: u64) -> Option<()> {
        let bytes = self.machine.read_bytes(start, length.min(MAX_LENGTH as u64)).ok()?;
        let text = literal(bytes, self.is_rust) + if length > MAX_LENGTH as u64 { "..." } else { "" };
        self.put(&text);
        Some(())
    }

    pub fn bits(&mut self, address: &Value, offset: u64, width: u64) -> Option<UBig> {
        let loaded = Type::Int(
            u32::try_from((offset % 8).checked_add(width)?.next_multiple_of(8))
                .ok()
                .filter(|bits| (8..=256).contains(bits))?,
        );
        let partial = self.machine.load(&address.offset(offset / 8), &loaded, 1).ok()?.partial()?;
        let cut = |bits: UBig| integer::wrap((bits >> (offset % 8) as usize).into(), width as u32);
        cut(partial.undefined).is_zero().then(|| cut(partial.bits))
    }

    /// The integer that a member holds.
    pub fn number(&mut self, address: &Value, (offset, ty): (u64, SourceType)) -> Option<u64> {
        self.bits(&address.offset(offset), 0, ty.bits("size"))?.try_into().ok()
    }

    pub fn pointer(&mut self, address: &Value) -> Option<Value> {
        self.machine.load(address, &Type::POINTER, 1).ok().filter(Value::is_defined)
    }

    fn write(&mut self, address: &Value, ty: SourceType<'p>) -> Option<()> {
        match ty.tag() {
            _ if ty.node.kind == "DIBasicType" && ty.size() == 0 => self.put(ty.name()),
            _ if ty.node.kind == "DIBasicType" => self.scalar(address, 0, ty.bits("size"), ty)?,
            "enumeration_type" => self.scalar(address, 0, ty.bits("size"), ty)?,
            "pointer_type" | "reference_type" | "rvalue_reference_type" => self.pointee(address, ty)?,
            "array_type" => self.array(
                address,
                ty.base()?,
                &ty.elements().map(|range| range.bits("count")).collect::<Vec<_>>(),
            ),
            "structure_type" | "class_type"
                if let Some(variants) = ty.elements().find(|part| part.tag() == "variant_part") =>
            {
                let variant = self.variant(address, variants)?;
                self.structure(address, variant);
            }
            "structure_type" | "class_type" => {
                if !self.standard(address, ty)? {
                    self.structure(address, ty);
                }
            }
            _ => self.put(&format!("{} {{ .. }}", ty.stem())),
        }
        Some(())
    }

    fn scalar(&mut self, address: &Value, offset: u64, width: u64, ty: SourceType) -> Option<()> {
        let is_extended = ty.name() == "long double"
            && self.machine.program.units[0].module.triple.iter().any(|triple| triple.0.starts_with("x86"));
        let bits = self.bits(address, offset, if is_extended { 80 } else { width })?;
        let is_own = |enumerator: &SourceType| {
            enumerator
                .node
                .number("value")
                .is_some_and(|value| integer::wrap(value.into(), width as u32) == bits)
        };
        let (small, signed) = (u32::try_from(&bits).ok(), integer::signed(&bits, width as u32));
        let format =
            FloatType::NAMED.iter().map(|named| named.1).find(|format| u64::from(format.bits()) == width);
        let text = match ty.base().unwrap_or(ty).node.text("encoding").trim_start_matches("DW_ATE_") {
            _ if let Some(enumerator) = ty.elements().find(is_own) => enumerator.name().into(),
            "boolean" if small < Some(2) => (small == Some(1)).to_string(),
            "UTF" if let Some(character) = small.and_then(char::from_u32) => format!("{character:?}"),
            _ if ty.name() == "char"
                && let Some(byte @ 0..128) = small =>
            {
                format!("'{}'", c_escaped(byte as u8))
            }
            "signed" | "signed_char" => signed.to_string(),
            "float" if is_extended => float::show(FloatType::EXTENDED, &float::from_x87(&bits)),
            "float" => float::show(format?, &bits),
            "complex_float" => format!("{} {{ .. }}", ty.name()),
            _ => bits.to_string(),
        };
        self.put(&text);
        Some(())
    }

    fn array(&mut self, address: &Value, element: SourceType<'p>, counts: &[u64]) {
        match *counts {
            [] => self.value(address, element),
            // A flexible array member does not say how long it is.
            [0 | u64::MAX] if !self.is_rust => self.put("{ .. }"),
            [count] => {
                if self.c_string(address, element, count, true).is_none() {
                    self.sequence(address, element, count);
                }
            }
            [count, ref inner @ ..] => {
                let stride = inner.iter().fold(element.size(), |size, &count| size.wrapping_mul(count));
                self.list(["{", "}"], 0..count, |this, index| {
                    this.array(&address.offset(index.wrapping_mul(stride)), element, inner)
                });
            }
        }
    }

    /// Writes nothing unless these are `char`s of C with a NUL among them. Of an array, it also writes what is set after that.
    fn c_string(&mut self, start: &Value, element: SourceType, count: u64, is_array: bool) -> Option<()> {
        let count =
            (!self.is_rust && element.name() == "char").then_some(count.min(MAX_LENGTH as u64 + 2))?;
        let bytes: Vec<u8> = (0..count)
            .map_while(|at| self.machine.read_bytes(&start.offset(at), 1).ok().map(|byte| byte[0]))
            .collect();
        let end =
            bytes.iter().position(|&byte| byte == 0).or((bytes.len() > MAX_LENGTH).then_some(bytes.len()))?;
        let last = bytes.iter().rposition(|&byte| byte != 0).filter(|_| is_array).map_or(0, |last| last + 1);
        let whole =
            if self.is_input && !is_array { bytes.strip_suffix(&[0]).unwrap_or(&bytes).len() } else { 0 };
        self.string(start, end.max(last).max(whole) as u64)
    }

    /// A reference is written as what it refers to. A pointer of C into an array is written as the rest of that.
    fn pointee(&mut self, address: &Value, ty: SourceType<'p>) -> Option<()> {
        let (pointer, target) =
            (self.pointer(address)?, ty.base().filter(|target| !target.has_flag("FwdDecl")));
        let room = self.machine.extent(&pointer);
        match target {
            _ if pointer == Value::Bits(0) => self.put(if self.is_rust { "null" } else { "NULL" }),
            _ if let Some(function) = self.machine.function_at(&pointer) => {
                self.put(&super::demangle(&self.machine.program.global(function).name))
            }
            Some(target) if !ty.name().starts_with('*') && (self.is_rust || ty.tag() != "pointer_type") => {
                self.value(&pointer, target)
            }
            _ if room.is_none() => self.put("dangling"),
            Some(target) if !self.is_rust && target.size() > 0 && room >= Some(target.size()) => {
                let (count, is_in_array) =
                    (room? / target.size(), self.machine.is_in_array(&pointer, target.size()));
                // On the heap, what follows a structure may be the rest of a larger one.
                let is_scalar = !matches!(target.tag(), "structure_type" | "class_type" | "union_type");
                match self.c_string(&pointer, target, count, is_in_array == Some(true)) {
                    Some(()) => {}
                    None if count > 1 && is_in_array.unwrap_or(is_scalar) => {
                        self.sequence(&pointer, target, count)
                    }
                    None => {
                        self.put("&");
                        self.value(&pointer, target);
                    }
                }
            }
            _ => self.put("a pointer"),
        }
        Some(())
    }

    /// The structure of the variant that an enum of Rust holds. One variant may have no value of its own, and takes the rest.
    pub fn variant(&mut self, address: &Value, variants: SourceType<'p>) -> Option<SourceType<'p>> {
        let Some(tag) = variants.at("discriminator") else {
            return variants.elements().filter_map(SourceType::base).find(|variant| variant.is_inhabited(0));
        };
        let (width, value) = (tag.bits("size"), |variant: &SourceType| variant.node.number("extraData"));
        let bits = self.bits(address, tag.bits("offset"), width)?;
        let tagged = variants.elements().find(|variant| {
            value(variant).is_some_and(|value| integer::wrap(value.into(), width as u32) == bits)
        });
        tagged.or_else(|| variants.elements().find(|variant| value(variant).is_none()))?.base()
    }

    fn structure(&mut self, address: &Value, ty: SourceType<'p>) {
        let is_positional =
            |field: &SourceType| field.name().starts_with("__") && field.name()[2..].parse::<u32>().is_ok();
        let (fields, is_tuple) = (ty.fields().collect::<Vec<_>>(), ty.name().starts_with('('));
        let brackets = match fields.first() {
            _ if !self.is_rust => ["{", "}"],
            _ if is_tuple => ["(", if fields.len() == 1 { ",)" } else { ")" }],
            None => ["", ""],
            Some(first) if is_positional(first) => ["(", ")"],
            Some(_) => [" { ", " }"],
        };
        self.put(if self.is_rust && !is_tuple { ty.stem() } else { "" });
        self.list(brackets, fields, |this, field| {
            if !field.name().is_empty() && !is_positional(&field) {
                this.put(&if this.is_rust {
                    format!("{}: ", field.name())
                } else {
                    format!(".{} = ", field.name())
                });
            }
            match field.base() {
                // A virtual base has no fixed offset.
                Some(_) if field.has_flag("Virtual") => this.put(".."),
                Some(ty) if field.has_flag("BitField") => {
                    this.scalar(address, field.bits("offset"), field.bits("size"), ty)
                        .unwrap_or_else(|| this.put(UNINITIALISED));
                }
                Some(ty) => this.value(&address.offset(field.offset()), ty),
                None => this.put(".."),
            }
        });
    }
}

/// Bytes in quotes, as a literal of Rust or of C.
pub fn literal(bytes: &[u8], is_rust: bool) -> String {
    // A shorter escape of C would run on into a digit after it.
    let escaped = |byte: &u8| if is_rust { format!("\\x{byte:02X}") } else { format!("\\{byte:03o}") };
    let letter = |letter: char| match letter {
        '\'' => "'".into(),
        '"' | '\\' | '\n' | '\r' | '\t' => letter.escape_debug().to_string(),
        _ if is_rust || letter.escape_debug().len() == 1 => letter.escape_debug().to_string(),
        _ => letter.to_string().as_bytes().iter().map(escaped).collect::<String>(),
    };
    let pieces = bytes
        .utf8_chunks()
        .flat_map(|it| it.valid().chars().map(letter).chain(it.invalid().iter().map(escaped)));
    let (mut pieces, mut text) = (pieces.peekable(), String::new());
    while let Some(piece) = pieces.next() {
        let meets_digit = pieces.peek().is_some_and(|next| next.starts_with(|it: char| it.is_ascii_digit()));
        text += if piece == "\\000" && !meets_digit { "\\0" } else { &piece };
    }
    // Two question marks can start a trigraph.
    format!("\"{}\"", if is_rust { text } else { text.replace("??", "?\\077") })
}

fn c_escaped(byte: u8) -> String {
    match byte {
        0 => "\\0".into(),
        b'"' => "\"".into(),
        _ => byte.escape_ascii().to_string(),
    }
}
