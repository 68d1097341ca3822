//! Which undef inputs need a check of their own.
//!
//! Suppose that each value and each undefined behaviour of the target depends on one use of an input at most.
//! Then the source can copy that one choice at all its own uses, and the check with an ordinary input covers
//! the undef one. That fails if the source must commit to a choice, as with `freeze`.
//!
//! Otherwise the input may be any set of values. If the target goes wrong on one, it also does on the subset that
//! its own uses pick, where the source has fewer replies. So one check covers every set: the target picks freely,
//! and the source and the precondition pick among those values.

use quod_alive::Rewrite;
use quod_alive::ir::{Base, Exit, Function, Input, InputKind, ValueId};
use quod_llvm::op::Op;
use quod_report::{Deadline, Expired};

use crate::encode::Undef;

/// With more, one formula with a flag for each input replaces the subsets.
const MAX_SPLIT_INPUTS: usize = 4;

fn commits(source: &Function) -> bool {
    source.uses(|op| matches!(op, Op::Freeze | Op::Alloca(_)))
}

fn is_input(function: &Function, mut value: ValueId, input: usize) -> bool {
    while matches!(function.instructions[value].op, Op::Copy | Op::Bitcast) {
        value = function.instructions[value].args[0];
    }
    function.instructions[value].op == Op::Input(input)
}

/// Whether some choice about floats in the source must stay as it is while this input varies.
fn picks_blindly(source: &Function, input: usize) -> bool {
    let mut choosers = source.instructions.iter().filter(|one| one.op.picks_floats(one.flags));
    choosers.any(|one| !one.args.iter().any(|&arg| is_input(source, arg, input)))
}

fn results(rewrite: &Rewrite) -> impl Iterator<Item = usize> {
    let returned = rewrite
        .target
        .blocks
        .iter()
        .filter_map(|block| if let Exit::Return(value) = block.exit { value } else { None });
    returned.chain(rewrite.compared.iter().map(|compared| compared.target))
}

/// How often the rest of the program must read each result to see a target that is more undefined.
pub fn observations(rewrite: &Rewrite, case: &[Undef], undef_inputs: &[bool]) -> usize {
    let (source, target) = (&rewrite.source, &rewrite.target);
    let picks_floats = source.picks_floats()
        && (target.uses(|op| matches!(op, Op::Undef | Op::Alloca(_))) || case.contains(&Undef::Partly));
    let may_differ = || {
        let varying = target.varying(undef_inputs);
        results(rewrite).any(|result| varying[result])
    };
    if (commits(source) || picks_floats) && may_differ() { 2 } else { 1 }
}

/// Whether the source is undefined as soon as this input is undef.
fn is_demanded(rewrite: &Rewrite, input: usize) -> bool {
    let mut checks = rewrite.source.instructions.iter().filter(|one| one.op == Op::NoUndef && one.block == 0);
    checks.any(|check| is_input(&rewrite.source, check.args[0], input))
}

fn needs_check(rewrite: &Rewrite, input: usize, is_committed: bool) -> bool {
    rewrite.inputs[input].kind == InputKind::Register
        && !is_demanded(rewrite, input)
        && most_uses(rewrite, |id| rewrite.target.instructions[id].op == Op::Input(input))
            > u8::from(!is_committed)
}

/// How many uses of the `counted` values reach one result or effect of the target, up to 2.
fn most_uses(rewrite: &Rewrite, counted: impl Fn(ValueId) -> bool) -> u8 {
    let (mut uses, mut most) = (Vec::<u8>::new(), 0);
    let loads = rewrite.target.uses(|op| matches!(op, Op::Load(_)));
    for (id, instruction) in rewrite.target.instructions.iter().enumerate() {
        let inherited = instruction.args.iter().fold(0, |sum, &arg| (sum + uses[arg]).min(2));
        let count = match &instruction.op {
            _ if counted(id) => 1,
            Op::NoUndef | Op::Splat | Op::Shuffle(_) => 2 * inherited,
            Op::Store(_) if loads => 2 * inherited,
            _ => inherited,
        };
        uses.push(count.min(2));
        most = most.max(if instruction.op.has_effect() { count } else { 0 });
    }
    results(rewrite).map(|result| uses[result]).fold(most, u8::max)
}

