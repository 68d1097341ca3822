//! The environment that both sides meet: arguments, memory and what calls give. Each part is made up when a side first
//! asks for it, and is then kept, so both get the same.

use std::hash::BuildHasher;
use std::rc::Rc;

use dashu::integer::UBig;
use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::effects::ModRef;
use crate::op::Rounding;
use crate::semantics::float::from_integer;
use crate::semantics::integer::wrap;
use crate::{Argument, Attributes, DataLayout, Type};

pub type ObjectId = usize;
/// What asks for a value: a parameter, or the start of an instruction.
pub type Site = u32;
/// The site whose seed sets the mood of a whole run.
pub const MOOD: Site = u32::MAX;

/// All that a world is made from. Each site has a seed of its own, so a search can change one and keep the rest.
#[derive(Clone, Default)]
pub struct Genome {
    pub seed: u64,
    pub changes: Vec<(Site, u64)>,
    /// Values for the first parameters.
    pub arguments: Vec<Option<u64>>,
}

/// A scalar of the world.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Bits(UBig),
    /// With the offset.
    Pointer(ObjectId, u64),
    Undef,
    Poison,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Byte {
    Bits(u8),
    /// The first byte of a pointer.
    Pointer(ObjectId, u64),
    /// One of its others.
    Rest,
    Undef,
    Poison,
}

#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub base: u64,
    pub size: u64,
    pub is_writable: bool,
    pub is_constant: bool,
    /// Whether a side has made it, and has shown it to a call or its caller.
    pub is_local: bool,
    /// Whether any call can reach it, and not only one that it is passed to.
    pub is_exposed: bool,
    /// The parameter that points to it, if no other pointer does.
    pub parameter: Option<usize>,
}

/// How wild the values of a run are.
#[derive(Clone, Copy)]
struct Mood {
    /// Out of 16, how many sites give edge values, and how many pointers are null or point to an old object.
    wild: u8,
    null: u8,
    aliased: u8,
    flawed: u8,
    has_undef: bool,
    is_tight: bool,
    is_misaligned: bool,
    /// The length of strings, lists and counts, in a run that is to be long.
    length: Option<u64>,
}

pub struct World {
    genome: Genome,
    mood: Mood,
    /// The numbers that the functions mention.
    numbers: Rc<[u64]>,
    word: u32,
    pub objects: Vec<Object>,
    pub globals: FxHashMap<Box<str>, ObjectId>,
    /// By object, epoch and offset. Each call that writes starts an epoch.
    pub bytes: FxHashMap<(ObjectId, u32, u64), Byte>,
    /// The arguments, and the results of calls, by a hash of what was asked.
    pub values: FxHashMap<u64, Vec<Datum>>,
    /// How many values each site has had.
    pub sites: FxHashMap<Site, u64>,
    pub has_aliases: bool,
    given_back: FxHashMap<u64, Option<usize>>,
    pub copies_integers: bool,
    /// Whether an allocation may fail.
    pub is_scarce: bool,
    /// Whether the function's attributes let every pointer reach every object.
    pub may_alias: bool,
    /// The mode in force, once a side has asked for it.
    pub rounding: Option<Rounding>,
    next_address: u64,
}

const ROOMY: u64 = 2048;
const USUAL_ALIGNMENT: u64 = 256;
const LONGEST: u64 = 1 << 17;

impl World {
    /// The rounding mode in force. If none is yet, it may as well be the one that is `expected`.
    pub fn rounding(&mut self, expected: Option<Rounding>) -> Rounding {
        // Few machines can round ties away from zero.
        let any = [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero];
        *self.rounding.get_or_insert(expected.unwrap_or(any[self.genome.random(MOOD - 1).usize(..any.len())]))
    }

