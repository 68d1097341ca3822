//! Where closures can come from, and what is known of each one.
//!
//! A lambda inherits the preconditions of the calls that it is sure to make. The conjuncts that speak only of
//! captured values are its *invariant*: they are proved where the closure is created, and assumed where it is
//! applied (Madhavan, Kulal and Kuncak, POPL 2017). One that reads the cache must stay true as the cache grows.

use quod_ir::{
    CacheOp, Expr, ExprKind, Function, FunctionId, FunctionKind, Literal, Op, Program, Signature, Type, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Claim, Subject};

/// Gives each lambda its preconditions, and returns how many of the first ones mention no argument.
pub fn derive_preconditions(program: &mut Program) -> FxHashMap<FunctionId, usize> {
    let mut lengths = FxHashMap::default();
    for id in program.function_ids() {
        let FunctionKind::Lambda { captured } = program[id].kind else { continue };
        let mut lambda = program[id].clone();
        let mut conjuncts = std::mem::take(&mut lambda.requires);
        if let Some(body) = &program[id].body {
            inherit(program, &mut lambda, body, &mut conjuncts);
        }
        let on_arguments =
            |expr: &Expr| matches!(expr.kind, ExprKind::Var(var) if lambda.params[captured..].contains(&var));
        let (at_dispatch, at_creation): (Vec<Expr>, Vec<Expr>) =
            conjuncts.into_iter().partition(|conjunct| conjunct.contains(on_arguments));
        lengths.insert(id, at_creation.len());
        lambda.requires = at_creation.into_iter().chain(at_dispatch).collect();
        program[id] = lambda;
    }
    lengths
}

/// Follows the operands that are always evaluated, up to the first call, which may change the cache.
fn inherit(program: &Program, lambda: &mut Function, expr: &Expr, conjuncts: &mut Vec<Expr>) {
    let operands = match &expr.kind {
        ExprKind::Op(_, operands) => operands,
        ExprKind::Block(statements) => return inherit(program, lambda, &statements[0], conjuncts),
        ExprKind::Let(_, first) | ExprKind::If(first, ..) | ExprKind::Match(first, _) => {
            return inherit(program, lambda, first, conjuncts);
        }
        _ => return,
    };
    if let Some(first) = operands.iter().find(|operand| !is_simple(operand)) {
        return inherit(program, lambda, first, conjuncts);
    }
    let ExprKind::Op(Op::Call(callee), _) = expr.kind else { return };
    let (callee, offset) = (&program[callee], lambda.variables.len() as u32);
    lambda.variables.extend(callee.variables.iter().cloned());
    for conjunct in &callee.requires {
        let used = |(param, _): &(&VarId, &Expr)| {
            conjunct.contains(|expr| matches!(expr.kind, ExprKind::Var(var) if var == **param))
        };
        let bind = |(param, arg): (&VarId, &Expr)| Expr {
            kind: ExprKind::Let(VarId(param.0 + offset), Box::new(arg.clone())),
            ty: Type::Unit,
            span: arg.span,
        };
        let mut renamed = conjunct.clone();
        renamed.rename(&mut |var| VarId(var.0 + offset));
        let statements = callee.params.iter().zip(operands).filter(used).map(bind).chain([renamed]).collect();
        conjuncts.push(Expr { kind: ExprKind::Block(statements), ty: Type::Bool, span: expr.span });
    }
}

fn is_simple(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Var(_) | ExprKind::Literal(_) => true,
        ExprKind::Op(Op::Arithmetic(_) | Op::Negate | Op::Convert | Op::Field(..), operands) => {
            operands.iter().all(is_simple)
        }
        _ => false,
    }
}

pub fn choose_invariants(
    subject: &mut Subject,
    lengths: &FxHashMap<FunctionId, usize>,
    retracted: &FxHashSet<Claim>,
) {
    // Code that the front end could not read may create any closure.
    if subject.program.functions.iter().any(|function| function.unsupported.is_some()) {
        return;
    }
    for (&lambda, &length) in
        lengths.iter().filter(|(lambda, _)| !retracted.contains(&Claim::ClosureInvariant(**lambda)))
    {
        let conjuncts = &subject.program[lambda].requires[..length];
        let length = conjuncts
            .iter()
            .take_while(|conjunct| stays_true(subject, lambda, conjunct, &mut FxHashSet::default()))
            .count();
        let reads = conjuncts[..length].iter().any(|conjunct| subject.reads(lambda, conjunct));
        let effects = &mut subject.effects[lambda.index()];
        (effects.invariant_length, effects.invariant_reads) = (length, reads);
    }
}

