//! What a newcomer types first.

use crate::clients::{Editor, Playground};
use crate::{command, quod};

#[test]
fn a_file_for_another_command_is_pointed_there() {
    for (args, reader) in [
        (
            &["bounds", "examples/bounds/Gcd.scala", "examples/peephole/wrong.opt"][..],
            "wrong.opt is for `quod peephole`",
        ),
        (&["async", "examples/net/readers.spec"], "`quod net`"),
        (&["prob", "examples/count/change.latte", "--entry", "f"], "`quod count`"),
        (&["peephole", "examples/bounds/Gcd.scala"], "`quod bounds`"),
        (&["net", "examples/async/Checkout.scala"], "`quod async`"),
        (&["count", "examples/net/lock.tts"], "`quod net`"),
        (&["examples/peephole/pairs.ll"], "`quod peephole`"),
    ] {
        let ran = quod(args);
        assert!(ran.status == 2 && ran.stderr.contains(reader), "{args:?}: {}", ran.stderr);
    }
    let ran = quod(&["prob", "examples/prob/Checkout.scala", "--entry", "nope"]);
    assert!(ran.stderr.contains("could be total") && !ran.stderr.contains("is for"), "{}", ran.stderr);
}

#[test]
fn a_limit_with_a_unit_is_told_its_unit() {
    for (option, value, unit) in [("--memory", "2G", "megabytes"), ("--timeout", "1m", "seconds")] {
        let ran = quod(&["count", "examples/count", option, value]);
        assert!(ran.status == 2 && ran.stderr.contains(unit), "{}", ran.stderr);
    }
}

#[test]
fn a_command_with_no_results_warns_of_options_for_results_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let (page, log) = (folder.path().join("page.html"), folder.path().join("log"));
    let with_options = |args: &[&str]| {
        let mut quod = command();
        quod.args(["--format", "json", "--report"]).arg(&page).args(args);
        quod.stderr(std::fs::File::create(&log).unwrap());
        quod
    };
    let assert_warned = || {
        let warnings = std::fs::read_to_string(&log).unwrap();
        assert!(
            ["--format", "--report"].iter().all(|name| warnings.contains(&format!("{name} has no effect")))
        );
        assert!(!page.exists());
    };
    let script = with_options(&["completions", "bash"]).output().unwrap();
    assert!(script.status.success() && script.stdout == quod(&["completions", "bash"]).stdout.as_bytes());
    assert_warned();
    assert!(Playground::start(&mut with_options(&["serve"])).page().contains("<title>"));
    assert_warned();
    assert!(Editor::start(&mut with_options(&["lsp", "--stdio"])).diagnostics().contains("proved"));
    assert_warned();
}

#[test]
fn several_nets_are_checked_in_turn_but_share_no_certificate() {
    let nets = ["net", "examples/net/readers.spec", "examples/net/cache.spec"];
    let ran = quod(&nets);
    assert!(nets[1..].iter().all(|net| ran.stdout.contains(net)), "{}", ran.stderr);
    let ran = quod(&[&nets[..], &["--verify", "examples/net/readers.json"]].concat());
    assert!(ran.status == 2 && ran.stderr.contains("take one net"), "{}", ran.stderr);
}
