//! Packages, imports, classes and definitions.

use quod_report::Span;

use super::{Parser, annotations, is_keyword, name_of, scala3, unread};
use crate::ast::{
    Bounds, Class, ClassKind, Def, DefKind, Expr, ExprKind, Import, Literal, Member, Modifiers, Name, Param,
    START, START_IN_SCALA_3, Type, TypeKind, UNREAD, Unit,
};
use crate::error::{Error, Result};
use crate::lexer::{Kind, Token, escape_error};

const MODIFIERS: [&str; 8] =
    ["abstract", "final", "sealed", "implicit", "lazy", "override", "private", "protected"];
const DEFINITIONS: [&str; 12] =
    ["enum", "given", "export", "def", "val", "var", "class", "trait", "object", "type", "import", "@"];

pub(super) fn bare_def(kind: DefKind, name: Name) -> Def {
    Def {
        modifiers: Modifiers::default(),
        kind,
        span: name.span,
        binds: vec![],
        name,
        type_params: vec![],
        bounds: Bounds::default(),
        plain_data: None,
        requires: 0,
        params: vec![],
        result: None,
        body: None,
        flaw: None,
    }
}

/// It stands for members whose names are not known, and has a result of its own so that they are not passed over in silence.
fn unread(error: Error) -> Member {
    let name = Name { text: UNREAD.into(), span: error.diagnostic.span.unwrap_or_default() };
    Member::Def(Def { flaw: Some(error), ..bare_def(DefKind::Def, name) })
}

