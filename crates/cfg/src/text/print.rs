//! Prints a program.

use std::fmt::{self, Display};

use quod_math::Rational;
use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{self, Field, Fields, ITEMS, KINDS, OVERFLOWS, Sigil, TYPES};
use crate::{
    Base, Constant, Function, FunctionId, Instruction, IntType, Literal, Operand, Pointer, Program, Sign,
    SlotId, Type,
};

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Int(IntType::Bits(bits)) => write!(f, "i{bits}"),
            Type::Bytes(bytes) => write!(f, "bytes{bytes}"),
            _ => f.write_str(TYPES.iter().find(|known| known.1 == *self).map_or("", |known| known.0)),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer::new(self);
        if self.pointer_bits != 64 || self.big_endian {
            let order = if self.big_endian { " big-endian" } else { "" };
            writeln!(f, "target pointer-bits={}{order}", self.pointer_bits)?;
        }
        for (word, sigil) in ITEMS {
            for index in usize::from(sigil == Sigil::Class)..printer.names[&sigil].len() {
                let rest = match sigil {
                    Sigil::Class => printer.fields(self.alias_classes[index].clone()),
                    Sigil::Constructor => printer.fields(self.constructors[index].clone()),
                    Sigil::Global => printer.fields(self.globals[index].clone()),
                    Sigil::Static => printer.contents(&self.statics[index]),
                    _ => printer.function(&self.functions[index]),
                };
                writeln!(f, "{word} {}{rest}", printer.names[&sigil][index])?;
            }
        }
        Ok(())
    }
}

/// One function of a program, as the whole program's text has it.
pub fn show_function(program: &Program, id: FunctionId) -> String {
    let mut printer = Printer::new(program);
    let rest = printer.function(&program[id]);
    format!("function {}{rest}", printer.name(Sigil::Function, id.0))
}

/// One word for each name, and no word twice.
fn words<'n>(sigil: Sigil, names: impl IntoIterator<Item = &'n str>) -> Vec<String> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_.<>'".contains(letter);
    let mut taken = FxHashSet::default();
    let word = |(index, name): (usize, &str)| {
        let name = name.replace("::", ".").replace(|letter| !is_plain(letter), "_");
        let mut word = format!("{}{name}", sigil as u8 as char);
        while word.len() == 1 || !taken.insert(word.clone()) {
            word += &format!("{}{index}", if name.is_empty() { "t" } else { "'" });
        }
        word
    };
    names.into_iter().enumerate().map(word).collect()
}

struct Printer {
    names: FxHashMap<Sigil, Vec<String>>,
}

impl Printer {
    fn new(program: &Program) -> Printer {
        let names = ITEMS.map(|(_, sigil)| (sigil, words(sigil, spelling::names(program, sigil))));
        Printer { names: names.into_iter().collect() }
    }

    fn name(&self, sigil: Sigil, index: u32) -> &str {
        &self.names[&sigil][index as usize]
    }

    /// Each with a blank before it, and without the message.
    fn fields(&self, mut owner: impl Fields) -> String {
        let word = |field| match field {
            Field::Flag(label, true) => Some(format!(" {label}")),
            Field::Count(label, count @ 1..) => Some(format!(" {label}={count}")),
            Field::Bytes(label, bytes @ 1..) => Some(format!(" {label}={bytes}")),
            Field::Item("", sigil, item) => Some(format!(" {}", self.name(sigil, *item))),
            Field::Item(_, Sigil::Class, 0) => None,
            Field::Item(label, sigil, item) => Some(format!(" {label}={}", self.name(sigil, *item))),
            _ => None,
        };
        owner.fields().into_iter().filter_map(word).collect()
    }

    fn contents(&self, object: &crate::Static) -> String {
        let mut text = self.fields(object.clone());
        text.extend((!object.bytes.is_empty()).then_some(" bytes="));
        text.extend(object.bytes.iter().map(|byte| format!("{byte:02x}")));
        text.extend(object.pointers.iter().map(|&(at, pointer)| format!(" {at}={}", self.pointer(pointer))));
        text
    }

