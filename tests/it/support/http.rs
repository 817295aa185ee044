//! A plain HTTP client. HTTP/1.0 keeps bodies free of chunking.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use super::{Lab, TEST_TIMEOUT, Value, read_json, schemas};

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn read(stream: TcpStream) -> Self {
        let (status, head, mut reader) = head_of(stream);
        let mut body = String::new();
        let _ = reader.read_to_string(&mut body);
        Self { status, head, body }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

#[derive(Clone)]
pub struct Http {
    /// Such as `127.0.0.1:4773`.
    pub address: String,
    pub headers: Vec<(String, String)>,
}

impl Lab {
    pub fn token(&self) -> String {
        self.text(&["token"]).trim().to_owned()
    }

    /// Starts the sidecar if need be, and returns a client that has our token.
    pub fn http(&self) -> Http {
        self.ok(&["start"]);
        let address = read_json(self.state.join("runtime.json"))["http"].as_str().unwrap().replace("http://", "");
        Http { headers: vec![("Host".to_owned(), address.clone())], address }.bearer(&self.token())
    }
}

impl Http {
    pub fn without(&self, name: &str) -> Self {
        Self {
            address: self.address.clone(),
            headers: self.headers.iter().filter(|(known, _)| known != name).cloned().collect(),
        }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut changed = self.without(name);
        changed.headers.push((name.to_owned(), value.to_owned()));
        changed
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    pub fn anonymous(&self) -> Self {
        self.without("Authorization")
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        stream
    }

    pub fn send(&self, method: &str, path: &str) -> TcpStream {
        self.send_body(method, path, "")
    }

    fn send_body(&self, method: &str, path: &str, body: &str) -> TcpStream {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = self.connect();
        let _ = stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n{body}").as_bytes());
        stream
    }

    /// Sends a POST, and leaves the reply for [`Response::read`].
    pub fn send_post(&self, path: &str, body: impl std::fmt::Display) -> TcpStream {
        let body = body.to_string();
        self.with("Content-Length", &body.len().to_string()).send_body("POST", path, &body)
    }

    pub fn post(&self, path: &str, body: impl std::fmt::Display) -> Response {
        Response::read(self.send_post(path, body))
    }

    pub fn open(&self, method: &str, path: &str) -> (u16, String, BufReader<TcpStream>) {
        head_of(self.send(method, path))
    }

    pub fn request(&self, method: &str, path: &str) -> Response {
        Response::read(self.send(method, path))
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path)
    }

    #[track_caller]
    pub fn ok(&self, path: &str) -> Value {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{response:?}");
        response.json()
    }

    /// A stream whose first event, the snapshot, is still to be read.
    #[track_caller]
    pub fn events(&self) -> Events {
        let (status, head, reader) = self.open("GET", "/v1/events");
        assert!(status == 200 && head.contains("text/event-stream"), "{head}");
        Events(reader, std::time::Instant::now() + TEST_TIMEOUT * 2)
    }
}

/// The status, the head, and the connection at the start of the body.
pub fn head_of(stream: TcpStream) -> (u16, String, BufReader<TcpStream>) {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap_or(0) > 0 {}
    let status = head.split(' ').nth(1).map_or(0, |status| status.parse().unwrap());
    (status, head.to_lowercase(), reader)
}

/// An event stream. It ends when the server closes it, and panics at a deadline, since heartbeats never stop.
pub struct Events(BufReader<TcpStream>, std::time::Instant);

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        assert!(std::time::Instant::now() < self.1, "the expected event did not come");
        let data = (&mut self.0)
            .lines()
            .map(Result::unwrap)
            .find_map(|line| line.strip_prefix("data: ").map(str::to_owned))?;
        let event = serde_json::from_str(&data).unwrap();
        schemas::check("events.subscribe.result", &event);
        Some(event)
    }
}
