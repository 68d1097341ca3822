//! Scala 3's optional braces: puts in the braces that indentation stands for (Scala 3 Reference, "Optional Braces").

use quod_report::Span;

use super::{Kind, Token};

const NEW_KEYWORDS: [&str; 4] = ["enum", "export", "given", "then"];
/// A region can start after these.
const OPENERS: &str = "= => catch do else finally for if match return then throw try while yield";
/// A statement goes on after these, however the next line is indented.
const CONTINUERS: &str = "catch do else finally match then yield";
/// No statement starts with these.
const FOLLOWERS: &str = "catch do else extends finally match then with yield , . ; : = => <- <: >: [ ) ] }";
const TEMPLATES: &str = "class enum given new object package trait";

fn is_among(token: Token, keywords: &str) -> bool {
    token.kind == Kind::Keyword && keywords.split(' ').any(|keyword| keyword == token.text)
}

fn is_word(token: Token, word: &str) -> bool {
    token.kind == Kind::Word && token.text == word
}

fn can_end_statement(token: Token) -> bool {
    token.kind != Kind::Keyword && token.kind != Kind::Operator
        || is_among(token, ") ] } this null true false return type _")
}

fn indentation(token: Token, text: &str) -> usize {
    let line = &text[text[..token.span.start as usize].rfind('\n').map_or(0, |end| end + 1)..];
    line.chars().map_while(|c| [(' ', 1), ('\t', 8)].into_iter().find(|it| it.0 == c)).map(|it| it.1).sum()
}

/// Whether the operator that starts a line goes on with the line before (Scala 3 Reference, "Rules for Operators").
fn is_leading_infix([token, next]: [Token; 2], text: &str) -> bool {
    let is_operand = match next.kind {
        Kind::Operator => ["+", "-", "!", "~"].contains(&next.text),
        Kind::Keyword => is_among(next, "( { _ false for if new null return super this throw true try while"),
        kind => kind != Kind::End,
    };
    matches!(token.kind, Kind::Operator | Kind::Quoted)
        && token.line_breaks == 1
        && text[token.span.end as usize..].starts_with(char::is_whitespace)
        && is_operand
        && (next.line_breaks == 0
            || next.line_breaks == 1 && indentation(next, text) >= indentation(token, text))
}

