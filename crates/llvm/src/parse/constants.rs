//! Operands: registers, literals, aggregates and constant expressions.

use dashu::integer::{IBig, UBig};

use super::Parser;
use crate::semantics::float::{self, Literal};
use crate::semantics::integer::wrap;
use crate::{FloatType, Operand, Parsed, Problem, Type, Value, is_among};

const MAX_DIGITS: usize = 6000;
/// LLVM 14 has them all, and later versions fewer.
const EXPRESSIONS: &str = "getelementptr bitcast ptrtoint ptrtoaddr inttoptr addrspacecast trunc zext sext add sub mul
    shl lshr ashr and or xor udiv sdiv urem srem icmp fcmp select fptrunc fpext fptoui fptosi uitofp sitofp fneg fadd
    fsub fmul fdiv frem extractelement insertelement shufflevector";

impl Parser<'_> {
    pub(super) fn typed_operand(&mut self) -> Parsed<Operand> {
        let ty = self.value_type()?;
        self.operand(ty)
    }

    /// A comma, and an operand with its type.
    pub(super) fn next_operand(&mut self) -> Parsed<Operand> {
        self.lexer.expect(",").and_then(|()| self.typed_operand())
    }

    pub(super) fn operand(&mut self, ty: Type) -> Parsed<Operand> {
        let value = match self.lexer.first() {
            b'%' => Value::Local(self.use_local(&ty)?),
            _ => self.constant(&ty)?,
        };
        Ok(Operand { ty, value })
    }

    pub(super) fn typed_constant(&mut self) -> Parsed<Operand> {
        let ty = self.value_type()?;
        Ok(Operand { value: self.constant(&ty)?, ty })
    }

    pub(super) fn global(&mut self) -> Parsed<crate::GlobalId> {
        let span = self.lexer.here();
        let name = self.lexer.name(b'@').ok_or_else(|| self.lexer.expected("a global"))?;
        let is_usable =
            |id: &crate::GlobalId| !self.module.globals[*id].is_implicit || self.lexer.peek() == "(";
        self.module
            .find(&name)
            .filter(is_usable)
            .ok_or_else(|| Problem::invalid(span, format!("`@{name}` is not defined")))
    }

    pub(super) fn constant(&mut self, ty: &Type) -> Parsed<Value> {
        let (start, word) = (self.lexer.here(), self.lexer.peek());
        let value = match (word, ty) {
            ("true" | "false", Type::Int(1)) => Value::Bits((word == "true").into()),
            ("null", Type::Pointer(_)) => Value::Bits(0),
            ("zeroinitializer", _) if ty.members().is_some() => Value::Zero,
            ("zeroinitializer", _) => Value::Bits(0),
            ("undef", _) => Value::Undef,
            ("poison", _) => Value::Poison,
            (_, Type::Pointer(_)) if word.starts_with('@') => return self.global().map(Value::Global),
            (_, Type::Int(bits)) if let Some(value) = integer(word, *bits) => value,
            (_, Type::Float(_) | Type::Extended) if let Some(bits) = real(word, ty) => bits.into(),
            ("c", Type::Array(array)) if array.element == Type::Int(8) => {
                self.lexer.take();
                let bytes = self.lexer.bytes()?;
                self.require(
                    bytes.len() as u64 == array.length,
                    start,
                    "the string has another length than its type",
                )?;
                return Ok(Value::Bytes(bytes.into()));
            }
            ("[", Type::Array(_)) | ("<", Type::Vector(_)) | ("<" | "{", Type::Struct(_)) => {
                return self.members(ty);
            }
            ("splat", Type::Vector(vector)) => {
                self.lexer.take();
                let lane = self.parenthesised(Self::typed_constant)?;
                self.require(
                    lane.ty == vector.element,
                    start,
                    "the lane has another type than the vector's",
                )?;
                return Ok(Value::Splat(Box::new(lane)));
            }
            // Each says how the address is relocated, and leaves it the function's.
            ("dso_local_equivalent" | "no_cfi", Type::Pointer(_)) => {
                self.lexer.take();
                return self.global().map(Value::Global);
            }
            ("blockaddress", Type::Pointer(_)) => {
                self.lexer.take();
                return self.parenthesised(|this| {
                    let function = this.global()?;
                    this.lexer.expect(",")?;
                    let label = this.lexer.name(b'%').ok_or_else(|| this.lexer.expected("a label"))?;
                    Ok(Value::BlockAddress(Box::new((function, label.into()))))
                });
            }
            ("ptrauth", _) => return self.unsupported("a signed pointer"),
            _ if word.starts_with("s0x") || word.starts_with("f0x") => {
                return self.unsupported(format!("the literal `{word}`"));
            }
            _ if is_among(word, EXPRESSIONS) => {
                let expression = self.nested(Self::constant_expression)?;
                self.require(expression.ty == *ty, start, &format!("expected a constant of type `{ty}`"))?;
                return Ok(Value::Expression(Box::new(expression)));
            }
            _ => return Err(self.lexer.expected(&format!("a value of type `{ty}`"))),
        };
        self.lexer.take();
        Ok(value)
    }

    fn members(&mut self, ty: &Type) -> Parsed<Value> {
        let start = self.lexer.here();
        let is_packed = matches!(ty, Type::Struct(structure) if structure.packed);
        if is_packed {
            self.lexer.expect("<")?;
        }
        let (open, close) = match ty {
            Type::Array(_) => ("[", "]"),
            Type::Vector(_) => ("<", ">"),
            _ => ("{", "}"),
        };
        self.lexer.expect(open)?;
        let members = self.list(close, Self::typed_constant)?;
        if is_packed {
            self.lexer.expect(">")?;
        }
        let fits = ty.members() == Some(members.len() as u64)
            && members.iter().zip(0..).all(|(member, index)| ty.member(index) == Some(&member.ty));
        self.require(fits, start, "these members do not fit their type")
            .map(|()| Value::Members(members.into()))
    }
}

