//! Flattens a program into `cfg`, with the same numbers for its functions, constructors and globals.
//!
//! To meter `depth`, a construct's value must come after all that the construct has evaluated. A slot of no value
//! gathers those depths, and is a further operand of the copy that gives the result.

mod expressions;
mod patterns;

use quod_cfg::machine::Machine;
use quod_cfg::{self as cfg, BlockId, Builder, Constant, Contract, FailureKind, Operand, Operation, SlotId};

use crate::{
    CallGraph, Charge, CostModel, Expr, ExprKind, Function, FunctionId, FunctionKind, Literal, Program,
};

/// What the flat form has besides what the program computes.
#[derive(Clone, Copy, Default)]
pub struct Lowering {
    /// Charges, and the copies that carry depths.
    pub is_metered: bool,
    /// An observation of each test.
    pub is_observed: bool,
    /// The observation of a `while` has the count of its rounds.
    pub counts_rounds: bool,
}

impl Program {
    /// The interpreter that meters every resource.
    pub fn metered(&self, costs: CostModel) -> Machine {
        Machine::new(self.lower(Lowering { is_metered: true, ..Lowering::default() }), Some(costs))
    }

    /// The interpreter for which nothing has a cost, and whose tests can be observed.
    pub fn unmetered(&self) -> Machine {
        Machine::new(self.lower(Lowering { is_observed: true, ..Lowering::default() }), None)
    }

    /// The flat form.
    pub fn lower(&self, options: Lowering) -> cfg::Program {
        let (graph, shares_arrays) = (CallGraph::new(self), self.shares_arrays());
        let function = |id: FunctionId| cfg::Function {
            component: graph.component[id.index()],
            runs_once: self[id].kind == FunctionKind::Memoized && graph.is_stateful(self, id),
            ..Lowerer::new(self, id, options, shares_arrays).finish()
        };
        let constructor = |ctor: &crate::Constructor| cfg::Constructor {
            name: ctor.name.clone(),
            singleton: ctor.singleton,
            has_identity: ctor.has_identity,
            recursive: self[ctor.data].recursive,
        };
        let global = |global: &crate::Global| cfg::Global {
            name: global.name.clone(),
            mutable: global.mutable,
            initialiser: global.initialiser,
        };
        cfg::Program {
            functions: self.function_ids().map(function).collect(),
            constructors: self.constructors.iter().map(constructor).collect(),
            globals: self.globals.iter().map(global).collect(),
            ..cfg::Program::default()
        }
    }
}

struct Lowerer<'p> {
    program: &'p Program,
    id: FunctionId,
    function: &'p Function,
    options: Lowering,
    shares_arrays: bool,
    builder: Builder,
    /// By variable.
    slots: Vec<Option<SlotId>>,
    is_assigned: Vec<bool>,
    /// The temporaries in use, innermost last, and those that are not.
    taken: Vec<SlotId>,
    free: Vec<SlotId>,
    /// What has been evaluated and not yet used. Its depths count at an early return.
    pending: Vec<Operand>,
    unit: Operand,
    /// Where the body ends.
    end: BlockId,
}

