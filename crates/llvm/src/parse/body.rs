//! The body of a function: its blocks, its registers, and what must hold between them.

use std::borrow::Cow;

use index_vec::IndexVec;
use quod_report::Span;
use rustc_hash::FxHashMap;

use super::Parser;
use super::lexer::{Lexer, plain_name};
use crate::{
    Block, BlockId, Body, DebugRecord, Header, Instruction, Local, LocalId, Metadata, Operand, Operation,
    Parsed, Problem, Type, Value,
};

/// Registers and blocks get their ids at their first mention, which may come before their definition.
pub struct Scope<'a> {
    body: Body,
    pub returned: Type,
    names: FxHashMap<Cow<'a, str>, Name>,
    /// Where each register is first used, until it is defined.
    awaited: IndexVec<LocalId, Option<Span>>,
    /// By a block's id at its first mention: where that is, until it has its place in the body.
    places: IndexVec<BlockId, Result<BlockId, Span>>,
    /// What the next thing without a name is called.
    next_number: u64,
}

#[derive(Clone, Copy)]
enum Name {
    Local(LocalId),
    Block(BlockId),
}

impl<'a> Scope<'a> {
    fn local(&mut self, name: Cow<'a, str>, ty: &Type, span: Span) -> Parsed<LocalId> {
        let Scope { body, awaited, .. } = self;
        let known = *self.names.entry(name).or_insert_with_key(|name| {
            awaited.push(Some(span));
            Name::Local(body.locals.push(Local { name: (**name).into(), ty: ty.clone(), definition: None }))
        });
        match known {
            Name::Local(id) if body.locals[id].ty == *ty => Ok(id),
            Name::Local(id) => {
                let Local { name, ty: other, .. } = &body.locals[id];
                Err(Problem::invalid(
                    span,
                    format!("`%{name}` has the type `{ty}` here, and `{other}` elsewhere"),
                ))
            }
            Name::Block(_) => Err(Problem::invalid(span, "this is a label, not a register")),
        }
    }

    fn block(&mut self, name: Cow<'a, str>, span: Span) -> Parsed<BlockId> {
        match *self.names.entry(name).or_insert_with(|| Name::Block(self.places.push(Err(span)))) {
            Name::Block(id) => Ok(id),
            Name::Local(_) => Err(Problem::invalid(span, "this is a register, not a label")),
        }
    }

