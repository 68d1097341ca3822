//! Data, closures and arrays.

use quod_cfg::{Comparison, FailureKind, Op, Operation, Tag};

use super::run::own;
use super::{Domain, Instruction, Machine, Object, ObjectKind, Step, Stop, Value};

const LONGEST_ARRAY: u128 = 100_000;

impl<D: Domain> Machine<'_, D> {
    fn referent(&self, value: Value) -> Option<&Object> {
        if let Value::Object(object) = value { self.run.objects[object as usize].as_deref() } else { None }
    }

    fn tag(&self, value: Value) -> Option<Tag> {
        match value {
            Value::Plain(ctor) => Some(Tag::Constructor(ctor)),
            _ if let ObjectKind::Data(tag) = self.referent(value)?.kind => Some(tag),
            _ => None,
        }
    }

    pub(super) fn inspect(&mut self, instruction: &Instruction, operands: &[Value]) -> Step<Value> {
        let cells = self.referent(operands[0]).map_or(&[][..], |object| &object.cells);
        Ok(match (&instruction.source.operation, operands) {
            (Operation::Op(Op::ArrayGet), &[_, Value::Int(index)]) => match cells.get(index as usize) {
                Some(&element) => element,
                None => return Err(self.fail(FailureKind::IndexOutOfRange)),
            },
            (Operation::Op(Op::ArrayLength), _) => Value::Int(cells.len() as u64),
            (Operation::HasTag(tag), _) => Value::Int((self.tag(operands[0]) == Some(*tag)).into()),
            (Operation::Op(Op::Field(ctor, _)), _)
                if self.tag(operands[0]) != Some(Tag::Constructor(*ctor)) =>
            {
                return Err(self.fail(FailureKind::NoCase));
            }
            (Operation::Op(Op::Field(_, index)) | Operation::Part(index), _) => {
                *cells.get(*index).ok_or(Stop::Unfit)?
            }
            _ => return Err(Stop::Unfit),
        })
    }

    pub(super) fn on_data(
        &mut self,
        instruction: &Instruction,
        op: Op,
        [a, b, c]: [Value; 3],
    ) -> Step<Value> {
        let all = |this: &Self| instruction.all.iter().map(|&operand| this.read(operand)).collect::<Vec<_>>();
        let (kind, cells) = match op {
            Op::Construct(ctor) if instruction.all.is_empty() => return Ok(Value::Plain(ctor)),
            Op::Construct(ctor) => (ObjectKind::Data(Tag::Constructor(ctor)), all(self)),
            Op::Closure(lambda) => (ObjectKind::Data(Tag::Closure(lambda)), all(self)),
            Op::ArrayOf => (ObjectKind::Array, all(self)),
            Op::ArrayFill => match self.number(a)? {
                length @ ..=LONGEST_ARRAY => (ObjectKind::Array, vec![b; length as usize]),
                _ => return Err(Stop::Unfit),
            },
            Op::ArraySet => {
                let (index, Value::Object(array)) = (self.number(b)? as usize, a) else {
                    return Err(Stop::Unfit);
                };
                let array = self.run.objects[array as usize].as_mut().expect("only memory is freed");
                match array.cells.get(index) {
                    None => return Err(self.fail(FailureKind::IndexOutOfRange)),
                    Some(&old) if old == c => {}
                    Some(_) => own(array).cells[index] = c,
                }
                return Ok(Value::Int(0));
            }
            Op::Compare(test) if !self.code.has_float_fields => {
                return Ok(Value::Int((self.equal(a, b)? == (test == Comparison::Equal)).into()));
            }
            _ => return Err(Stop::Unfit),
        };
        self.work += 8 + cells.len() as u64;
        Ok(Value::Object(self.run.add_object(kind, cells)))
    }

    fn equal(&mut self, a: Value, b: Value) -> Step<bool> {
        const MOST_PAIRS: usize = 1 << 20;
        let mut pending = vec![(a, b)];
        for _ in 0..MOST_PAIRS {
            let Some((a, b)) = pending.pop() else { return Ok(true) };
            self.work += 4;
            let (a, b) = if a == b { continue } else { (self.known(a)?, self.known(b)?) };
            match (self.referent(a), self.referent(b)) {
                (Some(a), Some(b)) if a.kind == b.kind && a.kind != ObjectKind::Array => {
                    pending.extend(a.cells.iter().copied().zip(b.cells.iter().copied()).rev())
                }
                _ if a != b => return Ok(false),
                _ => {}
            }
        }
        Err(Stop::Unfit)
    }
}
