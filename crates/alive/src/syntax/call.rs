//! Calls. Only those of intrinsics are modelled.

use quod_llvm::intrinsic::{called, unmangled};
use quod_report::Span;

use super::attribute::is_among;
use super::{Attributes, Expr, FunctionAttributes, Parsed, Parser, Subject, TypeVar};
use crate::Problem;
use crate::infer::Shape;
use crate::op::{Flags, Op};

/// They describe variables to a debugger, and take only metadata.
const DEBUG_INTRINSICS: &str = "dbg.value dbg.declare dbg.assign dbg.label";

/// The types of a function's parameters, and whether it takes more.
type Prototype = (Vec<TypeVar>, bool);

fn refuse<T>(word: &str, place: &str, span: Span) -> Parsed<T> {
    Err(Problem::Unsupported(format!("`{word}` on {place}"), span))
}

fn check_function_attributes(attributes: FunctionAttributes, place: &str) -> Parsed<()> {
    if let Some(span) = attributes.find("noreturn") {
        return refuse("noreturn", place, span);
    }
    if let Some(&(key, span)) = attributes.float_promises.first() {
        return refuse(&format!("\"{key}\""), place, span);
    }
    let mode = attributes.float_mode.map(|(what, span)| Problem::Unsupported(what, span));
    attributes.refused.or(mode).map_or(Ok(()), Err)
}

/// Refuses all but those that `is_understood` accepts.
fn check_values(attributes: &Attributes, place: &str, is_understood: impl Fn(&str) -> bool) -> Parsed<()> {
    let stranger = attributes.written.iter().find(|(word, _)| !is_understood(word));
    stranger.map_or(Ok(()), |&(word, span)| refuse(word, place, span))
}

impl<'a> Parser<'a> {
    /// The rest of a call, after its fast-math flags. `None` if it only informs a debugger.
    pub(super) fn call(&mut self, flags: Flags, start: Span) -> Parsed<Option<Expr>> {
        let mut ahead = self.cursor;
        while !ahead.peek().starts_with('@') && !ahead.at_line_start() {
            ahead.skip_balanced()?;
        }
        let callee = ahead.name('@').unwrap_or_else(|| "a computed address or assembly".into());
        let written = callee.strip_prefix("@llvm.").unwrap_or_default();
        let (is_debug, known) = (is_among(written, DEBUG_INTRINSICS), called(written));
        if known.is_none() && !is_debug && !is_among(written, "donothing fake.use") {
            return Err(Problem::Unsupported(format!("the call of {callee}"), start));
        }
        let convention = self.convention()?;
        if convention != "ccc" {
            return refuse(convention, "a call", start);
        }
        let result = self.value_attributes(true)?;
        let ty = self.address_space().and_then(|()| self.parse_type())?;
        self.check_attributes(&result, Some(ty))?;
        self.check_fast_math(flags, ty, start)?;
        let prototype = if self.cursor.peek() == "(" { Some(self.prototype()?) } else { None };
        self.cursor.name('@').ok_or_else(|| self.cursor.expected("a function"))?;
        let mut args = vec![];
        if is_debug {
            self.cursor.skip_parentheses()?;
        } else {
            self.cursor.expect("(")?;
            args = self.list(")", |this| this.argument(written))?.into_iter().flatten().collect();
        }
        let is_variadic = written == "fake.use";
        let actual = (args.iter().filter(|_| !is_variadic).map(|arg| arg.ty).collect(), is_variadic);
        match prototype {
            Some(prototype) => self.check_prototype(&prototype, &actual, start)?,
            None if is_variadic => return Err(Problem::invalid(start, "this needs the type `void (...)`")),
            None => {}
        }
        self.check_declaration(&callee, ty, &actual, start)?;
        let attributes = self.function_attributes()?;
        for word in ["speculatable", "nocreateundeforpoison"] {
            attributes.find(word).map_or(Ok(()), |span| refuse(word, "a call", span))?;
        }
        check_function_attributes(attributes, "a call")?;
        let mut call = match known {
            Some(known) => self.intrinsic(known, args, ty, start)?,
            None if written == "donothing" && !args.is_empty() => {
                return Err(Problem::invalid(start, "this intrinsic takes no operands"));
            }
            None => {
                self.types.require(ty, Shape::Void, start)?;
                self.apply(Op::Ignore, args, ty, start)
            }
        };
        call.flags = call.flags | flags;
        if self.cursor.eat("[") {
            call = self.bundles(call)?;
        }
        if let Some(ranges) = self.attachments(Subject::Call(ty))? {
            call = self.wrap(Op::Range(ranges), call);
        }
        Ok(Some(self.constrain(call, &result)).filter(|call| !call.args.is_empty()))
    }