/// Whether `expr` can be true only if every lookup that it makes is a hit. With a larger cache it then takes the
/// same path to the same answer.
fn stays_true(
    subject: &Subject,
    owner: FunctionId,
    expr: &Expr,
    visited: &mut FxHashSet<FunctionId>,
) -> bool {
    let is_fixed = |expr: &Expr| {
        let disturbs = |e: &Expr| match e.kind {
            ExprKind::Op(Op::Call(callee), _) => subject[callee].writes,
            ExprKind::Op(Op::Apply | Op::Construct(_), _) => {
                subject.callees(owner, e).iter().any(|&callee| subject[callee].writes)
            }
            _ => false,
        };
        let checks_cache =
            |e: &Expr| subject.callees(owner, e).iter().any(|&callee| subject[callee].contract_reads);
        !subject.reads(owner, expr)
            && !super::effects::attached(expr, &disturbs)
            && !expr.contains(checks_cache)
    };
    if is_fixed(expr) {
        return true;
    }
    let mut all = |exprs: &[&Expr]| exprs.iter().all(|expr| stays_true(subject, owner, expr, visited));
    match &expr.kind {
        ExprKind::And(operands) => all(&operands.iter().collect::<Vec<_>>()),
        ExprKind::Or(parts) | ExprKind::Block(parts) => {
            parts.split_last().is_some_and(|(last, before)| before.iter().all(is_fixed) && all(&[last]))
        }
        ExprKind::If(condition, yes, no) if matches!(no.kind, ExprKind::Literal(Literal::Bool(false))) => {
            all(&[condition, yes])
        }
        ExprKind::If(condition, yes, no) => is_fixed(condition) && all(&[yes, no]),
        ExprKind::Match(scrutinee, cases) => {
            is_fixed(scrutinee)
                && cases.iter().all(|case| case.guard.iter().all(is_fixed) && all(&[&case.body]))
        }
        ExprKind::Op(Op::Cache(CacheOp::Contains(_)), operands) => operands.iter().all(is_fixed),
        &ExprKind::Op(Op::Call(callee), ref operands) => {
            let function = &subject.program[callee];
            let mut exprs = function.requires.iter().chain(&function.body);
            operands.iter().all(is_fixed)
                && (!visited.insert(callee) || exprs.all(|expr| stays_true(subject, callee, expr, visited)))
        }
        _ => false,
    }
}

/// The function types at which code that quod does not see can supply a closure.
pub fn open_types(program: &Program) -> FxHashSet<Type> {
    let mut all = FxHashSet::default();
    let mut open = FxHashSet::default();
    for function in &program.functions {
        function.variables.iter().for_each(|variable| function_types(&variable.ty, &mut all));
        function.exprs().for_each(|expr| expr.walk(&mut |expr| function_types(&expr.ty, &mut all)));
        if function.attributes.public {
            function.params.iter().for_each(|&param| function_types(&function[param].ty, &mut open));
        }
        if function.body.is_none() {
            function_types(function.result_type(), &mut open);
        }
    }
    for constructor in &program.constructors {
        constructor.fields.iter().for_each(|field| {
            function_types(&field.ty, if constructor.public { &mut open } else { &mut all })
        });
    }
    if program.functions.iter().any(|function| function.unsupported.is_some()) {
        return all.into_iter().chain(open).collect();
    }
    let lambdas =
        program.functions.iter().filter(|function| matches!(function.kind, FunctionKind::Lambda { .. }));
    let lambdas: Vec<(&Function, Type)> =
        lambdas.map(|lambda| (lambda, Type::Function(lambda.closure_signature().into()))).collect();
    for ty in &all {
        // Whoever gets hold of a closure chooses its arguments.
        if let Type::Function(signature) = ty {
            signature.params.iter().for_each(|param| function_types(param, &mut open));
        }
        // Generic code is proved once for all types, and at some of them other code makes closures too.
        let is_instance_of_own = |lambda: &Function| {
            lambdas.iter().any(|(other, other_ty)| other.span == lambda.span && other_ty == ty)
        };
        let is_rival = |(lambda, other): &(&Function, Type)| {
            other != ty && could_become(program, ty, other, 0) && !is_instance_of_own(lambda)
        };
        if lambdas.iter().any(is_rival) {
            open.insert(ty.clone());
        }
    }
    open
}

fn function_types(ty: &Type, found: &mut FxHashSet<Type>) {
    if let Type::Function(signature) = ty
        && found.insert(ty.clone())
    {
        parts(signature).for_each(|part| function_types(part, found));
    }
}

fn parts(signature: &Signature) -> impl Iterator<Item = &Type> {
    signature.params.iter().chain([&signature.result])
}

/// Whether some choice for the opaque types in `generic` could give `other`. In doubt, it could.
fn could_become(program: &Program, generic: &Type, other: &Type, depth: usize) -> bool {
    match (generic, other) {
        (Type::Opaque(_), _) => true,
        (Type::Function(a), Type::Function(b)) => {
            a.params.len() == b.params.len()
                && parts(a).zip(parts(b)).all(|(a, b)| could_become(program, a, b, depth))
        }
        (&Type::Data(a), &Type::Data(b)) if a != b => {
            let names = |data: quod_ir::DataId| {
                program[data]
                    .constructors
                    .iter()
                    .map(|&ctor| (&program[ctor].name, program[ctor].fields.len()))
            };
            names(a).eq(names(b))
                && (depth > 2
                    || program
                        .field_types(a)
                        .zip(program.field_types(b))
                        .all(|(a, b)| could_become(program, a, b, depth + 1)))
        }
        _ => generic == other,
    }
}
