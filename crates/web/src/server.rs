//! The playground's server: who may ask, for what, and how much.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use quod_report::Run;

use crate::http::{Connection, Head, Refusal};
use crate::job::Job;
use crate::{Engine, assets, runs};

const MOST_CONNECTIONS: usize = 64;
/// A page starts its next run as it stops the last, which takes a moment to end.
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(3);

/// What the server allows a page.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Of the program, as JSON.
    pub request_bytes: usize,
    /// For all the questions of one run.
    pub run_time: Duration,
    /// Any further run is refused.
    pub runs_at_once: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { request_bytes: 1 << 20, run_time: Duration::from_secs(120), runs_at_once: 2 }
    }
}

/// A counting semaphore.
struct Places(Mutex<usize>, Condvar);

struct Place<'a>(&'a Places);

impl Places {
    fn new(count: usize) -> Places {
        Places(Mutex::new(count), Condvar::new())
    }

    fn take(&self, patience: Duration) -> Option<Place<'_>> {
        let (mut free, _) =
            self.1.wait_timeout_while(self.0.lock().ok()?, patience, |free| *free == 0).ok()?;
        *free = free.checked_sub(1)?;
        Some(Place(self))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.1.notify_one();
    }
}

/// A server that has its port.
pub struct Playground {
    listener: TcpListener,
    address: SocketAddr,
    limits: Limits,
    runs: Places,
}

impl Playground {
    /// Listens on loopback. Port 0 stands for any free one.
    pub fn bind(port: u16, limits: Limits) -> io::Result<Playground> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Playground {
            address: listener.local_addr()?,
            listener,
            limits,
            runs: Places::new(limits.runs_at_once),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each run gets the cores, the time for a question and the memory of `grant`.
    pub fn serve(&self, engine: &Engine, grant: &Run) -> ! {
        let connections = Places::new(MOST_CONNECTIONS);
        thread::scope(|scope| {
            loop {
                let Some(place) = connections.take(WAIT_FOR_A_TURN) else { continue };
                let Ok((stream, _)) = self.listener.accept() else { continue };
                // A client that has gone, or a thread that was refused, ends only its own connection.
                let _ = thread::Builder::new().spawn_scoped(scope, move || {
                    let _ = self.answer(stream, engine, grant);
                    drop(place);
                });
            }
        })
    }

    fn answer(&self, stream: TcpStream, engine: &Engine, grant: &Run) -> io::Result<()> {
        let mut connection = Connection::new(stream)?;
        let head = match connection.read_head().and_then(|head| self.admit(head)) {
            Ok(head) => head,
            Err(refusal) => return connection.refuse(refusal),
        };
        match (head.method.as_str(), head.path.as_str()) {
            ("POST", "/run") => match self.accept_job(&head, &mut connection) {
                Ok((job, _place)) => runs::stream(&job, engine, grant, self.limits.run_time, &mut connection),
                Err(refusal) => connection.refuse(refusal),
            },
            ("GET", path) if let Some((media_type, content)) = assets::at(path) => {
                connection.respond("200 OK", media_type)?;
                connection.send(&content)
            }
            _ => connection.refuse(Refusal("404 Not Found", "there is no such page".into())),
        }
    }

    /// Any site can make a browser send a request here. It shows in `Origin`, or in `Host` if the site has
    /// pointed its own name at this machine.
    fn admit(&self, head: Head) -> Result<Head, Refusal> {
        let host = head.header("host").unwrap_or_default().to_ascii_lowercase();
        let (name, port) = host.split_once(':').unwrap_or((&host, "80"));
        let is_ours = ["127.0.0.1", "localhost"].contains(&name) && port == self.address.port().to_string();
        if is_ours && head.header("origin").is_none_or(|origin| origin == format!("http://{host}")) {
            Ok(head)
        } else {
            Err(Refusal(
                "403 Forbidden",
                format!("the playground answers only its own page, http://{}/", self.address),
            ))
        }
    }

    fn accept_job(&self, head: &Head, connection: &mut Connection) -> Result<(Job, Place<'_>), Refusal> {
        // No form can send this type, so this also stops a browser that leaves `Origin` out.
        if head.header("content-type").is_none_or(|given| given.split(';').next() != Some("application/json"))
        {
            return Err(Refusal("415 Unsupported Media Type", "send application/json".into()));
        }
        let length = head.header("content-length").and_then(|length| length.parse::<usize>().ok());
        let length = length.ok_or_else(|| Refusal("411 Length Required", "give Content-Length".into()))?;
        if length > self.limits.request_bytes {
            let why = format!(
                "the playground takes up to {} KB; use the command line",
                self.limits.request_bytes >> 10
            );
            return Err(Refusal("413 Content Too Large", why));
        }
        let job = serde_json::from_slice(connection.read_body(length)?).map_err(Refusal::bad_request)?;
        let busy =
            || Refusal("429 Too Many Requests", "too many runs are under way; stop one, or wait".into());
        Ok((job, self.runs.take(WAIT_FOR_A_TURN).ok_or_else(busy)?))
    }
}
