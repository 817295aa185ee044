//! A reverse proxy between the browser and a listener. A test can disconnect it in the middle of an act.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::support::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disconnect {
    /// The sidecar never receives the act.
    BeforeRequest,
    /// The sidecar has answered, and the browser never receives the answer.
    BeforeResponse,
}

#[derive(Default)]
struct State {
    /// Without a backend the proxy answers 502.
    backend: Option<String>,
    /// The proxy disconnects at the first request that starts with this text.
    planned_disconnect: Option<(String, Disconnect)>,
    is_down: bool,
    /// The proxy answers requests that start with the first text by itself, with the second.
    interception: Option<(String, String)>,
    sockets: Vec<TcpStream>,
    /// This has the method and path of each request.
    requests: Vec<String>,
}

impl State {
    fn go_down(&mut self) {
        self.is_down = true;
        self.close_sockets();
    }

    fn close_sockets(&mut self) {
        for socket in self.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(backend: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { backend: Some(backend), ..State::default() }));
        let shared = state.clone();
        std::thread::spawn(move || {
            for browser in listener.incoming().flatten() {
                let _ = connect(browser, &shared);
            }
        });
        Self { url, state }
    }

    /// Closes every connection, and passes new ones to `backend`.
    pub fn set_backend(&self, backend: Option<String>) {
        let mut state = self.state.lock().unwrap();
        state.backend = backend;
        state.close_sockets();
    }

    /// Closes every connection at the next call of this control method, and accepts none until `reconnect`.
    pub fn disconnect_at(&self, method: &str, when: Disconnect) {
        self.state.lock().unwrap().planned_disconnect = Some((format!("POST /v1/control/{method} "), when));
    }

    /// Answers each request that begins with `start`, such as `GET /v1/`, and does not pass it on.
    pub fn intercept(&self, start: &str, status: u16, body: &str) {
        let head = format!("HTTP/1.1 {status} Intercepted\r\nconnection: close\r\ncontent-length: {}", body.len());
        self.state.lock().unwrap().interception = Some((start.to_owned(), format!("{head}\r\n\r\n{body}")));
    }

    pub fn stop_intercepting(&self) {
        self.state.lock().unwrap().interception = None;
    }

    pub fn disconnect(&self) {
        self.state.lock().unwrap().go_down();
    }

    /// Waits until the proxy has disconnected, and then accepts connections again.
    #[track_caller]
    pub fn reconnect(&self) {
        eventually(|| std::mem::take(&mut self.state.lock().unwrap().is_down));
    }

    /// Returns the requests since the last call, such as `GET /worker.js`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn connect(browser: TcpStream, state: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut locked = state.lock().unwrap();
    if locked.is_down {
        return Ok(());
    }
    // A browser may keep a connection unused, so one that would be answered with 502 must also close with the rest.
    locked.sockets.push(browser.try_clone()?);
    let Some(backend) = &locked.backend else {
        std::thread::spawn(move || answer_bad_gateway(browser));
        return Ok(());
    };
    let sidecar = TcpStream::connect(backend)?;
    locked.sockets.push(sidecar.try_clone()?);
    let loses_reply = Arc::new(AtomicBool::new(false));
    let (shared, losing) = (state.clone(), loses_reply.clone());
    let (to_browser, to_sidecar) = (browser.try_clone()?, sidecar.try_clone()?);
    forward(browser.try_clone()?, sidecar.try_clone()?, move |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut state = shared.lock().unwrap();
        if let Some((request, _)) = text.split_once(" HTTP/1.1\r\n") {
            state.requests.push(request.to_owned());
        }
        if let Some((_, response)) = state.interception.as_ref().filter(|(start, _)| text.starts_with(start.as_str())) {
            let _ = (&to_browser).write_all(response.as_bytes());
            let _ = to_sidecar.shutdown(Shutdown::Both);
        }
        match state.planned_disconnect.take_if(|(start, _)| text.starts_with(start.as_str())) {
            Some((_, Disconnect::BeforeRequest)) => state.go_down(),
            Some((_, Disconnect::BeforeResponse)) => losing.store(true, Ordering::SeqCst),
            None => {}
        }
    });
    let shared = state.clone();
    forward(sidecar, browser, move |_| {
        if loses_reply.load(Ordering::SeqCst) {
            shared.lock().unwrap().go_down();
        }
    });
    Ok(())
}

/// Tailscale Serve answers like this, with an empty body.
fn answer_bad_gateway(mut browser: TcpStream) -> std::io::Result<()> {
    let _request = browser.read(&mut [0; 16 << 10])?;
    browser.write_all(b"HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
}

/// Copies bytes on a thread of its own. `watch` sees each piece before it is passed on.
fn forward(mut from: TcpStream, mut to: TcpStream, watch: impl Fn(&[u8]) + Send + 'static) {
    std::thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            watch(&buffer[..count]);
            if to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
