//! The manual's set-ups for editors, shells and CI, each given word for word to the program that it is for.

use std::fs;
use std::process::Command;

use crate::pages::{Home, snippet};
use crate::{eventually, has_tool, succeed};

#[test]
fn neovim() {
    // Debian's is too old for inlay hints, so CI names another.
    let nvim = std::env::var("QUOD_NVIM").unwrap_or_default();
    if !quod_testing::needs("Neovim 0.10 or later, named by QUOD_NVIM", !nvim.is_empty()) {
        return;
    }
    let home = Home::new();
    home.write("config/nvim/init.lua", &snippet("docs/editors.md", "lua"));
    home.write("session.lua", include_str!("fixtures/setup.lua"));
    succeed(home.command(&nvim).args(["--headless", "-n", "-c", "luafile session.lua", "-c", "cquit"]));
}

/// A program on the screen of a tmux server of its own.
struct Terminal<'a> {
    home: &'a Home,
    socket: tempfile::TempDir,
}

impl Terminal<'_> {
    fn open<'a>(home: &'a Home, program: &[&str]) -> Terminal<'a> {
        let terminal = Terminal { home, socket: tempfile::tempdir().unwrap() };
        succeed(terminal.tmux().args(["new-session", "-d", "-x", "150", "-y", "50", "env"]).args(program));
        terminal
    }

    fn tmux(&self) -> Command {
        let mut tmux = self.home.command("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.socket.path().join("socket"));
        tmux.env("HOME", self.home.path());
        tmux
    }

    fn press(&self, keys: &[&str]) -> &Self {
        succeed(self.tmux().arg("send-keys").args(keys));
        self
    }

    fn screen(&self) -> String {
        succeed(self.tmux().args(["capture-pane", "-p"]))
    }

    fn await_text(&self, text: &str) -> &Self {
        eventually(&format!("the screen shows `{text}`"), || self.screen().contains(text));
        self
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.tmux().args(["capture-pane", "-p"]).status();
        }
        let _ = self.tmux().arg("kill-server").output();
    }
}

#[test]
fn helix() {
    if !has_tool("hx", "--version") || !has_tool("tmux", "-V") {
        return;
    }
    let home = Home::new();
    home.write("config/helix/languages.toml", &snippet("docs/editors.md", "toml"));
    home.write("config/helix/config.toml", "[editor.lsp]\ndisplay-inlay-hints = true\n");
    for (place, mark, hover) in
        [("wrong.opt:4", "●   3", "i3 %x = "), ("pairs.ll:30", "●  29", "inputs  float %x")]
    {
        let helix = Terminal::open(&home, &["hx", &format!("examples/peephole/{place}")]);
        helix.await_text(mark).press(&["Space", "k"]).await_text(hover);
    }
    let helix = Terminal::open(&home, &["hx", "examples/bounds/InsertionSort.scala:5"]);
    helix
        .await_text("steps <= ?=7")
        .await_text("●  10")
        .press(&["Space", "a"])
        .await_text("Write in the inferred constants of insert");
    helix.press(&["Enter"]).await_text("steps <= 7 * sorted.size + 3)");
}

#[test]
fn the_tab_key_completes_commands_options_values_and_files() {
    for (shell, file, first) in [
        ("bash", ".bashrc", "PS1='ready '"),
        ("zsh", ".zshrc", "PS1='ready '; autoload -U compinit; compinit -u"),
        ("fish", "config/fish/config.fish", "function fish_prompt; echo 'ready '; end"),
    ] {
        if !has_tool(shell, "--version") || !has_tool("tmux", "-V") {
            continue;
        }
        let home = Home::new();
        home.write(file, &format!("{first}\n{}", snippet("docs/ci.md", shell)));
        // Else fish starts a process that reads every manual page, and outlives it.
        home.write("data/fish/generated_completions/none", "");
        let keys = ["quod cou\t--form\tsar\texamples/count/cha\t", "Enter"];
        Terminal::open(&home, &[shell]).await_text("ready").press(&keys).await_text("\"ruleId\"");
    }
}

/// `tests/install.rs` covers the step that installs quod.
#[test]
fn the_workflow_is_valid_and_its_check_writes_what_it_uploads() {
    let (home, workflow) = (Home::new(), snippet("docs/ci.md", "yaml"));
    if has_tool("actionlint", "--version") {
        home.write("quod.yml", &workflow);
        succeed(home.command("actionlint").arg("quod.yml"));
    }
    let after =
        |key| workflow.split_once(key).unwrap().1.lines().next().unwrap().trim_end_matches([' ', '}']);
    let linear = "pub fn f(n: usize) {\n    for _ in 0..n {}\n}";
    home.write("Cargo.toml", "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"");
    home.write("src/lib.rs", linear);
    assert_eq!(home.bash("quod bounds . --save-baseline quod-baseline.jsonl").0, 0);
    for (text, status) in [(linear.into(), 0), (linear.replace("{}", "{ for _ in 0..n {} }"), 3)] {
        home.write("src/lib.rs", &text);
        assert_eq!(home.bash(&format!("quod {}", after("run: quod "))), (status, String::new()));
        let log = fs::read_to_string(home.path().join(after("sarif_file: "))).unwrap();
        assert_eq!(log.contains(r#""uri": "src/lib.rs""#), status != 0, "{log}");
    }
}
