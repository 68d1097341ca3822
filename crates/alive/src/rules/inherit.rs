//! Makes whole functions of a rule's parts. The target keeps every instruction of the source that it does not
//! redefine, but no `store`, `assume` or `unreachable`. Kept instructions read the redefined values.

use quod_llvm::Problem;
use quod_llvm::op::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::each_expr;
use crate::infer::Solution;
use crate::ir::{Compared, Exit, Function, InputKind, Rewrite};
use crate::lower::{Builder, Chunk, Inputs, reachable_in_order};
use crate::syntax::{Analysis, Expr, ExprKind, Parsed, Rule, Statement, StatementKind};
use crate::types::Type;

fn chunks<'a>(statements: &'a [Statement], entry: &'a str) -> Parsed<Vec<Chunk<'a>>> {
    let mut chunks: Vec<Chunk> = vec![];
    for statement in statements {
        match (&statement.kind, chunks.last_mut()) {
            (StatementKind::Label(label), _) => chunks.push((label, vec![])),
            (_, None) => chunks.push((entry, vec![statement])),
            (_, Some((_, body))) if body.last().is_some_and(|last| last.is_exit()) => {
                return Err(Problem::invalid(
                    statement.span,
                    "this follows the end of its block, and needs a label",
                ));
            }
            (_, Some((_, body))) => body.push(statement),
        }
    }
    Ok(chunks)
}

/// The registers whose values an expression reads.
fn reads(expr: &Expr) -> Vec<&str> {
    let is_blind =
        expr.op() == Some(&Op::Width) || matches!(expr.kind, ExprKind::Query(Analysis::HasOneUse, _));
    if is_blind {
        vec![]
    } else {
        expr.register().into_iter().chain(expr.args.iter().flat_map(reads)).collect()
    }
}

/// Adds instructions of the source to another function as they are needed.
struct Heir<'a, 'b> {
    builder: Builder<'b>,
    source: &'a FxHashMap<&'a str, &'a Statement>,
    /// The registers that came from the source, in order.
    inherited: Vec<&'a str>,
}

impl<'a> Heir<'a, '_> {
    fn provide(&mut self, name: &'a str) -> Parsed<()> {
        let is_there = self
            .builder
            .registers
            .get(name)
            .is_some_and(|&value| self.builder.dominates(value, self.builder.block));
        if let Some(statement) = self.source.get(name).filter(|_| !is_there) {
            if self.builder.registers.contains_key(name) && !self.inherited.contains(&name) {
                return Ok(());
            }
            self.operands(statement)?;
            self.builder.statement(statement)?;
            self.inherited.push(name);
        }
        Ok(())
    }

    fn operands(&mut self, statement: &'a Statement) -> Parsed<()> {
        statement.expr().into_iter().flat_map(reads).try_for_each(|name| self.provide(name))
    }

    /// Adds a statement of the target. What was computed from the register's old value is now stale.
    fn redefine(&mut self, statement: &'a Statement) -> Parsed<()> {
        self.operands(statement)?;
        self.builder.statement(statement)?;
        let Some((name, _)) = statement.defines() else { return Ok(()) };
        let mut stale = FxHashSet::from_iter([name]);
        self.inherited.retain(|&old| {
            let is_stale = old != name
                && self.source[old].expr().into_iter().flat_map(reads).any(|read| stale.contains(read));
            if is_stale {
                stale.insert(old);
                self.builder.registers.remove(old);
            }
            !is_stale && old != name
        });
        Ok(())
    }
}

