//! Bounds on the cost of `ir` functions, with no template and no lemma. Read `relation` first, then `ledger`.
//!
//! ```text
//! function ─ explore ─► relations ─ slice, facts ─► runs ─ group ─► ledger ─ templates, scenes ─► positivity ─► potential
//!                                                                      └──── system ────► its
//! ```
//!
//! Invariants:
//! - Every run of a function follows a path of its relation, at no greater cost. A run that throws counts up to there.
//! - Integers wrap as on the JVM, and the limit of a type stands in for a size only to show termination.
//! - Facts, contexts and potentials are guessed, and count only once exact arithmetic has checked them against each run.
//! - Work is metered in steps, so no answer depends on the machine unless the deadline passes.
#![deny(missing_docs)]

mod bodies;
mod claims;
mod costs;
mod effort;
mod engine;
mod explore;
mod facts;
mod group;
mod guard;
mod guide;
mod inlining;
mod ledger;
mod norms;
mod polyhedron;
mod positivity;
mod potential;
mod relation;
mod runs;
mod scenes;
mod slice;
mod system;
mod templates;

use std::cell::RefCell;
use std::rc::Rc;

pub use claims::Fitted;
use quod_ir::{CallGraph, CostModel, FunctionId, Program, Resource, Type, Value};
use quod_its::{Bound, Growth, Names, Var};
use quod_math::Int;
use quod_report::{Deadline, Diagnostic, Expired, Span};
use rustc_hash::FxHashMap;

use crate::claims::Claim;
use crate::engine::{Engine, Variant, optional};
use crate::inlining::Inlining;
use crate::norms::{DEEPEST_RECORD, Norms};
use crate::relation::{Code, Dimension};

/// A call or a loop on the way to a cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// Where it stands.
    pub span: Span,
    /// `None` for a loop.
    pub callee: Option<FunctionId>,
    /// It goes round a cycle. Otherwise it enters one.
    pub is_recursive: bool,
}

/// Why a function has no bound. There may be one all the same.
#[derive(Clone, Debug)]
pub enum Unknown {
    /// It reaches this.
    Unsupported(Diagnostic),
    /// None was found for the last of these.
    Recursion(Vec<Link>),
    /// The last of these costs a size that has none.
    Size(Vec<Link>),
    /// There would be one of this class, if no integer overflowed at this place.
    Overflow(Span, Growth),
    /// It has too many paths.
    TooLarge,
    /// The deadline passed.
    Expired(Expired),
    /// A certificate was refused. This is a fault in quod.
    Internal(&'static str),
}

/// A bound on every run that meets the precondition, up to its end or to where it throws.
pub struct Inferred {
    /// In the sizes of the arguments, for which this has [`Names`].
    pub bound: Bound,
    /// The way to what makes the leading term, outermost first.
    pub cause: Vec<Link>,
    /// It takes a closure from outside to return, and to cost nothing but its call.
    pub calls_supplied: bool,
    /// It takes each count of nodes to fit an `Int`.
    pub sizes_fit: bool,
    inputs: Vec<Dimension>,
    is_rich: bool,
    may_halve: bool,
}

impl Names for Inferred {
    fn name(&self, var: Var) -> String {
        self.inputs[var.index() as usize].name.clone()
    }

    fn is_natural(&self, var: Var) -> bool {
        self.inputs[var.index() as usize].is_natural
    }
}

impl Inferred {
    /// The values of the bound's variables, for the arguments of a run and its world's arrays.
    pub fn sizes(
        &self,
        program: &Program,
        function: FunctionId,
        args: &[Value],
        arrays: &[Vec<Value>],
    ) -> Vec<Int> {
        let (norms, function, mut sizes) = (Norms::new(program, self.is_rich), &program[function], vec![]);
        let mut pending: Vec<_> = args
            .iter()
            .zip(&function.params)
            .map(|(arg, &param)| (arg, &function[param].ty, 0))
            .rev()
            .collect();
        while let Some((value, ty, depth)) = pending.pop() {
            match (value, ty) {
                (Value::Bool(holds), _) => sizes.push(i64::from(*holds).into()),
                (Value::Int(number), _) => sizes.push(number.clone().into()),
                (&Value::Array(at), _) => sizes.push((arrays[at].len() as i64).into()),
                (Value::Object(object), &Type::Data(data)) => {
                    match norms.record(data).filter(|_| depth < DEEPEST_RECORD) {
                        Some(ctor) => pending.extend(
                            object
                                .fields
                                .iter()
                                .zip(&program[ctor].fields)
                                .map(|(it, field)| (it, &field.ty, depth + 1))
                                .rev(),
                        ),
                        None => sizes
                            .extend(norms.of(data).iter().map(|&norm| Int::from(norms.measure(norm, value)))),
                    }
                }
                _ => {}
            }
        }
        sizes
    }
}

/// A program, and what has been found of its functions.
pub struct Analyser<'p> {
    program: &'p Program,
    costs: &'p CostModel,
    graph: Rc<CallGraph>,
    inlining: Rc<Inlining>,
    engines: RefCell<FxHashMap<(Resource, Variant), Rc<Engine<'p>>>>,
}

impl<'p> Analyser<'p> {
    /// It does no work until it is asked.
    pub fn new(program: &'p Program, costs: &'p CostModel) -> Self {
        let (graph, inlining) = (CallGraph::new(program).into(), Inlining::new(program).into());
        Analyser { program, costs, graph, inlining, engines: RefCell::default() }
    }

