//! What a cost is plotted against: the size of the parameters that its bound mentions.

use quod_ir::{Expr, ExprKind, Function, Resource, Type, Value};
use rustc_hash::FxHashSet;

const MAX_SIZE: usize = 1 << 14;

/// The positions of those parameters. It has none where the bound is a constant, or names a result or a local value.
pub struct Axis(Vec<usize>);

impl Axis {
    pub fn new(function: &Function, resource: Resource) -> Axis {
        let mut mentioned = FxHashSet::default();
        let mut note = |expr: &Expr| {
            if let ExprKind::Var(var) = expr.kind {
                mentioned.insert(function.params.iter().position(|&param| param == var));
            }
        };
        for bound in function.ensures.iter().flat_map(super::upper_bounds) {
            if bound.resource == resource {
                bound.limit.walk(&mut note);
            }
        }
        let mut positions = mentioned.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
        positions.sort_unstable();
        Axis(positions)
    }

    pub fn name(&self, function: &Function) -> String {
        let term = |&position: &usize| {
            let param = &function[function.params[position]];
            if matches!(param.ty, Type::Int(_)) {
                param.name.clone()
            } else {
                format!("size of {}", param.name)
            }
        };
        if self.0.is_empty() {
            return "size of the input".into();
        }
        self.0.iter().map(term).collect::<Vec<_>>().join(" + ")
    }

    /// The nodes of the mentioned arguments, and the magnitudes of the integers among them. With no mention, an integer
    /// beside a data structure is taken for an item, and not for a size.
    pub fn size(&self, args: &[Value]) -> usize {
        if self.0.is_empty() {
            let has_data = args.iter().any(|arg| arg.as_object().is_some());
            return if has_data { nodes(args) } else { args.iter().map(magnitude).sum() };
        }
        let mentioned = || self.0.iter().map(|&position| &args[position]);
        nodes(mentioned()) + mentioned().map(magnitude).sum::<usize>()
    }
}

fn nodes<'a>(values: impl IntoIterator<Item = &'a Value>) -> usize {
    let mut pending: Vec<&Value> = values.into_iter().collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop().filter(|_| seen.len() < MAX_SIZE) {
        if let Some(object) = value.as_object()
            && !object.fields.is_empty()
            && seen.insert(std::ptr::from_ref(object))
        {
            pending.extend(&object.fields);
        }
    }
    seen.len()
}

fn magnitude(value: &Value) -> usize {
    value.as_int().map_or(0, |int| i32::try_from(int).map_or(MAX_SIZE, |small| small.unsigned_abs() as usize))
}
