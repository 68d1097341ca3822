//! What the text of each function shows: how it depends on the cache, whether it recurses, and whether it
//! can be encoded at all.

use quod_ir::{
    Arithmetic, CacheOp, Comparison, Expr, ExprKind, Function, FunctionId, FunctionKind, Op, Type, components,
};
use quod_report::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

use super::synthetic::holds_identity;
use super::{Claim, Helper, Subject};

#[derive(Clone, Default)]
pub struct Effects {
    pub helper: Option<Helper>,
    /// Its value depends on the cache.
    pub reads: bool,
    /// Its contracts do, other than in a bound.
    pub contract_reads: bool,
    /// Its cost does.
    pub touches: bool,
    /// Its body can change the cache.
    pub writes: bool,
    /// It claims not to, and the claim stands.
    pub keeps_cache: bool,
    /// Two calls on the same arguments can differ in the identities of the objects that they make.
    pub allocates: bool,
    /// It can call itself other than through a closure.
    pub recursive: bool,
    /// It has no bound, and recurses only on parts of its arguments, as `size` and `isSorted` do.
    pub is_specification: bool,
    /// The positions of the parameters that it matches on.
    pub scrutinised: Vec<usize>,
    /// For a lambda: how many of its preconditions are its invariant, and whether those read the cache.
    pub invariant_length: usize,
    pub invariant_reads: bool,
    /// 0 for a helper, which is no function of the program.
    pub frame_words: u64,
    /// Its postcondition calls into its own group, so using it can go on for ever.
    pub has_circular_contract: bool,
    /// Its size is worth guessing from the start.
    pub feeds_recursion: bool,
    /// It, or a precondition on its way, computes with machine integers.
    pub may_wrap: bool,
    pub unsupported: Option<Diagnostic>,
}

/// Whether a node whose changes to the cache last passes `test`.
pub fn attached(expr: &Expr, test: &impl Fn(&Expr) -> bool) -> bool {
    if matches!(expr.kind, ExprKind::Detached { .. } | ExprKind::Assert(_)) {
        return false;
    }
    let mut found = test(expr);
    expr.for_each_child(&mut |child| found = found || attached(child, test));
    found
}

fn is_lookup(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Op(
            Op::Cache(CacheOp::Contains(_) | CacheOp::AtEntry | CacheOp::AtExit) | Op::CostOf(..),
            _
        )
    )
}

impl Subject<'_> {
    pub fn reads(&self, owner: FunctionId, expr: &Expr) -> bool {
        reads(self, &self.effects, owner, expr)
    }
}

fn reads(subject: &Subject, effects: &[Effects], owner: FunctionId, expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Assert(_) => false,
        ExprKind::Detached { cache: Some(cache), .. } => reads(subject, effects, owner, cache),
        _ => {
            let mut found = is_lookup(expr)
                || subject.callees(owner, expr).iter().any(|callee| effects[callee.index()].reads);
            expr.for_each_child(&mut |child| found = found || reads(subject, effects, owner, child));
            found
        }
    }
}

