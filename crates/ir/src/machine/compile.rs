//! Flattens a function into instructions for the stack machine.
//!
//! Every expression leaves one operand: its value, and the length of the longest chain of data
//! dependencies behind it.

use quod_report::Span;

use super::{FailureKind, Observation};
use crate::{
    Charge, Expr, ExprKind, Function, FunctionId, FunctionKind, Op, Pattern, Program, Resource, Type, Value,
    VarId,
};

pub(super) type Address = usize;

pub(super) enum Instruction {
    Push(Value),
    Load(usize),
    /// Leaves a unit with the depth of what it stored.
    Store(usize),
    /// `tail`: a call of the function itself, in tail position.
    Operate {
        op: Op,
        operands: usize,
        ty: Type,
        tail: bool,
    },
    /// Drops the operand below the top, keeping the larger depth.
    Sequence,
    /// Pays the charge. With `true`, also adds 1 to the depth of the top operand.
    Pay(Charge, bool),
    Jump(Address),
    /// Looks at the top operand, and leaves it.
    JumpIf(bool, Address),
    /// Matches the value in a slot, or jumps.
    Test {
        slot: usize,
        pattern: Pattern,
        otherwise: Address,
    },
    /// Pushes whether a counter is still before the end, which is in the next slot.
    InRange {
        counter: usize,
        inclusive: bool,
        step: i32,
    },
    Advance {
        counter: usize,
        step: i32,
    },
    Observe(Observation),
    Fail(FailureKind),
    /// Pops a condition, and fails unless it holds.
    Require(FailureKind),
    /// Starts a contract, or jumps if it is not to be checked.
    BeginContract(Contract, Address),
    EndContract,
    /// With `true`, pops the cache to use.
    Detach(bool),
    Attach,
    Hole(usize),
    Resource(Resource),
    BeginBody,
    /// Pops the result, and goes on to the postcondition.
    EndBody,
    Leave,
}

#[derive(Clone, Copy)]
pub(super) enum Contract {
    Precondition,
    Assertion,
    Clause { index: usize, has_holes: bool, has_resources: bool },
}

pub(super) struct Code {
    pub instructions: Vec<(Instruction, Span)>,
    pub slots: usize,
    pub postcondition: Address,
    pub frame_words: u64,
    pub liveness: std::sync::OnceLock<super::liveness::Liveness>,
}

pub(super) fn compile(program: &Program, id: FunctionId) -> Code {
    let function = &program[id];
    let code = Code {
        instructions: vec![],
        slots: function.variables.len(),
        postcondition: 0,
        frame_words: function.frame_words(),
        liveness: Default::default(),
    };
    let mut compiler = Compiler { id, function, code, span: function.span };
    if !function.requires.is_empty() {
        compiler.contract(Contract::Precondition, &function.requires, FailureKind::Precondition);
    }
    compiler.emit(Instruction::BeginBody);
    function.body.iter().for_each(|body| compiler.expr(body, true));
    compiler.emit(Instruction::EndBody);
    compiler.code.postcondition = compiler.here();
    for (index, clause) in function.ensures.iter().enumerate() {
        let contract = Contract::Clause {
            index,
            has_holes: !clause.holes().is_empty(),
            has_resources: !clause.resources().is_empty(),
        };
        compiler.contract(contract, std::slice::from_ref(clause), FailureKind::Postcondition);
    }
    compiler.emit(Instruction::Leave);
    compiler.code
}

struct Compiler<'p> {
    id: FunctionId,
    function: &'p Function,
    code: Code,
    span: Span,
}

