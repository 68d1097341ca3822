//! The instructions of compiled programs on memory.

use quod_cfg::{Access, FailureKind, Operation, Overflow, Sign, Type};
use quod_count::sampled::Ball;

use super::column::{Column, Mask, Value, lanes, parts, those};
use super::objects::{Kind, NUMBER, POINTER, REAL, SHORT_REAL, are_whole, bits_of_bytes};
use super::routine::is_long;
use super::{Machine, Turn};
use crate::discrete::{bits_of, float_of};
use crate::native::{LARGEST_OBJECT, Primitive};
use crate::state::Outcome;
use crate::words::{low_bits, moved, signed, width};

/// Holds the number that the bits of a float stand for among reals, as `native::decimal` has it.
fn decimal(word: u64, bits: u8) -> Option<Ball> {
    let value = float_of(word.into(), bits);
    let ball = match value.abs() {
        size if size < 1e6 && size.fract() == 0.0 => Ball::exactly(value),
        size if f64::from(value as f32) == value => {
            Ball { value, error: f64::from(f32::EPSILON) * size + f64::from(f32::MIN_POSITIVE) }
        }
        _ => Ball::rounded(value),
    };
    value.is_finite().then_some(ball)
}

fn tags_of_a_real(size: usize) -> u64 {
    if size == 4 { SHORT_REAL } else { REAL }
}

