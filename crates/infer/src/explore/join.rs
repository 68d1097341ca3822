//! Joins paths at a location. A place that they disagree on gets a new symbol, as a `phi` would give it.
//!
//! Paths that disagree on a flag or a tag stay apart (trace partitioning, Mauborgne and Rival, 2005). That threads the
//! jump on an `Option`, and splits a loop on whether its iterator is exhausted.

use std::collections::BTreeMap;

use quod_cfg::{LayoutId, Sign};
use quod_its::Location;

use super::pointers::MAX_ADDRESS;
use super::state::{Base, BaseId, Number, Path, Place, Pointer, Value};
use super::{Explored, Explorer};
use crate::forms::{Atom, Form, INFINITY, Range, Symbol, gcd};
use crate::summary::Root;
use crate::system::{Step, Target};

/// Those that go on apart after a join.
pub const MAX_PATHS: usize = 6;

/// What all the values of a place have in common. A place with no shape has one value.
#[derive(Clone, PartialEq)]
pub enum Shape {
    /// With no sign, it is in the range that both signs share.
    Number {
        bits: u32,
        sign: Option<Sign>,
    },
    /// The offset is `residue` plus a multiple of `stride`.
    Pointer {
        stride: i128,
        residue: i128,
        is_natural: bool,
        rebased: Option<Rebased>,
    },
    Lost,
}

/// The base of a pointer that has several.
#[derive(Clone, PartialEq)]
pub struct Rebased {
    /// Places with one base at first go on sharing it for as long as this is the same too.
    class: usize,
    roots: Vec<Root>,
    is_nonnull: bool,
    /// The outer `None` is for null, which fits every layout.
    layout: Option<Option<LayoutId>>,
    has_nodes: bool,
    has_extent: bool,
    is_start: bool,
    is_shared: bool,
}

pub type Shapes = BTreeMap<Place, Shape>;

/// A location, and the state that stands for all the paths that come to it.
pub struct Partition {
    pub first: Path,
    pub start: Path,
    location: Location,
    pub shapes: Shapes,
    /// Each new symbol, and how to get its value from that of a place.
    phis: Vec<(Symbol, Place, Phi)>,
}

#[derive(Clone, Copy)]
enum Phi {
    Number(Sign),
    Offset { stride: i128, residue: i128 },
    Address,
    Nodes,
    Extent,
}

/// How much would be lost of flags and tags if one value stood for both. In a loop, a literal may also start a counter.
fn distance(a: &Value, b: &Value, is_loop: bool) -> usize {
    let is_null = |pointer: &Pointer| pointer.base == BaseId::NULL && pointer.offset.as_constant() == Some(0);
    match (a, b) {
        _ if a == b => 0,
        (Value::Pointer(a), Value::Pointer(b)) if is_null(a) != is_null(b) => 4,
        _ if a.as_literal().is_some() && b.as_literal().is_some() => 4,
        _ if is_niche(a) || is_niche(b) => 4,
        _ if is_loop => 0,
        (Value::Test(..), _) | (_, Value::Test(..)) => 3,
        _ => usize::from(a.as_literal().is_some() || b.as_literal().is_some()),
    }
}

/// Whether it is just past the last `char`, or the largest capacity, where Rust keeps the tags of variants.
fn is_niche(value: &Value) -> bool {
    let first = match value {
        Value::Number(Number { bits: 32, .. }) => i128::from(char::MAX as u32) + 1,
        _ => i64::MIN.into(),
    };
    value.as_literal().is_some_and(|literal| (first..first + 16).contains(&literal))
}

fn pairs<'p>(a: &'p Path, b: &'p Path) -> impl Iterator<Item = (&'p Place, &'p Value, Option<&'p Value>)> {
    let mut others = b.values.iter().peekable();
    a.values.iter().map(move |(place, value)| {
        while others.next_if(|other| other.0 < place).is_some() {}
        (place, value, others.next_if(|other| other.0 == place).map(|other| other.1))
    })
}

