//! Random rules that quod proves become a plugin. Its output must refine its input, in which each matched value
//! may have another user, each instruction more flags, and each input be partly undef.

use std::process::Command;

use fastrand::Rng;

use super::generator::pick;
use super::optimiser::expect_right;
use super::{definition, optimised, results, write};
use crate::common::{has_tool, succeed};
use crate::{Tally, seeds};

const OPERATIONS: &str =
    "`freeze|freeze|freeze|add|add|sub|mul|and|or|xor|shl|lshr|udiv|add nsw|sub nuw|or disjoint`";
const PRECONDITIONS: &str = "`||||hasOneUse(%a)|hasOneUse(%a)|isPowerOf2(%w)|MaskedValueIsZero(%w, 4)|\
    ComputeNumSignBits(%w) > 1|WillNotOverflowSignedAdd(%w, %w)|computeKnownOneBits(%w) == 1`";
const INPUTS: &str = "`or i6 %p, 0|or i6 %p, 0|lshr exact i6 %q, 1|add i6 %q, %p|and i6 undef, 3|and i6 %p, 1|or i6 undef, 1|shl i6 1, %q|ashr i6 %q, 2`";
/// The first instruction of each rule holds its number, so that no earlier rule takes its place.
const MAX_RULES: usize = 60;

#[derive(Clone)]
struct Instruction {
    name: &'static str,
    operation: String,
    operands: Vec<&'static str>,
}

impl Instruction {
    fn new(
        random: &mut Rng,
        name: &'static str,
        first: &'static str,
        others: &[&'static str],
    ) -> Instruction {
        let operation = pick(random, OPERATIONS);
        let mut operands = vec![first];
        operands.extend((operation != "freeze").then(|| others[random.usize(..others.len())]));
        random.shuffle(&mut operands);
        Instruction { name, operation, operands }
    }

    fn line(&self, flags: &str) -> String {
        format!("{} = {}{flags} i6 {}\n", self.name, self.operation, self.operands.join(", "))
    }
}

fn source(random: &mut Rng) -> Vec<Instruction> {
    let mut source = vec![Instruction::new(random, "%a", "%x", &["%x", "%y", "1", "2"])];
    if random.bool() {
        source.push(Instruction::new(random, "%b", "%a", &["%x", "%y", "%a", "2"]));
    }
    source.push(Instruction::new(random, "%r", source[source.len() - 1].name, &["%x", "%a", "1", "2"]));
    source
}

/// The source's instructions made anew, under their own names or others, and perhaps changed.
fn target(random: &mut Rng, source: &[Instruction]) -> String {
    let first = if random.bool() { 0 } else { random.usize(..source.len()) };
    let (mut target, renames) = (source[first..].to_vec(), random.bool());
    let is_new =
        |name: &str| renames && source[source.len() - target.len()..].iter().any(|one| one.name == name);
    let names = [("%a", "%c"), ("%b", "%d")].map(|(old, new)| (old, if is_new(old) { new } else { old }));
    let changed = random.usize(..target.len());
    let Instruction { name, operation, operands } = target[changed].clone();
    match random.u8(..4) {
        0 => target[changed].operands.reverse(),
        1 if operation == "mul" || operation == "shl" => {
            let doubled = *operands.iter().max_by_key(|operand| operand.len()).unwrap();
            target[changed] = Instruction { name, operation: "add".into(), operands: vec![doubled; 2] };
        }
        1 | 2 => target[changed] = Instruction::new(random, name, operands[0], &operands),
        _ => {}
    }
    let text: String = target.iter().map(|instruction| instruction.line("")).collect();
    names.iter().fold(text, |text, (old, new)| text.replace(old, new))
}

/// A function that holds the source. It returns the root, with another value that it may combine the root with.
fn host(random: &mut Rng, name: &str, number: usize, source: &[Instruction]) -> String {
    let mut body =
        format!("%w = {}\n%x = xor i6 %w, {number}\n%y = {}\n", pick(random, INPUTS), pick(random, INPUTS));
    for instruction in source {
        let wraps = ["add", "sub", "mul", "shl"].contains(&instruction.operation.as_str());
        body += &instruction.line(&pick(random, if wraps { "`|| nuw| nsw`" } else { "" }));
    }
    let other = ["%x", "0", source[random.usize(..source.len())].name, "%a"][random.usize(..4)];
    let parameters = pick(random, "i6 `|noundef` %p, i6 noundef %q");
    format!("define i6 @{name}({parameters}) {{\n{body}%s = sub i6 %r, {other}\nret i6 %s\n}}\n")
}

#[test]
fn a_plugin_of_proved_rules_keeps_the_meaning() {
    if !has_tool("llvm-config-22", "--version") {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let rule = |seed| {
        let random = &mut Rng::with_seed(seed);
        let (source, precondition) = (source(random), pick(random, PRECONDITIONS));
        let head = if precondition.is_empty() { precondition } else { format!("Pre: {precondition}\n") };
        let lines: String = source.iter().map(|instruction| instruction.line("")).collect();
        (
            format!("Name: r{seed}\n{head}%x = xor i6 %w, #\n{lines}=>\n{}", target(random, &source)),
            source,
            seed,
        )
    };
    let mut rules: Vec<_> = seeds(200).map(rule).collect();
    let file = |rules: &[(String, _, _)]| {
        let numbered =
            rules.iter().enumerate().map(|(number, rule)| rule.0.replace('#', &number.to_string()));
        write(folder.path(), "rules.opt", &numbered.collect::<String>())
    };
    let mut verdicts = results(&[&file(&rules)]).into_iter();
    rules.retain(|_| verdicts.next().is_some_and(|result| result["verdict"] == "proved"));
    rules.truncate(MAX_RULES);
    let [code, plugin] = ["rules.cpp", "rules.so"].map(|name| folder.path().join(name).display().to_string());
    let emitted = results(&[&file(&rules), "--emit-cpp", &code]);
    emitted.iter().filter(|rule| rule["emitted"] == true).for_each(|_| tally.count("rules in plugins"));
    let flags = succeed(Command::new("llvm-config-22").arg("--cxxflags"));
    succeed(
        Command::new("c++").args(flags.split_whitespace()).args(["-shared", "-fPIC", &code, "-o", &plugin]),
    );

    let mut text = String::new();
    for (number, (_, source, seed)) in rules.iter().enumerate() {
        let random = &mut Rng::with_seed(!seed);
        text.extend((0..8).map(|nth| host(random, &format!("r{seed}.{nth}"), number, source)));
    }
    let before = write(folder.path(), "before.ll", &text);
    let [plain, rewritten] = [&[][..], &["-load-pass-plugin", &plugin, "-passes=quod-peephole"]]
        .map(|args| optimised(args, &before));
    for result in results(&[&before, &write(folder.path(), "after.ll", &rewritten)]) {
        if definition(&plain, &result) != definition(&rewritten, &result) {
            expect_right(&result, "outputs of plugins", [&text, &rewritten], &mut tally);
        }
    }
    tally.finish();
    assert!(tally.total("outputs of plugins proved") > 100);
}
