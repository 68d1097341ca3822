//! Guesses the facts that users leave out, such as `size(l) >= 0`, and keeps those that are inductive.

use quod_ir::{Comparison, Expr, ExprKind, FunctionId, Op, Type, show_expr};

use crate::contracts::Obligations;
use crate::exprs::{big, call, compare, int, node, sum, var};
use crate::knowledge::Clause;
use crate::scc::Scc;

const MAX_GUESSES: usize = 80;

impl Scc<'_> {
    pub fn infer_facts(&mut self) {
        let obligations = |id: FunctionId| {
            let clauses: Vec<_> = self
                .guesses(id)
                .into_iter()
                .take(MAX_GUESSES)
                .map(|guess| (Clause::new(guess), None))
                .collect();
            (!clauses.is_empty()).then_some(Obligations {
                function: id,
                checks: false,
                clauses,
                failed: vec![],
            })
        };
        let all = self
            .provable()
            .into_iter()
            .filter(|&id| self.subject[id].recursive)
            .filter_map(obligations)
            .collect();
        for Obligations { function: id, .. } in self.prove_by_induction(all) {
            let (program, clauses) = (&self.subject.program, &self.knowledge.of(id).clauses);
            self.outcome(id).inferred =
                clauses.iter().map(|clause| show_expr(program, &program[id], &clause.expr)).collect();
        }
    }

    fn guesses(&self, id: FunctionId) -> Vec<Expr> {
        let (program, function) = (&self.subject.program, &self.subject.program[id]);
        let result = var(function, function.result);
        let mut guesses = vec![];
        if let Type::Int(_) = result.ty {
            guesses.extend(
                [0, 1].map(|least| compare(Comparison::GreaterOrEqual, big(result.clone()), int(least))),
            );
        }
        if !self.thorough && !self.subject[id].feeds_recursion {
            return guesses;
        }
        let params: Vec<Expr> = function.params.iter().map(|&param| var(function, param)).collect();
        let numbers = || params.iter().filter(|param| matches!(param.ty, Type::Int(_))).cloned().map(big);
        let measures = |ty: &Type| {
            let is_usable = |measure: &FunctionId| {
                self.subject.mentions[id.index()].contains(measure) && !self.subject.same_group(*measure, id)
            };
            self.subject.measures.get(ty).into_iter().flatten().copied().filter(is_usable).collect::<Vec<_>>()
        };
        let sizes = |measure: FunctionId, of: &[Expr]| -> Vec<Expr> {
            of.iter()
                .filter(|expr| measures(&expr.ty).contains(&measure))
                .map(|expr| big(call(program, measure, vec![expr.clone()])))
                .collect()
        };
        let mut relate = |output: Expr, inputs: Vec<Expr>| {
            for (input, extra) in inputs.iter().flat_map(|input| [(input, None), (input, Some(int(1)))]) {
                let limit = sum([input.clone()].into_iter().chain(extra));
                guesses.extend(
                    [Comparison::LessOrEqual, Comparison::GreaterOrEqual]
                        .map(|comparison| compare(comparison, output.clone(), limit.clone())),
                );
            }
        };
        if let Type::Int(_) = result.ty {
            let of_params = params.iter().flat_map(|param| {
                measures(&param.ty)
                    .into_iter()
                    .flat_map(|measure| sizes(measure, std::slice::from_ref(param)))
            });
            relate(big(result.clone()), of_params.chain(numbers()).collect());
        }
        let mut outputs = vec![result.clone()];
        if let Type::Data(data) = result.ty
            && let [ctor] = program[data].constructors[..]
        {
            let field = |(index, field): (usize, &quod_ir::Field)| {
                node(ExprKind::Op(Op::Field(ctor, index), vec![result.clone()]), field.ty.clone())
            };
            outputs.extend(program[ctor].fields.iter().enumerate().map(field));
        }
        let mut applicable: Vec<FunctionId> =
            outputs.iter().flat_map(|output| measures(&output.ty)).collect();
        applicable.sort();
        applicable.dedup();
        let with_total = |mut parts: Vec<Expr>| {
            parts.extend((parts.len() > 1).then(|| sum(parts.clone())));
            parts
        };
        for measure in applicable {
            for output in with_total(sizes(measure, &outputs)) {
                relate(output, with_total(sizes(measure, &params)).into_iter().chain(numbers()).collect());
            }
        }
        guesses
    }
}
