//! Translation validation: whether a function with memory, calls and loops refines another. Read `validator` first.
//!
//! ```text
//! same ── identical? ──────────────────────────────────────────────────────────────┐
//! loops ── unfold ──► execute ─┬─ compute, access, calls ──► graph ─┬─► prove ──────┼─► finding
//!                     product ─┴─ slots, invariants                 └─ sweep        │
//! quod_llvm::interpret::open ── both sides run in one world ───────────────────────┘
//! ```
//!
//! - A proof covers every trip count. It only ever abstracts, so one that fails refutes nothing.
//! - Only the interpreter refutes, and it shares no code with the graph.

mod access;
mod calls;
mod choices;
mod compare;
mod compute;
mod environment;
mod events;
mod execute;
mod function;
mod globals;
mod graph;
mod heap;
mod intrinsics;
mod invariants;
mod library;
mod locals;
mod loops;
mod memory;
mod objects;
mod operations;
mod output;
mod probe;
mod product;
mod promises;
mod prove;
mod prover;
mod pure;
mod reads;
mod same;
mod slots;
mod strings;
mod sweep;
#[cfg(test)]
mod tests;
mod ties;
mod undef;
mod unfold;
mod unmodelled;
mod validator;
mod value;
mod witness;

use quod_alive::module::{File, FunctionAttributes};
use quod_llvm::interpret::open::{Search, Witness};
use quod_llvm::op::Flags;
use quod_llvm::{GlobalId, ModuleId, Operation, Parsed, Problem, Symbol};
use quod_report::{Deadline, Finding, Sources, Span, Verdict};
use quod_smt::Pool;
use serde_json::json;

use self::function::{Function, unsupported};
use self::prover::Prover;
use self::same::{Comparison, same_signature};
use crate::Options;

/// Steps of the interpreter: before any proof, after the first has failed, and after the last.
const SEARCHES: [u64; 3] = [1_000, 150_000, 12_000_000];

pub type Pair = [(File, GlobalId); 2];

