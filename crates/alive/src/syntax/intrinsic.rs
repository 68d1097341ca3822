//! Intrinsics: as calls of `@llvm.*`, and as opcodes, as Alive2 writes them.

use quod_llvm::FloatType;
use quod_llvm::Problem;
use quod_llvm::intrinsic::{Form, Pure, spelt};
use quod_llvm::op::{Flags, FloatOp, Op};
use quod_report::Span;

use super::instruction::{BOOL, FLOAT, INT};
use super::{Expr, Parsed, Parser, TypeVar};
use crate::infer::{Need, Shape};

impl Parser<'_> {
    pub(super) fn intrinsic_opcode(&mut self, opcode: &str, start: Span) -> Parsed<Expr> {
        let Some(known) = spelt(&opcode.replace('_', ".")) else {
            return Err(match opcode.contains("_fix") || ["ffs", "phi"].contains(&opcode) {
                true => Problem::Unsupported(format!("`{opcode}` in a rule"), start),
                false => Problem::invalid(start, format!("there is no instruction `{opcode}`")),
            });
        };
        // Alive2 writes the type of a three-way comparison's result first.
        let (first, is_three_way) = (self.annotation()?, matches!(known.op, Op::ThreeWay(_)));
        let leading = (is_three_way && self.at_type()).then_some(first);
        let mut args = vec![if leading.is_some() { self.typed_operand()? } else { self.operand(first)? }];
        while self.cursor.eat(",") {
            args.push(self.typed_operand()?);
        }
        let ty = if self.cursor.eat("to") {
            self.parse_type()?
        } else {
            leading.unwrap_or_else(|| self.types.unknown())
        };
        // Alive2's `frexp` gives an `i32` exponent.
        if known.form == Form::Frexp && self.types.shape(ty) == Shape::Unknown {
            let (exponent, _) = self.lanewise(args[0].ty, Shape::Int(Some(32)), start);
            self.types.require(ty, Shape::Struct(vec![args[0].ty, exponent], false), start)?;
        }
        self.intrinsic(known, args, ty, start)
    }

    fn immediate(&mut self, arg: Option<Expr>, bits: u32) -> Parsed<u32> {
        let arg = arg.expect("the operands were counted");
        self.types.require(arg.ty, Shape::Int(Some(bits)), arg.span)?;
        match arg.op() {
            Some(Op::Int(value)) => Ok(value & (u32::MAX >> (32 - bits))),
            _ => Err(Problem::invalid(arg.span, "this operand must be a literal")),
        }
    }

    pub(super) fn intrinsic(
        &mut self,
        Pure { mut op, form: signature, on_floats }: Pure,
        mut args: Vec<Expr>,
        ty: TypeVar,
        start: Span,
    ) -> Parsed<Expr> {
        use Form::*;
        let element = if on_floats { FLOAT } else { INT };
        let span = self.cursor.since(start);
        let arity = match signature {
            Uniform(arity) | ToInteger(arity) => arity,
            Reduction(false) | Frexp | Assume => 1,
            Expect(has_probability) => 2 + usize::from(has_probability),
            _ => 2,
        };
        if args.len() != arity {
            return Err(Problem::invalid(
                span,
                format!("this intrinsic takes {arity} operands, not {}", args.len()),
            ));
        }
        let (first, mut flags) = (args[0].ty, Flags::NONE);
        let element = self.types.element(first, element, args[0].span);
        if matches!(signature, Uniform(_) | ToInteger(_) | WithOverflow) {
            args.iter().try_for_each(|arg| self.types.unify(first, arg.ty, arg.span))?;
        }
        let result = match signature {
            Uniform(_) => first,
            Expect(has_probability) => {
                if let Some(probability) = args.pop_if(|_| has_probability) {
                    self.types.require(probability.ty, Shape::Float(Some(FloatType::DOUBLE)), span)?;
                    if !matches!(probability.op(), Some(Op::Real(_))) {
                        return Err(Problem::invalid(probability.span, "this operand must be a literal"));
                    }
                }
                self.types.unify(first, args[1].ty, args[1].span)?;
                args.pop_if(|expected| expected.args.is_empty() && expected.register().is_none());
                first
            }
            Strictness => {
                flags = if self.immediate(args.pop(), 1)? == 1 { Flags::STRICT } else { flags };
                first
            }
            WithOverflow | Frexp => {
                let (second, _) = self.lanewise(first, if signature == Frexp { INT } else { BOOL }, span);
                self.types.fresh(Shape::Struct(vec![first, second], false))
            }
            ToInteger(_) => {
                let (result, integer) = self.lanewise(first, INT, span);
                if let Op::ThreeWay(_) = op {
                    let bool = self.bool();
                    self.types.need(Need::Narrower(bool, integer), span);
                }
                result
            }
            Reduction(_) => {
                let (_, lane) = self.vector(&args[arity - 1])?;
                self.types.unify(element, lane, span)?;
                if arity == 2 {
                    self.types.unify(lane, first, span)?;
                }
                lane
            }
            Class => {
                let classes @ ..1024 = self.immediate(args.pop(), 32)? else {
                    return Err(Problem::invalid(span, "there are only ten classes of floats"));
                };
                op = Op::Float(FloatOp::IsClass(classes));
                self.lanewise(first, BOOL, span).0
            }
            Ldexp => {
                let (exponent, _) = self.lanewise(first, INT, span);
                self.types.unify(exponent, args[1].ty, args[1].span)?;
                first
            }
            Assume => {
                self.types.require(first, BOOL, span)?;
                args = vec![self.wrap(Op::NoUndef, args.remove(0))];
                self.types.fresh(Shape::Void)
            }
        };
        if op == Op::ByteSwap {
            self.types.need(Need::EvenBytes(element), span);
        }
        self.types.unify(result, ty, span)?;
        Ok(Expr { flags, ..self.apply(op, args, result, start) })
    }
}
