//! Programs that `lift` has brought from C, C++ or Rust. `library` gives bodies to the functions that they lack, and
//! `rewrite` takes out what the executors need not know.

mod decimals;
mod library;
mod printing;
mod rewrite;

pub use decimals::{decimal, doubtful_constant, is_doubtful, of_pi};
pub use library::{Primitive, has_model, is_draw};
use quod_cfg::{Arithmetic, FailureKind, Function, FunctionId, Instruction, Program, Static, Value};
use quod_math::Rational;
use quod_report::{Deadline, Span};
pub use rewrite::prepare;

use crate::words::{Calculation, Operator};

/// In bytes.
pub const LARGEST_OBJECT: u64 = 1 << 20;
pub const TOO_LARGE: &str = "an object takes more than 1 MB";
pub const ADDRESS_AS_NUMBER: &str = "the result depends on where an object lies in memory";
pub const NUMBER_AS_ADDRESS: &str = "memory is used at an address that comes from no object";
pub const PARTLY_DEFINED: &str =
    "a number is computed from bits that are partly uninitialised, or parts of a pointer";
pub const MISTYPED_CALL: &str = "a function is called through a pointer of another type";

/// The name of an external function that stands for a panic.
pub const PANIC: &str = "quod_panic";

/// Who has written a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// Its spans are lines of the sources, and a scheduler sees its branches.
    User,
    /// It comes with the language.
    Library,
    /// It draws inputs.
    Quod,
}

/// The values that must be initialised when they are passed to a function, or back.
#[derive(Default)]
pub struct Demands {
    /// By position. Any further argument must be, too.
    pub parameters: Vec<bool>,
    /// The result must be.
    pub result: bool,
}

/// A compiled program, and the way to run it once.
pub struct Native<'a> {
    /// The flat form.
    pub program: Program,
    /// By function.
    pub authors: Vec<Author>,
    /// By function.
    pub demands: Vec<Demands>,
    /// Formats what Rust prints, if that may run the user's code.
    pub printer: Option<FunctionId>,
    /// Has no parameters. It draws the inputs of the function that is asked about, and calls that.
    pub start: FunctionId,
    /// Of that function.
    pub name: String,
    /// Where that function is written.
    pub span: Span,
    /// `quod_chance(k)` is 1 with the k-th of these.
    pub chances: Vec<Rational>,
    /// Runs it on an interpreter that shares no code with this crate, with what each draw is to give.
    pub replay: &'a (dyn Fn(&[Value], &Deadline) -> Replayed + Sync),
}

/// How a replay has ended.
pub enum Replayed {
    /// It has failed.
    Failed {
        /// Where.
        span: Span,
        /// With what words.
        message: String,
        /// With its arguments.
        call: String,
        /// Those of the user's own code.
        draws: Vec<(Span, String)>,
    },
    /// It has ended without failing.
    Returned,
    /// The draws did not fit the run, or the interpreter could not finish it.
    Unknown,
}

pub fn describe(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Thrown => "a panic",
        FailureKind::Trap => "an abort",
        FailureKind::Postcondition => "an exit with a status other than 0",
        FailureKind::Overflow => "an overflow, a shift by too much, or a conversion out of range",
        FailureKind::IndexOutOfRange => "an index outside its array",
        FailureKind::BadAccess => "an invalid use of memory",
        FailureKind::BrokenPromise => "an uninitialised value, or other undefined behaviour",
        _ => kind.describe(),
    }
}

pub fn unknown_contents(object: &Static) -> String {
    if object.is_external {
        format!("the contents of `{}` are not known", object.name)
    } else {
        TOO_LARGE.into()
    }
}

/// Whether its result is undefined throughout if an operand is. A mask, for one, may leave defined bits.
pub fn spreads(calculation: Calculation) -> bool {
    !matches!(calculation.operator, Operator::Arithmetic(Arithmetic::BitAnd | Arithmetic::BitOr))
}

/// Whether a call through a pointer has the types of its callee.
pub fn fits(caller: &Function, call: &Instruction, callee: &Function) -> bool {
    let given = call.operands[1..].iter().map(|&operand| caller.type_of(operand));
    let wanted = call.results.iter().map(|slot| caller[slot].ty);
    given.take(callee.params).eq(callee.slots[..callee.params].iter().map(|slot| slot.ty))
        && (wanted.len() == 0 || wanted.eq(callee.results.iter().copied()))
}
