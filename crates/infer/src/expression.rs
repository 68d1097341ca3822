//! The little language of stated bounds and of the library's summaries: arithmetic on names, and comparisons.

use std::ops::Range;

use quod_cfg::Comparison;
use quod_math::{Int, Ratio};

const MAX_DEPTH: u32 = 50;
/// Any other name that parentheses follow, such as `strlen(s)`, is one name with them.
const FUNCTIONS: [&str; 4] = ["log", "sqrt", "max", "abs"];

/// An arithmetic expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// A natural number.
    Number(Int),
    /// As in `self.items.len()`, without blanks.
    Name(String),
    /// A `?`, and where it is in the text.
    Hole(Range<usize>),
    /// One of `+ - * / ^`, or a function such as `log`.
    Apply(&'static str, Vec<Expression>),
}

impl Expression {
    /// Its value, if it is made of numbers alone.
    pub fn as_number(&self) -> Option<Ratio> {
        match self {
            Expression::Number(number) => Some(number.clone().into()),
            Expression::Apply("/", parts) => {
                Some(parts[0].as_number()? / parts[1].as_number().filter(|it| !it.is_zero())?)
            }
            _ => None,
        }
    }

    /// Whether a difference in it may make it negative.
    pub fn subtracts(&self) -> bool {
        match self {
            Expression::Apply("+" | "*" | "/" | "^", parts) => parts.iter().any(Expression::subtracts),
            other => matches!(other, Expression::Apply("-", _)),
        }
    }

    /// It and all its parts.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Expression)) {
        visit(self);
        if let Expression::Apply(_, parts) = self {
            parts.iter().for_each(|part| part.walk(visit));
        }
    }
}

/// What was expected, and at which byte.
pub type Read<T> = Result<T, (usize, String)>;

/// A text, and how far it has been read.
pub struct Reader<'t> {
    text: &'t str,
    at: usize,
    depth: u32,
}

impl<'t> Reader<'t> {
    pub fn new(text: &'t str) -> Reader<'t> {
        Reader { text, at: 0, depth: 0 }
    }

    pub fn rest(&mut self) -> &'t str {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        &self.text[self.at..]
    }

    pub fn expected<T>(&mut self, what: &str) -> Read<T> {
        self.rest();
        Err((self.at, format!("expected {what}")))
    }

    /// A keyword counts only as a whole word.
    pub fn eat(&mut self, token: &str) -> bool {
        let goes_on = |rest: &str| token.ends_with(is_in_word) && rest.starts_with(is_in_word);
        let is_next = self.rest().strip_prefix(token).is_some_and(|rest| !goes_on(rest));
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    pub fn need(&mut self, token: &str) -> Read<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub fn end(&mut self) -> Read<()> {
        if self.rest().is_empty() { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn comparison(&mut self) -> Read<Comparison> {
        use Comparison::*;
        let all = [
            ("<=", LessOrEqual),
            (">=", GreaterOrEqual),
            ("==", Equal),
            ("!=", NotEqual),
            ("<", Less),
            (">", Greater),
        ];
        all.into_iter().find(|it| self.eat(it.0)).map_or_else(|| self.expected("a comparison"), |it| Ok(it.1))
    }

    pub fn expression(&mut self) -> Read<Expression> {
        self.chain(&["+", "-"], |this| this.chain(&["*", "/"], Reader::power))
    }

    fn chain(
        &mut self,
        operators: &[&'static str],
        part: impl Fn(&mut Self) -> Read<Expression>,
    ) -> Read<Expression> {
        let (outer, mut left) = (self.depth, part(self)?);
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            self.depth += 1;
            left = Expression::Apply(operator, vec![left, part(self)?]);
        }
        self.depth = outer;
        Ok(left)
    }

    fn power(&mut self) -> Read<Expression> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.expected("a shorter expression");
        }
        let power = match self.eat("-") {
            true => Expression::Apply("-", vec![Expression::Number(Int::ZERO), self.power()?]),
            false => match (self.atom()?, self.eat("^")) {
                (base, true) => Expression::Apply("^", vec![base, self.power()?]),
                (base, false) => base,
            },
        };
        self.depth -= 1;
        Ok(power)
    }

    fn atom(&mut self) -> Read<Expression> {
        if self.eat("?") {
            return Ok(Expression::Hole(self.at - 1..self.at));
        }
        if self.eat("(") {
            return self.expression().and_then(|inner| self.need(")").map(|()| inner));
        }
        if self.eat("|") {
            return self
                .expression()
                .and_then(|inner| self.need("|").map(|()| Expression::Apply("abs", vec![inner])));
        }
        if let Some(function) = FUNCTIONS.into_iter().find(|function| self.eat(&format!("{function}("))) {
            let mut parts = vec![self.expression()?];
            if function == "max" {
                self.need(",")?;
                parts.push(self.expression()?);
            }
            return self.need(")").map(|()| Expression::Apply(function, parts));
        }
        let name = self.name()?;
        match name.replace('_', "").parse::<i128>() {
            Ok(number) if !name.starts_with('_') => Ok(Expression::Number(number.into())),
            _ => Ok(Expression::Name(name)),
        }
    }

    /// A word, with any `*` before it, and the members, indices and arguments after it.
    pub fn name(&mut self) -> Read<String> {
        let rest = self.rest();
        let mut end = rest.len() - rest.trim_start_matches('*').len();
        if !rest[end..].starts_with(is_in_word) {
            return self.expected("a name or a number");
        }
        let mut open = 0;
        while let Some(next) = rest[end..].chars().next() {
            match next {
                '-' | ':' if ["->", "::"].iter().any(|it| rest[end..].starts_with(it)) => end += 1,
                '(' | '[' => open += 1,
                ')' | ']' if open > 0 => open -= 1,
                _ if open > 0 || next == '.' || is_in_word(next) => {}
                _ => break,
            }
            end += next.len_utf8();
        }
        self.at += end;
        Ok(rest[..end].split_whitespace().collect())
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}