pub fn infer(subject: &Subject, retracted: &FxHashSet<Claim>) -> Vec<Effects> {
    let program = &subject.program;
    let mut effects = vec![Effects::default(); program.functions.len()];
    subject.helpers.iter().for_each(|((helper, _), id)| effects[id.index()].helper = Some(*helper));
    let edges = |through_closures: bool| -> Vec<Vec<FunctionId>> {
        let of = |id: FunctionId| {
            let mut found = vec![];
            let mut visit = |expr: &Expr| match &expr.kind {
                ExprKind::Op(Op::Apply, _) if !through_closures => {}
                ExprKind::Op(Op::Compare(_), operands) => {
                    found.extend(subject.helper(Helper::Equal, &operands[0].ty))
                }
                _ => found.extend(subject.callees(id, expr)),
            };
            program[id].body.iter().for_each(|body| body.walk(&mut visit));
            found
        };
        program.function_ids().map(of).collect()
    };
    let direct = edges(false);
    for component in components(&direct) {
        let recursive = component.len() > 1 || direct[component[0].index()].contains(&component[0]);
        component.iter().for_each(|id| effects[id.index()].recursive = recursive);
    }
    for id in program.function_ids() {
        effects[id.index()].keeps_cache =
            program[id].attributes.keeps_cache && !retracted.contains(&Claim::KeepsCache(id));
        effects[id.index()].frame_words =
            if effects[id.index()].helper.is_some() { 0 } else { program[id].frame_words() };
        effects[id.index()].scrutinised = scrutinised(&program[id]);
        let rebuilds = |expr: &Expr| {
            let is_built = |arg: &Expr| matches!(arg.kind, ExprKind::Op(Op::Construct(_), _));
            matches!(&expr.kind, ExprKind::Op(Op::Call(callee), args) if *callee == id && args.iter().any(is_built))
        };
        let is_measured = |clause: &Expr| {
            !clause.resources().is_empty() && program[id].declared && *program[id].result_type() != Type::BIG
        };
        effects[id.index()].is_specification = !program[id].ensures.iter().any(is_measured)
            && !program[id].body.iter().any(|body| body.contains(rebuilds));
    }
    let compares_identities =
        subject.graph.reaches(program, |expr| matches!(expr.kind, ExprKind::Op(Op::Same, _)));
    for component in components(&edges(true)) {
        while component
            .iter()
            .filter(|&&id| update_effects(subject, &mut effects, id, compares_identities[id.index()]))
            .count()
            > 0
        {}
    }
    let mut encodable = FxHashMap::default();
    for id in program.function_ids() {
        let function = &program[id];
        let mut contracts = function
            .requires
            .iter()
            .chain(function.ensures.iter().filter(|clause| clause.resources().is_empty()));
        effects[id.index()].contract_reads = contracts.any(|expr| reads(subject, &effects, id, expr));
        effects[id.index()].unsupported =
            unsupported(subject, function, effects[id.index()].reads, &mut encodable);
    }
    effects
}

/// Returns whether anything changed.
fn update_effects(
    subject: &Subject,
    effects: &mut [Effects],
    id: FunctionId,
    compares_identities: bool,
) -> bool {
    let (program, function) = (&subject.program, &subject.program[id]);
    let Some(body) = &function.body else {
        effects[id.index()].allocates = !subject.options.shared_lazy_vals
            && holds_identity(program, &subject.graph, function.result_type());
        return false;
    };
    let is_memoized = |callee: FunctionId| program[callee].kind == FunctionKind::Memoized;
    let from_outside = |expr: &Expr| matches!(&expr.kind, ExprKind::Op(Op::Apply, operands) if subject.open_types.contains(&operands[0].ty));
    // Reading a stored value runs nothing.
    let run = |expr: &Expr| match expr.kind {
        ExprKind::Op(Op::Global(_), _) => vec![],
        ExprKind::Op(Op::Call(callee), _) if program[callee].kind == FunctionKind::Member => vec![],
        _ => subject.callees(id, expr),
    };
    let reads = reads(subject, effects, id, body);
    let touches = reads
        || body.contains(|e| {
            from_outside(e) || run(e).into_iter().any(|f| is_memoized(f) || effects[f.index()].touches)
        });
    let writes = !effects[id.index()].keeps_cache
        && attached(body, &|e| {
            from_outside(e) || run(e).into_iter().any(|f| is_memoized(f) || effects[f.index()].writes)
        });
    let is_fresh = |expr: &Expr| match expr.kind {
        ExprKind::Op(Op::Construct(ctor), _) => program[ctor].has_identity && !program[ctor].singleton,
        _ => {
            from_outside(expr)
                || run(expr).into_iter().any(|f| !is_memoized(f) && effects[f.index()].allocates)
        }
    };
    let allocates = !subject.options.shared_lazy_vals
        && escapes(body, &is_fresh)
        && (touches
            || compares_identities
            || holds_identity(program, &subject.graph, function.result_type()));
    let old = &mut effects[id.index()];
    let changed = (old.reads, old.touches, old.writes, old.allocates) != (reads, touches, writes, allocates);
    (old.reads, old.touches, old.writes, old.allocates) = (reads, touches, writes, allocates);
    changed
}

