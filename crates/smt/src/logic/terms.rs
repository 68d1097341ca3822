//! The arena, and the boolean and datatype terms. Each builder simplifies what it can see at once.

use std::ops::Index;

use quod_math::{Integer, Linear};
use rustc_hash::FxHashMap;

/// A term in a [`Terms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

impl Term {
    /// False.
    pub const FALSE: Term = Term(0);
    /// True.
    pub const TRUE: Term = Term(1);
    /// The integer 0.
    pub const ZERO: Term = Term(2);
}

/// The type of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    /// Truth values.
    Bool,
    /// Integers of any size.
    Int,
    /// A datatype if it has constructors, and otherwise uninterpreted.
    Named(u32),
}

/// An uninterpreted function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(super) u32);

/// A constructor of a sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ctor(pub(super) u32);

/// What a term is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(Integer),
    /// An uninterpreted function, with its arguments.
    Apply(Symbol, Vec<Term>),
    /// An unknown coefficient. The solver never sees a term that holds one.
    Parameter(usize),
    /// Negation.
    Not(Term),
    /// Conjunction.
    And(Vec<Term>),
    /// Disjunction.
    Or(Vec<Term>),
    /// A condition and its two values.
    Ite([Term; 3]),
    /// Equality.
    Equal([Term; 2]),
    /// Whether an integer is at most 0.
    AtMostZero(Term),
    /// A constant, and multiples of distinct terms that are not sums.
    Sum(Linear<Term, Integer>),
    /// Of terms that are not constants.
    Product(Vec<Term>),
    /// By a positive constant, rounding down.
    Divide(Term, Integer),
    /// Data, with its fields.
    Construct(Ctor, Vec<Term>),
    /// Whether data has this constructor.
    Test(Ctor, Term),
    /// A field of data, by its constructor and position.
    Select(Ctor, usize, Term),
}

impl Node {
    pub(super) fn is_leaf(&self) -> bool {
        self.children().next().is_none()
    }

    /// Its operands.
    pub fn children(&self) -> impl Iterator<Item = Term> {
        let (plain, scaled): (&[Term], &[(Term, Integer)]) = match self {
            Node::Bool(_) | Node::Int(_) | Node::Parameter(_) => (&[], &[]),
            Node::Apply(_, all)
            | Node::And(all)
            | Node::Or(all)
            | Node::Product(all)
            | Node::Construct(_, all) => (all, &[]),
            Node::Not(only)
            | Node::AtMostZero(only)
            | Node::Divide(only, _)
            | Node::Test(_, only)
            | Node::Select(_, _, only) => (std::slice::from_ref(only), &[]),
            Node::Ite(all) => (all, &[]),
            Node::Equal(all) => (all, &[]),
            Node::Sum(sum) => (&[], &sum.terms),
        };
        plain.iter().copied().chain(scaled.iter().map(|(term, _)| *term))
    }
}

pub(super) struct Entry {
    pub node: Node,
    pub sort: Sort,
    pub parametric: bool,
    /// How many leaves it has as a tree of `Ite`s, and whether one of them is a constructor.
    pub leaves: (u32, bool),
}

/// An arena of terms over integers, data and uninterpreted functions, in which equal terms are one.
pub struct Terms {
    pub(super) entries: Vec<Entry>,
    interned: FxHashMap<Node, Term>,
    /// For each named sort.
    pub(super) constructors: Vec<Vec<Ctor>>,
    /// For each constructor: its fields, and its sort.
    pub(super) fields: Vec<(Vec<Sort>, Sort)>,
    pub(super) symbols: Vec<(Vec<Sort>, Sort)>,
}

/// Tests and selections are pushed into a choice among up to this many constructors.
const MAX_PUSHED_LEAVES: u32 = 32;

