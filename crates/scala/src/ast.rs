//! The syntax tree, with names not yet resolved.

use quod_ir::{FloatType, IntType};
use quod_math::{Integer, Rational};
use quod_report::Span;

use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

pub struct Unit {
    pub inheritance: Inheritance,
    /// The path of each `package` clause.
    pub packages: Vec<Vec<Name>>,
    /// It has the keyword `implicit`, also in code that was skipped.
    pub has_implicits: bool,
    /// It has the word `Conversion`.
    pub has_conversions: bool,
    /// Each `List`, `Cons` and `Nil`, and the name before it if it ends a path.
    pub list_words: Vec<(Name, Option<String>)>,
    /// Every import, also those in blocks.
    pub imports: Vec<Import>,
    pub members: Vec<Member>,
}

/// What the tokens say of subclasses, also in code that was skipped.
#[derive(Default)]
pub struct Inheritance {
    /// The last name of each parent's path. Where a parent is no path, a token that is no name.
    pub parents: Vec<Name>,
    /// The names in the head of a `given` that has a body.
    pub givens: Vec<Name>,
    /// The names after `class` and `trait`.
    pub classes: Vec<String>,
    /// The names after `type`.
    pub aliases: Vec<String>,
}

pub enum Member {
    Import(Import),
    /// A class, a trait or an object.
    Class(Class),
    Def(Def),
    /// `package a.b { ... }`
    Package(Vec<Name>, Vec<Member>),
    Alias {
        modifiers: Modifiers,
        name: Name,
        params: Vec<Name>,
        ty: Type,
    },
}

#[derive(Clone)]
pub struct Import {
    pub path: Vec<Name>,
    /// Each name, and what it is called here. A wildcard is `_`, and so is the new name of one that is hidden.
    pub selectors: Vec<(String, String)>,
    /// From its end to that of its block.
    pub visible: Span,
    /// Its wildcard is written `*`, in a file that may be Scala 2, where that is a name.
    pub has_star: bool,
}

#[derive(Clone, Default)]
pub struct Modifiers {
    pub annotations: Vec<Annotation>,
    pub private: bool,
    pub protected: bool,
    /// `private[this]` or `protected[this]`.
    pub only_this: bool,
    /// The `p` of `private[p]` or `protected[p]`.
    pub private_to: Option<String>,
    pub implicit: bool,
    pub is_final: bool,
    pub sealed: bool,
    /// It is a package object.
    pub package: bool,
    pub is_abstract: bool,
    pub lazy: bool,
    pub case: bool,
    /// It is a parameter with `val`.
    pub is_val: bool,
    pub is_var: bool,
    /// For an `enum`: its whole text.
    pub enum_extent: Option<Span>,
    pub is_enum_case: bool,
    /// Scala 3's `inline`.
    pub is_inline: bool,
    /// Scala 3's `opaque` or `transparent`: it has another type elsewhere than the one that is written.
    pub changes_type: bool,
    /// It is a class of Scala 3, which can be made without `new`.
    pub has_creator: bool,
    /// For a case class that may be Scala 3, where `C(...)` is a real call of its companion: [`START`], or
    /// [`START_IN_SCALA_3`] if it may be Scala 2 as well.
    pub companion_start: Option<&'static str>,
    /// For a method of an `extension`: that keyword. Its first list has the receiver.
    pub extension: Option<Span>,
}

impl Modifiers {
    pub fn limits_access(&self) -> bool {
        self.private || self.protected || self.private_to.is_some()
    }

    pub fn has(&self, annotation: &str) -> bool {
        self.annotations.iter().any(|present| present.name.text == annotation)
    }
}