impl Parser<'_> {
    pub(super) fn unit(&mut self) -> Result<Unit> {
        let mut packages = vec![];
        while self.is("package") && !is_keyword(self.ahead(1), "object") {
            let start = self.at;
            self.advance();
            let path = self.path()?;
            if self.is("{") {
                self.at = start;
                break;
            }
            packages.push(path);
            self.eat(";");
        }
        let (members, imports) = (self.members()?, std::mem::take(&mut self.imports));
        let is_implicit = |(at, &token): (usize, &Token)| {
            is_keyword(token, "given")
                || is_keyword(token, "implicit") && !self.evidence_lists.contains(&at.wrapping_sub(1))
        };
        let has_implicits = self.tokens.iter().enumerate().any(is_implicit);
        Ok(Unit {
            inheritance: self.inheritance(),
            has_implicits,
            has_conversions: self.tokens.iter().any(|token| token.text == "Conversion"),
            list_words: self.list_words(),
            imports,
            packages,
            members,
        })
    }

    fn list_words(&self) -> Vec<(Name, Option<String>)> {
        let word = |three: &[Token]| {
            let prefix = is_keyword(three[1], ".").then(|| three[0].text.to_owned());
            let is_scalas = ["Seq", "IndexedSeq"].contains(&three[2].text);
            let prefix = if is_scalas { Some("scala".into()) } else { prefix };
            (is_scalas || ["List", "Cons", "Nil"].contains(&three[2].text))
                .then(|| (name_of(three[2]), prefix))
        };
        self.tokens.windows(3).filter_map(word).collect()
    }

    pub(super) fn path(&mut self) -> Result<Vec<Name>> {
        let mut path = vec![self.name()?];
        while self.is(".") && super::is_name(self.ahead(1)) {
            self.advance();
            path.push(self.name()?);
        }
        Ok(path)
    }

    pub(super) fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = vec![];
        loop {
            while self.eat(";") {}
            if self.is("}") || self.peek().kind == Kind::End {
                scala3::add_companions(&mut members);
                add_starts(&mut members);
                return Ok(members);
            }
            if self.is("import") {
                members.extend(self.imports()?.into_iter().map(Member::Import));
            } else if self.is("package") && !is_keyword(self.ahead(1), "object") {
                self.advance();
                members.push(Member::Package(self.path()?, self.bracketed("{", Self::members)?));
            } else {
                for member in self.member()? {
                    let check = if let Member::Class(class) = &member {
                        annotations::check_of_defaults(class)
                    } else {
                        None
                    };
                    members.extend([member].into_iter().chain(check.map(Member::Def)));
                }
            }
            self.end_statement()?;
        }
    }

    pub(super) fn imports(&mut self) -> Result<Vec<Import>> {
        let mut imports = vec![];
        while self.eat(if imports.is_empty() { "import" } else { "," }) {
            // A path through `this` leads to nothing that quod looks into.
            let mut path = vec![];
            while (self.is("this") || is_keyword(self.ahead(2), "this")) && is_keyword(self.ahead(1), ".") {
                path.push(Name { text: "this".into(), span: self.advance().span });
                self.advance();
            }
            if path.is_empty() || self.at_name() {
                path.extend(self.path()?);
            } else {
                self.at -= 1;
            }
            let mut has_star = false;
            let mut word = |name: String| {
                has_star |= name == "*";
                if name == "*" { "_".into() } else { name }
            };
            let mut selector = |parser: &mut Self, first: Option<Name>| {
                let mut next = |parser: &mut Self| {
                    if parser.eat("_") { Ok("_".into()) } else { parser.name().map(|name| word(name.text)) }
                };
                if first.is_none() && parser.eat("given") {
                    while ![",", ";", "}"].iter().any(|end| parser.is(end))
                        && parser.peek().line_breaks == 0
                        && parser.peek().kind != Kind::End
                    {
                        parser.skip();
                    }
                    return Ok(("<given>".into(), "<given>".into()));
                }
                parser.at -= usize::from(first.is_some());
                let name: String = next(parser)?;
                let renames = parser.is("=>") || parser.is_word("as") && parser.peek().line_breaks == 0;
                parser.at += usize::from(renames);
                Ok((name.clone(), if renames { next(parser)? } else { name }))
            };
            let selectors = if !self.eat(".") {
                vec![selector(self, path.pop())?]
            } else if self.is("{") {
                self.list("{", |parser| selector(parser, None))?
            } else {
                vec![selector(self, None)?]
            };
            imports.push(Import {
                path,
                selectors,
                visible: self.rest_of_block(),
                has_star: has_star && !self.is_scala_3,
            });
        }
        self.imports.extend(imports.iter().cloned());
        Ok(imports)
    }

    fn rest_of_block(&self) -> Span {
        let is = |at: usize, keyword| is_keyword(self.tokens[at.min(self.tokens.len() - 1)], keyword);
        let ends = |at: usize| {
            let starts_case = is(at, "case") && !is(at + 1, "class") && !is(at + 1, "object");
            starts_case || is(at, "}") || self.tokens[at].kind == Kind::End
        };
        let mut at = self.at;
        while !ends(at) {
            at = self.closers[at].max(at) + 1;
        }
        self.peek().span.to(self.tokens[at].span)
    }

    pub(super) fn at_definition(&self) -> bool {
        let starts_case_class =
            self.is("case") && ["class", "object"].iter().any(|word| is_keyword(self.ahead(1), word));
        starts_case_class
            || self.at_soft_modifier()
            || MODIFIERS.iter().chain(&DEFINITIONS).any(|keyword| self.is(keyword))
    }

    pub(super) fn modifiers(&mut self) -> Result<Modifiers> {
        let mut modifiers = Modifiers::default();
        loop {
            if self.eat("@") {
                modifiers.annotations.push(self.annotation()?);
            } else if self.at_soft_modifier() {
                let word = self.advance().text;
                modifiers.is_inline |= word == "inline";
                modifiers.changes_type |= ["opaque", "transparent"].contains(&word);
            } else if self.is("case") || MODIFIERS.iter().any(|modifier| self.is(modifier)) {
                let word = self.advance().text;
                // `private[pkg]` lets in code that quod does not see.
                modifiers.private |=
                    word == "private" && (!self.is("[") || is_keyword(self.ahead(1), "this"));
                modifiers.is_abstract |= word == "abstract";
                modifiers.lazy |= word == "lazy";
                modifiers.sealed |= word == "sealed";
                modifiers.case |= word == "case";
                modifiers.is_final |= word == "final";
                modifiers.implicit |= word == "implicit";
                modifiers.protected |= word == "protected";
                // `override` only asks scalac for a check.
                if self.is("[") {
                    let within = self.ahead(1);
                    modifiers.only_this = is_keyword(within, "this");
                    modifiers.private_to = (!modifiers.only_this).then(|| within.text.into());
                    self.skip();
                }
            } else {
                return Ok(modifiers);
            }
        }
    }

    /// One definition of Scala 3 can make several.
    pub(super) fn member(&mut self) -> Result<Vec<Member>> {
        if self.at_extension() {
            return self.extension();
        }
        if self.is("export") {
            let error = Error::unsupported(self.peek().span, "`export`");
            self.skip_member();
            return Ok(vec![unread(error)]);
        }
        if !(self.at_definition() || self.is("package") || self.is_scala_3 && self.is("case")) {
            let name = Name { text: "<statement>".into(), span: self.peek().span };
            return Ok(vec![Member::Def(Def {
                body: Some(self.member_body(false)?),
                span: self.since(name.span),
                ..bare_def(DefKind::Statement, name)
            })]);
        }
        let modifiers = self.modifiers()?;
        if modifiers.case && self.is_scala_3 && self.at_name() {
            return self.enum_cases(modifiers);
        }
        Ok(vec![self.definition(modifiers)?])
    }

    fn definition(&mut self, mut modifiers: Modifiers) -> Result<Member> {
        if self.eat("enum") {
            return self.enumeration(modifiers).map(Member::Class);
        }
        if self.is("given") {
            return Ok(Member::Def(self.given(modifiers)));
        }
        modifiers.package = self.eat("package");
        if self.eat("type") {
            let (name, params) = (self.name()?, self.type_params()?.0);
            // Only an abstract type has bounds, and it is refused.
            while self.eat("<:") || self.eat(">:") {
                self.ty()?;
            }
            let abstract_type = Type { kind: TypeKind::Unsupported("an abstract type"), span: name.span };
            let mut ty = if self.eat("=") { self.ty()? } else { abstract_type };
            if modifiers.changes_type {
                ty.kind = TypeKind::Unsupported("an `opaque` type");
            }
            return Ok(Member::Alias { modifiers, name, params, ty });
        }
        for (keyword, kind) in
            [("class", ClassKind::Class), ("trait", ClassKind::Trait), ("object", ClassKind::Object)]
        {
            if self.eat(keyword) {
                return self.class(modifiers, kind).map(Member::Class);
            }
        }
        self.def(modifiers, true).map(Member::Def)
    }

    pub(super) fn class(&mut self, mut modifiers: Modifiers, kind: ClassKind) -> Result<Class> {
        let (name, (type_params, mut bounds)) = (self.name()?, self.type_params()?);
        let mut flaw = annotations::flaw(&modifiers, None).or(bounds.flaw.clone());
        let is_plain = kind == ClassKind::Class && !modifiers.case && !modifiers.is_abstract;
        modifiers.has_creator = is_plain && self.is_scala_3;
        let start =
            if self.is_scala_3 { Some(START) } else { self.may_be_scala_3.then_some(START_IN_SCALA_3) };
        modifiers.companion_start = start.filter(|_| modifiers.case && kind == ClassKind::Class);
        if bounds.has_other_evidence {
            flaw = Some(Error::unsupported(
                name.span,
                "a class with a context bound or a view bound that is no order",
            ));
        }
        // The access of a case class's constructor is dropped: the generated `apply` and `copy` are public all the same.
        if ["private", "protected", "@"].iter().any(|keyword| self.is(keyword)) && !self.at_new_line() {
            let access = self.modifiers()?;
            let is_hidden = access.limits_access() && (is_plain || self.is_scala_3);
            let hidden =
                is_hidden.then(|| Error::unsupported(name.span, "a class with a private constructor"));
            flaw = flaw.or(annotations::flaw(&access, None)).or(hidden);
        }
        let mut lists = self.param_lists(&mut flaw, &mut bounds)?;
        if modifiers.case && lists.iter().flatten().any(Param::is_repeated) {
            flaw = Some(Error::unsupported(name.span, "a case class with a repeated parameter"));
        }
        if lists.len() > 1 {
            flaw = Some(Error::unsupported(name.span, "a class with several parameter lists"));
        }
        let (mut parents, mut has_code_in_head) = (vec![], false);
        while self.eat("extends")
            || self.eat("with")
            || self.is_scala_3 && !parents.is_empty() && self.eat(",")
        {
            let span = self.peek().span;
            if self.is("{") && !is_keyword(self.tokens[self.closers[self.at] + 1], "with") {
                break;
            }
            if self.is("{") {
                self.skip();
                flaw = Some(Error::unsupported(span, "an early definition"));
                continue;
            }
            parents.push(self.simple_type()?);
            while self.is("(") && !self.at_new_line() {
                let is_plain = |token: &Token| {
                    token.text.starts_with('"')
                        || token.text == ","
                        || lists.iter().flatten().any(|param| param.name.text == token.text)
                };
                has_code_in_head |= !self.tokens[self.at + 1..self.closers[self.at]].iter().all(is_plain);
                if !is_keyword(self.ahead(1), ")") {
                    flaw = Some(Error::unsupported(self.peek().span, "passing arguments to a parent class"));
                }
                self.skip();
            }
        }
        // What is derived is a `given` that no code here can use.
        let mut derives = self.is_word("derives");
        while derives {
            self.advance();
            self.path()?;
            derives = self.is(",");
        }
        if self.is(":") && !(self.is_scala_3 && self.ahead(1).line_breaks > 0) {
            return Err(self.expected("`{`"));
        }
        self.eat(":");
        let mut members = vec![];
        let has_body = self.is("{") && self.peek().line_breaks < 2;
        if has_body && modifiers.has("ignore") {
            self.skip();
            flaw = Some(Error::unsupported(
                name.span,
                format!("using `{}`, which is marked @ignore,", name.text),
            ));
        } else if has_body {
            let open = self.at;
            let read = self.bracketed("{", |parser| {
                flaw = flaw.take().or(parser.self_type());
                parser.members()
            });
            match read {
                Ok(read) => members = read,
                Err(error) if error.unsupported => {
                    (self.at, members) = (open, vec![unread(error)]);
                    self.skip();
                }
                Err(error) => return Err(error),
            }
            flaw = flaw.or(members.iter().find_map(Member::as_unread).cloned());
            annotations::add_invariant_checks(&mut members);
        }
        let fields = lists.drain(..).next().unwrap_or_default();
        Ok(Class {
            modifiers,
            kind,
            name,
            type_params,
            bounds,
            fields,
            parents,
            members,
            has_code_in_head,
            flaw,
        })
    }

    /// Skips `self: T =>` at the start of a class's body.
    fn self_type(&mut self) -> Option<Error> {
        let (start, span) = (self.at, self.peek().span);
        if self.at_name() || self.is("this") || self.is("_") {
            self.advance();
            let has_type = !self.eat(":") || self.infix_type().is_ok();
            if has_type && self.eat("=>") {
                return Some(Error::unsupported(span, "a self type"));
            }
        }
        self.at = start;
        None
    }

    /// One that cannot be lowered spoils only the calls that need it.
    fn default_argument(&mut self) -> Result<Expr> {
        let (start, span, placeholders) = (self.at, self.peek().span, self.placeholders.len());
        self.expr().or_else(|error| {
            if !error.unsupported {
                return Err(error);
            }
            self.at = start;
            self.placeholders.truncate(placeholders);
            while !self.is(",") && !self.is(")") {
                self.skip();
            }
            Ok(Expr { kind: ExprKind::Unsupported(error), span })
        })
    }

    pub(super) fn param_lists(
        &mut self,
        flaw: &mut Option<Error>,
        bounds: &mut Bounds,
    ) -> Result<Vec<Vec<Param>>> {
        let mut lists = vec![];
        while self.is("(") && self.peek().line_breaks < 2 {
            if self.implicit_params(flaw, bounds) {
                continue;
            }
            lists.push(self.list("(", |parser| {
                let mut modifiers = parser.modifiers()?;
                if parser.is_word("inline") && !is_keyword(parser.ahead(1), ":") {
                    *flaw = Some(Error::unsupported(parser.advance().span, "an `inline` parameter"));
                }
                *flaw = flaw.take().or(annotations::flaw(&modifiers, None));
                modifiers.is_var = parser.eat("var");
                modifiers.is_val = modifiers.is_var || parser.eat("val");
                let name = parser.name()?;
                parser
                    .expect(":")
                    .map_err(|error| error.hint("a parameter needs a type, as in `n: BigInt`"))?;
                let ty = parser.ty()?;
                Ok(Param {
                    modifiers,
                    name,
                    ty,
                    default: if parser.eat("=") { Some(parser.default_argument()?) } else { None },
                })
            })?);
        }
        Ok(lists)
    }

    pub(super) fn def(&mut self, modifiers: Modifiers, is_member: bool) -> Result<Def> {
        let kinds = [("def", DefKind::Def), ("val", DefKind::Val), ("var", DefKind::Var)];
        let Some((_, kind)) = kinds.into_iter().find(|(keyword, _)| self.is(keyword)) else {
            return Err(self.expected("a definition"));
        };
        let (first, keyword) = (self.at, self.advance().span);
        if self.is("=") {
            return Err(self.expected("a name"));
        }
        if is_member && (self.is("this") || kind != DefKind::Def && !self.at_plain_binding()) {
            let name = name_of(self.peek());
            let flaw = Error::unsupported(name.span, "this form of definition");
            // A further constructor runs only where `new` chooses it.
            let (kind, binds) = if kind == DefKind::Def {
                (kind, vec![])
            } else {
                (DefKind::Statement, self.pattern_names())
            };
            self.skip_member();
            let span = self.since(keyword);
            return Ok(Def { modifiers, binds, span, flaw: Some(flaw), ..bare_def(kind, name) });
        }
        let mut def = Def { modifiers, ..bare_def(kind, self.name()?) };
        if kind == DefKind::Def {
            (def.type_params, def.bounds) = self.type_params()?;
            def.params = self.param_lists(&mut def.flaw, &mut def.bounds)?;
        }
        if self.eat(":") {
            def.result = Some(self.ty()?);
        } else if self.is("{") {
            def.result = Some(Type { kind: TypeKind::Tuple(vec![]), span: def.name.span });
        }
        let escapes = self.escapes_taken;
        if self.eat("=") || self.is("{") {
            let lenient = def.modifiers.has("ignore");
            def.body = Some(if is_member { self.member_body(lenient)? } else { self.expr()? });
        } else if !is_member {
            return Err(self.expected("`=`"));
        }
        self.note_extent(first);
        let tokens = &self.tokens[first + 2..self.at];
        if def.modifiers.has("extern") {
            def.requires = tokens.iter().filter(|token| token.text == "require").count();
        }

        let plain_data = if is_member && kind != DefKind::Def && escapes == self.escapes_taken {
            unread::plain_data(tokens)
        } else {
            None
        };
        let flaw =
            def.flaw.take().or(def.bounds.flaw.take()).or(annotations::flaw(&def.modifiers, Some(&def)));
        Ok(Def { span: self.since(keyword), plain_data, flaw, ..def })
    }

    /// After `val`: the names in `a, B` or `(a, Some(b))`.
    fn pattern_names(&self) -> Vec<Name> {
        let (mut names, mut nested_until) = (vec![], 0);
        for (at, &token) in self.tokens.iter().enumerate().skip(self.at) {
            let is_outermost = at > nested_until;
            if token.kind == Kind::End
                || is_outermost && ["=", ":", "}"].iter().any(|end| is_keyword(token, end))
            {
                break;
            }
            nested_until = nested_until.max(self.closers[at]);
            let is_path = ["(", "."].iter().any(|next| is_keyword(self.tokens[at + 1], next));
            if token.kind == Kind::Word
                && !is_path
                && (is_outermost || !token.text.starts_with(char::is_uppercase))
            {
                names.push(name_of(token));
            }
        }
        names
    }

    /// After `val`: one name, not a pattern.
    pub(super) fn at_plain_binding(&self) -> bool {
        self.at_name() && [":", "="].iter().any(|keyword| is_keyword(self.ahead(1), keyword))
    }

    /// A body that cannot be lowered is skipped, so that it spoils only its own function.
    fn member_body(&mut self, lenient: bool) -> Result<Expr> {
        let start = self.at;
        let body = self.visible_body(lenient)?;
        let (first, next) = (self.tokens[start].span, self.peek().span);
        if let Some(&span) =
            self.doubts.iter().find(|doubt| (first.start..=next.start).contains(&doubt.start))
        {
            let error = match self.tokens.iter().any(|it| it.span == span && it.kind == Kind::Operator) {
                true => Error::unsupported(
                    span,
                    "a leading operator, which only Scala 3 joins to the line before,",
                )
                .hint("move it to the end of that line"),
                false => Error::unsupported(span, "indentation that Scala 2 and Scala 3 read differently")
                    .hint("add braces"),
            };
            return Ok(Expr { kind: ExprKind::Unsupported(error), ..body });
        }
        let Some(span) = self.take_escape(start) else { return Ok(body) };
        Ok(Expr {
            kind: ExprKind::Unsupported(Error { diagnostic: escape_error(span), unsupported: true }),
            ..body
        })
    }

    fn visible_body(&mut self, lenient: bool) -> Result<Expr> {
        let (start, span) = (self.at, self.peek().span);
        let parsed = self.expr().and_then(|body| self.end_statement().map(|()| body));
        match (parsed, std::mem::take(&mut self.placeholders).pop()) {
            (Ok(body), None) => Ok(body),
            (Err(error), _) if !error.unsupported && !lenient => Err(error),
            (parsed, _) => {
                let error =
                    parsed.err().unwrap_or_else(|| Error::unsupported(span, "`_` as an initial value"));
                self.at = start;
                self.skip_member();
                Ok(Expr { kind: ExprKind::Unsupported(Error { unsupported: true, ..error }), span })
            }
        }
    }
}

