//! The choices behind one generated program.
//!
//! Each program has a few of the features, so that one that quod refuses does not hide the others (Groce and others,
//! "Swarm testing", 2012).

use fastrand::Rng;

use super::scope::Type;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Feature {
    /// `Log.hit(k)` records the order of evaluation.
    Log,
    Variables,
    Loops,
    Return,
    Doubles,
    Wrapping,
    Failures,
    Invariants,
    EarlyReads,
    ComputedDefaults,
    OwnEquality,
    Identity,
    Annotations,
    Parents,
    Mixins,
    Companions,
    OwnApply,
    LocalLazyVals,
    OverriddenVals,
    NamedOverloads,
    NestedConstants,
    CaseObjectBodies,
    ByName,
    Implicits,
    UnicodeEscapes,
    MissingFile,
    AutoTupling,
    Bits,
    /// Without `import quod.lang._`, lists and options are Scala's own.
    PlainScala,
}

const PERCENT_OF_PROGRAMS: &[(Feature, u32)] = &[
    (Feature::Log, 70),
    (Feature::Variables, 35),
    (Feature::Loops, 25),
    (Feature::Return, 15),
    (Feature::Doubles, 15),
    (Feature::Wrapping, 15),
    (Feature::Failures, 45),
    (Feature::Invariants, 20),
    (Feature::EarlyReads, 8),
    (Feature::ComputedDefaults, 6),
    (Feature::OwnEquality, 10),
    (Feature::Identity, 5),
    (Feature::Annotations, 15),
    (Feature::Parents, 5),
    (Feature::Mixins, 5),
    (Feature::Companions, 40),
    (Feature::OwnApply, 10),
    (Feature::LocalLazyVals, 4),
    (Feature::OverriddenVals, 6),
    (Feature::NamedOverloads, 5),
    (Feature::NestedConstants, 6),
    (Feature::CaseObjectBodies, 30),
    (Feature::ByName, 4),
    (Feature::Implicits, 4),
    (Feature::UnicodeEscapes, 4),
    (Feature::MissingFile, 5),
    (Feature::AutoTupling, 10),
    (Feature::Bits, 12),
    (Feature::PlainScala, 35),
];

const BEYOND_BOUNDS: &[Feature] =
    &[Feature::Log, Feature::Variables, Feature::Loops, Feature::Return, Feature::Doubles, Feature::Bits];

pub struct Generator {
    rng: Rng,
    features: Vec<Feature>,
    /// The type of most numbers. `bounds` proves little about `Int`s that may wrap.
    pub number: Type,
    /// Of the entries' expressions. A fault in a small program is easier to read.
    pub depth: usize,
    /// Whether the classes under `Shape` are defined yet.
    pub has_shapes: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        let is_pure = rng.u32(..100) < 45;
        let allowed = PERCENT_OF_PROGRAMS.iter().filter(|row| !is_pure || !BEYOND_BOUNDS.contains(&row.0));
        let features = allowed.filter(|row| rng.u32(..100) < row.1).map(|row| row.0).collect();
        let number = if rng.bool() { Type::Int } else { Type::BigInt };
        Generator { depth: rng.usize(1..=3), rng, features, number, has_shapes: false }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether to use `feature` here.
    pub fn uses(&mut self, feature: Feature, percent: u32) -> bool {
        self.has(feature) && self.chance(percent)
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.usize(..limit)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// `count` different options, in any order.
    pub fn some_of<T: Clone>(&mut self, options: &[T], count: usize) -> Vec<T> {
        let mut chosen = options.to_vec();
        self.rng.shuffle(&mut chosen);
        chosen.truncate(count);
        chosen
    }

    pub fn any_type(&mut self) -> Type {
        match self.below(20) {
            0 | 1 => Type::Boolean,
            2..=4 if self.has_shapes => Type::Shape,
            5 => self.pick(&[Type::Int, Type::Long, Type::BigInt]),
            6 => self.pick(&[Type::List, Type::Option]),
            7 => self.pick(&[Type::Pair, Type::Function]),
            8 | 9 if self.has(Feature::Doubles) => Type::Double,
            _ => self.number,
        }
    }

    pub fn spell(&self, ty: Type) -> String {
        let number = self.number;
        match ty {
            Type::List | Type::Option => format!("{ty:?}[{number:?}]"),
            Type::Pair => format!("({number:?}, Boolean)"),
            Type::Function => format!("({number:?} => {number:?})"),
            _ => format!("{ty:?}"),
        }
    }
}