#[derive(Clone)]
pub struct Annotation {
    pub name: Name,
    pub args: Vec<Arg>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassKind {
    Class,
    Trait,
    Object,
}

pub struct Class {
    pub modifiers: Modifiers,
    pub kind: ClassKind,
    pub name: Name,
    pub type_params: Vec<Name>,
    pub bounds: Bounds,
    pub fields: Vec<Param>,
    pub parents: Vec<Type>,
    pub members: Vec<Member>,
    /// The arguments of a parent are more than its own parameters and plain literals.
    pub has_code_in_head: bool,
    /// What in its header cannot be lowered.
    pub flaw: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefKind {
    Def,
    Val,
    Var,
    /// An expression among the members, which runs when they are initialised.
    Statement,
}

#[derive(Clone)]
pub struct Def {
    pub modifiers: Modifiers,
    pub kind: DefKind,
    pub name: Name,
    /// The names that a `val` with a pattern defines. It has a `flaw`.
    pub binds: Vec<Name>,
    /// From its keyword to its end.
    pub span: Span,
    pub type_params: Vec<Name>,
    pub bounds: Bounds,
    pub params: Vec<Vec<Param>>,
    pub result: Option<Type>,
    /// `None` if it is abstract.
    pub body: Option<Expr>,
    /// What in its signature cannot be lowered.
    pub flaw: Option<Error>,
    /// If its text is only literals and calls of Scala's collections: the names in it.
    pub plain_data: Option<Vec<Name>>,
    /// If it is `@extern`: how often its text says `require`.
    pub requires: usize,
}

impl Def {
    /// Whether its lists of parameters are as long as the other's. No list is like an empty one.
    pub fn has_lists_of(&self, other: &Def) -> bool {
        let lengths = |def: &Def| {
            if def.params.is_empty() { vec![0] } else { def.params.iter().map(Vec::len).collect() }
        };
        lengths(self) == lengths(other)
    }
}

/// What is kept of the bounds on type parameters.
#[derive(Clone, Default)]
pub struct Bounds {
    /// `B` and `A`, for each `B >: A`.
    pub lower: Vec<(String, String)>,
    /// A context bound or a view bound, which stands for an implicit parameter.
    pub has_evidence: bool,
    /// Some of it is neither an order nor a tag.
    pub has_other_evidence: bool,
    /// The type parameters that come with an order, each with the name of its evidence if that has one.
    pub ordered: Vec<(String, Option<Name>)>,
    pub has_upper: bool,
    /// An annotation on a type parameter that cannot be lowered.
    pub flaw: Option<Error>,
}

impl Bounds {
    pub fn add(&mut self, other: &Bounds) {
        self.lower.extend(other.lower.iter().cloned());
        self.ordered.extend(other.ordered.iter().cloned());
        self.has_evidence |= other.has_evidence;
        self.has_other_evidence |= other.has_other_evidence;
        self.has_upper |= other.has_upper;
    }
}

#[derive(Clone)]
pub struct Param {
    pub modifiers: Modifiers,
    pub name: Name,
    pub ty: Type,
    pub default: Option<Expr>,
}

impl Param {
    pub fn is_repeated(&self) -> bool {
        matches!(self.ty.kind, TypeKind::Repeated(_))
    }
}

#[derive(Clone)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum TypeKind {
    Named(Vec<Name>, Vec<Type>),
    /// `path.type`
    Singleton(Vec<Name>),
    Tuple(Vec<Type>),
    Function(Vec<Type>, Box<Type>),
    Wildcard,
    /// `T*`
    Repeated(Box<Type>),
    Unsupported(&'static str),
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub const TOO_LARGE: &str = "this number is too large for an Int: write it with the suffix L";

#[derive(Clone)]
pub enum Literal {
    Unit,
    Bool(bool),
    /// With no suffix it may be too large for its type, since Scala 3 reads it at the type that is expected.
    Int(Integer, IntType),
    /// An `Int` such as `0xFFFFFFFF` or `-0`, to which Scala 3 gives another value where it expects a wider type.
    Ambiguous(Integer),
    Float(Rational, f64, FloatType),
    /// With its quotes.
    Text(String),
}

#[derive(Clone)]
pub enum ExprKind {
    Literal(Literal),
    Name(Name),
    This,
    Null,
    /// Infix, prefix and postfix operators are selections too.
    Select(Box<Expr>, Name),
    Apply(Box<Expr>, Vec<Arg>),
    TypeApply(Box<Expr>, Vec<Type>),
    /// `f _`
    Eta(Box<Expr>),
    Tuple(Vec<Expr>),
    Ascribed(Box<Expr>, Type),
    Lambda(Vec<(Name, Option<Type>)>, Box<Expr>),
    /// `{ case ... }`
    Cases(Vec<Case>),
    Block(Vec<Statement>),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    Match(Box<Expr>, Vec<Case>),
    While(Box<Expr>, Box<Expr>),
    /// One generator. Further ones, and guards, are nested in the body.
    For(Name, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    New(Type, Vec<Arg>),
    Return(Option<Box<Expr>>),
    Throw(Box<Expr>),
    /// The check of an `@invariant`.
    Assert(Box<Expr>),
    Unsupported(Error),
}

#[derive(Clone)]
pub struct Arg {
    pub name: Option<Name>,
    pub value: Expr,
}

impl Arg {
    pub fn plain(value: Expr) -> Arg {
        Arg { name: None, value }
    }
}

#[derive(Clone)]
pub enum Statement {
    Expr(Expr),
    Import(Import),
    /// Also a `val` or a `var` that binds one name.
    Def(Box<Def>),
    Destructure(Pattern, Expr),
}

#[derive(Clone)]
pub struct Case {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum PatternKind {
    Wildcard,
    Bind(Name, Box<Pattern>),
    Typed(Type),
    Literal(Literal),
    /// With no list for a stable name, such as a case object.
    Constructor(Vec<Name>, Option<Vec<Pattern>>),
    Tuple(Vec<Pattern>),
    Either(Vec<Pattern>),
}

impl Expr {
    /// The receiver, the method and the one argument of `a.method(b)`.
    pub fn as_infix(&self) -> Option<(&Expr, &str, &Expr)> {
        let ExprKind::Apply(callee, args) = &self.kind else { return None };
        match (&callee.kind, args.as_slice()) {
            (ExprKind::Select(receiver, method), [arg @ Arg { name: None, .. }]) => {
                Some((receiver, &method.text, &arg.value))
            }
            _ => None,
        }
    }

    /// The arguments of `function(...)`, with or without type arguments.
    pub fn as_call_of(&self, function: &str) -> Option<&[Arg]> {
        let ExprKind::Apply(callee, args) = &self.kind else { return None };
        let callee = if let ExprKind::TypeApply(inner, _) = &callee.kind { inner } else { callee };
        matches!(&callee.kind, ExprKind::Name(name) if name.text == function).then_some(args)
    }

    /// `items`, for `items: _*` or `items*`.
    pub fn as_spread(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Ascribed(items, Type { kind: TypeKind::Repeated(_), .. }) => Some(items),
            ExprKind::Select(items, name) if name.text == "postfix_*" => Some(items),
            _ => None,
        }
    }

    /// Without the braces around a single expression.
    pub fn unwrapped(&self) -> &Expr {
        match &self.kind {
            ExprKind::Block(statements) => match statements.as_slice() {
                [Statement::Expr(only)] => only.unwrapped(),
                _ => self,
            },
            _ => self,
        }
    }
}

/// The empty method of a companion whose call stands for a use of that object.
pub const START: &str = "<start>";
/// The same, for a use that only Scala 3 makes, in a file that could be either version.
pub const START_IN_SCALA_3: &str = "<start in Scala 3>";

/// The name of a definition that stands for members that could not be read.
pub const UNREAD: &str = "<members>";

impl Member {
    /// Why it could not be read, if it is [`UNREAD`].
    pub fn as_unread(&self) -> Option<&Error> {
        if let Member::Def(def) = self { def.flaw.as_ref().filter(|_| def.name.text == UNREAD) } else { None }
    }
}
