//! Runs every command in the README and the manual.
//!
//! | code | must |
//! |---|---|
//! | `$ COMMAND` in a `console` block | print the lines below it, and exit with the status that they call for |
//! | a line of an `sh` block, or a command in a sentence | succeed |
//! | `quod COMMAND --option` in a sentence, with no file, and `--option` alone | exist |
//! | a block in one of `NO_COMMANDS` | hold no command |
//! | any other block | be one of `SET_UPS` |

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::clients::Playground;
use crate::common::checkout;
use crate::pages::{Code, Home, INLINE, code, pages, snippet};
use crate::{command, quod};

const PROGRAMS: [&str; 9] = ["quod", "cargo", "pip", "pipx", "python3", "npm", "npx", "scalac", "scala"];
const NO_COMMANDS: [&str; 6] = ["", "text", "scala", "llvm", "json", "toml"];
/// The module `setups` gives each to its program, but for the extension, which is packed here.
const SET_UPS: [(&str, &str); 6] = [
    ("docs/ci.md", "yaml"),
    ("docs/ci.md", "bash"),
    ("docs/ci.md", "zsh"),
    ("docs/ci.md", "fish"),
    ("docs/editors.md", "lua"),
    ("docs/editors.md", "js"),
];
/// A block with one of these words is skipped where its probe fails, which in CI is a failure.
const TOOLS: &[(&str, &str)] = &[
    (".c --call", "command -v clang || compgen -c clang-"),
    ("event-loops/", "test -e /usr/include/uv.h && test -e /usr/include/event2/event.h && compgen -c clang"),
    (".c --entry", "command -v clang || compgen -c clang-"),
    (" --passes ", "command -v opt-22 && command -v clang-22"),
    ("scalac ", "command -v scalac"),
    ("llvm-config-19 ", "command -v llvm-config-19"),
    ("npm ", "command -v npm && node -e 'process.exit(Number(parseInt(process.versions.node) < 20))'"),
];

/// A part of a command, what runs in its place, and what that must print.
const STAND_INS: &[(&str, &str, &str)] = &[
    // Placeholders.
    ("quod bounds FILE...", "quod bounds examples/bounds/Gcd.scala", "proved"),
    ("run FILE... --call CALL", "run examples/bounds/Gcd.scala --call 'gcd(9, 6)'", "returns 3"),
    ("peephole FILE...", "peephole examples/peephole/rules.opt", "proved"),
    ("FILE --passes P,Q", "examples/peephole/checksum.c --passes sroa", "proved"),
    ("RULES.opt...", "examples/peephole/rules.opt", "proved"),
    ("PAIRS.ll", "examples/peephole/pairs.ll || test $? = 1", "refuted"),
    ("BEFORE.ll AFTER.ll", "examples/peephole/before.ll examples/peephole/after.ll", "proved"),
    ("async server.c", "async examples/async/CheckoutFixed.scala", "proved"),
    ("async FILE...", "async examples/async/CheckoutFixed.scala", "proved"),
    ("async FILE", "async examples/async/CheckoutFixed.scala", "proved"),
    ("net FILE --emit-net OUT", "net examples/net/readers.spec --emit-net out.dot", "wrote out.dot"),
    ("net FILE...", "net examples/net/readers.spec", "proved"),
    ("net FILE", "net examples/net/readers.spec", "proved"),
    ("prob FILE... --entry F", "prob examples/prob/Checkout.scala --entry anyOrder", "failure"),
    ("count FILE...", "count examples/count/*.latte", "triangles.latte"),
    ("count FILE", "count examples/count/change.latte", "measured"),
    ("library LANGUAGE", "library c", "quod_flip"),
    ("completions SHELL", "completions elvish", "peephole"),
    // The benchmarks take minutes, on inputs and peers that are not ours to ship. Here they get small ones.
    ("bench bounds scale", "bench bounds scale 2", "2 functions"),
    (
        "tightness LEON/testcases/benchmarks/steps",
        "tightness examples/bounds || true",
        "BottomUpMergeSort.scala",
    ),
    ("LEON/testcases/benchmarks/steps", "examples/bounds", "7 of   7 proved"),
    ("TPDB/Complexity_ITS", "examples/its", "3 of 3 bounded"),
    ("bench async 5", "bench async 0.2 3", "273        15      9  unsafe"),
    ("bench lsp FILE...", "bench lsp examples/bounds/InsertionSort.scala", "InsertionSort.scala\t14\t"),
    ("MODELS large storm", "examples smallCrowd sh -c 'echo Result 0.053'", "| 5.29625e-2 | 5.30000e-2 |"),
    ("functions FOLDER --peer alive-tv", "functions examples/peephole --peer echo", "the peer decides 0"),
    ("bench doors 1 100 1000", "bench doors 1", "functions of Rust"),
    ("bench infer PACKAGE_OR_C...", "bench infer examples/infer/text.c", "2 of 3"),
    ("simulations.c spring queue buckets sorting tree", "simulations.c buckets", "| `buckets` |"),
    ("barvinok_count FILE...", "cat examples/count/change.latte", "0 of 1 agree"),
    ("FOLDER... -- mist", "examples/net -- echo safe", "quod decides 2 of 2"),
    (
        "ALIVE/tests/instcombine --every 5 --peer python3 ALIVE/alive.py",
        "examples/peephole --every 5 --peer echo Optimization is correct",
        "quod on those",
    ),
    // These tests are running already.
    ("test --test cli web", "test --test cli web -- --list", "web::"),
    ("test --package quod-math lp::", "test --test cli -- --list", "manual::"),
    // VS Code is too large to install for this.
    ("code --install-extension", "python3 -m zipfile --list", "extension/node_modules/vscode-languageclient"),
];