/// Default arguments are methods of their object, or of a constructor's companion, so to use one starts that object.
/// So do a case of an `enum` that has no parameters, and a case class of Scala 3.
fn add_starts(members: &mut [Member]) {
    let has_default = |param: &Param| param.default.is_some();
    let takes_defaults =
        |member: &Member| matches!(member, Member::Def(def) if def.params.iter().flatten().any(has_default));
    let is_enum_case = |member: &Member| matches!(member, Member::Class(case) if case.modifiers.is_enum_case);
    let mut starts = rustc_hash::FxHashSet::default();
    for member in &*members {
        if let Member::Class(class) = member {
            let is_used = class.fields.iter().any(has_default)
                || class.kind == ClassKind::Object
                    && class.members.iter().any(|it| takes_defaults(it) || is_enum_case(it));
            let all = is_used.then_some(START).into_iter().chain(class.modifiers.companion_start);
            starts.extend(all.map(|start| (class.name.text.clone(), start)));
        }
    }
    for member in members {
        if let Member::Class(object) = member
            && object.kind == ClassKind::Object
            && object.parents.is_empty()
            && !object.modifiers.case
        {
            let span = object.name.span;
            for start in [START, START_IN_SCALA_3] {
                if starts.contains(&(object.name.text.clone(), start)) {
                    let body = Some(Expr { kind: ExprKind::Literal(Literal::Bool(true)), span });
                    let name = Name { text: start.into(), span };
                    object.members.push(Member::Def(Def { body, ..bare_def(DefKind::Def, name) }));
                }
            }
        }
    }
}
