//! An open document, and the thread that checks its newest text.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::{io, thread};

use lsp_server::Notification;
use quod_report::{Cancel, Diagnostic, Finding, Run, STACK_BYTES, Sources};
use serde_json::json;

use crate::check::Check;
use crate::companions::{Companions, path_of};
use crate::memory::Memory;
use crate::positions::Positions;
use crate::server::Client;
use crate::view::{Text, View};

/// What the server and the checking thread both see.
struct Shared {
    uri: String,
    client: Arc<Client>,
    /// Only ever of the newest text. A check is cancelled under this lock, so it cannot publish afterwards.
    view: Mutex<Option<View>>,
}

pub struct Document {
    shared: Arc<Shared>,
    name: String,
    pub path: Option<PathBuf>,
    pub version: i64,
    pub content: String,
    /// The other files that the newest check rests on.
    pub companions: Vec<PathBuf>,
    texts: mpsc::Sender<(Text, Cancel)>,
    running: Cancel,
}

impl Document {
    /// `name` ends in the extension that tells the language.
    pub fn open(uri: &str, name: String, client: Arc<Client>) -> io::Result<Document> {
        let shared = Arc::new(Shared { uri: uri.into(), client, view: Mutex::new(None) });
        let (texts, inbox) = mpsc::channel();
        let worker = shared.clone();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let mut memory = Memory::default();
            for (text, cancel) in inbox {
                worker.check(Arc::new(text), cancel, &mut memory);
            }
        })?;
        let (version, content, companions, running) = Default::default();
        Ok(Document { shared, name, path: path_of(uri), version, content, companions, texts, running })
    }

    /// Cancels the running check, and starts one of `content`. `unsaved` gives the text of any open file.
    pub fn check<'a>(&mut self, unsaved: impl Fn(&Path) -> Option<&'a str>) {
        self.stop();
        self.running = Cancel::default();
        let mut sources = Sources::default();
        let file = sources.add(&self.name, &self.content);
        let Companions { paths, errors } = Companions::add(&mut sources, file, self.path.as_deref(), unsaved);
        self.companions = paths;
        let text =
            Text { version: self.version, sources, file, positions: Positions::new(&self.content), errors };
        let _ = self.texts.send((text, self.running.clone()));
    }

    pub fn view(&self) -> MutexGuard<'_, Option<View>> {
        self.shared.view.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop(&self) {
        let mut view = self.view();
        self.running.cancel();
        *view = None;
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn check(self: &Arc<Self>, text: Arc<Text>, cancel: Cancel, memory: &mut Memory) {
        if cancel.is_cancelled() {
            return;
        }
        let (this, early_text, early_cancel) = (self.clone(), text.clone(), cancel.clone());
        let listener = Arc::new(move |findings: &[Finding]| {
            this.publish(&early_text, findings.to_vec(), vec![], &early_cancel)
        });
        let run = Run { cancel: cancel.clone(), ..self.client.run.clone() };
        let check = Check { memory, solvers: &self.client.solvers, run: &run, listener, file: text.file };
        let attempt = || match &text.errors[..] {
            [] => check.run(&mut text.sources.clone()),
            errors => Err(errors.to_vec()),
        };
        let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| {
            Err(Diagnostic::general("quod failed on this text, which is a fault in quod").into())
        });
        let (analysed, reused) =
            outcome.as_ref().map_or((0, 0), |checked| (checked.analysed, checked.reused));
        match outcome {
            Ok(checked) => self.publish(&text, checked.findings, vec![], &cancel),
            Err(errors) => self.publish(&text, vec![], errors, &cancel),
        }
        if !cancel.is_cancelled() {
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
        let mut current = self.view.lock().unwrap_or_else(PoisonError::into_inner);
        if !cancel.is_cancelled() {
            *current = Some(view);
            self.client.send(Notification::new("textDocument/publishDiagnostics".into(), params));
        }
    }
}
