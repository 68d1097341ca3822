//! Runs a compiler within a deadline. Neither it nor anything that it starts outlives the call, or quod.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use quod_report::{Deadline, Diagnostic};

use super::{Compiled, Failure};

/// The leader of a process group, which kills the group once its input ends: when this is dropped, or quod dies.
struct Guard(Child);

impl Guard {
    fn start() -> io::Result<Guard> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read line; kill -KILL 0"]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Guard)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Gives what the command wrote to standard output. `install` says how to get its program.
pub fn run(command: &mut Command, install: &str, deadline: &Deadline) -> Compiled<String> {
    run_with(command, install, deadline, Command::spawn)
}

pub fn run_with(
    command: &mut Command,
    install: &str,
    deadline: &Deadline,
    start: impl FnOnce(&mut Command) -> io::Result<Child>,
) -> Compiled<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let _span = tracing::info_span!("compiler", name).entered();
    tracing::debug!(?command);
    let refuse = |error: io::Error| {
        let failure = Diagnostic::general(format!("cannot run {name}: {error}"));
        if error.kind() == io::ErrorKind::NotFound { failure.hint(install) } else { failure }
    };
    // Files, unlike pipes, never fill up.
    let mut outputs = [tempfile::tempfile().map_err(refuse)?, tempfile::tempfile().map_err(refuse)?];
    let guard = Guard::start().map_err(refuse)?;
    command.stdin(Stdio::null()).process_group(guard.0.id() as i32);
    command.stdout(outputs[0].try_clone().map_err(refuse)?).stderr(outputs[1].try_clone().map_err(refuse)?);
    let mut child = start(command).map_err(refuse)?;
    let status = loop {
        match (child.try_wait().map_err(refuse)?, deadline.check()) {
            (Some(status), _) => break status,
            (None, Ok(())) => std::thread::sleep(Duration::from_millis(1)),
            (None, Err(limit)) => {
                drop(guard);
                child.wait().map_err(refuse)?;
                return Err(Failure::Expired(format!("{limit}\n{name} had not finished")));
            }
        }
    };
    let (wanted, mut bytes) = (&mut outputs[usize::from(!status.success())], vec![]);
    wanted.rewind().and_then(|()| wanted.read_to_end(&mut bytes)).map_err(refuse)?;
    let text =
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    match status.success() {
        true => Ok(text),
        false if text.trim().is_empty() => {
            Err(Diagnostic::general(format!("{name} failed, with {status}")).into())
        }
        false => Err(Failure::Rejected(name, text)),
    }
}
