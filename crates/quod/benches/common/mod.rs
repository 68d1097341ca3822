//! What the benchmarks share: running a command under a time limit, and measuring it.

// Each benchmark uses only a part.
#![allow(dead_code)]

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

pub struct Measured {
    /// `None` if it was stopped at the limit, or by a signal.
    pub status: Option<i32>,
    pub stdout: String,
    /// User and system time, with that of the children it waited for.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_megabytes: f64,
}

/// The benchmark's arguments, without the flag that cargo adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

pub fn quod() -> Command {
    Command::new(env!("CARGO_BIN_EXE_quod"))
}

/// A path as the user meant it: cargo runs a benchmark in its package's folder.
pub fn from_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The files below `folder` that end in `.extension`, sorted.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut found = vec![];
    for path in entries.map(|entry| entry.expect("the folder can be listed").path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// A limit on CPU time does not depend on the machine's load.
pub fn limit_cpu(command: &mut Command, limit: Duration) -> &mut Command {
    let limit = libc::rlimit { rlim_cur: limit.as_secs(), rlim_max: limit.as_secs() };
    // SAFETY: `setrlimit` may be called between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            Ok(())
        })
    }
}

pub fn measure(command: &mut Command, limit: Duration) -> Measured {
    let mut output = tempfile::tempfile().expect("a temporary file");
    command.stdin(Stdio::null()).stderr(Stdio::null()).stdout(output.try_clone().expect("a second handle"));
    let started = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it, and also gives its use of resources")]
    let child = command.process_group(0).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let id = child.id() as libc::pid_t;
    let (ended, ending) = mpsc::channel::<()>();
    let watchdog = std::thread::spawn(move || {
        if ending.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            // SAFETY: this signals only the process group that was started above.
            unsafe { libc::kill(-id, libc::SIGKILL) };
        }
    });
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(id, &mut status, 0, &mut usage);
        usage
    };
    let wall_seconds = started.elapsed().as_secs_f64();
    drop(ended);
    watchdog.join().expect("the watchdog ends");
    let mut bytes = vec![];
    output.rewind().and_then(|()| output.read_to_end(&mut bytes)).expect("the output can be read");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Measured {
        status: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
        stdout: String::from_utf8_lossy(&bytes).into(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall_seconds,
        peak_megabytes: usage.ru_maxrss as f64 / 1024.0,
    }
}
