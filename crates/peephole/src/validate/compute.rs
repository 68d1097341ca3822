//! Operands, and the instructions that are functions of them.

use quod_llvm::op::{Binary, Flags, Op};
use quod_llvm::semantics::Choice;
use quod_llvm::{Gep, GepStep, Instruction, Operand, Operation, PointerCast, Type, Value as Constant};
use quod_smt::bits::{Op as Bits, Terms, Width};

use super::function::lanes;
use super::graph::{Function, SOURCE, TARGET};
use super::objects::NULL;
use super::operations::{Kind, Step as GepKind, compare};
use super::validator::{Mode, Step, Validator};
use super::value::{FIXED, Scalar, Value};

impl<'a> Validator<'a> {
    pub fn bits(&self, ty: &Type) -> u32 {
        self.function().module.layout.bits(ty) as u32
    }

    /// A value whose every scalar comes from its type.
    pub fn uniform(&mut self, ty: &Type, mut scalar: impl FnMut(&mut Self, &Type, u32) -> Scalar) -> Value {
        lanes(self.function().module, ty).into_iter().map(|(ty, _)| scalar(self, ty, self.bits(ty))).collect()
    }

    /// A pointer of these bits. Whatever its provenance is, it becomes one that can be used.
    pub fn as_pointer(&mut self, scalar: Scalar) -> Scalar {
        let object = match scalar.any == Terms::TRUE || scalar.poison == Terms::TRUE {
            true => self.graph.object_term(NULL),
            false => self.graph.resolve(scalar.object, scalar.bits, &self.state.escaped),
        };
        Scalar { object, ..scalar }
    }

    /// Bits that become a value of this type.
    pub fn typed(&mut self, ty: &Type, scalar: Scalar) -> Scalar {
        if ty.is_pointer() {
            self.as_pointer(scalar)
        } else {
            Scalar { object: self.graph.no_object(), ..scalar }
        }
    }

    pub fn operands(&mut self, operands: &'a [Operand]) -> Step<Vec<Value>> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    pub fn operand(&mut self, Operand { ty, value }: &'a Operand) -> Step<Value> {
        let mut each = |scalar: &dyn Fn(&mut Self, u32) -> Scalar| {
            self.uniform(ty, |this, ty, bits| {
                let scalar = scalar(this, bits);
                this.typed(ty, scalar)
            })
        };
        Ok(match value {
            Constant::Local(local) => self.register(*local),
            Constant::Bits(value) => each(&|this, bits| this.graph.constant(*value, bits)),
            Constant::Wide(value) => each(&|this, bits| this.graph.constant((**value).clone(), bits)),
            Constant::Zero => each(&|this, bits| this.graph.constant(0, bits)),
            Constant::Undef => each(&|this, bits| this.graph.undef(bits)),
            Constant::Poison => each(&|this, bits| this.graph.poison(bits)),
            Constant::Metadata(_) => [].into(),
            Constant::Bytes(bytes) => bytes.iter().map(|&byte| self.graph.constant(byte, 8)).collect(),
            Constant::Members(members) => self.operands(members)?.concat().into(),
            Constant::Splat(lane) => self.operand(lane)?.repeat(ty.lanes().unwrap_or(1) as usize).into(),
            Constant::Global(id) => [self.global(*id, ty)?].into(),
            Constant::Expression(expression) => {
                let args = self.operands(&expression.operands)?;
                self.compute(expression, &args)?
            }
            Constant::BlockAddress(_) => return self.refuse("`blockaddress`"),
        })
    }

    pub fn compute(&mut self, instruction: &Instruction, args: &[Value]) -> Step<Value> {
        let (from, to) = (&instruction.operands[0].ty, &instruction.ty);
        match &instruction.operation {
            Operation::Compute(op) => self.operate(op, instruction.flags, args, &instruction.operands, to),
            Operation::Gep(gep) => {
                let lane = |lane: usize| {
                    self.gep(gep, &args.iter().map(|arg| arg[lane % arg.len()]).collect::<Vec<_>>())
                };
                Ok((0..to.lanes().unwrap_or(1) as usize).map(lane).collect())
            }
            Operation::Cast(cast) => {
                args[0].iter().map(|&lane| self.cast(*cast, lane, from.scalar(), to.scalar())).collect()
            }
            _ => unreachable!("the caller has run every other instruction"),
        }
    }

