//! Packages, imports, classes and definitions.

use quod_report::Span;

use super::{Parser, is_keyword, name_of};
use crate::ast::{
    Annotation, Class, ClassKind, Def, DefKind, Expr, ExprKind, Import, Member, Modifiers, Name, Param, Type,
    TypeKind, Unit,
};
use crate::error::{Error, Result};
use crate::lexer::Kind;

const MODIFIERS: [&str; 8] =
    ["abstract", "final", "sealed", "implicit", "lazy", "override", "private", "protected"];
const DEFINITIONS: [&str; 9] = ["def", "val", "var", "class", "trait", "object", "type", "import", "@"];

pub(super) fn bare_def(kind: DefKind, name: Name) -> Def {
    Def {
        modifiers: Modifiers::default(),
        kind,
        span: name.span,
        binds: vec![],
        name,
        type_params: vec![],
        params: vec![],
        result: None,
        body: None,
        flaw: None,
    }
}

impl Parser<'_> {
    pub(super) fn unit(&mut self) -> Result<Unit> {
        let mut packages = vec![];
        while self.is("package") && !is_keyword(self.ahead(1), "object") {
            self.advance();
            packages.push(self.path()?);
            if self.is("{") {
                let members = self.bracketed("{", Self::members)?;
                return match self.peek().kind {
                    Kind::End => Ok(Unit { extended: self.extended(), packages, members }),
                    _ => Err(Error::unsupported(self.peek().span, "code after a package's braces")),
                };
            }
            self.eat(";");
        }
        Ok(Unit { extended: self.extended(), packages, members: self.members()? })
    }

    fn extended(&self) -> Vec<Name> {
        let starts = (0..self.tokens.len()).filter(|&at| {
            ["new", "extends", "with"].iter().any(|keyword| is_keyword(self.tokens[at], keyword))
        });
        let last_of_path = |start: usize| {
            (start + 1..self.tokens.len() - 1).step_by(2).find(|&at| !is_keyword(self.tokens[at + 1], "."))
        };
        starts.filter_map(last_of_path).map(|at| name_of(self.tokens[at])).collect()
    }

    pub(super) fn path(&mut self) -> Result<Vec<Name>> {
        let mut path = vec![self.name()?];
        while self.is(".") && super::is_name(self.ahead(1)) {
            self.advance();
            path.push(self.name()?);
        }
        Ok(path)
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = vec![];
        loop {
            while self.eat(";") {}
            if self.is("}") || self.peek().kind == Kind::End {
                return Ok(members);
            }
            if self.is("import") {
                members.extend(self.imports()?.into_iter().map(Member::Import));
            } else {
                members.push(self.member()?);
            }
            self.end_statement()?;
        }
    }

    pub(super) fn imports(&mut self) -> Result<Vec<Import>> {
        let mut imports = vec![];
        while self.eat(if imports.is_empty() { "import" } else { "," }) {
            let mut path = self.path()?;
            let selector = |parser: &mut Self| {
                let word = |parser: &mut Self| {
                    if parser.eat("_") { Ok("_".into()) } else { parser.name().map(|name| name.text) }
                };
                let name: String = word(parser)?;
                let name = if name == "*" { "_".into() } else { name };
                Ok((name.clone(), if parser.eat("=>") { word(parser)? } else { name }))
            };
            let selectors = if !self.eat(".") {
                let last = path.pop().expect("paths are not empty").text;
                let last = if last == "*" { "_".into() } else { last };
                vec![(last.clone(), last)]
            } else if self.is("{") {
                self.list("{", selector)?
            } else {
                vec![selector(self)?]
            };
            imports.push(Import { path, selectors, visible: self.rest_of_block() });
        }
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
        starts_case_class || MODIFIERS.iter().chain(&DEFINITIONS).any(|keyword| self.is(keyword))
    }

    pub(super) fn modifiers(&mut self) -> Result<Modifiers> {
        let mut modifiers = Modifiers::default();
        loop {
            if self.eat("@") {
                let name = self.path()?.pop().expect("paths are not empty");
                let args = if self.is("(") && self.peek().line_breaks == 0 { self.args()? } else { vec![] };
                modifiers.annotations.push(Annotation { name, args });
            } else if self.is("case") || MODIFIERS.iter().any(|modifier| self.is(modifier)) {
                let word = self.advance().text;
                // `private[pkg]` lets in code that quod does not see.
                modifiers.private |=
                    word == "private" && (!self.is("[") || is_keyword(self.ahead(1), "this"));
                modifiers.is_abstract |= word == "abstract";
                modifiers.lazy |= word == "lazy";
                modifiers.case |= word == "case";
                modifiers.is_final |= word == "final";
                modifiers.implicit |= word == "implicit";
                if self.is("[") {
                    let within = self.ahead(1);
                    modifiers.private_to =
                        (word == "private" && within.kind == Kind::Word).then(|| within.text.into());
                    self.skip();
                }
            } else {
                return Ok(modifiers);
            }
        }
    }

    fn member(&mut self) -> Result<Member> {
        if !self.at_definition() && !self.is("package") {
            let name = Name { text: "<statement>".into(), span: self.peek().span };
            return Ok(Member::Def(Def {
                body: Some(self.member_body(false)?),
                span: self.since(name.span),
                ..bare_def(DefKind::Statement, name)
            }));
        }
        let mut modifiers = self.modifiers()?;
        modifiers.package = self.eat("package");
        if self.eat("type") {
            let (name, params) = (self.name()?, self.type_params()?);
            let abstract_type = Type { kind: TypeKind::Unsupported("an abstract type"), span: name.span };
            return Ok(Member::Alias {
                name,
                params,
                ty: if self.eat("=") { self.ty()? } else { abstract_type },
            });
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

    fn class(&mut self, modifiers: Modifiers, kind: ClassKind) -> Result<Class> {
        let (name, type_params) = (self.name()?, self.type_params()?);
        let mut flaw = None;
        if self.is("private") && !self.at_new_line() {
            self.modifiers()?;
        }
        let mut lists = self.param_lists(&mut flaw)?;
        if lists.len() > 1 {
            flaw = Some(Error::unsupported(name.span, "a class with several parameter lists"));
        }
        let mut parents = vec![];
        while self.eat(if parents.is_empty() { "extends" } else { "with" }) {
            parents.push(self.simple_type()?);
            let span = self.peek().span;
            if self.is("(") && !self.at_new_line() && !self.args()?.is_empty() {
                flaw = Some(Error::unsupported(span, "passing arguments to a parent class"));
            }
        }
        if self.is(":") {
            return Err(self.expected("`{`").hint("quod reads the syntax of Scala 2, with braces"));
        }
        let mut members = vec![];
        if self.is("{") && modifiers.has("ignore") {
            self.skip();
            flaw = Some(Error::unsupported(
                name.span,
                format!("using `{}`, which is marked @ignore,", name.text),
            ));
        } else if self.is("{") {
            members = self.bracketed("{", Self::members)?;
        }
        let fields = lists.drain(..).next().unwrap_or_default();
        Ok(Class { modifiers, kind, name, type_params, fields, parents, members, flaw })
    }

    /// Bounds and variance are dropped: they only narrow which programs are valid.
    fn type_params(&mut self) -> Result<Vec<Name>> {
        if !self.is("[") {
            return Ok(vec![]);
        }
        self.list("[", |parser| {
            if parser.is_operator("+") || parser.is_operator("-") {
                parser.advance();
            }
            let name = parser.name()?;
            while !parser.is(",") && !parser.is("]") {
                parser.skip();
            }
            Ok(name)
        })
    }

    fn param_lists(&mut self, flaw: &mut Option<Error>) -> Result<Vec<Vec<Param>>> {
        let mut lists = vec![];
        while self.is("(") && self.peek().line_breaks < 2 {
            lists.push(self.list("(", |parser| {
                let (start, implicit) = (parser.peek().span, parser.is("implicit"));
                let modifiers = parser.modifiers()?;
                if implicit || parser.eat("var") {
                    *flaw = Some(Error::unsupported(
                        start,
                        if implicit { "an implicit parameter" } else { "a `var` field" },
                    ));
                }
                parser.eat("val");
                let name = parser.name()?;
                parser
                    .expect(":")
                    .map_err(|error| error.hint("a parameter needs a type, as in `n: BigInt`"))?;
                let ty = parser.ty()?;
                Ok(Param {
                    modifiers,
                    name,
                    ty,
                    default: if parser.eat("=") { Some(parser.expr()?) } else { None },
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
        let keyword = self.advance().span;
        if self.is("=") {
            return Err(self.expected("a name"));
        }
        if is_member && (self.is("this") || kind != DefKind::Def && !self.at_plain_binding()) {
            let name = name_of(self.peek());
            let flaw = Error::unsupported(name.span, "this form of definition");
            let binds = if kind == DefKind::Def { vec![] } else { self.pattern_names() };
            self.skip_member();
            let span = self.since(keyword);
            return Ok(Def {
                modifiers,
                binds,
                span,
                flaw: Some(flaw),
                ..bare_def(DefKind::Statement, name)
            });
        }
        let mut def = Def { modifiers, ..bare_def(kind, self.name()?) };
        if kind == DefKind::Def {
            def.type_params = self.type_params()?;
            def.params = self.param_lists(&mut def.flaw)?;
        }
        if self.eat(":") {
            def.result = Some(self.ty()?);
        } else if self.is("{") {
            def.result = Some(Type { kind: TypeKind::Tuple(vec![]), span: def.name.span });
        }
        if self.eat("=") || self.is("{") {
            let lenient = def.modifiers.has("ignore");
            def.body = Some(if is_member { self.member_body(lenient)? } else { self.expr()? });
        } else if !is_member {
            return Err(self.expected("`=`"));
        }
        Ok(Def { span: self.since(keyword), ..def })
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

    fn skip_member(&mut self) {
        loop {
            if self.is("}") || self.peek().kind == Kind::End {
                return;
            }
            self.skip();
            if self.is(";") || self.peek().line_breaks > 0 && self.at_definition() {
                return;
            }
        }
    }
}
