//! Hash-consed numeric expressions over random variables, and the conditions on them.

use std::ops::Index;

use quod_math::{Int, Rational};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Binary, IntegerOp, Law, Real, Unary, fraction_bits};

/// A term is younger than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

/// A sum of multiples of terms.
pub type Linear<N> = quod_math::Linear<Term, N>;

/// Integers are unbounded: a wrap-around is spelt with `Modulo`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A draw.
    Variable {
        /// Its number.
        index: u32,
        /// Otherwise it is a real.
        integer: bool,
    },
    /// A linear form of integers.
    IntegerSum(Linear<Int>),
    /// Rounds down. The divisor is positive, as is that of `Modulo`.
    Quotient(Term, Int),
    /// The remainder of `Quotient`, which is not negative.
    Modulo(Term, Int),
    /// An operation on integers that is not linear.
    Integer(IntegerOp, Term, Term),
    /// Towards zero, saturating at a signed width, with NaN as 0.
    Truncate(Term, u32),
    /// A linear form of reals.
    RealSum(Linear<Rational>),
    /// The bits of an `f64`.
    Float(u64),
    /// A real number that is no short fraction, by its place among the constants.
    Constant(usize),
    /// A function of one real.
    Unary(Unary, Term),
    /// A function of two reals.
    Binary(Binary, Term, Term),
    /// An integer as a real, or else the nearest `f64` to it, or the nearest `f32`.
    Convert {
        /// What is converted.
        integer: Term,
        /// It is rounded to an `f32`.
        single: bool,
    },
}

/// A test on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Comparison {
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `==`
    Equal,
}

/// A comparison or its negation. They are kept apart because `!(a < b)` is not `a >= b` at NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom {
    /// The first operand.
    pub left: Term,
    /// The test.
    pub comparison: Comparison,
    /// The second operand.
    pub right: Term,
    /// Otherwise the atom says that the test fails.
    pub holds: bool,
}

/// A conjunction over independent variables, which are listed by rising index.
#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// Each with its distribution.
    pub variables: Vec<(u32, Law)>,
    /// The conjuncts.
    pub atoms: Vec<Atom>,
}

/// An arena in which equal terms are one.
#[derive(Default)]
pub struct Terms {
    /// Every operation is that of the reals. Otherwise IEEE 754 rounds those that no continuous variable goes into.
    pub are_real: bool,
    constants: Vec<Real>,
    nodes: Vec<Node>,
    ids: FxHashMap<Node, Term>,
    masks: Vec<u128>,
    bytes: usize,
}

impl Comparison {
    /// Whether it holds of these.
    #[inline]
    pub fn test<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Comparison::Less => left < right,
            Comparison::AtMost => left <= right,
            Comparison::Equal => left == right,
        }
    }
}

impl Atom {
    /// The atom that holds where this one fails.
    pub fn negated(self) -> Atom {
        Atom { holds: !self.holds, ..self }
    }
}

impl Node {
    /// Otherwise it is a real or a float.
    pub fn is_integer(&self) -> bool {
        match self {
            Node::Variable { integer, .. } => *integer,
            Node::IntegerSum(_)
            | Node::Quotient(..)
            | Node::Modulo(..)
            | Node::Integer(..)
            | Node::Truncate(..) => true,
            _ => false,
        }
    }

    /// Visits the terms that it is made of.
    pub fn each_operand(&self, mut visit: impl FnMut(Term)) {
        match *self {
            Node::Variable { .. } | Node::Float(_) | Node::Constant(_) => {}
            Node::IntegerSum(ref sum) => sum.terms.iter().for_each(|(term, _)| visit(*term)),
            Node::RealSum(ref sum) => sum.terms.iter().for_each(|(term, _)| visit(*term)),
            Node::Quotient(a, _) | Node::Modulo(a, _) | Node::Truncate(a, _) | Node::Unary(_, a) => visit(a),
            Node::Convert { integer, .. } => visit(integer),
            Node::Integer(_, a, b) | Node::Binary(_, a, b) => [a, b].into_iter().for_each(visit),
        }
    }
}

impl Terms {
    /// With `are_real`, floats stand for real numbers.
    pub fn new(are_real: bool) -> Terms {
        Terms { are_real, ..Terms::default() }
    }

    /// The term for a node, which is new only if no equal one is there.
    pub fn add(&mut self, node: Node) -> Term {
        let alias = match &node {
            Node::IntegerSum(sum) => sum.as_variable(),
            Node::RealSum(sum) => sum.as_variable(),
            _ => None,
        };
        if let Some(term) = alias.or_else(|| self.ids.get(&node).copied()) {
            return term;
        }
        self.bytes += 4 * size_of::<Node>();
        node.each_operand(|_| self.bytes += 2 * size_of::<(Term, Rational)>());
        if let Node::RealSum(sum) = &node {
            self.bytes += sum.terms.iter().map(|(_, factor)| fraction_bits(factor) / 4).sum::<usize>();
        }
        let term = Term(self.nodes.len() as u32);
        let mut mask = match node {
            Node::Variable { index, .. } => Terms::bit(index),
            Node::Constant(_) => Terms::bit(u32::MAX),
            _ => 0,
        };
        node.each_operand(|operand| mask |= self.mask(operand));
        self.masks.push(mask);
        self.nodes.push(node.clone());
        self.ids.insert(node, term);
        term
    }

    /// A term for a constant that is known to some precision.
    pub fn add_constant(&mut self, value: Real) -> Term {
        self.constants.push(value);
        self.bytes += 500;
        self.add(Node::Constant(self.constants.len() - 1))
    }

    /// The value of a [`Node::Constant`].
    pub fn constant(&self, index: usize) -> &Real {
        &self.constants[index]
    }

    /// A variable's bit in a mask. Those from 127 on share one, with the constants.
    pub fn bit(variable: u32) -> u128 {
        1 << variable.min(127)
    }

    /// The bits of the variables that a term depends on.
    pub fn mask(&self, term: Term) -> u128 {
        self.masks[term.0 as usize]
    }

    /// About how much memory the terms take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The roots and all that they are made of, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut found: Vec<Term> = roots.into_iter().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&term) = found.get(next) {
            self[term].each_operand(|operand| found.extend(seen.insert(operand).then_some(operand)));
            next += 1;
        }
        found.sort_unstable();
        found
    }
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize]
    }
}