    pub fn resize(&mut self, scalar: Scalar, bits: u32) -> Scalar {
        match self.graph.terms.bits(scalar.bits).cmp(&bits) {
            std::cmp::Ordering::Equal => Scalar { object: self.graph.no_object(), ..scalar },
            order => self.graph.combine(
                &Kind::Integer(if order.is_lt() { Op::ZExt } else { Op::Trunc }, Flags::NONE, bits),
                &[scalar],
            ),
        }
    }

    fn cast(&mut self, cast: PointerCast, scalar: Scalar, from: &Type, to: &Type) -> Step<Scalar> {
        let resized = self.resize(scalar, self.bits(to));
        Ok(match (cast, from, to) {
            (PointerCast::FromInteger, ..) => self.as_pointer(resized),
            (PointerCast::AddressSpace, Type::Pointer(from), Type::Pointer(to)) => {
                let is_defined = self.graph.is_defined(scalar);
                // Two casts in a row are one.
                let (from, address) = match self.graph.function_of(scalar.bits) {
                    Some(Function::SpaceCast) => {
                        (self.graph.terms.arg(scalar.bits, 0), self.graph.terms.arg(scalar.bits, 2))
                    }
                    _ => (self.graph.int(*from, 32), scalar.bits),
                };
                let args = [from, self.graph.int(*to, 32), address];
                let bits = if args[0] == args[1] {
                    address
                } else {
                    self.graph.apply(Function::SpaceCast, self.graph.terms.bits(resized.bits), &args)
                };
                let varies = self.graph.terms.and_not(self.graph.varies(scalar), is_defined);
                let (lane, shape) =
                    (crate::encode::Lane { bits, poison: scalar.poison }, self.graph.shapes.of(scalar));
                let cast = self.graph.leaf(lane, scalar.object, varies, shape.uses, shape.is_tangled);
                // The terms do not tell one tangled set from another.
                match self.graph.shapes.of(cast).is_tangled {
                    true => self.graph.again(cast, !(scalar.shape as usize)),
                    false => cast,
                }
            }
            _ => {
                self.leak(scalar, cast == PointerCast::ToInteger)?;
                self.observe(scalar);
                let cast = (self.side, cast, scalar.object, self.context());
                self.contract.casts.extend((self.mode == Mode::Normal).then_some(cast));
                resized
            }
        })
    }

    fn gep(&mut self, gep: &Gep, args: &[Scalar]) -> Scalar {
        let (mut pointer, bits) = (args[0], self.graph.terms.bits(args[0].bits));
        let flags = [(gep.nusw, Flags::NSW), (gep.nuw, Flags::NUW)].into_iter().filter(|flag| flag.0);
        let (flags, mut total) = (flags.fold(Flags::NONE, |all, flag| all | flag.1), None);
        for (step, &index) in gep.steps.iter().zip(&args[1..]) {
            let (index, stride) = match (*step, self.graph.terms.bits(index.bits)) {
                (GepStep::Field(offset), _) => (self.graph.constant(offset, bits), 1),
                (GepStep::Stride(stride), own) if own == bits => (index, stride),
                (GepStep::Stride(stride), own) if own < bits => {
                    (self.graph.combine(&Kind::Integer(Op::SExt, Flags::NONE, bits), &[index]), stride)
                }
                (GepStep::Stride(stride), _) => {
                    (self.graph.combine(&Kind::Integer(Op::Trunc, flags, bits), &[index]), stride)
                }
            };
            if index == self.graph.constant(0, bits) {
                continue;
            }
            pointer =
                self.graph.combine(&Kind::Step(GepKind::new(gep, pointer.object, stride)), &[pointer, index]);
            // The sum of the offsets may not overflow either, which the other flags imply.
            if gep.nusw && !gep.inbounds {
                let stride = self.graph.constant(stride, bits);
                let offset = self.binary(Binary::Mul, Flags::NONE, index, stride);
                let sum = total.map_or(offset, |total| self.binary(Binary::Add, Flags::NSW, total, offset));
                if total.replace(sum).is_some() {
                    pointer = self.graph.combine(&Kind::Beside, &[pointer, sum]);
                }
            }
        }
        pointer
    }

