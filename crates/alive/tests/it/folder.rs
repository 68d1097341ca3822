//! The interpreter against the constant folder of `opt`.

use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use quod_alive::interpret::{End, Machine, Value, World};
use quod_alive::ir::{Function, Site};
use quod_alive::types::Type;
use quod_alive::{Rewrite, module};
use quod_llvm::op::{Binary, Orders};
use quod_llvm::semantics::float;
use quod_report::{Deadline, Sources};

/// Result types and instructions. `I` and `F` are types, and `i` and `f` after a `$` their constants.
fn instructions() -> Vec<(&'static str, String)> {
    let mut all = vec![];
    let mut add = |ty, names: &str, template: &str| {
        all.extend(names.split(' ').map(|name| (ty, template.replace('#', &name.replace('_', " ")))))
    };
    add("I", &Binary::NAMED.map(|(name, _)| name).join(" "), "# I $i, $i");
    add("I", "add_nsw sub_nuw mul_nsw shl_nuw sdiv_exact ashr_exact or_disjoint", "# I $i, $i");
    add("i1", &Orders::ICMP.map(|(name, _)| name).join(" "), "icmp # I $i, $i");
    add("i1", &Orders::FCMP.join(" "), "fcmp # F $f, $f");
    add("i80", "zext sext", "# I $i to i80");
    add("i2", "trunc", "# I $i to i2");
    add("I", "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", "call I @llvm.#(I $i, I $i)");
    add("i8", "scmp ucmp", "call i8 @llvm.#(I $i, I $i)");
    add("{I, i1}", "sadd uadd ssub usub smul umul", "call {I, i1} @llvm.#.with.overflow(I $i, I $i)");
    add("I", "abs ctlz cttz", "call I @llvm.#(I $i, i1 $b)");
    add("I", "ctpop bitreverse", "call I @llvm.#(I $i)");
    add("i32", "bswap", "call i32 @llvm.#(i32 305419896)");
    add("I", "fshl fshr", "call I @llvm.#(I $i, I $i, I $i)");
    add("I", "add mul and xor smin umax", "call I @llvm.vector.reduce.#(<3 x I> <I $i, I $i, I $i>)");
    add("I", "extractelement", "# <2 x I> <I $i, I $i>, i1 $b");
    add("<2 x I>", "shufflevector", "# <1 x I> <I $i>, <1 x I> <I $i>, <2 x i32> <i32 1, i32 0>");
    add("F", "fadd fsub fmul fdiv frem", "# F $f, $f");
    add("F", "fneg", "# F $f");
    add("F", "fabs sqrt floor ceil trunc round rint roundeven", "call F @llvm.#(F $f)");
    add("F", "copysign minimum maximum", "call F @llvm.#(F $f, F $f)");
    add("F", "fma", "call F @llvm.#(F $f, F $f, F $f)");
    add("F", "ldexp", "call F @llvm.#(F $f, i32 -9)");
    add("i1", "2 264 96 528", "call i1 @llvm.is.fpclass(F $f, i32 #)");
    add("fp128", "fpext", "# F $f to fp128");
    add("half", "fptrunc", "# double $d to half");
    add("I", "fptosi fptoui", "# F $f to I");
    add("I", "fptosi fptoui", "call I @llvm.#.sat(F $f)");
    add("F", "sitofp uitofp", "# I $i to F");
    all
}

fn double(random: &mut Rng) -> f64 {
    let special = [0.0, -0.0, 1.0, -2.5, 0.5, f64::INFINITY, f64::NAN, 1e-40, 3e38, 6e-8, 65519.0, 5e-324];
    random
        .choice(special)
        .filter(|_| random.bool())
        .unwrap_or((random.f64() - 0.5) * 2f64.powi(random.i32(-4..12)))
}

fn module_text() -> String {
    let (mut text, mut random) = (String::new(), Rng::with_seed(3));
    for (index, (result, instruction)) in instructions().iter().flat_map(|one| [one; 24]).enumerate() {
        let (bits, float) = ([3, 8, 64][index % 3], ["half", "float", "double"][index % 3]);
        let typed = |text: &str| text.replace('I', &format!("i{bits}")).replace('F', float);
        let mut line = typed(instruction);
        while let Some(at) = line.find('$') {
            let constant = match (&line[at + 1..at + 2], float) {
                ("b", _) => random.bool().to_string(),
                ("i", _) => ([random.i64(..), i64::MIN, i64::MAX][random.usize(..3)]
                    >> [64 - bits, 61][random.usize(..2)])
                .to_string(),
                ("f", "half") => {
                    format!("0xH{:04X}", random.u16(..) & [0xffff, 0xfc00, 0x83ff][random.usize(..3)])
                }
                ("f", "float") => format!("0x{:016X}", f64::from(double(&mut random) as f32).to_bits()),
                _ => format!("0x{:016X}", double(&mut random).to_bits()),
            };
            line.replace_range(at..at + 2, &constant);
        }
        let _ = writeln!(text, "define {0} @f{index}() {{\n  %r = {line}\n  ret {0} %r\n}}", typed(result));
    }
    text
}

/// `None` for undefined behaviour. Every NaN becomes the same.
fn result(rewrite: &Rewrite, function: &Function) -> Option<Value> {
    let (world, oracle) =
        (World { types: rewrite.types.clone(), ..World::default() }, &mut |_, _| 0u8.into());
    let mut machine = Machine::run(function, &world, oracle, false);
    let End::Returned(Some(id)) = machine.end else { return None };
    let value = machine.value(id, Site::observation(0));
    let is_nan = matches!((machine.type_of(id), &value[0]), (Type::Float(format), Some(bits)) if float::show(*format, bits).ends_with("NaN"));
    Some(if is_nan { vec![Some(u128::MAX.into())] } else { value })
}

#[test]
fn the_interpreter_agrees_with_the_constant_folder() {
    let (text, file) = (module_text(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &text).unwrap();
    if !quod_testing::has_tool("opt-19", "--version") {
        return;
    }
    let folded =
        Command::new("opt-19").args(["-S", "-passes=instsimplify"]).arg(file.path()).output().unwrap();
    assert!(folded.status.success(), "{}", String::from_utf8_lossy(&folded.stderr));
    let mut sources = Sources::default();
    let (before, after) =
        (sources.add("before.ll", &text), sources.add("after.ll", String::from_utf8(folded.stdout).unwrap()));
    let mut compared = 0;
    for question in module::read_both(&sources, before, after, &|| Deadline::after(Duration::MAX)).unwrap() {
        let (line, rewrite) =
            (text.lines().nth(sources.line(question.span)).unwrap(), question.rewrite.unwrap());
        let is_folded = rewrite.target.instructions.iter().all(|instruction| instruction.name.is_none());
        let (Some(ours), Some(theirs), true) =
            (result(&rewrite, &rewrite.source), result(&rewrite, &rewrite.target), is_folded)
        else {
            continue;
        };
        // The folder ignores flags, so it may give a value for poison.
        let may_refine = rewrite.source.instructions.iter().any(|one| one.flags != Default::default());
        if !(may_refine && ours == [None]) {
            assert_eq!(ours, theirs, "{line}");
            compared += 1;
        }
    }
    assert!(compared > 2500, "{compared}");
}