/// As in LLVM, a literal that is too wide for its type wraps.
pub fn integer(word: &str, bits: u32) -> Option<Value> {
    if let (Ok(small), ..=64) = (word.parse::<i64>(), bits) {
        return (!word.starts_with('+')).then_some(Value::Bits(small as u64 & u64::MAX >> (64 - bits)));
    }
    Some(wrap(big_integer(word)?, bits).into())
}

pub fn big_integer(word: &str) -> Option<IBig> {
    let is_decimal = word.strip_prefix('-').unwrap_or(word).bytes().all(|byte| byte.is_ascii_digit());
    match word.strip_prefix("u0x") {
        _ if word.len() > MAX_DIGITS => None,
        Some(digits) => UBig::from_str_radix(digits, 16).ok().map(IBig::from),
        None => word.parse().ok().filter(|_| is_decimal),
    }
}

/// LLVM reads a decimal as a `double`, which the type must hold exactly.
fn real(word: &str, ty: &Type) -> Option<UBig> {
    let Type::Float(format) = *ty else {
        return word
            .strip_prefix("0xK")
            .filter(|digits| digits.len() == 20)
            .and_then(|all| UBig::from_str_radix(all, 16).ok());
    };
    let is_decimal = word
        .trim_start_matches(['-', '+'])
        .split_once('.')
        .is_some_and(|(whole, _)| !whole.is_empty() && whole.bytes().all(|byte| byte.is_ascii_digit()));
    let double = match Literal::parse(word).filter(|_| word.starts_with("0x")) {
        Some(Literal::Pattern(bits, own, true)) => return (own == format).then_some(bits),
        Some(Literal::Pattern(bits, ..)) => bits,
        _ => word.parse::<f64>().ok().filter(|_| is_decimal)?.to_bits().into(),
    };
    let bits = float::convert(FloatType::DOUBLE, format, &double);
    (format != FloatType::FP128 && float::convert(format, FloatType::DOUBLE, &bits) == double).then_some(bits)
}
