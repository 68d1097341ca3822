//! Writes terms as SMT-LIB. Z3 pays for each `define-fun` when it reads it, and again in each model. So only the terms
//! that a question or a request for values names get one, and the rest are shared with `let`.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use quod_math::{Integer, Linear};
use rustc_hash::FxHashMap;

use super::{Ctor, Node, Sort, Term, Terms};

/// A term that is used once is written in its place, down to this depth.
const MAX_NESTING: usize = 16;

/// The commands that hold in every question.
pub(super) struct Script {
    text: String,
    /// How many sorts, symbols and terms it has seen.
    declared: [usize; 3],
    names: FxHashMap<Term, usize>,
}

impl Default for Script {
    fn default() -> Script {
        // A definition that is made within a question has to outlast it.
        let text = "(set-option :global-declarations true)(set-option :model.compact false)\n".into();
        Script { text, declared: [0; 3], names: FxHashMap::default() }
    }
}

impl Script {
    /// The text from `sent` on, which moves to its end.
    pub fn since(&self, sent: &mut usize) -> &str {
        &self.text[std::mem::replace(sent, self.text.len())..]
    }

    /// Declares the new sorts, symbols and products.
    pub fn declare(&mut self, terms: &Terms) {
        let counts = [terms.constructors.len(), terms.symbols.len(), terms.count()];
        let [sorts, symbols, seen] = std::mem::replace(&mut self.declared, counts);
        let _ = write_sorts(&mut self.text, terms, sorts);
        for (index, (params, result)) in terms.symbols.iter().enumerate().skip(symbols) {
            let params: String = params.iter().map(|sort| format!("{sort} ")).collect();
            let _ = writeln!(self.text, "(declare-fun f{index} ({params}) {result})");
        }
        for term in (seen..terms.count()).map(|index| Term(index as u32)) {
            if matches!(terms[term], Node::Product(_)) && !terms.is_parametric(term) {
                let _ = writeln!(self.text, "(declare-const t{} Int)", self.names.len());
                self.names.insert(term, self.names.len());
            }
        }
    }

    /// Names each of `roots`, and the parts that several of them share.
    pub fn define(&mut self, terms: &Terms, roots: impl IntoIterator<Item = Term>) {
        // For each term, the one definition that it is written in, or itself if it needs its own.
        let mut owners: BTreeMap<Term, Term> = roots
            .into_iter()
            .filter(|&root| self.is_compound(terms, root))
            .map(|root| (root, root))
            .collect();
        let mut defined = vec![];
        // A term is younger than its parts, so all its users have come before it.
        while let Some((term, owner)) = owners.pop_last() {
            defined.extend((term == owner).then_some(term));
            for part in terms[term].children().filter(|&part| self.is_compound(terms, part)) {
                let known = owners.entry(part).or_insert(owner);
                *known = if *known == owner { owner } else { part };
            }
        }
        for term in defined.into_iter().rev() {
            let (name, body) = (self.names.len(), self.with_lets(terms, &[term]));
            let _ = writeln!(self.text, "(define-fun t{name} () {} {body})", terms.sort(term));
            self.names.insert(term, name);
        }
    }

    pub fn assert(&mut self, terms: &Terms, facts: &[Term]) {
        if !facts.is_empty() {
            let all = self.with_lets(terms, facts);
            let _ = writeln!(self.text, "(assert {all})");
        }
    }

    /// A leaf, or a term that is defined.
    pub fn term(&self, terms: &Terms, term: Term) -> impl Display {
        fmt::from_fn(move |f| self.printer(terms).term(f, term))
    }

    /// The operation of a term whose operands are defined.
    pub fn node(&self, terms: &Terms, term: Term) -> impl Display {
        fmt::from_fn(move |f| self.printer(terms).node(f, term))
    }

    /// A constant plus multiples of terms that are defined.
    pub fn sum(&self, terms: &Terms, constant: &Integer, summands: &[(Term, Integer)]) -> impl Display {
        fmt::from_fn(move |f| self.printer(terms).sum(f, constant, summands))
    }

    fn printer<'a>(&'a self, terms: &'a Terms) -> Printer<'a> {
        Printer { terms, names: &self.names, bound: FxHashMap::default() }
    }

    fn is_compound(&self, terms: &Terms, term: Term) -> bool {
        !terms[term].is_leaf() && !self.names.contains_key(&term)
    }