    fn engine(&self, resource: Resource, variant: Variant, deadline: &Deadline) -> Rc<Engine<'p>> {
        let new = || Engine {
            program: self.program,
            graph: self.graph.clone(),
            inlining: self.inlining.clone(),
            norms: Norms::new(self.program, variant.is_rich),
            costs: self.costs,
            resource,
            variant,
            deadline: deadline.clone().into(),
            overflow: Default::default(),
            known: Default::default(),
        };
        let engine =
            self.engines.borrow_mut().entry((resource, variant)).or_insert_with(|| new().into()).clone();
        engine.deadline.replace(deadline.clone());
        engine
    }

    fn attempt(
        &self,
        id: FunctionId,
        resource: Resource,
        variant: Variant,
        deadline: &Deadline,
    ) -> Result<Inferred, Unknown> {
        let engine = self.engine(resource, variant, deadline);
        let root = engine.prepare(Code::Function(id))?;
        let cost = engine.cost(root, &[])?;
        Ok(Inferred {
            bound: cost.bound.clone(),
            cause: cost.cause.clone(),
            calls_supplied: cost.calls_supplied,
            sizes_fit: cost.sizes_fit,
            inputs: engine.relation(root).inputs.clone(),
            is_rich: variant.is_rich,
            may_halve: cost.may_halve,
        })
    }

    /// Whether it can meet data that has more sizes than the usual ones.
    fn has_rich_data(&self, id: FunctionId) -> bool {
        let (norms, mut found) = ([false, true].map(|is_rich| Norms::new(self.program, is_rich)), false);
        self.graph.explore(self.program, &self.program[id].body, |expr| {
            found |= matches!(expr.ty, Type::Data(data) if self.program[data].recursive && norms[0].of(data) != norms[1].of(data));
            !found
        });
        found
    }

    /// `resource` is `steps` or `alloc`.
    pub fn bound(
        &self,
        id: FunctionId,
        resource: Resource,
        deadline: &Deadline,
    ) -> Result<Inferred, Unknown> {
        let _span = tracing::info_span!("infer", function = self.program[id].name).entered();
        let plain = Variant::default();
        let mut best = self.attempt(id, resource, plain, deadline);
        let is_open = |best: &Result<_, _>| matches!(best, Err(Unknown::Recursion(_) | Unknown::Size(_)));
        let is_high = best.as_ref().is_ok_and(|it| it.bound.growth() > Growth::LINEAR);
        let improve = |best: Result<Inferred, Unknown>, variant| match (
            best,
            self.attempt(id, resource, variant, deadline),
        ) {
            (Ok(best), Ok(other)) if other.bound.growth() < best.bound.growth() => Ok(other),
            (Err(_), other @ (Ok(_) | Err(Unknown::Expired(_)))) => other,
            (best, _) => best,
        };
        if (is_high || is_open(&best)) && self.has_rich_data(id) {
            best = improve(best, Variant { is_rich: true, ..plain });
        }
        if is_open(&best) || best.as_ref().is_ok_and(|best| best.may_halve) {
            best = improve(best, Variant { unrolls: true, ..plain });
        }
        if let Some(span) = self.engine(resource, plain, deadline).overflow.get().filter(|_| is_open(&best))
            && let Ok(ideal) =
                self.attempt(id, resource, Variant { ignores_overflow: true, ..plain }, deadline)
        {
            return Err(Unknown::Overflow(span, ideal.bound.growth()));
        }
        best
    }

    /// A bound on `steps` that need only show termination, so it may rest on the limits of machine integers.
    pub fn termination(&self, id: FunctionId, deadline: &Deadline) -> Result<Inferred, Unknown> {
        self.bound(id, Resource::Steps, deadline).or_else(|why| match why {
            Unknown::Overflow(..) | Unknown::Size(_) => {
                let variant = Variant { uses_limits: true, ..Variant::default() };
                optional(self.attempt(id, Resource::Steps, variant, deadline))?.ok_or(why)
            }
            _ => Err(why),
        })
    }

    /// The holes with which a clause of the postcondition is above the inferred bound, if it is a plain upper bound.
    pub fn fit(
        &self,
        id: FunctionId,
        clause: usize,
        wants_integers: bool,
        deadline: &Deadline,
    ) -> Result<Option<Fitted>, Unknown> {
        let function = &self.program[id];
        let Some(claim) = Claim::read(self.program, function, &function.ensures[clause]) else {
            return Ok(None);
        };
        let fit = |variant| {
            effort::apart(|| {
                self.engine(claim.resource, variant, deadline).fit(id, clause, &claim, wants_integers)
            })
        };
        let plain = fit(Variant::default());
        if matches!(plain, Ok(Some(_)) | Err(Unknown::Unsupported(_) | Unknown::Expired(_))) {
            return plain;
        }
        let other =
            Variant { is_rich: self.has_rich_data(id), unrolls: plain.is_err(), ..Variant::default() };
        optional(fit(other))?.flatten().map_or(plain, |fitted| Ok(Some(fitted)))
    }

    /// Whether no run that meets the precondition throws, overflows or breaks a contract on values. Initialisers are not
    /// looked at.
    pub fn is_safe(&self, id: FunctionId, deadline: &Deadline) -> bool {
        let engine =
            self.engine(Resource::Steps, Variant { is_strict: true, ..Variant::default() }, deadline);
        engine.prepare(Code::Entry(id, None)).and_then(|entry| engine.is_safe(entry, &[])).unwrap_or(false)
    }
}
