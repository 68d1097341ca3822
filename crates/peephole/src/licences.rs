//! The flags such as `reassoc`, which permit rewrites and have no meaning in values. The Language Reference lets a
//! rewrite keep those that all the old instructions had.

use quod_alive::Rewrite;
use quod_alive::ir::Function;
use quod_llvm::op::{Flags, FloatOp, Op};

fn is_arithmetic(op: &Op) -> bool {
    use FloatOp::*;
    match op {
        Op::Float(op) => {
            matches!(op, Add | Sub | Mul | Div | Rem | Sqrt | Fma | MulAdd | Ldexp | Extend | Truncate)
        }
        Op::Reduce(op) => is_arithmetic(op),
        _ => false,
    }
}

fn of(function: &Function, wanted: fn(&Op) -> bool) -> impl Iterator<Item = Flags> {
    function.instructions.iter().filter(move |one| wanted(&one.op)).map(|one| one.flags & Flags::LICENCES)
}

fn any_of(function: &Function, wanted: fn(&Op) -> bool) -> Flags {
    of(function, wanted).fold(Flags::NONE, |a, b| a | b)
}

fn doubt(flags: Flags, why: &str) -> Option<String> {
    let names: Vec<&str> = flags.each().map(|(name, _)| name).collect();
    (flags != Flags::NONE).then(|| format!("`{}` is not modelled, and {why}", names.join(" ")))
}

pub fn doubts_proof(rewrite: &Rewrite) -> Option<String> {
    let is_unordered = |op: &Op| matches!(op, Op::Reduce(op) if is_arithmetic(op));
    if any_of(&rewrite.target, is_unordered) & Flags::REASSOC != Flags::NONE {
        return doubt(Flags::REASSOC, "it leaves open the order of a reduction in the target");
    }
    let held = of(&rewrite.source, is_arithmetic).reduce(|a, b| a & b).unwrap_or_default();
    let new = any_of(&rewrite.target, |_| true).without(any_of(&rewrite.source, |_| true));
    doubt(
        any_of(&rewrite.target, is_arithmetic).without(held) | new,
        "the target has it where the source may not",
    )
}

pub fn doubts_counterexample(rewrite: &Rewrite) -> Option<String> {
    doubt(any_of(&rewrite.source, |_| true), "without it the rewrite is wrong")
}
