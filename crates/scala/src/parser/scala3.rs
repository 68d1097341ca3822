//! The members that only Scala 3 has, in terms of those of Scala 2.

use super::members::bare_def;
use super::{Parser, is_keyword, name_of};
use crate::ast::{Bounds, Class, ClassKind, Def, DefKind, Import, Member, Modifiers, Name, Type, TypeKind};
use crate::error::{Error, Result};
use crate::lexer::Kind;

/// `infix` and `open` change only what scalac accepts.
const SOFT_MODIFIERS: [&str; 5] = ["infix", "inline", "opaque", "open", "transparent"];

fn named(name: &Name, args: Vec<Type>) -> Type {
    Type { kind: TypeKind::Named(vec![name.clone()], args), span: name.span }
}

fn bare_class(modifiers: Modifiers, kind: ClassKind, name: Name) -> Class {
    let bounds = Bounds::default();
    Class {
        modifiers,
        kind,
        name,
        type_params: vec![],
        bounds,
        fields: vec![],
        parents: vec![],
        members: vec![],
        has_code_in_head: false,
        flaw: None,
    }
}

/// Moves the cases of each `enum` to its companion, and lets the class see them.
pub(super) fn add_companions(members: &mut Vec<Member>) {
    let mut all = vec![];
    for member in members.iter_mut() {
        let Member::Class(class) = member else { continue };
        let is_case =
            |member: &mut Member| matches!(member, Member::Class(case) if case.modifiers.is_enum_case);
        let mut cases: Vec<Member> = class.members.extract_if(.., is_case).collect();
        let mut selectors = vec![];
        for case in
            cases.iter_mut().filter_map(|case| if let Member::Class(case) = case { Some(case) } else { None })
        {
            selectors.push((case.name.text.clone(), case.name.text.clone()));
            if case.parents.is_empty() {
                if case.kind == ClassKind::Class && case.type_params.is_empty() {
                    case.type_params = class.type_params.clone();
                }
                let nothing = Name { text: "Nothing".into(), span: case.name.span };
                let args = class
                    .type_params
                    .iter()
                    .map(|it| named(if case.kind == ClassKind::Class { it } else { &nothing }, vec![]));
                case.parents
                    .push(named(&Name { span: case.name.span, ..class.name.clone() }, args.collect()));
            }
        }
        if let Some(visible) = class.modifiers.enum_extent {
            // All those without parameters are made together, when the companion starts.
            let is_run = |member: &Member| match member {
                Member::Def(def) if def.kind != DefKind::Def && !def.modifiers.lazy => Some(def.name.span),
                _ => None,
            };
            if cases.iter().any(|case| matches!(case, Member::Class(it) if it.kind == ClassKind::Object))
                && let Some(span) = class.members.iter().find_map(is_run)
            {
                let error = Error::unsupported(
                    span,
                    "an initialiser in an `enum` that has a case without parameters",
                );
                class.flaw = Some(error.hint("make it a `def`"));
            }
            class.members.insert(
                0,
                Member::Import(Import {
                    path: vec![class.name.clone()],
                    selectors,
                    visible,
                    has_star: false,
                }),
            );
            all.push((class.name.clone(), cases));
        }
    }
    for (name, cases) in all {
        let is_companion = |member: &&mut Member| matches!(member, Member::Class(it) if it.kind == ClassKind::Object && it.name.text == name.text);
        match members.iter_mut().find(is_companion) {
            Some(Member::Class(companion)) => companion.members.extend(cases),
            _ => members.push(Member::Class(Class {
                members: cases,
                ..bare_class(Modifiers::default(), ClassKind::Object, name)
            })),
        }
    }
}

