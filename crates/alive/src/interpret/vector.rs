//! Operations that move lanes, and the lifting of scalar operations to vectors.

use dashu::integer::UBig;
use quod_llvm::op::{Flags, Op};

use super::{Lane, Machine, Undefined, Value, float, integer};
use crate::ir::{ChoiceId, Site, ValueId};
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
            Op::Copy => args.swap_remove(0),
            Op::Ignore => vec![],
            Op::Aggregate => args.concat(),
            Op::Select => {
                let lane = |lane: usize| {
                    args[if args[0][lane % args[0].len()].as_ref()?.is_one() { 1 } else { 2 }][lane].clone()
                };
                self.fast_math_result(id, site, (0..count).map(lane).collect(), &args)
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
                let is_barred = |lane: &Lane| match (ty, lane) {
                    (Type::Float(format), Some(bits)) => {
                        let flags = instruction.flags.without(Flags::NSZ);
                        float::restrict(*format, flags, bits.clone(), 0, &mut |_, _| UBig::ZERO).is_none()
                    }
                    _ => false,
                };
                if args.iter().flatten().any(is_barred) {
                    return Ok(vec![None]);
                }
                let mut lanes = args.concat().into_iter().enumerate();
                let first = lanes.next().and_then(|(_, first)| first);
                let total = lanes.try_fold(first, |total, (lane, next)| {
                    self.scalar(id, site, lane, op, &[total, next], &[ty, ty], ty)
                })?;
                self.fast_math_result(id, site, vec![total], &[])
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
        self.check_deadline()?;
        let flags = self.function.instructions[id].lane_flags();
        let known: Option<Vec<UBig>> = args.iter().cloned().collect();
        Ok(match (op, known) {
            (Op::Float(op), Some(args)) => float::operate(
                *op,
                flags,
                args.clone(),
                &[types[0].lane(), types[types.len() - 1].lane()],
                to.lane(),
                &mut |choice, bits| self.choose_for(&args, ChoiceId { site, value: id, lane, choice }, bits),
            ),
            (Op::NotClass(classes), Some(mut args)) => {
                args.pop().filter(|bits| float::class(to.lane().format(), bits) & classes == 0)
            }
            (Op::Fact(_), None) => Some(UBig::ONE),
            (_, known) => {
                integer::check_division(op, args, to.bits())?;
                known.and_then(|args| integer::operate(op, flags, &args, types[0].bits(), to.bits()))
            }
        })
    }

    /// The fast-math flags of a `select`, a `phi` or a reduction apply to its result.
    pub(super) fn fast_math_result(
        &mut self,
        id: ValueId,
        site: Site,
        value: Value,
        args: &[Value],
    ) -> Value {
        let flags = self.function.instructions[id].flags;
        let lanes = value.into_iter().zip(self.type_of(id).lanes()).enumerate();
        let finish = |(lane, (bits, ty)): (usize, (Lane, &Type))| match ty {
            Type::Float(float) => {
                let others = args.iter().map(|arg| arg[lane % arg.len()].clone().unwrap_or_default());
                let operands: Vec<UBig> = [bits?].into_iter().chain(others).collect();
                float::restrict(*float, flags, operands[0].clone(), 3, &mut |choice, bits| {
                    self.choose_for(&operands, ChoiceId { site, value: id, lane, choice }, bits)
                })
            }
            _ => bits,
        };
        lanes.map(finish).collect()
    }

    fn bitcast(&self, mut lanes: Value, from: usize, to: usize) -> Value {
        if self.world.layout.big_endian {
            lanes.reverse();
        }
        let piece = |index: usize| {
            let first = index * to / from;
            let sources = &lanes[first..=((index + 1) * to - 1) / from];
            let joined = sources
                .iter()
                .rev()
                .try_fold(UBig::ZERO, |high, lane| Some(high << from | lane.as_ref()?))?;
            Some(integer::wrap((joined >> (index * to - first * from)).into(), to as u32))
        };
        let mut pieces: Value = (0..lanes.len() * from / to).map(piece).collect();
        if self.world.layout.big_endian {
            pieces.reverse();
        }
        pieces
    }
}