    fn pointer(&self, pointer: Pointer) -> String {
        let base = match pointer.base {
            Base::Null => "null",
            Base::Function(id) => self.name(Sigil::Function, id.0),
            Base::Static(id) => self.name(Sigil::Static, id.0),
            Base::Object(number) => &format!("object{number}"),
        };
        if pointer.offset == 0 { base.into() } else { format!("{base}{:+}", pointer.offset) }
    }

    fn function(&mut self, function: &Function) -> String {
        self.names.insert(Sigil::Slot, words(Sigil::Slot, function.slots.iter().map(|slot| &*slot.name)));
        let declare = |index: u32| {
            let slot = &function[SlotId(index)];
            let range = slot.range.as_ref().map(|range| format!(" {}..{}", range.0, range.1));
            let facts = range.unwrap_or_default() + &self.fields(slot.clone());
            format!("{}: {}{facts}", self.name(Sigil::Slot, index), slot.ty)
        };
        let slots: Vec<_> = (0..function.slots.len() as u32).map(declare).collect();
        let (params, others) = slots.split_at(function.params);
        let results: Vec<_> = function.results.iter().map(Type::to_string).collect();
        let mut text = format!(" ({})", params.join(", "));
        text.extend((!results.is_empty()).then(|| format!(" -> {}", results.join(", "))));
        let kind = std::mem::discriminant(&function.kind);
        let kind = KINDS.iter().find(|known| std::mem::discriminant(&known.1) == kind);
        text.extend(kind.map(|kind| format!(" {}", kind.0)));
        text += &self.fields(function.clone());
        text.extend(others.chunks(8).map(|line| format!("\n  slots {}", line.join(", "))));
        for block in function.block_ids() {
            text += &format!("\nb{}:", block.0);
            text.extend(function[block].code.iter().map(|next| self.instruction(function, next)));
        }
        text
    }

    fn instruction(&self, function: &Function, instruction: &Instruction) -> String {
        let operation = &instruction.operation;
        let results: Vec<_> = instruction.results.iter().map(|slot| self.name(Sigil::Slot, slot.0)).collect();
        let mut line = format!("\n  {}{}", results.join(", "), if results.is_empty() { "" } else { " = " });
        line += spelling::name_of(operation);
        line += &self.fields(operation.clone());
        line.extend((instruction.sign == Sign::Unsigned).then_some(" unsigned"));
        line.extend(OVERFLOWS.iter().filter(|it| it.1 == instruction.overflow).flat_map(|it| [" ", it.0]));
        let targets = operation.successors().unwrap_or_default().iter().map(|block| format!("b{}", block.0));
        let operands = instruction.operands.iter().map(|&operand| self.operand(function, operand));
        let operands: Vec<_> = targets.chain(operands).collect();
        line.extend((!operands.is_empty()).then(|| format!(" {}", operands.join(", "))));
        line.extend(instruction.charge.map(|charge| format!(" ${}", charge.name())));
        if let [Field::Message(message)] = &operation.clone().fields()[..] {
            line += &format!(" ; {}", message.replace('\n', " "));
        }
        line
    }

    fn operand(&self, function: &Function, operand: Operand) -> String {
        let constant = match operand {
            Operand::Slot(slot) => return self.name(Sigil::Slot, slot.0).into(),
            Operand::Constant(constant) => &function[constant],
        };
        let word = match constant {
            Constant::Literal(_, Literal::Unit) => return "unit".into(),
            Constant::Literal(_, Literal::Bool(value)) => return value.to_string(),
            Constant::Literal(_, Literal::Int(number)) => number.to_string(),
            Constant::Literal(_, Literal::Float { exact, rounded }) => {
                let is_exact = Rational::try_from(*rounded).map_or(true, |double| double == *exact);
                if is_exact { format!("{rounded:?}") } else { format!("{rounded:?}~{exact}") }
            }
            Constant::Pointer(pointer) => self.pointer(*pointer),
            Constant::Undefined(_) => "undefined".into(),
        };
        format!("{} {word}", constant.ty())
    }
}
