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
