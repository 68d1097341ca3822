//! A recursive-descent parser. This file has the cursor, and Scala's rules for when a line end counts.

mod annotations;
mod comprehensions;
mod dialects;
mod evidence;
mod expressions;
mod literals;
mod members;
mod patterns;
mod scala3;
mod types;
mod unread;

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashSet;

pub use expressions::takes_one_operand;

use self::dialects::Extents;
use crate::ast::{Def, DefKind, Import, Name, Type, Unit};
use crate::error::{Error, Result};
use crate::escapes::Decoded;
use crate::lexer::layout::{Layout, is_scala_3};
use crate::lexer::{Kind, Token, escape_error, lex};

/// Counts brackets, `else if`s and the operators of one chain. Every later pass recurses on the tree.
pub const MAX_NESTING: usize = 5000;

/// A file is Scala 2 unless it holds something that only Scala 3 has.
pub fn parse_file(sources: &Sources, file: FileId) -> std::result::Result<Unit, Diagnostic> {
    let decoded = Decoded::new(&sources[file].text);
    let tokens = lex(&decoded, file)?;
    let read = |mut parser: Parser| {
        let unit = parser.unit().map_err(|error| error.diagnostic);
        parser.refuse_escapes().and(unit).map(|unit| (unit, parser.extents))
    };
    let may_be_scala_3 = !tokens.iter().any(|token| ["leon", "<%"].contains(&token.text));
    let older = |doubts| {
        Ok::<_, Diagnostic>(Parser { may_be_scala_3, doubts, ..Parser::new(sources, tokens.clone())? })
    };
    let newer = || {
        read(Parser {
            is_scala_3: true,
            ..Parser::new(sources, Layout::of(&tokens, &sources[file].text).tokens)?
        })
    };
    // The brackets that are written come first, since they make the best message.
    let first = older(vec![])?;
    if is_scala_3(&tokens) {
        // `then` can be a name, and `do` can start the body of a `for`.
        return Ok(newer().or_else(|error| read(first).map_err(|_| error))?.0);
    }
    let place = |error: &Diagnostic| error.span.map(|span| span.start);
    match read(first) {
        Ok((unit, extents)) => {
            let other = may_be_scala_3.then(newer).and_then(std::result::Result::ok);
            let doubts = other.map_or(vec![], |other| extents.doubts(&other.1, &tokens));
            if doubts.is_empty() { Ok(unit) } else { Ok(read(older(doubts)?)?.0) }
        }
        Err(first) => {
            Ok(newer().map_err(|second| if place(&second) > place(&first) { second } else { first })?.0)
        }
    }
}

/// One expression, as the body of a function with no parameters.
pub fn parse_call(sources: &Sources, file: FileId) -> std::result::Result<Def, Diagnostic> {
    let decoded = Decoded::new(&sources[file].text);
    let mut parser = Parser::new(sources, lex(&decoded, file)?)?;
    parser.refuse_escapes()?;
    let body = parser.expr().map_err(|error| error.diagnostic)?;
    if parser.peek().kind != Kind::End {
        return Err(parser.expected("the end of the call").diagnostic);
    }
    let name = Name { text: sources.text(body.span).into(), span: body.span };
    Ok(Def { body: Some(body), ..members::bare_def(DefKind::Def, name) })
}

struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    /// For each opening bracket, the index of the one that closes it.
    closers: Vec<usize>,
    at: usize,
    /// False directly inside parentheses and square brackets.
    lines_count: bool,
    nesting: usize,
    /// The parameters that underscores have introduced, for the enclosing expression to bind.
    placeholders: Vec<(Name, Option<Type>)>,
    imports: Vec<Import>,
    escapes_taken: usize,
    defined_operators: FxHashSet<&'s str>,
    defined_types: FxHashSet<&'s str>,
    is_scala_3: bool,
    /// It is read as Scala 2, though nothing rules out Scala 3.
    may_be_scala_3: bool,
    extents: Extents,
    /// See [`Extents::doubts`].
    doubts: Vec<Span>,
    /// Where the implicit lists start that hold only evidence.
    evidence_lists: FxHashSet<usize>,
}

