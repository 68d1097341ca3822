//! The message loop. It never waits for an analysis.

use std::error::Error;
use std::io;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Once};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use percent_encoding::percent_decode_str;
use quod_report::{Diagnostic, Run};
use quod_smt::Pool;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::companions::path_of;
use crate::document::Document;

/// The editor, and what the checks of all its documents share.
pub struct Client {
    connection: Connection,
    capabilities: Value,
    requests_sent: AtomicI32,
    pub solvers: Result<Pool, Diagnostic>,
    pub run: Run,
}

impl Client {
    /// If the editor is gone, the message loop ends by itself.
    pub fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }

    pub fn refresh_hints(&self) {
        if self.capabilities["workspace"]["inlayHint"]["refreshSupport"] == true {
            self.ask("workspace/inlayHint/refresh", Value::Null);
        }
    }

    /// Has the editor say when a Scala file changes on disk.
    fn watch_files(&self) {
        if self.capabilities["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true {
            let options = json!({"watchers": [{"globPattern": "**/*.scala"}]});
            let watch = json!({"id": "scala", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
            self.ask("client/registerCapability", json!({"registrations": [watch]}));
        }
    }

    fn ask(&self, method: &str, params: Value) {
        let id = self.requests_sent.fetch_add(1, Ordering::Relaxed);
        self.send(Request::new(id.into(), method.into(), params));
    }
}

/// Serves one editor until it says `exit`. A missing solver is reported in the documents that need one.
pub fn serve_stdio(solvers: Result<Pool, Diagnostic>, run: &Run) -> Result<(), Box<dyn Error>> {
    const WHOLE_TEXT: u8 = 1;
    let solvers = solvers.map(Pool::remembering);
    let (connection, _threads) = Connection::stdio();
    let (id, mut params) = connection.initialize_start()?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT},
        "hoverProvider": true,
        "inlayHintProvider": true,
        "codeActionProvider": true,
    });
    let info = json!({"name": "quod", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities, "serverInfo": info}))?;
    let capabilities = params.get_mut("capabilities").map(Value::take).unwrap_or_default();
    let client = Arc::new(Client {
        connection,
        capabilities,
        requests_sent: AtomicI32::new(0),
        solvers,
        run: run.clone(),
    });
    let mut server =
        Server { client: client.clone(), documents: FxHashMap::default(), watching: Once::new() };
    for message in &client.connection.receiver {
        match message {
            Message::Request(request) if request.method == "shutdown" => {
                server.documents.clear();
                client.connection.handle_shutdown(&request)?;
                return Ok(());
            }
            Message::Request(request) => client.send(server.answer(request)),
            Message::Notification(notification) => server.note(&notification)?,
            Message::Response(_) => {}
        }
    }
    Err("the editor left without a shutdown request".into())
}

struct Server {
    client: Arc<Client>,
    documents: FxHashMap<String, Document>,
    watching: Once,
}

impl Server {
    fn note(&mut self, Notification { method, params }: &Notification) -> io::Result<()> {
        let about = &params["textDocument"];
        let uri = about["uri"].as_str().unwrap_or_default();
        match method.as_str() {
            "textDocument/didOpen" if let Some(name) = file_name(uri, &about["languageId"]) => {
                self.documents.insert(uri.into(), Document::open(uri, name, self.client.clone())?);
                self.change(uri, about, about);
            }
            "textDocument/didChange"
                if let Some([.., last]) = params["contentChanges"].as_array().map(Vec::as_slice) =>
            {
                self.change(uri, about, last);
            }
            "textDocument/didClose" => {
                self.documents.remove(uri);
                self.client.send(Notification::new(
                    "textDocument/publishDiagnostics".into(),
                    json!({"uri": uri, "diagnostics": []}),
                ));
                self.check_users_of(uri);
            }
            "workspace/didChangeWatchedFiles" => {
                let changes = params["changes"].as_array().into_iter().flatten();
                changes.filter_map(|change| change["uri"].as_str()).for_each(|uri| self.check_users_of(uri));
            }
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, uri: &str, about: &Value, change: &Value) {
        if let Some((document, content)) = self.documents.get_mut(uri).zip(change["text"].as_str()) {
            (document.version, document.content) = (about["version"].as_i64().unwrap_or(0), content.into());
            self.check(uri);
            self.check_users_of(uri);
        }
    }

    fn check_users_of(&mut self, uri: &str) {
        let Some(path) = path_of(uri) else { return };
        let users = self.documents.iter().filter(|(_, document)| document.companions.contains(&path));
        users.map(|(user, _)| user.clone()).collect::<Vec<_>>().iter().for_each(|user| self.check(user));
    }

    fn check(&mut self, uri: &str) {
        let Some(mut document) = self.documents.remove(uri) else { return };
        document.check(|path| {
            let open = self.documents.values().find(|other| other.path.as_deref() == Some(path));
            open.map(|other| other.content.as_str())
        });
        if !document.companions.is_empty() {
            self.watching.call_once(|| self.client.watch_files());
        }
        self.documents.insert(uri.into(), document);
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
        let guard = self.documents.get(uri).map(Document::view);
        let view = guard.as_ref().and_then(|view| view.as_ref());
        let line = |position: &Value| position["line"].as_u64().unwrap_or(0) as usize;
        let (first, last) = (line(&params["range"]["start"]), line(&params["range"]["end"]));
        let result = match method.as_str() {
            "textDocument/hover" => json!(view.and_then(|view| view.hover(line(&params["position"])))),
            "textDocument/inlayHint" => json!(view.map(|view| view.hints(first..=last))),
            "textDocument/codeAction" => json!(view.map(|view| {
                let action = |(title, edits)| json!({"title": title, "kind": "quickfix", "edit": self.edit(uri, view.text.version, edits)});
                view.actions(first).into_iter().map(action).collect::<Vec<_>>()
            })),
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("quod does not answer {method}")),
        };
        Response::new_ok(id, result)
    }

    /// With a version, the editor refuses the edit once the text has moved on.
    fn edit(&self, uri: &str, version: i64, edits: Vec<Value>) -> Value {
        if self.client.capabilities["workspace"]["workspaceEdit"]["documentChanges"] == true {
            json!({"documentChanges": [{"textDocument": {"uri": uri, "version": version}, "edits": edits}]})
        } else {
            json!({"changes": {uri: edits}})
        }
    }
}

/// The name by which messages cite the document, if quod reads its language.
fn file_name(uri: &str, language: &Value) -> Option<String> {
    let name = &*percent_decode_str(uri.rsplit('/').next()?).decode_utf8_lossy();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    match (extension.as_deref(), language.as_str()) {
        // This is the library for scalac, and no program.
        _ if name == "quod.scala" => None,
        (Some("scala" | "opt" | "ll"), _) => Some(name.into()),
        (None, Some("scala")) => Some(format!("{name}.scala")),
        (None, Some("llvm")) => Some(format!("{name}.ll")),
        _ => None,
    }
}
