//! A rule's constant expressions and preconditions.

use quod_llvm::Problem;
use quod_llvm::op::{Binary, Fact, Op, Orders, Sign, named};
use quod_report::Span;

use super::operand::is_symbol;
use super::{Analysis, Expr, ExprKind, Parsed, Parser};
use crate::infer::{Need, Shape};

/// Loosest first. Within a level, longer spellings come first.
const LEVELS: [&[(&str, Binary)]; 6] = [
    &[("|", Binary::Or)],
    &[("^", Binary::Xor)],
    &[("&", Binary::And)],
    &[("<<", Binary::Shl), (">>", Binary::AShr), ("u>>", Binary::LShr)],
    &[("+", Binary::Add), ("-", Binary::Sub)],
    &[
        ("*", Binary::Mul),
        ("/u", Binary::UDiv),
        ("%u", Binary::URem),
        ("/", Binary::SDiv),
        ("%", Binary::SRem),
    ],
];

const COMPARISONS: [(&str, &str); 10] = [
    ("==", "eq"),
    ("!=", "ne"),
    ("u<=", "ule"),
    ("u>=", "uge"),
    ("u<", "ult"),
    ("u>", "ugt"),
    ("<=", "sle"),
    (">=", "sge"),
    ("<", "slt"),
    (">", "sgt"),
];

/// How a function's result type relates to that of its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Gives {
    Same,
    Free,
    Wider,
    Narrower,
    Truth,
}

fn function(name: &str) -> Option<(Result<Op, Analysis>, usize, Gives)> {
    let must = |fact, arity| (Err(Analysis::Must(fact)), arity, Gives::Truth);
    if let Some(rest) = name.strip_prefix("WillNotOverflow") {
        let (sign, operation) = match rest.strip_prefix("Signed") {
            Some(operation) => (Sign::Signed, operation),
            None => (Sign::Unsigned, rest.strip_prefix("Unsigned")?),
        };
        let operations =
            [("Add", Binary::Add), ("Sub", Binary::Sub), ("Mul", Binary::Mul), ("Shl", Binary::Shl)];
        return Some(must(Fact::NoOverflow(named(&operations, operation)?, sign), 2));
    }
    Some(match name {
        "abs" => (Ok(Op::Abs), 1, Gives::Same),
        "max" => (Ok(Op::Max(Sign::Signed)), 2, Gives::Same),
        "min" => (Ok(Op::Min(Sign::Signed)), 2, Gives::Same),
        "umax" => (Ok(Op::Max(Sign::Unsigned)), 2, Gives::Same),
        "umin" => (Ok(Op::Min(Sign::Unsigned)), 2, Gives::Same),
        "lshr" => (Ok(Op::Total(Binary::LShr)), 2, Gives::Same),
        "ashr" => (Ok(Op::Total(Binary::AShr)), 2, Gives::Same),
        "log2" => (Ok(Op::Log2), 1, Gives::Free),
        "countLeadingZeros" => (Ok(Op::LeadingZeros), 1, Gives::Free),
        "countTrailingZeros" => (Ok(Op::TrailingZeros), 1, Gives::Free),
        "width" => (Ok(Op::Width), 1, Gives::Free),
        "zext" => (Ok(Op::ZExt), 1, Gives::Wider),
        "sext" => (Ok(Op::SExt), 1, Gives::Wider),
        "trunc" => (Ok(Op::Trunc), 1, Gives::Narrower),
        "ComputeNumSignBits" => (Err(Analysis::SignBits), 1, Gives::Free),
        "computeKnownZeroBits" => (Err(Analysis::KnownZeros), 1, Gives::Same),
        "computeKnownOneBits" => (Err(Analysis::KnownOnes), 1, Gives::Same),
        "isPowerOf2" => must(Fact::PowerOf2, 1),
        "isPowerOf2OrZero" => must(Fact::PowerOf2OrZero, 1),
        "isSignBit" => must(Fact::SignBit, 1),
        "isShiftedMask" => must(Fact::ShiftedMask, 1),
        "MaskedValueIsZero" => must(Fact::MaskedZero, 2),
        "equivalentAddressValues" => must(Fact::Equal, 2),
        "mayAlias" => (Err(Analysis::MayAlias), 2, Gives::Truth),
        "hasOneUse" => (Err(Analysis::HasOneUse), 1, Gives::Truth),
        _ => return None,
    })
}

fn constant(expr: Expr) -> Parsed<Expr> {
    let is_value = expr.register().is_some() || matches!(expr.op(), Some(Op::Undef | Op::Poison));
    if is_value {
        return Err(Problem::invalid(
            expr.span,
            "this is not a constant: only analyses and `width` take registers",
        ));
    }
    Ok(expr)
}