    /// `operands` only give the types of `args`.
    pub fn operate(
        &mut self,
        op: &Op,
        flags: Flags,
        args: &[Value],
        operands: &[Operand],
        to: &Type,
    ) -> Step<Value> {
        let (module, from) = (self.function().module, &operands[0].ty);
        let first_lane = |path: &[u32]| {
            let (mut ty, mut first) = (from, 0);
            for &index in path {
                let member = |index: u32| ty.member(index.into()).expect("the path was checked");
                first += (0..index).map(|earlier| lanes(module, member(earlier)).len()).sum::<usize>();
                ty = member(index);
            }
            first
        };
        Ok(match op {
            Op::Copy => args[0].clone(),
            Op::Freeze => {
                args[0].iter().zip(lanes(module, to)).map(|(&lane, (ty, _))| self.freeze(lane, ty)).collect()
            }
            Op::Bitcast if from.is_pointer() => args[0].clone(),
            Op::Bitcast => self.regroup(&args[0], self.bits(to.scalar())),
            Op::ExtractValue(path) => args[0][first_lane(path)..][..lanes(module, to).len()].into(),
            Op::InsertValue(path) => {
                let mut whole = args[0].to_vec();
                whole[first_lane(path)..][..args[1].len()].copy_from_slice(&args[1]);
                whole.into()
            }
            Op::Select => {
                let lane = |lane: usize| {
                    self.graph.combine(
                        &Kind::Select,
                        &[args[0][lane % args[0].len()], args[1][lane], args[2][lane]],
                    )
                };
                let picked = (0..args[1].len()).map(lane).collect();
                self.restrict(flags, to, picked)
            }
            Op::ExtractElement => {
                let none = self.poison_like(args[0][0]);
                [(0..args[0].len())
                    .fold(none, |other, lane| self.select_at(args[1][0], lane, args[0][lane], other))]
                .into()
            }
            Op::InsertElement => {
                let lane = |(lane, &old): (usize, &Scalar)| {
                    let (new, none) =
                        (self.select_at(args[2][0], lane, args[1][0], old), self.poison_like(old));
                    self.select_below(args[2][0], args[0].len(), new, none)
                };
                args[0].iter().enumerate().map(lane).collect()
            }
            Op::Shuffle(picks) => {
                let (all, none) = (args.concat(), self.poison_like(args[0][0]));
                picks.iter().map(|pick| pick.map_or(none, |lane| all[lane as usize])).collect()
            }
            Op::Reduce(_) if flags != Flags::NONE => return self.refuse("a flag on a reduction"),
            Op::Reduce(op) => {
                let all = args.concat();
                [all[1..]
                    .iter()
                    .try_fold(all[0], |total, &lane| self.scalar(op, flags, &[total, lane], to, to))?]
                .into()
            }
            _ => {
                let ops = if let Op::Pair(ops) = op { &ops[..] } else { std::slice::from_ref(op) };
                let lane = |(lane, (to, _)): (usize, (&Type, u64))| {
                    let scalars: Vec<Scalar> = args.iter().map(|arg| arg[lane % arg.len()]).collect();
                    self.scalar(&ops[lane / args[0].len()], flags, &scalars, from.scalar(), to)
                };
                lanes(module, to).into_iter().enumerate().map(lane).collect::<Step<_>>()?
            }
        })
    }

    fn poison_like(&mut self, like: Scalar) -> Scalar {
        Scalar { object: like.object, ..self.graph.poison(self.graph.terms.bits(like.bits)) }
    }