pub fn build(rule: &Rule, types: &mut Solution, inputs: &mut Inputs, rewrite: &mut Rewrite) -> Parsed<()> {
    let all_blocks = chunks(&rule.source, "%")?;
    let blocks = reachable_in_order(all_blocks.clone())?;
    if let Some(lost) = all_blocks.iter().find(|(label, _)| blocks.iter().all(|block| block.0 != *label)) {
        return Err(Problem::invalid(
            lost.1.first().map_or(rule.span, |first| first.span),
            format!("nothing branches to `{}`", lost.0),
        ));
    }
    let mut builder = Builder::new(types, inputs, blocks.iter().map(|block| block.0));
    for (index, (_, statements)) in blocks.iter().enumerate() {
        builder.block = index;
        statements.iter().try_for_each(|statement| builder.statement(statement))?;
    }
    let (source_values, in_order) = (builder.registers, blocks.iter().flat_map(|block| &block.1));
    rewrite.source = builder.function;
    let definitions: Vec<(&str, &Statement)> =
        in_order.filter_map(|&statement| Some((statement.defines()?.0, statement))).collect();
    let source: FxHashMap<&str, &Statement> = definitions.iter().copied().collect();
    if let Some(precondition) = &rule.precondition {
        let heir = Heir {
            builder: Builder::new(types, inputs, ["%"].into_iter()),
            source: &source,
            inherited: vec![],
        };
        rewrite.precondition = build_precondition(heir, precondition)?;
    }

    let mut changed: FxHashSet<&str> =
        rule.target.iter().filter_map(|statement| Some(statement.defines()?.0)).collect();
    let redefined = changed.clone();
    for (name, statement) in &definitions {
        if statement.expr().into_iter().flat_map(reads).any(|read| changed.contains(read)) {
            changed.insert(name);
        }
    }

    // The rest of the program may have seen the choice of a kept register, so the source cannot make another.
    let committed = rewrite.source.committed();
    let is_pinned = |name: &str| committed[source_values[name]] && !redefined.contains(name);
    let (target_blocks, own_blocks) = merge_blocks(&blocks, chunks(&rule.target, blocks[0].0)?)?;
    let builder = Builder::new(types, inputs, target_blocks.iter().map(|block| block.0));
    let mut heir = Heir { builder, source: &source, inherited: vec![] };
    let mut needed = FxHashSet::default();
    each_expr(&rule.target, |expr, _| needed.extend(expr.register()));
    for (name, statement) in definitions.iter().rev() {
        if needed.contains(name) || is_pinned(name) || changed.contains(name) && !redefined.contains(name) {
            needed.extend(statement.expr().into_iter().flat_map(reads));
        }
    }
    for (index, (label, exit)) in target_blocks.iter().enumerate() {
        heir.builder.block = index;
        let body = |blocks: &[Chunk<'_>]| blocks.iter().position(|block| block.0 == *label);
        let old = body(&blocks).map_or(&[][..], |index| &blocks[index].1);
        let new = body(&own_blocks).map_or(&[][..], |index| &own_blocks[index].1);
        rewrite.shared_blocks.extend(body(&blocks).filter(|_| index > 0).map(|old| (old, index)));
        let kept = || {
            old.iter()
                .filter_map(|statement| statement.defines())
                .filter(|(name, _)| !redefined.contains(name))
        };
        // A load that comes before the source's stores also comes before the target's.
        let first_store =
            old.iter().find(|statement| is_store(statement)).map_or(u32::MAX, |store| store.span.start);
        for (name, expr) in kept().filter(|(name, _)| !changed.contains(name)) {
            if matches!(expr.op(), Some(Op::Alloca(_)))
                || matches!(expr.op(), Some(Op::Load(_)))
                    && expr.span.start < first_store
                    && (needed.contains(name) || blocks.len() > 1)
            {
                heir.provide(name)?;
            }
        }
        new.iter()
            .filter(|statement| !statement.is_exit())
            .try_for_each(|statement| heir.redefine(statement))?;
        kept()
            .filter(|(name, _)| changed.contains(name) || is_pinned(name))
            .try_for_each(|(name, _)| heir.provide(name))?;
        exit.iter().try_for_each(|statement| heir.redefine(statement))?;
    }
    let (target_values, target) = (heir.builder.registers, heir.builder.function);
    let is_overtaken = |name: &str| {
        let later = target_values.get(name).map_or(&[][..], |&load| &target.instructions[load..]);
        later.iter().any(|one| matches!(one.op, Op::Store(_)))
    };
    check_kept_loads(rule, &blocks, [&redefined, &changed], is_overtaken)?;
    rewrite.target = target;

    let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
    rule.source
        .iter()
        .filter_map(Statement::expr)
        .flat_map(reads)
        .for_each(|name| *uses.entry(name).or_default() += 1);
    let sole_use =
        |name: &str| inputs.find(&format!("hasOneUse({name})")).filter(|_| uses.contains_key(name));
    for (name, statement) in definitions.iter().filter(|(name, _)| changed.contains(name) || is_pinned(name))
    {
        let missing =
            || Problem::invalid(statement.span, format!("the target never reaches the block of `{name}`"));
        let target = *target_values.get(*name).ok_or_else(missing)?;
        // A kept instruction only changes for the worse if a redefined one that it reads may.
        if redefined.contains(name)
            || is_pinned(name)
            || !uses.contains_key(name)
            || redefined.iter().any(|name| sole_use(name).is_some())
        {
            rewrite.compared.push(Compared {
                name: (*name).into(),
                source: source_values[*name],
                target,
                unless: sole_use(name),
            });
        }
    }
    rewrite.compared.reverse();
    rewrite.private = private_allocas(&rewrite.source, sole_use);
    let freezes = rewrite.source.instructions.iter().find(|instruction| instruction.op == Op::Freeze);
    if let Some(freeze) =
        freezes.filter(|_| rewrite.source.uses(|op| matches!(op, Op::Load(_) | Op::Store(_))))
    {
        return Err(Problem::Unsupported("`freeze` in a source that uses memory".into(), freeze.span));
    }
    add_bounds_inputs(rewrite, types, inputs);
    Ok(())
}

fn is_store(statement: &Statement) -> bool {
    matches!(statement.expr().and_then(Expr::op), Some(Op::Store(_)))
}

/// A kept load may have other users. They see the same value only if it comes before all stores on both sides, or
/// after all. `is_overtaken` says whether the target, as it was built, stores after a load.
fn check_kept_loads(
    rule: &Rule,
    blocks: &[Chunk],
    [redefined, changed]: [&FxHashSet<&str>; 2],
    is_overtaken: impl Fn(&str) -> bool,
) -> Parsed<()> {
    let stores = rule.source.iter().chain(&rule.target).any(is_store);
    for (index, (_, body)) in blocks.iter().enumerate().filter(|_| stores) {
        for (at, statement) in body.iter().enumerate() {
            let Some((name, expr)) = statement.defines() else { continue };
            if !matches!(expr.op(), Some(Op::Load(_))) || redefined.contains(name) {
                continue;
            }
            let [follows, precedes] =
                [&body[..at], &body[at..]].map(|part| part.iter().any(|one| is_store(one)));
            // One whose address is redefined cannot be put first.
            let may_move = if follows {
                precedes || blocks.len() > 1 || is_overtaken(name)
            } else {
                changed.contains(name)
            };
            if index > 0 || may_move {
                return Err(Problem::Unsupported(
                    "a kept load that may move past a store".into(),
                    statement.span,
                ));
            }
        }
    }
    Ok(())
}

/// Objects have no bounds here, so whether a `getelementptr` breaks its flags is an input, which equal ones share.
fn add_bounds_inputs(rewrite: &mut Rewrite, types: &mut Solution, inputs: &mut Inputs) {
    let numbers = rewrite.value_numbers();
    let functions = [&mut rewrite.precondition, &mut rewrite.source, &mut rewrite.target];
    for (function, numbers) in functions.into_iter().zip(numbers) {
        for (instruction, number) in function.instructions.iter_mut().zip(numbers) {
            if let Op::Gep(1.., broken) = &mut instruction.op {
                let name = format!("out of bounds {number}");
                *broken = Some(inputs.add(&name, InputKind::Analysis, types.intern(Type::BOOL)));
            }
        }
    }
}

fn build_precondition<'a>(mut heir: Heir<'a, '_>, precondition: &'a Expr) -> Parsed<Function> {
    reads(precondition).into_iter().try_for_each(|name| heir.provide(name))?;
    if heir.builder.function.uses(|op| matches!(op, Op::Load(_))) {
        return Err(Problem::Unsupported("an analysis of a loaded value".into(), precondition.span));
    }
    // An `assume` elsewhere can tell an analysis which choice was made.
    let function = &heir.builder.function;
    if function.uses(|op| *op == Op::Freeze) || function.picks_floats() {
        let what = "an analysis of a value that depends on `freeze`, `nsz` or the bits of a NaN";
        return Err(Problem::Unsupported(what.into(), precondition.span));
    }
    let holds = heir.builder.expr(precondition, "a constant")?;
    heir.builder.assume(holds, precondition.span);
    Ok(heir.builder.function)
}