/// These run the tests, or replace the packages that the tests are using. `.ci/run` has each, word for word.
const RUN_BY_CI: [&str; 2] = ["cargo xtask test", "(cd crates/web && npm ci && npm run check)"];
const RUN_ELSEWHERE: [&str; 3] = [
    // Release builds. `tests/install.rs` has pip build and install the same in the dev profile.
    "pip install .",
    "pipx install .",
    // It never ends, and its port may be taken. See `the_playground_is_where_the_manual_says`.
    "quod serve",
];

/// A line `...` stands for any number of lines.
fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((line, rest)) if line.trim() == "..." => {
            (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..]))
        }
        Some((line, rest)) => {
            actual.first().map(|first| first.trim_end()) == Some(line.trim_end())
                && matches(rest, &actual[1..])
        }
    }
}

/// By the table in `docs/cli.md`.
fn status_called_for(printed: &[&str]) -> i32 {
    let has_row = |verdict| {
        printed.iter().any(|line| {
            line.split_whitespace().nth(1) == Some(verdict) && line.trim_start().starts_with(char::is_numeric)
        })
    };
    let has_error = printed.iter().any(|line| line.starts_with("error"));
    // Bounds that nobody stated are counted by class, and fail nothing.
    let is_inferred = printed.last().is_some_and(|line| line.contains(" O("));
    [(has_error, 2), (has_row("refuted"), 1), (has_row("unknown") && !is_inferred, 3)]
        .iter()
        .find(|row| row.0)
        .map_or(0, |row| row.1)
}

fn is_command(line: &str) -> bool {
    line.trim_start_matches(['$', ' ']).split_once(' ').is_some_and(|(first, _)| PROGRAMS.contains(&first))
}

fn has_tools(block: &Code) -> bool {
    let passes = |probe| quod_testing::needs(&format!("`{probe}` to pass"), Home::new().bash(probe).0 == 0);
    TOOLS.iter().all(|&(word, probe)| !block.text.contains(word) || passes(probe))
}

/// Those that must succeed, without their comments.
fn commands(code: &Code) -> Vec<String> {
    let text = code.text.replace("\\\n", "");
    let names_a_file = text.contains('/') || text.contains(char::is_uppercase);
    match code.language.as_str() {
        "sh" => text.lines().filter_map(|line| Some(line.split(" #").next()?.trim().to_owned())).collect(),
        INLINE if text.starts_with("quod ") && !names_a_file => vec![format!("{text} --help")],
        INLINE if is_command(&text) => vec![text],
        _ => vec![],
    }
}

