//! An open document, and the thread that checks its newest text.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::{io, thread};

use lsp_server::{ErrorCode, Notification, RequestId, Response};
use quod_driver::{Answer, Cache, Incremental, Language};
use quod_report::{Cancel, Diagnostic, Finding, Run, STACK_BYTES, Sources};
use serde_json::json;

use crate::batches;
use crate::check::check;
use crate::companions::{Companions, OpenFiles, path_of};
use crate::neighbours::Neighbours;
use crate::positions::Positions;
use crate::server::Client;
use crate::view::{Text, View};

/// What the server and the checking thread both see.
struct Shared {
    uri: String,
    client: Arc<Client>,
    /// A check is cancelled under this lock, so it cannot publish afterwards.
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Only ever of the newest text.
    pub view: Option<View>,
    has_ended: bool,
    /// Requests for the hints of some lines. Many editors ask only once for each text, so they wait for all hints.
    waiting: Vec<(RequestId, RangeInclusive<usize>)>,
}

pub struct Document {
    shared: Arc<Shared>,
    name: String,
    pub path: Option<PathBuf>,
    pub version: i64,
    pub content: String,
    /// The other files that the newest check rests on.
    pub companions: Companions,
    pub neighbours: Option<Neighbours>,
    texts: mpsc::Sender<(Text, Cancel)>,
    running: Cancel,
}

impl Document {
    /// `name` ends in the extension that tells the language.
    pub fn open(uri: &str, name: String, client: Arc<Client>) -> io::Result<Document> {
        let shared = Arc::new(Shared { uri: uri.into(), client, state: Mutex::default() });
        let (texts, inbox) = mpsc::channel();
        let worker = shared.clone();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let mut cache = Cache::default();
            for (text, cancel) in inbox {
                worker.check(Arc::new(text), cancel, &mut cache);
            }
        })?;
        let (version, content, companions, neighbours, running) = Default::default();
        Ok(Document {
            shared,
            name,
            path: path_of(uri),
            version,
            content,
            companions,
            neighbours,
            texts,
            running,
        })
    }

    /// Cancels the running check, and starts one of `content`.
    pub fn check(&mut self, open: &OpenFiles) {
        self.stop();
        self.running = Cancel::default();
        let mut sources = Sources::default();
        let file = sources.add(&self.name, &self.content);
        let (companions, errors) = match self.is_compiled() {
            true => Default::default(),
            false => Companions::add(&mut sources, file, self.path.as_deref(), open),
        };
        self.companions = companions;
        // Typing changes nothing on disk.
        self.neighbours = self
            .neighbours
            .take()
            .or_else(|| Neighbours::of(self.path.as_ref().filter(|_| self.is_compiled())?));
        let text = Text {
            version: self.version,
            sources,
            file,
            positions: Positions::new(&self.content),
            errors,
            regions: Default::default(),
        };
        let _ = self.texts.send((text, self.running.clone()));
    }

    pub fn is_compiled(&self) -> bool {
        Language::of(&self.name).is_some_and(Language::is_compiled)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    pub fn ask_for_hints(&self, id: RequestId, lines: RangeInclusive<usize>) {
        let mut state = self.state();
        state.waiting.push((id, lines));
        self.shared.send_hints(&mut state);
    }

    fn stop(&self) {
        let mut state = self.state();
        self.running.cancel();
        for (id, _) in std::mem::take(&mut *state).waiting {
            let overtaken =
                Response::new_err(id, ErrorCode::ContentModified as i32, "the text has changed".into());
            self.shared.client.send(overtaken);
        }
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send_hints(&self, state: &mut State) {
        if let Some(view) = state.view.as_ref().filter(|_| state.has_ended) {
            state
                .waiting
                .drain(..)
                .for_each(|(id, lines)| self.client.send(Response::new_ok(id, view.hints(lines))));
        }
    }

    fn check(&self, text: Arc<Text>, cancel: Cancel, cache: &mut Cache) {
        if cancel.is_cancelled() {
            return;
        }
        let run = Run { cancel: cancel.clone(), ..self.client.run.clone() };
        let attempt = |listener| {
            let incremental = Incremental { cache, listener, file: text.file, regions: &text.regions };
            match &text.errors[..] {
                [] => check(&self.client.driver, &text.sources, &run, incremental, self.client.may_build),
                errors => Err(errors.to_vec()).into(),
            }
        };
        let attempt = || batches::during(attempt, |findings| self.publish(&text, findings, vec![], &cancel));
        let Answer { outcome, analysed, reused, .. } = catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| {
                Err(Diagnostic::general("quod failed on this text, which is a fault in quod").into()).into()
            });
        match outcome {
            Ok(findings) => self.publish(&text, findings, vec![], &cancel),
            Err(errors) => self.publish(&text, vec![], errors, &cancel),
        }
        let mut state = self.state();
        if !cancel.is_cancelled() {
            state.has_ended = true;
            self.send_hints(&mut state);
            self.client.refresh_hints();
            let params =
                json!({"uri": self.uri, "version": text.version, "analysed": analysed, "reused": reused});
            self.client.send(Notification::new("$/quod/checked".into(), params));
        }
    }

    fn publish(
        &self,
        text: &Arc<Text>,
        mut findings: Vec<Finding>,
        errors: Vec<Diagnostic>,
        cancel: &Cancel,
    ) {
        findings.sort_by_key(|finding| finding.span);
        let view = View { text: text.clone(), findings, errors };
        let params = json!({"uri": self.uri, "version": text.version, "diagnostics": view.diagnostics()});
        let mut state = self.state();
        if !cancel.is_cancelled() {
            state.view = Some(view);
            self.client.send(Notification::new("textDocument/publishDiagnostics".into(), params));
        }
    }
}
