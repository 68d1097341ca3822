//! The programs that are generated: their Scala text, and what one run of them does.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fmt;

use fastrand::Rng;

use super::number::Number;

/// Each statement has one line. The first one shares it with the head of the function.
pub const FIRST_LINE: usize = 3;

#[derive(Clone)]
pub enum Expr {
    Literal(String, Number),
    /// The value of the statement with this index.
    Variable(usize),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    If(Box<Test>, Box<[Expr; 2]>),
}

#[derive(Clone)]
pub struct Test(pub Expr, pub &'static str, pub Expr);

pub enum Statement {
    /// Uniform between two literals. Only the first statement may be one.
    Parameter(Expr, Expr),
    Uniform(Expr, Expr),
    Normal(Expr, Expr),
    /// A standard normal that is at least this, by `assume` or else by `truncatedNormal`.
    NormalTail(f64, bool),
    /// With rate 1, assumed to be above this.
    Exponential(f64),
    Dice(i32, i32),
    /// 0.1 with this chance, and otherwise 0.7.
    Flip(Expr),
    Let(Expr),
    /// A start, a number of rounds, and the step, in which the statement's own variable stands.
    Loop(Expr, usize, Expr),
    Assume(Test),
}

pub struct Program {
    pub statements: Vec<Statement>,
    pub claim: Test,
    /// A choice that changes nothing, but brings in the search for schedulers.
    pub chooses: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Failed,
    Passed,
    Rejected,
    Open,
}

impl Expr {
    pub fn value(&self, values: &[Number]) -> Option<Number> {
        match self {
            Expr::Literal(_, number) => Some(number.clone()),
            Expr::Variable(index) => Some(values[*index].clone()),
            Expr::Unary(name, a) => a.value(values)?.unary(name),
            Expr::Binary(name, both) => both[0].value(values)?.binary(name, &both[1].value(values)?),
            Expr::If(test, ways) => ways[usize::from(!test.holds(values)?)].value(values),
        }
    }
}

impl Test {
    fn holds(&self, values: &[Number]) -> Option<bool> {
        Some(match self.0.value(values)?.order(&self.2.value(values)?)? {
            Some(Less) => ["<", "<=", "!="].contains(&self.1),
            Some(Equal) => ["<=", "==", ">="].contains(&self.1),
            Some(Greater) => [">", ">=", "!="].contains(&self.1),
            None => self.1 == "!=",
        })
    }
}

/// A draw in doubles, with random bits in place of those that a double lacks.
fn filled(draw: f64, random: &mut Rng) -> Number {
    Number::of(draw).plus(&Number::unit(random).times(&Number::of(1e-11)))
}

/// Marsaglia's method for a tail, which starts above 0.
fn normal_tail(from: f64, random: &mut Rng) -> f64 {
    loop {
        let drawn = (from * from - 2.0 * random.f64().ln()).sqrt();
        if random.f64() * drawn < from {
            return drawn;
        }
    }
}

impl Statement {
    /// `None` if it is open, as a draw with impossible parameters is, and `Some(None)` if the run is rejected.
    fn run(&self, values: &mut Vec<Number>, given: Option<&str>, random: &mut Rng) -> Option<Option<Number>> {
        let is_at_most = |a: &Number, b: &Number| Some(a.order(b)??.is_le());
        let (zero, one, shown) = (Number::of(0.0), Number::of(1.0), || given.map(Number::parse));
        let above = |from: f64, drawn: Number| Some(is_at_most(&Number::of(from), &drawn)?.then_some(drawn));
        Some(Some(match self {
            Statement::Parameter(low, high) | Statement::Uniform(low, high) => {
                let (low, high) = (low.value(values)?, high.value(values)?);
                is_at_most(&low, &high)?.then_some(())?;
                let drawn =
                    shown().unwrap_or_else(|| low.plus(&high.minus(&low).times(&Number::unit(random))));
                return Some((is_at_most(&low, &drawn)? && is_at_most(&drawn, &high)?).then_some(drawn));
            }
            Statement::Normal(mean, deviation) => {
                let (mean, deviation) = (mean.value(values)?, deviation.value(values)?);
                let standard = (-2.0 * random.f64().ln()).sqrt() * (TAU * random.f64()).cos();
                shown().unwrap_or_else(|| mean.plus(&deviation.times(&filled(standard, random))))
            }
            &Statement::NormalTail(from, _) => {
                return above(from, shown().unwrap_or_else(|| filled(normal_tail(from, random), random)));
            }
            &Statement::Exponential(from) => {
                return above(from, shown().unwrap_or_else(|| filled(from - random.f64().ln(), random)));
            }
            &Statement::Dice(low, high) => {
                shown().unwrap_or_else(|| Number::of(random.i32(low..=high).into()))
            }
            Statement::Flip(chance) => {
                let chance = chance.value(values)?;
                (is_at_most(&zero, &chance)? && is_at_most(&chance, &one)?).then_some(())?;
                let is_true = match given {
                    Some(answer) => answer == "true",
                    None => is_at_most(&Number::unit(random), &chance)?,
                };
                Number::parse(if is_true { "0.1" } else { "0.7" })
            }
            Statement::Let(value) => value.value(values)?,
            Statement::Loop(start, rounds, step) => {
                (0..*rounds).try_fold(start.value(values)?, |value, _| {
                    values.push(value);
                    let next = step.value(values);
                    values.pop();
                    next.map(Number::extreme)
                })?
            }
            Statement::Assume(test) => return Some(test.holds(values)?.then_some(zero)),
        }))
    }
}

/// The value of each statement. The draws that are not `given`, by their line, are random.
pub fn values(
    statements: &[Statement],
    random: &mut Rng,
    given: &BTreeMap<usize, &str>,
) -> Result<Vec<Number>, Ending> {
    let mut values = vec![];
    for (statement, line) in statements.iter().zip(FIRST_LINE..) {
        let value = statement.run(&mut values, given.get(&line).copied(), random);
        values.push(value.ok_or(Ending::Open)?.ok_or(Ending::Rejected)?);
    }
    Ok(values)
}

impl Program {
    pub fn run(&self, random: &mut Rng, given: &BTreeMap<usize, &str>) -> Ending {
        match values(&self.statements, random, given).map(|values| self.claim.holds(&values)) {
            Ok(Some(true)) => Ending::Passed,
            Ok(Some(false)) => Ending::Failed,
            Ok(None) => Ending::Open,
            Err(ending) => ending,
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Expr::Literal(text, _) if text.starts_with('-') => write!(f, "({text})"),
            Expr::Literal(text, _) => write!(f, "{text}"),
            Expr::Variable(index) => write!(f, "x{index}"),
            Expr::Unary("toInt", a) => write!(f, "({a}).toInt.toDouble"),
            Expr::Unary(name, a) => write!(f, "({name}({a}))"),
            Expr::Binary(name, both) if name.len() == 1 => write!(f, "({} {name} {})", both[0], both[1]),
            Expr::Binary(name, both) => write!(f, "{name}({}, {})", both[0], both[1]),
            Expr::If(test, ways) => write!(f, "(if ({test}) {} else {})", ways[0], ways[1]),
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {}", self.0, self.1, self.2)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameter = if let Statement::Parameter(..) = self.statements[0] { "x0: Double" } else { "" };
        writeln!(f, "import quod.lang._; import quod.random._; import scala.math._\nobject Reals {{")?;
        write!(f, "def main({parameter}): Unit = {{")?;
        for (index, statement) in self.statements.iter().enumerate() {
            let x = Expr::Variable(index);
            match statement {
                Statement::Parameter(low, high) => writeln!(f, "  require({low} <= {x} && {x} <= {high})"),
                Statement::Uniform(low, high) => writeln!(f, "  val {x} = uniform({low}, {high})"),
                Statement::Normal(mean, deviation) => writeln!(f, "  val {x} = normal({mean}, {deviation})"),
                Statement::NormalTail(from, true) => {
                    writeln!(f, "  val {x} = normal(0, 1); assume({x} >= {from:?})")
                }
                Statement::NormalTail(from, false) => {
                    writeln!(f, "  val {x} = truncatedNormal(0, 1, {from:?}, 1e6)")
                }
                Statement::Exponential(from) => {
                    writeln!(f, "  val {x} = exponential(1); assume({x} >= {from:?})")
                }
                Statement::Dice(low, high) => writeln!(f, "  val {x} = uniformInt({low}, {high}).toDouble"),
                Statement::Flip(chance) => writeln!(f, "  val {x} = if (flip({chance})) 0.1 else 0.7"),
                Statement::Let(value) => writeln!(f, "  val {x} = {value}"),
                Statement::Loop(start, rounds, step) => {
                    writeln!(f, "  var {x} = {start}; for (i <- 1 to {rounds}) {x} = {step}")
                }
                Statement::Assume(test) => writeln!(f, "  assume({test}); val {x} = 0.0"),
            }?;
        }
        let choice = if self.chooses { "val way = nondet(); " } else { "" };
        writeln!(f, "  {choice}assert({})\n}}}}", self.claim)
    }
}