impl Default for Terms {
    fn default() -> Terms {
        let mut terms = Terms {
            entries: vec![],
            interned: FxHashMap::default(),
            constructors: vec![],
            fields: vec![],
            symbols: vec![],
        };
        terms.intern(Node::Bool(false), Sort::Bool);
        terms.intern(Node::Bool(true), Sort::Bool);
        terms.intern(Node::Int(Integer::ZERO), Sort::Int);
        terms
    }
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.entries[term.0 as usize].node
    }
}

impl Terms {
    pub(super) fn intern(&mut self, node: Node, sort: Sort) -> Term {
        if let Some(&term) = self.interned.get(&node) {
            return term;
        }
        let term = Term(self.entries.len() as u32);
        let parametric =
            matches!(node, Node::Parameter(_)) || node.children().any(|child| self.is_parametric(child));
        let leaves = match node {
            Node::Ite([_, yes, no]) => {
                let [yes, no] = [yes, no].map(|branch| self.entries[branch.0 as usize].leaves);
                (yes.0.saturating_add(no.0), yes.1 || no.1)
            }
            _ => (1, matches!(node, Node::Construct(..))),
        };
        self.interned.insert(node.clone(), term);
        self.entries.push(Entry { node, sort, parametric, leaves });
        term
    }

    /// How many terms it has.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// A term's sort.
    pub fn sort(&self, term: Term) -> Sort {
        self.entries[term.0 as usize].sort
    }

    /// Whether it mentions a parameter.
    pub fn is_parametric(&self, term: Term) -> bool {
        self.entries[term.0 as usize].parametric
    }

    /// The parts of a small choice that has a constructor among its outcomes.
    pub fn as_constructor_choice(&self, term: Term) -> Option<[Term; 3]> {
        match self.entries[term.0 as usize] {
            Entry { node: Node::Ite(parts), leaves: (..=MAX_PUSHED_LEAVES, true), .. } => Some(parts),
            _ => None,
        }
    }

    /// Give it all its constructors before the next question to the solver.
    pub fn new_sort(&mut self) -> Sort {
        self.constructors.push(vec![]);
        Sort::Named(self.constructors.len() as u32 - 1)
    }

    /// Adds a constructor to a named sort.
    pub fn new_constructor(&mut self, sort: Sort, fields: Vec<Sort>) -> Ctor {
        let Sort::Named(index) = sort else { unreachable!("only a named sort has constructors") };
        let ctor = Ctor(self.fields.len() as u32);
        self.fields.push((fields, sort));
        self.constructors[index as usize].push(ctor);
        ctor
    }

    /// Declares an uninterpreted function.
    pub fn new_symbol(&mut self, params: Vec<Sort>, result: Sort) -> Symbol {
        self.symbols.push((params, result));
        Symbol(self.symbols.len() as u32 - 1)
    }

    /// Applies an uninterpreted function.
    pub fn apply(&mut self, symbol: Symbol, args: Vec<Term>) -> Term {
        self.intern(Node::Apply(symbol, args), self.symbols[symbol.0 as usize].1)
    }

    /// A new variable.
    pub fn fresh(&mut self, sort: Sort) -> Term {
        let symbol = self.new_symbol(vec![], sort);
        self.apply(symbol, vec![])
    }

    /// A truth value.
    pub fn bool(value: bool) -> Term {
        if value { Term::TRUE } else { Term::FALSE }
    }

    /// The negation.
    pub fn not(&mut self, term: Term) -> Term {
        match self[term] {
            Node::Bool(value) => Terms::bool(!value),
            Node::Not(inner) => inner,
            _ => self.intern(Node::Not(term), Sort::Bool),
        }
    }

    /// The conjunction.
    pub fn and(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        self.junction(terms, Term::TRUE, Node::And)
    }

    /// The disjunction.
    pub fn or(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        self.junction(terms, Term::FALSE, Node::Or)
    }

