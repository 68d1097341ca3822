//! `quod async` on generated programs of growing size, beside exploring their schedules.
//!
//! A program is a set of services that share locks. Clients send any number of requests. Each goes through five
//! handlers: it takes a lock, works in three stages that test the lock and each other's flags, and gives the lock back.
//! In the unsafe twin, the last service forgets to take its lock on a retry.

mod common;

use std::time::Duration;

const USAGE: &str = "usage: cargo xtask bench async [SECONDS [SERVICES...]]";

fn service(index: usize, count: usize, buggy: bool) -> String {
    let (next, previous) = ((index + 1) % count, (index + count - 1) % count);
    // Three flags a service. Neighbours exclude each other, and read each other's flags.
    let take =
        if buggy { format!("if (!retried) busy{index} = true") } else { format!("busy{index} = true") };
    let neighbours = format!("!busy{previous} && !busy{next}");
    let idle_neighbours = [previous, next].map(|other| {
        format!("    if (loaded{other}) {{\n      assert(busy{other})\n    }}\n    if (dirty{other}) {{\n      assert(loaded{other})\n    }}\n")
    });
    let checks = idle_neighbours.concat();
    format!(
        "  var busy{index} = false
  var loaded{index} = false
  var dirty{index} = false

  def request{index}(retried: Boolean): Unit = {{
{checks}    if (!busy{index} && {neighbours}) {{
      {take}
      async(load{index}())
    }} else if (nondet()) {{
      async(request{index}(true))
    }}
  }}

  def load{index}(): Unit = {{
    assert(!loaded{index})
    loaded{index} = true
    if (nondet()) {{
      async(edit{index}())
    }} else {{
      async(release{index}())
    }}
  }}

  def edit{index}(): Unit = {{
{checks}    assert(loaded{index})
    assert(!dirty{next})
    dirty{index} = true
    if (nondet()) {{
      async(edit{index}())
    }} else {{
      async(save{index}())
    }}
  }}

  def save{index}(): Unit = {{
{checks}    assert(dirty{index})
    dirty{index} = false
    if (nondet()) {{
      async(request{next}(false))
    }}
    async(release{index}())
  }}

  def release{index}(): Unit = {{
    assert(!dirty{index})
    assert(!loaded{previous})
    loaded{index} = false
    busy{index} = false
    while (nondet()) {{
      async(request{index}(false))
    }}
  }}

"
    )
}

fn program(count: usize, buggy: bool) -> String {
    let services: String =
        (0..count).map(|index| service(index, count, buggy && index + 1 == count)).collect();
    let main = "  def main(): Unit = async(request0(false))\n";
    format!("import quod.lang._\nimport quod.tasks._\n\nobject Services {{\n{services}{main}}}\n")
}

fn main() {
    let arguments = common::arguments();
    let seconds = arguments.first().map_or("60", String::as_str);
    let limit = 2 * Duration::from_secs_f64(seconds.parse().expect(USAGE));
    let sizes: Vec<usize> = arguments.iter().skip(1).map(|count| count.parse().expect(USAGE)).collect();
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = folder.path().join("Services.scala");
    println!("lines  handlers  flags  program  method   verdict   CPU s     MB");
    for &count in if sizes.is_empty() { &[3, 12, 36, 120][..] } else { &sizes } {
        for (buggy, method) in [(false, "both"), (false, "explore"), (true, "both"), (true, "explore")] {
            let text = program(count, buggy);
            std::fs::write(&file, &text).expect("the folder is ours");
            let mut command = common::quod();
            let ran = common::measure(
                command.arg("async").arg(&file).args(["--timeout", seconds, "--method", method]),
                limit,
            );
            let verdict = match ran.status {
                Some(0) => "proved",
                Some(1) => "refuted",
                Some(3) => "unknown",
                _ => "FAILED",
            };
            let (lines, kind) = (text.lines().count(), if buggy { "unsafe" } else { "safe" });
            let (handlers, flags, cpu, memory) = (5 * count, 3 * count, ran.cpu_seconds, ran.peak_megabytes);
            println!(
                "{lines:5}  {handlers:8}  {flags:5}  {kind:7}  {method:7}  {verdict:7}  {cpu:6.2}  {memory:5.0}"
            );
        }
    }
}
