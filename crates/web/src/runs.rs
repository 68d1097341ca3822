//! One run of the playground: a job goes to the engine, and what it finds streams back, one JSON object a line.
//! Closing the connection stops the run.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use quod_driver::{Answer, Request};
use quod_report::{Cancel, Finding, Observer, Run, STACK_BYTES, Sources};
use serde_json::{Value, json};

use crate::http::Connection;
use crate::job::Job;
use crate::view;

/// An empty line goes out this often, since only a write tells that the page has gone.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// Answers a request. It must obey the run's `cancel`.
pub type Engine = dyn Fn(&Request, &mut Sources, &Run) -> Answer + Sync;

struct Relay(Sender<Value>);

impl Observer for Relay {
    fn planned(&self, questions: usize) {
        let _ = self.0.send(json!({"planned": questions}));
    }

    fn status(&self, line: &str) {
        let _ = self.0.send(json!({"status": line}));
    }

    fn found(&self, finding: &Finding) {
        let _ = self.0.send(json!({"found": view::finding(finding)}));
    }
}

fn answer(job: &Job, engine: &Engine, run: &Run) -> Value {
    let mut sources = Sources::default();
    let file = sources.add(job.file_name(), &job.text);
    let answer = engine(&job.request(file), &mut sources, run);
    let (findings, errors) =
        answer.outcome.map_or_else(|errors| (vec![], errors), |findings| (findings, vec![]));
    json!({"done": {
        "file": job.file_name(),
        "findings": findings.iter().map(view::finding).collect::<Value>(),
        "errors": view::errors(&sources, &errors, &findings),
        "imported": answer.filled,
        "entries": answer.entries,
        "entry": answer.entry,
        "cut_short": run.cancel.is_cancelled(),
    }})
}

/// Returns once the engine has, so that a run counts for as long as it works.
pub fn stream(
    job: &Job,
    engine: &Engine,
    grant: &Run,
    limit: Duration,
    connection: &mut Connection,
) -> io::Result<()> {
    let (sender, events) = mpsc::channel();
    let run = Run { cancel: Cancel::default(), observer: Arc::new(Relay(sender.clone())), ..grant.clone() };
    let started = Instant::now();
    thread::scope(|scope| {
        let work = || sender.send(answer(job, engine, &run));
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        let mut relay = || {
            connection.respond("200 OK", "application/x-ndjson")?;
            loop {
                if started.elapsed() > limit {
                    run.cancel.cancel();
                }
                let has_ended = worker.is_finished();
                match events.recv_timeout(HEARTBEAT) {
                    Ok(event) if event.get("done").is_some() => {
                        return connection.send(&format!("{event}\n"));
                    }
                    Ok(event) => connection.send(&format!("{event}\n"))?,
                    // It has panicked. The page tells the user that no answer came.
                    Err(_) if has_ended => return Ok(()),
                    Err(_) => connection.send("\n")?,
                }
            }
        };
        let sent = relay();
        run.cancel.cancel();
        let _ = worker.join();
        sent
    })
}