impl Explorer<'_> {
    pub(super) fn collect_garbage(&mut self, path: &mut Path) {
        let bases = &self.round.bases;
        let is_shared = |base: BaseId| bases[base.0 as usize].object.is_some();
        let before: Vec<_> = path
            .all_cells()
            .filter(|cell| matches!(cell.2, Value::Pointer(_)))
            .map(|it| (it.0, it.1, it.2.clone()))
            .collect();
        path.collect_garbage(is_shared);
        // A local variable that has been dropped is dead, unless another base stands for it.
        for (base, cell, value) in before {
            if !path.values.contains_key(&Place::Cell(base, cell)) && self.is_reached_otherwise(path, base) {
                self.escape_value(path, &value);
            }
        }
    }

    /// Drops the cells of the bases that a loop's body makes. Each run of the body makes others, so no shape fits them.
    pub(super) fn forget_young_cells(&mut self, path: &mut Path, first: BaseId) {
        let is_young =
            |base: BaseId| base >= first && !self.round.named_bases.values().any(|&named| named == base);
        let young: Vec<_> =
            path.all_cells().filter(|it| is_young(it.0)).map(|it| (it.0, it.1, it.2.clone())).collect();
        young.iter().for_each(|cell| self.escape_value(path, &cell.2));
        young.into_iter().for_each(|(base, cell, _)| _ = path.values.remove(&Place::Cell(base, cell)));
    }

    /// At most so many paths that stand for them all.
    pub(super) fn join(&mut self, paths: Vec<Path>, most: usize) -> Explored<Vec<Path>> {
        if paths.len() == 1 {
            return Ok(paths);
        }
        let mut groups: Vec<Vec<Path>> = vec![];
        for mut path in paths {
            self.spend(path.values.len() * (1 + groups.len()) / 8)?;
            self.collect_garbage(&mut path);
            match groups.iter_mut().find(|group| self.apart(&group[0], &path, None) == 0) {
                Some(group) => group.push(path),
                None => groups.push(vec![path]),
            }
            if groups.len() > most {
                let all = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
                let (a, b) = all
                    .min_by_key(|&(a, b)| self.apart(&groups[a][0], &groups[b][0], None))
                    .expect("there are several");
                let nearest = groups.remove(b);
                groups[a].extend(nearest);
            }
        }
        Ok(groups.into_iter().map(|group| self.merge(group)).collect())
    }

    /// Whether two pointers to different objects would lose much as one: the cells of inputs, or which code is called.
    fn are_telling(&self, path: &Path, both: [&Pointer; 2], is_loop: bool) -> bool {
        let has_fields =
            |it: &&Pointer| self.base(it.base).object.is_some() && path.cells(it.base).next().is_some();
        let is_code = |it: &&Pointer| matches!(*self.roots(it), [root] if self.holds_code(root));
        both[0].base != both[1].base && (both.iter().all(is_code) || !is_loop && both.iter().all(has_fields))
    }

    /// How much would be lost if one path stood for both. At the head of a loop, some places have shapes already.
    pub(super) fn apart(&self, a: &Path, b: &Path, shapes: Option<&Shapes>) -> usize {
        let of = |(_, first, second): (_, &Value, Option<&Value>)| match (first, second?) {
            (Value::Pointer(x), Value::Pointer(y)) if self.are_telling(a, [x, y], shapes.is_some()) => {
                Some(2)
            }
            (first, second) => Some(distance(first, second, shapes.is_some())),
        };
        let open = pairs(a, b)
            .filter(|pair| shapes.is_none_or(|it| !it.contains_key(pair.0)) || pair.2.is_some_and(is_niche));
        match open.filter_map(of).sum() {
            0 if shapes.is_none() => usize::from(self.has_lone_tag(a, b) || self.has_lone_tag(b, a)),
            distance => distance,
        }
    }

    /// Whether a variable has a literal where the other path knows nothing, as when `None` meets a copy of any item.
    fn has_lone_tag(&self, own: &Path, other: &Path) -> bool {
        let is_lone = |&(place, value, theirs): &(&Place, &Value, Option<&Value>)| match *place {
            Place::Cell(base, _) if theirs.is_none() && value.as_literal().is_some() => {
                matches!(self.base(base).roots[..], [Root::Made(_)])
                    && other.values.values().any(|it| matches!(it, Value::Pointer(it) if it.base == base))
            }
            _ => false,
        };
        pairs(own, other).any(|pair| is_lone(&pair))
    }

    /// Keeps a joined number off the ends of its type if each path does, so that a step from it cannot wrap.
    fn narrow(&mut self, partition: &Partition, paths: &[Path]) {
        for &(symbol, place, _) in partition.phis.iter().filter(|phi| matches!(phi.2, Phi::Number(_))) {
            let Range { lo, hi } = self.round.symbols.ranges[symbol.0 as usize];
            let holds = |range: Range| {
                let is_within = |path: &Path| matches!(&path.values[&place], Value::Number(it) if self.prover(path).is_within(&it.form, range));
                paths.iter().all(is_within)
            };
            let narrower =
                [Range::new(lo + 1, hi), Range::new(lo, hi - 1)].into_iter().filter(|&it| holds(it));
            self.round.symbols.ranges[symbol.0 as usize] = narrower.fold(Range::new(lo, hi), Range::meet);
        }
    }

    fn merge(&mut self, mut paths: Vec<Path>) -> Path {
        if paths.len() == 1 {
            return paths.swap_remove(0);
        }
        let (mut shapes, mut facts) = (Shapes::new(), paths[0].facts.clone());
        for path in &paths[1..] {
            self.widen(&mut shapes, &paths[0], path);
            facts.retain(|fact| path.facts.contains(fact));
        }
        let mut partition = self.partition(paths[0].clone(), &shapes, facts);
        if shapes.values().any(|shape| matches!(shape, Shape::Pointer { .. })) {
            let mut orders = self.likely_orders(&paths[0]);
            orders.retain(|&order| paths[1..].iter().all(|path| self.is_ordered(path, order)));
            partition.assume_orders(&orders);
        }
        self.narrow(&partition, &paths);
        paths.into_iter().for_each(|path| self.arrive(&partition, path));
        partition.start
    }

    /// Makes the shapes cover the values of `path` as well as those of `first`. Whether any had to change.
    pub(super) fn widen(&mut self, shapes: &mut Shapes, first: &Path, path: &Path) -> bool {
        let mut has_widened = false;
        let mut classes = BTreeMap::<(BaseId, usize), Vec<(BaseId, usize)>>::new();
        for (place, value, other) in pairs(first, path) {
            let old = shapes.get(place).cloned();
            if old.is_none() && other == Some(value) {
                continue;
            }
            let mut shape = old.clone().unwrap_or_else(|| self.cover(None, first, value, value));
            shape = other.map_or(Shape::Lost, |other| self.cover(Some(shape), path, value, other));
            if let (
                Shape::Pointer { rebased: Some(rebased), .. },
                Value::Pointer(a),
                Some(Value::Pointer(b)),
            ) = (&mut shape, value, other)
            {
                let members = classes.entry((a.base, rebased.class)).or_default();
                let unused =
                    || 1 + shapes.values().filter_map(class_of).chain([rebased.class]).max().unwrap_or(0);
                let class = members.iter().find(|member| member.0 == b.base).map(|member| member.1);
                rebased.class =
                    class.unwrap_or_else(|| if members.is_empty() { rebased.class } else { unused() });
                members.push((b.base, rebased.class));
            }
            if old.as_ref() != Some(&shape) {
                shapes.insert(*place, shape);
                has_widened = true;
            }
        }
        has_widened
    }

    /// The least shape that covers `shape` and `value`, at a place whose first value is `first`.
    fn cover(&mut self, shape: Option<Shape>, path: &Path, first: &Value, value: &Value) -> Shape {
        let width = |value: &Value| match value {
            Value::Number(number) => Some(number.bits),
            Value::Test(_, bits) => Some(*bits),
            _ => None,
        };
        match (shape, first, value) {
            (shape @ (None | Some(Shape::Number { .. })), ..)
                if let Some(bits) = width(first).filter(|&it| width(value) == Some(it)) =>
            {
                let sign = match (shape, value) {
                    (Some(Shape::Number { sign: Some(sign), .. }), _) => Some(sign),
                    (_, Value::Number(number)) => self.natural_sign(path, number),
                    _ => None,
                };
                Shape::Number {
                    bits,
                    sign: sign.filter(|_| bits > 1).or((bits == 1).then_some(Sign::Unsigned)),
                }
            }
            (
                shape @ (None | Some(Shape::Pointer { .. })),
                Value::Pointer(first),
                Value::Pointer(pointer),
            ) => {
                let (stride, residue, is_natural, rebased) = match shape {
                    Some(Shape::Pointer { stride, residue, is_natural, rebased }) => {
                        (stride, residue, is_natural, rebased)
                    }
                    _ => (0, pointer.offset.constant(), true, None),
                };
                let stride = gcd(gcd(stride, pointer.offset.stride()), pointer.offset.constant() - residue);
                let rebased = match rebased {
                    None if first.base == pointer.base => None,
                    known => {
                        let known = self.rebase(known, first);
                        Some(self.rebase(Some(known), pointer))
                    }
                };
                let residue = if stride == 0 { residue } else { residue.rem_euclid(stride) };
                let is_natural = is_natural && self.prover(path).proves(&pointer.offset.at_least(0));
                Shape::Pointer { stride, residue, is_natural, rebased }
            }
            _ => Shape::Lost,
        }
    }

    fn rebase(&self, known: Option<Rebased>, pointer: &Pointer) -> Rebased {
        let blank = Rebased {
            class: 0,
            roots: vec![],
            is_nonnull: true,
            layout: None,
            has_nodes: true,
            has_extent: true,
            is_start: true,
            is_shared: true,
        };
        let (mut rebased, base) = (known.unwrap_or(blank), self.base(pointer.base));
        rebased.roots.extend(self.roots(pointer));
        rebased.roots.sort_unstable();
        rebased.roots.dedup();
        rebased.is_nonnull &= self.round.symbols.ranges[base.address.0 as usize].lo > 0;
        if !self.roots(pointer).is_empty() {
            rebased.layout =
                Some(base.layout.filter(|_| rebased.layout.is_none_or(|known| known == base.layout)));
            rebased.has_nodes &= base.nodes.is_some();
            rebased.has_extent &= base.extent.is_some();
            rebased.is_start &= base.is_start;
            rebased.is_shared &= base.is_shared;
        }
        rebased
    }

    /// A new location for paths like `first`, which the shapes cover.
    pub(super) fn partition(&mut self, first: Path, shapes: &Shapes, facts: Vec<Atom>) -> Partition {
        let (location, mut phis) = (self.location(), vec![]);
        let mut start =
            Path { values: first.values.clone(), facts, step: Step { from: location, ..Step::default() } };
        let mut bases = BTreeMap::<(BaseId, usize), BaseId>::new();
        for (&place, shape) in shapes {
            let mut phi = |range: Range, kind| {
                let symbol = self.round.symbols.add(range);
                phis.push((symbol, place, kind));
                Form::from(symbol)
            };
            let value = match (shape, first.values.get(&place)) {
                (&Shape::Number { bits, sign }, Some(_)) => {
                    let both = Range::of(bits, Sign::Signed).meet(Range::NATURAL);
                    let range = sign.map_or(both, |sign| Range::of(bits, sign));
                    Value::number(phi(range, Phi::Number(sign.unwrap_or(Sign::Unsigned))), bits)
                }
                (
                    &Shape::Pointer { stride, residue, is_natural, ref rebased },
                    Some(Value::Pointer(pointer)),
                ) => {
                    let most = if stride == 0 { 0 } else { (1 << 64) / stride };
                    let range = Range::new(if is_natural { 0 } else { -most }, most);
                    let offset = if stride == 0 {
                        residue.into()
                    } else {
                        phi(range, Phi::Offset { stride, residue }) * stride + residue
                    };
                    let base = match rebased {
                        None => pointer.base,
                        Some(rebased) if let Some(&known) = bases.get(&(pointer.base, rebased.class)) => {
                            known
                        }
                        Some(rebased) => {
                            let address =
                                phi(Range::new(rebased.is_nonnull.into(), MAX_ADDRESS), Phi::Address).terms()
                                    [0]
                                .0;
                            let layout = rebased.layout.flatten();
                            let nodes = (rebased.has_nodes && layout.is_some())
                                .then(|| phi(Range::new(0, INFINITY), Phi::Nodes));
                            let extent = rebased.has_extent.then(|| phi(Range::NATURAL, Phi::Extent));
                            let roots = rebased.roots.clone();
                            let base = self.add_base(Base {
                                address,
                                roots,
                                layout,
                                object: None,
                                extent,
                                is_start: rebased.is_start,
                                nodes,
                                is_shared: rebased.is_shared,
                            });
                            *bases.entry((pointer.base, rebased.class)).or_insert(base)
                        }
                    };
                    Value::Pointer(Pointer { base, offset })
                }
                _ => {
                    start.values.remove(&place);
                    continue;
                }
            };
            start.values.insert(place, value);
        }
        Partition { first, start, location, shapes: shapes.clone(), phis }
    }

    /// Ends a path at a partition whose shapes cover it.
    pub(super) fn arrive(&mut self, partition: &Partition, mut path: Path) {
        let lost = path.values.iter().filter(|(place, _)| !partition.start.values.contains_key(place));
        lost.for_each(|(_, value)| self.escape_value(&path, value));
        let mut updates = vec![];
        for &(symbol, place, phi) in &partition.phis {
            let value = path.values[&place].clone();
            let new = match (phi, &value) {
                (Phi::Number(sign), _) => {
                    let number: Number = self.number(&mut path, &value, 64);
                    self.read(&mut path, &number, sign)
                }
                (Phi::Offset { stride, residue }, Value::Pointer(pointer)) => {
                    (&pointer.offset - residue).divided(stride)
                }
                (Phi::Address, Value::Pointer(pointer)) => self.base(pointer.base).address.into(),
                (Phi::Nodes, Value::Pointer(pointer)) => {
                    self.base(pointer.base).nodes.clone().unwrap_or(0.into())
                }
                (Phi::Extent, Value::Pointer(pointer)) => {
                    self.base(pointer.base).extent.clone().unwrap_or(0.into())
                }
                _ => unreachable!("the shapes cover the path"),
            };
            updates.push((symbol, new));
        }
        self.emit(&mut path, vec![Target { location: partition.location, updates }]);
    }
}

fn class_of(shape: &Shape) -> Option<usize> {
    if let Shape::Pointer { rebased: Some(rebased), .. } = shape { Some(rebased.class) } else { None }
}
