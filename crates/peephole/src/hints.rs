//! Guesses the source's best reply to the target. Mostly that is to make each choice as the target made the
//! choice that is most like it. A wrong guess costs time and nothing else.

use quod_llvm::semantics::Choice;
use quod_smt::bits::{Term, Terms, Universal, Width};
use rustc_hash::FxHashMap;

use crate::encode::{Chosen, World};

const MAX_HINTS_OF_A_KIND: usize = 16;
const MAX_RESULTS: usize = 2;

/// Why a choice is made, the lane of the input that it is a use of, and otherwise its width.
type Kind = (Choice, Option<(usize, usize)>, Width);
/// A kind, perhaps with the phase, and then perhaps with a route.
type Likeness = (Kind, Option<usize>, Option<u64>);

/// The closest first.
fn likenesses(terms: &Terms, chosen: &Chosen) -> [Likeness; 4] {
    let kind = match chosen.input {
        Some(input) => (Choice::Undef, Some((input, chosen.id.lane)), Width::BOOL),
        None => (chosen.id.choice, None, terms.width(chosen.var)),
    };
    let (phase, [whole, last]) = (Some(chosen.phase), chosen.route);
    [(kind, phase, Some(whole)), (kind, phase, Some(last)), (kind, phase, None), (kind, None, None)]
}

/// The choices of the precondition and of the source, with hints from the target's choices and its `results`,
/// which hold the lanes of one observation after another.
pub fn universals(
    terms: &mut Terms,
    world: &World,
    sides: [&[Chosen]; 2],
    target: &[Chosen],
    results: &[Term],
    observations: usize,
) -> Vec<Universal> {
    let mut bound: Vec<Term> = sides.iter().copied().flatten().map(|chosen| chosen.var).collect();
    if bound.is_empty() {
        return vec![];
    }
    bound.sort_unstable();
    let mut twins: FxHashMap<Likeness, Vec<Term>> = FxHashMap::default();
    for chosen in target {
        likenesses(terms, chosen)
            .into_iter()
            .for_each(|likeness| twins.entry(likeness).or_default().push(chosen.var));
    }
    // Through memory, a result of the target can depend on where the source reads.
    let is_free =
        world.cells.is_empty() || !terms.cone(results).iter().any(|term| bound.binary_search(term).is_ok());
    let inputs = world.inputs.iter().flatten().map(|input| input.lane.bits);
    let cells = world.cells.iter().map(|cell| cell.byte.bits).filter(|&byte| terms.is_var(byte));
    let mut others: FxHashMap<Width, Vec<Term>> = FxHashMap::default();
    for term in results
        .iter()
        .copied()
        .filter(|_| is_free)
        .chain(target.iter().map(|chosen| chosen.var))
        .chain(inputs)
        .chain(cells)
    {
        others.entry(terms.width(term)).or_default().push(term);
    }
    let read_in = |phase: usize| {
        let lanes = results.len() / observations;
        &results[lanes * phase.saturating_sub(1)..][..lanes]
    };
    let mut universals = vec![];
    for side in sides {
        let mut seen: FxHashMap<Likeness, usize> = FxHashMap::default();
        for chosen in side {
            terms.tick();
            let (alike, mut hints) = (likenesses(terms, chosen), vec![]);
            for likeness in &alike[..3] {
                let nth = *seen.entry(*likeness).and_modify(|count| *count += 1).or_insert(0);
                hints.extend(twins.get(likeness).map(|twins| twins[nth.min(twins.len() - 1)]));
            }
            hints.extend(twins.get(&alike[3]).into_iter().flatten().take(MAX_HINTS_OF_A_KIND));
            match chosen.id.choice {
                Choice::Member => {
                    let members =
                        chosen.input.map_or(&[][..], |input| &world.members[&(input, chosen.id.lane)]);
                    let twins =
                        hints.iter().filter_map(|twin| members.iter().position(|(member, _)| member == twin));
                    let indices = twins.chain((0..members.len()).rev().take(MAX_HINTS_OF_A_KIND));
                    hints = indices.map(|index| terms.int_like(index, chosen.var)).collect();
                }
                // The target makes no NaN, so any in its result was passed on.
                Choice::Nan if hints.is_empty() && is_free => {
                    for &result in read_in(chosen.phase).iter().take(MAX_RESULTS) {
                        hints.extend([1, 2].map(|operand| passing_on(terms, operand, result)));
                    }
                }
                Choice::Nan => {
                    let swapped = hints.first().map(|&twin| with_operands_swapped(terms, twin));
                    hints.splice(hints.len().min(1)..hints.len().min(1), swapped);
                }
                Choice::Undef | Choice::Frozen | Choice::Unspecified => {
                    let own = chosen.input.map(|input| world.inputs[input][chosen.id.lane].lane.bits);
                    hints.extend(own.filter(|_| hints.is_empty()));
                    hints.extend(
                        others.get(&terms.width(chosen.var)).into_iter().flatten().take(MAX_HINTS_OF_A_KIND),
                    );
                }
                Choice::Latitude => hints.push(Terms::TRUE),
                Choice::ZeroSign(_) => {}
            }
            let distinct = (0..hints.len()).filter(|&index| !hints[..index].contains(&hints[index]));
            universals
                .push(Universal { var: chosen.var, hints: distinct.map(|index| hints[index]).collect() });
        }
    }
    universals
}

/// A choice of NaN that keeps the payload of an operand as it is, with the sign of the target's result.
fn passing_on(terms: &mut Terms, operand: u8, result: Term) -> Term {
    let (origin, sign) = (terms.int(operand << 1 | 1, Width::Fixed(3)), terms.is_negative(result));
    terms.concat(origin, sign)
}

/// A choice of NaN that takes its payload from the other of two operands.
fn with_operands_swapped(terms: &mut Terms, choice: Term) -> Term {
    let (first, second) = (terms.extract(choice, 2, 1), terms.extract(choice, 3, 1));
    let (origin, rest) = (terms.concat(first, second), terms.resize(choice, Width::Fixed(2)));
    terms.concat(origin, rest)
}
