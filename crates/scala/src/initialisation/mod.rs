//! Where the JVM's initialisation of objects differs from `ir`'s, in which every stored value exists before it is read.

mod companions;
mod early;
mod patterns;
mod trial;

use quod_ir::{Arithmetic, CallGraph, ExprKind, Function, FunctionId, Literal, Op, Pattern, Program, Type};
use quod_report::Span;

use crate::ast::{self, Member, TypeKind};
use crate::error::Error;

/// `inlined` are the `@inline val`s.
pub fn check(program: &mut Program, units: &[ast::Unit], inlined: &[FunctionId]) {
    let starts_in_scala_3 = companions::take_starts(program);
    patterns::drop_quiet_starts(program);
    let graph = CallGraph::new(program);

    let mut apps = vec![];
    units.iter().for_each(|unit| find_apps(&unit.members, &mut apps));
    for (module, _) in program.modules.clone().iter().filter(|(_, span)| apps.contains(span)) {
        delay_until_main(program, module, inlined);
    }
    keep_calls_that_start_an_object(program, &graph, inlined);
    early::refuse_early_uses(program, &graph, inlined);
    inlined.iter().for_each(|&id| refuse_eventful_inline(program, &graph, id));
    // With a table its effects would happen once, and on the JVM they happen at each call.
    for id in program.function_ids() {
        if program[id].attributes.needs_table && graph.is_stateful(program, id) {
            let error = Error::unsupported(
                program[id].span,
                "`@memoize` on a method that uses state or has an effect",
            );
            refuse(program, id, error.hint("remove `@memoize`"));
        }
    }
    refuse_state_behind_unfinished_objects(program, &graph);
    companions::refuse_starts_that_show(program, starts_in_scala_3);
}

/// Whether computing a value may act or throw.
pub fn is_eventful(program: &Program, graph: &CallGraph, id: FunctionId) -> bool {
    let is_doubtful = |id: &FunctionId| {
        let recurs = |callee: &FunctionId| graph.component[callee.index()] == graph.component[id.index()];
        program[*id].body.is_none() && !program[*id].attributes.on_demand
            || !program[*id].requires.is_empty()
            || program[*id].module != crate::LIBRARY.0
                && (!program[*id].ensures.is_empty() || graph.runs[id.index()].iter().any(recurs))
    };
    let mut found = graph.is_stateful(program, id) || is_doubtful(&id);
    graph.explore(program, &program[id].body, |expr| {
        found |= graph.callees(program, expr).iter().any(is_doubtful);
        found |= match &expr.kind {
            ExprKind::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder), operands) => {
                !matches!(&operands[1].kind, ExprKind::Literal(Literal::Int(divisor)) if !divisor.is_zero())
            }
            ExprKind::Match(scrutinee, cases) => {
                let unguarded = cases.iter().filter(|case| case.guard.is_none());
                !covers(program, &scrutinee.ty, unguarded.map(|case| &case.pattern).collect())
            }
            kind => matches!(
                kind,
                ExprKind::Assert(_)
                    | ExprKind::While(..)
                    | ExprKind::Op(Op::Throw | Op::ArrayGet | Op::ArrayFill, _)
            ),
        };
        true
    });
    found
}

/// Whether the patterns surely match every value. It does not join what several say of one constructor.
fn covers(program: &Program, ty: &Type, mut patterns: Vec<&Pattern>) -> bool {
    let mut covered = vec![];
    while let Some(pattern) = patterns.pop() {
        match pattern {
            Pattern::Any => return true,
            Pattern::Bind(..) | Pattern::Either(_) => patterns.extend(pattern.parts()),
            Pattern::Constructor(ctor, parts) => {
                let mut fields = program[*ctor].fields.iter().zip(parts);
                covered.extend(
                    fields.all(|(field, part)| covers(program, &field.ty, vec![part])).then_some(ctor),
                );
            }
            Pattern::Literal(_) | Pattern::Closure(..) => {}
        }
    }
    matches!(ty, &Type::Data(data) if program[data].constructors.iter().all(|ctor| covered.contains(&ctor)))
}

