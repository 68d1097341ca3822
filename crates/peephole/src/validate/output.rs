//! `printf`, `puts` and `putchar`. LLVM puts one for another where nothing reads the result, so such a call is told by
//! what it prints.

use quod_llvm::alias::Tag;
use quod_llvm::effects::{CallSite, Capture, Effects, ModRef};
use quod_llvm::{Instruction, Operation, Type};

use super::calls::{Argument, OF_ARGUMENTS, Request};
use super::function::Function;
use super::graph::SOURCE;
use super::library;
use super::objects::Class;
use super::validator::{Step, Validator};

const NAMES: [&str; 3] = ["printf", "puts", "putchar"];

enum Printed {
    Text(Vec<u8>),
    /// The string of this argument, and a line feed.
    Line(Argument),
    Character(Argument),
}

fn is_read(function: &Function, instruction: &Instruction) -> bool {
    let reads = |user: &Instruction| {
        let bundles = if let Operation::Call(call) = &user.operation { &*call.bundles } else { &[] };
        let mut operands = user.operands.iter().chain(bundles.iter().flat_map(|bundle| &bundle.1));
        operands.any(|operand| operand.local() == instruction.result)
    };
    instruction.result.is_some() && function.instructions().any(reads)
}

/// Whether a call promises only what holds of all three.
fn is_modest(request: &Request) -> bool {
    let is_plain = |one: &Argument| {
        let mut attributes = one.attributes.iter().flat_map(|all| &all.0);
        (one.access.reads || !one.ty.is_pointer())
            && !one.is_returned
            && !attributes.any(|one| {
                one.name == "byval" || OF_ARGUMENTS.iter().any(|all| quod_llvm::is_among(one.name, all))
            })
    };
    request.effects == Effects::uniform(ModRef::ANY)
        && request.tag == Tag::default()
        && request.promises.iter().all(|name| matches!(*name, "nounwind" | "nofree" | "noundef" | "tail"))
        && request.arguments.iter().all(is_plain)
}

impl Validator<'_> {
    fn text(&mut self, string: &Argument) -> Step<Option<Vec<u8>>> {
        match self.graph.object(string.value[0].object).map(|known| known.class) {
            Some(Class::Constant(_)) => self.constant_string(string.value[0]),
            _ => Ok(None),
        }
    }

    fn line(&mut self, string: &Argument) -> Step<Printed> {
        Ok(self
            .text(string)?
            .map_or_else(|| Printed::Line(string.clone()), |text| Printed::Text([&text[..], b"\n"].concat())))
    }

    fn character(&mut self, code: &Argument) -> Printed {
        let is_fixed = self.graph.is_defined(code.value[0]) == quod_smt::bits::Terms::TRUE;
        let known = self.graph.terms.word(code.value[0].bits).filter(|_| is_fixed);
        known.map_or_else(|| Printed::Character(code.clone()), |code| Printed::Text(vec![code as u8]))
    }

    fn printed(&mut self, name: &str, site: CallSite, arguments: &[Argument]) -> Step<Option<Printed>> {
        let signature = &site.call.signature;
        let first = if name == "putchar" { Type::Int(32) } else { Type::POINTER };
        if signature.result != Type::Int(32)
            || *signature.parameters != [first]
            || signature.variadic != (name == "printf")
        {
            return Ok(None);
        }
        let format = match name {
            "puts" => return self.line(&arguments[0]).map(Some),
            "putchar" => return Ok(Some(self.character(&arguments[0]))),
            _ => self.text(&arguments[0])?,
        };
        Ok(match (format.as_deref(), &arguments[1..]) {
            (Some(b"%%"), _) => Some(Printed::Text(b"%".into())),
            (Some(text), _) if !text.contains(&b'%') => Some(Printed::Text(text.into())),
            (Some(b"%s\n"), [string]) if string.ty == Type::POINTER => Some(self.line(string)?),
            (Some(b"%s"), [string]) if string.ty == Type::POINTER => self.text(string)?.map(Printed::Text),
            (Some(b"%c"), [code]) if code.ty == Type::Int(32) => Some(self.character(code)),
            _ => None,
        })
    }

    /// Makes a call of `name` the one event of all that print the same. Gives whether it prints nothing.
    pub fn describe_output(
        &mut self,
        name: &str,
        instruction: &Instruction,
        site: CallSite,
        request: &mut Request,
    ) -> Step<bool> {
        let counts = |function: &Function| {
            NAMES.map(|name| function.instructions().filter(|one| function.callee(one) == Some(name)).count())
        };
        if !NAMES.contains(&name)
            || counts(&self.functions[0]) == counts(&self.functions[1])
            || !library::is_builtin(self.function(), name, site)
            || !is_modest(request)
            || is_read(self.function(), instruction)
        {
            return Ok(false);
        }
        let (label, argument) = match self.printed(name, site, &request.arguments)? {
            None => return Ok(false),
            Some(Printed::Text(text)) if text.is_empty() => return Ok(true),
            Some(Printed::Text(text)) => (format!("prints {text:?}"), None),
            Some(Printed::Line(string)) => {
                ("puts".into(), Some(Argument { access: ModRef { reads: true, writes: false }, ..string }))
            }
            Some(Printed::Character(code)) => ("putchar".into(), Some(code)),
        };
        if let Some(argument) = argument.as_ref().filter(|_| self.side == SOURCE) {
            match argument.ty {
                Type::Pointer(_) => self.require_dereferenceable(argument.value[0], 1, false),
                _ => self.require_defined(&argument.value, ""),
            }
        }
        let plain = |one| Argument { attributes: vec![], capture: [Capture::default(); 2], ..one };
        (request.callee, request.label) = (self.graph.constant(0, 1), label);
        request.arguments = Vec::from_iter(argument.map(plain));
        request.promises.extend(["nounwind", "nofree", "noundef"]);
        Ok(false)
    }
}
