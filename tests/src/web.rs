//! A web server on loopback that notes each request.

use std::sync::{Arc, Mutex};

use serde_json::Value;

/// A request that the server has received.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub body: String,
    headers: Vec<(String, String)>,
}

impl Seen {
    fn read(request: &mut tiny_http::Request) -> Self {
        let body = std::io::read_to_string(request.as_reader()).unwrap();
        let headers = request.headers().iter().map(|header| (header.field.to_string(), header.value.to_string()));
        Self { method: request.method().to_string(), path: request.url().to_owned(), body, headers: headers.collect() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Reply(tiny_http::Response<std::io::Cursor<Vec<u8>>>);

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self(tiny_http::Response::from_data(body.to_string()).with_status_code(status))
    }

    pub fn bytes(body: Vec<u8>) -> Self {
        Self(tiny_http::Response::from_data(body))
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.with_header(tiny_http::Header::from_bytes(name, value).unwrap()))
    }
}

pub struct Web {
    pub url: String,
    server: Arc<tiny_http::Server>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Web {
    pub fn start(mut answer: impl FnMut(&Seen) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http(("127.0.0.1", 0)).unwrap());
        let web =
            Self { url: format!("http://{}", server.server_addr()), server: Arc::clone(&server), seen: Arc::default() };
        let all = Arc::clone(&web.seen);
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let seen = Seen::read(&mut request);
                all.lock().unwrap().push(seen.clone());
                let _client_may_have_left = request.respond(answer(&seen).0);
            }
        });
        web
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