/// The JVM computes an `@inline val` once, with its object, whether or not it is read.
fn refuse_eventful_inline(program: &mut Program, graph: &CallGraph, id: FunctionId) {
    if !is_eventful(program, graph, id) {
        return;
    }
    let value = &program[id];
    let error =
        Error::unsupported(value.span, "`@inline` on a `val` that uses state, has an effect or may throw")
            .hint("remove `@inline`");
    let error = Error { diagnostic: value.unsupported.clone().unwrap_or(error.diagnostic), ..error };
    // A member that could not be read has no parameters, so its class may be any.
    let is_owner = |ty: &Type| match value.params.first() {
        Some(&this) => *ty == value[this].ty,
        None => matches!(ty, &Type::Data(data) if !program[data].tuple),
    };
    let constructs =
        |expr: &quod_ir::Expr| matches!(expr.kind, ExprKind::Op(Op::Construct(_), _)) && is_owner(&expr.ty);
    let computes_it = |function: &Function| match value.attributes.uses_module {
        true => function.module == value.module,
        false => function.exprs().any(|root| root.contains(constructs)),
    };
    let spoilt =
        Vec::from_iter(program.function_ids().filter(|&other| other == id || computes_it(&program[other])));
    spoilt.into_iter().for_each(|other| refuse(program, other, error.clone()));
}

/// scalac writes out a `final val` that has no written type and is a constant expression, so a read starts no object.
pub fn detach_constants(program: &mut Program, mut finals: Vec<FunctionId>) {
    finals.sort_by_key(|&id| program[id].span);
    for id in finals {
        let varies = |expr: &quod_ir::Expr| match expr.kind {
            _ if expr.ty == Type::BIG || expr.ty == Type::Unit => true,
            ExprKind::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder), ref operands) => {
                matches!(&operands[1].kind, ExprKind::Literal(Literal::Int(divisor)) if divisor.is_zero())
            }
            ExprKind::Literal(_)
            | ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::Op(Op::Not | Op::Negate | Op::Arithmetic(_) | Op::Compare(_) | Op::Convert, _) => {
                false
            }
            ExprKind::Op(Op::Global(other), _) => program[program[other].initialiser].attributes.uses_module,
            _ => true,
        };
        if program[id].body.as_ref().is_some_and(|body| !body.contains(varies)) {
            let attributes = &mut program[id].attributes;
            (attributes.uses_module, attributes.on_demand) = (false, true);
        }
    }
}

/// While the constructor of its parent class runs, an object's name is null. `members` run then.
pub fn refuse_unborn_objects(program: &mut Program, members: &[(quod_ir::CtorId, FunctionId)]) {
    let graph = CallGraph::new(program);
    for &(object, member) in members {
        let mut found = None;
        graph.explore(program, &program[member].body, |expr| {
            let mut is_named = matches!(expr.kind, ExprKind::Op(Op::Construct(made), _) if made == object);
            if let ExprKind::Match(_, cases) = &expr.kind {
                // The cases that choose a method's implementation have no text of their own, and name nothing.
                for case in cases.iter().filter(|case| case.body.span != expr.span) {
                    case.pattern.walk(&mut |part| {
                        is_named |= matches!(part, quod_ir::Pattern::Constructor(ctor, _) if *ctor == object)
                    });
                }
            }
            found = found.or(is_named.then_some(expr.span));
            true
        });
        if let Some(span) = found {
            let what = format!(
                "naming `{}` in a `val` of its parent class, where it is null,",
                program[object].name
            );
            refuse(
                program,
                member,
                Error::unsupported(span, what).hint("write `def` or `lazy val`, or make the parent a trait"),
            );
        }
    }
}

/// Expanding a call from outside would lose the start of the callee's object, which matters if that acts.
fn keep_calls_that_start_an_object(program: &mut Program, graph: &CallGraph, inlined: &[FunctionId]) {
    let mut entered = vec![];
    for caller in &program.functions {
        let mut note = |expr: &quod_ir::Expr| match expr.kind {
            ExprKind::Op(Op::Call(id), _)
                if program[id].attributes.inline
                    && program.module_used(expr).is_some_and(|module| module != caller.module) =>
            {
                entered.push(id)
            }
            _ => {}
        };
        caller.exprs().for_each(|expr| expr.walk(&mut note));
    }
    entered.sort();
    entered.dedup();
    for id in entered.into_iter().filter(|id| !inlined.contains(id)) {
        let acts = |initialiser: FunctionId| {
            *program[initialiser].result_type() == Type::Unit || is_eventful(program, graph, initialiser)
        };
        let starts =
            program.initialised_with(&program[id].module).any(|global| acts(program[global].initialiser));
        program[id].attributes.inline = !starts;
    }
}

