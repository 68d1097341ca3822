//! Types, registers and literals.

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::{IBig, UBig};
use quod_llvm::FloatType;
use quod_llvm::Problem;
use quod_llvm::op::{Op, named};
use quod_llvm::semantics::float::Literal;
use quod_report::Span;

use super::{Expr, ExprKind, Parsed, Parser, TypeVar};
use crate::infer::{Need, Shape};
use crate::types::{MAX_INT_BITS, MAX_LANES};

const OTHER_TYPES: [&str; 9] =
    ["ptr", "x86_fp80", "ppc_fp128", "x86_amx", "x86_mmx", "token", "metadata", "target", "opaque"];

fn numbered(word: &str, prefix: &str) -> bool {
    word.strip_prefix(prefix).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn is_symbol(word: &str) -> bool {
    numbered(word, "C")
}

impl Parser<'_> {
    pub fn at_type(&self) -> bool {
        let word = self.cursor.peek();
        matches!(word, "<" | "[" | "{" | "void")
            || word != "i" && numbered(word, "i")
            || named(&FloatType::NAMED, word).is_some()
            || OTHER_TYPES.contains(&word)
            || numbered(word, "Ty")
    }

    pub fn parse_type(&mut self) -> Parsed<TypeVar> {
        let start = self.cursor.here();
        Ok(self.sized_type(start)?.0)
    }

    /// Any type but `void`.
    pub fn value_type(&mut self) -> Parsed<TypeVar> {
        let start = self.cursor.here();
        Ok(self.member_type(start)?.0)
    }

    fn member_type(&mut self, outermost: Span) -> Parsed<(TypeVar, u64)> {
        let (span, (ty, lanes)) = (self.cursor.here(), self.sized_type(outermost)?);
        if self.types.shape(ty) == Shape::Void {
            return Err(Problem::invalid(span, "only a result can be `void`"));
        }
        Ok((ty, lanes))
    }

    /// A type, and the number of its lanes.
    fn sized_type(&mut self, outermost: Span) -> Parsed<(TypeVar, u64)> {
        if !self.at_type() {
            return Err(self.cursor.expected("a type"));
        }
        let (start, word) = (self.cursor.here(), self.cursor.token());
        let unsupported = |what: &str| Err(Problem::Unsupported(what.into(), start));
        let (mut ty, mut lanes) = match word {
            "void" => (self.types.fresh(Shape::Void), 0),
            "{" => self.structure(false, outermost)?,
            "<" if self.cursor.eat("{") => {
                let packed = self.structure(true, outermost)?;
                self.cursor.expect(">")?;
                packed
            }
            "<" if self.cursor.peek() == "vscale" => return unsupported("a scalable vector"),
            "<" | "[" => self.sequence(word == "<", outermost)?,
            "ptr" => {
                return unsupported("the type `ptr` in a rule, where pointers are written `i8*`,");
            }
            _ if OTHER_TYPES.contains(&word) => return unsupported(&format!("the type `{word}`")),
            _ if word.starts_with("Ty") => (self.type_of(word), 1),
            _ => match (named(&FloatType::NAMED, word), word[1..].parse()) {
                (Some(float), _) => (self.types.fresh(Shape::Float(Some(float))), 1),
                (_, Ok(0)) => return Err(Problem::invalid(start, "an integer has at least one bit")),
                (_, Ok(bits @ ..=MAX_INT_BITS)) => (self.types.fresh(Shape::Int(Some(bits))), 1),
                _ => return unsupported(&format!("an integer of more than {MAX_INT_BITS} bits")),
            },
        };
        while self.cursor.peek() == "*" {
            self.deeper()?;
            self.cursor.expect("*")?;
            (ty, lanes) = (self.types.fresh(Shape::Pointer(ty)), 1);
        }
        if lanes > MAX_LANES {
            return Err(Problem::Unsupported(format!("a type of more than {MAX_LANES} elements"), outermost));
        }
        Ok((ty, lanes))
    }

    fn structure(&mut self, is_packed: bool, outermost: Span) -> Parsed<(TypeVar, u64)> {
        let (fields, lanes): (Vec<_>, Vec<u64>) =
            self.list("}", |this| this.member_type(outermost))?.into_iter().unzip();
        Ok((self.types.fresh(Shape::Struct(fields, is_packed)), lanes.iter().sum::<u64>().max(1)))
    }

    fn sequence(&mut self, is_vector: bool, outermost: Span) -> Parsed<(TypeVar, u64)> {
        let start = self.cursor.here();
        let symbol = (!is_vector && is_symbol(self.cursor.peek())).then(|| self.cursor.token());
        let count = if symbol.is_some() { 7 } else { self.cursor.count()? };
        if !self.cursor.rest().starts_with('x') {
            return Err(self.cursor.expected("`x`"));
        }
        self.cursor.advance(1);
        let (element, lanes) = self.nested(|this| this.member_type(outermost))?;
        self.cursor.expect(if is_vector { ">" } else { "]" })?;
        let shape = if is_vector {
            if count == 0
                || !matches!(self.types.shape(element), Shape::Int(_) | Shape::Float(_) | Shape::Unknown)
            {
                return Err(Problem::invalid(start, "a vector holds one or more integers or floats"));
            }
            Shape::Vector(count, element)
        } else {
            let length = self.types.fresh(Shape::Length(symbol.is_none().then_some(count)));
            if let Some(symbol) = symbol {
                let shared = self.type_of(&format!("[{symbol}]"));
                self.types.unify(shared, length, start)?;
            }
            Shape::Array(length, element)
        };
        Ok((self.types.fresh(shape), u64::from(count.max(1)) * lanes))
    }

    /// A type, which may be left out.
    pub(super) fn annotation(&mut self) -> Parsed<TypeVar> {
        if self.at_type() { self.value_type() } else { Ok(self.types.unknown()) }
    }

    pub(super) fn typed_operand(&mut self) -> Parsed<Expr> {
        let ty = self.annotation()?;
        self.operand(ty)
    }

    /// An operand whose type is known from the one before. A rule may repeat it.
    pub(super) fn operand_like(&mut self, ty: TypeVar) -> Parsed<Expr> {
        let mut ahead = self.cursor;
        let opens_literal =
            matches!(ahead.token(), "<" | "[") && !ahead.peek().starts_with(|c: char| c.is_ascii_digit());
        if self.at_type() && !opens_literal {
            let (span, written) = (self.cursor.here(), self.parse_type()?);
            self.types.unify(ty, written, span)?;
        }
        self.operand(ty)
    }

    pub fn operand(&mut self, ty: TypeVar) -> Parsed<Expr> {
        let start = self.cursor.here();
        let operand = match self.cursor.peek() {
            word if word.starts_with("0x") => self.atom(Some(ty))?,
            "<" | "[" | "{" => self.aggregate()?,
            "splat" => {
                self.cursor.token();
                self.cursor.expect("(")?;
                let element = self.nested(Self::typed_operand)?;
                self.cursor.expect(")")?;
                self.types.need(Need::Element(ty, element.ty), start);
                self.apply(Op::Splat, vec![element], ty, start)
            }
            _ => self.value_expression()?,
        };
        self.types.unify(ty, operand.ty, operand.span)?;
        Ok(operand)
    }

    fn aggregate(&mut self) -> Parsed<Expr> {
        let (start, open) = (self.cursor.here(), self.cursor.token());
        let packed = open == "<" && self.cursor.eat("{");
        let close = if packed || open == "{" {
            "}"
        } else if open == "<" {
            ">"
        } else {
            "]"
        };
        let items = self.list(close, |this| {
            let ty = this.annotation()?;
            // A closing `>` is no comparison.
            if close != ">" {
                return this.operand(ty);
            }
            let element = this.atom(Some(ty))?;
            this.types.unify(ty, element.ty, element.span).map(|()| element)
        })?;
        if packed {
            self.cursor.expect(">")?;
        }
        if items.len() as u64 > MAX_LANES || close == ">" && items.is_empty() {
            return Err(Problem::invalid(start, format!("a literal has from 1 to {MAX_LANES} elements")));
        }
        let shape = if close == "}" {
            Shape::Struct(items.iter().map(|item| item.ty).collect(), packed)
        } else {
            let (element, count) = (self.types.unknown(), items.len() as u32);
            items.iter().try_for_each(|item| self.types.unify(element, item.ty, item.span))?;
            if close == ">" {
                Shape::Vector(count, element)
            } else {
                Shape::Array(self.types.fresh(Shape::Length(Some(count))), element)
            }
        };
        let ty = self.types.fresh(shape);
        Ok(self.apply(Op::Aggregate, items, ty, start))
    }

    /// A register or a literal.
    pub(super) fn atom(&mut self, expected: Option<TypeVar>) -> Parsed<Expr> {
        let start = self.cursor.here();
        if let Some(name) = self.cursor.name('%') {
            let ty = self.type_of(&name);
            return Ok(self.expr(ExprKind::Register(name), vec![], ty, start));
        }
        let (word, ty) = (self.cursor.peek(), expected.unwrap_or_else(|| self.types.unknown()));
        let unsigned = self.cursor.rest().trim_start_matches(['-', '+']);
        let op = match word {
            "undef" => Op::Undef,
            "poison" => Op::Poison,
            "zeroinitializer" if matches!(self.types.shape(ty), Shape::Int(Some(_))) => Op::Int(0.into()),
            "zeroinitializer" => Op::Zero,
            "true" | "false" => {
                self.types.require(ty, Shape::Int(Some(1)), start)?;
                Op::Int((word == "true").into())
            }
            "null" => {
                let pointee = self.types.unknown();
                self.types.require(ty, Shape::Pointer(pointee), start)?;
                Op::Zero
            }
            _ if unsigned.starts_with(|c: char| c.is_ascii_digit())
                || ["inf", "nan", "qnan", "f0x", "u0x"].iter().any(|name| unsigned.starts_with(name)) =>
            {
                let op = self.number(ty)?;
                return Ok(self.apply(op, vec![], ty, start));
            }
            _ => return Err(self.cursor.expected("a value")),
        };
        self.cursor.token();
        Ok(self.apply(op, vec![], ty, start))
    }

    fn number(&mut self, ty: TypeVar) -> Parsed<Op> {
        let (start, rest) = (self.cursor.here(), self.cursor.rest());
        let sign = usize::from(rest.starts_with(['-', '+']));
        let is_hex = rest[sign..].trim_start_matches(['f', 'u']).starts_with("0x");
        let is_part = |&(at, c): &(usize, char)| {
            c.is_ascii_alphanumeric() && (c != 'u' || at == 0)
                || c == '.'
                || matches!(c, '+' | '-') && !is_hex && rest[..at].ends_with(['e', 'E'])
        };
        let text = &rest[..sign + rest.char_indices().skip(sign).take_while(is_part).count()];
        let hex_integer = match (text.strip_prefix("u0x"), self.types.shape(ty)) {
            (None, Shape::Int(_) | Shape::Unknown) => text.strip_prefix("0x"),
            (digits, _) => digits,
        };
        let value: IBig =
            if let Some(value) = hex_integer.and_then(|digits| UBig::from_str_radix(digits, 16).ok()) {
                self.cursor.advance(text.len());
                value.into()
            } else if text[sign..].bytes().all(|byte| byte.is_ascii_digit()) {
                self.cursor.integer()?
            } else {
                let unreadable = || Problem::Unsupported(format!("the literal `{text}`"), start);
                // As in Alive2, fewer digits than a `double` has are the bits of the written type.
                let literal = match (
                    text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()),
                    self.types.shape(ty),
                ) {
                    (Some(bits), Shape::Float(Some(float))) if text.len() < 18 => {
                        Some(Literal::Pattern(bits.into(), float, true))
                            .filter(|_| bits.checked_shr(float.bits()).unwrap_or(0) == 0)
                    }
                    _ => Literal::parse(text),
                };
                let literal = literal.ok_or_else(unreadable)?;
                self.cursor.advance(text.len());
                if self.cursor.is_adjacent() && self.cursor.peek() == "(" {
                    return Err(unreadable());
                }
                self.types.require(ty, Shape::Float(literal.own_type()), start)?;
                return Ok(Op::Real(literal));
            };
        self.fit(ty, &value, start);
        Ok(Op::Int(value))
    }

    /// A literal whose type is free must fit it as a signed number.
    pub(super) fn fit(&mut self, ty: TypeVar, value: &IBig, span: Span) {
        let bits = value.unsigned_abs().bit_len() as u32 + u32::from(*value > IBig::ZERO);
        self.types.need(Need::Literal(ty, bits), span);
    }
}
