//! Scala's data, closures and arrays. A reference is the place of a header, with a tag and a length, which the fields
//! follow. Nothing is freed until all the lanes have ended.

use quod_cfg::{Comparison, FailureKind, FunctionId, Op, Operation, Tag};

use super::column::{Column, Mask, lanes, those};
use super::{Machine, Turn};

const MOST_CELLS: usize = 4 << 20;
/// Marks the tag of data. Data with no field needs no cell: its reference is its tag.
const DATA: u64 = 1 << 63;
const CLOSURE: u64 = 1 << 62;
const ARRAY: u64 = 0;

fn code(tag: Tag) -> u64 {
    match tag {
        Tag::Constructor(ctor) => DATA | u64::from(ctor.0),
        Tag::Closure(lambda) => CLOSURE | u64::from(lambda.0),
        Tag::Outside => DATA | CLOSURE,
    }
}

impl Machine<'_> {
    fn header(&self, reference: u64) -> [u64; 2] {
        if reference & DATA == 0 { self.cells[reference as usize] } else { [reference, 0] }
    }

    pub(super) fn lambda(&self, reference: u64) -> Option<FunctionId> {
        let [tag, _] = self.header(reference);
        (tag & !u64::from(u32::MAX) == CLOSURE).then_some(FunctionId(tag as u32))
    }

    /// The field must exist.
    pub(super) fn read_part(&self, references: &Column, mask: Mask, index: usize, to: &Column) {
        lanes(mask)
            .for_each(|lane| to.set_pair(lane, self.cells[references.word(lane) as usize + 1 + index]));
        to.mark(mask, mask, 0);
    }

    fn make(&mut self, tag: u64, fields: impl ExactSizeIterator<Item = [u64; 2]>) -> Option<u64> {
        let reference = self.cells.len();
        (fields.len() < MOST_CELLS - reference).then_some(())?;
        self.work += 2 + fields.len() as u64;
        self.cells.push([tag, fields.len() as u64]);
        self.cells.extend(fields);
        Some(reference as u64)
    }

    pub(super) fn on_data(&mut self, turn: Turn) {
        let (mask, result) = (self.keep(turn, turn.numeric()), turn.result());
        let first = |lane| turn.operand(0).word(lane);
        let mut gather =
            |tag| result.compute(mask, |lane| self.make(tag, turn.operands().map(|it| it.pair(lane))));
        let missed = match turn.step.source.operation {
            Operation::Op(Op::Construct(ctor)) if turn.step.operands.is_empty() => {
                result.compute(mask, |_| Some(code(Tag::Constructor(ctor))))
            }
            Operation::Op(Op::Construct(ctor)) => gather(code(Tag::Constructor(ctor))),
            Operation::Op(Op::Closure(lambda)) => gather(code(Tag::Closure(lambda))),
            Operation::Op(Op::ArrayOf) => gather(ARRAY),
            Operation::Op(Op::ArrayFill) => result.compute(mask, |lane| {
                self.make(ARRAY, std::iter::repeat_n(turn.operand(1).pair(lane), first(lane) as usize))
            }),
            Operation::Op(Op::ArrayLength) => result.compute(mask, |lane| Some(self.header(first(lane))[1])),
            Operation::Op(op @ (Op::ArrayGet | Op::ArraySet)) => {
                let (arrays, indices, last) = (turn.operand(0), turn.operand(1), turn.last());
                let outside = those(mask, |lane| {
                    let (array, index) = (arrays.word(lane), indices.word(lane));
                    let is_inside = index < self.header(array)[1];
                    match op {
                        _ if !is_inside => {}
                        Op::ArrayGet => result.set_pair(lane, self.cells[(array + 1 + index) as usize]),
                        _ => self.cells[(array + 1 + index) as usize] = last.pair(lane),
                    }
                    !is_inside
                });
                if op == Op::ArrayGet {
                    result.mark(mask, mask, 0)
                } else {
                    turn.give_unit()
                }
                return self.fail(turn, outside, FailureKind::IndexOutOfRange);
            }
            Operation::HasTag(tag) => {
                result.compute(mask, |lane| Some((self.header(first(lane))[0] == code(tag)).into()))
            }
            Operation::Op(Op::Field(ctor, index)) => {
                let others = those(mask, |lane| self.header(first(lane))[0] != code(Tag::Constructor(ctor)));
                self.read_part(turn.operand(0), mask & !others, index, result);
                return self.fail(turn, others, FailureKind::NoCase);
            }
            Operation::Part(index) => return self.read_part(turn.operand(0), mask, index, result),
            Operation::Op(Op::Compare(test)) => result.compute(mask, |lane| {
                let [a, b] = [first(lane), turn.operand(1).word(lane)];
                ((a | b) & DATA != 0).then(|| ((a == b) == (test == Comparison::Equal)).into())
            }),
            _ => mask,
        };
        self.drop(missed);
    }
}
