//! How long does the language server take over a small edit, against the first check of the whole file?
//!
//! Usage: `cargo xtask bench lsp FILE.scala...`. Each `<= ?` in a file is in turn changed to `<= 1 + ?`. Times are
//! the CPU seconds of the server and its solvers, from sending the text until the last verdict.

mod common;

use std::fs;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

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

    fn seconds_to_check(&mut self, method: &str, params: Value) -> f64 {
        let before = self.cpu_seconds();
        self.send(Notification::new(format!("textDocument/{method}"), params).into());
        loop {
            let message = Message::read(&mut self.output).ok().flatten().expect("the server answers");
            if matches!(message, Message::Notification(note) if note.method == "$/quod/checked") {
                return self.cpu_seconds() - before;
            }
        }
    }

    /// Of the server and its children, living and dead. The fields are those of proc_pid_stat(5).
    fn cpu_seconds(&self) -> f64 {
        const TICKS_A_SECOND: f64 = 100.0;
        let id = self.child.id().to_string();
        let ticks = |entry: fs::DirEntry| {
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let is_ours = entry.file_name() == *id || fields[1] == id;
            is_ours.then(|| fields[11..15].iter().filter_map(|field| field.parse::<f64>().ok()).sum::<f64>())
        };
        fs::read_dir("/proc").expect("this is Linux").flatten().filter_map(ticks).sum::<f64>()
            / TICKS_A_SECOND
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn main() {
    println!("file\tlines\tfull\tnew line\tedits\tmedian\tworst\twithin a fifth");
    for file in common::arguments() {
        let text = fs::read_to_string(common::from_checkout(&file)).expect("the file can be read");
        let document = json!({"uri": "file:///Bench.scala", "version": 0, "text": text});
        let mut server = Server::start();
        let full = server.seconds_to_check("didOpen", json!({"textDocument": document}));
        let mut change = |text: String| {
            server.seconds_to_check(
                "didChange",
                json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            )
        };
        let new_line = change(format!("\n{text}"));
        let edit = |(at, _)| change(format!("{}<= 1 +{}", &text[..at], &text[at + "<=".len()..]));
        let mut edits: Vec<f64> = text.match_indices("<= ?").map(edit).collect();
        assert!(!edits.is_empty(), "{file} has no `<= ?` to edit");
        edits.sort_by(f64::total_cmp);
        let (count, quick) = (edits.len(), edits.iter().filter(|&&seconds| seconds <= full / 5.0).count());
        let (lines, median, worst) = (text.lines().count(), edits[count / 2], edits[count - 1]);
        println!("{file}\t{lines}\t{full:.2}\t{new_line:.2}\t{count}\t{median:.2}\t{worst:.2}\t{quick}");
    }
}
