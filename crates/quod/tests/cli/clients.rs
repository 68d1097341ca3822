//! The least that a browser and an editor do, for tests that are about something else.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

pub const PROGRAM: &str = include_str!("../../../../examples/bounds/InsertionSort.scala");

/// A process that ends with its test, even one that fails.
pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn spawn(command: &mut Command) -> (Server, BufReader<ChildStdout>) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let output = BufReader::new(child.stdout.take().unwrap());
    (Server(child), output)
}

pub struct Playground {
    pub server: Server,
    host: String,
}

impl Playground {
    pub fn start(serve: &mut Command) -> Playground {
        let (server, output) = spawn(serve.args(["--port", "0"]));
        let greeting = output.lines().next().unwrap().unwrap();
        Playground { server, host: greeting.split('/').nth(2).unwrap().into() }
    }

    pub fn request(&self, target: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let head = format!("{target} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\n", self.host);
        write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream
    }

    pub fn page(&self) -> String {
        io::read_to_string(self.request("GET /", "")).unwrap()
    }

    /// Asks for the bounds of `PROGRAM`. The answer ends with the run.
    pub fn run(&self) -> TcpStream {
        self.request("POST /run", &json!({"analysis": "bounds", "text": PROGRAM}).to_string())
    }
}

pub struct Editor {
    pub server: Server,
    pub output: BufReader<ChildStdout>,
}

impl Editor {
    /// Opens `PROGRAM`.
    pub fn start(lsp: &mut Command) -> Editor {
        Editor::open(lsp, "file:///A.scala", PROGRAM)
    }

    pub fn open(lsp: &mut Command, uri: &str, text: &str) -> Editor {
        let (server, output) = spawn(lsp);
        let mut editor = Editor { server, output };
        editor.send(Request::new(1.into(), "initialize".into(), json!({"capabilities": {}})).into());
        editor.notify("initialized", json!({}));
        let document = json!({"uri": uri, "version": 1, "text": text});
        editor.notify("textDocument/didOpen", json!({"textDocument": document}));
        editor
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.0.stdin.as_mut().unwrap()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params).into());
    }

    /// As they stand when the running check ends.
    pub fn diagnostics(&mut self) -> String {
        let mut latest = String::new();
        loop {
            let Message::Notification(note) = Message::read(&mut self.output).unwrap().unwrap() else {
                continue;
            };
            match note.method.as_str() {
                "textDocument/publishDiagnostics" => latest = note.params["diagnostics"].to_string(),
                "$/quod/checked" => return latest,
                _ => {}
            }
        }
    }
}
