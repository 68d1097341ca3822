//! S-expressions, in which the solver answers.

use std::fmt;

/// An S-expression, as a solver prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sexp {
    /// A symbol, a number, or a string with its quotes.
    Atom(String),
    /// What stands in brackets.
    List(Vec<Sexp>),
}

impl Sexp {
    /// Every expression in `text`, or `None` if its brackets or quotes do not match.
    pub fn parse_all(text: &str) -> Option<Vec<Sexp>> {
        let mut open: Vec<Vec<Sexp>> = vec![];
        let mut items = vec![];
        let mut rest = text.trim_start();
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '(' | ')' => 1,
                '"' | '|' => rest[1..].find(first)? + 2,
                _ => rest.find(|c: char| c.is_whitespace() || c == '(' || c == ')').unwrap_or(rest.len()),
            };
            match first {
                '(' => open.push(std::mem::take(&mut items)),
                ')' => {
                    let list = std::mem::replace(&mut items, open.pop()?);
                    items.push(Sexp::List(list));
                }
                _ => items.push(Sexp::Atom(rest[..length].to_owned())),
            }
            rest = rest[length..].trim_start();
        }
        open.is_empty().then_some(items)
    }

    /// Its text, if it is an atom.
    pub fn atom(&self) -> Option<&str> {
        match self {
            Sexp::Atom(atom) => Some(atom),
            Sexp::List(_) => None,
        }
    }

    /// Its items, if it is a list.
    pub fn list(&self) -> Option<&[Sexp]> {
        match self {
            Sexp::Atom(_) => None,
            Sexp::List(items) => Some(items),
        }
    }
}

impl fmt::Display for Sexp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Sexp::Atom(atom) => f.write_str(atom),
            Sexp::List(items) => {
                f.write_str("(")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { " " })?;
                }
                f.write_str(")")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_are_text() {
        let parsed = Sexp::parse_all("sat\n((x (- 1))\n (error \"a ) b\"))").unwrap();
        assert_eq!(parsed[0].atom(), Some("sat"));
        assert_eq!(parsed[1].to_string(), "((x (- 1)) (error \"a ) b\"))");
        assert_eq!(Sexp::parse_all("(a"), None);
        assert_eq!(Sexp::parse_all("a)"), None);
    }
}
