//! A folder for one text, and a compiler that can read only that folder and its own toolchain.
//!
//! The kernel's Landlock confines the thread that starts the compiler, and so the compiler and all that it starts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, thread};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use quod_report::{Deadline, Diagnostic};

use super::{Compiled, process, rustc};

/// What a compiler of the system needs to start, and the system's headers.
const SYSTEM: &str = "/lib /lib64 /usr/lib /usr/lib64 /usr/include /etc/ld.so.cache /dev/null";

/// The folder goes when this is dropped.
#[derive(Debug)]
pub struct Sandbox {
    _kept: tempfile::TempDir,
    /// With no link in it.
    pub(crate) folder: PathBuf,
}

impl Sandbox {
    /// Fails with the reason if this system cannot confine a compiler.
    pub fn new() -> Result<Sandbox, Diagnostic> {
        let refuse = |why: &dyn std::fmt::Display| {
            Diagnostic::general(format!(
                "C and Rust are compiled here only in a sandbox, and there is none: {why}"
            ))
            .hint("it needs Linux 5.19 with Landlock switched on; the command line needs no sandbox")
        };
        let kept = tempfile::tempdir().map_err(|error| refuse(&error))?;
        let folder = kept.path().canonicalize().map_err(|error| refuse(&error))?;
        let sandbox = Sandbox { _kept: kept, folder };
        sandbox.confined(&[], || ()).map_err(|error| refuse(&error))?;
        Ok(sandbox)
    }

    pub(super) fn confined<T: Send>(
        &self,
        toolchain: &[PathBuf],
        work: impl FnOnce() -> T + Send,
    ) -> Result<T, RulesetError> {
        let readable = SYSTEM.split(' ').map(Path::new).chain(toolchain.iter().map(PathBuf::as_path));
        let confine = || {
            // The second version is the first in which a file can move between folders, as rustc's do.
            Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::from_all(ABI::V2))?
                .create()?
                .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V2)))?
                .add_rules(path_beneath_rules([&self.folder], AccessFs::from_all(ABI::V2)))?
                .restrict_self()
                .map(|_| work())
        };
        thread::scope(|scope| scope.spawn(confine).join().expect("starting a process does not panic"))
    }

    /// As [`process::run`], with an empty environment.
    pub(super) fn run(&self, command: &Command, install: &str, deadline: &Deadline) -> Compiled<String> {
        let name = command.get_program();
        // What the path has for rustc may be rustup, which reads the user's settings.
        let program = if name == rustc::program() {
            let root = process::run(Command::new(name).arg("--print=sysroot"), install, deadline)?;
            Path::new(root.trim_end()).join("bin/rustc")
        } else {
            let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
            let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
            found
                .ok_or_else(|| Diagnostic::general(format!("cannot find {}", name.display())).hint(install))?
        };
        let program = fs::canonicalize(program)?;
        let library = program.ancestors().nth(2).map(|prefix| prefix.join("lib"));
        let toolchain: Vec<PathBuf> = library.into_iter().chain([program.clone()]).collect();
        let mut confined = Command::new(program);
        confined.args(command.get_args()).current_dir(&self.folder).env_clear().env("TMPDIR", &self.folder);
        confined.envs(
            command
                .get_envs()
                .filter(|it| it.0 == super::rustc::UNSTABLE)
                .filter_map(|it| Some((it.0, it.1?))),
        );
        let start = |command: &mut Command| {
            self.confined(&toolchain, || command.spawn()).map_err(io::Error::other)?
        };
        process::run_with(&mut confined, install, deadline, start)
    }
}