    fn select_by(&mut self, orders: u8, index: Scalar, lane: usize, arms: [Scalar; 2]) -> Scalar {
        let index = self.resize(index, self.graph.terms.bits(index.bits).max(16));
        let lane = self.graph.constant(lane, self.graph.terms.bits(index.bits));
        let condition = self.graph.combine(&compare(quod_llvm::op::Sign::Unsigned, orders), &[index, lane]);
        self.graph.combine(&Kind::Select, &[condition, arms[0], arms[1]])
    }

    fn select_at(&mut self, index: Scalar, lane: usize, a: Scalar, b: Scalar) -> Scalar {
        self.select_by(quod_llvm::op::Orders::EQUAL, index, lane, [a, b])
    }

    fn select_below(&mut self, index: Scalar, count: usize, a: Scalar, b: Scalar) -> Scalar {
        self.select_by(quod_llvm::op::Orders::LESS, index, count, [a, b])
    }

    /// The same bits in lanes of another width.
    pub fn regroup(&mut self, lanes: &[Scalar], to: u32) -> Value {
        let (from, mut lanes) = (self.graph.terms.bits(lanes[0].bits), lanes.to_vec());
        if self.graph.big_endian {
            lanes.reverse();
        }
        let mut pieces = vec![];
        for start in (0..lanes.len() as u32 * from).step_by(to as usize) {
            let mut piece = None;
            for index in start / from..=(start + to - 1) / from {
                let low = start.max(index * from);
                let part = self.graph.slice(
                    lanes[index as usize],
                    low - index * from,
                    (start + to).min((index + 1) * from) - low,
                );
                piece = Some(piece.map_or(part, |below| self.graph.concat(part, below)));
            }
            pieces.extend(piece);
        }
        if self.graph.big_endian {
            pieces.reverse();
        }
        pieces.into()
    }

    fn freeze(&mut self, scalar: Scalar, ty: &Type) -> Scalar {
        let (is_defined, bits) = (self.graph.is_defined(scalar), self.graph.terms.bits(scalar.bits));
        if is_defined == Terms::TRUE {
            return scalar;
        }
        let instance = self.graph.choices.instance(self.side, None, &[scalar]);
        let mut picked = self.graph.choose(instance, Choice::Frozen, bits, &[]);
        if self.side == SOURCE && !self.contract.target_freezes {
            let (is_free, zero) = (self.graph.terms.or(scalar.poison, scalar.any), self.graph.int(0, bits));
            picked = self.graph.terms.ite(is_free, zero, picked);
        }
        let bits = self.graph.terms.ite(is_defined, scalar.bits, picked);
        let mut object = scalar.object;
        if ty.is_pointer() {
            let other = self.graph.choose(instance, Choice::Member, super::objects::OBJECT_BITS - 1, &[]);
            let reach = self.graph.origins(object).known.clone();
            let other = self.graph.foreign_object(other, &reach);
            object = self.graph.terms.ite(is_defined, object, other);
        }
        Scalar { bits, poison: Terms::FALSE, object, any: Terms::FALSE, shape: FIXED }
    }

    pub fn restricted(&mut self, instruction: &Instruction, value: Value) -> Value {
        self.restrict(instruction.flags, &instruction.ty, value)
    }

    pub fn restrict(&mut self, flags: Flags, ty: &Type, value: Value) -> Value {
        let flags = flags.without(Flags::LICENCES);
        if flags == Flags::NONE {
            return value;
        }
        let types = lanes(self.function().module, ty);
        let lane = |(&scalar, (ty, _)): (&Scalar, (&Type, u64))| match *ty {
            Type::Float(format) => {
                self.choosing(&Kind::Restrict(flags, format), &Kind::Restrict(Flags::NONE, format), &[scalar])
            }
            Type::Extended => {
                let kind = Kind::Opaque(format!("{flags:?}").into(), 80);
                self.choosing(&kind, &kind, &[scalar])
            }
            _ => scalar,
        };
        value.iter().zip(types).map(lane).collect()
    }

    /// Operations of one `family` may share their choices.
    pub fn choosing(&mut self, kind: &Kind, family: &Kind, args: &[Scalar]) -> Scalar {
        let family = self.graph.shapes.kind_id(family);
        let instance = self.graph.choices.instance(self.side, Some(family), args);
        self.graph.combine_choosing(kind, instance, args)
    }

