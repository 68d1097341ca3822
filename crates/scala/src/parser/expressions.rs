//! Expressions and blocks.

use quod_report::Span;

use super::{Parser, annotations, is_keyword, is_name, name_of};
use crate::ast::{Arg, Expr, ExprKind, Literal, Name, Statement, Type};
use crate::error::{Error, Result};
use crate::lexer::{Kind, Token, is_letter};

type LambdaParams = Vec<(Name, Option<Type>)>;

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        let (outer, first) = (self.placeholders.len(), self.at);
        let expr = self.nested(Self::expr_with_placeholders)?;
        self.note_extent(first);
        // An underscore on its own belongs to the expression around it.
        if self.placeholders.len() <= outer || matches!(expr.kind, ExprKind::Name(_)) {
            return Ok(expr);
        }
        if let ExprKind::Ascribed(inner, ty) = &expr.kind
            && matches!(inner.kind, ExprKind::Name(_))
        {
            self.placeholders[outer].1 = Some(ty.clone());
            return Ok(expr);
        }
        let params = self.placeholders.split_off(outer);
        Ok(Expr { span: expr.span, kind: ExprKind::Lambda(params, Box::new(expr)) })
    }

    fn boxed(&mut self) -> Result<Box<Expr>> {
        self.expr().map(Box::new)
    }

    fn expr_with_placeholders(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let kind = if let Some(params) = self.lambda_params()? {
            ExprKind::Lambda(params, self.boxed()?)
        } else if self.eat("if") {
            let (condition, yes) = (self.condition("then")?, self.boxed()?);
            self.at += usize::from(self.is(";") && is_keyword(self.ahead(1), "else"));
            ExprKind::If(condition, yes, if self.eat("else") { Some(self.boxed()?) } else { None })
        } else if self.eat("while") {
            ExprKind::While(self.condition("do")?, self.boxed()?)
        } else if !self.is_scala_3 && self.eat("do") {
            // It is `while ({ body; condition }) ()`.
            let body = self.expr()?;
            self.eat(";");
            self.expect("while")?;
            let round = vec![Statement::Expr(body), Statement::Expr(self.bracketed("(", Self::expr)?)];
            let [round, nothing] = [ExprKind::Block(round), ExprKind::Literal(Literal::Unit)]
                .map(|kind| Box::new(Expr { kind, span: self.since(start) }));
            ExprKind::While(round, nothing)
        } else if self.eat("for") {
            return self.comprehension(start);
        } else if self.eat("return") {
            ExprKind::Return(
                if (starts_expr(self.peek())
                    || ["do", "for", "return", "throw", "try", "while"].iter().any(|word| self.is(word)))
                    && !self.at_new_line()
                {
                    Some(self.boxed()?)
                } else {
                    None
                },
            )
        } else if self.eat("throw") {
            ExprKind::Throw(self.boxed()?)
        } else if self.is_scala_3
            && (self.is("[") || self.is_word("inline") && is_keyword(self.ahead(1), "if"))
        {
            return Err(Error::unsupported(start, "a polymorphic function or an `inline if`"));
        } else if self.is_word("macro") && self.ahead(1).kind == Kind::Word && self.ahead(1).line_breaks == 0
        {
            return Err(Error::unsupported(start, "a macro"));
        } else if self.is("try") || self.is("do") || self.is("implicit") {
            return Err(Error::unsupported(start, format!("`{}`", self.peek().text)));
        } else {
            return self.operation();
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    fn lambda_params(&mut self) -> Result<Option<LambdaParams>> {
        let last = if self.is("(") { self.closers[self.at] } else { self.at };
        let could_start = self.is("(") || self.is("_") || self.at_name();
        if !could_start || !is_keyword(self.tokens[last + 1], "=>") {
            return Ok(None);
        }
        let param = |parser: &mut Self| {
            let name = if parser.is("_") { name_of(parser.advance()) } else { parser.name()? };
            Ok((name, if parser.eat(":") { Some(parser.ty()?) } else { None }))
        };
        let params = if self.is("(") { self.list("(", param)? } else { vec![param(self)?] };
        self.expect("=>")?;
        Ok(Some(params))
    }

    /// Operators, then any `match`, assignment or type ascription.
    fn operation(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let mut expr = self.infix(0)?;
        while self.eat("match") {
            self.deeper()?;
            let cases = self.bracketed("{", Self::cases)?;
            expr = Expr { kind: ExprKind::Match(Box::new(expr), cases), span: self.since(start) };
            expr = self.operators_after(expr, start, 0)?;
        }
        let kind = if self.eat("=") {
            ExprKind::Assign(Box::new(expr), self.boxed()?)
        } else if !self.eat(":") {
            return Ok(expr);
        } else if self.is("@") {
            return annotations::flaw(&self.modifiers()?, None).map_or(Ok(expr), Err);
        } else {
            ExprKind::Ascribed(Box::new(expr), self.ty()?)
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    pub(super) fn infix(&mut self, weakest: u8) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let first = parser.prefixed()?;
            parser.operators_after(first, start, weakest)
        })
    }

    fn operators_after(&mut self, mut left: Expr, start: Span, weakest: u8) -> Result<Expr> {
        while self.at_name() && !self.at_new_line() {
            let (operator, next) = (self.peek(), self.ahead(1));
            let needs_operand = operator.kind == Kind::Operator && operator.text != "*";
            let has_operand =
                (starts_expr(next) || is_keyword(next, "[")) && (next.line_breaks < 2 || !self.lines_count);
            // A postfix operator takes all that stands to its left.
            let postfix = !has_operand || operator.text == "holds";
            let strength = if postfix { 0 } else { precedence(operator) };
            if strength < weakest {
                break;
            }
            self.deeper()?;
            let name = self.name()?;
            if postfix {
                if needs_operand && self.may_be_postfix(operator.text) {
                    return Err(Error::unsupported(
                        name.span,
                        format!("`{}` as a postfix operator", name.text),
                    )
                    .hint("if it takes an operand, that is missing"));
                }
                if needs_operand {
                    return Err(self.expected(&format!("an expression after `{}`", operator.text)));
                }
                let name = if name.text == "*" { Name { text: "postfix_*".into(), ..name } } else { name };
                left = Expr { kind: ExprKind::Select(Box::new(left), name), span: self.since(start) };
                continue;
            }
            let types = if self.is("[") { Some(self.list("[", Self::ty)?) } else { None };
            let to_the_right = operator.text.ends_with(':');
            let is_single = !self.is("(")
                || is_keyword(self.ahead(1), "(") && self.closers[self.at + 1] + 1 == self.closers[self.at];
            let mut right = self.infix(strength + u8::from(!to_the_right))?;
            let spreads = !to_the_right && !is_single && !takes_one_operand(operator.text);
            if to_the_right {
                std::mem::swap(&mut left, &mut right);
            }
            let span = self.since(start);
            let mut callee = Expr { kind: ExprKind::Select(Box::new(left), name), span };
            if let Some(types) = types {
                callee = Expr { kind: ExprKind::TypeApply(Box::new(callee), types), span };
            }
            let args = match right.kind {
                ExprKind::Tuple(parts) if spreads => parts.into_iter().map(named_argument).collect(),
                ExprKind::Assign(..) if spreads => vec![named_argument(right)],
                _ => vec![Arg::plain(right)],
            };
            left = Expr { kind: ExprKind::Apply(Box::new(callee), args), span };
        }
        Ok(left)
    }

    /// After a common operator, an operand is just missing, unless this is an argument, as in `map(1 +)`, or the file
    /// defines that operator, or it ends a line, as in `val g: Int => Int = 1 +`.
    fn may_be_postfix(&self, operator: &str) -> bool {
        !["+", "-", "/", "%", "<", "<=", ">", ">=", "==", "!=", "&&", "||"].contains(&operator)
            || [")", ",", ";"].iter().any(|end| self.is(end))
            || self.is("}")
            || self.peek().line_breaks > 0
            || self.defined_operators.contains(operator)
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let token = self.peek();
        let negates_number = self.is_operator("-") && self.ahead(1).kind == Kind::Number;
        if negates_number || !["-", "+", "!", "~"].iter().any(|operator| self.is_operator(operator)) {
            return self.simple();
        }
        self.advance();
        let operand = Box::new(self.nested(Self::prefixed)?);
        let name = Name { text: format!("unary_{}", token.text), span: token.span };
        Ok(Expr { kind: ExprKind::Select(operand, name), span: self.since(token.span) })
    }

    fn simple(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let mut expr = self.atom()?;

        loop {
            let same_line = !self.at_new_line();
            let kind = if self.eat(".") {
                if self.is("this") || self.is("super") {
                    return Err(Error::unsupported(
                        self.since(start),
                        format!("a qualified `{}`", self.peek().text),
                    ));
                }
                match self.is_scala_3 && self.eat("match") {
                    true => ExprKind::Match(Box::new(expr), self.bracketed("{", Self::cases)?),
                    false => ExprKind::Select(Box::new(expr), self.name()?),
                }
            } else if self.is("[") {
                ExprKind::TypeApply(Box::new(expr), self.list("[", Self::ty)?)
            } else if self.is("(") && same_line {
                ExprKind::Apply(Box::new(expr), self.args()?)
            } else if self.is("{") && (same_line || self.peek().line_breaks == 1 && takes_block(&expr)) {
                ExprKind::Apply(Box::new(expr), vec![Arg::plain(self.braces()?)])
            } else if same_line && self.eat("_") {
                ExprKind::Eta(Box::new(expr))
            } else {
                return Ok(expr);
            };
            self.deeper()?;
            expr = Expr { kind, span: self.since(start) };
        }
    }

    pub(super) fn args(&mut self) -> Result<Vec<Arg>> {
        let first = self.at + 1;
        self.list("(", |parser| {
            parser.at += usize::from(
                parser.at == first
                    && parser.is_word("using")
                    && starts_expr(parser.ahead(1))
                    && parser.ahead(1).kind != Kind::Operator,
            );
            let name =
                (parser.at_name() && is_keyword(parser.ahead(1), "=")).then(|| name_of(parser.advance()));
            parser.at += usize::from(name.is_some());
            Ok(Arg { name, ..Arg::plain(parser.expr()?) })
        })
    }

    fn atom(&mut self) -> Result<Expr> {
        let token = self.peek();
        let kind = if token.kind == Kind::Text && token.text.starts_with('<') {
            return Err(Error::unsupported(token.span, "XML"));
        } else if let Some(literal) = self.literal()? {
            ExprKind::Literal(literal)
        } else if self.at_name() {
            ExprKind::Name(self.name()?)
        } else if self.eat("this") {
            ExprKind::This
        } else if self.eat("_") {
            let name = Name { text: format!("_${}", self.at), span: token.span };
            self.placeholders.push((name.clone(), None));
            ExprKind::Name(name)
        } else if self.is("{") {
            return self.braces();
        } else if self.is("(") {
            let mut parts = self.list("(", Self::expr)?;
            match parts.len() {
                0 => ExprKind::Literal(Literal::Unit),
                1 => return Ok(parts.remove(0)),
                _ => ExprKind::Tuple(parts),
            }
        } else if self.eat("new") {
            let class = if self.is("{") { None } else { Some(self.simple_type()?) };
            let args = if self.is("(") && !self.at_new_line() { self.args()? } else { vec![] };
            let has_body = self.is("{") && self.peek().line_breaks < 2;
            match class.filter(|_| !has_body && !self.is("with")) {
                Some(class) => ExprKind::New(class, args),
                None => return Err(Error::unsupported(token.span, "an anonymous class")),
            }
        } else if self.is("null") && self.has_var_fields() {
            self.advance();
            ExprKind::Null
        } else if self.is("null") || self.is("super") {
            return Err(Error::unsupported(token.span, format!("`{}`", token.text)));
        } else {
            return Err(self.expected("an expression"));
        };
        Ok(Expr { kind, span: self.since(token.span) })
    }

    fn braces(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let kind = self.bracketed("{", |parser| {
            if parser.is("case") && !parser.at_definition() {
                return parser.cases().map(ExprKind::Cases);
            }
            match parser.block_lambda()? {
                Some(lambda) => Ok(lambda),
                None => parser.statements().map(ExprKind::Block),
            }
        })?;
        Ok(Expr { kind, span: self.since(start) })
    }

    /// Among statements, a lambda's body is the rest of the block.
    fn block_lambda(&mut self) -> Result<Option<ExprKind>> {
        let Some(params) = self.block_lambda_params()? else { return Ok(None) };
        let start = self.peek().span;
        let body = Expr { kind: ExprKind::Block(self.nested(Self::statements)?), span: self.since(start) };
        Ok(Some(ExprKind::Lambda(params, Box::new(body))))
    }

    /// There, one typed parameter needs no parentheses.
    fn block_lambda_params(&mut self) -> Result<Option<LambdaParams>> {
        let start = self.at;
        if (self.at_name() || self.is("_")) && is_keyword(self.ahead(1), ":") {
            let name = name_of(self.advance());
            self.advance();
            if let Ok(ty) = self.infix_type()
                && self.eat("=>")
            {
                return Ok(Some(vec![(name, Some(ty))]));
            }
            self.at = start;
        }
        self.lambda_params()
    }

    /// Up to the closing brace or the next `case`. A statement that cannot be lowered ends the block, and
    /// leaves the contracts around it intact.
    pub(super) fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = vec![];
        let outer = self.nesting;
        loop {
            while self.eat(";") {}
            if self.is("}") || self.is("case") && !self.at_definition() {
                self.nesting = outer;
                return Ok(statements);
            }
            let (start, span, placeholders) = (self.at, self.peek().span, self.placeholders.len());
            match self.statement(&mut statements) {
                Ok(()) => self.end_statement()?,
                Err(error) if error.unsupported => {
                    self.at = start;
                    self.placeholders.truncate(placeholders);
                    while !self.is("}") {
                        self.skip();
                    }
                    statements.push(Statement::Expr(Expr { kind: ExprKind::Unsupported(error), span }));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn statement(&mut self, statements: &mut Vec<Statement>) -> Result<()> {
        if self.is("import") {
            statements.extend(self.imports()?.into_iter().map(Statement::Import));
            return Ok(());
        }
        let start = self.peek().span;
        if let Some(kind) = self.block_lambda()? {
            statements.push(Statement::Expr(Expr { kind, span: self.since(start) }));
            return Ok(());
        }
        if self.at_extension() {
            return Err(Error::unsupported(start, "a local `extension`"));
        }
        if !self.at_definition() {
            statements.push(Statement::Expr(self.expr()?));
            return Ok(());
        }
        let modifiers = self.modifiers()?;
        if modifiers.implicit {
            return Err(Error::unsupported(start, "a local `implicit`"));
        }
        if ["class", "trait", "object", "type", "enum", "given", "export"]
            .iter()
            .any(|keyword| self.is(keyword))
        {
            return Err(Error::unsupported(start, format!("a local `{}`", self.peek().text)));
        }
        let (first, keyword) = (self.at, self.advance());
        if keyword.text == "def" || self.at_plain_binding() {
            self.at -= 1;
            statements.push(Statement::Def(self.def(modifiers, false)?.into()));
            return Ok(());
        }
        annotations::flaw(&modifiers, None).map_or(Ok(()), Err)?;
        // The rest of the block becomes the body of a case.
        self.deeper()?;
        let pattern = self.untyped_pattern()?;
        if keyword.text != "val" || modifiers.lazy || self.is(",") {
            return Err(Error::unsupported(start, "this form of definition"));
        }
        let declared = if self.eat(":") { Some(self.ty()?) } else { None };
        self.expect("=")?;
        let mut value = self.expr()?;
        self.note_extent(first);
        if let Some(ty) = declared {
            value = Expr { span: value.span, kind: ExprKind::Ascribed(Box::new(value), ty) };
        }
        statements.push(Statement::Destructure(pattern, value));
        Ok(())
    }
}

/// Among the operands of a method, `name = value` is no assignment.
fn named_argument(operand: Expr) -> Arg {
    match &operand.kind {
        ExprKind::Assign(target, value) if let ExprKind::Name(name) = &target.kind => {
            Arg { name: Some(name.clone()), ..Arg::plain((**value).clone()) }
        }
        _ => Arg::plain(operand),
    }
}

/// Scala passes a block on the next line as an argument. After these, that cannot be what is meant.
fn takes_block(callee: &Expr) -> bool {
    let is_check =
        ["require", "assert", "assume", "decreases"].iter().any(|word| callee.as_call_of(word).is_some());
    !is_check && !matches!(callee.kind, ExprKind::Block(_) | ExprKind::Literal(_))
}

impl Parser<'_> {
    fn has_var_fields(&self) -> bool {
        let is_before_field = |token| ["(", ",", "private"].iter().any(|word| is_keyword(token, word));
        self.tokens.windows(2).any(|pair| is_keyword(pair[1], "var") && is_before_field(pair[0]))
    }
}

fn starts_expr(token: Token) -> bool {
    let keywords = ["(", "{", "_", "this", "true", "false", "null", "new", "super", "if"];
    is_name(token)
        || matches!(token.kind, Kind::Number | Kind::Text)
        || keywords.iter().any(|k| is_keyword(token, k))
}

/// Section 6.12.3 of the specification.
fn precedence(operator: Token) -> u8 {
    let text = operator.text;
    let is_symbolic = !text.starts_with(is_letter);
    if is_symbolic && text.ends_with('=') && !text.starts_with('=') && !["<=", ">=", "!="].contains(&text) {
        return 0;
    }
    match text.chars().next() {
        _ if !is_symbolic => 1,
        Some('|') => 2,
        Some('^') => 3,
        Some('&') => 4,
        Some('=' | '!') => 5,
        Some('<' | '>') => 6,
        Some(':') => 7,
        Some('+' | '-') => 8,
        Some('*' | '/' | '%') => 9,
        _ => 10,
    }
}

/// After any other operator, `(a, b)` is two arguments.
pub fn takes_one_operand(operator: &str) -> bool {
    ["==", "!=", "->", "eq", "ne", "equals", "getOrElse"].contains(&operator)
}