    pub fn new(genome: &Genome, numbers: Rc<[u64]>, word: u32, may_be_long: bool, has_undef: bool) -> World {
        let mut random = genome.random(MOOD);
        let lengths: Vec<u64> =
            numbers.iter().copied().filter(|number| (9..LONGEST).contains(number)).collect();
        let length = random
            .choice(lengths)
            .filter(|_| may_be_long && random.u8(..3) == 0)
            .map(|length| length + random.u64(1..4));
        let mut level =
            |levels: &[u8]| if length.is_some() { 0 } else { levels[random.usize(..levels.len())] };
        let mood = Mood {
            wild: level(&[0, 2, 6, 12]),
            null: level(&[0, 2, 5]),
            aliased: level(&[0, 3, 10]),
            flawed: level(&[0, 0, 0, 1, 5]),
            has_undef,
            is_tight: level(&[0, 0, 1]) == 1,
            is_misaligned: level(&[0, 0, 1]) == 1,
            length,
        };
        let (objects, globals, bytes, values, sites) = Default::default();
        let (genome, next_address) = (genome.clone(), 1 << (word / 2 + 10).min(word - 2));
        World {
            genome,
            mood,
            rounding: None,
            copies_integers: false,
            is_scarce: random.bool(),
            numbers,
            word,
            objects,
            globals,
            bytes,
            values,
            sites,
            has_aliases: false,
            given_back: Default::default(),
            may_alias: true,
            next_address,
        }
    }

    pub fn length(&self) -> u64 {
        self.mood.length.unwrap_or(0)
    }

    /// A seed for what is the same at each visit of a site, and one for this visit, with its number.
    pub fn visit(&mut self, site: Site) -> (Rng, Rng, u64) {
        let (mut fixed, count) = (self.genome.random(site), self.sites.entry(site).or_default());
        *count += 1;
        let varying = Rng::with_seed(FxBuildHasher.hash_one((fixed.u64(..), *count)));
        (fixed, varying, *count - 1)
    }

    /// Its address is a multiple of `alignment`, and of nothing greater.
    pub fn add_object(&mut self, name: String, size: u64, alignment: u64) -> ObjectId {
        let base = self.next_address.next_multiple_of(2 * alignment.max(32)) + alignment;
        self.next_address = base.saturating_add(size).saturating_add(64).min(u64::MAX >> 2);
        let (is_writable, is_constant, is_local, is_exposed) = (true, false, false, true);
        self.objects.push(Object {
            name,
            base,
            size,
            is_writable,
            is_constant,
            is_local,
            is_exposed,
            parameter: None,
        });
        self.objects.len() - 1
    }

    fn pointer(&mut self, site: Site, promised: &[&Attributes], least: u64, is_alone: bool) -> Datum {
        let ((mut fixed, mut varying, count), mood) = (self.visit(site), self.mood);
        let has = |name| promised.iter().any(|one| one.has(name));
        let number = |name| promised.iter().filter_map(|one| one.number(name)).max();
        let least = number("dereferenceable").unwrap_or(0).max(least);
        let (is_nullable, style) = (least == 0 && !(has("nonnull") && has("noundef")), fixed.u8(..16));
        let ends = match mood.length {
            Some(length) => style == 0 || count >= length && style < 12,
            None => style < mood.null / 2 || count > 0 && varying.u8(..8) < 2 || varying.u8(..32) < mood.null,
        };
        if is_nullable && ends {
            return Datum::Bits(UBig::ZERO);
        }
        let least = least.max(number("dereferenceable_or_null").unwrap_or(0));
        let is_free = |object: &&Object| {
            object.parameter.is_none() && !object.is_local && !object.is_constant && object.size >= least
        };
        let old: Vec<ObjectId> =
            self.objects.iter().zip(0..).take(64).filter(|one| is_free(&one.0)).map(|one| one.1).collect();
        if let Some(old) = varying
            .choice(old)
            .filter(|_| self.may_alias && !is_alone && !has("noalias") && varying.u8(..16) < mood.aliased)
        {
            self.has_aliases = true;
            let offset = [0, 0, 0, 0, 1, 4, 8, 16][varying.usize(..8)];
            return Datum::Pointer(old, if least == 0 { offset.min(self.objects[old].size) } else { 0 });
        }
        // An empty object shares no byte with another, so even a pointer that is alone can equal any other.
        if is_alone && least == 0 && number("align").is_none() && varying.u8(..48) < mood.aliased {
            let (twin, next) = (varying.choice(&self.objects).map(|twin| twin.base), self.next_address);
            let id = self.add_object(format!("#{}", self.objects.len() + 1), 0, USUAL_ALIGNMENT);
            (self.objects[id].base, self.next_address) = (twin.unwrap_or(self.objects[id].base), next);
            return Datum::Pointer(id, 0);
        }
        let (size, offset) = match mood.length {
            Some(length) if count < 4 => (ROOMY + 64 * length, 0),
            Some(_) => (128, 0),
            None if mood.is_tight && fixed.bool() => {
                ([0, 1, 2, 3, 4, 7, 8, 12, 16, 24, 32][fixed.usize(..11)], 0)
            }
            None => (ROOMY, if fixed.u8(..4) == 0 { 256 } else { 0 }),
        };
        let alignment = if mood.is_misaligned { 1 << fixed.u32(..5) } else { USUAL_ALIGNMENT };
        let alignment =
            alignment.max(number("align").filter(|_| has("noundef") || fixed.u8(..4) > 0).unwrap_or(1));
        let offset =
            offset + if mood.is_misaligned && size == ROOMY { alignment * fixed.u64(..16) } else { 0 };
        let id = self.add_object(format!("#{}", self.objects.len() + 1), size.max(least + offset), alignment);
        self.objects[id].is_writable = has("writable") || !(mood.is_tight && fixed.u8(..4) == 0);
        Datum::Pointer(id, offset)
    }

