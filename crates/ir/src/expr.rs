//! Expressions and patterns. Evaluation is strict and left to right.

use quod_report::Span;

use crate::{CtorId, FunctionId, Literal, Op, Resource, Type, VarId};

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    /// For an expression that never gives a value, such as `Return`, any type.
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Var(VarId),
    /// Evaluates all its operands, then the operation. Integers are signed and wrap, and a constructor also runs its
    /// `members`.
    Op(Op, Vec<Expr>),
    /// A whole short-circuit chain.
    And(Vec<Expr>),
    Or(Vec<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Fails if no case matches.
    Match(Box<Expr>, Vec<Case>),
    /// Never empty. Its value is the last one's.
    Block(Vec<Expr>),
    /// Binds for the rest of the enclosing block.
    Let(VarId, Box<Expr>),
    Assign(VarId, Box<Expr>),
    While(Box<Expr>, Box<Expr>),
    /// `from` and `to` are evaluated once. `step` is not 0.
    For {
        var: VarId,
        from: Box<Expr>,
        to: Box<Expr>,
        inclusive: bool,
        step: i32,
        body: Box<Expr>,
    },
    Return(Box<Expr>),
    /// A contract in a body: free of charge, and it leaves the cache alone. Fails if false.
    Assert(Box<Expr>),
    /// No other thread runs meanwhile. Holds no `Return`.
    Atomic(Box<Expr>),
    /// The value of `body`, evaluated with `cache` or else the current one, which is left as it was.
    Detached {
        cache: Option<Box<Expr>>,
        body: Box<Expr>,
    },
    /// In a postcondition: an unknown constant, by its index in the function's `holes`.
    Hole(usize),
    /// In a postcondition: what the body cost.
    Resource(Resource),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Any,
    Bind(VarId, Box<Pattern>),
    Literal(Literal),
    /// One pattern for each field.
    Constructor(CtorId, Vec<Pattern>),
    /// One pattern for each captured value.
    Closure(FunctionId, Vec<Pattern>),
    /// Binds no variable.
    Either(Vec<Pattern>),
}

impl Pattern {
    pub fn parts(&self) -> &[Pattern] {
        match self {
            Pattern::Any | Pattern::Literal(_) => &[],
            Pattern::Bind(_, inner) => std::slice::from_ref(inner),
            Pattern::Constructor(_, parts) | Pattern::Closure(_, parts) | Pattern::Either(parts) => parts,
        }
    }

    pub fn walk(&self, visit: &mut impl FnMut(&Pattern)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Pattern)) {
        visit(self);
        match self {
            Pattern::Any | Pattern::Literal(_) => {}
            Pattern::Bind(_, inner) => inner.walk_mut(visit),
            Pattern::Constructor(_, parts) | Pattern::Closure(_, parts) | Pattern::Either(parts) => {
                parts.iter_mut().for_each(|part| part.walk_mut(visit));
            }
        }
    }
}

macro_rules! visit_children {
    ($kind:expr, $visit:ident $(, $mutable:tt)?) => {
        match $kind {
            ExprKind::Literal(_) | ExprKind::Var(_) | ExprKind::Hole(_) | ExprKind::Resource(_) => {}
            ExprKind::Op(_, all) | ExprKind::And(all) | ExprKind::Or(all) | ExprKind::Block(all) => {
                for child in all {
                    $visit(child);
                }
            }
            ExprKind::Let(_, only)
            | ExprKind::Assign(_, only)
            | ExprKind::Return(only)
            | ExprKind::Assert(only)
            | ExprKind::Atomic(only) => $visit(only),
            ExprKind::While(first, second) => {
                $visit(first);
                $visit(second);
            }
            ExprKind::If(first, second, third) | ExprKind::For { from: first, to: second, body: third, .. } => {
                $visit(first);
                $visit(second);
                $visit(third);
            }
            ExprKind::Detached { cache, body } => {
                if let Some(cache) = cache {
                    $visit(cache);
                }
                $visit(body);
            }
            ExprKind::Match(scrutinee, cases) => {
                $visit(scrutinee);
                for case in cases {
                    if let Some(guard) = &$($mutable)? case.guard {
                        $visit(guard);
                    }
                    $visit(&$($mutable)? case.body);
                }
            }
        }
    };
}

impl Expr {
    pub fn for_each_child<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit_children!(&self.kind, visit);
    }

    pub fn for_each_child_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        visit_children!(&mut self.kind, visit, mut);
    }

    /// Parents before children.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        self.for_each_child(&mut |child| child.walk(visit));
    }

    /// Children before parents.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.for_each_child_mut(&mut |child| child.walk_mut(visit));
        visit(self);
    }

    pub fn contains(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found = found || test(expr));
        found
    }

    /// The variables that this very node binds.
    pub fn for_each_binder(&self, visit: &mut impl FnMut(VarId)) {
        match &self.kind {
            ExprKind::Let(var, _) | ExprKind::For { var, .. } => visit(*var),
            ExprKind::Match(_, cases) => cases.iter().for_each(|case| {
                case.pattern.walk(&mut |pattern| {
                    if let Pattern::Bind(var, _) = pattern {
                        visit(*var);
                    }
                });
            }),
            _ => {}
        }
    }

    /// Replaces every variable, where it is bound and where it is used.
    pub fn rename(&mut self, rename: &mut impl FnMut(VarId) -> VarId) {
        self.walk_mut(&mut |expr| match &mut expr.kind {
            ExprKind::Var(var)
            | ExprKind::Let(var, _)
            | ExprKind::Assign(var, _)
            | ExprKind::For { var, .. } => {
                *var = rename(*var);
            }
            ExprKind::Match(_, cases) => cases.iter_mut().for_each(|case| {
                case.pattern.walk_mut(&mut |pattern| {
                    if let Pattern::Bind(var, _) = pattern {
                        *var = rename(*var);
                    }
                });
            }),
            _ => {}
        });
    }

    /// The resources that a postcondition speaks of, in order.
    pub fn resources(&self) -> Vec<Resource> {
        let mut found = vec![];
        self.walk(&mut |expr| match expr.kind {
            ExprKind::Resource(resource) if !found.contains(&resource) => found.push(resource),
            _ => {}
        });
        found
    }

    /// Its holes, in source order.
    pub fn holes(&self) -> Vec<usize> {
        let mut found = std::collections::BTreeSet::new();
        self.walk(&mut |expr| {
            if let ExprKind::Hole(hole) = expr.kind {
                found.insert(hole);
            }
        });
        found.into_iter().collect()
    }
}
