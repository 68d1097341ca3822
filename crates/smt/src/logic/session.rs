//! An incremental conversation with Z3 about the terms of one arena.

use std::fmt::{self, Display, Write};

use quod_math::{Integer, Linear};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{Ctor, Node, Sort, Term, Terms};
use crate::{Answer, Pool, Sexp, Solver, SolverError};

/// A value in a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tree {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(Integer),
    /// Data, with its fields.
    Construct(Ctor, Vec<Tree>),
    /// The n-th element of an uninterpreted sort.
    Element(u64),
}

/// A boolean, and a constant plus multiples of terms: the boolean means that their sum is at most 0.
pub type Relation = (Term, Integer, Vec<(Term, Integer)>);

/// Whether the facts so far and `goal` can all hold.
#[derive(Clone, Copy)]
pub struct Question<'q> {
    /// What is asked.
    pub goal: Term,
    /// The relations that hold besides the facts.
    pub relations: &'q [Relation],
    /// These products are multiplied out. To the solver, any other is just a variable.
    pub exact_products: &'q [Term],
    /// Limits the solver's work in its own units, so that giving up does not depend on the machine.
    pub effort: u64,
}

/// A conversation with one solver, whose facts only grow.
pub struct Session<'pool> {
    pool: &'pool Pool,
    label: String,
    solver: Option<Solver<'pool>>,
    /// All that holds in every question, and how much of it the solver has.
    script: String,
    sent: usize,
    /// How many sorts, symbols and terms the script declares.
    declared: [usize; 3],
    in_question: bool,
    /// The values read so far from the model of the last question.
    model: FxHashMap<Term, Tree>,
}

/// A value with more nodes is not read, since sharing lets a short reply stand for a huge tree.
const MAX_TREE_NODES: usize = 100_000;

impl<'pool> Session<'pool> {
    /// One with no facts. `label` names its dump.
    pub fn new(pool: &'pool Pool, label: String) -> Self {
        let script = "(set-option :model.compact false)\n".into();
        Session {
            pool,
            label,
            solver: None,
            script,
            sent: 0,
            declared: [0; 3],
            in_question: false,
            model: FxHashMap::default(),
        }
    }

    /// Gives the process back to the pool. The next question starts another from the script.
    pub fn park(&mut self) {
        (self.solver, self.sent, self.in_question) = (None, 0, false);
    }

    /// Adds a fact.
    pub fn assert(&mut self, terms: &Terms, fact: Term) {
        self.declare(terms);
        let _ = writeln!(self.script, "(assert {})", Name(terms, fact));
    }

    /// Asks a question of the solver.
    pub fn check(
        &mut self,
        terms: &Terms,
        question: Question,
        deadline: &Deadline,
    ) -> Result<Answer, SolverError> {
        let Question { goal, relations, exact_products, effort } = question;
        self.declare(terms);
        self.model.clear();
        let solver = self.solver.get_or_insert_with(|| self.pool.solver(&self.label));
        if std::mem::replace(&mut self.in_question, true) {
            solver.send("(pop)");
        }
        solver.send(&self.script[std::mem::replace(&mut self.sent, self.script.len())..]);
        let mut question = format!("(push)(assert {})", Name(terms, goal));
        for (boolean, constant, summands) in relations {
            let _ = write!(
                question,
                "(assert (= {} (<= {} 0)))",
                Name(terms, *boolean),
                Summed(terms, constant, summands)
            );
        }
        for &product in exact_products {
            let _ = write!(
                question,
                "(assert (= {} {}))",
                Name(terms, product),
                Definition(terms, &terms[product])
            );
        }
        solver.send(&question);
        solver.check(&format!("(set-option :rlimit {effort})(check-sat)(set-option :rlimit 0)"), deadline)
    }

    /// Reads the values of many terms in one exchange. They must be older than the last question.
    pub fn prefetch(
        &mut self,
        terms: &Terms,
        wanted: impl IntoIterator<Item = Term>,
        deadline: &Deadline,
    ) -> Result<(), SolverError> {
        let mut wanted: Vec<Term> =
            wanted.into_iter().filter(|term| !self.model.contains_key(term)).collect();
        wanted.sort();
        wanted.dedup();
        if wanted.is_empty() {
            return Ok(());
        }
        let unreadable = || SolverError::Failed("gave a model that could not be read".into());
        let names: String = wanted.iter().map(|&term| format!("{} ", Name(terms, term))).collect();
        let reply =
            self.solver.as_mut().ok_or_else(unreadable)?.ask(&format!("(get-value ({names}))"), deadline)?;
        for (term, pair) in wanted.into_iter().zip(reply.list().unwrap_or_default()) {
            let value = pair
                .list()
                .and_then(|pair| read(pair.get(1)?, &mut FxHashMap::default(), &mut { MAX_TREE_NODES }));
            self.model.insert(term, value.ok_or_else(unreadable)?);
        }
        Ok(())
    }

