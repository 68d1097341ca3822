//! The server's guards and limits, on a playground of each test's own with an engine that only waits.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use quod_driver::{Answer, Request};
use quod_report::{Finding, Run, Sources, Span, Verdict};
use quod_web::{Limits, Playground};

fn engine(_: &Request, sources: &mut Sources, run: &Run) -> Answer {
    let file = sources.ids().next().unwrap();
    let finding = Finding::new(sources, Span::new(file, 0..0), "early", "steps", Verdict::Proved);
    run.observer.found(&finding);
    assert_ne!(sources[file].text, "panic");
    while sources[file].text == "wait" && !run.cancel.is_cancelled() {
        thread::sleep(Duration::from_millis(5));
    }
    Ok(vec![finding]).into()
}

fn start(limits: Limits) -> SocketAddr {
    let playground = Playground::bind(0, limits).unwrap();
    let address = playground.address();
    thread::spawn(move || playground.serve(&engine, &Run::default()));
    address
}

fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn ask(address: SocketAddr, request: &str) -> String {
    let mut response = String::new();
    send(address, request).read_to_string(&mut response).unwrap();
    response
}

fn status(address: SocketAddr, request: &str) -> u16 {
    ask(address, request)[9..12].parse().unwrap()
}

fn job(address: SocketAddr, text: &str) -> String {
    let body = format!(r#"{{"analysis": "bounds", "text": "{text}"}}"#);
    let length = body.len();
    format!(
        "POST /run HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

#[test]
fn only_its_own_page_is_answered() {
    let address = start(Limits::default());
    let port = address.port();
    assert!(address.ip().is_loopback());
    let own = format!("Host: {address}\r\n");
    for (headers, expected) in [
        (own.clone(), 200),
        (format!("host: LOCALHOST:{port}\r\nOrigin: http://localhost:{port}\r\n"), 200),
        (String::new(), 403),
        (format!("Host: other.example:{port}\r\n"), 403),
        (format!("Host: localhost.other.example:{port}\r\n"), 403),
        ("Host: localhost\r\n".into(), 403),
        (format!("{own}Host: other.example\r\n"), 403),
        (format!("{own}Origin: http://other.example\r\n"), 403),
        (format!("{own}Origin: http://127.0.0.1:1\r\n"), 403),
        (format!("{own}Origin: null\r\n"), 403),
    ] {
        assert_eq!(status(address, &format!("GET / HTTP/1.1\r\n{headers}\r\n")), expected, "{headers}");
        assert_eq!(status(address, &job(address, "").replace(&own, &headers)), expected, "{headers}");
    }
}

#[test]
fn bad_requests_are_refused() {
    let address = start(Limits::default());
    let get = |path: &str| format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n");
    for (request, expected) in [
        (get("/Cargo.toml"), 404),
        (get("/../Cargo.toml"), 404),
        (get("/run"), 404),
        (get(&"/a".repeat(100_000)), 431),
        ("\u{1}\r\n\r\n".into(), 400),
        (job(address, "").replace("application/json", "text/plain"), 415),
        (job(address, "").replace("Content-Length", "Length"), 411),
        (job(address, "").replace("bounds", "sounds"), 400),
        (job(address, &"a".repeat(4 << 20)), 413),
    ] {
        assert_eq!(status(address, &request), expected, "{:.200}", request);
    }
}

#[test]
fn findings_stream_and_a_run_holds_its_place_until_its_page_leaves() {
    let address = start(Limits { runs_at_once: 1, ..Limits::default() });
    let mut waiting = BufReader::new(send(address, &job(address, "wait"))).lines();
    assert!(waiting.any(|line| line.unwrap().starts_with(r#"{"found":"#)));
    assert_eq!(status(address, &job(address, "")), 429);
    drop(waiting);
    assert!(ask(address, &job(address, "")).contains(r#""cut_short":false"#));
}

#[test]
fn a_run_ends_at_its_limit_or_its_panic_and_frees_its_place() {
    let address =
        start(Limits { runs_at_once: 1, run_time: Duration::from_millis(100), ..Limits::default() });
    assert!(!ask(address, &job(address, "panic")).contains("done"));
    assert!(ask(address, &job(address, "wait")).contains(r#""cut_short":true"#));
}
