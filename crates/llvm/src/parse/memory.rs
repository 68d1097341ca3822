//! Instructions on memory and addresses.

use quod_report::Span;

use super::Parser;
use super::instructions::Parts;
use crate::op::{Binary, FloatOp, OnNan, Sign};
use crate::{Access, Gep, GepStep, Operand, Operation, Parsed, Problem, Type, Update, Value};

const ORDERINGS: &str = "unordered monotonic acquire release acq_rel seq_cst";

fn update(name: &str) -> Option<Update> {
    Some(match name {
        "xchg" => Update::Exchange,
        "add" | "sub" | "and" | "or" | "xor" => Update::Binary(crate::op::named(&Binary::NAMED, name)?),
        "nand" => Update::Nand,
        "min" => Update::Min(Sign::Signed),
        "max" => Update::Max(Sign::Signed),
        "umin" => Update::Min(Sign::Unsigned),
        "umax" => Update::Max(Sign::Unsigned),
        "fadd" => Update::Float(FloatOp::Add),
        "fsub" => Update::Float(FloatOp::Sub),
        "fmin" => Update::Float(FloatOp::Min(OnNan::IgnoreQuiet)),
        "fmax" => Update::Float(FloatOp::Max(OnNan::IgnoreQuiet)),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn access(&mut self, opcode: &str, start: Span) -> Parsed<Parts> {
        match opcode {
            "alloca" => return self.alloca(start),
            "fence" => return Ok((Operation::Fence(self.ordering()?), vec![], Type::Void)),
            "va_arg" => {
                let (list, (), ty) = (self.pointer()?, self.lexer.expect(",")?, self.value_type()?);
                return Ok((Operation::VaArg, vec![list], ty));
            }
            _ => {}
        }
        let is_atomic = self.lexer.eat("atomic") || matches!(opcode, "atomicrmw" | "cmpxchg");
        // A weak exchange may fail for no reason, and need not.
        let _ = opcode == "cmpxchg" && self.lexer.eat("weak");
        let volatile = self.lexer.eat("volatile");
        let how = |this: &mut Self, ty: &Type| {
            let ordering = is_atomic.then(|| this.ordering()).transpose()?;
            if opcode == "cmpxchg" {
                this.ordering()?;
            }
            let alignment = this.written_alignment()?.unwrap_or_else(|| this.module.layout.alignment(ty));
            Ok(Access { alignment, volatile, ordering })
        };
        Ok(match opcode {
            "load" => {
                let (ty, (), pointer) = (self.value_type()?, self.lexer.expect(",")?, self.pointer()?);
                (Operation::Load(how(self, &ty)?), vec![pointer], ty)
            }
            "store" => {
                let (value, (), pointer) = (self.typed_operand()?, self.lexer.expect(",")?, self.pointer()?);
                (Operation::Store(how(self, &value.ty)?), vec![value, pointer], Type::Void)
            }
            "cmpxchg" => {
                let operands = vec![self.pointer()?, self.next_operand()?, self.next_operand()?];
                let ty = &operands[1].ty;
                let suits = *ty == operands[2].ty && matches!(ty, Type::Int(_) | Type::Pointer(_));
                self.require(suits, start, "`cmpxchg` takes two integers or pointers of one type")?;
                let pair = self.module.layout.structure(None, false, vec![ty.clone(), Type::BOOL]);
                (
                    Operation::CompareExchange(how(self, ty)?),
                    operands,
                    Type::Struct(pair.expect("it is small").into()),
                )
            }
            _ => {
                let Some(update) = update(self.lexer.peek()) else {
                    return self.unsupported(format!("`atomicrmw {}`", self.lexer.peek()));
                };
                self.lexer.take();
                let operands = vec![self.pointer()?, self.next_operand()?];
                let ty = operands[1].ty.clone();
                let suits = match update {
                    Update::Exchange => ty.members().is_none(),
                    Update::Float(_) => ty.is_floating(),
                    _ => matches!(ty, Type::Int(_)),
                };
                self.require(suits, start, "this update does not take a value of this type")?;
                (Operation::Update(update, how(self, &ty)?), operands, ty)
            }
        })
    }

    fn pointer(&mut self) -> Parsed<Operand> {
        let (start, operand) = (self.lexer.here(), self.typed_operand()?);
        self.require(matches!(operand.ty, Type::Pointer(_)), start, "this must be a pointer")
            .map(|()| operand)
    }

    /// A scope only narrows the threads that the ordering concerns.
    fn ordering(&mut self) -> Parsed<&'static str> {
        if self.lexer.eat("syncscope") {
            self.parenthesised(|this| this.lexer.string())?;
        }
        self.lexer.eat_among(ORDERINGS).ok_or_else(|| self.lexer.expected("an ordering"))
    }

    fn eat_property(&mut self, word: &str) -> bool {
        self.lexer.peek() == "," && self.lexer.second() == word && self.lexer.eat(",")
    }

    fn written_alignment(&mut self) -> Parsed<Option<u64>> {
        (self.eat_property("align") && self.lexer.eat("align")).then(|| self.alignment()).transpose()
    }

    fn alloca(&mut self, start: Span) -> Parsed<Parts> {
        if let word @ ("inalloca" | "swifterror") = self.lexer.peek() {
            return self.unsupported(format!("`{word}`"));
        }
        let element = self.value_type()?;
        let count = if self.eat_comma() {
            self.typed_operand()?
        } else {
            Operand { ty: Type::Int(32), value: Value::Bits(1) }
        };
        self.require(matches!(count.ty, Type::Int(_)), start, "the count must be an integer")?;
        let alignment = self.written_alignment()?.unwrap_or_else(|| self.module.layout.alignment(&element));
        let space = if self.eat_property("addrspace") { self.address_space()? } else { None };
        let ty = Type::Pointer(space.unwrap_or(self.module.layout.stack_space));
        Ok((Operation::Alloca { element, alignment }, vec![count], ty))
    }

    /// A `getelementptr`. As a constant it has parentheses, and the caller closes them.
    pub(super) fn address(&mut self, is_constant: bool, start: Span) -> Parsed<Parts> {
        let (mut inbounds, mut nusw, mut nuw) = (false, false, false);
        while let Some(flag) = self.lexer.eat_among("inbounds nuw nusw") {
            (inbounds, nusw, nuw) =
                (inbounds || flag == "inbounds", nusw || flag != "nuw", nuw || flag == "nuw");
        }
        // `inrange` makes some accesses to a table of virtual functions undefined, which are read as defined.
        if is_constant && self.lexer.eat("inrange") {
            self.lexer.parenthesised_text()?;
        }
        if is_constant {
            self.lexer.expect("(")?;
        }
        let element = self.value_type()?;
        let mut operands = vec![self.next_operand()?];
        while self.eat_comma() {
            let _ = is_constant && self.lexer.eat("inrange");
            operands.push(self.typed_operand()?);
        }
        let widest = operands
            .iter()
            .map(|operand| &operand.ty)
            .find(|ty| ty.lanes().is_some())
            .unwrap_or(&operands[0].ty);
        let suits = operands[0].ty.is_pointer()
            && operands[1..].iter().all(|index| index.ty.is_integral())
            && operands
                .iter()
                .all(|operand| operand.ty.lanes().is_none_or(|lanes| Some(lanes) == widest.lanes()));
        self.require(suits, start, "`getelementptr` takes a pointer and integers")?;
        let steps = self.steps(&element, &operands[1..]);
        let steps =
            steps.ok_or_else(|| Problem::invalid(self.lexer.since(start), "the type has no such member"))?;
        let ty = widest.with_element(operands[0].ty.scalar().clone());
        Ok((Operation::Gep(Box::new(Gep { element, steps, inbounds, nusw, nuw })), operands, ty))
    }

    fn steps(&self, element: &Type, indices: &[Operand]) -> Option<Box<[GepStep]>> {
        let (layout, mut outer) = (&self.module.layout, None::<&Type>);
        let step = |index: &Operand| {
            let (inner, step) = match outer {
                None => (element, None),
                Some(Type::Array(array)) => (&array.element, None),
                // Lanes have no padding between them.
                Some(Type::Vector(vector)) => {
                    (&vector.element, Some(GepStep::Stride(layout.store_size(&vector.element))))
                }
                Some(Type::Struct(structure)) if *index.ty.scalar() == Type::Int(32) => {
                    let number = match &index.value {
                        Value::Splat(all) => all.literal()?,
                        Value::Zero => 0,
                        _ => index.literal()?,
                    };
                    let (field, offset) = structure.fields.get(number as usize)?;
                    (field, Some(GepStep::Field(*offset)))
                }
                Some(_) => return None,
            };
            outer = Some(inner);
            Some(step.unwrap_or_else(|| GepStep::Stride(layout.stride(inner))))
        };
        indices.iter().map(step).collect()
    }
}
