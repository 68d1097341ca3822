//! Puts questions about one program to each command. The JVM has answered them all.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::jvm::Behaviour;
use super::program::{ENTRIES, INPUTS};
use crate::Tally;
use crate::common::command;

const RUNS: &str = "runs agree";
const DISTRIBUTIONS: &str = "distributions agree";
const CONTRACTS: [&str; 2] = ["contracts rightly refuted", "contracts rightly proved"];
const SCHEDULES: [&str; 2] = ["task programs rightly refuted", "task programs rightly proved"];
pub const DECIDED: [&str; 6] = [RUNS, DISTRIBUTIONS, CONTRACTS[0], CONTRACTS[1], SCHEDULES[0], SCHEDULES[1]];

pub struct Trial<'a> {
    pub home: PathBuf,
    pub behaviour: Behaviour,
    pub tally: &'a mut Tally,
}

fn number(value: &str) -> String {
    format!("BigInt(\"{value}\")")
}

impl Trial<'_> {
    /// Stops at the first fault, since the rest would repeat it.
    pub fn hold(mut self) {
        let held = self.runs().and_then(|()| self.distributions()).and_then(|()| self.contracts());
        if let Err(fault) = held.and_then(|()| self.schedules()) {
            self.tally.fault(format!("{}: {fault}", self.home.display()));
        }
    }

    fn ask(&self, args: &[&str]) -> Result<Vec<Value>, String> {
        let mut quod = command();
        quod.current_dir(&self.home).args(args).args(["First.scala", "Second.scala"]);
        let output = quod.args(["--format", "json", "--jobs", "1", "--timeout", "5"]).output().unwrap();
        match serde_json::from_slice::<Value>(&output.stdout) {
            Ok(mut document) if matches!(output.status.code(), Some(0 | 1 | 3)) => {
                Ok(serde_json::from_value(document["results"].take()).unwrap())
            }
            _ => Err(format!("{args:?}: {}: {}", output.status, String::from_utf8_lossy(&output.stderr))),
        }
    }

    fn write(&self, file: &str, body: &str) {
        let package = self.home.file_name().unwrap().display();
        fs::write(self.home.join(file), format!("package {package}\n{body}")).unwrap();
    }

    fn runs(&mut self) -> Result<(), String> {
        for (entry, input) in (0..ENTRIES).flat_map(|entry| [(entry, entry), (entry, INPUTS - 1)]) {
            let (call, expected) = (format!("Main.e{entry}({input})"), &self.behaviour.alone[entry][input]);
            let result = &self.ask(&["run", "--call", &call])?[0];
            match result["verdict"].as_str() {
                Some("unknown") => self.tally.count("runs unknown"),
                _ if result["result"].as_str() == expected.as_deref() => self.tally.count(RUNS),
                _ => return Err(format!("{call} gives {expected:?} on the JVM, but {result}")),
            }
        }
        Ok(())
    }

    fn distributions(&mut self) -> Result<(), String> {
        for (entry, results) in self.behaviour.alone.iter().enumerate() {
            let mut expected: BTreeMap<Option<&str>, f64> = BTreeMap::from([(None, 0.0)]);
            results
                .iter()
                .for_each(|result| *expected.entry(result.as_deref()).or_default() += 1.0 / INPUTS as f64);
            let found = self.ask(&["prob", "--entry", &format!("Main.e{entry}"), "--distribution"])?;
            let failure = &found[0];
            let agrees = if failure["verdict"] == "unknown" {
                self.tally.count("distributions unknown");
                let end = |name: &str, otherwise| failure[name].as_f64().unwrap_or(otherwise);
                (end("low", 0.0)..=end("high", 1.0)).contains(&expected[&None])
            } else {
                self.tally.count(DISTRIBUTIONS);
                let rows = found[1]["distribution"].as_array().into_iter().flatten();
                let shares = rows
                    .chain([failure])
                    .map(|row| (row["value"].as_str(), row["estimate"].as_f64().unwrap()));
                shares.collect::<BTreeMap<_, _>>() == expected
            };
            if !agrees {
                return Err(format!(
                    "Main.e{entry} gives {results:?} on the JVM, but prob says {}",
                    Value::from(found)
                ));
            }
        }
        Ok(())
    }

    /// Of each call, one claim that it gives what the JVM gave, and one that it does not.
    fn contracts(&mut self) -> Result<(), String> {
        let (mut claims, mut truths) = (String::new(), BTreeMap::new());
        for (entry, results) in self.behaviour.alone.iter().enumerate() {
            let input = (entry + 1) % INPUTS;
            let value = number(results[input].as_deref().unwrap_or("0"));
            for (name, test) in [(format!("same{entry}"), "=="), (format!("other{entry}"), "!=")] {
                let body = format!("{{ require(x == {input}); Main.e{entry}(x) }}");
                claims +=
                    &format!("  def {name}(x: Int): BigInt = {body} ensuring (res => res {test} {value})\n");
                truths.insert(name, test == "==" && results[input].is_some());
            }
            truths.insert(format!("e{entry}"), results.iter().all(Option::is_some));
        }
        self.write("Claims.scala", &format!("object Claims {{\n{claims}}}\n"));
        for result in
            self.ask(&["bounds", "Claims.scala"])?.iter().filter(|result| result["property"] == "contract")
        {
            // To `bounds` an overflow is a fault, and to the JVM it is not.
            let overflows = result["counterexample"]["failure"].to_string().contains("overflow");
            if let Some(&truth) = truths.get(result["name"].as_str().unwrap()).filter(|_| !overflows) {
                self.compare(result, truth, CONTRACTS, "contracts unknown")?;
            }
        }
        Ok(())
    }

    /// The entries as three tasks. One program allows each the results that the JVM gave, and one forbids a result.
    fn schedules(&mut self) -> Result<(), String> {
        let seen = &self.behaviour.as_tasks;
        let never_fails = seen.iter().flatten().all(Option::is_some);
        let program = |name: &str, test: &dyn Fn(usize) -> String| {
            let task =
                |k| format!("  def t{k}(): Unit = {{ val res = Main.e{k}({k}); assert({}) }}\n", test(k));
            let posts: String = (0..ENTRIES).map(|k| format!("async(t{k}()); ")).collect();
            let tasks: String = (0..ENTRIES).map(task).collect();
            format!("object {name} {{\n{tasks}  def main(): Unit = {{ {posts}}}\n}}\n")
        };
        let allowed = |k: usize| {
            seen[k].iter().flatten().map(|v| format!("res == {} || ", number(v))).collect::<String>()
        };
        let last = number(seen[0].last().and_then(Option::as_deref).unwrap_or("0"));
        let allowing = program("Allowing", &|k| allowed(k) + "false");
        let forbidding =
            program("Forbidding", &|k| if k == 0 { format!("res != {last}") } else { "true".into() });
        self.write("Tasks.scala", &format!("import quod.tasks._\n{allowing}{forbidding}"));
        for result in self.ask(&["async", "Tasks.scala"])? {
            self.compare(
                &result,
                result["name"] == "Allowing" && never_fails,
                SCHEDULES,
                "task programs unknown",
            )?;
        }
        Ok(())
    }

    fn compare(&mut self, result: &Value, truth: bool, agreed: [&str; 2], open: &str) -> Result<(), String> {
        // If every call throws, `Main` may not start, and a proof that assumes it does claims nothing.
        let is_void = self.behaviour.alone.iter().flatten().all(Option::is_none)
            && result["assumptions"].to_string().contains("Main` starts without failing");
        match result["verdict"].as_str().unwrap() {
            verdict if verdict == "unknown" || is_void => self.tally.count(open),
            verdict if (verdict == "proved") == truth => self.tally.count(agreed[usize::from(truth)]),
            _ => return Err(format!("the claim is {truth} on the JVM, but {result}")),
        }
        Ok(())
    }
}
