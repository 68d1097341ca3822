//! The message loop. It never waits for an analysis.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use percent_encoding::percent_decode_str;
use quod_driver::{Driver, Language, Solvers};
use quod_report::Run;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::companions::{OpenFiles, path_of};
use crate::document::Document;
use crate::neighbours::Neighbours;

/// The editor, and what the checks of all its documents share.
pub struct Client {
    connection: Connection,
    capabilities: Value,
    requests_sent: AtomicI32,
    is_deaf: AtomicBool,
    pub driver: Driver,
    pub run: Run,
    /// Whether a project of C or Rust may be built, which can run its code.
    pub may_build: bool,
}

impl Client {
    pub fn send(&self, message: impl Into<Message>) {
        self.is_deaf.fetch_or(self.connection.sender.send(message.into()).is_err(), Ordering::Relaxed);
    }

    pub fn refresh_hints(&self) {
        if self.capabilities["workspace"]["inlayHint"]["refreshSupport"] == true {
            let id = self.requests_sent.fetch_add(1, Ordering::Relaxed);
            self.send(Request::new(id.into(), "workspace/inlayHint/refresh".into(), ()));
        }
    }
}

/// Serves one editor until it says `exit`. A missing solver is reported in the documents that need one.
pub fn serve_stdio(solvers: Solvers, run: &Run, may_build: bool) -> Result<(), Box<dyn Error>> {
    const WHOLE_TEXT: u8 = 1;
    const LOOK_AT_FILES_EVERY: Duration = Duration::from_secs(1);
    let connection = crate::transport::stdio();
    let (id, mut params) = connection.initialize_start().map_err(|error| {
        format!(
            "no editor began the protocol ({error}); an editor starts `quod lsp`, as docs/editors.md shows"
        )
    })?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT, "save": true},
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
        is_deaf: AtomicBool::new(false),
        driver: Driver::new(Solvers { remember: true, ..solvers }),
        run: run.clone(),
        may_build,
    });
    let (mut server, mut is_shut_down) =
        (Server { client: client.clone(), documents: FxHashMap::default() }, false);
    while !client.is_deaf.load(Ordering::Relaxed) {
        match client.connection.receiver.recv_timeout(LOOK_AT_FILES_EVERY) {
            Ok(Message::Request(request)) if request.method == "shutdown" => {
                (server.documents, is_shut_down) = (FxHashMap::default(), true);
                client.send(Response::new_ok(request.id, ()));
            }
            Ok(Message::Request(request)) => {
                server.answer(request).into_iter().for_each(|answer| client.send(answer))
            }
            Ok(Message::Notification(notification)) if !is_shut_down => server.note(&notification)?,
            // The messages end after `exit`.
            Err(error) if error.is_disconnected() => break,
            _ => {}
        }
        server.follow_companions();
    }
    if is_shut_down { Ok(()) } else { Err("the editor left without a shutdown request".into()) }
}

struct Server {
    client: Arc<Client>,
    documents: FxHashMap<String, Document>,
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
            // A callee in one file has callers in others.
            "textDocument/didSave" if self.documents.get(uri).is_some_and(Document::is_compiled) => {
                let others = self.documents.iter().filter(|other| other.1.is_compiled() && other.0 != uri);
                let others: Vec<String> = others.map(|other| other.0.clone()).collect();
                self.documents.values_mut().for_each(|document| document.neighbours = None);
                std::iter::once(uri).chain(others.iter().map(String::as_str)).for_each(|uri| self.check(uri));
            }
            "textDocument/didClose" => {
                self.documents.remove(uri);
                self.client.send(Notification::new(
                    "textDocument/publishDiagnostics".into(),
                    json!({"uri": uri, "diagnostics": []}),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, uri: &str, about: &Value, change: &Value) {
        if let Some((document, content)) = self.documents.get_mut(uri).zip(change["text"].as_str()) {
            (document.version, document.content) = (about["version"].as_i64().unwrap_or(0), content.into());
            self.check(uri);
        }
    }

    fn open_files(&self) -> OpenFiles<'_> {
        OpenFiles(
            self.documents
                .values()
                .filter_map(|open| Some((open.path.as_deref()?, &*open.content)))
                .collect(),
        )
    }

    fn check(&mut self, uri: &str) {
        let Some(mut document) = self.documents.remove(uri) else { return };
        document.check(&self.open_files());
        self.documents.insert(uri.into(), document);
    }

    /// Not every editor tells of changes on disk, so the server looks for itself.
    fn follow_companions(&mut self) {
        let open = self.open_files();
        let stale = self.documents.iter().filter(|(_, document)| document.companions.have_changed(&open));
        let mut stale: Vec<String> = stale.map(|(uri, _)| uri.clone()).collect();
        for (uri, document) in &mut self.documents {
            stale.extend(document.neighbours.take_if(Neighbours::have_changed).map(|_| uri.clone()));
        }
        stale.iter().for_each(|uri| self.check(uri));
    }

    /// `None` if the document will answer.
    fn answer(&self, Request { id, method, params }: Request) -> Option<Response> {
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
        let line = |position: &Value| position["line"].as_u64().unwrap_or(0) as usize;
        let (first, last) = (line(&params["range"]["start"]), line(&params["range"]["end"]));
        if let Some(document) = self.documents.get(uri).filter(|_| method == "textDocument/inlayHint") {
            document.ask_for_hints(id, first..=last);
            return None;
        }
        let state = self.documents.get(uri).map(Document::state);
        let view = state.as_ref().and_then(|state| state.view.as_ref());
        let result = match method.as_str() {
            "textDocument/hover" => json!(view.and_then(|view| view.hover(&params["position"]))),
            "textDocument/inlayHint" => Value::Null,
            "textDocument/codeAction" => json!(view.map(|view| {
                let action = |(title, edits)| json!({"title": title, "kind": "quickfix", "edit": self.edit(uri, view.text.version, edits)});
                view.actions(&params["range"]["start"]).into_iter().map(action).collect::<Vec<_>>()
            })),
            _ => return Some(Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("quod does not answer {method}"))),
        };
        Some(Response::new_ok(id, result))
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
    match (Language::of(name), language.as_str()) {
        _ if Language::is_scalac_library(name) => None,
        (Some(Language::Scala | Language::Alive | Language::Llvm), _) => Some(name.into()),
        (Some(language), _) if language.is_compiled() => path_of(uri)?.into_os_string().into_string().ok(),
        _ if name.contains('.') => None,
        (_, Some("scala")) => Some(format!("{name}.scala")),
        (_, Some("llvm")) => Some(format!("{name}.ll")),
        _ => None,
    }
}
