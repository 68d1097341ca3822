//! Termination, by the size-change principle over guessed measures.
//!
//! For each call within the group, the solver finds which measures fall and which do not grow. It may use the
//! contracts of earlier calls, which by induction have ended.

pub mod measures;
mod size_change;

use quod_ir::{Expr, ExprKind, FunctionId, Op, show_expr};
use quod_report::{Deadline, Span};
use quod_smt::SolverError;
use quod_smt::logic::{Node, Term};

use self::size_change::{Arc, Graph};
use crate::knowledge::Clause;
use crate::outcome::Status;
use crate::prover::{Prover, Search};
use crate::scc::Scc;
use crate::subject::Helper;

/// What is tried, in order of cost.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// An argument is a part of a parameter. This needs no solver.
    Evident,
    /// In a call of the same function, each measure is compared only with itself.
    Alike,
    All,
}

impl Scc<'_> {
    pub fn prove_termination(&mut self) {
        let members: Vec<FunctionId> =
            self.members.iter().copied().filter(|&id| self.knowledge.of(id).transparent).collect();
        if !self.is_recursive() || members.is_empty() {
            return;
        }
        match self.find_measures(&members, &self.deadline()) {
            Ok(measures) => members
                .into_iter()
                .zip(measures)
                .for_each(|(id, measures)| self.outcome(id).measures = measures),
            Err(_) if self.subject.options.assume_termination => {
                members.into_iter().for_each(|id| self.outcome(id).assumes_termination = true)
            }
            Err(status) => {
                // What the others proved may rest on a hypothesis about any member.
                self.members.clone().into_iter().for_each(|id| self.give_up_on(id, status.clone()));
            }
        }
    }

    /// For each member, the measures that fall somewhere.
    fn find_measures(&self, members: &[FunctionId], deadline: &Deadline) -> Result<Vec<Vec<String>>, Status> {
        let program = &self.subject.program;
        let measures: Vec<Vec<Expr>> =
            members.iter().map(|&id| measures::candidates(&self.knowledge, id)).collect();
        let stages: &[Stage] = if self.subject.options.assume_termination {
            &[Stage::Evident]
        } else {
            &[Stage::Evident, Stage::Alike, Stage::All]
        };
        let mut culprit = Span::default();
        for &stage in stages {
            let mut graphs = vec![];
            for caller in 0..members.len() {
                graphs.extend(self.graphs(members, &measures, caller, stage, deadline)?);
            }
            match size_change::endless_cycle(&graphs, deadline).map_err(SolverError::from)? {
                Some(span) => culprit = span,
                None => {
                    let falls = |member: usize, index: usize| {
                        graphs.iter().any(|(graph, _)| {
                            graph.from == member
                                && graph.arcs.iter().any(|arc| arc.from == index && arc.falls)
                        })
                    };
                    let shown = |member: usize| {
                        let falling =
                            measures[member].iter().enumerate().filter(|(index, _)| falls(member, *index));
                        falling
                            .map(|(_, measure)| show_expr(program, &program[members[member]], measure))
                            .collect()
                    };
                    return Ok((0..members.len()).map(shown).collect());
                }
            }
        }
        let place = if culprit == Span::default() {
            "a closure's call".into()
        } else {
            format!("the call at {}", self.place(culprit))
        };
        Err(Status::unknown(format!(
            "found no measure that falls through {place}; add a `require` that bounds the recursion, or `decreases(...)`"
        )))
    }

    fn graphs(
        &self,
        members: &[FunctionId],
        measures: &[Vec<Expr>],
        caller: usize,
        stage: Stage,
        deadline: &Deadline,
    ) -> Result<Vec<(Graph, Span)>, SolverError> {
        let id = members[caller];
        let mut prover = Prover::new(&self.knowledge, id, "termination", deadline);
        let encoder = &mut prover.encoder;
        encoder.ordered_sites = true;
        let root = encoder.open(false, &[]);
        for clause in &self.subject.program[id].ensures {
            encoder.violation(&root, &Clause { holes: None, ..Clause::new(clause.clone()) });
        }
        // Each candidate arc, and when it is broken.
        let mut open: Vec<(usize, Arc, Term)> = vec![];
        let mut graphs = vec![];
        for site in std::mem::take(&mut encoder.sites).into_iter().filter(|site| site.reached != Term::FALSE)
        {
            let Some(callee) = members.iter().position(|&member| member == site.callee) else { continue };
            let mut graph = Graph { from: caller, to: callee, arcs: vec![] };
            for (from, to) in (0..measures[caller].len())
                .flat_map(|from| (0..measures[callee].len()).map(move |to| (from, to)))
            {
                let positions = self
                    .sized_parameter(id, &measures[caller][from])
                    .zip(self.sized_parameter(site.callee, &measures[callee][to]));
                let evident =
                    positions.and_then(|(old, new)| part_of(&encoder.terms, site.args[new], root.args[old]));
                if let Some(falls) = evident.filter(|_| stage == Stage::Evident) {
                    graph.arcs.push(Arc { from, to, falls });
                }
                if stage == Stage::All || stage == Stage::Alike && (callee != caller || from == to) {
                    let old = encoder.measure(id, &root.args, &measures[caller][from], site.reached);
                    let new = encoder.measure(site.callee, &site.args, &measures[callee][to], site.reached);
                    // Measures are compared as if all values below the floor were one.
                    let (terms, floor) = (&mut encoder.terms, -2);
                    let floor = terms.int(floor);
                    let broken = [
                        [terms.less(old, new), terms.less(floor, new)],
                        [terms.at_most(old, new), terms.at_most(old, floor)],
                    ];
                    let broken = [terms.and(broken[0]), terms.or(broken[1])]
                        .map(|broken| terms.and([site.reached, broken]));
                    open.extend(
                        [false, true]
                            .map(|falls| (graphs.len(), Arc { from, to, falls }, broken[usize::from(falls)])),
                    );
                }
            }
            graphs.push((graph, site.span));
        }
        prover.depth = if stage == Stage::All { 2 } else { 1 };
        for (index, (graph, _)) in graphs.iter_mut().enumerate() {
            graph.arcs.extend(surviving(
                &mut prover,
                open.iter().filter(|arc| arc.0 == index).map(|&(_, arc, broken)| (arc, broken)).collect(),
            )?);
        }
        Ok(graphs)
    }

    /// The position of the parameter whose nodes this measure counts.
    fn sized_parameter(&self, id: FunctionId, measure: &Expr) -> Option<usize> {
        match &measure.kind {
            ExprKind::Op(Op::Call(callee), args) if self.subject[*callee].helper == Some(Helper::Size) => {
                self.subject.program[id]
                    .params
                    .iter()
                    .position(|&param| matches!(args[0].kind, ExprKind::Var(var) if var == param))
            }
            _ => None,
        }
    }
}

