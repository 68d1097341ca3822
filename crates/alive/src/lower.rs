//! Builds a [`Function`] from a rule's statements: orders the blocks, resolves names, and checks that each
//! definition dominates its uses.

use quod_llvm::Problem;
use quod_llvm::op::{Binary, Fact, Op};
use quod_report::Span;
use rustc_hash::FxHashMap;

use crate::infer::Solution;
use crate::ir::{Block, Exit, Function, Input, InputKind, TypeId, ValueId};
use crate::syntax::{Analysis, Expr, ExprKind, Parsed, Statement, StatementKind};
use crate::types::Type;

/// A label with its statements.
pub type Chunk<'a> = (&'a str, Vec<&'a Statement>);

#[derive(Default)]
pub struct Inputs {
    pub list: Vec<Input>,
    indices: FxHashMap<String, usize>,
}

impl Inputs {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }

    pub fn add(&mut self, name: &str, kind: InputKind, ty: TypeId) -> usize {
        *self.indices.entry(name.into()).or_insert_with(|| {
            self.list.push(Input { name: name.into(), kind, ty });
            self.list.len() - 1
        })
    }
}

fn successors<'a>(statements: &[&'a Statement]) -> Vec<(&'a str, Span)> {
    let Some(last) = statements.last() else { return vec![] };
    let labels: Vec<&str> = match &last.kind {
        StatementKind::Jump(label) => vec![label],
        StatementKind::Switch { cases, default, .. } => {
            cases.iter().map(|(_, label)| label).chain([default]).map(String::as_str).collect()
        }
        _ => vec![],
    };
    labels.into_iter().map(|label| (label, last.span)).collect()
}

/// The blocks that the first one can reach, each after its predecessors.
pub fn reachable_in_order(chunks: Vec<Chunk>) -> Parsed<Vec<Chunk>> {
    let indices: FxHashMap<&str, usize> = chunks.iter().map(|chunk| chunk.0).zip(0..).collect();
    let (mut entered, mut finished) = (vec![false; chunks.len()], vec![false; chunks.len()]);
    let (mut order, mut path) = (vec![], vec![(0, successors(&chunks[0].1))]);
    entered[0] = true;
    while let Some((block, pending)) = path.last_mut() {
        let Some((label, span)) = pending.pop() else {
            finished[*block] = true;
            order.push(chunks[*block].clone());
            path.pop();
            continue;
        };
        let next = *indices
            .get(label)
            .ok_or_else(|| Problem::invalid(span, format!("there is no label `{label}`")))?;
        if !std::mem::replace(&mut entered[next], true) {
            path.push((next, successors(&chunks[next].1)));
        } else if !finished[next] {
            return Err(Problem::Unsupported("a loop".into(), span));
        }
    }
    order.reverse();
    Ok(order)
}

pub struct Builder<'a> {
    pub types: &'a mut Solution,
    pub inputs: &'a mut Inputs,
    pub function: Function,
    pub registers: FxHashMap<String, ValueId>,
    labels: FxHashMap<String, usize>,
    /// Each block's immediate dominator so far, and its predecessors.
    dominators: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
    pub block: usize,
}

