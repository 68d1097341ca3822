//! As much HTTP/1.1 as the playground needs: one request a connection, of limited size, within a limited time.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use quod_report::Deadline;

const MOST_HEAD_BYTES: usize = 64 << 10;
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Ace writes its own style elements, with images inside them.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// A status line's code and phrase, and what to tell the user.
pub struct Refusal(pub &'static str, pub String);

impl Refusal {
    pub fn bad_request(why: impl ToString) -> Refusal {
        Refusal("400 Bad Request", why.to_string())
    }
}

pub struct Head {
    pub method: String,
    pub path: String,
    headers: Vec<(String, String)>,
}

impl Head {
    /// A repeated header gives its values with commas between them.
    pub fn header(&self, name: &str) -> Option<String> {
        let named = self.headers.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.clone()).reduce(|all, next| format!("{all},{next}"))
    }
}

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    /// For the whole request, so that a trickle of bytes cannot hold a connection.
    deadline: Deadline,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Connection> {
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Connection { stream, received: vec![], deadline: Deadline::after(PATIENCE) })
    }

    fn receive(&mut self) -> Result<(), Refusal> {
        let mut chunk = [0; 16 << 10];
        // A timeout of zero is an error, which is what a passed deadline should be.
        let timed = self.stream.set_read_timeout(Some(self.deadline.remaining()));
        match timed.and_then(|()| self.stream.read(&mut chunk)) {
            Ok(0) => Err(Refusal::bad_request("the request ends early")),
            Ok(count) => {
                self.received.extend(&chunk[..count]);
                Ok(())
            }
            Err(_) => Err(Refusal("408 Request Timeout", "the request took too long".into())),
        }
    }

    pub fn read_head(&mut self) -> Result<Head, Refusal> {
        while self.received.len() <= MOST_HEAD_BYTES {
            self.receive()?;
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(length) =
                request.parse(&self.received).map_err(Refusal::bad_request)?
            {
                let owned = |header: &httparse::Header| {
                    (header.name.into(), String::from_utf8_lossy(header.value).into())
                };
                let head = Head {
                    method: request.method.unwrap_or_default().into(),
                    path: request.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
                    headers: request.headers.iter().map(owned).collect(),
                };
                self.received.drain(..length);
                return Ok(head);
            }
        }
        Err(Refusal("431 Request Header Fields Too Large", "the headers are too large".into()))
    }

    pub fn read_body(&mut self, length: usize) -> Result<&[u8], Refusal> {
        while self.received.len() < length {
            self.receive()?;
        }
        Ok(&self.received[..length])
    }

    /// Starts the response. Its body is all that is sent until the connection closes.
    pub fn respond(&mut self, status: &str, media_type: &str) -> io::Result<()> {
        self.send(&format!(
            "HTTP/1.1 {status}\r\nContent-Type: {media_type}; charset=utf-8\r\nConnection: close\r\n\
             Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\
             Cross-Origin-Resource-Policy: same-origin\r\nContent-Security-Policy: {POLICY}\r\n\r\n"
        ))
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.stream.write_all(text.as_bytes())
    }

    pub fn refuse(mut self, Refusal(status, why): Refusal) -> io::Result<()> {
        self.respond(status, "text/plain")?;
        self.send(&why)?;
        self.stream.shutdown(std::net::Shutdown::Write)?;
        // Closing with bytes unread would reset the connection, and the client might never see why.
        while self.receive().is_ok() {
            self.received.clear();
        }
        Ok(())
    }
}
