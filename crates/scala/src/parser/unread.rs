//! Code that cannot be lowered: where it ends, what it extends, and whether it could do anything.

use super::{Parser, is_keyword, name_of};
use crate::ast::{Inheritance, Name};
use crate::lexer::{Kind, Token};

const WORDS_OF_DATA: [&str; 17] = [
    "Array", "BigInt", "Boolean", "Char", "Double", "Int", "List", "Long", "Map", "Nil", "None", "Option",
    "Seq", "Set", "Some", "String", "Vector",
];
const MARKS_OF_DATA: [&str; 14] =
    ["=", ":", ",", "(", ")", "[", "]", "+", "-", "->", "_", "true", "false", "null"];

impl Parser<'_> {
    pub(super) fn inheritance(&self) -> Inheritance {
        let mut found = Inheritance::default();
        for (at, two) in self.tokens.windows(2).enumerate().filter(|(_, two)| two[0].kind == Kind::Keyword) {
            match two[0].text {
                "class" | "trait" | "enum" => found.classes.push(two[1].text.into()),
                "type" if at == 0 || !is_keyword(self.tokens[at - 1], ".") => {
                    found.aliases.push(two[1].text.into())
                }
                "new" | "extends" | "with" => found.parents.extend(self.parent_after(at)),
                // Any type in its head may be the parent of an instance.
                "given" => {
                    let head = self.tokens[at + 1..]
                        .iter()
                        .take_while(|it| it.line_breaks == 0 && !["=", "{"].contains(&it.text));
                    let has_body = self.tokens[at + 1 + head.clone().count()].text == "{";
                    found
                        .givens
                        .extend(head.filter(|it| has_body && it.kind == Kind::Word).map(|&it| name_of(it)));
                }
                _ => {}
            }
        }
        found
    }

    /// `None` for a body, and for a `new` that makes no subclass.
    fn parent_after(&self, keyword: usize) -> Option<Name> {
        let token = |at: usize| self.tokens[at.min(self.tokens.len() - 1)];
        let is = |at: usize, text| is_keyword(token(at), text);
        let mut last = keyword + 1;
        while is(last + 1, ".") {
            last += 2;
        }
        let mut end = self.closers.get(last)?.max(&last) + 1;
        while is(end, "[") || is(end, "(") {
            end = self.closers[end] + 1;
        }
        if token(end).text == "#" || is(end, ".") && (is(last, "super") || is(end - 1, "]")) {
            return Some(name_of(token(end)));
        }
        let has_more = is(end, "{") || is(end, "with") || is(end, "@") && token(end).line_breaks == 0;
        (!is(last, "{") && (has_more || !is(keyword, "new"))).then(|| name_of(token(last)))
    }

    /// To the end of a statement, by the rules of section 1.2 of the specification. The next statement must not go with it.
    pub(super) fn skip_member(&mut self) {
        let (mut wants_operand, mut in_header, mut open_dos) = (true, false, 0);
        while !self.is("}") && self.peek().kind != Kind::End {
            let token = self.peek();
            let ends_do = self.is("while") && open_dos > 0;
            open_dos += i32::from(self.is("do") && !self.is_scala_3) - i32::from(ends_do);
            wants_operand = match token.kind {
                Kind::Keyword if ["(", "[", "{"].contains(&token.text) => in_header,
                Kind::Keyword => {
                    !["this", "super", "null", "true", "false", "_", "type", "return"].contains(&token.text)
                }
                Kind::Operator if ["-", "+", "!", "~"].contains(&token.text) => true,
                Kind::Word | Kind::Quoted | Kind::Operator => !wants_operand,
                Kind::Number | Kind::Text | Kind::End => false,
            };
            in_header = !ends_do && ["if", "while", "for"].iter().any(|keyword| self.is(keyword));
            self.skip();
            let (next, is_postfix) =
                (self.peek(), token.kind != Kind::Keyword && self.peek().line_breaks > 1);
            let goes_on = ["catch", "else", "finally", "match", "then", "with", "yield", ".", ":", "=", "=>"]
                .iter()
                .any(|keyword| self.is(keyword))
                || self.is("while") && open_dos > 0
                || self.is("do") && self.is_scala_3
                || self.is("{") && next.line_breaks == 1
                || next.text == "ensuring";
            let is_complete = self.at_definition() || !goes_on && (!wants_operand || is_postfix);
            if self.is(";") && is_keyword(self.ahead(1), "else") {
                self.advance();
            } else if self.is(";") || next.line_breaks > 0 && is_complete {
                return;
            }
        }
    }
}

/// The names in `value`, if it is data such as `= Seq("x")`, which can neither act nor throw.
pub(super) fn plain_data(value: &[Token]) -> Option<Vec<Name>> {
    let is_name = |token: &&Token| matches!(token.kind, Kind::Word | Kind::Quoted);
    let is_data = |token: &Token| match token.kind {
        Kind::Number | Kind::End => true,
        // Code can stand in a string, after a `$` or as its interpolator.
        Kind::Text => token.text.starts_with(['"', '\'']),
        Kind::Word | Kind::Quoted => WORDS_OF_DATA.contains(&token.text),
        Kind::Keyword | Kind::Operator => MARKS_OF_DATA.contains(&token.text),
    };
    // As in `Seq(1)(5)`, `Nil(0)`, `"ab"(5)` or `BigInt("x")`.
    let may_throw = |three: &[Token]| {
        let parses = three[0].text == "BigInt" && three[2].kind != Kind::Number;
        three[1].text == "("
            && (three[0].kind == Kind::Text || [")", "Nil"].contains(&three[0].text) || parses)
    };
    let has = |marks: &[&str]| value.iter().any(|token| marks.contains(&token.text));
    let computes_with_null = has(&["null"]) && has(&["+", "-", "BigInt"]);
    (value.iter().all(is_data) && !computes_with_null && !value.windows(3).any(may_throw))
        .then(|| value.iter().filter(is_name).map(|&token| name_of(token)).collect())
}
