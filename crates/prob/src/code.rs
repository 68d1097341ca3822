//! Flattens functions into instructions for a stack machine, and finds which slots each instruction still needs.

use std::f64::consts::{E, PI};
use std::sync::LazyLock;

use quod_count::sampled::{Ball, Binary, Precision, Real, Unary};
use quod_ir::machine::FailureKind;
use quod_ir::{
    Arithmetic, Case, Comparison, Expr, ExprKind, Float, Function, FunctionId, GlobalId, Literal, Op,
    Pattern, Program, Tag, Type, VarId,
};
use quod_math::Rational;
use quod_report::Span;

use crate::value::Value;

/// Which way a test went, as a scheduler sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Way {
    If(bool),
    While(bool),
    Case(usize),
}

pub enum Instruction {
    Push(Value),
    /// A literal among reals, as the quickest runs take it and as the others do: a fraction, or `Pi` or `E`.
    Real(Ball, Value),
    Load(usize),
    Store(usize),
    Pop,
    Operate(Op, usize, Type),
    HasTag(Tag),
    /// A field of an object whose tag is known.
    Part(usize),
    /// Calls a member on the new object, which stays below the result.
    Member(FunctionId),
    AddMember,
    Jump(usize),
    /// Pops a condition, and jumps if it is this.
    JumpIf(bool, usize),
    Observe(Way),
    /// Counts a round of a loop in a slot, against `--unroll`.
    Round(usize),
    Require(FailureKind),
    Fail(FailureKind),
    Unsupported(String),
    /// Jumps if a precondition or a postcondition is being evaluated.
    JumpInContract(usize),
    /// Enters or leaves.
    Contract(bool),
    Atomic(bool),
    BeginBody,
    Leave,
    /// Pushes the entry's arguments.
    Inputs,
    /// Pops the entry's result.
    Result,
    EndTask,
}

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub spans: Vec<Span>,
    /// The parameters come first.
    pub slots: usize,
    /// For each instruction, the set of slots that may be read before they are written again.
    live: Vec<u64>,
}

impl Code {
    /// What the first thread runs. Every later task returns to its last instruction.
    pub fn boot(program: &Program, globals: &[GlobalId], entry: FunctionId) -> Code {
        let operate = |op, operands| Instruction::Operate(op, operands, Type::Unit);
        let mut instructions: Vec<_> =
            globals.iter().flat_map(|&global| [operate(Op::Global(global), 0), Instruction::Pop]).collect();
        instructions.extend([Instruction::Inputs, operate(Op::Call(entry), program[entry].params.len())]);
        instructions.extend([Instruction::Result, Instruction::EndTask]);
        Code { spans: vec![program[entry].span; instructions.len()], instructions, ..Code::default() }
    }

    pub fn compile(program: &Program, function: &Function, unrolls: bool) -> Code {
        let mut slots = vec![usize::MAX; function.variables.len()];
        function.params.iter().enumerate().for_each(|(slot, param)| slots[param.index()] = slot);
        let code = Code { slots: function.params.len(), ..Code::default() };
        let mut compiler = Compiler { program, code, slots, returns: vec![], span: function.span, unrolls };
        compiler.function(function);
        compiler.code.find_live_slots();
        compiler.code
    }

    /// A `Float` literal then stands for its decimal, as a `Double` one does, and `Pi` and `E` for their numbers.
    pub fn read_literals_as_reals(&mut self) {
        for instruction in &mut self.instructions {
            if let Instruction::Push(Value::Decimal(decimal)) = instruction {
                let (Float(near), exact) = &**decimal;
                *instruction = match irrational(exact) {
                    Some(real) => Instruction::Real(Ball::rounded(*near), real),
                    None => Instruction::Real(Ball::around(exact), Value::decimal(exact.clone())),
                };
            }
        }
    }

    pub fn is_live(&self, at: usize, slot: usize) -> bool {
        self.live[at * self.slots.div_ceil(64) + slot / 64] >> (slot % 64) & 1 == 1
    }

