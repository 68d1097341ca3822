//! Random programs, rich in what doubles get wrong: ties, overflow, underflow, cancellation, maps that use up bits,
//! narrow ranges and far tails.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::number::Number;
use super::program::{self, Expr, Program, Statement, Test};

const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];
const ORDINARY: [&str; 12] =
    ["0.0", "0.1", "0.2", "0.3", "0.5", "0.7", "1.0", "2.0", "3.0", "-1.0", "Pi", "E"];
const EXTREME: [&str; 7] = ["1e-17", "1e-200", "1e-320", "1e17", "1e200", "1e308", "800.0"];

fn literal(text: &str) -> Expr {
    Expr::Literal(text.into(), Number::parse(text))
}

fn tenths(count: i32) -> Expr {
    literal(&format!("{count}e-1"))
}

fn unary(name: &'static str, a: Expr) -> Expr {
    Expr::Unary(name, a.into())
}

fn binary(a: Expr, name: &'static str, b: Expr) -> Expr {
    Expr::Binary(name, [a, b].into())
}

struct Generator<'a> {
    random: &'a mut Rng,
    statements: Vec<Statement>,
}

impl Generator<'_> {
    fn among(&mut self, words: &[&'static str]) -> &'static str {
        words[self.random.usize(..words.len())]
    }

    fn variable(&mut self) -> Expr {
        let count = self.statements.len();
        Expr::Variable(if self.random.bool() { count - 1 } else { self.random.usize(..count) })
    }

    fn expr(&mut self, depth: u32) -> Expr {
        if depth == 0 {
            return match self.random.u8(..16) {
                0 => literal(self.among(&EXTREME)),
                1..5 => literal(self.among(&ORDINARY)),
                _ => self.variable(),
            };
        }
        let shallower = self.random.u32(..depth);
        let (a, b) = (self.expr(depth - 1), self.expr(shallower));
        match self.random.u8(..16) {
            0..5 => binary(a, self.among(&["+", "-", "*", "/"]), b),
            5..7 => binary(a, self.among(&["min", "max"]), b),
            7 => binary(a, self.among(&["pow", "atan2", "%"]), b),
            8..11 => unary(self.among(&["sqrt", "exp", "log", "sin", "cos", "tan", "abs", "-"]), a),
            11 => unary(
                self.among(&["floor", "ceil", "toInt"]),
                binary(a, "*", literal(self.among(&["3.0", "10.0"]))),
            ),
            12 => Expr::If(self.test(shallower).into(), [a, b].into()),
            13 => {
                let power = unary("exp", binary(a, "*", literal("800.0")));
                binary(power.clone(), "/", binary(literal("1.0"), "+", power))
            }
            _ => self.disguised(a),
        }
    }

    /// The same number where it is defined, by a way on which doubles lose it.
    fn disguised(&mut self, a: Expr) -> Expr {
        let constant = if self.random.bool() { self.among(&EXTREME) } else { self.among(&ORDINARY[1..]) };
        let c = || literal(constant);
        match self.random.u8(..6) {
            0 => binary(binary(a, "+", c()), "-", c()),
            1 => binary(binary(binary(binary(a, "*", c()), "*", c()), "/", c()), "/", c()),
            2 => binary(unary("log", unary("exp", binary(a, "-", literal("800.0")))), "+", literal("800.0")),
            3 => binary(unary("sqrt", a.clone()), "*", unary("sqrt", a)),
            4 => binary(
                binary(unary("exp", binary(a, "*", literal("1e-20"))), "-", literal("1.0")),
                "*",
                literal("1e20"),
            ),
            _ => binary(binary(a, "/", c()), "*", c()),
        }
    }

    /// A value that the expression takes, so that a test against it goes both ways however narrow its range is.
    fn threshold(&mut self, expr: &Expr) -> Expr {
        let digits = [2, 17, 45][self.random.usize(..3)];
        let values = program::values(&self.statements, self.random, &BTreeMap::new()).ok();
        let text = values.and_then(|values| expr.value(&values)?.literal(digits));
        literal(text.as_deref().unwrap_or("0.5"))
    }

    fn test(&mut self, depth: u32) -> Test {
        let (a, comparison) = (self.expr(depth), self.among(&COMPARISONS));
        match self.random.u8(..12) {
            0 => Test(self.disguised(a.clone()), comparison, a),
            1 | 2 => {
                let (limit, more) = (self.random.i32(1..10), self.random.i32(1..10));
                let clamped = match self.random.bool() {
                    true => binary(a, self.among(&["min", "max"]), tenths(limit)),
                    false => Expr::If(Test(a.clone(), ">", tenths(limit)).into(), [tenths(limit), a].into()),
                };
                Test(binary(clamped, "+", tenths(more)), comparison, tenths(limit + more))
            }
            3 | 4 => Test(a, comparison, self.expr(depth.min(1))),
            _ => {
                let threshold = self.threshold(&a);
                Test(a, self.among(&COMPARISONS[..4]), threshold)
            }
        }
    }

    fn range(&mut self) -> (Expr, Expr) {
        let ranges = [
            ("0.0", "1.0"),
            ("0.0", "1.0"),
            ("-1.0", "1.0"),
            ("0.1", "0.7"),
            ("-3.0", "5.0"),
            ("1000.0", "1001.0"),
            ("0.0", "1e-300"),
            ("0.3", "0.3000000000000001"),
            ("1.0", "1.00000000000000000000001"),
            ("1e15", "1000000000000002.0"),
        ];
        let (low, high) = ranges[self.random.usize(..ranges.len())];
        (literal(low), literal(high))
    }

    fn continuous(&mut self) -> Statement {
        let (low, high) = self.range();
        match self.random.u8(..12) {
            0 if self.statements.is_empty() => Statement::Parameter(low, high),
            1..4 => Statement::Normal(low, literal(self.among(&["1.0", "0.1", "500.0", "1e-20"]))),
            4 => Statement::NormalTail([1.0, 6.0, 25.0, 40.0][self.random.usize(..4)], self.random.bool()),
            5 | 6 => Statement::Exponential([0.0, 0.0, 40.0, 689.0, 2000.0][self.random.usize(..5)]),
            _ => Statement::Uniform(low, high),
        }
    }

    fn map(&mut self) -> Statement {
        let index = self.statements.len();
        let (x, start) = (|| Expr::Variable(index), self.variable());
        let times = |factor, a| binary(literal(factor), "*", a);
        let step = match self.random.u8(..6) {
            0 => binary(times("2.0", x()), "-", unary("floor", times("2.0", x()))),
            1 => binary(times("3.0", x()), "%", literal("1.0")),
            2 => binary(times("4.0", x()), "*", binary(literal("1.0"), "-", x())),
            3 => times("2.0", binary(x(), "min", binary(literal("1.0"), "-", x()))),
            4 => binary(x(), "+", literal("0.1")),
            _ => binary(times("0.5", x()), "+", literal("0.1")),
        };
        let fraction = binary(start.clone(), "-", unary("floor", start.clone()));
        Statement::Loop(
            if self.random.bool() { fraction } else { start },
            [3, 10, 60, 75][self.random.usize(..4)],
            step,
        )
    }

    fn statement(&mut self) -> Statement {
        match self.random.u8(..12) {
            0..3 => self.continuous(),
            3 => Statement::Dice(self.random.i32(-2..=1), [3, 10, 1000][self.random.usize(..3)]),
            4 => Statement::Flip(binary(unary("abs", self.expr(1)), "min", literal("0.7"))),
            5 => {
                let low = self.expr(1);
                Statement::Uniform(low.clone(), binary(low, "+", literal(self.among(&["1.0", "1e-20"]))))
            }
            6 | 7 => self.map(),
            8 => Statement::Assume(self.test(1)),
            _ => Statement::Let(self.expr(2)),
        }
    }
}

pub fn program(random: &mut Rng) -> Program {
    let mut generator = Generator { random, statements: vec![] };
    for index in 0..generator.random.usize(1..=3) {
        let statement = if index == 0 { generator.continuous() } else { generator.statement() };
        generator.statements.push(statement);
    }
    let depth = generator.random.u32(..3);
    let (claim, chooses) = (generator.test(depth), generator.random.u8(..10) == 0);
    Program { statements: generator.statements, claim, chooses }
}
