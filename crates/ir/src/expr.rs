//! Expressions and patterns. Evaluation is strict and left to right.

use quod_report::Span;

use crate::{CtorId, FunctionId, Literal, Op, Resource, Type, VarId};

/// A typed expression.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it does.
    pub kind: ExprKind,
    /// For an expression that never gives a value, such as `Return`, any type.
    pub ty: Type,
    /// Where it is written.
    pub span: Span,
}

/// The forms of an expression.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A constant.
    Literal(Literal),
    /// Reads a variable.
    Var(VarId),
    /// Evaluates all its operands, then the operation. Integers are signed and wrap, and a constructor also runs its
    /// `members`.
    Op(Op, Vec<Expr>),
    /// A whole short-circuit chain.
    And(Vec<Expr>),
    /// The same for `||`.
    Or(Vec<Expr>),
    /// A condition and its two branches.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Fails if no case matches.
    Match(Box<Expr>, Vec<Case>),
    /// Never empty. Its value is the last one's.
    Block(Vec<Expr>),
    /// Binds for the rest of the enclosing block.
    Let(VarId, Box<Expr>),
    /// Writes a mutable variable.
    Assign(VarId, Box<Expr>),
    /// A condition and a body.
    While(Box<Expr>, Box<Expr>),
    /// `from` and `to` are evaluated once. `step` is not 0.
    For {
        /// The counter.
        var: VarId,
        /// Its first value.
        from: Box<Expr>,
        /// The end of its range.
        to: Box<Expr>,
        /// The range has its end.
        inclusive: bool,
        /// What each round adds, which is not 0.
        step: i32,
        /// What each round does.
        body: Box<Expr>,
    },
    /// Leaves the function with a value.
    Return(Box<Expr>),
    /// A contract in a body: free of charge, and it leaves the cache alone. Fails if false.
    Assert(Box<Expr>),
    /// No other thread runs meanwhile. Holds no `Return`.
    Atomic(Box<Expr>),
    /// The value of `body`, evaluated with `cache` or else the current one, which is left as it was.
    Detached {
        /// The cache to start from.
        cache: Option<Box<Expr>>,
        /// What is evaluated.
        body: Box<Expr>,
    },
    /// In a postcondition: an unknown constant, by its index in the function's `holes`.
    Hole(usize),
    /// In a postcondition: what the body cost.
    Resource(Resource),
}

/// One arm of a `match`.
#[derive(Clone, Debug)]
pub struct Case {
    /// What the value must fit.
    pub pattern: Pattern,
    /// What must hold too.
    pub guard: Option<Expr>,
    /// The arm's value.
    pub body: Expr,
}

/// What a case tests, and the variables that it binds.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// Fits every value.
    Any,
    /// Names a value that fits the pattern inside.
    Bind(VarId, Box<Pattern>),
    /// Fits an equal value.
    Literal(Literal),
    /// One pattern for each field.
    Constructor(CtorId, Vec<Pattern>),
    /// One pattern for each captured value.
    Closure(FunctionId, Vec<Pattern>),
    /// Binds no variable.
    Either(Vec<Pattern>),
}

impl Pattern {
    /// The patterns directly inside it.
    pub fn parts(&self) -> &[Pattern] {
        match self {
            Pattern::Any | Pattern::Literal(_) => &[],
            Pattern::Bind(_, inner) => std::slice::from_ref(inner),
            Pattern::Constructor(_, parts) | Pattern::Closure(_, parts) | Pattern::Either(parts) => parts,
        }
    }

    /// Visits it, and then all the patterns inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Pattern)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }

    /// As [`Pattern::walk`], and may change them.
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
    /// Visits the expressions directly inside it.
    pub fn for_each_child<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit_children!(&self.kind, visit);
    }

    /// As [`Expr::for_each_child`], and may change them.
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

    /// Whether it or an expression inside it passes the test.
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
