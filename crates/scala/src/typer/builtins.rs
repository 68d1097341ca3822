//! The functions that are built in: numbers, arrays, random draws and tasks.

use quod_ir::{Comparison, Effect, Expr, ExprKind, IntType, Literal, Math, Op};
use quod_math::{Integer, Rational};
use quod_report::Span;

use super::arguments::refuse_names;
use super::calls::Site;
use super::operators::find;
use super::{Position, Typer};
use crate::ast::{self, TypeKind};
use crate::declarations::{Term, TypeName, is_plain_class};
use crate::error::{Error, Result};
use crate::parser::MAX_NESTING;
use crate::standard;
use crate::types::Ty;

/// Each with the names and the type of its parameters, and its result.
type Primitive = (Op, &'static [&'static str], Ty, Ty);

const fn double(function: Math, params: &'static [&'static str]) -> Primitive {
    (Op::Math(function), params, Ty::DOUBLE, Ty::DOUBLE)
}

const PRIMITIVES: [(&str, Primitive); 21] = [
    ("nondet", (Op::Effect(Effect::Nondet), &[], Ty::Unit, Ty::Bool)),
    ("nondetInt", (Op::Effect(Effect::NondetInt), &["lo", "hi"], Ty::INT, Ty::INT)),
    ("assume", (Op::Effect(Effect::Assume), &["c"], Ty::Bool, Ty::Unit)),
    ("uniformInt", (Op::Effect(Effect::UniformInt), &["lo", "hi"], Ty::INT, Ty::INT)),
    ("uniform", (Op::Effect(Effect::Uniform), &["lo", "hi"], Ty::DOUBLE, Ty::DOUBLE)),
    ("normal", (Op::Effect(Effect::Normal), &["mean", "sd"], Ty::DOUBLE, Ty::DOUBLE)),
    (
        "truncatedNormal",
        (Op::Effect(Effect::TruncatedNormal), &["mean", "sd", "lo", "hi"], Ty::DOUBLE, Ty::DOUBLE),
    ),
    ("exponential", (Op::Effect(Effect::Exponential), &["rate"], Ty::DOUBLE, Ty::DOUBLE)),
    ("flip", (Op::Effect(Effect::Flip), &["p"], Ty::DOUBLE, Ty::Bool)),
    ("currentBuffer", (Op::Effect(Effect::CurrentBuffer), &[], Ty::Unit, Ty::Buffer)),
    ("tick", (Op::Tick, &["n"], Ty::BIG, Ty::Unit)),
    ("sqrt", double(Math::Sqrt, &["x"])),
    ("pow", double(Math::Pow, &["x", "y"])),
    ("exp", double(Math::Exp, &["x"])),
    ("log", double(Math::Log, &["x"])),
    ("sin", double(Math::Sin, &["x"])),
    ("cos", double(Math::Cos, &["x"])),
    ("tan", double(Math::Tan, &["x"])),
    ("atan2", double(Math::Atan2, &["y", "x"])),
    ("floor", double(Math::Floor, &["x"])),
    ("ceil", double(Math::Ceil, &["x"])),
];

/// Names of Scala's and Leon's libraries that quod has no model of.
const STANDARD_NAMES: [&str; 42] = [
    "BigDecimal",
    "Console",
    "Double",
    "Float",
    "Integer",
    "Iterator",
    "LazyList",
    "Left",
    "Map",
    "Option",
    "Random",
    "Range",
    "Right",
    "Seq",
    "Set",
    "Stream",
    "String",
    "System",
    "Thread",
    "Vector",
    "acos",
    "asin",
    "atan",
    "cbrt",
    "choose",
    "cosh",
    "error",
    "forall",
    "hypot",
    "identity",
    "implicitly",
    "log10",
    "print",
    "printf",
    "println",
    "round",
    "signum",
    "sinh",
    "sys",
    "tanh",
    "toDegrees",
    "toRadians",
];

