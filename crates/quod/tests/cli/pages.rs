//! The code in the README and the manual, and a place to run it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// The language of code that stands in a sentence or a table.
pub const INLINE: &str = "inline";

pub struct Code {
    pub language: String,
    pub text: String,
}

use crate::common::checkout;

pub fn pages() -> Vec<String> {
    let names = fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let docs = names.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    docs.chain(["README.md".into(), "CONTRIBUTING.md".into()]).collect()
}

pub fn code(page: &str) -> Vec<Code> {
    let text = fs::read_to_string(checkout().join(page)).unwrap();
    let (mut events, mut found) = (Parser::new_ext(&text, Options::ENABLE_TABLES), vec![]);
    while let Some(event) = events.next() {
        match event {
            Event::Code(text) => found.push(Code { language: INLINE.into(), text: text.to_string() }),
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = match kind {
                    CodeBlockKind::Fenced(language) => language.to_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                let parts = events.by_ref().map_while(|event| match event {
                    Event::Text(text) => Some(text.to_string()),
                    _ => None,
                });
                found.push(Code { language, text: parts.collect() });
            }
            _ => {}
        }
    }
    found
}

/// The page's first block in that language.
pub fn snippet(page: &str, language: &str) -> String {
    code(page).into_iter().find(|code| code.language == language).expect(language).text
}

/// A user's home folder, with links to the examples and the library, and with `quod` on `PATH`.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Home {
        let home = Home(tempfile::tempdir().unwrap());
        for folder in ["examples", "library"] {
            symlink(checkout().join(folder), home.path().join(folder)).unwrap();
        }
        fs::create_dir(home.path().join("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_quod"), home.path().join("bin/quod")).unwrap();
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// `HOME` itself stays, since cargo and npm keep their settings there.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}/bin:{}", self.path().display(), std::env::var("PATH").unwrap());
        command.current_dir(self.path()).env("PATH", path).stdin(Stdio::null());
        for kind in ["CONFIG", "CACHE", "STATE", "DATA"] {
            command.env(format!("XDG_{kind}_HOME"), self.path().join(kind.to_lowercase()));
        }
        command
    }

    /// The script's exit status, and all that it prints.
    pub fn bash(&self, script: &str) -> (i32, String) {
        let output = self.command("bash").args(["-ec", &format!("exec 2>&1\n{script}")]).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout).into())
    }
}
