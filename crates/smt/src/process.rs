//! One solver process: capped in memory, never waited for past a deadline, and unable to outlive quod.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use quod_report::{Deadline, Expired};

/// Why a solver gave no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SolverError {
    /// A limit was reached.
    Expired(Expired),
    /// It could not start, died, ran out of memory or refused a command.
    Failed(String),
}

impl fmt::Display for SolverError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SolverError::Expired(limit) => limit.fmt(f),
            SolverError::Failed(why) => write!(f, "the solver {why}"),
        }
    }
}

impl From<Expired> for SolverError {
    fn from(limit: Expired) -> SolverError {
        SolverError::Expired(limit)
    }
}

/// Echoed after each batch of commands, so that the end of the reply is known.
const END_OF_REPLY: &str = "@end";
/// How soon a cancelled run notices.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Z3 frees and allocates large tables at each `reset`. With these, glibc keeps that memory, in huge pages, and
/// does not fault it in again.
const MALLOC_TUNABLES: &str =
    "glibc.malloc.mmap_threshold=16777216:glibc.malloc.trim_threshold=67108864:glibc.malloc.hugetlb=1";

pub(crate) struct Process {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl Process {
    pub fn start(binary: &Path, memory_bytes: u64) -> Result<Process, SolverError> {
        let mut command = Command::new(binary);
        command.args(["-smt2", "-in"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.env("GLIBC_TUNABLES", std::env::var_os("GLIBC_TUNABLES").unwrap_or(MALLOC_TUNABLES.into()));
        let parent = std::process::id();
        // SAFETY: `confine` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(move || confine(parent, memory_bytes)) };
        let mut child = spawn_from_lasting_thread(command).map_err(|error| {
            SolverError::Failed(format!("at {} did not start: {error}", binary.display()))
        })?;
        let input = child.stdin.take().expect("piped above");
        let output = child.stdout.take().expect("piped above");
        // SAFETY: the descriptor is open. Without the flag, a busy solver would block a write past the deadline.
        unsafe { libc::fcntl(input.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        Ok(Process { child, input, output })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends commands and returns all that they print. After an error the process is of no more use.
    pub fn exchange(&mut self, commands: &str, deadline: &Deadline) -> Result<String, SolverError> {
        let request = format!("{commands}(echo \"{END_OF_REPLY}\")\n");
        let mut unsent = request.as_bytes();
        let mut reply = vec![];
        let mut buffer = [0; 1 << 14];
        loop {
            deadline.check()?;
            if !unsent.is_empty() {
                match self.input.write(unsent) {
                    Ok(sent) => unsent = &unsent[sent..],
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                    Err(_) => return Err(self.cause_of_death()),
                }
            }
            if !self.wait_for_output(!unsent.is_empty(), deadline.remaining().min(POLL_INTERVAL)) {
                continue;
            }
            match self.output.read(&mut buffer) {
                Ok(read) if read > 0 => reply.extend_from_slice(&buffer[..read]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return Err(self.cause_of_death()),
            }
            if let Some(answer) =
                reply.strip_suffix(b"\n").and_then(|r| r.strip_suffix(END_OF_REPLY.as_bytes()))
            {
                return Ok(String::from_utf8_lossy(answer).into_owned());
            }
        }
    }

    /// Returns early, and false, if `writing` and the input has room again.
    fn wait_for_output(&self, writing: bool, limit: Duration) -> bool {
        let mut pipes = [
            libc::pollfd { fd: self.output.as_raw_fd(), events: libc::POLLIN, revents: 0 },
            libc::pollfd { fd: self.input.as_raw_fd(), events: libc::POLLOUT, revents: 0 },
        ];
        // SAFETY: the count is within the array.
        unsafe { libc::poll(pipes.as_mut_ptr(), if writing { 2 } else { 1 }, limit.as_millis() as i32 + 1) };
        pipes[0].revents != 0
    }

    fn cause_of_death(&mut self) -> SolverError {
        const Z3_OUT_OF_MEMORY: i32 = 101;
        let _ = self.child.kill();
        SolverError::Failed(match self.child.wait() {
            Ok(status) if status.code() == Some(Z3_OUT_OF_MEMORY) => {
                "reached the memory limit; raise it with --memory".into()
            }
            Ok(status) => format!("stopped without an answer ({status})"),
            Err(error) => format!("stopped without an answer ({error})"),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn confine(parent: u32, memory_bytes: u64) -> io::Result<()> {
    let cap = libc::rlimit { rlim_cur: memory_bytes, rlim_max: memory_bytes };
    // SAFETY: plain system calls on valid arguments.
    unsafe {
        // This fails only under a lower cap, which then holds.
        libc::setrlimit(libc::RLIMIT_DATA, &cap);
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::getppid() as u32 != parent {
            return Err(ErrorKind::BrokenPipe.into());
        }
    }
    Ok(())
}

/// Linux sends the parent-death signal when the spawning *thread* ends, and pooled solvers outlive workers.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Request = (Command, mpsc::Sender<io::Result<Child>>);
    static REQUESTS: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        std::thread::spawn(move || {
            for (mut command, reply) in requests {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, spawned) = mpsc::channel();
    REQUESTS.send((command, reply)).map_err(|_| ErrorKind::BrokenPipe)?;
    spawned.recv().map_err(|_| ErrorKind::BrokenPipe)?
}