/// Whether the tokens hold something that only Scala 3 has.
pub fn is_scala_3(tokens: &[Token]) -> bool {
    let is_named = |word| {
        tokens.windows(2).any(|two| {
            is_among(two[0], "def val var") && is_word(two[1], word)
                || is_word(two[0], word) && is_among(two[1], ": =>")
        })
    };
    let (has_then, is_plain) = (!is_named("then"), |token: Token| token.kind == Kind::Word);
    tokens.windows(4).enumerate().any(|(at, four)| {
        let starts_line = four[1].line_breaks > 0;
        let starts_statement = || {
            four[0].line_breaks > 0 || (at == 0 || is_among(tokens[at - 1], "; {")) && !is_named(four[0].text)
        };
        is_word(four[1], "then") && has_then && !is_among(four[0], ".")
            || is_among(four[1], "do")
                && !starts_line
                && can_end_statement(four[0])
                && !is_among(four[0], ")")
            || is_among(four[0], "(")
                && is_word(four[1], "using")
                && is_plain(four[2])
                && is_among(four[3], ": [ ) ,")
            || is_word(four[0], "enum")
                && is_plain(four[1])
                && !starts_line
                && is_among(four[2], ": [ { ( extends")
                && starts_statement()
            || is_word(four[0], "extension")
                && is_plain(four[2])
                && (is_among(four[1], "(") && is_among(four[3], ":")
                    || is_among(four[1], "[") && !is_named("extension"))
                && starts_statement()
            || is_among(four[0], "match") && is_among(four[1], "case")
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Parentheses,
    Braces,
    Indented,
    /// Cases that are indented no more than their `match`.
    Cases,
}

struct Region {
    shape: Shape,
    /// That of its first line.
    width: Option<usize>,
    /// Where its latest statement starts, among the tokens so far.
    statement: usize,
    /// It is the head of an `if`, a `while`, a `for` or an `extension`.
    is_head: bool,
}

impl Region {
    fn new(shape: Shape, width: Option<usize>, statement: usize) -> Region {
        Region { shape, width, statement, is_head: false }
    }
}

/// The tokens as Scala 3 reads them.
pub struct Layout<'s> {
    pub tokens: Vec<Token<'s>>,
    regions: Vec<Region>,
    /// The last token closed the head of a construct.
    follows_head: bool,
}

impl<'s> Layout<'s> {
    pub fn of(tokens: &[Token<'s>], text: &str) -> Layout<'s> {
        let outermost = Region::new(Shape::Braces, None, 0);
        let mut layout = Layout { tokens: vec![], regions: vec![outermost], follows_head: false };
        let mut is_marker = false;
        for (at, &token) in tokens.iter().enumerate() {
            let mut token = token;
            let ahead = |distance: usize| tokens[(at + distance).min(tokens.len() - 1)];
            if std::mem::take(&mut is_marker) {
                continue;
            }
            if token.kind == Kind::Word && NEW_KEYWORDS.contains(&token.text) {
                token.kind = Kind::Keyword;
            }
            if token.kind == Kind::End {
                layout.close_while(|_| true);
            } else if token.line_breaks > 0 || at == 0 {
                let (width, is_infix) = (indentation(token, text), is_leading_infix([token, ahead(1)], text));
                layout.start_line(&mut token, width, is_infix);
                let is_last = ahead(2).line_breaks > 0 || ahead(2).kind == Kind::End;
                let is_specifier = ahead(1).kind != Kind::Keyword
                    || is_among(ahead(1), "if while for match try new this val");
                is_marker = is_word(token, "end")
                    && ahead(1).line_breaks == 0
                    && ahead(1).kind != Kind::End
                    && is_specifier
                    && is_last;
                if is_marker {
                    continue;
                }
            }
            layout.push(token);
        }
        layout
    }

    fn top(&mut self) -> &mut Region {
        self.regions.last_mut().expect("the outermost is never closed")
    }

    fn brace(&mut self, text: &'static str) {
        let end = self.tokens[self.tokens.len() - 1].span;
        let span = Span { start: end.end, ..end };
        self.tokens.push(Token { kind: Kind::Keyword, text, span, line_breaks: 0, escape: None });
    }

    fn close_while(&mut self, is_over: impl Fn(&Region) -> bool) {
        while self
            .regions
            .pop_if(|region| matches!(region.shape, Shape::Indented | Shape::Cases) && is_over(region))
            .is_some()
        {
            self.brace("}");
        }
    }

    /// The latest statement's tokens that stand in no bracket of their own.
    fn head(&self) -> Vec<(usize, Token<'s>)> {
        let (start, mut depth) = (self.regions[self.regions.len() - 1].statement, 0);
        let is_outside = |(_, token): &(usize, Token)| {
            depth += i32::from(is_among(*token, "( [ {")) - i32::from(is_among(*token, ") ] }"));
            depth == i32::from(is_among(*token, "( [ {"))
        };
        self.tokens.iter().copied().enumerate().skip(start).filter(is_outside).collect()
    }

    /// The position of a colon that stands for a brace: one that ends the line, or comes before a lambda's parameters.
    fn opening_colon(&self) -> Option<usize> {
        let head = self.head();
        let colon = match &head[..] {
            [.., (colon, last)] if is_among(*last, ":") => *colon,
            [.., (colon, first), (_, name), (_, arrow)] | [.., (colon, first), (_, name), _, (_, arrow)]
                if is_among(*first, ":")
                    && is_among(*arrow, "=>")
                    && (name.kind == Kind::Word || is_among(*name, "_ (")) =>
            {
                *colon
            }
            _ => return None,
        };
        let last = head.iter().rfind(|(at, token)| {
            *at < colon && (is_among(*token, TEMPLATES) || is_among(*token, "def val var case = =>"))
        });
        let is_a_type = last.is_some_and(|(_, token)| is_among(*token, "def val var case"));
        let starts_block = last.is_none() && head[0].0 + 1 == colon && colon + 1 < self.tokens.len();
        let is_in_parentheses = matches!(self.regions[self.regions.len() - 1].shape, Shape::Parentheses)
            && head[0].0 + 1 == colon;
        (!is_a_type && !starts_block && !is_in_parentheses).then_some(colon)
    }

    fn start_line(&mut self, token: &mut Token<'s>, width: usize, is_infix: bool) {
        let around = self.regions.iter().rev().find_map(|region| region.width).unwrap_or(width);
        let Some(&last) = self.tokens.last() else { return self.top().width = Some(width) };
        let is_case = is_among(*token, "case");
        // No line ends before a bracket that is indented further.
        let is_bracket = is_among(*token, "( [ {") && token.line_breaks == 1;
        if width > around || width == around && is_case && is_among(last, "match catch") {
            let colon = is_among(last, ": =>").then(|| self.opening_colon()).flatten();
            let head = if is_among(last, "= => with") { self.head() } else { vec![] };
            let has = |keyword| head.iter().any(|(_, token)| is_among(*token, keyword));
            let opens = self.follows_head && !is_among(*token, FOLLOWERS) && !is_infix && !is_bracket
                || is_among(last, OPENERS) && !has("type")
                || is_among(last, "with") && has("given");
            if colon.is_some() || opens {
                match colon {
                    Some(colon) => (self.tokens[colon].text, self.tokens[colon].line_breaks) = ("{", 0),
                    None => self.brace("{"),
                }
                let shape = if width == around { Shape::Cases } else { Shape::Indented };
                self.regions.push(Region::new(shape, Some(width), self.tokens.len()));
                return self.follows_head = false;
            }
        }
        if is_infix && can_end_statement(last) {
            // It may stand out of a block, but not as far as the lines around that.
            while let [outer @ .., inner] = &self.regions[..]
                && inner.shape == Shape::Indented
                && Some(width) <= outer.iter().rev().find_map(|region| region.width)
            {
                self.regions.pop();
                self.brace("}");
            }
            return token.line_breaks = 0;
        }
        if !is_among(last, CONTINUERS) {
            self.close_while(|region| {
                Some(width) < region.width
                    || region.shape == Shape::Cases && region.width == Some(width) && !is_case
            });
        }
        let (count, has_closed) = (self.tokens.len(), self.tokens[self.tokens.len() - 1].span != last.span);
        let starts_statement =
            (has_closed || can_end_statement(last) && !self.follows_head) && !is_among(*token, FOLLOWERS);
        let region = self.top();
        let is_deeper = width > *region.width.get_or_insert(width);
        if is_deeper
            && !has_closed
            && is_among(*token, "(")
            && (last.kind == Kind::Word || is_among(last, ") ]"))
        {
            token.line_breaks = 0;
        } else if starts_statement && !matches!(region.shape, Shape::Parentheses) {
            region.statement = count;
        }
    }

    /// Whether the innermost written bracket is a parenthesis.
    fn is_enclosed(&self) -> bool {
        let written = self.regions.iter().rfind(|it| !matches!(it.shape, Shape::Indented | Shape::Cases));
        written.is_some_and(|region| region.shape == Shape::Parentheses)
    }

    fn push(&mut self, token: Token<'s>) {
        if is_among(token, ") ] }") || is_among(token, ",") && self.is_enclosed() {
            self.close_while(|_| true);
        }
        let follows = |keywords| self.tokens.last().is_some_and(|&last| is_among(last, keywords));
        let is_head = is_among(token, "{") && follows("for")
            || is_among(token, "(") && {
                let first = self.tokens.get(self.regions[self.regions.len() - 1].statement);
                let extends = first.is_some_and(|&first| is_word(first, "extension"))
                    && !self.head().iter().any(|it| is_among(it.1, "def"));
                extends || follows("if while for")
            };
        self.tokens.push(token);
        let count = self.tokens.len();
        self.follows_head = false;
        if is_among(token, "( [ {") {
            let shape = if is_among(token, "{") { Shape::Braces } else { Shape::Parentheses };
            self.regions.push(Region { is_head, ..Region::new(shape, None, count) });
        } else if is_among(token, ") ] }") && self.regions.len() > 1 {
            self.follows_head = self.regions.pop().is_some_and(|region| region.is_head);
        } else if is_among(token, ";")
            || is_among(token, ",") && matches!(self.top().shape, Shape::Parentheses)
        {
            self.top().statement = count;
        }
    }
}
