//! The network between a phone and the devices' listener, which a test can cut in the middle of an act.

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
pub enum Cut {
    /// The sidecar never hears of the act.
    BeforeTheCall,
    /// The sidecar has answered, and the phone never hears.
    BeforeTheReply,
}

#[derive(Default)]
struct State {
    /// The start of the request at which to cut.
    plan: Option<(String, Cut)>,
    is_down: bool,
    /// The start of the requests that the line answers by itself, as a proxy may, and its whole response.
    interception: Option<(String, String)>,
    sockets: Vec<TcpStream>,
    /// The method and path of each request.
    requests: Vec<String>,
}

impl State {
    fn go_down(&mut self) {
        self.is_down = true;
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
    pub fn to(listener_address: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        std::thread::spawn(move || {
            for phone in listener.incoming().flatten() {
                let _ = connect(phone, &listener_address, &shared);
            }
        });
        Self { url, state }
    }

    /// The whole line goes down at the next call of this method of the control table.
    pub fn cut_at(&self, method: &str, cut: Cut) {
        self.state.lock().unwrap().plan = Some((format!("POST /v1/control/{method} "), cut));
    }

    /// Answers each request that begins with `start`, such as `GET /v1/`, and does not pass it on.
    pub fn intercept(&self, start: &str, status: u16, body: &str) {
        let head = format!("HTTP/1.1 {status} Intercepted\r\nconnection: close\r\ncontent-length: {}", body.len());
        self.state.lock().unwrap().interception = Some((start.to_owned(), format!("{head}\r\n\r\n{body}")));
    }

    pub fn stop_intercepting(&self) {
        self.state.lock().unwrap().interception = None;
    }

    pub fn cut_now(&self) {
        self.state.lock().unwrap().go_down();
    }

    /// Waits until it is down, first.
    #[track_caller]
    pub fn mend(&self) {
        eventually(|| std::mem::take(&mut self.state.lock().unwrap().is_down));
    }

    /// Such as `GET /main.js`, since the last time that this was asked.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn connect(phone: TcpStream, address: &str, state: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let sidecar = TcpStream::connect(address)?;
    let mut now = state.lock().unwrap();
    if now.is_down {
        return Ok(());
    }
    now.sockets.extend([phone.try_clone()?, sidecar.try_clone()?]);
    let loses_reply = Arc::new(AtomicBool::new(false));
    let (shared, losing) = (state.clone(), loses_reply.clone());
    let (to_phone, to_sidecar) = (phone.try_clone()?, sidecar.try_clone()?);
    pump(phone.try_clone()?, sidecar.try_clone()?, move |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut state = shared.lock().unwrap();
        if let Some((request, _)) = text.split_once(" HTTP/1.1\r\n") {
            state.requests.push(request.to_owned());
        }
        if let Some((_, response)) = state.interception.as_ref().filter(|(start, _)| text.starts_with(start.as_str())) {
            let _ = (&to_phone).write_all(response.as_bytes());
            let _ = to_sidecar.shutdown(Shutdown::Both);
        }
        match state.plan.take_if(|(start, _)| text.starts_with(start.as_str())) {
            Some((_, Cut::BeforeTheCall)) => state.go_down(),
            Some((_, Cut::BeforeTheReply)) => losing.store(true, Ordering::SeqCst),
            None => {}
        }
    });
    let shared = state.clone();
    pump(sidecar, phone, move |_| {
        if loses_reply.load(Ordering::SeqCst) {
            shared.lock().unwrap().go_down();
        }
    });
    Ok(())
}

/// `watch` sees each piece before it is passed on.
fn pump(mut from: TcpStream, mut to: TcpStream, watch: impl Fn(&[u8]) + Send + 'static) {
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
