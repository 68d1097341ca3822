//! `Byte`, `Char` and `String`. A string is an array of code units that is never written.

use quod_ir::{Arithmetic, Expr, ExprKind, Literal, Op};
use quod_report::Span;

use super::Typer;
use super::calls::Site;
use crate::ast;
use crate::error::{Error, Result};
use crate::types::Ty;

/// The methods of an array that mean the same on a string, with those that make a string last.
const OF_ARRAYS: [&str; 2] = [
    "apply count exists foldLeft forall foreach head indexWhere indices isEmpty last length max min nonEmpty size \
     toList",
    "drop filter map slice sorted take",
];

/// Whether it is an integer literal within the range of a `Byte` or a `Char`.
pub(super) fn is_narrow_literal(expr: &Expr, ty: &Ty) -> bool {
    match (&expr.kind, ty) {
        (ExprKind::Literal(Literal::Int(value)), Ty::Byte) => i8::try_from(value).is_ok(),
        (ExprKind::Literal(Literal::Int(value)), Ty::Char) => u16::try_from(value).is_ok(),
        _ => false,
    }
}

/// The code units of what stands between plain quotes.
fn unescape(text: &str) -> Option<Vec<u16>> {
    let (mut units, mut rest) = (vec![], text.chars());
    while let Some(next) = rest.next() {
        if next != '\\' {
            units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
            continue;
        }
        units.push(match rest.next()? {
            'u' => {
                let (digits, after) = rest.as_str().split_at_checked(4)?;
                rest = after.chars();
                // Scala 2.11 reads what follows such a backslash as an escape.
                u16::from_str_radix(digits, 16).ok().filter(|&unit| unit != u16::from(b'\\'))?
            }
            letter => b"\x08\t\n\x0c\r\"'\\"["btnfr\"'\\".find(letter)?].into(),
        });
    }
    Some(units)
}

