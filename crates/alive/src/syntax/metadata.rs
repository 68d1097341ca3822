//! Metadata. Each kind of attachment is modelled, harmless for the reason given, or refused by name.

use dashu::integer::{IBig, UBig};
use quod_report::Span;

use super::attribute::is_among;
use super::instruction::INT;
use super::{Parsed, Parser, TypeVar};
use crate::Problem;
use crate::infer::Shape;
use crate::interpret::{signed, wrap};
use crate::op::Op;

const HARMLESS: [&str; 3] = [
    // They say where code came from.
    "!dbg !DIAssignID !srcloc !annotation",
    // They guide heuristics. Loops are refused, and so are the accesses that a group holds.
    "!prof !unpredictable !llvm.loop !llvm.access.group !section_prefix",
    // They steer instrumentation, which a later pass adds.
    "!nosanitize !func_sanitize !type !kcfi_type",
];
/// The verifier of LLVM takes these on no instruction that is modelled.
const ONLY_ON_MEMORY: &str = "!nonnull !align !dereferenceable !dereferenceable_or_null !invariant.group";
const SPECIALISED_NODES: &str = "DIArgList DIAssignID DIBasicType DICommonBlock DICompileUnit DICompositeType
    DIDerivedType DIEnumerator DIExpression DIFile DIFixedPointType DIGenericSubrange DIGlobalVariable
    DIGlobalVariableExpression DIImportedEntity DILabel DILexicalBlock DILexicalBlockFile DILocalVariable
    DILocation DIMacro DIMacroFile DIModule DINamespace DIObjCProperty DIStringType DISubprogram DISubrange
    DISubrangeType DISubroutineType DITemplateTypeParameter DITemplateValueParameter GenericDINode";

/// What metadata is attached to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    /// A function or a global variable.
    Global,
    /// With the type of its result.
    Call(TypeVar),
    /// A terminator or a `select`, with so many ways to go.
    Choice(usize),
    Other,
}

pub(crate) enum Operand<'a> {
    Text(&'a str),
    Int(TypeVar, IBig),
    Other,
}

type Ranges = Vec<(IBig, IBig)>;

impl<'a> Parser<'a> {
    /// The attachments after an instruction. Gives the ranges of a call's `!range`.
    pub(super) fn attachments(&mut self, subject: Subject) -> Parsed<Option<Ranges>> {
        let mut ranges = None;
        while self.module.is_some() && self.cursor.eat(",") {
            ranges = self.attachment(subject)?.or(ranges);
        }
        Ok(ranges)
    }