impl Parser<'_> {
    pub(super) fn is_word(&self, word: &str) -> bool {
        self.is_scala_3 && self.peek().kind == Kind::Word && self.peek().text == word
    }

    pub(super) fn at_soft_modifier(&self) -> bool {
        let is_soft = |distance| {
            self.ahead(distance).kind == Kind::Word && SOFT_MODIFIERS.contains(&self.ahead(distance).text)
        };
        let next = self.ahead((0..).take_while(|&distance| is_soft(distance)).count());
        let defines = [
            "abstract",
            "case",
            "class",
            "def",
            "final",
            "given",
            "override",
            "private",
            "protected",
            "trait",
            "type",
            "val",
        ];
        self.is_scala_3
            && is_soft(0)
            && next.line_breaks == 0
            && defines.iter().any(|keyword| is_keyword(next, keyword))
    }

    pub(super) fn at_extension(&self) -> bool {
        self.is_word("extension") && ["(", "["].iter().any(|open| is_keyword(self.ahead(1), open))
    }

    /// After `enum`.
    pub(super) fn enumeration(&mut self, modifiers: Modifiers) -> Result<Class> {
        let start = self.peek().span;
        let mut class =
            self.class(Modifiers { sealed: true, is_abstract: true, ..modifiers }, ClassKind::Class)?;
        class.modifiers.enum_extent = Some(self.since(start));
        Ok(class)
    }

    /// After `case`.
    pub(super) fn enum_cases(&mut self, modifiers: Modifiers) -> Result<Vec<Member>> {
        let modifiers = Modifiers { is_enum_case: true, is_final: true, ..modifiers };
        let mut cases = vec![];
        while is_keyword(self.ahead(1), ",") {
            cases.push(Member::Class(bare_class(modifiers.clone(), ClassKind::Object, self.name()?)));
            self.advance();
        }
        let has_params = ["(", "["].iter().any(|open| is_keyword(self.ahead(1), open));
        cases.push(Member::Class(
            self.class(modifiers, if has_params { ClassKind::Class } else { ClassKind::Object })?,
        ));
        Ok(cases)
    }

    /// Each method takes the receiver in a first list of its own.
    pub(super) fn extension(&mut self) -> Result<Vec<Member>> {
        let keyword = self.advance().span;
        let ((type_params, mut bounds), mut flaw) = (self.type_params()?, None);
        let lists = self.param_lists(&mut flaw, &mut bounds)?;
        let mut members = if self.is("{") { self.bracketed("{", Self::members)? } else { self.member()? };
        for member in &mut members {
            let Member::Def(def @ Def { kind: DefKind::Def, .. }) = member else {
                return Err(Error::invalid(keyword, "an `extension` can hold only methods"));
            };
            let is_plain = matches!(&lists[..], [only] if only.len() == 1) && !def.name.text.ends_with(':');
            let odd = (!is_plain).then(|| Error::unsupported(def.name.span, "this form of extension"));
            def.flaw = def.flaw.take().or(flaw.clone()).or(bounds.flaw.clone()).or(odd);
            def.modifiers.extension = Some(keyword);
            def.type_params.splice(..0, type_params.iter().cloned());
            def.params.splice(..0, lists.iter().cloned());
            def.bounds.add(&bounds);
        }
        Ok(members)
    }

    /// A `given` is computed only where it is used, and no code that quod reads uses one.
    pub(super) fn given(&mut self, modifiers: Modifiers) -> Def {
        let keyword = self.peek().span;
        let has_name = self.ahead(1).kind == Kind::Word && self.ahead(1).text.starts_with(char::is_lowercase);
        let name =
            if has_name { name_of(self.ahead(1)) } else { Name { text: "<given>".into(), span: keyword } };
        self.skip_member();
        let flaw = Some(Error::unsupported(keyword, "a `given`"));
        Def { modifiers, span: self.since(keyword), flaw, ..bare_def(DefKind::Def, name) }
    }

    /// The condition of an `if` or a `while`, which is in parentheses or else comes before `word`.
    pub(super) fn condition(&mut self, word: &str) -> Result<Box<crate::ast::Expr>> {
        let mut at = self.at;
        let is_open = self.is_scala_3
            && (!self.is("(")
                || loop {
                    at = self.closers[at].max(at) + 1;
                    let (last, token) = (self.tokens[at - 1], self.tokens[at]);
                    let ends_line =
                        token.line_breaks > 0 && last.kind != Kind::Operator && !is_keyword(token, ".");
                    let goes_on = token.kind != Kind::End
                        && (token.kind != Kind::Keyword
                            || ["(", "[", "{", ".", "_", "this", "true", "false", "new", "null"]
                                .contains(&token.text));
                    if is_keyword(token, word) || ends_line || !goes_on {
                        break is_keyword(token, word);
                    }
                });
        if !is_open {
            return self.bracketed("(", Self::expr).map(Box::new);
        }
        let condition = self.with_lines(false, Self::expr)?;
        self.expect(word)?;
        Ok(condition.into())
    }
}
