//! Messages on standard input and output. Unlike `lsp_server`'s own transport, it outlives a message that it cannot
//! read.

use std::io::{self, BufRead, Read, Write};
use std::thread;

use lsp_server::{Connection, ErrorCode, Message};
use serde_json::{Value, json};

/// The connection ends after `exit`, or with the input.
pub fn stdio() -> Connection {
    let (server, Connection { sender, receiver }) = Connection::memory();
    thread::spawn(move || receiver.iter().try_for_each(|message| message.write(&mut io::stdout().lock())));
    thread::spawn(move || {
        while let Some(body) = next_body(&mut io::stdin().lock()) {
            match parse(&body) {
                Ok(Message::Notification(notification)) if notification.method == "exit" => break,
                Ok(message) => _ = sender.send(message),
                Err(None) => {}
                Err(Some(answer)) => {
                    let (answer, mut out) = (answer.to_string(), io::stdout().lock());
                    let _ = write!(out, "Content-Length: {}\r\n\r\n{answer}", answer.len()).and(out.flush());
                }
            }
        }
    });
    server
}

/// Skips whatever stands before the next header with a length.
fn next_body(input: &mut impl BufRead) -> Option<String> {
    let mut length = None;
    loop {
        let mut line = vec![];
        input.read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if let Some((_, count)) = line.rsplit_once("content-length:") {
            length = count.trim().parse().ok();
        } else if let Some(length) = length.filter(|_| line.is_empty()) {
            let mut body = vec![];
            input.take(length).read_to_end(&mut body).ok()?;
            return Some(String::from_utf8_lossy(&body).into());
        }
    }
}

/// The error is the answer that JSON-RPC asks for. A response gets none, lest two sides trade errors for ever.
fn parse(body: &str) -> Result<Message, Option<Value>> {
    let refusal = |id: &Value, code: ErrorCode, why: &str| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": why}});
    let json: Value = serde_json::from_str(&without_lone_surrogates(body)).map_err(|error| {
        refusal(&Value::Null, ErrorCode::ParseError, &format!("this is not JSON: {error}"))
    })?;
    let is_response = json.get("result").or(json.get("error")).is_some();
    let invalid = refusal(&json["id"], ErrorCode::InvalidRequest, "this is not a message of the protocol");
    serde_json::from_value(json).map_err(|_| (!is_response).then_some(invalid))
}

/// An editor's text is UTF-16, and may hold half a pair. U+FFFD has the same width, so positions stay right.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (escape, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (&rest[..12], 12),
            (Some(0xD800..0xE000), _) => ("\\uFFFD", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended += escape;
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let read = |json| serde_json::from_str::<String>(&without_lone_surrogates(json)).unwrap();
        assert_eq!(read(r#""\ud83d\ude00 \ud83d \ude00\ud83d\n \\ud83d \u00e9""#), "😀 � ��\n \\ud83d é");
    }
}
