//! Calls, and the landing pads that they unwind to.

use quod_report::Span;

use super::Parser;
use super::instructions::Parts;
use crate::intrinsic::lacks_strictness;
use crate::op::Flags;
use crate::{Attributes, Call, Operand, Operation, Parsed, Signature, Type, Value};

impl Parser<'_> {
    pub(super) fn call(&mut self, opcode: &str, flags: &mut Flags, start: Span) -> Parsed<Parts> {
        let marker = ["tail", "musttail", "notail"].into_iter().find(|marker| *marker == opcode);
        if marker.is_some() {
            self.lexer.expect("call")?;
        }
        *flags = self.flags();
        let (convention, result) = (self.convention()?, self.value_attributes()?);
        let space = self.address_space()?.unwrap_or(self.module.layout.program_space);
        let ty = self.ty()?;
        let written = (self.lexer.peek() == "(").then(|| self.signature(ty.clone())).transpose()?;
        let assembly = self.assembly()?;
        let callee = match assembly {
            Some(_) => Operand { ty: Type::Pointer(space), value: Value::Poison },
            None => self.operand(Type::Pointer(space))?,
        };
        let (arguments, forwards) = self.parameters(Self::call_argument)?;
        if forwards {
            return self.unsupported("a call that forwards variadic arguments");
        }
        let (mut operands, mut arguments): (Vec<Operand>, Vec<_>) = arguments.into_iter().unzip();
        if let (Value::Global(id), None) = (&callee.value, &written)
            && lacks_strictness(&self.module.globals[*id].name, operands.len())
        {
            operands.push(Operand { ty: Type::BOOL, value: Value::Bits(0) });
            arguments.push(Attributes::default());
        }
        let types = || operands.iter().map(|operand| &operand.ty);
        let signature = written.unwrap_or_else(|| Signature {
            result: ty.clone(),
            parameters: types().cloned().collect(),
            variadic: false,
        });
        let fixed = types().take(if signature.variadic { signature.parameters.len() } else { usize::MAX });
        self.require(fixed.eq(&signature.parameters), start, "the arguments do not fit the function's type")?;
        let (attributes, bundles) = (self.function_attributes()?, self.bundles()?);
        let continuations = match opcode {
            "invoke" => {
                let normal = self.lexer.expect("to").and_then(|()| self.label())?;
                Some([normal, self.lexer.expect("unwind").and_then(|()| self.label())?])
            }
            _ => None,
        };
        operands.push(callee);
        let (marker, arguments) = (marker.unwrap_or_default(), arguments.into());
        let call = Call {
            signature,
            convention,
            marker,
            result,
            arguments,
            attributes,
            bundles,
            assembly,
            continuations,
        };
        Ok((Operation::Call(Box::new(call)), operands, ty))
    }

    fn assembly(&mut self) -> Parsed<Option<Box<str>>> {
        if !self.lexer.eat("asm") {
            return Ok(None);
        }
        while self.lexer.eat_among("sideeffect alignstack inteldialect unwind").is_some() {}
        let (template, (), _constraints) =
            (self.lexer.string()?, self.lexer.expect(",")?, self.lexer.string()?);
        Ok(Some(template))
    }

    fn call_argument(&mut self) -> Parsed<(Operand, Attributes)> {
        if self.lexer.eat("metadata") {
            let value = Value::Metadata(Box::new(self.metadata()?));
            return Ok((Operand { ty: Type::Metadata, value }, Attributes::default()));
        }
        let (ty, attributes) = (self.value_type()?, self.value_attributes()?);
        Ok((self.operand(ty)?, attributes))
    }

    fn bundles(&mut self) -> Parsed<Box<[crate::Bundle]>> {
        let bundle = |this: &mut Self| {
            let tag = this.lexer.string()?;
            this.lexer.expect("(")?;
            Ok((tag, this.list(")", Self::typed_operand)?.into()))
        };
        let (start, is_written) = (self.lexer.here(), self.lexer.eat("["));
        let bundles = if is_written { self.list("]", bundle)? } else { vec![] };
        self.require(bundles.is_empty() != is_written, start, "these brackets need a bundle")
            .map(|()| bundles.into())
    }

    pub(super) fn landing_pad(&mut self, start: Span) -> Parsed<Parts> {
        let (ty, cleanup, mut clauses) = (self.value_type()?, self.lexer.eat("cleanup"), vec![]);
        while !self.lexer.at_label()
            && let Some(kind) = self.lexer.eat_among("catch filter")
        {
            let clause = self.typed_constant()?;
            let suits =
                if kind == "catch" { clause.ty.is_pointer() } else { matches!(clause.ty, Type::Array(_)) };
            self.require(suits, start, "`catch` takes a pointer, and `filter` an array")?;
            clauses.push(clause);
        }
        self.require(cleanup || !clauses.is_empty(), start, "a `landingpad` needs a clause or `cleanup`")?;
        Ok((Operation::LandingPad { cleanup }, clauses, ty))
    }
}
