//! Operations that move lanes, and the lifting of scalar operations to vectors.

use quod_alive::ir::{ChoiceId, Site, ValueId};
use quod_alive::types::Type;
use quod_llvm::op::{Flags, Op};
use quod_smt::bits::{Op as Bits, Term, Terms};

use super::float::{self, Floats};
use super::{Encoder, Lane, Value, integer, width};

/// One lane of one evaluation of an instruction.
#[derive(Clone, Copy)]
struct Place {
    id: ValueId,
    site: Site,
    lane: usize,
}

impl Encoder<'_> {
    pub(super) fn on_values(&mut self, id: ValueId, site: Site, mut args: Vec<Value>) -> (Value, Term) {
        let (instruction, ty) = (&self.function.instructions[id], self.type_of(id));
        let types: Vec<&Type> = instruction.args.iter().map(|&arg| self.type_of(arg)).collect();
        let mut undefined = Terms::FALSE;
        let value = match &instruction.op {
            Op::Copy => args.swap_remove(0),
            Op::Ignore => vec![],
            Op::Aggregate => args.concat(),
            Op::Select => {
                let lanes = (0..args[1].len()).map(|lane| {
                    let condition = args[0][lane % args[0].len()];
                    Lane::select(self.terms, condition.bits, args[1][lane], args[2][lane])
                        .or_poison(self.terms, condition.poison)
                });
                let lanes = lanes.collect();
                self.fast_math_result(id, site, lanes, &args)
            }
            Op::Bitcast => self.bitcast(args.remove(0), types[0].scalar().bits(), ty.scalar().bits()),
            Op::ExtractElement => {
                let (hits, out_of_range) = self.indexed(args[1][0], args[0].len());
                let picked = hits.into_iter().zip(&args[0]).fold(args[0][0], |otherwise, (hit, &lane)| {
                    Lane::select(self.terms, hit, lane, otherwise)
                });
                vec![picked.or_poison(self.terms, out_of_range)]
            }
            Op::InsertElement => {
                let (hits, out_of_range) = self.indexed(args[2][0], args[0].len());
                let lane = |(hit, &old): (Term, &Lane)| {
                    Lane::select(self.terms, hit, args[1][0], old).or_poison(self.terms, out_of_range)
                };
                hits.into_iter().zip(&args[0]).map(lane).collect()
            }
            Op::ExtractValue(path) => args[0][types[0].lane_of(path)..][..ty.lanes().len()].to_vec(),
            Op::InsertValue(path) => {
                let (mut whole, member) = (args.remove(0), args.remove(0));
                whole[ty.lane_of(path)..][..member.len()].copy_from_slice(&member);
                whole
            }
            Op::Reduce(op) => {
                let lanes = args.concat();
                let step = |total, lane: usize| {
                    self.scalar(Place { id, site, lane }, op, &[total, lanes[lane]], ty, ty)
                };
                let mut total = (1..lanes.len()).fold(lanes[0], step);
                if let Type::Float(_) = ty {
                    let flags = instruction.flags.without(Flags::NSZ);
                    let choose = &mut |_: &mut Terms, _, _| unreachable!("only `nsz` makes a choice");
                    let mut floats = Floats { terms: self.terms, flags, mode: None, choose };
                    for lane in lanes {
                        let barred = floats.restrict(float::format(ty), lane.bits, 0).poison;
                        total = total.or_poison(floats.terms, barred);
                    }
                }
                self.fast_math_result(id, site, vec![total], &[])
            }
            op => {
                let ops = if let Op::Pair(ops) = op { &ops[..] } else { std::slice::from_ref(op) };
                let lanes = ty.lanes().into_iter().enumerate().map(|(lane, to)| {
                    let operands: Vec<Lane> = args.iter().map(|arg| arg[lane % arg.len()]).collect();
                    let op = &ops[lane / args[0].len()];
                    let bad_division = integer::undefined(self.terms, op, &operands);
                    undefined = self.terms.or(undefined, bad_division);
                    self.scalar(Place { id, site, lane }, op, &operands, types[0].scalar(), to)
                });
                lanes.collect()
            }
        };
        (value, undefined)
    }

    /// For each lane whether the index names it, and whether it is poison or names none.
    fn indexed(&mut self, index: Lane, length: usize) -> (Vec<Term>, Term) {
        let reachable = 1usize.checked_shl(self.terms.bits(index.bits)).unwrap_or(usize::MAX);
        let hit =
            |lane| if lane < reachable { self.terms.with(Bits::Eq, index.bits, lane) } else { Terms::FALSE };
        let hits: Vec<Term> = (0..length).map(hit).collect();
        let in_range = self.terms.any(hits.iter().copied());
        (hits, self.terms.implies(in_range, index.poison))
    }

    fn floats<R>(
        &mut self,
        place: Place,
        flags: Flags,
        operands: &[Term],
        encode: impl FnOnce(&mut Floats) -> R,
    ) -> R {
        let Place { id: value, site, lane } = place;
        let Encoder { terms, choices, .. } = self;
        let mut choose = |terms: &mut Terms, choice, width| {
            choices.for_operands(terms, ChoiceId { site, value, lane, choice }, operands, width)
        };
        encode(&mut Floats { terms, flags, mode: None, choose: &mut choose })
    }

    fn scalar(&mut self, place: Place, op: &Op, args: &[Lane], from: &Type, to: &Type) -> Lane {
        let bits: Vec<Term> = args.iter().map(|arg| arg.bits).collect();
        let inherited = self.terms.any(args.iter().map(|arg| arg.poison));
        let flags = self.function.instructions[place.id].lane_flags();
        let result = match op {
            Op::Float(op) => {
                self.floats(place, flags, &bits, |floats| floats.operate(*op, bits.clone(), from, to))
            }
            Op::NotClass(classes) => Lane {
                bits: bits[0],
                poison: float::is_class(self.terms, float::format(to), bits[0], *classes),
            },
            Op::Fact(fact) => {
                let holds = integer::holds(self.terms, *fact, &bits);
                return Lane::plain(self.terms.or(inherited, holds));
            }
            _ => integer::operate(self.terms, op, flags, &bits, width(to)),
        };
        result.or_poison(self.terms, inherited)
    }

    /// The fast-math flags of a `select`, a `phi` or a reduction apply to its result.
    pub(super) fn fast_math_result(
        &mut self,
        id: ValueId,
        site: Site,
        value: Value,
        args: &[Value],
    ) -> Value {
        let lanes = value.into_iter().zip(self.type_of(id).lanes()).enumerate();
        let finish = |(lane, (old, ty)): (usize, (Lane, &Type))| match ty {
            Type::Float(_) => {
                let flags = self.function.instructions[id].flags;
                let mut operands = vec![old.bits];
                for arg in args.iter().filter(|_| flags.has(Flags::NSZ)).map(|arg| arg[lane % arg.len()]) {
                    let zero = self.terms.int_like(0, arg.bits);
                    operands.push(self.terms.ite(arg.poison, zero, arg.bits));
                }
                let new = self.floats(Place { id, site, lane }, flags, &operands, |floats| {
                    floats.restrict(float::format(ty), old.bits, 3)
                });
                new.or_poison(self.terms, old.poison)
            }
            _ => old,
        };
        lanes.map(finish).collect()
    }

    fn bitcast(&mut self, mut lanes: Value, from: u32, to: u32) -> Value {
        if self.world.layout.big_endian {
            lanes.reverse();
        }
        let mut pieces = Value::new();
        for start in (0..lanes.len() as u32 * from).step_by(to as usize) {
            let mut piece: Option<Lane> = None;
            for index in start / from..=(start + to - 1) / from {
                let (lane, low) = (lanes[index as usize], start.max(index * from));
                let part = self.terms.extract(
                    lane.bits,
                    low - index * from,
                    (start + to).min((index + 1) * from) - low,
                );
                piece = Some(match piece {
                    None => Lane { bits: part, ..lane },
                    Some(below) => Lane { bits: self.terms.concat(part, below.bits), ..lane }
                        .or_poison(self.terms, below.poison),
                });
            }
            pieces.extend(piece);
        }
        if self.world.layout.big_endian {
            pieces.reverse();
        }
        pieces
    }
}
