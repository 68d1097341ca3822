//! The summaries of library functions, which `library.txt` holds as data.

use std::sync::LazyLock;

use quod_cfg::{Comparison, Operand, Slot, Type};

use crate::expression::{Expression, Read, Reader};

/// One thing that a call does. `library.txt` says what each means.
#[derive(Debug)]
pub enum Clause {
    Ends,
    Throws,
    Refuses,
    Formats(Option<Expression>),
    Prints(Expression),
    Volatile,
    Allocates(Expression),
    Supplied {
        keeps: bool,
    },
    Steps(Expression),
    Bytes(Expression),
    Writes(Expression, Option<Expression>),
    WritesAll,
    Touches(Expression, Expression),
    Renews(Expression, Expression),
    Keeps(Expression),
    Copies([Expression; 3]),
    Fills([Expression; 3]),
    Terminates(Expression, Expression),
    Calls(Expression, Expression),
    CallsBack(Expression),
    Nominal,
    Returns(Expression),
    ReturnsNew(Expression),
    Finds(Expression, Expression),
    /// Whether the search starts at the end.
    Indexes(Expression, bool),
    Ensures(Expression, Comparison, Expression),
    KeepsZero(Expression),
    Root(Expression),
    Note(&'static str),
    Any(Expression),
    Sets(Expression, Expression),
    Moves(Expression, Expression),
    Stores([Expression; 3]),
    Local(Expression),
    Points(Expression),
    KeepsAllBut(Expression),
    /// The body runs after it.
    Runs,
    Within,
    /// What follows is another way for the call to go.
    Or,
}

pub struct Model {
    patterns: Vec<&'static str>,
    pub params: Vec<&'static str>,
    /// The parameters that point to a type of the library, each with its name.
    pub types: Vec<(&'static str, &'static str)>,
    pub clauses: Vec<Clause>,
    /// The lists of parameters that it is for, with `|` between them, unless any will do.
    declared: Option<&'static str>,
}

impl Model {
    /// Whether a function with these parameters can be the library's.
    pub fn takes(&self, params: &[Slot]) -> bool {
        let letter = |slot: &Slot| match slot.ty {
            Type::Pointer => "p",
            Type::Float(_) => "f",
            _ => "i",
        };
        let fits = |list: &str| list.split_whitespace().eq(params.iter().map(letter));
        self.declared.is_none_or(|lists| lists.split('|').any(fits))
    }

    /// Whether it has a pattern of Rust's with a `*`.
    pub fn is_for_many(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.starts_with("core::") && pattern.contains('*'))
    }

    /// Whether it only adds a cost to that of the function's body.
    pub fn runs(&self) -> bool {
        matches!(self.clauses.last(), Some(Clause::Runs))
    }

    /// Whether an expression has only those arguments that are literals at a call.
    pub fn is_literal(&self, expression: &Expression, operands: &[Operand]) -> bool {
        let mut is_literal = true;
        expression.walk(&mut |part| {
            if let Expression::Name(name) = part {
                let position = self.params.iter().position(|param| param == name);
                is_literal &=
                    position.and_then(|at| operands.get(at)).is_some_and(|operand| operand.slot().is_none());
            }
        });
        is_literal
    }
}

static MODELS: LazyLock<Vec<Model>> = LazyLock::new(|| {
    let entries = include_str!("library.txt")
        .split("\n\n")
        .map(|entry| entry.lines().filter(|line| !line.starts_with('#')));
    let read = |lines: Vec<&'static str>| {
        let (heads, clauses): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| !line.starts_with(' '));
        let params: Vec<_> = clauses
            .iter()
            .filter_map(|line| line.trim().strip_prefix("takes "))
            .flat_map(|line| line.split(", "))
            .collect();
        let declared = clauses.iter().find_map(|line| line.trim().strip_prefix("declared "));
        let clauses = clauses
            .iter()
            .filter(|line| !["takes ", "declared "].iter().any(|it| line.trim().starts_with(it)));
        Model {
            declared,
            patterns: heads.iter().flat_map(|line| line.split(", ")).collect(),
            types: params.iter().filter_map(|param| param.split_once(": ")).collect(),
            params: params.iter().map(|param| param.split_once(": ").map_or(*param, |it| it.0)).collect(),
            clauses: clauses
                .map(|line| clause(line).unwrap_or_else(|error| panic!("{line}: {error:?}")))
                .collect(),
        }
    };
    entries.map(|lines| read(lines.collect())).collect()
});

