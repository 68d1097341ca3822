//! Statements: instructions, labels and terminators, with their typing rules.

use quod_llvm::Problem;
use quod_llvm::op::{Binary, Flags, FloatOp, Op, Orders, Sign, named};
use quod_llvm::semantics::integer::wrap;
use quod_report::Span;
use rustc_hash::FxHashSet;

use super::{Expr, ExprKind, Parsed, Parser, Statement, StatementKind, TypeVar};
use crate::infer::{Need, Shape};

pub(super) const INT: Shape = Shape::Int(None);
pub(super) const FLOAT: Shape = Shape::Float(None);
pub(super) const BOOL: Shape = Shape::Int(Some(1));

const MEMORY: [&str; 4] = ["alloca", "load", "store", "getelementptr"];
const UNSUPPORTED: [&str; 17] = [
    "invoke",
    "callbr",
    "resume",
    "indirectbr",
    "landingpad",
    "catchswitch",
    "catchret",
    "cleanupret",
    "catchpad",
    "cleanuppad",
    "fence",
    "cmpxchg",
    "atomicrmw",
    "va_arg",
    "addrspacecast",
    "ptrtoaddr",
    "uselistorder",
];

/// The operation, the element shapes of operand and result, and whether it widens.
fn cast(opcode: &str) -> Option<(Op, Shape, Shape, Option<bool>)> {
    let float = Op::Float;
    Some(match opcode {
        "trunc" => (Op::Trunc, INT, INT, Some(false)),
        "zext" => (Op::ZExt, INT, INT, Some(true)),
        "sext" => (Op::SExt, INT, INT, Some(true)),
        "ZExtOrTrunc" => (Op::Resize, INT, INT, None),
        "fptrunc" => (float(FloatOp::Truncate), FLOAT, FLOAT, Some(false)),
        "fpext" => (float(FloatOp::Extend), FLOAT, FLOAT, Some(true)),
        "fptoui" => (float(FloatOp::ToInt(Sign::Unsigned)), FLOAT, INT, None),
        "fptosi" => (float(FloatOp::ToInt(Sign::Signed)), FLOAT, INT, None),
        "uitofp" => (float(FloatOp::FromInt(Sign::Unsigned)), INT, FLOAT, None),
        "sitofp" => (float(FloatOp::FromInt(Sign::Signed)), INT, FLOAT, None),
        _ => return None,
    })
}

