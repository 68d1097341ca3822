//! The formulas that say "the target does something that the source cannot". Inputs and the target's choices
//! are existential, and the source's choices universal.

use quod_llvm::Rewrite;
use quod_llvm::ir::{Function, InputKind, Site};
use quod_llvm::op::Op;
use quod_llvm::types::Type;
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
    redrawn: Vec<Term>,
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
        let observations = undef::observations(rewrite, &world.undef_inputs);
        let stores =
            [&rewrite.source, &rewrite.target].iter().any(|side| side.uses(|op| matches!(op, Op::Store(_))));
        let pointer = types.iter().find(|ty| matches!(ty, Type::Pointer(..)));
        let probe = pointer.filter(|_| stores).map(|pointer| terms.var(width(pointer)));
        let mut run = |function: &Function, compared: Vec<usize>, is_precondition: bool| {
            let mut encoder = Encoder::run(terms, &mut world, types, function, is_precondition);
            let mut results = vec![];
            for nth in 0..observations {
                encoder.choices.phase = 1 + nth;
                results.push(encoder.returned(Site::observation(nth)));
                for (index, &value) in compared.iter().enumerate() {
                    let entered = encoder.execution.entered[function.instructions[value].block];
                    results.push((entered, encoder.value(value, Site::observation(nth).operand(index, 0))));
                }
            }
            let final_byte = probe.filter(|_| !is_precondition).map(|probe| encoder.final_byte(probe));
            Side { execution: encoder.execution, choices: encoder.choices.made, results, final_byte }
        };
        let pre = run(&rewrite.precondition, vec![], true);
        let source =
            run(&rewrite.source, rewrite.compared.iter().map(|compared| compared.source).collect(), false);
        let target =
            run(&rewrite.target, rewrite.compared.iter().map(|compared| compared.target).collect(), false);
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
        let layout = layout(terms, rewrite, types, &world, [&source.execution, &target.execution]);
        let assumed = terms.and(precondition, layout);
        let context = terms.and_not(assumed, undefined);
        let results: Vec<Term> =
            target.results.iter().flat_map(|(_, value)| value).map(|lane| lane.bits).collect();
        let universals =
            universals(terms, &world, [&pre.choices, &source.choices], &target.choices, &results);
        let (mut redrawn, mut commitments) = (vec![], vec![]);
        if observations > 1 {
            let later = |side: &Side| -> Vec<Term> {
                side.choices.iter().filter(|chosen| chosen.phase > 0).map(|chosen| chosen.var).collect()
            };
            let (reads, compared) = (later(&target), terms.cone(&failures));
            let compared: FxHashSet<Term> = compared.into_iter().collect();
            redrawn = later(&source);
            for (chosen, universal) in source.choices.iter().zip(&universals[pre.choices.len()..]) {
                if chosen.phase == 0 && compared.contains(&chosen.var) {
                    let is_early = |hint: &Term| !terms.vars_of(*hint).iter().any(|var| reads.contains(var));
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
        for index in open {
            let vars = [terms.vars_of(self.failures[index]), in_context.clone()].concat();
            let vars: Vec<Term> = vars.into_iter().filter(|var| bound.binary_search(var).is_ok()).collect();
            let mut group = Group { failures: vec![], is_quantified: !vars.is_empty() };
            let joined: Vec<usize> = vars.iter().filter_map(|var| owners.get(var).copied()).collect();
            joined.iter().for_each(|&old| group.failures.append(&mut groups[old].failures));
            owners
                .values_mut()
                .filter(|owner| joined.contains(owner))
                .for_each(|owner| *owner = groups.len());
            owners.extend(vars.into_iter().map(|var| (var, groups.len())));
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
        let vars = terms.vars_of(formula);
        let varies = self.redrawn.iter().any(|var| vars.binary_search(var).is_ok());
        if varies { terms.replace(formula, self.commitments.iter().copied()) } else { formula }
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

/// Each `alloca` is new: apart from the others, from mapped memory, and from where input pointers point.
fn layout(
    terms: &mut Terms,
    rewrite: &Rewrite,
    types: &[Type],
    world: &World,
    sides: [&Execution; 2],
) -> Term {
    let blocks: Vec<_> = sides.iter().flat_map(|side| &side.allocations).collect();
    let is_pointer = |input: usize| {
        rewrite.inputs[input].kind == InputKind::Register
            && matches!(types[rewrite.inputs[input].ty], Type::Pointer(..))
    };
    let pointers = (0..rewrite.inputs.len())
        .filter(|&input| is_pointer(input))
        .map(|input| (world.inputs[input][0].lane.bits, Terms::TRUE));
    let outside: Vec<(Term, Term)> =
        pointers.chain(world.cells.iter().map(|cell| (cell.address, cell.mapped))).collect();
    let mut clashes = vec![];
    for (index, block) in blocks.iter().enumerate() {
        clashes.extend(
            blocks[..index]
                .iter()
                .filter(|other| other.start != block.start)
                .map(|other| block.overlaps(terms, other)),
        );
        for &(address, applies) in &outside {
            let inside = block.holds(terms, address);
            clashes.push(terms.and(applies, inside));
        }
    }
    let (placed, clash) =
        (terms.all(sides.iter().flat_map(|side| side.placement.iter().copied())), terms.any(clashes));
    terms.and_not(placed, clash)
}
