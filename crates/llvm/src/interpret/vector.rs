//! Operations that move lanes, and the lifting of scalar operations to vectors.

use dashu::integer::UBig;

use super::{Lane, Machine, Undefined, Value, float, integer};
use crate::ir::{Site, ValueId};
use crate::op::Op;
use crate::types::Type;

impl Machine<'_> {
    pub(super) fn on_values(
        &mut self,
        id: ValueId,
        site: Site,
        mut args: Vec<Value>,
    ) -> Result<Value, Undefined> {
        let instruction = &self.function.instructions[id];
        let (ty, count) = (self.type_of(id), self.type_of(id).lanes().len());
        let types: Vec<&Type> = instruction.args.iter().map(|&arg| self.type_of(arg)).collect();
        let index = |value: &Value, limit: usize| {
            usize::try_from(value[0].as_ref()?).ok().filter(|&index| index < limit)
        };
        Ok(match &instruction.op {
            Op::Copy | Op::Aggregate => args.concat(),
            Op::Select => {
                let lane = |lane: usize| {
                    args[if args[0][lane % args[0].len()].as_ref()?.is_one() { 1 } else { 2 }][lane].clone()
                };
                self.fast_math_result(id, site, (0..count).map(lane).collect())
            }
            Op::Bitcast => {
                self.bitcast(args.remove(0), types[0].scalar().bits() as usize, ty.scalar().bits() as usize)
            }
            Op::ExtractElement => vec![index(&args[1], args[0].len()).and_then(|lane| args[0][lane].clone())],
            Op::InsertElement => index(&args[2], count).map_or(self.poison(id), |lane| {
                args[0][lane] = args[1][0].clone();
                args.remove(0)
            }),
            Op::ExtractValue(path) => args[0][types[0].lane_of(path)..][..count].to_vec(),
            Op::InsertValue(path) => {
                let (mut whole, member) = (args.remove(0), args.remove(0));
                whole[ty.lane_of(path)..][..member.len()].clone_from_slice(&member);
                whole
            }
            Op::Reduce(op) => {
                let mut lanes = args.concat().into_iter().enumerate();
                let first = lanes.next().and_then(|(_, first)| first);
                vec![lanes.try_fold(first, |total, (lane, next)| {
                    self.scalar(id, site, lane, op, &[total, next], &[ty, ty], ty)
                })?]
            }
            op => {
                let ops = if let Op::Pair(ops) = op { &ops[..] } else { std::slice::from_ref(op) };
                let (types, width): (Vec<&Type>, _) =
                    (types.iter().map(|ty| ty.scalar()).collect(), args[0].len());
                let lanes = ty.lanes().into_iter().enumerate().map(|(lane, to)| {
                    let operands: Vec<Lane> = args.iter().map(|arg| arg[lane % arg.len()].clone()).collect();
                    self.scalar(id, site, lane, &ops[lane / width], &operands, &types, to)
                });
                lanes.collect::<Result<_, _>>()?
            }
        })
    }

    #[expect(clippy::too_many_arguments, reason = "the first three only name the choices")]
    fn scalar(
        &mut self,
        id: ValueId,
        site: Site,
        lane: usize,
        op: &Op,
        args: &[Lane],
        types: &[&Type],
        to: &Type,
    ) -> Result<Lane, Undefined> {
        let flags = self.function.instructions[id].flags;
        let known: Option<Vec<UBig>> = args.iter().cloned().collect();
        Ok(match (op, known) {
            (Op::Float(op), Some(args)) => {
                float::operate(*op, flags, args, types, to, &mut |choice, bits| {
                    self.choose(site, id, lane, choice, bits)
                })
            }
            (Op::NotClass(classes), Some(mut args)) => {
                args.pop().filter(|bits| float::class(float::format(to), bits) & classes == 0)
            }
            (Op::Fact(_), None) => Some(UBig::ONE),
            (_, known) => {
                integer::check_division(op, args, to.bits())?;
                known.and_then(|args| integer::operate(op, flags, &args, types[0].bits(), to.bits()))
            }
        })
    }

    /// The fast-math flags of a `select` or a `phi` apply to the value that it picks.
    pub(super) fn fast_math_result(&mut self, id: ValueId, site: Site, value: Value) -> Value {
        let flags = self.function.instructions[id].flags;
        let lanes = value.into_iter().zip(self.type_of(id).lanes()).enumerate();
        let finish = |(lane, (bits, ty)): (usize, (Lane, &Type))| match ty {
            Type::Float(float) => float::restrict(*float, flags, bits?, 3, &mut |choice, bits| {
                self.choose(site, id, lane, choice, bits)
            }),
            _ => bits,
        };
        lanes.map(finish).collect()
    }

    fn bitcast(&self, mut lanes: Value, from: usize, to: usize) -> Value {
        if self.world.big_endian {
            lanes.reverse();
        }
        let whole =
            lanes.iter().rev().fold(UBig::ZERO, |high, lane| high << from | lane.clone().unwrap_or_default());
        let piece = |index: usize| {
            let sources = &lanes[index * to / from..=((index + 1) * to - 1) / from];
            (!sources.contains(&None)).then(|| integer::wrap((&whole >> (index * to)).into(), to as u32))
        };
        let mut pieces: Value = (0..lanes.len() * from / to).map(piece).collect();
        if self.world.big_endian {
            pieces.reverse();
        }
        pieces
    }
}
