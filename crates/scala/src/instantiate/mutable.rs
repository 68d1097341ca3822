//! Classes with `var` fields. Each such field is an array of one element, which also gives an instance its identity, and
//! `null` is a second constructor.

use quod_ir::{Comparison, Constructor, CtorId, DataId, Expr, ExprKind, Op, Type};

use super::Instantiator;
use crate::error::Error;

impl Instantiator<'_> {
    /// Unless such classes are taken, it also marks them as flawed.
    pub(super) fn add_nulls(&mut self, are_taken: bool) {
        let (declarations, mut mutable) = (self.declarations, Vec::<DataId>::new());
        for (&(root, _), &data) in &self.data {
            let Some(root) = root.filter(|&root| declarations.is_mutable(root)) else { continue };
            mutable.push(data);
            if !are_taken {
                let error = Error::unsupported(declarations[root].ast.name.span, "a `var` field");
                self.flawed_data.insert(data, error.hint("only `quod async` takes one").diagnostic);
            }
        }
        mutable.sort_unstable();
        for &data in &mutable {
            let null = CtorId(self.program.constructors.len() as u32);
            self.program[data].constructors.push(null);
            let (name, fields, members) = ("null".into(), vec![], vec![]);
            let constructor = Constructor {
                name,
                data,
                fields,
                singleton: true,
                public: true,
                members,
                has_identity: false,
            };
            self.program.constructors.push(constructor);
        }
        let pairs: Vec<_> =
            mutable.iter().map(|&data| (Type::Data(data), self.program[data].clone())).collect();
        let constructors =
            |ty: &Type| pairs.iter().find(|pair| pair.0 == *ty).map(|pair| &pair.1.constructors);
        for id in self.program.function_ids().filter(|_| !mutable.is_empty()) {
            let mut matched = None;
            let mut rewrite = |expr: &mut Expr| match &mut expr.kind {
                ExprKind::Op(Op::Construct(ctor), fields)
                    if fields.is_empty()
                        && let Some(both) = constructors(&expr.ty) =>
                {
                    *ctor = both[1];
                }
                ExprKind::Op(Op::Compare(test), sides) if constructors(&sides[0].ty).is_some() => {
                    let is_negated = *test == Comparison::NotEqual;
                    expr.kind = ExprKind::Op(Op::Same, std::mem::take(sides));
                    if is_negated {
                        expr.kind = ExprKind::Op(Op::Not, vec![expr.clone()]);
                    }
                }
                ExprKind::Match(subject, _) if constructors(&subject.ty).is_some() => {
                    matched = Some(expr.span)
                }
                _ => {}
            };
            self.program[id].exprs_mut().for_each(|root| root.walk_mut(&mut rewrite));
            // A method fails on `null` even if it reads no field.
            let function = &self.program[id];
            let this = function.params.first().filter(|&&first| function[first].name == "this").copied();
            if let Some((this, both)) = this.and_then(|this| Some((this, constructors(&function[this].ty)?)))
                && let (Some(body), Some(field)) =
                    (function.body.clone(), self.program[both[0]].fields.first())
            {
                let node = |kind, ty: &Type| Expr { kind, ty: ty.clone(), span: function.span };
                let read = node(
                    ExprKind::Op(Op::Field(both[0], 0), vec![node(ExprKind::Var(this), &function[this].ty)]),
                    &field.ty,
                );
                let ty = body.ty.clone();
                self.program[id].body = Some(node(ExprKind::Block(vec![read, body]), &ty));
            }
            if let Some(span) = matched {
                let error = Error::unsupported(span, "`match` on a class with a `var` field");
                crate::initialisation::refuse(&mut self.program, id, error);
            }
        }
    }
}
