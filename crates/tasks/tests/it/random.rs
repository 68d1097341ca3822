//! Every verdict on seeded random programs, against the oracle. `QUOD_TEST_SEEDS` makes the run longer.

use std::time::Duration;

use quod_report::{Run, Verdict};
use quod_tasks::{Method, Options, Property};

use crate::generate::{Features, Generator, scala};

fn compare(features: Features) {
    let seeds = std::env::var("QUOD_TEST_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    // The limits on memory and on steps end each search, so no verdict depends on the clock.
    let run = Run { memory_bytes: 64 << 20, timeout: Duration::MAX, ..Run::default() };
    let (mut proved, mut refuted, mut unknown) = (0, 0, 0);
    for seed in 0..seeds {
        let bodies = Generator { rng: fastrand::Rng::with_seed(seed), features }.program();
        let (text, seen) = (scala(&bodies, features), crate::oracle::explore(&bodies));
        let method = if seed % 4 == 0 { Method::Both } else { Method::Nets };
        let violations = [seen.fails, false, seen.endless, seen.fair_endless_or_spinning, seen.starves];
        let options = Options {
            properties: Property::ALL[..5].into(),
            method,
            steps: Some(100_000),
            ..Options::default()
        };
        for (finding, violated) in crate::check_within(&text, &options, &run).iter().zip(violations) {
            let context = || {
                format!(
                    "seed {seed}, {}: {:?}\n{seen:?}{text}\n{}",
                    finding.property,
                    finding.reason,
                    finding.details.join("\n")
                )
            };

            match finding.verdict {
                Verdict::Proved => {
                    assert!(!violated, "{}", context());
                    proved += 1;
                }
                Verdict::Refuted => {
                    assert!(violated || !seen.complete, "{}", context());
                    refuted += 1;
                }
                _ => {
                    let at_limit = finding.reason.as_ref().is_some_and(|reason| reason.contains("limit"));
                    let decidable = !(features.recursion && (features.fixed_buffer || features.new_events));
                    assert!(finding.property != "safety" || at_limit || !decidable, "{}", context());
                    println!("UNKNOWN {}", context());
                    unknown += 1;
                }
            }
            for (function, &most) in
                seen.most.iter().filter(|_| finding.fields.contains_key("bounds")).skip(1)
            {
                let bounds = finding.fields["bounds"].as_object().unwrap().iter();
                let own = bounds.filter(|(call, _)| call.starts_with(&format!("f{function}(")));
                assert!(own.map(|(_, bound)| bound.as_u64().unwrap()).sum::<u64>() >= most, "{}", context());
            }
        }
    }
    println!("TALLY {features:?} {proved} {refuted} {unknown}");
    assert!(proved > seeds && refuted > seeds / 5 && unknown < seeds, "{proved} {refuted} {unknown}");
}

#[test]
fn loops() {
    compare(Features { loops: true, ..Features::default() });
}

#[test]
fn recursion() {
    compare(Features { recursion: true, fixed_events: true, ..Features::default() });
}

#[test]
fn cancel() {
    compare(Features { cancel: true, loops: true, fixed_events: true, ..Features::default() });
}

#[test]
fn cancel_in_recursion() {
    compare(Features { cancel: true, recursion: true, ..Features::default() });
}

#[test]
fn two_threads() {
    compare(Features {
        fixed_buffer: true,
        loops: true,
        cancel: true,
        fixed_events: true,
        ..Features::default()
    });
}

#[test]
fn recursion_in_two_threads() {
    compare(Features { fixed_buffer: true, recursion: true, ..Features::default() });
}

#[test]
fn new_buffers() {
    compare(Features { new_buffers: true, cancel: true, ..Features::default() });
}

#[test]
fn new_events() {
    compare(Features { new_events: true, cancel: true, ..Features::default() });
}
