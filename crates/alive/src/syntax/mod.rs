//! The syntax of a rule: types, operands and instructions. Types are optional, and the parser states its rules of
//! typing as it goes.

mod attribute;
mod call;
mod constant;
mod cursor;
mod instruction;
mod intrinsic;
mod operand;

pub(crate) use quod_llvm::Parsed;
use quod_llvm::Problem;
use quod_llvm::op::{Fact, Flags, Op};
use quod_report::Span;
use rustc_hash::FxHashMap;

pub(crate) use self::cursor::Cursor;
pub use crate::infer::TypeVar;
use crate::infer::{Inference, Shape};
use crate::ir::TypeId;

const MAX_NESTING: usize = 200;

/// A question to the compiler, whose answer may be less than the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Analysis {
    /// True only if the fact holds.
    Must(Fact),
    /// False only if the pointers differ.
    MayAlias,
    /// True only if nothing outside the rule reads the register.
    HasOneUse,
    /// Some of the bits that are clear.
    KnownZeros,
    /// Some of the bits that are set.
    KnownOnes,
    /// At most the number of top bits that equal the sign.
    SignBits,
}

/// What an expression is.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// With its `%`.
    Register(String),
    /// A symbolic constant, such as `C1`.
    Symbol(String),
    /// The word that stands for the condition of an `icmp`.
    Condition(String),
    /// An operation on the arguments, or a literal.
    Apply(Op),
    /// With the call's text, since equal calls have equal answers.
    Query(Analysis, String),
}

/// An operand, an instruction or a precondition, as written.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Its operands.
    pub args: Vec<Expr>,
    /// `nsw`, `nnan` and the like.
    pub flags: Flags,
    /// Where the flags are written, or would be.
    pub flags_span: Option<Span>,
    /// A key of [`Rule::types`].
    pub ty: TypeVar,
    /// Where it stands.
    pub span: Span,
}

impl Expr {
    /// Visits this and its parts, the parts first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.args.iter().for_each(|arg| arg.walk(visit));
        visit(self);
    }

    /// The operation that it applies, if any.
    pub fn op(&self) -> Option<&Op> {
        if let ExprKind::Apply(op) = &self.kind { Some(op) } else { None }
    }

    /// The register that it names, if it is one.
    pub fn register(&self) -> Option<&str> {
        if let ExprKind::Register(name) = &self.kind { Some(name) } else { None }
    }

    /// Whether its value is known when the rule is applied.
    pub fn is_constant(&self) -> bool {
        self.op() == Some(&Op::Width)
            || self.register().is_none()
                && !matches!(self.op(), Some(Op::Undef | Op::Poison))
                && self.args.iter().all(Expr::is_constant)
    }
}

/// What a statement does. Each label has its `%`.
#[derive(Clone, Debug)]
pub enum StatementKind {
    /// An instruction, and the register that it defines.
    Define(Option<String>, Expr),
    /// Starts a block.
    Label(String),
    /// `ret`
    Return(Option<Expr>),
    /// A `br` without a condition.
    Jump(String),
    /// A `switch`, or a `br` with a condition.
    Switch {
        /// What is compared.
        value: Expr,
        /// Each literal, with where it leads.
        cases: Vec<(Expr, String)>,
        /// Where any other value leads.
        default: String,
    },
    /// To get here is undefined behaviour.
    Unreachable,
    /// Does nothing.
    Skip,
}

/// One line of a source or a target.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub kind: StatementKind,
    /// Where it stands.
    pub span: Span,
}

impl Statement {
    /// The register that it defines, with its instruction.
    pub fn defines(&self) -> Option<(&str, &Expr)> {
        if let StatementKind::Define(Some(name), expr) = &self.kind { Some((name, expr)) } else { None }
    }

    /// The expression that it evaluates, if any.
    pub fn expr(&self) -> Option<&Expr> {
        match &self.kind {
            StatementKind::Define(_, expr) | StatementKind::Return(Some(expr)) => Some(expr),
            StatementKind::Switch { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Whether it ends a block.
    pub fn is_exit(&self) -> bool {
        !matches!(self.kind, StatementKind::Define(..) | StatementKind::Label(_) | StatementKind::Skip)
    }
}

/// A rule as written.
#[derive(Clone, Debug)]
pub struct Rule {
    /// All of its text.
    pub span: Span,
    /// What follows `Pre:`.
    pub precondition: Option<Expr>,
    /// The lines before `=>`.
    pub source: Vec<Statement>,
    /// The lines after it.
    pub target: Vec<Statement>,
    /// The inferred type of each expression.
    pub types: FxHashMap<TypeVar, TypeId>,
}

pub(crate) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub types: Inference,
    /// The types of registers, symbols, named types and analyses.
    pub names: FxHashMap<String, TypeVar>,
    pub returned: TypeVar,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(cursor: Cursor<'a>) -> Parser<'a> {
        let mut types = Inference::default();
        let returned = types.unknown();
        Parser { cursor, types, names: FxHashMap::default(), returned, depth: 0 }
    }

    pub fn type_of(&mut self, name: &str) -> TypeVar {
        *self.names.entry(name.into()).or_insert_with(|| self.types.unknown())
    }

    pub fn bool(&mut self) -> TypeVar {
        self.types.fresh(Shape::Int(Some(1)))
    }

    /// An expression that ends here.
    pub fn expr(&self, kind: ExprKind, args: Vec<Expr>, ty: TypeVar, start: Span) -> Expr {
        Expr { kind, args, flags: Flags::NONE, flags_span: None, ty, span: self.cursor.since(start) }
    }

    pub fn apply(&self, op: Op, args: Vec<Expr>, ty: TypeVar, start: Span) -> Expr {
        self.expr(ExprKind::Apply(op), args, ty, start)
    }

    /// `op` on one operand, of the same type.
    pub fn wrap(&self, op: Op, inner: Expr) -> Expr {
        let (ty, span) = (inner.ty, inner.span);
        Expr { span, ..self.apply(op, vec![inner], ty, span) }
    }

    fn deeper(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Problem::invalid(
                self.cursor.here(),
                format!("this is nested more than {MAX_NESTING} deep"),
            ));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        self.deeper()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    fn parenthesised<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.cursor.expect("(")?;
        let inside = self.nested(parse)?;
        self.cursor.expect(")").map(|()| inside)
    }

    /// Items separated by commas, up to `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![];
        while !self.cursor.eat(close) {
            if !items.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.expected(&format!("`,` or `{close}`")));
            }
            items.push(self.nested(&mut item)?);
        }
        Ok(items)
    }
}