impl<'s> Parser<'s> {
    fn new(sources: &Sources, tokens: Vec<Token<'s>>) -> std::result::Result<Parser<'s>, Diagnostic> {
        let closers = match_brackets(sources, &tokens)?;
        let defines = |two: &&[Token]| two[1].kind == Kind::Operator && ["def", "val"].contains(&two[0].text);
        Ok(Parser {
            defined_operators: tokens.windows(2).filter(defines).map(|two| two[1].text).collect(),
            defined_types: tokens
                .windows(2)
                .filter(|two| ["class", "trait", "type"].contains(&two[0].text))
                .map(|two| two[1].text)
                .collect(),
            is_scala_3: false,
            may_be_scala_3: false,
            extents: Extents::default(),
            doubts: vec![],
            evidence_lists: FxHashSet::default(),
            tokens,
            closers,
            at: 0,
            lines_count: true,
            nesting: 0,
            placeholders: vec![],
            imports: vec![],
            escapes_taken: 0,
        })
    }

    /// Code that an escape hides outside a body could define a member.
    fn refuse_escapes(&self) -> std::result::Result<(), Diagnostic> {
        self.tokens.iter().find_map(|token| token.escape).map_or(Ok(()), |span| Err(escape_error(span)))
    }

    /// Takes the escapes that stand inside brackets, from `start` to the cursor.
    fn take_escape(&mut self, start: usize) -> Option<Span> {
        let (mut found, mut inside_until) = (None, 0);
        for at in start..self.at {
            if at <= inside_until && at > start
                || self.tokens[at].escape.is_some_and(|it| it.start > self.tokens[at].span.start)
            {
                found = self.tokens[at].escape.take().or(found);
            }
            inside_until = inside_until.max(self.closers[at]);
        }
        self.escapes_taken += usize::from(found.is_some());
        found
    }

    fn peek(&self) -> Token<'s> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> Token<'s> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn is(&self, keyword: &str) -> bool {
        is_keyword(self.peek(), keyword)
    }

    fn is_operator(&self, operator: &str) -> bool {
        self.peek().kind == Kind::Operator && self.peek().text == operator
    }

    fn eat(&mut self, keyword: &str) -> bool {
        let present = self.is(keyword);
        self.at += usize::from(present);
        present
    }

    fn expect(&mut self, keyword: &str) -> Result<()> {
        if self.eat(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".into(),
            Kind::Text => "a string".into(),
            _ => format!("`{}`", token.text),
        };
        Error::invalid(token.span, format!("expected {what}, found {found}"))
    }

    fn at_name(&self) -> bool {
        is_name(self.peek())
    }

    fn name(&mut self) -> Result<Name> {
        if !self.at_name() {
            return Err(self.expected("a name"));
        }
        Ok(name_of(self.advance()))
    }

    /// From `start` to the last token consumed.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    /// Whether a line end before the next token ends the statement.
    fn at_new_line(&self) -> bool {
        // scalac would not go on here, but nothing else could be meant.
        let continues_contract = self.peek().text == "ensuring";
        self.lines_count && self.peek().line_breaks > 0 && !continues_contract
    }

    fn end_statement(&mut self) -> Result<()> {
        let ends = self.is(";")
            || self.is("}")
            || self.is("case")
            || self.peek().kind == Kind::End
            || self.at_new_line();
        if ends { Ok(()) } else { Err(self.expected("`;` or a new line")) }
    }

    fn deeper(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Error::invalid(
                self.peek().span,
                format!("nested more than {MAX_NESTING} levels deep"),
            ));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.nesting;
        let parsed = self.deeper().and_then(|()| parse(self));
        self.nesting = outer;
        parsed
    }

    fn with_lines<T>(&mut self, lines_count: bool, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.lines_count, lines_count);
        let parsed = self.nested(parse);
        self.lines_count = outer;
        parsed
    }

    fn bracketed<T>(&mut self, open: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        let close = self.tokens[self.closers[self.at - 1]].text;
        let parsed = self.with_lines(open == "{", parse)?;
        self.expect(close)?;
        Ok(parsed)
    }

    fn list<T>(&mut self, open: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let close = self.closers[self.at];
        self.bracketed(open, |parser| {
            let mut items = vec![];
            while parser.at < close {
                items.push(item(parser)?);
                if parser.at < close && !parser.eat(",") {
                    return Err(parser.expected(&format!("`,` or `{}`", parser.tokens[close].text)));
                }
            }
            Ok(items)
        })
    }

    /// Skips a token, or a whole bracket.
    fn skip(&mut self) {
        self.at = self.closers[self.at].max(self.at);
        self.advance();
    }
}

fn is_keyword(token: Token, keyword: &str) -> bool {
    token.kind == Kind::Keyword && token.text == keyword
}

fn is_name(token: Token) -> bool {
    matches!(token.kind, Kind::Word | Kind::Quoted | Kind::Operator)
}

fn name_of(token: Token) -> Name {
    Name { text: token.text.into(), span: token.span }
}

fn match_brackets(sources: &Sources, tokens: &[Token]) -> std::result::Result<Vec<usize>, Diagnostic> {
    let mut closers = vec![0; tokens.len()];
    let mut open: Vec<usize> = vec![];
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Keyword) {
        let opener = match token.text {
            "(" | "[" | "{" => {
                open.push(index);
                continue;
            }
            ")" => "(",
            "]" => "[",
            "}" => "{",
            _ => continue,
        };
        let unexpected = Diagnostic::at(token.span, format!("unexpected `{}`", token.text));
        match open.pop() {
            Some(start) if tokens[start].text == opener => closers[start] = index,
            Some(start) => {
                let (text, line) = (tokens[start].text, sources.line(tokens[start].span));
                return Err(unexpected.hint(format!("the `{text}` on line {line} is still open")));
            }
            None => return Err(unexpected.hint("no bracket is open here")),
        }
    }
    match open.pop() {
        Some(start) => {
            Err(Diagnostic::at(tokens[start].span, format!("this `{}` is never closed", tokens[start].text)))
        }
        None => Ok(closers),
    }
}
