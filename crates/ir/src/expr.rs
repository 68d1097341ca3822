//! Expressions and patterns. Evaluation is strict and left to right.

use quod_math::{Integer, Rational};
use quod_report::Span;

use crate::{CtorId, FunctionId, GlobalId, Resource, Type, VarId};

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
    /// Evaluates all its operands, then the operation.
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

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Unit,
    Bool(bool),
    Int(Integer),
    /// The decimal as written, and the nearest value of the expression's type.
    Float {
        exact: Rational,
        rounded: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Not,
    Negate,
    /// Machine integers wrap. Floats follow IEEE 754.
    Arithmetic(Arithmetic),
    /// `Equal` and `NotEqual` take any type, and compare data by structure.
    Compare(Comparison),
    /// Equality that also tells apart the objects that have an identity.
    Same,
    /// From one numeric type to the expression's, as the JVM does: integers wrap, and floats truncate and
    /// saturate.
    Convert,
    Math(Math),
    /// Also runs the constructor's `members`.
    Construct(CtorId),
    /// A field by position. Fails on a value of another constructor.
    Field(CtorId, usize),
    Call(FunctionId),
    /// The operands are the captured values.
    Closure(FunctionId),
    /// The closure, then its arguments.
    Apply,
    /// Whether the first operand is this closure, with the other operands captured.
    IsClosure(FunctionId),
    Global(GlobalId),
    SetGlobal(GlobalId),
    /// The elements.
    ArrayOf,
    /// The length, and the value of every element.
    ArrayFill,
    /// The array and the index.
    ArrayGet,
    /// The array, the index and the value.
    ArraySet,
    ArrayLength,
    /// Always fails.
    Throw,
    /// Adds its operand to [`Resource::Ticks`].
    Tick,
    /// What the body of this function costs on the operands.
    CostOf(Resource, FunctionId),
    Cache(CacheOp),
    Effect(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// On integers it truncates towards zero, and fails on a zero divisor.
    Divide,
    /// Has the dividend's sign.
    Remainder,
    /// The three bitwise operators also take booleans.
    BitAnd,
    BitOr,
    BitXor,
    /// The shifts take machine integers, and use the distance modulo the width.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// `Abs`, `Min` and `Max` take any numeric type. The others take doubles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Abs,
    Min,
    Max,
    Sqrt,
    Pow,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Atan2,
    Floor,
    Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CacheOp {
    /// Whether the call on the operands is in the current cache. The call is not made.
    Contains(FunctionId),
    /// The first operand, with the call on the others added.
    Insert(FunctionId),
    Subset,
    /// In a postcondition: the cache at entry.
    AtEntry,
    AtExit,
}

/// What the environment decides or sees. The interpreter stops at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Nondet,
    /// `lo`, `hi`, both included.
    NondetInt,
    Assume,
    /// `lo`, `hi`, both included.
    UniformInt,
    /// `lo`, `hi`.
    Uniform,
    /// `mean`, `sd`.
    Normal,
    /// `mean`, `sd`, `lo`, `hi`.
    TruncatedNormal,
    /// `rate`.
    Exponential,
    /// The probability of `true`.
    Flip,
    /// A weight and a value, for each choice in turn.
    OneOf,
    /// The call's arguments, the buffer, then the events to wait for, if any.
    Post(FunctionId),
    /// The call's arguments, then the buffer.
    Cancel(FunctionId),
    /// Fires the event.
    Sync,
    NewEvent,
    NewBuffer,
    CurrentBuffer,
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
