//! A stated bound holds if it is above the one that is inferred.

use std::collections::BTreeMap;

use quod_ir::{
    Arithmetic, Comparison, Expr, ExprKind, Function, FunctionId, LIBRARY_MODULE, Literal, Op, Program,
    Resource, Type,
};
use quod_its::Poly;
use quod_math::{Int, Linear, Ratio};

use crate::Unknown;
use crate::engine::Engine;
use crate::ledger::{Ledger, use_of};
use crate::positivity::{Problem, Term, solve};
use crate::potential::{Factor, class_of};
use crate::relation::{Code, input};
use crate::scenes::{Balance, scenes};

const MOST_PRODUCTS: usize = 200;

/// A part of a bound that is no sum or product.
pub struct Quantity<'p> {
    pub expr: &'p Expr,
    /// The bound has its logarithm.
    is_log: bool,
}

/// `resource <= ...`, with a right side that is a polynomial in holes and quantities.
pub struct Claim<'p> {
    pub resource: Resource,
    pub terms: Vec<Quantity<'p>>,
    /// Their unknowns are holes.
    products: Vec<Term>,
}

impl<'p> Claim<'p> {
    pub fn read(program: &Program, function: &Function, clause: &'p Expr) -> Option<Claim<'p>> {
        let (low, high) = match &clause.kind {
            ExprKind::Op(Op::Compare(Comparison::LessOrEqual), sides) => (&sides[0], &sides[1]),
            ExprKind::Op(Op::Compare(Comparison::GreaterOrEqual), sides) => (&sides[1], &sides[0]),
            _ => return None,
        };
        let ExprKind::Resource(resource @ (Resource::Steps | Resource::Alloc)) = low.kind else {
            return None;
        };
        let mut claim = Claim { resource, terms: vec![], products: vec![] };
        claim.products = claim.expand(program, high)?;
        (!high.contains(|part| matches!(part.kind, ExprKind::Var(var) if var == function.result)))
            .then_some(claim)
    }

    fn expand(&mut self, program: &Program, expr: &'p Expr) -> Option<Vec<Term>> {
        let one = Term { unknown: None, scale: Ratio::ONE, factors: vec![] };
        let negated = |terms: Vec<Term>| terms.into_iter().map(|term| Term { scale: -&term.scale, ..term });
        let mut quantity = Quantity { expr, is_log: false };
        match &expr.kind {
            ExprKind::Hole(hole) => return Some(vec![Term { unknown: Some(*hole), ..one }]),
            ExprKind::Literal(Literal::Int(value)) => {
                return Some(vec![Term { scale: Int::from(value.clone()).into(), ..one }]);
            }
            ExprKind::Op(Op::Negate, operands) if expr.ty == Type::BIG => {
                return Some(negated(self.expand(program, &operands[0])?).collect());
            }
            ExprKind::Op(
                Op::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply)),
                sides,
            ) if expr.ty == Type::BIG => {
                let (left, right) = (self.expand(program, &sides[0])?, self.expand(program, &sides[1])?);
                let times = |(a, b): (&Term, &Term)| {
                    let factors = [&a.factors[..], &b.factors].concat();
                    a.unknown.and(b.unknown).is_none().then(|| Term {
                        unknown: a.unknown.or(b.unknown),
                        scale: &a.scale * &b.scale,
                        factors,
                    })
                };
                return match op {
                    Arithmetic::Add => Some([left, right].concat()),
                    Arithmetic::Subtract => Some(left.into_iter().chain(negated(right)).collect()),
                    _ if left.len() * right.len() > MOST_PRODUCTS => None,
                    _ => left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).map(times).collect(),
                };
            }
            ExprKind::Op(Op::Call(callee), args)
                if program[*callee].module == LIBRARY_MODULE && program[*callee].name == "log2" =>
            {
                quantity = Quantity { expr: &args[0], is_log: true };
            }
            _ => {}
        }
        self.terms.push(quantity);
        (expr.holes().is_empty() && expr.resources().is_empty())
            .then(|| vec![Term { factors: vec![self.terms.len() - 1], ..one }])
    }
}

/// The holes of a clause, and what the proof assumes.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// None is negative.
    pub holes: BTreeMap<usize, Ratio>,
    /// See [`crate::Inferred`].
    pub calls_supplied: bool,
    /// See [`crate::Inferred`].
    pub sizes_fit: bool,
}

impl Engine<'_> {
    pub fn fit(
        &self,
        id: FunctionId,
        clause: usize,
        claim: &Claim,
        wants_integers: bool,
    ) -> Result<Option<Fitted>, Unknown> {
        let group = self.group(self.prepare(Code::Entry(id, Some(clause)))?)?;
        let ledger = Ledger::new(self, &group, &[], true)?;
        let mut balances = vec![];
        for priced in ledger.all_runs().filter(|priced| priced.run.is_admitted && !priced.is_covered) {
            match (&priced.run.terms, priced.run.calls.last()) {
                (Some(terms), _) => {
                    balances.push(Balance { uses: vec![use_of(0, true, terms)], ..priced.balance.clone() })
                }
                // The bound itself must have a value.
                (None, Some(made))
                    if priced.run.end == crate::runs::End::Calls
                        && !self.component(made.call.callee).may_stop =>
                {
                    self.cost(made.call.callee, &self.context_of(made, &[])?)?;
                }
                _ => return Ok(None),
            }
        }
        if ledger.known().any(|(_, cost)| cost.potentials.is_empty()) {
            return Ok(None);
        }
        let factor = |(at, term): (usize, &Quantity)| match term.is_log {
            true => Factor::Gap(input(at).into(), Poly::ONE),
            false => Factor::Plain(input(at).into()),
        };
        let (factors, deadline): (Vec<Factor>, _) =
            (claim.terms.iter().enumerate().map(factor).collect(), self.deadline.borrow().clone());
        let scenes = scenes(&balances, std::slice::from_ref(&factors), self)?;
        let mut order: Vec<_> = claim
            .products
            .iter()
            .filter_map(|it| Some((class_of(it.factors.iter().map(|&at| &factors[at])), it.unknown?)))
            .collect();
        order.sort_by_key(|&(class, hole)| (std::cmp::Reverse(class), hole));
        let (mut terms, mut holes) = (claim.products.clone(), BTreeMap::new());
        // One hole at a time, so that each can be rounded before the next is sought. The last round checks them all.
        for next in order.iter().map(|it| Some(it.1)).chain([None]) {
            let objectives = next.into_iter().map(Linear::of).collect();
            let problem =
                Problem { terms: vec![terms.clone()], unknowns: self.program[id].holes.len(), objectives };
            let Some(values) = solve(&scenes, &problem, &deadline)? else { return Ok(None) };
            let Some(hole) = next.filter(|hole| !holes.contains_key(hole)) else { continue };
            let value = if wants_integers { values[hole].ceil() } else { values[hole].clone() };
            for term in terms.iter_mut().filter(|term| term.unknown == Some(hole)) {
                (term.unknown, term.scale) = (None, &term.scale * &value);
            }
            holes.insert(hole, value);
        }
        let calls_supplied = ledger.known().any(|it| it.1.calls_supplied);
        Ok(Some(Fitted {
            holes,
            calls_supplied,
            sizes_fit: ledger.sizes_fit || ledger.known().any(|it| it.1.sizes_fit),
        }))
    }
}
