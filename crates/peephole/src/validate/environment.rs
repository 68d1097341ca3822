//! Floats in another environment than the default: denormals that are flushed, and rounding modes.

use quod_llvm::environment::{Constrained, Denormals, Flush};
use quod_llvm::intrinsic::{called, unmangled};
use quod_llvm::op::{Flags, FloatOp, Op, Rounding};
use quod_llvm::{FloatType, Instruction, Metadata, Operation, Parsed, Type, is_among};
use quod_report::Span;
use quod_smt::bits::{Op as Bits, Term, Terms};

use super::function::{Function, unsupported};
use super::graph::{self, Graph, SOURCE, Side};
use super::operations::Kind;
use super::validator::{Claim, Mode, Obligation, Step, Validator};
use super::value::{Scalar, Value};

/// Intrinsics that do not compute, and leave the rounding mode alone.
const KEEP_THE_MODE: &str = "lifetime.start lifetime.end memcpy memmove memset";

fn constrained(function: &Function, instruction: &Instruction) -> Option<Constrained> {
    Constrained::of(function.callee(instruction)?.strip_prefix("llvm.")?, instruction)
}

pub fn constrained_calls<'f>(functions: &'f [Function; 2]) -> impl Iterator<Item = Constrained> + 'f {
    functions.iter().flat_map(|function| function.instructions().filter_map(|one| constrained(function, one)))
}

/// Both sides must have one environment, from their start to their end.
pub fn admit(functions: &[Function; 2]) -> Parsed<()> {
    for format in [FloatType::FLOAT, FloatType::DOUBLE] {
        match functions.each_ref().map(|function| Denormals::of(&function.header.attributes, format)) {
            [Some(old), Some(new)] if old == new => {}
            _ => return unsupported("a denormal mode that is dynamic or changes", functions[0].header.span),
        }
    }
    let is_constrained = constrained_calls(functions).next().is_some();
    for function in functions.iter().filter(|one| is_constrained || one.header.attributes.has("strictfp")) {
        for call in function.instructions().filter(|one| matches!(one.operation, Operation::Call(_))) {
            let name = function.callee(call).and_then(|name| name.strip_prefix("llvm."));
            let is_quiet = |name| called(name).is_some() || is_among(unmangled(name), KEEP_THE_MODE);
            if !name.is_some_and(is_quiet) && constrained(function, call).is_none() {
                return unsupported("a call that may change the floating-point environment", call.span);
            }
        }
    }
    Ok(())
}

/// A constrained operation whose exceptions count.
pub struct Raiser {
    side: Side,
    context: Term,
    op: FloatOp,
    types: [Type; 2],
    args: Vec<Scalar>,
    /// Whether they may not be dropped either.
    is_strict: bool,
    span: Span,
}

impl Graph {
    /// The position in [`Rounding::NAMED`] of the mode that is in force.
    pub fn rounding_mode(&mut self) -> Term {
        let nothing = self.int(0, 1);
        self.apply(graph::Function::Rounding, 3, &[nothing])
    }
}

impl<'a> Validator<'a> {
    fn require_rounding(&mut self, rounding: Rounding) {
        let mode = self.graph.rounding_mode();
        let is_it = self.graph.terms.with(Bits::Eq, mode, rounding as u8);
        self.require(is_it, "that this rounding mode is in force");
    }

    pub fn constrained(
        &mut self,
        call: Constrained,
        instruction: &'a Instruction,
        args: &[Value],
    ) -> Step<Value> {
        call.rounding.into_iter().for_each(|rounding| self.require_rounding(rounding));
        let (from, to) = (instruction.operands[0].ty.scalar(), instruction.ty.scalar());
        let is_strict = instruction.operands.iter().any(|operand| {
            matches!(&operand.value, quod_llvm::Value::Metadata(text)
                if matches!(&**text, Metadata::String(text) if &**text == "fpexcept.strict"))
        });
        if call.raises && self.mode == Mode::Normal {
            let (side, context, span) = (self.side, self.context(), self.span);
            let (types, args) = ([from.clone(), to.clone()], args[..call.count].concat());
            self.raisers.push(Raiser { side, context, op: call.op, types, args, is_strict, span });
        }
        let lane = |lane: usize| {
            let args: Vec<Scalar> = args[..call.count].iter().map(|arg| arg[lane]).collect();
            self.float(call.op, instruction.flags, &args, [from, to], true)
        };
        Ok((0..args[0].len()).map(lane).collect())
    }

