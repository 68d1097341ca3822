//! Compiles a batch of programs with scalac, and runs their entries.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::program::{ENTRIES, INPUTS};
use crate::common::{checkout, jvm};

/// The entries' orders as tasks. Entry `k` then has the argument `k`.
const ORDERS: [[usize; ENTRIES]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// What the JVM did with one program. `None` is a call that threw.
pub struct Behaviour {
    /// By entry and by argument, as the first call of a run.
    pub alone: Vec<Vec<Option<String>>>,
    /// By entry, what it gave in each order that reached it.
    pub as_tasks: Vec<Vec<Option<String>>>,
}

/// By name, each program in `folder/programs` that scalac compiles and the JVM can run.
pub fn observe(folder: &Path) -> BTreeMap<String, Behaviour> {
    let alone = (0..ENTRIES * INPUTS).map(|call| format!("e{}:{}", call / INPUTS, call % INPUTS));
    let scripts: Vec<_> =
        alone.chain(ORDERS.map(|order| order.map(|k| format!("e{k}:{k}")).join(","))).collect();
    run(folder, &scripts).into_iter().map(|(name, scripts)| (name, behaviour(&scripts))).collect()
}

/// By program and by script, the results of its calls.
pub fn run(folder: &Path, scripts: &[String]) -> BTreeMap<String, Vec<Vec<String>>> {
    fs::write(folder.join("Oracle.scala"), include_str!("Oracle.scala")).unwrap();
    jvm("scalac", folder, &["Oracle.scala"], &[checkout().join("library/quod.scala")]);
    let args: Vec<_> = ["-toolcp", ".", "Oracle", "programs"]
        .into_iter()
        .chain(scripts.iter().map(String::as_str))
        .collect();
    let mut runs: BTreeMap<String, Vec<Vec<String>>> = BTreeMap::new();
    for line in jvm("scala", folder, &args, &[]).lines() {
        match line.split(' ').map(String::from).collect::<Vec<_>>().as_slice() {
            [word, name, results @ ..] if word == "ran" => {
                runs.entry(name.clone()).or_default().push(results.into())
            }
            _ => println!("{line}"),
        }
    }
    runs.retain(|_, scripts| scripts.iter().flatten().all(|result| result != "broken"));
    runs
}

fn behaviour(scripts: &[Vec<String>]) -> Behaviour {
    let value = |result: &String| (result != "fails").then(|| result.clone());
    let (alone, orders) = scripts.split_at(ENTRIES * INPUTS);
    let mut as_tasks = vec![vec![]; ENTRIES];
    for (&entry, result) in ORDERS.iter().zip(orders).flat_map(|(order, results)| order.iter().zip(results)) {
        as_tasks[entry].push(value(result));
    }
    let alone = alone.chunks(INPUTS).map(|calls| calls.iter().map(|results| value(&results[0])).collect());
    Behaviour { alone: alone.collect(), as_tasks }
}