impl<'p> Lowerer<'p> {
    fn new(program: &'p Program, id: FunctionId, options: Lowering, shares_arrays: bool) -> Lowerer<'p> {
        let function = &program[id];
        let mut builder = Builder::new(cfg::Function {
            name: function.name.clone(),
            span: function.span,
            kind: function.kind,
            params: function.params.len(),
            results: vec![function.result_type().flat()],
            is_external: function.body.is_none(),
            frame_words: function.frame_words(),
            keeps_cache: function.attributes.keeps_cache,
            is_proved: function.module == crate::LIBRARY_MODULE && function.body.is_some(),
            ..cfg::Function::default()
        });
        let mut is_assigned = vec![false; function.variables.len()];
        function.exprs().for_each(|expr| {
            expr.walk(&mut |part| {
                if let ExprKind::Assign(var, _) = part.kind {
                    is_assigned[var.index()] = true;
                }
            });
        });
        let (unit, end) =
            (builder.constant(Constant::Literal(cfg::Type::Unit, Literal::Unit)), builder.block());
        let (slots, taken, free, pending) = (vec![None; is_assigned.len()], vec![], vec![], vec![]);
        Lowerer {
            program,
            id,
            function,
            options,
            shares_arrays,
            builder,
            slots,
            is_assigned,
            taken,
            free,
            pending,
            unit,
            end,
        }
    }

    fn finish(mut self) -> cfg::Function {
        let function = self.function;
        let params: Vec<Operand> = function.params.iter().map(|&param| self.variable(param).into()).collect();
        let result = self.variable(function.result);
        if !function.requires.is_empty() {
            self.contract(Contract::Precondition, &function.requires, FailureKind::Precondition);
        }
        self.builder.act(Operation::BeginBody);
        match (&function.unsupported, &function.body) {
            (Some(why), _) => _ = self.builder.act(Operation::Unsupported(why.clone().into())),
            (None, Some(body)) => self.assign(Some(result), body, true),
            (None, None) => _ = self.builder.emit(result, Operation::External, params),
        }
        self.go_on_at(self.end);
        self.builder.emit(None, Operation::EndBody, [result.into()]);
        for (index, clause) in function.ensures.iter().enumerate() {
            let (has_holes, has_resources) = (!clause.holes().is_empty(), !clause.resources().is_empty());
            let contract = Contract::Clause { index, has_holes, has_resources };
            self.contract(contract, std::slice::from_ref(clause), FailureKind::Postcondition);
        }
        self.builder.emit(None, Operation::Return, [result.into()]);
        self.builder.finish()
    }

    fn contract(&mut self, contract: Contract, conditions: &[Expr], failure: FailureKind) {
        let [inside, after] = self.blocks();
        self.builder.act(Operation::Contract(contract, [inside, after]));
        self.builder.switch_to(inside);
        for condition in conditions {
            self.scoped(|this| {
                let holds = this.operand(condition, false);
                this.builder.emit(None, Operation::Check(failure), [holds]).span = condition.span;
            });
        }
        self.builder.act(Operation::EndContract(contract));
        self.go_on_at(after);
    }

    fn variable(&mut self, var: crate::VarId) -> SlotId {
        let variable = &self.function[var];
        *self.slots[var.index()].get_or_insert_with(|| self.builder.slot(&variable.name, variable.ty.flat()))
    }

    /// A slot that is taken until the end of the innermost `scoped`.
    fn temporary(&mut self, ty: cfg::Type) -> SlotId {
        let slot = match self.free.iter().rposition(|&slot| self.builder.function[slot].ty == ty) {
            Some(at) => self.free.swap_remove(at),
            None => self.builder.slot("", ty),
        };
        self.taken.push(slot);
        slot
    }

    fn scoped(&mut self, lower: impl FnOnce(&mut Self)) {
        let (taken, pending) = (self.taken.len(), self.pending.len());
        lower(self);
        self.free.extend(self.taken.drain(taken..));
        self.pending.truncate(pending);
    }

    fn literal(&mut self, ty: cfg::Type, literal: Literal) -> Operand {
        self.builder.constant(Constant::Literal(ty, literal))
    }

    fn blocks<const COUNT: usize>(&mut self) -> [BlockId; COUNT] {
        std::array::from_fn(|_| self.builder.block())
    }

    fn jump(&mut self, block: BlockId) {
        self.builder.act(Operation::Jump(block));
    }

    fn go_on_at(&mut self, block: BlockId) {
        self.jump(block);
        self.builder.switch_to(block);
    }

    /// Goes on in a new block if the condition holds.
    fn or_else(&mut self, condition: Operand, otherwise: BlockId, charge: Option<Charge>) {
        let next = self.builder.block();
        self.builder.emit(None, Operation::Branch([next, otherwise]), [condition]).charge =
            self.metering(charge);
        self.builder.switch_to(next);
    }

    fn observe(&mut self, way: cfg::Way, rounds: Option<SlotId>) {
        // How the library is written must not tell a scheduler more. Its loops still count as loops.
        let is_private = self.function.module == crate::LIBRARY_MODULE && !matches!(way, cfg::Way::While(_));
        if self.options.is_observed && !is_private {
            self.builder.emit(None, Operation::Observe(way), rounds.map(Operand::from));
        }
    }

    fn metering(&self, charge: impl Into<Option<Charge>>) -> Option<Charge> {
        charge.into().filter(|_| self.options.is_metered)
    }

    fn pay(&mut self, charge: Charge) {
        if self.options.is_metered {
            self.builder.act(Operation::Pay).charge = Some(charge);
        }
    }

    /// A slot that gathers depths, from these on. `None` if nothing is metered.
    fn gatherer(&mut self, first: &[Operand]) -> Option<SlotId> {
        let gatherer = self.options.is_metered.then(|| self.temporary(cfg::Type::Unit))?;
        self.builder.emit(gatherer, Operation::Copy, [self.unit].iter().chain(first).copied());
        self.pending.push(gatherer.into());
        Some(gatherer)
    }

    fn gather(&mut self, gatherer: Option<SlotId>, operand: Operand) {
        if let Some(gatherer) = gatherer.filter(|_| operand.slot().is_some()) {
            self.builder.emit(gatherer, Operation::Copy, [gatherer.into(), operand]);
        }
    }

    /// Copies a value, with the depths that have been gathered.
    fn give(&mut self, to: Option<SlotId>, value: Operand, gatherer: Option<SlotId>) {
        if to.is_some() {
            self.builder.emit(to, Operation::Copy, [value].into_iter().chain(gatherer.map(Operand::from)));
        }
    }
}