#[test]
fn every_session_prints_what_the_manual_shows() {
    let (mut sessions, mut mismatches) = (0, vec![]);
    for page in pages() {
        let home = Home::new();
        for block in code(&page).iter().filter(|code| code.language == "console" && has_tools(code)) {
            for session in block.text.strip_prefix("$ ").expect(&page).split("\n$ ") {
                let lines: Vec<&str> = session.trim_end().lines().collect();
                let (status, actual) = home.bash(lines[0]);
                sessions += 1;
                let printed: Vec<&str> = actual.trim_end().lines().collect();
                if !matches(&lines[1..], &printed) || status != status_called_for(&printed) {
                    mismatches.push(format!("{page}: $ {}\n{actual}exit status {status}", lines[0]));
                }
            }
        }
    }
    assert!(sessions > 20 && mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn every_other_command_succeeds() {
    let ci = fs::read_to_string(checkout().join(".ci/run")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let settings = format!("export CHECKOUT={:?} TARGET={target:?}", checkout());
    let (mut count, mut failures) = (0, vec![]);
    for page in pages() {
        let home = Home::new();
        symlink(checkout().join("crates/quod/tests/cli/fixtures/cargo.sh"), home.path().join("bin/cargo"))
            .unwrap();
        if page == "docs/editors.md" {
            home.write("package.json", &snippet(&page, "json"));
            home.write("extension.js", &snippet(&page, "js"));
            home.write(".vscodeignore", "bin\nexamples\nlibrary\n");
        }
        for command in code(&page).iter().filter(|code| has_tools(code)).flat_map(commands) {
            if RUN_BY_CI.contains(&command.as_str()) {
                assert!(ci.lines().any(|line| line == command), ".ci/run lacks `{command}`");
            } else if !RUN_ELSEWHERE.contains(&command.as_str()) {
                let (part, stand_in, expected) =
                    STAND_INS.iter().find(|row| command.contains(row.0)).unwrap_or(&("", "", ""));
                let (status, printed) =
                    home.bash(&format!("{settings}\n{}", command.replace(part, stand_in)));
                count += 1;
                if status != 0 || !printed.contains(expected) {
                    failures.push(format!("{page}: {command}\n{printed}"));
                }
            }
        }
    }
    assert!(count > 40 && failures.is_empty(), "{count} commands\n{}", failures.join("\n"));
}

#[test]
fn no_block_escapes() {
    for page in pages() {
        for Code { language, text } in code(&page) {
            if NO_COMMANDS.contains(&language.as_str()) {
                assert!(
                    !text.lines().any(is_command),
                    "{page}: put this in an `sh` block, to be run:\n{text}"
                );
            } else if !["console", "sh", INLINE].contains(&language.as_str()) {
                let is_run = SET_UPS.contains(&(&page, &language)) && text == snippet(&page, &language);
                assert!(is_run, "{page}: no test runs this `{language}` block:\n{text}");
            }
        }
    }
}

#[test]
fn the_manual_names_every_option_and_no_other() {
    let options = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        words.filter(|word| word.starts_with("--") && word.len() > 2).map(String::from).collect()
    };
    let overview = quod(&["--help"]).stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let helps =
        listed.map_while(|line| line.split_whitespace().next()).map(|name| quod(&["help", name]).stdout);
    let offered: BTreeSet<String> = helps.flat_map(|help| options(&help)).chain(options(&overview)).collect();
    let is_ours =
        |code: &Code| code.text.starts_with("--") || code.text.trim_start_matches("$ ").starts_with("quod ");
    let mentions = pages()
        .into_iter()
        .flat_map(|page| code(&page))
        .filter(|code| code.language != "sh" && is_ours(code));
    // This one stands only in a comment for the language server.
    let named = mentions.flat_map(|code| options(&code.text)).filter(|option| option != "--with");
    assert_eq!(named.collect::<BTreeSet<_>>(), offered);
}

#[test]
fn the_playground_is_where_the_manual_says() {
    let help = quod(&["serve", "--help"]).stdout;
    let port = help.split("[default: ").nth(1).unwrap().split(']').next().unwrap();
    assert!(snippet("docs/playground.md", "sh").contains(&format!("http://127.0.0.1:{port}/")), "{help}");
    assert!(Playground::start(command().arg("serve")).page().contains("<title>"));
}
