//! An incremental conversation with Z3 about the terms of one arena.

use std::fmt::Write;

use quod_math::Integer;
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::script::Script;
use super::{Ctor, Term, Terms};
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
    script: Script,
    sent: usize,
    /// The facts that the script still lacks.
    facts: Vec<Term>,
    in_question: bool,
    /// The values read so far from the model of the last question.
    model: FxHashMap<Term, Tree>,
}

/// A value with more nodes is not read, since sharing lets a short reply stand for a huge tree.
const MAX_TREE_NODES: usize = 100_000;

impl<'pool> Session<'pool> {
    /// One with no facts. `label` names its dump.
    pub fn new(pool: &'pool Pool, label: String) -> Self {
        Session {
            pool,
            label,
            solver: None,
            script: Script::default(),
            sent: 0,
            facts: vec![],
            in_question: false,
            model: FxHashMap::default(),
        }
    }

    /// Gives the process back to the pool. The next question starts another from the script.
    pub fn park(&mut self) {
        (self.solver, self.sent, self.in_question) = (None, 0, false);
    }

    /// Adds a fact.
    pub fn assert(&mut self, fact: Term) {
        self.facts.push(fact);
    }

    /// Asks a question of the solver.
    pub fn check(
        &mut self,
        terms: &Terms,
        question: Question,
        deadline: &Deadline,
    ) -> Result<Answer, SolverError> {
        let Question { goal, relations, exact_products, effort } = question;
        self.model.clear();
        let script = &mut self.script;
        script.declare(terms);
        let related = relations
            .iter()
            .flat_map(|(boolean, _, summands)| summands.iter().map(|&(term, _)| term).chain([*boolean]));
        let factors = exact_products.iter().flat_map(|&product| terms[product].children());
        script.define(terms, related.chain(factors).chain([goal]));
        script.assert(terms, &std::mem::take(&mut self.facts));
        let mut question = format!("(push)(assert {})", script.term(terms, goal));
        for (boolean, constant, summands) in relations {
            let (boolean, sum) = (script.term(terms, *boolean), script.sum(terms, constant, summands));
            let _ = write!(question, "(assert (= {boolean} (<= {sum} 0)))");
        }
        for &product in exact_products {
            let (name, definition) = (script.term(terms, product), script.node(terms, product));
            let _ = write!(question, "(assert (= {name} {definition}))");
        }
        let solver = self.solver.get_or_insert_with(|| self.pool.solver(&self.label).remembering());
        if std::mem::replace(&mut self.in_question, true) {
            solver.send("(pop)");
        }
        solver.send(script.since(&mut self.sent));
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
        let solver = self.solver.as_mut().ok_or_else(unreadable)?;
        // Z3 keeps its model over a definition.
        self.script.define(terms, wanted.iter().copied());
        solver.send(self.script.since(&mut self.sent));
        let names: String =
            wanted.iter().map(|&term| format!("{} ", self.script.term(terms, term))).collect();
        let reply = solver.ask(&format!("(get-value ({names}))"), deadline)?;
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