impl<'a> Typer<'a, '_> {
    pub(super) fn is_string(&self, ty: &Ty) -> bool {
        self.declarations.has_text() && *ty == self.string_type()
    }

    fn string_type(&self) -> Ty {
        Ty::Class(self.declarations.library_type("String"), vec![])
    }

    pub(super) fn text_literal(&mut self, text: &str, span: Span) -> Result<Expr> {
        if !self.declarations.has_text() {
            return Err(Error::unsupported(span, "a string or a character"));
        }
        let between = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
        let units = match between("\"\"\"") {
            Some(raw) => (!raw.contains("\\u") && !raw.contains('\r')).then(|| raw.encode_utf16().collect()),
            None => between("\"").or_else(|| between("'")).and_then(unescape),
        };
        let mut units: Vec<Expr> = units
            .filter(|units: &Vec<u16>| units.len() == 1 || text.starts_with('"'))
            .ok_or_else(|| Error::unsupported(span, "an interpolated string, or this escape,"))?
            .into_iter()
            .map(|unit| self.int(unit, Ty::Char, span))
            .collect();
        Ok(if text.starts_with('"') { self.string_of(units, span) } else { units.remove(0) })
    }

    fn string_of(&mut self, units: Vec<Expr>, span: Span) -> Expr {
        let array = self.op(Op::ArrayOf, units, Ty::Array(Ty::Char.into()), span);
        self.as_string(array)
    }

    fn as_string(&mut self, array: Expr) -> Expr {
        let (ctor, span) = (self.constructor(self.string_type()), array.span);
        self.op(Op::Construct(ctor), vec![array], self.string_type(), span)
    }

    pub(super) fn string_units(&mut self, string: Expr) -> Result<Expr> {
        let span = string.span;
        self.field(string, self.declarations.library_type("String"), 0, span)
    }

    /// A `Byte` or a `Char` as an `Int`, and anything else as it is.
    pub(super) fn promoted(&mut self, expr: Expr) -> Expr {
        if self.type_of(&expr).is_narrow() { self.convert(expr, Ty::INT) } else { expr }
    }

    /// As the JVM does it: to an `Int`, and then to the low bits of that.
    pub(super) fn narrow(&mut self, number: Expr, to: Ty) -> Expr {
        let (span, mut int) = (number.span, self.convert(number, Ty::INT));
        if to == Ty::Char {
            let mask = self.int(u16::MAX, Ty::INT, span);
            int = self.op(Op::Arithmetic(Arithmetic::BitAnd), vec![int, mask], Ty::INT, span);
        }
        self.op(Op::Convert, vec![int], to, span)
    }

    /// One that the library does not define under its own name.
    pub(super) fn string_member(
        &mut self,
        string: Expr,
        name: &ast::Name,
        site: &mut Site<'a, '_>,
    ) -> Result<Expr> {
        let (word, span) = (name.text.as_str(), site.span);
        self.refuse_enrichment(word, name.span)?;
        let renamed = |text: &str| ast::Name { text: text.into(), span: name.span };
        if ["isEmpty", "length", "toCharArray", "toLowerCase", "toString", "toUpperCase", "trim"]
            .contains(&word)
        {
            site.lists.pop_front_if(|args| args.is_empty());
        }
        let [keeps, makes] = OF_ARRAYS.map(|names| names.split_whitespace().any(|name| name == word));
        match word {
            "toString" => Ok(string),
            "toInt" => self.call_or_throw(word, vec![string], span),
            "init" | "reverse" | "tail" | "toLowerCase" | "toUpperCase" | "trim" => {
                self.call_on_text(word, vec![string], span)
            }
            "charAt" => self.string_member(string, &renamed("apply"), site),
            "toArray" | "toCharArray" => self.call_on_text("toArray", vec![string], span),
            "substring"
                if let Some(args @ [_, ..]) =
                    site.lists.pop_front_if(|args| args.iter().all(|it| it.name.is_none())) =>
            {
                let ends = self.positional("`substring`", args, &vec![Ty::INT; args.len().min(2)], span)?;
                let name = if args.len() == 1 { "suffix" } else { "substring" };
                self.call_or_throw(name, [string].into_iter().chain(ends).collect(), span)
            }
            "==" | "!=" | "equals" | "+" | "++" | ":+" | "contains" | "indexOf" | "lastIndexOf"
            | "startsWith" | "endsWith"
                if let Some(other) = site.operand() =>
            {
                let other = self.infer(other, None)?;
                let takes_char = ["+", ":+", "contains", "indexOf", "lastIndexOf"].contains(&word);
                let other = match self.type_of(&other) {
                    Ty::Char if takes_char => self.string_of(vec![other], span),
                    ty if self.is_string(&ty) && word != ":+" => other,
                    ty => {
                        return Err(Error::unsupported(
                            span,
                            format!("`{word}` on a String and {}", self.show(&ty)),
                        ));
                    }
                };
                let name = match word {
                    "==" | "!=" => "equals",
                    "+" | "++" | ":+" => "concat",
                    _ => word,
                };
                let result = self.call_on_text(name, vec![string, other], span)?;
                Ok(if word == "!=" { self.op(Op::Not, vec![result], Ty::Bool, span) } else { result })
            }
            _ if keeps => self.string_units(string).and_then(|units| self.member(units, name, site)),
            _ if makes && site.types.is_empty() => {
                let vector = self.string_units(string).map(|units| self.as_vector(units))?;
                site.expected = None;
                let vector = self.vector_member(vector, name, site)?;
                if self.type_of(&vector).parts() != [Ty::Char] {
                    return Ok(vector);
                }
                self.vector_items(vector).map(|units| self.as_string(units))
            }
            _ => self.builtin_member(string, name, site),
        }
    }

    /// Throws at the user's line, unless the library's `Text.allows.name` holds of the operands.
    fn call_or_throw(&mut self, name: &str, operands: Vec<Expr>, span: Span) -> Result<Expr> {
        let mut setup = vec![];
        let operands: Vec<Expr> = operands.into_iter().map(|it| self.share(it, &mut setup)).collect();
        let test = self.call_on_text(&format!("allows.{name}"), operands.clone(), span)?;
        let result = self.call_on_text(name, operands, span)?;
        let ty = self.type_of(&result);
        let thrown = self.op(Op::Throw, vec![], ty.clone(), span);
        let checked = self.node(ExprKind::If(test.into(), result.into(), thrown.into()), ty, span);
        Ok(self.after(setup, checked, span))
    }

    fn call_on_text(&mut self, name: &str, operands: Vec<Expr>, span: Span) -> Result<Expr> {
        let def = self.library_def(&format!("Text.{name}"));
        let result = self.templates.result_type(def)?;
        self.direct(def, &[], operands, result, span)
    }
}