    pub fn attachment(&mut self, subject: Subject) -> Parsed<Option<Ranges>> {
        let (span, kind) = (self.cursor.here(), self.cursor.peek());
        if !kind.strip_prefix('!').is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic())) {
            return Err(self.cursor.expected("a kind of metadata"));
        }
        self.cursor.token();
        let invalid = |why: &str| Err(Problem::invalid(span, format!("`{kind}` {why}")));
        match (kind, subject) {
            ("!range", Subject::Call(ty)) => {
                let bounds = self.tuple()?;
                self.ranges(&bounds, ty, span).map(Some)
            }
            ("!range" | "!tbaa", Subject::Choice(_) | Subject::Other) => invalid("does not apply here"),
            _ if subject != Subject::Global && is_among(kind, ONLY_ON_MEMORY) => {
                invalid("does not apply here")
            }
            ("!prof", _) if !is_profile(&self.tuple()?, subject) => {
                invalid("has operands that do not fit here")
            }
            ("!annotation", _) if self.tuple()?.is_empty() => invalid("needs an operand"),
            ("!prof" | "!annotation", _) => Ok(None),
            _ if HARMLESS.iter().any(|all| is_among(kind, all)) => self.node().map(|_| None),
            _ => self.node().and(Err(Problem::Unsupported(format!("the metadata `{kind}`"), span))),
        }
    }

    /// The operands of a node that is written here, or that a number stands for.
    fn tuple(&mut self) -> Parsed<Vec<Operand<'a>>> {
        let (span, word) = (self.cursor.here(), self.cursor.peek());
        let operands = self.node()?;
        if is_reference(word) { self.follow(word, span, Self::node_definition) } else { Ok(operands) }
    }

    pub fn node_definition(&mut self) -> Parsed<Vec<Operand<'a>>> {
        self.cursor.eat("distinct");
        if is_reference(self.cursor.peek()) { Err(self.cursor.expected("a node")) } else { self.node() }
    }

    /// What follows the `=` of an item such as `!llvm.ident`.
    pub fn named_metadata(&mut self) -> Parsed<()> {
        self.cursor.expect("!").and_then(|()| self.cursor.expect("{"))?;
        let member = |this: &mut Self| match this.cursor.peek() {
            word if is_reference(word) || word == "!DIExpression" => this.node(),
            _ => Err(this.cursor.expected("the number of a node")),
        };
        self.list("}", member).map(drop)
    }

    /// Only a tuple that is written here has operands. The fields of debug information are passed over.
    fn node(&mut self) -> Parsed<Vec<Operand<'a>>> {
        let word = self.cursor.peek();
        if is_reference(word) {
            self.cursor.token();
        } else if word.strip_prefix('!').is_some_and(|name| is_among(name, SPECIALISED_NODES)) {
            self.cursor.token();
            self.cursor.skip_parentheses()?;
        } else if word == "!" {
            self.cursor.token();
            self.cursor.expect("{")?;
            return self.list("}", Self::node_operand);
        } else {
            return Err(self.cursor.expected("a node of metadata"));
        }
        Ok(vec![])
    }

    fn node_operand(&mut self) -> Parsed<Operand<'a>> {
        let word = self.cursor.peek();
        if word.starts_with("!\"") {
            Ok(Operand::Text(self.cursor.token()[1..].trim_matches('"')))
        } else if self.cursor.eat("null") {
            Ok(Operand::Other)
        } else if word.starts_with('!') {
            self.node().map(|_| Operand::Other)
        } else {
            let value = self.typed_operand().and_then(|value| self.literal(value))?;
            Ok(if let Some(Op::Int(int)) = value.op() {
                Operand::Int(value.ty, int.clone())
            } else {
                Operand::Other
            })
        }
    }

    fn ranges(&mut self, operands: &[Operand], ty: TypeVar, span: Span) -> Parsed<Ranges> {
        let invalid = |why: &str| Err(Problem::invalid(span, format!("the ranges of `!range` must {why}")));
        let (element, mut bounds) = (self.types.element(ty, INT, span), vec![]);
        for operand in operands {
            let Operand::Int(ty, bound) = operand else { return invalid("be pairs of integers") };
            self.types.unify(element, *ty, span)?;
            bounds.push(bound.clone());
        }
        let (Shape::Int(Some(bits)), 0) = (self.types.shape(element), bounds.len() % 2) else {
            return invalid("be pairs of integers");
        };
        let ranges: Ranges = bounds.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
        let size = |low: &IBig, high: &IBig| wrap(high - low, bits);
        let reaches =
            |(low, high): &(IBig, IBig), other: &(IBig, IBig)| size(low, &other.0) <= size(low, high);
        let start = |range: &(IBig, IBig)| signed(&wrap(range.0.clone(), bits), bits);
        let touch = |a, b| reaches(a, b) || reaches(b, a);
        if ranges.iter().any(|(low, high)| size(low, high) == UBig::ZERO)
            || ranges.windows(2).any(|pair| start(&pair[0]) >= start(&pair[1]) || touch(&pair[0], &pair[1]))
            || ranges.len() > 2 && touch(&ranges[0], &ranges[ranges.len() - 1])
        {
            return invalid("be in order, apart and not empty");
        }
        Ok(ranges)
    }
}

pub(crate) fn is_reference(word: &str) -> bool {
    word.strip_prefix('!').is_some_and(|number| number.parse::<u32>().is_ok())
}

fn is_profile(operands: &[Operand], subject: Subject) -> bool {
    use Operand::{Int, Text};
    let are_counts = |counts: &[Operand]| counts.iter().all(|count| matches!(count, Int(..)));
    match (operands, subject) {
        (_, Subject::Other) => false,
        ([Text("unknown"), Text(_)], _) | ([Text("VP"), _, _, ..], Subject::Call(_)) => true,
        ([Text("function_entry_count" | "synthetic_function_entry_count"), Int(..), ..], Subject::Global) => {
            true
        }
        (
            [Text("branch_weights"), Text("expected"), weights @ ..] | [Text("branch_weights"), weights @ ..],
            _,
        ) => {
            let fits = matches!(subject, Subject::Call(_)) && weights.len() == 1;
            are_counts(weights) && !weights.is_empty() && (fits || subject == Subject::Choice(weights.len()))
        }
        _ => false,
    }
}
