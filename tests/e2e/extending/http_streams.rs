//! Responses that are read as they come.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;
use toolbay::Isolation;
use toolbay_tests::{PATIENCE, Reply, Scratch, Web, assert_has};

use crate::extending::app::{extension, noting};
use crate::{err, ok};

/// Takes one request, and sends the head of a response that ends only when its connection does.
fn begin_response(listener: &TcpListener) -> TcpStream {
    let (mut connection, _) = listener.accept().unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    BufReader::new(&connection).lines().find(|line| line.as_ref().unwrap().is_empty());
    connection.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
    connection
}

fn is_closed(mut connection: TcpStream) -> bool {
    connection.read(&mut [0]).is_ok_and(|count| count == 0)
}

in_each_mode!(each_piece_arrives_before_the_next_is_sent_and_a_drop_closes_the_connection);
fn each_piece_arrives_before_the_next_is_sent_and_a_drop_closes_the_connection(s: &Scratch) {
    let (builder, notes) = noting(extension(s, r#"services = ["note"], net = ["127.0.0.1"]"#, ""));
    let host = builder.build().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| ok(&host, "follow", json!({"url": url, "most": 2})));
        let mut connection = begin_response(&listener);
        for line in ["one", "two"] {
            writeln!(connection, "{line}").unwrap();
            assert_eq!(notes.next(), line);
        }
        assert!(is_closed(connection));

        scope.spawn(|| ok(&host, "hoard", json!({"url": url, "count": 1})));
        assert!(is_closed(begin_response(&listener)), "a stream ends with its call");
    });
}

in_each_mode!(a_stream_may_be_larger_than_a_whole_response_and_their_number_is_bounded);
fn a_stream_may_be_larger_than_a_whole_response_and_their_number_is_bounded(s: &Scratch) {
    let web = Web::start(|seen| Reply::bytes(vec![7; if seen.path == "/large" { 30 << 20 } else { 1 }]));
    let host = extension(s, r#"net = ["127.0.0.1"]"#, "").host();
    assert_eq!(ok(&host, "measure", json!({"url": format!("{}/large", web.url)})), format!("200 {}", 30 << 20));
    assert_has!(err(&host, "hoard", json!({"url": web.url, "count": 65})), "64 responses open");
}

#[test]
fn any_public_address_does_not_include_this_machine() {
    let s = Scratch::new(Isolation::Sandbox);
    let web = Web::start(|_| Reply::new(200, "private"));
    let host = extension(&s, r#"net = ["*"]"#, "").host();
    for url in [web.url.clone(), web.url.replace("127.0.0.1", "localhost")] {
        assert_has!(err(&host, "measure", json!({"url": url})), "the sandbox refused");
    }
    assert!(web.seen().is_empty());
}

#[test]
fn many_large_responses_at_once_do_not_fill_the_hosts_memory() {
    const SIZE: usize = 8 << 20;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().take(64).flatten() {
            std::thread::spawn(move || {
                let _request = std::io::Read::read(&mut client, &mut [0; 4096]).unwrap();
                write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {SIZE}\r\n\r\n").unwrap();
                (0..SIZE >> 16).for_each(|_| client.write_all(&[b'a'; 1 << 16]).unwrap());
            });
        }
    });
    let s = &Scratch::new(toolbay::Isolation::Sandbox);
    let mut session =
        toolbay_tests::Stdio::open(s.toolkit("extension", &format!("net = ['{url}']"), ""), &[], json!({}));
    let before = session.process.memory("VmHWM");
    assert_eq!(session.call("flood", json!({"url": url, "count": 64})), (64 * SIZE).to_string());
    assert!(
        session.process.memory("VmHWM") - before < 32 * SIZE,
        "{before} became {}",
        session.process.memory("VmHWM")
    );
}