    fn junction(
        &mut self,
        terms: impl IntoIterator<Item = Term>,
        neutral: Term,
        node: fn(Vec<Term>) -> Node,
    ) -> Term {
        let decisive = Terms::bool(neutral == Term::FALSE);
        let mut terms: Vec<Term> = terms.into_iter().filter(|&term| term != neutral).collect();
        terms.sort();
        terms.dedup();
        let decides = |term: &Term| {
            *term == decisive
                || matches!(&self[*term], Node::Not(inner) if terms.binary_search(inner).is_ok())
        };
        match terms[..] {
            [] => neutral,
            [only] => only,
            _ if terms.iter().any(decides) => decisive,
            _ => self.intern(node(terms), Sort::Bool),
        }
    }

    /// The implication.
    pub fn implies(&mut self, premise: Term, conclusion: Term) -> Term {
        if conclusion == Term::TRUE {
            return Term::TRUE;
        }
        let unless = self.not(premise);
        self.or([unless, conclusion])
    }

    /// `yes` if the condition holds, or else `no`.
    pub fn ite(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        match (condition, yes, no) {
            (Term::TRUE, ..) => yes,
            (Term::FALSE, ..) => no,
            _ if yes == no => yes,
            (_, Term::TRUE, _) => self.or([condition, no]),
            (_, _, Term::FALSE) => self.and([condition, yes]),
            (_, _, Term::TRUE) => self.implies(condition, yes),
            (_, Term::FALSE, _) => {
                let otherwise = self.not(condition);
                self.and([otherwise, no])
            }
            _ => self.intern(Node::Ite([condition, yes, no]), self.sort(yes)),
        }
    }

    /// Whether two terms of one sort are equal.
    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = (a.min(b), a.max(b));
        match (self[a].clone(), self[b].clone()) {
            _ if a == b => Term::TRUE,
            (Node::Bool(value), _) => {
                if value {
                    b
                } else {
                    self.not(b)
                }
            }
            (Node::Int(_), Node::Int(_)) => Term::FALSE,
            (Node::Construct(left, _), Node::Construct(right, _)) if left != right => Term::FALSE,
            (Node::Construct(ctor, fields), _) if fields.is_empty() => self.test(ctor, b),
            (_, Node::Construct(ctor, fields)) if fields.is_empty() => self.test(ctor, a),
            _ => self.intern(Node::Equal([a, b]), Sort::Bool),
        }
    }

    /// Data with these fields.
    pub fn construct(&mut self, ctor: Ctor, fields: Vec<Term>) -> Term {
        self.intern(Node::Construct(ctor, fields), self.fields[ctor.0 as usize].1)
    }

    /// Whether data has this constructor.
    pub fn test(&mut self, ctor: Ctor, term: Term) -> Term {
        let Sort::Named(sort) = self.sort(term) else { unreachable!("only data is tested") };
        if let Some([condition, yes, no]) = self.as_constructor_choice(term) {
            let [yes, no] = [yes, no].map(|branch| self.test(ctor, branch));
            return self.ite(condition, yes, no);
        }
        match (&self[term], &self.constructors[sort as usize][..]) {
            (Node::Construct(actual, _), _) => Terms::bool(*actual == ctor),
            (_, [_]) => Term::TRUE,
            (_, &[first, second]) if second == ctor => {
                let other = self.test(first, term);
                self.not(other)
            }
            _ => self.intern(Node::Test(ctor, term), Sort::Bool),
        }
    }

    /// On a value of another constructor the result is arbitrary, and may differ between equal terms.
    pub fn select(&mut self, ctor: Ctor, field: usize, term: Term) -> Term {
        if let Some([condition, yes, no]) = self.as_constructor_choice(term) {
            if self.test(ctor, yes) == Term::FALSE {
                return self.select(ctor, field, no);
            }
            if self.test(ctor, no) == Term::FALSE {
                return self.select(ctor, field, yes);
            }
            let [yes, no] = [yes, no].map(|branch| self.select(ctor, field, branch));
            return self.ite(condition, yes, no);
        }
        match &self[term] {
            Node::Construct(actual, fields) if *actual == ctor => fields[field],
            _ => self.intern(Node::Select(ctor, field, term), self.fields[ctor.0 as usize].0[field]),
        }
    }
}
