//! Verdicts against brute force, on right rules and on their mutants.

use std::ops::ControlFlow;
use std::time::Duration;

use quod_alive::interpret::{End, InputLane, Machine, World};
use quod_alive::ir::InputKind;
use quod_alive::{Rewrite, rules};
use quod_report::{Deadline, Sources};
use quod_smt::Pool;

use crate::decide::{Checker, Decision};
use crate::replay::{Observer, each_choice};

/// A precondition, a source and a target, with `;` between instructions.
const RULES: [(&str, &str, &str); 19] = [
    ("", "%a = and %x, %y; %o = or %x, %y; %r = add nsw %a, %o", "%r = add nsw %x, %y"),
    ("", "%n = sub nsw 0, %y; %r = sub nsw %x, %n", "%r = add nsw %x, %y"),
    ("isPowerOf2(C)", "%r = urem %x, C", "%r = and %x, C - 1"),
    ("isPowerOf2(C)", "%r = mul nuw %x, C", "%r = shl nuw %x, log2(C)"),
    ("MaskedValueIsZero(%x, C)", "%r = add %x, C", "%r = or disjoint %x, C"),
    ("WillNotOverflowUnsignedMul(C1, C2)", "%q = udiv %x, C1; %r = udiv %q, C2", "%r = udiv %x, C1 * C2"),
    ("ComputeNumSignBits(%x) u> C", "%r = shl %x, C", "%r = shl nsw %x, C"),
    ("computeKnownOneBits(%x) & C == C", "%r = or %x, C", "%r = %x"),
    ("", "%s = shl %x, C; %r = lshr %s, C", "%r = and %x, -1 u>> C"),
    ("", "%c = icmp slt %x, %y; %r = select %c, %x, %y", "%r = smin %x, %y"),
    ("", "%r = select %c, %x, false", "%f = freeze %x; %r = and %c, %f"),
    ("", "%r = shl %x, 1", "%f = freeze %x; %r = add %f, %f"),
    ("", "%f = freeze %x; %r = sub %f, %f", "%r = 0"),
    ("hasOneUse(%f)", "%f = freeze %x; %r = add %f, 1", "%g = freeze %x; %r = add %g, 1"),
    ("MaskedValueIsZero(%x, -2)", "%r = mul %x, %x", "%r = and %x, %x"),
    ("isPowerOf2(%x)", "%r = icmp ult 0, %x", "%o = or %x, %x; %r = icmp ult 0, %o"),
    ("", "%a = zext Ty %x; %b = zext Ty %y; %r = icmp slt %a, %b", "%r = icmp ult %x, %y"),
    ("hasOneUse(%a)", "%a = ashr %x, %y; %r = and %a, 1", "%a = lshr %x, %y; %r = and %a, 1"),
    ("", "%q = sdiv exact %x, %y; %m = mul %q, %y; %r = or %m, undef", "%r = %x"),
];

const MUTATIONS: [(&str, &str); 22] = [
    (" nsw", ""),
    (" nuw", ""),
    (" exact", ""),
    ("add", "add nuw"),
    ("sub", "sub nsw"),
    ("= shl", "= shl nuw"),
    ("lshr", "lshr exact"),
    ("add", "sub"),
    ("= or", "= xor"),
    ("and", "or"),
    ("udiv", "sdiv"),
    ("urem", "srem"),
    ("lshr", "ashr"),
    ("slt", "sle"),
    ("ult", "samesign ult"),
    ("zext", "sext"),
    ("smin", "umin"),
    ("freeze", ""),
    ("%y", "%x"),
    ("%x", "undef"),
    ("= 0", "= %x"),
    ("Pre: ", "Pre: true || "),
];

pub fn never() -> Deadline {
    Deadline::after(Duration::MAX)
}