enum Decision {
    Identical,
    /// With its assumptions.
    Proved(Vec<&'static str>),
    Refuted(Box<Witness>),
    /// What could not be shown, and where.
    Open(String, Span),
}

fn has_floats(function: &Function) -> bool {
    let computes =
        |one: &&quod_llvm::Instruction| matches!(one.operation, Operation::Compute(_) | Operation::Call(_));
    function
        .instructions()
        .filter(computes)
        .any(|one| one.ty.is_floating() || one.operands.iter().any(|operand| operand.ty.is_floating()))
}

fn makes_nans(function: &Function) -> bool {
    function.instructions().any(|one| match &one.operation {
        Operation::Compute(op) => op.picks_floats(Flags::NONE),
        _ => one.ty.is_floating() && function.calls(one, "llvm."),
    })
}

/// Refuses what bears on the two together.
fn admit(pair: &Pair, functions: &[Function; 2]) -> Parsed<()> {
    functions.iter().try_for_each(Function::admit)?;
    let ([old, new], span) = (functions, functions[0].header.span);
    if !same_signature(&old.header.signature, &new.header.signature) {
        return unsupported("a change of signature", span);
    }
    if old.module.layout != new.module.layout || pair[0].0.is_big_endian() != pair[1].0.is_big_endian() {
        return unsupported("a change of data layout", span);
    }
    if pair[0].0.is_big_endian() != old.module.layout.big_endian {
        return unsupported("a big-endian triple without a data layout", span);
    }
    for (function, (file, _)) in functions.iter().zip(pair).filter(|one| has_floats(one.0)) {
        let sorted = FunctionAttributes::sort(function.module, &function.header.attributes);
        environment::admit(functions)?;
        if let Some((key, span)) = sorted.float_promises.first() {
            return unsupported(format!("the attribute `\"{key}\"`"), *span);
        }
        if let Some((name, true)) = file.architecture() {
            return unsupported(
                format!("arithmetic that may give a NaN on `{name}`, whose payloads differ,"),
                span,
            );
        }
    }
    Ok(())
}

fn functions([old, new]: &Pair) -> Parsed<[Function<'_>; 2]> {
    Ok([Function::new(old.0.module(), old.1)?, Function::new(new.0.module(), new.1)?])
}

pub fn is_unchanged(pair: &Pair) -> bool {
    match functions(pair) {
        Ok(functions) => Comparison::new(&functions).are_same_function(&functions),
        Err(_) => false,
    }
}

fn decide(pair: &Pair, options: &Options, pool: &Pool, deadline: &Deadline) -> Parsed<Decision> {
    let functions = &functions(pair)?;
    if Comparison::new(functions).are_same_function(functions) {
        return Ok(Decision::Identical);
    }
    admit(pair, functions)?;
    let symbols = pair
        .each_ref()
        .map(|(file, global)| (&*file.program, Symbol { module: ModuleId::new(0), global: *global }));
    let (mut search, mut first) = (Search::new(symbols, !options.no_undef_inputs), None);
    let mut prover = Prover::new(functions, options, pool, deadline);
    search.copies_integers = options.is_lenient;
    let searches = if options.only_proves { [0; 3] } else { SEARCHES };
    let mut found = search.run(searches[0], deadline);
    while found.is_none()
        && !deadline.expired()
        && let Some(outcome) = prover.attempt()
    {
        let doubt = match outcome {
            Ok(assumptions) => return Ok(Decision::Proved(assumptions)),
            Err(doubt) => doubt,
        };
        tracing::debug!(problem = ?doubt.problem, "no proof");
        if first.is_none() {
            search.hint(doubt.arguments, &doubt.numbers);
            found = search.run(searches[1], deadline);
            first = Some(doubt.problem);
        }
    }
    match found.or_else(|| search.run(searches[2], deadline)) {
        Some(witness) => Ok(Decision::Refuted(Box::new(witness))),
        None => first
            .unwrap_or(Err(Problem::Expired(deadline.cause())))
            .map(|(what, span)| Decision::Open(what, span)),
    }
}

pub fn check(
    mut finding: Finding,
    sources: &Sources,
    pair: &Pair,
    options: &Options,
    pool: &Pool,
    deadline: &Deadline,
) -> Finding {
    let summary = match decide(pair, options, pool, deadline) {
        Ok(Decision::Identical) => "unchanged",
        Ok(Decision::Proved(assumptions)) => {
            finding.assumptions.extend(assumptions.into_iter().map(String::from));
            let makes_nans = functions(pair).is_ok_and(|[_, target]| makes_nans(&target));
            let is_unnamed = pair[1].0.architecture().is_none();
            finding.assumptions.extend((makes_nans && is_unnamed).then(|| crate::finding::USUAL_NANS.into()));
            finding.assumptions.extend(options.no_undef_inputs.then(|| "no input is undef".into()));
            "at the written types"
        }
        Ok(Decision::Refuted(witness)) => return witness::describe(finding, &witness),
        Ok(Decision::Open(what, span)) => {
            let line = sources.text(span).lines().next().unwrap_or_default();
            let quoted: String = line.split(", !").next().unwrap_or(line).chars().take(80).collect();
            let reason = format!(
                "quod could not show {what} (`{quoted}` at {}), and found no run that differs",
                sources.cite(span)
            );
            return finding.summarised("undecided").because(reason);
        }
        Err(Problem::Unsupported(what, span)) => {
            return finding
                .summarised("not supported")
                .because(format!("{what} at {} is not supported", sources.cite(span)));
        }
        Err(Problem::Expired(expired)) => {
            return finding.summarised("undecided").because(expired.to_string());
        }
        Err(Problem::Invalid(error)) => return finding.summarised("ill-formed").ill_formed(error),
    };
    finding.verdict = Verdict::Proved;
    finding.summarised(summary).with("widths", json!({"scope": "written"}))
}
