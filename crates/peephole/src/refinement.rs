//! The formulas that say "the target does something that the source cannot". Inputs and the target's choices
//! are existential, and the source's choices universal.

use quod_alive::Rewrite;
use quod_alive::ir::{Function, Site};
use quod_alive::types::Type;
use quod_llvm::op::Op;
use quod_llvm::semantics::Choice;
use quod_smt::bits::{Term, Terms, Universal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::encode::{Chosen, Encoder, Execution, Lane, Undef, Value, World, width};
use crate::hints::universals;
use crate::undef;

pub struct Query {
    pub world: World,
    pub precondition: Term,
    /// The precondition holds and the source is defined.
    pub context: Term,
    /// Each way to fail. An index means the same at every typing.
    pub failures: Vec<Term>,
    pub universals: Vec<Universal>,
    pub target_choices: Vec<Chosen>,
    /// The address at which final memories are compared.
    pub probe: Option<Term>,
    pub observations: usize,
    /// The choices that the source makes anew at each read of a result, if results are read twice.
    redrawn: FxHashSet<Term>,
    /// The choices that it commits to before that, each with a guess that no read of the target's result affects.
    commitments: Vec<(Term, Term)>,
}

/// Failures that share no universal variable with the others.
pub struct Group {
    pub failures: Vec<usize>,
    pub is_quantified: bool,
}

struct Side {
    execution: Execution,
    choices: Vec<Chosen>,
    /// Whether each result exists, and its value.
    results: Vec<(Term, Value)>,
    final_byte: Option<Lane>,
}

impl Query {
    /// `None` if there are too many uses of undef to encode.
    pub fn new(terms: &mut Terms, rewrite: &Rewrite, types: &[Type], case: &[Undef]) -> Option<Query> {
        let mut world = World::new(terms, rewrite, types, case);
        let observations = undef::observations(rewrite, case, &world.undef_inputs);
        let stores =
            [&rewrite.source, &rewrite.target].iter().any(|side| side.uses(|op| matches!(op, Op::Store(_))));
        let pointer = types.iter().find(|ty| matches!(ty, Type::Pointer(..)));
        let probe = pointer.filter(|_| stores).map(|pointer| terms.var(width(pointer)));
        let mut run =
            |world: &mut World, function: &Function, compared: Vec<usize>, is_precondition: bool| {
                let mut encoder = Encoder::run(terms, world, types, function, is_precondition);
                let mut results = vec![];
                for nth in 0..observations {
                    encoder.choices.phase = 1 + nth;
                    results.push(encoder.returned(Site::observation(nth)));
                    for (index, &value) in compared.iter().enumerate() {
                        let entered = encoder.execution.entered[function.instructions[value].block];
                        results
                            .push((entered, encoder.value(value, Site::observation(nth).operand(index, 0))));
                    }
                }
                let final_byte = probe.filter(|_| !is_precondition).map(|probe| encoder.final_byte(probe));
                Side { execution: encoder.execution, choices: encoder.choices.made, results, final_byte }
            };
        let (old, new): (Vec<_>, Vec<_>) =
            rewrite.compared.iter().map(|both| (both.source, both.target)).unzip();
        let early_target =
            case.contains(&Undef::Partly).then(|| run(&mut world, &rewrite.target, new.clone(), false));
        if let Some(target) = &early_target {
            let commits = observations > 1 && rewrite.source.uses(|op| *op == Op::Freeze);
            collect_members(&mut world, case, &target.choices, commits);
        }
        let pre = run(&mut world, &rewrite.precondition, vec![], true);
        let source = run(&mut world, &rewrite.source, old, false);
        let target = early_target.unwrap_or_else(|| run(&mut world, &rewrite.target, new, false));
        if [&pre, &source, &target].iter().any(|side| side.execution.is_cut_short) {
            return None;
        }
        let mut failures = vec![terms.any(target.execution.undefined.iter().copied())];
        for &(old, new) in &rewrite.shared_blocks {
            failures.push(terms.xor(source.execution.entered[old], target.execution.entered[new]));
        }
        failures.push(terms.and_not(target.results[0].0, source.results[0].0));
        let waivers =
            std::iter::once(None).chain(rewrite.compared.iter().map(|compared| compared.unless)).cycle();
        for (((exists, old), (persists, new)), unless) in
            source.results.iter().zip(&target.results).zip(waivers)
        {
            let visible =
                terms.and_not(*exists, unless.map_or(Terms::FALSE, |input| world.inputs[input][0].lane.bits));
            failures.push(terms.and_not(visible, *persists));
            let visible = terms.and(visible, if rewrite.rule.is_some() { *persists } else { Terms::TRUE });
            old.iter()
                .zip(new)
                .for_each(|(&old, &new)| failures.extend(mismatches(terms, visible, old, new)));
        }
        if let (Some(probe), Some(old), Some(new)) = (probe, source.final_byte, target.final_byte) {
            let visible = is_visible(terms, rewrite, &mut world, &source.execution, probe);
            failures.extend(mismatches(terms, visible, old, new));
        }
        let broken = terms.any(pre.execution.undefined.iter().copied());
        let (precondition, undefined) =
            (terms.not(broken), terms.any(source.execution.undefined.iter().copied()));
        let layout = layout(terms, &world, [&source.execution, &target.execution]);
        let assumed = terms.and(precondition, layout);
        let context = terms.and_not(assumed, undefined);
        let results: Vec<Term> =
            target.results.iter().flat_map(|(_, value)| value).map(|lane| lane.bits).collect();
        let universals = universals(
            terms,
            &world,
            [&pre.choices, &source.choices],
            &target.choices,
            &results,
            observations,
        );
        let (mut redrawn, mut commitments) = (FxHashSet::default(), vec![]);
        if observations > 1 {
            let later = |side: &Side| -> FxHashSet<Term> {
                side.choices.iter().filter(|chosen| chosen.phase > 0).map(|chosen| chosen.var).collect()
            };
            let (reads, compared) = (later(&target), terms.cone(&failures));
            let compared: FxHashSet<Term> = compared.into_iter().collect();
            redrawn = later(&source);
            for (chosen, universal) in source.choices.iter().zip(&universals[pre.choices.len()..]) {
                if chosen.phase == 0 && compared.contains(&chosen.var) {
                    let is_early = |hint: &Term| match (chosen.id.choice, chosen.input) {
                        (Choice::Member, Some(input)) => {
                            let index = terms.unsigned(*hint).and_then(|index| usize::try_from(index).ok());
                            index.is_some_and(|index| world.members[&(input, chosen.id.lane)][index].1 == 0)
                        }
                        _ => !terms.vars_of(*hint).iter().any(|var| reads.contains(var)),
                    };
                    let guess = universal.hints.iter().copied().find(is_early);
                    commitments.push((chosen.var, guess.unwrap_or_else(|| terms.int_like(0, chosen.var))));
                }
            }
        }
        Some(Query {
            redrawn,
            commitments,
            world,
            precondition,
            context,
            failures,
            universals,
            target_choices: target.choices,
            probe,
            observations,
        })
    }

    pub fn groups(&self, terms: &Terms) -> Vec<Group> {
        let open = (0..self.failures.len()).filter(|&index| self.failures[index] != Terms::FALSE);
        if self.universals.is_empty() {
            return open.map(|index| Group { failures: vec![index], is_quantified: false }).collect();
        }
        let mut bound: Vec<Term> = self.universals.iter().map(|universal| universal.var).collect();
        bound.sort_unstable();
        let in_context = terms.vars_of(self.context);
        let (mut groups, mut owners) = (Vec::<Group>::new(), FxHashMap::<Term, usize>::default());
        let mut successors = FxHashMap::<usize, usize>::default();
        for index in open {
            let vars = [terms.vars_of(self.failures[index]), in_context.clone()].concat();
            let vars: Vec<Term> = vars.into_iter().filter(|var| bound.binary_search(var).is_ok()).collect();
            let mut group = Group { failures: vec![], is_quantified: !vars.is_empty() };
            // A group that is joined to a later one is left empty, and points there.
            for var in vars {
                let mut owner = owners.insert(var, groups.len());
                while let Some(old) = owner.filter(|&old| old < groups.len()) {
                    group.failures.append(&mut groups[old].failures);
                    owner = successors.insert(old, groups.len());
                }
            }
            group.failures.push(index);
            groups.push(group);
        }
        groups.retain(|group| !group.failures.is_empty());
        groups
    }

    /// That one of these failures happens.
    pub fn formula(&self, terms: &mut Terms, failures: &[usize]) -> Term {
        let any = terms.any(failures.iter().map(|&index| self.failures[index]));
        terms.and(self.context, any)
    }

    /// What a proof must refute. One commitment of the source has to serve every read of a result. Two reads show
    /// that if the source's result is then fixed. If it still varies, each pair of reads may have a commitment that
    /// fits although none fits all, so the commitment is guessed beforehand.
    pub fn obligation(&self, terms: &mut Terms, failures: &[usize]) -> Term {
        let formula = self.formula(terms, failures);
        if self.commitments.is_empty() {
            return formula;
        }
        let varies = terms.vars_of(formula).iter().any(|var| self.redrawn.contains(var));
        if varies { terms.replace(formula, self.commitments.iter().copied()) } else { formula }
    }
}

/// Gives each partly undef lane the values that the target picks. A source that `commits` needs one that is
/// known before any result is read.
fn collect_members(world: &mut World, case: &[Undef], picks: &[Chosen], commits: bool) {
    for pick in picks {
        if let Some(input) = pick.input {
            world.members.entry((input, pick.id.lane)).or_default().push((pick.var, pick.phase));
        }
    }
    for (input, lanes) in world.inputs.iter().enumerate().filter(|(input, _)| case[*input] == Undef::Partly) {
        for (index, lane) in lanes.iter().enumerate() {
            let members = world.members.entry((input, index)).or_default();
            if members.first().is_none_or(|&(_, phase)| commits && phase > 0) {
                members.push((lane.lane.bits, 0));
            }
        }
    }
}

/// That the new lane is poison, and that it has other bits, where the old one is not poison.
fn mismatches(terms: &mut Terms, visible: Term, old: Lane, new: Lane) -> [Term; 2] {
    let (matters, differs) = (terms.and_not(visible, old.poison), terms.ne(old.bits, new.bits));
    [terms.and(matters, new.poison), terms.and(matters, differs)]
}

/// Whether the rest of the program can read an address.
fn is_visible(
    terms: &mut Terms,
    rewrite: &Rewrite,
    world: &mut World,
    source: &Execution,
    address: Term,
) -> Term {
    let mapped = world.cell(terms, address).mapped;
    source.allocations.iter().fold(mapped, |visible, block| {
        let conditions = rewrite.private.iter().find(|(id, _)| *id == block.id).map(|(_, inputs)| inputs);
        let private = conditions.map_or(Terms::FALSE, |inputs| {
            terms.all(inputs.iter().map(|&input| world.inputs[input][0].lane.bits))
        });
        let inside = block.holds(terms, address);
        let shared = terms.and_not(inside, private);
        terms.or(visible, shared)
    })
}

/// Each `alloca` is new: apart from the others, and from mapped memory.
fn layout(terms: &mut Terms, world: &World, sides: [&Execution; 2]) -> Term {
    let blocks: Vec<_> = sides.iter().flat_map(|side| &side.allocations).collect();
    let mut clashes = vec![];
    for (index, block) in blocks.iter().enumerate() {
        clashes.extend(
            blocks[..index]
                .iter()
                .filter(|other| other.start != block.start)
                .map(|other| block.overlaps(terms, other)),
        );
        for cell in &world.cells {
            let inside = block.holds(terms, cell.address);
            clashes.push(terms.and(cell.mapped, inside));
        }
    }
    let (placed, clash) =
        (terms.all(sides.iter().flat_map(|side| side.placement.iter().copied())), terms.any(clashes));
    terms.and_not(placed, clash)
}