    fn find_live_slots(&mut self) {
        let words = self.slots.div_ceil(64);
        self.live = vec![0; (self.instructions.len() + 1) * words];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, instruction) in self.instructions.iter().enumerate().rev() {
                for word in 0..words {
                    let live = |at: usize| self.live[at * words + word];
                    let bit = |slot: usize| if slot / 64 == word { 1 << (slot % 64) } else { 0 };
                    let needed = match *instruction {
                        Instruction::Jump(to) => live(to),
                        Instruction::JumpIf(_, to) | Instruction::JumpInContract(to) => {
                            live(to) | live(at + 1)
                        }
                        Instruction::Load(slot) | Instruction::Round(slot) => live(at + 1) | bit(slot),
                        Instruction::Store(slot) => live(at + 1) & !bit(slot),
                        Instruction::Fail(_) => 0,
                        _ => live(at + 1),
                    };
                    changed |= std::mem::replace(&mut self.live[at * words + word], needed) != needed;
                }
            }
        }
    }
}

/// The front end gives `Pi` and `E` the exact values of their doubles, which take some 50 digits to write. Each has
/// one enclosure, so that it is known to equal itself.
fn irrational(literal: &Rational) -> Option<Value> {
    const PRECISION: Precision = Precision::Bits(512);
    static HALF_TURN: LazyLock<Value> = LazyLock::new(|| {
        Value::enclosed(
            Real::of_double(0.0).binary(Binary::Atan2, &Real::of_double(-1.0), PRECISION),
            PRECISION,
        )
    });
    static BASE: LazyLock<Value> =
        LazyLock::new(|| Value::enclosed(Real::of_double(1.0).unary(Unary::Exp, PRECISION), PRECISION));
    let is = |double| Rational::try_from(double).as_ref() == Ok(literal);
    [(PI, &HALF_TURN), (E, &BASE)]
        .into_iter()
        .find(|(double, _)| is(*double))
        .map(|(_, real)| Value::clone(real))
}

pub fn literal(literal: &Literal) -> Value {
    match literal {
        Literal::Unit => Value::Unit,
        Literal::Bool(value) => Value::Bool(*value),
        Literal::Int(value) => Value::int(value.clone()),
        // Infinities and NaN have no decimal.
        Literal::Float { rounded, .. } if !rounded.is_finite() => Value::float(*rounded),
        Literal::Float { exact, rounded } => Value::Decimal((Float(*rounded), exact.clone()).into()),
    }
}

struct Compiler<'p> {
    program: &'p Program,
    code: Code,
    slots: Vec<usize>,
    returns: Vec<usize>,
    span: Span,
    unrolls: bool,
}

