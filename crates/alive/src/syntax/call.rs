//! Calls. Only those of intrinsics are modelled.

use quod_llvm::Problem;
use quod_llvm::intrinsic::called;
use quod_llvm::op::{Flags, Op};
use quod_report::Span;

use super::{Expr, Parsed, Parser};

impl Parser<'_> {
    /// The rest of a call, after its fast-math flags.
    pub(super) fn call(&mut self, flags: Flags, start: Span) -> Parsed<Expr> {
        let mut ahead = self.cursor;
        while !ahead.peek().starts_with('@') && !ahead.at_end() {
            ahead.token();
        }
        let callee = ahead.name('@').unwrap_or_else(|| "a computed address or assembly".into());
        let Some(known) = callee.strip_prefix("@llvm.").and_then(called) else {
            return Err(Problem::Unsupported(format!("the call of {callee}"), start));
        };
        let (result, ty) = (self.attributes()?, self.parse_type()?);
        self.check_fast_math(flags, ty, start)?;
        self.cursor.name('@').ok_or_else(|| self.cursor.expected("a function"))?;
        self.cursor.expect("(")?;
        let args = self.list(")", |this| this.argument(known.has_immediate()))?;
        let mut call = self.intrinsic(known, args, ty, start)?;
        call.flags = call.flags | flags;
        if self.cursor.eat("[") {
            call = self.bundles(call)?;
        }
        self.constrain(call, result)
    }

    fn argument(&mut self, has_immediate: bool) -> Parsed<Expr> {
        let (ty, attributes) = (self.annotation()?, self.attributes()?);
        let value = self.operand(ty).and_then(|value| self.constrain(value, attributes))?;
        // A literal that picks the operation must stay one, and is never undef.
        let is_immediate = has_immediate && self.cursor.peek() == ")";
        Ok(if is_immediate && value.op() == Some(&Op::NoUndef) { value.args[0].clone() } else { value })
    }

    fn bundles(&mut self, mut call: Expr) -> Parsed<Expr> {
        let is_assume = call.op() == Some(&Op::Assume);
        let defined = self.list("]", |this| {
            let (span, tag) = (this.cursor.here(), this.cursor.string()?);
            if tag != "noundef" || !is_assume {
                return Err(Problem::Unsupported(format!("the operand bundle \"{tag}\""), span));
            }
            this.parenthesised(Self::typed_operand)
        })?;
        let mut condition = &call;
        while let Some(Op::Assume | Op::NoUndef) = condition.op() {
            condition = &condition.args[0];
        }
        if defined.is_empty() || !matches!(condition.op(), Some(Op::Int(value)) if value & 1u8 == 1) {
            return Err(Problem::invalid(call.span, "bundles come on `assume(i1 true)`, one or more"));
        }
        call.args.extend(defined.into_iter().map(|value| self.wrap(Op::NoUndef, value)));
        Ok(call)
    }
}