fn clause(line: &'static str) -> Read<Clause> {
    let mut reader = Reader::new(line);
    let word = reader.name()?;
    if word == "note" {
        return Ok(Clause::Note(reader.rest()));
    }
    if word == "ensures" {
        return Ok(Clause::Ensures(reader.expression()?, reader.comparison()?, reader.expression()?));
    }
    let mut parts = vec![];
    while !reader.rest().is_empty() {
        parts.push(reader.expression()?);
        reader.eat(",");
    }
    let part = |at: usize| parts[at].clone();
    Ok(match (&*word, parts.len()) {
        ("ends", 0) => Clause::Ends,
        ("refuses", 0) => Clause::Refuses,
        ("throws", 0) => Clause::Throws,
        ("supplied" | "supplied_with_all", 0) => Clause::Supplied { keeps: word != "supplied" },
        ("allocates", 0) => Clause::Allocates(Reader::new("1").expression()?),
        ("allocates", 1) => Clause::Allocates(part(0)),
        ("steps", 1) => Clause::Steps(part(0)),
        ("bytes", 1) => Clause::Bytes(part(0)),
        ("writes", 0) => Clause::WritesAll,
        ("writes", 1 | 2) => Clause::Writes(part(0), parts.get(1).cloned()),
        ("touches", 2) => Clause::Touches(part(0), part(1)),
        ("renews", 2) => Clause::Renews(part(0), part(1)),
        ("formats", 0 | 1) => Clause::Formats(parts.first().cloned()),
        ("prints", 1) => Clause::Prints(part(0)),
        ("volatile", 0) => Clause::Volatile,
        ("keeps", 1) => Clause::Keeps(part(0)),
        ("copies", 3) => Clause::Copies([0, 1, 2].map(part)),
        ("fills", 3) => Clause::Fills([0, 1, 2].map(part)),
        ("terminates", 2) => Clause::Terminates(part(0), part(1)),
        ("calls", 2) => Clause::Calls(part(0), part(1)),
        ("calls_back", 1) => Clause::CallsBack(part(0)),
        ("nominal", 0) => Clause::Nominal,
        ("returns", 1) => Clause::Returns(part(0)),
        ("new_or_null", 1) => Clause::ReturnsNew(part(0)),
        ("finds", 2) => Clause::Finds(part(0), part(1)),
        ("indexes" | "indexes_back", 1) => Clause::Indexes(part(0), word != "indexes"),
        ("keeps_zero", 1) => Clause::KeepsZero(part(0)),
        ("any", 1) => Clause::Any(part(0)),
        ("sets", 2) => Clause::Sets(part(0), part(1)),
        ("moves", 2) => Clause::Moves(part(0), part(1)),
        ("stores", 3) => Clause::Stores([0, 1, 2].map(part)),
        ("local", 1) => Clause::Local(part(0)),
        ("keeps_all_but", 1) => Clause::KeepsAllBut(part(0)),
        ("runs", 0) => Clause::Runs,
        ("within", 0) => Clause::Within,
        ("points", 1) => Clause::Points(part(0)),
        ("or", 0) => Clause::Or,
        ("root", 1) => Clause::Root(part(0)),
        _ => return reader.expected("a clause"),
    })
}

/// A demangled name without its type arguments or its parameters: `<a::Vec<u8>>::push` is `a::Vec::push`.
pub fn plain_name(name: &str) -> String {
    let name = if name.starts_with("operator") { name.split('(').next().unwrap_or(name) } else { name };
    let (mut plain, mut hidden, mut previous) = (String::new(), vec![], ' ');
    for letter in name.chars() {
        match letter {
            '<' => hidden.push(!plain.is_empty()),
            '>' if previous != '-' => _ = hidden.pop(),
            '(' if !hidden.contains(&true) && previous.is_alphanumeric() => break,
            _ if hidden.contains(&true) => {}
            _ => plain.push(letter),
        }
        previous = letter;
    }
    plain.replace("::::", "::").trim_end_matches("::").into()
}

/// A `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name.strip_prefix(start).is_some_and(|name| {
            rest.is_empty() || name.char_indices().any(|(at, _)| fits(rest, &name[at..]))
        }),
    }
}

/// The first whose pattern fits. The libraries of Rust and C++ are compiled with the program, so theirs go by their
/// summaries even so. Any other function goes by its body.
pub fn model(name: &str, is_external: bool) -> Option<&'static Model> {
    // Only a name of C++ ends in its parameters, and its namespaces may have the names of Rust's crates.
    let is_cpp = name.rfind(')') > name.rfind('>');
    // A placement form of `operator new` is the program's own.
    let is_standard = |ty: &str| ty.starts_with("unsigned ") || ty.starts_with("std::");
    let is_plain_operator = name.trim_end_matches(')').split(", ").skip(1).all(is_standard);
    let suits_language = |pattern: &str| {
        !is_cpp || pattern.starts_with("std::") || pattern.starts_with("operator ") && is_plain_operator
    };
    let name = plain_name(name);
    let may_have_body = |pattern: &str| pattern.contains("::") && !pattern.starts_with('*');
    // Any crate can implement a trait for a type of the library.
    let is_the_librarys =
        name.split_once(" as ").is_none_or(|(_, of)| is_external && of.starts_with("core::"));
    let is_for = |pattern: &&str| {
        (is_external || may_have_body(pattern))
            && (is_the_librarys || pattern.contains(" as "))
            && suits_language(pattern)
            && fits(pattern, &name)
    };
    // No method of a trait is a panic, though it may stand in a module such as `panic_info`.
    let is_likely = |model: &&Model| !(matches!(model.clauses[..], [Clause::Ends]) && name.contains(" as "));
    MODELS.iter().filter(is_likely).find(|model| model.patterns.iter().any(is_for))
}

/// Whether a function with this demangled name needs no body.
pub fn has_summary(name: &str) -> bool {
    model(name, true).is_some()
}