    fn integer(&mut self, site: Site, bits: u32) -> u64 {
        let ((mut fixed, mut varying, count), mood) = (self.visit(site), self.mood);
        let numbers = self.numbers.clone();
        let mentioned = |random: &mut Rng| {
            random
                .choice(&*numbers)
                .map_or(1, |&number| number.wrapping_add([0, 0, 0, 0, 1, u64::MAX][random.usize(..6)]))
        };
        let address = self.objects.first().map_or(1, |object| object.base);
        let edge = |random: &mut Rng| match random.u8(..8) {
            7 if bits == self.word && random.bool() => address.wrapping_neg(),
            0 => random.u64(..3).wrapping_neg(),
            1 | 2 => (1u64 << (bits.min(64) - 1)).wrapping_add(random.u64(..4)).wrapping_sub(2),
            3 => 1 << random.u32(..bits.min(64)),
            4 | 5 => mentioned(random),
            _ => random.u64(..),
        };
        let (is_wild, style) = (fixed.u8(..16) < mood.wild, fixed.u8(..12));
        let length = mood.length.unwrap_or(fixed.u64(1..7));
        match style {
            // Two fields in one word.
            0 if is_wild && bits == 64 => {
                varying.u64(..) >> varying.u32(..32) << 32 | ((1 << 31) - 2 + varying.u64(..4))
            }
            0..6 if is_wild => edge(&mut varying),
            _ if is_wild => edge(&mut fixed),
            _ if bits == 1 => u64::from(if style < 6 && mood.length.is_none() {
                varying.bool()
            } else {
                (count < length) == (style % 2 == 0)
            }),
            0 | 1 if mood.length.is_some() && bits > 8 => length << [0, 0, 1, 2][fixed.usize(..4)],
            0 => varying.u64(..4),
            1 => varying.u64(..40),
            2 => fixed.u64(..3),
            3 => length,
            4 => count + fixed.u64(..2),
            5 => mentioned(&mut fixed),
            6 => mentioned(&mut varying),
            // A run of values, and then another, as in a string.
            _ if count >= length && style < 11 => 0,
            7 => 1,
            8 | 9 => mentioned(&mut fixed),
            _ if bits == 8 => varying.u64(32..127),
            _ => varying.u64(1..9),
        }
    }

