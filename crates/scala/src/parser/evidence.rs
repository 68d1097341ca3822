//! Type parameters with their bounds, and the implicit parameters that are only evidence of an order.

use super::{Parser, annotations, is_keyword, name_of};
use crate::ast::{Bounds, Name, Type, TypeKind};
use crate::error::{Error, Result};

/// They let generic code make arrays, and change no result.
const TAGS: [&str; 2] = ["ClassTag", "Manifest"];

/// `C` and `T`, for `C[T]`.
fn applied(ty: &Type) -> Option<(&str, &str)> {
    let TypeKind::Named(path, args) = &ty.kind else { return None };
    match &args[..] {
        [Type { kind: TypeKind::Named(param, none), .. }] if none.is_empty() && param.len() == 1 => {
            Some((&path.last()?.text, &param[0].text))
        }
        _ => None,
    }
}

/// The type that a parameter of this type orders.
fn ordered_by(ty: &Type) -> Option<&str> {
    match &ty.kind {
        TypeKind::Function(_, result) => applied(result).filter(|it| it.0 == "Ordered"),
        _ => applied(ty).filter(|it| it.0 == "Ordering"),
    }
    .map(|it| it.1)
}

impl Parser<'_> {
    /// A file may have an `Ordering` of its own.
    fn means_scalas(&self, name: &str) -> bool {
        !self.defined_types.contains(name)
    }

    /// Variance is dropped: it only narrows which programs are valid.
    pub(super) fn type_params(&mut self) -> Result<(Vec<Name>, Bounds)> {
        let mut bounds = Bounds::default();
        if !self.is("[") {
            return Ok((vec![], bounds));
        }
        let names = self.list("[", |parser| {
            bounds.flaw = bounds.flaw.take().or(annotations::flaw(&parser.modifiers()?, None));
            if parser.is_operator("+") || parser.is_operator("-") {
                parser.advance();
            }
            let name = if parser.is("_") { name_of(parser.advance()) } else { parser.name()? };
            let is_one_name = [",", "]", "<:", ":"].iter().any(|end| is_keyword(parser.ahead(2), end))
                || parser.ahead(2).text == "<%";
            if parser.is(">:") && is_one_name {
                bounds.lower.push((name.text.clone(), parser.ahead(1).text.into()));
            }
            while !parser.is(",") && !parser.is("]") {
                let (is_evidence, bound) = (parser.is(":") || parser.is_operator("<%"), parser.ahead(1).text);
                let orders = match parser.peek().text {
                    ":" => bound == "Ordering",
                    "<%" | "<:" => {
                        ["Ordered", "Comparable"].contains(&bound) && parser.ahead(3).text == name.text
                    }
                    _ => false,
                } && parser.means_scalas(bound);
                bounds.ordered.extend(orders.then(|| (name.text.clone(), None)));
                bounds.has_evidence |= is_evidence;
                bounds.has_other_evidence |= is_evidence && !orders && !TAGS.contains(&bound);
                bounds.has_upper |= parser.is("<:");
                parser.skip();
            }
            Ok(name)
        })?;
        Ok((names, bounds))
    }

    /// At a list of parameters: takes it if it is implicit. Any but evidence of an order is a flaw.
    pub(super) fn implicit_params(&mut self, flaw: &mut Option<Error>, bounds: &mut Bounds) -> bool {
        let (open, keyword) = (self.at, self.ahead(1));
        let is_using = self.is_scala_3 && keyword.text == "using" && !is_keyword(self.ahead(2), ":");
        if !is_using && !is_keyword(keyword, "implicit") {
            return false;
        }
        let params = self.list("(", |parser| {
            parser.at += usize::from(parser.at == open + 1);
            let name = is_keyword(parser.ahead(1), ":").then(|| name_of(parser.advance()));
            parser.eat(":");
            Ok((name, parser.ty()?))
        });
        let is_known = |(_, ty): &(Option<Name>, Type)| {
            ordered_by(ty).is_some() && self.means_scalas("Ordering") && self.means_scalas("Ordered")
                || applied(ty).is_some_and(|it| TAGS.contains(&it.0))
        };
        bounds.has_evidence = true;
        match params.ok().filter(|params| params.iter().all(is_known)) {
            Some(params) => {
                bounds.ordered.extend(
                    params.into_iter().filter_map(|(name, ty)| Some((ordered_by(&ty)?.into(), name))),
                );
                self.evidence_lists.insert(open);
            }
            None => {
                *flaw = Some(Error::unsupported(keyword.span, "an implicit parameter that is no `Ordering`"));
                self.at = open;
                self.skip();
            }
        }
        true
    }
}
