//! Each procedure against brute force, on random formulas with an evaluator of their own.

use std::time::Duration;

use fastrand::Rng;
use quod_report::Deadline;

use super::{Effort, Engine, Op, Outcome, Term, Terms, Universal, Width};
use crate::Pool;

/// A width is 0 for a Boolean, and otherwise 1 or 2 for one of the formula's two widths.
#[derive(Clone, Debug)]
enum Tree {
    Var(usize),
    Const(i64, usize),
    SignBit(usize),
    WidthOf(usize, usize),
    Apply(Op, usize, Vec<Tree>),
}

/// The width of each variable.
const VARS: [usize; 4] = [0, 1, 1, 2];
const LINEAR: &[Op] =
    &[Op::And, Op::Or, Op::Xor, Op::Add, Op::Sub, Op::Not, Op::Ite, Op::Resize, Op::SignResize];
const SHIFTS: &[Op] = &[
    Op::Shl,
    Op::LShr,
    Op::AShr,
    Op::And,
    Op::Or,
    Op::Add,
    Op::Not,
    Op::Resize,
    Op::SignResize,
    Op::LeadingZeros,
    Op::TrailingZeros,
];
const PRODUCTS: &[Op] = &[
    Op::Mul,
    Op::UDiv,
    Op::URem,
    Op::SDiv,
    Op::SRem,
    Op::Add,
    Op::Sub,
    Op::Shl,
    Op::LShr,
    Op::AShr,
    Op::And,
    Op::Popcount,
    Op::SignResize,
    Op::Ite,
];

fn tree(random: &mut Rng, ops: &[Op], width: usize, depth: u32) -> Tree {
    if depth == 0 || width > 0 && random.u8(..4) == 0 {
        return match random.u8(..10) {
            _ if width == 0 => Tree::Var(0),
            0 | 1 => Tree::Const(random.i64(-2..4), width),
            2 => Tree::SignBit(width),
            3 => Tree::Apply(
                Op::Sub,
                width,
                vec![Tree::WidthOf(random.usize(1..3), width), Tree::Const(random.i64(0..2), width)],
            ),
            _ => Tree::Var(if width == 1 { random.usize(1..3) } else { 3 }),
        };
    }
    let tests = [
        Op::Eq,
        Op::Eq,
        Op::Eq,
        Op::Ult,
        Op::Slt,
        Op::Not,
        Op::Xor,
        Op::Resize,
        Op::UMulOverflows,
        Op::SMulOverflows,
    ];
    let choices = if width > 0 { ops } else { &tests[..if ops == PRODUCTS { 10 } else { 8 }] };
    let op = choices[random.usize(..choices.len())];
    let widths = match op {
        Op::Eq | Op::Ult | Op::Slt | Op::UMulOverflows | Op::SMulOverflows => {
            vec![1 + random.usize(..3) / 2; 2]
        }
        Op::Resize | Op::SignResize => vec![(width + random.usize(1..3)) % 3],
        Op::Ite => vec![0, width, width],
        Op::Not | Op::Popcount | Op::LeadingZeros | Op::TrailingZeros => vec![width],
        _ => vec![width; 2],
    };
    Tree::Apply(op, width, widths.into_iter().map(|width| tree(random, ops, width, depth - 1)).collect())
}

/// Conjunctions are often unsatisfiable, and barely so.
fn formula(random: &mut Rng, ops: &[Op]) -> Tree {
    let mut conjunct = || {
        let test = tree(random, ops, 0, 3);
        if random.bool() { test } else { Tree::Apply(Op::Not, 0, vec![test]) }
    };
    let (a, b, c) = (conjunct(), conjunct(), conjunct());
    Tree::Apply(Op::And, 0, vec![a, Tree::Apply(Op::And, 0, vec![b, c])])
}

/// The value and its number of bits.
fn evaluate(tree: &Tree, bits: [u32; 3], vars: &[i64]) -> (i64, u32) {
    let (value, width) = match *tree {
        Tree::Var(var) => (vars[var], VARS[var]),
        Tree::Const(value, width) => (value, width),
        Tree::SignBit(width) => (1 << (bits[width] - 1), width),
        Tree::WidthOf(of, width) => (bits[of].into(), width),
        Tree::Apply(op, width, ref args) => {
            let (a, size) = evaluate(&args[0], bits, vars);
            let b = args.get(1).map_or(0, |arg| evaluate(arg, bits, vars).0);
            let signed = |value: i64| value << (64 - size) >> (64 - size);
            let (x, y, amount) = (signed(a), signed(b), b.min(size.into()));
            let value = match op {
                Op::Not => !a,
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::UDiv => a.checked_div(b).unwrap_or(-1),
                Op::URem => a.checked_rem(b).unwrap_or(a),
                Op::SDiv => x.checked_div(y).unwrap_or(if x < 0 { 1 } else { -1 }),
                Op::SRem => x.checked_rem(y).unwrap_or(x),
                Op::Shl => a << amount,
                Op::LShr => a >> amount,
                Op::AShr => x >> amount,
                Op::Eq => (a == b).into(),
                Op::Ult => (a < b).into(),
                Op::Slt => (x < y).into(),
                Op::UMulOverflows => ((a * b) >> size != 0).into(),
                Op::SMulOverflows => (signed(x * y) != x * y).into(),
                Op::Ite if a == 1 => b,
                Op::Ite => evaluate(&args[2], bits, vars).0,
                Op::Resize => a,
                Op::SignResize => x,
                Op::Popcount => a.count_ones().into(),
                Op::LeadingZeros => (a.leading_zeros() + size - 64).into(),
                _ => a.trailing_zeros().min(size).into(),
            };
            (value, width)
        }
    };
    (value & ((1 << bits[width]) - 1), bits[width])
}

