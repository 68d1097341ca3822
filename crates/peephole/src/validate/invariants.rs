//! Facts about a loop's slots, which a flag that the target adds may need. Each candidate that holds on entry is
//! assumed, until a trip breaks it (after Flanagan and Leino, FME 2001).

use quod_llvm::op::{Binary, Flags, Op, Orders, Sign};
use quod_llvm::{Operation, Value};
use quod_smt::bits::{Term, Terms};

use super::execute::State;
use super::graph::Graph;
use super::operations::{Kind, compare};
use super::product::Pair;
use super::prove::Effort;
use super::slots::Relation;
use super::validator::Validator;
use super::value::Scalar;

const MAX_BOUNDS: usize = 10;

/// Which candidates are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    None,
    /// What known bits would tell.
    Signs,
    /// Also bounds by what the function compares.
    Rich,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Value(Scalar),
    Slot(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Property {
    NotPoison,
    DoesNotVary,
    /// These bits are clear.
    Clear(u64),
    Compares(Sign, u8, Bound),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Invariant(usize, Property);

impl Invariant {
    /// That it holds of these values of the slots, and whether their terms tell that for every pick.
    fn formula(self, graph: &mut Graph, values: &[Scalar]) -> (Term, Term) {
        let value = values[self.0];
        let test = match self.1 {
            Property::NotPoison => {
                Scalar { bits: graph.terms.not(value.poison), poison: Terms::FALSE, ..value }
            }
            Property::DoesNotVary => return (graph.terms.not(graph.varies(value)), Terms::FALSE),
            Property::Clear(mask) => {
                let bits = graph.terms.bits(value.bits);
                let [mask, zero] = [mask, 0].map(|number| graph.constant(number, bits));
                let masked = graph.combine(&Kind::binary(Binary::And, Flags::NONE, bits), &[value, mask]);
                graph.combine(&compare(Sign::Unsigned, Orders::EQUAL), &[masked, zero])
            }
            Property::Compares(sign, orders, Bound::Value(bound)) => {
                graph.combine(&compare(sign, orders), &[value, bound])
            }
            Property::Compares(sign, orders, Bound::Slot(slot)) => {
                graph.combine(&compare(sign, orders), &[value, values[slot]])
            }
        };
        let doubt = if graph.shapes.of(test).is_tangled { graph.varies(test) } else { Terms::FALSE };
        (graph.terms.or(test.poison, test.bits), doubt)
    }

    /// Whether it speaks of these slots only.
    pub fn is_about(self, slots: &[usize]) -> bool {
        slots.contains(&self.0)
            && !matches!(self.1, Property::Compares(_, _, Bound::Slot(other)) if !slots.contains(&other))
    }

    pub fn assumed(self, graph: &mut Graph, values: &[Scalar]) -> Term {
        self.formula(graph, values).0
    }

    fn holds(self, validator: &mut Validator, context: Term, values: &[Scalar]) -> bool {
        let (holds, doubt) = self.formula(&mut validator.graph, values);
        let claim = validator.graph.terms.and_not(holds, doubt);
        claim != Terms::FALSE && validator.proves(context, claim, Effort::Guess)
    }
}

impl Validator<'_> {
    /// What the functions compare with, or take the least of, if it has this width and is known before the loops.
    fn bounds(&mut self, pair: &Pair, bits: u32) -> Vec<Scalar> {
        let mut found = vec![];
        for &side in pair.sides {
            let function = &self.functions[side];
            let is_test = |one: &&quod_llvm::Instruction| {
                matches!(
                    one.operation,
                    Operation::Compute(Op::ICmp(..) | Op::Binary(Binary::URem | Binary::SRem))
                )
            };
            for operand in function.instructions().filter(is_test).flat_map(|one| &one.operands) {
                let bound = match operand.value {
                    _ if function.module.layout.bits(&operand.ty) != u64::from(bits)
                        || operand.ty.lanes().is_some() =>
                    {
                        None
                    }
                    Value::Bits(number) => Some(self.graph.constant(number, bits)),
                    Value::Local(local) if pair.entries[side].registers.iter().all(|one| one.0 != local) => {
                        self.register_at(side, pair.cuts[side], local, &pair.entries[side])
                            .map(|value| value[0])
                    }
                    _ => None,
                };
                found.extend(bound.filter(|bound| !found.contains(bound)));
            }
        }
        found.truncate(MAX_BOUNDS);
        found
    }
}

impl Relation {
    /// Adds the candidates for each leader that has had none. Gives whether there were any.
    pub fn seed(&mut self, validator: &mut Validator, pair: &Pair, leaders: &[usize]) -> bool {
        const AT_MOST: u8 = Orders::LESS | Orders::EQUAL;
        const AT_LEAST: u8 = Orders::GREATER | Orders::EQUAL;
        let (count, strength) = (self.invariants.len(), validator.strength);
        let entries: Vec<Scalar> = self.slots.iter().map(|slot| slot.entry).collect();
        let context = validator.joint_context(&pair.entries);
        for &slot in leaders.iter().filter(|_| strength > Strength::None) {
            let (entry, bits) = (entries[slot], validator.graph.terms.bits(entries[slot].bits));
            if !self.seeded.insert(slot) || bits > 64 {
                continue;
            }
            let zero = Bound::Value(validator.graph.constant(0, bits));
            let mut candidates =
                vec![Property::Compares(Sign::Unsigned, Orders::LESS | Orders::GREATER, zero)];
            if entry.object == validator.graph.no_object() {
                candidates.push(Property::Compares(Sign::Signed, AT_LEAST, zero));
            }
            if strength == Strength::Rich {
                candidates.extend([Property::NotPoison, Property::DoesNotVary]);
                let masks = [1, 3, 7, !1, !0xff, !0xffff, !0xffff_ffff]
                    .into_iter()
                    .map(|mask: u64| mask & u64::MAX >> (64 - bits));
                candidates.extend(masks.filter(|&mask| mask != 0).map(Property::Clear));
                let is_alike = |&&other: &&usize| {
                    other != slot && validator.graph.terms.bits(entries[other].bits) == bits
                };
                let others: Vec<Bound> = leaders
                    .iter()
                    .filter(is_alike)
                    .take(MAX_BOUNDS / 2)
                    .map(|&other| Bound::Slot(other))
                    .collect();
                for bound in
                    validator.bounds(pair, bits).into_iter().chain([entry]).map(Bound::Value).chain(others)
                {
                    for sign in [Sign::Unsigned, Sign::Signed] {
                        candidates.extend(
                            [AT_MOST, Orders::LESS, AT_LEAST, Orders::GREATER]
                                .map(|orders| Property::Compares(sign, orders, bound)),
                        );
                    }
                }
            }
            for candidate in candidates.into_iter().map(|property| Invariant(slot, property)) {
                if !self.invariants.contains(&candidate) && candidate.holds(validator, context, &entries) {
                    self.invariants.push(candidate);
                }
            }
        }
        self.invariants.len() > count
    }

    /// Drops those that the end of a trip does not meet. Gives whether there were any.
    pub fn drop_invariants(&mut self, validator: &mut Validator, latches: &[State; 2]) -> bool {
        let (count, context) = (self.invariants.len(), validator.joint_context(latches));
        let next = if count > 0 { self.values_at(validator, latches) } else { vec![] };
        self.invariants.retain(|invariant| invariant.holds(validator, context, &next));
        self.invariants.len() < count
    }
}