impl Parser<'_> {
    pub fn statement(&mut self) -> Parsed<Statement> {
        let start = self.cursor.here();
        let kind = self.nested(|this| this.statement_kind(start))?;
        Ok(Statement { kind, span: self.cursor.since(start) })
    }

    fn statement_kind(&mut self, start: Span) -> Parsed<StatementKind> {
        if self.cursor.at_label() {
            let word = self.cursor.token();
            self.cursor.token();
            return Ok(StatementKind::Label(format!("%{}", self.cursor.unquoted(word))));
        }
        let name = self.cursor.name('%');
        if name.is_some() {
            self.cursor.expect("=")?;
        } else if let Some(exit) = self.exit()? {
            return Ok(exit);
        }
        let expr = self.instruction(name.as_deref())?;
        if let Some(name) = &name {
            if self.types.shape(expr.ty) == Shape::Void {
                return Err(Problem::invalid(start, "this instruction gives no value to name"));
            }
            let ty = self.type_of(name);
            self.types.unify(ty, expr.ty, start)?;
        }
        Ok(StatementKind::Define(name, expr))
    }

    fn label(&mut self) -> Parsed<String> {
        self.cursor.expect("label")?;
        self.cursor.name('%').ok_or_else(|| self.cursor.expected("a label"))
    }

    fn exit(&mut self) -> Parsed<Option<StatementKind>> {
        let start = self.cursor.here();
        Ok(Some(if self.cursor.eat("unreachable") {
            StatementKind::Unreachable
        } else if self.cursor.eat("skip") {
            StatementKind::Skip
        } else if self.cursor.eat("ret") {
            let value = if self.cursor.eat("void") { None } else { Some(self.typed_operand()?) };
            let ty = value.as_ref().map_or_else(|| self.types.fresh(Shape::Void), |value| value.ty);
            self.types.unify(self.returned, ty, self.cursor.since(start))?;
            StatementKind::Return(value)
        } else if self.cursor.eat("br") {
            if self.cursor.peek() == "label" {
                return Ok(Some(StatementKind::Jump(self.label()?)));
            }
            let value = self.typed_operand()?;
            self.types.require(value.ty, BOOL, value.span)?;
            self.cursor.expect(",")?;
            let cases = vec![(self.apply(Op::Int(1.into()), vec![], value.ty, start), self.label()?)];
            self.cursor.expect(",")?;
            StatementKind::Switch { value: self.wrap(Op::NoUndef, value), cases, default: self.label()? }
        } else if self.cursor.eat("switch") {
            let value = self.typed_operand()?;
            self.types.require(value.ty, INT, value.span)?;
            self.cursor.expect(",")?;
            let (default, mut cases) = (self.label()?, vec![]);
            let mut seen = FxHashSet::default();
            self.cursor.expect("[")?;
            while !self.cursor.eat("]") {
                let case = self.typed_operand()?;
                self.types.unify(value.ty, case.ty, case.span)?;
                let number = match (case.op(), self.types.shape(value.ty)) {
                    (Some(Op::Int(number)), Shape::Int(Some(bits))) => wrap(number.clone(), bits).into(),
                    (Some(Op::Int(number)), _) => number.clone(),
                    _ => return Err(Problem::invalid(case.span, "a case is an integer literal")),
                };
                if !seen.insert(number) {
                    return Err(Problem::invalid(case.span, "an earlier case has this value"));
                }
                self.cursor.expect(",")?;
                cases.push((case, self.label()?));
            }
            StatementKind::Switch { value: self.wrap(Op::NoUndef, value), cases, default }
        } else {
            return Ok(None);
        }))
    }

    fn flags(&mut self) -> (Flags, Span) {
        let (start, mut flags) = (self.cursor.gap(), Flags::NONE);
        while let Some(flag) =
            named(&Flags::NAMED, self.cursor.peek()).or((self.cursor.peek() == "fast").then_some(Flags::FAST))
            // Only fast-math flags may be repeated.
            && !flags.without(Flags::FAST).has(flag)
        {
            self.cursor.token();
            flags = flags | flag;
        }
        (flags, self.cursor.since(start))
    }

    fn instruction(&mut self, name: Option<&str>) -> Parsed<Expr> {
        let (start, opcode) = (self.cursor.here(), self.cursor.peek());
        let is_function = self.cursor.rest()[opcode.len()..].starts_with('(') && opcode != "assume";
        let is_literal =
            ["true", "false", "undef", "poison", "null", "zeroinitializer", "inf", "nan"].contains(&opcode);
        let is_opcode = opcode.starts_with(|c: char| c.is_ascii_lowercase() || c == 'Z');
        if name.is_some() && (self.at_type() || is_function || is_literal || !is_opcode) {
            let copied = self.typed_operand()?;
            return Ok(self.wrap(Op::Copy, copied));
        }
        if !is_opcode {
            return Err(self.cursor.expected("an instruction"));
        }
        if UNSUPPORTED.contains(&opcode) {
            return Err(Problem::Unsupported(format!("the instruction `{opcode}`"), start));
        }
        self.cursor.token();
        if opcode == "musttail" {
            return Err(Problem::Unsupported("`musttail`".into(), start));
        }
        // They concern the caller's frame, which no modelled intrinsic touches.
        let is_marked = opcode == "tail" || opcode == "notail";
        if is_marked {
            self.cursor.expect("call")?;
        }
        if opcode == "getelementptr" {
            return self.operation(opcode, name, start);
        }
        let (flags, flags_span) = self.flags();
        let check = |allowed| match flags.without(allowed).each().next() {
            Some((flag, _)) => {
                Err(Problem::invalid(flags_span, format!("`{opcode}` does not take the flag `{flag}`")))
            }
            None => Ok(()),
        };
        if is_marked || opcode == "call" {
            check(Flags::FAST)?;
            return self.call(flags, start);
        }
        let mut expr = self.operation(opcode, name, start)?;
        check(expr.op().map_or(Flags::NONE, Op::allowed_flags))?;
        if let Some(Op::Select) = expr.op() {
            self.check_fast_math(flags, expr.ty, flags_span)?;
        }
        (expr.flags, expr.flags_span) = (expr.flags | flags, Some(flags_span));
        Ok(expr)
    }

    /// Whether it is a float, or holds floats of one type.
    pub(super) fn is_floating(&mut self, ty: TypeVar) -> bool {
        match self.types.shape(ty) {
            Shape::Vector(_, inner) | Shape::Array(_, inner) => self.is_floating(inner),
            Shape::Struct(fields, _) => {
                let is_flat = |shape| matches!(shape, Shape::Float(_) | Shape::Vector(..));
                fields
                    .first()
                    .is_some_and(|&first| is_flat(self.types.shape(first)) && self.is_floating(first))
                    && fields.iter().all(|&field| self.types.merge(fields[0], field))
            }
            _ => self.types.require(ty, FLOAT, Span::default()).is_ok(),
        }
    }

    /// A `select` or a call only takes fast-math flags if it gives floats.
    pub(super) fn check_fast_math(&mut self, flags: Flags, ty: TypeVar, span: Span) -> Parsed<()> {
        if flags != Flags::NONE && self.types.shape(ty) == Shape::Unknown {
            self.types.element(ty, FLOAT, span);
        } else if flags != Flags::NONE && !self.is_floating(ty) {
            return Err(Problem::invalid(span, "fast-math flags need a result of floats"));
        }
        Ok(())
    }

    fn pair(&mut self, element: Shape) -> Parsed<(Vec<Expr>, TypeVar)> {
        let first = self.typed_operand()?;
        self.cursor.expect(",")?;
        let (ty, second) = (first.ty, self.operand_like(first.ty)?);
        let element = self.types.element(ty, element, first.span);
        Ok((vec![first, second], element))
    }

    fn next_operand(&mut self) -> Parsed<Expr> {
        self.cursor.expect(",")?;
        self.typed_operand()
    }

    /// A type with the lanes of `like` and elements of this shape, and that element.
    pub(super) fn lanewise(&mut self, like: TypeVar, element: Shape, span: Span) -> (TypeVar, TypeVar) {
        let ty = self.types.unknown();
        self.types.same_lanes(like, ty, span);
        (ty, self.types.element(ty, element, span))
    }

    fn cast_operand(&mut self) -> Parsed<(Expr, TypeVar)> {
        let operand = self.typed_operand()?;
        if self.cursor.peek() != "to" {
            return Ok((operand, self.types.unknown()));
        }
        self.cursor.expect("to")?;
        Ok((operand, self.value_type()?))
    }

    fn operation(&mut self, opcode: &str, name: Option<&str>, start: Span) -> Parsed<Expr> {
        let arithmetic = named(&Binary::NAMED, opcode).map(|binary| (Op::Binary(binary), INT));
        if let Some((op, element)) =
            arithmetic.or(named(&FloatOp::BINARY, opcode).map(|op| (Op::Float(op), FLOAT)))
        {
            let (args, _) = self.pair(element)?;
            let ty = args[0].ty;
            return Ok(self.apply(op, args, ty, start));
        }
        if let Some((op, from, to, widens)) = cast(opcode) {
            let (operand, ty) = self.cast_operand()?;
            let span = self.cursor.since(start);
            self.types.same_lanes(operand.ty, ty, span);
            let (from, to) = (self.types.element(operand.ty, from, span), self.types.element(ty, to, span));
            if let Some(widens) = widens {
                self.types
                    .need(if widens { Need::Narrower(from, to) } else { Need::Narrower(to, from) }, span);
            }
            return Ok(self.apply(op, vec![operand], ty, start));
        }
        let (op, args, ty) = match opcode {
            "bitcast" | "ptrtoint" | "inttoptr" => {
                let (operand, ty) = self.cast_operand()?;
                if opcode == "bitcast" {
                    self.types.need(Need::Bitcast(operand.ty, ty), self.cursor.since(start));
                    return Ok(self.apply(Op::Bitcast, vec![operand], ty, start));
                }
                let (pointer, integer) =
                    if opcode == "ptrtoint" { (operand.ty, ty) } else { (ty, operand.ty) };
                self.pointee(pointer, start)?;
                self.types.require(integer, INT, start)?;
                (Op::Resize, vec![operand], ty)
            }
            "freeze" | "fneg" => {
                let operand = self.typed_operand()?;
                let ty = operand.ty;
                if opcode == "fneg" {
                    self.types.element(ty, FLOAT, start);
                }
                (if opcode == "fneg" { Op::Float(FloatOp::Neg) } else { Op::Freeze }, vec![operand], ty)
            }
            "icmp" => return self.integer_comparison(name, start),
            "fcmp" => {
                let orders = Orders::FCMP.iter().position(|condition| self.cursor.eat(condition));
                let orders = Orders(orders.ok_or_else(|| self.cursor.expected("a condition"))? as u8);
                let (args, _) = self.pair(FLOAT)?;
                let (ty, _) = self.lanewise(args[0].ty, BOOL, start);
                (Op::Float(FloatOp::Compare(orders)), args, ty)
            }
            "select" => {
                let (condition, first, second) =
                    (self.typed_operand()?, self.next_operand()?, self.next_operand()?);
                let ty = first.ty;
                self.types.element(condition.ty, BOOL, condition.span);
                self.types.need(Need::LanesFrom(condition.ty, ty), first.span);
                self.types.unify(ty, second.ty, second.span)?;
                (Op::Select, vec![condition, first, second], ty)
            }
            "extractelement" | "insertelement" | "shufflevector" => self.vector_operation(opcode)?,
            "extractvalue" | "insertvalue" => {
                let mut args = vec![self.typed_operand()?];
                if opcode == "insertvalue" {
                    args.push(self.next_operand()?);
                }
                self.cursor.expect(",")?;
                let mut path = vec![self.index()?];
                while self.eat_comma() {
                    path.push(self.index()?);
                }
                let (whole, member) =
                    (args[0].ty, args.get(1).map_or_else(|| self.types.unknown(), |arg| arg.ty));
                self.types.need(Need::Member(whole, path.clone(), member), self.cursor.since(start));
                if args.len() == 2 {
                    (Op::InsertValue(path), args, whole)
                } else {
                    (Op::ExtractValue(path), args, member)
                }
            }
            _ if MEMORY.contains(&opcode) => self.memory_operation(opcode, start)?,
            _ => return self.intrinsic_opcode(opcode, start),
        };
        Ok(self.apply(op, args, ty, start))
    }

    fn index(&mut self) -> Parsed<u32> {
        self.annotation()?;
        self.cursor.count()
    }

    /// Takes a comma that is followed by another operand.
    fn eat_comma(&mut self) -> bool {
        let mut ahead = self.cursor;
        ahead.eat(",") && ahead.peek() != "align" && self.cursor.eat(",")
    }

    fn integer_comparison(&mut self, name: Option<&str>, start: Span) -> Parsed<Expr> {
        let (word, mut ahead) = (self.cursor.peek(), self.cursor);
        ahead.token();
        let is_word = word.starts_with(|c: char| c.is_ascii_alphabetic())
            && !self.at_type()
            && !super::operand::is_symbol(word);
        let known = named(&Orders::ICMP, word);
        let written = known.is_some() || is_word && ahead.peek() != "," && !ahead.is_adjacent();
        if written {
            self.cursor.token();
        }
        let (mut args, element) = self.pair(Shape::Unknown)?;
        self.types.need(Need::IntOrPointer(element), args[0].span);
        let (ty, _) = self.lanewise(args[0].ty, BOOL, start);
        if known.is_none() {
            let condition =
                if written { word.into() } else { format!("condition of {}", name.unwrap_or_default()) };
            let selector = self.types.fresh(Shape::Int(Some(4)));
            args.push(self.expr(ExprKind::Condition(condition), vec![], selector, start));
        }
        Ok(self.apply(known.map_or(Op::ICmpAny, |(sign, orders)| Op::ICmp(sign, orders)), args, ty, start))
    }

    /// An index or a count. A bare literal is an `i64`, since its width does not matter.
    fn next_index(&mut self) -> Parsed<Expr> {
        let (is_typed, index) = (self.at_type(), self.typed_operand()?);
        let is_bare = !is_typed && matches!(index.op(), Some(Op::Int(_)));
        self.types.require(index.ty, Shape::Int(is_bare.then_some(64)), index.span)?;
        Ok(index)
    }

    pub(super) fn vector(&mut self, vector: &Expr) -> Parsed<(u32, TypeVar)> {
        match self.types.shape(vector.ty) {
            Shape::Vector(length, element) => Ok((length, element)),
            _ => Err(Problem::invalid(vector.span, "this needs a vector type")),
        }
    }

    fn vector_operation(&mut self, opcode: &str) -> Parsed<(Op, Vec<Expr>, TypeVar)> {
        let mut args = vec![self.typed_operand()?];
        let (ty, (length, element)) = (args[0].ty, self.vector(&args[0])?);
        if opcode != "extractelement" {
            let second = self.next_operand()?;
            self.types.unify(if opcode == "insertelement" { element } else { ty }, second.ty, second.span)?;
            args.push(second);
        }
        self.cursor.expect(",")?;
        if opcode != "shufflevector" {
            args.push(self.next_index()?);
            return Ok(if args.len() == 2 {
                (Op::ExtractElement, args, element)
            } else {
                (Op::InsertElement, args, ty)
            });
        }
        let mut indices = vec![self.typed_operand()?];
        while self.eat_comma() {
            indices.push(self.typed_operand()?);
        }
        match self.vector(&indices[0]) {
            Ok(_) if indices.len() > 1 => return Err(Problem::invalid(indices[1].span, "there is one mask")),
            Ok(_) if indices[0].op() == Some(&Op::Aggregate) => indices = indices.remove(0).args,
            Ok((count, _)) => {
                let lane =
                    if indices[0].op() == Some(&Op::Splat) { &indices[0].args[0] } else { &indices[0] };
                indices = vec![lane.clone(); count as usize]
            }
            Err(_) => indices
                .iter()
                .try_for_each(|index| self.types.require(index.ty, Shape::Int(Some(32)), index.span))?,
        }
        let mask = indices.iter().map(|index| match index.op() {
            Some(Op::Zero) => Ok(Some(0)),
            Some(Op::Undef | Op::Poison) => Ok(None),
            Some(Op::Int(lane)) => Ok(u32::try_from(lane).ok().filter(|&lane| lane < 2 * length)),
            Some(Op::Bitcast | Op::Trunc) => Err(Problem::Unsupported("a cast in a mask".into(), index.span)),
            _ => Err(Problem::invalid(index.span, "a mask holds the numbers of lanes, or `poison`")),
        });
        let mask: Vec<_> = mask.collect::<Parsed<_>>()?;
        let ty = self.types.fresh(Shape::Vector(mask.len() as u32, element));
        Ok((Op::Shuffle(mask), args, ty))
    }

    fn pointee(&mut self, pointer: TypeVar, span: Span) -> Parsed<TypeVar> {
        let pointee = self.types.unknown();
        self.types.require(pointer, Shape::Pointer(pointee), span).map(|()| pointee)
    }

    fn alignment(&mut self) -> Parsed<u32> {
        if !self.cursor.eat(",") {
            return Ok(1);
        }
        self.cursor.expect("align")?;
        let (span, alignment) = (self.cursor.here(), self.cursor.count()?.max(1));
        if alignment.is_power_of_two() {
            Ok(alignment)
        } else {
            Err(Problem::invalid(span, "an alignment is a power of two"))
        }
    }

    fn memory_operation(&mut self, opcode: &str, start: Span) -> Parsed<(Op, Vec<Expr>, TypeVar)> {
        if opcode == "alloca" {
            let (element, wide) = (self.annotation()?, self.types.fresh(Shape::Int(Some(64))));
            let count = if self.eat_comma() {
                self.next_index()?
            } else {
                self.apply(Op::Int(1.into()), vec![], wide, start)
            };
            if !count.is_constant() {
                return Err(Problem::Unsupported(
                    "an `alloca` whose count is not a constant".into(),
                    count.span,
                ));
            }
            return Ok((
                Op::Alloca(self.alignment()?),
                vec![count],
                self.types.fresh(Shape::Pointer(element)),
            ));
        }
        if let word @ ("volatile" | "atomic") = self.cursor.peek() {
            return Err(Problem::Unsupported(format!("`{word}`"), self.cursor.here()));
        }
        let mut promises = 0;
        while opcode == "getelementptr"
            && let Some(bit) = ["inbounds", "nusw", "nuw"].iter().position(|flag| self.cursor.eat(flag))
        {
            promises |= 1 << bit;
        }
        let stored = if opcode == "store" { Some(self.typed_operand()?) } else { None };
        let pointer = if stored.is_some() { self.next_operand()? } else { self.typed_operand()? };
        let mut pointee = self.pointee(pointer.ty, pointer.span)?;
        if opcode == "getelementptr" {
            let mut args = vec![pointer];
            while self.eat_comma() {
                args.push(self.next_index()?);
                if args.len() > 2 {
                    let (length, element) = (self.types.fresh(Shape::Length(None)), self.types.unknown());
                    self.types.require(pointee, Shape::Array(length, element), args[args.len() - 1].span)?;
                    pointee = element;
                }
            }
            let moves = args[1..].iter().any(|index| index.op() != Some(&Op::Int(0.into())));
            return Ok((
                Op::Gep(if moves { promises } else { 0 }, None),
                args,
                self.types.fresh(Shape::Pointer(pointee)),
            ));
        }
        let address = self.wrap(Op::NoUndef, pointer);
        Ok(match stored {
            Some(value) => {
                self.types.unify(pointee, value.ty, value.span)?;
                (Op::Store(self.alignment()?), vec![address, value], self.types.fresh(Shape::Void))
            }
            None => (Op::Load(self.alignment()?), vec![address], pointee),
        })
    }
}