fn build(terms: &mut Terms, tree: &Tree, widths: [Width; 3], vars: &[Term]) -> Term {
    match *tree {
        Tree::Var(var) => vars[var],
        Tree::Const(value, width) => terms.int(value, widths[width]),
        Tree::SignBit(width) => terms.sign_bit(widths[width]),
        Tree::WidthOf(of, width) => terms.width_of(widths[of], widths[width]),
        Tree::Apply(op, width, ref args) => {
            let args: Vec<Term> = args.iter().map(|arg| build(terms, arg, widths, vars)).collect();
            terms.apply(op, widths[width], &args)
        }
    }
}

/// With `quantified`, variable 2 is universal.
fn holds(tree: &Tree, bits: [u32; 3], mut vars: [i64; 4], quantified: bool) -> bool {
    let mut values = if quantified { 0..1 << bits[1] } else { vars[2]..vars[2] + 1 };
    values.all(|value| {
        vars[2] = value;
        evaluate(tree, bits, &vars).0 == 1
    })
}

fn is_satisfiable(tree: &Tree, bits: [u32; 3], quantified: bool) -> bool {
    let (w, total) = (bits[1], 1 + bits[1] * (2 - u32::from(quantified)) + bits[2]);
    (0..1i64 << total)
        .any(|all| holds(tree, bits, [all, all >> 1, all >> (1 + w + bits[2]), all >> (1 + w)], quantified))
}

struct Problem<'a> {
    engine: Engine<'a>,
    formula: Term,
    vars: [Term; 4],
    universals: Vec<Universal>,
}

fn pose<'a>(
    pool: &'a Pool,
    tree: &Tree,
    widths: [Width; 3],
    effort: Effort,
    quantified: bool,
) -> Problem<'a> {
    let mut terms = Terms::with_widths(vec![1, 2]);
    let vars = VARS.map(|width| terms.var(widths[width]));
    let formula = build(&mut terms, tree, widths, &vars);
    let universals =
        quantified.then(|| Universal { var: vars[2], hints: vec![vars[1]] }).into_iter().collect();
    Problem {
        engine: Engine::new(terms, effort, pool, &Deadline::after(Duration::from_secs(2)), "test"),
        formula,
        vars,
        universals,
    }
}

fn pool() -> Pool {
    Pool::new(crate::locate().unwrap(), 1 << 30)
}

#[test]
fn fixed_widths_agree_with_brute_force() {
    let (pool, mut unsatisfiable) = (pool(), 0);
    for seed in 0..900 {
        let mut random = Rng::with_seed(seed);
        let tree = formula(&mut random, [LINEAR, SHIFTS, PRODUCTS][seed as usize % 3]);
        let (bits, quantified) = ([1, random.u32(1..5), random.u32(1..6)], seed % 4 == 0);
        let Problem { mut engine, formula, vars, universals } =
            pose(&pool, &tree, bits.map(Width::Fixed), Effort::Full, quantified);
        let bound: Vec<Term> = universals.iter().map(|universal| universal.var).collect();
        let wire = engine.blaster.blast(&mut engine.terms, formula).unwrap();
        let cone = engine.blaster.circuit.cone(wire, &engine.terms);
        let mut outcomes = vec![
            engine.solve_for_all(formula, &universals),
            engine.by_diagrams(formula, &cone, &bound, 1 << 24),
        ];
        outcomes.extend((seed % 14 == 0).then(|| engine.ask_z3(formula, &bound, 0)));
        outcomes.extend(
            engine
                .few_valued(formula)
                .filter(|_| !quantified)
                .map(|(var, values)| engine.split(formula, var, values)),
        );
        let expected = is_satisfiable(&tree, bits, quantified);
        unsatisfiable += usize::from(!expected);
        for outcome in outcomes {
            if let Outcome::Sat(model) = outcome {
                let values = vars.map(|var| engine.evaluate(var, &model).try_into().unwrap());
                assert!(
                    holds(&tree, bits, values, quantified),
                    "seed {seed}: {values:?} is no model of {tree:?}"
                );
            } else {
                assert_eq!((outcome, expected), (Outcome::Unsat, false), "seed {seed}: {tree:?}");
            }
        }
        let linear = super::algebra::linearise(&mut engine.terms, formula);
        assert!(!expected || engine.solve(linear) != Outcome::Unsat, "seed {seed}: linearised {tree:?}");
    }
    assert!(unsatisfiable > 150, "{unsatisfiable}");
}