/// The target's blocks in order, each with its exit alone, and the blocks as the target writes them.
fn merge_blocks<'a>(source: &[Chunk<'a>], own: Vec<Chunk<'a>>) -> Parsed<(Vec<Chunk<'a>>, Vec<Chunk<'a>>)> {
    let exit = |body: &[&'a Statement]| body.last().copied().filter(|last| last.is_exit());
    let inherited =
        |body: &[&'a Statement]| exit(body).filter(|exit| !matches!(exit.kind, StatementKind::Unreachable));
    let mut merged: Vec<Chunk> =
        source.iter().map(|(label, body)| (*label, inherited(body).into_iter().collect())).collect();
    for (label, body) in &own {
        match merged.iter_mut().find(|block| block.0 == *label) {
            Some(block) => block.1 = exit(body).map_or(block.1.clone(), |exit| vec![exit]),
            None => merged.push((label, exit(body).into_iter().collect())),
        }
    }
    let ordered = reachable_in_order(merged)?;
    let is_lost = |(label, _): &&Chunk| ordered.iter().all(|block| block.0 != *label);
    if let Some((label, body)) = own.iter().chain(source).find(is_lost) {
        let span = body.first().or(own[0].1.first()).map_or_else(Default::default, |first| first.span);
        return Err(Problem::Unsupported(format!("a target that never branches to `{label}`"), span));
    }
    Ok((ordered, own))
}

/// The `alloca`s whose address only goes, through registers with one use each, into a load or a store.
fn private_allocas(source: &Function, sole_use: impl Fn(&str) -> Option<usize>) -> Vec<(usize, Vec<usize>)> {
    let follow = |mut pointer: usize| {
        let mut conditions = vec![];
        loop {
            if let Some(name) = &source.instructions[pointer].name {
                conditions.push(sole_use(name)?);
            }
            let mut users =
                source.instructions.iter().enumerate().filter(|(_, user)| user.args.contains(&pointer));
            let (id, user) = users.next().filter(|_| users.next().is_none())?;
            match user.op {
                _ if user.args[0] != pointer
                    || source.blocks.iter().any(|block| block.exit == Exit::Return(Some(pointer))) =>
                {
                    return None;
                }
                Op::Load(_) | Op::Store(_) => return Some(conditions),
                Op::Copy | Op::Bitcast | Op::Gep(..) | Op::NoUndef => pointer = id,
                _ => return None,
            }
        }
    };
    let allocas = source
        .instructions
        .iter()
        .enumerate()
        .filter(|(_, instruction)| matches!(instruction.op, Op::Alloca(_)));
    allocas.filter_map(|(id, _)| Some((id, follow(id)?))).collect()
}
