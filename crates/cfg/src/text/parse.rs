//! Reads a program. It checks names and the shape of blocks, but no types: the text is for tests, and not for users.

use std::collections::VecDeque;
use std::str::FromStr;

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use super::spelling::{Field, Fields, ITEMS, KINDS, OVERFLOWS, PROTOTYPES, Sigil, TYPES};
use crate::{
    AliasClass, Base, BlockId, Builder, Charge, Constant, Constructor, Function, FunctionId, Global, Literal,
    Operand, Operation, Pointer, Program, Results, Sign, SlotId, Static, StaticId, Type,
};

type Read<T> = Result<T, Diagnostic>;

/// The program that a file's text stands for. Each instruction's span is its line.
pub fn parse(sources: &Sources, file: FileId) -> Result<Program, Diagnostic> {
    let text = &sources[file].text;
    let mut start = 0;
    let split = |line| {
        start += str::len(line);
        let (code, message) = line.split_once(';').unwrap_or((line, ""));
        let words = code.split(|letter: char| letter.is_whitespace() || ",:()".contains(letter));
        let span = Span::new(file, start - line.len()..start - line.len() + line.trim_end().len());
        Line { words: words.filter(|word| !word.is_empty()).collect(), message: message.trim(), span }
    };
    let mut lines: VecDeque<_> = text.split_inclusive('\n').map(split).collect();
    lines.retain(|line| !line.words.is_empty());
    let mut reader = Reader { program: Program::default(), names: [("!any", 0)].into_iter().collect() };
    for (word, sigil) in ITEMS {
        let named = lines.iter().filter(|line| line.is_item() && line.words[0] == word);
        reader.names.extend(named.map(|line| line.words[1]).zip(u32::from(sigil == Sigil::Class)..));
    }
    while let Some(mut line) = lines.pop_front() {
        let length = lines.iter().position(Line::is_item).unwrap_or(lines.len());
        reader.item(&mut line, lines.drain(..length).collect())?;
    }
    Ok(reader.program)
}

struct Line<'t> {
    words: VecDeque<&'t str>,
    message: &'t str,
    span: Span,
}

impl<'t> Line<'t> {
    /// `global` is an instruction too, but one that is of no use without a result.
    fn is_item(&self) -> bool {
        self.words.len() > 1 && ITEMS.iter().any(|item| item.0 == self.words[0])
    }

    fn expected<T>(&self, what: &str) -> Read<T> {
        Err(Diagnostic::at(self.span, format!("expected {what}")))
    }

    /// Takes the next word, if it can be read in this way.
    fn take<T>(&mut self, read: impl FnOnce(&'t str) -> Option<T>) -> Option<T> {
        read(self.words.front()?).inspect(|_| _ = self.words.pop_front())
    }

    fn need<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Read<T> {
        self.take(read).map_or_else(|| self.expected(what), Ok)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.take(|next| (next == word).then_some(())).is_some()
    }

    fn labelled<T: FromStr>(&mut self, label: &str) -> Option<T> {
        self.take(|word| word.strip_prefix(label)?.strip_prefix('=')?.parse().ok())
    }

    fn end(&self) -> Read<()> {
        self.words.front().map_or(Ok(()), |word| self.expected(&format!("the end of the line, not `{word}`")))
    }
}

fn named<T: Clone>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|known| known.0 == word).map(|known| known.1.clone())
}

fn ty(word: &str) -> Option<Type> {
    let number = |prefix| word.strip_prefix(prefix)?.parse().ok().filter(|&number| number > 0);
    named(&TYPES, word).or(number("i").map(Type::bits)).or(number("bytes").map(Type::Bytes))
}

struct Reader<'t> {
    program: Program,
    /// Each with its sigil.
    names: FxHashMap<&'t str, u32>,
}

impl<'t> Reader<'t> {
    fn find(&self, sigil: Sigil, word: &str) -> Option<u32> {
        self.names.get(word).copied().filter(|_| word.starts_with(sigil as u8 as char))
    }