    /// The name of something that is being defined. Numbers must rise.
    fn new_name(&mut self, written: Option<Cow<'a, str>>, span: Span) -> Parsed<Cow<'a, str>> {
        let name = written.unwrap_or_else(|| self.next_number.to_string().into());
        if let Ok(number) = name.parse::<u32>() {
            if u64::from(number) < self.next_number {
                return Err(Problem::invalid(
                    span,
                    format!("the next number is `%{}` or more", self.next_number),
                ));
            }
            self.next_number = u64::from(number) + 1;
        }
        Ok(name)
    }

    fn define_local(&mut self, written: Option<Cow<'a, str>>, ty: &Type, span: Span) -> Parsed<LocalId> {
        let name = self.new_name(written, span)?;
        let id = self.local(name, ty, span)?;
        let twice = || Problem::invalid(span, format!("`%{}` is defined twice", self.body.locals[id].name));
        self.awaited[id].take().map(|_| id).ok_or_else(twice)
    }

    fn start_block(&mut self, written: Option<Cow<'a, str>>, span: Span) -> Parsed<()> {
        let (name, first) = (self.new_name(written, span)?, self.body.instructions.next_idx());
        let place = self.body.blocks.push(Block { label: (*name).into(), first, last: first });
        let id = self.block(name, span)?;
        let twice = |_| Err(Problem::invalid(span, "this label is defined twice"));
        std::mem::replace(&mut self.places[id], Ok(place)).map_or(Ok(()), twice)
    }

    fn finish(mut self, lexer: Lexer) -> Parsed<Body> {
        let missing =
            self.awaited.iter().flatten().chain(self.places.iter().filter_map(|place| place.as_ref().err()));
        if let Some(&span) = missing.min() {
            return Err(Problem::invalid(span, format!("`{}` is not defined", lexer.text(span))));
        }
        for block in
            self.body.instructions.iter_mut().flat_map(|instruction| instruction.operation.blocks_mut())
        {
            *block = self.places[*block].unwrap_or(*block);
        }
        check_edges(&self.body).map(|()| self.body)
    }
}

/// Each `phi` has an operand for each edge into its block, and only unwinding enters a landing pad.
fn check_edges(body: &Body) -> Parsed<()> {
    let mut predecessors: IndexVec<BlockId, Vec<BlockId>> = body.blocks.iter().map(|_| vec![]).collect();
    let is_phi = |instruction: &&Instruction| matches!(instruction.operation, Operation::Phi(_));
    let is_pad = |block| {
        let first = body.code(block).iter().find(|instruction| !is_phi(instruction));
        first.is_some_and(|first| matches!(first.operation, Operation::LandingPad { .. }))
    };
    for (id, block) in body.blocks.iter_enumerated() {
        let exit = &body.instructions[block.last];
        for (position, &next) in body.successors(id).iter().enumerate() {
            if next.index() == 0 {
                return Err(Problem::invalid(exit.span, "nothing may jump to the entry block"));
            }
            if is_pad(next) != (position == 1 && matches!(exit.operation, Operation::Call(_))) {
                return Err(Problem::invalid(
                    exit.span,
                    "unwinding enters a `landingpad`, and nothing else does",
                ));
            }
            predecessors[next].push(id);
        }
    }
    for (id, expected) in predecessors.iter_enumerated() {
        let phis = body.code(id).iter().take_while(is_phi).count();
        for (position, instruction) in body.code(id).iter().enumerate() {
            let broken = match &instruction.operation {
                Operation::Phi(_) if position >= phis => "a `phi` comes first in its block",
                Operation::Phi(listed) if !is_permutation(listed, expected) => {
                    "a `phi` has one operand for each edge into its block"
                }
                Operation::LandingPad { .. } if position != phis || id.index() == 0 => {
                    "a `landingpad` comes first in a block that unwinding enters"
                }
                _ => continue,
            };
            return Err(Problem::invalid(instruction.span, broken));
        }
    }
    Ok(())
}

fn is_permutation(listed: &[BlockId], sorted: &[BlockId]) -> bool {
    let mut listed = listed.to_vec();
    listed.sort_unstable();
    listed == sorted
}

impl<'a> Parser<'a> {
    pub(super) fn scope(&mut self) -> Parsed<&mut Scope<'a>> {
        let outside = self.lexer;
        self.scope.as_mut().ok_or_else(|| outside.expected("a constant"))
    }

    pub(super) fn use_local(&mut self, ty: &Type) -> Parsed<LocalId> {
        let span = self.scope().map(drop).map(|()| self.lexer.here())?;
        let name = self.lexer.name(b'%').ok_or_else(|| self.lexer.expected("a register"))?;
        self.scope()?.local(name, ty, span)
    }

    pub(super) fn use_block(&mut self) -> Parsed<BlockId> {
        let span = self.lexer.here();
        let name = self.lexer.name(b'%').ok_or_else(|| self.lexer.expected("a label"))?;
        self.scope()?.block(name, span)
    }

    pub fn body(&mut self, header: &'a Header) -> Parsed<Body> {
        let (body, names, awaited, places) = Default::default();
        let returned = header.signature.result.clone();
        let scope = self.scope.insert(Scope { body, returned, names, awaited, places, next_number: 0 });
        for (parameter, ty) in header.parameters.iter().zip(&header.signature.parameters) {
            scope.define_local(parameter.name.as_deref().map(Cow::from), ty, parameter.span)?;
        }
        self.lexer.expect("{")?;
        loop {
            self.block()?;
            if self.lexer.peek().starts_with("uselistorder") {
                return self.unsupported("`uselistorder`");
            }
            if self.lexer.eat("}") {
                return self
                    .finish(())
                    .and_then(|()| self.scope.take().expect("it was set").finish(self.lexer));
            }
        }
    }

