//! Conditions, and the paths that a branch on one forks into.

use quod_cfg::{Arithmetic, BlockId, Comparison, Instruction, Op, Operation, Sign, Type};

use super::Explorer;
use super::flow::Frame;
use super::numbers::width;
use super::state::{Number, Path, Test, Value};
use crate::forms::{Atom, Form, Range};

/// A condition with more is taken to say nothing.
const MAX_CASES: usize = 8;

fn test(test: Test, bits: u32) -> Value {
    Value::Test(test.into(), bits)
}

fn not(value: &Value, bits: u32) -> Value {
    value
        .as_literal()
        .map_or_else(|| test(Test::Not(value.clone()), bits), |bit| Value::literal(bit ^ 1, bits))
}

pub fn atom(comparison: Comparison, a: &Form, b: &Form) -> Atom {
    match comparison {
        Comparison::Equal => a.equals(b),
        Comparison::NotEqual => a.equals(b).negated(),
        Comparison::Less => a.below(b),
        Comparison::LessOrEqual => a.at_most(b),
        Comparison::Greater => b.below(a),
        Comparison::GreaterOrEqual => a.at_least(b),
    }
}

impl Explorer<'_> {
    /// The result of an instruction that makes or combines conditions. `None` for any other.
    pub(super) fn test(
        &mut self,
        path: &mut Path,
        operation: &Operation,
        sign: Sign,
        values: &[Value],
        from: Type,
        to: Type,
    ) -> Option<Value> {
        let Operation::Op(op) = *operation else { return None };
        let is_flag = |value: &Value| {
            from == Type::Bool
                || matches!(value, Value::Test(..))
                || matches!(value.as_literal(), Some(0 | 1))
        };
        let are_flags = values.iter().all(is_flag)
            && (from == Type::Bool || values.iter().any(|it| matches!(it, Value::Test(..))));
        let bits = width(to)?;
        let condition = match (op, values) {
            (Op::Not, [value]) => return Some(not(value, 1)),
            (Op::Convert, [Value::Test(inner, _)]) if from != Type::Bool || sign == Sign::Unsigned => {
                return Some(Value::Test(inner.clone(), bits));
            }
            (Op::Arithmetic(op @ (Arithmetic::BitAnd | Arithmetic::BitOr)), [a, b]) if are_flags => {
                let decisive = i128::from(op == Arithmetic::BitOr);
                return Some(
                    match [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some((a.as_literal()?, a, b))) {
                        Some((literal, itself, other)) => {
                            if literal == decisive { itself } else { other }.clone()
                        }
                        None => test(Test::Join(decisive == 0, [a.clone(), b.clone()]), bits),
                    },
                );
            }
            (
                Op::Arithmetic(Arithmetic::BitXor) | Op::Compare(Comparison::Equal | Comparison::NotEqual),
                [a, b],
            ) if are_flags && let Some(literal) = b.as_literal() => {
                let same = not(&not(a, bits), bits);
                return Some(if (literal == 1) == (op == Op::Compare(Comparison::Equal)) {
                    same
                } else {
                    not(a, bits)
                });
            }
            (Op::Compare(comparison), [Value::Pointer(a), Value::Pointer(b)]) => {
                Test::Atom(self.compare_pointers(path, comparison, [a, b]))
            }
            (Op::Compare(comparison), [a, b]) if let Some(bits) = width(from) => {
                Test::Compare(comparison, sign, [a, b].map(|value| self.number(path, value, bits)))
            }
            (
                Op::Compare(Comparison::Less | Comparison::LessOrEqual),
                [Value::Real { whole: a, is_root: false }, Value::Real { whole: b, is_root: true }],
            ) => {
                let (root, outcome) = (self.root(path, b), self.any(path, Type::Bool));
                Test::Join(true, [test(Test::Atom(a.at_most(root)), 1), outcome])
            }
            _ => return None,
        };
        let is_fixed = match &condition {
            Test::Atom(atom) => atom.form.as_constant().is_some(),
            Test::Compare(_, _, both) => both.iter().all(|number| number.form.as_constant().is_some()),
            _ => false,
        };
        let value = test(condition, 1);
        Some(if is_fixed {
            Value::literal((!self.cases(path, &value, true).is_empty()).into(), 1)
        } else {
            value
        })
    }

    /// The ways in which a value of 0 or 1 can be 1, or 0.
    pub(super) fn cases(&mut self, path: &mut Path, value: &Value, holds: bool) -> Vec<Vec<Atom>> {
        let either = |atom: Atom| if holds { atom } else { atom.negated() };
        let cases = match value {
            Value::Number(number) => {
                let zero = Number { form: 0.into(), ..number.clone() };
                self.compare(path, Comparison::NotEqual, Sign::Unsigned, [number, &zero], holds)
            }
            Value::Test(test, _) => match &**test {
                Test::Atom(atom) => vec![vec![either(atom.clone())]],
                Test::Compare(comparison, sign, [a, b]) => {
                    self.compare(path, *comparison, *sign, [a, b], holds)
                }
                Test::Overflows(exact, bits, sign) => match exact.fits(Range::of(*bits, *sign)) {
                    limits if holds => limits.map(|limit| vec![limit.negated()]).into(),
                    limits => vec![limits.into()],
                },
                Test::Not(inner) => return self.cases(path, inner, !holds),
                Test::Join(is_and, both) => match both.each_ref().map(|part| self.cases(path, part, holds)) {
                    [a, b] if *is_and == holds => {
                        a.iter().flat_map(|a| b.iter().map(|b| [&a[..], b].concat())).collect()
                    }
                    [a, b] => [a, b].concat(),
                },
            },
            _ => vec![vec![]],
        };
        let cases: Vec<_> = cases.into_iter().filter_map(|case| self.prover(path).simplify(case)).collect();
        if cases.len() > MAX_CASES || cases.iter().any(Vec::is_empty) { vec![vec![]] } else { cases }
    }

    fn compare(
        &mut self,
        path: &mut Path,
        comparison: Comparison,
        mut sign: Sign,
        [a, b]: [&Number; 2],
        holds: bool,
    ) -> Vec<Vec<Atom>> {
        let either = |atom: Atom| if holds { atom } else { atom.negated() };
        if let Comparison::Equal | Comparison::NotEqual = comparison {
            let variable = [a, b].into_iter().filter(|number| number.form.as_constant().is_none());
            sign =
                variable.filter_map(|number| self.natural_sign(path, number)).next().unwrap_or(Sign::Signed);
            let most = (1 << a.bits) - 1;
            if self.prover(path).is_within(&(&a.form - &b.form), Range::new(-most, most)) {
                return vec![vec![either(atom(comparison, &a.form, &b.form))]];
            }
        }
        let [a, b] = [a, b].map(|number| self.readings(path, number, sign));
        let case = |a: &(Vec<Atom>, Form), b: &(Vec<Atom>, Form)| {
            [&a.0[..], &b.0, &[either(atom(comparison, &a.1, &b.1))]].concat()
        };
        a.iter().flat_map(|a| b.iter().map(|b| case(a, b))).collect()
    }

    /// Each path, with whether the condition holds on it.
    pub(super) fn branch(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        mut path: Path,
        condition: &Value,
    ) -> Vec<(Path, bool)> {
        if let Some(literal) = condition.as_literal() {
            return vec![(path, literal != 0)];
        }
        let [yes, no] = [true, false].map(|holds| self.cases(&mut path, condition, holds));
        if let Some(exact) = checked(condition).filter(|_| !yes.is_empty() && !no.is_empty()) {
            self.note_check(frame, instruction, &mut path, exact);
        }
        let sides =
            [(yes, true), (no, false)].into_iter().filter(|side| !side.0.is_empty()).collect::<Vec<_>>();
        let sides = std::iter::repeat_n(path, sides.len()).zip(sides);
        sides
            .flat_map(|(path, (cases, holds))| {
                self.fork(path, cases).into_iter().map(move |path| (path, holds))
            })
            .collect()
    }

    /// Each path, with the block that it goes to.
    pub(super) fn switch(
        &mut self,
        mut path: Path,
        values: &[Value],
        blocks: &[BlockId],
    ) -> Vec<(Path, BlockId)> {
        let number = self.number(&mut path, &values[0], 64);
        let sign = self.natural_sign(&path, &number).unwrap_or(Sign::Signed);
        let labels =
            values[1..].iter().map(|label| Some(Range::of(number.bits, sign).wrap(label.as_literal()?)));
        let Some(mut labels) =
            labels.zip(&blocks[1..]).map(|(label, &block)| Some((label?, block))).collect::<Option<Vec<_>>>()
        else {
            return blocks.iter().map(|&block| (path.clone(), block)).collect();
        };
        labels.sort_unstable();
        let mut runs: Vec<(Range, BlockId)> = vec![];
        for (label, block) in labels {
            match runs.last_mut() {
                Some((run, same)) if *same == block && run.hi + 1 == label => run.hi = label,
                _ => runs.push((label.into(), block)),
            }
        }
        let form = self.read(&mut path, &number, sign);
        let ends = runs.iter().map(|run| Some(run.0));
        let gaps = [None].into_iter().chain(ends.clone()).zip(ends.chain([None]));
        let gaps = gaps.filter(|gap| gap.0.zip(gap.1).is_none_or(|(below, above)| below.hi + 1 < above.lo));
        let gaps = gaps.map(|(below, above)| {
            below.map(|it| form.at_least(it.hi + 1)).into_iter().chain(above.map(|it| form.below(it.lo)))
        });
        let mut gaps: Vec<_> = gaps.filter_map(|gap| self.prover(&path).simplify(gap)).collect();
        // Whether it is 0 is often all that matters of a character.
        if gaps.len() > 3 {
            gaps = vec![
                runs.iter().filter(|run| run.0.holds(0.into())).map(|_| form.equals(0).negated()).collect(),
            ];
        }
        let cases = runs.iter().map(|&(run, block)| (form.within(run).into(), block));
        let cases: Vec<(Vec<Atom>, _)> = cases.chain(gaps.into_iter().map(|gap| (gap, blocks[0]))).collect();
        let mut paths = vec![];
        for (case, block) in cases {
            if let Some(case) = self.prover(&path).simplify(case) {
                paths.extend(self.fork(path.clone(), vec![case]).into_iter().map(|path| (path, block)));
            }
        }
        paths
    }

    /// Each path, with the value that is selected on it.
    pub(super) fn select(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: Path,
        values: &[Value],
    ) -> Vec<(Path, Value)> {
        let [condition, yes, no] = values else { unreachable!("it has three operands") };
        let value = match (yes, yes.as_literal(), no.as_literal(), condition) {
            _ if yes == no => yes.clone(),
            (Value::Number(Number { bits, .. }), Some(1), Some(0), Value::Test(inner, _)) => {
                Value::Test(inner.clone(), *bits)
            }
            (Value::Number(Number { bits, .. }), Some(0), Some(1), Value::Test(..)) => not(condition, *bits),
            _ => {
                let sides = self.branch(frame, instruction, path, condition).into_iter();
                return sides.map(|(path, holds)| (path, if holds { yes } else { no }.clone())).collect();
            }
        };
        vec![(path, value)]
    }
}

/// What a condition checks for overflow, if it is such a check. For an unsigned sum it compares with an operand.
fn checked(condition: &Value) -> Option<&Form> {
    let Value::Test(test, _) = condition else { return None };
    match &**test {
        Test::Overflows(exact, ..) => Some(exact),
        Test::Compare(Comparison::Less, Sign::Unsigned, [sum, operand]) => {
            let has_operand =
                operand.form.terms().iter().all(|&(symbol, factor)| sum.form.factor_of(symbol) >= factor);
            (has_operand && !operand.form.terms().is_empty()).then_some(&sum.form)
        }
        _ => None,
    }
}