    fn fields<T: Fields>(&self, line: &mut Line, mut owner: T) -> Read<T> {
        for field in owner.fields() {
            match field {
                Field::Flag(label, flag) => *flag = line.eat(label),
                Field::Count(label, count) => *count = line.labelled(label).unwrap_or(0),
                Field::Bytes(label, bytes) => *bytes = line.labelled(label).unwrap_or(0),
                Field::Item("", sigil, item) => *item = line.need("a name", |word| self.find(sigil, word))?,
                Field::Item(label, sigil, item) => {
                    let read = |word: &str| self.find(sigil, word.strip_prefix(label)?.strip_prefix('=')?);
                    *item = line.take(read).unwrap_or(0);
                }
                Field::Message(message) => *message = line.message.into(),
            }
        }
        Ok(owner)
    }

    fn item(&mut self, line: &mut Line<'t>, body: Vec<Line<'t>>) -> Read<()> {
        if line.eat("target") {
            self.program.pointer_bits = line.labelled("pointer-bits").unwrap_or(64);
            self.program.big_endian = line.eat("big-endian");
            return line.end();
        }
        let sigil = line.need("an item", |word| named(&ITEMS, word))?;
        let name = line.need("a name", |word| word.strip_prefix(sigil as u8 as char))?.to_owned();
        match sigil {
            Sigil::Function => {
                let function = self.function(name, line, body)?;
                self.program.functions.push(function);
            }
            _ if !body.is_empty() => return body[0].expected("an item"),
            Sigil::Class => {
                let class = self.fields(line, AliasClass { name, ..AliasClass::default() })?;
                if class.parent.index() >= self.program.alias_classes.len() {
                    return line.expected("a parent that comes earlier");
                }
                self.program.alias_classes.push(class);
            }
            Sigil::Constructor => {
                let constructor = self.fields(line, Constructor { name, ..Constructor::default() })?;
                self.program.constructors.push(constructor);
            }
            Sigil::Global => {
                let global = self.fields(line, Global { name, ..Global::default() })?;
                self.program.globals.push(global);
            }
            Sigil::Static | Sigil::Slot => {
                let object = self.contents(name, line)?;
                self.program.statics.push(object);
            }
        }
        line.end()
    }