    /// A scalar that mostly keeps what is promised of it. A pointer that `is_alone` has an object of its own.
    pub fn scalar(
        &mut self,
        site: Site,
        ty: &Type,
        layout: &DataLayout,
        promised: &[&Attributes],
        is_alone: bool,
    ) -> Datum {
        let (bits, mut random) = (layout.bits(ty) as u32, self.genome.random(!site));
        let has_promise = promised.iter().any(|one| one.has("noundef") || one.has("dereferenceable"));
        if !has_promise && random.u8(..16) < self.mood.flawed && self.visit(site).1.u8(..3) > 0 {
            return if self.mood.has_undef && random.u8(..3) == 0 { Datum::Undef } else { Datum::Poison };
        }
        if let Type::Pointer(_) = ty {
            let pointee =
                promised.iter().find_map(|one| one.ty("byval").or(one.ty("sret")).or(one.ty("byref")));
            return self.pointer(site, promised, pointee.map_or(0, |ty| layout.stride(ty)), is_alone);
        }
        let number = self
            .genome
            .arguments
            .get(site as usize)
            .copied()
            .flatten()
            .unwrap_or_else(|| self.integer(site, bits));
        let range = promised.iter().find_map(|one| {
            if let Argument::Range(range) = &one.get("range")?.argument { Some(range) } else { None }
        });
        Datum::Bits(match (ty, range) {
            (Type::Float(format), _) if (number as i64).unsigned_abs() < 1 << 20 => {
                from_integer(*format, &(number as i64).into())
            }
            (_, Some(range)) if range.1 != range.2 => {
                let (low, high) = (
                    dashu::integer::IBig::from(range.1.clone()),
                    dashu::integer::IBig::from(range.2.clone()),
                );
                wrap(&low + wrap(number as i64 - &low, bits) % wrap(high - &low, bits), bits)
            }
            _ => wrap((number as i64).into(), bits),
        })
    }

    /// Makes up the bytes of a scalar, but for those that are known already.
    pub fn invent(
        &mut self,
        at: (ObjectId, u32, u64),
        site: Site,
        ty: &Type,
        layout: &DataLayout,
        promised: &[&Attributes],
    ) {
        let size = layout.store_size(ty);
        let key = |index: u64| (at.0, at.1, at.2 + index);
        let fits_pointer = at.2.is_multiple_of(u64::from(self.word / 8))
            && (0..size).all(|index| !self.bytes.contains_key(&key(index)));
        let number = Type::Int(8 * size as u32);
        let datum = self.scalar(
            site,
            if ty.is_pointer() && !fits_pointer { &number } else { ty },
            layout,
            promised,
            false,
        );
        let digits = if let Datum::Bits(bits) = &datum { bits.to_le_bytes() } else { [].into() };
        for index in 0..size {
            self.bytes.entry(key(index)).or_insert(match datum {
                Datum::Bits(_) => Byte::Bits(
                    digits
                        .get((if layout.big_endian { size - 1 - index } else { index }) as usize)
                        .copied()
                        .unwrap_or(0),
                ),
                Datum::Pointer(object, offset) if index == 0 => Byte::Pointer(object, offset),
                Datum::Pointer(..) => Byte::Rest,
                Datum::Undef => Byte::Undef,
                Datum::Poison => Byte::Poison,
            });
        }
    }

    /// The argument that a call returns, if any. The first call with a key decides for both sides.
    pub fn gives_back(&mut self, key: u64, site: Site, candidate: Option<usize>) -> Option<usize> {
        let chosen = candidate.filter(|_| self.genome.random(!site - 3).u8(..24) < self.mood.aliased);
        *self.given_back.entry(key).or_insert(chosen)
    }

    /// Whether a call writes an object that it may write.
    pub fn overwrites(&mut self, site: Site, access: ModRef) -> bool {
        let (mut fixed, ..) = self.visit(!site - 1);
        access.writes && fixed.u8(..4) > u8::from(self.mood.length.is_some()) * 2
    }
}

impl Genome {
    pub fn random(&self, site: Site) -> Rng {
        let seed = self.changes.iter().rfind(|change| change.0 == site).map_or(self.seed, |change| change.1);
        Rng::with_seed(FxBuildHasher.hash_one((seed, site)))
    }
}