    fn block(&mut self) -> Parsed<()> {
        let span = self.lexer.here();
        let label = self.lexer.at_label().then(|| plain_name(self.lexer.peek())).flatten();
        if label.is_some() {
            self.lexer.take();
            self.lexer.take();
        }
        self.scope()?.start_block(label, span)?;
        loop {
            if self.lexer.first() == b'#' {
                self.debug_record()?;
                continue;
            }
            let start = self.lexer.here();
            if self.lexer.peek() == "}" {
                return Err(Problem::invalid(start, "the last block has no terminator"));
            } else if self.lexer.at_label() {
                return Err(Problem::invalid(start, "the block before this label has no terminator"));
            }
            let name = self.lexer.name(b'%');
            if name.is_some() {
                self.lexer.expect("=")?;
            }
            let mut instruction = self.instruction(start)?;
            self.require(
                name.is_none() || instruction.ty != Type::Void,
                start,
                "this gives no value to name",
            )?;
            if self.debug_call(&instruction)? {
                continue;
            }
            let (scope, ends_block) = (self.scope()?, instruction.operation.successors().is_some());
            if instruction.ty != Type::Void {
                let local = scope.define_local(name, &instruction.ty, instruction.span)?;
                scope.body.locals[local].definition = Some(scope.body.instructions.next_idx());
                instruction.result = Some(local);
            }
            let id = scope.body.instructions.push(instruction);
            if ends_block {
                scope.body.blocks.last_mut().expect("it was started").last = id;
                return Ok(());
            }
        }
    }

    fn debug_record(&mut self) -> Parsed<()> {
        let kind = self.lexer.eat_among("#dbg_declare #dbg_value #dbg_assign #dbg_label #dbg_declare_value");
        let kind = kind.ok_or_else(|| self.lexer.expected("an instruction"))?;
        self.lexer.expect("(")?;
        let arguments = self.list(")", Self::metadata)?;
        self.record(kind == "#dbg_declare", arguments)
    }

    /// Whether the instruction is a call of `llvm.dbg.*`, which then becomes a record.
    fn debug_call(&mut self, instruction: &Instruction) -> Parsed<bool> {
        let (Operation::Call(call), Some((Operand { value: Value::Global(callee), .. }, arguments))) =
            (&instruction.operation, instruction.operands.split_last())
        else {
            return Ok(false);
        };
        let name = self.module.globals[*callee].name.strip_prefix("llvm.dbg.");
        let name = name.filter(|kind| matches!(*kind, "declare" | "value" | "assign" | "label" | "addr"));
        let Some(kind) = name.filter(|_| call.continuations.is_none() && instruction.ty == Type::Void) else {
            return Ok(false);
        };
        let metadata = |argument: &Operand| match &argument.value {
            Value::Metadata(metadata) => (**metadata).clone(),
            _ => Metadata::Null,
        };
        self.record(kind == "declare", arguments.iter().map(metadata).collect()).map(|()| true)
    }

    /// A label's record has fewer arguments, and is not kept.
    fn record(&mut self, declares: bool, arguments: Vec<Metadata>) -> Parsed<()> {
        let (body, mut arguments) = (&mut self.scope()?.body, arguments.into_iter());
        if let (Some(value), Some(variable), Some(expression)) =
            (arguments.next(), arguments.next(), arguments.next())
        {
            let value = if let Metadata::Value(operand) = value { Some(*operand) } else { None };
            body.records.push(DebugRecord {
                declares,
                value,
                variable,
                expression,
                before: body.instructions.next_idx(),
            });
        }
        Ok(())
    }
}