    fn contents(&self, name: String, line: &mut Line) -> Read<Static> {
        let mut object = self.fields(line, Static { name, ..Static::default() })?;
        let bytes = |word: &str| {
            let digits = word.strip_prefix("bytes=")?;
            (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
                .collect()
        };
        object.bytes = line.take(bytes).unwrap_or_default();
        let pointer =
            |word: &str| word.split_once('=').and_then(|(at, to)| at.parse().ok().zip(self.pointer(to)));
        object.pointers.extend(std::iter::from_fn(|| line.take(pointer)));
        Ok(object)
    }

    fn pointer(&self, word: &str) -> Option<Pointer> {
        let (base, offset) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
        let function = self.find(Sigil::Function, base).map(FunctionId).map(Base::Function);
        let object = self.find(Sigil::Static, base).map(StaticId).map(Base::Static);
        let base = function.or(object).or((base == "null").then_some(Base::Null))?;
        Some(Pointer { base, offset: if offset.is_empty() { 0 } else { offset.parse().ok()? } })
    }

    fn slots(&mut self, builder: &mut Builder, line: &mut Line<'t>) -> Read<()> {
        while let Some(word) = line.take(|word| Some(word).filter(|word| word.starts_with('%'))) {
            let slot = builder.slot(&word[1..], line.need("a type", ty)?);
            let range = |word: &str| {
                word.split_once("..").and_then(|(low, high)| low.parse().ok().zip(high.parse().ok()))
            };
            builder.function[slot].range = line.take(range).map(Box::new);
            builder.function[slot] = self.fields(line, builder.function[slot].clone())?;
            self.names.insert(word, slot.0);
        }
        Ok(())
    }

    fn function(&mut self, name: String, header: &mut Line<'t>, body: Vec<Line<'t>>) -> Read<Function> {
        self.names.retain(|name, _| !name.starts_with('%'));
        let mut builder = Builder::new(Function { name, span: header.span, ..Function::default() });
        self.slots(&mut builder, header)?;
        builder.function.params = builder.function.slots.len();
        if header.eat("->") {
            builder.function.results.extend(std::iter::from_fn(|| header.take(ty)));
        }
        builder.function.kind = header.take(|word| named(&KINDS, word)).unwrap_or_default();
        builder.function = self.fields(header, builder.function)?;
        let label = |word: &str| word.strip_prefix('b')?.parse().ok().map(BlockId);
        let labels = body.iter().filter(|line| label(line.words[0]).is_some()).count();
        (1..labels).for_each(|_| _ = builder.block());
        let block = |word: &str| label(word).filter(|block| block.index() < labels);
        for mut line in body {
            builder.span = line.span;
            if line.eat("slots") {
                self.slots(&mut builder, &mut line)?;
            } else if let Some(block) = line.take(block) {
                builder.switch_to(block);
            } else {
                self.instruction(&mut builder, &mut line, block)?;
            }
            line.end()?;
        }
        let ends = |block: &crate::Block| {
            block.code.last().is_some_and(|last| last.operation.successors().is_some())
        };
        if builder.function.blocks.iter().all(ends) {
            Ok(builder.finish())
        } else {
            header.expected("a terminator at the end of each block")
        }
    }

    fn instruction(
        &self,
        builder: &mut Builder,
        line: &mut Line<'t>,
        block: impl Fn(&str) -> Option<BlockId>,
    ) -> Read<()> {
        let slots: Vec<u32> = std::iter::from_fn(|| line.take(|word| self.find(Sigil::Slot, word))).collect();
        if !slots.is_empty() && (!line.eat("=") || !slots.is_sorted_by(|a, b| a + 1 == *b)) {
            return line.expected("slots that follow each other, and `=`");
        }
        let results =
            Results { start: SlotId(slots.first().copied().unwrap_or(0)), count: slots.len() as u32 };
        let prototype = line.need("an operation", |word| PROTOTYPES.iter().find(|known| known.0 == word))?;
        let mut operation = self.fields(line, prototype.1.clone())?;
        let sign = if line.eat("unsigned") { Sign::Unsigned } else { Sign::Signed };
        let overflow = line.take(|word| named(&OVERFLOWS, word)).unwrap_or_default();
        let targets: Vec<_> = std::iter::from_fn(|| line.take(&block)).collect();
        if let Operation::Switch(all) = &mut operation {
            *all = targets;
        } else if operation.successors().unwrap_or_default().len() == targets.len() {
            operation.successors_mut().unwrap_or_default().copy_from_slice(&targets);
        } else {
            return line.expected("another number of blocks");
        }
        let mut operands = vec![];
        while line.words.front().is_some_and(|word| !word.starts_with('$')) {
            operands.push(match line.take(|word| self.find(Sigil::Slot, word)) {
                Some(slot) => Operand::Slot(SlotId(slot)),
                None => builder.constant(self.constant(line)?),
            });
        }
        let charge = line.take(|word| Charge::named(word.strip_prefix('$')?));
        let instruction = builder.emit(results, operation, operands);
        (instruction.sign, instruction.overflow, instruction.charge) = (sign, overflow, charge);
        Ok(())
    }

    fn constant(&self, line: &mut Line) -> Read<Constant> {
        if let Some(value) = line.take(|word| word.parse().ok()) {
            return Ok(Constant::Literal(Type::Bool, Literal::Bool(value)));
        }
        let ty = line.need("an operand", ty)?;
        let float = |word: &str| match word.split_once('~') {
            Some((rounded, exact)) => {
                Some(Literal::Float { exact: exact.parse().ok()?, rounded: rounded.parse().ok()? })
            }
            None => word.parse().ok().map(Literal::float),
        };
        match ty {
            _ if line.eat("undefined") => Ok(Constant::Undefined(ty)),
            Type::Unit => Ok(Constant::Literal(ty, Literal::Unit)),
            Type::Int(int) => line.need("an integer", |word| {
                Some(Constant::int(int, word.parse::<quod_math::Integer>().ok()?))
            }),
            Type::Float(_) => Ok(Constant::Literal(ty, line.need("a float", float)?)),
            Type::Pointer => line.need("a pointer", |word| self.pointer(word)).map(Constant::Pointer),
            _ => line.expected("`undefined`"),
        }
    }
}
