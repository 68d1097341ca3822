//! Constant expressions and preconditions, as C++ expressions of type `APInt`.

use quod_alive::ir::{Function, ValueId};
use quod_alive::syntax::{Analysis, Expr, ExprKind};
use quod_alive::types::Type;
use quod_llvm::op::{Binary, Fact, Op};

use super::instruction::{comparison, letter, lower_case};
use super::{Obstacle, Writer};

pub fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    if condition.op() == Some(&Op::Total(Binary::And)) {
        condition.args.iter().flat_map(conjuncts).collect()
    } else {
        vec![condition]
    }
}

fn apply(op: &Op, args: &[String], width: &str) -> Result<String, Obstacle> {
    let [a, b] = [0, 1].map(|index| args.get(index).map_or("", String::as_str));
    let infix = |symbol| format!("({a} {symbol} {b})");
    Ok(match *op {
        Op::Int(ref value) => format!("literal({width}, \"{value}\")"),
        Op::Zero => format!("number({width}, 0)"),
        Op::Total(Binary::Add) => infix('+'),
        Op::Total(Binary::Sub) => infix('-'),
        Op::Total(Binary::Mul) => infix('*'),
        Op::Total(Binary::And) => infix('&'),
        Op::Total(Binary::Or) => infix('|'),
        Op::Total(Binary::Xor) => infix('^'),
        Op::Total(op) if op.divides() => format!("{}({a}, {b})", lower_case(op)),
        Op::Total(op) => format!("{a}.{}({b})", lower_case(op)),
        Op::ICmp(sign, orders) => format!("truth({})", comparison(sign, orders, a, b)),
        Op::Abs => format!("{a}.abs()"),
        Op::Min(sign) => format!("APInt(APIntOps::{}min({a}, {b}))", letter(sign)),
        Op::Max(sign) => format!("APInt(APIntOps::{}max({a}, {b}))", letter(sign)),
        Op::Log2 => format!("number({width}, ({a} | 1).logBase2())"),
        Op::LeadingZeros => format!("number({width}, {a}.countl_zero())"),
        Op::TrailingZeros => format!("number({width}, {a}.countr_zero())"),
        Op::ZExt | Op::Trunc => format!("{a}.zextOrTrunc({width})"),
        Op::SExt => format!("{a}.sext({width})"),
        Op::Fact(Fact::PowerOf2) => format!("truth({a}.isPowerOf2())"),
        Op::Fact(Fact::PowerOf2OrZero) => format!("truth({a}.popcount() <= 1)"),
        Op::Fact(Fact::MaskedZero) => format!("truth(!{a}.intersects({b}))"),
        Op::Fact(Fact::SignBit) => format!("truth({a}.isSignMask())"),
        Op::Fact(Fact::ShiftedMask) => format!("truth({a}.isZero() || {a}.isShiftedMask())"),
        Op::Fact(Fact::NoOverflow(op, sign)) => {
            format!("truth(fits(&APInt::{}{}_ov, {a}, {b}))", letter(sign), lower_case(op))
        }
        _ => return Err("one of its constant functions"),
    })
}

impl Writer<'_> {
    pub(super) fn constant(&self, function: &Function, id: ValueId) -> Result<String, Obstacle> {
        let (instruction, types) = (&function.instructions[id], &self.rewrite.types);
        let width = self.width(&types[instruction.ty])?;
        match instruction.op {
            Op::Input(input) => self.input(input).map(|_| format!("(*C{input})")),
            Op::Width => Ok(format!(
                "number({width}, {})",
                self.width(&types[function.instructions[instruction.args[0]].ty])?
            )),
            ref op => apply(
                op,
                &instruction
                    .args
                    .iter()
                    .map(|&arg| self.constant(function, arg))
                    .collect::<Result<Vec<_>, _>>()?,
                &width,
            ),
        }
    }

    fn type_of(&self, expr: &Expr) -> &Type {
        let rule = self.rewrite.rule.as_ref().expect("only a rule has a precondition");
        &self.rewrite.types[rule.types[&expr.ty]]
    }

    fn input_named(&self, name: &str) -> Option<usize> {
        self.rewrite.inputs.iter().position(|input| input.name == name)
    }

    /// An argument of an analysis, as a `Value *`.
    fn argument(&self, expr: &Expr) -> Result<String, Obstacle> {
        match expr.register() {
            // What is known of a temporary can rest on flags that the rule does not have.
            Some(name) => self.input(self.input_named(name).ok_or("an analysis of a temporary")?),
            None => Ok(format!("B.getInt({})", self.condition(expr)?)),
        }
    }

    pub(super) fn condition(&self, expr: &Expr) -> Result<String, Obstacle> {
        let width = self.width(self.type_of(expr))?;
        let analysis = match &expr.kind {
            ExprKind::Symbol(name) => {
                let input = self.input_named(name).ok_or("a constant that the source does not bind")?;
                return self.input(input).map(|_| format!("(*C{input})"));
            }
            ExprKind::Apply(Op::Width) => {
                return Ok(format!("number({width}, {})", self.width(self.type_of(&expr.args[0]))?));
            }
            ExprKind::Apply(op) => {
                return apply(
                    op,
                    &expr.args.iter().map(|arg| self.condition(arg)).collect::<Result<Vec<_>, _>>()?,
                    &width,
                );
            }
            ExprKind::Query(analysis, _) => *analysis,
            _ => return Err("one of its constant functions"),
        };
        if analysis == Analysis::HasOneUse {
            let temporary = self
                .rewrite
                .source
                .instructions
                .iter()
                .position(|instruction| instruction.name.as_deref() == expr.args[0].register());
            let value =
                temporary.map_or_else(|| self.argument(&expr.args[0]), |id| Ok(self.matched[&id].clone()))?;
            return Ok(format!("truth({value}->hasOneUse())"));
        }
        let (a, b) = (self.argument(&expr.args[0])?, self.argument(&expr.args[expr.args.len() - 1])?);
        Ok(match analysis {
            Analysis::KnownZeros => format!("knownBits({a}, Q).Zero"),
            Analysis::KnownOnes => format!("knownBits({a}, Q).One"),
            Analysis::SignBits => format!("signBits({width}, {a}, Q)"),
            Analysis::Must(Fact::PowerOf2) => format!("truth(isPowerOf2({a}, false, Q))"),
            Analysis::Must(Fact::PowerOf2OrZero) => format!("truth(isPowerOf2({a}, true, Q))"),
            Analysis::Must(Fact::MaskedZero) => {
                format!("truth((knownBits({a}, Q) & knownBits({b}, Q)).isZero())")
            }
            Analysis::Must(Fact::NoOverflow(op, sign)) if op != Binary::Shl => {
                format!("truth(never(computeOverflowFor{sign:?}{op:?}({a}, {b}, Q)))")
            }
            _ => return Err("an analysis that LLVM lacks"),
        })
    }
}
