//! Which undef inputs need a check of their own.
//!
//! Suppose that each value and each undefined behaviour of the target depends on one use of an input at most.
//! Then the source can copy that one choice at all its own uses, and the check with an ordinary input covers
//! the undef one. That fails if the source must commit to a choice, as with `freeze`.

use quod_llvm::Rewrite;
use quod_llvm::ir::{Exit, Function, InputKind};
use quod_llvm::op::Op;

use crate::encode::Undef;

/// With more, one formula with a flag for each input replaces the subsets.
const MAX_SPLIT_INPUTS: usize = 4;

fn commits(source: &Function) -> bool {
    source.uses(|op| matches!(op, Op::Freeze | Op::Alloca(_)))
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
pub fn observations(rewrite: &Rewrite, undef_inputs: &[bool]) -> usize {
    let (source, target) = (&rewrite.source, &rewrite.target);
    let picks_floats = source.uses(|op| matches!(op, Op::Float(_))) && target.uses(|op| *op == Op::Undef);
    let may_differ = || {
        let varying = target.varying(undef_inputs);
        results(rewrite).any(|result| varying[result])
    };
    if (commits(source) || picks_floats) && may_differ() { 2 } else { 1 }
}

/// Whether the source is undefined as soon as this input is undef.
fn is_demanded(rewrite: &Rewrite, input: usize) -> bool {
    let instructions = &rewrite.source.instructions;
    let is_input = |mut value: usize| {
        while matches!(instructions[value].op, Op::Copy | Op::Bitcast) {
            value = instructions[value].args[0];
        }
        instructions[value].op == Op::Input(input)
    };
    instructions.iter().any(|check| check.op == Op::NoUndef && check.block == 0 && is_input(check.args[0]))
}

fn needs_check(rewrite: &Rewrite, input: usize) -> bool {
    let (mut uses, mut most) = (Vec::<u8>::new(), 0);
    let loads = rewrite.target.uses(|op| matches!(op, Op::Load(_)));
    for instruction in &rewrite.target.instructions {
        let inherited = instruction.args.iter().fold(0, |sum, &arg| (sum + uses[arg]).min(2));
        let count = match &instruction.op {
            Op::Input(index) => u8::from(*index == input),
            Op::NoUndef | Op::Splat | Op::Shuffle(_) => 2 * inherited,
            Op::Store(_) if loads => 2 * inherited,
            _ => inherited,
        };
        uses.push(count.min(2));
        most = most.max(if instruction.op.has_effect() { count } else { 0 });
    }
    results(rewrite).map(|result| uses[result]).fold(most, u8::max) > u8::from(!commits(&rewrite.source))
}

/// The cases to check, each with the state of every input. In the first, none is undef.
pub fn cases(rewrite: &Rewrite, undef_inputs: bool) -> Vec<Vec<Undef>> {
    let may_be_undef = |&input: &usize| {
        undef_inputs
            && rewrite.inputs[input].kind == InputKind::Register
            && needs_check(rewrite, input)
            && !is_demanded(rewrite, input)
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
