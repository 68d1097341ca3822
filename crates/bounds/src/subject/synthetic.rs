//! Functions that the analysis writes for each type, so that one mechanism unfolds them and the user's alike.

use quod_ir::{
    Arithmetic, CallGraph, Case, Comparison, Expr, ExprKind, Function, FunctionId, Op, Pattern, Program,
    Type, VarId, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::exprs::{arithmetic, boolean, call, choice, compare, int, node, sum, var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// Applies a closure, whichever it is.
    Dispatch,
    /// The number of nodes in a value.
    Size,
    /// `==` on values that hold identities, which it ignores.
    Equal,
    /// How many pairs of nodes `==` compares.
    Pairs,
}

pub fn require_narrowed_types(program: &mut Program) {
    for id in program.function_ids() {
        let function = &program[id];
        let requirement = |&param: &VarId| {
            let any = |&ctor| Pattern::Constructor(ctor, vec![Pattern::Any; program[ctor].fields.len()]);
            let allowed = Pattern::Either(function[param].narrowed.as_ref()?.iter().map(any).collect());
            let cases = [(allowed, true), (Pattern::Any, false)].map(|(pattern, answer)| Case {
                pattern,
                guard: None,
                body: boolean(answer),
            });
            Some(Expr {
                span: function.span,
                ..node(ExprKind::Match(Box::new(var(function, param)), cases.into()), Type::Bool)
            })
        };
        let requirements: Vec<Expr> = function.params.iter().filter_map(requirement).collect();
        program[id].requires.splice(..0, requirements);
    }
}

pub fn add_helpers(program: &mut Program, shared_identities: bool) -> FxHashMap<(Helper, Type), FunctionId> {
    let mut wanted = vec![];
    for function in &program.functions {
        wanted.extend(function.params.iter().map(|&param| (Helper::Size, function[param].ty.clone())));
        function.exprs().for_each(|expr| {
            expr.walk(&mut |expr| match &expr.kind {
                ExprKind::Op(Op::Apply, operands) => wanted
                    .extend([Helper::Dispatch, Helper::Size].map(|helper| (helper, operands[0].ty.clone()))),
                ExprKind::Op(
                    Op::Compare(Comparison::Equal | Comparison::NotEqual) | Op::IsClosure(_),
                    operands,
                ) => {
                    wanted.extend(
                        [Helper::Equal, Helper::Pairs].map(|helper| (helper, operands[0].ty.clone())),
                    );
                }
                _ => {}
            });
        });
    }
    let mut writer = Writer {
        graph: CallGraph::new(program),
        program,
        shared_identities,
        helpers: FxHashMap::default(),
        unneeded: FxHashSet::default(),
    };
    for (helper, ty) in wanted {
        writer.helper(helper, &ty);
    }
    writer.helpers
}

/// Whether a value of this type can hold an object with an identity, also inside a closure.
pub fn holds_identity(program: &Program, graph: &CallGraph, ty: &Type) -> bool {
    let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
    while let Some(ty) = pending.pop() {
        match *ty {
            _ if !seen.insert(ty) => {}
            Type::Data(data) if program[data].constructors.iter().any(|&ctor| program[ctor].has_identity) => {
                return true;
            }
            Type::Data(data) => pending.extend(program.field_types(data)),
            _ => {
                pending.extend(graph.targets(ty).iter().flat_map(|&lambda| captured_types(&program[lambda])))
            }
        }
    }
    false
}

pub fn captured_types(lambda: &Function) -> impl Iterator<Item = &Type> {
    lambda.params[..lambda.captured()].iter().map(|&param| &lambda[param].ty)
}

struct Writer<'p> {
    program: &'p mut Program,
    graph: CallGraph,
    shared_identities: bool,
    helpers: FxHashMap<(Helper, Type), FunctionId>,
    unneeded: FxHashSet<(Helper, Type)>,
}

/// One way to make a value: a pattern with no parts yet, and the types of its parts.
type Shape = (Pattern, Vec<Type>);

