//! The language server, driven by headless Neovim.

use std::process::{Command, Stdio};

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