/// Whether some input, and some run of the target, has no match among the runs of the source.
fn fails(rewrite: &Rewrite, typing: &[u32]) -> bool {
    let types: Vec<_> = rewrite.types.iter().map(|ty| ty.instantiate(typing)).collect();
    let states = |kind, bits: u32| {
        // Three bits have too many sets, so only the pairs are tried.
        let sets = (0..1u32 << (1 << bits))
            .filter(move |set| set.count_ones() == 2 || bits == 2 && set.count_ones() == 3);
        let members = |set: u32| (0..8u8).filter(|member| set >> member & 1 == 1).map(Into::into).collect();
        let special = [InputLane::Poison, InputLane::Undef]
            .into_iter()
            .chain(sets.map(move |set| InputLane::OneOf(members(set))));
        let special = special.filter(move |_| kind == InputKind::Register);
        (0..1u32 << bits).map(|value| InputLane::Bits(value.into())).chain(special)
    };
    let inputs = rewrite.inputs.iter().fold(vec![vec![]], |partial: Vec<Vec<Vec<InputLane>>>, input| {
        let extend = |state: InputLane| {
            partial.iter().map(move |earlier| [&earlier[..], &[vec![state.clone()]]].concat())
        };
        states(input.kind, types[input.ty].bits()).flat_map(extend).collect()
    });
    inputs.into_iter().any(|inputs| {
        let undef_inputs =
            inputs.iter().map(|lanes| matches!(lanes[0], InputLane::Undef | InputLane::OneOf(_))).collect();
        let world = World { types: types.clone(), inputs, undef_inputs, ..World::default() };
        let observations = 1 + usize::from(rewrite.source.uses(|op| *op == quod_llvm::op::Op::Freeze));
        let (observer, mut applies, mut all_match) =
            (Observer { rewrite, world: &world, observations, probe: None }, true, true);
        each_choice(usize::MAX, |oracle| {
            applies = Machine::run(&rewrite.precondition, &world, oracle, true).end == End::Finished;
            applies
        });
        each_choice(if applies { usize::MAX } else { 0 }, |oracle| {
            let target = observer.trace(true, oracle);
            each_choice(usize::MAX, |oracle| {
                all_match = observer.compare(&observer.trace(false, oracle), &target).is_none();
                !all_match
            });
            all_match
        });
        !all_match
    })
}

/// The verdict, if the text is a rule. It is checked on every typing of up to 3 bits.
fn verdict(text: &str, pool: &Pool) -> Option<bool> {
    let mut sources = Sources::default();
    let file = sources.add("test.opt", text);
    let rewrite = &rules::read(&sources, file, &never).remove(0).rewrite.ok()?;
    let mut narrowest = None;
    let _ = rewrite.typings.each(&never(), |typing| {
        let is_small = typing.iter().all(|&bits| bits <= 3);
        narrowest = (is_small && fails(rewrite, typing)).then(|| typing.to_vec());
        if is_small && narrowest.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let deadline = Deadline::after(Duration::from_secs(if narrowest.is_some() { 60 } else { 2 }));
    match (Checker { rewrite, undef_inputs: true, pool, deadline, label: "test" }).decide() {
        Decision::Refuted(counterexample, _) => {
            assert_eq!(
                Some(counterexample.typing).filter(|typing| typing.iter().all(|&bits| bits <= 3)),
                narrowest,
                "{text}"
            );
            Some(false)
        }
        decision => {
            assert_eq!(narrowest, None, "{text}");
            matches!(decision, Decision::Proved(_)).then_some(true)
        }
    }
}

#[test]
fn mutants_of_right_rules_get_the_verdict_of_brute_force() {
    let (pool, mut verdicts) = (Pool::new(quod_smt::locate().unwrap(), 1 << 30), vec![]);
    for (precondition, source, target) in RULES {
        let head = if precondition.is_empty() { String::new() } else { format!("Pre: {precondition};") };
        let text = format!("{head}{source};=>;{target}").replace(';', "\n");
        assert_eq!(verdict(&text, &pool), Some(true), "{text}");
        for (old, new) in MUTATIONS {
            for (at, _) in text.match_indices(old) {
                verdicts.extend(verdict(&format!("{}{new}{}", &text[..at], &text[at + old.len()..]), &pool));
            }
        }
    }
    let right = verdicts.iter().filter(|&&is_right| is_right).count();
    assert!(right > 20 && verdicts.len() - right > 60, "{right} of {}", verdicts.len());
}

#[test]
fn one_frozen_value_must_serve_every_use() {
    let pool = Pool::new(quod_smt::locate().unwrap(), 1 << 30);
    let is_proved = |rule: &str| {
        let mut sources = Sources::default();
        let file = sources.add("test.opt", rule.replace(';', "\n"));
        let rewrite = &rules::read(&sources, file, &never).remove(0).rewrite.expect("it is a rule");
        let deadline = Deadline::after(Duration::from_secs(60));
        let checker = Checker { rewrite, undef_inputs: true, pool: &pool, deadline, label: "test" };
        matches!(checker.decide(), Decision::Proved(_))
    };
    // The source takes any three of the four values, so it can match each pair of uses.
    assert!(!is_proved(
        "Pre: hasOneUse(%f) && hasOneUse(%m); %f = freeze i2 poison; %m = umin i2 undef, 2; %r = add %f, %m;=>;%r = undef"
    ));
    assert!(is_proved("%f = freeze %y; %r = and %x, %f;=>;%r = and %f, %x"));
}