/// Built in, though not with every list of arguments.
const QUODS_WORDS: [&str; 21] = [
    "tpr", "?", "???", "List", "alloc", "assert", "check", "depth", "inSt", "inState", "lift", "outSt",
    "outState", "rec", "require", "stack", "steps", "ticks", "time", "tmpl", "trivial",
];

/// Whether one of Scala's or quod's packages has this name, beside those in the bundled library.
pub fn is_built_in(word: &str) -> bool {
    const OTHERS: [&str; 12] =
        ["Pi", "PI", "E", "oneOf", "async", "cancel", "atomic", "cached", "Event", "Buffer", "Queue", "Lock"];
    find(&PRIMITIVES, word).is_some() || STANDARD_NAMES.contains(&word) || OTHERS.contains(&word)
}

impl<'a> Typer<'a, '_> {
    pub(super) fn not_found(&self, name: &ast::Name) -> Error {
        let (word, scope) = (name.text.as_str(), self.context.scope);
        if is_built_in(word)
            || standard::is_standard(word)
            || standard::may_be_given(word)
            || QUODS_WORDS.contains(&word)
            // The name of a package object.
            || word == "package"
            || self.declarations.is_foreign(&self.context, word)
        {
            return Error::unsupported(name.span, format!("`{word}`"));
        }
        // Scala 3 makes a class without `new`, and nothing else may show that this file is Scala 3.
        let path = std::slice::from_ref(name);
        if let Ok((Some(crate::declarations::TypeName::Class(_)), _)) =
            self.declarations.type_name(&self.context, path)
        {
            return Error::unsupported(name.span, format!("the class `{word}` as a value"))
                .hint("write `new` before it");
        }
        let builtins = PRIMITIVES
            .map(|(name, _)| name)
            .into_iter()
            .chain(quod_ir::Resource::ALL.map(|resource| resource.name()));
        let visible =
            self.locals.order.iter().copied().chain(self.declarations.visible_names(scope)).chain(builtins);
        Error::invalid(name.span, format!("cannot find `{word}`"))
            .suggest(word, visible.chain(["require", "assert", "cached", "tmpl", "async"]))
    }

    /// `None` if no such function is built in.
    pub(super) fn builtin(&mut self, word: &str, site: &mut Site<'a, '_>) -> Result<Option<Expr>> {
        let span = site.span;
        let args = site.lists.pop_front();
        match (word, args.unwrap_or_default()) {
            ("assert" | "require", args) => {
                refuse_names(args, &[&["assertion", "requirement"], &["message"]])?
            }
            ("async" | "cancel", args) => refuse_names(&args[..args.len().min(1)], &[])?,
            (_, args) if find(&PRIMITIVES, word).is_none() => refuse_names(args, &[])?,
            _ => {}
        }
        if let Some(contract) = self.contract_word(word, args, span)? {
            // As in Leon's `inSt[BigInt]`. They decide no value's type.
            site.types = &[];
            return Ok(Some(contract));
        }
        if let Some((op, names, param, result)) = find(&PRIMITIVES, word) {
            let args = args.unwrap_or_default();
            if let Some(name) = args
                .iter()
                .zip(names)
                .find_map(|(arg, expected)| arg.name.as_ref().filter(|name| name.text != *expected))
            {
                return Err(Error::unsupported(
                    name.span,
                    format!("naming the arguments of `{word}` out of order"),
                ));
            }
            let operands = self.positional(&format!("`{word}`"), args, &vec![param; names.len()], span)?;
            return Ok(Some(self.op(op, operands, result, span)));
        }
        Ok(Some(match (word, args) {
            ("???", None) => self.throw(span),
            ("Pi" | "PI" | "E", None) => {
                self.double(if word == "E" { std::f64::consts::E } else { std::f64::consts::PI }, span)
            }
            ("BigInt", Some([value])) => Expr { span, ..self.big_int(&value.value)? },
            ("min" | "max" | "abs", Some(args)) => self.extremum(word, args, span)?,
            ("List" | "Seq" | "IndexedSeq" | "Array" | "Vector", Some(args)) => {
                self.collection(word, args, site)?
            }
            ("Option", Some(args @ [_])) if !self.declarations.imports_a_verifier(&self.context) => {
                self.collection(word, args, site)?
            }
            ("breakable", Some([body])) if self.declarations.imports_breaks(&self.context) => {
                self.breakable(&body.value, span)?
            }
            ("break", None | Some([])) if self.declarations.imports_breaks(&self.context) => {
                self.break_out(span)?
            }
            ("lift", Some([value])) => self.lambda(&[], &value.value, site.expected, span)?,
            ("oneOf", Some(choices @ [_, ..])) => self.one_of(choices, site.expected, span)?,
            ("async" | "cancel", Some([call, options @ ..])) => {
                self.task(word, &call.value, options, span)?
            }
            ("atomic", Some([body])) => {
                let body = self
                    .at(Position { returns: None, can_break: false, ..self.position.clone() }, |this| {
                        this.check(&body.value, &Ty::Unit)
                    })?;
                self.node(ExprKind::Atomic(Box::new(body)), Ty::Unit, span)
            }
            ("println" | "print", Some(args)) if args.iter().all(|arg| self.prints_quietly(&arg.value)) => {
                self.unit(span)
            }
            _ => {
                args.into_iter().for_each(|args| site.lists.push_front(args));
                return Ok(None);
            }
        }))
    }

    /// Whether printing this runs none of the program's code.
    pub(super) fn prints_quietly(&self, expr: &ast::Expr) -> bool {
        let is_quiet = |name: &str| match self.binding(name) {
            Some(super::Binding::Variable(var)) => {
                let ty = self.variable_type(var);
                let is_own = |member| self.declarations.is_a_member_of_any_class(member);
                ty.is_numeric() || ty == Ty::Bool || !crate::standard::SHOWN_BY.into_iter().any(is_own)
            }
            _ => false,
        };
        match &expr.kind {
            ast::ExprKind::Literal(ast::Literal::Text(text)) if !text.starts_with(['"', '\'']) => {
                // An interpolator reads its escapes as it runs, and throws on one that it does not know.
                let is_escape = |rest: &str| rest.starts_with(['b', 't', 'n', 'f', 'r', '"', '\'']);
                let spliced = |rest: &str| {
                    is_quiet(rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(rest))
                };
                ["s\"", "f\"", "raw\""].iter().any(|start| text.starts_with(start))
                    && (text.starts_with("raw")
                        || text.replace(r"\\", " ").split('\\').skip(1).all(is_escape))
                    && text.replace("$$", " ").split('$').skip(1).all(spliced)
            }
            ast::ExprKind::Literal(_) => true,
            ast::ExprKind::Name(name) => is_quiet(&name.text),
            _ => false,
        }
    }

    /// Members of Scala's own objects, such as `Int.MaxValue`.
    pub(super) fn builtin_of(
        &mut self,
        owner: &str,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Option<Expr>> {
        let span = site.span;
        Ok(Some(match (owner, name.text.as_str()) {
            ("Int" | "Long", end @ ("MinValue" | "MaxValue")) => {
                let int = if owner == "Int" { IntType::I32 } else { IntType::I64 };
                let (least, greatest) = int.range().expect("a machine integer");
                self.int(if end == "MinValue" { least } else { greatest }, Ty::Int(int), span)
            }
            ("Byte", "MinValue") if self.declarations.has_text() => self.int(i8::MIN, Ty::Byte, span),
            ("Byte", "MaxValue") if self.declarations.has_text() => self.int(i8::MAX, Ty::Byte, span),
            ("Char", "MinValue") if self.declarations.has_text() => self.int(0, Ty::Char, span),
            ("Char", "MaxValue") if self.declarations.has_text() => self.int(u16::MAX, Ty::Char, span),
            ("Double", "MaxValue") => self.double(f64::MAX, span),
            ("Double", "MinValue") => self.double(f64::MIN, span),
            ("List" | "Seq" | "IndexedSeq" | "Array" | "Vector", "empty") => {
                self.collection(owner, &[], site)?
            }
            ("List" | "Array", "tabulate")
                if site.lists.front().is_some_and(|lengths| lengths.len() == 1) =>
            {
                self.term(&[Term::Def(self.library_def(&format!("{owner}.tabulate")))], name, site)?
            }
            // Leon's takes a `BigInt`, and evaluates its item once.
            ("List" | "Seq", "fill")
                if !self.declarations.imports_a_verifier(&self.context)
                    && let (Some(length), Some(element)) = (site.operand(), site.operand()) =>
            {
                self.filled_list(length, element, site)?
            }
            ("Vector", "fill" | "tabulate") => {
                let mut inner = Site {
                    types: std::mem::take(&mut site.types),
                    lists: site.lists.drain(..site.lists.len().min(2)).collect(),
                    expected: None,
                    eta: false,
                    span,
                };
                let array = self
                    .builtin_of("Array", name, &mut inner)?
                    .expect("each member of `Array` is made or refused");
                self.as_vector(array)
            }
            ("sys", "error") if let Some(message @ [_]) = site.lists.pop_front() => {
                self.throw_with(vec![], message, span)?
            }
            ("Array", "fill") if let (Some(length), Some(element)) = (site.operand(), site.operand()) => {
                self.fill(length, element, site)?
            }
            ("Array", "ofDim")
                if let ([element], Some(lengths @ [_, _])) = (site.types, site.lists.front().copied()) =>
            {
                (site.types, _) = (&[], site.lists.pop_front());
                self.zeroed_table(element, lengths, span)?
            }
            ("Array", "ofDim")
                if let ([element], Some(length)) = (std::mem::take(&mut site.types), site.operand()) =>
            {
                self.zeroed_array(element, length, span)?
            }
            ("Int" | "Long" | "BigInt" | "List" | "Array" | "Vector", member) => {
                return Err(Error::unsupported(span, format!("`{owner}.{member}`")));
            }
            _ => return Ok(None),
        }))
    }

    fn double(&mut self, rounded: f64, span: Span) -> Expr {
        let exact = Rational::try_from(rounded).expect("it is finite");
        self.node(ExprKind::Literal(Literal::Float { exact, rounded }), Ty::DOUBLE, span)
    }

    fn big_int(&mut self, value: &'a ast::Expr) -> Result<Expr> {
        let ast::ExprKind::Literal(ast::Literal::Text(text)) = &value.kind else {
            // An expected type would move the conversion inside a branch, past arithmetic that wraps.
            let value = self.infer(value, None)?;
            return if matches!(self.type_of(&value), Ty::Int(_)) {
                Ok(self.convert(value, Ty::BIG))
            } else {
                self.coerce(value, &Ty::BIG)
            };
        };
        let digits = text
            .trim_matches('"')
            .parse::<Integer>()
            .ok()
            .filter(|_| text.len() < 10_000 && !text.contains('_'));
        let digits = digits
            .ok_or_else(|| Error::refused(value.span, "this is not an integer of under 10,000 digits"))?;
        Ok(self.int(digits, Ty::BIG, value.span))
    }

    /// On `BigInt` these are the library's, and cost what their bodies do.
    fn extremum(&mut self, word: &str, args: &'a [ast::Arg], span: Span) -> Result<Expr> {
        let arity = if word == "abs" { 1 } else { 2 };
        if args.len() != arity {
            return Err(Error::untyped(
                span,
                format!("`{word}` takes {arity} arguments, not {}", args.len()),
            ));
        }
        let first = self.infer(&args[0].value, None)?;
        let second = if arity == 2 { self.infer(&args[1].value, None)? } else { self.int(0, Ty::INT, span) };
        let (mut operands, ty) = self.numbers(first, second)?;
        operands.truncate(arity);
        if ty == Ty::BIG {
            return self.direct(self.library_def(word), &[], operands, ty, span);
        }
        let function = find(&[("abs", Math::Abs), ("min", Math::Min)], word).unwrap_or(Math::Max);
        Ok(self.op(Op::Math(function), operands, ty, span))
    }

    fn element_type(&mut self, site: &mut Site<'a, '_>) -> Result<Option<Ty>> {
        Ok(match (std::mem::take(&mut site.types), site.expected) {
            ([written], _) => Some(self.declarations.widen(&self.written(written)?)),
            (_, Some(expected @ (Ty::Array(_) | Ty::Class(..)))) if site.lists.is_empty() => {
                expected.parts().first().cloned()
            }
            _ => None,
        })
    }

    pub(super) fn check_list_length(&self, length: usize, span: Span) -> Result<()> {
        if length > MAX_NESTING {
            Err(Error::refused(span, format!("a written list may have at most {MAX_NESTING} elements")))
        } else {
            Ok(())
        }
    }

    fn collection(&mut self, word: &str, args: &'a [ast::Arg], site: &mut Site<'a, '_>) -> Result<Expr> {
        let (hint, span) = (self.element_type(site)?, site.span);
        if args.iter().any(|arg| arg.value.as_spread().is_some()) {
            return Err(Error::unsupported(span, format!("`{word}` of a sequence's items"))
                .hint(format!("write `.to{word}`")));
        }
        let mut items: Vec<Expr> =
            args.iter().map(|arg| self.infer(&arg.value, hint.as_ref())).collect::<Result<_>>()?;
        let element = match hint {
            _ if !items.is_empty() => self.join(&mut items.iter_mut().collect::<Vec<_>>(), hint.as_ref())?,
            Some(hint) => hint,
            None => self.unifier.fresh(),
        };
        let element = self.declarations.widen(&element);
        if word == "Array" || word == "Vector" {
            let array = self.op(Op::ArrayOf, items, Ty::Array(Box::new(element)), span);
            return Ok(if word == "Vector" { self.as_vector(array) } else { array });
        }
        if word == "Option" {
            self.refuse_option_of_null(&element, span)?;
            let some = Ty::Class(self.library_class("Some"), vec![element]);
            let ctor = self.constructor(some.clone());
            return Ok(self.op(Op::Construct(ctor), items, self.declarations.widen(&some), span));
        }
        if word == "IndexedSeq" {
            self.declarations.meet_sequence();
        }
        self.list_of(items, element, span)
    }

    pub(super) fn list_of(&mut self, items: Vec<Expr>, element: Ty, span: Span) -> Result<Expr> {
        self.check_list_length(items.len(), span)?;
        let nil = Ty::Class(self.library_class("Nil"), vec![element]);
        let ctor = self.constructor(nil.clone());
        let empty = self.op(Op::Construct(ctor), vec![], self.declarations.widen(&nil), span);
        let ty = self.declarations.widen(&nil);
        let cons = self.constructor(Ty::Class(self.library_class("Cons"), nil.parts().to_vec()));
        Ok(items
            .into_iter()
            .rfold(empty, |tail, head| self.op(Op::Construct(cons), vec![head, tail], ty.clone(), span)))
    }

    /// Scala evaluates the element anew for each place, which matters if it draws or allocates.
    fn fill(
        &mut self,
        length: &'a ast::Expr,
        element: &'a ast::Expr,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let (hint, span) = (self.element_type(site)?, site.span);
        let length = self.check(length, &Ty::INT)?;
        let element = match hint {
            Some(hint) => self.check(element, &hint)?,
            None => self.infer(element, None)?,
        };
        let ty = Ty::Array(Box::new(self.declarations.widen(&self.type_of(&element))));
        if matches!(element.kind, ExprKind::Literal(_) | ExprKind::Var(_))
            && matches!(&length.kind, ExprKind::Literal(Literal::Int(n)) if *n >= 0.into())
        {
            return Ok(self.op(Op::ArrayFill, vec![length, element], ty, span));
        }
        let mut nodes = 0;
        element.walk(&mut |_| nodes += 1);
        self.check_list_length(nodes, span)
            .map_err(|_| Error::unsupported(span, "`Array.fill` with so large an element"))?;
        let (mut outer, mut inner) = (vec![], vec![]);
        let length = self.share(length, &mut outer);
        let filled = self.op(Op::ArrayFill, vec![length.clone(), element.clone()], ty.clone(), span);
        let array = self.share(filled, &mut inner);
        let index = self.variable("index", Ty::INT);
        let operands = vec![array.clone(), self.read(index, span), element];
        let store = self.op(Op::ArraySet, operands, Ty::Unit, span);
        inner.push(self.count_up(index, 1, length.clone(), store));
        let operands = vec![length, self.int(0, Ty::INT, span)];
        let positive = self.op(Op::Compare(Comparison::Greater), operands, Ty::Bool, span);
        let [positive, full, empty] =
            [positive, self.after(inner, array, span), self.op(Op::ArrayOf, vec![], ty.clone(), span)]
                .map(Box::new);
        let choice = self.node(ExprKind::If(positive, full, empty), ty, span);
        Ok(self.after(outer, choice, span))
    }

    fn zeroed_array(&mut self, element: &'a ast::Type, length: &'a ast::Expr, span: Span) -> Result<Expr> {
        let element = self.written(element)?;
        let operands = vec![self.check(length, &Ty::INT)?, self.zero(&element, span)?];
        Ok(self.op(Op::ArrayFill, operands, Ty::Array(Box::new(element)), span))
    }

    fn zeroed_table(&mut self, element: &'a ast::Type, lengths: &'a [ast::Arg], span: Span) -> Result<Expr> {
        refuse_names(lengths, &[])?;
        let element = self.written(element)?;
        let mut operands = self.positional("`Array.ofDim`", lengths, &[Ty::INT, Ty::INT], span)?;
        operands.push(self.zero(&element, span)?);
        let ty = Ty::Array(Ty::Array(element.clone().into()).into());
        self.direct(self.library_def("Array.ofRows"), &[element], operands, ty, span)
    }

    /// The element is passed by name, so it becomes a closure.
    fn filled_list(
        &mut self,
        length: &'a ast::Expr,
        element: &'a ast::Expr,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let (hint, span) = (self.element_type(site)?.map(|ty| Ty::Function(vec![ty])), site.span);
        let operands =
            vec![self.check(length, &Ty::INT)?, self.lambda(&[], element, hint.as_ref(), element.span)?];
        let item = self.declarations.widen(&self.type_of(&operands[1]).parts()[0]);
        let ty = Ty::Class(self.declarations.library_type("List"), vec![item.clone()]);
        self.direct(self.library_def("List.ofEach"), &[item], operands, ty, span)
    }

    /// `new C(...)`
    pub(super) fn instance(
        &mut self,
        class: &'a ast::Type,
        args: &'a [ast::Arg],
        expected: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let unsupported = || Error::unsupported(span, "`new` on this type");
        let TypeKind::Named(path, types) = &class.kind else { return Err(unsupported()) };
        let (found, name) = self.declarations.type_name(&self.context, path)?;
        match (found, name, types.as_slice(), args) {
            (Some(TypeName::Class(class)), ..)
                if self.declarations.own_terms(self.declarations[class].scope, "this").is_some() =>
            {
                Err(Error::unsupported(span, "`new` on a class with several constructors"))
            }
            // Its first pattern would then start the companion.
            (Some(TypeName::Class(class)), ..)
                if self.declarations[class].ast.modifiers.companion_start == Some(ast::START)
                    && self.companion_start(class, span)?.is_some() =>
            {
                Err(Error::unsupported(span, "`new` on a case class whose companion may act as it starts")
                    .hint("drop `new`"))
            }
            (Some(TypeName::Class(class)), ..)
                if self.declarations[class].ast.modifiers.case
                    || is_plain_class(self.declarations[class].ast) =>
            {
                self.start_and_construct(
                    class,
                    &mut Site { types, lists: [args].into(), expected, eta: false, span },
                )
            }
            (Some(TypeName::Class(class)), ..) => {
                self.declarations.check_supported(class).and(Err(unsupported()))
            }
            (None, "Event", [], []) => Ok(self.op(Op::Effect(Effect::NewEvent), vec![], Ty::Event, span)),
            (None, "Buffer", [], []) => Ok(self.op(Op::Effect(Effect::NewBuffer), vec![], Ty::Buffer, span)),
            (None, "Queue", [], []) => Ok(self.op(Op::Effect(Effect::NewQueue), vec![], Ty::Buffer, span)),
            (None, "Lock", [], []) => Ok(self.op(Op::Effect(Effect::NewEvent), vec![], Ty::Lock, span)),
            (None, "Array", [element], [length]) => self.zeroed_array(element, &length.value, span),
            _ => Err(unsupported()),
        }
    }

    fn one_of(&mut self, choices: &'a [ast::Arg], expected: Option<&Ty>, span: Span) -> Result<Expr> {
        let mut operands = vec![];
        for choice in choices {
            let (weight, value) = match (choice.value.as_infix(), &choice.value.kind) {
                (Some((weight, "->", value)), _) => (weight, value),
                (_, ast::ExprKind::Tuple(parts)) if parts.len() == 2 => (&parts[0], &parts[1]),
                _ => {
                    return Err(Error::unsupported(
                        choice.value.span,
                        "a choice that is not written `weight -> value`",
                    ));
                }
            };
            operands.extend([self.check(weight, &Ty::INT)?, self.infer(value, expected)?]);
        }
        let ty = self.join(&mut operands.iter_mut().skip(1).step_by(2).collect::<Vec<_>>(), expected)?;
        Ok(self.op(Op::Effect(Effect::OneOf), operands, ty, span))
    }

    fn task(&mut self, word: &str, call: &'a ast::Expr, options: &'a [ast::Arg], span: Span) -> Result<Expr> {
        let (function, mut operands) =
            if word == "async" { self.task_body(call)? } else { self.direct_call(call, word)? };
        // A task's result is never read.
        self.mixed.remove(&call.span);
        let (mut buffer, mut events) = (None, vec![]);
        for (position, option) in options.iter().enumerate() {
            match option.name.as_ref().map(|name| name.text.as_str()).or(["in", "on"].get(position).copied())
            {
                Some("in") => buffer = Some(self.check(&option.value, &Ty::Buffer)?),
                Some("on") if word == "async" => {
                    let set = option.value.as_call_of("Set");
                    let set = set.ok_or_else(|| {
                        Error::unsupported(
                            option.value.span,
                            "a set of events that is not written `Set(...)`",
                        )
                    })?;
                    events = self.positional("`Set`", set, &vec![Ty::Event; set.len()], span)?;
                }
                _ => {
                    return Err(Error::untyped(option.value.span, format!("`{word}` has no such parameter")));
                }
            }
        }
        let buffer_is_last =
            buffer.iter().zip(&events).any(|(buffer, event)| event.span.start < buffer.span.start);
        operands.push(
            buffer.unwrap_or_else(|| self.op(Op::Effect(Effect::CurrentBuffer), vec![], Ty::Buffer, span)),
        );
        operands.extend(events);
        let effect = if word == "async" { Effect::Post(function) } else { Effect::Cancel(function) };
        if buffer_is_last {
            return Ok(self.in_source_order(Op::Effect(effect), operands, Ty::Unit, span));
        }
        Ok(self.op(Op::Effect(effect), operands, Ty::Unit, span))
    }
}