impl Writer<'_> {
    /// `None` if the type needs no such helper.
    fn helper(&mut self, helper: Helper, ty: &Type) -> Option<FunctionId> {
        let key = (helper, ty.clone());
        if self.unneeded.contains(&key) || self.helpers.contains_key(&key) {
            return self.helpers.get(&key).copied();
        }
        let (params, result, name) = match (helper, ty) {
            (Helper::Dispatch, Type::Function(signature)) => (
                [ty.clone()].into_iter().chain(signature.params.clone()).collect(),
                signature.result.clone(),
                "a closure",
            ),
            (Helper::Size, Type::Data(_) | Type::Function(_)) => (vec![ty.clone()], Type::BIG, "nodes"),
            (Helper::Equal, _)
                if !self.shared_identities && holds_identity(self.program, &self.graph, ty) =>
            {
                (vec![ty.clone(); 2], Type::Bool, "==")
            }
            (Helper::Pairs, _) if self.program.is_recursive(ty) => (vec![ty.clone(); 2], Type::BIG, "=="),
            _ => {
                self.unneeded.insert(key);
                return None;
            }
        };
        let id = FunctionId(self.program.functions.len() as u32);
        self.helpers.insert(key, id);
        let mut function =
            Function { variables: vec![], ..Function::empty(name.into(), "", Default::default()) };
        function.params = params.into_iter().map(|ty| add_variable(&mut function, ty)).collect();
        function.result = add_variable(&mut function, result.clone());
        self.program.functions.push(function.clone());
        let args: Vec<Expr> = function.params.iter().map(|&param| var(&function, param)).collect();
        let outcome = var(&function, function.result);
        function.ensures.extend(match helper {
            Helper::Dispatch => None,
            Helper::Size | Helper::Pairs => Some(compare(Comparison::GreaterOrEqual, outcome, int(1))),
            Helper::Equal => {
                Some(choice(node(ExprKind::Op(Op::Same, args.clone()), Type::Bool), outcome, boolean(true)))
            }
        });
        function.body = Some(match helper {
            Helper::Dispatch => node(ExprKind::Op(Op::Apply, args), result),
            _ => self.structural(&mut function, helper, &args),
        });
        self.program[id] = function;
        Some(id)
    }

    fn shapes(&self, ty: &Type) -> Vec<Shape> {
        let program = &*self.program;
        match ty {
            &Type::Data(data) => {
                let shape = |&ctor| {
                    (
                        Pattern::Constructor(ctor, vec![]),
                        program[ctor].fields.iter().map(|field| field.ty.clone()).collect(),
                    )
                };
                program[data].constructors.iter().map(shape).collect()
            }
            _ => self
                .graph
                .targets(ty)
                .iter()
                .map(|&lambda| {
                    (Pattern::Closure(lambda, vec![]), captured_types(&program[lambda]).cloned().collect())
                })
                .collect(),
        }
    }

    fn structural(&mut self, function: &mut Function, helper: Helper, args: &[Expr]) -> Expr {
        let otherwise = if helper == Helper::Equal {
            node(ExprKind::Op(Op::Same, args.to_vec()), Type::Bool)
        } else {
            int(1)
        };
        let matching = |scrutinee: &Expr, mut cases: Vec<Case>| {
            cases.push(Case { pattern: Pattern::Any, guard: None, body: otherwise.clone() });
            node(ExprKind::Match(Box::new(scrutinee.clone()), cases), otherwise.ty.clone())
        };
        let mut cases = vec![];
        for shape in self.shapes(&args[0].ty) {
            let (pattern, left) = open(function, &shape);
            let body = if helper == Helper::Size {
                let sizes: Vec<Expr> = left
                    .into_iter()
                    .filter_map(|part| {
                        self.helper(helper, &part.ty).map(|size| call(self.program, size, vec![part]))
                    })
                    .collect();
                sum([int(1)].into_iter().chain(sizes))
            } else {
                let (other, right) = open(function, &shape);
                let body = self.compare_parts(helper, left.into_iter().zip(right).collect());
                matching(&args[1], vec![Case { pattern: other, guard: None, body }])
            };
            cases.push(Case { pattern, guard: None, body });
        }
        matching(&args[0], cases)
    }

    fn compare_parts(&mut self, helper: Helper, pairs: Vec<(Expr, Expr)>) -> Expr {
        let mut rest = if helper == Helper::Equal { boolean(true) } else { int(1) };
        for (a, b) in pairs.into_iter().rev() {
            self.helper(Helper::Equal, &a.ty);
            let inner = self.helper(Helper::Pairs, &a.ty).filter(|_| helper == Helper::Pairs);
            let stop = if helper == Helper::Equal { boolean(false) } else { int(1) };
            rest = choice(compare(Comparison::Equal, a.clone(), b.clone()), rest, stop);
            if let Some(inner) = inner {
                rest = arithmetic(Arithmetic::Add, call(self.program, inner, vec![a, b]), rest);
            }
        }
        rest
    }
}

/// The shape's pattern with a new variable for each part, and those variables.
fn open(function: &mut Function, (pattern, types): &Shape) -> (Pattern, Vec<Expr>) {
    let vars: Vec<VarId> = types.iter().map(|ty| add_variable(function, ty.clone())).collect();
    let mut pattern = pattern.clone();
    if let Pattern::Constructor(_, parts) | Pattern::Closure(_, parts) = &mut pattern {
        *parts = vars.iter().map(|&part| Pattern::Bind(part, Box::new(Pattern::Any))).collect();
    }
    (pattern, vars.into_iter().map(|part| var(function, part)).collect())
}

fn add_variable(function: &mut Function, ty: Type) -> VarId {
    function.variables.push(Variable {
        name: "value".into(),
        ty,
        mutable: false,
        narrowed: None,
        max_nodes: None,
    });
    VarId(function.variables.len() as u32 - 1)
}
