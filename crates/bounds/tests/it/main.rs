//! Scala programs go in, and verdicts come out.

mod assumptions;
mod cache;
mod contracts;
mod generate;
mod inference;
mod objects;
mod random;
mod reach;
mod templates;

use std::sync::LazyLock;

use quod_bounds::Options;
use quod_report::{Finding, Run, Sources, Verdict};
use quod_smt::Pool;

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(quod_smt::locate().unwrap(), 2 << 30));

/// `members` go in an object.
fn check_with(members: &str, options: &Options) -> Findings {
    let mut sources = Sources::default();
    let file = sources.add("test.scala", format!("object Test {{\n{members}\n}}"));
    let program = quod_scala::compile(&mut sources, &[file])
        .unwrap_or_else(|errors| panic!("{}\n{members}", errors[0].render(&sources, false)));
    let run = Run { timeout: std::time::Duration::MAX, ..Run::default() };
    Findings(quod_bounds::check(&sources, &program, &POOL, options, &run))
}

fn check(members: &str) -> Findings {
    check_with(members, &Options::default())
}

struct Findings(Vec<Finding>);

impl Findings {
    #[track_caller]
    fn get(&self, name: &str, property: &str) -> &Finding {
        self.0
            .iter()
            .find(|finding| finding.name == name && finding.property == property)
            .expect("no such finding")
    }

    #[track_caller]
    fn all_proved(&self) -> &Self {
        self.0.iter().for_each(|finding| assert_eq!(finding.verdict, Verdict::Proved, "{finding:?}"));
        self
    }

    #[track_caller]
    fn bound(&self, name: &str, property: &str, expected: &str) -> &Self {
        let finding = self.get(name, property);
        assert_eq!(
            finding.fields.get("bound").and_then(|bound| bound.as_str()),
            Some(expected),
            "{finding:?}"
        );
        self
    }

    #[track_caller]
    fn is(&self, name: &str, property: &str, verdict: Verdict, reason: &str) -> &Self {
        let finding = self.get(name, property);
        assert!(
            finding.verdict == verdict && finding.reason.as_deref().unwrap_or_default().contains(reason),
            "{finding:?}"
        );
        self
    }
}

/// Takes `4 * n + 2` steps.
const SPIN: &str = "def spin(n: BigInt): BigInt = {
      require(n >= 0)
      if (n > 0) spin(n - 1) else n
    } ensuring (r => r == 0 && steps <= ? * n + ?)\n";