    /// The one root, or the conjunction of several, in which each part is written once.
    fn with_lets(&self, terms: &Terms, roots: &[Term]) -> String {
        let (mut uses, mut pending) = (BTreeMap::<Term, usize>::new(), roots.to_vec());
        while let Some(term) = pending.pop() {
            if self.is_compound(terms, term) && *uses.entry(term).and_modify(|n| *n += 1).or_insert(1) == 1 {
                pending.extend(terms[term].children());
            }
        }
        // The names of one `let` do not see each other. A term has the number of `let`s that it needs, and its depth.
        let (mut printer, mut lets) = (self.printer(terms), Vec::<Vec<Term>>::new());
        let mut places = FxHashMap::<Term, (usize, usize)>::default();
        for (term, count) in uses {
            let parts = terms[term].children().filter_map(|part| places.get(&part));
            let (level, depth) = parts.fold((0, 0), |most, part| (part.0.max(most.0), part.1.max(most.1)));
            if count == 1 && depth < MAX_NESTING {
                places.insert(term, (level, depth + 1));
                continue;
            }
            lets.resize(lets.len().max(level + 1), vec![]);
            lets[level].push(term);
            places.insert(term, (level + 1, 0));
            printer.bound.insert(term, printer.bound.len());
        }
        let whole = fmt::from_fn(|f| {
            for group in &lets {
                f.write_str("(let (")?;
                for &term in group {
                    write!(f, "(l{} ", printer.bound[&term])?;
                    printer.node(f, term)?;
                    f.write_str(")")?;
                }
                f.write_str(")\n")?;
            }
            match roots {
                [only] => printer.term(f, *only),
                _ => printer.apply(f, &"and", roots.iter().copied()),
            }?;
            f.write_str(&")".repeat(lets.len()))
        });
        whole.to_string()
    }
}

fn write_sorts(script: &mut String, terms: &Terms, from: usize) -> fmt::Result {
    let (mut names, mut bodies) = (String::new(), String::new());
    for (index, constructors) in terms.constructors.iter().enumerate().skip(from) {
        if constructors.is_empty() {
            writeln!(script, "(declare-sort S{index} 0)")?;
            continue;
        }
        write!(names, "(S{index} 0)")?;
        bodies.push('(');
        for &Ctor(ctor) in constructors {
            let fields = terms.fields[ctor as usize].0.iter().enumerate();
            write!(
                bodies,
                "(c{ctor}{})",
                fields.map(|(field, sort)| format!(" (s{ctor}_{field} {sort})")).collect::<String>()
            )?;
        }
        bodies.push(')');
    }
    if names.is_empty() { Ok(()) } else { writeln!(script, "(declare-datatypes ({names}) ({bodies}))") }
}

impl Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Sort::Bool => f.write_str("Bool"),
            Sort::Int => f.write_str("Int"),
            Sort::Named(index) => write!(f, "S{index}"),
        }
    }
}

struct Number<'a>(&'a Integer);

impl Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self.0 < Integer::ZERO { write!(f, "(- {})", -self.0) } else { self.0.fmt(f) }
    }
}

struct Printer<'a> {
    terms: &'a Terms,
    names: &'a FxHashMap<Term, usize>,
    /// The terms that a `let` names.
    bound: FxHashMap<Term, usize>,
}

impl Printer<'_> {
    fn term(&self, f: &mut fmt::Formatter, term: Term) -> fmt::Result {
        match (self.names.get(&term), self.bound.get(&term)) {
            (Some(name), _) => write!(f, "t{name}"),
            (_, Some(name)) => write!(f, "l{name}"),
            _ => self.node(f, term),
        }
    }

    fn sum(&self, f: &mut fmt::Formatter, constant: &Integer, summands: &[(Term, Integer)]) -> fmt::Result {
        write!(f, "(+ {}", Number(constant))?;
        for (term, coefficient) in summands {
            let term = fmt::from_fn(|f| self.term(f, *term));
            if coefficient.is_one() {
                write!(f, " {term}")
            } else {
                write!(f, " (* {} {term})", Number(coefficient))
            }?;
        }
        f.write_str(")")
    }

    fn node(&self, f: &mut fmt::Formatter, term: Term) -> fmt::Result {
        let (node, operand) = (&self.terms[term], |term: Term| fmt::from_fn(move |f| self.term(f, term)));
        let head: &dyn Display = match node {
            Node::Bool(value) => return value.fmt(f),
            Node::Int(value) => return Number(value).fmt(f),
            Node::Sum(Linear { constant, terms: summands }) => return self.sum(f, constant, summands),
            Node::AtMostZero(term) => return write!(f, "(<= {} 0)", operand(*term)),
            Node::Divide(term, divisor) => return write!(f, "(div {} {divisor})", operand(*term)),
            // It is never declared, so the solver refuses a question that holds one.
            Node::Parameter(_) => &"parameter",
            Node::Apply(symbol, _) => &format!("f{}", symbol.0),
            Node::Construct(ctor, _) => &format!("c{}", ctor.0),
            Node::Test(ctor, _) => &format!("(_ is c{})", ctor.0),
            Node::Select(ctor, field, _) => &format!("s{}_{field}", ctor.0),
            Node::Not(_) => &"not",
            Node::And(_) => &"and",
            Node::Or(_) => &"or",
            Node::Ite(_) => &"ite",
            Node::Equal(_) => &"=",
            Node::Product(_) => &"*",
        };
        if node.is_leaf() { head.fmt(f) } else { self.apply(f, head, node.children()) }
    }

    fn apply(
        &self,
        f: &mut fmt::Formatter,
        head: &dyn Display,
        operands: impl Iterator<Item = Term>,
    ) -> fmt::Result {
        write!(f, "({head}")?;
        for operand in operands {
            f.write_str(" ")?;
            self.term(f, operand)?;
        }
        f.write_str(")")
    }
}
