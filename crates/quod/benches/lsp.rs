//! How long does the language server take over a small edit, against the first check of the whole file?
//!
//! Usage: `cargo xtask bench lsp FILE.scala...`. Each of `EDITS` is made at each place where it fits, one at a time.
//! Times are the CPU seconds of the server and its solvers, from sending the text.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

/// One rewrites a template, and one adds steps to a body, which can change the bounds of all its callers.
const EDITS: [(&str, &str); 3] =
    [("<= ?", "<= 1 + ?"), ("if (", "if (BigInt(0) < 1 && "), ("if(", "if(BigInt(0) < 1 && ")];

#[derive(Default)]
struct Answer {
    /// For each line that has a diagnostic, counted from 0: when it first had one.
    arrivals: BTreeMap<usize, f64>,
    seconds: f64,
    analysed: bool,
}

struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn start() -> Server {
        let mut command = common::quod();
        let mut child = command
            .args(["lsp", "--jobs", "1"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("quod starts");
        let output = BufReader::new(child.stdout.take().expect("piped above"));
        let mut server = Server { child, output };
        server.send(Request::new(1.into(), "initialize".into(), json!({"capabilities": {}})).into());
        server.send(Notification::new("initialized".into(), json!({})).into());
        server
    }

    fn send(&mut self, message: Message) {
        message.write(self.child.stdin.as_mut().expect("piped above")).expect("the server listens");
    }

    fn check(&mut self, method: &str, params: Value) -> Answer {
        let (before, mut answer) = (self.cpu_seconds(), Answer::default());
        self.send(Notification::new(format!("textDocument/{method}"), params).into());
        loop {
            let message = Message::read(&mut self.output).ok().flatten().expect("the server answers");
            let Message::Notification(note) = message else { continue };
            answer.seconds = self.cpu_seconds() - before;
            if note.method == "$/quod/checked" {
                return Answer { analysed: note.params["analysed"] != 0, ..answer };
            }
            for diagnostic in note.params["diagnostics"].as_array().into_iter().flatten() {
                let line = diagnostic["range"]["start"]["line"].as_u64().expect("it has a line");
                answer.arrivals.entry(line as usize).or_insert(answer.seconds);
            }
        }
    }

    /// Of the server and its children, living and dead. The fields are those of proc_pid_stat(5).
    fn cpu_seconds(&self) -> f64 {
        const TICKS_A_SECOND: f64 = 100.0;
        let server = self.child.id() as libc::pid_t;
        let seconds = |entry: fs::DirEntry| {
            let id: libc::pid_t = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let dead: f64 = fields[13..15].iter().filter_map(|field| field.parse::<f64>().ok()).sum();
            (id == server || fields[1].parse() == Ok(server)).then(|| own_seconds(id) + dead / TICKS_A_SECOND)
        };
        fs::read_dir("/proc").expect("this is Linux").flatten().filter_map(seconds).sum()
    }
}

/// A tick is longer than many an edit takes, so this reads the process's clock.
fn own_seconds(process: libc::pid_t) -> f64 {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers outlive the calls.
    unsafe {
        if libc::clock_getcpuclockid(process, &mut clock) == 0 {
            libc::clock_gettime(clock, &mut time);
        }
    }
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The median, the worst, and how many are within a fifth.
fn summary(mut shares: Vec<f64>) -> String {
    shares.sort_by(f64::total_cmp);
    let quick = shares.iter().filter(|&&share| share <= 0.2).count();
    format!("{:.0}%\t{:.0}%\t{quick}", 100.0 * shares[shares.len() / 2], 100.0 * shares[shares.len() - 1])
}

fn main() {
    println!("\t\t\t\tthe edited function\t\t\tthe whole file");
    println!("file\tlines\tfirst check\tedits\tmedian\tworst\tin a fifth\tmedian\tworst\tin a fifth");
    for file in common::arguments() {
        let text = fs::read_to_string(common::from_checkout(&file)).expect("the file can be read");
        let document = json!({"uri": "file:///Bench.scala", "version": 0, "text": text});
        let mut server = Server::start();
        let full = server.check("didOpen", json!({"textDocument": document})).seconds;
        let mut change = |text: &str| {
            server.check("didChange", json!({"textDocument": document, "contentChanges": [{"text": text}]}))
        };
        let (mut own, mut whole) = (vec![], vec![]);
        for (old, new) in EDITS {
            for (at, _) in text.match_indices(old) {
                change(&text);
                let answer = change(&format!("{}{new}{}", &text[..at], &text[at + old.len()..]));
                let function = answer.arrivals.range(..=text[..at].matches('\n').count()).next_back();
                // An edit in a comment would flatter the figures.
                if answer.analysed {
                    own.push(function.map_or(answer.seconds, |(_, &seconds)| seconds) / full);
                    whole.push(answer.seconds / full);
                }
            }
        }
        assert!(!own.is_empty(), "{file} has nothing to edit");
        let (lines, edits) = (text.lines().count(), own.len());
        println!("{file}\t{lines}\t{full:.2}\t{edits}\t{}\t{}", summary(own), summary(whole));
    }
}