/// A constructor with no fields that is only compared does not escape.
fn escapes(expr: &Expr, is_fresh: &impl Fn(&Expr) -> bool) -> bool {
    let compares =
        matches!(expr.kind, ExprKind::Op(Op::Compare(Comparison::Equal | Comparison::NotEqual), _));
    let is_bare =
        |child: &Expr| matches!(&child.kind, ExprKind::Op(Op::Construct(_), fields) if fields.is_empty());
    let mut found = is_fresh(expr);
    expr.for_each_child(&mut |child| {
        found = found || !(compares && is_bare(child)) && escapes(child, is_fresh)
    });
    found
}

fn scrutinised(function: &Function) -> Vec<usize> {
    let mut vars = vec![];
    let mut visit = |expr: &Expr| {
        if let ExprKind::Match(scrutinee, _) = &expr.kind {
            scrutinee.walk(&mut |part| {
                if let ExprKind::Var(var) = part.kind {
                    vars.push(var);
                }
            });
        }
    };
    function.body.iter().for_each(|body| body.walk(&mut visit));
    (0..function.params.len()).filter(|&position| vars.contains(&function.params[position])).collect()
}

fn unsupported(
    subject: &Subject,
    function: &Function,
    reads: bool,
    encodable: &mut FxHashMap<Type, bool>,
) -> Option<Diagnostic> {
    let program = &subject.program;
    let refuse = |span, construct: &str| {
        Diagnostic::at(span, format!("{construct} is not supported by `quod bounds`"))
    };
    let mut is_encodable = |ty: &Type| {
        let is_plain =
            |ty: &Type| !matches!(ty, Type::Float(_) | Type::Array(_) | Type::Event | Type::Buffer);
        let decide = || {
            is_plain(ty)
                && program.data_within(ty).into_iter().all(|data| program.field_types(data).all(is_plain))
        };
        *encodable.entry(ty.clone()).or_insert_with(decide)
    };
    let mut found = function.unsupported.clone();
    if reads && !matches!(function.kind, FunctionKind::Plain | FunctionKind::Lambda { .. }) {
        found = found.or(Some(refuse(function.span, "a stored value that depends on the cache")));
    }
    let mut visit = |expr: &Expr| {
        let construct = match &expr.kind {
            ExprKind::While(..) | ExprKind::For { .. } => "a loop",
            ExprKind::Assign(..) | ExprKind::Op(Op::SetGlobal(_), _) => "assignment",
            ExprKind::Op(Op::Global(global), _) if program[*global].mutable => "a mutable global",
            ExprKind::Return(_) => "`return`",
            ExprKind::Atomic(_) | ExprKind::Op(Op::Effect(_), _) => "a random draw, a choice or a task",
            ExprKind::Op(Op::Arithmetic(op), _) if *op as u8 > Arithmetic::Remainder as u8 => {
                "a bitwise operator"
            }
            _ if !is_encodable(&expr.ty) => "floating point, an array or an event",
            _ => return,
        };
        found.get_or_insert_with(|| refuse(expr.span, construct));
    };
    function.exprs().for_each(|expr| expr.walk(&mut visit));
    let signature_is_encodable =
        function.params.iter().chain([&function.result]).all(|&var| is_encodable(&function[var].ty));
    found.or_else(|| {
        (!signature_is_encodable).then(|| refuse(function.span, "floating point, an array or an event"))
    })
}