pub fn refuse(program: &mut Program, function: FunctionId, error: Error) {
    let function = &mut program[function];
    (function.body, function.unsupported) = (None, Some(error.diagnostic));
    function.attributes.supported_from.clear();
}

fn find_apps(members: &[Member], found: &mut Vec<Span>) {
    let is_app = |parent: &ast::Type| matches!(&parent.kind, TypeKind::Named(path, _) if path[path.len() - 1].text == "App");
    for member in members {
        match member {
            Member::Class(class) => {
                found.extend(class.parents.iter().any(is_app).then_some(class.name.span));
                find_apps(&class.members, found);
            }
            Member::Package(_, members) => find_apps(members, found),
            _ => {}
        }
    }
}

/// The body of an `App` runs only in its `main(args)`, so only that body can count on its values.
fn delay_until_main(program: &mut Program, module: &str, inlined: &[FunctionId]) {
    let globals = program.globals.iter().filter(|global| global.module == module);
    let inlined =
        inlined.iter().copied().filter(|&id| program[id].module == module && program[id].params.is_empty());
    let body: Vec<FunctionId> = globals.map(|global| global.initialiser).chain(inlined).collect();
    body.iter().for_each(|&id| program[id].attributes.on_demand = true);
    for id in program.function_ids() {
        let span = program[id].span;
        let is_around = |part: &FunctionId| {
            let extent = program[*part].extent;
            extent.file == span.file && extent.range().contains(&span.range().start)
        };
        if body.iter().any(is_around) {
            continue;
        }
        let mut error = None;
        for root in program[id].exprs() {
            root.walk(&mut |expr| {
                let used = match expr.kind {
                    ExprKind::Op(Op::Global(global) | Op::SetGlobal(global), _) => program[global].initialiser,
                    ExprKind::Op(Op::Call(callee), _) => callee,
                    _ => return,
                };
                if body.contains(&used) {
                    let name = &program[used].name;
                    let what = format!("using `{name}` outside the body of its `App`, where it is 0 or null until `main` has run,");
                    error.get_or_insert(Error::unsupported(expr.span, what));
                }
            });
        }
        if let Some(error) = error {
            refuse(program, id, error.hint("move it to an object that does not extend `App`"));
        }
    }
}

/// A member that keeps `this` keeps it without the later members, which are then computed anew at each read.
fn refuse_state_behind_unfinished_objects(program: &mut Program, graph: &CallGraph) {
    let mut refused = vec![];
    for class in program.constructors.iter().filter(|class| !class.singleton) {
        for (index, &keeper) in class.members.iter().enumerate() {
            let mut is_read = vec![];
            let mut pending = vec![keeper];
            let mut seen = rustc_hash::FxHashSet::default();
            while let Some(id) = pending.pop() {
                graph.explore(program, program[id].exprs(), |expr| {
                    match expr.kind {
                        ExprKind::Op(Op::Closure(lambda), _) if seen.insert(lambda) => pending.push(lambda),
                        ExprKind::Op(Op::Call(callee), _) if id != keeper => is_read.push(callee),
                        _ => {}
                    }
                    true
                });
            }
            let result = program[keeper].result_type();
            let holds_this = *result != Type::Unit && program.data_within(result).contains(&class.data);
            let later = class.members[index + 1..].iter().copied();
            let exposed = later.filter(|member| holds_this || is_read.contains(member));
            let mut stateful = exposed.filter(|&member| {
                *program[member].result_type() != Type::Unit && graph.is_stateful(program, member)
            });
            refused.extend(stateful.next().map(|member| (keeper, member)));
        }
    }
    for (keeper, member) in refused {
        let name = &program[member].name;
        let what =
            format!("a `val` that can keep its object before `{name}`, which has state, is initialised");
        let error = Error::unsupported(program[keeper].span, what).hint(format!("define `{name}` first"));
        refuse(program, keeper, error);
    }
}
