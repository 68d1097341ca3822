//! Resolves `toString`, and a comparison by an `Ordering`, once the type is known. At an opaque type a comparison stays a
//! call of an external function, which stands for whatever the caller supplies.

use quod_ir::{Comparison, Expr, ExprKind, Function, FunctionId, Literal, Op, Type};
use quod_report::Span;

use super::Instantiator;
use crate::declarations::{DefId, Implementation};
use crate::error::Error;

const METHODS: [(&str, Option<Comparison>); 6] = [
    ("Ordering.lt", Some(Comparison::Less)),
    ("Ordering.lteq", Some(Comparison::LessOrEqual)),
    ("Ordering.gt", Some(Comparison::Greater)),
    ("Ordering.gteq", Some(Comparison::GreaterOrEqual)),
    ("Ordering.equiv", Some(Comparison::Equal)),
    ("Ordering.compare", None),
];

impl Instantiator<'_> {
    /// Returns whether the call of `def` was one, and is now replaced.
    pub(super) fn resolve_comparison(&mut self, def: DefId, expr: &mut Expr) -> bool {
        let (callee, span) = (&self.declarations[def], expr.span);
        let method = METHODS.iter().find(|method| callee.in_library && method.0 == callee.ast.name.text);
        let (Some(&(_, comparison)), ExprKind::Op(op, operands)) = (method, &mut expr.kind) else {
            return false;
        };
        let (node, ty) = (|kind, ty| Expr { kind, ty, span }, operands[0].ty.clone());
        let compare = match (&ty, comparison) {
            (Type::Opaque(_), _) => return false,
            _ if self.declarations.may_have_own_orderings => {
                Err("an `Ordering` that an implicit of the program may give")
            }
            (Type::Int(_), Some(comparison)) => {
                *op = Op::Compare(comparison);
                return true;
            }
            (Type::Int(_), None) => {
                let widened =
                    |operand: &Expr| node(ExprKind::Op(Op::Convert, vec![operand.clone()]), Type::BIG);
                operands
                    .iter_mut()
                    .filter(|it| it.ty != Type::BIG)
                    .for_each(|operand| *operand = widened(operand));
                Ok(self.function(self.declarations.library_def("Ordering.ofIntegers"), vec![]))
            }
            _ => self.own_compare(&ty).ok_or(
                "an `Ordering` on anything but integers, or a class with one `compare` for `Ordered`,",
            ),
        };
        *op = Op::Call(compare.unwrap_or_else(|construct| self.refusal(def, span, construct)));
        if let Some(comparison) = comparison {
            let sides = vec![
                node(expr.kind.clone(), Type::I32),
                node(ExprKind::Literal(Literal::Int(0.into())), Type::I32),
            ];
            expr.kind = ExprKind::Op(Op::Compare(comparison), sides);
        }
        true
    }

    /// A function in place of `def`, that spoils those that reach it.
    fn refusal(&mut self, def: DefId, span: Span, construct: &str) -> FunctionId {
        let mut stub = Function::empty(self.declarations[def].ast.name.text.clone(), crate::LIBRARY.0, span);
        stub.unsupported = Some(Error::unsupported(span, construct).diagnostic);
        self.push(stub)
    }

    /// Returns whether the call of `def` shows a value that has a `toString` of the program's, and is now refused.
    pub(super) fn refuse_own_text(&mut self, def: DefId, expr: &mut Expr) -> bool {
        let (declarations, ExprKind::Op(op, operands)) = (self.declarations, &mut expr.kind) else {
            return false;
        };
        if def != declarations.library_def("Any.toString") {
            return false;
        }
        let within = self.program.data_within(&operands[0].ty);
        let roots = self.data.iter().filter(|(_, id)| within.contains(id)).filter_map(|((root, _), _)| *root);
        let has_own = roots.flat_map(|root| &declarations[root].constructors).any(|&case| {
            crate::standard::SHOWN_BY.iter().any(|it| !declarations.members(case, it).is_empty())
        });
        if has_own {
            *op = Op::Call(self.refusal(
                def,
                expr.span,
                "a message that calls one of the program's own `toString`s",
            ));
        }
        has_own
    }

    fn own_compare(&mut self, ty: &Type) -> Option<FunctionId> {
        let declarations = self.declarations;
        let (Some(root), args) = self.data.iter().find(|(_, id)| Type::Data(**id) == *ty)?.0.clone() else {
            return None;
        };
        let [Implementation::Def(def)] = declarations.members(root, "compare")[..] else { return None };
        let is_plain = |&case: &_| {
            declarations.implementation(case, def).is_ok_and(|found| found == Implementation::Def(def))
                && ["<", "<=", ">", ">=", "compareTo"]
                    .iter()
                    .all(|name| declarations.members(case, name).is_empty())
        };
        let is_it = declarations.extends_ordered(root) && declarations[def].ast.body.is_some();
        (is_it && declarations[root].constructors.iter().all(is_plain)).then(|| self.function(def, args))
    }
}