impl Compiler<'_> {
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.code.instructions.push(instruction);
        self.code.spans.push(self.span);
        self.code.spans.len() - 1
    }

    fn emit_all(&mut self, instructions: impl IntoIterator<Item = Instruction>) {
        instructions.into_iter().for_each(|instruction| _ = self.emit(instruction));
    }

    fn land(&mut self, jumps: impl IntoIterator<Item = usize>) {
        for jump in jumps {
            if let Instruction::Jump(to) | Instruction::JumpIf(_, to) | Instruction::JumpInContract(to) =
                &mut self.code.instructions[jump]
            {
                *to = self.code.spans.len();
            }
        }
    }

    fn new_slot(&mut self) -> usize {
        self.code.slots += 1;
        self.code.slots - 1
    }

    fn slot(&mut self, variable: VarId) -> usize {
        if self.slots[variable.index()] == usize::MAX {
            self.slots[variable.index()] = self.new_slot();
        }
        self.slots[variable.index()]
    }

    fn function(&mut self, function: &Function) {
        let Some(body) = &function.body else {
            let mut message = format!("`{}` has no body", function.name);
            if let Some(unsupported) = &function.unsupported {
                (message, self.span) =
                    (unsupported.message.clone(), unsupported.span.unwrap_or(function.span));
            }
            return self.emit_all([Instruction::Unsupported(message)]);
        };
        self.contract(&function.requires.iter().collect::<Vec<_>>(), FailureKind::Precondition);
        self.emit(Instruction::BeginBody);
        self.expr(body);
        let returns = std::mem::take(&mut self.returns);
        self.land(returns);
        let clauses: Vec<_> = function.ensures.iter().filter(|clause| clause.holes().is_empty()).collect();
        if !clauses.is_empty() {
            let result = self.slot(function.result);
            self.emit(Instruction::Store(result));
            let skip = self.emit(Instruction::JumpInContract(0));
            self.contract(&clauses, FailureKind::Postcondition);
            self.land([skip]);
            self.emit(Instruction::Load(result));
        }
        self.emit(Instruction::Leave);
    }

    fn contract(&mut self, conditions: &[&Expr], failure: FailureKind) {
        for condition in conditions {
            self.emit(Instruction::Contract(true));
            self.check(condition, failure);
            self.emit(Instruction::Contract(false));
        }
    }

    fn check(&mut self, condition: &Expr, failure: FailureKind) {
        self.expr(condition);
        let at = self.emit(Instruction::Require(failure));
        self.code.spans[at] = condition.span;
    }

    /// Runs an expression and drops its value.
    fn statement(&mut self, expr: &Expr) {
        if let ExprKind::Let(variable, value) | ExprKind::Assign(variable, value) = &expr.kind {
            let slot = self.slot(*variable);
            self.store(slot, value);
        } else {
            self.expr(expr);
            self.emit(Instruction::Pop);
        }
    }

    fn store(&mut self, slot: usize, value: &Expr) {
        self.expr(value);
        self.emit(Instruction::Store(slot));
    }

    fn expr(&mut self, expr: &Expr) {
        use Instruction::*;
        let outer = std::mem::replace(&mut self.span, expr.span);
        match &expr.kind {
            ExprKind::Literal(value) => self.emit_all([Push(literal(value))]),
            ExprKind::Var(variable) => {
                let slot = self.slot(*variable);
                self.emit(Load(slot));
            }
            ExprKind::Op(op, operands) => {
                operands.iter().for_each(|operand| self.expr(operand));
                self.emit(Operate(*op, operands.len(), expr.ty.clone()));
                if let Op::Construct(ctor) = *op {
                    let members = &self.program[ctor].members;
                    self.emit_all(members.iter().flat_map(|&member| [Member(member), AddMember]));
                }
            }
            ExprKind::And(operands) => self.chain(operands, false),
            ExprKind::Or(operands) => self.chain(operands, true),
            ExprKind::If(condition, yes, no) => {
                self.expr(condition);
                let to_no = self.emit(JumpIf(false, 0));
                self.emit(Observe(Way::If(true)));
                self.expr(yes);
                let to_end = self.emit(Jump(0));
                self.land([to_no]);
                self.emit(Observe(Way::If(false)));
                self.expr(no);
                self.land([to_end]);
            }
            ExprKind::Match(scrutinee, cases) => self.matching(scrutinee, cases),
            ExprKind::Block(statements) => {
                let (last, before) = statements.split_last().expect("blocks are not empty");
                before.iter().for_each(|statement| self.statement(statement));
                self.expr(last);
            }
            ExprKind::Let(..) | ExprKind::Assign(..) => {
                self.statement(expr);
                self.emit(Push(Value::Unit));
            }
            ExprKind::While(condition, body) => self.while_loop(condition, body),
            ExprKind::For { var, from, to, inclusive, step, body } => {
                let (counter, end, variable) = (self.new_slot(), self.new_slot(), self.slot(*var));
                self.store(counter, from);
                self.store(end, to);
                let before = if *inclusive { Comparison::LessOrEqual } else { Comparison::Less };
                let [lower, upper] = if *step > 0 { [counter, end] } else { [end, counter] };
                let start = self.emit(Load(lower));
                self.emit_all([Load(upper), Operate(Op::Compare(before), 2, Type::Bool)]);
                let exit = self.emit(JumpIf(false, 0));
                self.emit_all([Load(counter), Store(variable)]);
                self.statement(body);
                let advance = Operate(Op::Arithmetic(Arithmetic::Add), 2, Type::BIG);
                self.emit_all([Load(counter), Push(Value::int(*step)), advance, Store(counter), Jump(start)]);
                self.land([exit]);
                self.emit(Push(Value::Unit));
            }
            ExprKind::Return(value) => {
                self.expr(value);
                let jump = self.emit(Jump(0));
                self.returns.push(jump);
            }
            ExprKind::Assert(condition) => {
                self.check(condition, FailureKind::Assertion);
                self.emit(Push(Value::Unit));
            }
            ExprKind::Atomic(body) => {
                self.emit(Atomic(true));
                self.expr(body);
                self.emit(Atomic(false));
            }
            ExprKind::Detached { cache: None, body } => self.expr(body),
            ExprKind::Detached { .. } | ExprKind::Hole(_) | ExprKind::Resource(_) => {
                self.emit(Unsupported("costs and caches are not tracked by `quod prob`".into()));
            }
        }
        self.span = outer;
    }

    fn while_loop(&mut self, condition: &Expr, body: &Expr) {
        use Instruction::*;
        let rounds = self.unrolls.then(|| self.new_slot());
        self.emit_all(rounds.into_iter().flat_map(|slot| [Push(Value::int(0)), Store(slot)]));
        let start = self.code.spans.len();
        self.expr(condition);
        let exit = self.emit(JumpIf(false, 0));
        self.emit_all(rounds.map(Round).into_iter().chain([Observe(Way::While(true))]));
        self.statement(body);
        self.emit(Jump(start));
        self.land([exit]);
        self.emit_all([Observe(Way::While(false)), Push(Value::Unit)]);
    }

    fn chain(&mut self, operands: &[Expr], decisive: bool) {
        let mut exits = vec![];
        for operand in operands {
            self.expr(operand);
            exits.push(self.emit(Instruction::JumpIf(decisive, 0)));
        }
        self.emit(Instruction::Push(Value::Bool(!decisive)));
        let to_end = self.emit(Instruction::Jump(0));
        self.land(exits);
        self.emit(Instruction::Push(Value::Bool(decisive)));
        self.land([to_end]);
    }

    fn matching(&mut self, scrutinee: &Expr, cases: &[Case]) {
        let (slot, mut exits) = (self.new_slot(), vec![]);
        self.store(slot, scrutinee);
        for (index, case) in cases.iter().enumerate() {
            let mut misses = vec![];
            self.pattern(slot, &case.pattern, &mut misses);
            if let Some(guard) = &case.guard {
                self.expr(guard);
                misses.push(self.emit(Instruction::JumpIf(false, 0)));
            }
            self.emit(Instruction::Observe(Way::Case(index)));
            self.expr(&case.body);
            exits.push(self.emit(Instruction::Jump(0)));
            self.land(misses);
        }
        self.emit(Instruction::Fail(FailureKind::NoCase));
        self.land(exits);
    }

    fn pattern(&mut self, slot: usize, pattern: &Pattern, misses: &mut Vec<usize>) {
        use Instruction::*;
        let tag = match pattern {
            Pattern::Any => return,
            Pattern::Bind(variable, inner) => {
                let bound = self.slot(*variable);
                self.emit_all([Load(slot), Store(bound)]);
                return self.pattern(slot, inner, misses);
            }
            Pattern::Literal(value) => {
                self.emit_all([
                    Load(slot),
                    Push(literal(value)),
                    Operate(Op::Compare(Comparison::Equal), 2, Type::Bool),
                ]);
                return misses.push(self.emit(JumpIf(false, 0)));
            }
            Pattern::Either(choices) => {
                let mut hits = vec![];
                for choice in choices {
                    let mut next = vec![];
                    self.pattern(slot, choice, &mut next);
                    hits.push(self.emit(Jump(0)));
                    self.land(next);
                }
                misses.push(self.emit(Jump(0)));
                return self.land(hits);
            }
            Pattern::Constructor(ctor, _) => Tag::Constructor(*ctor),
            Pattern::Closure(lambda, _) => Tag::Closure(*lambda),
        };
        self.emit_all([Load(slot), HasTag(tag)]);
        misses.push(self.emit(JumpIf(false, 0)));
        for (index, part) in pattern.parts().iter().enumerate() {
            let (field, rest) = match part {
                Pattern::Any => continue,
                Pattern::Bind(variable, inner) => (self.slot(*variable), &**inner),
                _ => (self.new_slot(), part),
            };
            self.emit_all([Load(slot), Part(index), Store(field)]);
            self.pattern(field, rest, misses);
        }
    }
}
