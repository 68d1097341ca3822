//! What is proved of each function, which is all that its callers may use.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use quod_ir::{Expr, FunctionId, Resource};
use quod_math::Rational;
use rustc_hash::FxHashMap;

use crate::subject::Subject;

pub type HoleValues = BTreeMap<usize, Rational>;

#[derive(Clone)]
pub struct Clause {
    pub expr: Arc<Expr>,
    pub resources: Vec<Resource>,
    /// `None` while they are being solved for.
    pub holes: Option<HoleValues>,
}

impl Clause {
    pub fn new(expr: Expr) -> Clause {
        Clause { resources: expr.resources(), expr: Arc::new(expr), holes: Some(HoleValues::new()) }
    }
}

#[derive(Clone, Default)]
pub struct Summary {
    /// It ends on every input that meets its precondition. Otherwise nothing about it may be used, not even
    /// its defining equation.
    pub total: bool,
    /// Its body may be unfolded.
    pub transparent: bool,
    /// No check in its body can fail. Otherwise a caller has to show that, by unfolding.
    pub safe: bool,
    pub monotonic: bool,
    /// Its contract is refuted, or that of a function that it rests on.
    pub is_flawed: bool,
    /// These hold whenever it returns.
    pub clauses: Vec<Clause>,
}

/// The summaries of finished functions, and the hypotheses about the group being proved.
pub struct Knowledge<'a> {
    pub subject: &'a Subject<'a>,
    pub pool: &'a quod_smt::Pool,
    pub finished: &'a [OnceLock<Summary>],
    pub hypotheses: FxHashMap<FunctionId, Summary>,
}

impl Knowledge<'_> {
    pub fn of(&self, id: FunctionId) -> &Summary {
        self.hypotheses
            .get(&id)
            .or_else(|| self.finished[id.index()].get())
            .expect("callees are analysed first")
    }

    pub fn hypothesis(&mut self, id: FunctionId) -> &mut Summary {
        self.hypotheses.get_mut(&id).expect("it is in the group")
    }
}