fn reads_outside(function: &Function, id: ValueId) -> bool {
    let instruction = &function.instructions[id];
    matches!(instruction.op, Op::Load(_))
        && matches!(function.base(instruction.args[0]), Base::Input | Base::Unknown)
}

/// The bytes that a rule starts with are never undef in the flat memory, but may be in LLVM's. If that could matter,
/// this gives the rule with an input for each load, which must hold too. Equal loads after equal stores share one.
pub fn with_loads_as_inputs(rewrite: &Rewrite, deadline: &Deadline) -> Result<Option<Rewrite>, Expired> {
    if most_uses(rewrite, |id| reads_outside(&rewrite.target, id)) <= u8::from(!rewrite.source.picks_floats())
    {
        return Ok(None);
    }
    let (sides, mut opened) = ([&rewrite.source, &rewrite.target], rewrite.clone());
    let mut loads: Vec<(usize, ValueId)> = vec![];
    for (side, function) in sides.into_iter().enumerate() {
        for id in (0..function.instructions.len()).filter(|&id| reads_outside(function, id)) {
            deadline.check()?;
            let [_, numbers @ ..] = opened.value_numbers();
            let key = |side: usize, id: ValueId| {
                let (function, numbers) = (sides[side], &numbers[side]);
                let stores = function.instructions[..id].iter().filter(|one| matches!(one.op, Op::Store(_)));
                let stores: Vec<_> = stores
                    .map(|one| {
                        (&function.blocks[one.block].label, numbers[one.args[0]], numbers[one.args[1]])
                    })
                    .collect();
                (numbers[function.instructions[id].args[0]], function.instructions[id].ty, stores)
            };
            let own = key(side, id);
            let nth = loads.iter().position(|&(side, id)| key(side, id) == own).unwrap_or(loads.len());
            if nth == loads.len() {
                loads.push((side, id));
                opened.inputs.push(Input {
                    name: format!("load {nth}"),
                    kind: InputKind::Register,
                    ty: own.1,
                });
            }
            let load = &mut if side == 0 { &mut opened.source } else { &mut opened.target }.instructions[id];
            (load.op, load.args) = (Op::Input(rewrite.inputs.len() + nth), vec![]);
        }
    }
    Ok(Some(opened))
}

/// The case that covers every set of values of every input, if any input needs it.
pub fn partial_case(rewrite: &Rewrite, deadline: &Deadline) -> Result<Option<Vec<Undef>>, Expired> {
    let state = |input| {
        deadline.check()?;
        let is_committed = commits(&rewrite.source) || picks_blindly(&rewrite.source, input);
        Ok(if needs_check(rewrite, input, is_committed) { Undef::Partly } else { Undef::Never })
    };
    let case: Vec<Undef> = (0..rewrite.inputs.len()).map(state).collect::<Result<_, _>>()?;
    Ok(case.contains(&Undef::Partly).then_some(case))
}

/// The cases in which inputs are wholly undef or not at all, which give the plainest counterexamples. In the first,
/// none is undef.
pub fn whole_cases(rewrite: &Rewrite, partial: Option<&[Undef]>) -> Vec<Vec<Undef>> {
    let is_committed = commits(&rewrite.source);
    let may_be_undef = |&input: &usize| {
        partial.is_some_and(|case| case[input] == Undef::Partly)
            && (!rewrite.source.picks_floats() || needs_check(rewrite, input, is_committed))
    };
    let candidates: Vec<usize> = (0..rewrite.inputs.len()).filter(may_be_undef).collect();
    let case = |members: &dyn Fn(usize) -> bool, state: Undef| {
        let mut case = vec![Undef::Never; rewrite.inputs.len()];
        for (_, &input) in candidates.iter().enumerate().filter(|(index, _)| members(*index)) {
            case[input] =
                if rewrite.types[rewrite.inputs[input].ty].lanes().len() == 1 { state } else { Undef::Maybe };
        }
        case
    };
    if candidates.len() > MAX_SPLIT_INPUTS {
        return vec![case(&|_| false, Undef::Never), case(&|_| true, Undef::Maybe)];
    }
    let mut subsets: Vec<u32> = (0..1 << candidates.len()).collect();
    subsets.sort_by_key(|subset| subset.count_ones());
    subsets.into_iter().map(|subset| case(&|index| subset >> index & 1 == 1, Undef::Always)).collect()
}
