//! What each format means, and what its reader says about a malformed file.

use quod_nets::format::Format;
use quod_nets::*;
use quod_report::Run;

use crate::{spec, try_read};

pub fn covered(problem: &Problem) -> bool {
    let run = Run::default();
    match cover(&problem.net, &problem.targets, &run, &run.deadline()) {
        Coverability::Unknown(why) => panic!("{why}"),
        answer => matches!(answer, Coverability::Covered(_)),
    }
}

pub fn options(target: &str, initial: Option<&str>) -> Options {
    Options { targets: vec![target.into()], initial: initial.map(String::from), ..Options::default() }
}

#[test]
fn spec_rules_mean_what_they_say() {
    let cases = [
        ("z >= 1 -> y' = y + x, z' = z - 1;", "x = 2, y = 0, z = 1", "x >= 2, y >= 2", true),
        ("z >= 1 -> y' = y + x, x' = 0;", "x = 2, y = 0, z = 1", "x >= 1, y >= 1", false),
        ("true -> x' = y, y' = x;", "x = 3, y = 0", "y >= 3", true),
        ("", "true", "x >= 5", true),
        ("", "true, x = 1", "x >= 2", false),
        ("true -> x' = 4;", "x = 0", "x >= 5", false),
        ("true -> x' = x + x;", "x = 1", "x >= 100", true),
        ("true -> x' = x + y - 1, y' = 0, z' = z + 1;", "x = 1, y = 1, z = 0", "z >= 2", true),
        ("true -> x' = x + y - 1, y' = 0, z' = z + 1;", "x = 1, y = 1, z = 0", "z >= 3", false),
        ("x >= 1 -> x' = x - 3, y' = y + 1;", "x = 2, y = 0", "y >= 1", false),
        ("x >= 300 -> y' = y + 1;", "y = 0", "y >= 1", true),
        ("x >= 3 -> y' = y + 1;", "x in [0, 2], y = 0", "y >= 1", false),
        ("x >= 1 -> ;", "x = 1, y = 0", "y >= 1 x >= 1", true),
        ("x = 0 -> y' = y + 1;", "x = 1, y = 0, z = 0", "y >= 1", false),
        ("x in [2, 3] -> y' = y + 1;", "x >= 1, y = 0", "y = 2, x = 3", true),
    ];
    for (rules, init, target, expected) in cases {
        let text = format!(
            "\u{feff}vars x y z # é\r\nrules\r\n\t{rules}\r\ninit {init}\r\ntarget {target}\r\ninvariants x = 1"
        );
        assert_eq!(covered(&spec(&text)), expected, "{text}");
    }
}

#[test]
fn threads_spawn_transfer_and_broadcast() {
    let cases = [
        ("0 0 +> 1 1", "1|0,1", Some("0|0"), true),
        ("0 0 -> 1 1", "1|0,1", Some("0|0"), false),
        ("0 0 -> 1 1", "1|0,1", None, true),
        ("0 0 ~> 1 1", "1|1,1,1", Some("0|0,0,0"), true),
        ("0 0 ~> 1 1", "1|0", None, false),
        ("0 0 ~> 1 2\n0 1 ~> 1 3", "1|2,3", Some("0|0,1"), true),
        ("0 0 ~> 1 2\n0 1 ~> 1 3", "1|2,1", Some("0|0,1"), false),
        ("0 0 ~> 1 2\n0 0 ~> 1 3", "1|2,3", Some("0|0,0"), true),
        ("0 0 ~> 1 1\n0 1 ~> 1 2", "1|2", Some("0|0"), false),
        ("0 2 ~> 1 1", "1|", None, true),
        ("0 0 -> 1 1 0 ~> 2 0 ~> 3", "1|1,2,3", Some("0|0,0,0"), true),
        ("0 0 -> 1 1 0 ~> 2 0 ~> 3", "1|2,3", Some("0|0,0"), false),
        ("0 0->1 1 1~>2", "1|2", Some("0|0/3"), false),
    ];
    for (rule, target, initial, expected) in cases {
        let problem =
            try_read("a.tts", &format!("# é\r\n2 4\r\n{rule} # why\r\n"), &options(target, initial)).unwrap();
        assert_eq!(covered(&problem), expected, "{rule} {target}");
    }
    assert!(covered(&try_read("a.tts", "2 2\n1|1\n0 0 -> 1 1", &Options::default()).unwrap()));
}

#[test]
fn malformed_files_get_their_line_and_cause() {
    let cases = [
        ("spec", "", 1, "expected `vars`"),
        ("spec", "vars a\na", 2, "declared twice"),
        ("spec", "vars a rules\nb >= 1 -> ;", 2, "`b` is not among"),
        ("spec", "vars a rules true ->\na' = 0,\na' = 1;", 3, "updates `a` twice"),
        ("spec", "vars a rules true -> a' = 0\ninit", 2, "expected `;`"),
        ("spec", "vars a rules init\na = 99999999999999999999", 2, "at most 10^18"),
        ("spec", "vars a rules init\na\u{a0}= 1", 2, "u{a0}"),
        ("spec", "vars a rules\ninit a = 1, a = 2", 2, "no initial value"),
        ("tts", "", 1, "numbers of shared"),
        ("tts", "1 2\n0 0 -> 0 2", 2, "no local state 2"),
        ("tts", "1 2\n\n0 0 => 0 1", 3, "expected `s l -> s l`"),
        ("tts", "1 2\n0 0 -> 0 1 1 ~>", 2, "a broadcast"),
        ("tts", "2 2\n0 0 -> 1 1\n1|9", 3, "no local state 9"),
        ("tts", "2 2\n0 0 +> 1 1 0 ~> 1", 2, "only a line with `->`"),
        ("tts", "2 2\r\r\n0 0 -> 1 1\r2|1", 4, "no shared state 2"),
        ("tts", "2 2\n2|1", 2, "no shared state 2"),
    ];
    for (extension, text, line, cause) in cases {
        let (found_line, message) =
            try_read(&format!("a.{extension}"), text, &Options::default()).unwrap_err();
        assert!(found_line == line && message.contains(cause), "{text}: {found_line}: {message}");
    }
}

#[test]
fn names_stay_text_in_every_writer() {
    let mut net = Net::default();
    for name in ["a\"b", "a<b", "a_b", "init", "1"] {
        net.add_place(name, Initial::exactly(1));
    }
    net.rules.push(Rule::new("two\nlines", vec![(0, 1)], vec![(1, 1)]));
    let places = spec(&Format::Spec.write(&net, &[]).unwrap()).net.places;
    assert_eq!(places, ["a_b_0", "a_b_1", "a_b", "_init", "_1"]);
    assert_eq!(
        try_read("a.pnml", &Format::Pnml.write(&net, &[]).unwrap(), &Options::default()).unwrap().net.places,
        places
    );
    assert!(Format::Dot.write(&net, &[]).unwrap().contains(r#"label="a\"b\n1""#));
}
