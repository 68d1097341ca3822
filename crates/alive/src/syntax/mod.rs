//! The syntax that `.opt` and `.ll` share: types, operands and instructions. Types are optional in the one and
//! required in the other, and the parser states its typing rules as it goes.

mod attribute;
mod call;
mod constant;
mod cursor;
mod function_attribute;
mod header;
mod instruction;
mod intrinsic;
mod metadata;
mod operand;

use quod_report::Span;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::attribute::{Attributes, is_among};
pub(crate) use self::cursor::Cursor;
pub(crate) use self::function_attribute::FunctionAttributes;
pub(crate) use self::header::{Header, Parameter};
pub(crate) use self::metadata::{Subject, is_reference};
use crate::Problem;
pub use crate::infer::TypeVar;
use crate::infer::{Inference, Shape};
use crate::ir::TypeId;
use crate::op::{Fact, Flags, Op};

const MAX_NESTING: usize = 200;

/// A question to the compiler, whose answer may be less than the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Analysis {
    /// True only if the fact holds.
    Must(Fact),
    /// False only if the pointers differ.
    MayAlias,
    HasOneUse,
    KnownZeros,
    KnownOnes,
    SignBits,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// With its `%`.
    Register(String),
    Symbol(String),
    /// The word that stands for the condition of an `icmp`.
    Condition(String),
    Apply(Op),
    /// With the call's text, since equal calls have equal answers.
    Query(Analysis, String),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub flags: Flags,
    pub flags_span: Option<Span>,
    pub ty: TypeVar,
    pub span: Span,
}

impl Expr {
    /// Visits this and its parts, the parts first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.args.iter().for_each(|arg| arg.walk(visit));
        visit(self);
    }

    pub fn op(&self) -> Option<&Op> {
        if let ExprKind::Apply(op) = &self.kind { Some(op) } else { None }
    }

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

#[derive(Clone, Debug)]
pub enum StatementKind {
    /// An instruction, and the register that it defines. The labels are those of a `phi`.
    Define(Option<String>, Expr, Vec<String>),
    Label(String),
    Return(Option<Expr>),
    Jump(String),
    Switch {
        value: Expr,
        cases: Vec<(Expr, String)>,
        default: String,
    },
    Unreachable,
    Skip,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

impl Statement {
    pub fn defines(&self) -> Option<(&str, &Expr)> {
        if let StatementKind::Define(Some(name), expr, _) = &self.kind { Some((name, expr)) } else { None }
    }

    pub fn expr(&self) -> Option<&Expr> {
        match &self.kind {
            StatementKind::Define(_, expr, _) | StatementKind::Return(Some(expr)) => Some(expr),
            StatementKind::Switch { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn is_exit(&self) -> bool {
        !matches!(self.kind, StatementKind::Define(..) | StatementKind::Label(_) | StatementKind::Skip)
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub span: Span,
    pub precondition: Option<Expr>,
    pub source: Vec<Statement>,
    pub target: Vec<Statement>,
    /// The inferred type of each expression.
    pub types: FxHashMap<TypeVar, TypeId>,
}

/// Where a module's items are defined, by name with its sigil.
pub(crate) type Definitions<'a> = FxHashMap<String, Cursor<'a>>;

pub(crate) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub types: Inference,
    /// Present for LLVM IR.
    pub module: Option<&'a Definitions<'a>>,
    /// The types of registers, symbols, named types and analyses.
    pub names: FxHashMap<String, TypeVar>,
    /// Whether `ptr` is a type, as it is in items that are checked and never modelled.
    pub takes_pointers: bool,
    /// The parameters that are pointers.
    pub pointers: FxHashSet<String>,
    /// The named types of LLVM IR that were read, with the number of their lanes.
    named_types: FxHashMap<String, (TypeVar, u64)>,
    pub returned: TypeVar,
    depth: usize,
}

pub(crate) type Parsed<T> = Result<T, Problem>;

impl<'a> Parser<'a> {
    pub fn new(cursor: Cursor<'a>, module: Option<&'a Definitions<'a>>) -> Parser<'a> {
        let mut types = Inference::default();
        let returned = types.unknown();
        Parser {
            cursor,
            types,
            module,
            names: FxHashMap::default(),
            takes_pointers: false,
            pointers: FxHashSet::default(),
            named_types: FxHashMap::default(),
            returned,
            depth: 0,
        }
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

    /// Parses the definition of a module-level name.
    fn follow<T>(&mut self, name: &str, span: Span, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let definition = self.module.and_then(|module| module.get(name));
        let definition =
            *definition.ok_or_else(|| Problem::invalid(span, format!("`{name}` is not defined")))?;
        let resume = std::mem::replace(&mut self.cursor, definition);
        let parsed = self.nested(parse);
        self.cursor = resume;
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