    fn value_attributes(&mut self, of_result: bool) -> Parsed<Attributes<'a>> {
        let attributes = self.attributes(of_result)?;
        let is_understood = |word: &str| is_among(word, "noundef range nofpclass immarg");
        check_values(&attributes, "a call", is_understood).map(|()| attributes)
    }

    /// `None` for a pointer that `llvm.fake.use` keeps alive.
    fn argument(&mut self, callee: &str) -> Parsed<Option<Expr>> {
        let mut ahead = self.cursor;
        if callee == "fake.use"
            && ahead.eat("ptr")
            && ahead.name('%').is_some_and(|name| self.pointers.contains(&name))
        {
            self.cursor = ahead;
            return Ok(None);
        }
        let ty = self.annotation()?;
        let (attributes, value) = (self.value_attributes(false)?, self.operand(ty)?);
        self.check_attributes(&attributes, Some(ty))?;
        let is_literal = matches!(value.op(), Some(Op::Int(_) | Op::Real(_)));
        let is_immediate = is_literal
            && self.cursor.peek() == ")"
            && is_among(unmangled(callee), "abs ctlz cttz is.fpclass expect.with.probability");
        match attributes.find("immarg") {
            Some(span) if !is_immediate => Err(Problem::invalid(span, "this operand is no `immarg`")),
            // A literal that picks the operation must stay one.
            _ if is_immediate => {
                check_values(&attributes, "an `immarg`", |word| is_among(word, "immarg noundef"))
                    .map(|()| Some(value))
            }
            _ => Ok(Some(self.constrain(value, &attributes))),
        }
    }

    fn prototype(&mut self) -> Parsed<Prototype> {
        self.cursor.expect("(")?;
        let mut is_variadic = false;
        let types = self.list(")", |this| {
            is_variadic |= this.cursor.eat("...");
            if is_variadic { Ok(None) } else { this.value_type().map(Some) }
        })?;
        Ok((types.into_iter().flatten().collect(), is_variadic))
    }

    fn check_prototype(&mut self, stated: &Prototype, actual: &Prototype, span: Span) -> Parsed<()> {
        if (stated.0.len(), stated.1) != (actual.0.len(), actual.1) {
            return Err(Problem::invalid(span, "the operands of this call do not fit the function's type"));
        }
        stated.0.iter().zip(&actual.0).try_for_each(|(&a, &b)| self.types.unify(a, b, span))
    }

    /// LLVM replaces the attributes of a declaration by the intrinsic's own. Any that claims more is refused,
    /// since its author meant something by it.
    fn check_declaration(&mut self, callee: &str, ty: TypeVar, actual: &Prototype, span: Span) -> Parsed<()> {
        const PLACE: &str = "the declaration of an intrinsic";
        if !self.module.is_some_and(|module| module.contains_key(callee)) {
            return Ok(());
        }
        let header = self.follow(callee, span, |this| this.header(false))?;
        let types = header.parameters.iter().filter_map(|parameter| parameter.ty.ok()).collect();
        self.types.unify(header.returned, ty, span)?;
        self.check_prototype(&(types, header.variadic.is_some()), actual, span)?;
        if header.convention != "ccc" {
            return refuse(header.convention, PLACE, span);
        }
        let is_sign = is_among(unmangled(callee), "@llvm.scmp @llvm.ucmp")
            && matches!(&header.result.range, Some((_, low, high)) if *low == (-1).into() && *high == 2.into() || *high == (-2).into());
        check_values(&header.result, PLACE, |word| word == "range" && is_sign)?;
        for parameter in &header.parameters {
            let is_own = |word: &str| word == "immarg" || word == "noundef" && callee == "@llvm.assume";
            check_values(&parameter.attributes, PLACE, is_own)?;
        }
        check_function_attributes(header.attributes, PLACE)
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
