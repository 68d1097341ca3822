//! Instructions on values, and terminators, with their rules of typing.

use quod_report::Span;
use rustc_hash::FxHashSet;

use super::Parser;
use crate::op::{Binary, Flags, FloatOp, Op, Orders, Sign, named};
use crate::{BlockId, Instruction, Metadata, Operand, Operation, Parsed, PointerCast, Problem, Type, Value};

/// What an instruction does, its operands, and its type.
pub type Parts = (Operation, Vec<Operand>, Type);

fn cast(opcode: &str) -> Option<Operation> {
    let float = |op| Operation::Compute(Op::Float(op));
    Some(match opcode {
        "trunc" => Operation::Compute(Op::Trunc),
        "zext" => Operation::Compute(Op::ZExt),
        "sext" => Operation::Compute(Op::SExt),
        "bitcast" => Operation::Compute(Op::Bitcast),
        "fptrunc" => float(FloatOp::Truncate),
        "fpext" => float(FloatOp::Extend),
        "fptoui" => float(FloatOp::ToInt(Sign::Unsigned)),
        "fptosi" => float(FloatOp::ToInt(Sign::Signed)),
        "uitofp" => float(FloatOp::FromInt(Sign::Unsigned)),
        "sitofp" => float(FloatOp::FromInt(Sign::Signed)),
        "ptrtoint" => Operation::Cast(PointerCast::ToInteger),
        "ptrtoaddr" => Operation::Cast(PointerCast::ToAddress),
        "inttoptr" => Operation::Cast(PointerCast::FromInteger),
        "addrspacecast" => Operation::Cast(PointerCast::AddressSpace),
        _ => return None,
    })
}

/// Whether fast-math flags suit a `select`, a `phi` or a call of this type.
pub fn holds_floats(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => holds_floats(&array.element),
        Type::Struct(structure) => structure.fields.first().is_some_and(|(first, _)| {
            structure.name.is_none()
                && first.is_floating()
                && structure.fields.iter().all(|field| field.0 == *first)
        }),
        _ => ty.is_floating(),
    }
}