impl Machine<'_> {
    /// `name` is that of the instruction's function.
    pub(super) fn on_memory(&mut self, turn: Turn, name: &str) {
        match turn.step.source.operation {
            Operation::Offset { stride } => return self.offset(turn, stride),
            Operation::Load(access) => return self.load(turn, access),
            Operation::Store(access) => self.store(turn, access),
            Operation::Local => return self.allocate(turn, Kind::Local),
            Operation::Lifetime { starts } => self.set_lifetime(turn, starts),
            Operation::CopyBytes { may_overlap } => {
                self.on_stretches(turn, |this, lane, size| this.copy_bytes(turn, lane, size, may_overlap))
            }
            Operation::FillBytes => self.on_stretches(turn, |this, lane, size| {
                let (byte, tag) = match turn.operand(1).get(lane) {
                    Value::Number([byte, _]) => (byte as u8, NUMBER as u8),
                    value => value.is_undefined().then_some((0, 0))?,
                };
                let (place, at) = this.writable(turn, lane, Access::default(), size)?;
                let object = &mut this.objects.table[place];
                object.bytes[at..][..size as usize].fill(byte);
                object.tags[at..][..size as usize].fill(tag);
                Some(())
            }),
            Operation::Freeze => return self.freeze(turn),
            Operation::External => match Primitive::named(name) {
                Some(Primitive::Exit) => self.end(turn.mask, || Outcome::Success(None)),
                Some(Primitive::Protect) => self.protect(turn),
                Some(primitive) => {
                    let allocators = turn.operand(1);
                    let first = allocators.word(turn.mask.trailing_zeros() as usize);
                    let mask = self.keep(
                        turn,
                        those(turn.mask & allocators.numbers(), |it| allocators.word(it) == first),
                    );
                    let (turn, heap) = (Turn { mask, ..turn }, Kind::Heap(first as u8));
                    return match primitive {
                        Primitive::Allocate => self.allocate(turn, heap),
                        _ => self.measure(turn, heap, primitive == Primitive::Free),
                    };
                }
                None => self.drop(turn.mask),
            },
            _ => self.drop(turn.mask),
        }
        turn.give_unit();
    }

    /// As [`super::objects::Objects::locate`]. Where that gives none, the lane has failed or been dropped.
    #[inline(always)]
    fn locate(
        &mut self,
        turn: Turn,
        of: &Column,
        lane: usize,
        access: Access,
        size: u64,
    ) -> Option<(usize, usize)> {
        let found = self
            .objects
            .locate(of.word(lane), lane, access, size)
            .filter(|_| of.addresses() >> lane & 1 == 1);
        found.or_else(|| self.locate_slowly(turn, of.get(lane), lane, access, size))
    }

    #[cold]
    fn locate_slowly(
        &mut self,
        turn: Turn,
        pointer: Value,
        lane: usize,
        access: Access,
        size: u64,
    ) -> Option<(usize, usize)> {
        match pointer {
            Value::Address(address)
                if self.objects.load(address, &self.model.code.program, &mut self.work) =>
            {
                if let found @ Some(_) = self.objects.locate(address, lane, access, size) {
                    return found;
                }
                self.fail(turn, 1 << lane, FailureKind::BadAccess);
            }
            Value::Number([..4096, _]) => self.fail(turn, 1 << lane, FailureKind::BadAccess),
            _ => self.drop(1 << lane),
        }
        None
    }

    /// The same for the first operand, which is written through.
    #[inline(always)]
    fn writable(&mut self, turn: Turn, lane: usize, access: Access, size: u64) -> Option<(usize, usize)> {
        let (place, at) = self.locate(turn, turn.operand(0), lane, access, size)?;
        let is_constant = self.objects.table[place].constant >> lane & 1 == 1;
        if is_constant {
            self.fail(turn, 1 << lane, FailureKind::BadAccess);
        }
        (!is_constant).then_some((place, at))
    }

    /// Where an access lands, if all its lanes have one address and may use it.
    #[inline(always)]
    fn locate_all(&self, turn: Turn, access: Access, size: usize) -> Option<(usize, usize)> {
        self.objects.locate_all(turn.unsettled(0).common_address(turn.mask)?, turn.mask, access, size as u64)
    }

    /// In bytes. `None` for a type that lanes do not hold.
    fn size_of(&self, ty: Type) -> Option<usize> {
        let size = self.model.code.program.size_of(ty).filter(|_| !matches!(ty, Type::Bytes(_)))?;
        matches!(size, 1..=8 | 16).then_some(size as usize)
    }

    fn offset(&mut self, turn: Turn, stride: u64) {
        let (result, source) = (turn.result(), turn.step.source);
        let Some(bits @ ..=64) = width(turn.step.last) else { return self.drop(turn.mask) };
        let read =
            |word: u64| if source.sign == Sign::Signed { signed(word.into(), bits) } else { word.into() };
        let is_inside = |address| self.objects.locate_all(address, turn.mask, Access::default(), 0).is_some();
        if let Some(from) = turn.unsettled(0).common_address(turn.mask)
            && let Some(index) = turn.unsettled(1).common_number(turn.mask)
            && let Some(offset) = moved(parts(from).1, read(index), stride, Some(LARGEST_OBJECT))
            && let Some(Value::Address(to)) = Value::address(parts(from).0, offset)
            && is_inside(from)
            && is_inside(to)
        {
            return result.share(turn.mask, to, true);
        }
        let (base, indices) = (turn.operand(0), turn.operand(1));
        let index = |lane| read(indices.word(lane));
        let (plain, numeric) = (turn.mask & base.addresses() & indices.numbers(), turn.numeric());
        let undefined =
            those(turn.mask & !plain & !numeric, |it| turn.operands().any(|of| of.get(it).is_undefined()));
        let needs_object = |lane| source.overflow == Overflow::Fail && stride > 0 && index(lane) != 0;
        let null = those(numeric, |lane| base.word(lane) == 0 && needs_object(lane));
        let outside = null
            | those(plain, |lane| {
                let (address, objects) = (base.word(lane), &self.objects);
                if needs_object(lane) && objects.has_ended(address, lane) {
                    return true;
                }
                let place = objects.find(address, lane).filter(|_| source.overflow != Overflow::Wrap);
                let size = place.map(|place| objects.table[place].sizes[lane].into());
                let Some(offset) = moved(parts(address).1, index(lane), stride, size) else { return true };
                match Value::address(parts(address).0, offset) {
                    Some(Value::Address(word)) => result.words[lane].set(word),
                    _ => self.running &= !(1 << lane),
                }
                false
            });
        result.mark(plain, 0, plain);
        result.compute(numeric, |lane| {
            Some(base.word(lane).wrapping_add((index(lane) as u64).wrapping_mul(stride)))
        });
        self.keep(turn, plain | numeric | undefined);
        result.fill(undefined | outside, Value::UNDEFINED);
        self.fail(
            turn,
            if source.overflow == Overflow::Poison { 0 } else { outside },
            FailureKind::BadAccess,
        );
        self.work += u64::from(turn.mask.count_ones());
    }

    fn load(&mut self, turn: Turn, access: Access) {
        let (result, ty) = (turn.result(), turn.step.to);
        let Some(size) = self.size_of(ty) else { return self.drop(turn.mask) };
        let (all, is_long) = (bits_of_bytes(size.min(8)), is_long(ty, self.model));
        let own = low_bits(u128::MAX, bits_of(ty)) as u64;
        if !is_long && let Some((place, start)) = self.locate_all(turn, access, size) {
            let object = &self.objects.table[place];
            let read = |lane: usize| object.read(lane * object.stride + start, all);
            let [first, kind] = read(turn.mask.trailing_zeros() as usize);
            let differences = lanes(turn.mask)
                .map(read)
                .fold([0; 2], |[a, b], [word, tags]| [a | word ^ first, b | tags ^ kind]);
            match differences {
                [0, 0] if kind == NUMBER & all => return result.share(turn.mask, first & own, false),
                [0, 0] if kind == POINTER => return result.share(turn.mask, first, true),
                [_, 0] if kind == NUMBER & all => {
                    result.compute(turn.mask, |lane| Some(read(lane)[0] & own));
                    return;
                }
                _ => {}
            }
        }
        let (pointers, mut numbers, mut addresses): (_, Mask, Mask) = (turn.operand(0), 0, 0);
        for lane in lanes(turn.mask) {
            let Some((place, at)) = self.locate(turn, pointers, lane, access, size as u64) else { continue };
            let object = &self.objects.table[place];
            let [word, tags] = object.read(at, all);
            let pair = match tags {
                _ if tags == NUMBER & all && !is_long => Some([word & own, 0]),
                _ if is_long && size < 16 && tags == tags_of_a_real(size) => Some(object.balls[at / 4]),
                POINTER if size == 8 => {
                    result.words[lane].set(word);
                    addresses |= 1 << lane;
                    continue;
                }
                _ if size == 16 => {
                    let [upper, upper_tags] = object.read(at + 8, all);
                    ([tags, upper_tags] == [NUMBER; 2] && bits_of(ty) == 128).then_some([word, upper])
                }
                _ if tags == NUMBER & all => {
                    decimal(word, bits_of(ty)).map(|ball| [ball.value, ball.error].map(f64::to_bits))
                }
                _ if tags & !NUMBER == 0 => {
                    result.set_pair(lane, [word, tags]);
                    continue;
                }
                _ => None,
            };
            match pair {
                Some([word, _]) if !is_long => result.words[lane].set(word),
                Some(pair) => result.set_pair(lane, pair),
                None => self.drop(1 << lane),
            }
            numbers |= 1 << lane;
        }
        result.mark(turn.mask, numbers, addresses);
        self.work += u64::from(turn.mask.count_ones());
    }

    fn store(&mut self, turn: Turn, access: Access) {
        let (values, ty) = (turn.operand(1), turn.step.last);
        let Some(size) = self.size_of(ty) else { return self.drop(turn.mask) };
        let (all, is_long) = (bits_of_bytes(size.min(8)), is_long(ty, self.model));
        let is_all = |mask: Mask| !is_long && turn.mask & !mask == 0;
        let tags = is_all(values.numbers())
            .then_some(NUMBER)
            .or((is_all(values.addresses()) && size == 8).then_some(POINTER));
        if let (Some(tags), Some((place, start))) = (tags, self.locate_all(turn, access, size))
            && let object = &mut self.objects.table[place]
            && object.constant & turn.mask == 0
        {
            return lanes(turn.mask)
                .for_each(|lane| object.write(lane * object.stride + start, all, [values.word(lane), tags]));
        }
        for lane in lanes(turn.mask) {
            let Some((place, at)) = self.writable(turn, lane, access, size as u64) else { continue };
            let object = &mut self.objects.table[place];
            if !is_long && values.numbers() >> lane & 1 == 1 {
                object.write(at, all, [values.word(lane), NUMBER]);
                continue;
            }
            match values.get(lane) {
                Value::Number(halves) if size == 16 => {
                    (0..2).for_each(|half| object.write(at + 8 * half, all, [halves[half], NUMBER]))
                }
                Value::Number(ball) if at % 4 == 0 => {
                    object.write(at, all, [0, tags_of_a_real(size)]);
                    object.balls_mut()[at / 4] = ball;
                }
                Value::Address(word) if size == 8 => object.write(at, all, [word, POINTER]),
                Value::Bytes { word, tags } if size <= 8 => object.write(at, all, [word, tags]),
                _ => self.drop(1 << lane),
            }
        }
        self.work += 2 * u64::from(turn.mask.count_ones());
    }

    fn allocate(&mut self, turn: Turn, kind: Kind) {
        let (sizes, is_narrow) = (turn.operand(0), matches!(width(turn.step.from), Some(..=64)));
        let mask = self.keep(turn, those(turn.numeric(), |it| is_narrow && sizes.word(it) <= LARGEST_OBJECT));
        self.work += lanes(mask).map(|lane| 2 + sizes.word(lane) / 32).sum::<u64>();
        match (mask != 0).then(|| self.objects.allocate(mask, kind, |lane| sizes.word(lane))).flatten() {
            Some(address) => turn.result().fill(mask, Value::Address(address)),
            None => self.drop(mask),
        }
    }

    /// Gives the size of an object on the heap.
    fn measure(&mut self, turn: Turn, heap: Kind, frees: bool) {
        let (pointers, objects) = (turn.operand(0), &mut self.objects);
        let mask = turn.mask & pointers.addresses();
        let invalid = turn.result().compute(mask, |lane| {
            let place =
                objects.find(pointers.word(lane), lane).filter(|_| parts(pointers.word(lane)).1 == 0)?;
            let size = (objects.table[place].kind == heap).then_some(objects.table[place].sizes[lane])?;
            objects.free(place, Mask::from(frees) << lane);
            Some(size.into())
        });
        self.keep(turn, mask);
        self.fail(turn, invalid, FailureKind::BadAccess);
    }

    fn protect(&mut self, turn: Turn) {
        for lane in lanes(turn.mask & turn.operand(0).addresses()) {
            if let Some(place) = self.objects.find(turn.operand(0).word(lane), lane) {
                let constant = &mut self.objects.table[place].constant;
                *constant = *constant & !(1 << lane) | Mask::from(turn.operand(1).word(lane) == 0) << lane;
            }
        }
    }

    fn set_lifetime(&mut self, turn: Turn, starts: bool) {
        for lane in lanes(turn.mask & turn.operand(0).addresses()) {
            if let Some(place) = self.objects.find(turn.operand(0).word(lane), lane)
                && let object = &mut self.objects.table[place]
                && object.kind == Kind::Local
            {
                object.live = object.live & !(1 << lane) | Mask::from(starts) << lane;
                object.constant &= !(1 << lane);
                object.forget(lane);
                self.work += 4 + u64::from(object.sizes[lane]) / 32;
            }
        }
    }

    /// Acts on as many bytes as the last operand says, if that is any. A lane for which `act` gives none is dropped.
    fn on_stretches(&mut self, turn: Turn, act: impl Fn(&mut Self, usize, u64) -> Option<()>) {
        let is_narrow = matches!(width(turn.step.last), Some(..=64));
        for lane in lanes(self.keep(turn, if is_narrow { turn.last().numbers() } else { 0 })) {
            let size = turn.last().word(lane);
            match size {
                0 => {}
                _ if act(self, lane, size).is_some() => self.work += 8 + size / 16,
                _ => self.drop(1 << lane),
            }
        }
    }

    fn copy_bytes(&mut self, turn: Turn, lane: usize, size: u64, may_overlap: bool) -> Option<()> {
        let (target, to) = self.writable(turn, lane, Access::default(), size)?;
        let (source, from) = self.locate(turn, turn.operand(1), lane, Access::default(), size)?;
        let (table, size) = (&mut self.objects.table, size as usize);
        let (tags, has_reals) = (&table[source].tags[from..from + size], !table[source].balls.is_empty());
        let has_reals = has_reals && tags.iter().any(|&tag| tag >= REAL as u8 && tag != u8::MAX);
        let is_overlapping = target == source && (1..size).contains(&to.abs_diff(from));
        let is_allowed = are_whole(tags[0], tags[size - 1])
            && (!has_reals || to % 4 == from % 4)
            && (may_overlap || !is_overlapping);
        let balls = from.div_ceil(4)..if has_reals { (from + size) / 4 } else { from.div_ceil(4) };
        match table.get_disjoint_mut([target, source]) {
            _ if !is_allowed => return None,
            Ok([target, source]) => {
                target.bytes[to..to + size].copy_from_slice(&source.bytes[from..from + size]);
                target.tags[to..to + size].copy_from_slice(&source.tags[from..from + size]);
                if has_reals {
                    target.balls_mut()[to.div_ceil(4)..][..balls.len()]
                        .copy_from_slice(&source.balls_mut()[balls]);
                }
            }
            Err(_) => {
                let object = &mut table[target];
                [&mut object.bytes, &mut object.tags]
                    .into_iter()
                    .for_each(|it| it.copy_within(from..from + size, to));
                if has_reals {
                    object.balls_mut().copy_within(balls, to.div_ceil(4));
                }
            }
        }
        Some(())
    }

    /// Uninitialised bytes become zeros.
    fn freeze(&mut self, turn: Turn) {
        let (column, is_long) = (turn.operand(0), is_long(turn.step.from, self.model));
        let odd = turn.mask & !(column.numbers() | column.addresses());
        turn.result().copy(column, turn.mask & !odd, is_long);
        for lane in lanes(odd) {
            let [word, tags] = column.pair(lane);
            let is_plain = !is_long && tags & !NUMBER == 0 && !matches!(turn.step.from, Type::Bytes(_));
            let zeroed = || low_bits((word & (tags * 0xff)).into(), bits_of(turn.step.from));
            self.give(turn, lane, is_plain.then(|| Value::integer(zeroed())));
        }
    }
}