    pub fn scalar(&mut self, op: &Op, flags: Flags, args: &[Scalar], from: &Type, to: &Type) -> Step<Scalar> {
        let bits = self.bits(to);
        let Op::Float(float) = op else {
            if let Op::Binary(op) = op
                && op.divides()
            {
                let is_defined = self.graph.combine(&Kind::Divides(*op), args);
                self.require_true(is_defined, "that the division is defined");
            }
            if from.is_pointer()
                && let Some(known) = self.compare_pointers(op, args)?
            {
                return Ok(known);
            }
            let result = self.graph.combine(&Kind::Integer(op.clone(), flags, bits), args);
            match (op, self.side) {
                (Op::SExt, SOURCE) => _ = self.sign_extended.insert((args[0].bits, bits)),
                // Where it is no poison, it is the source's `sext`.
                (Op::ZExt, TARGET)
                    if flags.has(Flags::NNEG) && self.sign_extended.contains(&(args[0].bits, bits)) =>
                {
                    return Ok(self.graph.combine(&Kind::Integer(Op::SExt, flags, bits), args));
                }
                _ => {}
            }
            return Ok(result);
        };
        Ok(self.plain_float(*float, flags, args, [from, to]))
    }

    /// Notes that the target may find out where an object lies.
    fn observe(&mut self, pointer: Scalar) {
        if self.side == TARGET {
            self.contract.observed.extend(&self.graph.origins(pointer.object).known);
        }
    }

    /// The source may put an object that only it has wherever no other pointer points.
    fn compare_pointers(&mut self, op: &Op, args: &[Scalar]) -> Step<Option<Scalar>> {
        let is_null = |this: &Self, one: Scalar| this.graph.terms.word(one.bits) == Some(0);
        for (own, other) in [(args[0], args[1]), (args[1], args[0])] {
            // The order of two addresses in one object tells where it wraps.
            let is_ordered = !matches!(op, Op::ICmp(_, quod_llvm::op::Orders(1 | 6)));
            if self.side == TARGET && (own.object != other.object || is_ordered) {
                let list = if is_null(self, other) { &mut self.contract.null_tests } else { &mut self.leaks };
                list.push(own.object);
            }
            if own.object != other.object && !self.graph.origins(other.object).known.is_empty() {
                self.observe(own);
            }
            let (Op::ICmp(_, orders), Some(id)) = (op, self.graph.object_id(own.object)) else { continue };
            let is_free =
                self.side == SOURCE && self.locals.is_unpaired(id) && !self.state.escaped.contains(&id);
            let (others, base) = (
                self.graph.origins(other.object),
                self.graph.base(own.object, self.graph.terms.bits(own.bits)),
            );
            let is_at_base = self.graph.terms.split_constant(own.bits).0 == base;
            if is_free
                && is_at_base
                && matches!(orders.0, 1 | 6)
                && !others.known.contains(&id)
                && !self.shared.contains(&id)
            {
                let answer = self.graph.constant(u8::from(orders.0 == 6), 1);
                let answer = self.graph.combine(&Kind::Beside, &[answer, own]);
                return Ok(Some(self.graph.combine(&Kind::Beside, &[answer, other])));
            }
        }
        Ok(None)
    }

    /// Where an address of any space lies in space 0. Spaces may overlap in any way.
    pub fn flat_address(&mut self, pointer: Scalar, ty: &Type) -> quod_smt::bits::Term {
        let &Type::Pointer(space @ 1..) = ty else { return pointer.bits };
        let ((root, offset), space) =
            (self.graph.terms.split_constant(pointer.bits), self.graph.int(space, 32));
        let root = self.graph.apply(Function::Flat, self.graph.word, &[space, root]);
        self.graph.terms.with(Bits::Add, root, offset)
    }

    pub fn word_sized(&mut self, bits: quod_smt::bits::Term) -> quod_smt::bits::Term {
        self.graph.terms.resize(bits, Width::Fixed(self.graph.word))
    }
}
