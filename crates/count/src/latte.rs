//! Reads LattE's H-representation: `m d+1`, then `m` rows `b -a` that each mean `a . x <= b`, then the optional
//! lists `linearity` (rows that are equalities) and `nonnegative` (variables).

use std::path::Path;

use quod_math::{Int, Integer};
use quod_report::{Deadline, Diagnostic, FileId, Sources, Span};

use crate::exact::{Relation, Row, System};

const MOST_VARIABLES: usize = 1000;
const MOST_ENTRIES: usize = 4_000_000;
const MOST_DIGITS: usize = 10_000;
const ONLY_INEQUALITIES: &str = "quod reads LattE's H-representation, not cdd's format or lists of vertices";

/// Enough of a word to know it by.
fn quoted(word: &str) -> String {
    format!("`{}`", word[..word.floor_char_boundary(40)].escape_debug())
}

struct Words<'a, I> {
    file: FileId,
    text: &'a str,
    rest: I,
    last: Span,
}

impl<'a, I: Iterator<Item = &'a str>> Words<'a, I> {
    fn next(&mut self) -> Option<&'a str> {
        let word = self.rest.next()?;
        let start = word.as_ptr() as usize - self.text.as_ptr() as usize;
        self.last = Span::new(self.file, start..start + word.len());
        Some(word)
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.last, message)
    }

    fn integer(&mut self, what: &str) -> Result<Int, Diagnostic> {
        let word =
            self.next().ok_or_else(|| self.error(format!("the file ends where {what} should follow")))?;
        let digits = word.strip_prefix(['-', '+']).unwrap_or(word);
        if digits.len() > MOST_DIGITS {
            return Err(self.error(format!("a number may have at most {MOST_DIGITS} digits")));
        }
        let parsed =
            word.parse::<Integer>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()));
        parsed.map(Int::from).ok_or_else(|| {
            let error = self.error(format!("expected {what}, a whole number, but found {}", quoted(word)));
            match word.contains(['/', '.']) {
                true => error.hint("multiply the row by its common denominator"),
                false => error.hint(ONLY_INEQUALITIES),
            }
        })
    }

    fn within(&mut self, what: &str, least: usize, most: usize) -> Result<usize, Diagnostic> {
        let value = self.integer(what)?.small().and_then(|value| usize::try_from(value).ok());
        let value = value.filter(|value| (least..=most).contains(value));
        value.ok_or_else(|| self.error(format!("{what} must be between {least} and {most}")))
    }
}

/// `None` at the deadline.
pub fn parse(sources: &Sources, file: FileId, deadline: &Deadline) -> Result<Option<System>, Diagnostic> {
    // LattE's list of vertices has the same syntax, so only the name tells it apart.
    let name = Path::new(&sources[file].name).file_name().unwrap_or_default().to_string_lossy();
    if name.split('.').skip(1).any(|suffix| suffix == "vrep") {
        return Err(
            Diagnostic::at(Span::new(file, 0..0), "a `.vrep` file lists vertices").hint(ONLY_INEQUALITIES)
        );
    }
    let text = &sources[file].text;
    let mut words = Words { file, text, rest: text.split_whitespace(), last: Span::new(file, 0..0) };
    let rows = words.within("the number of rows", 0, MOST_ENTRIES)?;
    let variables = words.within("the number of columns", 1, MOST_VARIABLES + 1)? - 1;
    if rows * (variables + 1) > MOST_ENTRIES {
        return Err(words.error(format!("the matrix may have at most {MOST_ENTRIES} entries")));
    }
    let mut system = System::new(variables);
    for row in 1..=rows {
        if deadline.expired() {
            return Ok(None);
        }
        let what = format!("an entry of row {row}");
        let bound = words.integer(&what)?;
        let coefficients =
            (0..variables).map(|_| words.integer(&what).map(|a| -a)).collect::<Result<_, _>>()?;
        system.rows.push(Row::at_most(coefficients, bound));
    }
    let mut nonnegative = vec![false; variables];
    while let Some(keyword) = words.next() {
        match keyword {
            "linearity" => {
                for _ in 0..words.within("the number of equalities", 0, rows)? {
                    system.rows[words.within("a row's number", 1, rows)? - 1].relation = Relation::Equal;
                }
            }
            "nonnegative" => {
                for _ in 0..words.within("the number of nonnegative variables", 0, variables)? {
                    nonnegative[words.within("a variable's number", 1, variables)? - 1] = true;
                }
            }
            _ => {
                let error = words.error(format!(
                    "expected `linearity`, `nonnegative` or the end of the file, but found {}",
                    quoted(keyword)
                ));
                return Err(
                    error.hint(format!("the first line promises {rows} rows of {} numbers", variables + 1))
                );
            }
        }
    }
    (0..variables).filter(|&j| nonnegative[j]).for_each(|j| system.bound(j, -Int::ONE, Int::ZERO));
    Ok(Some(system))
}