    /// A term's value in the last model.
    pub fn value(&mut self, terms: &Terms, term: Term, deadline: &Deadline) -> Result<Tree, SolverError> {
        self.prefetch(terms, [term], deadline)?;
        self.model
            .get(&term)
            .cloned()
            .ok_or_else(|| SolverError::Failed("left a value out of its model".into()))
    }

    fn declare(&mut self, terms: &Terms) {
        let counts = [terms.constructors.len(), terms.symbols.len(), terms.count()];
        let [sorts, symbols, defined] = std::mem::replace(&mut self.declared, counts);
        let _ = write_sorts(&mut self.script, terms, sorts);
        for (index, (params, result)) in terms.symbols.iter().enumerate().skip(symbols) {
            let params: String = params.iter().map(|sort| format!("{sort} ")).collect();
            let _ = writeln!(self.script, "(declare-fun f{index} ({params}) {result})");
        }
        for entry in &terms.entries[defined..] {
            let Some(index) = entry.name else { continue };
            if let Node::Product(_) = entry.node {
                let _ = writeln!(self.script, "(declare-const t{index} Int)");
            } else {
                let _ = writeln!(
                    self.script,
                    "(define-fun t{index} () {} {})",
                    entry.sort,
                    Definition(terms, &entry.node)
                );
            }
        }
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

fn read<'s>(sexp: &'s Sexp, shared: &mut FxHashMap<&'s str, &'s Sexp>, budget: &mut usize) -> Option<Tree> {
    *budget = budget.checked_sub(1)?;
    let ctor = |name: &str| name.strip_prefix('c')?.parse().ok().map(Ctor);
    match sexp {
        Sexp::Atom(atom) => match atom.as_str() {
            name if let Some(&bound) = shared.get(name) => read(bound, shared, budget),
            "true" | "false" => Some(Tree::Bool(atom == "true")),
            name if let Some((_, index)) = name.split_once("!val!") => index.parse().ok().map(Tree::Element),
            name => ctor(name)
                .map(|ctor| Tree::Construct(ctor, vec![]))
                .or_else(|| name.parse().ok().map(Tree::Int)),
        },
        Sexp::List(items) => match (items.first()?.atom()?, &items[1..]) {
            ("-", [magnitude]) => magnitude.atom()?.parse().ok().map(|value: Integer| Tree::Int(-value)),
            ("as", [value, _]) => read(value, shared, budget),
            ("let", [bindings, body]) => {
                for binding in bindings.list()? {
                    shared.insert(binding.list()?.first()?.atom()?, binding.list()?.get(1)?);
                }
                read(body, shared, budget)
            }
            (name, fields) => Some(Tree::Construct(
                ctor(name)?,
                fields.iter().map(|field| read(field, shared, budget)).collect::<Option<_>>()?,
            )),
        },
    }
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

struct Name<'a>(&'a Terms, Term);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entry = &self.0.entries[self.1.0 as usize];
        match entry.name {
            Some(name) => write!(f, "t{name}"),
            // It is never declared, so the solver refuses a question that holds one.
            None if entry.parametric => f.write_str("parameter"),
            None => Definition(self.0, &entry.node).fmt(f),
        }
    }
}

struct Summed<'a>(&'a Terms, &'a Integer, &'a [(Term, Integer)]);

impl Display for Summed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "(+ {}", Number(self.1))?;
        for (term, coefficient) in self.2 {
            let name = Name(self.0, *term);
            if coefficient.is_one() {
                write!(f, " {name}")
            } else {
                write!(f, " (* {} {name})", Number(coefficient))
            }?;
        }
        f.write_str(")")
    }
}

struct Definition<'a>(&'a Terms, &'a Node);

impl Display for Definition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Definition(terms, node) = *self;
        let head: &dyn Display = match node {
            Node::Bool(value) => return value.fmt(f),
            Node::Int(value) => return Number(value).fmt(f),
            Node::Sum(Linear { constant, terms: summands }) => {
                return Summed(terms, constant, summands).fmt(f);
            }
            Node::AtMostZero(term) => return write!(f, "(<= {} 0)", Name(terms, *term)),
            Node::Divide(term, divisor) => return write!(f, "(div {} {divisor})", Name(terms, *term)),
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
        if node.is_leaf() {
            return head.fmt(f);
        }
        write!(f, "({head}")?;
        node.children().try_for_each(|child| write!(f, " {}", Name(terms, child)))?;
        f.write_str(")")
    }
}