/// Whether `part` is `whole` or was selected from it, and if so whether it is a proper part.
fn part_of(terms: &quod_smt::logic::Terms, part: Term, whole: Term) -> Option<bool> {
    match terms[part] {
        _ if part == whole => Some(false),
        Node::Select(_, _, outer) => part_of(terms, outer, whole).map(|_| true),
        _ => None,
    }
}

/// The arcs that no model breaks.
fn surviving(prover: &mut Prover, mut arcs: Vec<(Arc, Term)>) -> Result<Vec<Arc>, SolverError> {
    loop {
        let any = prover.encoder.terms.or(arcs.iter().map(|&(_, broken)| broken));
        match prover.search(any)? {
            Search::Impossible => return Ok(arcs.into_iter().map(|(arc, _)| arc).collect()),
            Search::GaveUp if arcs.len() == 1 => return Ok(vec![]),
            Search::GaveUp => {
                let half = arcs.split_off(arcs.len() / 2);
                return Ok([surviving(prover, arcs)?, surviving(prover, half)?].concat());
            }
            Search::Model { .. } => {
                prover.prefetch(arcs.iter().map(|&(_, broken)| broken))?;
                let broken =
                    arcs.iter().map(|&(_, broken)| prover.holds(broken)).collect::<Result<Vec<bool>, _>>()?;
                if !broken.contains(&true) {
                    return Ok(vec![]);
                }
                arcs = arcs
                    .into_iter()
                    .zip(broken)
                    .filter_map(|(arc, broken)| (!broken).then_some(arc))
                    .collect();
            }
        }
    }
}
