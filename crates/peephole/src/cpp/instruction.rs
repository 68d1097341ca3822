//! The PatternMatch and IRBuilder calls for each instruction.

use quod_alive::ir::Instruction;
use quod_llvm::op::{Binary, Flags, Op, Orders, Sign};

use super::{Obstacle, flag_set};

fn predicate(sign: Sign, orders: Orders) -> String {
    let name = Orders::ICMP.iter().find(|(_, known)| *known == (sign, orders)).map_or("", |(name, _)| name);
    format!("ICmpInst::ICMP_{}", name.to_uppercase())
}

pub(super) fn comparison(sign: Sign, orders: Orders, a: &str, b: &str) -> String {
    format!("ICmpInst::compare({a}, {b}, {})", predicate(sign, orders))
}

pub(super) fn letter(sign: Sign) -> char {
    if sign == Sign::Signed { 's' } else { 'u' }
}

pub(super) fn lower_case(op: Binary) -> String {
    format!("{op:?}").to_lowercase()
}

/// The intrinsic's id, and whether it takes a literal that makes it strict.
fn intrinsic(op: &Op) -> Result<(String, bool), Obstacle> {
    let name = match op {
        Op::Min(sign) => format!("{}min", letter(*sign)),
        Op::Max(sign) => format!("{}max", letter(*sign)),
        Op::ThreeWay(sign) => format!("{}cmp", letter(*sign)),
        Op::Saturating(op, sign) => format!("{}{}_sat", letter(*sign), lower_case(*op)),
        Op::Abs => "abs".into(),
        Op::LeadingZeros => "ctlz".into(),
        Op::TrailingZeros => "cttz".into(),
        Op::Popcount => "ctpop".into(),
        Op::ByteSwap => "bswap".into(),
        Op::BitReverse => "bitreverse".into(),
        Op::FunnelLeft => "fshl".into(),
        Op::FunnelRight => "fshr".into(),
        Op::ICmpAny => return Err("an `icmp` without a condition"),
        _ => return Err("one of its instructions"),
    };
    Ok((format!("Intrinsic::{name}"), matches!(op, Op::Abs | Op::LeadingZeros | Op::TrailingZeros)))
}

/// The conditions under which `value` is such an instruction. They bind its `operands`.
pub fn pattern(instruction: &Instruction, value: &str, operands: &[String]) -> Result<Vec<String>, Obstacle> {
    let bound = operands.iter().map(|operand| format!("m_Value({operand})")).collect::<Vec<_>>().join(", ");
    let mut conditions = vec![format!("isa<Instruction>({value})")];
    let pattern = match &instruction.op {
        Op::Binary(op) => format!("m_{op:?}({bound})"),
        op @ (Op::Select | Op::Freeze | Op::Trunc | Op::ZExt | Op::SExt) => format!("m_{op:?}({bound})"),
        Op::ICmp(sign, orders) => format!("m_SpecificICmp({}, {bound})", predicate(*sign, *orders)),
        op => match intrinsic(op)? {
            (id, true) if instruction.flags.has(Flags::STRICT) => {
                format!("m_Intrinsic<{id}>({bound}, m_One())")
            }
            (id, true) => format!("m_Intrinsic<{id}>({bound}, m_Zero())"),
            (id, false) => format!("m_Intrinsic<{id}>({bound})"),
        },
    };
    conditions.push(format!("match({value}, {pattern})"));
    // In LLVM 22 the pattern also takes `samesign ult` for `slt`, which is wrong once the flag is dropped.
    if let Op::ICmp(sign, orders) = instruction.op {
        conditions.push(format!("(cast<ICmpInst>({value})->getPredicate() == {})", predicate(sign, orders)));
    }
    if instruction.flags.without(Flags::STRICT) != Flags::NONE {
        conditions.push(format!("hasFlags({value}, {})", flag_set(instruction.flags)));
    }
    Ok(conditions)
}

pub fn creation(instruction: &Instruction, operands: &[String], ty: &str) -> Result<String, Obstacle> {
    let list = operands.join(", ");
    Ok(match &instruction.op {
        Op::Binary(op) => format!("B.CreateBinOp(Instruction::{op:?}, {list})"),
        op @ (Op::Select | Op::Freeze) => format!("B.Create{op:?}({list})"),
        op @ (Op::Trunc | Op::ZExt | Op::SExt) => format!("B.Create{op:?}({list}, {ty})"),
        Op::ICmp(sign, orders) => format!("B.CreateICmp({}, {list})", predicate(*sign, *orders)),
        op => {
            let (id, takes_strictness) = intrinsic(op)?;
            let strict = if takes_strictness {
                format!(", B.getInt1({})", instruction.flags.has(Flags::STRICT))
            } else {
                String::new()
            };
            format!("B.CreateIntrinsic({ty}, {id}, {{{list}{strict}}})")
        }
    })
}
