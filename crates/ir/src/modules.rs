//! Which code uses a module, and which values and operations are state.

use rustc_hash::FxHashSet;

use crate::{CallGraph, Effect, Expr, ExprKind, FunctionId, GlobalId, Op, Program, Type};

impl Program {
    /// The module whose initialisers must have started before this very node is evaluated.
    pub fn module_used(&self, expr: &Expr) -> Option<&str> {
        match expr.kind {
            ExprKind::Op(Op::Global(id) | Op::SetGlobal(id), _)
                if self[self[id].initialiser].attributes.uses_module =>
            {
                Some(&self[id].module)
            }
            ExprKind::Op(Op::Call(id), _) if self[id].attributes.uses_module => Some(&self[id].module),
            _ => None,
        }
    }

    /// The globals that a module's first use initialises, in order.
    pub fn initialised_with<'a>(&'a self, module: &'a str) -> impl Iterator<Item = GlobalId> + 'a {
        self.global_ids()
            .filter(move |&id| self[id].module == module && !self[self[id].initialiser].attributes.on_demand)
    }
}

impl CallGraph {
    /// Whether a value of this type can hold an array, in a field, a member or a closure too.
    pub fn holds_array(&self, program: &Program, ty: &Type) -> bool {
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = pending.pop() {
            match ty {
                Type::Array(_) => return true,
                _ if !seen.insert(ty) => {}
                &Type::Data(data) => {
                    let members = program[data].constructors.iter().flat_map(|&ctor| &program[ctor].members);
                    pending.extend(members.map(|&member| program[member].result_type()));
                    pending.extend(program.field_types(data));
                }
                _ => {
                    for lambda in self.targets(ty).iter().map(|&id| &program[id]) {
                        pending.extend(lambda.params[..lambda.captured()].iter().map(|&var| &lambda[var].ty));
                    }
                }
            }
        }
        false
    }

    /// Whether what is read from this global can change.
    pub fn is_state(&self, program: &Program, global: GlobalId) -> bool {
        program[global].mutable || self.holds_array(program, &program[global].ty)
    }

    /// Visits `roots` and the functions that they call or post, contracts included, but goes no further from a node
    /// for which `visit` is false.
    pub fn explore<'p>(
        &self,
        program: &'p Program,
        roots: impl IntoIterator<Item = &'p Expr>,
        mut visit: impl FnMut(&'p Expr) -> bool,
    ) {
        let (mut pending, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
        while let Some(root) = pending.pop() {
            root.walk(&mut |expr| {
                if visit(expr) {
                    let next = self.callees(program, expr).iter().copied().chain(posted(expr));
                    pending.extend(next.filter(|&id| seen.insert(id)).flat_map(|id| program[id].exprs()));
                }
            });
        }
    }

    /// Whether it matters to some state which initialisers have run, and in what order.
    pub fn initialisers_use_state(&self, program: &Program) -> bool {
        program.globals.iter().map(|global| global.initialiser).any(|id| {
            let function = &program[id];
            let mut found = function.unsupported.is_some() && !function.attributes.on_demand;
            self.explore(program, function.exprs(), |expr| {
                found |= self.uses_state(program, expr);
                true
            });
            found
        })
    }

    /// Whether this very node reads or writes a global that is state.
    pub fn uses_state(&self, program: &Program, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Op(Op::Global(id) | Op::SetGlobal(id), _) if self.is_state(program, id))
    }

    /// Whether a second call of `function` could be told from the first.
    pub fn is_stateful(&self, program: &Program, function: FunctionId) -> bool {
        let mut found = self.holds_array(program, program[function].result_type());
        self.explore(program, program[function].exprs(), |expr| {
            found |= match expr.kind {
                ExprKind::Op(Op::Global(id), _) => self.is_state(program, id),
                ExprKind::Op(op, _) => {
                    matches!(op, Op::SetGlobal(_) | Op::Effect(_) | Op::ArrayGet | Op::ArraySet)
                }
                _ => false,
            };
            !matches!(expr.kind, ExprKind::Op(Op::Global(_), _))
        });
        found
    }
}

pub(crate) fn posted(expr: &Expr) -> Option<FunctionId> {
    if let ExprKind::Op(Op::Effect(Effect::Post(task)), _) = expr.kind { Some(task) } else { None }
}