/// Counts the formulas that were refuted at all widths, and checks each at small ones.
fn refuted_at_all_widths(ops: &[Op], effort: Effort, count: u64) -> usize {
    let pool = pool();
    let is_refuted = |&seed: &u64| {
        let (tree, quantified) =
            (formula(&mut Rng::with_seed(seed), ops), effort == Effort::Local && seed % 3 == 0);
        let second = if seed % 2 == 0 { Width::Any(1) } else { Width::Fixed(3) };
        let Problem { mut engine, formula, universals, .. } =
            pose(&pool, &tree, [Width::BOOL, Width::Any(0), second], effort, quantified);
        let refuted = formula != Terms::FALSE && engine.refutes_at_all_widths(formula, &universals, false);
        for bits in (1..5)
            .flat_map(|a| second.fixed().map_or(2..5, |b| b..b + 1).map(move |b| [1, a, b]))
            .filter(|_| refuted)
        {
            assert!(!is_satisfiable(&tree, bits, quantified), "seed {seed} at {bits:?}: {tree:?}");
        }
        refuted
    };
    (0..count).filter(is_refuted).count()
}

#[test]
fn automata_refute_only_what_no_width_satisfies() {
    for ops in [LINEAR, SHIFTS, PRODUCTS] {
        assert!(refuted_at_all_widths(ops, Effort::Local, 500) > 10);
    }
}

#[test]
fn integers_refute_only_what_no_width_satisfies() {
    for ops in [SHIFTS, PRODUCTS] {
        assert!(refuted_at_all_widths(ops, Effort::Full, 100) > 3);
    }
}

impl super::Theory for Terms {
    fn terms(&mut self) -> &mut Terms {
        self
    }

    fn lemmas(&mut self, _: Term, _: bool) -> Vec<Term> {
        vec![]
    }
}

#[test]
fn normal_forms_keep_their_values() {
    const RING: &[Op] = &[Op::Add, Op::Sub, Op::Mul, Op::Shl, Op::Not, Op::And, Op::Or, Op::Xor, Op::Resize];
    for seed in 0..300 {
        let (mut random, mut terms) = (Rng::with_seed(seed), Terms::normalising());
        let bits = [1, random.u32(1..8), random.u32(1..12)];
        let vars = VARS.map(|width| terms.var(Width::Fixed(bits[width])));
        // Equal forms can only meet among many terms.
        for nth in 0..80 {
            let tree = tree(&mut random, [RING, LINEAR, SHIFTS, PRODUCTS][nth % 4], nth % 3, 3);
            let term = build(&mut terms, &tree, bits.map(Width::Fixed), &vars);
            let (possible, values) = (terms.possible_bits(term), [(); 4].map(|()| random.i64(-3..300)));
            let pairs: Vec<_> =
                vars.iter().zip(values).map(|(&var, value)| (var, terms.int_like(value, var))).collect();
            let (found, expected) = (terms.replace(term, pairs), evaluate(&tree, bits, &values).0 as u64);
            assert_eq!(
                (terms.word(found), expected & !possible),
                (Some(expected), 0),
                "seed {seed}: {tree:?}"
            );
        }
    }
}

#[test]
fn lemmas_on_demand_refute_only_what_has_no_model() {
    let (budget, mut refuted) = (super::Budget { gates: 1 << 16, conflicts: 1 << 12, rounds: 200 }, 0);
    for seed in 0..1500 {
        let (mut random, mut terms, mut facts) =
            (Rng::with_seed(seed), Terms::normalising(), super::Facts::default());
        let (ops, bits) =
            ([LINEAR, SHIFTS, PRODUCTS][seed as usize % 3], [1, random.u32(1..4), random.u32(1..5)]);
        let vars = VARS.map(|width| terms.var(Width::Fixed(bits[width])));
        let trees = [(); 4].map(|()| tree(&mut random, ops, 0, 3));
        let [context, claim, condition, fact] =
            trees.each_ref().map(|tree| build(&mut terms, tree, bits.map(Width::Fixed), &vars));
        facts.add(&terms, condition, fact);
        let apply = |op, args: &[Tree]| Tree::Apply(op, 0, args.to_vec());
        let known = apply(Op::Or, &[apply(Op::Not, &trees[2..3]), trees[3].clone()]);
        let whole = apply(Op::And, &[apply(Op::And, &trees[..2]), known]);
        if let super::Attempt::Refuted = super::refute(&mut terms, &facts, context, claim, budget) {
            assert!(!is_satisfiable(&whole, bits, false), "seed {seed}: {whole:?}");
            refuted += 1;
        }
    }
    assert!(refuted > 300, "{refuted}");
}