impl Parser<'_> {
    /// From the opcode on. `start` is that of the register's name, if it has one.
    pub(super) fn instruction(&mut self, start: Span) -> Parsed<Instruction> {
        let (before, opcode) = (self.lexer, self.lexer.take());
        let mut flags = Flags::NONE;
        let parts = match opcode {
            "load" | "store" | "alloca" | "atomicrmw" | "cmpxchg" | "fence" | "va_arg" => {
                self.access(opcode, start)?
            }
            "getelementptr" => self.address(false, start)?,
            "call" | "invoke" | "tail" | "musttail" | "notail" => self.call(opcode, &mut flags, start)?,
            "landingpad" => self.landing_pad(start)?,
            "br" | "ret" | "switch" | "unreachable" | "resume" | "indirectbr" => {
                self.terminator(opcode, start)?
            }
            "callbr" | "catchswitch" | "catchret" | "cleanupret" | "catchpad" | "cleanuppad" => {
                return Err(Problem::Unsupported(format!("the instruction `{opcode}`"), before.here()));
            }
            _ => {
                flags = self.flags();
                self.on_values(opcode, false, start)?.ok_or_else(|| before.expected("an instruction"))?
            }
        };
        let mut instruction = self.assemble(parts, flags, start)?;
        let mut attachments = vec![];
        while self.lexer.eat(",") {
            match self.lexer.eat("!dbg") {
                true => instruction.location = self.node_or_reference()?,
                false => attachments.push(self.attachment()?),
            }
        }
        Ok(Instruction { attachments: attachments.into(), ..instruction })
    }

    pub(super) fn constant_expression(&mut self) -> Parsed<Instruction> {
        let (start, opcode) = (self.lexer.here(), self.lexer.take());
        let flags = if opcode == "getelementptr" { Flags::NONE } else { self.flags() };
        // No register is in sight of a constant.
        let scope = self.scope.take();
        let parts = match opcode {
            "getelementptr" => self.address(true, start).map(Some),
            _ => self.on_values(opcode, true, start),
        };
        self.scope = scope;
        let parts = parts?.ok_or_else(|| Problem::invalid(start, "this is no constant"))?;
        self.lexer.expect(")")?;
        self.assemble(parts, flags, start)
    }

    fn assemble(&self, (operation, operands, ty): Parts, flags: Flags, start: Span) -> Parsed<Instruction> {
        let allowed = match &operation {
            Operation::Compute(Op::Select) | Operation::Phi(_) | Operation::Call(_) if holds_floats(&ty) => {
                Flags::FAST
            }
            Operation::Compute(op) if *op != Op::Select => op.allowed_flags(),
            _ => Flags::NONE,
        };
        let span = self.lexer.since(start);
        if let Some((flag, _)) = flags.without(allowed).each().next() {
            return Err(Problem::invalid(span, format!("this does not take the flag `{flag}`")));
        }
        let (location, attachments) = (Metadata::Null, Box::default());
        Ok(Instruction {
            result: None,
            ty,
            operation,
            flags,
            operands: operands.into(),
            location,
            attachments,
            span,
        })
    }

    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while let Some(flag) = named(&Flags::NAMED, self.lexer.peek()).or((self.lexer.peek() == "fast").then_some(Flags::FAST))
            // Only fast-math flags may be repeated.
            && !flags.without(Flags::FAST).has(flag)
        {
            self.lexer.take();
            flags = flags | flag;
        }
        flags
    }

    /// Takes a comma that another operand follows.
    pub(super) fn eat_comma(&mut self) -> bool {
        let is_more = |next: &str| !next.starts_with('!') && next != "align" && next != "addrspace";
        self.lexer.peek() == "," && is_more(self.lexer.second()) && self.lexer.eat(",")
    }

    /// `None` if there is no such opcode. A constant expression has parentheses, and a type on each operand.
    fn on_values(&mut self, opcode: &str, is_constant: bool, start: Span) -> Parsed<Option<Parts>> {
        let comparison = match opcode {
            "icmp" => named(&Orders::ICMP, self.lexer.peek()).map(|(sign, orders)| Op::ICmp(sign, orders)),
            "fcmp" => (Orders::FCMP.iter().position(|name| *name == self.lexer.peek()))
                .map(|orders| Op::Float(FloatOp::Compare(Orders(orders as u8)))),
            _ => None,
        };
        if matches!(opcode, "icmp" | "fcmp") {
            comparison.as_ref().ok_or_else(|| self.lexer.expected("a condition"))?;
            self.lexer.take();
        }
        if is_constant {
            self.lexer.expect("(")?;
        }
        let arithmetic = || {
            named(&Binary::NAMED, opcode).map(Op::Binary).or(named(&FloatOp::BINARY, opcode).map(Op::Float))
        };
        if let Some(op) = comparison.clone().or_else(arithmetic) {
            let first = self.typed_operand()?;
            self.lexer.expect(",")?;
            let second = if is_constant { self.typed_operand()? } else { self.operand(first.ty.clone())? };
            let suits = match op {
                Op::Float(_) => first.ty.is_floating(),
                _ => first.ty.is_integral() || comparison.is_some() && first.ty.is_pointer(),
            };
            self.require(suits && first.ty == second.ty, start, "this does not take operands of this type")?;
            let ty = if comparison.is_some() { first.ty.with_element(Type::BOOL) } else { first.ty.clone() };
            return Ok(Some((Operation::Compute(op), vec![first, second], ty)));
        }
        if let Some(operation) = cast(opcode) {
            let (operand, (), ty) = (self.typed_operand()?, self.lexer.expect("to")?, self.value_type()?);
            self.require(
                self.can_cast(&operation, &operand.ty, &ty),
                start,
                "this cannot convert between these types",
            )?;
            return Ok(Some((operation, vec![operand], ty)));
        }
        let (op, operands, ty) = match opcode {
            "phi" => return self.phi().map(Some),
            "freeze" | "fneg" => {
                let operand = self.typed_operand()?;
                self.require(opcode == "freeze" || operand.ty.is_floating(), start, "`fneg` takes floats")?;
                let ty = operand.ty.clone();
                (if opcode == "fneg" { Op::Float(FloatOp::Neg) } else { Op::Freeze }, vec![operand], ty)
            }
            "select" => {
                let operands = vec![self.typed_operand()?, self.next_operand()?, self.next_operand()?];
                let (test, ty) = (&operands[0].ty, operands[1].ty.clone());
                let suits =
                    ty == operands[2].ty && (*test == Type::BOOL || *test == ty.with_element(Type::BOOL));
                self.require(suits, start, "`select` takes a condition and two values of one type")?;
                (Op::Select, operands, ty)
            }
            "extractelement" | "insertelement" | "shufflevector" => self.on_vectors(opcode, start)?,
            "extractvalue" | "insertvalue" => self.on_aggregates(opcode == "insertvalue", start)?,
            _ => return Ok(None),
        };
        Ok(Some((Operation::Compute(op), operands, ty)))
    }

    fn can_cast(&self, operation: &Operation, from: &Type, to: &Type) -> bool {
        let layout = &self.module.layout;
        let order = layout.bits(from.scalar()).cmp(&layout.bits(to.scalar()));
        let (integers, floats) =
            (from.is_integral() && to.is_integral(), from.is_floating() && to.is_floating());
        let suits = match operation {
            Operation::Compute(Op::Bitcast) if from.is_pointer() || to.is_pointer() => {
                return from.scalar() == to.scalar() && from.lanes().unwrap_or(1) == to.lanes().unwrap_or(1);
            }
            Operation::Compute(Op::Bitcast) => {
                return !from.is_aggregate() && !to.is_aggregate() && layout.bits(from) == layout.bits(to);
            }
            Operation::Compute(Op::Trunc) => integers && order.is_gt(),
            Operation::Compute(Op::ZExt | Op::SExt) => integers && order.is_lt(),
            Operation::Compute(Op::Float(FloatOp::Truncate)) => floats && order.is_gt(),
            Operation::Compute(Op::Float(FloatOp::Extend)) => floats && order.is_lt(),
            Operation::Compute(Op::Float(FloatOp::ToInt(_))) => from.is_floating() && to.is_integral(),
            Operation::Cast(PointerCast::FromInteger) => from.is_integral() && to.is_pointer(),
            Operation::Cast(PointerCast::AddressSpace) => from.is_pointer() && to.is_pointer() && from != to,
            Operation::Cast(_) => from.is_pointer() && to.is_integral(),
            _ => from.is_integral() && to.is_floating(),
        };
        suits && from.lanes() == to.lanes()
    }

    fn phi(&mut self) -> Parsed<Parts> {
        let (ty, mut operands, mut blocks) = (self.value_type()?, vec![], vec![]);
        while if operands.is_empty() { self.lexer.peek() == "[" } else { self.eat_comma() } {
            self.lexer.expect("[")?;
            operands.push(self.operand(ty.clone())?);
            self.lexer.expect(",")?;
            blocks.push(self.use_block()?);
            self.lexer.expect("]")?;
        }
        Ok((Operation::Phi(blocks.into()), operands, ty))
    }

    fn on_vectors(&mut self, opcode: &str, start: Span) -> Parsed<(Op, Vec<Operand>, Type)> {
        let mut operands = vec![self.typed_operand()?, self.next_operand()?];
        if opcode != "extractelement" {
            operands.push(self.next_operand()?);
        }
        let (ty, last) = (operands[0].ty.clone(), &operands[operands.len() - 1]);
        let (lanes, is_index) = (ty.lanes().unwrap_or(0), matches!(last.ty, Type::Int(_)));
        let suits = match opcode {
            "extractelement" => is_index,
            "insertelement" => is_index && operands[1].ty == *ty.scalar(),
            _ => operands[1].ty == ty && last.ty.lanes().is_some() && *last.ty.scalar() == Type::Int(32),
        };
        self.require(lanes > 0 && suits, start, "this does not take operands of these types")?;
        if opcode != "shufflevector" {
            let is_read = operands.len() == 2;
            return Ok(if is_read {
                (Op::ExtractElement, operands, ty.scalar().clone())
            } else {
                (Op::InsertElement, operands, ty)
            });
        }
        let mask = operands.pop().expect("there are three");
        let pick = |lane: usize| match &mask.value {
            Value::Members(members) => &members[lane].value,
            Value::Splat(all) => &all.value,
            Value::Zero => &Value::Bits(0),
            whole => whole,
        };
        let picks = (0..mask.ty.lanes().unwrap_or(0) as usize).map(|lane| match pick(lane) {
            Value::Bits(index) if *index < 2 * lanes => Ok(Some(*index as u32)),
            Value::Undef | Value::Poison => Ok(None),
            Value::Expression(_) => Err(Problem::Unsupported("an expression in a mask".into(), start)),
            _ => Err(Problem::invalid(
                self.lexer.since(start),
                "a mask holds the numbers of lanes, or `poison`",
            )),
        });
        Ok((Op::Shuffle(picks.collect::<Parsed<_>>()?), operands, mask.ty.with_element(ty.scalar().clone())))
    }

    fn on_aggregates(&mut self, inserts: bool, start: Span) -> Parsed<(Op, Vec<Operand>, Type)> {
        let mut operands = vec![self.typed_operand()?];
        if inserts {
            operands.push(self.next_operand()?);
        }
        self.lexer.expect(",")?;
        let mut path = vec![self.lexer.number::<u32>()?];
        while self.eat_comma() {
            path.push(self.lexer.number()?);
        }
        let member = path
            .iter()
            .try_fold(&operands[0].ty, |ty, &index| ty.member(index.into()).filter(|_| ty.is_aggregate()));
        let member = member.filter(|&member| !inserts || *member == operands[1].ty);
        let member = member
            .ok_or_else(|| Problem::invalid(self.lexer.since(start), "the aggregate has no such member"))?;
        let ty = if inserts { operands[0].ty.clone() } else { member.clone() };
        Ok((if inserts { Op::InsertValue(path) } else { Op::ExtractValue(path) }, operands, ty))
    }

    pub(super) fn label(&mut self) -> Parsed<BlockId> {
        self.lexer.expect("label").and_then(|()| self.use_block())
    }

    fn next_label(&mut self) -> Parsed<BlockId> {
        self.lexer.expect(",").and_then(|()| self.label())
    }

    fn terminator(&mut self, opcode: &str, start: Span) -> Parsed<Parts> {
        let is_bare = match opcode {
            "br" => self.lexer.peek() == "label",
            "ret" => self.scope()?.returned == Type::Void && self.lexer.eat("void"),
            _ => opcode == "unreachable",
        };
        let mut operands = if is_bare { vec![] } else { vec![self.typed_operand()?] };
        let ty = operands.first().map_or(Type::Void, |operand| operand.ty.clone());
        let (operation, suits) = match opcode {
            "br" if is_bare => (Operation::Jump(self.label()?), true),
            "br" => (Operation::Branch([self.next_label()?, self.next_label()?]), ty == Type::BOOL),
            "ret" => (Operation::Return, ty == self.scope()?.returned),
            "switch" => (Operation::Switch(self.cases(&mut operands)?.into()), matches!(ty, Type::Int(_))),
            "indirectbr" => {
                self.lexer.expect(",").and_then(|()| self.lexer.expect("["))?;
                (
                    Operation::IndirectBranch(self.list("]", Self::label)?.into()),
                    matches!(ty, Type::Pointer(_)),
                )
            }
            "resume" => (Operation::Resume, true),
            _ => (Operation::Unreachable, true),
        };
        self.require(suits, start, "this does not take an operand of this type")?;
        Ok((operation, operands, Type::Void))
    }

    fn cases(&mut self, operands: &mut Vec<Operand>) -> Parsed<Vec<BlockId>> {
        let (mut blocks, mut seen) = (vec![self.next_label()?], FxHashSet::default());
        self.lexer.expect("[")?;
        while !self.lexer.eat("]") {
            let (start, case) = (self.lexer.here(), self.typed_constant()?);
            let bits = match &case.value {
                Value::Bits(bits) if case.ty == operands[0].ty => (*bits).into(),
                Value::Wide(bits) if case.ty == operands[0].ty => (**bits).clone(),
                _ => {
                    return Err(Problem::invalid(
                        self.lexer.since(start),
                        "a case is a literal of the operand's type",
                    ));
                }
            };
            self.require(seen.insert(bits), start, "an earlier case has this value")?;
            operands.push(case);
            blocks.push(self.next_label()?);
        }
        Ok(blocks)
    }
}