impl<'a> Builder<'a> {
    /// `labels` are in order.
    pub fn new<'l>(
        types: &'a mut Solution,
        inputs: &'a mut Inputs,
        labels: impl Iterator<Item = &'l str>,
    ) -> Builder<'a> {
        let blocks: Vec<Block> = labels
            .map(|label| Block { label: label.into(), instructions: vec![], exit: Exit::End })
            .collect();
        Builder {
            types,
            inputs,
            labels: blocks.iter().map(|block| block.label.clone()).zip(0..).collect(),
            dominators: vec![0; blocks.len()],
            predecessors: vec![vec![]; blocks.len()],
            function: Function { instructions: vec![], blocks },
            registers: FxHashMap::default(),
            block: 0,
        }
    }

    pub fn push(&mut self, op: Op, args: Vec<ValueId>, ty: TypeId, span: Span) -> ValueId {
        self.function.push(self.block, op, args, ty, span)
    }

    pub fn dominates(&self, value: ValueId, mut block: usize) -> bool {
        let defining = self.function.instructions[value].block;
        while block > defining {
            block = self.dominators[block];
        }
        block == defining
    }

    fn input(&mut self, name: &str, kind: InputKind, ty: TypeId, span: Span) -> ValueId {
        let input = self.inputs.add(name, kind, ty);
        self.push(Op::Input(input), vec![], ty, span)
    }

    pub fn assume(&mut self, condition: ValueId, span: Span) {
        let void = self.types.intern(Type::Void);
        self.push(Op::Assume, vec![condition], void, span);
    }

    /// `name` is the register that the expression is part of.
    pub fn expr(&mut self, expr: &Expr, name: &str) -> Parsed<ValueId> {
        let own_name =
            if let ExprKind::Register(name) | ExprKind::Symbol(name) = &expr.kind { name } else { name };
        let (ty, span) = (self.types.id(expr.ty, own_name), expr.span);
        let op = match &expr.kind {
            ExprKind::Register(name) => {
                return match (self.registers.get(name), self.inputs.find(name)) {
                    (Some(&value), _) if self.dominates(value, self.block) => Ok(value),
                    (None, Some(input)) => Ok(self.push(Op::Input(input), vec![], ty, span)),
                    _ => Err(Problem::invalid(
                        span,
                        format!("`{name}` is not defined on every path to this use"),
                    )),
                };
            }
            ExprKind::Symbol(name) => return Ok(self.input(name, InputKind::Constant, ty, span)),
            ExprKind::Condition(name) => return Ok(self.input(name, InputKind::Condition, ty, span)),
            ExprKind::Query(analysis, text) => return self.query(expr, *analysis, text, ty),
            ExprKind::Apply(Op::Width) => {
                let measured = self.types.id(expr.args[0].ty, name);
                let stand_in = self.push(Op::Zero, vec![], measured, span);
                return Ok(self.push(Op::Width, vec![stand_in], ty, span));
            }
            ExprKind::Apply(op) => op.clone(),
        };
        let mut args = expr.args.iter().map(|arg| self.expr(arg, name)).collect::<Parsed<Vec<_>>>()?;
        if let Op::Alloca(_) = op {
            args.push(self.input(&format!("address of {name}"), InputKind::Address, ty, span));
        }
        let value = self.push(op, args, ty, span);
        let instruction = &mut self.function.instructions[value];
        (instruction.flags, instruction.flags_span) = (expr.flags, expr.flags_span);
        Ok(value)
    }

    /// The answer is an input, and what it implies is assumed.
    fn query(&mut self, expr: &Expr, analysis: Analysis, text: &str, ty: TypeId) -> Parsed<ValueId> {
        let (span, bool) = (expr.span, self.types.intern(Type::BOOL));
        let answer = self.input(text, InputKind::Analysis, ty, span);
        if analysis == Analysis::HasOneUse {
            return Ok(answer);
        }
        let mut args = expr.args.iter().map(|arg| self.expr(arg, text)).collect::<Parsed<Vec<_>>>()?;
        let condition = match analysis {
            Analysis::Must(fact) => {
                let (holds, yes) = (
                    self.push(Op::Fact(fact), args, bool, span),
                    self.push(Op::Int(1.into()), vec![], bool, span),
                );
                self.push(Op::Select, vec![answer, holds, yes], bool, span)
            }
            Analysis::MayAlias => {
                let differ = self.push(Op::Fact(Fact::Distinct), args, bool, span);
                self.push(Op::Total(Binary::Or), vec![answer, differ], bool, span)
            }
            _ => {
                args.push(answer);
                let fact = match analysis {
                    Analysis::KnownZeros => Fact::MaskedZero,
                    Analysis::KnownOnes => Fact::MaskedOnes,
                    _ => Fact::SignBits,
                };
                self.push(Op::Fact(fact), args, bool, span)
            }
        };
        self.assume(condition, span);
        Ok(answer)
    }

    fn edge(&mut self, label: &str) -> usize {
        let next = self.labels[label];
        let (mut a, mut b) =
            (self.block, if self.predecessors[next].is_empty() { self.block } else { self.dominators[next] });
        while a != b {
            if a > b { a = self.dominators[a] } else { b = self.dominators[b] }
        }
        self.dominators[next] = a;
        self.predecessors[next].push(self.block);
        next
    }

    pub fn statement(&mut self, statement: &Statement) -> Parsed<()> {
        let exit = match &statement.kind {
            StatementKind::Label(_) | StatementKind::Skip => return Ok(()),
            StatementKind::Define(name, expr) => {
                let value = self.expr(expr, name.as_deref().unwrap_or("a value"))?;
                self.function.instructions[value].name.clone_from(name);
                self.registers.extend(name.clone().map(|name| (name, value)));
                return Ok(());
            }
            StatementKind::Return(value) => {
                Exit::Return(value.as_ref().map(|value| self.expr(value, "the result")).transpose()?)
            }
            StatementKind::Jump(label) => Exit::Jump(self.edge(label)),
            StatementKind::Switch { value, cases, default } => {
                let value = self.expr(value, "a condition")?;
                let cases =
                    cases.iter().map(|(case, label)| Ok((self.expr(case, "a case")?, self.edge(label))));
                Exit::Switch { value, cases: cases.collect::<Parsed<_>>()?, default: self.edge(default) }
            }
            StatementKind::Unreachable => Exit::Unreachable,
        };
        self.function.blocks[self.block].exit = exit;
        Ok(())
    }
}