impl Compiler<'_> {
    fn here(&self) -> Address {
        self.code.instructions.len()
    }

    fn emit(&mut self, instruction: Instruction) -> Address {
        self.code.instructions.push((instruction, self.span));
        self.here() - 1
    }

    fn land(&mut self, jump: Address) {
        let here = self.here();
        if let Instruction::Jump(to)
        | Instruction::JumpIf(_, to)
        | Instruction::BeginContract(_, to)
        | Instruction::Test { otherwise: to, .. } = &mut self.code.instructions[jump].0
        {
            *to = here;
        }
    }

    fn new_slot(&mut self) -> usize {
        self.code.slots += 1;
        self.code.slots - 1
    }

    fn contract(&mut self, contract: Contract, conditions: &[Expr], failure: FailureKind) {
        let skip = self.emit(Instruction::BeginContract(contract, 0));
        for condition in conditions {
            self.expr(condition, false);
            self.code.instructions.push((Instruction::Require(failure), condition.span));
        }
        self.emit(Instruction::EndContract);
        self.land(skip);
    }

    /// Evaluates `expr` and lets it replace the top operand.
    fn then(&mut self, expr: &Expr, tail: bool) {
        self.expr(expr, tail);
        self.emit(Instruction::Sequence);
    }

    fn then_unit(&mut self) {
        self.emit(Instruction::Push(Value::Unit));
        self.emit(Instruction::Sequence);
    }

    fn expr(&mut self, expr: &Expr, tail: bool) {
        let outer_span = std::mem::replace(&mut self.span, expr.span);
        match &expr.kind {
            ExprKind::Literal(literal) => _ = self.emit(Instruction::Push(literal.into())),
            ExprKind::Var(var) => _ = self.emit(Instruction::Load(var.index())),
            ExprKind::Hole(hole) => _ = self.emit(Instruction::Hole(*hole)),
            ExprKind::Resource(resource) => _ = self.emit(Instruction::Resource(*resource)),
            ExprKind::Op(op, operands) => {
                operands.iter().for_each(|operand| self.expr(operand, false));
                let tail = tail && *op == Op::Call(self.id) && self.function.kind == FunctionKind::Plain;
                self.emit(Instruction::Operate {
                    op: *op,
                    operands: operands.len(),
                    ty: expr.ty.clone(),
                    tail,
                });
            }
            ExprKind::And(operands) => self.chain(operands, false, tail),
            ExprKind::Or(operands) => self.chain(operands, true, tail),
            ExprKind::If(condition, yes, no) => {
                self.expr(condition, false);
                self.emit(Instruction::Pay(Charge::If, false));
                let to_no = self.emit(Instruction::JumpIf(false, 0));
                self.emit(Instruction::Observe(Observation::Branch(true)));
                self.then(yes, tail);
                let to_end = self.emit(Instruction::Jump(0));
                self.land(to_no);
                self.emit(Instruction::Observe(Observation::Branch(false)));
                self.then(no, tail);
                self.land(to_end);
            }
            ExprKind::Match(scrutinee, cases) => self.matching(scrutinee, cases, tail),
            ExprKind::Block(statements) => {
                self.expr(&statements[0], tail && statements.len() == 1);
                for (index, statement) in statements.iter().enumerate().skip(1) {
                    self.then(statement, tail && index + 1 == statements.len());
                }
            }
            ExprKind::Let(var, value) | ExprKind::Assign(var, value) => self.store(var.index(), value),
            ExprKind::While(condition, body) => {
                self.emit(Instruction::Push(Value::Unit));
                let start = self.here();
                self.then(condition, false);
                self.emit(Instruction::Pay(Charge::If, false));
                let exit = self.emit(Instruction::JumpIf(false, 0));
                self.emit(Instruction::Observe(Observation::Loop(true)));
                self.then(body, false);
                self.emit(Instruction::Jump(start));
                self.land(exit);
                self.emit(Instruction::Observe(Observation::Loop(false)));
                self.then_unit();
            }
            ExprKind::For { var, from, to, inclusive, step, body } => {
                self.range(*var, [from, to], *inclusive, *step, body)
            }
            ExprKind::Return(value) => {
                self.expr(value, true);
                self.emit(Instruction::EndBody);
            }
            ExprKind::Assert(condition) => {
                self.contract(Contract::Assertion, std::slice::from_ref(condition), FailureKind::Assertion);
                self.emit(Instruction::Push(Value::Unit));
            }
            ExprKind::Atomic(body) => {
                self.emit(Instruction::Observe(Observation::AtomicBegin));
                self.expr(body, false);
                self.emit(Instruction::Observe(Observation::AtomicEnd));
            }
            ExprKind::Detached { cache, body } => {
                cache.iter().for_each(|cache| self.expr(cache, false));
                self.emit(Instruction::Detach(cache.is_some()));
                self.expr(body, false);
                self.emit(Instruction::Attach);
            }
        }
        self.span = outer_span;
    }

    fn store(&mut self, slot: usize, value: &Expr) {
        self.expr(value, false);
        self.emit(Instruction::Store(slot));
    }

    fn chain(&mut self, operands: &[Expr], decisive: bool, tail: bool) {
        self.emit(Instruction::Push(Value::Bool(!decisive)));
        let mut exits = vec![];
        for (index, operand) in operands.iter().enumerate() {
            self.then(operand, tail && index + 1 == operands.len());
            exits.push(self.emit(Instruction::JumpIf(decisive, 0)));
        }
        exits.into_iter().for_each(|exit| self.land(exit));
        self.emit(Instruction::Pay(Charge::Operator, true));
    }

    fn matching(&mut self, scrutinee: &Expr, cases: &[crate::Case], tail: bool) {
        let slot = self.new_slot();
        self.store(slot, scrutinee);
        let mut exits = vec![];
        for (index, case) in cases.iter().enumerate() {
            let mut misses =
                vec![self.emit(Instruction::Test { slot, pattern: case.pattern.clone(), otherwise: 0 })];
            if let Some(guard) = &case.guard {
                self.then(guard, false);
                misses.push(self.emit(Instruction::JumpIf(false, 0)));
            }
            self.emit(Instruction::Observe(Observation::Case(index)));
            self.then(&case.body, tail);
            exits.push(self.emit(Instruction::Jump(0)));
            misses.into_iter().for_each(|miss| self.land(miss));
        }
        self.emit(Instruction::Fail(FailureKind::NoCase));
        exits.into_iter().for_each(|exit| self.land(exit));
        self.emit(Instruction::Pay(Charge::Match, true));
    }

    fn range(&mut self, var: VarId, [from, to]: [&Expr; 2], inclusive: bool, step: i32, body: &Expr) {
        let (counter, end) = (self.new_slot(), self.new_slot());
        self.store(counter, from);
        self.store(end, to);
        self.emit(Instruction::Sequence);
        let start = self.emit(Instruction::InRange { counter, inclusive, step });
        self.emit(Instruction::Sequence);
        self.emit(Instruction::Pay(Charge::If, false));
        let exit = self.emit(Instruction::JumpIf(false, 0));
        self.emit(Instruction::Load(counter));
        self.emit(Instruction::Store(var.index()));
        self.emit(Instruction::Sequence);
        self.then(body, false);
        self.emit(Instruction::Advance { counter, step });
        self.emit(Instruction::Jump(start));
        self.land(exit);
        self.then_unit();
    }
}
