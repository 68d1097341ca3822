//! The language server, driven by headless Neovim, and by an editor that sends bad messages.

use std::io::{BufRead, Read, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::clients::Editor;

#[test]
fn the_server_outlives_messages_that_it_cannot_read() {
    let mut editor = Editor::start(crate::command().arg("lsp"));
    editor.diagnostics();
    let send = |editor: &mut Editor, body: &[u8]| {
        let input = editor.server.0.stdin.as_mut().unwrap();
        write!(input, "a stray line\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
        input.write_all(body).unwrap();
    };
    let bad: [(&[u8], Value, i32); 3] = [
        (b"{ not JSON", Value::Null, -32700),
        (b"\xff\xfe", Value::Null, -32700),
        (b"{\"id\": 7}", json!(7), -32600),
    ];
    for (body, id, code) in bad {
        send(&mut editor, body);
        let header: Vec<String> = editor.output.by_ref().lines().take(2).map(Result::unwrap).collect();
        let length = header[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        let answer: Value = serde_json::from_reader(editor.output.by_ref().take(length)).unwrap();
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)));
    }
    let text = "object A { /* HALF */ def f(x: BigInt): BigInt = { x } ensuring (_ > 0) }";
    let params =
        json!({"textDocument": {"uri": "file:///A.scala", "version": 2}, "contentChanges": [{"text": text}]});
    let change = json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": params});
    send(&mut editor, change.to_string().replace("HALF", "\\ud83d").as_bytes());
    assert!(editor.diagnostics().contains("f(0)"));
}

#[test]
fn neovim_shows_verdicts_hints_and_counterexamples_and_applies_the_action() {
    if !crate::has_tool("nvim", "--version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new("nvim")
        .args([
            "--headless",
            "--clean",
            "-n",
            "-i",
            "NONE",
            "-c",
            "lua dofile(vim.env.SCRIPT)",
            "-c",
            "cquit",
        ])
        .env("SCRIPT", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/editor.lua"))
        .env("QUOD", env!("CARGO_BIN_EXE_quod"))
        .envs(["XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"].map(|name| (name, folder.path())))
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A file of C that is open in an editor, beside a header `g.h`.
struct Open {
    folder: tempfile::TempDir,
    editor: Editor,
    uri: String,
}

impl Open {
    /// The disk has CRLF, and the editor does not.
    fn new(header: &str, text: &str) -> Option<Open> {
        crate::has_tool("clang-22", "--version").then_some(())?;
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().canonicalize().unwrap().join("a.c");
        std::fs::write(file.with_file_name("g.h"), header).unwrap();
        std::fs::write(&file, text.replace('\n', "\r\n")).unwrap();
        let uri = format!("file://{}", file.display());
        Some(Open { editor: Editor::open(crate::command().arg("lsp"), &uri, text), folder, uri })
    }

    fn save(&mut self, text: &str) -> String {
        let document = json!({"uri": self.uri, "version": 2});
        self.editor.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        );
        assert_eq!(self.editor.diagnostics(), "[]");
        std::fs::write(self.folder.path().join("a.c"), text).unwrap();
        self.editor.notify("textDocument/didSave", json!({"textDocument": document}));
        self.editor.diagnostics()
    }
}

#[test]
fn a_header_that_changes_on_disk_is_noticed() {
    let text = "#include \"g.h\"\n// quod: steps <= 10\nvoid f(int n) { for (int i = 0; i < N; i++); }\n";
    let Some(mut open) = Open::new("#define N 5", text) else { return };
    assert!(!open.editor.diagnostics().contains("refuted"));
    let header = tempfile::NamedTempFile::new_in(open.folder.path()).unwrap();
    std::fs::write(&header, "#define N (n)").unwrap();
    header.persist(open.folder.path().join("g.h")).unwrap();
    assert!(open.editor.diagnostics().contains("refuted"));
}

#[test]
fn a_result_is_renewed_when_code_that_it_does_not_reach_changes_it() {
    let text = "static void slow(int n) { for (int i = 0; i < n; i++); }\nvoid (*hook)(int);
        // quod: steps <= 10\nvoid f(int n) { hook(n); }\nvoid other(void) {}\nvoid set(void) { slow(1); }\n";
    let Some(mut open) = Open::new("", text) else { return };
    assert!(!open.editor.diagnostics().contains("a pointer in a global"));
    assert!(open.save(&text.replace("slow(1)", "hook = slow")).contains("a pointer in a global"));
}

#[test]
fn a_line_of_a_header_is_cited_as_it_stands() {
    let header = "int more(void); static inline void spin(unsigned n) { while (more()); }";
    let text = "#include \"g.h\"\n// quod: steps in O(1)\nvoid f(unsigned n) { spin(n); }\n";
    let Some(mut open) = Open::new(header, text) else { return };
    let shown = open.editor.diagnostics();
    assert!(shown.contains("g.h:1"), "{shown}");
    let moved = tempfile::NamedTempFile::new_in(open.folder.path()).unwrap();
    std::fs::write(&moved, format!("\n\n{header}")).unwrap();
    moved.persist(open.folder.path().join("g.h")).unwrap();
    assert!(open.editor.diagnostics().contains("g.h:3"));
}

#[test]
fn a_toolchain_of_the_project_is_not_run_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let (file, text) = (folder.path().join("a.rs"), "pub fn f() {}");
    std::fs::write(&file, text).unwrap();
    std::fs::write(folder.path().join("rust-toolchain.toml"), "[toolchain]\npath = \"/nowhere\"").unwrap();
    let uri = format!("file://{}", file.display());
    let mut editor = Editor::open(crate::command().current_dir(&folder).arg("lsp"), &uri, text);
    assert!(editor.diagnostics().contains("can run the project's code"));
}