    /// Exceptions are not computed, so the target raises them by the source's operations, and keeps each strict one.
    pub fn check_exceptions(&mut self) {
        let all = std::mem::take(&mut self.raisers);
        for own in all.iter().filter(|one| one.side != SOURCE || one.is_strict) {
            let is_alike = |other: &&Raiser| {
                other.side != own.side
                    && (other.op, &other.types, other.args.len()) == (own.op, &own.types, own.args.len())
                    && (other.is_strict || own.side != SOURCE)
            };
            let mut has_twin = Terms::FALSE;
            for other in all.iter().filter(is_alike) {
                let [old, new] = if own.side == SOURCE { [own, other] } else { [other, own] };
                let mut same = other.context;
                for (&old, &new) in old.args.iter().zip(&new.args).filter(|(old, new)| old != new) {
                    let (refines, varies) = (self.graph.refines(old, new), self.graph.varies(new));
                    let fits = self.graph.terms.and_not(refines, varies);
                    same = self.graph.terms.and(same, fits);
                }
                has_twin = self.graph.terms.or(has_twin, same);
            }
            let is_zero = |lane: &Scalar| self.graph.terms.word(lane.bits) == Some(0);
            let is_identity = matches!(own.op, FloatOp::Add | FloatOp::Sub)
                && own.args[own.args.len() / 2..].iter().all(is_zero);
            if own.side == SOURCE && is_identity && has_twin == Terms::FALSE {
                self.contract.assumes_quiet_nans = true;
                continue;
            }
            self.obligations.push(Obligation {
                context: own.context,
                claim: Claim::Holds(has_twin),
                what: "that both sides raise the floating-point exceptions of this operation",
                span: own.span,
            });
        }
    }

    /// An operation that takes the default rounding mode for granted.
    pub fn plain_float(&mut self, op: FloatOp, flags: Flags, args: &[Scalar], types: [&Type; 2]) -> Scalar {
        if self.side == SOURCE && self.contract.has_rounding_modes && !op.is_bitwise() {
            self.require_rounding(Rounding::NearestEven);
        }
        self.float(op, flags, args, types, false)
    }

    fn denormals(&self, op: FloatOp, ty: &Type) -> Option<(FloatType, Denormals)> {
        let &Type::Float(format) = ty else { return None };
        Some((
            format,
            Denormals::of(&self.function().header.attributes, format).filter(|_| !op.is_bitwise())?,
        ))
    }

    fn float(
        &mut self,
        op: FloatOp,
        flags: Flags,
        args: &[Scalar],
        types: [&Type; 2],
        is_constrained: bool,
    ) -> Scalar {
        if types.contains(&&Type::Extended) {
            let kind = Kind::Opaque(
                format!("{op:?} {flags:?} {} {}", types[0], types[1]).into(),
                self.bits(types[1]),
            );
            return self.choosing(&kind, &kind, args);
        }
        let mut args = args.to_vec();
        if let Some((format, modes)) = self.denormals(op, types[0]).filter(|one| one.1.input != Flush::Never)
        {
            let floats = if op == FloatOp::Ldexp { 1 } else { args.len() };
            for arg in &mut args[..floats] {
                *arg = self.graph.combine(&Kind::Flush(format, modes.input, true), &[*arg]);
            }
        }
        let [from, to] = types.map(|ty| match *ty {
            Type::Float(format) => quod_llvm::Scalar::Float(format),
            _ => quod_llvm::Scalar::Int(self.bits(ty)),
        });
        let kind = |flags| Kind::Float(op, flags, from, to, is_constrained);
        let own = kind(flags.without(Flags::LICENCES));
        let chooses = Op::Float(op).picks_floats(flags)
            || flags.has(Flags::NSZ)
            || matches!(op, FloatOp::MulAdd | FloatOp::Min(_) | FloatOp::Max(_));
        let result = match chooses {
            true => self.choosing(&own, &Kind::Float(op, Flags::NONE, from, to, false), &args),
            false => self.graph.combine(&own, &args),
        };
        match self.denormals(op, types[1]).filter(|one| one.1.output != Flush::Never) {
            Some((format, modes)) => {
                let kind = Kind::Flush(format, modes.output, false);
                self.choosing(&kind, &kind, &[result])
            }
            None => result,
        }
    }
}
