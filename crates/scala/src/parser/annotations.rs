//! The annotations that quod knows. Any other may change what the code means, as a macro does, or make a claim.

use super::Parser;
use super::members::bare_def;
use crate::ast::{
    Annotation, Class, ClassKind, Def, DefKind, Expr, ExprKind, Member, Modifiers, Name, Type, TypeKind,
};
use crate::error::{Error, Result};

const MODELLED: &str =
    "axiom extern ignore induct inline invariant invstate law library maxNodes memoize monotonic traceInduct";

/// Each group with the reason why it changes no verdict.
const HARMLESS: [&str; 5] = [
    // They ask scalac for a check or a warning, or silence one.
    "deprecated deprecatedInheritance deprecatedOverriding implicitNotFound nowarn switch tailrec unchecked \
     uncheckedVariance unused",
    // They change the bytecode, and not what it computes.
    "main noinline SerialVersionUID throws transient varargs",
    // Every read and write is modelled as sequentially consistent, and every float as strict.
    "strictfp volatile",
    // They steer the proofs of Leon and Stainless.
    "compose finite inlineOnce invisibleBody opaque partialEval unfoldFactor usePost",
    // They are Stainless's rules on effects and erasure, which say nothing of values.
    "ghost mutable pure",
];

impl Parser<'_> {
    /// After the `@`.
    pub(super) fn annotation(&mut self) -> Result<Annotation> {
        let name = if self.is("(") {
            let span = self.peek().span;
            self.skip();
            Name { text: "(...)".into(), span: self.since(span) }
        } else {
            self.path()?.pop().expect("paths are not empty")
        };
        let args = if name.text == "maxNodes" && self.is("(") { self.args()? } else { vec![] };
        if self.is("[") {
            self.skip();
        }
        // A second list after a space is a constructor's parameters.
        let mut is_first = args.is_empty();
        while self.is("(")
            && self.peek().line_breaks == 0
            && (is_first || self.peek().span.start == self.since(name.span).end)
        {
            self.skip();
            is_first = false;
        }
        Ok(Annotation { name, args })
    }
}

pub(super) fn is_known(annotation: &Annotation) -> bool {
    let mut known = HARMLESS.iter().chain([&MODELLED]).flat_map(|group| group.split_whitespace());
    known.any(|word| word == annotation.name.text)
}

/// `def` is what they stand on, unless that is a class or a parameter.
pub(super) fn flaw(modifiers: &Modifiers, def: Option<&Def>) -> Option<Error> {
    let method = def.filter(|def| def.kind == DefKind::Def);
    modifiers.annotations.iter().find_map(|annotation| {
        let Name { text, span } = &annotation.name;
        let is_check = |def: &Def| {
            def.body.is_some() && def.params.iter().all(Vec::is_empty) && def.type_params.is_empty()
        };
        let misplaced = match text.as_str() {
            "memoize" | "law" => method.is_none(),
            "invariant" => !method.is_some_and(is_check),
            "monotonic" | "invstate" => def.is_none(),
            _ if is_known(annotation) => false,
            _ => return Some(Error::unsupported(*span, format!("the annotation `@{text}`"))),
        };
        misplaced.then(|| Error::unsupported(*span, format!("`@{text}` in this place")))
    })
}

/// Each `@invariant` method is checked at the end of construction.
pub(super) fn add_invariant_checks(members: &mut Vec<Member>) {
    let check = |member: &Member| {
        let Member::Def(def) = member else { return None };
        let name = Name { text: "<statement>".into(), span: def.name.span };
        let body = def.body.as_ref().filter(|_| def.modifiers.has("invariant"));
        let body = body.map(|body| Expr { kind: ExprKind::Assert(Box::new(body.clone())), span: body.span });
        def.modifiers.has("invariant").then(|| Def {
            body,
            flaw: def.flaw.clone(),
            ..bare_def(DefKind::Statement, name)
        })
    };
    let checks: Vec<Def> = members.iter().filter_map(check).collect();
    members.extend(checks.into_iter().map(Member::Def));
}

/// A class that checks its fields, and has a default for each, claims that the defaults pass.
pub(super) fn check_of_defaults(class: &Class) -> Option<Def> {
    let checks = |member: &Member| matches!(member, Member::Def(def) if def.kind == DefKind::Statement);
    let has_defaults = !class.fields.is_empty() && class.fields.iter().all(|field| field.default.is_some());
    let span = class.name.span;
    (class.kind == ClassKind::Class
        && class.modifiers.case
        && has_defaults
        && class.members.iter().any(checks))
    .then(|| {
        let ty = Type { kind: TypeKind::Named(vec![class.name.clone()], vec![]), span };
        let name = Name { text: format!("{}.<defaults>", class.name.text), span };
        Def { body: Some(Expr { kind: ExprKind::New(ty, vec![]), span }), ..bare_def(DefKind::Def, name) }
    })
}