impl Parser<'_> {
    pub fn precondition(&mut self) -> Parsed<Expr> {
        let condition = self.connective(Binary::Or)?;
        self.truth(condition)
    }

    fn truth(&mut self, expr: Expr) -> Parsed<Expr> {
        self.types.require(expr.ty, Shape::Int(Some(1)), expr.span)?;
        constant(expr)
    }

    fn combine(&mut self, op: Op, left: Expr, right: Expr) -> Parsed<Expr> {
        self.deeper()?;
        self.types.require(left.ty, Shape::Int(None), left.span)?;
        self.types.unify(left.ty, right.ty, right.span)?;
        let (ty, start) = (if let Op::ICmp(..) = op { self.bool() } else { left.ty }, left.span);
        Ok(self.apply(op, vec![constant(left)?, constant(right)?], ty, start))
    }

    fn connective(&mut self, connective: Binary) -> Parsed<Expr> {
        let part = |this: &mut Self| {
            this.nested(|this| {
                if connective == Binary::Or { this.connective(Binary::And) } else { this.comparison() }
            })
        };
        let mut left = part(self)?;
        while self.cursor.eat(if connective == Binary::Or { "||" } else { "&&" }) {
            let right = part(self)?;
            left = self.truth(left).and_then(|left| self.combine(Op::Total(connective), left, right))?;
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        let start = self.cursor.here();
        if self.cursor.eat("!") {
            let inner = self.nested(Self::comparison)?;
            let inner = self.truth(inner)?;
            return self.against(-1, Binary::Xor, inner, start);
        }
        let (mut left, mut chain) = (self.level(0)?, None);
        while let Some((_, condition)) = COMPARISONS.iter().find(|(symbol, _)| self.cursor.eat(symbol)) {
            let (sign, orders) = named(&Orders::ICMP, condition).expect("both tables are fixed");
            let right = self.level(0)?;
            let link = self.combine(Op::ICmp(sign, orders), left, right.clone())?;
            chain = Some(match chain {
                Some(chain) => self.combine(Op::Total(Binary::And), chain, link)?,
                None => link,
            });
            left = right;
        }
        Ok(chain.unwrap_or(left))
    }

    /// `literal op operand`, for the unary operators.
    fn against(&mut self, literal: i8, op: Binary, operand: Expr, start: Span) -> Parsed<Expr> {
        let literal = self.apply(Op::Int(literal.into()), vec![], operand.ty, start);
        self.combine(Op::Total(op), literal, operand)
    }

    /// A register, a literal or a constant expression.
    pub(super) fn value_expression(&mut self) -> Parsed<Expr> {
        self.nested(|this| this.level(0))
    }

    fn level(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.level(level + 1)?;
        while !["&&", "||"].iter().any(|symbol| self.cursor.rest().starts_with(symbol))
            && let Some(&(_, op)) = operators.iter().find(|(symbol, _)| self.cursor.eat(symbol))
        {
            let right = self.level(level + 1)?;
            left = self.combine(Op::Total(op), left, right)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let (start, word) = (self.cursor.here(), self.cursor.peek());
        let after = &self.cursor.rest()[word.len()..];
        match word {
            "-" if after.starts_with(|c: char| c.is_ascii_digit()) || after.starts_with("inf") => {
                self.atom(None)
            }
            "-" | "~" => {
                self.cursor.token();
                let operand = self.nested(Self::unary)?;
                if word == "-" {
                    self.against(0, Binary::Sub, operand, start)
                } else {
                    self.against(-1, Binary::Xor, operand, start)
                }
            }
            "(" => {
                self.cursor.token();
                let inner = self.nested(|this| this.connective(Binary::Or))?;
                self.cursor.expect(")")?;
                Ok(inner)
            }
            _ if is_symbol(word) => {
                self.cursor.token();
                let ty = self.type_of(word);
                self.types.require(ty, Shape::Int(None), start)?;
                Ok(self.expr(ExprKind::Symbol(word.into()), vec![], ty, start))
            }
            _ if word.starts_with(|c: char| c.is_ascii_alphabetic())
                && after.trim_start().starts_with('(') =>
            {
                self.function_call()
            }
            _ => self.atom(None),
        }
    }

    fn function_call(&mut self) -> Parsed<Expr> {
        let (start, name) = (self.cursor.here(), self.cursor.token());
        let (meaning, arity, gives) = function(name)
            .ok_or_else(|| Problem::invalid(start, format!("there is no function `{name}`")))?;
        self.cursor.expect("(")?;
        let mut args = self.list(")", Self::value_expression)?;
        let span = self.cursor.since(start);
        if args.len() != arity {
            return Err(Problem::invalid(
                span,
                format!("`{name}` takes {arity} argument{}", if arity == 1 { "" } else { "s" }),
            ));
        }
        let first = args[0].ty;
        match meaning {
            Ok(Op::Width) => {}
            Err(Analysis::HasOneUse) if args[0].register().is_some() => {}
            Err(Analysis::HasOneUse) => return Err(Problem::invalid(span, "`hasOneUse` takes a register")),
            Err(Analysis::MayAlias | Analysis::Must(Fact::Equal)) => {
                if meaning != Err(Analysis::MayAlias) {
                    self.types.unify(first, args[1].ty, args[1].span)?;
                }
                for arg in &args {
                    let pointee = self.types.unknown();
                    self.types.require(arg.ty, Shape::Pointer(pointee), arg.span)?;
                }
            }
            _ => {
                self.types.require(first, Shape::Int(None), args[0].span)?;
                self.types.unify(first, args[arity - 1].ty, args[arity - 1].span)?;
            }
        }
        let ty = match gives {
            Gives::Same => first,
            Gives::Truth => self.bool(),
            _ => self.types.fresh(Shape::Int(None)),
        };
        match gives {
            Gives::Wider => self.types.need(Need::Narrower(first, ty), span),
            Gives::Narrower => self.types.need(Need::Narrower(ty, first), span),
            _ => {}
        }
        let kind = match meaning {
            Ok(Op::Width) => ExprKind::Apply(Op::Width),
            Ok(op) => {
                args = args.into_iter().map(constant).collect::<Parsed<_>>()?;
                ExprKind::Apply(op)
            }
            Err(Analysis::Must(fact)) if args.iter().all(Expr::is_constant) => {
                ExprKind::Apply(Op::Fact(fact))
            }
            Err(analysis) => {
                let text: String = self.cursor.text(span).split_whitespace().collect();
                let shared = self.type_of(&text);
                self.types.unify(shared, ty, span)?;
                ExprKind::Query(analysis, text.replace(',', ", "))
            }
        };
        Ok(self.expr(kind, args, ty, start))
    }
}
