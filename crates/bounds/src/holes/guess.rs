//! Templates that quod writes itself: for a recursive helper that has none, and as advice when the user's fails.

use quod_ir::{Arithmetic, Comparison, Expr, ExprKind, FunctionId, Math, Op, Resource, Type, show_expr};
use quod_math::Rational;
use quod_report::Deadline;

use super::Problem;
use crate::exprs::{arithmetic, compare, int, node, sum};
use crate::knowledge::HoleValues;
use crate::scc::Scc;
use crate::termination::measures::quantities;

const MAX_TERMS: usize = 6;
const MAX_FACTORS: usize = 3;

#[derive(Clone, Copy)]
enum Family {
    Linear,
    /// Linear, where no precondition keeps the terms from being negative.
    Clamped,
    Quadratic,
}

impl Scc<'_> {
    pub(super) fn guess_bounds(&mut self, component: usize, resource: Resource) {
        let is_bounded = |id: FunctionId| {
            self.knowledge.of(id).clauses.iter().any(|clause| clause.resources.contains(&resource))
        };
        let here: Vec<FunctionId> = self
            .members
            .iter()
            .copied()
            .filter(|id| self.subject.component[id.index()] == component)
            .collect();
        let needs_one = |id: &FunctionId| {
            self.subject[*id].recursive
                && (here.len() > 1 || self.subject.runs[id.index()].contains(id))
                && self.wanted[id.index()].contains(&resource)
                && self.obstacle(*id).is_none()
        };
        let is_templated = |id: &FunctionId| {
            self.subject.program[*id].ensures.iter().any(|clause| clause.resources().contains(&resource))
        };
        let functions: Vec<FunctionId> = here.iter().copied().filter(needs_one).collect();
        if functions.is_empty() || here.iter().any(|&id| is_bounded(id) || is_templated(&id)) {
            return;
        }
        let deadline = self.deadline();
        for family in [Family::Linear, Family::Clamped, Family::Quadratic] {
            let terms: Vec<Vec<Expr>> = functions.iter().map(|&id| self.terms(id, family)).collect();
            let problems: Vec<Problem> =
                functions.iter().zip(&terms).map(|(&id, terms)| self.template(id, resource, terms)).collect();
            if let Ok(solutions) = self.try_problems(&problems, &deadline) {
                for ((problem, terms), holes) in problems.iter().zip(&terms).zip(solutions) {
                    self.accept(problem, &holes);
                    let shown =
                        self.show_template(problem.function, resource, terms, &holes, &Rational::to_string);
                    self.outcome(problem.function).inferred.push(shown);
                }
                return;
            }
        }
    }

    pub(super) fn suggest(&mut self, failed: &Problem, deadline: &Deadline) -> Option<String> {
        let ([resource], id) = (<[Resource; 1]>::try_from(&failed.resources[..]).ok()?, failed.function);
        [Family::Linear, Family::Clamped, Family::Quadratic].into_iter().find_map(|family| {
            let terms = self.terms(id, family);
            let problem = Problem { is_advice: true, ..self.template(id, resource, &terms) };
            let holes = self.try_problems(&[problem], deadline).ok()?.remove(0);
            Some(self.show_template(id, resource, &terms, &holes, &|_| "?".into()))
        })
    }

    /// The optimiser drives earlier holes to 0 first, so the terms that read best come last.
    fn terms(&self, id: FunctionId, family: Family) -> Vec<Expr> {
        let mut linear = quantities(&self.knowledge, id, matches!(family, Family::Clamped));
        linear.truncate(MAX_TERMS);
        match family {
            Family::Linear => linear,
            Family::Clamped => linear
                .into_iter()
                .map(|term| node(ExprKind::Op(Op::Math(Math::Max), vec![term, int(0)]), Type::BIG))
                .collect(),
            Family::Quadratic => {
                linear.truncate(MAX_FACTORS);
                let pairs = linear
                    .iter()
                    .enumerate()
                    .flat_map(|(index, a)| linear[index..].iter().map(move |b| (a.clone(), b.clone())));
                pairs.map(|(a, b)| arithmetic(Arithmetic::Multiply, a, b)).chain(linear.clone()).collect()
            }
        }
    }

    fn template(&self, id: FunctionId, resource: Resource, terms: &[Expr]) -> Problem {
        let first = self.subject.program[id].holes.len();
        let hole = |index: usize| node(ExprKind::Hole(first + index), Type::BIG);
        let scaled = terms
            .iter()
            .enumerate()
            .map(|(index, term)| arithmetic(Arithmetic::Multiply, hole(index), term.clone()));
        let bound = compare(
            Comparison::LessOrEqual,
            node(ExprKind::Resource(resource), Type::BIG),
            sum(scaled.chain([hole(terms.len())])),
        );
        Problem::new(id, vec![resource], [(bound, None)])
    }

    fn show_template(
        &self,
        id: FunctionId,
        resource: Resource,
        terms: &[Expr],
        holes: &HoleValues,
        show: &dyn Fn(&Rational) -> String,
    ) -> String {
        let (program, values): (_, Vec<&Rational>) = (&self.subject.program, holes.values().collect());
        let summand = |(term, value): (&Expr, &&Rational)| {
            let (term, value) = match &term.kind {
                ExprKind::Op(Op::Arithmetic(Arithmetic::Subtract), sides) if **value < Rational::ZERO => {
                    (arithmetic(Arithmetic::Subtract, sides[1].clone(), sides[0].clone()), -*value)
                }
                _ => (term.clone(), (*value).clone()),
            };
            let scaled = arithmetic(Arithmetic::Multiply, node(ExprKind::Hole(0), Type::BIG), term);
            format!("{} + ", show_expr(program, &program[id], &scaled).replacen('?', &show(&value), 1))
        };
        let summands: String =
            terms.iter().zip(&values).filter(|(_, value)| !value.is_zero()).map(summand).collect();
        format!("{} <= {summands}{}", resource.name(), show(values[terms.len()]))
    }
}
